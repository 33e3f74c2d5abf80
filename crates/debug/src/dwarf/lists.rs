//! Lists of ranges and of locations.
//!
//! A list counts from its function's start, so it takes one relocation in DWARF 4 and none in
//! DWARF 5, where `.debug_addr` has the start of each function. In a listing each end is an address.

use super::code::Code;
use super::entries::Writer;
use crate::Expression;
use gimli::constants::*;
use irmill_object::{DebugSection, DebugSectionId, DebugTarget, push_uleb};
use std::ops::Range;

/// Each end is a unit of code and an offset in it.
pub struct CodeRange {
    /// The place among the program's functions of the one that it starts with.
    pub function: u32,
    pub start: (u32, u32),
    pub end: (u32, u32),
}

/// The kinds of entry that both kinds of list have in DWARF 5, under numbers of their own.
struct Kinds {
    base: u8,
    offsets: u8,
    addresses: u8,
}

const RANGE_KINDS: Kinds = Kinds {
    base: DW_RLE_base_addressx.0,
    offsets: DW_RLE_offset_pair.0,
    addresses: DW_RLE_start_end.0,
};
const LOCATION_KINDS: Kinds = Kinds {
    base: DW_LLE_base_addressx.0,
    offsets: DW_LLE_offset_pair.0,
    addresses: DW_LLE_start_end.0,
};

/// The length, version, sizes and count of offsets that a section of lists has in DWARF 5.
const HEADER_BYTES: u32 = 12;

#[derive(Default)]
pub struct Lists {
    pub ranges: DebugSection,
    pub locations: DebugSection,
}

impl Lists {
    /// Zero for a section that is not here.
    pub fn len(&self, section: DebugSectionId) -> u32 {
        match section {
            DebugSectionId::Ranges => self.ranges.bytes.len() as u32,
            DebugSectionId::Locations => self.locations.bytes.len() as u32,
            _ => 0,
        }
    }

    pub fn append(&mut self, other: Lists) {
        self.ranges.append(&other.ranges);
        self.locations.append(&other.locations);
    }
}

pub fn with_header(lists: DebugSection, version: u16) -> DebugSection {
    if version < 5 || lists.bytes.is_empty() {
        return lists;
    }
    let mut section = super::layout::table_header(lists.bytes.len() + 4, [8, 0]);
    section.bytes.extend(0u32.to_le_bytes());
    section.append(&lists);
    section
}

/// Writes one list.
struct List<'a> {
    out: &'a mut DebugSection,
    kinds: Kinds,
    version: u16,
    knows_distances: bool,
}

impl List<'_> {
    fn set_base(&mut self, code: Code) {
        if !self.knows_distances {
            return;
        }
        if self.version >= 5 {
            self.out.bytes.push(self.kinds.base);
            push_uleb(&mut self.out.bytes, code.number.into());
        } else {
            self.out.bytes.extend(u64::MAX.to_le_bytes());
            self.out.link(DebugTarget::Code(code.unit), code.start);
        }
    }

    fn range(&mut self, code: Code, range: &Range<u32>) {
        let offsets = [range.start, range.end].map(|offset| u64::from(offset - code.start));
        if !self.knows_distances {
            self.addresses([(code.unit, range.start), (code.unit, range.end)]);
        } else if self.version >= 5 {
            self.out.bytes.push(self.kinds.offsets);
            for offset in offsets {
                push_uleb(&mut self.out.bytes, offset);
            }
        } else {
            self.out
                .bytes
                .extend(offsets.map(u64::to_le_bytes).as_flattened());
        }
    }

    fn addresses(&mut self, ends: [(u32, u32); 2]) {
        if self.version >= 5 {
            self.out.bytes.push(self.kinds.addresses);
        }
        for (unit, offset) in ends {
            self.out.link(DebugTarget::Code(unit), offset);
        }
    }

    fn expression(&mut self, expression: &Expression) {
        if self.version >= 5 {
            push_uleb(&mut self.out.bytes, expression.bytes.len() as u64);
        } else {
            self.out
                .bytes
                .extend((expression.bytes.len() as u16).to_le_bytes());
        }
        let mut written = 0;
        for &(offset, target) in &expression.targets {
            self.out
                .bytes
                .extend_from_slice(&expression.bytes[written..offset as usize]);
            self.out.link(target, 0);
            written = offset as usize + target.width();
        }
        self.out
            .bytes
            .extend_from_slice(&expression.bytes[written..]);
    }

    fn end(self) {
        let zeros = if self.version >= 5 { 1 } else { 16 };
        self.out.bytes.resize(self.out.bytes.len() + zeros, 0);
    }
}

impl Writer<'_> {
    fn next_list(&self, section: DebugSectionId) -> u32 {
        let header = if self.program.version >= 5 {
            HEADER_BYTES
        } else {
            0
        };
        header + self.out.lists.len(section)
    }

    /// Starts a list, and refers to it from the current entry.
    fn list(&mut self, attribute: DwAt, section: DebugSectionId) -> List<'_> {
        let version = self.program.version;
        self.section_offset(attribute, section, self.next_list(section));
        let (out, kinds) = match section {
            DebugSectionId::Ranges => (&mut self.out.lists.ranges, RANGE_KINDS),
            _ => (&mut self.out.lists.locations, LOCATION_KINDS),
        };
        List {
            out,
            kinds,
            version,
            knows_distances: self.program.knows_distances(),
        }
    }

    /// In DWARF 4 both ends are relocated, since that is how a linker marks a function that it dropped.
    pub fn unit_ranges(&mut self, ranges: &[CodeRange]) {
        let mut list = self.list(DW_AT_ranges, DebugSectionId::Ranges);
        for &CodeRange {
            function,
            start,
            end,
        } in ranges
        {
            if list.version >= 5 && list.knows_distances && start.0 == end.0 {
                list.out.bytes.push(DW_RLE_startx_length.0);
                push_uleb(&mut list.out.bytes, function.into());
                push_uleb(&mut list.out.bytes, (end.1 - start.1).into());
            } else {
                list.addresses([start, end]);
            }
        }
        list.end();
    }

    /// Returns the list's offset.
    pub fn range_list(&mut self, code: Code, ranges: &[Range<u32>]) -> u32 {
        let offset = self.next_list(DebugSectionId::Ranges);
        let mut list = self.list(DW_AT_ranges, DebugSectionId::Ranges);
        list.set_base(code);
        for range in ranges {
            list.range(code, range);
        }
        list.end();
        offset
    }

    pub fn location_list(&mut self, code: Code, entries: &[(Range<u32>, Expression)]) {
        let mut list = self.list(DW_AT_location, DebugSectionId::Locations);
        list.set_base(code);
        for (range, expression) in entries {
            if expression.bytes.len() <= u16::MAX.into() {
                list.range(code, range);
                list.expression(expression);
            }
        }
        list.end();
    }
}
