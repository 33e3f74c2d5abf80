//! Attributes: the table of kinds, interned sets, and the sets of a function or call together.
//!
//! A set is sorted by kind and then by key text, and holds each kind or key once.

use crate::{Align, Context, MemoryEffects, Symbol, Type, Value};

bit_set! {
    /// Where an attribute may stand.
    AttrPlaces(u8) {
        FUNCTION = 1,
        PARAM = 2,
        RETURN = 4,
    }
}

/// What follows an attribute's name, and how [`Attr`] holds it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AttrShape {
    Flag,
    Type,
    /// Bytes, a power of two.
    Alignment,
    /// Bytes.
    Size,
    /// Packed [`SizeParams`].
    AllocSize,
    /// A mask of [`ALLOC_KINDS`].
    AllocKind,
    /// Packed [`CaptureWays`].
    Captures,
    /// A [`MemoryEffects`].
    Memory,
    /// A mask of [`FLOAT_CLASSES`].
    FloatClass,
    /// 1 for `sync`, 2 for `async`.
    UnwindTable,
    /// The least value in the high half, and the greatest or zero in the low half.
    VscaleRange,
    Range,
    Ranges,
}

pub const ALLOC_KINDS: [(u64, &str); 6] = [
    (1, "alloc"),
    (2, "realloc"),
    (4, "free"),
    (8, "uninitialized"),
    (16, "zeroed"),
    (32, "aligned"),
];
/// In these two tables a name comes before the names that it includes.
pub const CAPTURE_COMPONENTS: [(u64, &str); 4] = [
    (CaptureWays::ADDRESS, "address"),
    (1, "address_is_null"),
    (CaptureWays::PROVENANCE, "provenance"),
    (4, "read_provenance"),
];
#[rustfmt::skip]
pub const FLOAT_CLASSES: [(u64, &str); 16] = [
    (1023, "all"), (3, "nan"), (1, "snan"), (2, "qnan"), (516, "inf"), (4, "ninf"), (512, "pinf"), (96, "zero"),
    (32, "nzero"), (64, "pzero"), (144, "sub"), (16, "nsub"), (128, "psub"), (264, "norm"), (8, "nnorm"), (256, "pnorm"),
];

/// The parameters that `allocsize` names. Their product is the size.
#[derive(Clone, Copy)]
pub struct SizeParams {
    pub size: u32,
    pub count: Option<u32>,
}

impl SizeParams {
    pub fn pack(self) -> u64 {
        u64::from(self.size) << 32 | u64::from(self.count.unwrap_or(u32::MAX))
    }

    pub fn unpack(packed: u64) -> Self {
        Self {
            size: (packed >> 32) as u32,
            count: Some(packed as u32).filter(|&count| count != u32::MAX),
        }
    }
}

/// What `captures` lets out of a pointer through the result, and otherwise, as masks of
/// [`CAPTURE_COMPONENTS`].
#[derive(Clone, Copy)]
pub struct CaptureWays {
    pub returned: u64,
    pub other: u64,
}

impl CaptureWays {
    pub const ADDRESS: u64 = 3;
    pub const PROVENANCE: u64 = 12;

    pub const fn pack(self) -> u64 {
        self.other << 4 | self.returned
    }

    pub const fn unpack(packed: u64) -> Self {
        Self {
            returned: packed & 15,
            other: packed >> 4,
        }
    }

    /// Whether any of some components gets out, by either way.
    pub const fn lets_out(self, components: u64) -> bool {
        (self.returned | self.other) & components != 0
    }
}

macro_rules! attributes {
    ($($shape:ident $($place:ident)|+ { $($variant:ident = $text:literal),* $(,)? })*) => {
        keywords! { AttrKind { $($($variant = $text,)*)* } }

        impl AttrKind {
            pub fn shape(self) -> AttrShape {
                match self { $($(Self::$variant)|* => AttrShape::$shape,)* }
            }

            pub fn places(self) -> AttrPlaces {
                match self { $($(Self::$variant)|* => AttrPlaces::NONE$(.with(AttrPlaces::$place))+,)* }
            }
        }
    };
}

attributes! {
    Flag FUNCTION {
        AlwaysInline = b"alwaysinline", Builtin = b"builtin", Cold = b"cold", Convergent = b"convergent",
        CoroOnlyDestroyWhenComplete = b"coro_only_destroy_when_complete", CoroElideSafe = b"coro_elide_safe",
        DisableSanitizerInstrumentation = b"disable_sanitizer_instrumentation",
        FnRetThunkExtern = b"fn_ret_thunk_extern", Hot = b"hot", HybridPatchable = b"hybrid_patchable",
        InlineHint = b"inlinehint", JumpTable = b"jumptable", MinSize = b"minsize", MustProgress = b"mustprogress",
        Naked = b"naked", NoBuiltin = b"nobuiltin", NoCallback = b"nocallback", NoCfCheck = b"nocf_check",
        NoCreateUndefOrPoison = b"nocreateundeforpoison", NoDivergenceSource = b"nodivergencesource",
        NoDuplicate = b"noduplicate", NoImplicitFloat = b"noimplicitfloat", NoInline = b"noinline",
        NoMerge = b"nomerge", NoProfile = b"noprofile", NoRecurse = b"norecurse", NoRedZone = b"noredzone",
        NoReturn = b"noreturn", NoSanitizeBounds = b"nosanitize_bounds", NoSanitizeCoverage = b"nosanitize_coverage",
        NoSync = b"nosync", NoUnwind = b"nounwind", NonLazyBind = b"nonlazybind",
        NullPointerIsValid = b"null_pointer_is_valid", OptForFuzzing = b"optforfuzzing", OptDebug = b"optdebug",
        OptSize = b"optsize", OptNone = b"optnone", PresplitCoroutine = b"presplitcoroutine",
        ReturnsTwice = b"returns_twice", SafeStack = b"safestack", SanitizeAddress = b"sanitize_address",
        SanitizeAllocToken = b"sanitize_alloc_token", SanitizeHwAddress = b"sanitize_hwaddress",
        SanitizeMemTag = b"sanitize_memtag", SanitizeMemory = b"sanitize_memory",
        SanitizeNumericalStability = b"sanitize_numerical_stability", SanitizeRealtime = b"sanitize_realtime",
        SanitizeRealtimeBlocking = b"sanitize_realtime_blocking", SanitizeThread = b"sanitize_thread",
        SanitizeType = b"sanitize_type", ShadowCallStack = b"shadowcallstack", SkipProfile = b"skipprofile",
        Speculatable = b"speculatable", SpeculativeLoadHardening = b"speculative_load_hardening", Ssp = b"ssp",
        SspReq = b"sspreq", SspStrong = b"sspstrong", StrictFp = b"strictfp", WillReturn = b"willreturn",
    }
    Flag FUNCTION | PARAM { NoFree = b"nofree" }
    Flag PARAM | RETURN {
        InReg = b"inreg", NoAlias = b"noalias", NoExt = b"noext", NoUndef = b"noundef", NonNull = b"nonnull",
        SignExt = b"signext", ZeroExt = b"zeroext",
    }
    Flag PARAM {
        AllocAlign = b"allocalign", AllocPtr = b"allocptr", DeadOnReturn = b"dead_on_return",
        DeadOnUnwind = b"dead_on_unwind", ImmArg = b"immarg", Nest = b"nest", ReadNone = b"readnone",
        ReadOnly = b"readonly", Returned = b"returned", SwiftAsync = b"swiftasync", SwiftError = b"swifterror",
        SwiftSelf = b"swiftself", Writable = b"writable", WriteOnly = b"writeonly",
    }
    Type PARAM { ByRef = b"byref", ByVal = b"byval", ElementType = b"elementtype", InAlloca = b"inalloca", SRet = b"sret" }
    Type FUNCTION | PARAM { Preallocated = b"preallocated" }
    Alignment PARAM | RETURN { Align = b"align" }
    AllocKind FUNCTION { AllocKind = b"allockind" }
    AllocSize FUNCTION { AllocSize = b"allocsize" }
    Captures PARAM { Captures = b"captures" }
    Size PARAM | RETURN { Dereferenceable = b"dereferenceable", DereferenceableOrNull = b"dereferenceable_or_null" }
    Memory FUNCTION { Memory = b"memory" }
    FloatClass PARAM | RETURN { NoFpClass = b"nofpclass" }
    Alignment FUNCTION | PARAM | RETURN { AlignStack = b"alignstack" }
    UnwindTable FUNCTION { UwTable = b"uwtable" }
    VscaleRange FUNCTION { VscaleRange = b"vscale_range" }
    Range PARAM | RETURN { Range = b"range" }
    Ranges PARAM { Initializes = b"initializes" }
}

const _: () = assert!(AttrKind::ALL.len() <= 128);

impl AttrKind {
    /// This kind's bit in [`Context::attr_mask`].
    pub const fn bit(self) -> u128 {
        1 << self as u32
    }

    pub const fn mask(kinds: &[Self]) -> u128 {
        if let [first, rest @ ..] = kinds {
            first.bit() | Self::mask(rest)
        } else {
            0
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Attr {
    Flag(AttrKind),
    Int(AttrKind, u64),
    Type(AttrKind, Type),
    /// Integer constants: the first value in the range, and the first past it.
    Range(Value, Value),
    Initializes(Box<[(i64, i64)]>),
    /// A key and a value, which may be empty.
    String(Symbol, Symbol),
}

impl Attr {
    pub fn kind(&self) -> Option<AttrKind> {
        match *self {
            Self::Flag(kind) | Self::Int(kind, _) | Self::Type(kind, _) => Some(kind),
            Self::Range(..) => Some(AttrKind::Range),
            Self::Initializes(_) => Some(AttrKind::Initializes),
            Self::String(..) => None,
        }
    }
}

/// The attributes of one function, parameter or result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct AttrSet(u32);

/// The attribute sets of a function or call, its result and its parameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Attrs(u32);

impl AttrSet {
    pub const NONE: Self = Self(0);
}

impl Attrs {
    pub const NONE: Self = Self(0);
}

pub(crate) struct AttrSetData {
    mask: u128,
    attrs: Box<[Attr]>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct AttrsData {
    pub function: AttrSet,
    pub ret: AttrSet,
    /// Without the empty sets at the end.
    pub params: Box<[AttrSet]>,
    /// What is asked of `function` at every call: its [`Context::attr_mask`] and its `memory`.
    pub(crate) function_mask: u128,
    pub(crate) memory: MemoryEffects,
}

impl AttrsData {
    #[inline]
    pub fn param(&self, index: usize) -> AttrSet {
        self.params.get(index).copied().unwrap_or_default()
    }
}

impl Context {
    pub(crate) fn intern_empty_attributes(&self) {
        self.attr_sets.items.push(AttrSetData {
            mask: 0,
            attrs: Box::default(),
        });
        self.attr_lists.items.push(AttrsData {
            function: AttrSet::NONE,
            ret: AttrSet::NONE,
            params: Box::default(),
            function_mask: 0,
            memory: MemoryEffects::ANY,
        });
    }

    /// Of two attributes with one kind or key, the later wins.
    pub fn attr_set(&self, attrs: &[Attr]) -> AttrSet {
        if attrs.is_empty() {
            return AttrSet::NONE;
        }
        let key = |attr: &Attr| match *attr {
            Attr::String(key, _) => (u8::MAX, self.bytes(key)),
            _ => (attr.kind().map_or(0, |kind| kind as u8), &[][..]),
        };
        if !attrs.is_sorted_by(|a, b| key(a) < key(b)) {
            let mut sorted: smallvec::SmallVec<[Attr; 8]> = attrs.iter().rev().cloned().collect();
            sorted.sort_by_key(key);
            sorted.dedup_by_key(|attr| key(attr));
            return self.attr_set(&sorted);
        }
        let make = || {
            let mask = attrs
                .iter()
                .filter_map(Attr::kind)
                .fold(0, |mask, kind| mask | kind.bit());
            AttrSetData {
                mask,
                attrs: attrs.into(),
            }
        };
        AttrSet(
            self.attr_sets
                .intern_by(attrs, |data| *data.attrs == *attrs, make) as u32,
        )
    }

    #[inline]
    pub fn attrs_in(&self, set: AttrSet) -> &[Attr] {
        &self.attr_sets.items[set.0 as usize].attrs
    }

    /// The [`AttrKind::bit`] of each kind in the set.
    #[inline]
    pub fn attr_mask(&self, set: AttrSet) -> u128 {
        if set == AttrSet::NONE {
            0
        } else {
            self.attr_sets.items[set.0 as usize].mask
        }
    }

    #[inline]
    pub fn has_attr(&self, set: AttrSet, kind: AttrKind) -> bool {
        self.attr_mask(set) & kind.bit() != 0
    }

    #[inline]
    pub fn attr(&self, set: AttrSet, kind: AttrKind) -> Option<&Attr> {
        let mask = self.attr_mask(set);
        (mask & kind.bit() != 0)
            .then(|| &self.attrs_in(set)[(mask & (kind.bit() - 1)).count_ones() as usize])
    }

    pub fn int_attr(&self, set: AttrSet, kind: AttrKind) -> Option<u64> {
        if let Attr::Int(_, value) = self.attr(set, kind)? {
            Some(*value)
        } else {
            None
        }
    }

    pub fn type_attr(&self, set: AttrSet, kind: AttrKind) -> Option<Type> {
        if let Attr::Type(_, ty) = self.attr(set, kind)? {
            Some(*ty)
        } else {
            None
        }
    }

    pub fn align_attr(&self, set: AttrSet) -> Option<Align> {
        Align::new(self.int_attr(set, AttrKind::Align)?)
    }

    pub fn memory_attr(&self, set: AttrSet) -> MemoryEffects {
        self.int_attr(set, AttrKind::Memory)
            .map_or(MemoryEffects::ANY, |bits| MemoryEffects(bits as u16))
    }

    pub fn string_attr(&self, set: AttrSet, key: &str) -> Option<&[u8]> {
        self.attrs_in(set).iter().find_map(|attr| match *attr {
            Attr::String(known, value) if self.bytes(known) == key.as_bytes() => {
                Some(self.bytes(value))
            }
            _ => None,
        })
    }

    /// The set with `more` added, which wins where they clash.
    pub fn with_attrs(&self, set: AttrSet, more: &[Attr]) -> AttrSet {
        if more.is_empty() {
            set
        } else {
            self.attr_set(&[self.attrs_in(set), more].concat())
        }
    }

    pub fn filter_attrs(&self, set: AttrSet, mut keep: impl FnMut(&Attr) -> bool) -> AttrSet {
        self.attr_set(
            &self
                .attrs_in(set)
                .iter()
                .filter(|attr| keep(attr))
                .cloned()
                .collect::<Vec<_>>(),
        )
    }

    /// The set without the kinds in an [`AttrKind::mask`].
    pub fn without_attrs(&self, set: AttrSet, mask: u128) -> AttrSet {
        if self.attr_mask(set) & mask == 0 {
            return set;
        }
        self.filter_attrs(set, |attr| {
            attr.kind().is_none_or(|kind| kind.bit() & mask == 0)
        })
    }

    pub fn attr_list(&self, function: AttrSet, ret: AttrSet, params: &[AttrSet]) -> Attrs {
        let params = &params[..params
            .iter()
            .rposition(|&set| set != AttrSet::NONE)
            .map_or(0, |last| last + 1)];
        if function == AttrSet::NONE && ret == AttrSet::NONE && params.is_empty() {
            return Attrs::NONE;
        }
        Attrs(self.attr_lists.intern_by(
            (function, ret, params),
            |data| data.function == function && data.ret == ret && *data.params == *params,
            || AttrsData {
                function,
                ret,
                params: params.into(),
                function_mask: self.attr_mask(function),
                memory: self.memory_attr(function),
            },
        ) as u32)
    }

    #[inline]
    pub fn attrs(&self, attrs: Attrs) -> &AttrsData {
        &self.attr_lists.items[attrs.0 as usize]
    }

    /// Maps each set, given the kind of place that it is in and a parameter's index.
    pub fn map_attrs(
        &self,
        attrs: Attrs,
        mut map: impl FnMut(AttrPlaces, usize, AttrSet) -> AttrSet,
    ) -> Attrs {
        let data = self.attrs(attrs);
        let function = map(AttrPlaces::FUNCTION, 0, data.function);
        let ret = map(AttrPlaces::RETURN, 0, data.ret);
        let params = data
            .params
            .iter()
            .enumerate()
            .map(|(index, &set)| map(AttrPlaces::PARAM, index, set));
        self.attr_list(function, ret, &params.collect::<Vec<_>>())
    }
}
