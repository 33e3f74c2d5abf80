//! What the shared parts of the baseline tier ask of x86.

use super::moves::Move;
use super::values::VECTOR_SCRATCH;
use super::{Emitter, Fused};
use crate::abi::Piece;
use crate::forms::*;
use crate::scalar_forms::{Arithmetic, condition_code};
use crate::{Assembler, CodeBuffer, Label, Mem, Reg, RegSet, RelocKind, Result, Size, Target};
use irmill_codegen::baseline::control::Flow;
use irmill_codegen::baseline::emit::Emit;
use irmill_codegen::forward;
use irmill_codegen::output::Output;
use irmill_ir::{InstId, IntPredicate};

impl<'a> Emit<'a> for Emitter<'a> {
    type Code = Assembler;

    #[inline(always)]
    fn flow(&self) -> &Flow<'a> {
        &self.flow
    }

    #[inline(always)]
    fn parts(&mut self) -> (&mut Flow<'a>, &mut Assembler, &mut Output<Mem>) {
        (&mut self.flow, self.asm, &mut self.output)
    }

    #[inline(always)]
    fn emit(&mut self, inst: InstId) -> Result<()> {
        Emitter::emit(self, inst)
    }

    forward! { |this| this;
        jump_table(key: Reg, size: Size, cases: &[(u64, Label)], default: Label);
        store_piece(slot: Mem, piece: Piece);
        perform_one(entry: Move);
    }

    #[inline(always)]
    fn unlock_registers(&mut self) {
        if !matches!(self.fused, Fused::Address(_)) {
            self.values.registers.locked = RegSet::EMPTY;
        }
    }

    fn mark_jump_target(&mut self) {
        self.asm.plain(ENDBR64);
    }

    fn jump_on_key(
        &mut self,
        key: Reg,
        size: Size,
        predicate: IntPredicate,
        number: u64,
        to: Label,
    ) {
        self.with_constant(Arithmetic::COMPARE, size, key, number);
        self.asm.jump_if(condition_code(predicate), to);
    }

    fn has_jump_tables(&self) -> bool {
        self.settings.jump_tables
    }

    #[inline]
    fn at_symbol(target: Target, offset: i32) -> Mem {
        Mem::symbol(RelocKind::Pc32, target).offset(offset)
    }

    #[inline]
    fn frame_offset(&self, address: &Mem) -> Option<i32> {
        self.stack.is_local(address).then_some(address.disp)
    }

    #[inline]
    fn pending_moves(&mut self) -> &mut Vec<Move> {
        self.moves
    }

    fn callee_results(&self) -> &[Piece] {
        &self.callee.results
    }

    fn exchange(&mut self, a: Reg, b: Reg) {
        if !a.is_vector() {
            return self.asm.op(XCHG, Size::S64, a, b);
        }
        let size = if self.uses_ymm {
            Size::S256
        } else {
            Size::S128
        };
        for (to, from) in [(VECTOR_SCRATCH, a), (a, b), (b, VECTOR_SCRATCH)] {
            self.asm.vec(MOVAPS, size, to, from);
        }
    }
}
