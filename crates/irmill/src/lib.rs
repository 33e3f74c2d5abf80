//! Compiles LLVM IR for x86-64 and AArch64 Linux, without LLVM.
//!
//! A [`Module`] is parsed from text or bitcode, or filled through a [`Builder`]. It can then be
//! optimized, printed, compiled to an ELF object, or loaded into this process as a [`Program`].
//! Every failure is an [`Error`].
//!
//! ```
//! use irmill::{BinaryOp, Level, Module, Signature, Type};
//!
//! extern "C" fn offset() -> i32 {
//!     2
//! }
//!
//! let mut module = Module::new();
//! module.declare("offset", &Signature::new(Type::I32, []))?;
//! module.declare("shifted", &Signature::new(Type::I32, [Type::I32]))?;
//!
//! let mut builder = module.define("shifted")?;
//! let (argument, amount) = (builder.param(0), builder.call("offset", &[]));
//! let sum = builder.binary(BinaryOp::Add, argument, amount);
//! builder.ret(Some(sum));
//! builder.finish()?;
//!
//! module.optimize()?;
//! // SAFETY: the module has no constructors, and both functions have the types that it gives them.
//! let shifted = unsafe {
//!     let program = module.load(Level::Optimized, &[("offset", offset as *const ())])?;
//!     program.function::<extern "C" fn(i32) -> i32>("shifted")?
//! };
//! assert_eq!(shifted(40), 42);
//! # Ok::<(), irmill::Error>(())
//! ```

#![warn(missing_docs)]

mod api;
#[cfg(feature = "command")]
mod cli;

pub use api::{
    Attribute, BinaryOp, Block, Builder, Cast, Comparison, Constant, Error, Flag, Level, Module,
    Place, Program, Result, Signature, Type, Value,
};
/// The `irmill` binary's `main`, which is no part of the library's interface.
#[cfg(feature = "command")]
#[doc(hidden)]
pub use cli::main as command_main;
#[cfg(feature = "command")]
#[doc(hidden)]
pub use cli::system::allocator::Allocator as CommandAllocator;
