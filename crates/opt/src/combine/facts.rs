//! What is known about values: bounds that hold wherever a value is defined, and refinements and
//! relations that hold only below the branch that implied them. Leaving a dominator subtree undoes
//! the latter.

use super::Walker;
use crate::rules::Subject;
use irmill_analysis::{Bounds, Env};
use irmill_ir::IntPredicate::*;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::cmp::Ordering::{Equal, Greater, Less};

/// How far a condition is taken apart.
const MAX_DEPTH: u32 = 4;
const ANY_OUTCOME: u8 = 31;

/// Which ways two values may compare, signed and unsigned, for a predicate to hold.
fn outcomes(predicate: IntPredicate) -> u8 {
    let ways = [
        (Equal, Equal),
        (Less, Less),
        (Less, Greater),
        (Greater, Less),
        (Greater, Greater),
    ];
    ways.iter().rev().fold(0, |mask, &(signed, unsigned)| {
        mask << 1
            | u8::from(predicate.accepts(if predicate.is_signed() {
                signed
            } else {
                unsigned
            }))
    })
}

pub struct Facts {
    params: usize,
    /// For each instruction, one more than the index of its bounds in `definitions`, if they say
    /// anything.
    defined: Vec<u32>,
    definitions: Vec<Bounds>,
    /// For each parameter and instruction, one more than the index of its latest refinement.
    latest: Vec<u32>,
    /// Each with its value's slot, and what `latest` was before.
    refinements: Vec<(Bounds, u32, u32)>,
    relations: FxHashMap<(Value, Value), u8>,
    replaced_relations: Vec<((Value, Value), u8)>,
    open: Vec<(Block, usize, usize)>,
    /// The constant of the switch case that leads to each block.
    pub cases: FxHashMap<(Block, Block), Value>,
}

impl Facts {
    pub fn new(body: &Body) -> Self {
        Self {
            params: body.params.len(),
            defined: vec![0; body.inst_capacity() + body.inst_capacity() / 4],
            definitions: Vec::with_capacity(body.inst_capacity() / 8),
            latest: vec![0; body.params.len() + body.inst_capacity()],
            refinements: Vec::with_capacity(16),
            relations: FxHashMap::default(),
            replaced_relations: Vec::new(),
            open: Vec::with_capacity(16),
            cases: FxHashMap::default(),
        }
    }

    pub fn enter(&mut self, dominators: &Dominators, block: Block) {
        while let Some((_, refinements, relations)) = self
            .open
            .pop_if(|open| !dominators.dominates(open.0, block))
        {
            for (_, slot, before) in self.refinements.drain(refinements..).rev() {
                self.latest[slot as usize] = before;
            }
            for (pair, before) in self.replaced_relations.drain(relations..).rev() {
                self.relations.insert(pair, before);
            }
        }
        self.open
            .push((block, self.refinements.len(), self.replaced_relations.len()));
    }

    #[inline]
    pub fn refinement(&self, value: Value) -> Option<&Bounds> {
        Some(
            &self.refinements[self
                .latest
                .get(value.local_index(self.params)?)?
                .checked_sub(1)? as usize]
                .0,
        )
    }

    /// Where an instruction takes the place of another, it may lose flags, so it keeps only what
    /// holds of both.
    pub fn define(&mut self, inst: InstId, bounds: Bounds, is_shared: bool) {
        let new = if is_shared {
            self.definition(inst).map(|old| old.join(&bounds))
        } else {
            Some(bounds)
        };
        let Some(new) = new.filter(|new| *new != Bounds::full(new.bits)) else {
            return self.forget(inst);
        };
        if inst.index() >= self.defined.len() {
            self.defined.resize(inst.index() + 32, 0);
        }
        self.definitions.push(new);
        self.defined[inst.index()] = self.definitions.len() as u32;
    }

    #[inline]
    fn definition(&self, inst: InstId) -> Option<&Bounds> {
        Some(&self.definitions[self.defined.get(inst.index())?.checked_sub(1)? as usize])
    }

    pub fn forget(&mut self, inst: InstId) {
        if let Some(index) = self.defined.get_mut(inst.index()) {
            *index = 0;
        }
    }

    /// Without what branches imply.
    #[inline]
    pub fn bounds_anywhere(&self, env: &Env, body: &Body, value: Value) -> Option<Bounds> {
        if let Some((ty, small)) = value.as_small_int() {
            return Some(Bounds::exactly(ty.int_bits()?, small as u64));
        }
        let bits = || env.bounded_bits(body.type_of(env.module, value));
        match value.as_inst() {
            Some(inst) => self
                .definition(inst)
                .copied()
                .or_else(|| bits().map(Bounds::full)),
            None => Some(env.bounds_of_leaf(value, bits()?)),
        }
    }

    #[inline]
    pub fn bounds(&self, env: &Env, body: &Body, value: Value) -> Option<Bounds> {
        let anywhere = self.bounds_anywhere(env, body, value)?;
        Some(
            self.refinement(value)
                .map_or(anywhere, |refined| refined.meet(&anywhere)),
        )
    }

    /// Narrows a value from here on. Only what branches imply is kept, so that it outlasts a loss
    /// of flags.
    fn refine(&mut self, value: Value, bits: u32, narrow: impl FnOnce(&Bounds) -> Bounds) {
        let Some(slot) = value.local_index(self.params) else {
            return;
        };
        let old = self
            .refinement(value)
            .copied()
            .unwrap_or(Bounds::full(bits));
        let new = narrow(&old);
        if new != old {
            self.latest.resize(self.latest.len().max(slot + 1), 0);
            self.refinements.push((new, slot as u32, self.latest[slot]));
            self.latest[slot] = self.refinements.len() as u32;
        }
    }

    fn relate(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) {
        for (pair, predicate) in [((lhs, rhs), predicate), ((rhs, lhs), predicate.swapped())] {
            let known = self.relations.entry(pair).or_insert(ANY_OUTCOME);
            self.replaced_relations.push((pair, *known));
            *known &= outcomes(predicate);
        }
    }

    fn implied(&self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<bool> {
        let possible = *self.relations.get(&(lhs, rhs))?;
        let wanted = outcomes(predicate);
        if possible & wanted == 0 {
            Some(false)
        } else {
            (possible & !wanted == 0).then_some(true)
        }
    }
}

impl Walker<'_> {
    pub(super) fn compute_bounds(&self, inst: InstId, bits: u32) -> Bounds {
        match self.body[inst].op {
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => self
                .holds(predicate, lhs, rhs)
                .map_or(Bounds::full(1), |result| Bounds::exactly(1, result.into())),
            _ => self
                .env
                .bounds_of_inst(self.body, inst, bits, |operand| self.bounds(operand)),
        }
    }

    /// The result of a comparison of scalars, if it is known.
    pub(super) fn holds(&self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<bool> {
        let by_bounds = || {
            if predicate.is_signed() && !self.ty(lhs).is_int() {
                return None;
            }
            self.bounds(lhs)?.compare(predicate, &self.bounds(rhs)?)
        };
        by_bounds().or_else(|| self.facts.implied(predicate, lhs, rhs))
    }

    /// Whether an addition, subtraction, multiplication or shift overflows, if that is known.
    pub(super) fn overflows(
        &self,
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
        signed: bool,
    ) -> Option<bool> {
        let by_order = || {
            if op != BinaryOp::Sub || signed {
                return None;
            }
            self.facts.implied(Ult, lhs, rhs)
        };
        self.bounds(lhs)?
            .overflows(op, &self.bounds(rhs)?, signed)
            .or_else(by_order)
    }

    /// Adds the flags that the operands' bounds justify.
    pub(super) fn strengthen_flags(&mut self, inst: InstId) {
        let Inst { op, ty, flags } = self.body[inst];
        let earned = || match op {
            Op::Binary {
                op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl),
                lhs,
                rhs,
            } => {
                let never = |flag: Flags| {
                    flag.when(
                        !flags.has(flag)
                            && self.overflows(op, lhs, rhs, flag == Flags::NSW) == Some(false),
                    )
                };
                Some(never(Flags::NUW) | never(Flags::NSW))
            }
            Op::Binary {
                op: BinaryOp::Or,
                lhs,
                rhs,
            } => {
                Some(Flags::DISJOINT.when(
                    self.bounds(lhs)?.possible_ones() & self.bounds(rhs)?.possible_ones() == 0,
                ))
            }
            Op::Binary {
                op: BinaryOp::LShr | BinaryOp::AShr,
                lhs,
                rhs,
            } => Some(Flags::EXACT.when(
                u64::from(self.bounds(lhs)?.zeros.trailing_ones()) >= self.bounds(rhs)?.umax,
            )),
            Op::Cast {
                op: CastOp::ZExt | CastOp::UiToFp,
                value,
            } => Some(Flags::NNEG.when(self.bounds(value)?.smin >= 0)),
            Op::Cast {
                op: CastOp::Trunc,
                value,
            } => {
                let source = self.bounds(value)?;
                let target = Bounds::full(ty.int_bits()?);
                Some(
                    Flags::NUW.when(source.umax <= target.umax)
                        | Flags::NSW.when(source.smin >= target.smin && source.smax <= target.smax),
                )
            }
            _ => None,
        };
        self.body[inst].flags = flags | earned().unwrap_or_default();
    }

    /// Notes what must hold for the program to get past an instruction.
    pub(super) fn learn_from(&mut self, inst: InstId) {
        match self.body[inst].op {
            Op::Load { ptr, .. } | Op::Store { ptr, .. }
                if !self.env.null_is_valid
                    && self.body[inst].flags == Flags::NONE
                    && self.ty(ptr) == Type::PTR =>
            {
                let ty = if let Op::Store { value, .. } = self.body[inst].op {
                    self.ty(value)
                } else {
                    self.body[inst].ty
                };
                let base = self
                    .env
                    .as_gep(self.body, ptr)
                    .filter(|gep| gep.flags.has(Flags::INBOUNDS))
                    .map_or(ptr, |gep| gep.base);
                if ty.is_scalar()
                    && self
                        .facts
                        .refinement(base)
                        .is_none_or(|known| known.umin == 0)
                {
                    self.facts.refine(base, 64, |old| Bounds {
                        umin: old.umin.max(1).min(old.umax),
                        ..*old
                    });
                }
            }
            Op::Call(_) => {
                if let Some((Intrinsic::Assume, &[condition])) = self.env.intrinsic(self.body, inst)
                {
                    self.assume(condition, true, MAX_DEPTH);
                }
            }
            _ => {}
        }
    }

    pub(super) fn assume_edge(&mut self, from: Block, to: Block) {
        match self.body[self.body.terminator(from)].op {
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } if if_true != if_false => self.assume(condition, to == if_true, MAX_DEPTH),
            Op::Switch {
                value,
                default,
                cases,
            } if to == default && self.body[cases].len() <= 8 => {
                for index in 0..self.body[cases].len() {
                    self.assume_comparison(Ne, value, self.body[cases][index].value, 0);
                }
            }
            Op::Switch { value, default, .. } if to != default => {
                if let Some(case) = self.facts.cases.get(&(from, to)).copied() {
                    self.assume_comparison(Eq, value, case, MAX_DEPTH);
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        let condition = self.forwarding.resolve(condition);
        self.facts
            .refine(condition, 1, |_| Bounds::exactly(1, truth.into()));
        let Some((&Inst { op, flags, .. }, depth)) =
            self.body.def(condition).zip(depth.checked_sub(1))
        else {
            return;
        };
        let both = match (op, truth) {
            (
                Op::ICmp {
                    predicate,
                    lhs,
                    rhs,
                },
                _,
            ) => {
                return self.assume_comparison(predicate.given(truth), lhs, rhs, depth);
            }
            (
                Op::Binary {
                    op: BinaryOp::Xor,
                    lhs,
                    rhs: Value::TRUE,
                },
                _,
            ) => return self.assume(lhs, !truth, depth),
            (
                Op::Cast {
                    op: CastOp::Trunc,
                    value,
                },
                _,
            ) if flags.has(Flags::NUW) => {
                return self.assume_comparison(
                    Eq,
                    value,
                    self.env.cx.int(self.ty(value), truth.into()),
                    depth,
                );
            }
            (
                Op::Binary {
                    op: BinaryOp::And,
                    lhs,
                    rhs,
                },
                true,
            )
            | (
                Op::Binary {
                    op: BinaryOp::Or,
                    lhs,
                    rhs,
                },
                false,
            ) => [lhs, rhs],
            (
                Op::Select {
                    condition,
                    if_true: other,
                    if_false: Value::FALSE,
                },
                true,
            )
            | (
                Op::Select {
                    condition,
                    if_true: Value::TRUE,
                    if_false: other,
                },
                false,
            ) => [condition, other],
            _ => return,
        };
        for part in both {
            self.assume(part, truth, depth);
        }
    }

    fn assume_comparison(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value, depth: u32) {
        // Bounds say all that there is to say about these.
        let is_bounded = rhs == Value::NULL && predicate.is_equality()
            || rhs
                .as_small_int()
                .is_some_and(|(ty, _)| ty.int_bits() <= Some(64))
                && predicate != Ne;
        if !is_bounded {
            self.facts.relate(predicate, lhs, rhs);
        }
        let Some((left, right)) = self.bounds(lhs).zip(self.bounds(rhs)) else {
            return;
        };
        if self.ty(lhs).is_ptr() {
            // Of a pointer we only track whether it is null.
            if predicate.is_equality() && rhs == Value::NULL {
                self.facts
                    .refine(lhs, 64, |old| old.given(predicate, &right));
            }
            return;
        }
        if !rhs.is_constant() {
            self.facts.refine(rhs, left.bits, |old| {
                old.meet(&right.given(predicate.swapped(), &left))
            });
        }
        self.assume_bounds(lhs, left.given(predicate, &right), depth);
    }

    /// Narrows a value that a branch has tested, and what it was computed from.
    fn assume_bounds(&mut self, value: Value, bounds: Bounds, depth: u32) {
        self.facts
            .refine(value, bounds.bits, |old| old.meet(&bounds));
        let Some((&Inst { op, .. }, depth)) = self.body.def(value).zip(depth.checked_sub(1)) else {
            return;
        };
        let (source, narrowed) = match op {
            Op::Cast {
                op: CastOp::ZExt | CastOp::SExt,
                value: source,
            } => (
                source,
                self.ty(source)
                    .int_bits()
                    .map(|bits| bounds.resized(bits, false)),
            ),
            Op::Binary {
                op: BinaryOp::Add,
                lhs,
                rhs,
            } => (
                lhs,
                self.bounds(rhs)
                    .map(|rhs| bounds.binary(BinaryOp::Sub, Flags::NONE, &rhs)),
            ),
            Op::Binary {
                op: BinaryOp::And,
                lhs,
                rhs,
            } => (
                lhs,
                self.bounds(rhs).map(|mask| Bounds {
                    zeros: bounds.zeros & mask.ones,
                    ones: bounds.ones,
                    ..Bounds::full(bounds.bits)
                }),
            ),
            _ => return,
        };
        if let Some(narrowed) = narrowed {
            self.assume_bounds(source, narrowed, depth);
        }
    }
}
