//! Arithmetic and casts for integers of up to 64 bits. Everything is computed in 32 or 64 bits.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::{Anchor, Inst, Operand, Var};
use crate::registers::*;
use crate::scalar_forms::Arithmetic;
use crate::types::{Class, Repr, low_bits};
use crate::{Form, RegSet, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, CastOp, InstId, IntPredicate, Op, Value};
use irmill_target::x86::Features;

/// The form that extends so many bits to a size.
fn extension(bits: u32, signed: bool, size: Size) -> Option<(Form, Size)> {
    let form = match (bits, signed) {
        (8, false) => MOVZX_8,
        (16, false) => MOVZX_16,
        (32, false) => MOV,
        (8, true) => MOVSX_8,
        (16, true) => MOVSX_16,
        (32, true) => MOVSXD,
        _ => return None,
    };
    Some((form, if signed { size } else { Size::S32 }))
}

impl Selector<'_> {
    /// The low bits of a variable, with zeros in all of the register above them.
    pub fn zero_extend(&mut self, var: Var, bits: u32) -> Var {
        let extended = match extension(bits, false, Size::S32) {
            _ if self.significant(var) <= bits => return var,
            Some((form, size)) => self.produce(form, size, var),
            None if bits < 32 => self.modify(AND_IMM, Size::S32, var, ((1u32 << bits) - 1) as i32),
            None => self.shift_up_and_down(var, bits, SHR_IMM, Size::S64),
        };
        self.bounded(extended, bits)
    }

    pub fn sign_extend(&mut self, var: Var, bits: u32, size: Size) -> Var {
        match extension(bits, true, size) {
            _ if bits >= size.bits() || self.significant(var) < bits => var,
            Some((form, size)) => self.produce(form, size, var),
            None => self.shift_up_and_down(var, bits, SAR_IMM, size),
        }
    }

    fn shift_up_and_down(&mut self, var: Var, bits: u32, down: Form, size: Size) -> Var {
        let raised = self.modify(SHL_IMM, size, var, (size.bits() - bits) as i32);
        self.modify(down, size, raised, (size.bits() - bits) as i32)
    }

    /// A value, extended to 32 or 64 bits.
    pub fn extended(&mut self, value: Value, signed: bool, size: Size) -> Var {
        let bits = self.repr_of(value).bits;
        if bits >= size.bits() {
            return self.var(value);
        }
        if let Some(number) = self.number(value) {
            let kept = if signed { size.bits() } else { bits };
            return self.int(number as u64 & low_bits(kept));
        }
        if let Some((pointer, (form, size))) = self
            .foldable_load(value, bits / 8)
            .zip(extension(bits, signed, size))
        {
            let place = self.address(pointer);
            let var = self.produce(form, size, place);
            return if signed { var } else { self.bounded(var, bits) };
        }
        if bits == 1 {
            let bit = self.boolean(value);
            return if signed {
                self.modify(NEG, size, bit, 0)
            } else {
                bit
            };
        }
        let var = self.var(value);
        if signed {
            self.sign_extend(var, bits, size)
        } else {
            self.zero_extend(var, bits)
        }
    }

    pub fn multiply_by(&mut self, var: Var, size: Size, factor: i64) -> Var {
        let twos = factor.trailing_zeros();
        let odd = factor >> factor.trailing_zeros().min(63);
        let scaled = match (odd, i32::try_from(factor)) {
            (1, _) if twos < size.bits() => var,
            (-1, _) if twos == 0 => return self.modify(NEG, size, var, 0),
            (3 | 5 | 9, _) if twos < size.bits() => {
                self.produce(LEA, size, Operand::at(var).indexed(var, odd.ilog2() as u8))
            }
            (_, Ok(imm)) => {
                return self.define(
                    Class::General,
                    size,
                    Inst {
                        imm,
                        ..Inst::produce(IMUL_IMM, size, var)
                    },
                );
            }
            _ => {
                let factor = self.int(factor as u64);
                return self.combine(IMUL, size, var, factor);
            }
        };
        self.shift_by(BinaryOp::Shl, size, scaled, twos)
    }

    /// A shift of the whole 32 or 64 bits.
    pub fn shift_by(&mut self, op: BinaryOp, size: Size, var: Var, count: u32) -> Var {
        let significant = self.significant(var).min(size.bits());
        let (shifted, bound) = match op {
            _ if count == 0 => return var,
            BinaryOp::Shl if count == 1 => (self.combine(ADD, size, var, var), significant + 1),
            BinaryOp::Shl => (
                self.modify(SHL_IMM, size, var, count as i32),
                significant + count,
            ),
            BinaryOp::LShr => (
                self.modify(SHR_IMM, size, var, count as i32),
                significant.saturating_sub(count),
            ),
            _ => (self.modify(SAR_IMM, size, var, count as i32), 64),
        };
        self.bounded(shifted, bound.min(64))
    }

    /// The operands of an operation that commutes, with a constant or a load in the second place if
    /// there is one.
    fn commuted(&self, size: Size, lhs: Value, rhs: Value) -> (Value, Value) {
        let swaps = lhs.is_constant()
            || self.foldable_load(lhs, size.bytes()).is_some() && !rhs.is_constant();
        if swaps { (rhs, lhs) } else { (lhs, rhs) }
    }

    /// `lhs op rhs`, with the flags of the operation.
    pub fn arithmetic(&mut self, forms: Arithmetic, size: Size, lhs: Value, rhs: Value) -> Var {
        let (lhs, rhs) = if forms == Arithmetic::SUB {
            (lhs, rhs)
        } else {
            self.commuted(size, lhs, rhs)
        };
        let left = self.var(lhs);
        match self.immediate(rhs) {
            Some(imm) => self.modify(forms.with_immediate, size, left, imm),
            None => {
                let right = self.operand(rhs, size);
                self.combine(forms.to_register, size, left, right)
            }
        }
    }

    /// `lhs * rhs`, with the flags of a signed product.
    pub fn multiply(&mut self, size: Size, lhs: Value, rhs: Value) -> Var {
        let (lhs, rhs) = self.commuted(size, lhs, rhs);
        let left = self.var(lhs);
        let right = self.operand(rhs, size);
        self.combine(IMUL, size, left, right)
    }

    pub fn integer_binary(&mut self, inst: InstId, op: BinaryOp, lhs: Value, rhs: Value) -> Var {
        let repr = self.types.repr(self.body[inst].ty);
        let size = repr.word();
        let (lhs, rhs) = if lhs.is_constant() && op.is_commutative() {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        if op == BinaryOp::Mul
            && let Some((factors, low)) = self.own_tables.product
            && factors == [lhs, rhs]
        {
            return low;
        }
        let number = self.number(rhs);
        if matches!(op, BinaryOp::Add | BinaryOp::Sub)
            && number.is_none()
            && let Some(var) = self.with_carry(op, size, lhs, rhs)
        {
            return var;
        }
        match (op, number) {
            _ if self.is_addition(inst.into()) && (op == BinaryOp::Add || rhs.is_constant()) => {
                self.add(size, lhs, rhs)
            }
            (BinaryOp::Sub, _) if self.number(lhs) == Some(0) => {
                let var = self.var(rhs);
                self.modify(NEG, size, var, 0)
            }
            (BinaryOp::Sub, _) => self.arithmetic(Arithmetic::SUB, size, lhs, rhs),
            (BinaryOp::And, Some(mask)) => {
                self.mask_with(lhs, mask as u64 & low_bits(repr.bits), size)
            }
            (BinaryOp::And, None) => self.and(size, lhs, rhs),
            (BinaryOp::Xor, Some(-1)) if repr.bits == 1 => {
                let var = self.var(lhs);
                let flipped = self.modify(XOR_IMM, size, var, 1);
                self.bounded(flipped, self.significant(var).max(1))
            }
            (BinaryOp::Xor, Some(-1)) => {
                let var = self.var(lhs);
                self.modify(NOT, size, var, 0)
            }
            (BinaryOp::Or | BinaryOp::Xor, _) => {
                let forms = if op == BinaryOp::Or {
                    Arithmetic::OR
                } else {
                    Arithmetic::XOR
                };
                let var = self.arithmetic(forms, size, lhs, rhs);
                self.bounded(var, self.bounds_of_last().into_iter().max().unwrap_or(64))
            }
            (BinaryOp::Mul, Some(factor)) => {
                let var = self.var(lhs);
                self.multiply_by(var, size, factor)
            }
            (BinaryOp::Mul, None) => self.multiply(size, lhs, rhs),
            _ if op.is_shift() => self.shift(op, repr, lhs, rhs),
            _ => self.divide(op, self.body[inst].flags, repr, lhs, rhs),
        }
    }

    /// The significant bits of the two sources of the last instruction.
    fn bounds_of_last(&self) -> [u32; 2] {
        let last = self.function.insts[self.function.insts.len() - 1];
        let right = match last.right {
            Operand::NONE => 64 - i64::from(last.imm).leading_zeros(),
            right if right.is_memory() => 64,
            right => self.significant(right.base),
        };
        [self.significant(last.left), right]
    }

    /// Adds or subtracts the answer of an unsigned comparison straight from the carry flag.
    fn with_carry(&mut self, op: BinaryOp, size: Size, lhs: Value, rhs: Value) -> Option<Var> {
        let carry = |(term, other)| {
            let Op::Cast {
                op: CastOp::ZExt,
                value,
            } = self.tree(term)?
            else {
                return None;
            };
            match self.tree(value)? {
                Op::ICmp {
                    predicate: IntPredicate::Ult,
                    lhs,
                    rhs,
                } => Some((other, lhs, rhs)),
                Op::ICmp {
                    predicate: IntPredicate::Ugt,
                    lhs,
                    rhs,
                } => Some((other, rhs, lhs)),
                _ => None,
            }
            .filter(|found| self.repr_of(found.1).is_exact())
        };
        let (other, less, greater) = match carry((rhs, lhs)) {
            None if op == BinaryOp::Add => carry((lhs, rhs))?,
            found => found?,
        };
        let other = self.var(other);
        let width = self.repr_of(less).size();
        let test = Inst::consume(CMP, width, self.var(less), self.operand(greater, width), 0);
        self.push(test);
        Some(self.modify(
            if op == BinaryOp::Add {
                ADC_IMM
            } else {
                SBB_IMM
            },
            size,
            other,
            0,
        ))
    }

    /// A left shift that an address can do.
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let Op::Binary {
            op: BinaryOp::Shl,
            lhs,
            rhs,
        } = self.tree(value)?
        else {
            return None;
        };
        self.number(rhs)
            .filter(|count| (1..=3).contains(count))
            .map(|count| (lhs, count as u8))
    }

    /// Takes a constant, a scale and a second term into one `lea`, where that saves an instruction.
    fn add(&mut self, size: Size, lhs: Value, rhs: Value) -> Var {
        let offset = |value| match self.tree(value) {
            Some(Op::Binary { lhs, rhs, .. }) if self.is_addition(value) => {
                self.immediate(rhs).map(|disp| (lhs, disp))
            }
            _ => None,
        };
        let (first, second, disp) = match (
            self.tree(lhs),
            self.immediate(rhs),
            offset(lhs),
            offset(rhs),
        ) {
            (Some(Op::Binary { lhs: a, rhs: b, .. }), Some(disp), None, _)
                if self.is_addition(lhs) =>
            {
                (a, b, disp)
            }
            (_, Some(disp), ..) => {
                if let Some((index, shift)) = self.scaled(lhs) {
                    let index = self.var(index);
                    let address = Operand::anchored(Anchor::Zero).indexed(index, shift);
                    return self.produce(LEA, size, address.offset(disp));
                }
                (lhs, rhs, 0)
            }
            (_, None, Some((inner, disp)), _) => (inner, rhs, disp),
            (_, None, _, Some((inner, disp))) => (lhs, inner, disp),
            _ => (lhs, rhs, 0),
        };
        let (base, (index, shift)) = match (self.scaled(first), self.scaled(second)) {
            (_, Some(scaled)) => (first, scaled),
            (Some(scaled), _) => (second, scaled),
            _ if disp != 0 => (first, (second, 0)),
            _ => {
                let sum = self.arithmetic(Arithmetic::ADD, size, first, second);
                return self.bounded(
                    sum,
                    (self.bounds_of_last().into_iter().max().unwrap_or(64) + 1).min(64),
                );
            }
        };
        let (base, index) = (self.var(base), self.var(index));
        self.produce(
            LEA,
            size,
            Operand::at(base).indexed(index, shift).offset(disp),
        )
    }

    fn mask_with(&mut self, value: Value, mask: u64, size: Size) -> Var {
        let bits = 64 - mask.leading_zeros();
        if matches!(mask, 0xff | 0xffff | 0xffff_ffff) {
            let Some(pointer) = self.foldable_load(value, bits / 8) else {
                let var = self.var(value);
                return self.zero_extend(var, bits);
            };
            let place = self.address(pointer);
            return self.load_part(place, Repr::general(bits));
        }
        let var = self.var(value);
        let masked = match i32::try_from(mask as i64) {
            _ if bits <= 32 => self.modify(AND_IMM, Size::S32, var, mask as i32),
            Ok(imm) => self.modify(AND_IMM, size, var, imm),
            Err(_) => {
                let mask = self.int(mask);
                self.combine(AND, size, var, mask)
            }
        };
        self.bounded(masked, bits.min(self.significant(var)))
    }

    fn and(&mut self, size: Size, lhs: Value, rhs: Value) -> Var {
        if self.settings.features.has(Features::BMI) {
            for (value, other) in [(lhs, rhs), (rhs, lhs)] {
                let inverted = self.with_constant(other, BinaryOp::Xor, -1);
                let lessened = self.with_constant(other, BinaryOp::Add, -1);
                // Both `~(-1 << n)` and `(1 << n) - 1` are the low `n` bits.
                let count =
                    [(inverted, -1), (lessened, 1)]
                        .into_iter()
                        .find_map(|(shifted, start)| match self.tree(shifted?)? {
                            Op::Binary {
                                op: BinaryOp::Shl,
                                lhs,
                                rhs,
                            } if self.number(lhs) == Some(start) => Some(rhs),
                            _ => None,
                        });
                let count = count
                    .filter(|&count| self.has(Features::BMI2) && self.repr_of(count).bits >= 8);
                if let Some((form, first)) = count
                    .map(|count| (BZHI, count))
                    .or(inverted.map(|inverted| (ANDN, inverted)))
                {
                    let first = self.var(first);
                    let second = self.operand(value, size);
                    return self.combine(form, size, first, second);
                }
            }
        }
        let var = self.arithmetic(Arithmetic::AND, size, lhs, rhs);
        self.bounded(var, self.bounds_of_last().into_iter().min().unwrap_or(64))
    }

    /// A shift's count, without the masks and extensions that the instruction makes needless.
    pub fn shift_count(&mut self, mut count: Value, size: Size) -> Var {
        let needed = i64::from(size.bits() - 1);
        loop {
            count = match self.tree(count) {
                Some(Op::Cast {
                    op: CastOp::ZExt,
                    value,
                }) if self.repr_of(value).bits >= 8 => value,
                Some(Op::Binary {
                    op: BinaryOp::And,
                    lhs,
                    rhs,
                }) if self.number(rhs).is_some_and(|mask| mask & needed == needed) => lhs,
                Some(Op::Binary {
                    op: BinaryOp::Sub,
                    lhs,
                    rhs,
                }) if self.number(lhs).is_some_and(|from| from & needed == 0)
                    && self.repr_of(rhs).bits >= 8 =>
                {
                    let var = self.var(rhs);
                    return self.modify(NEG, Size::S32, var, 0);
                }
                _ if self.repr_of(count).bits < 8 => {
                    return self.extended(count, false, Size::S32);
                }
                _ => return self.var(count),
            };
        }
    }

    /// Emits an instruction that takes its count from `cl`.
    pub fn with_count(&mut self, count: Var, inst: Inst) -> Var {
        self.copy(Var::of(RCX), count);
        self.define(
            Class::General,
            inst.size,
            Inst {
                reads: RegSet::of(&[RCX]),
                ..inst
            },
        )
    }

    fn shift(&mut self, op: BinaryOp, repr: Repr, value: Value, count: Value) -> Var {
        let size = repr.word();
        let var = if op == BinaryOp::Shl {
            self.var(value)
        } else {
            self.extended(value, op == BinaryOp::AShr, size)
        };
        if let Some(count) = self.cx.as_u64(count) {
            return self.shift_by(op, size, var, count as u32 % size.bits());
        }
        let (by_cl, by_any) = match op {
            BinaryOp::Shl => (SHL_CL, SHLX),
            BinaryOp::LShr => (SHR_CL, SHRX),
            _ => (SAR_CL, SARX),
        };
        let count = self.shift_count(count, size);
        let shifted = match self.has(Features::BMI2) {
            true => self.combine(by_any, size, count, var),
            false => self.with_count(count, self.combination(by_cl, size, var, Operand::NONE, 0)),
        };
        if op == BinaryOp::LShr {
            self.bounded(shifted, self.significant(var))
        } else {
            shifted
        }
    }

    pub fn cast(&mut self, inst: InstId, op: CastOp, value: Value) -> Held {
        let ty = self.body[inst].ty;
        let from = self.repr_of(value);
        let to = self.types.repr(ty);
        match op {
            CastOp::Bitcast => self.reinterpret(value, ty),
            _ if ty.is_vector() => self.vector_cast(op, value, ty),
            CastOp::FpExt | CastOp::FpTrunc => self.resize_float(value, ty),
            CastOp::SiToFp | CastOp::UiToFp => self.int_to_float(value, ty, op == CastOp::SiToFp),
            CastOp::FpToSi | CastOp::FpToUi => {
                self.float_to_int(value, to, op == CastOp::FpToSi).into()
            }
            _ if to.bits <= from.bits => self.reinterpret(value, ty),
            CastOp::AddrSpaceCast => self.decline("it has a narrow pointer"),
            _ if to.class == Class::Memory => self.widen(value, ty),
            _ => self.extended(value, op == CastOp::SExt, to.word()).into(),
        }
    }
}
