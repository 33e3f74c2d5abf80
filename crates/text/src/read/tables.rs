//! What the top-level names of a file mean. Filled once, then shared by every thread.

use super::cursor::Name;
use super::scan::Item;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

/// A map from numbers that are usually dense, but may be anything.
pub struct NumberMap<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u32, T>,
    count: usize,
}

impl<T> Default for NumberMap<T> {
    fn default() -> Self {
        Self {
            dense: Vec::new(),
            sparse: FxHashMap::default(),
            count: 0,
        }
    }
}

impl<T: Copy> NumberMap<T> {
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<T> {
        match self.dense.get(number as usize) {
            Some(&Some(item)) => Some(item),
            _ if self.sparse.is_empty() => None,
            _ => self.sparse.get(&number).copied(),
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        let dense = (0..)
            .zip(&self.dense)
            .filter_map(|(number, item)| Some((number, (*item)?)));
        dense.chain(self.sparse.iter().map(|(&number, &item)| (number, item)))
    }

    /// The number must be new.
    #[inline(always)]
    pub fn insert(&mut self, number: u32, item: T) {
        self.count += 1;
        match self.dense.get_mut(number as usize) {
            Some(slot) => *slot = Some(item),
            None => self.insert_beyond(number, item),
        }
    }

    #[inline(never)]
    fn insert_beyond(&mut self, number: u32, item: T) {
        let index = number as usize;
        if index > 4 * self.count + 4096 {
            self.sparse.insert(number, item);
            return;
        }
        self.dense.resize(index + 64, None);
        self.dense[index] = Some(item);
    }
}

/// A map from the names after one sigil.
pub struct NameMap<'a, T> {
    pub numbered: NumberMap<T>,
    named: FxHashMap<Cow<'a, [u8]>, T>,
}

impl<T> Default for NameMap<'_, T> {
    fn default() -> Self {
        Self {
            numbered: NumberMap::default(),
            named: FxHashMap::default(),
        }
    }
}

impl<'a, T: Copy> NameMap<'a, T> {
    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<T> {
        match name {
            Name::Number(number) => self.numbered.get(*number),
            Name::Text(text) => self.named.get(&**text).copied(),
        }
    }

    /// Gives what the name already means, or else makes it mean `item`.
    #[inline(always)]
    pub fn define(&mut self, name: Name<'a>, item: T) -> Option<T> {
        match name {
            Name::Number(number) => {
                let known = self.numbered.get(number);
                if known.is_none() {
                    self.numbered.insert(number, item);
                }
                known
            }
            Name::Text(text) => match self.named.entry(text) {
                std::collections::hash_map::Entry::Occupied(known) => Some(*known.get()),
                std::collections::hash_map::Entry::Vacant(free) => {
                    free.insert(item);
                    None
                }
            },
        }
    }

    pub fn reserve(&mut self, names: usize) {
        self.named.reserve(names);
    }

    pub fn clear(&mut self) {
        self.numbered.dense.clear();
        self.numbered.sparse = FxHashMap::default();
        self.numbered.count = 0;
        // Clearing costs the capacity, which one huge function must not charge to all that follow.
        self.named.shrink_to((4 * self.named.len()).max(256));
        self.named.clear();
    }
}

/// A type, and what it points to if it is, or is a vector of, a typed pointer of LLVM 16 or before.
#[derive(Clone, Copy)]
pub struct Spelled {
    pub ty: Type,
    pub pointee: Option<Type>,
    pub pointee_span: (u32, u32),
}

pub struct NamedType {
    pub item: Item,
    /// Set from the start for a struct. Any other name is an alias, which is read when first used.
    pub meaning: OnceLock<Spelled>,
}

#[derive(Default)]
pub struct Tables<'a> {
    pub text: &'a [u8],
    pub cx: Arc<Context>,
    pub data_layout: DataLayout,
    pub globals: NameMap<'a, GlobalId>,
    pub type_names: NameMap<'a, u32>,
    pub types: Vec<NamedType>,
    pub comdats: NameMap<'a, Comdat>,
    pub attribute_groups: FxHashMap<u32, AttrSet>,
    pub nodes: NumberMap<NodeId>,
    pub has_pending: std::sync::atomic::AtomicBool,
    pub notes: Arc<irmill_dialect::Notes>,
    /// How to respell each old form, if anybody asked.
    pub edits: Option<std::sync::Mutex<Vec<crate::upgrade::edits::Edit>>>,
    /// Files have had one since LLVM 3.9.
    pub has_source_filename: bool,
    pub has_implicit_types: OnceLock<Option<bool>>,
    pub prefix_is_prologue: OnceLock<bool>,
}
