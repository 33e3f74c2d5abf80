//! Inline assembly. Each operand gets a physical register at once, so the text can be assembled before allocation, which
//! then sees only copies and clobbers. Operands on the x87 stack, and outputs that must be memory of ours, are declined.

use super::Selector;
use super::values::{Held, Parts};
use crate::constraints::{self, ANY_GENERAL, Constraint, Registers, Role};
use crate::optimizing::machine::{Inst, Kind, Operand};
use crate::repr::{Class, Repr};
use irmill_asm::template::Operand as Spelling;
use irmill_ir::{AttrKind, Call, InlineAsm, InstId, Type, Value};
use irmill_target::x86::Features;
use irmill_x64::{Mem, Reg, RegSet};

struct Placed {
    constraint: Constraint,
    /// The call's argument for it, which for an indirect operand is an address.
    argument: Option<Value>,
    repr: Repr,
    spelling: Spelling,
    /// Where an indirect output in a register is stored afterwards.
    destination: Option<Operand>,
}

impl Selector<'_, '_> {
    pub fn inline_asm(&mut self, inst: InstId, call: &Call, asm: &InlineAsm) -> Held {
        self.try_assembly(self.body[inst].ty, call, asm)
            .unwrap_or_else(|| self.decline("its inline assembly has unusual operands"))
    }

    /// Pairs each constraint with its argument, or its part of the result.
    fn match_operands(&mut self, ty: Type, call: &Call, constraints: &[Constraint]) -> Option<Vec<Placed>> {
        let mut results = if ty == Type::VOID { Default::default() } else { self.shape(ty) }.into_iter();
        let (mut arguments, mut operands) = (self.body[call.args].iter().copied().enumerate(), Vec::new());
        for &constraint in constraints {
            let (argument, repr) = if constraint.role == Role::Output && !constraint.indirect {
                (None, results.next()?.1)
            } else {
                let (index, argument) = arguments.next()?;
                let pointee = self.cx.type_attr(self.cx.attrs(call.attrs).param(index), AttrKind::ElementType);
                (Some(argument), self.types.repr(pointee.unwrap_or(self.type_of(argument))))
            };
            operands.push(Placed { constraint, argument, repr, spelling: Spelling::Hidden, destination: None });
        }
        let is_plain = |constraint: &Constraint| constraint.role != Role::Label && constraint.stack.is_none();
        (results.next().is_none() && constraints.iter().all(is_plain)).then_some(operands)
    }

    /// Gives an operand its spelling, and returns what must be in a register for it.
    fn place_operand(
        &mut self,
        operands: &mut [Placed],
        index: usize,
        registers: &mut Registers,
    ) -> Option<Option<(Reg, Held, Repr)>> {
        let is_shared = operands.iter().any(|other| other.constraint.tied == Some(index));
        let Placed { constraint, argument, repr, .. } = operands[index];
        let (is_output, allowed) =
            (constraint.role == Role::Output, constraint.registers_for(repr, self.has(Features::AVX)));
        let reg = if let Some(output) = constraint.tied {
            let Spelling::Register(reg, _) = operands.get(output)?.spelling else { return None };
            reg
        } else if let Some(constant) = argument.and_then(|value| self.compiler.spell_immediate(constraint, value)) {
            operands[index].spelling = constant;
            return Some(None);
        } else if constraint.flag.is_some() {
            return Some(None);
        } else if let Some(pointer) =
            argument.filter(|_| constraint.address || constraint.indirect && constraint.memory && !is_shared)
        {
            let reg = registers
                .pick(ANY_GENERAL, true, true)
                .ok()
                .filter(|_| self.type_of(pointer) == Type::PTR && !pointer.is_constant())?;
            operands[index].spelling = Spelling::Memory(Mem::at(reg, 0));
            return Some(Some((reg, self.sources(pointer)[0], Repr::POINTER)));
        } else {
            registers.pick(allowed?, !is_output || constraint.early || is_shared, is_output).ok()?
        };
        operands[index].spelling = Spelling::Register(reg, repr.size());
        let (Some(value), true) = (argument, repr.class != Class::Memory) else {
            return (repr.class != Class::Memory).then_some(None);
        };
        if is_output {
            operands[index].destination = Some(self.address(value));
            return Some(None);
        }
        let place = constraint.indirect.then(|| self.address(value));
        let var = match place {
            Some(place) => self.load_part(place, repr),
            None => self.var(value),
        };
        let carried = Repr { class: if reg.is_vector() { Class::Vector } else { Class::General }, ..repr };
        Some(Some((reg, self.in_class(var, carried).into(), carried)))
    }

    fn try_assembly(&mut self, ty: Type, call: &Call, asm: &InlineAsm) -> Option<Held> {
        let constraints = constraints::parse(&self.cx.text(asm.constraints)).ok()?;
        let mut operands = self.match_operands(ty, call, &constraints.operands)?;
        let mut registers =
            Registers { inputs: RegSet::EMPTY, outputs: RegSet::EMPTY, clobbered: constraints.clobbered };
        let mut inputs = Vec::new();
        for index in constraints.placing_order() {
            inputs.extend(self.place_operand(&mut operands, index, &mut registers)?);
        }
        let writes = registers.outputs.union(registers.clobbered);
        if !writes.union(registers.inputs).intersection(RegSet::of(&[Reg::RSP, Reg::RBP])).is_empty()
            || constraints.popped != 0
        {
            return None;
        }
        let spellings: Vec<_> = operands.iter().map(|operand| operand.spelling.clone()).collect();
        let assembly = self.output.assembly.assemble(self.cx, self.id, asm, &spellings).ok()?;
        if let Some(assembly) = &assembly {
            // The text may push, call, or count on the frame pointer; and its unwind steps would count on one too.
            let text = self.cx.text(asm.text);
            self.function.needs.uses_stack |= !text.starts_with(".p2align") || text.contains([';', '\n']);
            self.function.needs.frame_pointer |= text.contains("bp") || !assembly.loose_steps.is_empty();
        }
        self.function.assembly.push(assembly);
        let inst = self.fill_registers(
            Inst { imm: self.function.assembly.len() as i32 - 1, writes, ..Inst::new(Kind::Assembly) },
            &inputs,
        );
        self.push(inst);
        let outputs: Vec<&Placed> = operands.iter().filter(|operand| operand.constraint.role == Role::Output).collect();
        let take = |operand: &&Placed| match (operand.constraint.flag, &operand.spelling) {
            (Some(cond), _) => Some(self.set(cond)),
            (_, &Spelling::Register(reg, size)) => Some(self.take(reg, size)),
            _ => None,
        };
        let (taken, mut parts): (Vec<_>, _) = (outputs.iter().map(take).collect(), Parts::new());
        for (operand, var) in outputs.into_iter().zip(taken).filter_map(|(operand, var)| Some((operand, var?))) {
            let var = if operand.constraint.flag.is_some() {
                self.zero_extend(var, 8)
            } else {
                self.in_class(var, operand.repr)
            };
            match (operand.argument, operand.destination) {
                (None, _) => parts.push(var),
                (_, place) => self.store_part(place?, var, operand.repr),
            }
        }
        Some(self.hold(&parts))
    }
}
