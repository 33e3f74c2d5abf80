//! The LLVM that compiles half of a crate while its functions are bisected. rustc takes no bitcode,
//! but the linker that comes with it does.

use crate::{Result, bisect, files, process};
use irmill_ir::Module;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

pub struct Lld {
    pub rustc: OsString,
}

impl bisect::Llvm for Lld {
    fn compile_and_join(
        &self,
        module: &Module,
        optimize: bool,
        folder: &Path,
        object: &Path,
        joined: &Path,
    ) -> Result<()> {
        let libraries = process::output_of(Command::new(&self.rustc).arg("--print=target-libdir"))?;
        let lld =
            Path::new(OsStr::from_bytes(libraries.trim_ascii_end())).with_file_name("bin/rust-lld");
        let source = folder.join("rest.bc");
        files::write(&source, &irmill_bitcode::write(module))?;
        let mut command = Command::new(lld);
        command.args([
            "-flavor",
            "gnu",
            "-r",
            if optimize { "--lto-O2" } else { "--lto-O0" },
        ]);
        process::output_of(command.arg(object).arg(source).arg("-o").arg(joined)).map(drop)
    }
}
