//! Runs the commands of the manual as they are written, each page's in order in one folder.
//!
//! A command is an indented line, a line of an `sh` block, or what follows `$` in a `text` block. The
//! `(gdb)` lines after a command are its input, and each value that the page shows gdb printing must
//! be in its output. `setup.sh` makes the files that the commands name.

use irmill_oracle::{Run, Scratch, irmill, llvm, repository};
use std::path::Path;
use std::process::Command;

/// The starts of the commands that are not run here.
const LEFT_OUT: &[&str] = &[
    // These build irmill itself.
    "cargo test",
    "cargo install",
    "cargo run --example",
    "cargo xtask",
    // These need the release archive. `cargo xtask dist` links and runs that program.
    "cc examples/jit.c",
    "LD_LIBRARY_PATH=llvm/lib",
    // `.ci/run` does this with a Rust that has the target's standard library.
    "cargo irmill build --target",
    // Many kernels forbid this.
    "perf ",
];

#[derive(Default)]
struct Step {
    command: String,
    input: String,
    printed: Vec<String>,
}

fn steps_of(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut block = None;
    for line in page.lines() {
        if let Some(language) = line.trim_start().strip_prefix("```") {
            block = block.xor(Some(language));
            continue;
        }
        let command = match block {
            None => line.strip_prefix("    "),
            Some("sh") => Some(line.trim_start()),
            Some("text") => line.strip_prefix("$ "),
            Some(_) => None,
        };
        if let Some(command) = command {
            steps.push(Step {
                command: command.into(),
                ..Step::default()
            });
        } else if let (Some("text"), Some(step)) = (block, steps.last_mut()) {
            if let Some(typed) = line.strip_prefix("(gdb) ") {
                step.input += &format!("{typed}\n");
            } else if line.starts_with('$') {
                step.printed.push(line.into());
            }
        }
    }
    steps
}

fn pages() -> Vec<(String, Vec<Step>)> {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap();
    docs.map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([repository().join("README.md")])
        .map(|path| {
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            (name, steps_of(&std::fs::read_to_string(path).unwrap()))
        })
        .collect()
}

fn run_page(name: &str, steps: &[Step]) {
    let scratch = Scratch::default();
    let folder = scratch.path("work");
    std::fs::create_dir(&folder).unwrap();
    let clang = llvm("clang");
    let path = format!(
        "{}:{}:{}",
        scratch.path("bin").display(),
        Path::new(clang.get_program()).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let shell = |script: &str, input: &str| {
        Command::new("bash")
            .args(["-eo", "pipefail", "-c"])
            .arg(format!("{{ {script}\n}} < ../input"))
            .current_dir(scratch.write("input", input).with_file_name("work"))
            .env("PATH", &path)
            .env("ROOT", repository())
            .env("PAGE", name)
            .env("COLUMNS", "1000")
            .env("IRMILL", irmill("cc").get_program())
            .env("IRMILL_STRICT", "1")
            .env("XDG_CACHE_HOME", scratch.path("cache"))
            .env_remove("CARGO_TARGET_DIR")
            .succeed()
    };
    shell(include_str!("setup.sh"), "");
    for Step {
        command,
        input,
        printed,
    } in steps
    {
        if LEFT_OUT.iter().any(|start| command.starts_with(start)) {
            continue;
        }
        let script = match command.as_str() {
            // It serves until it is stopped.
            serve if serve.starts_with("irmill serve") => {
                format!("! timeout 2 {serve} --port 0; [ $PIPESTATUS = 124 ]")
            }
            // The project is sound. `builds.rs` bisects one that is not.
            bisect if bisect.contains("bisect") => {
                format!("! {bisect} 2>log; grep 'nothing to look for' log")
            }
            _ => command.replace('~', "../home"),
        };
        let output = shell(&script, input);
        for line in printed {
            assert!(
                output.contains(line),
                "{name}: `{command}` does not print `{line}`:\n{output}"
            );
        }
    }
}

#[test]
fn every_command_succeeds() {
    std::thread::scope(|scope| {
        for (name, steps) in pages() {
            scope.spawn(move || run_page(&name, &steps));
        }
    });
}

#[test]
fn what_is_left_out_is_still_in_the_manual() {
    let pages = pages();
    for start in LEFT_OUT {
        let mut steps = pages.iter().flat_map(|page| &page.1);
        assert!(steps.any(|step| step.command.starts_with(start)), "{start}");
    }
}
