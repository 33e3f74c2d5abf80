//! Lays out the frame of a baseline function while its body is emitted.
//!
//! From `rbp` down come the stack protector's guard, variables, spilled values and saved registers.
//! Each has a fixed distance from `rbp` from the moment that it is allocated. So the body is
//! emitted first, and the prologue, which needs the totals, is put in front of it afterwards.
//!
//! Saving `rbp` is a good part of the cost of a small call, so a plain function does without a
//! frame pointer if it may. Its variables and spilled values then go from `rsp` up. That leaves no
//! way to reach the caller's frame, no room for outgoing arguments, and `rsp` must stay where it
//! is. If any of that turns out to be needed, the function is emitted again.

use crate::CodeBuffer;
use crate::forms::*;
use crate::frame::{Frame, RED_ZONE, Release, Stored, THREAD_GUARD, local};
use crate::registers::*;
use crate::settings::Settings;
use crate::{Assembler, Cond, Mem, Reg, RegSet, Size};
use irmill_codegen::baseline::LARGEST_FRAME;
use irmill_codegen::{FramePointer, Probe};
use irmill_object::Unit;

pub struct Stack {
    /// `rbp` or `rsp`.
    base: Reg,
    /// Whether some code is wrong without a frame pointer.
    pub needs_frame_pointer: bool,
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
    pub fn new() -> Self {
        Self {
            base: RBP,
            needs_frame_pointer: false,
            locals: 0,
            outgoing: 0,
            outgoing_align: 0,
            uses_stack: false,
            is_dynamic: false,
            to_save: RegSet::EMPTY,
            guard: None,
        }
    }

    /// Comes before anything is allocated.
    pub fn omit_frame_pointer(&mut self) {
        self.base = RSP;
    }

    /// Whether the frame pointer was omitted in vain.
    pub fn misses_frame_pointer(&self, settings: &Settings) -> bool {
        let calls_probe = matches!(settings.probe, Probe::Function(_))
            && self.locals + 24 >= settings.probe_interval.into();
        self.base == RSP
            && (self.needs_frame_pointer
                || self.is_dynamic
                || self.outgoing > 0
                || self.outgoing_align > 16
                || !self.to_save.is_empty()
                || self.uses_stack && settings.frame_pointer != FramePointer::Optional
                || calls_probe)
    }

    /// Returns an offset for [`Self::local`]. The alignment is at most 16.
    #[inline]
    pub fn allocate(&mut self, bytes: u32, align: u32) -> i32 {
        let aligned = |offset: u64| (offset + u64::from(align) - 1) & !(u64::from(align) - 1);
        if self.base == RSP {
            let offset = aligned(self.locals);
            self.locals = offset + u64::from(bytes);
            return offset as i32;
        }
        self.locals = aligned(self.locals + u64::from(bytes));
        (self.locals as i32).wrapping_neg()
    }

    #[inline]
    pub fn local(&self, offset: i32) -> Mem {
        Mem::at(self.base, offset)
    }

    pub fn new_local(&mut self, bytes: u32, align: u32) -> Mem {
        let offset = self.allocate(bytes, align);
        self.local(offset)
    }

    #[inline]
    pub fn is_local(&self, mem: &Mem) -> bool {
        mem.base == Some(self.base)
            && mem.index.is_none()
            && mem.segment.is_none()
            && mem.symbol.is_none()
    }

    /// The saved `rbp`, the return address or an argument, by its offset from the frame pointer.
    pub fn above_locals(&mut self, offset: i32) -> Mem {
        self.needs_frame_pointer = true;
        local(offset)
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
        if self.base == RSP {
            let is_empty = self.locals == 0 && !self.uses_stack;
            return Some(Frame {
                size: if is_empty {
                    0
                } else {
                    (self.locals as u32 + 8).next_multiple_of(16) - 8
                },
                ..Frame::default()
            });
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
