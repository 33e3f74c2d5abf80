//! Rearranges the bytes of registers.
//!
//! Each instruction that moves lanes in a fixed pattern is a function from a byte of its result to
//! an operand and a byte of that. The first that agrees with every wanted byte is taken. Anything
//! else is looked up in a table, with one `tbl` or `tbx` for each source.

use super::*;

/// Where one byte of the result comes from, unless it is poison.
pub type Source = Option<(Var, u8)>;

const LANES: [Size; 4] = [Size::S64, Size::S32, Size::S16, Size::S8];

/// The operands with which a pattern gives the bytes. One that no byte comes from repeats the other.
fn operands_for(bytes: &[Source], pattern: impl Fn(u32) -> (usize, u32)) -> Option<[Var; 2]> {
    let mut operands = [None; 2];
    for (at, &(var, byte)) in (0..)
        .zip(bytes)
        .filter_map(|(at, source)| Some((at, source.as_ref()?)))
    {
        let (side, from) = pattern(at);
        if from != byte.into() || *operands[side].get_or_insert(var) != var {
            return None;
        }
    }
    let any = operands[0].or(operands[1])?;
    Some(operands.map(|operand| operand.unwrap_or(any)))
}

/// The operand and the lane of it that an interleaving form puts in a lane of so many.
fn interleaved(form: Form, lane: u32, count: u32) -> (u32, u32) {
    let second = u32::from(matches!(form, ZIP2_VECTOR | UZP2_VECTOR | TRN2_VECTOR));
    match form {
        ZIP1_VECTOR | ZIP2_VECTOR => (lane % 2, lane / 2 + second * count / 2),
        UZP1_VECTOR | UZP2_VECTOR => ((2 * lane + second) / count, (2 * lane + second) % count),
        _ => (lane % 2, lane / 2 * 2 + second),
    }
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// At most 16 bytes.
    pub fn permute(&mut self, bytes: &[Source]) -> Var {
        if bytes.iter().all(Option::is_none) {
            return self.every_lane(Size::S8, 0);
        }
        if let Some([same, _]) = operands_for(bytes, |at| (0, at)) {
            return same;
        }
        let sizes = &[Size::S64, Size::S128][usize::from(bytes.len() > 8)..];
        sizes
            .iter()
            .find_map(|&size| self.by_pattern(bytes, size))
            .or_else(|| self.by_insertion(bytes, sizes[0]))
            .unwrap_or_else(|| self.by_table(bytes, sizes[0]))
    }

    fn by_pattern(&mut self, bytes: &[Source], size: Size) -> Option<Var> {
        let (first_at, first_byte) = (0..)
            .zip(bytes)
            .find_map(|(at, source): (u32, _)| Some((at, u32::from(source.as_ref()?.1))))?;
        let length = size.bytes();
        let start = first_byte.wrapping_sub(first_at) % length;
        if let Some([left, right]) = operands_for(bytes, |at| {
            (((at + start) / length) as usize, (at + start) % length)
        }) {
            return Some(self.bitwise(EXT_VECTOR.starting_at_byte(start), size, left, right));
        }
        for lane in LANES.into_iter().filter(|&lane| lane < size) {
            let width = lane.bytes();
            if let Some([var, _]) =
                operands_for(bytes, |at| (0, first_byte / width * width + at % width))
            {
                return Some(self.bitwise(
                    DUP_ELEMENT.element(lane, first_byte / width),
                    size,
                    var,
                    Var::NONE,
                ));
            }
            for form in [
                ZIP1_VECTOR,
                ZIP2_VECTOR,
                UZP1_VECTOR,
                UZP2_VECTOR,
                TRN1_VECTOR,
                TRN2_VECTOR,
            ] {
                let pattern = |at: u32| {
                    let (side, from) = interleaved(form, at / width, length / width);
                    (side as usize, from * width + at % width)
                };
                if let Some([left, right]) = operands_for(bytes, pattern) {
                    return Some(self.simd(form.lanes(lane, size), size, left, right));
                }
            }
            for (form, group) in [(REV16_VECTOR, 2), (REV32_VECTOR, 4), (REV64_VECTOR, 8)] {
                if width < group
                    && let Some([var, _]) = operands_for(bytes, |at| (0, at ^ (group - width)))
                {
                    return Some(self.simd(form.lanes(lane, size), size, var, Var::NONE));
                }
            }
        }
        None
    }

    /// One register with one of its lanes replaced.
    fn by_insertion(&mut self, bytes: &[Source], size: Size) -> Option<Var> {
        let in_place = (0..)
            .zip(bytes)
            .filter_map(|(at, source)| source.filter(|&(_, byte)| byte == at));
        for (base, _) in in_place {
            let differs = |&(at, source): &(u32, &Source)| {
                source.is_some_and(|source| source != (base, at as u8))
            };
            let (at, &first) = (0..).zip(bytes).find(differs)?;
            let (var, byte) = first?;
            for lane in LANES {
                let (to, from) = (at / lane.bytes(), u32::from(byte) / lane.bytes());
                let pattern = |at: u32| {
                    if at / lane.bytes() == to {
                        (1, from * lane.bytes() + at % lane.bytes())
                    } else {
                        (0, at)
                    }
                };
                if operands_for(bytes, pattern) == Some([base, var]) {
                    return Some(self.update(
                        INS_ELEMENT.element(lane, to).source_element(lane, from),
                        Class::Vector,
                        size,
                        [base, var, Var::NONE],
                    ));
                }
            }
        }
        None
    }

    fn by_table(&mut self, bytes: &[Source], size: Size) -> Var {
        let mut done = Parts::new();
        let mut result = Var::NONE;
        for &(var, _) in bytes.iter().flatten() {
            if done.contains(&var) {
                continue;
            }
            // An index out of range leaves a byte as it is.
            let index = |at: u32| {
                bytes
                    .get(at as usize)
                    .copied()
                    .flatten()
                    .filter(|source| source.0 == var)
                    .map_or(0xff, |source| source.1.into())
            };
            let indices = self.lane_constant(Size::S8, index);
            result = if done.is_empty() {
                self.bitwise(TBL_VECTOR, size, var, indices)
            } else {
                self.update(
                    TBX_VECTOR.wide(size),
                    Class::Vector,
                    size,
                    [result, var, indices],
                )
            };
            done.push(var);
        }
        result
    }
}
