//! Addresses. A `getelementptr` emits nothing for as long as its users can put it in their memory
//! operands.
//!
//! An operand is a register, a slot or a symbol with a displacement, or else a register with an index
//! and no displacement. The emitter reaches any displacement.

use super::*;
use crate::Extend;
use crate::abi::Extension;
use irmill_codegen::data::FARTHEST_FROM_SYMBOL;
use irmill_codegen::pool::POOL;
use irmill_ir::GepStep;
use irmill_object::Target;

const MOST_RECENT_SUMS: usize = 4;

fn extend_of(extension: Extension) -> Extend {
    match extension {
        Extension::None => Extend::Uxtx,
        Extension::Zero => Extend::Uxtw,
        Extension::Sign => Extend::Sxtw,
    }
}

impl Selector<'_> {
    /// The memory that a pointer points at.
    pub fn address(&mut self, pointer: Value) -> Operand {
        if self.repr_of(pointer).bits != 64 {
            self.decline("it has a narrow pointer");
        }
        match self.held(pointer) {
            Held::Address(place) => place,
            _ => Operand::at(self.var(pointer)),
        }
    }

    /// Likewise, for several accesses: without an index or a symbol.
    pub fn plain_address(&mut self, pointer: Value) -> Operand {
        let place = self.address(pointer);
        match place.anchor {
            Anchor::Symbol(..) => self.based(place),
            _ => self.without_index(place),
        }
    }

    /// The same place as a variable and a displacement. A symbol's own address is shared best.
    fn based(&mut self, place: Operand) -> Operand {
        let disp = if place.is_in_frame() { 0 } else { place.disp };
        Operand::at(self.address_var(place.offset(-disp))).offset(disp)
    }

    fn without_index(&mut self, place: Operand) -> Operand {
        if place.index == Var::NONE {
            place
        } else {
            self.based(place)
        }
    }

    /// The same place in a form that an access of this size has.
    #[inline]
    pub fn reachable(&mut self, place: Operand, size: Size) -> Operand {
        let is_fit = match place.anchor {
            _ if place.index != Var::NONE => {
                place.disp == 0 && (place.shift == 0 || place.shift == size as u8)
            }
            Anchor::Symbol(_, target) => {
                self.is_aligned(target, size) && self.loops.innermost(self.block).is_none()
            }
            _ => true,
        };
        if is_fit { place } else { self.based(place) }
    }

    fn is_aligned(&self, target: Target, size: Size) -> bool {
        match target {
            Target::Symbol(index) => {
                let global = &self.compiler.module[GlobalId::from_index(index as usize)];
                size == Size::S8
                    || global.as_variable().is_some()
                        && global
                            .align
                            .is_some_and(|align| align.bytes() >= size.bytes().into())
            }
            _ => target == POOL,
        }
    }

    pub fn address_var(&mut self, place: Operand) -> Var {
        if place.is_constant() {
            return self.constant(Constant::Address(place), Class::General, Size::S64);
        }
        let sum = Operand { disp: 0, ..place };
        let known = self
            .own_tables
            .sums
            .iter()
            .find(|known| known.0 == sum)
            .map(|known| known.1);
        let base = match known {
            _ if place.index == Var::NONE => place.base,
            Some(var) => var,
            None => {
                let var = Ops(self).add_scaled(
                    place.base,
                    place.index,
                    extend_of(place.extension),
                    1 << place.shift,
                );
                if self.own_tables.sums.len() == MOST_RECENT_SUMS {
                    self.own_tables.sums.remove(0);
                }
                self.own_tables.sums.push((sum, var));
                var
            }
        };
        Ops(self).add_number(base, Size::S64, place.disp.into())
    }

    /// An address with an index is only ever accessed, so none comes here.
    pub fn assign_address(&mut self, to: Var, place: Operand) {
        let right = self.without_index(place);
        self.push(Inst {
            to,
            right,
            ..Inst::new(Kind::Address)
        });
    }

    pub fn gep(&mut self, inst: InstId, source: Type, base: Value, indices: &[Value]) -> Held {
        let mut place = self.address(base);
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
        place = if offset.wrapping_add(place.disp.into()).unsigned_abs() < FARTHEST_FROM_SYMBOL {
            place.offset(offset as i32)
        } else {
            let near = self.address_var(place);
            Operand::at(Ops(self).add_number(near, Size::S64, offset))
        };
        if place.disp != 0 {
            place = self.without_index(place);
        }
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

    /// Moves what it can of the index's own arithmetic into the scale and the offset.
    fn add_index(
        &mut self,
        place: Operand,
        index: Value,
        stride: i64,
        offset: &mut i64,
    ) -> Operand {
        let (mut index, mut stride) = self.peel_index(index, stride, offset);
        if let Some(Op::Binary {
            op: BinaryOp::Sub,
            lhs,
            rhs,
        }) = self.tree(index)
            && self.number(lhs) == Some(0)
            && self.type_of(index) == Type::I64
        {
            (index, stride) = (rhs, stride.wrapping_neg());
        }
        let (index, extend) = Ops(self).index(index);
        let place = match place.anchor {
            Anchor::Symbol(..) => Operand::at(self.address_var(place)),
            _ => self.based(place),
        };
        if !matches!(stride, 1 | 2 | 4 | 8 | 16) {
            return Operand {
                base: Ops(self).add_scaled(place.base, index, extend, stride),
                ..place
            };
        }
        let extension = match extend {
            Extend::Uxtw => Extension::Zero,
            Extend::Sxtw => Extension::Sign,
            _ => Extension::None,
        };
        Operand {
            extension,
            ..place.indexed(index, stride.ilog2() as u8)
        }
    }
}
