//! The optimizing tier: selection into a machine IR, register allocation, block layout, and
//! emission.
//!
//! Selection, the frame and emission are here, and the rest is shared.

mod allocation;
mod emit;
mod idioms;
mod late_frame;
mod machine;
mod print;
mod select;
mod stack;
mod upper_halves;

use crate::settings::Settings;
use crate::{Assembler, Compiler, Mem, abi};
use irmill_codegen::optimizing::emit::{Emit, Labels};
use irmill_codegen::optimizing::layout::Layout;
use irmill_codegen::optimizing::{Allocation, Declined};
use irmill_ir::{Body, GlobalId};
use irmill_object::Unit;
use irmill_target::x86::Features;

type Output = irmill_codegen::output::Output<Mem>;

/// Everything that a worker reuses.
#[derive(Default)]
pub struct Buffers {
    function: machine::Function,
    selection: select::Buffers,
    allocation: Allocation<machine::Inst>,
    layout: Layout,
    asm: Assembler,
    prologue: Assembler,
}

pub fn compile(
    compiler: &Compiler,
    settings: &Settings,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
) -> Result<Unit, Declined> {
    let Buffers {
        function,
        selection,
        allocation,
        layout,
        asm,
        prologue,
    } = buffers;
    let mut output = Output::default();
    select::run(
        compiler,
        settings,
        selection,
        id,
        body,
        function,
        &mut output,
    )?;
    allocation.run(
        compiler,
        id,
        &mut output,
        function,
        &mut selection.shared.hoisted,
    )?;
    if function.needs.uses_wide_vectors {
        upper_halves::mark_exits(function);
    }
    layout.compute(function);
    let stack = stack::Stack::new(function, settings, compiler.module.function(id).convention)?;
    if let Some(variables) = &mut output.debug.variables {
        variables.slots = stack.slot_addresses();
    }
    asm.restart(settings.features.has(Features::AVX));
    prologue.restart(asm.avx);
    let labels = Labels::new(asm, function.blocks.len());
    let protects_branches = compiler.flags.protects_branches;

    let module = compiler.module;
    let pops = abi::pops_arguments(
        module.function(id).convention,
        module.cx.signature(module[id].ty).varargs,
    );
    let late_frame = late_frame::find(function, &stack.frame, settings, &layout.order);
    let labels = emit::Emitter {
        popped_bytes: if pops { abi::LEAST_POPPED_BYTES } else { 0 },
        function,
        stack: &stack,
        asm,
        output: &mut output,
        protects_branches,
        settings,
        labels,
    }
    .run(layout, late_frame.as_ref());
    let blocks = body.address_taken().iter().map(|entry| entry.0).zip(labels);
    let finished = output.finish(
        compiler,
        settings,
        id,
        [prologue, asm],
        |asm, steps, unit| {
            if late_frame.is_none() {
                stack.frame.prologue(asm, steps, settings, unit)
            }
        },
        blocks,
    );
    finished.map_err(|_| Declined("its prefix or prologue data is refused"))
}
