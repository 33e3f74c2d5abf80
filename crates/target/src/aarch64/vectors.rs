//! The costs of NEON instructions.

use super::Features;
use crate::{LaneOp, ShiftCount};

#[derive(Clone, Copy)]
pub struct Vectors;

impl Vectors {
    /// Vectorized accesses are aligned only to their lanes, which strict alignment forbids.
    pub(crate) fn new(features: Features) -> Option<Self> {
        let is_usable = features.has(Features::NEON) && !features.has(Features::STRICT_ALIGN);
        is_usable.then_some(Self)
    }

    pub(crate) fn register_bits(self) -> (u32, u32) {
        (128, 128)
    }

    pub(crate) fn cost(self, op: LaneOp, lane: u32) -> Option<u32> {
        Some(match op {
            LaneOp::Multiply if lane == 64 => 6,
            // A compare and a select.
            LaneOp::MinMax { .. } if lane == 64 => 2,
            // A shift to the right is one to the left by the negated counts.
            LaneOp::Shift {
                count: ShiftCount::PerLane,
                ..
            } => 2,
            // Within each half, and then the halves.
            LaneOp::Reverse if lane < 64 => 2,
            LaneOp::Resize { from } => from.ilog2().abs_diff(lane.ilog2()),
            LaneOp::ConvertFloat if lane < 32 => return None,
            LaneOp::MaskedAccess => return None,
            LaneOp::Simple
            | LaneOp::Multiply
            | LaneOp::MultiplyAdd
            | LaneOp::Shift { .. }
            | LaneOp::Compare { .. }
            | LaneOp::Select
            | LaneOp::MinMax { .. }
            | LaneOp::Abs
            | LaneOp::SaturatingAdd
            | LaneOp::Reverse
            | LaneOp::Shuffle
            | LaneOp::Splice
            | LaneOp::ConvertMask
            | LaneOp::ConvertFloat => 1,
        })
    }
}
