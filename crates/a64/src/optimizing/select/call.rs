//! Calls under AAPCS64.

use super::*;
use crate::abi::{self, CALLEE_SAVED, CLOBBERED, Caller, Piece};
use crate::code::SCRATCH;
use crate::relocations::CALL26;
use irmill_codegen::abi::results_agree;
use irmill_codegen::symbols::Callee;
use irmill_ir::{Const, Convention, GlobalId, Linkage, TailKind};
use smallvec::SmallVec;

impl Selector<'_> {
    pub fn call(&mut self, inst: InstId, call: &Call) -> Held {
        match self.compiler.callee(call.callee) {
            _ if call.bundles.is_some() => self.decline("it has an operand bundle"),
            _ if self.is_refused(inst, call) => self.decline("a call is refused"),
            _ if self.compiler.returns_twice(call) => self.call_returning_twice(inst, call),
            Callee::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic, &self.body[call.args]),
            Callee::NamedIntrinsic => match Ops(self).target_intrinsic(inst, call) {
                Ok(outcome) => self.hold_outcome(outcome),
                Err(_) => self.decline("it has an intrinsic that is refused"),
            },
            _ => match self.cx.const_kind(call.callee) {
                Some(Const::InlineAsm(asm)) => self.inline_asm(inst, call, asm),
                _ => self.plain_call(inst, call),
            },
        }
    }

    /// Notes that the next instruction calls something, and returns it with what it changes.
    fn as_call(&mut self, inst: Inst) -> Inst {
        self.function.needs.uses_stack = true;
        self.tables.recent.clear();
        self.own_tables.sums.clear();
        Inst {
            writes: CLOBBERED,
            ..inst.with(traits::CHANGES_FLAGS)
        }
    }

    pub fn call_runtime(&mut self, name: &'static str, arguments: &[(Reg, Held, Repr)]) {
        let right = Operand::symbol(CALL26, self.output.unit.name(name));
        let reads = self.load_registers(arguments);
        let inst = self.as_call(Inst {
            right,
            reads,
            ..Inst::new(Kind::Call)
        });
        self.push(inst);
    }

    pub fn prepare(&mut self, inst: InstId, call: &Call) -> Option<Prepared<Inst>> {
        let body = self.body;
        let caller = self.callee.place_call(self.scope, body, inst, call).ok()?;
        let kind = self.kind_of_call(inst, call, &caller)?;
        let jumps = kind == Kind::TailCall;
        // The first two may move the stack pointer or `x29`, which this tier counts on across calls.
        if !jumps && (caller.pops_arguments() || call.convention == Convention::GHC)
            || self.callee.swift_error.is_some()
        {
            return None;
        }
        // Computing an argument may place another call.
        let pieces = SmallVec::<[Piece; 8]>::from_slice(&self.callee.arguments);
        let results = SmallVec::from_slice(&self.callee.results);
        let area = self.callee.area();
        let (mut transfer, result_area) =
            self.send_arguments(&body[call.args], &pieces, body[inst].ty, jumps)?;
        let right = match self.direct_callee(call.callee) {
            Some(target) => Operand::symbol(CALL26, target),
            // A function's mark admits a jump only through a scratch register.
            None if jumps => {
                transfer
                    .registers
                    .push((SCRATCH, self.sources(call.callee)[0], Repr::POINTER));
                Var::of(SCRATCH).into()
            }
            None => self.var(call.callee).into(),
        };
        let mut machine = Inst {
            right,
            ..Inst::new(kind)
        };
        if jumps {
            self.check_guard();
        }
        for &(at, from, bytes) in &transfer.copied {
            self.copy_memory(Self::outgoing(at), from, bytes);
        }
        self.store_stack_arguments(&transfer);
        if kind == Kind::Invoke && !right.is_memory() {
            machine.right = self.kept_apart(right.base).into();
        }
        machine.reads = self.load_registers(&transfer.registers);
        if !jumps {
            machine = self.as_call(machine);
            machine.writes = machine
                .writes
                .union(CALLEE_SAVED.without(abi::preserved(call.convention)));
            self.function.needs.outgoing = self.function.needs.outgoing.max(area);
            // Such an area goes in two steps, between which the unwinder must not count from `sp`.
            self.function.needs.frame_pointer |= area > 0xfff;
        }
        Some(Prepared {
            inst: machine,
            results,
            result_area,
        })
    }

    /// The instruction for a call whose pieces have just been placed. `None` if it must be a jump,
    /// but cannot be here.
    fn kind_of_call(&self, inst: InstId, call: &Call, caller: &Caller) -> Option<Kind> {
        let own = Caller::of_function(self.scope, self.id);
        // The epilogue would restore such a register.
        let fills_saved = !self
            .callee
            .registers()
            .intersection(abi::preserved(own.convention))
            .is_empty();
        let can_jump = self.callee.stack_bytes == 0
            && !fills_saved
            && own.pops_arguments() == caller.pops_arguments();
        let is_promised = call.tail == TailKind::Tail
            && caller.guarantees_tail_calls()
            && own.convention == call.convention;
        // The linker makes a branch to a missing weak function go on with the next instruction.
        let is_weak = |id: GlobalId| self.compiler.module[id].linkage == Linkage::ExternWeak;
        let is_sibling_call = || {
            call.tail == TailKind::Tail
                && !call.callee.as_global().is_some_and(is_weak)
                && self.settings.tail_calls
                && !self.function.needs.returns_twice
                && abi::preserved(own.convention) == abi::preserved(call.convention)
                && !self.own.hidden_result
                && !self.callee.hidden_result
                && results_agree(&self.own.results, &self.callee.results)
                && self.returns_next(inst)
        };
        match self.body[inst].op {
            _ if call.tail == TailKind::MustTail => {
                (can_jump && !caller.varargs).then_some(Kind::TailCall)
            }
            Op::Invoke { .. } => Some(Kind::Invoke),
            _ if can_jump && is_sibling_call() => Some(Kind::TailCall),
            _ if is_promised && self.returns_next(inst) => None,
            _ => Some(Kind::Call),
        }
    }
}
