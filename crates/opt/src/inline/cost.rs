//! What a callee would add to one caller. The walk folds what constant arguments decide, skips the
//! blocks that they rule out, and stops as soon as the threshold is passed.

use crate::fold::fold;
use irmill_analysis::Env;
use irmill_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicI32, Ordering};

const CALL: i32 = 5;
const VECTOR_ALLOWANCE: i32 = 120;

/// The greatest threshold that a callee is known to pass when nothing is known of its arguments. It
/// only saves walks, so it does not matter which thread finds it out.
#[derive(Default)]
pub struct TooLargeFor(AtomicI32);

/// What an instruction costs if the arguments make no difference to it.
fn cost_of(env: &Env, callee: &Body, inst: InstId) -> i32 {
    match callee[inst].op {
        Op::Phi(_)
        | Op::Br(_)
        | Op::Ret(_)
        | Op::Unreachable
        | Op::Alloca { .. }
        | Op::Freeze(_)
        | Op::ExtractValue { .. }
        | Op::InsertValue { .. } => 0,
        Op::Cast {
            op: CastOp::Trunc | CastOp::ZExt | CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr,
            ..
        } => 0,
        Op::ICmp { .. }
            if callee
                .next_inst(inst)
                .and_then(|next| env.intrinsic(callee, next))
                == Some((Intrinsic::Assume, &[inst.into()])) =>
        {
            0
        }
        Op::Switch { cases, .. } => 2 + callee[cases].len().min(1000) as i32,
        Op::Call(inner) | Op::Invoke { call: inner, .. } => {
            match env.module.intrinsic(callee[inner].callee) {
                Some(
                    Intrinsic::LifetimeStart
                    | Intrinsic::LifetimeEnd
                    | Intrinsic::Assume
                    | Intrinsic::NoAliasScopeDecl,
                ) => 0,
                Some(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset) => 3,
                Some(_) => 1,
                None if env
                    .module
                    .callee_name(callee[inner].callee)
                    .starts_with(b"llvm.") =>
                {
                    1
                }
                None => CALL + callee[callee[inner].args].len() as i32,
            }
        }
        _ => 1,
    }
}

/// `env` is the callee's.
pub fn is_within(
    env: &Env,
    callee: &Body,
    known: &TooLargeFor,
    caller: &Body,
    call: &Call,
    threshold: i32,
) -> bool {
    if threshold == i32::MAX {
        return true;
    }
    let mut constants = FxHashMap::<Value, Value>::default();
    // Pointers into the caller's slots, through which loads and stores will probably vanish.
    let mut into_slots = FxHashSet::<Value>::default();
    for (param, &arg) in (0..).map(Value::param).zip(&caller[call.args]) {
        if arg.is_constant() && !env.param_has(param, AttrKind::ByVal) {
            constants.insert(param, arg);
        } else if matches!(
            caller.def(env.address(caller, arg).base),
            Some(Inst {
                op: Op::Alloca { .. },
                ..
            })
        ) {
            into_slots.insert(param);
        }
    }
    let is_generic =
        constants.is_empty() && into_slots.is_empty() && !env.cx.signature(call.ty).varargs;
    if is_generic && threshold <= known.0.load(Ordering::Relaxed) {
        return false;
    }
    let mut left = threshold + CALL + 1 + caller[call.args].len() as i32;
    // Straight code also saves the branches around it.
    let mut bonus = threshold / 2;
    // Vectors cross a call in memory or lose their registers to it, so more of them are worth it.
    let mut vector_allowance = if threshold >= super::USUAL {
        VECTOR_ALLOWANCE
    } else {
        0
    };
    let mut queue = SmallVec::<[Block; 32]>::from_slice(&[callee.entry()]);
    let mut seen = SmallVec::<[bool; 128]>::from_elem(false, callee.block_capacity());
    let mut next = 0;
    while let Some(&block) = queue.get(next) {
        next += 1;
        for inst in callee.insts(block) {
            let constant = |value: Value| {
                if value.is_constant() {
                    Some(value)
                } else {
                    constants.get(&value).copied()
                }
            };
            if let Some(folded) = (!constants.is_empty())
                .then(|| fold(env, callee, inst, constant))
                .flatten()
            {
                constants.insert(inst.into(), folded);
                continue;
            }
            let decided = match callee[inst].op {
                Op::CondBr {
                    condition,
                    if_true,
                    if_false,
                } => constant(condition).map(|truth| {
                    if truth == Value::TRUE {
                        if_true
                    } else {
                        if_false
                    }
                }),
                Op::Switch {
                    value,
                    default,
                    cases,
                } => constant(value).map(|key| {
                    callee[cases]
                        .iter()
                        .find(|case| case.value == key)
                        .map_or(default, |case| case.block)
                }),
                _ => None,
            };
            left -= match callee[inst].op {
                _ if decided.is_some() => 0,
                Op::Gep { base, indices, .. }
                    if callee[indices]
                        .iter()
                        .all(|&index| constant(index).is_some()) =>
                {
                    if into_slots.contains(&base) {
                        into_slots.insert(inst.into());
                    }
                    0
                }
                Op::Load { ptr, .. } | Op::Store { ptr, .. } if into_slots.contains(&ptr) => 0,
                _ if callee[inst].ty.is_vector() && vector_allowance > 0 => {
                    vector_allowance -= cost_of(env, callee, inst);
                    0
                }
                _ => cost_of(env, callee, inst),
            };
            if callee[inst].op.is_terminator() {
                let before = queue.len();
                queue.extend(callee.successors(block).filter(|&to| {
                    decided.is_none_or(|only| only == to)
                        && !std::mem::replace(&mut seen[to.index()], true)
                }));
                bonus = if queue.len() > before + 1 { 0 } else { bonus };
            }
            if left + bonus < 0 {
                if is_generic {
                    known.0.fetch_max(threshold, Ordering::Relaxed);
                }
                return false;
            }
        }
    }
    true
}
