//! What a debug record says of its variable, in one form for all kinds of record.
//!
//! A [`DebugValue`] is a stack program over IR values, which gives the variable's value or its
//! address. It can be *salvaged*: an operand that is no longer computed is replaced by the
//! arithmetic that made it. The stack has 64 bits, and those above a value's own are arbitrary, so
//! an operation that reads them extends its operands first.

use crate::dwarf::op::*;
use crate::*;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

const MOST_OPERANDS: usize = 4;
const MOST_WORDS: usize = 64;
/// Typedefs and qualifiers are followed so far. Metadata may have cycles.
const DEEPEST_TYPE: usize = 32;
const SIGNED: u64 = 5;
const UNSIGNED: u64 = 7;

pub type Words = SmallVec<[u64; 6]>;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct DebugValue {
    pub operands: SmallVec<[Value; 2]>,
    /// Operands enter by `DW_OP_LLVM_arg`. There is no fragment and no `DW_OP_stack_value`.
    pub words: Words,
    pub is_address: bool,
}

/// A variable or label in one inlined copy of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SourceVariable {
    pub node: NodeId,
    pub inlined_at: Option<NodeId>,
}

/// Each operation with its operands, which the last may be short of.
pub fn operations(mut words: &[u64]) -> impl Iterator<Item = (u64, &[u64])> + Clone {
    std::iter::from_fn(move || {
        let operation = *words.split_off_first()?;
        let count = dwarf::operand_count(operation).min(words.len());
        Some((operation, words.split_off(..count)?))
    })
}

impl Context {
    /// The words of a `DIExpression` before its fragment, and the bits of that fragment.
    pub fn expression_parts(&self, expression: NodeId) -> (Words, Option<Range<u64>>) {
        let operands = self.node(expression).operands.iter();
        let mut words: Words = operands.filter_map(|word| word.as_int()).collect();
        let Some((FRAGMENT, &[start, bits])) = operations(&words).last() else {
            return (words, None);
        };
        words.truncate(words.len() - 3);
        (words, Some(start..start.saturating_add(bits)))
    }

    pub fn expression(&self, words: &[u64], fragment: Option<Range<u64>>) -> NodeId {
        let fragment = fragment.map(|bits| [FRAGMENT, bits.start, bits.end - bits.start]);
        let words = words.iter().copied().chain(fragment.into_iter().flatten());
        self.add_node(Node {
            kind: NodeKind::Expression,
            operands: words.map(Md::Int).collect(),
            ..Node::tuple(&[])
        })
    }

    /// The size of a variable's type, if it has a fixed one.
    pub fn variable_bits(&self, variable: NodeId) -> Option<u64> {
        let mut ty = self.node(self.node(variable).node(Field::Type)?);
        for _ in 0..DEEPEST_TYPE {
            let size = ty.get(Field::Size);
            match size.as_int().or(self.md_u64(size)) {
                Some(bits @ 1..) => return Some(bits),
                _ if ty.kind == NodeKind::DerivedType => ty = self.node(ty.node(Field::BaseType)?),
                _ => return None,
            }
        }
        None
    }
}

impl DebugRecord {
    pub fn variable(&self, cx: &Context) -> SourceVariable {
        SourceVariable {
            node: self.subject,
            inlined_at: cx.node(self.location).node(Field::InlinedAt),
        }
    }

    /// The bits of its variable that it is about, unless it is about all.
    pub fn fragment(&self, cx: &Context) -> Option<Range<u64>> {
        cx.expression_parts(self.value?.1).1
    }

    /// A record that says that the same bits are unknown. A label has none.
    pub fn unknown(&self, cx: &Context) -> Option<DebugRecord> {
        let mut expression = self.value?.1;
        let (words, fragment) = cx.expression_parts(expression);
        if !words.is_empty() {
            expression = cx.expression(&[], fragment);
        }
        Some(DebugRecord {
            kind: RecordKind::Value,
            value: Some((MetaArg::Value(cx.poison(Type::I1)), expression)),
            assign: None,
            ..*self
        })
    }
}

impl Body {
    /// The values that a record computes its variable from.
    pub fn record_operands<'a>(&'a self, record: &'a DebugRecord) -> &'a [Value] {
        match &record.value {
            Some((MetaArg::Value(value), _)) => std::slice::from_ref(value),
            Some((MetaArg::ArgList(list), _)) => &self[*list],
            _ => &[],
        }
    }

    /// Replaces each `#dbg_assign` by plainer records. One that is linked to a slot declares it.
    /// One whose store is still there says that the slot is current, and any other gives the value
    /// that the slot lacks.
    pub fn lower_assignments(&mut self, cx: &Context) {
        let insts: Vec<InstId> = self.all_insts().collect();
        let mut linked = rustc_hash::FxHashMap::default();
        for &inst in &insts {
            if let Some(id) = self.attachment(inst, MdKind::ASSIGN_ID) {
                linked.insert(id, matches!(self[inst].op, Op::Alloca { .. }));
                self.retain_attachments(inst, |attachment| attachment.kind != MdKind::ASSIGN_ID);
            }
        }
        for record in self.rare.record_pool.all_mut() {
            let Some(assign) = record.assign.take() else {
                continue;
            };
            record.kind = RecordKind::Value;
            let has_address =
                matches!(assign.address, MetaArg::Value(address) if !address.is_constant());
            if let Some(&is_slot) = linked.get(&assign.id).filter(|_| has_address) {
                let mut words = cx.expression_parts(assign.expression).0;
                if is_slot {
                    record.kind = RecordKind::Declare;
                } else {
                    words.push(DEREF);
                }
                let expression = cx.expression(&words, record.fragment(cx));
                record.value = Some((assign.address, expression));
            }
        }
    }

    pub fn has_assignments(&self) -> bool {
        let mut records = self.rare.record_pool.all().iter();
        records.any(|record| record.kind == RecordKind::Assign)
    }

    /// False if no instruction has a debug record.
    #[inline]
    pub fn may_have_records(&self) -> bool {
        !self.rare.record_pool.all().is_empty()
    }
}

impl DebugValue {
    /// `None` for a label, and for a variable that is unknown.
    pub fn of(cx: &Context, body: &Body, record: &DebugRecord) -> Option<Self> {
        let (argument, expression) = record.value?;
        let operands = body.record_operands(record);
        let is_unknown = |&value: &Value| value.is_constant() && cx.is_undef_or_poison(value);
        if matches!(argument, MetaArg::Node(_)) || operands.iter().any(is_unknown) {
            return None;
        }
        let mut words = cx.expression_parts(expression).0;
        if matches!(argument, MetaArg::Value(_)) && !operations(&words).any(|(op, _)| op == ARG) {
            words.insert_from_slice(0, &[ARG, 0]);
        }
        let last = operations(&words).last()?.0;
        let is_address = match last {
            STACK_VALUE => {
                words.pop();
                false
            }
            _ if record.kind == RecordKind::Declare => true,
            DEREF => {
                words.pop();
                true
            }
            _ => words[..] != [ARG, 0],
        };
        Some(Self {
            operands: operands.into(),
            words,
            is_address,
        })
    }

    /// Whether it is its first operand and no more.
    pub fn is_plain(&self) -> bool {
        self.words[..] == [ARG, 0]
    }

    /// A record like another that says this, of the same bits.
    pub fn to_record(&self, cx: &Context, body: &mut Body, like: &DebugRecord) -> DebugRecord {
        let uses = operations(&self.words).filter(|&(op, _)| op == ARG).count();
        let (argument, words) = match self.words.strip_prefix(&[ARG, 0]) {
            Some(rest) if uses == 1 => (MetaArg::Value(self.operands[0]), rest),
            _ => (MetaArg::ArgList(body.list(&self.operands)), &self.words[..]),
        };
        let declares = like.kind == RecordKind::Declare
            && self.is_address
            && matches!(argument, MetaArg::Value(_));
        let mut words = Words::from_slice(words);
        if self.is_address && !declares {
            words.push(DEREF);
        } else if !self.is_address && !words.is_empty() {
            words.push(STACK_VALUE);
        }
        DebugRecord {
            kind: if declares {
                RecordKind::Declare
            } else {
                RecordKind::Value
            },
            value: Some((argument, cx.expression(&words, like.fragment(cx)))),
            assign: None,
            ..*like
        }
    }

    /// Salvages until no operand `is_gone`. `None` if one cannot be computed, or not briefly.
    pub fn salvaged(
        mut self,
        module: &Module,
        layout: &Layout,
        body: &Body,
        is_gone: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        for _ in 0..MOST_WORDS {
            let Some(index) = self.operands.iter().position(|&value| is_gone(value)) else {
                return Some(self);
            };
            let inst = self.operands[index].as_inst()?;
            let mut salvage = Salvage {
                module,
                layout,
                body,
                operands: &mut self.operands,
                replaced: Some(index),
                words: Words::new(),
            };
            salvage.compute(inst)?;
            // An instruction on constants alone leaves its place to one of them.
            if salvage.replaced.is_some() {
                salvage.operands[index] = Value::FALSE;
            }
            let replacement = salvage.words;
            let mut words = Words::new();
            for (operation, operands) in operations(&self.words) {
                if operation == ARG && operands == [index as u64] {
                    words.extend_from_slice(&replacement);
                } else {
                    words.push(operation);
                    words.extend_from_slice(operands);
                }
            }
            if words.len() > MOST_WORDS || self.operands.len() > MOST_OPERANDS {
                return None;
            }
            self.words = words;
        }
        None
    }
}

/// Writes the words that compute one instruction.
struct Salvage<'a> {
    module: &'a Module,
    layout: &'a Layout,
    body: &'a Body,
    operands: &'a mut SmallVec<[Value; 2]>,
    /// The place of the instruction among the operands, until one of its own takes it.
    replaced: Option<usize>,
    words: Words,
}

impl Salvage<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        let ty = self.body.type_of(self.module, value);
        Some(self.layout.bits_of(ty)).filter(|&bits| ty.is_scalar() && bits <= 64)
    }

    /// With a sign, the value is extended to the whole stack.
    fn push(&mut self, value: Value, sign: Option<u64>) -> Option<()> {
        let bits = self.bits(value)?;
        let cx = &self.module.cx;
        if let Some(number) = cx.as_u64(value) {
            let words = match cx.as_i64(value) {
                Some(negative @ ..0) if sign != Some(UNSIGNED) => [CONSTS, negative as u64],
                _ => [CONSTU, number],
            };
            self.words.extend(words);
            return Some(());
        }
        if value.is_constant() && cx.is_undef_or_poison(value) {
            return None;
        }
        let index = self.replaced.take().unwrap_or_else(|| {
            self.operands.push(value);
            self.operands.len() - 1
        });
        self.operands[index] = value;
        self.words.extend([ARG, index as u64]);
        if let Some(sign) = sign.filter(|_| bits < 64) {
            self.words.extend([CONVERT, bits, sign, CONVERT, 64, sign]);
        }
        Some(())
    }

    fn add(&mut self, offset: i64) {
        let words: Words = match offset {
            0 => return,
            1.. => smallvec![PLUS_UCONST, offset as u64],
            _ => smallvec![CONSTU, offset.unsigned_abs(), MINUS],
        };
        self.words.extend(words);
    }

    fn compute(&mut self, inst: InstId) -> Option<()> {
        let bits = self.bits(inst.into())?;
        match self.body[inst].op {
            Op::Freeze(value) => self.push(value, None)?,
            Op::Cast { op, value } => match op {
                CastOp::SExt => self.push(value, Some(SIGNED))?,
                CastOp::ZExt | CastOp::IntToPtr => self.push(value, Some(UNSIGNED))?,
                CastOp::Trunc | CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::Bitcast => {
                    self.push(value, None)?;
                }
                _ => return None,
            },
            Op::Binary { op, lhs, rhs } => self.binary(op, lhs, rhs, bits)?,
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => self.compare(predicate, lhs, rhs)?,
            Op::Gep {
                source,
                base,
                indices,
            } => self.gep(source, base, &self.body[indices])?,
            _ => return None,
        }
        // A variable may be wider than the odd integer that it holds.
        if !bits.is_multiple_of(8) && !matches!(self.body[inst].op, Op::ICmp { .. }) {
            self.words.extend([CONSTU, (1 << bits) - 1, AND]);
        }
        Some(())
    }

    fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value, bits: u64) -> Option<()> {
        if let (BinaryOp::Add, Some(offset)) = (op, self.module.cx.as_i64(rhs)) {
            self.push(lhs, None)?;
            self.add(offset);
            return Some(());
        }
        let (operation, left, right) = match op {
            BinaryOp::Add => (PLUS, None, None),
            BinaryOp::Sub => (MINUS, None, None),
            BinaryOp::Mul => (MUL, None, None),
            BinaryOp::And => (AND, None, None),
            BinaryOp::Or => (OR, None, None),
            BinaryOp::Xor => (XOR, None, None),
            BinaryOp::Shl => (SHL, None, Some(UNSIGNED)),
            BinaryOp::LShr => (SHR, Some(UNSIGNED), Some(UNSIGNED)),
            BinaryOp::AShr => (SHRA, Some(SIGNED), Some(UNSIGNED)),
            // DWARF's division is signed, and debuggers disagree on the sign of its remainder.
            BinaryOp::SDiv => (DIV, Some(SIGNED), Some(SIGNED)),
            BinaryOp::UDiv if bits < 64 => (DIV, Some(UNSIGNED), Some(UNSIGNED)),
            BinaryOp::URem if bits < 64 => (MOD, Some(UNSIGNED), Some(UNSIGNED)),
            _ => return None,
        };
        self.push(lhs, left)?;
        self.push(rhs, right)?;
        self.words.push(operation);
        Some(())
    }

    fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<()> {
        use IntPredicate::*;
        let is_signed = predicate.is_signed();
        // DWARF compares with signs.
        let flips = !is_signed && !predicate.is_equality() && self.bits(lhs)? == 64;
        for value in [lhs, rhs] {
            self.push(value, Some(if is_signed { SIGNED } else { UNSIGNED }))?;
            if flips {
                self.words.extend([CONSTU, 1 << 63, XOR]);
            }
        }
        self.words.push(match predicate {
            Eq => EQ,
            Ne => NE,
            Ugt | Sgt => GT,
            Uge | Sge => GE,
            Ult | Slt => LT,
            Ule | Sle => LE,
        });
        Some(())
    }

    fn gep(&mut self, source: Type, base: Value, indices: &[Value]) -> Option<()> {
        self.push(base, None)?;
        let mut offset = 0i64;
        for step in self.layout.gep_steps(source, indices) {
            let (index, stride) = match step {
                GepStep::Scaled { index, stride } => (index, stride),
                GepStep::Field(field) => {
                    offset = offset.wrapping_add(field as i64);
                    continue;
                }
            };
            if let Some(index) = self.module.cx.as_i64(index) {
                offset = offset.wrapping_add(index.wrapping_mul(stride as i64));
                continue;
            }
            self.push(index, Some(SIGNED))?;
            if stride != 1 {
                self.words.extend([CONSTU, stride, MUL]);
            }
            self.words.push(PLUS);
        }
        self.add(offset);
        Some(())
    }
}
