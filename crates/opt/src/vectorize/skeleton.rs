//! The control flow around vector loops.
//!
//! ```text
//! guard:   too few iterations? ──────────────────────┐
//! tests:   accesses overlap? ────────────────────┤
//! stages:  each skips itself, or loops and folds │
//! finish:  no iterations left? ── to the exit        │
//! resume:  the phis' values so far ◄─────────────┘
//! the scalar loop
//! ```

use super::emit::{Emitter, Part, resized, splat};
use super::recipe::{Operation, Reduction};
use super::{Plan, Stage, VECTORIZED};
use crate::loops::{add_hint, compute, compute_address};
use crate::records;
use irmill_analysis::{Env, LoopId, Loops};
use irmill_ir::*;
use rustc_hash::FxHashMap;

/// For a reduction's last value: its loop, and the phi that takes its place after that loop.
type Results = FxHashMap<Value, (LoopId, Value)>;

/// Where one loop's way out is another's way in, puts a block between them, since each will split
/// that edge.
fn separate(body: &mut Body, loops: &Loops, plans: &mut [Plan]) {
    let leaving: FxHashMap<(Block, Block), usize> = plans
        .iter()
        .enumerate()
        .filter_map(|(index, plan)| Some(((plan.latch, plan.exit?), index)))
        .collect();
    for later in 0..plans.len() {
        let entering = plans[later].entering;
        let header = loops[plans[later].id].header;
        if let Some(&earlier) = leaving.get(&(entering, header)) {
            let between = body.split_edge(entering, header);
            (plans[earlier].exit, plans[later].entering) = (Some(between), between);
        }
    }
}

pub fn build_all(env: &Env, body: &mut Body, loops: &Loops, plans: &mut [Plan]) {
    separate(body, loops, plans);
    let mut results = Results::default();
    for plan in plans {
        let branch = body.terminator(plan.latch);
        let inside = records::records_in(body, loops.blocks(plan.id).iter().copied());
        let guard = build(
            &mut Builder::before(env.module, body, branch),
            plan,
            loops[plan.id].header,
            &mut results,
        );
        body.prepend_records(
            records::top_of(body, guard),
            &records::unknowns(env.cx, &inside),
        );
    }
    // Only now, since one loop's plan may name another's result.
    for user in body
        .all_insts()
        .take_while(|_| !results.is_empty())
        .collect::<Vec<_>>()
    {
        let block = body.block_of(user);
        body.map_operands(user, |operand| match results.get(&operand) {
            Some(&(id, phi)) if phi != user.into() && !loops.contains(id, block) => phi,
            _ => operand,
        });
    }
}

fn mark_vectorized(cx: &Context, body: &mut Body, branch: InstId) {
    add_hint(cx, body, branch, VECTORIZED, Some(cx.int(Type::I32, 1)));
}

pub fn new_block(builder: &mut Builder, name: &str) -> Block {
    let block = builder.body.add_block_after(builder.block());
    builder.body.set_name(block, name);
    block
}

/// Goes on in a new block if a condition holds, and to `otherwise` if not. Gives the block that it
/// left.
pub fn proceed_if(builder: &mut Builder, condition: Value, otherwise: Block, name: &str) -> Block {
    let from = builder.block();
    let next = new_block(builder, name);
    builder.cond_br(condition, next, otherwise);
    builder.move_to_end(next);
    from
}

/// What a counter is after so many iterations.
pub fn advanced(builder: &mut Builder, start: Value, step: i64, iterations: Value) -> Value {
    let ty = builder.type_of(start);
    if builder.cx.is_zero(iterations) {
        return start;
    }
    let travelled = if step == 1 {
        iterations
    } else {
        builder.mul(iterations, builder.int_like(iterations, step))
    };
    if ty.is_ptr() {
        return builder.gep(Flags::NONE, Type::I8, start, &[travelled]);
    }
    let travelled = builder.resize(travelled, ty, false);
    if builder.cx.is_zero(start) {
        travelled
    } else {
        builder.add(start, travelled)
    }
}

/// Returns the first of the new blocks.
fn build(builder: &mut Builder, plan: &Plan, header: Block, results: &mut Results) -> Block {
    let recipe = &plan.recipe;
    let cx = builder.cx;
    let resume = builder.body.split_edge(plan.entering, header);
    let guard = builder.body.split_edge(plan.entering, resume);
    builder.body.unlink(builder.body.terminator(guard));
    let start = |phi: InstId| {
        if let Op::Phi(edges) = builder.body[phi].op {
            builder.body.incoming(edges, resume)
        } else {
            None
        }
    };
    let phis: Vec<InstId> = recipe
        .counters
        .iter()
        .map(|counter| counter.phi)
        .chain(recipe.reductions.iter().map(|reduction| reduction.phi))
        .collect();
    let starts: Vec<Value> = phis
        .iter()
        .map(|&phi| start(phi).expect("the header's phis have an entry for the way in"))
        .collect();
    let counters = &starts[..recipe.counters.len()];
    let mut totals = starts[recipe.counters.len()..].to_vec();

    builder.move_to_end(guard);
    let mut iterations = compute(builder, &plan.iterations);
    if plan.exit.is_none() {
        iterations = builder.add(iterations, builder.int_like(iterations, -1));
    }
    let all_iterations = iterations;
    if let Some(limit) = recipe.limit {
        let limit = builder.int_like(iterations, limit as i64);
        iterations = builder.intrinsic(Intrinsic::UMin, Type::I64, &[iterations, limit]);
    }
    let fewest = plan
        .stages
        .iter()
        .map(|stage| stage.lanes * stage.parts)
        .min()
        .unwrap_or(1);
    let has_enough = builder.icmp(
        IntPredicate::Uge,
        iterations,
        builder.int_like(iterations, fewest.into()),
    );
    let mut bypasses = vec![proceed_if(builder, has_enough, resume, "vector.setup")];
    let mut firsts = vec![Value::NULL; recipe.accesses.len()];
    for (_, node) in recipe.live() {
        if let Operation::Load(access) | Operation::Store(access) = node.operation {
            firsts[access] = compute_address(builder, &recipe.accesses[access].first);
            if !recipe.accesses[access].is_certain {
                firsts[access] = builder.freeze(firsts[access]);
            }
        }
    }
    for overlap in &plan.overlaps {
        let is_clear = overlap.is_clear(builder, recipe, &firsts, iterations, plan.stages[0].lanes);
        bypasses.push(proceed_if(builder, is_clear, resume, "vector.apart"));
    }
    let done = run_stages(builder, plan, iterations, &firsts, counters, &mut totals);

    let mut reached: Vec<Value> = recipe
        .counters
        .iter()
        .zip(counters)
        .map(|(counter, &start)| advanced(builder, start, counter.step, done))
        .collect();
    reached.extend(&totals);
    let finish = builder.block();
    if let Some(exit) = plan.exit {
        let join = builder.body.split_edge(plan.latch, exit);
        let is_all = builder.icmp(IntPredicate::Eq, done, all_iterations);
        builder.cond_br(is_all, join, resume);
        builder.position = Position::Before(builder.body.terminator(join));
        let folds = recipe.reductions.iter().zip(&totals);
        for (reduction, &total) in folds.filter(|(reduction, _)| !reduction.is_previous()) {
            let phi = builder.phi(
                builder.type_of(total),
                &[
                    Edge {
                        value: reduction.next,
                        block: plan.latch,
                    },
                    Edge {
                        value: total,
                        block: finish,
                    },
                ],
            );
            results.insert(reduction.next, (plan.id, phi));
        }
    } else {
        builder.br(resume);
    }
    builder.position = Position::Before(builder.body.terminator(resume));
    for ((&phi, &start), reached) in phis.iter().zip(&starts).zip(reached) {
        let edges: Vec<Edge> = bypasses
            .iter()
            .map(|&block| Edge {
                value: start,
                block,
            })
            .chain([Edge {
                value: reached,
                block: finish,
            }])
            .collect();
        let value = builder.phi(builder.type_of(start), &edges);
        if let Op::Phi(own) = builder.body[phi].op {
            for edge in builder.body[own]
                .iter_mut()
                .filter(|edge| edge.block == resume)
            {
                edge.value = value;
            }
        }
    }
    let branch = builder.body.terminator(plan.latch);
    mark_vectorized(cx, builder.body, branch);
    guard
}

/// Puts the vector loops one after another, brings the reductions' `totals` up to date, and gives
/// the iterations done.
fn run_stages(
    builder: &mut Builder,
    plan: &Plan,
    iterations: Value,
    firsts: &[Value],
    counters: &[Value],
    totals: &mut Vec<Value>,
) -> Value {
    let mut done = builder.cx.int(Type::I64, 0);
    for &stage in &plan.stages {
        let end = builder.and(
            iterations,
            builder.int_like(iterations, -i64::from(stage.lanes * stage.parts)),
        );
        if plan.stages.len() == 1 {
            (*totals, done) =
                vector_loop(builder, plan, stage, firsts, counters, totals, [done, end]);
        } else {
            let after = new_block(builder, "vector.next");
            let has_work = builder.icmp(IntPredicate::Ne, done, end);
            let skipping = proceed_if(builder, has_work, after, "vector.entry");
            let (folded, _) =
                vector_loop(builder, plan, stage, firsts, counters, totals, [done, end]);
            let folding = builder.block();
            builder.br(after);
            builder.move_to_end(after);
            for (total, value) in totals.iter_mut().zip(folded) {
                *total = builder.phi(
                    builder.type_of(value),
                    &[
                        Edge {
                            value: *total,
                            block: skipping,
                        },
                        Edge {
                            value,
                            block: folding,
                        },
                    ],
                );
            }
            done = end;
        }
    }
    done
}

/// Does the iterations from `first` up to `end`, of which there are some, and gives the reductions'
/// results after them, and how far it came. That is short of `end` only if a lane takes an exit.
fn vector_loop(
    builder: &mut Builder,
    plan: &Plan,
    Stage { lanes, parts }: Stage,
    firsts: &[Value],
    starts: &[Value],
    totals: &[Value],
    [first, end]: [Value; 2],
) -> (Vec<Value>, Value) {
    let recipe = &plan.recipe;
    let cx = builder.cx;
    let before = builder.block();
    let mut initial = vec![None; starts.len()];
    for (_, node) in recipe.live() {
        if let (Operation::Counter(index), Some(lane)) = (node.operation, node.lane) {
            let step = recipe.counters[index].step;
            let mut offsets: Vec<Value> = (0..i64::from(lanes))
                .map(|iteration| cx.int(lane, iteration.wrapping_mul(step)))
                .collect();
            if recipe.is_mirrored {
                offsets.reverse();
            }
            let start = advanced(builder, starts[index], step, first);
            let start = resized(builder, start, lane, false);
            let start = splat(builder, start, lanes);
            initial[index] =
                Some(builder.add(start, cx.aggregate(cx.vector_type(lane, lanes), &offsets)));
        }
    }
    let start_of = |(reduction, &total): (&Reduction, &Value)| {
        let ty = recipe[reduction.result].ty;
        match reduction.is_previous() {
            true => splat(builder, total, lanes),
            false => cx.splat(cx.vector_type(ty, lanes), reduction.identity(cx, ty)),
        }
    };
    let identities: Vec<Value> = recipe.reductions.iter().zip(totals).map(start_of).collect();
    let block = new_block(builder, "vector.body");
    let entry = builder.br(block);
    builder.move_to_end(block);
    let mut phi = |value: Value| {
        builder.phi(
            builder.type_of(value),
            &[Edge {
                value,
                block: before,
            }],
        )
    };
    let index = phi(first);
    let counter_phis = initial
        .iter()
        .map(|start| start.map(&mut phi))
        .collect::<Vec<_>>();
    // Each part has accumulators of its own, but takes previous values from the part before.
    let mut accumulator_phis = Vec::new();
    let mut accumulators = vec![identities; parts as usize];
    for (which, reduction) in recipe.reductions.iter().enumerate() {
        let owners = if reduction.is_previous() {
            1
        } else {
            parts as usize
        };
        for (part, accumulators) in accumulators.iter_mut().enumerate().take(owners) {
            accumulators[which] = phi(accumulators[which]);
            let last = if reduction.is_previous() {
                parts as usize - 1
            } else {
                part
            };
            accumulator_phis.push((accumulators[which], last, which));
        }
    }
    let mut counters = counter_phis.clone();

    let mut emitter = Emitter {
        builder,
        recipe,
        lanes,
        firsts,
        entry,
        invariants: FxHashMap::default(),
        loaded: FxHashMap::default(),
        waiting: FxHashMap::default(),
        leaving: None,
    };
    for part in 0..parts as usize {
        for (which, reduction) in recipe.reductions.iter().enumerate() {
            if reduction.is_previous() && part > 0 {
                accumulators[part][which] = accumulators[part - 1][which];
            }
        }
        emitter.part(Part {
            index,
            offset: part as u32 * lanes,
            counters: &counters,
            accumulators: &mut accumulators[part],
        });
        for (vector, counter) in counters.iter_mut().zip(&recipe.counters) {
            *vector = vector.map(|vector| {
                emitter.builder.add(
                    vector,
                    emitter
                        .builder
                        .int_like(vector, counter.step.wrapping_mul(lanes.into())),
                )
            });
        }
    }
    let leaving = emitter.leaving;
    let after = new_block(builder, "vector.done");
    let left_early = leaving.map(|leaving| {
        let bits = builder.bitcast(leaving, Type::int(lanes));
        let stays = builder.icmp(IntPredicate::Eq, bits, builder.int_like(bits, 0));
        proceed_if(builder, stays, after, "vector.stay")
    });
    let latch = builder.block();
    let next = builder.binary_with(
        BinaryOp::Add,
        Flags::NUW,
        index,
        builder.int_like(index, (lanes * parts).into()),
    );
    for (&phi, &value) in counter_phis.iter().flatten().zip(counters.iter().flatten()) {
        builder.add_incoming(phi, value, latch);
    }
    for (phi, part, which) in accumulator_phis {
        builder.add_incoming(phi, accumulators[part][which], latch);
    }
    builder.add_incoming(index, next, latch);
    let is_done = builder.icmp(IntPredicate::Eq, next, end);
    let branch = builder.cond_br(is_done, after, block);
    mark_vectorized(cx, builder.body, branch);
    builder.move_to_end(after);
    let done = left_early.map_or(end, |early| {
        let edges = [(index, early), (end, latch)].map(|(value, block)| Edge { value, block });
        builder.phi(Type::I64, &edges)
    });

    let fold = |(which, reduction): (usize, &Reduction)| {
        if reduction.is_previous() {
            let last_lane = cx.int(Type::I64, i64::from(lanes) - 1);
            return builder.extract_element(accumulators[parts as usize - 1][which], last_lane);
        }
        let all = accumulators[1..]
            .iter()
            .fold(accumulators[0][which], |all, part| {
                reduction.combined(builder, all, part[which])
            });
        reduction.finished(builder, totals[which], all)
    };
    (
        recipe.reductions.iter().enumerate().map(fold).collect(),
        done,
    )
}
