//! The vocabulary of compiled code, which back ends write and `link` reads.
//!
//! An [`Object`] is a symbol table and independent [`Unit`]s of code and data, which workers make
//! in parallel. What it takes to read one instruction set is behind [`Architecture`].

mod architecture;
mod debug_info;
mod frame;
mod reloc;

mod unit;

pub use architecture::*;
pub use debug_info::*;
pub use frame::*;
pub use reloc::*;
pub use unit::*;

use gimli::leb128::write::Leb128;

pub fn push_uleb(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(Leb128::unsigned(value).bytes());
}

pub fn push_sleb(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(Leb128::signed(value).bytes());
}
