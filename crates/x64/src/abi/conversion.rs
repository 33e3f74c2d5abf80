//! The types in which odd vectors cross a call. Lowering converts them before pieces are placed.

use super::{Assignment, Caller};
use crate::types::Types;
use irmill_ir::{Context, Convention, Source, Type, TypeKind};
use irmill_target::x86::Features;

/// A vector whose lanes no register has is passed with wider lanes if they fill a register, and
/// otherwise lane by lane.
pub fn passed_as(types: &Types, ty: Type) -> Type {
    let cx = types.cx;
    match cx.ty(ty) {
        _ if types.objection(ty).is_some() || types.layout.store_size(ty) == 0 => ty,
        TypeKind::Vector { element, lanes, .. } if types.lanes(ty).is_none() => {
            let widest = if (element, lanes) == (Type::I1, 64) {
                if types.features.has(Features::AVX512BW) {
                    512
                } else {
                    0
                }
            } else if lanes == 64 && element.int_bits() < Some(8) && element.is_int() {
                0
            } else {
                super::argument_bits(types)
            };
            let registers = [128, 256, 512].into_iter().filter(|&bits| bits <= widest);
            let fits =
                |&bits: &u32| (8..=64).contains(&bits) && Some(bits) >= element.scalar_bits();
            let widened = if lanes.is_power_of_two() {
                registers.map(|bits| bits / lanes).find(fits)
            } else {
                None
            };
            widened.map_or_else(
                || cx.array_type(element, lanes.into()),
                |bits| cx.vector_type(Type::int(bits), lanes),
            )
        }
        TypeKind::Array { element, len } => cx.array_type(passed_as(types, element), len),
        TypeKind::Struct(data) => {
            let fields: Vec<Type> = data
                .fields()
                .iter()
                .map(|&field| passed_as(types, field))
                .collect();
            if fields == data.fields() {
                ty
            } else {
                cx.struct_type(&fields, false)
            }
        }
        _ => ty,
    }
}

/// Whether [`passed_as`] gives another type.
#[inline]
pub fn is_converted(types: &Types, ty: Type) -> bool {
    fn has_vector(cx: &Context, ty: Type) -> bool {
        ty.is_vector() || ty.is_aggregate() && cx.subtypes(ty).any(|member| has_vector(cx, member))
    }
    // The search would take for ever in a type that doubles at each level.
    if ty.is_aggregate() && (types.objection(ty).is_some() || types.layout.store_size(ty) == 0) {
        return false;
    }
    has_vector(types.cx, ty) && passed_as(types, ty) != ty
}

/// A result that goes through memory keeps its own layout there.
pub fn returned_as(types: &Types, ty: Type, convention: Convention) -> Type {
    let caller = Caller {
        types: *types,
        convention,
        varargs: false,
        source: Source::UNKNOWN,
    };
    let mut trial = Assignment::default();
    let passed = passed_as(types, ty);
    if passed == ty || trial.place_result(&caller, passed, 0).is_err() || trial.hidden_result {
        ty
    } else {
        passed
    }
}
