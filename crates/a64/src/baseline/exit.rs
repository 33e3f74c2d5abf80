//! The end of a function: the exits that its returns and tail calls share, and all that waits for
//! the frame's size.

use super::*;
use crate::abi::{self, CALLEE_SAVED, CLOBBERED, SWIFT_ERROR};
use crate::code::{FAR, SCRATCH};
use crate::forms::*;
use crate::frame::{Frame, RECORD_BYTES};
use irmill_codegen::abi::registers_of;
use irmill_codegen::baseline::LARGEST_FRAME;
use irmill_codegen::output::Steps;
use irmill_ir::Convention;
use irmill_object::{Cfi, Label, Target};

/// An exit that ends in a jump to another function.
pub struct TailCall {
    pub inst: InstId,
    pub exit: Label,
    /// An indirect callee is in the scratch register.
    pub callee: Option<Target>,
    pub arguments: RegSet,
    /// The bytes of arguments, which wait at the stack pointer.
    pub bytes: u32,
    /// How far above our own arguments those start.
    pub distance: i32,
}

#[derive(Default)]
pub struct Exits {
    /// Where every return goes.
    pub shared: Option<Label>,
    pub tail_calls: Vec<TailCall>,
}

impl Emitter<'_> {
    /// Ends the program if a guard has changed.
    pub fn check_guard(&mut self) {
        for guard in self.stack.guards.clone() {
            let intact = self.asm.new_label();
            self.load_guard(SCRATCH);
            self.asm.load(FAR, guard, Size::S64);
            self.asm.emit(CMP.sized(Size::S64).rn(SCRATCH).rm(FAR));
            self.asm.jump_if(Cond::Eq, intact);
            self.asm.call(self.output.unit.name("__stack_chk_fail"));
            self.asm.bind(intact);
        }
    }

    /// Decides which registers the prologue saves. `None` if the frame is too large.
    fn seal_frame(&mut self) -> Option<Frame> {
        let convention = self.scope.compiler.module.function(self.id).convention;
        let saves_vectors = convention == Convention::PRESERVE_ALL && self.scope.has_floats();
        let mut changed = self
            .stack
            .to_save
            .union(CLOBBERED)
            .without(registers_of(&self.own.results));
        if saves_vectors {
            changed = changed.union(VECTOR_REGS.intersection(CALLEE_SAVED));
        }
        if !self.scope.has_floats() {
            changed = changed.without(VECTOR_REGS);
        }
        if self.stack.error_slot.is_some() {
            changed.remove(SWIFT_ERROR);
        }
        let mut frame = Frame::with_record();
        let top = u32::try_from(self.stack.top)
            .ok()
            .filter(|_| self.stack.top < LARGEST_FRAME)?;
        let top = frame.save(
            changed.intersection(abi::preserved(convention)),
            if saves_vectors { Size::S128 } else { Size::S64 },
            top,
        );
        // The arguments of a tail call must not come down on the frame record.
        let deepest = self
            .exits
            .tail_calls
            .iter()
            .map(|call| call.distance.min(0).unsigned_abs())
            .max();
        frame.block = top
            .max(RECORD_BYTES + deepest.unwrap_or(0))
            .next_multiple_of(16);
        frame.is_dynamic = self.stack.is_dynamic;
        Some(frame)
    }

    fn emit_exits(&mut self, frame: &Frame) -> Result<()> {
        let settings = self.scope.settings;
        for TailCall {
            inst,
            exit,
            callee,
            arguments,
            bytes,
            distance,
        } in std::mem::take(&mut self.exits.tail_calls)
        {
            self.asm.bind(exit);
            let steps = &mut self.output.steps;
            steps.push((exit, Cfi::RememberState));
            if bytes == 0 && distance == 0 {
                frame.epilogue(self.asm, steps, settings, arguments);
            } else if !frame.epilogue_moving(self.asm, steps, settings, arguments, bytes, distance)
            {
                return Err(unsupported(
                    self.body.source(inst),
                    "a tail call with these arguments",
                ));
            }
            match callee {
                Some(target) => self.asm.tail_call(target),
                None => self.asm.emit(BR.rn(SCRATCH)),
            }
            steps.push((self.asm.here(), Cfi::RestoreState));
        }
        for &(_, block) in self.body.address_taken() {
            if !self.flow.analysis.is_reachable(block) {
                self.asm.bind(self.label(block));
                self.asm.emit(TRAP);
            }
        }
        let Some(exit) = self.exits.shared else {
            // A return address must lie inside the function, even if the call never returns.
            self.asm.emit(TRAP);
            return Ok(());
        };
        self.asm.bind(exit);
        if !settings.naked {
            self.check_guard();
            frame.epilogue(self.asm, &mut self.output.steps, settings, RegSet::EMPTY);
        }
        self.asm.add_number(SP, SP, self.stack.popped_bytes.into());
        self.asm.emit(RET_LR);
        Ok(())
    }

    pub fn finish(mut self, prologue: &mut Assembler) -> Result<Unit> {
        let Scope {
            compiler, settings, ..
        } = self.scope;
        let Some(frame) = self.seal_frame() else {
            return Err(unsupported(
                compiler.module[self.id].source,
                "a stack frame of more than 1 GiB",
            ));
        };
        self.mark_exits();
        self.emit_exits(&frame)?;
        self.output.debug.variables =
            self.flow
                .log
                .finish(compiler, self.body, &self.values, -(frame.block as i32));
        let blocks = self
            .body
            .address_taken()
            .iter()
            .map(|&(name, block)| (name, self.flow.first_label.plus(block.index() as u32)));
        let write_prologue = |asm: &mut Assembler, steps: &mut Steps, _: &mut Unit| {
            if !settings.naked {
                frame.prologue(asm, steps, settings);
            }
            if self.stack.incoming.is_some() {
                asm.add_number(SCRATCH, FP, frame.block.into());
            }
        };
        self.output.finish(
            compiler,
            settings,
            self.id,
            [prologue, self.asm],
            write_prologue,
            blocks,
        )
    }
}
