//! Splits a piece into the region where it is worth keeping in some free register, and the rest.
//!
//! Each bundle of edges is a node that is in the region or not. A block with uses pulls its two
//! bundles in by its frequency; one in which the register is taken pushes them out; and one that
//! the piece only passes through ties them together, since a change of place there would cost a
//! move. Nodes follow their neighbours until none changes. That is done for all registers at
//! once, and the register that gains the most wins. Only blocks with uses are looked at first, and
//! the others as the region reaches them.

use super::ranges::{self, Segment, Segments, extend, within};
use super::{Allocator, Mask, SAVING_COST};
use crate::optimizing::machine::*;
use irmill_ir::{Groups, refill};
use std::ops::Range;
use wide::f32x4;

pub const MOST_ITERATIONS: u8 = 3;
const MOST_UPDATES_PER_NODE: usize = 6;
const TIE: f32 = 1e-4;

const ABSENT: u32 = u32::MAX;

/// Why a piece is split.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motive {
    /// No register is free all along.
    NoRegister,
    /// One is, but it would have to be saved. The piece is split only if that costs less.
    AvoidSaving,
}

/// What a piece does in one block.
struct Visit {
    block: u32,
    /// The nodes of the block's two ends, where the piece is live.
    entry: u32,
    exit: u32,
    uses: Range<u32>,
    taken: u32,
}

/// One of a list of the links of a node.
#[derive(Clone, Copy)]
struct Link {
    other: u32,
    frequency: f32,
    /// The registers for which it holds.
    free: u32,
    next: u32,
}

struct Node<M: Mask> {
    bundle: u32,
    bias: M::Costs,
    first_link: u32,
    /// The registers that are taken on some edge of the bundle.
    impossible: u32,
    /// The registers for which it is in the region, and those for which it is surely not.
    inside: u32,
    outside: u32,
    is_queued: bool,
    /// All its blocks have been visited.
    is_complete: bool,
}

#[derive(Default)]
pub struct Regions<M: Mask> {
    /// The bundle at the start of block `b` is at `2b`, and that at its end follows.
    bundles: Vec<u32>,
    ends: Groups<u32>,
    node_of: Vec<u32>,
    is_visited: Vec<bool>,
    nodes: Vec<Node<M>>,
    visits: Vec<Visit>,
    links: Vec<Link>,
    pending: std::collections::VecDeque<u32>,
    last_segment: usize,
}

/// For each set of four registers, one for those in it.
const ONES: [[f32; 4]; 16] = {
    let mut ones = [[0.0; 4]; 16];
    let mut at = 0;
    while at < 64 {
        ones[at / 4][at % 4] = ((at / 4) >> (at % 4) & 1) as f32;
        at += 1;
    }
    ones
};

/// Adds an amount for some registers, and subtracts it for others.
#[inline(always)]
fn add_signed<M: Mask>(sums: &mut M::Costs, plus: u32, minus: u32, amount: f32) {
    for (group, four) in sums.as_mut().as_chunks_mut().0.iter_mut().enumerate() {
        let ones = |registers: u32| f32x4::from_array(ONES[registers as usize >> (4 * group) & 15]);
        *four = (f32x4::from_array(*four) + (ones(plus) - ones(minus)) * amount).to_array();
    }
}

#[inline(always)]
fn add_where<M: Mask>(sums: &mut M::Costs, registers: u32, amount: f32) {
    add_signed::<M>(sums, registers, 0, amount);
}

#[inline(always)]
fn above<M: Mask>(sums: &M::Costs, threshold: f32) -> u32 {
    let mut all = 0;
    for (group, &four) in sums.as_ref().as_chunks().0.iter().enumerate() {
        let are_above = f32x4::from_array(four).simd_gt(f32x4::splat(threshold));
        all |= are_above.to_bitmask() << (4 * group);
    }
    all
}

impl<M: Mask> Regions<M> {
    /// Starts on another function.
    pub fn forget(&mut self) {
        self.bundles.clear();
        self.nodes.clear();
        self.visits.clear();
    }

    fn find_bundles<I: MachineInst>(&mut self, function: &Function<I>) {
        fn root(parents: &mut [u32], mut at: u32) -> u32 {
            while parents[at as usize] != at {
                parents[at as usize] = parents[parents[at as usize] as usize];
                at = parents[at as usize];
            }
            at
        }
        let ends = 2 * function.blocks.len() as u32;
        self.bundles.extend(0..ends);
        for from in 0..function.blocks.len() as u32 {
            for edge in function.successors(from) {
                let a = root(&mut self.bundles, 2 * from + 1);
                let b = root(&mut self.bundles, 2 * edge.to);
                self.bundles[a.max(b) as usize] = a.min(b);
            }
        }
        for end in 0..ends {
            self.bundles[end as usize] = root(&mut self.bundles, end);
        }
        self.ends
            .fill(ends as usize, self.bundles.iter().copied().zip(0..));
        refill(&mut self.node_of, ends as usize, ABSENT);
        refill(&mut self.is_visited, function.blocks.len(), false);
    }

    /// Starts on another piece.
    fn clear<I: MachineInst>(&mut self, function: &Function<I>) {
        if self.bundles.is_empty() {
            self.find_bundles(function);
        }
        for node in self.nodes.drain(..) {
            self.node_of[node.bundle as usize] = ABSENT;
        }
        for visit in self.visits.drain(..) {
            self.is_visited[visit.block as usize] = false;
        }
        self.links.clear();
        self.pending.clear();
    }

    #[inline]
    fn node(&mut self, end: u32) -> u32 {
        let bundle = self.bundles[end as usize];
        if self.node_of[bundle as usize] == ABSENT {
            self.node_of[bundle as usize] = self.nodes.len() as u32;
            self.nodes.push(Node {
                bundle,
                bias: M::Costs::default(),
                first_link: ABSENT,
                impossible: 0,
                inside: 0,
                outside: 0,
                is_queued: false,
                is_complete: false,
            });
        }
        self.node_of[bundle as usize]
    }

    /// The segments that reach into a block. One visit is often near the last, so that is tried
    /// before a search.
    #[inline]
    fn segments_in<'s>(&mut self, segments: &'s [Segment], start: u32, end: u32) -> &'s [Segment] {
        let covers = |segment: &Segment| (segment.start <= start) & (segment.end >= end);
        if !segments.get(self.last_segment).is_some_and(covers) {
            let rest = ranges::from(segments, start);
            self.last_segment = segments.len() - rest.len();
            if !rest.first().is_some_and(covers) {
                return &rest[..rest.iter().take_while(|part| part.start < end).count()];
            }
        }
        &segments[self.last_segment..][..1]
    }

    fn links_of(links: &[Link], first: u32) -> impl Iterator<Item = &Link> {
        std::iter::successors(links.get(first as usize), |link| {
            links.get(link.next as usize)
        })
    }

    /// Lets a node follow its neighbours, and wakes those that may follow it.
    fn update(&mut self, index: usize, usable: u32) {
        let mut sums = self.nodes[index].bias;
        let first = self.nodes[index].first_link;
        let mut total = 0.0;
        for link in Self::links_of(&self.links, first) {
            let other = &self.nodes[link.other as usize];
            let (inside, outside) = (link.free & other.inside, link.free & other.outside);
            add_signed::<M>(&mut sums, inside, outside, link.frequency);
            total += link.frequency;
        }
        // A tie leaves the node out, so that a region is no larger than it pays to be.
        let inside = above::<M>(&sums, TIE * total) & usable & !self.nodes[index].impossible;
        let outside = usable & !inside;
        let node = &mut self.nodes[index];
        let entered = inside & !node.inside;
        let left = node.inside & !inside | outside & !node.outside;
        (node.inside, node.outside, node.is_queued) = (inside, outside, false);
        for link in Self::links_of(&self.links, first) {
            let other = &mut self.nodes[link.other as usize];
            let may_follow = link.free & (entered & !other.inside | left & other.inside) != 0;
            if may_follow & !other.is_queued {
                other.is_queued = true;
                self.pending.push_back(link.other);
            }
        }
    }

    /// What the region of each register gains.
    fn gains(&self) -> M::Costs {
        let mut gains = M::Costs::default();
        for node in self.nodes.iter().filter(|node| node.inside != 0) {
            let mut counts = M::Costs::default();
            add_where::<M>(&mut counts, node.inside, 1.0);
            for number in 0..M::BITS {
                gains[number] += counts[number] * node.bias[number];
            }
            for link in Self::links_of(&self.links, node.first_link) {
                add_where::<M>(
                    &mut gains,
                    link.free & node.inside & !self.nodes[link.other as usize].inside,
                    -link.frequency,
                );
            }
        }
        gains
    }
}

impl<I: MachineInst> Allocator<I> {
    /// Returns whether it has split the piece.
    pub(super) fn split_region(
        &mut self,
        function: &Function<I>,
        index: u32,
        motive: Motive,
    ) -> bool {
        let piece = &self.pieces[index as usize];
        if piece.regions_left == 0
            || piece.uses.is_empty()
            || self.allowance == 0
            || self.is_local(&piece.segments)
        {
            return false;
        }
        let avoids_saving = motive == Motive::AvoidSaving;
        if avoids_saving && 2.0 * self.calls_crossed(index) > SAVING_COST {
            return false;
        }
        let most = self.grow_regions(
            function,
            index,
            if avoids_saving {
                self.usable & !self.unsaved
            } else {
                self.usable
            },
        );
        let mut gains = self.regions.gains();
        add_where::<I::Mask>(&mut gains, self.unsaved, -SAVING_COST);
        let savings = self.preferences(function, index);
        let mut best = None;
        let mut least = if avoids_saving {
            (most - SAVING_COST).max(0.0)
        } else {
            0.0
        };
        // The moves that a register saves only break ties.
        let worth_of_moves = if avoids_saving { 0.001 } else { 0.1 };
        for number in self
            .order()
            .filter(|&number| gains[usize::from(number)] > 0.0)
        {
            let worth = gains[usize::from(number)] + worth_of_moves * savings[usize::from(number)];
            if worth > least {
                (least, best) = (worth, Some(number));
            }
        }
        let Some(number) = best else { return false };
        let region = self.region_of(function, index, 1 << number);
        let piece = &self.pieces[index as usize];
        let rest = ranges::without(&piece.segments, &region);
        let iterations = piece.regions_left - 1;
        let inner = self.carve(function, index, region, iterations);
        self.assign(inner, number);
        if !rest.is_empty() {
            let outer = self.carve(function, index, rest, iterations);
            match motive {
                Motive::AvoidSaving => self.split_locally(function, outer),
                Motive::NoRegister => self
                    .failed
                    .push((self.pieces[outer as usize].weight.to_bits(), outer)),
            }
        }
        true
    }

    /// How often a call happens while a piece is live.
    fn calls_crossed(&self, index: u32) -> f32 {
        let before = |position: u32| self.calls_before[position as usize / 2];
        self.pieces[index as usize]
            .segments
            .iter()
            .map(|segment| before(segment.end) - before(segment.start))
            .sum::<f64>() as f32
    }

    /// Settles the nodes. Returns what a register that is free everywhere would gain.
    fn grow_regions(&mut self, function: &Function<I>, index: u32, usable: u32) -> f32 {
        self.regions.clear(function);
        let uses = self.pieces[index as usize].uses.clone();
        let mut most = 0.0;
        let mut first = uses.start;
        while first < uses.end {
            let block = self.block_at(2 * self.uses[first as usize].inst);
            let end = (first..uses.end)
                .find(|&at| self.block_at(2 * self.uses[at as usize].inst) != block)
                .unwrap_or(uses.end);
            most += self.visit(
                function,
                index,
                block,
                std::mem::replace(&mut first, end)..end,
            );
        }
        for (number, node) in (0..).zip(&mut self.regions.nodes) {
            let possible = usable & !node.impossible;
            node.is_queued = above::<I::Mask>(&node.bias, 0.0) & possible != 0;
            node.outside = usable & !(above::<I::Mask>(&node.bias, -f32::MIN_POSITIVE) & possible);
            self.regions
                .pending
                .extend(node.is_queued.then_some(number));
        }
        let mut updates = 0;
        while let Some(node) = self.regions.pending.pop_front()
            && updates < MOST_UPDATES_PER_NODE * self.regions.nodes.len()
        {
            if !std::mem::replace(&mut self.regions.nodes[node as usize].is_complete, true) {
                let bundle = self.regions.nodes[node as usize].bundle as usize;
                updates += self.regions.ends.of(bundle).len() / 16;
                for at in 0..self.regions.ends.of(bundle).len() {
                    let block = self.regions.ends.of(bundle)[at] / 2;
                    if !self.regions.is_visited[block as usize] {
                        self.visit(function, index, block, 0..0);
                    }
                }
            }
            self.regions.update(node as usize, usable);
            updates += 1;
        }
        self.allowance = self
            .allowance
            .saturating_sub(2 * (self.regions.visits.len() + updates));
        most
    }

    /// Adds what a block asks of its two nodes. Returns what it gains from a register that is free.
    #[inline(always)]
    fn visit(&mut self, function: &Function<I>, index: u32, block: u32, uses: Range<u32>) -> f32 {
        let (regions, busy) = (&mut self.regions, &self.busy);
        let details = &function.blocks[block as usize];
        let start = 2 * details.insts.start;
        let end = 2 * details.insts.end;
        let frequency = details.frequency + super::LEAST_FREQUENCY;

        let here = regions.segments_in(&self.pieces[index as usize].segments, start, end);
        let Some((first, last)) = here.first().zip(here.last()) else {
            return 0.0;
        };
        let taken_in = |from: u32, to: u32| {
            busy.taken(here.iter().map(|segment| Segment {
                start: segment.start.max(from),
                end: segment.end.min(to),
            }))
        };
        let taken = taken_in(start, end);
        let mentions = &self.uses[span(&uses)];
        let (mut entry, mut exit) = (ABSENT, ABSENT);
        if first.start <= start {
            entry = regions.node(2 * block);
            let on_edge = busy.at(start) | busy.at((start + 1).min(first.end - 1));
            regions.nodes[entry as usize].impossible |= on_edge;
        }
        if last.end >= end {
            exit = regions.node(2 * block + 1);
            let on_edge = busy.at((end - 2).max(last.start)) | busy.at(end - 1);
            regions.nodes[exit as usize].impossible |= on_edge;
        }
        let mut gain = 0.0;
        if let (Some(earliest), Some(latest)) = (mentions.first(), mentions.last()) {
            // Each end with the way between it and the nearest use.
            let ways = [
                (entry, start, 2 * earliest.inst + 2),
                (exit, 2 * latest.inst, end),
            ];
            for (node, from, to) in ways {
                if let Some(node) = regions.nodes.get_mut(node as usize) {
                    let blocked = taken_in(from, to);
                    add_signed::<I::Mask>(&mut node.bias, !blocked, blocked, frequency);
                    gain += frequency;
                }
            }
        } else {
            for node in [entry, exit] {
                if let Some(node) = regions.nodes.get_mut(node as usize) {
                    add_where::<I::Mask>(&mut node.bias, taken, -frequency);
                }
            }
        }
        if mentions.is_empty() && entry != ABSENT && exit != ABSENT && entry != exit {
            for (own, other) in [(entry, exit), (exit, entry)] {
                let next = std::mem::replace(
                    &mut regions.nodes[own as usize].first_link,
                    regions.links.len() as u32,
                );
                regions.links.push(Link {
                    other,
                    frequency,
                    free: !taken,
                    next,
                });
            }
        }
        regions.is_visited[block as usize] = true;
        regions.visits.push(Visit {
            block,
            entry,
            exit,
            uses,
            taken,
        });
        gain
    }

    /// The part of a piece that the settled nodes put in a register.
    fn region_of(&self, function: &Function<I>, index: u32, register: u32) -> Segments {
        let segments = &self.pieces[index as usize].segments;
        let mut region = Segments::new();
        let is_inside =
            |node: u32| node != ABSENT && self.regions.nodes[node as usize].inside & register != 0;
        // Each block with its place among the visits, since plain numbers sort fastest.
        let mut order = Vec::with_capacity(self.regions.visits.len());
        for (place, visit) in (0..).zip(&self.regions.visits) {
            if is_inside(visit.entry) || is_inside(visit.exit) {
                order.push(u64::from(visit.block) << 32 | place);
            }
        }
        order.sort_unstable();
        let mut rest = &segments[..];
        for entry in order {
            let visit = &self.regions.visits[entry as u32 as usize];
            let enters = is_inside(visit.entry);
            let leaves = is_inside(visit.exit);
            let insts = &function.blocks[visit.block as usize].insts;
            let start = 2 * insts.start;
            let end = 2 * insts.end;
            let passed = rest
                .iter()
                .take_while(|segment| segment.end <= start)
                .count();
            rest = &rest[passed..];
            let segments = &rest[..rest.iter().take_while(|part| part.start < end).count()];
            let mut add = |from, to| {
                within(segments, from, to)
                    .for_each(|part| extend(&mut region, part.start, part.end))
            };
            if enters && leaves && visit.taken & register == 0 {
                add(start, end);
                continue;
            }
            let parts = || within(segments, start, end);
            let mentions = self.uses[span(&visit.uses)]
                .iter()
                .map(|mention| 2 * mention.inst);
            if enters {
                let conflict = parts().find_map(|part| self.busy.first_taken(register, part));
                let limit = conflict.unwrap_or(end).min(end - 2);
                add(
                    start,
                    mentions
                        .clone()
                        .take_while(|&at| at + 2 <= limit)
                        .last()
                        .unwrap_or(start)
                        + 2,
                );
            }
            if leaves {
                let conflicts = parts().filter_map(|part| self.busy.last_taken(register, part));
                let limit = conflicts.last().unwrap_or(start);
                add(
                    mentions.clone().find(|&at| at > limit).unwrap_or(end - 2),
                    end,
                );
            }
        }
        region
    }
}
