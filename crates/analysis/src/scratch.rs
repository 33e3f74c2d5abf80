//! What one thread keeps from function to function while it optimizes one module.

use irmill_ir::NodeId;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};

/// Keeps the cache of a module with very many tags within the processor's.
const MAX_VERDICTS: usize = 1 << 14;

#[derive(Default)]
pub struct Scratch {
    /// The current function's instructions below this number have been simplified, and others are new.
    pub settled: Cell<usize>,
    /// Whether two `!tbaa` tags may alias.
    type_verdicts: RefCell<FxHashMap<(NodeId, NodeId), bool>>,
}

impl Scratch {
    #[inline]
    pub(crate) fn type_verdict(
        &self,
        a: NodeId,
        b: NodeId,
        compute: impl FnOnce() -> bool,
    ) -> bool {
        let mut verdicts = self.type_verdicts.borrow_mut();
        if verdicts.len() == MAX_VERDICTS {
            verdicts.clear();
        }
        *verdicts.entry((a, b)).or_insert_with(compute)
    }
}
