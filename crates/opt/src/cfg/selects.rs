//! Turns short branches into straight code: an `if` with cheap arms into selects, and two tests
//! that share a target into one. The arms' instructions keep their poison flags, since a select
//! does not pass on the arm that it drops.

use super::branches::weights;
use super::{drop_promises, set_terminator};
use crate::records;
use irmill_analysis::Env;
use irmill_ir::*;

/// The instructions and selects that may run in vain.
const BUDGET: usize = 4;
/// Where the branch's join stays, because other edges lead to it.
const SMALL_BUDGET: usize = 2;
/// Finding a phi's entry takes time in its length.
const MAX_JOIN_EDGES: usize = 64;

/// Unless `is_final`, only a choice of one value between two that are defined becomes a select.
pub fn flatten(env: &Env, body: &mut Body, cfg: &Cfg, is_final: bool) -> bool {
    let mut touched = vec![false; body.block_capacity()];
    let mut changed = false;
    for &head in cfg.reverse_postorder().iter().rev() {
        let branch = body.terminator(head);
        let Op::CondBr {
            if_true, if_false, ..
        } = body[branch].op
        else {
            continue;
        };
        let is_predictable =
            weights(env.cx, body, branch).is_some_and(|[a, b]| a.min(b) * 50 < a.max(b));
        if if_true == if_false
            || is_predictable
            || [head, if_true, if_false]
                .iter()
                .any(|block| touched[block.index()])
        {
            continue;
        }
        if to_selects(env, body, cfg, head, is_final)
            || is_final
                && [true, false]
                    .into_iter()
                    .any(|side| join_tests(env, body, cfg, head, side))
        {
            for block in [head, if_true, if_false].iter() {
                touched[block.index()] = true;
            }
            changed = true;
        }
    }
    changed
}

/// What it costs to run an arm whether or not it is taken.
fn speculation_cost(env: &Env, body: &Body, cfg: &Cfg, arm: Block) -> Option<usize> {
    let cost = |(index, inst): (usize, InstId)| match body[inst].op {
        op if op.is_terminator() => Some(0),
        _ if index > 2 * BUDGET || !env.is_speculatable(body, inst) => None,
        Op::Binary { op, .. }
            if op.is_division() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem) =>
        {
            None
        }
        Op::Call(_) if !body[inst].ty.is_int() => None,
        Op::Cast {
            op: CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr,
            ..
        }
        | Op::ExtractValue { .. }
        | Op::InsertValue { .. } => Some(0),
        _ => Some(1),
    };
    (cfg.predecessors(arm).len() == 1 && !body.is_address_taken(arm))
        .then(|| body.insts(arm).enumerate().map(cost).sum())?
}

/// Empties an arm that is about to be skipped, and returns its debug records.
fn hoist(env: &Env, body: &mut Body, arm: Block, before: InstId) -> Vec<DebugRecord> {
    while let Some(inst) = body
        .first_inst(arm)
        .filter(|&inst| !body[inst].op.is_terminator())
    {
        records::hoist(body, inst, before);
        drop_promises(env, body, inst);
    }
    let skipped = records::records_in(body, [arm]);
    records::append(body, before, &records::unknowns(env.cx, &skipped));
    skipped
}

fn to_selects(env: &Env, body: &mut Body, cfg: &Cfg, head: Block, is_final: bool) -> bool {
    let branch = body.terminator(head);
    let Op::CondBr {
        condition,
        if_true,
        if_false,
    } = body[branch].op
    else {
        return false;
    };
    // For each side: the join, the block that leads to it, and the cost on the way.
    let through = |arm: Block| match body[body.terminator(arm)].op {
        Op::Br(join) => Some((join, arm, speculation_cost(env, body, cfg, arm)?)),
        _ => None,
    };
    let ((join, true_end, true_cost), (_, false_end, false_cost)) =
        match (through(if_true), through(if_false)) {
            (Some(a), Some(b)) if a.0 == b.0 => (a, b),
            (Some(a), _) if a.0 == if_false => (a, (if_false, head, 0)),
            (_, Some(b)) if b.0 == if_true => ((if_true, head, 0), b),
            _ => return false,
        };
    let edges_in = cfg.predecessors(join).len();
    let choice = |body: &Body, edges| {
        body.incoming(edges, true_end)
            .zip(body.incoming(edges, false_end))
    };
    if edges_in > MAX_JOIN_EDGES || join == head {
        return false;
    }
    let select_cost = |(phi, edges): (InstId, _)| match choice(body, edges) {
        Some((a, b)) if a == b => 0,
        Some((a, b))
            if !is_final && (env.cx.is_undef_or_poison(a) || env.cx.is_undef_or_poison(b)) =>
        {
            2 * BUDGET
        }
        _ if body[phi].ty.is_aggregate() => 2 * BUDGET,
        _ => 1,
    };
    let selects = body.phis(join).map(select_cost).sum::<usize>();
    let speculated = true_cost + false_cost;
    if selects > if is_final { 3 } else { 1 }
        || if edges_in == 2 {
            speculated > BUDGET
        } else {
            speculated + selects > SMALL_BUDGET
        }
    {
        return false;
    }
    for arm in [true_end, false_end].into_iter().filter(|&arm| arm != head) {
        hoist(env, body, arm, branch);
    }
    body.for_each_phi(join, |body, _, edges| {
        let Some((a, b)) = choice(body, edges) else {
            return;
        };
        let value = if a == b {
            a
        } else {
            Builder::before(env.module, body, branch).select(condition, a, b)
        };
        body.list_retain(edges, |edge| edge.block != head);
        body.list_push(edges, Edge { value, block: head });
    });
    set_terminator(body, branch, Op::Br(join));
    true
}

/// Where the side `side` of a branch only tests again, and one result of that leads where the other
/// side does.
fn join_tests(env: &Env, body: &mut Body, cfg: &Cfg, head: Block, side: bool) -> bool {
    let branch = body.terminator(head);
    let Op::CondBr {
        condition: first,
        if_true,
        if_false,
    } = body[branch].op
    else {
        return false;
    };
    let (inner, shared) = if side {
        (if_true, if_false)
    } else {
        (if_false, if_true)
    };
    let second_branch = body.terminator(inner);
    let Op::CondBr {
        condition: second,
        if_true,
        if_false,
    } = body[second_branch].op
    else {
        return false;
    };
    let other = if if_true == shared { if_false } else { if_true };
    let fits = (if_true == shared) != (if_false == shared)
        && other != head
        && shared != head
        && body.attachments(second_branch).is_empty()
        && body
            .insts(inner)
            .take(2 * BUDGET)
            .all(|inst| !matches!(body[inst].op, Op::Load { .. }))
        && speculation_cost(env, body, cfg, inner).is_some_and(|cost| cost <= SMALL_BUDGET)
        && cfg
            .predecessors(shared)
            .len()
            .max(cfg.predecessors(other).len())
            <= MAX_JOIN_EDGES
        && body
            .phis(shared)
            .all(|(_, edges)| body.incoming(edges, head) == body.incoming(edges, inner));
    if !fits {
        return false;
    }
    let skipped = hoist(env, body, inner, branch);
    if cfg.predecessors(other).len() == 1 {
        body.prepend_records(records::top_of(body, other), &skipped);
    }
    // The first test decides alone as the value that leads the second test to the shared target.
    let decided = Value::bool(if_true == shared);
    let mut builder = Builder::before(env.module, body, branch);
    let condition = if side {
        builder.select(first, second, decided)
    } else {
        builder.select(first, decided, second)
    };
    body.for_each_phi(other, |body, _, edges| {
        if let Some(value) = body.incoming(edges, inner) {
            body.list_push(edges, Edge { value, block: head });
        }
    });
    set_terminator(
        body,
        branch,
        Op::CondBr {
            condition,
            if_true,
            if_false,
        },
    );
    true
}
