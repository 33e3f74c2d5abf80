//! Builds the symbol table. Local symbols come first, as ELF requires: the file's, the sections', the
//! mapping symbols, those that only name a group, and the object's own.

use super::*;

#[derive(Clone, Copy)]
enum Home {
    Section(u32),
    Special(SymbolSection),
}

/// An entry of the symbol table, without its name.
struct Entry {
    binding: SymbolBind,
    kind: SymbolType,
    visibility: SymbolVisibility,
    home: Home,
    value: u64,
    size: u64,
}

impl Entry {
    fn local(kind: SymbolType, home: Home) -> Self {
        Self {
            binding: elf::STB_LOCAL,
            kind,
            visibility: elf::STV_DEFAULT,
            home,
            value: 0,
            size: 0,
        }
    }
}

pub(super) struct SymbolTable {
    pub entries: Vec<elf::Sym64<LE>>,
    /// The section index of each entry, for those that do not fit in the entry.
    pub homes: Vec<u8>,
    pub strings: Strings,
    pub first_global: u32,
    pub of_symbol: Vec<u32>,
    pub of_group: Vec<u32>,
}

impl SymbolTable {
    pub fn count(&self) -> u32 {
        self.entries.len() as u32
    }

    fn add(&mut self, name: &[u8], entry: Entry) -> u32 {
        let (short, long) = match entry.home {
            Home::Section(index @ FIRST_RESERVED_INDEX..) => (elf::SHN_XINDEX, index),
            Home::Section(index) => (SymbolSection(index as u16), 0),
            Home::Special(index) => (index, 0),
        };
        let name = if name.is_empty() {
            0
        } else {
            self.strings.add(name)
        };
        self.entries.push(elf::Sym64 {
            st_name: U32::new(LE, name),
            st_info: elf::SymbolInfo::new(entry.binding, entry.kind),
            st_other: elf::SymbolOther(entry.visibility.0),
            st_shndx: U16::new(LE, short),
            st_value: U64::new(LE, entry.value),
            st_size: U64::new(LE, entry.size),
        });
        self.homes.extend(long.to_le_bytes());
        self.count() - 1
    }
}

impl Writer<'_> {
    pub(super) fn symbol_table(&self) -> SymbolTable {
        let Object {
            symbols,
            groups,
            source_name,
            ..
        } = &self.layout.object;
        let count = symbols.len() + self.indices.len() + 2;
        let mut table = SymbolTable {
            entries: Vec::with_capacity(count),
            homes: Vec::with_capacity(count * 4),
            strings: Strings(Vec::with_capacity(
                symbols.iter().map(|symbol| symbol.name.len() + 1).sum(),
            )),
            first_global: 0,
            of_symbol: vec![0; symbols.len()],
            of_group: vec![0; groups.len()],
        };
        table.strings.add(b"");
        table.add(
            b"",
            Entry::local(elf::STT_NOTYPE, Home::Special(elf::SHN_UNDEF)),
        );
        table.add(
            source_name,
            Entry::local(elf::STT_FILE, Home::Special(elf::SHN_ABS)),
        );
        for &(index, _) in &self.indices {
            table.add(b"", Entry::local(elf::STT_SECTION, Home::Section(index)));
        }
        if self.layout.object.architecture.elf().has_mapping_symbols {
            for (placed, &(index, _)) in self.layout.sections.iter().zip(&self.indices) {
                for (value, name) in mapping::symbols(self.layout, placed) {
                    let entry = Entry::local(elf::STT_NOTYPE, Home::Section(index));
                    table.add(name, Entry { value, ..entry });
                }
            }
        }
        // A group is named by a symbol: usually one that it defines, and otherwise one made for the
        // purpose.
        let mut signatures = vec![None; groups.len()];
        for (index, symbol) in (0..)
            .zip(symbols)
            .filter(|(_, symbol)| symbol.binding != Binding::Private)
        {
            let section = self
                .layout
                .place_of_symbol(index)
                .map(|at| &self.layout.sections[at.section as usize]);
            if let Some(group) = section.and_then(|placed| placed.section.group)
                && groups[group as usize].name == &*symbol.name
            {
                signatures[group as usize] = Some(index);
            }
        }
        for (header, &(group, _)) in (1..)
            .zip(&self.groups)
            .filter(|(_, group)| signatures[group.0 as usize].is_none())
        {
            table.of_group[group as usize] = table.add(
                groups[group as usize].name,
                Entry::local(elf::STT_NOTYPE, Home::Section(header)),
            );
        }
        self.add_symbols(&mut table, false);
        table.first_global = table.count();
        self.add_symbols(&mut table, true);
        for (entry, signature) in table.of_group.iter_mut().zip(signatures) {
            *entry = signature.map_or(*entry, |symbol| table.of_symbol[symbol as usize]);
        }
        table
    }

    fn add_symbols(&self, table: &mut SymbolTable, global: bool) {
        for (index, symbol) in self.layout.object.symbols.iter().enumerate() {
            let undefined = symbol.definition == Definition::Undefined;
            let binding = match symbol.binding {
                Binding::Private | Binding::Local if !undefined => elf::STB_LOCAL,
                Binding::Weak => elf::STB_WEAK,
                _ => elf::STB_GLOBAL,
            };
            if (binding != elf::STB_LOCAL) != global
                || (undefined || symbol.binding == Binding::Private) && !self.needed[index]
            {
                continue;
            }
            let (home, value) = match (self.layout.place_of_symbol(index as u32), symbol.definition)
            {
                (Some(place), _) => (
                    Home::Section(self.indices[place.section as usize].0),
                    place.offset,
                ),
                (_, Definition::Common { align }) => (Home::Special(elf::SHN_COMMON), align),
                (_, Definition::Absolute(value)) => (Home::Special(elf::SHN_ABS), value),
                _ => (Home::Special(elf::SHN_UNDEF), 0),
            };
            let kind = if undefined && symbol.kind != SymbolKind::ThreadLocal {
                SymbolKind::Unknown
            } else {
                symbol.kind
            };
            let entry = Entry {
                binding,
                kind: numbers::symbol_type(kind),
                visibility: numbers::visibility(symbol.visibility),
                home,
                value,
                size: symbol.size,
            };
            table.of_symbol[index] = table.add(&symbol.name, entry);
        }
    }
}
