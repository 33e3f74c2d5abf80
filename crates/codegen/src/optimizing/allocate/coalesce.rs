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
    candidates: Vec<Candidate>,
}

struct Candidate {
    is_copy: bool,
    frequency: f32,
    inst: u32,
}

impl Coalescer {
    fn leader(&mut self, mut var: u32) -> u32 {
        while self.leaders[var as usize] != var {
            let above = self.leaders[self.leaders[var as usize] as usize];
            var = std::mem::replace(&mut self.leaders[var as usize], above);
        }
        var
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
        for (index, inst) in function
            .insts
            .iter()
            .enumerate()
            .filter(|entry| entry.1.to().is_virtual())
        {
            if inst.role() == Role::Copy || inst.has(traits::TIED) && !inst.can_untie() {
                let frequency = function.blocks[block_of[index] as usize].frequency;
                self.candidates.push(Candidate {
                    is_copy: inst.role() == Role::Copy,
                    frequency,
                    inst: index as u32,
                });
            }
        }
        self.candidates.sort_by_key(
            |&Candidate {
                 is_copy, frequency, ..
             }| (!is_copy, !frequency.to_bits()),
        );
        for position in 0..self.candidates.len() {
            let inst = function.insts[self.candidates[position].inst as usize];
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
        for var in function
            .insts
            .iter_mut()
            .flat_map(|inst| inst.vars_mut())
            .filter(|var| var.is_virtual())
        {
            *var = Var(self.leader(var.0));
        }
        for inst in &mut function.insts {
            if inst.role() == Role::Copy && inst.to() == inst.right() {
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
