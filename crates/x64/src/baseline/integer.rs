//! Arithmetic, comparisons, casts and selection for integers of up to 64 bits.
//!
//! The bits above a value's width are arbitrary, so everything is computed in 32 or 64 bits, and an
//! operation that looks downwards (division, a right shift, an odd-width comparison) extends its
//! operands first.

use super::moves::Source;
use super::values::SCRATCH;
use super::{Emitter, Fused};
use crate::forms::*;
use crate::registers::*;
use crate::scalar_forms::{Arithmetic, condition_code};
use crate::types::{Class, Repr};
use crate::{Cond, Reg, Rm, Size};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::{BinaryOp, CastOp, Flags, InstId, IntPredicate, Op, Value};

impl Emitter<'_> {
    /// A constant that fits an instruction's immediate, sign-extended.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        match value.as_small_int() {
            Some((_, small)) => Some(small as i32),
            None if value == Value::NULL => Some(0),
            None if value.is_constant() => self.cx.as_i64(value)?.try_into().ok(),
            None => None,
        }
    }

    /// The value, extended, in a register that must not be changed.
    #[inline]
    pub fn extended(&mut self, value: Value, signed: bool, size: Size) -> Reg {
        if self.repr_of(value).bits >= size.bits() {
            self.reg(value)
        } else {
            self.take_extended(value, signed, size)
        }
    }

    /// The value, extended, in a register that may be changed.
    #[inline]
    pub fn take_extended(&mut self, value: Value, signed: bool, size: Size) -> Reg {
        let (source, repr) = self.source(value);
        let reg = self.reuse_or_fresh(value, Class::General);
        self.fetch_extended(reg, source, repr.bits, signed, size);
        reg
    }

    pub fn multiply_by(&mut self, reg: Reg, size: Size, factor: i64) {
        match i32::try_from(factor) {
            Ok(1) => {}
            _ if factor.count_ones() == 1 && factor > 0 => {
                self.asm
                    .unary_imm(SHL_IMM, size, reg, factor.ilog2() as i32)
            }
            Ok(factor) => self.asm.op_imm(IMUL_IMM, size, reg, reg, factor),
            Err(_) => {
                self.asm.mov_imm(SCRATCH, factor as u64);
                self.asm.op(IMUL, size, reg, SCRATCH);
            }
        }
    }

    /// Returns a register with `lhs op rhs`, and leaves the flags of the operation.
    #[inline]
    pub fn arithmetic(&mut self, forms: Arithmetic, size: Size, lhs: Value, rhs: Value) -> Reg {
        let reg = self.take(lhs);
        if let Some(immediate) = self.immediate(rhs) {
            self.asm
                .unary_imm(forms.with_immediate, size, reg, immediate);
        } else {
            let right = self.reg_or_memory(rhs, size);
            self.asm.op(forms.to_register, size, reg, right);
        }
        reg
    }

    pub fn integer_binary(&mut self, inst: InstId, op: BinaryOp, mut lhs: Value, mut rhs: Value) {
        let repr = self.result_repr(inst);
        let size = repr.word();
        if op.is_commutative()
            && (lhs.is_constant() || self.dies_in_register(rhs) && !self.dies_in_register(lhs))
        {
            (lhs, rhs) = (rhs, lhs);
        }
        let reg = match op {
            BinaryOp::Mul => self.multiply(size, lhs, rhs),
            _ if op.is_shift() => self.shift(op, repr, lhs, rhs),
            _ => match Arithmetic::of(op) {
                Some(forms) => self.arithmetic(forms, size, lhs, rhs),
                None => self.divide(op, self.body[inst].flags, repr, lhs, rhs),
            },
        };
        self.define_in(inst.index(), repr, reg);
    }

    #[inline]
    fn multiply(&mut self, size: Size, lhs: Value, rhs: Value) -> Reg {
        let reg = self.take(lhs);
        if let Some(factor) = self.immediate(rhs) {
            self.multiply_by(reg, size, factor.into());
        } else {
            let right = self.reg_or_memory(rhs, size);
            self.asm.op(IMUL, size, reg, right);
        }
        reg
    }

    /// Puts a shift's count in `cl`. It must come before the instruction looks at any other
    /// operand.
    pub fn count_in_cl(&mut self, count: Value) {
        self.claim(&[RCX]);
        match self.source(count) {
            (source, repr) if repr.bits < 8 => {
                self.fetch_extended(RCX, source, repr.bits, false, Size::S32)
            }
            (source, repr) => self.fetch(RCX, source, repr),
        }
    }

    fn shift(&mut self, op: BinaryOp, repr: Repr, value: Value, count: Value) -> Reg {
        let size = repr.word();
        let constant = count.is_constant().then(|| self.cx.as_u64(count)).flatten();
        if constant.is_none() {
            self.count_in_cl(count);
        }
        let (reg, by_cl, by_constant) = match op {
            BinaryOp::Shl => (self.take(value), SHL_CL, SHL_IMM),
            BinaryOp::LShr => (self.take_extended(value, false, size), SHR_CL, SHR_IMM),
            _ => (self.take_extended(value, true, size), SAR_CL, SAR_IMM),
        };
        match constant {
            Some(count) => self
                .asm
                .unary_imm(by_constant, size, reg, count as i32 & 63),
            None => self.asm.unary(by_cl, size, reg),
        }
        reg
    }

    fn divide(&mut self, op: BinaryOp, flags: Flags, repr: Repr, lhs: Value, rhs: Value) -> Reg {
        let size = repr.word();
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        if let Some(power) = self
            .immediate(rhs)
            .filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)
            && (!signed || flags.has(Flags::EXACT))
        {
            let reg = self.take_extended(lhs, signed, size);
            match op {
                BinaryOp::URem => self.asm.unary_imm(AND_IMM, Size::S32, reg, power - 1),
                _ => self.asm.unary_imm(
                    if signed { SAR_IMM } else { SHR_IMM },
                    size,
                    reg,
                    power.ilog2() as i32,
                ),
            }
            return reg;
        }
        self.claim(&[RAX, RDX]);
        let dividend = self.source(lhs).0;
        self.fetch_extended(RAX, dividend, repr.bits, signed, size);
        let divisor = self.extended(rhs, signed, size);
        if signed {
            self.asm.plain(if size == Size::S64 { CQO } else { CDQ });
        } else {
            self.asm.op(XOR, Size::S32, RDX, RDX);
        }
        self.asm
            .unary(if signed { IDIV } else { DIV }, size, divisor);
        if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) {
            RAX
        } else {
            RDX
        }
    }

    pub fn integer_compare(
        &mut self,
        inst: InstId,
        mut predicate: IntPredicate,
        mut lhs: Value,
        mut rhs: Value,
    ) {
        if lhs.is_constant() {
            (predicate, lhs, rhs) = (predicate.swapped(), rhs, lhs);
        }
        let repr = self.repr_of(lhs);
        if !repr.is_exact() {
            let size = repr.word();
            let signed = predicate.is_signed();
            let left = self.extended(lhs, signed, size);
            let right = self.extended(rhs, signed, size);
            self.asm.op(CMP, size, left, right);
        } else if let Some(immediate) = self.immediate(rhs) {
            match self.reg_or_memory(lhs, repr.size()) {
                Rm::Reg(reg) if immediate == 0 => self.asm.op(TEST, repr.size(), reg, reg),
                left => self.asm.unary_imm(CMP_IMM, repr.size(), left, immediate),
            }
        } else {
            let left = self.reg(lhs);
            let right = self.reg_or_memory(rhs, repr.size());
            self.asm.op(CMP, repr.size(), left, right);
        }
        self.define_flag(inst, condition_code(predicate));
    }

    /// Makes the result a condition on the flags, which a branch or a selection that follows at
    /// once reads directly.
    #[inline]
    pub fn define_flag(&mut self, inst: InstId, cond: Cond) {
        match self.only_user(inst).map(|user| user.op) {
            Some(Op::CondBr { condition, .. } | Op::Select { condition, .. })
                if condition == inst.into() =>
            {
                self.fused = Fused::Flags(cond);
            }
            _ => {
                let reg = self.fresh(Class::General);
                self.asm.unary(SETO.when(cond), Size::S8, reg);
                self.define_in(inst.index(), Repr::general(1), reg);
            }
        }
    }

    /// Sets the flags from an `i1`, and returns the condition under which it is true.
    #[inline]
    pub fn test(&mut self, value: Value) -> Cond {
        if let Fused::Flags(cond) = std::mem::replace(&mut self.fused, Fused::Nothing) {
            return cond;
        }
        let operand = self.reg_or_memory(value, Size::S8);
        self.asm.unary_imm(TEST_IMM, Size::S8, operand, 1);
        Cond::NotEqual
    }

    pub fn select(&mut self, inst: InstId, condition: Value, if_true: Value, if_false: Value) {
        let cond = self.test(condition);
        let repr = self.result_repr(inst);
        if repr.class == Class::General {
            let reg = self.take(if_false);
            let other = self.reg_or_memory(if_true, repr.word());
            self.asm.op(CMOVO.when(cond), repr.word(), reg, other);
            return self.define_in(inst.index(), repr, reg);
        }
        let otherwise = self.asm.new_label();
        let done = self.asm.new_label();
        let chosen = self.source(if_true).0;
        let rejected = self.source(if_false).0;
        if repr.class == Class::Vector {
            let reg = self.take(if_true);
            self.asm.jump_if(cond, done);
            self.fetch(reg, rejected, repr);
            self.define_in(inst.index(), repr, reg);
        } else {
            let slot = self.define_slot(inst);
            self.asm.jump_if(cond.negated(), otherwise);
            self.put(slot, chosen, repr);
            self.asm.jump(done);
            self.asm.bind(otherwise);
            self.put(slot, rejected, repr);
        }
        self.asm.bind(done);
    }

    pub fn cast(&mut self, inst: InstId, op: CastOp, value: Value) {
        let from = self.repr_of(value);
        let to = self.result_repr(inst);
        match op {
            CastOp::Bitcast => self.reinterpret(inst, value),
            _ if self.body[inst].ty.is_vector() => self.vector_cast(inst, op, value),
            CastOp::FpExt | CastOp::FpTrunc => self.resize_float(inst, value),
            CastOp::SiToFp | CastOp::UiToFp => self.int_to_float(inst, value, op == CastOp::SiToFp),
            CastOp::FpToSi | CastOp::FpToUi => self.float_to_int(inst, value, op == CastOp::FpToSi),
            _ if to.bits <= from.bits => self.reinterpret(inst, value),
            _ if to.class == Class::Memory => self.widen(inst, value, from, to),
            _ => {
                let signed = op == CastOp::SExt
                    || op == CastOp::AddrSpaceCast && self.extends_with_sign(value);
                let reg = self.take_extended(value, signed, to.word());
                self.define_in(inst.index(), to, reg);
            }
        }
    }

    /// Extends with zeros to more than 64 bits.
    fn widen(&mut self, inst: InstId, value: Value, from: Repr, to: Repr) {
        let (slot, filled) = if from.class == Class::General {
            let low = self.extended(value, false, Size::S64);
            let slot = self.define_slot(inst);
            self.put(slot, Source::Reg(low), Repr::POINTER);
            (slot, 8)
        } else {
            let slot = self.define_copy(inst, value);
            self.clear_spare_bits(slot, from.bits);
            (slot, from.bytes())
        };
        self.zero(
            slot.offset(filled as i32),
            to.bytes().next_multiple_of(8) - filled,
        );
    }
}
