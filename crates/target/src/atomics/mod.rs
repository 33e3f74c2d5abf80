//! What each target can do atomically, and what must stand in for the rest.

mod gpu;

use crate::x86::Features;
use crate::{Arch, Platform, aarch64};
pub use gpu::{GLOBAL, Gpu, PRIVATE, SHARED};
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
    /// A test of where a flat pointer points, and an operation for private memory and one for the
    /// rest.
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
    /// The integer operations on up to 8 bytes, and compare-and-swap on up to 16.
    Aarch64,
    /// Compare-and-swap and the integer operations, on 32 bits and up to `widest` bytes.
    WordOnly {
        widest: u64,
    },
    Gpu(Gpu),
}

pub const WORD_BYTES: u64 = 4;

const POWER_PCS: &str =
    "ppc ppc32 generic 440 450 601 602 603 603e 604 604e 750 7400 7450 e500 e500mc g3 g4 g4+";

impl AtomicRules {
    pub fn x86(features: Features) -> Self {
        Self::X86 {
            widest: if features.has(Features::CX16) { 16 } else { 8 },
        }
    }

    /// Every CPU has the same operations. Its features only choose the instructions for them.
    pub fn aarch64(_: aarch64::Features) -> Self {
        Self::Aarch64
    }

    /// The rules of a CPU, which may be left out, after a list such as `+cx16`. An error says what
    /// is known.
    pub fn of(arch: Arch, cpu: &str, features: &str) -> Result<Self, String> {
        let unknown = |known: Vec<&str>| {
            format!(
                "unknown CPU '{cpu}'; the known ones are {}",
                known.join(", ")
            )
        };
        match arch {
            Arch::Unspecified if Platform::DEFAULT == Platform::Aarch64 => {
                Self::of(Arch::Aarch64, cpu, features)
            }
            Arch::Aarch64 if cpu.is_empty() || aarch64::Features::of_cpu(cpu).is_some() => {
                Ok(Self::Aarch64)
            }
            Arch::Aarch64 => Err(unknown(Platform::Aarch64.cpu_names())),
            Arch::X86_64 | Arch::Unspecified => {
                let own = if cpu.is_empty() {
                    Some(Features::BASELINE)
                } else {
                    Features::of_cpu(cpu)
                };
                Ok(Self::x86(
                    own.ok_or_else(|| unknown(Features::cpu_names().collect()))?
                        .adjusted(features),
                ))
            }
            Arch::Amdgcn => Gpu::of(cpu, features)
                .map(Self::Gpu)
                .ok_or_else(|| unknown(Gpu::names().collect())),
            Arch::PowerPc if cpu.is_empty() || POWER_PCS.split(' ').any(|name| name == cpu) => {
                Ok(Self::WordOnly { widest: WORD_BYTES })
            }
            Arch::PowerPc => Err(unknown(POWER_PCS.split(' ').collect())),
            _ => Err(
                "atomics are expanded for x86-64, AArch64, AMD GPUs and 32-bit PowerPC; \
                      `atomic-expand<word-only>` takes any target"
                    .into(),
            ),
        }
    }

    /// The bytes of the widest compare-and-swap.
    pub fn widest(self) -> u64 {
        match self {
            Self::X86 { widest } | Self::WordOnly { widest } => widest,
            Self::Aarch64 => 16,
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
            Self::Gpu(_) | Self::WordOnly { .. } if is_narrow => Some((
                Expansion::InWord,
                "this target has no atomics narrower than 32 bits",
            )),
            Self::Gpu(gpu) => gpu.decide(atomic),
            _ if only_moves && !is_integer && (atomic.lanes > 0 || !atomic.scalar.is_ptr()) => {
                Some((Expansion::AsInteger, "only integers move atomically"))
            }
            Self::X86 { .. } => match atomic.kind {
                CompareExchange => None,
                _ if atomic.bytes > 8 => Some((
                    Expansion::Loop,
                    "`cmpxchg16b` is the only atomic of 16 bytes",
                )),
                Load | Store | Update(RmwOp::Xchg | RmwOp::Add | RmwOp::Sub) => None,
                Update(RmwOp::And | RmwOp::Or | RmwOp::Xor) => atomic.is_result_used.then_some((
                    Expansion::Loop,
                    "x86 has this operation only if its result is unused",
                )),
                Update(_) => Some((Expansion::Loop, "x86 has no such operation")),
            },
            Self::Aarch64 => match atomic.kind {
                CompareExchange => None,
                _ if atomic.bytes > 8 => Some((
                    Expansion::Loop,
                    "compare-and-swap is the only atomic of 16 bytes",
                )),
                Update(op) if op > RmwOp::UMin => {
                    Some((Expansion::Loop, "AArch64 has no such operation"))
                }
                Load | Store | Update(_) => None,
            },
            Self::WordOnly { .. } => matches!(atomic.kind, Update(op) if op > RmwOp::UMin)
                .then_some((Expansion::Loop, "this target has no such operation")),
        }
    }
}
