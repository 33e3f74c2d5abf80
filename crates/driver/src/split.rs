//! Splits a module in two by its functions, so that two compilers can each take a half.
//!
//! The halves link into what the module was. For that, local symbols become hidden ones with a
//! suffix, and nothing may be dropped for lack of a use. The half with the chosen functions sees the
//! bodies and constants of the other, so they are inlined and folded as in the whole module. The
//! other half sees only declarations, so no copy of a chosen function is made there.

use irmill_ir::{
    BodyState, Function, Global, GlobalId, GlobalKind, Linkage, Module, TypeKind, Variable,
    Visibility,
};

pub struct Halves {
    pub chosen: Module,
    /// The other functions, all data and the module's assembly.
    pub rest: Module,
}

/// The functions that can be chosen. One that an alias or an ifunc names stays with that.
pub fn movable_functions(module: &Module) -> Vec<GlobalId> {
    let mut is_named = vec![false; module.global_capacity()];
    for (_, global) in module.globals() {
        if let GlobalKind::Alias(target) | GlobalKind::IFunc(target) = global.kind
            && let Some(id) = target.as_global()
        {
            is_named[id.index()] = true;
        }
    }
    let bodies = module.bodies().map(|(id, _)| id);
    bodies
        .filter(|&id| !is_named[id.index()] && module[id].linkage != Linkage::AvailableExternally)
        .collect()
}

/// `suffix` must be this module's alone in the program. `is_chosen` gets the names of functions.
pub fn split_functions(module: &Module, suffix: &str, is_chosen: impl Fn(&[u8]) -> bool) -> Halves {
    let mut moves = vec![false; module.global_capacity()];
    for id in movable_functions(module) {
        moves[id.index()] = is_chosen(module.name(id));
    }
    let ids: Vec<GlobalId> = module.globals().map(|(id, _)| id).collect();
    let mut rest = module.clone();
    irmill_dialect::strip_debug_info(&mut rest);
    for &id in &ids {
        export(&mut rest, id, suffix);
    }
    let mut chosen = rest.clone();
    chosen.asm.clear();
    for id in ids {
        if moves[id.index()] {
            declare(&mut rest, id);
        } else if chosen[id].linkage == Linkage::Appending {
            chosen.remove(id);
        } else if can_be_copied(&module[id]) {
            chosen[id].linkage = Linkage::AvailableExternally;
        } else if !chosen[id].is_declaration() {
            declare(&mut chosen, id);
        }
    }
    Halves { chosen, rest }
}

fn export(module: &mut Module, id: GlobalId, suffix: &str) {
    if module[id].linkage.is_local() {
        let name = [
            module.name(id),
            format!(".{}{suffix}", id.index()).as_bytes(),
        ]
        .concat();
        module.rename(id, Some(module.cx.symbol(name)));
        module[id].visibility = Visibility::Hidden;
    }
    let global = &mut module[id];
    global.comdat = None;
    global.linkage = match global.linkage {
        Linkage::Private | Linkage::Internal => Linkage::External,
        Linkage::LinkOnce => Linkage::Weak,
        Linkage::LinkOnceOdr => Linkage::WeakOdr,
        other => other,
    };
}

fn can_be_copied(global: &Global) -> bool {
    let is_constant = global
        .as_variable()
        .is_some_and(|variable| variable.is_constant && variable.init.is_some());
    !global.linkage.is_interposable() && (is_constant || global.body().is_some())
}

fn declare(module: &mut Module, id: GlobalId) {
    let is_function = matches!(module.cx.ty(module[id].ty), TypeKind::Function(_));
    let global = &mut module[id];
    global.linkage = Linkage::External;
    global.attachments.clear();
    global.kind = match &global.kind {
        GlobalKind::Function(function) => GlobalKind::Function(Function {
            body: BodyState::Declared,
            prefix: None,
            prologue: None,
            personality: None,
            ..function.clone()
        }),
        GlobalKind::Variable(variable) => GlobalKind::Variable(Variable {
            init: None,
            ..variable.clone()
        }),
        _ if is_function => GlobalKind::Function(Function::default()),
        _ => GlobalKind::Variable(Variable::default()),
    };
}
