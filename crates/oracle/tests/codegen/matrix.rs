//! Every operation on every type at edge values, against LLVM's code for the same function.
//!
//! Narrow integers are truncated from words with other bits set, so that stale high bits show.

use crate::machines::{Machine, on_each_machine};
use crate::operations::{Operation, operations};
use crate::types::Scalar::Int;
use crate::types::*;
use irmill_oracle::{Random, Run, Scratch};
use std::fmt::Write;

/// A text, LLVM's function, ours, and at least one null.
const ROW: &str = "[13 x ptr]";

fn function(name: &str, ty: Type, Operation { lines, result }: &Operation) -> String {
    let mut text = format!("define void @{name}(ptr %out, ptr %pa, ptr %pb, ptr %pc) {{\n");
    for operand in ["a", "b", "c"] {
        text += &match ty {
            Type(Int(bits @ ..64), 0) => format!(
                "%{operand}.0 = load {ty}, ptr %p{operand}\n%{operand}.1 = zext {ty} %{operand}.0 to i64\n\
                 %{operand}.2 = or i64 %{operand}.1, {}\n%{operand} = trunc i64 %{operand}.2 to {ty}\n",
                0xa5a5_a5a5_a5a5_a5a5_u64 << bits
            ),
            _ => format!("%{operand} = load {ty}, ptr %p{operand}\n"),
        };
    }
    let flags = result.with(Int(1));
    let ints = result.with(Int(result.0.bits()));
    let whole_bytes = result.with(Int(result.0.bits().next_multiple_of(8)));
    let ending = match result.0 {
        // Which NaN an operation gives is open.
        Scalar::Float(..) => format!(
            "%nan = fcmp uno {result} %r, %r\n%bits = bitcast {result} %r to {ints}\n\
             %shown = select {flags} %nan, {ints} {}, {ints} %bits\nstore {ints} %shown, ptr %out",
            ints.splat(-1)
        ),
        _ if whole_bytes != *result => {
            format!(
                "%shown = zext {result} %r to {whole_bytes}\nstore {whole_bytes} %shown, ptr %out"
            )
        }
        _ => format!("store {result} %r, ptr %out"),
    };
    format!("{text}{lines}\n{ending}\nret void\n}}\n")
}

fn check(machine: Machine, ty: Type, scratch: &Scratch, driver: &std::path::Path) -> String {
    let mut random = Random(ty.bits().into());
    let values = ty.edges(&mut random);
    let operations = operations(machine, ty, &mut random);
    let versions: Vec<_> = crate::LEVELS
        .iter()
        .flat_map(|level| machine.cpus().iter().map(move |cpu| (level, cpu)))
        .collect();
    let mut theirs = String::new();
    let mut ours = String::new();
    let mut rows = String::new();
    for (index, operation) in operations.iter().enumerate() {
        let text = format!("{ty}: {}", operation.lines.replace('\n', "; "));
        theirs += &function(&format!("llvm_{index}"), ty, operation);
        ours += &function(&format!("VERSION.{index}"), ty, operation);
        writeln!(
            theirs,
            "@text{index} = private constant [{} x i8] c\"{text}\\00\"",
            text.len() + 1
        )
        .unwrap();
        write!(rows, "{ROW} [ptr @text{index}, ptr @llvm_{index}").unwrap();
        for (level, cpu) in &versions {
            writeln!(
                theirs,
                "declare void @{cpu}{level}.{index}(ptr, ptr, ptr, ptr)"
            )
            .unwrap();
            write!(rows, ", ptr @{cpu}{level}.{index}").unwrap();
        }
        writeln!(rows, "{}],", ", ptr null".repeat(11 - versions.len())).unwrap();
    }
    writeln!(
        theirs,
        "@cases = constant [{} x {ROW}] [{rows} {ROW} zeroinitializer]",
        operations.len() + 1
    )
    .unwrap();
    let mut build = machine.irmill("build");
    for (level, cpu) in versions {
        let object = machine.compiled(
            &scratch.write("ours.ll", ours.replace("VERSION", &format!("{cpu}{level}"))),
            level,
            cpu,
        );
        if machine == Machine::X86 {
            crate::instruction_sets::assert_runs_on(&object, cpu);
        }
        build.arg(object);
    }
    let mut data = String::new();
    let listed: Vec<_> = values.iter().map(|value| format!("{ty} {value}")).collect();
    writeln!(
        data,
        "@values = constant [{} x {ty}] [{}]\n@value_count = constant i64 {0}",
        values.len(),
        listed.join(", ")
    )
    .unwrap();
    writeln!(
        data,
        "@value_size = constant i64 ptrtoint (ptr getelementptr ({ty}, ptr null, i64 1) to i64)"
    )
    .unwrap();

    let mut llc = machine.llc();
    if machine == Machine::Aarch64 {
        // The selector that x86-64 falls back on, and conversions for the widest integers.
        llc.args([
            "-global-isel=false",
            "-fast-isel=false",
            "-expand-fp-convert-bits=128",
        ]);
    }
    llc.arg("-O0").arg(scratch.write("theirs.ll", theirs));
    build
        .arg(scratch.write("data.ll", data))
        .arg(llc.make(scratch.path("theirs.o")))
        .arg(driver);
    let done = machine.run(&build.make(scratch.path("matrix"))).finish();
    if done.status.success() {
        String::new()
    } else {
        format!(
            "{ty}: {}\n{}",
            done.status,
            String::from_utf8_lossy(&done.stdout)
        )
    }
}

fn check_all(machine: Machine, types: impl IntoIterator<Item = Type>) {
    let scratch = Scratch::default();
    let driver = machine
        .cc()
        .args(["-O1", "-c"])
        .arg(scratch.write("matrix.c", include_str!("matrix.c")))
        .make(scratch.path("driver.o"));
    let failures: String = types
        .into_iter()
        .filter(|ty| machine.has_type(ty.0))
        .map(|ty| check(machine, ty, &scratch, &driver))
        .collect();
    assert!(failures.is_empty(), "{failures}");
}

fn narrow_integers(machine: Machine) {
    check_all(
        machine,
        [1, 3, 8, 16, 17, 24, 32, 33, 48, 63, 64].map(|bits| Type(Int(bits), 0)),
    );
}

fn wide_integers(machine: Machine) {
    check_all(
        machine,
        [65, 96, 128, 129, 256, 1000, 4096].map(|bits| Type(Int(bits), 0)),
    );
}

fn floats(machine: Machine) {
    check_all(machine, FLOATS.map(|float| Type(float, 0)));
}

fn integer_vectors(machine: Machine) {
    check_all(
        machine,
        [
            (8, 16),
            (16, 8),
            (32, 4),
            (64, 2),
            (8, 32),
            (16, 16),
            (32, 8),
            (64, 4),
        ]
        .map(|(bits, lanes)| Type(Int(bits), lanes)),
    );
}

fn short_vectors(machine: Machine) {
    check_all(
        machine,
        [(8, 4), (8, 8), (16, 4), (32, 2)].map(|(bits, lanes)| Type(Int(bits), lanes)),
    );
}

fn float_vectors(machine: Machine) {
    check_all(
        machine,
        [
            (FLOAT, 4),
            (DOUBLE, 2),
            (FLOAT, 8),
            (DOUBLE, 4),
            (FLOAT, 3),
            (DOUBLE, 5),
            (HALF, 4),
        ]
        .map(|(float, lanes)| Type(float, lanes)),
    );
}

fn odd_vectors(machine: Machine) {
    check_all(
        machine,
        [
            (1, 4),
            (1, 16),
            (7, 3),
            (8, 2),
            (16, 3),
            (32, 1),
            (32, 11),
            (24, 3),
            (128, 2),
        ]
        .map(|(bits, lanes)| Type(Int(bits), lanes)),
    );
}

on_each_machine!(
    narrow_integers,
    wide_integers,
    floats,
    integer_vectors,
    short_vectors,
    float_vectors,
    odd_vectors
);
