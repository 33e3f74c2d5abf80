//! The bytes and relocations of one section, as `gimli` writes them.

use gimli::LittleEndian;
use gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget};
use irmill_object::{Anchor, PlacedReloc, RelocKind};

/// An anchor and a distance from it.
pub type Place = (Anchor, i64);

/// A finished section.
pub struct Table {
    pub name: &'static str,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub relocs: Vec<PlacedReloc>,
}

/// `gimli` knows an anchor as one number, with the kind in its lowest bit.
pub(crate) fn address((anchor, addend): Place) -> Address {
    let symbol = match anchor {
        Anchor::Section(index) => 2 * index as usize,
        Anchor::Symbol(index) => 2 * index as usize + 1,
    };
    Address::Symbol { symbol, addend }
}

fn anchor_of(symbol: usize) -> Anchor {
    let index = (symbol / 2) as u32;
    if symbol.is_multiple_of(2) {
        Anchor::Section(index)
    } else {
        Anchor::Symbol(index)
    }
}

#[derive(Clone)]
pub(crate) struct TableWriter {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for TableWriter {
    fn default() -> Self {
        Self {
            bytes: EndianVec::new(LittleEndian),
            relocations: Vec::new(),
        }
    }
}

impl RelocateWriter for TableWriter {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl TableWriter {
    pub fn finish(self, name: &'static str, align: u64) -> Table {
        let place = |relocation: &Relocation| {
            let anchor = match relocation.target {
                RelocationTarget::Symbol(symbol) => anchor_of(symbol),
                RelocationTarget::Section(_) => {
                    unreachable!("these tables refer to no DWARF section")
                }
            };
            // Our pointers with an encoding are all relative.
            let kind = match relocation.eh_pe {
                Some(_) => RelocKind::Pc32,
                None => RelocKind::absolute(relocation.size.into()).expect("fields are words"),
            };
            PlacedReloc {
                offset: relocation.offset as u64,
                kind,
                anchor,
                addend: relocation.addend,
            }
        };
        let relocs = self.relocations.iter().map(place).collect();
        Table {
            name,
            align,
            bytes: self.bytes.into_vec(),
            relocs,
        }
    }
}
