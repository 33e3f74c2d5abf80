//! `irmill as` and `irmill dis`.

use super::dialect::{Dialect, refuse_terminal};
use super::failure::{Failure, exit_status, log};
use super::system::{input, output};
use super::threads::Threads;
use irmill_driver::{Options, Session};
use irmill_ir::DataLayout;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Turn a module into bitcode, as llvm-as does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill as program.ll -o program.bc")]
pub struct AsArgs {
    /// The module
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Where to write [default: the input with .bc, or standard output]
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write bitcode even to a terminal
    #[arg(short = 'f')]
    force: bool,
    /// Only check the module
    #[arg(long)]
    disable_output: bool,
    /// Give the module this data layout
    #[arg(long, value_name = "LAYOUT", value_parser = |text: &str| DataLayout::parse(text.as_bytes()).map(|_| text.to_owned()))]
    data_layout: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

/// Turn modules into text, as llvm-dis does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill dis program.bc -o -")]
pub struct DisArgs {
    /// The modules
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,
    /// Where to write [default: each input with .ll, or standard output]
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted for llvm-dis's sake
    #[arg(short = 'f')]
    force: bool,
    /// Only check the modules
    #[arg(long)]
    disable_output: bool,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    threads: Threads,
}

/// The output that was asked for, or else the input with `new` in place of `old` or after its name.
fn destination(
    file: &Path,
    chosen: Option<&Path>,
    old: &str,
    new: &str,
) -> Result<PathBuf, Failure> {
    let path = match chosen {
        Some(chosen) => chosen.into(),
        None if file.as_os_str() == "-" => file.into(),
        None if file.extension().is_some_and(|extension| extension == old) => {
            file.with_extension(new)
        }
        None => file.with_added_extension(new),
    };
    output::protect_inputs(&path, &[file.into()])?;
    Ok(path)
}

pub fn assemble(args: AsArgs) -> ExitCode {
    args.threads.start();
    exit_status(write_bitcode(&args))
}

fn write_bitcode(args: &AsArgs) -> Result<(), Failure> {
    let input = input::open(Some(&args.file))?;
    let mut module = Session::new(Options::default(), &log).read(&input)?;
    if let Some(layout) = &args.data_layout {
        module.data_layout = Some(module.cx.symbol(layout));
    }
    if args.disable_output {
        return Ok(());
    }
    irmill_driver::fill_in_alignments(&mut module);
    let path = destination(&args.file, args.output.as_deref(), "ll", "bc")?;
    if !args.force {
        refuse_terminal(Some(&path))?;
    }
    Dialect::default().write_bitcode(&module, Some(&path))
}

pub fn disassemble(args: DisArgs) -> ExitCode {
    args.threads.start();
    exit_status(write_texts(&args))
}

fn write_texts(args: &DisArgs) -> Result<(), Failure> {
    if args.files.len() > 1 && args.output.is_some() {
        return Err(Failure::new(
            "-o takes one input: without it, each input gets a file of its own",
        ));
    }
    for file in &args.files {
        let input = input::open(Some(file))?;
        let module = Session::new(Options::default(), &log).read(&input)?;
        if !args.disable_output {
            let path = destination(file, args.output.as_deref(), "bc", "ll")?;
            args.dialect.write_text(&input, &module, Some(&path))?;
        }
    }
    Ok(())
}
