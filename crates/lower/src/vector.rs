//! Vectors: long ones are halved until they fit a register, and what still has no instruction is
//! done lane by lane.
//!
//! A vector whose lanes are not whole bytes is treated as the integer that has its bits.

use crate::emit::{Cut, Lowering};
use irmill_ir::*;

const REGISTER_BITS: u64 = 128;
const MOST_LANES: u64 = 1 << 16;

impl Lowering<'_> {
    fn has_byte_lanes(&self, ty: Type) -> bool {
        self.width(ty).is_multiple_of(8)
    }

    fn has_register_lanes(&self, ty: Type) -> bool {
        ty.is_vector() && matches!(self.width(ty), 8 | 16 | 32 | 64)
    }

    pub fn lanes(&self, vector: Value) -> Vec<Value> {
        let lane = |index| {
            self.cx
                .member(vector, index)
                .unwrap_or_else(|| self.extract_element(vector, self.i64(index as i64)))
        };
        self.known_parts(vector, Cut::Lanes).unwrap_or_else(|| {
            (0..self.cx.member_count(self.type_of(vector)))
                .map(lane)
                .collect()
        })
    }

    pub fn join_lanes(&self, ty: Type, lanes: Vec<Value>) -> Value {
        let joined = if self.has_byte_lanes(ty) {
            (0..)
                .zip(&lanes)
                .fold(self.cx.poison(ty), |vector, (index, &lane)| {
                    self.insert_element(vector, lane, self.i64(index))
                })
        } else {
            let whole = Type::int(self.layout.bits_of(ty) as u32);
            let width = self.width(ty);
            let placed = (0..)
                .zip(&lanes)
                .map(|(index, &lane)| self.shl_by(self.resize(lane, whole, false), index * width));
            self.cast(
                CastOp::Bitcast,
                placed.fold(self.cx.zero(whole), |all, lane| self.or(all, lane)),
                ty,
            )
        };
        self.remember_parts(joined, Cut::Lanes, lanes)
    }

    pub fn slice(&self, vector: Value, range: std::ops::Range<u32>) -> Value {
        let members: Option<Vec<_>> = range
            .clone()
            .map(|index| self.cx.member(vector, index.into()))
            .collect();
        let ty = self.type_of(vector);
        match members {
            Some(members) => self
                .cx
                .aggregate(self.cx.with_lanes(ty, members.len() as u32), &members),
            None => self.shuffle(vector, self.cx.poison(ty), &range.collect::<Vec<_>>()),
        }
    }

    /// The first part has a power of two of lanes, and the second no more.
    pub fn halves(&self, vector: Value) -> Vec<Value> {
        let count = self.cx.member_count(self.type_of(vector)) as u32;
        let middle = count.next_power_of_two() / 2;
        self.known_parts(vector, Cut::Halves).unwrap_or_else(|| {
            vec![
                self.slice(vector, 0..middle),
                self.slice(vector, middle..count),
            ]
        })
    }

    /// The same lanes, followed by poison up to `count`.
    pub fn padded(&self, vector: Value, count: u32) -> Value {
        let ty = self.type_of(vector);
        let own = self.cx.member_count(self.type_of(vector)) as u32;
        let mask: Vec<u32> = (0..count)
            .map(|index| if index < own { index } else { POISON_LANE })
            .collect();
        if own == count {
            vector
        } else {
            self.shuffle(vector, self.cx.poison(ty), &mask)
        }
    }

    fn join_halves(&self, ty: Type, halves: Vec<Value>) -> Value {
        let high = self.padded(
            halves[1],
            self.cx.member_count(self.type_of(halves[0])) as u32,
        );
        let joined = self.shuffle(
            halves[0],
            high,
            &(0..self.cx.member_count(ty) as u32).collect::<Vec<_>>(),
        );
        self.remember_parts(joined, Cut::Halves, halves)
    }

    pub fn is_long(&self, ty: Type) -> bool {
        self.has_register_lanes(ty) && self.layout.bits_of(ty) > REGISTER_BITS
    }

    /// Applies an operation to each half or each lane of its vector operands. The result is a
    /// vector or a pair of them.
    pub fn piecewise(
        &self,
        ty: Type,
        operands: &[Value],
        cut: Cut,
        operation: impl Fn(Type, &[Value]) -> Value,
    ) -> Option<Value> {
        let results: Vec<Type> = if ty.is_struct() {
            self.cx.subtypes(ty).collect()
        } else {
            vec![ty]
        };
        let count = Some(self.cx.member_count(results[0]))
            .filter(|count| (1..=MOST_LANES).contains(count))? as u32;
        let middle = count.next_power_of_two() / 2;
        let lengths = if cut == Cut::Halves {
            vec![Some(middle), Some(count - middle)]
        } else {
            vec![None; count as usize]
        };
        let split = |&operand: &Value| match (self.type_of(operand).is_vector(), cut) {
            (false, _) => vec![operand; lengths.len()],
            (true, Cut::Halves) => self.halves(operand),
            (true, _) => self.lanes(operand),
        };
        let parts: Vec<Vec<Value>> = operands.iter().map(split).collect();
        let mut pieces = vec![Vec::new(); results.len()];
        for (index, length) in lengths.iter().enumerate() {
            let shrink = |&ty: &Type| {
                length.map_or_else(
                    || self.cx.scalar_of(ty),
                    |length| self.cx.with_lanes(ty, length),
                )
            };
            let types: Vec<Type> = results.iter().map(shrink).collect();
            let args: Vec<Value> = parts.iter().map(|parts| parts[index]).collect();
            let piece = operation(
                if ty.is_struct() {
                    self.cx.struct_type(&types, false)
                } else {
                    types[0]
                },
                &args,
            );
            for (field, pieces) in (0..).zip(&mut pieces) {
                pieces.push(if ty.is_struct() {
                    self.extract_value(piece, &[field])
                } else {
                    piece
                });
            }
        }
        let join = |(&ty, pieces)| {
            if cut == Cut::Halves {
                self.join_halves(ty, pieces)
            } else {
                self.join_lanes(ty, pieces)
            }
        };
        let joined: Vec<Value> = results.iter().zip(pieces).map(join).collect();
        Some(if ty.is_struct() {
            self.pair(ty, joined[0], joined[1])
        } else {
            joined[0]
        })
    }

    pub fn vector(&self, inst: InstId, Inst { op, ty, .. }: Inst) -> Option<Value> {
        let operands = self.body().operands(inst);
        match op {
            Op::ExtractElement { vector, .. } if self.has_byte_lanes(self.type_of(vector)) => {
                return Some(self.narrow_operands(inst, 1));
            }
            Op::InsertElement { .. } if self.has_byte_lanes(ty) => {
                return Some(self.narrow_operands(inst, 2));
            }
            Op::ExtractElement { vector, index } => return Some(self.extract_bits(vector, index)),
            Op::InsertElement {
                vector,
                element,
                index,
            } => return Some(self.insert_bits(vector, element, index)),
            Op::ShuffleVector { lhs, rhs, mask } => {
                let mask = self.body()[mask].to_vec();
                return Some(self.shuffle_bits(ty, [lhs, rhs], &mask));
            }
            _ => {}
        }
        if let Some(value) = self.shift_bytes(op, ty) {
            return Some(value);
        }
        let is_long = self.is_long(ty)
            || operands
                .iter()
                .any(|&operand| self.is_long(self.type_of(operand)));
        if !is_long && let Some(value) = self.in_other_terms(op, ty) {
            return Some(value);
        }
        let cut = if is_long && !matches!(op, Op::Gep { .. }) {
            Cut::Halves
        } else {
            Cut::Lanes
        };
        self.piecewise(ty, &operands, cut, |ty, args| match op {
            Op::Binary { op, .. } => self.binary(op, args[0], args[1]),
            Op::FNeg(_) => self.fneg(args[0]),
            Op::Cast { op, .. } => self.cast(op, args[0], ty),
            Op::ICmp { predicate, .. } => self.icmp(predicate, args[0], args[1]),
            Op::FCmp { predicate, .. } => self.fcmp(predicate, args[0], args[1]),
            Op::Select { .. } => self.select(args[0], args[1], args[2]),
            Op::Gep { source, .. } => self.gep(Flags::NONE, source, args[0], &args[1..]),
            _ => unreachable!("every target moves vectors"),
        })
    }

    /// A logical shift of bytes by one constant, as a shift of words without the bits that cross.
    /// Poison does not spread to the other byte, since no tier folds a bitcast by it.
    fn shift_bytes(&self, op: Op, ty: Type) -> Option<Value> {
        let Op::Binary {
            op: op @ (BinaryOp::Shl | BinaryOp::LShr),
            lhs,
            rhs,
        } = op
        else {
            return None;
        };
        let (Type::I8, lanes @ (16 | 32)) = self.cx.vector_of(ty)? else {
            return None;
        };
        let count = self
            .cx
            .as_u64(self.cx.splat_lane(rhs))
            .filter(|&count| count < 8)?;
        let words = self.bitcast(lhs, self.cx.vector_type(Type::I16, lanes / 2));
        let shifted = self.binary(op, words, self.like(words, count as i64));
        let kept = if op == BinaryOp::Shl {
            0xffu8 << count
        } else {
            0xff >> count
        };
        Some(self.and(
            self.bitcast(shifted, ty),
            self.like(lhs, (kept as i8).into()),
        ))
    }

    /// Expansions that keep a vector whole.
    fn in_other_terms(&self, op: Op, ty: Type) -> Option<Value> {
        use BinaryOp::*;
        let is_mask = |value: Value| self.cx.scalar_of(self.type_of(value)) == Type::I1;
        Some(match op {
            Op::Binary {
                op: op @ (And | Or | Xor),
                lhs,
                rhs,
            } if !self.has_register_lanes(ty) => self.bitcast(
                self.binary(op, self.as_one_integer(lhs), self.as_one_integer(rhs)),
                ty,
            ),
            Op::Binary {
                op: Add | Sub,
                lhs,
                rhs,
            } if is_mask(lhs) => self.xor(lhs, rhs),
            Op::Select {
                condition,
                if_true,
                if_false,
            } if self.has_register_lanes(ty) || is_mask(if_true) => {
                let mask = self.resize(
                    condition,
                    self.cx.shaped_like(ty, Type::int(self.width(ty))),
                    true,
                );
                let (a, b) = (self.as_integers(if_true), self.as_integers(if_false));
                self.retyped(self.xor(b, self.and(self.xor(a, b), mask)), ty)
            }
            Op::Cast {
                op: CastOp::ZExt,
                value,
            } if is_mask(value) && self.has_register_lanes(ty) => {
                self.neg(self.resize(value, ty, true))
            }
            Op::Cast {
                op: CastOp::Trunc,
                value,
            } if self.width(ty) == 1 && self.has_register_lanes(self.type_of(value)) => self.icmp(
                IntPredicate::Ne,
                self.and(value, self.like(value, 1)),
                self.like(value, 0),
            ),
            Op::Cast {
                op: CastOp::PtrToInt | CastOp::IntToPtr,
                value,
            } if self.width(ty) == self.width(self.type_of(value)) => {
                self.load(ty, self.spilled(value))
            }
            Op::FNeg(_) => return self.float(op, ty),
            _ => return None,
        })
    }

    /// Where a lane starts among the bits of a vector. An index out of range means some lane.
    fn bit_position(&self, bits: Value, index: Value, width: u32) -> Value {
        let whole = self.type_of(bits);
        match self.cx.as_u64(index) {
            Some(index) => self.cx.int(
                whole,
                (index % u64::from(self.width(whole) / width)) as i64 * i64::from(width),
            ),
            None => self.resize(
                self.mul(self.resize(index, Type::I64, false), self.i64(width.into())),
                whole,
                false,
            ),
        }
    }

    fn extract_bits(&self, vector: Value, index: Value) -> Value {
        let bits = self.as_one_integer(vector);
        let lane = self.cx.scalar_of(self.type_of(vector));
        self.resize(
            self.lshr(bits, self.bit_position(bits, index, self.width(lane))),
            lane,
            false,
        )
    }

    fn insert_bits(&self, vector: Value, element: Value, index: Value) -> Value {
        let bits = self.as_one_integer(vector);
        let width = self.width(self.type_of(element));
        let position = self.bit_position(bits, index, width);
        let hole = self.not(self.shl(
            self.like_with(bits, |whole| ApInt::low_ones(whole, width)),
            position,
        ));
        let placed = self.shl(self.resize(element, self.type_of(bits), false), position);
        self.bitcast(self.or(self.and(bits, hole), placed), self.type_of(vector))
    }

    /// Moves each run of neighbouring lanes with two shifts.
    fn shuffle_bits(&self, ty: Type, sources: [Value; 2], mask: &[u32]) -> Value {
        let count = self.cx.member_count(self.type_of(sources[0])) as u32;
        let width = self.width(ty);
        let sources = sources.map(|source| self.as_one_integer(source));
        let whole = Type::int(width * mask.len() as u32);
        let mut result = self.cx.zero(whole);
        let mut at = 0;
        for run in mask.chunk_by(|&a, &b| a != POISON_LANE && b == a + 1 && b != count) {
            if run[0] != POISON_LANE {
                let lowered = self.lshr_by(
                    sources[usize::from(run[0] >= count)],
                    run[0] % count * width,
                );
                let alone = self.resize(lowered, Type::int(run.len() as u32 * width), false);
                result = self.or(
                    result,
                    self.shl_by(self.resize(alone, whole, false), at * width),
                );
            }
            at += run.len() as u32;
        }
        self.bitcast(result, ty)
    }
}
