//! The code that makes and removes a stack frame, for both tiers, with its unwind steps.
//!
//! ```text
//!            arguments
//!            slots and saved registers, which each tier lays out in its own way   ─┐ the block
//! x29        the caller's x29 and the return address, if there is a frame pointer ─┘
//!            a second guard, if the function has a stack protector and dynamic allocas
//!            dynamic allocas
//! sp         outgoing arguments
//! ```
//!
//! The frame record is at the bottom of the block, so that one instruction makes a small frame, and
//! so that slots have positive offsets, which reach much further than negative ones.

use crate::code::{Assembler, FAR, Jump, Mem, SCRATCH};
use crate::forms::*;
use crate::registers::*;
use crate::settings::{Settings, Signing};
use crate::{Extend, Form};
use irmill_codegen::output::Steps;
use irmill_codegen::{CodeBuffer, Probe, Reg, RegSet, Size};
use irmill_object::Cfi;
use smallvec::SmallVec;

pub const RECORD_BYTES: u32 = 16;
/// Where the second guard is, from `x29`. An overrun of a dynamic alloca reaches it before the
/// frame record.
pub const LOW_GUARD: i32 = -16;
/// So much below the stack pointer may be left untouched at a call.
const MOST_UNPROBED: u32 = 1024;
const MOST_UNROLLED_PROBES: u32 = 4;
const TOGGLE_SIGNED: Cfi = Cfi::Escape(crate::assembly::NEGATE_RA_STATE);

/// One or two registers of a class, at an offset in the block.
#[derive(Clone, Copy)]
struct Save {
    first: Reg,
    second: Option<Reg>,
    size: Size,
    offset: u32,
}

#[derive(Default)]
pub struct Frame {
    /// A multiple of 16, as is `outgoing`.
    pub block: u32,
    pub outgoing: u32,
    pub has_frame_pointer: bool,
    /// The body moves the stack pointer.
    pub is_dynamic: bool,
    saves: SmallVec<[Save; 8]>,
    saved: RegSet,
}

impl Save {
    fn registers(self) -> impl Iterator<Item = (Reg, u32)> {
        std::iter::once((self.first, self.offset)).chain(
            self.second
                .map(|second| (second, self.offset + self.size.bytes())),
        )
    }

    fn form(self, loads: bool) -> Form {
        let is_vector = self.first.is_vector();
        let form = match (self.second, loads) {
            (Some(second), true) => Form::load_pair(is_vector, self.size).ra(second),
            (Some(second), false) => Form::store_pair(is_vector, self.size).ra(second),
            (None, true) => Form::load(is_vector, self.size),
            (None, false) => Form::store(is_vector, self.size),
        };
        form.rd(self.first).rn(SP)
    }

    /// The store that also makes a block of so many bytes, and the load that removes it.
    fn pushing(self, block: u32) -> Option<[Form; 2]> {
        let (store, load, block) = (self.form(false), self.form(true), i64::from(block));
        match self.second {
            _ if self.offset > 0 => None,
            Some(_) => Some([store.pair_pre_index(-block)?, load.pair_post_index(block)?]),
            None => Some([store.pre_index(-block)?, load.post_index(block)?]),
        }
    }

    /// Stores or loads the registers, but for those in `keep`.
    fn transfer(self, asm: &mut Assembler, loads: bool, keep: RegSet) {
        let is_whole =
            self.second.is_some() && self.registers().all(|(reg, _)| !keep.contains(reg));
        if is_whole && let Some(form) = self.form(loads).pair_offset(self.offset.into()) {
            return asm.emit(form);
        }
        for (reg, offset) in self.registers().filter(|&(reg, _)| !keep.contains(reg)) {
            let place = Mem::at(SP, offset as i32);
            if loads {
                asm.load(reg, place, self.size)
            } else {
                asm.store(place, reg, self.size)
            }
        }
    }
}

impl Frame {
    pub fn with_record() -> Frame {
        let mut frame = Frame {
            has_frame_pointer: true,
            ..Frame::default()
        };
        frame.save(RegSet::of(&[FP, LR]), Size::S64, 0);
        frame
    }

    /// Gives registers places from an offset up, and returns where they end.
    pub fn save(&mut self, registers: RegSet, vector_size: Size, mut offset: u32) -> u32 {
        let mut left = registers.without(self.saved).iter().peekable();
        while let Some(first) = left.next() {
            let second = left.next_if(|next| next.is_vector() == first.is_vector());
            let size = if first.is_vector() {
                vector_size
            } else {
                Size::S64
            };
            offset = offset.next_multiple_of(size.bytes());
            self.saves.push(Save {
                first,
                second,
                size,
                offset,
            });
            offset += size.bytes() << u32::from(second.is_some());
        }
        self.saved = self.saved.union(registers);
        offset
    }

    pub fn saved(&self) -> RegSet {
        self.saved
    }

    pub fn is_empty(&self) -> bool {
        self.block + self.outgoing == 0
    }

    /// About how many instructions the epilogue has.
    pub fn exit_length(&self) -> usize {
        self.saves.len().max(usize::from(self.block > 0))
            + usize::from(self.outgoing > 0 || self.is_dynamic)
    }

    pub fn signs(&self, settings: &Settings) -> bool {
        settings.signing == Signing::All
            || settings.signing == Signing::NonLeaf && self.saved.contains(LR)
    }

    fn pushing(&self) -> Option<[Form; 2]> {
        self.saves.first()?.pushing(self.block)
    }

    pub fn prologue(&self, asm: &mut Assembler, steps: &mut Steps, settings: &Settings) {
        if self.signs(settings) {
            asm.emit(PACIASP);
            steps.push((asm.here(), TOGGLE_SIGNED));
        }
        let pushing = self.pushing();
        match pushing {
            Some([store, _]) => {
                asm.emit(store);
                steps.push((asm.here(), Cfi::CfaOffset(self.block)));
            }
            None => grow(asm, settings, self.block, Some((steps, 0))),
        }
        for save in &self.saves[usize::from(pushing.is_some())..] {
            save.transfer(asm, false, RegSet::EMPTY);
        }
        if self.has_frame_pointer {
            asm.add_number(FP, SP, 0);
        }
        if !self.saves.is_empty() {
            let here = asm.here();
            if self.has_frame_pointer {
                steps.push((here, Cfi::CfaRegister(dwarf_number(FP))));
            }
            for (reg, offset) in self.saves.iter().flat_map(|save| save.registers()) {
                steps.push((
                    here,
                    Cfi::Saved {
                        register: dwarf_number(reg),
                        offset: offset as i32 - self.block as i32,
                    },
                ));
            }
        }
        grow(
            asm,
            settings,
            self.outgoing,
            (!self.has_frame_pointer).then_some((steps, self.block)),
        );
    }

    /// Leaves the stack as it was on entry, ready for a return or a jump. The registers in `keep`
    /// are not restored.
    pub fn epilogue(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        settings: &Settings,
        keep: RegSet,
    ) {
        if self.is_dynamic {
            asm.add_number(SP, FP, 0);
        } else {
            asm.add_number(SP, SP, self.outgoing.into());
        }
        if self.has_frame_pointer || self.outgoing > 0 {
            steps.push((
                asm.here(),
                Cfi::Cfa {
                    register: dwarf_number(SP),
                    offset: self.block,
                },
            ));
        }
        let is_kept = self
            .saves
            .first()
            .is_some_and(|save| save.registers().any(|(reg, _)| keep.contains(reg)));
        let pushing = self.pushing().filter(|_| !is_kept);
        for save in self.saves[usize::from(pushing.is_some())..].iter().rev() {
            save.transfer(asm, true, keep);
        }
        match pushing {
            Some([_, load]) => asm.emit(load),
            None => {
                // A large frame goes in two steps, and an unwinder may look between them.
                let rest = self.block & 0xfff;
                if rest > 0 && rest < self.block {
                    asm.add_number(SP, SP, (self.block - rest).into());
                    self.note_restored(asm, steps, rest);
                    asm.add_number(SP, SP, rest.into());
                } else {
                    asm.add_number(SP, SP, self.block.into());
                }
            }
        }
        self.note_restored(asm, steps, 0);
        if self.signs(settings) {
            asm.emit(AUTIASP);
            steps.push((asm.here(), TOGGLE_SIGNED));
        }
    }

    /// Notes that the registers are the caller's, with `offset` bytes of the frame left.
    fn note_restored(&self, asm: &mut Assembler, steps: &mut Steps, offset: u32) {
        if !self.is_empty() {
            let here = asm.here();
            steps.push((
                here,
                Cfi::Cfa {
                    register: dwarf_number(SP),
                    offset,
                },
            ));
            steps.extend(
                self.saved
                    .iter()
                    .map(|reg| (here, Cfi::Restore(dwarf_number(reg)))),
            );
        }
    }

    /// An epilogue for a tail call with `bytes` of arguments at the stack pointer. They move to
    /// `distance` above our own, which is above the frame record. Returns whether it can be made.
    pub fn epilogue_moving(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        settings: &Settings,
        keep: RegSet,
        bytes: u32,
        distance: i32,
    ) -> bool {
        for save in &self.saves[1..] {
            for (reg, offset) in save.registers().filter(|&(reg, _)| !keep.contains(reg)) {
                asm.load(reg, Mem::at(FP, offset as i32), save.size);
            }
        }
        asm.add_number(FAR, FP, i64::from(self.block) + i64::from(distance));
        for at in (0..bytes as i32).step_by(8) {
            asm.load(LR, Mem::at(SP, at), Size::S64);
            asm.store(Mem::at(FAR, at), LR, Size::S64);
        }
        asm.emit(Form::load_pair(false, Size::S64).rd(FP).ra(LR).rn(FP));
        asm.add_number(SP, FAR, 0);
        self.note_restored(asm, steps, 0);
        if self.signs(settings) {
            asm.emit(AUTIASP);
            steps.push((asm.here(), TOGGLE_SIGNED));
        }
        // The signature covers the stack pointer, and a store reaches only so far.
        bytes < 1 << 15 && (distance == 0 || !self.signs(settings))
    }
}

/// Moves the stack pointer down, and touches each page on the way if the function asks for that.
/// `unwinding` has how far it is from the arguments, if the unwinder counts from it.
pub fn grow(
    asm: &mut Assembler,
    settings: &Settings,
    bytes: u32,
    mut unwinding: Option<(&mut Steps, u32)>,
) {
    let mut note = |asm: &mut Assembler, base: Reg, done: u32| {
        if let Some((steps, depth)) = &mut unwinding {
            steps.push((
                asm.here(),
                Cfi::Cfa {
                    register: dwarf_number(base),
                    offset: *depth + done,
                },
            ));
        }
    };
    let touch = |asm: &mut Assembler| asm.store(Mem::at(SP, 0), ZERO, Size::S64);
    let probes = settings.probe != Probe::None;
    let interval = settings.probe_interval;
    let pages = if probes { bytes / interval } else { 0 };
    if pages > MOST_UNROLLED_PROBES {
        asm.add_number(SCRATCH, SP, -i64::from(pages * interval));
        note(asm, SCRATCH, pages * interval);
        let again = asm.here();
        asm.add_number(SP, SP, -i64::from(interval));
        touch(asm);
        asm.emit(
            SUB_EXTENDED
                .sized(Size::S64)
                .extended(Extend::Uxtx, 0)
                .rd(FAR)
                .rn(SP)
                .rm(SCRATCH),
        );
        asm.jump_if(Jump::if_nonzero(FAR, Size::S64), again);
        note(asm, SP, pages * interval);
    } else {
        for page in 1..=pages {
            asm.add_number(SP, SP, -i64::from(interval));
            note(asm, SP, page * interval);
            touch(asm);
        }
    }
    let rest = bytes - pages * interval;
    let mut done = bytes - rest;
    for step in [rest & !0xfff, rest & 0xfff]
        .into_iter()
        .filter(|&step| step > 0)
    {
        asm.add_number(SP, SP, -i64::from(step));
        done += step;
        note(asm, SP, done);
    }
    if probes && rest > MOST_UNPROBED {
        touch(asm);
    }
}
