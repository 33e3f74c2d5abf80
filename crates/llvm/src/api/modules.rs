//! Contexts, and what a module says about itself.

use crate::context::Cx;
use crate::ffi::*;
use crate::module::Mod;
use irmill_driver::{LinkMode, Linker};
use irmill_ir::{DataLayout, Module};

fn new_module(cx: Cx, name: &[u8]) -> Mod {
    let mut module = Module::new(cx.shared.clone());
    module.source_filename = cx.symbol(name);
    Mod::create(cx, module, name)
}

pub fn set_data_layout(mut module: Mod, text: &[u8]) {
    if let Err(fault) = DataLayout::parse(text) {
        stop(fault);
    }
    let text = module.cx.symbol(text);
    if module.ir().data_layout != text {
        module.edit().data_layout = text;
    }
}

fn set_asm(mut module: Mod, old: &[u8], more: &[u8]) {
    let mut asm = [old, more].concat();
    if asm.last().is_some_and(|&last| last != b'\n') {
        asm.push(b'\n');
    }
    module.edit().asm = asm;
}

fn link(destination: Mod, source: Mod) -> irmill_driver::Result<Vec<String>> {
    if destination == source {
        stop("a module cannot be linked with itself");
    }
    let cx = destination.cx;
    let checked = source.check_graph().and(destination.check_graph());
    let source = source.dispose();
    checked?;
    let types_before = cx.ir().type_count();
    let linked = destination.rewrite(|module| {
        let mut linker = Linker::new(module);
        let linked = linker.link(source, LinkMode::default());
        let warnings = linker.finish();
        linked
            .map(|()| warnings)
            .map_err(irmill_driver::Error::General)
    });
    cx.adopt_structs(types_before);
    linked
}

api!(
    fn LLVMGetVersion(major: Out<u32>, minor: Out<u32>, patch: Out<u32>) {
        major.set(crate::CLIENT_VERSION);
        minor.set(1);
        patch.set(0);
    }

    fn LLVMIsMultithreaded() -> bool {
        true
    }

    fn LLVMStartMultithreaded() -> bool {
        true
    }

    fn LLVMContextCreate() -> Cx {
        Cx::create()
    }

    fn LLVMGetGlobalContext() -> Cx {
        Cx::global()
    }

    fn LLVMContextDispose(cx: Option<Cx>) {
        if let Some(cx) = cx {
            cx.dispose();
        }
    }

    fn LLVMContextShouldDiscardValueNames(cx: Cx) -> bool {
        cx.discards_names
    }

    fn LLVMContextSetDiscardValueNames(cx: Cx, discards: bool) {
        cx.discards_names = discards;
    }

    fn LLVMGetSyncScopeID(cx: Cx, name: Chars, len: usize) -> u32 {
        cx.scope_number(
            cx.ir()
                .sync_scope(name.of(len))
                .unwrap_or_else(|| stop("there are 256 scopes already")),
        )
    }

    fn LLVMModuleCreateWithName(name: Chars) -> Mod {
        new_module(Cx::global(), name.bytes())
    }

    fn LLVMModuleCreateWithNameInContext(name: Chars, cx: Cx) -> Mod {
        new_module(cx, name.bytes())
    }

    fn LLVMCloneModule(module: Mod) -> Mod {
        Mod::create(module.cx, module.sync().clone(), module.name())
    }

    fn LLVMDisposeModule(module: Option<Mod>) {
        module.map(Mod::dispose);
    }

    fn LLVMGetModuleContext(module: Mod) -> Cx {
        module.cx
    }

    fn LLVMIsNewDbgInfoFormat(_module: Mod) -> bool {
        true
    }

    fn LLVMGetModuleIdentifier(module: Mod, len: Out<usize>) -> Chars {
        Chars::terminated(&module.identifier, len)
    }

    fn LLVMSetModuleIdentifier(module: Mod, name: Chars, len: usize) {
        module.identifier = terminated(name.of(len));
    }

    fn LLVMGetSourceFileName(module: Mod, len: Out<usize>) -> Chars {
        module.cx.chars(module.ir().source_filename, len)
    }

    fn LLVMSetSourceFileName(module: Mod, name: Chars, len: usize) {
        module.edit().source_filename = module.cx.symbol(name.of(len));
    }

    fn LLVMGetDataLayoutStr(module: Mod) -> Chars {
        module.cx.c_string(module.ir().data_layout)
    }

    fn LLVMGetDataLayout(module: Mod) -> Chars {
        module.cx.c_string(module.ir().data_layout)
    }

    fn LLVMSetDataLayout(module: Mod, text: Chars) {
        set_data_layout(module, text.bytes())
    }

    fn LLVMGetTarget(module: Mod) -> Chars {
        module.cx.c_string(module.ir().triple)
    }

    fn LLVMSetTarget(module: Mod, triple: Chars) {
        module.edit().triple = module.cx.symbol(triple.bytes());
    }

    fn LLVMGetModuleInlineAsm(module: Mod, len: Out<usize>) -> Chars {
        module.cx.chars(module.cx.symbol(&module.ir().asm), len)
    }

    fn LLVMSetModuleInlineAsm(module: Mod, text: Chars) {
        set_asm(module, &[], text.bytes())
    }

    fn LLVMSetModuleInlineAsm2(module: Mod, text: Chars, len: usize) {
        set_asm(module, &[], text.of(len))
    }

    fn LLVMAppendModuleInlineAsm(module: Mod, text: Chars, len: usize) {
        let old = std::mem::take(&mut module.edit().asm);
        set_asm(module, &old, text.of(len))
    }

    fn LLVMLinkModules2(destination: Mod, source: Mod) -> bool {
        let linked = link(destination, source);
        match &linked {
            Ok(warnings) => warnings
                .iter()
                .for_each(|warning| destination.cx.warn(warning)),
            Err(error) => destination.cx.error(error),
        }
        linked.is_err()
    }
);
