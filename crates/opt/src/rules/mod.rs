//! Rewrite rules as data: `integer.rules` describes its own notation. This module parses it, once,
//! into trees that the matcher, the exhaustive test and the oracle's solver all read.

mod build;
#[cfg(test)]
mod check;
mod matcher;

pub use build::{Domain, build};
use irmill_ir::*;
pub use matcher::{Subject, find_match};
use std::sync::LazyLock;

pub const SOURCE: &str = include_str!("integer.rules");
/// The variables of a rule. Capitals match only constants.
pub const VARIABLES: &str = "xyzcABCD";
pub const FIRST_CONSTANT: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operator {
    Binary(BinaryOp),
    Compare(IntPredicate),
    Cast(CastOp),
    Select,
    Intrinsic(Intrinsic),
}

const INTRINSICS: [Intrinsic; 13] = {
    use Intrinsic::*;
    [
        SMin, SMax, UMin, UMax, Abs, Ctpop, Cttz, Ctlz, Fshl, USubSat, UAddSat, SCmp, UCmp,
    ]
};

impl Operator {
    fn from_name(name: &str) -> Option<Self> {
        let name = name.as_bytes();
        let is_named = |known: &Intrinsic| {
            let spelled = known
                .name()
                .bytes()
                .map(|byte| if byte == b'.' { b'_' } else { byte });
            spelled.eq(name.iter().copied())
        };
        (BinaryOp::from_name(name).map(Self::Binary))
            .or_else(|| IntPredicate::from_name(name).map(Self::Compare))
            .or_else(|| CastOp::from_name(name).map(Self::Cast))
            .or_else(|| (name == b"select").then_some(Self::Select))
            .or_else(|| INTRINSICS.into_iter().find(is_named).map(Self::Intrinsic))
    }

    /// A number below [`Self::COUNT`].
    fn index(self) -> usize {
        match self {
            Self::Binary(op) => op as usize,
            Self::Compare(predicate) => 18 + predicate as usize,
            Self::Cast(op) => 28 + op as usize,
            Self::Select => 31,
            Self::Intrinsic(intrinsic) => {
                32 + INTRINSICS
                    .iter()
                    .position(|&known| known == intrinsic)
                    .unwrap_or(0)
            }
        }
    }

    const COUNT: usize = 32 + INTRINSICS.len();

    /// Whether the type of the result is independent of the operands'.
    fn converts(self) -> bool {
        matches!(
            self,
            Self::Cast(_) | Self::Intrinsic(Intrinsic::SCmp | Intrinsic::UCmp)
        )
    }

    /// Whether the operator can give the scalar type `ty` from scalars of these types.
    pub fn accepts(self, cx: &Context, ty: Type, operands: &[Type]) -> bool {
        use Intrinsic::*;
        match (self, operands) {
            (Self::Compare(_), [a, b]) => a == b && ty == Type::I1,
            (Self::Cast(op), &[from]) => op.is_valid(cx, from, ty),
            (Self::Select, _) => operands == [Type::I1, ty, ty],
            (Self::Intrinsic(SCmp | UCmp), [a, b]) => a == b && ty != Type::I1,
            (Self::Intrinsic(Abs | Cttz | Ctlz), _) => operands == [ty, Type::I1],
            (Self::Intrinsic(Ctpop), _) => operands == [ty],
            (Self::Intrinsic(Fshl), _) => operands == [ty; 3],
            (Self::Binary(_) | Self::Intrinsic(_), _) => operands == [ty; 2],
            _ => false,
        }
    }

    /// The operator that gives the same result with its two operands exchanged.
    fn commuted(self) -> Option<Self> {
        match self {
            Self::Binary(op) => op.is_commutative().then_some(self),
            Self::Compare(predicate) => Some(Self::Compare(predicate.swapped())),
            Self::Intrinsic(intrinsic) => INTRINSICS[..4].contains(&intrinsic).then_some(self),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Literal {
    Number(i64),
    SignedMin,
    SignedMax,
    Width,
}

impl Literal {
    pub fn value(self, bits: u32) -> ApInt {
        match self {
            Self::Number(number) => ApInt::from_i128(bits, number.into()),
            Self::SignedMin => ApInt::signed_min(bits),
            Self::SignedMax => ApInt::signed_max(bits),
            Self::Width => ApInt::new(bits, bits.into()),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Shape {
    Variable(usize),
    Literal(Literal),
    Apply {
        operator: Operator,
        flags: Flags,
        used_once: bool,
        args: Vec<Term>,
    },
    /// A question about the IR, only in a condition.
    Ask(Question, Vec<Term>),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Question {
    /// No bit of the first outside the constant mask is set.
    Within,
    /// No bit is set in both.
    Disjoint,
    /// Neither poison nor `undef`.
    Defined,
    /// The first has fewer bits than the second.
    Narrower,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Term {
    pub shape: Shape,
    /// The variable whose type this has.
    pub typed_as: Option<usize>,
}

impl Term {
    /// How often each variable is used.
    pub fn uses(&self) -> [usize; ROOT + 1] {
        let mut counts = [0; ROOT + 1];
        let mut pending = vec![self];
        while let Some(term) = pending.pop() {
            match &term.shape {
                Shape::Variable(variable) => counts[*variable] += 1,
                Shape::Apply { args, .. } | Shape::Ask(_, args) => pending.extend(args),
                Shape::Literal(_) => {}
            }
        }
        counts
    }
}

/// The variable `$`, which stands for the whole match.
pub const ROOT: usize = VARIABLES.len();

#[derive(Clone, Debug)]
pub struct Rule {
    pub pattern: Term,
    pub result: Term,
    pub conditions: Vec<Term>,
}

fn variable(name: &str) -> Option<usize> {
    match *name.as_bytes() {
        [b'$'] => Some(ROOT),
        [letter] => VARIABLES.bytes().position(|known| known == letter),
        _ => None,
    }
}

/// Each parenthesis, and each run of other characters between those and blanks.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let end = text
            .bytes()
            .position(|byte| matches!(byte, b' ' | b'(' | b')'));
        let word;
        (word, text) = text.split_at_checked(end.unwrap_or(text.len()).max(1))?;
        Some(word)
    })
}

fn parse_term<'a>(words: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>) -> Option<Term> {
    let applies = words.next_if_eq(&"(").is_some();
    let word = words.next()?;
    let (head, typed_as) = match word.as_bytes() {
        [head @ .., b':', _] => (
            &word[..head.len()],
            Some(variable(&word[head.len() + 1..])?),
        ),
        _ => (word, None),
    };
    if !applies {
        let literal = || {
            Some(Shape::Literal(match head {
                "min" => Literal::SignedMin,
                "max" => Literal::SignedMax,
                "width" => Literal::Width,
                _ => Literal::Number(head.parse().ok()?),
            }))
        };
        return Some(Term {
            shape: variable(head).map(Shape::Variable).or_else(literal)?,
            typed_as,
        });
    }
    let mut args = Vec::with_capacity(2);
    while words.next_if_eq(&")").is_none() {
        args.push(parse_term(words)?);
    }
    let mut parts = head.trim_end_matches('!').split(['.']);
    let literal = |number| Term {
        shape: Shape::Literal(Literal::Number(number)),
        typed_as: None,
    };
    let plain = |op, args| Shape::Apply {
        operator: Operator::Binary(op),
        flags: Flags::NONE,
        used_once: head.ends_with('!'),
        args,
    };
    let shape = match parts.next()? {
        "within" => Shape::Ask(Question::Within, args),
        "disjoint" => Shape::Ask(Question::Disjoint, args),
        "defined" => Shape::Ask(Question::Defined, args),
        "narrower" => Shape::Ask(Question::Narrower, args),
        "not" => plain(BinaryOp::Xor, vec![args.pop()?, literal(-1)]),
        "neg" => plain(BinaryOp::Sub, vec![literal(0), args.pop()?]),
        name => {
            let flags = parts.try_fold(Flags::NONE, |flags, word| {
                Some(flags | Flags::NAMED.iter().find(|named| named.1 == word)?.0)
            })?;
            Shape::Apply {
                operator: Operator::from_name(name)?,
                flags,
                used_once: head.ends_with('!'),
                args,
            }
        }
    };
    Some(Term { shape, typed_as })
}

/// One line for each choice between a pair of brackets.
fn expand(line: &str, brackets: [char; 2]) -> Vec<String> {
    let parts: Vec<&str> = line.split(brackets).collect();
    let count = parts
        .get(1)
        .map_or(1, |choices| choices.split([',']).count());
    let mut lines = vec![String::new(); count];
    for (index, part) in parts.iter().enumerate() {
        let mut choices = part.split([',']);
        for expanded in &mut lines {
            expanded.reserve(line.len().saturating_sub(expanded.len()));
            expanded.push_str(if index % 2 == 0 {
                part
            } else {
                choices.next().unwrap_or("?")
            });
        }
    }
    lines
}

/// Each rule, with its text. Panics on a malformed one.
pub fn parse(source: &str) -> Vec<(String, Rule)> {
    let rule = |text: &str| {
        let words = &mut words(text).peekable();
        let pattern = parse_term(words)?;
        let _ = words.next_if_eq(&"=>")?;
        let result = parse_term(words)?;
        let mut conditions = Vec::new();
        while words.next_if(|word| ["if", "and"].contains(word)).is_some() {
            conditions.push(parse_term(words)?);
        }
        words.next().is_none().then_some(Rule {
            pattern,
            result,
            conditions,
        })
    };
    let lines = source
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut rules = Vec::new();
    for line in lines {
        for text in expand(line, ['{', '}']) {
            let texts = match text.contains('[') {
                true => expand(&text, ['[', ']']),
                false => vec![text],
            };
            for text in texts {
                let rule = rule(&text).unwrap_or_else(|| panic!("a malformed rule: {text}"));
                rules.push((text, rule));
            }
        }
    }
    rules
}

static TABLE: LazyLock<matcher::Table> = LazyLock::new(|| {
    matcher::Table::new(parse(SOURCE).into_iter().map(|(_, rule)| rule).collect())
});
