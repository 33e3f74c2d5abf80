//! Division. By a constant it is a multiplication by a rounded reciprocal (Granlund and
//! Montgomery).

use super::*;

/// The least `shift`, and the `factor`, with which `n * factor >> shift` is `n / divisor` for every
/// `n` up to `largest`. The shift is at least `least_shift`, and the divisor is below `2^63`.
fn reciprocal(divisor: u64, largest: u64, least_shift: u32) -> (u128, u32) {
    let rounded_up = |shift: u32| ((1u128 << shift).div_ceil(divisor.into()), shift);
    let is_exact = |&(factor, shift): &(u128, u32)| {
        (factor * u128::from(divisor) - (1 << shift)) * u128::from(largest) < 1 << shift
    };
    (least_shift..128)
        .map(rounded_up)
        .find(is_exact)
        .expect("the sum of both widths is always enough")
}

/// A quotient and a remainder are often wanted together.
#[derive(Clone, Copy)]
pub struct Division {
    operands: [Value; 2],
    signed: bool,
    /// By the magnitude of the divisor, if that is a constant.
    quotient: Var,
    remainder: Option<Var>,
}

/// Selects quotients and remainders.
pub trait Divisions<'a>: Select<'a> {
    fn divide(&mut self, op: BinaryOp, flags: Flags, repr: Repr, lhs: Value, rhs: Value) -> Var {
        let size = repr.word();
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wants_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
        let dividend = self.extended(lhs, signed, size);
        let operands = [lhs, rhs];
        let earlier = self
            .tables
            .division
            .filter(|last| (last.operands, last.signed) == (operands, signed));
        let known = self.number(rhs).map(|divisor| {
            if signed {
                divisor
            } else {
                divisor & low_bits(repr.bits) as i64
            }
        });
        let Some(divisor) =
            known.filter(|&divisor| divisor > 0 || signed && divisor != 0 && divisor != i64::MIN)
        else {
            let (quotient, remainder) = earlier
                .and_then(|last| Some((last.quotient, last.remainder?)))
                .unwrap_or_else(|| {
                    let divisor = self.extended(rhs, signed, size);
                    self.divide_vars(signed, size, dividend, divisor)
                });
            self.tables.division = Some(Division {
                operands,
                signed,
                quotient,
                remainder: Some(remainder),
            });
            return if wants_quotient { quotient } else { remainder };
        };
        let magnitude = divisor.unsigned_abs();
        let twos = divisor.trailing_zeros();
        let down = if signed {
            BinaryOp::AShr
        } else {
            BinaryOp::LShr
        };
        let quotient = if let Some(earlier) = earlier {
            earlier.quotient
        } else if flags.has(Flags::EXACT) || !signed && magnitude.is_power_of_two() {
            let halved = self.shift_by(down, size, dividend, twos);
            let factor = inverse(magnitude >> twos) as i64;
            self.multiply_by(
                halved,
                size,
                if size == Size::S64 {
                    factor
                } else {
                    (factor as i32).into()
                },
            )
        } else if signed {
            self.signed_quotient(dividend, magnitude, size)
        } else {
            self.unsigned_quotient(
                dividend,
                magnitude,
                self.significant(dividend).clamp(1, repr.bits),
            )
        };
        if !flags.has(Flags::EXACT) {
            self.tables.division = Some(Division {
                operands,
                signed,
                quotient,
                remainder: None,
            });
        }
        if wants_quotient {
            return if divisor < 0 {
                self.negate(size, quotient)
            } else {
                quotient
            };
        }
        self.subtract_multiple(size, dividend, quotient, magnitude as i64)
    }

    /// For a dividend of which so many bits count.
    fn unsigned_quotient(&mut self, dividend: Var, divisor: u64, bits: u32) -> Var {
        let dividend = self.zero_extend(dividend, bits.max(32));
        let largest = low_bits(bits);
        let (factor, shift) = reciprocal(divisor, largest, 0);
        if shift < 64 && factor >> 63 == 0 && (factor * u128::from(largest)) >> 64 == 0 {
            let product = self.multiply_by(dividend, Size::S64, factor as i64);
            return self.shift_by(BinaryOp::LShr, Size::S64, product, shift);
        }
        let (factor, shift) = reciprocal(divisor, largest, 64);
        if factor >> 64 != 0 && divisor.is_multiple_of(2) {
            let halved = self.shift_by(BinaryOp::LShr, Size::S64, dividend, 1);
            return self.unsigned_quotient(halved, divisor / 2, bits - 1);
        }
        let high = self.high_product(false, dividend, factor as u64);
        if factor >> 64 == 0 {
            return self.shift_by(BinaryOp::LShr, Size::S64, high, shift - 64);
        }
        // The factor's 65th bit adds the dividend once more, and the sum is halved on the way so
        // that it fits.
        let difference = self.subtract_vars(Size::S64, dividend, high);
        let half = self.shift_by(BinaryOp::LShr, Size::S64, difference, 1);
        let average = self.add_vars(Size::S64, half, high);
        self.shift_by(BinaryOp::LShr, Size::S64, average, shift - 65)
    }

    fn signed_quotient(&mut self, dividend: Var, divisor: u64, size: Size) -> Var {
        if divisor.is_power_of_two() && divisor <= 1 << 31 {
            let rounded = self.add_if_negative(size, dividend, divisor - 1);
            return self.shift_by(BinaryOp::AShr, size, rounded, divisor.ilog2());
        }
        let sign = self.shift_by(BinaryOp::AShr, size, dividend, size.bits() - 1);
        if divisor.is_power_of_two() {
            let bias = self.shift_by(BinaryOp::LShr, size, sign, 64 - divisor.ilog2());
            let rounded = self.add_vars(size, dividend, bias);
            return self.shift_by(BinaryOp::AShr, size, rounded, divisor.ilog2());
        }
        let floor = if size == Size::S32 {
            let (factor, shift) = reciprocal(divisor, 1 << 31, 0);
            let wide = self.sign_extend(dividend, 32, Size::S64);
            let product = self.multiply_by(wide, Size::S64, factor as i64);
            self.shift_by(BinaryOp::AShr, Size::S64, product, shift)
        } else {
            let (factor, shift) = reciprocal(divisor, 1 << 63, 64);
            let high = self.high_product(true, dividend, factor as u64);
            // A factor from 2^63 up has been taken as negative.
            let high = if factor >> 63 == 0 {
                high
            } else {
                self.add_vars(size, high, dividend)
            };
            self.shift_by(BinaryOp::AShr, size, high, shift - 64)
        };
        self.subtract_vars(size, floor, sign)
    }
}

impl<'a, S: Select<'a>> Divisions<'a> for S {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reciprocals_are_exact_for_every_dividend() {
        for divisor in 1..600 {
            let (factor, shift) = reciprocal(divisor, 1023, 0);
            assert!(
                (0..1024).all(|n| (u128::from(n) * factor) >> shift == u128::from(n / divisor)),
                "{divisor}"
            );
            assert_eq!((divisor | 1).wrapping_mul(inverse(divisor | 1)), 1);
        }
    }
}
