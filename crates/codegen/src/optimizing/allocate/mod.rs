//! Register allocation by priority, with eviction and splitting.
//!
//! Variables are merged into webs, and each web starts as one *piece*: a set of positions and the
//! uses among them. Long pieces choose first, since short ones fit in the gaps. A piece that finds
//! no free register evicts lighter ones, where weight is the frequency of uses over length. One
//! that cannot is split once the others have settled:
//!
//! 1. into the region of blocks where some register is free and worth having, and the rest
//!    (`region`);
//! 2. failing that, into runs of uses within a block, and those into halves, down to single uses
//!    (`local`). A single use takes its operand from the slot if the instruction can, and otherwise
//!    outweighs everything.
//!
//! A web changes place only inside a block, never on an edge: all edges that share an end form a
//! *bundle*, and a web is in one piece on the whole bundle. Selection has split the edges that
//! would make bundles large.
//!
//! Take a loop that reads `a` and `b` in each iteration and calls a function on a rare path, and a
//! `c` that is made before the loop and read once after it. Say that one register survives calls.
//!
//! ```text
//!            entry   loop   rare call   exit     weight
//! c          d-------------------------------u   low
//! a            d-----u-------------|             high
//! b             d------u-----------|             high
//! ```
//!
//! `c` is the longest, so it chooses first, and takes that register. `a` finds none free and evicts
//! `c`. `b` cannot evict `a`, so it is split by regions: in the loop it gets a register that calls
//! clobber, and it is stored and reloaded only on the rare path. `c` gains nothing from any region,
//! and goes to its slot: one store after its definition, and a memory operand at its use.
//!
//! Eviction and regions draw on an allowance of work that is linear in the code. Allocation is
//! right without them.

mod checker;
mod coalesce;
mod liveness;
mod local;
mod occupancy;
mod ranges;
mod region;
mod rewrite;
mod slots;
pub mod trace;
mod uses;

use super::Declined;
use super::machine::*;
use crate::{Reg, Size};
use irmill_ir::refill;
use liveness::Liveness;
pub use occupancy::Mask;
use occupancy::{Occupancy, Owners};
use ranges::{Segment, Segments};
use region::Motive;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;
use std::ops::Range;
use uses::{Use, Uses};

const WORK: usize = 1 << 22;
const WORK_PER_INSTRUCTION: usize = 50;
/// Even code that never runs takes room.
const LEAST_FREQUENCY: f32 = 1.0 / 512.0;
/// Keeps a very short piece from outweighing a longer one with many more uses.
const LENGTH_BIAS: f32 = 40.0;
const MOST_EVICTED: usize = 12;
/// Room for the number of a piece, below its priority.
const PIECE_BITS: u32 = 30;
/// What saving and restoring a register costs, for each call of the function.
const SAVING_COST: f32 = 0.7;
/// The room that a spill around a call takes, as a frequency.
const SPILL_SIZE_COST: f32 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    Waiting,
    Reg(Reg),
    Stack,
    /// Other pieces have taken its place.
    Split,
}

struct Piece {
    web: Var,
    segments: Segments,
    uses: Range<u32>,
    weight: f32,
    location: Location,
    /// How many more times it may be split by regions.
    regions_left: u8,
    /// It is a run of uses in one block.
    is_run: bool,
    /// It is all of its web.
    is_whole: bool,
}

/// The buffers that a worker keeps.
#[derive(Default)]
pub struct Allocator<I: MachineInst> {
    mentions: Uses,
    liveness: Liveness,
    coalescer: coalesce::Coalescer,
    regions: region::Regions<I::Mask>,
    rewriter: rewrite::Rewriter<I>,
    lives: Vec<Segments>,
    pieces: Vec<Piece>,
    uses: Vec<Use>,
    /// What instructions demand, for both classes, and that with the pieces of the current class.
    fixed: [Occupancy<I::Mask>; 2],
    busy: Occupancy<I::Mask>,
    /// Where some piece would like a register, because it is copied to it or from it.
    wanted: Occupancy<I::Mask>,
    /// Valid at the positions that are busy but not fixed.
    owners: Owners,
    /// The register that each web was last given.
    latest: Vec<Option<Reg>>,
    /// Whether each instruction has been given an operand in a slot.
    has_folded: Vec<bool>,
    /// For each instruction, how often the calls before it happen.
    calls_before: Vec<f64>,
    /// Each first piece, below its priority.
    ranking: Vec<u64>,
    queue: Vec<u32>,
    /// The pieces to split, by the bits of their weights.
    failed: BinaryHeap<(u32, u32)>,
    is_vector: bool,
    /// The registers that may be handed out, and those of them that would first have to be saved.
    usable: u32,
    unsaved: u32,
    allowance: usize,
}

impl<I: MachineInst> Allocator<I> {
    /// Leaves only physical variables in the function.
    pub fn run(
        &mut self,
        function: &mut Function<I>,
        trace: Option<&mut trace::Trace>,
    ) -> Result<(), Declined> {
        self.allowance = WORK + WORK_PER_INSTRUCTION * function.insts.len();
        self.liveness.index_blocks(function);
        self.mentions.index(function);
        if !self
            .liveness
            .of_variables(function, &self.mentions, &mut self.lives, self.allowance)
        {
            return Err(Declined("too many values are live at once"));
        }
        slots::share_variables(function, &mut self.liveness, self.allowance);
        let original = (cfg!(debug_assertions)
            && function.insts.len() <= checker::MOST_INSTRUCTIONS)
            .then(|| {
                (
                    function.insts.clone(),
                    Vec::from_iter(function.vars.iter().map(|info| info.size)),
                )
            });
        let keeps_wide_values = self.keeps_wide_values(function);
        self.coalescer
            .run(function, &mut self.lives, &self.liveness.block_of);
        self.mentions.reindex(function, self.coalescer.webs());
        liveness::occupy_physical(function, &mut self.fixed);
        if keeps_wide_values {
            self.clobber_half_saved(function);
        }
        self.regions.forget();
        self.count_calls(function);
        self.pieces.clear();
        self.uses.clear();
        refill(&mut self.latest, function.vars.len(), None);
        refill(&mut self.has_folded, function.insts.len(), false);
        for is_vector in [false, true] {
            self.assign_class(function, is_vector)?;
        }
        self.settle(function);
        if let Some((original, sizes)) = original {
            checker::check(&original, &sizes, function, &self.rewriter);
        }
        self.rewriter.run(function, trace);
        Ok(())
    }

    /// Whether a value that a half-saved register would not keep lives across a call.
    fn keeps_wide_values(&self, function: &Function<I>) -> bool {
        if I::REGISTERS.half_saved.is_empty() {
            return false;
        }
        let calls: Segments = calls(function).collect();
        let is_after_call = |life: &Segments| {
            life.iter().any(|segment| {
                ranges::within(&calls, segment.start + 1, segment.end)
                    .next()
                    .is_some()
            })
        };
        function
            .vars
            .iter()
            .zip(&self.lives)
            .any(|(info, life)| info.size > Size::S64 && is_after_call(life))
    }

    fn clobber_half_saved(&mut self, function: &Function<I>) {
        for call in calls(function) {
            self.fixed[1].take(I::REGISTERS.half_saved.numbers()[1], call);
        }
    }

    fn count_calls(&mut self, function: &Function<I>) {
        let mut total = 0.0;
        self.calls_before.clear();
        for (index, inst) in (0..).zip(&function.insts) {
            self.calls_before.push(total);
            let is_call = matches!(inst.role(), Role::Call | Role::Invoke);
            let cost = self.frequency(function, index) + SPILL_SIZE_COST;
            total += f64::from(cost * f32::from(is_call));
        }
        self.calls_before.push(total);
    }

    fn assign_class(&mut self, function: &Function<I>, is_vector: bool) -> Result<(), Declined> {
        self.is_vector = is_vector;
        self.usable = self.order().fold(0, |all, number| all | 1 << number);
        if !is_vector && function.needs.frame_pointer {
            self.usable &= !(1 << I::REGISTERS.frame_pointer.number());
        }
        self.unsaved = I::REGISTERS.callee_saved.numbers()[usize::from(is_vector)];
        self.ranking.clear();
        self.wanted.reset(2 * function.insts.len());
        for web in (Var::PHYSICAL as u32..function.vars.len() as u32).map(Var) {
            if function.vars[web.index()].is_vector() != is_vector
                || self.lives[web.index()].is_empty()
            {
                continue;
            }
            let first = self.uses.len() as u32;
            self.uses.extend_from_slice(self.mentions.of(web));
            let piece = self.add_piece(
                function,
                web,
                Segments::from_slice(&self.lives[web.index()]),
                first,
                region::MOST_ITERATIONS,
            );
            self.pieces[piece as usize].is_whole = true;
            let priority = self.priority(function, piece);
            self.ranking.push(priority << PIECE_BITS | u64::from(piece));
        }
        if self.ranking.is_empty() {
            return Ok(());
        }
        self.ranking.sort_unstable();
        self.busy.copy_from(&self.fixed[usize::from(is_vector)]);
        self.queue.clear();
        self.failed.clear();
        self.queue.extend(
            self.ranking
                .iter()
                .map(|&entry| entry as u32 % (1 << PIECE_BITS)),
        );
        loop {
            if let Some(piece) = self.queue.pop() {
                if !self.take_free(function, piece) && !self.evict_for(piece) {
                    self.failed
                        .push((self.pieces[piece as usize].weight.to_bits(), piece));
                }
            } else if let Some((_, piece)) = self.failed.pop() {
                if self.pieces[piece as usize].weight.is_infinite() {
                    return Err(Declined(
                        "an instruction needs more registers than there are",
                    ));
                }
                if !self.take_free(function, piece)
                    && !self.split_region(function, piece, Motive::NoRegister)
                {
                    self.split_locally(function, piece);
                }
            } else {
                return Ok(());
            }
        }
    }

    /// Pieces that cross blocks go by length, and the others in the order of the code. A copy to or
    /// from a physical register moves a piece ahead of all, and makes others avoid that register.
    fn priority(&mut self, function: &Function<I>, piece: u32) -> u64 {
        let Piece { segments, uses, .. } = &self.pieces[piece as usize];
        let partner = |mention: &Use| {
            let inst = &function.insts[mention.inst as usize];
            if inst.role() != Role::Copy {
                return None;
            }
            inst.to().physical().or(inst.right().physical())
        };
        let hint = self.uses[span(uses)].iter().find_map(partner);
        let taken = |reg: &Reg| {
            self.fixed[usize::from(self.is_vector)].taken(segments.iter().copied()) >> reg.number()
                & 1
                != 0
        };
        let hint = hint.filter(|reg| !taken(reg));
        if let Some(reg) = hint {
            for &segment in segments {
                self.wanted.take(1 << reg.number(), segment);
            }
        }
        let is_hinted = hint.is_some();
        let crosses_blocks = !self.is_local(segments);
        let rank = if crosses_blocks {
            length(segments)
        } else {
            !segments[0].start
        };
        u64::from(is_hinted) << 33 | u64::from(crosses_blocks) << 32 | u64::from(rank)
    }

    fn is_local(&self, segments: &[Segment]) -> bool {
        self.block_at(segments[0].start) == self.block_at(segments[segments.len() - 1].end - 1)
    }

    #[inline]
    fn block_at(&self, position: u32) -> u32 {
        self.liveness.block_of[position as usize / 2]
    }

    #[inline]
    fn frequency(&self, function: &Function<I>, inst: u32) -> f32 {
        function.blocks[self.liveness.block_of[inst as usize] as usize].frequency + LEAST_FREQUENCY
    }

    /// Makes a piece whose uses are those from `first_use` on.
    fn add_piece(
        &mut self,
        function: &Function<I>,
        web: Var,
        segments: Segments,
        first_use: u32,
        regions_left: u8,
    ) -> u32 {
        let is_constant = function.vars[web.index()].constant.is_some();
        let accesses = |mention: &Use| match is_constant {
            true => 0.5 * f32::from(mention.reads()),
            false => f32::from(mention.reads()) + f32::from(mention.writes()),
        };
        let uses = first_use..self.uses.len() as u32;
        let cost: f32 = self.uses[span(&uses)]
            .iter()
            .map(|mention| accesses(mention) * self.frequency(function, mention.inst))
            .sum();
        let weight = cost.abs() / (length(&segments) as f32 + LENGTH_BIAS);
        self.pieces.push(Piece {
            web,
            segments,
            uses,
            weight,
            location: Location::Waiting,
            regions_left,
            is_run: false,
            is_whole: false,
        });
        self.pieces.len() as u32 - 1
    }

    fn order(&self) -> impl Iterator<Item = u8> + use<I> {
        I::REGISTERS.orders[usize::from(self.is_vector)]
            .iter()
            .copied()
    }

    /// For each register, the frequency of the moves that it would save.
    fn preferences(&self, function: &Function<I>, piece: u32) -> <I::Mask as Mask>::Costs {
        let mut savings = <I::Mask as Mask>::Costs::default();
        let piece = &self.pieces[piece as usize];
        if let Some(reg) = self.latest[piece.web.index()] {
            savings[usize::from(reg.number())] = LEAST_FREQUENCY / 2.0;
        }
        for mention in &self.uses[span(&piece.uses)] {
            let inst = &function.insts[mention.inst as usize];
            let swaps = inst.role() == Role::Copy || inst.can_swap();
            let partners = match mention.writes() {
                _ if inst.role() != Role::Copy && !inst.has(traits::TIED) => continue,
                true => [inst.left(), if swaps { inst.right() } else { Var::NONE }],
                false if swaps || mention.fields & 1 << field::LEFT != 0 => [inst.to(), Var::NONE],
                false => continue,
            };
            let worth =
                self.frequency(function, mention.inst) * if inst.can_untie() { 0.2 } else { 1.0 };
            for partner in partners
                .into_iter()
                .filter(|&partner| partner != Var::NONE && partner != piece.web)
            {
                if let Some(reg) = partner.physical().or(self.latest[partner.index()]) {
                    savings[usize::from(reg.number())] += worth;
                }
            }
        }
        savings
    }

    fn take_free(&mut self, function: &Function<I>, piece: u32) -> bool {
        let free = self.usable
            & !self
                .busy
                .taken(self.pieces[piece as usize].segments.iter().copied());
        if free == 0 {
            return false;
        }
        let savings = self.preferences(function, piece);
        let mut best = (f32::MIN, 0);
        let segments = &self.pieces[piece as usize].segments;
        let wanted = if self.is_local(segments) {
            0
        } else {
            self.wanted.taken(segments.iter().copied())
        };
        for number in self.order() {
            let has = |registers: u32| (registers >> number & 1) as usize;
            let cost =
                [0.0, SAVING_COST][has(self.unsaved)] + [0.0, LEAST_FREQUENCY / 4.0][has(wanted)];
            let worth = savings[usize::from(number)] - cost + [f32::NEG_INFINITY, 0.0][has(free)];
            best.1 = select_unpredictable(worth > best.0, number, best.1);
            best.0 = if worth > best.0 { worth } else { best.0 };
        }
        // A register that must first be saved is not worth it for a value with only rare uses or
        // rare calls.
        let Piece {
            weight,
            segments,
            is_run,
            ..
        } = &self.pieces[piece as usize];
        let must_save = self.unsaved >> best.1 & 1 != 0;
        if must_save
            && !is_run
            && weight * (length(segments) as f32 + LENGTH_BIAS) < SAVING_COST / 4.0
        {
            self.split_locally(function, piece);
        } else if !must_save || !self.split_region(function, piece, Motive::AvoidSaving) {
            self.assign(piece, best.1);
        }
        true
    }

    fn assign(&mut self, index: u32, number: u8) {
        let piece = &mut self.pieces[index as usize];
        for &segment in &piece.segments {
            self.busy.take(1 << number, segment);
            self.owners.set(number, segment, index);
        }
        let reg = if self.is_vector {
            Reg::vector(number)
        } else {
            Reg::general(number)
        };
        (piece.location, self.latest[piece.web.index()]) = (Location::Reg(reg), Some(reg));
        self.unsaved &= !(1 << number);
    }

    /// Collects the pieces that hold a register within a piece, and returns the weight of the
    /// heaviest if it is below the limit.
    fn rivals(
        &self,
        piece: &Piece,
        number: u8,
        limit: f32,
        rivals: &mut smallvec::SmallVec<[u32; 16]>,
    ) -> Option<f32> {
        let mut heaviest = 0f32;
        for &(mut segment) in &piece.segments {
            while let Some(position) = self.busy.first_taken(1 << number, segment) {
                let index = self.owners.at(number, position);
                let rival = &self.pieces[index as usize];
                if rival.weight >= limit || rivals.len() == MOST_EVICTED {
                    return None;
                }
                heaviest = heaviest.max(rival.weight);
                if !rivals.contains(&index) {
                    rivals.push(index);
                }
                segment.start = ranges::from(&rival.segments, position)[0].end;
            }
        }
        Some(heaviest)
    }

    fn evict_for(&mut self, index: u32) -> bool {
        let piece = &self.pieces[index as usize];
        if self.allowance == 0 && piece.weight.is_finite() {
            return false;
        }
        let possible = self.usable
            & !self.fixed[usize::from(self.is_vector)].taken(piece.segments.iter().copied());
        let mut limit = piece.weight;
        let mut best = None;
        for number in self.order().filter(|number| possible >> number & 1 != 0) {
            let mut rivals = smallvec::SmallVec::new();
            if let Some(heaviest) = self.rivals(piece, number, limit, &mut rivals) {
                (limit, best) = (heaviest, Some((number, rivals)));
            }
        }
        let mut work = piece.segments.len();
        for &rival in best.iter().flat_map(|best| &best.1) {
            let rival_piece = &mut self.pieces[rival as usize];
            if let Location::Reg(reg) =
                std::mem::replace(&mut rival_piece.location, Location::Waiting)
            {
                for &segment in rival_piece.segments.iter() {
                    self.busy.release(1 << reg.number(), segment);
                }
            }
            work += 1 + length(&rival_piece.segments) as usize / 16;
            self.queue.push(rival);
        }
        self.allowance = self.allowance.saturating_sub(work);
        best.map(|(number, _)| self.assign(index, number)).is_some()
    }

    /// Makes a piece of the part of another that lies in some segments, with the uses there.
    fn carve(
        &mut self,
        function: &Function<I>,
        parent: u32,
        segments: Segments,
        regions_left: u8,
    ) -> u32 {
        let web = self.pieces[parent as usize].web;
        let uses = self.pieces[parent as usize].uses.clone();
        let first = self.uses.len() as u32;
        let mut rest = &segments[..];
        let skipped = self.uses[span(&uses)]
            .partition_point(|mention| mention.extent().start < rest[0].start);
        for position in span(&uses).skip(skipped) {
            let mention = self.uses[position];
            rest = ranges::from(rest, mention.extent().start);
            match rest.first() {
                Some(segment) if segment.start <= mention.extent().start => self.uses.push(mention),
                Some(_) => {}
                None => break,
            }
        }
        self.pieces[parent as usize].location = Location::Split;
        self.add_piece(function, web, segments, first, regions_left)
    }
}

/// The positions at which calls change registers.
fn calls<I: MachineInst>(function: &Function<I>) -> impl Iterator<Item = Segment> {
    let calls = (0..)
        .zip(&function.insts)
        .filter(|(_, inst)| matches!(inst.role(), Role::Call | Role::Invoke));
    calls.map(|(index, _): (u32, _)| Segment {
        start: 2 * index + 1,
        end: 2 * index + 2,
    })
}

fn length(segments: &[Segment]) -> u32 {
    segments
        .iter()
        .map(|segment| segment.end - segment.start)
        .sum()
}
