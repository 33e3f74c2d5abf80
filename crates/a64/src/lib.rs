//! The AArch64 target: both tiers' instruction selection, AAPCS64, frames, encoding, inline assembly,
//! relocations and the listing.
//!
//! [`A64`] implements the three traits through which the other crates see a target: `Backend`,
//! `InstructionSet` and `Architecture`.

mod abi;
mod architecture;
pub mod assembly;
mod backend;
mod baseline;
mod code;
pub mod encoding;
mod frame;
mod listing;
mod machine;
mod native;
mod operations;
mod optimizing;
mod policy;
pub mod registers;
pub mod relocations;
mod settings;

pub use encoding::{Cond, Extend, Form, Shift, assemble_one, forms, spell};

pub use operations::intrinsic_names;

use irmill_codegen::{Reg, RegSet, Size};

pub struct A64;
