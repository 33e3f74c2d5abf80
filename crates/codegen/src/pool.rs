//! A function's read-only data: constants and jump tables.

use crate::data::DataWriter;
use crate::{CodeBuffer, Compiler, Size};
use irmill_ir::Value;
use irmill_object::{Fragment, Label, Reloc, RelocKind, Section, Target, Unit};
use rustc_hash::FxHashMap;

pub const POOL: Target = Target::Fragment(1);

/// A target's way to address a function's pool.
pub trait PoolAddress: Copy {
    fn in_pool(offset: i32) -> Self;

    fn plus(self, bytes: i32) -> Self;
}

pub struct Pool<A> {
    pub bytes: Vec<u8>,
    pub relocs: Vec<Reloc>,
    align: u32,
    /// The jump tables whose entries count from their start.
    pub tables: Vec<std::ops::Range<u32>>,
    pub known: FxHashMap<Value, A>,
}

impl<A> Default for Pool<A> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            relocs: Vec::new(),
            align: 0,
            tables: Vec::new(),
            known: FxHashMap::default(),
        }
    }
}

impl<A: PoolAddress> Pool<A> {
    /// Adds zeros, and returns their address.
    pub fn reserve(&mut self, bytes: usize, align: u32) -> A {
        let at = self.bytes.len().next_multiple_of(align as usize);
        self.bytes.resize(at + bytes, 0);
        self.align = self.align.max(align);
        A::in_pool(at as i32)
    }

    /// Adds a constant that vector instructions can take as an operand.
    pub fn vector(&mut self, bytes: &[u8]) -> A {
        let size = bytes.len().next_multiple_of(16);
        let address = self.reserve(size, 16);
        let start = self.bytes.len() - size;
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
        address
    }

    /// A vector with `lane(index)` in each lane.
    pub fn lanes(&mut self, lane_size: Size, size: Size, lane: impl Fn(u32) -> u64) -> A {
        self.vector(&bytes_of_lanes(lane_size, size, lane))
    }

    /// A table for sorted cases, in which each entry is the distance from itself to its target.
    pub fn jump_table(&mut self, cases: &[(u64, Label)], default: Label) -> A {
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        let bytes = 4 * (last - first + 1) as usize;
        let table = self.reserve(bytes, 4);
        let start = (self.bytes.len() - bytes) as u32;
        let mut rest = cases.iter().peekable();
        self.relocs.extend((first..=last).map(|value| {
            let label = rest
                .next_if(|case| case.0 == value)
                .map_or(default, |case| case.1);
            Reloc {
                offset: start + 4 * (value - first) as u32,
                kind: RelocKind::Pc32,
                target: Target::Label(label),
                addend: 0,
            }
        }));
        table
    }

    /// The assembler has finished the code that the jump tables point into.
    pub fn finish(mut self, asm: &impl CodeBuffer) -> Fragment {
        for reloc in self.relocs.iter_mut() {
            asm.resolve(reloc);
        }
        let data = Fragment::new(
            Section::named(".rodata"),
            self.align.max(1).into(),
            self.bytes,
            self.relocs,
        );
        Fragment {
            tables: self.tables,
            ..data
        }
    }
}

pub fn bytes_of_lanes(lane_size: Size, size: Size, lane: impl Fn(u32) -> u64) -> Vec<u8> {
    let lanes = (0..size.bytes() / lane_size.bytes()).map(|index| lane(index).to_le_bytes());
    lanes
        .flat_map(|bytes| bytes.into_iter().take(lane_size.bytes() as usize))
        .collect()
}

impl Compiler<'_> {
    /// The bits of a constant that is made of numbers, with zeros up to a length.
    pub fn bytes_of(&self, value: Value, length: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        DataWriter::new(self, &mut bytes, &mut Vec::new(), &mut Unit::default())
            .write(0, value)
            .expect("the constant is made of numbers");
        bytes.resize(length as usize, 0);
        bytes
    }
}
