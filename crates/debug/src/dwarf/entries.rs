//! Debugging information entries before they have offsets, and the writing of their attributes.
//!
//! An entry is a *shape*, which is its tag with its attributes and their forms, and the bytes of
//! those attributes. What depends on other entries takes no bytes yet, and is noted as a patch.

use super::lists::Lists;
use super::{Index, Program, flag};
use crate::Expression;
use gimli::constants::*;
use irmill_ir::{ApInt, Const, Context, Field, Md, Node, NodeId, NodeKind, Symbol};
use irmill_object::{DebugSectionId, DebugTarget, push_sleb, push_uleb};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// With its zero, a string this short is no longer than an offset.
const LONGEST_INLINE_STRING: usize = 3;

/// Names an entry that others may refer to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// For a function that has been inlined and for what is in it, the abstract entry.
    Node(NodeId),
    /// The entry with a function's code.
    Code(NodeId),
    /// The declaration of a function in a type that does not list it.
    Declaration(NodeId),
    /// A namespace or module, of which each unit has its own entry.
    InUnit(u32, NodeId),
}

#[derive(Clone, Copy)]
pub struct Request {
    pub key: Key,
    /// The unit that gets the entry, unless its scope is in another.
    pub unit: u32,
}

#[derive(Clone, Copy)]
pub enum Parent {
    Unit,
    /// The entry is written as a part of this one.
    Entry(u32),
    Scope(Key),
}

#[derive(Clone, Copy)]
pub enum Patch {
    Reference(Key),
    Entry(u32),
    String(Symbol),
    File(NodeId),
    /// What a file or an indexed string becomes.
    Number(u32),
    /// A field of the size that its target has.
    Linked(DebugTarget, u32),
    /// The offset of the unit's part of a section.
    OfUnit(DebugSectionId),
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub shape: u32,
    pub parent: Parent,
    pub unit: u32,
    /// Orders the entries that share a scope, so that parameters keep their places.
    pub rank: u16,
    bytes_end: usize,
    patches_end: usize,
}

/// A tag, and then each attribute above its form.
pub type Shape = Box<[u32]>;

#[derive(Default)]
pub struct Entries {
    pub entries: Vec<Entry>,
    pub bytes: Vec<u8>,
    /// Each after its offset in its entry's bytes.
    pub patches: Vec<(u32, Patch)>,
    pub shapes: Vec<Shape>,
    shape_numbers: FxHashMap<Shape, u32>,
    pub lists: Lists,
    pub defined: Vec<(Key, u32)>,
    pub requests: Vec<Request>,
}

impl Entries {
    fn shape_number(&mut self, shape: &[u32]) -> u32 {
        if let Some(&number) = self.shape_numbers.get(shape) {
            return number;
        }
        let number = self.shapes.len() as u32;
        self.shapes.push(shape.into());
        self.shape_numbers.insert(shape.into(), number);
        number
    }

    /// Where an entry's bytes and its patches are.
    #[inline]
    pub fn spans(&self, number: usize) -> (Range<usize>, Range<usize>) {
        let entry = &self.entries[number];
        let previous = number
            .checked_sub(1)
            .map(|previous| &self.entries[previous]);
        let (bytes, patches) =
            previous.map_or((0, 0), |entry| (entry.bytes_end, entry.patches_end));
        (bytes..entry.bytes_end, patches..entry.patches_end)
    }

    pub fn append(&mut self, other: Entries) {
        let shapes: Vec<u32> = other
            .shapes
            .iter()
            .map(|shape| self.shape_number(shape))
            .collect();
        let first = self.entries.len() as u32;
        self.entries.extend(other.entries.iter().map(|entry| Entry {
            shape: shapes[entry.shape as usize],
            parent: match entry.parent {
                Parent::Entry(number) => Parent::Entry(first + number),
                parent => parent,
            },
            bytes_end: self.bytes.len() + entry.bytes_end,
            patches_end: self.patches.len() + entry.patches_end,
            ..*entry
        }));
        self.bytes.extend(other.bytes);
        self.patches
            .extend(other.patches.into_iter().map(|(at, patch)| match patch {
                Patch::Entry(number) => (at, Patch::Entry(first + number)),
                Patch::Linked(target @ DebugTarget::Section(section), offset) => (
                    at,
                    Patch::Linked(target, offset.wrapping_add(self.lists.len(section))),
                ),
                _ => (at, patch),
            }));
        self.lists.append(other.lists);
    }
}

/// Writes one chunk. Attributes go to the entry that was begun last.
pub struct Writer<'a> {
    pub(super) program: &'a Program<'a>,
    pub cx: &'a Context,
    index: &'a Index,
    pub out: Entries,
    pub unit: u32,
    shape: Vec<u32>,
    /// Where the bytes of the last entry start.
    start: usize,
    /// The lists of children that the current node has written, since metadata may have cycles.
    pub expanded: FxHashSet<NodeId>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(program: &'a Program<'a>, index: &'a Index) -> Self {
        Self {
            program,
            cx: &program.module.cx,
            index,
            out: Entries::default(),
            unit: 0,
            shape: Vec::new(),
            start: 0,
            expanded: FxHashSet::default(),
        }
    }

    pub fn finish(mut self) -> Entries {
        self.seal();
        self.out
    }

    fn seal(&mut self) {
        if let Some(last) = self.out.entries.len().checked_sub(1) {
            self.out.entries[last].shape = self.out.shape_number(&self.shape);
            self.out.entries[last].bytes_end = self.out.bytes.len();
            self.out.entries[last].patches_end = self.out.patches.len();
        }
    }

    /// Returns the entry as a parent of others.
    pub fn begin(&mut self, tag: DwTag, parent: Parent) -> Parent {
        self.seal();
        self.shape.clear();
        self.shape.push(tag.0.into());
        self.start = self.out.bytes.len();
        if let Parent::Scope(key) = parent {
            self.request(key);
        }
        self.out.entries.push(Entry {
            shape: 0,
            parent,
            unit: self.unit,
            rank: u16::MAX,
            bytes_end: 0,
            patches_end: 0,
        });
        Parent::Entry(self.out.entries.len() as u32 - 1)
    }

    pub fn define(&mut self, key: Key, entry: Parent) {
        if let Parent::Entry(number) = entry {
            self.out.defined.push((key, number));
        }
    }

    pub fn request(&mut self, key: Key) {
        if self.index.state(key) == Index::UNSEEN {
            self.out.requests.push(Request {
                key,
                unit: self.unit,
            });
        }
    }

    pub fn key_of(&self, node: NodeId) -> Key {
        match self.cx.node(node).kind {
            NodeKind::Namespace | NodeKind::Module => Key::InUnit(self.unit, node),
            _ => Key::Node(node),
        }
    }

    /// The nodes in a field that holds a tuple.
    pub fn nodes_in(&self, node: &Node, field: Field) -> impl Iterator<Item = NodeId> + use<'a> {
        super::units::nodes_in(self.cx, node, field)
    }

    #[inline]
    pub fn attribute(&mut self, attribute: DwAt, form: DwForm) {
        self.shape
            .push(u32::from(attribute.0) << 16 | u32::from(form.0));
    }

    #[inline]
    pub fn patch(&mut self, attribute: DwAt, form: DwForm, patch: Patch) {
        self.attribute(attribute, form);
        self.out
            .patches
            .push(((self.out.bytes.len() - self.start) as u32, patch));
    }

    pub fn flag(&mut self, attribute: DwAt, is_set: bool) {
        if is_set {
            self.attribute(attribute, DW_FORM_flag_present);
        }
    }

    /// Sets each attribute whose bit is in a mask.
    pub fn flags(&mut self, mask: u64, table: &[(u64, DwAt)]) {
        for &(bit, attribute) in table {
            self.flag(attribute, mask & bit != 0);
        }
    }

    pub fn unsigned(&mut self, attribute: DwAt, number: u64) {
        self.attribute(attribute, DW_FORM_udata);
        push_uleb(&mut self.out.bytes, number);
    }

    pub fn nonzero(&mut self, attribute: DwAt, number: u64) {
        if number != 0 {
            self.unsigned(attribute, number);
        }
    }

    pub fn signed(&mut self, attribute: DwAt, number: i64) {
        self.attribute(attribute, DW_FORM_sdata);
        push_sleb(&mut self.out.bytes, number);
    }

    pub fn block(&mut self, attribute: DwAt, bytes: &[u8]) {
        self.attribute(attribute, DW_FORM_block);
        push_uleb(&mut self.out.bytes, bytes.len() as u64);
        self.out.bytes.extend_from_slice(bytes);
    }

    pub fn integer(&mut self, attribute: DwAt, number: &ApInt, is_signed: bool) {
        match (is_signed, number.to_i64(), number.to_u64()) {
            (true, Some(number), _) => self.signed(attribute, number),
            (false, _, Some(number)) => self.unsigned(attribute, number),
            _ => self.bits(
                attribute,
                &number.resize(number.bits().next_power_of_two(), is_signed),
            ),
        }
    }

    fn bits(&mut self, attribute: DwAt, number: &ApInt) {
        let mut bytes = vec![0; number.bits().div_ceil(8) as usize];
        number.write_le_bytes(&mut bytes);
        self.block(attribute, &bytes);
    }

    /// Does nothing unless the operand is a number or a null pointer.
    pub fn constant(&mut self, attribute: DwAt, operand: Md, is_signed: bool) {
        let value = match operand {
            Md::Int(number) => {
                return self.integer(attribute, &ApInt::new(64, number.into()), is_signed);
            }
            Md::Value(value) => value,
            _ => return,
        };
        if let Some(number) = self.cx.as_int(value) {
            self.integer(attribute, &number, is_signed && number.bits() > 1);
        } else if let Some(Const::Float(bits)) = self.cx.const_kind(value) {
            self.bits(attribute, bits);
        } else if self.cx.is_zero(value) {
            self.unsigned(attribute, 0);
        }
    }

    /// An empty string is left out.
    pub fn string(&mut self, attribute: DwAt, operand: Md) {
        let Some(symbol) = operand.as_string() else {
            return;
        };
        match self.cx.bytes(symbol) {
            [] => {}
            _ if self.program.version >= 5 => {
                self.patch(attribute, DW_FORM_strx, Patch::String(symbol))
            }
            text if text.len() <= LONGEST_INLINE_STRING => {
                self.attribute(attribute, DW_FORM_string);
                push_string(&mut self.out.bytes, text);
            }
            _ => self.patch(attribute, DW_FORM_strp, Patch::String(symbol)),
        }
    }

    pub fn name(&mut self, node: &Node) {
        self.string(DW_AT_name, node.get(Field::Name));
    }

    pub fn refer(&mut self, attribute: DwAt, key: Key) {
        self.request(key);
        self.patch(attribute, DW_FORM_ref4, Patch::Reference(key));
    }

    /// Refers to the node in a field, if there is one.
    pub fn reference(&mut self, attribute: DwAt, node: &Node, field: Field) {
        if let Some(target) = node.node(field) {
            self.refer(attribute, self.key_of(target));
        }
    }

    pub fn file(&mut self, attribute: DwAt, file: Option<NodeId>) {
        if let Some(file) = file {
            self.patch(attribute, DW_FORM_udata, Patch::File(file));
        }
    }

    /// Where a node is declared.
    pub fn source(&mut self, node: &Node) {
        if let line @ 1.. = node.int(Field::Line) {
            self.file(DW_AT_decl_file, node.node(Field::File));
            self.unsigned(DW_AT_decl_line, line);
        }
    }

    pub fn alignment(&mut self, node: &Node) {
        self.nonzero(DW_AT_alignment, node.int(Field::Align) / 8);
    }

    pub fn access(&mut self, node: &Node) {
        let access = match node.int(Field::Flags) & flag::ACCESS {
            1 => DW_ACCESS_private,
            2 => DW_ACCESS_protected,
            3 => DW_ACCESS_public,
            _ => return,
        };
        self.unsigned(DW_AT_accessibility, access.0.into());
    }

    pub fn expression(&mut self, attribute: DwAt, expression: &Expression) {
        self.attribute(attribute, DW_FORM_exprloc);
        push_uleb(&mut self.out.bytes, expression.bytes.len() as u64);
        let mut written = 0;
        for &(offset, target) in &expression.targets {
            self.out
                .bytes
                .extend_from_slice(&expression.bytes[written..offset as usize]);
            let at = (self.out.bytes.len() - self.start) as u32;
            self.out.patches.push((at, Patch::Linked(target, 0)));
            written = offset as usize + target.width();
        }
        self.out
            .bytes
            .extend_from_slice(&expression.bytes[written..]);
    }

    pub fn section_offset(&mut self, attribute: DwAt, section: DebugSectionId, offset: u32) {
        self.patch(
            attribute,
            DW_FORM_sec_offset,
            Patch::Linked(DebugTarget::Section(section), offset),
        );
    }
}

/// A string ends at its first zero, so any others are left out.
pub fn push_string(out: &mut Vec<u8>, text: &[u8]) {
    if text.contains(&0) {
        out.extend(text.iter().filter(|&&byte| byte != 0));
    } else {
        out.extend_from_slice(text);
    }
    out.push(0);
}
