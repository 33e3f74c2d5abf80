//! Proves linear relations between integers of up to 64 bits, and between addresses.
//!
//! A value is read as a mathematical integer, signed or unsigned, and is written as a sum over
//! *atoms* wherever its arithmetic is known not to wrap. To show that a sum is not negative, the
//! [`search`] cancels its youngest atom against a fact that bounds it, and goes on with the rest.
//! Facts come from branches, checks that passed and assumptions ([`facts`]), from what defines an
//! atom ([`definitions`]), and from guesses about a loop's phis that were proved by induction
//! ([`invariants`]). A fact may have a condition, such as that an addition does not wrap, which
//! becomes a further goal.
//!
//! For example, to remove the check `%i <u %len` in
//!
//! ```text
//! for (i = 0; i < n; i++)    // entered only if n <= len
//!     a[i] = 0;
//! ```
//!
//! the goal is `len - i - 1 >= 0`. Its youngest atom is `i`, and the loop's test gives
//! `n - i - 1 >= 0`. Subtracting that leaves `len - n >= 0`, which is the fact of the branch above
//! the loop. Subtracting that too leaves `0 >= 0`, so the check always passes.
//!
//! Everything is about values that are not poison. Those of a goal may be assumed so, and those of
//! a branch's condition are. An invariant is used only where all its values are known to be so too.
//!
//! Facts are gathered only above the places that are asked about. Each question, and each function,
//! has a budget of steps.

mod definitions;
mod explain;
mod facts;
mod invariants;
mod linear;
mod search;

use crate::{Arithmetic, Bounds, Point, View};
use facts::{Fact, Reason, Rule};
use irmill_ir::*;
use linear::{Atom, Linear};
use rustc_hash::{FxHashMap, FxHashSet};
use search::Situation;
use smallvec::SmallVec;
use std::rc::Rc;

/// Steps for a question in a loop, for any other, and for a function as so many for each of its
/// instructions.
const LOOP_STEPS: u32 = 80;
const OTHER_STEPS: u32 = 24;
const STEPS_PER_INSTRUCTION: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Value { value: Value, signed: bool },
    Product(Atom, Atom),
}

struct AtomData {
    meaning: Meaning,
    /// The ends of `i128` stand for no bound.
    least: i128,
    most: i128,
    /// It is a multiple of two to this power.
    low_zeros: u32,
    /// Greater than that of all that it is computed from.
    age: u64,
    /// The next three are by direction: what bounds it from above, then from below.
    facts: [SmallVec<[u32; 2]>; 2],
    rules: [Option<Rc<[Rule]>>; 2],
    has_invariants: [bool; 2],
}

pub struct Prover<'a> {
    view: View<'a>,
    atoms: Vec<AtomData>,
    interned: FxHashMap<Meaning, Atom>,
    bounds: FxHashMap<Value, Bounds>,
    /// The place of each instruction in its block, counted from one when that block is first met.
    positions: FxHashMap<InstId, u32>,
    facts: Vec<Fact>,
    learned_blocks: Vec<bool>,
    learned_edges: FxHashSet<Point>,
    situation: Situation,
    /// What all budgets are multiplied by.
    effort: u32,
    budget: u32,
    /// The facts that the last proof used, if they are wanted.
    used: Option<Vec<(Reason, Linear)>>,
    /// The goal that the last question failed on.
    missing: Option<Linear>,
    /// The source variable that each value stands for, once an explanation has asked.
    variables: std::cell::OnceCell<FxHashMap<Value, NodeId>>,
}

impl<'a> Prover<'a> {
    /// An `effort` of one suits a pipeline. Most of the steps go to goals that turn out to be
    /// unprovable.
    pub fn new(view: View<'a>, effort: u32, explains: bool) -> Self {
        Self {
            view,
            atoms: Vec::new(),
            interned: FxHashMap::default(),
            bounds: FxHashMap::default(),
            positions: FxHashMap::default(),
            facts: Vec::new(),
            learned_blocks: vec![false; view.body.block_capacity()],
            learned_edges: FxHashSet::default(),
            situation: Situation::default(),
            effort,
            budget: (view.body.inst_capacity() as u32)
                .saturating_add(500)
                .saturating_mul(STEPS_PER_INSTRUCTION * effort),
            used: explains.then(Vec::new),
            missing: None,
            variables: Default::default(),
        }
    }

    /// Whether, at a point, `lhs predicate rhs` is true or poison.
    pub fn holds(&mut self, point: Point, predicate: IntPredicate, lhs: Value, rhs: Value) -> bool {
        self.begin(point, [lhs, rhs]);
        let compare = |this: &mut Self, predicate: IntPredicate| {
            let goal = this.comparison(predicate, lhs, rhs, point);
            this.settle(goal)
        };
        match predicate {
            IntPredicate::Eq => {
                compare(self, IntPredicate::Ule) && compare(self, IntPredicate::Uge)
            }
            IntPredicate::Ne => {
                compare(self, IntPredicate::Ugt) || compare(self, IntPredicate::Ult)
            }
            _ => compare(self, predicate),
        }
    }

    /// Whether the exact result of checked arithmetic fits its type.
    pub fn fits(&mut self, point: Point, checked: Arithmetic) -> bool {
        self.begin(point, [checked.lhs, checked.rhs]);
        self.limits(checked, point)
            .is_some_and(|goals| goals.into_iter().all(|goal| self.settle(Some(goal))))
    }

    fn begin(&mut self, point: Point, values: [Value; 2]) {
        self.situation = Situation::at(point, &values);
        self.used.iter_mut().for_each(Vec::clear);
        self.missing = None;
        self.learn_up_to(point);
    }

    fn settle(&mut self, goal: Option<Linear>) -> bool {
        let block = self.view.body.block_of(self.situation.points[0].inst);
        let steps = if self.view.loops.innermost(block).is_some() {
            LOOP_STEPS
        } else {
            OTHER_STEPS
        };
        let is_proved = goal
            .as_ref()
            .is_some_and(|goal| self.deepening(steps, |this, depth| this.prove(goal, depth)));
        self.missing = if is_proved { None } else { goal };
        is_proved
    }

    fn data(&self, atom: Atom) -> &AtomData {
        &self.atoms[atom.0 as usize]
    }

    fn data_mut(&mut self, atom: Atom) -> &mut AtomData {
        &mut self.atoms[atom.0 as usize]
    }

    fn position(&mut self, inst: InstId) -> u32 {
        if !self.positions.contains_key(&inst) {
            self.positions
                .extend(self.view.body.insts(self.view.body.block_of(inst)).zip(1..));
        }
        self.positions[&inst]
    }

    /// The values that an atom is made of.
    fn values_of(&self, atom: Atom) -> SmallVec<[(Value, bool); 2]> {
        match self.data(atom).meaning {
            Meaning::Value { value, signed } => SmallVec::from_slice(&[(value, signed)]),
            Meaning::Product(a, b) => [a, b]
                .into_iter()
                .flat_map(|factor| self.values_of(factor))
                .collect(),
        }
    }

    /// The least that a sum can be by the bounds of its atoms, or with `is_most` the greatest.
    fn end_of(&self, sum: &Linear, is_most: bool) -> Option<i128> {
        sum.terms
            .iter()
            .try_fold(sum.constant, |total, &(atom, factor)| {
                let end = if (factor > 0) == is_most {
                    self.data(atom).most
                } else {
                    self.data(atom).least
                };
                match factor {
                    _ if end == i128::MAX || end == i128::MIN => None,
                    1 => total.checked_add(end),
                    -1 => total.checked_sub(end),
                    _ => total.checked_add(end.checked_mul(factor.into())?),
                }
            })
    }

    fn is_evident(&self, goal: &Linear) -> bool {
        self.end_of(goal, false).is_some_and(|least| least >= 0)
    }
}
