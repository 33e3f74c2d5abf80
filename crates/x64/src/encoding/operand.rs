//! Memory operands and condition codes.

use crate::{Reg, RelocKind, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Segment {
    Fs = 0x64,
    Gs = 0x65,
}

impl Segment {
    pub fn of_prefix(prefix: u8) -> Segment {
        if prefix == Segment::Fs as u8 {
            Segment::Fs
        } else {
            Segment::Gs
        }
    }
}

/// `segment:[base + index << shift + disp]`, or an address relative to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub shift: u8,
    pub segment: Option<Segment>,
    pub disp: i32,
    /// Added to `disp` by the linker. A relative kind addresses from `rip`, and then there is no
    /// base or index.
    pub symbol: Option<(RelocKind, Target)>,
}

impl Mem {
    #[inline]
    pub const fn absolute(disp: i32) -> Mem {
        Mem {
            base: None,
            index: None,
            shift: 0,
            segment: None,
            disp,
            symbol: None,
        }
    }

    #[inline]
    pub const fn at(base: Reg, disp: i32) -> Mem {
        Mem {
            base: Some(base),
            ..Mem::absolute(disp)
        }
    }

    #[inline]
    pub const fn indexed(self, index: Reg, shift: u8) -> Mem {
        Mem {
            index: Some(index),
            shift,
            ..self
        }
    }

    #[inline]
    pub const fn symbol(kind: RelocKind, target: Target) -> Mem {
        Mem {
            symbol: Some((kind, target)),
            ..Mem::absolute(0)
        }
    }

    /// A word of the thread's control block.
    pub const fn thread(disp: i32) -> Mem {
        Mem {
            segment: Some(Segment::Fs),
            ..Mem::absolute(disp)
        }
    }

    #[inline]
    pub const fn offset(self, bytes: i32) -> Mem {
        Mem {
            disp: self.disp.wrapping_add(bytes),
            ..self
        }
    }
}

/// The operand that may be a register or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(Reg),
    Mem(Mem),
}

impl From<Reg> for Rm {
    #[inline]
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<Mem> for Rm {
    #[inline]
    fn from(mem: Mem) -> Rm {
        Rm::Mem(mem)
    }
}

/// A condition on the flags, numbered as instructions encode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    Overflow,
    NoOverflow,
    Below,
    AboveEqual,
    Equal,
    NotEqual,
    BelowEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterEqual,
    LessEqual,
    Greater,
}

impl Cond {
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [
            Overflow,
            NoOverflow,
            Below,
            AboveEqual,
            Equal,
            NotEqual,
            BelowEqual,
            Above,
            Sign,
            NoSign,
            Parity,
            NoParity,
            Less,
            GreaterEqual,
            LessEqual,
            Greater,
        ]
    };

    /// Reads the suffix of `jcc`, `setcc` or `cmovcc`.
    pub fn parse(suffix: &str) -> Option<Cond> {
        let plain = |suffix: &str| {
            Some(match suffix {
                "o" => Cond::Overflow,
                "b" | "c" => Cond::Below,
                "ae" => Cond::AboveEqual,
                "e" | "z" => Cond::Equal,
                "be" => Cond::BelowEqual,
                "a" => Cond::Above,
                "s" => Cond::Sign,
                "p" | "pe" => Cond::Parity,
                "po" => Cond::NoParity,
                "l" => Cond::Less,
                "ge" => Cond::GreaterEqual,
                "le" => Cond::LessEqual,
                "g" => Cond::Greater,
                _ => return None,
            })
        };
        suffix
            .strip_prefix('n')
            .map_or_else(|| plain(suffix), |rest| plain(rest).map(Cond::negated))
    }

    #[inline]
    pub const fn negated(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }
}
