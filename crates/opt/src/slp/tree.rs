//! Grows a tree of bundles from a seed.
//!
//! The scalars of an inner node are distinct instructions of one block, and none is in two inner
//! nodes. Equal bundles are one node, which is also how a phi's tree closes its cycle.

use super::seeds::{Kind, Seed};
use super::{Bundle, Packer};
use crate::vectorize::is_element;
use irmill_analysis::LinearAddress;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

const MAX_DEPTH: u32 = 16;
const MAX_NODES: usize = 96;

#[derive(Clone, PartialEq)]
pub enum Shape {
    /// The same instruction in every lane.
    Same,
    /// Additions in some lanes, and subtractions in the others.
    Alternating,
    /// Which element of neighbouring ones each lane loads.
    Load(SmallVec<[u32; 8]>),
    Store,
    Phi,
    // The leaves.
    /// Lanes of a vector that exists.
    Picked(Value, SmallVec<[u32; 8]>),
    /// The lanes of its one operand, which has the same scalars once each or in another order.
    Shuffled(SmallVec<[u32; 8]>),
    /// Made from the scalars, wherever it is needed.
    Built,
}

pub struct Node {
    pub scalars: Bundle,
    pub shape: Shape,
    /// For a phi, one for each entry of the first lane.
    pub operands: SmallVec<[usize; 3]>,
    /// The last of the scalars, unless it is a leaf.
    pub last: Option<InstId>,
    /// The instruction that the vector follows. For loads, that may be the first.
    pub anchor: Option<InstId>,
}

impl Node {
    pub fn insts(&self) -> impl Iterator<Item = InstId> + Clone {
        self.scalars.iter().filter_map(|scalar| scalar.as_inst())
    }
}

/// The root is the first node.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// The inner node of each scalar that has one.
    pub homes: FxHashMap<InstId, usize>,
}

impl Tree {
    pub fn grow(packer: &mut Packer, seed: &Seed, slice: Range<usize>) -> Option<Tree> {
        let is_whole = slice.len() == seed.scalars.len();
        let scalars = Bundle::from_slice(&seed.scalars[slice]);
        let is_there = |inst: InstId| packer.body.has_inst(inst);
        let is_usable = match &seed.kind {
            Kind::Lanes(last) => is_whole && is_there(*last),
            Kind::Sum(sum) => {
                // An earlier tree may have taken some of it.
                let is_private = |&step: &InstId| {
                    step == sum.root
                        || packer
                            .users_of(step.into())
                            .iter()
                            .all(|user| sum.steps.contains(user))
                };
                scalars.len() >= 4
                    && scalars.iter().all(|term| sum.terms.contains(term))
                    && sum
                        .terms
                        .iter()
                        .filter_map(|term| term.as_inst())
                        .all(is_there)
                    && sum
                        .steps
                        .iter()
                        .all(|step| is_there(*step) && is_private(step))
            }
            _ => true,
        };
        if !is_usable
            || !scalars
                .iter()
                .filter_map(|scalar| scalar.as_inst())
                .all(is_there)
        {
            return None;
        }
        let mut tree = Tree::default();
        tree.add(packer, scalars, 0)?;
        (!matches!(tree.nodes[0].shape, Shape::Built | Shape::Shuffled(_))).then_some(tree)
    }

    fn add(&mut self, packer: &mut Packer, scalars: Bundle, depth: u32) -> Option<usize> {
        packer.spend(scalars.len())?;
        if let Some(known) = self.nodes.iter().position(|node| node.scalars == scalars) {
            return Some(known);
        }
        let index = self.nodes.len();
        let may_grow = depth < MAX_DEPTH && index < MAX_NODES;
        let (shape, operands) = picked(packer, &scalars)
            .map(|shape| (shape, Vec::new()))
            .or_else(|| self.shuffled(packer, &scalars))
            .or_else(|| may_grow.then(|| self.inner(packer, &scalars))?)
            .unwrap_or((Shape::Built, Vec::new()));
        let mut node = Node {
            scalars,
            shape,
            operands: SmallVec::new(),
            last: None,
            anchor: None,
        };
        if !matches!(
            node.shape,
            Shape::Built | Shape::Picked(..) | Shape::Shuffled(_)
        ) {
            node.last = node.insts().max_by_key(|&inst| packer.position(inst));
            node.anchor = match node.shape {
                Shape::Load(_) => packer.place_for_loads(&node),
                _ => node.last,
            };
            if node.anchor.is_some() {
                self.homes.extend(node.insts().map(|inst| (inst, index)));
            } else {
                (node.shape, node.last) = (Shape::Built, None);
            }
        }
        self.nodes.push(node);
        for bundle in operands {
            let operand = self.add(packer, bundle, depth + 1)?;
            self.nodes[index].operands.push(operand);
        }
        Some(index)
    }

    fn shuffled(&self, packer: &Packer, scalars: &[Value]) -> Option<(Shape, Vec<Bundle>)> {
        let mut distinct = Bundle::new();
        for &scalar in scalars {
            if !distinct.contains(&scalar) {
                distinct.push(scalar);
            }
        }
        let home = scalars[0]
            .as_inst()
            .and_then(|first| self.homes.get(&first));
        let is_same_set = |other: &&Bundle| {
            other.len() == distinct.len() && distinct.iter().all(|scalar| other.contains(scalar))
        };
        let source = match home
            .map(|&home| &self.nodes[home].scalars)
            .filter(is_same_set)
        {
            Some(known) => known.clone(),
            None if distinct.len() == scalars.len() => return None,
            None => distinct,
        };
        if source.len() < 2
            || !source.len().is_power_of_two()
            || !is_element(packer.ty(scalars[0]))
            || source.iter().all(|scalar| scalar.is_constant())
        {
            return None;
        }
        let lane = |scalar: &Value| Some(source.iter().position(|own| own == scalar)? as u32);
        Some((
            Shape::Shuffled(scalars.iter().map(lane).collect::<Option<_>>()?),
            vec![source],
        ))
    }

    /// The shape and the operands of an inner node, if the scalars make one.
    fn inner(&self, packer: &Packer, scalars: &[Value]) -> Option<(Shape, Vec<Bundle>)> {
        let (env, body) = (packer.env, &*packer.body);
        let insts: SmallVec<[InstId; 8]> = scalars
            .iter()
            .map(|scalar| scalar.as_inst())
            .collect::<Option<_>>()?;
        let (first, model) = (insts[0], body[insts[0]]);
        let fits = |(lane, &inst): (usize, &InstId)| {
            inst.index() < packer.old_count
                && body.block_of(inst) == body.block_of(first)
                && body[inst].ty == model.ty
                && !insts[..lane].contains(&inst)
                && !self.homes.contains_key(&inst)
        };
        if !insts.iter().enumerate().all(fits) {
            return None;
        }
        let column = |pick: &dyn Fn(InstId) -> Option<Value>| {
            insts
                .iter()
                .map(|&inst| pick(inst))
                .collect::<Option<Bundle>>()
        };
        match model.op {
            Op::Store { .. } => {
                let values = column(&|inst| match body[inst].op {
                    Op::Store { value, .. } => Some(value),
                    _ => None,
                })?;
                return Some((Shape::Store, vec![values]));
            }
            _ if !is_element(model.ty) && model.ty != Type::I1 => return None,
            Op::Load { .. } => return Some((Shape::Load(elements(packer, &insts)?), Vec::new())),
            Op::Phi(edges) if is_element(model.ty) && body[edges].len() <= 4 => {
                let entry = |edge: &Edge| {
                    // The vector is built at the end of the predecessor, once for each edge.
                    let is_plain = matches!(
                        body[body.terminator(edge.block)].op,
                        Op::Br(_) | Op::CondBr { .. }
                    ) && body[edges]
                        .iter()
                        .filter(|other| other.block == edge.block)
                        .count()
                        == 1;
                    let values = column(&|inst| match body[inst].op {
                        Op::Phi(own) => body.incoming(own, edge.block),
                        _ => None,
                    });
                    values.filter(|_| is_plain)
                };
                return Some((
                    Shape::Phi,
                    body[edges].iter().map(entry).collect::<Option<_>>()?,
                ));
            }
            _ => {}
        }
        let inputs = |inst: InstId| match env.intrinsic(body, inst) {
            Some((Intrinsic::Abs, args)) => SmallVec::from_slice(&args[..1]),
            Some((_, args)) => SmallVec::from_slice(args),
            None => body.operands(inst),
        };
        let shape = if insts
            .iter()
            .all(|&inst| is_same_operation(packer, first, inst))
        {
            Shape::Same
        } else if insts.iter().all(|&inst| sum_kind(body[inst].op).is_some()) {
            Shape::Alternating
        } else {
            return None;
        };
        let mut rows: Vec<SmallVec<[Value; 8]>> = insts.iter().map(|&inst| inputs(inst)).collect();
        for lane in 1..rows.len() {
            let (before, own) = (&rows[lane - 1], &rows[lane]);
            if commutes(packer, insts[lane]) {
                let score = |a: usize, b: usize| {
                    likeness(packer, before[0], own[a], 2) + likeness(packer, before[1], own[b], 2)
                };
                if score(1, 0) > score(0, 1) {
                    rows[lane].swap(0, 1);
                }
            }
        }
        let operands: Vec<Bundle> = (0..rows[0].len())
            .map(|at| rows.iter().map(|row| row[at]).collect())
            .collect();
        let has_lanes = |bundle: &Bundle| {
            let ty = packer.ty(bundle[0]);
            (is_element(ty) || ty == Type::I1)
                && bundle.iter().all(|&scalar| packer.ty(scalar) == ty)
        };
        let node = operands
            .iter()
            .all(has_lanes)
            .then_some((shape, operands))?;
        packer.vector_cost(first, &node.0, &node.1).map(|_| node)
    }
}

/// For an addition or a subtraction, the two operators of its type.
pub fn sum_kind(op: Op) -> Option<[BinaryOp; 2]> {
    use BinaryOp::*;
    match op {
        Op::Binary { op: Add | Sub, .. } => Some([Add, Sub]),
        Op::Binary {
            op: FAdd | FSub, ..
        } => Some([FAdd, FSub]),
        _ => None,
    }
}

fn is_same_operation(packer: &Packer, a: InstId, b: InstId) -> bool {
    let (env, body) = (packer.env, &*packer.body);
    match (body[a].op, body[b].op) {
        (Op::Binary { op: a, .. }, Op::Binary { op: b, .. }) => a == b,
        (Op::Cast { op: a, .. }, Op::Cast { op: b, .. }) => a == b,
        (Op::ICmp { predicate: a, .. }, Op::ICmp { predicate: b, .. }) => a == b,
        (Op::FCmp { predicate: a, .. }, Op::FCmp { predicate: b, .. }) => a == b,
        (Op::FNeg(_), Op::FNeg(_)) | (Op::Select { .. }, Op::Select { .. }) => true,
        (Op::Call(own), Op::Call(other)) => {
            body[own].callee == body[other].callee
                && env.is_speculatable(body, a)
                && env.is_speculatable(body, b)
        }
        _ => false,
    }
}

/// Whether the first two operands may change places.
fn commutes(packer: &Packer, inst: InstId) -> bool {
    use Intrinsic::*;
    match packer.body[inst].op {
        Op::Binary { op, .. } => op.is_commutative(),
        _ => matches!(
            packer.env.intrinsic(packer.body, inst),
            Some((FMulAdd | SMin | SMax | UMin | UMax, _))
        ),
    }
}

fn address_of(packer: &Packer, load: InstId) -> Option<LinearAddress> {
    let (env, body) = (packer.env, &*packer.body);
    match body[load].op {
        Op::Load { ptr, .. } if body[load].is_plain_access() => {
            Some(env.linear_address(body, env.address(body, ptr)))
        }
        _ => None,
    }
}

/// How well two values would do in neighbouring lanes.
fn likeness(packer: &Packer, a: Value, b: Value, depth: u32) -> u32 {
    let body = &*packer.body;
    if a == b {
        return 4;
    }
    let (Some(a), Some(b)) = (a.as_inst(), b.as_inst()) else {
        return 3 * u32::from(a.is_constant() && b.is_constant());
    };
    match (body[a].op, body[b].op) {
        (Op::Load { .. }, Op::Load { .. }) => {
            let size = packer.env.layout.store_size(body[a].ty);
            match address_of(packer, a).zip(address_of(packer, b)) {
                Some((a, b)) if a.has_base_of(&b) && a.offset.abs_diff(b.offset) == size => 6,
                Some((a, b)) if a.has_base_of(&b) => 2,
                _ => 1,
            }
        }
        (Op::ExtractElement { vector: a, .. }, Op::ExtractElement { vector: b, .. }) if a == b => 6,
        (Op::Phi(_), Op::Phi(_)) => 3,
        _ if depth > 0 && is_same_operation(packer, a, b) => {
            let (ours, theirs) = (body.operands(a), body.operands(b));
            let best = |&own: &Value| {
                theirs
                    .iter()
                    .take(2)
                    .map(|&other| likeness(packer, own, other, depth - 1))
                    .max()
            };
            2 + ours.iter().take(2).filter_map(best).sum::<u32>() / 2
        }
        _ => u32::from(sum_kind(body[a].op).is_some() && sum_kind(body[b].op).is_some()),
    }
}

/// Which element each load reads, if together they read neighbouring ones.
fn elements(packer: &Packer, loads: &[InstId]) -> Option<SmallVec<[u32; 8]>> {
    let ty = Some(packer.body[loads[0]].ty).filter(|&ty| is_element(ty))?;
    let size = packer.env.layout.store_size(ty);
    let addresses: Vec<LinearAddress> = loads
        .iter()
        .map(|&load| address_of(packer, load))
        .collect::<Option<_>>()?;
    let lowest = addresses.iter().min_by_key(|address| address.offset)?;
    let mut elements = SmallVec::new();
    for address in &addresses {
        let distance = address.offset.abs_diff(lowest.offset);
        let element = u32::try_from(distance / size)
            .ok()
            .filter(|element| (*element as usize) < loads.len())?;
        if !address.has_base_of(lowest) || distance % size != 0 || elements.contains(&element) {
            return None;
        }
        elements.push(element);
    }
    Some(elements)
}

fn picked(packer: &Packer, scalars: &[Value]) -> Option<Shape> {
    let cx = packer.env.cx;
    let mut source = None;
    let mut lane_of = |&scalar: &Value| {
        let Op::ExtractElement { vector, index } = packer.body.def(scalar)?.op else {
            return None;
        };
        let ty = packer.ty(vector);
        let lane = cx
            .as_u64(index)
            .filter(|&lane| lane < cx.member_count(ty))?;
        let is_plain = !ty.is_scalable_vector() && is_element(cx.scalar_of(ty));
        (is_plain && *source.get_or_insert(vector) == vector).then_some(lane as u32)
    };
    let lanes = scalars.iter().map(&mut lane_of).collect::<Option<_>>()?;
    Some(Shape::Picked(source?, lanes))
}
