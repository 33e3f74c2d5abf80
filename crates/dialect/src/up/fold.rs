//! Works out the constant expressions that LLVM has removed, where their operands allow it.
//!
//! Each distinct constant is visited once. Expressions that LLVM still has are left as they are,
//! unless a removed one needs their value. Arithmetic is the interpreter's; what is done here is
//! addresses, aggregates, and the checks of types that nothing has verified yet.

use irmill_interp::{Evaluator, Val};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct Folder<'a> {
    cx: &'a Arc<Context>,
    /// With it, addresses can be compared and `sizeof` idioms measured.
    module: Option<&'a Module>,
    layout: std::cell::OnceCell<Layout>,
    folded: FxHashMap<Value, Value>,
    removed: FxHashMap<Value, bool>,
}

/// Wider arithmetic could take long, and wider vectors much memory.
const MAX_BITS: u32 = 4096;
const MAX_LANES: u32 = 4096;

fn is_number(ty: Type) -> bool {
    ty.int_bits().is_some_and(|bits| bits <= MAX_BITS) || ty.is_float() && ty != Type::PPC_FP128
}

impl<'a> Folder<'a> {
    pub fn new(cx: &'a Arc<Context>) -> Self {
        Self {
            cx,
            module: None,
            layout: Default::default(),
            folded: FxHashMap::default(),
            removed: FxHashMap::default(),
        }
    }

    pub fn in_module(module: &'a Module) -> Self {
        Self {
            module: Some(module),
            ..Self::new(&module.cx)
        }
    }

    /// Whether the value holds an expression that LLVM has removed.
    pub fn is_removed(&mut self, value: Value) -> bool {
        let Some(kind) = self
            .cx
            .const_kind(value)
            .filter(|kind| !kind.operands().is_empty())
        else {
            return false;
        };
        if let Some(&known) = self.removed.get(&value) {
            return known;
        }
        let found = matches!(kind, Const::Expr(expr) if !expr.op.is_current())
            || kind
                .operands()
                .iter()
                .any(|&operand| self.is_removed(operand));
        self.removed.insert(value, found);
        found
    }

    /// The value with as few removed expressions as can be.
    pub fn fold(&mut self, value: Value) -> Value {
        if !self.is_removed(value) {
            return value;
        }
        if let Some(&known) = self.folded.get(&value) {
            return known;
        }
        let rebuilt = self.cx.map_constant(value, &mut |inner| {
            (inner != value).then(|| self.fold(inner))
        });
        let result = self.evaluate(rebuilt);
        self.folded.insert(value, result);
        result
    }

    /// Metadata has no place for instructions, so what cannot be worked out is poison there.
    pub fn fold_or_poison(&mut self, value: Value) -> Value {
        let folded = self.fold(value);
        if self.is_removed(folded) {
            self.cx.poison(self.cx.constant(folded).ty)
        } else {
            folded
        }
    }

    /// The value of any expression, or the expression itself if it cannot be worked out.
    pub fn evaluate(&mut self, value: Value) -> Value {
        let cx = self.cx;
        let Some(Constant {
            ty,
            kind: Const::Expr(expr),
        }) = cx.interned(value)
        else {
            return value;
        };
        if let Some(&known) = self.folded.get(&value) {
            return known;
        }
        let operands: Vec<Value> = expr
            .operands
            .iter()
            .map(|&operand| self.evaluate(operand))
            .collect();
        let result = self.apply(*ty, &expr.op, &operands).unwrap_or(value);
        self.folded.insert(value, result);
        result
    }

    fn apply(&self, ty: Type, op: &ExprOp, operands: &[Value]) -> Option<Value> {
        let cx = self.cx;
        match (op, operands) {
            (ExprOp::Select, &[condition, a, b]) if cx.as_int(condition).is_some() => {
                Some(if cx.is_zero(condition) { b } else { a })
            }
            (ExprOp::ExtractValue(path), &[whole]) => path
                .iter()
                .try_fold(whole, |at, &index| cx.member(at, index.into())),
            (ExprOp::InsertValue(path), &[whole, part]) => self.insert(whole, path, part),
            (ExprOp::ExtractElement, &[vector, index]) => cx.member(vector, cx.as_u64(index)?),
            (
                ExprOp::Gep { .. }
                | ExprOp::InsertElement
                | ExprOp::ShuffleVector
                | ExprOp::Cast(CastOp::Bitcast),
                _,
            ) => None,
            _ if ty.is_vector() => {
                let (element, lanes) = cx
                    .vector_of(ty)
                    .filter(|&(_, lanes)| lanes <= MAX_LANES && !ty.is_scalable_vector())?;
                let lane = |index| {
                    let lanes: Option<Vec<_>> = operands
                        .iter()
                        .map(|&operand| cx.member(operand, index))
                        .collect();
                    self.apply(element, op, &lanes?)
                };
                Some(cx.aggregate(
                    ty,
                    &(0..lanes.into()).map(lane).collect::<Option<Vec<_>>>()?,
                ))
            }
            (&ExprOp::Binary(op), &[a, _])
                if !op.is_float()
                    && cx.is_zero(a)
                    && !matches!(
                        op,
                        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor
                    ) =>
            {
                Some(a)
            }
            (ExprOp::Cast(CastOp::PtrToInt), &[pointer])
                if ty.int_bits().is_some_and(|bits| bits <= MAX_BITS) =>
            {
                Some(cx.int(ty, self.address(pointer).filter(|&address| address >= 0)?))
            }
            (&ExprOp::ICmp(predicate), &[a, b]) if cx.as_int(a).is_none() => {
                self.compare_addresses(predicate, a, b).map(Value::bool)
            }
            _ => self.compute(ty, op, operands),
        }
    }

    fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| match self.module {
            Some(module) => module.layout_or(""),
            None => Layout::new(self.cx, DataLayout::default()),
        })
    }

    /// The type of an integer or a float that the interpreter computes with quickly.
    fn number_type(&self, value: Value) -> Option<Type> {
        if let Some((ty, _)) = value.as_small_int() {
            return Some(ty);
        }
        let constant = self.cx.interned(value)?;
        (matches!(constant.kind, Const::Int(_) | Const::Float(_)) && is_number(constant.ty))
            .then_some(constant.ty)
    }

    /// An operation on numbers.
    fn compute(&self, ty: Type, op: &ExprOp, operands: &[Value]) -> Option<Value> {
        let from = self.number_type(*operands.first()?)?;
        if !is_number(ty)
            || operands
                .iter()
                .any(|&operand| self.number_type(operand) != Some(from))
        {
            return None;
        }
        let evaluator = Evaluator {
            cx: self.cx,
            layout: self.layout(),
            site: None,
        };
        let values: Vec<Val> = operands
            .iter()
            .map(|&operand| evaluator.literal(operand))
            .collect::<Option<_>>()?;
        let flags = Flags::NONE;
        let result = match (op, &values[..]) {
            (&ExprOp::Binary(op), [a, b]) if ty == from && op.is_float() == ty.is_float() => {
                evaluator.binary(op, flags, ty, a, b)
            }
            (ExprOp::FNeg, [a]) if ty == from && ty.is_float() => evaluator.fneg(ty, a),
            (&ExprOp::Cast(op), [a]) if op.is_valid(self.cx, from, ty) => {
                evaluator.cast(op, flags, from, ty, a)
            }
            (&ExprOp::ICmp(predicate), [a, b]) if from.is_int() => {
                evaluator.icmp(predicate, flags, from, a, b)
            }
            (&ExprOp::FCmp(predicate), [a, b]) if from.is_float() => {
                evaluator.fcmp(predicate, flags, from, a, b)
            }
            _ => return None,
        };
        // A constant cannot trap, so a division by zero is poison.
        result.map_or_else(
            |_| Some(self.cx.poison(ty)),
            |value| evaluator.to_constant(ty, &value),
        )
    }

    fn insert(&self, whole: Value, path: &[u32], part: Value) -> Option<Value> {
        let Some((&first, rest)) = path.split_first() else {
            return Some(part);
        };
        let ty = self.cx.interned(whole)?.ty;
        let count = Some(self.cx.member_count(ty)).filter(|&count| count <= MAX_LANES.into())?;
        let mut members: Vec<Value> = (0..count)
            .map(|index| self.cx.member(whole, index))
            .collect::<Option<_>>()?;
        let member = members.get_mut(first as usize)?;
        *member = self.insert(*member, rest, part)?;
        Some(self.cx.aggregate(ty, &members))
    }

    /// The number in a pointer that is an offset from null.
    fn address(&self, pointer: Value) -> Option<i64> {
        match self.cx.const_kind(pointer)? {
            Const::Zero => Some(0),
            Const::Expr(expr) => {
                let (ExprOp::Gep { source, .. }, [base, indices @ ..]) =
                    (&expr.op, &*expr.operands)
                else {
                    return None;
                };
                // Nothing has verified the indices yet.
                indices.iter().skip(1).try_fold(*source, |ty, &index| {
                    self.cx.member_type(ty, self.cx.as_i64(index)? as u64)
                })?;
                // Before the module is whole, its data layout is not known.
                self.module?;
                self.address(*base)?
                    .checked_add(self.layout().gep_offset(*source, indices)?)
            }
            _ => None,
        }
    }

    fn compare_addresses(&self, predicate: IntPredicate, a: Value, b: Value) -> Option<bool> {
        if a == b && (a.as_global().is_some() || self.cx.is_zero(a)) {
            return Some(predicate.accepts(std::cmp::Ordering::Equal));
        }
        let global = |value: Value| {
            let global = self.module?.get(value.as_global()?)?;
            let is_object = matches!(
                global.kind,
                GlobalKind::Function(_) | GlobalKind::Variable(_)
            );
            (is_object && global.linkage != Linkage::ExternWeak && global.address_space == 0)
                .then_some(global)
        };
        let is_unique =
            |global: &Global| global.unnamed_addr.is_none() && !global.linkage.is_interposable();
        let differ = match (global(a), global(b)) {
            (Some(a), Some(b)) => is_unique(a) && is_unique(b),
            (Some(_), None) => b == Value::NULL,
            (None, Some(_)) => a == Value::NULL,
            (None, None) => false,
        };
        (differ && predicate.is_equality()).then_some(predicate == IntPredicate::Ne)
    }
}
