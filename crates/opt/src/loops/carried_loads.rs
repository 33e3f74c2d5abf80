//! `loop-load-elim`: a load of what the iteration before has stored becomes a phi of the stored
//! value, as in `a[i] = a[i - 1] * k`. The first iteration's load moves to the preheader.
//!
//! Another store may get in between. If it moves by the same step, its distance never changes, so
//! one test before the loop decides, and the load stays on a path for when that test fails.

use super::{Nest, compute_address};
use crate::PassContext;
use irmill_analysis::{Aliases, Env, Evolution, Formula, LoopId};
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

const MAX_INSTRUCTIONS: usize = 200;
const MAX_WRITES: usize = 8;

const MAX_RIVALS: usize = 3;

/// A store that may change what is carried, unless it starts more than `reach` bytes from the load.
struct Rival {
    first: (Value, Formula),
    reach: i64,
}

struct Carry {
    rivals: Vec<Rival>,
    load: InstId,
    stored: Value,
    first: (Value, Formula),
    preheader: Block,
    latch: Block,
}

pub fn forward_carried_loads(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if !body.flow().has_cycle() || env.layout.index_type(Type::PTR) != Type::I64 {
        return false;
    }
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let mut evolution = nest.evolution(env, body);
    let mut aliases = None;
    let mut carries = Vec::new();
    for id in nest.loops.inner_first() {
        find(
            env,
            body,
            &nest,
            id,
            &mut evolution,
            &mut aliases,
            &mut carries,
        );
    }
    let mut forwarding = Forwarding::default();
    let mut guarded = Vec::new();
    for carry in &carries {
        let Inst {
            op: Op::Load { access, .. },
            ty,
            ..
        } = body[carry.load]
        else {
            continue;
        };
        cx.remark(body, carry.load, || {
            "load removed: the iteration before has stored its value".into()
        });
        let header = body.block_of(carry.load);
        let end = body.terminator(carry.preheader);
        let mut builder = Builder::before(env.module, body, end);
        let address = compute_address(&mut builder, &carry.first);
        let first = builder.load(ty, address, env.layout.access_align(access.align, ty));
        let is_clear = are_clear(&mut builder, address, &carry.rivals);
        builder.move_before(builder.body.first_non_phi(header));
        let edges = [(first, carry.preheader), (carry.stored, carry.latch)];
        let phi = builder.phi(ty, &edges.map(|(value, block)| Edge { value, block }));
        match is_clear {
            Some(is_clear) => guarded.push((carry.load, phi, is_clear)),
            None => forwarding.replace(body, carry.load, phi),
        }
    }
    for &(load, carried, is_clear) in guarded.iter().rev() {
        let value = load_unless(env, body, load, carried, is_clear);
        forwarding.replace(body, load, value);
    }
    forwarding.apply(body);
    !carries.is_empty()
}

/// Whether all rivals keep away from a load that starts at `address`, if there are any.
fn are_clear(builder: &mut Builder, address: Value, rivals: &[Rival]) -> Option<Value> {
    let mut all = None;
    for rival in rivals {
        let other = compute_address(builder, &rival.first);
        let [own, other] =
            [address, other].map(|pointer| builder.cast(CastOp::PtrToInt, pointer, Type::I64));
        let distance = builder.sub(other, own);
        let shifted = builder.add(distance, builder.int_like(distance, rival.reach));
        // The address of a store that never runs may be poison.
        let is_far = builder.icmp(
            IntPredicate::Ugt,
            shifted,
            builder.int_like(distance, 2 * rival.reach),
        );
        let is_far = builder.freeze(is_far);
        all = Some(all.map_or(is_far, |all| builder.and(all, is_far)));
    }
    all
}

/// Puts a copy of a load on a path of its own. Gives the phi of it and `carried`.
fn load_unless(env: &Env, body: &mut Body, load: InstId, carried: Value, is_clear: Value) -> Value {
    let (head, model) = (body.block_of(load), body[load]);
    let mut builder = Builder::before(env.module, body, load);
    let join = builder.body.split_block(load);
    let arm = builder.body.add_block_after(head);
    builder.move_to_end(head);
    builder.cond_br(is_clear, join, arm);
    builder.move_to_end(arm);
    let copy = builder.insert(model);
    builder.br(join);
    builder.move_before(load);
    let edges = [(carried, head), (copy.into(), arm)];
    builder.phi(model.ty, &edges.map(|(value, block)| Edge { value, block }))
}

fn find<'a>(
    env: &Env<'a>,
    body: &Body,
    nest: &Nest,
    id: LoopId,
    evolution: &mut Evolution,
    aliases: &mut Option<Aliases<'a>>,
    carries: &mut Vec<Carry>,
) -> Option<()> {
    let loops = &nest.loops;
    let (preheader, latch) = nest.simple_loop(body, id)?;
    if loops.insts(body, id).nth(MAX_INSTRUCTIONS).is_some() {
        return None;
    }
    let writes: Vec<InstId> = loops
        .insts(body, id)
        .filter(|&inst| env.module.inst_memory(body, inst).has(ModRef::WRITE))
        .collect();
    if writes.len() > MAX_WRITES || !writes.iter().all(|&inst| body[inst].is_plain_access()) {
        return None;
    }
    // Only these are certain to run in the first iteration.
    let certain = body
        .insts(loops[id].header)
        .take_while(|&inst| env.always_continues(body, inst));
    for load in certain.filter(|&inst| body[inst].is_plain_access()) {
        let (Op::Load { ptr: from, .. }, ty) = (body[load].op, body[load].ty) else {
            continue;
        };
        let object = env.object(body, from);
        let mut feeds = |store: InstId| {
            let Op::Store { value, ptr: to, .. } = body[store].op else {
                return None;
            };
            if body.type_of(env.module, value) != ty
                || !ty.is_scalar()
                || env.object(body, to) != object
                || !nest.cfg.dominators().dominates(body.block_of(store), latch)
            {
                return None;
            }
            let read = evolution.recurrence_in(id, from)?;
            let written = evolution.recurrence_in(id, to)?;
            let is_apart =
                evolution.as_signed(read.step)?.unsigned_abs() >= env.layout.store_size(ty);
            let is_next =
                read.step == written.step && evolution.sub(written.start, read.start) == read.step;
            (is_apart && is_next).then_some((store, value))
        };
        let Some((store, stored)) = writes.iter().find_map(|&store| feeds(store)) else {
            continue;
        };
        // Without sizes, the answer holds between iterations too.
        let read = env.location(body, from, None);
        let mut disturbs = |other: InstId| match body[other].op {
            Op::Store { ptr, .. } if other != store => aliases
                .get_or_insert_with(|| Aliases::new(env, body))
                .may_alias(body, &read, &env.location(body, ptr, None)),
            _ => false,
        };
        let disturbing: Vec<InstId> = writes
            .iter()
            .copied()
            .filter(|&other| disturbs(other))
            .collect();
        if stored == load.into() || disturbing.len() > MAX_RIVALS {
            continue;
        }
        let Some((first, step)) = evolution.stream(id, from) else {
            continue;
        };
        let rival = |other: InstId| {
            let Op::Store { value, ptr, .. } = body[other].op else {
                return None;
            };
            let is_flat = |pointer| body.type_of(env.module, pointer) == Type::PTR;
            let (first, _) = evolution
                .stream(id, ptr)
                .filter(|stream| stream.1 == step && is_flat(ptr) && is_flat(from))?;
            // It may run in the iteration of the load, or in the one before.
            let size = env.layout.store_size(body.type_of(env.module, value));
            let reach = i32::try_from(
                step.unsigned_abs()
                    .checked_add(size.max(env.layout.store_size(ty)))?,
            )
            .ok()?;
            Some(Rival {
                first,
                reach: reach.into(),
            })
        };
        if let Some(rivals) = disturbing.into_iter().map(rival).collect() {
            carries.push(Carry {
                rivals,
                load,
                stored,
                first,
                preheader,
                latch,
            });
        }
    }
    Some(())
}
