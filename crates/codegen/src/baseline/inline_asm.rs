//! Inline assembly.
//!
//! Like a call, it starts with every value in memory, so any register can be given to any operand, and it ends with its
//! outputs stored in the result's slot. The text is assembled on its own and then embedded in the function's code.

use super::Emitter;
use super::moves::Source;
use crate::Result;
use crate::constraints::{self, ANY_GENERAL, Constraint, Constraints, Problem, Registers, Role};
use crate::embedded::LABEL_PREFIX;
use crate::repr::{Class, Repr};
use irmill_asm::template::Operand;
use irmill_ir::{AttrKind, Block, Call, Diagnostic, InlineAsm, InstId, Type, Value};
use irmill_x64::forms::*;
use irmill_x64::{Label, Mem, Reg, RegSet, Size};

/// An operand, and the place that it has been given.
struct Placed {
    constraint: Constraint,
    /// The call's argument for it, which for an indirect operand is an address.
    argument: Option<Value>,
    repr: Repr,
    /// Where a direct output goes in the result.
    result: Option<Mem>,
    spelling: Operand,
    /// Where the address of an indirect output waits while the assembly runs.
    pointer: Option<Mem>,
}

impl Placed {
    fn is_output(&self) -> bool {
        self.constraint.role == Role::Output
    }
}

impl Emitter<'_> {
    pub fn call_br(&mut self, inst: InstId, call: &Call, fallthrough: Block, indirect: &[Block]) -> Result<()> {
        let Some(irmill_ir::Const::InlineAsm(asm)) = self.cx.const_kind(call.callee) else {
            return Err(crate::unsupported(self.body.source(inst), "'callbr' of anything but assembly"));
        };
        let landings: Vec<Label> = indirect.iter().map(|_| self.asm.new_label()).collect();
        let outputs = self.run_assembly(inst, call, asm, &landings)?;
        for (to, landing) in
            [(fallthrough, None)].into_iter().chain(indirect.iter().copied().zip(landings.into_iter().map(Some)))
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
    fn run_assembly(&mut self, inst: InstId, call: &Call, asm: &InlineAsm, labels: &[Label]) -> Result<Outputs> {
        self.spill_all();
        self.forget_registers();
        self.frame.uses_stack = true;
        self.exceptions.call();
        let outputs = self.try_assembly(inst, call, asm, labels);
        outputs.map_err(|problem| Diagnostic::new(self.body.source(inst), format!("in inline assembly: {problem}")))
    }

    fn try_assembly(&mut self, inst: InstId, call: &Call, asm: &InlineAsm, labels: &[Label]) -> Problem<Outputs> {
        let constraints = constraints::parse(&self.cx.text(asm.constraints))?;
        let mut operands = self.match_operands(inst, call, &constraints)?;
        let mut loads = self.place_operands(&mut operands, &constraints)?;
        let on_x87 = |operand: &&Placed| matches!(operand.spelling, Operand::Stack(_));
        let place = |operand: &&Placed| if let Operand::Stack(place) = operand.spelling { place } else { 0 };
        let mut stacked: Vec<_> = operands.iter().filter(|operand| !operand.is_output()).filter(on_x87).collect();
        stacked.sort_by_key(|operand| std::cmp::Reverse(place(operand)));
        stacked.iter().filter_map(|operand| operand.argument).for_each(|value| self.x87_push(value));
        let is_consumed =
            |operand: &Placed| operand.constraint.tied.is_some() || constraints.popped >> place(&operand) & 1 != 0;
        let left_on_x87 = stacked.iter().filter(|operand| !is_consumed(operand)).count();
        loads.sort_by_key(|load| !load.0.is_vector());
        loads.into_iter().for_each(|(to, from, repr)| self.fetch(to, from, repr));

        let spellings: Vec<_> = operands.iter().map(|operand| operand.spelling.clone()).collect();
        if let Some(assembly) = self.assembly.assemble(self.cx, self.id, asm, &spellings)? {
            // Assembly that changes `rbp` runs with it pushed, twice so that the stack stays aligned.
            let pushes = if constraints.clobbered.contains(Reg::RBP) && !self.settings.naked { 2 } else { 0 };
            if pushes > 0 && !labels.is_empty() {
                return Err("assembly that jumps out cannot clobber rbp".into());
            }
            (0..pushes).for_each(|_| self.asm.push(Reg::RBP));
            self.assembly.embed(assembly, labels, self.asm, &mut self.unit);
            (0..pushes).for_each(|_| self.asm.pop(Reg::RBP));
        }
        let mut outputs = Outputs { direct: Vec::new(), indirect: Vec::new(), left_on_x87 };
        for operand in operands.into_iter().filter(|operand| {
            operand.is_output() && !matches!(operand.spelling, Operand::Memory(_) | Operand::Variable(..))
        }) {
            let to = operand.result.unwrap_or_else(|| self.temporary_slot(operand.repr));
            outputs.indirect.extend(operand.pointer.map(|pointer| (Source::Memory(pointer), to, operand.repr)));
            outputs.direct.push((operand, to));
        }
        outputs.direct.sort_by_key(|(operand, _)| {
            (operand.constraint.flag.is_none(), operand.repr.class == Class::Vector, place(&operand))
        });
        Ok(outputs)
    }

    /// Pairs each constraint with its argument, or its part of the result.
    fn match_operands(&mut self, inst: InstId, call: &Call, constraints: &Constraints) -> Problem<Vec<Placed>> {
        let ty = self.body[inst].ty;
        let slot = (ty != Type::VOID).then(|| self.define_slot(inst));
        let direct =
            constraints.operands.iter().filter(|operand| operand.role == Role::Output && !operand.indirect).count();
        let (mut arguments, mut results, mut labels) = (self.body[call.args].iter().copied().enumerate(), 0.., 0..);
        let mut operands = Vec::new();
        for &constraint in &constraints.operands {
            let mut operand = Placed {
                constraint,
                argument: None,
                repr: Repr::POINTER,
                result: None,
                spelling: Operand::Hidden,
                pointer: None,
            };
            if constraint.role == Role::Label {
                operand.spelling = Operand::Label(format!("{LABEL_PREFIX}{}", labels.next().unwrap_or(0)));
            } else if constraint.role == Role::Output && !constraint.indirect {
                let index = results.next().unwrap_or(0);
                let member =
                    if direct > 1 { self.cx.member_type(ty, index).ok_or("an output has no result")? } else { ty };
                let offset = if direct > 1 { self.types.layout.member_offset(ty, index) } else { 0 };
                (operand.repr, operand.result) = (self.types.repr(member), slot.map(|slot| slot.offset(offset as i32)));
            } else {
                let (index, argument) = arguments.next().ok_or("an operand has no argument")?;
                let pointee = self.cx.type_attr(self.cx.attrs(call.attrs).param(index), AttrKind::ElementType);
                (operand.argument, operand.repr) =
                    (Some(argument), self.types.repr(pointee.unwrap_or(self.type_of(argument))));
            }
            operands.push(operand);
        }
        Ok(operands)
    }

    /// Returns what must be loaded into each register.
    fn place_operands(
        &mut self,
        operands: &mut [Placed],
        constraints: &Constraints,
    ) -> Problem<Vec<(Reg, Source, Repr)>> {
        let clobbered = constraints.clobbered;
        let mut registers = Registers { inputs: RegSet::EMPTY, outputs: RegSet::EMPTY, clobbered };
        let mut loads = Vec::new();
        for index in constraints.placing_order() {
            let is_shared = operands.iter().any(|other| other.constraint.tied == Some(index));
            let Placed { constraint, argument, repr, result, .. } = operands[index];
            let is_output = constraint.role == Role::Output;
            let spelling = if let Some(output) = constraint.tied {
                match operands.get(output).map(|output| &output.spelling) {
                    Some(&Operand::Register(reg, _)) => Operand::Register(reg, repr.size()),
                    Some(place @ Operand::Stack(_)) => place.clone(),
                    _ => return Err("an input is tied to an output that is not in a register".into()),
                }
            } else if let Some(constant) = argument.and_then(|value| self.compiler.spell_immediate(constraint, value)) {
                constant
            } else if constraint.flag.is_some() {
                Operand::Hidden
            } else if let Some(place) = constraint.stack {
                matches!(repr.bits, 32 | 64 | 80)
                    .then_some(Operand::Stack(place))
                    .ok_or("an x87 operand must be a float")?
            } else if let Some(pointer) =
                argument.filter(|_| constraint.address || constraint.indirect && constraint.memory && !is_shared)
            {
                let segment = self.segment_of(pointer);
                match (self.source(pointer), self.compiler.spell_constant(pointer).filter(|_| segment.is_none())) {
                    ((Source::Address(mem), _), _) if mem.symbol.is_none() => Operand::Memory(mem),
                    ((Source::Address(_), _), Some(Operand::Symbol(name, offset))) => Operand::Variable(name, offset),
                    ((source, pointer_repr), _) => {
                        let reg = registers.pick(ANY_GENERAL, true, true)?;
                        loads.push((reg, source, pointer_repr));
                        Operand::Memory(Mem { segment, ..Mem::at(reg, 0) })
                    }
                }
            } else if let Some(allowed) = constraint.registers_for(repr, self.asm.avx) {
                Operand::Register(
                    registers.pick(allowed, !is_output || constraint.early || is_shared, is_output)?,
                    repr.size(),
                )
            } else if constraint.memory {
                let slot = result.unwrap_or_else(|| self.temporary_slot(repr));
                if let Some((source, _)) = argument.map(|value| self.source(value)) {
                    self.put(slot, source, repr);
                }
                Operand::Memory(slot)
            } else {
                return Err(format!("operand {index} does not satisfy its constraint"));
            };
            if let (&Operand::Register(reg, _), Some(value), false) = (&spelling, argument, is_output) {
                let mut source = self.source(value).0;
                if constraint.indirect {
                    let copy = self.temporary_slot(repr);
                    self.fetch(Reg::RAX, source, Repr::POINTER);
                    self.copy(copy, Mem::at(Reg::RAX, 0), repr.bytes());
                    source = Source::Memory(copy);
                }
                loads.push((reg, source, repr));
            }
            self.uses_ymm |= matches!(spelling, Operand::Register(_, Size::Yword));
            if let Some(pointer) =
                argument.filter(|_| is_output && !matches!(spelling, Operand::Memory(_) | Operand::Variable(..)))
            {
                let slot = *operands[index].pointer.insert(self.temporary_slot(Repr::POINTER));
                let source = self.source(pointer).0;
                self.put(slot, source, Repr::POINTER);
            }
            operands[index].spelling = spelling;
        }
        self.frame.to_save =
            [registers.inputs, registers.outputs, clobbered].into_iter().fold(self.frame.to_save, RegSet::union);
        if registers.outputs.contains(Reg::RBP) || registers.inputs.contains(Reg::RBP) {
            return Err("rbp is the frame pointer, and cannot hold an operand".into());
        }
        // An operand in the stack pointer only says that the assembly needs a stack.
        loads.retain(|load| load.0 != Reg::RSP);
        Ok(loads)
    }

    fn store_outputs(&mut self, outputs: &Outputs) {
        for &(Placed { constraint, repr, ref spelling, .. }, to) in &outputs.direct {
            match (constraint.flag, spelling) {
                (Some(cond), _) => {
                    self.asm.unary_imm(MOV_IMM, repr.size().min(Size::Qword), to, 0);
                    self.asm.unary(SETO.when(cond), Size::Byte, to);
                }
                (_, &Operand::Register(reg, size)) => self.store_reg(to, reg, size),
                _ => self.x87_store(to, repr),
            }
        }
        (0..outputs.left_on_x87).for_each(|_| self.asm.x87(FSTP, 0));
        for &(pointer, from, repr) in &outputs.indirect {
            self.fetch(Reg::RAX, pointer, Repr::POINTER);
            self.copy(Mem::at(Reg::RAX, 0), from, repr.bytes());
        }
    }
}

struct Outputs {
    /// Each output that the assembly leaves in a register or flag, with the slot that it goes to.
    direct: Vec<(Placed, Mem)>,
    /// The slots that are then copied to where a pointer points.
    indirect: Vec<(Source, Mem, Repr)>,
    left_on_x87: usize,
}
