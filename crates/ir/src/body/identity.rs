//! Whether two bodies are the same, by comparing their arrays.
//!
//! Names and places in the source do not count. Equal code that is numbered differently, or has
//! other gaps, counts as different. A reader numbers equal code equally.

use super::Body;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

impl Body {
    /// The same for identical bodies. It leaves out callees, so it survives a change of them.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.insts.hash(&mut hasher);
        self.values.all().hash(&mut hasher);
        self.edges.all().hash(&mut hasher);
        hasher.finish()
    }

    /// Never true of bodies with debug info, metadata arguments or blocks whose address is taken.
    pub fn is_identical(&self, other: &Body) -> bool {
        let is_plain = |body: &Body| {
            !body.may_have_debug_info()
                && body.rare.meta_args.is_empty()
                && body.rare.address_taken.is_empty()
        };
        let order = |links: &super::InstLinks| (links.next, links.block);
        is_plain(self)
            && is_plain(other)
            && self.params == other.params
            && self.insts == other.insts
            && self.calls == other.calls
            && self.values == other.values
            && self.edges == other.edges
            && self.rare.targets == other.rare.targets
            && self.rare.numbers == other.rare.numbers
            && self.attachments == other.attachments
            && self.attachment_pool == other.attachment_pool
            && self.first_block == other.first_block
            && self.blocks == other.blocks
            && (self.links.iter().map(order)).eq(other.links.iter().map(order))
    }
}
