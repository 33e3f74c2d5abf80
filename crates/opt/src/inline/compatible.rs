//! Whether the code of one function means the same in another.
//!
//! Some attributes change what instructions mean or how calls pass their values, and must agree.
//! Others only harden or tune a function. Those keep an ordinary callee out, but give way to
//! `alwaysinline`, and the caller then takes on the stricter ones.

use irmill_analysis::Env;
use irmill_ir::*;
use irmill_target::Target;

const PROTECTORS: [AttrKind; 3] = [AttrKind::Ssp, AttrKind::SspStrong, AttrKind::SspReq];

/// What a caller takes on from a callee that is forced into it.
const INHERITED: u128 = AttrKind::mask(&[
    AttrKind::NullPointerIsValid,
    AttrKind::SpeculativeLoadHardening,
    AttrKind::NoImplicitFloat,
]);

const MUST_MATCH: u128 = INHERITED
    | AttrKind::mask(&[
        AttrKind::SanitizeAddress,
        AttrKind::SanitizeHwAddress,
        AttrKind::SanitizeMemory,
        AttrKind::SanitizeThread,
        AttrKind::SanitizeMemTag,
        AttrKind::SafeStack,
        AttrKind::ShadowCallStack,
        AttrKind::NoProfile,
    ]);

/// The string attributes that decide which registers carry a call's values.
const ABI_KEYS: [&str; 5] = [
    "target-cpu",
    "target-features",
    "min-legal-vector-width",
    "prefer-vector-width",
    "use-soft-float",
];

fn protection(cx: &Context, attrs: AttrSet) -> Option<usize> {
    PROTECTORS
        .iter()
        .rposition(|&kind| cx.has_attr(attrs, kind))
}

fn function_attrs(env: &Env, id: GlobalId) -> AttrSet {
    env.cx.attrs(env.module.function(id).attrs).function
}

/// Whether two sets have the same string attributes, which come last.
fn have_same_strings(cx: &Context, a: AttrSet, b: AttrSet) -> bool {
    let strings = |set| &cx.attrs_in(set)[cx.attr_mask(set).count_ones() as usize..];
    a == b || strings(a) == strings(b)
}

/// Whether the caller does without a string attribute that only the callee has.
fn may_lack(env: &Env, target: &Target, name: &[u8], value: &[u8], is_forced: bool) -> bool {
    let cx = env.cx;
    let ours = env.attrs.function;
    let split = |list| <[u8]>::split(list, |&byte| byte == b',');
    match name {
        b"target-features" => {
            let listed = cx.string_attr(ours, "target-features").unwrap_or(&[]);
            split(value).all(|feature| {
                feature.strip_prefix(b"+").is_none_or(|name| {
                    split(listed).any(|known| known == feature)
                        || target.implies_feature(cx, ours, name)
                })
            })
        }
        b"target-cpu" => is_forced && target.implies_cpu(cx, ours, value),
        b"min-legal-vector-width" => {
            is_forced
                || String::from_utf8_lossy(value)
                    .parse::<u32>()
                    .is_ok_and(|bits| bits <= 256)
        }
        b"probe-stack" | b"split-stack" => is_forced,
        _ if name.starts_with(b"no-builtin") => is_forced,
        _ => may_differ(name, value, is_forced),
    }
}

/// Whether a string attribute may be on either function alone.
fn may_differ(name: &[u8], value: &[u8], is_forced: bool) -> bool {
    if name == b"use-soft-float" {
        return value != b"true";
    }
    (is_forced || !name.starts_with(b"denormal-fp-math"))
        && !name.starts_with(b"aarch64_")
        && !name.starts_with(b"amdgpu-")
}

/// `personality` is the caller's, after the callees that have been chosen so far.
pub fn is_compatible(
    env: &Env,
    target: &Target,
    callee: GlobalId,
    personality: Option<Value>,
    is_forced: bool,
) -> bool {
    let cx = env.cx;
    let other = env.module.function(callee);
    if env.module.function(env.function).gc != other.gc
        || other.personality.is_some() && personality.is_some() && other.personality != personality
    {
        return false;
    }
    let ours = env.attrs.function;
    let theirs = function_attrs(env, callee);
    if ours == theirs {
        return true;
    }
    let differing = cx.attr_mask(ours) ^ cx.attr_mask(theirs);
    let is_alike = differing & MUST_MATCH == 0 && protection(cx, ours) >= protection(cx, theirs);
    if differing & AttrKind::StrictFp.bit() != 0 || !is_alike && !is_forced {
        return false;
    }
    if have_same_strings(cx, ours, theirs) {
        return true;
    }
    let strings_only_in = |one, other| {
        cx.attrs_in(one).iter().filter_map(move |attr| match attr {
            Attr::String(key, value) if !cx.attrs_in(other).contains(attr) => {
                Some((cx.bytes(*key), cx.bytes(*value)))
            }
            _ => None,
        })
    };
    strings_only_in(theirs, ours).all(|(name, value)| may_lack(env, target, name, value, is_forced))
        && strings_only_in(ours, theirs).all(|(name, value)| may_differ(name, value, is_forced))
}

const VECTOR_WIDTH: &str = "min-legal-vector-width";

/// A function without this attribute may use vectors of any width.
fn vector_width(cx: &Context, set: AttrSet) -> u64 {
    let text = cx
        .string_attr(set, VECTOR_WIDTH)
        .and_then(|text| std::str::from_utf8(text).ok());
    text.and_then(|text| text.parse().ok()).unwrap_or(u64::MAX)
}

fn is_vector_width(cx: &Context, attr: &Attr) -> bool {
    matches!(attr, Attr::String(key, _) if cx.bytes(*key) == VECTOR_WIDTH.as_bytes())
}

/// Whether a function is compiled otherwise for what it has inherited. A width of vectors matters
/// only above 256 bits.
pub fn changes_code(cx: &Context, own: AttrSet, inherited: AttrSet) -> bool {
    let others = |set| cx.filter_attrs(set, |attr| !is_vector_width(cx, attr));
    let is_wide = |set| vector_width(cx, set) > 256;
    others(own) != others(inherited) || is_wide(own) != is_wide(inherited)
}

/// A caller's function attributes once a callee has been forced into it.
pub fn inherit(env: &Env, ours: AttrSet, callee: GlobalId) -> AttrSet {
    let cx = env.cx;
    let theirs = function_attrs(env, callee);
    let mut kept = ours;
    let mut gained = Vec::new();
    if let Some(level) = protection(cx, theirs)
        && protection(cx, ours).is_some_and(|own| own < level)
    {
        kept = cx.without_attrs(ours, AttrKind::mask(&PROTECTORS));
        gained.push(Attr::Flag(PROTECTORS[level]));
    }
    for attr in cx.attrs_in(theirs) {
        let is_inherited = match attr {
            Attr::Flag(kind) => kind.bit() & INHERITED != 0,
            Attr::String(key, _) => {
                cx.bytes(*key) == b"probe-stack" && cx.string_attr(ours, "probe-stack").is_none()
            }
            _ => false,
        };
        if is_inherited {
            gained.push(attr.clone());
        }
    }
    if vector_width(cx, ours) < vector_width(cx, theirs) {
        let is_width = |attr: &Attr| is_vector_width(cx, attr);
        kept = cx.filter_attrs(kept, |attr| !is_width(attr));
        gained.extend(
            cx.attrs_in(theirs)
                .iter()
                .filter(|attr| is_width(attr))
                .cloned(),
        );
    }
    if gained.is_empty() {
        kept
    } else {
        cx.with_attrs(kept, &gained)
    }
}

/// Whether the registers that carry a value across a call depend on the CPU's features.
fn depends_on_features(cx: &Context, ty: Type) -> bool {
    if ty.is_vector() {
        return cx.scalar_of(ty) == Type::I1 || cx.primitive_bits(ty).is_none_or(|bits| bits > 128);
    }
    !ty.is_scalar()
        && cx
            .subtypes(ty)
            .any(|member| depends_on_features(cx, member))
}

/// Whether the callee's own calls pass their values in the same registers from the caller.
pub fn keeps_call_abi(env: &Env, callee: GlobalId, body: &Body) -> bool {
    let cx = env.cx;
    let theirs = function_attrs(env, callee);
    let ours = env.attrs.function;
    let agrees = |key: &&str| cx.string_attr(ours, key) == cx.string_attr(theirs, key);
    if have_same_strings(cx, ours, theirs) || ABI_KEYS.iter().all(agrees) {
        return true;
    }
    body.all_insts().all(|inst| {
        let Some(call) = body[inst].op.call().map(|call| &body[call]) else {
            return true;
        };
        let args = body[call.args]
            .iter()
            .map(|&arg| body.type_of(env.module, arg));
        env.module.callee_name(call.callee).starts_with(b"llvm.")
            || matches!(cx.const_kind(call.callee), Some(Const::InlineAsm(_)))
            || !args
                .chain([body[inst].ty])
                .any(|ty| depends_on_features(cx, ty))
    })
}
