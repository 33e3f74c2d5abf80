//! The code that makes and removes a stack frame, for both tiers, with its unwind steps.
//!
//! ```text
//!            arguments, return address
//! rbp        the caller's rbp, if there is a frame pointer
//!            pushed registers
//!            slots, which each tier lays out in its own way
//!            dynamic allocas
//! rsp        outgoing arguments
//! ```

use crate::CodeBuffer;
use crate::forms::*;
use crate::registers::*;
use crate::settings::Settings;
use crate::{Assembler, Cond, Mem, Reg, RegSet, Size};
use irmill_codegen::Probe;
pub use irmill_codegen::output::Steps;
use irmill_object::{Cfi, Unit};
use smallvec::SmallVec;

pub const RED_ZONE: u32 = 128;
pub const THREAD_GUARD: Mem = Mem::thread(40);
pub const WITH_FRAME: Cfi = Cfi::Cfa {
    register: dwarf_number(RBP),
    offset: 16,
};
pub const WITHOUT_FRAME: Cfi = Cfi::Cfa {
    register: dwarf_number(RSP),
    offset: 8,
};
/// From `rbp`.
pub const FIRST_ARGUMENT: i32 = 16;
const MOST_UNROLLED_PROBES: u32 = 4;

/// Instructions of one byte, two of which can take the place of a jump.
const LEAVE_BYTE: u8 = 0xc9;
const POP_RBP_BYTE: u8 = 0x5d;
const RET_BYTE: u8 = 0xc3;
const INT3_BYTE: u8 = 0xcc;
const RET_POPPING_BYTE: u8 = 0xc2;

#[inline]
pub fn local(offset: i32) -> Mem {
    Mem::at(RBP, offset)
}

/// A register that is saved in a slot, at an offset from `rbp`.
pub struct Stored {
    pub reg: Reg,
    pub size: Size,
    pub offset: i32,
}

/// How the epilogue brings `rsp` back to the pushed registers.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Release {
    /// It is where the prologue left it.
    #[default]
    Add,
    FromFramePointer,
    /// With `leave`, when nothing is pushed.
    Leave,
}

#[derive(Default)]
pub struct Frame {
    pub has_frame_pointer: bool,
    pub pushed: RegSet,
    /// What the prologue subtracts from `rsp` after the pushes.
    pub size: u32,
    /// The alignment that the prologue forces, if any.
    pub realignment: Option<u32>,
    pub stored: Vec<Stored>,
    pub release: Release,
    /// Probing must keep `r11`, which takes a frame pointer and no pushed register.
    pub keeps_r11: bool,
}

impl Frame {
    /// The bytes between the arguments and the slots.
    pub fn pushed_bytes(&self) -> u32 {
        8 * (1 + u32::from(self.has_frame_pointer) + self.pushed.len())
    }

    /// Notes how far `rsp` is from the arguments, unless the frame pointer tells.
    fn note_depth(&self, asm: &mut Assembler, steps: &mut Steps, depth: u32) {
        if !self.has_frame_pointer {
            steps.push((asm.here(), Cfi::CfaOffset(depth)));
        }
    }

    pub fn prologue(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        settings: &Settings,
        unit: &mut Unit,
    ) {
        let saved = |reg, offset| Cfi::Saved {
            register: dwarf_number(reg),
            offset,
        };
        let mut depth = 8;
        if self.has_frame_pointer {
            asm.push(RBP);
            depth += 8;
            let pushed = asm.here();
            asm.op(MOV_TO, Size::S64, RSP, RBP);
            steps.extend([(pushed, Cfi::CfaOffset(depth)), (pushed, saved(RBP, -16))]);
            steps.push((asm.here(), Cfi::CfaRegister(dwarf_number(RBP))));
        }
        for reg in self.pushed.iter() {
            asm.push(reg);
            depth += 8;
            self.note_depth(asm, steps, depth);
            steps.push((asm.here(), saved(reg, -(depth as i32))));
        }
        match self.probe(asm, steps, settings, unit) {
            0 => {}
            8 => asm.push(RAX),
            left => asm.unary_imm(SUB_IMM, Size::S64, RSP, left as i32),
        }
        if self.size > 0 {
            self.note_depth(asm, steps, depth + self.size);
        }
        if let Some(align) = self.realignment {
            asm.unary_imm(AND_IMM, Size::S64, RSP, -(align as i32));
        }
        for &Stored { reg, size, offset } in &self.stored {
            if reg.is_vector() {
                asm.vec(MOVUPS_TO, size, reg, local(offset));
            } else {
                asm.op(MOV_TO, size, reg, local(offset));
                steps.push((asm.here(), saved(reg, offset - FIRST_ARGUMENT)));
            }
        }
    }

    /// Touches each page of the frame, if the function asks for that. Returns how far `rsp` must
    /// still move down.
    fn probe(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        settings: &Settings,
        unit: &mut Unit,
    ) -> u32 {
        let interval = settings.probe_interval;
        let step_down =
            |asm: &mut Assembler| asm.unary_imm(SUB_IMM, Size::S64, RSP, interval as i32);
        let touch = |asm: &mut Assembler| asm.unary_imm(MOV_IMM, Size::S64, Mem::at(RSP, 0), 0);
        match &settings.probe {
            // The routine takes the size in `rax`, and changes only `r11`.
            Probe::Function(name) if self.size >= interval => {
                asm.push(RAX);
                asm.mov_imm(RAX, (self.size - 8).into());
                asm.call(unit.name(name.clone()));
                asm.op(MOV, Size::S64, RAX, local(-8));
                self.size - 8
            }
            Probe::Inline if self.size / interval > MOST_UNROLLED_PROBES => {
                let mut left = self.size;
                if self.keeps_r11 {
                    asm.push(R11);
                    left -= 8;
                }
                let probed = left / interval * interval;
                asm.op(LEA, Size::S64, R11, Mem::at(RSP, -(probed as i32)));
                let again = asm.here();
                if !self.has_frame_pointer {
                    steps.push((
                        again,
                        Cfi::Cfa {
                            register: dwarf_number(R11),
                            offset: self.pushed_bytes() + probed,
                        },
                    ));
                }
                step_down(asm);
                touch(asm);
                asm.op(CMP, Size::S64, RSP, R11);
                asm.jump_if(Cond::NotEqual, again);
                if !self.has_frame_pointer {
                    steps.push((asm.here(), Cfi::CfaRegister(dwarf_number(RSP))));
                }
                if self.keeps_r11 {
                    asm.op(MOV, Size::S64, R11, local(-8));
                }
                left - probed
            }
            Probe::Inline => {
                for done in 1..=self.size / interval {
                    step_down(asm);
                    self.note_depth(asm, steps, self.pushed_bytes() + done * interval);
                    touch(asm);
                }
                self.size % interval
            }
            _ => self.size,
        }
    }

    fn restore(&self, asm: &mut Assembler, keep: RegSet) {
        for &Stored { reg, size, offset } in self
            .stored
            .iter()
            .filter(|stored| !keep.contains(stored.reg))
        {
            if reg.is_vector() {
                asm.vec(MOVUPS, size, reg, local(offset));
            } else {
                asm.op(MOV, size, reg, local(offset));
            }
        }
    }

    /// An exit for a tail call whose arguments take `distance` bytes fewer than ours did. They are
    /// the `bytes` at `rsp`, and move up with `rbp` and the return address. No register may be
    /// pushed.
    pub fn exit_moving(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        keep: RegSet,
        bytes: u32,
        distance: i32,
        leave: impl FnOnce(&mut Assembler),
    ) {
        steps.push((asm.here(), Cfi::RememberState));
        self.restore(asm, keep);
        asm.unary(PUSH, Size::S64, local(8));
        asm.unary(PUSH, Size::S64, local(0));
        // From the top down, since the two places may overlap.
        for word in (0..(FIRST_ARGUMENT + bytes as i32) / 8).rev() {
            asm.unary(PUSH, Size::S64, Mem::at(RSP, 8 * word));
            asm.unary(POP, Size::S64, local(distance + 8 * word));
        }
        asm.op(LEA, Size::S64, RSP, local(distance));
        asm.pop(RBP);
        steps.push((asm.here(), WITHOUT_FRAME));
        leave(asm);
        steps.push((asm.here(), Cfi::RestoreState));
    }

    /// Leaves the stack as it was on entry, ready for a return or a jump. The stored registers in
    /// `keep` are not restored.
    pub fn epilogue(&self, asm: &mut Assembler, steps: &mut Steps, keep: RegSet) {
        self.restore(asm, keep);
        match self.release {
            Release::FromFramePointer => {
                asm.op(LEA, Size::S64, RSP, local(-8 * self.pushed.len() as i32))
            }
            Release::Add if self.size > 0 => {
                asm.unary_imm(ADD_IMM, Size::S64, RSP, self.size as i32);
                self.note_depth(asm, steps, self.pushed_bytes());
            }
            Release::Add | Release::Leave => {}
        }
        let pushed: SmallVec<[Reg; 8]> = self.pushed.iter().collect();
        for (popped, &reg) in (1..).zip(pushed.iter().rev()) {
            asm.pop(reg);
            self.note_depth(asm, steps, self.pushed_bytes() - 8 * popped);
        }
        if self.has_frame_pointer {
            asm.bytes(&[self.last_instruction()]);
            steps.push((asm.here(), WITHOUT_FRAME));
        }
    }

    /// An epilogue and the instruction that leaves the function, with more code after them.
    pub fn exit(
        &self,
        asm: &mut Assembler,
        steps: &mut Steps,
        keep: RegSet,
        leave: impl FnOnce(&mut Assembler),
    ) {
        if self.pushed_bytes() + self.size == 8 {
            return leave(asm);
        }
        steps.push((asm.here(), Cfi::RememberState));
        self.epilogue(asm, steps, keep);
        leave(asm);
        steps.push((asm.here(), Cfi::RestoreState));
    }

    fn last_instruction(&self) -> u8 {
        if self.release == Release::Leave {
            LEAVE_BYTE
        } else {
            POP_RBP_BYTE
        }
    }

    /// The whole epilogue with its `ret`, if that is no longer than a jump to it.
    pub fn short_exit(&self) -> Option<[u8; 2]> {
        if self.pushed_bytes() + self.size == 8 && self.stored.is_empty() {
            return Some([RET_BYTE, INT3_BYTE]);
        }
        let is_bare = self.has_frame_pointer && self.pushed.is_empty() && self.stored.is_empty();
        let takes_one_step =
            self.release == Release::Leave || self.release == Release::Add && self.size == 0;
        (is_bare && takes_one_step).then(|| [self.last_instruction(), RET_BYTE])
    }
}

/// Returns, and pops so many bytes of arguments.
pub fn ret(asm: &mut Assembler, popped: u32) {
    match (popped as u16).to_le_bytes() {
        [0, 0] => asm.plain(RET),
        [low, high] => asm.bytes(&[RET_POPPING_BYTE, low, high]),
    }
}

/// Moves `rsp` down to the address in `bottom`.
pub fn grow_to(asm: &mut Assembler, bottom: Reg, settings: &Settings) {
    if settings.probe != Probe::None {
        let again = asm.here();
        asm.unary_imm(OR_IMM, Size::S64, Mem::at(RSP, 0), 0);
        asm.unary_imm(SUB_IMM, Size::S64, RSP, settings.probe_interval as i32);
        asm.op(CMP, Size::S64, RSP, bottom);
        asm.jump_if(Cond::Above, again);
    }
    asm.mov(RSP, bottom);
}
