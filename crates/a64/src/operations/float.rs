//! `float` and `double`, conversions of `half`, and the intrinsics on floats or on their lanes.

use super::vector::Format;
use super::*;
use irmill_ir::FloatPredicate;

/// The scalar and the vector form of an intrinsic with one or two operands.
pub fn float_forms(intrinsic: Intrinsic) -> Option<[Form; 2]> {
    use Intrinsic::*;
    Some(match intrinsic {
        Sqrt => [FSQRT, FSQRT_VECTOR],
        Fabs => [FABS, FABS_VECTOR],
        Floor => [FRINTM, FRINTM_VECTOR],
        Ceil => [FRINTP, FRINTP_VECTOR],
        Trunc => [FRINTZ, FRINTZ_VECTOR],
        Rint => [FRINTX, FRINTX_VECTOR],
        NearbyInt => [FRINTI, FRINTI_VECTOR],
        Round => [FRINTA, FRINTA_VECTOR],
        RoundEven => [FRINTN, FRINTN_VECTOR],
        MinNum => [FMINNM, FMINNM_VECTOR],
        MaxNum => [FMAXNM, FMAXNM_VECTOR],
        Minimum => [FMIN, FMIN_VECTOR],
        Maximum => [FMAX, FMAX_VECTOR],
        _ => return None,
    })
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// One of two forms, for a float or for each lane of a vector.
    pub(super) fn on_floats(
        &mut self,
        [scalar, vector]: [Form; 2],
        ty: Type,
        args: &[Value],
    ) -> Var {
        let left = self.var(args[0]);
        let right = args.get(1).map_or(Var::NONE, |&right| self.var(right));
        let size = self.types().repr(ty).size();
        if !ty.is_vector() {
            return self.simd(scalar.float(size), size, left, right);
        }
        let format = self.format(ty);
        self.simd(
            vector.float_lanes(format.lane, format.size),
            format.size,
            left,
            right,
        )
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, ty: Type, lhs: Value, rhs: Value) -> Var {
        let forms = match op {
            BinaryOp::FAdd => [FADD, FADD_VECTOR],
            BinaryOp::FSub => [FSUB, FSUB_VECTOR],
            BinaryOp::FMul => [FMUL, FMUL_VECTOR],
            _ => [FDIV, FDIV_VECTOR],
        };
        self.on_floats(forms, ty, &[lhs, rhs])
    }

    pub(super) fn negate_float(&mut self, ty: Type, value: Value) -> Var {
        self.on_floats([FNEG, FNEG_VECTOR], ty, &[value])
    }

    /// A value without the negation that it may be, and whether it was one.
    fn without_sign(&self, value: Value) -> (Value, bool) {
        match self.0.subtree(value) {
            Some(Op::FNeg(inner)) => (inner, true),
            _ => (value, false),
        }
    }

    pub(super) fn fused_multiply_add(&mut self, ty: Type, args: &[Value]) -> Var {
        let [(a, negates_a), (b, negates_b)] =
            [args[0], args[1]].map(|factor| self.without_sign(factor));
        let subtracts = negates_a != negates_b;
        let (left, right) = (self.var(a), self.var(b));
        if ty.is_vector() {
            let Format { lane, size } = self.format(ty);
            let addend = self.var(args[2]);
            let form = if subtracts { FMLS_VECTOR } else { FMLA_VECTOR };
            return self.update(
                form.float_lanes(lane, size),
                Class::Vector,
                size,
                [addend, left, right],
            );
        }
        let (addend, negates) = self.without_sign(args[2]);
        let form = [[FMADD, FMSUB], [FNMSUB, FNMADD]][usize::from(negates)][usize::from(subtracts)];
        let size = self.types().repr(ty).size();
        let inst = Inst {
            extra: self.var(addend),
            ..Inst::compute(form.float(size), size, left, right)
        };
        self.0.result_of(Class::Vector, size, inst)
    }

    pub(super) fn copy_sign(&mut self, ty: Type, args: &[Value]) -> Var {
        let lane = self.types().repr(self.cx().scalar_of(ty)).size();
        let size = self.types().repr(ty).size().max(Size::S64);
        let (magnitude, sign) = (self.var(args[0]), self.var(args[1]));
        let mask = self.every_lane(lane, 1 << (lane.bits() - 1));
        self.update(
            BIT_VECTOR.wide(size),
            Class::Vector,
            size,
            [magnitude, sign, mask],
        )
    }

    pub(super) fn float_compare(
        &mut self,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Cond {
        use FloatPredicate::*;
        let size = self.repr_of(lhs).size();
        let left = self.var(lhs);
        let right = if self.cx().is_zero(rhs) && !matches!(predicate, One | Ueq) {
            Var::NONE
        } else {
            self.var(rhs)
        };
        self.0.put(Inst::test(
            if right == Var::NONE { FCMP_ZERO } else { FCMP }.float(size),
            size,
            left,
            right,
        ));
        if matches!(predicate, One | Ueq) {
            // Equal operands get the flag of unordered ones.
            let form = FCCMP
                .float(size)
                .when(Cond::Ne)
                .else_flags(Cond::Vs.satisfying_flags());
            self.0
                .put(Inst::test(form, size, left, right).with(traits::READS_FLAGS));
        }
        match predicate {
            Oeq => Cond::Eq,
            Une => Cond::Ne,
            Ogt => Cond::Gt,
            Oge => Cond::Ge,
            Olt => Cond::Mi,
            Ole => Cond::Ls,
            Ugt => Cond::Hi,
            Uge => Cond::Pl,
            Ult => Cond::Lt,
            Ule => Cond::Le,
            Ord | One => Cond::Vc,
            Uno | Ueq => Cond::Vs,
            False | True => unreachable!("a constant predicate is lowered"),
        }
    }

    pub(super) fn resize_float(&mut self, value: Value, to: Repr) -> Var {
        let form = Form::convert_float(self.repr_of(value).size(), to.size());
        let var = self.var(value);
        self.simd(form, to.word(), var, Var::NONE)
    }

    pub(super) fn int_to_float(&mut self, value: Value, to: Repr, signed: bool) -> Var {
        let from = self.repr_of(value).word();
        let integer = self.extended(value, signed, from);
        self.simd(
            if signed { SCVTF } else { UCVTF }
                .sized(from)
                .float(to.size()),
            to.size(),
            integer,
            Var::NONE,
        )
    }

    /// Each conversion saturates, and gives zero for a NaN.
    pub(super) fn float_to_int(&mut self, form: Form, value: Value, to: Repr) -> Var {
        // Out of range is poison, but programs lean on a negative float wrapping in a narrow integer.
        let form = if form == FCVTZU && to.bits < 32 {
            FCVTZS
        } else {
            form
        };
        let (from, var) = (self.repr_of(value).size(), self.var(value));
        self.op(form.float(from), to.word(), var, Var::NONE)
    }

    /// `lrint`, which rounds as the mode says.
    pub(super) fn round_to_int(&mut self, value: Value, to: Repr) -> Var {
        let from = self.repr_of(value).size();
        let rounded = self.on_floats([FRINTX, FRINTX_VECTOR], self.type_of(value), &[value]);
        self.op(FCVTZS.float(from), to.word(), rounded, Var::NONE)
    }
}
