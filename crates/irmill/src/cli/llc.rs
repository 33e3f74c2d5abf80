//! `irmill llc`.

use super::code_flags::{CodeFlags, ObjectFlags};
use super::system::input;

use crate::cli::failure::{Failure, exit_status};

use crate::cli::system::output;
use irmill_driver::{FramePointer, Level, Watch};
use std::path::PathBuf;
use std::process::ExitCode;

/// Compile a module to assembly or an object file
#[derive(clap::Args)]
#[command(long_version = super::LLVM_TOOL_VERSION, after_help = "Example:\n  irmill llc -O0 -filetype=obj hello.ll -o hello.o")]
pub struct Args {
    /// The module [default: standard input]
    file: Option<PathBuf>,
    /// Where to write [default: the input with .s or .o; standard output for standard input]
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t = FileType::Asm)]
    filetype: FileType,
    /// How x86-64 assembly spells instructions
    #[arg(long, value_name = "SYNTAX", default_value = "att", value_parser = ["att", "intel"])]
    x86_asm_syntax: String,
    /// Which functions keep a frame pointer, unless they say: all, non-leaf or none. At -O0 all do
    #[arg(long, value_name = "WHICH", default_value = "none")]
    frame_pointer: String,
    /// Say which functions are compiled without optimization, and why
    #[arg(long)]
    remarks: bool,
    /// Print each function's machine IR after `isel` or `regalloc`
    #[arg(long, value_name = "PHASES", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Accepted for LLVM's sake
    #[arg(long, hide = true, aliases = ["asm-verbose", "enable-tbaa"])]
    verify_machineinstrs: bool,
    #[command(flatten)]
    code: CodeFlags,
    #[command(flatten)]
    object: ObjectFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FileType {
    /// Assembly
    Asm,
    /// An ELF object
    Obj,
    /// Nothing
    Null,
}

pub fn run(args: Args) -> ExitCode {
    exit_status(generate(args))
}

fn generate(args: Args) -> Result<(), Failure> {
    args.code.threads.start();
    let listing = args.filetype == FileType::Asm;
    let mut session = args.code.session(Watch {
        print_after: args.print_after,
        remarks: args.remarks,
        ..Watch::default()
    })?;
    let options = &mut session.options;
    options.level = None;
    options.code.optimize = args.code.level != Some(Level::Zero);
    options.code.frame_pointer = FramePointer::parse(&args.frame_pointer);
    args.object.apply(&mut options.code)?;
    let input = input::open(args.file.as_deref())?;
    // The process is about to end, which frees the module faster than its destructor would.
    let prepared = std::mem::ManuallyDrop::new(session.prepare(&input)?);
    let object = session.generate(&prepared)?;
    let beside_input = args
        .file
        .clone()
        .filter(|file| file.as_os_str() != "-")
        .map(|mut file| {
            if file
                .extension()
                .is_some_and(|extension| extension == "ll" || extension == "bc")
            {
                file.set_extension("");
            }
            file.with_added_extension(if listing { "s" } else { "o" })
        });
    if args.filetype != FileType::Null {
        let syntax = if args.x86_asm_syntax == "intel" {
            irmill_driver::Syntax::Intel
        } else {
            irmill_driver::Syntax::Gnu
        };
        let write = |object, out: &mut dyn std::io::Write| {
            if listing {
                irmill_driver::write_listing_in(syntax, object, out)
            } else {
                irmill_driver::write_object(object, out)
            }
        };
        let path = args.output.or(beside_input);
        if let Some(path) = &path {
            output::protect_inputs(path, args.file.as_slice())?;
        }
        session.stopwatch.time("write", || {
            output::write_with(path.as_deref(), 0o666, |out| write(object, out))
        })?;
    }
    session.report_times();
    Ok(())
}
