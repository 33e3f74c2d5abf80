//! Reads and writes single operands, each of which stands for one number.
//!
//! Case and spaces between tokens do not matter, and `#` is optional.

use super::Extend;
use super::names::{self, Names, name_of, number_of};
use crate::Size;
use std::fmt::Write;

pub(super) enum Syntax {
    Register {
        letter: u8,
        has_sp: bool,
    },
    /// An even general register and the next.
    Pair {
        letter: u8,
    },
    /// Consecutive vector registers in braces.
    List {
        count: u32,
        suffix: String,
    },
    Decimal,
    Hex,
    /// The number has the bits of a double.
    Float,
    Name(Names),
    NameOrNumber(Names),
    System {
        is_written: bool,
    },
    /// `c0` to `c15`.
    Control,
    /// The extended register of an addition of this size. The number has its bits in their places,
    /// as for the next two.
    Extended(Size),
    /// The index of an access of this size.
    Index(Size),
    /// What is added to the base after an access of so many bytes: those, or a register.
    Step(u32),
}

#[derive(Clone, Copy)]
pub struct NamedRegister {
    /// One of `wxvbhsdq`.
    pub letter: u8,
    pub number: u8,
    pub is_sp: bool,
}

/// The number after a letter, if it has no leading zero.
fn register_number(name: &str) -> Option<u8> {
    match *name.as_bytes() {
        [_, ones @ b'0'..=b'9'] => Some(ones - b'0'),
        [_, tens @ b'1'..=b'3', ones @ b'0'..=b'9'] => Some(10 * (tens - b'0') + (ones - b'0')),
        _ => None,
    }
}

pub fn register_named(name: &str) -> Option<NamedRegister> {
    const SPECIAL: [(&str, u8, u8); 8] = [
        ("sp", b'x', 31),
        ("wsp", b'w', 31),
        ("xzr", b'x', 31),
        ("wzr", b'w', 31),
        ("fp", b'x', 29),
        ("lr", b'x', 30),
        ("ip0", b'x', 16),
        ("ip1", b'x', 17),
    ];
    if let Some(number) = register_number(name) {
        let letter = name.as_bytes()[0].to_ascii_lowercase();
        let is_register = number < 32 && b"wxvbhsdq".contains(&letter);
        return is_register.then_some(NamedRegister {
            letter,
            number,
            is_sp: false,
        });
    }
    let &(known, letter, number) = SPECIAL
        .iter()
        .find(|row| row.0.eq_ignore_ascii_case(name))?;
    Some(NamedRegister {
        letter,
        number,
        is_sp: known.ends_with("sp"),
    })
}

/// Whether a name is that of a register of SVE or SME.
pub(crate) fn is_scalable_register(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let class = name
        .trim_end_matches(['h', 'v'])
        .trim_end_matches(|next: char| next.is_ascii_digit());
    class == "za" || class.len() < name.len() && matches!(class, "z" | "p" | "pn" | "zt")
}

/// The text of a statement that is still to be read.
pub(super) struct Reader<'t, 'c> {
    pub rest: &'t str,
    /// The value of an expression that is no plain number, if it is a constant.
    pub evaluate: &'c mut dyn FnMut(&str) -> Option<i64>,
}

impl<'t> Reader<'t, '_> {
    /// Reads the text of a template.
    pub fn literal(&mut self, text: &str) -> Option<()> {
        for expected in text.bytes() {
            if !expected.is_ascii_alphanumeric() {
                self.rest = self.rest.trim_ascii_start();
            }
            match self.rest.bytes().next() {
                Some(next) if next.eq_ignore_ascii_case(&expected) => self.rest = &self.rest[1..],
                _ if matches!(expected, b' ' | b'#') => {}
                _ => return None,
            }
        }
        Some(())
    }

    fn word(&mut self) -> &'t str {
        let text = self.rest.trim_ascii_start();
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let (word, rest) = text.split_at(text.bytes().take_while(is_part).count());
        self.rest = rest;
        word
    }

    /// The text up to the end of the operand, without a `#`.
    pub fn expression(&mut self) -> &'t str {
        let text = self.rest.trim_ascii_start();
        let text = text.strip_prefix('#').unwrap_or(text);
        let mut quote = None;
        let ends = |byte: u8| {
            match (quote, byte) {
                (None, b',' | b']') => return true,
                (None, b'"' | b'\'') => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
            false
        };
        let (expression, rest) = text.split_at(text.bytes().position(ends).unwrap_or(text.len()));
        self.rest = rest;
        expression.trim_ascii()
    }

    pub fn constant(&mut self, expression: &str) -> Option<i64> {
        let unsigned = expression.strip_prefix('-').unwrap_or(expression);
        let magnitude = match unsigned.as_bytes() {
            [] | [b'[' | b'{' | b':' | b'=', ..] => return None,
            [b'0', b'x', ..] => u64::from_str_radix(&unsigned[2..], 16).ok(),
            // Octal, and the zeros that LLVM prints for a mask.
            [b'0', rest @ ..] => rest.iter().all(|&digit| digit == b'0').then_some(0),
            _ => unsigned.parse::<u64>().ok(),
        };
        match magnitude {
            Some(value) if unsigned.len() < expression.len() => Some((value as i64).wrapping_neg()),
            Some(value) => Some(value as i64),
            None if register_named(expression).is_some() => None,
            None => (self.evaluate)(expression),
        }
    }

    fn number(&mut self) -> Option<i64> {
        let expression = self.expression();
        self.constant(expression)
    }

    fn register(&mut self, letter: u8, has_sp: bool) -> Option<u32> {
        let register = register_named(self.word())?;
        let fits = register.letter == letter && (register.number < 31 || register.is_sp == has_sp);
        fits.then_some(register.number.into())
    }

    fn list(&mut self, count: u32, suffix: &str) -> Option<u32> {
        let vector = |reader: &mut Self| {
            let number = reader.register(b'v', false)?;
            reader.literal(".")?;
            reader.literal(suffix).map(|()| number)
        };
        self.literal("{")?;
        let first = vector(self)?;
        let is_range = self.literal("-").is_some();
        for index in if is_range { count - 1 } else { 1 }..count {
            if !is_range {
                self.literal(",")?;
            }
            if vector(self)? != (first + index) % 32 {
                return None;
            }
        }
        self.literal("}").map(|()| first)
    }

    /// A general register, perhaps with an extension or `lsl`, and then perhaps with an amount.
    /// Returns the bits of the first two. `plain` is what no extension means.
    fn extended(&mut self, plain: Extend, can_be_wide: bool) -> Option<(u32, Option<i64>)> {
        let register = register_named(self.word()).filter(|register| !register.is_sp)?;
        let (mut option, mut amount) = (plain as u32, None);
        if self.literal(",").is_some() {
            let name = self.word();
            let is_shift = name.eq_ignore_ascii_case("lsl");
            if !is_shift {
                option = number_of(names::EXTENSIONS, name)?;
            }
            let expression = self.expression();
            if is_shift || !expression.is_empty() {
                amount = Some(self.constant(expression)?);
            }
        }
        let fits = register.letter == extended_letter(option, can_be_wide);
        fits.then_some((u32::from(register.number) << 16 | option << 13, amount))
    }
}

fn extended_letter(option: u32, can_be_wide: bool) -> u8 {
    if can_be_wide && option & 3 == 3 {
        b'x'
    } else {
        b'w'
    }
}

fn system_register(name: &str, is_written: bool) -> Option<u32> {
    let read_only = number_of(names::READ_ONLY_REGISTERS, name).filter(|_| !is_written);
    if let Some(number) = read_only.or(number_of(names::WRITABLE_REGISTERS, name)) {
        return Some(number);
    }
    let name = name.to_ascii_lowercase();
    let mut parts = name.split('_');
    let mut next = |prefix: &str, limit: u32| {
        let number: u32 = parts.next()?.strip_prefix(prefix)?.parse().ok()?;
        (number < limit).then_some(number)
    };
    let number = names::system(
        next("s", 4)?,
        next("", 8)?,
        next("c", 16)?,
        next("c", 16)?,
        next("", 8)?,
    );
    parts.next().is_none().then_some(number)
}

fn write_register(out: &mut String, letter: u8, number: u32, has_sp: bool) {
    match (letter, number) {
        (b'x', 31) => *out += if has_sp { "sp" } else { "xzr" },
        (b'w', 31) => *out += if has_sp { "wsp" } else { "wzr" },
        _ => drop(write!(out, "{}{number}", char::from(letter))),
    }
}

/// The bit that makes a load or a store of structures change its base.
const POST_INDEX: u32 = 1 << 23;

impl Syntax {
    pub fn read(&self, reader: &mut Reader) -> Option<i64> {
        let number = match *self {
            Syntax::Register { letter, has_sp } => reader.register(letter, has_sp)?,
            Syntax::Pair { letter } => {
                let first = reader.register(letter, false)?;
                reader.literal(",")?;
                (reader.register(letter, false)? == first + 1).then_some(first)?
            }
            Syntax::List { count, ref suffix } => reader.list(count, suffix)?,
            Syntax::Decimal | Syntax::Hex => return reader.number(),
            Syntax::Float => return Some(reader.expression().parse::<f64>().ok()?.to_bits() as i64),
            Syntax::Name(names) => number_of(names, reader.word())?,
            Syntax::NameOrNumber(names) => {
                let text = reader.expression();
                return number_of(names, text)
                    .map(i64::from)
                    .or_else(|| reader.constant(text));
            }
            Syntax::System { is_written } => system_register(reader.word(), is_written)?,
            Syntax::Control => reader.word().strip_prefix(['c', 'C'])?.parse().ok()?,
            Syntax::Extended(size) => {
                let (bits, amount) = reader.extended(Extend::of(size, false), size == Size::S64)?;
                match amount.unwrap_or(0) {
                    amount @ 0..=4 => bits | (amount as u32) << 10,
                    _ => return None,
                }
            }
            Syntax::Index(size) => match reader.extended(Extend::Uxtx, true)? {
                // Bytes and halves cannot be extended here.
                (bits, _) if bits >> 14 & 1 == 0 => return None,
                (bits, Some(amount)) if amount == size as i64 => bits | 1 << 12,
                (bits, None | Some(0)) => bits,
                _ => return None,
            },
            Syntax::Step(bytes) => {
                let text = reader.expression();
                let number = match register_named(text) {
                    Some(NamedRegister {
                        letter: b'x',
                        number: number @ ..31,
                        ..
                    }) => number.into(),
                    _ => (reader.constant(text)? == bytes.into()).then_some(31)?,
                };
                POST_INDEX | number << 16
            }
        };
        Some(number.into())
    }

    /// `None` if the operand cannot have this value. `word` is the whole instruction.
    pub fn write(&self, out: &mut String, value: i64, word: u32) -> Option<()> {
        let number = value as u32;
        let (rm, option) = (number >> 16 & 31, number >> 13 & 7);
        match *self {
            Syntax::Register { letter, has_sp } => write_register(out, letter, number, has_sp),
            Syntax::Pair { letter } => {
                write_register(out, letter, number, false);
                *out += ", ";
                write_register(out, letter, number + 1, false);
            }
            Syntax::List { count, ref suffix } => {
                for index in 0..count {
                    let before = if index == 0 { "{" } else { "," };
                    write!(out, "{before} v{}.{suffix}", (number + index) % 32).ok()?;
                }
                *out += " }";
            }
            Syntax::Decimal => write!(out, "{value}").ok()?,
            Syntax::Hex => write!(out, "{value:#x}").ok()?,
            Syntax::Float => write!(out, "{:?}", f64::from_bits(value as u64)).ok()?,
            Syntax::Name(names) => *out += name_of(names, number)?,
            Syntax::NameOrNumber(names) => match name_of(names, number) {
                Some(name) => *out += name,
                None => write!(out, "#{number}").ok()?,
            },
            Syntax::System { is_written } => {
                let read_only = name_of(names::READ_ONLY_REGISTERS, number).filter(|_| !is_written);
                let [op0, op1, crn, crm, op2] = [
                    number >> 14,
                    number >> 11 & 7,
                    number >> 7 & 15,
                    number >> 3 & 15,
                    number & 7,
                ];
                match read_only.or(name_of(names::WRITABLE_REGISTERS, number)) {
                    Some(name) => *out += name,
                    None => write!(out, "s{op0}_{op1}_c{crn}_c{crm}_{op2}").ok()?,
                }
            }
            Syntax::Control => write!(out, "c{number}").ok()?,
            Syntax::Extended(size) => {
                write_register(out, extended_letter(option, size == Size::S64), rm, false);
                let is_plain = word >> 5 & 31 == 31 && option == Extend::of(size, false) as u32;
                let name = name_of(names::EXTENSIONS, option)?;
                match number >> 10 & 7 {
                    0 if is_plain => {}
                    0 => write!(out, ", {name}").ok()?,
                    amount @ 1..=4 => write!(out, ", {name} #{amount}").ok()?,
                    _ => return None,
                }
            }
            Syntax::Index(_) if option & 2 == 0 => return None,
            Syntax::Index(size) => {
                write_register(out, extended_letter(option, true), rm, false);
                let is_plain = option == Extend::Uxtx as u32;
                let name = if is_plain {
                    "lsl"
                } else {
                    name_of(names::EXTENSIONS, option)?
                };
                if number >> 12 & 1 != 0 {
                    write!(out, ", {name} #{}", size as u32).ok()?;
                } else if !is_plain {
                    write!(out, ", {name}").ok()?;
                }
            }
            Syntax::Step(_) if number & POST_INDEX == 0 => return None,
            Syntax::Step(bytes) if rm == 31 => write!(out, "#{bytes}").ok()?,
            Syntax::Step(_) => write_register(out, b'x', rm, false),
        }
        Some(())
    }
}
