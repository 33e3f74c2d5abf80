//! LLVM 22's IR in memory. This crate knows no syntax, no target and no file.
//!
//! A [`Module`] owns globals and shares a [`Context`], which interns types, constants, attributes
//! and strings and stores metadata. The context only grows and any thread may add to it, so
//! functions are read and changed in parallel. Its handles depend on thread timing: they have no
//! order, and their numbers must never reach an output.
//!
//! A function's [`Body`] is a few flat arrays. It has no use lists: see [`edit`] for what takes
//! their place.

#[macro_use]
mod macros;

mod apint;
mod attribute;
mod body;
mod builder;
mod cfg;
mod constant;
mod context;
mod data_layout;
mod debug_info;
mod debug_value;
mod diagnostic;
mod dominators;
pub mod dwarf;
pub mod edit;
mod effects;
mod global;
mod groups;
mod handle_map;
mod inst;
mod interner;
mod intrinsic;
mod layout;
mod metadata;
mod metadata_roots;
mod module;
mod opcode;
mod operands;
pub mod parallel;
mod pool;
mod signature;
mod stored;
mod types;
mod value;
pub mod verify;

pub use apint::*;
pub use attribute::*;
pub use body::*;
pub use builder::*;
pub use cfg::*;
pub use constant::*;
pub use context::*;
pub use data_layout::*;
pub use debug_info::*;
pub use debug_value::*;
pub use diagnostic::*;
pub use dominators::*;
pub use effects::*;
pub use global::*;
pub use groups::Groups;
pub use handle_map::HandleMap;
pub use inst::*;
pub use intrinsic::*;
pub use layout::*;
pub use metadata::*;
pub use module::*;
pub use opcode::*;
pub use pool::List;
pub use signature::*;
pub use stored::*;
pub use types::*;
pub use value::*;
