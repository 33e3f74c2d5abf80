//! Constants. One that a short instruction makes is made again at each use. Any other is made
//! before the loops around its use, or else shared with the latest uses in the same stretch of
//! code.

use super::*;
use crate::data::{Base, Linear};

const MOST_RECENT_CONSTANTS: usize = 6;

const MOST_LOOPS_LEFT: usize = 3;

impl<I: Instruction> State<'_, I> {
    #[inline]
    pub fn number(&self, value: Value) -> Option<i64> {
        self.types.number(value)
    }

    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.number(value)?.try_into().ok()
    }

    /// A place in the pool that can be read as a whole register.
    pub fn pooled(&mut self, bytes: &[u8]) -> Operand {
        if let Some(&place) = self.tables.pooled.get(bytes) {
            return place;
        }
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().next_power_of_two(), 0);
        let place = self.output.pool.vector(&padded).into();
        self.tables.pooled.insert(bytes.to_vec(), place);
        place
    }

    fn symbol(&mut self, base: Base, offset: i32) -> Held {
        let target = self.compiler.target(base, &mut self.output.unit);

        let entry = Operand::symbol(I::TABLE_ENTRY, target);
        match offset {
            _ if self.compiler.is_direct(base) => {
                Held::Address(Operand::symbol(I::DIRECT_SYMBOL, target).offset(offset))
            }
            0 => self
                .constant(Constant::Load(entry), Class::General, Size::S64)
                .into(),
            _ => Held::Address(
                Operand::at(self.constant(Constant::Load(entry), Class::General, Size::S64))
                    .offset(offset),
            ),
        }
    }

    /// The block before the loops around the current one at whose end a constant is made much less
    /// often.
    fn place_before_loops(&self) -> Option<Block> {
        let mut best = None;
        let mut inside = self.loops.innermost(self.block);
        let mut limit = self.frequencies.of(self.block) / 2.0;
        for _ in 0..MOST_LOOPS_LEFT {
            let Some(id) = inside else { break };
            let above = self.dominators.parent(self.loops[id].header)?;
            if self.frequencies.of(above) < limit {
                (best, limit) = (Some(above), self.frequencies.of(above) / 2.0);
            }
            inside = self.loops[id].parent;
        }
        best
    }

    pub fn constant_inst(&mut self, constant: Constant, to: Var, size: Size) -> I {
        self.function.constants.push(constant);
        I::constant(to, self.function.constants.len() as u32 - 1, size)
    }

    /// A variable with a constant. One that takes a long instruction is made outside loops, and
    /// shared.
    pub fn constant(&mut self, constant: Constant, class: Class, size: Size) -> Var {
        let is_cheap = I::is_cheap(constant);
        let above = if is_cheap {
            None
        } else {
            self.place_before_loops()
        };
        let known = match above {
            Some(above) => self
                .tables
                .invariants
                .get(&(above, constant, size))
                .copied(),
            None if is_cheap => None,
            None => self
                .tables
                .recent
                .iter()
                .find(|&&(key, _)| key == (constant, size))
                .map(|&(_, var)| var),
        };
        if let Some(var) = known.filter(|&var| self.info(var).class == class) {
            return var;
        }
        let var = self.new_var(class, size);
        let inst = self.constant_inst(constant, var, size);
        self.function.vars[var.index()].constant = Some(self.function.constants.len() as u32 - 1);
        if let Some(above) = above {
            self.tables.invariants.insert((above, constant, size), var);
            self.hoisted.push((self.tables.exits[above.index()], inst));
        } else {
            if self.tables.recent.len() == MOST_RECENT_CONSTANTS {
                self.tables.recent.remove(0);
            }
            if !is_cheap {
                self.tables.recent.push(((constant, size), var));
            }
            self.push(inst);
        }
        if let Constant::Int(value) = constant {
            self.bounded(var, 64 - value.leading_zeros())
        } else {
            var
        }
    }

    /// The result of `llvm.eh.typeid.for`.
    pub fn type_number(&mut self, description: Value) -> Held {
        let target = self.compiler.symbol_of(description, &mut self.output.unit);
        Held::Int(self.output.exceptions.type_number(target).into())
    }

    pub fn int(&mut self, value: u64) -> Var {
        self.constant(
            Constant::Int(value),
            Class::General,
            if value >> 32 == 0 {
                Size::S32
            } else {
                Size::S64
            },
        )
    }
}

/// Holds the constants of the IR.
pub trait Constants<'a>: Select<'a> {
    fn held_constant(&mut self, value: Value) -> Held {
        let ty = self.type_of(value);
        let repr = self.repr_of(value);
        match self.compiler.linear(value) {
            Some(Linear {
                plus: Some(base),
                constant,
                ..
            }) => return self.symbol(base, constant as i32),
            Some(Linear { constant, .. }) if repr.class == Class::General => {
                return Held::Int(constant as u64 & low_bits(repr.bits));
            }
            _ if !ty.is_first_class() || ty == Type::METADATA || ty == Type::TOKEN => {
                return self.decline("it has a token");
            }
            _ => {}
        }
        let shape = self.shape(ty);
        let bytes = match self.declined.is_some() || self.cx.is_undef_or_poison(value) {
            true => vec![0; repr.bytes() as usize],
            false => self.compiler.bytes_of(value, repr.bytes()),
        };
        let of_part = |(offset, repr): (u32, Repr)| {
            (&bytes[offset as usize..][..repr.bytes() as usize], repr)
        };
        if let [(bytes, repr)] = shape
            .iter()
            .copied()
            .map(of_part)
            .collect::<SmallVec<[_; 1]>>()[..]
        {
            return self.held_bytes(bytes, repr);
        }
        let mut parts = Parts::new();
        for (bytes, repr) in shape.into_iter().map(of_part) {
            let held = self.held_bytes(bytes, repr);
            parts.push(self.materialize(held, repr));
        }
        self.hold(&parts)
    }

    fn held_bytes(&mut self, bytes: &[u8], repr: Repr) -> Held {
        if repr.class == Class::General {
            Held::Int(
                bytes
                    .iter()
                    .rev()
                    .fold(0, |all, &byte| all << 8 | u64::from(byte)),
            )
        } else if let Some(splat) = self.splat_constant(bytes, repr) {
            self.constant(splat, Class::Vector, Self::splat_size(repr))
                .into()
        } else {
            Held::Unchanging(self.pooled(bytes))
        }
    }
}

impl<'a, S: Select<'a>> Constants<'a> for S {}
