//! `loop-unroll`: replaces a loop of a small constant number of iterations with that many copies of
//! its body.

use super::Nest;
use crate::cfg::set_terminator;
use crate::copies::{Copies, copy_cost};
use irmill_analysis::{Env, LoopId};
use irmill_ir::*;

/// The cost of all copies together.
const MAX_COST: usize = 280;
const MAX_ITERATIONS: u64 = 32;

/// What no copy needs: the branch, and what follows from counters that start at constants.
fn folded_cost(body: &Body, nest: &Nest, id: LoopId, preheader: Block) -> usize {
    let mut known = rustc_hash::FxHashSet::<Value>::default();
    for (phi, edges) in body.phis(nest.loops[id].header) {
        let is_fixed = |edge: &Edge| match body.def(edge.value).map(|def| def.op) {
            _ if edge.block == preheader => edge.value.is_constant(),
            Some(Op::Binary { lhs, rhs, .. }) => lhs == phi.into() && rhs.is_constant(),
            _ => false,
        };
        if body[edges].iter().all(is_fixed) {
            known.insert(phi.into());
        }
    }
    let mut folded = 1;
    for inst in nest.loops.insts(body, id).take(2 * MAX_COST) {
        let is_known = |value: &Value| value.is_constant() || known.contains(value);
        match body[inst].op {
            Op::Binary { .. } | Op::ICmp { .. } | Op::Cast { .. } | Op::Select { .. }
                if body.operands(inst).iter().all(is_known) =>
            {
                known.insert(inst.into());
                folded += usize::from(!matches!(
                    body[inst].op,
                    Op::Cast {
                        op: CastOp::Trunc,
                        ..
                    }
                ));
            }
            Op::Gep { indices, .. } if body[indices].iter().all(is_known) => {
                folded += usize::from(!body[indices].iter().all(|index| index.is_constant()));
            }
            _ => {}
        }
    }
    folded.max(3)
}

pub fn unroll_loops(env: &Env, body: &mut Body) -> bool {
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    if env.is_for_size() {
        return false;
    }
    let mut copies = Copies::default();
    let mut changed = false;
    let loops = &nest.loops;
    let mut evolution = nest.evolution(env, body);
    let choose = |id: LoopId| {
        let (preheader, latch) = nest.simple_loop(body, id)?;
        let whole = copy_cost(env, body, loops.blocks(id))?;
        let count = evolution.counts(id)?.at(latch).exact?;
        let iterations = evolution
            .as_constant(count)
            .filter(|&count| count < MAX_ITERATIONS)?
            + 1;
        let cost = whole.saturating_sub(folded_cost(body, &nest, id, preheader));
        let is_allowed = env
            .loop_hint(body, body.terminator(latch), "llvm.loop.unroll.disable")
            .is_none();
        (is_allowed && cost * iterations as usize <= MAX_COST)
            .then_some((id, preheader, latch, iterations))
    };
    for (id, mut entering, latch, iterations) in
        loops.inner_first().filter_map(choose).collect::<Vec<_>>()
    {
        let header = loops[id].header;
        let blocks = loops.blocks(id);
        let branch = body.terminator(latch);
        let (Some(exit), Some(last)) = (
            body.successors(latch).find(|&to| to != header),
            blocks.iter().position(|&block| block == latch),
        ) else {
            continue;
        };
        for _ in 1..iterations {
            let iteration = copies.copy(body, blocks, &[entering], entering);
            body.map_blocks(body.terminator(entering), |_| iteration[0]);
            body.remove_phi_edge(header, entering);
            entering = iteration[last];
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
