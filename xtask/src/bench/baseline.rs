//! `irmill llc -O0` against `llc -O0`, from unoptimized IR to an object file.

use super::measure::costs;
use super::{Bench, Table};
use irmill_oracle::programs::{Form, LIBRARIES, Program};
use irmill_oracle::{Run, Scratch, llvm};
use std::process::Command;

pub fn compare(bench: &Bench) -> Table {
    Table {
        title: "`irmill llc -O0` against `llc -O0`",
        columns: &["llc, ms", "Speed-up, 1 thread", "Speed-up, 2 threads", "Memory", "Run time", "Code size"],
        rows: bench.programs.iter().map(|program| (program.name, row(bench, program))).collect(),
    }
}

fn row(bench: &Bench, program: &Program) -> Vec<f64> {
    let (scratch, module) = (Scratch::default(), program.module(Form::O0));
    let compiling = |mut llc: Command, object: &str| {
        llc.args(["-O0", "-filetype=obj", "-relocation-model=pic"]).arg(&module).arg("-o").arg(scratch.path(object));
        llc
    };
    let ours = |threads| compiling(bench.irmill(&["llc", threads]), "ours.o");
    let [llc, single, parallel] = costs([compiling(llvm("llc"), "theirs.o"), ours("-j1"), ours("-j2")], bench.runs);
    let programs = ["ours", "theirs"]
        .map(|name| Command::new("cc").arg(scratch.path(format!("{name}.o"))).args(LIBRARIES).make(scratch.path(name)));
    bench.ratios(program, [llc, single, parallel], &programs)
}
