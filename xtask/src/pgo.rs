//! Builds with profile-guided optimization: once with counters, and again with what those counted
//! on the benchmark's programs.
//!
//! Both builds are the same command in the same folder, since a profile finds its functions by
//! names that depend on the packages and the profile of the build.

use irmill_oracle::programs::{self, Form};
use irmill_oracle::{Run, Scratch, cargo, llvm, repository, target_folder};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The programs that are also compiled with debug info.
const WITH_DEBUG_INFO: [&str; 2] = ["lua", "cxxapp"];

/// Those that are also compiled for AArch64, since they have nothing that only x86-64 has.
const PORTABLE: [&str; 2] = ["zlib", "lua"];

/// The folder of the last results, which are made if there are none.
pub fn last_built() -> PathBuf {
    let results = target_folder().join("pgo/release");
    // A build that was cut short leaves the binary with counters there.
    let is_done = target_folder().join("pgo/done").exists();
    if is_done { results } else { build_all() }
}

/// Returns the folder of the results, as `irmill_oracle::build_all` does.
pub fn build_all() -> PathBuf {
    let folder = target_folder().join("pgo");
    _ = std::fs::remove_file(folder.join("done"));
    let counts = Scratch::default();
    let counting = build(&folder, &["-Cprofile-generate"]).join("irmill");
    train(&counting, &counts.path(""));
    let profile = llvm("llvm-profdata")
        .arg("merge")
        .arg(counts.path(""))
        .make(folder.join("irmill.profdata"));
    // Code that training did not reach is still made for speed, and not for size.
    let use_profile = format!("-Cprofile-use={}", profile.display());
    let results = build(&folder, &[&use_profile, "-Cllvm-args=-pgso=false"]);
    std::fs::write(folder.join("done"), "").expect("the target folder is writable");
    results
}

fn build(folder: &Path, flags: &[&str]) -> PathBuf {
    cargo()
        .args(["build", "--quiet", "--release", "--target-dir"])
        .arg(folder)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        // Build scripts and macros count too, and would leave their files among the sources.
        .env("LLVM_PROFILE_FILE", "/dev/null")
        .current_dir(repository())
        .succeed();
    folder.join("release")
}

/// Runs what builds and the tools spend their time on.
fn train(binary: &Path, counts: &Path) {
    let scratch = Scratch::default();
    let irmill = |words: &[&str]| {
        let mut command = Command::new(binary);
        // Threads would lose each other's counts.
        command.args(words).arg("-j1");
        command.env("LLVM_PROFILE_FILE", counts.join("%m.profraw"));
        command
    };
    for program in &programs::ALL {
        let mut forms = vec![(Form::O0, "-O0"), (Form::Raw, "-O2")];
        if WITH_DEBUG_INFO.contains(&program.name) {
            forms.extend([(Form::O0Debug, "-O0"), (Form::RawDebug, "-O2")]);
        }
        for (form, level) in forms {
            let text = program.module(form);
            let bitcode = llvm("llvm-as").arg(&text).make(scratch.path("module.bc"));
            for module in [&text, &bitcode] {
                irmill(&["build", "-c", level])
                    .arg(module)
                    .make(scratch.path("module.o"));
            }
            if PORTABLE.contains(&program.name) {
                irmill(&["build", "-c", level, "--mtriple=aarch64-linux-gnu"])
                    .arg(&bitcode)
                    .make(scratch.path("module.o"));
            }
            irmill(&["opt", "-S"])
                .arg(&bitcode)
                .make(scratch.path("module.ll"));
        }
    }
    let interpreted = llvm("clang")
        .args(["-O1", "-S", "-emit-llvm"])
        .arg(repository().join("xtask/src/bench/interpreted.c"))
        .make(scratch.path("interpreted.ll"));
    irmill(&["run", "--interpret"]).arg(interpreted).succeed();
}
