//! `loop-idiom`: turns a one-block loop that fills or copies consecutive elements into `memset` or `memcpy`.

use super::Nest;
use crate::sroa::{Place, bulk_call};
use irmill_analysis::{Aliases, Env, Location, LoopId, Loops, Recurrence, TripCount};
use irmill_ir::*;

/// An address that moves up by its access's size each round.
#[derive(Clone, Copy)]
enum Stream {
    Pointer(Recurrence),
    /// A `getelementptr` whose last index is a counter, perhaps extended as signed or not.
    Indexed(InstId, Recurrence, bool),
}

pub fn recognize_idioms(env: &Env, body: &mut Body) -> bool {
    let Some(nest) = Nest::new(body, false) else { return false };
    let mut aliases = None;
    nest.loops.inner_first().filter(|&id| replace(env, body, &nest, id, &mut aliases).is_some()).count() > 0
}

fn stream(env: &Env, body: &Body, loops: &Loops, id: LoopId, pointer: Value, size: u64) -> Option<Stream> {
    if let Some(recurrence) = env.recurrence(body, loops, id, pointer) {
        return (recurrence.step == size as i64).then_some(Stream::Pointer(recurrence));
    }
    let (source, base, indices, _) = env.as_gep(body, pointer)?;
    let (&last, fixed) = indices.split_last()?;
    let is_dense = env.layout.gep_steps(source, indices).last() == Some(GepStep::Scaled { index: last, stride: size });
    let (counter, needed) = match body.def(last)?.op {
        Op::Cast { op: CastOp::SExt, value } => (value, Flags::NSW),
        Op::Cast { op: CastOp::ZExt, value } => (value, Flags::NUW),
        _ => (last, Flags::NONE),
    };
    let counter = env.recurrence(body, loops, id, counter).filter(|counter| {
        counter.step == 1 && counter.flags.has(needed) && (counter.offset == 0 || needed == Flags::NONE)
    })?;
    let is_fixed = fixed.iter().chain([&base]).all(|&value| loops.is_invariant(body, id, value));
    (is_dense && is_fixed && body.type_of(env.module, last) == Type::I64).then_some(Stream::Indexed(
        pointer.as_inst()?,
        counter,
        needed == Flags::NSW,
    ))
}

fn first_value(builder: &mut Builder, counter: Recurrence) -> Value {
    match builder.type_of(counter.start).is_ptr() {
        true => builder.offset(counter.start, counter.offset),
        false => builder.add(counter.start, builder.int_like(counter.start, counter.offset)),
    }
}

fn first_address(builder: &mut Builder, stream: Stream) -> Value {
    match stream {
        Stream::Pointer(recurrence) => first_value(builder, recurrence),
        Stream::Indexed(gep, counter, signed) => {
            let Op::Gep { source, base, indices } = builder.body[gep].op else {
                unreachable!("the stream is of a getelementptr")
            };
            let (mut indices, first) = (builder.body[indices].to_vec(), first_value(builder, counter));
            indices.pop();
            indices.push(builder.resize(first, Type::I64, signed));
            builder.gep(Flags::NONE, source, base, &indices)
        }
    }
}

/// How many rounds the loop runs, as an `i64`.
fn rounds(builder: &mut Builder, count: TripCount) -> Value {
    let TripCount::UpTo { counter, predicate, limit } = count else {
        return builder.cx.int(Type::I64, if let TripCount::Constant(rounds) = count { rounds as i64 } else { 0 });
    };
    let first = first_value(builder, counter);
    let [first, limit] = [first, limit].map(|value| {
        if builder.type_of(value).is_ptr() { builder.cast(CastOp::PtrToInt, value, Type::I64) } else { value }
    });
    let distance = if counter.step > 0 { builder.sub(limit, first) } else { builder.sub(first, limit) };
    let goes_on = builder.icmp(predicate, first, limit);
    let repeats = builder.select(goes_on, distance, builder.int_like(distance, 0));
    let repeats = builder.resize(repeats, Type::I64, false);
    builder.add(repeats, builder.int_like(repeats, 1))
}

/// The byte that every byte of a value is.
fn repeated_byte(env: &Env, body: &Body, value: Value) -> Option<Value> {
    let ty = body.type_of(env.module, value);
    let byte = || {
        crate::fold::byte_at(env, value, 0).filter(|&first| {
            (1..env.layout.store_size(ty)).all(|offset| crate::fold::byte_at(env, value, offset) == Some(first))
        })
    };
    if ty == Type::I8 {
        Some(value)
    } else {
        value.is_constant().then(byte)?.map(|byte| env.cx.int(Type::I8, byte.into()))
    }
}

fn replace<'a>(
    env: &Env<'a>,
    body: &mut Body,
    nest: &Nest,
    id: LoopId,
    aliases: &mut Option<Aliases<'a>>,
) -> Option<()> {
    let (loops, (preheader, block)) = (&nest.loops, nest.simple_loop(body, id)?);
    (block == loops[id].header && env.layout.index_type(Type::PTR) == Type::I64).then_some(())?;
    let accesses: Vec<InstId> = body
        .insts(block)
        .filter(|&inst| !env.always_continues(body, inst) || env.module.inst_memory(body, inst) != ModRef::NONE)
        .take(3)
        .collect();
    let (&store, loads) = accesses.split_last()?;
    let plain = |inst: InstId| match body[inst].op {
        Op::Load { ptr, access } | Op::Store { ptr, access, .. }
            if !access.ordering.is_atomic()
                && body[inst].flags == Flags::NONE
                && body.type_of(env.module, ptr) == Type::PTR =>
        {
            Some((ptr, access.align.unwrap_or(Align::ONE)))
        }
        _ => None,
    };
    let Op::Store { value, .. } = body[store].op else { return None };
    let (ty, (to, to_align)) = (body.type_of(env.module, value), plain(store)?);
    let size = Some(env.layout.store_size(ty)).filter(|_| crate::bits::is_reinterpretable(env, ty))?;
    let count = env.trip_count(body, loops, id, block).filter(|count| !matches!(count, TripCount::UpTo { limit, .. } if body.type_of(env.module, *limit).int_bits() > Some(64)))?;
    let target = stream(env, body, loops, id, to, size)?;
    let source = match *loads {
        [] if loops.is_invariant(body, id, value) && env.allows_builtin("memset") => {
            Err(repeated_byte(env, body, value)?)
        }
        [load] if value == load.into() && env.allows_builtin("memcpy") => {
            let (from, from_align) = plain(load)?;
            let [written, read]: [Location; 2] = [to, from].map(|pointer| env.location(body, pointer, None));
            (!aliases.get_or_insert_with(|| Aliases::new(env, body)).may_alias(body, &written, &read)).then_some(())?;
            Ok((stream(env, body, loops, id, from, size)?, from_align))
        }
        _ => return None,
    };
    let end = body.terminator(preheader);
    let mut builder = Builder::before(env.module, body, end);
    let (rounds, to) = (rounds(&mut builder, count), Place(first_address(&mut builder, target), to_align));
    let bytes = builder.mul(rounds, env.cx.int(Type::I64, size as i64));
    let from = source.map(|(stream, align)| Place(first_address(&mut builder, stream), align));
    bulk_call(env, &mut builder, to, from, bytes);
    body.remove(store);
    Some(())
}
