//! What the user asks of a compilation.

use crate::{CodeOptions, Error, Result};
use irmill_target::x86::Features;
use irmill_target::{Arch, Triple};

/// How far the IR is optimized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Only `alwaysinline` is honoured.
    Zero,
    Speed,
    /// As for speed, with every function marked `optsize`.
    Size,
    /// Also marked `minsize`.
    MinSize,
}

/// What is checked and logged along the way.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// Names of passes, and of the optimizing tier's phases.
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    pub print_changed: bool,
    pub verify_each: bool,
    /// How many passes run. A negative limit lets all run, and lists them.
    pub bisect_limit: Option<i64>,
    pub remarks: bool,
    pub time_passes: bool,
}

impl Watch {
    /// Whether the names of values may be printed.
    pub(crate) fn shows_values(&self) -> bool {
        self.print_after_all
            || self.print_changed
            || self.verify_each
            || self.remarks
            || !self.print_after.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Each takes the place of the module's own target.
    pub triple: Option<String>,
    pub arch: Option<String>,
    /// `None` leaves the IR as it is.
    pub level: Option<Level>,
    pub code: CodeOptions,
    pub watch: Watch,
}

impl Options {
    pub(crate) fn retargets(&self) -> bool {
        self.triple.is_some() || self.arch.is_some()
    }

    /// Fails unless we generate code for the chosen target and CPU.
    pub fn check_target(&self) -> Result<()> {
        let foreign = match (&self.arch, &self.triple) {
            (Some(arch), _) if Arch::parse(arch) != Arch::X86_64 => Some(arch),
            (None, Some(triple)) if !Triple::parse(triple).is_native() => Some(triple),
            _ => None,
        };
        if let Some(target) = foreign {
            return Err(Error::general(format_args!(
                "the target '{target}' is not supported: irmill compiles for x86-64 Linux"
            )));
        }
        let cpu = &self.code.cpu.name;
        if !cpu.is_empty() && Features::of_cpu(cpu).is_none() {
            let known = Features::cpu_names().collect::<Vec<_>>().join(", ");
            return Err(Error::general(format_args!(
                "unknown CPU '{cpu}'; the known ones are {known}"
            )));
        }
        Ok(())
    }
}
