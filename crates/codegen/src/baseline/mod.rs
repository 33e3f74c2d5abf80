//! What the baseline tier of every target shares: one walk to count uses, and the tracking of
//! values during a second, in which the target selects instructions and writes bytes.
//!
//! It follows TPDE (arXiv 2505.22610), made simpler in two ways. A value has one location, never
//! several parts. And registers carry values only along edges that cannot merge, so no loops need
//! to be found. Time and memory are linear.

pub mod analysis;
pub mod control;
pub mod emit;
pub mod moves;
mod native;
mod pairs;
pub mod stays;
pub mod values;

/// In bytes. It keeps every offset in a frame within 32 bits.
pub const LARGEST_FRAME: u64 = 1 << 30;

/// The traits whose methods a target's emitter has.
pub mod prelude {
    pub use super::control::Control;
    pub use super::emit::Emit;
    pub use super::moves::Moves;
    pub use super::pairs::Pairs;
    pub use super::values::Tracker;
    pub use crate::CodeBuffer;
}
