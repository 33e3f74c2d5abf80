//! `irmill update-checks`.

use super::failure::Failure;
use super::system::{input, output};
use irmill_filecheck::{Run, run_lines, update_checks};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// Run a test's RUN lines, and write its CHECK lines from what they print
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill update-checks tests/*.ll")]
pub struct Args {
    /// The tests, which are changed in place
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Take `opt`, `llc` and other tools from this folder first [default: irmill stands in for
    /// them]
    #[arg(long, value_name = "FOLDER")]
    tools: Option<PathBuf>,
}

pub fn run(args: Args) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for file in &args.files {
        if let Err(failure) = update(file, args.tools.as_deref()) {
            status = failure.report();
        }
    }
    status
}

/// Turns `%s` and its kin into shell variables, so that no path is ever read as a command.
fn substitute(command: &str) -> String {
    let mut script = String::new();
    let mut quote = None;
    let mut characters = command.chars().peekable();
    while let Some(character) = characters.next() {
        let variable = match (character, characters.peek()) {
            ('%', Some('s')) => "${IRMILL_TEST}",
            ('%', Some('S' | 'p')) => "${IRMILL_TEST_FOLDER}",
            ('%', Some('t')) => "${IRMILL_SCRATCH}/tmp",
            _ => {
                script.push(character);
                match character {
                    '%' => _ = characters.next_if_eq(&'%'),
                    '\\' if quote != Some('\'') => script.extend(characters.next()),
                    '\'' | '"' if quote.is_none() => quote = Some(character),
                    _ if quote == Some(character) => quote = None,
                    _ => {}
                }
                continue;
            }
        };
        characters.next();
        script += &match quote {
            Some('"') => variable.into(),
            Some(_) => format!("'\"{variable}\"'"),
            None => format!("\"{variable}\""),
        };
    }
    script
}

struct Shell {
    scratch: tempfile::TempDir,
    path: std::ffi::OsString,
}

impl Shell {
    fn new(tools: Option<&Path>) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let links = scratch.path().join("bin");
        std::fs::create_dir(&links)?;
        for name in super::LINK_NAMES
            .iter()
            .map(|&(name, _)| name)
            .chain(["irmill"])
        {
            std::os::unix::fs::symlink(std::env::current_exe()?, links.join(name))?;
        }
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = tools
            .map(std::fs::canonicalize)
            .transpose()?
            .into_iter()
            .chain([links])
            .chain(std::env::split_paths(&inherited));
        Ok(Self {
            scratch,
            path: std::env::join_paths(folders).map_err(io::Error::other)?,
        })
    }

    fn run(&self, command: &str, test: &Path) -> io::Result<String> {
        let test = std::path::absolute(test)?;
        let done = Command::new("bash")
            .args(["-o", "pipefail", "-c", &substitute(command)])
            .env("PATH", &self.path)
            .env("IRMILL_TEST", &test)
            .env("IRMILL_TEST_FOLDER", test.parent().unwrap_or(&test))
            .env("IRMILL_SCRATCH", self.scratch.path())
            .current_dir(self.scratch.path())
            .output()?;
        if !done.status.success() {
            return Err(io::Error::other(format!(
                "{}\n{}",
                done.status,
                String::from_utf8_lossy(&done.stderr).trim_end()
            )));
        }
        Ok(String::from_utf8_lossy(&done.stdout).into())
    }
}

fn update(file: &Path, tools: Option<&Path>) -> Result<(), Failure> {
    let input = input::open(Some(file))?;
    let fault = |line: usize, message: String| {
        Failure(format!("{}:{line}:1: error: {message}", input.name))
    };
    let test =
        str::from_utf8(input.bytes()).map_err(|_| fault(1, "the test is not UTF-8 text".into()))?;
    let cannot_prepare =
        |error: io::Error| Failure::new(format_args!("cannot prepare the run: {error}"));
    let shell = Shell::new(tools).map_err(cannot_prepare)?;
    let commands = run_lines(test);
    let Some(last) = commands
        .iter()
        .rposition(|command| command.checked().is_some())
    else {
        return Err(fault(1, "no RUN line pipes into `FileCheck %s`".into()));
    };
    let mut runs = Vec::new();
    let mut checkers = Vec::new();
    for command in &commands[..=last] {
        let checked = command.checked();
        let output = shell.run(
            checked
                .as_ref()
                .map_or(&command.command, |checked| checked.producer),
            file,
        );
        let output =
            output.map_err(|error| fault(command.line, format!("this command fails: {error}")))?;
        if let Some(checked) = checked {
            checkers.push(checked.checker);
            runs.push(Run {
                line: command.line,
                prefixes: checked.prefixes,
                output,
            });
        }
    }
    let updated = update_checks(test, &runs).map_err(|(line, message)| fault(line, message))?;
    let draft = shell.scratch.path().join("updated");
    std::fs::write(&draft, &updated).map_err(cannot_prepare)?;
    for (run, checker) in runs.iter().zip(checkers) {
        std::fs::write(shell.scratch.path().join("tmp.output"), &run.output)
            .map_err(cannot_prepare)?;
        let verdict = shell.run(&format!("< %t.output {checker}"), &draft);
        verdict.map_err(|error| {
            fault(
                run.line,
                format!("the new checks would not pass, so the test is unchanged: {error}"),
            )
        })?;
    }
    if updated == test {
        return Ok(());
    }
    output::write(Some(file), &input.encoding.encode(updated.into_bytes()))
}
