//! Which registers of one class are taken at each position, and by which piece.
//!
//! There is a mask for each position, and their union for each chunk of positions. Most segments
//! are short and no processor predicts their lengths. So the tables are read and written in whole
//! *windows*, which are a few vector operations, with the entries beyond the segment masked off.
//! Each table has a spare window at its end.

use super::ranges::Segment;
use crate::Reg;
use irmill_ir::refill;
use std::ops::{BitAnd, BitOr, IndexMut, Not, Range};

const WINDOW: usize = 16;
const CHUNK: usize = 2 * WINDOW;

/// An integer with a bit for each register of one class. The narrowest that has room is the
/// fastest.
pub trait Mask:
    'static
    + Copy
    + Default
    + BitOr<Output = Self>
    + BitAnd<Output = Self>
    + Not<Output = Self>
    + Into<u32>
{
    const BITS: usize;
    /// A window of full masks, and one of empty masks.
    const STEP: &'static [[Self; WINDOW]; 2];
    /// A number for each bit.
    type Costs: Copy + Default + IndexMut<usize, Output = f32> + AsRef<[f32]> + AsMut<[f32]>;

    fn truncate(bits: u32) -> Self;
}

macro_rules! masks {
    ($($integer:ty)*) => {$(
        impl Mask for $integer {
            const BITS: usize = <$integer>::BITS as usize;
            const STEP: &'static [[Self; WINDOW]; 2] = &[[Self::MAX; WINDOW], [0; WINDOW]];
            type Costs = [f32; <$integer>::BITS as usize];

            #[inline]
            fn truncate(bits: u32) -> Self {
                bits as Self
            }
        }
    )*};
}

masks!(u16 u32);

#[inline(always)]
fn window<M: Mask>(table: &[M], start: usize) -> [M; WINDOW] {
    *table[start..start + WINDOW]
        .as_array()
        .expect("the slice is a window")
}

/// A window whose first masks are full, up to `count`, and whose others are empty.
#[inline(always)]
fn leading<M: Mask>(count: usize) -> [M; WINDOW] {
    window(M::STEP.as_flattened(), WINDOW - count.min(WINDOW))
}

#[inline(always)]
fn union<M: Mask>(masks: [M; WINDOW]) -> M {
    masks.into_iter().fold(M::default(), |all, mask| all | mask)
}

/// For a stretch so long that a plain loop is the fastest.
#[inline(never)]
fn union_of_many<M: Mask>(masks: &[M]) -> M {
    masks.iter().fold(M::default(), |all, &mask| all | mask)
}

/// Adds the first entries of a window, up to `count`, to those of another.
#[inline(always)]
fn gather<M: Mask>(all: &mut [M; WINDOW], table: &[M], start: usize, count: usize) {
    let (masks, inside) = (window(table, start), leading::<M>(count));
    for at in 0..WINDOW {
        all[at] = all[at] | masks[at] & inside[at];
    }
}

/// Changes the entries in a range. `change` also gets a full mask, or an empty one for an entry
/// that it must leave as it is.
#[inline(always)]
fn update<M: Mask>(table: &mut [M], range: Range<usize>, change: impl Fn(M, M) -> M) {
    let mut start = range.start;
    while start < range.end {
        let (mut masks, inside) = (window(table, start), leading::<M>(range.end - start));
        for at in 0..WINDOW {
            masks[at] = change(masks[at], inside[at]);
        }
        table[start..start + WINDOW].copy_from_slice(&masks);
        start += WINDOW;
    }
}

#[inline]
fn chunks_of(segment: Segment) -> Range<usize> {
    segment.start as usize / CHUNK..(segment.end as usize).div_ceil(CHUNK)
}

#[derive(Default)]
pub struct Occupancy<M> {
    positions: Vec<M>,
    chunks: Vec<M>,
}

impl<M: Mask> Occupancy<M> {
    pub fn reset(&mut self, positions: usize) {
        let chunks = positions.div_ceil(CHUNK);
        refill(&mut self.positions, chunks * CHUNK + WINDOW, M::default());
        refill(&mut self.chunks, chunks + WINDOW, M::default());
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.positions.clone_from(&other.positions);
        self.chunks.clone_from(&other.chunks);
    }

    #[inline]
    pub fn at(&self, position: u32) -> u32 {
        self.positions[position as usize].into()
    }

    #[inline]
    pub fn take_at(&mut self, registers: u32, position: usize) {
        let registers = M::truncate(registers);
        self.positions[position] = self.positions[position] | registers;
        self.chunks[position / CHUNK] = self.chunks[position / CHUNK] | registers;
    }

    #[inline]
    pub fn take(&mut self, registers: u32, segment: Segment) {
        let add = |mask: M, inside: M| mask | M::truncate(registers) & inside;
        update(&mut self.positions, segment.span(), add);
        update(&mut self.chunks, chunks_of(segment), add);
    }

    pub fn release(&mut self, registers: u32, segment: Segment) {
        let remove = |mask: M, inside: M| mask & !(M::truncate(registers) & inside);
        update(&mut self.positions, segment.span(), remove);
        for chunk in chunks_of(segment) {
            let half = |start| union(window(&self.positions, chunk * CHUNK + start));
            self.chunks[chunk] = half(0) | half(WINDOW);
        }
    }

    /// The registers that are taken anywhere in the segments, of which any may be empty.
    #[inline(always)]
    pub fn taken(&self, segments: impl IntoIterator<Item = Segment>) -> u32 {
        let mut all = [M::default(); WINDOW];
        for segment in segments {
            let Range { start, end } = segment.span();
            gather(&mut all, &self.positions, start, end.saturating_sub(start));
            if end > start + WINDOW {
                gather(&mut all, &self.positions, end - WINDOW, WINDOW);
            }
            // Two windows at each end cover all that lies outside whole chunks.
            if end > start + CHUNK {
                gather(&mut all, &self.positions, start + WINDOW, WINDOW);
                gather(&mut all, &self.positions, end - CHUNK, WINDOW);
                let (first, last) = (start.div_ceil(CHUNK), end / CHUNK);
                gather(&mut all, &self.chunks, first, last - first);
                if last > first + WINDOW {
                    all[0] = all[0] | union_of_many(&self.chunks[first + WINDOW..last]);
                }
            }
        }
        union(all).into()
    }

    /// The first position in a segment at which any of some registers is taken.
    #[inline]
    pub fn first_taken(&self, registers: u32, segment: Segment) -> Option<u32> {
        let mut position = segment.start;
        while position < segment.end {
            if self.at(position) & registers != 0 {
                return Some(position);
            }
            position = match self.chunks[position as usize / CHUNK].into() & registers {
                0 => (position + 1).next_multiple_of(CHUNK as u32),
                _ => position + 1,
            };
        }
        None
    }

    pub fn last_taken(&self, registers: u32, segment: Segment) -> Option<u32> {
        let mut end = segment.end;
        while end > segment.start {
            let position = end - 1;
            if self.at(position) & registers != 0 {
                return Some(position);
            }
            end = match self.chunks[position as usize / CHUNK].into() & registers {
                0 => position - position % CHUNK as u32,
                _ => position,
            };
        }
        None
    }
}

/// For each register, the piece that was last given it at each position.
#[derive(Default)]
pub struct Owners([Vec<u32>; Reg::PER_CLASS]);

impl Owners {
    #[inline]
    pub fn set(&mut self, number: u8, segment: Segment, piece: u32) {
        let table = &mut self.0[usize::from(number)];
        if table.len() < segment.end as usize + WINDOW {
            table.resize((segment.end as usize + WINDOW).next_multiple_of(1024), 0);
        }
        update(table, segment.span(), |old, inside| {
            old & !inside | piece & inside
        });
    }

    #[inline]
    pub fn at(&self, number: u8, position: u32) -> u32 {
        self.0[usize::from(number)][position as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_agree_with_a_plain_table() {
        const POSITIONS: u32 = 1100;
        let mut state = 1u32;
        let mut below = |limit: u32| {
            state = state.wrapping_mul(1664525).wrapping_add(1013904223);
            (state >> 8) % limit
        };
        let mut occupancy = Occupancy::<u16>::default();
        occupancy.reset(POSITIONS as usize);
        let mut owners = Owners::default();
        let mut plain = [[None; 16]; POSITIONS as usize];
        for piece in 0..6000 {
            let [changed, asked] = [(); 2].map(|()| {
                let (start, longest) = (below(POSITIONS), 1 << below(11));
                let end = POSITIONS.min(start + 1 + below(longest));
                Segment { start, end }
            });
            let number = below(16) as u8;
            let owner = (below(4) == 0).then_some(piece);
            if owner.is_some() {
                occupancy.take(1 << number, changed);
                owners.set(number, changed, piece);
            } else {
                occupancy.release(1 << number, changed);
            }
            for position in changed.span() {
                plain[position][usize::from(number)] = owner;
            }

            let taken = occupancy.taken([asked]);
            for number in 0..16 {
                let owner = |position: u32| plain[position as usize][usize::from(number)];
                let mut held = (asked.start..asked.end).filter(|&at| owner(at).is_some());
                let (first, last) = (held.clone().next(), held.clone().next_back());
                assert_eq!(taken >> number & 1 != 0, first.is_some());
                assert_eq!(occupancy.first_taken(1 << number, asked), first);
                assert_eq!(occupancy.last_taken(1 << number, asked), last);
                assert!(held.all(|at| owner(at) == Some(owners.at(number, at))));
            }
        }
    }
}
