//! Where arguments and results travel, exactly as LLVM passes them.
//!
//! The front end has already applied C's rules. What is left is to flatten aggregates, cut each
//! scalar and vector into register-sized pieces, and hand out registers and stack in order.

mod assignment;
mod conversion;
mod variadic;

pub use conversion::{is_converted, passed_as, returned_as};
pub use irmill_codegen::abi::{Extension, HIDDEN_RESULT, Piece, Place};
use irmill_codegen::abi::{extension_of, registers_of};
pub use variadic::SAVE_AREA_BYTES;

use crate::policy::CONVENTIONS;
use crate::registers::*;
use crate::types::{Class, LARGEST_VALUE, Lanes, Repr, Types};
use crate::{Reg, RegSet};
use crate::{Result, unsupported};
use irmill_codegen::policy;
use irmill_ir::{AttrKind, AttrSet, Convention, GlobalId, Module, Source, Type};
use irmill_target::x86::Features;

const ARGUMENT_REGS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const VECTOR_ARGUMENTS: u8 = 8;
/// What a `win64cc` caller leaves free below the arguments on the stack.
pub const WIN64_HOME_BYTES: u32 = 32;
pub const VA_LIST_BYTES: u32 = 24;
pub const CALLEE_SAVED: RegSet = RegSet::of(&[RBX, R12, R13, R14, R15]);
const WIN64_REGS: [Reg; 4] = [RCX, RDX, R8, R9];
const PRESERVE_NONE_REGS: [Reg; 12] = [R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX];
/// GHC pins the registers of its abstract machine to these, and passes nothing on the stack.
const GHC_REGS: [Reg; 10] = [R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15];
const GHC_VECTOR_ARGUMENTS: u8 = 6;
/// Only Swift's conventions use the last.
const RESULT_REGS: [Reg; 4] = [RAX, RDX, RCX, R8];
/// It carries the value behind a `swifterror` pointer, to the callee and back.
pub const SWIFT_ERROR_REG: Reg = R12;
/// The attributes that give a pointer a register of its own.
const OWN_REGS: [(AttrKind, Reg); 4] = [
    (AttrKind::Nest, R10),
    (AttrKind::SwiftSelf, R13),
    (AttrKind::SwiftAsync, R14),
    (AttrKind::SwiftError, SWIFT_ERROR_REG),
];
const DEEPEST_AGGREGATE: u32 = 500;

/// The pieces of one call. The buffers are reused.
#[derive(Default)]
pub struct Assignment {
    pub arguments: Vec<Piece>,
    pub results: Vec<Piece>,
    pub hidden_result: bool,
    pub stack_bytes: u32,
    pub stack_align: u32,
    pub general_used: u8,
    pub vector_used: u8,
    /// Whether a type was met that must first be converted to its [`passed_as`]. Then the pieces
    /// mean nothing.
    pub needs_conversion: bool,
}

#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub types: Types<'a>,
    pub convention: Convention,
    pub varargs: bool,
    pub source: Source,
}

fn is_swift(convention: Convention) -> bool {
    matches!(convention, Convention::SWIFT | Convention::SWIFT_TAIL)
}

/// Whether a `tail` call must be a jump.
pub fn guarantees_tail_calls(convention: Convention) -> bool {
    pops_arguments(convention, false) || convention == Convention::GHC
}

/// Whether a callee pops its own arguments, so that it can jump to a function that has more.
pub fn pops_arguments(convention: Convention, varargs: bool) -> bool {
    matches!(convention, Convention::TAIL | Convention::SWIFT_TAIL) && !varargs
}

/// What such a callee pops when no argument is on the stack.
pub const LEAST_POPPED_BYTES: u32 = 8;

/// The width of the vector registers that carry arguments.
fn argument_bits(types: &Types) -> u32 {
    if types.features.has(Features::ZMM_ARGUMENTS) {
        512
    } else {
        types.vector_bits
    }
}

/// The registers that a function of this convention leaves as it found them, results aside.
pub fn preserved(convention: Convention) -> RegSet {
    const MOST: RegSet = GENERAL_REGS.without(RegSet::of(&[R11, RSP, RBP]));
    match convention {
        Convention::PRESERVE_NONE | Convention::GHC => RegSet::EMPTY,
        Convention::SWIFT_TAIL => CALLEE_SAVED.without(RegSet::of(&[R13, R14])),
        Convention::PRESERVE_MOST => MOST,
        Convention::PRESERVE_ALL => MOST.union(VECTOR_REGS),
        Convention::COLD => MOST
            .without(RegSet::of(&[RAX]))
            .union(RegSet::of(&[R11]))
            .union(VECTOR_REGS),
        Convention::WIN64 => {
            let volatile = RegSet::of(&[0, 1, 2, 3, 4, 5].map(Reg::vector));
            CALLEE_SAVED
                .union(RegSet::of(&[RSI, RDI]))
                .union(VECTOR_REGS.without(volatile))
        }
        _ => CALLEE_SAVED,
    }
}

/// One register's worth of a value.
#[derive(Clone, Copy)]
struct Part {
    offset: u32,
    repr: Repr,
    kind: PartKind,
}

#[derive(Clone, Copy, PartialEq)]
enum PartKind {
    Integer,
    /// A word of a wider integer.
    Limb,
    /// The low half of an `i128`, which is never split between a register and the stack.
    PairStart,
    PairEnd,
    Float,
    Vector,
    X87,
    /// A vector that should have been converted.
    Unconverted,
}

impl<'a> Caller<'a> {
    /// For the parameters and the result of a function itself.
    #[inline]
    pub fn of_function(types: Types<'a>, module: &Module, id: GlobalId) -> Self {
        let global = &module[id];
        let convention = module.function(id).convention;
        Caller {
            types,
            convention,
            varargs: types.cx.signature(global.ty).varargs,
            source: global.source,
        }
    }

    fn split(
        &self,
        ty: Type,
        offset: u32,
        depth: u32,
        visit: &mut dyn FnMut(Part) -> Result<()>,
    ) -> Result<()> {
        let types = self.types;
        let repr = self.types.repr(ty);
        if let Some(objection) = types
            .objection(ty)
            .or((depth > DEEPEST_AGGREGATE).then_some(", nested so deeply,"))
        {
            return Err(unsupported(
                self.source,
                format_args!("passing {}{objection}", types.cx.describe(ty)),
            ));
        }
        let mut chunks = |class, kind, step: u32| {
            (0..repr.bits).step_by(step as usize).try_for_each(|bit| {
                let kind = if kind == PartKind::PairStart && bit > 0 {
                    PartKind::PairEnd
                } else {
                    kind
                };
                visit(Part {
                    offset: offset + bit / 8,
                    repr: Repr {
                        class,
                        bits: step.min(repr.bits - bit),
                    },
                    kind,
                })
            })
        };
        let lanes = types.lanes(ty);
        // Other vectors of odd length go lane by lane.
        let is_padded = |lanes: Lanes| {
            repr.class == Class::Vector && (repr.bits > 64 || lanes.element.is_float())
        };
        match lanes {
            _ if repr.bits == 0 => Ok(()),
            Some(lanes)
                if repr.bits > 256
                    && argument_bits(&types) == 512
                    && !lanes.count.is_power_of_two() =>
            {
                Err(unsupported(
                    self.source,
                    format_args!("passing {} in an AVX-512 register", types.cx.describe(ty)),
                ))
            }
            Some(lanes)
                if lanes.count > 1 && (lanes.count.is_power_of_two() || is_padded(lanes)) =>
            {
                chunks(Class::Vector, PartKind::Vector, argument_bits(&types))
            }
            None if ty.is_vector() => chunks(Class::Memory, PartKind::Unconverted, repr.bits),
            _ if ty.is_aggregate() || lanes.is_some() => (0..types.cx.member_count(ty))
                .try_for_each(|index| {
                    let member = types
                        .cx
                        .member_type(ty, index)
                        .expect("the index is in range");
                    self.split(
                        member,
                        offset + types.layout.member_offset(ty, index) as u32,
                        depth + 1,
                        visit,
                    )
                }),
            _ if ty == Type::X86_FP80 => chunks(Class::Memory, PartKind::X87, 80),
            _ if ty.is_float() => chunks(Class::Vector, PartKind::Float, 128),
            _ if ty == Type::I128 && depth == 0 && self.convention != Convention::WIN64 => {
                chunks(Class::General, PartKind::PairStart, 64)
            }
            _ => chunks(
                Class::General,
                if repr.bits > 64 {
                    PartKind::Limb
                } else {
                    PartKind::Integer
                },
                64,
            ),
        }
    }

    fn piece(&self, owner: u32, ty: Type, part: Part, mask: u128, place: Place) -> Piece {
        let extension = if ty.is_int() {
            extension_of(mask)
        } else {
            Extension::None
        };
        Piece {
            owner,
            offset: part.offset,
            repr: part.repr,
            whole: part.repr == self.types.repr(ty),
            extension,
            place,
        }
    }
}

/// The general register that also carries a float in a variadic `win64cc` call.
pub fn win64_shadow(vector: Reg) -> Reg {
    WIN64_REGS[vector.number() as usize]
}
