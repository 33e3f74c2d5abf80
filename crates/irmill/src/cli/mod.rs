//! Turns the command line into one command and runs it. Each command has a module of its own, with
//! a clap `Args` and a `run` that returns the exit status.

mod assemble;
mod build;
mod builds;
mod code_flags;
mod dialect;
mod explain;
mod extract;
mod failure;
mod filecheck;
mod flags;
mod generate;
mod index;
mod interpret;
mod link;
mod lit;
mod llc;
mod opt;
mod pass_flags;
mod reduce;
mod run;
mod search;
mod serve;
pub mod system;
mod threads;
mod update_checks;
mod upgrade;
mod verify;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

const WRONG_USAGE: u8 = 2;
const OUR_BUG: u8 = 101;
/// GHC and others read the second line to learn which IR to write.
const LLVM_TOOL_VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    "\n  in place of LLVM version 22.1.0"
);

/// Started through a link with one of these names, the program is the command beside it.
const LINK_NAMES: &[(&str, &str)] = &[
    ("lli", "run"),
    ("llvm-as", "as"),
    ("llvm-dis", "dis"),
    ("llvm-link", "link"),
    ("llvm-extract", "extract"),
    ("cargo-irmill", "cargo"),
    ("irmill-cc", "cc"),
    ("irmill-c++", "c++"),
    ("opt", "opt"),
    ("llc", "llc"),
    ("llvm-reduce", "reduce"),
    ("FileCheck", "filecheck"),
    ("not", "not"),
    ("count", "count"),
    ("split-file", "split-file"),
];

/// An LLVM IR toolchain that needs no LLVM
#[derive(Parser)]
#[command(
    name = "irmill",
    bin_name = "irmill",
    version,
    propagate_version = true,
    args_override_self = true
)]
#[command(
    after_help = "Flags take one dash or two. `irmill COMMAND --help` describes a command.\n\nExample:\n  irmill run -O2 program.ll"
)]
enum Command {
    Cargo(builds::CargoArgs),
    /// Compile and link C as clang does, with irmill in place of LLVM
    Cc(builds::CcArgs),
    /// The same for C++
    #[command(name = "c++")]
    Cxx(builds::CcArgs),
    Timings(builds::TimingsArgs),
    Bisect(builds::BisectArgs),
    Cache(builds::CacheArgs),
    Run(run::Args),
    Build(build::Args),
    Llc(llc::Args),
    Opt(opt::Args),
    As(assemble::AsArgs),
    Dis(assemble::DisArgs),
    Link(link::Args),
    Extract(extract::Args),
    Verify(verify::Args),
    Upgrade(upgrade::Args),
    Reduce(reduce::Args),
    Filecheck(filecheck::Args),
    UpdateChecks(update_checks::Args),
    Not(lit::NotArgs),
    Count(lit::CountArgs),
    SplitFile(lit::SplitArgs),
    Search(search::Args),
    Index(index::Args),
    Serve(serve::Args),
    Generate(generate::Args),
}

impl Command {
    fn run(self) -> ExitCode {
        match self {
            Command::Cargo(args) => builds::cargo(args),
            Command::Cc(args) => builds::compile(false, args),
            Command::Cxx(args) => builds::compile(true, args),
            Command::Timings(args) => builds::timings(args),
            Command::Bisect(args) => builds::bisect(args),
            Command::Cache(args) => builds::cache(args),
            Command::Run(args) => run::run(args),
            Command::Build(args) => build::run(args),
            Command::Llc(args) => llc::run(args),
            Command::Opt(args) => opt::run(args),
            Command::As(args) => assemble::assemble(args),
            Command::Dis(args) => assemble::disassemble(args),
            Command::Link(args) => link::run(args),
            Command::Extract(args) => extract::run(args),
            Command::Verify(args) => verify::run(args),
            Command::Upgrade(args) => upgrade::run(args),
            Command::Reduce(args) => reduce::run(args),
            Command::Filecheck(args) => filecheck::run(args),
            Command::UpdateChecks(args) => update_checks::run(args),
            Command::Not(args) => lit::not(args),
            Command::Count(args) => lit::count(args),
            Command::SplitFile(args) => lit::split_file(args),
            Command::Search(args) => search::run(args),
            Command::Index(args) => index::run(args),
            Command::Serve(args) => serve::run(args),
            Command::Generate(args) => generate::run(args, Command::command()),
        }
    }
}

/// Runs the command that the arguments of the process name.
pub fn main() -> ExitCode {
    std::panic::set_hook(Box::new(report_bug));
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if let Some(command) = words
        .first()
        .and_then(|program| linked_command(Path::new(program)))
    {
        if command == "cargo" && words.get(1).is_some_and(|word| word == "irmill") {
            words.remove(1);
        }
        words.insert(1, command.into());
        if command == "run" {
            run::respell_lli(&mut words);
        }
    }
    if let Some(status) = builds::play_part(&words, |word| {
        Command::command().find_subcommand(word).is_some()
    }) {
        return status;
    }
    let is_filecheck = words.get(1).is_some_and(|command| command == "filecheck");
    if is_filecheck {
        words.splice(2..2, filecheck::environment_flags());
    }
    match parse(words) {
        Ok(command) => command.run(),
        Err(error) if is_filecheck && error.use_stderr() => filecheck::refuse(&error),
        Err(error) => {
            // With the stream closed, there is nobody left to tell.
            _ = error.print();
            if error.use_stderr() {
                ExitCode::from(WRONG_USAGE)
            } else {
                ExitCode::SUCCESS
            }
        }
    }
}

fn linked_command(program: &Path) -> Option<&'static str> {
    let name = program.file_name()?.to_str()?;
    // Distributions add the version, as in `opt-22` and `llc-3.4`.
    let is_version = |suffix: &str| {
        suffix
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    let name = match name.rsplit_once('-') {
        Some((stem, suffix)) if is_version(suffix) => stem,
        _ => name,
    };
    LINK_NAMES
        .iter()
        .find(|(link, _)| name == *link)
        .map(|&(_, command)| command)
}

/// Defining every command takes as long as compiling a small module, so the commands that a build
/// runs for each file are defined alone.
fn definition_for(name: Option<&OsString>) -> clap::Command {
    use clap::Args;
    let command = match name.and_then(|name| name.to_str()) {
        Some("llc") => llc::Args::augment_args(clap::Command::new("llc")),
        Some("opt") => opt::Args::augment_args(clap::Command::new("opt")),
        Some("build") => build::Args::augment_args(clap::Command::new("build")),
        _ => return Command::command(),
    };
    clap::Command::new("irmill")
        .bin_name("irmill")
        .version(env!("CARGO_PKG_VERSION"))
        .propagate_version(true)
        .args_override_self(true)
        .subcommand(command)
}

/// `words` are the program, the command and its arguments.
fn parse(mut words: Vec<OsString>) -> Result<Command, clap::Error> {
    let mut definition = definition_for(words.get(1));
    definition.build();
    let (command, skipped) = match words
        .get(1)
        .and_then(|name| definition.find_subcommand(name))
    {
        Some(command) => (command, 2),
        None => (&definition, words.len().min(1)),
    };
    let mut arguments = words.split_off(skipped);
    match command.get_name() {
        // The flags after these are another program's.
        "not" => {}
        "opt" => {
            opt::respell_passes(&mut arguments);
            arguments = flags::normalize(command, arguments);
        }
        "cargo" => {
            let is_ours = |word: &&OsString| builds::CARGO_FLAGS.iter().any(|flag| word == flag);
            arguments.insert(arguments.iter().take_while(is_ours).count(), "--".into());
        }
        _ => arguments = flags::normalize(command, arguments),
    }
    words.extend(arguments);
    Command::from_arg_matches(&definition.try_get_matches_from(words)?)
}

/// Ends the process from whichever thread panicked, so that nothing is written after a broken
/// invariant.
fn report_bug(panic: &std::panic::PanicHookInfo) {
    use std::io::Write;

    let backtrace = std::backtrace::Backtrace::capture();
    let mut report = format!("irmill: internal error: {panic}\n");
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
        report += &backtrace.to_string();
    }
    report += concat!(
        "This is a bug in irmill ",
        env!("CARGO_PKG_VERSION"),
        ", not in your input. Please report it, with the command and the input.\n"
    );
    report += &advice_to_reduce(
        &std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect::<Vec<_>>(),
    );
    _ = std::io::stderr().write_all(report.as_bytes());
    system::fatal::remove_temporary_files();
    std::process::exit(OUR_BUG.into());
}

/// The command that shrinks the first input while this one still fails.
fn advice_to_reduce(words: &[String]) -> String {
    let is_input = |&index: &usize| {
        words[index - 1] != "-o" && [".ll", ".bc"].iter().any(|end| words[index].ends_with(end))
    };
    let is_reducing = words.iter().take(2).any(|word| word.ends_with("reduce"));
    let input = if is_reducing {
        None
    } else {
        (1..words.len()).find(is_input)
    };
    let Some(input) = input else {
        return "`irmill reduce FILE -- COMMAND {}` shrinks an input while a command still fails on it.\n".into();
    };
    let quoted = |index: usize| shlex::try_quote(&words[index]).unwrap_or_default();
    let command: Vec<_> = (0..words.len())
        .map(|index| {
            if index == input {
                "{}".into()
            } else {
                quoted(index)
            }
        })
        .collect();
    format!(
        "To shrink the input first, run:\n  irmill reduce {} -- {}\n",
        quoted(input),
        command.join(" ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bug_report_says_how_to_reduce_the_input() {
        let advice =
            advice_to_reduce(&["irmill", "opt", "-o", "out.ll", "my file.ll"].map(String::from));
        assert!(
            advice.ends_with("irmill reduce 'my file.ll' -- irmill opt -o out.ll {}\n"),
            "{advice}"
        );
    }

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        Command::command().debug_assert();
        for command in Command::command().get_subcommands_mut() {
            assert!(
                command.render_long_help().to_string().contains("Example"),
                "{}",
                command.get_name()
            );
        }
    }
}
