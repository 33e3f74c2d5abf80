//! What full debug info costs: the time of an unoptimized build, and the size of the sections.

use super::measure::{costs, section_sizes};
use super::{Bench, Table};
use irmill_oracle::programs::{Form, Program};
use irmill_oracle::{Run, Scratch, llvm};
use std::path::Path;
use std::process::Command;

pub fn compare(bench: &Bench) -> Table {
    Table {
        title: "With debug info, against `llc -O0`, and against `opt -O2` and `llc -O2`",
        columns: &[
            "llc -O0, ms",
            "Speed-up, 1 thread",
            "Speed-up, 2 threads",
            "DWARF size, -O0",
            "DWARF size, -O2",
        ],
        rows: bench
            .programs
            .iter()
            .map(|program| (program.name, row(bench, program)))
            .collect(),
    }
}

fn row(bench: &Bench, program: &Program) -> Vec<f64> {
    let scratch = Scratch::default();
    let [ours, theirs] = ["ours.o", "theirs.o"].map(|name| scratch.path(name));
    let llc = |level: &str, module: &Path| -> Command {
        let mut llc = llvm("llc");
        llc.args([level, "-filetype=obj", "-relocation-model=pic", "-o"])
            .args([&theirs, module]);
        llc
    };
    let size_ratio = || {
        let [ours, theirs] = [&ours, &theirs].map(|object| {
            llvm("llvm-dwarfdump")
                .args(["--verify", "--quiet"])
                .arg(object)
                .succeed();
            section_sizes(object, |name| name.starts_with(".debug_"))
        });
        ours / theirs
    };

    let module = program.module(Form::O0Debug);
    let irmill = |threads| {
        let mut irmill = bench.irmill(&["llc", "-O0", "-filetype=obj", threads, "-o"]);
        irmill.args([&ours, &module]);
        irmill
    };
    let commands = [llc("-O0", &module), irmill("-j1"), irmill("-j2")];
    let [slow, single, parallel] = costs(commands, bench.runs).map(|cost| cost.seconds);
    let plain = size_ratio();

    let module = program.module(Form::RawDebug);
    llc(
        "-O2",
        &llvm("opt")
            .arg("-O2")
            .arg(&module)
            .make(scratch.path("theirs.bc")),
    )
    .succeed();
    bench
        .irmill(&["build", "-O2", "-c"])
        .arg(&module)
        .make(ours.clone());
    vec![
        slow * 1e3,
        slow / single,
        slow / parallel,
        plain,
        size_ratio(),
    ]
}
