//! The public library. It wraps the internal crates and shows none of their types, so that those
//! stay free to change.

mod attributes;
mod builder;
mod data;
mod module;
mod operations;
mod program;
mod types;

pub use attributes::{Attribute, Place};
pub use builder::{Block, Builder, Value};
pub use data::Constant;
pub use module::{Level, Module};
pub use operations::{BinaryOp, Cast, Comparison, Flag};
pub use program::Program;
pub use types::{Signature, Type};

/// The result of everything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why something could not be done. Where a line of parsed text is at fault, the message names and
/// shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn new(message: impl std::fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Runs work on the library's own threads.
fn on_pool<T: Send>(work: impl FnOnce() -> irmill_driver::Result<T> + Send) -> Result<T> {
    irmill_driver::on_own_pool(work).map_err(Error::new)
}
