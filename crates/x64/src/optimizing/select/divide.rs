//! The instructions that divisions are made of, and tests of divisibility.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::registers::*;
use crate::types::{Repr, low_bits};
use crate::{Cond, Form, RegSet, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, Op, Value};

impl Selector<'_> {
    /// Leaves a double-length product, or a quotient and a remainder, in `rax` and `rdx`.
    pub fn wide_operation(&mut self, form: Form, size: Size, left: Var, right: Operand) {
        let both = RegSet::of(&[RAX, RDX]);
        self.copy(Var::of(RAX), left);
        if form == IDIV {
            let widen = Inst::of(Kind::Plain, if size == Size::S64 { CQO } else { CDQ }, size);
            self.push(Inst {
                reads: RegSet::of(&[RAX]),
                writes: RegSet::of(&[RDX]),
                ..widen
            });
        } else if form == DIV {
            self.assign(Var::of(RDX), Held::Int(0), Repr::POINTER);
        }
        let reads = if form == DIV || form == IDIV {
            both
        } else {
            RegSet::of(&[RAX])
        };
        self.push(Inst {
            reads,
            writes: both,
            ..Inst::consume(form, size, Var::NONE, right, 0).with(traits::PINNED)
        });
    }

    /// A comparison that is "below or equal" if a remainder by a constant is zero. Multiples of an
    /// odd number are what its inverse maps to small numbers, and the rotation makes any other bit
    /// of a power of two count as large.
    pub fn divisibility_test(&mut self, remainder: Value, repr: Repr) -> Option<Inst> {
        let Op::Binary {
            op: op @ (BinaryOp::URem | BinaryOp::SRem),
            lhs,
            rhs,
        } = self.tree(remainder)?
        else {
            return None;
        };
        let divisor =
            self.number(rhs)
                .filter(|&divisor| divisor > 0 && matches!(repr.bits, 32 | 64))? as u64;
        let size = repr.size();
        let twos = divisor.trailing_zeros();
        let all = low_bits(repr.bits);
        let odd = Some(divisor >> twos).filter(|&odd| odd > 1)?;
        // A bias moves the negative multiples next to the others.
        let bias = if op == BinaryOp::SRem {
            (all / 2 / odd) >> twos << twos
        } else {
            0
        };
        let largest = if op == BinaryOp::SRem {
            (2 * bias) >> twos
        } else {
            all / divisor
        };
        let dividend = self.var(lhs);
        let factor = inverse(odd) as i64;
        let mut mapped = self.multiply_by(
            dividend,
            size,
            if size == Size::S64 {
                factor
            } else {
                (factor as i32).into()
            },
        );
        if bias != 0 {
            let bias = self.int(bias);
            mapped = self.combine(ADD, size, mapped, bias);
        }
        if twos != 0 {
            mapped = self.modify(ROL_IMM, size, mapped, (repr.bits - twos) as i32);
        }
        Some(Inst::consume(CMP, size, mapped, self.int(largest), 0))
    }

    pub fn divide_vars(
        &mut self,
        signed: bool,
        size: Size,
        dividend: Var,
        divisor: Var,
    ) -> (Var, Var) {
        self.wide_operation(
            if signed { IDIV } else { DIV },
            size,
            dividend,
            divisor.into(),
        );
        (self.take(RAX, size), self.take(RDX, size))
    }

    pub fn add_if_negative(&mut self, size: Size, var: Var, bias: u64) -> Var {
        let biased = self.modify(ADD_IMM, size, var, bias as i32);
        self.push(Inst::consume(TEST, size, var, var, 0));
        self.move_if(Cond::NoSign, size, var, biased)
    }

    pub fn high_product(&mut self, signed: bool, var: Var, factor: u64) -> Var {
        let form = if signed { IMUL_WIDE } else { MUL };
        let factor = self.int(factor);
        self.wide_operation(form, Size::S64, var, factor.into());
        self.take(RDX, Size::S64)
    }
}
