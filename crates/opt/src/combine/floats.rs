//! Rewrites of floats. Each gives exactly the same result, but for the bits of a NaN, and so needs no
//! fast-math flag.

use super::Walker;
use crate::rules::Subject;
use irmill_ir::*;

/// The outcomes of a comparison, of which a predicate is a mask.
const EQUAL: usize = 1;
const GREATER: usize = 2;
const LESS: usize = 4;
const UNORDERED: usize = 8;
const ANY: usize = 15;

impl Walker<'_> {
    pub(super) fn float_identity(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        lhs: Value,
        rhs: Value,
    ) -> Option<Value> {
        let cx = self.env.cx;
        let ty = self.ty(lhs);
        if let (BinaryOp::FAdd | BinaryOp::FSub, Some(Op::FNeg(negated))) =
            (op, self.body.def(rhs).map(|def| def.op))
        {
            let opposite = if op == BinaryOp::FAdd {
                BinaryOp::FSub
            } else {
                BinaryOp::FAdd
            };
            return Some(self.emit(|builder| builder.binary_with(opposite, flags, lhs, negated)));
        }
        let fraction_bits = match cx.scalar_of(ty) {
            Type::FLOAT => 23,
            Type::DOUBLE => 52,
            _ => return None,
        };
        let bits = cx.as_float(cx.splat_lane(rhs))?;
        let sign = 1u128 << (cx.scalar_of(ty).scalar_bits()? - 1);
        let one = (sign >> 1) - (1 << fraction_bits);
        let is_zero =
            |signed_as: u128| bits == signed_as || flags.has(Flags::NSZ) && bits & !sign == 0;
        match op {
            BinaryOp::FAdd => is_zero(sign).then_some(lhs),
            BinaryOp::FSub => is_zero(0).then_some(lhs),
            BinaryOp::FMul | BinaryOp::FDiv if bits == one => Some(lhs),
            // The inverse of a power of two is exact, if it is normal.
            BinaryOp::FDiv
                if bits.trailing_zeros() >= fraction_bits
                    && (1..2 * one).contains(&(bits & !sign)) =>
            {
                let inverse = cx.float(ty, bits & sign | (2 * one - (bits & !sign)));
                Some(self.emit(|builder| builder.binary_with(BinaryOp::FMul, flags, lhs, inverse)))
            }
            _ => None,
        }
    }

    /// The value of a `float` or `double` constant.
    fn float_constant(&self, value: Value) -> Option<f64> {
        let bits = self.env.cx.as_float(value)?;
        match self.ty(value) {
            Type::FLOAT => Some(f32::from_bits(bits as u32).into()),
            Type::DOUBLE => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }

    /// The `float` that a `double` is exactly.
    fn as_single(&self, value: Value) -> Option<Value> {
        if self.ty(value) != Type::DOUBLE {
            return None;
        }
        let Some(wide) = self.float_constant(value) else {
            return self
                .cast_source(value, CastOp::FpExt)
                .filter(|&source| self.ty(source) == Type::FLOAT);
        };
        // A subnormal `float` may be flushed to zero, where the `double` is not.
        let narrow = wide as f32;
        (f64::from(narrow) == wide && !narrow.is_subnormal())
            .then(|| self.env.cx.float(Type::FLOAT, narrow.to_bits().into()))
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
        ty: Type,
    ) -> Option<Value> {
        let is_magnitude = lhs.as_inst().is_some_and(|def| {
            matches!(
                self.env.intrinsic(self.body, def),
                Some((Intrinsic::Fabs, _))
            )
        });
        let possible = match self.float_constant(rhs) {
            Some(limit) if limit.is_nan() => UNORDERED,
            Some(f64::INFINITY) => ANY & !GREATER,
            Some(f64::NEG_INFINITY) => ANY & !LESS,
            Some(limit) if is_magnitude && limit <= 0.0 => ANY & !LESS,
            _ if lhs == rhs => EQUAL | UNORDERED,
            _ => ANY,
        };
        let accepted = predicate as usize & possible;
        if accepted == 0 || accepted == possible {
            return Some(self.env.cx.splat_like(ty, Value::bool(accepted != 0)));
        }
        let (lhs, rhs) = (self.as_single(lhs)?, self.as_single(rhs)?);
        Some(self.emit(|builder| builder.fcmp(predicate, lhs, rhs)))
    }

    /// One comparison for the `and` or the `or` of two that have the same operands.
    pub(super) fn join_float_tests(
        &mut self,
        op: BinaryOp,
        first: Value,
        second: Value,
    ) -> Option<Value> {
        let test = |value: Value| match self.body.def(value)?.op {
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => Some((predicate, [lhs, rhs])),
            _ => None,
        };
        let (own, [lhs, rhs]) = test(first)?;
        let other = match test(second)? {
            (predicate, operands) if operands == [lhs, rhs] => predicate,
            (predicate, operands) if operands == [rhs, lhs] => predicate.swapped(),
            _ => return None,
        };
        let mask = if op == BinaryOp::And {
            own as usize & other as usize
        } else {
            own as usize | other as usize
        };
        Some(self.emit(|builder| builder.fcmp(FloatPredicate::ALL[mask], lhs, rhs)))
    }

    /// Does in `float` what C promotes to `double` and rounds back. A `double` has more than twice the
    /// digits, so rounding twice changes nothing for one basic operation.
    pub(super) fn narrow_operation(&mut self, wide: Value) -> Option<Value> {
        use BinaryOp::*;
        let inst = wide.as_inst().filter(|&inst| self.is_used_once(inst))?;
        match self.body[inst].op {
            Op::Binary {
                op: op @ (FAdd | FSub | FMul | FDiv),
                lhs,
                rhs,
            } => {
                let (lhs, rhs) = (self.as_single(lhs)?, self.as_single(rhs)?);
                // The narrow result may overflow where the wide one does not.
                let flags = self.body[inst].flags.without(Flags::NINF);
                Some(self.emit(|builder| builder.binary_with(op, flags, lhs, rhs)))
            }
            Op::FNeg(value) => {
                let value = self.as_single(value)?;
                Some(self.emit(|builder| builder.fneg(value)))
            }
            _ => match self.env.intrinsic(self.body, inst)? {
                (intrinsic @ (Intrinsic::Sqrt | Intrinsic::Fabs), &[value]) => {
                    let value = self.as_single(value)?;
                    Some(self.emit(|builder| builder.intrinsic(intrinsic, Type::FLOAT, &[value])))
                }
                _ => None,
            },
        }
    }
}
