//! Where each variable, physical register and slot is live.
//!
//! Most variables live from one definition to a last use in the same block. The others are solved
//! in batches of 64, with a bit for each: liveness flows from their uses back to their definitions,
//! and only the blocks that it reaches are visited. So the work is at most the size of the answer.
//! A slot's liveness is found by walking forwards from where its lifetime starts.

use super::occupancy::Occupancy;
use super::ranges::{Segment, Segments, extend};
use super::uses::Uses;
use crate::RegSet;
use crate::optimizing::machine::*;
use irmill_ir::{Groups, bits_of, refill};
use std::hint::select_unpredictable;

const BATCH: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Liveness {
    pub block_of: Vec<u32>,
    predecessors: Groups<u32>,
    batch: Vec<Var>,
    /// For each block. All are empty between batches.
    sets: Vec<Sets>,
    /// The blocks whose sets are not empty, and those whose predecessors are out of date.
    touched: BlockSet,
    pending: BlockSet,
    /// For each variable of the batch, the runs of blocks that it only passes through.
    passages: Vec<Vec<Segment>>,
    marks: Vec<Marks>,
    reached: Vec<u32>,
    stack: Vec<u32>,
    /// The number of blocks in which each variable and slot is live, summed.
    pub work: usize,
}

/// Variables of the current batch, in one block.
#[derive(Clone, Copy, Default)]
struct Sets {
    mentioned: u64,
    live_in: u64,
    live_out: u64,
}

/// The last slot that was found to be live into a block, and the last with a marker in it.
#[derive(Clone, Copy, Default)]
struct Marks {
    live_in: u32,
    defined: u32,
}

#[derive(Default)]
struct BlockSet {
    words: Vec<u64>,
    /// The words from here on are zero.
    end: usize,
}

impl BlockSet {
    fn reset(&mut self, blocks: usize) {
        refill(&mut self.words, blocks.div_ceil(64), 0);
        self.end = 0;
    }

    #[inline]
    fn insert_if(&mut self, block: u32, condition: bool) {
        let word = block as usize / 64;
        self.words[word] |= u64::from(condition) << (block % 64);
        self.end = self.end.max(select_unpredictable(condition, word + 1, 0));
    }

    #[inline]
    fn pop_last(&mut self) -> Option<u32> {
        loop {
            let last = self.end.checked_sub(1)?;
            if let Some(bit) = self.words[last].checked_ilog2() {
                self.words[last] ^= 1 << bit;
                return Some(64 * last as u32 + bit);
            }
            self.end = last;
        }
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words[..self.end].iter().enumerate();
        words.flat_map(|(index, &word)| bits_of(word).map(move |bit| 64 * index + bit))
    }

    fn clear(&mut self) {
        self.words[..std::mem::take(&mut self.end)].fill(0);
    }
}

impl Liveness {
    pub fn index_blocks<I: MachineInst>(&mut self, function: &Function<I>) {
        let count = function.blocks.len();
        self.block_of.clear();
        for (number, block) in function.blocks.iter().enumerate() {
            self.block_of
                .resize(block.insts.end as usize, number as u32);
        }
        let edges = |from| {
            function
                .successors(from)
                .iter()
                .map(move |edge| (edge.to, from))
        };
        self.predecessors
            .fill(count, (0..count as u32).flat_map(edges));
        refill(&mut self.sets, count, Sets::default());
        refill(&mut self.marks, count, Marks::default());
        self.touched.reset(count);
        self.pending.reset(count);
        self.work = 0;
    }

    /// Gives each variable its life. Returns false, and stops early, if the work exceeds the
    /// allowance.
    pub fn of_variables<I: MachineInst>(
        &mut self,
        function: &Function<I>,
        uses: &Uses,
        lives: &mut Vec<Segments>,
        allowance: usize,
    ) -> bool {
        lives.clear();
        lives.resize_with(function.vars.len(), Segments::new);
        for var in (Var::PHYSICAL as u32..function.vars.len() as u32).map(Var) {
            let (Some(first), Some(last)) = (uses.of(var).first(), uses.of(var).last()) else {
                continue;
            };
            let is_local = self.block_of[first.inst as usize] == self.block_of[last.inst as usize];
            if is_local & uses.is_defined_once(var) & !first.reads() {
                let (start, end) = (first.extent().start, last.extent().end);
                lives[var.index()].push(Segment { start, end });
                self.work += 1;
                continue;
            }
            self.batch.push(var);
            if self.batch.len() == BATCH {
                self.solve_batch(function, uses, lives);
                if self.work > allowance {
                    return false;
                }
            }
        }
        if !self.batch.is_empty() {
            self.solve_batch(function, uses, lives);
        }
        self.work <= allowance
    }

    fn solve_batch<I: MachineInst>(
        &mut self,
        function: &Function<I>,
        uses: &Uses,
        lives: &mut [Segments],
    ) {
        self.propagate(uses);
        self.find_passages(function);
        for (bit, var) in self.batch.drain(..).enumerate() {
            let life = &mut lives[var.index()];
            let mut passages = self.passages[bit].iter().peekable();
            let mut mentions = uses.of(var).iter().peekable();
            while let Some(first) = mentions.peek() {
                let block = self.block_of[first.inst as usize] as usize;
                let insts = &function.blocks[block].insts;
                let mut start = 2 * insts.start;
                while let Some(passage) = passages.next_if(|passage| passage.start < start) {
                    extend(life, passage.start, passage.end);
                }
                while let Some(mention) = mentions.next_if(|mention| mention.inst < insts.end) {
                    if !mention.reads() {
                        start = mention.extent().start;
                    }
                    extend(life, start, mention.extent().end);
                }
                if self.sets[block].live_out >> bit & 1 != 0 {
                    extend(life, start, 2 * insts.end);
                }
            }
            for passage in passages {
                extend(life, passage.start, passage.end);
            }
            self.passages[bit].clear();
        }
        for block in self.touched.iter() {
            let sets = std::mem::take(&mut self.sets[block]);
            self.work += (sets.live_in | sets.mentioned).count_ones() as usize;
        }
        self.touched.clear();
    }

    /// Fills the sets. Later blocks go first, since most edges lead forwards.
    fn propagate(&mut self, uses: &Uses) {
        for (bit, &var) in self.batch.iter().enumerate() {
            for mention in uses.of(var) {
                let block = self.block_of[mention.inst as usize];
                let sets = &mut self.sets[block as usize];
                // Only the first mention in a block can need a value from before it.
                sets.live_in |= u64::from(mention.reads()) << bit & !sets.mentioned;
                sets.mentioned |= 1 << bit;
                self.touched.insert_if(block, true);
                self.pending.insert_if(block, sets.live_in != 0);
            }
        }
        while let Some(block) = self.pending.pop_last() {
            let live = self.sets[block as usize].live_in;
            for &before in self.predecessors.of(block as usize) {
                let sets = &mut self.sets[before as usize];
                let new = live & !sets.mentioned & !sets.live_in;
                sets.live_out |= live;
                sets.live_in |= new;
                self.touched.insert_if(before, true);
                self.pending.insert_if(before, new != 0);
            }
        }
    }

    /// Only the variables that differ from one block to the next cost anything.
    fn find_passages<I: MachineInst>(&mut self, function: &Function<I>) {
        self.passages.resize_with(BATCH, Vec::new);
        let mut starts = [0; BATCH];
        let (mut open, mut end) = (0, 0);
        let mut close = |bits: u64, starts: &[u32; BATCH], end: u32| {
            for bit in bits_of(bits) {
                let start = starts[bit];
                self.passages[bit].push(Segment { start, end });
            }
        };
        for block in self.touched.iter() {
            let insts = &function.blocks[block].insts;
            let passing = self.sets[block].live_in & !self.sets[block].mentioned;
            let continued = select_unpredictable(2 * insts.start == end, open & passing, 0);
            close(open & !continued, &starts, end);
            for bit in bits_of(passing & !continued) {
                starts[bit] = 2 * insts.start;
            }
            (open, end) = (passing, 2 * insts.end);
        }
        close(open, &starts, end);
    }

    /// Where a slot may be in use, given the instructions that start and end its lifetime, in
    /// order. `stamp` is not zero, and differs from that of every other slot.
    pub fn of_slot<I: MachineInst>(
        &mut self,
        function: &Function<I>,
        markers: &[u32],
        stamp: u32,
    ) -> Segments {
        self.reached.clear();
        for same_block in
            markers.chunk_by(|&a, &b| self.block_of[a as usize] == self.block_of[b as usize])
        {
            let last = same_block[same_block.len() - 1] as usize;
            self.marks[self.block_of[last] as usize].defined = stamp;
            self.reached.push(self.block_of[last]);
            if matches!(function.insts[last].role(), Role::LifetimeStart(_)) {
                self.stack.push(self.block_of[last]);
            }
        }
        while let Some(block) = self.stack.pop() {
            for edge in function.successors(block) {
                let marks = &mut self.marks[edge.to as usize];
                if std::mem::replace(&mut marks.live_in, stamp) != stamp && marks.defined != stamp {
                    self.reached.push(edge.to);
                    self.stack.push(edge.to);
                }
            }
        }
        self.work += self.reached.len();
        self.reached.sort_unstable();
        let mut markers = markers.iter().peekable();
        let mut segments = Segments::new();
        for &block in &self.reached {
            let insts = &function.blocks[block as usize].insts;
            let mut start = (self.marks[block as usize].live_in == stamp).then_some(insts.start);
            while let Some(&marker) = markers.next_if(|&&marker| marker < insts.end) {
                extend(&mut segments, 2 * start.unwrap_or(marker), 2 * marker);
                start = matches!(
                    function.insts[marker as usize].role(),
                    Role::LifetimeStart(_)
                )
                .then_some(marker);
            }
            extend(&mut segments, 2 * start.unwrap_or(insts.end), 2 * insts.end);
        }
        segments
    }
}

/// Marks where instructions need particular registers: the general ones in the first table, the
/// others in the second.
pub fn occupy_physical<I: MachineInst>(
    function: &Function<I>,
    tables: &mut [Occupancy<I::Mask>; 2],
) {
    for table in tables.iter_mut() {
        table.reset(2 * function.insts.len());
    }
    let only_if = |condition, registers| select_unpredictable(condition, registers, RegSet::EMPTY);
    let named = |var: Var| only_if(var.index() < Var::PHYSICAL, RegSet::of(&[var.reg()]));
    let mut live = RegSet::EMPTY;
    for (index, inst) in function.insts.iter().enumerate().rev() {
        let read = inst.vars()[1..]
            .iter()
            .fold(inst.reads(), |all, &var| all.union(named(var)))
            .without(RegSet::of(&[I::REGISTERS.stack_pointer]));
        let written = inst.writes().union(named(inst.to()));
        let late = only_if(inst.has(traits::TIED) | inst.is_terminator(), read);
        let after = live.union(written).union(late);
        live = live.without(written).union(read);
        for (class, table) in tables.iter_mut().enumerate() {
            table.take_at(live.numbers()[class], 2 * index);
            table.take_at(after.numbers()[class], 2 * index + 1);
        }
        live = only_if(!matches!(inst.role(), Role::Label(_)), live);
    }
}
