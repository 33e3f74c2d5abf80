//! Attributes against the types that they describe, and against each other.

use super::{Check, require};
use crate::AttrKind::*;
use crate::{Attr, AttrKind, AttrPlaces, AttrSet, Attrs, Context, Extent, SizeParams, Type};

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
const EXCLUSIVE: [&[AttrKind]; 10] = [
    &[SanitizeRealtime, SanitizeRealtimeBlocking],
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

const EXCLUSIVE_MASKS: [u128; EXCLUSIVE.len()] = {
    let mut masks = [0; EXCLUSIVE.len()];
    let mut index = 0;
    while index < masks.len() {
        masks[index] = AttrKind::mask(EXCLUSIVE[index]);
        index += 1;
    }
    masks
};

/// At most one parameter may have each of these.
const UNIQUE: u128 = AttrKind::mask(&[Nest, Returned, SRet, SwiftSelf, SwiftAsync, SwiftError]);

fn first_kind(mask: u128) -> AttrKind {
    AttrKind::ALL[mask.trailing_zeros() as usize]
}

fn check_set(cx: &Context, set: AttrSet, place: AttrPlaces) -> Check {
    let mask = cx.attr_mask(set);
    for group in EXCLUSIVE_MASKS {
        let present = mask & group;
        require!(
            present & present.wrapping_sub(1) == 0,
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
    if set == AttrSet::NONE {
        return Ok(());
    }
    check_set(cx, set, place)?;
    let companions = cx.attr_mask(set) & !AttrKind::mask(&[ImmArg, Range]);
    require!(
        companions == 0 || !cx.has_attr(set, ImmArg),
        "`immarg` excludes `{}`",
        first_kind(companions)
    );
    let misfits = cx.attr_mask(set)
        & (if ty.is_int() { 0 } else { FOR_INTEGERS }
            | if ty.is_ptr() { 0 } else { FOR_POINTERS }
            | if cx.scalar_of(ty).is_ptr() {
                0
            } else {
                Align.bit()
            }
            | if super::instructions::holds_floats(cx, ty) {
                0
            } else {
                NoFpClass.bit()
            }
            | if ty == Type::VOID { NoUndef.bit() } else { 0 });
    require!(
        misfits == 0,
        "`{}` does not apply to `{}`",
        first_kind(misfits),
        cx.describe(ty)
    );
    for attr in cx.attrs_in(set) {
        match *attr {
            Attr::Type(kind @ (ByVal | ByRef | InAlloca | Preallocated), pointee) => {
                require!(
                    cx.extent(pointee) != Extent::Unsized,
                    "`{kind}` needs a type with a size"
                );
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
    require!(
        data.params.len() <= params.len(),
        "there are attributes for more parameters than there are"
    );
    check_value(cx, data.ret, ret, AttrPlaces::RETURN)?;
    let mut seen = 0;
    for (index, (&set, &ty)) in data.params.iter().zip(params).enumerate() {
        check_value(cx, set, ty, AttrPlaces::PARAM)?;
        let has = |kind| cx.has_attr(set, kind);
        let repeated = seen & cx.attr_mask(set) & UNIQUE;
        require!(
            repeated == 0,
            "only one parameter can be `{}`",
            first_kind(repeated)
        );
        seen |= cx.attr_mask(set);
        require!(
            !has(SRet) || index < 2,
            "`sret` belongs on the first or second parameter"
        );
        require!(
            !has(InAlloca) || index + 1 == params.len(),
            "`inalloca` belongs on the last parameter"
        );
        let same_size =
            ty.is_vector() && ret.is_vector() && cx.primitive_bits(ty) == cx.primitive_bits(ret);
        require!(
            !has(Returned) || ty == ret || same_size,
            "a `returned` parameter must have the result's type"
        );
    }
    check_set(cx, data.function, AttrPlaces::FUNCTION)?;
    let has = |kind| cx.has_attr(data.function, kind);
    require!(!has(OptNone) || has(NoInline), "`optnone` needs `noinline`");
    require!(
        !has(OptSize) || !has(OptNone) && !has(OptDebug),
        "`optsize` excludes `optnone` and `optdebug`"
    );
    if let Some(packed) = cx.int_attr(data.function, VscaleRange) {
        let least = (packed >> 32) as u32;
        let most = packed as u32;
        require!(
            least.is_power_of_two() && (most == 0 || most.is_power_of_two() && least <= most),
            "`vscale_range` takes rising powers of two"
        );
    }
    if let Some(kinds) = cx.int_attr(data.function, AllocKind) {
        let fits =
            (kinds & 7).is_power_of_two() && kinds & 24 != 24 && (kinds & 4 == 0 || kinds == 4);
        require!(
            fits,
            "`allockind` is one of alloc, realloc and free, with the details that suit it"
        );
    }
    for attr in cx.attrs_in(data.function) {
        if let Attr::String(key, value) = *attr {
            let (key, value) = (cx.text(key), cx.text(value));
            require!(
                is_valid_string(&key, &value),
                "\"{key}\" cannot be \"{value}\""
            );
        }
    }
    if let Some(packed) = cx.int_attr(data.function, AllocSize) {
        let is_size = |index: u32| params.get(index as usize).is_some_and(|ty| ty.is_int());
        let SizeParams { size, count } = SizeParams::unpack(packed);
        require!(
            is_size(size) && count.is_none_or(is_size),
            "`allocsize` must name integer parameters"
        );
    }
    Ok(())
}

/// Whether the value suits a string attribute that LLVM gives a meaning.
fn is_valid_string(key: &str, value: &str) -> bool {
    let is_one_of = |value: &str, words: &str| words.split('|').any(|word| word == value);
    match key {
        "frame-pointer" => is_one_of(value, "all|non-leaf|none|reserved|non-leaf-no-reserve"),
        "patchable-function-entry" | "patchable-function-prefix" | "warn-stack-size" => {
            value.parse::<u32>().is_ok()
        }
        "denormal-fp-math" | "denormal-fp-math-f32" => value
            .splitn(2, ',')
            .all(|mode| is_one_of(mode, "|ieee|preserve-sign|positive-zero|dynamic")),
        "sign-return-address" => is_one_of(value, "none|all|non-leaf"),
        "sign-return-address-key" => is_one_of(value, "a_key|b_key"),
        "alloc-variant-zeroed" => !value.is_empty(),
        "no-jump-tables"
        | "less-precise-fpmad"
        | "no-infs-fp-math"
        | "no-nans-fp-math"
        | "no-signed-zeros-fp-math"
        | "no-inline-line-tables"
        | "profile-sample-accurate"
        | "use-sample-profile" => is_one_of(value, "|true|false"),
        _ => true,
    }
}
