//! How the value of an operand is kept in an instruction's bits.
//!
//! `encode` refuses what an operand cannot be. `decode` need not check anything, since the
//! disassembler encodes its result again and compares.

use super::Form;
use super::form::{packed_float, unpacked_float};
use super::vector::byte_mask;
use crate::Size;

/// Up to three runs of bits, each a position and a width, that hold one number. The first has its
/// highest bits.
#[derive(Clone, Copy)]
pub(crate) struct Bits([(u32, u32); 3]);

impl Bits {
    pub const fn at(position: u32, width: u32) -> Bits {
        Bits([(0, 0), (0, 0), (position, width)])
    }

    /// With another run for lower bits.
    pub const fn then(self, position: u32, width: u32) -> Bits {
        Bits([self.0[1], self.0[2], (position, width)])
    }

    #[inline]
    pub fn width(self) -> u32 {
        self.0.iter().map(|&(_, width)| width).sum()
    }

    #[inline]
    pub fn mask(self) -> u32 {
        self.spread(u64::MAX)
    }

    /// Puts the low bits of a number in their places.
    #[inline]
    pub fn spread(self, mut number: u64) -> u32 {
        let mut word = 0;
        for (position, width) in self.0.into_iter().rev() {
            word |= (number as u32 & ((1 << width) - 1)) << position;
            number >>= width;
        }
        word
    }

    pub fn gather(self, word: u32) -> u32 {
        let mut number = 0;
        for (position, width) in self.0 {
            number = number << width | word >> position & ((1 << width) - 1);
        }
        number
    }
}

/// An operand that a symbol can stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Call,
    Jump,
    /// Of `b.cond`, `cbz` and `cbnz`.
    Branch,
    /// Of `tbz` and `tbnz`.
    Test,
    Literal,
    /// Of `adr`.
    Address,
    Page,
    Add,
    /// The unsigned offset of an access of this size.
    Offset(Size),
    /// Of `movz` and `movk`.
    Move,
    /// No bits: the relocation only marks the instruction for the linker.
    Mark,
}

impl Slot {
    #[inline]
    pub fn is_relative(self) -> bool {
        !matches!(self, Slot::Add | Slot::Offset(_) | Slot::Move | Slot::Mark)
    }

    #[inline]
    pub(crate) fn bits(self) -> Bits {
        match self {
            Slot::Call | Slot::Jump => Bits::at(0, 26),
            Slot::Branch | Slot::Literal => Bits::at(5, 19),
            Slot::Test => Bits::at(5, 14),
            Slot::Address | Slot::Page => Bits::at(5, 19).then(29, 2),
            Slot::Add | Slot::Offset(_) => Bits::at(10, 12),
            Slot::Move => Bits::at(5, 16),
            Slot::Mark => Bits::at(0, 0),
        }
    }
}

const IMMR: Bits = Bits::at(16, 6);
const IMMS: Bits = Bits::at(10, 6);
pub(super) const VECTOR_BYTE: Bits = Bits::at(16, 3).then(5, 5);

#[derive(Clone, Copy)]
pub(super) enum Coding {
    /// The value is `first + step * bits`.
    Linear {
        bits: Bits,
        first: i64,
        step: i64,
        is_signed: bool,
    },
    /// The value is the bits under this mask, in their places.
    Raw(u32),
    /// One register, as both `Rn` and `Rm`.
    BothSources,
    /// The opposite of a condition that can fail.
    NegatedCondition,
    /// Of an addition or a subtraction.
    Immediate,
    /// A mask, or its complement.
    Logical {
        size: Size,
        is_inverted: bool,
    },
    /// The constant of a `mov` that is a `movz`; a `movn`; an `orr`. Each leaves to those before it
    /// what they can do.
    Moved(Size),
    MovedInverted(Size),
    MovedLogical(Size),
    /// The amounts of the shifts that are bit-field moves.
    ShiftLeft(Size),
    ShiftRight(Size),
    /// Where an inserted field goes, and its width.
    InsertedAt(Size),
    InsertedWidth(Size),
    /// The width of a field that starts at `immr`.
    ExtractedWidth(Size),
    /// For a general register of this size.
    FractionBits(Size),
    /// The value has the bits of a double.
    Float(Bits),
    ByteMask,
}

/// A constant for a register, which may be written signed or unsigned.
fn truncated(value: i64, size: Size) -> Option<u64> {
    match size {
        Size::S64 => Some(value as u64),
        _ => matches!(value >> 32, -1 | 0).then_some(u64::from(value as u32)),
    }
}

fn sign_extended(value: u64, size: Size) -> i64 {
    if size == Size::S64 {
        value as i64
    } else {
        i64::from(value as i32)
    }
}

fn within(value: i64, range: std::ops::Range<u32>) -> Option<u32> {
    u32::try_from(value)
        .ok()
        .filter(|value| range.contains(value))
}

fn logical_mask(word: u32, size: Size) -> Option<u64> {
    let imms = IMMS.gather(word);
    let period = 1 << ((word >> 22 & 1) << 6 | !imms & 0x3f).checked_ilog2()?;
    let run = u64::MAX >> (63 - imms % period);
    let repeated = (0..64)
        .step_by(period as usize)
        .fold(0, |all, at| all | run << at);
    Some(repeated.rotate_right(IMMR.gather(word)) >> (64 - size.bits()))
}

fn moved(word: u32) -> u64 {
    u64::from(Slot::Move.bits().gather(word)) << (16 * (word >> 21 & 3))
}

impl Coding {
    pub fn mask(self) -> u32 {
        match self {
            Coding::Linear { bits, .. } | Coding::Float(bits) => bits.mask(),
            Coding::Raw(mask) => mask,
            Coding::BothSources => 31 << 16 | 31 << 5,
            Coding::NegatedCondition => 15 << 12,
            Coding::Immediate => Slot::Add.bits().mask(),
            Coding::Logical { .. } | Coding::MovedLogical(_) => 1 << 22 | IMMR.mask() | IMMS.mask(),
            Coding::Moved(_) | Coding::MovedInverted(_) => 3 << 21 | Slot::Move.bits().mask(),
            Coding::ShiftLeft(_) | Coding::ShiftRight(_) => IMMR.mask() | IMMS.mask(),
            Coding::InsertedAt(_) => IMMR.mask(),
            Coding::InsertedWidth(_) | Coding::ExtractedWidth(_) | Coding::FractionBits(_) => {
                IMMS.mask()
            }
            Coding::ByteMask => VECTOR_BYTE.mask(),
        }
    }

    /// Adds an operand to a form that has those before it.
    pub fn encode(self, value: i64, form: Form) -> Option<Form> {
        let immr = IMMR.gather(form.0);
        let is_wide = |value| Form(0).wide_value(value).is_some();
        Some(match self {
            Coding::Linear {
                bits,
                first,
                step,
                is_signed,
            } => {
                let distance = value.checked_sub(first)?;
                let number = distance.checked_div(step)?;
                let fits = if is_signed {
                    matches!(number >> (bits.width() - 1), -1 | 0)
                } else {
                    number >> bits.width() == 0
                };
                // An immediate that needed a shift cannot be given another.
                if !fits || number * step != distance || form.0 & bits.mask() != 0 {
                    return None;
                }
                form.with(bits.spread(number as u64), 0)
            }
            Coding::Raw(_) => form.with(value as u32, 0),
            Coding::BothSources => form.with(value as u32, 5).with(value as u32, 16),
            Coding::NegatedCondition => form.with(within(value, 0..14)? ^ 1, 12),
            Coding::Immediate => form.signed_immediate(value)?,
            Coding::Logical { size, is_inverted } => form.logical(
                truncated(if is_inverted { !value } else { value }, size)?,
                size,
            )?,
            Coding::Moved(size) => form.wide_value(truncated(value, size)?)?,
            Coding::MovedInverted(size) if is_wide(truncated(value, size)?) => return None,
            Coding::MovedInverted(size) => form.wide_value(truncated(!value, size)?)?,
            Coding::MovedLogical(size) => {
                if is_wide(truncated(value, size)?) || is_wide(truncated(!value, size)?) {
                    return None;
                }
                form.logical(value as u64, size)?
            }
            Coding::ShiftLeft(size) => {
                let amount = within(value, 0..size.bits())?;
                form.field_to(size, amount, size.bits() - amount)
            }
            Coding::ShiftRight(size) => {
                let amount = within(value, 0..size.bits())?;
                form.field_from(size, amount, size.bits() - amount)
            }
            Coding::InsertedAt(size) => form.field_to(size, within(value, 0..size.bits())?, 1),
            Coding::InsertedWidth(size) => {
                let room = if immr == 0 { size.bits() } else { immr };
                form.with(within(value, 1..room + 1)? - 1, 10)
            }
            Coding::ExtractedWidth(size) => {
                form.field_from(size, immr, within(value, 1..size.bits() - immr + 1)?)
            }
            Coding::FractionBits(size) => form.fraction_bits(within(value, 1..size.bits() + 1)?),
            Coding::Float(bits) => form.with(
                bits.spread(packed_float(value as u64, Size::S64)?.into()),
                0,
            ),
            Coding::ByteMask => form.byte_immediate(byte_mask(value as u64)?),
        })
    }

    pub fn decode(self, word: u32) -> Option<i64> {
        let [immr, imms] = [IMMR, IMMS].map(|bits| i64::from(bits.gather(word)));
        Some(match self {
            Coding::Linear {
                bits,
                first,
                step,
                is_signed,
            } => {
                let mut number = i64::from(bits.gather(word));
                if is_signed && number >> (bits.width() - 1) != 0 {
                    number -= 1 << bits.width();
                }
                first + step * number
            }
            Coding::Raw(mask) => (word & mask).into(),
            Coding::BothSources => (word >> 5 & 31).into(),
            Coding::NegatedCondition => (word >> 12 & 15 ^ 1).into(),
            Coding::Immediate => Slot::Add.bits().gather(word).into(),
            Coding::Logical { size, is_inverted } => {
                let mask = logical_mask(word, size)? as i64;
                truncated(if is_inverted { !mask } else { mask }, size)? as i64
            }
            Coding::Moved(size) => sign_extended(moved(word), size),
            Coding::MovedInverted(size) => sign_extended(!moved(word), size),
            Coding::MovedLogical(size) => logical_mask(word, size)? as i64,
            Coding::ShiftLeft(size) | Coding::InsertedAt(size) => {
                (-immr).rem_euclid(size.bits().into())
            }
            Coding::ShiftRight(_) => immr,
            Coding::InsertedWidth(_) => imms + 1,
            Coding::ExtractedWidth(_) => imms - immr + 1,
            Coding::FractionBits(_) => 64 - imms,
            Coding::Float(bits) => unpacked_float(bits.gather(word), Size::S64) as i64,
            Coding::ByteMask => {
                let mask = VECTOR_BYTE.gather(word);
                i64::from_le_bytes(std::array::from_fn(|index| {
                    0xff * (mask >> index & 1) as u8
                }))
            }
        })
    }
}
