//! `always-inline` for a module whose bodies are compiled as they are read.
//!
//! The module holds only the bodies of its `alwaysinline` functions. They are first inlined into
//! each other. Every other body then passes through [`ForcedInliner::inline_into`], on any thread,
//! which also notes the held functions that it still mentions. Last, those are compiled.

use crate::call_graph::waves;
use crate::driver::{Driver, size_of};
use crate::inline::{
    Candidate, admits_callees, changes_code, inline_calls, is_disposable, is_forced,
};
use crate::ipo::mentions;
use crate::pass::Inlining;
use irmill_analysis::Env;
use irmill_ir::*;
use irmill_target::Target;
use std::sync::atomic::{AtomicBool, Ordering};

/// All held bodies stay until the end, so they may grow only by this factor, or to this size.
const MOST_GROWTH: usize = 16;
const FREE_SIZE: usize = 1 << 18;

pub struct ForcedInliner {
    layout: Layout,
    target: Target,
    candidates: Vec<Candidate>,
    /// For each global whose body is held.
    uses: Vec<Option<Uses>>,
}

#[derive(Default)]
struct Uses {
    /// Some body calls it. One that none does may be there for assembly, and so stays.
    is_called: AtomicBool,
    /// A body that has passed still mentions it.
    is_mentioned: AtomicBool,
}

/// A call forces a function that is not held, a caller must take on a callee's attributes, or the
/// held bodies would grow too large.
pub struct NeedsWholeModule;

impl From<NeedsWholeModule> for Diagnostic {
    fn from(_: NeedsWholeModule) -> Self {
        Self::new(Source::UNKNOWN, "this module can only be inlined whole")
    }
}

/// Estimates the size of the held bodies once they are inlined into each other.
fn would_grow_too_large(module: &Module) -> bool {
    let mut callees = vec![Vec::new(); module.global_capacity()];
    for (id, body) in module.bodies() {
        callees[id.index()].extend(body.calls().filter_map(|call| call.callee.as_global()));
    }
    let mut sizes = vec![0usize; callees.len()];
    let (mut before, mut after) = (0, 0usize);
    for id in waves(module, &callees).into_iter().flatten() {
        let inlined = callees[id.index()]
            .iter()
            .map(|callee| sizes[callee.index()]);
        sizes[id.index()] = inlined.fold(size_of(module, id), usize::saturating_add);
        before += size_of(module, id);
        after = after.saturating_add(sizes[id.index()]);
    }
    after > FREE_SIZE.max(MOST_GROWTH * before)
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
        let ids = (0..module.global_capacity()).map(GlobalId::from_index);
        let uses = |id| module.get(id)?.body().map(|_| Uses::default());
        let inliner = Self {
            layout,
            target,
            candidates: ids.clone().map(|_| Candidate::default()).collect(),
            uses: ids.map(uses).collect(),
        };
        for (_, body) in module.bodies() {
            inliner.note_calls(module, body)?;
        }
        if would_grow_too_large(module) {
            return Err(NeedsWholeModule);
        }
        let driver = Driver {
            layout: &inliner.layout,
            target: &inliner.target,
            observer: &(),
        };
        crate::driver::lower_assignments(module);
        let workspaces = &mut parallel::buffers();
        crate::bottom_up::run(&driver, workspaces, module, Inlining::Forced, &[], false);
        Ok(inliner)
    }

    /// Returns whether the body calls a held function.
    fn note_calls(&self, module: &Module, body: &Body) -> Result<bool, NeedsWholeModule> {
        let mut calls_held = false;
        for call in body.calls() {
            let Some(callee) = call.callee.as_global() else {
                continue;
            };
            if let Some(uses) = &self.uses[callee.index()] {
                uses.is_called.store(true, Ordering::Relaxed);
                calls_held = true;
            } else if module
                .callee(call.callee)
                .is_some_and(Function::is_elsewhere)
                && is_forced(module, call)
            {
                return Err(NeedsWholeModule);
            }
        }
        Ok(calls_held)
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
        if self.note_calls(module, body)? && admits_callees(&env, body) {
            if body.has_assignments() {
                body.lower_assignments(&module.cx);
            }
            let outcome = inline_calls(&env, &self.target, body, &self.candidates, true);
            if outcome
                .attrs
                .is_some_and(|attrs| changes_code(env.cx, env.attrs.function, attrs))
            {
                return Err(NeedsWholeModule);
            }
            personality = outcome.personality;
            // A call through a parameter may have become direct.
            self.note_calls(module, body)?;
        }
        self.note_mentions(module, body);
        Ok(personality)
    }

    fn note_mentions(&self, module: &Module, body: &Body) {
        let mut note = |id: GlobalId| {
            if let Some(uses) = &self.uses[id.index()] {
                uses.is_mentioned.store(true, Ordering::Relaxed);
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
            let is_inlined_away = |uses: &Uses| {
                uses.is_called.load(Ordering::Relaxed) && !uses.is_mentioned.load(Ordering::Relaxed)
            };
            if !(is_disposable(global)
                && self.uses[id.index()].as_ref().is_some_and(is_inlined_away))
            {
                stack.push(id);
            }
            for value in global.constants() {
                module
                    .cx
                    .for_each_global_in(value, &mut |id| stack.push(id));
            }
        }
        let mut is_waiting = Vec::from_iter(self.uses.iter().map(Option::is_some));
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
