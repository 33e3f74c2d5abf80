//! `irmill run`.

use super::code_flags::{CodeFlags, linker_input_kind};
use super::system::input;
use crate::cli::failure::{Failure, exit_status};

use super::pass_flags::PassFlags;
use crate::cli::interpret::interpret;
use irmill_driver::Relocation;
use irmill_driver::jit::Program;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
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
    /// Interpret instead of compiling, and stop at undefined behaviour
    #[arg(long)]
    interpret: bool,
    /// Stop the interpreter after N instructions
    #[arg(long, value_name = "N", requires = "interpret")]
    step_limit: Option<u64>,
    /// Have the interpreter choose other addresses, and other values for `freeze`
    #[arg(long, value_name = "N", requires = "interpret")]
    seed: Option<u64>,
    /// With --interpret, let `malloc` and `new` give zeros and not uninitialized memory
    #[arg(long, requires = "interpret")]
    zero_heap: bool,
    /// Have the interpreter also check promises that many working programs break
    #[arg(
        long,
        value_name = "KINDS",
        value_delimiter = ',',
        requires = "interpret"
    )]
    check: Vec<Promise>,
    /// Have the interpreter leave some promises unchecked
    #[arg(
        long,
        value_name = "KINDS",
        value_delimiter = ',',
        requires = "interpret"
    )]
    no_check: Vec<Promise>,
    /// Name the compiled functions for `perf`, in /tmp/perf-PID.map
    #[arg(long, conflicts_with = "interpret")]
    perf_map: bool,
    #[command(flatten)]
    code: CodeFlags,
    #[command(flatten)]
    watch: PassFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Promise {
    /// What a callee does with its pointer arguments; checked by default
    Arguments,
    /// That a pointer whose address is not captured is not compared
    Addresses,
    /// The `memory` attribute, as from `pure` and `const`
    Memory,
    /// `noalias` parameters and scopes, as from `restrict`
    Noalias,
    /// Type-based aliasing
    Tbaa,
    All,
}

impl Args {
    fn checks(&self) -> irmill_interp::Checks {
        let names = |list: &[Promise], kind| list.contains(&kind) || list.contains(&Promise::All);
        let is_on = |kind| {
            (kind == Promise::Arguments || names(&self.check, kind)) && !names(&self.no_check, kind)
        };
        irmill_interp::Checks {
            arguments: is_on(Promise::Arguments),
            addresses: is_on(Promise::Addresses),
            memory: is_on(Promise::Memory),
            noalias: is_on(Promise::Noalias),
            tbaa: is_on(Promise::Tbaa),
            allows_speculation: false,
        }
    }
}

/// Turns `PROGRAM run` and the arguments of `lli` into ours. There, all that follows the one module
/// is for its `main`.
pub fn respell_lli(words: &mut Vec<OsString>) {
    let mut command = <Args as clap::Args>::augment_args(clap::Command::new("run"));
    command.build();
    let mut rest = words.split_off(2).into_iter();
    let mut modules = Vec::new();
    let mut main = None;
    while let Some(word) = rest.next() {
        let Some(flag) = word
            .to_str()
            .filter(|text| text.len() > 1 && text.starts_with('-'))
        else {
            main = Some(word);
            break;
        };
        let flag = flag.trim_start_matches('-');
        let (name, attached) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        match name {
            "" => {
                main = rest.next();
                break;
            }
            "force-interpreter" if matches!(attached, None | Some("true" | "1")) => {
                words.push("--interpret".into())
            }
            "force-interpreter" => {}
            "jit-kind" | "relocation-model" | "extra-module" | "load" | "dlopen" => {
                let value = attached.map(OsString::from).or_else(|| rest.next());
                // Which of LLVM's engines runs a program does not change what it does.
                if !matches!(name, "jit-kind" | "relocation-model") {
                    modules.extend(value);
                }
            }
            _ => {
                let is_named = |arg: &&clap::Arg| {
                    arg.get_long() == Some(name)
                        || arg
                            .get_short()
                            .is_some_and(|letter| name.chars().eq([letter]))
                };
                let takes_next = attached.is_none()
                    && command
                        .get_arguments()
                        .find(is_named)
                        .is_some_and(|arg| arg.get_action().takes_values());
                words.push(word);
                if takes_next {
                    words.extend(rest.next());
                }
            }
        }
    }
    words.push(main.unwrap_or_else(|| "-".into()));
    words.extend(modules);
    words.push("--".into());
    words.extend(rest);
}

pub fn run(args: Args) -> ExitCode {
    if args.interpret {
        return run_interpreted(&args).unwrap_or_else(|failure| failure.report());
    }
    exit_status(execute(args))
}

fn run_interpreted(args: &Args) -> Result<ExitCode, Failure> {
    args.code.threads.start();
    let inputs = args
        .files
        .iter()
        .map(|file| input::open(Some(file)))
        .collect::<Result<Vec<_>, _>>()?;
    let words = args
        .files
        .iter()
        .take(1)
        .map(|file| file.as_os_str())
        .chain(args.arguments.iter().map(OsString::as_os_str));
    let options = irmill_interp::Options {
        step_limit: args.step_limit,
        seed: args.seed.unwrap_or(0),
    };
    interpret(
        &inputs,
        &words.map(OsStrExt::as_bytes).collect::<Vec<_>>(),
        options,
        args.checks(),
        args.zero_heap,
    )
}

/// Returns only if the program cannot start.
fn execute(args: Args) -> Result<(), Failure> {
    let program = args.code.threads.only_during(|| load(&args))?;
    let words = args
        .files
        .into_iter()
        .take(1)
        .map(OsString::from)
        .chain(args.arguments);
    Err(Failure::new(
        program.exec(
            words
                .filter_map(|word| CString::new(word.into_vec()).ok())
                .collect(),
        ),
    ))
}

fn load(args: &Args) -> Result<Program, Failure> {
    let mut session = args.code.session(args.watch.watch())?;
    session.options.code.relocation = Relocation::Jit;
    let mut inputs = Vec::new();
    let mut libraries = args.libraries.clone();
    for file in &args.files {
        match linker_input_kind(file) {
            None => inputs.push(input::open(Some(file))?),
            Some(".so") => libraries.push(Path::new(".").join(file).to_string_lossy().into_owned()),
            Some(_) => {
                return Err(Failure::new(format_args!(
                    "cannot load {}: only `irmill build` takes objects and archives",
                    file.display()
                )));
            }
        }
    }
    let prepared = inputs
        .iter()
        .map(|input| session.prepare(input))
        .collect::<Result<Vec<_>, _>>()?;
    let objects = prepared
        .iter()
        .map(|module| session.generate(module))
        .collect::<Result<_, _>>()?;
    let program = session.stopwatch.time("link", || {
        Program::link_with_libraries(objects, &libraries, &args.folders)
    });
    let program = program.map_err(Failure::new)?;
    if args.perf_map {
        program.write_perf_map().map_err(Failure::new)?;
    }
    session.report_times();
    Ok(program)
}
