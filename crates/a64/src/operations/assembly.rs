//! Gives the operands of inline assembly their registers, and assembles the text. A tier then fills
//! those registers, embeds the code, and takes the outputs.

use crate::Cond;
use crate::assembly::constraints::{A64Letters, Bound, Constraints, Spelling, spell};
use crate::code::{FAR, SCRATCH};
use crate::registers::*;
use crate::settings::Scope;
use irmill_asm::Assembly;
use irmill_codegen::constraints::{Problem, Registers, Role};
use irmill_codegen::embedded::Embedded;
use irmill_codegen::repr::{Class, Repr};
use irmill_codegen::{Reg, RegSet};
use irmill_ir::{Body, Call, GlobalId, InlineAsm, InstId, Value};

pub struct Placed {
    /// What must be in each register.
    pub inputs: Vec<(Reg, Value)>,
    /// The parts of the call's result, in order: where each starts, what it is, and where the text
    /// leaves it.
    pub outputs: Vec<(u32, Repr, Result<Reg, Cond>)>,
    /// The outputs in registers that are stored afterwards, each with its pointer.
    pub stored: Vec<(Reg, Repr, Value)>,
    /// Every register that the text may change.
    pub writes: RegSet,
    /// `None` if the text is empty.
    pub assembly: Option<Assembly>,
}

pub fn place_assembly(
    scope: &Scope,
    id: GlobalId,
    body: &Body,
    inst: InstId,
    call: &Call,
    asm: &InlineAsm,
    embedded: &mut Embedded,
) -> Problem<Placed> {
    let constraints = Constraints::parse(&scope.types.cx.text(asm.constraints))?;
    let mut operands = constraints.bind(
        scope.compiler.module,
        &scope.types,
        body,
        call,
        body[inst].ty,
    )?;
    let mut registers = Registers::new(&constraints);
    let (mut inputs, mut stored) = (Vec::new(), Vec::new());
    for index in constraints.placing_order() {
        operands[index].spelling = spelling_of(scope, &operands, index, &mut registers)?;
        let operand = &operands[index];
        match (operand.argument, &operand.spelling) {
            (Some(pointer), &Spelling::Register(reg, _)) if operand.constraint.indirect => {
                stored.push((reg, operand.repr, pointer));
            }
            // Naming the stack pointer only says that the assembly needs a stack.
            (Some(value), &(Spelling::Register(reg, _) | Spelling::Memory(reg))) if reg != SP => {
                inputs.push((reg, value));
            }
            _ => {}
        }
    }
    if stored
        .iter()
        .any(|&(reg, ..)| [SP, SCRATCH, FAR].contains(&reg))
    {
        return Err("an indirect output cannot be in sp, x16 or x17".into());
    }
    let writes = registers
        .outputs
        .union(registers.clobbered)
        .without(RegSet::of(&[SP]));
    if registers.inputs.union(registers.outputs).contains(FP) {
        return Err("x29 is the frame pointer, and cannot hold an operand".into());
    }
    let output = |operand: &Bound| {
        let place = match (operand.constraint.flag, &operand.spelling) {
            (Some(cond), _) => Err(cond),
            (_, &Spelling::Register(reg, _)) => Ok(reg),
            _ => return None,
        };
        Some((operand.result_offset?, operand.repr, place))
    };
    let outputs = operands.iter().filter_map(output).collect();
    let assembly = embedded.assemble(scope.compiler, id, asm, &|number, modifier, _| {
        spell(&operands.get(number)?.spelling, modifier)
    })?;
    Ok(Placed {
        inputs,
        outputs,
        stored,
        writes,
        assembly,
    })
}

/// Chooses among the places that an operand's constraint allows.
fn spelling_of(
    scope: &Scope,
    operands: &[Bound],
    index: usize,
    registers: &mut Registers<A64Letters>,
) -> Problem<Spelling> {
    let operand @ &Bound {
        constraint, repr, ..
    } = &operands[index];
    if let Some(output) = constraint.tied {
        return match operands[output].spelling {
            Spelling::Register(reg, size)
                if repr.class != Class::Memory && !constraint.indirect =>
            {
                Ok(Spelling::Register(reg, size))
            }
            _ => Err("an input is tied to an output that is not in a register".into()),
        };
    }
    if let Some(constant) = operand.spell_immediate(scope.compiler) {
        return Ok(constant);
    }
    if constraint.flag.is_some() && operand.result_offset.is_some() && repr.class == Class::General
    {
        return Ok(Spelling::Hidden);
    }
    if operand.pointer_to_spell().is_some() {
        return Ok(Spelling::Memory(registers.for_address()?));
    }
    let is_loaded = constraint.indirect && constraint.role == Role::Input;
    match constraint.registers_for(repr, 128) {
        Some(allowed) if !is_loaded && repr.class != Class::Memory => Ok(Spelling::Register(
            registers.for_value(allowed, operand)?,
            repr.size(),
        )),
        _ => Err(format!("operand {index} does not satisfy its constraint")),
    }
}
