//! What profile-guided optimization gains: the release archive's binary against a plain build.

use super::measure::costs;
use super::{Bench, Table};
use irmill_oracle::Scratch;
use irmill_oracle::programs::{Form, Program};
use std::path::Path;
use std::process::Command;

const TASKS: [(Form, &[&str]); 3] = [
    (Form::O0, &["llc", "-O0", "-filetype=obj"]),
    (Form::O2, &["llc", "-O2", "-filetype=obj"]),
    (Form::Raw, &["build", "-O2", "-c"]),
];

pub fn compare(bench: &Bench) -> Table {
    let guided = crate::pgo::last_built().join("irmill");
    Table {
        title: "With profile-guided optimization, times faster than without, on 1 thread",
        columns: &["baseline", "backend", "pipeline"],
        rows: bench
            .programs
            .iter()
            .map(|program| (program.name, row(bench, program, &guided)))
            .collect(),
    }
}

fn row(bench: &Bench, program: &Program, guided: &Path) -> Vec<f64> {
    let scratch = Scratch::default();
    let gain = |(form, words): (Form, &[&str])| {
        let commands = [&bench.irmill, guided].map(|binary| {
            let mut irmill = Command::new(binary);
            irmill.args(words).arg("-j1").arg(program.module(form));
            irmill.arg("-o").arg(scratch.path("module.o"));
            irmill
        });
        let [plain, guided] = costs(commands, bench.runs);
        plain.seconds / guided.seconds
    };
    TASKS.map(gain).to_vec()
}
