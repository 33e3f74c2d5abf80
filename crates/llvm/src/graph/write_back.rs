//! Writes an open function back as a body of the IR.
//!
//! The graph can say things that a body cannot, such as a use of another function's value. Those
//! become poison, and the function keeps the fault for the verifier.

use super::{CallSite, Instruction, Kind, Meta, Opcode, Record, Val};
use crate::context::Cx;
use crate::module::Mod;
use irmill_ir::*;
use smallvec::SmallVec;

impl Val {
    /// The body grows in `scratch`, and the module gets a copy of just the right size.
    pub fn write_back(mut self, scratch: &mut Body) {
        scratch.clear();
        let (mut module, id) = (self.global().module, self.global().id);
        let mut writer = Writer {
            cx: self.cx,
            module,
            function: Some(self),
            body: std::mem::take(scratch),
            fault: None,
        };
        writer.function(self);
        *scratch = writer.body;
        let state = self.global_mut();
        state.is_changed = false;
        state.fault = writer.fault;
        let Some(function) = module.edit()[id].as_function_mut() else {
            return;
        };
        match self.first {
            Some(_) => function.set_body(scratch.snapshot()),
            None => function.body = BodyState::Declared,
        }
    }

    /// What a local value is in its function's body, once that is written back.
    pub fn slot(self) -> Option<Value> {
        self.slot
    }
}

/// A body with just one instruction, whose local operands are its parameters.
pub fn lower_alone(inst: Val, module: Mod) -> (Body, InstId) {
    let mut writer = Writer {
        cx: inst.cx,
        module,
        function: None,
        body: Body::default(),
        fault: None,
    };
    let block = writer.body.append_block();
    let id = writer.instruction(block, inst, inst.inst());
    (writer.body, id)
}

struct Writer {
    cx: Cx,
    module: Mod,
    function: Option<Val>,
    body: Body,
    fault: Option<&'static str>,
}

impl Writer {
    fn function(&mut self, function: Val) {
        for (index, &(mut param)) in (0..).zip(&function.global().params) {
            self.body.params.push(param.ty);
            self.body.set_name(Value::param(index), param.local_name());
            param.slot = Some(Value::param(index));
        }
        let mut count = 0;
        for mut block in function.children() {
            let id = self.body.append_block();
            self.body.set_name(id, block.local_name());
            if let Kind::Block(Some(label)) = block.kind {
                self.body.take_address(label, id);
            }
            block.slot = Some(id.into());
            for mut inst in block.children().filter(|child| !child.is_record()) {
                inst.slot = Some(InstId::from_index(count).into());
                count += 1;
            }
        }
        let mut records = Vec::new();
        for block in function.children() {
            let id = self.block(Some(block));
            for child in block.children() {
                match &child.kind {
                    Kind::Record(record) => records.push(self.record(child, record)),
                    Kind::Instruction(inst) => {
                        let new = self.instruction(id, child, inst);
                        // No record stands before a phi or a pad, so those wait for what follows.
                        if !records.is_empty()
                            && !self.body[new].op.is_phi()
                            && !self.body[new].op.is_pad()
                        {
                            self.body.set_records(new, &records);
                            records.clear();
                        }
                    }
                    _ => {}
                }
            }
            records.clear();
            if block.terminator().is_none() {
                self.fault = Some("a block has no terminator");
            }
        }
    }

    fn is_own(&self, local: Val) -> bool {
        self.function.is_some() && local.function() == self.function
    }

    fn block(&mut self, block: Option<Val>) -> Block {
        if let Some(block) = block
            && block.is_block()
            && self.is_own(block)
            && let Some(ValueKind::Label(id)) = block.slot.map(Value::kind)
        {
            return id;
        }
        self.fault = Some("an instruction names a block that is not in its function");
        let stray = self.body.create_block();
        self.body
            .set_name(stray, block.map_or(&[][..], Val::local_name));
        stray
    }

    #[inline]
    fn value(&mut self, value: Option<Val>) -> Value {
        let Some(value) = value else {
            self.fault = Some("an instruction uses a value that was deleted");
            return self.cx.ir().poison(Type::PTR);
        };
        match value.kind {
            Kind::Constant(..) | Kind::Global(_) => self.module.import(value),
            Kind::Block(_) => self.block(Some(value)).into(),
            Kind::Metadata(..) | Kind::Wrapper => {
                let arg = match value.kind {
                    Kind::Metadata(Md::String(text), _) => MetaArg::String(text),
                    Kind::Wrapper => MetaArg::Value(self.described(value.operand(0))),
                    _ => MetaArg::Node(Meta(value).id_in(self.cx)),
                };
                self.body.add_meta_arg(arg)
            }
            _ => match value.slot {
                Some(slot) if self.is_own(value) => slot,
                _ if self.function.is_none() => {
                    let param = Value::param(self.body.params.len() as u32);
                    self.body.params.push(value.ty);
                    self.body.set_name(param, value.local_name());
                    param
                }
                _ => {
                    self.fault = Some("an instruction uses a value that is not in its function");
                    self.cx.ir().poison(value.ty)
                }
            },
        }
    }

    /// Debug info may outlive the value that it describes.
    fn described(&mut self, value: Option<Val>) -> Value {
        let fault = self.fault;
        let value = self.value(value);
        self.fault = fault;
        value
    }

    fn record(&mut self, value: Val, record: &Record) -> DebugRecord {
        let mut ir = record.ir;
        let mut operands = value.operands();
        for arg in ir.meta_args_mut() {
            match arg {
                MetaArg::Value(value) => *value = self.described(operands.next().flatten()),
                MetaArg::ArgList(list) => {
                    let values: Vec<Value> = operands
                        .by_ref()
                        .take(record.list_len.unwrap_or(0))
                        .map(|value| self.described(value))
                        .collect();
                    *list = self.body.list(&values);
                }
                MetaArg::Node(_) | MetaArg::String(_) => {}
            }
        }
        ir
    }

    fn call(&mut self, site: &CallSite, values: &[Value]) -> CallId {
        let (&callee, values) = values.split_last().expect("a call has a callee");
        let (args, bundled) = values.split_at(site.arg_count);
        let &CallSite {
            ty,
            attrs,
            convention,
            tail,
            ..
        } = site;
        let args = self.body.list(args);
        let bundles = site.bundles.map(|shape| (shape, self.body.list(bundled)));
        self.body.add_call(Call {
            callee,
            ty,
            args,
            attrs,
            convention,
            tail,
            bundles,
        })
    }

    fn instruction(&mut self, block: Block, value: Val, inst: &Instruction) -> InstId {
        let successors = value.successors();
        let mut values = SmallVec::<[Value; 8]>::new();
        let mut blocks = SmallVec::<[Block; 4]>::new();
        for (index, operand) in value.operands().enumerate() {
            if successors.contains(&index) {
                blocks.push(self.block(operand));
            } else {
                values.push(self.value(operand));
            }
        }
        let op = self.op(inst, &values, &blocks);
        let id = self.body.append(
            block,
            Inst {
                op,
                ty: value.ty,
                flags: inst.flags,
            },
            Source::UNKNOWN,
        );
        self.body.set_name(id, value.local_name());
        self.body.set_location(id, inst.location);
        self.body.set_attachments(id, &inst.attachments);
        id
    }

    fn op(&mut self, inst: &Instruction, values: &[Value], blocks: &[Block]) -> Op {
        let access = inst.access;
        let Access {
            align,
            ordering,
            scope,
        } = access;
        match (&inst.opcode, values) {
            (&Opcode::Binary(op), &[lhs, rhs]) => Op::Binary { op, lhs, rhs },
            (Opcode::FNeg, &[value]) => Op::FNeg(value),
            (&Opcode::Cast(op), &[value]) => Op::Cast { op, value },
            (&Opcode::ICmp(predicate), &[lhs, rhs]) => Op::ICmp {
                predicate,
                lhs,
                rhs,
            },
            (&Opcode::FCmp(predicate), &[lhs, rhs]) => Op::FCmp {
                predicate,
                lhs,
                rhs,
            },
            (Opcode::Select, &[condition, if_true, if_false]) => Op::Select {
                condition,
                if_true,
                if_false,
            },
            (Opcode::Freeze, &[value]) => Op::Freeze(value),
            (Opcode::Phi(from), _) => {
                let edges: Vec<Edge> = values
                    .iter()
                    .zip(from)
                    .map(|(&value, &block)| Edge {
                        value,
                        block: self.block(Some(block)),
                    })
                    .collect();
                Op::Phi(self.body.list(&edges))
            }
            (&Opcode::Gep(source), &[base, ref indices @ ..]) => Op::Gep {
                source,
                base,
                indices: self.body.list(indices),
            },
            (Opcode::ExtractElement, &[vector, index]) => Op::ExtractElement { vector, index },
            (Opcode::InsertElement, &[vector, element, index]) => Op::InsertElement {
                vector,
                element,
                index,
            },
            (Opcode::ShuffleVector(mask), &[lhs, rhs]) => Op::ShuffleVector {
                lhs,
                rhs,
                mask: self.body.list(mask),
            },
            (Opcode::ExtractValue(path), &[aggregate]) => Op::ExtractValue {
                aggregate,
                indices: self.body.list(path),
            },
            (Opcode::InsertValue(path), &[aggregate, value]) => Op::InsertValue {
                aggregate,
                value,
                indices: self.body.list(path),
            },
            (&Opcode::Alloca(allocated), &[count]) => Op::Alloca {
                allocated,
                count,
                align,
            },
            (Opcode::Load, &[ptr]) => Op::Load { ptr, access },
            (Opcode::Store, &[value, ptr]) => Op::Store { value, ptr, access },
            (&Opcode::AtomicRmw(op), &[ptr, value]) => Op::AtomicRmw {
                op,
                ptr,
                value,
                access,
            },
            (&Opcode::CmpXchg(failure), &[ptr, expected, new]) => Op::CmpXchg {
                ptr,
                expected,
                new,
                align,
                orderings: Orderings::new(ordering, failure),
                scope,
            },
            (Opcode::Fence, _) => Op::Fence { ordering, scope },
            (Opcode::Call(site), _) => Op::Call(self.call(site, values)),
            (Opcode::Invoke(site), _) => Op::Invoke {
                call: self.call(site, values),
                normal: blocks[0],
                unwind: blocks[1],
            },
            (Opcode::CallBr(site), _) => Op::CallBr {
                call: self.call(site, values),
                fallthrough: blocks[0],
                indirect: self.body.list(&blocks[1..]),
            },
            (Opcode::VaArg, &[list]) => Op::VaArg(list),
            (Opcode::LandingPad, _) => Op::LandingPad(self.body.list(values)),
            (Opcode::CatchPad, &[ref args @ .., parent]) => Op::CatchPad {
                parent,
                args: self.body.list(args),
            },
            (Opcode::CleanupPad, &[ref args @ .., parent]) => Op::CleanupPad {
                parent,
                args: self.body.list(args),
            },
            (Opcode::Ret, _) => Op::Ret(values.first().copied()),
            (Opcode::Br, []) => Op::Br(blocks[0]),
            (Opcode::Br, &[condition]) => Op::CondBr {
                condition,
                if_true: blocks[1],
                if_false: blocks[0],
            },
            (Opcode::Switch(constants), &[value]) => {
                let cases: Vec<Edge> = constants
                    .iter()
                    .zip(&blocks[1..])
                    .map(|(&constant, &block)| Edge {
                        value: self.value(Some(constant)),
                        block,
                    })
                    .collect();
                Op::Switch {
                    value,
                    default: blocks[0],
                    cases: self.body.list(&cases),
                }
            }
            (Opcode::IndirectBr, &[address]) => Op::IndirectBr {
                address,
                targets: self.body.list(blocks),
            },
            (Opcode::Resume, &[exception]) => Op::Resume(exception),
            (&Opcode::CatchSwitch(unwinds), &[parent]) => Op::CatchSwitch {
                parent,
                handlers: self.body.list(&blocks[unwinds.into()..]),
                unwind: unwinds.then(|| blocks[0]),
            },
            (Opcode::CatchRet, &[pad]) => Op::CatchRet {
                pad,
                target: blocks[0],
            },
            (Opcode::CleanupRet, &[pad]) => Op::CleanupRet {
                pad,
                unwind: blocks.first().copied(),
            },
            (Opcode::Unreachable, _) => Op::Unreachable,
            _ => unreachable!("an instruction keeps the number of operands that it was built with"),
        }
    }
}
