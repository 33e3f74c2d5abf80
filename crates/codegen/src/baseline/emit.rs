//! What the shared parts of the baseline tier ask of a target's emitter, beyond moves.

use super::control::Flow;
use super::moves::Move;
use super::values::Tracker;
use crate::abi::Piece;
use crate::output::Output;
use crate::{CodeBuffer, Reg, Result, Size};
use irmill_ir::{InstId, IntPredicate};
use irmill_object::{Label, Target};

pub type JumpOf<'a, E> = <<E as Emit<'a>>::Code as CodeBuffer>::Jump;

pub trait Emit<'a>: Tracker<'a> {
    type Code: CodeBuffer;

    fn flow(&self) -> &Flow<'a>;

    fn parts(&mut self) -> (&mut Flow<'a>, &mut Self::Code, &mut Output<Self::Address>);

    /// Emits an instruction that is native and not skipped.
    fn emit(&mut self, inst: InstId) -> Result<()>;

    /// Unlocks all registers but those that the last instruction has left to the next.
    fn unlock_registers(&mut self);

    /// Lets an indirect jump arrive here.
    fn mark_jump_target(&mut self);

    fn jump_on_key(
        &mut self,
        key: Reg,
        size: Size,
        predicate: IntPredicate,
        number: u64,
        to: Label,
    );

    fn has_jump_tables(&self) -> bool;

    /// The cases are sorted. The key's register may change.
    fn jump_table(&mut self, key: Reg, size: Size, cases: &[(u64, Label)], default: Label);

    /// The memory at a distance from a symbol that the program counter reaches.
    fn at_symbol(target: Target, offset: i32) -> Self::Address;

    /// The offset in the frame of memory that is there.
    fn frame_offset(&self, address: &Self::Address) -> Option<i32>;

    /// The moves that the call or return being emitted has gathered.
    fn pending_moves(&mut self) -> &mut Vec<Move<Self::Address>>;

    fn perform_one(&mut self, entry: Move<Self::Address>);

    /// The pieces of the result of the call that is being emitted.
    fn callee_results(&self) -> &[Piece];

    /// Stores a piece that has just arrived into the slot of its value.
    fn store_piece(&mut self, slot: Self::Address, piece: Piece);

    /// Swaps two registers of one class.
    fn exchange(&mut self, a: Reg, b: Reg);

    #[inline(always)]
    fn flow_mut(&mut self) -> &mut Flow<'a> {
        self.parts().0
    }

    #[inline(always)]
    fn code<'s>(&'s mut self) -> &'s mut Self::Code
    where
        'a: 's,
    {
        self.parts().1
    }
}
