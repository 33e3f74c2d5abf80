//! Lays out the frame of an optimized function, which has a frame pointer only if something asks for
//! one.
//!
//! From the bottom of the block come the saved registers, small slots, large slots and the stack
//! protector's guard. They are addressed from `sp`, or from `x29` if there are dynamic allocas.

use crate::abi;
use crate::code::Mem;
use crate::frame::{Frame, RECORD_BYTES};
use crate::machine::{Anchor, Function, Inst, Kind, MachineInst, Operand};
use crate::registers::*;
use crate::settings::Settings;
use irmill_codegen::debug::Base;
use irmill_codegen::optimizing::Declined;
use irmill_codegen::optimizing::LARGEST_FRAME;
use irmill_codegen::optimizing::late_frame::LateFrame;
use irmill_codegen::{RegSet, Size};
use irmill_ir::Convention;

pub struct Stack {
    pub frame: Frame,
    /// From the bottom of the block.
    offsets: Vec<i32>,
}

impl Stack {
    pub fn new(function: &Function, convention: Convention) -> Result<Stack, Declined> {
        let needs = function.needs;
        let (mut frame, start) = if needs.frame_pointer {
            (Frame::with_record(), RECORD_BYTES)
        } else {
            (Frame::default(), 0)
        };
        let kept = abi::preserved(convention).union(RegSet::of(&[LR]));
        let start = frame.save(
            function.changed_registers().intersection(kept),
            Size::S64,
            start,
        );
        let (offsets, top) = function.place_slots(start);
        if top + u64::from(needs.outgoing) > LARGEST_FRAME {
            return Err(Declined("the frame is huge"));
        }
        frame.block = (top as u32).next_multiple_of(16);
        frame.outgoing = needs.outgoing;
        frame.is_dynamic = needs.is_dynamic;
        Ok(Stack { frame, offsets })
    }

    /// Where each slot is, for a debugger.
    pub fn slot_addresses(&self) -> Vec<(Base, i64)> {
        self.offsets
            .iter()
            .map(|&offset| (Base::Frame, i64::from(offset) - i64::from(self.frame.block)))
            .collect()
    }

    /// An operand's address, but for its index.
    #[inline]
    pub fn address(&self, operand: &Operand) -> Mem {
        let frame = &self.frame;
        let in_block = |offset: i32| {
            if frame.is_dynamic {
                Mem::at(FP, offset + operand.disp)
            } else {
                Mem::at(SP, frame.outgoing as i32 + offset + operand.disp)
            }
        };
        match operand.anchor {
            Anchor::Slot(slot) => in_block(self.offsets[slot as usize]),
            Anchor::Incoming => in_block(frame.block as i32),
            Anchor::AboveOutgoing => Mem::at(SP, frame.outgoing as i32 + operand.disp),
            Anchor::Symbol(_, target) => Mem::symbol(target, operand.disp),
            _ => Mem::at(operand.base.reg(), operand.disp),
        }
    }

    pub fn late_frame(
        &self,
        function: &Function,
        settings: &Settings,
        order: &[u32],
    ) -> Option<LateFrame> {
        if self.frame.is_empty() || self.frame.signs(settings) {
            return None;
        }
        LateFrame::find(function, order, |inst| self.needs_frame(function, inst))
    }

    fn needs_frame(&self, function: &Function, inst: &Inst) -> bool {
        let kept = self.frame.saved();
        // Only additions of a number and the bases of addresses mean the stack pointer by 31.
        let adds_to_stack_pointer = inst.left.physical() == Some(SP)
            && inst.form == crate::forms::ADD_IMMEDIATE.sized(Size::S64);
        inst.vars()
            .iter()
            .any(|var| var.physical().is_some_and(|reg| kept.contains(reg)))
            || !inst.reads.union(inst.writes).intersection(kept).is_empty()
            || inst.right.is_in_frame()
            || inst.right.is_memory() && inst.right.base.physical() == Some(SP)
            || adds_to_stack_pointer
            || match inst.kind {
                Kind::Assembly | Kind::Sequence | Kind::JumpIndirect | Kind::Unreachable => true,
                Kind::Effect => inst.has(crate::machine::traits::PINNED) && self.frame.is_dynamic,
                Kind::Constant => function.constants[inst.imm as usize].is_in_frame(),
                _ => false,
            }
    }
}
