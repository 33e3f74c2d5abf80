//! Scalar evolution: integers and addresses of up to 64 bits as expressions in the iterations of
//! loops.
//!
//! Expressions are made on demand, kept in a canonical form and interned, so equal handles are
//! equal numbers. An expression equals its value *wherever that value is used and is not poison*.
//! That is all that a recurrence's no-wrap flags promise, and they are part of its identity, so a
//! flag never leaks from one value to another. The result of checked arithmetic counts as flagged
//! if its overflow bit guards all its uses.
//!
//! For example, in
//!
//! ```text
//! %i = phi i64 [0, %entry], [%next, %loop]
//! %p = getelementptr i32, ptr %a, i64 %i
//! %next = add nuw i64 %i, 1
//! %more = icmp ne i64 %next, %n
//! ```
//!
//! `%i` is the recurrence `{0,+,1}`: it starts at 0 and gains 1 in each iteration. Scaling it and
//! adding `%a` makes `%p` `{%a,+,4}`. `%next - %n` is `{1 - %n,+,1}`, which is zero in iteration
//! `%n - 1`, so that is how often the back edge is taken, and the last `%p` is `%a + 4 * (%n - 1)`.
//!
//! Depth and size are capped, and a function has a budget of steps in proportion to its size.

mod build;
mod counts;
mod exits;
mod formula;
mod print;
mod ranges;
mod values;

use crate::{Bounds, LoopId, View};
pub use counts::{Counts, ExitCount};
pub use exits::inverse;
pub use formula::Formula;
use irmill_ir::edit::Users;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Expr(u32);

/// `start + step * iteration`, counting the iterations of a loop from zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Recurrence {
    pub start: Expr,
    pub step: Expr,
    pub id: LoopId,
    /// In which readings the exact result fits: `NUW`, `NSW`, and `NUSW` for an unsigned start and
    /// a signed step.
    pub flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operator {
    Mul,
    UDiv,
    /// The greater or the lesser.
    Extreme {
        signed: bool,
        is_max: bool,
    },
    /// `umin`, whose second operand may be poison if the first is zero.
    UMinInOrder,
}

type Terms = SmallVec<[(Expr, u64); 2]>;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Constant(u64),
    Unknown(Value),
    /// `trunc`, `zext` or `sext`.
    Cast(CastOp, Expr),
    /// A constant plus multiples of expressions, in order, none of them a sum or a constant.
    Sum(u64, Terms),
    Binary(Operator, Expr, Expr),
    Recurrence(Recurrence),
}

struct Node {
    kind: Kind,
    bits: u32,
    /// The nodes of the expression, written as a tree.
    size: u32,
    /// The last block that the expression needs to have started.
    anchor: Option<Block>,
    bounds: Option<Bounds>,
}

pub struct Evolution<'a> {
    view: View<'a>,
    nodes: Vec<Node>,
    interned: FxHashMap<(Kind, u32), Expr>,
    values: FxHashMap<Value, Expr>,
    /// `None` while they are being worked out.
    counts: FxHashMap<LoopId, Option<Rc<Counts>>>,
    guards: FxHashMap<LoopId, Rc<[ranges::Guard]>>,
    /// What was cached while some counts were missing, and may be better afterwards.
    provisional_bounds: Vec<Expr>,
    provisional_values: Vec<Value>,
    /// How often a question has met counts that were being worked out.
    misses: u32,
    counting: u32,
    depth: u32,
    /// Steps that are left. Without any, values stand for themselves and nothing has bounds.
    budget: u32,
    users: Option<Users>,
}

const MAX_DEPTH: u32 = 48;
const STEPS_PER_INSTRUCTION: u32 = 60;

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Room for what a few loops need, so that the tables seldom grow.
const USUAL_NODES: usize = 56;

impl<'a> Evolution<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self {
            view,
            nodes: Vec::new(),
            interned: FxHashMap::default(),
            values: FxHashMap::default(),
            counts: FxHashMap::default(),
            guards: FxHashMap::default(),
            provisional_bounds: Vec::new(),
            provisional_values: Vec::new(),
            misses: 0,
            counting: 0,
            depth: 0,
            budget: (view.body.inst_capacity() as u32)
                .saturating_add(200)
                .saturating_mul(STEPS_PER_INSTRUCTION),
            users: None,
        }
    }

    /// Takes one step of a recursion, if the depth and the budget allow it.
    fn deeper<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.budget == 0 || self.depth >= MAX_DEPTH {
            return None;
        }
        self.budget -= 1;
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        Some(result)
    }

    fn node(&self, expr: Expr) -> &Node {
        &self.nodes[expr.0 as usize]
    }

    pub fn kind(&self, expr: Expr) -> &Kind {
        &self.node(expr).kind
    }

    pub fn bits(&self, expr: Expr) -> u32 {
        self.node(expr).bits
    }

    pub fn as_constant(&self, expr: Expr) -> Option<u64> {
        if let Kind::Constant(value) = *self.kind(expr) {
            Some(value)
        } else {
            None
        }
    }

    pub fn as_signed(&self, expr: Expr) -> Option<i64> {
        Some(Bounds::full(self.bits(expr)).signed(self.as_constant(expr)?))
    }

    pub fn as_recurrence(&self, expr: Expr) -> Option<Recurrence> {
        if let Kind::Recurrence(recurrence) = *self.kind(expr) {
            Some(recurrence)
        } else {
            None
        }
    }

    /// A value as a recurrence of the given loop.
    pub fn recurrence_in(&mut self, id: LoopId, value: Value) -> Option<Recurrence> {
        let expr = self.of(value)?;
        self.as_recurrence(expr)
            .filter(|recurrence| recurrence.id == id)
    }

    /// Whether the expression is settled before the loop starts.
    pub fn is_fixed_in(&self, id: LoopId, expr: Expr) -> bool {
        let header = self.view.loops[id].header;
        self.node(expr)
            .anchor
            .is_none_or(|anchor| anchor != header && self.view.dominators.dominates(anchor, header))
    }

    fn operands(kind: &Kind) -> SmallVec<[Expr; 4]> {
        match *kind {
            Kind::Constant(_) | Kind::Unknown(_) => SmallVec::new(),
            Kind::Cast(_, operand) => SmallVec::from_slice(&[operand]),
            Kind::Sum(_, ref terms) => terms.iter().map(|term| term.0).collect(),
            Kind::Binary(_, a, b)
            | Kind::Recurrence(Recurrence {
                start: a, step: b, ..
            }) => SmallVec::from_slice(&[a, b]),
        }
    }

    fn intern(&mut self, kind: Kind, bits: u32) -> Expr {
        let next = Expr(self.nodes.len() as u32);
        if self.nodes.is_empty() {
            self.nodes.reserve(USUAL_NODES);
            self.interned.reserve(USUAL_NODES);
            self.values.reserve(USUAL_NODES / 2);
        }
        let expr = *self.interned.entry((kind.clone(), bits)).or_insert(next);
        if expr == next {
            let (mut size, mut anchor) = match kind {
                Kind::Unknown(value) => (
                    1u32,
                    value.as_inst().map(|inst| self.view.body.block_of(inst)),
                ),
                Kind::Recurrence(recurrence) => (1, Some(self.view.loops[recurrence.id].header)),
                _ => (1, None),
            };
            let order =
                |anchor: &Option<Block>| anchor.map(|block| self.view.cfg.rpo_number(block));
            for operand in Self::operands(&kind) {
                size = size.saturating_add(self.node(operand).size);
                anchor = std::cmp::max_by_key(anchor, self.node(operand).anchor, order);
            }
            self.nodes.push(Node {
                kind,
                bits,
                size,
                anchor,
                bounds: None,
            });
        }
        expr
    }
}
