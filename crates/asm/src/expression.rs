//! Evaluates expressions to a constant, plus a symbol, less a symbol. In some dialects, an address
//! also adds registers.

use crate::Result;
use crate::output::Output;
use crate::source::string_length;

const DEEPEST_NESTING: u32 = 100;
/// Each with its precedence in GNU `as`. Longer spellings come first.
const OPERATORS: [(&str, u8); 18] = [
    ("<<", 5),
    (">>", 5),
    ("==", 2),
    ("!=", 2),
    ("<=", 2),
    (">=", 2),
    ("&&", 1),
    ("||", 1),
    ("*", 5),
    ("/", 5),
    ("%", 5),
    ("|", 4),
    ("&", 4),
    ("^", 4),
    ("+", 3),
    ("-", 3),
    ("<", 2),
    (">", 2),
];

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub constant: i64,
    pub plus: Option<String>,
    pub minus: Option<String>,
    /// What follows `@`, in lower case.
    pub modifier: Option<String>,
    /// The target's number for each, with its scale.
    pub registers: Vec<(u16, i64)>,
    pub bracketed: bool,
}

impl Value {
    pub fn of(constant: i64) -> Value {
        Value {
            constant,
            ..Value::default()
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none() && self.registers.is_empty())
            .then_some(self.constant)
    }

    fn number(&self) -> Result<i64> {
        self.as_constant()
            .ok_or_else(|| "expected a constant".into())
    }

    fn negated(self) -> Result<Value> {
        if !self.registers.is_empty() {
            return Err("a register cannot be subtracted".into());
        }
        Ok(Value {
            constant: self.constant.wrapping_neg(),
            plus: self.minus,
            minus: self.plus,
            ..self
        })
    }

    fn added(mut self, other: Value) -> Result<Value> {
        if self.plus.is_some() && other.plus.is_some()
            || self.minus.is_some() && other.minus.is_some()
        {
            return Err("too many symbols".into());
        }
        self.registers.extend(other.registers);
        Ok(Value {
            constant: self.constant.wrapping_add(other.constant),
            plus: self.plus.or(other.plus),
            minus: self.minus.or(other.minus),
            modifier: self.modifier.or(other.modifier),
            registers: self.registers,
            bracketed: self.bracketed || other.bracketed,
        })
    }
}

fn apply(operator: &str, left: Value, right: Value) -> Result<Value> {
    match (operator, &left.registers[..], &right.registers[..]) {
        ("+", ..) => return left.added(right),
        ("-", ..) => return left.added(right.negated()?),
        ("*", &[(register, 1)], []) => {
            return Ok(Value {
                registers: vec![(register, right.number()?)],
                ..left
            });
        }
        ("*", [], [_]) => return apply("*", right, left),
        _ => {}
    }
    let left = left.number()?;
    let right = right.number()?;
    Ok(Value::of(match operator {
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right).ok_or("division by zero")?,
        "%" => left.checked_rem(right).ok_or("division by zero")?,
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "|" => left | right,
        "&" => left & right,
        "^" => left ^ right,
        "&&" => (left != 0 && right != 0).into(),
        "||" => (left != 0 || right != 0).into(),
        _ => -i64::from(match operator {
            "==" => left == right,
            "!=" => left != right,
            "<=" => left <= right,
            ">=" => left >= right,
            "<" => left < right,
            _ => left > right,
        }),
    }))
}

/// Splits off a name, which may be quoted.
pub fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with('"') {
        let (quoted, rest) = text.split_at(string_length(text));
        return (quoted.trim_matches('"'), rest);
    }
    text.split_at(
        text.find(|next: char| !next.is_alphanumeric() && !"_.$".contains(next))
            .unwrap_or(text.len()),
    )
}

fn number(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    let word = word.trim_end_matches(['u', 'l']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x', ..] => (&word[2..], 16),
        [.., b'h'] => (&word[..word.len() - 1], 16),
        [b'0', b'b', _, ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .map(|value| value as i64)
}

struct Parser<'p> {
    rest: &'p str,
    out: &'p mut Output,
    depth: u32,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn binary(&mut self, above: u8) -> Result<Value> {
        let mut left = self.unary()?;
        loop {
            self.rest = self.rest.trim_start();
            left = match OPERATORS
                .iter()
                .find(|operator| self.rest.starts_with(operator.0))
            {
                Some(&(operator, precedence)) if precedence > above => {
                    self.eat(operator);
                    let value = apply(operator, left, self.binary(precedence)?)?;
                    self.out.folded(value)
                }
                None if above == 0 && self.rest.starts_with('[') => left.added(self.unary()?)?,
                _ => return Ok(left),
            };
        }
    }

    fn unary(&mut self) -> Result<Value> {
        self.depth += 1;
        let value = match () {
            () if self.depth > DEEPEST_NESTING => {
                return Err("the expression is nested too deeply".into());
            }
            () if self.eat("-") => self.unary()?.negated()?,
            () if self.eat("+") => self.unary()?,
            () if self.eat("~") => Value::of(!self.unary()?.number()?),
            () if self.eat("!") => Value::of((self.unary()?.number()? == 0).into()),
            () if self.eat("(") => self.closed_by(")")?,
            () if self.eat("[") => Value {
                bracketed: true,
                ..self.closed_by("]")?
            },
            () if self.eat("'") => {
                let character = self.rest.chars().next().ok_or("expected a character")?;
                self.rest = &self.rest[character.len_utf8()..];
                self.eat("'");
                Value::of(character as i64)
            }
            () => self.word()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn closed_by(&mut self, bracket: &str) -> Result<Value> {
        let value = self.binary(0)?;
        if self.eat(bracket) {
            Ok(value)
        } else {
            Err(format!("expected '{bracket}'"))
        }
    }

    fn word(&mut self) -> Result<Value> {
        let quoted = self.rest.trim_start().starts_with('"');
        let (word, rest) = split_name(self.rest.trim_start());
        self.rest = rest;
        if word.is_empty() {
            return Err("expected an expression".into());
        }
        if !quoted && word.starts_with(|first: char| first.is_ascii_digit()) {
            // Rust's `stringify!` puts a space before the direction.
            if let (direction @ ("b" | "f"), rest) = split_name(self.rest.trim_start())
                && let Ok(label) = word.parse()
            {
                self.rest = rest;
                return Ok(self.out.numbered_label(label, direction == "f"));
            }
            let label = word
                .strip_suffix(['b', 'f'])
                .and_then(|digits| digits.parse().ok());
            return match label {
                Some(label) => Ok(self.out.numbered_label(label, word.ends_with('f'))),
                None => number(word)
                    .map(Value::of)
                    .ok_or_else(|| format!("'{word}' is not a number")),
            };
        }
        if !quoted
            && let Some(register) = self.out.set.register_in_expression(self.out.dialect, word)
        {
            return Ok(Value {
                registers: vec![(register, 1)],
                ..Value::default()
            });
        }
        let mut value = self.out.symbol(word);
        if self.eat("@") {
            let (modifier, rest) = split_name(self.rest);
            (value.modifier, self.rest) = (Some(modifier.to_ascii_lowercase()), rest);
        }
        Ok(value)
    }
}

impl Output {
    pub fn evaluate(&mut self, text: &str) -> Result<Value> {
        let mut parser = Parser {
            rest: text,
            out: self,
            depth: 0,
        };
        let value = parser.binary(0)?;
        if parser.rest.is_empty() {
            Ok(value)
        } else {
            Err(format!("unexpected '{}'", parser.rest))
        }
    }

    pub fn constant(&mut self, text: &str) -> Result<i64> {
        self.evaluate(text)?.number()
    }
}
