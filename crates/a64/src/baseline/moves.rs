//! Moving bits between constants, registers and memory, with no registers but the scratch ones and
//! without changing the flags.

use super::hooks::VECTOR_SCRATCH;
use super::*;
use crate::Form;
use crate::code::{FAR, Jump, SCRATCH};
use crate::forms::*;
use irmill_codegen::repr::{cover, low_bits};

const LONGEST_UNROLLED_COPY: u32 = 256;

impl Emitter<'_> {
    /// Puts a value in a register of either class.
    #[inline]
    pub fn fetch(&mut self, to: Reg, from: Source, repr: Repr) {
        match from {
            Source::Memory(mem) => self.asm.load(to, mem, repr.size()),
            Source::Reg(reg) => self.asm.mov(to, reg, repr.size()),
            Source::Undefined => {}
            _ if to.is_vector() => self.fetch_vector(to, from, repr),
            Source::Int(value) => self
                .asm
                .mov_number(to, value as u64 & low_bits(repr.word().bits())),
            Source::Address(mem) => self.asm.address(to, mem),
            Source::Table(target, offset) => {
                self.asm.table_entry(to, target);
                self.asm.add_number(to, to, offset.into());
            }
        }
    }

    fn fetch_vector(&mut self, to: Reg, from: Source, repr: Repr) {
        let immediate = match from {
            Source::Int(bits) if repr.bits == 32 => {
                Form::vector_immediate(u64::from(bits as u32) * 0x1_0000_0001, Size::S64)
            }
            Source::Int(bits) => Form::vector_immediate(bits as u64, Size::S64),
            _ => None,
        };
        if let Some(form) = immediate {
            return self.asm.emit(form.rd(to));
        }
        self.fetch(SCRATCH, from, repr);
        self.asm.mov(to, SCRATCH, repr.size());
    }

    /// Puts an integer in a register, extended to `size`, which is 32 or 64 bits.
    #[inline]
    pub fn fetch_extended(&mut self, to: Reg, from: Source, bits: u32, signed: bool, size: Size) {
        let from = match from {
            _ if bits >= size.bits() => return self.fetch(to, from, Repr::general(bits)),
            Source::Int(value) => {
                let spare = 64 - bits;
                let value = if signed {
                    value << spare >> spare
                } else {
                    value & low_bits(bits) as i64
                };
                return self.fetch(to, Source::Int(value), Repr::general(size.bits()));
            }
            Source::Memory(mem) if matches!(bits, 8 | 16 | 32) => {
                let access = Size::holding(bits / 8);
                return self.asm.load_with(
                    if signed {
                        Form::load_signed(access, size)
                    } else {
                        Form::load(false, access)
                    },
                    to,
                    mem,
                );
            }
            Source::Reg(reg) => reg,
            _ => {
                self.fetch(to, from, Repr::general(bits));
                to
            }
        };
        self.asm.emit(
            if signed { SBFM } else { UBFM }
                .field_from(size, 0, bits)
                .rd(to)
                .rn(from),
        );
    }

    /// Writes a value to a slot, of which it may overwrite more than its own bytes.
    pub fn put_in_slot(&mut self, to: Mem, from: Source, repr: Repr) {
        match from {
            Source::Undefined => {}
            Source::Memory(mem) if mem == to => {}
            Source::Reg(reg) => self.asm.store(to, reg, repr.size()),
            Source::Memory(mem) if repr.bits > 64 => {
                self.copy(to, mem, repr.bytes().next_multiple_of(8))
            }
            Source::Int(_) if repr.bits > 64 => self.zero(to, repr.bytes().next_multiple_of(8)),
            Source::Int(0) => self.asm.store(to, ZERO, repr.size()),
            _ => {
                self.fetch(SCRATCH, from, repr);
                self.asm.store(to, SCRATCH, repr.size());
            }
        }
    }

    /// Runs the instructions so many times, counting in `x30`.
    fn repeat(&mut self, count: u32, forms: &[Form]) {
        self.asm.mov_number(LR, count.into());
        self.repeat_counted(forms);
    }

    /// Likewise, where `x30` has the count, which is not zero.
    pub fn repeat_counted(&mut self, forms: &[Form]) {
        let again = self.asm.here();
        for &form in forms {
            self.asm.emit(form);
        }
        self.asm.add_number(LR, LR, -1);
        self.asm.jump_if(Jump::if_nonzero(LR, Size::S64), again);
    }

    /// Copies exactly so many bytes between ranges that are equal or apart.
    pub fn copy(&mut self, mut to: Mem, mut from: Mem, mut bytes: u32) {
        let has_vectors = self.scope.settings.vector_copies;
        if bytes > LONGEST_UNROLLED_COPY && has_vectors {
            self.asm.address(SCRATCH, from);
            self.asm.address(FAR, to);
            let step = |form: Form, base| {
                form.post_index(16)
                    .expect("it fits")
                    .rd(VECTOR_SCRATCH)
                    .rn(base)
            };
            self.repeat(
                bytes / 16,
                &[
                    step(Form::load(true, Size::S128), SCRATCH),
                    step(Form::store(true, Size::S128), FAR),
                ],
            );
            (to, from, bytes) = (Mem::at(FAR, 0), Mem::at(SCRATCH, 0), bytes % 16);
        }
        for (at, size) in cover(bytes, if has_vectors { Size::S128 } else { Size::S64 }) {
            let scratch = if size == Size::S128 {
                VECTOR_SCRATCH
            } else {
                LR
            };
            self.asm.load(scratch, from.plus(at), size);
            self.asm.store(to.plus(at), scratch, size);
        }
    }

    pub fn zero(&mut self, mut to: Mem, mut bytes: u32) {
        if bytes > LONGEST_UNROLLED_COPY {
            self.asm.address(FAR, to);
            self.repeat(
                bytes / 16,
                &[Form::store_pair(false, Size::S64)
                    .pair_post_index(16)
                    .expect("it fits")
                    .rd(ZERO)
                    .ra(ZERO)
                    .rn(FAR)],
            );
            (to, bytes) = (Mem::at(FAR, 0), bytes % 16);
        }
        for (at, size) in cover(bytes, Size::S64) {
            self.asm.store(to.plus(at), ZERO, size);
        }
    }

    pub fn clear_spare_bits(&mut self, value: Mem, bits: u32) {
        if !bits.is_multiple_of(8) {
            let last = value.plus(bits as i32 / 8);
            self.asm.load(SCRATCH, last, Size::S8);
            self.fetch_extended(SCRATCH, Source::Reg(SCRATCH), bits % 8, false, Size::S32);
            self.asm.store(last, SCRATCH, Size::S8);
        }
    }

    pub fn pass(&mut self, to: Reg, from: Source, repr: Repr) {
        self.moves.push(Move {
            to,
            from,
            repr,
            extension: crate::abi::Extension::None,
        });
    }
}
