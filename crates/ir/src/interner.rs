//! Append-only stores that many threads share.
//!
//! Items never move, so reading takes no lock. Interning first tries a direct-mapped cache that is
//! only read on a hit, and locks one shard of a hash table on a miss.

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

const PAGE: usize = 128;
const PAGES: usize = 256;
/// The cells below this index are in pages.
const PAGED: usize = PAGE * PAGES;

type Page<T> = Box<[OnceLock<T>; PAGE]>;

/// A sparse array of write-once cells. The first are in pages, which are the quickest to find, and
/// the others in buckets that double in size.
pub(crate) struct Slots<T> {
    pages: Box<[OnceLock<Page<T>>; PAGES]>,
    buckets: [OnceLock<Box<[OnceLock<T>]>>; (u32::BITS - PAGED.ilog2()) as usize],
    reserved: AtomicU32,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self {
            pages: Box::new([const { OnceLock::new() }; PAGES]),
            buckets: std::array::from_fn(|_| OnceLock::new()),
            reserved: AtomicU32::new(0),
        }
    }
}

/// The bucket of a cell that is in no page, and its place there.
#[inline]
fn locate(index: usize) -> (usize, usize) {
    let top = index.ilog2();
    ((top - PAGED.ilog2()) as usize, index - (1 << top))
}

impl<T> Slots<T> {
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        match self.pages.get(index / PAGE) {
            Some(page) => page.get()?[index % PAGE].get(),
            None => self.get_in_bucket(index),
        }
    }

    #[inline(never)]
    fn get_in_bucket(&self, index: usize) -> Option<&T> {
        let (bucket, offset) = locate(index);
        self.buckets.get(bucket)?.get()?[offset].get()
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        if let Some(page) = self.pages.get_mut(index / PAGE) {
            return page.get_mut()?[index % PAGE].get_mut();
        }
        let (bucket, offset) = locate(index);
        self.buckets.get_mut(bucket)?.get_mut()?[offset].get_mut()
    }

    pub fn cell(&self, index: usize) -> &OnceLock<T> {
        if let Some(page) = self.pages.get(index / PAGE) {
            return &page.get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]))[index % PAGE];
        }
        let (bucket, offset) = locate(index);
        let cells = || (0..PAGED << bucket).map(|_| OnceLock::new()).collect();
        &self.buckets[bucket].get_or_init(cells)[offset]
    }

    /// The first of `count` fresh, adjacent indices.
    pub fn reserve(&self, count: usize) -> usize {
        self.reserved.fetch_add(count as u32, Ordering::Relaxed) as usize
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed) as usize
    }

    pub fn push(&self, item: T) -> usize {
        let index = self.reserve(1);
        self.cell(index).get_or_init(|| item);
        index
    }
}

impl<T> std::ops::Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.get(index)
            .expect("a handle is used with the context that made it")
    }
}

const SHARDS: usize = 16;
const CACHED: usize = 1024;

#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<HashTable<(u32, u32)>>);

pub(crate) struct Interner<T> {
    pub items: Slots<T>,
    recent: Box<[AtomicU32; CACHED]>,
    shards: [Shard; SHARDS],
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        let recent = Box::new([const { AtomicU32::new(0) }; CACHED]);
        Self {
            items: Slots::default(),
            recent,
            shards: Default::default(),
        }
    }
}

/// Spreads the 32 stored bits of a hash over the 64 that the table looks at.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<T> Interner<T> {
    /// The index of the item that `matches`, made if there is none. Equal items must always come
    /// with equal keys.
    #[inline]
    pub fn intern_by(
        &self,
        key: impl Hash,
        matches: impl Fn(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> usize {
        let hash = FxBuildHasher.hash_one(key);
        let recent = &self.recent[(hash >> 20) as usize % CACHED];
        let guess = recent.load(Ordering::Acquire) as usize;
        if self.items.get(guess).is_some_and(&matches) {
            return guess;
        }
        let short = hash as u32;
        let mut table = self.shards[(hash >> 40) as usize % SHARDS]
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let index = match table.find(widen(short), |&(h, index)| {
            h == short && matches(&self.items[index as usize])
        }) {
            Some(&(_, index)) => index,
            None => {
                let index = self.items.push(make()) as u32;
                table.insert_unique(widen(short), (short, index), |&(h, _)| widen(h));
                index
            }
        };
        recent.store(index, Ordering::Release);
        index as usize
    }

    pub fn intern(&self, item: T) -> usize
    where
        T: Hash + Eq + Clone,
    {
        self.intern_by(&item, |other| *other == item, || item.clone())
    }
}

impl<E: Hash + Eq + Clone> Interner<Box<[E]>> {
    pub fn intern_slice(&self, slice: &[E]) -> usize {
        self.intern_by(
            slice,
            |other| Borrow::<[E]>::borrow(other) == slice,
            || slice.into(),
        )
    }
}
