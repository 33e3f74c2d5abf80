//! Lets stack slots that are never in use together share a place. Each tries a few of the places
//! there are.

use super::liveness::Liveness;
use super::ranges::{Segments, overlap, unite};
use crate::optimizing::machine::*;

const MOST_TRIES: usize = 48;
const MOST_SEGMENTS: usize = 2048;

/// Takes slots with their lives, in the order in which they should choose.
pub fn share<I: MachineInst>(
    function: &mut Function<I>,
    slots: impl Iterator<Item = (u32, Segments)>,
) {
    if function.needs.returns_twice {
        return;
    }
    let mut places: Vec<(u32, Segments)> = Vec::new();
    for (slot, life) in slots {
        let own = function.slots[slot as usize];
        let fits = |(leader, taken): &&mut (u32, Segments)| {
            function.slots[*leader as usize].bytes >= own.bytes
                && taken.len() < MOST_SEGMENTS
                && !overlap(taken, &life)
        };
        match places.iter_mut().rev().take(MOST_TRIES).find(fits) {
            Some((leader, taken)) => {
                unite(taken, &life);
                function.slots[slot as usize].leader = *leader;
                let leader = &mut function.slots[*leader as usize];
                leader.align = leader.align.max(own.align);
            }
            None => places.push((slot, life)),
        }
    }
}

/// Shares the variables that have lifetime markers, the largest first.
pub fn share_variables<I: MachineInst>(
    function: &mut Function<I>,
    liveness: &mut Liveness,
    allowance: usize,
) {
    let marked = |index: u32| match function.insts[index as usize].role() {
        Role::LifetimeStart(slot) | Role::LifetimeEnd(slot) => Some(slot),
        _ => None,
    };
    let mut markers: Vec<u32> = (0..function.insts.len() as u32)
        .filter(|&index| marked(index).is_some())
        .collect();
    let slot_of = |index: u32| marked(index).expect("it is a marker");
    markers.sort_by_key(|&index| slot_of(index));
    let mut lives = Vec::new();
    for own in markers.chunk_by(|&a, &b| slot_of(a) == slot_of(b)) {
        let starts = own.iter().any(|&index| {
            matches!(
                function.insts[index as usize].role(),
                Role::LifetimeStart(_)
            )
        });
        if starts && !function.needs.has_stray_markers && liveness.work < allowance {
            lives.push((
                slot_of(own[0]),
                liveness.of_slot(function, own, !slot_of(own[0])),
            ));
        }
    }
    lives.sort_by_key(|entry| std::cmp::Reverse(function.slots[entry.0 as usize].bytes));
    share(function, lives.into_iter());
}
