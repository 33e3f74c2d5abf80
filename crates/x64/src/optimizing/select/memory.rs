//! Loads and stores.

use super::Selector;
use crate::Size;
use crate::forms::*;
use crate::optimizing::machine::{Inst, Operand, Var};
use crate::scalar_forms::Arithmetic;
use crate::types::{Class, Repr};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Access, AtomicOrdering, InstId, Op, Type, Value};

impl Selector<'_> {
    /// The low bits of a variable in the class that a representation has.
    pub fn in_class(&mut self, var: Var, repr: Repr) -> Var {
        let size = repr.word().min(self.info(var).size);
        match (self.info(var).class, repr.class) {
            (Class::General, Class::Vector) => {
                self.define(Class::Vector, repr.size(), Inst::produce(MOVD, size, var))
            }
            (Class::Vector, Class::General | Class::Memory) => {
                self.define(Class::General, size, Inst::extract(MOVD_TO, size, var))
            }
            _ => var,
        }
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

    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) -> Held {
        let from = self.address(pointer);
        if self.body[inst].ty == Type::X86_FP80 {
            return self.load_extended(FLD_80, from);
        }
        self.load_from(from, inst, access)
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
        if self.type_of(value) == Type::X86_FP80 {
            return self.store_extended(to, value);
        }
        self.write_parts(to, value);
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
