//! `float` and `double` in SSE registers. What is done on `x86_fp80` is handed to [`super::x87`].

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::{Constant, Inst, Var};
use crate::registers::*;
use crate::scalar_forms::{
    FloatArithmetic, SignChange, by_width, conversion_size, float_condition_code, libm_name,
};
use crate::types::{Class, Repr};
use crate::{Cond, Reg, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, FloatPredicate, Op, Type, Value};

impl Selector<'_> {
    pub fn float_binary(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Held {
        let Some(FloatArithmetic { sse, .. }) = FloatArithmetic::of(op) else {
            return self.call_libm("fmod", &[lhs, rhs]);
        };
        let repr = self.types.repr(ty);
        if repr.class == Class::Memory {
            return self.extended_binary(op, lhs, rhs);
        }
        let swaps = op.is_commutative()
            && (lhs.is_constant() || self.foldable_load(lhs, repr.bytes()).is_some());
        let (lhs, rhs) = if swaps { (rhs, lhs) } else { (lhs, rhs) };
        let left = self.var(lhs);
        let right = self.operand(rhs, repr.size());
        self.combine(by_width(repr, sse), repr.size(), left, right)
            .into()
    }

    pub fn call_libm(&mut self, name: &'static str, args: &[Value]) -> Held {
        let repr = self.repr_of(args[0]);
        let arguments: Vec<_> = (0..)
            .zip(args)
            .map(|(number, &arg)| (Reg::vector(number), self.sources(arg)[0], repr))
            .collect();
        self.call_runtime(libm_name(name, repr), &arguments);
        self.take(XMM0, repr.size()).into()
    }

    /// Of a float, or of each lane.
    pub fn change_sign(&mut self, ty: Type, value: Value, change: SignChange) -> Held {
        if ty == Type::X86_FP80 {
            return self.extended_unary(
                if change == SignChange::Flip {
                    FCHS
                } else {
                    FABS
                },
                value,
            );
        }
        let lane = self.types.repr(self.cx.scalar_of(ty)).size();
        let size = self.types.repr(ty).vector_size();
        let var = self.var(value);
        let (form, mask) = change.by_mask(lane.bits());
        let mask = self.every_lane(lane, size, mask);
        let inst = self.combination(form, size, var, mask.into(), 0);
        self.define(Class::Vector, self.types.repr(ty).size(), inst)
            .into()
    }

    pub fn square_root(&mut self, ty: Type, value: Value) -> Held {
        let repr = self.types.repr(ty);
        if repr.class == Class::Memory {
            return self.extended_unary(FSQRT, value);
        }
        let var = self.var(value);
        self.combine(by_width(repr, [SQRTSS, SQRTSD]), repr.size(), var, var)
            .into()
    }

    /// `minss` and its kin are exactly a selection between the operands of a strict comparison.
    pub fn float_extreme(
        &mut self,
        ty: Type,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Option<Var> {
        let Op::FCmp {
            predicate,
            lhs,
            rhs,
        } = self.body.def(condition)?.op
        else {
            return None;
        };
        let forms = match if (lhs, rhs) == (if_true, if_false) {
            predicate
        } else {
            predicate.swapped()
        } {
            _ if (lhs, rhs) != (if_true, if_false) && (lhs, rhs) != (if_false, if_true) => {
                return None;
            }
            FloatPredicate::Olt => [[MINSS, MINSD], [MINPS, MINPD]],
            FloatPredicate::Ogt => [[MAXSS, MAXSD], [MAXPS, MAXPD]],
            _ => return None,
        };
        let lane = Some(self.cx.scalar_of(ty))
            .filter(|&lane| matches!(lane, Type::FLOAT | Type::DOUBLE))?;
        let repr = self.types.repr(ty);
        let form = by_width(self.types.repr(lane), forms[usize::from(ty.is_vector())]);
        let size = if ty.is_vector() {
            repr.vector_size()
        } else {
            repr.size()
        };
        let (left, right) = (self.var(if_true), self.var(if_false));
        Some(self.combine(form, size, left, right))
    }

    /// Compares, and returns the condition for any predicate but `oeq` and `une`, which need the
    /// parity too.
    pub fn float_test(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Option<Cond> {
        let (cond, swaps) = float_condition_code(predicate);
        let repr = self.repr_of(lhs);
        let (lhs, rhs) = if swaps { (rhs, lhs) } else { (lhs, rhs) };
        if repr.class == Class::Memory {
            self.compare_extended_floats(lhs, rhs);
        } else {
            let left = self.var(lhs);
            let right = self.operand(rhs, repr.size());
            self.push(Inst::consume(
                by_width(repr, [UCOMISS, UCOMISD]),
                repr.size(),
                left,
                right,
                0,
            ));
        }
        cond
    }

    pub fn float_condition(&mut self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Cond {
        self.float_test(predicate, lhs, rhs).unwrap_or_else(|| {
            let equal = self.set(Cond::Equal);
            let ordered = self.set(Cond::NoParity);
            self.push(Inst::consume(TEST, Size::S8, equal, ordered, 0));
            if predicate == FloatPredicate::Oeq {
                Cond::NotEqual
            } else {
                Cond::Equal
            }
        })
    }

    pub fn resize_float(&mut self, value: Value, ty: Type) -> Held {
        let from = self.repr_of(value);
        let to = self.types.repr(ty);
        if from.class == Class::Memory {
            return self.narrow_extended(value, to).into();
        } else if to.class == Class::Memory {
            return self.widen_to_extended(value);
        }
        let var = self.var(value);
        let inst = self.combination(
            by_width(from, [CVTSS2SD, CVTSD2SS]),
            from.size(),
            var,
            var.into(),
            0,
        );
        self.define(Class::Vector, to.size(), inst).into()
    }

    /// An unsigned source has fewer than 64 bits, so every source fits a signed 64-bit integer.
    pub fn int_to_float(&mut self, value: Value, ty: Type, signed: bool) -> Held {
        let repr = self.types.repr(ty);
        let size = if repr.class == Class::Memory {
            Size::S64
        } else {
            conversion_size(self.repr_of(value).bits, signed)
        };
        let integer = self.extended(value, signed, size);
        if repr.class == Class::Memory {
            let scratch = self.scratch(16);
            self.store_part(scratch, integer, Repr::POINTER);
            return self.load_extended(FILD_64, scratch);
        }
        // The conversion keeps the register's other lanes, and would wait for them.
        let zeros = self.new_var(Class::Vector, repr.size());
        let clear = self.constant_inst(Constant::ZEROS, zeros, Size::S128);
        self.push(clear);
        let inst = self.combination(
            by_width(repr, [CVTSI2SS, CVTSI2SD]),
            size,
            zeros,
            integer.into(),
            0,
        );
        self.define(Class::Vector, repr.size(), inst).into()
    }

    pub fn float_to_int(&mut self, value: Value, to: Repr, signed: bool) -> Var {
        let from = self.repr_of(value);
        if from.class == Class::Memory {
            return self.extended_to_int(value);
        }
        // Out of range is poison, but programs lean on x86's answer, which depends on the width.
        let size = conversion_size(to.bits, signed);
        let float = self.operand(value, from.size());
        self.produce(by_width(from, [CVTTSS2SI, CVTTSD2SI]), size, float)
    }
}
