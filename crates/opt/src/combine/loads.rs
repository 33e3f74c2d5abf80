//! Load forwarding: a bounded search backwards from a load for what its bytes hold.
//!
//! The search follows all predecessors, translating the address through phis, and builds phis of
//! what it finds. If only one edge into the nearest join lacks the value, the load moves onto that
//! edge. It stops where the address is computed, so an address never stands for two moments at
//! once.

use super::Walker;
use super::numbering::intersect_promises;
use crate::{bits, fold};
use irmill_analysis::{Address, Env, Location};
use irmill_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// Each instruction passed costs one, and each question about aliasing four.
const BUDGET: i32 = 300;
const MAX_BLOCKS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Found {
    /// The bytes are those of a value from an offset on, which the instruction loads if there is
    /// one.
    Bytes(Value, u64, Option<InstId>),
    Unchanged,
    Unknown,
}

/// What the end of a block holds at an address, and the value once it is built.
#[derive(Clone, Copy)]
struct End {
    block: Block,
    address: Address,
    found: Found,
    built: Option<Value>,
}

struct Search {
    load: InstId,
    ty: Type,
    size: u64,
    budget: i32,
    /// The latest base, and its object.
    object: Option<(Value, Value)>,
    ends: SmallVec<[End; 8]>,
}

/// The words that something stores to or has loaded from, off each base. A load of any other needs
/// no search.
#[derive(Default)]
pub struct Touched(FxHashSet<(Value, i32)>);

impl Touched {
    const ANY_WORD: i32 = i32::MIN;

    /// With every store, since a loop can bring one from further down.
    pub fn new(env: &Env, body: &Body, cfg: &Cfg) -> Self {
        let mut touched = Self(FxHashSet::with_capacity_and_hasher(
            body.inst_capacity() / 8,
            Default::default(),
        ));
        if cfg.has_cycle() {
            for inst in body.insts_where(|inst| matches!(inst.op, Op::Store { .. })) {
                touched.note_store(env, body, inst);
            }
        }
        touched
    }

    #[inline]
    fn note_store(&mut self, env: &Env, body: &Body, inst: InstId) {
        let Op::Store { value, ptr, .. } = body[inst].op else {
            return;
        };
        let Address { base, offset } = env.address(body, ptr);
        let ty = body.type_of(env.module, value);
        match ty.is_scalar().then(|| env.layout.store_size(ty) as i64) {
            Some(size @ 1..=16) => (offset >> 3..=(offset + size - 1) >> 3)
                .for_each(|word| _ = self.0.insert((base, word as i32))),
            _ => self.note_all(base),
        }
    }

    pub fn note_all(&mut self, base: Value) {
        self.0.insert((base, Self::ANY_WORD));
    }

    /// Returns whether anything else has touched the word.
    fn note_load(&mut self, Address { base, offset }: Address) -> bool {
        !self.0.insert((base, (offset >> 3) as i32)) || self.0.contains(&(base, Self::ANY_WORD))
    }
}

impl Walker<'_> {
    fn search_for(&self, access: InstId, ty: Type) -> Option<Search> {
        let is_sized = self.env.cx.extent(ty) == Extent::Fixed && !ty.is_target_extension();
        (self.aliases.is_some() && self.body[access].is_plain_access() && is_sized).then(|| {
            Search {
                load: access,
                ty,
                size: self.env.layout.store_size(ty),
                budget: BUDGET,
                object: None,
                ends: SmallVec::new(),
            }
        })
    }

    /// Removes a store of what is already there.
    pub(super) fn store(&mut self, store: InstId) -> Option<Value> {
        let Op::Store { value, ptr, .. } = self.body[store].op else {
            return None;
        };
        if self.aliases.is_some() {
            self.touched.note_store(self.env, self.body, store);
        }
        let was_loaded =
            matches!(self.body.def(value)?.op, Op::Load { ptr: from, .. } if from == ptr);
        let mut search = self.search_for(store, self.ty(value))?;
        // A store with another tag changes the type of the memory, even if not its bytes.
        let tag = |inst| self.body.attachment(inst, MdKind::TBAA);
        if !was_loaded || tag(store) != tag(value.as_inst()?) {
            return None;
        }
        if matches!(self.scan(&mut search, self.body.prev_inst(store), self.env.address(self.body, ptr)), Found::Bytes(held, ..) if held == value)
        {
            self.erase(store);
        }
        None
    }

    pub(super) fn load(&mut self, load: InstId) -> Option<Value> {
        let Inst {
            op: Op::Load { ptr, access },
            ty,
            ..
        } = self.body[load]
        else {
            return None;
        };
        let env = self.env;
        let address = self.env.address(self.body, ptr);
        let align = || env.layout.access_align(access.align, ty);
        if let Some(Op::Select {
            condition,
            if_true,
            if_false,
        }) = self.body.def(ptr).map(|def| def.op)
            && self.body[load].is_plain_access()
            && [if_true, if_false].iter().all(|&arm| {
                env.is_dereferenceable(
                    self.body,
                    env.address(self.body, arm),
                    env.layout.store_size(ty),
                    align(),
                )
            })
            && ty.is_scalar()
        {
            return Some(self.emit(|builder| {
                let a = builder.load(ty, if_true, align());
                let b = builder.load(ty, if_false, align());
                builder.select(condition, a, b)
            }));
        }
        let mut search = self.search_for(load, ty)?;
        let is_special = matches!(
            self.body.def(address.base),
            Some(Inst {
                op: Op::Phi(_) | Op::Select { .. } | Op::Alloca { .. },
                ..
            })
        );
        if !self.touched.note_load(address) && !is_special {
            return None;
        }
        // Up a straight line of blocks.
        let mut block = self.body.block_of(load);
        let mut from = self.body.prev_inst(load);
        loop {
            match self.scan_through_select(&mut search, block, from, address) {
                Found::Unchanged => {}
                Found::Unknown => return None,
                Found::Bytes(value, offset, source) => {
                    self.note_reuse(source, load);
                    return Some(if self.ty(value) == ty {
                        value
                    } else {
                        self.emit(|builder| bits::extract(env, builder, value, offset, ty))
                    });
                }
            }
            match *self.cfg.predecessors(block) {
                [above] if !self.defines(block, address.base) => {
                    (block, from) = (above, self.body.last_inst(above))
                }
                [] => return None,
                _ => return self.across_join(&mut search, block, address, align()),
            }
        }
    }

    fn defines(&self, block: Block, value: Value) -> bool {
        value
            .as_inst()
            .is_some_and(|inst| !self.body.has_inst(inst) || self.body.block_of(inst) == block)
    }

    fn note_reuse(&mut self, source: Option<InstId>, load: InstId) {
        if let Some(source) = source.filter(|&source| source != load) {
            let promises = self.body.attachments(source).len();
            intersect_promises(self.body, source, load);
            if self.body.attachments(source).len() < promises {
                self.facts.forget(source);
            }
        }
    }

    /// Like [`Self::scan`]. Where the block selects the address and both choices are at hand,
    /// selects between those.
    fn scan_through_select(
        &mut self,
        search: &mut Search,
        block: Block,
        from: Option<InstId>,
        address: Address,
    ) -> Found {
        let found = self.scan(search, from, address);
        let choice = address.base.as_inst().filter(|&def| {
            found == Found::Unchanged && self.body.has_inst(def) && self.body.block_of(def) == block
        });
        let Some((
            select,
            Op::Select {
                condition,
                if_true,
                if_false,
            },
        )) = choice.map(|def| (def, self.body[def].op))
        else {
            return found;
        };
        let mut held = |arm: Value| {
            let arm = self.forwarding.resolve(arm);
            let Address { base, offset } = self.env.address(self.body, arm);
            let at = Address {
                base: self.forwarding.resolve(base),
                offset: offset + address.offset,
            };
            match self.scan(search, self.body.prev_inst(select), at) {
                Found::Bytes(value, 0, source) if self.ty(value) == search.ty => {
                    Some((value, source))
                }
                _ => None,
            }
        };
        let Some((a, b)) = held(if_true).and_then(|a| Some((a, held(if_false)?))) else {
            return Found::Unknown;
        };
        if !search.ty.is_scalar() {
            return Found::Unknown;
        }
        for (value, source) in [a, b] {
            self.note_reuse(source, search.load);
            self.count_use(value, 1);
        }
        self.count_use(condition, 1);
        Found::Bytes(
            Builder::before(self.env.module, self.body, select).select(condition, a.0, b.0),
            0,
            None,
        )
    }

    /// Searches from an instruction back to the start of its block, or to the select that gives the
    /// address.
    fn scan(&mut self, search: &mut Search, from: Option<InstId>, address: Address) -> Found {
        let env = self.env;
        let body = &*self.body;
        let Some(aliases) = &mut self.aliases else {
            return Found::Unknown;
        };
        // A store may change the type of its memory, so its tag says nothing of earlier accesses.
        let typed = matches!(body[search.load].op, Op::Load { .. }).then_some(search.load);
        let object = search
            .object
            .filter(|known| known.0 == address.base)
            .map_or_else(|| env.object(body, address.base), |known| known.1);
        search.object = Some((address.base, object));
        let wanted = Location {
            address,
            size: Some(search.size),
            object,
            access: typed,
        };
        let fits = |held: Type, offset: u64| {
            held == search.ty && offset == 0
                || bits::is_reinterpretable(env, held)
                    && bits::is_reinterpretable(env, search.ty)
                    && bits::can_split(env, held, search.size, offset)
        };
        for inst in std::iter::successors(from, |&inst| body.prev_inst(inst)) {
            search.budget -= 1;
            match body[inst].op {
                _ if search.budget < 0 => return Found::Unknown,
                Op::Alloca { .. } if address.base == inst.into() => {
                    return Found::Bytes(env.cx.undef(search.ty), 0, None);
                }
                Op::Select { .. } if address.base == inst.into() => break,
                Op::Load { ptr, .. } if body[inst].is_plain_access() => {
                    // A wider load may be poison for bytes that are not wanted.
                    let is_same = env.address(body, self.forwarding.resolve(ptr)) == address
                        && (body[inst].ty == search.ty
                            || env.layout.store_size(body[inst].ty) == search.size);
                    if is_same
                        && fits(body[inst].ty, 0)
                        && (body[inst].ty == search.ty || !search.ty.is_vector())
                    {
                        return Found::Bytes(inst.into(), 0, Some(inst));
                    }
                    continue;
                }
                Op::Store { value, ptr, .. } if body[inst].is_plain_access() => {
                    let held = body.type_of(env.module, value);
                    let at = env.address(body, self.forwarding.resolve(ptr));
                    let offset = (address.offset - at.offset) as u64;
                    if at.base == address.base
                        && at.offset <= address.offset
                        && offset + search.size <= env.layout.store_size(held)
                        && fits(held, offset)
                    {
                        return Found::Bytes(self.forwarding.resolve(value), offset, None);
                    }
                    if held.is_scalar() && !env.is_constant_object(wanted.object) {
                        let size = Some(env.layout.store_size(held));
                        let object = env.object(body, at.base);
                        search.budget -= 4;
                        if aliases.may_alias(
                            body,
                            &Location {
                                address: at,
                                size,
                                object,
                                access: Some(inst),
                            },
                            &wanted,
                        ) {
                            return Found::Unknown;
                        }
                        continue;
                    }
                }
                Op::Call(_) => {
                    if let Some(constant) = constant_after(env, body, inst, &wanted, search.ty) {
                        return Found::Bytes(constant, 0, None);
                    }
                }
                Op::Load { .. }
                | Op::Store { .. }
                | Op::Invoke { .. }
                | Op::CallBr { .. }
                | Op::AtomicRmw { .. }
                | Op::CmpXchg { .. }
                | Op::Fence { .. }
                | Op::VaArg(_) => {}
                _ => continue,
            }
            search.budget -= 4;
            if aliases.effect_on(body, inst, &wanted, ModRef::WRITE) != ModRef::NONE {
                return Found::Unknown;
            }
        }
        Found::Unchanged
    }

    /// The address at the end of a predecessor.
    fn translate(&mut self, address: Address, block: Block, from: Block) -> Option<Address> {
        if !self.defines(block, address.base) {
            return Some(address);
        }
        let Op::Phi(edges) = self.body[address
            .base
            .as_inst()
            .filter(|&phi| self.body.has_inst(phi))?]
        .op
        else {
            return None;
        };
        let incoming = self.forwarding.resolve(self.body.incoming(edges, from)?);
        let Address { base, offset } = self.env.address(self.body, incoming);
        Some(Address {
            base: self.forwarding.resolve(base),
            offset: offset + address.offset,
        })
        .filter(|address| address.offset.unsigned_abs() < 1 << 30)
    }

    /// Whether every path to the end of a block has the value.
    fn explore(&mut self, search: &mut Search, block: Block, address: Address) -> bool {
        if let Some(end) = search.ends.iter().find(|end| end.block == block) {
            return end.address == address;
        }
        let found = match fold::load(self.env, address, search.ty) {
            Some(constant) => Found::Bytes(constant, 0, None),
            None => self.scan_through_select(search, block, self.body.last_inst(block), address),
        };
        search.ends.push(End {
            block,
            address,
            found,
            built: None,
        });
        let predecessors = self.cfg.predecessors(block);
        match found {
            _ if search.ends.len() > MAX_BLOCKS => false,
            Found::Bytes(value, ..) => {
                self.ty(value) == search.ty || self.ty(value).is_scalar() && search.ty.is_scalar()
            }
            Found::Unchanged if (1..=MAX_BLOCKS).contains(&predecessors.len()) => {
                predecessors.iter().all(|&from| {
                    !self.is_live_edge(from, block)
                        || self
                            .translate(address, block, from)
                            .is_some_and(|address| self.explore(search, from, address))
                })
            }
            _ => false,
        }
    }

    fn across_join(
        &mut self,
        search: &mut Search,
        join: Block,
        address: Address,
        align: Align,
    ) -> Option<Value> {
        let env = self.env;
        let mut missing = None;
        for &from in Some(self.cfg.predecessors(join)).filter(|edges| edges.len() <= MAX_BLOCKS)? {
            if !self.is_live_edge(from, join) {
                continue;
            }
            let known = search.ends.len();
            let translated = self.translate(address, join, from)?;
            if !self.explore(search, from, translated) {
                search.ends.truncate(known);
                if missing.replace((from, translated)).is_some() {
                    return None;
                }
            }
        }
        let mut sources = search.ends.iter().filter_map(|end| {
            if let Found::Bytes(value, offset, _) = end.found {
                Some((value, offset))
            } else {
                None
            }
        });
        let others: SmallVec<[(Value, u64); 4]> = sources
            .clone()
            .filter(|source| source.0 != search.load.into())
            .collect();
        sources.next()?;
        if let Some((from, address)) = missing {
            let is_anticipated = self.is_certain_after(join, search.load);
            let end = self.body.terminator(from);
            let is_safe =
                is_anticipated || env.is_dereferenceable(self.body, address, search.size, align);
            if !is_safe
                || !matches!(self.body[end].op, Op::Br(_))
                || self.dominators.dominates(join, from)
                || search.ends.iter().any(|known| known.block == from)
            {
                return None;
            }
            let mut builder = Builder::before(env.module, self.body, end);
            let pointer = if address.offset == 0 {
                address.base
            } else {
                builder.gep(
                    Flags::NONE,
                    Type::I8,
                    address.base,
                    &[env.cx.int(
                        env.layout.index_type(builder.type_of(address.base)),
                        address.offset,
                    )],
                )
            };
            let moved = builder.load(search.ty, pointer, align);
            if is_anticipated
                && let Some(tag) = self.body.attachment(search.load, MdKind::TBAA)
                && let Some(moved) = moved.as_inst()
            {
                self.body.attach(moved, MdKind::TBAA, tag);
            }
            search.ends.push(End {
                block: from,
                address,
                found: Found::Bytes(moved, 0, None),
                built: None,
            });
        }
        for end in &search.ends {
            if let Found::Bytes(_, _, source) = end.found {
                self.note_reuse(source, search.load);
            }
        }
        match others[..] {
            [(only, 0), ..]
                if missing.is_none()
                    && self.ty(only) == search.ty
                    && others.iter().all(|source| source.0 == only)
                    && self.is_fixed_above(only, join) =>
            {
                Some(only)
            }
            _ => Some(self.merge(search, join, None)),
        }
    }

    /// Whether a load is certain to run once a block above it, in a straight line, starts.
    fn is_certain_after(&self, mut block: Block, load: InstId) -> bool {
        loop {
            let mut before = self.body.insts(block).take_while(|&inst| inst != load);
            if !before.all(|inst| self.env.always_continues(self.body, inst)) {
                return false;
            }
            match self.body[self.body.terminator(block)].op {
                _ if block == self.body.block_of(load) => return true,
                Op::Br(next) if self.cfg.predecessors(next).len() == 1 && next != block => {
                    block = next
                }
                _ => return false,
            }
        }
    }

    /// Whether a value is the same on every path to a join.
    pub(super) fn is_fixed_above(&self, value: Value, join: Block) -> bool {
        value.as_inst().is_none_or(|def| {
            self.body.has_inst(def)
                && !self.body[def].op.is_terminator()
                && self.body.block_of(def) != join
                && self.dominators.dominates(self.body.block_of(def), join)
        })
    }

    /// A phi of the values at the ends of a block's predecessors. It is remembered in `ends[index]`
    /// first, for cycles.
    fn merge(&mut self, search: &mut Search, block: Block, index: Option<usize>) -> Value {
        let top = self.body.first_inst(block).unwrap_or(search.load);
        let phi = Builder::before(self.env.module, self.body, top).phi(search.ty, &[]);
        if let Some(index) = index {
            search.ends[index].built = Some(phi);
        }
        for &from in self.cfg.predecessors(block) {
            let value = match search.ends.iter().position(|end| end.block == from) {
                Some(end) if self.is_live_edge(from, block) => self.value_at_end(search, end),
                _ => self.env.cx.poison(search.ty),
            };
            self.count_use(value, 1);
            Builder::before(self.env.module, self.body, top).add_incoming(phi, value, from);
        }
        phi
    }

    fn value_at_end(&mut self, search: &mut Search, index: usize) -> Value {
        let End {
            block,
            found,
            built,
            ..
        } = search.ends[index];
        let value = match (built, found) {
            (Some(value), _) => value,
            (_, Found::Bytes(value, ..)) if self.ty(value) == search.ty => value,
            (_, Found::Bytes(value, offset, _)) => {
                let end = self.body.terminator(block);
                bits::extract(
                    self.env,
                    &mut Builder::before(self.env.module, self.body, end),
                    value,
                    offset,
                    search.ty,
                )
            }
            _ => self.merge(search, block, Some(index)),
        };
        search.ends[index].built = Some(value);
        value
    }
}

/// The constant that a location holds after a call that starts its life, fills it or copies
/// constant data to it.
fn constant_after(
    env: &Env,
    body: &Body,
    call: InstId,
    wanted: &Location,
    ty: Type,
) -> Option<Value> {
    let (intrinsic, args) = env.intrinsic(body, call)?;
    if intrinsic == Intrinsic::LifetimeStart {
        return (args[0] == wanted.address.base).then(|| env.cx.undef(ty));
    }
    match env
        .bulk_access(body, call)
        .filter(|(to, _)| to.covers(wanted))?
    {
        (to, Some(from)) => fold::load(
            env,
            Address {
                offset: from.address.offset + wanted.address.offset - to.address.offset,
                ..from.address
            },
            ty,
        ),
        _ if bits::is_reinterpretable(env, ty) => fold::from_bytes(
            env,
            ty,
            &vec![env.cx.as_u64(args[1])? as u8; wanted.size? as usize],
        ),
        _ => None,
    }
}
