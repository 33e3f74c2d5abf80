//! Predecessors and block orders: a snapshot of a body's control flow, in time linear in its edges.

use crate::{Block, Body, Dominators, Groups};
use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub struct Cfg {
    /// Every edge, in the body's order, and each block's stretch of those.
    edges: Vec<(Block, Block)>,
    leaving: Vec<(u32, u32)>,
    block_count: usize,
    predecessors: Groups<Block>,
    /// Reachable blocks in depth-first preorder, each with its parent's position.
    pub(crate) preorder: Vec<(Block, u32)>,
    pub(crate) preorder_numbers: Vec<u32>,
    reverse_postorder: Vec<Block>,
    rpo_numbers: Vec<u32>,
    stack: Vec<(Block, u32, u32)>,
    has_cycle: bool,
    derived: OnceLock<Arc<dyn Any + Send + Sync>>,
    dominators: OnceLock<Dominators>,
    /// Those of an earlier snapshot, for their buffers.
    stale_dominators: Mutex<Dominators>,
}

pub(crate) const UNREACHED: u32 = u32::MAX;

/// Makes a reused table so many copies of a value.
pub fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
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
        if let Some(stale) = self.dominators.take() {
            self.stale_dominators = Mutex::new(stale);
        }
        self.list_edges(body);
        self.search(body.entry());
    }

    fn list_edges(&mut self, body: &Body) {
        let capacity = body.block_capacity();
        refill(&mut self.leaving, capacity, (0, 0));
        self.edges.clear();
        self.edges.reserve(capacity + capacity / 2);
        self.block_count = 0;
        self.derived.take();
        for block in body.blocks() {
            let first = self.edges.len() as u32;
            body.for_each_successor(block, |to| self.edges.push((block, to)));
            self.leaving[block.index()] = (first, self.edges.len() as u32);
            self.block_count += 1;
        }
        self.predecessors.fill(
            capacity,
            self.edges
                .iter()
                .map(|&(from, to)| (to.index() as u32, from)),
        );
    }

    /// Whether this is what a new snapshot would be.
    fn describes(&self, body: &Body) -> bool {
        let mut edges = self.edges.iter();
        let mut count = 0;
        let mut is_same =
            self.leaving.len() == body.block_capacity() && self.preorder[0].0 == body.entry();
        for block in body.blocks() {
            if !is_same {
                return false;
            }
            body.for_each_successor(block, |to| is_same &= edges.next() == Some(&(block, to)));
            count += 1;
        }
        is_same && edges.next().is_none() && count == self.block_count
    }

    /// Visits last successors first, so that the reverse postorder follows the order of a
    /// terminator's targets.
    fn search(&mut self, entry: Block) {
        refill(&mut self.preorder_numbers, self.leaving.len(), UNREACHED);
        refill(&mut self.rpo_numbers, self.leaving.len(), UNREACHED);
        refill(&mut self.preorder, 1, (entry, 0));
        self.preorder.reserve(self.block_count);
        self.reverse_postorder.clear();
        self.reverse_postorder.reserve(self.block_count);
        self.stack.reserve(self.block_count);
        self.preorder_numbers[entry.index()] = 0;
        self.has_cycle = false;
        // The block at the top of the stack, and its edges that are still to be followed.
        let mut block = entry;
        let (mut start, mut end) = self.leaving[entry.index()];
        loop {
            if start == end {
                self.reverse_postorder.push(block);
                // Any number shows that it has left the stack.
                self.rpo_numbers[block.index()] = 0;
                let Some(below) = self.stack.pop() else { break };
                (block, start, end) = below;
                continue;
            }
            end -= 1;
            let to = self.edges[end as usize].1;
            if self.preorder_numbers[to.index()] != UNREACHED {
                self.has_cycle |= self.rpo_numbers[to.index()] == UNREACHED;
                continue;
            }
            self.preorder_numbers[to.index()] = self.preorder.len() as u32;
            self.preorder
                .push((to, self.preorder_numbers[block.index()]));
            self.stack.push((block, start, end));
            block = to;
            (start, end) = self.leaving[to.index()];
        }
        self.reverse_postorder.reverse();
        for (number, block) in self.reverse_postorder.iter().enumerate() {
            self.rpo_numbers[block.index()] = number as u32;
        }
    }

    /// Made on first use.
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| {
            let mut dominators = self
                .stale_dominators
                .lock()
                .map(|mut stale| std::mem::take(&mut *stale))
                .unwrap_or_default();
            dominators.compute(self);
            dominators
        })
    }

    pub fn reaches_all(&self) -> bool {
        self.preorder.len() == self.block_count
    }

    /// Whether some edge between reachable blocks leads to no later block in reverse postorder.
    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// An analysis that depends on the graph alone. One is kept for as long as the snapshot is.
    pub fn derived<T: Any + Send + Sync>(&self, make: impl Fn() -> T) -> Arc<T> {
        let kept = self.derived.get_or_init(|| Arc::new(make()));
        kept.clone().downcast().unwrap_or_else(|_| Arc::new(make()))
    }

    /// Whether some edge into the block comes from no earlier in reverse postorder.
    pub fn heads_cycle(&self, block: Block) -> bool {
        self.predecessors(block)
            .iter()
            .any(|&from| self.rpo_number(from) >= self.rpo_number(block))
    }

    /// By its index, whether each block may be on a cycle: some edge leads back across its place in
    /// reverse postorder.
    pub fn may_repeat(&self) -> Vec<bool> {
        let mut repeats = vec![false; self.leaving.len()];
        let mut reach = 0;
        for (position, &block) in (0..).zip(&self.reverse_postorder) {
            let sources = self
                .predecessors(block)
                .iter()
                .filter(|&&from| self.is_reachable(from));
            reach = sources.fold(reach, |reach, &from| reach.max(self.rpo_number(from) + 1));
            repeats[block.index()] = position < reach;
        }
        repeats
    }

    #[inline]
    pub fn successors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> {
        let (start, end) = self.leaving[block.index()];
        self.edges[start as usize..end as usize]
            .iter()
            .map(|edge| edge.1)
    }

    /// One entry for each edge, from unreachable blocks too, in the body's order.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.of(block.index())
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

/// What has been found true of a body since its last edit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Checked {
    #[default]
    Nothing,
    /// The last snapshot of its control flow describes it.
    Flow,
    /// That, and it has no lost blocks or surplus phi entries.
    Repaired,
}

impl Body {
    #[inline]
    pub(crate) fn note_edit(&mut self) {
        self.checked = Checked::Nothing;
    }

    /// Whether nothing has been edited since [`Self::mark_repaired`].
    pub fn is_repaired(&self) -> bool {
        self.checked == Checked::Repaired
    }

    /// The last result of [`Self::flow`] must still describe the body.
    pub fn mark_repaired(&mut self) {
        self.checked = Checked::Repaired;
    }

    /// [`Self::flow`], where only unreachable blocks have been removed or emptied since its last
    /// call. That leaves the orders and the dominators as they are.
    pub fn flow_after_pruning(&mut self) -> Arc<Cfg> {
        let mut cfg = self.last_flow.take();
        if let Some(unshared) = cfg.as_mut().and_then(Arc::get_mut) {
            unshared.list_edges(self);
            self.checked = Checked::Flow;
        }
        self.last_flow = cfg;
        self.flow()
    }

    /// The current control flow. The last snapshot is kept and, after an edit, compared with the
    /// terminators, which is much cheaper than taking a new one.
    pub fn flow(&mut self) -> Arc<Cfg> {
        if let Some(cfg) = &self.last_flow
            && self.checked != Checked::Nothing
        {
            debug_assert!(cfg.describes(self));
            return cfg.clone();
        }
        self.checked = Checked::Flow;
        let mut cfg = self.last_flow.take();
        if !cfg.as_ref().is_some_and(|cfg| cfg.describes(self)) {
            match cfg.as_mut().and_then(Arc::get_mut) {
                Some(unshared) => unshared.compute(self),
                None => cfg = None,
            }
        }
        let cfg = cfg.unwrap_or_else(|| Arc::new(Cfg::new(self)));
        self.last_flow.insert(cfg).clone()
    }
}
