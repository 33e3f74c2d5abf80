//! The registers, and their numbers in unwind tables.

use crate::{Reg, RegSet};

pub const X0: Reg = Reg::general(0);
pub const X1: Reg = Reg::general(1);
pub const X2: Reg = Reg::general(2);
pub const X8: Reg = Reg::general(8);
pub const X9: Reg = Reg::general(9);
pub const X10: Reg = Reg::general(10);
pub const X12: Reg = Reg::general(12);
pub const X14: Reg = Reg::general(14);
pub const X15: Reg = Reg::general(15);
pub const X16: Reg = Reg::general(16);
pub const X17: Reg = Reg::general(17);
pub const X18: Reg = Reg::general(18);
pub const FP: Reg = Reg::general(29);
pub const LR: Reg = Reg::general(30);
/// Number 31 is the stack pointer or zero, as each field of each instruction decides.
pub const SP: Reg = Reg::general(31);
pub const ZERO: Reg = Reg::general(31);

/// Without number 31.
pub const GENERAL_REGS: RegSet = RegSet::of_numbers(0x7fff_ffff, 0);
pub const VECTOR_REGS: RegSet = RegSet::of_numbers(0, 0xffff_ffff);

pub const RETURN_ADDRESS_COLUMN: u8 = dwarf_number(LR);

pub const fn dwarf_number(reg: Reg) -> u8 {
    if reg.is_vector() {
        64 + reg.number()
    } else {
        reg.number()
    }
}
