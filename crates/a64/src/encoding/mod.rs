//! The encoding of instructions, from one table.
//!
//! A row of [`forms`] has a name, the word with every variable field zero, a set of variants and a
//! template in the notation of the architecture manual:
//!
//! ```text
//! "<Rd>, <Rn>, <Rm>{, <shift> #<amount>}" {
//!     ADD = 0x0b000000, General, "add";
//! }
//! ```
//!
//! Instruction selection takes the row as a constant [`Form`] and fills it with the setters. For
//! text, a row is expanded on first use into one [`Pattern`] for each variant. The assembler takes
//! the first pattern of the mnemonic that matches. The disassembler takes the first whose operands,
//! once decoded, encode to the same word again. So an alias that is listed comes before its general
//! form, and one that is only read comes after it.

mod coding;
mod fields;
mod form;
pub mod forms;
mod memory;
mod names;
mod operands;
mod pattern;
mod syntax;
mod table;
mod variants;
mod vector;

pub use coding::Slot;
pub use form::Form;
pub use operands::{Cond, Extend, Shift};
pub use pattern::{Assembled, Pattern};
pub use syntax::{NamedRegister, register_named};
pub use table::{assemble, assemble_one, patterns, relative_operand, spell, spell_reference};

pub(crate) use syntax::is_scalable_register;
