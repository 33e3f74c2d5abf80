//! The target-independent intrinsics on numbers.

use super::float::float_forms;
use super::integer::Arithmetic;
use super::*;

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// Any native intrinsic but those that touch the tier's own frame or tables. `None` if its
    /// operands are refused.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Outcome> {
        use Intrinsic::*;
        let repr = if ty == Type::VOID {
            Repr::POINTER
        } else {
            self.types().repr(ty)
        };
        if let Some(forms) = float_forms(intrinsic) {
            return Some(self.on_floats(forms, ty, args).into());
        }
        let var = match intrinsic {
            Fma | FMulAdd => self.fused_multiply_add(ty, args),
            CopySign => self.copy_sign(ty, args),
            _ if args
                .first()
                .is_some_and(|&arg| self.type_of(arg).is_vector()) =>
            {
                self.vector_intrinsic(intrinsic, args)
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow
            | SMulWithOverflow | UMulWithOverflow => {
                let (result, cond) = self.checked(intrinsic, args[0], args[1]);
                return Some(Outcome::Parts(Parts::from_slice(&[result, self.set(cond)])));
            }
            UAddSat | USubSat => {
                let (checked, form) = if intrinsic == UAddSat {
                    (UAddWithOverflow, CSINV)
                } else {
                    (USubWithOverflow, CSEL)
                };
                let (result, overflows) = self.checked(checked, args[0], args[1]);
                self.choose(form, overflows.negated(), repr.word(), result, ZERO_VAR)
            }
            UMulFix => {
                let (left, right) = (self.var(args[0]), self.var(args[1]));
                self.general(UMULH, Size::S64, left, right)
            }
            UCmp | SCmp => {
                let (above, below) = if intrinsic == SCmp {
                    (Cond::Gt, Cond::Lt)
                } else {
                    (Cond::Hi, Cond::Lo)
                };
                self.compare_extended(intrinsic == SCmp, args);
                let is_above = self.set(above);
                self.choose(CSINV, below.negated(), repr.word(), is_above, ZERO_VAR)
            }
            SMin | SMax | UMin | UMax => {
                let [left, right] = self.compare_extended(matches!(intrinsic, SMin | SMax), args);
                let keeps = match intrinsic {
                    SMin => Cond::Lt,
                    SMax => Cond::Gt,
                    UMin => Cond::Lo,
                    _ => Cond::Hi,
                };
                self.choose(CSEL, keeps, repr.word(), left, right)
            }
            Abs => {
                let value = self.extended(args[0], true, repr.word());
                self.0.put(Inst::test(
                    CMP_IMMEDIATE.sized(repr.word()),
                    repr.word(),
                    value,
                    Var::NONE,
                ));
                self.choose(CSNEG, Cond::Pl, repr.word(), value, value)
            }
            Ctpop | Ctlz | Cttz => {
                let count = self.count_bits(intrinsic, repr, args[0]);
                self.0.bound(count, 7)
            }
            Bswap | BitReverse => {
                let size = repr.word();
                let form = match (intrinsic, size) {
                    (BitReverse, _) => RBIT.sized(size),
                    (_, Size::S64) => REV_X,
                    _ => REV_W,
                };
                let var = self.var(args[0]);
                let reversed = self.general(form, size, var, Var::NONE);
                self.shift_by(BinaryOp::LShr, size, reversed, size.bits() - repr.bits)
            }
            Fshl | Fshr => self.funnel_shift(intrinsic == Fshl, repr.word(), args),
            FpToSiSat => self.float_to_int(FCVTZS, args[0], repr),
            FpToUiSat => self.float_to_int(FCVTZU, args[0], repr),
            LRound | LlRound => self.float_to_int(FCVTAS, args[0], repr),
            LRint | LlRint => self.round_to_int(args[0], repr),
            _ => return self.machine_intrinsic(intrinsic, repr, args),
        };
        Some(var.into())
    }

    /// Returns the result, and the condition under which it has overflowed.
    fn checked(&mut self, intrinsic: Intrinsic, lhs: Value, rhs: Value) -> (Var, Cond) {
        use Intrinsic::*;
        let repr = self.repr_of(lhs);
        let signed = matches!(
            intrinsic,
            SAddWithOverflow | SSubWithOverflow | SMulWithOverflow
        );
        let (forms, form, carry) = match intrinsic {
            SAddWithOverflow | UAddWithOverflow => (Some(Arithmetic::ADDS), ADD, Cond::Hs),
            SSubWithOverflow | USubWithOverflow => (Some(Arithmetic::SUBS), SUB, Cond::Lo),
            _ => (None, MUL, Cond::Ne),
        };
        if let Some(forms) = forms.filter(|_| repr.bits >= 32) {
            let inst = self.arithmetic(forms, repr.word(), lhs, rhs);
            return (
                self.0.result_of(Class::General, repr.word(), inst),
                if signed { Cond::Vs } else { carry },
            );
        }
        let [left, right] = [lhs, rhs].map(|value| self.extended(value, signed, repr.word()));
        if repr.bits == 64 {
            let high = self.general(if signed { SMULH } else { UMULH }, Size::S64, left, right);
            let low = self.op(MUL, Size::S64, left, right);
            let (form, against) = if signed {
                (CMP.shifted(Shift::Asr, 63), low)
            } else {
                (CMP, ZERO_VAR)
            };
            self.0
                .put(Inst::test(form.sized(Size::S64), Size::S64, high, against));
            return (low, Cond::Ne);
        }
        // The exact result fits in a wider register, and must equal its own extension.
        let (form, size) = match repr.bits {
            32 => (if signed { SMULL } else { UMULL }, Size::S64),
            _ => (form, Size::S32),
        };
        let exact = self.general(form, size, left, right);
        self.0.put(Inst::test(
            CMP_EXTENDED
                .sized(size)
                .extended(Extend::of(repr.size(), signed), 0),
            size,
            exact,
            exact,
        ));
        (exact, Cond::Ne)
    }

    fn compare_extended(&mut self, signed: bool, args: &[Value]) -> [Var; 2] {
        let size = self.repr_of(args[0]).word();
        let left = self.extended(args[0], signed, size);
        let right = if self.number(args[1]) == Some(0) {
            ZERO_VAR
        } else {
            self.extended(args[1], signed, size)
        };
        self.0.put(Inst::test(CMP.sized(size), size, left, right));
        [left, right]
    }

    fn count_bits(&mut self, intrinsic: Intrinsic, repr: Repr, value: Value) -> Var {
        let size = repr.word();
        if intrinsic == Intrinsic::Cttz {
            let mut var = self.var(value);
            if repr.bits < size.bits()
                && let Some(stop) = ORR_IMMEDIATE.logical(1 << repr.bits, size)
            {
                var = self.general(stop, size, var, Var::NONE);
            }
            let reversed = self.op(RBIT, size, var, Var::NONE);
            return self.op(CLZ, size, reversed, Var::NONE);
        }
        let var = self.extended(value, false, size);
        if intrinsic == Intrinsic::Ctlz {
            let count = self.op(CLZ, size, var, Var::NONE);
            return self.add_number(
                count,
                Size::S32,
                i64::from(repr.bits) - i64::from(size.bits()),
            );
        }
        // The variable has all 64 bits, so that a spill keeps the zeros above a narrower value.
        let bytes = self.simd(
            FMOV_FROM_GENERAL.sized(size).float(size),
            Size::S64,
            var,
            Var::NONE,
        );
        let counts = self.simd(CNT_VECTOR, Size::S64, bytes, Var::NONE);
        let sum = self.simd(ADDV_VECTOR, Size::S32, counts, Var::NONE);
        self.transfer(sum, Class::General, Size::S32)
    }

    /// By a constant, or of a value with itself.
    fn funnel_shift(&mut self, is_left: bool, size: Size, args: &[Value]) -> Var {
        let (high, low) = (self.var(args[0]), self.var(args[1]));
        let Some(count) = self.number(args[2]).map(|count| count as u32 % size.bits()) else {
            let count = self.shift_count(args[2], size);
            let count = if is_left {
                self.op(NEG, Size::S32, Var::NONE, count)
            } else {
                count
            };
            return self.op(RORV, size, high, count);
        };
        match (count, is_left) {
            (0, true) => high,
            (_, true) => self.general(EXTR.extracting(size, size.bits() - count), size, high, low),
            (_, false) => self.general(EXTR.extracting(size, count), size, high, low),
        }
    }
}
