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

/// Peak memory comes from a run of its own under GNU `time`, which also warms the caches.
fn megabytes(command: &Command) -> f64 {
    let scratch = Scratch::default();
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%M", "-o"])
        .arg(scratch.path("peak"))
        .arg(command.get_program())
        .args(command.get_args())
        .succeed();
    let report = std::fs::read_to_string(scratch.path("peak")).expect("`time` writes its report");
    report
        .trim()
        .parse::<f64>()
        .expect("the report is a number")
        / 1024.0
}

/// The commands take turns, so that a noisy machine disturbs them alike, and the fastest run of
/// each counts.
pub fn costs<const N: usize>(mut commands: [Command; N], runs: u32) -> [Cost; N] {
    let mut costs = commands.each_ref().map(|command| Cost {
        seconds: f64::INFINITY,
        megabytes: megabytes(command),
    });
    for _ in 0..runs {
        for (cost, command) in costs.iter_mut().zip(&mut commands) {
            cost.seconds = cost.seconds.min(seconds(command));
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
