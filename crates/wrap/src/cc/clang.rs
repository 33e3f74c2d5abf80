//! The user's clang.

use super::arguments::response_file;
use crate::{Doing, Error, Result, bisect, files, process};
use irmill_ir::Module;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const CHOICE: &str = "IRMILL_CLANG";

/// Distributions install a clang that is not their default under its number. We read the bitcode of
/// the older of these, and try that of the newer.
const NUMBERED: std::ops::RangeInclusive<u8> = 11..=30;

/// Longer command lines go through a response file.
const MAX_COMMAND_BYTES: usize = 100_000;

pub struct Clang {
    program: PathBuf,
    is_cxx: bool,
}

/// A command, with the response file that it may need.
pub struct Call {
    pub command: Command,
    _folder: Option<tempfile::TempDir>,
}

/// The clang that `irmill cc` would run.
pub fn find_clang() -> Option<PathBuf> {
    Clang::find(false).ok().map(|clang| clang.program)
}

impl Clang {
    pub fn find(is_cxx: bool) -> Result<Self> {
        let identity = |path: &Path| {
            std::fs::metadata(path)
                .ok()
                .map(|file| (file.dev(), file.ino()))
        };
        let ours = identity(&process::this_program()?);
        let search = |name: &OsString| {
            which::which_all(name)
                .ok()?
                .find(|path| identity(path) != ours)
        };
        let program = match std::env::var_os(CHOICE).filter(|name| !name.is_empty()) {
            Some(name) => search(&name).ok_or_else(|| {
                Error::new(format_args!(
                    "{CHOICE} names {}, which is no clang that can be run",
                    name.display()
                ))
            })?,
            None => {
                let numbered = NUMBERED
                    .rev()
                    .map(|version| format!("clang-{version}").into());
                ["clang".into()].into_iter().chain(numbered).find_map(|name| search(&name)).ok_or_else(|| {
                    Error::new(format_args!(
                        "irmill needs clang to read C and C++, and there is none on the path. Install it, as with \
                         `apt install clang`, `dnf install clang` or `conda install clangxx`, or name it in {CHOICE}"
                    ))
                })?
            }
        };
        Ok(Self { program, is_cxx })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if self.is_cxx {
            command.arg("--driver-mode=g++");
        }
        command
    }

    /// For words that may have come from a response file.
    pub fn call(&self, words: &[OsString]) -> Result<Call> {
        let mut command = self.command();
        if words.iter().map(|word| word.len() + 1).sum::<usize>() <= MAX_COMMAND_BYTES {
            command.args(words);
            return Ok(Call {
                command,
                _folder: None,
            });
        }
        let folder = files::folder()?;
        let path = folder.path().join("arguments");
        files::write(&path, &response_file(words))?;
        command.arg(
            [OsString::from("@"), path.into()]
                .into_iter()
                .collect::<OsString>(),
        );
        Ok(Call {
            command,
            _folder: Some(folder),
        })
    }
}

impl bisect::Llvm for Clang {
    fn compile_and_join(
        &self,
        module: &Module,
        optimize: bool,
        folder: &Path,
        object: &Path,
        joined: &Path,
    ) -> Result<()> {
        let version = process::output_of(self.command().arg("-dumpversion"))?;
        let text = irmill_driver::print_for(module, String::from_utf8_lossy(&version).trim())
            .doing("write IR for clang")?;
        let source = folder.join("rest.ll");
        files::write(&source, &text)?;
        let mut command = self.command();
        if let Some(triple) = module.triple {
            command.arg(format!("--target={}", module.cx.text(triple)));
        }
        command.args([
            "-r",
            "-nostdlib",
            "-fPIC",
            "-w",
            if optimize { "-O2" } else { "-O0" },
        ]);
        process::output_of(command.arg(object).arg(source).arg("-o").arg(joined)).map(drop)
    }
}
