//! Prints debug info. The assembler makes the line table from directives, and every other place in
//! code that a section mentions gets a label.

use super::{Listing, label, line, quoted, sized_directive, with_addend};
use crate::tables::thread_local_offset;
use irmill_object::{DebugSectionId, DebugSections, DebugTarget, Row};
use rustc_hash::FxHashMap;
use std::fmt::Write;

/// What debug info adds to the code of one unit.
#[derive(Default)]
pub struct Annotations {
    pub rows: Vec<Row>,
    /// In order.
    pub offsets: Vec<u32>,
}

pub fn annotations(debug: &mut DebugSections) -> FxHashMap<u32, Annotations> {
    let mut all = FxHashMap::<u32, Annotations>::default();
    for (unit, rows) in debug.rows.drain(..) {
        all.entry(unit).or_default().rows = rows;
    }
    for reloc in debug
        .sections
        .iter()
        .flat_map(|(.., section)| &section.relocs)
    {
        if let DebugTarget::Code(unit) = reloc.target {
            all.entry(unit).or_default().offsets.push(reloc.addend);
        }
    }
    for own in all.values_mut() {
        own.offsets.sort_unstable();
        own.offsets.dedup();
    }
    all
}

pub fn debug_label(unit: u32, offset: u32) -> String {
    label((unit, 0), offset.into()) + "_debug"
}

pub fn line_directive(row: &Row) -> String {
    let prologue = if row.ends_prologue {
        " prologue_end"
    } else {
        ""
    };
    format!(
        "\t.loc\t{} {} {}{prologue} is_stmt {}",
        row.file,
        row.line,
        row.column,
        u8::from(row.is_statement)
    )
}

impl Listing<'_> {
    pub(super) fn source_files(&mut self, debug: &DebugSections) {
        for (number, path) in (1..).zip(&debug.files) {
            line!(self, "\t.file\t{number} {}", quoted(path));
        }
    }

    pub(super) fn debug_sections(&mut self, debug: &DebugSections) {
        let name_of = |wanted| {
            debug
                .sections
                .iter()
                .find(|(id, ..)| *id == wanted)
                .map_or("0", |&(_, name, _)| name)
        };
        let architecture = self.layout.object.architecture;
        for (id, name, section) in &debug.sections {
            let flags = if *id == DebugSectionId::Strings {
                "\"MS\",@progbits,1"
            } else {
                "\"\",@progbits"
            };
            line!(self, "\t.section\t{name},{flags}");
            let mut at = 0;
            for reloc in &section.relocs {
                self.bytes(&section.bytes, at..reloc.offset.into());
                let value = match reloc.target {
                    DebugTarget::Code(unit) => debug_label(unit, reloc.addend),
                    DebugTarget::Symbol(index) => self.symbol_name(index),
                    DebugTarget::ThreadLocal(index) => {
                        self.symbol_name(index)
                            + architecture
                                .reloc(thread_local_offset(architecture))
                                .modifier
                    }
                    DebugTarget::Section(id) => {
                        with_addend(name_of(id).into(), reloc.addend.into())
                    }
                };
                line!(
                    self,
                    "\t.{}\t{value}",
                    sized_directive(reloc.target.width())
                );
                at = u64::from(reloc.offset) + reloc.target.width() as u64;
            }
            self.bytes(&section.bytes, at..section.bytes.len() as u64);
        }
    }
}
