//! Calls. All arguments are computed first, then those on the stack are stored, and then the
//! registers are filled.

use super::*;
use crate::abi::{Extension, HIDDEN_RESULT};

/// How many instructions that emit nothing may stand between a tail call and the return.
const FARTHEST_RETURN: usize = 16;

/// Values that are ready to go where a calling convention wants them.
#[derive(Default)]
pub struct Transfer {
    pub registers: SmallVec<[(Reg, Held, Repr); 8]>,
    pub on_float_stack: Vec<(Parts, Repr)>,
    on_stack: Vec<(u32, Held, Repr)>,
    /// Where each copy goes, what it is of, and its length.
    pub copied: Vec<(u32, Operand, u32)>,
    /// The values that the target stores on the stack itself, and where they go.
    pub own: Vec<(u32, Value)>,
}

/// A call whose arguments are in place.
pub struct Prepared<I> {
    pub inst: I,
    pub results: SmallVec<[Piece; 2]>,
    /// Where the callee puts a result that is too large for registers.
    pub result_area: Option<Operand>,
}

impl<I: Instruction> State<'_, I> {
    pub fn is_refused(&self, inst: InstId, call: &Call) -> bool {
        self.compiler
            .check_call(call, self.body.source(inst))
            .is_err()
    }

    /// Whether nothing happens after a call but the return of its result, in its block or in the
    /// next.
    pub fn returns_next(&self, call: InstId) -> bool {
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
}

/// Moves arguments and results, once the target's convention has placed them.
pub trait Calls<'a>: Select<'a> {
    /// A call such as `setjmp`. Its second return brings back the saved registers, and expects the
    /// frame as it was. So nothing may take the place of a value that is still needed there.
    fn call_returning_twice(&mut self, inst: InstId, call: &Call) -> Held {
        let (cfg, block) = (self.cfg, self.block);
        let repeats = self.entry.repeats.get_or_insert_with(|| cfg.may_repeat());
        if repeats[block.index()]
            || self.compiler.flags.protects_branches
            || self.settings.marks_branch_targets
        {
            return self.decline(
                "it calls a function such as setjmp in a loop, or with branch protection",
            );
        }
        self.function.needs.returns_twice = true;
        self.plain_call(inst, call)
    }

    fn plain_call(&mut self, inst: InstId, call: &Call) -> Held {
        match self.prepare(inst, call) {
            Some(prepared) if prepared.inst.role() == Role::Leave => {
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
    fn send(&mut self, value: Value, pieces: &[Piece], transfer: &mut Transfer) {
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
            ] if Self::stores_itself(self.type_of(value)) => {
                if !value.is_constant() {
                    self.held(value);
                }
                return transfer.own.push((at, value));
            }
            [
                Piece {
                    place,
                    repr,
                    whole: true,
                    extension,
                    ..
                },
            ] if repr.class != Class::Memory && place != Place::FloatStack => {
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
            if piece.place == Place::FloatStack {
                transfer
                    .on_float_stack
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

    fn receive_result(&mut self, ty: Type, call: &Prepared<Self::Inst>) -> Held {
        if let Some(area) = call.result_area {
            return self.load_value(area, ty);
        }
        let arrived = self.take_pieces(&call.results);
        if ty == Type::VOID {
            Held::Nothing
        } else {
            self.receive(ty, &call.results, &arrived)
        }
    }

    fn invoke(&mut self, inst: InstId, call: &Call, normal: Block, unwind: Block) {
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
        let (compiler, body) = (self.compiler, self.body);
        let Output {
            exceptions, unit, ..
        } = &mut *self.output;
        let action = exceptions.action(compiler, unit, &body[pad], &body[clauses]);
        let returned = self.new_block();
        let landing = self.edge(unwind);
        let shares = [
            (returned, self.frequencies.of_edge(self.block, 0)),
            (landing, self.frequencies.of_edge(self.block, 1)),
        ];
        self.end(prepared.inst.with_action(action), &shares);
        self.start(returned);
        self.tables.held[inst.index()] = self.receive_result(self.body[inst].ty, &prepared);
        self.move_phis(normal);
        self.jump(normal.index() as u32);
    }

    /// Computes the arguments of a call. Returns them with the memory for a result that needs some.
    /// A call that `jumps` passes on our own.
    fn send_arguments(
        &mut self,
        args: &[Value],
        pieces: &[Piece],
        result: Type,
        jumps: bool,
    ) -> Option<(Transfer, Option<Operand>)> {
        let layout = self.types.layout;
        let mut transfer = Transfer::default();
        let mut result_area = None;
        for same in pieces.chunk_by(|a, b| a.owner == b.owner) {
            match (same[0].owner, same[0].place) {
                (HIDDEN_RESULT, Place::Reg(reg)) => {
                    let pointer = if jumps {
                        self.entry.result_pointer?.into()
                    } else {
                        let area =
                            self.variable(layout.size_of(result), layout.align_of(result).bytes());
                        Held::Address(*result_area.insert(area))
                    };
                    transfer.registers.push((reg, pointer, Repr::POINTER));
                }
                (owner, _) => self.send(*args.get(owner as usize)?, same, &mut transfer),
            }
        }
        Some((transfer, result_area))
    }

    /// The symbol of a direct callee.
    fn direct_callee(&mut self, callee: Value) -> Option<Target> {
        let compiler = self.compiler;
        compiler.direct_callee(callee, &mut self.output.unit)
    }

    /// Fills registers for the next instruction, and returns which.
    fn load_registers(&mut self, registers: &[(Reg, Held, Repr)]) -> RegSet {
        let reads_variable = |held: &Held| {
            matches!(held, Held::Var(_))
                || matches!(held, Held::Address(place) if !place.is_constant())
        };
        let mut filled = RegSet::EMPTY;
        // Constants go last, when the registers of the other sources are free.
        for is_variable in [true, false] {
            for &(reg, held, repr) in registers
                .iter()
                .filter(|entry| reads_variable(&entry.1) == is_variable)
            {
                self.assign(Var::of(reg), held, repr);
                filled.insert(reg);
            }
        }
        filled
    }

    fn store_stack_arguments(&mut self, transfer: &Transfer) {
        for &(at, held, repr) in &transfer.on_stack {
            let repr = if repr.class == Class::General {
                Repr::general(repr.word().bits())
            } else {
                repr
            };
            match held {
                Held::Nothing => {}
                Held::Int(number) => {
                    self.write_number(Self::outgoing(at), number as i64, repr.size())
                }
                _ => {
                    let var = self.materialize(held, repr);
                    self.store_part(Self::outgoing(at), var, repr);
                }
            }
        }
    }

    /// The place of an argument on the stack.
    fn outgoing(at: u32) -> Operand {
        Operand::at(Var::of(Self::Inst::REGISTERS.stack_pointer)).offset(at as i32)
    }
}

impl<'a, S: Select<'a>> Calls<'a> for S {}
