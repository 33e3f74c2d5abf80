//! The integer intrinsics, at any width, in terms of plain arithmetic.

use crate::emit::Lowering;
use IntPredicate::*;
use Intrinsic::*;
use irmill_ir::*;

impl Lowering<'_> {
    /// The expansions that work on whole vectors too.
    pub fn integer_formula(&self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
        let (&a, &b) = args.first().zip(args.get(1))?;
        Some(match intrinsic {
            SMin => self.select(self.icmp(Slt, a, b), a, b),
            SMax => self.select(self.icmp(Sgt, a, b), a, b),
            UMin => self.select(self.icmp(Ult, a, b), a, b),
            UMax => self.select(self.icmp(Ugt, a, b), a, b),
            Abs => self.select(self.is_negative(a), self.neg(a), a),
            SCmp | UCmp => {
                let [above, below] = [Ugt, Ult].map(|order| {
                    self.resize(
                        self.icmp(order.with_sign(intrinsic == SCmp), a, b),
                        ty,
                        false,
                    )
                });
                self.sub(above, below)
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow => {
                let (result, overflows) = self.checked(intrinsic, a, b);
                self.pair(ty, result, overflows)
            }
            UAddSat | USubSat => {
                let (result, overflows) = self.checked(intrinsic, a, b);
                self.select(
                    overflows,
                    self.like(a, -i64::from(intrinsic == UAddSat)),
                    result,
                )
            }
            SAddSat | SSubSat => {
                let (result, overflows) = self.checked(intrinsic, a, b);
                self.select(overflows, self.extreme_toward(a), result)
            }
            SShlSat | UShlSat => {
                let shifted = self.shl(a, b);
                let signed = intrinsic == SShlSat;
                let intact = self.icmp(
                    Eq,
                    if signed {
                        self.ashr(shifted, b)
                    } else {
                        self.lshr(shifted, b)
                    },
                    a,
                );
                self.select(
                    intact,
                    shifted,
                    if signed {
                        self.extreme_toward(a)
                    } else {
                        self.like(a, -1)
                    },
                )
            }
            Fshl | Fshr => self.funnel(intrinsic == Fshl, a, b, args[2]),
            _ => return None,
        })
    }

    /// The least signed value if `value` is negative, and otherwise the greatest.
    fn extreme_toward(&self, value: Value) -> Value {
        let sign = self.ashr(
            value,
            self.like(value, i64::from(self.width(self.type_of(value))) - 1),
        );
        self.xor(sign, self.like_with(value, ApInt::signed_max))
    }

    fn checked(&self, intrinsic: Intrinsic, a: Value, b: Value) -> (Value, Value) {
        let adds = matches!(
            intrinsic,
            SAddWithOverflow | UAddWithOverflow | SAddSat | UAddSat
        );
        let result = if adds { self.add(a, b) } else { self.sub(a, b) };
        let overflows = match intrinsic {
            UAddWithOverflow | UAddSat => self.icmp(Ult, result, a),
            USubWithOverflow | USubSat => self.icmp(Ult, a, b),
            _ => self.is_negative(self.and(
                self.xor(result, a),
                self.xor(b, if adds { result } else { a }),
            )),
        };
        (result, overflows)
    }

    fn funnel(&self, left: bool, high: Value, low: Value, count: Value) -> Value {
        let width = i64::from(self.width(self.type_of(high)));
        if width == 1 {
            return if left { high } else { low };
        }
        if self.type_of(high) == Type::I128 && !count.is_constant() {
            return self.funnel_of_pairs(left, high, low, count);
        }
        let (count, rest) = match self
            .cx
            .as_u64(self.cx.splat_lane(count))
            .map(|known| (known % width as u64) as i64)
        {
            Some(known) => (self.like(high, known), self.like(high, width - 1 - known)),
            None => {
                let (op, modulus) = if width.count_ones() == 1 {
                    (BinaryOp::And, width - 1)
                } else {
                    (BinaryOp::URem, width)
                };
                let count = self.binary(op, count, self.like(high, modulus));
                (count, self.sub(self.like(high, width - 1), count))
            }
        };
        match left {
            true => self.or(self.shl(high, count), self.lshr(self.lshr_by(low, 1), rest)),
            false => self.or(self.shl(self.shl_by(high, 1), rest), self.lshr(low, count)),
        }
    }

    /// An integer as another type, or the nearest value that the type has.
    pub fn clamped(&self, value: Value, to: Type, signed: bool) -> Value {
        let from = self.type_of(value);
        let bits = self.width(to);
        let bound = |limit: ApInt| self.resize(self.cx.ap_int(limit), from, signed);
        let inside = match signed {
            _ if self.width(from) <= bits => value,
            true => self.apply(
                SMax,
                &[
                    self.apply(SMin, &[value, bound(ApInt::signed_max(bits))]),
                    bound(ApInt::signed_min(bits)),
                ],
            ),
            false => self.apply(UMin, &[value, bound(ApInt::all_ones(bits))]),
        };
        self.resize(inside, to, signed)
    }

    pub fn integer_intrinsic(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        let &a = args.first()?;
        let width = self
            .type_of(a)
            .int_bits()
            .filter(|&width| width <= Type::MAX_INT_BITS / 4)?;
        let doubled = |signed: bool, spare: u32| {
            [a, args[1]].map(|value| self.resize(value, Type::int(2 * width + spare), signed))
        };
        Some(match intrinsic {
            Ctpop => {
                let total = self
                    .limbs(a, false)
                    .into_iter()
                    .fold(self.i64(0), |total, limb| {
                        self.add(
                            total,
                            if width > 64 {
                                self.apply(Ctpop, &[limb])
                            } else {
                                self.count_ones(limb)
                            },
                        )
                    });
                self.resize(total, ty, false)
            }
            Ctlz | Cttz => self.resize(self.count_zeros(intrinsic, a, width), ty, false),
            Bswap | BitReverse => {
                let reverse = |limb| {
                    if intrinsic == Bswap {
                        self.apply(Bswap, &[limb])
                    } else {
                        self.reverse_bits(limb)
                    }
                };
                let limbs: Vec<_> = self
                    .limbs(a, false)
                    .into_iter()
                    .rev()
                    .map(reverse)
                    .collect();
                let whole = 64 * limbs.len() as u32;
                self.resize(
                    self.lshr_by(self.join_limbs(Type::int(whole), limbs), whole - width),
                    ty,
                    false,
                )
            }
            UMulWithOverflow if self.type_of(a) == Type::I128 => {
                let (product, overflows) = self.checked_product_of_pairs(a, args[1]);
                self.pair(ty, product, overflows)
            }
            SMulWithOverflow | UMulWithOverflow => {
                let signed = intrinsic == SMulWithOverflow;
                let [x, y] = doubled(signed, 0);
                let product = self.mul(x, y);
                let result = self.resize(product, self.type_of(a), false);
                self.pair(
                    ty,
                    result,
                    self.icmp(
                        Ne,
                        self.resize(result, self.type_of(product), signed),
                        product,
                    ),
                )
            }
            SMulFix | UMulFix | SMulFixSat | UMulFixSat | SDivFix | UDivFix | SDivFixSat
            | UDivFixSat => {
                let name = intrinsic.name();
                let scale = self.cx.as_i64(args[2])?;
                let signed = name.starts_with('s');
                let divides = name.contains("div");
                let [x, y] = doubled(signed, divides.into());
                let exact = match (divides, signed) {
                    (false, _) => self.binary(
                        if signed {
                            BinaryOp::AShr
                        } else {
                            BinaryOp::LShr
                        },
                        self.mul(x, y),
                        self.like(x, scale),
                    ),
                    (true, false) => self.binary(BinaryOp::UDiv, self.shl_by(x, scale as u32), y),
                    (true, true) => self.floor_divide(self.shl_by(x, scale as u32), y),
                };
                if name.ends_with("sat") {
                    self.clamped(exact, ty, signed)
                } else {
                    self.resize(exact, ty, false)
                }
            }
            Clmul => (0..width).fold(self.like(a, 0), |sum, bit| {
                let term = self.select(
                    self.resize(self.lshr_by(args[1], bit), Type::I1, false),
                    self.shl_by(a, bit),
                    self.like(a, 0),
                );
                self.xor(sum, term)
            }),
            _ => return None,
        })
    }

    fn floor_divide(&self, x: Value, y: Value) -> Value {
        let inexact = self.not(self.is_zero(self.binary(BinaryOp::SRem, x, y)));
        let rounded_up = self.and(inexact, self.is_negative(self.xor(x, y)));
        self.sub(
            self.binary(BinaryOp::SDiv, x, y),
            self.resize(rounded_up, self.type_of(x), false),
        )
    }

    /// Each step works on fields of twice the size, and has the mask of their low halves.
    const FIELDS: [(u32, i64); 3] = [
        (1, 0x5555_5555_5555_5555),
        (2, 0x3333_3333_3333_3333),
        (4, 0x0f0f_0f0f_0f0f_0f0f),
    ];

    fn count_ones(&self, limb: Value) -> Value {
        let in_bytes = Self::FIELDS.into_iter().fold(limb, |sums, (shift, mask)| {
            self.add(
                self.and(sums, self.i64(mask)),
                self.and(self.lshr_by(sums, shift), self.i64(mask)),
            )
        });
        self.lshr_by(self.mul(in_bytes, self.i64(0x0101_0101_0101_0101)), 56)
    }

    fn reverse_bits(&self, limb: Value) -> Value {
        Self::FIELDS
            .into_iter()
            .fold(self.apply(Bswap, &[limb]), |bits, (shift, mask)| {
                self.or(
                    self.shl_by(self.and(bits, self.i64(mask)), shift),
                    self.and(self.lshr_by(bits, shift), self.i64(mask)),
                )
            })
    }

    /// The limb nearest the counted end that is not zero decides, so the others are visited first.
    fn count_zeros(&self, intrinsic: Intrinsic, value: Value, width: u32) -> Value {
        let mut limbs: Vec<_> = (0..).step_by(64).zip(self.limbs(value, false)).collect();
        if intrinsic == Cttz {
            limbs.reverse();
        }
        limbs
            .into_iter()
            .fold(self.i64(width.into()), |further, (start, limb)| {
                let before = if intrinsic == Cttz {
                    start
                } else {
                    i64::from(width) - start - 64
                };
                let here = self.add(
                    self.apply(intrinsic, &[limb, Value::FALSE]),
                    self.i64(before),
                );
                self.select(self.is_zero(limb), further, here)
            })
    }
}
