//! Recognizes the values that a loop folds together with one operator, which may then be folded in
//! any order.
//!
//! All that depends on the accumulator must be steps of that operator, or `select`s between such
//! steps. A loop that keeps the last counter value for which a test held is one too: since the
//! counter only rises, or only falls, the last is the greatest or the least.

use super::Refusal;
use super::recipe::{NodeId, Operation, Recipe, Reduction};
use irmill_ir::BinaryOp::*;
use irmill_ir::Intrinsic::{FMulAdd, SMax, SMin, UMax, UMin};
use irmill_ir::*;

pub const NOT_A_REDUCTION: Refusal =
    "a value that it carries from iteration to iteration is neither a counter nor a reduction";

pub fn classify(recipe: &mut Recipe) -> Result<(), Refusal> {
    // The reduction that each node is a partial result of.
    let mut chains = vec![None; recipe.nodes.len()];
    let mut operators = vec![(None, Flags::FAST); recipe.reductions.len()];
    // The value that each reduction takes, if it keeps the last.
    let mut taken = vec![None; recipe.reductions.len()];
    let mut folds = vec![false; recipe.reductions.len()];
    for (id, node) in recipe.live() {
        let carried: Vec<Option<usize>> = node
            .operands
            .iter()
            .map(|operand| chains[operand.0])
            .collect();
        let (chain, operator) = match (node.operation, &carried[..]) {
            (Operation::Accumulator(chain), _) => (chain, None),
            _ if carried.iter().all(Option::is_none) => continue,
            (Operation::Select, &[None, Some(a), Some(b)]) if a == b => (a, None),
            (Operation::Select, &[None, None, Some(chain)] | &[None, Some(chain), None]) => {
                let value = node.operands[if carried[1].is_none() { 1 } else { 2 }];
                let extreme =
                    last_is(recipe, value).filter(|_| *taken[chain].get_or_insert(value) == value);
                (
                    chain,
                    Some(Operation::Call(extreme.ok_or(NOT_A_REDUCTION)?)),
                )
            }
            (Operation::Binary(Sub), &[Some(chain), None]) => (chain, Some(Operation::Binary(Add))),
            (Operation::Binary(FSub), &[Some(chain), None])
            | (Operation::Call(FMulAdd), &[None, None, Some(chain)]) => {
                (chain, Some(Operation::Binary(FAdd)))
            }
            (
                operator @ (Operation::Binary(Add | Mul | And | Or | Xor | FAdd | FMul)
                | Operation::Call(SMin | SMax | UMin | UMax)),
                &[Some(chain), None] | &[None, Some(chain)],
            ) => (chain, Some(operator)),
            _ => return Err(NOT_A_REDUCTION),
        };
        chains[id.0] = Some(chain);
        if let Some(operator) = operator {
            folds[chain] |= node.operation != Operation::Select;
            let (known, flags) = &mut operators[chain];
            if *known.get_or_insert(operator) != operator {
                return Err(NOT_A_REDUCTION);
            }
            if !node.ty.is_int() && !node.flags.has(Flags::REASSOC) {
                return Err("it sums floats without `reassoc`");
            }
            *flags = *flags & node.flags;
        }
        // A partial result may be far from any value that the scalar loop would have had.
        if node.lane != Some(node.ty) {
            return Err(NOT_A_REDUCTION);
        }
    }
    for (index, (reduction, (operator, flags))) in
        recipe.reductions.iter_mut().zip(operators).enumerate()
    {
        let own_chain = (!reduction.is_previous()).then_some(index);
        if chains[reduction.result.0] != own_chain || taken[index].is_some() && folds[index] {
            return Err(NOT_A_REDUCTION);
        }
        if reduction.is_previous() {
            continue;
        }
        reduction.takes_last = taken[index].is_some();
        reduction.combine = operator.ok_or(NOT_A_REDUCTION)?;
        reduction.flags = flags.without(Flags::NNAN | Flags::NINF);
    }
    for (id, node) in recipe.nodes.iter_mut().enumerate() {
        let keeps_last = chains[id].is_some_and(|chain| taken[chain].is_some());
        if keeps_last && node.operation == Operation::Select {
            node.operation = Operation::Update;
        }
    }
    Ok(())
}

/// Which extreme the last of a node's values is, if they never turn and never reach the opposite
/// end of their type, which stands for "none".
fn last_is(recipe: &Recipe, id: NodeId) -> Option<Intrinsic> {
    let (least, most, step) = steady_range(recipe, id)?;
    let half = 1i128 << (recipe[id].ty.int_bits()? - 1);
    if step >= 0 {
        (least > -half).then_some(SMax)
    } else {
        (most < half - 1).then_some(SMin)
    }
}

/// The signed range and the step of a constant, or of a counter that does not wrap.
fn steady_range(recipe: &Recipe, id: NodeId) -> Option<(i128, i128, i64)> {
    let node = &recipe[id];
    let half = 1i128 << (node.ty.int_bits()? - 1);
    let (least, most, step) = match (node.operation, &node.operands[..]) {
        (Operation::Invariant(value), _) if value.is_constant() => {
            let (least, most) = node.bounds?.ends(true);
            (least == most).then_some((least, most, 0))?
        }
        (Operation::Counter(index), _) => {
            let (least, most) = node.bounds?.ends(true);
            let step = recipe.counters[index].step;
            (most - least + i128::from(step).abs() < 2 * half).then_some((least, most, step))?
        }
        (Operation::Cast(CastOp::Trunc | CastOp::SExt), &[inner]) => steady_range(recipe, inner)?,
        (Operation::Cast(CastOp::ZExt), &[inner]) => {
            steady_range(recipe, inner).filter(|range| range.0 >= 0)?
        }
        (Operation::Binary(Add), &[a, b]) => {
            let (a, b) = (
                steady_range(recipe, a)?,
                steady_range(recipe, b).filter(|range| range.2 == 0)?,
            );
            (a.0 + b.0, a.1 + b.1, a.2)
        }
        _ => return None,
    };
    (-half <= least && most < half).then_some((least, most, step))
}

impl Reduction {
    pub fn is_previous(&self) -> bool {
        matches!(self.combine, Operation::Previous(_))
    }
    /// The value that changes nothing.
    pub fn identity(&self, cx: &Context, ty: Type) -> Value {
        let bits = ty.scalar_bits().unwrap_or(64);
        match self.combine {
            Operation::Binary(FAdd) => cx.float(ty, 1 << (bits - 1)),
            Operation::Binary(FMul) => cx.float(
                ty,
                if ty == Type::FLOAT {
                    1f32.to_bits().into()
                } else {
                    1f64.to_bits().into()
                },
            ),
            Operation::Binary(Mul) => cx.int(ty, 1),
            Operation::Binary(And) | Operation::Call(UMin) => cx.int(ty, -1),
            Operation::Call(SMin) => cx.ap_int(ApInt::signed_max(bits)),
            Operation::Call(SMax) => cx.ap_int(ApInt::signed_min(bits)),
            _ => cx.int(ty, 0),
        }
    }

    pub fn combined(&self, builder: &mut Builder, a: Value, b: Value) -> Value {
        match self.combine {
            Operation::Binary(op) => builder.binary_with(op, self.flags & op.allowed_flags(), a, b),
            Operation::Call(intrinsic) => builder.intrinsic(intrinsic, builder.type_of(a), &[a, b]),
            _ => unreachable!("the reduction is classified"),
        }
    }

    /// Folds a vector's lanes into a scalar.
    pub fn finished(&self, builder: &mut Builder, start: Value, vector: Value) -> Value {
        let ty = builder.type_of(start);
        let intrinsic = match self.combine {
            Operation::Binary(op @ (FAdd | FMul)) => {
                let total = builder.intrinsic(
                    if op == FAdd {
                        Intrinsic::ReduceFAdd
                    } else {
                        Intrinsic::ReduceFMul
                    },
                    ty,
                    &[start, vector],
                );
                if let Some(call) = total.as_inst() {
                    builder.body[call].flags = self.flags;
                }
                return total;
            }
            Operation::Binary(Add) => Intrinsic::ReduceAdd,
            Operation::Binary(Mul) => Intrinsic::ReduceMul,
            Operation::Binary(And) => Intrinsic::ReduceAnd,
            Operation::Binary(Or) => Intrinsic::ReduceOr,
            Operation::Call(SMin) => Intrinsic::ReduceSMin,
            Operation::Call(SMax) => Intrinsic::ReduceSMax,
            Operation::Call(UMin) => Intrinsic::ReduceUMin,
            Operation::Call(UMax) => Intrinsic::ReduceUMax,
            _ => Intrinsic::ReduceXor,
        };
        let total = builder.intrinsic(intrinsic, ty, &[vector]);
        let identity = self.identity(builder.cx, ty);
        if start == identity {
            total
        } else if self.takes_last {
            let is_none = builder.icmp(IntPredicate::Eq, total, identity);
            builder.select(is_none, start, total)
        } else {
            self.combined(builder, start, total)
        }
    }
}
