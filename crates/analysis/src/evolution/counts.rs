//! How often a loop takes its back edge.
//!
//! Each exit that runs in every iteration gets a count: the exit is taken in that iteration and in
//! no earlier one, unless the loop has been left by then. The loop's count is the least of them.

use super::exits::Test;
use super::*;
use crate::Connective;

/// A loop with more exits has only a maximum.
const MAX_EXITS: usize = 16;
/// Counting a loop reads all of its blocks, so each level of nesting reads the function once more.
const MAX_NESTING: u32 = 32;
/// Constant counts without a closed form are found by stepping, up to this many iterations.
const MAX_SIMULATED: u64 = 100;

#[derive(Clone, Copy, Default)]
pub struct ExitCount {
    pub exact: Option<Expr>,
    pub max: Option<u64>,
    /// The exit is known not to be taken.
    pub(super) never: bool,
}

#[derive(Default)]
pub struct Counts {
    /// Each block that leaves the loop.
    pub exits: Vec<(Block, ExitCount)>,
    pub exact: Option<Expr>,
    pub max: Option<u64>,
    /// Recurrences that a test stops before they wrap.
    pub(super) steady: Vec<Recurrence>,
}

impl Counts {
    pub fn at(&self, exiting: Block) -> ExitCount {
        self.exits
            .iter()
            .find(|exit| exit.0 == exiting)
            .map_or_else(ExitCount::default, |exit| exit.1)
    }
}

fn least(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

impl Evolution<'_> {
    /// `None` only to the analysis itself, while it is counting that loop.
    pub fn counts(&mut self, id: LoopId) -> Option<Rc<Counts>> {
        match self.counts.get(&id) {
            Some(known) => {
                self.misses += u32::from(known.is_none());
                return known.clone();
            }
            None if self.counting >= 6 => return None,
            None => self.counts.insert(id, None),
        };
        let marks = (self.provisional_bounds.len(), self.provisional_values.len());
        let misses = self.misses;
        self.counting += 1;
        let counts = Rc::new(self.count_loop(id));
        (self.counting, self.misses) = (self.counting - 1, misses);
        for expr in self.provisional_bounds.drain(marks.0..) {
            self.nodes[expr.0 as usize].bounds = None;
        }
        for value in self.provisional_values.drain(marks.1..) {
            self.values.remove(&value);
        }
        self.counts.insert(id, Some(counts.clone()));
        Some(counts)
    }

    fn count_loop(&mut self, id: LoopId) -> Counts {
        let View {
            body,
            cfg,
            dominators,
            loops,
            ..
        } = self.view;
        if loops[id].has_children && loops[id].depth > MAX_NESTING {
            return Counts::default();
        }
        let mut exiting: Vec<Block> = loops.exits(body, id).map(|exit| exit.0).collect();
        exiting.dedup();
        let latch = loops.latch(cfg, id);
        let mut counts = Counts::default();
        let mut total = ExitCount {
            never: true,
            ..ExitCount::default()
        };
        for (index, &block) in exiting.iter().enumerate() {
            let is_regular = latch.is_some_and(|latch| {
                dominators.dominates(block, latch) && (index < MAX_EXITS || block == latch)
            });
            let mut test = Test {
                id,
                block,
                is_sole: exiting.len() == 1,
                steady: &mut counts.steady,
            };
            let count = match body[body.terminator(block)].op {
                Op::CondBr {
                    condition, if_true, ..
                } if condition == Value::bool(loops.contains(id, if_true)) => ExitCount {
                    never: true,
                    ..ExitCount::default()
                },
                _ if !is_regular => ExitCount::default(),
                Op::CondBr {
                    condition, if_true, ..
                } => self.count_condition(&mut test, condition, loops.contains(id, if_true), 4),
                Op::Switch {
                    value,
                    default,
                    cases,
                } if loops.contains(id, default) => {
                    let mut leaving = body[cases]
                        .iter()
                        .filter(|case| !loops.contains(id, case.block));
                    match (leaving.next(), leaving.next()) {
                        (Some(only), None) => self
                            .count_values(&mut test, IntPredicate::Ne, value, only.value)
                            .unwrap_or_default(),
                        _ => ExitCount::default(),
                    }
                }
                _ => ExitCount::default(),
            };
            total = self.either(total, count, true);
            counts.exits.push((block, count));
        }
        Counts {
            exact: total.exact,
            max: total.max,
            ..counts
        }
    }

    /// The count of leaving by whichever of two exits comes first.
    fn either(&mut self, a: ExitCount, b: ExitCount, in_order: bool) -> ExitCount {
        match (a.never, b.never) {
            (true, _) => b,
            (_, true) => a,
            _ => {
                let at_once = [a, b].iter().find_map(|count| {
                    count
                        .exact
                        .filter(|&exact| self.as_constant(exact) == Some(0))
                });
                let exact = a
                    .exact
                    .zip(b.exact)
                    .map(|(a, b)| self.earlier(a, b, in_order))
                    .or(at_once);
                ExitCount {
                    exact,
                    max: least(a.max, b.max),
                    never: false,
                }
            }
        }
    }

    /// The loop goes on while `condition` is `stays`.
    fn count_condition(
        &mut self,
        test: &mut Test,
        condition: Value,
        stays: bool,
        depth: u32,
    ) -> ExitCount {
        let View { env, body, .. } = self.view;
        let connective = if depth > 0 {
            env.connective(body, condition)
        } else {
            None
        };
        let count = match (connective, body.def(condition)) {
            _ if condition == Value::bool(stays) => Some(ExitCount {
                never: true,
                ..ExitCount::default()
            }),
            _ if condition == Value::bool(!stays) => Some(self.constant_count(1, 0)),
            (Some(Connective::Not(inner)), _) => {
                return self.count_condition(test, inner, !stays, depth - 1);
            }
            (
                Some(Connective::Both {
                    is_and,
                    first,
                    second,
                    is_select,
                }),
                _,
            ) => {
                let is_neutral = [first, second].contains(&Value::bool(is_and));
                let mut inner = Test {
                    id: test.id,
                    block: test.block,
                    is_sole: test.is_sole && is_neutral,
                    steady: &mut Vec::new(),
                };
                let [a, b] = [first, second]
                    .map(|part| self.count_condition(&mut inner, part, stays, depth - 1));
                match is_and == stays {
                    true => Some(self.either(a, b, is_select)),
                    // Both must agree to leave, and either may change its mind after its first
                    // iteration of doing so.
                    false if a.never || b.never => Some(if a.never { a } else { b }),
                    false if is_neutral => Some(if first.is_constant() { b } else { a }),
                    false => (a.exact.is_some() && a.exact == b.exact).then_some(a),
                }
            }
            (
                _,
                Some(&Inst {
                    op:
                        Op::ICmp {
                            predicate,
                            lhs,
                            rhs,
                        },
                    flags,
                    ..
                }),
            ) => {
                let predicate = predicate.given(stays);
                let other = flags
                    .has(Flags::SAMESIGN)
                    .then_some(predicate.with_sign(!predicate.is_signed()));
                self.count_values(test, predicate, lhs, rhs)
                    .or_else(|| self.count_values(test, other?, lhs, rhs))
            }
            _ if stays => None,
            _ => env
                .checked_field(body, condition, 1)
                .and_then(|field| self.count_overflow(test, field.1)),
        };
        match count {
            Some(count) if count.never || count.exact.is_some() => count,
            _ => self
                .simulate(test.id, condition, stays)
                .map(|iterations| self.constant_count(32, iterations))
                .or(count)
                .unwrap_or_default(),
        }
    }

    pub(super) fn constant_count(&mut self, bits: u32, count: u64) -> ExitCount {
        ExitCount {
            exact: Some(self.constant(bits, count)),
            max: Some(count),
            never: false,
        }
    }

    /// Runs a loop whose test depends only on phis that start as constants.
    fn simulate(&self, id: LoopId, condition: Value, stays: bool) -> Option<u64> {
        let view = self.view;
        let body = self.view.body;
        // What the test needs, each after its operands, and the phis among them.
        let mut order = Vec::new();
        let mut phis = Vec::new();
        let mut stack = vec![(condition, false)];
        while let Some((value, is_ready)) = stack.pop() {
            let Some(inst) = value.as_inst() else {
                view.env.cx.as_int(value)?;
                continue;
            };
            let bits = body[inst]
                .ty
                .int_bits()
                .filter(|&bits| bits <= 64 && order.len() + stack.len() < 32)?;
            if order.iter().any(|&(known, _)| known == inst) {
                continue;
            } else if body[inst].op.is_phi() {
                let (_, entering, returning) =
                    view.phi_inputs(inst).filter(|inputs| inputs.0 == id)?;
                phis.push((
                    inst,
                    returning.value,
                    Bounds::exactly(bits, view.env.cx.as_int(entering.value)?.word(0)),
                ));
                stack.insert(0, (returning.value, false));
                order.push((inst, bits));
            } else if is_ready {
                order.push((inst, bits));
            } else {
                stack.push((value, true));
                stack.extend(
                    Some(view.inputs(inst))
                        .filter(|inputs| !inputs.is_empty())?
                        .iter()
                        .map(|&input| (input, false)),
                );
            }
        }
        let mut known = Vec::<(InstId, Bounds)>::new();
        let of = |known: &[(InstId, Bounds)], value: Value| match value.as_inst() {
            Some(inst) => known
                .iter()
                .find(|entry| entry.0 == inst)
                .map(|entry| entry.1),
            None => view
                .env
                .cx
                .as_int(value)
                .filter(|int| int.bits() <= 64)
                .map(|int| Bounds::exactly(int.bits(), int.word(0))),
        };
        for iteration in 0..MAX_SIMULATED {
            known.clear();
            known.extend(phis.iter().map(|&(phi, _, current)| (phi, current)));
            for &(inst, bits) in order.iter().filter(|entry| !body[entry.0].op.is_phi()) {
                let result = match body[inst].op {
                    // Poison may be any value, so it may be the wrapped one.
                    Op::Binary { op, lhs, rhs } => {
                        of(&known, lhs)?.binary(op, Flags::NONE, &of(&known, rhs)?)
                    }
                    _ => view
                        .env
                        .bounds_of_inst(body, inst, bits, |operand| of(&known, operand)),
                };
                known.push((inst, result));
            }
            if (of(&known, condition)?.value()? != 0) != stays {
                return Some(iteration);
            }
            for (_, next, current) in &mut phis {
                *current = of(&known, *next)?;
            }
        }
        None
    }
}
