//! The end of a function: the exits that its returns and tail calls share, and all that waits for
//! the frame's size.

use super::Emitter;
use super::values::SCRATCH;
use crate::abi::{self, CALLEE_SAVED, Place};
use crate::forms::*;
use crate::frame::{FIRST_ARGUMENT, Frame, Steps, WITH_FRAME, WITHOUT_FRAME};
use crate::registers::*;
use crate::{Assembler, Label, RegSet, Size, Target};
use crate::{Result, unsupported};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::Convention;
use irmill_object::Unit;
use irmill_target::x86::Features;
use smallvec::SmallVec;

/// An exit that ends in a jump to another function.
pub struct TailCall {
    pub exit: Label,
    /// An indirect callee is in the scratch register.
    pub callee: Option<Target>,
    pub arguments: RegSet,
    /// The bytes of arguments on the stack.
    pub bytes: u32,
    /// How far up the return address moves. If it does, the arguments are still below the frame.
    pub distance: i32,
}

/// An immediate or a displacement that depends on the outgoing arguments of all calls.
#[derive(Clone, Copy)]
pub enum Patch {
    OutgoingSize,
    NegatedOutgoingSize,
    AlignmentMask,
}

#[derive(Default)]
pub struct Exits {
    /// Where every return goes.
    pub shared: Option<Label>,
    /// The ends of the jumps to it.
    pub early_returns: SmallVec<[Label; 4]>,
    pub tail_calls: Vec<TailCall>,
    /// Each with the end of its instruction.
    pub patches: Vec<(usize, Patch)>,
}

impl Emitter<'_> {
    /// Decides which registers the prologue saves. `None` if the frame is too large.
    fn seal_frame(&mut self) -> Option<Frame> {
        let convention = self.compiler.module.function(self.id).convention;
        let preserved = abi::preserved(if self.settings.saves_all_registers {
            Convention::PRESERVE_ALL
        } else {
            convention
        });
        let mut changed = self.stack.to_save.union(GENERAL_REGS.without(CALLEE_SAVED));
        if self.settings.features.has(Features::SSE) {
            changed = changed.union(VECTOR_REGS);
        }
        for piece in &self.own.results {
            if let Place::Reg(reg) = piece.place {
                changed.remove(reg);
            }
        }
        if self.entry.result_pointer.is_some() {
            changed.remove(RAX);
        }
        if self.entry.error_slot.is_some() {
            changed.remove(abi::SWIFT_ERROR_REG);
        }
        let scratch = if self.settings.saves_all_registers {
            RegSet::of(&[SCRATCH])
        } else {
            RegSet::EMPTY
        };
        self.stack.to_save = changed.intersection(preserved.union(scratch));
        let saves_upper_halves = self.asm.avx && convention != Convention::WIN64;
        self.stack.seal(
            self.settings,
            if saves_upper_halves {
                Size::S256
            } else {
                Size::S128
            },
        )
    }

    fn emit_exits(&mut self, frame: &Frame) {
        for TailCall {
            exit,
            callee,
            arguments,
            bytes,
            distance,
        } in std::mem::take(&mut self.exits.tail_calls)
        {
            self.asm.bind(exit);
            let leave = |asm: &mut Assembler| match callee {
                Some(target) => asm.tail_call(target),
                None => asm.unary(JMP, Size::S64, SCRATCH),
            };
            if distance == 0 {
                frame.exit(self.asm, &mut self.output.steps, arguments, leave);
            } else {
                frame.exit_moving(
                    self.asm,
                    &mut self.output.steps,
                    arguments,
                    bytes,
                    distance,
                    leave,
                );
            }
        }
        let unreached = self
            .body
            .address_taken()
            .iter()
            .filter(|&&(_, block)| !self.flow.analysis.is_reachable(block));
        for &(_, block) in unreached {
            self.asm.bind(self.label(block));
            self.asm.plain(UD2);
        }
        let Some(exit) = self.exits.shared else {
            // A return address must lie inside the function, even if the call never returns.
            return self.asm.plain(INT3);
        };
        self.asm.bind(exit);
        if !self.uses_ymm
            && self.entry.popped_bytes == 0
            && !self.settings.naked
            && !self.stack.has_guard()
            && let Some(bytes) = frame.short_exit()
        {
            for &end in &self.exits.early_returns {
                self.asm
                    .replace_jump(end, crate::encoding::Jump::Exit(bytes));
            }
        } else {
            self.exits.early_returns.clear();
        }
        if !self.settings.naked {
            self.stack.check_guard(self.asm, &mut self.output.unit);
            if self.uses_ymm && self.own.results.iter().all(|piece| piece.repr.bits <= 128) {
                self.asm.plain(VZEROUPPER);
            }
            frame.epilogue(self.asm, &mut self.output.steps, RegSet::EMPTY);
        }
        crate::frame::ret(self.asm, self.entry.popped_bytes);
    }

    pub fn finish(mut self, prologue: &mut Assembler) -> Result<Unit> {
        let Some(frame) = self.seal_frame() else {
            return Err(unsupported(
                self.compiler.module[self.id].source,
                "a stack frame of more than 1 GiB",
            ));
        };
        self.mark_exits();
        self.emit_exits(&frame);
        for &(end, patch) in &self.exits.patches {
            let value = match patch {
                Patch::OutgoingSize => self.stack.outgoing_area() as i32,
                Patch::NegatedOutgoingSize => -(self.stack.outgoing_area() as i32),
                Patch::AlignmentMask => {
                    -(self.stack.outgoing_align.max(self.settings.stack_align) as i32)
                }
            };
            self.asm.patch(end, value);
        }
        let origin = match frame.has_frame_pointer {
            true => -FIRST_ARGUMENT,
            false => -((frame.pushed_bytes() + frame.size) as i32),
        };
        self.output.debug.variables =
            self.flow
                .log
                .finish(self.compiler, self.body, &self.values, origin);
        let output = self.output;
        let blocks = self
            .body
            .address_taken()
            .iter()
            .map(|&(name, block)| (name, self.flow.first_label.plus(block.index() as u32)));
        let write_prologue = |asm: &mut Assembler, steps: &mut Steps, unit: &mut Unit| {
            if !self.settings.naked {
                frame.prologue(asm, steps, self.settings, unit);
            }
        };
        let mut unit = output.finish(
            self.compiler,
            self.settings,
            self.id,
            [prologue, self.asm],
            write_prologue,
            blocks,
        )?;

        // A short exit that has replaced a jump is without its frame for one instruction.
        if frame.has_frame_pointer && !self.exits.early_returns.is_empty() {
            let steps = &mut unit.frames[0].steps;
            for end in self
                .exits
                .early_returns
                .iter()
                .map(|&end| self.asm.offset_of(end))
            {
                steps.extend([(end - 1, WITHOUT_FRAME), (end, WITH_FRAME)]);
            }
            steps.sort_by_key(|&(offset, step)| (offset, step != WITH_FRAME));
        }
        Ok(unit)
    }
}
