//! The registers that the baseline tier hands out, and the moves that tracking values needs.

use super::Emitter;
use super::moves::Source;
use crate::registers::*;
use crate::types::Repr;
use crate::{Mem, Reg, RegSet, Rm, Size};
use irmill_codegen::baseline::moves::Moves;
use irmill_codegen::baseline::values::Values;
pub use irmill_codegen::baseline::values::{Home, Slots, State, Tracker};
use irmill_ir::{Type, Value};

/// Never handed out, so any sequence may use them without asking.
pub const SCRATCH: Reg = R11;
pub const VECTOR_SCRATCH: Reg = Reg::vector(15);

pub const ALLOCATABLE: RegSet = Emitter::GENERAL.union(Emitter::VECTOR);

impl<'a> Tracker<'a> for Emitter<'a> {
    type Address = Mem;

    const GENERAL: RegSet = RegSet::of(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10]);
    const VECTOR: RegSet = VECTOR_REGS.without(RegSet::of(&[VECTOR_SCRATCH]));

    #[inline(always)]
    fn values(&self) -> &Values<'a> {
        &self.values
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut Values<'a> {
        &mut self.values
    }

    #[inline]
    fn repr_of_type(&self, ty: Type) -> Repr {
        self.types.repr(ty)
    }

    #[inline]
    fn allocate(&mut self, bytes: u32) -> i32 {
        self.stack.allocate(bytes, 8)
    }

    #[inline]
    fn local(&self, offset: i32) -> Mem {
        self.stack.local(offset)
    }

    #[inline]
    fn constant_source(&mut self, value: Value) -> (Source, Repr) {
        self.constant(value)
    }

    #[inline]
    fn move_to_reg(&mut self, to: Reg, from: Source, repr: Repr) {
        self.fetch(to, from, repr);
    }

    #[inline]
    fn move_to_memory(&mut self, to: Mem, from: Source, repr: Repr) {
        self.put(to, from, repr);
    }

    #[inline]
    fn spill_reg(&mut self, to: Mem, from: Reg, size: Size) {
        self.store_reg(to, from, size);
    }

    #[inline]
    fn note_spilled(&mut self, index: usize) {
        if self.flow.log.is_on() {
            self.flow.log.spilled(self.asm, index);
        }
    }

    #[inline]
    fn note_defined(&mut self, repr: Repr) {
        self.uses_ymm |= repr.bits > 128;
    }
}

impl Emitter<'_> {
    /// An integer or a scalar float as an operand of the given size, which may be left in memory.
    #[inline]
    pub fn reg_or_memory(&mut self, value: Value, size: Size) -> Rm {
        match self.source(value) {
            (Source::Memory(mem), repr) if repr.size() >= size => mem.into(),
            _ => self.reg(value).into(),
        }
    }
}
