//! The letters and names of AArch64's constraints, and the spelling of operands under each modifier.

use crate::abi::CALLEE_SAVED;
use crate::encoding::{Cond, forms};
use crate::registers::*;
use irmill_codegen::constraints::{self as shared, Letters, Takes};
use irmill_codegen::{Reg, RegSet, Size};

#[derive(Clone, Copy, Default)]
pub struct A64Letters;

type Constraint = shared::Constraint<A64Letters>;
pub type Constraints = shared::Constraints<A64Letters>;
pub type Bound = shared::Bound<A64Letters>;
/// Memory is addressed by one register.
pub type Spelling = shared::Spelling<Reg>;

fn is_addable(number: u64) -> bool {
    forms::ADD_IMMEDIATE.immediate(number).is_some()
}

fn is_logical(number: u64, size: Size) -> bool {
    forms::AND_IMMEDIATE.logical(number, size).is_some()
}

fn is_movable(number: u64, size: Size) -> bool {
    crate::code::moves_for(number, size).len() == 1
}

fn register(name: &str) -> Option<Reg> {
    let number = || name.get(1..)?.parse::<u8>().ok();
    match name {
        "fp" => Some(FP),
        "lr" => Some(LR),
        "sp" | "wsp" => Some(SP),
        _ if name.starts_with(['x', 'w', 'r']) => {
            number().filter(|&number| number < 31).map(Reg::general)
        }
        _ if name.starts_with(['v', 'q', 'd', 's', 'h', 'b', 'z']) => {
            number().filter(|&number| number < 32).map(Reg::vector)
        }
        _ => None,
    }
}

impl Letters for A64Letters {
    type Address = Reg;
    type Cond = Cond;

    /// Not the two scratch registers, the platform's, or those of the frame record.
    const ADDRESSES: RegSet = RegSet::of_numbers(0x1ff8_ffff, 0);
    const COSTLY: RegSet = CALLEE_SAVED;
    const CONSTANTS: &'static [(&'static str, Takes)] = &[
        ("i", Takes::Anything),
        ("n", Takes::Signed(i64::MIN, i64::MAX)),
        ("s", Takes::Symbol),
        ("S", Takes::Symbol),
        ("I", Takes::Tested(is_addable)),
        ("J", Takes::Negated(is_addable)),
        (
            "K",
            Takes::Tested(|number| number >> 32 == 0 && is_logical(number, Size::S32)),
        ),
        ("L", Takes::Tested(|number| is_logical(number, Size::S64))),
        (
            "M",
            Takes::Tested(|number| number >> 32 == 0 && is_movable(number, Size::S32)),
        ),
        ("N", Takes::Tested(|number| is_movable(number, Size::S64))),
        ("Y", Takes::Unsigned(0)),
        ("Z", Takes::ZeroRegister),
        ("z", Takes::ZeroRegister),
    ];

    fn apply(code: &str, constraint: &mut Constraint) -> bool {
        match code {
            "w" => constraint.allow(VECTOR_REGS),
            "x" => constraint.allow(RegSet::of_numbers(0, 0xffff)),
            "y" => constraint.allow(RegSet::of_numbers(0, 0xff)),
            "@3Uci" => constraint.allow(RegSet::of_numbers(0x0f00, 0)),
            "@3Ucj" => constraint.allow(RegSet::of_numbers(0xf000, 0)),
            "Q" => constraint.memory = true,
            _ if code.starts_with('{') => {
                let name = code.trim_matches(['{', '}']).to_ascii_lowercase();
                constraint.flag = name.strip_prefix("@cc").and_then(Cond::parse);
                match register(&name) {
                    Some(reg) => constraint.registers.insert(reg),
                    None => return constraint.flag.is_some(),
                }
            }
            _ => return false,
        }
        true
    }

    fn clobber(name: &str, all: &mut Constraints) {
        if let Some(reg) = register(name) {
            all.clobbered.insert(reg);
        }
    }
}

pub fn register_name(reg: Reg) -> String {
    match reg {
        SP => "sp".into(),
        _ => format!(
            "{}{}",
            if reg.is_vector() { 'v' } else { 'x' },
            reg.number()
        ),
    }
}

/// Without a modifier a register has the name of its widest form, whatever the operand's type.
pub fn spell(operand: &Spelling, modifier: &str) -> Option<String> {
    let symbol = |name: &str, offset: i64| {
        if offset == 0 {
            format!("\"{name}\"")
        } else {
            format!("\"{name}\"{offset:+}")
        }
    };
    Some(match (operand, modifier) {
        (&Spelling::Register(reg, _), "") | (&Spelling::Register(reg @ SP, _), "x") => {
            register_name(reg)
        }
        (&Spelling::Register(reg, _), "w" | "x") if !reg.is_vector() => {
            format!("{modifier}{}", reg.number())
        }
        (&Spelling::Register(reg, _), "b" | "h" | "s" | "d" | "q") if reg.is_vector() => {
            format!("{modifier}{}", reg.number())
        }
        (&Spelling::Register(reg, _), "a") | (&Spelling::Memory(reg), "" | "a") => {
            format!("[{}]", register_name(reg))
        }
        (Spelling::Number(0), "w" | "x") => format!("{modifier}zr"),
        (Spelling::Number(number), "" | "c" | "w" | "x") => number.to_string(),
        (Spelling::Number(number), "n") => number.wrapping_neg().to_string(),
        (Spelling::Symbol(name, offset), "" | "c" | "l" | "a") => symbol(name, *offset),
        (Spelling::Label(name), "" | "l" | "c") => symbol(name, 0),
        _ => return None,
    })
}
