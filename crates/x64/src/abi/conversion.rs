//! The types in which odd vectors cross a call. Lowering converts them before pieces are placed.

use super::{Assignment, Caller};
use crate::types::Types;
use irmill_codegen::abi::{has_vector, with_vectors_converted};
use irmill_ir::{Convention, Source, Type};
use irmill_target::x86::Features;

/// A vector whose lanes no register has is passed with wider lanes if they fill a register, and
/// otherwise lane by lane.
pub fn passed_as(types: &Types, ty: Type) -> Type {
    let cx = types.cx;
    if types.objection(ty).is_some() {
        return ty;
    }
    with_vectors_converted(types, ty, &|element, lanes| {
        let vector = cx.vector_type(element, lanes);
        if types.lanes(vector).is_some() || types.objection(vector).is_some() {
            return None;
        }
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
        let fits = |&bits: &u32| (8..=64).contains(&bits) && Some(bits) >= element.scalar_bits();
        let widened = if lanes.is_power_of_two() {
            registers.map(|bits| bits / lanes).find(fits)
        } else {
            None
        };
        // A lane of more than two words takes a power of two of them.
        let long = element.int_bits().filter(|&bits| bits > 128);
        let lane = long.map_or(element, |bits| Type::int(bits.next_power_of_two()));
        Some(widened.map_or_else(
            || cx.array_type(lane, lanes.into()),
            |bits| cx.vector_type(Type::int(bits), lanes),
        ))
    })
}

/// Whether [`passed_as`] gives another type.
#[inline]
pub fn is_converted(types: &Types, ty: Type) -> bool {
    has_vector(types, ty) && passed_as(types, ty) != ty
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
