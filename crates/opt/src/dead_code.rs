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
    let mut stack = Vec::new();
    live[spare] = true;
    // The writes to each object, as linked lists: they come alive with it.
    let mut first_write = vec![u32::MAX; body.inst_capacity()];
    let mut writes = Vec::new();
    let mut count = 0;
    stack.reserve(spare);
    for inst in body.insts_by_number() {
        count += 1;
        let is_terminator = match body[inst].op {
            Op::Gep { .. } | Op::Binary { .. } | Op::ICmp { .. } | Op::Cast { .. } | Op::Phi(_) => {
                continue;
            }
            Op::Load { .. } if body[inst].is_plain_access() => continue,
            Op::Br(_) | Op::CondBr { .. } => true,
            _ => false,
        };
        if !is_terminator && let Some(object) = only_affects(env, body, inst) {
            writes.push((
                inst,
                std::mem::replace(&mut first_write[object.index()], writes.len() as u32),
            ));
        } else if is_terminator || is_root(env, body, inst) {
            live[inst.index()] = true;
            stack.push(inst);
        }
    }
    while let Some(inst) = stack.pop() {
        count -= 1;
        let mut mark = |index: usize| {
            if !std::mem::replace(&mut live[index], true) {
                stack.push(InstId::from_index(index));
            }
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
    stack.extend(
        body.insts_by_number()
            .filter(|inst| !live[inst.index()])
            .take(count),
    );
    for &inst in stack.iter() {
        body.remove(inst);
    }
    !stack.is_empty()
}
