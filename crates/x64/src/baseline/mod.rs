//! The baseline tier: one walk to count uses, and one that selects instructions, assigns registers
//! and writes bytes.
//!
//! `native` says which instructions the walk takes. A function with any other is first lowered to
//! ones that it takes.

mod atomic;
mod call;
mod control;
mod entry;
mod exit;
mod float;
mod hooks;
mod inline_asm;
mod integer;
mod intrinsic;
mod memory;
mod moves;

mod stack;
mod target_intrinsic;
mod values;
mod vector;

use crate::abi::Assignment;
use crate::native::{LoweringTarget, Native};
use crate::scalar_forms::SignChange;
use crate::settings::Settings;
use crate::types::Types;
use crate::{Assembler, Compiler, Cond, Mem, Result};
use irmill_codegen::baseline::analysis::Analysis;
use irmill_codegen::baseline::control::{Edges, Flow};
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::baseline::values::Values;
use irmill_codegen::output::Output;
use irmill_ir::{Body, Context, GlobalId, Inst, InstId, Op, Type};
use irmill_object::Unit;
use irmill_target::x86::Features;

/// Everything that a worker reuses.
#[derive(Default)]
pub struct Buffers {
    analysis: Analysis,
    asm: Assembler,
    prologue: Assembler,
    own: Assignment,
    callee: Assignment,
    states: Vec<values::State>,
    slots: values::Slots,
    moves: Vec<moves::Move>,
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
    compiler: &'a Compiler<'a>,
    cx: &'a Context,
    types: Types<'a>,
    settings: &'a Settings,
    id: GlobalId,
    body: &'a Body,
    flow: Flow<'a>,
    asm: &'a mut Assembler,
    /// Where the function's own arguments and results are, and those of the call being emitted.
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    values: Values<'a>,
    moves: &'a mut Vec<moves::Move>,

    stack: stack::Stack,
    entry: entry::Entry,
    exits: exit::Exits,
    output: Output<Mem>,
    fused: Fused,

    uses_ymm: bool,
}

pub fn compile(
    compiler: &Compiler,
    settings: &Settings,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
) -> Result<Unit> {
    let types = Types::new(compiler, settings.features);
    let native = Native { compiler, types };
    let target = LoweringTarget {
        types,
        tier: &native,
    };
    let (body, result) =
        buffers
            .analysis
            .run_lowering(&native, &target, id, body, &mut buffers.states)?;
    let mut may_omit_frame_pointer = true;
    loop {
        let emitted = emit_function(
            &native,
            settings,
            buffers,
            id,
            &body,
            result,
            may_omit_frame_pointer,
        )?;
        if let Some(unit) = emitted {
            return Ok(unit);
        }
        // Emitting has used up the counts.
        buffers.analysis.run(&native, &body, &mut buffers.states)?;
        may_omit_frame_pointer = false;
    }
}

/// `buffers` has the analysis of the body, which is native. `None` if it was wrong to omit the
/// frame pointer.
fn emit_function(
    &Native { compiler, types }: &Native,
    settings: &Settings,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
    result: Type,
    may_omit_frame_pointer: bool,
) -> Result<Option<Unit>> {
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
    asm.restart(settings.features.has(Features::AVX));
    prologue.restart(asm.avx);
    slots.reset(analysis.returns_twice);
    moves.clear();

    let mut emitter = Emitter {
        compiler,
        cx: types.cx,
        types,
        settings,
        id,
        body,
        flow: Flow::new(
            compiler,
            body,
            analysis,
            edges,
            asm,
            compiler.flags.protects_branches,
        ),
        asm,
        own,
        callee,
        values: Values::new(compiler.module, body, states, slots),
        moves,
        stack: stack::Stack::new(),
        entry: entry::Entry::default(),
        exits: exit::Exits::default(),
        output: Output::default(),
        fused: Fused::Nothing,

        uses_ymm: false,
    };
    emitter.enter(result, may_omit_frame_pointer)?;
    emitter.emit_blocks(id)?;
    if emitter.stack.misses_frame_pointer(settings) {
        return Ok(None);
    }
    emitter.finish(prologue).map(Some)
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
            } => {
                self.alloca(inst, allocated, count, align);
                // So that a debugger can always find the variable.
                self.pin(inst.index());
            }
            Op::Binary { op, lhs, rhs } if ty.is_int() => self.integer_binary(inst, op, lhs, rhs),
            Op::Binary { op, lhs, rhs } if ty.is_float() => self.float_binary(inst, op, lhs, rhs),
            Op::Binary { op, lhs, rhs } => self.vector_binary(inst, op, lhs, rhs),
            Op::FNeg(value) => self.change_sign(inst, value, SignChange::Flip),
            Op::Cast { op, value } => self.cast(inst, op, value),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_int() => self.integer_compare(inst, predicate, lhs, rhs),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => self.vector_compare(inst, predicate, lhs, rhs),
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_int() => self.float_compare(inst, predicate, lhs, rhs),
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.vector_float_compare(inst, predicate, lhs, rhs),
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self.select(inst, condition, if_true, if_false),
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
            Op::ShuffleVector { lhs, rhs, mask } => self.shuffle(inst, lhs, rhs, &body[mask]),
            Op::AtomicRmw { op, ptr, value, .. } => self.atomic_update(inst, op, ptr, value),
            Op::CmpXchg {
                ptr, expected, new, ..
            } => self.compare_exchange(inst, ptr, expected, new),
            Op::Fence { ordering, scope } => self.fence(ordering, scope),
            Op::Call(call) => self.call(inst, &body[call])?,
            Op::LandingPad(_) => self.landing_pad(inst),
            Op::Ret(value) => self.ret(value),
            Op::Br(to) => self.br(to),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => self.cond_br(inst, condition, if_true, if_false),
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
            Op::Unreachable => self.asm.plain(crate::forms::UD2),
            _ => unreachable!("'{}' is skipped or is not native", op.name()),
        }
        Ok(())
    }
}
