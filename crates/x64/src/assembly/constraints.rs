//! The letters and names of x86's constraints, and places on the x87 stack.

use crate::abi::CALLEE_SAVED;
use crate::assembly::spelling::register_name;
use crate::registers::*;
use crate::{Cond, Mem, Reg, RegSet, Size};
use irmill_codegen::constraints::{self as shared, Letters, Takes};
pub use irmill_codegen::constraints::{Problem, Role};

#[derive(Clone, Copy, Default)]
pub struct X86Letters;

type Constraint = shared::Constraint<X86Letters>;
pub type Constraints = shared::Constraints<X86Letters>;
pub type Bound = shared::Bound<X86Letters>;
pub type Registers = shared::Registers<X86Letters>;

const LETTERED: RegSet = RegSet::of(&[RAX, RCX, RDX, RBX]);
const LEGACY: RegSet = LETTERED.union(RegSet::of(&[RSI, RDI]));
const ANY_GENERAL: RegSet = GENERAL_REGS.without(RegSet::of(&[RSP, RBP]));

/// The place on the x87 stack of an `f` operand, until all operands are read.
const ANY_PLACE: u8 = u8::MAX;

const LETTERS: [(&str, Takes); 13] = [
    ("i", Takes::Anything),
    ("n", Takes::Signed(i64::MIN, i64::MAX)),
    ("s", Takes::Symbol),
    ("^Ws", Takes::Symbol),
    ("e", Takes::Signed(i32::MIN as i64, i32::MAX as i64)),
    ("K", Takes::Signed(-128, 127)),
    ("I", Takes::Unsigned(31)),
    ("J", Takes::Unsigned(63)),
    (
        "L",
        Takes::Tested(|mask| matches!(mask, 0xff | 0xffff | 0xffff_ffff)),
    ),
    ("M", Takes::Unsigned(3)),
    ("N", Takes::Unsigned(255)),
    ("O", Takes::Unsigned(127)),
    ("Z", Takes::Unsigned(u32::MAX as u64)),
];

impl Letters for X86Letters {
    type Address = Mem;
    type Cond = Cond;

    const ADDRESSES: RegSet = ANY_GENERAL;
    const COSTLY: RegSet = CALLEE_SAVED.union(RegSet::of(&[R11]));
    const CONSTANTS: &'static [(&'static str, Takes)] = &LETTERS;

    fn apply(code: &str, constraint: &mut Constraint) -> bool {
        match code {
            "q" | "l" => constraint.allow(ANY_GENERAL),
            "Q" => constraint.allow(LETTERED),
            "A" => constraint.allow(RegSet::of(&[RAX, RDX])),
            "R" => constraint.allow(LEGACY),
            "a" => constraint.registers.insert(RAX),
            "b" => constraint.registers.insert(RBX),
            "c" => constraint.registers.insert(RCX),
            "d" => constraint.registers.insert(RDX),
            "S" => constraint.registers.insert(RSI),
            "D" => constraint.registers.insert(RDI),
            "x" | "v" | "^Yi" | "^Yt" | "^Y2" => constraint.allow(VECTOR_REGS),
            "^Yz" => constraint.registers.insert(XMM0),
            "t" => constraint.stack = Some(0),
            "u" => constraint.stack = Some(1),
            "f" => constraint.stack = Some(ANY_PLACE),
            _ => {
                let name = code.trim_matches(['{', '}']).to_ascii_lowercase();
                constraint.flag = name.strip_prefix("@cc").and_then(Cond::parse);
                constraint.stack = stack_place(&name);
                match register(&name) {
                    Some(reg) if code.starts_with('{') => constraint.registers.insert(reg),
                    _ => return constraint.flag.is_some() || constraint.stack.is_some(),
                }
            }
        }
        true
    }

    fn clobber(name: &str, all: &mut Constraints) {
        let high = ["ah", "ch", "dh", "bh"]
            .iter()
            .position(|high| *high == name);
        if let Some(reg) = register(name).or(high.map(|number| Reg::general(number as u8))) {
            all.clobbered.insert(reg);
        }
        all.popped |= stack_place(name).map_or(0, |place| 1 << place);
    }
}

pub fn parse(text: &str) -> Problem<Constraints> {
    let mut all = Constraints::parse(text)?;
    place_on_x87_stack(&mut all.operands)?;
    // An output takes the place of an input, even if they are not tied.
    let outputs = all
        .operands
        .iter()
        .filter(|operand| operand.role == Role::Output);
    for place in outputs.filter_map(|output| output.stack) {
        all.popped |= 1 << place;
    }
    Ok(all)
}

/// Spells the operand with a number, once all have their places.
pub fn speller(operands: &[Bound]) -> impl Fn(usize, &str, irmill_asm::Dialect) -> Option<String> {
    |number, modifier, dialect| {
        super::spelling::spell(&operands.get(number)?.spelling, modifier, dialect)
    }
}

fn register(name: &str) -> Option<Reg> {
    let sizes = [Size::S8, Size::S16, Size::S32, Size::S64, Size::S256];
    let name = name.replace("zmm", "ymm");
    GENERAL_REGS
        .union(VECTOR_REGS)
        .iter()
        .find(|&reg| sizes.iter().any(|&size| register_name(reg, size) == name))
}

fn stack_place(name: &str) -> Option<u8> {
    if name == "st" {
        Some(0)
    } else {
        name.strip_prefix("st(")?
            .strip_suffix(')')?
            .parse()
            .ok()
            .filter(|&place| place < 8)
    }
}

/// Puts each input that may be anywhere on the x87 stack below those with fixed places.
fn place_on_x87_stack(operands: &mut [Constraint]) -> Problem<()> {
    for output in operands.iter_mut() {
        if output.role == Role::Output && output.stack == Some(ANY_PLACE) {
            output.stack = Some(0);
        }
    }
    let inputs = operands
        .iter()
        .filter(|operand| operand.role == Role::Input);
    let fixed = inputs.filter_map(|input| {
        let tied = input.tied.and_then(|output| operands.get(output));
        tied.unwrap_or(input)
            .stack
            .filter(|&place| place != ANY_PLACE)
    });
    let mut free = fixed.max().map_or(0, |place| place + 1)..8;
    for input in operands {
        if input.stack == Some(ANY_PLACE) {
            input.stack = Some(free.next().ok_or("there are not enough x87 registers")?);
        }
    }
    Ok(())
}
