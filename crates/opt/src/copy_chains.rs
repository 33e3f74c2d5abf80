//! `memcpyopt`: shortens chains of copies, so that the temporaries in them die.
//!
//! A copy or a load reads from an earlier copy's source, a copy of a fill becomes a fill, and a
//! slot that is only built and then copied away is built in its destination. All searches stay
//! within a straight line of blocks.

use crate::bulk::{Contents, Place, bulk_call};
use crate::dead_code::remove_dead_code;
use crate::variables::Declarations;
use irmill_analysis::{Aliases, Capture, Env, Lifetimes};
use irmill_ir::edit::Users;
use irmill_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::OnceCell;

const MAX_DISTANCE: usize = 80;

struct Chains<'a> {
    env: &'a Env<'a>,
    cfg: &'a Cfg,
    aliases: Aliases<'a>,
    lifetimes: OnceCell<Lifetimes>,
    declarations: Declarations,
}

/// What uses a slot, directly or through offsets, apart from the copy that takes it away.
#[derive(Default)]
struct SlotUses {
    builders: SmallVec<[InstId; 16]>,
    markers: SmallVec<[InstId; 4]>,
}

impl SlotUses {
    /// `None` if there are too many, or the address is compared or mixed with another.
    fn of(env: &Env, body: &Body, users: &Users, slot: InstId, copy: InstId) -> Option<Self> {
        let mut uses = Self::default();
        let mut pointers = vec![slot];
        while let Some(pointer) = pointers.pop() {
            let more = Some(users.of(pointer))
                .filter(|more| more.len() + uses.builders.len() < MAX_DISTANCE)?;
            for &user in more
                .iter()
                .filter(|&&user| user != copy && body.has_inst(user))
            {
                match (body[user].op, env.intrinsic(body, user)) {
                    (_, Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _))) => {
                        uses.markers.push(user)
                    }
                    (Op::Phi(_) | Op::Select { .. } | Op::ICmp { .. }, _) => return None,
                    (op, _) => {
                        uses.builders.push(user);
                        pointers.extend(matches!(op, Op::Gep { .. }).then_some(user));
                    }
                }
            }
        }
        Some(uses)
    }
}

pub fn shorten_copies(env: &Env, body: &mut Body) -> bool {
    if !body
        .calls_by_number()
        .any(|inst| env.bulk_access(body, inst).is_some())
    {
        return false;
    }
    let (cfg, mut changed) = crate::cfg::repair(body);
    changed |= crate::constant_copies::forward_constant_copies(env, body);
    let in_order = |body: &Body| {
        cfg.reverse_postorder()
            .iter()
            .flat_map(|&block| body.insts(block))
            .collect::<Vec<_>>()
    };
    let mut chains = Chains {
        env,
        cfg: &cfg,
        aliases: Aliases::new(env, body),
        lifetimes: OnceCell::new(),
        declarations: Declarations::of(env, body),
    };
    let mut returns_twice = false;
    for inst in in_order(body) {
        returns_twice |= env.returns_twice(body, inst);
        changed |= chains.read_from_source(body, inst).is_some();
    }
    if changed {
        remove_dead_code(env, body);
    }
    // After a `longjmp`, a slot may be read that the control flow shows to be dead.
    if returns_twice {
        return changed;
    }
    let users = Users::new(body);
    let retyping = crate::retyping::retyping_copies(env, body);
    let mut merged = FxHashSet::default();
    for inst in in_order(body) {
        if retyping.contains(&inst) {
            continue;
        }
        changed |= chains
            .build_in_place(body, inst, &users, &mut merged)
            .is_some();
    }
    changed | crate::slot_merging::merge_slots(env, body, &cfg, &retyping, &chains.declarations)
}

impl Chains<'_> {
    /// The instructions that certainly ran just before one, latest first.
    fn before(&self, body: &Body, inst: InstId) -> SmallVec<[InstId; 32]> {
        let previous = |&inst: &InstId| {
            body.prev_inst(inst).or_else(|| {
                if let [above] = *self.cfg.predecessors(body.block_of(inst)) {
                    body.last_inst(above)
                } else {
                    None
                }
            })
        };
        std::iter::successors(previous(&inst), previous)
            .take(MAX_DISTANCE)
            .collect()
    }

    fn read_from_source(&mut self, body: &mut Body, reader: InstId) -> Option<()> {
        let env = self.env;
        let (target, wanted) = match body[reader].op {
            Op::Load { .. } if body[reader].is_plain_access() => {
                (None, env.accessed(body, reader)?)
            }
            _ => env
                .bulk_access(body, reader)
                .and_then(|(to, from)| Some((Some(to), from?)))?,
        };
        if !matches!(body.def(wanted.object)?.op, Op::Alloca { .. }) {
            return None;
        }
        let earlier = self.before(body, reader);
        let distance = earlier.iter().position(|&inst| {
            self.aliases.effect_on(body, inst, &wanted, ModRef::WRITE) != ModRef::NONE
        })?;
        let (filled, source) = env
            .bulk_access(body, earlier[distance])
            .filter(|(filled, _)| filled.covers(&wanted))?;
        if let Some(source) = source {
            let is_stale = self.aliases.may_alias(body, &source, &filled)
                || earlier[..distance].iter().any(|&inst| {
                    self.aliases.effect_on(body, inst, &source, ModRef::WRITE) != ModRef::NONE
                });
            if is_stale
                || target.is_some_and(|target| self.aliases.may_alias(body, &source, &target))
            {
                return None;
            }
        }
        let origin = Place::of_argument(env, body, body[earlier[distance]].op.call()?, 1);
        let op = body[reader].op;
        let mut builder = Builder::before(env.module, body, reader);
        let from = match source {
            Some(_) => Contents::Copy(origin.at(
                env,
                &mut builder,
                (wanted.address.offset - filled.address.offset) as u64,
            )),
            None => Contents::Fill(origin.0),
        };
        match (op, from) {
            (Op::Call(call), _) => {
                let to = Place::of_argument(env, builder.body, call, 0);
                let size = builder.body[builder.body[call].args][2];
                bulk_call(env, &mut builder, to, from, size);
                body.remove(reader);
            }
            (_, Contents::Copy(from)) => {
                body[reader].op = Op::Load {
                    ptr: from.0,
                    access: Access::plain(from.1),
                };
                body.retain_attachments(reader, |attachment| {
                    !MdKind::ALIASING.contains(&attachment.kind)
                        && attachment.kind != MdKind::INVARIANT_LOAD
                });
            }
            _ => return None,
        }
        Some(())
    }

    /// Where a whole slot is copied away, and all else that uses it comes just before, lets that
    /// use the destination.
    fn build_in_place(
        &mut self,
        body: &mut Body,
        copy: InstId,
        users: &Users,
        merged: &mut FxHashSet<Value>,
    ) -> Option<()> {
        let env = self.env;
        let (target, source) = body.has_inst(copy).then(|| env.bulk_access(body, copy))??;
        let source = source?;
        let call = body[copy].op.call()?;
        let slot = source.object.as_inst()?;
        let to = Place::of_argument(env, body, call, 0);
        let Inst {
            op: Op::Alloca {
                allocated, align, ..
            },
            ty,
            ..
        } = body[slot]
        else {
            return None;
        };
        let align = align.unwrap_or_else(|| env.layout.preferred_align(allocated));
        // Early writes must be harmless if the copy is never reached: nobody else may see the
        // destination.
        let is_unseen = env.is_dereferenceable(body, target.address, target.size?, align)
            && self.aliases.is_private(body, target.object)
            && (target.object.as_inst().is_some()
                || env.param_has(target.object, AttrKind::DeadOnUnwind)
                    && env.param_has(target.object, AttrKind::Writable));
        let is_whole = source.address.offset == 0
            && source.address.base == source.object
            && env.object_size(body, source.object) == source.size;
        let is_fresh = !merged.contains(&source.object);
        // With both addresses known, the program could see that they have become one. The caller
        // knows that of a parameter.
        let capture = self.aliases.capture(body, source.object);
        let is_target_known = target.object.as_param().is_some()
            || self.aliases.capture(body, target.object) != Capture::None;
        if !is_unseen
            || capture != Capture::None && is_target_known
            || !is_whole
            || !is_fresh
            || source.object == target.object
            || body.type_of(env.module, to.0) != ty
            || !self.aliases.is_private(body, source.object)
        {
            return None;
        }

        let SlotUses {
            builders,
            mut markers,
        } = SlotUses::of(env, body, users, slot, copy)?;
        let mut earlier = self.before(body, copy);
        earlier.truncate(
            1 + builders
                .iter()
                .map(|user| earlier.iter().position(|inst| inst == user))
                .try_fold(0, |last, position| Some(position?.max(last)))?,
        );
        let first = *earlier.last()?;
        // The slot must be new where building starts, and the copy must follow unless an exception
        // comes.
        let home = body.block_of(first);
        let starts_life = |inst: &InstId| {
            markers.contains(inst)
                && matches!(
                    env.intrinsic(body, *inst),
                    Some((Intrinsic::LifetimeStart, _))
                )
        };
        let is_new = home == body.entry() || self.before(body, first).iter().any(starts_life);
        let is_straight = earlier
            .iter()
            .all(|&inst| matches!(body[inst].op, Op::Br(_)) || !body[inst].op.is_terminator());
        let is_available = to.0.as_inst().is_none_or(|def| {
            !earlier.contains(&def) && self.cfg.dominators().dominates(body.block_of(def), home)
        });
        let is_disturbed = earlier
            .iter()
            .any(|&inst| self.aliases.effect_on(body, inst, &target, ModRef::BOTH) != ModRef::NONE);
        if !is_new || !is_straight || !is_available || is_disturbed {
            return None;
        }
        // A copy that may never run does not show that its destination is alive.
        if !earlier.iter().all(|&inst| env.always_continues(body, inst)) {
            let lifetimes = self.lifetimes.get_or_init(|| Lifetimes::new(env, body));
            if !lifetimes.is_alive(env, body, self.cfg, target.object, first) {
                return None;
            }
        }
        self.aliases.note_capture(body, target.object, capture);
        self.declarations.hide(env.cx, body, &target, first);
        self.declarations
            .show(env.cx, body, &target, body.next_inst(copy)?);
        for user in builders {
            body.map_operands(user, |operand| {
                if operand == source.object {
                    to.0
                } else {
                    operand
                }
            });
            body.retain_attachments(user, |attachment| {
                !MdKind::ALIASING.contains(&attachment.kind)
            });
        }
        markers.sort_unstable();
        markers.dedup();
        for inst in markers.into_iter().chain([copy]) {
            body.remove(inst);
        }
        // The index of users does not know the destination's new ones.
        merged.insert(target.object);
        Some(())
    }
}
