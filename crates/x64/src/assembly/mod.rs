//! Inline and module assembly, in AT&T and Intel syntax: constraints, the spelling of operands, and
//! the parsing of instructions.

pub(crate) mod constraints;
mod decorations;

mod instruction;
mod operand;
pub mod spelling;

use crate::relocations::*;
use crate::{RelocKind, X64};
use irmill_asm::{Dialect, InstructionSet, Output, Result, Usage};

pub const ATT: Dialect = Dialect::FIRST;
pub const INTEL: Dialect = Dialect(1);

/// Parses one statement into the output.
struct Parser<'o> {
    out: &'o mut Output,
}

impl InstructionSet for X64 {
    fn instruction(&self, out: &mut Output, statement: &str) -> Result<()> {
        Parser { out }.instruction(statement)
    }

    fn directive(&self, out: &mut Output, word: &str, _: &str) -> Result<bool> {
        match word {
            ".att_syntax" => out.dialect = ATT,
            ".intel_syntax" => out.dialect = INTEL,
            ".code64" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn comment(&self) -> &'static str {
        "#"
    }

    /// It marks an immediate, which Intel syntax does without.
    fn dollar(&self, dialect: Dialect) -> &'static str {
        if dialect == INTEL { "" } else { "$" }
    }

    fn register_in_expression(&self, dialect: Dialect, name: &str) -> Option<u16> {
        if dialect != INTEL {
            return None;
        }
        operand::register(name).map(|register| register as u16)
    }

    fn dwarf_register(&self, name: &str) -> Option<u8> {
        operand::register(name.trim_start_matches('%')).and_then(operand::dwarf_number)
    }

    fn reloc_kind(
        &self,
        modifier: Option<&str>,
        width: usize,
        usage: Usage,
        is_relative: bool,
    ) -> Option<RelocKind> {
        match (modifier, is_relative) {
            _ if width != 4 => None,
            (None, true) if usage == Usage::Branch => Some(RelocKind::Plt32),
            (None, false) if usage == Usage::SignExtended => Some(ABS32_SIGNED),
            (Some("gotpcrel"), _) => Some(GOT_PC32),
            (Some("tlsgd"), true) => Some(TLS_GENERAL_DYNAMIC),
            (Some("gottpoff"), true) => Some(TLS_INITIAL_EXEC),
            (Some("tpoff"), false) => Some(TLS_LOCAL_EXEC),
            _ => None,
        }
    }

    fn push_nops(&self, code: &mut Vec<u8>, count: usize) {
        crate::encoding::push_nops(code, count);
    }
}
