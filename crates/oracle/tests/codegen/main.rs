//! The back end against LLVM's.

mod abi;
mod matrix;
mod mixtures;
mod operations;
mod programs;
mod types;

use irmill_oracle::{Run, Scratch};

/// An object with `show(i32 tag, ptr bytes, i64 size)`, which prints a line.
fn show_object(scratch: &Scratch) -> std::path::PathBuf {
    const SOURCE: &str = r#"#include <stdio.h>
        void show(int tag, const unsigned char *bytes, long size) {
            printf("%d ", tag);
            while (size--) printf("%02x", bytes[size]);
            printf("\n"), fflush(stdout);
        }"#;
    std::process::Command::new("cc").arg("-c").arg(scratch.write("show.c", SOURCE)).make(scratch.path("show.o"))
}

fn first_difference<'t>(wanted: &'t str, got: &'t str) -> Option<(&'t str, &'t str)> {
    wanted.lines().zip(got.lines().chain(std::iter::repeat("nothing"))).find(|(wanted, got)| wanted != got)
}

/// The CPUs to compile for: those that this machine can run.
fn cpus() -> &'static [&'static str] {
    let all = &["x86-64", "x86-64-v2", "x86-64-v3"];
    &all[..1 + usize::from(is_x86_feature_detected!("sse4.2")) + usize::from(is_x86_feature_detected!("avx2"))]
}
