//! The instruction, if there is one, that does an operation on every lane of a vector in a register.

use crate::repr::{Class, Types};
use irmill_ir::{BinaryOp, CastOp, FloatPredicate, Intrinsic, Type, Value};
use irmill_target::x86::Features;
use irmill_x64::forms::*;
use irmill_x64::{Form, Size};

/// Stands for a lane size that has no instruction.
const NO: Form = UD2;
const COMPARE_EQUAL: [Form; 4] = [PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ];

/// The form for the lanes of a type, if the type fits a register and the CPU has the form at that width.
fn pick(types: &Types, ty: Type, by_lane_size: [Form; 4]) -> Option<Form> {
    let (lanes, repr) = (types.lanes(ty)?, types.repr(ty));
    let form = by_lane_size[lanes.size as usize];
    let wide_enough = repr.bits <= 128 || lanes.element.is_float() || types.features.has(Features::AVX2);
    (form != NO && repr.class == Class::Vector && wide_enough && types.features.has(form.needs())).then_some(form)
}

pub fn lane_operation(types: &Types, op: BinaryOp, ty: Type) -> Option<Form> {
    let forms = match op {
        BinaryOp::Add => [PADDB, PADDW, PADDD, PADDQ],
        BinaryOp::Sub => [PSUBB, PSUBW, PSUBD, PSUBQ],
        BinaryOp::Mul => [NO, PMULLW, PMULLD, NO],
        BinaryOp::And => [PAND; 4],
        BinaryOp::Or => [POR; 4],
        BinaryOp::Xor => [PXOR; 4],
        BinaryOp::Shl => [NO, NO, VPSLLVD, VPSLLVQ],
        BinaryOp::LShr => [NO, NO, VPSRLVD, VPSRLVQ],
        BinaryOp::AShr => [NO, NO, VPSRAVD, NO],
        BinaryOp::FAdd => [NO, NO, ADDPS, ADDPD],
        BinaryOp::FSub => [NO, NO, SUBPS, SUBPD],
        BinaryOp::FMul => [NO, NO, MULPS, MULPD],
        BinaryOp::FDiv => [NO, NO, DIVPS, DIVPD],
        _ => return None,
    };
    pick(types, ty, forms)
}

/// A shift of every lane by one constant.
pub fn lane_shift(types: &Types, op: BinaryOp, ty: Type, count: Value) -> Option<(Form, u8)> {
    let forms = match op {
        BinaryOp::Shl => [NO, PSLLW_IMM, PSLLD_IMM, PSLLQ_IMM],
        BinaryOp::LShr => [NO, PSRLW_IMM, PSRLD_IMM, PSRLQ_IMM],
        BinaryOp::AShr => [NO, PSRAW_IMM, PSRAD_IMM, NO],
        _ => return None,
    };
    Some((pick(types, ty, forms)?, types.cx.as_u64(types.cx.splat_lane(count))? as u8))
}

pub fn lane_compare(types: &Types, equality: bool, ty: Type) -> Option<Form> {
    // Packing the words of a 256-bit mask into bytes would shuffle its halves.
    let packs = types.repr(ty).bits <= 128 || types.lanes(ty)?.size != Size::Word;
    pick(types, ty, if equality { COMPARE_EQUAL } else { [PCMPGTB, PCMPGTW, PCMPGTD, PCMPGTQ] }).filter(|_| packs)
}

pub fn lane_intrinsic(types: &Types, intrinsic: Intrinsic, ty: Type) -> Option<Form> {
    let forms = match intrinsic {
        Intrinsic::SMin => [PMINSB, PMINSW, PMINSD, NO],
        Intrinsic::SMax => [PMAXSB, PMAXSW, PMAXSD, NO],
        Intrinsic::UMin => [PMINUB, PMINUW, PMINUD, NO],
        Intrinsic::UMax => [PMAXUB, PMAXUW, PMAXUD, NO],
        Intrinsic::SAddSat => [PADDSB, PADDSW, NO, NO],
        Intrinsic::UAddSat => [PADDUSB, PADDUSW, NO, NO],
        Intrinsic::SSubSat => [PSUBSB, PSUBSW, NO, NO],
        Intrinsic::USubSat => [PSUBUSB, PSUBUSW, NO, NO],
        Intrinsic::Abs => [PABSB, PABSW, PABSD, NO],
        Intrinsic::Sqrt => [NO, NO, SQRTPS, SQRTPD],
        _ => return None,
    };
    pick(types, ty, forms)
}

pub fn lane_cast(types: &Types, op: CastOp, from: Type, to: Type) -> Option<Form> {
    let (source, result) = (types.cx.scalar_of(from), types.cx.scalar_of(to));
    let forms = match (op, source, result) {
        (CastOp::SExt, Type::I1, _) => [PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQD],
        (CastOp::SExt, Type::I8, _) => [NO, PMOVSXBW, PMOVSXBD, PMOVSXBQ],
        (CastOp::SExt, Type::I16, _) => [NO, NO, PMOVSXWD, PMOVSXWQ],
        (CastOp::SExt, Type::I32, _) => [NO, NO, NO, PMOVSXDQ],
        (CastOp::ZExt, Type::I8, _) => [NO, PMOVZXBW, PMOVZXBD, PMOVZXBQ],
        (CastOp::ZExt, Type::I16, _) => [NO, NO, PMOVZXWD, PMOVZXWQ],
        (CastOp::ZExt, Type::I32, _) => [NO, NO, NO, PMOVZXDQ],
        (CastOp::SiToFp, Type::I32, _) => [NO, NO, CVTDQ2PS, CVTDQ2PD],
        (CastOp::FpToSi, Type::FLOAT, Type::I32) => [CVTTPS2DQ; 4],
        (CastOp::FpExt, Type::FLOAT, Type::DOUBLE) => [CVTPS2PD; 4],
        _ => return None,
    };
    pick(types, to, forms)
}

/// The immediate of `cmpps` for a predicate, and whether the operands change places.
pub fn float_compare_code(predicate: FloatPredicate) -> Option<(u8, bool)> {
    use FloatPredicate::*;
    let code = |wanted| [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord].iter().position(|&encoded| encoded == wanted);
    let (direct, swapped) = (code(predicate), code(predicate.swapped()));
    Some((direct.or(swapped)? as u8, direct.is_none()))
}
