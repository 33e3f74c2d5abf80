//! `float` and `double` in SSE registers, and `x86_fp80` through the x87 stack, which is empty
//! between instructions.

use super::Emitter;
use super::moves::Source;
use super::values::{SCRATCH, VECTOR_SCRATCH};
use crate::forms::*;
use crate::registers::*;
use crate::scalar_forms::{
    FloatArithmetic, ROUND_TOWARD_ZERO, SignChange, by_width, conversion_size,
    float_condition_code, libm_name, x87_load_form, x87_store_form,
};
use crate::types::{Class, Repr};
use crate::{Cond, Mem, Reg, Size};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::{BinaryOp, FloatPredicate, InstId, Value};

impl Emitter<'_> {
    pub fn x87_load(&mut self, from: Mem, repr: Repr) {
        self.asm.unary(x87_load_form(repr), Size::S32, from);
    }

    pub fn x87_store(&mut self, to: Mem, repr: Repr) {
        self.asm.unary(x87_store_form(repr), Size::S32, to);
    }

    pub fn x87_push(&mut self, value: Value) {
        let image = self.image(value);
        self.x87_load(image, self.repr_of(value));
    }

    fn define_x87(&mut self, inst: InstId) {
        let slot = self.define_slot(inst);
        self.x87_store(slot, self.result_repr(inst));
    }

    pub fn float_binary(&mut self, inst: InstId, op: BinaryOp, lhs: Value, rhs: Value) {
        let Some(FloatArithmetic { sse, x87 }) = FloatArithmetic::of(op) else {
            return self.call_libm(inst, "fmod", &[lhs, rhs]);
        };
        let repr = self.result_repr(inst);
        if repr.class == Class::Memory {
            self.x87_push(lhs);
            self.x87_push(rhs);
            self.asm.x87(x87, 1);
            return self.define_x87(inst);
        }
        let reg = self.take(lhs);
        let right = self.reg_or_memory(rhs, repr.size());
        self.asm
            .vec3(by_width(repr, sse), Size::S128, reg, reg, right);
        self.define(inst, reg);
    }

    /// Calls the C library's function for `float` or `double`. These are too common to lower a
    /// whole function for.
    pub fn call_libm(&mut self, inst: InstId, name: &'static str, args: &[Value]) {
        for (number, &arg) in (0..).zip(args) {
            let (from, repr) = self.source(arg);
            self.pass(Reg::vector(number), from, repr);
        }
        self.call_runtime(inst, libm_name(name, self.result_repr(inst)));
        self.define(inst, XMM0);
    }

    pub fn change_sign(&mut self, inst: InstId, value: Value, change: SignChange) {
        let repr = self.result_repr(inst);
        if repr.class == Class::Memory {
            self.x87_push(value);
            self.asm.plain(if change == SignChange::Flip {
                FCHS
            } else {
                FABS
            });
            return self.define_x87(inst);
        }
        let reg = self.take(value);
        let (form, mask) = change.by_mask(repr.bits);
        self.fetch(VECTOR_SCRATCH, Source::Int(mask as i64), repr);
        self.asm.vec3(form, Size::S128, reg, reg, VECTOR_SCRATCH);
        self.define(inst, reg);
    }

    pub fn square_root(&mut self, inst: InstId, value: Value) {
        let repr = self.result_repr(inst);
        if repr.class == Class::Memory {
            self.x87_push(value);
            self.asm.plain(FSQRT);
            return self.define_x87(inst);
        }
        let reg = self.take(value);
        self.asm
            .vec3(by_width(repr, [SQRTSS, SQRTSD]), Size::S128, reg, reg, reg);
        self.define(inst, reg);
    }

    pub fn float_compare(
        &mut self,
        inst: InstId,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) {
        let (cond, swaps) = float_condition_code(predicate);
        let (lhs, rhs) = if swaps { (rhs, lhs) } else { (lhs, rhs) };
        let repr = self.repr_of(lhs);
        if repr.class == Class::Memory {
            self.x87_push(rhs);
            self.x87_push(lhs);
            self.asm.x87(FUCOMIP, 1);
            self.asm.x87(FSTP, 0);
        } else {
            let left = self.reg(lhs);
            let right = self.reg_or_memory(rhs, repr.size());
            self.asm
                .vec(by_width(repr, [UCOMISS, UCOMISD]), Size::S128, left, right);
        }
        let cond = cond.unwrap_or_else(|| {
            let reg = self.fresh(Class::General);
            self.asm.unary(SETO.when(Cond::Equal), Size::S8, reg);
            self.asm.unary(SETO.when(Cond::NoParity), Size::S8, SCRATCH);
            self.asm.op(TEST, Size::S8, reg, SCRATCH);
            if predicate == FloatPredicate::Oeq {
                Cond::NotEqual
            } else {
                Cond::Equal
            }
        });
        self.define_flag(inst, cond);
    }

    pub fn resize_float(&mut self, inst: InstId, value: Value) {
        let from = self.repr_of(value);
        let to = self.result_repr(inst);
        if from.class == Class::Memory || to.class == Class::Memory {
            self.x87_push(value);
            return self.define_x87(inst);
        }
        let reg = self.take(value);
        self.asm.vec3(
            by_width(from, [CVTSS2SD, CVTSD2SS]),
            Size::S128,
            reg,
            reg,
            reg,
        );
        self.define(inst, reg);
    }

    /// An unsigned source has fewer than 64 bits, so every source fits a signed 64-bit integer.
    pub fn int_to_float(&mut self, inst: InstId, value: Value, signed: bool) {
        let integer = self.extended(value, signed, Size::S64);
        let repr = self.result_repr(inst);
        if repr.class == Class::Memory {
            let slot = self.temporary_slot(Repr::POINTER);
            self.store_reg(slot, integer, Size::S64);
            self.asm.unary(FILD_64, Size::S32, slot);
            return self.define_x87(inst);
        }
        let reg = self.fresh(Class::Vector);
        // The conversion keeps the register's other lanes, and would wait for them.
        self.fetch(reg, Source::Int(0), repr);
        self.asm.vec3(
            by_width(repr, [CVTSI2SS, CVTSI2SD]),
            Size::S64,
            reg,
            reg,
            integer,
        );
        self.define(inst, reg);
    }

    pub fn float_to_int(&mut self, inst: InstId, value: Value, signed: bool) {
        let repr = self.repr_of(value);
        let reg = self.fresh(Class::General);
        if repr.class == Class::Memory {
            let control = self.temporary_slot(Repr::POINTER);
            let result = self.temporary_slot(Repr::POINTER);
            self.x87_push(value);
            self.asm.unary(FNSTCW, Size::S32, control);
            self.load_reg(reg, control, Size::S16);
            self.asm
                .unary_imm(OR_IMM, Size::S32, reg, ROUND_TOWARD_ZERO);
            self.store_reg(control.offset(2), reg, Size::S16);
            self.asm.unary(FLDCW, Size::S32, control.offset(2));
            self.asm.unary(FISTP_64, Size::S32, result);
            self.asm.unary(FLDCW, Size::S32, control);
            self.load_reg(reg, result, Size::S64);
        } else {
            // Out of range is poison, but programs lean on x86's answer, which depends on the
            // width.
            let size = conversion_size(self.result_repr(inst).bits, signed);
            let float = self.reg_or_memory(value, repr.size());
            self.asm
                .vec(by_width(repr, [CVTTSS2SI, CVTTSD2SI]), size, reg, float);
        }
        self.define(inst, reg);
    }

    /// The rounding mode as `FLT_ROUNDS` numbers it.
    pub fn get_rounding(&mut self, inst: InstId) {
        /// Two bits for each of the hardware's modes.
        const MODES: u64 = 0b00_10_11_01;
        self.claim(&[RCX]);
        let control = self.temporary_slot(Repr::POINTER);
        let reg = self.fresh(Class::General);
        let count = RCX;
        self.asm.unary(FNSTCW, Size::S32, control);
        self.load_reg(count, control, Size::S16);
        self.asm.unary_imm(SHR_IMM, Size::S32, count, 9);
        self.asm.unary_imm(AND_IMM, Size::S32, count, 6);
        self.asm.mov_imm(reg, MODES);
        self.asm.unary(SHR_CL, Size::S32, reg);
        self.asm.unary_imm(AND_IMM, Size::S32, reg, 3);
        self.define(inst, reg);
    }

    pub fn set_rounding(&mut self, mode: Value) {
        /// Two bits for each mode of `FLT_ROUNDS`, from the top, so that a shift by twice the mode
        /// lifts them to bit 10.
        const MODES: u64 = 0b11_00_10_01 << 4;
        self.count_in_cl(mode);
        let control = self.temporary_slot(Repr::POINTER);
        let reg = self.fresh(Class::General);
        self.asm.mov_imm(reg, MODES);
        self.asm.unary(SHL_CL, Size::S32, reg);
        self.asm.unary(SHL_CL, Size::S32, reg);
        self.asm
            .unary_imm(AND_IMM, Size::S32, reg, ROUND_TOWARD_ZERO);
        for (save, restore, shift) in [(FNSTCW, FLDCW, 0), (STMXCSR, LDMXCSR, 3)] {
            self.asm.unary(save, Size::S32, control);
            self.asm.unary_imm(SHL_IMM, Size::S32, reg, shift);
            self.asm
                .unary_imm(AND_IMM, Size::S32, control, !(ROUND_TOWARD_ZERO << shift));
            self.asm.op(OR_TO, Size::S32, reg, control);
            self.asm.unary(restore, Size::S32, control);
        }
    }
}
