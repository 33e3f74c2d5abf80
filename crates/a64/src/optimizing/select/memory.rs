//! Loads and stores.

use super::*;
use crate::Shift;
use crate::forms::*;
use irmill_codegen::repr::low_bits;
use irmill_codegen::tier::is_ordered;
use irmill_ir::{Access, AtomicOrdering};

impl Selector<'_> {
    /// Reads exactly the bytes of a part.
    #[inline]
    pub fn load_part(&mut self, from: Operand, repr: Repr) -> Var {
        let is_vector = repr.class == Class::Vector;
        let bytes = repr.bytes();
        if bytes.is_power_of_two() {
            let from = self.reachable(from, repr.size());
            let var = self.define(
                repr.class,
                repr.size(),
                Inst::load(Form::load(is_vector, repr.size()), repr.size(), from),
            );
            return self.bounded(var, (8 * bytes).min(64));
        }
        if is_vector && bytes < 8 {
            let bits = self.load_part(from, Repr::general(repr.bits));
            return self.in_class(bits, repr);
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
        if is_vector {
            return self.join_words(low, high);
        }
        let whole = Ops(self).op(ORR.shifted(Shift::Lsl, 8 * first), Size::S64, low, high);
        self.bounded(whole, 8 * bytes)
    }

    /// Writes exactly the bytes of a part. The spare bits of the last are cleared, as LLVM's code
    /// expects.
    #[inline]
    pub fn store_part(&mut self, to: Operand, mut var: Var, repr: Repr) {
        let is_vector = repr.class == Class::Vector;
        let bytes = repr.bytes();
        if !repr.bits.is_multiple_of(8) {
            var = self.zero_extend(var, repr.bits);
        }
        let first = Size::within(bytes);
        let place = self.reachable(to, first);
        let is_zero = !is_vector
            && self
                .info(var)
                .constant
                .is_some_and(|number| self.function.constants[number as usize] == Constant::Int(0));
        self.push(Inst::store(
            place,
            if is_zero { ZERO_VAR } else { var },
            is_vector,
            first,
        ));
        if bytes > first.bytes() {
            let rest = if is_vector {
                self.shift_down(var, first.bytes())
            } else {
                self.shift_by(BinaryOp::LShr, Size::S64, var, first.bits())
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

    pub fn write_number(&mut self, to: Operand, number: i64, size: Size) {
        let bits = number as u64 & low_bits(size.bits().min(64));
        let (var, is_vector) = match size {
            Size::S128 => (self.constant(Constant::ZEROS, Class::Vector, size), true),
            _ if bits == 0 => (ZERO_VAR, false),
            _ => (self.int(bits), false),
        };
        let to = self.reachable(to, size);
        self.push(Inst::store(to, var, is_vector, size));
    }

    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) -> Held {
        if access.ordering > AtomicOrdering::Monotonic {
            let repr = self.types.repr(self.body[inst].ty);
            return Ops(self)
                .load_acquiring(pointer, repr, access.ordering)
                .into();
        }
        let from = self.address(pointer);
        let first = self.function.insts.len();
        let held = self.load_from(from, inst, access);
        self.keep_order(first, inst, access);
        held
    }

    pub fn store(&mut self, inst: InstId, value: Value, pointer: Value, access: Access) -> Held {
        if access.ordering > AtomicOrdering::Monotonic {
            Ops(self).store_releasing(pointer, value);
            return Held::Nothing;
        }
        let to = self.address(pointer);
        let first = self.function.insts.len();
        self.write_parts(to, value);
        self.keep_order(first, inst, access);
        Held::Nothing
    }

    /// Marks the accesses from a position on, if they stand for a volatile or atomic one.
    fn keep_order(&mut self, first: usize, inst: InstId, access: Access) {
        if is_ordered(&self.body[inst], access) {
            for inst in &mut self.function.insts[first..] {
                if matches!(inst.kind, Kind::Load | Kind::Store) {
                    inst.traits |= traits::ORDERED;
                }
            }
        }
    }
}
