//! The builder: its position, and the instructions of control flow.

use super::expressions::Operation;
use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::{Bb, Instruction, Kind, Meta, Opcode, Val};
use crate::module::Mod;
use irmill_ir::*;

pub type Bld = Ref<BuilderData>;

objects! { BuilderData = LLVMBuilder, "the builder"; }

pub struct BuilderData {
    cx: Cx,
    block: Option<Val>,
    /// `None` for the end of the block.
    before: Option<Val>,
    location: Option<NodeId>,
    pub fp_math: Option<NodeId>,
}

impl Bld {
    fn create(cx: Cx) -> Self {
        Self::new(BuilderData {
            cx,
            block: None,
            before: None,
            location: None,
            fp_math: None,
        })
    }

    /// That of the block, since clients do use a builder of another context.
    #[inline]
    pub fn context(self) -> Cx {
        self.block.map_or(self.cx, |block| block.cx)
    }

    pub fn block(self) -> Val {
        Bb(self
            .block
            .unwrap_or_else(|| stop("the builder has no position")))
        .live()
    }

    pub fn module(self) -> Mod {
        self.block()
            .module()
            .unwrap_or_else(|| stop("the builder's block is in no function"))
    }

    #[inline]
    pub fn layout(self) -> &'static Layout {
        self.block
            .and_then(Val::module)
            .map_or_else(|| self.context().layout(b""), Mod::layout)
    }

    /// A builder without a position leaves the instruction in no block.
    #[inline]
    pub fn emit(self, mut inst: Instruction, ty: Type, operands: &[Val], name: Chars) -> Val {
        inst.location = self.location;
        let value = Val::create(self.context(), ty, Kind::Instruction(inst));
        value.add_operands(operands);
        value.give_name(name.bytes());
        if self.block.is_some() {
            self.block().insert(value, self.before);
        }
        value
    }

    fn void(self, opcode: Opcode, operands: &[Val]) -> Val {
        self.emit(Instruction::new(opcode), Type::VOID, operands, Chars::NULL)
    }

    fn place(mut self, block: Option<Val>, before: Option<Val>, skips_records: bool) {
        if let Some(inst) = before {
            self.location = inst.inst().location;
        }
        self.block = block;
        self.before = if skips_records {
            before.map(Val::with_records)
        } else {
            before
        };
    }

    fn insert(self, inst: Val, name: &[u8]) {
        self.block().insert(inst, self.before);
        inst.rename(name);
        self.locate(inst);
    }

    fn locate(self, mut inst: Val) {
        if self.location.is_some() {
            inst.edit().location = self.location;
        }
    }

    fn parent_pad(self, pad: Option<Val>) -> Val {
        pad.unwrap_or_else(|| {
            self.context()
                .constant(self.context().ir().zero(Type::TOKEN), None)
        })
    }

    fn pad(self, opcode: Opcode, parent: Option<Val>, args: &[Val], name: Chars) -> Val {
        self.emit(
            Instruction::new(opcode),
            Type::TOKEN,
            &[args, &[self.parent_pad(parent)]].concat(),
            name,
        )
    }
}

api!(
    fn LLVMCreateBuilderInContext(cx: Cx) -> Bld {
        Bld::create(cx)
    }

    fn LLVMCreateBuilder() -> Bld {
        Bld::create(Cx::global())
    }

    fn LLVMDisposeBuilder(builder: Option<Bld>) {
        builder.map(Ref::take);
    }

    fn LLVMGetBuilderContext(builder: Bld) -> Cx {
        builder.cx
    }

    fn LLVMPositionBuilder(builder: Bld, block: Bb, before: Option<Val>) {
        builder.place(Some(block.0), before, false)
    }

    fn LLVMPositionBuilderBeforeDbgRecords(builder: Bld, block: Bb, before: Option<Val>) {
        builder.place(Some(block.0), before, true)
    }

    fn LLVMPositionBuilderBefore(builder: Bld, inst: Val) {
        builder.place(inst.parent, Some(inst), false)
    }

    fn LLVMPositionBuilderBeforeInstrAndDbgRecords(builder: Bld, inst: Val) {
        builder.place(inst.parent, Some(inst), true)
    }

    fn LLVMPositionBuilderAtEnd(builder: Bld, block: Option<Bb>) {
        builder.place(block.map(|block| block.0), None, false)
    }

    fn LLVMGetInsertBlock(builder: Bld) -> Option<Bb> {
        builder.block.map(Bb)
    }

    fn LLVMClearInsertionPosition(builder: Bld) {
        builder.place(None, None, false)
    }

    fn LLVMInsertIntoBuilder(builder: Bld, inst: Val) {
        builder.insert(inst, b"")
    }

    fn LLVMInsertIntoBuilderWithName(builder: Bld, inst: Val, name: Chars) {
        builder.insert(inst, name.bytes())
    }

    fn LLVMGetCurrentDebugLocation2(builder: Bld) -> Option<Meta> {
        Some(builder.context().node(builder.location?, None))
    }

    fn LLVMSetCurrentDebugLocation2(builder: Bld, location: Option<Meta>) {
        builder.location = location.map(Meta::id);
    }

    fn LLVMGetCurrentDebugLocation(builder: Bld) -> Option<Val> {
        Some(builder.context().node(builder.location?, None).0)
    }

    fn LLVMSetCurrentDebugLocation(builder: Bld, location: Option<Val>) {
        builder.location = location.map(|location| Meta(location).id());
    }

    fn LLVMSetInstDebugLocation(builder: Bld, inst: Val) {
        builder.locate(inst)
    }

    fn LLVMAddMetadataToInst(builder: Bld, inst: Val) {
        builder.locate(inst)
    }

    fn LLVMBuilderGetDefaultFPMathTag(builder: Bld) -> Option<Meta> {
        Some(builder.context().node(builder.fp_math?, None))
    }

    fn LLVMBuilderSetDefaultFPMathTag(builder: Bld, tag: Option<Meta>) {
        builder.fp_math = tag.map(Meta::id);
    }

    fn LLVMBuildRetVoid(builder: Bld) -> Val {
        builder.void(Opcode::Ret, &[])
    }

    fn LLVMBuildRet(builder: Bld, value: Option<Val>) -> Val {
        builder.void(Opcode::Ret, value.as_slice())
    }

    fn LLVMBuildAggregateRet(builder: Bld, members: Array<Val>, count: u32) -> Val {
        let cx = builder.context();
        let function = builder
            .block()
            .function()
            .unwrap_or_else(|| stop("the builder's block is in no function"));
        let mut whole = cx.constant(
            cx.ir()
                .poison(cx.ir().signature(function.definition().ty).ret),
            None,
        );
        for (index, member) in (0..).zip(members.of(count)) {
            whole = Operation::insert_value(whole, member, index)
                .build(builder, Chars(c"mrv".as_ptr()));
        }
        builder.void(Opcode::Ret, &[whole])
    }

    fn LLVMBuildBr(builder: Bld, target: Bb) -> Val {
        builder.void(Opcode::Br, &[target.live()])
    }

    fn LLVMBuildCondBr(builder: Bld, condition: Val, if_true: Bb, if_false: Bb) -> Val {
        builder.void(Opcode::Br, &[condition, if_false.live(), if_true.live()])
    }

    fn LLVMBuildSwitch(builder: Bld, value: Val, default: Bb, _cases: u32) -> Val {
        builder.void(Opcode::Switch(Vec::new()), &[value, default.live()])
    }

    fn LLVMBuildIndirectBr(builder: Bld, address: Val, _targets: u32) -> Val {
        builder.void(Opcode::IndirectBr, &[address])
    }

    fn LLVMBuildUnreachable(builder: Bld) -> Val {
        builder.void(Opcode::Unreachable, &[])
    }

    fn LLVMBuildResume(builder: Bld, exception: Val) -> Val {
        builder.void(Opcode::Resume, &[exception])
    }

    fn LLVMBuildLandingPad(
        builder: Bld,
        ty: Ty,
        personality: Option<Val>,
        _clauses: u32,
        name: Chars,
    ) -> Val {
        if let Some(function) = builder.block.and_then(Val::function)
            && personality.is_some()
        {
            function.set_held(personality, |function| &mut function.personality);
        }
        builder.emit(
            Instruction::new(Opcode::LandingPad),
            builder.context().own(ty),
            &[],
            name,
        )
    }

    fn LLVMBuildCleanupRet(builder: Bld, pad: Val, unwind: Option<Bb>) -> Val {
        builder.void(
            Opcode::CleanupRet,
            &[&[pad], unwind.map(Bb::live).as_slice()].concat(),
        )
    }

    fn LLVMBuildCatchRet(builder: Bld, pad: Val, target: Bb) -> Val {
        builder.void(Opcode::CatchRet, &[pad, target.live()])
    }

    fn LLVMBuildCatchPad(
        builder: Bld,
        parent: Option<Val>,
        args: Array<Val>,
        count: u32,
        name: Chars,
    ) -> Val {
        builder.pad(Opcode::CatchPad, parent, &args.of(count), name)
    }

    fn LLVMBuildCleanupPad(
        builder: Bld,
        parent: Option<Val>,
        args: Array<Val>,
        count: u32,
        name: Chars,
    ) -> Val {
        builder.pad(Opcode::CleanupPad, parent, &args.of(count), name)
    }

    fn LLVMBuildCatchSwitch(
        builder: Bld,
        parent: Option<Val>,
        unwind: Option<Bb>,
        _handlers: u32,
        name: Chars,
    ) -> Val {
        let operands = [
            &[builder.parent_pad(parent)],
            unwind.map(Bb::live).as_slice(),
        ]
        .concat();
        builder.emit(
            Instruction::new(Opcode::CatchSwitch(unwind.is_some())),
            Type::TOKEN,
            &operands,
            name,
        )
    }

    fn LLVMBuildPhi(builder: Bld, ty: Ty, name: Chars) -> Val {
        builder.emit(
            Instruction::new(Opcode::Phi(Vec::new())),
            builder.context().own(ty),
            &[],
            name,
        )
    }

    fn LLVMBuildVAArg(builder: Bld, list: Val, ty: Ty, name: Chars) -> Val {
        builder.emit(
            Instruction::new(Opcode::VaArg),
            builder.context().own(ty),
            &[list],
            name,
        )
    }

    fn LLVMBuildFreeze(builder: Bld, value: Val, name: Chars) -> Val {
        builder.emit(Instruction::new(Opcode::Freeze), value.ty, &[value], name)
    }
);
