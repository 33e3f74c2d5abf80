//! What changed between versions of LLVM IR, and how to get from one to another. This crate knows no syntax.
//!
//! [`Change`] is the table. Readers note each old form that they meet, and hand the module and its bodies to an
//! [`Upgrader`]. [`downgrade`] applies the table the other way, before a module is printed for an older LLVM.

mod change;
mod down;
mod up;

pub use change::{Change, Changes, Notes, Version};
pub use down::{Downgraded, downgrade, oldest_version, with_sized_lifetimes};
pub use up::*;
