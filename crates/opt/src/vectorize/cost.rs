//! A small cost model, in machine instructions, and the vector loops that it chooses.

use super::recipe::{Arrangement, Node, Operation, Recipe};
use super::{Refusal, Stage};
use irmill_ir::BinaryOp::*;
use irmill_ir::Intrinsic::*;
use irmill_ir::*;

use irmill_target::{LaneOp, ShiftCount, VectorUnit};

/// What a scalar iteration spends on its counter and its branch.
const LOOP_OVERHEAD: u32 = 1;
/// A vector loop follows another if the scalar one could otherwise be left with so many iterations.
const LONG_REMAINDER: u32 = 8;

const LACKING: Refusal = "it has an operation that the target's vectors lack";

fn bits(ty: Type) -> u32 {
    ty.scalar_bits().unwrap_or(64)
}

fn resize_cost(from: Type, to: Type, unit: VectorUnit) -> Option<u32> {
    unit.cost(LaneOp::Resize { from: bits(from) }, bits(to))
}

fn is_masked(node: &Node) -> bool {
    match node.operation {
        Operation::Load(_) => node.operands.len() == 1,
        Operation::Store(_) => node.operands.len() == 2,
        _ => false,
    }
}

/// What a node costs again for each lane.
fn lane_cost(recipe: &Recipe, node: &Node, unit: VectorUnit) -> u32 {
    let (Operation::Load(index) | Operation::Store(index)) = node.operation else {
        return 0;
    };
    match recipe.accesses[index].arrangement {
        Arrangement::Scattered if node.ty.is_int() => 3,
        Arrangement::Scattered => 2,
        _ if is_masked(node) && unit.cost(LaneOp::MaskedAccess, bits(node.ty)).is_none() => 2,
        _ => 0,
    }
}

fn own_cost(recipe: &Recipe, node: &Node, unit: VectorUnit) -> Option<u32> {
    let lane = bits(node.lane?);
    let cost = |op| unit.cost(op, lane);
    let (input, is_input_signed) = match node.operands.first() {
        Some(_) => recipe.operand_lane(node, 0),
        None => (Type::VOID, false),
    };
    match node.operation {
        Operation::Invariant(_)
        | Operation::Accumulator(_)
        | Operation::Freeze
        | Operation::Cast(CastOp::Bitcast) => Some(0),
        Operation::Load(index) | Operation::Store(index) => {
            let access = &recipe.accesses[index];
            let is_load = node.operation == Operation::Load(index);
            let reversal = if access.step > 0 || recipe.is_mirrored {
                0
            } else {
                cost(LaneOp::Reverse)?
            };
            Some(match (access.arrangement, is_masked(node)) {
                (Arrangement::Uniform | Arrangement::Scattered, _) => 0,
                (Arrangement::Grouped(group), _) => {
                    1 + (recipe.groups[group].factor - 1) * cost(LaneOp::Shuffle)?
                }
                (_, false) => 1 + reversal,
                (_, true) if is_load => cost(LaneOp::MaskedAccess)? + 2 * reversal,
                (_, true) => 4 + 2 * reversal,
            })
        }
        Operation::Previous(_) => cost(LaneOp::Splice),
        Operation::Leave => Some(1),
        Operation::Binary(And | Or | Xor)
        | Operation::Counter(_)
        | Operation::FCmp(_)
        | Operation::FNeg => cost(LaneOp::Simple),
        Operation::Binary(_) | Operation::Call(_) if lane == 1 => None,
        Operation::ICmp(_) | Operation::Cast(CastOp::SiToFp | CastOp::UiToFp)
            if input == Type::I1 =>
        {
            None
        }
        Operation::Binary(Add | Sub | FAdd | FSub | FMul | FDiv)
        | Operation::Call(Fabs | Sqrt)
        | Operation::Cast(CastOp::FpExt | CastOp::FpTrunc) => cost(LaneOp::Simple),
        Operation::Binary(Mul) => cost(LaneOp::Multiply),
        Operation::Binary(op @ (Shl | LShr | AShr)) => {
            let count = match recipe[node.operands[1]].operation {
                Operation::Invariant(count) if count.is_constant() => ShiftCount::Constant,
                Operation::Invariant(_) => ShiftCount::Uniform,
                _ => ShiftCount::PerLane,
            };
            cost(LaneOp::Shift {
                is_arithmetic: op == AShr,
                count,
            })
        }
        Operation::ICmp(predicate) => {
            let is_signed = is_input_signed || predicate.is_equality();
            unit.cost(LaneOp::Compare { is_signed }, bits(input))
        }
        Operation::Select | Operation::Update => cost(LaneOp::Select),
        Operation::Call(SMin | SMax | UMin | UMax) => cost(LaneOp::MinMax {
            is_signed: node.is_signed,
        }),
        Operation::Call(Abs) => cost(LaneOp::Abs),
        Operation::Call(SAddSat | UAddSat | SSubSat | USubSat) => cost(LaneOp::SaturatingAdd),
        Operation::Call(FMulAdd) => cost(LaneOp::MultiplyAdd),
        Operation::Cast(CastOp::Trunc) if lane == 1 => cost(LaneOp::ConvertMask),
        Operation::Cast(CastOp::ZExt | CastOp::SExt) if input == Type::I1 => {
            cost(LaneOp::ConvertMask)
        }
        Operation::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => {
            resize_cost(input, node.lane?, unit)
        }
        Operation::Cast(CastOp::FpToSi) => cost(LaneOp::ConvertFloat),
        Operation::Cast(CastOp::SiToFp | CastOp::UiToFp) if input == Type::I32 => {
            if !is_input_signed && recipe[node.operands[0]].bounds?.umax > i32::MAX as u64 {
                return None;
            }
            unit.cost(LaneOp::ConvertFloat, 32)
        }
        _ => None,
    }
}

pub fn stages(
    recipe: &Recipe,
    unit: VectorUnit,
    most_lanes: u32,
    most_iterations: u64,
) -> Result<Vec<Stage>, Refusal> {
    let mut vector = 0;
    let mut scalar = LOOP_OVERHEAD;
    let mut widest = 8;
    let mut per_lane = 0;
    for (_, node) in recipe.live() {
        vector += own_cost(recipe, node, unit).ok_or(LACKING)?;
        per_lane += lane_cost(recipe, node, unit);
        let is_free = matches!(
            node.operation,
            Operation::Previous(_)
                | Operation::Invariant(_)
                | Operation::Accumulator(_)
                | Operation::Counter(_)
                | Operation::Freeze
                | Operation::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt)
        );
        // A division takes as long in a vector as alone, and a branch may be mispredicted.
        scalar += match node.operation {
            Operation::Binary(FDiv) | Operation::Call(Sqrt) => 3,
            _ if is_masked(node) => 3,
            _ => u32::from(!is_free),
        };
        widest = widest.max(node.lane.map_or(0, bits));
        for (index, &operand) in node.operands.iter().enumerate() {
            let lane = recipe.operand_lane(node, index).0;
            let own = &recipe[operand];
            widest = widest.max(bits(lane));
            if let Some(own_lane) = own.lane
                && !matches!(own.operation, Operation::Invariant(_))
            {
                vector += resize_cost(own_lane, lane, unit).ok_or(LACKING)?;
            }
        }
    }
    let most_iterations = u32::try_from(most_iterations).unwrap_or(u32::MAX);
    let (narrowest_register, widest_register) = unit.register_bits();
    let narrow = narrowest_register / widest;
    let fits = |&lanes: &u32| lanes <= most_lanes.min(most_iterations);
    let lanes = [widest_register / widest, narrow].into_iter().find(fits);
    let lanes = lanes.ok_or(if most_lanes < narrow {
        "an iteration depends on one shortly before it"
    } else {
        "it has too few iterations"
    })?;
    let pays = |lanes: u32| 5 * (vector + per_lane * lanes) < 4 * scalar * lanes;
    if !pays(lanes) {
        return Err("vectors would be no faster");
    }
    let parts = [4, 2]
        .into_iter()
        .find(|&parts| {
            parts * (vector + per_lane * lanes) <= 40 && parts * lanes <= most_iterations / 2
        })
        .unwrap_or(1);
    let mut stages = vec![Stage { lanes, parts }];
    // A vector of half the width is still a whole register of the narrow kind, or half of one.
    let rest = [narrow.min(LONG_REMAINDER), lanes]
        .into_iter()
        .find(|&rest| rest >= 4 && pays(rest) && rest < lanes * parts);
    if lanes * parts > LONG_REMAINDER
        && !recipe.has(Operation::Leave)
        && let Some(lanes) = rest
    {
        stages.push(Stage { lanes, parts: 1 });
    }
    Ok(stages)
}
