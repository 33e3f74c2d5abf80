//! The relocations of x86-64, each of which fills whole bytes.

use irmill_object::{RelocInfo, RelocKind, Route};
use object::elf;

pub const ABS32_SIGNED: RelocKind = RelocKind::Own(0);
pub const GOT_PC32: RelocKind = RelocKind::Own(1);
/// A [`GOT_PC32`] in a `mov` with a REX prefix, which the linker may turn into `lea`.
pub const GOT_PC32_LOAD: RelocKind = RelocKind::Own(2);
pub const TLS_GENERAL_DYNAMIC: RelocKind = RelocKind::Own(3);
pub const TLS_INITIAL_EXEC: RelocKind = RelocKind::Own(4);
pub const TLS_LOCAL_EXEC: RelocKind = RelocKind::Own(5);
/// A thread-local's offset in its executable or library, for debug info.
pub const TLS_BLOCK_OFFSET: RelocKind = RelocKind::Own(6);

#[inline]
pub fn info(kind: RelocKind) -> RelocInfo {
    use Route::*;
    let (elf_type, width, is_relative, route, modifier) = match kind {
        RelocKind::Abs8 => (elf::R_X86_64_8, 1, false, Direct, ""),
        RelocKind::Abs16 => (elf::R_X86_64_16, 2, false, Direct, ""),
        RelocKind::Abs32 => (elf::R_X86_64_32, 4, false, Direct, ""),
        RelocKind::Abs64 => (elf::R_X86_64_64, 8, false, Direct, ""),
        RelocKind::Pc32 => (elf::R_X86_64_PC32, 4, true, Direct, ""),
        RelocKind::Pc64 => (elf::R_X86_64_PC64, 8, true, Direct, ""),
        RelocKind::Plt32 => (elf::R_X86_64_PLT32, 4, true, Stub, "@PLT"),
        ABS32_SIGNED => (elf::R_X86_64_32S, 4, false, Direct, ""),
        GOT_PC32 => (elf::R_X86_64_GOTPCREL, 4, true, Table, "@GOTPCREL"),
        GOT_PC32_LOAD => (elf::R_X86_64_REX_GOTPCRELX, 4, true, Table, "@GOTPCREL"),
        TLS_GENERAL_DYNAMIC => (elf::R_X86_64_TLSGD, 4, true, ThreadLocalPair, "@TLSGD"),
        TLS_INITIAL_EXEC => (
            elf::R_X86_64_GOTTPOFF,
            4,
            true,
            ThreadLocalOffset,
            "@GOTTPOFF",
        ),
        TLS_LOCAL_EXEC => (elf::R_X86_64_TPOFF32, 4, false, ThreadLocalOffset, "@TPOFF"),
        TLS_BLOCK_OFFSET => (
            elf::R_X86_64_DTPOFF64,
            8,
            false,
            ThreadLocalOffset,
            "@DTPOFF",
        ),
        RelocKind::Own(_) => unreachable!("the relocation is another architecture's"),
    };
    RelocInfo {
        elf_type: elf_type.0,
        width,
        is_relative,
        route,
        modifier,
    }
}

pub fn patch(kind: RelocKind, field: &mut [u8], place: u64, address: u64) -> bool {
    let info = info(kind);
    let fits = info.patch_bytes(field, place, address);
    match kind {
        ABS32_SIGNED | TLS_LOCAL_EXEC => i32::try_from(address as i64).is_ok(),
        _ => fits,
    }
}
