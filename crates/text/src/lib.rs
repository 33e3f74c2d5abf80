//! LLVM IR as text: a parallel reader for the syntax of every era, a printer, and an upgrade in place.

mod float;
mod print;
mod read;
mod upgrade;

pub use print::{FunctionPrinter, Printer, print_module, print_module_for};
pub use read::{BodyScratch, MAX_INPUT_BYTES, MAX_NESTING, Reader, UnreadBody, read, read_module};
pub use upgrade::{Upgraded, upgrade};
