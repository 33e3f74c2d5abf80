//! The dominator tree. One pass in reverse postorder finds it for a reducible graph, since no back
//! edge matters there. If the graph is not reducible, or the pass takes more than linear time,
//! Lengauer and Tarjan's algorithm with path compression finds it in O(edges × log blocks).
//! Intervals of a walk over the tree answer dominance in constant time.

use crate::cfg::{UNREACHED, refill};
use crate::{Block, Cfg};

#[derive(Clone, Copy)]
struct TreeNode {
    parent: Option<Block>,
    /// The block's position in [`Dominators::preorder`], and the number of blocks that it
    /// dominates.
    position: u32,
    size: u32,
}

/// Indexed by depth-first number.
#[derive(Clone, Copy)]
struct Work {
    semi: u32,
    label: u32,
    ancestor: u32,
    dominator: u32,
    bucket: u32,
    next_in_bucket: u32,
}

#[derive(Default)]
pub struct Dominators {
    nodes: Vec<TreeNode>,
    preorder: Vec<Block>,
    work: Vec<Work>,
    path: Vec<u32>,
    parents: Vec<u32>,
    back_edges: Vec<(Block, Block)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut dominators = Self::default();
        dominators.compute(cfg);
        dominators
    }

    /// The vertex of least semidominator on the linked path above `vertex`.
    #[inline]
    fn evaluate(&mut self, vertex: u32) -> u32 {
        let mut top = vertex as usize;
        while self.work[top].ancestor != UNREACHED
            && self.work[self.work[top].ancestor as usize].ancestor != UNREACHED
        {
            self.path.push(top as u32);
            top = self.work[top].ancestor as usize;
        }
        while let Some(lower) = self.path.pop() {
            let above = self.work[self.work[lower as usize].ancestor as usize];
            if self.work[above.label as usize].semi
                < self.work[self.work[lower as usize].label as usize].semi
            {
                self.work[lower as usize].label = above.label;
            }
            self.work[lower as usize].ancestor = above.ancestor;
        }
        self.work[vertex as usize].label
    }

    pub fn compute(&mut self, cfg: &Cfg) {
        if self.try_forward_edges(cfg).is_none() {
            self.lengauer_tarjan(cfg);
        }
    }

    fn clear_tree(&mut self, cfg: &Cfg) {
        let unreached = TreeNode {
            parent: None,
            position: 0,
            size: 0,
        };
        refill(&mut self.nodes, cfg.preorder_numbers.len(), unreached);
    }

    /// Makes each block's parent the nearest common ancestor of its earlier predecessors.
    fn try_forward_edges(&mut self, cfg: &Cfg) -> Option<()> {
        const STEPS_PER_BLOCK: usize = 32;
        let order = cfg.reverse_postorder();
        let mut steps = STEPS_PER_BLOCK * order.len();
        self.clear_tree(cfg);
        self.back_edges.clear();
        // By position in the order, that of the parent.
        let parents = &mut self.parents;
        refill(parents, order.len(), 0);
        for (position, &block) in (0..).zip(order).skip(1) {
            let mut common = UNREACHED;
            for &from in cfg.predecessors(block) {
                let mut other = cfg.rpo_number(from);
                if other >= position {
                    if other != UNREACHED {
                        self.back_edges.push((from, block));
                    }
                    continue;
                }
                if common == UNREACHED {
                    common = other;
                }
                while common != other {
                    steps = steps.checked_sub(1)?;
                    (common, other) = (parents[common.max(other) as usize], common.min(other));
                }
            }
            parents[position as usize] = common;
            self.nodes[block.index()].parent = Some(order[common as usize]);
        }
        self.number(order);
        let is_reducible = self
            .back_edges
            .iter()
            .all(|&(from, to)| self.dominates(to, from));
        is_reducible.then_some(())
    }

    fn lengauer_tarjan(&mut self, cfg: &Cfg) {
        let count = cfg.preorder.len();
        let fresh = |n| Work {
            semi: n,
            label: n,
            ancestor: UNREACHED,
            dominator: 0,
            bucket: UNREACHED,
            next_in_bucket: UNREACHED,
        };
        self.work.clear();
        self.work.extend((0..count as u32).map(fresh));
        for vertex in (1..count).rev() {
            let (block, parent) = cfg.preorder[vertex];
            let mut semi = parent;
            for from in cfg
                .predecessors(block)
                .iter()
                .map(|from| cfg.preorder_numbers[from.index()])
            {
                if from != UNREACHED && from != parent {
                    let least = self.evaluate(from);
                    semi = semi.min(self.work[least as usize].semi);
                }
            }
            self.work[vertex].semi = semi;
            self.work[vertex].ancestor = parent;
            self.work[vertex].next_in_bucket =
                std::mem::replace(&mut self.work[semi as usize].bucket, vertex as u32);
            let mut waiting = std::mem::replace(&mut self.work[parent as usize].bucket, UNREACHED);
            while waiting != UNREACHED {
                let least = self.evaluate(waiting);
                let deferred = self.work[least as usize].semi < self.work[waiting as usize].semi;
                self.work[waiting as usize].dominator = if deferred { least } else { parent };
                waiting = self.work[waiting as usize].next_in_bucket;
            }
        }
        self.clear_tree(cfg);
        for vertex in 1..count {
            let Work {
                semi, dominator, ..
            } = self.work[vertex];
            if dominator != semi {
                self.work[vertex].dominator = self.work[dominator as usize].dominator;
            }
            self.nodes[cfg.preorder[vertex].0.index()].parent =
                Some(cfg.preorder[self.work[vertex].dominator as usize].0);
        }
        self.number(cfg.reverse_postorder());
    }

    /// Lays out the subtrees of each block's children in reverse postorder.
    fn number(&mut self, order: &[Block]) {
        for block in order.iter().rev() {
            self.nodes[block.index()].size += 1;
            let TreeNode { parent, size, .. } = self.nodes[block.index()];
            if let Some(parent) = parent {
                self.nodes[parent.index()].size += size;
            }
        }
        refill(&mut self.preorder, order.len(), order[0]);
        let next_child = &mut self.path;
        refill(next_child, self.nodes.len(), 1);
        for &block in &order[1..] {
            let TreeNode {
                parent: Some(parent),
                size,
                ..
            } = self.nodes[block.index()]
            else {
                continue;
            };
            let position = next_child[parent.index()];
            next_child[parent.index()] += size;
            next_child[block.index()] = position + 1;
            self.nodes[block.index()].position = position;
            self.preorder[position as usize] = block;
        }
        next_child.clear();
    }

    /// The immediate dominator, which the entry and unreachable blocks lack.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].parent
    }

    /// Every block dominates itself and all unreachable blocks.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = &self.nodes[above.index()];
        let below = &self.nodes[below.index()];
        below.size == 0 || below.position.wrapping_sub(above.position) < above.size
    }

    /// The reachable blocks, each followed directly by those that it dominates. Where the graph is
    /// reducible, this too has each block after all its predecessors but those that loop back.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    /// On seeded random graphs, `a` dominates `b` exactly if `b` is out of reach without `a`.
    #[test]
    fn dominance_matches_its_definition() {
        let mut state = 1u64;
        let mut random = |bound: usize| {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for _ in 0..500 {
            let mut body = Body::default();
            let blocks: Vec<Block> = (0..2 + random(14)).map(|_| body.append_block()).collect();
            for &block in &blocks {
                let targets: Vec<Block> = (0..1 + random(2))
                    .map(|_| blocks[1 + random(blocks.len() - 1)])
                    .collect();
                let op = Op::IndirectBr {
                    address: Value::NULL,
                    targets: body.list(&targets),
                };
                body.append(block, Inst::void(op), Source::UNKNOWN);
            }
            let dominators = Dominators::new(&Cfg::new(&body));
            for &avoided in &blocks {
                let mut reached = Vec::new();
                let mut stack = vec![blocks[0]];
                while let Some(block) = stack.pop() {
                    if block != avoided && !reached.contains(&block) {
                        reached.push(block);
                        stack.extend(body.successors(block));
                    }
                }
                for block in &blocks {
                    assert_eq!(
                        dominators.dominates(avoided, *block),
                        !reached.contains(block)
                    );
                }
            }
        }
    }
}
