//! The registers, and their numbers in unwind tables.

use crate::{Reg, RegSet};

pub const X0: Reg = Reg::general(0);
pub const X1: Reg = Reg::general(1);
pub const X2: Reg = Reg::general(2);
pub const X3: Reg = Reg::general(3);
pub const X4: Reg = Reg::general(4);
pub const X5: Reg = Reg::general(5);
pub const X6: Reg = Reg::general(6);
pub const X7: Reg = Reg::general(7);
pub const X8: Reg = Reg::general(8);
pub const X9: Reg = Reg::general(9);
pub const X10: Reg = Reg::general(10);
pub const X11: Reg = Reg::general(11);
pub const X12: Reg = Reg::general(12);
pub const X13: Reg = Reg::general(13);
pub const X14: Reg = Reg::general(14);
pub const X15: Reg = Reg::general(15);
pub const X16: Reg = Reg::general(16);
pub const X17: Reg = Reg::general(17);
pub const X18: Reg = Reg::general(18);
pub const X19: Reg = Reg::general(19);
pub const X20: Reg = Reg::general(20);
pub const X21: Reg = Reg::general(21);
pub const X22: Reg = Reg::general(22);
pub const X23: Reg = Reg::general(23);
pub const X24: Reg = Reg::general(24);
pub const X25: Reg = Reg::general(25);
pub const X26: Reg = Reg::general(26);
pub const X27: Reg = Reg::general(27);
pub const X28: Reg = Reg::general(28);
pub const FP: Reg = Reg::general(29);
pub const LR: Reg = Reg::general(30);
/// Number 31 is the stack pointer or zero, as each field of each instruction decides.
pub const SP: Reg = Reg::general(31);
pub const ZERO: Reg = Reg::general(31);
pub const V0: Reg = Reg::vector(0);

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
