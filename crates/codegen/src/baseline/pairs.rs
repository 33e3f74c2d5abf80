//! Keeps a struct of two scalars out of memory where it is taken apart as soon as it is made, or
//! returned as soon as it is put together. Rust's slices, options and checked arithmetic are all
//! such pairs.

use super::emit::Emit;
use super::moves::Move;
use crate::Reg;
use crate::abi::{Extension, Piece, Place};
use irmill_ir::{Inst, InstId, Op, Type, Value};

pub trait Pairs<'a>: Emit<'a> {
    /// The next instruction, if it makes the only use of this one's result.
    #[inline]
    fn only_user(&self, inst: InstId) -> Option<&'a Inst> {
        let body = self.flow().body;
        let states = &self.values().states;
        let next = body
            .next_inst(inst)
            .filter(|next| !states[next.index()].skipped)?;
        (states[inst.index()].uses == 1).then(|| &body[next])
    }

    /// The registers of a pair that travels in two.
    fn pair_registers(&self, ty: Type, pieces: &[Piece]) -> Option<[Reg; 2]> {
        let (
            &[first, second],
            &[
                Piece {
                    place: Place::Reg(a),
                    ..
                },
                Piece {
                    place: Place::Reg(b),
                    ..
                },
            ],
        ) = (
            self.flow().compiler.module.cx.struct_of(ty)?.fields(),
            pieces,
        )
        else {
            return None;
        };
        (first.is_scalar() && second.is_scalar()).then_some([a, b])
    }

    /// The next instruction in the straight line that emits anything.
    fn following(&self, mut inst: InstId) -> Option<InstId> {
        loop {
            inst = match self.flow().body[inst].op {
                Op::Invoke { normal: to, .. } | Op::Br(to)
                    if self.flow().analysis.blocks[to.index()].continues =>
                {
                    self.flow().body.first_inst(to)?
                }
                _ => self.flow().body.next_inst(inst)?,
            };
            if !self.values().states[inst.index()].skipped || self.flow().body[inst].op.is_phi() {
                return Some(inst);
            }
        }
    }

    /// The instructions that extract each field, if they follow at once and are all the users.
    fn field_readers(&self, pair: InstId) -> Option<[Option<InstId>; 2]> {
        let mut readers = [None; 2];
        let mut at = pair;
        for _ in 0..self.values().states[pair.index()].uses {
            at = self.following(at)?;
            let Op::ExtractValue { aggregate, indices } = self.flow().body[at].op else {
                return None;
            };
            if aggregate != pair.into()
                || readers[self.flow().body[indices][0] as usize]
                    .replace(at)
                    .is_some()
            {
                return None;
            }
        }
        Some(readers)
    }

    /// Gives the readers of the fields their results, from registers that hold no other value.
    fn define_fields(&mut self, readers: [Option<InstId>; 2], registers: [Reg; 2]) {
        for (reader, reg) in readers.into_iter().zip(registers) {
            if let Some(reader) = reader {
                self.define(reader, reg);
                self.values_mut().states[reader.index()].skipped = true;
            }
        }
    }

    /// Gives a call the result that has just arrived.
    #[inline]
    fn receive_result(&mut self, inst: InstId) {
        let ty = self.flow().body[inst].ty;
        match *self.callee_results() {
            [] if ty.is_aggregate() => _ = self.define_slot(inst),
            [] => {}
            [
                Piece {
                    whole: true,
                    place: Place::Reg(reg),
                    repr,
                    ..
                },
            ] => self.define_in(inst.index(), repr, reg),
            _ => {
                if let Some(registers) = self.pair_registers(ty, self.callee_results())
                    && let Some(readers) = self.field_readers(inst)
                {
                    return self.define_fields(readers, registers);
                }
                let slot = self.define_slot(inst);
                for index in 0..self.callee_results().len() {
                    self.store_piece(slot, self.callee_results()[index]);
                }
            }
        }
    }

    /// If this `insertvalue` and the next fill a pair only to return it, the moves that stand for
    /// both. `results` gives the pieces of the function's result.
    fn pair_to_return(
        &mut self,
        inst: InstId,
        first: Value,
        indices: &[u32],
        results: impl FnOnce(&Self) -> &[Piece],
    ) -> Option<[Move<Self::Address>; 2]> {
        let body = self.flow().body;
        let user = self.only_user(inst)?;
        let Op::InsertValue {
            aggregate,
            value: second,
            indices: later,
        } = user.op
        else {
            return None;
        };
        let whole = body.next_inst(inst)?;
        let is_returned = self.only_user(whole)?.op == Op::Ret(Some(whole.into()));
        if !is_returned || aggregate != inst.into() || indices != [0] || body[later] != [1] {
            return None;
        }
        let [a, b] = self.pair_registers(user.ty, results(self))?;
        let moves = [(a, first), (b, second)].map(|(to, value)| {
            let (from, repr) = self.source(value);
            Move {
                to,
                from,
                repr,
                extension: Extension::None,
            }
        });
        self.values_mut().release(second);
        Some(moves)
    }
}

impl<'a, E: Emit<'a>> Pairs<'a> for E {}
