//! Shrink-wrapping: finds the blocks at the start of an allocated function that need no frame, so
//! that an early return pays for none.
//!
//! A block that needs the frame, and all that follow it, run with the frame. The others must enter
//! those at one block, before which the prologue goes. A plain return that both kinds reach is
//! emitted twice.

use super::machine::{Function, MachineInst, traits};

const MOST_BLOCKS: usize = 12;

pub struct LateFrame {
    /// The blocks that run without the frame and go on, the entry first.
    pub tests: Vec<u32>,
    /// Those that leave without it, each with whether it is reached with the frame too.
    pub exits: Vec<(u32, bool)>,
    pub start: u32,
}

impl LateFrame {
    /// `needs_frame` says whether an instruction does. The prologue may change the flags.
    pub fn find<I: MachineInst>(
        function: &Function<I>,
        order: &[u32],
        needs_frame: impl Fn(&I) -> bool,
    ) -> Option<Self> {
        if !function.address_taken.is_empty() {
            return None;
        }
        let is_light = |block: u32| !function.code(block).iter().any(&needs_frame);
        let successors = |block: u32| function.successors(block).iter().map(|edge| edge.to);
        if !is_light(0) {
            return None;
        }
        let mut has_frame = vec![false; function.blocks.len()];
        let mut open: Vec<u32> = order
            .iter()
            .copied()
            .filter(|&block| !is_light(block))
            .collect();
        while let Some(block) = open.pop() {
            if !std::mem::replace(&mut has_frame[block as usize], true) {
                open.extend(successors(block));
            }
        }
        let early = order
            .iter()
            .copied()
            .filter(|&block| !has_frame[block as usize]);
        let tests: Vec<u32> = early.filter(|&block| successors(block).len() > 0).collect();
        if tests.first() != Some(&0) || tests.len() > MOST_BLOCKS {
            return None;
        }
        let mut exits = Vec::new();
        let mut start = None;
        for to in tests
            .iter()
            .flat_map(|&block| successors(block))
            .filter(|to| !tests.contains(to))
        {
            if successors(to).len() == 0 && is_light(to) {
                let exit = (to, has_frame[to as usize]);
                exits.extend((!exits.contains(&exit)).then_some(exit));
            } else if *start.get_or_insert(to) != to {
                return None;
            }
        }

        let first = function.code(start?)[0];
        let is_free = !first.has(traits::KEEPS_FLAGS) && !first.reads_flags();
        (is_free && !exits.is_empty()).then_some(Self {
            tests,
            exits,
            start: start?,
        })
    }

    pub fn has_frame(&self, block: u32) -> bool {
        !self.tests.contains(&block) && !self.exits.contains(&(block, false))
    }
}
