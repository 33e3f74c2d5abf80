//! Turns a switch that only picks constants into arithmetic, or into a load from a table.

use super::{repair, set_terminator};
use crate::records;
use irmill_analysis::Env;
use irmill_ir::*;
use rustc_hash::FxHashMap;

const MIN_CASES: usize = 3;
/// At least so many percent of a table's entries belong to a case.
const MIN_DENSITY: usize = 40;

pub fn switches_to_tables(env: &Env, body: &mut Body) -> bool {
    let is_off = env.cx.string_attr(env.attrs.function, "no-jump-tables") == Some(b"true");
    if is_off {
        return false;
    }
    let mut changed = false;
    for block in body.blocks().collect::<Vec<_>>() {
        changed |= convert(env, body, block).is_some();
    }
    if changed {
        repair(body);
    }
    changed
}

/// Whether any linker can put a value into data: a number, or an offset from one symbol.
fn is_storable(env: &Env, body: &Body, value: Value) -> bool {
    if !value.is_constant() || !env.module.constant_type(value).is_scalar() {
        return false;
    }
    let base = env.address(body, value).base;
    match base.as_global() {
        Some(id) => env.module[id].thread_local.is_none() && env.module[id].dll_storage.is_none(),
        None => {
            env.literal_address(base).is_some()
                || matches!(
                    env.cx.const_kind(base),
                    None | Some(
                        Const::Int(_)
                            | Const::Float(_)
                            | Const::Zero
                            | Const::Pending(_)
                            | Const::BlockAddress { .. }
                    )
                )
        }
    }
}

fn convert(env: &Env, body: &mut Body, block: Block) -> Option<()> {
    let cx = env.cx;
    let switch = body.terminator(block);
    let Op::Switch {
        value,
        default,
        cases,
    } = body[switch].op
    else {
        return None;
    };
    // Where an edge ends up, and from which block.
    let arrival = |target: Block| match body[body.first_inst(target)?].op {
        Op::Br(join) => Some((join, target)),
        _ => Some((target, block)),
    };
    let join = arrival(body[cases].get(MIN_CASES - 1)?.block)?.0;
    let keyed = |case: &Edge| {
        Some((
            cx.as_i64(case.value)?,
            arrival(case.block).filter(|end| end.0 == join)?.1,
        ))
    };
    let keys = body[cases].iter().map(keyed).collect::<Option<Vec<_>>>()?;
    let low = keys.iter().map(|key| key.0).min()?;
    let len = usize::try_from(keys.iter().map(|key| key.0).max()?.checked_sub(low)?).ok()? + 1;
    let is_closed = body[body.first_non_phi(default)].op == Op::Unreachable;
    let ty = body.type_of(env.module, value);
    if len.saturating_mul(MIN_DENSITY) > keys.len() * 100
        || body.phis(join).count() > 4
        || ty.int_bits()? > 64
    {
        return None;
    }

    // Values between the cases take the table's way too, so the default must lead to the join.
    let filler = if is_closed || len == keys.len() {
        keys[0].1
    } else {
        arrival(default).filter(|end| end.0 == join)?.1
    };
    let table = |(_, edges): (InstId, List<Edge>)| {
        let from: FxHashMap<Block, Value> = body[edges]
            .iter()
            .map(|edge| (edge.block, edge.value))
            .collect();
        let mut entries = vec![*from.get(&filler)?; len];
        keys.iter().try_for_each(|(key, block)| {
            from.get(block)
                .map(|&value| entries[(key - low) as usize] = value)
        })?;
        for entry in entries
            .iter_mut()
            .filter(|entry| cx.is_undef_or_poison(**entry))
        {
            *entry = cx.zero(env.module.constant_type(*entry));
        }
        entries
            .iter()
            .all(|&entry| is_storable(env, body, entry))
            .then_some((edges, entries))
    };
    let tables = body.phis(join).map(table).collect::<Option<Vec<_>>>()?;

    let arms = keys.iter().map(|key| key.1).chain([filler]);
    let skipped = records::records_in(body, arms.filter(|&arm| arm != block));
    let lookup = body.add_block_after(block);
    let mut builder = Builder::before(env.module, body, switch);
    let index = builder.sub(value, cx.int(ty, low));
    let in_range = builder.icmp(IntPredicate::Ule, index, cx.int(ty, len as i64 - 1));
    builder.move_to_end(lookup);
    for (edges, entries) in tables {
        let value = entry(env, &mut builder, index, &entries);
        builder.body.list_push(
            edges,
            Edge {
                value,
                block: lookup,
            },
        );
    }
    builder.br(join);
    let top = records::top_of(body, lookup);
    body.prepend_records(top, &records::unknowns(cx, &skipped));
    set_terminator(
        body,
        switch,
        if is_closed {
            Op::Br(lookup)
        } else {
            Op::CondBr {
                condition: in_range,
                if_true: lookup,
                if_false: default,
            }
        },
    );
    Some(())
}

fn entry(env: &Env, builder: &mut Builder, index: Value, entries: &[Value]) -> Value {
    let cx = env.cx;
    let ty = builder.type_of(entries[0]);
    let Some(numbers) = entries
        .iter()
        .map(|&entry| cx.as_int(entry))
        .collect::<Option<Vec<_>>>()
    else {
        return load(env, builder, index, entries);
    };
    let step = numbers[1].sub(&numbers[0]);
    let bits = numbers[0].bits();
    if numbers.windows(2).all(|pair| pair[1].sub(&pair[0]) == step) {
        let index = builder.resize(index, ty, false);
        let scaled = builder.mul(index, cx.ap_int(step));
        return builder.add(scaled, entries[0]);
    }
    if entries.len() * bits as usize <= 64 {
        let packed = numbers
            .iter()
            .rev()
            .fold(0u64, |packed, number| packed << bits | number.word(0));
        let index = builder.resize(index, Type::I64, false);
        let shift = builder.mul(index, cx.int(Type::I64, bits.into()));
        let shifted = builder.lshr(cx.int(Type::I64, packed as i64), shift);
        return builder.resize(shifted, ty, false);
    }
    load(env, builder, index, entries)
}

fn load(env: &Env, builder: &mut Builder, index: Value, entries: &[Value]) -> Value {
    let ty = builder.type_of(entries[0]);
    let index = builder.resize(index, env.layout.index_type(Type::PTR), false);
    let align = env.layout.align_of(ty);
    let table = env.cx.pending_data(
        env.cx
            .aggregate(env.cx.array_type(ty, entries.len() as u64), entries),
        align,
    );
    let address = builder.gep(Flags::INBOUNDS, ty, table, &[index]);
    builder.load(ty, address, align)
}
