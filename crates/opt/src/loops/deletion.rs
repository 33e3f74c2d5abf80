//! `loop-deletion`: skips a loop that ends, has no effect, computes nothing that is used later, and
//! has one way out.

use super::Nest;
use crate::records;
use irmill_analysis::Env;
use irmill_ir::*;

pub fn delete_loops(env: &Env, body: &mut Body) -> bool {
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let is_idle = |body: &Body, inst: InstId| {
        matches!(
            body[inst].op,
            Op::Br(_) | Op::CondBr { .. } | Op::Switch { .. }
        ) || env.module.is_removable(body, inst)
    };
    let has_no_effect = |id| {
        !nest.loops[id].has_children && nest.loops.insts(body, id).all(|inst| is_idle(body, inst))
    };
    if !nest.loops.inner_first().any(has_no_effect) {
        return false;
    }
    // A value that only a dead phi takes is not used later.
    let was_pruned = crate::dead_code::remove_dead_code(env, body);
    let loops = &nest.loops;
    let mut evolution = nest.evolution(env, body);
    let mut skipped = Vec::new();
    let mut is_needed = vec![false; loops.inner_first().count()];
    for user in body.all_insts() {
        body.for_each_operand(user, |operand| {
            let home = operand
                .as_inst()
                .and_then(|def| loops.innermost(body.block_of(def)));
            if let Some(id) = home.filter(|&id| !loops.contains(id, body.block_of(user))) {
                is_needed[id.0 as usize] = true;
            }
        });
    }
    for id in loops.inner_first().filter(|id| !is_needed[id.0 as usize]) {
        let Some((preheader, latch)) = nest.simple_loop(body, id) else {
            continue;
        };
        let mut ends = || {
            env.has(AttrKind::MustProgress)
                || env
                    .loop_hint(body, body.terminator(latch), "llvm.loop.mustprogress")
                    .is_some()
                || evolution
                    .counts(id)
                    .is_some_and(|counts| counts.max.is_some())
        };
        let exits: Vec<_> = loops.exits(body, id).collect();
        let exit = exits[0].1;
        let agrees = |&(from, to): &(Block, Block)| {
            to == exit
                && body
                    .phis(exit)
                    .all(|(_, edges)| body.incoming(edges, from) == body.incoming(edges, latch))
        };
        if !loops.has_inner_cycle(&nest.cfg, id)
            && loops.insts(body, id).all(|inst| is_idle(body, inst))
            && exits.iter().all(agrees)
            && ends()
        {
            let inside = records::records_in(body, loops.blocks(id).iter().copied());
            skipped.push((preheader, latch, exit, records::unknowns(env.cx, &inside)));
        }
    }
    for &(preheader, latch, exit, ref unknowns) in &skipped {
        records::append(body, body.terminator(preheader), unknowns);
        body.for_each_phi(exit, |body, _, edges| {
            body.incoming(edges, latch).into_iter().for_each(|value| {
                body.list_push(
                    edges,
                    Edge {
                        value,
                        block: preheader,
                    },
                )
            })
        });
        body.map_blocks(body.terminator(preheader), |_| exit);
    }
    if !skipped.is_empty() {
        crate::cfg::repair(body);
    }
    was_pruned || !skipped.is_empty()
}
