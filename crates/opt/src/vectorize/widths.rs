//! Finds the nodes that are needed, and the narrowest lanes in which each is right.
//!
//! Going backwards, each node learns how many low bits its users need. Addition, multiplication and
//! logic need no more of their operands. Comparisons, shifts to the right and the like run at the
//! least width that holds their operands' whole values. A node whose value fits in fewer bits than
//! are needed is kept in those, and extended on use.

use super::Refusal;
use super::recipe::{Node, NodeId, Operation, Recipe};
use irmill_analysis::Bounds;
use irmill_ir::BinaryOp::*;
use irmill_ir::Intrinsic::{Abs, SMax, SMin, UMax, UMin};
use irmill_ir::*;

/// The least lane that holds a value in a reading.
fn width_for(bounds: Bounds, signed: bool) -> u32 {
    let (least, most) = bounds.ends(signed);
    let holds = |&bits: &u32| {
        Bounds::full(bits).ends(signed).0 <= least && most <= Bounds::full(bits).ends(signed).1
    };
    [8, 16, 32]
        .into_iter()
        .find(holds)
        .unwrap_or(64)
        .min(bounds.bits)
}

/// The width and the reading in which an operation on whole values is done. What is not negative
/// may be read either way.
fn whole_width(
    recipe: &Recipe,
    operands: &[NodeId],
    reading: Option<bool>,
    prefers_signed: bool,
) -> Option<(u32, bool)> {
    let bounds = operands
        .iter()
        .map(|&operand| recipe[operand].bounds)
        .reduce(|a, b| Some(a?.join(&b?)))??;
    let readings = [prefers_signed, !prefers_signed]
        .into_iter()
        .filter(|&signed| reading.is_none_or(|wanted| wanted == signed) || bounds.smin >= 0);
    readings
        .map(|signed| (width_for(bounds, signed), signed))
        .min_by_key(|choice| choice.0)
}

impl Recipe {
    /// The type in which a node takes an operand, and whether it reads it as signed.
    pub fn operand_lane(&self, node: &Node, index: usize) -> (Type, bool) {
        let operand = &self[node.operands[index]];
        let whole = |reading| {
            whole_width(self, &node.operands, reading, true)
                .map_or((operand.ty, false), |(bits, signed)| {
                    (Type::int(bits), signed)
                })
        };
        let own = node.lane.unwrap_or(node.ty);
        match node.operation {
            _ if operand.ty == Type::I1 || !operand.ty.is_int() => (operand.ty, false),
            Operation::Cast(CastOp::Trunc) if own == Type::I1 => (operand.ty, false),
            Operation::ICmp(predicate) => {
                whole((!predicate.is_equality()).then_some(predicate.is_signed()))
            }
            Operation::Cast(CastOp::ZExt | CastOp::SExt)
                if own.int_bits() > operand.ty.int_bits() =>
            {
                (operand.ty, false)
            }
            Operation::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => (own, false),
            // Only signed 32-bit integers convert in one step.
            Operation::Cast(op @ (CastOp::SiToFp | CastOp::UiToFp)) => {
                let fits = |bounds: Bounds| {
                    bounds.ends(op == CastOp::SiToFp).0 >= i32::MIN.into()
                        && bounds.ends(op == CastOp::SiToFp).1 <= i32::MAX.into()
                };
                if operand.bounds.is_some_and(fits) {
                    (Type::I32, op == CastOp::SiToFp)
                } else {
                    (operand.ty, op == CastOp::SiToFp)
                }
            }
            Operation::Cast(_) => (operand.ty, false),
            _ => (own, node.is_signed),
        }
    }
}

/// The bits of an integer node's lanes, given how many its users need, and how they extend.
fn lane_of(recipe: &Recipe, node: &Node, bounds: Bounds, needed: u32) -> (u32, bool) {
    let (exact, signed) = [false, true]
        .map(|signed| (width_for(bounds, signed), signed))
        .into_iter()
        .min()
        .unwrap_or((bounds.bits, false));
    let count = || {
        recipe[node.operands[1]]
            .bounds
            .map_or(u64::MAX, |count| count.umax)
    };
    let full = (bounds.bits, false);
    match node.operation {
        Operation::Cast(_) if recipe[node.operands[0]].ty == Type::I1 => (needed, false),
        Operation::Invariant(_) => (needed, false),
        Operation::Counter(_)
        | Operation::Select
        | Operation::Freeze
        | Operation::Binary(Add | Sub | Mul | And | Or | Xor) => (needed.min(exact), signed),
        Operation::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => (needed.min(exact), signed),
        Operation::Binary(Shl) if count() < needed.min(exact).into() => (needed.min(exact), signed),
        Operation::Binary(op @ (LShr | AShr)) => {
            let whole = whole_width(recipe, &node.operands[..1], Some(op == AShr), false)
                .filter(|whole| count() < whole.0.into());
            whole.unwrap_or((bounds.bits, op == AShr))
        }
        Operation::Call(intrinsic @ (SMin | SMax | UMin | UMax)) => whole_width(
            recipe,
            &node.operands,
            Some(matches!(intrinsic, SMin | SMax)),
            needed > 8,
        )
        .unwrap_or(full),
        // The magnitude of the least value is right as an unsigned number.
        Operation::Call(Abs) => recipe[node.operands[0]]
            .bounds
            .map_or(full, |operand| (width_for(operand, true), false)),
        _ => full,
    }
}

pub fn choose(recipe: &mut Recipe) -> Result<(), Refusal> {
    // The widest lane that any user takes each node in.
    let mut needed: Vec<Option<Type>> = recipe
        .nodes
        .iter()
        .map(|node| {
            matches!(node.operation, Operation::Store(_) | Operation::Leave).then_some(node.ty)
        })
        .collect();
    for reduction in recipe.reductions.iter() {
        needed[reduction.result.0] = Some(recipe[reduction.result].ty);
    }
    for index in (0..recipe.nodes.len()).rev() {
        let (Some(wanted), node) = (needed[index], &recipe.nodes[index]) else {
            continue;
        };
        let (lane, is_signed) = match node.bounds.zip(wanted.int_bits()) {
            Some((bounds, bits)) if node.ty != Type::I1 => {
                let (bits, signed) = lane_of(recipe, node, bounds, bits.min(bounds.bits));
                (Type::int(bits), signed)
            }
            _ => (node.ty, false),
        };
        (recipe.nodes[index].lane, recipe.nodes[index].is_signed) = (Some(lane), is_signed);
        let node = &recipe.nodes[index];
        for (position, operand) in node.operands.iter().enumerate() {
            let lane = recipe.operand_lane(node, position).0;
            needed[operand.0] = needed[operand.0]
                .into_iter()
                .chain([lane])
                .max_by_key(|ty| ty.scalar_bits());
        }
    }
    recipe
        .live()
        .next()
        .map(|_| ())
        .ok_or("it neither stores nor sums anything")
}
