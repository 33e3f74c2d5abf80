//! Makes selected code ready for allocation, in one backward walk and one forward.
//!
//! Selection is free to emit what may turn out unused. Here that goes, each instruction learns
//! whether flags are live across it, hoisted constants take their places, and blocks are numbered
//! in the order in which they stand.

use super::machine::*;
use crate::debug::Variables;
use irmill_ir::refill;

#[derive(Default)]
pub struct Cleanup<I> {
    uses: Vec<u32>,
    is_kept: Vec<bool>,
    numbers: Vec<u32>,
    insts: Vec<I>,
    blocks: Vec<Block>,
}

impl<I: MachineInst> Cleanup<I> {
    /// `hoisted` has instructions to insert, each with the position that it goes before.
    pub fn run(
        &mut self,
        function: &mut Function<I>,
        hoisted: &mut [(u32, I)],
        variables: Option<&mut Variables>,
    ) {
        self.find_dead_code(function);
        hoisted.sort_by_key(|entry| entry.0);
        let mut hoisted = hoisted
            .iter()
            .filter(|entry| self.uses[entry.1.to().index()] > 0)
            .peekable();
        self.insts.clear();
        self.blocks.clear();
        refill(&mut self.numbers, function.blocks.len(), u32::MAX);
        let mut positions = Vec::new();
        for (position, inst) in function.insts.iter().enumerate() {
            while let Some(entry) = hoisted.next_if(|entry| entry.0 as usize == position) {
                self.insts
                    .push(entry.1.with(inst.traits() & traits::KEEPS_FLAGS));
            }
            if variables.is_some() {
                positions.push(self.insts.len() as u32);
            }
            if let Role::Label(old) = inst.role() {
                self.numbers[old as usize] = self.blocks.len() as u32;
                let start = self.insts.len() as u32;
                self.blocks.push(Block {
                    insts: start..start,
                    ..function.blocks[old as usize].clone()
                });
                self.insts
                    .push(I::label(self.blocks.len() as u32 - 1).with(inst.traits()));
            } else if self.is_kept[position] {
                self.insts.push(*inst);
                if inst.is_terminator()
                    && let Some(block) = self.blocks.last_mut()
                {
                    block.insts.end = self.insts.len() as u32;
                }
            }
        }
        if let Some(variables) = variables {
            positions.push(self.insts.len() as u32);
            variables.map_positions(|position| positions[position as usize]);
        }
        std::mem::swap(&mut function.insts, &mut self.insts);
        std::mem::swap(&mut function.blocks, &mut self.blocks);
        function.map_blocks(|block| self.numbers[block as usize]);
    }

    fn find_dead_code(&mut self, function: &mut Function<I>) {
        // Empty fields count in spare entries, which needs no branch.
        let spare = function.vars.len();
        refill(&mut self.uses, spare + 5, 0);
        refill(&mut self.is_kept, function.insts.len(), true);
        let sources = |inst: &I| {
            inst.vars()
                .into_iter()
                .skip(1)
                .filter(|&var| var != Var::NONE)
        };
        for inst in &function.insts {
            for (place, var) in inst.vars().into_iter().enumerate().skip(1) {
                self.uses[var.index().min(spare + place)] += 1;
            }
        }
        let mut flags_are_live = false;
        for (inst, is_kept) in function.insts.iter_mut().zip(&mut self.is_kept).rev() {
            let sets_flags = flags_are_live && !inst.spares_flags();
            let is_unused = self.uses[inst.to().index().min(spare)] == 0;
            let is_unread = (inst.role() == Role::Effect) | inst.to().is_virtual() & is_unused;
            if is_unread & !sets_flags & !inst.has(traits::PINNED) {
                *is_kept = false;
                for var in sources(inst) {
                    self.uses[var.index()] -= 1;
                }
                if flags_are_live {
                    *inst = inst.with(traits::KEEPS_FLAGS);
                }
                continue;
            }
            flags_are_live = flags_are_live && !sets_flags || inst.reads_flags();
            if sets_flags {
                *inst = inst.with(traits::SETS_FLAGS);
            }
            if flags_are_live {
                *inst = inst.with(traits::KEEPS_FLAGS);
            }
        }
    }
}
