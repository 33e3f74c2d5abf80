//! Positions in the code, and sorted lists of stretches of them.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`. Whatever allocation inserts goes
//! before some `2i`.

use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
}

impl Segment {
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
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
    let near = from(segments, start)
        .iter()
        .take_while(move |segment| segment.start < end && start < end);
    near.map(move |segment| Segment {
        start: segment.start.max(start),
        end: segment.end.min(end),
    })
}

pub fn overlap(a: &[Segment], b: &[Segment]) -> bool {
    let (short, mut long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().any(|segment| {
        long = from(long, segment.start);
        long.first().is_some_and(|other| other.start < segment.end)
    })
}

/// Adds segments that overlap none of those there are. Only those that come after the first new one
/// move.
pub fn unite(segments: &mut Segments, others: &[Segment]) {
    let Some(first) = others.first() else { return };
    let kept = segments.partition_point(|segment| segment.start < first.start);
    let later = SmallVec::<[Segment; 16]>::from_slice(&segments[kept..]);
    segments.truncate(kept);
    let mut later = later.iter().peekable();
    for other in others {
        while let Some(own) = later.next_if(|own| own.start < other.start) {
            extend(segments, own.start, own.end);
        }
        extend(segments, other.start, other.end);
    }
    for own in later {
        extend(segments, own.start, own.end);
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn of_bits(bits: u32) -> Segments {
        let mut segments = Segments::new();
        for bit in (0..16).filter(|bit| bits >> bit & 1 != 0) {
            extend(&mut segments, 5 * bit, 5 * bit + 5);
        }
        segments
    }

    #[test]
    fn segments_behave_as_sets() {
        for (a, b) in (0..4000u32).map(|seed| {
            (
                seed.wrapping_mul(40503) & 0xffff,
                seed.wrapping_mul(2654435761) >> 13 & 0xffff,
            )
        }) {
            assert_eq!(overlap(&of_bits(a), &of_bits(b)), a & b != 0);
            assert_eq!(without(&of_bits(a), &of_bits(b)), of_bits(a & !b));
            let mut united = of_bits(a & !b);
            unite(&mut united, &of_bits(b));
            assert_eq!(united, of_bits(a | b));
        }
    }
}
