//! The commands for whole builds: `cargo`, `cc`, `c++`, `timings`, `bisect` and `cache`.

use super::failure::Failure;
use super::system::output;
use irmill_wrap::cache::Cache;
use irmill_wrap::rust::{cargo, linker, rustc};
use irmill_wrap::{bisect, cc, exit_code, timings, worker};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

/// Run cargo, with irmill in place of LLVM
#[derive(clap::Args)]
#[command(
    after_help = "Also `cargo irmill`. Builds go to target/irmill. A crate that irmill cannot compile goes to LLVM, \
    unless IRMILL_STRICT=1.\n\nExample:\n  irmill cargo build --release"
)]
pub struct CargoArgs {
    /// Optimize a debug build, and keep its checks
    #[arg(long)]
    optimize: bool,
    /// Have build scripts compile C and C++ with `irmill cc`
    #[arg(long)]
    cc: bool,
    /// Say where the build's time went
    #[arg(long)]
    timings: bool,
    /// Find the crate and the function that make the command fail under irmill
    #[arg(long, conflicts_with = "timings")]
    bisect: bool,
    /// Cargo's command and its arguments
    #[arg(required = true, value_name = "ARGS")]
    words: Vec<OsString>,
}

/// The flags of `irmill cargo` itself, which stand before cargo's.
pub const CARGO_FLAGS: [&str; 6] = [
    "--optimize",
    "--cc",
    "--timings",
    "--bisect",
    "--help",
    "-h",
];

#[derive(clap::Args)]
#[command(
    after_help = "IRMILL_CLANG names the front end. A file that irmill cannot compile goes to LLVM, unless \
    IRMILL_STRICT=1.\n\nExample:\n  make CC=\"irmill cc\" CXX=\"irmill c++\""
)]
pub struct CcArgs {
    /// As for clang
    #[arg(value_name = "ARGS")]
    words: Vec<OsString>,
}

/// Run a build, and say where its time went
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill timings -- make CC=\"irmill cc\"")]
pub struct TimingsArgs {
    /// A command that compiles with `irmill cc` or `irmill cargo`
    #[arg(required = true, last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Find the file or crate, and then the function, that fails a test under irmill and not under LLVM
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill bisect -- make -B CC=\"irmill cc\" check")]
pub struct BisectArgs {
    /// A command that builds everything with `irmill cc` or `irmill cargo`, and tests it
    #[arg(required = true, last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Show or clear the cache of `irmill cargo` and `irmill cc`
#[derive(clap::Args)]
#[command(
    after_help = "IRMILL_CACHE_SIZE sets its limit, such as 500MB. 0 turns it off.\n\nExample:\n  irmill cache --clear"
)]
pub struct CacheArgs {
    /// Remove all that it holds
    #[arg(long)]
    clear: bool,
}

fn finish(result: irmill_wrap::Result<ExitStatus>) -> ExitCode {
    result.map_or_else(|error| Failure::new(error).report(), exit_code)
}

/// Plays the part for which a build of ours has started this process, if it has. `is_command` says
/// whether a word is one of the commands.
pub fn play_part(words: &[OsString], is_command: impl Fn(&OsString) -> bool) -> Option<ExitCode> {
    let (program, arguments) = words.split_first()?;
    let first = arguments.first()?;
    if linker::is_stand_in(Path::new(program)) {
        Some(finish(linker::run(Path::new(program), arguments)))
    } else if first == worker::COMMAND {
        let settings: Vec<String> = arguments
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect();
        Some(worker::main(&settings).unwrap_or_else(|error| Failure::new(error).report()))
    } else if first == "cc" || first == "c++" {
        // A build calls these thousands of times, so they do without the parser of flags.
        let asks_for_help = arguments.len() == 2 && arguments[1] == "-h";
        (!asks_for_help).then(|| {
            compile(
                first == "c++",
                CcArgs {
                    words: arguments[1..].to_vec(),
                },
            )
        })
    } else {
        (rustc::is_wrapping(first) && !is_command(first)).then(|| finish(rustc::run(arguments)))
    }
}

pub fn compile(is_cxx: bool, args: CcArgs) -> ExitCode {
    finish(cc::run(is_cxx, &args.words))
}

pub fn cargo(args: CargoArgs) -> ExitCode {
    let options = cargo::Options {
        optimize: args.optimize,
        c_compiler: args.cc,
        timings: args.timings,
    };
    if !args.bisect {
        return finish(cargo::run(options, &args.words));
    }
    let program = match std::env::current_exe() {
        Ok(program) => program,
        Err(error) => {
            return Failure::new(format_args!("cannot find the irmill program: {error}")).report();
        }
    };
    let mut command = vec![program.into(), "cargo".into()];
    for (is_given, flag) in [(args.optimize, "--optimize"), (args.cc, "--cc")] {
        if is_given {
            command.push(flag.into());
        }
    }
    command.extend(args.words);
    bisect(BisectArgs { command })
}

pub fn timings(args: TimingsArgs) -> ExitCode {
    finish(timings::measure(
        Command::new(&args.command[0]).args(&args.command[1..]),
    ))
}

pub fn bisect(args: BisectArgs) -> ExitCode {
    let found = bisect::run(&args.command).map_err(Failure::new);
    super::failure::exit_status(found.and_then(|text| output::write(None, text.as_bytes())))
}

pub fn cache(args: CacheArgs) -> ExitCode {
    let show = || {
        let cache = Cache::of_user().map_err(Failure::new)?;
        let cache = cache
            .ok_or_else(|| Failure::new("there is no folder for caches: set XDG_CACHE_HOME"))?;
        if args.clear {
            cache.clear().map_err(Failure::new)?;
        }
        let (files, bytes) = cache.usage();
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        let text = format!(
            "{}: {files} files, {:.1} of {:.1} MB\n",
            cache.folder.display(),
            megabytes(bytes),
            megabytes(cache.limit)
        );
        output::write(None, text.as_bytes())
    };
    super::failure::exit_status(show())
}
