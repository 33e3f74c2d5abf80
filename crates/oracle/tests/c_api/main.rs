//! Programs that are linked with libLLVM do the same on `libirmill_llvm.so`.

use irmill_oracle::{Run, Scratch, llvm, repository, shared_library};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

fn llvm_folder(option: &str) -> PathBuf {
    llvm("llvm-config").arg(option).succeed().trim().into()
}

fn client(scratch: &Scratch, source: &str) -> PathBuf {
    Command::new("cc")
        .arg(repository().join(source))
        .arg("-I")
        .arg(llvm_folder("--includedir"))
        .arg("-L")
        .arg(llvm_folder("--libdir"))
        .arg("-lLLVM")
        .make(scratch.path("client"))
}

/// What a program prints with LLVM's library, and with ours under that one's name.
fn on_both(scratch: &Scratch, program: &Path, args: &[&str]) -> [String; 2] {
    let link = scratch.path("libLLVM.so.22.1");
    if !link.exists() {
        std::os::unix::fs::symlink(shared_library(), link).unwrap();
    }
    let mut command = Command::new(program);
    let theirs = command.args(args).succeed();
    command.env("LD_LIBRARY_PATH", scratch.path(""));
    let ours = command.succeed();
    let loaded = command.env("LD_TRACE_LOADED_OBJECTS", "1").succeed();
    assert!(loaded.contains(scratch.path("libLLVM").to_str().unwrap()));
    [theirs, ours]
}

#[test]
fn built_modules_are_the_same() {
    let scratch = Scratch::default();
    let program = client(&scratch, "crates/oracle/tests/c_api/build.c");
    for part in ["folding", "instructions", "editing", "debug-info"] {
        let [theirs, ours] = on_both(&scratch, &program, &[part]).map(|text| {
            llvm("opt")
                .arg("-S")
                .arg(scratch.write("built.ll", text))
                .succeed()
        });
        assert!(theirs.contains("define"), "{part}");
        for (theirs, ours) in theirs.lines().zip(ours.lines()) {
            assert_eq!(theirs, ours, "{part}");
        }
        assert_eq!(theirs.len(), ours.len(), "{part}");
    }
}

/// LLVM's own test program copies a module through the API's getters and its builder.
#[test]
fn copies_are_the_same() {
    let scratch = Scratch::default();
    let source = repository().join("crates/oracle/tests/c_api/copied.ll");
    let bitcode = llvm("llvm-as").arg(source).make(scratch.path("copied.bc"));
    let [theirs, ours] = [Path::new(""), shared_library()].map(|library| {
        let input = std::fs::File::open(&bitcode).unwrap();
        let text = llvm("llvm-c-test").arg("--echo").env("LD_PRELOAD", library).stdin(input).succeed();
        llvm("opt").arg("-S").arg(scratch.write("copy.ll", text)).succeed()
    });
    assert!(theirs.contains("shufflevector") && theirs.contains("!dbg"));
    assert_eq!(theirs, ours);
}

#[test]
fn the_example_runs_on_both() {
    let scratch = Scratch::default();
    let program = client(&scratch, "examples/jit.c");
    assert_eq!(on_both(&scratch, &program, &[]), ["7 squared is 49\n"; 2]);
}

#[test]
fn every_function_of_llvm_is_defined() {
    let functions = |library: &OsStr| -> BTreeSet<String> {
        let listing = llvm("llvm-nm")
            .args(["-D", "--defined-only"])
            .arg(library)
            .succeed();
        let name = |line: &str| Some(line.split_once(" T LLVM")?.1.split('@').next()?.to_owned());
        listing.lines().filter_map(name).collect()
    };
    let theirs = functions(llvm_folder("--libdir").join("libLLVM.so").as_os_str());
    let ours = functions(shared_library().as_os_str());
    assert!(theirs.len() > 1000);
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);
}
