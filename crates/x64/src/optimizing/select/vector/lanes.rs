//! Extracting, inserting and shuffling the lanes of vectors of any length. What registers cannot do
//! goes through memory.

use super::super::Selector;
use super::is_mask;
use crate::forms::*;
use crate::optimizing::machine::{Inst, Kind, Var};
use crate::types::Class;
use crate::{Cond, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Type, Value};
use irmill_target::x86::Features;

impl Selector<'_> {
    /// An index out of range gives poison, so it may mean any lane.
    fn known_lane(&self, vector: Type, index: Value) -> Option<u32> {
        self.cx
            .as_u64(index)
            .map(|index| (index % self.cx.member_count(vector)) as u32)
    }

    fn lane_offset(&mut self, vector: Type, index: Value) -> Var {
        let index = self.extended(index, false, Size::S64);
        let first = self.int(0);
        self.push(Inst::consume(
            CMP_IMM,
            Size::S64,
            Var::NONE,
            index,
            self.count(vector) as i32,
        ));
        let inside = self.move_if(Cond::AboveEqual, Size::S64, first, index);
        self.multiply_by(inside, Size::S64, self.types.lane_bytes(vector).into())
    }

    pub fn extract_element(&mut self, vector: Value, index: Value) -> Held {
        let ty = self.type_of(vector);
        let bytes = self.types.lane_bytes(self.type_of(vector));
        let element = self.cx.scalar_of(ty);
        let Some(lane) = self.known_lane(ty, index) else {
            let parts = self.parts(vector);
            let offset = self.lane_offset(ty, index);
            let scratch = self.scratch(self.types.repr(ty).bytes());
            self.store_parts(scratch, &parts, ty);
            return self.load_value(scratch.indexed(offset, 0), element);
        };
        if let Some(limb) = self.limb_of(vector, lane as usize) {
            return limb;
        }
        let parts = self.parts(vector);
        let from = self.shape(ty);
        let repr = self.types.repr(element);
        if let ([var], Class::General, true) = (
            &parts[..],
            repr.class,
            self.types.lanes(ty).is_some() && (1..16 / bytes).contains(&lane),
        ) {
            let extraction = match repr.size() {
                Size::S16 => Some(Inst::produce(PEXTRW, Size::S32, *var)),
                _ if !self.has(Features::SSE41) => None,
                size => Some(Inst {
                    left: *var,
                    ..Inst::of(
                        Kind::Extract,
                        if size == Size::S8 { PEXTRB } else { PEXTRD },
                        repr.word(),
                    )
                }),
            };
            if let Some(inst) = extraction {
                let var = self.define(
                    Class::General,
                    repr.word(),
                    Inst {
                        imm: lane as i32,
                        ..inst
                    },
                );
                return self.bounded(var, repr.bits).into();
            }
        }
        let to: Shape = self
            .shape(element)
            .into_iter()
            .map(|(offset, repr)| (offset + lane * bytes, repr))
            .collect();
        let parts = self.recut(&parts, &from, &to);
        self.hold(&parts)
    }

    pub fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Held {
        let ty = self.type_of(vector);
        let repr = self.repr_of(element);
        let bytes = self.types.lane_bytes(ty);
        if let Some(var) = self.built_vector(vector, element, index) {
            return var.into();
        }
        let is_first = self.cx.is_undef_or_poison(vector);
        let (Some(lane), Some(_)) = (self.known_lane(ty, index), self.types.lanes(ty)) else {
            let parts = self.parts(vector);
            let new = self.parts(element);
            let offset = self.lane_offset(ty, index);
            let scratch = self.scratch(self.types.repr(ty).bytes());
            self.store_parts(scratch, &parts, ty);
            self.store_parts(scratch.indexed(offset, 0), &new, self.type_of(element));
            return self.load_value(scratch, ty);
        };
        let mut parts = self.parts(vector);
        let shape = self.shape(ty);
        let at = shape
            .partition_point(|part| part.0 <= lane * bytes)
            .saturating_sub(1);
        let (Some(&old), Some(&(offset, part))) = (parts.get(at), shape.get(at)) else {
            return Held::Nothing;
        };
        let start = lane * bytes - offset;
        let can_insert = repr.class == Class::General
            && part.bits <= 128
            && (repr.bits == 16 || self.has(Features::SSE41));
        parts[at] = if can_insert && !(is_first && start == 0) {
            let form = [PINSRB, PINSRW, PINSRD, PINSRD][repr.size() as usize];
            let new = self.operand(element, repr.size());
            self.define(
                Class::Vector,
                part.size(),
                self.combination(form, repr.word(), old, new, (start / bytes) as i32),
            )
        } else {
            let new = self.in_low_lane(element);
            let source = |byte: u32| match byte.wrapping_sub(start) {
                within if within < bytes => Some((new, within as u8)),
                _ => (!is_first).then_some((old, byte as u8)),
            };
            self.permute(&(0..part.bytes()).map(source).collect::<Vec<_>>())
        };
        self.hold(&parts)
    }

    pub fn shuffle(&mut self, ty: Type, sources: [Value; 2], picks: &[u32]) -> Held {
        if is_mask(&self.types, ty) {
            return self.shuffle_masks(sources, picks);
        }
        if let Some(var) = self.loaded_splat(ty, sources[0], picks) {
            return var.into();
        }
        self.shuffle_parts(ty, sources, picks)
    }
}
