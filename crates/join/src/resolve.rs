//! Decides what becomes of each global of a source module.
//!
//! A comdat is chosen whole, before its members. Between two symbols of one name, a definition beats
//! a declaration, a strong definition beats a weak one, and the larger `common` one wins. A local,
//! `linkonce` or `available_externally` definition is taken only if something that is taken uses it.

use crate::extract::make_declaration;
use crate::{LinkMode, Result};
use irmill_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resolution {
    Unused,
    Add,
    /// The destination's global stands for it.
    Keep(GlobalId),
    Replace(GlobalId),
    /// An `appending` array, and the one that it continues.
    Append(Option<GlobalId>),
}

impl Resolution {
    pub fn takes_definition(self) -> bool {
        matches!(self, Self::Add | Self::Replace(_))
    }
}

/// The comdats of the destination.
pub struct Comdats(FxHashMap<Symbol, ComdatSelection>);

impl Comdats {
    pub fn of(module: &Module) -> Self {
        let mut comdats = Self(FxHashMap::default());
        for (_, global) in module.globals() {
            comdats.note(global);
        }
        comdats
    }

    pub fn note(&mut self, global: &Global) {
        if let Some(comdat) = global.comdat {
            self.0.insert(comdat.name, comdat.selection);
        }
    }
}

/// An alias is in the comdat of what it names.
fn comdat_of(module: &Module, id: GlobalId) -> Option<Comdat> {
    module[module.base_object(id.into())?].comdat
}

/// Whether the source's copy of a comdat is taken. `None` if both are.
fn choose_comdat(
    module: &Module,
    own: ComdatSelection,
    source: &Module,
    comdat: Comdat,
) -> Result<Option<bool>> {
    use ComdatSelection::*;
    let name = source.cx.text(comdat.name);
    let key = |module: &Module| {
        let id = module
            .find(source.cx.bytes(comdat.name))
            .and_then(|id| module.base_object(id.into()));
        let init = id.and_then(|id| module[id].as_variable()?.init);
        init.ok_or_else(|| {
            format!("the comdat ${name} is chosen by its data, but no variable has its name")
        })
    };
    let size = |module: &Module| {
        key(module).map(|init| module.layout_or("").size_of(module.constant_type(init)))
    };
    match (own, comdat.selection) {
        (Any, Any) => Ok(Some(false)),
        (NoDeduplicate, NoDeduplicate) => Ok(None),
        (Any | Largest, Any | Largest) => Ok(Some(size(source)? > size(module)?)),
        (SameSize, SameSize) if size(source)? == size(module)? => Ok(Some(false)),
        (ExactMatch, ExactMatch)
            if size(source)? == size(module)?
                && is_same_data(module, key(module)?, source, key(source)?) =>
        {
            Ok(Some(false))
        }
        (SameSize, SameSize) | (ExactMatch, ExactMatch) => Err(format!(
            "the copies of the comdat ${name} differ, though it is `{own}`"
        )),
        (own, other) => Err(format!("the comdat ${name} is both `{own}` and `{other}`")),
    }
}

fn is_same_data(left: &Module, a: Value, right: &Module, b: Value) -> bool {
    match (a.as_global(), b.as_global()) {
        (Some(a), Some(b)) => return left.name(a) == right.name(b),
        (None, None) => {}
        _ => return false,
    }
    let (a, b) = (&left.cx.constant(a).kind, &right.cx.constant(b).kind);
    if a.operands().is_empty() {
        return a == b;
    }
    a.operands().len() == b.operands().len()
        && a.operands()
            .iter()
            .zip(b.operands())
            .all(|(&a, &b)| is_same_data(left, a, right, b))
}

/// Whether the source's global wins over the destination's of the same name.
fn wins(module: &Module, own: &Global, source: &Module, id: GlobalId) -> Result<bool> {
    use Linkage::*;
    let new = &source[id];
    let strength = |global: &Global| match global.linkage {
        ExternWeak => 0,
        _ if global.is_declaration() => 1,
        AvailableExternally => 2,
        LinkOnce | LinkOnceOdr => 3,
        Weak | WeakOdr => 4,
        Common => 5,
        _ => 6,
    };
    match (strength(own), strength(new)) {
        (6, 6) => Err(format!("{} is defined twice", source.describe(id))),
        (5, 5) => Ok(source.layout_or("").size_of(new.ty) > module.layout_or("").size_of(own.ty)),
        (own, new) => Ok(new > own),
    }
}

/// Gives the global that stays what holds of both.
pub fn merge_properties(kept: &mut Global, other: &Global) {
    if kept.linkage.is_local() {
        return;
    }
    if other.visibility == Visibility::Hidden
        || kept.visibility == Visibility::Default && kept.dll_storage.is_none()
    {
        kept.visibility = other.visibility;
    }
    kept.unnamed_addr = kept.unnamed_addr.min(other.unnamed_addr);
    if kept.linkage == Linkage::Common && other.linkage == Linkage::Common {
        kept.align = kept.align.max(other.align);
    }
    if let (Some(kept), Some(other)) = (kept.as_variable_mut(), other.as_variable())
        && kept.init.is_none()
    {
        kept.is_constant &= other.is_constant;
    }
}

/// The elements of an array's initializer.
pub fn elements(cx: &Context, array: &Global) -> Vec<Value> {
    let Some(init) = array.as_variable().and_then(|variable| variable.init) else {
        return Vec::new();
    };
    (0..cx.member_count(array.ty))
        .filter_map(|index| cx.member(init, index))
        .collect()
}

/// Drops the constructors and destructors of data whose definition lost.
fn drop_structors(source: &mut Module, is_lost: impl Fn(GlobalId) -> bool) {
    let cx = source.cx.clone();
    for name in ["llvm.global_ctors", "llvm.global_dtors"] {
        let Some(id) = source.find(name) else {
            continue;
        };
        let list = &mut source[id];
        let mut entries = elements(&cx, list);
        entries.retain(|&entry| {
            !cx.member(entry, 2)
                .and_then(Value::as_global)
                .is_some_and(&is_lost)
        });
        set_elements(&cx, list, &entries);
    }
}

pub fn set_elements(cx: &Context, array: &mut Global, elements: &[Value]) {
    array.ty = cx.array_type(
        cx.member_type(array.ty, 0).unwrap_or(Type::PTR),
        elements.len() as u64,
    );
    let init = cx.aggregate(array.ty, elements);
    if let Some(variable) = array.as_variable_mut() {
        variable.init = Some(init);
    }
}

/// One resolution for each global of the source, which may gain some.
pub fn resolve(
    module: &mut Module,
    comdats: &mut Comdats,
    source: &mut Module,
    mode: LinkMode,
) -> Result<Vec<Resolution>> {
    let mut choices = FxHashMap::default();
    let mut beaten = Vec::new();
    for comdat in source.globals().filter_map(|(_, global)| global.comdat) {
        let name = module.cx.symbol(source.cx.bytes(comdat.name));
        if let Some(own) = comdats.0.get(&name)
            && !choices.contains_key(&comdat.name)
        {
            let choice = if mode.overrides {
                Some(true)
            } else {
                choose_comdat(module, *own, source, comdat)?
            };
            choices.insert(comdat.name, choice);
            if choice == Some(true) {
                beaten.push(name);
            }
        }
    }
    drop_comdats(module, comdats, &beaten);

    let mut resolutions = vec![Resolution::Unused; source.global_capacity()];
    let mut roots = Vec::new();
    let mut losers = Vec::new();
    for (id, global) in source.globals() {
        let own = global
            .name
            .filter(|_| !global.linkage.is_local())
            .and_then(|_| module.find(source.name(id)));
        let own = own.filter(|&own| !module[own].linkage.is_local());
        let choice = comdat_of(source, id).and_then(|comdat| *choices.get(&comdat.name)?);
        let is_lost = choice == Some(false);
        let is_appending = global.linkage == Linkage::Appending;
        let resolution = match own {
            None if is_appending => Resolution::Append(None),
            None => Resolution::Add,
            Some(own) if module[own].address_space != global.address_space => {
                return Err(format!("{} is in two address spaces", source.describe(id)));
            }
            Some(own)
                if is_appending
                    && (module[own].linkage == Linkage::Appending
                        || module[own].is_declaration()) =>
            {
                Resolution::Append(Some(own))
            }
            Some(own)
                if !global.is_declaration()
                    && (is_appending || module[own].linkage == Linkage::Appending) =>
            {
                return Err(format!(
                    "{} is `appending` in only one module",
                    source.describe(id)
                ));
            }
            Some(own) if is_lost || mode.only_needed && !module[own].is_declaration() => {
                Resolution::Keep(own)
            }
            Some(own)
                if mode.overrides && !global.is_declaration()
                    || wins(module, &module[own], source, id)? =>
            {
                Resolution::Replace(own)
            }
            Some(own) => Resolution::Keep(own),
        };
        resolutions[id.index()] = resolution;
        let is_kept = mode.keeps_unused && matches!(global.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr)
            // Assembly may name what the IR does not.
            || global.linkage.is_local() && !source.asm.is_empty();
        let is_lazy = mode.only_needed
            || global.is_declaration()
            || global.linkage.is_discardable() && !is_kept;
        if resolution != Resolution::Add || !(is_lazy || is_lost) {
            roots.push(id);
        }
        if is_lost {
            losers.push(id);
        }
    }
    let mut is_lost = vec![false; resolutions.len()];
    for id in losers {
        is_lost[id.index()] = true;
        if source[id].linkage.is_local() {
            source[id].comdat = None;
        } else {
            make_declaration(&mut source[id]);
        }
    }
    drop_structors(source, |key| {
        is_lost[key.index()] || matches!(resolutions[key.index()], Resolution::Keep(_))
    });
    copy_beaten_aliasees(source, &mut resolutions);
    keep_reachable(source, &mut resolutions, roots);
    Ok(resolutions)
}

/// Makes declarations of the destination's members of some comdats.
fn drop_comdats(module: &mut Module, comdats: &mut Comdats, beaten: &[Symbol]) {
    if beaten.is_empty() {
        return;
    }
    for name in beaten {
        comdats.0.remove(name);
    }
    let is_beaten = |&id: &GlobalId| {
        comdat_of(module, id).is_some_and(|comdat| !comdats.0.contains_key(&comdat.name))
    };
    for id in module
        .globals()
        .map(|(id, _)| id)
        .filter(is_beaten)
        .collect::<Vec<_>>()
    {
        if module[id].linkage.is_local() {
            module[id].comdat = None;
        } else {
            make_declaration(&mut module[id]);
        }
    }
}

/// An alias names a definition and not a symbol, so it gets a private copy of one that lost.
fn copy_beaten_aliasees(source: &mut Module, resolutions: &mut Vec<Resolution>) {
    let cx = source.cx.clone();
    let mut copies = FxHashMap::default();
    for id in (0..resolutions.len()).map(GlobalId::from_index) {
        let Some(&Global {
            kind: GlobalKind::Alias(target),
            ..
        }) = source.get(id)
        else {
            continue;
        };
        let Some(base) = source.base_object(target) else {
            continue;
        };
        if !resolutions[id.index()].takes_definition()
            || !matches!(resolutions[base.index()], Resolution::Keep(_))
        {
            continue;
        }
        let copy = *copies.entry(base).or_insert_with(|| {
            let mut copy = Global {
                comdat: None,
                ..source[base].clone()
            };
            crate::extract::make_internal(&mut copy);
            resolutions.push(Resolution::Add);
            source.add(copy)
        });
        source[id].kind = GlobalKind::Alias(cx.map_constant(target, &mut |value| {
            (value == base.into()).then_some(copy.into())
        }));
    }
}

/// Marks what no root leads to as unused.
fn keep_reachable(source: &Module, resolutions: &mut [Resolution], mut pending: Vec<GlobalId>) {
    let mut groups: FxHashMap<Symbol, Vec<GlobalId>> = FxHashMap::default();
    for (id, _) in source.globals() {
        if let Some(comdat) = comdat_of(source, id) {
            groups.entry(comdat.name).or_default().push(id);
        }
    }
    let mut is_reached = vec![false; resolutions.len()];
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut is_reached[id.index()], true) {
            continue;
        }
        let global = &source[id];
        let mut reach = |value| {
            source
                .cx
                .for_each_global_in(value, &mut |used| pending.push(used))
        };
        match resolutions[id.index()] {
            Resolution::Unused | Resolution::Keep(_) => {}
            Resolution::Add | Resolution::Replace(_) | Resolution::Append(_) => {
                global
                    .constants()
                    .chain(source.addresses_in(id).iter().copied())
                    .for_each(&mut reach);
                if let Some(members) = global.comdat.and_then(|comdat| groups.remove(&comdat.name))
                {
                    pending.extend(members);
                }
            }
        }
    }
    for (resolution, is_reached) in resolutions.iter_mut().zip(is_reached) {
        if !is_reached {
            *resolution = Resolution::Unused;
        }
    }
}
