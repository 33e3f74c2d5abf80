//! What a user does in a debugger, for each language.

use crate::{debug, expect, gdb, verify};
use irmill_oracle::{Run, Scratch, irmill, llvm, repository};
use std::path::PathBuf;
use std::process::Command;

fn source(name: &str) -> PathBuf {
    repository()
        .join("crates/oracle/tests/debugging/programs")
        .join(name)
}

fn module(scratch: &Scratch, name: &str, flags: &[&str]) -> PathBuf {
    llvm("clang")
        .args(["-S", "-emit-llvm"])
        .args(flags)
        .arg(source(name))
        .make(scratch.path("module.ll"))
}

/// The object is verified before GNU ld merges its strings, whose result the verifier dislikes.
fn link(scratch: &Scratch, object: PathBuf) -> PathBuf {
    verify(&object);
    Command::new("cc")
        .arg(object)
        .arg("-lstdc++")
        .make(scratch.path("program"))
}

fn build(scratch: &Scratch, module: PathBuf, flags: &[&str]) -> PathBuf {
    link(
        scratch,
        irmill("build")
            .arg("-c")
            .arg(module)
            .args(flags)
            .make(scratch.path("program.o")),
    )
}

fn assemble(scratch: &Scratch, listing: PathBuf) -> PathBuf {
    link(
        scratch,
        Command::new("cc")
            .arg("-c")
            .arg(listing)
            .make(scratch.path("program.o")),
    )
}

/// Commands, each with a text that it must print.
type Session<'a> = &'a [(&'a str, &'a str)];

fn run(debugger: &mut Command, option: &str, session: Session) -> String {
    debugger
        .args(session.iter().flat_map(|(command, _)| [option, command]))
        .succeed()
}

fn check(debugger: &mut Command, session: Session) {
    expect(
        &run(debugger, "-ex", session),
        &Vec::from_iter(session.iter().map(|step| step.1)),
    );
}

const C_SESSION: Session = &[
    ("break total if count == 4", "shapes.c"),
    ("run", "total (shape=0x"),
    (
        "ptype struct shape",
        "unsigned int sides : 5;\n    int tilt : 4;\n    enum colour colour;",
    ),
    (
        "print *shape",
        "{sides = 4, tilt = -3, colour = BLUE, {radius = 1.5, ",
    ),
    ("print shape->measure", "(measure_t) 0x"),
    ("whatis total", "long (const struct shape *, int, ...)"),
    ("tbreak total:done", "shapes.c"),
    ("continue", "return sum"),
    ("print squares", "{0, 1, 4, 9}"),
    ("print aligned", "= 4"),
    ("print calls", "= 2"),
    ("print per_thread", "= 9"),
    ("print LIMIT", "= 4"),
    ("finish", "Value returned is $8 = 18"),
    ("print grid", "{{1, 2, 3}, {4, 5, 6}}"),
    ("watch square.tilt", "atchpoint"),
    ("continue", "Old value = -3\nNew value = 2"),
];

#[test]
fn c_in_both_versions_of_dwarf() {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let scratch = Scratch::default();
        let module = module(&scratch, "shapes.c", &[version, "-fdebug-macro"]);
        check(gdb().arg(build(&scratch, module, &[])), C_SESSION);
    }
}

#[test]
fn a_listing_says_the_same() {
    for (version, syntax) in [("-gdwarf-4", "att"), ("-gdwarf-5", "intel")] {
        let scratch = Scratch::default();
        let module = module(&scratch, "shapes.c", &[version, "-fdebug-macro"]);
        let listing = irmill("llc")
            .args(["-O0", &format!("--x86-asm-syntax={syntax}")])
            .arg(module)
            .make(scratch.path("shapes.s"));
        check(gdb().arg(assemble(&scratch, listing)), C_SESSION);
    }
}

#[test]
fn lldb_reads_it_too() {
    let scratch = Scratch::default();
    let program = build(&scratch, module(&scratch, "shapes.c", &["-g"]), &[]);
    let session = [
        ("breakpoint set -n total -c 'count == 4'", ""),
        ("run", ""),
        ("frame variable *shape", ""),
        ("bt", ""),
    ];
    let mut lldb = llvm("lldb");
    lldb.args([
        "--batch",
        "--no-lldbinit",
        "-O",
        "settings set target.disable-aslr false",
    ])
    .arg(program);
    expect(
        &run(&mut lldb, "-o", &session),
        &["tilt = -3", "colour = BLUE", "count=4", "main at shapes.c"],
    );
}

#[test]
fn code_in_memory_is_registered() {
    let scratch = Scratch::default();
    let module = module(&scratch, "shapes.c", &["-g"]);
    let session = [
        ("set breakpoint pending on", ""),
        ("break total if count == 4", ""),
        ("run", "total (shape=0x"),
        ("print *shape", "{sides = 4, tilt = -3"),
        ("print grid", "{{1, 2, 3}, {4, 5, 6}}"),
        ("backtrace 2", "in main () at "),
    ];
    let mut gdb = gdb();
    gdb.args(session.iter().flat_map(|(command, _)| ["-ex", command]));
    let transcript = gdb
        .arg("--args")
        .arg(irmill("run").get_program())
        .arg("run")
        .arg(module)
        .succeed();
    expect(&transcript, &session.map(|step| step.1));
}

#[test]
fn parameters_are_recovered_from_their_call_sites() {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let scratch = Scratch::default();
        let module = module(
            &scratch,
            "entry.c",
            &[version, "-O2", "-Xclang", "-disable-llvm-passes"],
        );
        let listing = irmill("opt")
            .arg("-O2")
            .arg(&module)
            .make(scratch.path("optimized.ll"));
        let listing = irmill("llc")
            .arg("-O2")
            .arg(listing)
            .make(scratch.path("entry.s"));
        let other = Scratch::default();
        for program in [build(&scratch, module, &["-O2"]), assemble(&other, listing)] {
            let frames = [
                "inner (doubled=84) at ",
                "outer (first=first@entry=42, second=second@entry=7) at ",
            ];
            debug(&program, &["break leaf", "run", "backtrace"], &frames);
        }
    }
}

#[test]
fn cxx_classes_templates_and_pretty_printers() {
    let scratch = Scratch::default();
    let program = build(
        &scratch,
        module(&scratch, "zoo.cpp", &["-g", "-fstandalone-debug"]),
        &[],
    );
    check(
        gdb()
            .args(["-iex", "set auto-load safe-path /"])
            .arg(program),
        &[
            ("break zoo::Pen<zoo::Dog, 2>::add", "zoo.cpp"),
            ("run", "zoo::Pen<zoo::Dog, 2>::add (this=0x"),
            ("print animal.name", "\"Rex\""),
            ("print animal.legs", "= 4"),
            ("print animal.sound()", "= 7"),
            ("print zoo::Animal::born", "= 1"),
            ("print Size", "= 2"),
            (
                "ptype zoo::Dog",
                "type = struct zoo::Dog : public virtual zoo::Animal {",
            ),
            ("finish", "Value returned is $6 = zoo::Mood::Calm"),
            (
                "print ages",
                "std::vector of length 3, capacity 3 = {3, 5, 8}",
            ),
            ("print member", "&zoo::Animal::legs"),
            ("set print object on", ""),
            ("whatis any", "zoo::Dog"),
        ],
    );
}

#[test]
fn rust_enums_generics_and_pretty_printers() {
    let scratch = Scratch::default();
    let rustc = |words: &[&str]| Command::new("rustc").args(words).succeed();
    let [main, module] =
        [source("orders.rs"), scratch.path("orders.ll")].map(|path| path.display().to_string());
    rustc(&[
        "-g",
        "--crate-type=lib",
        "--emit=llvm-ir",
        "-Ccodegen-units=1",
        &main,
        "-o",
        &module,
    ]);
    let object = irmill("build")
        .arg("-c")
        .arg(module)
        .make(scratch.path("orders.o"));
    verify(&object);
    let driver = scratch.write(
        "main.rs",
        "unsafe extern \"C\" { safe fn start(); }\nfn main() { start() }",
    );
    let program = Command::new("rustc")
        .args(["-g", "-Cprefer-dynamic", "-Crpath"])
        .arg(format!("-Clink-arg={}", object.display()))
        .arg(driver)
        .make(scratch.path("orders"));
    let mut gdb = Command::new("rust-gdb");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"])
        .arg(program);
    check(
        &mut gdb,
        &[
            ("break orders::largest<u32>", "orders.rs"),
            ("run", "orders::largest<u32> (items=&[u32](size=3) = {...})"),
            ("print items", "{4, 9, 2}"),
            ("up", "orders::settle"),
            ("print order.state", "orders::State::Shipped{days: 3}"),
            ("print order.customer", "\"Ada\""),
            ("print order.prices", "Vec(size=3) = {4, 9, 2}"),
            ("print note", "Some(\"fragile\")"),
        ],
    );
}

#[test]
fn fortran_arrays_and_strings_with_run_time_bounds() {
    let scratch = Scratch::default();
    check(
        gdb().arg(build(&scratch, source("bounds.ll"), &[])),
        &[
            ("break bounds.f90:9", "bounds.f90"),
            ("run", "bounds.f90:9"),
            ("print row", "(10, 20, 30)"),
            ("ptype row", "(-1:1)"),
            ("print unused", "<not allocated>"),
            ("print word", "'hello'"),
            ("print physics::steps", "= 12"),
        ],
    );
}
