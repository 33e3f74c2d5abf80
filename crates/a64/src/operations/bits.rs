//! Logic, shifts and bit fields.

use super::integer::Second;
use super::*;

/// The lowest bit and the width of a mask that is one run of ones.
fn as_run(mask: u64) -> Option<(u32, u32)> {
    let lsb = mask.trailing_zeros();
    (mask != 0 && mask >> lsb == low_bits(mask.count_ones())).then(|| (lsb, mask.count_ones()))
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    #[inline]
    pub(super) fn logic(&mut self, op: BinaryOp, repr: Repr, lhs: Value, rhs: Value) -> Var {
        let size = repr.word();
        if let Some(number) = self.number(rhs) {
            return self.logic_with_number(op, repr, lhs, number as u64 & low_bits(repr.bits));
        }
        if op == BinaryOp::Or
            && let Some(var) = self
                .insert_field(repr, lhs, rhs)
                .or_else(|| self.insert_field(repr, rhs, lhs))
        {
            return var;
        }
        let folds =
            |value| self.inverted(value).is_some() || self.as_second(value, false).is_some();
        let (lhs, rhs) = if !folds(rhs) && folds(lhs) {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let inverted = self.inverted(rhs);
        let forms = match op {
            BinaryOp::And => [AND, BIC],
            BinaryOp::Or => [ORR, ORN],
            _ => [EOR, EON],
        };
        let left = self.var(lhs);
        let (form, right, right_bits) = self.shifted_operand(
            forms[usize::from(inverted.is_some())],
            size,
            inverted.unwrap_or(rhs),
        );
        let result = self.op(form, size, left, right);
        let (left_bits, right_bits) = (
            self.0.known_bits(left),
            if inverted.is_some() { 64 } else { right_bits },
        );
        self.0.bound(
            result,
            if op == BinaryOp::And {
                left_bits.min(right_bits)
            } else {
                left_bits.max(right_bits)
            },
        )
    }

    /// A logical form with the shift of its second operand, that operand, and its significant bits.
    pub(super) fn shifted_operand(
        &mut self,
        form: Form,
        size: Size,
        value: Value,
    ) -> (Form, Var, u32) {
        let (inner, shift, count) = match self.as_second(value, false) {
            Some(Second::Shifted(inner, shift, count)) => (inner, shift, count),
            _ => (value, Shift::Lsl, 0),
        };
        let var = self.var(inner);
        let bits = self.0.known_bits(var).min(size.bits());
        let bits = match shift {
            Shift::Lsl => bits + count,
            Shift::Lsr => bits.saturating_sub(count),
            _ => 64,
        };
        (form.shifted(shift, count), var, bits.min(64))
    }

    fn logic_with_number(&mut self, op: BinaryOp, repr: Repr, value: Value, number: u64) -> Var {
        let bits = 64 - number.leading_zeros();
        if op == BinaryOp::Xor && number == low_bits(repr.bits) && repr.bits > 1 {
            let (form, var, _) = self.shifted_operand(MVN, repr.word(), value);
            return self.op(form, repr.word(), Var::NONE, var);
        }
        if op == BinaryOp::And
            && let Some((0, width)) = as_run(number)
        {
            let shifted = self
                .with_number(value, BinaryOp::LShr)
                .or(self.with_number(value, BinaryOp::AShr));
            let (inner, lsb) = shifted
                .filter(|&(_, lsb)| lsb >= 0 && lsb + i64::from(width) <= repr.bits.into())
                .unwrap_or((value, 0));
            let var = self.var(inner);
            if lsb == 0 {
                return self.zero_extend(var, width);
            }
            let field = self.general(
                UBFM.field_from(repr.word(), lsb as u32, width),
                repr.word(),
                var,
                Var::NONE,
            );
            return self.0.bound(field, width);
        }
        let var = self.var(value);
        let size = if op == BinaryOp::And && bits <= 32 {
            Size::S32
        } else {
            repr.word()
        };
        let (immediate, register) = match op {
            BinaryOp::And => (AND_IMMEDIATE, AND),
            BinaryOp::Or => (ORR_IMMEDIATE, ORR),
            _ => (EOR_IMMEDIATE, EOR),
        };
        let known = self.0.known_bits(var);
        // The bits above a narrow value are arbitrary, so the mask may have ones there.
        let (result, bits) = match (
            immediate.logical(number, size),
            immediate.logical(number | !low_bits(repr.bits), repr.word()),
        ) {
            (Some(form), _) => (self.general(form, size, var, Var::NONE), bits),
            (_, Some(form)) => (self.general(form, repr.word(), var, Var::NONE), 64),
            _ => {
                let mask = self.0.number_var(number);
                (self.op(register, size, var, mask), bits)
            }
        };
        self.0.bound(
            result,
            if op == BinaryOp::And {
                known.min(bits)
            } else {
                known.max(bits)
            },
        )
    }

    /// A tree that is the low bits of a value at some position, and zero elsewhere: the value, the
    /// position and the width.
    fn as_placed_field(&self, tree: Value, bits: u32) -> Option<(Value, u32, u32)> {
        let shifted = |value| match self.with_number(value, BinaryOp::Shl) {
            Some((inner, count)) if (0..bits.into()).contains(&count) => (inner, count as u32),
            _ => (value, 0),
        };
        if let Some((inner, mask)) = self.with_number(tree, BinaryOp::And) {
            let (lsb, width) = as_run(mask as u64 & low_bits(bits))?;
            let (inner, count) = if lsb == 0 { (inner, 0) } else { shifted(inner) };
            return (count == lsb).then_some((inner, lsb, width));
        }
        let (inner, lsb) = shifted(tree);
        let masked = self
            .with_number(inner, BinaryOp::And)
            .and_then(|(whole, mask)| Some((whole, as_run(mask as u64 & low_bits(bits))?)));
        let (inner, width) = match (self.extension(inner), masked) {
            (Some((narrow, false)), _) if !self.is_comparison(narrow) => {
                (narrow, self.repr_of(narrow).bits)
            }
            (_, Some((whole, (0, width)))) => (whole, width),
            _ if lsb > 0 => (inner, bits),
            _ => return None,
        };
        Some((inner, lsb, width.min(bits - lsb)))
    }

    /// `cleared | field` as `bfi`, if the first has a hole just where the second is.
    fn insert_field(&mut self, repr: Repr, cleared: Value, field: Value) -> Option<Var> {
        let (base, mask) = self.with_number(cleared, BinaryOp::And)?;
        let (source, lsb, width) = self.as_placed_field(field, repr.bits)?;
        if as_run(!mask as u64 & low_bits(repr.bits)) != Some((lsb, width)) {
            return None;
        }
        let (base, source) = (self.var(base), self.var(source));
        Some(self.update(
            BFM.field_to(repr.word(), lsb, width),
            Class::General,
            repr.word(),
            [base, source, Var::NONE],
        ))
    }

    /// A shift of the whole 32 or 64 bits.
    pub fn shift_by(&mut self, op: BinaryOp, size: Size, var: Var, count: u32) -> Var {
        if count == 0 {
            return var;
        }
        self.shift_field(op, size, var, size.bits(), count)
    }

    /// A shift of the low bits of a variable. To the left they are extended with zeros.
    fn shift_field(&mut self, op: BinaryOp, size: Size, var: Var, bits: u32, count: u32) -> Var {
        let known = self.0.known_bits(var).min(bits);
        let (form, bound) = match op {
            BinaryOp::Shl => (
                UBFM.field_to(size, count, bits.min(size.bits() - count)),
                known + count,
            ),
            BinaryOp::LShr => (
                UBFM.field_from(size, count, bits - count),
                known.saturating_sub(count),
            ),
            _ => (SBFM.field_from(size, count, bits - count), 64),
        };
        let shifted = self.general(form, size, var, Var::NONE);
        self.0.bound(shifted, bound.min(64))
    }

    #[inline]
    pub(super) fn shift(&mut self, op: BinaryOp, repr: Repr, value: Value, count: Value) -> Var {
        let size = repr.word();
        if let Some(count) = self.number(count) {
            return self.shift_by_number(
                op,
                repr,
                value,
                (count as u64 % u64::from(repr.bits)) as u32,
            );
        }
        let var = if op == BinaryOp::Shl {
            self.var(value)
        } else {
            self.extended(value, op == BinaryOp::AShr, size)
        };
        let count = self.shift_count(count, size);
        let form = match op {
            BinaryOp::Shl => LSLV,
            BinaryOp::LShr => LSRV,
            _ => ASRV,
        };
        let shifted = self.op(form, size, var, count);
        if op == BinaryOp::LShr {
            self.0.bound(shifted, self.0.known_bits(var))
        } else {
            shifted
        }
    }

    fn shift_by_number(&mut self, op: BinaryOp, repr: Repr, value: Value, count: u32) -> Var {
        let size = repr.word();
        if op == BinaryOp::Shl {
            if let Some((inner, signed)) = self.extension(value)
                && !self.is_load(inner)
                && !self.is_comparison(inner)
            {
                let (var, bits) = (self.var(inner), self.repr_of(inner).bits);
                if !signed {
                    return self.shift_field(op, size, var, bits, count);
                }
                return self.general(
                    SBFM.field_to(size, count, bits.min(size.bits() - count)),
                    size,
                    var,
                    Var::NONE,
                );
            }
            if let Some((inner, mask)) = self.with_number(value, BinaryOp::And)
                && let Some((0, width)) = as_run(mask as u64 & low_bits(repr.bits))
            {
                let var = self.var(inner);
                return self.shift_field(op, size, var, width, count);
            }
        } else if let Some((inner, raised)) = self.with_number(value, BinaryOp::Shl)
            && (0..repr.bits.into()).contains(&raised)
        {
            let (var, raised) = (self.var(inner), raised as u32);
            if raised <= count {
                return self.shift_field(op, size, var, repr.bits - raised, count - raised);
            }
            let form = if op == BinaryOp::AShr { SBFM } else { UBFM };
            return self.general(
                form.field_to(size, raised - count, repr.bits - raised),
                size,
                var,
                Var::NONE,
            );
        }
        let var = self.var(value);
        self.shift_field(op, size, var, repr.bits, count)
    }

    /// A shift's count, without the masks and extensions that the instruction makes needless.
    pub(super) fn shift_count(&mut self, mut count: Value, size: Size) -> Var {
        let needed = i64::from(size.bits() - 1);
        loop {
            count = match (
                self.extension(count),
                self.with_number(count, BinaryOp::And),
                self.binary_tree(count, BinaryOp::Sub),
            ) {
                (Some((inner, false)), ..) if self.repr_of(inner).bits >= 8 => inner,
                (_, Some((inner, mask)), _) if mask & needed == needed => inner,
                (.., Some((from, inner)))
                    if self.number(from).is_some_and(|from| from & needed == 0)
                        && self.repr_of(inner).bits >= 8 =>
                {
                    let var = self.var(inner);
                    return self.op(NEG, Size::S32, Var::NONE, var);
                }
                _ if self.repr_of(count).bits < 8 => return self.extended(count, false, Size::S32),
                _ => return self.var(count),
            };
        }
    }
}
