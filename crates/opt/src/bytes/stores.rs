//! Joins neighbouring stores of the parts of one integer.
//!
//! A run is the stores off one base with nothing between them that touches memory or may not go on.
//! A word of it is written at the end of the run.

use crate::PassContext;
use crate::bulk::Place;
use crate::dead_code::remove_dead_code;
use crate::variables::Declarations;
use irmill_analysis::Env;
use irmill_ir::*;

const MAX_RUN: usize = 64;

/// A store of some bits of a wider integer.
struct Part {
    store: InstId,
    place: Place,
    offset: i64,
    bytes: i64,
    source: Value,
    /// The lowest of the bits.
    shift: i64,
}

pub fn merge_parts(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    let mut runs = Vec::new();
    let mut run = Vec::<Part>::new();
    let mut base = None;
    for inst in body.all_insts() {
        let part = Part::of(env, body, inst);
        let ends_run = match &part {
            Some((own, _)) => base.replace(*own) != Some(*own) || run.len() == MAX_RUN,
            None if run.is_empty() => continue,
            None => {
                body[inst].op.is_terminator()
                    || !env.always_continues(body, inst)
                    || env.module.inst_memory(body, inst) != ModRef::NONE
            }
        };
        if ends_run && run.len() > 1 {
            runs.push(std::mem::take(&mut run));
        } else if ends_run {
            run.clear();
        }
        run.extend(part.map(|(_, part)| part));
    }
    if runs.is_empty() {
        return false;
    }
    let declarations = Declarations::of(env, body);
    let mut changed = false;
    // The instruction after a run may be the first store of the next.
    for run in &mut runs {
        changed |= rewrite(cx, body, run, &declarations);
    }
    if changed {
        remove_dead_code(env, body);
    }
    changed
}

impl Part {
    fn of(env: &Env, body: &Body, store: InstId) -> Option<(Value, Part)> {
        let Op::Store { value, ptr, access } = body[store].op else {
            return None;
        };
        let Inst {
            op:
                Op::Cast {
                    op: CastOp::Trunc,
                    value: wide,
                },
            ty,
            ..
        } = *body.def(value)?
        else {
            return None;
        };
        let (source, shift) = match body.def(wide).map(|def| def.op) {
            Some(Op::Binary {
                op: BinaryOp::LShr | BinaryOp::AShr,
                lhs,
                rhs,
            }) if rhs.is_constant() => (lhs, env.cx.as_i64(rhs)?),
            _ => (wide, 0),
        };
        let bits = i64::from(ty.int_bits()?);
        let room = i64::from(body.type_of(env.module, source).int_bits()?) - bits;
        if !matches!(bits, 8 | 16 | 32) || !(0..=room).contains(&shift) {
            return None;
        }
        let address = env.address(body, ptr);
        let place = Place(ptr, env.layout.access_align(access.align, ty));
        let part = Part {
            store,
            place,
            offset: address.offset,
            bytes: bits / 8,
            source,
            shift,
        };
        body[store]
            .is_plain_access()
            .then_some((address.base, part))
    }
}

/// Whether the parts are one word, and if so whether its bytes are swapped.
fn order_of(parts: &[Part]) -> Option<bool> {
    let are_joined = |step: fn(&Part) -> i64| {
        parts.windows(2).all(|pair| {
            pair[1].offset == pair[0].offset + pair[0].bytes
                && pair[1].source == pair[0].source
                && pair[1].shift == pair[0].shift + step(&pair[0])
        })
    };
    if !matches!(parts.iter().map(|part| part.bytes).sum(), 2 | 4 | 8i64) {
        None
    } else if are_joined(|part| 8 * part.bytes) {
        Some(false)
    } else {
        (parts.iter().all(|part| part.bytes == 1) && are_joined(|_| -8)).then_some(true)
    }
}

fn rewrite(cx: &PassContext, body: &mut Body, run: &mut [Part], variables: &Declarations) -> bool {
    let env = &cx.env;
    let Some(end) = body.next_inst(run[run.len() - 1].store) else {
        return false;
    };
    run.sort_by_key(|part| part.offset);
    if run
        .windows(2)
        .any(|pair| pair[1].offset < pair[0].offset + pair[0].bytes)
    {
        return false;
    }
    let mut changed = false;
    let mut rest = &run[..];
    while let Some(first) = rest.first() {
        let word = (2..=rest.len().min(8))
            .rev()
            .find_map(|count| Some((count, order_of(&rest[..count])?)));
        let Some((count, is_swapped)) = word else {
            rest = &rest[1..];
            continue;
        };
        let (parts, later) = rest.split_at(count);
        let ty = Type::int(8 * parts.iter().map(|part| part.bytes as u32).sum::<u32>());
        let shift = first.shift.min(parts[count - 1].shift);
        cx.remark(body, first.store, || {
            "store of a word in parts recognized".into()
        });
        let mut builder = Builder::before(env.module, body, first.store);
        builder.position = Position::Before(end);
        let mut word = first.source;
        if shift != 0 {
            word = builder.lshr(word, builder.int_like(word, shift));
        }
        word = builder.resize(word, ty, false);
        if is_swapped {
            word = builder.intrinsic(Intrinsic::Bswap, ty, &[word]);
        }
        builder.store(word, first.place.0, first.place.1);
        for part in parts {
            variables.delay(env, body, part.store, end);
            body.remove(part.store);
        }
        (rest, changed) = (later, true);
    }
    changed
}
