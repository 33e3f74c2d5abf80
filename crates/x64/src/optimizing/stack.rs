//! Lays out the frame of an optimized function, which has a frame pointer only if something asks
//! for one.
//!
//! From the top come the stack protector's guard, large slots and small slots. They are addressed
//! from `rsp`, or from `rbp` if there are dynamic allocas.

use super::machine::{Anchor, Function, Operand};
use crate::abi::{self, CALLEE_SAVED};
use crate::frame::{self, Frame, Release};
use crate::registers::*;
use crate::settings::Settings;
use crate::{Mem, RegSet, Segment};
use irmill_codegen::Probe;
use irmill_codegen::debug::Base;
use irmill_codegen::optimizing::Declined;
use irmill_codegen::optimizing::LARGEST_FRAME;
use irmill_ir::Convention;

pub struct Stack {
    pub frame: Frame,
    is_dynamic: bool,
    outgoing: u32,
    /// From `rsp` as the prologue leaves it.
    offsets: Vec<i32>,
}

impl Stack {
    pub fn new(
        function: &Function,
        settings: &Settings,
        convention: Convention,
    ) -> Result<Stack, Declined> {
        let needs = function.needs;
        let changed = function.changed_registers();
        let base = if needs.frame_pointer || convention == Convention::GHC {
            RegSet::EMPTY
        } else {
            RegSet::of(&[RBP])
        };
        let saved = changed.intersection(
            abi::preserved(convention)
                .intersection(CALLEE_SAVED)
                .union(base),
        );
        let outgoing = needs
            .outgoing
            .next_multiple_of(if needs.is_dynamic { 16 } else { 8 });
        let (mut offsets, top) = function.place_slots(outgoing);
        let realignment = (needs.align > 16 || settings.realigns).then_some(needs.align.max(16));
        if top > LARGEST_FRAME || realignment.is_some() && needs.is_dynamic {
            return Err(Declined(
                "the frame is huge, or is both dynamic and realigned",
            ));
        }
        let is_unknown = needs.is_dynamic || realignment.is_some();
        let mut frame = Frame {
            has_frame_pointer: needs.frame_pointer,
            pushed: saved,
            realignment,
            release: if is_unknown {
                Release::FromFramePointer
            } else {
                Release::Add
            },
            ..Frame::default()
        };
        if needs.uses_stack || top > 0 {
            frame.size =
                (top as u32 + frame.pushed_bytes()).next_multiple_of(16) - frame.pushed_bytes();
        }
        // Probing takes `r11`, in which one convention passes an argument.
        let can_probe = settings.probe == Probe::None
            || settings.probe == Probe::Inline && convention != Convention::PRESERVE_NONE;
        if frame.size >= settings.probe_interval && !can_probe {
            return Err(Declined("its frame needs an unusual probe"));
        }
        let in_red_zone = !needs.uses_stack
            && settings.red_zone
            && frame.size <= frame::RED_ZONE
            && realignment.is_none();
        let below = if in_red_zone {
            std::mem::take(&mut frame.size)
        } else {
            0
        };
        for offset in &mut offsets {
            *offset -= below as i32;
        }
        Ok(Stack {
            frame,
            is_dynamic: needs.is_dynamic,
            outgoing,
            offsets,
        })
    }

    /// Where each slot is, for a debugger. Only a realigned frame has no fixed distance from the
    /// arguments.
    pub fn slot_addresses(&self) -> Vec<(Base, i64)> {
        let (base, depth) = match self.frame.realignment {
            Some(_) => (Base::Register(dwarf_number(RSP).into()), 0),
            None => (Base::Frame, self.frame.size + self.frame.pushed_bytes()),
        };
        self.offsets
            .iter()
            .map(|&offset| (base, i64::from(offset) - i64::from(depth)))
            .collect()
    }

    pub fn has_short_exit(&self) -> bool {
        self.frame.pushed_bytes() + self.frame.size.min(8) <= 16
    }

    #[inline]
    pub fn address(&self, operand: &Operand) -> Mem {
        let base = operand.base.physical();
        let index = operand.index.physical();
        let mem = Mem {
            base,
            index,
            shift: operand.shift,
            ..Mem::absolute(operand.disp)
        };
        let from = |reg, offset| Mem {
            base: Some(reg),
            ..mem.offset(offset)
        };
        match operand.anchor {
            Anchor::Register | Anchor::Zero => mem,
            Anchor::Slot(slot) if self.is_dynamic => from(
                RBP,
                self.offsets[slot as usize]
                    - (self.frame.size + 8 * self.frame.pushed.len()) as i32,
            ),
            Anchor::Slot(slot) => from(RSP, self.offsets[slot as usize]),
            Anchor::Incoming if self.frame.has_frame_pointer => from(RBP, frame::FIRST_ARGUMENT),
            Anchor::Incoming => from(RSP, (self.frame.size + self.frame.pushed_bytes()) as i32),
            Anchor::AboveOutgoing => from(RSP, self.outgoing as i32),
            Anchor::Space(prefix) => Mem {
                segment: Some(Segment::of_prefix(prefix)),
                ..mem
            },
            Anchor::Symbol(kind, target) => Mem {
                symbol: Some((kind, target)),
                ..mem
            },
        }
    }
}
