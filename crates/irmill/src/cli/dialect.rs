//! `--llvm-version`, for each command that prints IR.

use super::system::output;
use crate::cli::failure::{Failure, log, warn};
use irmill_dialect::{Change, Version};
use irmill_driver::Input;
use irmill_ir::Module;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Default)]
pub struct Dialect {
    /// Print IR that this LLVM reads, from 15 to 23
    #[arg(long, value_name = "N")]
    pub llvm_version: Option<Version>,
}

impl Dialect {
    /// Writes a module that was read from `input`, as [`output::write`] does: as bitcode if the file
    /// is named `.bc`, and else as text.
    pub fn write(
        &self,
        input: &Input,
        module: &Module,
        path: Option<&Path>,
    ) -> Result<(), Failure> {
        if path.is_some_and(|path| path.extension().is_some_and(|extension| extension == "bc")) {
            self.write_bitcode(module, path)
        } else {
            self.write_text(input, module, path)
        }
    }

    pub fn write_bitcode(&self, module: &Module, path: Option<&Path>) -> Result<(), Failure> {
        if let Some(older) = self
            .llvm_version
            .filter(|&version| version < Version::CURRENT)
        {
            return Err(Failure::new(format_args!(
                "cannot write bitcode for LLVM {older}: write text, and run that version's `llvm-as` on it"
            )));
        }
        if !module.summary.is_empty() {
            log(b"irmill: warning: the ThinLTO summary is left out of the bitcode\n");
        }
        output::write(path, &irmill_bitcode::write(module))
    }

    pub fn write_text(
        &self,
        input: &Input,
        module: &Module,
        path: Option<&Path>,
    ) -> Result<(), Failure> {
        // LLVM 22 reads sized markers into a slightly different module than unsized ones, so they
        // stay unless asked.
        let was_sized = input
            .notes
            .get()
            .is_some_and(|notes| notes.old_forms().has(Change::UnsizedLifetimes));
        let sized = (was_sized && self.llvm_version.is_none())
            .then(|| irmill_dialect::with_sized_lifetimes(module));
        let module = sized.as_ref().unwrap_or(module);
        let Some(other) = self
            .llvm_version
            .filter(|&version| version != Version::CURRENT)
        else {
            return crate::cli::system::output::write_with(path, 0o666, |out| {
                let mut out = BufWriter::with_capacity(1 << 18, out);
                irmill_text::Printer::new(module)
                    .write_module(&mut out)
                    .and_then(|()| out.flush())
            });
        };
        let printed = irmill_text::print_module_for(module, other);
        let (text, warnings) = printed.map_err(|error| input.error(&error))?;
        warn(input, &warnings);
        output::write(path, &text)
    }
}

/// The output flags of `link` and `extract`, which write bitcode by default.
#[derive(clap::Args)]
pub struct ModuleOutput {
    /// Where to write; a file named .ll gets text [default: standard output]
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text, and not bitcode
    #[arg(short = 'S')]
    text: bool,
    /// Write bitcode even to a terminal
    #[arg(short = 'f')]
    force: bool,
    #[command(flatten)]
    dialect: Dialect,
}

impl ModuleOutput {
    pub fn write(&self, input: &Input, module: &Module) -> Result<(), Failure> {
        let path = self.output.as_deref();
        if self.text
            || path.is_some_and(|path| path.extension().is_some_and(|extension| extension == "ll"))
        {
            return self.dialect.write_text(input, module, path);
        }
        if !self.force {
            refuse_terminal(path)?;
        }
        self.dialect.write_bitcode(module, path)
    }
}

pub fn refuse_terminal(path: Option<&Path>) -> Result<(), Failure> {
    if path.is_none_or(|path| path.as_os_str() == "-") && std::io::stdout().is_terminal() {
        return Err(Failure::new(
            "bitcode is not written to a terminal: name a file with -o, or force it with -f",
        ));
    }
    Ok(())
}
