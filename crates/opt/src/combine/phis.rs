//! Phis: removes those of one value, and bounds the others before the walk has seen what comes
//! around a loop.

use super::Walker;
use crate::rules::Subject;
use irmill_analysis::Bounds;
use irmill_ir::*;
use smallvec::SmallVec;

/// How many phis, selects and offsets a pointer is followed through.
const MAX_WEB: usize = 16;

impl Walker<'_> {
    pub(super) fn phi(&mut self, phi: InstId, edges: List<Edge>) -> Option<Value> {
        self.forwarding.resolve_operands(self.body, phi);
        let cx = self.env.cx;
        let block = self.body.block_of(phi);
        let ty = self.body[phi].ty;
        let live = self.body[edges]
            .iter()
            .filter(|edge| self.is_live_edge(edge.block, block) && edge.value != phi.into());
        let mut defined = live
            .clone()
            .map(|edge| edge.value)
            .filter(|&value| !cx.is_undef_or_poison(value));
        let has_undef = live
            .clone()
            .any(|edge| cx.const_kind(edge.value) == Some(&Const::Undef));
        let Some(first) = defined.next() else {
            return Some(if has_undef {
                cx.undef(ty)
            } else {
                cx.poison(ty)
            });
        };
        if defined.all(|value| value == first) {
            let is_above = |def: InstId| {
                let home = self.body.block_of(def);
                home != block
                    && self.dominators.dominates(home, block)
                    && !self.body[def].op.is_terminator()
            };
            // `undef` may become any value but poison.
            let may_fill_in = || {
                first.as_inst().is_none_or(is_above)
                    && (!has_undef || self.env.is_well_defined(self.body, first))
            };
            if live.clone().all(|edge| edge.value == first) || may_fill_in() {
                return Some(first);
            }
        }
        let bounds = self.env.bounded_bits(ty).map(|bits| match ty.is_ptr() {
            true => Bounds {
                umin: self.is_never_null(phi).into(),
                ..Bounds::full(bits)
            },
            false => self.counter_bounds(
                phi,
                live.map(|edge| edge.value)
                    .filter(|&value| !cx.is_poison(value)),
                bits,
            ),
        });
        if let Some(constant) = bounds.and_then(|bounds| self.constant_for(ty, &bounds)) {
            return Some(constant);
        }
        let earlier = if self.body[edges].len() <= 8 {
            self.number(phi)
        } else {
            None
        };
        if let Some(bounds) = bounds {
            self.facts
                .define(earlier.unwrap_or(phi), bounds, earlier.is_some());
        }
        earlier.map(Value::from)
    }

    /// A phi in place of a select whose condition each edge into its block decides. Jump threading
    /// can then follow the result further.
    pub(super) fn select_by_edge(
        &mut self,
        condition: Value,
        arms: [Value; 2],
        ty: Type,
    ) -> Option<Value> {
        let cx = self.env.cx;
        let block = self.body.block_of(self.cursor);
        let own_phi = |value: Value| match self.body.def(value)?.op {
            Op::Phi(edges) if self.body.block_of(value.as_inst()?) == block => Some(edges),
            _ => None,
        };
        let (edges, predicate, limit) = match self.body.def(condition)?.op {
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => (own_phi(lhs)?, predicate, cx.as_int(rhs)?),
            _ => (own_phi(condition)?, IntPredicate::Ne, ApInt::zero(1)),
        };
        if self.cfg.heads_cycle(block) || self.body[edges].len() > MAX_WEB {
            return None;
        }
        let entry = |edge: &Edge| {
            let arm = arms[usize::from(!predicate.holds(&cx.as_int(edge.value)?, &limit))];
            let value = match own_phi(arm) {
                Some(own) => self.body.incoming(own, edge.block)?,
                None => self.is_fixed_above(arm, block).then_some(arm)?,
            };
            Some(Edge { value, ..*edge })
        };
        let entries: SmallVec<[Edge; 4]> =
            self.body[edges].iter().map(entry).collect::<Option<_>>()?;
        Some(self.emit(|builder| {
            builder.position = Position::Before(builder.body.first_non_phi(block));
            builder.phi(ty, &entries)
        }))
    }

    /// The bounds of the entries that start a phi off, widened by those that step it.
    fn counter_bounds(
        &self,
        phi: InstId,
        entries: impl Iterator<Item = Value> + Clone,
        bits: u32,
    ) -> Bounds {
        let full = Bounds::full(bits);
        let of = |value| {
            self.facts
                .bounds_anywhere(self.env, self.body, value)
                .unwrap_or(full)
        };
        let starts = entries
            .clone()
            .filter(|&value| self.step_of(phi, value).is_none());
        let start = starts.map(of).reduce(|a, b| a.join(&b)).unwrap_or(full);
        entries
            .filter_map(|value| self.step_of(phi, value))
            .fold(start, |bounds, (step, flags)| {
                let step = of(step);
                let low_zeros = bounds
                    .zeros
                    .trailing_ones()
                    .min(step.zeros.trailing_ones())
                    .min(63);
                // A counter that cannot wrap never goes back past its start.
                let grown = Bounds {
                    zeros: bounds.zeros & !(u64::MAX << low_zeros),
                    umin: if flags.has(Flags::NUW) {
                        bounds.umin
                    } else {
                        0
                    },
                    smin: if flags.has(Flags::NSW) && step.smin >= 0 {
                        bounds.smin
                    } else {
                        full.smin
                    },
                    smax: if flags.has(Flags::NSW) && step.smax <= 0 {
                        bounds.smax
                    } else {
                        full.smax
                    },
                    ..full
                };
                grown.meet(&full)
            })
    }

    /// Whether an instruction compares a counter's next value with a limit at the end of its loop.
    /// Comparing the old value instead would keep both in registers.
    pub(super) fn tests_stepped_counter(&self, inst: InstId) -> bool {
        let body = &*self.body;
        let Op::ICmp {
            predicate,
            lhs: next,
            rhs: limit,
        } = body[inst].op
        else {
            return false;
        };
        let Some(Op::Binary {
            op: BinaryOp::Add,
            lhs: counter,
            ..
        }) = body.def(next).map(|def| def.op)
        else {
            return false;
        };
        predicate.is_equality()
            && limit.is_constant()
            && matches!(body.def(counter).map(|def| def.op), Some(Op::Phi(edges))
                if body[edges].len() == 2 && body.incoming(edges, body.block_of(inst)) == Some(next))
    }

    /// What `next` adds to a phi, and the flags that it does so with.
    fn step_of(&self, phi: InstId, next: Value) -> Option<(Value, Flags)> {
        let Inst {
            op:
                Op::Binary {
                    op: BinaryOp::Add,
                    lhs,
                    rhs,
                },
            flags,
            ..
        } = *self.body.def(next)?
        else {
            return None;
        };
        [(lhs, rhs), (rhs, lhs)]
            .into_iter()
            .find(|pair| pair.0 == phi.into())
            .map(|pair| (pair.1, flags))
    }

    /// Whether all that flows into a phi, through other merges and offsets that cannot wrap, is not
    /// null.
    fn is_never_null(&self, phi: InstId) -> bool {
        let env = self.env;
        let body = &*self.body;
        let anywhere = |value| self.facts.bounds_anywhere(env, body, value);
        let is_set = |bounds: Option<Bounds>| bounds.is_some_and(|bounds| bounds.umin > 0);
        let mut web = SmallVec::<[InstId; MAX_WEB]>::from_slice(&[phi]);
        let mut next = 0;
        while let Some(&inst) = web.get(next) {
            next += 1;
            // What branches imply here holds of the phi's own entries, but not of what was merged
            // earlier.
            let mut follow = |source: Value| match source.as_inst() {
                _ if is_set(if inst == phi {
                    self.bounds(source)
                } else {
                    anywhere(source)
                }) =>
                {
                    true
                }
                Some(def) if web.contains(&def) => true,
                Some(def) if web.len() < MAX_WEB => {
                    web.push(def);
                    true
                }
                _ => env.cx.is_poison(source),
            };
            let Inst { op, flags, .. } = body[inst];
            let holds = match op {
                Op::Phi(edges) => {
                    body[edges].len() <= MAX_WEB
                        && body[edges].iter().all(|edge| follow(edge.value))
                }
                Op::Select {
                    if_true, if_false, ..
                } => follow(if_true) && follow(if_false),
                Op::Gep { base, .. } => env.offset_keeps_from_null(flags) && follow(base),
                _ => is_set(
                    env.bounded_bits(body[inst].ty)
                        .map(|bits| env.bounds_of_inst(body, inst, bits, anywhere)),
                ),
            };
            if !holds {
                return false;
            }
        }
        true
    }
}
