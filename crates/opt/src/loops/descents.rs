//! `select-to-branch`: turns a select back into a branch where it steers a descent through memory.
//!
//! In a heap or a tree, the loads of one iteration decide the addresses of the next, which are far
//! away and likely to miss the cache. A conditional move waits for each miss in turn, where a branch
//! lets the processor go on loading. A walk by small steps, as in a merge, is left alone, and so is
//! a select that is marked `!unpredictable`.

use super::Nest;
use crate::PassContext;
use irmill_analysis::{LoopId, Loops};
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

const MAX_INSTRUCTIONS: usize = 60;
const MAX_DEPTH: u32 = 10;
const BUDGET: u32 = 200;

pub fn branch_in_descents(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    let is_select = |inst: &Inst| matches!(inst.op, Op::Select { .. });
    let has_select = body.insts_where(is_select).next().is_some();
    if !has_select || env.is_for_size() || !body.flow().has_cycle() {
        return false;
    }
    let loops = Nest::of(crate::cfg::repair(body).0, body).loops;
    let mut chosen = Vec::new();
    for id in loops.inner_first().filter(|&id| !loops[id].has_children) {
        if loops.insts(body, id).nth(MAX_INSTRUCTIONS).is_none() {
            chosen.extend(
                loops
                    .insts(body, id)
                    .find(|&inst| steers_descent(body, &loops, id, inst)),
            );
        }
    }
    let mut forwarding = Forwarding::default();
    for &select in &chosen {
        let Op::Select {
            condition,
            if_true,
            if_false,
        } = body[select].op
        else {
            continue;
        };
        cx.remark(body, select, || {
            "select turned into a branch: it steers a chain of loads".into()
        });
        let head = body.block_of(select);
        let mut builder = Builder::before(env.module, body, select);
        let condition = builder.freeze(condition);
        let join = builder.body.split_block(select);
        let arm = builder.body.add_block_after(head);
        let edges = [(if_true, arm), (if_false, head)].map(|(value, block)| Edge { value, block });
        let phi = builder.phi(builder.type_of(if_true), &edges);
        builder.move_to_end(arm);
        builder.br(join);
        builder.move_to_end(head);
        builder.cond_br(condition, arm, join);
        forwarding.replace(body, select, phi);
    }
    forwarding.apply(body);
    !chosen.is_empty()
}

fn steers_descent(body: &Body, loops: &Loops, id: LoopId, select: InstId) -> bool {
    let Inst {
        op: Op::Select { condition, .. },
        ty,
        ..
    } = body[select]
    else {
        return false;
    };
    let is_compared = matches!(
        body.def(condition).map(|def| def.op),
        Some(Op::ICmp { .. } | Op::FCmp { .. })
    );
    is_compared
        && (ty.is_int() || ty.is_ptr())
        && body.attachment(select, MdKind::UNPREDICTABLE).is_none()
        && Search {
            body,
            loops,
            id,
            select,
            budget: BUDGET,
        }
        .finds(condition, Path::default(), MAX_DEPTH)
}

/// What lies between the select's condition and a value that it depends on.
#[derive(Clone, Copy, Default)]
struct Path {
    has_load: bool,
    /// Beyond the load, the address is doubled or itself loaded.
    leaps: bool,
    has_back_edge: bool,
}

struct Search<'a> {
    body: &'a Body,
    loops: &'a Loops,
    id: LoopId,
    select: InstId,
    budget: u32,
}

impl Search<'_> {
    fn finds(&mut self, value: Value, mut path: Path, depth: u32) -> bool {
        let body = self.body;
        let Some(inst) = value
            .as_inst()
            .filter(|_| !self.loops.is_invariant(body, self.id, value))
        else {
            return false;
        };
        if inst == self.select || depth == 0 || self.budget == 0 {
            return inst == self.select && path.leaps;
        }
        self.budget -= 1;
        match body[inst].op {
            Op::Load { .. } => {
                (path.leaps, path.has_load) = (path.has_back_edge && path.has_load, true)
            }
            Op::Binary {
                op: BinaryOp::Shl | BinaryOp::Mul,
                ..
            } => path.leaps |= path.has_load && path.has_back_edge,
            Op::Phi(_) if body.block_of(inst) == self.loops[self.id].header => {
                if path.has_back_edge {
                    return false;
                }
                path.has_back_edge = true;
            }
            Op::Call(_) => return false,
            _ => {}
        }
        body.operands(inst)
            .iter()
            .any(|&operand| self.finds(operand, path, depth - 1))
    }
}
