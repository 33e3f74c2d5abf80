//! A block of metadata. Strings and values come before the nodes that use them, so whatever is
//! named before it is defined must be a node, and gets its handle then.
//!
//! A module's block may have an index of where each record starts. All its nodes then get their
//! handles at once, and are read in parallel. The index is only a hint: unless it is found true,
//! the block is read in order.

use crate::bits::Bits;
use crate::codes::meta;
use crate::module::Tables;
use crate::stream::{Fields, Record, Result, Stream, damaged, unknown};
use irmill_dialect::{Change, Folder};
use irmill_ir::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// How many nodes one task reads.
const BATCH: usize = 1024;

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

/// Handles for new nodes. They are reserved many at a time, so that threads do not write to the
/// same cache lines.
#[derive(Default)]
pub struct NodeSupply(std::ops::Range<usize>);

impl NodeSupply {
    #[inline]
    pub fn take(&mut self, cx: &Context) -> NodeId {
        const COUNT: usize = 64;
        if self.0.is_empty() {
            let first = cx.reserve_nodes(COUNT).index();
            self.0 = first..first + COUNT;
        }
        self.0.start += 1;
        NodeId::from_index(self.0.start - 1)
    }
}

pub struct MetadataReader<'r> {
    cx: &'r std::sync::Arc<Context>,
    tables: &'r Tables,
    /// The entries after those of `tables`.
    own: &'r mut Vec<Metadata>,
    supply: &'r mut NodeSupply,
    forward: FxHashMap<u64, NodeId>,
}

/// What the operands of one node mean.
pub struct NodeReader<'r> {
    pub cx: &'r Context,
    tables: &'r Tables,
    own: &'r [Metadata],
    forward: &'r mut FxHashMap<u64, NodeId>,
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
        supply: &'r mut NodeSupply,
    ) -> Self {
        Self {
            cx,
            tables,
            own,
            supply,
            forward: FxHashMap::default(),
        }
    }

    fn nodes(&mut self) -> NodeReader<'_> {
        NodeReader {
            cx: self.cx,
            tables: self.tables,
            own: self.own,
            forward: &mut self.forward,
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
                meta::VALUE => self.value(fields, value)?,
                meta::NAME => name = Some(self.cx.symbol(record.bytes(0))),
                meta::NAMED_NODE => {
                    let nodes = fields
                        .0
                        .iter()
                        .map(|&index| self.nodes().node(index))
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
                            node: self.nodes().node(fields.next()?)?,
                        };
                        outside.attachments.push((global, attachment));
                    }
                }
                meta::INDEX_OFFSET => {
                    let before = self.own.len();
                    match self.read_indexed(&block, fields, value) {
                        Some(end) => block.bits.position = end,
                        None => self.own.truncate(before),
                    }
                }
                meta::INDEX => {}
                meta::ARG_LIST => {
                    self.own.push(Metadata::ArgList(outside.lists.len() as u32));
                    outside.lists.push(fields.0.to_vec());
                }
                _ => {
                    let node = self.nodes().debug_node(code, fields)?;
                    let index = (self.tables.metadata.len() + self.own.len()) as u64;
                    let promised = if self.forward.is_empty() {
                        None
                    } else {
                        self.forward.remove(&index)
                    };
                    let id = promised.unwrap_or_else(|| self.supply.take(self.cx));
                    self.cx.define_node(id, node);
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

    fn value(&mut self, mut fields: Fields, value: &dyn Fn(u64) -> Option<Value>) -> Result<()> {
        let (ty, number) = (self.tables.ty(fields.next()?)?, fields.next()?);
        let is_old = self
            .tables
            .notes
            .old_forms()
            .has(Change::ConstantExpressions);
        self.own.push(match value(number) {
            None => Metadata::Later(ty, number as u32),
            Some(value) if is_old => Metadata::Value(Folder::new(self.cx).fold_or_poison(value)),
            Some(value) => Metadata::Value(value),
        });
        Ok(())
    }

    /// Reads the values and nodes between the offset of an index, which is `offset`, and the index
    /// itself. Returns the position after the index, or `None` if anything is amiss.
    fn read_indexed(
        &mut self,
        block: &Stream,
        mut offset: Fields,
        value: &dyn Fn(u64) -> Option<Value>,
    ) -> Option<usize> {
        let offset = offset.optional() | offset.optional() << 32;
        if offset > block.bits.left() || !self.forward.is_empty() {
            return None;
        }
        let end = block.bits.position + offset as usize;
        let mut record = Record::default();
        let mut index = block.clone();
        index.bits.position = end;
        if index.only_record(&mut record)? != meta::INDEX {
            return None;
        }
        // Each entry is the distance from the last.
        let mut starts = Vec::with_capacity(record.operands.len() + 1);
        let mut position = block.bits.position;
        for &distance in &record.operands {
            position = position
                .checked_add(distance as usize)
                .filter(|&position| position < end)?;
            starts.push(position);
        }
        starts.push(end);

        let mut values = block.clone();
        let mut after_values = block.bits.position;
        while values.only_record(&mut record)? == meta::VALUE {
            self.value(record.fields(), value).ok()?;
            after_values = values.bits.position;
        }
        let starts = &starts[starts.iter().position(|&start| start == after_values)?..];
        let count = starts.len() - 1;
        let first = self.cx.reserve_nodes(count).index();
        let handle = |index| NodeId::from_index(first + index);
        self.own
            .extend((0..count).map(|index| Metadata::Node(handle(index))));

        let (cx, tables, own) = (&**self.cx, self.tables, &**self.own);
        let read_batch = |batch: usize| {
            let mut stream = block.clone();
            let mut record = Record::default();
            let forward = &mut FxHashMap::default();
            let mut nodes = NodeReader {
                cx,
                tables,
                own,
                forward,
            };
            let indices = batch * BATCH..count.min((batch + 1) * BATCH);
            stream.bits.position = starts[indices.start];
            for index in indices.clone() {
                let code = stream.only_record(&mut record)?;
                cx.define_node(handle(index), nodes.debug_node(code, record.fields()).ok()?);
            }
            (stream.bits.position == starts[indices.end] && forward.is_empty()).then_some(())
        };
        (0..count.div_ceil(BATCH))
            .into_par_iter()
            .try_for_each(read_batch)?;
        Some(index.bits.position)
    }

    /// The blob holds the lengths as a bitstream, and then the bytes.
    fn strings(&mut self, mut fields: Fields, blob: &[u8]) -> Result<()> {
        let malformed = || damaged("the strings of metadata are malformed");
        let count = fields.next()?;
        let offset = fields.next()?;
        let (lengths, mut bytes) = blob
            .split_at_checked(offset as usize)
            .ok_or_else(malformed)?;
        let mut lengths = Some(Bits::new(lengths))
            .filter(|lengths| count <= lengths.left())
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
}

impl NodeReader<'_> {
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
