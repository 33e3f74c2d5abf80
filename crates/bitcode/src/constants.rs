//! A block of constants. They may name later ones, so those that have operands are built at the
//! end, on demand.

use crate::codes::constant;
use crate::module::Tables;
use crate::stream::{Fields, Record, Result, Stream, damaged, entry, signed, unknown};
use crate::{MAX_NESTING, MAX_SPELLED_PARTS};
use irmill_dialect::Change;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The numbered values: the module's, and then those of one function.
pub struct Values<'r> {
    pub outer: &'r [Value],
    pub own: &'r mut Vec<Value>,
}

/// What reading constants found out.
#[derive(Default)]
pub struct Findings {
    /// The function and the block's index of each `blockaddress`.
    pub block_addresses: Vec<(GlobalId, u64)>,
    pub has_removed_expression: bool,
    /// The depth and the spelled size of each constant that has operands.
    measures: FxHashMap<Value, (u32, u64)>,
}

pub fn block_label(cx: &Context, index: u64) -> Symbol {
    cx.symbol(format!("#{index}"))
}

/// An integer from words that are each stored as signed.
pub fn wide_int(bits: u64, words: &[u64]) -> Result<ApInt> {
    let bits = u32::try_from(bits)
        .ok()
        .filter(|bits| (1..=Type::MAX_INT_BITS).contains(bits));
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|&word| signed(word).to_le_bytes())
        .collect();
    Ok(ApInt::from_le_bytes(
        bits.ok_or_else(|| damaged("an integer has a wrong width"))?,
        &bytes,
    ))
}

/// A width and two bounds.
pub fn range_bounds(fields: &mut Fields) -> Result<[ApInt; 2]> {
    let bits = fields.next()?;
    let words = if bits > 64 {
        fields.next()?
    } else {
        1 << 32 | 1
    };
    Ok([
        wide_int(bits, fields.take(words & 0xffff_ffff)?)?,
        wide_int(bits, fields.take(words >> 32)?)?,
    ])
}

pub fn binary_op(cx: &Context, code: u64, ty: Type) -> Result<BinaryOp> {
    use BinaryOp::*;
    Ok(
        match (
            entry(&BinaryOp::ALL[..FAdd as usize], code, "an operator")?,
            cx.scalar_of(ty).is_float(),
        ) {
            (Add, true) => FAdd,
            (Sub, true) => FSub,
            (Mul, true) => FMul,
            (SDiv, true) => FDiv,
            (SRem, true) => FRem,
            (op, _) => op,
        },
    )
}

/// The flags of an instruction that may have `allowed`, which are numbered from the lowest bit.
#[inline]
pub fn flags(bits: u64, allowed: Flags) -> Flags {
    let bit = |index: u32, flag: Flags| flag.when(bits >> index & 1 != 0);
    match allowed {
        _ if bits == 0 => Flags::NONE,
        Flags::FAST => {
            bit(0, Flags::FAST) | bit(7, Flags::REASSOC) | Flags((bits as u32 & 0x7e) << 8)
        }
        _ if allowed.has(Flags::INBOUNDS) => {
            bit(0, Flags::INBOUNDS) | bit(1, Flags::NUSW) | bit(2, Flags::NUW)
        }
        _ if allowed.has(Flags::NSW) => bit(0, Flags::NUW) | bit(1, Flags::NSW),
        _ => bit(0, allowed),
    }
}

pub enum Predicate {
    Int(IntPredicate),
    Float(FloatPredicate),
}

/// Integer predicates are numbered from 32.
pub fn predicate(code: u64) -> Result<Predicate> {
    match code.checked_sub(32) {
        Some(code) => entry(IntPredicate::ALL, code, "a predicate").map(Predicate::Int),
        None => entry(FloatPredicate::ALL, code, "a predicate").map(Predicate::Float),
    }
}

fn malformed() -> Diagnostic {
    damaged("a constant does not suit its type")
}

struct Deferred {
    ty: Type,
    code: u64,
    operands: Range<usize>,
}

struct ConstantReader<'r> {
    module: &'r Module,
    cx: &'r Context,
    tables: &'r Tables,
    values: Values<'r>,
    findings: &'r mut Findings,
    /// By the index among the own values. An entry is taken out while it is built, which makes a
    /// cycle an error.
    deferred: FxHashMap<usize, Option<Deferred>>,
    operands: &'r [u64],
    depth: u32,
}

pub fn read(
    module: &Module,
    tables: &Tables,
    mut block: Stream,
    values: Values,
    findings: &mut Findings,
) -> Result<()> {
    let cx = &*module.cx;
    let mut ty = Type::I32;
    let mut record = Record::default();
    let mut deferred = FxHashMap::default();
    let mut operands = Vec::new();
    let first = values.own.len();
    while let Some(code) = block.next_record(&mut record)? {
        if code == constant::SET_TYPE {
            ty = tables.ty(record.fields().next()?)?;
            if !ty.is_first_class() || ty == Type::LABEL || ty == Type::METADATA {
                return Err(malformed());
            }
            continue;
        }
        let value = leaf(cx, tables, ty, code, &record)?;
        if value.is_none() {
            let range = operands.len()..operands.len() + record.operands.len();
            operands.extend_from_slice(&record.operands);
            deferred.insert(
                values.own.len(),
                Some(Deferred {
                    ty,
                    code,
                    operands: range,
                }),
            );
        }
        values.own.push(value.unwrap_or(Value::NULL));
    }
    let numbers = values.outer.len() + first..values.outer.len() + values.own.len();
    let values = Values {
        outer: values.outer,
        own: values.own,
    };
    let mut reader = ConstantReader {
        module,
        cx,
        tables,
        values,
        findings,
        deferred,
        operands: &operands,
        depth: 0,
    };
    numbers.into_iter().try_for_each(|number| {
        if reader.deferred.is_empty() {
            Ok(())
        } else {
            reader.get(number as u64).map(drop)
        }
    })
}

/// `None` for a constant that has operands.
fn leaf(
    cx: &Context,
    tables: &Tables,
    ty: Type,
    code: u64,
    record: &Record,
) -> Result<Option<Value>> {
    let mut fields = record.fields();
    let scalar = cx.scalar_of(ty);
    Ok(Some(match code {
        constant::ZERO => cx.zero(ty),
        constant::UNDEF => cx.undef(ty),
        constant::POISON => cx.poison(ty),
        constant::INTEGER | constant::BYTE if scalar.is_int() => cx.int(ty, signed(fields.next()?)),
        constant::WIDE_INTEGER | constant::WIDE_BYTE => cx.splat_like(
            ty,
            cx.ap_int(wide_int(
                scalar.int_bits().ok_or_else(malformed)?.into(),
                fields.0,
            )?),
        ),
        constant::FLOAT if scalar.is_float() => {
            let first = u128::from(fields.next()?);
            let second = u128::from(fields.optional());
            cx.float(
                ty,
                if scalar == Type::X86_FP80 {
                    first << 16 | second & 0xffff
                } else {
                    second << 64 | first
                },
            )
        }
        constant::STRING | constant::C_STRING => {
            let mut bytes = record.bytes(0);
            bytes.extend((code == constant::C_STRING).then_some(0));
            (cx.array_type(Type::I8, bytes.len() as u64) == ty)
                .then(|| cx.byte_array(&bytes))
                .ok_or_else(malformed)?
        }
        constant::DATA => {
            let is_sequence = !ty.is_struct()
                && !ty.is_scalable_vector()
                && cx.member_count(ty) == fields.0.len() as u64;
            let element = cx
                .member_type(ty, 0)
                .filter(|element| is_sequence && element.scalar_bits().is_some())
                .ok_or_else(malformed)?;
            let member = |&bits: &u64| {
                if element.is_int() {
                    cx.int(element, bits as i64)
                } else {
                    cx.float(element, bits.into())
                }
            };
            cx.aggregate(ty, &fields.0.iter().map(member).collect::<Vec<_>>())
        }
        constant::INLINE_ASM | constant::OLD_INLINE_ASM | constant::OLDER_INLINE_ASM => {
            if code == constant::INLINE_ASM {
                tables.ty(fields.next()?)?;
            }
            let bits = fields.next()?;
            let mut string = || {
                let len = fields.next()?;
                Ok::<_, Diagnostic>(
                    cx.symbol(
                        fields
                            .take(len)?
                            .iter()
                            .map(|&byte| byte as u8)
                            .collect::<Vec<_>>(),
                    ),
                )
            };
            let text = string()?;
            let constraints = string()?;
            let [side_effects, align_stack, intel_dialect, can_unwind] =
                [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let asm = InlineAsm {
                text,
                constraints,
                side_effects,
                align_stack,
                intel_dialect,
                can_unwind,
            };
            cx.intern(Type::PTR, Const::InlineAsm(Box::new(asm)))
        }
        _ => return Ok(None),
    }))
}

impl ConstantReader<'_> {
    fn get(&mut self, number: u64) -> Result<Value> {
        let Some(index) = (number as usize).checked_sub(self.values.outer.len()) else {
            return entry(self.values.outer, number, "a constant");
        };
        if let Some(slot) = self.deferred.get_mut(&index) {
            let deferred = if self.depth < MAX_NESTING {
                slot.take()
            } else {
                None
            };
            let Deferred { ty, code, operands } = deferred
                .ok_or_else(|| damaged("a constant contains itself, or is nested too deeply"))?;
            self.depth += 1;
            let value = self.build(ty, code, Fields(&self.operands[operands]))?;
            self.depth -= 1;
            if self.module.constant_type(value) != ty {
                return Err(malformed());
            }
            self.measure(value)?;
            self.values.own[index] = value;
            self.deferred.remove(&index);
        }
        Some(entry(self.values.own, index as u64, "a constant")?)
            .filter(|value| value.is_constant())
            .ok_or_else(malformed)
    }

    fn measure(&mut self, value: Value) -> Result<()> {
        let mut depth = 1;
        let mut parts = 1;
        for operand in self.cx.const_kind(value).map_or(&[][..], Const::operands) {
            let known = self
                .findings
                .measures
                .get(operand)
                .or_else(|| self.tables.findings.measures.get(operand));
            let (inner_depth, inner_parts) = known.copied().unwrap_or((0, 1));
            (depth, parts) = (depth.max(inner_depth + 1), parts + inner_parts);
        }
        self.findings.measures.insert(value, (depth, parts));
        if depth > MAX_NESTING || parts > MAX_SPELLED_PARTS {
            return Err(damaged("a constant is too large or nested too deeply"));
        }
        Ok(())
    }

    fn next(&mut self, fields: &mut Fields) -> Result<Value> {
        self.get(fields.next()?)
    }

    /// A constant after its type, which we know from the constant itself.
    fn typed(&mut self, fields: &mut Fields) -> Result<Value> {
        fields.next().and_then(|_| self.next(fields))
    }

    fn build(&mut self, ty: Type, code: u64, mut fields: Fields) -> Result<Value> {
        let cx = self.cx;
        let fields = &mut fields;
        let mut expression_flags = Flags::NONE;
        let (op, operands) = match code {
            constant::AGGREGATE => {
                let members: Vec<Value> = fields
                    .0
                    .iter()
                    .map(|&number| self.get(number))
                    .collect::<Result<_>>()?;
                let fits = |(index, &member)| {
                    cx.member_type(ty, index) == Some(self.module.constant_type(member))
                };
                let has_members = ty.is_aggregate() || ty.is_vector() && !ty.is_scalable_vector();
                let fits = has_members
                    && cx.member_count(ty) == members.len() as u64
                    && (0..).zip(&members).all(fits);
                return fits
                    .then(|| cx.aggregate(ty, &members))
                    .ok_or_else(malformed);
            }
            constant::BLOCK_ADDRESS => {
                let function = self.typed(fields)?.as_global().ok_or_else(malformed)?;
                let index = fields.next()?;
                self.findings.block_addresses.push((function, index));
                return Ok(cx.intern(
                    self.module.constant_type(function.into()),
                    Const::BlockAddress {
                        function,
                        label: block_label(cx, index),
                    },
                ));
            }
            constant::DSO_LOCAL_EQUIVALENT | constant::NO_CFI => {
                let target = self.typed(fields)?;
                let kind = if code == constant::DSO_LOCAL_EQUIVALENT {
                    Const::DsoLocalEquivalent(target)
                } else {
                    Const::NoCfi(target)
                };
                return Ok(cx.intern(self.module.constant_type(target), kind));
            }
            constant::OLD_PTRAUTH | constant::PTRAUTH => {
                let mut operands: Vec<Value> = fields
                    .0
                    .iter()
                    .map(|&number| self.get(number))
                    .collect::<Result<_>>()?;
                while operands.len() > 2 && operands.pop_if(|last| cx.is_zero(*last)).is_some() {}
                return Ok(cx.intern(ty, Const::PtrAuth(operands.into())));
            }
            constant::BINARY => {
                let op = binary_op(cx, fields.next()?, ty)?;
                let operands = vec![self.next(fields)?, self.next(fields)?];
                expression_flags = flags(fields.optional(), op.allowed_flags());
                (ExprOp::Binary(op), operands)
            }
            constant::CAST => match (
                entry(CastOp::ALL, fields.next()?, "a cast")?,
                self.typed(fields)?,
            ) {
                (CastOp::Bitcast, value) if self.module.constant_type(value) == ty => {
                    return Ok(value);
                }
                (op, value) if op.is_valid(cx, self.module.constant_type(value), ty) => {
                    (ExprOp::Cast(op), vec![value])
                }
                _ => return Err(malformed()),
            },
            constant::OLD_GEP
            | constant::OLD_INBOUNDS_GEP
            | constant::OLD_IN_RANGE_GEP
            | constant::IN_RANGE_GEP
            | constant::GEP => {
                let source = self.tables.ty(fields.next()?)?;
                let bits = match code {
                    constant::OLD_GEP | constant::OLD_INBOUNDS_GEP => {
                        u64::from(code == constant::OLD_INBOUNDS_GEP)
                    }
                    // The other bits numbered an index that was in range, a hint that has no equal
                    // today.
                    constant::OLD_IN_RANGE_GEP => fields.next()? & 1,
                    _ => fields.next()?,
                };
                let bounds = if code == constant::IN_RANGE_GEP {
                    Some(range_bounds(fields)?)
                } else {
                    None
                };
                let in_range = bounds.and_then(|[low, high]| low.to_i64().zip(high.to_i64()));
                let mut operands = vec![self.typed(fields)?];
                while fields.has_more() {
                    operands.push(self.typed(fields)?);
                }
                expression_flags = flags(bits, Flags::INBOUNDS);
                (ExprOp::Gep { source, in_range }, operands)
            }
            constant::SELECT => (
                ExprOp::Select,
                vec![self.next(fields)?, self.next(fields)?, self.next(fields)?],
            ),
            constant::EXTRACT_ELEMENT => (
                ExprOp::ExtractElement,
                vec![self.typed(fields)?, self.typed(fields)?],
            ),
            constant::INSERT_ELEMENT => (
                ExprOp::InsertElement,
                vec![self.next(fields)?, self.next(fields)?, self.typed(fields)?],
            ),
            constant::SHUFFLE => (
                ExprOp::ShuffleVector,
                vec![self.next(fields)?, self.next(fields)?, self.next(fields)?],
            ),
            constant::RESIZING_SHUFFLE => (
                ExprOp::ShuffleVector,
                vec![self.typed(fields)?, self.next(fields)?, self.next(fields)?],
            ),
            constant::COMPARE => {
                let operands = vec![self.typed(fields)?, self.next(fields)?];
                match predicate(fields.next()?)? {
                    Predicate::Int(predicate) => (ExprOp::ICmp(predicate), operands),
                    Predicate::Float(predicate) => (ExprOp::FCmp(predicate), operands),
                }
            }
            constant::UNARY => (ExprOp::FNeg, vec![self.typed(fields)?]),
            _ => return Err(unknown("a kind of constant")),
        };
        if !op.is_current() {
            self.tables.notes.saw_old(Change::ConstantExpressions);
            self.findings.has_removed_expression = true;
        }
        Ok(cx.expr(ty, op, expression_flags, &operands))
    }
}
