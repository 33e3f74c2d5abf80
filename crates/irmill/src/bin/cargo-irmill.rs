//! `cargo irmill`, which starts the `irmill` that is installed beside it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1).peekable();
    // Cargo passes the name of the command first.
    words.next_if(|word| word == "irmill");
    let irmill = std::env::current_exe()
        .unwrap_or_default()
        .with_file_name("irmill");
    let error = Command::new(&irmill).arg("cargo").args(words).exec();
    eprintln!("irmill: error: cannot run {}: {error}", irmill.display());
    ExitCode::FAILURE
}
