//! The last resort: a piece goes to its slot, except around its uses.

use super::ranges::{self, Segment, Segments, within};
use super::uses::Use;
use super::{Allocator, Location};
use crate::optimizing::machine::*;

impl<I: MachineInst> Allocator<I> {
    pub(super) fn split_locally(&mut self, function: &Function<I>, index: u32) {
        let piece = &self.pieces[index as usize];
        let web = piece.web;
        let uses = self.uses[span(&piece.uses)].to_vec();
        let segments = piece.segments.clone();
        let runs: Vec<&[Use]> = if piece.is_run && uses.len() > 1 {
            // Cutting near the middle bounds the depth.
            let middle = uses.len().div_ceil(4)..=(3 * uses.len() / 4).max(1);
            let (first, second) = uses.split_at(
                middle
                    .max_by_key(|&at| uses[at].inst - uses[at - 1].inst)
                    .unwrap_or(1),
            );
            vec![first, second]
        } else {
            uses.chunk_by(|&a, &b| self.can_stay_between(&segments, a, b))
                .collect()
        };
        let mut cuts = Segments::new();
        for run in runs {
            if let &[only] = run
                && self.fold(function, web, only)
            {
                continue;
            }
            let cut = Segment {
                start: run[0].extent().start,
                end: run[run.len() - 1].extent().end,
            };
            let part = self.carve(
                function,
                index,
                within(&segments, cut.start, cut.end).collect(),
                0,
            );
            self.pieces[part as usize].is_run = true;
            if run.len() == 1 {
                self.pieces[part as usize].weight = f32::INFINITY;
            }
            self.queue.push(part);
            cuts.push(cut);
        }
        let rest = ranges::without(&segments, &cuts);
        if !rest.is_empty() {
            let outer = self.carve(function, index, rest, 0);
            self.pieces[outer as usize].location = Location::Stack;
        }
    }

    /// Whether two uses are in one block, with no call between them that would leave no register.
    fn can_stay_between(&self, segments: &[Segment], first: Use, second: Use) -> bool {
        let between = || within(segments, first.extent().start, second.extent().end);
        self.block_at(2 * first.inst) == self.block_at(2 * second.inst)
            && second.reads()
            && (self.fixed[usize::from(self.is_vector)]
                .taken(between())
                .count_ones()
                < I::REGISTERS.clobbered_by_call
                || self.usable & !self.unsaved & !self.busy.taken(between()) != 0)
    }

    /// Lets an instruction use the web where it is spilled, if it can.
    fn fold(&mut self, function: &Function<I>, web: Var, mention: Use) -> bool {
        let inst = &function.insts[mention.inst as usize];
        let folds = matches!(inst.role(), Role::Undefined | Role::Copy)
            || inst.can_fold(function, function.vars[web.index()], mention.fields);
        folds && !std::mem::replace(&mut self.has_folded[mention.inst as usize], true)
    }
}
