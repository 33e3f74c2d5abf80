//! `irmill cc` and `irmill c++`: clang's command line, with clang as the front end.
//!
//! Each source is compiled on its own: clang writes unoptimized bitcode, and we make the object.
//! To link, clang gets the same command with those objects in place of the sources. A command that
//! makes no code from a source is clang's alone.

mod arguments;
mod clang;

pub(crate) use arguments::{expand_response_files, response_file};
pub use clang::find_clang;

use crate::bisect::{self, Choice};
use crate::timings::{self, Phase};
use crate::unit::{Stop, Unit};
use crate::{Doing, Result, files, process};
use arguments::{Arguments, Goal, Input, Word};
use clang::Clang;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

const BITCODE_FLAGS: [&str; 8] = [
    "-emit-llvm",
    "-Xclang",
    "-disable-llvm-passes",
    "-Xclang",
    "-no-emit-llvm-uselists",
    "-c",
    "-o",
    "-",
];

pub fn run(is_cxx: bool, words: &[OsString]) -> Result<ExitStatus> {
    let clang = Clang::find(is_cxx)?;
    let arguments = Arguments::parse(words);
    let first_source = arguments.inputs().find(|input| input.is_source());
    // clang refuses one output for several inputs, in its own words.
    let is_wrong = arguments.goal != Goal::Linked
        && arguments.output.is_some()
        && arguments.inputs().count() > 1;
    let mut whole = clang.command();
    whole.args(words);
    match first_source {
        _ if arguments.goal == Goal::NoCode || is_wrong => Err(process::replace_with(&mut whole)),
        None if arguments.goal == Goal::Linked && timings::is_on() => {
            link_unit(&arguments).run(Phase::Linker, &mut whole)
        }
        None => Err(process::replace_with(&mut whole)),
        Some(source) => match &arguments.llvm_flag {
            Some(flag) => {
                let unit = source_unit(&arguments, source);
                unit.fall_back(&format!("{flag} is LLVM's to honour"))?;
                unit.run(Phase::FallBack, &mut whole)
            }
            None if arguments.goal == Goal::Linked => compile_and_link(&clang, &arguments),
            None => compile_each(&clang, &arguments),
        },
    }
}

fn source_unit(arguments: &Arguments, source: &Input) -> Unit {
    let place = std::env::current_dir()
        .unwrap_or_default()
        .join(arguments.output.clone().unwrap_or_default());
    Unit::new(
        source.path.display().to_string(),
        place.as_os_str().as_bytes(),
    )
}

fn link_unit(arguments: &Arguments) -> Unit {
    Unit::new(
        arguments
            .output
            .as_deref()
            .unwrap_or(Path::new("a.out"))
            .display()
            .to_string(),
        b"",
    )
}

/// As clang does, it goes on after an input that fails.
fn compile_each(clang: &Clang, arguments: &Arguments) -> Result<ExitStatus> {
    let mut result = ExitStatus::default();
    for input in arguments.inputs() {
        let status = if input.is_source() {
            let extension = if arguments.goal == Goal::Assembly {
                "s"
            } else {
                "o"
            };
            let output = arguments
                .output
                .clone()
                .unwrap_or_else(|| input.renamed(extension));
            Source::new(clang, arguments, input)?.compile(&output)?
        } else {
            process::run(
                clang
                    .call(&arguments.flags_for(input))?
                    .command
                    .arg(goal_flag(arguments)),
            )?
        };
        if result.success() {
            result = status;
        }
    }
    Ok(result)
}

fn goal_flag(arguments: &Arguments) -> &'static str {
    if arguments.goal == Goal::Assembly {
        "-S"
    } else {
        "-c"
    }
}

fn compile_and_link(clang: &Clang, arguments: &Arguments) -> Result<ExitStatus> {
    let folder = files::folder()?;
    let mut link: Vec<OsString> = vec!["-Qunused-arguments".into()];
    let mut failure = None;
    for (index, word) in arguments.words.iter().enumerate() {
        match word {
            Word::Flag(flag) => link.push(flag.clone()),
            Word::Input(input) if input.is_source() => {
                let path = folder
                    .path()
                    .join(format!("{index}-{}", input.renamed("o").display()));
                let status = Source::new(clang, arguments, input)?.compile(&path)?;
                if !status.success() {
                    failure = Some(status);
                }
                link.extend(
                    Input {
                        path,
                        language: None,
                    }
                    .words(),
                );
            }
            Word::Input(input) => link.extend(input.words()),
        }
    }
    if let Some(status) = failure {
        return Ok(status);
    }
    link.extend(arguments.lto.iter().cloned());
    if let Some(output) = &arguments.output {
        link.extend(["-o".into(), output.into()]);
    }
    link_unit(arguments).run(Phase::Linker, &mut clang.call(&link)?.command)
}

struct Source<'a> {
    clang: &'a Clang,
    arguments: &'a Arguments,
    flags: Vec<OsString>,
    unit: Unit,
    /// A copy of standard input if the source is that, since a fall-back reads it again.
    text: Option<File>,
}

impl<'a> Source<'a> {
    fn new(clang: &'a Clang, arguments: &'a Arguments, input: &Input) -> Result<Self> {
        let mut text = None;
        if input.path == Path::new("-") || input.path == Path::new("/dev/stdin") {
            io::copy(&mut io::stdin(), text.insert(files::anonymous()?))
                .doing("read standard input")?;
        }
        Ok(Self {
            clang,
            arguments,
            flags: arguments.flags_for(input),
            unit: source_unit(arguments, input),
            text,
        })
    }

    fn run_clang(
        &self,
        phase: Phase,
        finish: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<ExitStatus> {
        let mut call = self.clang.call(&self.flags)?;
        if let Some(mut text) = self.text.as_ref() {
            call.command.stdin(
                text.rewind()
                    .and_then(|()| text.try_clone())
                    .doing("read standard input")?,
            );
        }
        self.unit.run(phase, finish(&mut call.command))
    }

    fn compile(&self, output: &Path) -> Result<ExitStatus> {
        let with_llvm = |flags: &[&str]| {
            self.run_clang(Phase::FallBack, |command| {
                command
                    .args(flags)
                    .arg(goal_flag(self.arguments))
                    .arg("-o")
                    .arg(output)
            })
        };
        if Choice::of(&self.unit) == Choice::Llvm {
            return with_llvm(&[]);
        }
        let stop = match self.object() {
            Ok(object) if output == Path::new("-") => {
                io::stdout()
                    .write_all(&object)
                    .and_then(|()| io::stdout().flush())
                    .doing("write to standard output")?;
                return Ok(ExitStatus::default());
            }
            Ok(object) => {
                files::write(output, &object)?;
                bisect::enlist(&self.unit)?;
                return Ok(ExitStatus::default());
            }
            Err(stop) => stop,
        };
        // An object from before must not pass for this source's.
        if std::fs::symlink_metadata(output).is_ok_and(|old| old.is_file())
            && output != Path::new("-")
        {
            _ = std::fs::remove_file(output);
        }
        match stop {
            Stop::Exit(status) => Ok(status),
            Stop::NeedsLlvm(reason) => {
                self.unit.fall_back(&reason)?;
                // The warnings have been shown.
                with_llvm(&["-w"])
            }
        }
    }

    fn object(&self) -> std::result::Result<Vec<u8>, Stop> {
        let bitcode = files::anonymous()?;
        let out = bitcode.try_clone().doing("share a file")?;
        let status = self.run_clang(Phase::FrontEnd, |command| {
            command.args(BITCODE_FLAGS).stdout(out)
        })?;
        if !status.success() {
            return Err(Stop::Exit(status));
        }
        Ok(self
            .unit
            .objects(
                self.arguments.settings,
                &[&files::map(&bitcode)?],
                self.clang,
            )?
            .remove(0)
            .bytes)
    }
}
