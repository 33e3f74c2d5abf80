//! The tables that describe compiled code: DWARF for debuggers and profilers, `.eh_frame` for
//! unwinders, and `.gcc_except_table` for personality routines.
//!
//! The last two are written through `gimli`; callers say where each fragment has been placed, and
//! which section number the first table will get. DWARF is made from a module's metadata and a
//! [`Function`] for each piece of code. It takes only its constants from `gimli`, whose writer works
//! on one thread. Nothing here knows an instruction set.

mod dwarf;
mod escapes;
mod exceptions;
mod expression;
mod function;
mod table;
mod unwind;

pub use dwarf::{Detail, Dwarf, dwarf_version};
pub use exceptions::encodings;
pub use expression::{Base, Expression, Operand};
pub use function::{CallSite, Function, FunctionBuilder, Part};
pub use table::{Place, Table};
pub use unwind::UnwindTables;

/// Why a table cannot be written.
pub type Error = gimli::write::Error;
