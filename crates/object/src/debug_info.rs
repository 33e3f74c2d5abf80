//! The sections that describe an object to a debugger. They are written last, since their form
//! depends on where they go.

use crate::Object;

pub trait DebugInfo: Send + Sync {
    fn write(&self, object: &Object, destination: Destination) -> Result<DebugSections, String>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    File,
    Listing,
    /// A debugger of this process.
    Memory,
}

#[derive(Default)]
pub struct DebugSections {
    /// Each with its name.
    pub sections: Vec<(DebugSectionId, &'static str, DebugSection)>,
    /// In a listing the assembler writes the line table, from these paths, which are numbered from
    /// 1, and from the rows of each unit of code.
    pub files: Vec<Vec<u8>>,
    pub rows: Vec<(u32, Vec<Row>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum DebugSectionId {
    Abbreviations,
    Entries,
    Lines,
    Strings,
    StringOffsets,
    Addresses,
    Ranges,
    Locations,
    Macros,
}

impl DebugSectionId {
    pub const COUNT: usize = Self::Macros as usize + 1;
}

#[derive(Default)]
pub struct DebugSection {
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub relocs: Vec<DebugReloc>,
}

#[derive(Clone, Copy)]
pub struct DebugReloc {
    pub offset: u32,
    pub target: DebugTarget,
    pub addend: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum DebugTarget {
    /// The address of a unit's first fragment.
    Code(u32),
    Symbol(u32),
    /// A symbol's offset among the thread-locals of its executable or library.
    ThreadLocal(u32),
    /// The offset of this object's part of a section.
    Section(DebugSectionId),
}

/// Where the code from an offset in its fragment up to the next row came from.
#[derive(Clone, Copy)]
pub struct Row {
    pub offset: u32,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// A debugger should stop here for the line.
    pub is_statement: bool,
    pub ends_prologue: bool,
}

impl DebugTarget {
    /// The bytes of a field that refers to it.
    #[inline]
    pub fn width(self) -> usize {
        if matches!(self, Self::Section(_)) {
            4
        } else {
            8
        }
    }
}

impl DebugSection {
    /// Appends a field for the linker to fill.
    #[inline]
    pub fn link(&mut self, target: DebugTarget, addend: u32) {
        let offset = self.bytes.len() as u32;
        self.relocs.push(DebugReloc {
            offset,
            target,
            addend,
        });
        self.bytes.resize(self.bytes.len() + target.width(), 0);
    }

    pub fn append(&mut self, other: &DebugSection) {
        let start = self.bytes.len() as u32;
        self.relocs
            .extend(other.relocs.iter().map(|reloc| DebugReloc {
                offset: reloc.offset.wrapping_add(start),
                ..*reloc
            }));
        self.bytes.extend_from_slice(&other.bytes);
    }
}
