//! DWARF expressions: where a variable is, or how to compute it.
//!
//! The words of a `DIExpression` are DWARF's operations and a few of LLVM's own. Those become
//! arithmetic on the plain 64-bit stack, so no expression refers to a type. What cannot be said has
//! no expression, and the debugger shows nothing.

use gimli::constants::*;
use gimli::leb128::write::Leb128;
use irmill_ir::dwarf::op;
use irmill_ir::{DebugValue, operations};
use irmill_object::DebugTarget;
use smallvec::SmallVec;
use std::ops::Range;

/// The largest number that the operation of a register or a literal holds.
const SHORT_FORMS: u16 = 31;

#[derive(Clone, Default, PartialEq)]
pub struct Expression {
    pub(crate) bytes: SmallVec<[u8; 16]>,
    /// The fields of eight bytes that the linker fills, by their offsets.
    pub(crate) targets: Vec<(u32, DebugTarget)>,
}

/// What an address in the frame counts from. Registers have their DWARF numbers.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Base {
    /// The canonical frame address.
    Frame,
    Register(u16),
}

/// Where a value of the IR is at some time.
#[derive(Clone, PartialEq, Debug)]
pub enum Operand {
    Register(u16),
    /// A register that an expression cannot compute with.
    VectorRegister(u16),
    /// So many of its bytes are in the frame, and any others are zero.
    Memory {
        base: Base,
        offset: i64,
        bytes: u32,
    },
    /// It is this address.
    Address {
        base: Base,
        offset: i64,
    },
    Symbol {
        index: u32,
        offset: i64,
    },
    Int(u64),
    Bytes(Box<[u8]>),
    /// What a register held when the function was called.
    OnEntry(u16),
}

/// Whether the low bits of an operation's result depend only on the low bits of its operands.
fn ignores_high_bits(operation: u64) -> bool {
    use op::*;
    matches!(
        operation,
        ARG | CONSTU | CONSTS | PLUS_UCONST | PLUS | MINUS | MUL | AND | OR | XOR
    )
}

impl Expression {
    /// Where `size` bits of a variable are. Each operand comes with the width of its value.
    pub fn location(
        value: &DebugValue,
        operands: &[(Operand, u32)],
        size: u64,
        version: u16,
    ) -> Option<Self> {
        let mut expression = Self::default();
        if let [(operand, bits), ..] = operands
            && value.is_plain()
            && !value.is_address
            && bits.is_multiple_of(8)
            && expression.name(operand, *bits)
        {
            return Some(expression);
        }
        let is_exact = !value.is_address
            && operands.iter().all(|&(_, bits)| u64::from(bits) >= size)
            && operations(&value.words).all(|(operation, _)| ignores_high_bits(operation));
        expression.compute(&value.words, |expression, index| {
            let (operand, bits) = operands.get(index)?;
            expression.push(operand, *bits, version)?;
            if !is_exact && matches!(operand, Operand::Register(_) | Operand::OnEntry(_))
                || !bits.is_multiple_of(8)
            {
                expression.extend(u64::from(*bits), false)?;
            }
            Some(())
        })?;
        if !value.is_address {
            expression.op(DW_OP_stack_value);
        }
        Some(expression)
    }

    /// The value of an argument, for a call site.
    pub fn value(operand: &Operand, version: u16) -> Option<Self> {
        let mut expression = Self::default();
        expression.push(operand, 64, version)?;
        Some(expression)
    }

    /// A place for what has no bits.
    pub(crate) fn anywhere() -> Self {
        let mut expression = Self::default();
        expression.address(Base::Frame, 0);
        expression
    }

    pub(crate) fn register(register: u16) -> Self {
        let mut expression = Self::default();
        expression.on_register(register, DW_OP_reg0, DW_OP_regx);
        expression
    }

    /// Says where an operand is without computing it, if that can be done.
    fn name(&mut self, operand: &Operand, bits: u32) -> bool {
        match *operand {
            Operand::Register(register) | Operand::VectorRegister(register) => {
                self.on_register(register, DW_OP_reg0, DW_OP_regx);
            }
            Operand::Memory {
                base,
                offset,
                bytes,
            } if 8 * bytes >= bits => self.address(base, offset),
            Operand::Bytes(ref bytes) => {
                self.op(DW_OP_implicit_value);
                self.unsigned(bytes.len() as u64);
                self.bytes.extend_from_slice(bytes);
            }
            _ => return false,
        }
        true
    }

    fn push(&mut self, operand: &Operand, bits: u32, version: u16) -> Option<()> {
        match *operand {
            _ if bits > 64 => return None,
            Operand::VectorRegister(_) | Operand::Bytes(_) => return None,
            Operand::Register(register) => self.address(Base::Register(register), 0),
            Operand::Address { base, offset } => self.address(base, offset),
            Operand::Memory {
                base,
                offset,
                bytes,
            } => {
                self.address(base, offset);
                match bytes.min(bits.div_ceil(8)) {
                    8 => self.op(DW_OP_deref),
                    bytes => self.bytes.extend([DW_OP_deref_size.0, bytes as u8]),
                }
            }
            Operand::Symbol { index, offset } => {
                self.linked(DW_OP_addr, DebugTarget::Symbol(index));
                if offset != 0 {
                    self.number(offset as u64);
                    self.op(DW_OP_plus);
                }
            }
            Operand::Int(number) => self.number(number),
            Operand::OnEntry(register) => {
                self.op(if version >= 5 {
                    DW_OP_entry_value
                } else {
                    DW_OP_GNU_entry_value
                });
                let inner = Self::register(register);
                self.unsigned(inner.bytes.len() as u64);
                self.append(&inner);
            }
        }
        Some(())
    }

    /// Appends the words of a `DIExpression`. `argument` pushes the operand with an index.
    pub(crate) fn compute(
        &mut self,
        words: &[u64],
        mut argument: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        for operation in operations(words) {
            match operation {
                (op::ARG, &[index]) => argument(self, index as usize)?,
                (op::CONSTU | op::CONSTS, &[number]) => self.number(number),
                (op::CONVERT, &[bits, encoding]) => {
                    self.extend(bits, is_signed_encoding(encoding))?
                }
                (kind @ (op::EXTRACT_SIGNED | op::EXTRACT_UNSIGNED), &[start, bits]) => {
                    self.number(start);
                    self.op(DW_OP_shr);
                    self.extend(bits, kind == op::EXTRACT_SIGNED)?;
                }
                (op::PLUS_UCONST, &[number]) => {
                    self.op(DW_OP_plus_uconst);
                    self.unsigned(number);
                }
                (op::DEREF_SIZE, &[bytes]) => self.bytes.extend([DW_OP_deref_size.0, bytes as u8]),
                (op::TAG_OFFSET, _) => {}
                (code, []) => self
                    .bytes
                    .push(u8::try_from(code).ok().filter(|&code| is_bare(code))?),
                _ => return None,
            }
        }
        Some(())
    }

    /// Extends the top of the stack from so many bits.
    fn extend(&mut self, bits: u64, is_signed: bool) -> Option<()> {
        match bits {
            0 | 65.. => return None,
            64 => {}
            _ if is_signed => {
                for shift in [DW_OP_shl, DW_OP_shra] {
                    self.number(64 - bits);
                    self.op(shift);
                }
            }
            _ => {
                self.number((1 << bits) - 1);
                self.op(DW_OP_and);
            }
        }
        Some(())
    }

    /// One expression for parts of a variable, which are in the order of their first bits. A part
    /// that overlaps an earlier one is left out.
    pub(crate) fn of_parts<'a>(
        parts: impl Iterator<Item = (Range<u64>, &'a Expression)>,
        size: Option<u64>,
    ) -> Self {
        let mut whole = Self::default();
        let mut end = 0;
        for (bits, part) in parts {
            if bits.start == 0 && bits.end >= size.unwrap_or(u64::MAX) {
                return part.clone();
            }
            if bits.start >= end {
                whole.piece(bits.start - end);
                whole.append(part);
                whole.piece(bits.end - bits.start);
                end = bits.end;
            }
        }
        // gdb takes bits that no piece mentions for zeros.
        whole.piece(size.unwrap_or(0).saturating_sub(end));
        whole
    }

    fn piece(&mut self, bits: u64) {
        if !bits.is_multiple_of(8) {
            self.op(DW_OP_bit_piece);
            self.unsigned(bits);
            self.unsigned(0);
        } else if bits > 0 {
            self.op(DW_OP_piece);
            self.unsigned(bits / 8);
        }
    }

    fn append(&mut self, other: &Self) {
        let start = self.bytes.len() as u32;
        let moved = other
            .targets
            .iter()
            .map(|&(offset, target)| (start + offset, target));
        self.targets.extend(moved);
        self.bytes.extend_from_slice(&other.bytes);
    }

    pub(crate) fn op(&mut self, operation: DwOp) {
        self.bytes.push(operation.0);
    }

    /// An operation whose operand the linker fills.
    pub(crate) fn linked(&mut self, operation: DwOp, target: DebugTarget) {
        self.op(operation);
        self.targets.push((self.bytes.len() as u32, target));
        self.bytes.extend([0; 8]);
    }

    pub(crate) fn number(&mut self, number: u64) {
        if number <= SHORT_FORMS.into() {
            self.bytes.push(DW_OP_lit0.0 + number as u8);
        } else if (number as i64) < 0 {
            self.op(DW_OP_consts);
            self.signed(number as i64);
        } else {
            self.op(DW_OP_constu);
            self.unsigned(number);
        }
    }

    fn address(&mut self, base: Base, offset: i64) {
        match base {
            Base::Frame => self.op(DW_OP_fbreg),
            Base::Register(register) => self.on_register(register, DW_OP_breg0, DW_OP_bregx),
        }
        self.signed(offset);
    }

    fn on_register(&mut self, register: u16, first: DwOp, long: DwOp) {
        if register <= SHORT_FORMS {
            self.bytes.push(first.0 + register as u8);
        } else {
            self.op(long);
            self.unsigned(register.into());
        }
    }

    pub(crate) fn unsigned(&mut self, number: u64) {
        self.bytes
            .extend_from_slice(Leb128::unsigned(number).bytes());
    }

    fn signed(&mut self, number: i64) {
        self.bytes.extend_from_slice(Leb128::signed(number).bytes());
    }
}

pub(crate) fn is_signed_encoding(encoding: u64) -> bool {
    let signed = [DW_ATE_signed, DW_ATE_signed_char, DW_ATE_signed_fixed];
    signed.iter().any(|known| u64::from(known.0) == encoding)
}

/// Whether an operation works on the stack alone, and has no operand in the expression.
fn is_bare(code: u8) -> bool {
    let between = |first: DwOp, last: DwOp| (first.0..=last.0).contains(&code);
    between(DW_OP_dup, DW_OP_over)
        || between(DW_OP_swap, DW_OP_plus)
        || between(DW_OP_shl, DW_OP_xor)
        || between(DW_OP_eq, DW_OP_ne)
        || between(DW_OP_lit0, DW_OP_lit31)
        || [DW_OP_deref, DW_OP_push_object_address, DW_OP_stack_value].contains(&DwOp(code))
}
