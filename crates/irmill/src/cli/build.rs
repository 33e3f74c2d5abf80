//! `irmill build`.

use super::code_flags::{CodeFlags, ObjectFlags, linker_input_kind};
use super::pass_flags::PassFlags;
use super::system::input;
use crate::cli::failure::{Failure, exit_status};
use crate::cli::system::linker::Link;
use crate::cli::system::output;
use irmill_driver::{Input, Relocation, Session};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Compile modules and link them into a program or a library
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill build main.ll util.ll -l z -o app")]
pub struct Args {
    /// Modules, and .o, .a and .so files for the linker
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,
    /// Where to write [default: a.out, or with -c the first input with .o]
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make one object file, and no program
    #[arg(short = 'c', conflicts_with_all = ["shared", "static_link"])]
    object_only: bool,
    /// Join the modules into one first, so that -O2 optimizes across them
    #[arg(long, alias = "flto")]
    lto: bool,
    /// Link with a library
    #[arg(short = 'l', value_name = "LIB")]
    libraries: Vec<String>,
    /// Look for libraries in a folder
    #[arg(short = 'L', value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// Pass flags to the linker, as in -Wl,--gc-sections
    #[arg(short = 'W', value_name = "l,FLAGS", value_parser = linker_flags)]
    linker_flags: Vec<String>,
    /// Make a shared library
    #[arg(long, conflicts_with = "static_link")]
    shared: bool,
    /// Make a program that needs no shared library
    #[arg(long = "static")]
    static_link: bool,
    /// Make a program with a fixed address
    #[arg(long)]
    no_pie: bool,
    /// Leave out the C library and its start files
    #[arg(long)]
    nostdlib: bool,
    /// The C compiler that links [default: cc; for another machine its cross gcc, or else clang]
    #[arg(long, value_name = "PROGRAM")]
    linker: Option<OsString>,
    #[command(flatten)]
    code: CodeFlags,
    #[command(flatten)]
    watch: PassFlags,
    #[command(flatten)]
    object: ObjectFlags,
}

fn linker_flags(text: &str) -> Result<String, &'static str> {
    text.starts_with("l,")
        .then(|| format!("-W{text}"))
        .ok_or("only -Wl,FLAGS is supported")
}

pub fn run(args: Args) -> ExitCode {
    args.code.threads.start();
    exit_status(build(&args))
}

fn build(args: &Args) -> Result<(), Failure> {
    let mut session = args.code.session(args.watch.watch())?;
    args.object.apply(&mut session.options.code)?;
    if args.shared {
        session.options.code.relocation = Relocation::Shared;
    }
    let default = if args.object_only {
        Path::new(args.files[0].file_name().unwrap_or_default()).with_extension("o")
    } else {
        "a.out".into()
    };
    let to = args.output.as_ref().unwrap_or(&default);
    output::protect_inputs(to, &args.files)?;
    match &args.files[..] {
        [file] if args.object_only && linker_input_kind(file).is_none() => {
            let input = input::open(Some(file))?;
            // The process is about to end, which frees the module faster than its destructor would.
            let prepared = std::mem::ManuallyDrop::new(session.prepare(&input)?);
            let object = session.generate(&prepared)?;
            session.stopwatch.time("write", || {
                output::write_with(Some(to), 0o666, |out| {
                    irmill_driver::write_object(object, out)
                })
            })?;
        }
        _ => link(args, &session, to)?,
    }
    session.report_times();
    Ok(())
}

fn link(args: &Args, session: &Session, to: &Path) -> Result<(), Failure> {
    let Session {
        options, stopwatch, ..
    } = session;
    let mut link = Link::new(args.linker.clone(), options.chosen_platform()?)?;
    let modes = [
        (args.object_only, "-r"),
        (args.shared, "-shared"),
        (args.static_link, "-static"),
        (
            args.no_pie || options.code.relocation == Relocation::Static,
            "-no-pie",
        ),
        (args.nostdlib || args.object_only, "-nostdlib"),
    ];
    for (is_wanted, flag) in modes {
        if is_wanted {
            link.argument(flag);
        }
    }
    for flags in args.linker_flags.iter() {
        link.argument(flags);
    }
    for folder in &args.folders {
        link.argument("-L");
        link.argument(folder);
    }
    let mut is_joined = false;
    for file in &args.files {
        if linker_input_kind(file).is_some() {
            link.argument(file);
        } else if args.lto {
            // The joined module stands where the first one did, before the archives that it needs.
            if !std::mem::replace(&mut is_joined, true) {
                let nowhere = Input::absent();
                let prepared = session.prepare_module(&nowhere, join(args, session)?)?;
                let object = session.generate(&prepared)?;
                link.require(session.platform_of(&prepared)?, file)?;
                stopwatch.time("write", || link.object(object, file))?;
            }
        } else {
            let input = input::open(Some(file))?;
            let prepared = session.prepare(&input)?;
            let object = session.generate(&prepared)?;
            link.require(session.platform_of(&prepared)?, file)?;
            stopwatch.time("write", || link.object(object, file))?;
        }
    }
    link.choose_driver()?;
    for name in args.libraries.iter() {
        link.library(name, &args.folders);
    }
    if !args.nostdlib && !args.object_only {
        link.default_libraries();
    }
    stopwatch.time("link", || {
        link.run(to, if args.object_only { 0o666 } else { 0o777 })
    })
}

fn join(args: &Args, session: &Session) -> Result<irmill_ir::Module, Failure> {
    let modules = args
        .files
        .iter()
        .filter(|file| linker_input_kind(file).is_none());
    let inputs = modules
        .map(|file| input::open(Some(file)))
        .collect::<Result<Vec<_>, _>>()?;
    let mut module = session.join(&inputs)?;
    // Anything else that the linker gets may call into the modules.
    let has_other_inputs = inputs.len() < args.files.len()
        || !args.libraries.is_empty()
        || !args.linker_flags.is_empty();
    if !(has_other_inputs || args.object_only || args.shared || args.static_link || args.nostdlib) {
        irmill_driver::internalize_program(&mut module);
    }
    Ok(module)
}
