//! Atomic updates and fences. Every locked instruction is a full barrier, so orderings choose
//! nothing here.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Operand, Var, traits};
use crate::registers::*;
use crate::scalar_forms::Arithmetic;
use crate::types::Class;
use crate::{Cond, Form, RegSet, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{AtomicOrdering, InstId, RmwOp, SyncScope, Value};

const CHANCE_OF_RETRY: f32 = 0.1;

impl Selector<'_> {
    /// `xchg` or `xadd`.
    pub fn exchange(&mut self, form: Form, size: Size, value: Var, place: Operand) -> Var {
        let lock = if form == XCHG { 0 } else { traits::LOCKED };
        self.define(
            Class::General,
            size,
            self.combination(form, size, value, place, 0)
                .with(traits::PINNED | lock),
        )
    }

    fn locked(&mut self, inst: Inst) {
        self.push(inst.with(traits::PINNED | traits::LOCKED));
    }

    pub fn atomic_update(&mut self, inst: InstId, op: RmwOp, pointer: Value, value: Value) -> Held {
        let repr = self.repr_of(value);
        let place = self.address(pointer);
        let Some(forms) = Arithmetic::of_update(op) else {
            let operand = self.var(value);
            return self.exchange(XCHG, repr.size(), operand, place).into();
        };
        if self.plan.usages[inst.index()].count == 0 {
            let update = match self.immediate(value) {
                Some(imm) => {
                    Inst::consume(forms.with_immediate, repr.size(), Var::NONE, place, imm)
                }
                None => Inst::consume(forms.to_memory, repr.size(), self.var(value), place, 0),
            };
            self.locked(update);
            return Held::Nothing;
        }
        let operand = self.var(value);
        Held::Var(match op {
            RmwOp::Add => self.exchange(XADD, repr.size(), operand, place),
            RmwOp::Sub => {
                let negated = self.modify(NEG, repr.word(), operand, 0);
                self.exchange(XADD, repr.size(), negated, place)
            }
            _ => {
                let first = self.load_part(place, repr);
                let old = self.var_for(repr);
                self.copy(old, first);
                let again = self.start_loop();
                let new = self.combine(forms.to_register, repr.word(), old, operand);
                self.swap_if_equal(repr.size(), place, old, new);
                self.copy(old, Var::of(RAX));
                self.leave_if(Cond::NotEqual, again, CHANCE_OF_RETRY);
                old
            }
        })
    }

    /// Leaves what was in memory in `rax`.
    fn swap_if_equal(&mut self, size: Size, place: Operand, expected: Var, new: Var) {
        let rax = RegSet::of(&[RAX]);
        self.copy(Var::of(RAX), expected);
        self.locked(Inst {
            reads: rax,
            writes: rax,
            ..Inst::consume(CMPXCHG, size, new, place, 0)
        });
    }

    pub fn compare_exchange(&mut self, pointer: Value, expected: Value, new: Value) -> Held {
        self.compute_late_values();
        let size = self.repr_of(new).size();
        let place = self.address(pointer);
        let (expected, new) = (self.parts(expected), self.parts(new));
        let mut parts = Parts::new();
        if let [low, high] = new[..] {
            let regs = [RAX, RDX, RBX, RCX];
            for (reg, var) in regs.into_iter().zip([expected[0], expected[1], low, high]) {
                self.copy(Var::of(reg), var);
            }
            let reads = RegSet::of(&regs);
            let writes = RegSet::of(&regs[..2]);
            self.locked(Inst {
                reads,
                writes,
                ..Inst::consume(CMPXCHG16B, Size::S64, Var::NONE, place, 0)
            });
            parts.extend([RAX, RDX].map(|reg| self.take(reg, Size::S64)));
        } else {
            self.swap_if_equal(size, place, expected[0], new[0]);
            parts.push(self.take(RAX, size));
        }
        parts.push(self.set(Cond::Equal));
        self.hold(&parts)
    }

    /// Only a store followed by a load can pass each other on x86, and only a sequentially
    /// consistent fence forbids it.
    pub fn fence(&mut self, ordering: AtomicOrdering, scope: SyncScope) -> Held {
        if ordering == AtomicOrdering::SeqCst && scope != SyncScope::SINGLE_THREAD {
            self.locked(Inst::consume(
                OR_IMM,
                Size::S32,
                Var::NONE,
                Operand::at(Var::of(RSP)),
                0,
            ));
        }
        Held::Nothing
    }
}
