//! What both JITs share: modules that are compiled when one of their symbols is first wanted.
//!
//! A module is linked together with all the waiting modules that it needs, so they may call each other
//! in cycles. What is already loaded reaches it as plain addresses.

use crate::api::targets::{Log, Machine};
use crate::ffi::terminated;
use crate::module::Mod;
use irmill_driver::jit::{self, Program};
use irmill_driver::{Error, Input, Relocation, Result, on_own_pool};
use irmill_ir::{Global, Linkage, Module};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

/// What `LLVMAddSymbol` has added. These come before the libraries of the process.
pub static PROCESS_SYMBOLS: Mutex<Vec<(Box<[u8]>, usize)>> = Mutex::new(Vec::new());

pub fn added_symbol(name: &[u8]) -> Option<usize> {
    let symbols = PROCESS_SYMBOLS
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let name = terminated(name);
    symbols
        .iter()
        .rfind(|(known, _)| *known == name)
        .map(|&(_, address)| address)
}

pub fn process_symbol(name: &[u8]) -> Option<usize> {
    added_symbol(name).or_else(|| jit::host_symbol(name))
}

/// The name of a global's symbol.
pub fn symbol_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"\x01").unwrap_or(name)
}

pub fn is_exported(global: &Global) -> bool {
    !global.is_declaration()
        && !global.linkage.is_local()
        && !matches!(
            global.linkage,
            Linkage::AvailableExternally | Linkage::Appending
        )
}

/// Loaded code. It is freed when the last module in it is removed.
pub struct Loaded(pub Option<Program>);

impl Loaded {
    pub fn program(&mut self) -> &mut Program {
        self.0
            .as_mut()
            .expect("the program is there until it is dropped")
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the client has disposed of the code, and so says that nothing runs it.
        if let Some(program) = self.0.take() {
            unsafe { program.unload() };
        }
    }
}

/// The names that some modules use and do not define.
pub fn wanted_names(module: Mod) -> impl Iterator<Item = &'static [u8]> {
    let ir = module.sync();
    let is_wanted = |global: &Global| {
        !global.linkage.is_local()
            && (global.linkage != Linkage::External || global.is_declaration())
    };
    ir.globals()
        .filter(move |(_, global)| is_wanted(global))
        .map(|(id, _)| symbol_name(ir.name(id)))
        .filter(|name| !name.starts_with(b"llvm."))
}

/// Compiles modules and links them into this process. `known` has the addresses of some of their
/// [`wanted_names`].
pub fn load(machine: &Machine, modules: &[Mod], known: &FxHashMap<&[u8], usize>) -> Result<Loaded> {
    let mut options = Machine {
        relocation: Relocation::Jit,
        code_model: None,
        ..machine.clone()
    }
    .options();
    // A module for another target is refused, and not retargeted.
    options.triple = None;
    let mut copies = Vec::new();
    for &module in modules {
        machine.adopt(module);
        module.prepare()?;
        copies.push(without_known_definitions(module.ir(), known));
    }
    let log = Log::default();
    let objects = on_own_pool(|| {
        log.with_session(options, |session| {
            copies
                .iter()
                .map(|module| session.generate_module(&Input::absent(), module))
                .collect()
        })
    })?;
    if let Some(first) = modules.first() {
        first.cx.warn_all(&log.into_bytes());
    }
    let provided: Vec<(&str, usize)> = known
        .iter()
        .filter_map(|(&name, &address)| Some((str::from_utf8(name).ok()?, address)))
        .collect();
    let mut program = Program::link(objects, &provided).map_err(Error::general)?;
    // SAFETY: the client means to run this code.
    unsafe { program.choose_indirect_functions() };
    Ok(Loaded(Some(program)))
}

/// A weak definition gives way to one that is already loaded.
fn without_known_definitions(module: &Module, known: &FxHashMap<&[u8], usize>) -> Module {
    let mut copy = module.clone();
    for (id, global) in copy.globals_mut() {
        let is_object = global.as_function().is_some() || global.as_variable().is_some();
        if is_object
            && is_exported(global)
            && global.linkage != Linkage::External
            && known.contains_key(symbol_name(module.name(id)))
        {
            global.linkage = Linkage::AvailableExternally;
            global.comdat = None;
            global.dso_local = false;
        }
    }
    copy
}

/// Loads a shared library by its path or its file name, for all code to use.
pub fn load_library(path: crate::ffi::Chars) -> Result<()> {
    let path = path.text();
    let name = if path.contains('/') {
        path
    } else {
        format!(":{path}")
    };
    jit::load_library(&name, &[]).map_err(Error::general)
}
