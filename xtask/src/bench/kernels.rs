//! The speed of our code on small kernels of many fields, and in the hot loops of popular crates.

use super::measure::costs;
use super::{Bench, Table};
use irmill_oracle::{Run, Scratch, cargo, llvm, repository};
use std::path::Path;
use std::process::Command;

/// The time of our program over that of LLVM's, which must print the same.
fn ratio(bench: &Bench, programs: [&Path; 2], args: &[&str]) -> f64 {
    let commands = || {
        programs.map(|program| {
            let mut command = Command::new(program);
            command.args(args);
            command
        })
    };
    let [got, wanted] = commands().map(|mut command| command.succeed());
    assert_eq!(
        got,
        wanted,
        "{} {args:?} prints something else than under LLVM",
        programs[0].display()
    );
    let [ours, theirs] = costs(commands(), bench.runs);
    ours.seconds / theirs.seconds
}

pub fn in_c(bench: &Bench) -> Table {
    let scratch = Scratch::default();
    let folder = std::fs::read_dir(repository().join("bench/kernels")).expect("there are kernels");
    let mut sources: Vec<_> = folder.flatten().map(|entry| entry.path()).collect();
    sources.sort();
    let row = |source: &std::path::PathBuf| {
        let on = |cpu: &str| {
            let clang = |more: &[&str]| {
                let mut clang = llvm("clang");
                clang
                    .args(["-O2", "-ffp-contract=off", cpu])
                    .arg(source)
                    .args(more);
                clang
            };
            let module = clang(&["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"])
                .make(scratch.path("kernel.ll"));
            let ours = bench
                .irmill(&["build", "-O2"])
                .arg(module)
                .make(scratch.path("ours"));
            let theirs = clang(&["-lm"]).make(scratch.path("theirs"));
            ratio(bench, [&ours, &theirs], &[])
        };
        let name = source
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        (
            &*name.leak(),
            vec![on("-march=x86-64"), on("-march=x86-64-v3")],
        )
    };
    Table {
        title: "Run time of kernels, over that of `clang -O2`",
        columns: &["x86-64", "x86-64-v3"],
        rows: sources.iter().map(row).collect(),
    }
}

pub fn in_crates(bench: &Bench) -> Table {
    let scratch = Scratch::default();
    for mut cargo in [bench.irmill(&["cargo"]), cargo()] {
        cargo
            .args(["build", "--release"])
            .current_dir(repository().join("bench/drivers/crates"))
            .env("CARGO_TARGET_DIR", scratch.path("target"))
            .env("IRMILL_STRICT", "1")
            .succeed();
    }
    let [ours, theirs] =
        ["target/irmill/release/crates", "target/release/crates"].map(|path| scratch.path(path));
    let names = Command::new(&theirs).succeed().leak();
    Table {
        title: "Run time of crates, over that of plain cargo's build",
        columns: &["Run time"],
        rows: names
            .lines()
            .map(|name| (name, vec![ratio(bench, [&ours, &theirs], &[name])]))
            .collect(),
    }
}
