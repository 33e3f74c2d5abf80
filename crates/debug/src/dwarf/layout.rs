//! Turns entries into sections.
//!
//! Each entry hangs under its parent, which decides its unit. A walk over the trees then numbers
//! strings, files and abbreviations, a second gives each entry its offset, and the threads write
//! the bytes. An entry that refers into another unit has all its references in the long form.

use super::entries::{Entries, Parent, Patch, push_string};
use super::lines::{self, Files};
use super::{Index, Program, lists, macros};
use gimli::constants::*;
use irmill_ir::{Groups, Symbol, parallel};
use irmill_object::{DebugSection, DebugSectionId, DebugSections, DebugTarget, push_uleb};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// The length, the version and two more bytes.
pub const TABLE_HEADER_BYTES: u32 = 8;
/// Stands in the order of entries where a list of children ends.
const END: u32 = u32::MAX;
const ENTRIES_PER_CHUNK: usize = 1 << 14;

/// A shape has four abbreviations, which differ in these bits.
const HAS_CHILDREN: u32 = 1;
const REFERS_FAR: u32 = 2;
const VARIANTS: u32 = 4;

/// The start of a table of DWARF 5 that has so many bytes after it.
pub fn table_header(bytes: usize, sizes: [u8; 2]) -> DebugSection {
    let mut section = DebugSection::default();
    section
        .bytes
        .extend((bytes as u32).wrapping_add(4).to_le_bytes());
    section.bytes.extend(5u16.to_le_bytes());
    section.bytes.extend(sizes);
    section
}

fn uleb_bytes(number: u32) -> u64 {
    u64::from((number | 1).ilog2() / 7 + 1)
}

#[derive(Default)]
struct Strings {
    section: DebugSection,
    offsets: DebugSection,
    /// The index of each, or in DWARF 4 its offset.
    known: FxHashMap<Symbol, u32>,
}

#[derive(Clone, Default)]
struct UnitPlace {
    start: u32,
    end: u32,
    lines: u32,
    macros: u32,
}

struct Layout<'a> {
    program: &'a Program<'a>,
    all: Entries,
    /// The entries and the ends of their children, as they will stand.
    order: Vec<u32>,
    /// For each entry its abbreviation, first as a variant of its shape and then as a code.
    codes: Vec<u32>,
    is_far: Vec<bool>,
    offsets: Vec<u32>,
    places: Vec<UnitPlace>,
    /// A table for each unit. An assembler makes just one, which all units of a listing share.
    files: Vec<Files>,
    strings: Strings,
}

pub(super) fn sections(
    program: &Program,
    all: Entries,
    index: &Index,
) -> Result<DebugSections, String> {
    let cx = &*program.module.cx;
    let count = all.entries.len();
    let files = match program.knows_distances() {
        true => program
            .units
            .iter()
            .map(|unit| Files::of_unit(cx, unit.node, program.version))
            .collect(),
        false => vec![Files::default()],
    };
    let mut layout = Layout {
        program,
        all,
        order: Vec::with_capacity(count + count / 2),
        codes: vec![0; count],
        is_far: vec![false; count],
        offsets: vec![0; count],
        places: vec![UnitPlace::default(); program.units.len()],
        files,
        strings: Strings::default(),
    };
    let mut out = DebugSections::default();
    layout.arrange(index);
    if layout.order.is_empty() {
        return Ok(out);
    }
    layout.number_functions_files();
    layout.resolve_patches(index);
    let abbreviations = layout.abbreviations();
    let (lines, macros) = layout.unit_tables(&mut out);
    let too_large = || "a section of debug info would have more than 4 GiB".to_string();
    layout.place_entries().ok_or_else(too_large)?;
    let entries = layout.write_entries();
    let version = program.version;
    let name = |old, new| if version >= 5 { new } else { old };
    let Layout { all, strings, .. } = layout;
    let mut string_offsets = DebugSection::default();
    let mut addresses = DebugSection::default();
    if version >= 5 {
        string_offsets = table_header(strings.offsets.bytes.len(), [0, 0]);
        string_offsets.append(&strings.offsets);
        if !program.functions.is_empty() && program.knows_distances() {
            addresses = table_header(8 * program.functions.len(), [8, 0]);
            for (unit, function) in program.functions {
                addresses.link(DebugTarget::Code(*unit), function.code.start);
            }
        }
    }
    out.sections = vec![
        (
            DebugSectionId::Abbreviations,
            ".debug_abbrev",
            abbreviations,
        ),
        (DebugSectionId::Entries, ".debug_info", entries),
        (DebugSectionId::Lines, ".debug_line", lines),
        (DebugSectionId::Strings, ".debug_str", strings.section),
        (
            DebugSectionId::StringOffsets,
            ".debug_str_offsets",
            string_offsets,
        ),
        (DebugSectionId::Addresses, ".debug_addr", addresses),
        (
            DebugSectionId::Ranges,
            name(".debug_ranges", ".debug_rnglists"),
            lists::with_header(all.lists.ranges, version),
        ),
        (
            DebugSectionId::Locations,
            name(".debug_loc", ".debug_loclists"),
            lists::with_header(all.lists.locations, version),
        ),
        (
            DebugSectionId::Macros,
            name(".debug_macinfo", ".debug_macro"),
            macros,
        ),
    ];
    out.sections
        .retain(|(id, _, section)| !section.bytes.is_empty() || *id == DebugSectionId::Lines);
    if out
        .sections
        .iter()
        .any(|(.., section)| u32::try_from(section.bytes.len()).is_err())
    {
        return Err(too_large());
    }
    Ok(out)
}

impl Layout<'_> {
    fn is_unit(&self, entry: u32) -> bool {
        (entry as usize) < self.program.units.len()
    }

    /// Returns each entry's parent, and gives it the unit of that. Scopes that form a cycle are cut.
    fn find_parents(&mut self, index: &Index) -> Vec<u32> {
        let entries = &mut self.all.entries;
        let mut parents: Vec<u32> = entries
            .iter()
            .map(|entry| match entry.parent {
                Parent::Unit => entry.unit,
                Parent::Entry(parent) => parent,
                Parent::Scope(key) => index.entry(key).unwrap_or(entry.unit),
            })
            .collect();
        // For each entry, one more than the first from which a search has reached it.
        let mut reached = vec![0; entries.len()];
        reached[..self.program.units.len()].fill(u32::MAX);
        let mut path = Vec::new();
        for first in 0..entries.len() {
            let mark = first as u32 + 1;
            let mut top = first;
            while reached[top] == 0 {
                reached[top] = mark;
                path.push(top);
                top = parents[top] as usize;
            }
            if reached[top] == mark {
                parents[top] = entries[top].unit;
            }
            for entry in path.drain(..) {
                entries[entry].unit = entries[top].unit;
            }
        }
        parents
    }

    /// An entry's own parts come first, then those that name it as their scope.
    fn arrange(&mut self, index: &Index) {
        let parents = self.find_parents(index);
        let entries = &self.all.entries;
        let units = self.program.units.len() as u32;
        let (mut own, mut scoped): (Vec<u32>, Vec<u32>) = (units..entries.len() as u32)
            .partition(|&entry| matches!(entries[entry as usize].parent, Parent::Entry(_)));
        scoped.sort_by_key(|&entry| entries[entry as usize].rank);
        own.append(&mut scoped);
        let mut children = Groups::default();
        children.fill(
            entries.len(),
            own.iter().map(|&entry| (parents[entry as usize], entry)),
        );
        let mut stack: Vec<u32> = (0..units)
            .rev()
            .filter(|&unit| !children.of(unit as usize).is_empty())
            .collect();
        while let Some(entry) = stack.pop() {
            self.order.push(entry);
            if entry != END {
                let below = children.of(entry as usize);
                self.codes[entry as usize] = entries[entry as usize].shape * VARIANTS;
                if !below.is_empty() {
                    self.codes[entry as usize] |= HAS_CHILDREN;
                    stack.push(END);
                    stack.extend(below.iter().rev());
                }
            }
        }
    }

    fn table_of(&self, unit: usize) -> usize {
        unit.min(self.files.len() - 1)
    }

    fn number_functions_files(&mut self) {
        let program = self.program;
        for (number, unit) in program.units.iter().enumerate() {
            let table = self.table_of(number);
            for &function in &unit.functions {
                for &file in &program.functions[function as usize].1.files {
                    self.files[table].number(&program.module.cx, file);
                }
            }
        }
    }

    /// Goes through the entries as they were written, which is kind to the cache.
    fn resolve_patches(&mut self, index: &Index) {
        let cx = &*self.program.module.cx;
        let is_indexed = self.program.version >= 5;
        for entry in 0..self.all.entries.len() {
            let unit = self.all.entries[entry].unit;
            let table = self.table_of(unit as usize);
            let patches = self.all.spans(entry).1;
            for (_, patch) in &mut self.all.patches[patches] {
                match *patch {
                    Patch::Reference(key) => {
                        *patch =
                            Patch::Entry(index.entry(key).expect("every request gets an entry"))
                    }
                    Patch::File(file) => {
                        *patch = Patch::Number(self.files[table].number(cx, Some(file)))
                    }
                    Patch::String(symbol) => {
                        *patch = self.strings.patch(symbol, cx.bytes(symbol), is_indexed)
                    }
                    _ => {}
                }
                if let Patch::Entry(target) = *patch
                    && self.all.entries[target as usize].unit != unit
                {
                    self.is_far[entry] = true;
                    self.codes[entry] |= REFERS_FAR;
                }
            }
        }
    }

    /// The commonest get the codes of one byte.
    fn abbreviations(&mut self) -> DebugSection {
        let mut counts = vec![0u32; self.all.shapes.len() * VARIANTS as usize];
        for &variant in &self.codes {
            counts[variant as usize] += 1;
        }
        let mut used: Vec<u32> = (0..counts.len() as u32)
            .filter(|&variant| counts[variant as usize] > 0)
            .collect();
        used.sort_by_key(|&variant| Reverse(counts[variant as usize]));
        let mut codes = counts;
        let mut section = DebugSection::default();
        let out = &mut section.bytes;
        for (code, variant) in (1..).zip(used) {
            codes[variant as usize] = code;
            let shape = &self.all.shapes[(variant / VARIANTS) as usize];
            push_uleb(out, code.into());
            push_uleb(out, shape[0].into());
            out.push(u8::from(variant & HAS_CHILDREN != 0));
            for &word in &shape[1..] {
                let is_far = word as u16 == DW_FORM_ref4.0 && variant & REFERS_FAR != 0;
                push_uleb(out, (word >> 16).into());
                push_uleb(
                    out,
                    if is_far {
                        DW_FORM_ref_addr.0
                    } else {
                        word as u16
                    }
                    .into(),
                );
            }
            out.extend([0, 0]);
        }
        out.push(0);
        for variant in &mut self.codes {
            *variant = codes[*variant as usize];
        }
        section
    }

    /// Returns the line tables and the macros. The lines of a listing are left to the assembler.
    fn unit_tables(&mut self, out: &mut DebugSections) -> (DebugSection, DebugSection) {
        let program = self.program;
        let [mut lines, mut macros] = [(); 2].map(|()| DebugSection::default());
        let units: Vec<u32> = self
            .order
            .iter()
            .copied()
            .filter(|&entry| self.is_unit(entry))
            .collect();
        for number in units.into_iter().map(|number| number as usize) {
            let unit = &program.units[number];
            let table = self.table_of(number);
            let files = &mut self.files[table];
            let place = &mut self.places[number];
            place.lines = lines.bytes.len() as u32;
            place.macros = macros.bytes.len() as u32;
            let operations = macros::operations(&program.module.cx, unit.node, files);
            macros::write_table(&operations, program.version, place.lines, &mut macros);
            if program.knows_distances() {
                lines::write_table(program, &unit.functions, files, &mut lines);
                continue;
            }
            for &function in &unit.functions {
                let (code_unit, ref function) = program.functions[function as usize];
                out.rows.push((code_unit, files.rows(function).collect()));
            }
        }
        if !program.knows_distances() {
            out.files = self.files[0]
                .files
                .iter()
                .map(|file| file.path.clone())
                .collect();
        }
        (lines, macros)
    }

    /// `None` if offsets do not reach.
    fn place_entries(&mut self) -> Option<()> {
        let header = if self.program.version >= 5 { 12 } else { 11 };
        let mut offset = 0u64;
        let mut unit = 0;
        for &entry in &self.order {
            if entry == END {
                offset += 1;
                self.places[unit].end = u32::try_from(offset).ok()?;
                continue;
            }
            if self.is_unit(entry) {
                unit = entry as usize;
                self.places[unit].start = offset as u32;
                offset += header;
            }
            self.offsets[entry as usize] = offset as u32;
            let (bytes, patches) = self.all.spans(entry as usize);
            offset += uleb_bytes(self.codes[entry as usize]) + bytes.len() as u64;
            for &(_, patch) in &self.all.patches[patches] {
                offset += match patch {
                    Patch::Number(number) => uleb_bytes(number),
                    Patch::Linked(target, _) => target.width() as u64,
                    _ => 4,
                };
            }
        }
        Some(())
    }

    fn write_entries(&self) -> DebugSection {
        let chunks: Vec<&[u32]> = self.order.chunks(ENTRIES_PER_CHUNK).collect();
        let parts = parallel::map(
            &mut parallel::buffers(),
            &chunks,
            |_| 1,
            |_: &mut (), chunk| {
                let mut out = DebugSection::default();
                for &entry in *chunk {
                    match entry {
                        END => out.bytes.push(0),
                        _ => self.write_entry(entry, &mut out),
                    }
                }
                out
            },
        );
        let mut section = DebugSection::default();
        section
            .bytes
            .reserve(parts.iter().map(|part| part.bytes.len()).sum());
        section
            .relocs
            .reserve(parts.iter().map(|part| part.relocs.len()).sum());
        for part in &parts {
            section.append(part);
        }
        section
    }

    fn write_unit_header(&self, place: &UnitPlace, out: &mut DebugSection) {
        let version = self.program.version;
        out.bytes
            .extend((place.end - place.start - 4).to_le_bytes());
        out.bytes.extend(version.to_le_bytes());
        if version >= 5 {
            out.bytes.extend([DW_UT_compile.0, 8]);
        }
        out.link(DebugTarget::Section(DebugSectionId::Abbreviations), 0);
        if version < 5 {
            out.bytes.push(8);
        }
    }

    fn write_entry(&self, entry: u32, out: &mut DebugSection) {
        let number = entry as usize;
        let place = &self.places[self.all.entries[number].unit as usize];
        if self.is_unit(entry) {
            self.write_unit_header(place, out);
        }
        push_uleb(&mut out.bytes, self.codes[number].into());
        let (bytes, patches) = self.all.spans(number);
        let bytes = &self.all.bytes[bytes];
        let mut written = 0;
        for &(at, patch) in &self.all.patches[patches] {
            out.bytes.extend_from_slice(&bytes[written..at as usize]);
            written = at as usize;
            match patch {
                Patch::Number(number) => push_uleb(&mut out.bytes, number.into()),
                Patch::Linked(target, addend) => out.link(target, addend),
                Patch::Entry(target) if self.is_far[number] => {
                    out.link(
                        DebugTarget::Section(DebugSectionId::Entries),
                        self.offsets[target as usize],
                    );
                }
                Patch::Entry(target) => out
                    .bytes
                    .extend((self.offsets[target as usize] - place.start).to_le_bytes()),
                Patch::OfUnit(id @ DebugSectionId::Lines) => {
                    out.link(DebugTarget::Section(id), place.lines)
                }
                Patch::OfUnit(id) => out.link(DebugTarget::Section(id), place.macros),
                Patch::Reference(_) | Patch::String(_) | Patch::File(_) => {
                    unreachable!("it has been resolved")
                }
            }
        }
        out.bytes.extend_from_slice(&bytes[written..]);
    }
}

impl Strings {
    fn patch(&mut self, symbol: Symbol, text: &[u8], is_indexed: bool) -> Patch {
        const SECTION: DebugTarget = DebugTarget::Section(DebugSectionId::Strings);
        let index = self.known.len() as u32;
        let number = *self.known.entry(symbol).or_insert_with(|| {
            let offset = self.section.bytes.len() as u32;
            push_string(&mut self.section.bytes, text);
            if !is_indexed {
                return offset;
            }
            self.offsets.link(SECTION, offset);
            index
        });
        if is_indexed {
            Patch::Number(number)
        } else {
            Patch::Linked(SECTION, number)
        }
    }
}
