//! What branches, checks that passed and assumptions say, and where.

use super::*;

/// How many of an atom's latest facts are looked at, and how many of those that hold are tried.
const MAX_SCANNED: usize = 128;
const MAX_TRIED: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Branch,
    Check,
    Assumption,
    Definition,
    Invariant,
}

/// `sum >= 0`, provided that `condition >= 0`.
#[derive(Clone)]
pub struct Rule {
    pub sum: Linear,
    pub condition: Option<Linear>,
    pub reason: Reason,
}

#[derive(Clone, Copy)]
pub enum Region {
    /// Every block that this one dominates.
    Below(Block),
    After(InstId),
    Edge(Point),
}

pub struct Fact {
    rule: Rule,
    region: Region,
}

impl Prover<'_> {
    /// `None` if the condition cannot hold.
    pub(super) fn rule(
        &self,
        sum: Linear,
        condition: Option<Linear>,
        reason: Reason,
    ) -> Option<Rule> {
        let condition = condition.filter(|condition| !self.is_evident(condition));
        let is_possible = condition
            .as_ref()
            .is_none_or(|condition| self.end_of(condition, true).is_none_or(|most| most >= 0));
        is_possible.then(|| Rule {
            sum: self.aligned(sum, false),
            condition,
            reason,
        })
    }

    /// The same inequality over the integers, with the least constant that it can have, or else the
    /// greatest.
    pub(super) fn aligned(&self, sum: Linear, is_greatest: bool) -> Linear {
        let mut sum = sum.reduced();
        let zeros = sum
            .terms
            .iter()
            .map(|&(atom, factor)| self.data(atom).low_zeros + factor.trailing_zeros())
            .min();
        let low = (1 << zeros.unwrap_or(0)) - 1;
        sum.constant = if is_greatest {
            sum.constant | low
        } else {
            sum.constant & !low
        };
        sum
    }

    /// An ordering of two values as a sum that is not negative.
    pub(super) fn comparison(
        &mut self,
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
        point: Point,
    ) -> Option<Linear> {
        let a = self.sum_of(lhs, predicate.is_signed(), point)?;
        let b = self.sum_of(rhs, predicate.is_signed(), point)?;
        let excess = if predicate.accepts(std::cmp::Ordering::Greater) {
            a.minus(&b)
        } else {
            b.minus(&a)
        };
        Some(
            excess?.shifted(if predicate.accepts(std::cmp::Ordering::Equal) {
                0
            } else {
                -1
            }),
        )
    }

    /// The two inequalities which say that checked arithmetic does not overflow.
    pub(super) fn limits(&mut self, checked: Arithmetic, point: Point) -> Option<[Linear; 2]> {
        let signed = checked.flags == Flags::NSW;
        let (floor, ceiling) = Bounds::full(self.view.bits_of(checked.lhs)?).ends(signed);
        let exact = self.exact_result(checked, signed, point, 6)?;
        Some([
            exact.clone().shifted(-floor),
            exact.negated().shifted(ceiling),
        ])
    }

    /// What it means for a condition to be `truth`.
    pub(super) fn consequences(
        &mut self,
        condition: Value,
        truth: bool,
        point: Point,
        reason: Reason,
    ) -> Vec<Rule> {
        let View { env, body, .. } = self.view;
        let mut rules = Vec::new();
        env.for_each_implied(body, condition, truth, &mut |part, truth| {
            if let Some(&Inst {
                op:
                    Op::ICmp {
                        predicate,
                        lhs,
                        rhs,
                    },
                flags,
                ..
            }) = body.def(part)
            {
                let predicate = predicate.given(truth);
                self.relate(
                    predicate,
                    [lhs, rhs],
                    flags.has(Flags::SAMESIGN),
                    point,
                    reason,
                    &mut rules,
                );
            } else if let Some((_, checked)) = env.checked_field(body, part, 1)
                && !truth
            {
                let limits = self.limits(checked, point).into_iter().flatten();
                rules.extend(limits.filter_map(|limit| self.rule(limit, None, Reason::Check)));
            }
        });
        rules.retain(|rule| !self.is_evident(&rule.sum));
        rules
    }

    fn relate(
        &mut self,
        predicate: IntPredicate,
        [lhs, rhs]: [Value; 2],
        same_sign: bool,
        point: Point,
        reason: Reason,
        rules: &mut Vec<Rule>,
    ) {
        use IntPredicate::*;
        let is_signed_too = same_sign || predicate.is_equality() && self.view.type_of(lhs).is_int();
        let mut previous = None;
        for signed in [predicate.is_signed(), !predicate.is_signed()]
            .into_iter()
            .take(1 + usize::from(is_signed_too))
        {
            let order = if predicate.is_equality() {
                Uge
            } else {
                predicate
            }
            .with_sign(signed);
            let Some(sum) = self
                .comparison(order, lhs, rhs, point)
                .filter(|sum| Some(sum) != previous.as_ref())
            else {
                continue;
            };
            previous = Some(sum.clone());
            let both = [sum.clone(), sum.clone().negated()].into_iter();
            match predicate {
                Eq => rules.extend(both.filter_map(|sum| self.rule(sum, None, reason))),
                Ne => rules.extend(
                    both.filter_map(|sum| self.rule(sum.clone().shifted(-1), Some(sum), reason)),
                ),
                _ => rules.extend(self.rule(sum, None, reason)),
            }
        }
    }

    pub(super) fn record(&mut self, rule: Rule, region: Region) {
        let index = self.facts.len() as u32;
        for &(atom, factor) in &rule.sum.terms {
            self.data_mut(atom).facts[usize::from(factor > 0)].push(index);
        }
        self.facts.push(Fact { rule, region });
    }

    /// Records facts. The search only goes from a value to its operands, so what a fact says of
    /// those is recorded too.
    fn learn(&mut self, rules: Vec<Rule>, region: Region) {
        for rule in rules {
            if rule.sum.terms.len() == 1 && rule.condition.is_none() {
                for &(atom, factor) in rule.sum.terms.iter() {
                    for definition in self.rules(atom, factor < 0).iter() {
                        let sum = rule.sum.combine(
                            definition.sum.factor_of(atom).abs(),
                            &definition.sum,
                            factor.abs(),
                        );
                        let derived = sum.and_then(|sum| {
                            self.rule(sum, definition.condition.clone(), rule.reason)
                        });
                        if let Some(derived) = derived {
                            self.record(derived, region);
                        }
                    }
                }
            }
            self.record(rule, region);
        }
    }

    fn learn_edge(&mut self, edge: Point, region: Region) {
        let mut rules = Vec::new();
        if let Some((condition, truth)) = self.view.edge_condition(edge) {
            rules = self.consequences(condition, truth, Point::before(edge.inst), Reason::Branch);
        } else if let Op::Switch {
            value,
            default,
            cases,
        } = self.view.body[edge.inst].op
            && self.view.body[cases].len() <= 32
            && edge.toward != Some(default)
            && let mut taken = self.view.body[cases]
                .iter()
                .filter(|case| Some(case.block) == edge.toward)
            && let (Some(case), None) = (taken.next(), taken.next())
        {
            self.relate(
                IntPredicate::Eq,
                [value, case.value],
                false,
                edge,
                Reason::Branch,
                &mut rules,
            );
        }
        self.learn(rules, region);
    }

    /// Records the facts that hold at a point, the outermost first.
    pub(super) fn learn_up_to(&mut self, point: Point) {
        let view = self.view;
        let body = self.view.body;
        let above = std::iter::successors(Some(body.block_of(point.inst)), |&block| {
            view.dominators.parent(block)
        });
        let new: SmallVec<[Block; 8]> = above
            .take_while(|block| !std::mem::replace(&mut self.learned_blocks[block.index()], true))
            .collect();
        for &block in new.iter().rev() {
            if let Some(edge) = view.entry_edge(block) {
                self.learn_edge(edge, Region::Below(block));
            }
            for inst in body
                .insts(block)
                .filter(|&inst| body[inst].ty == Type::VOID)
            {
                if let Some((Intrinsic::Assume, &[condition])) = view.env.intrinsic(body, inst) {
                    let rules =
                        self.consequences(condition, true, Point::before(inst), Reason::Assumption);
                    self.learn(rules, Region::After(inst));
                }
            }
        }
        if point.toward.is_some() && self.learned_edges.insert(point) {
            self.learn_edge(point, Region::Edge(point));
        }
    }

    fn covers(&mut self, region: Region, point: Point) -> bool {
        let View {
            body, dominators, ..
        } = self.view;
        let block = self.view.body.block_of(point.inst);
        match region {
            Region::Below(top) => dominators.dominates(top, block),
            Region::After(inst) if body.block_of(inst) == block => {
                self.position(inst) < self.position(point.inst)
            }
            Region::After(inst) => dominators.dominates(body.block_of(inst), block),
            Region::Edge(edge) => edge == point,
        }
    }

    /// Adds the latest recorded facts that bound an atom in the present situation.
    pub(super) fn gather_facts(&mut self, atom: Atom, from_below: bool, found: &mut Vec<Rule>) {
        let count = self.data(atom).facts[usize::from(from_below)].len();
        let limit = found.len() + MAX_TRIED;
        for slot in (0..count).rev().take(MAX_SCANNED) {
            let index = self.data(atom).facts[usize::from(from_below)][slot] as usize;
            if (0..self.situation.points.len())
                .any(|at| self.covers(self.facts[index].region, self.situation.points[at]))
            {
                found.push(self.facts[index].rule.clone());
            }
            if found.len() == limit {
                break;
            }
        }
    }
}
