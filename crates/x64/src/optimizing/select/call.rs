//! Calls. All arguments are computed first, then those on the stack are stored, and then the
//! registers are filled.

use super::Selector;
use super::values::{Held, Parts, Shape};
use crate::abi::{self, CALLEE_SAVED, Caller, Extension, HIDDEN_RESULT, Piece, Place};
use crate::optimizing::Output;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::registers::*;
use crate::types::{Class, Repr, low_bits};
use crate::{Reg, RegSet, RelocKind, Size};
use irmill_codegen::data::Linear;
use irmill_codegen::optimizing::plan::Timing;
use irmill_codegen::symbols::Callee;
use irmill_ir::{AttrKind, Block, Call, Const, Convention, InstId, Op, TailKind, Type, Value};
use smallvec::SmallVec;
use std::borrow::Cow;

const CLOBBERED: RegSet = GENERAL_REGS
    .union(VECTOR_REGS)
    .without(CALLEE_SAVED)
    .without(RegSet::of(&[RSP, RBP]));

/// How many instructions that emit nothing may stand between a tail call and the return.
const FARTHEST_RETURN: usize = 16;

/// Values that are ready to go where a calling convention wants them.
#[derive(Default)]
pub struct Transfer {
    pub registers: SmallVec<[(Reg, Held, Repr); 8]>,
    pub on_x87: Vec<(Parts, Repr)>,
    on_stack: Vec<(u32, Held, Repr)>,
    copied: Vec<(u32, Operand, u32)>,
    /// Each `x86_fp80` that is a whole argument, and where it goes.
    extended: Vec<(u32, Value)>,
}

/// A call whose arguments are in place.
struct Prepared {
    inst: Inst,
    results: SmallVec<[Piece; 2]>,
    /// Where the callee puts a result that is too large for registers.
    result_area: Option<Operand>,
}

impl Selector<'_> {
    pub fn call(&mut self, inst: InstId, call: &Call) -> Held {
        match self.compiler.callee(call.callee) {
            _ if call.bundles.is_some() => self.decline("it has an operand bundle"),
            _ if self.is_refused(inst, call) => self.decline("a call is refused"),
            _ if self.compiler.returns_twice(call) => self.call_returning_twice(inst, call),
            Callee::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic, &self.body[call.args]),
            Callee::NamedIntrinsic => self.target_intrinsic(inst, call),
            _ => match self.cx.const_kind(call.callee) {
                Some(Const::InlineAsm(asm)) => self.inline_asm(inst, call, asm),
                _ => self.plain_call(inst, call),
            },
        }
    }

    /// A call such as `setjmp`. Its second return brings back the saved registers, and expects the
    /// frame as it was. So nothing may take the place of a value that is still needed there.
    fn call_returning_twice(&mut self, inst: InstId, call: &Call) -> Held {
        let repeats = self
            .entry
            .repeats
            .get_or_insert_with(|| self.cfg.may_repeat());
        if repeats[self.block.index()] || self.compiler.flags.protects_branches {
            return self.decline(
                "it calls a function such as setjmp in a loop, or with branch protection",
            );
        }
        self.function.needs.returns_twice = true;
        self.plain_call(inst, call)
    }

    fn plain_call(&mut self, inst: InstId, call: &Call) -> Held {
        match self.prepare(inst, call) {
            Some(prepared) if prepared.inst.kind == Kind::TailCall => {
                self.end(prepared.inst, &[]);
                Held::Nothing
            }
            Some(prepared) => {
                self.push(prepared.inst);
                self.receive_result(self.body[inst].ty, &prepared)
            }
            None => self
                .decline("a call's arguments need converting, or a tail call's are on the stack"),
        }
    }

    /// Computes the pieces in which a value travels.
    pub fn send(&mut self, value: Value, pieces: &[Piece], transfer: &mut Transfer) {
        let mut deliver = |place, held, repr| match place {
            Place::Reg(reg) => transfer.registers.push((reg, held, repr)),
            Place::Stack(at) => transfer.on_stack.push((at, held, repr)),
            _ => unreachable!("the piece is in a register or on the stack"),
        };
        match *pieces {
            [
                Piece {
                    place: Place::Copied { at, bytes },
                    ..
                },
            ] => {
                return transfer.copied.push((at, self.address(value), bytes));
            }
            [
                Piece {
                    place: Place::Stack(at),
                    ..
                },
            ] if self.type_of(value) == Type::X86_FP80 => {
                if !value.is_constant() {
                    self.held(value);
                }
                return transfer.extended.push((at, value));
            }
            [
                Piece {
                    place,
                    repr,
                    whole: true,
                    extension,
                    ..
                },
            ] if repr.class != Class::Memory && place != Place::X87 => {
                let extends = repr.class == Class::General
                    && repr.bits < repr.word().bits()
                    && (extension != Extension::None || repr.bits == 1);
                let held = match self.number(value) {
                    Some(number) if extends && extension == Extension::Sign => {
                        Held::Int(number as u64 & low_bits(repr.word().bits()))
                    }
                    None if extends => self
                        .extended(value, extension == Extension::Sign, repr.word())
                        .into(),
                    _ => self.sources(value)[0],
                };
                return deliver(
                    place,
                    held,
                    if extends {
                        Repr::general(repr.word().bits())
                    } else {
                        repr
                    },
                );
            }
            _ => {}
        }
        let shapes: SmallVec<[Shape; 2]> =
            pieces.iter().map(|piece| self.piece_shape(piece)).collect();
        let parts = self.parts(value);
        let from = self.shape(self.type_of(value));
        let mut parts = self
            .recut(
                &parts,
                &from,
                &shapes.iter().flatten().copied().collect::<Shape>(),
            )
            .into_iter();
        for (piece, shape) in pieces.iter().zip(shapes) {
            if piece.place == Place::X87 {
                transfer
                    .on_x87
                    .push((parts.by_ref().take(shape.len()).collect(), piece.repr));
                continue;
            }
            for ((offset, repr), part) in shape.into_iter().zip(parts.by_ref()) {
                let place = if let Place::Stack(at) = piece.place {
                    Place::Stack(at + offset - piece.offset)
                } else {
                    piece.place
                };
                let (part, repr) = match piece.extension {
                    _ if repr.class != Class::General => (part, repr),
                    Extension::Sign => {
                        (self.sign_extend(part, repr.bits, Size::S64), Repr::POINTER)
                    }
                    Extension::None if repr.bits > 1 => (part, repr),
                    _ => (self.zero_extend(part, repr.bits), Repr::POINTER),
                };
                deliver(place, part.into(), repr);
            }
        }
    }

    /// Fills registers for an instruction, and returns it with them among what it reads.
    pub fn fill_registers(&mut self, mut inst: Inst, registers: &[(Reg, Held, Repr)]) -> Inst {
        // Constants go last, when the registers of the other sources are free.
        for is_variable in [true, false] {
            let reads_variable = |held: &Held| {
                matches!(held, Held::Var(_))
                    || matches!(held, Held::Address(place) if !place.is_constant())
            };
            for &(reg, held, repr) in registers
                .iter()
                .filter(|entry| reads_variable(&entry.1) == is_variable)
            {
                self.assign(Var::of(reg), held, repr);
                inst.reads.insert(reg);
                inst.traits |= if repr.bits > 128 {
                    traits::PASSES_YMM
                } else {
                    0
                };
            }
        }
        inst
    }

    /// Notes that the next instruction calls something, and returns it with the registers that it
    /// changes.
    pub fn as_call(&mut self, inst: Inst) -> Inst {
        self.function.needs.uses_stack = true;
        self.tables.recent.clear();
        self.tables.scaled.clear();
        self.empty_x87_stack();
        Inst {
            writes: CLOBBERED,
            ..inst
        }
    }

    pub fn call_runtime(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        arguments: &[(Reg, Held, Repr)],
    ) {
        let right = Operand::symbol(RelocKind::Plt32, self.output.unit.name(name));
        let inst = self.as_call(Inst {
            right,
            ..Inst::new(Kind::Call)
        });
        let inst = self.fill_registers(inst, arguments);
        self.push(inst);
    }

    fn is_refused(&self, inst: InstId, call: &Call) -> bool {
        self.compiler
            .check_call(call, self.body.source(inst))
            .is_err()
    }

    /// Puts the arguments of a `call` or an `invoke` in place. `None` if this tier cannot.
    fn prepare(&mut self, inst: InstId, call: &Call) -> Option<Prepared> {
        let body = self.body;
        let module = self.compiler.module;
        let ty = self.body[inst].ty;
        let args = &body[call.args];
        let varargs = self.cx.signature(call.ty).varargs;
        let caller = Caller {
            types: self.types,
            convention: call.convention,
            varargs,
            source: body.source(inst),
        };
        let own = self.cx.attrs(call.attrs);
        let declared = module.callee_attrs(call);
        let typed = args.iter().enumerate().map(|(index, &arg)| {
            (
                body.type_of(module, arg),
                [own.param(index), declared.param(index)],
            )
        });
        if !self
            .callee
            .place_all(&caller, ty, [own.ret, declared.ret], typed)
            || varargs && call.convention == Convention::WIN64
        {
            return None;
        }
        let popped = self.callee.popped_bytes(&caller);
        let is_invoke = matches!(body[inst].op, Op::Invoke { .. });
        if self.callee.needs_baseline(&caller) || popped > 0 && is_invoke {
            return None;
        }
        // Computing an argument may place another call.
        let pieces = SmallVec::<[Piece; 8]>::from_slice(&self.callee.arguments);
        let results = SmallVec::from_slice(&self.callee.results);
        let stack_bytes = self.callee.stack_bytes.max(popped);
        let stack_align = self.callee.stack_align;
        let vectors = self.callee.vector_used;
        let kind = self.kind_of_call(inst, call, varargs)?;
        let jumps = kind == Kind::TailCall;
        // It would change `rbp`, which this tier counts on across calls.
        if call.convention == Convention::GHC
            && !(jumps && module.function(self.id).convention == Convention::GHC)
        {
            return None;
        }
        let mut transfer = Transfer::default();
        let mut result_area = None;
        for same in pieces.chunk_by(|a, b| a.owner == b.owner) {
            match (same[0].owner, same[0].place) {
                (HIDDEN_RESULT, Place::Reg(reg)) if jumps => {
                    transfer
                        .registers
                        .push((reg, self.entry.result_pointer?.into(), Repr::POINTER))
                }
                (HIDDEN_RESULT, Place::Reg(reg)) => {
                    let area = self.variable(
                        self.types.layout.size_of(ty),
                        self.types.layout.align_of(ty).bytes(),
                    );
                    transfer.registers.push((
                        reg,
                        Held::Address(*result_area.insert(area)),
                        Repr::POINTER,
                    ));
                }
                (owner, _) => self.send(*args.get(owner as usize)?, same, &mut transfer),
            }
        }
        if varargs {
            transfer
                .registers
                .push((RAX, Held::Int(vectors.into()), Repr::general(32)));
        }
        let mut machine = self.with_callee(kind, call, &mut transfer)?;
        if jumps {
            self.check_guard();
        } else {
            machine = self.as_call(machine);
            if popped > 0 {
                machine = machine.with(traits::POPS);
                // The callee's tail calls may move `rsp`, so an unwinder cannot count on it.
                self.function.needs.frame_pointer = true;
            }
            machine.writes = machine
                .writes
                .union(CALLEE_SAVED.without(abi::preserved(call.convention)));
            let needs = &mut self.function.needs;
            (needs.outgoing, needs.align) = (
                needs.outgoing.max(stack_bytes),
                needs.align.max(stack_align),
            );
        }
        self.store_arguments(&transfer);
        if kind == Kind::Invoke && machine.has(traits::INDIRECT) {
            machine.right = self.kept_apart(machine.right.base).into();
        }
        self.tables.recent.clear();
        Some(Prepared {
            inst: self.fill_registers(machine, &transfer.registers),
            results,
            result_area,
        })
    }

    /// The instruction for a call whose pieces have just been placed. `None` if it must be a jump,
    /// but cannot be here.
    fn kind_of_call(&self, inst: InstId, call: &Call, varargs: bool) -> Option<Kind> {
        let is_must_tail = call.tail == TailKind::MustTail;
        let has_stack_arguments = self.callee.stack_bytes > 0;
        let is_promised =
            call.tail == TailKind::Tail && abi::guarantees_tail_calls(call.convention);
        let own = self.compiler.module.function(self.id).convention;

        let own_varargs = self.cx.signature(self.compiler.module[self.id].ty).varargs;
        // The epilogue would restore such a register.
        let fills_saved = !self
            .callee
            .registers()
            .intersection(CALLEE_SAVED)
            .intersection(abi::preserved(own))
            .is_empty();
        let can_jump = !has_stack_arguments
            && !fills_saved
            && abi::pops_arguments(own, own_varargs)
                == abi::pops_arguments(call.convention, varargs);
        match self.body[inst].op {
            _ if is_must_tail => (can_jump && !varargs).then_some(Kind::TailCall),
            Op::Invoke { .. } => Some(Kind::Invoke),
            _ if can_jump && self.is_sibling_call(inst, call) => Some(Kind::TailCall),
            _ if is_promised && own == call.convention && self.returns_next(inst) => None,
            _ => Some(Kind::Call),
        }
    }

    /// An instruction of some kind that goes to the callee. The target of an indirect jump joins
    /// the transfer.
    fn with_callee(&mut self, kind: Kind, call: &Call, transfer: &mut Transfer) -> Option<Inst> {
        let known = call
            .callee
            .is_constant()
            .then(|| self.compiler.linear(call.callee))
            .flatten();
        if let Some(Linear {
            plus: Some(base),
            constant: 0,
            ..
        }) = known
        {
            let right = Operand::symbol(
                RelocKind::Plt32,
                self.compiler.target(base, &mut self.output.unit),
            );
            return Some(Inst {
                right,
                ..Inst::new(kind)
            });
        }
        if kind == Kind::TailCall {
            // The epilogue restores every other register that holds no argument.
            let is_free = |&reg: &Reg| transfer.registers.iter().all(|entry| entry.0 != reg);
            let reg = [RAX, R11].into_iter().find(is_free)?;
            transfer
                .registers
                .push((reg, self.sources(call.callee)[0], Repr::POINTER));
            return Some(Inst {
                right: Var::of(reg).into(),
                ..Inst::new(kind)
            });
        }
        let may_load = kind == Kind::Call && transfer.copied.is_empty();
        let right = if may_load {
            self.operand(call.callee, Size::S64)
        } else {
            self.var(call.callee).into()
        };
        let is_untracked = self
            .cx
            .has_attr(self.cx.attrs(call.attrs).function, AttrKind::NoCfCheck);
        Some(
            Inst {
                right,
                ..Inst::new(kind)
            }
            .with(traits::INDIRECT | if is_untracked { traits::NO_TRACK } else { 0 }),
        )
    }

    fn store_arguments(&mut self, transfer: &Transfer) {
        let outgoing = |at: u32| Operand::at(Var::of(RSP)).offset(at as i32);
        for &(at, from, bytes) in transfer.copied.iter() {
            self.copy_memory(outgoing(at), from, bytes);
        }
        for &(at, value) in &transfer.extended {
            self.store_extended(outgoing(at), value);
            self.empty_x87_stack();
        }
        for &(at, held, repr) in &transfer.on_stack {
            let repr = if repr.class == Class::General {
                Repr::general(repr.word().bits())
            } else {
                repr
            };
            match held {
                Held::Nothing => {}
                Held::Int(number) => self.write_number(outgoing(at), number as i64, repr.size()),
                _ => {
                    let var = self.materialize(held, repr);
                    self.store_part(outgoing(at), var, repr);
                }
            }
        }
    }

    fn receive_result(&mut self, ty: Type, call: &Prepared) -> Held {
        if let Some(area) = call.result_area {
            return self.load_value(area, ty);
        }
        let take = |piece: &Piece| {
            if let Place::Reg(reg) = piece.place {
                self.take(reg, piece.repr.size())
            } else {
                Var::NONE
            }
        };
        let arrived: Parts = call.results.iter().map(take).collect();
        if ty == Type::VOID {
            Held::Nothing
        } else {
            self.receive(ty, &call.results, &arrived)
        }
    }

    /// Whether nothing happens after a call but the return of its result, in its block or in the
    /// next.
    fn returns_next(&self, call: InstId) -> bool {
        let body = self.body;
        let mut result = Value::from(call);
        let mut at = call;
        let mut may_leave = true;
        for _ in 0..FARTHEST_RETURN {
            at = match (body.next_inst(at), body[at].op) {
                (Some(next), _) => next,
                (_, Op::Br(to)) if std::mem::take(&mut may_leave) => {
                    let moves = self.plan.phi_moves.on(self.block, to);
                    result = moves
                        .iter()
                        .find(|entry| entry.value == result)
                        .map_or(result, |entry| entry.phi.into());
                    body.first_non_phi(to)
                }
                _ => return false,
            };
            match body[at].op {
                Op::Ret(value) => return value.is_none_or(|value| value == result),
                Op::Br(_) => {}
                _ if self.plan.usages[at.index()].timing == Timing::Never => {}
                _ => return false,
            }
        }
        false
    }

    /// Whether the callee can return straight to our caller.
    fn is_sibling_call(&self, inst: InstId, call: &Call) -> bool {
        let own = self.compiler.module.function(self.id).convention;
        let agrees = |(ours, theirs): (&Piece, &Piece)| {
            ours.place == theirs.place
                && (ours.extension == Extension::None || ours.extension == theirs.extension)
        };
        call.tail == TailKind::Tail
            && self.settings.tail_calls
            && !self.function.needs.returns_twice
            && abi::preserved(own) == abi::preserved(call.convention)
            && self.entry.result_pointer.is_none()
            && !self.callee.hidden_result
            && self.own.results.len() <= self.callee.results.len()
            && self
                .own
                .results
                .iter()
                .zip(&self.callee.results)
                .all(agrees)
            && self
                .callee
                .results
                .iter()
                .skip(self.own.results.len())
                .all(|piece| piece.place != Place::X87)
            && self.returns_next(inst)
    }

    pub fn invoke(&mut self, inst: InstId, call: &Call, normal: Block, unwind: Block) {
        let pad = self.body.first_non_phi(unwind);
        let is_plain =
            self.compiler.callee(call.callee) == Callee::Function && !self.is_refused(inst, call);
        let prepared = (is_plain && call.bundles.is_none() && !self.compiler.returns_twice(call))
            .then(|| self.prepare(inst, call));
        let (Op::LandingPad(clauses), Some(prepared)) = (self.body[pad].op, prepared.flatten())
        else {
            self.decline("it invokes something other than a plain function");
            return;
        };
        let Output {
            exceptions, unit, ..
        } = &mut *self.output;
        let action = exceptions.action(self.compiler, unit, &self.body[pad], &self.body[clauses]);
        let returned = self.new_block();
        let landing = self.edge(unwind);
        let shares = [
            (returned, self.frequencies.of_edge(self.block, 0)),
            (landing, self.frequencies.of_edge(self.block, 1)),
        ];
        self.end(
            Inst {
                imm: action as i32,
                ..prepared.inst
            },
            &shares,
        );
        self.start(returned);
        self.tables.held[inst.index()] = self.receive_result(self.body[inst].ty, &prepared);
        self.move_phis(normal);
        self.jump(normal.index() as u32);
    }
}
