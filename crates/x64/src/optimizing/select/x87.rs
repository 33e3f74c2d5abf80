//! `x86_fp80` on the x87 stack.
//!
//! The stack is a cache within one machine block. A result stays on it until its last use, and gets
//! a *home* in the frame only if it is still needed when the stack is emptied: at the end of a
//! block, before a call or assembly, or when it is nearly full. Phis and parameters always have a
//! home. Whatever treats the value as mere bits reads its limbs from there.
//!
//! One value may cross blocks on the stack: the only such phi of a loop of one block, which is
//! mostly a sum. Every edge into that loop leaves it alone there.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::{Inst, Kind, Operand, Var};
use crate::scalar_forms::{ROUND_TOWARD_ZERO, x87_load_form, x87_store_form};
use crate::types::Repr;
use crate::{Form, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, Block, InstId, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// An operation takes up to three more of the eight registers.
const MOST_CACHED: usize = 5;
/// What stands on the stack for a copy that is about to be consumed.
const TEMPORARY: u32 = u32::MAX;

struct Extended {
    home: Option<Operand>,
    /// At least as many as are still to come.
    uses: u32,
}

#[derive(Default)]
pub struct X87 {
    values: Vec<Extended>,
    /// The top is last.
    stack: Vec<u32>,
    /// The uses that are still to come in one block, which only say what is worth keeping.
    nearby: FxHashMap<Value, u32>,
    counted: Option<Block>,
    /// What is on the stack on the edge out of the current loop.
    leaving: Option<u32>,
    /// The phi that is on the stack when a block starts.
    residents: FxHashMap<Block, InstId>,
}

impl X87 {
    pub fn reset(&mut self) {
        self.values.clear();
        self.residents.clear();
        self.stack.clear();
        (self.counted, self.leaving) = (None, None);
    }

    fn add(&mut self, home: Option<Operand>) -> u32 {
        self.values.push(Extended {
            home,
            uses: u32::MAX,
        });
        self.values.len() as u32 - 1
    }

    fn depth_of(&self, index: u32) -> Option<usize> {
        self.stack.iter().rev().position(|&cached| cached == index)
    }
}

/// An operand that can be pushed without computing anything.
#[derive(Clone, Copy)]
enum Source {
    Memory(Form, Operand),
    Constant(Form),
    Held(u32, Value),
}

/// The `double` that some bits of an `x86_fp80` are, if they are a normal one.
fn as_double(bits: u128) -> Option<u64> {
    let (significand, top) = (bits as u64, (bits >> 64) as u64);
    let exponent = (top & 0x7fff)
        .checked_sub(16383 - 1023)
        .filter(|exponent| (1..2047).contains(exponent))?;
    let is_exact = significand >> 63 == 1 && significand.trailing_zeros() >= 11;
    is_exact.then_some(top >> 15 << 63 | exponent << 52 | significand << 1 >> 12)
}

impl Selector<'_> {
    fn x87_memory(&mut self, form: Form, place: Operand) {
        self.effect(form, Size::S32, Var::NONE, place, 0);
    }

    fn x87_register(&mut self, form: Form, depth: usize) {
        self.push(Inst {
            imm: depth as i32,
            ..Inst::of(Kind::Plain, form, Size::S64)
        });
    }

    /// Changes no flags and no other register.
    pub fn empty_x87_stack(&mut self) {
        while !self.own_tables.x87.stack.is_empty() {
            self.put_top_away();
        }
    }

    fn put_top_away(&mut self) {
        let Some(index) = self.own_tables.x87.stack.pop() else {
            return;
        };
        if let Extended {
            home: None,
            uses: 1..,
        } = self.own_tables.x87.values[index as usize]
        {
            let home = self.variable(16, 16);
            self.own_tables.x87.values[index as usize].home = Some(home);
            self.x87_memory(FSTP_80, home);
        } else {
            self.x87_register(FSTP, 0);
        }
    }

    pub fn resident_phi(&self, block: Block) -> Option<InstId> {
        self.own_tables.x87.residents.get(&block).copied()
    }

    /// Decides whether a block starts with a phi on the stack.
    pub fn choose_resident(&mut self, block: Block) {
        if let Some(phi) = self.possible_resident(block) {
            self.own_tables.x87.residents.insert(block, phi);
        }
    }

    fn possible_resident(&self, block: Block) -> Option<InstId> {
        let body = self.body;
        let mut phis = body
            .phis(block)
            .filter(|&(phi, _)| body[phi].ty == Type::X86_FP80);
        let (phi, edges) = phis.next().filter(|_| phis.next().is_none())?;
        let Op::CondBr {
            condition,
            if_true,
            if_false,
        } = body[body.terminator(block)].op
        else {
            return None;
        };
        let next = body.incoming(edges, block)?.as_inst()?;
        let is_plain = (if_true == block) != (if_false == block)
            && matches!(body.def(condition)?.op, Op::ICmp { .. })
            && body.block_of(next) == block
            && matches!(body[next].op, Op::Binary { .. })
            && body.address_taken().is_empty();
        (is_plain && self.plan.usages[phi.index()].count > 0).then_some(phi)
    }

    /// Before the branch of such a loop: leaves the phi's next value alone on the stack, unknown to
    /// the cache. The edge out of the loop takes it in again.
    pub fn leave_resident(&mut self, phi: InstId, condition: Value) {
        let body = self.body;
        if let Some(Op::ICmp { lhs, rhs, .. }) = self.tree(condition) {
            for operand in [lhs, rhs]
                .into_iter()
                .filter(|operand| !operand.is_constant())
            {
                self.held(operand);
            }
        }
        let Op::Phi(edges) = body[phi].op else { return };
        let Some(Held::Own(next)) = body.incoming(edges, self.block).map(|next| self.held(next))
        else {
            self.decline("an x87 value is not held as one");
            return;
        };
        while !matches!(self.own_tables.x87.stack[..], [] | [_]) {
            let stack = &mut self.own_tables.x87.stack;
            let top = stack.len() - 1;
            if stack[top] == next {
                stack.swap(top, top - 1);
                self.x87_register(FXCH, 1);
            }
            self.put_top_away();
        }
        if self.own_tables.x87.stack != [next] {
            self.empty_x87_stack();
            self.push_copy(Source::Held(next, Value::NULL));
        }
        self.own_tables.x87.stack.clear();
        self.own_tables.x87.leaving = Some(next);
    }

    /// At the start of the block of an edge.
    pub fn take_resident(&mut self, to: Block) {
        if to != self.block
            && let Some(next) = self.own_tables.x87.leaving.take()
        {
            self.own_tables.x87.stack.push(next);
        }
    }

    pub fn is_resident_leaving(&self) -> bool {
        self.own_tables.x87.leaving.is_some()
    }

    /// On an edge into such a loop from outside.
    pub fn push_resident(&mut self, value: Value) {
        let source = self.source(value);
        self.empty_x87_stack();
        self.push_copy(source);
        self.own_tables.x87.stack.clear();
    }

    /// Says which instruction a new value is the result of.
    pub fn name_extended(&mut self, index: u32, inst: InstId) {
        self.own_tables.x87.values[index as usize].uses = self.plan.usages[inst.index()].count;
    }

    pub fn extended_at(&mut self, home: Operand) -> Held {
        Held::Own(self.own_tables.x87.add(Some(home)))
    }

    /// Holds what has just been pushed.
    pub fn extended_on_top(&mut self) -> Held {
        let x87 = &mut self.own_tables.x87;
        let index = x87.add(None);
        x87.stack.pop_if(|top| *top == TEMPORARY);
        x87.stack.push(index);
        Held::Own(index)
    }

    pub fn home_of(&mut self, index: u32) -> Operand {
        if self.own_tables.x87.values[index as usize].home.is_none() {
            self.empty_x87_stack();
        }
        self.own_tables.x87.values[index as usize]
            .home
            .unwrap_or_else(|| {
                self.decline("an x87 value is used more often than was planned");
                self.scratch(16)
            })
    }

    /// Memory that has a value, and keeps it until the next edge.
    fn in_memory(&mut self, value: Value) -> Operand {
        if let Some(bits) = self.cx.as_float(value) {
            return self.pooled(&bits.to_le_bytes());
        }
        if let Held::Own(index) = self.held(value) {
            return self.home_of(index);
        }
        let (limbs, place) = (self.parts(value), self.variable(16, 16));
        self.store_parts(place, &limbs, Type::X86_FP80);
        place
    }

    fn source(&mut self, value: Value) -> Source {
        if let Some(pointer) = self.foldable_load(value, 10) {
            return Source::Memory(FLD_80, self.address(pointer));
        }
        match self.cx.as_float(value).map(|bits| (bits, as_double(bits))) {
            Some((0, _)) => Source::Constant(FLDZ),
            Some((_, Some(double))) if double == 1f64.to_bits() => Source::Constant(FLD1),
            Some((_, Some(double))) => Source::Memory(FLD_64, self.pooled(&double.to_le_bytes())),
            Some(_) => Source::Memory(FLD_80, self.in_memory(value)),
            None => match self.held(value) {
                Held::Own(index) => Source::Held(index, value),
                _ => Source::Memory(FLD_80, self.in_memory(value)),
            },
        }
    }

    /// Computes operands, and makes room for an operation on them.
    fn sources_of<const N: usize>(&mut self, values: [Value; N]) -> [Source; N] {
        let sources = values.map(|value| self.source(value));
        if self.own_tables.x87.stack.len() > MOST_CACHED {
            self.empty_x87_stack();
        }
        sources
    }

    /// Counts a use, and tells whether the stack need keep the value no longer.
    fn is_last_use(&mut self, index: u32, value: Value) -> bool {
        let (body, module) = (self.state.body, self.compiler.module);
        let x87 = &mut self.own_tables.x87;
        if x87.counted.replace(self.state.block) != Some(self.state.block) {
            x87.nearby.clear();
            for inst in body
                .insts(self.state.block)
                .filter(|&inst| !body[inst].op.is_phi())
            {
                body.for_each_operand(inst, |operand| {
                    if !operand.is_constant() && body.type_of(module, operand) == Type::X86_FP80 {
                        *x87.nearby.entry(operand).or_default() += 1;
                    }
                });
            }
        }
        let nearby = x87.nearby.entry(value).or_default();
        *nearby = nearby.saturating_sub(1);
        let extended = &mut x87.values[index as usize];
        extended.uses = extended.uses.saturating_sub(1);
        if extended.home.is_some() {
            *nearby == 0
        } else {
            extended.uses == 0
        }
    }

    /// Pushes a copy, whatever uses are left.
    fn push_copy(&mut self, source: Source) {
        match source {
            Source::Memory(form, place) => self.x87_memory(form, place),
            Source::Constant(form) => self.plain(form),
            Source::Held(index, _) => match (
                self.own_tables.x87.depth_of(index),
                self.own_tables.x87.values[index as usize].home,
            ) {
                (Some(depth), _) => self.x87_register(FLD, depth),
                (_, Some(home)) => self.x87_memory(FLD_80, home),
                _ => _ = self.decline("an x87 value is used more often than was planned"),
            },
        }
        self.own_tables.x87.stack.push(TEMPORARY);
    }

    /// Puts the first operand of an operation on top, to be consumed.
    fn bring(&mut self, source: Source) {
        if let Source::Held(index, value) = source {
            match (
                self.is_last_use(index, value),
                self.own_tables.x87.depth_of(index),
            ) {
                (true, Some(depth)) => {
                    if depth > 0 {
                        self.x87_register(FXCH, depth);
                    }
                    let stack = &mut self.own_tables.x87.stack;
                    stack.swap_remove(stack.len() - 1 - depth);
                    return stack.push(TEMPORARY);
                }
                (false, None) => {
                    self.push_copy(source);
                    self.own_tables.x87.stack.pop();
                    self.own_tables.x87.stack.push(index);
                }
                _ => {}
            }
        }
        self.push_copy(source);
    }

    fn bring_value(&mut self, value: Value) {
        let [source] = self.sources_of([value]);
        self.bring(source);
    }

    fn pop_to(&mut self, form: Form, place: Operand) {
        self.x87_memory(form, place);
        self.own_tables.x87.stack.pop();
    }

    pub fn extended_binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Held {
        // The forms that pop leave their result in the deeper register, and the others on top. In
        // each pair, the first has that register as its left operand.
        let (mut popping, mut keeping) = match op {
            BinaryOp::FAdd => ([FADDP, FADDP], [FADD, FADD]),
            BinaryOp::FMul => ([FMULP, FMULP], [FMUL, FMUL]),
            BinaryOp::FSub => ([FSUBP, FSUBRP], [FSUB, FSUBR]),
            _ => ([FDIVP, FDIVRP], [FDIV, FDIVR]),
        };
        let [mut first, mut second] = self.sources_of([lhs, rhs]);
        if matches!(second, Source::Held(index, _) if self.own_tables.x87.depth_of(index) == Some(0))
        {
            (first, second) = (second, first);
            popping.reverse();
            keeping.reverse();
        }
        self.bring(first);
        if let Source::Held(index, value) = second {
            match (
                self.is_last_use(index, value),
                self.own_tables.x87.depth_of(index),
            ) {
                (true, Some(depth)) => {
                    self.x87_register(popping[1], depth);
                    let x87 = &mut self.own_tables.x87;
                    let (result, place) = (x87.add(None), x87.stack.len() - 1 - depth);
                    x87.stack[place] = result;
                    x87.stack.pop();
                    return Held::Own(result);
                }
                (false, Some(depth)) => {
                    self.x87_register(keeping[0], depth);
                    return self.extended_on_top();
                }
                _ => {}
            }
        }
        self.push_copy(second);
        self.x87_register(popping[0], 1);
        self.own_tables.x87.stack.pop();
        self.extended_on_top()
    }

    pub fn extended_unary(&mut self, form: Form, value: Value) -> Held {
        self.bring_value(value);
        self.plain(form);
        self.extended_on_top()
    }

    /// Sets the flags as `ucomisd` would.
    pub fn compare_extended_floats(&mut self, lhs: Value, rhs: Value) {
        let [left, right] = self.sources_of([lhs, rhs]);
        self.bring(right);
        if let Source::Held(index, value) = left {
            self.is_last_use(index, value);
        }
        self.push_copy(left);
        self.x87_register(FUCOMIP, 1);
        self.x87_register(FSTP, 0);
        let stack = &mut self.own_tables.x87.stack;
        stack.truncate(stack.len() - 2);
    }

    /// `form` reads a float or an integer.
    pub fn load_extended(&mut self, form: Form, place: Operand) -> Held {
        self.sources_of([]);
        self.push_copy(Source::Memory(form, place));
        self.extended_on_top()
    }

    pub fn store_extended(&mut self, place: Operand, value: Value) {
        self.bring_value(value);
        self.pop_to(FSTP_80, place);
    }

    pub fn select_extended(&mut self, condition: Value, if_true: Value, if_false: Value) -> Held {
        let places = [if_true, if_false].map(|value| self.in_memory(value));
        let [chosen, otherwise] = places.map(|place| self.address_var(place));
        let cond = self.condition(condition);
        let address = self.move_if(cond, Size::S64, chosen, otherwise);
        self.load_extended(FLD_80, Operand::at(address))
    }

    /// Stores into the homes of phis as if all stores happened at once.
    /// Moves the values of the phis of type `x86_fp80` on the edge to a block.
    pub fn move_x87_phis(&mut self, to: Block) {
        let plan = self.plan;
        let mut extended = Vec::new();
        let mut resident = None;
        for entry in plan.phi_moves.on(self.block, to) {
            let Held::Own(phi) = self.tables.held[entry.phi.index()] else {
                continue;
            };
            if plan.usages[entry.phi.index()].count == 0 {
                continue;
            }
            if self.resident_phi(to) == Some(entry.phi) {
                resident = Some(entry.value).filter(|_| to != self.block);
            } else if entry.value != entry.phi.into() && !self.cx.is_undef_or_poison(entry.value) {
                extended.push((phi, entry.value));
            }
        }
        if !extended.is_empty() {
            self.move_extended_phis(&extended);
        }
        if let Some(value) = resident {
            self.push_resident(value);
        }
    }

    fn move_extended_phis(&mut self, moves: &[(u32, Value)]) {
        let homes: Vec<Operand> = moves.iter().map(|&(phi, _)| self.home_of(phi)).collect();
        let home_of = |&(_, value): &(u32, Value)| match value.as_inst().map(|_| self.held(value)) {
            Some(Held::Own(index)) => self.own_tables.x87.values[index as usize].home,
            _ => None,
        };
        let read: Vec<Option<Operand>> = moves.iter().map(home_of).collect();
        let is_read: FxHashSet<Operand> = read.iter().flatten().copied().collect();
        let mut waiting = Vec::new();
        for ((&(_, value), &home), &from) in moves.iter().zip(&homes).zip(&read) {
            if from == Some(home) {
                continue;
            }

            if is_read.contains(&home) {
                let spare = self.variable(16, 16);
                self.store_extended(spare, value);
                waiting.push((home, spare));
            } else {
                self.store_extended(home, value);
            }
        }
        for (home, spare) in waiting {
            self.sources_of([]);
            self.push_copy(Source::Memory(FLD_80, spare));
            self.pop_to(FSTP_80, home);
        }
        // It may have old values of the phis.
        self.empty_x87_stack();
    }

    /// Leaves a function's result alone on the stack.
    pub fn return_extended(&mut self, value: Value) {
        let source = self.source(value);
        if !matches!((source, &self.own_tables.x87.stack[..]), (Source::Held(index, _), &[only]) if index == only)
        {
            self.empty_x87_stack();
            self.push_copy(source);
        }
        self.own_tables.x87.stack.clear();
    }

    /// Pushes a part of a result, beyond what the cache knows.
    pub fn x87_push(&mut self, parts: &[Var], repr: Repr) {
        self.empty_x87_stack();
        let scratch = self.scratch(16);
        self.store_parts(scratch, parts, float_type(repr));
        self.x87_memory(x87_load_form(repr), scratch);
    }

    pub fn x87_discard(&mut self) {
        self.x87_register(FSTP, 0);
    }

    pub fn x87_pop(&mut self, repr: Repr) -> Parts {
        let scratch = self.scratch(16);
        self.x87_memory(x87_store_form(repr), scratch);
        self.load_parts(scratch, float_type(repr))
    }

    /// From `float` or `double`.
    pub fn widen_to_extended(&mut self, value: Value) -> Held {
        let repr = self.repr_of(value);
        let place = match self.foldable_load(value, repr.bytes()) {
            Some(pointer) => self.address(pointer),
            None => {
                let (var, scratch) = (self.var(value), self.scratch(16));
                self.store_part(scratch, var, repr);
                scratch
            }
        };
        self.load_extended(x87_load_form(repr), place)
    }

    pub fn narrow_extended(&mut self, value: Value, to: Repr) -> Var {
        self.bring_value(value);
        let scratch = self.scratch(16);
        self.pop_to(x87_store_form(to), scratch);
        self.load_part(scratch, to)
    }

    pub fn extended_to_int(&mut self, value: Value) -> Var {
        self.bring_value(value);
        let result = self.scratch(16);
        let control = result.offset(8);
        self.x87_memory(FNSTCW, control);
        let mode = self.load_part(control, Repr::general(16));
        let truncating = self.modify(OR_IMM, Size::S32, mode, ROUND_TOWARD_ZERO);
        self.store_part(control.offset(2), truncating, Repr::general(16));
        self.x87_memory(FLDCW, control.offset(2));
        self.pop_to(FISTP_64, result);
        self.x87_memory(FLDCW, control);
        self.load_part(result, Repr::POINTER)
    }
}

fn float_type(repr: Repr) -> Type {
    match repr.bits {
        80 => Type::X86_FP80,
        64 => Type::DOUBLE,
        _ => Type::FLOAT,
    }
}
