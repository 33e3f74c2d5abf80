//! Atomic updates and fences. Every locked instruction is a full barrier, so orderings choose
//! nothing here.

use super::Emitter;
use super::values::SCRATCH;
use crate::forms::*;
use crate::registers::*;
use crate::scalar_forms::Arithmetic;
use crate::{Cond, Mem, Size};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::{AtomicOrdering, InstId, RmwOp, SyncScope, Value};

impl Emitter<'_> {
    pub fn atomic_update(&mut self, inst: InstId, op: RmwOp, pointer: Value, value: Value) {
        let size = self.result_repr(inst).size();
        let unused = self.values.states[inst.index()].uses == 0;
        let Some(forms) = Arithmetic::of_update(op) else {
            let mem = self.address(pointer);
            let reg = self.take(value);
            self.asm.op(XCHG, size, reg, mem);
            return self.define(inst, reg);
        };
        let loops = !unused && matches!(op, RmwOp::And | RmwOp::Or | RmwOp::Xor);
        if loops {
            self.claim(&[RAX]);
        }
        let mem = self.address(pointer);
        if let Some(immediate) = self.immediate(value)
            && unused
        {
            self.asm.lock();
            return self
                .asm
                .unary_imm(forms.with_immediate, size, mem, immediate);
        }
        let reg = self.take(value);
        if loops {
            self.load_reg(RAX, mem, size);
            let again = self.asm.here();
            self.asm.mov(SCRATCH, RAX);
            self.asm.op(forms.to_memory, size, reg, SCRATCH);
            self.asm.lock();
            self.asm.op(CMPXCHG, size, SCRATCH, mem);
            self.asm.jump_if(Cond::NotEqual, again);
            return self.define(inst, RAX);
        }
        if op == RmwOp::Sub && !unused {
            self.asm.unary(NEG, size, reg);
        }
        self.asm.lock();
        self.asm
            .op(if unused { forms.to_memory } else { XADD }, size, reg, mem);
        self.define(inst, reg);
    }

    pub fn compare_exchange(&mut self, inst: InstId, pointer: Value, expected: Value, new: Value) {
        let repr = self.repr_of(new);
        let slot;
        if repr.bits == 128 {
            self.claim(&[RAX, RCX, RDX]);
            self.stack.to_save.insert(RBX);
            let mem = self.address(pointer);
            let expected = self.image(expected);
            let new = self.image(new);
            for (reg, half) in [
                (RAX, expected),
                (RDX, expected.offset(8)),
                (RBX, new),
                (RCX, new.offset(8)),
            ] {
                self.load_reg(reg, half, Size::S64);
            }
            self.asm.lock();
            self.asm.unary(CMPXCHG16B, Size::S64, mem);
            slot = self.define_slot(inst);
            self.store_reg(slot.offset(8), RDX, Size::S64);
        } else {
            self.claim(&[RAX]);
            let mem = self.address(pointer);
            let new = self.reg(new);
            let expected = self.source(expected).0;
            self.fetch(RAX, expected, repr);
            self.asm.lock();
            self.asm.op(CMPXCHG, repr.size(), new, mem);
            slot = self.define_slot(inst);
        }
        self.store_reg(slot, RAX, repr.size().min(Size::S64));
        self.asm.unary(
            SETO.when(Cond::Equal),
            Size::S8,
            slot.offset(repr.bytes() as i32),
        );
    }

    /// Only a store followed by a load can pass each other on x86, and only a sequentially
    /// consistent fence forbids it.
    pub fn fence(&mut self, ordering: AtomicOrdering, scope: SyncScope) {
        if ordering == AtomicOrdering::SeqCst && scope != SyncScope::SINGLE_THREAD {
            self.asm.lock();
            self.asm.unary_imm(OR_IMM, Size::S32, Mem::at(RSP, 0), 0);
        }
    }
}
