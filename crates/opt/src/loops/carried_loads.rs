//! `loop-load-elim`: a load of what the iteration before has stored becomes a phi of the stored
//! value, as in `a[i] = a[i - 1] * k`. The first iteration's load moves to the preheader.

use super::{Nest, compute_address};
use crate::PassContext;
use irmill_analysis::{Aliases, Env, Evolution, Formula, LoopId};
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

const MAX_INSTRUCTIONS: usize = 200;
const MAX_WRITES: usize = 8;

struct Carry {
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
        builder.move_before(builder.body.first_non_phi(header));
        let edges = [(first, carry.preheader), (carry.stored, carry.latch)];
        let phi = builder.phi(ty, &edges.map(|(value, block)| Edge { value, block }));
        forwarding.replace(body, carry.load, phi);
    }
    forwarding.apply(body);
    !carries.is_empty()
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
        if stored != load.into()
            && !writes.iter().any(|&other| disturbs(other))
            && let Some((first, _)) = evolution.stream(id, from)
        {
            carries.push(Carry {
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
