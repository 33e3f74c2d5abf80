//! Add recurrences with constant steps, and the trip counts that follow from them.

use crate::{Env, LoopId, Loops};
use irmill_ir::*;

/// A value that is `start + offset + step * round` in each round of a loop, counting rounds from zero.
#[derive(Clone, Copy, Debug)]
pub struct Recurrence {
    pub phi: InstId,
    pub start: Value,
    pub offset: i64,
    pub step: i64,
    /// The flags of the instruction that takes the step.
    pub flags: Flags,
}

/// How often a loop's header runs, if the loop leaves at a given block.
#[derive(Clone, Copy, Debug)]
pub enum TripCount {
    Constant(u64),
    /// The loop goes on while `counter predicate limit`, with `ne` or a strict order, and the counter steps by one
    /// toward the limit.
    UpTo {
        counter: Recurrence,
        predicate: IntPredicate,
        limit: Value,
    },
}

/// Constant counts are found by stepping, up to this many rounds.
const MAX_SIMULATED: u64 = 256;

impl Env<'_> {
    /// `value` as another value plus a constant, and the flags of that addition.
    fn plus_constant(&self, body: &Body, value: Value) -> (Value, i64, Flags) {
        let sum = match (body.def(value), self.as_gep(body, value)) {
            (Some(&Inst { op: Op::Binary { op: BinaryOp::Add, lhs, rhs }, flags, .. }), _) => {
                self.cx.as_i64(rhs).map(|rhs| (lhs, rhs, flags))
            }
            (Some(_), Some((source, base, indices, flags))) => {
                self.layout.gep_offset(source, indices).map(|offset| (base, offset, flags))
            }
            _ => None,
        };
        sum.unwrap_or((value, 0, Flags::NONE))
    }

    /// The loop must have one edge into it and one back edge.
    pub fn recurrence(&self, body: &Body, loops: &Loops, id: LoopId, value: Value) -> Option<Recurrence> {
        let (base, offset, _) = self.plus_constant(body, value);
        let phi = base.as_inst().filter(|&phi| body.has_inst(phi) && body.block_of(phi) == loops[id].header)?;
        let Op::Phi(edges) = body[phi].op else { return None };
        let &[a, b] = &body[edges] else { return None };
        let (entering, returning) = if loops.contains(id, a.block) { (b, a) } else { (a, b) };
        let (previous, step, flags) = self.plus_constant(body, returning.value);
        (previous == base && step != 0 && !loops.contains(id, entering.block)).then_some(Recurrence {
            phi,
            start: entering.value,
            offset,
            step,
            flags,
        })
    }

    /// `exiting` must run in every round.
    pub fn trip_count(&self, body: &Body, loops: &Loops, id: LoopId, exiting: Block) -> Option<TripCount> {
        let Op::CondBr { condition, if_true, if_false } = body[body.terminator(exiting)].op else { return None };
        let Op::ICmp { predicate, lhs, rhs } = body.def(condition)?.op else { return None };
        let stays_if_true =
            Some(loops.contains(id, if_true)).filter(|&inside| inside != loops.contains(id, if_false))?;
        let predicate = if stays_if_true { predicate } else { predicate.inverse() };
        let (predicate, varying, limit) =
            if loops.is_invariant(body, id, rhs) { (predicate, lhs, rhs) } else { (predicate.swapped(), rhs, lhs) };
        let counter = self.recurrence(body, loops, id, varying).filter(|_| loops.is_invariant(body, id, limit))?;
        let (start_address, limit_address) = (self.address(body, counter.start), self.address(body, limit));
        let ends = match body[counter.phi].ty.is_ptr()
            && predicate.is_equality()
            && start_address.base == limit_address.base
        {
            true => Some((
                ApInt::from_i128(64, start_address.offset.into()),
                ApInt::from_i128(64, limit_address.offset.into()),
            )),
            false => self.cx.as_int(counter.start).zip(self.cx.as_int(limit)),
        };
        if let Some((start, limit)) = ends {
            let at = |round: u64| {
                start.add(&ApInt::from_i128(
                    start.bits(),
                    i128::from(counter.offset) + i128::from(counter.step) * i128::from(round),
                ))
            };
            if let Some(last) = (0..MAX_SIMULATED).find(|&round| !predicate.holds(&at(round), &limit)) {
                return Some(TripCount::Constant(last + 1));
            }
        }
        let approaches = matches!(
            (predicate.with_sign(false), counter.step),
            (IntPredicate::Ne, 1 | -1) | (IntPredicate::Ult, 1) | (IntPredicate::Ugt, -1)
        );
        approaches.then_some(TripCount::UpTo { counter, predicate, limit })
    }
}
