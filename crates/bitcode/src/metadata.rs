//! A block of metadata. Strings and values come before the nodes that use them, so whatever is
//! named before it is defined must be a node, and gets its handle then.

use crate::codes::meta;
use crate::module::Tables;
use crate::stream::{Fields, Record, Result, Stream, damaged, unknown};
use irmill_dialect::{Change, Folder};
use irmill_ir::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub enum Metadata {
    Node(NodeId),
    String(Symbol),
    Value(Value),
    /// The type and number of an instruction that is still to come. It is looked up where it is used, so that
    /// debug info does not change the order in which instructions are made.
    Later(Type, u32),
    /// The index of a list in [`Outside::lists`].
    ArgList(u32),
}

/// What a block says besides its numbered entries.
#[derive(Default)]
pub struct Outside {
    pub named: Vec<NamedMetadata>,
    /// Each with the value number of its global.
    pub attachments: Vec<(u64, Attachment)>,
    /// The entries in each `DIArgList`.
    pub lists: Vec<Vec<u64>>,
}

pub struct MetadataReader<'r> {
    pub cx: &'r std::sync::Arc<Context>,
    tables: &'r Tables,
    /// The entries after those of `tables`.
    own: &'r mut Vec<Metadata>,
    forward: FxHashMap<u64, NodeId>,
}

#[inline]
pub fn lookup(tables: &Tables, own: &[Metadata], index: u64) -> Option<Metadata> {
    let outer = &tables.metadata;
    outer
        .get(index as usize)
        .or_else(|| own.get(index as usize - outer.len()))
        .copied()
}

impl<'r> MetadataReader<'r> {
    pub fn new(
        cx: &'r std::sync::Arc<Context>,
        tables: &'r Tables,
        own: &'r mut Vec<Metadata>,
    ) -> Self {
        Self {
            cx,
            tables,
            own,
            forward: FxHashMap::default(),
        }
    }

    /// `value` finds a value by its type and number.
    pub fn read(
        &mut self,
        mut block: Stream,
        value: &dyn Fn(u64) -> Option<Value>,
    ) -> Result<Outside> {
        let mut outside = Outside::default();
        let mut record = Record::default();
        let mut name = None;
        while let Some(code) = block.next_record(&mut record)? {
            let mut fields = record.fields();
            match code {
                meta::VALUE => {
                    let (ty, number) = (self.tables.ty(fields.next()?)?, fields.next()?);
                    let Some(mut value) = value(number) else {
                        self.own.push(Metadata::Later(ty, number as u32));
                        continue;
                    };
                    if self
                        .tables
                        .notes
                        .old_forms()
                        .has(Change::ConstantExpressions)
                    {
                        value = Folder::new(self.cx).fold_or_poison(value);
                    }
                    self.own.push(Metadata::Value(value));
                }
                meta::NAME => name = Some(self.cx.symbol(record.bytes(0))),
                meta::NAMED_NODE => {
                    let nodes = fields
                        .0
                        .iter()
                        .map(|&index| self.node(index))
                        .collect::<Result<_>>()?;
                    let name = name.take().filter(|&name| !self.cx.bytes(name).is_empty());
                    outside.named.push(NamedMetadata {
                        name: name.ok_or_else(|| damaged("a list of nodes has no name"))?,
                        nodes,
                    });
                }
                meta::STRINGS => self.strings(fields, record.blob)?,
                meta::GLOBAL_ATTACHMENTS => {
                    let global = fields.next()?;
                    while fields.has_more() {
                        let attachment = Attachment {
                            kind: self.tables.kind(fields.next()?)?,
                            node: self.node(fields.next()?)?,
                        };
                        outside.attachments.push((global, attachment));
                    }
                }
                // An index for reading lazily.
                meta::INDEX_OFFSET | meta::INDEX => {}
                meta::ARG_LIST => {
                    self.own.push(Metadata::ArgList(outside.lists.len() as u32));
                    outside.lists.push(fields.0.to_vec());
                }
                _ => {
                    let node = self.debug_node(code, fields)?;
                    let index = (self.tables.metadata.len() + self.own.len()) as u64;
                    let id = match if self.forward.is_empty() {
                        None
                    } else {
                        self.forward.remove(&index)
                    } {
                        Some(id) => (id, self.cx.define_node(id, node)).0,
                        None => self.cx.add_node(node),
                    };
                    self.own.push(Metadata::Node(id));
                }
            }
        }
        if self.forward.is_empty() {
            Ok(outside)
        } else {
            Err(unknown("a metadata node"))
        }
    }

    /// The blob holds the lengths as a bitstream, and then the bytes.
    fn strings(&mut self, mut fields: Fields, blob: &[u8]) -> Result<()> {
        let malformed = || damaged("the strings of metadata are malformed");
        let count = fields.next()?;
        let offset = fields.next()?;
        let (lengths, mut bytes) = blob
            .split_at_checked(offset as usize)
            .ok_or_else(malformed)?;
        let mut lengths = Some(Stream::new(lengths))
            .filter(|lengths| count <= lengths.bits_left())
            .ok_or_else(malformed)?;
        let strings: Option<Vec<&[u8]>> = (0..count)
            .map(|_| bytes.split_off(..lengths.variable(6) as usize))
            .collect();
        let strings = strings.ok_or_else(malformed)?;
        let cx = self.cx;
        if strings.len() < 4096 {
            self.own.extend(
                strings
                    .into_iter()
                    .map(|text| Metadata::String(cx.symbol(text))),
            );
        } else {
            self.own.par_extend(
                strings
                    .into_par_iter()
                    .map(|text| Metadata::String(cx.symbol(text))),
            );
        }
        Ok(())
    }

    #[inline]
    pub fn operand(&mut self, index: u64) -> Result<Md> {
        Ok(match lookup(self.tables, self.own, index) {
            Some(Metadata::Node(node)) => Md::Node(node),
            Some(Metadata::String(text)) => Md::String(text),
            Some(Metadata::Value(value)) if value.is_constant() => Md::Value(value),
            Some(_) => return Err(damaged("a metadata node holds a function's local value")),
            None => Md::Node(
                *self
                    .forward
                    .entry(index)
                    .or_insert_with(|| self.cx.reserve_nodes(1)),
            ),
        })
    }

    /// One more than the index, or zero for null.
    #[inline]
    pub fn optional(&mut self, number: u64) -> Result<Md> {
        number
            .checked_sub(1)
            .map_or(Ok(Md::Null), |index| self.operand(index))
    }

    fn node(&mut self, index: u64) -> Result<NodeId> {
        self.operand(index)?
            .as_node()
            .ok_or_else(|| unknown("a metadata node"))
    }
}
