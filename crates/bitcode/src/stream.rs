//! The bitstream: nested blocks of records, which abbreviations compress.
//!
//! A [`Stream`] is one block. A block inside it is handed out unopened and skipped, so it can be
//! read later, on any thread, or never.

use crate::bits::Bits;
use irmill_ir::{Diagnostic, Source};

pub type Result<T> = std::result::Result<T, Diagnostic>;

#[cold]
pub fn damaged(fault: &str) -> Diagnostic {
    Diagnostic::new(Source::UNKNOWN, format!("this bitcode is damaged: {fault}"))
}

/// The entry of a table that a record names.
#[inline]
pub fn entry<T: Copy>(table: &[T], index: u64, what: &str) -> Result<T> {
    table
        .get(index as usize)
        .copied()
        .ok_or_else(|| unknown(what))
}

#[cold]
pub fn unknown(what: &str) -> Diagnostic {
    damaged(&format!("a record names {what} that does not exist"))
}

/// A signed number, which has its sign in the lowest bit.
#[inline]
pub fn signed(value: u64) -> i64 {
    match value {
        1 => i64::MIN,
        _ if value & 1 == 0 => (value >> 1) as i64,
        _ => -((value >> 1) as i64),
    }
}

/// A literal, or a number of a fixed or a variable width. One form for all three saves a branch.
#[derive(Clone, Copy, Default)]
struct Number {
    literal: u64,
    /// Zero for a literal.
    width: u32,
    /// The bit that says that another chunk follows, or zero.
    more: u32,
}

impl Number {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        self.literal | bits.chunks(self.width, self.more.into())
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Number(Number),
    Char6,
    /// Of the operand that follows.
    Array,
    Blob,
}

impl Operand {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Self::Number(number) => number.read(bits),
            Self::Char6 | Self::Array | Self::Blob => CHAR6[bits.fixed(6) as usize].into(),
        }
    }
}

#[derive(Clone)]
struct Abbreviation {
    code: Operand,
    /// The operands up to the first that is no plain number, and the others.
    numbers: Vec<Number>,
    rest: Vec<Operand>,
}

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub struct BlockInfo(Vec<(u64, Vec<Abbreviation>)>);

pub struct Record<'a> {
    pub operands: Vec<u64>,
    pub blob: &'a [u8],
}

impl Default for Record<'_> {
    fn default() -> Self {
        Self {
            operands: Vec::with_capacity(64),
            blob: &[],
        }
    }
}

impl Record<'_> {
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.operands)
    }

    /// The operands from `start` on, as a string.
    pub fn bytes(&self, start: usize) -> Vec<u8> {
        self.operands
            .iter()
            .skip(start)
            .map(|&byte| byte as u8)
            .collect()
    }
}

/// The operands of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.0
            .split_off_first()
            .copied()
            .ok_or_else(|| damaged("a record is too short"))
    }

    /// Zero for an operand that older versions did not write.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[inline]
    pub fn has_more(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        self.0
            .split_off(..count as usize)
            .ok_or_else(|| damaged("a record is too short"))
    }
}

pub enum Entry<'a> {
    End,
    Block(Unopened<'a>),
    /// The record's code.
    Record(u64),
}

/// A block that has been skipped.
#[derive(Clone, Copy)]
pub struct Unopened<'a> {
    pub id: u64,
    bytes: &'a [u8],
    id_width: u32,
}

impl<'a> Unopened<'a> {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// With no abbreviations but those that it defines.
    pub fn open(self) -> Stream<'a> {
        Stream {
            id_width: self.id_width,
            ..Stream::new(self.bytes)
        }
    }

    pub fn open_with(self, info: &'a BlockInfo) -> Stream<'a> {
        let listed = info.0.iter().find(|(id, _)| *id == self.id);
        Stream {
            inherited: listed.map_or(&[], |(_, abbreviations)| abbreviations),
            ..self.open()
        }
    }
}

#[derive(Clone)]
pub struct Stream<'a> {
    /// To the end of the block.
    pub bits: Bits<'a>,
    id_width: u32,
    inherited: &'a [Abbreviation],
    defined: Vec<Abbreviation>,
}

// What an entry of a block starts with. The abbreviations are numbered after these.
const END: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: usize = 4;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bits: Bits::new(bytes),
            id_width: 2,
            inherited: &[],
            defined: Vec::new(),
        }
    }

    pub fn has_room_for_block(&self) -> bool {
        self.bits.left() > 64
    }

    #[inline(always)]
    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Entry<'a>> {
        loop {
            let entry = match self.bits.fixed(self.id_width) {
                END => Entry::End,
                ENTER_BLOCK => Entry::Block(self.block()?),
                DEFINE_ABBREVIATION => {
                    self.define_abbreviation()?;
                    continue;
                }
                id => return self.record(id, record).map(Entry::Record),
            };
            return self.check_end().map(|()| entry);
        }
    }

    /// The code of the next record, skipping blocks. `None` at the end.
    #[inline]
    pub fn next_record(&mut self, record: &mut Record<'a>) -> Result<Option<u64>> {
        loop {
            match self.next(record)? {
                Entry::End => return Ok(None),
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
            }
        }
    }

    /// The code of the next entry, if that is a sound record.
    pub fn only_record(&mut self, record: &mut Record<'a>) -> Option<u64> {
        match self.bits.fixed(self.id_width) {
            END | ENTER_BLOCK | DEFINE_ABBREVIATION => None,
            id => self.record(id, record).ok(),
        }
    }

    #[inline(always)]
    fn check_end(&self) -> Result<()> {
        if self.bits.is_past_end() {
            return Err(damaged("a block ends too early"));
        }
        Ok(())
    }

    fn block(&mut self) -> Result<Unopened<'a>> {
        let (id, id_width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.aligned_bytes(0)?;
        let words = self.bits.fixed(32);
        if !(2..=32).contains(&id_width) {
            return Err(damaged("a block has a wrong header"));
        }
        Ok(Unopened {
            id,
            bytes: self.bits.aligned_bytes(words * 4)?,
            id_width: id_width as u32,
        })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let abbreviation = self.abbreviation()?;
        self.defined.push(abbreviation);
        Ok(())
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        /// Literals take no bits, so without a limit a short record could stand for any number of
        /// operands.
        const MAX_OPERANDS: u64 = 64;
        let malformed = || damaged("an abbreviation is malformed");
        let count = self.bits.count(5)?;
        if !(1..=MAX_OPERANDS).contains(&count) {
            return Err(malformed());
        }
        let mut abbreviation = Abbreviation {
            code: self.operand().ok_or_else(malformed)?,
            numbers: Vec::new(),
            rest: Vec::new(),
        };
        for _ in 1..count {
            match self.operand().ok_or_else(malformed)? {
                Operand::Number(number) if abbreviation.rest.is_empty() => {
                    abbreviation.numbers.push(number)
                }
                other => abbreviation.rest.push(other),
            }
        }
        Ok(abbreviation)
    }

    /// An operand in the definition of an abbreviation.
    fn operand(&mut self) -> Option<Operand> {
        let mut number = Number::default();
        if self.bits.fixed(1) == 1 {
            number.literal = self.bits.variable(8);
            return Some(Operand::Number(number));
        }
        match self.bits.fixed(3) {
            kind @ (1 | 2) => match self.bits.variable(5) {
                0 => {}
                width @ 1..=32 if kind == 1 => number.width = width as u32,
                width @ 2..=32 => (number.width, number.more) = (width as u32, 1 << (width - 1)),
                _ => return None,
            },
            3 => return Some(Operand::Array),
            4 => return Some(Operand::Char6),
            5 => return Some(Operand::Blob),
            _ => return None,
        }
        Some(Operand::Number(number))
    }

    fn record(&mut self, id: u64, record: &mut Record<'a>) -> Result<u64> {
        record.operands.clear();
        // A copy, so that the position stays in a register.
        let mut bits = self.bits;
        let code;
        if id == UNABBREVIATED {
            code = bits.variable(6);
            let count = bits.count(6)?;
            bits.sextets(count, &mut record.operands);
        } else {
            let index = id as usize - FIRST_ABBREVIATION;
            let abbreviation = self
                .inherited
                .get(index)
                .or_else(|| self.defined.get(index - self.inherited.len()))
                .ok_or_else(|| unknown("an abbreviation"))?;
            code = abbreviation.code.read(&mut bits);
            for number in &abbreviation.numbers {
                record.operands.push(number.read(&mut bits));
            }
            if !abbreviation.rest.is_empty() {
                bits = read_rest(bits, &abbreviation.rest, record)?;
            }
        }
        self.bits.position = bits.position;
        self.check_end().map(|()| code)
    }

    /// Reads this stream as the block that holds abbreviations for others.
    pub fn block_info(mut self) -> Result<BlockInfo> {
        const MAX_ABBREVIATIONS: usize = 1024;
        const SET_SUBJECT: u64 = 1;
        let mut info = BlockInfo::default();
        let mut count = 0;
        let mut subject = 0;
        let mut record = Record::default();
        loop {
            match self.bits.fixed(self.id_width) {
                END => return Ok(info),
                DEFINE_ABBREVIATION if count < MAX_ABBREVIATIONS => {
                    let abbreviation = self.abbreviation()?;
                    match info.0.iter_mut().find(|(id, _)| *id == subject) {
                        Some((_, listed)) => listed.push(abbreviation),
                        None => info.0.push((subject, vec![abbreviation])),
                    }
                    count += 1;
                }
                UNABBREVIATED if self.record(UNABBREVIATED, &mut record)? == SET_SUBJECT => {
                    subject = record.fields().next()?
                }
                UNABBREVIATED => {}
                _ => return Err(damaged("the table of abbreviations is malformed")),
            }
        }
    }
}

/// Reads the arrays, blobs and characters of a record, and gives the place after them.
#[inline(never)]
fn read_rest<'a>(
    mut bits: Bits<'a>,
    operands: &[Operand],
    record: &mut Record<'a>,
) -> Result<Bits<'a>> {
    let mut operands = operands.iter();
    while let Some(&operand) = operands.next() {
        match operand {
            Operand::Array => {
                let count = bits.count(6)?;
                match *operands
                    .next()
                    .ok_or_else(|| damaged("an array has no type"))?
                {
                    Operand::Number(Number { width: 0, .. }) if count > 1 << 12 => {
                        return Err(damaged("an array takes no room"));
                    }
                    Operand::Number(Number {
                        width: 6, more: 32, ..
                    }) => bits.sextets(count, &mut record.operands),
                    element => {
                        record.operands.reserve(count as usize);
                        for _ in 0..count {
                            record.operands.push(element.read(&mut bits));
                        }
                    }
                }
            }
            Operand::Blob => record.blob = bits.count(6).and_then(|len| bits.aligned_bytes(len))?,
            _ => record.operands.push(operand.read(&mut bits)),
        }
    }
    Ok(bits)
}
