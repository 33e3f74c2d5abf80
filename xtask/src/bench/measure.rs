//! The time and memory of whole processes.

use irmill_oracle::{Run, Scratch};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

pub fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    command.succeed();
    start.elapsed().as_secs_f64()
}

/// A command that has run for so many seconds in all is not run again.
const ENOUGH: f64 = 10.0;

/// Runs under GNU `time`, which gives the peak memory and adds about a millisecond.
fn first_run(command: &Command) -> Cost {
    let scratch = Scratch::default();
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%M", "-o"])
        .arg(scratch.path("peak"))
        .arg(command.get_program())
        .args(command.get_args());
    let seconds = seconds(&mut timed);
    let report = std::fs::read_to_string(scratch.path("peak")).expect("`time` writes its report");
    let kilobytes: f64 = report.trim().parse().expect("the report is a number");
    Cost {
        seconds,
        megabytes: kilobytes / 1024.0,
    }
}

/// The commands take turns, so that a noisy machine disturbs them alike, and the fastest run of
/// each counts.
pub fn costs<const N: usize>(mut commands: [Command; N], runs: u32) -> [Cost; N] {
    let mut costs = commands.each_ref().map(first_run);
    let mut spent = costs.map(|cost| cost.seconds);
    for _ in 0..runs {
        for index in 0..N {
            if spent[index] < ENOUGH {
                let time = seconds(&mut commands[index]);
                spent[index] += time;
                costs[index].seconds = costs[index].seconds.min(time);
            }
        }
    }
    costs
}

/// The bytes of machine code in a program.
pub fn code_size(program: &Path) -> f64 {
    section_sizes(program, |name| name == ".text")
}

/// The bytes in some sections of a file.
pub fn section_sizes(file: &Path, is_wanted: impl Fn(&str) -> bool) -> f64 {
    let size = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|name| is_wanted(name))?;
        words.next()?.parse::<f64>().ok()
    };
    let sizes = Command::new("size").arg("-A").arg(file).succeed();
    sizes.lines().filter_map(size).sum()
}
