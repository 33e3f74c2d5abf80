//! Where constants come from, and moves that happen at once.

use super::emit::Emit;
use super::values::{Home, Source};
use crate::abi::{Extension, Piece};
use crate::data::{Base, Linear};
use crate::pool::PoolAddress;
use crate::repr::{Class, Repr};
use crate::{Reg, RegSet};
use irmill_ir::{InstId, Value};

/// One of several moves into registers that happen at once.
#[derive(Clone, Copy)]
pub struct Move<A> {
    pub to: Reg,
    pub from: Source<A>,
    pub repr: Repr,
    pub extension: Extension,
}

pub trait Moves<'a>: Emit<'a> {
    #[inline]
    fn constant(&mut self, value: Value) -> (Source<Self::Address>, Repr) {
        match (value.as_small_int(), value.as_global()) {
            (Some((ty, small)), _) => (Source::Int(small), self.repr_of_type(ty)),
            (_, Some(id)) => (self.symbol(Base::Global(id), 0), self.repr_of(value)),
            _ if value == Value::NULL => (Source::Int(0), Repr::POINTER),
            _ => (self.rare_constant(value), self.repr_of(value)),
        }
    }

    #[inline]
    fn symbol(&mut self, base: Base, offset: i32) -> Source<Self::Address> {
        let (flow, _, output) = self.parts();
        let target = flow.compiler.target(base, &mut output.unit);
        if flow.compiler.is_direct(base) {
            Source::Address(Self::at_symbol(target, offset))
        } else {
            Source::Table(target, offset)
        }
    }

    fn rare_constant(&mut self, value: Value) -> Source<Self::Address> {
        let compiler = self.flow().compiler;
        let cx = &compiler.module.cx;
        match compiler.linear(value) {
            _ if cx.is_undef_or_poison(value) => return Source::Undefined,
            Some(Linear {
                plus: Some(base),
                constant,
                ..
            }) => return self.symbol(base, constant as i32),
            Some(Linear { constant, .. }) => return Source::Int(constant),
            None if cx.is_zero(value) => return Source::Int(0),
            None => {}
        }
        if let Some(&mem) = self.parts().2.pool.known.get(&value) {
            return Source::Memory(mem);
        }
        let bytes = compiler.bytes_of(value, self.repr_of(value).slot_bytes());
        if let Ok(word) = bytes[..].try_into() {
            return Source::Int(i64::from_le_bytes(word));
        }
        let mem = self.parts().2.pool.vector(&bytes);
        self.parts().2.pool.known.insert(value, mem);
        Source::Memory(mem)
    }

    fn perform(&mut self, mut moves: &mut [Move<Self::Address>]) {
        while !moves.is_empty() {
            let mut needed = RegSet::EMPTY;
            for entry in moves.iter() {
                if let Source::Reg(reg) = entry.from
                    && reg != entry.to
                {
                    needed.insert(reg);
                }
            }
            let mut waiting = 0;
            for index in 0..moves.len() {
                let entry = moves[index];
                if needed.contains(entry.to) {
                    moves[waiting] = entry;
                    waiting += 1;
                } else {
                    self.perform_one(entry);
                }
            }
            if waiting == moves.len() {
                self.break_cycle(moves);
            }
            moves = &mut moves[..waiting];
        }
    }

    /// Every destination is also a source, so the moves are cycles. An exchange settles one of
    /// them.
    fn break_cycle(&mut self, moves: &mut [Move<Self::Address>]) {
        let Move {
            to,
            from: Source::Reg(from),
            ..
        } = moves[0]
        else {
            unreachable!("a cycle is made of registers")
        };
        self.exchange(to, from);
        for entry in moves {
            if let Source::Reg(reg) = &mut entry.from {
                *reg = if *reg == to {
                    from
                } else if *reg == from {
                    to
                } else {
                    *reg
                };
            }
        }
    }

    /// Makes the result the low bits of a value, or the value with arbitrary bits above it.
    fn reinterpret(&mut self, inst: InstId, value: Value) {
        let to = self.result_repr(inst);
        let (source, from) = self.source(value);
        if let Source::Address(address) = source
            && let Some(offset) = self.frame_offset(&address)
            && to == Repr::POINTER
        {
            return self.define_at(inst.index(), to, Home::Address, offset);
        }
        // The limbs of a wide variable are read from the variable.
        let is_borrowed = |def: InstId| self.values().states[def.index()].home == Home::Borrowed;
        if let Source::Memory(address) = source
            && (from.class, to.class) == (Class::Memory, Class::Vector)
            && value.as_inst().is_some_and(is_borrowed)
            && self.values().states[inst.index()].undisturbed
            && let Some(offset) = self.frame_offset(&address)
        {
            return self.define_at(inst.index(), to, Home::Borrowed, offset);
        }
        match source {
            _ if to.class == Class::Memory
                || (from.class, to.class) == (Class::Memory, Class::Vector) =>
            {
                _ = self.define_copy(inst, value)
            }
            _ if to.class == from.class => {
                let reg = self.take(value);
                self.define_in(inst.index(), to, reg);
            }
            _ => {
                let reg = self.fresh(to.class);
                self.move_to_reg(reg, source, to);
                self.define_in(inst.index(), to, reg);
            }
        }
    }

    /// Performs the pending moves as if all read before any wrote. This may change the flags.
    fn perform_moves(&mut self) {
        let mut moves = std::mem::take(self.pending_moves());
        // Vector registers go first, since making one may need a scratch register that is also a
        // destination.
        if moves.iter().any(|entry| entry.to.is_vector()) {
            moves.sort_by_key(|entry| !entry.to.is_vector());
        }
        let vectors = moves.partition_point(|entry| entry.to.is_vector());
        let (vector, general) = moves.split_at_mut(vectors);
        self.perform(vector);
        self.perform(general);
        moves.clear();
        *self.pending_moves() = moves;
    }

    /// Where a piece of an argument or a result is.
    #[inline]
    fn piece_source(&mut self, piece: &Piece, value: Value) -> Source<Self::Address> {
        match self.source(value).0 {
            source if piece.whole => source,
            source @ (Source::Undefined | Source::Int(0)) => source,
            _ => Source::Memory(self.image(value).plus(piece.offset as i32)),
        }
    }
}

impl<'a, E: Emit<'a>> Moves<'a> for E {}
