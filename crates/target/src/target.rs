//! A target as the user chose it, and what follows from that for each function.
//!
//! A function's `"target-cpu"` takes the place of the chosen CPU, and its `"target-features"` are
//! applied after the chosen ones.

use crate::atomics::AtomicRules;
use crate::{Platform, Triple, VectorUnit, aarch64, x86};
use irmill_ir::{AttrSet, Context, Layout, Module};
use std::borrow::Cow;

#[derive(Clone, Debug, Default)]
pub struct Cpu {
    /// Empty for the architecture's baseline.
    pub name: String,
    /// A list such as `+avx2,-bmi`.
    pub features: String,
}

impl Cpu {
    /// The name of a function's CPU.
    pub fn name_for<'a>(&'a self, cx: &'a Context, attrs: AttrSet) -> Cow<'a, str> {
        match cx.string_attr(attrs, "target-cpu") {
            None | Some(b"") => Cow::Borrowed(&self.name),
            Some(own) => String::from_utf8_lossy(own),
        }
    }

    /// The list of features that a function adds to its CPU's, or takes from them.
    pub fn features_for(&self, cx: &Context, attrs: AttrSet) -> String {
        let own = cx.string_attr(attrs, "target-features").unwrap_or_default();
        format!("{},{}", self.features, String::from_utf8_lossy(own))
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub triple: Triple,
    pub cpu: Cpu,
}

/// The target of a module that names none.
impl Default for Target {
    fn default() -> Self {
        Self {
            triple: Triple::parse(""),
            cpu: Cpu::default(),
        }
    }
}

impl Triple {
    pub fn of(module: &Module) -> Self {
        Self::parse(
            &module
                .triple
                .map(|triple| module.cx.text(triple))
                .unwrap_or_default(),
        )
    }

    /// A module's own data layout, or else this target's, if we know that.
    pub fn layout_of(self, module: &Module) -> Option<Layout> {
        let has_own = module
            .data_layout
            .is_some_and(|layout| !module.cx.bytes(layout).is_empty());
        let fallback = self.default_data_layout();
        (has_own || fallback.is_some()).then(|| module.layout_or(fallback.unwrap_or("")))
    }
}

impl Target {
    /// What the vectors of a function can do, if it has any that we know.
    pub fn vector_unit(&self, cx: &Context, attrs: AttrSet) -> Option<VectorUnit> {
        match self.triple.platform()? {
            Platform::X86_64 => {
                let prefers_narrow = cx.string_attr(attrs, "prefer-vector-width") == Some(b"128");
                let features = x86::Features::of_function(&self.cpu, cx, attrs);
                x86::Vectors::new(features, prefers_narrow).map(VectorUnit::X86)
            }
            Platform::Aarch64 => {
                let features = aarch64::Features::of_function(&self.cpu, cx, attrs);
                aarch64::Vectors::new(features).map(VectorUnit::Neon)
            }
        }
    }

    /// Whether a function has a feature that it does not list, from its CPU or by implication.
    pub fn implies_feature(&self, cx: &Context, attrs: AttrSet, name: &[u8]) -> bool {
        self.is_certain_of(|platform, cpu| match platform {
            Platform::X86_64 => x86::Features::of_function(cpu, cx, attrs).has_named(name),
            Platform::Aarch64 => aarch64::Features::of_function(cpu, cx, attrs).has_named(name),
        })
    }

    /// Whether a function has every feature of a CPU.
    pub fn implies_cpu(&self, cx: &Context, attrs: AttrSet, cpu: &[u8]) -> bool {
        let name = String::from_utf8_lossy(cpu);
        self.is_certain_of(|platform, cpu| match platform {
            Platform::X86_64 => x86::Features::of_cpu(&name)
                .is_some_and(|wanted| x86::Features::of_function(cpu, cx, attrs).has(wanted)),
            Platform::Aarch64 => aarch64::Features::of_cpu(&name)
                .is_some_and(|wanted| aarch64::Features::of_function(cpu, cx, attrs).has(wanted)),
        })
    }

    /// Optimized IR may be compiled without the chosen CPU, so a test must also pass without it.
    fn is_certain_of(&self, test: impl Fn(Platform, &Cpu) -> bool) -> bool {
        self.triple
            .platform()
            .is_some_and(|platform| test(platform, &self.cpu) && test(platform, &Cpu::default()))
    }

    /// Fails for an architecture or a CPU whose atomics we do not know.
    pub fn atomics(&self, cx: &Context, attrs: AttrSet) -> Result<AtomicRules, String> {
        AtomicRules::of(
            self.triple.arch,
            &self.cpu.name_for(cx, attrs),
            &self.cpu.features_for(cx, attrs),
        )
    }
}
