//! Replaces a crate's own objects in an `.rlib` or a static library.
//!
//! Other members stay as they are and where they are: metadata, and the objects of C libraries and
//! of other crates. The index of symbols is made anew.

use crate::{Doing, Result, files};
use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

pub struct Archive {
    path: PathBuf,
    bytes: Mmap,
}

pub struct Member<'a> {
    pub name: String,
    pub contents: &'a [u8],
}

/// Whether rustc made a file of this name from a codegen unit.
pub fn is_codegen_unit(name: &[u8]) -> bool {
    name.ends_with(b".rcgu.o")
}

impl Member<'_> {
    /// Whether it stands for an object that is ours to make.
    pub fn is_pending(&self) -> bool {
        is_codegen_unit(self.name.as_bytes()) && irmill_bitcode::is_bitcode(self.contents)
    }
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            bytes: files::map_path(path)?,
        })
    }

    pub fn members(&self) -> Result<Vec<Member<'_>>> {
        let bytes = &self.bytes[..];
        let read = || -> object::Result<Vec<Member>> {
            let mut members = Vec::new();
            for member in ArchiveFile::parse(bytes)?.members() {
                let member = member?;
                members.push(Member {
                    name: String::from_utf8_lossy(member.name()).into(),
                    contents: member.data(bytes)?,
                });
            }
            Ok(members)
        };
        read().doing(format_args!("read {}", self.path.display()))
    }
}

pub fn write(path: &Path, members: Vec<Member>) -> Result<()> {
    let members: Vec<_> = members
        .into_iter()
        .map(|member| NewArchiveMember::new(member.contents, &DEFAULT_OBJECT_READER, member.name))
        .collect();
    files::replace(path, |file| {
        let mut out = BufWriter::new(file);
        write_archive_to_stream(&mut out, &members, ArchiveKind::Gnu, false, None)?;
        out.flush()
    })
}
