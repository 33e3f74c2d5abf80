//! Parses the operands of instructions in both syntaxes.

use super::{ATT, Parser};
use iced_x86::Register;
use irmill_asm::Result;
use irmill_asm::Value;
use irmill_asm::{arguments, split_word};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone)]
pub enum Operand {
    Register(Register),
    Immediate(Value),
    Memory(Address),
    /// The target of a direct jump or call.
    Target(Value),
}

#[derive(Clone, Default)]
pub struct Address {
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: Value,
    /// What Intel's `ptr` says.
    pub bytes: Option<usize>,
}

const INTEL_SIZES: [(&str, usize); 10] = [
    ("byte", 1),
    ("word", 2),
    ("dword", 4),
    ("qword", 8),
    ("mmword", 8),
    ("tbyte", 10),
    ("xword", 10),
    ("xmmword", 16),
    ("ymmword", 32),
    ("zmmword", 64),
];

pub fn register(name: &str) -> Option<Register> {
    static BY_NAME: LazyLock<FxHashMap<String, Register>> = LazyLock::new(|| {
        let names = Register::values()
            .filter(|&register| register != Register::None)
            .map(|register| {
                let name = format!("{register:?}").to_ascii_lowercase();
                let name = match register {
                    _ if (Register::R8L..=Register::R15L).contains(&register) => {
                        name.replace('l', "b")
                    }
                    _ if (Register::ST0..=Register::ST7).contains(&register) => {
                        format!("st({})", &name[2..])
                    }
                    _ => name,
                };
                (name, register)
            });
        names.chain([("st".into(), Register::ST0)]).collect()
    });
    BY_NAME
        .get(&name.to_ascii_lowercase().replace(' ', ""))
        .copied()
}

pub fn dwarf_number(register: Register) -> Option<u8> {
    let within = |first: Register| {
        (register as u8)
            .checked_sub(first as u8)
            .filter(|&number| number < 16)
    };
    let ours = within(Register::RAX)
        .map(crate::Reg::general)
        .or(within(Register::XMM0).map(crate::Reg::vector));
    ours.map(crate::registers::dwarf_number)
        .or((register == Register::RIP).then_some(crate::registers::RETURN_ADDRESS_COLUMN))
}

fn att_register(text: &str) -> Result<Register> {
    match text {
        "" => Ok(Register::None),
        _ => text
            .strip_prefix('%')
            .and_then(register)
            .ok_or_else(|| format!("'{text}' is not a register")),
    }
}

impl Parser<'_> {
    /// The operands in Intel's order.
    pub fn operands(&mut self, text: &str, is_branch: bool) -> Result<Vec<Operand>> {
        match self.out.dialect {
            ATT => arguments(text)
                .into_iter()
                .rev()
                .map(|text| self.att_operand(text, is_branch))
                .collect(),
            _ => arguments(text)
                .into_iter()
                .map(|text| self.intel_operand(text, is_branch))
                .collect(),
        }
    }

    fn att_operand(&mut self, text: &str, is_branch: bool) -> Result<Operand> {
        if let Some(indirect) = text.strip_prefix('*') {
            return self.att_operand(indirect.trim_start(), false);
        }
        if let Some(value) = text.strip_prefix('$') {
            return self.out.evaluate(value).map(Operand::Immediate);
        }
        let (segment, mut text) = match text.split_once(':') {
            _ if !text.starts_with('%') => (Register::None, text),
            Some((segment, rest)) => (att_register(segment.trim())?, rest.trim()),
            None => return att_register(text).map(Operand::Register),
        };
        let mut address = Address {
            segment,
            scale: 1,
            ..Address::default()
        };
        if let Some((before, inside)) = text
            .strip_suffix(')')
            .and_then(|text| text.rsplit_once('('))
            && inside.trim_start().starts_with(['%', ','])
        {
            let parts = arguments(inside);
            address.base = att_register(parts[0])?;
            address.index = att_register(parts.get(1).unwrap_or(&""))?;
            address.scale = parts
                .get(2)
                .map_or(Ok(1), |scale| self.out.constant(scale))?
                as u32;
            text = before.trim();
        } else if is_branch && segment == Register::None {
            return self.out.evaluate(text).map(Operand::Target);
        }
        if !text.is_empty() {
            address.displacement = self.out.evaluate(text)?;
        }
        Ok(Operand::Memory(address))
    }

    fn intel_operand(&mut self, mut text: &str, is_branch: bool) -> Result<Operand> {
        if let Some(register) = register(text) {
            return Ok(Operand::Register(register));
        }
        let mut address = Address {
            scale: 1,
            ..Address::default()
        };
        let (word, rest) = split_word(text);
        if word.eq_ignore_ascii_case("offset") {
            let value = self.out.evaluate(rest)?;
            return Ok(if is_branch {
                Operand::Target(value)
            } else {
                Operand::Immediate(value)
            });
        }
        if let Some(&(_, bytes)) = INTEL_SIZES
            .iter()
            .find(|size| size.0.eq_ignore_ascii_case(word))
            && let Some((_, rest)) = rest
                .split_at_checked(3)
                .filter(|(ptr, _)| ptr.eq_ignore_ascii_case("ptr"))
        {
            (address.bytes, text) = (Some(bytes), rest);
        }
        let mut text = text.to_owned();
        if let Some((before, after)) = text.split_once(':')
            && let Some(segment) = register(before.trim_start_matches([' ', '[']))
        {
            (address.segment, text) = (
                segment,
                format!("{}{after}", if before.contains('[') { "[" } else { "" }),
            );
        }
        let value = self.out.evaluate(&text)?;
        if !value.bracketed && address.bytes.is_none() && address.segment == Register::None {
            match value.plus {
                _ if is_branch => return Ok(Operand::Target(value)),
                None => return Ok(Operand::Immediate(value)),
                Some(_) => {}
            }
        }
        // The base is an unscaled register, and `rsp` can be nothing else.
        let named = |number: u16| Register::try_from(usize::from(number)).unwrap_or_default();
        let mut registers: Vec<_> = value
            .registers
            .iter()
            .map(|&(number, scale)| (named(number), scale))
            .collect();
        registers.sort_by_key(|&(register, scale)| (scale != 1, register != Register::RSP));
        (address.base, address.index, address.scale) = match registers[..] {
            [] => (Register::None, Register::None, 1),
            [(base, 1)] => (base, Register::None, 1),
            [(index, scale)] => (Register::None, index, scale as u32),
            [(base, 1), (index, scale)] => (base, index, scale as u32),
            _ => return Err("an address has at most a base and a scaled index".into()),
        };
        address.displacement = Value {
            registers: Vec::new(),
            ..value
        };
        Ok(Operand::Memory(address))
    }
}
