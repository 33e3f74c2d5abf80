//! The two ends of a function: parameters, variables, the stack protector, and returns.

use super::Selector;
use super::call::Transfer;
use super::values::{Held, Parts, Shape};
use crate::abi::{self, Caller, HIDDEN_RESULT, Piece, Place, SAVE_AREA_BYTES};
use crate::frame::THREAD_GUARD;
use crate::optimizing::machine::{Anchor, Inst, Kind, Operand, Var};
use crate::registers::*;
use crate::types::{Class, Repr};
use irmill_codegen::FramePointer;
use irmill_codegen::Probe;
use irmill_codegen::optimizing::plan::Timing;
use irmill_codegen::protector::needs_guard;
use irmill_ir::{Align, AttrKind, AttrSet, Convention, Op, Type, Value};

use crate::forms::*;
use crate::{Cond, RegSet, Size};

const LARGEST_VARIABLE: u64 = 1 << 28;
const LARGEST_ALIGNMENT: u64 = 4096;

#[derive(Default)]
pub struct Entry {
    /// Where the code that receives the parameters ends.
    pub end: usize,
    pub scratch: Option<u32>,
    /// Whether each block is on a cycle, once that has been asked.
    pub repeats: Option<Vec<bool>>,
    /// Whether assembly changes `rbp`.
    pub loses_frame_pointer: bool,
    pub early_exit: super::early_exit::EarlyExit,
    /// The pointer to the caller's memory for the result.
    pub result_pointer: Option<Var>,
    save_area: Option<Operand>,
    /// The block that reports a changed guard.
    smashed: Option<u32>,
}

impl Selector<'_> {
    pub fn enter(&mut self) {
        let global = &self.compiler.module[self.id];
        let caller = Caller::of_function(self.types, self.compiler.module, self.id);
        let result = self.cx.signature(global.ty).ret;
        let attrs = self.cx.attrs(self.compiler.module.function(self.id).attrs);
        self.declare_blocks();
        self.start(self.body.entry().index() as u32);
        let saves_more =
            abi::preserved(caller.convention).without(abi::CALLEE_SAVED) != RegSet::EMPTY;
        if self.settings.naked || self.settings.saves_all_registers || saves_more {
            self.decline("it is naked, or must preserve more registers than C does");
        }

        let params = self
            .body
            .params
            .iter()
            .enumerate()
            .map(|(index, &ty)| (ty, [attrs.param(index), AttrSet::NONE]));
        if !self
            .own
            .place_all(&caller, result, [attrs.ret, AttrSet::NONE], params)
        {
            self.decline("its parameters need converting");
            return;
        }
        if self.own.needs_baseline(&caller) {
            self.decline("it has a `swifterror` or 512-bit parameter, or pops arguments");
            return;
        }
        let pieces = self.own.arguments.clone();
        let arrived: Vec<Var> = pieces
            .iter()
            .map(|piece| {
                if let Place::Reg(reg) = piece.place {
                    self.take(reg, piece.repr.size())
                } else {
                    Var::NONE
                }
            })
            .collect();
        if caller.varargs {
            self.save_variadic_registers();
        }
        let mut first = 0;
        for same in pieces.chunk_by(|a, b| a.owner == b.owner) {
            let owner = same[0].owner;
            let vars = &arrived[first..first + same.len()];
            first += same.len();
            if (owner == HIDDEN_RESULT
                || self
                    .cx
                    .has_attr(attrs.param(owner as usize), AttrKind::SRet))
                && vars[0] != Var::NONE
            {
                self.entry.result_pointer = Some(vars[0]);
            }
            if owner != HIDDEN_RESULT {
                self.tables.held[self.body.inst_capacity() + owner as usize] =
                    self.receive(self.body.params[owner as usize], same, vars);
            }
        }
        self.place_variables();
        if needs_guard(self.compiler, self.settings, self.body) {
            let slot = self.function.new_slot(8, 8);
            let guard = self.load_part(THREAD_GUARD.into(), Repr::POINTER);
            self.store_part(Operand::anchored(Anchor::Slot(slot)), guard, Repr::POINTER);
            (self.function.needs.guard, self.function.needs.uses_stack) = (Some(slot), true);
        }
    }

    /// Puts a parameter or a result together. `arrived` has the variable of each piece that came in
    /// a register.
    pub fn receive(&mut self, ty: Type, pieces: &[Piece], arrived: &[Var]) -> Held {
        let incoming = |at: u32| Operand::anchored(Anchor::Incoming).offset(at as i32);
        match pieces {
            [
                Piece {
                    place: Place::Reg(_),
                    whole: true,
                    ..
                },
            ] => return arrived[0].into(),
            &[
                Piece {
                    place: Place::Copied { at, .. },
                    ..
                },
            ] => return Held::Address(incoming(at)),
            &[
                Piece {
                    place: Place::Stack(at),
                    ..
                },
            ] if ty == Type::X86_FP80 => return self.extended_at(incoming(at)),
            [
                Piece {
                    place: Place::X87, ..
                },
            ] if ty == Type::X86_FP80 => return self.extended_on_top(),
            &[
                Piece {
                    place: Place::Stack(at),
                    whole: true,
                    repr:
                        Repr {
                            class: Class::General,
                            ..
                        },
                    ..
                },
            ] => {
                return Held::Unchanging(incoming(at));
            }
            _ => {}
        }
        let mut parts = Parts::new();
        let mut from = Shape::new();
        for (piece, &var) in pieces.iter().zip(arrived) {
            let shape = self.piece_shape(piece);
            match piece.place {
                Place::X87 => parts.extend(self.x87_pop(piece.repr)),
                Place::Stack(at) => parts.extend(shape.iter().map(|&(offset, repr)| {
                    self.load_part(incoming(at + offset - piece.offset), repr)
                })),
                _ => parts.push(var),
            }
            from.extend(shape);
        }
        let to = self.shape(ty);
        let parts = self.recut(&parts, &from, &to);
        self.hold(&parts)
    }

    /// The parts of a piece, placed as in its value.
    pub fn piece_shape(&mut self, piece: &Piece) -> Shape {
        match piece.repr.class {
            Class::Memory => self
                .shape(Type::X86_FP80)
                .into_iter()
                .map(|(offset, repr)| (piece.offset + offset, repr))
                .collect(),
            _ => Shape::from_slice(&[(piece.offset, piece.repr)]),
        }
    }

    fn place_variables(&mut self) {
        let body = self.body;
        let layout = self.types.layout;
        for inst in body
            .insts(body.entry())
            .filter(|inst| self.plan.usages[inst.index()].timing != Timing::Never)
        {
            if let Op::Alloca {
                allocated,
                count,
                align,
            } = body[inst].op
                && let Some(count) = self.cx.as_u64(count)
            {
                let bytes = layout.size_of(allocated).saturating_mul(count).max(1);
                self.tables.held[inst.index()] = Held::Address(
                    self.variable(
                        bytes,
                        align
                            .unwrap_or_else(|| layout.preferred_align(allocated))
                            .bytes(),
                    ),
                );
            }
        }
    }

    pub fn variable(&mut self, bytes: u64, align: u64) -> Operand {
        if bytes > LARGEST_VARIABLE || align > LARGEST_ALIGNMENT {
            self.decline("it has a huge variable");
        }
        self.function.needs.align = self.function.needs.align.max(align as u32);
        Operand::anchored(Anchor::Slot(
            self.function.new_slot(bytes as u32, align as u32),
        ))
    }

    /// The outgoing arguments move down below the new variable.
    pub fn dynamic_alloca(&mut self, allocated: Type, count: Value, align: Option<Align>) -> Held {
        let layout = self.types.layout;
        let rsp = Var::of(RSP);
        let count = self.extended(count, false, Size::S64);
        let align = align.unwrap_or_else(|| layout.preferred_align(allocated));
        let bytes = self.multiply_by(count, Size::S64, layout.size_of(allocated) as i64);
        let top = self.produce(LEA, Size::S64, Operand::anchored(Anchor::AboveOutgoing));
        let mask = self.int(align.bytes().max(16).wrapping_neg());
        let outgoing = self.combine(SUB, Size::S64, top, rsp);
        let lowered = self.combine(SUB, Size::S64, top, bytes);
        let variable = self.combine(AND, Size::S64, lowered, mask);
        let bottom = self.combine(SUB, Size::S64, variable, outgoing);
        if self.settings.probe != Probe::None {
            let again = self.start_loop();
            self.effect(OR_IMM, Size::S64, Var::NONE, Operand::at(rsp), 0);
            self.effect(
                SUB_IMM,
                Size::S64,
                Var::NONE,
                rsp,
                self.settings.probe_interval as i32,
            );
            self.push(Inst::consume(CMP, Size::S64, rsp, bottom, 0));
            self.leave_if(Cond::Above, again, 0.5);
        }
        self.move_stack_pointer(bottom);
        variable.into()
    }

    pub fn move_stack_pointer(&mut self, to: Var) {
        (
            self.function.needs.is_dynamic,
            self.function.needs.uses_stack,
        ) = (true, true);
        self.effect(MOV, Size::S64, Var::of(RSP), to, 0);
    }

    fn save_variadic_registers(&mut self) {
        let area = self.variable(SAVE_AREA_BYTES.into(), 16);
        self.entry.save_area = Some(area);
        for (reg, at) in self.own.variadic_general_registers() {
            self.push(Inst::store(
                area.offset(at),
                Var::of(reg),
                Class::General,
                Size::S64,
            ));
        }
        for (reg, at) in self.own.variadic_vector_registers(self.settings.features) {
            self.push(Inst::store(
                area.offset(at),
                Var::of(reg),
                Class::Vector,
                Size::S128,
            ));
        }
    }

    pub fn va_start(&mut self, list: Value) -> Held {
        let Some(area) = self.entry.save_area else {
            return self.decline("it has a stray 'va_start'");
        };
        let list = self.address(list);
        let [general, vector] = self.own.variadic_offsets();
        self.write_number(list, general.into(), Size::S32);
        self.write_number(list.offset(4), vector.into(), Size::S32);
        for (at, place) in [
            (
                8,
                Operand::anchored(Anchor::Incoming).offset(self.own.stack_bytes as i32),
            ),
            (16, area),
        ] {
            let pointer = self.address_var(place);
            self.store_part(list.offset(at), pointer, Repr::POINTER);
        }
        Held::Nothing
    }

    /// Ends the program if the guard has changed.
    pub fn check_guard(&mut self) {
        let Some(slot) = self.function.needs.guard else {
            return;
        };
        let smashed = self.entry.smashed.unwrap_or_else(|| self.new_block());
        let guard = self.load_part(THREAD_GUARD.into(), Repr::POINTER);
        self.entry.smashed = Some(smashed);
        self.push(Inst::consume(
            CMP,
            Size::S64,
            guard,
            Operand::anchored(Anchor::Slot(slot)),
            0,
        ));
        self.leave_if(Cond::NotEqual, smashed, 0.0);
    }

    pub fn ret(&mut self, value: Option<Value>) {
        let mut transfer = Transfer::default();
        let pieces = self.own.results.clone();
        let extended = value.filter(|&value| {
            self.type_of(value) == Type::X86_FP80
                && matches!(
                    pieces[..],
                    [Piece {
                        place: Place::X87,
                        ..
                    }]
                )
        });
        match (value, self.entry.result_pointer) {
            _ if extended.is_some() => {}
            (Some(value), Some(pointer)) if self.own.hidden_result => {
                self.write(Operand::at(pointer), value)
            }
            (Some(value), _) => self.send(value, &pieces, &mut transfer),
            _ => {}
        }
        if let Some(pointer) = self.entry.result_pointer
            && pieces.is_empty()
        {
            transfer
                .registers
                .push((RAX, pointer.into(), Repr::POINTER));
        }
        self.check_guard();
        if let Some(value) = extended {
            self.return_extended(value);
        }
        for (parts, repr) in transfer.on_x87.iter().rev() {
            self.x87_push(parts, *repr);
        }
        let terminator = self.fill_registers(Inst::new(Kind::Return), &transfer.registers);
        self.end(terminator, &[]);
    }

    /// Adds what the whole body has asked for.
    pub fn leave(&mut self) {
        let needs = &mut self.function.needs;
        needs.align = needs.align.max(if needs.uses_stack {
            self.settings.stack_align
        } else {
            16
        });
        let is_asked = match self.settings.frame_pointer {
            FramePointer::Optional => false,
            FramePointer::InCallers => needs.uses_stack,
            FramePointer::Always => true,
        };
        needs.frame_pointer |=
            is_asked || needs.is_dynamic || needs.align > 16 || self.settings.realigns;
        if needs.frame_pointer
            && self.compiler.module.function(self.id).convention == Convention::GHC
        {
            self.decline("it needs `rbp` both for its frame and for an argument");
        }
        if self.function.needs.frame_pointer && self.entry.loses_frame_pointer {
            self.decline("it needs a frame pointer, and its assembly changes `rbp`");
        }
        if let Some(smashed) = self.entry.smashed {
            self.start(smashed);
            self.call_runtime("__stack_chk_fail", &[]);
            self.end(Inst::new(Kind::Unreachable), &[]);
        }
    }
}
