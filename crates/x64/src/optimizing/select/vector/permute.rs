//! Gathers the bytes of a register from any others.
//!
//! A pattern that one instruction does is recognized. Any other with several sources moves each
//! source's bytes into place and blends the results. A 256-bit pattern whose halves do the same is
//! treated like one half.

use super::super::Selector;
use super::Format;
use crate::Size;
use crate::forms::*;
use crate::lane_forms::{BROADCAST, UNPACK_HIGH, UNPACK_LOW};
use crate::optimizing::machine::{Constant, Inst, Var};
use crate::types::{Class, Repr};
use irmill_codegen::optimizing::select::*;
use irmill_target::x86::Features;
use smallvec::SmallVec;
use std::array::from_fn;

/// The variable and the byte of it that a byte comes from, unless any will do.
pub type Source = Option<(Var, u8)>;
type Picks = [Option<u8>; 16];

fn follows(picks: &[Option<u8>], expected: impl Fn(u8) -> u8) -> bool {
    (0..)
        .zip(picks)
        .all(|(at, pick)| pick.is_none_or(|pick| pick == expected(at)))
}

/// The same picks in units of several bytes, if no unit is taken apart.
fn in_units(picks: &[Option<u8>], unit: u8) -> Option<SmallVec<[Option<u8>; 8]>> {
    let whole = |bytes: &[Option<u8>]| match bytes.iter().flatten().next() {
        Some(first) => follows(bytes, |at| first / unit * unit + at).then_some(Some(first / unit)),
        None => Some(None),
    };
    picks.chunks(unit.into()).map(whole).collect()
}

/// Two bits for each of four units.
fn control(units: &[Option<u8>]) -> u8 {
    (0..)
        .zip(units)
        .map(|(at, unit)| (unit.unwrap_or(at) % 4) << (2 * at))
        .sum()
}

fn distinct(sources: &[Source]) -> SmallVec<[Var; 4]> {
    let mut vars = SmallVec::new();
    for &(var, _) in sources.iter().flatten() {
        if !vars.contains(&var) {
            vars.push(var);
        }
    }
    vars
}

fn picks_from(sources: &[Source; 16], var: Var) -> Picks {
    sources.map(|source| {
        source
            .filter(|source| source.0 == var)
            .map(|source| source.1)
    })
}

impl Selector<'_> {
    /// The low lane of a register of either class in every lane.
    pub fn splat(&mut self, var: Var, lane: Size, size: Size) -> Var {
        let var = self.in_class(
            var,
            Repr {
                class: Class::Vector,
                bits: lane.bits(),
            },
        );
        self.permute(
            &(0..size.bytes())
                .map(|byte| Some((var, (byte % lane.bytes()) as u8)))
                .collect::<Vec<_>>(),
        )
    }

    pub fn permute(&mut self, sources: &[Source]) -> Var {
        let vars = distinct(sources);
        let size = if sources.len() > 16 {
            Size::S256
        } else {
            Size::S128
        };
        let picks: SmallVec<[Option<u8>; 32]> = (0..size.bytes() as usize)
            .map(|at| sources.get(at)?.map(|source| source.1))
            .collect();
        if let [var] = vars[..] {
            if follows(&picks, |at| at) {
                return var;
            }
            let repeats = |&lane: &usize| follows(&picks, |at| at % (1 << lane));
            if let Some(lane) = (0..4).find(repeats)
                && self.has(Features::AVX2)
            {
                return self.produce_vector(BROADCAST[lane], size, var, 0);
            }
        }
        if size == Size::S256 {
            return self.permute_wide(
                &from_fn(|at| sources.get(at).copied().flatten()),
                &vars,
                &picks,
            );
        }
        let mut low_only: [Source; 16] = from_fn(|at| sources.get(at).copied().flatten());
        for var in vars {
            if low_only
                .iter()
                .flatten()
                .any(|source| source.0 == var && source.1 >= 16)
            {
                let high = self.high_half(var);
                for source in low_only
                    .iter_mut()
                    .flatten()
                    .filter(|source| source.0 == var && source.1 >= 16)
                {
                    *source = (high, source.1 - 16);
                }
            }
        }
        self.permute_within(&low_only, size)
    }

    fn permute_wide(&mut self, sources: &[Source; 32], vars: &[Var], picks: &[Option<u8>]) -> Var {
        let stays_in_half = (0..)
            .zip(picks)
            .all(|(at, pick): (u8, _)| pick.is_none_or(|pick| pick / 16 == at / 16));
        let folded = |at: usize| sources[at].map(|(var, byte)| (var, byte % 16));
        let is_symmetric = (0..16).all(|at| {
            folded(at)
                .zip(folded(at + 16))
                .is_none_or(|(low, high)| low == high)
        });
        match (vars, in_units(picks, 8), in_units(picks, 4)) {
            _ if !self.has(Features::AVX2) => {}
            _ if stays_in_half && is_symmetric => {
                return self
                    .permute_within(&from_fn(|at| folded(at).or(folded(at + 16))), Size::S256);
            }
            (&[var], Some(quarters), _) => {
                return self.produce_vector(VPERMQ, Size::S256, var, control(&quarters));
            }
            (&[var], ..) if stays_in_half => return self.shuffle_bytes(var, picks, Size::S256),
            (&[var], _, Some(eighths)) => {
                let indices = self.lane_constant(Format::of(Size::S32, 8), |lane| {
                    eighths[lane as usize].unwrap_or(0).into()
                });
                return self.combine(VPERMD, Size::S256, indices, var);
            }
            _ => {
                let found = self
                    .by_quarters(sources)
                    .or_else(|| self.across_halves(sources));
                if let Some(var) = found.or_else(|| self.out_of_high_halves(sources)) {
                    return var;
                }
            }
        }
        let low = self.permute(&sources[..16]);
        if distinct(&sources[16..]).is_empty() {
            return low;
        }
        let high = if sources[..16] == sources[16..] {
            low
        } else {
            self.permute(&sources[16..])
        };
        self.join_halves(low, high)
    }

    /// Where the two halves of the result do the same with different halves of the sources, pairs
    /// those halves up first.
    fn across_halves(&mut self, sources: &[Source; 32]) -> Option<Var> {
        let mut pairs = SmallVec::<[[(Var, u8); 2]; 2]>::new();
        let mut picks = [None; 16];
        for (at, pick) in picks.iter_mut().enumerate() {
            let (low, high) = (
                sources[at].or(sources[at + 16]),
                sources[at + 16].or(sources[at]),
            );
            let Some((low, high)) = low.zip(high) else {
                continue;
            };
            let pair = [low, high].map(|(var, byte)| (var, byte / 16));
            if !pairs.contains(&pair) {
                pairs.push(pair);
            }
            let index = pairs.iter().position(|known| *known == pair)?;
            *pick = Some((index < 2 && low.1 % 16 == high.1 % 16).then_some((index, low.1 % 16))?);
        }
        let mut join =
            |&[(low, low_half), (high, high_half)]: &[(Var, u8); 2]| match (low_half, high_half) {
                (0, 1) if low == high => low,
                (0, 0) => self.join_halves(low, high),
                _ => {
                    let control = i32::from(low_half) | i32::from(2 + high_half) << 4;
                    self.combine_imm(VPERM2F128, Size::S256, low, high, control)
                }
            };
        let vars: SmallVec<[Var; 2]> = pairs.iter().map(&mut join).collect();
        let paired = picks.map(|pick| pick.map(|(index, byte)| (vars[index], byte)));
        Some(self.permute_within(&paired, Size::S256))
    }

    /// Where the result is made within the halves but for the order of its middle quarters, as when
    /// every second lane of two vectors is taken.
    fn by_quarters(&mut self, sources: &[Source; 32]) -> Option<Var> {
        const MIDDLE_SWAPPED: [usize; 4] = [0, 2, 1, 3];
        let before: [Source; 32] = from_fn(|at| sources[MIDDLE_SWAPPED[at / 8] * 8 + at % 8]);
        let stays =
            |at: usize| before[at].is_none_or(|(_, byte)| usize::from(byte) / 16 == at / 16);
        let folded = |at: usize| before[at].map(|(var, byte)| (var, byte % 16));
        let agrees = |at: usize| {
            folded(at)
                .zip(folded(at + 16))
                .is_none_or(|(low, high)| low == high)
        };
        if !(0..32).all(stays) || !(0..16).all(agrees) {
            return None;
        }
        let var = self.permute_within(&from_fn(|at| folded(at).or(folded(at + 16))), Size::S256);
        Some(self.produce_vector(VPERMQ, Size::S256, var, 0b11_01_10_00))
    }

    /// Where every byte comes from an upper half, makes both halves of the result up there.
    fn out_of_high_halves(&mut self, sources: &[Source; 32]) -> Option<Var> {
        if sources.iter().flatten().any(|source| source.1 < 16)
            || distinct(&sources[16..]).is_empty()
        {
            return None;
        }
        let [low, high] = [0, 16].map(|start| {
            let folded = from_fn(|at| sources[start + at].map(|(var, byte)| (var, byte % 16)));
            self.permute_within(&folded, Size::S256)
        });
        Some(self.combine_imm(VPERM2F128, Size::S256, low, high, 0x31))
    }

    /// Any four doublewords of two registers, in two `shufps`, for a CPU without blends.
    fn permute_doublewords(
        &mut self,
        sources: &[Source; 16],
        [first, second]: [Var; 2],
    ) -> Option<Var> {
        let picks = sources
            .map(|source| source.map(|(var, byte)| if var == first { byte } else { byte + 16 }));
        let units = in_units(&picks, 4)?;
        let var_of = |unit: Option<u8>| if unit >= Some(4) { second } else { first };
        // Each half of the result comes from one register, which is mixed first if it must be.
        let [low, high] = [&units[..2], &units[2..]].map(|half| match *half {
            [Some(a), Some(b)] if a / 4 != b / 4 => {
                let order = control(&[half[0], half[0], half[1], half[1]]);
                let mixed = self.combine_imm(
                    SHUFPS,
                    Size::S128,
                    var_of(half[0]),
                    var_of(half[1]),
                    order.into(),
                );
                (mixed, [Some(0), Some(2)])
            }
            _ => (var_of(half[0].or(half[1])), [half[0], half[1]]),
        });
        let order = control(&[low.1, high.1].concat());
        Some(self.combine_imm(SHUFPS, Size::S128, low.0, high.0, order.into()))
    }

    fn shuffle_bytes(&mut self, var: Var, picks: &[Option<u8>], size: Size) -> Var {
        let indices = self.lane_constant(
            Format {
                lane: Size::S8,
                size,
            },
            |at| picks[at as usize % picks.len()].map_or(0x80, |pick| u64::from(pick % 16)),
        );
        self.combine(PSHUFB, size, var, indices)
    }

    /// Every source is among the low 16 bytes of its register.
    fn permute_within(&mut self, sources: &[Source; 16], size: Size) -> Var {
        let vars = distinct(sources);
        if let [first, second] = vars[..]
            && let Some(var) = [(first, second), (second, first)]
                .into_iter()
                .find_map(|pair| self.interleave(sources, pair, size))
        {
            return var;
        }
        if let [first, second] = vars[..]
            && !self.has(Features::SSE41)
            && let Some(var) = self.permute_doublewords(sources, [first, second])
        {
            return var;
        }
        let mut result = None;
        for var in vars {
            let picks = picks_from(sources, var);
            let is_zeros = self
                .info(var)
                .constant
                .is_some_and(|index| self.function.constants[index as usize] == Constant::ZEROS);
            let placed = if is_zeros {
                var
            } else {
                self.permute_one(var, &picks, size)
            };
            result = Some(result.map_or(placed, |others| {
                self.overlay(others, placed, &picks, sources, size)
            }));
        }
        result.unwrap_or_else(|| {
            self.undefined(Repr {
                class: Class::Vector,
                bits: size.bits(),
            })
        })
    }

    /// Takes from `new` the bytes that it has picks for.
    fn overlay(
        &mut self,
        old: Var,
        new: Var,
        picks: &Picks,
        sources: &[Source; 16],
        size: Size,
    ) -> Var {
        let is_kept = |at: usize| picks[at].is_none() && sources[at].is_some();
        let is_taken = |word: usize| picks[2 * word].is_some() || picks[2 * word + 1].is_some();
        if self.has(Features::SSE41) && (0..16).all(|at| !is_kept(at) || !is_taken(at / 2)) {
            return self.combine_imm(
                PBLENDW,
                size,
                old,
                new,
                (0..8).map(|word| i32::from(is_taken(word)) << word).sum(),
            );
        }
        let format = Format {
            lane: Size::S8,
            size,
        };
        let mask = self.lane_constant(format, |at| {
            if picks[at as usize % 16].is_some() {
                0xff
            } else {
                0
            }
        });
        self.blend(format, mask, new, old)
    }

    /// One instruction that takes some bytes from the first variable and the others from the
    /// second.
    fn interleave(
        &mut self,
        sources: &[Source; 16],
        (first, second): (Var, Var),
        size: Size,
    ) -> Option<Var> {
        let picks = sources
            .map(|source| source.map(|(var, byte)| if var == first { byte } else { byte + 16 }));
        for (lane, half) in (0..4).rev().flat_map(|lane| [(lane, 0), (lane, 8)]) {
            let unit = 1 << lane;
            if follows(&picks, |at| {
                half + at / (2 * unit) * unit + at % unit + at / unit % 2 * 16
            }) {
                return Some(self.combine(
                    if half == 0 { UNPACK_LOW } else { UNPACK_HIGH }[lane],
                    size,
                    first,
                    second,
                ));
            }
        }
        let is_split = |units: &SmallVec<_>| {
            (0..)
                .zip(units)
                .all(|(at, unit): (u8, &Option<u8>)| unit.is_none_or(|unit| unit / 4 == at / 2))
        };
        if let Some(units) = in_units(&picks, 4).filter(is_split) {
            return Some(self.combine_imm(SHUFPS, size, first, second, control(&units).into()));
        }
        let distance = (1..16).find(|&distance| follows(&picks, |at| at + distance))?;
        if !self.has(Features::SSSE3) {
            return None;
        }
        Some(self.combine_imm(PALIGNR, size, second, first, distance.into()))
    }

    fn permute_one(&mut self, var: Var, picks: &Picks, size: Size) -> Var {
        if follows(picks, |at| at) {
            return var;
        }
        if let Some(units) = in_units(picks, 4) {
            return self.produce_vector(PSHUFD, size, var, control(&units));
        }
        for distance in 1..16 {
            if follows(picks, |at| at + distance) {
                return self.modify(PSRLDQ, size, var, distance.into());
            } else if follows(picks, |at| at.wrapping_sub(distance)) {
                return self.modify(PSLLDQ, size, var, distance.into());
            }
        }
        if let Some(unpacked) = self.unpack_with_itself(var, picks, size) {
            return unpacked;
        }
        match in_units(picks, 2) {
            _ if self.has(Features::SSSE3) => self.shuffle_bytes(var, picks, size),
            Some(words) => self.permute_words(var, &words),
            None => self.permute_as_words(var, picks),
        }
    }

    fn unpack_with_itself(&mut self, var: Var, picks: &Picks, size: Size) -> Option<Var> {
        let doubles = |&(lane, half): &(usize, u8)| {
            follows(picks, |at| {
                half + (at >> (lane + 1) << lane) + at % (1 << lane)
            })
        };
        let (lane, half) = [(0, 0), (0, 8), (1, 0), (1, 8)].into_iter().find(doubles)?;
        Some(self.combine(
            if half == 0 { UNPACK_LOW } else { UNPACK_HIGH }[lane],
            size,
            var,
            var,
        ))
    }

    /// With nothing but SSE2.
    fn permute_words(&mut self, var: Var, words: &[Option<u8>]) -> Var {
        // Each half of the result can have any two doublewords, and then any of their words.
        let pairs = |half: &[Option<u8>]| {
            let mut pairs: SmallVec<[u8; 4]> = half.iter().flatten().map(|word| word / 2).collect();
            pairs.sort_unstable();
            pairs.dedup();
            (pairs.len() <= 2).then(|| [pairs.first().copied(), pairs.get(1).copied()])
        };
        if let Some((low, high)) = pairs(&words[..4]).zip(pairs(&words[4..])) {
            let units = [low[0], low[1], high[0], high[1]];
            let mut var = if follows(&units, |at| at) {
                var
            } else {
                self.produce_vector(PSHUFD, Size::S128, var, control(&units))
            };
            for (form, half, pair) in [(PSHUFLW, &words[..4], low), (PSHUFHW, &words[4..], high)] {
                let within: [Option<u8>; 4] = from_fn(|at| {
                    half[at].map(|word| word % 2 + if Some(word / 2) == pair[0] { 0 } else { 2 })
                });
                if !follows(&within, |at| at) {
                    var = self.produce_vector(form, Size::S128, var, control(&within));
                }
            }
            return var;
        }
        let moved = (0..)
            .zip(words)
            .filter_map(|(at, word)| Some((at, i32::from((*word)?))))
            .filter(|(at, word)| at != word);
        moved.fold(var, |result, (at, imm)| {
            let word = self.define(
                Class::General,
                Size::S32,
                Inst {
                    imm,
                    ..Inst::produce(PEXTRW, Size::S32, var)
                },
            );
            self.define(
                Class::Vector,
                Size::S128,
                self.combination(PINSRW, Size::S32, result, word.into(), at),
            )
        })
    }

    /// With nothing but SSE2: doubles each byte into a word, moves the words, and packs them again.
    fn permute_as_words(&mut self, var: Var, picks: &Picks) -> Var {
        let doubled = [PUNPCKLBW, PUNPCKHBW].map(|form| self.combine(form, Size::S128, var, var));
        let word_of = |pick: Option<u8>, within: usize| {
            pick.map(|pick| (doubled[usize::from(pick / 8)], pick % 8 * 2 + within as u8))
        };
        if picks
            .chunks(2)
            .all(|pair| pair[0].zip(pair[1]).is_none_or(|(even, odd)| even == odd))
        {
            return self.permute_within(
                &from_fn(|at| word_of(picks[at].or(picks[at ^ 1]), at % 2)),
                Size::S128,
            );
        }
        let low_bytes = self.every_lane(Size::S16, Size::S128, 0xff);
        let [low, high] = [0, 8].map(|first| {
            let words = self.permute_within(
                &from_fn(|at| word_of(picks[first + at / 2], at % 2)),
                Size::S128,
            );
            self.combine(PAND, Size::S128, words, low_bytes)
        });
        self.combine(PACKUSWB, Size::S128, low, high)
    }
}
