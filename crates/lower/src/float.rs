//! The float operations that have no instruction: `half` and `bfloat` go through `float`, `fp128`
//! and 128-bit integers through the compiler's runtime, and wider integers through 128 bits and a
//! scale.

use crate::emit::Lowering;
use irmill_ir::*;

const FLOAT_PRECISION: u32 = 24;

/// The letters by which the compiler's runtime names a type.
pub fn runtime_letters(ty: Type) -> &'static str {
    match ty {
        Type::HALF => "hf",
        Type::FLOAT => "sf",
        Type::DOUBLE => "df",
        Type::X86_FP80 => "xf",
        Type::FP128 => "tf",
        Type::I64 => "di",
        _ => "ti",
    }
}

pub fn is_narrow(ty: Type) -> bool {
    matches!(ty, Type::HALF | Type::BFLOAT)
}

/// The bits of the exponent, and those below it.
pub fn format_of(ty: Type) -> (u32, u32) {
    ty.float_kind()
        .expect("only floats have a format")
        .field_widths()
}

impl Lowering<'_> {
    /// `2^exponent` or its negative, which is infinite if it is too large.
    pub fn power_of_two(&self, ty: Type, exponent: u32, negative: bool) -> Value {
        let (exponent_bits, below) = format_of(ty);
        let biased = ((1u128 << (exponent_bits - 1)) - 1 + u128::from(exponent))
            .min((1 << exponent_bits) - 1);
        let explicit_one = u128::from(ty == Type::X86_FP80) << 63;
        self.cx.float(
            ty,
            (u128::from(negative) << exponent_bits | biased) << below | explicit_one,
        )
    }

    /// Calls the C library's function for a type.
    pub fn libm(&self, name: &str, ret: Type, args: &[Value]) -> Value {
        let suffix = match self.type_of(args[0]) {
            Type::FLOAT => "f",
            ty if ty == self.target.long_double() => "l",
            Type::FP128 => "f128",
            _ => "",
        };
        self.call_external(&format!("{name}{suffix}"), ret, args)
    }

    /// A `half` or `bfloat` as a `float`, and anything else as it is.
    fn promoted(&self, value: Value) -> Value {
        if is_narrow(self.type_of(value)) {
            self.cast(CastOp::FpExt, value, Type::FLOAT)
        } else {
            value
        }
    }

    pub fn is_nan(&self, value: Value) -> Value {
        self.fcmp(FloatPredicate::Uno, value, value)
    }

    pub fn float(&self, op: Op, ty: Type) -> Option<Value> {
        Some(match op {
            Op::FNeg(value) => {
                let bits = self.as_integers(value);
                self.bitcast(self.xor(bits, self.like_with(bits, ApInt::signed_min)), ty)
            }
            Op::Binary { op, lhs, rhs } if is_narrow(ty) => self.cast(
                CastOp::FpTrunc,
                self.binary(op, self.promoted(lhs), self.promoted(rhs)),
                ty,
            ),
            Op::Binary {
                op: BinaryOp::FRem,
                lhs,
                rhs,
            } => self.libm("fmod", ty, &[lhs, rhs]),
            Op::Binary { op, lhs, rhs } => {
                self.call_external(&format!("__{}tf3", &op.name()[1..]), ty, &[lhs, rhs])
            }
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.compare_floats(predicate, lhs, rhs),
            Op::Cast {
                op: CastOp::FpExt,
                value,
            } => self.extend_float(value, ty),
            Op::Cast {
                op: CastOp::FpTrunc,
                value,
            } if ty == Type::BFLOAT => self.round_to_bfloat(value),
            Op::Cast {
                op: CastOp::FpTrunc,
                value,
            } => self.convert("trunc", value, ty, "2"),
            Op::Cast {
                op: op @ (CastOp::SiToFp | CastOp::UiToFp),
                value,
            } => self.int_to_float(op, value, ty),
            Op::Cast { op, value } => self.float_to_int(op, self.promoted(value), ty),
            _ => return None,
        })
    }

    fn convert(&self, verb: &str, value: Value, to: Type, suffix: &str) -> Value {
        self.call_external(
            &format!(
                "__{verb}{}{}{suffix}",
                runtime_letters(self.type_of(value)),
                runtime_letters(to)
            ),
            to,
            &[value],
        )
    }

    fn compare_floats(&self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Value {
        use FloatPredicate::*;
        let (routine, test) = match predicate {
            False | True => return Value::bool(predicate == True),
            _ if is_narrow(self.type_of(lhs)) => {
                return self.fcmp(predicate, self.promoted(lhs), self.promoted(rhs));
            }
            One => return self.or(self.fcmp(Olt, lhs, rhs), self.fcmp(Ogt, lhs, rhs)),
            Oeq => ("eq", IntPredicate::Eq),
            Ogt => ("gt", IntPredicate::Sgt),
            Oge => ("ge", IntPredicate::Sge),
            Olt => ("lt", IntPredicate::Slt),
            Ole => ("le", IntPredicate::Sle),
            Ord => ("unord", IntPredicate::Eq),
            _ => return self.not(self.fcmp(predicate.inverse(), lhs, rhs)),
        };
        let order = self.call_external(&format!("__{routine}tf2"), Type::I32, &[lhs, rhs]);
        self.icmp(test, order, self.like(order, 0))
    }

    fn extend_float(&self, value: Value, to: Type) -> Value {
        match self.type_of(value) {
            from if is_narrow(from) && to != Type::FLOAT => {
                self.cast(CastOp::FpExt, self.promoted(value), to)
            }
            Type::BFLOAT => self.bitcast(
                self.shl_by(self.resize(self.as_integers(value), Type::I32, false), 16),
                to,
            ),
            _ => self.convert("extend", value, to, "2"),
        }
    }

    fn round_to_bfloat(&self, value: Value) -> Value {
        let single = self.cast(CastOp::FpTrunc, value, Type::FLOAT);
        let mut bits = self.as_integers(single);
        if single != value {
            // Rounding twice is exact if the first goes to the odd neighbour.
            let [wanted, got] = [value, self.cast(CastOp::FpExt, single, self.type_of(value))]
                .map(|x| self.apply(Intrinsic::Fabs, &[x]));
            let [too_large, inexact] = [FloatPredicate::Olt, FloatPredicate::One]
                .map(|test| self.resize(self.fcmp(test, wanted, got), Type::I32, false));
            bits = self.or(self.sub(bits, too_large), inexact);
        }
        let half_to_even = self.add(
            self.and(self.lshr_by(bits, 16), self.like(bits, 1)),
            self.like(bits, 0x7fff),
        );
        let rounded = self.select(
            self.is_nan(single),
            self.or(bits, self.like(bits, 0x40_0000)),
            self.add(bits, half_to_even),
        );
        self.bitcast(
            self.resize(self.lshr_by(rounded, 16), Type::I16, false),
            Type::BFLOAT,
        )
    }

    /// An unsigned integer with only as many significant bits as a `float` holds. The last is set
    /// if any were dropped, so a second rounding gives what one would.
    fn round_to_odd(&self, value: Value) -> Value {
        let spare = self.width(self.type_of(value)) - FLOAT_PRECISION;
        let zeros = self.apply(Intrinsic::Ctlz, &[value, Value::FALSE]);
        let shift = self.apply(Intrinsic::USubSat, &[self.like(value, spare.into()), zeros]);
        let top = self.lshr(value, shift);
        let is_inexact = self.icmp(IntPredicate::Ne, self.shl(top, shift), value);
        self.shl(
            self.or(top, self.resize(is_inexact, self.type_of(value), false)),
            shift,
        )
    }

    fn int_to_float(&self, op: CastOp, value: Value, to: Type) -> Value {
        let signed = op == CastOp::SiToFp;
        let width = self.width(self.type_of(value));
        let verb = if signed { "float" } else { "floatun" };
        match width {
            // Whatever a `float` must round is beyond the range of `half`.
            _ if to == Type::HALF || to == Type::BFLOAT && width <= FLOAT_PRECISION => {
                self.cast(CastOp::FpTrunc, self.cast(op, value, Type::FLOAT), to)
            }
            _ if to == Type::BFLOAT && !signed => {
                let single = self.cast(op, self.round_to_odd(value), Type::FLOAT);
                self.cast(CastOp::FpTrunc, single, to)
            }
            _ if signed && (to == Type::BFLOAT || width > 128) => {
                let magnitude = self.cast(
                    CastOp::UiToFp,
                    self.apply(Intrinsic::Abs, &[value, Value::FALSE]),
                    to,
                );
                self.select(self.is_negative(value), self.fneg(magnitude), magnitude)
            }
            ..=64 if to == Type::FP128 => {
                self.convert(verb, self.resize(value, Type::I64, signed), to, "")
            }
            ..=64 if to == Type::X86_FP80 => {
                let wrap = self.select(
                    self.is_negative(value),
                    self.power_of_two(to, 64, false),
                    self.cx.zero(to),
                );
                self.binary(BinaryOp::FAdd, self.cast(CastOp::SiToFp, value, to), wrap)
            }
            // The bit that halving drops still decides a tie.
            ..=64 => {
                let large = self.is_negative(value);
                let halved = self.or(self.lshr_by(value, 1), self.and(value, self.i64(1)));
                let float = self.cast(CastOp::SiToFp, self.select(large, halved, value), to);
                self.select(large, self.binary(BinaryOp::FAdd, float, float), float)
            }
            65..=128 => self.convert(verb, self.resize(value, Type::I128, signed), to, ""),

            _ => {
                let zeros = self.resize(
                    self.apply(Intrinsic::Ctlz, &[value, Value::FALSE]),
                    Type::I32,
                    false,
                );
                let scale = self.apply(
                    Intrinsic::USubSat,
                    &[self.like(zeros, (width - 128).into()), zeros],
                );
                let shift = self.resize(scale, self.type_of(value), false);
                let top = self.lshr(value, shift);
                let sticky = self.resize(
                    self.icmp(IntPredicate::Ne, self.shl(top, shift), value),
                    Type::I128,
                    false,
                );
                self.apply(
                    Intrinsic::Ldexp,
                    &[
                        self.cast(op, self.or(self.resize(top, Type::I128, false), sticky), to),
                        scale,
                    ],
                )
            }
        }
    }

    fn float_to_int(&self, op: CastOp, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        let signed = op == CastOp::FpToSi;
        let verb = if signed { "fix" } else { "fixuns" };
        match self.width(to) {
            ..=64 if from == Type::FP128 => {
                self.resize(self.convert(verb, value, Type::I64, ""), to, false)
            }
            64 if !signed => {
                let limit = self.power_of_two(from, 63, false);
                let large = self.fcmp(FloatPredicate::Oge, value, limit);
                let reduced = self.binary(
                    BinaryOp::FSub,
                    value,
                    self.select(large, limit, self.cx.zero(from)),
                );
                self.xor(
                    self.cast(CastOp::FpToSi, reduced, to),
                    self.shl_by(self.resize(large, to, false), 63),
                )
            }
            ..=64 => self.cast(op, value, to),
            65..=128 => self.resize(self.convert(verb, value, Type::I128, ""), to, false),
            _ => {
                let magnitude = self.apply(Intrinsic::Fabs, &[value]);
                let parts = self.intrinsic(
                    Intrinsic::Frexp,
                    self.cx.struct_type(&[from, Type::I32], false),
                    &[magnitude],
                );
                let exponent = self.extract_value(parts, &[1]);
                let scale = self.apply(
                    Intrinsic::SMax,
                    &[
                        self.sub(exponent, self.like(exponent, 120)),
                        self.like(exponent, 0),
                    ],
                );
                let top = self.cast(
                    CastOp::FpToUi,
                    self.apply(Intrinsic::Ldexp, &[magnitude, self.neg(scale)]),
                    Type::I128,
                );
                let result = self.shl(self.resize(top, to, false), self.resize(scale, to, false));
                self.select(
                    self.fcmp(FloatPredicate::Olt, value, self.cx.zero(from)),
                    self.neg(result),
                    result,
                )
            }
        }
    }
}
