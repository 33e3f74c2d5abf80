//! Operators, predicates, flags and orderings: the small words of an instruction.

use crate::{ApInt, Context, Type};

keywords! {
    BinaryOp {
        Add = b"add",
        Sub = b"sub",
        Mul = b"mul",
        UDiv = b"udiv",
        SDiv = b"sdiv",
        URem = b"urem",
        SRem = b"srem",
        Shl = b"shl",
        LShr = b"lshr",
        AShr = b"ashr",
        And = b"and",
        Or = b"or",
        Xor = b"xor",
        FAdd = b"fadd",
        FSub = b"fsub",
        FMul = b"fmul",
        FDiv = b"fdiv",
        FRem = b"frem",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        self >= Self::FAdd
    }

    pub fn is_commutative(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul
        )
    }

    /// An integer division or remainder, which can be undefined behaviour.
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    pub fn allowed_flags(self) -> Flags {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Shl => Flags::NUW | Flags::NSW,
            Self::UDiv | Self::SDiv | Self::LShr | Self::AShr => Flags::EXACT,
            Self::Or => Flags::DISJOINT,
            _ => Flags::FAST.when(self.is_float()),
        }
    }
}

keywords! {
    CastOp {
        Trunc = b"trunc",
        ZExt = b"zext",
        SExt = b"sext",
        FpToUi = b"fptoui",
        FpToSi = b"fptosi",
        UiToFp = b"uitofp",
        SiToFp = b"sitofp",
        FpTrunc = b"fptrunc",
        FpExt = b"fpext",
        PtrToInt = b"ptrtoint",
        IntToPtr = b"inttoptr",
        Bitcast = b"bitcast",
        AddrSpaceCast = b"addrspacecast",
        PtrToAddr = b"ptrtoaddr",
    }
}

impl CastOp {
    /// The cast between integers of two widths.
    pub fn resizing(from: u32, to: u32, signed: bool) -> Self {
        match signed {
            _ if to < from => Self::Trunc,
            true => Self::SExt,
            false => Self::ZExt,
        }
    }

    pub fn allowed_flags(self) -> Flags {
        match self {
            Self::Trunc => Flags::NUW | Flags::NSW,
            Self::ZExt | Self::UiToFp => Flags::NNEG,
            Self::FpTrunc | Self::FpExt => Flags::FAST,
            _ => Flags::NONE,
        }
    }

    pub fn is_valid(self, cx: &Context, from: Type, to: Type) -> bool {
        let (a, b) = (cx.scalar_of(from), cx.scalar_of(to));
        let lanewise = match self {
            Self::Trunc => a.is_int() && b.is_int() && a.scalar_bits() > b.scalar_bits(),
            Self::ZExt | Self::SExt => {
                a.is_int() && b.is_int() && a.scalar_bits() < b.scalar_bits()
            }
            Self::FpTrunc => a.is_float() && b.is_float() && a.scalar_bits() > b.scalar_bits(),
            Self::FpExt => a.is_float() && b.is_float() && a.scalar_bits() < b.scalar_bits(),
            Self::FpToUi | Self::FpToSi => a.is_float() && b.is_int(),
            Self::UiToFp | Self::SiToFp => a.is_int() && b.is_float(),
            Self::PtrToInt | Self::PtrToAddr => a.is_ptr() && b.is_int(),
            Self::IntToPtr => a.is_int() && b.is_ptr(),
            Self::AddrSpaceCast => a.is_ptr() && b.is_ptr() && a != b,
            Self::Bitcast => return is_valid_bitcast(cx, from, to),
        };
        lanewise && cx.same_shape(from, to)
    }
}

fn is_valid_bitcast(cx: &Context, from: Type, to: Type) -> bool {
    let (a, b) = (cx.scalar_of(from), cx.scalar_of(to));
    let size = |ty: Type| match ty {
        _ if a.is_ptr() => Some(cx.member_count(ty).max(1)),
        Type::X86_AMX => Some(8192),
        _ => cx.primitive_bits(ty),
    };
    if a.is_ptr() || b.is_ptr() {
        if a != b {
            return false;
        }
    } else if from == to {
        return from.is_first_class() && !from.is_aggregate();
    }
    from.is_scalable_vector() == to.is_scalable_vector()
        && size(from).is_some()
        && size(from) == size(to)
}

keywords! {
    IntPredicate {
        Eq = b"eq",
        Ne = b"ne",
        Ugt = b"ugt",
        Uge = b"uge",
        Ult = b"ult",
        Ule = b"ule",
        Sgt = b"sgt",
        Sge = b"sge",
        Slt = b"slt",
        Sle = b"sle",
    }
}

impl IntPredicate {
    pub fn is_signed(self) -> bool {
        self >= Self::Sgt
    }

    pub fn is_equality(self) -> bool {
        self <= Self::Ne
    }

    /// True exactly where `self` is false.
    pub fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// What holds of the operands where this test gives an outcome.
    pub fn given(self, outcome: bool) -> Self {
        if outcome { self } else { self.inverse() }
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    /// The same order in the given signedness.
    pub fn with_sign(self, signed: bool) -> Self {
        if self.is_equality() {
            self
        } else {
            Self::ALL[(self as usize - 2) % 4 + if signed { 6 } else { 2 }]
        }
    }

    pub fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self.with_sign(false) {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Ugt => order.is_gt(),
            Self::Uge => order.is_ge(),
            Self::Ult => order.is_lt(),
            _ => order.is_le(),
        }
    }

    pub fn holds(self, lhs: &ApInt, rhs: &ApInt) -> bool {
        self.accepts(lhs.compare(rhs, self.is_signed()))
    }
}

keywords! {
    /// The discriminant is a mask of outcomes: 1 equal, 2 greater, 4 less, 8 unordered.
    FloatPredicate {
        False = b"false",
        Oeq = b"oeq",
        Ogt = b"ogt",
        Oge = b"oge",
        Olt = b"olt",
        Ole = b"ole",
        One = b"one",
        Ord = b"ord",
        Uno = b"uno",
        Ueq = b"ueq",
        Ugt = b"ugt",
        Uge = b"uge",
        Ult = b"ult",
        Ule = b"ule",
        Une = b"une",
        True = b"true",
    }
}

impl FloatPredicate {
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    pub fn swapped(self) -> Self {
        let mask = self as usize;
        Self::ALL[mask & 9 | (mask & 2) << 1 | (mask & 4) >> 1]
    }

    pub fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        self as u8 & order.map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]) != 0
    }
}

keywords! {
    RmwOp {
        Xchg = b"xchg",
        Add = b"add",
        Sub = b"sub",
        And = b"and",
        Nand = b"nand",
        Or = b"or",
        Xor = b"xor",
        Max = b"max",
        Min = b"min",
        UMax = b"umax",
        UMin = b"umin",
        FAdd = b"fadd",
        FSub = b"fsub",
        FMax = b"fmax",
        FMin = b"fmin",
        UIncWrap = b"uinc_wrap",
        UDecWrap = b"udec_wrap",
        USubCond = b"usub_cond",
        USubSat = b"usub_sat",
        FMaximum = b"fmaximum",
        FMinimum = b"fminimum",
    }
}

impl RmwOp {
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::FAdd | Self::FSub | Self::FMax | Self::FMin | Self::FMaximum | Self::FMinimum
        )
    }
}

keywords! {
    /// Later variants are stronger, except that neither of acquire and release is stronger than the
    /// other.
    AtomicOrdering {
        NotAtomic = b"notatomic",
        Unordered = b"unordered",
        Monotonic = b"monotonic",
        Acquire = b"acquire",
        Release = b"release",
        AcqRel = b"acq_rel",
        SeqCst = b"seq_cst",
    }
}

impl AtomicOrdering {
    pub fn is_atomic(self) -> bool {
        self != Self::NotAtomic
    }

    /// The strongest ordering of a failed `cmpxchg`, which stores nothing.
    pub fn without_release(self) -> Self {
        match self {
            Self::Release => Self::Monotonic,
            Self::AcqRel => Self::Acquire,
            other => other,
        }
    }
}

bit_set! {
    /// The one-word modifiers of every kind of instruction.
    Flags(u32) {
        NUW = 1,
        NSW = 1 << 1,
        EXACT = 1 << 2,
        DISJOINT = 1 << 3,
        NNEG = 1 << 4,
        SAMESIGN = 1 << 5,
        NUSW = 1 << 6,
        /// Includes `NUSW`, which it implies.
        INBOUNDS = 1 << 7 | 1 << 6,
        REASSOC = 1 << 8,
        NNAN = 1 << 9,
        NINF = 1 << 10,
        NSZ = 1 << 11,
        ARCP = 1 << 12,
        CONTRACT = 1 << 13,
        AFN = 1 << 14,
        FAST = 0x7f << 8,
        /// The flags that only promise something: dropping any of them is always correct.
        OPTIONAL = 0x7fff,
        VOLATILE = 1 << 16,
        WEAK = 1 << 17,
        INALLOCA = 1 << 18,
        SWIFTERROR = 1 << 19,
        CLEANUP = 1 << 20,
    }
}

impl Flags {
    /// The optional flags in the order of printing. A word comes before the words that it implies.
    pub const NAMED: [(Self, &str); 16] = [
        (Self::INBOUNDS, "inbounds"),
        (Self::NUSW, "nusw"),
        (Self::NUW, "nuw"),
        (Self::NSW, "nsw"),
        (Self::EXACT, "exact"),
        (Self::DISJOINT, "disjoint"),
        (Self::NNEG, "nneg"),
        (Self::SAMESIGN, "samesign"),
        (Self::FAST, "fast"),
        (Self::REASSOC, "reassoc"),
        (Self::NNAN, "nnan"),
        (Self::NINF, "ninf"),
        (Self::NSZ, "nsz"),
        (Self::ARCP, "arcp"),
        (Self::CONTRACT, "contract"),
        (Self::AFN, "afn"),
    ];

    /// The words for the optional flags that are set.
    pub fn words(mut self) -> impl Iterator<Item = &'static str> {
        Self::NAMED.into_iter().filter_map(move |(flag, word)| {
            let set = self.has(flag);
            self = self.without(flag.when(set));
            set.then_some(word)
        })
    }
}

/// A power of two, from 1 to 2^32 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Align(std::num::NonZeroU8);

impl Align {
    pub const ONE: Self = Self::from_log2(0);
    pub const MAX_LOG2: u32 = 32;

    /// Saturates at the greatest alignment.
    pub const fn from_log2(log2: u32) -> Self {
        let log2 = if log2 > Self::MAX_LOG2 {
            Self::MAX_LOG2
        } else {
            log2
        };
        Self(std::num::NonZeroU8::MIN.saturating_add(log2 as u8))
    }

    pub fn new(bytes: u64) -> Option<Self> {
        (bytes.is_power_of_two() && bytes.ilog2() <= Self::MAX_LOG2)
            .then(|| Self::from_log2(bytes.ilog2()))
    }

    pub const fn log2(self) -> u32 {
        self.0.get() as u32 - 1
    }

    pub const fn bytes(self) -> u64 {
        1 << self.log2()
    }

    /// The alignment of an address `offset` bytes from one with this alignment.
    pub fn at_offset(self, offset: u64) -> Self {
        self.min(Self::from_log2(offset.trailing_zeros()))
    }

    /// Saturates instead of wrapping.
    pub fn round_up(self, size: u64) -> u64 {
        size.checked_next_multiple_of(self.bytes())
            .unwrap_or(u64::MAX)
    }
}
