//! Splits a file into its top-level items without parsing them.
//!
//! An item starts at `NAME =` or at one of a few keywords, outside all brackets, strings and
//! comments; lines mean nothing. Bracketed text, which is nearly all of a file, is skipped sixteen
//! bytes at a time.
//!
//! Threads scan parts of a large file that start where a line looks like an item. That guess is
//! right if the scan of the part before ends exactly there. If one is wrong, one thread scans all.

use super::cursor::{Cursor, Result, comment_len, error_at, is_name_byte};
use super::search::{self, find_any};
use rayon::prelude::*;

/// A smaller part is not worth a task.
const LEAST_PART: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ItemKind {
    /// A variable, alias or ifunc.
    Global,
    Function,
    Type,
    Comdat,
    Node,
    NamedMetadata,
    AttributeGroup,
    Summary,
    /// `target`, `source_filename` and their kin, or stray text before the first item.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub start: u32,
    /// Where the next item starts.
    pub end: u32,
    /// Where the sigil of the item's name is, or zero while a function's has not been seen.
    pub name: u32,
}

impl Item {
    pub fn cursor(self, text: &[u8]) -> Cursor<'_> {
        Cursor {
            text: &text[..self.end as usize],
            pos: self.start as usize,
        }
    }
}

pub fn scan(text: &[u8]) -> Result<Vec<Item>> {
    let threads = rayon::current_num_threads();
    let parts = (text.len() / LEAST_PART).min(4 * threads);
    if threads > 1
        && parts > 1
        && let Some(items) = scan_in_parts(text, parts)
    {
        return Ok(items);
    }
    Ok(scan_part(text, 0..text.len())?.0)
}

fn scan_in_parts(text: &[u8], parts: usize) -> Option<Vec<Item>> {
    let size = text.len() / parts;
    // What starts so is an item whatever came before.
    let likely_item = |part: usize| {
        let newlines = memchr::memchr_iter(b'\n', &text[part * size..][..size]);
        newlines
            .map(|newline| part * size + newline + 1)
            .find(|&line| {
                matches!(text[line..], [b'@', ..] | [b'!', b'0'..=b'9', ..])
                    || text[line..].starts_with(b"define ")
            })
    };
    let mut bounds = vec![0];
    bounds.extend((1..parts).filter_map(likely_item));
    bounds.push(text.len());
    let scanned: Vec<_> = bounds
        .par_windows(2)
        .map(|part| scan_part(text, part[0]..part[1]).ok())
        .collect::<Option<_>>()?;
    let mut items = Vec::with_capacity(scanned.iter().map(|(items, _)| items.len()).sum());
    for ((own, end), part) in scanned.into_iter().zip(bounds.windows(2)) {
        if end != part[1] || part[0] > 0 && own.first()?.kind == ItemKind::Directive {
            return None;
        }
        items.extend(own);
    }
    Some(items)
}

/// The items that start in a part of the text, and where the first token after it starts.
fn scan_part(text: &[u8], part: std::ops::Range<usize>) -> Result<(Vec<Item>, usize)> {
    let mut items: Vec<Item> = Vec::new();
    let mut cursor = Cursor::new(text, part.start);
    // Whether a linkage here would belong to the current item.
    let mut in_prefix = false;
    while cursor.pos < part.end {
        let start = cursor.pos;
        let first = cursor.peek();
        let sigil = b"@%$!^".contains(&first);
        let end = match first {
            b'(' => skip_brackets(text, start, b'(', b')'),
            b'[' => skip_brackets(text, start, b'[', b']'),
            b'{' => skip_brackets(text, start, b'{', b'}'),
            b'"' => skip_string(text, start),
            _ if sigil && cursor.byte_at(start + 1) == b'"' => skip_string(text, start + 1),
            _ if sigil || is_name_byte(first) => Some(end_of_name(text, start + 1)),
            _ => Some(start + 1),
        };
        let end = end.ok_or_else(|| never_closed(text, start))?;
        cursor.advance(end - start);
        let kind = match (&text[start..end], cursor.peek()) {
            ([b'!', b'0'..=b'9', ..], b'=') => Some(ItemKind::Node),
            ([b'!', ..], b'=') => Some(ItemKind::NamedMetadata),
            ([b'@', ..], b'=') => Some(ItemKind::Global),
            ([b'%', ..], b'=') => Some(ItemKind::Type),
            ([b'$', ..], b'=') => Some(ItemKind::Comdat),
            ([b'^', ..], b'=') => Some(ItemKind::Summary),
            (b"define" | b"declare", _) => Some(ItemKind::Function),
            (b"attributes", _) => Some(ItemKind::AttributeGroup),
            (_, b':') if !items.is_empty() => None,
            // Until LLVM 3.6 a variable needed no name.
            (b"global" | b"constant" | b"internal" | b"private" | b"external" | b"weak", _)
                if !in_prefix =>
            {
                Some(ItemKind::Global)
            }
            (b"target", next) if next != b'(' => Some(ItemKind::Directive),
            (
                b"source_filename" | b"module" | b"deplibs" | b"uselistorder" | b"uselistorder_bb",
                _,
            ) => Some(ItemKind::Directive),
            _ => items.is_empty().then_some(ItemKind::Directive),
        };
        in_prefix = match &text[start..end] {
            b"global" | b"constant" => false,
            _ if kind.is_some() => matches!(kind, Some(ItemKind::Global | ItemKind::Function)),
            _ => in_prefix && first != b'@',
        };
        match (kind, items.last_mut()) {
            (Some(kind), last) => {
                if let Some(last) = last {
                    last.end = start as u32;
                }
                items.push(Item {
                    kind,
                    start: start as u32,
                    end: part.end as u32,
                    name: if sigil || kind == ItemKind::Global {
                        start as u32
                    } else {
                        0
                    },
                });
            }
            (None, Some(last))
                if first == b'@' && last.kind == ItemKind::Function && last.name == 0 =>
            {
                last.name = start as u32
            }
            _ => {}
        }
    }
    Ok((items, cursor.pos))
}

/// The names of metadata may have escapes.
fn end_of_name(text: &[u8], mut pos: usize) -> usize {
    loop {
        pos = search::end_of_name(text, pos);
        if text.get(pos) != Some(&b'\\') {
            return pos;
        }
        pos += 1;
    }
}

#[inline]
fn skip_string(text: &[u8], quote: usize) -> Option<usize> {
    let close = find_any(text, quote + 1, [b'"']);
    (close < text.len()).then_some(close + 1)
}

/// The position after the bracket that closes the one at `pos`.
#[inline(always)]
fn skip_brackets(text: &[u8], mut pos: usize, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        pos = find_any(text, pos, [open, close, b'"', b';', b'/']);
        let byte = *text.get(pos)?;
        pos = if byte == b'"' {
            skip_string(text, pos)?
        } else {
            pos + comment_len(&text[pos..]).unwrap_or(1)
        };
        depth = depth + usize::from(byte == open) - usize::from(byte == close);
        if depth == 0 {
            return Some(pos);
        }
    }
}

/// A lost quote turns all later strings inside out, so blames the first string that spans lines, if
/// any does.
#[cold]
fn never_closed(text: &[u8], start: usize) -> irmill_ir::Diagnostic {
    let mut pos = 0;
    while pos < text.len() {
        if text[pos] != b'"' {
            pos += comment_len(&text[pos..]).unwrap_or(1);
            continue;
        }
        match skip_string(text, pos).filter(|&end| !text[pos..end].contains(&b'\n')) {
            Some(end) => pos = end,
            None => return error_at(pos, "this string is never closed"),
        }
    }
    error_at(
        start,
        format!("this `{}` is never closed", char::from(text[start])),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_give_the_items_of_the_whole_or_nothing() {
        let sound = "@a = global i8 0\ndefine void @f() {\n  ret void\n}\n!0 = !{}\n".repeat(9);
        let traps = [
            "",
            "@s = global [9 x i8] c\"\n@b = \ndefine \n\"\n",
            "/*\ndefine void @g() {\n}\n*/\n",
            "declare void\n@g()\n",
            "@p = global { ptr } { ptr\n@a }\n",
            "!1 = !{\n!0\n}\n",
        ];
        for trap in traps {
            let text = [&sound, trap, &sound].concat().into_bytes();
            let whole = format!("{:?}", scan_part(&text, 0..text.len()).unwrap().0);
            for parts in 2..200 {
                match scan_in_parts(&text, parts) {
                    Some(items) => assert_eq!(format!("{items:?}"), whole),
                    None => assert!(!trap.is_empty() || parts > 20),
                }
            }
        }
    }
}
