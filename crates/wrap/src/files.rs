//! Files that are mapped, appended to by many processes, or replaced whole.

use crate::{Doing, Result};
use memmap2::Mmap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A file without a name, which no kill can leave behind.
pub fn anonymous() -> Result<File> {
    tempfile::tempfile().doing("make a temporary file")
}

pub fn folder() -> Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix("irmill").doing("make a temporary folder")
}

/// The file must be one of this compilation's own.
pub fn map(file: &File) -> Result<Mmap> {
    // SAFETY: the program that wrote the file has ended, and no other uses it yet.
    #[allow(unsafe_code)]
    unsafe { Mmap::map(file) }.doing("map a file")
}

pub fn map_path(path: &Path) -> Result<Mmap> {
    map(&File::open(path).doing(format_args!("read {}", path.display()))?)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}

/// A regular file appears whole or not at all, and other links to the old one keep its contents.
/// Anything else, such as `/dev/null`, is written to.
pub fn replace(path: &Path, contents: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        if fs::symlink_metadata(path).is_ok_and(|old| !old.is_file()) {
            return contents(&mut File::create(path)?);
        }
        let mut file = tempfile::Builder::new()
            .prefix(".irmill")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        contents(file.as_file_mut())?;
        // Some file systems write to the disk at once when a rename replaces a file.
        _ = fs::remove_file(path);
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().doing(format_args!("write {}", path.display()))
}

/// Adds lines to a log in one write, so that those of other processes do not cut into them.
pub fn append(path: &Path, lines: &str) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .doing(format_args!("write {}", path.display()))
}
