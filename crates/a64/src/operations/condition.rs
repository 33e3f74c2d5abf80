//! Conditions: comparisons that leave their answer in the flags, and the selections that read it.

use super::integer::{Arithmetic, signed_in};
use super::*;

/// An instruction that sets the flags, and the condition under which the answer is yes.
#[derive(Clone, Copy)]
pub struct Test {
    pub inst: Inst,
    pub cond: Cond,
}

pub fn condition_code(predicate: IntPredicate) -> Cond {
    use IntPredicate::*;
    match predicate {
        Eq => Cond::Eq,
        Ne => Cond::Ne,
        Ugt => Cond::Hi,
        Uge => Cond::Hs,
        Ult => Cond::Lo,
        Ule => Cond::Ls,
        Sgt => Cond::Gt,
        Sge => Cond::Ge,
        Slt => Cond::Lt,
        Sle => Cond::Le,
    }
}

/// The same comparison with the number next to this one.
fn neighbour(cond: Cond, number: i64) -> Option<(Cond, i64)> {
    match cond {
        // Where the number would wrap, it has a form of its own or neither has.
        _ if !(2..1 << 25).contains(&number.unsigned_abs()) => None,
        Cond::Lo => Some((Cond::Ls, number - 1)),
        Cond::Lt => Some((Cond::Le, number - 1)),
        Cond::Hi => Some((Cond::Hs, number + 1)),
        Cond::Gt => Some((Cond::Ge, number + 1)),
        _ => None,
    }
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// Whether an `i1` is left to the current instruction, and is best had in the flags.
    pub(super) fn is_comparison(&self, value: Value) -> bool {
        match self.0.subtree(value) {
            Some(_) if self.type_of(value) != Type::I1 => false,
            Some(Op::ICmp { .. } | Op::FCmp { .. }) => true,
            Some(op) => {
                self.sides(op).is_some()
                    || self
                        .inverted(value)
                        .is_some_and(|inner| self.is_comparison(inner))
            }
            None => false,
        }
    }

    /// Sets the flags from an `i1`, and returns the condition under which it is true.
    #[inline]
    pub fn condition(&mut self, value: Value) -> Cond {
        if let Some(inner) = self.inverted(value) {
            return self.condition(inner).negated();
        }
        let bit = match self.0.subtree(value) {
            Some(op @ (Op::ICmp { .. } | Op::FCmp { .. })) => return self.compare(op),

            Some(Op::Cast {
                op: CastOp::Trunc,
                value,
            }) if self.repr_of(value).class == Class::General => value,
            op => match op
                .and_then(|op| self.chained(op))
                .or_else(|| self.0.held_condition(value))
            {
                Some(cond) => return cond,
                None => value,
            },
        };
        let var = self.var(bit);
        let test = bit_test(var, 0, Cond::Ne);
        self.run(test)
    }

    #[inline]
    pub fn run(&mut self, test: Test) -> Cond {
        self.0.put(test.inst);
        test.cond
    }

    #[inline]
    pub(super) fn compare(&mut self, comparison: Op) -> Cond {
        match comparison {
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => {
                let test = self.integer_test(predicate, lhs, rhs);
                self.run(test)
            }
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.float_compare(predicate, lhs, rhs),
            _ => unreachable!("the instruction is a comparison"),
        }
    }

    /// For an `and` or an `or` with a comparison of integers: which it is, its other side, and that
    /// comparison.
    fn sides(&self, op: Op) -> Option<(bool, Value, Op)> {
        let (is_and, first, second) = match op {
            Op::Binary {
                op: op @ (BinaryOp::And | BinaryOp::Or),
                lhs,
                rhs,
            } => (op == BinaryOp::And, lhs, rhs),
            Op::Select {
                condition,
                if_true,
                if_false: Value::FALSE,
            } => (true, condition, if_true),
            Op::Select {
                condition,
                if_true: Value::TRUE,
                if_false,
            } => (false, condition, if_false),
            _ => return None,
        };
        [(first, second), (second, first)]
            .into_iter()
            .find_map(|(other, last)| {
                self.0
                    .subtree(last)
                    .filter(|op| matches!(op, Op::ICmp { .. }))
                    .map(|last| (is_and, other, last))
            })
    }

    /// Emits such an operation as a conditional compare.
    pub(super) fn chained(&mut self, op: Op) -> Option<Cond> {
        let (
            is_and,
            other,
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            },
        ) = self.sides(op)?
        else {
            return None;
        };
        let (size, signed) = (self.repr_of(lhs).word(), predicate.is_signed());
        let left = self.extended(lhs, signed, size);
        let immediate = self.compared_number(rhs, signed).and_then(|number| {
            if number < 0 {
                CCMN_IMMEDIATE
            } else {
                CCMP_IMMEDIATE
            }
            .compare_immediate(number.unsigned_abs())
        });
        let right = if immediate.is_some() {
            Var::NONE
        } else {
            self.extended(rhs, signed, size)
        };
        let (first, cond) = (self.condition(other), condition_code(predicate));
        let (matters, otherwise) = if is_and {
            (first, cond.negated())
        } else {
            (first.negated(), cond)
        };
        let form = immediate
            .unwrap_or(CCMP)
            .sized(size)
            .when(matters)
            .else_flags(otherwise.satisfying_flags());
        self.0
            .put(Inst::test(form, size, left, right).with(traits::READS_FLAGS));
        Some(cond)
    }

    /// A constant as it is once extended for a comparison.
    fn compared_number(&self, value: Value, signed: bool) -> Option<i64> {
        let number = self.number(value)?;
        let repr = self.repr_of(value);
        Some(if signed {
            number
        } else {
            signed_in(number & low_bits(repr.bits) as i64, repr.word())
        })
    }

    /// Computes the operands of a comparison, and returns the instruction that compares them.
    #[inline]
    pub fn integer_test(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Test {
        let swaps = lhs.is_constant()
            || !rhs.is_constant()
                && self.as_second(lhs, true).is_some()
                && self.as_second(rhs, true).is_none();
        let (predicate, lhs, rhs) = if swaps {
            (predicate.swapped(), rhs, lhs)
        } else {
            (predicate, lhs, rhs)
        };
        let (repr, signed, cond) = (
            self.repr_of(lhs),
            predicate.is_signed(),
            condition_code(predicate),
        );
        let size = repr.word();
        let number = self.compared_number(rhs, signed);
        if number == Some(0)
            && predicate.is_equality()
            && let Some((a, b)) = self.binary_tree(lhs, BinaryOp::And)
            && let Some(test) = self.mask_test(repr, a, b, cond)
        {
            return test;
        }
        let inst = match (number, cond) {
            (Some(0), Cond::Lt) => return bit_test(self.var(lhs), repr.bits - 1, Cond::Ne),
            (Some(-1), Cond::Gt) => return bit_test(self.var(lhs), repr.bits - 1, Cond::Eq),

            (Some(number), _) => {
                let left = self.extended(lhs, signed, size);
                return self.number_test(left, size, cond, number);
            }
            _ if repr.bits == size.bits() => self.arithmetic(Arithmetic::COMPARE, size, lhs, rhs),
            _ if matches!(repr.bits, 8 | 16) && !self.is_load(rhs) => {
                let (left, right) = (self.extended(lhs, signed, size), self.var(rhs));
                Inst::test(
                    CMP_EXTENDED.extended(Extend::of(repr.size(), signed), 0),
                    size,
                    left,
                    right,
                )
            }
            _ => Inst::test(
                CMP.sized(size),
                size,
                self.extended(lhs, signed, size),
                self.extended(rhs, signed, size),
            ),
        };
        Test {
            inst: Inst {
                kind: Kind::Effect,
                ..inst
            },
            cond,
        }
    }

    #[inline]
    pub fn number_test(&mut self, left: Var, size: Size, cond: Cond, number: i64) -> Test {
        let fits = |number: i64| {
            CMP_IMMEDIATE
                .signed_immediate(signed_in(number, size))
                .is_some()
        };
        let (cond, number) = neighbour(cond, number)
            .filter(|other| !fits(number) && fits(other.1))
            .unwrap_or((cond, number));
        let kind = if number == 0 && matches!(cond, Cond::Eq | Cond::Ne) {
            Kind::TestZero
        } else {
            Kind::Effect
        };
        Test {
            inst: Inst {
                kind,
                ..self.with_immediate(Arithmetic::COMPARE, size, left, number)
            },
            cond,
        }
    }

    /// Compares `lhs & rhs` with zero, if one instruction can.
    fn mask_test(&mut self, repr: Repr, lhs: Value, rhs: Value, cond: Cond) -> Option<Test> {
        let size = repr.word();
        let inst = match self
            .number(rhs)
            .map(|mask| mask as u64 & low_bits(repr.bits))
        {
            Some(mask) if mask.is_power_of_two() => {
                return Some(bit_test(self.var(lhs), mask.ilog2(), cond));
            }
            Some(mask) => match TST_IMMEDIATE.logical(mask, size) {
                Some(form) => Inst::test(form, size, self.var(lhs), Var::NONE),
                None => Inst::test(
                    TST.sized(size),
                    size,
                    self.var(lhs),
                    self.0.number_var(mask),
                ),
            },
            None if repr.bits == size.bits() => {
                let left = self.var(lhs);
                let (form, right, _) = self.shifted_operand(TST, size, rhs);
                Inst::test(form.sized(size), size, left, right)
            }
            None => return None,
        };
        Some(Test { inst, cond })
    }

    /// The condition as 0 or 1.
    #[inline]
    pub fn set(&mut self, cond: Cond) -> Var {
        let inst = Inst::of(
            Kind::Set(cond),
            CSET.when(cond.negated()),
            Size::S32,
            Var::NONE,
            Var::NONE,
        );
        let var = self
            .0
            .result_of(Class::General, Size::S32, inst.with(traits::READS_FLAGS));
        self.0.bound(var, 1)
    }

    /// The condition as 0 or -1.
    pub(super) fn all_or_none(&mut self, cond: Cond, size: Size) -> Var {
        self.choose(CSINV, cond.negated(), size, ZERO_VAR, ZERO_VAR)
    }

    /// `chosen` if the condition holds, and otherwise what the form makes of `other`.
    pub fn choose(&mut self, form: Form, cond: Cond, size: Size, chosen: Var, other: Var) -> Var {
        let inst = Inst::compute(form.sized(size).when(cond), size, chosen, other);
        let var = self
            .0
            .result_of(Class::General, size, inst.with(traits::READS_FLAGS));
        let known = |var| {
            if var == ZERO_VAR {
                0
            } else {
                self.0.known_bits(var)
            }
        };
        let bits = match form {
            CSEL => known(chosen).max(known(other)),
            CSINC => known(chosen).max(known(other) + 1).min(64),
            _ => 64,
        };
        self.0.bound(var, bits)
    }

    /// One of two variables that hold a part of a value.
    pub fn choose_part(&mut self, cond: Cond, repr: Repr, chosen: Var, other: Var) -> Var {
        match repr.class {
            Class::Vector if repr.bits > 64 => {
                let all = self.all_or_none(cond, Size::S64);
                let mask = self.simd(
                    DUP_GENERAL.element(Size::S64, 0).wide(Size::S128),
                    Size::S128,
                    all,
                    Var::NONE,
                );
                self.update(
                    BSL_VECTOR.wide(Size::S128),
                    Class::Vector,
                    Size::S128,
                    [mask, chosen, other],
                )
            }
            Class::Vector => {
                let inst = Inst::compute(
                    FCSEL.float(repr.word()).when(cond),
                    repr.word(),
                    chosen,
                    other,
                );
                self.0
                    .result_of(Class::Vector, repr.word(), inst.with(traits::READS_FLAGS))
            }
            _ => self.choose(CSEL, cond, repr.word(), chosen, other),
        }
    }

    /// The selection that makes a value of another one, which is `None` for zero.
    fn as_chosen(&self, value: Value) -> Option<(Form, Option<Value>)> {
        match (
            self.number(value),
            self.with_number(value, BinaryOp::Add),
            self.binary_tree(value, BinaryOp::Sub),
        ) {
            _ if value == Value::TRUE => Some((CSINC, None)),
            (Some(1), ..) => Some((CSINC, None)),
            (Some(-1), ..) => Some((CSINV, None)),
            (_, Some((inner, 1)), _) => Some((CSINC, Some(inner))),
            (.., Some((zero, inner))) if self.number(zero) == Some(0) => Some((CSNEG, Some(inner))),
            _ => self.inverted(value).map(|inner| (CSINV, Some(inner))),
        }
    }

    #[inline]
    pub(super) fn select(
        &mut self,
        ty: Type,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Var {
        let repr = self.types().repr(ty);
        if repr.class == Class::Vector || ty.is_vector() {
            let (chosen, other) = (self.var(if_true), self.var(if_false));
            let cond = self.condition(condition);
            return self.choose_part(cond, repr, chosen, other);
        }
        let swaps = self.as_chosen(if_false).is_none() && self.as_chosen(if_true).is_some();
        let (chosen, other) = if swaps {
            (if_false, if_true)
        } else {
            (if_true, if_false)
        };
        let (form, other) = self.as_chosen(other).unwrap_or((CSEL, Some(other)));
        let chosen = self.var_or_zero(chosen);
        let other = other.map_or(ZERO_VAR, |other| self.var_or_zero(other));
        let cond = self.condition(condition);
        self.choose(
            form,
            if swaps { cond.negated() } else { cond },
            repr.word(),
            chosen,
            other,
        )
    }
}

/// The condition is `Ne` for a bit that is set, and `Eq` for one that is clear.
pub fn bit_test(var: Var, bit: u32, cond: Cond) -> Test {
    let size = Repr::general(bit + 1).word();
    let form = TST_IMMEDIATE
        .logical(1 << bit, size)
        .expect("one bit is a mask");
    Test {
        inst: Inst {
            kind: Kind::TestBit,
            imm: bit as i32,
            ..Inst::test(form, size, var, Var::NONE)
        },
        cond,
    }
}
