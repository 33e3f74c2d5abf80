//! Upgrades that are more than spelling.
//!
//! [`Upgrader::new`] changes the module before any body is read, so that bodies can then be
//! upgraded on their own, on any thread. A reader calls [`Upgrader::body`] only for a body in which
//! it met something old, so today's IR pays nothing. An instruction is always rewritten in place,
//! with its helpers before it: no use needs mending.

mod asm_goto;
mod data_layout;
mod debug_info;
mod expand;
mod fold;
mod intrinsics;
mod words;

use crate::{Change, Notes};
pub use asm_goto::has_label_arguments;
pub use data_layout::upgrade_data_layout;
use debug_info::strip_body_debug_info;
pub use debug_info::strip_debug_info;
pub use expand::PhiPlacement;
pub use fold::Folder;
use intrinsics::Plan;
use irmill_ir::*;
use std::sync::Arc;
pub use words::*;

/// A module in today's form, and what its reader has to say about the input.
pub struct Parsed {
    pub module: Module,
    pub warnings: Vec<Diagnostic>,
    pub notes: Arc<Notes>,
}

/// An instruction that an upgrade changed or removed.
pub struct Touched {
    pub inst: InstId,
    /// What a call of `llvm.dbg.*` became.
    pub record: Option<DebugRecord>,
}

#[derive(Default)]
pub struct Upgrader {
    pub notes: Arc<Notes>,
    /// For each global, how its calls change if it is a retired intrinsic. Empty if none is.
    plans: Vec<Option<Plan>>,
    /// The variables and aliases whose constants changed.
    pub changed_globals: Vec<GlobalId>,
    pub phi_placement: PhiPlacement,
    drops_debug_info: bool,
    /// Where the first piece of dropped debug info was, once there is one.
    first_dropped: std::sync::Mutex<Option<Source>>,
}

impl Upgrader {
    /// Upgrades all but the bodies.
    pub fn new(module: &mut Module, notes: Arc<Notes>) -> Result<Self, Diagnostic> {
        let mut upgrader = Self {
            notes,
            ..Self::default()
        };
        if upgrader.notes.old_forms().has(Change::ConstantExpressions) {
            upgrader.fold_globals(module)?;
        }
        if upgrader.notes.old_forms().has(Change::OpaquePointers) {
            upgrader.constructor_lists(module);
        }
        upgrader.retire_intrinsics(module);
        Ok(upgrader)
    }

    /// Drops the module's debug info, now and from each body, unless it is of a version that
    /// converts.
    pub fn drop_old_debug_info(&mut self, module: &mut Module) {
        let version = module
            .flag("Debug Info Version")
            .and_then(|version| module.cx.md_u64(version));
        self.drops_debug_info =
            version != Some(3) || self.notes.old_forms().has(Change::DebugInfoGraph);
        if self.drops_debug_info {
            self.note_dropped(debug_info::strip_globals(module));
        }
    }

    pub fn drops_debug_info(&self) -> bool {
        self.drops_debug_info
    }

    fn note_dropped(&self, source: Option<Source>) {
        if let (Some(source), Ok(mut first)) = (source, self.first_dropped.lock()) {
            *first = Some(first.map_or(source, |first| first.min(source)));
        }
    }

    /// Whether a call of this value needs [`Self::body`].
    #[inline]
    pub fn is_retired(&self, callee: Value) -> bool {
        !self.plans.is_empty()
            && callee
                .as_global()
                .is_some_and(|id| matches!(self.plans.get(id.index()), Some(Some(_))))
    }

    /// The declarations that [`Self::finish`] removes.
    pub fn retired(&self) -> impl Iterator<Item = GlobalId> {
        self.plans
            .iter()
            .enumerate()
            .filter(|(_, plan)| plan.is_some())
            .map(|(index, _)| GlobalId::from_index(index))
    }

    /// Whether a body needs [`Self::body`] even if it has no removed expression, and no call of a
    /// retired or undeclared intrinsic.
    #[inline]
    pub fn concerns(&self, body: &Body) -> bool {
        self.drops_debug_info && body.may_have_debug_info()
            || self.notes.old_forms().has(Change::UntypedMetadata)
    }

    /// Upgrades a body, which may leave [`Pending`] intrinsics in it.
    pub fn body(&self, module: &Module, body: &mut Body) -> Result<Vec<Touched>, Diagnostic> {
        let mut touched = Vec::new();
        self.calls(module, body, &mut touched);
        self.asm_gotos(&module.cx, body, &mut touched);
        if self.notes.old_forms().has(Change::ConstantExpressions) {
            expand::expand(module, body, self.phi_placement, &mut touched)?;
        }
        if self.notes.old_forms().has(Change::UntypedMetadata) {
            // Nothing checked type-based alias information then, and it is only a hint.
            let is_invalid = |&inst: &InstId| {
                body.attachment(inst, MdKind::TBAA)
                    .is_some_and(|tag| !verify::is_valid_tbaa(&module.cx, tag))
            };
            for inst in body.all_insts().filter(is_invalid).collect::<Vec<_>>() {
                body.retain_attachments(inst, |attachment| attachment.kind != MdKind::TBAA);
                touched.push(Touched { inst, record: None });
            }
        }
        if self.drops_debug_info {
            self.note_dropped(strip_body_debug_info(&module.cx, body));
        }
        Ok(touched)
    }

    /// What to tell the user, once all bodies are read.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let old = self.notes.old_forms();
        let message = if old.has(Change::DebugInfoGraph) || old.has(Change::UntypedMetadata) {
            "dropping debug info that is too old to convert"
        } else {
            "dropping debug info, since the module flag \"Debug Info Version\" is not 3"
        };
        let first = self.first_dropped.lock().ok().and_then(|first| *first);
        first
            .map(|source| Diagnostic::new(source, message))
            .into_iter()
            .collect()
    }

    /// Removes the retired declarations, once the module has all its bodies.
    pub fn finish(&self, module: &mut Module) -> Result<(), Diagnostic> {
        if self.plans.is_empty() {
            return Ok(());
        }
        let mentions_retired = |value| {
            let mut found = false;
            module
                .cx
                .for_each_global_in(value, &mut |id| found |= self.is_retired(id.into()));
            found
        };
        for (_, global) in module.globals() {
            let mut stray = global
                .constants()
                .any(mentions_retired)
                .then_some(global.source);
            if let Some(body) = global.body() {
                for inst in body.all_insts() {
                    body.for_each_operand(inst, |value| {
                        if stray.is_none() && value.is_constant() && mentions_retired(value) {
                            stray = Some(body.source(inst));
                        }
                    });
                }
            }
            if let Some(source) = stray {
                return Err(Diagnostic::new(
                    source,
                    "an intrinsic can only be called, and with the type that it has",
                ));
            }
        }
        for id in self.retired() {
            module.remove(id);
        }
        Ok(())
    }

    fn fold_globals(&mut self, module: &mut Module) -> Result<(), Diagnostic> {
        let original = module.clone();
        let mut folder = Folder::in_module(&original);
        for (id, global) in module.globals_mut() {
            let source = global.source;
            for value in global.constants_mut() {
                let folded = folder.fold(*value);
                if folder.is_removed(folded) {
                    let name = original.describe(id);
                    let fault = "has a constant expression that LLVM has removed, and that has no value until run time";
                    return Err(Diagnostic::new(source, format!("`{name}` {fault}")));
                }
                if std::mem::replace(value, folded) != folded {
                    self.changed_globals.push(id);
                }
            }
        }
        Ok(())
    }

    /// Gives each constructor and destructor a null third field.
    fn constructor_lists(&mut self, module: &mut Module) {
        let cx = module.cx.clone();
        for id in ["llvm.global_ctors", "llvm.global_dtors"]
            .map(|name| module.find(name))
            .into_iter()
            .flatten()
        {
            let TypeKind::Array { element, len } = cx.ty(module[id].ty) else {
                continue;
            };
            let Some(&[priority, function]) = cx.struct_of(element).map(StructType::fields) else {
                continue;
            };
            let element = cx.struct_type(&[priority, function, Type::PTR], false);
            let ty = cx.array_type(element, len);
            let widen = |&old: &Value| {
                Some(cx.aggregate(
                    element,
                    &[cx.member(old, 0)?, cx.member(old, 1)?, Value::NULL],
                ))
            };
            let Some(Variable {
                init: Some(init), ..
            }) = module[id].as_variable_mut()
            else {
                continue;
            };
            *init = match cx.const_kind(*init) {
                Some(Const::Aggregate(entries)) => {
                    match entries.iter().map(widen).collect::<Option<Vec<_>>>() {
                        Some(entries) => cx.aggregate(ty, &entries),
                        None => continue,
                    }
                }
                _ => cx.zero(ty),
            };
            module[id].ty = ty;
            self.notes.saw_old(Change::ConstructorData);
            self.changed_globals.push(id);
        }
    }
}
