//! Expressions as recipes that a pass can turn into instructions once it has stopped asking
//! questions.

use super::*;
use crate::Point;

/// An integer that can be computed anywhere after its values, with no fault and no poison of its
/// own.
#[derive(Clone, Debug)]
pub enum Formula {
    /// An integer, or a pointer that stands for its address.
    Value(Value),
    Cast(CastOp, Box<Formula>, Type),
    Binary(BinaryOp, Box<[Formula; 2]>),
    Extreme(Intrinsic, Box<[Formula; 2]>),
    Freeze(Box<Formula>),
}

impl Formula {
    /// About how many instructions it takes.
    pub fn cost(&self) -> usize {
        match self {
            Self::Value(_) => 0,
            Self::Freeze(inner) => inner.cost(),
            Self::Cast(_, inner, _) => 1 + inner.cost(),
            Self::Binary(op, parts) => {
                1 + 3 * usize::from(op.is_division()) + parts[0].cost() + parts[1].cost()
            }
            Self::Extreme(_, parts) => 2 + parts[0].cost() + parts[1].cost(),
        }
    }
}

impl Evolution<'_> {
    /// How to compute an expression that is fixed in a loop, just before that loop.
    pub fn formula(&mut self, id: LoopId, expr: Expr) -> Option<Formula> {
        let plain = self
            .without_recurrences(id, expr)
            .filter(|&plain| self.is_fixed_in(id, plain))?;
        self.spell(plain)
    }

    /// The pointer from outside a loop that a pointer of the loop is derived from.
    pub fn origin(&self, id: LoopId, pointer: Value) -> Option<Value> {
        let view = self.view;
        let origins = std::iter::successors(Some(pointer), |&derived| {
            match view.env.as_gep(view.body, derived) {
                Some(gep) => Some(gep.base),
                None => Some(view.phi_inputs(derived.as_inst()?)?.1.value),
            }
        });
        origins
            .take(8)
            .find(|&origin| view.loops.is_invariant(view.body, id, origin))
    }

    /// A pointer from outside the loop, and the bytes from there to where a pointer of the loop
    /// starts; and its step.
    pub fn stream(&mut self, id: LoopId, pointer: Value) -> Option<((Value, Formula), i64)> {
        let recurrence = self.recurrence_in(id, pointer)?;
        let base = self.origin(id, pointer)?;
        let offset = self.of(base).map(|base| self.sub(recurrence.start, base))?;
        Some((
            (base, self.formula(id, offset)?),
            self.as_signed(recurrence.step)?,
        ))
    }

    /// How often the header of a loop runs, as an `i64` that wraps to zero at 2^64.
    pub fn iterations(&mut self, id: LoopId) -> Option<Formula> {
        let count = self.counts(id)?.exact?;
        self.iterations_for(id, count)
    }

    /// The same for one count of back edges, such as that of a single exit.
    pub fn iterations_for(&mut self, id: LoopId, count: Expr) -> Option<Formula> {
        let iterations = if self.entry_bounds(id, count).umax < mask(self.bits(count)) {
            let iterations = self.offset(count, 1);
            self.resize(iterations, 64, false)
        } else {
            let count = self.resize(count, 64, false);
            self.offset(count, 1)
        };
        self.formula(id, iterations)
    }

    /// Puts each recurrence in terms of a phi that keeps pace with it.
    fn without_recurrences(&mut self, id: LoopId, expr: Expr) -> Option<Expr> {
        let Some(wanted) = self.as_recurrence(expr) else {
            return self.map(expr, &mut |this, operand| {
                this.without_recurrences(id, operand)
            });
        };
        let view = self.view;
        let bits = self.bits(expr);
        let point = Point::before(
            view.body
                .terminator(view.dominators.parent(view.loops[id].header)?),
        );
        view.body
            .phis(view.loops[wanted.id].header)
            .take(16)
            .find_map(|(phi, _)| {
                let own = self.recurrence_in(wanted.id, phi.into())?;
                // A narrower phi keeps pace only if it does not wrap.
                if self.bits(own.step) < bits && !self.proven_flags(own).has(Flags::NSW) {
                    return None;
                }
                let own_start = self.resize(own.start, bits, true);
                let own_step = self.resize(own.step, bits, true);
                let factor = match self.as_signed(own_step) {
                    _ if own_step == wanted.step => self.constant(bits, 1),
                    Some(unit @ (1 | -1)) => self.scale(wanted.step, unit as u64),
                    _ => return None,
                };
                if !view.is_defined_at(phi.into(), point) {
                    return None;
                }
                let counter = self.intern(Kind::Unknown(phi.into()), self.bits(own.step));
                let counter = self.resize(counter, bits, true);
                let origin = self.mul(own_start, factor);
                let origin = self.sub(wanted.start, origin);
                let [origin, factor] = [origin, factor]
                    .map(|part| self.deeper(|this| this.without_recurrences(id, part))?);
                let travelled = self.mul(counter, factor?);
                Some(self.add(origin?, travelled))
            })
    }

    fn spell(&self, expr: Expr) -> Option<Formula> {
        let cx = self.view.env.cx;
        let ty = Type::int(self.bits(expr));
        let number = |value: u64| Formula::Value(cx.int(ty, value as i64));
        let binary = |op, a, b| Formula::Binary(op, Box::new([a, b]));
        Some(match *self.kind(expr) {
            Kind::Constant(value) => number(value),
            Kind::Unknown(value) if cx.is_undef_or_poison(value) => return None,
            Kind::Unknown(value) => match self.view.type_of(value) {
                Type::PTR => Formula::Cast(CastOp::PtrToInt, Box::new(Formula::Value(value)), ty),
                other => other.is_int().then_some(Formula::Value(value))?,
            },
            Kind::Cast(op, inner) => Formula::Cast(op, Box::new(self.spell(inner)?), ty),
            Kind::Sum(constant, ref terms) => {
                let is_negated = |factor: u64| factor == mask(self.bits(expr)) && factor != 1;
                let mut total = None;
                for &(term, factor) in terms.iter().filter(|term| !is_negated(term.1)) {
                    let term = if factor == 1 {
                        self.spell(term)?
                    } else {
                        binary(BinaryOp::Mul, self.spell(term)?, number(factor))
                    };
                    total = Some(
                        total.map_or(term.clone(), |total| binary(BinaryOp::Add, total, term)),
                    );
                }
                let mut total = match total {
                    Some(total) if constant != 0 => binary(BinaryOp::Add, total, number(constant)),
                    _ => total.unwrap_or(number(constant)),
                };
                for term in terms.iter().filter(|term| is_negated(term.1)) {
                    total = binary(BinaryOp::Sub, total, self.spell(term.0)?);
                }
                total
            }
            Kind::Binary(Operator::Mul, a, b) => {
                binary(BinaryOp::Mul, self.spell(a)?, self.spell(b)?)
            }
            Kind::Binary(Operator::UDiv, a, b) => {
                match self.as_constant(b).filter(|&divisor| divisor != 0)? {
                    power if power.is_power_of_two() => {
                        binary(BinaryOp::LShr, self.spell(a)?, number(power.ilog2().into()))
                    }
                    divisor => binary(BinaryOp::UDiv, self.spell(a)?, number(divisor)),
                }
            }
            Kind::Binary(Operator::Extreme { signed, is_max }, a, b) => {
                let intrinsic = [
                    [Intrinsic::UMin, Intrinsic::UMax],
                    [Intrinsic::SMin, Intrinsic::SMax],
                ][usize::from(signed)][usize::from(is_max)];
                Formula::Extreme(intrinsic, Box::new([self.spell(a)?, self.spell(b)?]))
            }
            Kind::Binary(Operator::UMinInOrder, a, b) => Formula::Extreme(
                Intrinsic::UMin,
                Box::new([self.spell(a)?, Formula::Freeze(Box::new(self.spell(b)?))]),
            ),
            Kind::Recurrence(_) => return None,
        })
    }
}
