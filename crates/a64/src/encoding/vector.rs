//! The setters for Advanced SIMD instructions.
//!
//! The size of a vector is 64 or 128 bits. An instruction that widens or narrows takes the lane and
//! the size of its narrow operand, and 128 bits give its `2` form. A `_SCALAR` form takes the same
//! setters, with a size of 64 bits.

use super::form::packed_float;
use super::{Form, forms};
use crate::Size::{self, *};

impl Form {
    /// The `Q` bit alone.
    #[inline]
    pub const fn wide(self, size: Size) -> Form {
        self.with(matches!(size, S128) as u32, 30)
    }

    /// The `size` and `Q` bits of an integer form.
    #[inline]
    pub const fn lanes(self, lane: Size, size: Size) -> Form {
        self.with(lane as u32, 22).wide(size)
    }

    /// The `sz` and `Q` bits of a float form. Lanes of 16 bits turn it into its half-precision twin.
    #[inline]
    pub const fn float_lanes(self, lane: Size, size: Size) -> Form {
        let is_by_element = self.has_bit(24);
        let has_three_registers = self.has_bit(10);
        let form = match lane {
            S16 if is_by_element => Form(self.0 & !0x0080_0000),
            S16 if has_three_registers => Form(self.0 & !0x0020_c000 | 0x0040_0000),
            S16 => Form(self.0 | 0x0058_0000),
            S32 => self,
            _ => self.with(1, 22),
        };
        form.wide(size)
    }

    /// The lane and the amount of a shift to the left, from 0 to one less than the lane's bits.
    #[inline]
    pub const fn shift_left(self, lane: Size, amount: u32) -> Form {
        debug_assert!(amount < lane.bits());
        self.with(lane.bits() + amount, 16)
    }

    /// The lane and the amount of a shift to the right or of a fixed-point conversion, from 1 to the
    /// lane's bits.
    #[inline]
    pub const fn shift_right(self, lane: Size, amount: u32) -> Form {
        debug_assert!(amount >= 1 && amount <= lane.bits());
        self.with(2 * lane.bits() - amount, 16)
    }

    /// The lane that `dup`, `umov` or `smov` reads, or that `ins` writes. A `dup` of a general
    /// register takes the index 0.
    #[inline]
    pub const fn element(self, lane: Size, index: u32) -> Form {
        debug_assert!(index * lane.bytes() < 16);
        self.with((2 * index + 1) << lane as u32, 16)
    }

    /// The lane that `ins` reads from another vector.
    #[inline]
    pub const fn source_element(self, lane: Size, index: u32) -> Form {
        debug_assert!(index * lane.bytes() < 16);
        self.with(index << lane as u32, 11)
    }

    /// `umov` of a lane of any size.
    #[inline]
    pub const fn extract_lane(lane: Size, index: u32) -> Form {
        match lane {
            S64 => forms::UMOV_X.element(lane, index),
            _ => forms::UMOV_W.element(lane, index),
        }
    }

    /// The first byte that `ext` takes.
    #[inline]
    pub const fn starting_at_byte(self, index: u32) -> Form {
        debug_assert!(index < 16);
        self.with(index, 11)
    }

    /// The arrangement of `ld1` to `ld4`, `st1` to `st4`, or `ld1r` to `ld4r`.
    #[inline]
    pub const fn structures(self, lane: Size, size: Size) -> Form {
        self.with(lane as u32, 10).wide(size)
    }

    /// The lane of a `_LANE` load or store.
    #[inline]
    pub const fn structure_lane(self, lane: Size, index: u32) -> Form {
        debug_assert!(index * lane.bytes() < 16);
        let form = match lane {
            S8 => self,
            S16 => self.with(1, 14),
            S32 => self.with(1, 15),
            _ => self.with(1, 15).with(1, 10),
        };
        let byte = index << lane as u32;
        form.with(byte >> 3, 30).with(byte & 7, 10)
    }

    /// The eight bits of `movi`, `mvni`, and the immediate `orr`, `bic` and `fmov`.
    #[inline]
    pub const fn byte_immediate(self, byte: u8) -> Form {
        self.with(byte as u32 >> 5, 16).with(byte as u32 & 31, 5)
    }

    /// The operand of a `_16` or `_32` immediate form, if the lane has only one byte that is not zero.
    #[inline]
    pub const fn shifted_byte(self, lane: u32) -> Option<Form> {
        let bytes = lane.trailing_zeros() / 8 % 4;
        if lane >> (8 * bytes) > 0xff {
            return None;
        }
        Some(
            self.byte_immediate((lane >> (8 * bytes)) as u8)
                .with(bytes, 13),
        )
    }

    /// One instruction that fills a vector with copies of these eight bytes, if there is one.
    pub fn vector_immediate(pattern: u64, size: Size) -> Option<Form> {
        let [byte, half, word] = [8, 16, 32].map(|bits| pattern.rotate_left(bits) == pattern);
        let lane = pattern as u32;
        let mut form = byte_mask(pattern).map(|mask| forms::MOVI_64.byte_immediate(mask));
        if byte {
            form = form.or(Some(forms::MOVI_8.byte_immediate(lane as u8)));
        }
        if half {
            form = form.or(forms::MOVI_16.shifted_byte(lane & 0xffff));
            form = form.or(forms::MVNI_16.shifted_byte(!lane & 0xffff));
        }
        if word {
            let float = packed_float(lane.into(), S32);
            form = form.or(forms::MOVI_32.shifted_byte(lane));
            form = form.or(forms::MVNI_32.shifted_byte(!lane));
            form = form.or(forms::MOVI_ONES.byte_above_ones(lane));
            form = form.or(forms::MVNI_ONES.byte_above_ones(!lane));
            form = form.or(float.map(|packed| forms::FMOV_32.byte_immediate(packed as u8)));
        }
        match form {
            Some(form) => Some(form.wide(size)),
            None if size == S128 => {
                Some(forms::FMOV_64.byte_immediate(packed_float(pattern, S64)? as u8))
            }
            None => forms::FMOV_IMMEDIATE.float_immediate(pattern, S64),
        }
    }

    fn byte_above_ones(self, lane: u32) -> Option<Form> {
        match lane.to_le_bytes() {
            [0xff, byte, 0, 0] => Some(self.byte_immediate(byte)),
            [0xff, 0xff, byte, 0] => Some(self.byte_immediate(byte).with(1, 12)),
            _ => None,
        }
    }
}

/// One bit for each byte, if each is all zeros or all ones.
pub(super) fn byte_mask(pattern: u64) -> Option<u8> {
    let mut mask = 0;
    for (index, byte) in pattern.to_le_bytes().into_iter().enumerate() {
        match byte {
            0 => {}
            0xff => mask |= 1 << index,
            _ => return None,
        }
    }
    Some(mask)
}
