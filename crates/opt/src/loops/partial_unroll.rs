//! `loop-partial-unroll`: puts a loop that does several iterations between tests in front of a
//! small counted loop, which takes the iterations that remain.
//!
//! ```text
//! guard:   too few iterations? ────────────┐
//! copies:  the body, `factor` times        │
//!          another whole group? ── copies  │
//! rest:    the last copy's own test ── exit│
//! the old loop ◄───────────────────────────┘
//! ```
//!
//! The copies stop by the counter that the loop's test reads. That counter is not poison, and
//! takes no value twice before the loop ends, or it would never end.

use super::{Nest, compute};
use crate::PassContext;
use crate::cfg::set_terminator;
use crate::copies::{Copies, copy_cost};
use crate::vectorize::advanced;
use irmill_analysis::{Env, Evolution, Formula, LoopId};
use irmill_ir::*;

/// The cost of all copies together.
const MAX_COST: usize = 36;
const MAX_COUNT_COST: usize = 6;

struct Plan {
    preheader: Block,
    block: Block,
    counter: InstId,
    step: i64,
    /// Whether the test reads the counter after its step.
    tests_next: bool,
    iterations: Formula,
    factor: u64,
}

pub fn unroll_partly(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if env.is_for_size()
        || !body.flow().has_cycle()
        || env.layout.index_type(Type::PTR) != Type::I64
    {
        return false;
    }
    if !body
        .blocks()
        .any(|block| small_loop_cost(env, body, block).is_some())
    {
        return false;
    }
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let mut evolution = nest.evolution(env, body);
    let plans: Vec<Plan> = nest
        .loops
        .inner_first()
        .filter_map(|id| plan(env, body, &nest, &mut evolution, id))
        .collect();
    drop(nest);
    if plans.is_empty() {
        return false;
    }
    // All counts first, since one may name what another loop defines.
    let guards: Vec<_> = plans.iter().map(|plan| guard(env, body, plan)).collect();
    let mut copies = Copies::default();
    for (plan, guard) in plans.iter().zip(guards) {
        cx.remark(body, body.terminator(plan.block), || {
            format!("loop unrolled {} times", plan.factor)
        });
        unroll(env, body, &mut copies, plan, guard);
    }
    copies.finish(env, body);
    true
}

/// The cost of a block that is a loop by itself, if it is worth copying.
fn small_loop_cost(env: &Env, body: &Body, block: Block) -> Option<usize> {
    let branch = body.terminator(block);
    let Op::CondBr {
        if_true, if_false, ..
    } = body[branch].op
    else {
        return None;
    };
    if (if_true == block) == (if_false == block) || body.insts(block).nth(MAX_COST).is_some() {
        return None;
    }
    let is_left_alone = [
        "llvm.loop.unroll.disable",
        "llvm.loop.unroll.runtime.disable",
        crate::vectorize::VECTORIZED,
    ]
    .iter()
    .any(|name| env.loop_hint(body, branch, name).is_some());
    // Beside these, the test costs nothing.
    let is_slow = |inst: InstId| match body[inst].op {
        Op::Binary { op, .. } => op.is_division() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem),
        Op::Load { .. } | Op::Store { .. } => !body[inst].is_plain_access(),
        Op::Call(_) => !env.is_speculatable(body, inst),
        _ => env.module.inst_memory(body, inst) != ModRef::NONE,
    };
    if is_left_alone || body.insts(block).any(is_slow) {
        return None;
    }
    // The counter's step, its test and the branch are not repeated.
    let cost = copy_cost(env, body, &[block])?.saturating_sub(3).max(1);
    (2 * cost <= MAX_COST).then_some(cost)
}

fn plan(
    env: &Env,
    body: &Body,
    nest: &Nest,
    evolution: &mut Evolution,
    id: LoopId,
) -> Option<Plan> {
    let (preheader, block) = nest.simple_loop(body, id)?;
    let cost = small_loop_cost(env, body, block)?;
    let Op::CondBr { condition, .. } = body[body.terminator(block)].op else {
        return None;
    };
    let Op::ICmp { lhs, rhs, .. } = body.def(condition)?.op else {
        return None;
    };
    let tested = match [lhs, rhs].map(|side| nest.loops.is_invariant(body, id, side)) {
        [false, true] => lhs,
        [true, false] => rhs,
        _ => return None,
    };
    let (counter, _) = body.phis(block).find(|&(phi, edges)| {
        tested == phi.into() || body.incoming(edges, block) == Some(tested)
    })?;
    let step = evolution.recurrence_in(id, counter.into())?.step;
    let step = evolution.as_signed(step).filter(|&step| step != 0)?;
    let most = evolution
        .counts(id)?
        .max
        .map_or(u64::MAX, |max| max.saturating_add(1));
    let factor = [4, 2]
        .into_iter()
        .find(|&factor| cost * factor as usize <= MAX_COST && 4 * factor <= most)?;
    let iterations = evolution
        .iterations(id)
        .filter(|count| count.cost() <= MAX_COUNT_COST)?;
    let tests_next = tested != counter.into();
    Some(Plan {
        preheader,
        block,
        counter,
        step,
        tests_next,
        iterations,
        factor,
    })
}

/// Whether there is a whole group of iterations, and what the tested counter is in the last
/// iteration of the last.
fn guard(env: &Env, body: &mut Body, plan: &Plan) -> [Value; 2] {
    let Op::Phi(edges) = body[plan.counter].op else {
        unreachable!("a counter is a phi");
    };
    let start = body
        .incoming(edges, plan.preheader)
        .expect("the preheader has an entry");
    let end = body.terminator(plan.preheader);
    let mut builder = Builder::before(env.module, body, end);
    let iterations = compute(&mut builder, &plan.iterations);
    let mut steps = builder.and(
        iterations,
        builder.int_like(iterations, -(plan.factor as i64)),
    );
    let has_group = builder.icmp(IntPredicate::Ne, steps, builder.int_like(steps, 0));
    if !plan.tests_next {
        steps = builder.add(steps, builder.int_like(steps, -1));
    }
    [has_group, advanced(&mut builder, start, plan.step, steps)]
}

fn unroll(env: &Env, body: &mut Body, copies: &mut Copies, plan: &Plan, guard: [Value; 2]) {
    let [has_group, last_value] = guard;
    let (preheader, block) = (plan.preheader, plan.block);
    let Some(exit) = body.successors(block).find(|&to| to != block) else {
        return;
    };
    let first = copies.copy(body, &[block], &[preheader], preheader)[0];
    let mut last = first;
    for _ in 1..plan.factor {
        let next = copies.copy(body, &[block], &[last], last)[0];
        body.remove_phi_edge(block, last);
        body.remove_phi_edge(exit, last);
        set_terminator(body, body.terminator(last), Op::Br(next));
        last = next;
    }
    let onward = |(_, edges)| body.incoming(edges, last);
    let carried: Vec<Value> = body.phis(block).filter_map(onward).collect();
    let position = body
        .phis(block)
        .position(|(phi, _)| phi == plan.counter)
        .unwrap_or(0);
    let tested = match body.phis(last).nth(position) {
        Some((phi, _)) if !plan.tests_next => phi.into(),
        _ => carried[position],
    };
    let phis: Vec<_> = body.phis(first).map(|(_, edges)| edges).collect();
    for (edges, value) in phis.into_iter().zip(carried) {
        body.list_push(edges, Edge { value, block: last });
    }

    let own_test = body.terminator(last);
    let rest = body.split_block(own_test);
    let mut builder = Builder::before(env.module, body, own_test);
    builder.move_to_end(last);
    let is_done = builder.icmp(IntPredicate::Eq, tested, last_value);
    let branch = builder.cond_br(is_done, rest, first);
    for branch in [branch, body.terminator(block)] {
        super::add_hint(env.cx, body, branch, "llvm.loop.unroll.disable", None);
    }
    let pick = Op::CondBr {
        condition: has_group,
        if_true: first,
        if_false: block,
    };
    set_terminator(body, body.terminator(preheader), pick);
}
