//! Opens a function: makes values of its parameters, blocks, instructions and debug records. All
//! values are made before any gets its operands, since a use may come before its definition.

use super::{CallSite, Instruction, Kind, Opcode, Record, Val};
use crate::module::Mod;
use irmill_ir::*;

impl Val {
    /// Gives a global its operands, and a function its parameters and blocks.
    #[inline]
    pub fn open(self) {
        if !self.global().is_open {
            self.open_now();
        }
    }

    /// A parameter outlives a pass, but has its name and its uses only while its function is open.
    pub fn open_around_param(self) {
        if let (Kind::Param(_), Some(function)) = (&self.kind, self.parent) {
            function.open();
        }
    }

    fn open_now(mut self) {
        self.global_mut().is_open = true;
        self.refresh_operands();
        let module = self.global().module;
        let definition = self.definition();
        if definition.as_function().is_none() {
            return;
        }
        let types = &self.cx.ir().signature(definition.ty).params;
        // The parameters outlive a pass, unless it changed them.
        if !self
            .global()
            .params
            .iter()
            .map(|param| param.ty)
            .eq(types.iter().copied())
        {
            std::mem::take(&mut self.global_mut().params)
                .into_iter()
                .for_each(|param| param.retire(Some(module)));
            for (index, &ty) in (0..).zip(types) {
                let mut param = Val::create(self.cx, ty, Kind::Param(index));
                param.parent = Some(self);
                self.global_mut().params.push(param);
            }
        }
        if let Some(body) = definition.body() {
            Opener {
                function: self,
                module,
                body,
                blocks: vec![None; body.block_capacity()],
                insts: vec![None; body.inst_capacity()],
                operands: Vec::new(),
            }
            .run();
        }
    }

    /// Retires the blocks of a function whose body in the IR has been replaced.
    pub fn close(mut self) {
        let module = self.global().module;
        // The IR is the newer one, so nothing here is a change to write back.
        self.global_mut().is_changed = true;
        let blocks: Vec<Val> = self.children().collect();
        for inst in blocks.iter().flat_map(|block| block.children()) {
            inst.drop_operands();
        }
        for block in blocks {
            block.retire(Some(module));
        }
        self.drop_operands();
        (self.first, self.last) = (None, None);
        let state = self.global_mut();
        state.is_open = false;
        state.is_changed = false;
        state.names = None;
        state.fault = None;
    }
}

struct Opener {
    function: Val,
    module: Mod,
    body: &'static Body,
    blocks: Vec<Option<Val>>,
    insts: Vec<Option<Val>>,
    operands: Vec<Val>,
}

impl Opener {
    fn run(mut self) {
        let (cx, body) = (self.module.cx, self.body);
        for (index, param) in (0..).zip(&self.function.global().params) {
            param.give_name(body.name(Value::param(index)));
        }
        for id in body.blocks() {
            let block = Val::block(cx);
            block.give_name(body.name(id));
            self.function.link(block, None);
            self.blocks[id.index()] = Some(block);
            for id in body.insts(id) {
                let inst = Val::create(cx, body[id].ty, Kind::Retired);
                inst.give_name(body.name(id));
                block.link(inst, None);
                self.insts[id.index()] = Some(inst);
            }
        }
        for &(label, block) in body.address_taken() {
            if let Some(mut block) = self.blocks[block.index()] {
                block.kind = Kind::Block(Some(label));
            }
        }
        for id in body.all_insts() {
            let mut inst = self.value(id.into());
            for &record in body.records(id) {
                self.value(body.block_of(id).into())
                    .link(self.record(record), Some(inst));
            }
            self.operands.clear();
            let (opcode, access) = self.opcode(id);
            inst.kind = Kind::Instruction(Instruction {
                opcode,
                flags: body[id].flags,
                access,
                location: body.location(id),
                attachments: body.attachments(id).to_vec(),
            });
            inst.add_operands(&self.operands);
        }
    }

    #[inline]
    fn value(&self, value: Value) -> Val {
        let cx = self.module.cx;
        let poison = |ty| cx.constant(cx.ir().poison(ty), None);
        match value.kind() {
            ValueKind::Inst(id) => {
                self.insts[id.index()].unwrap_or_else(|| poison(self.body[id].ty))
            }
            ValueKind::Param(index) => self.function.global().params[index as usize],
            ValueKind::Label(block) => {
                self.blocks[block.index()].unwrap_or_else(|| poison(Type::LABEL))
            }
            ValueKind::Global(_) | ValueKind::Const => cx.constant(value, Some(self.module)),
            ValueKind::Meta(arg) => match self.body[arg] {
                MetaArg::Node(node) => cx.node(node, Some(self.module)).0,
                MetaArg::String(text) => {
                    cx.metadata(Md::String(text), None)
                        .expect("a string has a handle")
                        .0
                }
                MetaArg::Value(inner) => self.described(inner).wrapped().0,
                // Only debug records hold lists.
                MetaArg::ArgList(_) => cx.node(cx.tuple(&[]), None).0,
            },
        }
    }

    /// Debug info may mention a global that was removed.
    fn described(&self, value: Value) -> Val {
        let (cx, module) = (self.module.cx, self.module.ir());
        let mut is_live = !matches!(cx.ir().const_kind(value), Some(Const::Pending(_)));
        cx.ir()
            .for_each_global_in(value, &mut |id| is_live &= module.get(id).is_some());
        self.value(if is_live {
            value
        } else {
            cx.ir().poison(module.constant_type(value))
        })
    }

    fn record(&self, ir: DebugRecord) -> Val {
        let mut values = Vec::new();
        let mut list_len = None;
        for arg in ir.meta_args() {
            match arg {
                MetaArg::Value(value) => values.push(self.described(value)),
                MetaArg::ArgList(list) => {
                    list_len = Some(self.body[list].len());
                    values.extend(self.body[list].iter().map(|&value| self.described(value)));
                }
                MetaArg::Node(_) | MetaArg::String(_) => {}
            }
        }
        let record = Val::create(
            self.module.cx,
            Type::VOID,
            Kind::Record(Box::new(Record { ir, list_len })),
        );
        record.add_operands(&values);
        record
    }

    #[inline]
    fn add<T: Into<Value>>(&mut self, values: impl IntoIterator<Item = T>) {
        for value in values {
            self.operands.push(self.value(value.into()));
        }
    }

    fn call(&mut self, id: CallId, blocks: impl IntoIterator<Item = Block>) -> Box<CallSite> {
        let body = self.body;
        let call = &body[id];
        self.add(body[call.args].iter().copied());
        self.add(
            call.bundles
                .iter()
                .flat_map(|&(_, operands)| body[operands].iter().copied()),
        );
        self.add(blocks);
        self.add([call.callee]);
        let mut cx = self.module.cx;
        if let Some(Const::InlineAsm(_)) = cx.ir().const_kind(call.callee) {
            let (asm, ty) = (self.value(call.callee), cx.ty(call.ty));
            cx.asm_types.insert(asm, ty);
        }
        Box::new(CallSite {
            ty: call.ty,
            attrs: call.attrs,
            convention: call.convention,
            tail: call.tail,
            arg_count: body[call.args].len(),
            bundles: call.bundles.map(|(shape, _)| shape),
        })
    }

    /// Also collects the operands.
    fn opcode(&mut self, id: InstId) -> (Opcode, Access) {
        let body = self.body;
        let op = body[id].op;
        let is_in_order = !matches!(
            op,
            Op::Call(_)
                | Op::Invoke { .. }
                | Op::CallBr { .. }
                | Op::CatchPad { .. }
                | Op::CleanupPad { .. }
        );
        if is_in_order {
            body.for_each_operand(id, |value| self.add([value]));
        }
        let mut memory = Access::plain(None);
        let opcode = match op {
            Op::Binary { op, .. } => Opcode::Binary(op),
            Op::FNeg(_) => Opcode::FNeg,
            Op::Cast { op, .. } => Opcode::Cast(op),
            Op::ICmp { predicate, .. } => Opcode::ICmp(predicate),
            Op::FCmp { predicate, .. } => Opcode::FCmp(predicate),
            Op::Select { .. } => Opcode::Select,
            Op::Freeze(_) => Opcode::Freeze,
            Op::Phi(edges) => Opcode::Phi(
                body[edges]
                    .iter()
                    .map(|edge| self.value(edge.block.into()))
                    .collect(),
            ),
            Op::Gep { source, .. } => Opcode::Gep(source),
            Op::ExtractElement { .. } => Opcode::ExtractElement,
            Op::InsertElement { .. } => Opcode::InsertElement,
            Op::ShuffleVector { mask, .. } => Opcode::ShuffleVector(body[mask].into()),
            Op::ExtractValue { indices, .. } => Opcode::ExtractValue(body[indices].into()),
            Op::InsertValue { indices, .. } => Opcode::InsertValue(body[indices].into()),
            Op::Alloca {
                allocated, align, ..
            } => {
                memory.align = align;
                Opcode::Alloca(allocated)
            }
            Op::Load { access, .. } => {
                memory = access;
                Opcode::Load
            }
            Op::Store { access, .. } => {
                memory = access;
                Opcode::Store
            }
            Op::AtomicRmw { op, access, .. } => {
                memory = access;
                Opcode::AtomicRmw(op)
            }
            Op::CmpXchg {
                align,
                orderings,
                scope,
                ..
            } => {
                memory = Access {
                    align,
                    ordering: orderings.success(),
                    scope,
                };
                Opcode::CmpXchg(orderings.failure())
            }
            Op::Fence { ordering, scope } => {
                memory = Access {
                    align: None,
                    ordering,
                    scope,
                };
                Opcode::Fence
            }
            Op::Call(call) => Opcode::Call(self.call(call, [])),
            Op::Invoke {
                call,
                normal,
                unwind,
            } => Opcode::Invoke(self.call(call, [normal, unwind])),
            Op::CallBr { call, .. } => {
                Opcode::CallBr(self.call(call, body.successors(body.block_of(id))))
            }
            Op::VaArg(_) => Opcode::VaArg,
            Op::LandingPad(_) => Opcode::LandingPad,
            Op::CatchPad { parent, args } => {
                self.add(body[args].iter().copied().chain([parent]));
                Opcode::CatchPad
            }
            Op::CleanupPad { parent, args } => {
                self.add(body[args].iter().copied().chain([parent]));
                Opcode::CleanupPad
            }
            Op::Ret(_) => Opcode::Ret,
            Op::Br(target) => {
                self.add([target]);
                Opcode::Br
            }
            Op::CondBr {
                if_true, if_false, ..
            } => {
                self.add([if_false, if_true]);
                Opcode::Br
            }
            Op::Switch { cases, .. } => {
                self.add(body.successors(body.block_of(id)));
                Opcode::Switch(
                    body[cases]
                        .iter()
                        .map(|case| self.value(case.value))
                        .collect(),
                )
            }
            Op::IndirectBr { targets, .. } => {
                self.add(body[targets].iter().copied());
                Opcode::IndirectBr
            }
            Op::Resume(_) => Opcode::Resume,
            Op::CatchSwitch {
                handlers, unwind, ..
            } => {
                self.add(unwind.iter().chain(&body[handlers]).copied());
                Opcode::CatchSwitch(unwind.is_some())
            }
            Op::CatchRet { target, .. } => {
                self.add([target]);
                Opcode::CatchRet
            }
            Op::CleanupRet { unwind, .. } => {
                self.add(unwind);
                Opcode::CleanupRet
            }
            Op::Unreachable => Opcode::Unreachable,
        };
        (opcode, memory)
    }
}
