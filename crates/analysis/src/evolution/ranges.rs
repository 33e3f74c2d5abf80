//! The bounds of expressions, and what the conditions on the way into a loop add to them.

use super::*;
use crate::{Arithmetic, Point};

const MAX_GUARDS: usize = 12;

/// A comparison that is true whenever a loop is entered.
#[derive(Clone, Copy)]
pub(super) struct Guard(IntPredicate, Expr, Expr);

impl Evolution<'_> {
    pub fn bounds(&mut self, expr: Expr) -> Bounds {
        if let Some(known) = self.node(expr).bounds {
            return known;
        }
        let misses = self.misses;
        let bounds = self.bounds_under(expr, &[]);
        self.nodes[expr.0 as usize].bounds = Some(bounds);
        if self.misses != misses {
            self.provisional_bounds.push(expr);
        }
        bounds
    }

    /// The bounds of something that is fixed in a loop, given that the loop is entered.
    pub(super) fn entry_bounds(&mut self, id: LoopId, expr: Expr) -> Bounds {
        if self.as_constant(expr).is_some() {
            return self.bounds(expr);
        }
        let guards = self.guards(id);
        if guards.is_empty() {
            self.bounds(expr)
        } else {
            self.bounds_under(expr, &guards)
        }
    }

    fn bounds_under(&mut self, expr: Expr, guards: &[Guard]) -> Bounds {
        let bits = self.bits(expr);
        let exact = self
            .as_constant(expr)
            .map(|value| Bounds::exactly(bits, value));
        exact
            .or_else(|| self.deeper(|this| this.derive_bounds(expr, guards)))
            .unwrap_or(Bounds::full(bits))
    }

    fn derive_bounds(&mut self, expr: Expr, guards: &[Guard]) -> Bounds {
        let bits = self.bits(expr);
        let none = Flags::NONE;
        let of = |this: &mut Self, operand| {
            if guards.is_empty() {
                this.bounds(operand)
            } else {
                this.bounds_under(operand, guards)
            }
        };
        let mut bounds = match self.kind(expr).clone() {
            Kind::Constant(value) => Bounds::exactly(bits, value),
            Kind::Unknown(_) | Kind::Recurrence(_) if !guards.is_empty() => self.bounds(expr),
            Kind::Unknown(value) => self.opaque_bounds(value, 2).unwrap_or(Bounds::full(bits)),
            Kind::Recurrence(recurrence) => self.recurrence_bounds(recurrence),
            Kind::Cast(op, inner) => of(self, inner).resized(bits, op == CastOp::SExt),
            Kind::Sum(constant, terms) => {
                let mut total = Bounds::exactly(bits, 0);
                // Additions come first, and a negative constant is taken away, which keeps more
                // sums from wrapping.
                let is_negative = |factor: u64| factor >> (bits - 1) != 0;
                for negative in [false, true] {
                    let (op, size) = if negative {
                        (BinaryOp::Sub, u64::wrapping_neg as fn(u64) -> u64)
                    } else {
                        (BinaryOp::Add, (|same| same) as _)
                    };
                    for &(term, factor) in
                        terms.iter().filter(|term| is_negative(term.1) == negative)
                    {
                        let term = of(self, term);
                        let factor = Bounds::exactly(bits, size(factor));
                        total = total.binary(
                            op,
                            none,
                            &if factor.umin == 1 {
                                term
                            } else {
                                term.binary(BinaryOp::Mul, none, &factor)
                            },
                        );
                    }
                    if is_negative(constant) == negative && constant != 0 {
                        total = total.binary(op, none, &Bounds::exactly(bits, size(constant)));
                    }
                }
                total
            }
            Kind::Binary(operator, a, b) => {
                let (a, b) = (of(self, a), of(self, b));
                let extreme =
                    |predicate: IntPredicate| a.join(&b).given(predicate, &a).given(predicate, &b);
                match operator {
                    Operator::Mul => a.binary(BinaryOp::Mul, none, &b),
                    Operator::UDiv => a.binary(BinaryOp::UDiv, none, &b),
                    Operator::Extreme {
                        signed,
                        is_max: true,
                    } => extreme(IntPredicate::Uge.with_sign(signed)),
                    Operator::Extreme {
                        signed,
                        is_max: false,
                    } => extreme(IntPredicate::Ule.with_sign(signed)),
                    Operator::UMinInOrder => {
                        Bounds::wrapped(bits, 0, a.umax.min(b.umax).wrapping_add(1))
                    }
                }
            }
        };
        // Twice, since `ne` only helps at the end of a range.
        for &Guard(predicate, lhs, rhs) in guards
            .iter()
            .chain(guards)
            .filter(|&&Guard(_, lhs, rhs)| lhs == expr || rhs == expr)
        {
            let (predicate, other) = if lhs == expr {
                (predicate, rhs)
            } else {
                (predicate.swapped(), lhs)
            };
            bounds = bounds.given(predicate, &self.bounds(other));
        }
        bounds
    }

    /// The bounds of a value that has no expression but itself.
    fn opaque_bounds(&self, value: Value, depth: u32) -> Option<Bounds> {
        let View { env, body, .. } = self.view;
        let bits = self.view.bits_of(value)?;
        env.bounded_bits(self.view.type_of(value))
            .filter(|&bounded| bounded == bits)?;
        let Some(inst) = value.as_inst() else {
            return Some(env.bounds_of_leaf(value, bits));
        };
        let of = |operand: Value| {
            (depth > 0 || operand.is_constant())
                .then(|| self.opaque_bounds(operand, depth.saturating_sub(1)))?
        };
        match body[inst].op {
            Op::Phi(edges) if body[edges].len() <= 4 => body[edges]
                .iter()
                .map(|edge| of(edge.value))
                .reduce(|a, b| Some(a?.join(&b?)))?,
            Op::Phi(_) => None,
            _ => Some(env.bounds_of_inst(body, inst, bits, of)),
        }
        .or(Some(Bounds::full(bits)))
    }

    /// The least and the greatest that a recurrence can be over all iterations of its loop, if
    /// nothing wrapped.
    fn reach(
        &mut self,
        Recurrence {
            start, step, id, ..
        }: Recurrence,
        signed: bool,
    ) -> Option<(i128, i128)> {
        let iterations = i128::from(self.counts(id)?.max?);
        let start = self.entry_bounds(id, start);
        let step = self.entry_bounds(id, step);
        let (least, most) = start.ends(signed);
        let travel = |step: i64| iterations.checked_mul(step.into());
        Some((
            least.checked_add(travel(step.smin.min(0))?)?,
            most.checked_add(travel(step.smax.max(0))?)?,
        ))
    }

    /// A recurrence's own flags, and those that follow from them.
    pub(super) fn evident_flags(
        &mut self,
        Recurrence {
            start, step, flags, ..
        }: Recurrence,
    ) -> Flags {
        let rises = flags != Flags::NONE && self.bounds(step).smin >= 0;
        let is_unsigned =
            rises && (flags.has_any(Flags::NUW | Flags::NUSW) || self.bounds(start).smin >= 0);
        flags | (Flags::NUW | Flags::NUSW).when(is_unsigned)
    }

    /// Those too that follow from the tests and the greatest count of its loop.
    pub fn proven_flags(&mut self, mut recurrence: Recurrence) -> Flags {
        let full = Bounds::full(self.bits(recurrence.start));
        let plain = Recurrence {
            flags: Flags::NONE,
            ..recurrence
        };
        if let Some(counts) = self.counts(recurrence.id) {
            let same = counts.steady.iter().filter(|steady| {
                Recurrence {
                    flags: Flags::NONE,
                    ..**steady
                } == plain
            });
            recurrence.flags = same.fold(recurrence.flags, |flags, steady| flags | steady.flags);
        }
        for (signed, flag) in [(true, Flags::NSW), (false, Flags::NUSW)] {
            let (floor, ceiling) = full.ends(signed);
            let fits = |(least, most)| floor <= least && most <= ceiling;
            recurrence.flags = recurrence.flags
                | flag.when(
                    !recurrence.flags.has(flag) && self.reach(recurrence, signed).is_some_and(fits),
                );
        }
        self.evident_flags(recurrence)
    }

    /// Whether the exact result of arithmetic fits its type, in the reading that its one flag
    /// names.
    pub fn fits(
        &mut self,
        Arithmetic {
            op,
            lhs,
            rhs,
            flags,
        }: Arithmetic,
    ) -> bool {
        let (Some(a), Some(b), signed) = (self.of(lhs), self.of(rhs), flags == Flags::NSW) else {
            return false;
        };
        let other = self.bounds(b);
        let fits = |bounds: Bounds| bounds.overflows(op, &other, signed) == Some(false);
        // A counter's next value fits if both are recurrences that do not wrap, and they start a
        // step apart.
        fits(self.bounds(a))
            || self
                .as_recurrence(a)
                .filter(|counter| op == BinaryOp::Add && counter.step == b)
                .is_some_and(|counter| {
                    let next = Recurrence {
                        start: self.add(counter.start, b),
                        flags: Flags::NONE,
                        ..counter
                    };
                    fits(self.entry_bounds(counter.id, counter.start))
                        && (self.proven_flags(counter) & self.proven_flags(next)).has(flags)
                })
    }

    fn recurrence_bounds(&mut self, recurrence: Recurrence) -> Bounds {
        let flags = self.proven_flags(recurrence);
        let full = Bounds::full(self.bits(recurrence.start));
        let [start, step] =
            [recurrence.start, recurrence.step].map(|part| self.entry_bounds(recurrence.id, part));
        let low_zeros = (start.zeros & step.zeros)
            .trailing_ones()
            .min(full.bits - 1);
        let mut bounds = Bounds {
            zeros: (1 << low_zeros) - 1,
            ..full
        }
        .meet(&full);
        if flags.has(Flags::NUW) {
            bounds = bounds.given(IntPredicate::Uge, &start);
        }
        for (signed, flag) in [(true, Flags::NSW), (false, Flags::NUSW)]
            .into_iter()
            .filter(|reading| flags.has(reading.1))
        {
            let (floor, ceiling) = full.ends(signed);
            let (least, most) = self
                .reach(recurrence, flag == Flags::NSW)
                .unwrap_or((floor, ceiling));
            let least = if step.smin >= 0 {
                start.ends(signed).0
            } else {
                least.max(floor)
            };
            let most = if step.smax <= 0 {
                start.ends(signed).1
            } else {
                most.min(ceiling)
            };
            bounds = bounds.meet(&Bounds::wrapped(full.bits, least as u64, (most + 1) as u64));
        }
        bounds
    }

    fn guards(&mut self, id: LoopId) -> Rc<[Guard]> {
        if let Some(known) = self.guards.get(&id) {
            return known.clone();
        }
        self.guards.insert(id, Rc::default());
        let view = self.view;
        let body = self.view.body;
        let mut found = Vec::new();
        for (condition, truth) in
            view.conditions(Point::before(body.terminator(view.loops[id].header)), None)
        {
            view.env
                .for_each_implied(body, condition, truth, &mut |part, truth| {
                    if found.len() < MAX_GUARDS
                        && let Some(Op::ICmp {
                            predicate,
                            lhs,
                            rhs,
                        }) = body.def(part).map(|def| def.op)
                        && let (Some(lhs), Some(rhs)) = (self.of(lhs), self.of(rhs))
                    {
                        found.push(Guard(predicate.given(truth), lhs, rhs));
                    }
                });
        }
        let found: Rc<[Guard]> = found.into();
        self.guards.insert(id, found.clone());
        found
    }

    /// Whether a comparison of two things that are fixed in a loop is true whenever it is entered.
    pub(super) fn holds_on_entry(
        &mut self,
        id: LoopId,
        predicate: IntPredicate,
        a: Expr,
        b: Expr,
    ) -> bool {
        use std::cmp::Ordering::*;
        if a == b {
            return predicate.accepts(Equal);
        }
        if self
            .entry_bounds(id, a)
            .compare(predicate, &self.entry_bounds(id, b))
            == Some(true)
        {
            return true;
        }
        let implies = |known: IntPredicate| {
            (known.is_equality()
                || predicate.is_equality()
                || known.is_signed() == predicate.is_signed())
                && [Less, Equal, Greater]
                    .iter()
                    .all(|&order| !known.accepts(order) || predicate.accepts(order))
        };
        self.guards(id).iter().any(|&Guard(known, lhs, rhs)| {
            (lhs, rhs) == (a, b) && implies(known)
                || (rhs, lhs) == (a, b) && implies(known.swapped())
        })
    }
}
