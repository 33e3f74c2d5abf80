//! `merge-blocks`: leads the edges into a block to an earlier one that does just the same.
//!
//! Only short blocks without phis are compared, and only if nothing outside uses what they compute,
//! apart from phis of their successors, which must get equal values. Blocks are visited last to
//! first, with edges into merged blocks counting as edges into their twins, so that equal chains of
//! clean-up code fold in one sweep.

use super::repair;
use irmill_analysis::Env;
use irmill_ir::*;
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

const MAX_LENGTH: usize = 24;
/// Finding a phi's entry takes time in its length.
const MAX_JOIN_EDGES: usize = 128;

/// An operand, where those from the block itself count by their position.
#[derive(PartialEq, Hash)]
enum Operand {
    Inner(usize),
    Outer(Value),
}

#[derive(PartialEq, Hash)]
enum Part {
    /// With placeholders for operands and targets.
    Op(Op, Type, Flags),
    Gep(Type, Type, Flags),
    Call(Type, Attrs, Convention, TailKind),
    Pad(Type, Flags),
    Operand(Operand),
    Target(Block),
}

type Description = SmallVec<[Part; 32]>;

struct Twins<'a> {
    env: &'a Env<'a>,
    cfg: &'a Cfg,
    merged_into: Vec<Block>,
}

pub fn merge_twins(env: &Env, body: &mut Body) -> bool {
    let (cfg, repaired) = repair(body);
    if cfg.reverse_postorder().len() < 3 {
        return repaired;
    }
    let mut is_needed = vec![false; body.block_capacity()];
    for user in body.insts_where(Inst::may_use_insts) {
        let mut note = |value: Value, block: Block| {
            let home = value
                .as_inst()
                .map(|def| body.block_of(def))
                .filter(|&home| home != block);
            if let Some(home) = home {
                is_needed[home.index()] = true;
            }
        };
        match body[user].op {
            Op::Phi(edges) => body[edges]
                .iter()
                .for_each(|edge| note(edge.value, edge.block)),
            _ => body.for_each_operand(user, |value| note(value, body.block_of(user))),
        }
    }
    let mut twins = Twins {
        env,
        cfg: &cfg,
        merged_into: (0..body.block_capacity()).map(Block::from_index).collect(),
    };
    let mut known = FxHashMap::<u64, SmallVec<[Block; 1]>>::default();
    let mut pairs = Vec::new();
    for &block in cfg.reverse_postorder()[1..]
        .iter()
        .rev()
        .filter(|block| !is_needed[block.index()])
    {
        let Some(own) = twins.describe(body, block) else {
            continue;
        };
        let mut hasher = FxHasher::default();
        own.hash(&mut hasher);
        let alike = known.entry(hasher.finish()).or_default();
        match alike.iter().copied().find(|&other| {
            twins
                .describe(body, other)
                .is_some_and(|other| other == own)
        }) {
            Some(twin) => {
                twins.merged_into[block.index()] = twin;
                pairs.push((block, twin));
            }
            None => alike.push(block),
        }
    }
    for &(block, twin) in &pairs {
        for (dropped, kept) in body
            .insts(block)
            .zip(body.insts(twin))
            .collect::<SmallVec<[_; 8]>>()
        {
            let shared: SmallVec<[Attachment; 4]> = body.attachments(dropped).into();
            body.retain_attachments(kept, |attachment| shared.contains(attachment));
            crate::records::merge(env.cx, body, kept, dropped);
        }
    }
    if !pairs.is_empty() {
        for &block in cfg.reverse_postorder() {
            body.map_blocks(body.terminator(block), |target| {
                twins.merged_into[target.index()]
            });
        }
        repair(body);
    }
    repaired || !pairs.is_empty()
}

impl Twins<'_> {
    /// All that a block does, unless it cannot be merged.
    fn describe(&self, body: &Body, block: Block) -> Option<Description> {
        let insts: SmallVec<[InstId; MAX_LENGTH + 1]> =
            body.insts(block).take(MAX_LENGTH + 1).collect();
        if insts.len() > MAX_LENGTH || body.is_address_taken(block) {
            return None;
        }
        // An empty block on the way to a phi is that edge's place for a move.
        if insts.len() <= 1 && matches!(body[insts[0]].op, Op::Br(_)) {
            return None;
        }
        let operand = |value: Value| {
            let inner = value
                .as_inst()
                .and_then(|def| insts.iter().position(|&inst| inst == def));
            Part::Operand(inner.map_or(Operand::Outer(value), Operand::Inner))
        };
        let mut parts = Description::new();
        for &inst in &insts {
            parts.push(self.shape(body, inst)?);
            body.for_each_operand(inst, |value| parts.push(operand(value)));
        }
        for to in self.cfg.successors(block) {
            let is_onward = self.cfg.rpo_number(to) > self.cfg.rpo_number(block);
            let is_small =
                self.cfg.predecessors(to).len() <= MAX_JOIN_EDGES || body.phis(to).next().is_none();
            if !is_onward || !is_small {
                return None;
            }
            parts.push(Part::Target(self.merged_into[to.index()]));
            parts.extend(
                body.phis(to)
                    .filter_map(|(_, edges)| body.incoming(edges, block))
                    .map(operand),
            );
        }
        Some(parts)
    }

    /// An instruction without its operands and targets.
    fn shape(&self, body: &Body, inst: InstId) -> Option<Part> {
        let Inst { op, ty, flags } = body[inst];
        let any = Value::NULL;
        let nowhere = body.entry();
        let op = match op {
            Op::Gep { source, .. } => return Some(Part::Gep(source, ty, flags)),
            Op::LandingPad(_) => return Some(Part::Pad(ty, flags)),
            Op::Call(call) | Op::Invoke { call, .. } => {
                let call = &body[call];
                let is_plain = call.bundles.is_none()
                    && flags == Flags::NONE
                    && self.env.is_duplicable(body, inst)
                    && !self.env.module.call_has(call, AttrKind::NoMerge)
                    && !matches!(
                        self.env.cx.const_kind(call.callee),
                        Some(Const::InlineAsm(_))
                    );
                return is_plain.then_some(Part::Call(
                    call.ty,
                    call.attrs,
                    call.convention,
                    call.tail,
                ));
            }
            Op::Binary { op, .. } => Op::Binary {
                op,
                lhs: any,
                rhs: any,
            },
            Op::ICmp { predicate, .. } => Op::ICmp {
                predicate,
                lhs: any,
                rhs: any,
            },
            Op::Cast { op, .. } => Op::Cast { op, value: any },
            Op::Select { .. } => Op::Select {
                condition: any,
                if_true: any,
                if_false: any,
            },
            Op::Load { access, .. } => Op::Load { ptr: any, access },
            Op::Store { access, .. } => Op::Store {
                ptr: any,
                value: any,
                access,
            },
            Op::Br(_) => Op::Br(nowhere),
            Op::CondBr { .. } => Op::CondBr {
                condition: any,
                if_true: nowhere,
                if_false: nowhere,
            },
            Op::Ret(value) => Op::Ret(value.map(|_| any)),
            Op::Resume(_) => Op::Resume(any),
            Op::Unreachable | Op::Fence { .. } => op,
            _ => return None,
        };
        Some(Part::Op(op, ty, flags))
    }
}
