//! What operations on vectors cost, in machine instructions for one register.

use crate::{aarch64, x86};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShiftCount {
    Constant,
    /// The same in every lane.
    Uniform,
    PerLane,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaneOp {
    /// Logic, integer addition and subtraction, and arithmetic and comparisons of floats.
    Simple,
    Multiply,
    MultiplyAdd,
    Shift {
        is_arithmetic: bool,
        count: ShiftCount,
    },
    /// A test for equality counts as signed.
    Compare {
        is_signed: bool,
    },
    Select,
    MinMax {
        is_signed: bool,
    },
    Abs,
    SaturatingAdd,
    /// Puts the lanes in the opposite order.
    Reverse,
    /// Picks lanes in a regular pattern from two registers.
    Shuffle,
    /// The last lane of one register, followed by all but the last of another.
    Splice,
    /// A load or a store of only the lanes that a mask selects.
    MaskedAccess,
    /// Extends or truncates integer lanes of so many bits.
    Resize {
        from: u32,
    },
    /// Between a mask and integers, either way.
    ConvertMask,
    /// Between floats and signed integers. The lane is the integer's.
    ConvertFloat,
}

/// The vector instructions that one function may use.
#[derive(Clone, Copy)]
pub enum VectorUnit {
    X86(x86::Vectors),
    Neon(aarch64::Vectors),
}

impl VectorUnit {
    /// The widths of the narrowest register, and of the widest that is worth using.
    pub fn register_bits(self) -> (u32, u32) {
        match self {
            Self::X86(vectors) => vectors.register_bits(),
            Self::Neon(vectors) => vectors.register_bits(),
        }
    }

    /// The cost on lanes of so many bits. `None` if they would have to be taken one at a time.
    pub fn cost(self, op: LaneOp, lane: u32) -> Option<u32> {
        match self {
            Self::X86(vectors) => vectors.cost(op, lane),
            Self::Neon(vectors) => vectors.cost(op, lane),
        }
    }
}
