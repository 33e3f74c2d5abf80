//! What the back end does about each attribute, calling convention, module flag and operand bundle.
//!
//! Whatever changes the code is either honoured or refused by name. Anything that no table lists is
//! a promise or a hint, which is always safe to drop; so is all metadata but `!associated`,
//! `!exclude` and `!func_sanitize`.

use crate::{Description, Result, unsupported};
use irmill_ir::{
    Attr, AttrKind, AttrSet, CodeModel, Context, Convention, Md, MdKind, Module, Source, Symbol,
};

const REFUSED_ATTRIBUTES: &[AttrKind] = &[
    AttrKind::FnRetThunkExtern,
    AttrKind::HybridPatchable,
    AttrKind::InAlloca,
    AttrKind::Preallocated,
    AttrKind::PresplitCoroutine,
    AttrKind::SafeStack,
    AttrKind::ShadowCallStack,
    AttrKind::SpeculativeLoadHardening,
];
pub const REFUSED_MASK: u128 = AttrKind::mask(REFUSED_ATTRIBUTES);

/// Each with the values that ask for nothing.
const REFUSED_STRING_ATTRIBUTES: &[(&str, &[&str])] = &[
    ("fentry-call", &["false"]),
    ("function-instrument", &["xray-never"]),
    ("indirect-tls-seg-refs", &[]),
    ("instrument-function-entry", &[]),
    ("instrument-function-entry-inlined", &[]),
    ("instrument-function-exit", &[]),
    ("instrument-function-exit-inlined", &[]),
    ("patchable-function", &[]),
    ("split-stack", &[]),
    ("use-soft-float", &["false"]),
    ("xray-instruction-threshold", &[]),
    ("zero-call-used-regs", &["skip"]),
];

/// What a call may not have, on itself or on its callee.
const REFUSED_CALL_ATTRIBUTES: [&str; 3] =
    [DONT_CALL, "no_callee_saved_registers", "trap-func-name"];
const DONT_CALL: &str = "dontcall-error";

/// Each with the values that ask for nothing.
const REFUSED_FLAGS: &[(&str, &[&str])] = &[
    ("Code Model", &["0", "1", "3", "4"]),
    ("function_return_thunk_extern", &["0"]),
    ("kcfi", &["0"]),
];

/// What one target refuses beyond what all do.
pub struct Refusals {
    /// The only conventions that it takes.
    pub conventions: &'static [Convention],
    /// A name that ends in `*` stands for all that start with it.
    pub features: &'static [&'static str],
    /// String attributes of functions.
    pub attributes: &'static [&'static str],
    /// Each with the values that ask for nothing.
    pub flags: &'static [(&'static str, &'static [&'static str])],
}

const HARMLESS_BUNDLES: &[&str] = &["convergencectrl"];

fn quoted<T: std::fmt::Display>(names: impl Iterator<Item = T>) -> String {
    names
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The manual's lists of what the tables refuse, in Markdown.
pub fn describe_unsupported(targets: &[(&str, &Refusals)]) -> String {
    let shared = [
        ("The attributes", quoted(REFUSED_ATTRIBUTES.iter())),
        (
            "The string attributes",
            quoted(REFUSED_STRING_ATTRIBUTES.iter().map(|row| row.0)),
        ),
        (
            "Calls with, or of functions with, the string attributes",
            quoted(REFUSED_CALL_ATTRIBUTES.iter()),
        ),
        (
            "Unless they ask for the default, or for the medium or large code model, the module flags",
            quoted(REFUSED_FLAGS.iter().map(|row| row.0)),
        ),
        (
            "Operand bundles other than those of `llvm.assume` and",
            quoted(HARMLESS_BUNDLES.iter()),
        ),
    ];
    let mut text = bullets(&shared);
    for (name, refusals) in targets {
        let conventions = refusals
            .conventions
            .iter()
            .map(|convention| convention.name());
        text += &format!("\nAlso on {name}:\n\n");
        text += &bullets(&[
            ("Calling conventions other than", quoted(conventions)),
            ("The string attributes", quoted(refusals.attributes.iter())),
            ("The target features", quoted(refusals.features.iter())),
            (
                "Unless they ask for the default, the module flags",
                quoted(refusals.flags.iter().map(|row| row.0)),
            ),
        ]);
    }
    text
}

/// Rows without names are left out.
fn bullets(rows: &[(&str, String)]) -> String {
    rows.iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(lead, names)| format!("- {lead} {names}.\n"))
        .collect()
}

/// The module flags that are honoured.
pub struct ModuleFlags {
    pub protects_branches: bool,
    pub protects_returns: bool,
    pub is_for_executable: bool,
    pub stack_align: u32,
    pub code_model: CodeModel,
    /// Under the medium model, a variable of more bytes than this is far from the code.
    pub large_data_threshold: Option<u64>,
}

pub fn module_flags(module: &Module, description: &Description) -> Result<ModuleFlags> {
    let Description {
        refusals,
        protection_flags: protection,
        ..
    } = description;
    let number = |key: &str| module.flag(key).and_then(|value| module.cx.md_u64(value));
    for &(key, harmless) in REFUSED_FLAGS.iter().chain(refusals.flags) {
        let text = |value: Md| {
            module
                .cx
                .md_bytes(value)
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        };
        let value = module
            .flag(key)
            .and_then(text)
            .or(number(key).map(|number| number.to_string()));
        if let Some(value) = value.filter(|value| !harmless.contains(&value.as_str())) {
            let flags = module
                .named("llvm.module.flags")
                .iter()
                .map(|&flag| module.cx.node(flag));
            let mut named = flags.filter(|flag| {
                flag.operands.get(1).copied().and_then(text).as_deref() == Some(key)
            });
            let source = named.next().map_or(Source::UNKNOWN, |flag| flag.source);
            return Err(unsupported(
                source,
                format_args!("the module flag \"{key}\" with the value {value}"),
            ));
        }
    }
    let is_set = |key: &str| number(key).is_some_and(|value| value != 0);
    let stack_align = number("override-stack-alignment")
        .filter(|align| align.is_power_of_two() && *align <= 4096);
    Ok(ModuleFlags {
        protects_branches: is_set(protection[0]),
        protects_returns: is_set(protection[1]),
        is_for_executable: is_set("PIE Level"),
        stack_align: stack_align.unwrap_or(16) as u32,
        code_model: number("Code Model")
            .and_then(|index| CodeModel::ALL.get(index as usize).copied())
            .unwrap_or(CodeModel::Small),
        large_data_threshold: number("Large Data Threshold"),
    })
}

/// Checks the attributes of a function, a parameter or an argument.
pub fn check_attributes(cx: &Context, set: AttrSet, source: Source) -> Result<()> {
    for attr in cx.attrs_in(set) {
        match (attr, attr.kind()) {
            (_, Some(AttrKind::PresplitCoroutine)) => {
                let message = "unsplit coroutines are not supported: let the front end lower them, \
                               with LLVM's `opt -passes='default<O0>'`";
                return Err(irmill_ir::Diagnostic::new(source, message));
            }
            (_, Some(kind)) if kind.bit() & REFUSED_MASK != 0 => {
                return Err(unsupported(source, format_args!("the attribute '{kind}'")));
            }
            (&Attr::String(key, value), _) => {
                let (key, value) = (cx.text(key), cx.text(value));
                if REFUSED_STRING_ATTRIBUTES
                    .iter()
                    .any(|row| row.0 == key && !row.1.contains(&&*value))
                {
                    return Err(unsupported(source, format_args!("the attribute \"{key}\"")));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// The keys of the refused attributes of calls, which compare faster than their text.
pub struct CallAttributes([Symbol; REFUSED_CALL_ATTRIBUTES.len()]);

impl CallAttributes {
    pub fn new(cx: &Context) -> Self {
        Self(REFUSED_CALL_ATTRIBUTES.map(|key| cx.symbol(key)))
    }

    /// The key and value of the first in a set.
    #[inline]
    pub fn find(&self, cx: &Context, set: AttrSet) -> Option<(Symbol, Symbol)> {
        if set == AttrSet::NONE {
            return None;
        }
        cx.attrs_in(set).iter().find_map(|attr| match *attr {
            Attr::String(key, value) if self.0.contains(&key) => Some((key, value)),
            _ => None,
        })
    }

    #[inline]
    pub fn check(&self, cx: &Context, set: AttrSet, source: Source) -> Result<()> {
        let Some((key, value)) = self.find(cx, set) else {
            return Ok(());
        };
        let key = cx.text(key);
        if key == DONT_CALL {
            let message = format!(
                "a call of a function marked \"{key}\" remains: {}",
                cx.text(value)
            );
            return Err(irmill_ir::Diagnostic::new(source, message));
        }
        Err(unsupported(
            source,
            format_args!("a call with the attribute \"{key}\""),
        ))
    }
}

impl Refusals {
    pub fn check_attributes(&self, cx: &Context, set: AttrSet, source: Source) -> Result<()> {
        match self
            .attributes
            .iter()
            .find(|key| cx.string_attr(set, key).is_some())
        {
            Some(key) => Err(unsupported(source, format_args!("the attribute \"{key}\""))),
            None => Ok(()),
        }
    }

    pub fn check_features(&self, list: &str, source: Source) -> Result<()> {
        for name in list.split(',').filter_map(|item| item.strip_prefix('+')) {
            let matches = |refused: &&str| match refused.strip_suffix('*') {
                Some(stem) => name.starts_with(stem),
                None => name == *refused,
            };
            if self.features.iter().any(matches) {
                return Err(unsupported(
                    source,
                    format_args!("the target feature '{name}'"),
                ));
            }
        }
        Ok(())
    }
}

pub fn check_bundle(tag: &str, source: Source) -> Result<()> {
    if HARMLESS_BUNDLES.contains(&tag) {
        Ok(())
    } else {
        Err(unsupported(
            source,
            format_args!("the operand bundle \"{tag}\""),
        ))
    }
}

/// The kinds of metadata on globals that are honoured.
pub struct HonouredMetadata {
    pub associated: MdKind,
    pub exclude: MdKind,
    pub func_sanitize: MdKind,
}

impl HonouredMetadata {
    pub fn new(cx: &Context) -> Self {
        Self {
            associated: cx.md_kind("associated"),
            exclude: cx.md_kind("exclude"),
            func_sanitize: cx.md_kind("func_sanitize"),
        }
    }
}
