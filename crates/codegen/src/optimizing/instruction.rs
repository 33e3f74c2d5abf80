//! What the shared phases need of a target's machine instruction.

use super::machine::{Function, Var, VarInfo};
use super::{Mask, Names};
use crate::{Reg, RegSet, Size};

pub struct RegisterFile {
    /// The numbers of the general and of the vector registers that may be handed out, best first.
    pub orders: [&'static [u8]; 2],
    /// Those that a function must save before it uses them.
    pub callee_saved: RegSet,
    /// Of those, the ones whose upper 64 bits a call may change all the same.
    pub half_saved: RegSet,
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    /// A call takes at least so many registers of either class.
    pub clobbered_by_call: u32,
    pub widest_vector: Size,
    pub dwarf_number: fn(Reg) -> u8,
    pub name: fn(Reg) -> String,
}

/// What an instruction means to the phases that do not know its operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Starts the block with this number.
    Label(u32),
    /// Gives `to` a definition, and emits nothing.
    Undefined,
    /// `to = right`.
    Copy,
    /// The slot with this number comes into use.
    LifetimeStart(u32),
    LifetimeEnd(u32),
    /// Inline assembly, which is emitted only once.
    Assembly,
    /// It has no result, and so is dead unless it is pinned or its flags are read.
    Effect,
    Call,
    Other,
    // The terminators.
    Jump,
    Branch,
    JumpIndirect,
    /// A call that unwinds to its second successor.
    Invoke,
    Return,
    /// A tail call or a trap.
    Leave,
}

/// Bits of [`MachineInst::traits`].
pub mod traits {
    /// It stays even if nothing reads what it defines.
    pub const PINNED: u16 = 1;
    /// A later instruction reads flags that were set before this one.
    pub const KEEPS_FLAGS: u16 = 1 << 1;
    /// A later instruction reads the flags that this one sets.
    pub const SETS_FLAGS: u16 = 1 << 2;
    /// The instruction overwrites its first source, so `to` may not be any other.
    pub const TIED: u16 = 1 << 3;
    /// This bit and those above it are the target's.
    pub const FIRST_OWN: u16 = 1 << 4;
}

/// The first places of [`MachineInst::vars`].
pub mod field {
    pub const TO: usize = 0;
    pub const LEFT: usize = 1;
    pub const RIGHT: usize = 2;
}

/// The default instruction has [`Role::Undefined`] and no variables.
pub trait MachineInst: Copy + Default + std::fmt::Debug {
    /// Has a bit for each register of one class.
    type Mask: Mask;

    const REGISTERS: RegisterFile;

    fn role(&self) -> Role;
    fn traits(&self) -> u16;
    fn with(self, traits: u16) -> Self;

    /// The result and then the sources, each of which may be [`Var::NONE`].
    fn vars(&self) -> [Var; 5];
    fn vars_mut(&mut self) -> [&mut Var; 5];
    /// The physical registers that it reads without naming them.
    fn reads(&self) -> RegSet;
    fn writes(&self) -> RegSet;

    /// Whether its first two sources are registers that may change places.
    fn can_swap(&self) -> bool;
    /// Whether it is tied, but has a form that is not.
    fn can_untie(&self) -> bool;
    fn reads_flags(&self) -> bool;
    /// Whether it may stand between the setter of the flags and their readers.
    fn spares_flags(&self) -> bool;

    fn label(block: u32) -> Self;
    fn copy(to: Var, from: Var, size: Size) -> Self;
    /// Swaps two registers, with no third and without touching the flags.
    fn exchange(a: Reg, b: Reg, size: Size) -> impl Iterator<Item = Self>;
    fn spill(slot: u32, from: Var, info: VarInfo) -> Self;
    /// Loads a variable from its slot or, if it is a constant and has none, makes it again.
    fn reload(to: Var, slot: Option<u32>, info: VarInfo) -> Self;

    /// Whether it can use a spilled variable in the fields of this mask without a register.
    fn can_fold(&self, function: &Function<Self>, info: VarInfo, fields: u8) -> bool;
    /// What does the same with [`Var::SPILLED`] in its place, if anything is needed.
    fn folded(&self, function: &Function<Self>, info: VarInfo, slot: Option<u32>) -> Option<Self>;

    fn print(&self, function: &Function<Self>, names: &Names) -> String;

    #[inline]
    fn has(&self, any: u16) -> bool {
        self.traits() & any != 0
    }

    #[inline]
    fn to(&self) -> Var {
        self.vars()[field::TO]
    }

    #[inline]
    fn left(&self) -> Var {
        self.vars()[field::LEFT]
    }

    #[inline]
    fn right(&self) -> Var {
        self.vars()[field::RIGHT]
    }

    /// Whether the sources after `left` must survive until `to` is written.
    #[inline]
    fn reads_late(&self) -> bool {
        self.has(traits::TIED) && !self.can_swap()
    }

    #[inline]
    fn is_terminator(&self) -> bool {
        use Role::*;
        matches!(
            self.role(),
            Jump | Branch | JumpIndirect | Invoke | Return | Leave
        )
    }
}
