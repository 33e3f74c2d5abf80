//! What a tree saves, in machine instructions weighted by the depth of loops.

use super::seeds::{Kind, Seed};
use super::tree::{Node, Shape, Tree};
use super::{Bundle, Packer};
use irmill_ir::*;
use irmill_target::{LaneOp, ShiftCount};
use rustc_hash::FxHashSet;

/// A division or a root takes as long in a vector as alone.
const SLOW: u32 = 4;
const MAX_USERS: usize = 32;

/// What becomes of the scalars.
#[derive(Default)]
pub struct Plan {
    pub saved: i64,
    /// Those that stay, since something needs them before their vector exists.
    pub kept: FxHashSet<InstId>,
    /// A scalar that goes, and a user outside the tree that gets its lane.
    pub extracts: Vec<(InstId, InstId)>,
}

impl Packer<'_> {
    /// `None` if the target has no such operation on vectors.
    pub(super) fn vector_cost(
        &self,
        model: InstId,
        shape: &Shape,
        operands: &[Bundle],
    ) -> Option<u32> {
        use BinaryOp::*;
        use Intrinsic::*;
        let Inst { op, ty, .. } = self.body[model];
        let input = self.ty(operands.first()?[0]);
        let bits = |ty: Type| ty.scalar_bits().unwrap_or(64);
        let cost = |op| self.unit.cost(op, bits(ty));
        let is_splat = |bundle: &Bundle| bundle.iter().all(|&scalar| scalar == bundle[0]);
        let one = match op {
            _ if *shape == Shape::Alternating => 2 + cost(LaneOp::Shuffle)?,
            Op::Select { .. } if ty != Type::I1 => cost(LaneOp::Select)?,
            _ if input == Type::I1 => return None,
            Op::ICmp { predicate, .. } => {
                let is_signed = predicate.is_signed() || predicate.is_equality();
                self.unit.cost(LaneOp::Compare { is_signed }, bits(input))?
            }
            Op::FCmp { .. } => 1,
            _ if ty == Type::I1 => return None,
            Op::FNeg(_)
            | Op::Binary {
                op: Add | Sub | And | Or | Xor | FAdd | FSub | FMul,
                ..
            } => cost(LaneOp::Simple)?,
            Op::Binary { op: FDiv, .. } => SLOW,
            Op::Binary { op: Mul, .. } => cost(LaneOp::Multiply)?,
            Op::Binary {
                op: op @ (Shl | LShr | AShr),
                ..
            } => {
                let count = match is_splat(&operands[1]) {
                    true if operands[1][0].is_constant() => ShiftCount::Constant,
                    true => ShiftCount::Uniform,
                    false => ShiftCount::PerLane,
                };
                cost(LaneOp::Shift {
                    is_arithmetic: op == AShr,
                    count,
                })?
            }
            Op::Cast { op, .. } => match op {
                CastOp::ZExt | CastOp::SExt | CastOp::Trunc => {
                    cost(LaneOp::Resize { from: bits(input) })?
                }
                CastOp::FpExt | CastOp::FpTrunc => 1,
                CastOp::SiToFp => self.unit.cost(LaneOp::ConvertFloat, bits(input))?,
                CastOp::FpToSi => cost(LaneOp::ConvertFloat)?,
                _ => return None,
            },
            _ => match self.env.intrinsic(self.body, model)?.0 {
                Fabs => 1,
                Sqrt => SLOW,
                FMulAdd => cost(LaneOp::MultiplyAdd)?,
                Abs => cost(LaneOp::Abs)?,
                SMin | SMax => cost(LaneOp::MinMax { is_signed: true })?,
                UMin | UMax => cost(LaneOp::MinMax { is_signed: false })?,
                SAddSat | UAddSat | SSubSat | USubSat => cost(LaneOp::SaturatingAdd)?,
                _ => return None,
            },
        };
        let total_bits = bits(ty).max(bits(input)) * operands[0].len() as u32;
        Some(one * total_bits.div_ceil(self.unit.register_bits().1))
    }

    fn scalar_cost(&self, inst: InstId) -> u32 {
        match (self.body[inst].op, self.env.intrinsic(self.body, inst)) {
            (
                Op::Phi(_)
                | Op::Cast {
                    op: CastOp::Trunc | CastOp::ZExt | CastOp::SExt,
                    ..
                },
                _,
            ) => 0,
            (
                Op::Binary {
                    op: BinaryOp::FDiv, ..
                },
                _,
            )
            | (_, Some((Intrinsic::Sqrt, _))) => SLOW,
            (_, Some((Intrinsic::Fabs, _))) => 1,
            (_, Some(_)) => 2,
            _ => 1,
        }
    }

    /// The cost of moving one scalar between its own register and a lane.
    fn transfer_cost(&self, scalar: Value, lane: usize) -> u32 {
        u32::from(!self.ty(scalar).is_float()) + u32::from(lane > 0)
    }

    /// The weighted cost of a leaf that an instruction in `block` needs.
    fn leaf_cost(&self, tree: &Tree, node: &Node, block: Block) -> i64 {
        let scalars = &node.scalars;
        let leaves = node
            .operands
            .iter()
            .map(|&source| &tree.nodes[source])
            .filter(|source| source.anchor.is_none());
        let below: i64 = leaves
            .map(|source| self.leaf_cost(tree, source, block))
            .sum();
        let cost = match &node.shape {
            Shape::Picked(_, lanes) => u32::from((0..).zip(lanes).any(|(at, &lane)| at != lane)),
            Shape::Shuffled(_) => self
                .unit
                .cost(
                    LaneOp::Shuffle,
                    self.ty(scalars[0]).scalar_bits().unwrap_or(64),
                )
                .unwrap_or(8),
            _ if scalars.iter().all(|scalar| scalar.is_constant()) => 0,
            // A mask is only cheap as the result of a comparison.
            _ if self.ty(scalars[0]) == Type::I1 => 8 * scalars.len() as u32,
            _ if scalars.iter().all(|&scalar| scalar == scalars[0]) => {
                self.transfer_cost(scalars[0], 1)
            }
            _ => (0..)
                .zip(scalars)
                .map(|(lane, &scalar)| self.transfer_cost(scalar, lane))
                .sum(),
        };
        let loops = &self.nest.loops;
        let is_hoisted = loops.innermost(block).is_some_and(|id| {
            scalars
                .iter()
                .all(|&scalar| loops.is_invariant(self.body, id, scalar))
        });
        below + i64::from(cost) * self.weight(block) / if is_hoisted { 8 } else { 1 }
    }

    /// The block in which a node needs its operand.
    pub(super) fn block_of_use(&self, node: &Node, operand: usize) -> Option<Block> {
        match self.body[node.scalars[0].as_inst()?].op {
            Op::Phi(edges) => Some(self.body[edges][operand].block),
            _ => Some(self.body.block_of(node.last?)),
        }
    }

    /// Which scalars stay. `absorbed` has the instructions that go with the seed.
    fn plan(&mut self, tree: &Tree, absorbed: &[InstId]) -> Option<Plan> {
        let mut plan = Plan::default();
        let built = tree.nodes.iter().filter(|node| node.shape == Shape::Built);
        let mut staying: Vec<InstId> = built.flat_map(Node::insts).collect();
        for node in &tree.nodes {
            let Some(anchor) = node.anchor else { continue };
            for scalar in node.insts() {
                let users =
                    Some(self.users_of(scalar.into())).filter(|users| users.len() <= MAX_USERS)?;
                self.spend(users.len())?;
                for user in users {
                    if tree.homes.contains_key(&user) || absorbed.contains(&user) {
                        continue;
                    }
                    let is_early = self.body.block_of(user) == self.body.block_of(anchor)
                        && !self.body[user].op.is_phi()
                        && self.position(user) <= self.position(anchor);
                    if is_early || self.body[scalar].ty == Type::I1 || !self.takes_extract(user) {
                        staying.push(scalar);
                    } else {
                        plan.extracts.push((scalar, user));
                    }
                }
            }
        }
        while let Some(scalar) = staying.pop() {
            if tree.homes.contains_key(&scalar) && plan.kept.insert(scalar) {
                staying.extend(
                    self.body
                        .operands(scalar)
                        .iter()
                        .filter_map(|operand| operand.as_inst()),
                );
            }
        }
        plan.extracts
            .retain(|extract| !plan.kept.contains(&extract.0));
        Some(plan)
    }

    /// Whether an instruction may be put where a user reads its operand.
    fn takes_extract(&self, user: InstId) -> bool {
        match self.body[user].op {
            Op::Phi(edges) => {
                self.body[edges].len() <= 8
                    && self.body[edges].iter().all(|edge| {
                        matches!(
                            self.body[self.body.terminator(edge.block)].op,
                            Op::Br(_) | Op::CondBr { .. }
                        )
                    })
            }
            op => !op.is_pad(),
        }
    }

    /// The plan, if the tree pays.
    pub(super) fn weigh(&mut self, tree: &Tree, seed: &Seed) -> Option<Plan> {
        let root = &tree.nodes[0];
        let lanes = root.scalars.len();
        let mut absorbed = Vec::new();
        let (block, mut saved) = match &seed.kind {
            Kind::Stores | Kind::Phis => (self.body.block_of(root.last?), 0),
            Kind::Lanes(last) => {
                let below = |&inst: &InstId| self.body.operands(inst)[0].as_inst();
                absorbed.extend(std::iter::successors(Some(*last), below).take(lanes));
                let is_private = |&inst: &InstId| self.users_of(inst.into()).len() == 1;
                if !absorbed[1..].iter().all(is_private) {
                    return None;
                }
                let transfers = (0..)
                    .zip(&root.scalars)
                    .map(|(lane, &scalar)| self.transfer_cost(scalar, lane));
                (self.body.block_of(*last), i64::from(transfers.sum::<u32>()))
            }
            Kind::Sum(sum) => {
                absorbed.extend(&sum.steps);
                // Terms that are not the root's own stay in the sum.
                let is_other = |term: &Value| {
                    term.as_inst()
                        .is_some_and(|inst| tree.homes.get(&inst) > Some(&0))
                };
                let is_repeated =
                    |term: &Value| sum.terms.iter().filter(|other| *other == term).count() > 1;
                let is_inside = |step: &InstId| tree.homes.contains_key(step);
                if sum.terms.iter().any(is_other)
                    || root.scalars.iter().any(is_repeated)
                    || sum.steps.iter().any(is_inside)
                {
                    return None;
                }
                // Each halving is a shuffle and a step, which all vectors of the sum share.
                let shares = (seed.scalars.len() / lanes) as i64;
                let folding = (2 * i64::from(lanes.ilog2()) + 1) / shares;
                (self.body.block_of(sum.root), lanes as i64 - 1 - folding)
            }
        };
        saved *= self.weight(block);
        let plan = self.plan(tree, &absorbed)?;
        let mut is_counted = vec![false; tree.nodes.len()];
        for node in &tree.nodes {
            let Some(anchor) = node.anchor else { continue };
            let operands: Vec<Bundle> = node
                .operands
                .iter()
                .map(|&operand| tree.nodes[operand].scalars.clone())
                .collect();
            let vector = match &node.shape {
                Shape::Phi => 0,
                Shape::Store => 1,
                Shape::Load(elements) => 1 + u32::from(!elements.is_sorted()),
                shape => self.vector_cost(node.scalars[0].as_inst()?, shape, &operands)?,
            };
            let gone = node.insts().filter(|inst| !plan.kept.contains(inst));
            let scalar: u32 = gone.map(|inst| self.scalar_cost(inst)).sum();
            saved +=
                (i64::from(scalar) - i64::from(vector)) * self.weight(self.body.block_of(anchor));
            for (position, &operand) in node.operands.iter().enumerate() {
                if tree.nodes[operand].anchor.is_none()
                    && !std::mem::replace(&mut is_counted[operand], true)
                {
                    saved -= self.leaf_cost(
                        tree,
                        &tree.nodes[operand],
                        self.block_of_use(node, position)?,
                    );
                }
            }
        }
        // A lane that is picked no longer has to be extracted.
        for node in tree
            .nodes
            .iter()
            .filter(|node| matches!(node.shape, Shape::Picked(..)))
        {
            let is_inside =
                |user: &InstId| tree.homes.contains_key(user) || absorbed.contains(user);
            for (lane, extract) in node.insts().enumerate() {
                if self.users_of(extract.into()).iter().all(is_inside) {
                    saved += i64::from(self.transfer_cost(extract.into(), lane))
                        * self.weight(self.body.block_of(extract));
                }
            }
        }
        for same in plan.extracts.chunk_by(|a, b| a.0 == b.0) {
            let scalar = Value::from(same[0].0);
            let lane = tree.nodes[tree.homes[&same[0].0]]
                .scalars
                .iter()
                .position(|&own| own == scalar)?;
            let weight = same
                .iter()
                .map(|extract| self.weight(self.body.block_of(extract.1)))
                .max()?;
            saved -= i64::from(self.transfer_cost(scalar, lane)) * weight;
        }
        (saved > self.weight(block)).then_some(Plan { saved, ..plan })
    }
}
