//! The relocations of AArch64. Its own kinds each fill one [`Slot`] of an instruction with a part of
//! an address, or of the distance to it.

use crate::Size::{self, *};
use crate::encoding::Slot::{self, *};
use irmill_object::Route::{self, *};
use irmill_object::{RelocInfo, RelocKind};
use object::elf::*;

pub(crate) struct Row {
    elf_type: RelocationType,
    /// What stands between colons before the symbol in assembly.
    pub operator: &'static str,
    pub slot: Slot,
    /// The lowest bit of the value that goes into the slot.
    pub shift: u32,
    /// Whether the bits above the slot's must be zero, or copies of the sign of a distance.
    is_checked: bool,
    pub route: Route,
}

macro_rules! relocations {
    ($($number:literal $name:ident $elf:ident $operator:literal $slot:expr, $shift:literal $checked:literal $route:ident;)*) => {
        $(pub const $name: RelocKind = RelocKind::Own($number);)*
        const ROWS: &[Row] = &[$(
            Row { elf_type: $elf, operator: $operator, slot: $slot, shift: $shift, is_checked: $checked, route: $route }
        ),*];
    };
}

relocations! {
    0 CALL26 R_AARCH64_CALL26 "" Call, 2 true Stub;
    1 JUMP26 R_AARCH64_JUMP26 "" Jump, 2 true Stub;
    2 BRANCH19 R_AARCH64_CONDBR19 "" Branch, 2 true Stub;
    3 TEST14 R_AARCH64_TSTBR14 "" Test, 2 true Stub;
    4 LITERAL19 R_AARCH64_LD_PREL_LO19 "" Literal, 2 true Direct;
    5 ADR21 R_AARCH64_ADR_PREL_LO21 "" Address, 0 true Direct;
    6 PAGE R_AARCH64_ADR_PREL_PG_HI21 "" Page, 12 true Direct;
    7 ADD_LO12 R_AARCH64_ADD_ABS_LO12_NC "lo12" Add, 0 false Direct;
    8 LOAD8_LO12 R_AARCH64_LDST8_ABS_LO12_NC "lo12" Offset(S8), 0 false Direct;
    9 LOAD16_LO12 R_AARCH64_LDST16_ABS_LO12_NC "lo12" Offset(S16), 1 false Direct;
    10 LOAD32_LO12 R_AARCH64_LDST32_ABS_LO12_NC "lo12" Offset(S32), 2 false Direct;
    11 LOAD64_LO12 R_AARCH64_LDST64_ABS_LO12_NC "lo12" Offset(S64), 3 false Direct;
    12 LOAD128_LO12 R_AARCH64_LDST128_ABS_LO12_NC "lo12" Offset(S128), 4 false Direct;
    13 GOT_PAGE R_AARCH64_ADR_GOT_PAGE "got" Page, 12 true Table;
    14 GOT_LO12 R_AARCH64_LD64_GOT_LO12_NC "got_lo12" Offset(S64), 3 false Table;
    15 GOT_LITERAL19 R_AARCH64_GOT_LD_PREL19 "got" Literal, 2 true Table;
    16 TLSDESC_PAGE R_AARCH64_TLSDESC_ADR_PAGE21 "tlsdesc" Page, 12 true ThreadLocalPair;
    17 TLSDESC_LOAD R_AARCH64_TLSDESC_LD64_LO12 "tlsdesc_lo12" Offset(S64), 3 false ThreadLocalPair;
    18 TLSDESC_ADD R_AARCH64_TLSDESC_ADD_LO12 "tlsdesc_lo12" Add, 0 false ThreadLocalPair;
    19 TLSDESC_CALL R_AARCH64_TLSDESC_CALL "" Mark, 0 false ThreadLocalPair;
    20 TLS_IE_PAGE R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 "gottprel" Page, 12 true ThreadLocalOffset;
    21 TLS_IE_LO12 R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC "gottprel_lo12" Offset(S64), 3 false ThreadLocalOffset;
    22 TLS_LE_HI12 R_AARCH64_TLSLE_ADD_TPREL_HI12 "tprel_hi12" Add, 12 true ThreadLocalOffset;
    23 TLS_LE_LO12 R_AARCH64_TLSLE_ADD_TPREL_LO12 "tprel_lo12" Add, 0 true ThreadLocalOffset;
    24 TLS_LE_LO12_NC R_AARCH64_TLSLE_ADD_TPREL_LO12_NC "tprel_lo12_nc" Add, 0 false ThreadLocalOffset;
    25 TLS_LE_G2 R_AARCH64_TLSLE_MOVW_TPREL_G2 "tprel_g2" Move, 32 true ThreadLocalOffset;
    26 TLS_LE_G1 R_AARCH64_TLSLE_MOVW_TPREL_G1 "tprel_g1" Move, 16 true ThreadLocalOffset;
    27 TLS_LE_G1_NC R_AARCH64_TLSLE_MOVW_TPREL_G1_NC "tprel_g1_nc" Move, 16 false ThreadLocalOffset;
    28 TLS_LE_G0_NC R_AARCH64_TLSLE_MOVW_TPREL_G0_NC "tprel_g0_nc" Move, 0 false ThreadLocalOffset;
    29 ABS_G0 R_AARCH64_MOVW_UABS_G0_NC "abs_g0_nc" Move, 0 false Direct;
    30 ABS_G1 R_AARCH64_MOVW_UABS_G1_NC "abs_g1_nc" Move, 16 false Direct;
    31 ABS_G2 R_AARCH64_MOVW_UABS_G2_NC "abs_g2_nc" Move, 32 false Direct;
    32 ABS_G3 R_AARCH64_MOVW_UABS_G3 "abs_g3" Move, 48 true Direct;
    33 ABS_G0_CHECKED R_AARCH64_MOVW_UABS_G0 "abs_g0" Move, 0 true Direct;
    34 ABS_G1_CHECKED R_AARCH64_MOVW_UABS_G1 "abs_g1" Move, 16 true Direct;
    35 ABS_G2_CHECKED R_AARCH64_MOVW_UABS_G2 "abs_g2" Move, 32 true Direct;
}

/// The low 12 bits of an address, as the offset of a load or a store of this size.
pub const fn load_lo12(size: Size) -> RelocKind {
    match size {
        S8 => LOAD8_LO12,
        S16 => LOAD16_LO12,
        S32 => LOAD32_LO12,
        S64 => LOAD64_LO12,
        _ => LOAD128_LO12,
    }
}

/// `None` for the kinds that fill data.
#[inline]
pub(crate) fn row(kind: RelocKind) -> Option<&'static Row> {
    match kind {
        RelocKind::Own(number) => Some(&ROWS[usize::from(number)]),
        _ => None,
    }
}

/// The kind that an operator, which may be empty, means in a slot.
pub(crate) fn find(operator: &str, slot: Slot) -> Option<(RelocKind, &'static Row)> {
    let is_it = |row: &Row| row.slot == slot && row.operator.eq_ignore_ascii_case(operator);
    let number = ROWS.iter().position(is_it)?;
    Some((RelocKind::Own(number as u8), &ROWS[number]))
}

#[inline]
pub fn info(kind: RelocKind) -> RelocInfo {
    let (elf_type, width, is_relative, route) = match kind {
        RelocKind::Abs8 => (R_AARCH64_NONE, 1, false, Direct),
        RelocKind::Abs16 => (R_AARCH64_ABS16, 2, false, Direct),
        RelocKind::Abs32 => (R_AARCH64_ABS32, 4, false, Direct),
        RelocKind::Abs64 => (R_AARCH64_ABS64, 8, false, Direct),
        RelocKind::Pc32 => (R_AARCH64_PREL32, 4, true, Direct),
        RelocKind::Pc64 => (R_AARCH64_PREL64, 8, true, Direct),
        // GNU's assembler and linker lack `R_AARCH64_PLT32`.
        RelocKind::Plt32 => (R_AARCH64_PREL32, 4, true, Stub),
        RelocKind::Own(number) => {
            let row = &ROWS[usize::from(number)];
            (row.elf_type, 4, row.slot.is_relative(), row.route)
        }
    };
    RelocInfo {
        elf_type: elf_type.0,
        width,
        is_relative,
        route,
        modifier: "",
    }
}

/// Makes the instruction or the data at the address `place` refer to `address`. Returns whether
/// that is in range and aligned.
#[inline]
pub fn patch(kind: RelocKind, field: &mut [u8], place: u64, address: u64) -> bool {
    let Some(row) = row(kind) else {
        return info(kind).patch_bytes(field, place, address);
    };
    let value = match row.slot {
        Mark => return true,
        Page => (address & !0xfff).wrapping_sub(place & !0xfff),
        Offset(_) => address & 0xfff,
        slot if slot.is_relative() => address.wrapping_sub(place),
        _ => address,
    };
    let bits = row.slot.bits();
    let word = field
        .first_chunk_mut()
        .expect("an instruction has four bytes");
    let filled = u32::from_le_bytes(*word) & !bits.mask() | bits.spread(value >> row.shift);
    *word = filled.to_le_bytes();
    let is_aligned = matches!(row.slot, Add | Move) || value.trailing_zeros() >= row.shift;
    let is_in_range = if row.slot.is_relative() {
        matches!(value as i64 >> row.shift >> (bits.width() - 1), -1 | 0)
    } else {
        value >> row.shift >> bits.width() == 0
    };
    is_aligned && (is_in_range || !row.is_checked)
}
