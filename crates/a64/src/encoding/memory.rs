//! The setters for loads, stores and atomics.
//!
//! An access starts as the form with an unsigned offset of zero, such as [`Form::load`] gives. The
//! setter of an addressing mode turns it into that mode's form. It reads the size from the word, so
//! the size is set first.

use super::{Extend, Form, forms};
use crate::Size;

const VECTOR_BIT: u32 = 26;

impl Form {
    /// The size in memory of a load, a store or an atomic of one register.
    #[inline]
    pub const fn accessing(self, size: Size) -> Form {
        match size {
            Size::S128 => self.with(1, 23),
            _ => self.with(size as u32, 30),
        }
    }

    /// It fills the rest of the register with zeros.
    #[inline]
    pub const fn load(is_vector: bool, size: Size) -> Form {
        forms::LDR
            .with(is_vector as u32, VECTOR_BIT)
            .accessing(size)
    }

    #[inline]
    pub const fn store(is_vector: bool, size: Size) -> Form {
        forms::STR
            .with(is_vector as u32, VECTOR_BIT)
            .accessing(size)
    }

    /// Loads an integer and extends its sign to 64 bits, or to 32 for any smaller `to`.
    #[inline]
    pub const fn load_signed(from: Size, to: Size) -> Form {
        match to {
            Size::S64 => forms::LDRS_X.accessing(from),
            _ => forms::LDRS_W.accessing(from),
        }
    }

    /// The size that a load or a store of one register has been given.
    #[inline]
    pub const fn access_size(self) -> Size {
        if self.has_bit(VECTOR_BIT) && self.has_bit(23) {
            Size::S128
        } else {
            Size::holding(1 << (self.0 >> 30))
        }
    }

    /// An offset from the base: scaled if it can be, and otherwise unscaled.
    #[inline]
    pub const fn offset(self, offset: i64) -> Option<Form> {
        match self.scaled_offset(offset) {
            None => self.unscaled_offset(offset),
            scaled => scaled,
        }
    }

    /// An offset of up to 4095 times the size.
    #[inline]
    pub const fn scaled_offset(self, offset: i64) -> Option<Form> {
        let scale = self.access_size() as u32;
        if offset & !(0xfff << scale) != 0 {
            return None;
        }
        Some(self.with((offset >> scale) as u32, 10))
    }

    /// An offset from -256 to 255.
    #[inline]
    pub const fn unscaled_offset(self, offset: i64) -> Option<Form> {
        self.nine_bit_mode(offset, 0b00)
    }

    /// Adds from -256 to 255 to the base before the access.
    #[inline]
    pub const fn pre_index(self, offset: i64) -> Option<Form> {
        self.nine_bit_mode(offset, 0b11)
    }

    /// Adds from -256 to 255 to the base after the access.
    #[inline]
    pub const fn post_index(self, offset: i64) -> Option<Form> {
        self.nine_bit_mode(offset, 0b01)
    }

    #[inline]
    const fn nine_bit_mode(self, offset: i64, mode: u32) -> Option<Form> {
        if offset < -256 || offset > 255 {
            return None;
        }
        Some(
            Form(self.0 & !(1 << 24))
                .with(offset as u32 & 0x1ff, 12)
                .with(mode, 10),
        )
    }

    /// Adds the register `Rm`, extended from 32 or 64 bits, and scaled by the size or not at all.
    #[inline]
    pub const fn indexed(self, extend: Extend, is_scaled: bool) -> Form {
        debug_assert!(extend as u32 & 2 != 0);
        let form = Form(self.0 & !(1 << 24)).with(1, 21).with(0b10, 10);
        form.with(extend as u32, 13).with(is_scaled as u32, 12)
    }

    /// The size of each register of `ldp`, `stp`, `ldxp`, `stxp` or `casp`.
    #[inline]
    pub const fn pair_of(self, size: Size) -> Form {
        let is_atomic = !self.has_bit(29);
        if is_atomic || self.has_bit(VECTOR_BIT) {
            self.with(size as u32 - Size::S32 as u32, 30)
        } else {
            self.sized(size)
        }
    }

    #[inline]
    pub const fn load_pair(is_vector: bool, size: Size) -> Form {
        forms::LDP.with(is_vector as u32, VECTOR_BIT).pair_of(size)
    }

    #[inline]
    pub const fn store_pair(is_vector: bool, size: Size) -> Form {
        forms::STP.with(is_vector as u32, VECTOR_BIT).pair_of(size)
    }

    /// An offset from -64 to 63 times the size of one register.
    #[inline]
    pub const fn pair_offset(self, offset: i64) -> Option<Form> {
        let scale = 2 + (self.0 >> if self.has_bit(VECTOR_BIT) { 30 } else { 31 });
        let steps = offset >> scale;
        if steps << scale != offset || steps < -64 || steps > 63 {
            return None;
        }
        Some(self.with(steps as u32 & 0x7f, 15))
    }

    #[inline]
    pub const fn pair_pre_index(self, offset: i64) -> Option<Form> {
        self.with(1, 23).pair_offset(offset)
    }

    #[inline]
    pub const fn pair_post_index(self, offset: i64) -> Option<Form> {
        Form(self.0 & !(1 << 24)).with(1, 23).pair_offset(offset)
    }

    /// The ordering of an atomic update, of `cas` or `casp`, or of an exclusive access. An exclusive
    /// load can only acquire and an exclusive store only release, so each ignores the other.
    #[inline]
    pub const fn ordered(self, acquires: bool, releases: bool) -> Form {
        let is_update = self.has_bit(29);
        let is_compare_and_swap = self.has_bit(21) && (self.has_bit(23) || !self.has_bit(31));
        if is_update {
            self.with(acquires as u32, 23).with(releases as u32, 22)
        } else if is_compare_and_swap {
            self.with(acquires as u32, 22).with(releases as u32, 15)
        } else if self.has_bit(22) {
            self.with(acquires as u32, 15)
        } else {
            self.with(releases as u32, 15)
        }
    }

    /// The bytes that a load of a literal reads, if they are 4 or 8.
    pub(crate) const fn literal_bytes(self) -> Option<usize> {
        match self.0 >> 30 {
            0 => Some(4),
            1 => Some(8),
            2 if !self.has_bit(VECTOR_BIT) => Some(4),
            _ => None,
        }
    }

    /// Whether this is an access that uses one register for two things, which the architecture
    /// leaves unpredictable.
    pub const fn is_unpredictable(self) -> bool {
        let word = self.0;
        let [t, n, second, status] = [word & 31, word >> 5 & 31, word >> 10 & 31, word >> 16 & 31];
        let is_load = self.has_bit(22);
        let can_be_base = n != 31 && !self.has_bit(VECTOR_BIT);
        let is_pair = word & 0x3a00_0000 == 0x2800_0000;
        let is_single_with_writeback = word & 0x3b20_0400 == 0x3800_0400;
        let is_exclusive_pair = word & 0xbfa0_0000 == 0x8820_0000;
        let is_exclusive = is_exclusive_pair || word & 0x3fa0_0000 == 0x0800_0000;
        if is_pair {
            is_load && t == second || self.has_bit(23) && can_be_base && (n == t || n == second)
        } else if is_single_with_writeback {
            can_be_base && n == t
        } else if is_exclusive && !is_load {
            status == t || can_be_base && status == n || is_exclusive_pair && status == second
        } else {
            is_exclusive_pair && t == second
        }
    }
}
