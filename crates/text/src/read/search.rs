//! Searches that look at eight or sixteen bytes at once. Most tokens are so short that a call of
//! `memchr` would cost more than the search, and a loop over bytes a mispredicted branch.

use super::cursor::is_name_byte;
use wide::u8x16;

/// The position of the first byte from `pos` on that is `wanted`, or the end of the text. `hits`
/// gives a bit for each wanted byte of sixteen.
#[inline(always)]
fn find(
    text: &[u8],
    mut pos: usize,
    hits: impl Fn(u8x16) -> u32,
    wanted: impl Fn(u8) -> bool,
) -> usize {
    while let Some(&chunk) = text.get(pos..pos + 16).and_then(<[u8]>::as_array) {
        match hits(u8x16::from_array(chunk)) {
            0 => pos += 16,
            hits => return pos + hits.trailing_zeros() as usize,
        }
    }
    while text.get(pos).is_some_and(|&byte| !wanted(byte)) {
        pos += 1;
    }
    pos
}

/// The position of the first of some bytes from `pos` on, or the end of the text.
#[inline(always)]
pub fn find_any<const N: usize>(text: &[u8], pos: usize, bytes: [u8; N]) -> usize {
    let hits = |chunk: u8x16| {
        let mut hits = u8x16::splat(0);
        for byte in bytes {
            hits |= chunk.simd_eq(u8x16::splat(byte));
        }
        hits.to_bitmask()
    };
    find(text, pos, hits, |byte| bytes.contains(&byte))
}

#[inline(always)]
pub fn end_of_spaces(text: &[u8], pos: usize) -> usize {
    let hits = |chunk: u8x16| chunk.simd_eq(u8x16::splat(b' ')).to_bitmask() ^ 0xffff;
    find(text, pos, hits, |byte| byte != b' ')
}

/// Where the bytes end that a name may hold without quotes.
#[inline(always)]
pub fn end_of_name(text: &[u8], pos: usize) -> usize {
    let within = |chunk: u8x16, first: u8, last: u8| {
        let distance = chunk - u8x16::splat(first);
        distance.min(u8x16::splat(last - first)).simd_eq(distance)
    };
    let hits = |chunk: u8x16| {
        let allowed = within(chunk | u8x16::splat(0x20), b'a', b'z')
            | within(chunk, b'0', b'9')
            | within(chunk, b'-', b'.')
            | chunk.simd_eq(u8x16::splat(b'_'))
            | chunk.simd_eq(u8x16::splat(b'$'));
        allowed.to_bitmask() ^ 0xffff
    };
    find(text, pos, hits, |byte| !is_name_byte(byte))
}

/// The value and the length of the one to seven digits at `pos`. `None` too near the end.
#[inline(always)]
pub fn few_digits(text: &[u8], pos: usize) -> Option<(u64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*text.get(pos..pos + 8)?.as_array()?) ^ (EACH * 0x30);
    // The top bit of each byte above 9. A carry only spoils bytes after the first such.
    let others = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let len = others.trailing_zeros() as usize / 8;
    if !(1..8).contains(&len) {
        return None;
    }
    let ones = digits << (64 - 8 * len);
    let twos = (ones.wrapping_mul(10) + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100) + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    let all = fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff;
    Some((all, len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_ends_at_the_first_other_byte() {
        for byte in 0..=255 {
            for len in [0, 5, 16, 33] {
                let mut text = [b'x'; 35];
                text[len] = byte;
                let wanted = if is_name_byte(byte) { 35 } else { len };
                assert_eq!(end_of_name(&text, 0), wanted);
            }
        }
    }

    #[test]
    fn digits_end_at_the_first_other_byte() {
        for byte in (0..=255).filter(|byte: &u8| !byte.is_ascii_digit()) {
            for digits in ["0", "9", "007", "1234", "9999999", "1000000"] {
                let text = [digits.as_bytes(), &[byte], b"99999999"].concat();
                let wanted = (digits.parse().unwrap(), digits.len());
                assert_eq!(few_digits(&text, 0), Some(wanted));
                assert_eq!(few_digits(&text, digits.len()), None);
            }
        }
        assert_eq!(few_digits(b"12345678 ", 0), None);
    }
}
