//! The crate `irmill-llvm` as a library for C. It is a crate of its own so that Rust clients neither
//! wait for these two files nor get this allocator.

use api as _;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
