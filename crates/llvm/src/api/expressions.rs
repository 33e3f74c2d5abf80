//! Operations that fold: as constant expressions, and through the builder.
//!
//! Each is described once, as an [`Operation`]. The builder makes an instruction of one that does not
//! fold, and for a constant expression that is an error.

use super::builder::Bld;
use crate::context::{Cx, Ty};
use crate::enums::gep_flags;
use crate::ffi::*;
use crate::graph::{Instruction, Opcode, Val};
use crate::sys::LLVMOpcode;
use irmill_ir::{BinaryOp::*, CastOp::*, *};
use smallvec::{SmallVec, smallvec};

pub struct Operation {
    op: ExprOp,
    ty: Type,
    flags: Flags,
    operands: SmallVec<[Val; 4]>,
}

impl Operation {
    fn new(op: ExprOp, ty: Type, operands: &[Val]) -> Self {
        Self {
            op,
            ty,
            flags: Flags::NONE,
            operands: operands.into(),
        }
    }

    pub fn binary(op: BinaryOp, flags: Flags, lhs: Val, rhs: Val) -> Self {
        Self {
            op: ExprOp::Binary(op),
            ty: lhs.ty,
            flags,
            operands: smallvec![lhs, rhs],
        }
    }

    fn negation(flags: Flags, value: Val) -> Self {
        Self::binary(Sub, flags, zero_like(value), value)
    }

    fn not(value: Val) -> Self {
        if !value.cx.ir().scalar_of(value.ty).is_int() {
            value.mismatch("an integer");
        }
        Self::binary(
            Xor,
            Flags::NONE,
            value,
            value.cx.constant(value.cx.ir().int(value.ty, -1), None),
        )
    }

    pub fn cast(op: CastOp, value: Val, to: Type) -> Self {
        Self::new(ExprOp::Cast(op), to, &[value])
    }

    /// A truncation, an extension or a bitcast, whichever the widths ask for.
    pub fn resizing(narrow: CastOp, widen: CastOp, value: Val, to: Type) -> Self {
        let bits = |ty| value.cx.ir().scalar_of(ty).scalar_bits();
        let op = match bits(to).cmp(&bits(value.ty)) {
            std::cmp::Ordering::Less => narrow,
            std::cmp::Ordering::Equal => Bitcast,
            std::cmp::Ordering::Greater => widen,
        };
        Self::cast(op, value, to)
    }

    fn pointer_cast(value: Val, to: Type) -> Self {
        let op = if value.cx.ir().scalar_of(to).is_int() {
            PtrToInt
        } else {
            AddrSpaceCast
        };
        Self::cast(op, value, to)
    }

    fn compare(op: ExprOp, lhs: Val, rhs: Val) -> Self {
        Self::new(op, lhs.cx.ir().shaped_like(lhs.ty, Type::I1), &[lhs, rhs])
    }

    fn gep(flags: Flags, source: Type, base: Val, indices: &[Val]) -> Self {
        let ty = base
            .cx
            .ir()
            .gep_type(base.ty, indices.iter().map(|index| index.ty));
        let operands = std::iter::once(base)
            .chain(indices.iter().copied())
            .collect();
        Self {
            op: ExprOp::Gep {
                source,
                in_range: None,
            },
            ty,
            flags,
            operands,
        }
    }

    fn extract_element(vector: Val, index: Val) -> Self {
        Self::new(
            ExprOp::ExtractElement,
            vector.cx.ir().scalar_of(vector.ty),
            &[vector, index],
        )
    }

    fn shuffle(lhs: Val, rhs: Val, mask: Val) -> Self {
        if !lhs.ty.is_vector() {
            lhs.mismatch("a vector");
        }
        let ir = lhs.cx.ir();
        let mask = narrow_mask(mask);
        Self::new(
            ExprOp::ShuffleVector,
            ir.with_lanes(lhs.ty, ir.member_count(mask.ty) as u32),
            &[lhs, rhs, mask],
        )
    }

    /// The value, if no instruction is needed. What is ill-typed is left for the verifier.
    #[inline]
    fn folded(&self) -> Option<Val> {
        let first = self.operands[0];
        if matches!(self.op, ExprOp::Cast(_)) && first.ty == self.ty {
            return Some(first);
        }
        if self
            .operands
            .iter()
            .any(|operand| operand.as_constant().is_none())
        {
            return None;
        }
        let cx = first.cx;
        let is_well_typed = match self.op {
            ExprOp::Binary(op) => {
                first.ty == self.operands[1].ty
                    && op.is_float() == cx.ir().scalar_of(self.ty).is_float()
            }
            ExprOp::ICmp(_) | ExprOp::FCmp(_) => first.ty == self.operands[1].ty,
            ExprOp::Cast(op) => op.is_valid(cx.ir(), first.ty, self.ty),
            _ => true,
        };
        if !is_well_typed {
            return None;
        }
        cx.combine(&self.operands, |values| {
            crate::fold::fold(cx, self.ty, self.op.clone(), self.flags, values)
        })
    }

    /// An ill-typed expression is kept, so that the verifier reports it where it is used.
    pub fn constant(self) -> Val {
        let cx = self.operands[0].cx;
        let spelled = |values: &[Value]| {
            self.op
                .is_current()
                .then(|| cx.ir().expr(self.ty, self.op.clone(), self.flags, values))
        };
        self.folded()
            .or_else(|| cx.combine(&self.operands, spelled))
            .unwrap_or_else(|| stop("the result is not a constant"))
    }

    #[inline]
    pub fn build(mut self, builder: Bld, name: Chars) -> Val {
        if let Some(folded) = self.folded() {
            return folded;
        }
        let opcode = match self.op {
            ExprOp::Binary(op) => Opcode::Binary(op),
            ExprOp::Cast(op) => Opcode::Cast(op),
            ExprOp::Gep { source, .. } => Opcode::Gep(source),
            ExprOp::ExtractElement => Opcode::ExtractElement,
            ExprOp::InsertElement => Opcode::InsertElement,
            ExprOp::ShuffleVector => {
                let mask = self.operands.remove(2);
                Opcode::ShuffleVector(
                    mask.cx
                        .ir()
                        .mask_lanes(mask.constant())
                        .unwrap_or_else(|| mask.mismatch("a constant vector of `i32` as the mask"))
                        .into(),
                )
            }
            ExprOp::FNeg => Opcode::FNeg,
            ExprOp::ICmp(predicate) => Opcode::ICmp(predicate),
            ExprOp::FCmp(predicate) => Opcode::FCmp(predicate),
            ExprOp::Select => Opcode::Select,
            ExprOp::ExtractValue(path) => Opcode::ExtractValue(path),
            ExprOp::InsertValue(path) => Opcode::InsertValue(path),
        };
        let mut inst = Instruction {
            flags: self.flags,
            ..Instruction::new(opcode)
        };
        if matches!(
            inst.opcode,
            Opcode::Binary(FAdd | FSub | FMul | FDiv | FRem) | Opcode::FNeg
        ) {
            inst.attach(MdKind::FPMATH, builder.fp_math);
        }
        builder.emit(inst, self.ty, &self.operands, name)
    }

    pub fn insert_value(aggregate: Val, member: Val, index: u32) -> Self {
        Self::new(
            ExprOp::InsertValue([index].into()),
            aggregate.ty,
            &[aggregate, member],
        )
    }
}

/// LLVM takes a shuffle's mask with lanes of any width.
fn narrow_mask(mask: Val) -> Val {
    let ir = mask.cx.ir();
    if !mask.ty.is_vector() || ir.scalar_of(mask.ty) == Type::I32 {
        return mask;
    }
    let lane = |index| match ir
        .member(mask.constant(), index)
        .and_then(|lane| ir.as_u64(lane))
    {
        Some(lane) => ir.int(Type::I32, lane as i64),
        None => ir.poison(Type::I32),
    };
    let lanes: Vec<Value> = (0..ir.member_count(mask.ty)).map(lane).collect();
    mask.cx.constant(
        ir.aggregate(ir.shaped_like(mask.ty, Type::I32), &lanes),
        None,
    )
}

fn zero_like(value: Val) -> Val {
    value.cx.constant(value.cx.ir().zero(value.ty), None)
}

fn i32_constant(cx: Cx, value: u32) -> Val {
    cx.constant(cx.ir().int(Type::I32, value.into()), None)
}

/// An offset from null, which has its value once the target is known.
fn offset_from_null(cx: Cx, source: Type, indices: &[Val]) -> Val {
    let address =
        Operation::gep(Flags::NONE, source, cx.constant(Value::NULL, None), indices).constant();
    Operation::cast(PtrToInt, address, Type::I64).constant()
}

pub fn size_of_type(ty: Ty) -> Val {
    offset_from_null(ty.cx, ty.ir, &[i32_constant(ty.cx, 1)])
}

macro_rules! binary {
    ($($op:ident $flags:ident: $build:ident $($constant:ident)?;)*) => {$(
        api!(fn $build(builder: Bld, lhs: Val, rhs: Val, name: Chars) -> Val { Operation::binary($op, Flags::$flags, lhs, rhs).build(builder, name) });
        $(api!(fn $constant(lhs: Val, rhs: Val) -> Val { Operation::binary($op, Flags::$flags, lhs, rhs).constant() });)?
    )*};
}

binary! {
    Add NONE: LLVMBuildAdd LLVMConstAdd;
    Add NSW: LLVMBuildNSWAdd LLVMConstNSWAdd;
    Add NUW: LLVMBuildNUWAdd LLVMConstNUWAdd;
    Sub NONE: LLVMBuildSub LLVMConstSub;
    Sub NSW: LLVMBuildNSWSub LLVMConstNSWSub;
    Sub NUW: LLVMBuildNUWSub LLVMConstNUWSub;
    Xor NONE: LLVMBuildXor LLVMConstXor;
    Mul NONE: LLVMBuildMul; Mul NSW: LLVMBuildNSWMul; Mul NUW: LLVMBuildNUWMul;
    UDiv NONE: LLVMBuildUDiv; UDiv EXACT: LLVMBuildExactUDiv; URem NONE: LLVMBuildURem;
    SDiv NONE: LLVMBuildSDiv; SDiv EXACT: LLVMBuildExactSDiv; SRem NONE: LLVMBuildSRem;
    Shl NONE: LLVMBuildShl; LShr NONE: LLVMBuildLShr; AShr NONE: LLVMBuildAShr;
    And NONE: LLVMBuildAnd; Or NONE: LLVMBuildOr;
    FAdd NONE: LLVMBuildFAdd; FSub NONE: LLVMBuildFSub; FMul NONE: LLVMBuildFMul;
    FDiv NONE: LLVMBuildFDiv; FRem NONE: LLVMBuildFRem;
}

macro_rules! unary {
    ($value:ident: $($build:ident $constant:ident = $operation:expr;)*) => {$(
        api!(fn $build(builder: Bld, $value: Val, name: Chars) -> Val { $operation.build(builder, name) });
        api!(fn $constant($value: Val) -> Val { $operation.constant() });
    )*};
}

unary! { value:
    LLVMBuildNeg LLVMConstNeg = Operation::negation(Flags::NONE, value);
    LLVMBuildNSWNeg LLVMConstNSWNeg = Operation::negation(Flags::NSW, value);
    LLVMBuildNUWNeg LLVMConstNUWNeg = Operation::negation(Flags::NUW, value);
    LLVMBuildNot LLVMConstNot = Operation::not(value);
}

macro_rules! casts {
    ($($build:ident $($constant:ident)? = $how:ident $arguments:tt;)*) => {$(
        api!(fn $build(builder: Bld, value: Val, to: Ty, name: Chars) -> Val { casts!(@ $how $arguments, value, to).build(builder, name) });
        $(api!(fn $constant(value: Val, to: Ty) -> Val { casts!(@ $how $arguments, value, to).constant() });)?
    )*};
    (@ $how:ident($($argument:ident),*), $value:ident, $to:ident) => { Operation::$how($($argument,)* $value, $value.cx.own($to)) };
}

casts! {
    LLVMBuildTrunc LLVMConstTrunc = cast(Trunc);
    LLVMBuildPtrToInt LLVMConstPtrToInt = cast(PtrToInt);
    LLVMBuildIntToPtr LLVMConstIntToPtr = cast(IntToPtr);
    LLVMBuildBitCast LLVMConstBitCast = cast(Bitcast);
    LLVMBuildAddrSpaceCast LLVMConstAddrSpaceCast = cast(AddrSpaceCast);
    LLVMBuildTruncOrBitCast LLVMConstTruncOrBitCast = resizing(Trunc, Trunc);
    LLVMBuildPointerCast LLVMConstPointerCast = pointer_cast();
    LLVMBuildZExt = cast(ZExt); LLVMBuildSExt = cast(SExt);
    LLVMBuildFPToUI = cast(FpToUi); LLVMBuildFPToSI = cast(FpToSi);
    LLVMBuildUIToFP = cast(UiToFp); LLVMBuildSIToFP = cast(SiToFp);
    LLVMBuildFPTrunc = cast(FpTrunc); LLVMBuildFPExt = cast(FpExt);
    LLVMBuildZExtOrBitCast = resizing(ZExt, ZExt);
    LLVMBuildSExtOrBitCast = resizing(SExt, SExt);
    LLVMBuildIntCast = resizing(Trunc, SExt);
    LLVMBuildFPCast = resizing(FpTrunc, FpExt);
}

api!(
    fn LLVMBuildBinOp(builder: Bld, op: BinaryOp, lhs: Val, rhs: Val, name: Chars) -> Val {
        Operation::binary(op, Flags::NONE, lhs, rhs).build(builder, name)
    }

    fn LLVMBuildFNeg(builder: Bld, value: Val, name: Chars) -> Val {
        Operation::new(ExprOp::FNeg, value.ty, &[value]).build(builder, name)
    }

    fn LLVMBuildCast(builder: Bld, op: CastOp, value: Val, to: Ty, name: Chars) -> Val {
        Operation::cast(op, value, value.cx.own(to)).build(builder, name)
    }

    fn LLVMBuildIntCast2(builder: Bld, value: Val, to: Ty, is_signed: bool, name: Chars) -> Val {
        Operation::resizing(
            Trunc,
            if is_signed { SExt } else { ZExt },
            value,
            value.cx.own(to),
        )
        .build(builder, name)
    }

    fn LLVMGetCastOpcode(value: Val, is_from_signed: bool, to: Ty, is_to_signed: bool) -> CastOp {
        let candidates = [
            Trunc,
            if is_from_signed { SExt } else { ZExt },
            if is_from_signed { SiToFp } else { UiToFp },
            if is_to_signed { FpToSi } else { FpToUi },
            FpTrunc,
            FpExt,
            PtrToInt,
            IntToPtr,
            AddrSpaceCast,
        ];
        candidates
            .into_iter()
            .find(|op| op.is_valid(value.cx.ir(), value.ty, to.ir))
            .unwrap_or(Bitcast)
    }

    fn LLVMBuildICmp(
        builder: Bld,
        predicate: IntPredicate,
        lhs: Val,
        rhs: Val,
        name: Chars,
    ) -> Val {
        Operation::compare(ExprOp::ICmp(predicate), lhs, rhs).build(builder, name)
    }

    fn LLVMBuildFCmp(
        builder: Bld,
        predicate: FloatPredicate,
        lhs: Val,
        rhs: Val,
        name: Chars,
    ) -> Val {
        Operation::compare(ExprOp::FCmp(predicate), lhs, rhs).build(builder, name)
    }

    fn LLVMBuildIsNull(builder: Bld, value: Val, name: Chars) -> Val {
        Operation::compare(ExprOp::ICmp(IntPredicate::Eq), value, zero_like(value))
            .build(builder, name)
    }

    fn LLVMBuildIsNotNull(builder: Bld, value: Val, name: Chars) -> Val {
        Operation::compare(ExprOp::ICmp(IntPredicate::Ne), value, zero_like(value))
            .build(builder, name)
    }

    fn LLVMBuildSelect(
        builder: Bld,
        condition: Val,
        if_true: Val,
        if_false: Val,
        name: Chars,
    ) -> Val {
        Operation::new(ExprOp::Select, if_true.ty, &[condition, if_true, if_false])
            .build(builder, name)
    }

    fn LLVMBuildPtrDiff2(builder: Bld, element: Ty, lhs: Val, rhs: Val, name: Chars) -> Val {
        let [lhs, rhs] = [lhs, rhs].map(|pointer| {
            Operation::cast(PtrToInt, pointer, Type::I64).build(builder, Chars::NULL)
        });
        let bytes = Operation::binary(Sub, Flags::NONE, lhs, rhs).build(builder, Chars::NULL);
        Operation::binary(SDiv, Flags::EXACT, bytes, size_of_type(element)).build(builder, name)
    }

    fn LLVMBuildGEP2(
        builder: Bld,
        source: Ty,
        base: Val,
        indices: Array<Val>,
        count: u32,
        name: Chars,
    ) -> Val {
        Operation::gep(Flags::NONE, base.cx.own(source), base, &indices.of(count))
            .build(builder, name)
    }

    fn LLVMBuildInBoundsGEP2(
        builder: Bld,
        source: Ty,
        base: Val,
        indices: Array<Val>,
        count: u32,
        name: Chars,
    ) -> Val {
        Operation::gep(
            Flags::INBOUNDS,
            base.cx.own(source),
            base,
            &indices.of(count),
        )
        .build(builder, name)
    }

    fn LLVMBuildGEPWithNoWrapFlags(
        builder: Bld,
        source: Ty,
        base: Val,
        indices: Array<Val>,
        count: u32,
        name: Chars,
        flags: u32,
    ) -> Val {
        Operation::gep(
            gep_flags(flags),
            base.cx.own(source),
            base,
            &indices.of(count),
        )
        .build(builder, name)
    }

    fn LLVMBuildStructGEP2(builder: Bld, source: Ty, base: Val, field: u32, name: Chars) -> Val {
        let indices = [0, field].map(|index| i32_constant(base.cx, index));
        Operation::gep(
            Flags::INBOUNDS | Flags::NUW,
            base.cx.own(source),
            base,
            &indices,
        )
        .build(builder, name)
    }

    fn LLVMConstGEP2(source: Ty, base: Val, indices: Array<Val>, count: u32) -> Val {
        Operation::gep(Flags::NONE, base.cx.own(source), base, &indices.of(count)).constant()
    }

    fn LLVMConstInBoundsGEP2(source: Ty, base: Val, indices: Array<Val>, count: u32) -> Val {
        Operation::gep(
            Flags::INBOUNDS,
            base.cx.own(source),
            base,
            &indices.of(count),
        )
        .constant()
    }

    fn LLVMConstGEPWithNoWrapFlags(
        source: Ty,
        base: Val,
        indices: Array<Val>,
        count: u32,
        flags: u32,
    ) -> Val {
        Operation::gep(
            gep_flags(flags),
            base.cx.own(source),
            base,
            &indices.of(count),
        )
        .constant()
    }

    fn LLVMBuildExtractElement(builder: Bld, vector: Val, index: Val, name: Chars) -> Val {
        Operation::extract_element(vector, index).build(builder, name)
    }

    fn LLVMConstExtractElement(vector: Val, index: Val) -> Val {
        Operation::extract_element(vector, index).constant()
    }

    fn LLVMBuildInsertElement(
        builder: Bld,
        vector: Val,
        lane: Val,
        index: Val,
        name: Chars,
    ) -> Val {
        Operation::new(ExprOp::InsertElement, vector.ty, &[vector, lane, index])
            .build(builder, name)
    }

    fn LLVMConstInsertElement(vector: Val, lane: Val, index: Val) -> Val {
        Operation::new(ExprOp::InsertElement, vector.ty, &[vector, lane, index]).constant()
    }

    fn LLVMBuildShuffleVector(builder: Bld, lhs: Val, rhs: Val, mask: Val, name: Chars) -> Val {
        Operation::shuffle(lhs, rhs, mask).build(builder, name)
    }

    fn LLVMConstShuffleVector(lhs: Val, rhs: Val, mask: Val) -> Val {
        Operation::shuffle(lhs, rhs, mask).constant()
    }

    fn LLVMBuildExtractValue(builder: Bld, aggregate: Val, index: u32, name: Chars) -> Val {
        let ir = aggregate.cx.ir();
        let ty = ir
            .nested_member_type(aggregate.ty, &[index])
            .unwrap_or_else(|| {
                stop(format_args!(
                    "`{}` has no member {index}",
                    ir.describe(aggregate.ty)
                ))
            });
        Operation::new(ExprOp::ExtractValue([index].into()), ty, &[aggregate]).build(builder, name)
    }

    fn LLVMBuildInsertValue(
        builder: Bld,
        aggregate: Val,
        member: Val,
        index: u32,
        name: Chars,
    ) -> Val {
        Operation::insert_value(aggregate, member, index).build(builder, name)
    }

    fn LLVMSizeOf(ty: Ty) -> Val {
        size_of_type(ty)
    }

    fn LLVMAlignOf(ty: Ty) -> Val {
        let cx = ty.cx;
        let indices = [
            cx.constant(cx.ir().zero(Type::I64), None),
            i32_constant(cx, 1),
        ];
        offset_from_null(cx, cx.ir().struct_type(&[Type::I1, ty.ir], false), &indices)
    }

    fn LLVMGetConstOpcode(value: Val) -> Raw<LLVMOpcode> {
        let Some(Const::Expr(expr)) = value.const_kind() else {
            value.mismatch("a constant expression")
        };
        Raw(match expr.op {
            ExprOp::Binary(op) => op.into_c(),
            ExprOp::Cast(op) => op.into_c(),
            ExprOp::ExtractElement => LLVMOpcode::LLVMExtractElement,
            ExprOp::InsertElement => LLVMOpcode::LLVMInsertElement,
            ExprOp::ShuffleVector => LLVMOpcode::LLVMShuffleVector,
            _ => LLVMOpcode::LLVMGetElementPtr,
        })
    }
);

// LLVM 22 has dropped these, and clients of the versions before it still call them.
undeclared_api!(
    fn LLVMConstMul(lhs: Val, rhs: Val) -> Val {
        Operation::binary(Mul, Flags::NONE, lhs, rhs).constant()
    }

    fn LLVMConstNSWMul(lhs: Val, rhs: Val) -> Val {
        Operation::binary(Mul, Flags::NSW, lhs, rhs).constant()
    }

    fn LLVMConstNUWMul(lhs: Val, rhs: Val) -> Val {
        Operation::binary(Mul, Flags::NUW, lhs, rhs).constant()
    }

    fn LLVMConstShl(lhs: Val, rhs: Val) -> Val {
        Operation::binary(Shl, Flags::NONE, lhs, rhs).constant()
    }

    fn LLVMConstICmp(predicate: IntPredicate, lhs: Val, rhs: Val) -> Val {
        Operation::compare(ExprOp::ICmp(predicate), lhs, rhs).constant()
    }

    fn LLVMConstFCmp(predicate: FloatPredicate, lhs: Val, rhs: Val) -> Val {
        Operation::compare(ExprOp::FCmp(predicate), lhs, rhs).constant()
    }
);
