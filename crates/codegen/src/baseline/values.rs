//! Where each value is, and which registers and stack slots are free.
//!
//! A value is born in a register or a slot. If it is still needed when its straight line of blocks
//! ends, or when its register is wanted, it is stored once; since that store dominates every later
//! use, the slot stays valid, and any register that holds the value afterwards is only a cache.
//! Uses are counted down in the order of emission. The last frees the register, and also the slot
//! if the value never left its line.
//!
//! Only registers that calls clobber are handed out. A register is *locked* from the moment that an
//! instruction learns of it until that instruction ends. Nothing here changes the flags.

use crate::pool::PoolAddress;
use crate::repr::{Class, Repr};
use crate::{Reg, RegSet, Size};
use irmill_ir::{Body, InstId, Module, Op, Type, Value, ValueKind};
use irmill_object::Target;

/// Where the bits of a value are, or how to make them. `A` is a target's address.
#[derive(Clone, Copy, PartialEq)]
pub enum Source<A> {
    Reg(Reg),
    /// In the frame, or at a symbol.
    Memory(A),
    /// For a value of more than 64 bits, always zero.
    Int(i64),
    Address(A),
    /// An address in the global offset table, plus a distance.
    Table(Target, i32),
    Undefined,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// The value is only in its register.
    Nowhere,
    /// A slot of its own.
    Slot,
    /// Memory that holds it for as long as it is needed: a variable, or an argument on the stack.
    Borrowed,
    /// The value is the address of its offset in the frame.
    Address,
}

#[derive(Clone, Copy)]
pub struct State {
    pub uses: u32,
    pub offset: i32,
    pub repr: Repr,
    pub reg: Option<Reg>,
    pub home: Home,
    /// The instruction emits nothing.
    pub skipped: bool,
    /// Every use is in the straight line of the definition.
    pub local: bool,
    /// It is local, and no memory changes before its last use.
    pub undisturbed: bool,
    pub last_epoch: u32,
    pub last_line: u32,
}

impl State {
    pub const UNUSED: State = State {
        uses: 0,
        offset: 0,
        repr: Repr::POINTER,
        reg: None,
        home: Home::Nowhere,
        skipped: false,
        local: true,
        undisturbed: false,
        last_epoch: 0,
        last_line: 0,
    };
}

pub struct Registers {
    holders: [u32; Reg::COUNT],
    occupied: RegSet,
    pub locked: RegSet,
}

impl Registers {
    #[inline]
    pub fn is_occupied(&self, reg: Reg) -> bool {
        self.occupied.contains(reg)
    }
}

#[derive(Default)]
pub struct Slots {
    /// Slots of 8, 16 and 32 bytes. Larger ones are not reused.
    free: [Vec<i32>; 3],
    /// Freed by the current instruction, which may still read them.
    freeing: Vec<(i32, u32)>,
    /// No slot is reused, because after `longjmp` code runs again that needs values long dead.
    frozen: bool,
    /// The variables that wait for a place, each with its size and alignment.
    pub variables: Vec<(InstId, u32, u32)>,
}

impl Slots {
    pub fn reset(&mut self, frozen: bool) {
        self.free.iter_mut().for_each(Vec::clear);
        self.freeing.clear();
        self.frozen = frozen;
    }

    fn list(&mut self, bytes: u32) -> Option<&mut Vec<i32>> {
        self.free.get_mut(bytes.ilog2() as usize - 3)
    }

    #[inline]
    pub fn end_instruction(&mut self) {
        while let Some((offset, bytes)) = self.freeing.pop() {
            if let (false, Some(list)) = (self.frozen, self.list(bytes)) {
                list.push(offset);
            }
        }
    }
}

/// The state of one function's values.
pub struct Values<'a> {
    module: &'a Module,
    body: &'a Body,
    /// For each instruction, and then each parameter.
    pub states: &'a mut [State],
    pub slots: &'a mut Slots,
    pub registers: Registers,
    /// Whether the operands of the current instruction have been released.
    pub released: bool,
}

impl<'a> Values<'a> {
    pub fn new(
        module: &'a Module,
        body: &'a Body,
        states: &'a mut [State],
        slots: &'a mut Slots,
    ) -> Self {
        let registers = Registers {
            holders: [0; Reg::COUNT],
            occupied: RegSet::EMPTY,
            locked: RegSet::EMPTY,
        };
        Self {
            module,
            body,
            states,
            slots,
            registers,
            released: false,
        }
    }

    #[inline(always)]
    fn index_of(&self, value: Value) -> Option<usize> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(inst.index()),
            ValueKind::Param(index) => Some(self.body.inst_capacity() + index as usize),
            _ => None,
        }
    }

    #[inline]
    fn holder(&self, reg: Reg) -> usize {
        self.registers.holders[reg.index()] as usize
    }

    #[inline]
    fn vacate(&mut self, reg: Reg) {
        self.states[self.holder(reg)].reg = None;
        self.registers.occupied.remove(reg);
    }

    #[inline]
    fn occupy(&mut self, reg: Reg, index: usize) {
        self.registers.holders[reg.index()] = index as u32;
        self.registers.occupied.insert(reg);
        self.states[index].reg = Some(reg);
    }

    /// Counts one use of a value as made.
    #[inline(always)]
    pub fn release(&mut self, value: Value) {
        let Some(index) = self.index_of(value) else {
            return;
        };
        let state = &mut self.states[index];
        state.uses -= 1;
        if state.uses == 0 {
            if let Some(reg) = state.reg.take() {
                self.registers.occupied.remove(reg);
            }
            if state.local && state.home == Home::Slot {
                self.slots
                    .freeing
                    .push((state.offset, state.repr.slot_bytes()));
            }
        }
    }
}

/// A target's emitter. It supplies the moves, and gets the tracking.
pub trait Tracker<'a> {
    type Address: PoolAddress;

    /// The registers that may be handed out.
    const GENERAL: RegSet;
    const VECTOR: RegSet;

    fn values(&self) -> &Values<'a>;
    fn values_mut(&mut self) -> &mut Values<'a>;
    fn repr_of_type(&self, ty: Type) -> Repr;

    /// Makes room in the frame, and returns its offset.
    fn allocate(&mut self, bytes: u32) -> i32;
    fn local(&self, offset: i32) -> Self::Address;

    fn constant_source(&mut self, value: Value) -> (Source<Self::Address>, Repr);
    fn move_to_reg(&mut self, to: Reg, from: Source<Self::Address>, repr: Repr);
    fn move_to_memory(&mut self, to: Self::Address, from: Source<Self::Address>, repr: Repr);
    /// Stores a register to a slot that has room for all of `size`.
    fn spill_reg(&mut self, to: Self::Address, from: Reg, size: Size);
    /// Learns that a value has just been stored in its slot.
    fn note_spilled(&mut self, index: usize);

    /// Learns that a register now holds a value of this kind.
    fn note_defined(&mut self, repr: Repr);

    #[inline]
    fn repr_of(&self, value: Value) -> Repr {
        match self.values().index_of(value) {
            Some(index) => self.values().states[index].repr,
            None => self.repr_of_type(self.values().module.constant_type(value)),
        }
    }

    #[inline]
    fn result_repr(&self, inst: InstId) -> Repr {
        self.repr_of_type(self.values().body[inst].ty)
    }

    fn new_slot(&mut self, repr: Repr) -> i32 {
        let bytes = repr.slot_bytes();
        self.values_mut()
            .slots
            .list(bytes)
            .and_then(Vec::pop)
            .unwrap_or_else(|| self.allocate(bytes))
    }

    /// A slot that lasts until the instruction ends.
    fn temporary_slot(&mut self, repr: Repr) -> Self::Address {
        let offset = self.new_slot(repr);
        self.values_mut()
            .slots
            .freeing
            .push((offset, repr.slot_bytes()));
        self.local(offset)
    }

    fn spill(&mut self, reg: Reg) {
        let index = self.values().holder(reg);
        if self.values().states[index].home == Home::Nowhere {
            let repr = self.values().states[index].repr;
            let offset = self.new_slot(repr);
            let state = &mut self.values_mut().states[index];
            state.home = Home::Slot;
            state.offset = offset;
            self.spill_reg(self.local(offset), reg, repr.size());
            self.note_spilled(index);
        }
    }

    /// Gives a value that has just been defined a slot for the rest of the function.
    fn pin(&mut self, index: usize) {
        self.values_mut().states[index].local = false;
        if let Some(reg) = self.values().states[index].reg {
            self.spill(reg);
        }
    }

    /// Stores every value that is only in a register.
    #[inline]
    fn spill_all(&mut self) {
        for reg in self.values().registers.occupied.iter() {
            self.spill(reg);
        }
    }

    /// Forgets what the registers hold, which must all have been spilled.
    #[inline]
    fn forget_registers(&mut self) {
        for reg in self.values().registers.occupied.iter() {
            self.values_mut().vacate(reg);
        }
    }

    /// A locked register that holds nothing.
    #[inline]
    fn fresh(&mut self, class: Class) -> Reg {
        let candidates = if class == Class::General {
            Self::GENERAL
        } else {
            Self::VECTOR
        }
        .without(self.values().registers.locked);
        let reg = candidates
            .without(self.values().registers.occupied)
            .first()
            .unwrap_or_else(|| self.evict_one(candidates));
        self.values_mut().registers.locked.insert(reg);
        reg
    }

    /// Prefers a value that is already stored, and then the oldest, which is the likeliest to be
    /// needed last.
    #[cold]
    fn evict_one(&mut self, candidates: RegSet) -> Reg {
        let cost = |&reg: &Reg| {
            let holder = self.values().holder(reg);
            (self.values().states[holder].home == Home::Nowhere, holder)
        };
        let reg = candidates
            .iter()
            .min_by_key(cost)
            .expect("no instruction locks every register");
        self.spill(reg);
        self.values_mut().vacate(reg);
        reg
    }

    /// Empties and locks particular registers. It must come before the instruction looks at any
    /// operand.
    fn claim(&mut self, regs: &[Reg]) {
        self.values_mut().registers.locked = self.values().registers.locked.union(RegSet::of(regs));
        for &reg in regs {
            if self.values().registers.occupied.contains(reg) {
                let index = self.values().holder(reg);
                let spare = Self::GENERAL
                    .without(self.values().registers.locked)
                    .without(self.values().registers.occupied)
                    .first();
                match spare {
                    Some(spare) => self.move_to_reg(spare, Source::Reg(reg), Repr::POINTER),
                    None => self.spill(reg),
                }
                self.values_mut().vacate(reg);
                if let Some(spare) = spare {
                    self.values_mut().occupy(spare, index);
                }
            }
        }
    }

    /// Where a value can be had now. A register is locked.
    #[inline(always)]
    fn source(&mut self, value: Value) -> (Source<Self::Address>, Repr) {
        let Some(index) = self.values().index_of(value) else {
            return self.constant_source(value);
        };
        let state = self.values().states[index];
        let source = match (state.reg, state.home) {
            (Some(reg), _) => {
                self.values_mut().registers.locked.insert(reg);
                Source::Reg(reg)
            }
            (None, Home::Address) => Source::Address(self.local(state.offset)),
            (None, home) => {
                debug_assert!(home != Home::Nowhere);
                Source::Memory(self.local(state.offset))
            }
        };
        (source, state.repr)
    }

    /// The value in a register that must not be changed.
    #[inline]
    fn reg(&mut self, value: Value) -> Reg {
        let (source, repr) = self.source(value);
        if let Source::Reg(reg) = source {
            return reg;
        }
        let reg = self.fresh(repr.class);
        self.move_to_reg(reg, source, repr);
        if let (Source::Memory(_), Some(index)) = (source, self.values().index_of(value)) {
            self.values_mut().occupy(reg, index);
        }
        reg
    }

    /// Whether this instruction makes the last use of a value that is in a register.
    #[inline]
    fn dies_in_register(&self, value: Value) -> bool {
        self.values().index_of(value).is_some_and(|index| {
            let state = &self.values().states[index];
            state.uses == 1 && state.reg.is_some()
        })
    }

    /// The value in a register that the instruction may change. If the value dies, it cannot be
    /// asked for again.
    #[inline]
    fn take(&mut self, value: Value) -> Reg {
        let dies = self.dies_in_register(value);
        match self.source(value) {
            (Source::Reg(reg), _) if dies => {
                self.values_mut().vacate(reg);
                reg
            }
            (source, repr) => {
                let reg = self.fresh(repr.class);
                self.move_to_reg(reg, source, repr);
                reg
            }
        }
    }

    /// A register for a result that is written after `operand` is read: the operand's own, if it
    /// dies.
    #[inline]
    fn reuse_or_fresh(&mut self, operand: Value, class: Class) -> Reg {
        if self.dies_in_register(operand) && self.repr_of(operand).class == class {
            self.take(operand)
        } else {
            self.fresh(class)
        }
    }

    /// The value in memory that must not be changed. Up to 32 bytes past its end can be read.
    fn image(&mut self, value: Value) -> Self::Address {
        match (self.source(value), self.values().index_of(value)) {
            ((Source::Memory(mem), _), _) => mem,
            ((Source::Reg(reg), _), Some(index)) => {
                self.spill(reg);
                self.local(self.values().states[index].offset)
            }
            ((source, repr), _) => {
                let slot = self.temporary_slot(repr);
                self.move_to_memory(slot, source, repr);
                slot
            }
        }
    }

    /// Makes the result a slot that starts with the bits of a value: the value's own slot, if it
    /// dies.
    fn define_copy(&mut self, inst: InstId, value: Value) -> Self::Address {
        let repr = self.result_repr(inst);
        let (source, from) = self.source(value);
        let values = self.values_mut();
        if let Some(state) = values
            .index_of(value)
            .map(|index| &mut values.states[index])
            && state.uses == 1
            && state.local
            && state.home == Home::Slot
            && !values.slots.frozen
            && from.slot_bytes() == repr.slot_bytes()
        {
            state.home = Home::Borrowed;
            let offset = state.offset;
            self.define_at(inst.index(), repr, Home::Slot, offset);
            return self.local(offset);
        }
        let slot = self.define_slot(inst);
        self.move_to_memory(
            slot,
            source,
            if from.class == Class::Memory {
                Repr {
                    bits: from.bits.min(repr.bits),
                    ..from
                }
            } else {
                from
            },
        );
        slot
    }

    /// Makes the result a new slot, for the instruction to fill.
    fn define_slot(&mut self, inst: InstId) -> Self::Address {
        let repr = self.result_repr(inst);
        let offset = self.new_slot(repr);
        self.define_at(inst.index(), repr, Home::Slot, offset);
        self.local(offset)
    }

    #[inline]
    fn define_at(&mut self, index: usize, repr: Repr, home: Home, offset: i32) {
        let state = &mut self.values_mut().states[index];
        state.repr = repr;
        state.home = home;
        state.offset = offset;
        if state.uses == 0 && home == Home::Slot {
            self.values_mut()
                .slots
                .freeing
                .push((offset, repr.slot_bytes()));
        }
    }

    /// Makes the result a register that holds no other value.
    #[inline]
    fn define(&mut self, inst: InstId, reg: Reg) {
        self.define_in(inst.index(), self.result_repr(inst), reg);
    }

    #[inline]
    fn define_in(&mut self, index: usize, repr: Repr, reg: Reg) {
        debug_assert!(
            Self::GENERAL
                .union(Self::VECTOR)
                .without(self.values().registers.occupied)
                .contains(reg)
        );
        self.note_defined(repr);
        self.values_mut().states[index].repr = repr;
        if self.values().states[index].uses > 0 {
            self.values_mut().occupy(reg, index);
        }
    }

    /// Happens once for each instruction: when it ends, or earlier if it is about to spill what
    /// survives it.
    #[inline(always)]
    fn release_operands(&mut self, inst: InstId) {
        let values = self.values_mut();
        if std::mem::replace(&mut values.released, true) {
            return;
        }
        let body = values.body;
        match body[inst].op {
            Op::Load { ptr, .. } => values.release(ptr),
            Op::Store { value, ptr, .. } => {
                values.release(value);
                values.release(ptr);
            }
            Op::Br(_) => {}
            _ => body.for_each_operand(inst, |value| values.release(value)),
        }
    }

    /// Releases the operands, and spills what is needed after the instruction.
    fn spill_survivors(&mut self, inst: InstId) {
        self.release_operands(inst);
        self.spill_all();
    }
}
