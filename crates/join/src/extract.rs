//! Narrows a module: to some of its definitions, or to the symbols that the outside needs.

use crate::resolve::elements;
use irmill_ir::*;
use rustc_hash::FxHashSet;

pub(crate) fn make_declaration(global: &mut Global) {
    if global.is_declaration() {
        return;
    }
    global.linkage = Linkage::External;
    global.comdat = None;
    global.attachments.clear();
    global.kind = match &global.kind {
        GlobalKind::Function(function) => GlobalKind::Function(Function {
            convention: function.convention,
            attrs: function.attrs,
            gc: function.gc,
            ..Function::default()
        }),
        GlobalKind::Variable(variable) => GlobalKind::Variable(Variable {
            init: None,
            ..variable.clone()
        }),
        _ if global.ty.is_function() => GlobalKind::Function(Function::default()),
        _ => GlobalKind::Variable(Variable::default()),
    };
}

pub(crate) fn make_internal(global: &mut Global) {
    if !global.linkage.is_local() && global.linkage != Linkage::AvailableExternally {
        global.linkage = Linkage::Internal;
        global.visibility = Visibility::Default;
        global.dll_storage = None;
    }
}

/// Gives internal linkage to each definition but those that `is_exported` picks, those in
/// `llvm.used`, those that assembly may name, and those that share a comdat with any of them.
pub fn internalize(module: &mut Module, is_exported: impl Fn(&[u8], &Global) -> bool) {
    let cx = module.cx.clone();
    let mut used = FxHashSet::default();
    for list in ["llvm.used", "llvm.compiler.used"]
        .into_iter()
        .filter_map(|name| module.find(name))
    {
        for value in elements(&cx, &module[list]) {
            cx.for_each_global_in(value, &mut |id| _ = used.insert(id));
        }
    }
    let mut texts = FxHashSet::from_iter([&module.asm[..]]);
    for (_, body) in module.bodies() {
        for call in body
            .insts_by_number()
            .filter_map(|inst| body[inst].op.call())
        {
            if let Some(Const::InlineAsm(asm)) = cx.const_kind(body[call].callee) {
                texts.insert(cx.bytes(asm.text));
            }
        }
    }
    let mut words = FxHashSet::default();
    for text in texts {
        // A dollar sign is part of a name, or marks an immediate.
        for signs in [&b"_.$"[..], b"_."] {
            words.extend(text.split(|byte| !byte.is_ascii_alphanumeric() && !signs.contains(byte)));
        }
    }
    let comdat_of = |id: GlobalId| Some(module[module.base_object(id.into())?].comdat?.name);
    let mut hidden = Vec::new();
    let mut kept_comdats = FxHashSet::default();
    for (id, global) in module
        .globals()
        .filter(|(_, global)| !global.is_declaration())
    {
        let name = module.name(id);
        let name = name.strip_prefix(b"\x01").unwrap_or(name);
        let is_needed = name.starts_with(b"llvm.")
            || used.contains(&id)
            || words.contains(name)
            || is_exported(name, global);
        if is_needed && !global.linkage.is_local() {
            kept_comdats.extend(comdat_of(id));
        } else {
            hidden.push((id, comdat_of(id)));
        }
    }
    for (id, comdat) in hidden {
        if comdat.is_none_or(|name| !kept_comdats.contains(&name)) {
            make_internal(&mut module[id]);
            module[id].comdat = None;
        }
    }
}

#[derive(Default)]
pub struct Extraction {
    pub chosen: Vec<GlobalId>,
    /// The chosen definitions go, and the others stay.
    pub deletes: bool,
    /// What the chosen functions call is chosen too, to any depth.
    pub is_recursive: bool,
    pub keeps_constants: bool,
}

/// Leaves only the chosen definitions, and declarations of what they use. Local symbols become hidden
/// ones, so that this part and the other can be linked again.
pub fn extract(module: &mut Module, extraction: &Extraction) {
    let cx = module.cx.clone();
    let mut chosen = FxHashSet::default();
    let mut pending = extraction.chosen.clone();
    while let Some(id) = pending.pop() {
        if chosen.insert(id)
            && extraction.is_recursive
            && let Some(body) = module[id].body()
        {
            pending.extend(
                body.all_insts()
                    .filter_map(|inst| body[body[inst].op.call()?].callee.as_global()),
            );
        }
    }
    let stays = |id: GlobalId| {
        let is_constant = module[id]
            .as_variable()
            .is_some_and(|variable| variable.is_constant);
        chosen.contains(&id) != extraction.deletes
            || extraction.keeps_constants && is_constant && !chosen.contains(&id)
    };
    let is_defined = |id: GlobalId| {
        stays(id)
            && match module[id].kind {
                // Neither can name a declaration.
                GlobalKind::Alias(target) | GlobalKind::IFunc(target) => {
                    module.base_object(target).is_some_and(stays)
                }
                _ => true,
            }
    };
    let verdicts: Vec<_> = module
        .globals()
        .map(|(id, _)| (id, is_defined(id)))
        .collect();
    for (id, is_defined) in verdicts {
        let global = &mut module[id];
        if global.linkage.is_local() {
            global.linkage = Linkage::External;
            global.visibility = Visibility::Hidden;
        }
        match global.linkage {
            _ if !is_defined => make_declaration(global),
            Linkage::LinkOnce => global.linkage = Linkage::Weak,
            Linkage::LinkOnceOdr => global.linkage = Linkage::WeakOdr,
            _ => {}
        }
    }
    if !extraction.deletes {
        module.asm.clear();
    }
    let mut used = if extraction.deletes {
        FxHashSet::default()
    } else {
        chosen
    };
    for (id, global) in module.globals() {
        for value in global
            .constants()
            .chain(module.addresses_in(id).iter().copied())
        {
            cx.for_each_global_in(value, &mut |id| _ = used.insert(id));
        }
    }
    let unused: Vec<_> = module
        .globals()
        .filter(|(id, global)| global.is_declaration() && !used.contains(id))
        .map(|(id, _)| id)
        .collect();
    for id in unused {
        module.remove(id);
    }
}
