//! The API's enumerations, and the IR's words for them.

use crate::ffi::{Ffi, stop};
use crate::sys::*;
use irmill_ir::*;

/// After `|` stand the obsolete spellings, which are taken but never given.
macro_rules! spellings {
    ($ours:ty => $theirs:ident { $([$($value:tt)+] = $name:ident $(| $old:ident)*),* $(,)? }) => {
        impl Ffi for $ours {
            type C = $theirs;

            #[allow(unreachable_patterns)]
            fn from_c(c: $theirs) -> Self {
                match c {
                    $($theirs::$name $(| $theirs::$old)* => $($value)+,)*
                    other => stop(format_args!("{other:?} does not fit here")),
                }
            }

            fn into_c(self) -> $theirs {
                match self { $($($value)+ => $theirs::$name,)* }
            }
        }
    };
    ($ours:ty => $theirs:ident { $($value:ident = $name:ident $(| $old:ident)*),* $(,)? }) => {
        spellings!($ours => $theirs { $([Self::$value] = $name $(| $old)*),* });
    };
}

spellings! { Linkage => LLVMLinkage {
    External = LLVMExternalLinkage | LLVMDLLImportLinkage | LLVMDLLExportLinkage | LLVMGhostLinkage,
    Private = LLVMPrivateLinkage | LLVMLinkerPrivateLinkage | LLVMLinkerPrivateWeakLinkage,
    Internal = LLVMInternalLinkage, AvailableExternally = LLVMAvailableExternallyLinkage,
    LinkOnce = LLVMLinkOnceAnyLinkage, Weak = LLVMWeakAnyLinkage, WeakOdr = LLVMWeakODRLinkage,
    LinkOnceOdr = LLVMLinkOnceODRLinkage | LLVMLinkOnceODRAutoHideLinkage,
    Common = LLVMCommonLinkage, Appending = LLVMAppendingLinkage,
    ExternWeak = LLVMExternalWeakLinkage,
} }

spellings! { Visibility => LLVMVisibility {
    Default = LLVMDefaultVisibility, Hidden = LLVMHiddenVisibility,
    Protected = LLVMProtectedVisibility,
} }

spellings! { Option<DllStorage> => LLVMDLLStorageClass {
    [None] = LLVMDefaultStorageClass,
    [Some(DllStorage::Import)] = LLVMDLLImportStorageClass,
    [Some(DllStorage::Export)] = LLVMDLLExportStorageClass,
} }

spellings! { Option<UnnamedAddr> => LLVMUnnamedAddr {
    [None] = LLVMNoUnnamedAddr,
    [Some(UnnamedAddr::Local)] = LLVMLocalUnnamedAddr,
    [Some(UnnamedAddr::Global)] = LLVMGlobalUnnamedAddr,
} }

spellings! { Option<TlsModel> => LLVMThreadLocalMode {
    [None] = LLVMNotThreadLocal,
    [Some(TlsModel::GeneralDynamic)] = LLVMGeneralDynamicTLSModel,
    [Some(TlsModel::LocalDynamic)] = LLVMLocalDynamicTLSModel,
    [Some(TlsModel::InitialExec)] = LLVMInitialExecTLSModel,
    [Some(TlsModel::LocalExec)] = LLVMLocalExecTLSModel,
} }

spellings! { ComdatSelection => LLVMComdatSelectionKind {
    Any = LLVMAnyComdatSelectionKind, ExactMatch = LLVMExactMatchComdatSelectionKind,
    Largest = LLVMLargestComdatSelectionKind, SameSize = LLVMSameSizeComdatSelectionKind,
    NoDeduplicate = LLVMNoDuplicatesComdatSelectionKind,
} }

spellings! { IntPredicate => LLVMIntPredicate {
    Eq = LLVMIntEQ, Ne = LLVMIntNE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE, Ult = LLVMIntULT,
    Ule = LLVMIntULE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE, Slt = LLVMIntSLT, Sle = LLVMIntSLE,
} }

spellings! { FloatPredicate => LLVMRealPredicate {
    False = LLVMRealPredicateFalse, Oeq = LLVMRealOEQ, Ogt = LLVMRealOGT, Oge = LLVMRealOGE,
    Olt = LLVMRealOLT, Ole = LLVMRealOLE, One = LLVMRealONE, Ord = LLVMRealORD, Uno = LLVMRealUNO,
    Ueq = LLVMRealUEQ, Ugt = LLVMRealUGT, Uge = LLVMRealUGE, Ult = LLVMRealULT, Ule = LLVMRealULE,
    Une = LLVMRealUNE, True = LLVMRealPredicateTrue,
} }

spellings! { AtomicOrdering => LLVMAtomicOrdering {
    NotAtomic = LLVMAtomicOrderingNotAtomic, Unordered = LLVMAtomicOrderingUnordered,
    Monotonic = LLVMAtomicOrderingMonotonic, Acquire = LLVMAtomicOrderingAcquire,
    Release = LLVMAtomicOrderingRelease, AcqRel = LLVMAtomicOrderingAcquireRelease,
    SeqCst = LLVMAtomicOrderingSequentiallyConsistent,
} }

spellings! { RmwOp => LLVMAtomicRMWBinOp {
    Xchg = LLVMAtomicRMWBinOpXchg, Add = LLVMAtomicRMWBinOpAdd, Sub = LLVMAtomicRMWBinOpSub,
    And = LLVMAtomicRMWBinOpAnd, Nand = LLVMAtomicRMWBinOpNand, Or = LLVMAtomicRMWBinOpOr,
    Xor = LLVMAtomicRMWBinOpXor, Max = LLVMAtomicRMWBinOpMax, Min = LLVMAtomicRMWBinOpMin,
    UMax = LLVMAtomicRMWBinOpUMax, UMin = LLVMAtomicRMWBinOpUMin, FAdd = LLVMAtomicRMWBinOpFAdd,
    FSub = LLVMAtomicRMWBinOpFSub, FMax = LLVMAtomicRMWBinOpFMax, FMin = LLVMAtomicRMWBinOpFMin,
    UIncWrap = LLVMAtomicRMWBinOpUIncWrap, UDecWrap = LLVMAtomicRMWBinOpUDecWrap,
    USubCond = LLVMAtomicRMWBinOpUSubCond, USubSat = LLVMAtomicRMWBinOpUSubSat,
    FMaximum = LLVMAtomicRMWBinOpFMaximum, FMinimum = LLVMAtomicRMWBinOpFMinimum,
} }

spellings! { TailKind => LLVMTailCallKind {
    None = LLVMTailCallKindNone, Tail = LLVMTailCallKindTail, MustTail = LLVMTailCallKindMustTail,
    NoTail = LLVMTailCallKindNoTail,
} }

spellings! { BinaryOp => LLVMOpcode {
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem,
    SRem = LLVMSRem, Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr,
    Xor = LLVMXor, FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv,
    FRem = LLVMFRem,
} }

spellings! { CastOp => LLVMOpcode {
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FpToUi = LLVMFPToUI, FpToSi = LLVMFPToSI,
    UiToFp = LLVMUIToFP, SiToFp = LLVMSIToFP, FpTrunc = LLVMFPTrunc, FpExt = LLVMFPExt,
    PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, Bitcast = LLVMBitCast,
    AddrSpaceCast = LLVMAddrSpaceCast, PtrToAddr = LLVMPtrToAddr,
} }

/// Zero is no alignment.
pub fn alignment(bytes: u32) -> Option<Align> {
    let align = Align::new(bytes.into());
    if align.is_none() && bytes != 0 {
        stop(format_args!("the alignment {bytes} is no power of two"));
    }
    align
}

const GEP_FLAGS: [(u32, Flags); 3] = [
    (LLVMGEPFlagInBounds, Flags::INBOUNDS),
    (LLVMGEPFlagNUSW, Flags::NUSW),
    (LLVMGEPFlagNUW, Flags::NUW),
];

pub fn gep_flags(mask: u32) -> Flags {
    GEP_FLAGS.iter().fold(Flags::NONE, |all, &(bit, flag)| {
        all | flag.when(mask & bit != 0)
    })
}

pub fn gep_mask(flags: Flags) -> u32 {
    GEP_FLAGS
        .iter()
        .filter(|&&(_, flag)| flags.has(flag))
        .map(|&(bit, _)| bit)
        .sum()
}
