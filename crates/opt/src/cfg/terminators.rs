//! Simplifies each terminator on its own: constant conditions, edges into `unreachable`, calls that
//! do not return, and `invoke`s that have nothing to catch.

use irmill_analysis::Env;
use irmill_ir::*;

/// Changes a terminator in place. Its edges must be among the old ones.
pub fn set_terminator(body: &mut Body, terminator: InstId, op: Op) {
    body[terminator] = Inst::void(op);
    // The one edge that is left may close another loop than the one that the hints are about.
    let keeps_hints = !matches!(op, Op::Unreachable | Op::Br(_));
    body.retain_attachments(terminator, |attachment| {
        attachment.kind == MdKind::LOOP && keeps_hints
    });
}

fn is_dead_end(body: &Body, block: Block) -> bool {
    body[body.first_non_phi(block)].op == Op::Unreachable
}

/// Whether a landing pad only lets the exception go on, or says that none comes.
fn does_nothing(env: &Env, body: &Body, block: Block) -> bool {
    let pad = body.first_non_phi(block);
    let is_marker = |inst| matches!(env.intrinsic(body, inst), Some((Intrinsic::LifetimeEnd, _)));
    let next = std::iter::successors(body.next_inst(pad), |&inst| body.next_inst(inst))
        .find(|&inst| !is_marker(inst));
    matches!(body[pad].op, Op::LandingPad(clauses) if body[clauses].is_empty())
        && next.is_some_and(|next| {
            body[next].op == Op::Resume(pad.into()) || body[next].op == Op::Unreachable
        })
}

pub fn fold(env: &Env, body: &mut Body, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.reverse_postorder().iter().rev() {
        changed |= trim_dead_end(env, body, block);
        let terminator = body.terminator(block);
        let simpler = match body[terminator].op {
            Op::Br(target) if is_dead_end(body, target) => Op::Unreachable,
            Op::CondBr { condition, .. }
            | Op::Switch {
                value: condition, ..
            } if env.cx.is_undef_or_poison(condition) => Op::Unreachable,
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => match condition {
                Value::TRUE => Op::Br(if_true),
                Value::FALSE => Op::Br(if_false),
                _ if if_true == if_false || is_dead_end(body, if_false) => Op::Br(if_true),
                _ if is_dead_end(body, if_true) => Op::Br(if_false),
                _ => continue,
            },
            Op::Switch { .. } => {
                changed |= fold_switch(env, body, terminator);
                continue;
            }
            Op::Invoke {
                call,
                normal,
                unwind,
            } if !env.module.call_may_unwind(&body[call]) || does_nothing(env, body, unwind) => {
                body[terminator].op = Op::Call(call);
                body.retain_attachments(terminator, |attachment| attachment.kind != MdKind::PROF);
                let jump = body.append(block, Inst::void(Op::Br(normal)), body.source(terminator));
                body.set_location(jump, body.location(terminator));
                changed = true;
                continue;
            }
            _ => continue,
        };
        set_terminator(body, terminator, simpler);
        changed = true;
    }
    changed
}

/// Ends each block after a call that never returns.
pub fn cut_after_noreturn(env: &Env, body: &mut Body) -> bool {
    let ends = |&inst: &InstId| match body[inst].op {
        Op::Call(call) if body[call].tail != TailKind::MustTail => {
            body.next_inst(inst)
                .is_some_and(|next| body[next].op != Op::Unreachable)
                && match env.intrinsic(body, inst) {
                    Some((Intrinsic::Assume, args)) => args == [Value::FALSE],
                    Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)) => false,
                    _ => env.module.call_has(&body[call], AttrKind::NoReturn),
                }
        }
        _ => false,
    };
    let calls: Vec<InstId> = body.calls_by_number().filter(ends).collect();
    let old_blocks = body.block_capacity();
    for &call in &calls {
        // What is cut off may have uses in blocks that are now unreachable, so it goes with them.
        let block = body.block_of(call);
        if block.index() >= old_blocks {
            continue;
        }
        let rest = body.add_block_after(block);
        if let Some(next) = body.next_inst(call) {
            body.move_tail(next, rest);
        }
        body.append(block, Inst::void(Op::Unreachable), body.source(call));
    }
    !calls.is_empty()
}

/// Removes what can only lead to an `unreachable`.
fn trim_dead_end(env: &Env, body: &mut Body, block: Block) -> bool {
    let mut changed = false;
    let last = body.terminator(block);
    while body[last].op == Op::Unreachable
        && let Some(before) = body.prev_inst(last)
        && !body[before].op.is_pad()
        && !body[before].op.is_phi()
        && env.always_continues(body, before)
    {
        body.remove(before);
        changed = true;
    }
    changed
}

/// The only case that leads elsewhere than all others, and where those lead.
fn odd_one_out(cases: &[Edge]) -> Option<(Edge, Block)> {
    cases
        .iter()
        .take(2)
        .map(|case| case.block)
        .rev()
        .find_map(|usual| {
            let mut others = cases.iter().filter(|case| case.block != usual);
            match (others.next(), others.next()) {
                (Some(&odd), None) => Some((odd, usual)),
                _ => None,
            }
        })
}

/// The least key and the number of keys, if they have no gaps, are not all that there are, and
/// share their target.
fn span(cx: &Context, cases: &[Edge]) -> Option<(Value, i64)> {
    if !cases.iter().all(|case| case.block == cases[0].block) {
        return None;
    }
    let keys = cases
        .iter()
        .map(|case| Some((cx.as_u64(case.value)?, case.value)))
        .collect::<Option<Vec<_>>>()?;
    let least = keys.iter().min_by_key(|key| key.0)?;
    let most = keys.iter().map(|key| key.0).max()?;
    let is_part = cx.as_int(least.1)?.bits() > keys.len().ilog2();
    (most - least.0 == keys.len() as u64 - 1 && is_part).then_some((least.1, keys.len() as i64))
}

/// Replaces a switch on the order of two values with two comparisons of them.
fn branch_three_ways(
    env: &Env,
    body: &mut Body,
    switch: InstId,
    less: IntPredicate,
    [a, b]: [Value; 2],
    [if_less, if_equal, if_greater]: [Block; 3],
) {
    let head = body.block_of(switch);
    let rest = body.add_block_after(head);
    let mut builder = Builder::before(env.module, body, switch);
    let is_less = builder.icmp(less, a, b);
    builder.move_to_end(rest);
    let is_equal = builder.icmp(IntPredicate::Eq, a, b);
    builder.cond_br(is_equal, if_equal, if_greater);
    for target in [if_equal, if_greater] {
        body.for_each_phi(target, |body, _, edges| {
            if let Some(value) = body.incoming(edges, head) {
                body.list_push(edges, Edge { value, block: rest });
            }
        });
    }
    set_terminator(
        body,
        switch,
        Op::CondBr {
            condition: is_less,
            if_true: if_less,
            if_false: rest,
        },
    );
}

fn fold_switch(env: &Env, body: &mut Body, switch: InstId) -> bool {
    let Op::Switch {
        value,
        default,
        cases,
    } = body[switch].op
    else {
        return false;
    };
    if env.cx.as_int(value).is_some() {
        set_terminator(
            body,
            switch,
            Op::Br(
                body[cases]
                    .iter()
                    .find(|case| case.value == value)
                    .map_or(default, |case| case.block),
            ),
        );
        return true;
    }
    if let Some((three_way @ (Intrinsic::SCmp | Intrinsic::UCmp), &[a, b])) =
        value.as_inst().and_then(|def| env.intrinsic(body, def))
    {
        let target = |order| {
            body[cases]
                .iter()
                .find(|case| env.cx.as_i64(case.value) == Some(order))
                .map_or(default, |case| case.block)
        };
        branch_three_ways(
            env,
            body,
            switch,
            IntPredicate::Ult.with_sign(three_way == Intrinsic::SCmp),
            [a, b],
            [-1, 0, 1].map(target),
        );
        return true;
    }
    let is_open = !is_dead_end(body, default);
    let kept: Vec<Edge> = body[cases]
        .iter()
        .copied()
        .filter(|case| case.block != default && !is_dead_end(body, case.block))
        .collect();
    let test = |body: &mut Body, case: Edge, other: Block| {
        let condition =
            Builder::before(env.module, body, switch).icmp(IntPredicate::Eq, value, case.value);
        Op::CondBr {
            condition,
            if_true: case.block,
            if_false: other,
        }
    };
    let op = match kept[..] {
        [] => Op::Br(default),
        [first, ..] if !is_open && kept.iter().all(|case| case.block == first.block) => {
            Op::Br(first.block)
        }
        [only] => test(body, only, default),
        [first, ..] => {
            if !is_open && let Some((odd, usual)) = odd_one_out(&kept) {
                test(body, odd, usual)
            } else if let Some((least, count)) = span(env.cx, &kept) {
                let mut builder = Builder::before(env.module, body, switch);
                let distance = builder.sub(value, least);
                let condition =
                    builder.icmp(IntPredicate::Ult, distance, builder.int_like(value, count));
                Op::CondBr {
                    condition,
                    if_true: first.block,
                    if_false: default,
                }
            } else if kept.len() < body[cases].len() {
                Op::Switch {
                    value,
                    default,
                    cases: body.list(&kept),
                }
            } else {
                return false;
            }
        }
    };
    set_terminator(body, switch, op);
    true
}
