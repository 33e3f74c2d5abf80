//! Gathers compiled functions, variables, constructors, aliases and module assembly into one
//! object.

use crate::data::{Base, DataWriter, LARGEST_DATA, Linear};
use crate::symbols::{block_symbol, is_emitted};
use crate::{Compiler, Relocation, Result, inline_copies, unsupported};
use irmill_asm::Dialect;
use irmill_ir::{Const, Diagnostic, Global, GlobalId, GlobalKind, Linkage, Symbol, Value};
use irmill_object::*;
use rustc_hash::FxHashMap;

const DEFAULT_PRIORITY: u64 = 65535;
const LONGEST_ALIAS_CHAIN: usize = 1000;
const LARGEST_PREFIX: u64 = 1 << 20;
const LARGEST_CODE_ALIGNMENT: u64 = 1 << 24;
/// No address space is larger.
const LARGEST_VARIABLE: u64 = 1 << 56;

/// The bytes that come before a function's symbol, and what they refer to.
#[derive(Default)]
pub struct Prefix {
    pub bytes: Vec<u8>,
    pub relocs: Vec<Reloc>,
}

impl<'m> Compiler<'m> {
    /// Appends the bytes of a constant that belongs to a function, whose symbol is at `entry`.
    pub(crate) fn write_into_code(
        &self,
        id: GlobalId,
        entry: u64,
        value: Value,
        code: &mut Prefix,
        unit: &mut Unit,
    ) -> Result<()> {
        let at = code.bytes.len() as u64;
        let size = self.layout.size_of(self.module.constant_type(value));
        let Prefix { bytes, relocs } = code;
        let mut writer = DataWriter::new(self, bytes, relocs, unit);
        writer.owner = Some((id, entry));
        let written = if size > LARGEST_PREFIX {
            Err("more than 1 MiB")
        } else {
            writer.write(at, value)
        };
        written.map_err(|what| {
            unsupported(
                self.module[id].source,
                format_args!("{what} in prefix or prologue data"),
            )
        })?;
        code.bytes.resize((at + size) as usize, 0);
        Ok(())
    }

    /// What a function has before its symbol: prefix data, patchable no-ops, and the type for
    /// `-fsanitize=function`.
    pub(crate) fn prefix(&self, id: GlobalId, nops: u32, unit: &mut Unit) -> Result<Prefix> {
        let mut rest = self.description.architecture.nop().repeat(nops as usize);
        if let Some(node) = self.module[id].attachment(self.symbols.metadata.func_sanitize) {
            let words = self
                .module
                .cx
                .node(node)
                .operands
                .iter()
                .filter_map(|&word| self.module.cx.md_u64(word));
            rest.extend(words.flat_map(|word| (word as u32).to_le_bytes()));
        }
        let mut prefix = Prefix::default();
        if let Some(data) = self.module.function(id).prefix {
            let size = self.layout.size_of(self.module.constant_type(data));
            self.write_into_code(
                id,
                size.saturating_add(rest.len() as u64),
                data,
                &mut prefix,
                unit,
            )?;
        }
        prefix.bytes.extend(rest);
        Ok(prefix)
    }

    /// The entry that tells a tracer where a function has no-ops for it.
    pub(crate) fn patchable_entry(&self, id: GlobalId, offset: u32) -> Fragment {
        let cx = &self.module.cx;
        let attrs = cx.attrs(self.module.function(id).attrs).function;
        let name = cx
            .string_attr(attrs, "patchable-function-entry-section")
            .unwrap_or(b"__patchable_function_entries");
        let flags = Section::ALLOC | Section::WRITE;
        let associated = Some(id.index() as u32);
        let section = Section {
            flags,
            associated,
            ..Section::named(String::from_utf8_lossy(name).into_owned())
        };
        let reloc = Reloc {
            offset: 0,
            kind: RelocKind::Abs64,
            target: Target::Fragment(0),
            addend: offset.into(),
        };
        Fragment::new(section, 8, vec![0; 8], vec![reloc])
    }

    /// Puts a compiled function in its section. Whatever refers to its code is kept or dropped with
    /// it.
    pub(crate) fn place_function(&self, id: GlobalId, unit: &mut Unit) -> Result<()> {
        let (code, others) = unit
            .fragments
            .split_first_mut()
            .expect("a function has code");
        code.section = self.section(id, Section::TEXT);
        code.align = code
            .align
            .max(self.module[id].align.map_or(1, |align| align.bytes()));
        if code.align > LARGEST_CODE_ALIGNMENT {
            return Err(unsupported(
                self.module[id].source,
                "aligning a function to more than 16 MiB",
            ));
        }
        for fragment in others
            .iter_mut()
            .filter(|fragment| !fragment.relocs.is_empty())
        {
            fragment.section.group = code.section.group;
            if self.options.function_sections && fragment.section.name == ".rodata" {
                fragment.section.name =
                    format!(".rodata.{}", String::from_utf8_lossy(&self.symbol_name(id))).into();
            }
        }
        Ok(())
    }

    /// Makes the object, given every function's unit in the module's order.
    pub fn finish(&self, functions: Vec<(GlobalId, Unit)>) -> Result<Object<'m>> {
        let module = self.module;
        let cx = &*self.module.cx;
        let mut object = Object {
            source_name: module.source_filename.map_or(&[], |name| cx.bytes(name)),
            groups: self
                .symbols
                .groups
                .iter()
                .map(|&(name, deduplicate)| Group {
                    name: cx.bytes(name),
                    deduplicate,
                })
                .collect(),
            protection: u32::from(self.flags.protects_branches)
                | u32::from(self.flags.protects_returns) << 1,
            has_trampolines: self
                .has_trampolines
                .load(std::sync::atomic::Ordering::Relaxed),
            ..Object::new(self.description.architecture)
        };
        let ids = (0..module.global_capacity()).map(GlobalId::from_index);
        object.symbols = ids
            .map(|id| {
                module
                    .get(id)
                    .map_or_else(Default::default, |_| self.symbol(id))
            })
            .collect();
        object.units.reserve(module.global_capacity() + 1);
        if !module.asm.is_empty() {
            let assembly = irmill_asm::assemble(
                self.description.assembler,
                &String::from_utf8_lossy(&module.asm),
                Dialect::FIRST,
            );
            let fault = |message| {
                Diagnostic::new(module.asm_source, format!("in module assembly: {message}"))
            };
            object.units.push(assembly.map_err(fault)?.unit);
        }
        let blocks = self.define_functions(&mut object, functions);
        let block_offset = |function: GlobalId, label: Symbol| {
            blocks.get(&block_symbol(module, function, label)).copied()
        };
        for (id, global) in module.globals() {
            let Some(init) = global.as_variable().and_then(|variable| variable.init) else {
                continue;
            };
            match module.name(id) {
                b"llvm.global_ctors" => {
                    self.list_functions(&mut object, global, init, ".init_array")?
                }
                b"llvm.global_dtors" => {
                    self.list_functions(&mut object, global, init, ".fini_array")?
                }
                _ if global
                    .section
                    .is_some_and(|name| cx.bytes(name) == b"llvm.metadata") => {}
                name if global.linkage == Linkage::Appending && !name.starts_with(b"llvm.") => {
                    return Err(unsupported(
                        global.source,
                        "'appending' linkage on a variable of the program",
                    ));
                }
                _ if is_emitted(global) => self.variable(&mut object, id, init, &block_offset)?,
                _ => {}
            }
        }
        for (id, global) in module.globals().filter(|(_, global)| is_emitted(global)) {
            if let GlobalKind::Alias(target) | GlobalKind::IFunc(target) = global.kind {
                self.alias(&mut object, id, target)?;
            }
        }
        Ok(object)
    }

    /// Returns the offset in its function of each block whose address is taken, by the name of its
    /// symbol.
    fn define_functions(
        &self,
        object: &mut Object<'m>,
        mut functions: Vec<(GlobalId, Unit)>,
    ) -> FxHashMap<String, u64> {
        let mut copies = FxHashMap::default();
        for (id, unit) in inline_copies::redirect_calls(
            self.description.architecture,
            self.module,
            &mut functions,
        ) {
            let name = [&self.symbol_name(id), &b".inline"[..]].concat().into();
            let binding = Binding::Local;
            let kind = SymbolKind::Function;
            object.symbols.push(irmill_object::Symbol {
                name,
                binding,
                kind,
                ..Default::default()
            });
            copies.insert(id, object.symbols.len() - 1);
            functions.push((GlobalId::from_index(object.symbols.len() - 1), unit));
        }
        let mut blocks = FxHashMap::default();
        for (id, unit) in functions
            .into_iter()
            .filter(|(_, unit)| !unit.fragments.is_empty())
        {
            for declaration in &unit.declarations {
                if let Some(DeclaredValue::At {
                    fragment: 0,
                    offset,
                }) = declaration.value
                {
                    blocks.insert(declaration.name.clone(), offset);
                }
            }
            let code = &unit.frames[0].code;
            let offset = code.start.into();
            let size = code.len() as u64;
            define(object, id, unit, offset, size);
        }
        let in_unit = |(id, function): (GlobalId, _)| match object.symbols
            [copies.get(&id).copied().unwrap_or(id.index())]
        .definition
        {
            Definition::At { unit, .. } => Some((unit, function)),
            _ => None,
        };
        let described = std::mem::take(&mut *self.described.lock().expect("no thread panics"));
        if let Some(dwarf) = irmill_debug::Dwarf::new(
            self.module,
            described.into_iter().filter_map(in_unit).collect(),
        ) {
            object.debug_info = Some(Box::new(dwarf));
        }
        blocks
    }

    fn variable(
        &self,
        object: &mut Object,
        id: GlobalId,
        init: Value,
        block_offset: &dyn Fn(GlobalId, Symbol) -> Option<u64>,
    ) -> Result<()> {
        let global = &self.module[id];
        let size = self.layout.size_of(global.ty);
        if size > LARGEST_VARIABLE || global.ty.is_scalable_vector() {
            return Err(unsupported(global.source, "a variable of this size"));
        }
        let align = self.variable_align(global, size);
        if global.linkage == Linkage::Common && global.thread_local.is_none() {
            let symbol = &mut object.symbols[id.index()];
            (symbol.definition, symbol.size) = (Definition::Common { align }, size.max(1));
            return Ok(());
        }
        let mut unit = Unit::default();
        let mut bytes = Vec::new();
        let mut relocs = Vec::new();
        let mut writer = DataWriter {
            owner: Some((id, 0)),
            block_offset,
            ..DataWriter::new(self, &mut bytes, &mut relocs, &mut unit)
        };
        writer
            .write(0, init)
            .map_err(|what| unsupported(global.source, format_args!("{what} in an initializer")))?;
        let differences = writer.differences;
        let is_zero =
            relocs.is_empty() && differences.is_empty() && bytes.iter().all(|&byte| byte == 0);
        let usual = Section::named(self.usual_section(global, is_zero, &relocs));
        let is_placed = self.stated_section(id, &usual).is_some();
        let section = self.section(id, usual);
        if section.kind == SectionKind::Zeros {
            bytes = Vec::new();
        } else if size.max(align) > LARGEST_DATA {
            return Err(unsupported(
                global.source,
                "more than 1 GiB of initialized data",
            ));
        }
        // Distinct variables have distinct addresses, even empty ones; a named section is the
        // program's to lay out.
        let room = if is_placed { size } else { size.max(1) };
        // Among code, the data must be neither padded with no-ops nor disassembled.
        let raw_ranges = Vec::from_iter(section.has(Section::EXECUTE).then_some(0..room as u32));
        if !raw_ranges.is_empty() {
            bytes.resize(room as usize, 0);
        }
        unit.fragments.push(Fragment {
            size: room,
            differences,
            raw_ranges,
            ..Fragment::new(section, align, bytes, relocs)
        });
        define(object, id, unit, 0, size);
        Ok(())
    }

    fn variable_align(&self, global: &Global, size: u64) -> u64 {
        let natural = self.layout.preferred_align(global.ty).bytes();
        match global.align.map(|align| align.bytes()) {
            Some(stated) if global.section.is_some() || stated >= natural => stated,
            Some(stated) => stated.max(self.layout.align_of(global.ty).bytes()),
            None => natural.max(if size > 16 && global.section.is_none() {
                16
            } else {
                1
            }),
        }
    }

    /// The section for a variable that names none, given what its initializer holds.
    fn usual_section(&self, global: &Global, is_zero: bool, relocs: &[Reloc]) -> &'static str {
        let is_constant = global
            .as_variable()
            .is_some_and(|variable| variable.is_constant);
        let is_fixed = self.options.relocation == Relocation::Static
            || relocs
                .iter()
                .all(|reloc| self.description.architecture.reloc(reloc.kind).is_relative);
        match global.thread_local {
            Some(_) if is_zero => ".tbss",
            Some(_) => ".tdata",
            None if self.description.has_large_sections && self.is_far(global) => {
                match (is_constant, is_fixed) {
                    (true, true) => ".lrodata",
                    (true, false) => ".ldata.rel.ro",
                    _ if is_zero => ".lbss",
                    _ => ".ldata",
                }
            }
            None if is_constant && is_fixed => ".rodata",
            None if is_constant => ".data.rel.ro",
            None if is_zero => ".bss",
            None => ".data",
        }
    }

    fn list_functions(
        &self,
        object: &mut Object,
        global: &Global,
        list: Value,
        section: &'static str,
    ) -> Result<()> {
        let cx = &*self.module.cx;
        for &entry in cx.const_kind(list).map_or(&[][..], Const::operands) {
            let field = |index| cx.member(entry, index).and_then(|value| self.linear(value));
            let Some((priority, function)) = field(0).zip(field(1)) else {
                return Err(unsupported(
                    global.source,
                    "this entry of a list of constructors",
                ));
            };
            let Some(base) = function.plus else { break };
            let mut section = match priority.constant as u32 as u64 {
                DEFAULT_PRIORITY.. => Section::named(section),
                priority => Section::named(format!("{section}.{priority:05}")),
            };
            if let Some(Linear {
                plus: Some(Base::Global(key)),
                ..
            }) = field(2)
            {
                if !is_emitted(&self.module[key]) {
                    continue;
                }
                section.group = self.symbols.group(key);
            }
            let mut unit = Unit::default();
            let reloc = Reloc {
                offset: 0,
                kind: RelocKind::Abs64,
                target: self.target(base, &mut unit),
                addend: function.constant,
            };
            unit.fragments
                .push(Fragment::new(section, 8, vec![0; 8], vec![reloc]));
            object.units.push(unit);
        }
        Ok(())
    }

    fn alias(&self, object: &mut Object, id: GlobalId, mut target: Value) -> Result<()> {
        let global = &self.module[id];
        let mut distance = 0i64;
        for _ in 0..LONGEST_ALIAS_CHAIN {
            let Some(Linear {
                plus,
                minus: None,
                constant,
            }) = self.linear(target)
            else {
                break;
            };
            distance = distance.wrapping_add(constant);
            let Some(Base::Global(next)) = plus else {
                object.symbols[id.index()].definition = Definition::Absolute(distance as u64);
                return plus.map_or(Ok(()), |_| {
                    Err(unsupported(global.source, "an alias of a block"))
                });
            };
            if let GlobalKind::Alias(further) | GlobalKind::IFunc(further) = self.module[next].kind
            {
                if object.symbols[next.index()].kind == SymbolKind::Indirect {
                    object.symbols[id.index()].kind = SymbolKind::Indirect;
                }
                target = further;
                continue;
            }
            let irmill_object::Symbol {
                definition:
                    Definition::At {
                        unit,
                        fragment,
                        offset,
                    },
                size,
                ..
            } = object.symbols[next.index()]
            else {
                break;
            };
            let symbol = &mut object.symbols[id.index()];
            symbol.definition = Definition::At {
                unit,
                fragment,
                offset: offset.wrapping_add_signed(distance),
            };
            symbol.size = if global.ty.is_function() && distance == 0 {
                size
            } else {
                self.layout.size_of(global.ty)
            };
            return Ok(());
        }
        Err(unsupported(
            global.source,
            "an alias of anything but a place in a definition",
        ))
    }
}

fn define(object: &mut Object, id: GlobalId, unit: Unit, offset: u64, size: u64) {
    let symbol = &mut object.symbols[id.index()];
    (symbol.definition, symbol.size) = (
        Definition::At {
            unit: object.units.len() as u32,
            fragment: 0,
            offset,
        },
        size,
    );
    object.units.push(unit);
}
