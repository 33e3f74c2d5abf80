//! Starting other programs, and ending as they ended.

use crate::{Doing, Error, Result};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().doing("find the irmill program")
}

/// This program, which takes its arguments as `irmill` does whatever its file is called.
pub fn irmill() -> Result<Command> {
    let mut command = Command::new(this_program()?);
    command.arg0("irmill");
    Ok(command)
}

/// Tells this build of irmill from any other, also of the same version.
pub fn identity() -> Result<String> {
    let file = std::fs::metadata(this_program()?).doing("find the irmill program")?;
    let version = env!("CARGO_PKG_VERSION");
    Ok(format!("{version}-{:x}-{:x}", file.len(), file.mtime()))
}

/// `words` are a program and its arguments.
pub fn command(words: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

pub fn running(command: &Command) -> String {
    format!("run {}", command.get_program().display())
}

pub fn run(command: &mut Command) -> Result<ExitStatus> {
    command.status().doing(running(command))
}

/// The standard output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().doing(running(command))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim()).doing(running(command));
    }
    Ok(output.stdout)
}

/// Makes this process the command. It returns only if that fails.
pub fn replace_with(command: &mut Command) -> Error {
    let error = command.exec();
    Error::new(format_args!("cannot {}: {error}", running(command)))
}

/// Whether somebody stopped the build, which must not be answered by compiling again.
pub fn was_interrupted(status: ExitStatus) -> bool {
    matches!(
        status.signal(),
        Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT)
    )
}

/// A child's status as our own. A signal is told as a shell tells it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}

pub fn to_stderr(bytes: &[u8]) {
    // With the stream closed, there is nobody left to tell.
    _ = std::io::stderr().write_all(bytes);
}

/// Whether a variable of the environment is set to anything but `0` or nothing.
pub fn is_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// Words as a shell would read them back.
pub fn quoted(words: &[impl AsRef<OsStr>]) -> String {
    let texts: Vec<_> = words
        .iter()
        .map(|word| word.as_ref().to_string_lossy())
        .collect();
    shlex::try_join(texts.iter().map(|text| &**text)).unwrap_or_default()
}
