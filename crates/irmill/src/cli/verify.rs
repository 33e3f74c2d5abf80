//! `irmill verify`.

use super::threads::Threads;
use crate::input::Input;
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

/// Check that files hold valid IR, and print the first error in each that does not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill verify tests/*.ll")]
pub struct Args {
    /// The modules to check
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> ExitCode {
    args.threads.start();
    let check = |file: &PathBuf| Input::open(Some(file)).and_then(|input| input.module()).err();
    let failures: Vec<_> = args.files.par_iter().filter_map(check).collect();
    failures.iter().fold(ExitCode::SUCCESS, |_, failure| failure.report())
}
