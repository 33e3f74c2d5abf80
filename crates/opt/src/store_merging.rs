//! `merge-stores`: turns neighbouring stores of constants into wider ones, or into a `memset`.
//!
//! A run is the constant stores off one base in one block with nothing between them that touches
//! those bytes or may not go on. It is rewritten at its last store, where every address is still
//! available. Linear but for sorting.

use crate::bulk::{Contents, Place, bulk_call};
use crate::fold::{byte_at, from_bytes};
use crate::variables::Declarations;
use irmill_analysis::Env;
use irmill_ir::*;
use smallvec::SmallVec;
use std::cell::OnceCell;

/// From this many equal bytes on, a `memset` is made.
const MIN_FILL: usize = 32;
const MAX_RUN: usize = 1024;

struct Store {
    inst: InstId,
    offset: i64,
    place: Place,
    bytes: SmallVec<[u8; 8]>,
}

pub fn merge_stores(env: &Env, body: &mut Body) -> bool {
    let mut run = Vec::new();
    let mut base = None;
    let mut changed = false;
    let declarations = OnceCell::new();
    for inst in body.all_insts().collect::<Vec<_>>() {
        let constant = constant_store(env, body, inst);
        let ends_run = match (&constant, body[inst].op) {
            (Some((own, _)), _) => base.replace(*own) != Some(*own) || run.len() == MAX_RUN,
            _ if run.is_empty() => continue,
            (_, Op::Load { .. } | Op::Store { .. }) => !is_beside(env, body, inst, base, &run),
            (_, op) => {
                op.is_terminator()
                    || op.call().is_some()
                    || env.module.inst_memory(body, inst) != ModRef::NONE
            }
        };
        if ends_run {
            changed |= rewrite(env, body, &mut run, &declarations);
            run.clear();
        }
        run.extend(constant.map(|(_, store)| store));
    }
    changed
}

/// Whether an access is to other bytes off the same base.
fn is_beside(env: &Env, body: &Body, inst: InstId, base: Option<Value>, run: &[Store]) -> bool {
    let Some(access) = env
        .accessed(body, inst)
        .filter(|access| Some(access.address.base) == base)
    else {
        return false;
    };
    let start = access.address.offset;
    let size = access.size.filter(|&size| size <= 64);
    let misses = |store: &Store| {
        size.is_some_and(|size| {
            start + size as i64 <= store.offset || store.offset + store.bytes.len() as i64 <= start
        })
    };
    body[inst].is_plain_access() && run.len() <= 16 && run.iter().all(misses)
}

fn constant_store(env: &Env, body: &Body, inst: InstId) -> Option<(Value, Store)> {
    let Op::Store { value, ptr, access } = body[inst].op else {
        return None;
    };
    let ty = value
        .is_constant()
        .then(|| body.type_of(env.module, value))?;
    let is_simple = matches!(
        ty,
        Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE
    ) || value == Value::NULL;
    if !is_simple || !body[inst].is_plain_access() || body.type_of(env.module, ptr) != Type::PTR {
        return None;
    }
    let bytes = (0..env.layout.store_size(ty))
        .map(|index| byte_at(env, value, index))
        .collect::<Option<_>>()?;
    let address = env.address(body, ptr);
    let place = Place(ptr, env.layout.access_align(access.align, ty));
    Some((
        address.base,
        Store {
            inst,
            offset: address.offset,
            place,
            bytes,
        },
    ))
}

fn rewrite(
    env: &Env,
    body: &mut Body,
    run: &mut [Store],
    declarations: &OnceCell<Declarations>,
) -> bool {
    let [_, .., last] = &run[..] else {
        return false;
    };
    let Some(end) = body.next_inst(last.inst) else {
        return false;
    };
    run.sort_unstable_by_key(|store| store.offset);
    let gap = |a: &Store, b: &Store| b.offset - a.offset - a.bytes.len() as i64;
    if run.windows(2).any(|pair| gap(&pair[0], &pair[1]) < 0) {
        return false;
    }
    let mut changed = false;
    for mut rest in run.chunk_by(|a, b| gap(a, b) == 0) {
        while let Some(first) = rest.first() {
            let is_fill = |store: &&Store| store.bytes.iter().all(|&byte| byte == first.bytes[0]);
            let size =
                |stores: &[Store]| stores.iter().map(|store| store.bytes.len()).sum::<usize>();
            let filled = rest.iter().take_while(is_fill).count();
            let fills = size(&rest[..filled]) >= MIN_FILL && env.allows_builtin("memset");
            let as_word = || {
                (2..=rest.len().min(8))
                    .rev()
                    .find(|&count| matches!(size(&rest[..count]), 2 | 4 | 8))
            };
            let (group, later) = rest.split_at(if fills {
                filled
            } else {
                as_word().unwrap_or(1)
            });
            rest = later;
            if group.len() == 1 {
                continue;
            }
            let mut builder = Builder::before(env.module, body, first.inst);
            builder.move_before(end);
            if fills {
                let length = env
                    .cx
                    .int(env.layout.index_type(Type::PTR), size(group) as i64);
                bulk_call(
                    env,
                    &mut builder,
                    first.place,
                    Contents::Fill(env.cx.int(Type::I8, first.bytes[0].into())),
                    length,
                );
            } else {
                let bytes: SmallVec<[u8; 8]> = group
                    .iter()
                    .flat_map(|store| store.bytes.iter().copied())
                    .collect();
                let Some(word) = from_bytes(env, Type::int(8 * bytes.len() as u32), &bytes) else {
                    continue;
                };
                builder.store(word, first.place.0, first.place.1);
            }
            for store in group.iter() {
                let declarations = declarations.get_or_init(|| Declarations::of(env, body));
                declarations.delay(env, body, store.inst, end);
                body.remove(store.inst);
            }
            changed = true;
        }
    }
    changed
}
