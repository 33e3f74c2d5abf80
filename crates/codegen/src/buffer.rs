//! The code buffer, with labels, jumps and relocations.
//!
//! Jumps and alignment take no room in the buffer: they are *gaps*, listed beside it. A position is
//! a buffer offset with the number of gaps before it, so its final offset is one look-up in the
//! running sum of the gaps' sizes. Gaps start at their largest, and a fixed number of rounds
//! shrinks the jumps that reach. Shrinking only brings labels closer, so a jump that became short
//! stays in reach, and the cost is linear.

use irmill_object::{Label, Reloc, RelocKind, Target};

/// One of a target's ways to jump to a label, in a short and a long encoding.
pub trait Jump: Copy {
    const ALWAYS: Self;
    const SHORT: u32;

    fn long(self) -> u32;

    /// Whether the short encoding reaches so far from its start.
    fn reaches(self, distance: i64) -> bool;

    fn write(self, size: u32, distance: i32, code: &mut Vec<u8>);

    /// Appends so many bytes of instructions that do nothing.
    fn push_nops(code: &mut Vec<u8>, count: usize);

    /// Fills in a reference to the same code, if it needs no linker. Returns whether it did.
    fn resolve(kind: RelocKind, field: &mut [u8], distance: i64) -> bool;
}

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

#[derive(Clone, Copy)]
enum Filler<J> {
    Jump(J, Label),
    Align(u32),
}

#[derive(Clone, Copy)]
struct Gap<J> {
    offset: u32,
    size: u32,
    filler: Filler<J>,
}

/// The code of one function at a time. Its buffers are kept between functions.
pub struct Code<J> {
    /// Initialized beyond `length`, so that an instruction is written with one capacity check.
    buffer: Vec<u8>,
    length: usize,
    labels: Vec<Position>,
    last_bound: Option<Position>,
    gaps: Vec<Gap<J>>,
    /// Each with the number of gaps before it.
    relocs: Vec<(Reloc, u32)>,
    /// `shifts[n]` is what the first `n` gaps, and whatever precedes the code, add to an offset.
    shifts: Vec<u32>,
}

impl<J> Default for Code<J> {
    fn default() -> Self {
        Self {
            buffer: Vec::new(),
            length: 0,
            labels: Vec::new(),
            last_bound: None,
            gaps: Vec::new(),
            relocs: Vec::new(),
            shifts: Vec::new(),
        }
    }
}

impl<J: Jump> Code<J> {
    pub fn clear(&mut self) {
        self.length = 0;
        self.last_bound = None;
        self.labels.clear();
        self.gaps.clear();
        self.relocs.clear();
    }

    /// Room for the next bytes, which count once [`Self::advance`] says so.
    #[inline]
    pub fn window<const N: usize>(&mut self) -> &mut [u8; N] {
        if self.length + N > self.buffer.len() {
            self.grow(N);
        }
        self.buffer[self.length..]
            .first_chunk_mut()
            .expect("the buffer has just grown")
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        self.length += bytes;
    }

    #[cold]
    fn grow(&mut self, extra: usize) {
        self.buffer
            .resize((self.length + extra).next_power_of_two().max(4096), 0);
    }

    #[inline]
    fn position(&self) -> Position {
        Position {
            offset: self.length as u32,
            gaps: self.gaps.len() as u32,
        }
    }

    #[inline]
    fn add_gap(&mut self, size: u32, filler: Filler<J>) {
        self.gaps.push(Gap {
            offset: self.length as u32,
            size,
            filler,
        });
    }

    #[inline]
    fn offset_of(&self, label: Label) -> u32 {
        let position = self.labels[label.0 as usize];
        position.offset + self.shifts[position.gaps as usize]
    }

    fn size_gaps(&mut self, start: u32) {
        for _ in 0..SHRINKING_ROUNDS {
            self.sum_gaps(start, false);
            for index in 0..self.gaps.len() {
                let Gap {
                    offset,
                    size,
                    filler: Filler::Jump(jump, label),
                } = self.gaps[index]
                else {
                    continue;
                };
                let from = offset + self.shifts[index];
                let is_forward = self.labels[label.0 as usize].gaps as usize > index;
                let saved = if is_forward { size - J::SHORT } else { 0 };
                if jump.reaches(i64::from(self.offset_of(label)) - i64::from(from + saved)) {
                    self.gaps[index].size = J::SHORT;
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

/// A target's assembler. It supplies the instructions, and gets labels, jumps and relocations.
pub trait CodeBuffer {
    type Jump: Jump;

    fn code(&self) -> &Code<Self::Jump>;

    fn code_mut(&mut self) -> &mut Code<Self::Jump>;

    /// Emits what lets an indirect call arrive here.
    fn mark_branch_target(&mut self);

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        let code = self.code_mut();
        if code.length + bytes.len() > code.buffer.len() {
            code.grow(bytes.len());
        }
        code.buffer[code.length..][..bytes.len()].copy_from_slice(bytes);
        code.length += bytes.len();
    }

    /// How much has been emitted, jumps aside.
    #[inline]
    fn written(&self) -> usize {
        self.code().length
    }

    /// Overwrites the four bytes that were emitted last when [`Self::written`] was `end`.
    fn patch(&mut self, end: usize, value: i32) {
        self.code_mut().buffer[end - 4..end].copy_from_slice(&value.to_le_bytes());
    }

    /// Notes a relocation `ahead` bytes into what is emitted next.
    #[inline]
    fn relocate(&mut self, ahead: usize, kind: RelocKind, target: Target, addend: i64) {
        let code = self.code_mut();
        let offset = (code.length + ahead) as u32;
        code.relocs.push((
            Reloc {
                offset,
                kind,
                target,
                addend,
            },
            code.gaps.len() as u32,
        ));
    }

    #[inline]
    fn new_label(&mut self) -> Label {
        let labels = &mut self.code_mut().labels;
        labels.push(UNBOUND);
        Label(labels.len() as u32 - 1)
    }

    /// Makes `count` labels in a row and returns the first.
    fn new_labels(&mut self, count: usize) -> Label {
        let labels = &mut self.code_mut().labels;
        let first = labels.len();
        labels.resize(first + count, UNBOUND);
        Label(first as u32)
    }

    /// Places a label here. A jump to it from just before is dropped.
    #[inline]
    fn bind(&mut self, label: Label) {
        let code = self.code_mut();
        if let Some(&Gap {
            offset,
            filler: Filler::Jump(_, to),
            ..
        }) = code.gaps.last()
            && to == label
            && offset as usize == code.length
        {
            let has_label_after = code.last_bound == Some(code.position());
            code.gaps.pop();
            // That label counts the gaps before it.
            if has_label_after {
                code.add_gap(0, Filler::Align(1));
            }
        }
        code.labels[label.0 as usize] = code.position();
        code.last_bound = Some(code.position());
    }

    /// A new label, placed here.
    #[inline]
    fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    #[inline]
    fn jump(&mut self, to: Label) {
        self.jump_if(Self::Jump::ALWAYS, to);
    }

    #[inline]
    fn jump_if(&mut self, condition: impl Into<Self::Jump>, to: Label) {
        let jump = condition.into();
        self.code_mut().add_gap(jump.long(), Filler::Jump(jump, to));
    }

    /// Replaces the jump that ends at a label by a short one.
    fn replace_jump(&mut self, end: Label, jump: Self::Jump) {
        let code = self.code_mut();
        let gap = &mut code.gaps[code.labels[end.0 as usize].gaps as usize - 1];
        (gap.size, gap.filler) = (Self::Jump::SHORT, Filler::Jump(jump, end));
    }

    /// Pads with no-ops to a multiple of `bytes` from the start of the output.
    fn align(&mut self, bytes: u32) {
        self.code_mut().add_gap(bytes - 1, Filler::Align(bytes));
    }

    /// About as many bytes as the finished code will have at most.
    fn longest_len(&self) -> usize {
        self.code().length + 6 * self.code().gaps.len()
    }

    /// Appends the final code and its relocations. Every label in use must be bound.
    fn finish(&mut self, out: &mut Vec<u8>, relocs: &mut Vec<Reloc>) {
        self.code_mut().size_gaps(out.len() as u32);
        let code = self.code();
        out.reserve(code.length + code.shifts[code.gaps.len()] as usize - out.len());
        let mut copied = 0;
        for gap in &code.gaps {
            out.extend_from_slice(&code.buffer[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            match gap.filler {
                Filler::Jump(jump, label) => {
                    let distance = code.offset_of(label).wrapping_sub(out.len() as u32);
                    jump.write(gap.size, distance as i32, out);
                }
                Filler::Align(_) => Self::Jump::push_nops(out, gap.size as usize),
            }
        }
        out.extend_from_slice(&code.buffer[copied..code.length]);
        relocs.reserve(code.relocs.len());
        for &(mut reloc, gaps) in &code.relocs {
            reloc.offset += code.shifts[gaps as usize];
            self.resolve(&mut reloc);
            let distance = reloc.addend - i64::from(reloc.offset);
            let is_resolved = reloc.target == Target::Fragment(0)
                && Self::Jump::resolve(reloc.kind, &mut out[reloc.offset as usize..], distance);
            if !is_resolved {
                relocs.push(reloc);
            }
        }
    }

    /// Where a label is in the output of the last [`Self::finish`].
    #[inline]
    fn offset_of(&self, label: Label) -> u32 {
        self.code().offset_of(label)
    }

    /// Makes a reference to a label one to the finished code, which is fragment 0.
    fn resolve(&self, reloc: &mut Reloc) {
        if let Target::Label(label) = reloc.target {
            reloc.addend += i64::from(self.offset_of(label));
            reloc.target = Target::Fragment(0);
        }
    }
}
