//! Loads and stores.

use super::Selector;
use super::values::{Held, Parts};
use crate::Size;
use crate::forms::*;
use crate::optimizing::machine::{Anchor, Inst, Operand, Var, traits};
use crate::scalar_forms::Arithmetic;
use crate::types::{Class, Repr, low_bits};
use irmill_codegen::tier::is_ordered;
use irmill_ir::{Access, AtomicOrdering, InstId, Op, Type, Value};

impl Selector<'_> {
    /// Memory for one short sequence, during which no operand may be computed.
    pub fn scratch(&mut self, bytes: u32) -> Operand {
        let slot = *self
            .entry
            .scratch
            .get_or_insert_with(|| self.function.new_slot(0, 16));
        let room = &mut self.function.slots[slot as usize].bytes;
        *room = (*room).max(bytes);
        Operand::anchored(Anchor::Slot(slot))
    }

    /// Reads exactly the bytes of a part.
    pub fn load_part(&mut self, from: Operand, repr: Repr) -> Var {
        let is_vector = repr.class == Class::Vector;
        let bytes = repr.bytes();
        if is_vector && bytes <= 8 && !matches!(bytes, 4 | 8) {
            let bits = self.load_part(from, Repr::general(repr.bits));
            return self.in_class(bits, repr);
        }
        if bytes.is_power_of_two() {
            let var = self.define(
                repr.class,
                repr.size(),
                Inst::load(Var::NONE, repr.class, from, repr.size()),
            );
            return self.bounded(var, (8 * bytes).min(64));
        }
        let first = Size::within(bytes).bytes();
        let [low, high] = [(0, first), (first, bytes - first)].map(|(at, length)| {
            self.load_part(
                from.offset(at as i32),
                Repr {
                    bits: 8 * length,
                    ..repr
                },
            )
        });
        match (is_vector, first) {
            (true, 8) => self.combine(PUNPCKLQDQ, Size::S128, low, high),
            (true, _) => self.join_halves(low, high),
            _ => {
                let raised = self.modify(SHL_IMM, Size::S64, high, 8 * first as i32);
                let whole = self.combine(OR, Size::S64, low, raised);
                self.bounded(whole, 8 * bytes)
            }
        }
    }

    /// Writes exactly the bytes of a part. The spare bits of the last are cleared, as LLVM's code
    /// expects.
    pub fn store_part(&mut self, to: Operand, mut var: Var, repr: Repr) {
        let is_vector = repr.class == Class::Vector;
        let bytes = repr.bytes();
        if is_vector && bytes <= 8 && !matches!(bytes, 4 | 8) {
            let bits = self.in_class(var, Repr::general(repr.bits));
            return self.store_part(to, bits, Repr::general(repr.bits));
        }
        if !repr.bits.is_multiple_of(8) {
            var = self.zero_extend(var, repr.bits);
        }
        let first = Size::within(bytes);
        self.push(Inst::store(to, var, repr.class, first));
        if bytes > first.bytes() {
            let rest = if is_vector {
                self.shift_down(var, first.bytes())
            } else {
                self.modify(SHR_IMM, Size::S64, var, first.bits() as i32)
            };
            self.store_part(
                to.offset(first.bytes() as i32),
                rest,
                Repr {
                    bits: 8 * bytes - first.bits(),
                    ..repr
                },
            );
        }
    }

    pub fn store_parts(&mut self, to: Operand, parts: &[Var], ty: Type) {
        let shape = self.shape(ty);
        for (&part, (offset, repr)) in parts.iter().zip(shape) {
            self.store_part(to.offset(offset as i32), part, repr);
        }
    }

    pub fn load_value(&mut self, from: Operand, ty: Type) -> Held {
        let repr = self.types.repr(ty);
        if repr.class != Class::Memory {
            return self.load_part(from, repr).into();
        }
        let parts = self.load_parts(from, ty);
        self.hold(&parts)
    }

    pub fn load_parts(&mut self, from: Operand, ty: Type) -> Parts {
        let shape = self.shape(ty).into_iter();
        shape
            .map(|(offset, repr)| self.load_part(from.offset(offset as i32), repr))
            .collect()
    }

    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) -> Held {
        let from = self.address(pointer);
        if self.body[inst].ty == Type::X86_FP80 {
            return self.load_extended(FLD_80, from);
        }
        let first = self.function.insts.len();
        let held = self.load_value(from, self.body[inst].ty);
        if is_ordered(&self.body[inst], access) {
            for inst in self.function.insts[first..].iter_mut() {
                inst.traits |= traits::PINNED;
            }
        }
        held
    }

    pub fn store(&mut self, value: Value, pointer: Value, access: Access) -> Held {
        if access.ordering == AtomicOrdering::SeqCst {
            let var = self.var(value);
            let to = self.address(pointer);
            self.exchange(XCHG, self.repr_of(value).size(), var, to);
        } else if !self.update_in_place(value, pointer) {
            let to = self.address(pointer);
            self.write(to, value);
        }
        Held::Nothing
    }

    pub fn write(&mut self, to: Operand, value: Value) {
        let ty = self.type_of(value);
        let repr = self.repr_of(value);
        if ty == Type::X86_FP80 {
            return self.store_extended(to, value);
        }
        let number = (value.is_constant() && repr.fills_access())
            .then(|| self.compiler.linear(value))
            .flatten();
        match number
            .filter(|number| number.plus.is_none())
            .map(|number| number.constant)
        {
            Some(number) => self.write_number(
                to,
                if repr.is_exact() {
                    number
                } else {
                    number & low_bits(repr.bits) as i64
                },
                repr.size(),
            ),
            None if repr.class != Class::Memory => {
                let var = self.var(value);
                self.store_part(to, var, repr);
            }
            None => {
                let parts = self.parts(value);
                self.store_parts(to, &parts, ty);
            }
        }
    }

    pub fn write_number(&mut self, to: Operand, number: i64, size: Size) {
        if size < Size::S64 || i32::try_from(number).is_ok() {
            return self.effect(MOV_IMM, size, Var::NONE, to, number as i32);
        }
        let var = self.int(number as u64);
        self.push(Inst::store(to, var, Class::General, size));
    }

    /// Emits a store of an operation on a load from the same place as one instruction.
    fn update_in_place(&mut self, value: Value, pointer: Value) -> bool {
        let Some(Op::Binary { op, lhs, rhs }) = self.tree(value) else {
            return false;
        };
        let repr = self.repr_of(value);
        let is_old =
            |value| matches!(self.tree(value), Some(Op::Load { ptr, .. }) if ptr == pointer);
        let Some(forms) = Arithmetic::of(op) else {
            return false;
        };
        if !repr.is_exact() || !self.type_of(value).is_int() {
            return false;
        }
        let other = match (is_old(lhs), is_old(rhs) && op.is_commutative()) {
            (true, _) => rhs,
            (_, true) => lhs,
            _ => return false,
        };
        let (form, source, imm) = match self.immediate(other) {
            Some(imm) => (forms.with_immediate, Var::NONE, imm),
            None => (forms.to_memory, self.var(other), 0),
        };
        let place = self.address(pointer);
        self.effect(form, repr.size(), source, place, imm);
        true
    }
}
