//! Solves one comparison for the first iteration in which it fails.

use super::*;
use crate::{Arithmetic, no_wrap};
use irmill_ir::IntPredicate::*;

/// The exit that is being counted.
pub(super) struct Test<'t> {
    pub id: LoopId,
    pub block: Block,
    /// Whether no other branch leaves the loop.
    pub is_sole: bool,
    pub steady: &'t mut Vec<Recurrence>,
}

/// The inverse of an odd number modulo 2^64. Each step of Newton's method doubles the right bits.
pub fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)))
    })
}

impl Evolution<'_> {
    /// The loop goes on while `lhs predicate rhs`.
    pub(super) fn count_values(
        &mut self,
        test: &mut Test,
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Option<ExitCount> {
        let lhs = self.seen_from(test.block, lhs)?;
        let rhs = self.seen_from(test.block, rhs)?;
        self.count_comparison(test, predicate, lhs, rhs)
    }

    /// The loop goes on while adding or taking away a constant does not overflow.
    pub(super) fn count_overflow(
        &mut self,
        test: &mut Test,
        checked: Arithmetic,
    ) -> Option<ExitCount> {
        let value = self.of(checked.lhs)?;
        let other = self.of(checked.rhs)?;
        let signed = checked.flags == Flags::NSW;
        let other = self.bounds(other);
        let bits = self.bits(value);
        let (floor, ceiling) = Bounds::full(bits).ends(signed);
        let amount = other.value().map(|_| other.ends(signed).0)?;
        let (predicate, limit) = match (
            checked.op,
            if checked.op == BinaryOp::Sub {
                -amount
            } else {
                amount
            },
        ) {
            (BinaryOp::Mul, _) | (_, 0) => return None,
            (_, added @ 1..) => (Ule, ceiling - added),
            (_, added) => (Uge, floor - added),
        };
        let limit = self.constant(bits, limit as u64);
        self.count_comparison(test, predicate.with_sign(signed), value, limit)
    }

    fn count_comparison(
        &mut self,
        test: &mut Test,
        predicate: IntPredicate,
        lhs: Expr,
        rhs: Expr,
    ) -> Option<ExitCount> {
        let id = test.id;
        let bits = self.bits(lhs);
        let moves = |this: &Self, expr| {
            this.as_recurrence(expr)
                .filter(|recurrence| recurrence.id == id)
        };
        let is_swapped =
            self.is_fixed_in(id, lhs) || moves(self, lhs).is_none() && moves(self, rhs).is_some();
        let (predicate, lhs, rhs) = if is_swapped {
            (predicate.swapped(), rhs, lhs)
        } else {
            (predicate, lhs, rhs)
        };
        let [first, second] =
            [lhs, rhs].map(|side| moves(self, side).map_or(side, |recurrence| recurrence.start));
        let are_fixed = self.is_fixed_in(id, first) && self.is_fixed_in(id, second);
        if are_fixed && self.holds_on_entry(id, predicate.inverse(), first, second)
            || self.bounds(lhs).compare(predicate, &self.bounds(rhs)) == Some(false)
        {
            return Some(self.constant_count(bits, 0));
        }
        if let Kind::Cast(op @ (CastOp::ZExt | CastOp::SExt), narrow) = *self.kind(lhs)
            && self.is_fixed_in(id, rhs)
        {
            let signed = op == CastOp::SExt;
            let width = self.bits(narrow);
            let (least, most) = self.entry_bounds(id, rhs).ends(signed);
            let (floor, ceiling) = Bounds::full(width).ends(signed);
            if floor > least || most > ceiling {
                return None;
            }
            let limit = self.resize(rhs, width, signed);
            let count = self.count_comparison(
                test,
                predicate.with_sign(signed && predicate.is_signed()),
                narrow,
                limit,
            )?;
            return Some(ExitCount {
                exact: count.exact.map(|exact| self.resize(exact, bits, false)),
                ..count
            });
        }
        let (exact, max) = if predicate.is_equality() {
            let difference = self.sub(lhs, rhs);
            let flags = match moves(self, lhs) {
                Some(own) if self.is_fixed_in(id, rhs) => own.flags,
                _ => Flags::NONE,
            };
            let difference = Recurrence {
                flags,
                ..moves(self, difference)?
            };
            let is_zero = self.as_constant(difference.start) == Some(0);
            match predicate {
                Ne => (Some(self.iterations_to_zero(test, difference)?), None),
                _ => {
                    return (is_zero && self.bounds(difference.step).umin > 0)
                        .then(|| self.constant_count(bits, 1));
                }
            }
        } else if let Some(count) = self.iterations_to_meet(id, predicate, lhs, rhs) {
            (Some(count), None)
        } else {
            self.iterations_to_limit(test, predicate, moves(self, lhs)?, rhs)?
        };
        let max = max
            .into_iter()
            .chain(exact.map(|exact| self.entry_bounds(id, exact).umax))
            .min();
        Some(if max == Some(0) {
            self.constant_count(bits, 0)
        } else {
            ExitCount {
                exact,
                max,
                never: false,
            }
        })
    }

    /// Whether the test is the only way for the loop to end: nothing in it can unwind, stop or go
    /// on for ever.
    fn alone_ends(&self, test: &Test) -> bool {
        let View {
            env,
            body,
            cfg,
            loops,
            ..
        } = self.view;
        test.is_sole
            && !loops.has_inner_cycle(cfg, test.id)
            && loops
                .insts(body, test.id)
                .all(|inst| env.always_continues(body, inst))
    }

    /// Whether the loop is promised to end.
    fn must_end(&self, id: LoopId) -> bool {
        let View {
            env,
            body,
            cfg,
            loops,
            ..
        } = self.view;
        // A latch that lies in an inner loop may carry that loop's hints.
        let is_hinted = |latch| {
            loops.innermost(latch) == Some(id)
                && env
                    .loop_hint(body, body.terminator(latch), "llvm.loop.mustprogress")
                    .is_some()
        };
        let is_unobservable = |inst: InstId| match body[inst].op {
            Op::Load { access, .. } | Op::Store { access, .. } => !access.ordering.is_atomic(),
            op => op.is_terminator() && op.call().is_none() || env.module.is_removable(body, inst),
        };
        env.has(AttrKind::WillReturn)
            || (env.has(AttrKind::MustProgress) || loops.latch(cfg, id).is_some_and(is_hinted))
                && loops.insts(body, id).all(is_unobservable)
    }

    fn iterations_to_zero(
        &mut self,
        test: &Test,
        Recurrence {
            start,
            step,
            id,
            flags,
        }: Recurrence,
    ) -> Option<Expr> {
        let bits = self.bits(start);
        let steps = self.entry_bounds(id, step);
        let falls = steps.smax < 0;
        let (distance, stride) = if falls {
            (start, self.scale(step, u64::MAX))
        } else {
            (self.scale(start, u64::MAX), step)
        };
        let size = self.as_constant(stride);
        let divides = size.is_some_and(|size| {
            self.entry_bounds(id, distance).zeros.trailing_ones() >= size.trailing_zeros()
        });
        let is_power = size.is_some_and(u64::is_power_of_two);
        // To miss zero is to wrap, or to loop for ever, which may both be undefined.
        let cannot_wrap = flags.has_any(Flags::NSW | Flags::NUSW) && (falls || steps.smin > 0)
            || flags.has(Flags::NUW) && steps.smin > 0;
        if divides && is_power
            || (cannot_wrap || is_power && self.must_end(id)) && self.alone_ends(test)
        {
            return Some(self.udiv(distance, stride));
        }
        let size = size?;
        if !divides {
            return None;
        }
        let scaled = self.scale(distance, inverse(size >> size.trailing_zeros()));
        let power = self.constant(bits, 1 << size.trailing_zeros());
        Some(self.udiv(scaled, power))
    }

    /// The exact and the greatest count of a recurrence that moves toward a limit.
    fn iterations_to_limit(
        &mut self,
        test: &mut Test,
        predicate: IntPredicate,
        counter: Recurrence,
        mut limit: Expr,
    ) -> Option<(Option<Expr>, Option<u64>)> {
        let Recurrence {
            start, step, id, ..
        } = counter;
        let bits = self.bits(limit);
        let signed = predicate.is_signed();
        let rises = predicate.accepts(std::cmp::Ordering::Less);
        let is_fixed = self.is_fixed_in(id, limit);
        let stride = if rises {
            step
        } else {
            self.scale(step, u64::MAX)
        };
        let strides = self.entry_bounds(id, stride);
        let flags = self.evident_flags(counter);
        let is_flagged = flags.has(if signed { Flags::NSW } else { Flags::NUSW })
            && strides.smin > 0
            || rises && !signed && flags.has(Flags::NUW);
        if strides.smin <= 0 && (!rises || signed || strides.umin == 0) {
            return None;
        }
        // Seen as if the counter rose: its least start, its greatest limit, and the end of its
        // range.
        let oriented = |bounds: Bounds| {
            if rises {
                bounds.ends(signed)
            } else {
                (-bounds.ends(signed).1, -bounds.ends(signed).0)
            }
        };
        let first = oriented(self.entry_bounds(id, start));
        let end = oriented(Bounds::full(bits)).1;
        let mut last = oriented(if is_fixed {
            self.entry_bounds(id, limit)
        } else {
            self.bounds(limit)
        })
        .1;
        let is_power = strides.value().is_some_and(u64::is_power_of_two);
        let cannot_wrap = |this: &Self, test: &Test| {
            is_fixed && is_power && this.must_end(id) && this.alone_ends(test)
        };
        let is_inclusive = predicate.accepts(std::cmp::Ordering::Equal);
        if is_inclusive {
            if last >= end
                && (!is_fixed
                    || (!is_flagged || !self.alone_ends(test)) && !cannot_wrap(self, test))
            {
                return None;
            }
            (limit, last) = (
                self.offset(limit, if rises { 1 } else { -1 }),
                (last + 1).min(end),
            );
        }
        let (least, most) = strides.ends(false);
        let iterations = ((last - first.0).max(0) + least - 1) / least;
        let stops_in_range = last + most - 1 <= end
            || first.0 == first.1 && least == most && first.0 + iterations * least <= end;
        if !stops_in_range && !is_flagged && !cannot_wrap(self, test) {
            return None;
        }
        let steady = if signed {
            no_wrap(true)
        } else if strides.smin > 0 {
            Flags::NUSW
        } else {
            Flags::NUW
        };
        test.steady.extend(stops_in_range.then_some(Recurrence {
            flags: steady,
            ..counter
        }));
        if !is_fixed {
            return Some((None, Some(iterations as u64)));
        }
        let before = if rises { Ult } else { Ugt }.with_sign(signed);
        let gap = |this: &mut Self, from, to| {
            if rises {
                this.sub(to, from)
            } else {
                this.sub(from, to)
            }
        };
        // The guard of a rotated loop has made the same test one step earlier.
        let earlier = self.sub(start, step);
        let own_limit = if is_inclusive {
            self.offset(limit, if rises { -1 } else { 1 })
        } else {
            limit
        };
        let exact =
            if last + most - 1 <= end && self.holds_on_entry(id, predicate, earlier, own_limit) {
                test.steady.extend(stops_in_range.then_some(Recurrence {
                    start: earlier,
                    flags: steady,
                    ..counter
                }));
                let whole = gap(self, earlier, limit);
                let whole = self.offset(whole, -1);
                self.udiv(whole, stride)
            } else {
                let is_behind = self.holds_on_entry(id, before.swapped().inverse(), start, limit);
                let reached = if is_behind {
                    limit
                } else {
                    self.extreme(signed, rises, start, limit)
                };
                let whole = gap(self, start, reached);
                self.divide_rounding_up(
                    whole,
                    stride,
                    last - first.0 + most - 1 <= mask(bits).into(),
                )
            };
        Some((Some(exact), Some(iterations as u64)))
    }

    /// Two counters that step toward each other by one meet or cross before either can wrap.
    fn iterations_to_meet(
        &mut self,
        id: LoopId,
        predicate: IntPredicate,
        lhs: Expr,
        rhs: Expr,
    ) -> Option<Expr> {
        let (low, high) = match predicate.with_sign(false) {
            Ult => (self.as_recurrence(lhs)?, self.as_recurrence(rhs)?),
            Ugt => (self.as_recurrence(rhs)?, self.as_recurrence(lhs)?),
            _ => return None,
        };
        if (
            low.id,
            self.as_signed(low.step)?,
            high.id,
            self.as_signed(high.step)?,
        ) != (id, 1, id, -1)
        {
            return None;
        }
        let reached = self.extreme(predicate.is_signed(), true, low.start, high.start);
        let gap = self.sub(reached, low.start);
        let two = self.constant(self.bits(lhs), 2);
        Some(self.divide_rounding_up(gap, two, false))
    }

    fn divide_rounding_up(&mut self, whole: Expr, stride: Expr, has_room: bool) -> Expr {
        let bits = self.bits(whole);
        if has_room {
            let padded = self.sum(bits, u64::MAX, &[(whole, 1), (stride, 1)]);
            return self.udiv(padded, stride);
        }
        let one = self.constant(bits, 1);
        let any = self.extreme(false, false, whole, one);
        let rest = self.sub(whole, any);
        let more = self.udiv(rest, stride);
        self.add(more, any)
    }
}
