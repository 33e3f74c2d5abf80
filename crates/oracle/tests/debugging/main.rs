//! Programs with debug info, under gdb and LLVM's DWARF verifier.

mod generate;
mod sessions;
mod stepping;

use irmill_oracle::{Run, Scratch, irmill, llvm};
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCE: &str = "volatile int total;
static inline __attribute__((always_inline)) void record(int amount) {
    total += amount;
}
__attribute__((noinline)) int triple(int value) {
    total = 1;
    record(value);
    return 3 * total;
}
int main(int count, char **arguments) {
    total = count;
    total = triple(total);
    return total - 6;
}
";

fn module(scratch: &Scratch, flags: &[&str]) -> PathBuf {
    llvm("clang")
        .args(["-S", "-emit-llvm"])
        .args(flags)
        .arg(scratch.write("steps.c", SOURCE))
        .make(scratch.path("steps.ll"))
}

fn gdb() -> Command {
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"]);
    gdb
}

fn verify(file: &Path) {
    llvm("llvm-dwarfdump").arg("--verify").arg(file).succeed();
}

/// Requires the texts to appear in their order.
fn expect(transcript: &str, expected: &[&str]) {
    let mut rest = transcript;
    for text in expected {
        let found = rest.split_once(text);
        rest = found
            .unwrap_or_else(|| panic!("no `{text}` in its place:\n{transcript}"))
            .1;
    }
}

fn debug(program: &Path, commands: &[&str], expected: &[&str]) {
    let commands = commands.iter().flat_map(|command| ["-ex", command]);
    expect(&gdb().args(commands).arg(program).succeed(), expected);
}

#[test]
fn gdb_breaks_at_a_line_steps_and_shows_the_stack() {
    let scratch = Scratch::default();
    let program = irmill("build")
        .arg(module(&scratch, &["-g", "-O0"]))
        .make(scratch.path("steps"));
    let commands = [
        "break steps.c:11",
        "break steps.c:3",
        "run",
        "next",
        "step",
        "continue",
        "backtrace",
        "delete",
        "until 8",
        "finish",
    ];
    let stops = [
        "11\t    total = count;",
        "12\t",
        "triple (value=1) at ",
        "6\t    total = 1;",
        "3\t    total += amount;",
    ];
    let stack = [
        "#0  record (amount=1) at ",
        "steps.c:3",
        "#1  triple (value=1) at ",
        "steps.c:7",
        "in main (count=",
        "steps.c:12",
    ];
    debug(
        &program,
        &commands,
        &[&stops[..], &stack, &["8\t    return", "main (count="]].concat(),
    );
}

#[test]
fn optimized_functions_have_names_and_lines() {
    let scratch = Scratch::default();
    let module = module(&scratch, &["-g", "-O2", "-Xclang", "-disable-llvm-passes"]);
    let program = irmill("build")
        .arg("-O2")
        .arg(module)
        .make(scratch.path("steps"));
    debug(
        &program,
        &["break triple", "run", "backtrace"],
        &[
            "#0  triple (value=1) at ",
            "steps.c:",
            "in main (count=",
            "steps.c:",
        ],
    );
    debug(
        &program,
        &["break steps.c:6", "run", "step", "step", "backtrace"],
        &[
            "6\t    total = 1;",
            "#0  record (amount=1) at ",
            "in main (count=",
        ],
    );
}

#[test]
fn a_listing_has_the_lines_too() {
    let scratch = Scratch::default();
    let listing = irmill("llc")
        .arg("-O0")
        .arg(module(&scratch, &["-g", "-O0"]))
        .make(scratch.path("steps.s"));
    let program = Command::new("cc").arg(listing).make(scratch.path("steps"));
    debug(
        &program,
        &["break steps.c:6", "run", "backtrace"],
        &["6\t    total = 1;", "in main (count=", "steps.c:12"],
    );
}

#[test]
fn debug_info_does_not_change_the_code() {
    let scratch = Scratch::default();
    for level in ["-O0", "-O2"] {
        let [with, without] = ["-g", "-g0"].map(|flag| {
            let module = module(&scratch, &[flag, level, "-Xclang", "-disable-llvm-passes"]);
            let object = irmill("build")
                .args(["-c", level])
                .arg(module)
                .make(scratch.path("steps.o"));
            llvm("llvm-objdump").arg("-dr").arg(object).succeed()
        });
        assert_eq!(with, without);
    }
}
