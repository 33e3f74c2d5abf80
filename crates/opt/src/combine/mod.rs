//! `instcombine` and `gvn`: one walk over the dominator tree that folds constants, applies the
//! rewrite rules, numbers values, uses what dominating branches imply and, for `gvn`, forwards
//! loads.
//!
//! An instruction is visited after its operands, and what a rewrite creates is visited at once, so
//! one walk goes far. Edges that a constant branch rules out are ignored from then on. Use counts
//! only guide choices; what is dead is found at the end.
//!
//! `instcombine-new` cleans up after a pass that has changed a small part of a function. It visits
//! only what is new since the last walk, and the users of that.

mod addresses;
mod aggregates;
mod calls;
mod facts;
mod floats;
mod loads;
mod numbering;
mod phis;
mod shapes;

use crate::cfg::{repair, set_terminator, swap_targets};
use crate::dead_code::forward_and_remove_dead_code;
use crate::rules::{self, Domain, Operator, Subject};
use facts::Facts;
use irmill_analysis::{Aliases, Bounds, Env};
use irmill_ir::edit::{Forwarding, UseCounts};
use irmill_ir::*;
use loads::Touched;
use numbering::Numbering;

/// How deep rewrites may set off further rewrites, and how many one instruction may set off.
const MAX_DEPTH: u32 = 10;
const FUEL: u32 = 64;

/// Where a block that has been visited can go.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Unvisited,
    Any,
    Only(Block),
    /// The block never runs.
    None,
}

struct Walker<'a> {
    env: &'a Env<'a>,
    body: &'a mut Body,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    aliases: Option<Aliases<'a>>,
    touched: Touched,
    forwarding: Forwarding,
    uses: Vec<u32>,
    facts: Facts,
    numbering: Numbering,
    exits: Vec<Exit>,
    /// If only new instructions are visited, whether each old one has had its operands replaced.
    has_changed: Vec<bool>,
    /// The instruction that new ones go before.
    cursor: InstId,
    depth: u32,
    fuel: u32,
    changed: bool,
}

pub fn combine(env: &Env, body: &mut Body) -> bool {
    walk(env, body, false, 0)
}

pub fn combine_new(env: &Env, body: &mut Body) -> bool {
    walk(
        env,
        body,
        false,
        env.scratch.map_or(0, |scratch| scratch.settled.get()),
    )
}

pub fn number_values(env: &Env, body: &mut Body) -> bool {
    walk(env, body, true, 0)
}

pub use calls::lower_queries;

fn walk(env: &Env, body: &mut Body, forwards_loads: bool, settled: usize) -> bool {
    let (cfg, changed) = repair(body);
    let dominators = cfg.dominators();
    let mut walker = Walker {
        env,
        cfg: &cfg,
        dominators,
        aliases: forwards_loads.then(|| Aliases::new(env, body)),
        touched: if forwards_loads {
            Touched::new(env, body, &cfg)
        } else {
            Touched::default()
        },
        forwarding: Forwarding::default(),
        uses: UseCounts::new(body).0,
        facts: Facts::new(body),
        numbering: Numbering::new(body),
        exits: vec![Exit::Unvisited; body.block_capacity()],
        has_changed: vec![false; settled],
        cursor: body.terminator(body.entry()),
        depth: 0,
        fuel: 0,
        changed,
        body,
    };
    for &block in dominators.preorder().iter() {
        walker.block(block);
    }
    let Walker {
        forwarding,
        exits,
        changed,
        ..
    } = walker;
    drop(cfg);
    if let Some(scratch) = env.scratch {
        scratch.settled.set(body.inst_capacity());
    }
    if exits.iter().any(|exit| matches!(exit, Exit::Only(_))) {
        repair(body);
    }
    forward_and_remove_dead_code(env, body, forwarding) | changed
}

impl Walker<'_> {
    fn ty(&self, value: Value) -> Type {
        self.body.type_of(self.env.module, value)
    }

    fn is_live_edge(&self, from: Block, to: Block) -> bool {
        match self.exits[from.index()] {
            Exit::Only(target) => target == to,
            exit => exit != Exit::None,
        }
    }

    fn block(&mut self, block: Block) {
        let mut live = self
            .cfg
            .predecessors(block)
            .iter()
            .filter(|&&from| self.is_live_edge(from, block));
        let first = live.clone().next().copied();
        let second = live.clone().nth(1);
        if block != self.body.entry() && live.all(|&from| self.dominators.dominates(block, from)) {
            self.exits[block.index()] = Exit::None;
            return;
        }
        self.facts.enter(self.dominators, block);
        if let (Some(from), None) = (first, second) {
            self.assume_edge(from, block);
        }
        let mut next = self.body.first_inst(block);
        while let Some(inst) = next {
            (next, self.fuel) = (self.body.next_inst(inst), FUEL);
            if self.is_due(inst) {
                self.visit(inst);
            }
        }
        self.leave(block);
    }

    #[inline]
    fn is_due(&mut self, inst: InstId) -> bool {
        if inst.index() >= self.has_changed.len() {
            return true;
        }
        let mut is_stale = false;
        let mut is_due =
            matches!(self.body[inst].op, Op::Phi(edges) if self.body[edges].len() == 1);
        self.body.for_each_operand(inst, |operand| {
            is_stale |= self.forwarding.is_forwarded(operand);
            is_due |= operand
                .as_inst()
                .is_some_and(|def| self.has_changed.get(def.index()) != Some(&false));
        });
        self.has_changed[inst.index()] = is_stale;
        is_due || is_stale
    }

    /// Simplifies an instruction, and returns what now stands for it.
    fn visit(&mut self, inst: InstId) -> Value {
        let outer = std::mem::replace(&mut self.cursor, inst);
        self.depth += 1;
        let replacement = self
            .simplify(inst)
            .map(|value| self.forwarding.resolve(value))
            .filter(|&value| value != inst.into());
        (self.cursor, self.depth) = (outer, self.depth - 1);
        replacement
            .inspect(|&value| self.replace(inst, value))
            .unwrap_or(inst.into())
    }

    fn simplify(&mut self, inst: InstId) -> Option<Value> {
        if let Op::Phi(edges) = self.body[inst].op {
            return self.phi(inst, edges);
        }
        if let Op::Br(_) = self.body[inst].op {
            return None;
        }
        self.resolve_operands(inst);
        self.order_operands(inst);
        if let Some(constant) = crate::fold::fold(self.env, self.body, inst, |value| {
            value.is_constant().then_some(value)
        }) {
            return Some(constant);
        }
        if let Op::CondBr { .. } | Op::Ret(_) | Op::Unreachable = self.body[inst].op {
            return None;
        }
        let bounds = self
            .env
            .bounded_bits(self.body[inst].ty)
            .map(|bits| self.compute_bounds(inst, bits));
        let known = bounds.and_then(|bounds| self.constant_for(self.body[inst].ty, &bounds));
        if known.is_some() && self.env.module.is_removable(self.body, inst) {
            return known;
        }
        self.strengthen_flags(inst);
        if self.depth < MAX_DEPTH && self.fuel > 0 {
            let may_match = !matches!(
                self.body[inst].op,
                Op::Load { .. } | Op::Store { .. } | Op::Gep { .. }
            ) && !self.tests_stepped_counter(inst);
            let by_rule = may_match
                .then(|| rules::find_match(self, inst))
                .flatten()
                .and_then(|(result, bindings)| {
                    rules::build(self, result, Some(self.body[inst].ty), &bindings)
                });
            if let Some(simpler) = by_rule.or_else(|| self.reshape(inst)) {
                return Some(simpler);
            }
        }
        if !self.body.has_inst(inst) {
            return None;
        }
        self.learn_from(inst);
        let earlier = self.number(inst);
        if let Some(bounds) = bounds {
            self.facts
                .define(earlier.unwrap_or(inst), bounds, earlier.is_some());
        }
        earlier.map(Value::from)
    }

    /// The one value that bounds allow, if it can be spelled.
    fn constant_for(&self, ty: Type, bounds: &Bounds) -> Option<Value> {
        bounds.value().and_then(|value| {
            if ty.is_int() {
                Some(self.env.cx.int(ty, value as i64))
            } else {
                (value == 0).then_some(Value::NULL)
            }
        })
    }

    /// What a value has become, or the constant that it is known to be here.
    fn current(&mut self, value: Value) -> Value {
        let value = self.forwarding.resolve(value);
        self.facts
            .refinement(value)
            .and_then(|bounds| self.constant_for(self.ty(value), bounds))
            .inspect(|_| self.changed = true)
            .unwrap_or(value)
    }

    fn resolve_operands(&mut self, inst: InstId) {
        // The result of a `musttail` call must be what is returned.
        if matches!(self.body[inst].op, Op::Ret(Some(value)) if self.body.def(value).and_then(|def| def.op.call()).is_some_and(|call| self.body[call].tail == TailKind::MustTail))
        {
            return;
        }
        let mut is_stale = false;
        let Self {
            forwarding, facts, ..
        } = &*self;
        self.body.for_each_operand(inst, |value| {
            is_stale |= forwarding.is_forwarded(value)
                || facts
                    .refinement(value)
                    .is_some_and(|bounds| bounds.value().is_some());
        });
        if is_stale {
            let mut values = self.body.operands(inst);
            for value in values.iter_mut() {
                *value = self.current(*value);
            }
            let mut values = values.iter();
            self.body
                .map_operands(inst, |value| values.next().copied().unwrap_or(value));
        }
    }

    /// Puts constants on the right, and other operands that commute in one order.
    fn order_operands(&mut self, inst: InstId) {
        let rank = |value: Value| match value.kind() {
            ValueKind::Inst(inst) => 2 + self.body.params.len() + inst.index(),
            ValueKind::Param(index) => 2 + index as usize,
            _ => usize::from(value.as_global().is_some()),
        };
        self.body[inst].op = match self.body[inst].op {
            Op::Binary { op, lhs, rhs }
                if op.is_commutative()
                    && rank(lhs) < rank(rhs)
                    && (lhs.is_constant() || !op.is_float()) =>
            {
                Op::Binary {
                    op,
                    lhs: rhs,
                    rhs: lhs,
                }
            }
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } if lhs.is_constant() && rank(lhs) < rank(rhs) => Op::ICmp {
                predicate: predicate.swapped(),
                lhs: rhs,
                rhs: lhs,
            },
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } if lhs.is_constant() && rank(lhs) < rank(rhs) => Op::FCmp {
                predicate: predicate.swapped(),
                lhs: rhs,
                rhs: lhs,
            },
            Op::Call(call) => {
                use Intrinsic::*;
                if let Some((
                    SMin | SMax | UMin | UMax | SAddWithOverflow | UAddWithOverflow
                    | SMulWithOverflow | UMulWithOverflow,
                    &[a, b],
                )) = self.env.intrinsic(self.body, inst)
                    && a.is_constant()
                    && !b.is_constant()
                    && self.env.cx.attrs(self.body[call].attrs).params.is_empty()
                {
                    let args = self.body[call].args;
                    self.body[args].swap(0, 1);
                }
                return;
            }
            _ => return,
        };
    }

    fn count_use(&mut self, value: Value, count: u32) {
        if let Some(inst) = value.as_inst() {
            self.uses.resize(self.uses.len().max(inst.index() + 1), 0);
            self.uses[inst.index()] = self.uses[inst.index()].saturating_add(count);
        }
    }

    /// Gives up the uses that an instruction makes, and those of what that leaves unused.
    fn release_operands(&mut self, inst: InstId, depth: u32) {
        let mut operands = smallvec::SmallVec::<[Value; 4]>::new();
        self.body.for_each_operand(inst, |operand| {
            if operand.as_inst().is_some() {
                operands.push(operand)
            }
        });
        for &operand in &operands {
            let Some(def) = self.forwarding.resolve(operand).as_inst() else {
                continue;
            };
            let Some(count) = self.uses.get_mut(def.index()).filter(|count| **count > 0) else {
                continue;
            };
            *count -= 1;
            if *count == 0
                && depth > 0
                && !self.body[def].op.is_phi()
                && self.env.module.is_removable(self.body, def)
            {
                self.release_operands(def, depth - 1);
            }
        }
    }

    fn replace(&mut self, inst: InstId, value: Value) {
        self.count_use(value, self.uses.get(inst.index()).copied().unwrap_or(0));
        self.forwarding.forward(inst, value);
        self.erase(inst);
    }

    fn erase(&mut self, inst: InstId) {
        self.release_operands(inst, 4);
        self.body.remove(inst);
        self.changed = true;
    }

    /// Builds instructions before the current one, visits them, and returns what stands for the
    /// result.
    fn emit(&mut self, build: impl FnOnce(&mut Builder) -> Value) -> Value {
        let first = self.body.inst_capacity();
        let result = build(&mut Builder::before(
            self.env.module,
            self.body,
            self.cursor,
        ));
        let new = (first..self.body.inst_capacity()).map(InstId::from_index);
        for inst in new.clone() {
            for operand in self.body.operands(inst) {
                self.count_use(operand, 1);
            }
        }
        self.fuel = self.fuel.saturating_sub(1);
        for inst in new {
            self.visit(inst);
        }
        self.changed = true;
        self.forwarding.resolve(result)
    }

    /// Settles where the block goes, and tells the phis there what is known on the way.
    fn leave(&mut self, block: Block) {
        let cx = self.env.cx;
        let branch = self.body.terminator(block);
        let only = match self.body[branch].op {
            Op::CondBr {
                condition: Value::TRUE,
                if_true: target,
                ..
            }
            | Op::CondBr {
                condition: Value::FALSE,
                if_false: target,
                ..
            } => Some(target),
            Op::CondBr { condition, .. } => {
                let opposite = self.negation_of(condition);
                if let Some(opposite) = opposite {
                    swap_targets(cx, self.body, branch, opposite);
                }
                self.changed |= opposite.is_some();
                None
            }
            Op::Switch { .. } => self.switch(branch),
            _ => None,
        };
        if let Some(target) = only {
            set_terminator(self.body, branch, Op::Br(target));
            self.changed = true;
        }
        self.exits[block.index()] = only.map_or(Exit::Any, Exit::Only);
        if let Op::Br(target) = self.body[branch].op
            && (2..=8).contains(&self.cfg.predecessors(target).len())
            && only.is_none()
        {
            // Only booleans: a constant for any other value would cost a move, and hide that
            // entries are equal.
            let booleans = self
                .body
                .phis(target)
                .filter(|&(phi, _)| self.body[phi].ty == Type::I1);
            for (_, edges) in booleans.collect::<Vec<_>>() {
                let Some(index) = self.body[edges].iter().position(|edge| edge.block == block)
                else {
                    continue;
                };
                self.body[edges][index].value = self.current(self.body[edges][index].value);
            }
        }
    }
}

impl Subject for Walker<'_> {
    fn env(&self) -> &Env<'_> {
        self.env
    }

    fn body(&self) -> &Body {
        self.body
    }

    fn is_used_once(&self, inst: InstId) -> bool {
        self.uses.get(inst.index()).is_none_or(|&count| count <= 1)
    }

    fn bounds(&self, value: Value) -> Option<Bounds> {
        self.facts.bounds(self.env, self.body, value)
    }
}

impl Domain for Walker<'_> {
    type Item = Value;

    fn cx(&self) -> &Context {
        self.env.cx
    }

    fn type_of(&self, item: &Value) -> Type {
        self.ty(*item)
    }

    fn constant(&mut self, ty: Type, value: ApInt) -> Value {
        self.env.cx.splat_like(ty, self.env.cx.ap_int(value))
    }

    fn apply(
        &mut self,
        operator: Operator,
        flags: Flags,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        let op = match operator {
            Operator::Binary(op) => Op::Binary {
                op,
                lhs: args[0],
                rhs: args[1],
            },
            Operator::Compare(predicate) => Op::ICmp {
                predicate,
                lhs: args[0],
                rhs: args[1],
            },
            Operator::Cast(op) => Op::Cast { op, value: args[0] },
            Operator::Select => Op::Select {
                condition: args[0],
                if_true: args[1],
                if_false: args[2],
            },
            Operator::Intrinsic(intrinsic) => {
                return Some(self.emit(|builder| builder.intrinsic(intrinsic, ty, args)));
            }
        };
        Some(self.emit(|builder| builder.insert(Inst { op, ty, flags }).into()))
    }
}
