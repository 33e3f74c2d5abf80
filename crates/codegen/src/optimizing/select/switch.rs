//! Switches. Neighbouring cases with one target are merged into ranges, and the ranges are halved
//! until they are few, fit in a word of bits, or are dense enough for a table.

use super::*;
use crate::optimizing::machine::Table;
use irmill_ir::Edge;

const MOST_LINEAR_RANGES: usize = 3;

const MOST_ENTRIES_PER_RANGE: u64 = 12;

const MOST_BIT_TESTS: usize = 3;

/// Only so many splits may go by the widest gap, which can be lopsided.
const MOST_GAP_SPLITS: u32 = 6;

#[derive(Clone, Copy)]
pub struct Range {
    low: u64,
    high: u64,
    to: u32,
    weight: f32,
}

/// What is left to decide, for a key that is known to lie between two bounds.
#[derive(Clone, Copy)]
pub struct Search {
    key: Var,
    size: Size,
    low: u64,
    high: u64,
    /// None if every value is some case.
    default: Option<u32>,
    default_weight: f32,
    depth: u32,
}

fn weight_of(ranges: &[Range]) -> f32 {
    ranges.iter().map(|range| range.weight).sum()
}

/// Each target once, with the weight of all its ranges.
fn targets_of(ranges: &[Range]) -> Vec<(u32, f32)> {
    let mut sorted = ranges.to_vec();
    sorted.sort_by_key(|range| range.to);
    sorted
        .chunk_by(|a, b| a.to == b.to)
        .map(|same| (same[0].to, weight_of(same)))
        .collect()
}

/// Selects `switch`.
pub trait Switches<'a>: Select<'a> {
    fn switch(&mut self, value: Value, default: Block, cases: &[Edge]) {
        let repr = self.repr_of(value);
        let size = repr.word();
        let largest = low_bits(repr.bits);
        let numbers = || {
            cases
                .iter()
                .map(|case| self.number(case.value).expect("a case is an integer"))
        };
        // Keys are unsigned, so cases around zero are moved up to lie together.
        let least = numbers().min().unwrap_or(0);
        let most = numbers().max().unwrap_or(0);
        let bias = if least < 0 && most >= 0 && (most.abs_diff(least)) < largest / 2 {
            least
        } else {
            0
        };
        let keys: Vec<u64> = numbers()
            .map(|number| number.wrapping_sub(bias) as u64 & largest)
            .collect();
        let mut ranges = Vec::with_capacity(cases.len());
        for (position, (case, key)) in cases
            .iter()
            .zip(keys)
            .enumerate()
            .filter(|entry| entry.1.0.block != default)
        {
            let weight = self.frequencies.of_edge(self.block, position + 1);
            ranges.push(Range {
                low: key,
                high: key,
                to: self.edge(case.block),
                weight,
            });
        }
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, kept| {
            let adjoins = kept.to == next.to && kept.high + 1 == next.low;
            if adjoins {
                (kept.high, kept.weight) = (next.high, kept.weight + next.weight);
            }
            adjoins
        });
        let key = self.extended(value, bias != 0, size);
        let (key, high) = match bias {
            0 => (
                key,
                largest.min(
                    u64::MAX
                        .checked_shr(64 - self.significant(key))
                        .unwrap_or(0),
                ),
            ),
            _ => (self.minus(key, size, bias as u64), low_bits(size.bits())),
        };
        ranges.retain(|range| range.low <= high);
        let never =
            self.body[self.body.first_non_phi(default)].op == Op::Unreachable && !ranges.is_empty();
        let default_weight = self.frequencies.of_edge(self.block, 0);
        let default = (!never).then(|| self.edge(default));
        self.search(
            Search {
                key,
                size,
                low: 0,
                high,
                default,
                default_weight,
                depth: 0,
            },
            &ranges,
        );
    }

    fn search(&mut self, search: Search, ranges: &[Range]) {
        let span = ranges
            .first()
            .zip(ranges.last())
            .map_or(0, |(first, last)| last.high - first.low);
        let is_dense =
            self.settings.jump_tables && span < ranges.len() as u64 * MOST_ENTRIES_PER_RANGE;
        let targets = if span < 64 || is_dense {
            targets_of(ranges)
        } else {
            Vec::new()
        };
        if span < 64 && targets.len() <= MOST_BIT_TESTS && ranges.len() >= targets.len() + 2 {
            return self.test_bits(search, ranges, targets);
        }
        if ranges.len() <= MOST_LINEAR_RANGES {
            return self.test_each(search, ranges);
        }
        if is_dense {
            return self.jump_table(search, ranges, targets);
        }
        let gap = |at: usize| ranges[at].low - ranges[at - 1].high;
        let widest = (1..ranges.len())
            .max_by_key(|&at| gap(at))
            .filter(|&at| gap(at) > span / 2 && search.depth < MOST_GAP_SPLITS);
        let (lower, upper) = ranges.split_at(widest.unwrap_or(ranges.len() / 2));
        let blocks = [self.new_block(), self.new_block()];
        let half = Search {
            default_weight: search.default_weight / 2.0,
            depth: search.depth + 1,
            ..search
        };
        let below = self.test_key(search.key, search.size, IntPredicate::Ult, upper[0].low);
        let shares = [
            (blocks[0], weight_of(lower) + half.default_weight),
            (blocks[1], weight_of(upper) + half.default_weight),
        ];
        self.end(Self::Inst::branch(below), &shares);
        self.start(blocks[0]);
        self.search(
            Search {
                high: upper[0].low - 1,
                ..half
            },
            lower,
        );
        self.start(blocks[1]);
        self.search(
            Search {
                low: upper[0].low,
                ..half
            },
            upper,
        );
    }

    /// Tests for each target in turn, the likeliest first. Without a default, the last needs no
    /// test.
    fn chain<T>(
        &mut self,
        search: Search,
        mut steps: Vec<(u32, f32, T)>,
        test: impl Fn(&mut Self, &T) -> CondOf<Self::Inst>,
    ) {
        steps.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut left = steps.iter().map(|step| step.1).sum::<f32>() + search.default_weight;
        let last = search
            .default
            .or_else(|| steps.pop().map(|step| step.0))
            .expect("a switch without a default has a case");
        for (to, weight, step) in steps {
            let cond = test(self, &step);
            self.leave_if(cond, to, (weight / left.max(f32::MIN_POSITIVE)).min(1.0));
            left -= weight;
        }
        self.jump(last);
    }

    fn test_each(&mut self, search: Search, ranges: &[Range]) {
        self.chain(
            search,
            ranges
                .iter()
                .map(|range| (range.to, range.weight, *range))
                .collect(),
            |this, range| {
                let from = if range.low == range.high || range.low == search.low {
                    0
                } else {
                    range.low
                };
                let key = this.minus(search.key, search.size, from);
                let predicate = if range.low == range.high {
                    IntPredicate::Eq
                } else {
                    IntPredicate::Ule
                };
                this.test_key(key, search.size, predicate, range.high - from)
            },
        );
    }

    /// Leaves for the default unless the key is from `low` to `high`, and returns its distance from
    /// `low`.
    fn index_within(&mut self, search: Search, low: u64, high: u64, weight: f32) -> Var {
        let index = self.minus(search.key, search.size, low);
        if let Some(default) = search.default
            && (low > search.low || high < search.high)
        {
            let above = self.test_key(index, search.size, IntPredicate::Ugt, high - low);
            self.leave_if(
                above,
                default,
                search.default_weight
                    / 2.0
                    / (weight + search.default_weight).max(f32::MIN_POSITIVE),
            );
        }
        index
    }

    fn test_bits(&mut self, search: Search, ranges: &[Range], targets: Vec<(u32, f32)>) {
        let high = ranges[ranges.len() - 1].high;
        let low = if high < 64 { 0 } else { ranges[0].low };
        let index = self.index_within(search, low, high, weight_of(ranges));
        let bits_of = |to| {
            ranges
                .iter()
                .filter(move |range| range.to == to)
                .flat_map(|range| range.low..=range.high)
        };
        let steps = targets.into_iter().map(|(to, weight)| {
            (
                to,
                weight,
                bits_of(to).fold(0u64, |all, key| all | 1 << (key - low)),
            )
        });
        self.chain(search, steps.collect(), |this, &bits| {
            this.test_bit(
                bits,
                index,
                if high - low < 32 {
                    Size::S32
                } else {
                    Size::S64
                },
            )
        });
    }

    fn jump_table(&mut self, search: Search, ranges: &[Range], mut targets: Vec<(u32, f32)>) {
        let low = if ranges[0].low <= 4 { 0 } else { ranges[0].low };
        let high = ranges[ranges.len() - 1].high;
        let index = self.index_within(search, low, high, weight_of(ranges));
        let index = self.zero_extend(index, search.size.bits());
        let mut blocks = vec![search.default.unwrap_or(ranges[0].to); (high - low + 1) as usize];
        for range in ranges.iter() {
            blocks[(range.low - low) as usize..=(range.high - low) as usize].fill(range.to);
        }
        targets.extend(
            search
                .default
                .filter(|default| blocks.contains(default))
                .map(|default| (default, search.default_weight / 2.0)),
        );
        let place: Operand = self.output.pool.reserve(4 * blocks.len(), 4).into();
        self.function.tables.push(Table {
            at: place.disp as u32,
            blocks,
        });
        let table = self.constant(Constant::Address(place), Class::General, Size::S64);
        let jump = self.jump_through(table, index);
        self.end(jump, &targets);
    }
}

impl<'a, S: Select<'a>> Switches<'a> for S {}
