//! Comparisons, and the vectors of `i1` that they make.
//!
//! Such a vector is one bit for each lane, in a general register. But one that comes from a
//! comparison is held as the comparison left it, with all bits of each lane set or clear, and its
//! users convert it to what they need.

use super::super::Selector;
use crate::types::{Class, Repr};
use irmill_codegen::optimizing::select::*;

use super::{Format, is_mask};
use crate::Size;
use crate::forms::*;
use crate::lane_forms::{
    COMPARE_EQUAL, COMPARE_FLOATS, COMPARE_GREATER, MOVE_MASK, float_compare_code,
    intrinsic_on_lanes,
};
use crate::optimizing::machine::{Inst, Kind, Var};
use irmill_ir::{BinaryOp, FloatPredicate, IntPredicate, Intrinsic, Op, Type, Value};
use irmill_target::x86::Features;

impl Selector<'_> {
    fn equal_lanes(&mut self, format: Format, left: Var, right: Var) -> Var {
        if format.lane < Size::S64 || self.has(Features::SSE41) {
            return self.combine(format.pick(COMPARE_EQUAL), format.size, left, right);
        }
        let halves = self.combine(PCMPEQD, format.size, left, right);
        let swapped = self.produce_vector(PSHUFD, format.size, halves, 0b10_11_00_01);
        self.combine(PAND, format.size, halves, swapped)
    }

    fn greater_lanes(&mut self, format: Format, signed: bool, left: Var, right: Var) -> Var {
        let size = format.size;
        let by_halves = format.lane == Size::S64 && !self.has(Features::SSE42);
        // Flipping a sign bit makes a signed comparison an unsigned one, which the low halves
        // always need.
        let flips = if signed { 0 } else { format.sign() } | if by_halves { 1 << 31 } else { 0 };
        let flips = (flips != 0).then(|| self.every(format, flips));
        let [left, right] = [left, right]
            .map(|var| flips.map_or(var, |flips| self.combine(PXOR, size, var, flips)));
        if !by_halves {
            return self.combine(format.pick(COMPARE_GREATER), size, left, right);
        }
        let greater = self.combine(PCMPGTD, size, left, right);
        let equal = self.combine(PCMPEQD, size, left, right);
        let low_greater = self.produce_vector(PSHUFD, size, greater, 0b10_10_00_00);
        let decided_low = self.combine(PAND, size, equal, low_greater);
        let decided = self.combine(POR, size, decided_low, greater);
        self.produce_vector(PSHUFD, size, decided, 0b11_11_01_01)
    }

    /// Returns a mask, and whether it is that of the opposite predicate.
    pub(super) fn compare_lanes(
        &mut self,
        predicate: IntPredicate,
        format: Format,
        left: Var,
        right: Var,
    ) -> (Var, bool) {
        use IntPredicate::*;
        let least = intrinsic_on_lanes(self.settings.features, Intrinsic::UMin, format.lane);
        match (predicate, least) {
            (Eq | Ne, _) => (self.equal_lanes(format, left, right), predicate == Ne),
            (Slt | Sge | Ult | Uge, _) => {
                self.compare_lanes(predicate.swapped(), format, right, left)
            }
            (Ugt | Ule, Some(least)) => {
                let least = self.combine(least, format.size, left, right);
                (self.equal_lanes(format, least, left), predicate == Ugt)
            }
            _ => (
                self.greater_lanes(format, predicate.is_signed(), left, right),
                matches!(predicate, Sle | Ule),
            ),
        }
    }

    fn compare_values(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> (Var, bool) {
        let format = self.format(self.type_of(lhs));
        let lane = rhs
            .is_constant()
            .then(|| self.cx.as_u64(self.cx.splat_lane(rhs)))
            .flatten();
        if predicate.is_equality() && format.lane < Size::S64 {
            return (
                self.lanewise(format.pick(COMPARE_EQUAL), format.size, lhs, rhs),
                predicate == IntPredicate::Ne,
            );
        }
        let left = self.var(lhs);
        // With a constant, the predicate that needs no inverse can be had.
        let has_least =
            intrinsic_on_lanes(self.settings.features, Intrinsic::UMin, format.lane).is_some();
        let (predicate, right) = match (predicate, lane) {
            (IntPredicate::Ult, Some(bound @ 1..)) if has_least => {
                (IntPredicate::Ule, self.every(format, bound - 1))
            }
            _ => (predicate, self.var(rhs)),
        };
        self.compare_lanes(predicate, format, left, right)
    }

    pub fn vector_compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Held {
        let format = self.format(self.type_of(lhs));
        let (mask, is_inverted) = self.compare_values(predicate, lhs, rhs);
        Held::Mask(
            if is_inverted {
                self.invert(format.size, mask)
            } else {
                mask
            },
            format.lane,
        )
    }

    pub fn vector_float_compare(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Held {
        let format = self.format(self.type_of(lhs));
        let left = self.var(lhs);
        let right = self.var(rhs);
        let mut compare = |predicate| {
            let (code, swaps) = float_compare_code(predicate).expect("the predicate has a code");
            let (left, right) = if swaps { (right, left) } else { (left, right) };
            self.combine_imm(
                format.pick(COMPARE_FLOATS),
                format.size,
                left,
                right,
                code.into(),
            )
        };
        let (form, [first, second]) = match predicate {
            FloatPredicate::One => (
                ANDPS,
                [FloatPredicate::Ord, FloatPredicate::Une].map(compare),
            ),
            FloatPredicate::Ueq => (
                ORPS,
                [FloatPredicate::Uno, FloatPredicate::Oeq].map(compare),
            ),
            _ => return Held::Mask(compare(predicate), format.lane),
        };
        Held::Mask(self.combine(form, format.size, first, second), format.lane)
    }

    /// The vector whose sign bits a comparison asks for, if that is left to the current
    /// instruction.
    fn sign_test(&self, condition: Value) -> Option<Value> {
        let Op::ICmp {
            predicate: IntPredicate::Slt,
            lhs,
            rhs,
        } = self.tree(condition)?
        else {
            return None;
        };
        (self.cx.is_zero(rhs) && self.type_of(lhs).is_vector()).then_some(lhs)
    }

    /// The bits of a vector of `i1`, straight from the vector whose signs they are.
    pub fn sign_bits(&mut self, condition: Value) -> Option<Var> {
        let source = self.sign_test(condition)?;
        let ty = self.type_of(source);
        let var = self.var(source);
        Some(self.mask_bits(var, self.format(ty).lane, self.count(ty)))
    }

    /// One bit for each of so many lanes of a mask.
    pub fn mask_bits(&mut self, mask: Var, lane: Size, count: u32) -> Var {
        let (mask, lane) = if lane == Size::S16 {
            (
                self.narrow_lanes(mask, lane, Size::S8, count, true),
                Size::S8,
            )
        } else {
            (mask, lane)
        };
        let format = Format::of(lane, count);
        let inst = Inst::produce(format.pick(MOVE_MASK), format.size, mask);
        let bits = self.define(Class::General, Size::S32, inst);
        self.bounded(bits, format.size.bytes() / lane.bytes())
    }

    /// A vector of `i1` as a mask with lanes of some size.
    pub(super) fn mask(&mut self, value: Value, lane: Size) -> Var {
        let count = self.count(self.type_of(value));
        let (mask, own) = match self.held(value) {
            Held::Mask(mask, own) => (mask, own),
            Held::Int(bits) => {
                return self.lane_constant(Format::of(lane, count), |lane| {
                    (bits >> lane & 1).wrapping_neg()
                });
            }
            _ => {
                let bits = self.var(value);
                let own = if count > 8 || lane == Size::S8 {
                    Size::S8
                } else if count > 4 || lane == Size::S16 {
                    Size::S16
                } else {
                    Size::S32
                };
                (self.spread_bits(bits, Format::of(own, count)), own)
            }
        };
        if own <= lane {
            self.extend_lanes(mask, own, lane, count, true)
        } else {
            self.narrow_lanes(mask, own, lane, count, true)
        }
    }

    /// Copies to each lane the byte that has its bit, and then each lane tests its own.
    fn spread_bits(&mut self, bits: Var, format: Format) -> Var {
        let bits = self.in_class(
            bits,
            Repr {
                class: Class::Vector,
                bits: 32,
            },
        );
        let source = |byte: u32| {
            Some((
                bits,
                if format.lane == Size::S8 {
                    byte / 8
                } else {
                    byte % format.lane.bytes()
                } as u8,
            ))
        };
        let copies = self.permute(&(0..format.size.bytes()).map(source).collect::<Vec<_>>());
        let own_bits = self.lane_constant(format, |lane| 1 << (lane % 8));
        let tested = self.combine(PAND, format.size, copies, own_bits);
        self.equal_lanes(format, tested, own_bits)
    }

    /// The size of the lanes in which some of these vectors of `i1` are held.
    fn mask_lane(&mut self, values: &[Value]) -> Option<Size> {
        values
            .iter()
            .filter_map(|&value| {
                if let Held::Mask(_, lane) = self.held(value) {
                    Some(lane)
                } else {
                    None
                }
            })
            .min()
    }

    pub(super) fn mask_logic(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Held {
        let (on_bits, on_lanes) = match op {
            BinaryOp::And => (AND, PAND),
            BinaryOp::Or => (OR, POR),
            _ => (XOR, PXOR),
        };
        let Some(lane) = self.mask_lane(&[lhs, rhs]) else {
            let (left, right) = (self.var(lhs), self.var(rhs));
            return self.combine(on_bits, Size::S32, left, right).into();
        };
        let (left, right) = (self.mask(lhs, lane), self.mask(rhs, lane));
        Held::Mask(
            self.logic(on_lanes, Format::of(lane, self.count(ty)).size, left, right),
            lane,
        )
    }

    pub(super) fn shuffle_masks(&mut self, sources: [Value; 2], picks: &[u32]) -> Held {
        let count = self.count(self.type_of(sources[0]));
        let fits = |lane: &Size| {
            lane.bytes() * picks.len() as u32 <= if self.has(Features::AVX2) { 32 } else { 16 }
        };
        let widest = [Size::S64, Size::S32, Size::S16]
            .into_iter()
            .find(fits)
            .unwrap_or(Size::S8);
        let lane = self.mask_lane(&sources).unwrap_or(Size::S8).min(widest);
        let masks = sources.map(|source| self.mask(source, lane));
        let byte = |pick: u32, within: u32| {
            masks
                .get((pick / count) as usize)
                .map(|&mask| (mask, (pick % count * lane.bytes() + within) as u8))
        };
        let bytes: Vec<_> = picks
            .iter()
            .flat_map(|&pick| (0..lane.bytes()).map(move |within| byte(pick, within)))
            .collect();
        Held::Mask(self.permute(&bytes), lane)
    }

    pub fn blend(&mut self, format: Format, mask: Var, chosen: Var, otherwise: Var) -> Var {
        if self.has(Features::AVX) {
            let form = format.pick([VPBLENDVB, VPBLENDVB, VBLENDVPS, VBLENDVPD]);
            return self.define(
                Class::Vector,
                format.size,
                Inst {
                    left: otherwise,
                    right: chosen.into(),
                    extra: mask,
                    ..Inst::of(Kind::Blend, form, format.size)
                },
            );
        }
        let taken = self.combine(PAND, format.size, chosen, mask);
        let left = self.combine(PANDN, format.size, mask, otherwise);
        self.combine(POR, format.size, taken, left)
    }

    pub fn vector_select(
        &mut self,
        ty: Type,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Held {
        if is_mask(&self.types, ty) {
            let lane = self
                .mask_lane(&[condition, if_true, if_false])
                .unwrap_or(Size::S8);
            let [mask, chosen, otherwise] =
                [condition, if_true, if_false].map(|value| self.mask(value, lane));
            let format = Format::of(lane, self.count(ty));
            return Held::Mask(
                match (
                    self.cx.is_zero(if_false),
                    self.cx.splat_lane(if_true) == Value::TRUE,
                ) {
                    (true, _) => self.logic(PAND, format.size, mask, chosen),
                    (_, true) => self.logic(POR, format.size, mask, otherwise),
                    _ => self.blend(format, mask, chosen, otherwise),
                },
                lane,
            );
        }
        let format = self.format(ty);
        if let Some(extreme) = self.float_extreme(ty, condition, if_true, if_false) {
            return extreme.into();
        }
        if let Some(Op::ICmp {
            predicate,
            lhs,
            rhs,
        }) = self.body.def(condition).map(|def| def.op)
            && !predicate.is_equality()
            && [(lhs, rhs), (rhs, lhs)].contains(&(if_true, if_false))
        {
            let extreme = match if lhs == if_true {
                predicate
            } else {
                predicate.swapped()
            } {
                IntPredicate::Sgt | IntPredicate::Sge => Intrinsic::SMax,
                IntPredicate::Slt | IntPredicate::Sle => Intrinsic::SMin,
                IntPredicate::Ugt | IntPredicate::Uge => Intrinsic::UMax,
                _ => Intrinsic::UMin,
            };
            return self.extreme_of_values(format, extreme, lhs, rhs).into();
        }
        // A blend looks only at the sign of each byte, doubleword or quadword.
        if let Some(signs) = self.sign_test(condition)
            && self.format(self.type_of(signs)).lane == format.lane
            && format.lane != Size::S16
            && self.has(Features::AVX)
        {
            let [signs, chosen, otherwise] =
                [signs, if_true, if_false].map(|value| self.var(value));
            return self.blend(format, signs, chosen, otherwise).into();
        }
        let (mask, is_inverted) = match self.tree(condition) {
            Some(Op::ICmp {
                predicate,
                lhs,
                rhs,
            }) if self.format(self.type_of(lhs)).lane == format.lane => {
                self.compare_values(predicate, lhs, rhs)
            }
            _ => (self.mask(condition, format.lane), false),
        };
        let (if_true, if_false) = if is_inverted {
            (if_false, if_true)
        } else {
            (if_true, if_false)
        };
        let (form, other) = match (self.cx.is_zero(if_true), self.cx.is_zero(if_false)) {
            (_, true) => (PAND, if_true),
            (true, _) => (PANDN, if_false),
            _ => {
                let (chosen, otherwise) = (self.var(if_true), self.var(if_false));
                return self.blend(format, mask, chosen, otherwise).into();
            }
        };
        let other = self.vector_operand(other, format.size);
        self.logic(form, format.size, mask, other).into()
    }
}
