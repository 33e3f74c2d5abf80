//! One compilation: its input, target, options, threads and diagnostics.
//!
//! The command and the library are both clients of a [`Session`], so whatever one can do the other
//! can. Nothing here prints, ends the process or leaks: messages go to the session's log, and all
//! memory belongs to values that the caller holds. Work runs on the current rayon pool, whose
//! threads need [`STACK_BYTES`] of stack.

mod alignments;
mod atomics;
mod bodies;
mod compile;
mod contents;
mod error;
mod front_ends;
mod input;
mod inspect;
mod join;
mod options;
mod passes;
mod pipeline;
mod platform;
mod reports;
mod split;
mod stopwatch;
mod streaming;
mod threads;

pub use alignments::fill_in_alignments;
pub use compile::Prepared;
pub use contents::Encoding;
pub use error::{Error, Result};
pub use front_ends::{check_rust_target, embed_bitcode, has_assembly, print_for};
pub use input::{Input, verify};
pub use inspect::dot_graphs;
pub use irmill_codegen::{CodeOptions, FramePointer, Relocation};
pub use irmill_join::{Extraction, LinkMode, Linker, extract, internalize};
pub use irmill_link::{
    Syntax, find_versioned_library, find_versioned_library_in, jit, write_listing,
    write_listing_in, write_object,
};
pub use irmill_object::Object;
pub use irmill_target::{Cpu, Platform};
pub use join::internalize_program;
pub use options::{Level, Options, Watch};
pub use pipeline::{Stage, describe_default_pipeline, is_pass, list_passes, parse_pipeline};
pub use split::{Halves, movable_functions, split_functions};
pub use stopwatch::Stopwatch;
pub use threads::{STACK_BYTES, on_own_pool};

use irmill_ir::{Diagnostic, Layout, LocalNames, Module};
use irmill_target::Triple;

/// Takes warnings, remarks and dumps, as whole lines.
pub type Log<'a> = &'a (dyn Fn(&[u8]) + Sync);

pub struct Session<'a> {
    pub options: Options,
    pub stopwatch: Stopwatch,
    log: Log<'a>,
}

impl<'a> Session<'a> {
    pub fn new(options: Options, log: Log<'a>) -> Self {
        Self {
            stopwatch: Stopwatch::new(options.watch.time_passes),
            options,
            log,
        }
    }

    /// A session that drops its warnings.
    pub fn quiet(options: Options) -> Self {
        Self::new(options, &|_| {})
    }

    /// Reads and verifies a whole module.
    pub fn read(&self, input: &Input) -> Result<Module> {
        self.read_with(input, LocalNames::Keep)
    }

    /// Like [`Self::read`], for a module that will only be compiled.
    pub fn read_to_compile(&self, input: &Input) -> Result<Module> {
        match self.options.watch.shows_values() {
            true => self.read_with(input, LocalNames::Keep),
            false => self.read_with(input, LocalNames::Drop),
        }
    }

    fn read_with(&self, input: &Input, names: LocalNames) -> Result<Module> {
        let parse = || input.parse_with(Default::default(), names);
        let parsed = self.stopwatch.time("read and verify", parse)?;
        self.tell(input, "warning", &parsed.warnings);
        Ok(parsed.module)
    }

    /// Logs where the time went, if that was asked for.
    pub fn report_times(&self) {
        (self.log)(self.stopwatch.table().as_bytes());
    }

    fn tell(&self, input: &Input, severity: &str, messages: &[Diagnostic]) {
        (self.log)(input.render_all(severity, messages).as_bytes());
    }
}

/// The module's own data layout, or else its target's, if we know that.
pub fn known_layout(module: &Module) -> Option<Layout> {
    Triple::of(module).layout_of(module)
}

/// Like [`known_layout`], with LLVM's defaults as the last resort.
pub fn some_layout(module: &Module) -> Layout {
    known_layout(module).unwrap_or_else(|| module.layout_or(""))
}

/// The name in the source of a Rust or C++ symbol.
pub fn demangle(name: &str) -> Option<String> {
    if let Ok(path) = rustc_demangle::try_demangle(name) {
        return Some(format!("{path:#}"));
    }
    // The C++ demangler would also take a name such as `f` for a type.
    if !name.starts_with("_Z") {
        return None;
    }
    cpp_demangle::Symbol::new(name)
        .ok()?
        .demangle(&Default::default())
        .ok()
}

/// An empty module with a target's data layout.
pub fn new_module_for(triple: &str) -> Result<Module> {
    let layout = Triple::parse(triple)
        .default_data_layout()
        .ok_or_else(|| Error::general(format_args!("the data layout of '{triple}' is unknown")))?;
    let mut module = Module::default();
    module.triple = Some(module.cx.symbol(triple));
    module.data_layout = Some(module.cx.symbol(layout));
    Ok(module)
}

/// An empty module for the default target.
pub fn new_module() -> Module {
    let mut module = Module::default();
    platform::move_to(&mut module, Platform::DEFAULT);
    module
}
