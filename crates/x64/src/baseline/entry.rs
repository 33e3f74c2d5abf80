//! The start of a function: its parameters, its variables, and what `va_start` needs.

use super::Emitter;
use super::moves::Source;
use super::values::{ALLOCATABLE, Home, SCRATCH};
use crate::abi::{Caller, HIDDEN_RESULT, Piece, Place, SAVE_AREA_BYTES, SWIFT_ERROR_REG};
use crate::forms::*;
use crate::frame::FIRST_ARGUMENT;
use crate::registers::*;
use crate::types::{Class, Repr};
use crate::{Mem, Reg, Size};
use crate::{Result, unsupported};
use irmill_codegen::FramePointer;
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::baseline::stays::parameters_in_memory;
use irmill_codegen::protector::needs_guard;
use irmill_ir::{AttrKind, AttrSet, Convention, InstId, Op, Type, Value};

/// `rax` follows the argument registers, for a tail call that forwards them.
const COUNT_IN_SAVE_AREA: i32 = SAVE_AREA_BYTES as i32;
const LARGEST_SMALL_VARIABLE: u32 = 8;
const ARGUMENT_REGISTERS: usize = 6;

#[derive(Default)]
pub struct Entry {
    /// Where the pointer to the caller's memory for the result is kept.
    pub result_pointer: Option<Mem>,
    /// What the `swifterror` parameter points at.
    pub error_slot: Option<Mem>,
    pub popped_bytes: u32,
    save_area: Option<Mem>,
}

impl Emitter<'_> {
    pub fn enter(&mut self, result: Type, may_omit_frame_pointer: bool) -> Result<()> {
        let module = self.compiler.module;
        let caller = Caller::of_function(self.types, module, self.id);
        let attrs = self.cx.attrs(module.function(self.id).attrs);
        self.own
            .start(&caller, result, [attrs.ret, AttrSet::NONE])?;
        for (index, &ty) in self.body.params.iter().enumerate() {
            self.own.argument(
                &caller,
                index as u32,
                ty,
                [attrs.param(index), AttrSet::NONE],
            )?;
            let state = &mut self.values.states[self.body.inst_capacity() + index];
            state.repr = self.types.repr(ty);
            state.local &= state.last_line == 0;
            // A value without bits has no piece, and needs no more than an address.
            state.home = if state.repr.bits == 0 {
                Home::Borrowed
            } else {
                Home::Nowhere
            };
        }
        self.own.finish(&caller)?;
        self.entry.popped_bytes = self.own.popped_bytes(&caller);
        if self.settings.naked {
            return Ok(());
        }
        let protected = needs_guard(self.compiler, self.settings, self.body);
        if protected {
            self.stack.allocate(8, 8);
        } else if may_omit_frame_pointer && self.is_plain(&caller) {
            self.stack.omit_frame_pointer();
        }
        self.place_variables(protected);
        let pinned = parameters_in_memory(self.cx, self.body, attrs);
        // Storing the others may need the scratch register.
        if let Some(index) = self
            .own
            .arguments
            .iter()
            .position(|piece| piece.place == Place::Reg(SCRATCH))
        {
            self.own.arguments.swap(0, index);
        }
        for index in 0..self.own.arguments.len() {
            let piece = self.own.arguments[index];
            let is_result = piece.owner == HIDDEN_RESULT
                || self
                    .cx
                    .has_attr(attrs.param(piece.owner as usize), AttrKind::SRet);
            if let (true, Place::Reg(reg)) = (is_result, piece.place) {
                let slot = *self.entry.result_pointer.insert(self.stack.new_local(8, 8));
                self.store_reg(slot, reg, Size::S64);
            }
            if piece.owner != HIDDEN_RESULT
                && self
                    .cx
                    .has_attr(attrs.param(piece.owner as usize), AttrKind::SwiftError)
            {
                let offset = self.stack.allocate(8, 8);
                self.store_reg(self.stack.local(offset), SWIFT_ERROR_REG, Size::S64);
                self.entry.error_slot = Some(self.stack.local(offset));
                let index = self.body.inst_capacity() + piece.owner as usize;
                self.define_at(index, piece.repr, Home::Address, offset);
            } else if piece.owner != HIDDEN_RESULT {
                self.receive_parameter(piece, pinned.contains(&piece.owner));
            }
        }
        if caller.varargs && caller.convention != Convention::WIN64 {
            self.save_variadic_registers();
        }
        if protected {
            self.stack.set_guard(self.asm, SCRATCH);
        }
        Ok(())
    }

    /// Whether nothing about the function itself takes a frame pointer, and its calls probably
    /// pass all in registers.
    fn is_plain(&self, caller: &Caller) -> bool {
        let most_arguments = self.flow.analysis.most_arguments;
        let is_allowed = match self.settings.frame_pointer {
            FramePointer::Optional => true,
            FramePointer::InCallers => most_arguments.is_none(),
            FramePointer::Always => false,
        };
        is_allowed
            && !self.flow.analysis.has_assembly
            && most_arguments <= Some(ARGUMENT_REGISTERS)
            && matches!(caller.convention, Convention::C | Convention::FAST)
            && !caller.varargs
            && self
                .own
                .arguments
                .iter()
                .all(|piece| matches!(piece.place, Place::Reg(_)))
            && !self.settings.realigns
            && !self.settings.saves_all_registers
            && self.settings.stack_align <= 16
    }

    fn receive_parameter(&mut self, piece: Piece, is_pinned: bool) {
        let index = self.body.inst_capacity() + piece.owner as usize;
        self.values.states[index].local &= !is_pinned;
        let state = self.values.states[index];
        match piece.place {
            Place::Copied { at, .. } => {
                self.define_at(index, piece.repr, Home::Address, FIRST_ARGUMENT + at as i32)
            }
            _ if state.uses == 0 && !is_pinned => {}
            // The prologue has saved it. A tail call changes that place, so the value needs its own.
            Place::Reg(RBP) if piece.whole => {
                let offset = self.new_slot(state.repr);
                let saved = self.stack.above_locals(0);
                self.load_reg(RAX, saved, Size::S64);
                self.store_reg(self.stack.local(offset), RAX, piece.repr.size());
                self.define_at(index, piece.repr, Home::Slot, offset);
            }
            Place::Reg(reg) if piece.whole && ALLOCATABLE.contains(reg) && state.uses > 0 => {
                self.define_in(index, piece.repr, reg);
                if is_pinned {
                    self.pin(index);
                }
            }
            Place::Stack(at) if piece.whole => self.define_at(
                index,
                piece.repr,
                Home::Borrowed,
                FIRST_ARGUMENT + at as i32,
            ),
            _ => {
                if state.home == Home::Nowhere {
                    let offset = self.new_slot(state.repr);
                    self.define_at(index, state.repr, Home::Slot, offset);
                }
                self.store_piece(self.stack.local(self.values.states[index].offset), piece);
            }
        }
    }

    /// Gives the entry block's variables their places. Small ones go first, where offsets
    /// are short, unless the guard is there: then an overrun of a large one must reach the guard
    /// before any other variable.
    fn place_variables(&mut self, protected: bool) {
        let mut later = std::mem::take(&mut self.values.slots.variables);
        for inst in self.body.insts(self.body.entry()) {
            if let Op::Alloca {
                allocated,
                count,
                align,
            } = self.body[inst].op
                && !self.values.states[inst.index()].skipped
                && let Some((bytes, align)) = self.fixed_extent(allocated, count, align)
            {
                match (bytes > LARGEST_SMALL_VARIABLE || protected && allocated.is_aggregate())
                    == protected
                {
                    true => self.place_variable(inst, bytes, align),
                    false => later.push((inst, bytes, align)),
                }
            }
        }
        for (inst, bytes, align) in later.drain(..) {
            self.place_variable(inst, bytes, align);
        }
        self.values.slots.variables = later;
    }

    fn place_variable(&mut self, inst: InstId, bytes: u32, align: u32) {
        if self.stack.has_room_for(bytes.into()) {
            let repr = self.result_repr(inst);
            // It is copied in words, and the CPU forwards an aligned store to its load sooner. Under
            // a guard, padding would hide a short overrun.
            let word = if self.stack.has_guard() {
                1
            } else {
                1 << bytes.clamp(1, 8).ilog2()
            };
            // One that is aligned more than the frame has room to spare, and its `alloca` rounds
            // the address. That tells it from a dynamic one by an offset other than zero.
            let is_aligned = align <= self.frame_alignment();
            let mut offset = self.stack.allocate(bytes, align.clamp(word, 16));
            if offset == 0 && !is_aligned {
                self.stack.allocate(16, 1);
                offset = 16;
            }
            self.define_at(
                inst.index(),
                repr,
                if is_aligned {
                    Home::Address
                } else {
                    Home::Nowhere
                },
                offset,
            );
            self.values.states[inst.index()].skipped = is_aligned;
        }
    }

    pub fn frame_alignment(&self) -> u32 {
        if self.settings.realigns { 8 } else { 16 }
    }

    /// The argument registers that the named parameters leave, each with its place in the save
    /// area.
    fn variadic_registers(&self) -> impl Iterator<Item = (Reg, i32, Repr)> + use<> {
        let general = self
            .own
            .variadic_general_registers()
            .chain([(RAX, COUNT_IN_SAVE_AREA)]);
        let vectors = self.own.variadic_vector_registers(self.settings.features);
        let vector = Repr {
            class: Class::Vector,
            bits: 128,
        };
        general
            .map(|(reg, at)| (reg, at, Repr::POINTER))
            .chain(vectors.map(move |(reg, at)| (reg, at, vector)))
    }

    fn save_variadic_registers(&mut self) {
        let area = self.stack.new_local(COUNT_IN_SAVE_AREA as u32 + 8, 16);
        self.entry.save_area = Some(area);
        for (reg, at, repr) in self.variadic_registers() {
            self.store_reg(area.offset(at), reg, repr.size());
        }
    }

    pub fn forward_variadic_registers(&mut self) {
        if let Some(area) = self.entry.save_area {
            for (reg, at, repr) in self.variadic_registers() {
                self.pass(reg, Source::Memory(area.offset(at)), repr);
            }
        }
    }

    pub fn va_start(&mut self, inst: InstId, list: Value) -> Result<()> {
        let area = self
            .entry
            .save_area
            .ok_or_else(|| unsupported(self.body.source(inst), "'va_start' in this function"))?;
        let list = self.address(list);
        let [general, vector] = self.own.variadic_offsets();
        self.asm.unary_imm(MOV_IMM, Size::S32, list, general);
        self.asm
            .unary_imm(MOV_IMM, Size::S32, list.offset(4), vector);
        let overflow = self
            .stack
            .above_locals(FIRST_ARGUMENT + self.own.stack_bytes as i32);
        self.put(list.offset(8), Source::Address(overflow), Repr::POINTER);
        self.put(list.offset(16), Source::Address(area), Repr::POINTER);
        Ok(())
    }
}
