//! Finds the unit, and then the function, that misbehaves when irmill compiles it.
//!
//! The user's command builds and tests. It is run many times, and the environment tells the
//! wrapped compilers what to leave to LLVM. The units are put in order, and a binary search finds
//! the shortest prefix that fails when irmill compiles it and LLVM the rest. The last unit of that
//! prefix is at fault. A second search does the same with its functions, for which each of its
//! modules is split in two.
//!
//! The first run of each search has irmill compile everything, and lists what there is in a folder.

use crate::unit::{Stop, Unit};
use crate::worker::Settings;
use crate::{Doing, Error, Result, convert, files, process, say};
use irmill_driver::{Input, Options, Session};
use irmill_ir::Module;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// Names the folder of lists.
const FOLDER: &str = "IRMILL_BISECT";
const UNITS: &str = "units";
const FUNCTIONS: &str = "functions";
const LLVM: &str = "llvm";

/// Who compiles a unit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    Irmill,
    Llvm,
    /// irmill compiles this many of its functions, in the order of their names.
    Functions(usize),
}

fn choice_variable(id: &str) -> String {
    format!("IRMILL_UNIT_{id}")
}

fn folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

impl Choice {
    pub fn of(unit: &Unit) -> Self {
        match std::env::var(choice_variable(&unit.id)) {
            Ok(text) if text == LLVM => Self::Llvm,
            Ok(text) => text.parse().map_or(Self::Irmill, Self::Functions),
            Err(_) => Self::Irmill,
        }
    }
}

/// The variables of the environment through which a bisection reaches a unit.
pub(crate) fn variables(unit: &Unit) -> [String; 2] {
    [FOLDER.into(), choice_variable(&unit.id)]
}

/// Tells a running bisection that the build has this unit.
pub(crate) fn enlist(unit: &Unit) -> Result<()> {
    let Some(folder) = folder() else {
        return Ok(());
    };
    files::append(
        &folder.join(UNITS),
        &format!("{} {}\n", unit.id, unit.name.escape_debug()),
    )
}

/// The LLVM of a front end.
pub(crate) trait Llvm {
    /// Compiles a module in `folder`, and joins the result and `object` into `joined`.
    fn compile_and_join(
        &self,
        module: &Module,
        optimize: bool,
        folder: &Path,
        object: &Path,
        joined: &Path,
    ) -> Result<()>;
}

fn lines_of(path: &Path) -> BTreeSet<String> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// For each module, an object in which only the unit's first `count` functions are ours.
pub(crate) fn mixed_objects(
    unit: &Unit,
    settings: Settings,
    modules: &[&[u8]],
    count: usize,
    llvm: &dyn Llvm,
) -> std::result::Result<Vec<convert::Object>, Stop> {
    let list = folder().unwrap_or_default().join(FUNCTIONS);
    let read = |bitcode: &&[u8]| {
        let input = Input::new(unit.name.clone(), Box::new(bitcode.to_vec()))?;
        Session::quiet(Options::default()).read(&input)
    };
    let modules: Vec<Module> =
        irmill_driver::on_own_pool(|| modules.iter().map(read).collect()).map_err(Error::new)?;
    let line = |name: &[u8]| name.escape_ascii().to_string();
    let mut names = BTreeSet::new();
    for module in &modules {
        names.extend(
            irmill_driver::movable_functions(module)
                .into_iter()
                .map(|id| line(module.name(id))),
        );
    }
    files::write(
        &list,
        names
            .iter()
            .map(|name| format!("{name}\n"))
            .collect::<String>()
            .as_bytes(),
    )?;
    let chosen: BTreeSet<String> = names.into_iter().take(count).collect();

    let scratch = files::folder()?;
    let (object, joined) = (
        scratch.path().join("ours.o"),
        scratch.path().join("joined.o"),
    );
    let mut objects = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let suffix = format!(".irmill.{}.{index}", unit.id);
        let halves =
            irmill_driver::split_functions(module, &suffix, |name| chosen.contains(&line(name)));
        let bitcode = irmill_bitcode::write(&halves.chosen);
        files::write(
            &object,
            &convert::convert(unit, settings, &[&bitcode])?[0].bytes,
        )?;
        llvm.compile_and_join(
            &halves.rest,
            settings.optimize,
            scratch.path(),
            &object,
            &joined,
        )?;
        objects.push(fs::read(&joined).doing("read the joined object")?.into());
    }
    Ok(objects)
}

struct Search<'a> {
    /// A program and its arguments.
    test: &'a [OsString],
    folder: &'a Path,
    /// What the environment says of each unit that is not wholly ours.
    choices: BTreeMap<String, String>,
}

/// Runs the search, and says what it found. `test` is a program and its arguments.
pub fn run(test: &[OsString]) -> Result<String> {
    let folder = files::folder()?;
    let mut search = Search {
        test,
        folder: folder.path(),
        choices: BTreeMap::new(),
    };
    let (id, name) = search.faulty_unit()?;
    let within = match search.faulty_function(&id)? {
        Ok(function) => format!("function: {function}"),
        Err(reason) => format!("No single function was found: {reason}"),
    };
    Ok(format!(
        "The command fails when irmill compiles this, and passes when LLVM does.\nunit: {name}\n{within}\n"
    ))
}

/// The least count in `1..=all` that fails, where 0 passes and `all` fails.
fn least_failing(all: usize, mut fails: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let (mut passing, mut failing) = (0, all);
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        if fails(middle)? {
            failing = middle;
        } else {
            passing = middle;
        }
    }
    Ok(failing)
}

impl Search<'_> {
    fn fails(&self, trial: impl std::fmt::Display) -> Result<bool> {
        let log = File::create(self.folder.join("output")).doing("make a temporary file")?;
        let mut command = process::command(self.test);
        command
            .env(FOLDER, self.folder)
            .envs(&self.choices)
            .stdin(Stdio::null());
        // A unit that ccache remembers, or that distcc sends away, would never hear of its choice.
        command
            .env("CCACHE_DISABLE", "1")
            .env("DISTCC_HOSTS", "localhost");
        command
            .stdout(log.try_clone().doing("share a file")?)
            .stderr(log);
        let status = process::run(&mut command)?;
        say(format_args!(
            "with irmill on {trial}, it {}",
            if status.success() { "passes" } else { "fails" }
        ));
        Ok(!status.success())
    }

    /// The end of what the last run printed.
    fn last_words(&self) -> String {
        let output = fs::read(self.folder.join("output")).unwrap_or_default();
        let output = String::from_utf8_lossy(&output);
        let lines: Vec<&str> = output.lines().collect();
        lines[lines.len().saturating_sub(15)..]
            .iter()
            .map(|line| format!("\n  {line}"))
            .collect()
    }

    /// Its id and name. Afterwards, LLVM has the units that follow it.
    fn faulty_unit(&mut self) -> Result<(String, String)> {
        let fails = self.fails("all units")?;
        let listed = lines_of(&self.folder.join(UNITS));
        let mut units: Vec<(&str, &str)> = listed
            .iter()
            .filter_map(|line| line.split_once(' '))
            .collect();
        units.sort_by_key(|&(id, name)| (name, id));
        if units.is_empty() {
            let advice = "It must rebuild all each time, as `make -B` and `irmill cargo` do";
            return Err(Error::new(format_args!(
                "the command compiled nothing through irmill. {advice}{}",
                self.last_words()
            )));
        }
        if !fails {
            return Err(Error::new(
                "the command passes, so there is nothing to look for",
            ));
        }
        let choose = |search: &mut Self, count: usize| {
            search.choices = units[count..]
                .iter()
                .map(|(id, _)| (choice_variable(id), LLVM.into()))
                .collect();
        };
        let mut fails_with = |count: usize| {
            choose(self, count);
            self.fails(format_args!("{count} of {} units", units.len()))
        };
        if fails_with(0)? {
            return Err(Error::new(format_args!(
                "the command fails with LLVM alone too{}",
                self.last_words()
            )));
        }
        let count = least_failing(units.len(), fails_with)?;
        choose(self, count);
        let (id, name) = units[count - 1];
        Ok((id.into(), name.into()))
    }

    /// Its name, or why there is none.
    fn faulty_function(&mut self, id: &str) -> Result<std::result::Result<String, String>> {
        let fails_with = |search: &mut Self, count: usize, trial: String| {
            search
                .choices
                .insert(choice_variable(id), count.to_string());

            search.fails(trial)
        };
        if fails_with(self, 0, "none of its functions".into())? {
            return Ok(Err(format!(
                "the command fails once the unit is split, whoever compiles it.{}",
                self.last_words()
            )));
        }
        let names: Vec<String> = lines_of(&self.folder.join(FUNCTIONS)).into_iter().collect();
        let mut fails_with = |count| {
            fails_with(
                self,
                count,
                format!("{count} of its {} functions", names.len()),
            )
        };
        if !fails_with(names.len())? {
            return Ok(Err("the fault goes away once the unit is split.".into()));
        }
        let name = &names[least_failing(names.len(), fails_with)? - 1];
        Ok(Ok(match irmill_driver::demangle(name) {
            Some(path) => format!("{path} ({name})"),
            None => name.clone(),
        }))
    }
}
