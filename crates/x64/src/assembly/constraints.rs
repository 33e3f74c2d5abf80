//! Reads the constraints of inline assembly, pairs them with the operands of a call, and hands out
//! registers that meet them.

use super::immediates::Immediates;
use crate::Compiler;
use crate::abi::CALLEE_SAVED;
use crate::assembly::spelling::{Operand, register_name};
use crate::registers::*;
use crate::types::{Class, Repr, Types};
use crate::{Cond, Reg, RegSet, Size};
use irmill_codegen::embedded::{LABEL_PREFIX, SpelledConstant};
use irmill_ir::{AttrKind, Body, Call, Module, Type, Value};

const LETTERED: RegSet = RegSet::of(&[RAX, RCX, RDX, RBX]);
const LEGACY: RegSet = LETTERED.union(RegSet::of(&[RSI, RDI]));
const ANY_GENERAL: RegSet = GENERAL_REGS.without(RegSet::of(&[RSP, RBP]));

pub type Problem<T> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Role {
    #[default]
    Input,
    Output,
    Label,
}

/// The place on the x87 stack of an `f` operand, until all operands are read.
const ANY_PLACE: u8 = u8::MAX;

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
    pub immediates: Immediates,
    /// A symbol is spelled by its name even if its address is in the global offset table.
    pub keeps_symbols: bool,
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

/// An operand of one call of inline assembly.
pub struct Bound {
    pub constraint: Constraint,
    /// The call's argument for it, which for an indirect operand is an address. A direct output and
    /// a label have none.
    pub argument: Option<Value>,
    pub repr: Repr,
    /// Where a direct output starts in the call's result.
    pub result_offset: Option<u32>,
    /// An input is tied to it.
    pub is_shared: bool,
    /// A label's is known at once, and the others' once they have their places.
    pub spelling: Operand,
}

impl Bound {
    pub fn is_output(&self) -> bool {
        self.constraint.role == Role::Output
    }

    /// The constant, if the constraint takes it as an immediate. One too large for most
    /// instructions prefers a register.
    pub fn spell_immediate(&self, compiler: &Compiler) -> Option<Operand> {
        let Constraint {
            indirect,
            immediates,
            registers,
            ..
        } = self.constraint;
        if indirect {
            return None;
        }
        let value = self.argument?;
        let SpelledConstant {
            symbol,
            number: signed,
        } = compiler.spell_constant(value)?;
        if let Some(name) = symbol {
            let base = compiler.linear(value).and_then(|linear| linear.plus);
            let is_in_table = base.is_some_and(|base| !compiler.is_direct(base));
            if is_in_table && !registers.is_empty() && !self.constraint.keeps_symbols {
                return None;
            }
            return immediates
                .take_symbol()
                .then_some(Operand::Symbol(name, signed));
        }
        let bits = compiler
            .layout
            .bits_of(compiler.module.constant_type(value))
            .min(64);
        let number =
            immediates.take_number(signed, signed as u64 & crate::types::low_bits(bits as u32))?;
        let is_large = i32::try_from(signed).is_err();
        (registers.is_empty() || !is_large).then_some(Operand::Number(number))
    }

    /// The pointer, if the text should spell the operand as the memory that it points at.
    pub fn pointer_to_spell(&self) -> Option<Value> {
        let Constraint {
            address,
            indirect,
            memory,
            ..
        } = self.constraint;
        if address || indirect && memory && !self.is_shared {
            self.argument
        } else {
            None
        }
    }
}

/// Spells the operand with a number, once all have their places.
pub fn speller(operands: &[Bound]) -> impl Fn(usize, &str, irmill_asm::Dialect) -> Option<String> {
    |number, modifier, dialect| {
        super::spelling::spell(&operands.get(number)?.spelling, modifier, dialect)
    }
}

impl Constraint {
    /// The registers that can hold a value, in its own bank if the constraint allows.
    pub fn registers_for(&self, repr: Repr, has_avx: bool) -> Option<RegSet> {
        let own = self.registers.intersection(if repr.class == Class::Vector {
            VECTOR_REGS
        } else {
            GENERAL_REGS
        });
        let allowed = if own.is_empty() { self.registers } else { own };
        let widest = if allowed.intersection(VECTOR_REGS).is_empty() {
            64
        } else {
            128 << u32::from(has_avx)
        };
        (!allowed.is_empty() && repr.bits <= widest).then_some(allowed)
    }
}

impl Constraints {
    /// Pairs each constraint with its argument, or with its part of the result.
    pub fn bind(
        &self,
        module: &Module,
        types: &Types,
        body: &Body,
        call: &Call,
        result: Type,
    ) -> Problem<Vec<Bound>> {
        let cx = types.cx;
        let is_direct_output =
            |constraint: &Constraint| constraint.role == Role::Output && !constraint.indirect;
        let has_several_results = self
            .operands
            .iter()
            .filter(|constraint| is_direct_output(constraint))
            .count()
            > 1;
        let mut arguments = body[call.args].iter().copied().enumerate();
        let mut results = 0;
        let mut labels = 0;
        let mut operands = Vec::with_capacity(self.operands.len());
        for &constraint in &self.operands {
            let repr = Repr::POINTER;
            let spelling = Operand::Hidden;
            let mut operand = Bound {
                constraint,
                argument: None,
                repr,
                result_offset: None,
                is_shared: false,
                spelling,
            };
            if constraint.role == Role::Label {
                operand.spelling = Operand::Label(format!("{LABEL_PREFIX}{labels}"));
                labels += 1;
            } else if is_direct_output(&constraint) {
                let (offset, member) = if has_several_results {
                    let member = cx
                        .member_type(result, results)
                        .ok_or("an output has no result")?;
                    (types.layout.member_offset(result, results) as u32, member)
                } else {
                    (0, result)
                };
                (operand.repr, operand.result_offset) = (types.repr(member), Some(offset));
                results += 1;
            } else {
                let (index, argument) = arguments.next().ok_or("an operand has no argument")?;
                let pointee =
                    cx.type_attr(cx.attrs(call.attrs).param(index), AttrKind::ElementType);
                let ty = pointee.unwrap_or(body.type_of(module, argument));
                (operand.argument, operand.repr) = (Some(argument), types.repr(ty));
            }
            operands.push(operand);
        }
        for output in self
            .operands
            .iter()
            .filter_map(|constraint| constraint.tied)
        {
            operands
                .get_mut(output)
                .ok_or("an input is tied to no output")?
                .is_shared = true;
        }
        Ok(operands)
    }

    /// The operands with the fewest registers to choose from come first, and tied ones last.
    pub fn placing_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.operands.len())
            .filter(|&index| self.operands[index].role != Role::Label)
            .collect();
        order.sort_by_key(|&index| {
            (
                self.operands[index].tied.is_some(),
                self.operands[index].registers.len().wrapping_sub(1),
            )
        });
        order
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

fn operand(mut codes: &str, mut constraint: Constraint) -> Problem<Constraint> {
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
            "A" => allow(RegSet::of(&[RAX, RDX])),
            "R" => allow(LEGACY),
            "a" => allow(RegSet::of(&[RAX])),
            "b" => allow(RegSet::of(&[RBX])),
            "c" => allow(RegSet::of(&[RCX])),
            "d" => allow(RegSet::of(&[RDX])),
            "S" => allow(RegSet::of(&[RSI])),
            "D" => allow(RegSet::of(&[RDI])),
            "x" | "v" | "^Yi" | "^Yt" | "^Y2" => allow(VECTOR_REGS),
            "^Yz" => allow(RegSet::of(&[XMM0])),
            "m" | "o" | "V" | "<" | ">" => constraint.memory = true,
            _ if constraint.immediates.insert(code) => {}
            "g" | "X" => {
                allow(ANY_GENERAL);
                constraint.memory = true;
                constraint.immediates.insert("i");
                constraint.keeps_symbols |= code == "X";
            }
            "p" => {
                allow(ANY_GENERAL);
                constraint.address = true;
            }
            "t" => constraint.stack = Some(0),
            "u" => constraint.stack = Some(1),
            "f" => constraint.stack = Some(ANY_PLACE),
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
                        > code.len()
                            + usize::from(constraint.indirect)
                            + usize::from(constraint.early) => {}
                    _ => return Err(format!("the constraint '{code}' is not supported")),
                }
            }
        }
    }

    Ok(constraint)
}

pub fn parse(text: &str) -> Problem<Constraints> {
    let mut all = Constraints::default();

    for item in text.split(',').filter(|item| !item.is_empty()) {
        let (role, codes) = match item.split_at_checked(1) {
            Some(("~", name)) => {
                let name = name.trim_matches(['{', '}']).to_ascii_lowercase();
                let low = ["ah", "ch", "dh", "bh"]
                    .iter()
                    .position(|high| *high == name)
                    .map(|number| Reg::general(number as u8));
                register(&name)
                    .or(low)
                    .inspect(|&reg| all.clobbered.insert(reg));
                all.popped |= stack_place(&name).map_or(0, |place| 1 << place);
                continue;
            }
            Some(("=", codes)) => (Role::Output, codes),
            Some(("!", codes)) => (Role::Label, codes),
            _ => (Role::Input, item),
        };
        all.operands.push(operand(
            codes,
            Constraint {
                role,
                ..Constraint::default()
            },
        )?);
    }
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

/// Hands out registers. An input and an output share one only when there are no others.
pub struct Registers {
    pub inputs: RegSet,
    pub outputs: RegSet,
    pub clobbered: RegSet,
}

impl Registers {
    pub fn new(constraints: &Constraints) -> Self {
        Registers {
            inputs: RegSet::EMPTY,
            outputs: RegSet::EMPTY,
            clobbered: constraints.clobbered,
        }
    }

    /// A register for the address of an operand in memory, which must last to the end of the text.
    pub fn for_address(&mut self) -> Problem<Reg> {
        self.pick(ANY_GENERAL, true, true)
    }

    /// One of the allowed registers for the value of an operand.
    pub fn for_value(&mut self, allowed: RegSet, operand: &Bound) -> Problem<Reg> {
        let is_output = operand.is_output();
        self.pick(
            allowed,
            !is_output || operand.constraint.early || operand.is_shared,
            is_output,
        )
    }

    fn pick(&mut self, allowed: RegSet, reads: bool, writes: bool) -> Problem<Reg> {
        let taken = |mine: bool, set: RegSet| if mine { set } else { RegSet::EMPTY };
        let possible = allowed
            .without(taken(reads, self.inputs))
            .without(taken(writes, self.outputs));
        let possible = if allowed.len() == 1 {
            allowed
        } else {
            possible.without(self.clobbered)
        };
        let unshared = possible.without(self.inputs).without(self.outputs);
        let cheap = unshared.without(CALLEE_SAVED).without(RegSet::of(&[R11]));
        let reg = cheap
            .first()
            .or(unshared.first())
            .or(possible.first())
            .ok_or("there are not enough registers")?;
        self.inputs = self.inputs.union(taken(reads, RegSet::of(&[reg])));
        self.outputs = self.outputs.union(taken(writes, RegSet::of(&[reg])));
        Ok(reg)
    }
}
