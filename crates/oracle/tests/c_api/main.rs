//! Programs that are linked with libLLVM do the same on `libirmill_llvm.so`.

use irmill_oracle::{Run, Scratch, cargo, llvm, repository, shared_library, target_folder};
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
        let text = llvm("llvm-c-test")
            .arg("--echo")
            .env("LD_PRELOAD", library)
            .stdin(input)
            .succeed();
        llvm("opt")
            .arg("-S")
            .arg(scratch.write("copy.ll", text))
            .succeed()
    });
    assert!(theirs.contains("shufflevector") && theirs.contains("!dbg"));
    assert_eq!(theirs, ours);
}

#[test]
fn x86_intrinsics_have_llvms_types() {
    let scratch = Scratch::default();
    let program = client(&scratch, "crates/oracle/tests/c_api/intrinsics.c");
    let table = include_str!("../../../llvm/src/api/x86_intrinsics.txt");
    let names: Vec<String> = table
        .split_terminator(";\n")
        .flat_map(|entry| entry.split_once(':').unwrap().1.split_whitespace())
        .map(|name| format!("llvm.x86.{name}"))
        .collect();
    let arguments: Vec<&str> = names.iter().map(String::as_str).collect();
    let [theirs, ours] = on_both(&scratch, &program, &arguments);
    assert!(names.len() > 900 && theirs.lines().count() == names.len());
    assert_eq!(theirs, ours);
}

#[test]
fn an_object_for_aarch64_runs() {
    let scratch = Scratch::default();
    let program = client(&scratch, "crates/oracle/tests/c_api/aarch64.c");
    let object = scratch.path("answer.o");
    // Ours is written last.
    let [theirs, ours] = on_both(&scratch, &program, &[object.to_str().unwrap()]);
    assert_eq!(theirs, ours);
    let executable = Command::new("aarch64-linux-gnu-gcc")
        .arg("-static")
        .arg(object)
        .make(scratch.path("answer"));
    assert_eq!(
        Command::new("qemu-aarch64")
            .arg(executable)
            .finish()
            .status
            .code(),
        Some(42)
    );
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
/// The words of the API in all the headers of a folder, macros included.
fn declared_names(scratch: &Scratch, include: &Path, headers: &str) -> BTreeSet<String> {
    let text = Command::new("cc")
        .args(["-E", "-dD", "-P", "-Werror", "-I"])
        .arg(include)
        .arg(scratch.write("all.c", headers))
        .succeed();
    let is_of_api = |word: &&str| {
        let rest = word.strip_prefix("LLVM").unwrap_or("_");
        // Which targets have initializers depends on the build of LLVM.
        let is_private = ["_", "Initialize"]
            .iter()
            .any(|start| rest.starts_with(start));
        // `LLVMIsA` is half of a name in a macro. We have no disassembler to use the other two.
        let is_left_out = ["", "IsA", "OpInfo1", "OpInfoSymbol1"].contains(&rest);
        !is_left_out && !is_private && !rest.contains("Opaque")
    };
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(is_of_api)
        .map(String::from)
        .collect()
}

#[test]
fn our_headers_stand_in_for_llvms() {
    let scratch = Scratch::default();
    let include = scratch.path("include");
    cargo()
        .args(["run", "--quiet", "--manifest-path=xtask/Cargo.toml"])
        .arg("--target-dir")
        .arg(target_folder())
        .arg("headers")
        .arg(&include)
        .current_dir(repository())
        .succeed();

    let headers = "Analysis BitReader BitWriter Comdat Core DebugInfo Disassembler Error \
        ErrorHandling ExecutionEngine IRReader LLJIT LLJITUtils Linker Object Orc OrcEE Remarks \
        Support Target TargetMachine Transforms/PassBuilder";
    let headers: String = headers
        .split_whitespace()
        .map(|name| format!("#include <llvm-c/{name}.h>\n"))
        .collect();
    let theirs = declared_names(&scratch, &llvm_folder("--includedir"), &headers);
    let ours = declared_names(&scratch, &include, &headers);
    assert!(theirs.len() > 1000);
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);

    let source = "crates/oracle/tests/c_api/build.c";
    let with_theirs = client(&scratch, source);
    let with_ours = Command::new("cc")
        .arg(repository().join(source))
        .args(["-Werror", "-I"])
        .arg(&include)
        .arg("-L")
        .arg(llvm_folder("--libdir"))
        .arg("-lLLVM")
        .make(scratch.path("ours"));
    for part in ["folding", "instructions", "editing", "debug-info"] {
        let [theirs, ours] =
            [&with_theirs, &with_ours].map(|program| Command::new(program).arg(part).succeed());
        assert_eq!(theirs, ours);
    }
    Command::new("c++")
        .args(["-fsyntax-only", "-Wall", "-Werror", "-I"])
        .arg(&include)
        .arg(scratch.write("all.cpp", headers))
        .succeed();
}
