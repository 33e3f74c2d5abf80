//! The builder's constant folding. The arithmetic is the interpreter's; what is done here is
//! identities, reinterpreting bits, and moving lanes.

use crate::context::Cx;
use irmill_dialect::Folder;
use irmill_ir::*;

/// Longer vectors are not worth spelling out.
const MAX_LANES: u64 = 4096;

/// The constant for an operation on constants: its value, or else an expression. `None` if it has to
/// be an instruction.
pub fn fold(cx: Cx, ty: Type, op: ExprOp, flags: Flags, operands: &[Value]) -> Option<Value> {
    let ir = cx.ir();
    if let Some(simpler) = simplify(ir, ty, &op, operands) {
        return Some(simpler);
    }
    let flags = flags.when(op.is_current());
    let folded = Folder::new(&cx.shared).evaluate(ir.expr(ty, op, flags, operands));
    let is_removed =
        matches!(ir.const_kind(folded), Some(Const::Expr(expr)) if !expr.op.is_current());
    (!is_removed).then_some(folded)
}

fn lanes(ir: &Context, vector: Value) -> Option<Vec<Value>> {
    let ty = ir.interned(vector)?.ty;
    let count = Some(ir.member_count(ty))
        .filter(|&count| ty.is_vector() && !ty.is_scalable_vector() && count <= MAX_LANES)?;
    (0..count).map(|index| ir.member(vector, index)).collect()
}

fn simplify(ir: &Context, ty: Type, op: &ExprOp, operands: &[Value]) -> Option<Value> {
    use BinaryOp::*;
    let spreads_poison = matches!(
        op,
        ExprOp::Binary(_)
            | ExprOp::Cast(_)
            | ExprOp::FNeg
            | ExprOp::ICmp(_)
            | ExprOp::FCmp(_)
            | ExprOp::ExtractElement
    );
    if spreads_poison && operands.iter().any(|&operand| ir.is_poison(operand)) {
        return Some(ir.poison(ty));
    }
    let is_undef = |value| ir.is_undef_or_poison(value);
    let keeps_type = |value: Value| ir.interned(value).is_some_and(|constant| constant.ty == ty);
    let is_too_far = |amount| {
        ty.int_bits()
            .zip(ir.as_u64(amount))
            .is_some_and(|(bits, amount)| amount >= bits.into())
    };
    match (op, operands) {
        (ExprOp::Binary(UDiv | SDiv | URem | SRem), &[_, b]) if ir.is_zero(b) => {
            Some(ir.poison(ty))
        }
        (ExprOp::Binary(Shl | LShr | AShr), &[_, b]) if is_too_far(b) => Some(ir.poison(ty)),
        (ExprOp::Binary(Add | Sub | Xor), &[a, b]) if is_undef(a) || is_undef(b) => {
            Some(ir.undef(ty))
        }
        (ExprOp::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr), &[a, b])
            if ir.is_zero(b) && keeps_type(a) =>
        {
            Some(a)
        }
        (ExprOp::Binary(Add | Or | Xor), &[a, b]) if ir.is_zero(a) && keeps_type(b) => Some(b),
        (ExprOp::Binary(Mul), &[a, b]) if ir.as_u64(b) == Some(1) && keeps_type(a) => Some(a),
        (ExprOp::Binary(Mul), &[a, b]) if ir.as_u64(a) == Some(1) && keeps_type(b) => Some(b),
        (ExprOp::Cast(CastOp::ZExt | CastOp::SExt | CastOp::UiToFp | CastOp::SiToFp), &[value])
            if is_undef(value) =>
        {
            Some(ir.zero(ty))
        }
        (ExprOp::Cast(_), &[value]) if is_undef(value) => Some(ir.undef(ty)),
        (&ExprOp::Cast(op), &[value])
            if ir.is_zero(value) && op != CastOp::AddrSpaceCast && ty != Type::X86_AMX =>
        {
            Some(ir.zero(ty))
        }
        (ExprOp::Cast(CastOp::Bitcast), &[value]) if ty.is_float() => {
            Some(ir.float(ty, ir.as_int(value)?.low_u128()))
        }
        (ExprOp::Cast(CastOp::Bitcast), &[value]) => {
            Some(ir.ap_int(ApInt::new(ty.int_bits()?, ir.as_float(value)?)))
        }
        (ExprOp::Cast(CastOp::Trunc), &[value]) => match ir.const_kind(value)? {
            Const::Expr(inner) if inner.op == ExprOp::Cast(CastOp::PtrToInt) => {
                Some(ir.expr(ty, inner.op.clone(), Flags::NONE, &inner.operands))
            }
            _ => None,
        },
        (ExprOp::Gep { .. }, &[base, ref indices @ ..])
            if !ty.is_vector() && indices.iter().all(|&index| ir.is_zero(index)) =>
        {
            Some(base)
        }
        (ExprOp::InsertElement, &[vector, lane, index]) => {
            let mut lanes = lanes(ir, vector)?;
            let Some(slot) = lanes.get_mut(ir.as_u64(index)? as usize) else {
                return Some(ir.poison(ty));
            };
            *slot = lane;
            Some(ir.aggregate(ty, &lanes))
        }
        (ExprOp::ShuffleVector, &[a, b, mask]) => {
            let both = [lanes(ir, a)?, lanes(ir, b)?].concat();
            let lane = |&index: &u32| {
                both.get(index as usize)
                    .copied()
                    .unwrap_or_else(|| ir.poison(ir.scalar_of(ty)))
            };
            Some(ir.aggregate(
                ty,
                &ir.mask_lanes(mask)?.iter().map(lane).collect::<Vec<_>>(),
            ))
        }
        _ => None,
    }
}
