//! Links objects into a program or a library with the system's C compiler, which knows the start
//! files and libraries.

use crate::cli::failure::Failure;
use crate::cli::system::fatal::{self, RemovedOnExit};
use crate::cli::system::output;
use irmill_driver::{Object, Platform};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Link {
    /// The C compiler, with its flags. Empty until it is given or chosen.
    driver: Vec<OsString>,
    /// `None` while nothing has said what the objects are for.
    platform: Option<Platform>,
    folder: tempfile::TempDir,
    cleanup: Vec<RemovedOnExit>,
    arguments: Vec<OsString>,
    needs_libatomic: bool,
}

fn failed(action: &str) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::new(format_args!("cannot {action}: {error}"))
}

fn cross_compiler(platform: Platform) -> Result<Vec<OsString>, Failure> {
    let triple = platform.gnu_triple();
    let gcc = format!("{triple}-gcc");
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join(&gcc).is_file()) {
        return Ok(vec![gcc.into()]);
    }
    match irmill_wrap::cc::find_clang() {
        Some(clang) => Ok(vec![clang.into(), format!("--target={triple}").into()]),
        None => Err(Failure::new(format_args!(
            "linking for {} needs `{gcc}` or `clang` on the path, or a C compiler named by --linker",
            platform.name()
        ))),
    }
}

impl Link {
    pub fn new(driver: Option<OsString>, platform: Option<Platform>) -> Result<Self, Failure> {
        let folder = tempfile::tempdir().map_err(failed("make a temporary folder"))?;
        fatal::survive_size_limit();
        let cleanup = vec![RemovedOnExit::new(folder.path())];
        Ok(Self {
            driver: Vec::from_iter(driver),
            platform,
            folder,
            cleanup,
            arguments: Vec::new(),
            needs_libatomic: false,
        })
    }

    pub fn argument(&mut self, argument: impl Into<OsString>) {
        self.arguments.push(argument.into());
    }

    /// Notes what a module is compiled for, which must be the same for all.
    pub fn require(&mut self, platform: Platform, source: &Path) -> Result<(), Failure> {
        let first = *self.platform.get_or_insert(platform);
        if first == platform {
            return Ok(());
        }
        Err(Failure::new(format_args!(
            "cannot link {}, which is for {}, with modules for {}",
            source.display(),
            platform.name(),
            first.name()
        )))
    }

    fn foreign_platform(&self) -> Option<Platform> {
        self.platform
            .filter(|&platform| Some(platform) != Platform::HOST)
    }

    /// Finds a C compiler for the modules' platform, unless one was given. It comes after the modules,
    /// and before the libraries.
    pub fn choose_driver(&mut self) -> Result<(), Failure> {
        if self.driver.is_empty() {
            self.driver = match self.foreign_platform() {
                Some(platform) => cross_compiler(platform)?,
                None => vec!["cc".into()],
            };
        }
        Ok(())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.driver[0]);
        command.args(&self.driver[1..]);
        command
    }

    fn versioned_library(&self, name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
        let Some(triple) = self.foreign_platform().map(Platform::gnu_triple) else {
            return irmill_driver::find_versioned_library(name, folders);
        };
        let system =
            [format!("/usr/{triple}/lib"), format!("/usr/lib/{triple}")].map(PathBuf::from);
        irmill_driver::find_versioned_library_in(name, &[folders, &system].concat())
    }

    /// The object is named after its source, so that the linker's messages are too.
    pub fn object(&mut self, object: Object, source: &Path) -> Result<(), Failure> {
        let named = object
            .units
            .iter()
            .flat_map(|unit| &unit.names)
            .map(|name| name.as_bytes());
        let mut names = object
            .symbols
            .iter()
            .map(|symbol| &*symbol.name)
            .chain(named);
        self.needs_libatomic |= names.any(|name| name.starts_with(b"__atomic_"));
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let path = self
            .folder
            .path()
            .join(format!("{}-{stem}.o", self.arguments.len()));
        self.cleanup.push(RemovedOnExit::new(&path));
        let written =
            File::create(&path).and_then(|mut file| irmill_driver::write_object(object, &mut file));
        self.argument(path);
        written.map_err(|error| {
            Failure::new(format_args!(
                "cannot make an object of {}: {error}",
                source.display()
            ))
        })
    }

    /// Takes `libNAME.so.N` where there is no development package to supply `libNAME.so` or
    /// `libNAME.a`.
    pub fn library(&mut self, name: &str, folders: &[PathBuf]) {
        let is_known = |file: String| {
            let found = || {
                self.command()
                    .arg(format!("-print-file-name={file}"))
                    .output()
            };
            folders.iter().any(|folder| folder.join(&file).exists())
                || found().is_ok_and(|found| found.stdout.contains(&b'/'))
        };
        let unversioned = ["so", "a"]
            .iter()
            .any(|extension| is_known(format!("lib{name}.{extension}")));
        let versioned = (!unversioned)
            .then(|| self.versioned_library(name, folders))
            .flatten();
        self.argument(versioned.map_or_else(|| format!("-l{name}").into(), OsString::from));
    }

    /// Adds what every program gets without asking.
    pub fn default_libraries(&mut self) {
        self.arguments
            .extend(["-Wl,--as-needed", "-lm"].map(OsString::from));
        if self.needs_libatomic {
            self.library("atomic", &[]);
        }
    }

    pub fn run(self, to: &Path, mode: u32) -> Result<(), Failure> {
        let linked = self.folder.path().join("linked");
        let driver = self.driver[0].to_string_lossy();
        let _cleanup = RemovedOnExit::new(&linked);
        let done = self
            .command()
            .args(&self.arguments)
            .arg("-o")
            .arg(&linked)
            .output();
        let done = done.map_err(failed(&format!("run the linker `{driver}`")))?;
        if !done.status.success() {
            let messages = String::from_utf8_lossy(&done.stderr);
            return Err(Failure::new(format_args!(
                "linking with `{driver}` failed:\n{}",
                messages.trim_end()
            )));
        }
        // With the stream closed, there is nobody left to warn.
        _ = std::io::stderr().write_all(&done.stderr);
        output::write_with(Some(to), mode, |out| {
            std::io::copy(&mut File::open(&linked)?, out).map(drop)
        })
    }
}
