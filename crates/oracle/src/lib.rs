//! Runs irmill and LLVM 22 side by side.
//!
//! `LLVM_BIN` names the folder of LLVM's tools, and `IRMILL` a binary to use in place of a fresh
//! build. Every helper panics when a command fails, with the command and what it printed.

pub mod programs;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is two folders down")
}

pub fn llvm(tool: &str) -> Command {
    Command::new(
        Path::new(&std::env::var_os("LLVM_BIN").unwrap_or("/usr/lib/llvm-22/bin".into()))
            .join(tool),
    )
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

pub fn target_folder() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The binary under test, built with a profile if `IRMILL` names none.
pub fn irmill_binary(profile: &str) -> PathBuf {
    std::env::var_os("IRMILL")
        .map(|path| repository().join(path))
        .unwrap_or_else(|| {
            cargo()
                .args(["build", "--quiet", "--package=irmill", "--profile", profile])
                .current_dir(repository())
                .succeed();
            target_folder()
                .join(if profile == "dev" { "debug" } else { profile })
                .join("irmill")
        })
}

/// Builds the default members as `cargo build` does, which shares its work with `cargo test`, and
/// returns the folder of the results.
pub fn build_all(profile: &str) -> PathBuf {
    cargo()
        .args(["build", "--quiet", "--profile", profile])
        .current_dir(repository())
        .succeed();
    target_folder().join(if profile == "dev" { "debug" } else { profile })
}

/// `libirmill_llvm.so`, built unless `IRMILL_LLVM` names one.
pub fn shared_library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| match std::env::var_os("IRMILL_LLVM") {
        Some(path) => repository().join(path),
        None => build_all("dev").join("libirmill_llvm.so"),
    })
}

pub fn irmill(command: &str) -> Command {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    let mut irmill = Command::new(BINARY.get_or_init(|| irmill_binary("dev")));
    irmill.arg(command);
    irmill
}

pub trait Run {
    fn finish(&mut self) -> Output;

    /// Returns what the command printed.
    fn succeed(&mut self) -> String;

    /// Adds `-o path`, runs the command, and returns the path.
    fn make(&mut self, path: PathBuf) -> PathBuf;
}

impl Run for Command {
    fn finish(&mut self) -> Output {
        self.output()
            .unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"))
    }

    fn succeed(&mut self) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.finish();
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(
            status.success(),
            "{self:?} ended with {status}\n{stdout:.4000}{stderr:.4000}"
        );
        stdout
    }

    fn make(&mut self, path: PathBuf) -> PathBuf {
        self.arg("-o").arg(&path).succeed();
        path
    }
}

/// A temporary folder that stays if a test fails.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder can be made"))
    }
}

impl Scratch {
    pub fn path(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.0.path().join(name.as_ref())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).expect("the folder is writable");
        self.path(name)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.0.disable_cleanup(std::thread::panicking());
    }
}

/// A seeded generator (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

/// The seeds of a generated test: `SEEDS=FIRST..END`, or so many from 1.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let range = |text: String| {
        text.split_once("..")
            .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?))
    };
    std::env::var("SEEDS")
        .ok()
        .and_then(range)
        .unwrap_or(1..count + 1)
}
