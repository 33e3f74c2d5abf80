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
        self.rare.numbers.all().hash(&mut hasher);
        self.attachment_pool.all().hash(&mut hasher);
        for call in &self.calls {
            call.attrs.hash(&mut hasher);
        }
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
        // Every field is named, so that a new one is not forgotten.
        let Body {
            params,
            insts,
            links,
            blocks,
            first_block,
            calls,
            values,
            edges,
            attachment_pool,
            attachments,
            rare,
            last_block: _,
            locations: _,
            last_flow: _,
            checked: _,
        } = other;
        is_plain(self)
            && is_plain(other)
            && self.params == *params
            && self.insts == *insts
            && self.calls == *calls
            && self.values == *values
            && self.edges == *edges
            && self.rare.targets == rare.targets
            && self.rare.numbers == rare.numbers
            && self.attachments == *attachments
            && self.attachment_pool == *attachment_pool
            && self.first_block == *first_block
            && self.blocks == *blocks
            && self.links.iter().map(order).eq(links.iter().map(order))
    }
}
