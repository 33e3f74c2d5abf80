//! Mapping symbols, which tell disassemblers and linkers which bytes of an executable section are
//! instructions. Each holds up to the next.

use crate::layout::{Layout, PlacedSection};
use irmill_object::Section;

const CODE: &[u8] = b"$x";
const DATA: &[u8] = b"$d";

/// The symbols of a section, with their offsets.
pub fn symbols(layout: &Layout, placed: &PlacedSection) -> Vec<(u64, &'static [u8])> {
    let mut symbols: Vec<(u64, &[u8])> = Vec::new();
    if !placed.section.has(Section::EXECUTE) {
        return symbols;
    }
    for &member in &placed.members {
        let start = layout.place(member).offset;
        let fragment = layout.fragment(member);
        let mut mark = |from: u64, to: u64, name| {
            if from < to && symbols.last().is_none_or(|last| last.1 != name) {
                symbols.push((start + from, name));
            }
        };
        let mut at = 0;
        for raw in &fragment.raw_ranges {
            mark(at, raw.start.into(), CODE);
            mark(raw.start.into(), raw.end.into(), DATA);
            at = raw.end.into();
        }
        mark(at, fragment.size, CODE);
    }
    symbols
}
