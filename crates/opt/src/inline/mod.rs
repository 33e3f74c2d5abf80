//! `inline`: copies the bodies of small callees, and of local functions that have one caller, into
//! a function.
//!
//! Callees have been simplified and have had their own calls inlined, so one look at each call is
//! enough. Only what `alwaysinline` demands is followed into the copies, and the calls of a callee
//! with other target features, which it may have been unable to inline.

mod compatible;
mod cost;

mod locations;
mod splice;

use crate::cfg::repair;
pub use compatible::changes_code;
use compatible::{inherit, is_compatible, keeps_call_abi};
use irmill_analysis::{Env, Frequencies, Loops};
use irmill_ir::*;
use irmill_target::Target;
use splice::Splicer;
use std::cell::OnceCell;
use std::sync::OnceLock;

/// Thresholds, in instructions.
const USUAL: i32 = 50;
const HINTED: i32 = 70;
const FOR_SIZE: i32 = 10;
const COLD: i32 = 9;
const ONLY_CALL: i32 = 3000;
const ONLY_COLD_CALL: i32 = 60;
/// A callee this short is inlined wherever it is called.
const TINY: usize = 4;
/// A call is cold if it runs less often than this for each call of its caller.
const COLD_FREQUENCY: f32 = 0.02;
const LARGE: usize = 600;
/// A caller grows to at most so many instructions, unless `alwaysinline` demands more.
const MAX_CALLER: usize = 40_000;
/// How many functions that each have one caller may be nested in one. Each level is optimized
/// again.
const MAX_NESTING: u8 = 10;
/// The most bytes of slots that a callee may add to each frame of a recursion.
const MAX_RECURSIVE_SLOTS: u64 = 1024;
const MAX_ITERATIONS: usize = 16;
const MAX_WEIGHED_ITERATIONS: usize = 3;

/// What the inliner knows about each global, by its index.
#[derive(Default)]
pub struct Candidate {
    /// How often the module mentions it.
    pub uses: u32,
    pub nesting: u8,
    pub is_recursive: bool,
    /// Whether its body can be spliced at will, and when that is forced.
    can_splice: [OnceLock<bool>; 2],
    too_large_for: cost::TooLargeFor,
}

impl Candidate {
    fn has_only_call(&self, module: &Module, id: GlobalId) -> bool {
        self.uses == 1 && module[id].linkage.is_local() && self.nesting < MAX_NESTING
    }

    /// Whether a function will probably be inlined into its only caller, however well it is
    /// simplified.
    pub fn goes_into_caller(&self, module: &Module, id: GlobalId, body: &Body) -> bool {
        self.has_only_call(module, id)
            && (ONLY_COLD_CALL..ONLY_CALL).contains(&(body.inst_capacity() as i32))
    }

    /// Whether a function is too large to be copied, however well it is simplified.
    pub fn stays_out(&self, env: &Env, body: &Body) -> bool {
        // Rust passes vectors through memory, so code of intrinsics shrinks many times over.
        let may_shrink = || {
            body.inst_capacity() <= 8 * LARGE
                && body.insts_by_number().any(|inst| body[inst].ty.is_vector())
        };
        body.inst_capacity() > LARGE && !env.has(AttrKind::AlwaysInline) && !may_shrink()
    }

    pub fn forget_body(&mut self) {
        self.can_splice = Default::default();
        self.too_large_for = Default::default();
    }
}

/// What inlining changed outside the caller's body.
#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub personality: Option<Value>,
    /// The caller's function attributes, if it has taken on some of a callee's.
    pub attrs: Option<AttrSet>,
    pub nesting: u8,
}

pub fn is_forced(module: &Module, call: &Call) -> bool {
    let own = module.cx.attrs(call.attrs).function;
    module.call_has(call, AttrKind::AlwaysInline) && !module.cx.has_attr(own, AttrKind::NoInline)
}

/// Whether a function may be removed once inlining has taken its last use.
pub fn is_disposable(global: &Global) -> bool {
    let only_describes = |attachment: &Attachment| attachment.kind == MdKind::DBG;
    global.body().is_some()
        && global.linkage.is_local()
        && global.comdat.is_none()
        && global.attachments.iter().all(only_describes)
}

/// Whether anything may be inlined into a function. Always true of an optimizable one.
pub fn admits_callees(env: &Env, body: &Body) -> bool {
    !env.has(AttrKind::Naked)
        && !body.passes_labels()
        && body
            .insts_where(|inst| inst.ty == Type::TOKEN)
            .next()
            .is_none()
}

/// The function that an instruction calls, if it may be inlined there, and whether that is forced.
fn wanted_callee(
    env: &Env,
    body: &Body,
    inst: InstId,
    weighs_calls: bool,
) -> Option<(GlobalId, bool)> {
    let module = env.module;
    let (Op::Call(call) | Op::Invoke { call, .. }) = body[inst].op else {
        return None;
    };
    let (call, id) = (&body[call], body[call].callee.as_global()?);
    let callee = module[id].body()?;
    let is_forced = is_forced(module, call);
    if id == env.function
        || module[id].ty != call.ty
        || call.bundles.is_some()
        || module.function(id).convention != call.convention
    {
        return None;
    }
    let is_wanted = if is_forced {
        // A chain of forced tail calls must not grow the stack.
        call.tail != TailKind::MustTail || !splice::has_forced_tail_call(callee)
    } else {
        weighs_calls
            && call.tail != TailKind::MustTail
            && !module.call_has(call, AttrKind::NoInline)
            && !env.may_be_replaced(id)
    };
    is_wanted.then_some((id, is_forced))
}

pub fn has_forced_call(env: &Env, body: &Body) -> bool {
    body.calls_by_number()
        .any(|inst| wanted_callee(env, body, inst, false).is_some())
}

fn usual_threshold(env: &Env, call: &Call) -> i32 {
    if env.is_for_size() {
        FOR_SIZE
    } else if env.module.call_has(call, AttrKind::InlineHint) {
        HINTED
    } else {
        USUAL
    }
}

/// With `only_forced`, inlines just what is `alwaysinline`.
pub fn inline_calls(
    env: &Env,
    target: &Target,
    body: &mut Body,
    candidates: &[Candidate],
    only_forced: bool,
) -> Outcome {
    let module = env.module;
    let own = env.module.function(env.function);
    let mut outcome = Outcome {
        personality: own.personality,
        attrs: None,
        nesting: candidates[env.function.index()].nesting,
        changed: false,
    };
    // Its calls are about to be many.
    let is_copied = env.has(AttrKind::AlwaysInline) && candidates[env.function.index()].uses > 1;
    let features = |id| {
        env.cx.string_attr(
            env.cx.attrs(module.function(id).attrs).function,
            "target-features",
        )
    };
    let is_recursive = candidates[env.function.index()].is_recursive;
    let mut weighs_calls = !only_forced;
    for iteration in 0..MAX_ITERATIONS {
        let cfg = repair(body).0;
        let frequencies = OnceCell::new();
        let estimate = || {
            let mut frequencies = Frequencies::default();
            frequencies.compute(
                module,
                body,
                &cfg,
                &Loops::new(body, &cfg, cfg.dominators()),
            );
            frequencies
        };
        let mut size = body.inst_capacity();
        let sites: Vec<_> = body
            .all_insts()
            .filter_map(|inst| Some((inst, wanted_callee(env, body, inst, weighs_calls)?)))
            .collect();
        // Little is optimized around a `setjmp`, so callees are better off where they are.
        let has_setjmp = OnceCell::new();
        let calls_setjmp = || {
            body.calls_by_number()
                .any(|inst| env.returns_twice(body, inst))
        };
        let mut chosen = Vec::new();
        let mut has_forced = false;
        for (inst, (id, is_forced)) in sites {
            let (Some(callee), Some(call)) = (module[id].body(), body[inst].op.call()) else {
                continue;
            };
            let call = &body[call];
            let candidate = &candidates[id.index()];
            let is_only_call = candidate.has_only_call(module, id) && !is_copied && iteration == 0;
            if callee.inst_capacity() > LARGE
                && !is_forced
                && !is_only_call
                && !body[call.args].iter().any(|arg| arg.is_constant())
            {
                continue;
            }
            let is_cold = !is_forced
                && callee.inst_capacity() > TINY
                && (module.call_has(call, AttrKind::Cold)
                    || body.block_of(inst) != body.entry()
                        && frequencies.get_or_init(estimate).of(body.block_of(inst))
                            < COLD_FREQUENCY);
            let threshold = match () {
                () if is_forced => i32::MAX,
                () if is_only_call && *has_setjmp.get_or_init(calls_setjmp) => COLD,
                () if is_only_call && is_cold => ONLY_COLD_CALL,
                () if is_only_call => ONLY_CALL,
                () if is_cold => COLD,
                () => usual_threshold(env, call),
            };
            let room = if is_forced {
                50 * MAX_CALLER
            } else {
                MAX_CALLER
            };
            if size + callee.inst_capacity() <= room
                && cost::is_within(
                    &Env::new(module, env.layout, id),
                    callee,
                    &candidate.too_large_for,
                    body,
                    call,
                    threshold,
                )
                && is_compatible(env, target, id, outcome.personality, is_forced)
                && *candidate.can_splice[usize::from(is_forced)]
                    .get_or_init(|| splice::can_splice(env, id, callee, is_forced))
                && keeps_call_abi(env, id, callee)
                && (is_forced
                    || !is_recursive
                    || splice::frame_bytes(env, callee) <= MAX_RECURSIVE_SLOTS)
            {
                if is_forced {
                    let attrs = inherit(env, outcome.attrs.unwrap_or(env.attrs.function), id);
                    outcome.attrs = (attrs != env.attrs.function).then_some(attrs);
                }
                size += callee.inst_capacity();
                outcome.personality = outcome.personality.or(module.function(id).personality);
                outcome.nesting = outcome.nesting.max(if is_only_call {
                    candidate.nesting + 1
                } else {
                    0
                });
                chosen.push((inst, id, callee));
                has_forced |= is_forced;
            }
        }
        drop(cfg);
        if chosen.is_empty() {
            break;
        }
        weighs_calls &= chosen
            .iter()
            .any(|&(_, id, _)| features(id) != features(env.function));
        weighs_calls &= iteration < MAX_WEIGHED_ITERATIONS;
        // From the end backwards, so that splitting a block never moves an instruction twice.
        let mut splicer = Splicer::new(env, body);
        for (inst, id, callee) in chosen.into_iter().rev() {
            splicer.splice(inst, id, callee);
        }
        splicer.finish();
        outcome.changed = true;
        if !weighs_calls && !has_forced {
            break;
        }
    }
    outcome
}
