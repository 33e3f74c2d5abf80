//! The linker that rustc is given: it converts the crate's bitcode, and starts the real one.
//!
//! It is a link to this program with the real linker's name, from which rustc infers what flags to
//! pass. rustc hides a linker's output and takes any failure for the user's, so the stand-in
//! answers the wrapper through a file.

use super::archive::is_codegen_unit;
use super::lld::Lld;
use crate::cc::{expand_response_files, response_file};
use crate::timings::Phase;
use crate::unit::{STRICT, Stop, Unit};
use crate::worker::Settings;
use crate::{Doing, Error, Result, files, process};
use rayon::prelude::*;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// The folder of the link, by which the program knows its part.
const FOLDER: &str = "irmill-as-linker";
const INSTRUCTIONS: &str = "IRMILL_LINKER";

/// A program may count on LLVM to remove a call of what is defined nowhere.
pub(super) const LINK_FAILED: &str = "it does not link from irmill's objects";

#[derive(Default)]
pub(super) struct Report {
    /// How long the stand-in ran, which is not the front end's time.
    pub time: Duration,
    pub need_for_llvm: Option<String>,
}

pub(super) struct StandIn {
    pub program: PathBuf,
    linker: String,
}

fn report_path(program: &Path) -> PathBuf {
    program.with_added_extension("report")
}

impl StandIn {
    pub fn new(scratch: &Path, linker: &str) -> Result<Self> {
        let folder = std::path::absolute(scratch.join(FOLDER)).doing("find the current folder")?;
        let program = folder.join(Path::new(linker).file_name().unwrap_or_default());
        let this = process::this_program()?;
        let made =
            std::fs::create_dir(&folder).and_then(|()| std::os::unix::fs::symlink(this, &program));
        made.doing(format_args!("make {}", program.display()))?;
        Ok(Self {
            program,
            linker: linker.into(),
        })
    }

    pub fn instruct(&self, rustc: &mut Command, unit: &Unit, settings: Settings, lld: &Lld) {
        let instructions = json!({
            "linker": self.linker,
            "rustc": lld.rustc.to_string_lossy(),
            "name": unit.name,
            "id": unit.id,
            "settings": settings.words().join(" "),
        });
        rustc.env(INSTRUCTIONS, instructions.to_string());
    }

    /// `None` until the stand-in has run.
    pub fn report(&self) -> Option<Report> {
        let report: Value = std::fs::read_to_string(report_path(&self.program))
            .ok()?
            .parse()
            .ok()?;
        Some(Report {
            time: Duration::from_secs_f64(report["seconds"].as_f64()?),
            need_for_llvm: report["need_for_llvm"].as_str().map(String::from),
        })
    }
}

/// Whether this program was started through the link, whose path is `program`.
pub fn is_stand_in(program: &Path) -> bool {
    program
        .parent()
        .is_some_and(|folder| folder.ends_with(FOLDER))
}

pub fn run(program: &Path, words: &[OsString]) -> Result<ExitStatus> {
    let start = Instant::now();
    let instructions = std::env::var(INSTRUCTIONS)
        .ok()
        .and_then(|text| text.parse::<Value>().ok());
    let instructions =
        instructions.ok_or_else(|| Error::new("this link is for `irmill cargo` alone"))?;
    let (status, need_for_llvm) = match link(program, &instructions, words) {
        // The linker's own words say more than that the crate needs LLVM.
        Ok(status) if status.success() || process::is_on(STRICT) => (status, None),
        Ok(status) => (status, Some(LINK_FAILED.into())),
        Err(Stop::Exit(status)) => (status, None),
        Err(Stop::NeedsLlvm(reason)) => (ExitStatus::from_raw(1 << 8), Some(reason)),
    };
    let report = json!({"seconds": start.elapsed().as_secs_f64(), "need_for_llvm": need_for_llvm});
    files::write(&report_path(program), report.to_string().as_bytes())?;
    Ok(status)
}

fn link(
    program: &Path,
    instructions: &Value,
    given: &[OsString],
) -> std::result::Result<ExitStatus, Stop> {
    let text = |key: &str| instructions[key].as_str().unwrap_or_default();
    let unit = Unit {
        name: text("name").into(),
        id: text("id").into(),
    };
    let settings = Settings::from_words(&text("settings").split(' ').collect::<Vec<_>>());
    let mut words = expand_response_files(given);
    let came_in_file = words != given;
    words.retain(|word| {
        !["-Wl,-plugin-opt=", "-plugin-opt="]
            .iter()
            .any(|flag| word.as_encoded_bytes().starts_with(flag.as_bytes()))
    });

    let mut places = Vec::new();
    let mut modules = Vec::new();
    for word in &mut words {
        if is_codegen_unit(word.as_encoded_bytes()) {
            let contents = files::map_path(word.as_ref())?;
            if irmill_bitcode::is_bitcode(&contents) {
                places.push(word);
                modules.push(contents);
            }
        }
    }
    let modules: Vec<&[u8]> = modules.iter().map(|module| &module[..]).collect();
    let objects = unit.objects(
        settings,
        &modules,
        &Lld {
            rustc: text("rustc").into(),
        },
    )?;
    places
        .into_par_iter()
        .zip(objects)
        .try_for_each(|(place, object)| -> Result<()> {
            // The bitcode stays, since rustc keeps it for incremental builds.
            let path = program.with_file_name(Path::new(place).file_name().unwrap_or_default());
            object
                .save_for_linker(&path)
                .doing(format_args!("write {}", path.display()))?;
            *place = path.into();
            Ok(())
        })?;

    if came_in_file {
        let path = program.with_added_extension("arguments");
        files::write(&path, &response_file(&words))?;
        words = vec![super::flag("@", &path)];
    }
    let status = unit.run(Phase::Linker, Command::new(text("linker")).args(words))?;
    if process::was_interrupted(status) {
        return Err(Stop::Exit(status));
    }
    Ok(status)
}
