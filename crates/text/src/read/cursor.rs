//! Lexing in place. There are no tokens: the cursor rests on the first byte of the next one, and
//! the parser asks whether that is what it expects. Whatever consumes a token also skips the blanks
//! and comments after it.

use super::search::{end_of_name, end_of_spaces, find_any};
use irmill_ir::{Diagnostic, Source};
use std::borrow::Cow;

pub type Result<T> = std::result::Result<T, Diagnostic>;

const BLANK: u8 = 1;
const COMMENT: u8 = 2;
const WORD: u8 = 4;
const NAME: u8 = 8;
/// What cannot follow a keyword: more of the word, or the colon that would make it a label.
const JOINS: u8 = 16;

static CLASSES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = match byte as u8 {
            b' ' | b'\t' | b'\n' | b'\r' => BLANK,
            b';' | b'/' => COMMENT,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD | NAME | JOINS,
            b'-' | b'$' | b'.' => NAME,
            b':' => JOINS,
            _ => 0,
        };
        byte += 1;
    }
    table
};

#[inline(always)]
fn is(byte: u8, class: u8) -> bool {
    CLASSES[byte as usize] & class != 0
}

/// Whether a name may hold this byte without quotes.
#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    is(byte, NAME)
}

/// What follows a sigil.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => String::from_utf8_lossy(text).fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// From the start of the file to the end of what may be read.
    pub text: &'a [u8],
    pub pos: usize,
}

pub fn error_at(pos: usize, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Source::at(pos), message)
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', raw).is_none() {
        return raw.into();
    }
    let mut bytes = Vec::with_capacity(raw.len());
    let mut rest = raw;
    let hex = |digit: u8| char::from(digit).to_digit(16);
    loop {
        let (byte, len) = match *rest {
            [] => return bytes.into(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => hex(high)
                .zip(hex(low))
                .map_or((b'\\', 1), |(high, low)| ((high * 16 + low) as u8, 3)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], pos: usize) -> Self {
        let mut cursor = Self { text, pos };
        cursor.advance(0);
        cursor
    }

    /// Zero at the end.
    #[inline(always)]
    pub fn byte_at(&self, pos: usize) -> u8 {
        self.text.get(pos).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte_at(self.pos)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.pos..).unwrap_or(&[])
    }

    pub fn at_end(&self) -> bool {
        self.pos >= self.text.len()
    }

    /// Moves over `len` bytes, and on to the next token.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        let mut pos = self.pos + len;
        pos += usize::from(self.byte_at(pos) == b' ');
        self.pos = if is(self.byte_at(pos), BLANK | COMMENT) {
            self.skip_trivia(pos)
        } else {
            pos
        };
    }

    #[inline(never)]
    fn skip_trivia(&self, mut pos: usize) -> usize {
        loop {
            while is(self.byte_at(pos), BLANK) {
                pos = end_of_spaces(self.text, pos + 1);
            }
            match is(self.byte_at(pos), COMMENT).then(|| comment_len(&self.text[pos..])) {
                Some(Some(len)) => pos += len,
                _ => return pos,
            }
        }
    }

    #[inline(always)]
    fn run(&self, start: usize, class: u8) -> &'a [u8] {
        let rest = self.text.get(start..).unwrap_or(&[]);
        &rest[..rest
            .iter()
            .position(|&byte| !is(byte, class))
            .unwrap_or(rest.len())]
    }

    /// The letters, digits and underscores here, without consuming them.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        self.run(self.pos, WORD)
    }

    /// The bytes of an unquoted name from `start` on.
    #[inline(always)]
    pub fn name_at(&self, start: usize) -> &'a [u8] {
        self.text
            .get(start..end_of_name(self.text, start))
            .unwrap_or(&[])
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) {
            Ok(())
        } else {
            Err(self.expected_byte(byte))
        }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Diagnostic {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.rest().starts_with(word.as_bytes()) && !is(self.byte_at(self.pos + word.len()), JOINS)
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{word}`")))
        }
    }

    pub fn eat_ellipsis(&mut self) -> bool {
        let found = self.rest().starts_with(b"...");
        if found {
            self.advance(3);
        }
        found
    }

    /// Consumes the word here if `lookup` knows it.
    #[inline(always)]
    pub fn keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = if word.is_empty() { None } else { lookup(word) }?;
        self.advance(word.len());
        Some(found)
    }

    pub fn expect_keyword<T>(
        &mut self,
        what: &str,
        lookup: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T> {
        self.keyword(lookup).ok_or_else(|| self.expected(what))
    }

    /// The value of the digits from `start` on, and where they end. `None` if there are none or too
    /// many.
    #[inline(always)]
    pub fn digits_at(&self, start: usize) -> Option<(u64, usize)> {
        let mut value = 0u64;
        let mut pos = start;
        while let digit @ 0..=9 = self.byte_at(pos).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            pos += 1;
        }
        match pos - start {
            0 => None,
            1..20 => Some((value, pos)),
            _ => Some((
                std::str::from_utf8(&self.text[start..pos])
                    .ok()?
                    .parse()
                    .ok()?,
                pos,
            )),
        }
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64> {
        let Some((value, end)) = self.digits_at(self.pos) else {
            return self.hex_unsigned();
        };
        self.advance(end - self.pos);
        Ok(value)
    }

    #[cold]
    fn hex_unsigned(&mut self) -> Result<u64> {
        let parse = |word: &[u8]| {
            u64::from_str_radix(std::str::from_utf8(word.strip_prefix(b"u0x")?).ok()?, 16).ok()
        };
        self.expect_keyword("a number from 0 to 2^64 - 1", parse)
    }

    pub fn at_most(&mut self, max: u64) -> Result<u64> {
        let start = self.pos;
        Some(self.unsigned()?)
            .filter(|&value| value <= max)
            .ok_or_else(|| error_at(start, format!("this can be at most {max}")))
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.at_most(u32::MAX.into())? as u32)
    }

    pub fn signed(&mut self) -> Result<i64> {
        let negative = self.peek() == b'-';
        self.pos += usize::from(negative);
        let magnitude = self.at_most(i64::MAX as u64 + u64::from(negative))? as i64;
        Ok(if negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        })
    }

    pub fn at_number(&self) -> bool {
        matches!(self.peek(), b'0'..=b'9' | b'-')
    }

    /// The bytes between the quotes at `start`, and the position after them.
    #[inline]
    fn quoted_at(&self, start: usize) -> Result<(Cow<'a, [u8]>, usize)> {
        let inside = &self.text[start + 1..];
        let len = memchr::memchr(b'"', inside)
            .ok_or_else(|| error_at(start, "this string is never closed"))?;
        Ok((unescape(&inside[..len]), start + len + 2))
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let (bytes, end) = self.quoted_at(self.pos)?;
        self.advance(end - self.pos);
        Ok(bytes)
    }

    /// A number, a name or a quoted name from `start` on, and where it ends.
    #[inline(always)]
    pub fn name_from(&self, start: usize) -> Result<(Name<'a>, usize)> {
        match self.byte_at(start) {
            b'0'..=b'9' => match self.digits_at(start) {
                Some((number, end)) if number < u32::MAX.into() => {
                    Ok((Name::Number(number as u32), end))
                }
                _ => Err(error_at(start, "this number is too large for a name")),
            },
            b'"' => self.quoted_name(start),
            _ => match self.name_at(start) {
                [] => Err(error_at(start, "expected a name")),
                name => Ok((Name::Text(name.into()), start + name.len())),
            },
        }
    }

    fn quoted_name(&self, start: usize) -> Result<(Name<'a>, usize)> {
        let end = find_any(self.text, start + 1, [b'"', b'\\', 0]);
        if self.byte_at(end) == b'"' {
            return Ok((Name::Text(self.text[start + 1..end].into()), end + 1));
        }
        match self.quoted_at(start)? {
            (name, _) if memchr::memchr(0, &name).is_some() => {
                Err(error_at(start, "a name cannot hold a zero byte"))
            }
            (name, end) => Ok((Name::Text(name), end)),
        }
    }

    /// Consumes the sigil here and the name after it.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'a>> {
        let (name, end) = self.name_from(self.pos + 1)?;
        self.advance(end - self.pos);
        Ok(name)
    }

    #[inline]
    pub fn expect_name(&mut self, sigil: u8, what: &str) -> Result<Name<'a>> {
        if self.peek() == sigil {
            self.name()
        } else {
            Err(self.expected(what))
        }
    }

    /// Consumes `!` and a metadata name, which has escapes and no quotes.
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let rest = self.text.get(self.pos + 1..).unwrap_or(&[]);
        let raw = &rest[..rest
            .iter()
            .position(|&byte| !is(byte, NAME) && byte != b'\\')
            .unwrap_or(rest.len())];
        if self.peek() != b'!' || raw.first().is_none_or(u8::is_ascii_digit) {
            return Err(self.expected("a metadata name such as `!dbg`"));
        }
        self.advance(1 + raw.len());
        Ok(unescape(raw))
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        error_at(self.pos, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        let sigil = usize::from(b"%@!#$".contains(&self.peek()));
        let token = &self.rest()[..(sigil + self.name_at(self.pos + sigil).len())
            .clamp(1, 40)
            .min(self.rest().len())];
        match token {
            [] => {
                let last = self
                    .text
                    .iter()
                    .rposition(|&byte| !is(byte, BLANK))
                    .map_or(0, |last| last + 1);
                error_at(last, format!("expected {what} after this"))
            }
            [b'"'] => self.error(format!("expected {what}, found a string")),
            _ => self.error(format!("expected {what}, found `{}`", token.escape_ascii())),
        }
    }
}

/// The length of the comment that `text` starts with, if it does.
#[inline(always)]
pub fn comment_len(text: &[u8]) -> Option<usize> {
    match text {
        [b';', ..] => Some(find_any(text, 1, [b'\n', b'\r'])),
        [b'/', b'*', inside @ ..] => block_comment_len(inside),
        _ => None,
    }
}

#[cold]
fn block_comment_len(inside: &[u8]) -> Option<usize> {
    Some(memchr::memmem::find(inside, b"*/")? + 4)
}
