//! The `RUSTC_WRAPPER`: compiles one crate, with rustc as the front end.
//!
//! rustc's messages pass through as they come, so cargo starts a crate's dependents as soon as its
//! metadata exists. From then on that metadata must stay, and its hash depends on the flags. So a
//! fall-back runs the original command into another folder, and takes only the code from there.

use super::archive::{self, Archive, Member};
use super::arguments::Arguments;
use super::flag;
use super::linker::{Report, StandIn};
use super::lld::Lld;
use crate::bisect::{self, Choice};
use crate::timings::Phase;
use crate::unit::{STRICT, Stop, Unit};
use crate::{Doing, Result, files, process};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

/// Whether cargo has started this process in front of a compiler. `word` is the first argument, and
/// is none of our commands.
pub fn is_wrapping(word: &OsStr) -> bool {
    std::env::var_os(super::BUILD).is_some() && which::which(word).is_ok()
}

/// `words` are the compiler and its arguments.
pub fn run(words: &[OsString]) -> Result<ExitStatus> {
    let arguments = Arguments::parse(words);
    if !arguments.builds_crate() {
        return Err(process::replace_with(&mut behind_inner_wrapper(words)));
    }
    let place = arguments.out_dir().join(arguments.stem());
    let unit = Unit::new(describe(&arguments), place.as_os_str().as_encoded_bytes());
    let mut variables = vec![super::BUILD.to_owned()];
    variables.extend(bisect::variables(&unit));
    let this = Crate {
        words,
        arguments,
        unit,
    };

    let status = if Choice::of(&this.unit) == Choice::Llvm {
        this.unit
            .run(Phase::FallBack, &mut behind_inner_wrapper(words))?
    } else if let Some(reason) = this.arguments.need_for_llvm() {
        variables.push(STRICT.into());
        this.unit.fall_back(&reason)?;
        this.unit
            .run(Phase::FallBack, &mut behind_inner_wrapper(words))?
    } else {
        let scratch = tempfile::TempDir::with_prefix_in("irmill", this.arguments.out_dir())
            .or_else(|_| files::folder())?;
        match this.compile(scratch.path()) {
            Ok(()) => ExitStatus::default(),
            Err(Stop::Exit(status)) => status,
            Err(Stop::NeedsLlvm(reason)) => {
                variables.push(STRICT.into());
                this.fall_back(&reason, scratch.path())?
            }
        }
    };
    if status.success() {
        depend_on(&place.with_added_extension("d"), &variables)?;
    }
    Ok(status)
}

fn describe(arguments: &Arguments) -> String {
    let name = arguments.crate_name();
    match std::env::var("CARGO_PKG_NAME") {
        Ok(package) if name.starts_with("build_script_") => {
            format!("the build script of {package}")
        }
        _ if arguments.is_test() => format!("crate {name} (test)"),
        _ => format!("crate {name}"),
    }
}

fn behind_inner_wrapper(words: &[OsString]) -> Command {
    let inner = std::env::var_os(super::INNER_WRAPPER).filter(|wrapper| !wrapper.is_empty());
    process::command(&inner.iter().chain(words).collect::<Vec<_>>())
}

/// Makes cargo rebuild the crate when one of these variables changes, as it does for `env!`.
fn depend_on(dep_info: &Path, variables: &[String]) -> Result<()> {
    let mut lines = String::from("\n");
    for name in variables {
        lines += &match std::env::var(name) {
            Ok(value) => format!(
                "# env-dep:{name}={}\n",
                value.replace('\\', "\\\\").replace('\n', "\\n")
            ),
            Err(_) => format!("# env-dep:{name}\n"),
        };
    }
    files::append(dep_info, &lines)
}

struct Crate<'a> {
    words: &'a [OsString],
    arguments: Arguments,
    unit: Unit,
}

impl Crate<'_> {
    /// The command with some flags removed and others added.
    fn rustc(&self, removed: &[&str], added: Vec<OsString>, scratch: &Path) -> Result<Command> {
        let mut words = self.arguments.without(removed);
        words.extend(added);
        if self.arguments.came_in_file {
            let programs = words
                .iter()
                .take_while(|word| !word.as_encoded_bytes().starts_with(b"-"))
                .count();
            let path = scratch.join("arguments");
            files::write(
                &path,
                words
                    .split_off(programs)
                    .join(OsStr::new("\n"))
                    .as_encoded_bytes(),
            )?;
            words.push(flag("@", &path));
        }
        Ok(behind_inner_wrapper(&words))
    }

    fn compile(&self, scratch: &Path) -> std::result::Result<(), Stop> {
        let arguments = &self.arguments;
        let settings = arguments.settings(super::optimizes_all());
        let lto = if arguments.joins_program() {
            "-Clto=fat"
        } else {
            "-Clto=off"
        };
        let mut added = [
            "-Clinker-plugin-lto",
            "-Cno-prepopulate-passes",
            "-Csplit-debuginfo=off",
            lto,
        ]
        .map(OsString::from)
        .to_vec();
        // One module lets us inline across the crate, and we work on its functions in parallel.
        // Incremental builds keep their many, of which an edit changes few.
        if arguments.value("incremental").is_none() {
            added.push("-Ccodegen-units=1".into());
        }
        let lld = Lld {
            rustc: self.words[0].clone(),
        };
        let mut command;
        let mut stand_in = None;
        if arguments.runs_linker() {
            let linker = stand_in.insert(StandIn::new(
                scratch,
                arguments.value("linker").unwrap_or("cc"),
            )?);
            added.push(flag("-Clinker=", &linker.program));
            command = self.rustc(&["linker", "lto", "linker-plugin-lto"], added, scratch)?;
            linker.instruct(&mut command, &self.unit, settings, &lld);
        } else {
            command = self.rustc(&["lto", "linker-plugin-lto"], added, scratch)?;
        }
        self.run_front_end(&mut command, stand_in.as_ref())?;
        if arguments.stays_bitcode() {
            return Ok(());
        }
        for name in arguments.archives() {
            let path = arguments.out_dir().join(name);
            let archive = Archive::open(&path)?;
            let mut members = archive.members()?;
            let modules: Vec<&[u8]> = members
                .iter()
                .filter(|member| member.is_pending())
                .map(|member| member.contents)
                .collect();
            let objects = self.unit.objects(settings, &modules, &lld)?;
            for (member, object) in members
                .iter_mut()
                .filter(|member| member.is_pending())
                .zip(&objects)
            {
                member.contents = &object.bytes;
            }
            let start = Instant::now();
            archive::write(&path, members)?;
            self.unit.note_time(Phase::Irmill, start.elapsed());
        }
        Ok(bisect::enlist(&self.unit)?)
    }

    fn run_front_end(
        &self,
        command: &mut Command,
        stand_in: Option<&StandIn>,
    ) -> std::result::Result<(), Stop> {
        let start = Instant::now();
        let report = || stand_in.and_then(StandIn::report).unwrap_or_default();
        let mut child = command
            .stderr(Stdio::piped())
            .spawn()
            .doing(process::running(command))?;
        let mut messages = BufReader::new(child.stderr.take().expect("it is piped"));
        let mut line = Vec::new();
        while messages
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            // Once the stand-in has given up, rustc only says that linking failed.
            if report().need_for_llvm.is_none() {
                process::to_stderr(&line);
            }
            line.clear();
        }
        let status = child.wait().doing(process::running(command))?;
        let Report {
            time,
            need_for_llvm,
        } = report();
        self.unit
            .note_time(Phase::FrontEnd, start.elapsed().saturating_sub(time));
        match need_for_llvm {
            Some(reason) => Err(Stop::NeedsLlvm(reason)),
            None if status.success() => Ok(()),
            None => Err(Stop::Exit(status)),
        }
    }

    /// Compiles the crate as cargo asked, and keeps the metadata that other crates may have read.
    fn fall_back(&self, reason: &str, scratch: &Path) -> Result<ExitStatus> {
        let (arguments, out) = (&self.arguments, scratch.join("llvm"));
        std::fs::create_dir(&out).doing("make a temporary folder")?;
        let mut added = vec![flag("--out-dir=", &out), "-Csplit-debuginfo=off".into()];
        // Incremental builds export other symbols, but the user's session is for our flags.
        if arguments.value("incremental").is_some() {
            added.push(flag("-Cincremental=", &scratch.join("incremental")));
        }
        let is_link_failure = reason == super::linker::LINK_FAILED;
        if !is_link_failure {
            self.unit.fall_back(reason)?;
        }
        let mut command = self.rustc(&["--out-dir", "incremental"], added, scratch)?;
        let start = Instant::now();
        let output = command
            .stdout(Stdio::inherit())
            .output()
            .doing(process::running(&command))?;
        self.unit.note_time(Phase::FallBack, start.elapsed());
        if !output.status.success() {
            // Cargo has been told of the metadata, and must hear of it only once.
            let lines = output.stderr.split_inclusive(|&byte| byte == b'\n');
            lines
                .filter(|line| !line.starts_with(br#"{"$message_type":"artifact""#))
                .for_each(process::to_stderr);
            return Ok(output.status);
        }
        if is_link_failure {
            self.unit.fall_back(reason)?;
        }
        for file in std::fs::read_dir(&out)
            .doing("list what LLVM made")?
            .flatten()
        {
            let (made, wanted) = (file.path(), arguments.out_dir().join(file.file_name()));
            match made.extension().and_then(OsStr::to_str) {
                Some("d" | "rmeta") if wanted.exists() => {}
                Some("rlib") if wanted.exists() => replace_code(&wanted, &made)?,
                _ => std::fs::rename(&made, &wanted)
                    .doing(format_args!("write {}", wanted.display()))?,
            }
        }
        Ok(output.status)
    }
}

/// Gives a library the codegen units of another build of it.
fn replace_code(library: &Path, donor: &Path) -> Result<()> {
    let is_code = |member: &Member| archive::is_codegen_unit(member.name.as_bytes());
    let (ours, theirs) = (Archive::open(library)?, Archive::open(donor)?);
    let mut members = ours.members()?;
    members.retain(|member| !is_code(member));
    members.extend(theirs.members()?.into_iter().filter(is_code));
    archive::write(library, members)
}
