//! How a value of each type is held.
//!
//! A value is the bits that it has in memory, so a `bitcast` changes nothing and `<16 x i1>` is
//! held like `i16`. It is in one general register, in one vector register, or in a stack slot. The
//! bits of a register or slot beyond the value are arbitrary: whoever needs them extends the value.

use crate::{Reg, Size};
use irmill_ir::{POISON_LANE, Type};

pub const LARGEST_VALUE: u64 = 1 << 20;
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    General,
    Vector,
    Memory,
}

impl Class {
    #[inline]
    pub fn of(reg: Reg) -> Class {
        if reg.is_vector() {
            Class::Vector
        } else {
            Class::General
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repr {
    pub class: Class,
    pub bits: u32,
}

impl Repr {
    pub const POINTER: Repr = Repr::general(64);

    pub const fn general(bits: u32) -> Repr {
        Repr {
            class: Class::General,
            bits,
        }
    }

    /// What holds the bytes of one access of a copy.
    pub fn of_access(size: Size) -> Repr {
        Repr {
            class: if size > Size::S64 {
                Class::Vector
            } else {
                Class::General
            },
            bits: size.bits(),
        }
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// The smallest access that covers a value in a register.
    #[inline]
    pub fn size(self) -> Size {
        Size::holding(self.bytes())
    }

    /// The size at which to compute with an integer.
    #[inline]
    pub fn word(self) -> Size {
        if self.bits > 32 { Size::S64 } else { Size::S32 }
    }

    /// The size at which to compute with a vector.
    pub fn vector_size(self) -> Size {
        if self.bits > 128 {
            Size::S256
        } else {
            Size::S128
        }
    }

    /// Whether one access moves exactly the value's bits.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.class != Class::Memory && self.bits >= 8 && self.bits.is_power_of_two()
    }

    /// Whether one access moves exactly the value's bytes.
    #[inline]
    pub fn fills_access(self) -> bool {
        self.class != Class::Memory && self.bytes().is_power_of_two()
    }

    #[inline]
    pub fn slot_bytes(self) -> u32 {
        match self.bytes() {
            0..=8 => 8,
            9..=16 => 16,
            bytes => bytes.next_multiple_of(32),
        }
    }
}

/// A mask of the lowest bits, of which there are from 1 to 64.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

/// The accesses, none wider than `widest`, that cover so many bytes. The last may overlap the one
/// before.
#[inline]
pub fn cover(bytes: u32, widest: Size) -> impl Iterator<Item = (i32, Size)> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let left = bytes.checked_sub(at).filter(|&left| left > 0)?;
        let size = if at == 0 {
            Size::within(left)
        } else {
            Size::holding(left)
        }
        .min(widest);
        at += size.bytes();
        Some(((at.min(bytes) - size.bytes()) as i32, size))
    })
}

/// Neighbouring lanes that a shuffle takes from one of its two sources.
pub struct Run {
    pub side: usize,
    pub from: u32,
    pub to: u32,
    pub length: u32,
}

/// The runs of a shuffle whose sources have so many lanes each.
pub fn runs_of_lanes(picks: &[u32], count: u32) -> impl Iterator<Item = Run> {
    let mut next = 0;
    let runs = picks.chunk_by(move |&a, &b| a != POISON_LANE && b == a + 1 && b != count);
    runs.filter_map(move |run| {
        let (to, length) = (next, run.len() as u32);
        next += length;
        (run[0] != POISON_LANE).then(|| Run {
            side: usize::from(run[0] >= count),
            from: run[0] % count,
            to,
            length,
        })
    })
}

/// The lanes of a vector that vector instructions can work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub element: Type,
    pub size: Size,
    pub count: u32,
}
