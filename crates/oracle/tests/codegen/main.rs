//! The back end against LLVM's.

mod abi;
mod avx512;
mod instruction_sets;
mod matrix;
mod mixtures;
mod operations;
mod programs;
mod types;

use irmill_oracle::{Run, Scratch, irmill};
use std::path::{Path, PathBuf};

/// An object with `show(i32 tag, ptr bytes, i64 size)`, which prints a line.
fn show_object(scratch: &Scratch) -> PathBuf {
    const SOURCE: &str = r#"#include <stdio.h>
        void show(int tag, const unsigned char *bytes, long size) {
            printf("%d ", tag);
            while (size--) printf("%02x", bytes[size]);
            printf("\n"), fflush(stdout);
        }"#;
    std::process::Command::new("cc")
        .arg("-c")
        .arg(scratch.write("show.c", SOURCE))
        .make(scratch.path("show.o"))
}

/// The first lines that differ, where an output that has ended has `None`.
fn first_difference<'t>(wanted: &'t str, got: &'t str) -> Option<[Option<&'t str>; 2]> {
    assert!(!wanted.is_empty(), "the reference printed nothing");
    let mut wanted = wanted.split_inclusive('\n');
    let mut got = got.split_inclusive('\n');
    loop {
        match [wanted.next(), got.next()] {
            [None, None] => return None,
            [a, b] if a != b => return Some([a, b]),
            _ => {}
        }
    }
}

#[test]
fn any_difference_in_output_is_noticed() {
    assert_eq!(first_difference("a\nb\n", "a\nb\n"), None);
    for wrong in ["", "a\n", "a\nb", "a\nc\n", "a\nb\nc\n"] {
        assert!(first_difference("a\nb\n", wrong).is_some(), "{wrong:?}");
    }
}

#[test]
#[should_panic = "the reference printed nothing"]
fn an_empty_reference_is_refused() {
    first_difference("", "");
}

/// The CPUs to compile for: those that this machine can run. The best comes last.
fn cpus() -> &'static [&'static str] {
    let all = &["x86-64", "core2", "x86-64-v2", "sandybridge", "x86-64-v3"];
    let has = [
        is_x86_feature_detected!("ssse3"),
        is_x86_feature_detected!("sse4.2"),
        is_x86_feature_detected!("avx"),
        is_x86_feature_detected!("avx2"),
    ];
    &all[..1 + has.into_iter().take_while(|&has| has).count()]
}

const LEVELS: [&str; 2] = ["-O0", "-O2"];

/// An object from one tier of the back end, without the optimizer.
fn compiled(module: &Path, level: &str, cpu: &str) -> PathBuf {
    let mut llc = irmill("llc");
    llc.args([level, "-filetype=obj", "-mcpu", cpu])
        .arg(module)
        .make(module.with_extension(format!("{cpu}{level}.o")))
}
