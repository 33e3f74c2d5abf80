//! Extracting, inserting and shuffling the lanes of vectors of any length. What registers cannot do
//! goes through memory.

use super::*;
use crate::operations::is_mask;

impl Selector<'_> {
    /// The part that a lane is in, and its number there. An index out of range gives poison, so it may
    /// mean any lane.
    fn known_lane(&self, vector: Type, index: Value) -> Option<(usize, u32)> {
        let lanes = self.types.lanes(vector)?;
        let lane = (self.cx.as_u64(index)? % u64::from(lanes.count)) as u32;
        let per_part = 16 / lanes.size.bytes();
        Some(((lane / per_part) as usize, lane % per_part))
    }

    /// Stores a vector, and returns where it is and where the lane at an index is.
    fn lane_in_memory(&mut self, vector: Value, index: Value) -> (Operand, Operand) {
        let ty = self.type_of(vector);
        let parts = self.parts(vector);
        let offset = Ops(self).lane_offset(ty, index);
        let scratch = self.scratch(self.types.repr(ty).bytes());
        self.store_parts(scratch, &parts, ty);
        (
            scratch,
            Operand::at(self.address_var(scratch)).indexed(offset, 0),
        )
    }

    pub fn extract_element(&mut self, vector: Value, index: Value) -> Held {
        let ty = self.type_of(vector);
        let element = self.cx.scalar_of(ty);
        let Some((part, lane)) = self.known_lane(ty, index) else {
            let (_, place) = self.lane_in_memory(vector, index);
            return self.load_value(place, element);
        };
        if let Some(limb) = self.limb_of(vector, 2 * part + lane as usize) {
            return limb;
        }
        let repr = self.types.repr(element);
        self.parts(vector).get(part).map_or(Held::Nothing, |&var| {
            Ops(self).extract_lane(var, lane, repr).into()
        })
    }

    pub fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Held {
        let ty = self.type_of(vector);
        let Some((part, lane)) = self.known_lane(ty, index) else {
            let new = self.parts(element);
            let (whole, place) = self.lane_in_memory(vector, index);
            self.store_parts(place, &new, self.type_of(element));
            return self.load_value(whole, ty);
        };
        let mut parts = self.parts(vector);
        let (Some(&old), Some(&(_, repr))) = (parts.get(part), self.shape(ty).get(part)) else {
            return Held::Nothing;
        };
        let old = Some(old).filter(|_| !self.cx.is_undef_or_poison(vector));
        parts[part] = Ops(self).insert_lane(old, repr.size(), lane, element);
        self.hold(&parts)
    }

    pub fn shuffle(&mut self, ty: Type, sources: [Value; 2], picks: &[u32]) -> Held {
        if is_mask(&self.scope, ty) {
            let outcome = Ops(self).shuffle_masks(sources, picks);
            return self.hold_outcome(outcome);
        }
        if self.types.repr(ty).class == Class::Vector
            && self.repr_of(sources[0]).class == Class::Vector
        {
            return Ops(self).shuffle(ty, sources, picks).into();
        }
        self.shuffle_parts(ty, sources, picks)
    }
}
