//! Merges variables that a copy or a two-address instruction connects, the hottest first, wherever
//! their lives do not overlap. What is merged is called a *web*, and goes by the number of one of
//! its variables.

use super::ranges::{Segments, overlap, unite};
use crate::optimizing::machine::*;

/// Merging moves the later segments of the larger web, so very large ones take no more members.
const MOST_SEGMENTS: usize = 4096;

#[derive(Default)]
pub struct Coalescer {
    leaders: Vec<u32>,
    /// Instructions in the low half, which sort copies first and then the hottest first.
    candidates: Vec<u64>,
}

impl Coalescer {
    fn leader(&mut self, mut var: u32) -> u32 {
        while self.leaders[var as usize] != var {
            let above = self.leaders[self.leaders[var as usize] as usize];
            var = std::mem::replace(&mut self.leaders[var as usize], above);
        }
        var
    }

    /// The web of each variable, after [`Self::run`].
    pub fn webs(&self) -> &[u32] {
        &self.leaders
    }

    pub fn run<I: MachineInst>(
        &mut self,
        function: &mut Function<I>,
        lives: &mut [Segments],
        block_of: &[u32],
    ) {
        self.leaders.clear();
        self.leaders.extend(0..function.vars.len() as u32);
        self.candidates.clear();
        for (index, inst) in function.insts.iter().enumerate() {
            let is_copy = inst.role() == Role::Copy;
            if inst.to().is_virtual() & (is_copy | inst.has(traits::TIED)) && !inst.can_untie() {
                let frequency = function.blocks[block_of[index] as usize].frequency;
                let rank = !(u32::from(is_copy) << 31 | frequency.abs().to_bits());
                self.candidates.push(u64::from(rank) << 32 | index as u64);
            }
        }
        self.candidates.sort_unstable();
        for position in 0..self.candidates.len() {
            let inst = &function.insts[self.candidates[position] as u32 as usize];
            let may_swap = inst.role() == Role::Copy || inst.can_swap();
            let sources = [inst.left(), if may_swap { inst.right() } else { Var::NONE }];
            let sources = sources.map(|var| var.is_virtual().then(|| self.leader(var.0)));
            let to = self.leader(inst.to().0);
            if !sources.contains(&Some(to)) {
                _ = sources
                    .into_iter()
                    .flatten()
                    .any(|from| self.merge(function, lives, to as usize, from as usize));
            }
        }
        for var in Var::PHYSICAL as u32..function.vars.len() as u32 {
            self.leaders[var as usize] = self.leader(var);
        }
        self.leaders.push(Var::NONE.0);
        for inst in &mut function.insts {
            for var in inst.vars_mut() {
                *var = Var(self.leaders[var.index().min(function.vars.len())]);
            }
            if (inst.role() == Role::Copy) & (inst.to() == inst.right()) {
                *inst = I::default().with(inst.traits());
            }
        }
    }

    fn merge<I: MachineInst>(
        &mut self,
        function: &mut Function<I>,
        lives: &mut [Segments],
        a: usize,
        b: usize,
    ) -> bool {
        let (kept, gone) = if lives[a].len() >= lives[b].len() {
            (a, b)
        } else {
            (b, a)
        };
        let (own, other) = (function.vars[kept], function.vars[gone]);
        if function.needs.returns_twice
            || own.stays_apart
            || other.stays_apart
            || lives[kept].len() > MOST_SEGMENTS
            || overlap(&lives[a], &lives[b])
        {
            return false;
        }
        let segments = std::mem::take(&mut lives[gone]);
        unite(&mut lives[kept], &segments);
        self.leaders[gone] = kept as u32;
        (function.vars[kept].size, function.vars[kept].constant) = (own.size.max(other.size), None);
        true
    }
}
