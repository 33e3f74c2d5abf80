//! Compiled code before it has addresses.

use crate::{Architecture, DebugInfo, Frame, Reloc, Target};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::Range;

pub struct Object<'a> {
    pub architecture: &'static dyn Architecture,
    pub source_name: &'a [u8],
    pub symbols: Vec<Symbol<'a>>,
    pub groups: Vec<Group<'a>>,
    /// In the order in which they are laid out.
    pub units: Vec<Unit>,
    /// The control-flow protection that all the code supports: bit 0 for branches, bit 1 for
    /// returns.
    pub protection: u32,
    /// Whether the code runs instructions that it writes on the stack.
    pub has_trampolines: bool,
    pub debug_info: Option<Box<dyn DebugInfo + 'a>>,
}

impl Object<'_> {
    pub fn new(architecture: &'static dyn Architecture) -> Self {
        Self {
            architecture,
            source_name: b"",
            symbols: Vec::new(),
            groups: Vec::new(),
            units: Vec::new(),
            protection: 0,
            has_trampolines: false,
            debug_info: None,
        }
    }
}

/// What assembly puts before the name of a private symbol. Without it, the name is another's.
pub const PRIVATE_PREFIX: &str = ".L";

/// Sections that a linker keeps or drops together.
pub struct Group<'a> {
    pub name: &'a [u8],
    /// Whether only the first group of this name is kept.
    pub deduplicate: bool,
}

#[derive(Clone, Default)]
pub struct Symbol<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub definition: Definition,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// Local, and left out of the symbol table.
    Private,
    Local,
    #[default]
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Unknown,
    Data,
    Function,
    ThreadLocal,
    /// The address of a function that returns the address of the real one.
    Indirect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    Undefined,
    At {
        unit: u32,
        fragment: u32,
        offset: u64,
    },
    Common {
        align: u64,
    },
    Absolute(u64),
}

/// A function with its constants, a variable, or the module's assembly.
#[derive(Default)]
pub struct Unit {
    pub fragments: SmallVec<[Fragment; 1]>,
    /// What [`Target::Name`] indexes.
    pub names: Vec<Cow<'static, str>>,
    pub declarations: Vec<Declaration>,
    pub frames: Vec<Frame>,
}

impl Unit {
    /// The target for a symbol known by name.
    pub fn name(&mut self, name: impl Into<Cow<'static, str>>) -> Target {
        let name = name.into();
        // Looking only at the latest names keeps this constant time; a repeated name is harmless.
        let recent = self
            .names
            .iter()
            .enumerate()
            .rev()
            .take(16)
            .find(|(_, known)| **known == name);
        let index = recent.map(|(index, _)| index).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        crate::Target::Name(index as u32)
    }
}

/// What a unit says about a symbol that it knows by name, as assembly does with a label or a
/// directive.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub name: String,
    pub binding: Option<Binding>,
    pub visibility: Option<Visibility>,
    pub kind: Option<SymbolKind>,
    pub size: Option<u64>,
    pub value: Option<DeclaredValue>,
}

#[derive(Clone, Debug)]
pub enum DeclaredValue {
    At { fragment: u32, offset: u64 },
    Absolute(u64),
    Common { align: u64 },
    SameAs(String, i64),
}

/// Bytes that stay together in a section.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub section: Section,
    pub align: u64,
    /// Zeros fill the rest of `size`.
    pub bytes: Vec<u8>,
    pub size: u64,
    /// In the order of their offsets.
    pub relocs: Vec<Reloc>,
    /// The parts of an executable fragment that a listing must not disassemble, in order.
    pub raw_ranges: Vec<Range<u32>>,
    /// The fields that a listing must spell out, since an assembler may move the labels. In order.
    pub differences: Vec<Difference>,
    /// The jump tables, in order. A relative field in one counts from the table's start, not from
    /// itself.
    pub tables: Vec<Range<u32>>,
}

/// A field that holds the distance between two places in one function.
#[derive(Clone, Debug)]
pub struct Difference {
    pub offset: u32,
    pub width: u8,
    pub to: Target,
    pub from: Target,
    pub addend: i64,
}

impl Fragment {
    pub fn new(section: Section, align: u64, bytes: Vec<u8>, relocs: Vec<Reloc>) -> Fragment {
        Fragment {
            section,
            align,
            size: bytes.len() as u64,
            bytes,
            relocs,
            raw_ranges: Vec::new(),
            differences: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// The place that a relative field counts from.
    #[inline]
    pub fn origin(&self, field: u32) -> u32 {
        let table = self
            .tables
            .get(self.tables.partition_point(|table| table.end <= field));
        table.map_or(field, |table| table.start.min(field))
    }
}

/// Fragments with equal sections are concatenated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Cow<'static, str>,
    pub kind: SectionKind,
    pub flags: u32,
    pub group: Option<u32>,
    /// The symbol without whose section this one is dropped.
    pub associated: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    Bytes,
    Note,
    Zeros,
    Constructors,
    Destructors,
    EarlyConstructors,
    Unwind,
}

impl Section {
    pub const WRITE: u32 = 1;
    pub const ALLOC: u32 = 1 << 1;
    pub const EXECUTE: u32 = 1 << 2;
    pub const THREAD_LOCAL: u32 = 1 << 3;
    pub const RETAIN: u32 = 1 << 4;
    pub const EXCLUDE: u32 = 1 << 5;
    /// It holds strings that end in a zero, and a linker may keep one of those that are equal.
    pub const STRINGS: u32 = 1 << 6;
    /// The linker puts it after all that code must reach by a short distance.
    pub const LARGE: u32 = 1 << 7;

    pub const TEXT: Section = Section {
        name: Cow::Borrowed(".text"),
        kind: SectionKind::Bytes,
        flags: Section::ALLOC | Section::EXECUTE,
        group: None,
        associated: None,
    };

    /// A section with the kind and flags that its name has by convention; none if the name says
    /// nothing.
    pub fn named(name: impl Into<Cow<'static, str>>) -> Section {
        const DATA: u32 = Section::ALLOC | Section::WRITE;
        const CONVENTIONS: &[(&str, SectionKind, u32)] = &[
            (
                ".text",
                SectionKind::Bytes,
                Section::ALLOC | Section::EXECUTE,
            ),
            (".rodata", SectionKind::Bytes, Section::ALLOC),
            (".data", SectionKind::Bytes, DATA),
            (".bss", SectionKind::Zeros, DATA),
            (
                ".lrodata",
                SectionKind::Bytes,
                Section::ALLOC | Section::LARGE,
            ),
            (".ldata", SectionKind::Bytes, DATA | Section::LARGE),
            (".lbss", SectionKind::Zeros, DATA | Section::LARGE),
            (".tdata", SectionKind::Bytes, DATA | Section::THREAD_LOCAL),
            (".tbss", SectionKind::Zeros, DATA | Section::THREAD_LOCAL),
            (".init_array", SectionKind::Constructors, DATA),
            (".fini_array", SectionKind::Destructors, DATA),
            (".preinit_array", SectionKind::EarlyConstructors, DATA),
            (".gcc_except_table", SectionKind::Bytes, Section::ALLOC),
            (".eh_frame", SectionKind::Unwind, Section::ALLOC),
            (".note", SectionKind::Note, 0),
        ];
        let name = name.into();
        let extends = |stem: &str| {
            name.strip_prefix(stem)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let found = CONVENTIONS.iter().find(|(stem, ..)| extends(stem));
        let (kind, flags) =
            found.map_or((SectionKind::Bytes, 0), |&(_, kind, flags)| (kind, flags));
        Section {
            name,
            kind,
            flags,
            group: None,
            associated: None,
        }
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}
