//! Calls, returns and exceptions.
//!
//! A call goes in steps, so that none destroys what a later one needs: arguments on the stack are
//! stored, the sources of the others are noted, the values that outlive the call are spilled, and
//! then all registers are loaded at once. An indirect callee is one more of those moves.

use super::Emitter;
use super::exit::TailCall;
use super::moves::{Move, Source};
use super::values::SCRATCH;
use crate::abi::{
    self, Caller, Extension, HIDDEN_RESULT, Piece, Place, SWIFT_ERROR_REG, WIN64_HOME_BYTES,
};
use crate::forms::*;
use crate::frame::FIRST_ARGUMENT;
use crate::registers::*;
use crate::scalar_forms::NO_TRACK;
use crate::types::{Class, Repr};
use crate::{Mem, Reg, RegSet, Size, Target};
use crate::{Result, unsupported};
use irmill_codegen::baseline::prelude::*;

use irmill_codegen::policy;
use irmill_codegen::symbols::Callee;
use irmill_ir::{AttrKind, Block, Call, Const, Convention, InstId, Op, TailKind, Value};

use std::borrow::Cow;

/// The slots that hold a `swifterror` argument, and what it pointed at before the call.
#[derive(Clone, Copy)]
struct SwiftError {
    pointer: Mem,
    value: Mem,
}

impl Emitter<'_> {
    pub fn call(&mut self, inst: InstId, call: &Call) -> Result<()> {
        let module = self.compiler.module;
        let source = self.body.source(inst);
        self.compiler.check_call(call, source)?;
        if call.bundles.is_some() {
            self.body
                .bundles(self.cx, call)
                .try_for_each(|(tag, _)| policy::check_bundle(&self.cx.text(tag), source))?;
        }
        match (
            self.compiler.callee(call.callee),
            self.cx.const_kind(call.callee),
        ) {
            (Callee::Intrinsic(intrinsic), _) => {
                self.intrinsic(inst, intrinsic, &self.body[call.args])
            }
            (Callee::NamedIntrinsic, _) => {
                self.target_intrinsic(inst, module.callee_name(call.callee), call)
            }
            (_, Some(Const::InlineAsm(asm))) => self.inline_asm(inst, call, asm),
            _ => self.call_function(inst, call),
        }
    }

    fn call_function(&mut self, inst: InstId, call: &Call) -> Result<()> {
        let module = self.compiler.module;
        let args = &self.body[call.args];
        let varargs = self.cx.signature(call.ty).varargs;
        let caller = Caller {
            types: self.types,
            convention: call.convention,
            varargs,
            source: self.body.source(inst),
        };
        let own = self.cx.attrs(call.attrs);
        let declared = module.callee_attrs(call);
        self.callee
            .start(&caller, self.body[inst].ty, [own.ret, declared.ret])?;
        for (index, &arg) in args.iter().enumerate() {
            let ty = self.type_of(arg);
            self.callee.argument(
                &caller,
                index as u32,
                ty,
                [own.param(index), declared.param(index)],
            )?;
        }
        self.callee.finish(&caller)?;
        let popped = self.callee.popped_bytes(&caller);
        self.callee.stack_bytes = self.callee.stack_bytes.max(popped);
        let is_tail = match call.tail {
            TailKind::MustTail if !self.can_jump(args, popped) => {
                return Err(unsupported(
                    caller.source,
                    "a 'musttail' call with these arguments",
                ));
            }
            TailKind::MustTail => true,
            _ => {
                abi::guarantees_tail_calls(call.convention)
                    && !varargs
                    && self.is_in_tail_position(self.id, inst, call)
                    && self.can_jump(args, popped)
            }
        };
        if is_tail {
            self.stack.check_guard(self.asm, &mut self.output.unit);
        }
        // The callee counts on the result's alignment, which only the outgoing area can give.
        let result_area = (self.callee.hidden_result && !is_tail).then(|| {
            let layout = self.types.layout;
            let ty = self.body[inst].ty;
            Mem::at(
                RSP,
                self.callee.stack(
                    layout.size_of(ty) as u32,
                    layout.align_of(ty).bytes() as u32,
                ) as i32,
            )
        });
        self.stack.needs_frame_pointer |= result_area.is_some();
        let hidden_result = result_area
            .map(Source::Address)
            .or(self.entry.result_pointer.map(Source::Memory));
        let has_rare_argument = self.callee.arguments.len() > self.callee.general_used.into();
        let is_error = |&index: &usize| {
            [own.param(index), declared.param(index)]
                .iter()
                .any(|&set| self.cx.has_attr(set, AttrKind::SwiftError))
        };
        let error = if has_rare_argument {
            (0..args.len()).find(is_error)
        } else {
            None
        };
        let error = error.map(|index| self.read_error(args[index]));
        self.pass_arguments(args, hidden_result, &caller);
        if let Some(SwiftError { value, .. }) = error {
            self.moves.retain(|entry| entry.to != SWIFT_ERROR_REG);
            self.pass(SWIFT_ERROR_REG, Source::Memory(value), Repr::POINTER);
        }
        let callee = self.name_callee(call.callee);
        if callee.is_none()
            && self
                .moves
                .iter()
                .filter(|entry| entry.to == SCRATCH)
                .count()
                > 1
        {
            return Err(unsupported(
                caller.source,
                "an indirect 'preserve_nonecc' call with so many arguments",
            ));
        }
        if varargs && is_tail {
            self.forward_variadic_registers();
        } else if varargs && call.convention != Convention::WIN64 {
            self.pass(
                RAX,
                Source::Int(self.callee.vector_used.into()),
                Repr::general(32),
            );
        }
        if call.convention != Convention::C || has_rare_argument {
            let lost = abi::CALLEE_SAVED.without(abi::preserved(call.convention));
            let filled = abi::CALLEE_SAVED.intersection(self.callee.registers());
            self.stack.to_save = self.stack.to_save.union(lost).union(filled);
        }
        let frame_argument = self.set_aside_rbp(is_tail);
        if is_tail {
            self.tail_call(inst, callee, self.entry.popped_bytes as i32 - popped as i32);
            return Ok(());
        }
        self.prepare_call(inst);
        if callee.is_none()
            && self.compiler.flags.protects_branches
            && self.cx.has_attr(own.function, AttrKind::NoCfCheck)
        {
            self.asm.bytes(&[NO_TRACK]);
        }
        // Such a callee may come back with another stack pointer.
        if popped > 0 || call.convention == Convention::GHC {
            self.stack.note_dynamic();
        }
        if call.convention == Convention::GHC {
            self.call_without_frame(inst, callee, frame_argument)?;
        } else {
            self.emit_call(callee);
        }
        if self.compiler.flags.protects_branches && self.compiler.returns_twice(call) {
            self.asm.plain(ENDBR64);
        }
        if popped > 0 {
            self.asm.unary_imm(SUB_IMM, Size::S64, RSP, popped as i32);
        }
        if let Some(SwiftError { pointer, .. }) = error {
            self.load_reg(SCRATCH, pointer, Size::S64);
            self.store_reg(Mem::at(SCRATCH, 0), SWIFT_ERROR_REG, Size::S64);
        }
        match result_area {
            Some(area) => self.define_loaded(inst, self.result_repr(inst), area),
            None => self.receive_result(inst),
        }
        Ok(())
    }

    /// An argument for `rbp` waits in the frame. That of a tail call takes the place of the saved
    /// `rbp`, from where the epilogue loads it.
    fn set_aside_rbp(&mut self, is_tail: bool) -> Option<Mem> {
        let entry = self
            .moves
            .iter()
            .position(|entry| entry.to == RBP)
            .map(|index| self.moves.remove(index))?;
        self.stack.needs_frame_pointer = true;
        let slot = if is_tail {
            self.stack.above_locals(0)
        } else {
            self.stack.new_local(8, 8)
        };
        // The scratch register may be about to receive the callee, but holds nothing yet.
        self.perform_one(Move {
            to: SCRATCH,
            ..entry
        });
        self.store_reg(slot, SCRATCH, Size::S64);
        Some(slot)
    }

    /// Calls a function that leaves no register as it was, not even `rbp`.
    fn call_without_frame(
        &mut self,
        inst: InstId,
        callee: Option<Target>,
        rbp_argument: Option<Mem>,
    ) -> Result<()> {
        if matches!(self.body[inst].op, Op::Invoke { .. }) {
            return Err(unsupported(
                self.body.source(inst),
                "'invoke' under 'ghccc'",
            ));
        }
        // Twice, so that the stack stays aligned.
        self.asm.push(RBP);
        self.asm.push(RBP);
        if let Some(slot) = rbp_argument {
            self.load_reg(RBP, slot, Size::S64);
        }
        self.emit_call(callee);
        self.asm.pop(RBP);
        self.asm.pop(RBP);
        Ok(())
    }

    /// Copies a `swifterror` argument, and what it points at, to the frame.
    fn read_error(&mut self, argument: Value) -> SwiftError {
        let pointer = self.stack.new_local(8, 8);
        let value = self.stack.new_local(8, 8);
        self.write(pointer, argument);
        self.load_reg(SCRATCH, pointer, Size::S64);
        self.copy_through_stack(value, Mem::at(SCRATCH, 0));
        SwiftError { pointer, value }
    }

    /// Whether the call that has just been placed can be a jump. A register that our caller counts
    /// on may only pass on the parameter that came in it.
    fn can_jump(&self, args: &[Value], popped: u32) -> bool {
        let convention = self.compiler.module.function(self.id).convention;
        let kept = abi::CALLEE_SAVED.intersection(abi::preserved(convention));
        let passes_on = |piece: &Piece| match piece.place {
            Place::Reg(reg) if kept.contains(reg) => self.own.arguments.iter().any(|own| {
                own.place == piece.place && args[piece.owner as usize] == Value::param(own.owner)
            }),
            _ => true,
        };
        let own_popped = self.entry.popped_bytes;
        self.callee.arguments.iter().all(passes_on)
            && (popped == own_popped || popped.min(own_popped) > 0 && self.callee.stack_align <= 16)
            && (self.entry.error_slot.is_none()
                || self.callee.registers().contains(SWIFT_ERROR_REG))
    }

    pub fn pass(&mut self, to: Reg, from: Source, repr: Repr) {
        self.moves.push(Move {
            to,
            from,
            repr,
            extension: Extension::None,
        });
    }

    /// The symbol of a direct callee. An indirect one is moved to the scratch register.
    fn name_callee(&mut self, callee: Value) -> Option<Target> {
        if let Some(target) = self.compiler.direct_callee(callee, &mut self.output.unit) {
            return Some(target);
        }
        let (from, repr) = self.source(callee);
        self.pass(SCRATCH, from, repr);
        None
    }

    fn pass_arguments(&mut self, args: &[Value], hidden_result: Option<Source>, caller: &Caller) {
        let pieces = std::mem::take(&mut self.callee.arguments);
        if self.callee.stack_bytes > 0 {
            self.stack.outgoing = self.stack.outgoing.max(self.callee.stack_bytes);
            self.stack.outgoing_align = self.stack.outgoing_align.max(self.callee.stack_align);
            for piece in pieces
                .iter()
                .filter(|piece| !matches!(piece.place, Place::Reg(_)))
            {
                self.pass_on_stack(piece, args[piece.owner as usize]);
                self.values.registers.locked = RegSet::EMPTY;
            }
        }
        for piece in &pieces {
            let Place::Reg(to) = piece.place else {
                continue;
            };
            let from = match piece.owner {
                HIDDEN_RESULT => hidden_result.unwrap_or(Source::Undefined),
                owner => self.piece_source(piece, args[owner as usize]),
            };
            self.moves.push(Move {
                to,
                from,
                repr: piece.repr,
                extension: piece.extension,
            });
            if caller.varargs && caller.convention == Convention::WIN64 && to.is_vector() {
                let image = self
                    .image(args[piece.owner as usize])
                    .offset(piece.offset as i32);
                self.pass(
                    abi::win64_shadow(to),
                    Source::Memory(image),
                    Repr::general(piece.repr.bits),
                );
            }
        }
        self.callee.arguments = pieces;
    }

    fn pass_on_stack(&mut self, piece: &Piece, value: Value) {
        match piece.place {
            Place::Copied { at, bytes } => {
                let from = Mem::at(self.reg(value), 0);
                self.copy(Mem::at(RSP, at as i32), from, bytes);
            }
            Place::Stack(at) => {
                let to = Mem::at(RSP, at as i32);
                let from = self.piece_source(piece, value);
                if piece.repr.class == Class::General
                    && piece.repr.bits < 64
                    && piece.repr.bits != 32
                {
                    self.perform_one(Move {
                        to: SCRATCH,
                        from,
                        repr: piece.repr,
                        extension: piece.extension,
                    });
                    self.store_reg(to, SCRATCH, Size::S64);
                } else {
                    self.put(to, from, piece.repr);
                }
            }
            Place::Reg(_) | Place::FloatStack => unreachable!("the argument is on the stack"),
        }
    }

    /// Performs the pending moves, and leaves no value in a register.
    pub fn prepare_call(&mut self, inst: InstId) {
        let passes_ymm = self.moves.iter().any(|entry| entry.repr.bits > 128);
        self.spill_survivors(inst);
        self.forget_registers();
        self.values.registers.locked = RegSet::EMPTY;
        self.stack.uses_stack = true;
        let clears_ymm = self.uses_ymm && !passes_ymm;
        self.perform_moves();
        if clears_ymm {
            self.asm.plain(VZEROUPPER);
        }
    }

    fn emit_call(&mut self, callee: Option<Target>) {
        match callee {
            Some(target) => self.asm.call(target),
            None => self.asm.unary(CALL, Size::S64, SCRATCH),
        }
        self.output.exceptions.call();
    }

    /// Calls a routine of the runtime with the pending moves as its arguments.
    pub fn call_runtime(&mut self, inst: InstId, name: impl Into<Cow<'static, str>>) {
        let target = self.output.unit.name(name);
        self.prepare_call(inst);
        self.emit_call(Some(target));
    }

    /// The arguments for the stack were put together below the frame, as they may be read from
    /// where they now go.
    fn tail_call(&mut self, inst: InstId, callee: Option<Target>, distance: i32) {
        let arguments = self.moves.iter().fold(RegSet::EMPTY, |all, entry| {
            all.union(RegSet::of(&[entry.to]))
        });
        self.prepare_call(inst);
        let first = if self.compiler.module.function(self.id).convention == Convention::WIN64 {
            WIN64_HOME_BYTES as i32
        } else {
            0
        };
        self.stack.needs_frame_pointer = true;
        let bytes = self.callee.stack_bytes;
        if distance == 0 {
            for at in (first..self.callee.stack_bytes as i32).step_by(8) {
                let own = self.stack.above_locals(FIRST_ARGUMENT + at);
                self.copy_through_stack(own, Mem::at(RSP, at));
            }
        }
        let exit = self.asm.new_label();
        self.asm.jump(exit);
        self.exits.tail_calls.push(TailCall {
            exit,
            callee,
            arguments,
            bytes,
            distance,
        });
        self.flow.left_block = true;
    }

    /// Stores a piece that has just arrived into the slot of its value.
    pub fn store_piece(&mut self, slot: Mem, piece: Piece) {
        let to = slot.offset(piece.offset as i32);
        match piece.place {
            Place::Reg(reg) if piece.repr.bits > 256 => self.asm.move_zmm(MOVUPS_TO, reg, to),
            Place::Reg(reg) => self.store_reg(to, reg, piece.repr.size()),
            Place::Stack(at) => {
                let from = self.stack.above_locals(FIRST_ARGUMENT + at as i32);
                self.copy(to, from, piece.repr.bytes())
            }
            Place::FloatStack => self.x87_store(to, piece.repr),
            Place::Copied { .. } => unreachable!("a copied argument is a pointer, which is whole"),
        }
        self.uses_ymm |= piece.repr.class == Class::Vector && piece.repr.bits > 128;
        self.clear_spare_bits(to, piece.repr.bits);
    }

    /// Emits the return, if this `insertvalue` and the next fill a pair only to return it.
    pub fn return_pair(&mut self, inst: InstId, first: Value, indices: &[u32]) -> bool {
        let Some(moves) = self.pair_to_return(inst, first, indices, |this| &this.own.results)
        else {
            return false;
        };
        self.moves.extend(moves);
        self.ret(None);
        self.flow.left_block = true;
        true
    }

    pub fn ret(&mut self, value: Option<Value>) {
        if let Some(value) = value {
            if let Some(pointer) = self.entry.result_pointer
                && self.own.hidden_result
            {
                let reg = self.fresh(Class::General);
                self.load_reg(reg, pointer, Size::S64);
                self.write(Mem::at(reg, 0), value);
            }
            for index in (0..self.own.results.len()).rev() {
                match self.own.results[index] {
                    piece @ Piece {
                        place: Place::Reg(to),
                        repr,
                        extension,
                        ..
                    } => {
                        let from = self.piece_source(&piece, value);
                        self.moves.push(Move {
                            to,
                            from,
                            repr,
                            extension,
                        });
                    }
                    piece => {
                        let image = self.image(value).offset(piece.offset as i32);
                        self.x87_load(image, piece.repr);
                    }
                }
            }
        }
        if let Some(pointer) = self.entry.result_pointer
            && self.own.results.is_empty()
        {
            self.pass(RAX, Source::Memory(pointer), Repr::POINTER);
        }
        if let Some(slot) = self.entry.error_slot {
            self.pass(SWIFT_ERROR_REG, Source::Memory(slot), Repr::POINTER);
        }
        self.perform_moves();
        let exit = *self
            .exits
            .shared
            .get_or_insert_with(|| self.asm.new_label());
        self.asm.jump(exit);
        if self.flow.next_block.is_some() {
            self.exits.early_returns.push(self.asm.here());
        }
    }

    pub fn invoke(
        &mut self,
        inst: InstId,
        call: &Call,
        normal: Block,
        unwind: Block,
    ) -> Result<()> {
        // A call spills what the landing pad needs, but an intrinsic would not.
        if matches!(
            self.compiler.callee(call.callee),
            Callee::Intrinsic(_) | Callee::NamedIntrinsic
        ) {
            self.spill_all();
        }
        // A tail call may have moved the return address, and unwinding does not move it back.
        let saved_stack = abi::pops_arguments(call.convention, false).then(|| {
            let slot = self.stack.new_local(8, 8);
            self.store_reg(slot, RSP, Size::S64);
            slot
        });
        let after_plain_call = self.output.exceptions.has_plain_call();
        let start = self.asm.here();
        self.call(inst, call)?;
        self.release_operands(inst);
        let end = self.asm.here();
        let action = self.landing_action(unwind)?;
        let mut landing = self.edge(unwind);
        if let Some(slot) = saved_stack {
            let returned = self.asm.new_label();
            self.asm.jump(returned);
            let pad = std::mem::replace(&mut landing, self.asm.here());
            if self.compiler.flags.protects_branches {
                self.asm.plain(ENDBR64);
            }
            self.load_reg(RSP, slot, Size::S64);
            self.asm.jump(pad);
            self.asm.bind(returned);
        }
        self.output
            .exceptions
            .site((start, end), landing, action, after_plain_call);
        self.br(normal);
        self.emit_stubs();
        Ok(())
    }

    pub fn landing_pad(&mut self, inst: InstId) {
        self.receive_exception(inst, [RAX, RDX]);
    }

    pub fn resume(&mut self, inst: InstId, exception: Value) {
        let image = self.image(exception);
        self.pass(RDI, Source::Memory(image), Repr::POINTER);
        self.call_runtime(inst, "_Unwind_Resume");
    }
}
