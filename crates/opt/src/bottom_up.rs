//! Visits functions callees first.
//!
//! Each function is in the wave after the last of its callees, and the functions of a wave are
//! handled in parallel. Counts of mentions stay exact, so a local function goes as soon as its last
//! call is inlined.
//!
//! A local function with one call is about to be simplified as part of its caller, and a large one
//! will not be inlined however well it is simplified. Both wait for a last wave, which takes those
//! that are still there all at once.

use crate::Step;
use crate::call_graph::{on_cycles, waves};
use crate::driver::{Driver, Unit, Workspace, size_of};
use crate::inline::{
    Candidate, Outcome, admits_callees, has_forced_call, inline_calls, is_disposable,
};
use crate::ipo::{infer_attributes, mentions};
use crate::loops::has_loop_under_noalias;
use crate::pass::{Inlining, is_optimizable};
use irmill_analysis::Env;
use irmill_ir::*;

/// Simplifying can show the targets of calls through pointers. A function in which it does is
/// looked at again.
const MAX_ITERATIONS: usize = 4;

/// A larger wave is split, so that the old and new bodies of a huge module never exist at once.
const MAX_WAVE: usize = 1 << 14;

fn indirect_calls(body: &Body) -> usize {
    body.calls()
        .filter(|call| !call.callee.is_constant())
        .count()
}

/// The functions that a body calls directly, and does not forbid to be inlined.
fn plain_callees(module: &Module, body: &Body) -> Vec<GlobalId> {
    let may_inline = |call: &&Call| {
        module
            .callee(call.callee)
            .is_some_and(|callee| callee.body().is_some())
            && !module.call_has(call, AttrKind::NoInline)
    };
    body.calls()
        .filter(may_inline)
        .filter_map(|call| call.callee.as_global())
        .collect()
}

struct Graph {
    candidates: Vec<Candidate>,
    /// The globals that each body mentions, with repeats.
    mentioned: Vec<Vec<GlobalId>>,
    /// Mentions that are gone but still counted. They wait until a whole wave is in, which may have
    /// new ones.
    released: Vec<GlobalId>,
    is_called: Vec<bool>,
    is_optimizable: Vec<bool>,
    removes: bool,
}

/// What a visit has made of a function.
#[derive(Default)]
struct Visit {
    body: Option<StoredBody>,
    inlined: Option<Outcome>,
    attrs: Option<Attrs>,
    next: Option<Turn>,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// Inline, and then simplify or wait.
    First,
    /// Only simplify.
    Simplify,
    /// Simplify in the last wave.
    Last,
    /// Inline, and simplify if that changed anything.
    Again,
}

impl Graph {
    fn new(
        driver: &Driver,
        workspaces: &mut [Workspace],
        module: &Module,
        inlining: Inlining,
    ) -> Self {
        let ids: Vec<GlobalId> = (0..module.global_capacity())
            .map(GlobalId::from_index)
            .collect();
        let survey = |_: &mut Workspace, &id: &GlobalId| {
            let Some(body) = module.get(id).and_then(Global::body) else {
                return Default::default();
            };
            (
                mentions(module, module.addresses_in(id)).collect::<Vec<_>>(),
                if inlining == Inlining::Forced {
                    Vec::new()
                } else {
                    plain_callees(module, body)
                },
                is_optimizable(&Env::new(module, driver.layout, id), body),
            )
        };
        let (mentioned, callees, is_optimizable): (Vec<_>, Vec<_>, Vec<_>) =
            parallel::map(workspaces, &ids, |_| 1, survey)
                .into_iter()
                .collect();
        let mut candidates = ids.iter().map(|_| Candidate::default()).collect::<Vec<_>>();
        for (candidate, is_cyclic) in candidates.iter_mut().zip(on_cycles(&mentioned)) {
            candidate.is_recursive = is_cyclic;
        }
        let mut is_called = vec![false; ids.len()];
        let mut count = |id: GlobalId| candidates[id.index()].uses += 1;
        mentioned.iter().flatten().copied().for_each(&mut count);
        for value in module.globals().flat_map(|(_, global)| global.constants()) {
            module.cx.for_each_global_in(value, &mut count);
        }
        for callee in callees.iter().flatten() {
            is_called[callee.index()] = true;
        }
        let mut functions = module
            .globals()
            .filter_map(|(_, global)| global.as_function());
        Self {
            candidates,
            mentioned,
            released: Vec::new(),
            is_called,
            is_optimizable,
            // A body that is elsewhere may mention anything.
            removes: inlining != Inlining::None && !functions.any(Function::is_elsewhere),
        }
    }

    fn commit(&mut self, module: &mut Module, id: GlobalId, visit: Visit) {
        if let Some(body) = visit.body {
            let mentions: Vec<GlobalId> = mentions(module, body.addresses(&module.cx)).collect();
            module.function_mut(id).set_body(body);
            self.candidates[id.index()].forget_body();
            for other in mentions.iter() {
                self.candidates[other.index()].uses += 1;
            }
            self.released
                .extend(std::mem::replace(&mut self.mentioned[id.index()], mentions));
        }
        let cx = module.cx.clone();
        let function = module.function_mut(id);
        function.attrs = visit.attrs.unwrap_or(function.attrs);
        let Some(Outcome {
            personality,
            nesting,
            attrs,
            ..
        }) = visit.inlined
        else {
            return;
        };
        if let Some(inherited) = attrs {
            let old = cx.attrs(function.attrs);
            function.attrs = cx.attr_list(inherited, old.ret, &old.params);
        }
        self.candidates[id.index()].nesting = nesting;
        if let Some(new) = personality
            && std::mem::replace(&mut function.personality, personality) != personality
        {
            module
                .cx
                .for_each_global_in(new, &mut |other| self.candidates[other.index()].uses += 1);
        }
    }

    /// Removes the local functions that are no longer used.
    fn sweep(&mut self, module: &mut Module) {
        while let Some(id) = self.released.pop() {
            self.candidates[id.index()].uses -= 1;

            if self.candidates[id.index()].uses == 0
                && self.removes
                && module.get(id).is_some_and(is_disposable)
            {
                module.remove(id);
                self.released.append(&mut self.mentioned[id.index()]);
            }
        }
    }
}

pub fn run(
    driver: &Driver,
    workspaces: &mut [Workspace],
    module: &mut Module,
    inlining: Inlining,
    steps: &[Step],
    infers: bool,
) {
    let mut graph = Graph::new(driver, workspaces, module, inlining);
    let mut waiting = Vec::new();
    let waves = waves(module, &graph.mentioned);
    let mut waves = (waves.iter().flat_map(|wave| wave.chunks(MAX_WAVE)))
        .map(|wave| (wave.to_vec(), Turn::First));
    while let Some((mut wave, turn)) = waves
        .next()
        .or_else(|| (!waiting.is_empty()).then(|| (std::mem::take(&mut waiting), Turn::Simplify)))
    {
        wave.retain(|&id| module.get(id).is_some());

        let mut active: Vec<(GlobalId, Turn)> = wave.into_iter().map(|id| (id, turn)).collect();
        for _ in 0..MAX_ITERATIONS {
            let visitor = Visitor {
                driver,
                module,
                graph: &graph,
                inlining,
                steps,
                infers,
            };
            let visits = parallel::map(
                workspaces,
                &active,
                |&(id, _)| size_of(module, id),
                |workspace, &(id, turn)| visitor.visit(workspace, id, turn),
            );
            for ((id, _), visit) in std::mem::take(&mut active).into_iter().zip(visits) {
                match visit.next {
                    Some(Turn::Last) => waiting.push(id),
                    next => active.extend(next.map(|turn| (id, turn))),
                }
                graph.commit(module, id, visit);
            }
            graph.sweep(module);
            active.retain(|&(id, _)| module.get(id).is_some());
        }
    }
}

struct Visitor<'a> {
    driver: &'a Driver<'a>,
    module: &'a Module,
    graph: &'a Graph,
    inlining: Inlining,
    steps: &'a [Step],
    infers: bool,
}

impl Visitor<'_> {
    /// Does all that it can to one function while that is in the cache.
    fn visit(
        &self,
        Workspace { body, scratch }: &mut Workspace,
        id: GlobalId,
        turn: Turn,
    ) -> Visit {
        let Self { module, graph, .. } = *self;
        let Some(old) = module[id].body() else {
            return Visit::default();
        };
        let env = self.driver.context(module, id, scratch);
        if self.inlining == Inlining::Forced && !has_forced_call(&env, old) {
            return Visit::default();
        }
        let mut simplified = None;
        body.copy_from(old);
        let mut visit = Visit {
            inlined: (turn != Turn::Simplify)
                .then(|| self.inline(&env, body))
                .flatten(),
            ..Visit::default()
        };
        if visit.inlined.is_none() && (turn == Turn::Again || !graph.is_optimizable[id.index()]) {
            return visit;
        }
        let is_open = graph.is_optimizable[id.index()];
        let candidate = &graph.candidates[id.index()];
        let goes_into_caller = graph.is_called[id.index()]
            && candidate.goes_into_caller(module, id, body)
            && !has_loop_under_noalias(&env, body);
        // A body is valid only once its function has the personality and attributes that it needs.
        let is_complete = visit.inlined.as_ref().is_none_or(|inlined| {
            inlined.personality == module.function(id).personality && inlined.attrs.is_none()
        });
        match () {
            () if !is_open || self.steps.is_empty() => {}
            () if turn == Turn::First && (goes_into_caller || candidate.stays_out(&env, body)) => {
                visit.next = Some(Turn::Last)
            }
            () if !is_complete => visit.next = Some(Turn::Simplify),
            () => {
                let before = indirect_calls(body);
                let after = simplified.insert(self.driver.simplify(&env, body, self.steps));
                visit.next = (before > 0 && indirect_calls(after) < before).then_some(Turn::Again);
            }
        }
        if self.infers
            && is_open
            && is_complete
            && !(visit.next == Some(Turn::Last) && goes_into_caller)
        {
            let infer = &mut || {
                *visit.attrs.insert(infer_attributes(&env, body)) != module.function(id).attrs
            };
            self.driver
                .observer
                .around("function-attrs", &|| module.describe(id), infer);
        }
        let new = simplified.or_else(|| visit.inlined.as_ref().map(|_| body.snapshot()));
        visit.body = new.map(|body| StoredBody::surveyed(&module.cx, body));
        visit
    }

    /// `None` if nothing changed.
    fn inline(&self, env: &Env, body: &mut Body) -> Option<Outcome> {
        let Self { module, graph, .. } = self;
        let id = env.function;
        let has_callee = graph.mentioned[id.index()]
            .iter()
            .any(|&other| module.get(other).and_then(Global::body).is_some());
        let is_frozen = !graph.is_optimizable[id.index()];
        if self.inlining == Inlining::None || !has_callee || is_frozen && !admits_callees(env, body)
        {
            return None;
        }
        let only_forced = self.inlining == Inlining::Forced || is_frozen;
        let mut outcome = None;
        self.driver
            .observer
            .around("inline", &|| module.describe(id), &mut || {
                outcome
                    .insert(inline_calls(
                        env,
                        self.driver.target,
                        body,
                        &graph.candidates,
                        only_forced,
                    ))
                    .changed
            });
        let outcome = outcome.filter(|outcome| outcome.changed)?;
        if outcome.personality == module.function(id).personality {
            self.driver.observer.after(
                Unit {
                    pass: "inline",
                    module,
                    function: Some((id, body)),
                },
                true,
            );
        }
        Some(outcome)
    }
}
