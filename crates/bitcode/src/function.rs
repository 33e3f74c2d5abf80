//! A function's block: its constants, metadata, names and attachments, and the numbering of its
//! values.
//!
//! A value that is used before its definition comes with its type, and gets an empty instruction
//! that the definition then fills, so no operand is ever patched.

use crate::bodies::UnreadBody;
use crate::codes::{blocks, local};
use crate::constants::{self, Findings, Values};
use crate::metadata::{self, Metadata, MetadataReader, NodeSupply};
use crate::module::Tables;
use crate::stream::{Entry, Fields, Record, Result, Stream, Unopened, damaged, entry, unknown};
use irmill_ir::*;
use rustc_hash::FxHashMap;

/// The record that names a basic block, and not a value.
const BLOCK_NAME: u64 = 2;

/// Buffers that one thread reuses from body to body of one module.
#[derive(Default)]
pub struct BodyScratch {
    supply: NodeSupply,
    values: Vec<Value>,
    metadata: Vec<Metadata>,
    /// In the order of their records.
    insts: Vec<InstId>,
    forward: FxHashMap<u32, InstId>,
    locations: FxHashMap<(u64, u64, u64), NodeId>,
    name: Vec<u8>,
}

/// What a function's block says besides its body.
pub struct Told {
    pub attachments: Vec<Attachment>,
    pub findings: Findings,
}

pub struct BodyReader<'r> {
    pub module: &'r Module,
    pub cx: &'r Context,
    pub tables: &'r Tables,
    pub body: &'r mut Body,
    values: &'r mut Vec<Value>,
    metadata: &'r mut Vec<Metadata>,
    insts: &'r mut Vec<InstId>,
    forward: &'r mut FxHashMap<u32, InstId>,
    locations: &'r mut FxHashMap<(u64, u64, u64), NodeId>,
    name: &'r mut Vec<u8>,
    names: LocalNames,
    supply: &'r mut NodeSupply,
    arg_lists: Vec<Vec<u64>>,
    /// The bundles of the next call: each tag with its number of operands, and all operands.
    pub bundles: (Vec<(Symbol, u32)>, Vec<Value>),
    /// The debug records before the last instruction, which follow it in the file.
    records: Vec<DebugRecord>,
    current_block: usize,
    last_location: Option<NodeId>,
    attachments: Vec<Attachment>,
    findings: Findings,
}

pub fn read(
    module: &Module,
    tables: &Tables,
    unread: &UnreadBody,
    names: LocalNames,
    scratch: &mut BodyScratch,
    body: &mut Body,
) -> Result<Told> {
    let id = unread.function;
    let BodyScratch {
        supply,
        values,
        metadata,
        insts,
        forward,
        locations,
        name,
    } = scratch;
    body.clear();
    body.params
        .extend_from_slice(&module.cx.signature(module[id].ty).params);
    values.clear();
    values.extend((0..body.params.len() as u32).map(Value::param));
    metadata.clear();
    insts.clear();
    // Clearing costs the capacity, which one huge function must not charge to all that follow.
    forward.clear();
    forward.shrink_to(64);
    locations.clear();
    locations.shrink_to(unread.size() / 8);
    let mut reader = BodyReader {
        module,
        cx: &module.cx,
        tables,
        body,
        values,
        metadata,
        insts,
        forward,
        locations,
        name,
        names,
        supply,
        arg_lists: Default::default(),
        bundles: Default::default(),
        records: Default::default(),
        current_block: 0,
        last_location: Default::default(),
        attachments: Default::default(),
        findings: Default::default(),
    };
    match reader.read(unread.block.open_with(&tables.info)) {
        Ok(()) => Ok(Told {
            attachments: reader.attachments,
            findings: reader.findings,
        }),
        Err(error) => Err(Diagnostic::new(
            Source::UNKNOWN,
            format!("{error}, in {}", module.describe(id)),
        )),
    }
}

impl BodyReader<'_> {
    fn read(&mut self, mut block: Stream) -> Result<()> {
        let mut record = Record::default();
        loop {
            match block.next(&mut record)? {
                Entry::Record(local::BLOCK_COUNT) => {
                    let count = record.fields().next()?;
                    if count > block.bits.left() / 2 || self.body.block_capacity() > 0 {
                        return Err(damaged("the number of blocks is wrong"));
                    }
                    for _ in 0..count {
                        self.body.append_block();
                    }
                }
                Entry::Record(local::SAME_LOCATION) => self.locate()?,
                Entry::Record(local::LOCATION) => self.location(record.fields())?,
                Entry::Record(local::BUNDLE) => self.bundle(record.fields())?,
                // The functions that take this one's block addresses, which matters only to lazy
                // readers.
                Entry::Record(local::BLOCK_ADDRESS_USERS) => {}
                Entry::Record(code @ local::FIRST_DEBUG_RECORD..=local::LAST_DEBUG_RECORD) => {
                    self.debug_record(code, record.fields())?
                }
                Entry::Record(code) => {
                    let inst = self.instruction(code, &mut record.fields())?;
                    self.place(inst)?;
                }
                Entry::Block(inner) => self.block(inner)?,
                Entry::End => break,
            }
        }
        self.flush_records();
        let is_whole = self.forward.is_empty()
            && self.current_block == self.body.block_capacity()
            && self.current_block > 0;
        if !is_whole {
            return Err(damaged("a value or a block is never defined"));
        }
        Ok(())
    }

    fn block(&mut self, unopened: Unopened) -> Result<()> {
        let mut block = unopened.open_with(&self.tables.info);
        match unopened.id {
            blocks::CONSTANTS => {
                let values = Values {
                    outer: &self.tables.values,
                    own: self.values,
                };
                constants::read(self.module, self.tables, block, values, &mut self.findings)?;
            }
            blocks::METADATA => {
                let mut own = std::mem::take(self.metadata);
                let mut supply = std::mem::take(self.supply);
                let mut reader =
                    MetadataReader::new(&self.module.cx, self.tables, &mut own, &mut supply);
                self.arg_lists = reader
                    .read(block, &|number| self.known(number as u32))?
                    .lists;
                (*self.metadata, *self.supply) = (own, supply);
            }
            blocks::NAMES if self.names == LocalNames::Keep => {
                let mut record = Record::default();
                while let Some(code) = block.next_record(&mut record)? {
                    let mut fields = record.fields();
                    let number = fields.next()?;
                    let named = if code == BLOCK_NAME {
                        Some(self.target(number)?.into())
                    } else {
                        self.known(number as u32)
                    };
                    self.name.clear();
                    self.name.extend(
                        fields
                            .0
                            .iter()
                            .map(|&byte| byte as u8)
                            .filter(|&byte| byte != 0),
                    );
                    self.body
                        .set_name(named.ok_or_else(|| unknown("a value"))?, &*self.name);
                }
            }
            blocks::ATTACHMENTS => {
                let mut record = Record::default();
                while block.next_record(&mut record)?.is_some() {
                    let (inst, pairs) = record.operands.split_at(record.operands.len() % 2);
                    let inst = inst
                        .first()
                        .map(|&index| entry(self.insts, index, "an instruction"))
                        .transpose()?;
                    for &[kind, node] in pairs.as_chunks().0 {
                        let kind = self.tables.kind(kind)?;
                        let node = self.node(node)?;
                        match inst {
                            Some(inst) => self.body.attach(inst, kind, node),
                            None => self.attachments.push(Attachment { kind, node }),
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn place(&mut self, inst: Inst) -> Result<()> {
        self.flush_records();
        let block = self.target(self.current_block as u64)?;
        let has_result = inst.ty != Type::VOID;
        let forward = if has_result && !self.forward.is_empty() {
            self.forward.remove(&self.next_number())
        } else {
            None
        };
        let id = match forward {
            Some(id) if self.body[id].ty != inst.ty => {
                return Err(damaged("a value is used with another type"));
            }
            Some(id) => {
                self.body[id] = inst;
                self.body.link(id, Position::End(block));
                id
            }
            None => self.body.append(block, inst, Source::UNKNOWN),
        };
        if has_result {
            self.values.push(id.into());
        }
        self.insts.push(id);
        self.current_block += usize::from(inst.op.is_terminator());
        Ok(())
    }

    #[inline]
    pub fn next_number(&self) -> u32 {
        (self.tables.values.len() + self.values.len()) as u32
    }

    #[inline]
    fn known(&self, number: u32) -> Option<Value> {
        match (number as usize).checked_sub(self.tables.values.len()) {
            Some(index) => self.values.get(index).copied(),
            None => Some(self.tables.values[number as usize]),
        }
    }

    /// The value with a number, which has the type `ty` if it is still to come.
    #[inline]
    pub fn numbered(&mut self, number: u32, ty: Type) -> Result<Value> {
        if let Some(value) = self.known(number) {
            return Ok(value);
        }
        if !ty.is_first_class() {
            return Err(unknown("a value"));
        }
        let create = || {
            self.body
                .create_inst(Inst::new(Op::Unreachable, ty), Source::UNKNOWN)
        };
        Ok((*self.forward.entry(number).or_insert_with(create)).into())
    }

    /// Operands count back from the instruction.
    #[inline]
    fn relative(&self, fields: &mut Fields) -> Result<u32> {
        Ok(self.next_number().wrapping_sub(fields.next()? as u32))
    }

    #[inline]
    pub fn value(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.numbered(self.relative(fields)?, ty)
    }

    /// A value, followed by its type only if it is still to come.
    #[inline]
    pub fn typed(&mut self, fields: &mut Fields) -> Result<Value> {
        let number = self.relative(fields)?;
        self.known(number).map_or_else(
            || self.numbered(number, self.tables.ty(fields.next()?)?),
            Ok,
        )
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body.type_of(self.module, value)
    }

    #[inline]
    pub fn target(&self, index: u64) -> Result<Block> {
        (index < self.body.block_capacity() as u64)
            .then(|| Block::from_index(index as usize))
            .ok_or_else(|| unknown("a block"))
    }

    fn node(&self, index: u64) -> Result<NodeId> {
        match metadata::lookup(self.tables, self.metadata, index) {
            Some(Metadata::Node(node)) => Ok(node),
            _ => Err(unknown("a metadata node")),
        }
    }

    fn meta_value(&mut self, index: u64) -> Result<Value> {
        match metadata::lookup(self.tables, self.metadata, index) {
            Some(Metadata::Value(value)) => Ok(value),
            Some(Metadata::Later(ty, number)) => self.numbered(number, ty),
            _ => Err(unknown("a value")),
        }
    }

    fn meta_arg(&mut self, index: u64) -> Result<MetaArg> {
        let found = metadata::lookup(self.tables, self.metadata, index);
        Ok(match found.ok_or_else(|| unknown("metadata"))? {
            Metadata::Node(node) => MetaArg::Node(node),
            Metadata::String(text) => MetaArg::String(text),
            Metadata::Value(_) | Metadata::Later(..) => MetaArg::Value(self.meta_value(index)?),
            Metadata::ArgList(list) => {
                let indices = self
                    .arg_lists
                    .get(list as usize)
                    .cloned()
                    .ok_or_else(|| unknown("a value"))?;
                let values = indices
                    .into_iter()
                    .map(|index| self.meta_value(index))
                    .collect::<Result<Vec<_>>>()?;
                MetaArg::ArgList(self.body.list(&values))
            }
        })
    }

    /// Metadata as a call's argument, which counts back like a value.
    pub fn metadata_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let arg = self.meta_arg(self.relative(fields)?.into())?;
        Ok(self.body.add_meta_arg(arg))
    }

    fn bundle(&mut self, mut fields: Fields) -> Result<()> {
        const METADATA_MARK: u64 = 1 << 31;
        let tag = entry(&self.tables.bundle_tags, fields.next()?, "a bundle's tag")?;
        let before = self.bundles.1.len();
        while let Some(&first) = fields.0.first() {
            let operand = match first {
                METADATA_MARK => fields
                    .next()
                    .and_then(|_| self.metadata_value(&mut fields))?,
                _ => self.typed(&mut fields)?,
            };
            self.bundles.1.push(operand);
        }
        self.bundles
            .0
            .push((tag, (self.bundles.1.len() - before) as u32));
        Ok(())
    }

    fn location(&mut self, mut fields: Fields) -> Result<()> {
        let numbers = [(); 7].map(|()| fields.optional());
        let [line, column, scope, inlined_at, implicit, group, rank] = numbers;
        // LLVM's fields are no wider than their places here.
        let key = (
            line << 32 | column,
            scope << 32 | inlined_at,
            group << 4 | rank << 1 | implicit,
        );
        let location = match self.locations.get(&key) {
            Some(&known) => known,
            None => {
                let location = self.new_location(numbers)?;
                self.locations.insert(key, location);
                location
            }
        };
        self.last_location = Some(location);
        self.locate()
    }

    fn new_location(&mut self, numbers: [u64; 7]) -> Result<NodeId> {
        let [line, column, scope, inlined_at, implicit, group, rank] = numbers;
        let number = |number: u64| (number != 0).then_some(Md::Int(number));
        let scope = Md::Node(self.node(scope.wrapping_sub(1))?);
        let inlined_at = match inlined_at.checked_sub(1) {
            Some(index) => Some(Md::Node(self.node(index)?)),
            None => None,
        };
        // In the order of the kind's fields.
        let fields = [
            Some(Md::Int(line)),
            number(column),
            Some(scope),
            inlined_at,
            number(implicit),
            number(group),
            number(rank),
        ];
        let mut present = 0u32;
        let mut operands = [Md::Null; 7];
        let mut count = 0;
        for (index, field) in fields.into_iter().enumerate() {
            if let Some(field) = field {
                present |= 1 << index;
                operands[count] = field;
                count += 1;
            }
        }
        let node = Node {
            kind: NodeKind::Location,
            present,
            ..Node::tuple(&operands[..count])
        };
        let id = self.supply.take(self.cx);
        self.cx.define_node(id, node);
        Ok(id)
    }

    fn locate(&mut self) -> Result<()> {
        let &inst = self.insts.last().ok_or_else(|| unknown("an instruction"))?;
        self.body.set_location(inst, self.last_location);
        Ok(())
    }

    fn debug_record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        use RecordKind::*;

        let kind = [Value, Declare, Assign, Value, Label, DeclareValue]
            [(code - local::FIRST_DEBUG_RECORD) as usize];
        let location = self.node(fields.next()?)?;
        let subject = self.node(fields.next()?)?;
        let mut record = DebugRecord {
            kind,
            subject,
            value: None,
            assign: None,
            location,
        };
        if kind != Label {
            let expression = self.node(fields.next()?)?;
            let value = match code {
                local::PLAIN_DEBUG_VALUE => MetaArg::Value(self.typed(&mut fields)?),
                _ => self.meta_arg(fields.next()?)?,
            };
            record.value = Some((value, expression));
        }
        if kind == Assign {
            let id = self.node(fields.next()?)?;
            let expression = self.node(fields.next()?)?;
            let address = self.meta_arg(fields.next()?)?;
            record.assign = Some(irmill_ir::Assignment {
                id,
                address,
                expression,
            });
        }
        self.records.push(record);
        Ok(())
    }

    #[inline]
    fn flush_records(&mut self) {
        if let Some(&inst) = self.insts.last()
            && !self.records.is_empty()
        {
            self.body.set_records(inst, &self.records);
            self.records.clear();
        }
    }
}
