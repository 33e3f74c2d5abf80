//! Reads the constraints of inline assembly, and hands out registers that meet them.

use crate::abi::CALLEE_SAVED;
use crate::repr::{Class, Repr};
use irmill_asm::template::register_name;
use irmill_x64::{Cond, Reg, RegSet, Size};

const LETTERED: RegSet = RegSet::of(&[Reg::RAX, Reg::RCX, Reg::RDX, Reg::RBX]);
const LEGACY: RegSet = LETTERED.union(RegSet::of(&[Reg::RSI, Reg::RDI]));
pub const ANY_GENERAL: RegSet = RegSet::GENERAL.without(RegSet::of(&[Reg::RSP, Reg::RBP]));

pub type Problem<T> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Role {
    #[default]
    Input,
    Output,
    Label,
}

/// Every place that an operand may be in.
#[derive(Clone, Copy, Default, Debug)]
pub struct Constraint {
    pub role: Role,
    /// The argument is the operand's address.
    pub indirect: bool,
    /// The output is written before all inputs are read.
    pub early: bool,
    pub registers: RegSet,
    pub memory: bool,
    pub immediate: bool,
    /// The operand is an address, to be spelled as memory.
    pub address: bool,
    /// The output whose place an input shares.
    pub tied: Option<usize>,
    pub flag: Option<Cond>,
    /// A place on the x87 stack.
    pub stack: Option<u8>,
}

#[derive(Default)]
pub struct Constraints {
    pub operands: Vec<Constraint>,
    pub clobbered: RegSet,
    /// The places on the x87 stack that the assembly pops, as a mask.
    pub popped: u8,
}

impl Constraint {
    /// The registers that can hold a value, in its own bank if the constraint allows.
    pub fn registers_for(&self, repr: Repr, has_avx: bool) -> Option<RegSet> {
        let own =
            self.registers.intersection(if repr.class == Class::Vector { RegSet::VECTOR } else { RegSet::GENERAL });
        let allowed = if own.is_empty() { self.registers } else { own };
        let widest = if allowed.intersection(RegSet::VECTOR).is_empty() { 64 } else { 128 << u32::from(has_avx) };
        (!allowed.is_empty() && repr.bits <= widest).then_some(allowed)
    }
}

impl Constraints {
    /// The operands with the fewest registers to choose from come first, and tied ones last.
    pub fn placing_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> =
            (0..self.operands.len()).filter(|&index| self.operands[index].role != Role::Label).collect();
        order.sort_by_key(|&index| {
            (self.operands[index].tied.is_some(), self.operands[index].registers.len().wrapping_sub(1))
        });
        order
    }
}

fn register(name: &str) -> Option<Reg> {
    let sizes = [Size::Byte, Size::Word, Size::Dword, Size::Qword, Size::Yword];
    let name = name.replace("zmm", "ymm");
    (0..32).map(Reg::from_index).find(|&reg| sizes.iter().any(|&size| register_name(reg, size) == name))
}

fn stack_place(name: &str) -> Option<u8> {
    if name == "st" {
        Some(0)
    } else {
        name.strip_prefix("st(")?.strip_suffix(')')?.parse().ok().filter(|&place| place < 8)
    }
}

fn operand(mut codes: &str, mut constraint: Constraint, x87_inputs: &mut u8) -> Result<Constraint, String> {
    let whole = codes;
    while let Some(letter) = codes.chars().next() {
        let length = match letter {
            '{' => codes.find('}').map_or(codes.len(), |end| end + 1),
            '0'..='9' => codes.bytes().take_while(u8::is_ascii_digit).count(),
            '^' => 3,
            _ => letter.len_utf8(),
        };
        let (code, rest) = codes.split_at_checked(length).unwrap_or((codes, ""));
        codes = rest;
        let mut allow = |set: RegSet| constraint.registers = constraint.registers.union(set);
        match code {
            "*" => constraint.indirect = true,
            "&" => constraint.early = true,
            "%" | "?" | "#" | "!" => {}
            "|" => break,
            "r" | "q" | "l" => allow(ANY_GENERAL),
            "Q" => allow(LETTERED),
            "A" => allow(RegSet::of(&[Reg::RAX, Reg::RDX])),
            "R" => allow(LEGACY),
            "a" | "b" | "c" | "d" | "S" | "D" => {
                allow(RegSet::of(&[Reg::from_index("acdb  SD".find(letter).unwrap_or(0) as u8)]))
            }
            "x" | "v" | "^Yi" | "^Yt" | "^Y2" => allow(RegSet::VECTOR),
            "^Yz" => allow(RegSet::of(&[Reg::XMM0])),
            "m" | "o" | "V" | "<" | ">" => constraint.memory = true,
            "i" | "n" | "s" | "e" | "Z" | "I" | "J" | "K" | "L" | "M" | "N" | "O" | "^Ws" => {
                constraint.immediate = true
            }
            "g" | "X" => {
                allow(ANY_GENERAL);
                (constraint.memory, constraint.immediate) = (true, true);
            }
            "p" => {
                allow(ANY_GENERAL);
                constraint.address = true;
            }
            "t" => constraint.stack = Some(0),
            "u" => constraint.stack = Some(1),
            "f" => constraint.stack = Some(*x87_inputs),
            _ if letter.is_ascii_digit() => constraint.tied = code.parse().ok(),
            _ => {
                let name = code.trim_matches(['{', '}']).to_ascii_lowercase();
                constraint.flag = name.strip_prefix("@cc").and_then(Cond::parse);
                constraint.stack = stack_place(&name);
                match register(&name) {
                    Some(reg) if letter == '{' => constraint.registers.insert(reg),
                    _ if constraint.flag.is_some() || constraint.stack.is_some() => {}
                    // Another letter may still give the operand a place.
                    _ if whole.len()
                        > code.len() + usize::from(constraint.indirect) + usize::from(constraint.early) => {}
                    _ => return Err(format!("the constraint '{code}' is not supported")),
                }
            }
        }
    }
    *x87_inputs = constraint.stack.map_or(*x87_inputs, |place| (place + 1).max(*x87_inputs));
    Ok(constraint)
}

pub fn parse(text: &str) -> Result<Constraints, String> {
    let (mut all, mut x87_inputs) = (Constraints::default(), 0);
    for item in text.split(',').filter(|item| !item.is_empty()) {
        let (role, codes) = match item.split_at_checked(1) {
            Some(("~", name)) => {
                let name = name.trim_matches(['{', '}']).to_ascii_lowercase();
                let low = ["ah", "ch", "dh", "bh"]
                    .iter()
                    .position(|high| *high == name)
                    .map(|number| Reg::from_index(number as u8));
                register(&name).or(low).inspect(|&reg| all.clobbered.insert(reg));
                all.popped |= stack_place(&name).map_or(0, |place| 1 << place);
                continue;
            }
            Some(("=", codes)) => (Role::Output, codes),
            Some(("!", codes)) => (Role::Label, codes),
            _ => (Role::Input, item),
        };
        all.operands.push(operand(codes, Constraint { role, ..Constraint::default() }, &mut x87_inputs)?);
    }
    Ok(all)
}

/// Hands out registers. An input and an output share one only when there are no others.
pub struct Registers {
    pub inputs: RegSet,
    pub outputs: RegSet,
    pub clobbered: RegSet,
}

impl Registers {
    pub fn pick(&mut self, allowed: RegSet, reads: bool, writes: bool) -> Problem<Reg> {
        let taken = |mine: bool, set: RegSet| if mine { set } else { RegSet::EMPTY };
        let possible = allowed.without(taken(reads, self.inputs)).without(taken(writes, self.outputs));
        let possible = if allowed.len() == 1 { allowed } else { possible.without(self.clobbered) };
        let unshared = possible.without(self.inputs).without(self.outputs);
        let cheap = unshared.without(CALLEE_SAVED).without(RegSet::of(&[Reg::R11]));
        let reg = cheap.first().or(unshared.first()).or(possible.first()).ok_or("there are not enough registers")?;
        self.inputs = self.inputs.union(taken(reads, RegSet::of(&[reg])));
        self.outputs = self.outputs.union(taken(writes, RegSet::of(&[reg])));
        Ok(reg)
    }
}
