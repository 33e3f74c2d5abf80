//! Objects by the hash of their bitcode, their settings and the build of irmill that made them.
//!
//! An entry is one file: the object, and then a checksum of it and its key. It appears by a rename,
//! so readers need no lock, and one that is damaged is a miss. The file `size` counts the bytes that
//! were added, under a lock. When it passes the limit, the entries used longest ago go.
//!
//! The cache is only ever a short cut: whatever goes wrong in it, the build goes on.

use crate::{Doing, Error, Result, files};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

const LIMIT: &str = "IRMILL_CACHE_SIZE";
const DEFAULT_LIMIT: u64 = 2_000_000_000;
const OBJECTS: &str = "objects";
const CRASHES: &str = "crashes";

#[derive(Clone, Copy)]
pub(crate) struct Key(u128);

impl Key {
    /// `recipe` is all that decides the object besides the bitcode.
    pub fn new(recipe: &str, bitcode: &[u8]) -> Self {
        let mut hash = Xxh3::new();
        for part in [recipe.as_bytes(), b"\0", bitcode] {
            hash.update(part);
        }
        Self(hash.digest128())
    }

    fn checksum(self, object: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(object, self.0 as u64).to_le_bytes()
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:032x}", self.0)
    }
}

pub struct Cache {
    pub folder: PathBuf,
    /// In bytes. Zero turns the cache off.
    pub limit: u64,
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Cache {
    /// `None` if the user has no folder for caches.
    pub fn of_user() -> Result<Option<Self>> {
        let limit = match std::env::var(LIMIT) {
            Ok(text) if !text.is_empty() => parse_size::parse_size(&text).map_err(|_| {
                Error::new(format_args!(
                    "{LIMIT} is '{text}', and not a size such as 500MB"
                ))
            })?,
            _ => DEFAULT_LIMIT,
        };
        Ok(dirs::cache_dir().map(|caches| Self {
            folder: caches.join("irmill"),
            limit,
        }))
    }

    pub(crate) fn path(&self, key: Key) -> PathBuf {
        self.folder.join(OBJECTS).join(key.to_string())
    }

    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        if self.limit == 0 {
            return None;
        }
        let mut file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (object, checksum) = bytes.split_last_chunk()?;
        if key.checksum(object) != *checksum {
            return None;
        }
        _ = file.set_modified(SystemTime::now());
        bytes.truncate(object.len());
        Some(bytes)
    }

    pub(crate) fn put(&self, objects: &[(Key, &[u8])]) {
        if self.limit == 0 || fs::create_dir_all(self.folder.join(OBJECTS)).is_err() {
            return;
        }
        let mut added = 0;
        for &(key, object) in objects {
            let checksum = key.checksum(object);
            _ = files::replace(&self.path(key), |file| {
                file.write_all(object)?;
                file.write_all(&checksum)
            });
            added += (object.len() + checksum.len()) as u64;
        }
        _ = self.count(added);
    }

    fn count(&self, added: u64) -> io::Result<()> {
        let counter = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join("size"))?;
        counter.lock()?;
        let mut word = [0; 8];
        let counted = counter
            .read_exact_at(&mut word, 0)
            .ok()
            .map(|()| u64::from_le_bytes(word).saturating_add(added));
        let total = match counted {
            Some(total) if total <= self.limit => total,
            _ => self.trim(),
        };
        counter.write_all_at(&total.to_le_bytes(), 0)
    }

    /// Leaves room for a while, so that not every build lists the folder. Returns the size.
    fn trim(&self) -> u64 {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.used);
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            if total <= self.limit / 5 * 4 {
                break;
            }
            _ = fs::remove_file(entry.path);
            total -= entry.bytes;
        }
        total
    }

    /// With what a killed build left half written, and the inputs of crashes.
    fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for part in [OBJECTS, CRASHES] {
            for file in fs::read_dir(self.folder.join(part))
                .into_iter()
                .flatten()
                .flatten()
            {
                if let Ok(metadata) = file.metadata() {
                    entries.push(Entry {
                        path: file.path(),
                        bytes: metadata.len(),
                        used: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                    });
                }
            }
        }
        entries
    }

    /// The number of files, and their bytes.
    pub fn usage(&self) -> (usize, u64) {
        let entries = self.entries();
        (entries.len(), entries.iter().map(|entry| entry.bytes).sum())
    }

    /// Builds may be running, so the folders stay.
    pub fn clear(&self) -> Result<()> {
        let paths = self.entries().into_iter().map(|entry| entry.path);
        for path in paths.chain([self.folder.join("size")]) {
            remove_if_present(&path)?;
        }
        Ok(())
    }

    /// Saves the input of a crash, and returns where.
    pub(crate) fn keep_crash(&self, key: Key, bitcode: &[u8]) -> Result<PathBuf> {
        let folder = self.folder.join(CRASHES);
        fs::create_dir_all(&folder).doing(format_args!("make {}", folder.display()))?;
        let path = folder.join(format!("{key}.bc"));
        files::write(&path, bitcode)?;
        Ok(path)
    }
}

fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.doing(format_args!("remove {}", path.display())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_of(limit: u64) -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("irmill");
        (home, Cache { folder, limit })
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss_and_is_replaced() {
        let (_home, cache) = cache_of(1000);
        let (key, other) = (Key::new("-O2", b"a"), Key::new("-O0", b"a"));
        cache.put(&[(key, b"object")]);
        assert_eq!(cache.get(key).unwrap(), b"object");
        let whole = fs::read(cache.path(key)).unwrap();
        fs::write(cache.path(other), &whole).unwrap();
        assert_eq!(cache.get(other), None);
        for damaged in [&[][..], &whole[1..], &whole[..whole.len() - 1]] {
            fs::write(cache.path(key), damaged).unwrap();
            assert_eq!(cache.get(key), None);
        }
        cache.put(&[(key, b"object")]);
        assert_eq!(cache.get(key).unwrap(), b"object");
    }

    #[test]
    fn parallel_builds_stay_within_the_limit_and_read_only_whole_objects() {
        let (_home, cache) = cache_of(10_000);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for number in 0..100 {
                        let (key, object) = (Key::new("", &[number]), [number; 500]);
                        cache.put(&[(key, &object)]);
                        assert!(cache.get(key).is_none_or(|found| found == object));
                    }
                });
            }
        });
        assert!((1..=10_000).contains(&cache.usage().1));
        cache.clear().unwrap();
        assert_eq!(cache.usage(), (0, 0));
    }

    #[test]
    fn what_was_used_last_stays() {
        let (_home, cache) = cache_of(3000);
        let keys = [b"a", b"b", b"c"].map(|bitcode| Key::new("", bitcode));
        cache.put(&[(keys[0], &[0; 1000]), (keys[1], &[1; 1000])]);
        for key in &keys[..2] {
            File::open(cache.path(*key))
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH)
                .unwrap();
        }
        assert!(cache.get(keys[0]).is_some());
        cache.put(&[(keys[2], &[2; 1000])]);
        assert_eq!(
            keys.map(|key| cache.get(key).is_some()),
            [true, false, true]
        );
    }
}
