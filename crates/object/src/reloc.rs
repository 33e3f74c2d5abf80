//! References to addresses that only the linker knows.

/// A place in the code that is being assembled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

impl Label {
    /// The label made `count` after this one.
    #[inline]
    pub fn plus(self, count: u32) -> Label {
        Label(self.0 + count)
    }
}

/// What a reference points at. Indices other than a symbol's are local to the unit of code that
/// holds the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An entry in the object's symbol table.
    Symbol(u32),
    /// A symbol that the unit knows only by name, such as a runtime routine.
    Name(u32),
    /// The start of one of the unit's fragments. Fragment 0 is a function's code.
    Fragment(u32),
    /// None is left once the assembler has finished.
    Label(Label),
}

/// How an address is stored. Every architecture has the kinds that data needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocKind {
    Abs8,
    Abs16,
    Abs32,
    Abs64,
    Pc32,
    Pc64,
    /// Like `Pc32`, to a function or to a stub that jumps to it.
    Plt32,
    /// One that only its architecture understands. It may fill a part of an instruction.
    Own(u8),
}

impl RelocKind {
    pub fn absolute(bytes: u64) -> Option<Self> {
        match bytes {
            1 => Some(Self::Abs8),
            2 => Some(Self::Abs16),
            4 => Some(Self::Abs32),
            8 => Some(Self::Abs64),
            _ => None,
        }
    }
}

/// What address a relocation takes for its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// That of a stub, if the symbol is out of reach.
    Stub,
    /// That of its entry in the global offset table.
    Table,
    /// That of the pair of words from which a routine finds a thread-local.
    ThreadLocalPair,
    /// A thread-local's offset from the thread pointer, or a table entry with it.
    ThreadLocalOffset,
}

#[derive(Clone, Copy, Debug)]
pub struct RelocInfo {
    /// Zero if the architecture has no such relocation.
    pub elf_type: u32,
    /// The bytes that hold the field.
    pub width: usize,
    /// Whether the field's own address is subtracted.
    pub is_relative: bool,
    pub route: Route,
    /// What follows the symbol in assembly.
    pub modifier: &'static str,
}

impl RelocInfo {
    /// Patches a field of whole bytes, which is signed if it is relative. Returns whether it fits.
    pub fn patch_bytes(self, field: &mut [u8], place: u64, address: u64) -> bool {
        let origin = if self.is_relative { place } else { 0 };
        let value = address.wrapping_sub(origin);
        field[..self.width].copy_from_slice(&value.to_le_bytes()[..self.width]);
        match self.width {
            8 => true,
            width if self.is_relative => matches!(value as i64 >> (8 * width - 1), -1 | 0),
            width => value >> (8 * width) == 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    pub offset: u32,
    pub kind: RelocKind,
    pub target: Target,
    pub addend: i64,
}

/// What a relocation points at once fragments have their places in sections.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Anchor {
    Symbol(u32),
    Section(u32),
}

#[derive(Clone, Copy)]
pub struct PlacedReloc {
    pub offset: u64,
    pub kind: RelocKind,
    pub anchor: Anchor,
    pub addend: i64,
}
