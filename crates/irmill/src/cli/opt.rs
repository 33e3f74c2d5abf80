//! `irmill opt`.

use super::dialect::Dialect;
use super::failure::{Failure, exit_status, log};
use super::pass_flags::{PassFlags, parse_level};
use super::system::input;
use super::system::output;
use super::threads::Threads;
use irmill_driver::{Cpu, Level, Options, Session, Stage, Watch, parse_pipeline};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Verify a module, run passes on it, and print it as text
#[derive(clap::Args)]
#[command(long_version = super::LLVM_TOOL_VERSION, after_help = "Example:\n  irmill opt -O2 program.ll -o fast.ll\n  irmill opt -passes=sroa,gvn --print-changed program.ll"
)]
pub struct Args {
    /// The module [default: standard input]
    file: Option<PathBuf>,
    /// Where to write; a file named .bc gets bitcode [default: standard output]
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text even to a file named .bc
    #[arg(short = 'S')]
    text: bool,
    /// Print no module
    #[arg(long)]
    disable_output: bool,
    /// 1, 2 and 3 all run the one optimizing pipeline, and s and z do so for size
    #[arg(short = 'O', value_name = "LEVEL", value_parser = parse_level)]
    level: Option<Level>,
    /// The passes to run, such as sroa,gvn,simplifycfg
    #[arg(long, short = 'p', value_name = "LIST", conflicts_with = "level", value_parser = |text: &str| parse_pipeline(text).map(Pipeline))]
    passes: Option<Pipeline>,
    /// Passes in the old spelling, such as -mem2reg
    #[arg(long, hide = true, value_parser = |text: &str| parse_pipeline(text).map(Pipeline))]
    then_pass: Vec<Pipeline>,
    /// Accepted for GHC's sake: type-based aliasing is always used
    #[arg(long, hide = true, alias = "tbaa")]
    enable_tbaa: bool,
    /// Accepted for GHC's sake: no pass depends on it
    #[arg(long, hide = true)]
    relocation_model: Option<String>,
    /// The old spelling of -passes=atomic-expand
    #[arg(long)]
    atomic_expand: bool,
    /// Take the module to be for this target
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The CPU of functions that name none, such as gfx90a or x86-64-v3
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +cx16
    #[arg(long, value_name = "FEATURES")]
    mattr: Vec<String>,
    /// List the steps of -O2, and why each stands where it does
    #[arg(long)]
    print_pipeline: bool,
    /// List the passes
    #[arg(long, alias = "print-passes")]
    list_passes: bool,
    /// Print where the time goes
    #[arg(long)]
    time_passes: bool,
    #[command(flatten)]
    watch: PassFlags,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Clone)]
struct Pipeline(Vec<Stage>);

/// Respells the flags of LLVM 15 and before that each name a pass.
pub fn respell_passes(words: &mut [OsString]) {
    for word in words {
        let name = word.to_str().and_then(|word| word.strip_prefix('-'));
        if let Some(name) = name.map(|name| name.trim_start_matches('-'))
            && irmill_driver::is_pass(name)
        {
            *word = format!("--then-pass={name}").into();
        }
    }
}

pub fn run(args: Args) -> ExitCode {
    args.threads.start();
    exit_status(transform(&args))
}

fn write_graphs(module: &irmill_ir::Module) -> Result<(), Failure> {
    for (id, graph) in irmill_driver::dot_graphs(module) {
        let mut name = String::from_utf8_lossy(module.name(id)).into_owned();
        // A name that no file can have gets the function's number.
        if name.is_empty() || name.len() > 200 || name.contains(['/', '\0']) {
            name = id.index().to_string();
        }
        let path = PathBuf::from(format!(".{name}.dot"));
        log(format!("Writing '{}'...\n", path.display()).as_bytes());
        output::write(Some(&path), graph.as_bytes())?;
    }
    Ok(())
}

fn transform(args: &Args) -> Result<(), Failure> {
    if args.list_passes {
        return output::write(None, irmill_driver::list_passes().as_bytes());
    }
    if args.print_pipeline {
        return output::write(None, irmill_driver::describe_default_pipeline().as_bytes());
    }
    let mut options = Options {
        triple: args.mtriple.clone(),
        level: args.level,
        watch: Watch {
            time_passes: args.time_passes,
            ..args.watch.watch()
        },
        ..Options::default()
    };
    options.code.cpu = Cpu {
        name: args.mcpu.clone().unwrap_or_default(),
        features: args.mattr.join(","),
    };
    let input = input::open(args.file.as_deref())?;
    let session = Session::new(options, &log);
    let mut module = session.read(&input)?;
    session.retarget(&mut module);
    session.optimize(&input, &mut module)?;
    let legacy = args
        .atomic_expand
        .then_some(Stage::ExpandAtomics { word_only: false });
    for stage in args
        .passes
        .iter()
        .chain(&args.then_pass)
        .flat_map(|pipeline| &pipeline.0)
        .chain(&legacy)
    {
        match stage {
            Stage::DotGraphs => write_graphs(&module)?,
            _ => session.run_stage(&input, &mut module, stage)?,
        }
    }
    if !args.disable_output {
        session.stopwatch.time("print", || {
            let write = if args.text {
                Dialect::write_text
            } else {
                Dialect::write
            };
            write(&args.dialect, &input, &module, args.output.as_deref())
        })?;
    }
    session.report_times();
    // The process is about to end, which frees the module faster than its destructor would.
    std::mem::forget(module);
    Ok(())
}
