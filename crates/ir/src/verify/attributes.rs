//! Attributes against the types that they describe, and against each other.

use super::{Check, require};
use crate::AttrKind::*;
use crate::{Attr, AttrKind, AttrPlaces, AttrSet, Attrs, Context, Extent, Type};

const FOR_INTEGERS: u128 = AttrKind::mask(&[SignExt, ZeroExt, NoExt, AllocAlign]);
const FOR_POINTERS: u128 = AttrKind::mask(&[
    NoAlias,
    NonNull,
    ReadNone,
    ReadOnly,
    Dereferenceable,
    DereferenceableOrNull,
    Writable,
    DeadOnUnwind,
    Initializes,
    Captures,
    DeadOnReturn,
    Nest,
    SwiftError,
    Preallocated,
    InAlloca,
    ByVal,
    SRet,
    ByRef,
    ElementType,
    AllocPtr,
]);

/// At most one of each group may be on a value, or on a function.
const EXCLUSIVE: [&[AttrKind]; 9] = [
    &[ByVal, InAlloca, Preallocated, SRet, Nest, ByRef],
    &[ByVal, InAlloca, Preallocated, InReg, Nest, ByRef],
    &[ZeroExt, SignExt, NoExt],
    &[ReadNone, ReadOnly, WriteOnly],
    &[InAlloca, ReadOnly],
    &[SRet, Returned],
    &[Writable, ReadNone, ReadOnly],
    &[NoInline, AlwaysInline],
    &[OptNone, OptDebug, MinSize],
];

/// At most one parameter may have each of these.
const UNIQUE: u128 = AttrKind::mask(&[Nest, Returned, SRet, SwiftSelf, SwiftAsync, SwiftError]);

fn first_kind(mask: u128) -> AttrKind {
    AttrKind::ALL[mask.trailing_zeros() as usize]
}

fn check_set(cx: &Context, set: AttrSet, place: AttrPlaces) -> Check {
    let mask = cx.attr_mask(set);
    for group in EXCLUSIVE {
        let present = mask & AttrKind::mask(group);
        require!(
            present.count_ones() < 2,
            "`{}` and `{}` exclude each other",
            first_kind(present),
            first_kind(present & (present - 1))
        );
    }
    for kind in cx.attrs_in(set).iter().filter_map(Attr::kind) {
        require!(kind.places().has(place), "`{kind}` cannot stand here");
    }
    Ok(())
}

fn check_value(cx: &Context, set: AttrSet, ty: Type, place: AttrPlaces) -> Check {
    check_set(cx, set, place)?;
    let misfits = cx.attr_mask(set)
        & (if ty.is_int() { 0 } else { FOR_INTEGERS }
            | if ty.is_ptr() { 0 } else { FOR_POINTERS }
            | if cx.scalar_of(ty).is_ptr() { 0 } else { Align.bit() }
            | if super::instructions::holds_floats(cx, ty) { 0 } else { NoFpClass.bit() }
            | if ty == Type::VOID { NoUndef.bit() } else { 0 });
    require!(misfits == 0, "`{}` does not apply to `{}`", first_kind(misfits), cx.describe(ty));
    for attr in cx.attrs_in(set) {
        match *attr {
            Attr::Type(kind @ (ByVal | ByRef | InAlloca | Preallocated), pointee) => {
                require!(cx.extent(pointee) != Extent::Unsized, "`{kind}` needs a type with a size");
            }
            Attr::Range(low, _) => {
                require!(
                    cx.constant(low).ty == cx.scalar_of(ty),
                    "the `range` is not of the type `{}`",
                    cx.describe(ty)
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// The attributes of a function or call with the given result and parameter or argument types.
pub fn check(cx: &Context, attrs: Attrs, ret: Type, params: &[Type]) -> Check {
    let data = cx.attrs(attrs);
    require!(data.params.len() <= params.len(), "there are attributes for more parameters than there are");
    check_value(cx, data.ret, ret, AttrPlaces::RETURN)?;
    let mut seen = 0;
    for (index, (&set, &ty)) in data.params.iter().zip(params).enumerate() {
        check_value(cx, set, ty, AttrPlaces::PARAM)?;
        let has = |kind| cx.has_attr(set, kind);
        let repeated = seen & cx.attr_mask(set) & UNIQUE;
        require!(repeated == 0, "only one parameter can be `{}`", first_kind(repeated));
        seen |= cx.attr_mask(set);
        require!(!has(SRet) || index < 2, "`sret` belongs on the first or second parameter");
        require!(!has(InAlloca) || index + 1 == params.len(), "`inalloca` belongs on the last parameter");
        let same_size = ty.is_vector() && ret.is_vector() && cx.primitive_bits(ty) == cx.primitive_bits(ret);
        require!(!has(Returned) || ty == ret || same_size, "a `returned` parameter must have the result's type");
    }
    check_set(cx, data.function, AttrPlaces::FUNCTION)?;
    let has = |kind| cx.has_attr(data.function, kind);
    require!(!has(OptNone) || has(NoInline), "`optnone` needs `noinline`");
    require!(!has(OptSize) || !has(OptNone) && !has(OptDebug), "`optsize` excludes `optnone` and `optdebug`");
    if let Some(packed) = cx.int_attr(data.function, AllocSize) {
        let is_size = |index: u32| params.get(index as usize).is_some_and(|ty| ty.is_int());
        let (size, count) = ((packed >> 32) as u32, packed as u32);
        require!(is_size(size) && (count == u32::MAX || is_size(count)), "`allocsize` must name integer parameters");
    }
    Ok(())
}
