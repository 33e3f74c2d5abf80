//! Part of `memcpyopt`: where a slot is moved whole into memory that is not in use before, the two
//! become one.
//!
//! The copy must dominate every use of its destination's bytes, and its source must be dead after
//! it. Then no moment needs both. Copies are taken last to first, so a chain of moves collapses
//! into its last slot. The merged slot has no lifetime markers. At most one of the two addresses
//! may be known to anything, or the program could see that they are equal. Linear, since a slot
//! with many uses is left alone.

use crate::variables::Declarations;
use irmill_analysis::{Capture, Env};
use irmill_ir::*;
use rustc_hash::FxHashSet;
use std::ops::Range;

const MAX_USES: usize = 256;
/// How far after a copy its source's end is looked for.
const MAX_DISTANCE: usize = 12;

/// A static slot, or a result that the caller does not look at until the function returns.
struct Object {
    pointer: Value,
    /// With the bytes that a plain access touches.
    uses: Vec<(InstId, Option<Range<i64>>)>,
    markers: Vec<InstId>,
    capture: Capture,
    /// The object that it has become a part of, and where.
    home: Option<(usize, i64)>,
}

impl Object {
    fn escapes(&self) -> bool {
        self.capture == Capture::Provenance
    }
}

struct Merger<'a> {
    env: &'a Env<'a>,
    cfg: &'a Cfg,
    objects: Vec<Object>,
    /// The object that each parameter and instruction points into, and the offset if it is
    /// constant.
    places: Vec<Option<(usize, Option<i64>)>>,
    /// Each instruction's position in reverse postorder.
    positions: Vec<u32>,
    may_repeat: Vec<bool>,
}

/// The copies in `kept` stay.
pub fn merge_slots(
    env: &Env,
    body: &mut Body,
    cfg: &Cfg,
    kept: &FxHashSet<InstId>,
    declarations: &Declarations,
) -> bool {
    let is_move = |&inst: &InstId| match env.intrinsic(body, inst) {
        Some((Intrinsic::Memcpy, &[_, from, size, Value::FALSE])) => {
            from.as_inst().is_some()
                && env
                    .object_size(body, from)
                    .is_some_and(|all| env.cx.as_u64(size) == Some(all))
        }
        _ => false,
    };
    let copies: Vec<InstId> = cfg
        .reverse_postorder()
        .iter()
        .flat_map(|&block| body.insts(block))
        .filter(|inst| is_move(inst) && !kept.contains(inst))
        .collect();
    if copies.is_empty() {
        return false;
    }
    let mut merger = Merger::new(env, body, cfg);
    copies
        .into_iter()
        .rev()
        .filter(|&copy| merger.merge(body, copy, declarations).is_some())
        .count()
        > 0
}

impl<'a> Merger<'a> {
    fn new(env: &'a Env<'a>, body: &Body, cfg: &'a Cfg) -> Self {
        let places = vec![None; body.params.len() + body.inst_capacity()];
        let positions = vec![0; body.inst_capacity()];
        let mut merger = Self {
            env,
            cfg,
            objects: Vec::new(),
            places,
            positions,
            may_repeat: cfg.may_repeat(),
        };
        let is_result = |&param: &Value| {
            [
                AttrKind::NoAlias,
                AttrKind::Writable,
                AttrKind::DeadOnUnwind,
            ]
            .iter()
            .all(|&kind| env.param_has(param, kind))
        };
        let is_slot = |&inst: &InstId| {
            body[inst].flags == Flags::NONE
                && body[inst].ty == Type::PTR
                && env.object_size(body, inst.into()).is_some()
        };
        let results = (0..body.params.len() as u32)
            .map(Value::param)
            .filter(is_result);
        for pointer in results.chain(body.insts(body.entry()).filter(is_slot).map(Value::from)) {
            merger.set_place(body, pointer, (merger.objects.len(), Some(0)));
            merger.objects.push(Object {
                pointer,
                uses: Vec::new(),
                markers: Vec::new(),
                // The caller knows the address of its result.
                capture: if pointer.as_param().is_some() {
                    Capture::Address
                } else {
                    Capture::None
                },
                home: None,
            });
        }
        let in_order = || {
            cfg.reverse_postorder()
                .iter()
                .flat_map(|&block| body.insts(block))
        };
        for (position, inst) in (0..).zip(in_order()) {
            merger.positions[inst.index()] = position;
            if !body[inst].op.is_phi() {
                merger.record(body, inst);
            }
        }
        for (phi, _) in cfg
            .reverse_postorder()
            .iter()
            .flat_map(|&block| body.phis(block))
        {
            merger.record(body, phi);
        }
        merger
    }

    fn place(&self, body: &Body, pointer: Value) -> Option<(usize, Option<i64>)> {
        let place = (*self.places.get(pointer.local_index(body.params.len())?)?)?;
        let outward = |&(object, offset): &(usize, Option<i64>)| {
            self.objects[object]
                .home
                .map(|(home, start)| (home, offset.map(|offset| start + offset)))
        };
        std::iter::successors(Some(place), outward).last()
    }

    fn set_place(&mut self, body: &Body, pointer: Value, place: (usize, Option<i64>)) {
        if let Some(index) = pointer.local_index(body.params.len()) {
            self.places[index] = Some(place);
        }
    }

    fn record(&mut self, body: &Body, inst: InstId) {
        let env = self.env;
        let op = body[inst].op;
        let mut next = 0usize;
        if let Op::Ret(_) = op {
            let results = self
                .objects
                .iter_mut()
                .take_while(|object| object.pointer.as_param().is_some());
            for result in results {
                result.uses.push((inst, None));
            }
        }
        body.for_each_operand(inst, |operand| {
            let position = next;
            next += 1;
            let Some((object, offset)) = self.place(body, operand) else {
                return;
            };
            let is_plain = !body[inst].flags.has(Flags::VOLATILE);
            let (size, capture) = match (op, position) {
                (
                    Op::Gep {
                        source, indices, ..
                    },
                    0,
                ) if env.as_gep(body, inst.into()).is_some() => {
                    let step = env
                        .layout
                        .gep_offset(source, &body[indices])
                        .filter(|step| step.unsigned_abs() < 1 << 30);
                    return self.set_place(
                        body,
                        inst.into(),
                        (object, offset.zip(step).map(|(a, b)| a + b)),
                    );
                }
                (Op::Load { .. }, _) | (Op::Store { .. }, 1) if is_plain => (
                    env.accessed(body, inst).and_then(|access| access.size),
                    Capture::None,
                ),
                (Op::Call(call) | Op::Invoke { call, .. }, 1..) if body[call].bundles.is_none() => {
                    if let Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)) =
                        env.intrinsic(body, inst)
                    {
                        return self.objects[object].markers.push(inst);
                    }
                    (
                        env.bulk_access(body, inst).and_then(|(to, _)| to.size),
                        env.capture_by(&body[call], position - 1),
                    )
                }
                _ => (None, Capture::Provenance),
            };
            let bytes = offset
                .zip(size.filter(|&size| size < 1 << 30))
                .map(|(start, size)| start..start + size as i64);
            let object = &mut self.objects[object];
            object.uses.push((inst, bytes));
            object.capture = object.capture.max(capture);
        });
    }

    fn is_earlier(&self, a: InstId, b: InstId) -> bool {
        self.positions[a.index()] < self.positions[b.index()]
    }

    fn dominates(&self, body: &Body, a: InstId, b: InstId) -> bool {
        self.is_earlier(a, b)
            && self
                .cfg
                .dominators()
                .dominates(body.block_of(a), body.block_of(b))
    }

    /// Whether the source's life ends before anything else can touch it or the destination.
    fn ends_at_once(&self, body: &Body, copy: InstId, [source, target]: [&Object; 2]) -> bool {
        let uses = |object: &Object, inst| object.uses.iter().any(|used| used.0 == inst);
        for inst in std::iter::successors(body.next_inst(copy), |&inst| body.next_inst(inst))
            .take(MAX_DISTANCE)
        {
            match self.env.intrinsic(body, inst) {
                Some((Intrinsic::LifetimeEnd, &[slot])) if slot == source.pointer => return true,
                Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)) => {}
                _ if matches!(body[inst].op, Op::Ret(_)) => return true,
                _ if body[inst].op.is_terminator() || uses(target, inst) => return false,
                _ if source.escapes()
                    && self.env.module.inst_memory(body, inst) != ModRef::NONE =>
                {
                    return false;
                }
                _ if self.env.always_continues(body, inst) => {}
                _ => return false,
            }
        }
        false
    }

    fn merge(&mut self, body: &mut Body, copy: InstId, declarations: &Declarations) -> Option<()> {
        let (env, (_, &[to, from, size, _])) = (self.env, self.env.intrinsic(body, copy)?) else {
            return None;
        };
        let (target_index, offset) = self.place(body, to)?;
        let (source_index, _) = self.place(body, from)?;
        let source = &self.objects[source_index];
        let target = &self.objects[target_index];
        let slot = from.as_inst()?;
        let offset = offset.filter(|&offset| offset >= 0)?;
        let size = env.cx.as_u64(size)?;
        let Op::Alloca {
            allocated, align, ..
        } = body[slot].op
        else {
            return None;
        };
        let align = align.unwrap_or_else(|| env.layout.preferred_align(allocated));
        let address = irmill_analysis::Address {
            base: target.pointer,
            offset,
        };
        let fits = env.is_dereferenceable(
            body,
            address,
            size,
            if target.pointer.as_inst().is_some() {
                Align::ONE
            } else {
                align
            },
        );
        let count = [source, target]
            .iter()
            .map(|object| object.uses.len() + object.markers.len())
            .sum::<usize>();
        if source_index == target_index
            || !fits
            || !(offset as u64).is_multiple_of(align.bytes())
            || count > MAX_USES
            || source.capture.min(target.capture) != Capture::None
        {
            return None;
        }

        let others = |object: &'_ Object| {
            object
                .uses
                .clone()
                .into_iter()
                .filter(|used| used.0 != copy && body.has_inst(used.0))
        };
        let is_apart =
            |bytes: Range<i64>| bytes.end <= offset || bytes.start >= offset + size as i64;
        let is_unused_before = others(target)
            .all(|(user, bytes)| self.dominates(body, copy, user) || bytes.is_some_and(is_apart));
        let starts = || {
            source.markers.iter().copied().filter(|&marker| {
                matches!(
                    env.intrinsic(body, marker),
                    Some((Intrinsic::LifetimeStart, _))
                )
            })
        };
        let runs_once = !self.may_repeat[body.block_of(copy).index()];
        let is_dead_after = !source.escapes()
            && runs_once
            && others(source).all(|used| self.is_earlier(used.0, copy))
            || self.ends_at_once(body, copy, [source, target])
                && others(source)
                    .map(|used| used.0)
                    .chain(starts())
                    .all(|user| !self.dominates(body, copy, user));
        // What the destination escapes to must not run while the source is alive.
        let is_unseen = !target.escapes()
            || !source.escapes() && runs_once && starts().all(|start| self.is_earlier(start, copy));
        if !is_unused_before || !is_dead_after || !is_unseen {
            return None;
        }

        if let Some(home) = target.pointer.as_inst()
            && let Op::Alloca {
                allocated,
                count,
                align: old,
            } = body[home].op
        {
            let align = Some(
                old.unwrap_or_else(|| env.layout.preferred_align(allocated))
                    .max(align),
            );
            body[home].op = Op::Alloca {
                allocated,
                count,
                align,
            };
            let top = body.first_inst(body.entry()).filter(|&top| top != home);
            if let Some(top) = top {
                body.move_inst(home, Position::Before(top));
            }
        }
        let indices = body.list(&[env.cx.int(env.layout.index_type(Type::PTR), offset)]);
        body[slot] = Inst::new(
            Op::Gep {
                source: Type::I8,
                base: target.pointer,
                indices,
            },
            Type::PTR,
        )
        .with_flags(Flags::INBOUNDS);
        body.set_attachments(slot, &[]);
        // From here on, writes to the destination would show in the source.
        declarations.assign(env.cx, body, (from, &(0..size)), None, copy);
        self.absorb(body, source_index, target_index, offset);
        body.remove(copy);
        Some(())
    }

    fn absorb(&mut self, body: &mut Body, source: usize, target: usize, offset: i64) {
        self.objects[source].home = Some((target, offset));
        let [source, target] = self
            .objects
            .get_disjoint_mut([source, target])
            .expect("the objects differ");
        for marker in source.markers.drain(..).chain(target.markers.drain(..)) {
            body.remove(marker);
        }
        let shifted = |(user, bytes): (InstId, Option<Range<i64>>)| {
            (
                user,
                bytes.map(|bytes| bytes.start + offset..bytes.end + offset),
            )
        };
        target.uses.extend(source.uses.drain(..).map(shifted));
        target.capture = target.capture.max(source.capture);
        for &(user, _) in &target.uses {
            body.retain_attachments(user, |attachment| {
                !MdKind::ALIASING.contains(&attachment.kind)
            });
        }
    }
}
