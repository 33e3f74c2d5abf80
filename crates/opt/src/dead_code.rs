//! `adce`: marks what has an effect and all that it uses, and removes the rest, dead cycles of phis
//! included. A stack slot that is only ever written is dead with its writes. Linear, and leaves the
//! control flow alone.

use irmill_analysis::{Env, LibraryTraits};
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

/// The new object that is all that an instruction affects, if there is one.
fn only_affects(env: &Env, body: &Body, inst: InstId) -> Option<InstId> {
    let pointer = match body[inst].op {
        Op::Store { ptr, .. } if !body[inst].flags.has(Flags::VOLATILE) => ptr,
        Op::Call(call) => match env.intrinsic(body, inst) {
            Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, args)) => args[0],
            Some(_) => env.bulk_access(body, inst)?.0.object,
            None if is_library(env, body, inst, LibraryTraits::Frees) => body[body[call].args][0],
            None => return None,
        },
        _ => return None,
    };
    let object = env.object(body, pointer).as_inst()?;
    (matches!(body[object].op, Op::Alloca { .. })
        || is_library(env, body, object, LibraryTraits::Allocates))
    .then_some(object)
}

fn is_library(env: &Env, body: &Body, inst: InstId, traits: LibraryTraits) -> bool {
    matches!(body[inst].op, Op::Call(call) if env.library_call(&body[call]).is_some_and(|function| function.traits == traits))
}

fn is_root(env: &Env, body: &Body, inst: InstId) -> bool {
    match env.intrinsic(body, inst) {
        Some((Intrinsic::Assume, [Value::TRUE])) => body[inst]
            .op
            .call()
            .is_some_and(|call| body[call].bundles.is_some()),
        _ => {
            !env.module.is_removable(body, inst)
                && !is_library(env, body, inst, LibraryTraits::Allocates)
        }
    }
}

pub fn remove_dead_code(env: &Env, body: &mut Body) -> bool {
    forward_and_remove_dead_code(env, body, Forwarding::default())
}

/// Applies the table to what is live as that is found, which saves a sweep over the body.
pub fn forward_and_remove_dead_code(
    env: &Env,
    body: &mut Body,
    mut forwarding: Forwarding,
) -> bool {
    let spare = body.inst_capacity();
    let mut live = vec![false; spare + 1];
    // Each instruction is pushed once. What is already live is written above the top, and dropped.
    let mut stack = vec![0; spare + 1];
    let mut top = 0;
    live[spare] = true;
    // The writes to each object, as linked lists: they come alive with it.
    let mut first_write = vec![u32::MAX; body.inst_capacity()];
    let mut writes = Vec::new();
    let may_have_effect = |inst: &Inst| {
        !matches!(
            inst.op,
            Op::Gep { .. }
                | Op::Binary { .. }
                | Op::ICmp { .. }
                | Op::Cast { .. }
                | Op::Phi(_)
                | Op::Br(_)
        )
    };
    for inst in body.insts_where(may_have_effect) {
        let is_branch = match body[inst].op {
            Op::Load { .. } if body[inst].is_plain_access() => continue,
            op => matches!(op, Op::CondBr { .. }),
        };
        if !is_branch && let Some(object) = only_affects(env, body, inst) {
            writes.push((
                inst,
                std::mem::replace(&mut first_write[object.index()], writes.len() as u32),
            ));
        } else if is_branch || is_root(env, body, inst) {
            live[inst.index()] = true;
            stack[top] = inst.index() as u32;
            top += 1;
        }
    }
    while top > 0 {
        top -= 1;
        let inst = InstId::from_index(stack[top] as usize);
        let mut mark = |index: usize| {
            stack[top] = index as u32;
            top += usize::from(!std::mem::replace(&mut live[index], true));
        };
        let mut is_stale = false;
        body.for_each_operand(inst, |operand| match forwarding.is_forwarded(operand) {
            true => is_stale = true,
            false => mark(operand.inst_index_or(spare)),
        });
        if is_stale {
            forwarding.resolve_operands(body, inst);
            body.for_each_operand(inst, |operand| mark(operand.inst_index_or(spare)));
        }
        let entry = |index: u32| writes.get(index as usize);
        for write in std::iter::successors(entry(first_write[inst.index()]), |write| entry(write.1))
        {
            mark(write.0.index());
        }
    }
    if !forwarding.is_empty() {
        forwarding.apply_to_records(body);
    }
    // A jump is always live, and has no operand to mark.
    let dead: Vec<InstId> = body
        .insts_where(Inst::may_use_insts)
        .filter(|inst| !live[inst.index()])
        .collect();
    for &inst in &dead {
        body.remove(inst);
    }
    !dead.is_empty()
}
