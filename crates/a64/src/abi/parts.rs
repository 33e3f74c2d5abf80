//! Cuts a value into the parts that travel in one register each, and gives odd vectors the types
//! in which they do.

use super::{Assignment, Caller};
use crate::settings::Scope;
use irmill_codegen::abi::{has_vector, with_vectors_converted};
use irmill_codegen::repr::{Class, Repr};
use irmill_codegen::{Result, unsupported};
use irmill_ir::{Convention, Source, Type};
use smallvec::SmallVec;

const DEEPEST_AGGREGATE: u32 = 500;

#[derive(Clone, Copy)]
pub struct Part {
    pub offset: u32,
    pub repr: Repr,
    /// What it takes of the stack, if it is packed there.
    pub bytes: u32,
    /// It is the first of several limbs, and so starts a pair of registers.
    pub starts_pair: bool,
    /// The scalar or vector that it is cut from.
    pub leaf: Type,
}

pub type Parts = SmallVec<[Part; 4]>;

impl Caller<'_> {
    pub(super) fn split(&self, ty: Type) -> Result<Parts> {
        let mut parts = Parts::new();
        self.add_parts(ty, 0, 0, &mut parts)?;
        Ok(parts)
    }

    fn add_parts(&self, ty: Type, offset: u32, depth: u32, parts: &mut Parts) -> Result<()> {
        let types = self.scope.types;
        let objection = self
            .scope
            .objection(ty)
            .or((depth > DEEPEST_AGGREGATE).then_some(", nested so deeply,"));
        if let Some(objection) = objection {
            return Err(unsupported(
                self.source,
                format_args!("passing {}{objection}", types.cx.describe(ty)),
            ));
        }
        let repr = types.repr(ty);
        // Other vectors of odd length go lane by lane.
        let is_whole = types
            .lanes(ty)
            .is_some_and(|lanes| lanes.count.is_power_of_two() || (33..=128).contains(&repr.bits));
        if repr.bits > 0 && (ty.is_aggregate() || types.lanes(ty).is_some() && !is_whole) {
            for index in 0..types.cx.member_count(ty) {
                let member = types
                    .cx
                    .member_type(ty, index)
                    .expect("the index is in range");
                // Such a lane stays in the vector registers.
                let member = if ty.is_vector() && (member == Type::I64 || member.is_ptr()) {
                    types.cx.vector_type(member, 1)
                } else {
                    member
                };
                self.add_parts(
                    member,
                    offset + types.layout.member_offset(ty, index) as u32,
                    depth + 1,
                    parts,
                )?;
            }
            return Ok(());
        }
        let (class, step) = if is_whole || ty.is_float() {
            (Class::Vector, 128)
        } else {
            (Class::General, 64)
        };
        for bit in (0..repr.bits).step_by(step as usize) {
            let part = Repr {
                class,
                bits: step.min(repr.bits - bit),
            };
            let bytes = if ty.is_float() {
                part.bytes()
            } else {
                part.bytes().next_multiple_of(8)
            };
            let starts_pair = class == Class::General && bit == 0 && repr.bits > 64;
            parts.push(Part {
                offset: offset + bit / 8,
                repr: part,
                bytes,
                starts_pair,
                leaf: ty,
            });
        }
        Ok(())
    }
}

/// A short vector of integers is passed with lanes so wide that they fill 64 or 128 bits. One whose
/// lanes no register has is otherwise passed lane by lane.
pub fn passed_as(scope: &Scope, ty: Type) -> Type {
    let cx = scope.types.cx;
    with_vectors_converted(&scope.types, ty, &|element, lanes| {
        let vector = cx.vector_type(element, lanes);
        let has_register_lanes = scope.types.lanes(vector).is_some();
        let is_short = element.is_int() && scope.types.layout.bits_of(vector) < 64;
        // Lanes of several words grow to a power of two, and then go as one long integer would.
        if let Some(bits) = element.int_bits().filter(|&bits| bits > 64) {
            return Some(cx.vector_type(Type::int(bits.next_power_of_two()), lanes));
        }
        if has_register_lanes && !(is_short && lanes > 1 && lanes.is_power_of_two()) {
            return None;
        }
        let widened = element
            .int_bits()
            .map(|bits| bits.next_power_of_two().max(64 / lanes).max(8))
            .filter(|&bits| lanes > 1 && lanes.is_power_of_two() && bits <= 128 / lanes);
        Some(match widened {
            Some(bits) => cx.vector_type(Type::int(bits), lanes),
            // An array would be passed as one block.
            None => cx.struct_type(&vec![element; lanes as usize], false),
        })
    })
}

/// Whether [`passed_as`] gives another type.
#[inline]
pub fn is_converted(scope: &Scope, ty: Type) -> bool {
    has_vector(&scope.types, ty) && passed_as(scope, ty) != ty
}

/// A result that goes through memory keeps its own layout there.
pub fn returned_as(scope: &Scope, ty: Type, convention: Convention) -> Type {
    let caller = Caller {
        scope: *scope,
        convention,
        varargs: false,
        source: Source::UNKNOWN,
    };
    let mut trial = Assignment::default();
    let passed = passed_as(scope, ty);
    if passed == ty || trial.place_result(&caller, passed, 0).is_err() || trial.hidden_result {
        ty
    } else {
        passed
    }
}
