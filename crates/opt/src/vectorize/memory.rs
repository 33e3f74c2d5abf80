//! Whether accesses may change places.
//!
//! A vector does one access for several iterations before it does the next access for any. That is
//! wrong only if an access touches, in a later iteration of the same vector, what a later access
//! touches in an earlier iteration, and one of them is a store. A store that waits for the rest of
//! its group also passes the accesses in between, which it must not meet in any lane. Alias
//! metadata is not used, since scopes hold only within one iteration.

use super::Refusal;
use super::recipe::{Access, Arrangement, Operation, Recipe};
use irmill_analysis::{Aliases, Evolution, View};
use irmill_ir::*;

const MAX_TESTS: usize = 8;
const MAX_LANES: i128 = 64;

/// Two accesses, in the order of the program, that must be shown to be apart when the loop starts.
/// A leader stands for its group.
#[derive(Clone, Copy)]
pub struct Overlap(usize, usize);

/// The tests to make, and how many lanes the distances that are constant allow.
pub fn dependences(
    view: View,
    evolution: &mut Evolution,
    aliases: &mut Aliases,
    recipe: &Recipe,
) -> Result<(Vec<Overlap>, u32), Refusal> {
    let accesses: Vec<(usize, bool)> = recipe
        .live()
        .filter_map(|(_, node)| match node.operation {
            Operation::Load(access) => Some((access, false)),
            Operation::Store(access) => Some((access, true)),
            _ => None,
        })
        .collect();
    let mut tests = Vec::<Overlap>::new();
    let mut most_lanes = u32::MAX;
    let place = |index: usize| {
        let access = &recipe.accesses[index];
        (
            access.start,
            access.step,
            access.element,
            recipe.bytes_per_step(index),
        )
    };
    for (position, &(later, later_stores)) in accesses.iter().enumerate() {
        let conflicts = accesses[..position]
            .iter()
            .filter(|earlier| earlier.1 || later_stores);
        for &(earlier, _) in conflicts {
            let (a, b) = (&recipe.accesses[earlier], &recipe.accesses[later]);
            let distance = evolution.sub(b.start, a.start);
            if let Some(distance) = evolution.as_signed(distance).filter(|_| a.step == b.step) {
                let is_passed = recipe.group_of(earlier).is_some_and(|group| {
                    let is_ahead = |access: &(usize, bool)| {
                        group.members.iter().any(|member| member.0 == access.0)
                    };
                    group.stores && accesses[position..].iter().any(is_ahead)
                });
                most_lanes = most_lanes.min(lanes_apart(a, b, distance, is_passed));
                continue;
            }
            let [here, there] =
                [a, b].map(|access| view.env.location(view.body, access.first.0, None));
            let [a, b] = [earlier, later]
                .map(|access| recipe.group_of(access).map_or(access, |group| group.leader));
            let is_known = |test: &Overlap| (place(test.0), place(test.1)) == (place(a), place(b));
            if aliases.may_alias(view.body, &here, &there) && !tests.iter().any(is_known) {
                tests.push(Overlap(a, b));
            }
            if tests.len() > MAX_TESTS {
                return Err("too many of its accesses may overlap");
            }
        }
    }
    Ok((tests, most_lanes))
}

/// The fewest iterations by which `a` can be ahead of `b` and touch it, or with `is_passed` also
/// level with it or behind it.
fn lanes_apart(a: &Access, b: &Access, distance: i64, is_passed: bool) -> u32 {
    let meets = |ahead: i128| {
        let gap = ahead * i128::from(a.step) - i128::from(distance);
        -i128::from(a.size()) < gap && gap < i128::from(b.size())
    };
    let first = if is_passed { 0 } else { 1 };
    (first..=MAX_LANES)
        .find(|&ahead| meets(ahead) || is_passed && meets(-ahead))
        .map_or(u32::MAX, |ahead| ahead as u32)
}

/// The first byte that an access touches in so many iterations, and the byte after the last.
fn extent(
    builder: &mut Builder,
    recipe: &Recipe,
    index: usize,
    first: Value,
    iterations: Value,
) -> [Value; 2] {
    let step = recipe.accesses[index].step;
    let steps = builder.add(iterations, builder.int_like(first, -1));
    let travelled = builder.mul(steps, builder.int_like(first, step));
    let last = builder.add(first, travelled);
    let (low, high) = if step >= 0 {
        (first, last)
    } else {
        (last, first)
    };
    [
        low,
        builder.add(
            high,
            builder.int_like(first, recipe.bytes_per_step(index) as i64),
        ),
    ]
}

impl Overlap {
    /// Whether the accesses are far enough apart. `firsts` has the address of each in the first
    /// iteration.
    pub fn is_clear(
        self,
        builder: &mut Builder,
        recipe: &Recipe,
        firsts: &[Value],
        iterations: Value,
        lanes: u32,
    ) -> Value {
        let (a, b) = (&recipe.accesses[self.0], &recipe.accesses[self.1]);
        let [from, to] = [self.0, self.1]
            .map(|access| builder.cast(CastOp::PtrToInt, firsts[access], Type::I64));
        let is_grouped = |access: &Access| matches!(access.arrangement, Arrangement::Grouped(_));
        if a.step == b.step && !is_grouped(a) && !is_grouped(b) {
            // Wrapping makes a distance of zero or less as good as a great one.
            let ahead = if a.step > 0 {
                builder.sub(to, from)
            } else {
                builder.sub(from, to)
            };
            let ahead = builder.add(ahead, builder.int_like(ahead, -1));
            let least = builder.int_like(ahead, a.step.abs() * i64::from(lanes) - 1);
            return builder.icmp(IntPredicate::Uge, ahead, least);
        }
        let a = extent(builder, recipe, self.0, from, iterations);
        let b = extent(builder, recipe, self.1, to, iterations);
        let is_below = builder.icmp(IntPredicate::Ule, a[1], b[0]);
        let is_above = builder.icmp(IntPredicate::Ule, b[1], a[0]);
        let mut is_clear = builder.or(is_below, is_above);
        // The addresses of iterations that skip an access may wrap round.
        for (index, [low, high]) in [(self.0, a), (self.1, b)] {
            if !recipe.accesses[index].is_certain {
                let is_whole = builder.icmp(IntPredicate::Ult, low, high);
                is_clear = builder.and(is_clear, is_whole);
            }
        }
        is_clear
    }
}
