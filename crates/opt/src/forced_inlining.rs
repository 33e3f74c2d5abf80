//! `always-inline` for a module whose bodies are compiled as they are read.
//!
//! The module holds only the bodies of its `alwaysinline` functions. They are first inlined into
//! each other. Every other body then passes through [`ForcedInliner::inline_into`], on any thread,
//! which also notes the held functions that it still mentions. Last, those are compiled.

use crate::driver::Driver;
use crate::inline::{Candidate, admits_callees, has_forced_call, inline_calls, is_forced};
use crate::ipo::mentions;
use crate::pass::Inlining;
use irmill_analysis::Env;
use irmill_ir::*;
use irmill_target::Target;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct ForcedInliner {
    layout: Layout,
    target: Target,
    candidates: Vec<Candidate>,
    /// For each global: whether its body is held, and whether a body that has passed mentions it.
    is_held: Vec<bool>,
    is_mentioned: Vec<AtomicBool>,
}

/// A call forces a function that is not held, or the caller must take on a callee's attributes.
pub struct NeedsWholeModule;

impl From<NeedsWholeModule> for Diagnostic {
    fn from(_: NeedsWholeModule) -> Self {
        Self::new(Source::UNKNOWN, "this module can only be inlined whole")
    }
}

fn check_callees(module: &Module, body: &Body) -> Result<(), NeedsWholeModule> {
    let forces_unread = |call: &Call| {
        let callee = module.callee(call.callee);
        callee.is_some_and(Function::is_elsewhere) && is_forced(module, call)
    };
    match body.calls().any(forces_unread) {
        true => Err(NeedsWholeModule),
        false => Ok(()),
    }
}

impl ForcedInliner {
    /// Whether the module must hold a function's body.
    pub fn needs_body(module: &Module, id: GlobalId) -> bool {
        let attrs = module.cx.attrs(module.function(id).attrs).function;
        module.cx.has_attr(attrs, AttrKind::AlwaysInline)
    }

    /// The bodies in the module must have passed the verifier.
    pub fn new(
        module: &mut Module,
        layout: Layout,
        target: Target,
    ) -> Result<Self, NeedsWholeModule> {
        for (_, body) in module.bodies() {
            check_callees(module, body)?;
        }
        let driver = Driver {
            layout: &layout,
            target: &target,
            observer: &(),
        };
        crate::driver::lower_assignments(module);
        let workspaces = &mut parallel::buffers();
        crate::bottom_up::run(&driver, workspaces, module, Inlining::Forced, &[], false);
        let ids = (0..module.global_capacity()).map(GlobalId::from_index);
        let is_held = |id| module.get(id).and_then(Global::body).is_some();
        Ok(Self {
            layout,
            target,
            candidates: ids.clone().map(|_| Candidate::default()).collect(),
            is_held: ids.clone().map(is_held).collect(),
            is_mentioned: ids.map(|_| AtomicBool::new(false)).collect(),
        })
    }

    /// Returns the personality that the function needs from now on.
    pub fn inline_into(
        &self,
        module: &Module,
        id: GlobalId,
        body: &mut Body,
    ) -> Result<Option<Value>, NeedsWholeModule> {
        let env = Env::new(module, &self.layout, id);
        let mut personality = module.function(id).personality;
        if has_forced_call(&env, body) && admits_callees(&env, body) {
            if body.has_assignments() {
                body.lower_assignments(&module.cx);
            }
            let outcome = inline_calls(&env, &self.target, body, &self.candidates, true);
            if outcome.attrs.is_some() {
                return Err(NeedsWholeModule);
            }
            personality = outcome.personality;
        }
        check_callees(module, body)?;
        self.note_mentions(module, body);
        Ok(personality)
    }

    fn note_mentions(&self, module: &Module, body: &Body) {
        let mut note = |id: GlobalId| {
            if self.is_held[id.index()] {
                self.is_mentioned[id.index()].store(true, Ordering::Relaxed);
            }
        };
        for inst in body.insts_where(Inst::may_use_insts) {
            body.for_each_operand(inst, |value| {
                if value.may_hold_address() {
                    module.cx.for_each_global_in(value, &mut note);
                }
            });
        }
    }

    /// The held functions that need code of their own, once all other bodies have passed.
    pub fn remaining(&self, module: &Module) -> Vec<GlobalId> {
        let mut stack = Vec::new();
        for (id, global) in module.globals() {
            let is_disposable = global.linkage.is_local() && global.comdat.is_none();
            if !is_disposable || self.is_mentioned[id.index()].load(Ordering::Relaxed) {
                stack.push(id);
            }
            for value in global.constants() {
                module
                    .cx
                    .for_each_global_in(value, &mut |id| stack.push(id));
            }
        }
        let mut is_waiting = self.is_held.clone();
        let mut remaining = Vec::new();
        while let Some(id) = stack.pop() {
            if std::mem::take(&mut is_waiting[id.index()]) {
                remaining.push(id);
                stack.extend(mentions(module, module.addresses_in(id)));
            }
        }
        remaining.sort();
        remaining
    }
}
