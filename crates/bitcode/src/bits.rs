//! Numbers of a fixed or a variable width, packed from the lowest bit of each byte on.
//!
//! Past the end every bit reads as zero, so reading a number cannot fail. Whoever reads a record
//! checks afterwards that it ended within its block.

use crate::stream::{Result, damaged};

/// The top bit of each of eight chunks of six bits.
const CHUNK_TOPS: u64 = 0o4040_4040_4040_4040;

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

/// Joins the low five bits of each of eight chunks of six.
#[inline(always)]
fn join_chunks(chunks: u64) -> u64 {
    let pairs = chunks & 0o0037_0037_0037_0037 | (chunks & 0o3700_3700_3700_3700) >> 1;
    let fours = pairs & 0x0003_ff00_03ff | (pairs & 0x3ff0_003f_f000) >> 2;
    fours & 0xf_ffff | (fours & 0x0fff_ff00_0000) >> 4
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn left(&self) -> u64 {
        (self.bytes.len() * 8).saturating_sub(self.position) as u64
    }

    pub fn is_past_end(&self) -> bool {
        self.position > self.bytes.len() * 8
    }

    /// The bytes from the current one on.
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position / 8..).unwrap_or_default()
    }

    /// The next 57 bits or more.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::as_array) {
            Some(&word) => u64::from_le_bytes(word),
            None => last_word(self.rest()),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// Chunks of `width` bits, each of which says in its top bit whether another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        self.chunks(width, 1 << (width - 1))
    }

    /// Like [`Self::variable`], with the top bit as `more`. If that is zero, like [`Self::fixed`].
    #[inline(always)]
    pub fn chunks(&mut self, width: u32, more: u64) -> u64 {
        let mut chunk = self.fixed(width);
        let mut value = chunk & !more;
        let mut shift = width.wrapping_sub(1);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            value |= (chunk & !more) << shift;
            shift += width - 1;
        }
        value
    }

    /// Appends so many numbers in chunks of six bits, which is what most of a file is. The ends of
    /// all numbers in a word are found at once, so no branch depends on a number's length.
    #[inline(always)]
    pub fn sextets(&mut self, mut count: u64, numbers: &mut Vec<u64>) {
        while count > 0 {
            let word = self.peek();
            let mut ends = !word & CHUNK_TOPS;
            if ends == 0 {
                numbers.push(self.variable(6));
                count -= 1;
                continue;
            }
            let mut start = 0;
            while ends != 0 && count > 0 {
                let up_to_end = ends ^ (ends - 1);
                numbers.push(join_chunks((word & up_to_end) >> start));
                start = ends.trailing_zeros() + 1;
                ends &= ends - 1;
                count -= 1;
            }
            self.position += start as usize;
        }
    }

    /// A number of things that take at least a bit each.
    #[inline(always)]
    pub fn count(&mut self, width: u32) -> Result<u64> {
        let count = self.variable(width);
        if count > self.left() {
            return Err(damaged("it ends too early"));
        }
        Ok(count)
    }

    /// So many bytes from the next 32-bit boundary on. Reading goes on at the boundary after them.
    #[inline]
    pub fn aligned_bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        let start = self.position.next_multiple_of(32) / 8;
        let bytes = self
            .bytes
            .get(start..)
            .and_then(|rest| rest.get(..len as usize));
        let bytes = bytes.ok_or_else(|| damaged("it ends too early"))?;
        self.position = (start + bytes.len()).next_multiple_of(4) * 8;
        Ok(bytes)
    }
}

/// Fewer than eight bytes, with zeros after them.
#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_numbers_at_once_are_the_numbers_one_by_one() {
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) as u8
        };
        for round in 0..2000 {
            // More set bits make longer numbers.
            let byte = |_| (0..=round % 4).fold(0, |byte, _| byte | random());
            let bytes: Vec<u8> = (0..round % 50).map(byte).collect();
            let mut singly = Bits::new(&bytes);
            singly.position = round % 7;
            let mut together = singly;
            let wanted: Vec<u64> = (0..round % 23).map(|_| singly.variable(6)).collect();
            let mut numbers = Vec::new();
            together.sextets(wanted.len() as u64, &mut numbers);
            assert_eq!((numbers, together.position), (wanted, singly.position));
        }
    }
}
