//! Positions in the code, and sorted lists of stretches of them.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`. Whatever allocation inserts goes before some `2i`.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
}

/// Sorted, and apart from each other.
pub type Segments = SmallVec<[Segment; 2]>;

/// Appends a stretch that starts no earlier than the last.
#[inline]
pub fn extend(segments: &mut Segments, start: u32, end: u32) {
    match segments.last_mut() {
        _ if start >= end => {}
        Some(last) if last.end >= start => last.end = last.end.max(end),
        _ => segments.push(Segment { start, end }),
    }
}

/// The segments from the first that ends after a position.
#[inline]
pub fn from(segments: &[Segment], position: u32) -> &[Segment] {
    &segments[segments.partition_point(|segment| segment.end <= position)..]
}

/// The parts of the segments that lie within a stretch.
pub fn within(segments: &[Segment], start: u32, end: u32) -> impl Iterator<Item = Segment> {
    let near = from(segments, start).iter().take_while(move |segment| segment.start < end && start < end);
    near.map(move |segment| Segment { start: segment.start.max(start), end: segment.end.min(end) })
}

pub fn overlap(a: &[Segment], b: &[Segment]) -> bool {
    let (short, mut long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().any(|segment| {
        long = from(long, segment.start);
        long.first().is_some_and(|other| other.start < segment.end)
    })
}

/// Adds segments that overlap none of those there are. Only those that come after the first new one move.
pub fn unite(segments: &mut Segments, others: &[Segment]) {
    let Some(first) = others.first() else { return };
    let later: SmallVec<[Segment; 8]> =
        segments.drain(segments.partition_point(|segment| segment.start < first.start)..).collect();
    let mut later = later.into_iter().peekable();
    for other in others {
        while let Some(own) = later.next_if(|own| own.start < other.start) {
            extend(segments, own.start, own.end);
        }
        extend(segments, other.start, other.end);
    }
    later.for_each(|own| extend(segments, own.start, own.end));
}

/// The parts of the segments outside the cuts.
pub fn without(segments: &[Segment], cuts: &[Segment]) -> Segments {
    let mut rest = Segments::new();
    for segment in segments {
        let mut at = segment.start;
        for cut in within(cuts, segment.start, segment.end) {
            extend(&mut rest, at, cut.start);
            at = cut.end;
        }
        extend(&mut rest, at, segment.end);
    }
    rest
}

/// Which of 16 registers are taken at each position.
#[derive(Default)]
pub struct Occupancy {
    /// For every 32 positions, a word for each register.
    words: Vec<[u32; 16]>,
}

/// Each word that a segment touches, with its bits there.
#[inline]
fn words(segment: Segment) -> impl Iterator<Item = (usize, u32)> {
    let (first, last) = (segment.start / 32, (segment.end - 1) / 32);
    (first..last + 1).map(move |word| {
        let low = if word == first { u32::MAX << (segment.start % 32) } else { u32::MAX };
        let high = if word == last { u32::MAX >> (31 - (segment.end - 1) % 32) } else { u32::MAX };
        (word as usize, low & high)
    })
}

impl Occupancy {
    pub fn reset(&mut self, positions: usize) {
        self.words.clear();
        self.words.resize(positions / 32 + 1, [0; 16]);
    }

    pub fn copy_from(&mut self, other: &Occupancy) {
        self.words.clone_from(&other.words);
    }

    #[inline]
    pub fn take(&mut self, number: u8, segment: Segment) {
        words(segment).for_each(|(word, bits)| self.words[word][usize::from(number & 15)] |= bits);
    }

    pub fn release(&mut self, number: u8, segment: Segment) {
        words(segment).for_each(|(word, bits)| self.words[word][usize::from(number & 15)] &= !bits);
    }

    /// The registers that are taken anywhere in the segments, one bit each.
    #[inline]
    pub fn taken(&self, segments: impl IntoIterator<Item = Segment>) -> u16 {
        let mut found = [0; 16];
        for (word, bits) in segments.into_iter().flat_map(words) {
            found.iter_mut().zip(&self.words[word]).for_each(|(found, taken)| *found |= taken & bits);
        }
        found.iter().enumerate().fold(0, |all, (number, &bits)| all | u16::from(bits != 0) << number)
    }

    pub fn first_taken(&self, number: u8, segment: Segment) -> Option<u32> {
        let taken = |(word, bits): (usize, u32)| (word as u32, self.words[word][usize::from(number & 15)] & bits);
        words(segment).map(taken).find(|found| found.1 != 0).map(|(word, bits)| 32 * word + bits.trailing_zeros())
    }

    pub fn last_taken(&self, number: u8, segment: Segment) -> Option<u32> {
        let taken = |(word, bits): (usize, u32)| (word as u32, self.words[word][usize::from(number & 15)] & bits);
        words(segment).map(taken).filter(|found| found.1 != 0).last().map(|(word, bits)| 32 * word + bits.ilog2())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_bits(bits: u16) -> Segments {
        let mut segments = Segments::new();
        (0..16).filter(|bit| bits >> bit & 1 != 0).for_each(|bit| extend(&mut segments, 5 * bit, 5 * bit + 5));
        segments
    }

    #[test]
    fn segments_behave_as_sets() {
        for (a, b) in
            (0..4000u32).map(|seed| (seed.wrapping_mul(40503) as u16, (seed.wrapping_mul(2654435761) >> 13) as u16))
        {
            assert_eq!(overlap(&of_bits(a), &of_bits(b)), a & b != 0);
            assert_eq!(without(&of_bits(a), &of_bits(b)), of_bits(a & !b));
            let mut united = of_bits(a & !b);
            unite(&mut united, &of_bits(b));
            assert_eq!(united, of_bits(a | b));
            let mut occupancy = Occupancy::default();
            occupancy.reset(80);
            of_bits(a).into_iter().for_each(|segment| occupancy.take(9, segment));
            assert_eq!(occupancy.taken(of_bits(b)), u16::from(a & b != 0) << 9);
            let all = Segment { start: 0, end: 80 };
            assert_eq!(occupancy.first_taken(9, all), (a != 0).then(|| 5 * a.trailing_zeros()));
            assert_eq!(occupancy.last_taken(9, all), a.checked_ilog2().map(|bit| 5 * bit + 4));
        }
    }
}
