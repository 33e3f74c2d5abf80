//! Reads 64-bit ELF files. The tables are copied when the file is opened, and an iterator is an index
//! into one of them. As in LLVM, relocations belong to the section that holds them.

use super::files::Buffer;
use crate::context::Cx;
use crate::ffi::*;
use crate::sys::{self, LLVMBinaryType};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};

struct Section {
    name: Box<[u8]>,
    address: u64,
    size: u64,
    contents: &'static [u8],
    relocations: Vec<Relocation>,
}

struct Symbol {
    name: Box<[u8]>,
    address: u64,
    size: u64,
    section: Option<usize>,
}

struct Relocation {
    offset: u64,
    kind: u32,
    symbol: usize,
}

struct Binary {
    bytes: &'static [u8],
    is_big_endian: bool,
    machine: elf::Machine,
    sections: Vec<Section>,
    /// Without the null one.
    symbols: Vec<Symbol>,
    /// The buffer, if the client has given it up.
    buffer: Option<Buffer>,
}

struct Sections {
    binary: Ref<Binary>,
    index: usize,
}

struct Symbols {
    binary: Ref<Binary>,
    index: usize,
}

struct Relocations {
    binary: Ref<Binary>,
    list: &'static [Relocation],
}

objects! {
    Binary = LLVMOpaqueBinary, "the binary";
    Sections = LLVMOpaqueSectionIterator, "the section iterator";
    Symbols = LLVMOpaqueSymbolIterator, "the symbol iterator";
    Relocations = LLVMOpaqueRelocationIterator, "the relocation iterator";
}

fn parse(bytes: &'static [u8]) -> object::Result<Binary> {
    let header = elf::FileHeader64::<Endianness>::parse(bytes)?;
    let endian = header.endian()?;
    let table = header.sections(endian, bytes)?;
    let mut sections = Vec::new();
    for section in table.iter() {
        let entries = section
            .rela(endian, bytes)?
            .map_or(&[][..], |(entries, _)| entries);
        let relocation = |entry: &elf::Rela64<Endianness>| {
            let info = entry.r_info.get(endian);
            Relocation {
                offset: entry.r_offset.get(endian),
                kind: info as u32,
                symbol: ((info >> 32) as usize).wrapping_sub(1),
            }
        };
        sections.push(Section {
            name: terminated(table.section_name(endian, section)?),
            address: section.sh_addr(endian),
            size: section.sh_size(endian),
            contents: section.data(endian, bytes)?,
            relocations: entries.iter().map(relocation).collect(),
        });
    }
    let symbol_table = table.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let mut symbols = Vec::new();
    for (index, symbol) in symbol_table.enumerate().skip(1) {
        let section = symbol_table
            .symbol_section(endian, symbol, index)?
            .map(|section| section.0);
        let name = match section.and_then(|section| sections.get(section)) {
            Some(section) if symbol.st_type() == elf::STT_SECTION => section.name.clone(),
            _ => terminated(symbol_table.symbol_name(endian, symbol)?),
        };
        symbols.push(Symbol {
            name,
            address: symbol.st_value(endian),
            size: symbol.st_size(endian),
            section,
        });
    }
    Ok(Binary {
        bytes,
        is_big_endian: header.is_big_endian(),
        machine: header.e_machine(endian),
        sections,
        symbols,
        buffer: None,
    })
}

fn at<T>(list: &'static [T], index: usize) -> &'static T {
    list.get(index)
        .unwrap_or_else(|| stop("the iterator is at its end"))
}

impl Sections {
    fn current(&self) -> &'static Section {
        at(&self.binary.get().sections, self.index)
    }
}

impl Symbols {
    fn current(&self) -> &'static Symbol {
        at(&self.binary.get().symbols, self.index)
    }
}

#[allow(deprecated)]
type ObjectFile = Raw<*mut sys::LLVMOpaqueObjectFile>;

fn binary_of(file: ObjectFile) -> Ref<Binary> {
    Ref::from_c(file.0.cast())
}

api!(
    fn LLVMCreateBinary(
        buffer: Buffer,
        _cx: Option<Cx>,
        message: Out<Message>,
    ) -> Option<Ref<Binary>> {
        parse(buffer.bytes)
            .map_err(|error| {
                message.report(Err(format!("irmill reads only 64-bit ELF files: {error}")))
            })
            .ok()
            .map(Ref::new)
    }

    fn LLVMDisposeBinary(binary: Ref<Binary>) {
        binary.free()
    }

    fn LLVMBinaryCopyMemoryBuffer(binary: Ref<Binary>) -> Buffer {
        Buffer::borrowing(String::new(), binary.bytes)
    }

    fn LLVMBinaryGetType(binary: Ref<Binary>) -> Raw<LLVMBinaryType> {
        Raw(if binary.is_big_endian {
            LLVMBinaryType::LLVMBinaryTypeELF64B
        } else {
            LLVMBinaryType::LLVMBinaryTypeELF64L
        })
    }

    fn LLVMObjectFileCopySectionIterator(binary: Ref<Binary>) -> Ref<Sections> {
        Ref::new(Sections { binary, index: 0 })
    }

    fn LLVMObjectFileIsSectionIteratorAtEnd(binary: Ref<Binary>, at: Ref<Sections>) -> bool {
        at.index >= binary.sections.len()
    }

    fn LLVMObjectFileCopySymbolIterator(binary: Ref<Binary>) -> Ref<Symbols> {
        Ref::new(Symbols { binary, index: 0 })
    }

    fn LLVMObjectFileIsSymbolIteratorAtEnd(binary: Ref<Binary>, at: Ref<Symbols>) -> bool {
        at.index >= binary.symbols.len()
    }

    fn LLVMCreateObjectFile(buffer: Buffer) -> ObjectFile {
        let binary = parse(buffer.bytes)
            .map_err(|_| buffer.free())
            .ok()
            .map(|binary| {
                Ref::new(Binary {
                    buffer: Some(buffer),
                    ..binary
                })
            });
        Raw(binary.into_c().cast())
    }

    fn LLVMDisposeObjectFile(file: ObjectFile) {
        binary_of(file).take().buffer.map(Ref::take);
    }

    fn LLVMGetSections(file: ObjectFile) -> Ref<Sections> {
        Ref::new(Sections {
            binary: binary_of(file),
            index: 0,
        })
    }

    fn LLVMIsSectionIteratorAtEnd(file: ObjectFile, at: Ref<Sections>) -> bool {
        at.index >= binary_of(file).sections.len()
    }

    fn LLVMGetSymbols(file: ObjectFile) -> Ref<Symbols> {
        Ref::new(Symbols {
            binary: binary_of(file),
            index: 0,
        })
    }

    fn LLVMIsSymbolIteratorAtEnd(file: ObjectFile, at: Ref<Symbols>) -> bool {
        at.index >= binary_of(file).symbols.len()
    }

    fn LLVMDisposeSectionIterator(at: Ref<Sections>) {
        at.free()
    }

    fn LLVMMoveToNextSection(at: Ref<Sections>) {
        at.index += 1;
    }

    fn LLVMMoveToContainingSection(at: Ref<Sections>, symbol: Ref<Symbols>) {
        at.index = symbol.current().section.unwrap_or(at.binary.sections.len());
    }

    fn LLVMGetSectionName(at: Ref<Sections>) -> Chars {
        Chars::from(&*at.current().name)
    }

    fn LLVMGetSectionSize(at: Ref<Sections>) -> u64 {
        at.current().size
    }

    fn LLVMGetSectionContents(at: Ref<Sections>) -> Chars {
        at.current().contents.into()
    }

    fn LLVMGetSectionAddress(at: Ref<Sections>) -> u64 {
        at.current().address
    }

    fn LLVMGetSectionContainsSymbol(at: Ref<Sections>, symbol: Ref<Symbols>) -> bool {
        symbol.current().section == Some(at.index)
    }

    fn LLVMDisposeSymbolIterator(at: Ref<Symbols>) {
        at.free()
    }

    fn LLVMMoveToNextSymbol(at: Ref<Symbols>) {
        at.index += 1;
    }

    fn LLVMGetSymbolName(at: Ref<Symbols>) -> Chars {
        Chars::from(&*at.current().name)
    }

    fn LLVMGetSymbolAddress(at: Ref<Symbols>) -> u64 {
        at.current().address
    }

    fn LLVMGetSymbolSize(at: Ref<Symbols>) -> u64 {
        at.current().size
    }

    fn LLVMGetRelocations(section: Ref<Sections>) -> Ref<Relocations> {
        Ref::new(Relocations {
            binary: section.binary,
            list: &section.current().relocations,
        })
    }

    fn LLVMDisposeRelocationIterator(rest: Ref<Relocations>) {
        rest.free()
    }

    fn LLVMIsRelocationIteratorAtEnd(_section: Ref<Sections>, rest: Ref<Relocations>) -> bool {
        rest.list.is_empty()
    }

    fn LLVMMoveToNextRelocation(rest: Ref<Relocations>) {
        rest.list.split_off_first();
    }

    fn LLVMGetRelocationOffset(rest: Ref<Relocations>) -> u64 {
        at(rest.list, 0).offset
    }

    fn LLVMGetRelocationSymbol(rest: Ref<Relocations>) -> Ref<Symbols> {
        Ref::new(Symbols {
            binary: rest.binary,
            index: at(rest.list, 0).symbol,
        })
    }

    fn LLVMGetRelocationType(rest: Ref<Relocations>) -> u64 {
        at(rest.list, 0).kind.into()
    }

    fn LLVMGetRelocationTypeName(rest: Ref<Relocations>) -> Chars {
        let kind = elf::RelocationType(at(rest.list, 0).kind);
        let name = match rest.binary.machine {
            elf::EM_X86_64 => elf::NAMES_R_X86_64.name(kind),
            elf::EM_AARCH64 => elf::NAMES_R_AARCH64.name(kind),
            _ => None,
        };
        Chars(Message::new(name.unwrap_or("Unknown")).0)
    }

    fn LLVMGetRelocationValueString(_rest: Ref<Relocations>) -> Chars {
        Chars(Message::new("").0)
    }
);
