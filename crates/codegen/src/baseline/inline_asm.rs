//! Inline assembly.
//!
//! Like a call, it starts with every value in memory, so any register can be given to any operand, and it ends with its
//! outputs stored in the result's slot. The text is assembled on its own and then embedded in the function's code.

use super::Emitter;
use super::moves::Source;
use super::values::SCRATCH;
use crate::Result;
use crate::abi::CALLEE_SAVED;
use crate::constraints::{self, ANY_GENERAL, Constraint, Constraints, Role};
use crate::data::{Base, Linear};
use crate::repr::{Class, Repr};
use crate::symbols::block_symbol;
use irmill_asm::template::{self, Operand};
use irmill_asm::{Assembly, Syntax};
use irmill_ir::{AttrKind, Block, Call, Diagnostic, InlineAsm, InstId, Type, Value};
use irmill_link::{Cfi, Declaration, DeclaredValue, Fragment, Unit};
use irmill_x64::forms::*;
use irmill_x64::{Assembler, Label, Mem, Reg, RegSet, Size, Target};
use std::ops::Range;

/// The code and the pool come before the fragments of assembly.
const FIRST_FRAGMENT: u32 = 2;
const LABEL_PREFIX: &str = ".Lasm.goto.";

type Problem<T> = std::result::Result<T, String>;

/// What the function's pieces of assembly add to it besides code. Places in the code are labels until it is finished.
#[derive(Default)]
pub struct Embedded {
    pub align: u64,
    pub steps: Vec<(Label, Cfi)>,
    count: u32,
    /// Whether the piece being emitted clobbers `rbp`.
    keeps_base: bool,
    raw: Vec<(Label, Range<u32>)>,
    fragments: Vec<Fragment>,
    frames: Vec<irmill_link::Frame>,
    declarations: Vec<(Label, Declaration)>,
}

impl Embedded {
    pub fn raw_ranges<'e>(&'e self, asm: &'e Assembler) -> impl Iterator<Item = Range<u32>> + 'e {
        self.raw.iter().map(|(start, range)| asm.offset_of(*start) + range.start..asm.offset_of(*start) + range.end)
    }

    pub fn has_fragments(&self) -> bool {
        !self.fragments.is_empty()
    }

    pub fn finish(self, asm: &Assembler, unit: &mut Unit) {
        for mut fragment in self.fragments {
            fragment.relocs.iter_mut().for_each(|reloc| asm.resolve(reloc));
            unit.fragments.push(fragment);
        }
        unit.frames.extend(self.frames);
        for (start, mut declaration) in self.declarations {
            if let Some(DeclaredValue::At { fragment: 0, offset }) = &mut declaration.value {
                *offset += u64::from(asm.offset_of(start));
            }
            unit.declarations.push(declaration);
        }
    }
}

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

/// Hands out registers. An input and an output share one only when there are no others.
struct Registers {
    inputs: RegSet,
    outputs: RegSet,
    clobbered: RegSet,
}

impl Registers {
    fn pick(&mut self, allowed: RegSet, reads: bool, writes: bool) -> Problem<Reg> {
        let taken = |mine: bool, set: RegSet| if mine { set } else { RegSet::EMPTY };
        let possible = allowed.without(taken(reads, self.inputs)).without(taken(writes, self.outputs));
        let possible = if allowed.len() == 1 { allowed } else { possible.without(self.clobbered) };
        let unshared = possible.without(self.inputs).without(self.outputs);
        let cheap = unshared.without(CALLEE_SAVED).without(RegSet::of(&[SCRATCH]));
        let reg = cheap.first().or(unshared.first()).or(possible.first()).ok_or("there are not enough registers")?;
        self.inputs = self.inputs.union(taken(reads, RegSet::of(&[reg])));
        self.outputs = self.outputs.union(taken(writes, RegSet::of(&[reg])));
        Ok(reg)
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
        let mut loads = self.place_operands(&mut operands, constraints.clobbered)?;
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

        let syntax = if asm.intel_dialect { Syntax::Intel } else { Syntax::Att };
        let spellings: Vec<_> = operands.iter().map(|operand| operand.spelling.clone()).collect();
        self.assembly.count += 1;
        let text = template::expand(
            &self.cx.text(asm.text),
            syntax,
            &spellings,
            &format!("{}{:05}", self.id.index(), self.assembly.count),
        )?;
        if !text.trim().is_empty() {
            self.embed(irmill_asm::assemble(&text, syntax)?, labels)?;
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

    fn spell_constant(&self, value: Value) -> Option<Operand> {
        let Linear { plus, minus: None, constant } = self.compiler.linear(value)? else { return None };
        let name = match plus {
            None => {
                return Some(Operand::Number(if self.type_of(value) == Type::I1 { constant & 1 } else { constant }));
            }
            Some(Base::Global(id)) => String::from_utf8_lossy(&self.compiler.symbol_name(id)).into_owned(),
            Some(Base::Named(name)) => self.cx.text(name).into_owned(),
            Some(Base::Block(function, label)) => block_symbol(self.compiler.module, function, label),
        };
        Some(Operand::Symbol(name, constant))
    }

    /// Returns what must be loaded into each register.
    fn place_operands(&mut self, operands: &mut [Placed], clobbered: RegSet) -> Problem<Vec<(Reg, Source, Repr)>> {
        let mut registers = Registers { inputs: RegSet::EMPTY, outputs: RegSet::EMPTY, clobbered };
        let mut loads = Vec::new();
        let mut order: Vec<usize> =
            (0..operands.len()).filter(|&index| operands[index].constraint.role != Role::Label).collect();
        order.sort_by_key(|&index| {
            (operands[index].constraint.tied.is_some(), operands[index].constraint.registers.len().wrapping_sub(1))
        });
        for index in order {
            let is_shared = operands.iter().any(|other| other.constraint.tied == Some(index));
            let Placed { constraint, argument, repr, result, .. } = operands[index];
            let is_output = constraint.role == Role::Output;
            let constant = argument
                .filter(|_| constraint.immediate && !constraint.indirect)
                .and_then(|value| self.spell_constant(value));
            let constant = constant.filter(|constant| {
                constraint.registers.is_empty() || !matches!(constant, Operand::Number(n) if i32::try_from(*n).is_err())
            });
            let bank = if repr.class == Class::Vector { RegSet::VECTOR } else { RegSet::GENERAL };
            let allowed = Some(constraint.registers.intersection(bank))
                .filter(|set| !set.is_empty())
                .unwrap_or(constraint.registers);
            let fits = repr.bits
                <= if allowed.intersection(RegSet::VECTOR).is_empty() {
                    64
                } else if self.asm.avx {
                    256
                } else {
                    128
                };
            let spelling = if let Some(output) = constraint.tied {
                match operands.get(output).map(|output| &output.spelling) {
                    Some(&Operand::Register(reg, _)) => Operand::Register(reg, repr.size()),
                    Some(place @ Operand::Stack(_)) => place.clone(),
                    _ => return Err("an input is tied to an output that is not in a register".into()),
                }
            } else if let Some(constant) = constant {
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
                match (self.source(pointer), self.spell_constant(pointer).filter(|_| segment.is_none())) {
                    ((Source::Address(mem), _), _) if mem.symbol.is_none() => Operand::Memory(mem),
                    ((Source::Address(_), _), Some(Operand::Symbol(name, offset))) => Operand::Variable(name, offset),
                    ((source, pointer_repr), _) => {
                        let reg = registers.pick(ANY_GENERAL, true, true)?;
                        loads.push((reg, source, pointer_repr));
                        Operand::Memory(Mem { segment, ..Mem::at(reg, 0) })
                    }
                }
            } else if !allowed.is_empty() && fits {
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
        self.assembly.keeps_base = clobbered.contains(Reg::RBP);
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

    fn embed(&mut self, Assembly { mut unit, loose_steps }: Assembly, labels: &[Label]) -> Problem<()> {
        let code = unit.fragments.remove(0);
        if unit.frames.iter().any(|frame| frame.fragment == 0) {
            return Err("a function cannot start inside another".into());
        }
        // Assembly that changes `rbp` runs with it pushed, twice so that the stack stays aligned.
        let keeps_base = self.assembly.keeps_base && !self.settings.naked;
        if keeps_base {
            if !labels.is_empty() {
                return Err("assembly that jumps out cannot clobber rbp".into());
            }
            (0..2).for_each(|_| self.asm.push(Reg::RBP));
        }
        if code.align > 1 {
            self.asm.align(code.align as u32);
            self.assembly.align = self.assembly.align.max(code.align);
        }
        let (start, first) = (self.asm.here(), FIRST_FRAGMENT + self.assembly.fragments.len() as u32);
        let renumber = |fragment: u32| if fragment == 0 { 0 } else { first + fragment - 1 };
        let names = std::mem::take(&mut unit.names).into_iter().map(|name| {
            let label = name.strip_prefix(LABEL_PREFIX).and_then(|digits| labels.get(digits.parse::<usize>().ok()?));
            label.map_or_else(|| self.unit.name(name), |&label| Target::Label(label))
        });
        let names: Vec<Target> = names.collect();
        let retarget = |target| match target {
            Target::Name(index) => names[index as usize],
            Target::Fragment(0) => Target::Label(start),
            Target::Fragment(fragment) => Target::Fragment(renumber(fragment)),
            other => other,
        };
        for reloc in &code.relocs {
            self.asm.relocate(reloc.offset as usize, reloc.kind, retarget(reloc.target), reloc.addend);
        }
        let mut emitted = 0;
        for (offset, step) in loose_steps {
            self.asm.bytes(&code.bytes[emitted..offset as usize]);
            self.assembly.steps.push((self.asm.here(), step));
            emitted = offset as usize;
        }
        self.asm.bytes(&code.bytes[emitted..]);
        if keeps_base {
            (0..2).for_each(|_| self.asm.pop(Reg::RBP));
        }
        self.assembly.raw.extend(code.raw_ranges.into_iter().map(|range| (start, range)));
        for mut fragment in unit.fragments {
            fragment.relocs.iter_mut().for_each(|reloc| reloc.target = retarget(reloc.target));
            self.assembly.fragments.push(fragment);
        }
        self.assembly.frames.extend(
            unit.frames.into_iter().map(|frame| irmill_link::Frame { fragment: renumber(frame.fragment), ..frame }),
        );
        for mut declaration in unit.declarations {
            if let Some(DeclaredValue::At { fragment, .. }) = &mut declaration.value {
                *fragment = renumber(*fragment);
            }
            self.assembly.declarations.push((start, declaration));
        }
        Ok(())
    }
}

struct Outputs {
    /// Each output that the assembly leaves in a register or flag, with the slot that it goes to.
    direct: Vec<(Placed, Mem)>,
    /// The slots that are then copied to where a pointer points.
    indirect: Vec<(Source, Mem, Repr)>,
    left_on_x87: usize,
}
