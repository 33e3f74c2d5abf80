//! The two ends of a function: parameters, variables that need more than a slot, `va_start` and
//! returns.

use super::*;
use crate::abi::{self, CALLEE_SAVED, Caller, SAVE_AREA_BYTES};
use crate::frame::LOW_GUARD;
use irmill_codegen::protector::has_dynamic_alloca;
use irmill_ir::Align;

impl Selector<'_> {
    pub fn enter(&mut self) {
        let caller = Caller::of_function(self.scope, self.id);
        let result = self.cx.signature(self.compiler.module[self.id].ty).ret;
        if self.settings.naked
            || !abi::preserved(caller.convention)
                .without(CALLEE_SAVED)
                .is_empty()
        {
            self.decline("it is naked, or must preserve more registers than C does");
        } else if self
            .own
            .place_function(&caller, self.state.id, self.state.body, result)
            .is_err()
        {
            self.decline("its parameters need converting");
        } else if self.own.swift_error.is_some() || self.own.popped_bytes(&caller) > 0 {
            self.decline("it has a `swifterror` parameter, or pops arguments");
        } else {
            let pieces = self.own.arguments.clone();
            let arrived = self.take_pieces(&pieces);
            if caller.varargs {
                self.save_variadic_registers();
            }
            self.receive_parameters(&pieces, &arrived);
            self.place_variables();
            self.set_guard();
            if self.function.needs.guard.is_some() && has_dynamic_alloca(self.body) {
                self.set_low_guard();
            }
        }
    }

    fn set_low_guard(&mut self) {
        self.dynamic_alloca(Type::I128, self.cx.int(Type::I64, 1), None);
        let (place, guard) = (
            Operand::at(Var::of(FP)).offset(LOW_GUARD),
            self.load_guard(),
        );
        self.store_part(place, guard, Repr::POINTER);
        self.entry.low_guard = Some(place);
    }

    /// The frame is never realigned. A variable that is aligned more has room to spare.
    pub fn fixed_alloca(&mut self, bytes: u64, align: u64) -> Held {
        if align <= 16 {
            return Held::Address(self.variable(bytes, align));
        }
        let spare = align - 16;
        let room = self.variable(bytes.saturating_add(spare), 16);
        let last = self.address_var(room.offset(spare as i32));
        Ops(self).round_down(last, align).into()
    }

    pub fn dynamic_alloca(&mut self, allocated: Type, count: Value, align: Option<Align>) -> Held {
        let layout = self.types.layout;
        let align = align
            .unwrap_or_else(|| layout.preferred_align(allocated))
            .bytes();
        let top = Inst {
            right: Operand::anchored(Anchor::AboveOutgoing),
            ..Inst::new(Kind::Address)
        };
        Ops(self)
            .allocate(count, layout.size_of(allocated), align, |this| {
                Some(this.define(Class::General, Size::S64, top))
            })
            .into()
    }

    fn save_variadic_registers(&mut self) {
        let area = self.variable(SAVE_AREA_BYTES.into(), 16);
        self.save_area = Some(area);
        for (reg, at) in self.own.variadic_registers(&self.scope) {
            self.push(Inst::store(
                area.offset(at),
                Var::of(reg),
                reg.is_vector(),
                if reg.is_vector() {
                    Size::S128
                } else {
                    Size::S64
                },
            ));
        }
    }

    pub fn va_start(&mut self, list: Value) -> Held {
        let Some(area) = self.save_area else {
            return self.decline("it has a stray 'va_start'");
        };
        let list = self.plain_address(list);
        let stack = Operand::anchored(Anchor::Incoming).offset(self.own.stack_bytes as i32);
        let [stack, general, vector] =
            [stack, area.offset(64), area.offset(SAVE_AREA_BYTES as i32)]
                .map(|place| self.address_var(place));
        let offsets = self.int(self.own.variadic_offsets(&self.scope));
        for (at, field) in (0..).step_by(8).zip([stack, general, vector, offsets]) {
            self.store_part(list.offset(at), field, Repr::POINTER);
        }
        Held::Nothing
    }

    pub fn ret(&mut self, value: Option<Value>) {
        let mut transfer = Transfer::default();
        let pieces = self.own.results.clone();
        match (value, self.entry.result_pointer) {
            (Some(value), Some(pointer)) if self.own.hidden_result => {
                self.write_parts(Operand::at(pointer), value)
            }
            (Some(value), _) => self.send(value, &pieces, &mut transfer),
            _ => {}
        }
        self.check_guard();
        let reads = self.load_registers(&transfer.registers);
        self.end(
            Inst {
                reads,
                ..Inst::new(Kind::Return)
            },
            &[],
        );
    }
}
