//! `loop-unroll`: replaces a loop of a small constant number of rounds with that many copies of its body.

use super::{Nest, has_hint};
use crate::cfg::set_terminator;
use crate::copies::{Copies, copy_cost};
use irmill_analysis::{Env, TripCount};
use irmill_ir::*;

/// The cost of all copies together.
const MAX_COST: usize = 200;
const MAX_ROUNDS: u64 = 32;

pub fn unroll_loops(env: &Env, body: &mut Body) -> bool {
    let Some(nest) = Nest::new(body, false).filter(|_| !env.has(AttrKind::OptSize) && !env.has(AttrKind::MinSize))
    else {
        return false;
    };
    let (mut copies, mut changed, loops) = (Copies::default(), false, &nest.loops);
    for id in loops.inner_first() {
        let Some((mut entering, latch)) = nest.simple_loop(body, id) else { continue };
        let (header, blocks, branch) = (loops[id].header, loops.blocks(id), body.terminator(latch));
        let Some(TripCount::Constant(rounds @ ..=MAX_ROUNDS)) = env.trip_count(body, loops, id, latch) else {
            continue;
        };
        // The counter's step, its test and the branch fold away.
        if copy_cost(env, body, blocks).is_none_or(|cost| cost.saturating_sub(3) * rounds as usize > MAX_COST)
            || has_hint(env.cx, body, branch, "llvm.loop.unroll.disable")
        {
            continue;
        }
        let (Some(exit), Some(last)) =
            (body.successors(latch).find(|&to| to != header), blocks.iter().position(|&block| block == latch))
        else {
            continue;
        };
        for _ in 1..rounds {
            let round = copies.copy(body, blocks, &[entering], entering);
            body.map_blocks(body.terminator(entering), |_| round[0]);
            body.remove_phi_edge(header, entering);
            entering = round[last];
            body.remove_phi_edge(exit, entering);
            set_terminator(body, body.terminator(entering), Op::Br(header));
        }
        body.remove_phi_edge(header, latch);
        body.set_attachments(branch, &[]);
        set_terminator(body, branch, Op::Br(exit));
        changed = true;
    }
    copies.finish(env, body);
    changed
}
