//! Addresses, loads and stores, variables on the stack, and the members of aggregates.

use super::exit::Patch;
use super::moves::Source;
use super::values::{Home, SCRATCH};
use super::{Emitter, Fused};
use crate::forms::*;
use crate::frame;
use crate::registers::*;
use crate::types::{Class, Repr, SIGNED_NARROW_SPACE, cover, segment_of};
use crate::{Mem, Reg, RegSet, Size};
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::data::FARTHEST_FROM_SYMBOL;
use irmill_codegen::tier::is_ordered;
use irmill_ir::{Access, Align, AtomicOrdering, GepStep, InstId, Op, Type, Value};

/// Leaves room in a displacement for the offsets within a value.
const FARTHEST_DISPLACEMENT: u64 = 1 << 30;

impl Emitter<'_> {
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.body.type_of(self.compiler.module, value)
    }

    /// The memory that a pointer points at.
    #[inline(always)]
    pub fn address(&mut self, pointer: Value) -> Mem {
        if let Fused::Address(mem) = self.fused {
            self.fused = Fused::Nothing;
            return mem;
        }
        if let Some(inst) = pointer.as_inst()
            && self.values.states[inst.index()].home == Home::Address
            && self.body[inst].ty == Type::PTR
        {
            return self.stack.local(self.values.states[inst.index()].offset);
        }
        self.computed_address(pointer)
    }

    fn computed_address(&mut self, pointer: Value) -> Mem {
        match self.type_of(pointer) {
            Type::PTR => self.flat_address(pointer),
            _ => self.rare_address(pointer),
        }
    }

    #[inline]
    fn flat_address(&mut self, pointer: Value) -> Mem {
        match self.source(pointer).0 {
            Source::Address(mem) => mem,
            Source::Reg(reg) => Mem::at(reg, 0),
            _ => Mem::at(self.reg(pointer), 0),
        }
    }

    fn rare_address(&mut self, pointer: Value) -> Mem {
        let reg = self.extended(pointer, self.extends_with_sign(pointer), Size::S64);
        Mem {
            segment: segment_of(self.type_of(pointer)),
            ..Mem::at(reg, 0)
        }
    }

    pub fn extends_with_sign(&self, pointer: Value) -> bool {
        self.type_of(pointer).address_space() == Some(SIGNED_NARROW_SPACE)
    }

    #[inline]
    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) {
        let mem = self.address(pointer);
        let repr = self.result_repr(inst);
        // A variable that nothing changes before the value's last use is read only where the value
        // is needed.
        if self.values.states[inst.index()].undisturbed
            && self.stack.is_local(&mem)
            && !is_ordered(&self.body[inst], access)
            && (repr.fills_access() || self.body[inst].ty == Type::I128)
        {
            return self.define_at(inst.index(), repr, Home::Borrowed, mem.disp);
        }
        self.define_loaded(inst, repr, mem);
    }

    /// Makes the result a copy of what is in memory, reading no byte beyond it.
    #[inline]
    pub fn define_loaded(&mut self, inst: InstId, repr: Repr, mem: Mem) {
        if repr.fills_access() {
            let reg = self.fresh(repr.class);
            self.load_reg(reg, mem, repr.size());
            self.define_in(inst.index(), repr, reg);
        } else if repr.class == Class::General {
            // In a slot, the load of the whole would wait for the stores of the parts.
            let reg = self.fresh(Class::General);
            for (at, size) in cover(repr.bytes(), Size::S32) {
                self.load_reg(if at == 0 { reg } else { SCRATCH }, mem.offset(at), size);
                if at > 0 {
                    self.asm.unary_imm(SHL_IMM, Size::S64, SCRATCH, 8 * at);
                    self.asm.op(OR, Size::S64, reg, SCRATCH);
                }
            }
            self.define_in(inst.index(), repr, reg);
        } else {
            let slot = self.define_slot(inst);
            self.copy(slot, mem, repr.bytes());
        }
    }

    #[inline]
    pub fn store(&mut self, value: Value, pointer: Value, access: Access) {
        let mem = self.address(pointer);
        if access.ordering == AtomicOrdering::SeqCst {
            let (source, repr) = self.source(value);
            self.fetch(SCRATCH, source, repr);
            return self.asm.op(XCHG, repr.size(), SCRATCH, mem);
        }
        self.write(mem, value);
    }

    /// Writes exactly the bytes of a value. The spare bits of the last are cleared, as LLVM's code
    /// expects.
    #[inline]
    pub fn write(&mut self, to: Mem, value: Value) {
        match self.source(value) {
            (Source::Reg(reg), repr) if repr.is_exact() => self.store_reg(to, reg, repr.size()),
            (Source::Memory(_), repr) if repr.is_exact() => {
                let reg = self.reg(value);
                self.store_reg(to, reg, repr.size());
            }
            (source, repr) => self.write_rare(to, value, source, repr),
        }
    }

    fn write_rare(&mut self, to: Mem, value: Value, source: Source, repr: Repr) {
        match source {
            Source::Undefined => {}
            Source::Int(0) => self.zero(to, repr.bytes()),
            Source::Int(number) if repr.bits == 1 => {
                self.asm.unary_imm(MOV_IMM, Size::S8, to, number as i32 & 1)
            }
            _ if repr.is_exact() => self.put(to, source, repr),
            // It may still be in a variable that the store overlaps.
            Source::Memory(from) if repr.class == Class::Memory && repr.bits == 128 => {
                let high = self.fresh(Class::General);
                self.load_reg(SCRATCH, from, Size::S64);
                self.load_reg(high, from.offset(8), Size::S64);
                self.store_reg(to, SCRATCH, Size::S64);
                self.store_reg(to.offset(8), high, Size::S64);
            }
            _ if repr.class == Class::General && repr.fills_access() => {
                self.fetch_extended(SCRATCH, source, repr.bits, false, repr.word());
                self.store_reg(to, SCRATCH, repr.size());
            }
            _ => {
                let image = self.image(value);
                self.copy(to, image, repr.bytes());
                self.clear_spare_bits(to, repr.bits);
            }
        }
    }

    pub fn clear_spare_bits(&mut self, value: Mem, bits: u32) {
        if !bits.is_multiple_of(8) {
            self.asm.unary_imm(
                AND_IMM,
                Size::S8,
                value.offset(bits as i32 / 8),
                (1 << (bits % 8)) - 1,
            );
        }
    }

    pub fn gep(&mut self, inst: InstId, source: Type, base: Value, indices: &[Value]) {
        let mut mem = self.flat_address(base);
        let mut offset = 0i64;
        // Once the address has been summed into a register of its own, it stays in that one.
        let mut sum = None;
        for step in self.types.layout.gep_steps(source, indices) {
            match step {
                GepStep::Field(bytes) => offset = offset.wrapping_add(bytes as i64),
                GepStep::Scaled { stride: 0, .. } => {}
                GepStep::Scaled { index, stride } => {
                    match index.is_constant().then(|| self.cx.as_i64(index)).flatten() {
                        Some(number) => {
                            offset = offset.wrapping_add(number.wrapping_mul(stride as i64))
                        }
                        None => {
                            self.free_index(&mut mem, &mut sum);
                            mem = self.scaled(mem, index, stride);
                        }
                    }
                }
            }
        }
        let limit = if mem.symbol.is_some() {
            FARTHEST_FROM_SYMBOL
        } else {
            FARTHEST_DISPLACEMENT
        };
        if offset.wrapping_add(mem.disp.into()).unsigned_abs() < limit {
            mem = mem.offset(offset as i32);
        } else {
            self.free_index(&mut mem, &mut sum);
            let far = self.fresh(Class::General);
            self.asm.mov_imm(far, offset as u64);
            mem = mem.indexed(far, 0);
        }
        if self.stack.is_local(&mem) {
            self.define_at(
                inst.index(),
                self.result_repr(inst),
                Home::Address,
                mem.disp,
            );
        } else if self.is_only_accessed(inst) {
            self.fused = Fused::Address(mem);
        } else {
            let reg = sum.unwrap_or_else(|| self.reuse_or_fresh(base, Class::General));
            if mem != Mem::at(reg, 0) {
                self.asm.op(LEA, Size::S64, reg, mem);
            }
            self.define(inst, reg);
        }
    }

    /// Whether the address can be left to the next instruction's memory operand.
    fn is_only_accessed(&self, inst: InstId) -> bool {
        let (pointer, ty) = match self.only_user(inst).map(|user| (user.op, user.ty)) {
            Some((Op::Load { ptr, .. }, ty)) => (ptr, ty),
            Some((Op::Store { ptr, value, .. }, _)) => (ptr, self.type_of(value)),
            _ => return false,
        };
        pointer == inst.into()
            && self.body[inst].ty == Type::PTR
            && self.types.repr(ty).fills_access()
    }

    /// Makes room in an address for an index.
    fn free_index(&mut self, mem: &mut Mem, sum: &mut Option<Reg>) {
        if mem.index.is_some() || mem.symbol.is_some() {
            let reg = sum.unwrap_or_else(|| self.fresh(Class::General));
            self.asm.op(LEA, Size::S64, reg, *mem);
            self.values.registers.locked = RegSet::of(&[reg]);
            (*mem, *sum) = (Mem::at(reg, 0), Some(reg));
        }
    }

    fn scaled(&mut self, mem: Mem, index: Value, stride: u64) -> Mem {
        if matches!(stride, 1 | 2 | 4 | 8) {
            return mem.indexed(self.extended(index, true, Size::S64), stride.ilog2() as u8);
        }
        let reg = self.take_extended(index, true, Size::S64);
        self.multiply_by(reg, Size::S64, stride as i64);
        mem.indexed(reg, 0)
    }

    /// The size and alignment of an `alloca` whose place in the frame can be fixed.
    pub fn fixed_extent(
        &self,
        allocated: Type,
        count: Value,
        align: Option<Align>,
    ) -> Option<(u32, u32)> {
        let count = if count.is_constant() {
            self.cx.as_u64(count)?
        } else {
            return None;
        };
        let layout = self.types.layout;
        let guaranteed = self.frame_alignment().into();
        let bytes = layout.size_of(allocated).saturating_mul(count).max(1);
        let align = align
            .unwrap_or_else(|| layout.preferred_align(allocated))
            .bytes();
        let padded = bytes.saturating_add(if align > guaranteed { align } else { 0 });
        self.stack
            .has_room_for(padded)
            .then_some((padded as u32, align as u32))
    }

    /// A variable of the entry block that `enter` has not placed, or one that is allocated each
    /// time that it is reached.
    pub fn alloca(&mut self, inst: InstId, allocated: Type, count: Value, align: Option<Align>) {
        let align = align
            .unwrap_or_else(|| self.types.layout.preferred_align(allocated))
            .bytes();
        if self.values.states[inst.index()].offset != 0 {
            let reg = self.fresh(Class::General);
            self.asm.op(
                LEA,
                Size::S64,
                reg,
                self.stack
                    .local(self.values.states[inst.index()].offset + align as i32 - 1),
            );
            self.asm.unary_imm(AND_IMM, Size::S64, reg, -(align as i32));
            return self.define(inst, reg);
        }
        let reg = self.take_extended(count, false, Size::S64);
        self.multiply_by(
            reg,
            Size::S64,
            (self.types.layout.size_of(allocated) as i64).wrapping_neg(),
        );
        // The outgoing arguments move down below the new variable; their size is patched in at the
        // end.
        self.asm
            .op(LEA, Size::S64, reg, Mem::at(RSP, i32::MAX).indexed(reg, 0));
        self.exits
            .patches
            .push((self.asm.written(), Patch::OutgoingSize));
        self.asm.mov_imm(SCRATCH, align.max(16).wrapping_neg());
        self.asm.op(AND, Size::S64, reg, SCRATCH);
        self.asm.op(LEA, Size::S64, SCRATCH, Mem::at(reg, i32::MAX));
        self.exits
            .patches
            .push((self.asm.written(), Patch::NegatedOutgoingSize));
        self.asm.unary_imm(AND_IMM, Size::S64, SCRATCH, i32::MAX);
        self.exits
            .patches
            .push((self.asm.written(), Patch::AlignmentMask));
        frame::grow_to(self.asm, SCRATCH, self.settings);
        self.stack.note_dynamic();
        self.define(inst, reg);
    }

    pub fn extract_value(&mut self, inst: InstId, aggregate: Value, indices: &[u32]) {
        let member = self
            .image(aggregate)
            .offset(self.types.member_at(self.type_of(aggregate), indices).0 as i32);
        self.define_loaded(inst, self.result_repr(inst), member);
    }

    pub fn insert_value(&mut self, inst: InstId, aggregate: Value, value: Value, indices: &[u32]) {
        if self.return_pair(inst, value, indices) {
            return;
        }
        let slot = self.define_copy(inst, aggregate);
        self.write(
            slot.offset(self.types.member_at(self.body[inst].ty, indices).0 as i32),
            value,
        );
    }
}
