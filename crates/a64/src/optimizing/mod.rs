//! The optimizing tier: selection into a machine IR, register allocation, block layout, and
//! emission.
//!
//! Selection, the frame, the merging of neighbours and emission are here, and the rest is shared.

mod allocation;
mod emit;
mod merge;
mod select;
mod stack;

use crate::code::{Assembler, Mem};
use crate::machine::{Function, Inst};
use crate::settings::Scope;
use irmill_codegen::optimizing::emit::{Emit, Labels};
use irmill_codegen::optimizing::layout::Layout;
use irmill_codegen::optimizing::{Allocation, Declined};
use irmill_ir::{Body, GlobalId};
use irmill_object::Unit;

type Output = irmill_codegen::output::Output<Mem>;

/// Everything that a worker reuses.
#[derive(Default)]
pub struct Buffers {
    function: Function,
    selection: select::Buffers,
    allocation: Allocation<Inst>,
    layout: Layout,
    asm: Assembler,
    prologue: Assembler,
}

pub fn compile(
    scope: Scope,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
) -> Result<Unit, Declined> {
    let Scope {
        compiler, settings, ..
    } = scope;
    let Buffers {
        function,
        selection,
        allocation,
        layout,
        asm,
        prologue,
    } = buffers;
    let mut output = Output::default();
    select::run(scope, selection, id, body, function, &mut output)?;
    allocation.run(
        compiler,
        id,
        &mut output,
        function,
        &mut selection.shared.hoisted,
    )?;
    layout.compute(function);
    let stack = stack::Stack::new(function, compiler.module.function(id).convention)?;
    if let Some(variables) = &mut output.debug.variables {
        variables.slots = stack.slot_addresses();
    }
    let late_frame = stack.late_frame(function, settings, &layout.order);
    merge::run(function, &stack);
    asm.restart(true);
    prologue.restart(false);
    let labels = Labels::new(asm, function.blocks.len());
    let mut emitter = emit::Emitter {
        function,
        sequences: &selection.tables.sequences,
        stack: &stack,
        settings,
        asm,
        output: &mut output,
        labels,
    };
    emitter.mark_table_targets();
    let labels = emitter.run(layout, late_frame.as_ref());
    let blocks = body.address_taken().iter().map(|entry| entry.0).zip(labels);
    let write_prologue = |asm: &mut Assembler, steps: &mut _, _: &mut Unit| {
        if late_frame.is_none() {
            stack.frame.prologue(asm, steps, settings);
        }
    };
    let finished = output.finish(
        compiler,
        settings,
        id,
        [prologue, asm],
        write_prologue,
        blocks,
    );
    finished.map_err(|_| Declined("its prefix or prologue data is refused"))
}
