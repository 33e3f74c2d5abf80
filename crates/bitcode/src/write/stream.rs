//! Blocks of records, and their bits. Only a blob gets an abbreviation, since it has no other form.

const ID_BITS: u32 = 3;
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The contents of a block.
#[derive(Default)]
pub struct Bits {
    pub bytes: Vec<u8>,
    /// How many bits of the last byte are used, or zero for all.
    used: u32,
}

pub fn characters(text: &[u8]) -> Vec<u64> {
    text.iter().map(|&byte| byte.into()).collect()
}

/// The sign goes in the lowest bit.
pub fn signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}

impl Bits {
    /// Takes at most 56 bits.
    #[inline]
    fn fixed(&mut self, value: u64, width: u32) {
        let mut word = value << self.used;
        if self.used != 0
            && let Some(last) = self.bytes.pop()
        {
            word |= u64::from(last);
        }
        let bits = self.used + width;
        let end = self.bytes.len() + bits.div_ceil(8) as usize;
        self.bytes.extend_from_slice(&word.to_le_bytes());
        self.bytes.truncate(end);
        self.used = bits % 8;
    }

    pub fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    pub fn align(&mut self) {
        self.used = 0;
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    pub fn record(&mut self, code: u64, operands: &[u64]) {
        self.fixed(UNABBREVIATED, ID_BITS);
        for &number in [code, operands.len() as u64].iter().chain(operands) {
            self.variable(number, 6);
        }
    }

    /// A block may have one.
    pub fn blob(&mut self, code: u64, operands: &[u64], blob: &[u8]) {
        const BLOB: u64 = 5;
        self.fixed(DEFINE_ABBREVIATION, ID_BITS);
        self.variable(operands.len() as u64 + 2, 5);
        for &literal in [code].iter().chain(operands) {
            self.fixed(1, 1);
            self.variable(literal, 8);
        }
        self.fixed(BLOB << 1, 4);
        self.fixed(FIRST_ABBREVIATION, ID_BITS);
        self.variable(blob.len() as u64, 6);
        self.align();
        self.bytes.extend(blob);
        self.align();
    }

    fn enter(&mut self, id_bits: u32, id: u64, mut inner: Bits) {
        inner.fixed(END_BLOCK, ID_BITS);
        inner.align();
        self.fixed(ENTER_BLOCK, id_bits);
        self.variable(id, 8);
        self.variable(ID_BITS.into(), 4);
        self.align();
        self.fixed(inner.bytes.len() as u64 / 4, 32);
        self.bytes.extend(inner.bytes);
    }

    /// An empty block is left out.
    pub fn block(&mut self, id: u64, inner: Bits) {
        if !inner.bytes.is_empty() {
            self.enter(ID_BITS, id, inner);
        }
    }

    pub fn outermost_block(&mut self, id: u64, inner: Bits) {
        self.enter(2, id, inner);
    }

    pub fn append(&mut self, other: &Bits) {
        for (index, &byte) in other.bytes.iter().enumerate() {
            let is_partial = index + 1 == other.bytes.len() && other.used != 0;
            self.fixed(byte.into(), if is_partial { other.used } else { 8 });
        }
    }
}
