//! `mergefunc`: leads the calls of identical local functions to one of them.
//!
//! Many instantiations of a generic function differ only in their names and in which of some
//! identical functions they call. So functions are visited callees first: each has its calls
//! redirected, and is then looked up among those before it. Only direct calls change. Every address
//! stays what it was, and `globaldce` removes what has lost its last use. Linear in the module.
//!
//! A function takes part only if it is `unnamed_addr`, by which a front end says that its identity
//! does not matter, and if it has no debug info, which would describe the wrong instantiation.

use crate::call_graph::waves;
use irmill_ir::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// All that a caller can tell of a function, but for its body.
#[derive(PartialEq, Eq, Hash)]
struct Header {
    ty: Type,
    attrs: Attrs,
    convention: Convention,
    personality: Option<Value>,
    align: Option<Align>,
}

/// `None` for a function that must stay itself.
fn header(global: &Global) -> Option<Header> {
    let function = global.as_function()?;
    let is_plain = global.linkage.is_local()
        && global.unnamed_addr == Some(UnnamedAddr::Global)
        && global.address_space == 0
        && global.comdat.is_none()
        && global.section.is_none()
        && global.partition.is_none()
        && global.attachments.is_empty()
        && function.gc.is_none()
        && function.prefix.is_none()
        && function.prologue.is_none();
    is_plain.then_some(Header {
        ty: global.ty,
        attrs: function.attrs,
        convention: function.convention,
        personality: function.personality,
        align: global.align,
    })
}

/// Whether it matters that a call stays apart from its twin. Assembly may define a label, and a
/// `norecurse` function may be active while its twin is called.
fn has_own_call(module: &Module, attrs: AttrSet, body: &Body) -> bool {
    let cx = &module.cx;
    body.calls().any(|call| {
        matches!(cx.const_kind(call.callee), Some(Const::InlineAsm(_)))
            || module.call_has(call, AttrKind::NoMerge)
            || cx.has_attr(attrs, AttrKind::NoRecurse)
    })
}

/// The fingerprint of a function that may be merged, and the functions that it calls.
fn survey(module: &Module, id: GlobalId) -> (Option<u64>, Vec<GlobalId>) {
    let Some(body) = module.get(id).and_then(Global::body) else {
        return Default::default();
    };
    let attrs = module.cx.attrs(module.function(id).attrs).function;
    if module.cx.has_attr(attrs, AttrKind::OptNone) {
        return Default::default();
    }
    let may_merge = header(&module[id]).is_some() && !has_own_call(module, attrs, body);
    let callees = body.calls().filter_map(|call| call.callee.as_global());
    (may_merge.then(|| body.fingerprint()), callees.collect())
}

pub fn merge_functions(module: &mut Module) -> bool {
    let mergeable = module.bodies().filter_map(|(id, _)| header(&module[id]));
    if mergeable.take(2).count() < 2 {
        return false;
    }
    let ids = (0..module.global_capacity()).into_par_iter();
    let (fingerprints, mut callees): (Vec<_>, Vec<_>) = ids
        .map(|index| survey(module, GlobalId::from_index(index)))
        .unzip();
    let mut originals: Vec<GlobalId> = (0..callees.len()).map(GlobalId::from_index).collect();
    let mut known = FxHashMap::default();
    let mut changed = false;
    for id in waves(module, &callees).into_iter().flatten() {
        let mut callees = std::mem::take(&mut callees[id.index()]);
        let is_merged = |callee: &GlobalId| originals[callee.index()] != *callee;
        if callees.iter().any(is_merged) {
            redirect_calls(module, id, &originals);
            for callee in &mut callees {
                *callee = originals[callee.index()];
            }
            changed = true;
        }
        let Some(fingerprint) = fingerprints[id.index()] else {
            continue;
        };
        match known.entry((fingerprint, header(&module[id]), callees)) {
            Entry::Vacant(entry) => _ = entry.insert(id),
            Entry::Occupied(entry) => {
                let bodies = module[id].body().zip(module[*entry.get()].body());
                if bodies.is_some_and(|(own, other)| own.is_identical(other)) {
                    originals[id.index()] = *entry.get();
                }
            }
        }
    }
    changed
}

fn redirect_calls(module: &mut Module, caller: GlobalId, originals: &[GlobalId]) {
    if let Some(body) = module.function_mut(caller).body_mut() {
        body.map_callees(|callee| {
            let original = callee.as_global().map(|id| originals[id.index()]);
            original.map_or(callee, Value::from)
        });
    }
}
