//! What each target can do atomically, and what must stand in for the rest.

use crate::x86::Features;
use irmill_ir::{RmwOp, Type};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AtomicKind {
    Load,
    Store,
    CompareExchange,
    Update(RmwOp),
}

/// One atomic instruction, as far as targets care.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub kind: AtomicKind,
    /// The type, or its lanes' type and their number, which is zero for a scalar.
    pub scalar: Type,
    pub lanes: u64,
    pub bytes: u64,
    pub align: u64,
    pub address_space: u32,
    pub is_system_scope: bool,
    pub is_result_used: bool,
    pub is_operand_zero: bool,
    /// Whether it changes nothing, releases nothing and is not volatile.
    pub only_reads: bool,
    /// What the `amdgpu.*` and `noalias.addrspace` metadata and the denormal mode say.
    pub is_coarse_grained: bool,
    pub is_not_remote: bool,
    pub may_flush_denormals: bool,
    pub may_be_private: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Expansion {
    /// The same operation on the bits of the value.
    AsInteger,
    /// Compare-and-swap, in a loop unless it stands for a load.
    Loop,
    /// On the aligned word around the value.
    InWord,
    Library,
    /// Plain loads and stores, since no other thread can see the memory.
    Plain,
    /// A load, for an operation that changes nothing.
    Load,
    /// `add 0`, for another operation that changes nothing.
    AddZero,
    /// A test of where a flat pointer points, and an operation for private memory and one for the rest.
    SplitPrivate,
    /// The same, with one each for shared and global memory.
    SplitAll,
}

/// An expansion, and the reason with what would keep the instruction native.
pub type Decision = Option<(Expansion, &'static str)>;

#[derive(Clone, Copy, Debug)]
pub enum AtomicRules {
    X86 {
        widest: u64,
    },
    /// Compare-and-swap and the integer operations, on 32 bits and up to `widest` bytes.
    WordOnly {
        widest: u64,
    },
    Gpu(Gpu),
}

pub const WORD_BYTES: u64 = 4;
pub const FLAT: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const PRIVATE: u32 = 5;
const BUFFER: u32 = 7;

/// The abilities of an AMD GPU, as a mask.
#[derive(Clone, Copy, Debug)]
pub struct Gpu(u32);

macro_rules! abilities {
    ($($name:ident = $bit:literal $($feature:literal)?,)*) => {
        $(const $name: u32 = 1 << $bit;)*
        const FEATURES: &[(u32, &[&str])] = &[$(($name, &[$($feature)?]),)*];
    };
}

abilities! {
    SHARED_ADD_F32 = 0,
    SHARED_ADD_F64 = 1,
    SHARED_ADD_PACKED = 2 "atomic-ds-pk-add-16-insts",
    ADD_F32_UNUSED = 3 "atomic-fadd-no-rtn-insts",
    ADD_F32 = 4 "atomic-fadd-rtn-insts",
    ADD_F32_DENORMALS = 5 "memory-atomic-fadd-f32-denormal-support",
    FLAT_ADD_F32 = 6 "flat-atomic-fadd-f32-inst",
    ADD_F64 = 7 "flat-buffer-global-fadd-f64-inst",
    ADD_HALVES_UNUSED = 8 "atomic-buffer-global-pk-add-f16-no-rtn-insts",
    ADD_HALVES = 9 "atomic-buffer-global-pk-add-f16-insts",
    ADD_BFLOATS = 10 "atomic-global-pk-add-bf16-inst",
    BUFFER_ADD_BFLOATS = 11 "atomic-buffer-pk-add-bf16-inst",
    FLAT_ADD_PACKED = 12 "atomic-flat-pk-add-16-insts",
    EXTREME_F32 = 13 "atomic-fmin-fmax-global-f32",
    EXTREME_F64 = 14 "atomic-fmin-fmax-global-f64",
    FINE_GRAINED = 15 "agent-scope-fine-grained-remote-memory-atomics",
    SUBTRACT_CLAMPED = 16,
    SUBTRACT_CONDITIONAL = 17,
}

const GFX908: u32 = SHARED_ADD_F32 | ADD_F32_UNUSED | ADD_HALVES_UNUSED;
const GFX90A: u32 = GFX908 | SHARED_ADD_F64 | ADD_F32 | ADD_F64 | ADD_HALVES | EXTREME_F64;
const PACKED: u32 = SHARED_ADD_PACKED | FLAT_ADD_PACKED | ADD_HALVES | ADD_BFLOATS;
const GFX942: u32 = GFX90A | PACKED | FLAT_ADD_F32 | ADD_F32_DENORMALS | FINE_GRAINED;
const GFX10: u32 = SHARED_ADD_F32 | EXTREME_F32 | EXTREME_F64;
const GFX11: u32 =
    SHARED_ADD_F32 | EXTREME_F32 | ADD_F32_UNUSED | ADD_F32 | FLAT_ADD_F32 | ADD_F32_DENORMALS | SUBTRACT_CLAMPED;

const GPUS: &[(&str, u32)] = &[
    ("gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 kaveri hawaii kabini mullins bonaire", EXTREME_F32 | EXTREME_F64),
    ("gfx801 gfx802 gfx803 gfx805 gfx810 carrizo iceland tonga fiji polaris10 polaris11 stoney", SHARED_ADD_F32),
    ("gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c gfx9-generic", SHARED_ADD_F32),
    ("gfx908", GFX908),
    ("gfx90a", GFX90A),
    ("gfx940 gfx941 gfx942 gfx9-4-generic", GFX942),
    ("gfx950", GFX942 | BUFFER_ADD_BFLOATS),
    ("gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic", GFX10),
    ("gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic", GFX10 | SUBTRACT_CLAMPED),
    ("gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic", GFX11),
    ("gfx1200 gfx1201 gfx12-generic", GFX11 | PACKED | BUFFER_ADD_BFLOATS | FINE_GRAINED | SUBTRACT_CONDITIONAL),
];

const POWER_PCS: &str = "ppc ppc32 generic 440 450 601 602 603 603e 604 604e 750 7400 7450 e500 e500mc g3 g4 g4+";

impl AtomicRules {
    pub fn x86(features: Features) -> Self {
        Self::X86 { widest: if features.has(Features::CX16) { 16 } else { 8 } }
    }

    /// The rules of a CPU, which may be left out, after a list such as `+cx16`. An error says what is known.
    pub fn of(arch: crate::Arch, cpu: &str, features: &str) -> Result<Self, String> {
        let unknown = |known: Vec<&str>| format!("unknown CPU '{cpu}'; the known ones are {}", known.join(", "));
        match arch {
            crate::Arch::X86_64 | crate::Arch::Unspecified => {
                let own = if cpu.is_empty() { Some(Features::BASELINE) } else { Features::of_cpu(cpu) };
                Ok(Self::x86(own.ok_or_else(|| unknown(Features::cpu_names().collect()))?.adjusted(features)))
            }
            crate::Arch::Amdgcn => {
                let row = GPUS.iter().find(|row| row.0.split(' ').any(|name| name == cpu)).map(|row| row.1);
                let own = row.or(cpu.is_empty().then_some(0)).ok_or_else(|| unknown(GPUS.iter().flat_map(|row| row.0.split(' ')).collect()))?;
                let adjust = |mask: u32, word: &str| {
                    let bit = FEATURES.iter().find(|feature| word.get(1..).is_some_and(|name| feature.1.contains(&name))).map_or(0, |feature| feature.0);
                    if word.starts_with('+') { mask | bit } else { mask & !bit }
                };
                Ok(Self::Gpu(Gpu(features.split(',').fold(own, adjust))))
            }
            crate::Arch::PowerPc if cpu.is_empty() || POWER_PCS.split(' ').any(|name| name == cpu) => Ok(Self::WordOnly { widest: WORD_BYTES }),
            crate::Arch::PowerPc => Err(unknown(POWER_PCS.split(' ').collect())),
            _ => Err("atomics are expanded for x86-64, AMD GPUs and 32-bit PowerPC; `atomic-expand<word-only>` takes any target".into()),
        }
    }

    /// The bytes of the widest compare-and-swap.
    pub fn widest(self) -> u64 {
        match self {
            Self::X86 { widest } | Self::WordOnly { widest } => widest,
            Self::Gpu(_) => 8,
        }
    }

    /// `None` if the instruction is native. An expansion may give atomics that need another.
    pub fn decide(self, atomic: &Atomic) -> Decision {
        use AtomicKind::*;
        if atomic.align < atomic.bytes {
            return Some((Expansion::Library, "it is not aligned to its size"));
        }
        if atomic.bytes > self.widest() || !atomic.bytes.is_power_of_two() {
            let is_in_reach = matches!(self, Self::X86 { .. }) && atomic.bytes == 16;
            return Some((
                Expansion::Library,
                if is_in_reach {
                    "16 bytes need the feature `cx16`"
                } else {
                    "it is wider than any atomic of this target"
                },
            ));
        }
        let is_integer = atomic.scalar.is_int() && atomic.lanes == 0;
        let only_moves = matches!(atomic.kind, Load | Store | Update(RmwOp::Xchg));
        let is_narrow = atomic.bytes < WORD_BYTES && !matches!(atomic.kind, Load | Store);
        match self {
            Self::Gpu(_) if atomic.only_reads => Some((Expansion::Load, "it changes nothing")),
            Self::Gpu(_) if atomic.address_space == PRIVATE => {
                Some((Expansion::Plain, "private memory belongs to one thread"))
            }
            Self::Gpu(_) | Self::WordOnly { .. } if is_narrow => {
                Some((Expansion::InWord, "this target has no atomics narrower than 32 bits"))
            }
            Self::Gpu(gpu) => gpu.decide(atomic),
            _ if only_moves && !is_integer && (atomic.lanes > 0 || !atomic.scalar.is_ptr()) => {
                Some((Expansion::AsInteger, "only integers move atomically"))
            }
            Self::X86 { .. } => match atomic.kind {
                CompareExchange => None,
                _ if atomic.bytes > 8 => Some((Expansion::Loop, "`cmpxchg16b` is the only atomic of 16 bytes")),
                Load | Store | Update(RmwOp::Xchg | RmwOp::Add | RmwOp::Sub) => None,
                Update(RmwOp::And | RmwOp::Or | RmwOp::Xor) => atomic
                    .is_result_used
                    .then_some((Expansion::Loop, "x86 has this operation only if its result is unused")),
                Update(_) => Some((Expansion::Loop, "x86 has no such operation")),
            },
            Self::WordOnly { .. } => matches!(atomic.kind, Update(op) if op > RmwOp::UMin)
                .then_some((Expansion::Loop, "this target has no such operation")),
        }
    }
}

impl Gpu {
    fn has(self, ability: u32) -> bool {
        self.0 & ability != 0
    }

    fn decide(self, atomic: &Atomic) -> Decision {
        let op = match atomic.kind {
            AtomicKind::Load | AtomicKind::Store => return None,
            AtomicKind::CompareExchange => None,
            AtomicKind::Update(op) => Some(op),
        };
        let adds_zero = matches!(op, Some(RmwOp::Sub | RmwOp::Or | RmwOp::Xor)) && atomic.is_operand_zero;
        let as_addition = Some((Expansion::AddZero, "only `add` reaches every kind of memory"));
        if atomic.address_space == FLAT && atomic.bytes == 8 && atomic.may_be_private {
            if adds_zero {
                return as_addition;
            }
            let splits_all = op == Some(RmwOp::FAdd) && atomic.scalar == Type::DOUBLE && self.has(ADD_F64);
            let reason = "a 64-bit flat atomic fails on private memory; `!noalias.addrspace` that excludes address space 5 rules that out";
            return Some((if splits_all { Expansion::SplitAll } else { Expansion::SplitPrivate }, reason));
        }
        let lacks = Some((Expansion::Loop, "this GPU has no such operation for this type and address space"));
        let remote = Some((
            Expansion::Loop,
            "it could fail on fine-grained or remote memory; `!amdgpu.no.fine.grained.memory` would keep it native",
        ));
        let (op, is_on_chip) = (op?, matches!(atomic.address_space, SHARED | 2));
        let is_local_enough = self.has(FINE_GRAINED) && !atomic.is_system_scope;
        match op {
            RmwOp::Xchg | RmwOp::Add => None,
            RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum => lacks,
            RmwOp::USubCond | RmwOp::USubSat
                if atomic.bytes != 4
                    || !self.has(if op == RmwOp::USubSat { SUBTRACT_CLAMPED } else { SUBTRACT_CONDITIONAL }) =>
            {
                lacks
            }
            RmwOp::FAdd | RmwOp::FMax | RmwOp::FMin => {
                let native =
                    if op == RmwOp::FAdd { self.float_add(atomic) } else { self.float_extreme(atomic).then_some(None) };
                let flushes = op == RmwOp::FAdd
                    && atomic.scalar == Type::FLOAT
                    && !self.has(ADD_F32_DENORMALS)
                    && !atomic.may_flush_denormals;
                match native {
                    None => lacks,
                    Some(native) if atomic.address_space == SHARED => native,
                    _ if !(atomic.is_coarse_grained
                        || is_local_enough
                        || self.has(FINE_GRAINED) && atomic.is_not_remote) =>
                    {
                        remote
                    }
                    _ if flushes => Some((
                        Expansion::Loop,
                        "the instruction flushes denormals; `!amdgpu.ignore.denormal.mode` would keep it native",
                    )),
                    Some(native) => native,
                }
            }
            _ if is_on_chip || is_local_enough || atomic.is_coarse_grained || atomic.is_not_remote => None,
            _ if adds_zero => as_addition,
            _ => remote,
        }
    }

    /// What stands for an `fadd` where the memory allows it, unless that can only be a loop.
    fn float_add(self, atomic: &Atomic) -> Option<Decision> {
        let unused = |ability| if atomic.is_result_used { 0 } else { ability };
        let global_f32 = ADD_F32 | unused(ADD_F32_UNUSED);
        let ability = match (atomic.scalar, atomic.lanes, atomic.address_space) {
            (Type::FLOAT, 0, SHARED) => SHARED_ADD_F32,
            (Type::FLOAT, 0, FLAT) if !self.has(FLAT_ADD_F32) => {
                return self.has(global_f32).then_some(Some((
                    Expansion::SplitAll,
                    "this GPU adds floats only through global and shared pointers",
                )));
            }
            (Type::FLOAT, 0, _) => global_f32,
            (Type::DOUBLE, 0, SHARED) => SHARED_ADD_F64,
            (Type::DOUBLE, 0, _) => ADD_F64,
            (Type::HALF | Type::BFLOAT, 2, SHARED) => SHARED_ADD_PACKED,
            (Type::HALF | Type::BFLOAT, 2, FLAT) => FLAT_ADD_PACKED,
            (Type::HALF, 2, _) => ADD_HALVES | unused(ADD_HALVES_UNUSED),
            (Type::BFLOAT, 2, BUFFER) => BUFFER_ADD_BFLOATS,
            (Type::BFLOAT, 2, _) => ADD_BFLOATS,
            _ => 0,
        };
        self.has(ability).then_some(None)
    }

    fn float_extreme(self, atomic: &Atomic) -> bool {
        match (atomic.scalar, atomic.lanes) {
            (Type::FLOAT, 0) => atomic.address_space == SHARED || self.has(EXTREME_F32),
            (Type::DOUBLE, 0) => atomic.address_space == SHARED || self.has(EXTREME_F64),
            _ => false,
        }
    }
}
