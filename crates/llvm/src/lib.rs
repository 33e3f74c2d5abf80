//! LLVM's C API, on irmill. A program that uses `inkwell` or `llvm-sys` adds this crate and one line,
//! and then builds and runs on a machine with no LLVM:
//!
//! ```
//! use irmill_llvm as _;
//! ```
//!
//! The crate has no Rust API. It defines the C functions, and turns on the features of `llvm-sys` that
//! keep it from looking for LLVM. A client of an older `llvm-sys` names its version with one of the
//! features `llvm18` to `llvm21`.
//!
//! The handles that the client gets are objects of `context`, `module` and `graph`, which keep the IR
//! in step with them. The functions are in `api`.

#![allow(unsafe_code)]

#[macro_use]
mod ffi;

mod api;
mod context;
mod enums;
mod fold;
mod graph;
mod loader;
mod module;

/// The LLVM that the client was written for.
const CLIENT_VERSION: u32 = if cfg!(feature = "llvm18") {
    18
} else if cfg!(feature = "llvm19") {
    19
} else if cfg!(feature = "llvm20") {
    20
} else if cfg!(feature = "llvm21") {
    21
} else {
    22
};

/// Every declaration of the API.
mod sys {
    pub use llvm_sys::orc2::{lljit::*, *};
    pub use llvm_sys::transforms::pass_builder::*;
    pub use llvm_sys::{
        analysis::*, bit_reader::*, bit_writer::*, comdat::*, core::*, debuginfo::*, error::*,
        error_handling::*, execution_engine::*, ir_reader::*, linker::*, object::*, prelude::*,
        support::*, target::*, target_machine::*, *,
    };
}
