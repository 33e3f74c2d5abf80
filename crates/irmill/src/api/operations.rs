//! The operators that a builder takes. Each means what LLVM's instruction of the same name means.

use irmill_ir as ir;

/// Defines a public enum and its mapping, from one line for each variant.
macro_rules! operators {
    ($(#[$about:meta])* $name:ident -> $target:ty { $($variant:ident = $value:expr, $doc:literal;)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $doc] $variant,)*
        }

        impl $name {
            pub(super) fn in_ir(self) -> $target {
                match self {
                    $(Self::$variant => $value,)*
                }
            }
        }
    };
}

operators! {
    /// An operation on two values of one type.
    BinaryOp -> ir::BinaryOp {
        Add = ir::BinaryOp::Add, "Integer addition, which wraps.";
        Sub = ir::BinaryOp::Sub, "Integer subtraction, which wraps.";
        Mul = ir::BinaryOp::Mul, "Integer multiplication, which wraps.";
        UDiv = ir::BinaryOp::UDiv, "Unsigned division. Dividing by zero is undefined.";
        SDiv = ir::BinaryOp::SDiv, "Signed division. Dividing by zero, or the least number by -1, is undefined.";
        URem = ir::BinaryOp::URem, "The remainder of [`Self::UDiv`].";
        SRem = ir::BinaryOp::SRem, "The remainder of [`Self::SDiv`], with the dividend's sign.";
        Shl = ir::BinaryOp::Shl, "A left shift. Like the other shifts, it gives poison for the width or more.";
        LShr = ir::BinaryOp::LShr, "A right shift that brings in zeros.";
        AShr = ir::BinaryOp::AShr, "A right shift that keeps the sign.";
        And = ir::BinaryOp::And, "Bitwise and.";
        Or = ir::BinaryOp::Or, "Bitwise or.";
        Xor = ir::BinaryOp::Xor, "Bitwise exclusive or.";
        FAdd = ir::BinaryOp::FAdd, "Float addition.";
        FSub = ir::BinaryOp::FSub, "Float subtraction.";
        FMul = ir::BinaryOp::FMul, "Float multiplication.";
        FDiv = ir::BinaryOp::FDiv, "Float division.";
        FRem = ir::BinaryOp::FRem, "The remainder that C's `fmod` gives.";
    }
}

pub(super) enum Predicate {
    Int(ir::IntPredicate),
    Float(ir::FloatPredicate),
}

operators! {
    /// A comparison of two values of one type. Those that start with `F` take floats, and the
    /// others integers or addresses. A float comparison is false if either side is NaN, except
    /// where it says otherwise.
    Comparison -> Predicate {
        Eq = Predicate::Int(ir::IntPredicate::Eq), "Equal.";
        Ne = Predicate::Int(ir::IntPredicate::Ne), "Not equal.";
        ULt = Predicate::Int(ir::IntPredicate::Ult), "Less, unsigned.";
        ULe = Predicate::Int(ir::IntPredicate::Ule), "Less or equal, unsigned.";
        UGt = Predicate::Int(ir::IntPredicate::Ugt), "Greater, unsigned.";
        UGe = Predicate::Int(ir::IntPredicate::Uge), "Greater or equal, unsigned.";
        SLt = Predicate::Int(ir::IntPredicate::Slt), "Less, signed.";
        SLe = Predicate::Int(ir::IntPredicate::Sle), "Less or equal, signed.";
        SGt = Predicate::Int(ir::IntPredicate::Sgt), "Greater, signed.";
        SGe = Predicate::Int(ir::IntPredicate::Sge), "Greater or equal, signed.";
        FEq = Predicate::Float(ir::FloatPredicate::Oeq), "Equal.";
        FNe = Predicate::Float(ir::FloatPredicate::Une), "Not equal, or either is NaN.";
        FLt = Predicate::Float(ir::FloatPredicate::Olt), "Less.";
        FLe = Predicate::Float(ir::FloatPredicate::Ole), "Less or equal.";
        FGt = Predicate::Float(ir::FloatPredicate::Ogt), "Greater.";
        FGe = Predicate::Float(ir::FloatPredicate::Oge), "Greater or equal.";
    }
}

operators! {
    /// A conversion to another type.
    Cast -> ir::CastOp {
        Trunc = ir::CastOp::Trunc, "To a narrower integer, dropping the high bits.";
        ZExt = ir::CastOp::ZExt, "To a wider integer, adding zeros.";
        SExt = ir::CastOp::SExt, "To a wider integer, keeping the sign.";
        FpTrunc = ir::CastOp::FpTrunc, "To a narrower float.";
        FpExt = ir::CastOp::FpExt, "To a wider float.";
        FpToUi = ir::CastOp::FpToUi, "A float to an unsigned integer, toward zero. It is poison if it does not fit.";
        FpToSi = ir::CastOp::FpToSi, "A float to a signed integer, toward zero. It is poison if it does not fit.";
        UiToFp = ir::CastOp::UiToFp, "An unsigned integer to the nearest float.";
        SiToFp = ir::CastOp::SiToFp, "A signed integer to the nearest float.";
        PtrToInt = ir::CastOp::PtrToInt, "An address to an integer.";
        IntToPtr = ir::CastOp::IntToPtr, "An integer to an address.";
        Bitcast = ir::CastOp::Bitcast, "The same bits as another type of that size.";
    }
}

operators! {
    /// A promise about an instruction, for [`Builder::with_flags`](crate::Builder::with_flags).
    Flag -> ir::Flags {
        NoSignedWrap = ir::Flags::NSW, "An addition, subtraction, multiplication, left shift or truncation does not overflow as signed.";
        NoUnsignedWrap = ir::Flags::NUW, "The same as unsigned. It also fits an address computation.";
        Exact = ir::Flags::EXACT, "A division or right shift leaves no remainder.";
        Disjoint = ir::Flags::DISJOINT, "No bit is set on both sides of an `Or`.";
        NonNegative = ir::Flags::NNEG, "The operand of `ZExt` or `UiToFp` is not negative.";
        InBounds = ir::Flags::INBOUNDS, "An element's or field's address stays in its object.";
        NoNaNs = ir::Flags::NNAN, "No operand or result of a float operation is NaN.";
        NoInfinities = ir::Flags::NINF, "None is infinite.";
        NoSignedZeros = ir::Flags::NSZ, "The sign of a zero does not matter.";
        Reassociate = ir::Flags::REASSOC, "Float operations may be regrouped.";
        Contract = ir::Flags::CONTRACT, "A multiplication and an addition may be fused.";
        Fast = ir::Flags::FAST, "All of LLVM's fast-math flags.";
    }
}
