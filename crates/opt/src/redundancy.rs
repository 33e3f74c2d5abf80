//! `pre`: partial redundancy elimination of costly arithmetic. Loads have their own, in `gvn`.
//!
//! Where a block with two predecessors computes what the path through one of them has computed
//! already, the computation moves onto the other edge, and a phi joins the two. No path gains work.
//! Cheap instructions are left alone, since the phi would cost a register.

use crate::PassContext;
use crate::cfg::{can_retarget, repair};
use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many equal computations are remembered.
const MAX_TWINS: usize = 4;
/// Splitting an edge costs all edges of its block.
const MAX_SUCCESSORS: usize = 32;

fn is_costly(inst: &Inst) -> bool {
    match inst.op {
        Op::Binary { op, rhs, .. } => {
            op.is_division() || op.is_float() || op == BinaryOp::Mul && !rhs.is_constant()
        }
        _ => false,
    }
}

/// The operation as a key, in which the order of operands that commute does not matter.
fn key(op: Op) -> Op {
    match op {
        Op::Binary { op, lhs, rhs } if op.is_commutative() && lhs.as_inst() < rhs.as_inst() => {
            Op::Binary {
                op,
                lhs: rhs,
                rhs: lhs,
            }
        }
        op => op,
    }
}

pub fn eliminate_partial_redundancy(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if body
        .insts_by_number()
        .filter(|&inst| is_costly(&body[inst]))
        .nth(1)
        .is_none()
    {
        return false;
    }
    let (cfg, repaired) = repair(body);
    let mut computed = FxHashMap::<Op, SmallVec<[InstId; MAX_TWINS]>>::default();
    let mut found = Vec::new();
    for &block in cfg.reverse_postorder() {
        let is_join = cfg.predecessors(block).len() == 2 && !cfg.heads_cycle(block);
        let mut is_certain = is_join && !body[body.first_non_phi(block)].op.is_pad();
        for inst in body.insts(block) {
            is_certain = is_certain && env.always_continues(body, inst);
            if !is_costly(&body[inst]) {
                continue;
            }
            let redundancy = is_certain
                .then(|| find(body, &cfg, &computed, inst))
                .flatten();
            let twins = computed.entry(key(body[inst].op)).or_default();
            if redundancy.is_none() && twins.len() < MAX_TWINS {
                twins.push(inst);
            }
            found.extend(redundancy);
        }
    }
    drop(cfg);
    let mut forwarding = Forwarding::default();
    let mut edge_blocks = FxHashMap::default();
    for redundancy in &found {
        cx.remark(body, redundancy.inst, || {
            "computation moved to the one path that lacked it".into()
        });
        let phi = remove(env, body, redundancy, &mut edge_blocks);
        forwarding.replace(body, redundancy.inst, phi);
    }
    forwarding.apply(body);
    repaired || !found.is_empty()
}

struct Redundancy {
    inst: InstId,
    twin: InstId,
    /// The predecessor that has the twin, and the other with what it must compute.
    having: Block,
    lacking: (Block, Op),
}

fn find(
    body: &Body,
    cfg: &Cfg,
    computed: &FxHashMap<Op, SmallVec<[InstId; MAX_TWINS]>>,
    inst: InstId,
) -> Option<Redundancy> {
    let block = body.block_of(inst);
    let (Op::Binary { op, lhs, rhs }, &[first, second]) = (body[inst].op, cfg.predecessors(block))
    else {
        return None;
    };
    let on_edge = |from: Block| {
        let translate = |value: Value| match value.as_inst() {
            Some(def) if body[def].op.is_terminator() => None,
            Some(def) if body.block_of(def) == block => match body[def].op {
                Op::Phi(edges) => body.incoming(edges, from),
                _ => None,
            },
            _ => Some(value),
        };
        Some(Op::Binary {
            op,
            lhs: translate(lhs)?,
            rhs: translate(rhs)?,
        })
    };
    [(first, second), (second, first)]
        .into_iter()
        .find_map(|(having, lacking)| {
            let is_usable = |twin: &&InstId| {
                cfg.dominators().dominates(body.block_of(**twin), having)
                    && body[inst].flags.has(body[**twin].flags)
            };
            let twin = *computed
                .get(&key(on_edge(having)?))?
                .iter()
                .find(is_usable)?;
            let can_split = having != lacking
                && cfg.successors(lacking).len() <= MAX_SUCCESSORS
                && can_retarget(body, lacking, block)
                && body[body.terminator(lacking)].op.call().is_none();
            can_split.then_some(Redundancy {
                inst,
                twin,
                having,
                lacking: (lacking, on_edge(lacking)?),
            })
        })
}

/// Gives the phi. `edge_blocks` has the blocks that have been put on edges.
fn remove(
    env: &Env,
    body: &mut Body,
    redundancy: &Redundancy,
    edge_blocks: &mut FxHashMap<(Block, Block), Block>,
) -> Value {
    let &Redundancy {
        inst,
        twin,
        having,
        lacking: (lacking, op),
    } = redundancy;
    let block = body.block_of(inst);
    if body.successors(lacking).len() > 1 {
        edge_blocks
            .entry((lacking, block))
            .or_insert_with(|| body.split_edge(lacking, block));
    }
    let [having, lacking] =
        [having, lacking].map(|from| edge_blocks.get(&(from, block)).copied().unwrap_or(from));
    let model = body[inst];
    let end = body.terminator(lacking);
    let mut builder = Builder::before(env.module, body, end);
    let copy = builder.insert(Inst { op, ..model });
    let first = builder
        .body
        .insts(block)
        .next()
        .expect("a block has a terminator");
    builder.move_before(first);
    let edges = [(twin, having), (copy, lacking)].map(|(value, block)| Edge {
        value: value.into(),
        block,
    });
    builder.phi(model.ty, &edges)
}
