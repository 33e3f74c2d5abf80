//! Disassembles code, with holes for the symbols and labels that it refers to.
//!
//! An assembler makes the same word from every line. A word that no form has is listed as `.inst`.

use crate::encoding::{Slot, relative_operand, spell, spell_reference};
use crate::{Form, relocations};
use irmill_object::{Fragment, Line, Reference, Reloc};
use smallvec::{SmallVec, smallvec};

pub fn disassemble(fragment: &Fragment) -> Vec<Line> {
    let length = fragment.bytes.len() as u32;
    let mut raw = fragment.raw_ranges.iter().peekable();
    let mut relocs = fragment.relocs.iter().peekable();
    let mut lines = Vec::with_capacity(fragment.bytes.len() / 4);
    let mut at = 0;
    while at < length {
        while raw
            .next_if(|range| range.end <= at || range.is_empty())
            .is_some()
        {}
        while relocs.next_if(|reloc| reloc.offset < at).is_some() {}
        let reloc = relocs.peek().copied().filter(|reloc| reloc.offset == at);
        let limit = raw.peek().map_or(length, |range| range.start);
        let data_until = |end| Line {
            bytes: at..end,
            text: None,
            references: SmallVec::new(),
        };
        let line = match (raw.peek(), reloc) {
            (Some(range), _) if range.start <= at => data_until(range.end),
            (_, Some(reloc)) if relocations::row(reloc.kind).is_none() => {
                data_until(at + relocations::info(reloc.kind).width as u32)
            }
            _ if at % 4 != 0 || at + 4 > limit => {
                data_until((at + 1).next_multiple_of(4).min(limit))
            }
            _ => {
                let bytes = fragment.bytes[at as usize..].first_chunk();
                instruction(
                    at,
                    u32::from_le_bytes(*bytes.expect("the limit is further")),
                    reloc,
                )
            }
        };
        at = line.bytes.end;
        lines.push(line);
    }
    lines
}

fn instruction(at: u32, word: u32, reloc: Option<&Reloc>) -> Line {
    let hole = Line::hole(0);
    let to = |target, distance| {
        smallvec![Reference {
            target,
            modifier: "",
            distance
        }]
    };
    let (text, references) = match (reloc, relative_operand(word)) {
        (Some(reloc), _) => (
            relocated(word, reloc, &hole),
            to(Some(reloc.target), reloc.addend),
        ),
        // Assemblers differ on what a number means as a page.
        (None, Some((Slot::Page, _))) => (indented(word, None), SmallVec::new()),
        (None, Some((slot, distance))) => (
            indented(word, spell_reference(word, slot, &hole)),
            to(None, i64::from(at) + distance),
        ),
        (None, None) => (indented(word, spell(word)), SmallVec::new()),
    };
    Line {
        bytes: at..at + 4,
        text: Some(text),
        references,
    }
}

fn indented(word: u32, text: Option<String>) -> String {
    match text {
        Some(text) => format!("\t{}", text.replacen(' ', "\t", 1)),
        None => format!("\t.inst\t{word:#010x}"),
    }
}

fn relocated(mut word: u32, reloc: &Reloc, hole: &str) -> String {
    let row = relocations::row(reloc.kind).expect("data is listed elsewhere");
    if row.slot == Slot::Mark {
        return format!("\t.tlsdesccall\t{hole}\n{}", indented(word, spell(word)));
    }
    if row.slot == Slot::Move {
        // The operator implies the shift.
        word = Form(word).without_wide_shift().0;
    }
    let operand = match row.operator {
        "" => hole.to_owned(),
        operator => format!(":{operator}:{hole}"),
    };
    let text = spell_reference(word, row.slot, &operand);
    indented(
        word,
        Some(text.expect("a relocation is on an instruction that has its slot")),
    )
}
