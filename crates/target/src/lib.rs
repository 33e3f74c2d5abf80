//! What a target is called and what it can do: triples, data layouts, CPUs and their features,
//! atomics, the costs of vector operations, and `va_list`.
//!
//! The optimizer and the lowering ask a [`Target`], and so never name an instruction set.

pub mod aarch64;
pub mod atomics;
mod features;
mod platform;
mod target;
mod triple;
mod va_list;
mod vectors;
pub mod x86;

pub use platform::Platform;
pub use target::{Cpu, Target};
pub use triple::{Arch, Os, Triple};
pub use va_list::VaList;
pub use vectors::{LaneOp, ShiftCount, VectorUnit};
