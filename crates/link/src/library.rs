//! Finds shared libraries that are installed without their development files.

use std::path::PathBuf;

fn system_folders() -> [PathBuf; 5] {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [
        "/usr/local/lib",
        &multiarch,
        "/usr/lib64",
        "/usr/lib",
        "/lib64",
    ]
    .map(PathBuf::from)
}

/// The newest `libNAME.so.N` in the first folder that has one. The system's folders come last.
pub fn find_versioned_library(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    find_versioned_library_in(name, &[folders, &system_folders()].concat())
}

/// The same, in these folders alone.
pub fn find_versioned_library_in(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let stem = format!("lib{name}.so.");
    folders.iter().find_map(|folder| {
        let versions = std::fs::read_dir(folder)
            .ok()?
            .flatten()
            .filter_map(|entry| {
                Some((
                    entry
                        .file_name()
                        .to_str()?
                        .strip_prefix(&stem)?
                        .parse::<u32>()
                        .ok()?,
                    entry.path(),
                ))
            });
        versions.max().map(|(_, path)| path)
    })
}
