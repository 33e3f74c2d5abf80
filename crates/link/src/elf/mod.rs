//! Writes a relocatable ELF object in one pass over the sections.
//!
//! Section headers come in this order: null, the groups, each section followed by its relocations,
//! and the tables.

mod mapping;
mod numbers;
mod symbols;

use crate::layout::Layout;
use crate::*;
use irmill_object::*;
use object::elf::{
    self, SectionFlags, SectionType, SymbolBind, SymbolSection, SymbolType, SymbolVisibility,
};
use object::pod::{bytes_of, bytes_of_slice};
use object::{I64, LittleEndian as LE, U16, U32, U64};
use smallvec::SmallVec;
use std::io::{self, Write};
use symbols::SymbolTable;

const FILE_HEADER_SIZE: u64 = size_of::<elf::FileHeader64<LE>>() as u64;
const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<LE>>() as u64;
const RELOC_SIZE: u64 = size_of::<elf::Rela64<LE>>() as u64;
const FIRST_RESERVED_INDEX: u32 = elf::SHN_LORESERVE as u32;

/// A linker aligns a section in memory; in this file, more than this would only waste room.
const FILE_ALIGN: u64 = 16;

#[derive(Default)]
struct Header {
    name: u32,
    kind: SectionType,
    flags: SectionFlags,
    address: u64,
    size: u64,
    link: u32,
    info: u32,
    align: u64,
    entry_size: u64,
}

impl Header {
    fn size_in_file(&self) -> u64 {
        if self.kind == elf::SHT_NOBITS {
            0
        } else {
            self.size.next_multiple_of(FILE_ALIGN)
        }
    }
}

struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, text: &[u8]) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend_from_slice(text);
        self.0.push(0);
        offset
    }
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    /// Where the first sections have been loaded, if they have.
    addresses: &'a [u64],
    /// For each section of the layout, its index in the file and how many relocations it has.
    indices: Vec<(u32, u64)>,
    /// For each group that has members, its index in the object and the sections in it.
    groups: Vec<(u32, SmallVec<[u32; 2]>)>,
    /// Which symbols need an entry even if they are private or undefined.
    needed: Vec<bool>,
    symbol_table_index: u32,
}

/// The index of the first section's own symbol, after the null symbol and the file's.
const FIRST_SECTION_SYMBOL: u32 = 2;

pub fn write_object(object: Object, out: &mut dyn Write) -> io::Result<()> {
    let mut layout = Layout::new(object)?;
    tables::add_unwind_tables(&mut layout)?;
    tables::add_debug_info(&mut layout, Destination::File)?;
    if tables::needs_protection_note(&layout) {
        let (section, note) = tables::protection_note(&layout.object);
        layout.add_section(section, 8, note, Vec::new());
    }
    if !layout
        .sections
        .iter()
        .any(|placed| placed.section.name == ".note.GNU-stack")
    {
        let flags = if layout.object.has_trampolines {
            Section::EXECUTE
        } else {
            0
        };
        let marker = Section {
            kind: SectionKind::Bytes,
            flags,
            ..Section::named(".note.GNU-stack")
        };
        layout.add_section(marker, 1, Vec::new(), Vec::new());
    }
    Writer::new(&layout, &[]).write(&mut io::BufWriter::with_capacity(1 << 18, out))
}

/// The object of code that has been loaded, for a debugger. `addresses` has those of its sections.
pub fn describe_loaded(mut layout: Layout, addresses: &[u64]) -> io::Result<Vec<u8>> {
    tables::add_debug_info(&mut layout, Destination::Memory)?;
    let mut bytes = Vec::new();
    Writer::new(&layout, addresses).write(&mut bytes)?;
    Ok(bytes)
}

/// The header of a file without sections or segments.
pub fn file_header(kind: elf::FileType, machine: u16) -> elf::FileHeader64<LE> {
    elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, kind),
        e_machine: U16::new(LE, elf::Machine(machine)),
        e_version: U32::new(LE, elf::EV_CURRENT.0.into()),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, 0),
        e_shoff: U64::new(LE, 0),
        e_flags: U32::new(LE, elf::FileFlags(0)),
        e_ehsize: U16::new(LE, FILE_HEADER_SIZE as u16),
        e_phentsize: U16::new(LE, 0),
        e_phnum: U16::new(LE, 0),
        e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
        e_shnum: U16::new(LE, 0),
        e_shstrndx: U16::new(LE, SymbolSection(0)),
    }
}

/// Whether a reference may name a section and an offset in place of a symbol.
fn is_plain(info: RelocInfo) -> bool {
    matches!(info.route, Route::Direct | Route::Stub) && info.width >= 4
}

impl<'a> Writer<'a> {
    fn new(layout: &'a Layout<'a>, addresses: &'a [u64]) -> Writer<'a> {
        let mut members = vec![SmallVec::new(); layout.object.groups.len()];
        for (index, placed) in (0..).zip(&layout.sections) {
            if let Some(group) = placed.section.group {
                members[group as usize].push(index);
            }
        }
        let groups: Vec<_> = (0..)
            .zip(members)
            .filter(|(_, members)| !members.is_empty())
            .collect();
        let symbols = &layout.object.symbols;
        let mut needed = vec![false; symbols.len()];
        let mut next = 1 + groups.len() as u32;
        let indices = layout.sections.iter().map(|placed| {
            let mut count = 0;
            layout.for_each_reloc(placed, |reloc| {
                count += 1;
                if let Anchor::Symbol(index) = reloc.anchor {
                    let symbol = &symbols[index as usize];
                    let movable = matches!(symbol.definition, Definition::At { .. })
                        && symbol.kind != SymbolKind::Indirect;
                    needed[index as usize] |=
                        !(movable && is_plain(layout.object.architecture.reloc(reloc.kind)));
                }
            });
            let index = next;
            next += 1 + u32::from(count > 0);
            (index, count)
        });
        let indices = indices.collect();
        Writer {
            layout,
            addresses,
            indices,
            groups,
            needed,
            symbol_table_index: next,
        }
    }

    fn group_words(&self, group: u32, members: &[u32]) -> SmallVec<[u32; 8]> {
        let sections = members.iter().map(|&member| self.indices[member as usize]);
        let with_relocs =
            sections.flat_map(|(index, relocs)| index..=index + u32::from(relocs > 0));
        let deduplicates = self.layout.object.groups[group as usize].deduplicate;
        let flags = if deduplicates { elf::GRP_COMDAT.0 } else { 0 };
        std::iter::once(flags).chain(with_relocs).collect()
    }

    fn headers(&self, symbols: &SymbolTable, names: &mut Strings) -> Vec<Header> {
        let link = self.symbol_table_index;
        let mut headers = Vec::with_capacity(link as usize + 4);
        headers.push(Header::default());
        let name = names.add(b".group");
        headers.extend(self.groups.iter().map(|(group, members)| {
            let size = 4 * self.group_words(*group, members).len() as u64;
            let info = symbols.of_group[*group as usize];
            Header {
                name,
                kind: elf::SHT_GROUP,
                flags: SectionFlags(0),
                address: 0,
                size,
                link,
                info,
                align: 4,
                entry_size: 4,
            }
        }));
        let mut known = rustc_hash::FxHashMap::default();
        let mut latest = ("", names.add(b".rela"));
        let mut addresses = self.addresses.iter().copied();
        for (placed, &(index, relocs)) in self.layout.sections.iter().zip(&self.indices) {
            let section = &placed.section;
            if latest.0 != section.name {
                let add = || names.add(format!(".rela{}", section.name).as_bytes());
                latest = (
                    &section.name,
                    *known.entry(&section.name).or_insert_with(add),
                );
            }
            let name = latest.1;
            let flags = numbers::section_flags(section);
            let leader = section
                .associated
                .and_then(|symbol| self.layout.place_of_symbol(symbol));
            headers.push(Header {
                name: name + ".rela".len() as u32,
                kind: numbers::section_type(section.kind, self.layout.object.architecture.elf()),
                flags,
                size: placed.size,
                link: leader.map_or(0, |place| self.indices[place.section as usize].0),
                align: placed.align,
                address: addresses.next().unwrap_or(0),
                entry_size: section.has(Section::STRINGS).into(),
                info: 0,
            });
            if relocs > 0 {
                let flags = elf::SHF_INFO_LINK | flags & elf::SHF_GROUP;
                let size = relocs * RELOC_SIZE;
                headers.push(Header {
                    name,
                    kind: elf::SHT_RELA,
                    flags,
                    address: 0,
                    size,
                    link,
                    info: index,
                    align: 8,
                    entry_size: RELOC_SIZE,
                });
            }
        }
        self.add_table_headers(&mut headers, symbols, names);
        headers
    }

    fn add_table_headers(
        &self,
        headers: &mut Vec<Header>,
        symbols: &SymbolTable,
        names: &mut Strings,
    ) {
        let link = self.symbol_table_index;
        let mut table = |name: &[u8], kind, size: usize| Header {
            name: names.add(name),
            kind,
            size: size as u64,
            align: 1,
            ..Header::default()
        };
        let entries = table(
            b".symtab",
            elf::SHT_SYMTAB,
            size_of_val(&symbols.entries[..]),
        );
        headers.push(Header {
            link: link + 1,
            info: symbols.first_global,
            align: 8,
            entry_size: SYMBOL_SIZE,
            ..entries
        });
        headers.push(table(b".strtab", elf::SHT_STRTAB, symbols.strings.0.len()));
        if self.has_extended_indices() {
            headers.push(Header {
                link,
                align: 4,
                entry_size: 4,
                ..table(b".symtab_shndx", elf::SHT_SYMTAB_SHNDX, symbols.homes.len())
            });
        }
        let last = table(b".shstrtab", elf::SHT_STRTAB, 0);
        headers.push(Header {
            size: names.0.len() as u64,
            ..last
        });
    }

    fn has_extended_indices(&self) -> bool {
        self.symbol_table_index >= FIRST_RESERVED_INDEX
    }

    fn reloc_entry(&self, symbols: &SymbolTable, reloc: PlacedReloc) -> elf::Rela64<LE> {
        let (symbol, distance) = match reloc.anchor {
            Anchor::Section(section) => (FIRST_SECTION_SYMBOL + section, 0),
            Anchor::Symbol(index) => match symbols.of_symbol[index as usize] {
                0 => {
                    let place = self
                        .layout
                        .place_of_symbol(index)
                        .expect("only defined symbols are left out");
                    (FIRST_SECTION_SYMBOL + place.section, place.offset)
                }
                entry => (entry, 0),
            },
        };
        let kind = self.layout.object.architecture.reloc(reloc.kind).elf_type;
        elf::Rela64 {
            r_offset: U64::new(LE, reloc.offset),
            r_info: U64::new(LE, u64::from(symbol) << 32 | u64::from(kind)),
            r_addend: I64::new(LE, reloc.addend.wrapping_add_unsigned(distance)),
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let symbols = self.symbol_table();
        let mut names = Strings(vec![0]);
        let headers = self.headers(&symbols, &mut names);
        self.write_file_header(out, &headers)?;
        for (group, members) in &self.groups {
            let words = self.group_words(*group, members);
            write_padded(
                out,
                &words
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .collect::<SmallVec<[u8; 32]>>(),
            )?;
        }
        let mut entries = Vec::new();
        let nop = self.layout.object.architecture.nop();
        let nops = std::array::from_fn(|index| nop[index % nop.len()]);
        for placed in self
            .layout
            .sections
            .iter()
            .filter(|placed| placed.section.kind != SectionKind::Zeros)
        {
            let filler = if placed.section.has(Section::EXECUTE) {
                &nops
            } else {
                &ZEROS
            };
            let mut written = 0;
            for (offset, bytes) in self.layout.runs(placed) {
                fill(out, filler, offset - written)?;
                out.write_all(bytes)?;
                written = offset + bytes.len() as u64;
            }
            fill(
                out,
                &ZEROS,
                placed.size.next_multiple_of(FILE_ALIGN) - written,
            )?;
            entries.clear();
            self.layout.for_each_reloc(placed, |reloc| {
                entries.push(self.reloc_entry(&symbols, reloc))
            });
            if entries.iter().any(|entry| entry.r_info.get(LE) as u32 == 0) {
                let name = &placed.section.name;
                return Err(Error::System(format!(
                    "a field in {name} is too narrow for an address"
                ))
                .into());
            }
            write_padded(out, bytes_of_slice(&entries))?;
        }
        write_padded(out, bytes_of_slice(&symbols.entries))?;
        write_padded(out, &symbols.strings.0)?;
        if self.has_extended_indices() {
            write_padded(out, &symbols.homes)?;
        }
        write_padded(out, &names.0)?;
        write_section_headers(out, headers)?;
        out.flush()
    }

    fn write_file_header(&self, out: &mut impl Write, headers: &[Header]) -> io::Result<()> {
        let gnu = self
            .layout
            .object
            .symbols
            .iter()
            .any(|symbol| symbol.kind == SymbolKind::Indirect)
            || self
                .layout
                .sections
                .iter()
                .any(|placed| placed.section.has(Section::RETAIN));
        let count = headers.len() as u32;
        let (count, names) = if count < FIRST_RESERVED_INDEX {
            (count as u16, SymbolSection(count as u16 - 1))
        } else {
            (0, elf::SHN_XINDEX)
        };
        let headers_offset =
            FILE_HEADER_SIZE + headers.iter().map(Header::size_in_file).sum::<u64>();
        let mut header = file_header(elf::ET_REL, self.layout.object.architecture.elf().machine);
        if gnu {
            header.e_ident.os_abi = elf::ELFOSABI_GNU;
        }
        header.e_shoff = U64::new(LE, headers_offset);
        header.e_shnum = U16::new(LE, count);
        header.e_shstrndx = U16::new(LE, names);
        out.write_all(bytes_of(&header))
    }
}

fn write_section_headers(out: &mut impl Write, mut headers: Vec<Header>) -> io::Result<()> {
    let count = headers.len() as u32;
    if count >= FIRST_RESERVED_INDEX {
        (headers[0].size, headers[0].link) = (count.into(), count - 1);
    }
    let mut next = FILE_HEADER_SIZE;
    for header in &headers {
        let is_null = header.kind == elf::SHT_NULL;
        out.write_all(bytes_of(&elf::SectionHeader64 {
            sh_name: U32::new(LE, header.name),
            sh_type: U32::new(LE, header.kind),
            sh_flags: U64::new(LE, header.flags),
            sh_addr: U64::new(LE, header.address),
            sh_offset: U64::new(LE, if is_null { 0 } else { next }),
            sh_size: U64::new(LE, header.size),
            sh_link: U32::new(LE, header.link),
            sh_info: U32::new(LE, header.info),
            sh_addralign: U64::new(LE, header.align),
            sh_entsize: U64::new(LE, header.entry_size),
        }))?;
        if !is_null {
            next += header.size_in_file();
        }
    }
    Ok(())
}

const ZEROS: [u8; 64] = [0; 64];

fn fill(out: &mut impl Write, pattern: &[u8; 64], mut count: u64) -> io::Result<()> {
    while count > 0 {
        let step = count.min(64);
        out.write_all(&pattern[..step as usize])?;
        count -= step;
    }
    Ok(())
}

fn write_padded(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(bytes)?;
    fill(
        out,
        &ZEROS,
        (bytes.len() as u64).wrapping_neg() % FILE_ALIGN,
    )
}
