//! What the feature sets of all architectures have in common.
//!
//! A set is always closed under implication: enabling a feature enables what it builds on, and
//! disabling one disables what builds on it. Features that we never use are accepted and dropped.

pub struct Feature {
    pub name: &'static str,
    pub bit: u32,
    /// The feature with all that it implies.
    pub closure: u32,
}

/// Applies a list such as `+avx2,-bmi`, from left to right.
pub fn adjusted(
    known: &[Feature],
    mut set: u32,
    list: &str,
    also_enabled: impl Fn(&str) -> u32,
) -> u32 {
    for item in list.split(',').map(str::trim) {
        let name = item.trim_start_matches(['+', '-']);
        let feature = known.iter().find(|feature| feature.name == name);
        if !item.starts_with('-') {
            set |= feature.map_or(0, |added| added.closure) | also_enabled(name);
        } else if let Some(removed) = feature {
            for user in known.iter().filter(|user| user.closure & removed.bit != 0) {
                set &= !user.bit;
            }
        }
    }
    set
}

/// Defines an architecture's `Features` from rows of a bit, a constant, a name and what it implies.
///
/// The module supplies `CPUS`, `Features::BASELINE`, `Features::of_host`, and `also_enabled`, which
/// gives what a name brings in besides its row.
macro_rules! features {
    ($($bit:literal $constant:ident $name:literal [$($implied:ident)*],)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct Features(u32);

        const FEATURES: &[$crate::features::Feature] = &[
            $($crate::features::Feature { name: $name, bit: 1 << $bit, closure: Features::$constant.0 }),*
        ];

        impl Features {
            pub const NONE: Features = Features(0);
            $(pub const $constant: Features = Features(1 << $bit $(| Features::$implied.0)*);)*

            pub const fn with(self, other: Features) -> Features {
                Features(self.0 | other.0)
            }

            #[inline]
            pub const fn has(self, other: Features) -> bool {
                self.0 & other.0 == other.0
            }

            /// The features of a CPU as `-mcpu` names it.
            pub fn of_cpu(name: &str) -> Option<Features> {
                if name == "native" {
                    return Some(Features::of_host());
                }
                CPUS.iter()
                    .find(|(_, names)| names.split(' ').any(|known| known == name))
                    .map(|&(features, _)| features)
            }

            pub fn cpu_names() -> impl Iterator<Item = &'static str> {
                CPUS.iter().flat_map(|(_, names)| names.split(' ')).chain(["native"])
            }

            /// As in LLVM, a CPU that is not known means the baseline.
            pub fn of_function(
                cpu: &$crate::Cpu,
                cx: &irmill_ir::Context,
                attrs: irmill_ir::AttrSet,
            ) -> Features {
                let base = Features::of_cpu(&cpu.name_for(cx, attrs)).unwrap_or(Features::BASELINE);
                base.adjusted(&cpu.features_for(cx, attrs))
            }

            /// Applies a list such as `+aes,-sha2`, from left to right.
            pub fn adjusted(self, list: &str) -> Features {
                Features($crate::features::adjusted(FEATURES, self.0, list, |name| also_enabled(name).0))
            }

            /// The names of the features in this set.
            pub fn names(self) -> impl Iterator<Item = &'static str> {
                FEATURES
                    .iter()
                    .filter(move |feature| self.has(Features(feature.closure)))
                    .map(|feature| feature.name)
            }

            /// Whether a feature is one that we know, and in this set.
            pub fn has_named(self, name: &[u8]) -> bool {
                self.names().any(|known| known.as_bytes() == name)
            }

            /// The name of a feature of `wanted` that this set lacks.
            pub fn missing(self, wanted: Features) -> Option<&'static str> {
                FEATURES
                    .iter()
                    .rev()
                    .find(|feature| wanted.0 & !self.0 & feature.bit != 0)
                    .map(|feature| feature.name)
            }
        }

        impl std::ops::BitOr for Features {
            type Output = Features;

            fn bitor(self, other: Features) -> Features {
                self.with(other)
            }
        }
    };
}
pub(crate) use features;
