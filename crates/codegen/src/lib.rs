//! The part of code generation that every target shares.
//!
//! A [`Compiler`] needs only a module's headers. Any thread can then give it one body at a time,
//! with a [`Worker`] whose buffers are reused, and [`Compiler::finish`] adds the data and makes an
//! object of the results. A target is a [`Backend`], and nothing here names its instructions.
//!
//! The modules beside `baseline` and `optimizing` are what both tiers share: exception tables,
//! symbols, data, and the policy that says what is honoured, harmless or refused.

pub mod abi;
mod backend;
pub mod baseline;
mod buffer;
pub mod constraints;
pub mod data;
pub mod debug;
pub mod embedded;
pub mod exceptions;
mod inline_copies;

mod object;
pub mod optimizing;
mod options;
pub mod output;
pub mod phis;
pub mod policy;
pub mod pool;
pub mod protector;
mod registers;
pub mod repr;
mod settings;
pub mod symbols;
pub mod tier;
pub mod types;

pub use backend::{Backend, Description};
pub use buffer::{Code, CodeBuffer, Jump};
pub use options::{CodeOptions, Phase, Relocation, Reports};
pub use registers::{Reg, RegSet, Size};
pub use settings::{FramePointer, Probe, Settings};

use irmill_ir::{AttrSet, Body, DataLayout, Diagnostic, GlobalId, Layout, Module, Source, Value};
use irmill_object::Unit;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

pub type Result<T> = std::result::Result<T, Diagnostic>;

pub struct Compiler<'m> {
    pub module: &'m Module,
    pub options: CodeOptions,
    pub layout: Layout,
    pub flags: policy::ModuleFlags,
    pub symbols: symbols::Symbols,
    description: &'static Description,
    call_attributes: policy::CallAttributes,
    has_trampolines: AtomicBool,
    inherited_personalities: Mutex<FxHashMap<GlobalId, Value>>,
    reports: Reports,
    remarks: Mutex<Vec<(GlobalId, Diagnostic)>>,
    dumps: Mutex<Vec<(GlobalId, String)>>,
    described: Mutex<Vec<(GlobalId, irmill_debug::Function)>>,
}

/// What one thread keeps between functions of one module.
pub struct Worker<B: Backend> {
    /// Few sets of attributes are distinct, so each is read once.
    settings: FxHashMap<AttrSet, B::Settings>,
    buffers: B::Buffers,
}

impl<B: Backend> Default for Worker<B> {
    fn default() -> Self {
        Self {
            settings: FxHashMap::default(),
            buffers: B::Buffers::default(),
        }
    }
}

/// Takes what the threads have noted about functions, in the module's order.
fn in_order<T>(notes: &Mutex<Vec<(GlobalId, T)>>) -> impl Iterator<Item = T> + use<T> {
    let mut notes = std::mem::take(&mut *notes.lock().expect("no thread panics"));
    notes.sort_by_key(|&(id, _)| id);
    notes.into_iter().map(|(_, note)| note)
}

impl<'m> Compiler<'m> {
    pub fn new(
        description: &'static Description,
        module: &'m Module,
        options: CodeOptions,
        reports: Reports,
    ) -> Result<Self> {
        let spec = DataLayout::parse(description.data_layout.as_bytes())
            .expect("a target's own layout parses");
        let flags = policy::module_flags(module, description)?;
        let call_attributes = policy::CallAttributes::new(&module.cx);
        let layout = Layout::new(&module.cx, spec);
        let symbols = symbols::Symbols::new(module, &layout, &options, &flags, &call_attributes)?;
        Ok(Compiler {
            module,
            options,
            layout,
            flags,
            symbols,
            description,
            call_attributes,
            has_trampolines: AtomicBool::new(false),
            inherited_personalities: Mutex::default(),
            reports,
            remarks: Mutex::default(),
            dumps: Mutex::default(),
            described: Mutex::default(),
        })
    }

    /// Which functions the optimizing tier has left to the baseline tier, and why.
    pub fn remarks(&self) -> Vec<Diagnostic> {
        in_order(&self.remarks).collect()
    }

    /// The machine IR that was asked for.
    pub fn dumps(&self) -> String {
        in_order(&self.dumps).collect()
    }

    fn dump(&self, id: GlobalId, phase: Phase, print: impl FnOnce() -> String) {
        if self.reports.print_after.contains(&phase) {
            let text = format!(
                "; *** Machine IR After {} on {} ***\n{}",
                phase.name(),
                self.module.describe(id),
                print()
            );
            self.dumps
                .lock()
                .expect("no thread panics")
                .push((id, text));
        }
    }

    /// Learns that the code makes a trampoline. Returns the routine, if any, that lets one run.
    pub fn note_trampoline(&self) -> Option<&'static str> {
        self.has_trampolines.store(true, Ordering::Relaxed);
        (self.options.relocation == Relocation::Jit).then_some("__enable_execute_stack")
    }

    /// Gives a function the personality of a callee that was inlined after the module was shared.
    pub fn inherit_personality(&self, id: GlobalId, personality: Value) {
        let inherited = self.inherited_personalities.lock();
        inherited.expect("no thread panics").insert(id, personality);
    }

    fn personality(&self, id: GlobalId) -> Option<Value> {
        self.module.function(id).personality.or_else(|| {
            let inherited = self.inherited_personalities.lock();
            inherited.expect("no thread panics").get(&id).copied()
        })
    }

    /// Compiles the verified body of a function. The unit is empty if the function needs no code.
    pub fn function<B: Backend>(
        &self,
        worker: &mut Worker<B>,
        id: GlobalId,
        body: &Body,
    ) -> Result<Unit> {
        let global = &self.module[id];
        if !symbols::is_emitted(global) && !inline_copies::needs_copy(self.module, id) {
            return Ok(Unit::default());
        }
        let cx = &self.module.cx;
        let function = self.module.function(id);
        if let Some(strategy) = function.gc {
            return Err(unsupported(
                global.source,
                format_args!("the garbage collector \"{}\"", cx.text(strategy)),
            ));
        }
        let attrs = cx.attrs(function.attrs).function;
        let settings = match worker.settings.entry(attrs) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(B::settings(
                self,
                Settings::read(self, attrs, global.source)?,
                attrs,
            )),
        };
        let mut optimized = None;
        if settings.optimizes {
            match B::optimize(self, settings, &mut worker.buffers, id, body) {
                Ok(unit) => optimized = Some(unit),
                Err(optimizing::Declined(why)) if self.reports.remarks => {
                    let message =
                        format!("this function is compiled without optimization, because {why}");
                    self.remarks
                        .lock()
                        .expect("no thread panics")
                        .push((id, Diagnostic::new(global.source, message)));
                }
                Err(_) => {}
            }
        }
        let mut unit = match optimized {
            Some(unit) => unit,
            None => B::baseline(self, settings, &mut worker.buffers, id, body)?,
        };
        self.place_function(id, &mut unit)?;
        Ok(unit)
    }
}

#[cold]
pub fn unsupported(source: Source, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(source, format!("{what} is not supported"))
}

/// Implements methods of a trait by inherent ones of the same name, on what an expression makes of
/// `self`.
#[macro_export]
macro_rules! forward {
    (|$this:ident| $owner:expr; $($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $name(&mut self, $($arg: $ty),*) $(-> $result)? {
            let $this = self;
            $owner.$name($($arg),*)
        }
    )*};
}
