//! The baseline tier: one walk to count uses, and one that selects instructions, assigns registers
//! and writes bytes.
//!
//! `native` says which instructions the walk takes. A function with any other is first lowered to
//! ones that it takes.

mod atomic;
mod call;
mod control;
mod entry;
mod exit;
mod float;
mod inline_asm;
mod integer;
mod intrinsic;
mod memory;
mod moves;
mod pairs;
mod stack;
mod target_intrinsic;
mod values;
mod vector;

use crate::abi::{self, Assignment};
use crate::frame::Steps;
use crate::native::{LoweringTarget, Native};
use crate::scalar_forms::SignChange;
use crate::settings::Settings;
use crate::types::Types;
use crate::{Assembler, Cond, Label, Mem, RegSet};
use crate::{Compiler, Result, unsupported};
use irmill_codegen::baseline::analysis::{Analysis, Verdict};
use irmill_codegen::baseline::stays::Log;
use irmill_codegen::baseline::values::Values;
use irmill_codegen::debug::Recorder;
use irmill_codegen::embedded::Embedded;
use irmill_codegen::exceptions::Exceptions;
use irmill_codegen::pool::Pool;
use irmill_codegen::symbols::Callee;
use irmill_ir::{Block, Body, Context, Convention, GlobalId, Inst, InstId, Op, Type};
use irmill_object::Unit;
use irmill_target::x86::Features;
use values::Tracker;

/// Everything that a worker reuses.
#[derive(Default)]
pub struct Buffers {
    analysis: Analysis,
    asm: Assembler,
    prologue: Assembler,
    own: Assignment,
    callee: Assignment,
    states: Vec<values::State>,
    slots: values::Slots,
    moves: Vec<moves::Move>,
    edges: control::Edges,
}

/// What an instruction leaves for the next, which is its only user, in place of a value.
#[derive(Clone, Copy)]
enum Fused {
    Nothing,
    Flags(Cond),
    Address(Mem),
}

struct Emitter<'a> {
    compiler: &'a Compiler<'a>,
    cx: &'a Context,
    types: Types<'a>,
    settings: &'a Settings,
    id: GlobalId,
    body: &'a Body,
    analysis: &'a Analysis,
    asm: &'a mut Assembler,
    /// Where the function's own arguments and results are, and those of the call being emitted.
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    values: Values<'a>,
    moves: &'a mut Vec<moves::Move>,
    edges: &'a mut control::Edges,
    stack: stack::Stack,
    entry: entry::Entry,
    exits: exit::Exits,
    exceptions: Exceptions,
    pool: Pool<Mem>,
    unit: Unit,
    steps: Steps,
    debug: Recorder,
    log: Log,
    assembly: Embedded,
    /// The label of the block numbered 0. The others follow.
    first_label: Label,
    block: Block,
    next_block: Option<Block>,
    fused: Fused,

    /// Whether a tail call or a return has ended the block early.
    left_block: bool,
    uses_ymm: bool,
}

pub fn compile(
    compiler: &Compiler,
    settings: &Settings,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
) -> Result<Unit> {
    let types = Types {
        cx: &compiler.module.cx,
        layout: &compiler.layout,
        features: settings.features,
    };
    let native = Native { compiler, types };
    let target = LoweringTarget {
        types,
        tier: &native,
    };
    let module = compiler.module;
    let mut result = types.cx.signature(module[id].ty).ret;
    let mut body = body;
    let mut verdict = buffers.analysis.run(&native, body, &mut buffers.states)?;

    let converted;
    let may_convert =
        buffers.analysis.has_odd_values || matches!(verdict, Verdict::NeedsLowering(_));
    if converts_signature(&native, id) || may_convert && converts_calls(&native, body) {
        let convention = module.function(id).convention;
        converted =
            irmill_lower::convert_boundaries(module, &compiler.layout, body, convention, &target);
        body = &converted;
        result = abi::returned_as(&types, result, convention);
        verdict = buffers.analysis.run(&native, body, &mut buffers.states)?;
    }
    let lowered;
    if let Verdict::NeedsLowering(_) = verdict {
        lowered = irmill_lower::lower(module, &compiler.layout, body, &target)?;
        body = &lowered;
        if let Verdict::NeedsLowering(inst) =
            buffers.analysis.run(&native, body, &mut buffers.states)?
        {
            return Err(unsupported(
                body.source(inst),
                format_args!("this '{}'", body[inst].op.name()),
            ));
        }
    }
    emit_function(&native, settings, buffers, id, body, result)
}

fn converts_result(types: &Types, ty: Type, convention: Convention) -> bool {
    abi::is_converted(types, ty) && abi::returned_as(types, ty, convention) != ty
}

/// Whether a function's own parameters or result travel in other types.
fn converts_signature(&Native { compiler, types }: &Native, id: GlobalId) -> bool {
    let signature = types.cx.signature(compiler.module[id].ty);
    signature
        .params
        .iter()
        .any(|&ty| abi::is_converted(&types, ty))
        || converts_result(
            &types,
            signature.ret,
            compiler.module.function(id).convention,
        )
}

/// Likewise for the functions that a body calls.
fn converts_calls(&Native { compiler, types }: &Native, body: &Body) -> bool {
    body.all_insts().any(|inst| {
        let Some(call) = body[inst].op.call().map(|call| &body[call]) else {
            return false;
        };
        let is_converted = |&arg| abi::is_converted(&types, body.type_of(compiler.module, arg));
        matches!(
            compiler.callee(call.callee),
            Callee::Function | Callee::ReturnsTwice
        ) && (body[call.args].iter().any(is_converted)
            || converts_result(&types, body[inst].ty, call.convention))
    })
}

/// `buffers` has the analysis of the body, which is native.
fn emit_function(
    &Native { compiler, types }: &Native,
    settings: &Settings,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
    result: Type,
) -> Result<Unit> {
    let Buffers {
        analysis,
        asm,
        prologue,
        own,
        callee,
        states,
        slots,
        moves,
        edges,
    } = buffers;
    asm.restart(settings.features.has(Features::AVX));
    prologue.restart(asm.avx);
    slots.reset(analysis.returns_twice);
    moves.clear();
    edges.reset(body);
    let mut emitter = Emitter {
        compiler,
        cx: types.cx,
        types,
        settings,
        id,
        body,
        analysis,
        first_label: asm.new_labels(body.block_capacity()),
        asm,
        own,
        callee,
        values: Values::new(compiler.module, body, states, slots),
        moves,
        edges,
        stack: stack::Stack::default(),
        entry: entry::Entry::default(),
        exits: exit::Exits::default(),
        exceptions: Exceptions::default(),
        pool: Pool::default(),
        unit: Unit::default(),
        steps: Steps::new(),
        debug: Recorder::default(),
        log: Log::default(),
        assembly: Embedded::default(),
        block: body.entry(),
        next_block: None,
        fused: Fused::Nothing,

        left_block: false,
        uses_ymm: false,
    };
    emitter.enter(result)?;
    emitter.log = Log::new(compiler, id, body, emitter.values.states);
    for (index, &block) in analysis.order.iter().enumerate() {
        emitter.next_block = analysis.order.get(index + 1).copied();
        emitter.emit_block(block)?;
    }
    emitter.finish(prologue)
}

impl Emitter<'_> {
    fn emit_block(&mut self, block: Block) -> Result<()> {
        self.start_block(block);
        let is_logged = self.log.is_on();
        if is_logged {
            self.log.start_block(self.asm, self.body, block);
        }
        let mut next = self.body.first_inst(block);
        while let Some(inst) = next
            && !self.left_block
        {
            next = self.body.next_inst(inst);
            if is_logged {
                self.log.reach(self.body, inst);
            }
            if self.values.states[inst.index()].skipped {
                continue;
            }
            self.debug.mark(self.asm, self.body.location(inst));
            self.emit(inst)?;
            self.release_operands(inst);
            self.values.released = false;
            if !matches!(self.fused, Fused::Address(_)) {
                self.values.registers.locked = RegSet::EMPTY;
            }
            self.values.slots.end_instruction();
            if is_logged {
                self.log.emitted(self.asm, self.body, inst);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn emit(&mut self, inst: InstId) -> Result<()> {
        let body = self.body;
        let Inst { op, ty, .. } = body[inst];
        match op {
            Op::Load { ptr, access } => self.load(inst, ptr, access),
            Op::Store { value, ptr, access } => self.store(value, ptr, access),
            Op::Gep {
                source,
                base,
                indices,
            } => self.gep(inst, source, base, &body[indices]),
            Op::Alloca {
                allocated,
                count,
                align,
            } => {
                self.alloca(inst, allocated, count, align);
                // So that a debugger can always find the variable.
                self.pin(inst.index());
            }
            Op::Binary { op, lhs, rhs } if ty.is_int() => self.integer_binary(inst, op, lhs, rhs),
            Op::Binary { op, lhs, rhs } if ty.is_float() => self.float_binary(inst, op, lhs, rhs),
            Op::Binary { op, lhs, rhs } => self.vector_binary(inst, op, lhs, rhs),
            Op::FNeg(value) => self.change_sign(inst, value, SignChange::Flip),
            Op::Cast { op, value } => self.cast(inst, op, value),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_int() => self.integer_compare(inst, predicate, lhs, rhs),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => self.vector_compare(inst, predicate, lhs, rhs),
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_int() => self.float_compare(inst, predicate, lhs, rhs),
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.vector_float_compare(inst, predicate, lhs, rhs),
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self.select(inst, condition, if_true, if_false),
            Op::Freeze(value) => self.reinterpret(inst, value),
            Op::ExtractValue { aggregate, indices } => {
                self.extract_value(inst, aggregate, &body[indices])
            }
            Op::InsertValue {
                aggregate,
                value,
                indices,
            } => self.insert_value(inst, aggregate, value, &body[indices]),
            Op::ExtractElement { vector, index } => self.extract_element(inst, vector, index),
            Op::InsertElement {
                vector,
                element,
                index,
            } => self.insert_element(inst, vector, element, index),
            Op::ShuffleVector { lhs, rhs, mask } => self.shuffle(inst, lhs, rhs, &body[mask]),
            Op::AtomicRmw { op, ptr, value, .. } => self.atomic_update(inst, op, ptr, value),
            Op::CmpXchg {
                ptr, expected, new, ..
            } => self.compare_exchange(inst, ptr, expected, new),
            Op::Fence { ordering, scope } => self.fence(ordering, scope),
            Op::Call(call) => self.call(inst, &body[call])?,
            Op::LandingPad(_) => self.landing_pad(inst),
            Op::Ret(value) => self.ret(value),
            Op::Br(to) => self.br(to),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => self.cond_br(inst, condition, if_true, if_false),
            Op::Switch {
                value,
                default,
                cases,
            } => self.switch(inst, value, default, &body[cases]),
            Op::IndirectBr { address, targets } => self.indirect_br(inst, address, &body[targets]),
            Op::Invoke {
                call,
                normal,
                unwind,
            } => self.invoke(inst, &body[call], normal, unwind)?,
            Op::CallBr {
                call,
                fallthrough,
                indirect,
            } => self.call_br(inst, &body[call], fallthrough, &body[indirect])?,
            Op::Resume(value) => self.resume(inst, value),
            Op::Unreachable => self.asm.plain(crate::forms::UD2),
            _ => unreachable!("'{}' is skipped or is not native", op.name()),
        }
        Ok(())
    }

    /// The next instruction, if it makes the only use of this one's result.
    #[inline]
    fn only_user(&self, inst: InstId) -> Option<&Inst> {
        let next = self
            .body
            .next_inst(inst)
            .filter(|next| !self.values.states[next.index()].skipped)?;
        (self.values.states[inst.index()].uses == 1).then(|| &self.body[next])
    }
}
