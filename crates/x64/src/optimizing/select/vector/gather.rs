//! Vectors that are built from scalars, and loads and stores of only some lanes.

use super::super::Selector;
use super::Format;
use crate::Size;
use crate::forms::*;
use crate::lane_forms::{BROADCAST, UNPACK_LOW};
use crate::optimizing::machine::{Inst, MachineInst, Var, traits};
use crate::types::{Class, Repr};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Op, Type, Value};
use irmill_target::x86::Features;
use smallvec::SmallVec;

impl Selector<'_> {
    /// A chain of insertions into a constant, as a tree of unpackings. Its depth is the logarithm of
    /// the lanes, and SSE2 has no cheap way to insert one of these lanes.
    pub(super) fn built_vector(
        &mut self,
        mut vector: Value,
        element: Value,
        index: Value,
    ) -> Option<Var> {
        let ty = self.type_of(vector);
        let lanes = self
            .types
            .lanes(ty)
            .filter(|_| self.types.repr(ty).class == Class::Vector)?;
        let is_insertable = !self.type_of(element).is_float()
            && (lanes.size == Size::S16 || self.has(Features::SSE41));
        if !lanes.count.is_power_of_two() || is_insertable && self.types.repr(ty).bits <= 128 {
            return None;
        }
        let mut scalars = SmallVec::<[Option<Value>; 16]>::from_elem(None, lanes.count as usize);
        *scalars.get_mut(self.cx.as_u64(index)? as usize)? = Some(element);
        while !vector.is_constant() {
            let Op::InsertElement {
                vector: rest,
                element,
                index,
            } = self.tree(vector)?
            else {
                return None;
            };
            scalars
                .get_mut(self.cx.as_u64(index)? as usize)?
                .get_or_insert(element);
            vector = rest;
        }
        if 2 * scalars.iter().flatten().count() <= scalars.len() {
            return None;
        }
        for (lane, scalar) in (0..).zip(&mut scalars) {
            *scalar = scalar.or(Some(self.cx.member(vector, lane)?));
        }
        let mut vars: SmallVec<[Var; 16]> = scalars
            .iter()
            .flatten()
            .map(|&scalar| self.in_low_lane(scalar))
            .collect();
        let mut unit = lanes.size;
        while vars.len() > 1 {
            let join = |pair: &[Var]| match unit {
                Size::S128 => self.join_halves(pair[0], pair[1]),
                _ => self.combine(UNPACK_LOW[unit as usize], Size::S128, pair[0], pair[1]),
            };
            vars = vars.chunks(2).map(join).collect();
            unit = Size::holding(2 * unit.bytes());
        }
        Some(vars[0])
    }

    pub(super) fn in_low_lane(&mut self, scalar: Value) -> Var {
        let repr = Repr {
            class: Class::Vector,
            ..self.repr_of(scalar)
        };
        match self.foldable_load(scalar, repr.bytes()) {
            Some(pointer) => {
                let place = self.address(pointer);
                self.load_part(place, repr)
            }
            None => {
                let var = self.var(scalar);
                self.in_class(var, repr)
            }
        }
    }

    /// A splat of a load, which a broadcast does without a shuffle.
    pub(super) fn loaded_splat(&mut self, ty: Type, source: Value, picks: &[u32]) -> Option<Var> {
        let Op::InsertElement { element, index, .. } = self.tree(source)? else {
            return None;
        };
        let lanes = self
            .types
            .lanes(ty)
            .filter(|_| self.types.repr(ty).class == Class::Vector)?;
        let is_splat = self.number(index) == Some(0) && picks.iter().all(|&pick| pick == 0);
        let pointer = self
            .foldable_load(element, lanes.size.bytes())
            .filter(|_| is_splat && self.has(Features::AVX2))?;
        let place = self.address(pointer);
        Some(self.produce_vector(
            BROADCAST[lanes.size as usize],
            self.format(ty).size,
            place,
            0,
        ))
    }

    pub fn masked_access(&mut self, ty: Type, args: &[Value]) -> Held {
        match ty {
            Type::VOID => self.masked_store(args[0], args[1], args[2]),
            _ => self.masked_load(ty, args[0], args[1], args[2]),
        }
    }

    /// The lanes that are masked off become zero, and then what `others` has.
    fn masked_load(&mut self, ty: Type, pointer: Value, mask: Value, others: Value) -> Held {
        let format = self.format(ty);
        let (place, mask) = (self.address(pointer), self.mask(mask, format.lane));
        let form = if format.lane == Size::S32 {
            VMASKMOVPS
        } else {
            VMASKMOVPD
        };
        let loaded = self.combine(form, format.size, mask, place);
        if self.cx.is_zero(others) || self.cx.is_undef_or_poison(others) {
            return loaded.into();
        }
        let others = self.var(others);
        self.blend(format, mask, loaded, others).into()
    }

    fn masked_store(&mut self, value: Value, pointer: Value, mask: Value) -> Held {
        let Format { lane, size } = self.format(self.type_of(value));
        let (var, place, mask) = (
            self.var(value),
            self.address(pointer),
            self.mask(mask, lane),
        );
        let form = if lane == Size::S32 {
            VMASKMOVPS_TO
        } else {
            VMASKMOVPD_TO
        };
        self.push(
            Inst {
                extra: mask,
                ..Inst::consume(form, size, var, place, 0)
            }
            .with(traits::PINNED),
        );
        Held::Nothing
    }
}
