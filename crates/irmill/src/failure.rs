//! Why a command stopped, as the text that the user sees.

use std::io::Write;
use std::process::ExitCode;

/// Bad or unsupported input, or a file that cannot be read or written. The exit status is 1.
#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    /// A failure that has no place in the input.
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self(format!("irmill: error: {message}"))
    }

    pub fn report(&self) -> ExitCode {
        // With the stream closed, there is nobody left to tell.
        _ = writeln!(std::io::stderr(), "{}", self.0);
        ExitCode::FAILURE
    }
}

pub fn exit_status(result: Result<(), Failure>) -> ExitCode {
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
