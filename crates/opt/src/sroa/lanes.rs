//! Keeps a vector whole where a union or a `transmute` also accesses its lanes.
//!
//! If a vector is both stored and loaded at some bytes, an access of a part of them becomes one of
//! the whole vector. Otherwise the slot would be cut into scalars, and every operation on the vector
//! would have to put it together again.

use super::{Access, Kind, Splitter};
use crate::bits;
use crate::bulk::Place;
use irmill_ir::*;

const MIN_BYTES: u64 = 16;
const MAX_ACCESSES: usize = 512;

impl Splitter<'_> {
    pub(super) fn widen_lane_accesses(&mut self, slot: usize) -> bool {
        let env = self.env;
        let accesses = &self.slots[slot].accesses;
        let is_vector = |ty: Type| ty.is_vector() && bits::is_reinterpretable(env, ty);
        let is_loaded = |whole: &Access| {
            accesses.iter().any(|other| {
                other.bytes == whole.bytes && matches!(other.kind, Kind::Load(ty) if is_vector(ty))
            })
        };
        let mut wholes = Vec::<(std::ops::Range<u64>, Type)>::new();
        for access in accesses
            .iter()
            .take_while(|_| accesses.len() <= MAX_ACCESSES)
        {
            if let Kind::Store(ty) = access.kind
                && is_vector(ty)
                && access.bytes.end - access.bytes.start >= MIN_BYTES
                && wholes.iter().all(|known| {
                    known.0.end <= access.bytes.start || access.bytes.end <= known.0.start
                })
                && is_loaded(access)
            {
                wholes.push((access.bytes.clone(), ty));
            }
        }
        let mut changed = false;
        for (bytes, ty) in wholes {
            let touches = |access: &&Access| {
                let is_around = access.bytes.start <= bytes.start && bytes.end <= access.bytes.end;
                !is_around
                    && access.bytes.start < bytes.end
                    && bytes.start < access.bytes.end
                    && self.body.has_inst(access.inst)
            };
            let parts: Vec<Access> = self.slots[slot]
                .accesses
                .iter()
                .filter(touches)
                .cloned()
                .collect();
            let lane_size = env.layout.store_size(env.cx.scalar_of(ty));
            let is_lane = |access: &Access| {
                let size = access.bytes.end - access.bytes.start;
                let fits = match access.kind {
                    Kind::Load(part) => part.is_scalar() && bits::is_reinterpretable(env, part),
                    // A store of another size would mix the poison of neighbouring lanes.
                    Kind::Store(part) => {
                        part.is_scalar() && bits::is_reinterpretable(env, part) && size == lane_size
                    }
                    _ => false,
                };
                fits && bytes.start <= access.bytes.start
                    && access.bytes.end <= bytes.end
                    && bits::can_split(env, ty, size, access.bytes.start - bytes.start)
            };
            if parts.iter().all(is_lane) {
                changed |= !parts.is_empty();
                for part in parts {
                    self.widen(slot, &part, bytes.start, ty);
                }
            }
        }
        changed
    }

    fn widen(&mut self, slot: usize, part: &Access, start: u64, ty: Type) {
        let env = self.env;
        let origin = Place(self.slots[slot].alloca.into(), Align::ONE);
        let offset = part.bytes.start - start;
        let old = self.body[part.inst];
        self.replace(part.inst, |builder| {
            let Place(pointer, align) = origin.at(env, builder, start);
            let vector = builder.load(ty, pointer, align);
            let Op::Store { value, .. } = old.op else {
                return Some(bits::extract(env, builder, vector, offset, old.ty));
            };
            let lane = bits::reinterpret(env, builder, value, env.cx.scalar_of(ty));
            let index = env.cx.int(
                Type::I64,
                (offset / (part.bytes.end - part.bytes.start)) as i64,
            );
            let vector = builder.insert_element(vector, lane, index);
            builder.store(vector, pointer, align);
            None
        });
    }
}
