//! ELF's numbers for the kinds and flags of sections and symbols.

use irmill_object::{ElfNumbers, Section, SectionKind, SymbolKind, Visibility};
use object::elf::*;

pub fn section_type(kind: SectionKind, numbers: ElfNumbers) -> SectionType {
    match kind {
        SectionKind::Bytes => SHT_PROGBITS,
        SectionKind::Note => SHT_NOTE,
        SectionKind::Zeros => SHT_NOBITS,
        SectionKind::Constructors => SHT_INIT_ARRAY,
        SectionKind::Destructors => SHT_FINI_ARRAY,
        SectionKind::EarlyConstructors => SHT_PREINIT_ARRAY,
        SectionKind::Unwind => SectionType(numbers.unwind_section),
    }
}

/// No other architecture has such sections.
const SHF_X86_64_LARGE: SectionFlags = SectionFlags(0x1000_0000);

pub fn section_flags(section: &Section) -> SectionFlags {
    let rows = [
        (section.has(Section::WRITE), SHF_WRITE),
        (section.has(Section::ALLOC), SHF_ALLOC),
        (section.has(Section::EXECUTE), SHF_EXECINSTR),
        (section.has(Section::THREAD_LOCAL), SHF_TLS),
        (section.has(Section::RETAIN), SHF_GNU_RETAIN),
        (section.has(Section::EXCLUDE), SHF_EXCLUDE),
        (section.has(Section::STRINGS), SHF_MERGE | SHF_STRINGS),
        (section.has(Section::LARGE), SHF_X86_64_LARGE),
        (section.group.is_some(), SHF_GROUP),
        (section.associated.is_some(), SHF_LINK_ORDER),
    ];
    let mut flags = SectionFlags(0);
    for (is_set, flag) in rows {
        if is_set {
            flags |= flag;
        }
    }
    flags
}

pub fn symbol_type(kind: SymbolKind) -> SymbolType {
    match kind {
        SymbolKind::Unknown => STT_NOTYPE,
        SymbolKind::Data => STT_OBJECT,
        SymbolKind::Function => STT_FUNC,
        SymbolKind::ThreadLocal => STT_TLS,
        SymbolKind::Indirect => STT_GNU_IFUNC,
    }
}

pub fn visibility(visibility: Visibility) -> SymbolVisibility {
    match visibility {
        Visibility::Default => STV_DEFAULT,
        Visibility::Hidden => STV_HIDDEN,
        Visibility::Protected => STV_PROTECTED,
    }
}
