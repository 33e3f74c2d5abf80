//! What writing, listing and loading an object need to know of its instruction set.

use crate::{Cfi, Fragment, RelocInfo, RelocKind, Target};
use smallvec::SmallVec;
use std::ffi::{c_char, c_int};
use std::ops::Range;

/// How a listing spells instructions. Only x86 has a choice.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum Syntax {
    #[default]
    Gnu,
    Intel,
}

/// The room for a stub, which jumps to where a table entry points.
pub const STUB_SIZE: usize = 16;

/// Calls a function with the first three arguments, from a frame that unwinders take for the end of
/// the stack.
pub type OutermostCall =
    unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char, usize) -> c_int;

pub trait Architecture: Sync {
    fn name(&self) -> &'static str;

    fn elf(&self) -> ElfNumbers;

    fn unwinding(&self) -> Unwinding;

    /// The shortest instruction that does nothing.
    fn nop(&self) -> &'static [u8];

    fn reloc(&self, kind: RelocKind) -> RelocInfo;

    /// Makes the field at the address `place` refer to `address`. Returns whether that fits.
    fn patch(&self, kind: RelocKind, field: &mut [u8], place: u64, address: u64) -> bool;

    fn stub(&self, place: u64, entry: u64) -> [u8; STUB_SIZE];

    /// Lines that cover the fragment's bytes, in order.
    fn disassemble(&self, fragment: &Fragment, syntax: Syntax) -> Vec<Line>;

    /// The directives with which a listing starts.
    fn listing_header(&self, syntax: Syntax) -> &'static str;

    /// Whether an assembler would take a symbol of this name for a register, unless it is quoted.
    fn is_reserved(&self, _name: &[u8]) -> bool {
        false
    }

    /// `None` unless this process can run the code.
    fn outermost_call(&self) -> Option<OutermostCall>;
}

#[derive(Clone, Copy)]
pub struct ElfNumbers {
    pub machine: u16,
    /// The type of `.eh_frame`.
    pub unwind_section: u32,
    /// The GNU property that holds [`crate::Object::protection`].
    pub protection_property: u32,
    /// Whether a note of that property in the module's assembly takes the place of ours.
    pub yields_to_written_note: bool,
    /// Fills eight bytes with the offset of a thread-local in its executable or library, if linkers
    /// have such a relocation.
    pub thread_local_offset: Option<RelocKind>,
    /// Whether symbols named `$x` and `$d` mark where code and data start in executable sections.
    pub has_mapping_symbols: bool,
}

/// What the unwind information of all functions starts from.
#[derive(Clone, Copy)]
pub struct Unwinding {
    pub code_alignment: u8,
    pub data_alignment: i8,
    pub return_address_column: u8,
    pub on_entry: &'static [Cfi],
}

/// An instruction of a listing, or bytes that are none.
pub struct Line {
    pub bytes: Range<u32>,
    /// With a [`Line::hole`] for each reference.
    pub text: Option<String>,
    pub references: SmallVec<[Reference; 1]>,
}

impl Line {
    /// What stands in the text for the reference with this index.
    pub fn hole(index: usize) -> String {
        format!("\0{index}")
    }
}

pub struct Reference {
    /// `None` is the fragment that the line is in.
    pub target: Option<Target>,
    pub modifier: &'static str,
    pub distance: i64,
}
