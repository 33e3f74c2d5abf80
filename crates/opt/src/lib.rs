//! The optimizer: a short list of near-linear passes, in the table [`PASSES`].
//!
//! A function pass takes a body and a [`PassContext`] that it only reads, and says whether it
//! changed anything. It leaves valid IR, with poison and undefined behaviour only ever refined.
//! Budgets count work, never time.

mod bits;
mod bottom_up;
mod bulk;
mod bytes;
mod call_graph;
mod cfg;
mod checks;
mod combine;
mod constant_copies;
mod copies;
mod copy_chains;
mod dead_code;
mod dead_stores;
mod driver;
mod fold;
mod forced_inlining;
mod inline;
mod ipo;
mod loops;
pub mod pass;
mod pipeline;
mod promote;
mod records;
mod redundancy;
mod remarks;
mod retyping;
pub mod rules;
mod sccp;
mod sink;
mod slot_merging;
mod slp;
mod square_roots;
mod sroa;
mod store_merging;
mod tail_calls;
mod variables;
mod vectorize;

pub use checks::unmentioned_checks;
pub use driver::{Observer, Unit, optimize, optimize_function};
pub use forced_inlining::{ForcedInliner, NeedsWholeModule};
pub use ipo::for_each_mention;
pub use loops::compute;
pub use pass::{PASSES, Pass, PassContext};
pub use pipeline::Step;
pub use remarks::{Remark, Remarks};
