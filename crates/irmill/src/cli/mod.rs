//! Turns the command line into one command and runs it. Each command has a module of its own.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    ExitCode::from(2)
}
