//! `cargo xtask dist`: makes the release archive, and tries it outside the checkout.

use irmill_oracle::{Run, Scratch, build_all, llvm, repository, target_folder};
use std::fs;
use std::io::Result;
use std::path::Path;
use std::process::Command;

/// They have a folder of their own, so that they hide LLVM's tools only from those who put it on
/// their path.
const LINKS: [&str; 12] = [
    "opt",
    "llc",
    "lli",
    "llvm-as",
    "llvm-dis",
    "llvm-link",
    "llvm-extract",
    "llvm-reduce",
    "FileCheck",
    "not",
    "count",
    "split-file",
];
/// These stand beside the binary: cargo looks for the first on the path.
const OWN_LINKS: [&str; 3] = ["cargo-irmill", "irmill-cc", "irmill-c++"];
const DOCUMENTS: [&str; 7] = [
    "README.md",
    "ARCHITECTURE.md",
    "CONTRIBUTING.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "docs",
    "examples",
];

pub fn run(uses_profile: bool) {
    let built = if uses_profile {
        crate::pgo::build_all()
    } else {
        build_all("release")
    };
    let binary = built.join("irmill");
    let name = Command::new(&binary)
        .arg("--version")
        .succeed()
        .trim()
        .replace(' ', "-")
        + &format!("-{}-linux", std::env::consts::ARCH);
    let folder = target_folder().join("dist");
    let archive = format!("{name}.tar.gz");
    fill(&folder.join(&name), &binary).expect("the target folder is writable");
    add_c_api(&folder.join(&name).join("llvm"), &built).expect("the target folder is writable");
    Command::new("tar")
        .args([
            "--sort=name",
            "--owner=0",
            "--group=0",
            "-czf",
            &archive,
            &name,
        ])
        .current_dir(&folder)
        .succeed();
    try_out(&folder.join(&archive), &name);
    println!("{}", folder.join(archive).display());
}

fn fill(root: &Path, binary: &Path) -> Result<()> {
    if root.exists() {
        fs::remove_dir_all(root)?;
    }
    ["bin", "llvm-names", "share/doc/irmill"]
        .iter()
        .try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
    fs::copy(binary, root.join("bin/irmill"))?;
    LINKS.iter().try_for_each(|link| {
        std::os::unix::fs::symlink("../bin/irmill", root.join("llvm-names").join(link))
    })?;
    for link in OWN_LINKS {
        std::os::unix::fs::symlink("irmill", root.join("bin").join(link))?;
    }
    Command::new(root.join("bin/irmill"))
        .arg("generate")
        .arg(root.join("share"))
        .succeed();
    Command::new("cp")
        .arg("-R")
        .args(DOCUMENTS)
        .arg(root.join("share/doc/irmill"))
        .current_dir(repository())
        .succeed();
    Ok(())
}

/// A folder that is laid out as an installation of LLVM is.
fn add_c_api(prefix: &Path, built: &Path) -> Result<()> {
    let [bin, lib] = ["bin", "lib"].map(|folder| prefix.join(folder));
    fs::create_dir_all(&bin)?;
    fs::create_dir_all(&lib)?;
    fs::copy(built.join("irmill-llvm-config"), bin.join("llvm-config"))?;
    for library in ["libirmill_llvm.so", "libirmill_llvm.a"] {
        fs::copy(built.join(library), lib.join(library))?;
    }
    for link in ["libLLVM.so", "libLLVM-22.so", "libLLVM.so.22.1"] {
        std::os::unix::fs::symlink("libirmill_llvm.so", lib.join(link))?;
    }
    crate::headers::write(&prefix.join("include"))
}

/// Builds the example in C with each library, as `llvm-config` says.
fn try_c_api(root: &Path, scratch: &Scratch) {
    for mode in ["--link-shared", "--link-static"] {
        let flags = Command::new(root.join("llvm/bin/llvm-config"))
            .args([mode, "--cflags", "--ldflags", "--libs", "--system-libs"])
            .succeed();
        let program = Command::new("cc")
            .args(["-Wall", "-Werror"])
            .arg(root.join("share/doc/irmill/examples/jit.c"))
            .args(flags.split_whitespace())
            .make(scratch.path("jit"));
        assert_eq!(Command::new(program).succeed(), "7 squared is 49\n");
    }
}

/// Each link answers as the tool that it stands in for.
fn try_own_links(root: &Path) {
    let cargo = Command::new(root.join("bin/cargo-irmill"))
        .args(["irmill", "version"])
        .succeed();
    assert!(cargo.starts_with("cargo "), "{cargo}");
    for compiler in ["bin/irmill-cc", "bin/irmill-c++"] {
        let version = Command::new(root.join(compiler))
            .arg("--version")
            .env("IRMILL_CLANG", llvm("clang").get_program())
            .succeed();
        assert!(version.contains("clang version"), "{version}");
    }
}

/// Runs the example as it is, and after the `opt` link has optimized it.
fn try_out(archive: &Path, name: &str) {
    let scratch = Scratch::default();
    Command::new("tar")
        .arg("-xzf")
        .arg(archive)
        .current_dir(scratch.path(""))
        .succeed();
    let root = scratch.path(name);
    let example = root.join("share/doc/irmill/examples/primes.ll");
    let optimized = Command::new(root.join("llvm-names/opt"))
        .arg("-O2")
        .arg(&example)
        .make(scratch.path("fast.ll"));
    let [plain, fast] = [example, optimized].map(|module| {
        Command::new(root.join("bin/irmill"))
            .arg("run")
            .arg(module)
            .succeed()
    });
    assert!(
        !plain.is_empty() && plain == fast,
        "the archive's tools run the example wrongly"
    );
    try_own_links(&root);
    try_c_api(&root, &scratch);
}
