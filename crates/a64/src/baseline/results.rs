//! Makes what an operation has computed the result of its instruction.

use super::hooks::ALLOCATABLE;
use super::*;
use crate::machine::Var;
use crate::operations::{Outcome, is_mask};
use irmill_ir::CastOp;

impl Emitter<'_> {
    #[inline]
    pub fn define_outcome(&mut self, inst: InstId, outcome: Outcome) {
        match outcome {
            Outcome::Nothing => {}
            Outcome::Var(var) => self.define_var(inst, self.result_repr(inst), var),
            Outcome::Flag(cond) => match self.only_user(inst).map(|user| user.op) {
                Some(Op::CondBr { condition, .. }) if condition == inst.into() => {
                    self.fused = Fused::Flags(cond)
                }
                Some(Op::Select { condition, .. }) if condition == inst.into() => {
                    self.fused = Fused::Flags(cond)
                }
                _ => {
                    let var = Ops(self).set(cond);
                    self.define_var(inst, Repr::general(1), var);
                }
            },
            Outcome::Mask(mask, lane) => self.define_mask(inst, mask, lane),
            Outcome::Parts(parts) => self.define_parts(inst, &parts),
        }
    }

    /// A register with what a variable has, and with no value in it. An operation may have given
    /// back an operand.
    #[inline]
    fn unshared(&mut self, var: Var, size: Size) -> Reg {
        if ALLOCATABLE.contains(var.reg()) && !self.values.registers.is_occupied(var.reg()) {
            return var.reg();
        }
        let reg = self.fresh(Class::of(var.reg()));
        self.asm.mov(reg, var.reg(), size);
        reg
    }

    #[inline]
    pub fn define_var(&mut self, inst: InstId, repr: Repr, var: Var) {
        let reg = self.unshared(var, repr.size());
        self.define_in(inst.index(), repr, reg);
    }

    /// A mask stays one only for a next instruction that would make it again.
    fn define_mask(&mut self, inst: InstId, mask: Var, lane: Size) {
        let count = self.scope.types.cx.member_count(self.body[inst].ty) as u32;
        let wants_mask = |user: &Inst| match user.op {
            Op::Cast {
                op: CastOp::SExt | CastOp::ZExt,
                value,
            } => value == inst.into(),
            Op::Select { condition, .. } => condition == inst.into(),
            _ => false,
        };
        if self.only_user(inst).is_some_and(wants_mask) {
            return self.define_var(
                inst,
                Repr {
                    class: Class::Vector,
                    bits: count * lane.bits(),
                },
                mask,
            );
        }
        let bits = Ops(self).mask_bits(mask, lane, count);
        self.define_var(inst, self.result_repr(inst), bits);
    }

    fn define_parts(&mut self, inst: InstId, parts: &[Var]) {
        let types = self.scope.types;
        let ty = self.body[inst].ty;
        if let &[first, second] = parts
            && first != second
            && let Some(readers) = self.field_readers(inst)
        {
            let registers = [first, second].map(|part| self.unshared(part, Size::S128));
            return self.define_fields(readers, registers);
        }
        let slot = self.define_slot(inst);
        let mut parts = parts.iter();
        for index in 0..types.cx.member_count(ty) as u32 {
            let (offset, member) = types.member_at(ty, &[index]);
            let repr = types.repr(member);
            let (count, size) = if repr.class == Class::Memory {
                (2, Size::S64)
            } else {
                (1, repr.size())
            };
            for (at, part) in (offset as i32..).step_by(8).zip(parts.by_ref().take(count)) {
                self.asm.store(slot.plus(at), part.reg(), size);
            }
        }
    }

    /// Extends with zeros to more than 64 bits.
    pub fn widen(&mut self, inst: InstId, value: Value) {
        let (from, to) = (self.repr_of(value), self.result_repr(inst));
        let (slot, filled) = if from.class == Class::General {
            let low = Ops(self).extended(value, false, Size::S64);
            let slot = self.define_slot(inst);
            self.asm.store(slot, low.reg(), Size::S64);
            (slot, 8)
        } else {
            let slot = self.define_copy(inst, value);
            self.clear_spare_bits(slot, from.bits);
            (slot, from.bytes())
        };
        self.zero(
            slot.plus(filled as i32),
            to.bytes().next_multiple_of(8) - filled,
        );
    }

    /// A selection between values that no register holds.
    pub fn select_slot(&mut self, inst: InstId, condition: Value, if_true: Value, if_false: Value) {
        let jump = self.jump_on(condition);
        let repr = self.result_repr(inst);
        let (otherwise, done) = (self.asm.new_label(), self.asm.new_label());
        let (chosen, rejected) = (self.source(if_true).0, self.source(if_false).0);
        let slot = self.define_slot(inst);
        self.asm.jump_if(jump.negated(), otherwise);
        self.put_in_slot(slot, chosen, repr);
        self.asm.jump(done);
        self.asm.bind(otherwise);
        self.put_in_slot(slot, rejected, repr);
        self.asm.bind(done);
    }

    /// The lane of a register that an index names, if it is a constant.
    fn known_lane(&self, vector: Value, index: Value) -> Option<u32> {
        let cx = self.scope.types.cx;
        let lane = cx.as_u64(index)? % cx.member_count(self.type_of(vector));
        (self.repr_of(vector).class == Class::Vector).then_some(lane as u32)
    }

    /// The place of a lane of a vector in memory.
    fn lane_address(&mut self, vector: Mem, ty: Type, index: Value) -> Mem {
        let types = self.scope.types;
        if let Some(index) = types.cx.as_u64(index) {
            return vector
                .plus((index % types.cx.member_count(ty)) as i32 * types.lane_bytes(ty) as i32);
        }
        let offset = Ops(self).lane_offset(ty, index);
        let base = self.fresh(Class::General);
        self.asm.address(base, vector);
        Mem::at(
            Ops(self)
                .op(crate::forms::ADD, Size::S64, Var::of(base), offset)
                .reg(),
            0,
        )
    }

    pub fn extract_element(&mut self, inst: InstId, vector: Value, index: Value) {
        let repr = self.result_repr(inst);
        if let Some(lane) = self.known_lane(vector, index) {
            let reg = self.reg(vector);
            let var = Ops(self).extract_lane(Var::of(reg), lane, repr);
            return self.define_var(inst, repr, var);
        }
        let image = self.image(vector);
        let lane = self.lane_address(image, self.type_of(vector), index);
        self.define_loaded(inst, repr, lane);
    }

    pub fn insert_element(&mut self, inst: InstId, vector: Value, element: Value, index: Value) {
        let repr = self.result_repr(inst);
        if let Some(lane) = self.known_lane(vector, index) {
            let old = (!self.scope.types.cx.is_undef_or_poison(vector))
                .then(|| Var::of(self.reg(vector)));
            let var = Ops(self).insert_lane(old, repr.size(), lane, element);
            return self.define_var(inst, repr, var);
        }
        let slot = self.define_copy(inst, vector);
        let lane = self.lane_address(slot, self.body[inst].ty, index);
        self.write(lane, element);
    }

    pub fn shuffle(&mut self, inst: InstId, sources: [Value; 2], picks: &[u32]) {
        let (from, to) = (self.type_of(sources[0]), self.body[inst].ty);
        if is_mask(&self.scope, to) {
            let outcome = Ops(self).shuffle_masks(sources, picks);
            return self.define_outcome(inst, outcome);
        }
        let repr = self.result_repr(inst);
        if repr.class == Class::Vector && self.repr_of(sources[0]).class == Class::Vector {
            let var = Ops(self).shuffle(to, sources, picks);
            return self.define_var(inst, repr, var);
        }
        let count = self.scope.types.cx.member_count(from) as u32;
        let bytes = self.scope.types.lane_bytes(from);
        let images = sources.map(|source| self.image(source));
        let slot = self.define_slot(inst);
        for run in irmill_codegen::repr::runs_of_lanes(picks, count) {
            let from = images[run.side].plus((run.from * bytes) as i32);
            self.copy(slot.plus((run.to * bytes) as i32), from, run.length * bytes);
        }
    }
}
