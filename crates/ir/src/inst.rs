//! Instructions. Each is 24 bytes of plain data; long operand lists and call details are in the
//! body.

use crate::*;
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Inst {
    pub op: Op,
    /// The result's type, or `void`.
    pub ty: Type,
    pub flags: Flags,
}

const _: () = assert!(size_of::<Inst>() == 24);

impl Inst {
    pub fn new(op: Op, ty: Type) -> Self {
        Self {
            op,
            ty,
            flags: Flags::NONE,
        }
    }

    /// An instruction without a result.
    pub fn void(op: Op) -> Self {
        Self::new(op, Type::VOID)
    }

    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// Whether this is a load or a store that is neither atomic nor volatile.
    #[inline]
    pub fn is_plain_access(&self) -> bool {
        matches!(self.op, Op::Load { access, .. } | Op::Store { access, .. } if !access.ordering.is_atomic())
            && !self.flags.has(Flags::VOLATILE)
    }
}

/// How memory is accessed. `volatile` is in the instruction's flags.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    /// `None` where the input left it out: see [`Layout::access_align`].
    pub align: Option<Align>,
    pub ordering: AtomicOrdering,
    pub scope: SyncScope,
}

impl Access {
    pub fn plain(align: impl Into<Option<Align>>) -> Self {
        Self {
            align: align.into(),
            ordering: AtomicOrdering::NotAtomic,
            scope: SyncScope::SYSTEM,
        }
    }
}

/// The orderings of a `cmpxchg`, in one byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Orderings(u8);

impl Orderings {
    pub fn new(success: AtomicOrdering, failure: AtomicOrdering) -> Self {
        Self((success as u8) << 4 | failure as u8)
    }

    pub fn success(self) -> AtomicOrdering {
        AtomicOrdering::ALL[self.0 as usize >> 4]
    }

    pub fn failure(self) -> AtomicOrdering {
        AtomicOrdering::ALL[self.0 as usize & 15]
    }
}

/// A phi's value from a predecessor, or a switch's constant and its target.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Edge {
    pub value: Value,
    pub block: Block,
}

/// The entry of a shuffle mask that selects no lane.
pub const POISON_LANE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Binary {
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
    },
    FNeg(Value),
    Cast {
        op: CastOp,
        value: Value,
    },
    ICmp {
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    },
    FCmp {
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    },
    Select {
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    Freeze(Value),
    /// One entry for each edge into the block, so a predecessor may repeat, with one value.
    Phi(List<Edge>),
    Gep {
        source: Type,
        base: Value,
        indices: List<Value>,
    },
    ExtractElement {
        vector: Value,
        index: Value,
    },
    InsertElement {
        vector: Value,
        element: Value,
        index: Value,
    },
    ShuffleVector {
        lhs: Value,
        rhs: Value,
        mask: List<u32>,
    },
    ExtractValue {
        aggregate: Value,
        indices: List<u32>,
    },
    InsertValue {
        aggregate: Value,
        value: Value,
        indices: List<u32>,
    },
    Alloca {
        allocated: Type,
        count: Value,
        align: Option<Align>,
    },
    Load {
        ptr: Value,
        access: Access,
    },
    Store {
        value: Value,
        ptr: Value,
        access: Access,
    },
    AtomicRmw {
        op: RmwOp,
        ptr: Value,
        value: Value,
        access: Access,
    },
    CmpXchg {
        ptr: Value,
        expected: Value,
        new: Value,
        align: Option<Align>,
        orderings: Orderings,
        scope: SyncScope,
    },
    Fence {
        ordering: AtomicOrdering,
        scope: SyncScope,
    },
    Call(CallId),
    VaArg(Value),
    /// A clause of array type is a `filter`, any other a `catch`. `cleanup` is a flag.
    LandingPad(List<Value>),
    CatchPad {
        parent: Value,
        args: List<Value>,
    },
    CleanupPad {
        parent: Value,
        args: List<Value>,
    },
    Ret(Option<Value>),
    Br(Block),
    CondBr {
        condition: Value,
        if_true: Block,
        if_false: Block,
    },
    Switch {
        value: Value,
        default: Block,
        cases: List<Edge>,
    },
    IndirectBr {
        address: Value,
        targets: List<Block>,
    },
    Invoke {
        call: CallId,
        normal: Block,
        unwind: Block,
    },
    CallBr {
        call: CallId,
        fallthrough: Block,
        indirect: List<Block>,
    },
    Resume(Value),
    CatchSwitch {
        parent: Value,
        handlers: List<Block>,
        unwind: Option<Block>,
    },
    CatchRet {
        pad: Value,
        target: Block,
    },
    CleanupRet {
        pad: Value,
        unwind: Option<Block>,
    },
    Unreachable,
}

impl Op {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Binary { op, .. } => op.name(),
            Self::FNeg(_) => "fneg",
            Self::Cast { op, .. } => op.name(),
            Self::ICmp { .. } => "icmp",
            Self::FCmp { .. } => "fcmp",
            Self::Select { .. } => "select",
            Self::Freeze(_) => "freeze",
            Self::Phi(_) => "phi",
            Self::Gep { .. } => "getelementptr",
            Self::ExtractElement { .. } => "extractelement",
            Self::InsertElement { .. } => "insertelement",
            Self::ShuffleVector { .. } => "shufflevector",
            Self::ExtractValue { .. } => "extractvalue",
            Self::InsertValue { .. } => "insertvalue",
            Self::Alloca { .. } => "alloca",
            Self::Load { .. } => "load",
            Self::Store { .. } => "store",
            Self::AtomicRmw { .. } => "atomicrmw",
            Self::CmpXchg { .. } => "cmpxchg",
            Self::Fence { .. } => "fence",
            Self::Call(_) => "call",
            Self::VaArg(_) => "va_arg",
            Self::LandingPad(_) => "landingpad",
            Self::CatchPad { .. } => "catchpad",
            Self::CleanupPad { .. } => "cleanuppad",
            Self::Ret(_) => "ret",
            Self::Br(_) | Self::CondBr { .. } => "br",
            Self::Switch { .. } => "switch",
            Self::IndirectBr { .. } => "indirectbr",
            Self::Invoke { .. } => "invoke",
            Self::CallBr { .. } => "callbr",
            Self::Resume(_) => "resume",
            Self::CatchSwitch { .. } => "catchswitch",
            Self::CatchRet { .. } => "catchret",
            Self::CleanupRet { .. } => "cleanupret",
            Self::Unreachable => "unreachable",
        }
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Ret(_)
                | Br(_)
                | CondBr { .. }
                | Switch { .. }
                | IndirectBr { .. }
                | Invoke { .. }
                | CallBr { .. }
        ) || matches!(
            self,
            Resume(_) | CatchSwitch { .. } | CatchRet { .. } | CleanupRet { .. } | Unreachable
        )
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self, Self::Phi(_))
    }

    /// Whether this is where unwinding arrives. A pad comes first in its block, after the phis.
    #[inline]
    pub fn is_pad(&self) -> bool {
        matches!(
            self,
            Self::LandingPad(_)
                | Self::CatchPad { .. }
                | Self::CleanupPad { .. }
                | Self::CatchSwitch { .. }
        )
    }

    /// The call of a `call`, `invoke` or `callbr`.
    #[inline]
    pub fn call(&self) -> Option<CallId> {
        match *self {
            Self::Call(call) | Self::Invoke { call, .. } | Self::CallBr { call, .. } => Some(call),
            _ => None,
        }
    }
}

index_handle! {
    /// The details of one call in one body.
    CallId
}

keywords! {
    TailKind {
        None = b"",
        Tail = b"tail",
        MustTail = b"musttail",
        NoTail = b"notail",
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Call {
    pub callee: Value,
    /// The function type that the call assumes, which a callee need not have.
    pub ty: Type,
    pub args: List<Value>,
    pub attrs: Attrs,
    pub convention: Convention,
    pub tail: TailKind,
    /// The operands of all bundles in a row: see [`Body::bundles`].
    pub bundles: Option<(BundleShape, List<Value>)>,
}

impl Call {
    pub fn new(callee: Value, ty: Type, args: List<Value>) -> Self {
        Self {
            callee,
            ty,
            args,
            attrs: Attrs::NONE,
            convention: Convention::C,
            tail: TailKind::None,
            bundles: None,
        }
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Convention(pub u16);

impl Convention {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const COLD: Self = Self(9);
    pub const GHC: Self = Self(10);
    pub const PRESERVE_MOST: Self = Self(14);
    pub const PRESERVE_ALL: Self = Self(15);
    pub const TAIL: Self = Self(18);
    pub const SWIFT: Self = Self(16);
    pub const SWIFT_TAIL: Self = Self(20);
    pub const PRESERVE_NONE: Self = Self(21);
    pub const X86_64_SYSV: Self = Self(78);
    pub const WIN64: Self = Self(79);
    pub const MAX: u16 = 1023;

    #[rustfmt::skip]
    const NAMED: &[(u16, &str)] = &[
        (0, "ccc"), (8, "fastcc"), (9, "coldcc"), (10, "ghccc"), (13, "anyregcc"), (14, "preserve_mostcc"),
        (15, "preserve_allcc"), (16, "swiftcc"), (17, "cxx_fast_tlscc"), (18, "tailcc"), (19, "cfguard_checkcc"),
        (20, "swifttailcc"), (21, "preserve_nonecc"), (64, "x86_stdcallcc"), (65, "x86_fastcallcc"),
        (66, "arm_apcscc"), (67, "arm_aapcscc"), (68, "arm_aapcs_vfpcc"), (69, "msp430_intrcc"),
        (70, "x86_thiscallcc"), (71, "ptx_kernel"), (72, "ptx_device"), (75, "spir_func"), (76, "spir_kernel"),
        (77, "intel_ocl_bicc"), (78, "x86_64_sysvcc"), (79, "win64cc"), (80, "x86_vectorcallcc"), (81, "hhvmcc"),
        (82, "hhvm_ccc"), (83, "x86_intrcc"), (84, "avr_intrcc"), (85, "avr_signalcc"), (87, "amdgpu_vs"),
        (88, "amdgpu_gs"), (89, "amdgpu_ps"), (90, "amdgpu_cs"), (91, "amdgpu_kernel"), (92, "x86_regcallcc"),
        (93, "amdgpu_hs"), (95, "amdgpu_ls"), (96, "amdgpu_es"), (97, "aarch64_vector_pcs"),
        (98, "aarch64_sve_vector_pcs"), (100, "amdgpu_gfx"), (102, "aarch64_sme_preservemost_from_x0"),
        (103, "aarch64_sme_preservemost_from_x2"), (104, "amdgpu_cs_chain"), (105, "amdgpu_cs_chain_preserve"),
        (106, "m68k_rtdcc"), (107, "graalcc"), (110, "riscv_vector_cc"), (111, "aarch64_sme_preservemost_from_x1"),
        (112, "riscv_vls_cc(32)"), (113, "riscv_vls_cc(64)"), (114, "riscv_vls_cc(128)"), (115, "riscv_vls_cc(256)"),
        (116, "riscv_vls_cc(512)"), (117, "riscv_vls_cc(1024)"), (118, "riscv_vls_cc(2048)"),
        (119, "riscv_vls_cc(4096)"), (120, "riscv_vls_cc(8192)"), (121, "riscv_vls_cc(16384)"),
        (122, "riscv_vls_cc(32768)"), (123, "riscv_vls_cc(65536)"), (124, "amdgpu_gfx_whole_wave"),
        (125, "cheriot_compartmentcallcc"), (126, "cheriot_compartmentcalleecc"), (127, "cheriot_librarycallcc"),
    ];

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::NAMED
            .iter()
            .find(|(_, known)| known.as_bytes() == name)
            .map(|&(number, _)| Self(number))
    }

    pub fn name(self) -> Cow<'static, str> {
        let named = Self::NAMED.iter().find(|&&(number, _)| number == self.0);
        named.map_or_else(|| format!("cc {}", self.0).into(), |&(_, name)| name.into())
    }
}
