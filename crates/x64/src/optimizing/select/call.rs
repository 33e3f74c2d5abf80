//! Calls under the conventions of x86-64.

use super::Selector;
use crate::abi::{self, CALLEE_SAVED, Caller, Piece};
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::registers::*;
use crate::types::Repr;
use crate::{Reg, RegSet, RelocKind, Size};
use irmill_codegen::optimizing::select::*;
use irmill_codegen::symbols::Callee;
use irmill_ir::{AttrKind, Call, Const, Convention, InstId, Op, TailKind};
use smallvec::SmallVec;
use std::borrow::Cow;

const CLOBBERED: RegSet = GENERAL_REGS
    .union(VECTOR_REGS)
    .without(CALLEE_SAVED)
    .without(RegSet::of(&[RSP, RBP]));

impl Selector<'_> {
    pub fn call(&mut self, inst: InstId, call: &Call) -> Held {
        match self.compiler.callee(call.callee) {
            _ if call.bundles.is_some() => self.decline("it has an operand bundle"),
            _ if self.is_refused(inst, call) => self.decline("a call is refused"),
            _ if self.compiler.returns_twice(call) => self.call_returning_twice(inst, call),
            Callee::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic, &self.body[call.args]),
            Callee::NamedIntrinsic => self.target_intrinsic(inst, call),
            _ => match self.cx.const_kind(call.callee) {
                Some(Const::InlineAsm(asm)) => self.inline_asm(inst, call, asm),
                _ => self.plain_call(inst, call),
            },
        }
    }

    /// Fills registers for an instruction, and returns it with them among what it reads.
    pub fn fill_registers(&mut self, mut inst: Inst, registers: &[(Reg, Held, Repr)]) -> Inst {
        inst.reads = inst.reads.union(self.load_registers(registers));
        if registers.iter().any(|entry| entry.2.bits > 128) {
            inst.traits |= traits::PASSES_YMM;
        }
        inst
    }

    /// Notes that the next instruction calls something, and returns it with the registers that it
    /// changes.
    pub fn as_call(&mut self, inst: Inst) -> Inst {
        self.function.needs.uses_stack = true;
        self.tables.recent.clear();
        self.own_tables.scaled.clear();
        self.empty_x87_stack();
        Inst {
            writes: CLOBBERED,
            ..inst
        }
    }

    pub fn call_runtime(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        arguments: &[(Reg, Held, Repr)],
    ) {
        let right = Operand::symbol(RelocKind::Plt32, self.output.unit.name(name));
        let inst = self.as_call(Inst {
            right,
            ..Inst::new(Kind::Call)
        });
        let inst = self.fill_registers(inst, arguments);
        self.push(inst);
    }

    /// Puts the arguments of a `call` or an `invoke` in place. `None` if this tier cannot.
    pub fn prepare(&mut self, inst: InstId, call: &Call) -> Option<Prepared<Inst>> {
        let body = self.body;
        let module = self.compiler.module;
        let ty = self.body[inst].ty;
        let args = &body[call.args];
        let varargs = self.cx.signature(call.ty).varargs;
        let caller = Caller {
            types: self.types,
            convention: call.convention,
            varargs,
            source: body.source(inst),
        };
        let own = self.cx.attrs(call.attrs);
        let declared = module.callee_attrs(call);
        let typed = args.iter().enumerate().map(|(index, &arg)| {
            (
                body.type_of(module, arg),
                [own.param(index), declared.param(index)],
            )
        });
        if !self
            .callee
            .place_all(&caller, ty, [own.ret, declared.ret], typed)
            || varargs && call.convention == Convention::WIN64
        {
            return None;
        }
        let popped = self.callee.popped_bytes(&caller);
        let is_invoke = matches!(body[inst].op, Op::Invoke { .. });
        if self.callee.needs_baseline(&caller) || popped > 0 && is_invoke {
            return None;
        }
        // Computing an argument may place another call.
        let pieces = SmallVec::<[Piece; 8]>::from_slice(&self.callee.arguments);
        let results = SmallVec::from_slice(&self.callee.results);
        let stack_bytes = self.callee.stack_bytes.max(popped);
        let stack_align = self.callee.stack_align;
        let vectors = self.callee.vector_used;
        let kind = self.kind_of_call(inst, call, varargs)?;
        let jumps = kind == Kind::TailCall;
        // It would change `rbp`, which this tier counts on across calls.
        if call.convention == Convention::GHC
            && !(jumps && module.function(self.id).convention == Convention::GHC)
        {
            return None;
        }
        let (mut transfer, result_area) = self.send_arguments(args, &pieces, ty, jumps)?;
        if varargs {
            transfer
                .registers
                .push((RAX, Held::Int(vectors.into()), Repr::general(32)));
        }
        let mut machine = self.with_callee(kind, call, &mut transfer)?;
        if jumps {
            self.check_guard();
        } else {
            machine = self.as_call(machine);
            if popped > 0 {
                machine = machine.with(traits::POPS);
                // The callee's tail calls may move `rsp`, so an unwinder cannot count on it.
                self.function.needs.frame_pointer = true;
            }
            machine.writes = machine
                .writes
                .union(CALLEE_SAVED.without(abi::preserved(call.convention)));
            let needs = &mut self.function.needs;
            (needs.outgoing, needs.align) = (
                needs.outgoing.max(stack_bytes),
                needs.align.max(stack_align),
            );
        }
        self.store_arguments(&transfer);
        if kind == Kind::Invoke && machine.has(traits::INDIRECT) {
            machine.right = self.kept_apart(machine.right.base).into();
        }
        self.tables.recent.clear();
        Some(Prepared {
            inst: self.fill_registers(machine, &transfer.registers),
            results,
            result_area,
        })
    }

    /// The instruction for a call whose pieces have just been placed. `None` if it must be a jump,
    /// but cannot be here.
    fn kind_of_call(&self, inst: InstId, call: &Call, varargs: bool) -> Option<Kind> {
        let is_must_tail = call.tail == TailKind::MustTail;
        let has_stack_arguments = self.callee.stack_bytes > 0;
        let is_promised =
            call.tail == TailKind::Tail && abi::guarantees_tail_calls(call.convention);
        let own = self.compiler.module.function(self.id).convention;

        let own_varargs = self.cx.signature(self.compiler.module[self.id].ty).varargs;
        // The epilogue would restore such a register.
        let fills_saved = !self
            .callee
            .registers()
            .intersection(CALLEE_SAVED)
            .intersection(abi::preserved(own))
            .is_empty();
        let can_jump = !has_stack_arguments
            && !fills_saved
            && abi::pops_arguments(own, own_varargs)
                == abi::pops_arguments(call.convention, varargs);
        match self.body[inst].op {
            _ if is_must_tail => (can_jump && !varargs).then_some(Kind::TailCall),
            Op::Invoke { .. } => Some(Kind::Invoke),
            _ if can_jump && self.is_sibling_call(inst, call) => Some(Kind::TailCall),
            _ if is_promised && own == call.convention && self.returns_next(inst) => None,
            _ => Some(Kind::Call),
        }
    }

    /// An instruction of some kind that goes to the callee. The target of an indirect jump joins
    /// the transfer.
    fn with_callee(&mut self, kind: Kind, call: &Call, transfer: &mut Transfer) -> Option<Inst> {
        if let Some(target) = self.direct_callee(call.callee) {
            let right = Operand::symbol(RelocKind::Plt32, target);
            return Some(Inst {
                right,
                ..Inst::new(kind)
            });
        }
        if kind == Kind::TailCall {
            // The epilogue restores every other register that holds no argument.
            let is_free = |&reg: &Reg| transfer.registers.iter().all(|entry| entry.0 != reg);
            let reg = [RAX, R11].into_iter().find(is_free)?;
            transfer
                .registers
                .push((reg, self.sources(call.callee)[0], Repr::POINTER));
            return Some(Inst {
                right: Var::of(reg).into(),
                ..Inst::new(kind)
            });
        }
        let may_load = kind == Kind::Call && transfer.copied.is_empty();
        let right = if may_load {
            self.operand(call.callee, Size::S64)
        } else {
            self.var(call.callee).into()
        };
        let is_untracked = self
            .cx
            .has_attr(self.cx.attrs(call.attrs).function, AttrKind::NoCfCheck);
        Some(
            Inst {
                right,
                ..Inst::new(kind)
            }
            .with(traits::INDIRECT | if is_untracked { traits::NO_TRACK } else { 0 }),
        )
    }

    fn store_arguments(&mut self, transfer: &Transfer) {
        for &(at, from, bytes) in transfer.copied.iter() {
            self.copy_memory(Self::outgoing(at), from, bytes);
        }
        for &(at, value) in &transfer.own {
            self.store_extended(Self::outgoing(at), value);
            self.empty_x87_stack();
        }
        self.store_stack_arguments(transfer);
    }

    /// Whether the callee can return straight to our caller.
    fn is_sibling_call(&self, inst: InstId, call: &Call) -> bool {
        let own = self.compiler.module.function(self.id).convention;
        call.tail == TailKind::Tail
            && self.settings.tail_calls
            && !self.function.needs.returns_twice
            && abi::preserved(own) == abi::preserved(call.convention)
            && self.entry.result_pointer.is_none()
            && !self.callee.hidden_result
            && irmill_codegen::abi::results_agree(&self.own.results, &self.callee.results)
            && self.returns_next(inst)
    }
}
