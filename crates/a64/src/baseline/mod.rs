//! The baseline tier: one walk to count uses, and one that selects instructions, assigns registers
//! and writes bytes.
//!
//! Every function has a frame record, and its slots lie above that. So the return address is safe,
//! and `x30` is one more scratch register. The stack pointer moves for the arguments of each call
//! that has any on the stack.

mod call;
mod control;
mod entry;
mod exit;
mod hooks;
mod intrinsic;
mod memory;
mod moves;
mod results;

use crate::Cond;
use crate::abi::Assignment;
use crate::code::{Assembler, Mem};
use crate::native::LoweringTarget;
use crate::operations::{CastKind, Ops, TRAP, cast_kind};
use crate::registers::*;
use crate::settings::Scope;
use irmill_codegen::baseline::analysis::Analysis;
use irmill_codegen::baseline::control::{Edges, Flow};
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::baseline::values::{Home, Slots, State, Values};
use irmill_codegen::output::Output;
use irmill_codegen::pool::PoolAddress;
use irmill_codegen::repr::{Class, Repr};
use irmill_codegen::{Reg, RegSet, Result, Size, unsupported};
use irmill_ir::{Body, GlobalId, Inst, InstId, Op, Type, Value};
use irmill_object::Unit;

type Source = irmill_codegen::baseline::values::Source<Mem>;
type Move = irmill_codegen::baseline::moves::Move<Mem>;

/// Everything that a worker reuses.
#[derive(Default)]
pub struct Buffers {
    analysis: Analysis,
    asm: Assembler,
    prologue: Assembler,
    own: Assignment,
    callee: Assignment,
    states: Vec<State>,
    slots: Slots,
    moves: Vec<Move>,
    edges: Edges,
}

/// What an instruction leaves for the next, which is its only user, in place of a value.
#[derive(Clone, Copy)]
enum Fused {
    Nothing,
    Flags(Cond),
    Address(Mem),
}

struct Emitter<'a> {
    scope: Scope<'a>,
    id: GlobalId,
    body: &'a Body,
    flow: Flow<'a>,
    asm: &'a mut Assembler,
    /// Where the function's own arguments and results are, and those of the call being emitted.
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    values: Values<'a>,
    moves: &'a mut Vec<Move>,
    output: Output<Mem>,
    stack: entry::Stack,
    exits: exit::Exits,
    fused: Fused,
}

#[inline]
fn local(offset: i32) -> Mem {
    Mem::at(FP, offset)
}

pub fn compile(scope: Scope, buffers: &mut Buffers, id: GlobalId, body: &Body) -> Result<Unit> {
    let Buffers {
        analysis,
        asm,
        prologue,
        own,
        callee,
        states,
        slots,
        moves,
        edges,
    } = buffers;
    let (body, result) = analysis.run_lowering(&scope, &LoweringTarget(scope), id, body, states)?;
    let body = &*body;
    asm.restart(false);
    prologue.restart(false);
    slots.reset(analysis.returns_twice);
    moves.clear();
    let mut emitter = Emitter {
        scope,
        id,
        body,
        flow: Flow::new(
            scope.compiler,
            body,
            analysis,
            edges,
            asm,
            scope.settings.marks_branch_targets,
        ),
        asm,
        own,
        callee,
        values: Values::new(scope.compiler.module, body, states, slots),
        moves,
        output: Output::default(),
        stack: entry::Stack::default(),
        exits: exit::Exits::default(),
        fused: Fused::Nothing,
    };
    emitter.enter(result)?;
    emitter.emit_blocks(id)?;
    emitter.finish(prologue)
}

impl Emitter<'_> {
    #[inline(always)]
    fn emit(&mut self, inst: InstId) -> Result<()> {
        let body = self.body;
        let Inst { op, ty, .. } = body[inst];
        match op {
            Op::Load { ptr, access } => self.load(inst, ptr, access),
            Op::Store { value, ptr, access } => self.store(value, ptr, access),
            Op::Gep {
                source,
                base,
                indices,
            } => self.gep(inst, source, base, &body[indices]),
            Op::Alloca {
                allocated,
                count,
                align,
            } => self.alloca(inst, allocated, count, align),
            Op::Cast { op, value } => {
                match cast_kind(&self.scope.types, op, self.type_of(value), ty) {
                    CastKind::Reinterpret => self.reinterpret(inst, value),
                    CastKind::Widen => self.widen(inst, value),
                    CastKind::Operation => self.operate(inst),
                }
            }
            Op::Select {
                condition,
                if_true,
                if_false,
            } if self.result_repr(inst).class == Class::Memory => {
                self.select_slot(inst, condition, if_true, if_false)
            }
            Op::Freeze(value) => self.reinterpret(inst, value),
            Op::ExtractValue { aggregate, indices } => {
                self.extract_value(inst, aggregate, &body[indices])
            }
            Op::InsertValue {
                aggregate,
                value,
                indices,
            } => self.insert_value(inst, aggregate, value, &body[indices]),
            Op::ExtractElement { vector, index } => self.extract_element(inst, vector, index),
            Op::InsertElement {
                vector,
                element,
                index,
            } => self.insert_element(inst, vector, element, index),
            Op::ShuffleVector { lhs, rhs, mask } => self.shuffle(inst, [lhs, rhs], &body[mask]),
            Op::Call(call) => self.call(inst, &body[call])?,
            Op::LandingPad(_) => self.receive_exception(inst, [X0, X1]),
            Op::Ret(value) => self.ret(value),
            Op::Br(to) => self.br(to),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => {
                let jump = self.jump_on(condition);
                self.spill_survivors(inst);
                self.branch([jump, jump.negated()], if_true, if_false);
            }
            Op::Switch {
                value,
                default,
                cases,
            } => self.switch(inst, value, default, &body[cases]),
            Op::IndirectBr { address, targets } => self.indirect_br(inst, address, &body[targets]),
            Op::Invoke {
                call,
                normal,
                unwind,
            } => self.invoke(inst, &body[call], normal, unwind)?,
            Op::CallBr {
                call,
                fallthrough,
                indirect,
            } => self.call_br(inst, &body[call], fallthrough, &body[indirect])?,
            Op::Resume(value) => self.resume(inst, value),
            Op::Unreachable => self.asm.emit(TRAP),
            _ => self.operate(inst),
        }
        Ok(())
    }

    fn operate(&mut self, inst: InstId) {
        let outcome = Ops(self).compute(inst);
        self.define_outcome(inst, outcome);
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.body.type_of(self.scope.compiler.module, value)
    }
}
