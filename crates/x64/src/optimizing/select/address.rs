//! Addresses. A `getelementptr` emits nothing for as long as its users can put it in their memory
//! operands.

use super::Selector;
use crate::Size;
use crate::forms::*;
use crate::optimizing::machine::{Anchor, Constant, Operand, Var};
use crate::types::{Class, segment_of};
use irmill_codegen::data::FARTHEST_FROM_SYMBOL;
use irmill_codegen::optimizing::select::*;
use irmill_ir::{GepStep, InstId, Type, Value};

/// Leaves room in a displacement for the frame, and for the offsets within a value.
const FARTHEST_DISPLACEMENT: u64 = 1 << 29;

impl Selector<'_> {
    /// The memory that a pointer points at.
    pub fn address(&mut self, pointer: Value) -> Operand {
        let anchor = match segment_of(self.type_of(pointer)) {
            Some(segment) => Anchor::Space(segment as u8),
            None if self.repr_of(pointer).bits == 64 => return self.flat_address(pointer),
            None => {
                self.decline("it has a narrow pointer");
                Anchor::Zero
            }
        };
        Operand {
            anchor,
            ..Operand::at(self.var(pointer))
        }
    }

    fn flat_address(&mut self, pointer: Value) -> Operand {
        match self.held(pointer) {
            Held::Address(place) => place,
            _ => Operand::at(self.var(pointer)),
        }
    }

    pub fn address_var(&mut self, place: Operand) -> Var {
        match place {
            Operand {
                anchor: Anchor::Zero,
                index: Var::NONE,
                disp: 0,
                base,
                ..
            } if base != Var::NONE => base,
            Operand {
                anchor: Anchor::Zero,
                index: Var::NONE,
                base,
                ..
            } if base.is_virtual() => self.modify(ADD_IMM, Size::S64, base, place.disp),
            Operand {
                anchor: Anchor::Zero,
                shift: 0,
                disp: 0,
                base,
                index,
                ..
            } if base.is_virtual() => self.combine(ADD, Size::S64, base, index),
            _ if place.is_constant() => {
                self.constant(Constant::Address(place), Class::General, Size::S64)
            }
            _ => self.produce(LEA, Size::S64, place),
        }
    }

    pub fn gep(&mut self, inst: InstId, source: Type, base: Value, indices: &[Value]) -> Held {
        if self.repr_of(base).bits != 64 {
            return self.decline("it has a narrow pointer");
        }
        let mut place = self.flat_address(base);
        let mut offset = 0i64;
        for step in self.types.layout.gep_steps(source, indices) {
            match step {
                GepStep::Field(bytes) => offset = offset.wrapping_add(bytes as i64),
                GepStep::Scaled { stride: 0, .. } => {}
                GepStep::Scaled { index, stride } => match self.number(index) {
                    Some(number) => {
                        offset = offset.wrapping_add(number.wrapping_mul(stride as i64))
                    }
                    None => place = self.add_index(place, index, stride as i64, &mut offset),
                },
            }
        }
        let limit = if matches!(place.anchor, Anchor::Symbol(..)) {
            FARTHEST_FROM_SYMBOL
        } else {
            FARTHEST_DISPLACEMENT
        };
        place = if offset.wrapping_add(place.disp.into()).unsigned_abs() < limit {
            place.offset(offset as i32)
        } else {
            let far = self.int(offset as u64);
            self.with_index(place, far, 0)
        };
        let usage = self.plan.usages[inst.index()];
        let stays_open = match place.index {
            Var::NONE => place.is_constant() || usage.is_only_addressed_or_passed(),
            _ => usage.is_only_addressed(),
        };
        if stays_open {
            Held::Address(place)
        } else {
            self.address_var(place).into()
        }
    }

    fn with_index(&mut self, place: Operand, index: Var, shift: u8) -> Operand {
        if matches!(place.anchor, Anchor::Symbol(..)) || place.index != Var::NONE {
            return Operand::at(self.address_var(Operand { disp: 0, ..place }))
                .offset(place.disp)
                .indexed(index, shift);
        }
        place.indexed(index, shift)
    }

    /// Moves what it can of the index's own arithmetic into the scale and the offset.
    fn add_index(
        &mut self,
        place: Operand,
        index: Value,
        stride: i64,
        offset: &mut i64,
    ) -> Operand {
        let (index, stride) = self.peel_index(index, stride, offset);
        let shift = stride.trailing_zeros().min(3);
        let index = self.extended(index, true, Size::S64);
        let (shift, factor) = if matches!(stride >> shift, 1 | 3 | 5 | 9) {
            (shift, stride >> shift)
        } else {
            (0, stride)
        };
        // Arrays of one element size are often indexed alike.
        let known = self
            .own_tables
            .scaled
            .iter()
            .rev()
            .take(4)
            .find(|known| known.0 == (index, factor));
        let scaled = known
            .map(|known| known.1)
            .unwrap_or_else(|| self.multiply_by(index, Size::S64, factor));
        if factor != 1 {
            self.own_tables.scaled.push(((index, factor), scaled));
        }
        self.with_index(place, scaled, shift as u8)
    }

    /// A value as a register or memory, of which `size` bytes are read.
    pub fn operand(&mut self, value: Value, size: Size) -> Operand {
        match self.foldable_load(value, size.bytes()) {
            Some(pointer) => self.address(pointer),
            None => match self.held(value) {
                Held::Unchanging(place) if self.loops.innermost(self.block).is_none() => place,
                held => self.materialize(held, self.repr_of(value)).into(),
            },
        }
    }
}
