//! Integers of more than 64 bits, as lists of 64-bit limbs with the lowest first.
//!
//! The bits of the top limb beyond the width are arbitrary, unless an operation asks for them to be
//! extended.

use crate::emit::{Cut, Lowering};
use irmill_ir::*;

/// Multiplication takes the square of the limbs in instructions, and division the square of the
/// bits in time.
const WIDEST_PRODUCT: u32 = 16384;
const WIDEST: u32 = 1 << 20;

impl Lowering<'_> {
    fn raw_limbs(&self, value: Value) -> Vec<Value> {
        let count = self.width(self.type_of(value)).div_ceil(64);
        if let Some(int) = self.cx.as_int(value) {
            return (0..count as usize)
                .map(|index| self.i64(int.word(index) as i64))
                .collect();
        }
        if let Some(limbs) = self.known_parts(value, Cut::Limbs) {
            return limbs;
        }
        let def = self.body().def(value).map(|def| def.op);
        match def {
            _ if count == 1 => vec![self.resize(value, Type::I64, false)],
            Some(Op::Cast {
                op: CastOp::ZExt,
                value,
            }) => {
                let mut limbs = self.limbs(value, false);
                limbs.resize(count as usize, self.i64(0));
                limbs
            }
            _ => {
                let whole = self.resize(value, Type::int(64 * count), false);
                let vector = self.bitcast(whole, self.cx.vector_type(Type::I64, count));
                (0..count)
                    .map(|index| self.extract_element(vector, self.i64(index.into())))
                    .collect()
            }
        }
    }

    /// The limbs of an integer of any width, extended to fill the last.
    pub fn limbs(&self, value: Value, signed: bool) -> Vec<Value> {
        let mut limbs = self.raw_limbs(value);
        let spare = self.width(self.type_of(value)).wrapping_neg() % 64;
        if let Some(top) = limbs.last_mut()
            && spare > 0
        {
            *top = self.binary(
                if signed {
                    BinaryOp::AShr
                } else {
                    BinaryOp::LShr
                },
                self.shl_by(*top, spare),
                self.i64(spare.into()),
            );
        }
        limbs
    }

    pub fn join_limbs(&self, ty: Type, mut limbs: Vec<Value>) -> Value {
        let count = self.width(ty).div_ceil(64);
        limbs.truncate(count as usize);
        if count == 1 {
            return self.resize(limbs[0], ty, false);
        }
        let empty = self.cx.poison(self.cx.vector_type(Type::I64, count));
        let vector = (0..).zip(&limbs).fold(empty, |vector, (index, &limb)| {
            self.insert_element(vector, limb, self.i64(index))
        });
        let joined = self.resize(
            self.cast(CastOp::Bitcast, vector, Type::int(64 * count)),
            ty,
            false,
        );
        self.remember_parts(joined, Cut::Limbs, limbs)
    }

    /// Whether the instruction takes the low bits of a join, which are better taken from its first
    /// limb.
    pub fn reads_known_limb(&self, inst: &Inst) -> bool {
        let Op::Cast {
            op: CastOp::Trunc,
            value,
        } = inst.op
        else {
            return false;
        };
        self.width(inst.ty) <= 64 && self.known_parts(value, Cut::Limbs).is_some()
    }

    pub fn wide(&self, inst: InstId, op: Op, ty: Type) -> Option<Value> {
        if self
            .body()
            .operands(inst)
            .iter()
            .any(|&operand| self.type_of(operand).int_bits() > Some(WIDEST))
        {
            return None;
        }
        match op {
            Op::Binary { op, lhs, rhs } => self.wide_binary(inst, op, lhs, rhs),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => Some(self.wide_compare(predicate, lhs, rhs)),
            Op::Cast {
                op: CastOp::SExt | CastOp::Trunc,
                value,
            } => {
                let mut limbs = if self.width(ty) <= 64 {
                    self.raw_limbs(value)
                } else {
                    self.limbs(value, true)
                };
                let sign = self.ashr(limbs[limbs.len() - 1], self.i64(63));
                limbs.resize(self.width(ty).div_ceil(64) as usize, sign);
                Some(self.join_limbs(ty, limbs))
            }
            Op::Switch { value, cases, .. } => {
                let mut index = self.i64(0);
                let listed = self.body()[cases].to_vec();
                for (number, case) in (1..).zip(listed) {
                    index = self.select(
                        self.icmp(IntPredicate::Eq, value, case.value),
                        self.i64(number),
                        index,
                    );
                }
                let body = &mut *self.builder().body;
                for (number, case) in (1..).zip(&mut body[cases]) {
                    case.value = self.cx.int(Type::I64, number);
                }
                body.map_operands(inst, |_| index);
                Some(inst.into())
            }
            Op::Gep { .. } | Op::Alloca { .. } => Some(self.narrow_operands(inst, 0)),
            _ => None,
        }
    }

    /// Truncates the wide operands that are sizes or indices, which are those from `first` on.
    pub fn narrow_operands(&self, inst: InstId, first: usize) -> Value {
        let operands = self.body().operands(inst);
        let is_wide = |index: usize, value: Value| {
            index >= first && self.type_of(value).int_bits() > Some(64)
        };
        let narrow = |(index, value)| {
            if is_wide(index, value) {
                self.resize(value, Type::I64, false)
            } else {
                value
            }
        };
        let mut narrowed = operands
            .into_iter()
            .enumerate()
            .map(narrow)
            .collect::<Vec<_>>()
            .into_iter();
        self.builder()
            .body
            .map_operands(inst, |old| narrowed.next().unwrap_or(old));
        inst.into()
    }

    fn wide_binary(&self, inst: InstId, op: BinaryOp, lhs: Value, rhs: Value) -> Option<Value> {
        use BinaryOp::*;
        let ty = self.type_of(lhs);
        if (op == Mul || op.is_division()) && self.width(ty) > WIDEST_PRODUCT {
            return None;
        }
        let limbs = match op {
            And | Or | Xor => self
                .raw_limbs(lhs)
                .into_iter()
                .zip(self.raw_limbs(rhs))
                .map(|(a, b)| self.binary(op, a, b))
                .collect(),
            Add | Sub => self.carry_through(op, self.raw_limbs(lhs), self.raw_limbs(rhs)),
            Mul => self.product(&self.raw_limbs(lhs), &self.raw_limbs(rhs)),
            Shl | LShr | AShr => self.shift(op, self.limbs(lhs, op == AShr), rhs),
            _ => return Some(self.divide(inst, op, lhs, rhs)),
        };
        Some(self.join_limbs(ty, limbs))
    }

    /// A sum or difference of limbs, and its carry or borrow as a limb.
    fn with_carry(&self, op: BinaryOp, a: Value, b: Value) -> (Value, Value) {
        let result = self.binary(op, a, b);
        if self.cx.is_zero(b) || self.cx.is_zero(a) && op == BinaryOp::Add {
            return (result, self.i64(0));
        }
        let carry = self.icmp(
            IntPredicate::Ult,
            if op == BinaryOp::Add { result } else { a },
            b,
        );
        (result, self.resize(carry, Type::I64, false))
    }

    fn carry_through(&self, op: BinaryOp, lhs: Vec<Value>, rhs: Vec<Value>) -> Vec<Value> {
        let mut carry = self.i64(0);
        let step = |(a, b)| {
            let (partial, first) = self.with_carry(op, a, b);
            let (result, second) = self.with_carry(op, partial, carry);
            carry = self.or(first, second);
            result
        };
        lhs.into_iter().zip(rhs).map(step).collect()
    }

    fn product(&self, lhs: &[Value], rhs: &[Value]) -> Vec<Value> {
        let mut sum = vec![self.i64(0); lhs.len()];
        for (row, &a) in lhs
            .iter()
            .enumerate()
            .filter(|(_, a)| !self.cx.is_zero(**a))
        {
            let mut carry = self.i64(0);
            for (column, (limb, &b)) in (row..).zip(sum[row..].iter_mut().zip(rhs)) {
                let high = if self.cx.is_zero(b) || column + 1 == lhs.len() {
                    self.i64(0)
                } else {
                    self.apply(Intrinsic::UMulFix, &[a, b, self.cx.int(Type::I32, 64)])
                };
                let (low, first) = self.with_carry(BinaryOp::Add, self.mul(a, b), carry);
                let (total, second) = self.with_carry(BinaryOp::Add, *limb, low);
                (*limb, carry) = (total, self.add(self.add(high, first), second));
            }
        }
        sum
    }

    /// An unsigned product of two limbs by two, and whether it overflows. Unless both high limbs
    /// are set, which overflows, one of the two cross products is zero.
    pub fn checked_product_of_pairs(&self, lhs: Value, rhs: Value) -> (Value, Value) {
        let (a, b) = (self.raw_limbs(lhs), self.raw_limbs(rhs));
        let is_set = |limb| self.icmp(IntPredicate::Ne, limb, self.i64(0));
        let mut overflows = self.and(is_set(a[1]), is_set(b[1]));
        let mut cross = self.i64(0);
        let checked = self.cx.struct_type(&[Type::I64, Type::I1], false);
        for factors in [[a[1], b[0]], [a[0], b[1]]] {
            let product = self.intrinsic(Intrinsic::UMulWithOverflow, checked, &factors);
            let [low, is_large] = [0, 1].map(|field| self.extract_value(product, &[field]));
            cross = self.add(cross, low);
            overflows = self.or(overflows, is_large);
        }
        let carried = self.apply(
            Intrinsic::UMulFix,
            &[a[0], b[0], self.cx.int(Type::I32, 64)],
        );
        let high = self.add(carried, cross);
        overflows = self.or(overflows, self.icmp(IntPredicate::Ult, high, cross));
        (
            self.join_limbs(Type::I128, vec![self.mul(a[0], b[0]), high]),
            overflows,
        )
    }

    /// Moves whole limbs first, by one selection for each bit of the count, and then the bits
    /// within them.
    fn shift(&self, op: BinaryOp, mut limbs: Vec<Value>, count: Value) -> Vec<Value> {
        let length = limbs.len();
        let left = op == BinaryOp::Shl;
        let fill = if op == BinaryOp::AShr {
            self.ashr(limbs[length - 1], self.i64(63))
        } else {
            self.i64(0)
        };
        let neighbour = |limbs: &[Value], index: usize, distance: usize| {
            let at = if left {
                index.checked_sub(distance)
            } else {
                index.checked_add(distance)
            };
            at.and_then(|at| limbs.get(at)).copied().unwrap_or(fill)
        };
        let mut count = self.raw_limbs(count)[0];
        if let Some(known) = self.cx.as_u64(count) {
            limbs = (0..length)
                .map(|index| neighbour(&limbs, index, (known / 64) as usize))
                .collect();
            count = self.i64(known as i64 % 64);
        } else {
            for distance in (0..)
                .map(|bit| 1 << bit)
                .take_while(|&distance| distance < length)
            {
                let stays = self.is_zero(self.and(count, self.i64(64 * distance as i64)));
                limbs = (0..length)
                    .map(|index| {
                        self.select(stays, limbs[index], neighbour(&limbs, index, distance))
                    })
                    .collect();
            }
        }
        let funnel = |index| match (limbs[index], neighbour(&limbs, index, 1)) {
            (own, _) if self.cx.is_zero(count) => own,
            (own, next) if left => self.apply(Intrinsic::Fshl, &[own, next, count]),
            (own, next) => self.apply(Intrinsic::Fshr, &[next, own, count]),
        };
        (0..length).map(funnel).collect()
    }

    /// A funnel shift of two limbs. The count's bit for 64 picks three of the four.
    pub fn funnel_of_pairs(&self, left: bool, high: Value, low: Value, count: Value) -> Value {
        let limbs = [self.raw_limbs(low), self.raw_limbs(high)].concat();
        let count = self.raw_limbs(count)[0];
        let is_short = self.is_zero(self.and(count, self.i64(64)));
        let window = [0, 1, 2].map(|index| {
            let (lower, upper) = (limbs[index], limbs[index + 1]);
            if left {
                self.select(is_short, upper, lower)
            } else {
                self.select(is_short, lower, upper)
            }
        });
        let intrinsic = if left {
            Intrinsic::Fshl
        } else {
            Intrinsic::Fshr
        };
        let shifted = window
            .windows(2)
            .map(|pair| self.apply(intrinsic, &[pair[1], pair[0], count]));
        self.join_limbs(Type::I128, shifted.collect())
    }

    fn divide(&self, inst: InstId, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        let ty = self.type_of(lhs);
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wants_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
        if self.width(ty) <= 128 {
            let name = format!(
                "__{}{}ti3",
                if signed { "" } else { "u" },
                if wants_quotient { "div" } else { "mod" }
            );
            let args = [lhs, rhs].map(|value| self.resize(value, Type::I128, signed));
            return self.resize(self.call_external(&name, Type::I128, &args), ty, false);
        }
        if signed {
            let [a, b] = [lhs, rhs].map(|value| self.apply(Intrinsic::Abs, &[value, Value::FALSE]));
            let magnitude = self.binary(
                if wants_quotient {
                    BinaryOp::UDiv
                } else {
                    BinaryOp::URem
                },
                a,
                b,
            );
            let negative = self.is_negative(if wants_quotient {
                self.xor(lhs, rhs)
            } else {
                lhs
            });
            return self.select(negative, self.neg(magnitude), magnitude);
        }
        // Long division: the dividend's bits leave at the top as the quotient's enter at the
        // bottom.
        let initial = [lhs, self.like(lhs, 0), self.i64(self.width(ty).into())];
        let [quotient, remainder, _] =
            self.repeat(inst, "divide", initial, |[bits, remainder, left]| {
                let grown = self.or(
                    self.shl_by(remainder, 1),
                    self.resize(self.is_negative(bits), ty, false),
                );
                let fits = self.or(
                    self.is_negative(remainder),
                    self.icmp(IntPredicate::Uge, grown, rhs),
                );
                let bits = self.or(self.shl_by(bits, 1), self.resize(fits, ty, false));
                let left = self.sub(left, self.i64(1));
                (
                    [bits, self.select(fits, self.sub(grown, rhs), grown), left],
                    self.is_zero(left),
                )
            });
        if wants_quotient { quotient } else { remainder }
    }

    fn wide_compare(&self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        let a = self.limbs(lhs, predicate.is_signed());
        let b = self.limbs(rhs, predicate.is_signed());
        let top = a.len() - 1;
        if predicate.is_equality() {
            let difference = a
                .iter()
                .zip(&b)
                .fold(self.i64(0), |all, (&a, &b)| self.or(all, self.xor(a, b)));
            return self.icmp(predicate, difference, self.i64(0));
        }
        if self.cx.is_zero(rhs) && matches!(predicate, IntPredicate::Slt | IntPredicate::Sge) {
            return self.icmp(predicate, a[top], b[top]);
        }
        let decided = |index: usize| {
            self.icmp(
                if index == top {
                    predicate
                } else {
                    predicate.with_sign(false)
                },
                a[index],
                b[index],
            )
        };
        (1..=top).fold(decided(0), |lower, index| {
            let here = decided(index);
            self.select(self.icmp(IntPredicate::Eq, a[index], b[index]), lower, here)
        })
    }
}
