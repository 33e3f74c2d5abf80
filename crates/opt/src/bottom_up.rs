//! Visits functions callees first.
//!
//! A depth-first search of the call graph orders the functions, leaving out the edges that close cycles. Each function
//! is in the wave after the last of its callees, and the functions of a wave are handled in parallel. Counts of mentions
//! stay exact, so a local function goes as soon as its last call is inlined.
//!
//! A local function with one call is about to be simplified as part of its caller, so it is left as it is, and gets its
//! own turn at the end only if it is still there.

use crate::driver::{Driver, Step, Unit};
use crate::inline::{Candidate, inline_calls};
use crate::ipo::{for_each_mention, for_each_mention_in, infer_attributes};
use crate::pass::{Inlining, is_optimizable};
use irmill_analysis::Env;
use irmill_ir::*;

/// Simplifying can show the targets of calls through pointers. A function in which it does is looked at again.
const MAX_ROUNDS: usize = 3;

fn mentions(module: &Module, body: &Body) -> Vec<GlobalId> {
    let mut all = Vec::new();
    for_each_mention_in(module, body, |id| all.push(id));
    all
}

fn indirect_calls(body: &Body) -> usize {
    body.all_insts().filter_map(|inst| body[inst].op.call()).filter(|&call| !body[call].callee.is_constant()).count()
}

/// The functions that a body calls directly, and does not forbid to be inlined.
fn plain_callees(module: &Module, body: &Body) -> Vec<GlobalId> {
    let calls = body.all_insts().filter_map(|inst| body[inst].op.call()).map(|call| &body[call]);
    let has_body = |call: &&Call| module.callee(call.callee).is_some_and(|callee| callee.body().is_some());
    calls
        .filter(has_body)
        .filter(|call| !module.call_has(call, AttrKind::NoInline))
        .filter_map(|call| call.callee.as_global())
        .collect()
}

fn waves(module: &Module, mentioned: &[Vec<GlobalId>]) -> Vec<Vec<GlobalId>> {
    let (mut levels, mut entered) = (vec![None::<usize>; mentioned.len()], vec![false; mentioned.len()]);
    let (mut waves, mut stack) = (Vec::<Vec<GlobalId>>::new(), Vec::new());
    for (root, _) in module.bodies() {
        stack.push((root, false));
        while let Some((id, is_leaving)) = stack.pop() {
            let callees = mentioned[id.index()].iter().filter(|&&callee| module[callee].body().is_some());
            if is_leaving {
                let level = callees.filter_map(|callee| levels[callee.index()]).max().map_or(0, |deepest| deepest + 1);
                levels[id.index()] = Some(level);
                waves.resize(waves.len().max(level + 1), Vec::new());
                waves[level].push(id);
            } else if !std::mem::replace(&mut entered[id.index()], true) {
                stack.push((id, true));
                stack.extend(callees.filter(|callee| !entered[callee.index()]).map(|&callee| (callee, false)));
            }
        }
    }
    waves
}

struct Graph {
    candidates: Vec<Candidate>,
    /// The globals that each body mentions, with repeats.
    mentioned: Vec<Vec<GlobalId>>,
    /// Mentions that are gone but still counted. They wait until a whole wave is in, which may have new ones.
    released: Vec<GlobalId>,
    removes: bool,
}

impl Graph {
    fn commit(&mut self, module: &mut Module, id: GlobalId, body: Body, mentions: Vec<GlobalId>) {
        module.function_mut(id).set_body(body);
        mentions.iter().for_each(|other| self.candidates[other.index()].uses += 1);
        self.released.extend(std::mem::replace(&mut self.mentioned[id.index()], mentions));
    }

    /// Removes the local functions that are no longer used.
    fn sweep(&mut self, module: &mut Module) {
        while let Some(id) = self.released.pop() {
            self.candidates[id.index()].uses -= 1;
            let is_disposable = |global: &Global| {
                global.body().is_some()
                    && global.linkage.is_local()
                    && global.comdat.is_none()
                    && global.attachments.iter().all(|attachment| attachment.kind == MdKind::DBG)
            };
            if self.candidates[id.index()].uses == 0 && self.removes && module.get(id).is_some_and(is_disposable) {
                module.remove(id);
                self.released.append(&mut self.mentioned[id.index()]);
            }
        }
    }
}

pub fn run(driver: &Driver, module: &mut Module, inlining: Inlining, steps: &[Step], infers: bool) {
    let ids: Vec<GlobalId> = (0..module.global_capacity()).map(GlobalId::from_index).collect();
    let mentioned =
        driver.map(&ids, |&id| module.get(id).and_then(Global::body).map_or(Vec::new(), |body| mentions(module, body)));
    let mut graph = Graph {
        candidates: vec![Candidate::default(); ids.len()],
        mentioned,
        released: Vec::new(),
        removes: inlining != Inlining::None,
    };
    module
        .globals()
        .for_each(|(id, _)| for_each_mention(module, id, |other| graph.candidates[other.index()].uses += 1));
    let mut is_called = vec![false; ids.len()];
    if inlining == Inlining::ByCost && !steps.is_empty() {
        let callees = |&id: &GlobalId| {
            module.get(id).and_then(Global::body).map_or(Vec::new(), |body| plain_callees(module, body))
        };
        driver.map(&ids, callees).into_iter().flatten().for_each(|callee| is_called[callee.index()] = true);
    }
    let mut waves = waves(module, &graph.mentioned);
    let last = waves.len();
    waves.push(Vec::new());
    for number in 0..=last {
        let mut wave = std::mem::take(&mut waves[number]);
        wave.retain(|&id| module.get(id).is_some());
        driver.schedule(module, &mut wave);
        let mut active = wave.clone();
        for round in 0..MAX_ROUNDS {
            active.retain(|&id| module.get(id).is_some());
            if inlining != Inlining::None && (round > 0 || number < last) {
                let grown = inline_wave(driver, module, &mut graph, &active, inlining);
                active = if round > 0 { grown } else { active };
            }
            active.retain(|&id| module.get(id).is_some());
            if round == 0 && number < last {
                let can_wait = |id: &mut GlobalId| {
                    is_called[id.index()] && graph.candidates[id.index()].goes_into_caller(module, *id)
                };
                waves[last].extend(active.extract_if(.., can_wait));
                wave.clone_from(&active);
            }
            driver.schedule(module, &mut active);
            let simplify = |&id: &GlobalId| {
                let body = driver.simplified(module, id, steps)?;
                let shows_callees = indirect_calls(&body) < module[id].body().map_or(0, indirect_calls);
                Some((mentions(module, &body), shows_callees, body))
            };
            let mut again = Vec::new();
            for (&id, simplified) in active.iter().zip(driver.map(&active, simplify)) {
                let Some((mentions, shows_callees, body)) = simplified else { continue };
                again.extend(shows_callees.then_some(id));
                graph.commit(module, id, body, mentions);
            }
            graph.sweep(module);
            active = again;
        }
        wave.retain(|&id| infers && module.get(id).is_some());
        let infer = |&id: &GlobalId| {
            let mut attrs = module.function(id).attrs;
            let run = &mut || {
                module[id].body().is_some_and(|body| {
                    std::mem::replace(&mut attrs, infer_attributes(&Env::new(module, driver.layout, id), body)) != attrs
                })
            };
            driver.observer.around("function-attrs", &|| module.describe(id), run);
            attrs
        };
        for (&id, attrs) in wave.iter().zip(driver.map(&wave, infer)) {
            module.function_mut(id).attrs = attrs;
        }
    }
}

/// Returns the functions that changed.
fn inline_wave(
    driver: &Driver,
    module: &mut Module,
    graph: &mut Graph,
    wave: &[GlobalId],
    inlining: Inlining,
) -> Vec<GlobalId> {
    let inline = |&id: &GlobalId| {
        let env = Env::new(module, driver.layout, id);
        let has_callee =
            graph.mentioned[id.index()].iter().any(|&other| module.get(other).and_then(Global::body).is_some());
        let mut body = module[id]
            .body()
            .filter(|body| {
                has_callee
                    && (env.has(AttrKind::OptNone) && body.all_insts().all(|inst| body[inst].ty != Type::TOKEN)
                        || is_optimizable(&env, body))
            })?
            .clone();
        let mut outcome = None;
        let only_forced = inlining == Inlining::Forced || env.has(AttrKind::OptNone);
        driver.observer.around("inline", &|| module.describe(id), &mut || {
            outcome.insert(inline_calls(&env, &mut body, &graph.candidates, only_forced)).changed
        });
        outcome.filter(|outcome| outcome.changed).map(|outcome| (outcome, mentions(module, &body), body))
    };
    let mut changed = Vec::new();
    for (&id, inlined) in wave.iter().zip(driver.map(wave, inline)) {
        let Some((outcome, mentions, body)) = inlined else { continue };
        if std::mem::replace(&mut module.function_mut(id).personality, outcome.personality) != outcome.personality {
            outcome.personality.into_iter().for_each(|value| {
                module.cx.for_each_global_in(value, &mut |other| graph.candidates[other.index()].uses += 1)
            });
        }
        graph.candidates[id.index()].nesting = outcome.nesting;
        graph.commit(module, id, body, mentions);
        driver
            .observer
            .after(Unit { pass: "inline", module, function: module[id].body().map(|body| (id, body)) }, true);
        changed.push(id);
    }
    graph.sweep(module);
    changed
}
