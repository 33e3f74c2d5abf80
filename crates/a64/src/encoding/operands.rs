//! Conditions, shifts and extensions. Each is numbered as instructions encode it.

use crate::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    /// Unsigned higher or same, or carry set.
    Hs,
    /// Unsigned lower, or carry clear.
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
    Al,
    /// Holds always too.
    Nv,
}

impl Cond {
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [
            Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le, Al, Nv,
        ]
    };

    #[inline]
    pub const fn negated(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The condition after a comparison of the same integers in the other order.
    #[inline]
    pub const fn swapped(self) -> Cond {
        match self {
            Cond::Hs => Cond::Ls,
            Cond::Ls => Cond::Hs,
            Cond::Lo => Cond::Hi,
            Cond::Hi => Cond::Lo,
            Cond::Ge => Cond::Le,
            Cond::Le => Cond::Ge,
            Cond::Lt => Cond::Gt,
            Cond::Gt => Cond::Lt,
            other => other,
        }
    }

    /// Flags under which the condition holds, as the `nzcv` of a conditional compare.
    #[inline]
    pub const fn satisfying_flags(self) -> u32 {
        match self {
            Cond::Mi | Cond::Lt => 0b1000,
            Cond::Eq | Cond::Le => 0b0100,
            Cond::Hs | Cond::Hi => 0b0010,
            Cond::Vs => 0b0001,
            _ => 0,
        }
    }

    pub const fn name(self) -> &'static str {
        super::names::CONDITIONS[self as usize].0
    }

    pub fn parse(name: &str) -> Option<Cond> {
        let number = super::names::number_of(super::names::CONDITIONS, name)?;
        Some(Cond::ALL[number as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    /// Only logical instructions have it.
    Ror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extend {
    Uxtb,
    Uxth,
    Uxtw,
    /// No extension, which is spelled `lsl` in an address.
    Uxtx,
    Sxtb,
    Sxth,
    Sxtw,
    Sxtx,
}

impl Extend {
    #[inline]
    pub const fn of(from: Size, is_signed: bool) -> Extend {
        match (from, is_signed) {
            (Size::S8, false) => Extend::Uxtb,
            (Size::S16, false) => Extend::Uxth,
            (Size::S32, false) => Extend::Uxtw,
            (_, false) => Extend::Uxtx,
            (Size::S8, true) => Extend::Sxtb,
            (Size::S16, true) => Extend::Sxth,
            (Size::S32, true) => Extend::Sxtw,
            (_, true) => Extend::Sxtx,
        }
    }
}
