//! Branch weights, and small edits of edges.

use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use smallvec::SmallVec;

const LIKELY: i64 = 2000;

/// The weights of a two-way branch.
pub fn weights(cx: &Context, body: &Body, branch: InstId) -> Option<[u64; 2]> {
    let [name, .., taken, untaken] = *cx.node(body.attachment(branch, MdKind::PROF)?).operands
    else {
        return None;
    };
    (cx.md_bytes(name)? == b"branch_weights").then_some([cx.md_u64(taken)?, cx.md_u64(untaken)?])
}

pub fn set_weights(cx: &Context, body: &mut Body, branch: InstId, weights: [i64; 2]) {
    let [taken, untaken] = weights.map(|weight| Md::Value(cx.int(Type::I32, weight)));
    body.attach(
        branch,
        MdKind::PROF,
        cx.tuple(&[Md::String(cx.symbol("branch_weights")), taken, untaken]),
    );
}

/// Gives a two-way branch the opposite condition.
pub fn swap_targets(cx: &Context, body: &mut Body, branch: InstId, condition: Value) {
    let Op::CondBr {
        if_true, if_false, ..
    } = body[branch].op
    else {
        return;
    };
    body[branch].op = Op::CondBr {
        condition,
        if_true: if_false,
        if_false: if_true,
    };
    if let Some([taken, untaken]) = weights(cx, body, branch) {
        set_weights(cx, body, branch, [untaken as i64, taken as i64]);
    }
}

/// `lower-expect`: turns `llvm.expect` into weights on the branch that tests it.
pub fn lower_expect(env: &Env, body: &mut Body) -> bool {
    let expectation = |body: &Body, value: Value| match env.intrinsic(body, value.as_inst()?)? {
        (Intrinsic::Expect, args) => Some((args[0], env.cx.as_int(args[1]))),
        (Intrinsic::ExpectWithProbability, args) => Some((args[0], None)),
        _ => None,
    };
    let mut forwarding = Forwarding::default();
    let calls: Vec<_> = body
        .calls_by_number()
        .filter_map(|inst| Some((inst, expectation(body, inst.into())?.0)))
        .filter(|&(inst, value)| value != inst.into())
        .collect();
    if calls.is_empty() {
        return false;
    }
    for branch in body
        .blocks()
        .map(|block| body.terminator(block))
        .collect::<Vec<_>>()
    {
        let Op::CondBr { condition, .. } = body[branch].op else {
            continue;
        };
        let likely = || match body.def(condition)?.op {
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => Some(predicate.holds(&expectation(body, lhs)?.1?, &env.cx.as_int(rhs)?)),
            _ => Some(expectation(body, condition)?.1?.is_one()),
        };
        if let Some(likely) = likely() {
            set_weights(
                env.cx,
                body,
                branch,
                if likely { [LIKELY, 1] } else { [1, LIKELY] },
            );
        }
    }
    for &(inst, value) in &calls {
        // In unreachable code two calls may use each other.
        if forwarding.resolve(value) != inst.into() {
            forwarding.replace(body, inst, value);
        }
    }
    forwarding.apply(body);
    true
}

/// Leads the edges from some predecessors of a block through a new block. They must be sorted and
/// distinct.
pub fn split_predecessors(body: &mut Body, block: Block, predecessors: &[Block]) -> Block {
    let middle = body.add_block_after(body.prev_block(block));
    body.for_each_phi(block, |body, phi, edges| {
        let is_moved = |edge: &Edge| predecessors.binary_search(&edge.block).is_ok();
        let moved: SmallVec<[Edge; 4]> = body[edges].iter().copied().filter(is_moved).collect();
        body.list_retain(edges, |edge| !is_moved(edge));
        let value = if moved.iter().all(|edge| edge.value == moved[0].value) {
            moved[0].value
        } else {
            let merged = Inst::new(Op::Phi(body.list(&moved)), body[phi].ty);
            body.append(middle, merged, body.source(phi)).into()
        };
        body.list_push(
            edges,
            Edge {
                value,
                block: middle,
            },
        );
    });
    let source = body.source(body.terminator(predecessors[0]));
    body.append(middle, Inst::void(Op::Br(block)), source);
    for &from in predecessors {
        body.map_blocks(body.terminator(from), |target| {
            if target == block { middle } else { target }
        });
    }
    middle
}
