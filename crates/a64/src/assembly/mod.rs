//! Inline and module assembly: AArch64's directives, and the operands that refer to symbols.
//!
//! The table of forms matches a statement and leaves such an operand as text. Its operator, as in
//! `:lo12:name`, and its slot in the instruction then select the relocation.

pub(crate) mod constraints;

use crate::encoding::{Slot, assemble, register_named};
use crate::registers::dwarf_number;
use crate::relocations::{self, JUMP26, TLSDESC_CALL};
use crate::{A64, Form, Reg, forms};
use irmill_asm::{Dialect, InstructionSet, Output, Result, Usage, Value, arguments, split_word};
use irmill_object::{Architecture, DeclaredValue, RelocKind, Route, Section, SymbolKind};

/// `DW_CFA_AARCH64_negate_ra_state`.
pub const NEGATE_RA_STATE: u8 = 0x2d;

impl InstructionSet for A64 {
    fn instruction(&self, out: &mut Output, statement: &str) -> Result<()> {
        let (name, rest) = split_word(statement);
        if let (".req", register) = split_word(rest) {
            let register = without_aliases(out, register);
            if register_named(&register).is_none() {
                return Err(format!("'{register}' is not a register"));
            }
            out.register_aliases
                .insert(name.to_ascii_lowercase(), register);
            return Ok(());
        }
        let statement = format!("{name} {}", without_aliases(out, rest));
        align_code(out)?;
        let assembled = assemble(&statement, &mut |text| out.constant(text).ok())?;
        let form = match assembled.reference {
            Some((slot, operand)) => refer(out, assembled.form, slot, operand)?,
            None => assembled.form,
        };
        emit(out, form)
    }

    fn directive(&self, out: &mut Output, word: &str, operands: &str) -> Result<bool> {
        match word {
            // Every form is always available.
            ".arch" | ".arch_extension" | ".cpu" => {}
            ".word" => out.directive(".4byte", operands)?,
            ".xword" | ".dword" => out.directive(".8byte", operands)?,
            ".align" => out.directive(".p2align", operands)?,
            ".ltorg" | ".pool" => out.place_literals()?,
            ".unreq" => drop(out.register_aliases.remove(&operands.to_ascii_lowercase())),
            ".cfi_negate_ra_state" | ".cfi_window_save" => {
                out.directive(".cfi_escape", &NEGATE_RA_STATE.to_string())?
            }
            ".tlsdesccall" => {
                align_code(out)?;
                let value = out.evaluate(operands)?;
                fix_up(out, TLSDESC_CALL, false, value);
            }
            ".inst" => {
                for item in arguments(operands) {
                    let word = out.constant(item)?;
                    if !matches!(word >> 32, -1 | 0) {
                        return Err(format!("{item} does not fit in an instruction"));
                    }
                    align_code(out)?;
                    emit(out, Form(word as u32))?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The code after inline assembly follows at once, so a branch goes around each last pool.
    fn finish(&self, out: &mut Output) -> Result<()> {
        while let Some(fragment) = out.fragment_with_literals() {
            out.current = fragment;
            align_code(out)?;
            let branch = out.offset();
            emit(out, forms::B)?;
            out.place_literals()?;
            let end = out.offset();
            let field = &mut out.fragment().bytes[branch as usize..];
            if !relocations::patch(JUMP26, field, branch.into(), end.into()) {
                return Err("the pool of constants is too large".into());
            }
        }
        // Linkers insist on the kind, and compilers write `.type name, @object`.
        for declaration in &mut out.unit.declarations {
            if let Some(DeclaredValue::At { fragment, .. }) = declaration.value
                && out.unit.fragments[fragment as usize]
                    .section
                    .has(Section::THREAD_LOCAL)
            {
                declaration.kind = Some(SymbolKind::ThreadLocal);
            }
        }
        out.current = 0;
        if !out.offset().is_multiple_of(4) {
            align_code(out)?;
        }
        Ok(())
    }

    fn comment(&self) -> &'static str {
        "//"
    }

    fn dollar(&self, _: Dialect) -> &'static str {
        "$"
    }

    fn register_in_expression(&self, _: Dialect, _: &str) -> Option<u16> {
        None
    }

    fn dwarf_register(&self, name: &str) -> Option<u8> {
        let register = register_named(name)?;
        Some(dwarf_number(match register.letter {
            b'w' | b'x' => Reg::general(register.number),
            _ => Reg::vector(register.number),
        }))
    }

    fn reloc_kind(&self, _: Option<&str>, _: usize, _: Usage, _: bool) -> Option<RelocKind> {
        None
    }

    fn push_nops(&self, code: &mut Vec<u8>, count: usize) {
        code.resize(code.len() + count % 4, 0);
        code.extend(self.nop().repeat(count / 4));
    }
}

/// Replaces each name that `.req` gave to a register.
fn without_aliases(out: &Output, operands: &str) -> String {
    if out.register_aliases.is_empty() {
        return operands.to_owned();
    }
    let ends_name = |next: char| !next.is_alphanumeric() && next != '_';
    let mut replaced = String::new();
    for piece in operands.split_inclusive(ends_name) {
        let (name, end) = piece.split_at(piece.find(ends_name).unwrap_or(piece.len()));
        let register = out.register_aliases.get(&name.to_ascii_lowercase());
        let is_suffix = replaced.ends_with('.');
        replaced += register.filter(|_| !is_suffix).map_or(name, String::as_str);
        replaced += end;
    }
    replaced
}

/// As in GNU `as`, zeros fill the gap between data and the next instruction.
fn align_code(out: &mut Output) -> Result<()> {
    let fragment = out.fragment();
    fragment.align = fragment.align.max(4);
    match out.offset() % 4 {
        0 => Ok(()),
        extra => out.data(&[0], 4 - extra as usize),
    }
}

fn emit(out: &mut Output, form: Form) -> Result<()> {
    out.check_room(4)?;
    out.fragment().bytes.extend(form.0.to_le_bytes());
    Ok(())
}

fn fix_up(out: &mut Output, kind: RelocKind, is_distance: bool, value: Value) {
    let route = relocations::info(kind).route;
    if matches!(route, Route::ThreadLocalPair | Route::ThreadLocalOffset)
        && let Some(name) = &value.plus
    {
        out.declaration(name).kind = Some(SymbolKind::ThreadLocal);
    }
    out.fix_up(out.offset(), 4, Usage::Bits { kind, is_distance }, value);
}

/// Notes the fix-up for an operand of the next instruction, and adds the shift that it implies.
fn refer(out: &mut Output, form: Form, slot: Slot, operand: &str) -> Result<Form> {
    let with_operator = operand
        .strip_prefix(':')
        .and_then(|rest| rest.split_once(':'));
    let (operator, expression) = match with_operator {
        Some(("pg_hi21", expression)) if slot == Slot::Page => ("", expression),
        Some(both) => both,
        None => ("", operand),
    };
    let (kind, row) = relocations::find(operator, slot)
        .ok_or_else(|| format!("this instruction cannot take '{operand}'"))?;
    let value = match expression.strip_prefix('=') {
        Some(constant) if slot == Slot::Literal => {
            let width = form
                .literal_bytes()
                .ok_or("'=' needs a register of 32 or 64 bits")?;
            let value = out.evaluate(constant)?;
            out.literal(value, width)
        }
        _ => out.evaluate(expression)?,
    };
    fix_up(out, kind, slot.is_relative() && slot != Slot::Page, value);
    match slot {
        Slot::Move if row.shift >= 32 && form.0 >> 31 == 0 => {
            Err(format!("':{operator}:' needs a register of 64 bits"))
        }
        Slot::Move if form != form.without_wide_shift() => {
            Err(format!("':{operator}:' takes no shift"))
        }
        Slot::Move => Ok(form.wide_immediate(0, row.shift)),
        Slot::Add if row.shift == 12 => Ok(form.shifted_by_12()),
        _ => Ok(form),
    }
}
