//! Predecessors and block orders: a snapshot of a body's control flow, in time linear in its edges.

use crate::{Block, Body};

#[derive(Default, Clone)]
pub struct Cfg {
    starts: Vec<u32>,
    predecessors: Vec<Block>,
    /// Reachable blocks in depth-first preorder, each with its parent's position.
    pub(crate) preorder: Vec<(Block, u32)>,
    pub(crate) preorder_numbers: Vec<u32>,
    reverse_postorder: Vec<Block>,
    rpo_numbers: Vec<u32>,
    stack: Vec<(Block, bool, u32)>,
}

pub(crate) const UNREACHED: u32 = u32::MAX;

pub(crate) fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let mut cfg = Self::default();
        cfg.compute(body);
        cfg
    }

    /// Takes a new snapshot in the old buffers.
    pub fn compute(&mut self, body: &Body) {
        let blocks = body.block_capacity();
        refill(&mut self.starts, blocks + 2, 0);
        for block in body.blocks() {
            body.successors(block).for_each(|to| self.starts[to.index() + 2] += 1);
        }
        (1..blocks + 2).for_each(|index| self.starts[index] += self.starts[index - 1]);
        refill(&mut self.predecessors, self.starts[blocks + 1] as usize, body.entry());
        for block in body.blocks() {
            for to in body.successors(block) {
                self.predecessors[self.starts[to.index() + 1] as usize] = block;
                self.starts[to.index() + 1] += 1;
            }
        }
        self.search(body);
    }

    /// Visits last successors first, so that the reverse postorder follows the order of a terminator's targets.
    fn search(&mut self, body: &Body) {
        refill(&mut self.preorder_numbers, body.block_capacity(), UNREACHED);
        refill(&mut self.rpo_numbers, body.block_capacity(), UNREACHED);
        self.preorder.clear();
        self.reverse_postorder.clear();
        self.stack.push((body.entry(), false, 0));
        while let Some((block, leaving, parent)) = self.stack.pop() {
            if leaving {
                self.reverse_postorder.push(block);
            } else if self.preorder_numbers[block.index()] == UNREACHED {
                let number = self.preorder.len() as u32;
                self.preorder_numbers[block.index()] = number;
                self.preorder.push((block, parent));
                self.stack.push((block, true, 0));
                for to in body.successors(block).filter(|to| self.preorder_numbers[to.index()] == UNREACHED) {
                    self.stack.push((to, false, number));
                }
            }
        }
        self.reverse_postorder.reverse();
        for (number, block) in self.reverse_postorder.iter().enumerate() {
            self.rpo_numbers[block.index()] = number as u32;
        }
    }

    /// One entry for each edge, from unreachable blocks too, in the body's order.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// The reachable blocks, each after all its predecessors but those that loop back.
    #[inline]
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// The position in [`Self::reverse_postorder`], or `u32::MAX`.
    #[inline]
    pub fn rpo_number(&self, block: Block) -> u32 {
        self.rpo_numbers[block.index()]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rpo_number(block) != UNREACHED
    }
}
