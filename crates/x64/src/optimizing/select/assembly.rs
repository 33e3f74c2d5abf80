//! Inline assembly. Each operand gets a physical register at once, so the text can be assembled
//! before allocation, which then sees only copies and clobbers. Labels, and outputs that must be
//! memory of ours, are declined.

use super::Selector;
use crate::assembly::constraints::{self, Bound, Registers, Role};
use crate::assembly::spelling::Operand as Spelling;
use crate::optimizing::machine::{Anchor, Inst, Kind, Operand};
use crate::registers::*;
use crate::types::{Class, Repr};
use crate::{Mem, Reg, RegSet};
use irmill_codegen::embedded::SpelledConstant;
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Call, InlineAsm, InstId, Type, Value};

/// Where the operands are before and after the text.
struct Placement {
    registers: Registers,
    /// What must be in each register.
    inputs: Vec<(Reg, Held, Repr)>,
    stacked: Vec<Stacked>,
    /// For each operand that is an indirect output in a register, where it is stored afterwards.
    destinations: Vec<Option<Operand>>,
}

/// An input on the x87 stack.
struct Stacked {
    place: u8,
    parts: Parts,
    repr: Repr,
    is_tied: bool,
}

/// Whether an operand needs nothing that only the baseline tier has.
fn is_plain(operand: &Bound) -> bool {
    let is_large_result = operand.result_offset.is_some() && operand.repr.class == Class::Memory;
    operand.constraint.role != Role::Label
        && (!is_large_result || operand.repr.bits == 80 && operand.constraint.stack.is_some())
}

impl Selector<'_> {
    pub fn inline_asm(&mut self, inst: InstId, call: &Call, asm: &InlineAsm) -> Held {
        self.try_assembly(self.body[inst].ty, call, asm)
            .unwrap_or_else(|| self.decline("its inline assembly has unusual operands"))
    }

    fn try_assembly(&mut self, ty: Type, call: &Call, asm: &InlineAsm) -> Option<Held> {
        let constraints = constraints::parse(&self.cx.text(asm.constraints)).ok()?;
        let operands = constraints
            .bind(self.compiler.module, &self.types, self.body, call, ty)
            .ok();
        let mut operands = operands.filter(|operands| operands.iter().all(is_plain))?;
        let registers = Registers::new(&constraints);
        let destinations = vec![None; operands.len()];
        let mut placement = Placement {
            registers,
            inputs: Vec::new(),
            stacked: Vec::new(),
            destinations,
        };
        for index in constraints.placing_order() {
            operands[index].spelling = self.place_operand(&operands, index, &mut placement)?;
        }
        // Naming the stack pointer only says that the assembly needs a stack.
        let Registers {
            inputs,
            outputs,
            clobbered,
            ..
        } = placement.registers;
        let writes = outputs.union(clobbered).without(RegSet::of(&[RSP]));
        placement.inputs.retain(|input| input.0 != RSP);
        if inputs.union(outputs).contains(RBP) {
            return None;
        }
        self.loses_frame_pointer |= clobbered.contains(RBP);
        let assembly = self
            .state
            .output
            .assembly
            .assemble(
                self.state.compiler,
                self.state.id,
                asm,
                &crate::assembly::constraints::speller(&operands),
            )
            .ok()?;
        if let Some(assembly) = &assembly {
            // The text may push, call, or count on the frame pointer; and its unwind steps would
            // count on one too.
            let text = self.cx.text(asm.text);
            self.function.needs.uses_stack |=
                !text.starts_with(".p2align") || text.contains([';', '\n']);
            self.function.needs.frame_pointer |=
                text.contains("bp") && !clobbered.contains(RBP) || !assembly.loose_steps.is_empty();
        }
        let inst = Inst {
            imm: self.function.assembly.len() as i32,
            writes,
            ..Inst::new(Kind::Assembly)
        };
        self.function.assembly.push(assembly);
        self.empty_x87_stack();
        placement
            .stacked
            .sort_by_key(|input| std::cmp::Reverse(input.place));
        for input in &placement.stacked {
            self.x87_push(&input.parts, input.repr);
        }
        let inst = self.fill_registers(inst, &placement.inputs);
        self.push(inst);
        let held = self.take_outputs(&operands, &placement.destinations);
        for input in &placement.stacked {
            if !input.is_tied && constraints.popped >> input.place & 1 == 0 {
                self.x87_discard();
            }
        }
        held
    }

    /// Chooses an operand's place, and returns its spelling.
    fn place_operand(
        &mut self,
        operands: &[Bound],
        index: usize,
        placement: &mut Placement,
    ) -> Option<Spelling> {
        let operand @ &Bound {
            constraint,
            argument,
            repr,
            ..
        } = &operands[index];
        if let Some(place) = constraint
            .tied
            .map_or(constraint, |output| operands[output].constraint)
            .stack
        {
            let is_float = |value: Value| self.type_of(value).is_float();
            if !matches!(repr.bits, 32 | 64 | 80)
                || constraint.indirect
                || !argument.is_none_or(is_float)
            {
                return None;
            }
            if let Some(value) = argument {
                let (parts, is_tied) = (self.parts(value), constraint.tied.is_some());
                placement.stacked.push(Stacked {
                    place,
                    parts,
                    repr,
                    is_tied,
                });
            }
            return Some(Spelling::Stack(place));
        }
        let reg = if let Some(output) = constraint.tied {
            let Spelling::Register(reg, _) = operands[output].spelling else {
                return None;
            };
            reg
        } else if let Some(constant) = operand.spell_immediate(self.compiler) {
            return Some(constant);
        } else if constraint.flag.is_some() {
            return Some(Spelling::Hidden);
        } else if let Some(pointer) = operand.pointer_to_spell() {
            if self.type_of(pointer) != Type::PTR {
                return None;
            }
            if pointer.is_constant()
                && let Held::Address(Operand {
                    anchor: Anchor::Symbol(..),
                    ..
                }) = self.held(pointer)
                && let Some(SpelledConstant {
                    symbol: Some(name),
                    number,
                }) = self.compiler.spell_constant(pointer)
            {
                return Some(Spelling::Variable(name, number));
            }
            let reg = placement.registers.for_address().ok()?;
            placement
                .inputs
                .push((reg, self.sources(pointer)[0], Repr::POINTER));
            return Some(Spelling::Memory(Mem::at(reg, 0)));
        } else {
            placement
                .registers
                .for_value(
                    constraint.registers_for(repr, self.types.vector_bits)?,
                    operand,
                )
                .ok()?
        };
        match argument {
            _ if repr.class == Class::Memory => return None,
            None => {}
            Some(pointer) if operand.is_output() => {
                placement.destinations[index] = Some(self.address(pointer))
            }
            Some(value) => {
                let var = match constraint.indirect.then(|| self.address(value)) {
                    Some(place) => self.load_part(place, repr),
                    None => self.var(value),
                };
                let carried = Repr {
                    class: Class::of(reg),
                    ..repr
                };
                placement
                    .inputs
                    .push((reg, self.in_class(var, carried).into(), carried));
            }
        }
        Some(Spelling::Register(reg, repr.size()))
    }

    /// Empties the flags and the registers before anything can change them, and then stores or
    /// holds each output.
    fn take_outputs(
        &mut self,
        operands: &[Bound],
        destinations: &[Option<Operand>],
    ) -> Option<Held> {
        let mut taken = Vec::new();
        let mut stacked = Vec::new();
        for (operand, &destination) in operands
            .iter()
            .zip(destinations)
            .filter(|entry| entry.0.is_output())
        {
            match (operand.constraint.flag, &operand.spelling) {
                (Some(cond), _) => taken.push((operand, destination, self.set(cond))),
                (_, &Spelling::Register(reg, size)) => {
                    taken.push((operand, destination, self.take(reg, size)))
                }
                (_, &Spelling::Stack(place)) => stacked.push((place, operand)),
                _ => {}
            }
        }
        // Each part of the result, after its offset.
        let mut parts = Vec::new();
        stacked.sort_by_key(|output| output.0);
        for (_, operand) in stacked {
            let limbs =
                self.x87_pop(Some(operand.repr).filter(|repr| repr.class != Class::General)?);
            parts.extend(limbs.into_iter().map(|limb| (operand.result_offset, limb)));
        }
        for (operand, destination, var) in taken {
            let var = match operand.constraint.flag {
                Some(_) => self.zero_extend(var, 8),
                None => self.in_class(var, operand.repr),
            };
            match operand.argument {
                None => parts.push((operand.result_offset, var)),
                Some(_) => self.store_part(destination?, var, operand.repr),
            }
        }
        parts.sort_by_key(|part| part.0);
        Some(self.hold(&Parts::from_iter(parts.into_iter().map(|part| part.1))))
    }
}
