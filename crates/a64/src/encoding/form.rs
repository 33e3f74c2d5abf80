//! An instruction word, and the setters for the fields of integer and scalar float instructions.
//!
//! A setter fills a field that is still zero, so setters go in any order. One that returns an
//! `Option` checks its operand; the others expect it to be in range.

use super::{Cond, Extend, Shift, forms};
use crate::{Reg, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form(pub u32);

impl Form {
    #[inline]
    pub(super) const fn with(self, value: u32, position: u32) -> Form {
        Form(self.0 | value << position)
    }

    #[inline]
    pub(super) const fn has_bit(self, position: u32) -> bool {
        self.0 >> position & 1 != 0
    }

    /// The destination, or what a load or a store transfers.
    #[inline]
    pub const fn rd(self, reg: Reg) -> Form {
        self.with(reg.number() as u32, 0)
    }

    /// The first source, or the base of an address.
    #[inline]
    pub const fn rn(self, reg: Reg) -> Form {
        self.with(reg.number() as u32, 5)
    }

    /// The addend, or the second of a pair.
    #[inline]
    pub const fn ra(self, reg: Reg) -> Form {
        self.with(reg.number() as u32, 10)
    }

    /// The second source, an index, or the `Rs` of an atomic.
    #[inline]
    pub const fn rm(self, reg: Reg) -> Form {
        self.with(reg.number() as u32, 16)
    }

    /// The `sf` bit. Sizes below 64 bits take the 32-bit form.
    #[inline]
    pub const fn sized(self, size: Size) -> Form {
        self.with(matches!(size, Size::S64) as u32, 31)
    }

    /// The `sf` and `N` bits of a bit-field form or of `extr`.
    #[inline]
    pub const fn sized_field(self, size: Size) -> Form {
        self.sized(size).with(matches!(size, Size::S64) as u32, 22)
    }

    /// The `ftype` of a scalar float of 16, 32 or 64 bits.
    #[inline]
    pub const fn float(self, size: Size) -> Form {
        match size {
            Size::S16 => self.with(3, 22),
            Size::S32 => self,
            _ => self.with(1, 22),
        }
    }

    /// `fcvt` between two different sizes.
    #[inline]
    pub const fn convert_float(from: Size, to: Size) -> Form {
        match to {
            Size::S16 => forms::FCVT_TO_HALF.float(from),
            Size::S32 => forms::FCVT_TO_SINGLE.float(from),
            _ => forms::FCVT_TO_DOUBLE.float(from),
        }
    }

    #[inline]
    pub const fn shifted(self, shift: Shift, amount: u32) -> Form {
        debug_assert!(amount < 64);
        self.with(shift as u32, 22).with(amount, 10)
    }

    /// Of an `_EXTENDED` form. The amount is at most 4.
    #[inline]
    pub const fn extended(self, extend: Extend, amount: u32) -> Form {
        debug_assert!(amount <= 4);
        self.with(extend as u32, 13).with(amount, 10)
    }

    /// The operand of an addition or a subtraction: 12 bits, which may be shifted by 12.
    #[inline]
    pub const fn immediate(self, value: u64) -> Option<Form> {
        if value < 1 << 12 {
            Some(self.with(value as u32, 10))
        } else if value & !0xff_f000 == 0 {
            Some(self.with(value as u32 >> 12, 10).shifted_by_12())
        } else {
            None
        }
    }

    /// Like [`Self::immediate`]. A negative value turns an addition into a subtraction and back.
    #[inline]
    pub const fn signed_immediate(self, value: i64) -> Option<Form> {
        Form(self.0 ^ ((value < 0) as u32) << 30).immediate(value.unsigned_abs())
    }

    /// Makes the immediate of an addition or a subtraction count in units of 4096.
    #[inline]
    pub const fn shifted_by_12(self) -> Form {
        self.with(1, 22)
    }

    /// The size and the mask of a logical form. Below 64 bits, only the low 32 of the value count.
    ///
    /// A mask is a rotated run of ones in an element of 2 to 64 bits, repeated.
    #[inline]
    pub const fn logical(self, value: u64, size: Size) -> Option<Form> {
        let value = match size {
            Size::S64 => value,
            _ => (value & 0xffff_ffff) * 0x1_0000_0001,
        };
        if value == 0 || value == u64::MAX {
            return None;
        }
        let mut period = 64;
        while period > 2 && value.rotate_right(period / 2) == value {
            period /= 2;
        }
        let start = (value & !value.rotate_left(1)).trailing_zeros();
        let ones = value.rotate_right(start).trailing_ones();
        if ones * (64 / period) != value.count_ones() {
            return None;
        }
        let imms = !(2 * period - 1) & 0x3f | (ones - 1);
        let immr = (period - start) % period;
        Some(
            self.sized(size)
                .with(period / 64, 22)
                .with(immr, 16)
                .with(imms, 10),
        )
    }

    /// The size and both fields of `sbfm`, `bfm` or `ubfm`.
    #[inline]
    pub const fn bit_field(self, size: Size, immr: u32, imms: u32) -> Form {
        debug_assert!(immr < register_bits(size) && imms < register_bits(size));
        self.sized_field(size).with(immr, 16).with(imms, 10)
    }

    /// Makes a bit-field form move the field at `lsb` to the bottom, as `ubfx` and `lsr` do.
    #[inline]
    pub const fn field_from(self, size: Size, lsb: u32, width: u32) -> Form {
        self.bit_field(size, lsb, lsb + width - 1)
    }

    /// Makes a bit-field form move the lowest bits to `lsb`, as `bfi` and `lsl` do.
    #[inline]
    pub const fn field_to(self, size: Size, lsb: u32, width: u32) -> Form {
        self.bit_field(size, lsb.wrapping_neg() % register_bits(size), width - 1)
    }

    /// The size and the lowest bit of `extr`.
    #[inline]
    pub const fn extracting(self, size: Size, lsb: u32) -> Form {
        self.bit_field(size, 0, lsb)
    }

    /// The operand of `movz`, `movn` or `movk`, with a shift of 0, 16, 32 or 48. With no shift, also
    /// that of `brk` and `svc`.
    #[inline]
    pub const fn wide_immediate(self, value: u16, shift: u32) -> Form {
        debug_assert!(shift & !48 == 0);
        self.with(value as u32, 5).with(shift / 16, 21)
    }

    pub(crate) const fn without_wide_shift(self) -> Form {
        Form(self.0 & !(3 << 21))
    }

    /// Like [`Self::wide_immediate`], if the value has bits in only one group of 16.
    #[inline]
    pub const fn wide_value(self, value: u64) -> Option<Form> {
        let shift = value.trailing_zeros() & 48;
        if value >> shift > 0xffff {
            return None;
        }
        Some(self.wide_immediate((value >> shift) as u16, shift))
    }

    /// The condition of a branch, a select or a conditional compare, as it is encoded: `cset`,
    /// `cinc` and their like act when it does *not* hold.
    #[inline]
    pub const fn when(self, cond: Cond) -> Form {
        let is_branch = self.0 >> 24 == forms::B_COND.0 >> 24;
        self.with(cond as u32, if is_branch { 0 } else { 12 })
    }

    /// The flags that a conditional compare sets when its condition does not hold.
    #[inline]
    pub const fn else_flags(self, nzcv: u32) -> Form {
        debug_assert!(nzcv < 16);
        self.with(nzcv, 0)
    }

    /// The operand of `ccmp` or `ccmn`.
    #[inline]
    pub const fn compare_immediate(self, value: u64) -> Option<Form> {
        if value < 32 {
            Some(self.with(value as u32, 16))
        } else {
            None
        }
    }

    /// The bit that `tbz` or `tbnz` tests.
    #[inline]
    pub const fn testing_bit(self, bit: u32) -> Form {
        debug_assert!(bit < 64);
        self.with(bit / 32, 31).with(bit % 32, 19)
    }

    /// The bits after the point in a scalar conversion between floats and fixed point.
    #[inline]
    pub const fn fraction_bits(self, count: u32) -> Form {
        self.with(64 - count, 10)
    }

    /// The size and the operand of a scalar `fmov`.
    #[inline]
    pub const fn float_immediate(self, bits: u64, size: Size) -> Option<Form> {
        match packed_float(bits, size) {
            Some(packed) => Some(self.float(size).with(packed, 13)),
            None => None,
        }
    }
}

const fn register_bits(size: Size) -> u32 {
    if matches!(size, Size::S64) { 64 } else { 32 }
}

const fn fraction_width(size: Size) -> u32 {
    match size {
        Size::S16 => 10,
        Size::S32 => 23,
        _ => 52,
    }
}

/// The float that eight bits stand for: a sign, three bits of exponent and four of fraction.
pub(super) const fn unpacked_float(packed: u32, size: Size) -> u64 {
    let packed = packed as u64;
    let top = 1 << (size.bits() - 2);
    let lowest = fraction_width(size) - 4;
    let exponent = if packed & 0x40 == 0 {
        top
    } else {
        top - (0x40 << lowest)
    };
    (packed >> 7) << (size.bits() - 1) | exponent | (packed & 0x3f) << lowest
}

pub(super) const fn packed_float(bits: u64, size: Size) -> Option<u32> {
    let sign = bits >> (size.bits() - 1) & 1;
    let packed = (sign << 7 | bits >> (fraction_width(size) - 4) & 0x7f) as u32;
    if unpacked_float(packed, size) == bits {
        Some(packed)
    } else {
        None
    }
}
