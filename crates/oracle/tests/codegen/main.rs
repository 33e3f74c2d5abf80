//! The back end against LLVM's.

mod abi;
mod matrix;
mod operations;
mod programs;
mod types;

/// The CPUs to compile for: those that this machine can run.
fn cpus() -> &'static [&'static str] {
    let all = &["x86-64", "x86-64-v2", "x86-64-v3"];
    &all[..1 + usize::from(is_x86_feature_detected!("sse4.2")) + usize::from(is_x86_feature_detected!("avx2"))]
}
