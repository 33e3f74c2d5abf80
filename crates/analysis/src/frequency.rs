//! Estimates how often each block and edge runs.
//!
//! An edge's chance comes from branch weights, or else from guesses: loops go on, equalities fail,
//! and paths that can only end in a trap or an exception are not taken. Each loop, innermost first,
//! is walked once to learn how much of what enters its header comes back; a last walk spreads the
//! frequencies. Edges that close any other cycle carry nothing.

use crate::Loops;
use irmill_ir::{AttrKind, Block, Body, CallId, Cfg, IntPredicate, MdKind, Module, Op, refill};

const LOOP_EXIT: f32 = 1.0 / 15.0;
const UNLIKELY: f32 = 0.6;
const COLD: f32 = 1.0 / 64.0;
const DOOMED: f32 = 1.0 / 8192.0;
const MOST_ITERATIONS: f32 = 256.0;
const HOTTEST: f32 = 1e12;
/// Deeper loops are taken to run once, which keeps the work linear.
const DEEPEST_LOOP: u32 = 10;

#[derive(Default)]
pub struct Frequencies {
    blocks: Vec<f32>,
    /// The chance of each edge, in the order of its block's successors.
    chances: Vec<f32>,
    first_edge: Vec<u32>,
    /// The factor for edges into each block.
    appeal: Vec<f32>,
    iterations: Vec<f32>,
    has_cold_call: Vec<bool>,
}

impl Frequencies {
    #[inline]
    pub fn of(&self, block: Block) -> f32 {
        self.blocks[block.index()]
    }

    /// The frequency of a block's edge, by its position among the successors.
    #[inline]
    pub fn of_edge(&self, block: Block, position: usize) -> f32 {
        self.of(block) * self.chances[self.first_edge[block.index()] as usize + position]
    }

    pub fn compute(&mut self, module: &Module, body: &Body, cfg: &Cfg, loops: &Loops) {
        let count = body.block_capacity();
        refill(&mut self.blocks, count, 0.0);
        refill(&mut self.first_edge, count, 0);
        refill(&mut self.appeal, count, 1.0);
        refill(&mut self.iterations, count, 1.0);
        self.chances.clear();
        refill(&mut self.has_cold_call, count, false);
        for inst in body.calls_by_number() {
            let is_cold = |call: CallId| module.call_has(&body[call], AttrKind::Cold);
            self.has_cold_call[body.block_of(inst).index()] |=
                body[inst].op.call().is_some_and(is_cold);
        }
        for &block in cfg.reverse_postorder().iter().rev() {
            self.appeal[block.index()] = self.appeal_of(body, block);
            self.weigh_edges(module, body, loops, block);
        }
        for id in loops
            .inner_first()
            .filter(|&id| loops[id].depth <= DEEPEST_LOOP)
        {
            let returning = self.spread(body, cfg, loops.blocks(id));
            self.iterations[loops[id].header.index()] =
                (1.0 / (1.0 - returning).max(0.0)).min(MOST_ITERATIONS);
        }
        self.spread(body, cfg, cfg.reverse_postorder());
    }

    fn appeal_of(&self, body: &Body, block: Block) -> f32 {
        let onward = match body[body.terminator(block)].op {
            _ if body[body.first_non_phi(block)].op.is_pad() => DOOMED,
            Op::Unreachable | Op::Resume(_) => DOOMED,
            op => body
                .successors(block)
                .map(|to| self.appeal[to.index()])
                .reduce(f32::max)
                .unwrap_or(match op {
                    Op::Ret(_) => 1.0,
                    _ => DOOMED,
                }),
        };
        if onward > COLD && self.has_cold_call[block.index()] {
            COLD
        } else {
            onward
        }
    }

    fn weigh_edges(&mut self, module: &Module, body: &Body, loops: &Loops, block: Block) {
        let cx = &module.cx;
        let first = self.chances.len();
        let terminator = body.terminator(block);
        self.first_edge[block.index()] = first as u32;
        let count = body.successors(block).len();
        if let Some(node) = body.attachment(terminator, MdKind::PROF) {
            let weights = cx
                .node(node)
                .operands
                .iter()
                .filter_map(|&weight| cx.md_u64(weight));
            self.chances
                .extend(weights.map(|weight| weight as f32 + 0.01));
        }
        if self.chances.len() != first + count {
            self.chances.truncate(first);
            let inside = loops.innermost(block);
            let leaves = |to| inside.is_some_and(|id| !loops.contains(id, to));
            let weight =
                |to: Block| self.appeal[to.index()] * if leaves(to) { LOOP_EXIT } else { 1.0 };
            self.chances.extend(body.successors(block).map(weight));
            // In a function that never returns, a call still returns more often than it throws.
            if matches!(body[terminator].op, Op::Invoke { .. })
                && self.chances[first] <= self.chances[first + 1]
            {
                self.chances[first + 1] = self.chances[first] * DOOMED;
            }
            if let Op::CondBr { condition, .. } = body[terminator].op
                && let Some(Op::ICmp { predicate, rhs, .. }) = body.def(condition).map(|def| def.op)
                && self.chances[first] == self.chances[first + 1]
            {
                match predicate {
                    IntPredicate::Eq => self.chances[first] *= UNLIKELY,
                    IntPredicate::Slt if cx.is_zero(rhs) => self.chances[first] *= UNLIKELY,
                    IntPredicate::Ne => self.chances[first + 1] *= UNLIKELY,
                    _ => {}
                }
            }
        }
        let total: f32 = self.chances[first..].iter().sum();
        for chance in self.chances[first..].iter_mut() {
            *chance /= total;
        }
    }

    /// Lets the first block be entered once. Returns how much comes back to it.
    fn spread(&mut self, body: &Body, cfg: &Cfg, blocks: &[Block]) -> f32 {
        for block in blocks.iter() {
            self.blocks[block.index()] = 0.0;
        }
        self.blocks[blocks[0].index()] = 1.0;
        let mut returning = 0.0;
        for &block in blocks {
            self.blocks[block.index()] =
                (self.of(block) * self.iterations[block.index()]).min(HOTTEST);
            for (position, to) in body.successors(block).enumerate() {
                if to == blocks[0] {
                    returning += self.of_edge(block, position);
                } else if cfg.rpo_number(to) > cfg.rpo_number(block) {
                    self.blocks[to.index()] += self.of_edge(block, position);
                }
            }
        }
        returning
    }
}
