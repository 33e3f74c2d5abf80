//! The rewrites that the rule notation cannot express, because they hold for pointers or
//! aggregates, ask what branches imply, or change a switch. Any other belongs in `integer.rules`.

use super::Walker;
use crate::rules::Subject;
use irmill_ir::*;
use smallvec::SmallVec;

impl Walker<'_> {
    /// `x`, where the value is `xor x, true`.
    pub(super) fn negation_of(&self, value: Value) -> Option<Value> {
        if let Op::Binary {
            op: BinaryOp::Xor,
            lhs,
            rhs: Value::TRUE,
        } = self.body.def(value)?.op
        {
            Some(lhs)
        } else {
            None
        }
    }

    pub(super) fn cast_source(&self, value: Value, wanted: CastOp) -> Option<Value> {
        if let Op::Cast { op, value } = self.body.def(value)?.op {
            (op == wanted).then_some(value)
        } else {
            None
        }
    }

    pub(super) fn reshape(&mut self, inst: InstId) -> Option<Value> {
        let cx = self.env.cx;
        let Inst { op, ty, flags } = self.body[inst];
        match op {
            Op::Load { .. } => self.load(inst),
            Op::Store { .. } => self.store(inst),
            Op::Call(call) => self.call(inst, call),
            Op::Gep {
                source,
                base,
                indices,
            } => self.address(inst, source, base, indices),
            Op::Cast { op, value } => self.cast(op, value, ty),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => {
                if let Some(test) = self.compare_choice(predicate, lhs, rhs) {
                    Some(test)
                } else if self.ty(lhs).is_ptr() {
                    self.compare_pointers(predicate, lhs, rhs)
                } else {
                    self.compare_addresses(predicate, lhs, rhs)
                }
            }
            Op::Binary { lhs, rhs, .. } if cx.is_poison(lhs) || cx.is_poison(rhs) => {
                Some(cx.poison(ty))
            }
            Op::Binary { op, lhs, rhs } if op.is_float() => {
                self.float_identity(op, flags, lhs, rhs)
            }
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } => self.compare_floats(predicate, lhs, rhs, ty),
            Op::Binary {
                op: op @ (BinaryOp::And | BinaryOp::Or),
                lhs,
                rhs,
            } => self.join_float_tests(op, lhs, rhs),
            Op::Binary {
                op: BinaryOp::Sub,
                lhs,
                rhs,
            } => self.pointer_difference(lhs, rhs, ty),
            Op::Binary {
                op: BinaryOp::Xor,
                lhs,
                rhs: Value::TRUE,
            } => {
                let test = lhs.as_inst().filter(|&test| self.is_used_once(test))?;
                let inverted = match self.body[test].op {
                    Op::ICmp {
                        predicate,
                        lhs,
                        rhs,
                    } => Op::ICmp {
                        predicate: predicate.inverse(),
                        lhs,
                        rhs,
                    },
                    Op::FCmp {
                        predicate,
                        lhs,
                        rhs,
                    } => Op::FCmp {
                        predicate: predicate.inverse(),
                        lhs,
                        rhs,
                    },
                    _ => return None,
                };
                Some(self.emit(|builder| builder.value(inverted, ty)))
            }
            Op::FNeg(value) => self.body.def(value).and_then(|def| {
                if let Op::FNeg(inner) = def.op {
                    Some(inner)
                } else {
                    None
                }
            }),
            Op::Freeze(value) => self.env.is_well_defined(self.body, value).then_some(value),
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self.select(condition, if_true, if_false, ty),
            Op::ExtractValue { aggregate, indices } => self.member(
                aggregate,
                &SmallVec::<[u32; 4]>::from_slice(&self.body[indices]),
                ty,
            ),
            Op::InsertValue {
                aggregate,
                value,
                indices,
            } => self.rebuilt_aggregate(aggregate, value, indices, ty),
            Op::InsertElement {
                vector,
                element,
                index,
            } if element.is_constant() => self.constant_lane(vector, element, index),
            Op::InsertElement { element, .. } => self.splat(inst, element, ty),
            Op::ExtractElement { vector, index } => match self.body.def(vector)?.op {
                Op::InsertElement {
                    element, index: at, ..
                } if at == index => Some(element),
                Op::InsertElement {
                    vector, index: at, ..
                } if cx.as_u64(at)? != cx.as_u64(index)? => {
                    Some(self.emit(|builder| builder.extract_element(vector, index)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn select(
        &mut self,
        condition: Value,
        if_true: Value,
        if_false: Value,
        ty: Type,
    ) -> Option<Value> {
        let cx = self.env.cx;
        if condition == Value::TRUE {
            return Some(if_true);
        }
        if condition == Value::FALSE
            || if_true == if_false
            || cx.is_poison(if_true)
            || cx.is_undef_or_poison(condition)
        {
            return Some(if_false);
        }
        for (arm, other) in [(if_true, if_false), (if_false, if_true)] {
            if cx.is_poison(other)
                || cx.is_undef_or_poison(other) && self.env.is_well_defined(self.body, arm)
            {
                return Some(arm);
            }
        }
        if let Some(phi) = self.select_by_edge(condition, [if_true, if_false], ty) {
            return Some(phi);
        }
        if let Some(pointer) = self.pointer_or_null(condition, if_true, if_false) {
            return Some(pointer);
        }
        // A logical `and` or `or` keeps its shape.
        if ty == Type::I1 && if_false == Value::FALSE {
            return self.join_float_tests(BinaryOp::And, condition, if_true);
        }
        if ty == Type::I1 && if_true == Value::TRUE {
            return self.join_float_tests(BinaryOp::Or, condition, if_false);
        }
        let opposite = self.negation_of(condition)?;
        Some(self.emit(|builder| builder.select(opposite, if_false, if_true)))
    }

    /// A comparison of a select, where what is known of its arms decides both, or one of an
    /// otherwise unused select.
    fn compare_choice(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Value> {
        let Inst {
            op:
                Op::Select {
                    condition,
                    if_true,
                    if_false,
                },
            ty,
            ..
        } = *self.body.def(lhs)?
        else {
            return None;
        };
        if !rhs.is_constant() || !ty.is_scalar() {
            return None;
        }
        let [a, b] =
            [if_true, if_false].map(|arm| self.holds(predicate, arm, rhs).map(Value::bool));
        if a.and(b).is_none() && (a.or(b).is_none() || !self.is_used_once(lhs.as_inst()?)) {
            return None;
        }
        Some(self.emit(|builder| {
            let a = a.unwrap_or_else(|| builder.icmp(predicate, if_true, rhs));
            let b = b.unwrap_or_else(|| builder.icmp(predicate, if_false, rhs));
            builder.select(condition, a, b)
        }))
    }

    /// The pointer that a select gives unless it is null, when it gives null.
    fn pointer_or_null(&self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let Op::ICmp {
            predicate,
            lhs,
            rhs: Value::NULL,
        } = self.body.def(condition)?.op
        else {
            return None;
        };
        let arms = if predicate == IntPredicate::Eq {
            (if_false, if_true)
        } else {
            (if_true, if_false)
        };
        (predicate.is_equality() && arms == (lhs, Value::NULL) && !self.env.null_is_valid)
            .then_some(lhs)
    }

    /// Puts a constant lane into the constant that a chain starts from, one link at a time.
    fn constant_lane(&mut self, vector: Value, constant: Value, at: Value) -> Option<Value> {
        let cx = self.env.cx;
        let inner = vector.as_inst().filter(|&inner| self.is_used_once(inner))?;
        let Op::InsertElement {
            vector: rest,
            element,
            index,
        } = self.body[inner].op
        else {
            return None;
        };
        if element.is_constant() || cx.as_u64(index)? == cx.as_u64(at)? {
            return None;
        }
        Some(self.emit(|builder| {
            let rest = builder.insert_element(rest, constant, at);
            builder.insert_element(rest, element, index)
        }))
    }

    /// A shuffle, where a chain puts one value in every lane in turn.
    fn splat(&mut self, last: InstId, lane: Value, ty: Type) -> Option<Value> {
        let cx = self.env.cx;
        let mut vector = Value::from(last);
        let lanes = Some(cx.member_count(ty))
            .filter(|lanes| (3..=64).contains(lanes) && cx.extent(ty) == Extent::Fixed)?;
        for position in (0..lanes).rev() {
            let Op::InsertElement {
                vector: rest,
                element,
                index,
            } = self.body.def(vector)?.op
            else {
                return None;
            };
            vector = (element == lane && cx.as_u64(index) == Some(position)).then_some(rest)?;
        }
        Some(self.emit(|builder| {
            let first = builder.insert_element(cx.poison(ty), lane, cx.int(Type::I64, 0));
            builder.shuffle(first, cx.poison(ty), &vec![0; lanes as usize])
        }))
    }

    fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Option<Value> {
        let is_address_sized =
            |ty: Type| ty.int_bits() == Some(self.env.layout.spec.pointer(0).bits);
        let inner = self.body.def(value).copied();
        match (op, inner.map(|inner| inner.op)) {
            (CastOp::Bitcast, _) if self.ty(value) == to => Some(value),
            (
                CastOp::Bitcast,
                Some(Op::Cast {
                    op: CastOp::Bitcast,
                    value,
                }),
            ) if self.ty(value) == to => Some(value),
            (
                CastOp::Bitcast,
                Some(Op::Cast {
                    op: CastOp::Bitcast,
                    value: source,
                }),
            ) if to != Type::X86_AMX && self.ty(value) != Type::X86_AMX => {
                Some(self.emit(|builder| builder.bitcast(source, to)))
            }
            (
                CastOp::PtrToInt,
                Some(Op::Cast {
                    op: CastOp::IntToPtr,
                    value: source,
                }),
            ) => (self.ty(value) == Type::PTR && self.ty(source) == to && is_address_sized(to))
                .then_some(source),
            (
                CastOp::IntToPtr,
                Some(Op::Cast {
                    op: CastOp::PtrToInt,
                    value: source,
                }),
            ) => (self.ty(source) == to && to == Type::PTR && is_address_sized(self.ty(value)))
                .then_some(source),
            (
                CastOp::FpTrunc,
                Some(Op::Cast {
                    op: CastOp::FpExt,
                    value,
                }),
            ) => (self.ty(value) == to).then_some(value),
            (CastOp::FpTrunc, _) if to == Type::FLOAT => self.narrow_operation(value),
            (CastOp::UiToFp, _) if self.bounds(value)?.smin >= 0 && self.ty(value) == Type::I64 => {
                Some(self.emit(|builder| builder.cast(CastOp::SiToFp, value, to)))
            }
            _ => None,
        }
    }

    /// The target, if only one is possible.
    pub(super) fn switch(&mut self, switch: InstId) -> Option<Block> {
        let cx = self.env.cx;
        let block = self.body.block_of(switch);
        let Op::Switch {
            mut value,
            default,
            cases,
        } = self.body[switch].op
        else {
            return None;
        };
        if cx.as_int(value).is_some() {
            return Some(
                self.body[cases]
                    .iter()
                    .find(|case| case.value == value)
                    .map_or(default, |case| case.block),
            );
        }
        let undo = match self.body.def(value).map(|def| def.op) {
            Some(Op::Binary {
                op: BinaryOp::Add,
                lhs,
                rhs,
            }) => cx.as_int(rhs).map(|added| (lhs, added)),
            _ => None,
        };
        if let Some((source, added)) = undo {
            for case in self.body[cases].iter_mut() {
                case.value = cx
                    .as_int(case.value)
                    .map_or(case.value, |key| cx.ap_int(key.sub(&added)))
            }
            value = source;
            self.changed = true;
            self.body[switch].op = Op::Switch {
                value,
                default,
                cases,
            };
        }
        if let Some(bounds) = self.bounds(value) {
            let is_possible =
                |case: &Edge| cx.as_u64(case.value).is_none_or(|key| bounds.contains(key));
            let possible = self.body[cases]
                .iter()
                .filter(|case| is_possible(case))
                .count() as u64;
            if possible == 0 {
                return Some(default);
            }
            if possible > bounds.umax - bounds.umin
                && self.body[cases]
                    .iter()
                    .filter(|case| is_possible(case))
                    .all(|case| case.block == self.body[cases][0].block)
            {
                return Some(self.body[cases][0].block);
            }
        }
        self.facts.cases.extend(
            self.body[cases]
                .iter()
                .map(|case| ((block, case.block), case.value)),
        );
        None
    }
}
