//! Finds the encoding of an instruction: tries each form of its mnemonic that the encoder has, and
//! keeps the shortest.

use super::decorations::{Decorations, prefers_evex};
use super::operand::{Address, Operand};
use super::{ATT, Parser};
use crate::Cond;
use iced_x86::{
    Code, ConstantOffsets, Encoder, EncodingKind, Instruction, OpCodeOperandKind as Kind, OpKind,
    Register,
};
use irmill_asm::Usage;
use irmill_asm::Value;
use irmill_asm::split_word;
use irmill_asm::{Dialect, Result};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

static FORMS: LazyLock<FxHashMap<String, Vec<Code>>> = LazyLock::new(|| {
    let mut forms: FxHashMap<_, Vec<Code>> = FxHashMap::default();
    for code in
        Code::values().filter(|code| code.op_code().is_instruction() && code.op_code().mode64())
    {
        forms.entry(code.mnemonic()).or_default().push(code);
    }
    forms
        .into_iter()
        .map(|(mnemonic, codes)| (format!("{mnemonic:?}").to_ascii_lowercase(), codes))
        .collect()
});

const PREFIXES: [(&str, u8); 15] = [
    ("lock", 0xf0),
    ("rep", 0xf3),
    ("repe", 0xf3),
    ("repz", 0xf3),
    ("repne", 0xf2),
    ("repnz", 0xf2),
    ("notrack", 0x3e),
    ("xacquire", 0xf2),
    ("xrelease", 0xf3),
    ("data16", 0x66),
    ("addr32", 0x67),
    ("rex64", 0x48),
    ("cs", 0x2e),
    ("fs", 0x64),
    ("gs", 0x65),
];
const SYNONYMS: [(&str, &str); 22] = [
    ("cbtw", "cbw"),
    ("cwtl", "cwde"),
    ("cltq", "cdqe"),
    ("cwtd", "cwd"),
    ("cltd", "cdq"),
    ("cqto", "cqo"),
    ("movabs", "mov"),
    ("sal", "shl"),
    ("movsl", "movsd"),
    ("stosl", "stosd"),
    ("lodsl", "lodsd"),
    ("scasl", "scasd"),
    ("cmpsl", "cmpsd"),
    ("insl", "insd"),
    ("outsl", "outsd"),
    ("pushf", "pushfq"),
    ("popf", "popfq"),
    ("fwait", "wait"),
    ("loopz", "loope"),
    ("loopnz", "loopne"),
    ("ud2a", "ud2"),
    ("xlat", "xlatb"),
];
const CONDITIONS: [&str; 16] = [
    "o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g",
];
const COMPARISONS: [&str; 8] = ["eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord"];

/// One way to read a mnemonic: the name in the tables, and the size in bytes that a suffix gives.
type Reading = (String, Option<usize>);

fn suffix_size(suffix: &str) -> Option<usize> {
    ["b", "w", "l", "q"]
        .iter()
        .position(|known| *known == suffix)
        .map(|index| 1 << index)
}

fn canonical(name: &str) -> String {
    let conditional = ["j", "set", "cmov"].iter().find_map(|stem| {
        Some(format!(
            "{stem}{}",
            CONDITIONS[Cond::parse(name.strip_prefix(stem)?)? as usize]
        ))
    });
    conditional.unwrap_or_else(|| {
        SYNONYMS
            .iter()
            .find(|synonym| synonym.0 == name)
            .map_or(name, |synonym| synonym.1)
            .into()
    })
}

fn readings(name: &str, syntax: Dialect) -> Vec<Reading> {
    let mut all = vec![(canonical(name), None)];
    match name {
        "movd" | "vmovd" => all.push((name.replace('d', "q"), None)),
        "movsx" => all.push(("movsxd".into(), None)),
        "movslq" => all.push(("movsxd".into(), Some(4))),
        _ => {}
    }
    let Some((stem, suffix)) = name.split_at_checked(name.len().saturating_sub(1)) else {
        return all;
    };
    if syntax != ATT {
        return all;
    }
    if let (Some((kind @ ("movs" | "movz"), source)), Some(_)) =
        (stem.split_at_checked(4), suffix_size(suffix))
    {
        all.extend(suffix_size(source).map(|bytes| (format!("{kind}x"), Some(bytes))));
    }
    let size = match suffix {
        "s" if name.starts_with("fi") => Some(2),
        "s" if name.starts_with('f') => Some(4),
        "l" if name.starts_with('f') && !name.starts_with("fi") => Some(8),
        "t" if name.starts_with('f') => Some(10),
        _ => suffix_size(suffix),
    };
    all.extend(size.map(|bytes| (canonical(stem), Some(bytes))));
    all.extend(
        name.strip_suffix("ll")
            .filter(|stem| stem.starts_with("fi"))
            .map(|stem| (stem.into(), Some(8))),
    );
    if size.is_some() && stem.len() == 4 && suffix == "q" {
        all.push((format!("{stem}q"), None));
    }
    all
}

/// The operands as written, then with what assemblers let one leave out or put in.
fn completions(name: &str, operands: &[Operand]) -> Vec<Vec<Operand>> {
    let top = Operand::Register(Register::ST0);
    let second = Operand::Register(Register::ST1);
    let mut all = vec![operands.to_vec()];
    match (name, operands) {
        ("shl" | "shr" | "sar" | "rol" | "ror" | "rcl" | "rcr", [a]) => {
            all.push(vec![a.clone(), Operand::Immediate(Value::of(1))])
        }
        ("shld" | "shrd", [a, b]) => {
            all.push(vec![a.clone(), b.clone(), Operand::Register(Register::CL)])
        }
        ("imul", [a, b]) => all.push(vec![a.clone(), a.clone(), b.clone()]),
        ("xchg" | "test", [a, b]) => all.push(vec![b.clone(), a.clone()]),
        ("fnstsw" | "fstsw", []) => all.push(vec![Operand::Register(Register::AX)]),
        (_, []) if name.starts_with('f') => {
            all.extend([vec![second.clone(), top.clone()], vec![top, second]])
        }
        (_, [a]) if name.starts_with('f') => {
            all.extend([vec![top.clone(), a.clone()], vec![a.clone(), top]])
        }
        (_, [a, b, Operand::Register(Register::XMM0)]) if !name.starts_with('v') => {
            all.push(vec![a.clone(), b.clone()])
        }
        _ if ["movs", "stos", "lods", "scas"]
            .iter()
            .any(|stem| name.len() == 5 && name.starts_with(stem)) =>
        {
            let through_pointers = |operand: &Operand| match operand {
                Operand::Memory(address) => matches!(address.base, Register::RSI | Register::RDI),
                Operand::Register(register) => {
                    !name.starts_with("movs") && *register <= Register::RAX
                }
                _ => false,
            };
            all.extend(operands.iter().all(through_pointers).then(Vec::new));
        }
        _ => {}
    }
    all
}

/// AT&T syntax exchanges the reversed and plain forms of these when the result is not the top of
/// the stack.
fn att_x87_name(name: &str, operands: &[Operand]) -> Option<String> {
    let stem = name
        .get(..4)
        .filter(|stem| matches!(*stem, "fsub" | "fdiv"))?;
    let exchanged = match &name[4..] {
        "p" => "rp",
        "rp" => "p",
        "" => "r",
        "r" => "",
        _ => return None,
    };
    let to_other = matches!(operands, [Operand::Register(to), _] if *to != Register::ST0);
    (name.ends_with('p') || to_other).then(|| format!("{stem}{exchanged}"))
}

fn set_immediate(
    instruction: &mut Instruction,
    index: u32,
    kind: Kind,
    value: &Value,
) -> Option<()> {
    // How wide the operation is, and how many of those bits are encoded.
    let (op_kind, bits, encoded) = match kind {
        Kind::imm8 if index > 0 && instruction.op_kind(index - 1) == OpKind::Immediate16 => {
            (OpKind::Immediate8_2nd, 8, 8)
        }
        Kind::imm8 | Kind::imm8_const_1 => (OpKind::Immediate8, 8, 8),
        Kind::imm8sex16 => (OpKind::Immediate8to16, 16, 8),
        Kind::imm8sex32 => (OpKind::Immediate8to32, 32, 8),
        Kind::imm8sex64 => (OpKind::Immediate8to64, 64, 8),
        Kind::imm16 => (OpKind::Immediate16, 16, 16),
        Kind::imm32 => (OpKind::Immediate32, 32, 32),
        Kind::imm32sex64 => (OpKind::Immediate32to64, 64, 32),
        Kind::imm64 => (OpKind::Immediate64, 64, 64),
        _ => return None,
    };
    let number = value
        .as_constant()
        .or(
            (encoded == bits.min(32) && kind != Kind::imm8_const_1 || encoded == 64).then_some(0),
        )?;
    let extended = |bits: u32| number << (64 - bits) >> (64 - bits);
    if !(-1..=1).contains(&(number >> (bits - 1))) || extended(bits) != extended(encoded) {
        return None;
    }
    instruction.set_op_kind(index, op_kind);
    instruction.try_set_immediate_i64(index, number).ok()
}

fn set_address(instruction: &mut Instruction, index: u32, address: &Address) -> Option<()> {
    let displacement = address.displacement.as_constant();
    let addresses = |register| {
        register == Register::None || (Register::EAX..=Register::RIP).contains(&register)
    };
    let is_vector = (Register::XMM0..=Register::ZMM31).contains(&address.index);
    if !matches!(address.scale, 1 | 2 | 4 | 8)
        || !addresses(address.base)
        || !addresses(address.index) && !is_vector
    {
        return None;
    }
    instruction.set_op_kind(index, OpKind::Memory);
    instruction.set_segment_prefix(address.segment);
    instruction.set_memory_base(address.base);
    instruction.set_memory_index(address.index);
    instruction.set_memory_index_scale(address.scale);
    let narrow = [address.base, address.index]
        .iter()
        .any(|register| (Register::EAX..=Register::R15D).contains(register));
    let wide = [address.base, address.index]
        .iter()
        .any(|register| (Register::RAX..=Register::RIP).contains(register));
    if narrow && wide || address.base == Register::EIP || address.index == Register::EIP {
        return None;
    }
    instruction.set_memory_displacement64(match displacement {
        Some(bytes) if address.base != Register::RIP => bytes as u64,
        _ => 0,
    });
    instruction.set_memory_displ_size(match displacement {
        Some(0) if address.base != Register::None && address.base != Register::RIP => 0,
        Some(_) if address.base != Register::None && address.base != Register::RIP => 1,
        _ if narrow => 4,
        _ => 8,
    });
    Some(())
}

struct Encoding {
    bytes: Vec<u8>,
    fields: ConstantOffsets,
    memory_bytes: usize,
    sign_extends: bool,
    is_evex: bool,
    /// The width of a jump's distance, which ends the instruction.
    branch: usize,
}

fn encode(
    code: Code,
    operands: &[Operand],
    size: Option<usize>,
    decorations: &Decorations,
) -> Option<Encoding> {
    let form = code.op_code();
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    decorations.apply(form, &mut instruction)?;
    let is_string = form
        .op_kinds()
        .iter()
        .any(|kind| matches!(kind, Kind::es_rDI | Kind::seg_rSI));
    // `maskmovdqu` does not spell its destination.
    let unspelled = usize::from(form.op_kinds().first() == Some(&Kind::seg_rDI));
    if operands.len()
        != if is_string {
            0
        } else {
            form.op_count() as usize - unspelled
        }
    {
        return None;
    }
    let mut stated = None;
    let mut branch = 0;
    for (index, &kind) in (0..).zip(form.op_kinds()) {
        match (
            (index as usize)
                .checked_sub(unspelled)
                .and_then(|index| operands.get(index)),
            kind,
        ) {
            (None, Kind::seg_rDI) => instruction.set_op_kind(index, OpKind::MemorySegRDI),
            (None, Kind::es_rDI) => instruction.set_op_kind(index, OpKind::MemoryESRDI),
            (None, Kind::seg_rSI) => instruction.set_op_kind(index, OpKind::MemorySegRSI),
            (None, _) => {
                let implied = [
                    (Kind::al, Register::AL),
                    (Kind::ax, Register::AX),
                    (Kind::eax, Register::EAX),
                    (Kind::dx, Register::DX),
                ];
                instruction.set_op_register(
                    index,
                    implied
                        .iter()
                        .find(|row| row.0 == kind)
                        .map_or(Register::RAX, |row| row.1),
                );
            }
            (Some(Operand::Register(register)), _) => instruction.set_op_register(index, *register),
            (Some(Operand::Immediate(value)), _) => {
                set_immediate(&mut instruction, index, kind, value)?
            }
            (Some(Operand::Memory(address)), _) if kind != Kind::mem_offs => {
                set_address(&mut instruction, index, address)?;
                stated = address.bytes.or(size);
            }
            (Some(Operand::Target(_)), Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4) => {
                instruction.set_op_kind(index, OpKind::NearBranch64);
                branch = if kind == Kind::br64_1 { 1 } else { 4 };
            }
            _ => return None,
        }
    }
    let has_memory = operands
        .iter()
        .any(|operand| matches!(operand, Operand::Memory(_)));
    let memory_bytes = if has_memory {
        instruction.memory_size().size()
    } else {
        0
    };
    let words = Register::AX..=Register::R15W;
    let is_word = |operand: &Operand| matches!(operand, Operand::Register(register) if words.contains(register));
    let unasked_word = form.operand_size() == 16
        && form.op_count() > 0
        && !is_string
        && stated.or(size) != Some(2)
        && !operands.iter().any(is_word);
    if stated.is_some_and(|bytes| memory_bytes != 0 && bytes != memory_bytes) || unasked_word {
        return None;
    }
    if instruction.memory_index() > Register::RIP
        && !form
            .op_kinds()
            .iter()
            .any(|kind| format!("{kind:?}").starts_with("mem_vsib"))
    {
        return None;
    }
    let mut encoder = Encoder::new(64);
    encoder.encode(&instruction, 0).ok()?;
    let sign_extends = form.op_kinds().contains(&Kind::imm32sex64);
    Some(Encoding {
        fields: encoder.get_constant_offsets(),
        bytes: encoder.take_buffer(),
        memory_bytes,
        sign_extends,
        is_evex: form.encoding() == EncodingKind::EVEX,
        branch,
    })
}

fn best_encoding(
    name: &str,
    operands: &[Operand],
    size: Option<usize>,
    movabs: bool,
    decorations: &Decorations,
) -> Result<Option<Encoding>> {
    let has_memory = operands
        .iter()
        .any(|operand| matches!(operand, Operand::Memory(_)));
    let size =
        size.or((has_memory && matches!(name, "call" | "jmp" | "push" | "pop")).then_some(8));
    let codes = FORMS.get(name).into_iter().flatten();
    let codes = codes.filter(|code| !movabs || code.op_code().op_kinds().contains(&Kind::imm64));
    let mut all: Vec<_> = codes
        .filter_map(|&code| encode(code, operands, size, decorations))
        .collect();
    // An EVEX encoding may be shorter, but fewer CPUs have it.
    let is_preferred = |encoding: &Encoding| encoding.is_evex == prefers_evex(name);
    if all.iter().any(is_preferred) {
        all.retain(is_preferred);
    }
    if all
        .windows(2)
        .any(|pair| pair[0].memory_bytes != pair[1].memory_bytes)
    {
        // The x87 environment has a 16-bit layout as well, which nobody means.
        all.retain(|encoding| encoding.bytes[0] != 0x66 || !name.starts_with('f'));
        if all
            .windows(2)
            .any(|pair| pair[0].memory_bytes != pair[1].memory_bytes)
        {
            return Err("the size of the operand is ambiguous".into());
        }
    }
    let symbolic = operands.iter().any(
        |operand| matches!(operand, Operand::Immediate(value) if value.as_constant().is_none()),
    );
    let field = |encoding: &Encoding| {
        if symbolic {
            encoding.fields.immediate_size().min(4)
        } else {
            encoding.branch
        }
    };
    Ok(all
        .into_iter()
        .min_by_key(|encoding| (std::cmp::Reverse(field(encoding)), encoding.bytes.len())))
}

impl Parser<'_> {
    pub fn instruction(&mut self, line: &str) -> Result<()> {
        let (decorations, line) = Decorations::take(line)?;
        let (mut word, mut rest) = split_word(line.trim_start());
        while let Some(&(_, byte)) = PREFIXES
            .iter()
            .find(|prefix| prefix.0.eq_ignore_ascii_case(word))
        {
            self.out.fragment().bytes.push(byte);
            if rest.is_empty() {
                return Ok(());
            }
            (word, rest) = split_word(rest);
        }
        let mut name = word.to_ascii_lowercase();
        let is_branch = ["j", "call", "loop", "xbegin"]
            .iter()
            .any(|stem| name.starts_with(stem));
        let mut operands = self.operands(rest, is_branch)?;
        if self.out.dialect == ATT {
            name = att_x87_name(&name, &operands).unwrap_or(name);
        }
        if let Some((before, after)) = name
            .split_once("cmp")
            .filter(|(before, _)| matches!(*before, "" | "v"))
            && let Some((comparison, kind @ ("ps" | "pd" | "ss" | "sd"))) =
                after.split_at_checked(after.len().saturating_sub(2))
            && let Some(number) = COMPARISONS.iter().position(|known| *known == comparison)
        {
            operands.push(Operand::Immediate(Value::of(number as i64)));
            name = format!("{before}cmp{kind}");
        }
        let readings = readings(&name, self.out.dialect);
        for (known, size) in &readings {
            for operands in completions(known, &operands) {
                if let Some(encoding) = best_encoding(
                    known,
                    &operands,
                    *size,
                    name.starts_with("movabs"),
                    &decorations,
                )? {
                    self.emit(encoding, operands);
                    return Ok(());
                }
            }
        }
        Err(
            match readings
                .iter()
                .any(|reading| FORMS.contains_key(&reading.0))
            {
                true => format!("'{word}' does not take these operands"),
                false => format!("the instruction '{word}' is unknown or not supported"),
            },
        )
    }

    fn emit(&mut self, encoding: Encoding, operands: Vec<Operand>) {
        let start = self.out.offset();
        let length = encoding.bytes.len() as u32;
        let fields = encoding.fields;
        self.out.fragment().bytes.extend(&encoding.bytes);
        for operand in operands {
            match operand {
                Operand::Target(value) => self.out.fix_up(
                    start + length - encoding.branch as u32,
                    encoding.branch,
                    Usage::Branch,
                    value,
                ),
                Operand::Immediate(value) if value.as_constant().is_none() => {
                    let usage = if encoding.sign_extends {
                        Usage::SignExtended
                    } else {
                        Usage::Data
                    };
                    self.out.fix_up(
                        start + fields.immediate_offset() as u32,
                        fields.immediate_size(),
                        usage,
                        value,
                    );
                }
                Operand::Memory(Address {
                    base, displacement, ..
                }) => {
                    let offset = fields.displacement_offset() as u32;
                    let usage = match (base, displacement.as_constant()) {
                        (Register::RIP, None) => Usage::FromEnd(length - offset),
                        (Register::RIP, _) | (_, None) => Usage::SignExtended,
                        _ => continue,
                    };
                    self.out.fix_up(start + offset, 4, usage, displacement);
                }
                _ => {}
            }
        }
    }
}
