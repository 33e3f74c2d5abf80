//! Arithmetic on integers of up to 64 bits. Everything is computed in 32 or 64 bits.

use super::*;

/// A second operand with the shift or the extension that an instruction can do to it.
#[derive(Clone, Copy)]
pub enum Second {
    Shifted(Value, Shift, u32),
    Extended(Value, Extend, u32),
}

/// The forms of one operation, by its second operand.
#[derive(Clone, Copy, PartialEq)]
pub struct Arithmetic {
    shifted: Form,
    extended: Form,
    immediate: Form,
    traits: u16,
}

impl Arithmetic {
    const fn new([shifted, extended, immediate]: [Form; 3], traits: u16) -> Self {
        Self {
            shifted,
            extended,
            immediate,
            traits,
        }
    }

    pub const ADD: Self = Self::new([ADD, ADD_EXTENDED, ADD_IMMEDIATE], 0);
    pub const SUB: Self = Self::new([SUB, SUB_EXTENDED, SUB_IMMEDIATE], 0);
    pub const ADDS: Self = Self::new([ADDS, ADDS_EXTENDED, ADDS_IMMEDIATE], traits::CHANGES_FLAGS);
    pub const SUBS: Self = Self::new([SUBS, SUBS_EXTENDED, SUBS_IMMEDIATE], traits::CHANGES_FLAGS);
    pub const COMPARE: Self = Self::new([CMP, CMP_EXTENDED, CMP_IMMEDIATE], traits::CHANGES_FLAGS);
}

/// A number as an instruction of this size reads it.
pub fn signed_in(number: i64, size: Size) -> i64 {
    if size == Size::S64 {
        number
    } else {
        (number as i32).into()
    }
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// The low bits of a variable, with zeros in all of the register above them.
    #[inline]
    pub fn zero_extend(&mut self, var: Var, bits: u32) -> Var {
        let extended = match bits {
            _ if self.0.known_bits(var) <= bits => return var,
            32 => self.op(MOV, Size::S32, Var::NONE, var),
            _ => {
                let size = Repr::general(bits).word();
                self.general(UBFM.field_from(size, 0, bits), size, var, Var::NONE)
            }
        };
        self.0.bound(extended, bits)
    }

    #[inline]
    pub fn sign_extend(&mut self, var: Var, bits: u32, size: Size) -> Var {
        if bits >= size.bits() || self.0.known_bits(var) < bits {
            return var;
        }
        self.general(SBFM.field_from(size, 0, bits), size, var, Var::NONE)
    }

    /// A value, extended to 32 or 64 bits.
    #[inline]
    pub fn extended(&mut self, value: Value, signed: bool, size: Size) -> Var {
        let bits = self.repr_of(value).bits;
        if bits >= size.bits() {
            return self.var(value);
        }
        if let Some(number) = self.number(value) {
            return self
                .0
                .number_var(number as u64 & low_bits(if signed { size.bits() } else { bits }));
        }
        if let Some(var) = self.0.extending_load(value, signed, size) {
            return var;
        }
        if bits == 1 && self.is_comparison(value) {
            let cond = self.condition(value);
            return if signed {
                self.all_or_none(cond, size)
            } else {
                self.set(cond)
            };
        }
        let var = self.var(value);
        if signed {
            self.sign_extend(var, bits, size)
        } else {
            self.zero_extend(var, bits)
        }
    }

    pub(super) fn is_load(&self, value: Value) -> bool {
        matches!(self.0.subtree(value), Some(Op::Load { .. }))
    }

    /// The extension that a tree is, if an instruction can do it.
    fn as_extension(&self, value: Value) -> Option<(Value, Extend)> {
        let (inner, bits, signed) = match (
            self.extension(value),
            self.with_number(value, BinaryOp::And),
        ) {
            (Some((inner, signed)), _) => (inner, self.repr_of(inner).bits, signed),
            (_, Some((inner, mask @ (0xff | 0xffff | 0xffff_ffff)))) => {
                (inner, mask.count_ones(), false)
            }
            _ => return None,
        };
        (matches!(bits, 8 | 16 | 32) && !self.is_load(inner))
            .then(|| (inner, Extend::of(Size::holding(bits / 8), signed)))
    }

    /// What a tree is as a second operand. Only additions and subtractions can extend.
    #[inline]
    pub(super) fn as_second(&self, value: Value, extends: bool) -> Option<Second> {
        let op = self.0.subtree(value)?;
        let repr = self.repr_of(value);
        if let Op::Binary { op, lhs, rhs } = op
            && op.is_shift()
        {
            let count = self
                .number(rhs)
                .filter(|&count| (0..repr.bits.into()).contains(&count))?
                as u32;
            return match (op, self.as_extension(lhs).filter(|_| extends && count <= 4)) {
                (BinaryOp::Shl, Some((inner, extend))) => {
                    Some(Second::Extended(inner, extend, count))
                }
                (BinaryOp::Shl, None) => Some(Second::Shifted(lhs, Shift::Lsl, count)),
                _ if repr.bits != repr.word().bits() => None,
                (BinaryOp::LShr, _) => Some(Second::Shifted(lhs, Shift::Lsr, count)),
                _ => Some(Second::Shifted(lhs, Shift::Asr, count)),
            };
        }
        let (inner, extend) = self.as_extension(value).filter(|_| extends)?;
        Some(Second::Extended(inner, extend, 0))
    }

    /// `left op number`, with no variable for the result yet.
    #[inline]
    pub(super) fn with_immediate(
        &mut self,
        forms: Arithmetic,
        size: Size,
        left: Var,
        number: i64,
    ) -> Inst {
        let number = signed_in(number, size);
        let inst = match forms.immediate.sized(size).signed_immediate(number) {
            Some(form) => Inst::compute(form, size, left, Var::NONE),
            None => {
                let right = self.0.number_var(number as u64 & low_bits(size.bits()));
                Inst::compute(forms.shifted.sized(size), size, left, right)
            }
        };
        inst.with(forms.traits)
    }

    /// `lhs op rhs`, likewise.
    #[inline]
    pub(super) fn arithmetic(
        &mut self,
        forms: Arithmetic,
        size: Size,
        lhs: Value,
        rhs: Value,
    ) -> Inst {
        if let Some(number) = self.number(rhs) {
            let left = self.var(lhs);
            return self.with_immediate(forms, size, left, number);
        }
        let (form, left, right) = match self.as_second(rhs, true) {
            Some(Second::Extended(inner, extend, count)) => {
                (forms.extended.extended(extend, count), self.var(lhs), inner)
            }
            Some(Second::Shifted(inner, shift, count)) => (
                forms.shifted.shifted(shift, count),
                self.var_or_zero(lhs),
                inner,
            ),
            None => (forms.shifted, self.var_or_zero(lhs), rhs),
        };
        Inst::compute(form.sized(size), size, left, self.var(right)).with(forms.traits)
    }

    pub fn add_number(&mut self, var: Var, size: Size, number: i64) -> Var {
        let number = signed_in(number, size);
        let low = number % 4096;
        if number == 0 {
            return var;
        }
        if low != 0
            && number != low
            && number.unsigned_abs() < 1 << 24
            && crate::code::moves_for(number as u64, size).len() > 1
        {
            let high = self.add_number(var, size, number - low);
            return self.add_number(high, size, low);
        }
        let inst = self.with_immediate(Arithmetic::ADD, size, var, number);
        let steps = size == Size::S64 && inst.right == Operand::NONE;
        self.0.result_of(
            Class::General,
            size,
            Inst {
                imm: number as i32,
                ..inst.with(if steps { traits::STEPS } else { 0 })
            },
        )
    }

    #[inline]
    pub(super) fn integer_binary(
        &mut self,
        inst: InstId,
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
    ) -> Var {
        let details = &self.0.body()[inst];
        let repr = self.types().repr(details.ty);
        let size = repr.word();
        let (lhs, rhs) = if lhs.is_constant() && op.is_commutative() {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        match (op, self.number(rhs)) {
            (BinaryOp::Add | BinaryOp::Sub, Some(number)) => {
                let var = self.var(lhs);
                let sum = self.add_number(
                    var,
                    size,
                    if op == BinaryOp::Add {
                        number
                    } else {
                        number.wrapping_neg()
                    },
                );
                if op == BinaryOp::Add && number > 0 {
                    self.0.bound(
                        sum,
                        (self.0.known_bits(var).max(number.ilog2() + 1) + 1).min(64),
                    )
                } else {
                    sum
                }
            }
            (BinaryOp::Add, None) => self.add(size, lhs, rhs),
            (BinaryOp::Sub, None) => self.subtract(size, lhs, rhs),
            (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, _) => self.logic(op, repr, lhs, rhs),
            (BinaryOp::Mul, Some(factor))
                if self.as_long_product(size, lhs, rhs).is_none() || factor.count_ones() <= 2 =>
            {
                let var = self.var(lhs);
                self.multiply_by(var, size, factor)
            }
            (BinaryOp::Mul, _) => self.multiply_add(false, size, lhs, rhs, ZERO_VAR),
            _ if op.is_shift() => self.shift(op, repr, lhs, rhs),
            _ => {
                let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
                let [dividend, divisor] =
                    [lhs, rhs].map(|value| self.extended(value, signed, size));
                let quotient = self.op(if signed { SDIV } else { UDIV }, size, dividend, divisor);
                if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) {
                    quotient
                } else {
                    self.multiply_vars(MSUB.sized(size), size, [quotient, divisor, dividend])
                }
            }
        }
    }

    /// A product that is not better made by shifts.
    fn as_product(&self, value: Value) -> Option<(Value, Value)> {
        self.binary_tree(value, BinaryOp::Mul)
            .filter(|&(_, factor)| {
                self.number(factor)
                    .is_none_or(|factor| !factor.unsigned_abs().is_power_of_two())
            })
    }

    fn add(&mut self, size: Size, lhs: Value, rhs: Value) -> Var {
        for (term, other) in [(rhs, lhs), (lhs, rhs)] {
            if let Some((a, b)) = self.as_product(term) {
                let addend = self.var(other);
                return self.multiply_add(false, size, a, b, addend);
            }
            if let Some((bit, false)) = self.extension(term)
                && self.is_comparison(bit)
            {
                let addend = self.var(other);
                let cond = self.condition(bit);
                return self.choose(CSINC, cond.negated(), size, addend, addend);
            }
        }
        let swaps = self.as_second(rhs, true).is_none() && self.as_second(lhs, true).is_some();
        let (lhs, rhs) = if swaps { (rhs, lhs) } else { (lhs, rhs) };
        let inst = self.arithmetic(Arithmetic::ADD, size, lhs, rhs);
        let sum = self.0.result_of(Class::General, size, inst);
        if inst.form != ADD.sized(size) {
            return sum;
        }
        self.0.bound(
            sum,
            (self
                .0
                .known_bits(inst.left)
                .max(self.0.known_bits(inst.right.base))
                + 1)
            .min(64),
        )
    }

    fn subtract(&mut self, size: Size, lhs: Value, rhs: Value) -> Var {
        if let Some((a, b)) = self.as_product(rhs) {
            let from = self.var_or_zero(lhs);
            return self.multiply_add(true, size, a, b, from);
        }
        let inst = self.arithmetic(Arithmetic::SUB, size, lhs, rhs);
        self.0.result_of(Class::General, size, inst)
    }

    /// The 32-bit factors of a 64-bit product, and whether they are signed. A number stands for its
    /// low half.
    fn as_long_product(&self, size: Size, lhs: Value, rhs: Value) -> Option<(Value, Value, bool)> {
        let narrow = |value| {
            self.extension(value)
                .filter(|&(inner, _)| self.type_of(inner) == Type::I32)
        };
        let (left, signed) = narrow(lhs).filter(|_| size == Size::S64)?;
        let right = match self.number(rhs) {
            Some(number) => (if signed {
                i32::try_from(number).is_ok()
            } else {
                u32::try_from(number).is_ok()
            })
            .then_some(rhs)?,
            None => narrow(rhs).filter(|right| right.1 == signed)?.0,
        };
        Some((left, right, signed))
    }

    /// `addend` plus or minus the product.
    fn multiply_add(
        &mut self,
        subtracts: bool,
        size: Size,
        lhs: Value,
        rhs: Value,
        addend: Var,
    ) -> Var {
        let (forms, lhs, rhs) = match self.as_long_product(size, lhs, rhs) {
            Some((lhs, rhs, true)) => ([SMADDL, SMSUBL], lhs, rhs),
            Some((lhs, rhs, false)) => ([UMADDL, UMSUBL], lhs, rhs),
            None => ([MADD.sized(size), MSUB.sized(size)], lhs, rhs),
        };
        let (left, right) = (self.var(lhs), self.var(rhs));
        self.multiply_vars(forms[usize::from(subtracts)], size, [left, right, addend])
    }

    /// A complete form with three sources.
    pub fn multiply_vars(&mut self, form: Form, size: Size, [left, right, extra]: [Var; 3]) -> Var {
        self.0.result_of(
            Class::General,
            size,
            Inst {
                extra,
                ..Inst::compute(form, size, left, right)
            },
        )
    }

    pub fn multiply_by(&mut self, var: Var, size: Size, factor: i64) -> Var {
        let factor = signed_in(factor, size);
        let twos = factor.trailing_zeros();
        let odd = factor >> twos.min(63);
        let with_shifted = |form: Form, power: u64| form.shifted(Shift::Lsl, power.ilog2());
        let scaled = match odd {
            0 => return self.0.number_var(0),
            1 => var,
            -1 => return self.op(SUB.shifted(Shift::Lsl, twos), size, ZERO_VAR, var),
            3.. if (odd as u64 - 1).is_power_of_two() => {
                self.op(with_shifted(ADD, odd as u64 - 1), size, var, var)
            }
            _ => {
                let factor = self.0.number_var(factor as u64 & low_bits(size.bits()));
                return self.op(MUL, size, var, factor);
            }
        };
        self.shift_by(BinaryOp::Shl, size, scaled, twos)
    }

    /// `base + index * stride`, where the index has 64 bits unless `extend` says otherwise.
    pub fn add_scaled(&mut self, base: Var, index: Var, extend: Extend, stride: i64) -> Var {
        let shift = stride.trailing_zeros();
        let is_power = stride.unsigned_abs().is_power_of_two();
        let forms = if stride < 0 {
            Arithmetic::SUB
        } else {
            Arithmetic::ADD
        };
        let long = match extend {
            Extend::Uxtx if is_power => {
                return self.op(
                    forms.shifted.shifted(Shift::Lsl, shift),
                    Size::S64,
                    base,
                    index,
                );
            }
            _ if is_power && shift <= 4 => {
                return self.op(
                    forms.extended.extended(extend, shift),
                    Size::S64,
                    base,
                    index,
                );
            }
            Extend::Sxtw if i32::try_from(stride).is_ok() => SMADDL,
            Extend::Uxtw if u32::try_from(stride).is_ok() => UMADDL,
            Extend::Uxtx => MADD.sized(Size::S64),
            _ => {
                let index = if extend == Extend::Sxtw {
                    self.sign_extend(index, 32, Size::S64)
                } else {
                    self.zero_extend(index, 32)
                };
                return self.add_scaled(base, index, Extend::Uxtx, stride);
            }
        };
        let stride = self.0.number_var(stride as u64);
        self.multiply_vars(long, Size::S64, [index, stride, base])
    }

    /// An index of `getelementptr` in a variable, with the extension that it still needs.
    pub fn index(&mut self, index: Value) -> (Var, Extend) {
        let (inner, signed) = self
            .extension(index)
            .filter(|_| self.type_of(index) == Type::I64)
            .unwrap_or((index, true));
        if self.type_of(inner) != Type::I32 || self.is_load(inner) {
            return (self.extended(index, true, Size::S64), Extend::Uxtx);
        }
        let var = self.var(inner);
        let is_extended = self.0.known_bits(var) <= 32 - u32::from(signed);
        (
            var,
            if is_extended {
                Extend::Uxtx
            } else {
                Extend::of(Size::S32, signed)
            },
        )
    }
}
