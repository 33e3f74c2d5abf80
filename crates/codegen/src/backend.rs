//! The boundary between the shared code and a target.

use crate::optimizing::Declined;
use crate::policy::Refusals;
use crate::{Compiler, Result, Settings};
use irmill_asm::InstructionSet;
use irmill_ir::{AttrSet, Body, GlobalId};
use irmill_object::{Architecture, Unit};

/// The facts about a target that data, symbols and module assembly depend on.
pub struct Description {
    pub architecture: &'static dyn Architecture,
    pub assembler: &'static dyn InstructionSet,
    pub data_layout: &'static str,
    pub refusals: Refusals,
    /// Whether new code can run without a flush of the instruction cache.
    pub has_coherent_caches: bool,
    /// Whether far variables have sections of their own, such as `.ldata`.
    pub has_large_sections: bool,
    /// The module flags that ask for the protection of indirect branches, and of returns.
    pub protection_flags: [&'static str; 2],
}

/// A target's two tiers.
pub trait Backend {
    /// The shared settings of a function, and what only this target reads from its attributes.
    type Settings: std::ops::Deref<Target = Settings> + Send;
    /// What a thread keeps between functions.
    type Buffers: Default + Send;

    const DESCRIPTION: &'static Description;

    fn settings(compiler: &Compiler, shared: Settings, attrs: AttrSet) -> Self::Settings;

    /// Compiles any function that can be compiled, and says why another cannot.
    fn baseline(
        compiler: &Compiler,
        settings: &Self::Settings,
        buffers: &mut Self::Buffers,
        id: GlobalId,
        body: &Body,
    ) -> Result<Unit>;

    fn optimize(
        compiler: &Compiler,
        settings: &Self::Settings,
        buffers: &mut Self::Buffers,
        id: GlobalId,
        body: &Body,
    ) -> std::result::Result<Unit, Declined>;
}
