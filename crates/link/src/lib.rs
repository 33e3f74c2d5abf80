//! Turns compiled code into an ELF object, an assembly listing, or code that runs in this process.
//!
//! Nothing here knows the IR. Of an instruction set it knows only what the object's
//! [`irmill_object::Architecture`] says.

mod elf;
pub mod jit;
mod layout;
mod library;
mod listing;
mod tables;

pub use elf::write_object;
pub use irmill_object::Syntax;
pub use library::{find_versioned_library, find_versioned_library_in};
pub use listing::{write_listing, write_listing_in};

/// Why an object cannot be written or loaded.
#[derive(Debug)]
pub enum Error {
    Duplicate(String),
    Unresolved(Vec<String>),
    /// A reference to this symbol does not fit its field.
    OutOfReach(String),
    /// The operating system refused, or the object asks for more than it can give.
    System(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Error::Duplicate(name) => write!(out, "the symbol '{name}' is defined twice"),
            Error::Unresolved(names) => write!(out, "undefined symbols: {}", names.join(", ")),
            Error::OutOfReach(name) => {
                write!(out, "a reference to '{name}' is not position independent")
            }
            Error::System(message) => out.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, error)
    }
}

fn lossy(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
