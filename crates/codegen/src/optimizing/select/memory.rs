//! Slots, and loads and stores of values in several parts.

use super::*;
use crate::tier::is_ordered;

const LARGEST_VARIABLE: u64 = 1 << 28;

const LARGEST_ALIGNMENT: u64 = 4096;

impl<I: Instruction> State<'_, I> {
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

    pub fn variable(&mut self, bytes: u64, align: u64) -> Operand {
        if bytes > LARGEST_VARIABLE || align > LARGEST_ALIGNMENT {
            self.decline("it has a huge variable");
        }
        self.function.needs.align = self.function.needs.align.max(align as u32);
        Operand::anchored(Anchor::Slot(
            self.function.new_slot(bytes as u32, align as u32),
        ))
    }
}

/// Moves whole values between variables and memory.
pub trait Memory<'a>: Select<'a> {
    fn store_parts(&mut self, to: Operand, parts: &[Var], ty: Type) {
        let shape = self.shape(ty);
        for (&part, (offset, repr)) in parts.iter().zip(shape) {
            self.store_part(to.offset(offset as i32), part, repr);
        }
    }

    fn load_value(&mut self, from: Operand, ty: Type) -> Held {
        let repr = self.types.repr(ty);
        if repr.class != Class::Memory {
            return self.load_part(from, repr).into();
        }
        let parts = self.load_parts(from, ty);
        self.hold(&parts)
    }

    fn load_parts(&mut self, from: Operand, ty: Type) -> Parts {
        let shape = self.shape(ty).into_iter();
        shape
            .map(|(offset, repr)| self.load_part(from.offset(offset as i32), repr))
            .collect()
    }

    fn write_parts(&mut self, to: Operand, value: Value) {
        let ty = self.type_of(value);
        let repr = self.repr_of(value);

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

    /// A load of the IR, from its address.
    fn load_from(&mut self, from: Operand, inst: InstId, access: Access) -> Held {
        let first = self.function.insts.len();
        let held = {
            let ty = self.body[inst].ty;
            self.load_value(from, ty)
        };
        if is_ordered(&self.body[inst], access) {
            for inst in self.function.insts[first..].iter_mut() {
                *inst = inst.with(traits::PINNED);
            }
        }
        held
    }
}

impl<'a, S: Select<'a>> Memory<'a> for S {}
