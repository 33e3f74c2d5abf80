//! Spells the operands of inline assembly, under each modifier and in both syntaxes.

use super::ATT;
use crate::{Mem, Reg, Segment, Size};
use irmill_asm::Dialect;

pub type Operand = irmill_codegen::constraints::Spelling<Mem>;

/// The name of a register at a size, without `%`.
pub fn register_name(reg: Reg, size: Size) -> String {
    let number = reg.number() as usize;
    if reg.is_vector() {
        return format!("{}mm{number}", if size == Size::S256 { 'y' } else { 'x' });
    }
    match (
        ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(number),
        size,
    ) {
        (None, _) => format!(
            "r{number}{}",
            ["b", "w", "d"].get(size as usize).unwrap_or(&"")
        ),
        (Some(name), Size::S8) => format!("{}l", name.trim_end_matches('x')),
        (Some(name), Size::S16) => name.to_string(),
        (Some(name), Size::S32) => format!("e{name}"),
        (Some(name), _) => format!("r{name}"),
    }
}

fn memory(mem: Mem, syntax: Dialect) -> String {
    let sigil = if syntax == ATT { "%" } else { "" };
    let name =
        |reg: Option<Reg>| reg.map(|reg| format!("{sigil}{}", register_name(reg, Size::S64)));
    let segment = mem.segment.map_or(String::new(), |segment| {
        format!(
            "{sigil}{}s:",
            if segment == Segment::Fs { 'f' } else { 'g' }
        )
    });
    let base = name(mem.base).unwrap_or_default();
    let scale = 1 << mem.shift;
    let disp = mem.disp;
    match (syntax, name(mem.index)) {
        (ATT, None) if mem.base.is_none() => format!("{segment}{disp}"),
        (ATT, None) if disp == 0 => format!("{segment}({base})"),
        (ATT, None) => format!("{segment}{disp}({base})"),
        (ATT, Some(index)) => format!("{segment}{disp}({base},{index},{scale})"),
        (_, None) => format!("{segment}[{base}{disp:+}]"),
        (_, Some(index)) => format!("{segment}[{base}+{index}*{scale}{disp:+}]"),
    }
}

pub fn spell(operand: &Operand, modifier: &str, syntax: Dialect) -> Option<String> {
    let (sigil, immediate) = if syntax == ATT { ("%", "$") } else { ("", "") };
    let symbol = |name: &str, offset: i64| {
        if offset == 0 {
            format!("\"{name}\"")
        } else {
            format!("\"{name}\"{offset:+}")
        }
    };
    Some(match (operand, modifier) {
        (&Operand::Register(reg, _), "a") => memory(Mem::at(reg, 0), syntax),
        (&Operand::Register(reg, _), "A") => format!("*{sigil}{}", register_name(reg, Size::S64)),
        (&Operand::Register(reg, _), "V") => register_name(reg, Size::S64),
        (&Operand::Register(reg, _), "h") => {
            format!("{sigil}{}h", ["a", "c", "d", "b"].get(reg.index())?)
        }
        (&Operand::Register(reg, _), "g") if reg.is_vector() => {
            format!("{sigil}zmm{}", reg.number())
        }
        (&Operand::Register(reg, size), _) => {
            let asked = ["b", "w", "k", "q", "x", "t"]
                .iter()
                .position(|letter| *letter == modifier);
            let size = asked
                .map(|log| Size::holding(1 << log))
                .or(matches!(modifier, "" | "P").then_some(size))?;
            format!("{sigil}{}", register_name(reg, size))
        }
        (Operand::Stack(index), "") => format!("{sigil}st({index})"),
        (Operand::Number(value), "c" | "P" | "a" | "p") => value.to_string(),
        (Operand::Number(value), "n") => value.wrapping_neg().to_string(),
        (Operand::Number(value), "" | "b" | "h" | "w" | "k" | "q") => format!("{immediate}{value}"),
        (Operand::Symbol(name, offset), "c" | "P" | "l" | "p") => symbol(name, *offset),
        (Operand::Symbol(name, offset), "a") if syntax == ATT => symbol(name, *offset) + "(%rip)",
        (Operand::Symbol(name, offset), "" | "q") if syntax == ATT => {
            format!("${}", symbol(name, *offset))
        }
        (Operand::Symbol(name, offset), "" | "q") => format!("offset {}", symbol(name, *offset)),
        (Operand::Label(name), "" | "l" | "c" | "P") => symbol(name, 0),
        (Operand::Variable(name, offset), "P") => symbol(name, *offset),
        (Operand::Variable(name, offset), _) => {
            let place = symbol(name, offset + if modifier == "H" { 8 } else { 0 });
            if syntax == ATT {
                format!("{place}(%rip)")
            } else {
                format!("[rip+{place}]")
            }
        }
        (&Operand::Memory(mem), "H") => memory(mem.offset(8), syntax),
        (&Operand::Memory(mem), "" | "a" | "b" | "h" | "w" | "k" | "q" | "P") => {
            memory(mem, syntax)
        }
        _ => return None,
    })
}
