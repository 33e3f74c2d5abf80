//! The start of a function: its parameters, its variables, and what `va_start` needs.
//!
//! From the frame record up come small variables, large ones, the stack protector's guard, spilled
//! values and saved registers. Each has a fixed distance from `x29` from the moment that it is
//! allocated. So the body is emitted first, and the prologue, which needs the totals, is put in front
//! of it afterwards. It leaves the address of the arguments on the stack in the scratch register.

use super::hooks::ALLOCATABLE;
use super::*;
use crate::abi::{
    Caller, HIDDEN_RESULT, Piece, Place, RESULT_POINTER, SAVE_AREA_BYTES, SWIFT_ERROR,
};
use crate::code::SCRATCH;
use crate::frame::{LOW_GUARD, RECORD_BYTES};
use crate::machine::Var;
use crate::operations::GUARD;
use irmill_codegen::baseline::LARGEST_FRAME;
use irmill_codegen::baseline::stays::parameters_in_memory;
use irmill_codegen::protector::{has_dynamic_alloca, needs_guard};
use irmill_ir::Align;
use smallvec::SmallVec;

const LARGEST_SMALL_VARIABLE: u32 = 64;
/// `x8` follows the argument registers, for a tail call that forwards them.
const RESULT_IN_SAVE_AREA: i32 = SAVE_AREA_BYTES as i32;

#[derive(Default)]
pub struct Stack {
    /// Where the slots end.
    pub top: u64,
    /// The registers that the function changes and its callers may expect unchanged.
    pub to_save: RegSet,
    pub is_dynamic: bool,
    pub popped_bytes: u32,
    pub guards: SmallVec<[Mem; 2]>,
    /// Where the address of the arguments on the stack is kept.
    pub incoming: Option<Mem>,
    /// Where the pointer to the caller's memory for the result is kept.
    pub result_pointer: Option<Mem>,
    /// What the `swifterror` parameter points at.
    pub error_slot: Option<Mem>,
    save_area: Option<Mem>,
}

impl Stack {
    /// Returns the offset from `x29`. The alignment is at most 16.
    #[inline]
    pub fn allocate(&mut self, bytes: u32, align: u32) -> i32 {
        let offset = (self.top + u64::from(align) - 1) & !(u64::from(align) - 1);
        self.top = offset + u64::from(bytes);
        offset as i32
    }

    pub fn word(&mut self) -> Mem {
        local(self.allocate(8, 8))
    }
}

impl Emitter<'_> {
    pub fn enter(&mut self, result: Type) -> Result<()> {
        let Scope {
            compiler,
            types,
            settings,
        } = self.scope;
        let caller = Caller::of_function(self.scope, self.id);
        self.own
            .place_function(&caller, self.id, self.body, result)?;
        for (state, &ty) in self.values.states[self.body.inst_capacity()..]
            .iter_mut()
            .zip(&self.body.params)
        {
            state.repr = types.repr(ty);
            state.local &= state.last_line == 0;
            // A value without bits has no piece, and needs no more than an address.
            state.home = if state.repr.bits == 0 {
                Home::Borrowed
            } else {
                Home::Nowhere
            };
        }
        self.stack.top = RECORD_BYTES.into();
        self.stack.popped_bytes = self.own.popped_bytes(&caller);
        if settings.naked {
            return Ok(());
        }
        if self.own.stack_bytes > 0 || caller.varargs {
            let slot = self.stack.word();
            self.asm
                .store(*self.stack.incoming.insert(slot), SCRATCH, Size::S64);
        }
        let is_protected = needs_guard(compiler, settings, self.body);
        self.place_variables(is_protected);
        if is_protected {
            let slot = self.stack.word();
            self.load_guard(SCRATCH);
            self.asm.store(slot, SCRATCH, Size::S64);
            self.stack.guards.push(slot);
            if has_dynamic_alloca(self.body) {
                self.push_word(SCRATCH);
                self.stack.is_dynamic = true;
                self.stack.guards.push(local(LOW_GUARD));
            }
        }
        if caller.varargs {
            self.save_variadic_registers();
        }
        let pinned = parameters_in_memory(
            types.cx,
            self.body,
            types.cx.attrs(compiler.module.function(self.id).attrs),
        );
        for index in 0..self.own.arguments.len() {
            let piece = self.own.arguments[index];
            self.receive_parameter(piece, pinned.contains(&piece.owner));
        }
        Ok(())
    }

    pub fn load_guard(&mut self, to: Reg) {
        self.asm.table_entry(to, self.output.unit.name(GUARD));
        self.asm.load(to, Mem::at(to, 0), Size::S64);
    }

    fn receive_parameter(&mut self, piece: Piece, is_pinned: bool) {
        if let (HIDDEN_RESULT, Place::Reg(reg)) = (piece.owner, piece.place) {
            let slot = self.stack.word();
            return self
                .asm
                .store(*self.stack.result_pointer.insert(slot), reg, Size::S64);
        }
        let index = self.body.inst_capacity() + piece.owner as usize;
        self.values.states[index].local &= !is_pinned;
        let state = self.values.states[index];
        match piece.place {
            _ if self.own.swift_error == Some(piece.owner) => {
                let slot = self.stack.word();
                self.asm
                    .store(*self.stack.error_slot.insert(slot), SWIFT_ERROR, Size::S64);
                self.define_at(index, piece.repr, Home::Address, slot.disp);
            }
            _ if state.uses == 0 && !is_pinned => {}
            Place::Reg(reg) if piece.whole && ALLOCATABLE.contains(reg) && state.uses > 0 => {
                self.define_in(index, piece.repr, reg);
                if is_pinned {
                    self.pin(index);
                }
            }
            _ => {
                if state.home == Home::Nowhere {
                    let offset = self.new_slot(state.repr);
                    let state = &mut self.values.states[index];
                    (state.home, state.offset) = (Home::Slot, offset);
                }
                self.store_piece(local(self.values.states[index].offset), piece);
            }
        }
    }

    /// Stores a piece that has just arrived into the slot of its value.
    pub fn store_piece(&mut self, slot: Mem, piece: Piece) {
        let to = slot.plus(piece.offset as i32);
        match piece.place {
            Place::Reg(reg) => self.asm.store(to, reg, piece.repr.size()),
            Place::Stack(at) => {
                self.load_incoming(SCRATCH, at);
                self.copy(to, Mem::at(SCRATCH, 0), piece.repr.bytes());
            }
            Place::Copied { at, .. } => {
                self.load_incoming(SCRATCH, at);
                self.asm.store(to, SCRATCH, Size::S64);
            }
            Place::FloatStack => unreachable!("there is no stack of registers"),
        }
        self.clear_spare_bits(to, piece.repr.bits);
    }

    /// The address of an argument on the stack.
    fn load_incoming(&mut self, to: Reg, at: u32) {
        self.asm.load(
            to,
            self.stack
                .incoming
                .expect("the function has arguments on the stack"),
            Size::S64,
        );
        self.asm.add_number(to, to, at.into());
    }

    /// Gives the entry block's variables their places. Small ones come first, where an offset reaches
    /// them. With a guard, all that can be overrun come last.
    fn place_variables(&mut self, is_protected: bool) {
        let types = self.scope.types;
        let mut later = std::mem::take(&mut self.values.slots.variables);
        for inst in self.body.insts(self.body.entry()) {
            if let Op::Alloca {
                allocated,
                count,
                align,
            } = self.body[inst].op
                && !self.values.states[inst.index()].skipped
                && count.is_constant()
                && let Some(count) = types.cx.as_u64(count)
            {
                let align = self.alignment(allocated, align);
                // One that is aligned more than the frame has room to spare, and its `alloca` rounds
                // the address.
                let spare = if align > 16 { align } else { 0 };
                let bytes = types
                    .layout
                    .size_of(allocated)
                    .saturating_mul(count)
                    .max(1)
                    .saturating_add(spare);
                if bytes >= LARGEST_FRAME / 2 {
                    continue;
                }
                let (bytes, align) = (bytes as u32, align as u32);
                if bytes > LARGEST_SMALL_VARIABLE
                    || is_protected && (allocated.is_aggregate() || count != 1)
                {
                    later.push((inst, bytes, align));
                } else {
                    self.place_variable(inst, bytes, align);
                }
            }
        }
        for (inst, bytes, align) in later.drain(..) {
            self.place_variable(inst, bytes, align);
        }
        self.values.slots.variables = later;
    }

    fn alignment(&self, allocated: Type, align: Option<Align>) -> u64 {
        align
            .unwrap_or_else(|| self.scope.types.layout.preferred_align(allocated))
            .bytes()
    }

    fn place_variable(&mut self, inst: InstId, bytes: u32, align: u32) {
        if self.stack.top + u64::from(bytes) < LARGEST_FRAME / 2 {
            let offset = self.stack.allocate(bytes, align.min(16));
            self.define_at(
                inst.index(),
                self.result_repr(inst),
                if align <= 16 {
                    Home::Address
                } else {
                    Home::Nowhere
                },
                offset,
            );
            self.values.states[inst.index()].skipped = align <= 16;
        }
    }

    /// A variable that `enter` has left to be aligned, or one that is allocated each time that it is
    /// reached.
    pub fn alloca(&mut self, inst: InstId, allocated: Type, count: Value, align: Option<Align>) {
        let align = self.alignment(allocated, align);
        let address = match self.values.states[inst.index()].offset {
            0 => {
                let bytes = self.scope.types.layout.size_of(allocated);
                Ops(self).allocate(count, bytes, align, |_| None)
            }
            offset => {
                let end = Ops(self).add_number(
                    Var::of(FP),
                    Size::S64,
                    i64::from(offset) + align as i64 - 1,
                );
                Ops(self).round_down(end, align)
            }
        };
        self.define_var(inst, self.result_repr(inst), address);
        // So that a debugger can always find the variable.
        self.pin(inst.index());
    }

    /// The argument registers that the named parameters leave, each with its place in the save area.
    fn variadic_registers(&self) -> impl Iterator<Item = (Reg, i32, Repr)> + use<> {
        let result = (!self.own.registers().contains(RESULT_POINTER))
            .then_some((RESULT_POINTER, RESULT_IN_SAVE_AREA));
        let vector = Repr {
            class: Class::Vector,
            bits: 128,
        };
        self.own
            .variadic_registers(&self.scope)
            .chain(result)
            .map(move |(reg, at)| {
                (
                    reg,
                    at,
                    if reg.is_vector() {
                        vector
                    } else {
                        Repr::POINTER
                    },
                )
            })
    }

    fn save_variadic_registers(&mut self) {
        let area = local(self.stack.allocate(SAVE_AREA_BYTES + 8, 16));
        self.stack.save_area = Some(area);
        for (reg, at, repr) in self.variadic_registers() {
            self.asm.store(area.plus(at), reg, repr.size());
        }
    }

    pub fn forward_variadic_registers(&mut self) {
        if let Some(area) = self.stack.save_area {
            for (reg, at, repr) in self.variadic_registers() {
                self.pass(reg, Source::Memory(area.plus(at)), repr);
            }
        }
    }

    pub fn va_start(&mut self, inst: InstId, list: Value) -> Result<()> {
        let area = self
            .stack
            .save_area
            .ok_or_else(|| unsupported(self.body.source(inst), "'va_start' in this function"))?;
        let list = self.address(list);
        self.load_incoming(SCRATCH, self.own.stack_bytes);
        let offsets = Source::Int(self.own.variadic_offsets(&self.scope) as i64);
        let fields = [
            Source::Reg(SCRATCH),
            Source::Address(area.plus(64)),
            Source::Address(area.plus(SAVE_AREA_BYTES as i32)),
            offsets,
        ];
        for (at, field) in (0..).step_by(8).zip(fields) {
            self.put_in_slot(list.plus(at), field, Repr::POINTER);
        }
        Ok(())
    }
}
