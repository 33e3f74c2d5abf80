//! `irmill cargo`, and the two programs that it stands in for.
//!
//! ```text
//! irmill cargo ─► cargo ─► irmill as RUSTC_WRAPPER ─► rustc ─► irmill as linker ─► cc
//! ```
//!
//! rustc is told to write unoptimized bitcode wherever it would write an object. The wrapper then
//! converts the members of each archive, and the linker's stand-in converts the objects of a crate
//! that is linked. So every file that cargo sees is an ordinary one.
//!
//! Under a profile with `lto`, libraries stay bitcode, as they do for cargo. rustc joins them for
//! the last crate, and we optimize the whole program as one module.

mod archive;
mod arguments;
pub mod cargo;
pub mod linker;
mod lld;
pub mod rustc;

use serde_json::{Value, json};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Set by `irmill cargo` to the identity of this build of irmill and how it is used, so that cargo
/// rebuilds when that changes.
const BUILD: &str = "IRMILL_CARGO";

/// The `RUSTC_WRAPPER` that the user had.
const INNER_WRAPPER: &str = "IRMILL_RUSTC_WRAPPER";

/// A word of a command line that ends in a path.
fn flag(prefix: &str, path: &Path) -> OsString {
    [OsStr::new(prefix), path.as_os_str()].into_iter().collect()
}

fn describe_build(optimize: bool) -> crate::Result<String> {
    Ok(json!({"irmill": crate::process::identity()?, "optimize": optimize}).to_string())
}

/// Whether the user asked for `--optimize`.
fn optimizes_all() -> bool {
    let build = std::env::var(BUILD)
        .ok()
        .and_then(|text| text.parse::<Value>().ok());
    build.is_some_and(|build| build["optimize"] == true)
}
