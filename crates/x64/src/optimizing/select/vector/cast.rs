//! Conversions of every lane.

use super::super::Selector;
use super::{Format, is_mask};
use crate::Size;
use crate::forms::*;
use crate::lane_forms::{COMPARE_GREATER, UNPACK_LOW, extensions};
use crate::optimizing::machine::{Inst, Operand, Var};
use crate::types::Class;
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, CastOp, Type, Value};
use irmill_target::x86::Features;

impl Selector<'_> {
    pub(super) fn extend_lanes(
        &mut self,
        mut var: Var,
        mut from: Size,
        to: Size,
        count: u32,
        signed: bool,
    ) -> Var {
        let size = Format::of(to, count).size;
        if from < to && size == Size::S256 && !self.has(Features::AVX2) {
            let per_half = 16 / to.bytes();
            let halves = [var, self.shift_down(var, per_half * from.bytes())];
            let [low, high] =
                halves.map(|half| self.extend_lanes(half, from, to, per_half, signed));
            return self.join_halves(low, high);
        }
        if from < to && self.has(Features::SSE41) {
            return self.produce_vector(extensions(from, signed)[to as usize], size, var, 0);
        }
        while from < to {
            let format = Format { lane: from, size };
            let zeros = self.every(format, 0);
            let upper = if signed {
                self.combine(format.pick(COMPARE_GREATER), size, zeros, var)
            } else {
                zeros
            };
            var = self.combine(format.pick(UNPACK_LOW), size, var, upper);
            from = Size::holding(2 * from.bytes());
        }
        var
    }

    fn extend_value(&mut self, value: Value, to: Size, signed: bool) -> Var {
        let from = self.format(self.type_of(value)).lane;
        let count = self.count(self.type_of(value));
        let size = Format::of(to, count).size;
        let pointer = self.foldable_load(value, size.bytes() / to.bytes() * from.bytes());
        if let Some(pointer) = pointer
            && from < to
            && self.has(Features::SSE41)
        {
            let place = self.address(pointer);
            return self.produce_vector(extensions(from, signed)[to as usize], size, place, 0);
        }
        let var = self.var(value);
        self.extend_lanes(var, from, to, count, signed)
    }

    /// Keeps the low bits of each lane. The packing instructions saturate, which a mask does not
    /// mind.
    pub(super) fn narrow_lanes(
        &mut self,
        mut var: Var,
        mut from: Size,
        to: Size,
        count: u32,
        is_mask: bool,
    ) -> Var {
        if !is_mask
            && from > to
            && Format::of(from, count).size == Size::S128
            && self.has(Features::SSSE3)
        {
            let source = |byte: u32| {
                Some((
                    var,
                    (byte / to.bytes() * from.bytes() + byte % to.bytes()) as u8,
                ))
            };
            return self.permute(&(0..count * to.bytes()).map(source).collect::<Vec<_>>());
        }
        while from > to {
            let upper = (Format::of(from, count).size == Size::S256).then(|| self.high_half(var));
            let low = self.ready_to_pack(var, from, is_mask);
            let high = upper.map_or(low, |upper| self.ready_to_pack(upper, from, is_mask));
            var = match from {
                Size::S64 => self.combine_imm(SHUFPS, Size::S128, low, high, 0b10_00_10_00),
                Size::S32 => self.combine(PACKSSDW, Size::S128, low, high),
                _ => self.combine(
                    if is_mask { PACKSSWB } else { PACKUSWB },
                    Size::S128,
                    low,
                    high,
                ),
            };
            from = Size::holding(from.bytes() / 2);
        }
        var
    }

    fn ready_to_pack(&mut self, var: Var, lane: Size, is_mask: bool) -> Var {
        match lane {
            Size::S16 if !is_mask => {
                let low_bytes = self.every_lane(lane, Size::S128, 0xff);
                self.combine(PAND, Size::S128, var, low_bytes)
            }
            Size::S32 if !is_mask => {
                let raised = self.modify(PSLLD_IMM, Size::S128, var, 16);
                self.modify(PSRAD_IMM, Size::S128, raised, 16)
            }
            _ => var,
        }
    }

    pub fn vector_cast(&mut self, op: CastOp, value: Value, ty: Type) -> Held {
        let to = self.format(ty);
        let count = self.count(ty);
        if is_mask(&self.types, self.type_of(value)) {
            let mask = self.mask(value, to.lane);
            return if op == CastOp::SExt {
                mask
            } else {
                self.shift_lanes_by(BinaryOp::LShr, to, mask, to.lane.bits() - 1)
            }
            .into();
        }
        let from = self.format(self.type_of(value));
        let convert = |this: &mut Self, form, size: Size, right: Operand, result: Size| {
            this.define(Class::Vector, result, Inst::produce(form, size, right))
        };
        Held::Var(match op {
            CastOp::PtrToInt | CastOp::IntToPtr => return self.reinterpret(value, ty),
            CastOp::ZExt | CastOp::SExt => self.extend_value(value, to.lane, op == CastOp::SExt),
            CastOp::Trunc => {
                let var = self.var(value);
                self.narrow_lanes(var, from.lane, to.lane, count, false)
            }
            CastOp::UiToFp if from.lane == Size::S32 => {
                let var = self.var(value);
                self.unsigned_to_floats(to, var)
            }
            CastOp::SiToFp | CastOp::UiToFp => {
                let integers = if from.lane == to.lane {
                    self.vector_operand(value, to.size)
                } else {
                    self.extend_value(value, Size::S32, op == CastOp::SiToFp)
                        .into()
                };
                convert(
                    self,
                    if to.lane == Size::S32 {
                        CVTDQ2PS
                    } else {
                        CVTDQ2PD
                    },
                    to.size,
                    integers,
                    to.size,
                )
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                let floats = self.vector_operand(value, from.size);
                let form = if from.lane == Size::S32 {
                    CVTTPS2DQ
                } else {
                    CVTTPD2DQ
                };
                let integers = convert(
                    self,
                    form,
                    from.size,
                    floats,
                    Format::of(Size::S32, count).size,
                );
                self.narrow_lanes(integers, Size::S32, to.lane, count, false)
            }
            _ => {
                let floats = self.var(value).into();
                convert(
                    self,
                    if op == CastOp::FpExt {
                        CVTPS2PD
                    } else {
                        CVTPD2PS
                    },
                    from.size.max(to.size),
                    floats,
                    to.size,
                )
            }
        })
    }

    /// Each half of a lane converts exactly, so only the sum rounds.
    fn unsigned_to_floats(&mut self, format: Format, var: Var) -> Var {
        let size = format.size;
        let low_bits = self.every(format, 0xffff);
        let scale = self.every(format, 65536f32.to_bits().into());
        let halves = [
            self.combine(PAND, size, var, low_bits),
            self.modify(PSRLD_IMM, size, var, 16),
        ];
        let [low, high] = halves.map(|half| self.produce_vector(CVTDQ2PS, size, half, 0));
        let scaled = self.combine(MULPS, size, high, scale);
        self.combine(ADDPS, size, scaled, low)
    }
}
