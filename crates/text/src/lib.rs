//! LLVM IR as text: a parallel reader for the syntax of every era, and a printer for today's.

mod float;
mod print;
mod read;

pub use print::{FunctionPrinter, Printer, print_module};
pub use read::{BodyScratch, MAX_INPUT_BYTES, MAX_NESTING, Reader, UnreadBody, read_module};
