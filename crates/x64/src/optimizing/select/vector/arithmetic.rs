//! Arithmetic on every lane, with a short exact sequence wherever the CPU has no one instruction.

use super::super::Selector;
use super::super::multiply_add::VECTOR_MULTIPLY_ADD;
use super::{Format, is_mask, splat_source};
use crate::forms::*;
use crate::lane_forms::{
    ADD_LANES, SUBTRACT_LANES, intrinsic_on_lanes, lane_intrinsic, lane_operation,
};
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Var, traits};
use crate::scalar_forms::{by_width, rounding_mode};
use crate::types::{Class, Repr};
use crate::{Form, Shape, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Type, Value};
use irmill_target::x86::Features;

impl Selector<'_> {
    fn add_lanes(&mut self, format: Format, left: Var, right: Var) -> Var {
        self.combine(format.pick(ADD_LANES), format.size, left, right)
    }

    pub(super) fn subtract_lanes(&mut self, format: Format, left: Var, right: Var) -> Var {
        self.combine(format.pick(SUBTRACT_LANES), format.size, left, right)
    }

    /// A form on two values, with a load in the second place if they commute.
    pub(super) fn lanewise(&mut self, form: Form, size: Size, lhs: Value, rhs: Value) -> Var {
        let commutes = self
            .combination(form, size, Var::NONE, Var::NONE.into(), 0)
            .has(traits::COMMUTES);
        let (lhs, rhs) = if commutes && (lhs.is_constant() || self.is_foldable_vector(lhs, size)) {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let left = self.var(lhs);
        let right = self.vector_operand(rhs, size);
        self.logic(form, size, left, right)
    }

    pub fn vector_binary(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Held {
        if is_mask(&self.types, ty) {
            return self.mask_logic(op, ty, lhs, rhs);
        }
        let format = self.format(ty);
        let either_way = [(lhs, rhs), (rhs, lhs)];
        let counted = |(sum, term)| match self.tree(term) {
            Some(Op::Cast {
                op: CastOp::ZExt,
                value,
            }) if is_mask(&self.types, self.type_of(value)) => Some((sum, value)),
            _ => None,
        };
        let inverted = |(kept, other)| {
            self.with_constant(other, BinaryOp::Xor, -1)
                .map(|inverted| (inverted, kept))
        };
        let rotation = either_way
            .into_iter()
            .find_map(|(left, right)| self.rotation(format, left, right));
        // A set lane of a mask is minus one.
        if op == BinaryOp::Add
            && let Some((sum, mask)) = either_way.into_iter().find_map(counted)
        {
            let sum = self.var(sum);
            let mask = self.mask(mask, format.lane);
            return Held::Var(self.subtract_lanes(format, sum, mask));
        }
        Held::Var(match op {
            BinaryOp::And => match either_way.into_iter().find_map(inverted) {
                Some((inverted, kept)) => self.lanewise(PANDN, format.size, inverted, kept),
                None => self.lanewise(PAND, format.size, lhs, rhs),
            },
            BinaryOp::Or | BinaryOp::Xor if rotation.is_some() => {
                let (value, count) = rotation.unwrap_or((lhs, 0));
                self.funnel_lanes(format, value, value, count)
            }
            BinaryOp::Or => self.lanewise(POR, format.size, lhs, rhs),
            BinaryOp::Xor => self.lanewise(PXOR, format.size, lhs, rhs),
            _ if op.is_shift() => self.shift_lanes(op, ty, lhs, rhs),
            _ => match lane_operation(&self.types, op, ty) {
                Some(form) => self.lanewise(form, format.size, lhs, rhs),
                None => self.multiply_values(format, lhs, rhs),
            },
        })
    }

    /// The value and the count, if two shifts are the halves of a rotation to the left.
    fn rotation(&self, format: Format, left: Value, right: Value) -> Option<(Value, u32)> {
        let Op::Binary {
            op: BinaryOp::Shl,
            lhs: value,
            rhs: count,
        } = self.tree(left)?
        else {
            return None;
        };
        let bits = i64::from(format.lane.bits());
        let count = self
            .number(self.cx.splat_lane(count))
            .filter(|count| (1..bits).contains(count))?;
        (self.with_constant(right, BinaryOp::LShr, bits - count)? == value)
            .then_some((value, count as u32))
    }

    /// `llvm.fshl` by a constant. A rotation by whole bytes is a shuffle.
    fn funnel_lanes(&mut self, format: Format, high: Value, low: Value, count: u32) -> Var {
        let (high, low) = (self.var(high), self.var(low));
        let unit = if self.has(Features::SSSE3) { 8 } else { 16 };
        if count == 0 {
            return high;
        } else if high == low && count.is_multiple_of(unit) {
            let bytes = format.lane.bytes();
            let source = |at: u32| {
                Some((
                    high,
                    (at - at % bytes + (at + bytes - count / 8) % bytes) as u8,
                ))
            };
            return self.permute(&(0..format.size.bytes()).map(source).collect::<Vec<_>>());
        }
        let raised = self.shift_lanes_by(BinaryOp::Shl, format, high, count);
        let lowered = self.shift_lanes_by(BinaryOp::LShr, format, low, format.lane.bits() - count);
        self.combine(POR, format.size, raised, lowered)
    }

    fn multiply_values(&mut self, format: Format, lhs: Value, rhs: Value) -> Var {
        let is_narrow = [lhs, rhs].map(|value| self.has_32_bit_lanes(value));
        if format.lane == Size::S64 && is_narrow == [true; 2] {
            // The instruction ignores the upper halves, so they need no clearing.
            let [lhs, rhs] = [lhs, rhs].map(|value| {
                self.with_constant(value, BinaryOp::And, 0xffff_ffff)
                    .unwrap_or(value)
            });
            return self.lanewise(PMULUDQ, format.size, lhs, rhs);
        }
        if let [Some(lhs), Some(rhs)] = [lhs, rhs].map(|value| self.signed_32_bit_lanes(value))
            && format.lane == Size::S64
            && self.has(Features::SSE41)
        {
            return self.lanewise(PMULDQ, format.size, lhs, rhs);
        }
        let (left, right) = (self.var(lhs), self.var(rhs));
        self.multiply_lanes(format, left, right, is_narrow)
    }

    /// If each 64-bit lane is plainly the sign extension of its lower half, a value with the same
    /// lower halves.
    fn signed_32_bit_lanes(&self, value: Value) -> Option<Value> {
        if let Some(raised) = self.with_constant(value, BinaryOp::AShr, 32) {
            return self
                .with_constant(raised, BinaryOp::Shl, 32)
                .or(Some(value));
        }
        let is_small = || {
            self.cx
                .as_i64(self.cx.splat_lane(value))
                .is_some_and(|number| i32::try_from(number).is_ok())
        };
        self.body
            .def(value)
            .map_or(value.is_constant() && is_small(), |def| {
                matches!(
                    def.op,
                    Op::Cast {
                        op: CastOp::SExt,
                        ..
                    }
                )
            })
            .then_some(value)
    }

    /// Whether the upper half of each 64-bit lane is plainly zero.
    fn has_32_bit_lanes(&self, value: Value) -> bool {
        let number = |value| self.cx.as_u64(self.cx.splat_lane(value));
        match self.body.def(value).map(|def| def.op) {
            Some(Op::Cast {
                op: CastOp::ZExt, ..
            }) => true,
            Some(Op::Binary {
                op: BinaryOp::And,
                rhs,
                ..
            }) => rhs.is_constant() && self.has_32_bit_lanes(rhs),
            Some(Op::Binary {
                op: BinaryOp::LShr,
                rhs,
                ..
            }) => rhs.is_constant() && number(rhs) >= Some(32),
            _ => value.is_constant() && number(value).is_some_and(|number| number >> 32 == 0),
        }
    }

    fn multiply_lanes(
        &mut self,
        format: Format,
        left: Var,
        right: Var,
        is_narrow: [bool; 2],
    ) -> Var {
        let size = format.size;
        match format.lane {
            Size::S8 => {
                let low_bytes = self.every_lane(Size::S16, size, 0xff);
                let even = self.combine(PMULLW, size, left, right);
                let even = self.combine(PAND, size, even, low_bytes);
                let lowered = self.modify(PSRLW_IMM, size, left, 8);
                let odd_only = self.combine(PANDN, size, low_bytes, right);
                let odd = self.combine(PMULLW, size, lowered, odd_only);
                self.combine(POR, size, even, odd)
            }
            Size::S16 => self.combine(PMULLW, size, left, right),
            Size::S32 if self.has(Features::SSE41) => self.combine(PMULLD, size, left, right),
            Size::S32 => {
                let [odd_left, odd_right] =
                    [left, right].map(|var| self.produce_vector(PSHUFD, size, var, 0b11_11_01_01));
                let products = [(left, right), (odd_left, odd_right)]
                    .map(|(left, right)| self.combine(PMULUDQ, size, left, right));
                let [even, odd] =
                    products.map(|product| self.produce_vector(PSHUFD, size, product, 0b10_00));
                self.combine(PUNPCKLDQ, size, even, odd)
            }
            _ => {
                let mut product = self.combine(PMULUDQ, size, left, right);
                for ((wide, other), _) in [(left, right), (right, left)]
                    .into_iter()
                    .zip(is_narrow)
                    .filter(|entry| !entry.1)
                {
                    let upper = self.modify(PSRLQ_IMM, size, wide, 32);
                    let cross = self.combine(PMULUDQ, size, upper, other);
                    let raised = self.modify(PSLLQ_IMM, size, cross, 32);
                    product = self.add_lanes(format, product, raised);
                }
                product
            }
        }
    }

    fn shift_lanes(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Var {
        let format = self.format(ty);
        if let Some(count) = rhs
            .is_constant()
            .then(|| self.cx.as_u64(self.cx.splat_lane(rhs)))
            .flatten()
        {
            let var = self.var(lhs);
            return self.shift_lanes_by(op, format, var, count as u32 % format.lane.bits());
        }
        if let Some(form) = lane_operation(&self.types, op, ty) {
            return self.lanewise(form, format.size, lhs, rhs);
        }
        let var = self.var(lhs);
        if splat_source(self.body, rhs).is_none() {
            let count = |lane: u32| {
                self.cx
                    .member(rhs, lane.into())
                    .and_then(|count| self.cx.as_u64(count))
                    .unwrap_or(0)
            };
            let factors: Vec<u64> = (0..32).map(|lane| 1 << (count(lane) % 64)).collect();
            let factors = self.lane_constant(format, |lane| factors[lane as usize]);
            return self.multiply_lanes(format, var, factors, [false; 2]);
        }
        // The instruction takes the low 64 bits for its count.
        let counts = self.var(rhs);
        let lowest = self.lane_constant(Format::of(Size::S64, 2), |_| 0xff);
        let count = self.combine(PAND, Size::S128, counts, lowest);
        let forms = match op {
            BinaryOp::Shl => [PSLLW, PSLLD, PSLLQ],
            BinaryOp::LShr => [PSRLW, PSRLD, PSRLQ],
            _ => [PSRAW, PSRAD, PSRAD],
        };
        self.combine(forms[format.lane as usize - 1], format.size, var, count)
    }

    pub(super) fn shift_lanes_by(
        &mut self,
        op: BinaryOp,
        format: Format,
        var: Var,
        count: u32,
    ) -> Var {
        let form = match (op, format.lane) {
            _ if count == 0 => return var,
            (BinaryOp::Shl, _) if count == 1 => return self.add_lanes(format, var, var),
            (BinaryOp::Shl, _) => format.pick([PSLLW_IMM, PSLLW_IMM, PSLLD_IMM, PSLLQ_IMM]),
            (BinaryOp::LShr, _) => format.pick([PSRLW_IMM, PSRLW_IMM, PSRLD_IMM, PSRLQ_IMM]),
            (_, Size::S16) => PSRAW_IMM,
            (_, Size::S32) => PSRAD_IMM,
            _ => {
                let shifted = self.shift_lanes_by(BinaryOp::LShr, format, var, count);
                let sign = self.every(format, format.sign() >> count);
                let flipped = self.combine(PXOR, format.size, shifted, sign);
                return self.subtract_lanes(format, flipped, sign);
            }
        };
        let shifted = self.modify(form, format.size, var, count as i32);
        if format.lane != Size::S8 {
            return shifted;
        }
        let own_bits = self.every(
            format,
            if op == BinaryOp::Shl {
                0xff << count
            } else {
                0xff >> count
            },
        );
        self.combine(PAND, format.size, shifted, own_bits)
    }

    /// `extreme` is `llvm.smin` or one of its kin.
    pub(super) fn extreme_of_values(
        &mut self,
        format: Format,
        extreme: Intrinsic,
        lhs: Value,
        rhs: Value,
    ) -> Var {
        if let Some(form) = intrinsic_on_lanes(self.settings.features, extreme, format.lane) {
            return self.lanewise(form, format.size, lhs, rhs);
        }
        let (left, right) = (self.var(lhs), self.var(rhs));
        self.extreme_lanes(format, extreme, left, right)
    }

    fn extreme_lanes(&mut self, format: Format, extreme: Intrinsic, left: Var, right: Var) -> Var {
        if let Some(form) = intrinsic_on_lanes(self.settings.features, extreme, format.lane) {
            return self.combine(form, format.size, left, right);
        }
        let signed = matches!(extreme, Intrinsic::SMin | Intrinsic::SMax);
        let greatest = matches!(extreme, Intrinsic::SMax | Intrinsic::UMax);
        if format.lane == Size::S16 {
            let excess = self.combine(PSUBUSW, format.size, left, right);
            return if greatest {
                self.add_lanes(format, excess, right)
            } else {
                self.subtract_lanes(format, left, excess)
            };
        }
        let (mask, is_inverted) =
            self.compare_lanes(IntPredicate::Sgt.with_sign(signed), format, left, right);
        if greatest != is_inverted {
            self.blend(format, mask, left, right)
        } else {
            self.blend(format, mask, right, left)
        }
    }

    pub fn vector_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Held {
        use Intrinsic::*;
        let format = self.format(self.type_of(args[0]));
        let lane = Repr::general(format.lane.bits());
        Held::Var(
            match (
                intrinsic,
                ty.is_vector()
                    .then(|| lane_intrinsic(&self.types, intrinsic, ty))
                    .flatten(),
            ) {
                (_, Some(form)) if form.shape == Shape::Vec3 => {
                    self.lanewise(form, format.size, args[0], args[1])
                }
                (_, Some(form)) => {
                    let operand = self.vector_operand(args[0], format.size);
                    self.produce_vector(form, format.size, operand, 0)
                }
                (SMin | SMax | UMin | UMax, _) => {
                    self.extreme_of_values(format, intrinsic, args[0], args[1])
                }
                (Fma | FMulAdd, _) => {
                    self.multiply_add(lane, format.size, &VECTOR_MULTIPLY_ADD, args)
                }
                (RoundEven | Floor | Ceil | Trunc | NearbyInt | Rint, _) => {
                    let mode = rounding_mode(intrinsic).expect("each of these has a mode");
                    let operand = self.vector_operand(args[0], format.size);
                    self.produce_vector(
                        by_width(lane, [ROUNDPS, ROUNDPD]),
                        format.size,
                        operand,
                        mode,
                    )
                }
                (UAddSat | USubSat, _) => {
                    let (left, right) = (self.var(args[0]), self.var(args[1]));
                    let bound = if intrinsic == UAddSat {
                        self.invert(format.size, right)
                    } else {
                        right
                    };
                    let clamped = self.extreme_lanes(
                        format,
                        if intrinsic == UAddSat { UMin } else { UMax },
                        left,
                        bound,
                    );
                    if intrinsic == UAddSat {
                        self.add_lanes(format, clamped, right)
                    } else {
                        self.subtract_lanes(format, clamped, right)
                    }
                }
                (Abs, _) => {
                    let var = self.var(args[0]);
                    let zeros = self.every(format, 0);
                    let (sign, _) = self.compare_lanes(IntPredicate::Sgt, format, zeros, var);
                    let flipped = self.combine(PXOR, format.size, var, sign);
                    self.subtract_lanes(format, flipped, sign)
                }
                (Bswap, _) => {
                    let var = self.var(args[0]);
                    let last = format.lane.bytes() as u8 - 1;
                    self.permute(
                        &(0..format.size.bytes() as u8)
                            .map(|byte| Some((var, byte ^ last)))
                            .collect::<Vec<_>>(),
                    )
                }
                (Fshl | Fshr, _) => {
                    let bits = format.lane.bits();
                    let count =
                        self.cx.as_u64(self.cx.splat_lane(args[2])).unwrap_or(0) as u32 % bits;
                    match intrinsic {
                        Fshl => self.funnel_lanes(format, args[0], args[1], count),
                        _ if count == 0 => self.var(args[1]),
                        _ => self.funnel_lanes(format, args[0], args[1], bits - count),
                    }
                }
                (Ctpop, _) => {
                    let var = self.var(args[0]);
                    self.count_ones(format, var)
                }
                _ => self.reduce(intrinsic, args[0]),
            },
        )
    }

    /// Adds neighbouring fields of bits, which double in size each time.
    fn count_ones(&mut self, format: Format, mut sums: Var) -> Var {
        let whole = format.with_lane(Size::S64);
        for width in (0..format.lane.bits().ilog2()).map(|step| 1 << step) {
            let low_fields = self.every(whole, u64::MAX / ((1 << width) + 1));
            let lowered = self.modify(PSRLQ_IMM, format.size, sums, width);
            let [low, high] =
                [sums, lowered].map(|var| self.combine(PAND, format.size, var, low_fields));
            sums = self.add_lanes(whole, low, high);
        }
        sums
    }

    /// Combines the upper half of the lanes with the lower until one is left.
    fn reduce(&mut self, intrinsic: Intrinsic, vector: Value) -> Var {
        use Intrinsic::*;
        let mut var = self.var(vector);
        let mut bytes = self.repr_of(vector).bytes();
        let format = Format::of(self.format(self.type_of(vector)).lane, 1);
        while bytes > format.lane.bytes() {
            bytes /= 2;
            let upper = self.shift_down(var, bytes);
            var = match intrinsic {
                ReduceAdd => self.add_lanes(format, var, upper),
                ReduceMul => self.multiply_lanes(format, var, upper, [false; 2]),
                ReduceAnd => self.combine(PAND, format.size, var, upper),
                ReduceOr => self.combine(POR, format.size, var, upper),
                ReduceXor => self.combine(PXOR, format.size, var, upper),
                ReduceSMin => self.extreme_lanes(format, SMin, var, upper),
                ReduceSMax => self.extreme_lanes(format, SMax, var, upper),
                ReduceUMin => self.extreme_lanes(format, UMin, var, upper),
                _ => self.extreme_lanes(format, UMax, var, upper),
            };
        }
        let size = format.lane.max(Size::S32);
        self.define(Class::General, size, Inst::extract(MOVD_TO, size, var))
    }
}
