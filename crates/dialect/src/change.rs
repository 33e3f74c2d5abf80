//! The one table of what changed in which version.

use std::sync::atomic::{AtomicU64, Ordering};

/// A release of LLVM.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Version {
    pub major: u8,
    minor: u8,
}

impl Version {
    /// The oldest whose bitcode we read.
    pub const OLDEST_BITCODE: Self = Self::new(11);
    /// The oldest that we print for.
    pub const OLDEST_WRITTEN: Self = Self::new(15);
    /// The one whose IR is in memory, and is printed by default.
    pub const CURRENT: Self = Self::new(22);
    /// The newest that we read and print for.
    pub const NEWEST: Self = Self::new(23);

    pub const fn new(major: u8) -> Self {
        Self { major, minor: 0 }
    }

    pub fn has(self, change: Change) -> bool {
        self >= change.since()
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.major < 4 {
            write!(f, "{}.{}", self.major, self.minor)
        } else {
            self.major.fmt(f)
        }
    }
}

/// Parses a version that we can print for.
impl std::str::FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = text
            .split('.')
            .next()
            .and_then(|major| major.parse().ok())
            .map(Self::new);
        version
            .filter(|version| (Self::OLDEST_WRITTEN..=Self::NEWEST).contains(version))
            .ok_or_else(|| {
                format!(
                    "expected a version from {} to {}",
                    Self::OLDEST_WRITTEN,
                    Self::NEWEST
                )
            })
    }
}

macro_rules! changes {
    ($($major:literal $minor:literal $name:ident $what:literal,)*) => {
        /// A change to the IR that replaced one spelling with another. What was only added is in
        /// `down::added`.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Change {
            $(#[doc = $what] $name,)*
        }

        impl Change {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The first version with the new form.
            pub const fn since(self) -> Version {
                match self {
                    $(Self::$name => Version { major: $major, minor: $minor },)*
                }
            }

            /// The old form, as the manual names it.
            pub const fn old_form(self) -> &'static str {
                match self {
                    $(Self::$name => $what,)*
                }
            }
        }
    };
}

changes! {
    3 1 VolatileOrder "`volatile load`, `volatile store`",
    3 3 DependentLibraries "`deplibs`",
    3 4 AddrSpaceCast "`bitcast` between address spaces",
    3 5 CmpXchgPair "`cmpxchg` with one ordering and a plain result",
    3 5 Linkages "`linker_private` and its kin, `dllimport` as a linkage, hidden local symbols",
    3 5 ConstructorData "`llvm.global_ctors` with two fields",
    3 6 Prologues "`prefix` data that runs",
    3 6 UnnamedGlobals "a variable without `@name =`",
    3 6 UntypedMetadata "`metadata !{...}` as a type of operand",
    3 7 ExplicitTypes "`load`, `getelementptr` and calls without an explicit type",
    3 7 FunctionPersonality "`personality` on a `landingpad`",
    3 8 AliasType "`alias` without a value type",
    4 0 DebugInfoGraph "debug info of LLVM 3.9 or before",
    4 0 ZeroAlignment "`align 0`",
    5 0 SyncScopes "`singlethread`",
    9 0 NumberedLabels "a label of digits that is a name",
    11 0 DebugInfoFields "renamed fields and flags of debug info",
    12 0 TypedAttributes "`byval`, `sret` and `inalloca` without a type",
    13 0 Keywords "`noduplicates`, `x86_64_win64cc`, `webkit_jscc`, `comdat $name`",
    14 0 ElementTypes "indirect `asm` operands without `elementtype`",
    15 0 OpaquePointers "typed pointers",
    15 0 CallBrLabels "`blockaddress` arguments of `callbr`",
    15 0 IntrinsicForms "old names and signatures of intrinsics",
    15 0 ConstantExpressions "constant expressions such as `udiv`, `zext`, `icmp` and `mul`",
    16 0 MemoryAttribute "`readnone`, `argmemonly` and their kin on functions",
    18 0 Int128Alignment "`i128` aligned to 8 bytes on x86",
    19 0 DebugRecords "calls of `llvm.dbg.*`",
    19 0 InRangeOffsets "`inrange` on an index",
    19 0 Splats "vectors of equal lanes spelled out",
    20 0 MmxType "`x86_mmx`",
    21 0 Captures "`nocapture`",
    22 0 UnsizedLifetimes "`llvm.lifetime.*` with a size",
    22 0 MaskedAlignment "`llvm.masked.*` with an alignment argument",
}

const _: () = assert!(Change::ALL.len() <= 64);

/// A set of changes.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Changes(u64);

impl Changes {
    pub fn has(self, change: Change) -> bool {
        self.0 >> change as u32 & 1 != 0
    }
}

/// Which forms an input spelled. Any thread may add to it.
#[derive(Default, Debug)]
pub struct Notes {
    old: AtomicU64,
    new: AtomicU64,
}

/// Reading first keeps the cache line shared between threads.
#[inline]
fn note(set: &AtomicU64, change: Change) {
    if !Changes(set.load(Ordering::Relaxed)).has(change) {
        set.fetch_or(1 << change as u32, Ordering::Relaxed);
    }
}

impl Notes {
    #[inline]
    pub fn saw_old(&self, change: Change) {
        note(&self.old, change);
    }

    /// Needed only where the module does not show it, and the old form is still valid.
    pub fn saw_new(&self, change: Change) {
        note(&self.new, change);
    }

    pub fn old_forms(&self) -> Changes {
        Changes(self.old.load(Ordering::Relaxed))
    }

    pub fn new_forms(&self) -> Changes {
        Changes(self.new.load(Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_change() {
        let manual = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../docs/reading.md"
        ))
        .unwrap();
        for change in Change::ALL {
            let row = format!("| {} | {} |", change.since(), change.old_form());
            assert!(manual.contains(&row), "{row}");
        }
    }
}
