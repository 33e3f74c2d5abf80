//! Stands in for LLVM under cargo, make or CMake.
//!
//! The user's own front end, rustc or clang, is asked for unoptimized bitcode in place of objects.
//! [`convert`] turns that into objects, from the [`cache`] or in a [`worker`] process. What one call
//! of the front end compiles, a crate or a source file, is a [`unit::Unit`].
//!
//! The invariant is that a build passes if it would with LLVM. A unit that needs LLVM, that we
//! refuse or that crashes the worker is compiled again by the command that the build gave.
//!
//! These are programs more than a library: they read the environment, and share their standard
//! streams with the compilers that they start. Only the `irmill` command uses them.

pub mod bisect;
pub mod cache;
pub mod cc;
mod convert;
mod files;
mod process;
pub mod rust;
pub mod timings;
mod unit;
pub mod worker;

pub use process::exit_code;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a command of ours stopped. A failure of the compiler that it wraps is an exit status instead.
#[derive(Debug)]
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

trait Doing<T> {
    /// Turns an error into "cannot `what`: error".
    fn doing(self, what: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Doing<T> for std::result::Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Error::new(format_args!("cannot {what}: {error}")))
    }
}

/// Writes one line to standard error, whole, since other compilers write there too.
fn say(message: impl std::fmt::Display) {
    process::to_stderr(format!("irmill: {message}\n").as_bytes());
}
