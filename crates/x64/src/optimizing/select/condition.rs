//! Conditions: comparisons that leave their answer in the flags, and the selections that read it.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::scalar_forms::{Arithmetic, condition_code};
use crate::types::{Class, Repr, low_bits};
use crate::{Cond, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, CastOp, FloatPredicate, InstId, IntPredicate, Op, Type, Value};

/// How far back the instruction that set the flags is looked for.
const MOST_MOVES_SKIPPED: usize = 4;

const CHANCE_OF_NAN: f32 = 0.001;

impl Selector<'_> {
    /// Goes to the first target if the condition holds, which it does with some chance.
    pub fn branch_on(&mut self, condition: Value, [if_true, if_false]: [u32; 2], chance: f32) {
        let cond = match self.tree(condition) {
            Some(Op::FCmp {
                predicate: predicate @ (FloatPredicate::Oeq | FloatPredicate::Une),
                lhs,
                rhs,
            }) => {
                self.float_test(predicate, lhs, rhs);
                let is_equal = predicate == FloatPredicate::Oeq;
                let ([equal, unequal], chance) = if is_equal {
                    ([if_true, if_false], 1.0 - chance)
                } else {
                    ([if_false, if_true], chance)
                };
                self.leave_if(Cond::NotEqual, unequal, chance);
                return self.end(
                    Inst::new(Kind::Branch(Cond::Parity)),
                    &[(unequal, CHANCE_OF_NAN), (equal, 1.0)],
                );
            }
            _ => self.condition(condition),
        };
        self.end(
            Inst::new(Kind::Branch(cond)),
            &[(if_true, chance), (if_false, 1.0 - chance)],
        );
    }

    /// A comparison that is not left to its user. Unless that keeps two operands alive for long,
    /// each user repeats it.
    pub fn comparison(&mut self, inst: InstId) -> Held {
        let usage = self.plan.usages[inst.index()];
        if let Op::ICmp {
            predicate,
            lhs,
            rhs,
        } = self.body[inst].op
            && usage.is_only_tested()
            && (rhs.is_constant() || usage.is_used_nearby())
        {
            let (mut test, cond) = self.integer_test(predicate, lhs, rhs);
            if test.right.is_memory() {
                test.right = self
                    .load_part(test.right, Repr::general(test.size.bits()))
                    .into();
            }
            self.own_tables.comparisons.push((test, cond));
            return Held::Comparison(self.own_tables.comparisons.len() as u32 - 1);
        }
        self.boolean_of(self.body[inst].op).into()
    }

    pub fn repeat_comparison(&mut self, index: u32) -> Cond {
        let (test, cond) = self.own_tables.comparisons[index as usize];
        self.run_test(test, cond)
    }

    /// The last instruction that set the flags, if no block has begun since.
    fn flag_setter(&self) -> Option<&Inst> {
        self.function
            .insts
            .iter()
            .rev()
            .take(MOST_MOVES_SKIPPED)
            .find(|inst| !inst.spares_flags())
    }

    /// Emits a test, unless the flags already have its answer.
    fn run_test(&mut self, test: Inst, cond: Cond) -> Cond {
        let is_known = self.flag_setter().is_some_and(|last| match last.kind {
            _ if last.size != test.size || test.right.is_memory() => false,
            Kind::Consume => {
                (last.form, last.left, last.right, last.imm)
                    == (test.form, test.left, test.right, test.imm)
            }
            Kind::Combine => {
                (test.form, test.left, test.right) == (TEST, last.to, last.to.into())
                    && matches!(
                        cond,
                        Cond::Equal | Cond::NotEqual | Cond::Sign | Cond::NoSign
                    )
                    && Arithmetic::WITH_RESULT
                        .iter()
                        .any(|forms| [forms.to_register, forms.with_immediate].contains(&last.form))
            }
            _ => false,
        });
        if !is_known {
            self.push(test);
        }
        cond
    }

    /// Sets the flags from an `i1`, and returns the condition under which it is true.
    pub fn condition(&mut self, value: Value) -> Cond {
        if let Some(negated) = self.with_constant(value, BinaryOp::Xor, -1) {
            return self.condition(negated).negated();
        }
        match self.tree(value) {
            Some(op @ (Op::ICmp { .. } | Op::FCmp { .. })) => self.condition_of(op),
            Some(Op::Cast {
                op: CastOp::Trunc,
                value,
            }) if self.repr_of(value).class == Class::General => {
                let byte = self.operand(value, Size::S8);
                self.run_test(
                    Inst::consume(TEST_IMM, Size::S8, Var::NONE, byte, 1),
                    Cond::NotEqual,
                )
            }
            _ => {
                if let Held::Comparison(index) = self.held(value) {
                    return self.repeat_comparison(index);
                }
                let var = self.var(value);
                match self.function.insts.last() {
                    Some(&Inst {
                        kind: Kind::Set(cond),
                        to,
                        ..
                    }) if to == var => cond,
                    _ if self.significant(var) <= 1 => {
                        self.run_test(Inst::consume(TEST, Size::S32, var, var, 0), Cond::NotEqual)
                    }
                    _ => self.run_test(
                        Inst::consume(TEST_IMM, Size::S8, Var::NONE, var, 1),
                        Cond::NotEqual,
                    ),
                }
            }
        }
    }

    fn condition_of(&mut self, comparison: Op) -> Cond {
        match comparison {
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => {
                let (test, cond) = self.integer_test(predicate, lhs, rhs);
                self.run_test(test, cond)
            }
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.float_condition(predicate, lhs, rhs),
            _ => unreachable!("the instruction is a comparison"),
        }
    }

    fn boolean_of(&mut self, comparison: Op) -> Var {
        let cond = self.condition_of(comparison);
        self.zero_or_one(cond)
    }

    /// The condition in a whole register. That is cleared before the flags are set if it can be,
    /// which is shortest.
    fn zero_or_one(&mut self, cond: Cond) -> Var {
        let zero = self.int(0);
        let length = self.function.insts.len();
        if self.function.insts[length - 2].kind == Kind::Consume {
            self.function.insts.swap(length - 2, length - 1);
        }
        let set = self.define(
            Class::General,
            Size::S32,
            Inst {
                left: zero,
                ..Inst::new(Kind::Set(cond)).with(traits::TIED)
            },
        );
        self.bounded(set, 1)
    }

    /// An `i1` as 0 or 1.
    pub fn boolean(&mut self, value: Value) -> Var {
        if let Some(negated) = self
            .with_constant(value, BinaryOp::Xor, -1)
            .filter(|&negated| self.tree(negated).is_some())
        {
            let cond = self.condition(negated).negated();
            return self.zero_or_one(cond);
        }
        let var = self.var(value);
        self.zero_extend(var, 1)
    }

    /// Computes the operands of a comparison, and returns the instruction that compares them.
    fn integer_test(
        &mut self,
        mut predicate: IntPredicate,
        mut lhs: Value,
        mut rhs: Value,
    ) -> (Inst, Cond) {
        let repr = self.repr_of(lhs);
        let is_loaded = |value| self.foldable_load(value, repr.bytes()).is_some();
        if lhs.is_constant() || is_loaded(lhs) && self.immediate(rhs).is_none() {
            (predicate, lhs, rhs) = (predicate.swapped(), rhs, lhs);
        }
        let size = repr.size();
        let cond = condition_code(predicate);
        if !repr.is_exact() {
            let size = repr.word();
            let signed = predicate.is_signed();
            let left = self.extended(lhs, signed, size);
            let right = self.extended(rhs, signed, size);
            return (Inst::consume(CMP, size, left, right, 0), cond);
        }
        let Some(imm) = self.immediate(rhs) else {
            let left = self.var(lhs);
            let right = self.operand(rhs, size);
            return (Inst::consume(CMP, size, left, right, 0), cond);
        };
        let against_zero = match (cond, imm) {
            (Cond::Equal | Cond::NotEqual | Cond::Greater | Cond::LessEqual, 0) => Some(cond),
            (Cond::Less, 0) => Some(Cond::Sign),
            (Cond::Greater, -1) => Some(Cond::NoSign),
            (Cond::Less, 1) => Some(Cond::LessEqual),
            _ => None,
        };
        if let Some(Op::Binary {
            op: BinaryOp::And,
            lhs,
            rhs,
        }) = self.tree(lhs)
            && imm == 0
            && predicate.is_equality()
        {
            return self.bit_test(repr, lhs, rhs, cond);
        }
        if imm == 0
            && predicate.is_equality()
            && let Some(test) = self.divisibility_test(lhs, repr)
        {
            return (
                test,
                if cond == Cond::Equal {
                    Cond::BelowEqual
                } else {
                    Cond::Above
                },
            );
        }
        match (self.operand(lhs, size), against_zero) {
            (left, Some(cond)) if !left.is_memory() => {
                (Inst::consume(TEST, size, left.base, left, 0), cond)
            }
            (left, _) => (Inst::consume(CMP_IMM, size, Var::NONE, left, imm), cond),
        }
    }

    /// Compares `lhs & rhs` with zero.
    fn bit_test(&mut self, repr: Repr, lhs: Value, rhs: Value, cond: Cond) -> (Inst, Cond) {
        let carry = if cond == Cond::Equal {
            Cond::AboveEqual
        } else {
            Cond::Below
        };
        let shifted = |value, wanted| match self.tree(value) {
            Some(Op::Binary { op, lhs, rhs }) if op == wanted && !rhs.is_constant() => {
                Some((lhs, rhs))
            }
            _ => None,
        };
        let is_one = |value| self.number(value) == Some(1);
        let against_bit = |(bit, other)| {
            shifted(bit, BinaryOp::Shl)
                .filter(|shift| is_one(shift.0))
                .map(|shift| (other, shift.1))
        };
        let picked = [(lhs, rhs), (rhs, lhs)].into_iter().find_map(against_bit);
        let lowest = if is_one(rhs) {
            shifted(lhs, BinaryOp::LShr)
        } else {
            None
        };
        if let Some((value, position)) = picked.or(lowest) {
            let value = self.var(value);
            let position = self.shift_count(position, repr.word());
            return (
                Inst::consume(BT, repr.word(), position, value, 0).with(traits::NO_MEMORY),
                carry,
            );
        }
        let Some(mask) = self
            .number(rhs)
            .map(|mask| mask as u64 & low_bits(repr.bits))
        else {
            let left = self.var(lhs);
            let right = self.operand(rhs, repr.size());
            return (Inst::consume(TEST, repr.size(), left, right, 0), cond);
        };
        let first_byte = mask.trailing_zeros() % 64 / 8;
        if let Some(pointer) = self.foldable_load(lhs, repr.bytes())
            && mask >> (8 * first_byte) <= 0xff
        {
            let byte = self.address(pointer).offset(first_byte as i32);
            return (
                Inst::consume(
                    TEST_IMM,
                    Size::S8,
                    Var::NONE,
                    byte,
                    (mask >> (8 * first_byte)) as i32,
                ),
                cond,
            );
        }
        let var = self.var(lhs);
        match mask {
            0..=0xff => (
                Inst::consume(TEST_IMM, Size::S8, Var::NONE, var, mask as i32),
                cond,
            ),
            0x100..=0xffff_ffff => (
                Inst::consume(TEST_IMM, Size::S32, Var::NONE, var, mask as i32),
                cond,
            ),
            _ if mask.is_power_of_two() => (
                Inst::consume(BT_IMM, Size::S64, Var::NONE, var, mask.ilog2() as i32),
                carry,
            ),
            _ => (Inst::consume(TEST, Size::S64, var, self.int(mask), 0), cond),
        }
    }

    pub fn select(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> Held {
        if self.type_of(condition).is_vector() {
            return self.vector_select(ty, condition, if_true, if_false);
        }
        if ty == Type::X86_FP80 {
            return self.select_extended(condition, if_true, if_false);
        }
        if let Some(extreme) = self.float_extreme(ty, condition, if_true, if_false) {
            return extreme.into();
        }
        if let Some((is_and, other)) = self.as_logic(ty, if_true, if_false) {
            let (left, right) = (self.var(condition), self.var(other));
            let bounds = [left, right].map(|var| self.significant(var));
            let both = self.combine(if is_and { AND } else { OR }, Size::S32, left, right);
            return self
                .bounded(
                    both,
                    if is_and {
                        bounds[0].min(bounds[1])
                    } else {
                        bounds[0].max(bounds[1])
                    },
                )
                .into();
        }
        let chosen = self.parts(if_true);
        let otherwise = self.parts(if_false);
        let shape = self.shape(ty);
        let cond = self.condition(condition);
        let pairs = chosen.into_iter().zip(otherwise).zip(shape);
        let choose = |((chosen, otherwise), (_, repr)): ((Var, Var), (u32, Repr))| {
            self.move_if(
                cond,
                repr.size().max(Size::S32),
                Operand::from(chosen),
                otherwise,
            )
        };
        let parts: Parts = pairs.map(choose).collect();
        self.hold(&parts)
    }
}
