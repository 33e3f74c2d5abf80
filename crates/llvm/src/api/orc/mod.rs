//! LLJIT: libraries of modules and absolute symbols, with resource trackers and generators.
//!
//! One object is the JIT, its execution session, its string pool and its IR transform layer. A name is
//! looked up in the library that asks, then through that library's generators, and then in the
//! process. One lock guards the JIT, and no client code runs while it is held but generators and the
//! transform, which may call back in on their own thread.

mod functions;

use super::errors::{Outcome, into_result, outcome};
use super::targets::Machine;
use crate::context::Cx;
use crate::ffi::*;
use crate::loader::{self, Loaded, is_exported, symbol_name, wanted_names};
use crate::module::Mod;
use crate::sys;
use irmill_ir::Linkage;
use parking_lot::ReentrantMutex;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Arc;

type Result<T> = std::result::Result<T, String>;

/// Disposes of a context when the client and the last module have let go of it.
struct OwnedContext(Cx);

impl Drop for OwnedContext {
    fn drop(&mut self) {
        self.0.dispose();
    }
}

struct SafeContext(Arc<OwnedContext>);

struct SafeModule {
    module: Mod,
    _context: Arc<OwnedContext>,
}

impl Drop for SafeModule {
    fn drop(&mut self) {
        self.module.dispose();
    }
}

struct MachineBuilder(Machine);

struct JitBuilder(Machine);

/// An interned name, which lasts as long as its JIT.
struct Name(Box<[u8]>);

struct AbsoluteSymbols(Vec<(Vec<u8>, usize)>);

struct Generator {
    find: sys::LLVMOrcCAPIDefinitionGeneratorTryToGenerateFunction,
    data: *mut c_void,
    dispose: Option<sys::LLVMOrcDisposeCAPIDefinitionGeneratorFunction>,
}

/// `None` searches the process, which every library does anyway.
struct AnyGenerator(Option<Generator>);

impl Drop for Generator {
    fn drop(&mut self) {
        if let Some(dispose) = self.dispose {
            dispose(self.data);
        }
    }
}

struct Tracker {
    library: Ref<Library>,
    /// What was added with it, by the numbers of the units.
    units: Vec<u64>,
}

/// One module, or one set of absolute symbols.
struct Unit {
    names: Vec<Vec<u8>>,
    waiting: Option<Ref<SafeModule>>,
    code: Option<Rc<Loaded>>,
}

#[derive(Clone, Copy)]
struct Symbol {
    unit: u64,
    address: Option<usize>,
    is_weak: bool,
}

struct Library {
    jit: Ref<Jit>,
    name: Vec<u8>,
    units: std::collections::BTreeMap<u64, Unit>,
    symbols: FxHashMap<Vec<u8>, Symbol>,
    generators: Vec<Ref<AnyGenerator>>,
    /// The default one comes first.
    trackers: Vec<Ref<Tracker>>,
}

struct Jit {
    lock: ReentrantMutex<()>,
    machine: Machine,
    triple: Box<[u8]>,
    data_layout: Box<[u8]>,
    /// The main one comes first.
    libraries: Vec<Ref<Library>>,
    names: FxHashMap<Vec<u8>, Ref<Name>>,
    unit_count: u64,
    transform: Option<(sys::LLVMOrcIRTransformLayerTransformFunction, *mut c_void)>,
}

objects! {
    SafeContext = LLVMOrcOpaqueThreadSafeContext, "the context";
    SafeModule = LLVMOrcOpaqueThreadSafeModule, "the module";
    MachineBuilder = LLVMOrcOpaqueJITTargetMachineBuilder, "the machine builder";
    JitBuilder = LLVMOrcOpaqueLLJITBuilder, "the builder";
    Name = LLVMOrcOpaqueSymbolStringPoolEntry, "a name";
    AbsoluteSymbols = LLVMOrcOpaqueMaterializationUnit, "the unit";
    AnyGenerator = LLVMOrcOpaqueDefinitionGenerator, "the generator";
    Tracker = LLVMOrcOpaqueResourceTracker, "the resource tracker";
    Library = LLVMOrcOpaqueJITDylib, "the library";
    Jit = LLVMOrcOpaqueLLJIT, "the JIT";
}

impl Ref<Jit> {
    fn locked<T>(self, work: impl FnOnce() -> T) -> T {
        let _guard = self.get().lock.lock();
        work()
    }

    fn intern(mut self, name: &[u8]) -> Ref<Name> {
        let _guard = self.get().lock.lock();
        *self
            .names
            .entry(name.to_vec())
            .or_insert_with(|| Ref::new(Name(terminated(name))))
    }

    fn add_library(mut self, name: &[u8]) -> Ref<Library> {
        let _guard = self.get().lock.lock();
        let library = Ref::new(Library {
            jit: self,
            name: name.to_vec(),
            units: Default::default(),
            symbols: FxHashMap::default(),
            generators: Vec::new(),
            trackers: Vec::new(),
        });
        library.add_tracker();
        self.libraries.push(library);
        library
    }
}

impl Ref<Tracker> {
    /// Each name comes with its address if that is known, and whether it is weak.
    fn define(
        mut self,
        symbols: Vec<(Vec<u8>, Option<usize>, bool)>,
        waiting: Option<Ref<SafeModule>>,
    ) -> Result<()> {
        let (mut library, mut jit) = (self.library, self.library.jit);
        let _guard = jit.get().lock.lock();
        let is_taken = |name| {
            library
                .symbols
                .get(name)
                .is_some_and(|old: &Symbol| !old.is_weak || old.address.is_some())
        };
        if let Some((name, ..)) = symbols
            .iter()
            .find(|(name, _, is_weak)| !is_weak && is_taken(name))
        {
            waiting.map(Ref::take);
            return Err(format!(
                "the symbol '{}' is defined twice",
                name.escape_ascii()
            ));
        }
        jit.unit_count += 1;
        let unit = jit.unit_count;
        let mut names = Vec::new();
        for (name, address, is_weak) in symbols {
            if !is_weak || !library.symbols.contains_key(&name) {
                library.symbols.insert(
                    name.clone(),
                    Symbol {
                        unit,
                        address,
                        is_weak,
                    },
                );
                names.push(name);
            }
        }
        library.units.insert(
            unit,
            Unit {
                names,
                waiting,
                code: None,
            },
        );
        self.units.push(unit);
        Ok(())
    }

    fn add_module(self, module: Ref<SafeModule>) -> Outcome {
        let ir = module.module.sync();
        let exports = ir.globals().filter(|(_, global)| is_exported(global));
        let symbols = exports.map(|(id, global)| {
            (
                symbol_name(ir.name(id)).to_vec(),
                None,
                global.linkage != Linkage::External,
            )
        });
        outcome(self.define(symbols.collect(), Some(module)))
    }

    fn remove(mut self) {
        let mut library = self.library;
        let _guard = library.jit.get().lock.lock();
        for number in std::mem::take(&mut self.units).into_iter().rev() {
            let Some(unit) = library.units.remove(&number) else {
                continue;
            };
            for name in unit.names {
                if library
                    .symbols
                    .get(&name)
                    .is_some_and(|symbol| symbol.unit == number)
                {
                    library.symbols.remove(&name);
                }
            }
            unit.waiting.map(Ref::take);
        }
    }
}

impl Ref<Library> {
    fn add_tracker(mut self) -> Ref<Tracker> {
        let _guard = self.jit.get().lock.lock();
        let tracker = Ref::new(Tracker {
            library: self,
            units: Vec::new(),
        });
        self.trackers.push(tracker);
        tracker
    }

    fn clear(self) {
        self.jit.locked(|| {
            self.trackers
                .clone()
                .into_iter()
                .rev()
                .for_each(|tracker| tracker.remove())
        })
    }

    /// Asks the generators for a name that the library lacks.
    fn find(self, name: &[u8]) -> Result<Option<Symbol>> {
        for handle in self.generators.clone() {
            let Some(generator) = handle
                .get()
                .0
                .as_ref()
                .filter(|_| !self.symbols.contains_key(name))
            else {
                continue;
            };
            let mut wanted = sys::LLVMOrcCLookupSetElement {
                Name: self.jit.intern(name).into_c(),
                LookupFlags: sys::LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsRequiredSymbol,
            };
            let kind = sys::LLVMOrcLookupKind::LLVMOrcLookupKindStatic;
            let scope = sys::LLVMOrcJITDylibLookupFlags::LLVMOrcJITDylibLookupFlagsMatchAllSymbols;
            let error = (generator.find)(
                handle.into_c(),
                generator.data,
                &mut std::ptr::null_mut(),
                kind,
                self.into_c(),
                scope,
                &raw mut wanted,
                1,
            );
            into_result(Ffi::from_c(error))?;
        }
        Ok(self.symbols.get(name).copied())
    }

    /// Takes the module of a unit, as the client's transform leaves it.
    fn take_module(mut self, unit: u64) -> Result<Ref<SafeModule>> {
        let waiting = self
            .units
            .get_mut(&unit)
            .and_then(|unit| unit.waiting.take());
        let mut module = waiting
            .ok_or("an earlier attempt to compile this symbol failed")?
            .into_c();
        let Some((transform, data)) = self.jit.transform else {
            return Ok(Ffi::from_c(module));
        };
        into_result(Ffi::from_c(transform(
            data,
            &raw mut module,
            std::ptr::null_mut(),
        )))
        .map(|()| Ffi::from_c(module))
    }

    /// Loads a unit, and the waiting ones that it needs. `batch` gets their modules.
    fn load(mut self, first: u64, batch: &mut Vec<(u64, Ref<SafeModule>)>) -> Result<()> {
        batch.push((first, self.take_module(first)?));
        let mut known = FxHashMap::default();
        let mut next = 0;
        while let Some(&(_, module)) = batch.get(next) {
            next += 1;
            for name in wanted_names(module.module) {
                match self.find(name)? {
                    Some(Symbol {
                        address: Some(address),
                        ..
                    }) => _ = known.insert(name, address),
                    Some(Symbol { unit, .. }) if batch.iter().all(|&(other, _)| other != unit) => {
                        batch.push((unit, self.take_module(unit)?))
                    }
                    Some(_) => {}
                    None => known.extend(loader::added_symbol(name).map(|address| (name, address))),
                }
            }
        }
        let modules: Vec<Mod> = batch.iter().map(|(_, module)| module.module).collect();
        let mut loaded =
            loader::load(&self.jit.machine, &modules, &known).map_err(|error| error.to_string())?;
        for (name, address) in loaded.program().exports() {
            if let Some(symbol) = self.symbols.get_mut(name) {
                symbol.address.get_or_insert(address);
            }
        }
        let loaded = Rc::new(loaded);
        for (number, _) in batch {
            if let Some(unit) = self.units.get_mut(number) {
                unit.code = Some(loaded.clone());
            }
        }
        Ok(())
    }

    fn lookup(self, name: &[u8]) -> Result<usize> {
        let _guard = self.jit.get().lock.lock();
        if let Some(Symbol {
            unit,
            address: None,
            ..
        }) = self.find(name)?
        {
            let mut batch = Vec::new();
            let loaded = self.load(unit, &mut batch);
            batch.into_iter().for_each(|(_, module)| module.free());
            loaded?;
        }
        let address = self.symbols.get(name).map_or_else(
            || {
                loader::process_symbol(name).filter(|_| {
                    self.generators
                        .iter()
                        .any(|generator| generator.0.is_none())
                })
            },
            |symbol| symbol.address,
        );
        address.ok_or_else(|| format!("undefined symbols: {}", name.escape_ascii()))
    }
}
