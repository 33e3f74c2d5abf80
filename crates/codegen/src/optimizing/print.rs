//! Prints the machine IR, for `--print-after`.

use super::machine::{Anchor, Constant, Function, MachineInst, Operand, Role, Var};
use crate::Compiler;
use crate::abi::Extension;
use crate::{Reg, RegSet};
use irmill_ir::GlobalId;
use irmill_object::{Target, Unit};

/// Names what an instruction refers to.
pub struct Names<'a> {
    pub(super) compiler: &'a Compiler<'a>,
    pub(super) unit: &'a Unit,
    pub(super) register: fn(Reg) -> String,
}

impl Names<'_> {
    pub fn variable(&self, var: Var) -> String {
        match var.physical() {
            Some(reg) => (self.register)(reg),
            None => format!("%{}", var.index() - Var::PHYSICAL),
        }
    }

    pub fn operand(&self, operand: &Operand) -> String {
        let mut terms = Vec::new();
        match operand.anchor {
            Anchor::Register => return self.variable(operand.base),
            Anchor::Zero => {}
            Anchor::Slot(slot) => terms.push(format!("slot{slot}")),
            Anchor::Incoming => terms.push("incoming".into()),
            Anchor::AboveOutgoing => terms.push("above outgoing".into()),
            Anchor::Space(space) => terms.push(format!("space{space}")),
            Anchor::Symbol(kind, target) => {
                let modifier = self.compiler.description.architecture.reloc(kind).modifier;
                terms.push(self.target(target) + modifier)
            }
        }
        if operand.base != Var::NONE {
            terms.push(self.variable(operand.base));
        }
        if operand.index != Var::NONE {
            let extension = match operand.extension {
                Extension::None => "",
                Extension::Zero => "zext ",
                Extension::Sign => "sext ",
            };
            terms.push(format!(
                "{extension}{}*{}",
                self.variable(operand.index),
                1 << operand.shift
            ));
        }
        if operand.disp != 0 || terms.is_empty() {
            terms.push(operand.disp.to_string());
        }
        format!("[{}]", terms.join(" + "))
    }

    pub fn constant(&self, constant: Constant) -> String {
        match constant {
            Constant::Int(value) => (value as i64).to_string(),
            Constant::Address(place) => format!("address of {}", self.operand(&place)),
            Constant::Load(place) => self.operand(&place),
            Constant::ZEROS => "zeros".into(),
            Constant::ONES => "ones".into(),
            Constant::Splat(bits) => format!("splat {bits:#x}"),
        }
    }

    /// A whole line: the result, the operation, its sources, and the registers that it does not name.
    pub fn line(
        &self,
        to: Var,
        operation: &str,
        sources: &[String],
        reads: RegSet,
        writes: RegSet,
    ) -> String {
        let mut text = format!("{operation} {}", sources.join(", "))
            .trim_end()
            .to_owned();
        if to != Var::NONE {
            text = format!("{} = {text}", self.variable(to));
        }
        for (verb, registers) in [("reads", reads), ("writes", writes)] {
            if !registers.is_empty() {
                let spelled: Vec<String> = registers.iter().map(self.register).collect();
                text += &format!(" ; {verb} {}", spelled.join(" "));
            }
        }
        text
    }

    pub fn target(&self, target: Target) -> String {
        match target {
            Target::Symbol(index) => self
                .compiler
                .module
                .describe(GlobalId::from_index(index as usize)),
            Target::Name(index) => format!("@{}", self.unit.names[index as usize]),
            Target::Fragment(index) => format!("fragment{index}"),
            Target::Label(label) => format!("label{}", label.0),
        }
    }
}

pub fn function<I: MachineInst>(function: &Function<I>, names: &Names) -> String {
    let mut text = String::new();
    for (number, slot) in function.slots.iter().enumerate() {
        text += &format!("slot{number}: {} bytes, align {}", slot.bytes, slot.align);
        if slot.leader as usize != number {
            text += &format!(", shares slot{}", slot.leader);
        }
        text.push('\n');
    }
    for (number, block) in (0..).zip(&function.blocks) {
        text += &format!("block{number}: ; frequency {:.3}\n", block.frequency);
        for inst in function.code(number) {
            if !matches!(inst.role(), Role::Label(_)) {
                text += &format!("  {}\n", inst.print(function, names));
            }
        }
        let successors: Vec<String> = function
            .successors(number)
            .iter()
            .map(|edge| format!("block{}", edge.to))
            .collect();
        if !successors.is_empty() {
            text += &format!("  ; to {}\n", successors.join(", "));
        }
    }
    text
}
