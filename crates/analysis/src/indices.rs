//! The greatest value of an index, as far as its own definition shows: a mask, a remainder, or a
//! counter that its loop holds against a constant. It tells the elements of an array from the fields
//! that follow it, and holds wherever the index is used.

use crate::Env;
use irmill_ir::*;

const MAX_DEPTH: u32 = 3;
/// Sums of a few such numbers fit an `i32`, so their signs never matter.
const LIMIT: u64 = 1 << 28;

impl Env<'_> {
    /// The index is then not negative either.
    pub(crate) fn greatest_index(&self, body: &Body, index: Value) -> Option<u64> {
        self.greatest(body, index, MAX_DEPTH)
    }

    fn small_constant(&self, value: Value) -> Option<u64> {
        self.cx.as_u64(value).filter(|&number| number < LIMIT)
    }

    fn greatest(&self, body: &Body, value: Value, depth: u32) -> Option<u64> {
        let inst = body
            .def(value)
            .filter(|inst| matches!(inst.ty, Type::I32 | Type::I64))?;
        let inner = |value| self.greatest(body, value, depth.checked_sub(1)?);
        let greatest = match inst.op {
            Op::Binary { op, lhs, rhs } => match (op, self.small_constant(rhs)?) {
                (BinaryOp::And, mask) => mask,
                (BinaryOp::URem, divisor) => divisor.checked_sub(1)?,
                (BinaryOp::Mul, factor) => inner(lhs)? * factor,
                (BinaryOp::Shl, count @ 0..16) => inner(lhs)? << count,
                _ => return None,
            },
            Op::Cast {
                op: CastOp::ZExt,
                value,
            } if body.type_of(self.module, value) == Type::I8 => u8::MAX.into(),
            Op::Cast {
                op: CastOp::ZExt | CastOp::SExt,
                value,
            } => inner(value)?,
            Op::Phi(edges) => match body[edges] {
                [first, back] | [back, first] if first.value.is_constant() => {
                    self.last_count(body, value, first.value, back)?
                }
                _ => return None,
            },
            _ => return None,
        };
        (greatest < LIMIT).then_some(greatest)
    }

    /// The greatest value of a phi that counts up from `first`, while a test on its back edge holds.
    fn last_count(&self, body: &Body, phi: Value, first: Value, back: Edge) -> Option<u64> {
        let first = self.small_constant(first)?;
        let step = match body.def(back.value)?.op {
            Op::Binary {
                op: BinaryOp::Add,
                lhs,
                rhs,
            } if lhs == phi => self.small_constant(rhs).filter(|&step| step > 0)?,
            _ => return None,
        };
        let Op::CondBr {
            condition,
            if_true,
            if_false,
        } = body[body.last_inst(back.block)?].op
        else {
            return None;
        };
        let Op::ICmp {
            predicate,
            lhs,
            rhs,
        } = body.def(condition)?.op
        else {
            return None;
        };
        // A pass may have removed the phi, and not yet mended its users.
        let header = body.block_of(phi.as_inst().filter(|&phi| body.has_inst(phi))?);
        let goes_on = match (if_true == header, if_false == header) {
            (true, false) => predicate,
            (false, true) => predicate.inverse(),
            _ => return None,
        };
        // The first value that does not come back.
        let end = match self.small_constant(rhs)? {
            end if lhs == back.value => end,
            last if lhs == phi => last + step,
            _ => return None,
        };
        let is_sure_to_stop = match goes_on {
            IntPredicate::Ult | IntPredicate::Slt => true,
            IntPredicate::Ne => end > first && (end - first).is_multiple_of(step),
            _ => false,
        };
        is_sure_to_stop.then(|| first + end.saturating_sub(first + 1) / step * step)
    }
}
