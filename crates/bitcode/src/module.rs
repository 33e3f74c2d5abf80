//! The module's block: its tables and globals in order. Each function's block is skipped, and left
//! to `bodies`.

use crate::attributes::{AttributeReader, Groups};
use crate::bodies::{Bodies, UnreadBody};
use crate::codes::{blocks, top};
use crate::constants::{self, Findings, Values};
use crate::metadata::{Metadata, MetadataReader, NodeSupply};
use crate::pointees::Pointees;
use crate::stream::{
    BlockInfo, Entry, Fields, Record, Result, Stream, Unopened, damaged, entry, unknown,
};
use irmill_dialect::{Notes, Version, upgrade_data_layout};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What the numbers in a function's records mean.
#[derive(Default)]
pub struct Tables {
    pub info: BlockInfo,
    types: Vec<Type>,
    pub pointees: Pointees,
    pub attrs: Vec<Attrs>,
    pub values: Vec<Value>,
    pub metadata: Vec<Metadata>,
    kinds: FxHashMap<u64, MdKind>,
    pub bundle_tags: Vec<Symbol>,
    pub scopes: Vec<SyncScope>,
    pub alloca_address_space: u32,
    pub notes: Arc<Notes>,
    pub findings: Findings,
}

impl Tables {
    #[inline]
    pub fn ty(&self, index: u64) -> Result<Type> {
        entry(&self.types, index, "a type")
    }

    pub fn kind(&self, number: u64) -> Result<MdKind> {
        self.kinds
            .get(&number)
            .copied()
            .ok_or_else(|| unknown("a kind of metadata"))
    }
}

/// One more than the logarithm, or zero for none.
#[inline]
pub fn alignment(encoded: u64) -> Result<Option<Align>> {
    match encoded.checked_sub(1) {
        Some(log2) if log2 > Align::MAX_LOG2.into() => Err(damaged("an alignment is too large")),
        log2 => Ok(log2.map(|log2| Align::from_log2(log2 as u32))),
    }
}

pub fn convention(number: u64) -> Convention {
    Convention(number as u16 & Convention::MAX)
}

/// An entry of a table that counts from 1, or none for zero.
fn optional<T: Copy>(table: &[T], number: u64, what: &str) -> Result<Option<T>> {
    number
        .checked_sub(1)
        .map(|index| entry(table, index, what))
        .transpose()
}

pub fn linkage(number: u64) -> Linkage {
    use Linkage::*;
    match number {
        2 => Appending,
        3 => Internal,
        7 => ExternWeak,
        8 => Common,
        9 => Private,
        12 => AvailableExternally,
        16 => Weak,
        17 => WeakOdr,
        18 => LinkOnce,
        19 => LinkOnceOdr,
        _ => External,
    }
}

struct ModuleReader<'a> {
    module: Module,
    tables: Tables,
    names: &'a [u8],
    producer: Version,
    /// These two come before the types that they name, and so wait for them.
    attribute_blocks: [Option<Unopened<'a>>; 2],
    sections: Vec<Symbol>,
    collectors: Vec<Symbol>,
    comdats: Vec<Comdat>,
    /// For each global, the value number of each constant that it holds, in the order of
    /// [`Global::constants`].
    held: Vec<[Option<u64>; 3]>,
    bodies: Vec<Unopened<'a>>,
}

pub fn read<'a>(
    cx: std::sync::Arc<Context>,
    mut block: Stream<'a>,
    names: &'a [u8],
    producer: Version,
) -> Result<(Module, Bodies<'a>)> {
    let mut reader = ModuleReader {
        module: Module::new(cx),
        tables: Tables::default(),
        names,
        producer,
        attribute_blocks: [None, None],
        sections: Vec::new(),
        collectors: Vec::new(),
        comdats: Vec::new(),
        held: Vec::new(),
        bodies: Vec::new(),
    };
    reader.tables.attrs.push(Attrs::NONE);
    let mut record = Record::default();
    loop {
        match block.next(&mut record)? {
            Entry::End => return reader.finish(),
            Entry::Block(inner) if inner.id == blocks::FUNCTION => reader.bodies.push(inner),
            Entry::Block(inner) => reader.block(inner)?,
            Entry::Record(code) => reader.record(code, &record)?,
        }
    }
}

impl<'a> ModuleReader<'a> {
    fn block(&mut self, unopened: Unopened<'a>) -> Result<()> {
        let cx = self.module.cx.clone();
        let id = unopened.id;
        let mut block = unopened.open_with(&self.tables.info);
        let mut record = Record::default();
        match id {
            blocks::INFO => self.tables.info = block.block_info()?,
            blocks::ATTRIBUTE_LISTS | blocks::ATTRIBUTE_GROUPS => {
                self.attribute_blocks[usize::from(id == blocks::ATTRIBUTE_LISTS)] = Some(unopened)
            }
            blocks::TYPES => {
                (self.tables.types, self.tables.pointees) = crate::types::read(&cx, block)?
            }
            blocks::CONSTANTS => {
                let mut own = std::mem::take(&mut self.tables.values);
                let mut findings = std::mem::take(&mut self.tables.findings);
                constants::read(
                    &self.module,
                    &self.tables,
                    block,
                    Values {
                        outer: &[],
                        own: &mut own,
                    },
                    &mut findings,
                )?;
                (self.tables.values, self.tables.findings) = (own, findings);
            }
            blocks::METADATA => {
                let mut own = std::mem::take(&mut self.tables.metadata);
                let values = &self.tables.values;
                let supply = &mut NodeSupply::default();
                let mut reader = MetadataReader::new(&cx, &self.tables, &mut own, supply);
                let outside = reader.read(block, &|number| values.get(number as usize).copied())?;
                self.module.named_metadata.extend(outside.named);
                for (value, attachment) in outside.attachments {
                    let global = entry(values, value, "a global")?
                        .as_global()
                        .ok_or_else(|| unknown("a global"))?;
                    self.module[global].attachments.push(attachment);
                }
                self.tables.metadata = own;
            }
            blocks::BUNDLE_TAGS | blocks::METADATA_KINDS | blocks::SYNC_SCOPES => {
                while block.next_record(&mut record)?.is_some() {
                    let name = record.bytes(usize::from(id == blocks::METADATA_KINDS));
                    match id {
                        blocks::BUNDLE_TAGS => self.tables.bundle_tags.push(cx.symbol(name)),
                        blocks::METADATA_KINDS => {
                            _ = self
                                .tables
                                .kinds
                                .insert(record.fields().next()?, cx.md_kind(name))
                        }
                        _ => self.tables.scopes.push(
                            cx.sync_scope(name)
                                .ok_or_else(|| damaged("there are too many scopes"))?,
                        ),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn record(&mut self, code: u64, record: &Record) -> Result<()> {
        if let top::VARIABLE | top::FUNCTION | top::ALIAS | top::IFUNC = code {
            return self.global(code, record.fields());
        }
        let cx = self.module.cx.clone();
        let mut fields = record.fields();
        let text = || cx.symbol(record.bytes(0));
        match code {
            top::VERSION if fields.next()? != 2 => {
                return Err(damaged(
                    "the module's format is not that of LLVM 5 or later",
                ));
            }
            top::TRIPLE => self.module.triple = Some(text()),
            top::DATA_LAYOUT => self.module.data_layout = Some(text()),
            top::ASM => self.module.asm = record.bytes(0),
            top::SECTION => self.sections.push(text()),
            top::COLLECTOR => self.collectors.push(text()),
            top::COMDAT => {
                let name = self.name(&mut fields)?.unwrap_or_else(|| cx.symbol(""));
                let selection =
                    optional(ComdatSelection::ALL, fields.next()?, "a comdat selection")?;
                self.comdats.push(Comdat {
                    name,
                    selection: selection.unwrap_or(ComdatSelection::Any),
                });
            }
            top::SOURCE_FILENAME => self.module.source_filename = Some(text()),

            _ => {}
        }
        Ok(())
    }

    /// An offset and a length in the string table.
    fn name(&self, fields: &mut Fields) -> Result<Option<Symbol>> {
        let offset = fields.optional() as usize;
        let len = fields.optional() as usize;
        let name = self
            .names
            .get(offset..)
            .and_then(|rest| rest.get(..len))
            .ok_or_else(|| unknown("a name"))?;
        Ok((len > 0).then(|| self.module.cx.symbol(name)))
    }

    fn read_attributes(&mut self) -> Result<()> {
        if let [groups, Some(lists)] = std::mem::take(&mut self.attribute_blocks) {
            let reader = AttributeReader {
                cx: &self.module.cx,
                types: &self.tables.types,
                notes: &self.tables.notes,
                producer: self.producer,
            };
            let info = &self.tables.info;
            let groups = match groups {
                Some(groups) => reader.groups(groups.open_with(info))?,
                None => Groups::default(),
            };
            self.tables.attrs = reader.lists(lists.open_with(info), &groups)?;
        }
        Ok(())
    }

    fn global(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        self.read_attributes()?;
        let name = self.name(&mut fields)?;
        let type_index = fields.next()?;
        let mut global = Global::new(
            name,
            self.tables.ty(type_index)?,
            GlobalKind::Alias(Value::NULL),
        );
        let held = match code {
            top::VARIABLE => self.variable(&mut global, &mut fields)?,
            top::FUNCTION => self.function(&mut global, &mut fields)?,
            _ => self.alias(&mut global, &mut fields, code == top::IFUNC)?,
        };
        if let Some(function) = global.as_function_mut() {
            function.attrs =
                self.tables
                    .pointees
                    .complete(&self.module.cx, function.attrs, type_index, None);
        }
        if global.address_space > Type::MAX_ADDRESS_SPACE
            || name.is_some_and(|name| self.module.find_symbol(name).is_some())
        {
            return Err(damaged("a global is malformed, or has another's name"));
        }
        if global.linkage.is_local() {
            (global.visibility, global.dll_storage) = (Visibility::Default, None);
        }
        self.held.push(held);
        self.tables.values.push(self.module.add(global).into());
        Ok(())
    }

    fn variable(&self, global: &mut Global, fields: &mut Fields) -> Result<[Option<u64>; 3]> {
        let bits = fields.next()?;
        let init = fields.next()?.checked_sub(1);
        let mut variable = Variable {
            init: init.map(|_| Value::NULL),
            is_constant: bits & 1 != 0,
            ..Variable::default()
        };
        global.address_space = (bits >> 2) as u32;
        global.linkage = linkage(fields.next()?);
        global.align = alignment(fields.next()?)?;
        global.section = optional(&self.sections, fields.next()?, "a section")?;
        global.visibility = visibility(fields)?;
        global.thread_local = thread_local(fields)?;
        global.unnamed_addr = unnamed_addr(fields)?;
        variable.externally_initialized = fields.optional() != 0;
        global.dll_storage = dll_storage(fields)?;
        global.comdat = optional(&self.comdats, fields.optional(), "a comdat")?;
        variable.attrs = self
            .module
            .cx
            .attrs(entry(&self.tables.attrs, fields.optional(), "attributes")?)
            .function;
        global.dso_local = fields.optional() != 0;
        global.partition = self.name(fields)?;
        variable.sanitizer = SanitizerFlags(fields.optional() as u8 & 15);
        variable.code_model = optional(CodeModel::ALL, fields.optional(), "a code model")?;
        global.kind = GlobalKind::Variable(variable);
        Ok([init, None, None])
    }

    fn function(&self, global: &mut Global, fields: &mut Fields) -> Result<[Option<u64>; 3]> {
        if !global.ty.is_function() {
            return Err(damaged("a function has no function type"));
        }
        let mut function = Function {
            convention: convention(fields.next()?),
            ..Function::default()
        };
        function.body = if fields.next()? == 0 {
            BodyState::Elsewhere
        } else {
            BodyState::Declared
        };
        global.linkage = linkage(fields.next()?);
        function.attrs = entry(&self.tables.attrs, fields.next()?, "attributes")?;
        global.align = alignment(fields.next()?)?;
        global.section = optional(&self.sections, fields.next()?, "a section")?;
        global.visibility = visibility(fields)?;
        function.gc = optional(&self.collectors, fields.optional(), "a collector")?;
        global.unnamed_addr = unnamed_addr(fields)?;
        let prologue = fields.optional();
        global.dll_storage = dll_storage(fields)?;
        global.comdat = optional(&self.comdats, fields.optional(), "a comdat")?;
        let held =
            [fields.optional(), prologue, fields.optional()].map(|number| number.checked_sub(1));
        [function.prefix, function.prologue, function.personality] =
            held.map(|number| number.map(|_| Value::NULL));
        global.dso_local = fields.optional() != 0;
        global.address_space = fields.optional() as u32;
        global.partition = self.name(fields)?;
        global.kind = GlobalKind::Function(function);
        Ok(held)
    }

    fn alias(
        &self,
        global: &mut Global,
        fields: &mut Fields,
        is_ifunc: bool,
    ) -> Result<[Option<u64>; 3]> {
        global.address_space = fields.next()? as u32;
        let target = fields.next()?;
        global.linkage = linkage(fields.next()?);
        global.visibility = visibility(fields)?;
        if is_ifunc {
            global.kind = GlobalKind::IFunc(Value::NULL);
        } else {
            global.dll_storage = dll_storage(fields)?;
            global.thread_local = thread_local(fields)?;
            global.unnamed_addr = unnamed_addr(fields)?;
        }
        global.dso_local = fields.optional() != 0;
        global.partition = self.name(fields)?;
        Ok([Some(target), None, None])
    }

    fn settle_data_layout(&mut self) -> Result<()> {
        let cx = &self.module.cx;
        let text = |symbol: Option<Symbol>| symbol.map(|text| cx.text(text)).unwrap_or_default();
        let layout = upgrade_data_layout(&text(self.module.data_layout), &text(self.module.triple));
        self.tables.alloca_address_space = DataLayout::parse(layout.as_bytes())
            .map_err(|fault| damaged(&fault))?
            .alloca_address_space;
        self.module.data_layout = (!layout.is_empty()).then(|| cx.symbol(layout));
        Ok(())
    }

    fn finish(mut self) -> Result<(Module, Bodies<'a>)> {
        self.settle_data_layout()?;
        let Self {
            mut module,
            tables,
            held,
            bodies,
            producer,
            ..
        } = self;
        for ((_, global), numbers) in module.globals_mut().zip(held) {
            for (slot, number) in global.constants_mut().zip(numbers.into_iter().flatten()) {
                *slot = entry(&tables.values, number, "a constant")?;
            }
        }
        let is_defined =
            |global: &Global| global.as_function().is_some() && !global.is_declaration();
        let defined: Vec<GlobalId> = module
            .globals()
            .filter(|(_, global)| is_defined(global))
            .map(|(id, _)| id)
            .collect();
        if defined.len() != bodies.len() {
            return Err(damaged("the functions and their bodies differ in number"));
        }
        let unread = defined
            .into_iter()
            .zip(bodies)
            .map(|(function, block)| UnreadBody { function, block })
            .collect();
        Ok((
            module,
            Bodies {
                tables,
                unread,
                producer,
            },
        ))
    }
}

fn visibility(fields: &mut Fields) -> Result<Visibility> {
    entry(Visibility::ALL, fields.optional(), "a visibility")
}

fn thread_local(fields: &mut Fields) -> Result<Option<TlsModel>> {
    optional(TlsModel::ALL, fields.optional(), "a thread-local model")
}

fn unnamed_addr(fields: &mut Fields) -> Result<Option<UnnamedAddr>> {
    optional(
        &[UnnamedAddr::Global, UnnamedAddr::Local],
        fields.optional(),
        "a kind of `unnamed_addr`",
    )
}

fn dll_storage(fields: &mut Fields) -> Result<Option<DllStorage>> {
    optional(DllStorage::ALL, fields.optional(), "a DLL storage class")
}
