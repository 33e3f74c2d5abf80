//! Inline assembly.
//!
//! Like a call, it starts with every value in memory, so any register can be given to any operand,
//! and it ends with its outputs stored in the result's slot. The text is assembled on its own and
//! then embedded in the function's code.

use super::Emitter;
use super::moves::Source;
use crate::assembly::constraints::{self, Bound, Constraints, Problem, Registers};
use crate::assembly::spelling::Operand;
use crate::forms::*;
use crate::registers::*;
use crate::types::{Class, Repr, segment_of};
use crate::{Label, Mem, Reg, RegSet, Size};
use crate::{Result, unsupported};
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::embedded::SpelledConstant;
use irmill_ir::{Block, Call, Const, Diagnostic, InlineAsm, InstId, Type, Value};

/// Where the operands are before and after the text.
struct Placement {
    registers: Registers,
    /// The slot of the call's result.
    result: Option<Mem>,
    /// What must be loaded into each register.
    loads: Vec<(Reg, Source, Repr)>,
    /// For each operand that is an indirect output in a register, where its address waits while the
    /// assembly runs.
    pointers: Vec<Option<Mem>>,
}

impl Placement {
    fn result_of(&self, operand: &Bound) -> Option<Mem> {
        Some(self.result?.offset(operand.result_offset? as i32))
    }
}

/// What is left to do after the text.
struct Outputs {
    /// Each output that the assembly leaves in a register or flag, with the slot that it goes to.
    direct: Vec<(Bound, Mem)>,
    /// The slots that are then copied to where a pointer points.
    indirect: Vec<(Source, Mem, Repr)>,
    left_on_x87: usize,
}

fn x87_place(operand: &Bound) -> Option<u8> {
    if let Operand::Stack(place) = operand.spelling {
        Some(place)
    } else {
        None
    }
}

/// Whether the text leaves an output somewhere other than the memory that it belongs in.
fn needs_storing(operand: &Bound) -> bool {
    operand.is_output() && !matches!(operand.spelling, Operand::Memory(_) | Operand::Variable(..))
}

impl Placement {
    /// Spells a place in the frame, which assembly that changes `rbp` needs a register to find.
    fn in_frame(&mut self, place: Mem) -> Problem<Operand> {
        if !self.registers.clobbered.contains(RBP) {
            return Ok(Operand::Memory(place));
        }
        let reg = self.registers.for_address()?;
        self.loads
            .push((reg, Source::Address(place), Repr::POINTER));
        Ok(Operand::Memory(Mem::at(reg, 0)))
    }
}

impl Emitter<'_> {
    pub fn call_br(
        &mut self,
        inst: InstId,
        call: &Call,
        fallthrough: Block,
        indirect: &[Block],
    ) -> Result<()> {
        let Some(Const::InlineAsm(asm)) = self.cx.const_kind(call.callee) else {
            return Err(unsupported(
                self.body.source(inst),
                "'callbr' of anything but assembly",
            ));
        };
        let landings: Vec<Label> = indirect.iter().map(|_| self.asm.new_label()).collect();
        let outputs = self.run_assembly(inst, call, asm, &landings)?;
        for (to, landing) in [(fallthrough, None)]
            .into_iter()
            .chain(indirect.iter().copied().zip(landings.into_iter().map(Some)))
        {
            landing.inspect(|&landing| self.asm.bind(landing));
            self.store_outputs(&outputs);
            let edge = self.edge(to);
            self.asm.jump(edge);
        }
        self.emit_stubs();
        Ok(())
    }

    pub fn inline_asm(&mut self, inst: InstId, call: &Call, asm: &InlineAsm) -> Result<()> {
        let outputs = self.run_assembly(inst, call, asm, &[])?;
        self.store_outputs(&outputs);
        Ok(())
    }

    /// Emits everything up to the end of the text.
    fn run_assembly(
        &mut self,
        inst: InstId,
        call: &Call,
        asm: &InlineAsm,
        labels: &[Label],
    ) -> Result<Outputs> {
        self.spill_all();
        self.forget_registers();
        self.stack.note_dynamic();
        self.output.exceptions.call();
        let outputs = self.try_assembly(inst, call, asm, labels);
        outputs.map_err(|problem| {
            Diagnostic::new(
                self.body.source(inst),
                format!("in inline assembly: {problem}"),
            )
        })
    }

    fn try_assembly(
        &mut self,
        inst: InstId,
        call: &Call,
        asm: &InlineAsm,
        labels: &[Label],
    ) -> Problem<Outputs> {
        let constraints = constraints::parse(&self.cx.text(asm.constraints))?;
        let ty = self.body[inst].ty;
        let mut operands =
            constraints.bind(self.compiler.module, &self.types, self.body, call, ty)?;
        let result = (ty != Type::VOID).then(|| self.define_slot(inst));
        let mut placement = self.place_operands(&mut operands, &constraints, result)?;
        let left_on_x87 = self.push_x87_inputs(&operands, constraints.popped);
        placement.loads.sort_by_key(|load| !load.0.is_vector());
        for &(to, from, repr) in placement.loads.iter() {
            self.fetch(to, from, repr);
        }
        if let Some(assembly) = self.output.assembly.assemble(
            self.compiler,
            self.id,
            asm,
            &crate::assembly::constraints::speller(&operands),
        )? {
            // Assembly that changes `rbp` runs with it pushed, twice so that the stack stays
            // aligned.
            let pushes = if constraints.clobbered.contains(RBP) && !self.settings.naked {
                2
            } else {
                0
            };
            if pushes > 0 && !labels.is_empty() {
                return Err("assembly that jumps out cannot clobber rbp".into());
            }
            for _ in 0..pushes {
                self.asm.push(RBP);
            }
            self.output
                .assembly
                .embed(assembly, labels, self.asm, &mut self.output.unit);
            for _ in 0..pushes {
                self.asm.pop(RBP);
            }
        }
        let mut outputs = Outputs {
            direct: Vec::new(),
            indirect: Vec::new(),
            left_on_x87,
        };
        for (operand, pointer) in operands
            .into_iter()
            .zip(&placement.pointers)
            .filter(|entry| needs_storing(&entry.0))
        {
            let to = placement
                .result_of(&operand)
                .unwrap_or_else(|| self.temporary_slot(operand.repr));
            outputs
                .indirect
                .extend(pointer.map(|pointer| (Source::Memory(pointer), to, operand.repr)));
            outputs.direct.push((operand, to));
        }
        outputs.direct.sort_by_key(|(operand, _)| {
            (
                operand.constraint.flag.is_none(),
                operand.repr.class == Class::Vector,
                x87_place(operand).unwrap_or(0),
            )
        });
        Ok(outputs)
    }

    /// Returns how many of them the text leaves there. `popped` is a mask of the places that it
    /// clobbers.
    fn push_x87_inputs(&mut self, operands: &[Bound], popped: u8) -> usize {
        let inputs = operands.iter().filter(|operand| !operand.is_output());
        let mut stacked: Vec<_> = inputs
            .filter_map(|operand| Some((x87_place(operand)?, operand)))
            .collect();
        stacked.sort_by_key(|&(place, _)| std::cmp::Reverse(place));
        for value in stacked.iter().filter_map(|(_, operand)| operand.argument) {
            self.x87_push(value);
        }
        stacked
            .iter()
            .filter(|(place, operand)| {
                operand.constraint.tied.is_none() && popped >> place & 1 == 0
            })
            .count()
    }

    fn place_operands(
        &mut self,
        operands: &mut [Bound],
        constraints: &Constraints,
        result: Option<Mem>,
    ) -> Problem<Placement> {
        let registers = Registers::new(constraints);
        let pointers = vec![None; operands.len()];
        let mut placement = Placement {
            registers,
            result,
            loads: Vec::new(),
            pointers,
        };
        for index in constraints.placing_order() {
            operands[index].spelling = self.spelling_of(operands, index, &mut placement)?;
            let operand = &operands[index];
            self.uses_ymm |= matches!(operand.spelling, Operand::Register(_, Size::S256));
            match (operand.argument, &operand.spelling) {
                (Some(pointer), _) if needs_storing(operand) => {
                    let slot =
                        *placement.pointers[index].insert(self.temporary_slot(Repr::POINTER));
                    let source = self.source(pointer).0;
                    self.put(slot, source, Repr::POINTER);
                }
                (Some(value), &Operand::Register(reg, _)) => {
                    placement
                        .loads
                        .push((reg, self.input_source(operand, value), operand.repr));
                }
                _ => {}
            }
        }
        let Registers {
            inputs,
            outputs,
            clobbered,
            ..
        } = placement.registers;
        self.stack.to_save = [inputs, outputs, clobbered]
            .into_iter()
            .fold(self.stack.to_save, RegSet::union);
        if inputs.union(outputs).contains(RBP) {
            return Err("rbp is the frame pointer, and cannot hold an operand".into());
        }
        // An operand in the stack pointer only says that the assembly needs a stack.
        placement.loads.retain(|load| load.0 != RSP);
        Ok(placement)
    }

    /// Chooses among the places that an operand's constraint allows.
    fn spelling_of(
        &mut self,
        operands: &[Bound],
        index: usize,
        placement: &mut Placement,
    ) -> Problem<Operand> {
        let operand @ &Bound {
            constraint,
            argument,
            repr,
            ..
        } = &operands[index];
        Ok(if let Some(output) = constraint.tied {
            match operands[output].spelling {
                Operand::Register(reg, _) => Operand::Register(reg, repr.size()),
                Operand::Stack(place) => Operand::Stack(place),
                _ => return Err("an input is tied to an output that is not in a register".into()),
            }
        } else if let Some(constant) = operand.spell_immediate(self.compiler) {
            constant
        } else if constraint.flag.is_some() {
            Operand::Hidden
        } else if let Some(place) = constraint.stack {
            matches!(repr.bits, 32 | 64 | 80)
                .then_some(Operand::Stack(place))
                .ok_or("an x87 operand must be a float")?
        } else if let Some(pointer) = operand.pointer_to_spell() {
            self.spell_memory(pointer, placement)?
        } else if let Some(allowed) = constraint.registers_for(repr, self.types.vector_bits) {
            Operand::Register(
                placement.registers.for_value(allowed, operand)?,
                repr.size(),
            )
        } else if constraint.memory {
            let slot = placement
                .result_of(operand)
                .unwrap_or_else(|| self.temporary_slot(repr));
            if let Some((source, _)) = argument.map(|value| self.source(value)) {
                self.put(slot, source, repr);
            }
            placement.in_frame(slot)?
        } else if repr.bits == 512 && !constraint.registers.is_empty() {
            return Err("an operand of 512 bits in a register is not supported".into());
        } else {
            return Err(format!("operand {index} does not satisfy its constraint"));
        })
    }

    fn spell_memory(&mut self, pointer: Value, placement: &mut Placement) -> Problem<Operand> {
        let segment = segment_of(self.type_of(pointer));
        let (source, repr) = self.source(pointer);
        let constant = if segment.is_none() {
            self.compiler.spell_constant(pointer)
        } else {
            None
        };
        Ok(match (source, constant) {
            (Source::Address(mem), _) if mem.symbol.is_none() => placement.in_frame(mem)?,
            (
                Source::Address(_),
                Some(SpelledConstant {
                    symbol: Some(name),
                    number: offset,
                }),
            ) => Operand::Variable(name, offset),
            _ => {
                let reg = placement.registers.for_address()?;
                placement.loads.push((reg, source, repr));
                Operand::Memory(Mem {
                    segment,
                    ..Mem::at(reg, 0)
                })
            }
        })
    }

    /// Where the value of an input in a register comes from. An indirect one is read into a slot
    /// first.
    fn input_source(&mut self, operand: &Bound, argument: Value) -> Source {
        let source = self.source(argument).0;
        if !operand.constraint.indirect {
            return source;
        }
        let copy = self.temporary_slot(operand.repr);
        self.fetch(RAX, source, Repr::POINTER);
        self.copy(copy, Mem::at(RAX, 0), operand.repr.bytes());
        Source::Memory(copy)
    }

    fn store_outputs(&mut self, outputs: &Outputs) {
        for &(
            Bound {
                constraint,
                repr,
                ref spelling,
                ..
            },
            to,
        ) in &outputs.direct
        {
            match (constraint.flag, spelling) {
                (Some(cond), _) => {
                    self.asm
                        .unary_imm(MOV_IMM, repr.size().min(Size::S64), to, 0);
                    self.asm.unary(SETO.when(cond), Size::S8, to);
                }
                (_, &Operand::Register(reg, size)) => self.store_reg(to, reg, size),
                _ => self.x87_store(to, repr),
            }
        }
        for _ in 0..outputs.left_on_x87 {
            self.asm.x87(FSTP, 0);
        }
        for &(pointer, from, repr) in &outputs.indirect {
            self.fetch(RAX, pointer, Repr::POINTER);
            self.copy(Mem::at(RAX, 0), from, repr.bytes());
        }
    }
}
