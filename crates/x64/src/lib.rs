//! The x86-64 target: both tiers' instruction selection, the System V ABI, frames, encoding, inline
//! assembly, relocations and the listing.
//!
//! [`X64`] implements the three traits through which the other crates see a target: `Backend`,
//! `InstructionSet` and `Architecture`.

mod abi;
mod architecture;
pub mod assembly;
mod backend;
mod baseline;
mod encoding;
mod evex;
mod expansions;
mod frame;
mod intrinsics;
mod lane_forms;
mod listing;
mod native;
mod optimizing;
mod policy;
pub mod registers;
pub mod relocations;
mod scalar_forms;
mod settings;
mod types;

pub use encoding::{Assembler, Cond, Form, Mem, Rm, Segment, Shape, forms};

use irmill_codegen::{CodeBuffer, Compiler, Reg, RegSet, Result, Size, unsupported};
use irmill_object::{Label, RelocKind, Target};

pub struct X64;
