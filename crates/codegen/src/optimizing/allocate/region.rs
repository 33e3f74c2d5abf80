//! Splits a piece into the region where it is worth keeping in some free register, and the rest.
//!
//! Each bundle of edges is a node that is in the region or not. A block with uses pulls its two bundles in by its
//! frequency; one in which the register is taken pushes them out; and one that the piece only passes through ties them
//! together, since a change of place there would cost a move. Nodes follow their neighbours until none changes. That is
//! done for all 16 registers at once, and the register that gains the most wins.

use super::ranges::{self, Segment, Segments, extend, within};
use super::{Allocator, SAVING_COST};
use crate::optimizing::machine::{Function, Groups, refill, span};
use std::ops::Range;

pub const MOST_ROUNDS: u8 = 3;
const MOST_UPDATES_PER_NODE: usize = 6;
const IMPOSSIBLE: f32 = -1e30;
const ABSENT: u32 = u32::MAX;

type PerRegister = [f32; 16];

/// What a piece does in one block.
struct Visit {
    block: u32,
    /// The nodes of the block's two ends, where the piece is live.
    entry: u32,
    exit: u32,
    uses: Range<u32>,
    taken: u16,
}

#[derive(Clone, Copy)]
struct Link {
    other: u32,
    frequency: f32,
    /// The registers for which it holds.
    free: u16,
}

struct Node {
    bundle: u32,
    bias: PerRegister,
    /// The registers for which it is in the region, and those for which it is surely not.
    inside: u16,
    outside: u16,
    is_queued: bool,
}

#[derive(Default)]
pub struct Regions {
    /// The bundle at the start of block `b` is at `2b`, and that at its end follows.
    bundles: Vec<u32>,
    node_of: Vec<u32>,
    nodes: Vec<Node>,
    visits: Vec<Visit>,
    pairs: Vec<(u32, Link)>,
    links: Groups<Link>,
    pending: std::collections::VecDeque<u32>,
}

#[inline]
fn add_where(sums: &mut PerRegister, registers: u16, amount: f32) {
    const BITS: [u32; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
    sums.iter_mut().zip(BITS).for_each(|(sum, bit)| *sum += if u32::from(registers) & bit != 0 { amount } else { 0.0 });
}

#[inline]
fn those(sums: &PerRegister, holds: impl Fn(f32) -> bool) -> u16 {
    sums.iter().enumerate().fold(0, |all, (number, &sum)| all | u16::from(holds(sum)) << number)
}

impl Regions {
    /// Starts on another function.
    pub fn forget(&mut self) {
        self.bundles.clear();
        self.nodes.clear();
    }

    fn find_bundles(&mut self, function: &Function) {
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
                let (a, b) = (root(&mut self.bundles, 2 * from + 1), root(&mut self.bundles, 2 * edge.to));
                self.bundles[a.max(b) as usize] = a.min(b);
            }
        }
        (0..ends).for_each(|end| self.bundles[end as usize] = root(&mut self.bundles, end));
        refill(&mut self.node_of, ends as usize, ABSENT);
    }

    fn node(&mut self, end: u32) -> u32 {
        let bundle = self.bundles[end as usize];
        if self.node_of[bundle as usize] == ABSENT {
            self.node_of[bundle as usize] = self.nodes.len() as u32;
            self.nodes.push(Node { bundle, bias: [0.0; 16], inside: 0, outside: 0, is_queued: false });
        }
        self.node_of[bundle as usize]
    }

    /// Returns what the region of each register gains.
    fn settle(&mut self, usable: u16) -> PerRegister {
        self.links.fill(self.nodes.len(), &self.pairs);
        self.pending.clear();
        for (index, node) in (0..).zip(&mut self.nodes) {
            node.outside = those(&node.bias, |bias| bias < 0.0);
            node.is_queued = those(&node.bias, |bias| bias > 0.0) & usable != 0;
            self.pending.extend(node.is_queued.then_some(index));
        }
        for _ in 0..MOST_UPDATES_PER_NODE * self.nodes.len() {
            let Some(index) = self.pending.pop_front().map(|index| index as usize) else { break };
            let mut sums = self.nodes[index].bias;
            for link in self.links.of(index) {
                let other = &self.nodes[link.other as usize];
                add_where(&mut sums, link.free & other.inside, link.frequency);
                add_where(&mut sums, link.free & other.outside, -link.frequency);
            }
            let (inside, outside) = (those(&sums, |sum| sum > 1e-5) & usable, those(&sums, |sum| sum < -1e-5));
            let node = &mut self.nodes[index];
            let changed = inside ^ node.inside | (outside ^ node.outside) & usable;
            (node.inside, node.outside, node.is_queued) = (inside, outside, false);
            for link in self.links.of(index).iter().filter(|link| link.free & changed != 0) {
                if !std::mem::replace(&mut self.nodes[link.other as usize].is_queued, true) {
                    self.pending.push_back(link.other);
                }
            }
        }
        let mut gains = [0.0; 16];
        for (index, node) in self.nodes.iter().enumerate().filter(|entry| entry.1.inside != 0) {
            (0..16)
                .filter(|number| node.inside >> number & 1 != 0)
                .for_each(|number| gains[number] += node.bias[number]);
            for link in self.links.of(index) {
                add_where(
                    &mut gains,
                    link.free & node.inside & !self.nodes[link.other as usize].inside,
                    -link.frequency,
                );
            }
        }
        gains
    }
}

impl Allocator {
    /// With a `tolerance`, the piece could have a register all along, and is split only if that costs less.
    pub(super) fn split_region(&mut self, function: &Function, index: u32, tolerance: f32) -> bool {
        let piece = &self.pieces[index as usize];
        if piece.regions_left == 0 || piece.uses.is_empty() || self.allowance == 0 || self.is_local(&piece.segments) {
            return false;
        }
        let usable = if tolerance > 0.0 { self.usable & !self.unsaved } else { self.usable };
        let Some(most) = self.survey(function, index, usable, tolerance) else { return false };
        let mut gains = self.regions.settle(usable);
        add_where(&mut gains, self.unsaved, -SAVING_COST);
        let (savings, mut best) = (self.preferences(function, index), None);
        let mut least = if tolerance > 0.0 { (most - tolerance).max(0.0) } else { 0.0 };
        for number in self.order().filter(|&number| gains[usize::from(number)] > 0.0) {
            let worth =
                gains[usize::from(number)] + if tolerance > 0.0 { 0.001 } else { 0.1 } * savings[usize::from(number)];
            if worth > least {
                (least, best) = (worth, Some(number));
            }
        }
        let Some(number) = best else { return false };
        let region = self.region_of(function, index, number);
        let (rest, rounds) = (
            ranges::without(&self.pieces[index as usize].segments, &region),
            self.pieces[index as usize].regions_left - 1,
        );
        let inner = self.carve(function, index, region, rounds);
        self.assign(function, inner, number);
        if !rest.is_empty() {
            let outer = self.carve(function, index, rest, rounds);
            match tolerance > 0.0 {
                true => self.split_locally(function, outer),
                false => self.failed.push((self.pieces[outer as usize].weight.to_bits(), outer)),
            }
        }
        true
    }

    /// Makes the nodes and links. Returns what a register that is free everywhere would gain, unless the blocks in which
    /// none is free already cost more than a tolerance.
    fn survey(&mut self, function: &Function, index: u32, usable: u16, tolerance: f32) -> Option<f32> {
        let (piece, regions) = (&self.pieces[index as usize], &mut self.regions);
        if regions.bundles.is_empty() {
            regions.find_bundles(function);
        }
        regions.nodes.drain(..).for_each(|node| regions.node_of[node.bundle as usize] = ABSENT);
        regions.visits.clear();
        regions.pairs.clear();
        let (mut rest, mut next_use, mut at) = (&piece.segments[..], piece.uses.start, 0);
        let (mut most, mut unavoidable) = (0.0, 0.0);
        while let Some(first) = rest.first() {
            let block = self.liveness.block_of[first.start.max(at) as usize / 2];
            let details = &function.blocks[block as usize];
            let (start, end, frequency) =
                (2 * details.insts.start, 2 * details.insts.end, details.frequency + super::LEAST_FREQUENCY);
            let here = &rest[..rest.iter().take_while(|segment| segment.start < end).count()];
            let taken_in = |from, to| self.busy.taken(within(here, from, to));
            let count = self.uses[next_use as usize..piece.uses.end as usize]
                .iter()
                .take_while(|mention| 2 * mention.inst < end)
                .count();
            let uses = next_use..next_use + count as u32;
            let entry = if first.start <= start { regions.node(2 * block) } else { ABSENT };
            let exit = if here[here.len() - 1].end >= end { regions.node(2 * block + 1) } else { ABSENT };
            let (taken, mentions) = (taken_in(start, end), &self.uses[span(&uses)]);
            let passes = mentions.is_empty() && entry != ABSENT && exit != ABSENT;
            if passes && entry != exit {
                let link = |other| Link { other, frequency, free: !taken };
                regions.pairs.extend([(entry, link(exit)), (exit, link(entry))]);
            }
            let ends = [
                (entry, (start, start + 2), mentions.first().map(|mention| (start, 2 * mention.inst + 2))),
                (exit, (end - 2, end), mentions.last().map(|mention| (2 * mention.inst, end))),
            ];
            for (node, edge, to_use) in ends.into_iter().filter(|end| end.0 != ABSENT) {
                let bias = &mut regions.nodes[node as usize].bias;
                let blocked = to_use.map_or(taken, |(from, to)| taken_in(from, to));
                if to_use.is_some() {
                    add_where(bias, !blocked, frequency);
                    most += frequency;
                }
                if blocked != 0 {
                    add_where(bias, blocked, -frequency);
                    add_where(bias, taken_in(edge.0, edge.1), IMPOSSIBLE);
                }
            }
            unavoidable += if usable & !taken == 0 { 2.0 * frequency } else { 0.0 };
            if tolerance > 0.0 && unavoidable > tolerance {
                return None;
            }
            (next_use, at) = (uses.end, end);
            regions.visits.push(Visit { block, entry, exit, uses, taken });
            rest = &rest[here.len() - usize::from(here[here.len() - 1].end > end)..];
        }
        self.allowance = self.allowance.saturating_sub(4 * regions.visits.len());
        Some(most)
    }

    /// The part of a piece that the settled nodes put in a register.
    fn region_of(&self, function: &Function, index: u32, number: u8) -> Segments {
        let (segments, mut region) = (&self.pieces[index as usize].segments, Segments::new());
        let is_inside = |node: u32| node != ABSENT && self.regions.nodes[node as usize].inside >> number & 1 != 0;
        for visit in &self.regions.visits {
            let (enters, leaves) = (is_inside(visit.entry), is_inside(visit.exit));
            if !enters && !leaves {
                continue;
            }
            let insts = &function.blocks[visit.block as usize].insts;
            let (start, end, is_free) = (2 * insts.start, 2 * insts.end, visit.taken >> number & 1 == 0);
            let mut add =
                |from, to| within(segments, from, to).for_each(|part| extend(&mut region, part.start, part.end));
            if enters && leaves && is_free {
                add(start, end);
                continue;
            }
            let parts = || within(segments, start, end).filter(|_| !is_free);
            let mentions = self.uses[span(&visit.uses)]
                .iter()
                .map(|mention| Segment { start: 2 * mention.inst, end: 2 * mention.inst + 2 });
            if enters {
                let limit = parts().find_map(|part| self.busy.first_taken(number, part)).unwrap_or(end).min(end - 2);
                add(start, mentions.clone().map(|at| at.end).take_while(|&at| at <= limit).last().unwrap_or(start + 2));
            }
            if leaves {
                let limit = parts().filter_map(|part| self.busy.last_taken(number, part)).last().unwrap_or(start);
                add(mentions.map(|at| at.start).find(|&at| at > limit).unwrap_or(end - 2), end);
            }
        }
        region
    }
}
