//! The AArch64 target: encoding, inline assembly, relocations and the listing.
//!
//! [`A64`] implements the traits through which the other crates see a target.

mod architecture;
pub mod assembly;
pub mod encoding;
mod listing;
pub mod registers;
pub mod relocations;

pub use encoding::{Cond, Extend, Form, Shift, assemble_one, forms, spell};

use irmill_codegen::{Reg, RegSet, Size};

pub struct A64;
