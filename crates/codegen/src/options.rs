//! What the user asks of the code, and wants to be told about it.

use crate::FramePointer;
use irmill_ir::CodeModel;
use irmill_target::Cpu;

/// Where the code will be loaded, which decides how it reaches symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Relocation {
    /// An executable at a fixed address.
    Static,
    /// Anywhere, trusting what the module says about which symbols are its own.
    #[default]
    Pic,
    /// A shared library, whatever the module was meant for.
    Shared,
    /// This process.
    Jit,
}

#[derive(Clone, Debug, Default)]
pub struct CodeOptions {
    /// Use the optimizing tier for every function that it takes.
    pub optimize: bool,
    /// For functions that do not say.
    pub frame_pointer: FramePointer,
    pub relocation: Relocation,
    pub cpu: Cpu,
    /// Takes the place of the module's own.
    pub code_model: Option<CodeModel>,
    pub function_sections: bool,
    pub data_sections: bool,
}

/// A phase of the optimizing tier, after which the machine IR can be printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Selection,
    Allocation,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Selection => "isel",
            Self::Allocation => "regalloc",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Selection, Self::Allocation]
            .into_iter()
            .find(|phase| phase.name() == name)
    }
}

#[derive(Default)]
pub struct Reports {
    /// Collect [`crate::Compiler::remarks`].
    pub remarks: bool,
    /// Collect [`crate::Compiler::dumps`].
    pub print_after: Vec<Phase>,
}
