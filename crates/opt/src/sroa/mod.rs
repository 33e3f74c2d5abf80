//! `sroa`: splits stack slots into pieces, and promotes the pieces that are scalars.
//!
//! A slot qualifies if every use is a load, a store, a `memcpy` or a `memset` at a constant offset.
//! It is cut wherever an access starts or ends, and an access that spans several pieces becomes one
//! access of each. Splitting a `memcpy` gives the slot at its other end new accesses, so that slot
//! is looked at again.
//!
//! For example, a slot of 16 bytes with
//!
//! ```text
//! memset  bytes 0..16
//! store   bytes 0..8   i64 %x
//! load    bytes 8..12  i32
//! ```
//!
//! is cut at 8 and 12. The `memset` becomes a store of zero to each piece. Promotion then turns the
//! load into the constant 0, and no slot is left.

mod lanes;
mod pieces;
mod rewrite;

use crate::dead_code::remove_dead_code;
use crate::promote::promote_all;
use crate::variables::Declarations;
use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use std::ops::Range;

/// How often one slot, with the slots that it was cut from, is looked at.
const MAX_VISITS: u32 = 12;
/// The most scalars that a load or store of an aggregate is taken apart into.
const MAX_FIELDS: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load(Type),
    Store(Type),
    Set,
    CopyTo,
    CopyFrom,
    Marker,
}

#[derive(Clone)]
struct Access {
    inst: InstId,
    kind: Kind,
    bytes: Range<u64>,
}

struct Slot {
    alloca: InstId,
    size: u64,
    accesses: Vec<Access>,
    /// Whether it has some other use, or has been replaced.
    closed: bool,
    queued: bool,
    visits: u32,
}

struct Splitter<'a> {
    env: &'a Env<'a>,
    body: &'a mut Body,
    slots: Vec<Slot>,
    /// For each pointer into a slot, which slot and where. The last entry is spare.
    places: Vec<Option<(u32, i64)>>,
    queue: Vec<u32>,
    /// How many slots have a use that cannot be rewritten.
    closed_by_use: usize,
    forwarding: Forwarding,
    declarations: Declarations,
}

pub fn split_slots(env: &Env, body: &mut Body) -> bool {
    let mut changed = false;
    // Promoting a slot that holds another's address can make that one qualify.
    for _ in 0..3 {
        let promoted = promote_all(env, body);
        let split = Splitter {
            env,
            body,
            slots: Vec::new(),
            places: Vec::new(),
            queue: Vec::new(),
            closed_by_use: 0,
            forwarding: Forwarding::default(),
            declarations: Declarations::default(),
        }
        .run();
        changed |= promoted | split;
        if !split {
            return changed;
        }
        remove_dead_code(env, body);
    }
    promote_all(env, body) | changed
}

impl Splitter<'_> {
    fn run(&mut self) -> bool {
        let allocas: Vec<InstId> = self
            .body
            .insts(self.body.entry())
            .filter(|&inst| matches!(self.body[inst].op, Op::Alloca { .. }))
            .collect();
        for alloca in allocas {
            self.add_slot(alloca, 0);
        }
        if self.slots.is_empty() {
            return false;
        }
        let cfg = crate::cfg::repair(self.body).0;
        self.declarations = Declarations::of(self.env, self.body);
        let mut phis = Vec::new();
        for &block in cfg.reverse_postorder() {
            if self.closed_by_use == self.slots.len() {
                return false;
            }
            let mut next = self.body.first_inst(block);
            while let Some(inst) = next {
                next = self.body.next_inst(inst);
                if self.body[inst].op.is_phi() {
                    phis.push(inst)
                } else {
                    self.record(inst)
                }
            }
        }
        for phi in phis {
            self.record(phi);
        }
        // Slots that are only copied go last, once their neighbours have shown where to cut.
        let slots = &self.slots;
        self.queue.sort_by_key(|&slot| {
            slots[slot as usize]
                .accesses
                .iter()
                .any(|access| matches!(access.kind, Kind::Load(_) | Kind::Store(_)))
        });
        let mut changed = false;
        while let Some(slot) = self.queue.pop() {
            changed |= self.visit(slot as usize);
        }
        self.forwarding.apply(self.body);
        changed
    }

    fn add_slot(&mut self, alloca: InstId, visits: u32) {
        if let Some(size) = self
            .env
            .object_size(self.body, alloca.into())
            .filter(|&size| size < 1 << 30 && self.body[alloca].flags == Flags::NONE)
        {
            self.set_place(alloca, (self.slots.len() as u32, 0));
            self.slots.push(Slot {
                alloca,
                size,
                accesses: Vec::new(),
                closed: false,
                queued: false,
                visits,
            });
        }
    }

    fn set_place(&mut self, pointer: InstId, place: (u32, i64)) {
        if pointer.index() + 1 >= self.places.len() {
            self.places.resize(self.body.inst_capacity() + 64, None);
        }
        self.places[pointer.index()] = Some(place);
    }

    fn place(&self, pointer: Value) -> Option<(u32, i64)> {
        self.places[pointer.inst_index_or(self.places.len().checked_sub(1)?)]
    }

    /// Notes what an instruction does with slots.
    #[inline]
    fn record(&mut self, inst: InstId) {
        let mut matters = false;
        self.body.for_each_operand(inst, |operand| {
            matters |= self
                .place(operand)
                .is_some_and(|(slot, _)| !self.slots[slot as usize].closed);
        });
        if matters {
            self.record_uses(inst);
        }
    }

    fn record_uses(&mut self, inst: InstId) {
        let env = self.env;
        let body = &*self.body;
        let mut touched = smallvec::SmallVec::<[(usize, u32, i64); 2]>::new();
        let mut position = 0;
        body.for_each_operand(inst, |operand| {
            if let Some((slot, offset)) = self.place(operand) {
                touched.push((position, slot, offset));
            }
            position += 1;
        });
        let is_within_one = matches!(touched[..], [a, b] if a.1 == b.1);
        for (position, slot, offset) in touched {
            let body = &*self.body;
            let sized = |kind, ty| {
                (env.cx.extent(ty) == Extent::Fixed && !ty.is_target_extension())
                    .then(|| (kind, env.layout.store_size(ty)))
            };
            let access = match (body[inst].op, position) {
                _ if is_within_one || body[inst].flags.has(Flags::VOLATILE) => None,
                (Op::Gep { .. }, 0) => {
                    let step = env
                        .as_gep(body, inst.into())
                        .and_then(|gep| env.layout.gep_offset(gep.source, gep.indices));
                    if let Some(offset) = step.and_then(|step| step.checked_add(offset)) {
                        self.set_place(inst, (slot, offset));
                        continue;
                    }
                    None
                }
                (Op::Load { .. }, _) => sized(Kind::Load(body[inst].ty), body[inst].ty),
                (Op::Store { value, .. }, 1) => {
                    Some(body.type_of(env.module, value)).and_then(|ty| sized(Kind::Store(ty), ty))
                }
                (Op::Call(_), _) => {
                    match (env.intrinsic(body, inst), env.bulk_access(body, inst)) {
                        (Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)), _) => {
                            Some((Kind::Marker, 0))
                        }
                        (_, Some((to, from))) => to.size.map(|size| {
                            (
                                if from.is_none() {
                                    Kind::Set
                                } else if position == 1 {
                                    Kind::CopyTo
                                } else {
                                    Kind::CopyFrom
                                },
                                size,
                            )
                        }),
                        _ => None,
                    }
                }
                _ => None,
            };
            let state = &mut self.slots[slot as usize];
            match access
                .zip(u64::try_from(offset).ok())
                .filter(|&((_, size), start)| start.saturating_add(size) <= state.size)
            {
                Some(((kind, size), start)) => state.accesses.push(Access {
                    inst,
                    kind,
                    bytes: start..start + size,
                }),
                None => {
                    self.closed_by_use += usize::from(!std::mem::replace(&mut state.closed, true))
                }
            }
            if !std::mem::replace(&mut state.queued, true) {
                self.queue.push(slot);
            }
        }
    }

    fn visit(&mut self, slot: usize) -> bool {
        self.slots[slot].visits += 1;
        if self.slots[slot].closed || self.slots[slot].visits > MAX_VISITS {
            return false;
        }
        let mut changed = false;
        for access in self.slots[slot].accesses.clone() {
            if matches!(access.kind, Kind::Load(ty) | Kind::Store(ty) if ty.is_aggregate())
                && self.body.has_inst(access.inst)
            {
                changed |= self.take_apart(access.inst);
            }
        }
        changed |= self.widen_lane_accesses(slot);
        let state = &mut self.slots[slot];
        state
            .accesses
            .retain(|access| self.body.has_inst(access.inst));
        state.queued = false;
        let Some(pieces) = pieces::cut(self.env, state) else {
            return changed;
        };
        if state.closed {
            return changed;
        }
        self.slots[slot].closed = true;
        self.rewrite(slot, pieces);
        true
    }
}
