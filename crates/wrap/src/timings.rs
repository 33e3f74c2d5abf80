//! Where a build's time went.
//!
//! While `IRMILL_TIMINGS` names a file, each compiler that we wrap appends JSON lines to it. Times
//! are wall times, summed over jobs that may have run side by side.

use crate::unit::Unit;
use crate::{Result, files, process};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

const LOG: &str = "IRMILL_TIMINGS";
const UNITS_SHOWN: usize = 10;

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    FrontEnd,
    Irmill,
    Linker,
    FallBack,
}

const HEADINGS: [&str; 4] = ["front end", "irmill", "linker", "fall-backs"];

pub(crate) fn is_on() -> bool {
    std::env::var_os(LOG).is_some()
}

fn note(entry: impl FnOnce() -> Value) {
    if let Some(log) = std::env::var_os(LOG) {
        // A figure that is lost must not fail the build.
        _ = files::append(log.as_ref(), &format!("{}\n", entry()));
    }
}

pub(crate) fn note_time(unit: &Unit, phase: Phase, time: Duration) {
    note(
        || json!({"id": unit.id, "name": unit.name, "phase": phase as usize, "seconds": time.as_secs_f64()}),
    );
}

pub(crate) fn note_modules(count: usize, cached: usize) {
    note(|| json!({"modules": count, "cached": cached}));
}

/// Runs a build, and then writes the table of its times to standard error.
pub fn measure(build: &mut Command) -> Result<ExitStatus> {
    let folder = files::folder()?;
    let log = folder.path().join("timings");
    let start = Instant::now();
    let status = process::run(build.env(LOG, &log))?;
    let lines = std::fs::read_to_string(log).unwrap_or_default();
    process::to_stderr(table(&lines, start.elapsed()).as_bytes());
    Ok(status)
}

#[derive(Default)]
struct Row {
    name: String,
    seconds: [f64; HEADINGS.len()],
}

impl Row {
    fn total(&self) -> f64 {
        self.seconds.iter().sum()
    }
}

fn table(log: &str, wall: Duration) -> String {
    let mut units: BTreeMap<String, Row> = BTreeMap::new();
    let mut all = Row::default();
    let (mut modules, mut cached) = (0, 0);
    for entry in log.lines().filter_map(|line| line.parse::<Value>().ok()) {
        modules += entry["modules"].as_u64().unwrap_or(0);
        cached += entry["cached"].as_u64().unwrap_or(0);
        if let (Some(name), Some(phase), Some(seconds)) = (
            entry["name"].as_str(),
            entry["phase"].as_u64(),
            entry["seconds"].as_f64(),
        ) && let Some(sum) = all.seconds.get_mut(phase as usize)
        {
            *sum += seconds;
            let row = units.entry(entry["id"].to_string()).or_default();
            row.name = name.into();
            row.seconds[phase as usize] += seconds;
        }
    }
    let wall = wall.as_secs_f64();
    if units.is_empty() {
        return format!(
            "irmill: the command took {wall:.2} s, and compiled nothing through irmill\n"
        );
    }
    all.name = format!("all {} units", units.len());
    let mut rows: Vec<Row> = units.into_values().collect();
    rows.sort_by(|a, b| b.total().total_cmp(&a.total()));
    rows.truncate(UNITS_SHOWN);
    let mut text = format!(
        "irmill: the command took {wall:.2} s. {cached} of {modules} modules came from the cache. Seconds of all jobs:\n"
    );
    for heading in HEADINGS {
        _ = write!(text, "{heading:>11}");
    }
    for row in [all].iter().chain(&rows) {
        text.push('\n');
        for seconds in row.seconds {
            _ = write!(text, "{seconds:11.2}");
        }
        _ = write!(text, "  {}", row.name);
    }
    text + "\n"
}
