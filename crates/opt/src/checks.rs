//! `check-elimination` and `constraint-elimination`: remove the checks that the prover shows cannot
//! fail.
//!
//! A check is a `with.overflow` call, or a comparison of integers that decides whether to branch to
//! a block that never returns. All questions are asked of the function as it came; each answer is a
//! fact about its runs, so they can all be applied together, even where one check helped to prove
//! another. A comparison is decided only for its branch, since it may have other uses further up.

use crate::remarks::Remark;
use crate::{PassContext, Step};
use irmill_analysis::{Arithmetic, Connective, Env, Loops, Point, Prover, View};
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

const MAX_DEPTH: u32 = 3;
const THOROUGH_EFFORT: u32 = 5;

#[derive(Clone, Copy)]
enum Check {
    Overflow(InstId, Arithmetic),
    /// A part of a branch's condition, and its value when all is well.
    Comparison {
        branch: InstId,
        comparison: InstId,
        passes: bool,
    },
}

impl Check {
    fn inst(self) -> InstId {
        let (Self::Overflow(inst, _)
        | Self::Comparison {
            comparison: inst, ..
        }) = self;
        inst
    }

    fn name(self) -> &'static str {
        if let Self::Overflow(..) = self {
            "overflow check"
        } else {
            "bounds check"
        }
    }
}

/// Whether control that comes to a block is about to call something that does not return.
fn is_failure(env: &Env, body: &Body, mut block: Block) -> bool {
    for _ in 0..MAX_DEPTH {
        let end = body.terminator(block);
        match body[end].op {
            Op::Br(next) => block = next,
            Op::Unreachable => {
                return body
                    .prev_inst(end)
                    .is_some_and(|last| body[last].op.call().is_some());
            }
            Op::Invoke { call, .. } => return env.module.call_has(&body[call], AttrKind::NoReturn),
            _ => break,
        }
    }
    false
}

fn find_comparisons(
    env: &Env,
    body: &Body,
    branch: InstId,
    condition: Value,
    passes: bool,
    depth: u32,
    found: &mut Vec<Check>,
) {
    let connective = if depth > 0 {
        env.connective(body, condition)
    } else {
        None
    };
    match (connective, condition.as_inst()) {
        (Some(Connective::Not(inner)), _) => {
            find_comparisons(env, body, branch, inner, !passes, depth - 1, found)
        }
        (Some(Connective::Both { first, second, .. }), _) => {
            for part in [first, second] {
                find_comparisons(env, body, branch, part, passes, depth - 1, found);
            }
        }
        (None, Some(comparison)) => {
            // A test that two things are equal is an assertion or a match, and no bound.
            if let Op::ICmp { predicate, lhs, .. } = body[comparison].op
                && (!predicate.is_equality()
                    || body.type_of(env.module, lhs).is_int()
                        && passes == (predicate == IntPredicate::Ne))
            {
                found.push(Check::Comparison {
                    branch,
                    comparison,
                    passes,
                });
            }
        }
        _ => {}
    }
}

fn find_checks(env: &Env, body: &Body) -> Vec<Check> {
    let mut found = Vec::new();
    for inst in body.all_insts() {
        match body[inst].op {
            Op::Call(_) => found.extend(
                env.checked_call(body, inst)
                    .map(|checked| Check::Overflow(inst, checked)),
            ),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => {
                let fails = [if_true, if_false].map(|target| is_failure(env, body, target));
                if fails[0] != fails[1] {
                    find_comparisons(env, body, inst, condition, fails[1], MAX_DEPTH, &mut found);
                }
            }
            _ => {}
        }
    }
    found
}

/// A remark for each check of a module, for the case that steps which include the prover say
/// nothing about it.
pub fn unmentioned_checks(module: &Module, layout: &Layout, steps: &[Step]) -> Vec<Remark> {
    let is_proving = steps
        .iter()
        .any(|step| ["check-elimination", "constraint-elimination"].contains(&step.pass.name));
    let of_function = |(id, body)| {
        let remark = move |check: Check| {
            let message = format!(
                "{} gone before the prover ran: folded, merged with another, or unused",
                check.name()
            );
            Remark::at(id, body, check.inst(), message)
        };
        let env = Env::new(module, layout, id);
        let checks = if crate::pass::is_optimizable(&env, body) {
            find_checks(&env, body)
        } else {
            Vec::new()
        };
        checks.into_iter().map(remark)
    };
    if !is_proving {
        return Vec::new();
    }
    module.bodies().flat_map(of_function).collect()
}

pub fn eliminate_checks(cx: &PassContext, body: &mut Body) -> bool {
    eliminate(cx, body, false)
}

/// Tries harder, and also tries to decide every other comparison.
pub fn eliminate_constraints(cx: &PassContext, body: &mut Body) -> bool {
    eliminate(cx, body, true)
}

fn decide(prover: &mut Prover, body: &Body, at: InstId, comparison: InstId, truth: bool) -> bool {
    let Op::ICmp {
        predicate,
        lhs,
        rhs,
    } = body[comparison].op
    else {
        return false;
    };
    prover.holds(Point::before(at), predicate.given(truth), lhs, rhs)
}

fn eliminate(cx: &PassContext, body: &mut Body, is_thorough: bool) -> bool {
    let env = &cx.env;
    let mut checks = find_checks(env, body);
    if checks.is_empty() && !is_thorough {
        return false;
    }
    let (cfg, was_repaired) = crate::cfg::repair(body);
    checks.retain(|&check| {
        body.has_inst(if let Check::Comparison { branch, .. } = check {
            branch
        } else {
            check.inst()
        })
    });
    let dominators = cfg.dominators();
    let loops = Loops::of(body, &cfg);
    let remarks = cx.remarks;
    let effort = if is_thorough { THOROUGH_EFFORT } else { 1 };
    let mut prover = Prover::new(
        View {
            env,
            body,
            cfg: &cfg,
            dominators,
            loops: &loops,
        },
        effort,
        remarks.is_some(),
    );
    checks.retain(|&check| {
        let is_proved = match check {
            Check::Overflow(call, checked) => prover.fits(Point::before(call), checked),
            Check::Comparison {
                branch,
                comparison,
                passes,
            } => decide(&mut prover, body, branch, comparison, passes),
        };
        if let Some(remarks) = remarks {
            let message = match (is_proved, prover.missing_fact()) {
                (true, _) => format!(
                    "{} removed: it follows from {}",
                    check.name(),
                    prover.grounds()
                ),
                (false, Some(fact)) => format!("{} kept: cannot show that {fact}", check.name()),
                (false, None) => format!(
                    "{} kept: its operands are too wide or too involved",
                    check.name()
                ),
            };
            remarks.add(Remark::at(env.function, body, check.inst(), message));
        }
        is_proved
    });
    let comparisons = body
        .all_insts()
        .take_while(|_| is_thorough)
        .filter(|&inst| body[inst].ty == Type::I1);
    let decided: Vec<(InstId, bool)> = comparisons
        .filter_map(|inst| {
            Some((
                inst,
                [true, false]
                    .into_iter()
                    .find(|&truth| decide(&mut prover, body, inst, inst, truth))?,
            ))
        })
        .collect();
    let mut forwarding = Forwarding::default();
    let mut calls = Vec::new();
    for &check in &checks {
        match check {
            Check::Overflow(call, _) => calls.push(call),
            Check::Comparison {
                branch,
                comparison,
                passes,
            } => {
                let Op::CondBr {
                    condition,
                    if_true,
                    if_false,
                } = body[branch].op
                else {
                    continue;
                };
                let condition = assuming(
                    env,
                    &mut Builder::before(env.module, body, branch),
                    condition,
                    (comparison.into(), passes),
                    MAX_DEPTH,
                );
                body[branch].op = Op::CondBr {
                    condition,
                    if_true,
                    if_false,
                };
            }
        }
    }
    for &(inst, truth) in decided.iter() {
        forwarding.replace(body, inst, Value::bool(truth));
    }
    uncheck(env, body, &calls, &mut forwarding);
    forwarding.apply(body);
    was_repaired || !checks.is_empty() || !decided.is_empty()
}

/// A condition with one of its parts known.
fn assuming(
    env: &Env,
    builder: &mut Builder,
    condition: Value,
    known: (Value, bool),
    depth: u32,
) -> Value {
    let connective = if depth > 0 {
        env.connective(builder.body, condition)
    } else {
        None
    };
    match connective {
        _ if condition == known.0 => Value::bool(known.1),
        Some(Connective::Not(inner)) => match assuming(env, builder, inner, known, depth - 1) {
            new @ (Value::TRUE | Value::FALSE) => Value::bool(new == Value::FALSE),
            new if new != inner => builder.not(new),
            _ => condition,
        },
        Some(Connective::Both {
            is_and,
            first,
            second,
            ..
        }) => {
            let neutral = Value::bool(is_and);
            let decisive = Value::bool(!is_and);
            match [first, second].map(|part| assuming(env, builder, part, known, depth - 1)) {
                same if same == [first, second] => condition,
                parts if parts.contains(&decisive) => decisive,
                [only, other] | [other, only] if other == neutral => only,
                [a, b] if is_and => builder.select(a, b, decisive),
                [a, b] => builder.select(a, decisive, b),
            }
        }
        None => condition,
    }
}

/// Turns `with.overflow` calls that cannot overflow into flagged arithmetic.
pub fn uncheck(env: &Env, body: &mut Body, calls: &[InstId], forwarding: &mut Forwarding) {
    if calls.is_empty() {
        return;
    }
    let mut results = vec![None; body.inst_capacity()];
    for &call in calls {
        let Some(Arithmetic {
            op,
            lhs,
            rhs,
            flags,
        }) = env.checked_call(body, call)
        else {
            continue;
        };
        results[call.index()] =
            Some(Builder::before(env.module, body, call).binary_with(op, flags, lhs, rhs));
    }
    let mut is_needed = vec![false; results.len()];
    for user in body.all_insts().collect::<Vec<_>>() {
        let result_of = |value: Value| *results.get(value.as_inst()?.index())?;
        match body[user].op {
            Op::ExtractValue { aggregate, indices } if result_of(aggregate).is_some() => {
                let field = match result_of(aggregate) {
                    Some(result) if body[indices] == [0] => result,
                    _ => Value::FALSE,
                };
                forwarding.replace(body, user, field);
            }
            _ => body.for_each_operand(user, |operand| {
                result_of(operand)
                    .and(operand.as_inst())
                    .into_iter()
                    .for_each(|call| is_needed[call.index()] = true)
            }),
        }
    }
    for (&call, result) in calls
        .iter()
        .filter_map(|call| Some((call, results[call.index()]?)))
    {
        let mut pair = env.cx.aggregate(
            body[call].ty,
            &[
                env.cx.poison(body.type_of(env.module, result)),
                Value::FALSE,
            ],
        );
        if is_needed[call.index()] {
            pair = Builder::before(env.module, body, call).insert_value(pair, result, &[0]);
        }
        forwarding.replace(body, call, pair);
    }
}
