//! What a function's attributes ask of AArch64 code in particular.

use irmill_codegen::Compiler;
use irmill_codegen::types::Types;
use irmill_ir::{AttrKind, AttrSet};
use irmill_target::aarch64::Features;

/// Which functions sign their return address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signing {
    None,
    /// Those that store it.
    NonLeaf,
    All,
}

pub struct Settings {
    shared: irmill_codegen::Settings,
    pub features: Features,
    /// Whether copies may go through vector registers.
    pub vector_copies: bool,
    pub signing: Signing,
    /// The return address is to be signed with the second key, which is refused.
    pub wants_second_key: bool,
}

impl std::ops::Deref for Settings {
    type Target = irmill_codegen::Settings;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl Settings {
    pub fn new(compiler: &Compiler, mut shared: irmill_codegen::Settings, attrs: AttrSet) -> Self {
        let cx = &compiler.module.cx;
        let text = |key| cx.string_attr(attrs, key);
        let is_flagged = |key| {
            compiler
                .module
                .flag(key)
                .and_then(|value| cx.md_u64(value))
                .is_some_and(|value| value != 0)
        };
        let features = Features::of_function(&compiler.options.cpu, cx, attrs);
        shared.align = 4;
        if let Some(value) = text("branch-target-enforcement") {
            shared.marks_branch_targets = value != b"false";
        }
        let signing = match text("sign-return-address") {
            Some(b"none") => Signing::None,
            Some(b"all") => Signing::All,
            Some(_) => Signing::NonLeaf,
            None if !compiler.flags.protects_returns => Signing::None,
            None if is_flagged("sign-return-address-all") => Signing::All,
            None => Signing::NonLeaf,
        };
        let wants_second_key = text("sign-return-address-key").map_or_else(
            || is_flagged("sign-return-address-with-bkey"),
            |key| key == b"b_key",
        );
        Self {
            shared,
            features,
            vector_copies: features.has(Features::FP)
                && !cx.has_attr(attrs, AttrKind::NoImplicitFloat),
            signing,
            wants_second_key: wants_second_key && signing != Signing::None,
        }
    }
}

/// What holds for a whole function, in either tier.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub compiler: &'a Compiler<'a>,
    pub types: Types<'a>,
    pub settings: &'a Settings,
}

impl<'a> Scope<'a> {
    pub fn new(compiler: &'a Compiler<'a>, settings: &'a Settings) -> Self {
        let types = Types {
            cx: &compiler.module.cx,
            layout: &compiler.layout,
            vector_bits: 128,
        };
        Self {
            compiler,
            types,
            settings,
        }
    }

    #[inline]
    pub fn has(&self, feature: Features) -> bool {
        self.settings.features.has(feature)
    }
}
