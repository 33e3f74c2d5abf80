//! Reads the constraints of inline assembly, pairs them with the operands of a call, and hands out
//! registers that meet them.

use crate::embedded::{LABEL_PREFIX, SpelledConstant};
use crate::repr::{Class, Repr, low_bits};
use crate::types::Types;
use crate::{Compiler, Reg, RegSet, Size};
use irmill_ir::{AttrKind, Body, Call, Module, Type, Value};
use std::marker::PhantomData;

/// What the letters and names of constraints mean on one target.
pub trait Letters: Copy + Default + 'static {
    type Address;
    /// A condition on the flags.
    type Cond: Copy;

    /// The registers for `r`, and for the address of an operand in memory.
    const ADDRESSES: RegSet;
    /// Those that are handed out last.
    const COSTLY: RegSet;
    const CONSTANTS: &'static [(&'static str, Takes)];

    /// Obeys any other letter, or a name in braces. Returns whether it is known.
    fn apply(code: &str, constraint: &mut Constraint<Self>) -> bool;

    /// The name is in lower case.
    fn clobber(name: &str, constraints: &mut Constraints<Self>);
}

/// The constants that a letter takes.
#[derive(Clone, Copy)]
pub enum Takes {
    /// Numbers in a range, read as signed.
    Signed(i64, i64),
    /// Numbers up to a limit, read as unsigned.
    Unsigned(u64),
    /// Numbers that pass a test, read as unsigned.
    Tested(fn(u64) -> bool),
    /// A number whose negation passes the test.
    Negated(fn(u64) -> bool),
    /// Zero, unless the constraint also allows a register, on whose name the text may count.
    ZeroRegister,
    Symbol,
    Anything,
}

impl Takes {
    /// How it reads a number, given both readings of its bits.
    fn number(self, signed: i64, unsigned: u64) -> Option<i64> {
        match self {
            Takes::Anything => Some(signed),
            Takes::Signed(least, most) => (least..=most).contains(&signed).then_some(signed),
            Takes::Unsigned(most) => (unsigned <= most).then_some(unsigned as i64),
            Takes::Tested(test) => test(unsigned).then_some(unsigned as i64),
            Takes::Negated(test) => test(signed.wrapping_neg() as u64).then_some(signed),
            Takes::ZeroRegister => (signed == 0).then_some(0),
            Takes::Symbol => None,
        }
    }
}

/// What the text is given for an operand.
#[derive(Clone, Debug)]
pub enum Spelling<A> {
    Register(Reg, Size),
    /// A place on a stack of registers.
    Stack(u8),
    Number(i64),
    /// The address of a symbol or label, and a distance from it.
    Symbol(String, i64),
    /// A place to jump to.
    Label(String),
    /// Memory at a distance from a symbol that the program counter reaches.
    Variable(String, i64),
    /// Memory that registers alone address.
    Memory(A),
    /// An operand with no spelling, such as a flag.
    Hidden,
}

pub type Problem<T> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Role {
    #[default]
    Input,
    Output,
    Label,
}

/// Every place that an operand may be in.
#[derive(Clone, Copy)]
pub struct Constraint<L: Letters> {
    pub role: Role,
    /// The argument is the operand's address.
    pub indirect: bool,
    /// The output is written before all inputs are read.
    pub early: bool,
    pub registers: RegSet,
    pub memory: bool,
    /// One bit for each of the target's letters for constants.
    immediates: u32,
    /// A symbol is spelled by its name even if its address is in the global offset table.
    pub keeps_symbols: bool,
    /// The operand is an address, to be spelled as memory.
    pub address: bool,
    /// The output whose place an input shares.
    pub tied: Option<usize>,
    pub flag: Option<L::Cond>,
    /// A place on the stack of registers, for a target that has one.
    pub stack: Option<u8>,
}

#[derive(Default)]
pub struct Constraints<L: Letters> {
    pub operands: Vec<Constraint<L>>,
    pub clobbered: RegSet,
    /// The places on the stack of registers that the assembly pops, as a mask.
    pub popped: u8,
}

/// An operand of one call of inline assembly.
pub struct Bound<L: Letters> {
    pub constraint: Constraint<L>,
    /// The call's argument for it, which for an indirect operand is an address. A direct output and
    /// a label have none.
    pub argument: Option<Value>,
    pub repr: Repr,
    /// Where a direct output starts in the call's result.
    pub result_offset: Option<u32>,
    /// An input is tied to it.
    pub is_shared: bool,
    /// A label's is known at once, and the others' once they have their places.
    pub spelling: Spelling<L::Address>,
}

impl<L: Letters> Bound<L> {
    pub fn is_output(&self) -> bool {
        self.constraint.role == Role::Output
    }

    /// The constant, if the constraint takes it as an immediate. One too large for most
    /// instructions prefers a register.
    pub fn spell_immediate(&self, compiler: &Compiler) -> Option<Spelling<L::Address>> {
        let Constraint {
            indirect,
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
            return self
                .constraint
                .letters()
                .any(|takes| matches!(takes, Takes::Symbol | Takes::Anything))
                .then_some(Spelling::Symbol(name, signed));
        }
        let bits = compiler
            .layout
            .bits_of(compiler.module.constant_type(value))
            .min(64);
        let number = self
            .constraint
            .letters()
            .filter(|takes| !matches!(takes, Takes::ZeroRegister) || registers.is_empty())
            .find_map(|takes| takes.number(signed, signed as u64 & low_bits(bits as u32)))?;
        let is_large = i32::try_from(signed).is_err();
        (registers.is_empty() || !is_large).then_some(Spelling::Number(number))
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

impl<L: Letters> Constraint<L> {
    /// Adds a letter. Returns whether it is one for constants.
    pub fn allow_constants(&mut self, code: &str) -> bool {
        let position = L::CONSTANTS.iter().position(|(letter, _)| *letter == code);
        self.immediates |= position.map_or(0, |position| 1 << position);
        position.is_some()
    }

    pub fn allow(&mut self, registers: RegSet) {
        self.registers = self.registers.union(registers);
    }

    fn letters(self) -> impl Iterator<Item = Takes> {
        let present =
            (0..L::CONSTANTS.len()).filter(move |position| self.immediates >> position & 1 != 0);
        present.map(|position| L::CONSTANTS[position].1)
    }

    /// Reads one alternative.
    fn parse(role: Role, mut codes: &str) -> Problem<Self> {
        let mut constraint = Self {
            role,
            indirect: false,
            early: false,
            registers: RegSet::EMPTY,
            memory: false,
            immediates: 0,
            keeps_symbols: false,
            address: false,
            tied: None,
            flag: None,
            stack: None,
        };
        let whole = codes;
        while let Some(letter) = codes.chars().next() {
            let length = match letter {
                '{' => codes.find('}').map_or(codes.len(), |end| end + 1),
                '0'..='9' => codes.bytes().take_while(u8::is_ascii_digit).count(),
                '^' => 3,
                '@' => {
                    2 + codes
                        .as_bytes()
                        .get(1)
                        .map_or(0, |digit| usize::from(digit & 15))
                }
                _ => letter.len_utf8(),
            };
            let (code, rest) = codes.split_at_checked(length).unwrap_or((codes, ""));
            codes = rest;
            match code {
                "*" => constraint.indirect = true,
                "&" => constraint.early = true,
                "%" | "?" | "#" | "!" => {}
                "|" => break,
                "m" | "o" | "V" | "<" | ">" => constraint.memory = true,
                "r" => constraint.allow(L::ADDRESSES),
                "g" | "X" => {
                    constraint.allow(L::ADDRESSES);
                    constraint.memory = true;
                    constraint.allow_constants("i");
                    constraint.keeps_symbols |= code == "X";
                }
                "p" => {
                    constraint.allow(L::ADDRESSES);
                    constraint.address = true;
                }
                _ if letter.is_ascii_digit() => constraint.tied = code.parse().ok(),
                _ if constraint.allow_constants(code) || L::apply(code, &mut constraint) => {}
                // Another letter may still give the operand a place.
                _ if whole.len()
                    > code.len()
                        + usize::from(constraint.indirect)
                        + usize::from(constraint.early) => {}
                _ => return Err(format!("the constraint '{code}' is not supported")),
            }
        }
        Ok(constraint)
    }

    /// The registers that can hold a value, in its own bank if the constraint allows.
    pub fn registers_for(&self, repr: Repr, vector_bits: u32) -> Option<RegSet> {
        let own = self.registers.intersection(if repr.class == Class::Vector {
            RegSet::VECTORS
        } else {
            RegSet::GENERALS
        });
        let allowed = if own.is_empty() { self.registers } else { own };
        let widest = if allowed.intersection(RegSet::VECTORS).is_empty() {
            64
        } else {
            vector_bits
        };
        (!allowed.is_empty() && repr.bits <= widest).then_some(allowed)
    }
}

impl<L: Letters> Constraints<L> {
    pub fn parse(text: &str) -> Problem<Self> {
        let mut all = Self::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (role, codes) = match item.split_at_checked(1) {
                Some(("~", name)) => {
                    L::clobber(
                        &name.trim_matches(['{', '}']).to_ascii_lowercase(),
                        &mut all,
                    );
                    continue;
                }
                Some(("=", codes)) => (Role::Output, codes),
                Some(("!", codes)) => (Role::Label, codes),
                _ => (Role::Input, item),
            };
            all.operands.push(Constraint::parse(role, codes)?);
        }
        Ok(all)
    }

    /// Pairs each constraint with its argument, or with its part of the result.
    pub fn bind(
        &self,
        module: &Module,
        types: &Types,
        body: &Body,
        call: &Call,
        result: Type,
    ) -> Problem<Vec<Bound<L>>> {
        let cx = types.cx;
        let is_direct_output =
            |constraint: &Constraint<L>| constraint.role == Role::Output && !constraint.indirect;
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
            let spelling = Spelling::Hidden;
            let mut operand = Bound {
                constraint,
                argument: None,
                repr,
                result_offset: None,
                is_shared: false,
                spelling,
            };
            if constraint.role == Role::Label {
                operand.spelling = Spelling::Label(format!("{LABEL_PREFIX}{labels}"));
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

/// Hands out registers. An input and an output share one only when there are no others.
pub struct Registers<L> {
    letters: PhantomData<L>,
    pub inputs: RegSet,
    pub outputs: RegSet,
    pub clobbered: RegSet,
}

impl<L: Letters> Registers<L> {
    pub fn new(constraints: &Constraints<L>) -> Self {
        Registers {
            letters: PhantomData,
            inputs: RegSet::EMPTY,
            outputs: RegSet::EMPTY,
            clobbered: constraints.clobbered,
        }
    }

    /// A register for the address of an operand in memory, which must last to the end of the text.
    pub fn for_address(&mut self) -> Problem<Reg> {
        self.pick(L::ADDRESSES, true, true)
    }

    /// One of the allowed registers for the value of an operand.
    pub fn for_value(&mut self, allowed: RegSet, operand: &Bound<L>) -> Problem<Reg> {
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
        let cheap = unshared.without(L::COSTLY);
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
