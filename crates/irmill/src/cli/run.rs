//! `irmill run`.

use super::code_flags::{CodeFlags, linker_input_kind};
use crate::compile::compile;
use crate::failure::{Failure, exit_status};
use crate::input::Input;
use irmill_codegen::{Options, Relocation};
use irmill_link::jit::{self, Program};
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Compile modules in memory and run their `main`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill run main.ll util.ll -l stdc++ -- first second")]
pub struct Args {
    /// Modules, and shared libraries by their paths
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<OsString>,
    /// Load a shared library
    #[arg(short = 'l', value_name = "LIB")]
    libraries: Vec<String>,
    /// Look for libraries in a folder
    #[arg(short = 'L', value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    code: CodeFlags,
}

pub fn run(args: Args) -> ExitCode {
    exit_status(execute(args))
}

/// Returns only if the program cannot start.
fn execute(args: Args) -> Result<(), Failure> {
    let stopwatch = args.code.start();
    let options = Options { relocation: Relocation::Jit, ..args.code.options()? };
    let (mut objects, mut libraries) = (Vec::new(), args.libraries);
    for file in &args.files {
        match linker_input_kind(file) {
            None => objects.push(compile(&Input::open(Some(file))?, &options, &stopwatch)?),
            Some(".so") => libraries.push(Path::new(".").join(file).to_string_lossy().into_owned()),
            Some(_) => {
                return Err(Failure::new(format_args!(
                    "cannot load {}: only `irmill build` takes objects and archives",
                    file.display()
                )));
            }
        }
    }
    let program = stopwatch.time("link", || {
        libraries.iter().try_for_each(|name| jit::load_library(name, &args.folders))?;
        Program::link(objects, &[])
    });
    let program = program.map_err(Failure::new)?;
    stopwatch.report();
    let words = args.files.into_iter().take(1).map(OsString::from).chain(args.arguments);
    Err(Failure::new(program.exec(words.filter_map(|word| CString::new(word.into_vec()).ok()).collect())))
}
