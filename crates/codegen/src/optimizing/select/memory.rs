//! Slots, and the loads, stores and copies of values in several parts.

use super::*;
use crate::repr::cover;
use crate::tier::is_ordered;
use irmill_ir::POISON_LANE;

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
    fn copy_in_batches(
        &mut self,
        to: Operand,
        from: Operand,
        bytes: u32,
        widest: Size,
        batch: usize,
    ) {
        let steps: SmallVec<[_; 8]> = cover(bytes, widest).collect();
        for batch in steps.chunks(batch) {
            let loaded: Parts = batch
                .iter()
                .map(|&(at, size)| self.load_part(from.offset(at), Repr::of_access(size)))
                .collect();
            for (&(at, size), var) in batch.iter().zip(loaded) {
                self.store_part(to.offset(at), var, Repr::of_access(size));
            }
        }
    }

    /// Calls `memcpy`, `memmove` or `memset`, with its arguments in these registers.
    fn call_for_memory(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Value],
        [first, second, third]: [Reg; 3],
    ) {
        let to = self.sources(args[0])[0];
        let source = self.sources(args[1])[0];
        let length = match self.cx.as_u64(args[2]) {
            Some(length) => Held::Int(length),
            None => self.extended(args[2], false, Size::S64).into(),
        };
        let arguments = [
            (first, to, Repr::POINTER),
            (second, source, self.repr_of(args[1])),
            (third, length, Repr::POINTER),
        ];
        self.call_runtime(intrinsic.name(), &arguments);
    }

    /// A shuffle of vectors of any length. Lanes that no register has go through memory.
    fn shuffle_parts(&mut self, ty: Type, sources: [Value; 2], picks: &[u32]) -> Held {
        let from = self.type_of(sources[0]);
        let bytes = self.types.lane_bytes(ty);
        let count = self.cx.member_count(from) as u32;
        let length = self.types.repr(from).bytes();
        let is_used = |side: u32| {
            picks
                .iter()
                .any(|&pick| pick != POISON_LANE && pick / count == side)
        };
        let sides = [0, 1].map(|side| {
            if is_used(side) {
                self.parts(sources[side as usize])
            } else {
                Parts::new()
            }
        });
        if self.types.lanes(ty).is_none() {
            let scratch = self.scratch(2 * length + self.types.repr(ty).bytes());
            for (side, parts) in (0..).zip(&sides) {
                self.store_parts(scratch.offset(side * length as i32), parts, from);
            }
            let result = scratch.offset(2 * length as i32);
            for (lane, &pick) in (0..).zip(picks).filter(|entry| *entry.1 != POISON_LANE) {
                self.copy_memory(
                    result.offset(lane * bytes as i32),
                    scratch.offset((pick * bytes) as i32),
                    bytes,
                );
            }
            return self.load_value(result, ty);
        }
        let register = self.types.vector_bits / 8;
        let source = |byte: u32| -> Option<(Var, u8)> {
            let pick = picks[(byte / bytes) as usize];
            let at = pick % count * bytes + byte % bytes;
            Some((
                *sides
                    .get((pick / count) as usize)?
                    .get((at / register) as usize)?,
                (at % register) as u8,
            ))
        };
        let shape = self.shape(ty);
        let parts: Parts = shape
            .into_iter()
            .map(|(offset, repr)| {
                self.permute(
                    &(offset..offset + repr.bytes())
                        .map(source)
                        .collect::<Vec<_>>(),
                )
            })
            .collect();
        self.hold(&parts)
    }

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
