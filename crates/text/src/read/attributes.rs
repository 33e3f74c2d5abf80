//! Attributes and calling conventions.

use super::cursor::{Name, Result, error_at};
use super::parser::Parser;
use crate::upgrade::edits::Piece;
use irmill_dialect::{Change, old_memory_attribute};
use irmill_ir::*;

/// Whether one of the commonest things after a call's attributes is here.
#[inline]
fn starts_next_statement(text: &[u8]) -> bool {
    matches!(text, [b'%' | b',' | b'{', ..])
        || [&b"br "[..], b"store ", b"call ", b"to ", b"ret "]
            .iter()
            .any(|word| text.starts_with(word))
}

fn bits_of(table: &[(u64, &str)], word: &[u8]) -> Option<u64> {
    table
        .iter()
        .find(|(_, name)| name.as_bytes() == word)
        .map(|&(bits, _)| bits)
}

/// The text that is likely to be the attributes of a value: all up to a name, or a lone `noundef`.
#[inline]
fn likely_attributes(text: &[u8]) -> Option<&[u8]> {
    const LONGEST: usize = 160;
    if let Some(rest) = text.strip_prefix(b"noundef")
        && let [b',' | b')', ..]
        | [b' ', b'0'..=b'9' | b'-', ..]
        | [b' ', b'p', b't', b'r', b' ', ..]
        | [b' ', b'i', b'0'..=b'9', ..] = rest
    {
        return Some(&text[..text.len() - rest.len()]);
    }
    let near = &text[..text.len().min(LONGEST)];
    let end = super::search::find_any(near, 0, [b'%', b'@', b'\n']);
    matches!(near.get(end)?, b'%' | b'@').then(|| &near[..end])
}

impl Parser<'_, '_> {
    #[inline]
    pub fn convention(&mut self) -> Result<Convention> {
        let word = self.at.word();
        let number = match word {
            [b'c', b'c', b'0'..=b'9', ..] | b"cc" => {
                self.at.advance(2);
                self.at.at_most(Convention::MAX.into())?
            }
            b"riscv_vls_cc" => {
                self.at.advance(word.len());
                let start = self.at.pos;
                let sized = self.at.peek() == b'(';
                let bits = if sized {
                    self.parenthesized(|parser| parser.at.u32())?
                } else {
                    128
                };
                let named = Convention::from_name(format!("riscv_vls_cc({bits})").as_bytes());
                return named
                    .ok_or_else(|| error_at(start, "expected a power of two from 32 to 65536"));
            }
            // Most words here are types or attributes, and every convention is one of these two
            // shapes.
            _ if word.ends_with(b"cc") || word.contains(&b'_') => {
                let start = self.at.pos;
                if self.at.eat_word("webkit_jscc") {
                    self.replace(Change::Keywords, start, "cc 12");
                    return Ok(Convention(12));
                }
                if self.at.eat_word("x86_64_win64cc") {
                    self.replace(Change::Keywords, start, "win64cc");
                    return Ok(Convention::WIN64);
                }
                return Ok(self.at.keyword(Convention::from_name).unwrap_or_default());
            }
            _ => 0,
        };
        Ok(Convention(number as u16))
    }

    fn finish_set(&mut self) -> AttrSet {
        let set = self.cx.attr_set(&self.attrs);
        self.attrs.clear();
        set
    }

    /// The attributes of a parameter, which directly follow its type, or of a result.
    #[inline(always)]
    pub fn value_attrs(&mut self, place: AttrPlaces) -> Result<AttrSet> {
        if matches!(self.at.peek(), b'a'..=b'z' | b'"') {
            self.some_value_attrs(place)
        } else {
            Ok(AttrSet::NONE)
        }
    }

    /// A file spells few different sets, so each spelling is parsed once.
    fn some_value_attrs(&mut self, place: AttrPlaces) -> Result<AttrSet> {
        let means_one_thing = self.pointee.is_none() && self.tables.edits.is_none();
        let Some(text) = likely_attributes(self.at.rest()).filter(|_| means_one_thing) else {
            return self.parse_value_attrs(place);
        };
        let mut after = self.at;
        after.advance(text.len());
        if let Some(&set) = self.spelled_sets.get(&(text, place)) {
            self.at = after;
            return Ok(set);
        }
        let set = self.parse_value_attrs(place)?;
        if self.at.pos == after.pos {
            self.spelled_sets.insert((text, place), set);
        }
        Ok(set)
    }

    #[inline(never)]
    fn parse_value_attrs(&mut self, place: AttrPlaces) -> Result<AttrSet> {
        let pointee = self.pointee;
        let span = self.pointee_span;
        while let Some(attr) = self.attribute(place, pointee)? {
            // LLVM 23 can limit this promise to some bytes. We can only do without it.
            if attr == Attr::Flag(AttrKind::DeadOnReturn) && self.at.peek() == b'(' {
                self.parenthesized(|parser| parser.at.unsigned())?;
            } else {
                self.attrs.push(attr);
            }
            self.pointee_span = span;
        }
        self.pointee = pointee;
        Ok(self.finish_set())
    }

    /// The attributes after a parameter list. On a function, `align` among them is its alignment.
    pub fn function_attrs(&mut self) -> Result<AttrSet> {
        let mut groups = AttrSet::NONE;
        let mut memory = MemoryEffects::ANY;
        let mut first_old = None;
        loop {
            let start = self.at.pos;
            if self.at.peek() == b'#' && self.at.byte_at(self.at.pos + 1).is_ascii_digit() {
                let Name::Number(number) = self.at.name()? else {
                    break;
                };
                // LLVM takes a group that is never defined as empty.
                let group = self
                    .tables
                    .attribute_groups
                    .get(&number)
                    .copied()
                    .unwrap_or_default();
                groups = if groups == AttrSet::NONE {
                    group
                } else {
                    self.cx.with_attrs(groups, self.cx.attrs_in(group))
                };
            } else if starts_next_statement(self.at.rest()) {
                break;
            } else if let Some(allowed) = self.at.keyword(old_memory_attribute) {
                memory = memory & allowed;
                if first_old.is_some() {
                    self.replace(Change::MemoryAttribute, start, "");
                }
                first_old.get_or_insert(start..self.at.pos);
            } else if let Some(attr) = self.attribute(AttrPlaces::FUNCTION, None)? {
                self.attrs.push(attr);
            } else if !self.newer_function_attr()? {
                break;
            }
        }
        if let Some(first) = first_old {
            let attr = Attr::Int(AttrKind::Memory, memory.0.into());
            self.tables.respell(Change::MemoryAttribute, first, || {
                vec![Piece::Attrs(self.cx.attr_set(std::slice::from_ref(&attr)))]
            });
            self.attrs.push(attr);
        }
        Ok(match self.finish_set() {
            AttrSet::NONE => groups,
            own => self.cx.with_attrs(own, self.cx.attrs_in(groups)),
        })
    }

    /// `attributes #N = { ... }`.
    pub fn attribute_group(&mut self) -> Result<(u32, AttrSet)> {
        self.at.expect_word("attributes")?;
        let start = self.at.pos;
        let Name::Number(number) = self.at.expect_name(b'#', "a group's `#number`")? else {
            return Err(error_at(
                start,
                "an attribute group has a number, not a name",
            ));
        };
        self.at.expect(b'=').and_then(|()| self.at.expect(b'{'))?;
        let set = self.function_attrs()?;
        if !self.at.eat(b'}') {
            return Err(self.at.expected("an attribute or `}`"));
        }
        if set == AttrSet::NONE {
            return Err(error_at(start, "this group has no attribute"));
        }
        self.end_of_item().map(|()| (number, set))
    }

    #[inline]
    fn attribute(&mut self, place: AttrPlaces, pointee: Option<Type>) -> Result<Option<Attr>> {
        let start = self.at.pos;
        if self.at.peek() == b'"' {
            let key = self.symbol()?;
            return Ok(Some(Attr::String(
                key,
                if self.at.eat(b'=') {
                    self.symbol()?
                } else {
                    self.cx.symbol("")
                },
            )));
        }
        let Some(kind) = self.at.keyword(AttrKind::from_name) else {
            if !self.at.eat_word("nocapture") {
                return Ok(None);
            }
            self.replace(Change::Captures, start, "captures(none)");
            return Ok(Some(Attr::Int(AttrKind::Captures, 0)));
        };
        if !kind.places().has(place) && (kind, place) != (AttrKind::Align, AttrPlaces::FUNCTION) {
            let owner = if place == AttrPlaces::FUNCTION {
                "function"
            } else if place == AttrPlaces::PARAM {
                "parameter"
            } else {
                "result"
            };
            return Err(error_at(
                start,
                format!("`{kind}` is not an attribute of a {owner}"),
            ));
        }
        if kind.shape() == AttrShape::Flag {
            Ok(Some(Attr::Flag(kind)))
        } else {
            self.attribute_argument(kind, start, pointee).map(Some)
        }
    }

    fn attribute_argument(
        &mut self,
        kind: AttrKind,
        name: usize,
        pointee: Option<Type>,
    ) -> Result<Attr> {
        let start = self.at.pos;
        let bare = self.at.peek() != b'(';
        match (kind.shape(), pointee) {
            (AttrShape::Type, Some(pointee)) if bare => {
                self.append(Change::TypedAttributes, name, || {
                    vec!["(".into(), self.pointee_text(), ")".into()]
                });
                return Ok(Attr::Type(kind, pointee));
            }
            (AttrShape::UnwindTable, _) if bare => return Ok(Attr::Int(kind, 2)),
            (AttrShape::Alignment, _) if bare => {
                self.at.eat(b'=');
                return Ok(Attr::Int(kind, self.alignment()?.bytes()));
            }
            _ => self.at.expect(b'(')?,
        }
        let second = |parser: &mut Self| {
            if parser.at.eat(b',') {
                parser.at.u32().map(Some)
            } else {
                Ok(None)
            }
        };
        let number = match kind.shape() {
            AttrShape::Type => {
                return self
                    .ty()
                    .and_then(|ty| self.at.expect(b')').map(|()| Attr::Type(kind, ty)));
            }
            AttrShape::Range => return self.range_attribute(),
            AttrShape::Ranges => return self.initializes_attribute(),
            AttrShape::Alignment => self.alignment()?.bytes(),
            AttrShape::Size | AttrShape::Flag => Some(self.at.unsigned()?)
                .filter(|&size| size > 0)
                .ok_or_else(|| error_at(start, "the size cannot be zero"))?,
            AttrShape::AllocSize => {
                let size = self.at.u32()?;
                let count = second(self)?;
                if count == Some(size) {
                    return Err(error_at(start, "`allocsize` names one parameter twice"));
                }
                SizeParams { size, count }.pack()
            }
            AttrShape::VscaleRange => {
                let least = self.at.u32()?;
                u64::from(least) << 32 | u64::from(second(self)?.unwrap_or(least))
            }
            AttrShape::AllocKind => {
                let kinds = self.at.string()?;
                let bits = kinds
                    .split(|&byte| byte == b',')
                    .try_fold(0, |bits, word| Some(bits | bits_of(&ALLOC_KINDS, word)?));
                bits.ok_or_else(|| error_at(start, "expected kinds such as \"alloc,zeroed\""))?
            }
            AttrShape::UnwindTable => self.at.expect_keyword("`sync` or `async`", |word| {
                bits_of(&[(1, "sync"), (2, "async")], word)
            })?,
            AttrShape::FloatClass => self.float_classes()?,
            AttrShape::Captures => {
                self.tables.notes.saw_new(Change::Captures);
                self.captures()?
            }
            AttrShape::Memory => {
                self.tables.notes.saw_new(Change::MemoryAttribute);
                self.memory_effects()?.0.into()
            }
        };
        self.at.expect(b')').map(|()| Attr::Int(kind, number))
    }

    fn range_attribute(&mut self) -> Result<Attr> {
        let start = self.at.pos;
        let ty = self.ty()?;
        let bits = ty
            .int_bits()
            .ok_or_else(|| error_at(start, "a range has an integer type"))?;
        let bound = |parser: &mut Self, close| {
            let pos = parser.at.pos;
            let value = parser.big_integer()?;
            if value.bits() > bits.into() {
                return Err(error_at(pos, format!("this does not fit in `i{bits}`")));
            }
            parser
                .at
                .expect(close)
                .map(|()| parser.cx.ap_int(ApInt::from_signed(bits, &value)))
        };
        let low = bound(self, b',')?;
        let high = bound(self, b')')?;
        if low == high && !self.cx.is_zero(low) {
            return Err(error_at(start, "the empty range is spelled 0, 0"));
        }
        Ok(Attr::Range(low, high))
    }

    fn initializes_attribute(&mut self) -> Result<Attr> {
        let start = self.at.pos;
        let mut ranges = Vec::new();
        let range = |parser: &mut Self| {
            Ok((
                parser.at.signed()?,
                parser.at.expect(b',').and_then(|()| parser.at.signed())?,
            ))
        };
        self.list(b')', |parser| {
            parser.parenthesized(range).map(|range| ranges.push(range))
        })?;
        if ranges.is_empty()
            || !ranges
                .iter()
                .flat_map(|&(low, high)| [low, high])
                .is_sorted_by(|a, b| a < b)
        {
            return Err(error_at(
                start,
                "`initializes` takes ranges that are not empty, in order, with gaps between them",
            ));
        }
        Ok(Attr::Initializes(ranges.into()))
    }

    fn float_classes(&mut self) -> Result<u64> {
        if self.at.at_number() {
            let start = self.at.pos;
            return Some(self.at.at_most(1023)?)
                .filter(|&mask| mask != 0)
                .ok_or_else(|| error_at(start, "the mask cannot be empty"));
        }
        let mut mask = 0;
        while mask == 0 || self.at.peek() != b')' {
            mask |= self.at.expect_keyword("a class such as `nan`", |word| {
                bits_of(&FLOAT_CLASSES, word)
            })?;
        }
        Ok(mask)
    }

    fn captures(&mut self) -> Result<u64> {
        let mut other = 0;
        let mut returned = None;
        let mut listed = false;
        let mut none = false;
        loop {
            if returned.is_none() && self.at.word() == b"ret" {
                self.at.advance(3);
                self.at.expect(b':')?;
                (returned, listed, none) = (Some(0), false, false);
            }
            let start = self.at.pos;
            let lookup = |word: &[u8]| {
                if word == b"none" {
                    Some(0)
                } else {
                    bits_of(&CAPTURE_COMPONENTS, word)
                }
            };
            let bits = self
                .at
                .expect_keyword("a component such as `address`", lookup)?;
            if none || bits == 0 && listed {
                return Err(error_at(start, "`none` stands alone"));
            }
            (listed, none) = (true, bits == 0);
            *returned.as_mut().unwrap_or(&mut other) |= bits;
            if !self.at.eat(b',') {
                return Ok(CaptureWays {
                    returned: returned.unwrap_or(other),
                    other,
                }
                .pack());
            }
        }
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        let mut effects = MemoryEffects::NONE;
        let mut located = false;
        loop {
            let start = self.at.pos;
            let is_all_targets = self.at.word() == b"target_mem";
            let location = if is_all_targets {
                self.at.advance("target_mem".len());
                Some(MemoryLocation::Target0)
            } else {
                self.at.keyword(MemoryLocation::from_name)
            };
            if location.is_some() {
                self.at.expect(b':')?;
            }
            let lookup = |word: &[u8]| {
                ModRef::NAMES
                    .iter()
                    .position(|name| name.as_bytes() == word)
            };
            let access = ModRef(
                self.at
                    .expect_keyword("`none`, `read`, `write` or `readwrite`", lookup)?
                    as u8,
            );
            effects = match location {
                Some(location) => effects.setting(location, access),
                None if located => return Err(error_at(start, "the default access comes first")),
                None => MemoryEffects::everywhere(access),
            };
            if is_all_targets {
                effects = effects.setting(MemoryLocation::Target1, access);
            }
            located |= location.is_some();
            if !self.at.eat(b',') {
                return Ok(effects);
            }
        }
    }
}
