//! AArch64's atomics against LLVM's, as instruction sequences. An emulator on x86 would hide a missing
//! barrier, so no run can show one.
//!
//! Every operation is compiled at every size and ordering, with exclusive loops, with LSE and with
//! outline atomics. The instructions that access memory or order it must be LLVM's.

use crate::machines::Machine;
use irmill_oracle::{Run, Scratch, llvm};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];
const UPDATES: [&str; 11] = [
    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin",
];

fn module() -> String {
    let mut text = String::new();
    let mut define = |name: String, ty: &str, body: String| {
        writeln!(
            text,
            "define {ty} @{name}(ptr %p, {ty} %a, {ty} %b) {{\n{body}\n}}"
        )
        .unwrap();
    };
    for (ordering, bits) in ORDERINGS
        .into_iter()
        .flat_map(|ordering| [8, 16, 32, 64, 128].map(|bits| (ordering, bits)))
    {
        let (ty, align) = (format!("i{bits}"), bits / 8);
        for failure in ["monotonic", "acquire", "seq_cst"] {
            let body = format!(
                "%r = cmpxchg ptr %p, {ty} %a, {ty} %b {ordering} {failure}\n%v = extractvalue {{{ty}, i1}} %r, 0\nret {ty} %v"
            );
            define(format!("cmpxchg.{ty}.{ordering}.{failure}"), &ty, body);
        }
        // Everything else of 16 bytes is a loop of that.
        if bits == 128 {
            continue;
        }
        for op in UPDATES {
            define(
                format!("{op}.{ty}.{ordering}"),
                &ty,
                format!("%r = atomicrmw {op} ptr %p, {ty} %a {ordering}\nret {ty} %r"),
            );
            define(
                format!("{op}.unused.{ty}.{ordering}"),
                &ty,
                format!("%r = atomicrmw {op} ptr %p, {ty} %a {ordering}\nret {ty} %b"),
            );
        }
        if !matches!(ordering, "release" | "acq_rel") {
            define(
                format!("load.{ty}.{ordering}"),
                &ty,
                format!("%r = load atomic {ty}, ptr %p {ordering}, align {align}\nret {ty} %r"),
            );
        }
        if !matches!(ordering, "acquire" | "acq_rel") {
            define(
                format!("store.{ty}.{ordering}"),
                &ty,
                format!("store atomic {ty} %a, ptr %p {ordering}, align {align}\nret {ty} %b"),
            );
        }
        if ordering != "monotonic" {
            define(
                format!("fence.{ty}.{ordering}"),
                &ty,
                format!("fence {ordering}\nret {ty} %b"),
            );
        }
    }
    text
}

/// For each function, its mnemonics that are atomic or a barrier, and the routines that it calls.
/// Nothing but arithmetic may stand between an exclusive load and its store.
fn atomics_of(object: &std::path::Path) -> BTreeMap<String, BTreeSet<String>> {
    const STARTS: [&str; 16] = [
        "ldx", "ldax", "stx", "stlx", "ldar", "ldapr", "stlr", "cas", "swp", "ldadd", "ldclr",
        "ldset", "ldeor", "ldsm", "ldum", "dmb",
    ];
    let listing = llvm("llvm-objdump")
        .args([
            "-dr",
            "--no-show-raw-insn",
            "--no-leading-addr",
            "-M",
            "no-aliases",
        ])
        .arg(object)
        .succeed();
    let mut functions = BTreeMap::<String, BTreeSet<String>>::new();
    let (mut name, mut is_exclusive) = ("", false);
    for line in listing.lines() {
        name = line
            .strip_suffix(">:")
            .map_or(name, |start| start.trim_start_matches('<'));
        let mut words = line.split_whitespace();
        let mnemonic = words.next().unwrap_or_default();
        let found = match line.find("__aarch64_") {
            Some(at) => &line[at..],
            None if mnemonic == "dmb" => words.next().unwrap(),
            None if STARTS.iter().any(|start| mnemonic.starts_with(start)) => mnemonic,
            None => {
                assert!(
                    !is_exclusive || !line.contains('['),
                    "{name} has `{line}` in its loop"
                );
                continue;
            }
        };
        is_exclusive = found.starts_with("ldx") || found.starts_with("ldax");
        functions
            .entry(name.into())
            .or_default()
            .insert(found.into());
    }
    functions
}

#[test]
fn sequences_are_llvms() {
    let machine = Machine::Aarch64;
    let scratch = Scratch::default();
    let module = scratch.write("atomics.ll", module());
    for features in [
        "-mattr=+neon",
        "-mattr=+lse,+rcpc",
        "-mattr=+outline-atomics",
    ] {
        let theirs = atomics_of(
            &machine
                .llc()
                .args(["-O2", features])
                .arg(&module)
                .make(scratch.path("theirs.o")),
        );
        assert!(theirs.len() > 500, "{features}");
        for level in crate::LEVELS {
            let mut llc = machine.irmill("llc");
            let ours = atomics_of(
                &llc.args([level, "-filetype=obj", features])
                    .arg(&module)
                    .make(scratch.path("ours.o")),
            );
            assert!(ours.keys().eq(theirs.keys()), "{features} {level}");
            // With LSE, LLVM makes `nand` a loop of `cas`, and we one of exclusive accesses.
            for (name, wanted) in theirs
                .iter()
                .filter(|(name, _)| !(name.starts_with("nand") && features.contains("lse")))
            {
                assert_eq!(&ours[name], wanted, "{name} with {features} at {level}");
            }
        }
    }
}
