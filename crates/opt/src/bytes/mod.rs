//! `byte-idioms`: recognizes words that are put together or taken apart bit by bit.
//!
//! A tree of `or`, shifts, masks and extensions that only moves the bits of one value becomes
//! `bswap` or `bitreverse`. One that gathers neighbouring loads becomes a wider load, and
//! neighbouring stores of one value's parts become a wider store, in either byte order.

mod origins;
mod stores;

use crate::PassContext;
use crate::dead_code::forward_and_remove_dead_code;
use irmill_analysis::{Address, Env};
use irmill_ir::edit::{Forwarding, UseCounts};
use irmill_ir::*;
use origins::{Bit, Tracer};
use smallvec::SmallVec;

/// How many instructions may stand between the first and the last access of a word.
const MAX_DISTANCE: usize = 64;

pub fn recognize_byte_idioms(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if env.layout.spec.big_endian {
        return false;
    }
    let mut changed = false;
    let roots = roots(env, body);
    if !roots.is_empty() {
        let uses = UseCounts::new(body);
        let mut forwarding = Forwarding::default();
        for root in roots {
            let Some(bits) = Tracer::new(env, body).trace(root.into()) else {
                continue;
            };
            let found = permutation(env, body, root, &bits)
                .or_else(|| wide_load(env, body, &uses, root, &bits));
            if let Some((word, what)) = found {
                cx.remark(body, root, || format!("{what} recognized"));
                forwarding.forward(root, word);
                changed = true;
            }
        }
        if changed {
            forward_and_remove_dead_code(env, body, forwarding);
        }
    }
    changed | stores::merge_parts(cx, body)
}

/// The joins that no other join takes directly, in the order of the body.
fn roots(env: &Env, body: &Body) -> Vec<InstId> {
    let is_shift = |value: Value| {
        matches!(body.def(value).map(|def| def.op), Some(Op::Binary { op, rhs, .. })
            if op.is_shift() && rhs.is_constant() || matches!(op, BinaryOp::Or | BinaryOp::And))
    };
    let mut joins = Vec::new();
    let mut inner = Vec::new();
    let may_join = |inst: &Inst| {
        matches!(
            inst.op,
            Op::Binary {
                op: BinaryOp::Or,
                ..
            } | Op::Call(_)
        )
    };
    for inst in body.insts_where(may_join) {
        if !matches!(body[inst].ty, Type::I8 | Type::I16 | Type::I32 | Type::I64) {
            continue;
        }
        match body[inst].op {
            Op::Binary {
                op: BinaryOp::Or,
                lhs,
                rhs,
            } if !rhs.is_constant() && (is_shift(lhs) || is_shift(rhs)) => {
                joins.push(inst);
                inner.extend([lhs, rhs].iter().filter_map(|operand| operand.as_inst()));
            }
            Op::Call(_) => {
                if let Some((Intrinsic::Fshl | Intrinsic::Fshr, &[high, low, count])) =
                    env.intrinsic(body, inst)
                    && high == low
                    && count.is_constant()
                    && is_shift(high)
                {
                    joins.push(inst);
                }
            }
            _ => {}
        }
    }
    inner.sort_unstable();
    joins.retain(|join| inner.binary_search(join).is_err());
    joins
}

/// The bits below the zeros at the top, if they are a word with no zeros inside.
fn low_word(bits: &[Bit]) -> Option<SmallVec<[(Value, u8); 64]>> {
    let word: SmallVec<[(Value, u8); 64]> = bits.iter().map_while(|&bit| bit).collect();
    let is_word = matches!(word.len(), 8 | 16 | 32 | 64);
    (is_word && bits[word.len()..].iter().all(Option::is_none)).then_some(word)
}

/// Where a bit of a word of so many bits is once the bytes are swapped.
fn swapped(position: usize, width: usize) -> usize {
    position ^ (width - 8)
}

fn permutation(
    env: &Env,
    body: &mut Body,
    root: InstId,
    bits: &[Bit],
) -> Option<(Value, &'static str)> {
    let word = low_word(bits)?;
    let (source, width) = (word[0].0, word.len());
    let follows = |place: &dyn Fn(usize) -> usize| {
        (0..width).all(|position| word[position] == (source, place(position) as u8))
    };
    let (intrinsic, what) = if width > 8 && follows(&|position| swapped(position, width)) {
        (Intrinsic::Bswap, "byte swap")
    } else if follows(&|position| width - 1 - position) {
        (Intrinsic::BitReverse, "bit reversal")
    } else {
        return None;
    };
    let (whole, ty) = (body[root].ty, Type::int(width as u32));
    let mut builder = Builder::before(env.module, body, root);
    let source = builder.resize(source, ty, false);
    let moved = builder.intrinsic(intrinsic, ty, &[source]);
    Some((builder.resize(moved, whole, false), what))
}

fn wide_load(
    env: &Env,
    body: &mut Body,
    uses: &UseCounts,
    root: InstId,
    bits: &[Bit],
) -> Option<(Value, &'static str)> {
    let word = low_word(bits)?;
    let width = word.len();
    let mut loads = SmallVec::<[(InstId, Address); 8]>::new();
    // Each bit's place in memory, counted from the base.
    let mut places = SmallVec::<[i64; 64]>::new();
    for &(source, position) in &word {
        let load = source.as_inst()?;
        if loads.last().is_none_or(|last| last.0 != load) {
            let Op::Load { ptr, .. } = body[load].op else {
                return None;
            };
            if !body[load].is_plain_access() || uses.of(load) != 1 {
                return None;
            }
            loads.push((load, env.address(body, ptr)));
        }
        places.push(8 * loads.last()?.1.offset + i64::from(position));
    }
    let (lowest, start) = *loads.iter().min_by_key(|load| load.1.offset)?;
    let follows = |place: &dyn Fn(usize) -> usize| {
        (0..width).all(|position| places[position] == 8 * start.offset + place(position) as i64)
    };
    let is_swapped = !follows(&|position| position);
    if loads.len() < 2
        || loads.iter().any(|load| load.1.base != start.base)
        || is_swapped && !follows(&|position| swapped(position, width))
    {
        return None;
    }
    let last = last_of_unbroken(env, body, &loads)?;
    let Op::Load { ptr, access } = body[lowest].op else {
        return None;
    };
    let align = env.layout.access_align(access.align, body[lowest].ty);
    let (whole, ty) = (body[root].ty, Type::int(width as u32));
    let mut builder = Builder::before(env.module, body, last);
    let mut loaded = builder.load(ty, ptr, align);
    if is_swapped {
        loaded = builder.intrinsic(Intrinsic::Bswap, ty, &[loaded]);
    }
    Some((
        builder.resize(loaded, whole, false),
        "load of a word in parts",
    ))
}

/// The last of some loads, if they are near each other in one block with no write between them.
fn last_of_unbroken(env: &Env, body: &Body, loads: &[(InstId, Address)]) -> Option<InstId> {
    let is_member = |inst: &InstId| loads.iter().any(|load| load.0 == *inst);
    let is_quiet = |&inst: &InstId| !env.module.inst_memory(body, inst).has(ModRef::WRITE);
    let stretch = |step: fn(&Body, InstId) -> Option<InstId>| {
        std::iter::successors(Some(loads[0].0), move |&inst| step(body, inst))
            .take(MAX_DISTANCE)
            .take_while(is_quiet)
            .filter(is_member)
    };
    let found = stretch(Body::prev_inst).count() + stretch(Body::next_inst).count() - 1;
    (found == loads.len()).then(|| stretch(Body::next_inst).last())?
}
