//! The memory operands and constants of the machine IR. A target encodes what it can of them, and
//! makes the rest in a register first.

use super::machine::Var;
use crate::abi::Extension;
use irmill_object::{RelocKind, Target};

/// What the registers and displacement of an operand are added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// The operand is no memory, but the register `base`.
    Register,
    Zero,
    Slot(u32),
    /// The first argument on the stack.
    Incoming,
    /// The end of the area for outgoing arguments.
    AboveOutgoing,
    /// The start of an address space of the target's own.
    Space(u8),
    Symbol(RelocKind, Target),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub anchor: Anchor,
    pub base: Var,
    pub index: Var,
    /// How an index of 32 bits becomes 64, on a target that can do that.
    pub extension: Extension,
    pub shift: u8,
    pub disp: i32,
}

impl Operand {
    pub const NONE: Operand = Operand::anchored(Anchor::Register);

    pub const fn anchored(anchor: Anchor) -> Operand {
        Operand {
            anchor,
            base: Var::NONE,
            index: Var::NONE,
            extension: Extension::None,
            shift: 0,
            disp: 0,
        }
    }

    pub fn at(base: Var) -> Operand {
        Operand {
            base,
            ..Operand::anchored(Anchor::Zero)
        }
    }

    pub fn symbol(kind: RelocKind, target: Target) -> Operand {
        Operand::anchored(Anchor::Symbol(kind, target))
    }

    pub fn offset(self, bytes: i32) -> Operand {
        Operand {
            disp: self.disp.wrapping_add(bytes),
            ..self
        }
    }

    pub fn indexed(self, index: Var, shift: u8) -> Operand {
        Operand {
            index,
            shift,
            ..self
        }
    }

    #[inline]
    pub fn is_memory(&self) -> bool {
        self.anchor != Anchor::Register
    }

    pub fn is_in_frame(&self) -> bool {
        matches!(
            self.anchor,
            Anchor::Slot(_) | Anchor::Incoming | Anchor::AboveOutgoing
        )
    }

    pub fn is_constant(&self) -> bool {
        self.base == Var::NONE && self.index == Var::NONE
    }
}

impl From<Var> for Operand {
    #[inline]
    fn from(base: Var) -> Operand {
        Operand {
            base,
            ..Operand::NONE
        }
    }
}

/// A value that one instruction makes from nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(u64),
    Address(Operand),
    /// From memory that never changes, and is aligned for a vector.
    Load(Operand),
    /// These bits in each half or quarter of a vector register.
    Splat(u64),
}

impl Constant {
    pub const ZEROS: Constant = Constant::Splat(0);
    pub const ONES: Constant = Constant::Splat(u64::MAX);

    pub fn is_in_frame(&self) -> bool {
        matches!(self, Constant::Address(place) | Constant::Load(place) if place.is_in_frame())
    }
}
