//! Whole builds through `irmill cargo` and `irmill cc`. Each runs once, with an empty cache.

use super::measure::seconds;
use super::{Bench, Table};
use irmill_oracle::programs::crate_folder;
use irmill_oracle::{Run, Scratch, cargo, llvm};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each with its version, and the file that is edited.
const PROJECTS: [(&str, &str, &str); 2] = [
    ("ripgrep", "14.1.1", "crates/core/main.rs"),
    ("jaq", "2.3.0", "src/main.rs"),
];

/// Copies a crate's source out of cargo's registry.
fn copy_of(name: &str, version: &str, scratch: &Scratch) -> PathBuf {
    cargo()
        .args(["info", &format!("{name}@{version}")])
        .current_dir(scratch.path(""))
        .succeed();
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")))
        .expect("cargo has a home");
    let registries = std::fs::read_dir(home.join("registry/src")).expect("cargo has a registry");
    let mut sources = registries
        .flatten()
        .map(|registry| registry.path().join(format!("{name}-{version}")));
    let source = sources
        .find(|source| source.exists())
        .expect("cargo has unpacked the crate");
    Command::new("cp")
        .arg("-R")
        .arg(source)
        .arg(scratch.path("source"))
        .succeed();
    scratch.path("source")
}

fn edit(file: &Path, name: &str) {
    let mut file = std::fs::File::options()
        .append(true)
        .open(file)
        .expect("the copy is writable");
    writeln!(
        file,
        "#[used]\nstatic {name}: fn() -> String = || line!().to_string();"
    )
    .expect("the copy is writable");
}

fn speed_up(commands: [Command; 2], scratch: &Scratch, folder: &Path, args: &[&str]) -> f64 {
    let [ours, theirs] = commands.map(|mut command| {
        command
            .args(args)
            .current_dir(folder)
            .env("IRMILL_STRICT", "1")
            .env("XDG_CACHE_HOME", scratch.path("cache"))
            .env("CARGO_TARGET_DIR", scratch.path("target"));
        seconds(&mut command)
    });
    theirs / ours
}

pub fn under_cargo(bench: &Bench) -> Table {
    let row = |(name, version, main): (&'static str, &str, &str)| {
        let scratch = Scratch::default();
        let source = copy_of(name, version, &scratch);
        cargo().arg("fetch").current_dir(&source).succeed();
        let build = |(profile, mark): (&str, &str)| {
            edit(&source.join(main), mark);
            let args = ["build", "--offline", "--profile", profile];
            speed_up(
                [bench.irmill(&["cargo"]), cargo()],
                &scratch,
                &source,
                &args,
            )
        };
        (
            name,
            [
                ("release", "A"),
                ("release", "B"),
                ("dev", "C"),
                ("dev", "D"),
            ]
            .map(build)
            .to_vec(),
        )
    };
    Table {
        title: "`cargo irmill build` against `cargo build`, times faster",
        columns: &[
            "Release, clean",
            "Release, edited",
            "Debug, clean",
            "Debug, edited",
        ],
        rows: PROJECTS.map(row).to_vec(),
    }
}

pub fn under_cc(bench: &Bench) -> Table {
    let row = |(name, package, inside): (&'static str, &str, &str)| {
        let scratch = Scratch::default();
        let files =
            std::fs::read_dir(crate_folder(package).join(inside)).expect("the crate has sources");
        let paths = files
            .flatten()
            .map(|file| file.path().to_string_lossy().into_owned());
        let sources: Vec<String> = paths.filter(|path| path.ends_with(".c")).collect();
        let args: Vec<&str> = ["-O2", "-w", "-c", "-DZ_HAVE_UNISTD_H"]
            .into_iter()
            .chain(sources.iter().map(|path| &**path))
            .collect();
        let mut ours = bench.irmill(&["cc"]);
        ours.env("IRMILL_CLANG", llvm("clang").get_program());
        (
            name,
            vec![speed_up(
                [ours, llvm("clang")],
                &scratch,
                &scratch.path(""),
                &args,
            )],
        )
    };
    Table {
        title: "`irmill cc -O2 -c` against `clang -O2 -c`, times faster",
        columns: &["Speed-up"],
        rows: [
            ("zlib", "libz-sys", "src/zlib"),
            ("lua", "lua-src", "lua-5.4.9"),
            ("sqlite", "libsqlite3-sys", "sqlite3"),
        ]
        .map(row)
        .to_vec(),
    }
}
