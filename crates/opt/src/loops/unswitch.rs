//! `loop-unswitch`: takes a test that a loop does not change out of it. The loop is copied, the
//! test picks a copy, and in each the test is a constant.
//!
//! One run unswitches each innermost loop at most once. Where one side of the test only leaves the
//! loop, little is left of that copy, so such a loop may be larger.

use super::Nest;
use crate::PassContext;
use crate::copies::{Copies, copy_cost};
use irmill_analysis::{Env, LoopId};
use irmill_ir::*;

const MAX_COST: usize = 60;
const MAX_COST_IF_EXIT: usize = 150;
/// The most loops that one run copies in a function.
const MAX_LOOPS: usize = 64;

pub fn unswitch_loops(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if env.is_for_size() || !body.flow().has_cycle() {
        return false;
    }
    let nest = Nest::of(crate::cfg::repair(body).0, body);
    if !nest
        .loops
        .inner_first()
        .any(|id| invariant_test(env, body, &nest, id).is_some())
    {
        return false;
    }
    drop(nest);
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let choose = |id: LoopId| {
        let preheader = nest.loops.preheader(body, &nest.cfg, id)?;
        Some((id, preheader, invariant_test(env, body, &nest, id)?))
    };
    let chosen: Vec<_> = nest
        .loops
        .inner_first()
        .filter_map(choose)
        .take(MAX_LOOPS)
        .collect();
    let mut copies = Copies::default();
    for &(id, preheader, branch) in &chosen {
        let Op::CondBr { condition, .. } = body[branch].op else {
            continue;
        };
        cx.remark(body, branch, || {
            "loop unswitched: it does not change this test".into()
        });
        let blocks = nest.loops.blocks(id);
        let twins = copies.copy_loop(body, blocks, preheader);
        for (side, truth) in [(blocks, Value::TRUE), (&twins[..], Value::FALSE)] {
            for inst in side
                .iter()
                .flat_map(|&block| body.insts(block))
                .collect::<Vec<_>>()
            {
                if let Op::CondBr {
                    condition: tested, ..
                }
                | Op::Select {
                    condition: tested, ..
                } = &mut body[inst].op
                    && *tested == condition
                {
                    *tested = truth;
                }
            }
        }
        // The loop may have ended before it looked at the test.
        let end = body.terminator(preheader);
        let condition = match env.is_well_defined(body, condition) {
            true => condition,
            false => Builder::before(env.module, body, end).freeze(condition),
        };
        let pick = Op::CondBr {
            condition,
            if_true: blocks[0],
            if_false: twins[0],
        };
        crate::cfg::set_terminator(body, end, pick);
    }
    drop(nest);
    copies.finish(env, body);
    true
}

/// The first branch of a small innermost loop whose condition comes from outside.
fn invariant_test(env: &Env, body: &Body, nest: &Nest, id: LoopId) -> Option<InstId> {
    let loops = &nest.loops;
    let blocks = loops.blocks(id);
    if loops[id].has_children || blocks.len() > MAX_COST {
        return None;
    }
    let is_invariant = |&block: &Block| {
        matches!(body[body.terminator(block)].op, Op::CondBr { condition, .. }
            if !condition.is_constant() && loops.is_invariant(body, id, condition))
    };
    let block = blocks.iter().copied().find(is_invariant)?;
    let is_exit = body.successors(block).any(|to| !loops.contains(id, to));
    let limit = if is_exit { MAX_COST_IF_EXIT } else { MAX_COST };
    (copy_cost(env, body, blocks)? <= limit).then(|| body.terminator(block))
}
