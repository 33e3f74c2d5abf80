//! Part of `memcpyopt`: a slot that only ever holds a copy of constant memory gives way to that
//! memory. Rust makes such a copy of a `const` table for every lookup.
//!
//! What is read before the copy, or outside the slot's lifetime, is undefined, so it may as well be
//! the constant. The slot's address must not be compared or kept, since it stops being unique.
//! Linear.

use crate::bulk::Place;
use irmill_analysis::Env;
use irmill_ir::edit::{Forwarding, Users};
use irmill_ir::*;
use smallvec::SmallVec;

pub fn forward_constant_copies(env: &Env, body: &mut Body) -> bool {
    let copies: Vec<(InstId, InstId)> = body
        .calls_by_number()
        .filter_map(|copy| Some((copy, filled_slot(env, body, copy)?)))
        .collect();
    if copies.is_empty() {
        return false;
    }
    let users = Users::new(body);
    let mut forwarding = Forwarding::default();
    let mut is_judged = vec![false; body.inst_capacity()];
    for (copy, slot) in copies {
        if std::mem::replace(&mut is_judged[slot.index()], true) {
            continue;
        }
        let (Some(uses), Op::Call(call)) = (Uses::of(env, body, &users, slot, copy), body[copy].op)
        else {
            continue;
        };
        let Place(source, _) = Place::of_argument(env, body, call, 1);
        for reader in uses.readers {
            // The constant may have been written with other types.
            body.retain_attachments(reader, |attachment| {
                !MdKind::ALIASING.contains(&attachment.kind)
            });
        }
        for inst in uses.markers.into_iter().chain([copy]) {
            body.remove(inst);
        }
        forwarding.replace(body, slot, source);
    }
    let changed = !forwarding.is_empty();
    forwarding.apply(body);
    changed
}

/// The slot that a copy fills from its start, from a constant at least as large and as aligned.
fn filled_slot(env: &Env, body: &Body, copy: InstId) -> Option<InstId> {
    let call = body[copy].op.call()?;
    let &[to, from, ..] = &body[body[call].args] else {
        return None;
    };
    let slot = to.as_inst().filter(|_| from.is_constant())?;
    let Op::Alloca {
        allocated, align, ..
    } = body[slot].op
    else {
        return None;
    };
    let source = env.bulk_access(body, copy)?.1?;
    let align = align.unwrap_or_else(|| env.layout.preferred_align(allocated));
    let size = env.object_size(body, to)?;
    let fits = env.is_constant_object(source.object)
        && body.type_of(env.module, from) == body[slot].ty
        && env.is_dereferenceable(body, source.address, size, align);
    fits.then_some(slot)
}

#[derive(Default)]
struct Uses {
    readers: SmallVec<[InstId; 8]>,
    markers: SmallVec<[InstId; 4]>,
}

impl Uses {
    /// `None` if anything but the copy may write the slot or learn its address.
    fn of(env: &Env, body: &Body, users: &Users, slot: InstId, copy: InstId) -> Option<Self> {
        let mut uses = Self::default();
        let mut pointers = vec![slot];
        while let Some(pointer) = pointers.pop() {
            for &user in users.of(pointer).iter().filter(|&&user| user != copy) {
                match (body[user].op, env.intrinsic(body, user)) {
                    (Op::Gep { .. }, _) if body[user].ty.is_ptr() => pointers.push(user),
                    (Op::Load { .. }, _) if body[user].is_plain_access() => uses.readers.push(user),
                    (_, Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _))) => {
                        uses.markers.push(user)
                    }
                    (op, _) if only_reads(env, body, &body[op.call()?], pointer.into()) => {
                        uses.readers.push(user)
                    }
                    _ => return None,
                }
            }
        }
        Some(uses)
    }
}

fn only_reads(env: &Env, body: &Body, call: &Call, pointer: Value) -> bool {
    let is_bulk = matches!(
        env.module.intrinsic(call.callee),
        Some(Intrinsic::Memcpy | Intrinsic::Memmove)
    );
    let is_harmless = |index: usize| {
        let is_uncaptured = matches!(
            env.module.arg_attr(call, index, AttrKind::Captures),
            Some(Attr::Int(_, 0))
        );
        (is_bulk || is_uncaptured) && !env.access_through(call, index).has(ModRef::WRITE)
    };
    let mut args = body[call.args].iter().enumerate();
    call.callee != pointer
        && call.bundles.is_none()
        && !env.is_volatile_call(body, call)
        && args.all(|(index, &arg)| arg != pointer || is_harmless(index))
}
