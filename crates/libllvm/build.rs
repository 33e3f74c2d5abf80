//! Gives the shared library the symbol version that programs linked with libLLVM ask for. Without it
//! they still run, but the loader warns each time.
//!
//! rustc passes a version script of its own, and only some linkers take a second one. So a library
//! with nothing in it is linked first, as a trial.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return Ok(());
    }
    let variable = |name| env::var(name).unwrap_or_default();
    let folder = PathBuf::from(variable("OUT_DIR"));
    let [script, source] = ["version.map", "trial.rs"].map(|name| folder.join(name));
    std::fs::write(&script, "LLVM_22.1 {};\n")?;
    std::fs::write(&source, "")?;
    let argument = format!("-Wl,--version-script={}", script.display());

    let mut trial = Command::new(variable("RUSTC"));
    trial.args(["--crate-type=cdylib", "--target", &variable("TARGET")]);
    trial.arg(format!("-Clink-arg={argument}"));
    trial.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        trial.arg(format!("-Clinker={linker}"));
    }
    trial.arg(source).arg("--out-dir").arg(folder);
    if trial.output()?.status.success() {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}
