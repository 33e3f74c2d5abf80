//! AArch64 as an object's reader sees it.

use crate::encoding::register_named;
use crate::registers::{RETURN_ADDRESS_COLUMN, SP, X16, dwarf_number};
use crate::{A64, Form, Size, forms, listing, relocations};
use irmill_object::*;
use object::elf;

impl Architecture for A64 {
    fn name(&self) -> &'static str {
        "AArch64"
    }

    fn elf(&self) -> ElfNumbers {
        ElfNumbers {
            machine: elf::EM_AARCH64.0,
            unwind_section: elf::SHT_PROGBITS.0,
            protection_property: elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND.0,
            // GNU `ld` would copy a second note into the program, and so turn on a protection that
            // other objects lack.
            yields_to_written_note: true,
            thread_local_offset: None,
            has_mapping_symbols: true,
        }
    }

    fn unwinding(&self) -> Unwinding {
        const AFTER_CALL: &[Cfi] = &[Cfi::Cfa {
            register: dwarf_number(SP),
            offset: 0,
        }];
        Unwinding {
            code_alignment: 4,
            data_alignment: -4,
            return_address_column: RETURN_ADDRESS_COLUMN,
            on_entry: AFTER_CALL,
        }
    }

    fn nop(&self) -> &'static [u8] {
        const { &forms::NOP.0.to_le_bytes() }
    }

    fn reloc(&self, kind: RelocKind) -> RelocInfo {
        relocations::info(kind)
    }

    fn patch(&self, kind: RelocKind, field: &mut [u8], place: u64, address: u64) -> bool {
        relocations::patch(kind, field, place, address)
    }

    /// It goes through `x16`, which calls may change and which `bti c` accepts.
    fn stub(&self, place: u64, entry: u64) -> [u8; STUB_SIZE] {
        let steps = [
            forms::ADRP.rd(X16),
            Form::load(false, Size::S64).rd(X16).rn(X16),
            forms::BR.rn(X16),
            forms::BRK,
        ];
        let mut code = [0; STUB_SIZE];
        for (bytes, step) in code.chunks_mut(4).zip(steps) {
            bytes.copy_from_slice(&step.0.to_le_bytes());
        }
        relocations::patch(relocations::PAGE, &mut code, place, entry);
        relocations::patch(relocations::LOAD64_LO12, &mut code[4..], place + 4, entry);
        code
    }

    fn disassemble(&self, fragment: &Fragment, _: Syntax) -> Vec<Line> {
        listing::disassemble(fragment)
    }

    /// It enables every extension that the table of forms has.
    fn listing_header(&self, _: Syntax) -> &'static str {
        "\t.arch\tarmv8.6-a+crypto+sha3+sm4+fp16+fp16fml+rng\n"
    }

    fn is_reserved(&self, name: &[u8]) -> bool {
        const MODIFIERS: &str = "lsl lsr asr ror msl mul uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx za ffr vg nzcv fpcr fpsr";
        let Ok(name) = str::from_utf8(name) else {
            return false;
        };
        name.len() <= 4
            && (register_named(name).is_some()
                || crate::encoding::is_scalable_register(name)
                || MODIFIERS
                    .split(' ')
                    .any(|word| word.eq_ignore_ascii_case(name)))
    }

    fn outermost_call(&self) -> Option<OutermostCall> {
        #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
        return Some(call_as_outermost);
        #[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
        None
    }
}

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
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
        ".cfi_undefined x30",
        // `bti c`
        "hint #34",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        "blr x3",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}
