//! A function's body: flat arrays of instructions and blocks, linked into their order.
//!
//! Handles stay valid until [`Body::compacted`]. A removed instruction or block is only unlinked,
//! so a table with [`Body::inst_capacity`] or [`Body::block_capacity`] entries covers every handle.
//! The entry is the first block in order, whatever its number. Names need not be unique: the
//! printer makes them so.

mod columns;
mod identity;
mod rare;
mod sweep;

pub(crate) use sweep::Sweep;
pub use sweep::bits_of;

use crate::pool::{Column, Pool};
use crate::*;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy)]
struct InstLinks {
    prev: Option<InstId>,
    next: Option<InstId>,
    block: Option<Block>,
    source: Source,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct BlockLinks {
    first: Option<InstId>,
    last: Option<InstId>,
    prev: Option<Block>,
    next: Option<Block>,
    placed: bool,
    is_address_taken: bool,
}

#[derive(Clone, Copy)]
struct Name {
    start: u32,
    len: NonZeroU32,
}

/// What a reader does with the names of values and blocks, which only matter if they are printed.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum LocalNames {
    #[default]
    Keep,
    Drop,
}

/// Where an instruction goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Position {
    Before(InstId),
    End(Block),
}

#[derive(Clone, Default)]
pub struct Body {
    pub params: Vec<Type>,

    insts: Vec<Inst>,
    links: Vec<InstLinks>,
    blocks: Vec<BlockLinks>,
    first_block: Option<Block>,
    last_block: Option<Block>,
    pub(crate) calls: Vec<Call>,

    pub(crate) values: Pool<Value>,
    pub(crate) edges: Pool<Edge>,

    pub(crate) attachment_pool: Pool<Attachment>,

    locations: Column<NodeId>,
    attachments: Column<List<Attachment>>,
    pub(crate) rare: rare::Rare,
    pub(crate) last_flow: Option<std::sync::Arc<Cfg>>,
    /// Every edit that can reach an instruction or a block resets this.
    pub(crate) checked: crate::cfg::Checked,
}

/// What a [`List`] can hold.
pub trait Pooled: Copy {
    #[doc(hidden)]
    fn pool(body: &Body) -> &Pool<Self>;
    #[doc(hidden)]
    fn pool_mut(body: &mut Body) -> &mut Pool<Self>;
}

macro_rules! pooled {
    ($($item:ty: $($field:ident).+),*) => {$(
        impl Pooled for $item {
            #[inline]
            fn pool(body: &Body) -> &Pool<Self> {
                &body.$($field).+
            }

            #[inline]
            fn pool_mut(body: &mut Body) -> &mut Pool<Self> {
                body.note_edit();
                &mut body.$($field).+
            }
        }
    )*};
}
pooled!(Value: values, Edge: edges, Block: rare.targets, u32: rare.numbers, Attachment: attachment_pool, DebugRecord: rare.record_pool);

impl<T: Pooled> Index<List<T>> for Body {
    type Output = [T];

    #[inline]
    fn index(&self, list: List<T>) -> &[T] {
        T::pool(self).get(list)
    }
}

impl<T: Pooled> IndexMut<List<T>> for Body {
    #[inline]
    fn index_mut(&mut self, list: List<T>) -> &mut [T] {
        T::pool_mut(self).get_mut(list)
    }
}

macro_rules! indexed {
    ($($handle:ty => $item:ty: $($field:ident).+),*) => {$(
        impl Index<$handle> for Body {
            type Output = $item;

            #[inline]
            fn index(&self, handle: $handle) -> &$item {
                &self.$($field).+[handle.index()]
            }
        }

        impl IndexMut<$handle> for Body {
            #[inline]
            fn index_mut(&mut self, handle: $handle) -> &mut $item {
                self.note_edit();
                &mut self.$($field).+[handle.index()]
            }
        }
    )*};
}
indexed!(InstId => Inst: insts, CallId => Call: calls, MetaArgId => MetaArg: rare.meta_args);

/// Storage.
impl Body {
    pub fn new(params: &[Type]) -> Self {
        Self {
            params: params.to_vec(),
            ..Self::default()
        }
    }

    /// Empties the body and keeps its buffers.
    pub fn clear(&mut self) {
        self.note_edit();
        macro_rules! clear {
            ($($field:ident)*) => { $(self.$field.clear();)* };
        }
        clear!(params insts links blocks calls values edges attachment_pool locations attachments rare);
        (self.first_block, self.last_block) = (None, None);
    }

    /// Becomes a copy of another body, in the buffers that this one has.
    pub fn copy_from(&mut self, other: &Body) {
        self.note_edit();
        macro_rules! copy {
            ($method:ident: $($field:ident)*) => { $(self.$field.$method(&other.$field);)* };
        }
        copy!(clone_from: params insts links blocks first_block last_block calls);
        copy!(copy_from: values edges attachment_pool locations attachments rare);
    }

    /// A copy that shares no buffer of the last control flow with this body.
    pub fn snapshot(&self) -> Body {
        Body {
            last_flow: None,
            ..self.clone()
        }
    }

    /// Makes room for copies of some instructions and blocks of another body.
    pub fn reserve_for(&mut self, other: &Body, insts: usize, blocks: usize) {
        let share = |all: usize| (all * insts / other.inst_capacity().max(1)).min(all);
        self.insts.reserve(insts);
        self.links.reserve(insts);
        self.blocks.reserve(blocks);
        self.calls.reserve(share(other.calls.len()));
        self.values.reserve_for(&other.values, share);
        self.edges.reserve_for(&other.edges, share);
        self.attachment_pool
            .reserve_for(&other.attachment_pool, share);
        self.attachments
            .reserve_like(&other.attachments, self.insts.len() + insts);
        self.locations
            .reserve_like(&other.locations, self.insts.len() + insts);
    }

    #[inline]
    pub fn inst_capacity(&self) -> usize {
        self.insts.len()
    }

    pub(crate) fn call_capacity(&self) -> usize {
        self.calls.len()
    }

    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn list<T: Pooled>(&mut self, items: &[T]) -> List<T> {
        T::pool_mut(self).add(items)
    }

    pub fn list_push<T: Pooled>(&mut self, list: List<T>, item: T) {
        T::pool_mut(self).push(list, item);
    }

    pub fn list_retain<T: Pooled>(&mut self, list: List<T>, keep: impl FnMut(&T) -> bool) {
        T::pool_mut(self).retain(list, keep);
    }

    #[inline]
    pub fn add_call(&mut self, call: Call) -> CallId {
        self.calls.push(call);
        CallId::from_index(self.calls.len() - 1)
    }

    /// Maps the callee of every call, and no other operand.
    pub fn map_callees(&mut self, mut map: impl FnMut(Value) -> Value) {
        for call in &mut self.calls {
            call.callee = map(call.callee);
        }
    }

    pub fn add_meta_arg(&mut self, arg: MetaArg) -> Value {
        self.rare.meta_args.push(arg);
        MetaArgId::from_index(self.rare.meta_args.len() - 1).into()
    }

    /// Whether a block is, or was, the argument of a call.
    pub fn passes_labels(&self) -> bool {
        self.values
            .all()
            .iter()
            .any(|value| matches!(value.kind(), ValueKind::Label(_)))
    }

    /// The tag and operands of each bundle of a call.
    pub fn bundles<'a>(
        &'a self,
        cx: &'a Context,
        call: &Call,
    ) -> impl Iterator<Item = (Symbol, &'a [Value])> + use<'a> {
        let (tags, mut rest) = call.bundles.map_or((&[][..], &[][..]), |(shape, all)| {
            (cx.bundle_tags(shape), &self[all])
        });
        tags.iter()
            .map(move |&(tag, count)| (tag, rest.split_off(..count as usize).unwrap_or(&[])))
    }

    #[inline(always)]
    pub fn type_of(&self, module: &Module, value: Value) -> Type {
        match value.as_inst() {
            Some(inst) => self[inst].ty,
            None => self.type_of_other(module, value),
        }
    }

    #[inline]
    fn type_of_other(&self, module: &Module, value: Value) -> Type {
        match value.kind() {
            ValueKind::Param(index) => self.params[index as usize],
            ValueKind::Label(_) => Type::LABEL,
            ValueKind::Meta(_) => Type::METADATA,
            _ => module.constant_type(value),
        }
    }

    /// The instruction that computes a value, if one does.
    #[inline]
    pub fn def(&self, value: Value) -> Option<&Inst> {
        Some(&self[value.as_inst()?])
    }
}

/// The order of blocks.
impl Body {
    /// A block that is not yet in the order.
    #[inline]
    pub fn create_block(&mut self) -> Block {
        self.note_edit();
        self.blocks.push(BlockLinks::default());
        Block::from_index(self.blocks.len() - 1)
    }

    /// A new last block.
    pub fn append_block(&mut self) -> Block {
        self.add_block_after(self.last_block)
    }

    pub fn add_block_after(&mut self, after: impl Into<Option<Block>>) -> Block {
        let block = self.create_block();
        self.place_block(block, after.into());
        block
    }

    /// Puts a block that is not in the order after another, or first.
    pub fn place_block(&mut self, block: Block, after: Option<Block>) {
        debug_assert!(!self.has_block(block));
        self.note_edit();
        let next = after
            .map_or(&mut self.first_block, |after| {
                &mut self.blocks[after.index()].next
            })
            .replace(block);
        *next.map_or(&mut self.last_block, |next| {
            &mut self.blocks[next.index()].prev
        }) = Some(block);
        let links = &mut self.blocks[block.index()];
        (links.prev, links.next, links.placed) = (after, next, true);
    }

    /// Takes a block out of the order with its instructions still in it.
    pub fn unplace_block(&mut self, block: Block) {
        self.note_edit();
        let BlockLinks { prev, next, .. } = self.blocks[block.index()];
        *prev.map_or(&mut self.first_block, |prev| {
            &mut self.blocks[prev.index()].next
        }) = next;
        *next.map_or(&mut self.last_block, |next| {
            &mut self.blocks[next.index()].prev
        }) = prev;
        self.blocks[block.index()].placed = false;
    }

    /// Removes a block and its instructions. Phis in its successors are the caller's to mend.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(last) = self.last_inst(block) {
            self.unlink(last);
        }
        self.unplace_block(block);
    }

    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks[block.index()].placed
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block.expect("a body has a block")
    }

    #[inline]
    pub fn last_block(&self) -> Option<Block> {
        self.last_block
    }

    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].next
    }

    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].prev
    }

    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        std::iter::successors(self.first_block, |&block| self.next_block(block))
    }

    /// The blocks that `blockaddress` constants name, by those constants' labels. Such a block must
    /// stay.
    pub fn address_taken(&self) -> &[(Symbol, Block)] {
        &self.rare.address_taken
    }

    pub fn take_address(&mut self, label: Symbol, block: Block) {
        self.rare.address_taken.push((label, block));
        self.blocks[block.index()].is_address_taken = true;
    }

    pub fn forget_addresses_of_removed_blocks(&mut self) {
        if let Some(parts) = self.rare.existing() {
            parts
                .address_taken
                .retain(|&(_, block)| self.blocks[block.index()].placed);
        }
    }

    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block.index()].is_address_taken
    }

    /// The block of a `blockaddress` constant.
    pub fn labelled_block(&self, label: Symbol) -> Option<Block> {
        self.rare
            .address_taken
            .iter()
            .find(|&&(known, _)| known == label)
            .map(|&(_, block)| block)
    }
}

/// The order of instructions.
impl Body {
    /// An instruction that is not yet in a block.
    #[inline]
    pub fn create_inst(&mut self, inst: Inst, source: Source) -> InstId {
        self.insts.push(inst);
        self.links.push(InstLinks {
            prev: None,
            next: None,
            block: None,
            source,
        });
        InstId::from_index(self.insts.len() - 1)
    }

    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst, source: Source) -> InstId {
        self.note_edit();
        let id = InstId::from_index(self.insts.len());
        let ends = &mut self.blocks[block.index()];
        let prev = ends.last.replace(id);
        *prev.map_or(&mut ends.first, |prev| &mut self.links[prev.index()].next) = Some(id);
        self.insts.push(inst);
        self.links.push(InstLinks {
            prev,
            next: None,
            block: Some(block),
            source,
        });
        id
    }

    /// Puts an instruction that is in no block into one.
    pub fn link(&mut self, inst: InstId, position: Position) {
        debug_assert!(!self.has_inst(inst));
        self.note_edit();
        let (block, next) = match position {
            Position::Before(next) => (self.block_of(next), Some(next)),
            Position::End(block) => (block, None),
        };
        let ends = &mut self.blocks[block.index()];
        let prev = next
            .map_or(&mut ends.last, |next| &mut self.links[next.index()].prev)
            .replace(inst);
        *prev.map_or(&mut ends.first, |prev| &mut self.links[prev.index()].next) = Some(inst);
        let links = &mut self.links[inst.index()];
        (links.prev, links.next, links.block) = (prev, next, Some(block));
    }

    /// Takes an instruction out of its block, with the debug records before it.
    pub fn unlink(&mut self, inst: InstId) {
        self.note_edit();
        let InstLinks { prev, next, .. } = self.links[inst.index()];
        let block = self.block_of(inst);
        let ends = &mut self.blocks[block.index()];
        *prev.map_or(&mut ends.first, |prev| &mut self.links[prev.index()].next) = next;
        *next.map_or(&mut ends.last, |next| &mut self.links[next.index()].prev) = prev;
        self.links[inst.index()].block = None;
    }

    /// Takes an instruction out of its block, and leaves its debug records to the next one.
    pub fn remove(&mut self, inst: InstId) {
        if let (Some(earlier), Some(next)) =
            (self.rare.records.get(inst.index()), self.next_inst(inst))
        {
            let joined = match self.rare.records.get(next.index()) {
                Some(later) => self.rare.record_pool.join(earlier, later),
                None => earlier,
            };
            self.rare.records.set(next.index(), Some(joined));
            self.rare.records.set(inst.index(), None);
        }
        self.unlink(inst);
    }

    pub fn move_inst(&mut self, inst: InstId, position: Position) {
        self.remove(inst);
        self.link(inst, position);
    }

    #[inline]
    pub fn has_inst(&self, inst: InstId) -> bool {
        self.links[inst.index()].block.is_some()
    }

    #[inline]
    pub fn block_of(&self, inst: InstId) -> Block {
        self.links[inst.index()]
            .block
            .expect("the instruction is in a block")
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<InstId> {
        self.blocks[block.index()].first
    }

    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<InstId> {
        self.blocks[block.index()].last
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> InstId {
        self.last_inst(block)
            .expect("a block ends with a terminator")
    }

    /// For an instruction just removed, the one that followed it.
    #[inline]
    pub fn next_inst(&self, inst: InstId) -> Option<InstId> {
        self.links[inst.index()].next
    }

    #[inline]
    pub fn prev_inst(&self, inst: InstId) -> Option<InstId> {
        self.links[inst.index()].prev
    }

    pub fn position_after(&self, inst: InstId) -> Position {
        self.next_inst(inst)
            .map_or_else(|| Position::End(self.block_of(inst)), Position::Before)
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    #[inline]
    pub fn insts_rev(&self, block: Block) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(self.last_inst(block), |&inst| self.prev_inst(inst))
    }

    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + Clone {
        let first_from = |block: Option<Block>| {
            std::iter::successors(block, |&block| self.next_block(block))
                .find_map(|block| self.first_inst(block))
        };
        std::iter::successors(first_from(self.first_block), move |&inst| {
            let InstLinks { next, block, .. } = self.links[inst.index()];
            next.or_else(|| first_from(self.next_block(block?)))
        })
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = (InstId, List<Edge>)> + Clone {
        self.insts(block).map_while(|inst| {
            if let Op::Phi(edges) = self[inst].op {
                Some((inst, edges))
            } else {
                None
            }
        })
    }

    #[inline]
    pub fn first_non_phi(&self, block: Block) -> InstId {
        self.insts(block)
            .find(|&inst| !self[inst].op.is_phi())
            .expect("a block ends with a terminator")
    }
}
