//! x86-64 as an object's reader sees it.

use crate::registers::{RETURN_ADDRESS_COLUMN, RSP, dwarf_number};
use crate::{X64, listing, relocations};
use irmill_object::*;
use object::elf;

/// `jmp *0(%rip)`, without its displacement.
const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];
const BREAKPOINT: u8 = 0xcc;

impl Architecture for X64 {
    fn name(&self) -> &'static str {
        "x86-64"
    }

    fn elf(&self) -> ElfNumbers {
        ElfNumbers {
            machine: elf::EM_X86_64.0,
            unwind_section: elf::SHT_X86_64_UNWIND.0,
            protection_property: elf::GNU_PROPERTY_X86_FEATURE_1_AND.0,
            yields_to_written_note: false,
            thread_local_offset: Some(relocations::TLS_BLOCK_OFFSET),
            has_mapping_symbols: false,
        }
    }

    fn unwinding(&self) -> Unwinding {
        const AFTER_CALL: &[Cfi] = &[
            Cfi::Cfa {
                register: dwarf_number(RSP),
                offset: 8,
            },
            Cfi::Saved {
                register: RETURN_ADDRESS_COLUMN,
                offset: -8,
            },
        ];
        Unwinding {
            code_alignment: 1,
            data_alignment: -8,
            return_address_column: RETURN_ADDRESS_COLUMN,
            on_entry: AFTER_CALL,
        }
    }

    fn nop(&self) -> &'static [u8] {
        &[0x90]
    }

    fn reloc(&self, kind: RelocKind) -> RelocInfo {
        relocations::info(kind)
    }

    fn patch(&self, kind: RelocKind, field: &mut [u8], place: u64, address: u64) -> bool {
        relocations::patch(kind, field, place, address)
    }

    fn stub(&self, place: u64, entry: u64) -> [u8; STUB_SIZE] {
        let mut code = [BREAKPOINT; STUB_SIZE];
        code[..2].copy_from_slice(&INDIRECT_JUMP);
        code[2..6].copy_from_slice(&(entry.wrapping_sub(place + 6) as u32).to_le_bytes());
        code
    }

    fn disassemble(&self, fragment: &Fragment, syntax: Syntax) -> Vec<Line> {
        listing::disassemble(fragment, syntax)
    }

    fn listing_header(&self, syntax: Syntax) -> &'static str {
        match syntax {
            Syntax::Gnu => "",
            Syntax::Intel => "\t.intel_syntax noprefix\n",
        }
    }

    fn outermost_call(&self) -> Option<OutermostCall> {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        return Some(call_as_outermost);
        #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
        None
    }
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code)]
#[unsafe(naked)]
unsafe extern "C" fn call_as_outermost(
    number: std::ffi::c_int,
    arguments: *const *const std::ffi::c_char,
    environment: *const *const std::ffi::c_char,
    function: usize,
) -> std::ffi::c_int {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rcx",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
    )
}
