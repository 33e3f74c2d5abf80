//! The loop passes. Each starts from [`Nest::new`], which gives every loop a preheader where it
//! can.

mod addresses;
mod carried_loads;
mod crc;
mod deletion;
mod descents;
mod formulas;
mod idiom;
mod idle_phis;
mod indvars;
mod licm;
mod partial_unroll;
mod rotate;
mod unroll;
mod unswitch;
mod widen;

use crate::cfg::{can_retarget, repair, split_predecessors};
pub use addresses::reduce_addresses;
pub use carried_loads::forward_carried_loads;
pub use crc::recognize_checksums;
pub use deletion::delete_loops;
pub use descents::branch_in_descents;
pub use formulas::{compute, compute_address};
pub use idiom::recognize_idioms;
pub use indvars::simplify_counters;
use irmill_analysis::{Env, Evolution, LoopId, Loops, View};
use irmill_ir::*;
pub use licm::{has_loop_under_noalias, hoist_invariants, hoist_under_noalias};
pub use partial_unroll::unroll_partly;
pub use rotate::rotate_loops;
use std::sync::Arc;
pub use unroll::unroll_loops;
pub use unswitch::unswitch_loops;

/// Adds an entry to the `!llvm.loop` of a latch's branch.
pub fn add_hint(cx: &Context, body: &mut Body, branch: InstId, name: &str, value: Option<Value>) {
    let earlier = body
        .attachment(branch, MdKind::LOOP)
        .map_or(&[][..], |node| {
            cx.node(node).operands.get(1..).unwrap_or(&[])
        });
    let id = cx.reserve_nodes(1);
    let mut entry = vec![Md::String(cx.symbol(name))];
    entry.extend(value.map(Md::Value));
    let hint = Md::Node(cx.tuple(&entry));
    cx.define_node(
        id,
        Node {
            distinct: true,
            ..Node::tuple(&[&[Md::Node(id)], earlier, &[hint]].concat())
        },
    );
    body.attach(branch, MdKind::LOOP, id);
}

pub struct Nest {
    pub cfg: Arc<Cfg>,
    pub loops: Arc<Loops>,
}

impl Nest {
    /// The loops as they are, with no blocks added.
    pub fn of(cfg: Arc<Cfg>, body: &Body) -> Self {
        Self {
            loops: Loops::of(body, &cfg),
            cfg,
        }
    }

    /// `None` if the function has no cycle. With `own_exits`, blocks that a loop exits to are
    /// reached only from it.
    pub fn new(body: &mut Body, own_exits: bool) -> Option<Self> {
        let cfg = repair(body).0;
        if !cfg.has_cycle() {
            return None;
        }
        let mut nest = Self::of(cfg, body);
        if nest.add_preheaders(body) {
            nest = nest.renewed(body);
        }
        if own_exits && nest.add_exits(body) {
            nest = nest.renewed(body);
        }
        Some(nest)
    }

    /// Lets go of the old snapshot first, so that the new one gets its buffers.
    fn renewed(self, body: &mut Body) -> Self {
        drop(self);
        Self::of(body.flow(), body)
    }

    fn split(body: &mut Body, block: Block, mut predecessors: Vec<Block>) -> bool {
        predecessors.sort_unstable();
        predecessors.dedup();
        let can_split = predecessors
            .iter()
            .all(|&from| can_retarget(body, from, block));
        can_split
            .then(|| split_predecessors(body, block, &predecessors))
            .is_some()
    }

    fn add_preheaders(&self, body: &mut Body) -> bool {
        let mut changed = false;
        for id in self.loops.inner_first() {
            let header = self.loops[id].header;
            if self.loops.preheader(body, &self.cfg, id).is_none() {
                changed |= Self::split(
                    body,
                    header,
                    self.cfg
                        .predecessors(header)
                        .iter()
                        .copied()
                        .filter(|&from| !self.loops.contains(id, from))
                        .collect(),
                );
            }
        }
        changed
    }

    fn add_exits(&self, body: &mut Body) -> bool {
        let mut changed = false;
        for &block in self.cfg.reverse_postorder() {
            let predecessors = Some(self.cfg.predecessors(block))
                .filter(|edges| edges.len() <= 64)
                .unwrap_or(&[]);
            let left = |from: Block| {
                self.loops
                    .innermost(from)
                    .filter(|&id| !self.loops.contains(id, block))
            };
            let mut exits: Vec<(u32, Block)> = predecessors
                .iter()
                .filter_map(|&from| Some((left(from)?.0, from)))
                .collect();
            exits.sort_unstable();
            for group in exits
                .chunk_by(|a, b| a.0 == b.0)
                .filter(|group| group.len() < predecessors.len())
            {
                changed |= Self::split(body, block, group.iter().map(|exit| exit.1).collect());
            }
        }
        changed
    }

    /// Scalar evolution, for questions that are all asked before the body changes.
    pub fn evolution<'a>(&'a self, env: &'a Env, body: &'a Body) -> Evolution<'a> {
        Evolution::new(self.view(env, body))
    }

    pub fn view<'a>(&'a self, env: &'a Env, body: &'a Body) -> View<'a> {
        View {
            env,
            body,
            cfg: &self.cfg,
            dominators: self.cfg.dominators(),
            loops: &self.loops,
        }
    }

    /// The preheader and the latch of a loop that holds no other and leaves at its latch.
    pub fn simple_loop(&self, body: &Body, id: LoopId) -> Option<(Block, Block)> {
        let latch = self.loops.latch(&self.cfg, id)?;
        if self.loops[id].has_children {
            return None;
        }
        body.successors(latch)
            .any(|to| !self.loops.contains(id, to))
            .then_some((self.loops.preheader(body, &self.cfg, id)?, latch))
    }
}
