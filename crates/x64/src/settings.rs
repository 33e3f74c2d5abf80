//! What a function's attributes ask of x86 code in particular.

use crate::Compiler;
use irmill_ir::{AttrKind, AttrSet};
use irmill_target::x86::Features;

pub struct Settings {
    shared: irmill_codegen::Settings,
    pub features: Features,
    /// Whether copies may go through vector registers.
    pub vector_copies: bool,
}

impl std::ops::Deref for Settings {
    type Target = irmill_codegen::Settings;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl Settings {
    pub fn new(compiler: &Compiler, shared: irmill_codegen::Settings, attrs: AttrSet) -> Self {
        let cx = &compiler.module.cx;
        let mut features = Features::of_function(&compiler.options.cpu, cx, attrs);
        if features.has(Features::SOFT_FLOAT) {
            features = features.adjusted("-sse,-x87");
        }
        features = features.for_calls(&compiler.options.cpu, cx, attrs);
        let vector_copies =
            features.has(Features::SSE2) && !cx.has_attr(attrs, AttrKind::NoImplicitFloat);
        Self {
            shared,
            features,
            vector_copies,
        }
    }
}
