//! The parts that most bodies lack. They share one allocation, which is made on the first write, so
//! that a small function takes half the memory.

use super::Name;
use crate::pool::{Column, Pool};
use crate::{Block, DebugRecord, List, MetaArg, Symbol};
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
pub(crate) struct Parts {
    pub address_taken: Vec<(Symbol, Block)>,
    pub meta_args: Vec<MetaArg>,
    pub targets: Pool<Block>,
    pub numbers: Pool<u32>,
    pub record_pool: Pool<DebugRecord>,
    pub(super) records: Column<List<DebugRecord>>,
    pub(super) name_bytes: Vec<u8>,
    /// Names of instructions, parameters and blocks.
    pub(super) names: [Column<Name>; 3],
}

static EMPTY: Parts = Parts {
    address_taken: Vec::new(),
    meta_args: Vec::new(),
    targets: Pool::new(),
    numbers: Pool::new(),
    record_pool: Pool::new(),
    records: Column::new(),
    name_bytes: Vec::new(),
    names: [const { Column::new() }; 3],
};

#[derive(Default)]
pub(crate) struct Rare(Option<Box<Parts>>);

impl Deref for Rare {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for Rare {
    #[inline]
    fn deref_mut(&mut self) -> &mut Parts {
        #[cold]
        fn allocate() -> Box<Parts> {
            Box::new(EMPTY.clone())
        }
        self.0.get_or_insert_with(allocate)
    }
}

impl Clone for Rare {
    fn clone(&self) -> Self {
        Self(self.in_use().map(|parts| Box::new(parts.clone())))
    }
}

impl Rare {
    /// `None` if all are empty. A column of names or records says nothing without its pool.
    fn in_use(&self) -> Option<&Parts> {
        let parts = self.0.as_deref()?;
        let is_empty = parts.address_taken.is_empty()
            && parts.meta_args.is_empty()
            && parts.targets.is_empty()
            && parts.numbers.is_empty()
            && parts.record_pool.is_empty()
            && parts.name_bytes.is_empty();
        (!is_empty).then_some(parts)
    }

    /// The parts, unless they have never been written.
    pub fn existing(&mut self) -> Option<&mut Parts> {
        self.0.as_deref_mut()
    }

    /// Keeps the buffers.
    pub fn clear(&mut self) {
        if let Some(parts) = self.existing() {
            macro_rules! clear { ($($field:ident)*) => { $(parts.$field.clear();)* }; }
            clear!(address_taken meta_args targets numbers record_pool records name_bytes);
            parts.names.iter_mut().for_each(Column::clear);
        }
    }

    pub fn copy_from(&mut self, other: &Self) {
        let Some(other) = other.in_use() else {
            return self.clear();
        };
        let own = &mut **self;
        macro_rules! copy { ($method:ident: $($field:ident)*) => { $(own.$field.$method(&other.$field);)* }; }
        copy!(clone_from: address_taken meta_args name_bytes);
        copy!(copy_from: targets numbers record_pool records);
        for (own, other) in own.names.iter_mut().zip(&other.names) {
            own.copy_from(other);
        }
    }
}
