//! `irmill opt`.

use super::dialect::Dialect;
use super::threads::Threads;
use crate::failure::{Failure, exit_status};
use crate::input::Input;

use std::path::PathBuf;
use std::process::ExitCode;

/// Verify a module, run passes on it, and print it as text
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill opt old.ll -o new.ll")]
pub struct Args {
    /// The module [default: standard input]
    file: Option<PathBuf>,
    /// Where to write [default: standard output]
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted for opt's sake: the output is always text
    #[arg(short = 'S')]
    text: bool,
    /// Print no module
    #[arg(long)]
    disable_output: bool,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> ExitCode {
    args.threads.start();
    exit_status(transform(&args))
}

fn transform(args: &Args) -> Result<(), Failure> {
    let input = Input::open(args.file.as_deref())?;
    let module = input.module()?;
    if !args.disable_output {
        args.dialect.write(&input, &module, args.output.as_deref())?;
    }
    // The process is about to end, which frees the module faster than its destructor would.
    std::mem::forget(module);
    Ok(())
}
