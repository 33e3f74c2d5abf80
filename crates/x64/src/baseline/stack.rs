//! Lays out the frame of a baseline function while its body is emitted.
//!
//! From `rbp` down come the stack protector's guard, variables, spilled values and saved registers.
//! Each has a fixed distance from `rbp` from the moment that it is allocated. So the body is
//! emitted first, and the prologue, which needs the totals, is put in front of it afterwards.

use crate::CodeBuffer;
use crate::forms::*;
use crate::frame::{Frame, RED_ZONE, Release, Stored, THREAD_GUARD, local};
use crate::registers::*;
use crate::settings::Settings;
use crate::{Assembler, Cond, Mem, Reg, RegSet, Size};
use irmill_codegen::baseline::LARGEST_FRAME;
use irmill_object::Unit;

#[derive(Default)]
pub struct Stack {
    locals: u64,
    pub outgoing: u32,
    pub outgoing_align: u32,
    /// Whether anything below `rsp` may be overwritten.
    pub uses_stack: bool,
    /// Whether `rsp` may end elsewhere than the prologue left it.
    pub is_dynamic: bool,
    /// The registers that the function changes and its callers expect unchanged.
    pub to_save: RegSet,
    guard: Option<Mem>,
}

impl Stack {
    /// Returns the offset from `rbp`. The alignment is at most 16.
    #[inline]
    pub fn allocate(&mut self, bytes: u32, align: u32) -> i32 {
        self.locals =
            (self.locals + u64::from(bytes) + u64::from(align) - 1) & !(u64::from(align) - 1);
        (self.locals as i32).wrapping_neg()
    }

    /// Whether so many more bytes leave the frame well within what offsets can reach.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.locals.saturating_add(bytes) < LARGEST_FRAME / 2
    }

    /// The bytes between `rsp` and the last dynamic alloca.
    pub fn outgoing_area(&self) -> u32 {
        self.outgoing.next_multiple_of(self.outgoing_align.max(16))
    }

    pub fn has_guard(&self) -> bool {
        self.guard.is_some()
    }

    /// Stores the stack protector's guard. It must be the first thing in the frame, and `scratch`
    /// must be free.
    pub fn set_guard(&mut self, asm: &mut Assembler, scratch: Reg) {
        let guard = *self.guard.insert(local(-8));
        asm.op(MOV, Size::S64, scratch, THREAD_GUARD);
        asm.op(MOV_TO, Size::S64, scratch, guard);
        // The check may call.
        self.uses_stack = true;
    }

    /// Ends the program if the guard has changed.
    pub fn check_guard(&self, asm: &mut Assembler, unit: &mut Unit) {
        let Some(guard) = self.guard else { return };
        let intact = asm.new_label();
        asm.op(MOV, Size::S64, R11, THREAD_GUARD);
        asm.op(CMP, Size::S64, R11, guard);
        asm.jump_if(Cond::Equal, intact);
        asm.call(unit.name("__stack_chk_fail"));
        asm.bind(intact);
    }

    pub fn note_dynamic(&mut self) {
        (self.uses_stack, self.is_dynamic) = (true, true);
    }

    /// Gives the registers to save their places, after which nothing may be allocated. `None` if
    /// the frame is too large.
    pub fn seal(&mut self, settings: &Settings, vector_size: Size) -> Option<Frame> {
        let mut stored = Vec::new();
        for reg in self.to_save.iter() {
            let size = if reg.is_vector() {
                vector_size
            } else {
                Size::S64
            };
            stored.push(Stored {
                reg,
                size,
                offset: self.allocate(size.bytes(), 8),
            });
        }
        if self.locals + u64::from(self.outgoing) > LARGEST_FRAME {
            return None;
        }
        let fits_red_zone = !self.uses_stack && settings.red_zone && self.locals <= RED_ZONE.into();
        let size = if fits_red_zone {
            0
        } else {
            (self.locals as u32).next_multiple_of(16) + self.outgoing_area()
        };
        let align = self.outgoing_align.max(settings.stack_align);
        let realignment = (self.uses_stack && (align > 16 || settings.realigns)).then_some(align);
        Some(Frame {
            has_frame_pointer: true,
            pushed: RegSet::EMPTY,
            size,
            realignment,
            stored,
            // `leave` is shorter, but makes `rsp` wait for an `rbp` that every call reloads.
            release: if self.is_dynamic || realignment.is_some() {
                Release::Leave
            } else {
                Release::Add
            },
            keeps_r11: true,
        })
    }
}
