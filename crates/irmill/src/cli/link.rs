//! `irmill link`.

use super::dialect::ModuleOutput;
use super::failure::{Failure, exit_status, log};
use super::system::input;
use super::threads::Threads;
use irmill_driver::{Input, LinkMode, Options, Session};
use std::path::PathBuf;
use std::process::ExitCode;

/// Join modules into one, as llvm-link does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill link main.ll util.bc -o whole.bc")]
pub struct Args {
    /// The modules
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A module whose definitions win over all others
    #[arg(long = "override", value_name = "FILE")]
    overrides: Vec<PathBuf>,
    /// After the first module, take only the definitions that are needed
    #[arg(long)]
    only_needed: bool,
    /// After the first module, make the definitions that are taken internal
    #[arg(long)]
    internalize: bool,
    /// Print no warnings
    #[arg(long)]
    suppress_warnings: bool,
    /// Accepted for llvm-link's sake: modules are always read whole
    #[arg(long)]
    disable_lazy_loading: bool,
    /// Name each module
    #[arg(short = 'v')]
    verbose: bool,
    #[command(flatten)]
    output: ModuleOutput,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> ExitCode {
    args.threads.start();
    exit_status(link(&args))
}

fn link(args: &Args) -> Result<(), Failure> {
    let files = args.files.iter().chain(&args.overrides);
    let inputs = files
        .map(|file| input::open(Some(file)))
        .collect::<Result<Vec<_>, _>>()?;
    let mut parts = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        if args.verbose {
            log(format!("Linking in '{}'\n", input.name).as_bytes());
        }
        let mode = LinkMode {
            only_needed: args.only_needed && index > 0,
            internalizes: args.internalize && index > 0,
            overrides: index >= args.files.len(),
            keeps_unused: false,
        };
        parts.push((input, mode));
    }
    let session = if args.suppress_warnings {
        Session::quiet(Options::default())
    } else {
        Session::new(Options::default(), &log)
    };
    args.output
        .write(&Input::absent(), &session.join_with(&parts)?)
}
