//! The two ends of a function: parameters, dynamic allocas, `va_start` and returns.

use super::Selector;
use crate::abi::{self, Caller, Piece, Place, SAVE_AREA_BYTES};
use crate::optimizing::machine::{Anchor, Inst, Kind, Operand, Var};
use crate::registers::*;
use crate::types::{Class, Repr};
use irmill_codegen::Probe;
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Align, AttrSet, Convention, Type, Value};

use crate::forms::*;
use crate::{Cond, RegSet, Size};

impl Selector<'_> {
    pub fn enter(&mut self) {
        let global = &self.compiler.module[self.id];
        let caller = Caller::of_function(self.types, self.compiler.module, self.id);
        let result = self.cx.signature(global.ty).ret;
        let attrs = self.cx.attrs(self.compiler.module.function(self.id).attrs);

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
        let arrived = self.take_pieces(&pieces);
        if caller.varargs {
            self.save_variadic_registers();
        }
        self.receive_parameters(&pieces, &arrived);
        self.place_variables();
        self.set_guard();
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
        self.save_area = Some(area);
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
        let Some(area) = self.save_area else {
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

    pub fn ret(&mut self, value: Option<Value>) {
        let mut transfer = Transfer::default();
        let pieces = self.own.results.clone();
        let extended = value.filter(|&value| {
            self.type_of(value) == Type::X86_FP80
                && matches!(
                    pieces[..],
                    [Piece {
                        place: Place::FloatStack,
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
        for (parts, repr) in transfer.on_float_stack.iter().rev() {
            self.x87_push(parts, *repr);
        }
        let terminator = self.fill_registers(Inst::new(Kind::Return), &transfer.registers);
        self.end(terminator, &[]);
    }

    /// Adds what the whole body has asked for.
    pub fn leave(&mut self) {
        let needs = &mut self.state.function.needs;
        needs.align = needs.align.max(if needs.uses_stack {
            self.settings.stack_align
        } else {
            16
        });
        needs.frame_pointer |= needs.align > 16 || self.settings.realigns;
        if needs.frame_pointer
            && self.compiler.module.function(self.id).convention == Convention::GHC
        {
            self.decline("it needs `rbp` both for its frame and for an argument");
        }
        if self.function.needs.frame_pointer && self.loses_frame_pointer {
            self.decline("it needs a frame pointer, and its assembly changes `rbp`");
        }
    }
}
