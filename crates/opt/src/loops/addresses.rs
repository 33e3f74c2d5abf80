//! `loop-reduce`: strength reduction of the addresses in innermost loops.
//!
//! Addresses that move by a constant step and stay a constant distance apart are one *stream*. A
//! stream whose addresses cost instructions gets a base before the loop. It is then indexed by the
//! loop's own counter if the target can scale that, and otherwise by a counter of bytes, which
//! streams of one step share. So `m[y][x + 1]` and `m[y + 1][x]` become two displacements off one
//! register, and `b[k * n + j]` loses its multiplication.

use super::{Nest, compute_address};
use crate::PassContext;
use crate::dead_code::remove_dead_code;
use irmill_analysis::{Evolution, Expr, Formula, LoopId, Point, View};
use irmill_ir::*;
use smallvec::SmallVec;

const MAX_INSTRUCTIONS: usize = 300;
const MAX_STREAMS: usize = 32;
/// Each takes a register that changes, which is dear to spill.
const MAX_STEPS: usize = 8;
const MAX_BASE_COST: usize = 24;
const MAX_DISPLACEMENT: u64 = 1 << 24;

struct Stream {
    root: Value,
    start: Expr,
    step: i64,
    /// Each access, and its distance from the first.
    accesses: SmallVec<[(InstId, i64); 4]>,
    is_costly: bool,
}

enum Index {
    /// A phi of the header, and the bytes for each of its units.
    Counter(Value, u64),
    Bytes,
}

struct Rewrite {
    stream: Stream,
    base: (Value, Formula),
    index: Index,
}

pub fn reduce_addresses(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if !body.flow().has_cycle() || env.layout.index_type(Type::PTR) != Type::I64 {
        return false;
    }
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let view = nest.view(env, body);
    let mut evolution = Evolution::new(view);
    let plans: Vec<_> = nest
        .loops
        .inner_first()
        .filter_map(|id| {
            let preheader = nest.loops.preheader(body, &nest.cfg, id)?;
            let latch = nest.loops.latch(&nest.cfg, id)?;
            let rewrites = plan(view, &mut evolution, id).filter(|all| !all.is_empty())?;
            Some(([preheader, nest.loops[id].header, latch], rewrites))
        })
        .collect();
    for (blocks, rewrites) in &plans {
        cx.remark(body, body.terminator(blocks[2]), || {
            format!("addresses reduced to {} running pointers", rewrites.len())
        });
        let end = body.terminator(blocks[0]);
        apply(
            &mut Builder::before(env.module, body, end),
            *blocks,
            rewrites,
        );
    }
    if !plans.is_empty() {
        remove_dead_code(env, body);
    }
    !plans.is_empty()
}

/// Whether a machine's addressing would have to be helped to this address in each iteration.
fn is_costly(view: View, id: LoopId, pointer: Value) -> bool {
    let View {
        env, body, loops, ..
    } = view;
    let is_at_hand = |value: Value| {
        loops.is_invariant(body, id, value) || body.def(value).is_some_and(|def| def.op.is_phi())
    };
    let base = env.address(body, pointer).base;
    if is_at_hand(base) {
        return false;
    }
    let Some(gep) = env.as_gep(body, base) else {
        return true;
    };
    let mut indices = env
        .layout
        .gep_steps(gep.source, gep.indices)
        .filter_map(|step| match step {
            GepStep::Scaled { index, stride } if !index.is_constant() => Some((index, stride)),
            _ => None,
        });
    let is_indexed = matches!(
        (indices.next(), indices.next()),
        (Some((index, 1 | 2 | 4 | 8)), None) if is_at_hand(index)
    );
    !is_indexed || !is_at_hand(env.address(body, gep.base).base)
}

fn plan(view: View, evolution: &mut Evolution, id: LoopId) -> Option<Vec<Rewrite>> {
    let View {
        env, body, loops, ..
    } = view;
    if loops[id].has_children || loops.insts(body, id).nth(MAX_INSTRUCTIONS).is_some() {
        return None;
    }
    let accesses = || {
        loops
            .insts(body, id)
            .filter_map(|inst| match body[inst].op {
                Op::Load { ptr, .. } | Op::Store { ptr, .. } if view.type_of(ptr) == Type::PTR => {
                    Some((inst, ptr))
                }
                _ => None,
            })
    };
    // Across a call, registers are dearer than arithmetic.
    let is_call =
        |inst: InstId| body[inst].op.call().is_some() && env.intrinsic(body, inst).is_none();
    if !accesses().any(|(_, ptr)| is_costly(view, id, ptr)) || loops.insts(body, id).any(is_call) {
        return None;
    }
    let mut streams = Vec::<Stream>::new();
    for (access, pointer) in accesses() {
        let Some(address) = evolution.recurrence_in(id, pointer) else {
            continue;
        };
        let (Some(step), Some(origin)) = (
            evolution.as_signed(address.step),
            evolution.origin(id, pointer),
        ) else {
            continue;
        };
        // An offset with flags may be poison for the sake of an access that never runs.
        let root = env.address(body, origin).base;
        let mut distance_from = |stream: &Stream| {
            let distance = evolution.sub(address.start, stream.start);
            evolution.as_signed(distance).filter(|distance| {
                (stream.root, stream.step) == (root, step)
                    && distance.unsigned_abs() < MAX_DISPLACEMENT
            })
        };
        let is_costly = is_costly(view, id, pointer);
        let joined = streams
            .iter_mut()
            .find_map(|stream| Some((distance_from(stream)?, stream)));
        if let Some((distance, stream)) = joined {
            stream.accesses.push((access, distance));
            stream.is_costly |= is_costly;
        } else if streams.len() == MAX_STREAMS {
            return None;
        } else {
            let accesses = SmallVec::from_slice(&[(access, 0)]);
            streams.push(Stream {
                root,
                start: address.start,
                step,
                accesses,
                is_costly,
            });
        }
    }
    let mut steps: Vec<i64> = streams.iter().map(|stream| stream.step).collect();
    steps.sort_unstable();
    steps.dedup();
    if steps.len() > MAX_STEPS {
        return None;
    }
    let costly = streams.into_iter().filter(|stream| stream.is_costly);
    Some(
        costly
            .filter_map(|stream| rewrite(view, evolution, id, stream))
            .collect(),
    )
}

fn rewrite(view: View, evolution: &mut Evolution, id: LoopId, stream: Stream) -> Option<Rewrite> {
    let body = view.body;
    let root = evolution.of(stream.root)?;
    let offset = evolution.sub(stream.start, root);
    let by_counter = body
        .phis(view.loops[id].header)
        .take(16)
        .find_map(|(phi, _)| {
            let counter = evolution
                .recurrence_in(id, phi.into())
                .filter(|_| body[phi].ty == Type::I64)?;
            let step = evolution.as_signed(counter.step)?;
            let scale = [1, 2, 4, 8]
                .into_iter()
                .find(|&scale| step.checked_mul(scale) == Some(stream.step))?;
            // The accesses must not come to depend on a poison that they did not depend on.
            let is_safe = |&(access, _): &(InstId, i64)| match body[access].op {
                Op::Load { ptr, .. } | Op::Store { ptr, .. }
                    if view.poison_reaches(phi.into(), ptr) =>
                {
                    true
                }
                _ => view.is_defined_at(phi.into(), Point::before(access)),
            };
            if !stream.accesses.iter().all(is_safe) {
                return None;
            }
            let skipped = evolution.scale(counter.start, scale as u64);
            Some((
                evolution.sub(offset, skipped),
                Index::Counter(phi.into(), scale as u64),
            ))
        });
    let (offset, index) = by_counter.unwrap_or((offset, Index::Bytes));
    let offset = evolution
        .formula(id, offset)
        .filter(|offset| offset.cost() <= MAX_BASE_COST)?;
    Some(Rewrite {
        base: (stream.root, offset),
        stream,
        index,
    })
}

/// A new phi that starts at a value and gains a step in each iteration.
fn running(builder: &mut Builder, blocks: [Block; 3], start: Value, step: i64) -> Value {
    let [preheader, header, latch] = blocks;
    builder.move_before(builder.body.first_non_phi(header));
    let ty = builder.type_of(start);
    let phi = builder.phi(
        ty,
        &[Edge {
            value: start,
            block: preheader,
        }],
    );
    // Before the test, which the branch should follow at once.
    let end = builder.body.terminator(latch);
    let test = builder
        .body
        .prev_inst(end)
        .filter(|&inst| matches!(builder.body[inst].op, Op::ICmp { .. }));
    builder.move_before(test.unwrap_or(end));
    let next = match ty.is_ptr() {
        true => builder.offset(phi, step),
        false => builder.add(phi, builder.int_like(phi, step)),
    };
    builder.add_incoming(phi, next, latch);
    phi
}

fn apply(builder: &mut Builder, blocks: [Block; 3], rewrites: &[Rewrite]) {
    let mut byte_counters = SmallVec::<[(i64, Value); 4]>::new();
    for Rewrite {
        stream,
        base,
        index,
    } in rewrites
    {
        builder.move_before(builder.body.terminator(blocks[0]));
        let base = compute_address(builder, base);
        let step = stream.step;
        let sharers = rewrites
            .iter()
            .filter(|other| other.stream.step == step && matches!(other.index, Index::Bytes));
        let (base, index) = match *index {
            Index::Counter(counter, scale) => (base, Some((counter, scale))),
            Index::Bytes if sharers.count() == 1 => (running(builder, blocks, base, step), None),
            Index::Bytes => {
                let known = byte_counters
                    .iter()
                    .find(|known| known.0 == step)
                    .map(|known| known.1);
                let zero = builder.cx.int(Type::I64, 0);
                let counter = known.unwrap_or_else(|| running(builder, blocks, zero, step));
                byte_counters.push((step, counter));
                (base, Some((counter, 1)))
            }
        };
        builder.move_before(builder.body.first_non_phi(blocks[1]));
        let first = match index {
            Some((index, scale)) => builder.gep(
                Flags::NONE,
                builder.cx.array_type(Type::I8, scale),
                base,
                &[index],
            ),
            None => base,
        };
        let mut made = SmallVec::<[(i64, Value); 4]>::new();
        for &(access, distance) in &stream.accesses {
            // Equal addresses stay one value, so that memory can be updated in place.
            let known = made
                .iter()
                .find(|known| known.0 == distance)
                .map(|known| known.1);
            let address = known.unwrap_or_else(|| builder.offset(first, distance));
            made.push((distance, address));
            if let Op::Load { ptr, .. } | Op::Store { ptr, .. } = &mut builder.body[access].op {
                *ptr = address;
            }
        }
    }
}
