//! Guesses bounds on a loop's phi when the search first needs some, and records those that
//! induction proves.
//!
//! The guesses are: what the loop tests before it repeats; that the phi never passes its
//! start; and that it moves no faster than so many times a counter of the same loop.

use super::definitions::Counter;
use super::facts::Region;
use super::*;
use crate::Gep;

const GUESS_STEPS: u32 = 32;
const MAX_NESTING: u32 = 2;
/// How many of a header's phis, of a loop's tests and of its counters are tried.
const MAX_PHIS: usize = 16;
const MAX_TESTS: usize = 3;
const MAX_COUNTERS: usize = 3;

impl Prover<'_> {
    pub(super) fn find_invariants(&mut self, atom: Atom, from_below: bool) -> Option<()> {
        let Meaning::Value { value, signed } = self.data(atom).meaning else {
            return None;
        };
        let phi = value.as_inst()?;
        let nesting = self.situation.nesting + 1;
        if nesting > MAX_NESTING
            || std::mem::replace(
                &mut self.data_mut(atom).has_invariants[usize::from(from_below)],
                true,
            )
        {
            return None;
        }
        let (id, entering, returning) = self.view.phi_inputs(phi)?;
        let body = self.view.body;
        let header = self.view.loops[id].header;
        let entry = Point::edge(body, entering.block, header);
        let back = Point::edge(body, returning.block, header);
        let mut guesses = self.tested_bounds(value, signed, back);
        if let Some(moved) = self
            .sum_of(entering.value, signed, entry)
            .and_then(|start| Linear::atom(atom).minus(&start))
        {
            self.paces(phi, moved, from_below, entry, back, &mut guesses);
        }
        guesses.retain(|guess| {
            (guess.factor_of(atom) > 0) == from_below
                && guess.factor_of(atom) != 0
                && !self.is_evident(guess)
        });
        let outer = std::mem::take(&mut self.situation);
        let used = self.used.take();
        let mut proved = Vec::<Linear>::new();
        for guess in guesses {
            let guess = self.aligned(guess, false);
            self.situation = Situation::default();
            self.situation.nesting = nesting;
            let is_weaker = proved
                .iter()
                .any(|known| known.terms == guess.terms && known.constant <= guess.constant);
            if !is_weaker
                && self.deepening(GUESS_STEPS, |this, depth| {
                    this.split_edges(&guess, header, depth) == Some(true)
                })
            {
                proved.push(guess.clone());
                self.record(
                    Rule {
                        sum: guess,
                        condition: None,
                        reason: Reason::Invariant,
                    },
                    Region::Below(header),
                );
            }
        }
        (self.situation, self.used) = (outer, used);
        self.bound_by_object(atom, phi, entry)
    }

    /// The comparisons that hold on the back edge, read as if they were about the next iteration's
    /// phis.
    fn tested_bounds(&mut self, phi: Value, signed: bool, back: Point) -> Vec<Linear> {
        use IntPredicate::*;
        let view = self.view;
        let body = self.view.body;
        let mut guesses = Vec::new();
        let Some((header, id)) = back
            .toward
            .and_then(|header| Some((header, view.loops.innermost(header)?)))
        else {
            return guesses;
        };
        let latch = body.block_of(back.inst);
        let in_next_iteration = |value: Value| {
            let mut phis = body.phis(header).take(MAX_PHIS);
            let successor = phis
                .clone()
                .find(|&(_, edges)| body.incoming(edges, latch) == Some(value))
                .map(|found| found.0.into());
            successor.or_else(|| {
                (view.loops.is_invariant(body, id, value) || phis.any(|own| value == own.0.into()))
                    .then_some(value)
            })
        };
        let mut tests = Vec::new();
        for (condition, truth) in view.conditions(back, Some(header)) {
            view.env
                .for_each_implied(body, condition, truth, &mut |part, truth| {
                    if let Some(Op::ICmp {
                        predicate,
                        lhs,
                        rhs,
                    }) = body.def(part).map(|def| def.op)
                        && let (Some(a), Some(b)) = (in_next_iteration(lhs), in_next_iteration(rhs))
                        && (a == phi || b == phi)
                    {
                        tests.push((predicate.given(truth), a, b));
                    }
                });
        }
        for &(predicate, a, b) in tests.iter().take(MAX_TESTS) {
            let orders: &[IntPredicate] = if predicate.is_equality() {
                &[Ult, Ugt]
            } else {
                &[predicate]
            };
            if predicate != Eq {
                for order in orders.iter() {
                    let Some(guess) = self.comparison(order.with_sign(signed), a, b, back) else {
                        continue;
                    };
                    guesses.extend([guess.clone(), guess.shifted(1)]);
                }
            }
        }
        guesses
    }

    /// Guesses about how far a phi has `moved` from its start.
    fn paces(
        &mut self,
        phi: InstId,
        moved: Linear,
        from_below: bool,
        entry: Point,
        back: Point,
        guesses: &mut Vec<Linear>,
    ) -> Option<()> {
        let body = self.view.body;
        let header = back.toward?;
        let (_, _, returning) = self.view.phi_inputs(phi)?;
        let behind = if from_below { moved } else { moved.negated() };
        // The most that one iteration takes it in the direction that is to be bounded.
        let pace = self
            .step_range(returning.value, phi, back, 5)
            .map(|(least, most)| if from_below { -least } else { most });
        if pace.is_none_or(|pace| pace <= 0) {
            guesses.push(behind.clone());
        }
        let pace = i64::try_from(pace?).ok().filter(|&pace| pace != 0)?;
        let others = body
            .phis(header)
            .take(MAX_PHIS)
            .filter(|other| other.0 != phi);
        let counters: Vec<_> = others
            .filter_map(|(other, _)| Some((Value::from(other), self.counter(other)?)))
            .take(MAX_COUNTERS)
            .collect();
        for (counter, Counter { start, step, .. }) in counters {
            let signed = self.is_signed_by_nature(counter);
            let counted = self
                .sum_of(counter, signed, back)
                .zip(self.sum_of(start, signed, entry))
                .and_then(|(now, start)| now.minus(&start));
            guesses.extend(counted.and_then(|counted| {
                behind.combine(
                    step.checked_abs()?,
                    &counted,
                    pace.checked_mul(step.signum())?,
                )
            }));
        }
        Some(())
    }

    /// A guess at the least and the most by which a value exceeds a phi.
    fn step_range(
        &mut self,
        value: Value,
        phi: InstId,
        point: Point,
        depth: u32,
    ) -> Option<(i128, i128)> {
        let view = self.view;
        let body = self.view.body;
        if value == phi.into() {
            return Some((0, 0));
        }
        let depth = depth.checked_sub(1)?;
        if let Some(Gep {
            source,
            base,
            indices,
            ..
        }) = view.env.as_gep(body, value)
        {
            let offset = view.env.layout.gep_offset(source, indices)?.into();
            let (least, most) = self.step_range(base, phi, point, depth)?;
            return Some((least.checked_add(offset)?, most.checked_add(offset)?));
        }
        let arms: SmallVec<[Value; 4]> = match (body.def(value)?.op, view.arithmetic(value, point))
        {
            (
                _,
                Some(Arithmetic {
                    op: op @ (BinaryOp::Add | BinaryOp::Sub),
                    lhs,
                    rhs,
                    ..
                }),
            ) => {
                let orders = [(lhs, rhs), (rhs, lhs)]
                    .into_iter()
                    .take(if op == BinaryOp::Add { 2 } else { 1 });
                let ((least, most), added) = orders.into_iter().find_map(|(chain, added)| {
                    Some((self.step_range(chain, phi, point, depth)?, added))
                })?;
                let added = self.sum_of(added, true, point)?;
                let added = if op == BinaryOp::Add {
                    added
                } else {
                    added.negated()
                };
                return Some((
                    least
                        .checked_add(self.end_of(&added, false)?)?
                        .max(i64::MIN.into()),
                    most.checked_add(self.end_of(&added, true)?)?,
                ));
            }
            (
                Op::Select {
                    if_true, if_false, ..
                },
                _,
            ) => SmallVec::from_slice(&[if_true, if_false]),
            (Op::Phi(edges), _) if body[edges].len() <= 4 => {
                body[edges].iter().map(|edge| edge.value).collect()
            }
            _ => return None,
        };
        // An arm that starts afresh from a constant is unlikely to be the fastest.
        let ranges = arms
            .iter()
            .filter(|arm| !arm.is_constant())
            .map(|&arm| self.step_range(arm, phi, point, depth));
        ranges.reduce(|a, b| Some((a?.0.min(b?.0), a?.1.max(b?.1))))?
    }

    /// A pointer that moves by `inbounds` steps stays in one object, and no object fills half the
    /// address space.
    fn bound_by_object(&mut self, atom: Atom, phi: InstId, entry: Point) -> Option<()> {
        let Counter { start, step, flags } = self.counter(phi)?;
        // The facts of one entering edge need not hold on another.
        if !flags.has(Flags::INBOUNDS) || self.view.cfg.predecessors(entry.toward?).len() != 2 {
            return None;
        }
        if !matches!(
            self.data(atom).meaning,
            Meaning::Value { signed: false, .. }
        ) {
            return None;
        }
        let moved = Linear::atom(atom).minus(&self.sum_of(start, false, entry)?)?;
        let room = if step > 0 { moved.negated() } else { moved }
            .shifted(Bounds::full(self.view.bits_of(start)?).smax.into());
        self.record(
            Rule {
                sum: room,
                condition: None,
                reason: Reason::Invariant,
            },
            Region::Below(entry.toward?),
        );
        Some(())
    }
}
