//! Moving bits between constants, registers and memory, with no registers but the two scratch ones.

use super::Emitter;
use super::values::{SCRATCH, VECTOR_SCRATCH};
use crate::abi::Extension;
use crate::relocations::GOT_PC32_LOAD;
use crate::types::{Class, Repr, cover};
use irmill_codegen::baseline::prelude::*;

use crate::forms::*;
use crate::{Cond, Mem, Reg, Rm, Size};

const LONGEST_UNROLLED_COPY: u32 = 256;

/// Memory is addressed from the frame's base or `rip`.
pub type Source = irmill_codegen::baseline::values::Source<Mem>;

pub type Move = irmill_codegen::baseline::moves::Move<Mem>;

impl Emitter<'_> {
    /// Reads exactly `size` bytes.
    #[inline]
    pub fn load_reg(&mut self, to: Reg, from: Mem, size: Size) {
        match (to.is_vector(), size) {
            (false, Size::S8) => self.asm.op(MOVZX_8, Size::S32, to, from),
            (false, Size::S16) => self.asm.op(MOVZX_16, Size::S32, to, from),
            (false, _) => self.asm.op(MOV, size, to, from),
            (true, _) => self.load_vector(to, from, size),
        }
    }

    fn load_vector(&mut self, to: Reg, from: Mem, size: Size) {
        self.uses_ymm |= size == Size::S256;
        match size {
            Size::S8 | Size::S16 => {
                self.load_reg(SCRATCH, from, size);
                self.asm.vec(MOVD, Size::S32, to, SCRATCH);
            }
            Size::S32 => self.asm.vec(MOVSS, size, to, from),
            Size::S64 => self.asm.vec(MOVSD, size, to, from),
            Size::S128 | Size::S256 => self.asm.vec(MOVUPS, size, to, from),
        }
    }

    /// Writes exactly `size` bytes.
    #[inline]
    pub fn store_reg(&mut self, to: Mem, from: Reg, size: Size) {
        match (from.is_vector(), size) {
            (false, _) => self.asm.op(MOV_TO, size, from, to),
            (true, Size::S8 | Size::S16) => {
                self.asm.vec(MOVD_TO, Size::S32, from, SCRATCH);
                self.asm.op(MOV_TO, size, SCRATCH, to);
            }
            (true, Size::S32) => self.asm.vec(MOVSS_TO, size, from, to),
            (true, Size::S64) => self.asm.vec(MOVSD_TO, size, from, to),
            (true, Size::S128 | Size::S256) => self.asm.vec(MOVUPS_TO, size, from, to),
        }
    }

    /// Puts a value in a register of either class, without changing the flags.
    #[inline]
    pub fn fetch(&mut self, to: Reg, from: Source, repr: Repr) {
        match from {
            Source::Memory(mem) => self.load_reg(to, mem, repr.size()),
            _ if to.is_vector() => self.fetch_vector(to, from, repr),
            Source::Reg(reg) if reg.is_vector() => self.asm.vec(MOVD_TO, repr.word(), reg, to),
            Source::Reg(reg) if reg != to => self.asm.op(MOV, repr.word(), to, reg),
            Source::Reg(_) | Source::Undefined => {}
            Source::Int(value) => self.asm.mov_imm(
                to,
                if repr.bits <= 32 {
                    u64::from(value as u32)
                } else {
                    value as u64
                },
            ),
            Source::Address(mem) => self.asm.op(LEA, Size::S64, to, mem),
            Source::Table(target, offset) => {
                self.asm
                    .op(MOV, Size::S64, to, Mem::symbol(GOT_PC32_LOAD, target));
                if offset != 0 {
                    self.asm.op(LEA, Size::S64, to, Mem::at(to, offset));
                }
            }
        }
    }

    fn fetch_vector(&mut self, to: Reg, from: Source, repr: Repr) {
        match from {
            Source::Reg(reg) if reg == to => {}
            Source::Reg(reg) if reg.is_vector() => {
                self.asm.vec(MOVAPS, repr.vector_size(), to, reg)
            }
            Source::Reg(reg) => self.asm.vec(MOVD, repr.word(), to, reg),
            Source::Int(0) | Source::Undefined => self.asm.vec3(XORPS, Size::S128, to, to, to),
            _ => {
                self.fetch(SCRATCH, from, repr);
                self.asm.vec(MOVD, repr.word(), to, SCRATCH);
            }
        }
    }

    /// Puts an integer in a register, extended to `size`, which is 32 or 64 bits. This may change
    /// the flags.
    #[inline]
    pub fn fetch_extended(&mut self, to: Reg, from: Source, bits: u32, signed: bool, size: Size) {
        let from: Rm = match from {
            Source::Int(value) => {
                let high = value << (64 - bits);
                let spare = 64 - bits;
                let value = if signed {
                    high >> spare
                } else {
                    (high as u64 >> spare) as i64
                };
                return self.fetch(to, Source::Int(value), Repr::general(size.bits()));
            }
            _ if bits >= size.bits() => return self.fetch(to, from, Repr::general(bits)),
            Source::Reg(reg) => reg.into(),
            Source::Memory(mem) if matches!(bits, 8 | 16 | 32) => mem.into(),
            _ => {
                self.fetch(to, from, Repr::general(bits));
                to.into()
            }
        };
        match (bits, signed) {
            (8, false) => self.asm.op(MOVZX_8, Size::S32, to, from),
            (16, false) => self.asm.op(MOVZX_16, Size::S32, to, from),
            (32, false) => self.asm.op(MOV, Size::S32, to, from),
            (8, true) => self.asm.op(MOVSX_8, size, to, from),
            (16, true) => self.asm.op(MOVSX_16, size, to, from),
            (32, true) => self.asm.op(MOVSXD, size, to, from),
            _ => {
                if from != to.into() {
                    self.asm.op(MOV, size, to, from);
                }
                if bits < 32 && !signed {
                    return self
                        .asm
                        .unary_imm(AND_IMM, Size::S32, to, ((1u32 << bits) - 1) as i32);
                }
                self.asm
                    .unary_imm(SHL_IMM, size, to, (size.bits() - bits) as i32);
                self.asm.unary_imm(
                    if signed { SAR_IMM } else { SHR_IMM },
                    size,
                    to,
                    (size.bits() - bits) as i32,
                );
            }
        }
    }

    /// Writes a value to a slot, of which it may overwrite more than its own bytes. Large copies
    /// change the flags.
    pub fn put(&mut self, to: Mem, from: Source, repr: Repr) {
        match from {
            Source::Undefined => {}
            Source::Memory(mem) if mem == to => {}
            Source::Reg(reg) => self.store_reg(to, reg, repr.size()),
            Source::Memory(mem) if repr.bits > 64 => {
                self.copy(to, mem, repr.bytes().next_multiple_of(8))
            }
            Source::Int(_) if repr.bits > 64 => self.zero(to, repr.bytes().next_multiple_of(8)),
            Source::Int(value) if repr.bits <= 32 || i32::try_from(value).is_ok() => {
                self.asm.unary_imm(MOV_IMM, repr.size(), to, value as i32)
            }
            _ => {
                self.fetch(SCRATCH, from, repr);
                self.store_reg(to, SCRATCH, repr.size());
            }
        }
    }

    /// The accesses that cover a range.
    fn accesses(&self, bytes: u32) -> impl Iterator<Item = (i32, Size)> + use<> {
        // A wide load stalls behind the narrow stores that have usually just filled a small value.
        cover(
            bytes,
            if self.settings.vector_copies && bytes > 32 {
                Size::S128
            } else {
                Size::S64
            },
        )
    }

    /// Repeats an access of `step` bytes over most of a large range, and returns how many bytes
    /// that was.
    fn repeat(
        &mut self,
        bytes: u32,
        step: u32,
        access: impl FnOnce(&mut Self, &dyn Fn(Mem) -> Mem),
    ) -> u32 {
        let looped = (bytes / step * step) as i32;
        self.asm.mov_imm(SCRATCH, -i64::from(looped) as u64);
        let again = self.asm.here();
        access(self, &|mem| mem.offset(looped).indexed(SCRATCH, 0));
        self.asm.unary_imm(ADD_IMM, Size::S64, SCRATCH, step as i32);
        self.asm.jump_if(Cond::NotEqual, again);
        looped as u32
    }

    /// Copies exactly so many bytes between ranges that are equal or apart.
    pub fn copy(&mut self, to: Mem, from: Mem, bytes: u32) {
        let can_index = |mem: Mem| mem.index.is_none() && mem.symbol.is_none();
        let mut done = 0;
        if bytes > LONGEST_UNROLLED_COPY && can_index(to) && can_index(from) {
            let vectors = self.settings.vector_copies;
            done = self.repeat(bytes, if vectors { 16 } else { 8 }, |this, moving| {
                if vectors {
                    this.load_reg(VECTOR_SCRATCH, moving(from), Size::S128);
                    this.store_reg(moving(to), VECTOR_SCRATCH, Size::S128);
                } else {
                    this.copy_through_stack(moving(to), moving(from));
                }
            }) as i32;
        }
        for (at, size) in self.accesses(bytes - done as u32) {
            let scratch = if size == Size::S128 {
                VECTOR_SCRATCH
            } else {
                SCRATCH
            };
            self.load_reg(scratch, from.offset(done + at), size);
            self.store_reg(to.offset(done + at), scratch, size);
        }
    }

    /// Copies eight bytes with no register at all.
    pub fn copy_through_stack(&mut self, to: Mem, from: Mem) {
        self.stack.uses_stack = true;
        // The unwind steps do not follow the push.
        self.stack.needs_frame_pointer = true;
        self.asm.unary(PUSH, Size::S64, from);
        self.asm.unary(POP, Size::S64, to);
    }

    pub fn zero(&mut self, to: Mem, bytes: u32) {
        let mut done = 0;
        if bytes > LONGEST_UNROLLED_COPY && to.index.is_none() && to.symbol.is_none() {
            done = self.repeat(bytes, 8, |this, moving| {
                this.asm.unary_imm(MOV_IMM, Size::S64, moving(to), 0)
            });
        }
        for (at, size) in self.accesses(bytes - done) {
            let place = to.offset(done as i32 + at);
            if size == Size::S128 {
                if at == 0 {
                    self.fetch(VECTOR_SCRATCH, Source::Int(0), Repr::POINTER);
                }
                self.store_reg(place, VECTOR_SCRATCH, size);
            } else {
                self.asm.unary_imm(MOV_IMM, size, place, 0);
            }
        }
    }

    #[inline]
    pub fn perform_one(
        &mut self,
        Move {
            to,
            from,
            repr,
            extension,
        }: Move,
    ) {
        match (from, extension) {
            (Source::Int(0), _) if !to.is_vector() => self.asm.op(XOR, Size::S32, to, to),
            (Source::Memory(mem), _) if repr.bits > 256 => {
                self.uses_ymm = true;
                self.asm.move_zmm(MOVUPS, to, mem);
            }
            _ if repr.class != Class::General => self.fetch(to, from, repr),
            (Source::Int(_), Extension::None) if repr.bits == 1 => {
                self.fetch_extended(to, from, 1, false, Size::S32)
            }
            (_, Extension::None) => self.fetch(to, from, repr),
            _ => self.fetch_extended(
                to,
                from,
                repr.bits,
                extension == Extension::Sign,
                repr.word(),
            ),
        }
    }
}
