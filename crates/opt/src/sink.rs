//! `sink`: moves a computation down to the branch that needs it, and `drop-hints`: removes what
//! only informs passes.
//!
//! Blocks are visited against the order of dominance, so an instruction is placed after all its
//! users are. It goes to the lowest conditional block that dominates them and is in no deeper loop.
//! Each search up the tree is bounded.

use crate::cfg::repair;
use crate::dead_code::remove_dead_code;
use irmill_analysis::{Env, Loops};
use irmill_ir::*;

const MAX_CLIMB: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nowhere,
    /// This block dominates every use.
    Below(Block),
    Scattered,
}

fn note_use(needs: &mut [Need], dominators: &Dominators, value: Value, block: Block) {
    let Some(need) = value.as_inst().map(|inst| &mut needs[inst.index()]) else {
        return;
    };
    *need = match *need {
        Need::Nowhere => Need::Below(block),
        Need::Below(known) => {
            let mut above = std::iter::successors(Some(known), |&block| dominators.parent(block))
                .take(MAX_CLIMB);
            above
                .find(|&above| dominators.dominates(above, block))
                .map_or(Need::Scattered, Need::Below)
        }
        Need::Scattered => Need::Scattered,
    };
}

pub fn sink_computations(env: &Env, body: &mut Body) -> bool {
    let (cfg, mut changed) = repair(body);
    if cfg.reverse_postorder().len() == 1 {
        return changed;
    }
    let dominators = cfg.dominators();
    let mut needs = vec![Need::Nowhere; body.inst_capacity()];
    let loops = Loops::of(body, &cfg);
    for (_, edges) in cfg
        .reverse_postorder()
        .iter()
        .flat_map(|&block| body.phis(block))
    {
        for edge in body[edges].iter() {
            note_use(&mut needs, dominators, edge.value, edge.block);
        }
    }
    for &home in dominators.preorder().iter().rev() {
        let mut previous = body.last_inst(home);
        let mut is_overwritten = false;
        while let Some(inst) = previous.filter(|&inst| !body[inst].op.is_phi()) {
            previous = body.prev_inst(inst);
            let is_load = matches!(body[inst].op, Op::Load { .. });
            let is_suitable = |&block: &Block| {
                matches!(*cfg.predecessors(block), [from] if cfg.successors(from).len() > 1 && (!is_load || from == home))
                    && loops
                        .innermost(block)
                        .is_none_or(|id| loops.contains(id, home))
                    && !body[body.first_non_phi(block)].op.is_pad()
            };
            let target = match needs[inst.index()] {
                Need::Below(lowest)
                    if lowest != home && is_movable(env, body, inst, is_overwritten) =>
                {
                    let above =
                        std::iter::successors(Some(lowest), |&block| dominators.parent(block));
                    above
                        .take(MAX_CLIMB)
                        .take_while(|&block| block != home)
                        .find(is_suitable)
                }
                _ => None,
            };
            if let Some(target) = target {
                body.move_inst(inst, Position::Before(body.first_non_phi(target)));
                changed = true;
            }
            is_overwritten =
                is_overwritten || env.module.inst_memory(body, inst).has(ModRef::WRITE);
            body.for_each_operand(inst, |operand| {
                note_use(&mut needs, dominators, operand, target.unwrap_or(home))
            });
        }
    }
    changed
}

fn is_movable(env: &Env, body: &Body, inst: InstId, is_overwritten: bool) -> bool {
    match body[inst].op {
        Op::Load { .. } => !is_overwritten && body[inst].is_plain_access(),
        // A cycle that is no loop could run it twice, with two results.
        Op::Freeze(_) => false,
        // The flag of a checked operation is only cheap right after it.
        Op::ExtractValue { .. } => false,
        Op::Binary { .. } => true,
        _ => env.is_speculatable(body, inst),
    }
}

pub fn drop_hints(env: &Env, body: &mut Body) -> bool {
    let is_hint =
        |&inst: &InstId| matches!(env.intrinsic(body, inst), Some((Intrinsic::Assume, _)));
    let hints: Vec<InstId> = body.calls_by_number().filter(is_hint).collect();
    for &hint in hints.iter() {
        body.remove(hint);
    }
    if !hints.is_empty() {
        remove_dead_code(env, body);
    }
    !hints.is_empty()
}
