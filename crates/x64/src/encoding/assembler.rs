//! The code buffer, with labels, jumps and relocations.
//!
//! Jumps and alignment take no room in the buffer: they are *gaps*, listed beside it. A position is
//! a buffer offset with the number of gaps before it, so its final offset is one look-up in the
//! running sum of the gaps' sizes. Gaps start at their largest, and a fixed number of rounds
//! shrinks the jumps that reach. Shrinking only brings labels closer, so a jump that became short
//! stays in reach, and the cost is linear.

use crate::{CodeBuffer, Cond, Label, Reloc, RelocKind, Target};

#[derive(Clone, Copy, PartialEq)]
struct Position {
    offset: u32,
    gaps: u32,
}

const UNBOUND: Position = Position {
    offset: u32::MAX,
    gaps: u32::MAX,
};
const SHRINKING_ROUNDS: usize = 2;
const SHORT_JUMP: u32 = 2;
/// Room for the longest instruction, and a power of two so that masking an index proves it in
/// bounds.
pub(crate) const WINDOW: usize = 32;

#[derive(Clone, Copy)]
enum Filler {
    Jump(Option<Cond>, Label),
    Align(u32),
    Bytes([u8; 2]),
}

#[derive(Clone, Copy)]
struct Gap {
    offset: u32,
    size: u32,
    filler: Filler,
}

/// Assembles one function at a time, and keeps its buffers between functions.
#[derive(Default)]
pub struct Assembler {
    /// Initialized beyond `length`, so that an instruction is written with one capacity check.
    buffer: Vec<u8>,
    pub(crate) length: usize,
    labels: Vec<Position>,
    last_bound: Option<Position>,
    gaps: Vec<Gap>,
    /// Each with the number of gaps before it.
    relocs: Vec<(Reloc, u32)>,
    /// `shifts[n]` is what the first `n` gaps, and whatever precedes the code, add to an offset.
    shifts: Vec<u32>,
    /// Whether vector forms take their VEX encoding.
    pub avx: bool,
}

impl Assembler {
    /// Starts on another piece of code.
    pub fn restart(&mut self, avx: bool) {
        self.avx = avx;
        self.length = 0;
        self.last_bound = None;
        self.labels.clear();
        self.gaps.clear();
        self.relocs.clear();
    }

    #[inline]
    pub(crate) fn window(&mut self) -> &mut [u8; WINDOW] {
        if self.length + WINDOW > self.buffer.len() {
            self.grow(WINDOW);
        }
        self.buffer[self.length..]
            .first_chunk_mut()
            .expect("the buffer has just grown")
    }

    #[cold]
    fn grow(&mut self, extra: usize) {
        self.buffer
            .resize((self.length + extra).next_power_of_two().max(4096), 0);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.length + bytes.len() > self.buffer.len() {
            self.grow(bytes.len());
        }
        self.buffer[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    /// How much has been emitted, jumps aside.
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0 && self.gaps.is_empty()
    }

    /// Overwrites the four bytes that were emitted last when [`Self::len`] was `end`.
    pub fn patch(&mut self, end: usize, value: i32) {
        self.buffer[end - 4..end].copy_from_slice(&value.to_le_bytes());
    }

    /// Notes a relocation `ahead` bytes into what is emitted next.
    #[inline]
    pub fn relocate(&mut self, ahead: usize, kind: RelocKind, target: Target, addend: i64) {
        let offset = (self.length + ahead) as u32;
        self.relocs.push((
            Reloc {
                offset,
                kind,
                target,
                addend,
            },
            self.gaps.len() as u32,
        ));
    }

    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Makes `count` labels in a row and returns the first.
    pub fn new_labels(&mut self, count: usize) -> Label {
        let first = self.labels.len();
        self.labels.resize(first + count, UNBOUND);
        Label(first as u32)
    }

    #[inline]
    fn position(&self) -> Position {
        Position {
            offset: self.length as u32,
            gaps: self.gaps.len() as u32,
        }
    }

    /// Places a label here. A jump to it from just before is dropped.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        if let Some(&Gap {
            offset,
            filler: Filler::Jump(_, to),
            ..
        }) = self.gaps.last()
            && to == label
            && offset as usize == self.length
        {
            let has_label_after = self.last_bound == Some(self.position());
            self.gaps.pop();
            // That label counts the gaps before it.
            if has_label_after {
                self.gaps.push(Gap {
                    offset,
                    size: 0,
                    filler: Filler::Align(1),
                });
            }
        }
        self.labels[label.0 as usize] = self.position();
        self.last_bound = Some(self.position());
    }

    /// A new label, placed here.
    #[inline]
    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    #[inline]
    pub fn jump(&mut self, to: Label) {
        self.gaps.push(Gap {
            offset: self.length as u32,
            size: 5,
            filler: Filler::Jump(None, to),
        });
    }

    #[inline]
    pub fn jump_if(&mut self, cond: Cond, to: Label) {
        self.gaps.push(Gap {
            offset: self.length as u32,
            size: 6,
            filler: Filler::Jump(Some(cond), to),
        });
    }

    /// Replaces the jump that ends at a label by two bytes.
    pub fn replace_jump(&mut self, end: Label, bytes: [u8; 2]) {
        let gap = &mut self.gaps[self.labels[end.0 as usize].gaps as usize - 1];
        (gap.size, gap.filler) = (2, Filler::Bytes(bytes));
    }

    /// Pads with no-ops to a multiple of `bytes` from the start of the output.
    pub fn align(&mut self, bytes: u32) {
        self.gaps.push(Gap {
            offset: self.length as u32,
            size: bytes - 1,
            filler: Filler::Align(bytes),
        });
    }

    /// Where a label is in the output of the last [`Self::finish`].
    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        let position = self.labels[label.0 as usize];
        position.offset + self.shifts[position.gaps as usize]
    }

    /// Appends the final code and its relocations. Every label in use must be bound.
    pub fn finish(&mut self, code: &mut Vec<u8>, relocs: &mut Vec<Reloc>) {
        self.size_gaps(code.len() as u32);
        code.reserve(self.length + self.shifts[self.gaps.len()] as usize - code.len());
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.buffer[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            let Filler::Jump(cond, label) = gap.filler else {
                match gap.filler {
                    Filler::Bytes(bytes) => code.extend(bytes),
                    _ => push_nops(code, gap.size as usize),
                }
                continue;
            };
            let [a, b, c, d] = self
                .offset_of(label)
                .wrapping_sub(code.len() as u32 + gap.size)
                .to_le_bytes();
            match (cond, gap.size) {
                (None, SHORT_JUMP) => code.extend_from_slice(&[0xeb, a]),
                (Some(cond), SHORT_JUMP) => code.extend_from_slice(&[0x70 + cond as u8, a]),
                (None, _) => code.extend_from_slice(&[0xe9, a, b, c, d]),
                (Some(cond), _) => code.extend_from_slice(&[0x0f, 0x80 + cond as u8, a, b, c, d]),
            }
        }
        code.extend_from_slice(&self.buffer[copied..self.length]);
        relocs.reserve(self.relocs.len());
        for &(mut reloc, gaps) in &self.relocs {
            reloc.offset += self.shifts[gaps as usize];
            self.resolve(&mut reloc);
            if reloc.target == Target::Fragment(0)
                && matches!(reloc.kind, RelocKind::Pc32 | RelocKind::Plt32)
            {
                let distance = (reloc.addend - i64::from(reloc.offset)) as i32;
                code[reloc.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
            } else {
                relocs.push(reloc);
            }
        }
    }

    fn size_gaps(&mut self, start: u32) {
        for _ in 0..SHRINKING_ROUNDS {
            self.sum_gaps(start, false);
            for index in 0..self.gaps.len() {
                let Gap {
                    offset,
                    size,
                    filler: Filler::Jump(_, label),
                } = self.gaps[index]
                else {
                    continue;
                };
                let from = offset + self.shifts[index];
                let forward = self.labels[label.0 as usize].gaps as usize > index;
                let end = from + if forward { size } else { SHORT_JUMP };
                if i8::try_from(i64::from(self.offset_of(label)) - i64::from(end)).is_ok() {
                    self.gaps[index].size = SHORT_JUMP;
                }
            }
        }
        self.sum_gaps(start, true);
    }

    fn sum_gaps(&mut self, start: u32, settle_alignment: bool) {
        let mut shift = start;
        self.shifts.clear();
        self.shifts.push(shift);
        self.shifts.extend(self.gaps.iter_mut().map(|gap| {
            if let (Filler::Align(bytes), true) = (gap.filler, settle_alignment) {
                gap.size = (gap.offset + shift).wrapping_neg() & (bytes - 1);
            }
            shift += gap.size;
            shift
        }));
    }
}

impl CodeBuffer for Assembler {
    #[inline]
    fn here(&mut self) -> Label {
        Assembler::here(self)
    }

    fn bytes(&mut self, bytes: &[u8]) {
        Assembler::bytes(self, bytes);
    }

    fn align(&mut self, bytes: u32) {
        Assembler::align(self, bytes);
    }

    fn relocate(&mut self, ahead: usize, kind: RelocKind, target: Target, addend: i64) {
        Assembler::relocate(self, ahead, kind, target, addend);
    }

    fn mark_branch_target(&mut self) {
        self.plain(crate::forms::ENDBR64);
    }

    fn longest_len(&self) -> usize {
        self.length + 6 * self.gaps.len()
    }

    fn finish(&mut self, code: &mut Vec<u8>, relocs: &mut Vec<Reloc>) {
        Assembler::finish(self, code, relocs);
    }

    #[inline]
    fn offset_of(&self, label: Label) -> u32 {
        Assembler::offset_of(self, label)
    }
}

/// Appends `count` bytes of the recommended multi-byte no-ops.
pub fn push_nops(code: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        count -= nop.len();
    }
}
