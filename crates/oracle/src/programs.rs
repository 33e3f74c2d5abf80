//! Turns the real programs under `bench/` into single modules, which are kept in `target/programs`.

use crate::{Run, Scratch, cargo, llvm, repository, target_folder};
use std::path::{Path, PathBuf};

/// What every program links with.
pub const LIBRARIES: [&str; 3] = ["-lm", "-lstdc++", "-latomic"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    /// The front end's output at `-O0`.
    O0,
    /// The front end's output at `-O2`, before any pass has run.
    Raw,
    /// That, after LLVM's `-O2`.
    O2,
    /// The first two with full debug info.
    O0Debug,
    RawDebug,
}

impl Form {
    fn is_o0(self) -> bool {
        matches!(self, Self::O0 | Self::O0Debug)
    }

    fn has_debug_info(self) -> bool {
        matches!(self, Self::O0Debug | Self::RawDebug)
    }
}

pub struct Program {
    pub name: &'static str,
    /// A C or C++ file, or the folder of a Rust package, in `bench/drivers`.
    driver: &'static str,
    /// The crate that ships the C sources, and their folder in it.
    upstream: Option<(&'static str, &'static str)>,
    /// Files, and folders of which every C file is taken.
    sources: &'static [&'static str],
    flags: &'static [&'static str],
}

const PLAIN: Program = Program {
    name: "",
    driver: "",
    upstream: None,
    sources: &[],
    flags: &[],
};

pub const LUA: Program = Program {
    name: "lua",
    driver: "lua.c",
    upstream: Some(("lua-src", "lua-5.4.9")),
    sources: &["."],
    flags: &["-DLUA_USE_POSIX"],
};

pub static ALL: [Program; 6] = [
    Program {
        name: "zlib",
        driver: "zlib.c",
        upstream: Some(("libz-sys", "src/zlib")),
        sources: &["."],
        flags: &["-DHAVE_UNISTD_H"],
    },
    LUA,
    Program {
        name: "cxxapp",
        driver: "cxxapp.cpp",
        ..PLAIN
    },
    Program {
        name: "sqlite",
        driver: "sqlite.c",
        upstream: Some(("libsqlite3-sys", "sqlite3")),
        sources: &["sqlite3.c"],
        flags: &[],
    },
    Program {
        name: "zstd",
        driver: "zstd.c",
        upstream: Some(("zstd-sys", "zstd/lib")),
        sources: &["common", "compress", "decompress"],
        flags: &["-DZSTD_DISABLE_ASM"],
    },
    Program {
        name: "rustapp",
        driver: "rustapp",
        ..PLAIN
    },
];

/// Downloads the crates that `bench/upstream` pins, and returns the folder of one.
pub fn crate_folder(name: &str) -> PathBuf {
    let manifest = repository().join("bench/upstream/Cargo.toml");
    let metadata = cargo()
        .args([
            "metadata",
            "--quiet",
            "--format-version=1",
            "--manifest-path",
        ])
        .arg(manifest)
        .succeed();
    let folders = metadata
        .split("\"manifest_path\":\"")
        .skip(1)
        .filter_map(|rest| Path::new(rest.split('"').next()?).parent());
    let is_wanted = |folder: &&Path| {
        folder
            .file_name()
            .is_some_and(|last| last.to_string_lossy().starts_with(&format!("{name}-")))
    };
    folders
        .into_iter()
        .find(is_wanted)
        .unwrap_or_else(|| panic!("bench/upstream does not depend on {name}"))
        .to_owned()
}

fn c_files(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(&path) else {
        return vec![path];
    };
    let mut files: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| file.extension().is_some_and(|c| c == "c"))
        .collect();
    files.sort();
    files
}

impl Program {
    /// The path of the module, made if need be.
    pub fn module(&self, form: Form) -> PathBuf {
        let folder = target_folder().join("programs");
        let path = folder.join(format!("{}.{form:?}.ll", self.name));
        if !path.exists() {
            std::fs::create_dir_all(&folder).expect("the target folder is writable");
            let driver = repository().join("bench/drivers").join(self.driver);
            let partial = path.with_extension("partial");
            let made = match form {
                Form::O2 => llvm("opt")
                    .args(["-S", "-O2"])
                    .arg(self.module(Form::Raw))
                    .make(partial),
                _ if driver.is_dir() => rust_module(&driver, form, partial),
                _ => self.c_module(driver, form, partial),
            };
            std::fs::rename(made, &path).expect("the target folder is writable");
        }
        path
    }

    fn c_module(&self, driver: PathBuf, form: Form, to: PathBuf) -> PathBuf {
        let root = self.upstream.map_or_else(
            || ".".into(),
            |(name, folder)| crate_folder(name).join(folder),
        );
        let level: &[&str] = if form.is_o0() {
            &["-O0"]
        } else {
            &["-O2", "-Xclang", "-disable-llvm-passes"]
        };
        let files = [driver].into_iter().chain(
            self.sources
                .iter()
                .flat_map(|source| c_files(root.join(source))),
        );
        let scratch = Scratch::default();
        let parts = files.enumerate().map(|(index, file)| {
            let mut clang = llvm("clang");
            clang
                .args(["-w", "-c", "-emit-llvm", "-I"])
                .arg(&root)
                .args(level)
                .args(form.has_debug_info().then_some("-g"))
                .args(self.flags)
                .arg(file);
            clang.make(scratch.path(format!("{index}.bc")))
        });
        llvm("llvm-link").arg("-S").args(parts).make(to)
    }
}

/// The package's profile has link-time optimization, which puts the standard library in the module
/// too.
fn rust_module(package: &Path, form: Form, to: PathBuf) -> PathBuf {
    let scratch = Scratch::default();
    let settings = [
        format!(
            "profile.release.opt-level={}",
            if form.is_o0() { 0 } else { 2 }
        ),
        format!("profile.release.debug={}", form.has_debug_info()),
        "build.rustflags=['-Cno-prepopulate-passes', '-Cpasses=name-anon-globals']".into(),
    ];
    let mut build = cargo();
    build
        .args(["rustc", "--quiet", "--release", "--target-dir"])
        .arg(scratch.path("target"))
        .current_dir(package);
    build.args(settings.iter().flat_map(|setting| ["--config", setting]));
    build
        .args([
            "--",
            &format!("--emit=llvm-ir={}", scratch.path("app.ll").display()),
        ])
        .succeed();
    llvm("opt")
        .arg("-S")
        .args((!form.has_debug_info()).then_some("--strip-debug"))
        .arg(scratch.path("app.ll"))
        .make(to)
}
