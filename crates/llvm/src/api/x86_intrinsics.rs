//! The types of the x86 intrinsics that the back end compiles, for clients that declare one by its
//! number. The IR carries these by name alone.
//!
//! Each entry of `x86_intrinsics.txt` is a result and parameters, a colon, and the names that have
//! this type, without `llvm.x86.`. `4xi32` is a vector. None is overloaded.

use std::sync::LazyLock;

pub struct X86Intrinsic {
    name: &'static str,
    pub signature: &'static str,
}

impl X86Intrinsic {
    pub fn name(&self) -> String {
        format!("llvm.x86.{}", self.name)
    }
}

/// Sorted by name.
pub static ALL: LazyLock<Vec<X86Intrinsic>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for entry in include_str!("x86_intrinsics.txt").split_terminator(";\n") {
        let (signature, names) = entry.split_once(':').expect("an entry has a colon");
        for name in names.split_ascii_whitespace() {
            all.push(X86Intrinsic { name, signature });
        }
    }
    all.sort_by_key(|intrinsic| intrinsic.name);
    all
});

/// The place in [`ALL`] of the intrinsic with this whole name.
pub fn lookup(name: &[u8]) -> Option<usize> {
    let name = name.strip_prefix(b"llvm.x86.")?;
    ALL.binary_search_by_key(&name, |intrinsic| intrinsic.name.as_bytes())
        .ok()
}
