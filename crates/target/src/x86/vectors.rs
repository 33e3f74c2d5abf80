//! The costs of SSE and AVX instructions.

use super::Features;
use crate::{LaneOp, ShiftCount};

#[derive(Clone, Copy)]
pub struct Vectors {
    features: Features,
    prefers_narrow: bool,
}

impl Vectors {
    pub(crate) fn new(features: Features, prefers_narrow: bool) -> Option<Self> {
        let is_usable = features.has(Features::SSE2) && !features.has(Features::SOFT_FLOAT);
        is_usable.then_some(Self {
            features,
            prefers_narrow,
        })
    }

    pub(crate) fn register_bits(self) -> (u32, u32) {
        let is_wide = self.features.has(Features::AVX2) && !self.prefers_narrow;
        (128, if is_wide { 256 } else { 128 })
    }

    pub(crate) fn cost(self, op: LaneOp, lane: u32) -> Option<u32> {
        let has_sse41 = self.features.has(Features::SSE41);
        Some(match op {
            LaneOp::Simple => 1,
            LaneOp::Multiply if lane == 16 => 1,
            LaneOp::Multiply if lane == 32 && has_sse41 => 2,
            LaneOp::Multiply => 7,
            LaneOp::MultiplyAdd | LaneOp::ConvertMask => 2,
            LaneOp::Shift {
                is_arithmetic,
                count,
            } => self.shift_cost(is_arithmetic, count, lane)?,
            LaneOp::Compare { .. } if lane == 64 && !self.features.has(Features::SSE42) => 8,
            LaneOp::Compare { is_signed: true } => 1,
            LaneOp::Compare { is_signed: false } => 2,
            LaneOp::Select if has_sse41 => 1,
            LaneOp::Select => 3,
            LaneOp::MinMax { is_signed } => {
                let in_sse2 = lane == if is_signed { 16 } else { 8 };
                if lane < 64 && (has_sse41 || in_sse2) {
                    1
                } else {
                    self.cost(LaneOp::Compare { is_signed }, lane)?
                        + self.cost(LaneOp::Select, lane)?
                }
            }
            LaneOp::Abs if lane < 64 && has_sse41 => 1,
            LaneOp::Abs => 4,
            LaneOp::Reverse if lane < 32 && !has_sse41 => 5,
            LaneOp::Reverse => 1,
            LaneOp::Shuffle if lane >= 32 => 1 + u32::from(self.register_bits().1 > 128),
            LaneOp::Shuffle if has_sse41 => 4,
            LaneOp::Splice if lane >= 32 || has_sse41 => 2,
            LaneOp::Splice => 5,
            LaneOp::MaskedAccess if lane >= 32 && self.features.has(Features::AVX) => 2,
            LaneOp::Shuffle | LaneOp::MaskedAccess => return None,
            LaneOp::Resize { from } if from.ilog2() == lane.ilog2() => 0,
            LaneOp::Resize { from } if from < lane && has_sse41 => 1,
            LaneOp::Resize { from } if from < lane => lane.ilog2() - from.ilog2(),
            LaneOp::Resize { from } => 1 + from.ilog2() - lane.ilog2(),
            LaneOp::SaturatingAdd if lane <= 16 => 1,
            LaneOp::ConvertFloat if lane == 32 => 1,
            LaneOp::SaturatingAdd | LaneOp::ConvertFloat => return None,
        })
    }

    fn shift_cost(self, is_arithmetic: bool, count: ShiftCount, lane: u32) -> Option<u32> {
        let has_instruction = lane > 8 && (lane < 64 || !is_arithmetic);
        match count {
            ShiftCount::Constant | ShiftCount::Uniform if has_instruction => Some(1),
            ShiftCount::Constant if is_arithmetic => Some(4),
            ShiftCount::Constant => Some(2),
            _ if has_instruction && lane >= 32 && self.features.has(Features::AVX2) => Some(1),
            _ => None,
        }
    }
}
