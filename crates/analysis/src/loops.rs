//! The forest of natural loops. Cycles with several entries are not loops.
//!
//! Headers are visited innermost first, and each claims the blocks that reach its back edges,
//! stepping over inner loops by way of their headers. All blocks of a loop and its inner loops lie
//! side by side in one array.

use irmill_ir::*;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct LoopId(pub u32);

pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    pub has_children: bool,
    /// One for an outermost loop.
    pub depth: u32,
    blocks: Range<u32>,
}

pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
    blocks: Vec<Block>,
    positions: Vec<u32>,
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.0 as usize]
    }
}

impl Loops {
    /// The loops of a snapshot, which keeps them for the next pass that asks.
    pub fn of(body: &Body, cfg: &Cfg) -> std::sync::Arc<Self> {
        cfg.derived(|| Self::new(body, cfg, cfg.dominators()))
    }

    pub fn new(body: &Body, cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = Vec::<Loop>::new();
        let mut innermost = vec![None; body.block_capacity()];
        // For each loop, some loop around it, shortened as it is followed.
        let mut outer = Vec::<u32>::new();
        let mut stack = Vec::new();
        let predecessors = |block| {
            cfg.predecessors(block)
                .iter()
                .copied()
                .filter(|&from| cfg.is_reachable(from))
        };
        let candidates = if cfg.has_cycle() {
            dominators.preorder()
        } else {
            &[]
        };
        for &header in candidates.iter().rev() {
            stack.extend(predecessors(header).filter(|&from| dominators.dominates(header, from)));
            if stack.is_empty() {
                continue;
            }
            let id = loops.len() as u32;
            loops.push(Loop {
                header,
                parent: None,
                has_children: false,
                depth: 1,
                blocks: 0..1,
            });
            outer.push(id);
            innermost[header.index()] = Some(LoopId(id));
            while let Some(block) = stack.pop() {
                let Some(LoopId(mut top)) = innermost[block.index()] else {
                    innermost[block.index()] = Some(LoopId(id));
                    loops[id as usize].blocks.end += 1;
                    stack.extend(predecessors(block));
                    continue;
                };
                while outer[top as usize] != top {
                    top = std::mem::replace(&mut outer[top as usize], id);
                }
                if top != id {
                    (outer[top as usize], loops[top as usize].parent) = (id, Some(LoopId(id)));
                    loops[id as usize].has_children = true;
                    loops[id as usize].blocks.end += loops[top as usize].blocks.end;
                    stack.extend(predecessors(loops[top as usize].header));
                }
            }
        }
        let mut forest = Self {
            loops,
            innermost,
            blocks: Vec::new(),
            positions: Vec::new(),
        };
        forest.arrange(cfg);
        forest
    }

    /// Gives each loop its stretch of the array, when its header comes up in reverse postorder.
    fn arrange(&mut self, cfg: &Cfg) {
        if self.loops.is_empty() {
            return;
        }
        let mut next = vec![0; self.loops.len()];
        let mut total = 0;
        self.positions = vec![u32::MAX; self.innermost.len()];
        self.blocks = vec![cfg.reverse_postorder()[0]; cfg.reverse_postorder().len()];
        for &block in cfg.reverse_postorder() {
            let Some(id) = self.innermost[block.index()] else {
                continue;
            };
            let index = id.0 as usize;
            let parent = self[id].parent;
            if self[id].header == block {
                let size = self[id].blocks.end;
                let cursor = parent.map_or(&mut total, |parent| &mut next[parent.0 as usize]);
                let start = std::mem::replace(cursor, *cursor + size);
                (self.loops[index].blocks, next[index]) = (start..start + size, start);
                self.loops[index].depth = parent.map_or(1, |parent| self[parent].depth + 1);
            }
            (
                self.blocks[next[index] as usize],
                self.positions[block.index()],
            ) = (block, next[index]);
            next[index] += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Every loop comes before the loops around it.
    pub fn inner_first(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len() as u32).map(LoopId)
    }

    /// `None` too for a block made since the forest.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        *self.innermost.get(block.index())?
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost(block)
            .is_some_and(|id| self[id].header == block)
    }

    /// The header first, and each block after its dominators.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        &self.blocks[self[id].blocks.start as usize..self[id].blocks.end as usize]
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.positions
            .get(block.index())
            .is_some_and(|position| self[id].blocks.contains(position))
    }

    /// Whether the value is defined outside the loop.
    #[inline]
    pub fn is_invariant(&self, body: &Body, id: LoopId, value: Value) -> bool {
        value
            .as_inst()
            .is_none_or(|inst| !self.contains(id, body.block_of(inst)))
    }

    fn only_predecessor(&self, cfg: &Cfg, id: LoopId, inside: bool) -> Option<Block> {
        let mut edges = cfg
            .predecessors(self[id].header)
            .iter()
            .filter(|&&from| self.contains(id, from) == inside);
        match (edges.next(), edges.next()) {
            (Some(&only), None) => Some(only),
            _ => None,
        }
    }

    /// The block of the only back edge.
    pub fn latch(&self, cfg: &Cfg, id: LoopId) -> Option<Block> {
        self.only_predecessor(cfg, id, true)
    }

    /// The only block that enters the loop, if it goes nowhere else.
    pub fn preheader(&self, body: &Body, cfg: &Cfg, id: LoopId) -> Option<Block> {
        self.only_predecessor(cfg, id, false)
            .filter(|&block| matches!(body[body.terminator(block)].op, Op::Br(_)))
    }

    /// Whether control can cycle inside the loop without passing its header, in a loop or in
    /// another cycle.
    pub fn has_inner_cycle(&self, cfg: &Cfg, id: LoopId) -> bool {
        self.blocks(id)[1..]
            .iter()
            .any(|&block| cfg.heads_cycle(block))
    }

    /// Each edge that leaves the loop.
    pub fn exits<'a>(
        &'a self,
        body: &'a Body,
        id: LoopId,
    ) -> impl Iterator<Item = (Block, Block)> + 'a {
        let leaving = move |&from: &Block| {
            body.successors(from)
                .filter(move |&to| !self.contains(id, to))
                .map(move |to| (from, to))
        };
        self.blocks(id).iter().flat_map(leaving)
    }

    pub fn insts<'a>(
        &'a self,
        body: &'a Body,
        id: LoopId,
    ) -> impl Iterator<Item = InstId> + Clone + 'a {
        self.blocks(id).iter().flat_map(|&block| body.insts(block))
    }
}
