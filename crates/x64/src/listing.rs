//! Disassembles code into AT&T or Intel syntax, with holes for the symbols and labels that it
//! refers to.

use crate::relocations::{self, TLS_GENERAL_DYNAMIC};
use iced_x86::{
    Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, IntelFormatter,
    MemorySizeOptions, Mnemonic, NumberBase, OpKind,
};
use irmill_object::{Fragment, Line, Reference, Reloc, Syntax, Target};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Stands in a relocated field while its instruction is formatted. Of two in one instruction, one
/// gets the next number.
const PLACEHOLDER: u32 = 2_052_811_901;

/// A thread-local access is a `lea` and a `call`, each padded with prefixes. These are the
/// distances from its start to the `lea`'s field and to the `call`'s opcode.
const TLS_FIELD: u32 = 4;
const TLS_CALL: u32 = 11;
const OPERAND_SIZE_PREFIX: u8 = 0x66;

fn formatter(syntax: Syntax) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Gnu => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_number_base(NumberBase::Decimal);
    options.set_signed_immediate_operands(true);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);

    options.set_memory_size_options(MemorySizeOptions::Always);
    formatter
}

fn placeholder(reloc: usize) -> u32 {
    PLACEHOLDER + reloc as u32 % 2
}

/// The indices of the relocations in some bytes.
fn relocs_in(relocs: &[Reloc], bytes: Range<u32>) -> Range<usize> {
    let before = |offset: u32| relocs.partition_point(|reloc| reloc.offset < offset);
    before(bytes.start)..before(bytes.end)
}

pub fn disassemble(fragment: &Fragment, syntax: Syntax) -> Vec<Line> {
    let mut bytes = fragment.bytes.clone();
    for (index, reloc) in fragment.relocs.iter().enumerate() {
        if relocations::info(reloc.kind).width >= 4 {
            bytes[reloc.offset as usize..][..4].copy_from_slice(&placeholder(index).to_le_bytes());
        }
    }
    let mut formatter = formatter(syntax);
    let mut raw = fragment
        .raw_ranges
        .iter()
        .filter(|range| !range.is_empty())
        .peekable();
    let mut lines = Vec::new();
    let mut at = 0;
    while (at as usize) < bytes.len() {
        let limit = raw
            .peek()
            .map_or(bytes.len(), |range| range.start.max(at) as usize);
        let decoded = Decoder::with_ip(
            64,
            &bytes[at as usize..limit],
            at.into(),
            DecoderOptions::NONE,
        )
        .decode();
        let raw_until = |end| Line {
            bytes: at..end,
            text: None,
            references: SmallVec::new(),
        };
        let line = match &fragment.relocs
            [relocs_in(&fragment.relocs, at + TLS_FIELD..at + TLS_FIELD + 1)]
        {
            _ if limit == at as usize => raw_until(raw.next().map_or(at + 1, |range| range.end)),
            [reloc]
                if reloc.kind == TLS_GENERAL_DYNAMIC
                    && bytes[at as usize] == OPERAND_SIZE_PREFIX =>
            {
                thread_local_access(at, reloc, syntax)
            }
            _ if decoded.is_invalid() => raw_until(at + 1),
            _ => instruction(&mut *formatter, syntax, &decoded, &fragment.relocs),
        };
        at = line.bytes.end;
        lines.push(line);
    }
    lines
}

/// A linker rewrites the access only if its padding is exact.
fn thread_local_access(at: u32, reloc: &Reloc, syntax: Syntax) -> Line {
    let hole = Line::hole(0);
    let load = match syntax {
        Syntax::Gnu => format!("leaq\t{hole}(%rip), %rdi"),
        Syntax::Intel => format!("lea\trdi, [rip+{hole}]"),
    };
    let modifier = relocations::info(reloc.kind).modifier;
    Line {
        bytes: at..at + TLS_CALL,
        text: Some(format!("\t.byte\t102\n\t{load}\n\t.byte\t102,102,72")),
        references: smallvec![Reference {
            target: Some(reloc.target),
            modifier,
            distance: 0
        }],
    }
}

/// Where an instruction without relocations points within its own fragment.
fn local_target(instruction: &Instruction) -> Option<i64> {
    if instruction.op0_kind() == OpKind::NearBranch64 {
        return Some(instruction.near_branch64() as i64);
    }
    instruction
        .is_ip_rel_memory_operand()
        .then(|| instruction.ip_rel_memory_address() as i64)
}

fn instruction(
    formatter: &mut dyn Formatter,
    syntax: Syntax,
    instruction: &Instruction,
    relocs: &[Reloc],
) -> Line {
    let mut text = String::from("\t");
    let mut operands = String::new();
    // LLVM takes no suffix on this one where its registers tell the size.
    let needs_no_suffix = instruction.mnemonic() == Mnemonic::Vcvtneps2bf16;
    formatter
        .options_mut()
        .set_gas_show_mnemonic_size_suffix(!needs_no_suffix);
    formatter.format_mnemonic(instruction, &mut text);
    formatter.format_all_operands(instruction, &mut operands);
    let bytes = instruction.ip32()..instruction.next_ip32();
    let own = relocs_in(relocs, bytes.clone());
    let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
    let mut references = SmallVec::new();
    if let Some(distance) = local_target(instruction)
        && relocs[own.clone()]
            .iter()
            .all(|reloc| !relocations::info(reloc.kind).is_relative)
    {
        let hole = Line::hole(0);
        operands = match distance - i64::from(bytes.end) {
            _ if is_branch => hole,
            0 if syntax == Syntax::Intel => operands.replace("[rip]", &format!("[rip+{hole}]")),
            offset if syntax == Syntax::Intel => {
                operands.replace(&format!("[rip{offset:+}]"), &format!("[rip+{hole}]"))
            }
            0 => operands.replace("(%rip)", &format!("{hole}(%rip)")),
            offset => operands.replace(&format!("{offset}(%rip)"), &format!("{hole}(%rip)")),
        };
        references.push(Reference {
            target: None,
            modifier: "",
            distance,
        });
    }
    for index in own {
        let Reloc {
            offset,
            kind,
            target,
            addend,
        } = relocs[index];
        let info = relocations::info(kind);
        let hole = Line::hole(references.len());
        operands = if is_branch {
            hole
        } else {
            let number = placeholder(index).to_string();
            // In Intel syntax a bare symbol is the memory at it.
            let is_immediate =
                syntax == Syntax::Intel && operands.split(", ").any(|operand| operand == number);
            operands.replace(
                &number,
                &if is_immediate {
                    format!("offset {hole}")
                } else {
                    hole
                },
            )
        };
        let is_local_branch = is_branch && matches!(target, Target::Fragment(_));
        // The processor counts from the end of the instruction, and the linker from the field.
        let to_end = if info.is_relative {
            i64::from(bytes.end - offset)
        } else {
            0
        };
        references.push(Reference {
            target: Some(target),
            modifier: if is_local_branch { "" } else { info.modifier },
            distance: addend + to_end,
        });
    }
    if !operands.is_empty() {
        text = format!("{text}\t{operands}");
    }
    Line {
        bytes,
        text: Some(text),
        references,
    }
}
