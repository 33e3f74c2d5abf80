//! Vectors of `i1`. Between a comparison and its users one is a *mask*, with all bits of each lane
//! set or clear. Anywhere else it is one bit for each lane, in a general register.

use super::vector::Format;
use super::*;
use irmill_ir::FloatPredicate;

/// Whether it is a vector of `i1` that a register can hold as a mask.
pub fn is_mask(scope: &Scope, ty: Type) -> bool {
    scope.has_floats()
        && scope
            .types
            .cx
            .vector_of(ty)
            .is_some_and(|(lane, count)| lane == Type::I1 && count <= 16)
}

/// The largest lanes of which so many fit a register.
fn widest_lane(count: u32) -> Size {
    Size::within(16 / count).min(Size::S64)
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    pub(super) fn vector_compare(
        &mut self,
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Outcome {
        use IntPredicate::*;
        let format = self.format(self.type_of(lhs));
        let with_zero = match predicate {
            _ if !self.cx().is_zero(rhs) => None,
            Eq => Some(CMEQ_ZERO_VECTOR),
            Sgt => Some(CMGT_ZERO_VECTOR),
            Sge => Some(CMGE_ZERO_VECTOR),
            Slt => Some(CMLT_ZERO_VECTOR),
            Sle => Some(CMLE_ZERO_VECTOR),
            Ne => {
                let (a, b) = self.binary_tree(lhs, BinaryOp::And).unwrap_or((lhs, lhs));
                let (left, right) = (self.var(a), self.var(b));
                return Outcome::Mask(
                    self.lanewise(CMTST_VECTOR, format, left, right),
                    format.lane,
                );
            }
            _ => None,
        };
        let left = self.var(lhs);
        if let Some(form) = with_zero {
            return Outcome::Mask(self.lanewise(form, format, left, Var::NONE), format.lane);
        }
        let right = self.var(rhs);
        let (left, right) = if matches!(predicate, Slt | Sle | Ult | Ule) {
            (right, left)
        } else {
            (left, right)
        };
        let form = match predicate {
            Eq | Ne => CMEQ_VECTOR,
            Sgt | Slt => CMGT_VECTOR,
            Sge | Sle => CMGE_VECTOR,
            Ugt | Ult => CMHI_VECTOR,
            Uge | Ule => CMHS_VECTOR,
        };
        let mask = self.lanewise(form, format, left, right);
        self.mask_unless(predicate == Ne, mask, format)
    }

    fn mask_unless(&mut self, inverts: bool, mask: Var, Format { lane, size }: Format) -> Outcome {
        Outcome::Mask(
            if inverts {
                self.bitwise(MVN_VECTOR, size, mask, Var::NONE)
            } else {
                mask
            },
            lane,
        )
    }

    pub(super) fn vector_float_compare(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Outcome {
        use FloatPredicate::*;
        let format @ Format { lane, size } = self.format(self.type_of(lhs));
        let inverts = matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno);
        let (a, b) = (self.var(lhs), self.var(rhs));
        let mut compare =
            |form: Form, left, right| self.simd(form.float_lanes(lane, size), size, left, right);
        let mask = match if inverts {
            predicate.inverse()
        } else {
            predicate
        } {
            Oeq => compare(FCMEQ_VECTOR, a, b),
            Ogt => compare(FCMGT_VECTOR, a, b),
            Oge => compare(FCMGE_VECTOR, a, b),
            Olt => compare(FCMGT_VECTOR, b, a),
            Ole => compare(FCMGE_VECTOR, b, a),
            other => {
                let (above, below) = (
                    compare(
                        if other == One {
                            FCMGT_VECTOR
                        } else {
                            FCMGE_VECTOR
                        },
                        a,
                        b,
                    ),
                    compare(FCMGT_VECTOR, b, a),
                );
                self.bitwise(ORR_VECTOR, size, above, below)
            }
        };
        self.mask_unless(inverts, mask, format)
    }

    /// The lanes in which some vectors of `i1` are best combined, of which so many must fit.
    fn lane_for(&mut self, values: &[Value], count: u32) -> Size {
        let held = values.iter().find_map(|&value| self.0.held_mask(value));
        held.map_or(Size::S64, |(_, lane)| lane)
            .min(widest_lane(count))
    }

    /// A vector of `i1` as a mask with lanes of this size.
    pub(super) fn mask(&mut self, value: Value, lane: Size) -> Var {
        if let Some((mask, from)) = self.0.held_mask(value) {
            return self.resize_lanes(mask, from, lane, true);
        }
        let cx = self.cx();
        let count = self.count(self.type_of(value));
        let known = |index: u32| {
            cx.member(value, index.into()).filter(|&bit| {
                bit == Value::TRUE || bit == Value::FALSE || cx.is_undef_or_poison(bit)
            })
        };
        if value.is_constant() && (0..count).all(|index| known(index).is_some()) {
            return self.lane_constant(lane, |index| {
                if known(index % count) == Some(Value::TRUE) {
                    u64::MAX
                } else {
                    0
                }
            });
        }
        let bits = self.var(value);
        let whole = Format {
            lane,
            size: Size::S128,
        };
        let mut spread = self.bitwise(DUP_GENERAL.element(lane, 0), Size::S128, bits, Var::NONE);
        if count > 8 {
            let high = self.shift_by(BinaryOp::LShr, Size::S32, bits, 8);
            let high = self.bitwise(DUP_GENERAL.element(lane, 0), Size::S64, high, Var::NONE);
            spread = self.join_words(spread, high);
        }
        let weights = self.lane_constant(lane, |index| 1 << (index % 8));
        self.lanewise(CMTST_VECTOR, whole, spread, weights)
    }

    /// One bit for each lane of a mask.
    pub fn mask_bits(&mut self, mask: Var, lane: Size, count: u32) -> Var {
        let weights = self.lane_constant(
            lane,
            |index| if index < count { 1 << (index % 8) } else { 0 },
        );
        let mut format = Format {
            lane,
            size: Size::S128,
        };
        let mut weighted = self.bitwise(AND_VECTOR, Size::S128, mask, weights);
        if count > 8 {
            let high = self.shift_down(weighted, 8);
            weighted = self.lanewise(ZIP1_VECTOR, format, weighted, high);
            format.lane = Size::S16;
        }
        let sum = match lane {
            Size::S64 => self.simd(ADDP_SCALAR, Size::S64, weighted, Var::NONE),
            _ => self.lanewise(ADDV_VECTOR, format, weighted, Var::NONE),
        };
        let bits = self.transfer(sum, Class::General, Size::S32);
        self.0.bound(bits, count)
    }

    pub(super) fn mask_logic(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Outcome {
        let (vector, general) = match op {
            BinaryOp::And => (AND_VECTOR, AND),
            BinaryOp::Or => (ORR_VECTOR, ORR),
            _ => (EOR_VECTOR, EOR),
        };
        if self.0.held_mask(lhs).is_none() && self.0.held_mask(rhs).is_none() {
            let (left, right) = (self.var(lhs), self.var(rhs));
            return self.op(general, Size::S32, left, right).into();
        }
        let count = self.count(ty);
        let format = Format::of(self.lane_for(&[lhs, rhs], count), count);
        let left = self.mask(lhs, format.lane);
        if op == BinaryOp::Xor && self.splat_number(rhs) == Some(-1) {
            return self.mask_unless(true, left, format);
        }
        let right = self.mask(rhs, format.lane);
        Outcome::Mask(self.bitwise(vector, format.size, left, right), format.lane)
    }

    pub(super) fn vector_select(
        &mut self,
        ty: Type,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Outcome {
        let count = self.count(ty);
        let of_masks = is_mask(&self.0.scope(), ty);
        let all = [condition, if_true, if_false];
        if of_masks && all.iter().all(|&value| self.0.held_mask(value).is_none()) {
            let [condition, if_true, if_false] = all.map(|value| self.var(value));
            let chosen = self.op(AND, Size::S32, if_true, condition);
            let other = self.op(BIC, Size::S32, if_false, condition);
            return self.op(ORR, Size::S32, chosen, other).into();
        }
        let Format { lane, size } = if of_masks {
            Format::of(self.lane_for(&all, count), count)
        } else {
            self.format(ty)
        };
        let mask = self.mask(condition, lane);
        let is_zero = [if_true, if_false].map(|value| self.cx().is_zero(value));
        let mut side = |value| {
            if of_masks {
                self.mask(value, lane)
            } else {
                self.var(value)
            }
        };
        let result = match is_zero {
            [_, true] => {
                let chosen = side(if_true);
                self.bitwise(AND_VECTOR, size, chosen, mask)
            }
            [true, _] => {
                let other = side(if_false);
                self.bitwise(BIC_VECTOR, size, other, mask)
            }
            _ => {
                let operands = [mask, side(if_true), side(if_false)];
                self.update(BSL_VECTOR.wide(size), Class::Vector, size, operands)
            }
        };
        if of_masks {
            Outcome::Mask(result, lane)
        } else {
            result.into()
        }
    }

    pub fn shuffle_masks(&mut self, sources: [Value; 2], picks: &[u32]) -> Outcome {
        let count = self.count(self.type_of(sources[0]));
        let lane = self.lane_for(&sources, count.max(picks.len() as u32));
        Outcome::Mask(
            self.pick_lanes(sources, picks, lane.bytes(), |this, source| {
                this.mask(source, lane)
            }),
            lane,
        )
    }
}
