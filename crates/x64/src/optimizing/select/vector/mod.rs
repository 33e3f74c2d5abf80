//! Vectors in SSE and AVX registers. Lowering halves what is longer than a register, and scalarizes
//! what is not taken here.
//!
//! A short vector lies at the bottom of its register, and the lanes above it are arbitrary.

mod arithmetic;
mod cast;
mod gather;
mod lanes;
mod mask;
mod permute;

use super::Selector;
use crate::forms::*;
use crate::lane_forms::ByLane;
use crate::native::Native;
use crate::optimizing::machine::{Inst, Operand, Var};
use crate::types::{Class, Repr, Types};
use crate::{Form, Size};
use irmill_codegen::optimizing::select::*;
use irmill_codegen::pool::bytes_of_lanes;
use irmill_codegen::symbols::Callee;
use irmill_ir::{BinaryOp, Body, CastOp, FloatPredicate, Intrinsic, Op, Type, Value};
use irmill_target::x86::Features;

/// The size of each lane, and that of the instructions.
#[derive(Clone, Copy)]
pub struct Format {
    pub lane: Size,
    pub size: Size,
}

impl Format {
    fn of(lane: Size, count: u32) -> Format {
        Format {
            lane,
            size: if count * lane.bytes() > 16 {
                Size::S256
            } else {
                Size::S128
            },
        }
    }

    fn with_lane(self, lane: Size) -> Format {
        Format { lane, ..self }
    }

    fn sign(self) -> u64 {
        1 << (self.lane.bits() - 1)
    }

    fn pick(self, by_lane: ByLane) -> Form {
        by_lane[self.lane as usize]
    }
}

fn fits_register(types: &Types, ty: Type) -> bool {
    types.lanes(ty).is_some() && types.repr(ty).class == Class::Vector
}

/// Whether the CPU has integer instructions for the whole vector.
fn has_integer_forms(types: &Types, ty: Type) -> bool {
    fits_register(types, ty) && (types.repr(ty).bits <= 128 || types.features.has(Features::AVX2))
}

fn has_float_forms(types: &Types, ty: Type) -> bool {
    fits_register(types, ty) && matches!(types.cx.scalar_of(ty), Type::FLOAT | Type::DOUBLE)
}

/// Whether it is a vector of `i1` that a register can hold as a mask.
fn is_mask(types: &Types, ty: Type) -> bool {
    let most = if types.features.has(Features::AVX2) {
        32
    } else {
        16
    };
    types.features.has(Features::SSE2)
        && types
            .cx
            .vector_of(ty)
            .is_some_and(|(lane, count)| lane == Type::I1 && count <= most)
}

/// The scalar in every lane of a vector that is built as a splat.
fn splat_source(body: &Body, vector: Value) -> Option<Value> {
    let Op::ShuffleVector { lhs, mask, .. } = body.def(vector)?.op else {
        return None;
    };
    let Op::InsertElement { element, index, .. } = body.def(lhs)?.op else {
        return None;
    };
    (body[mask].iter().all(|&lane| lane == 0) && matches!(index.as_small_int(), Some((_, 0))))
        .then_some(element)
}

/// The vector operations that only this tier emits itself.
pub fn takes(native: &Native, body: &Body, inst: &irmill_ir::Inst) -> bool {
    let types = &native.types;
    let ty = inst.ty;
    let type_of = |value| body.type_of(native.compiler.module, value);
    let is_integer = |ty| has_integer_forms(types, ty);
    let is_float = |ty| has_float_forms(types, ty);
    let lane_bits = |ty| types.layout.bits_of(types.cx.scalar_of(ty));
    match inst.op {
        Op::Binary {
            op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor,
            ..
        } => is_mask(types, ty) || fits_register(types, ty),
        Op::Binary {
            op: BinaryOp::Mul, ..
        } => is_integer(ty),
        Op::Binary { op, rhs, .. } if op.is_shift() && is_integer(ty) => match rhs.is_constant() {
            true => types.cx.as_u64(types.cx.splat_lane(rhs)).is_some() || op == BinaryOp::Shl,
            false => {
                splat_source(body, rhs).is_some()
                    && lane_bits(ty) > 8
                    && (op != BinaryOp::AShr || lane_bits(ty) < 64)
            }
        },
        Op::FNeg(_) => is_float(ty),
        Op::ICmp { lhs, .. } => is_integer(type_of(lhs)),
        Op::FCmp { predicate, lhs, .. } => {
            is_float(type_of(lhs))
                && !matches!(predicate, FloatPredicate::True | FloatPredicate::False)
        }
        Op::Select { .. } => is_integer(ty) || is_float(ty) || is_mask(types, ty),
        Op::ShuffleVector { lhs, .. } => is_mask(types, ty) && is_mask(types, type_of(lhs)),
        Op::Cast { op, value } => {
            let from = type_of(value);
            match op {
                CastOp::ZExt | CastOp::SExt => {
                    is_integer(ty) && (is_integer(from) || is_mask(types, from))
                }
                CastOp::Trunc => fits_register(types, from) && fits_register(types, ty),
                CastOp::PtrToInt | CastOp::IntToPtr => {
                    types.lanes(ty).is_some() && lane_bits(from) == lane_bits(ty)
                }
                CastOp::SiToFp | CastOp::UiToFp => {
                    let narrow = lane_bits(from) < 32
                        || lane_bits(from) == 32 && (op == CastOp::SiToFp || lane_bits(ty) == 32);
                    is_float(ty)
                        && is_integer(from)
                        && narrow
                        && is_integer(types.cx.shaped_like(ty, Type::I32))
                }
                CastOp::FpToSi | CastOp::FpToUi => {
                    is_float(from)
                        && fits_register(types, ty)
                        && lane_bits(ty) + u64::from(op == CastOp::FpToUi) <= 32
                }
                CastOp::FpExt | CastOp::FpTrunc => is_float(from) && is_float(ty),
                _ => false,
            }
        }
        Op::Call(call) => {
            use Intrinsic::*;
            let first = body[body[call].args]
                .first()
                .map_or(Type::VOID, |&arg| type_of(arg));
            let Callee::Intrinsic(intrinsic) = native.compiler.callee(body[call].callee) else {
                return false;
            };
            match intrinsic {
                SMin | SMax | UMin | UMax | Abs | UAddSat | USubSat | Bswap | Ctpop => {
                    is_integer(ty)
                }
                Fabs | FMulAdd => is_float(ty),
                Fshl | Fshr => {
                    let count = body[body[call].args][2];
                    is_integer(ty)
                        && count.is_constant()
                        && types.cx.as_u64(types.cx.splat_lane(count)).is_some()
                }
                // Only whole registers, since the lanes above a short mask are arbitrary.
                MaskedLoad | MaskedStore => {
                    let is_load = intrinsic == MaskedLoad;
                    let data = if is_load { ty } else { first };
                    types.features.has(Features::AVX)
                        && fits_register(types, data)
                        && matches!(
                            (types.repr(data).bits, lane_bits(data)),
                            (128 | 256, 32 | 64)
                        )
                        && type_of(body[body[call].args][usize::from(!is_load)]) == Type::PTR
                }
                Fma => is_float(ty) && types.features.has(Features::FMA),
                Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => {
                    is_float(ty) && types.features.has(Features::SSE41)
                }
                ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMin
                | ReduceSMax | ReduceUMin | ReduceUMax => {
                    fits_register(types, first) && types.cx.member_count(first).is_power_of_two()
                }
                _ => false,
            }
        }
        _ => false,
    }
}

impl Selector<'_> {
    fn format(&self, ty: Type) -> Format {
        let lanes = self.types.lanes(ty).expect("the operation is native");
        Format::of(lanes.size, lanes.count)
    }

    fn count(&self, ty: Type) -> u32 {
        self.cx.member_count(ty) as u32
    }

    fn lane_constant(&mut self, Format { lane, size }: Format, value: impl Fn(u32) -> u64) -> Var {
        let repr = Repr {
            class: Class::Vector,
            bits: size.bits(),
        };
        let held = self.held_bytes(&bytes_of_lanes(lane, size, value), repr);
        self.materialize(held, repr)
    }

    pub fn every_lane(&mut self, lane: Size, size: Size, value: u64) -> Var {
        self.lane_constant(Format { lane, size }, |_| value)
    }

    fn every(&mut self, format: Format, value: u64) -> Var {
        self.lane_constant(format, |_| value)
    }

    /// Whether an instruction may load a whole vector itself. Without AVX, that faults unless it is
    /// aligned.
    fn is_foldable_vector(&self, value: Value, size: Size) -> bool {
        let Some(Op::Load { access, .. }) = self.tree(value) else {
            return false;
        };
        let is_aligned = self
            .types
            .layout
            .access_align(access.align, self.type_of(value))
            .bytes()
            >= 16;
        self.repr_of(value).bits == size.bits() && (is_aligned || self.has(Features::AVX))
    }

    fn vector_operand(&mut self, value: Value, size: Size) -> Operand {
        if value.is_constant() || self.is_foldable_vector(value, size) {
            self.operand(value, size)
        } else {
            self.var(value).into()
        }
    }

    /// A bitwise form, in its spelling for floats where only that has 256 bits.
    fn logic(&mut self, form: Form, size: Size, left: Var, right: impl Into<Operand>) -> Var {
        let for_floats = [(PAND, ANDPS), (PANDN, ANDNPS), (POR, ORPS), (PXOR, XORPS)]
            .into_iter()
            .find(|pair| pair.0 == form);
        let form = match for_floats {
            Some((_, float_form)) if size == Size::S256 && !self.has(Features::AVX2) => float_form,
            _ => form,
        };
        self.combine(form, size, left, right)
    }

    fn invert(&mut self, size: Size, var: Var) -> Var {
        let ones = self.every_lane(Size::S8, size, 0xff);
        self.logic(PXOR, size, var, ones)
    }

    fn high_half(&mut self, var: Var) -> Var {
        self.function.needs.uses_wide_vectors = true;
        self.define(
            Class::Vector,
            Size::S128,
            Inst {
                imm: 1,
                ..Inst::extract(VEXTRACTF128, Size::S256, var)
            },
        )
    }

    pub fn join_halves(&mut self, low: Var, high: Var) -> Var {
        self.combine_imm(VINSERTF128, Size::S256, low, high, 1)
    }

    /// Brings the byte at an offset to the bottom, with those after it in the same half.
    pub fn shift_down(&mut self, var: Var, bytes: u32) -> Var {
        let half = if bytes >= 16 {
            self.high_half(var)
        } else {
            var
        };
        match bytes % 16 {
            0 => half,
            rest @ (4 | 8 | 12) => {
                self.produce_vector(PSHUFD, Size::S128, half, 0b11_10_01_00 >> (rest / 2))
            }
            rest => self.modify(PSRLDQ, Size::S128, half, rest as i32),
        }
    }
}
