//! Spells a machine instruction, with its result first: `%7 = add.32 %5, [%6 + 8]`.

use super::machine::{Function, Inst, Kind, Operand, Var};
use crate::{Form, RegSet, forms};
use irmill_codegen::optimizing::Names;

fn operation(inst: &Inst) -> String {
    use Kind::*;
    let name = match inst.kind {
        Produce | Extract | Combine | Accumulate | Blend | Consume | Plain => {
            let row = forms::ALL.iter().find(|(_, form, _)| *form == inst.form);
            row.map_or_else(|| format!("{:?}", inst.form), |(name, ..)| name.to_string())
        }
        kind => format!("{kind:?}"),
    };
    let is_sized = inst.to != Var::NONE || inst.kind == Consume;
    let size = if is_sized {
        format!(".{}", inst.size.bits())
    } else {
        String::new()
    };
    name.to_lowercase() + &size
}

pub fn instruction(inst: &Inst, function: &Function, names: &Names) -> String {
    let mut sources = Vec::new();
    for var in [inst.left, inst.extra] {
        if var != Var::NONE {
            sources.push(names.variable(var));
        }
    }
    if inst.right != Operand::NONE {
        sources.push(names.operand(&inst.right));
    }
    match inst.kind {
        Kind::Constant => sources.push(names.constant(function.constants[inst.imm as usize])),
        Kind::LifetimeStart | Kind::LifetimeEnd => sources.push(format!("slot{}", inst.imm)),
        _ if inst.form.is(Form::IMM | Form::IMM8) => sources.push(inst.imm.to_string()),
        _ => {}
    }
    let is_call = matches!(inst.kind, Kind::Call | Kind::Invoke | Kind::TlsCall);
    let clobbered = if is_call { RegSet::EMPTY } else { inst.writes };
    names.line(inst.to, &operation(inst), &sources, inst.reads, clobbered)
}
