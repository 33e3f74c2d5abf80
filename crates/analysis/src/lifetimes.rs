//! Whether a stack slot is alive at an instruction.
//!
//! Outside its lifetime a slot's memory may belong to another, so a pass may add a store to it only
//! where it is certainly alive. A search backwards must meet a `lifetime.start` on every path,
//! before a `lifetime.end` or the function's entry. It gives up after a fixed number of blocks.

use crate::Env;
use irmill_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

const MAX_BLOCKS: usize = 256;

/// The lifetime markers of each slot. Markers may be removed while this is in use, but not added.
pub struct Lifetimes {
    markers: FxHashMap<Value, SmallVec<[InstId; 2]>>,
}

impl Lifetimes {
    pub fn new(env: &Env, body: &Body) -> Self {
        let mut markers = FxHashMap::<Value, SmallVec<_>>::default();
        for inst in body.calls_by_number() {
            if let Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, &[slot])) =
                env.intrinsic(body, inst)
            {
                markers
                    .entry(env.object(body, slot))
                    .or_default()
                    .push(inst);
            }
        }
        Self { markers }
    }

    /// Whether an object is certainly alive just before an instruction.
    pub fn is_alive(&self, env: &Env, body: &Body, cfg: &Cfg, object: Value, at: InstId) -> bool {
        let Some(markers) = self.markers.get(&object) else {
            return true;
        };
        if markers.len() > MAX_BLOCKS {
            return false;
        }
        let marked: FxHashSet<Block> = markers
            .iter()
            .filter(|&&marker| body.has_inst(marker))
            .map(|&marker| body.block_of(marker))
            .collect();
        if marked.is_empty() {
            return true;
        }
        let mut seen = FxHashSet::default();
        let mut open = vec![at];
        while let Some(end) = open.pop() {
            let block = body.block_of(end);
            let mut earlier =
                std::iter::successors(body.prev_inst(end), |&inst| body.prev_inst(inst));
            if marked.contains(&block)
                && let Some(last) = earlier.find(|inst| markers.contains(inst))
            {
                if matches!(env.intrinsic(body, last), Some((Intrinsic::LifetimeEnd, _))) {
                    return false;
                }
                continue;
            }
            if block == body.entry() || seen.len() + cfg.predecessors(block).len() > MAX_BLOCKS {
                return false;
            }
            for &from in cfg.predecessors(block) {
                if seen.insert(from) {
                    open.push(body.terminator(from));
                }
            }
        }
        true
    }
}
