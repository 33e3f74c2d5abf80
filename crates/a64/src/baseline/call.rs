//! Calls, returns and exceptions.
//!
//! A call goes in steps, so that none destroys what a later one needs: arguments on the stack are
//! stored, the sources of the others are noted, the values that outlive the call are spilled, and
//! then all registers are loaded at once. An indirect callee is one more of those moves.

use super::exit::TailCall;
use super::*;
use crate::abi::{self, CALLEE_SAVED, Caller, HIDDEN_RESULT, Piece, Place, SWIFT_ERROR};
use crate::code::SCRATCH;
use crate::forms::*;
use irmill_codegen::policy;
use irmill_codegen::symbols::Callee;
use irmill_ir::{Block, Call, Const, Convention, TailKind};
use irmill_object::Target;

impl Emitter<'_> {
    pub fn call(&mut self, inst: InstId, call: &Call) -> Result<()> {
        let Scope {
            compiler, types, ..
        } = self.scope;
        let source = self.body.source(inst);
        compiler.check_call(call, source)?;
        if call.bundles.is_some() {
            self.body
                .bundles(types.cx, call)
                .try_for_each(|(tag, _)| policy::check_bundle(&types.cx.text(tag), source))?;
        }
        match (
            compiler.callee(call.callee),
            types.cx.const_kind(call.callee),
        ) {
            (Callee::Intrinsic(intrinsic), _) => {
                self.intrinsic(inst, intrinsic, &self.body[call.args])
            }
            (Callee::NamedIntrinsic, _) => {
                let outcome = Ops(self)
                    .target_intrinsic(inst, call)
                    .map_err(|what| unsupported(source, what))?;
                self.define_outcome(inst, outcome);
                Ok(())
            }
            (_, Some(Const::InlineAsm(asm))) => self.inline_asm(inst, call, asm),
            _ => self.call_function(inst, call),
        }
    }

    fn call_function(&mut self, inst: InstId, call: &Call) -> Result<()> {
        let args = &self.body[call.args];
        let caller = self.callee.place_call(self.scope, self.body, inst, call)?;
        let (area, popped) = (self.callee.area(), self.callee.popped_bytes(&caller));
        let is_tail = match call.tail {
            TailKind::MustTail if !self.can_jump(args, &caller) => {
                return Err(unsupported(
                    caller.source,
                    "a 'musttail' call with these arguments",
                ));
            }
            TailKind::MustTail => true,
            TailKind::Tail => {
                caller.guarantees_tail_calls()
                    && self.is_in_tail_position(self.id, inst, call)
                    && self.can_jump(args, &caller)
            }
            _ => false,
        };
        if is_tail {
            self.check_guard();
        }
        let hidden_result = match self.callee.hidden_result {
            false => Source::Undefined,
            true if is_tail => self
                .stack
                .result_pointer
                .map_or(Source::Undefined, Source::Memory),
            true => Source::Address(self.define_slot(inst)),
        };
        let error = self
            .callee
            .swift_error
            .map(|index| self.read_error(args[index as usize]));
        let loses_frame = call.convention == Convention::GHC && !is_tail;
        if loses_frame {
            self.push_word(FP);
        }
        if area > 0 {
            crate::frame::grow(self.asm, self.scope.settings, area, None);
        }
        self.pass_arguments(args, hidden_result);
        if let Some([_, value]) = error {
            self.moves.retain(|entry| entry.to != SWIFT_ERROR);
            self.pass(SWIFT_ERROR, Source::Memory(value), Repr::POINTER);
        }
        let callee = self.name_callee(call.callee);
        if caller.varargs && is_tail {
            self.forward_variadic_registers();
        }
        let lost = CALLEE_SAVED.without(abi::preserved(call.convention));
        self.stack.to_save = self
            .stack
            .to_save
            .union(lost)
            .union(self.callee.registers());
        if is_tail {
            self.tail_call(inst, callee, self.stack.popped_bytes as i32 - popped as i32);
            return Ok(());
        }
        self.prepare_call(inst);
        self.emit_call(callee);
        if self.scope.settings.marks_branch_targets && self.scope.compiler.returns_twice(call) {
            self.asm.emit(BTI_J);
        }
        self.asm.add_number(SP, SP, (area - popped).into());
        if loses_frame {
            self.pop_word(FP);
        }
        if let Some([pointer, _]) = error {
            self.asm.load(SCRATCH, pointer, Size::S64);
            self.asm.store(Mem::at(SCRATCH, 0), SWIFT_ERROR, Size::S64);
        }
        if !self.callee.hidden_result {
            self.receive_result(inst);
        }
        Ok(())
    }

    /// Copies a `swifterror` argument, and what it points at, to the frame.
    fn read_error(&mut self, argument: Value) -> [Mem; 2] {
        let [pointer, value] = [self.stack.word(), self.stack.word()];
        let reg = self.reg(argument);
        self.asm.store(pointer, reg, Size::S64);
        self.copy(value, Mem::at(reg, 0), 8);
        [pointer, value]
    }

    /// Whether the call that has just been placed can be a jump. A register that our caller counts
    /// on may only pass on the parameter that came in it.
    fn can_jump(&self, args: &[Value], caller: &Caller) -> bool {
        let own = Caller::of_function(self.scope, self.id);
        let kept = abi::preserved(own.convention);
        let passes_on = |piece: &Piece| match piece.place {
            Place::Reg(reg) if kept.contains(reg) => self.own.arguments.iter().any(|own| {
                own.place == piece.place && args[piece.owner as usize] == Value::param(own.owner)
            }),
            _ => true,
        };
        self.callee.arguments.iter().all(passes_on)
            && own.pops_arguments() == caller.pops_arguments()
            && (caller.pops_arguments() || self.callee.stack_bytes <= self.own.stack_bytes)
            && self.callee.hidden_result == self.own.hidden_result
            && self.stack.error_slot.is_some() == self.callee.swift_error.is_some()
    }

    /// The symbol of a direct callee. An indirect one is moved to the scratch register.
    fn name_callee(&mut self, callee: Value) -> Option<Target> {
        let target = self
            .scope
            .compiler
            .direct_callee(callee, &mut self.output.unit);
        if target.is_none() {
            let (from, repr) = self.source(callee);
            self.pass(SCRATCH, from, repr);
        }
        target
    }

    fn pass_arguments(&mut self, args: &[Value], hidden_result: Source) {
        let pieces = std::mem::take(&mut self.callee.arguments);
        if self.callee.stack_bytes > 0 {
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
                HIDDEN_RESULT => hidden_result,
                owner => self.piece_source(piece, args[owner as usize]),
            };
            self.moves.push(Move {
                to,
                from,
                repr: piece.repr,
                extension: piece.extension,
            });
        }
        self.callee.arguments = pieces;
    }

    fn pass_on_stack(&mut self, piece: &Piece, value: Value) {
        match piece.place {
            Place::Copied { at, bytes } => {
                let from = self.address(value);
                self.copy(Mem::at(SP, at as i32), from, bytes);
            }
            Place::Stack(at) => {
                let (to, from) = (Mem::at(SP, at as i32), self.piece_source(piece, value));
                if piece.repr.class == Class::Vector {
                    return self.put_in_slot(to, from, piece.repr);
                }
                self.perform_one(Move {
                    to: SCRATCH,
                    from,
                    repr: piece.repr,
                    extension: piece.extension,
                });
                self.asm.store(to, SCRATCH, Size::S64);
            }
            Place::Reg(_) | Place::FloatStack => unreachable!("the argument is on the stack"),
        }
    }

    /// Performs the pending moves, and leaves no value in a register.
    fn prepare_call(&mut self, inst: InstId) {
        self.spill_survivors(inst);
        self.forget_registers();
        self.values.registers.locked = RegSet::EMPTY;
        self.perform_moves();
    }

    fn emit_call(&mut self, callee: Option<Target>) {
        match callee {
            Some(target) => self.asm.call(target),
            None => self.asm.emit(BLR.rn(SCRATCH)),
        }
        self.output.exceptions.call();
    }

    /// Calls a routine of the runtime with the pending moves as its arguments.
    pub fn call_runtime(&mut self, inst: InstId, name: &'static str) {
        let target = self.output.unit.name(name);
        self.prepare_call(inst);
        self.emit_call(Some(target));
    }

    /// The arguments for the stack were put together below the frame, as they may be read from where
    /// they go.
    fn tail_call(&mut self, inst: InstId, callee: Option<Target>, distance: i32) {
        let arguments = self.callee.registers();
        self.prepare_call(inst);
        let exit = self.asm.new_label();
        self.asm.jump(exit);
        self.exits.tail_calls.push(TailCall {
            inst,
            exit,
            callee,
            arguments,
            bytes: self.callee.stack_bytes,
            distance,
        });
        self.flow.left_block = true;
    }

    pub fn ret(&mut self, value: Option<Value>) {
        if let Some(value) = value {
            if let Some(pointer) = self.stack.result_pointer {
                let reg = self.fresh(Class::General);
                self.asm.load(reg, pointer, Size::S64);
                self.write(Mem::at(reg, 0), value);
            }
            for index in 0..self.own.results.len() {
                if let piece @ Piece {
                    place: Place::Reg(to),
                    repr,
                    extension,
                    ..
                } = self.own.results[index]
                {
                    let from = self.piece_source(&piece, value);
                    self.moves.push(Move {
                        to,
                        from,
                        repr,
                        extension,
                    });
                }
            }
        }
        if let Some(slot) = self.stack.error_slot {
            self.pass(SWIFT_ERROR, Source::Memory(slot), Repr::POINTER);
        }
        self.perform_moves();
        let exit = *self
            .exits
            .shared
            .get_or_insert_with(|| self.asm.new_label());
        self.asm.jump(exit);
    }

    pub fn invoke(
        &mut self,
        inst: InstId,
        call: &Call,
        normal: Block,
        unwind: Block,
    ) -> Result<()> {
        if call.convention == Convention::GHC {
            return Err(unsupported(
                self.body.source(inst),
                "'invoke' under 'ghccc'",
            ));
        }
        let mut saved_stack = None;
        match self.scope.compiler.callee(call.callee) {
            // A call spills what the landing pad needs, but an intrinsic would not.
            Callee::Intrinsic(_) | Callee::NamedIntrinsic => self.spill_all(),
            Callee::Assembly => {}
            _ => {
                let caller = self.callee.place_call(self.scope, self.body, inst, call)?;
                // Unwinding does not move the stack pointer back over the arguments.
                if self.callee.stack_bytes > 0 || caller.pops_arguments() {
                    let slot = *saved_stack.insert(self.stack.word());
                    self.put_in_slot(slot, Source::Address(Mem::at(SP, 0)), Repr::POINTER);
                }
            }
        }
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
            if self.scope.settings.marks_branch_targets {
                self.asm.emit(BTI_J);
            }
            self.asm.load(SCRATCH, slot, Size::S64);
            self.asm.add_number(SP, SCRATCH, 0);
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

    pub fn resume(&mut self, inst: InstId, exception: Value) {
        let image = self.image(exception);
        self.pass(X0, Source::Memory(image), Repr::POINTER);
        self.call_runtime(inst, "_Unwind_Resume");
    }
}
