//! `loop-crc`: replaces a loop that divides by a polynomial one bit at a time with lookups in a
//! table of 256 entries.
//!
//! The loop is not matched but run, on symbols: every bit is an exclusive or of bits of the values
//! that the loop starts with. That holds through shifts, masks, `xor`, and a choice by one bit
//! between two values that differ by a constant, however the source spells them. Eight iterations
//! then give each bit of the remainder, and must come out as
//!
//! ```text
//! remainder' = (remainder shifted by 8) ^ table[a byte of remainder ^ a byte of data]
//! ```

use super::Nest;
use crate::PassContext;
use irmill_analysis::{Env, Evolution, LoopId};
use irmill_ir::edit::Users;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MAX_INSTRUCTIONS: usize = 24;
/// The first bit of the data among the inputs. The remainder's come before it.
const DATA: u32 = 64;

/// The exclusive or of some inputs, and perhaps of one.
#[derive(Clone, Copy, PartialEq, Default)]
struct Sum {
    inputs: u128,
    is_inverted: bool,
}

impl std::ops::BitXor for Sum {
    type Output = Sum;

    fn bitxor(self, other: Sum) -> Sum {
        Sum {
            inputs: self.inputs ^ other.inputs,
            is_inverted: self.is_inverted != other.is_inverted,
        }
    }
}

type Word = Vec<Sum>;

/// An integer that loses a byte in each step.
#[derive(Clone, Copy)]
struct Register {
    start: Value,
    bits: u32,
}

struct Checksum {
    preheader: Block,
    result: InstId,
    remainder: Register,
    data: Option<Register>,
    /// Whether the bits leave at the top.
    shifts_left: bool,
    table: Vec<u64>,
    bytes: u64,
    users: Vec<InstId>,
}

pub fn recognize_checksums(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if env.is_for_size()
        || !body.flow().has_cycle()
        || !body.blocks().any(|block| may_divide(body, block))
    {
        return false;
    }
    let Some(nest) = Nest::new(body, false) else {
        return false;
    };
    let users = Users::new(body);
    let mut evolution = nest.evolution(env, body);
    let mut found: Vec<Checksum> = nest
        .loops
        .inner_first()
        .filter_map(|id| find(env, body, &nest, &users, &mut evolution, id))
        .collect();
    // One loop may start with another's result, which must then be looked up as well.
    let mut replaced = FxHashMap::<Value, Value>::default();
    found.sort_by_key(|checksum| nest.cfg.rpo_number(checksum.preheader));
    for checksum in &mut found {
        cx.remark(body, checksum.result, || {
            "CRC loop replaced by a table".into()
        });
        for register in std::iter::once(&mut checksum.remainder).chain(&mut checksum.data) {
            register.start = replaced
                .get(&register.start)
                .copied()
                .unwrap_or(register.start);
        }
        let end = body.terminator(checksum.preheader);
        let result = checksum.look_up(env, &mut Builder::before(env.module, body, end));
        let old = Value::from(checksum.result);
        for &user in &checksum.users {
            body.map_operands(
                user,
                |operand| if operand == old { result } else { operand },
            );
        }
        replaced.insert(old, result);
    }
    !found.is_empty()
}

/// Whether a block is a small loop with a shift by one and an `xor`.
fn may_divide(body: &Body, block: Block) -> bool {
    let has = |wanted: fn(BinaryOp, Value) -> bool| {
        body.insts(block)
            .any(|inst| matches!(body[inst].op, Op::Binary { op, rhs, .. } if wanted(op, rhs)))
    };
    body.successors(block).any(|to| to == block)
        && body.insts(block).nth(MAX_INSTRUCTIONS).is_none()
        && has(|op, _| op == BinaryOp::Xor)
        && has(|op, count| op.is_shift() && matches!(count.as_small_int(), Some((_, 1))))
}

fn find(
    env: &Env,
    body: &Body,
    nest: &Nest,
    users: &Users,
    evolution: &mut Evolution,
    id: LoopId,
) -> Option<Checksum> {
    let (preheader, block) = nest
        .simple_loop(body, id)
        .filter(|ends| may_divide(body, ends.1))?;
    let count = evolution.counts(id)?.exact?;
    let iterations = evolution
        .as_constant(count)
        .filter(|count| *count < 64 && count % 8 == 7)?
        + 1;
    // Each phi that is no counter: itself, its start and its next value.
    let mut phis = SmallVec::<[(InstId, Value, Value); 2]>::new();
    for (phi, edges) in body.phis(block) {
        if evolution.recurrence_in(id, phi.into()).is_none() {
            phis.push((
                phi,
                body.incoming(edges, preheader)?,
                body.incoming(edges, block)?,
            ));
        }
    }
    let outside = |value: Value| {
        users
            .of(value)
            .iter()
            .copied()
            .filter(|&user| body.block_of(user) != block)
    };
    phis.sort_by_key(|phi| outside(phi.2).next().is_none());
    if !matches!(phis.len(), 1 | 2) {
        return None;
    }
    let register = |&(phi, start, _): &(InstId, Value, Value)| {
        let bits = body[phi]
            .ty
            .int_bits()
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
        Some(Register { start, bits })
    };
    let registers = phis.iter().map(register).collect::<Option<Vec<_>>>()?;
    let own = |(register, first): (&Register, u32)| -> Word {
        let bit = |at: u32| Sum {
            inputs: 1u128 << (first + at),
            is_inverted: false,
        };
        (0..register.bits).map(bit).collect()
    };
    let starts: Vec<Word> = registers.iter().zip([0, DATA]).map(own).collect();
    let mut state = starts.clone();
    for _ in 0..8 {
        let known = phis.iter().map(|phi| phi.0.into()).zip(state).collect();
        let mut machine = Machine {
            env,
            body,
            block,
            known,
        };
        state = phis
            .iter()
            .map(|phi| machine.word(phi.2))
            .collect::<Option<_>>()?;
    }
    let (shifts_left, table) = [false, true]
        .into_iter()
        .find_map(|shifts_left| Some((shifts_left, table_of(&starts, &state, shifts_left)?)))?;
    let result = phis[0].2.as_inst()?;
    Some(Checksum {
        preheader,
        result,
        remainder: registers[0],
        data: registers.get(1).copied(),
        shifts_left,
        table,
        bytes: iterations / 8,
        users: outside(result.into()).collect(),
    })
    .filter(|checksum| !checksum.users.is_empty())
}

fn shifted(word: &[Sum], is_left: bool, count: usize) -> Word {
    let from = |at: usize| {
        if is_left {
            at.checked_sub(count)
        } else {
            Some(at + count)
        }
    };
    (0..word.len())
        .map(|at| {
            from(at)
                .and_then(|from| word.get(from).copied())
                .unwrap_or_default()
        })
        .collect()
}

/// The table, if eight iterations that lead from `starts` to `ends` are a step of a CRC.
fn table_of(starts: &[Word], ends: &[Word], shifts_left: bool) -> Option<Vec<u64>> {
    if starts
        .get(1)
        .is_some_and(|data| ends[1] != shifted(data, shifts_left, 8))
    {
        return None;
    }
    let leaving = |word: &Word, bit: usize| {
        word[if shifts_left {
            word.len() - 8 + bit
        } else {
            bit
        }]
    };
    let kept = shifted(&starts[0], shifts_left, 8);
    let mut rest: Word = ends[0]
        .iter()
        .zip(kept)
        .map(|(&end, kept)| end ^ kept)
        .collect();
    let mut columns = [0u64; 8];
    for (bit, column) in columns.iter_mut().enumerate() {
        let index = starts
            .iter()
            .fold(Sum::default(), |sum, word| sum ^ leaving(word, bit));
        for (at, sum) in rest.iter_mut().enumerate() {
            if sum.inputs & leaving(&starts[0], bit).inputs != 0 {
                (*sum, *column) = (*sum ^ index, *column | 1 << at);
            }
        }
    }
    let entry = |index: usize| {
        (0..8)
            .filter(|bit| index >> bit & 1 == 1)
            .fold(0, |entry, bit| entry ^ columns[bit])
    };
    let is_explained = rest.iter().all(|&sum| sum == Sum::default());
    (is_explained && columns != [0; 8]).then(|| (0..256).map(entry).collect())
}

/// One iteration, on symbols.
struct Machine<'a> {
    env: &'a Env<'a>,
    body: &'a Body,
    block: Block,
    known: FxHashMap<Value, Word>,
}

/// The number that a word is, if it has no inputs.
fn number(word: &[Sum]) -> Option<u64> {
    let bit =
        |(at, sum): (usize, &Sum)| (sum.inputs == 0).then_some(u64::from(sum.is_inverted) << at);
    word.iter().enumerate().map(bit).sum()
}

/// A number's bits, each and-ed with a sum.
fn masked(width: usize, mask: u64, bit: impl Fn(usize) -> Sum) -> Word {
    (0..width)
        .map(|at| {
            if mask >> at & 1 == 1 {
                bit(at)
            } else {
                Sum::default()
            }
        })
        .collect()
}

/// The one bit of a word that may be set.
fn only_bit(word: &[Sum]) -> Option<(usize, Sum)> {
    let mut set = word
        .iter()
        .copied()
        .enumerate()
        .filter(|bit| bit.1 != Sum::default());
    set.next().filter(|_| set.next().is_none())
}

impl Machine<'_> {
    const ONE: Sum = Sum {
        inputs: 0,
        is_inverted: true,
    };

    fn word(&mut self, value: Value) -> Option<Word> {
        if let Some(known) = self.known.get(&value) {
            return Some(known.clone());
        }
        let ty = self.body.type_of(self.env.module, value);
        let width = ty.int_bits().filter(|&bits| bits <= 64)? as usize;
        let Some(inst) = value.as_inst() else {
            return Some(masked(width, self.env.cx.as_u64(value)?, |_| Self::ONE));
        };
        let word =
            (self.body.block_of(inst) == self.block).then(|| self.compute(inst, width))??;
        self.known.insert(value, word.clone());
        Some(word)
    }

    fn compute(&mut self, inst: InstId, width: usize) -> Option<Word> {
        let xor = |a: &[Sum], b: &[Sum]| Word::from_iter(a.iter().zip(b).map(|(&a, &b)| a ^ b));
        Some(match self.body[inst].op {
            Op::Binary { op, lhs, rhs } => {
                let (a, b) = (self.word(lhs)?, self.word(rhs)?);
                let count = || {
                    number(&b)
                        .filter(|&count| count < width as u64)
                        .map(|count| count as usize)
                };
                let are_disjoint = a
                    .iter()
                    .zip(&b)
                    .all(|(&a, &b)| a == Sum::default() || b == Sum::default());
                match op {
                    BinaryOp::Xor => xor(&a, &b),
                    BinaryOp::Or if are_disjoint => xor(&a, &b),
                    BinaryOp::And => masked(width, number(&b)?, |at| a[at]),
                    BinaryOp::Shl | BinaryOp::LShr => shifted(&a, op == BinaryOp::Shl, count()?),
                    BinaryOp::AShr => {
                        let count = count()?;
                        (0..width)
                            .map(|at| a[(at + count).min(width - 1)])
                            .collect()
                    }
                    BinaryOp::Sub if number(&a) == Some(0) => {
                        let (at, bit) = only_bit(&b)?;
                        masked(width, u64::MAX << at, |_| bit)
                    }
                    BinaryOp::Mul => {
                        let (at, bit) = only_bit(&a)?;
                        masked(width, number(&b)? << at, |_| bit)
                    }
                    _ => return None,
                }
            }
            Op::Cast {
                op: op @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc),
                value,
            } => {
                let mut word = self.word(value)?;
                let top = if op == CastOp::SExt {
                    *word.last()?
                } else {
                    Sum::default()
                };
                word.resize(width, top);
                word
            }
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => {
                let (a, b) = (self.word(lhs)?, self.word(rhs)?);
                let limit = self.env.cx.as_i64(rhs);
                vec![match predicate {
                    IntPredicate::Ne => only_bit(&xor(&a, &b))?.1,
                    IntPredicate::Eq => only_bit(&xor(&a, &b))?.1 ^ Self::ONE,
                    IntPredicate::Slt if limit == Some(0) => *a.last()?,
                    IntPredicate::Sgt if limit == Some(-1) => *a.last()? ^ Self::ONE,
                    _ => return None,
                }]
            }
            Op::Select {
                condition,
                if_true,
                if_false,
            } => {
                let condition = self.word(condition)?[0];
                let (a, b) = (self.word(if_true)?, self.word(if_false)?);
                xor(&b, &masked(width, number(&xor(&a, &b))?, |_| condition))
            }
            _ => return None,
        })
    }
}

impl Checksum {
    fn look_up(&self, env: &Env, builder: &mut Builder) -> Value {
        let cx = env.cx;
        let ty = Type::int(self.remainder.bits);
        let entries: Vec<Value> = self
            .table
            .iter()
            .map(|&entry| cx.int(ty, entry as i64))
            .collect();
        let align = env.layout.align_of(ty);
        let table = cx.pending_data(cx.aggregate(cx.array_type(ty, 256), &entries), align);
        let registers = || std::iter::once(self.remainder).chain(self.data);
        // The loop would only have passed poison on, where a lookup would be undefined.
        let mut values: Vec<Value> = registers()
            .map(|register| builder.freeze(register.start))
            .collect();
        for _ in 0..self.bytes {
            let mut index = None;
            for (value, Register { bits, .. }) in values.iter_mut().zip(registers()) {
                let mut byte = *value;
                if self.shifts_left {
                    byte = builder.lshr(byte, builder.int_like(byte, i64::from(bits) - 8));
                }
                let byte = builder.resize(byte, Type::I8, false);
                index = Some(index.map_or(byte, |other| builder.xor(other, byte)));
                let op = if self.shifts_left {
                    BinaryOp::Shl
                } else {
                    BinaryOp::LShr
                };
                *value = match bits {
                    8 => cx.int(Type::I8, 0),
                    _ => builder.binary(op, *value, builder.int_like(*value, 8)),
                };
            }
            let index = index.expect("there is a remainder");
            let index = builder.resize(index, env.layout.index_type(Type::PTR), false);
            let entry = builder.gep(Flags::INBOUNDS, ty, table, &[index]);
            let entry = builder.load(ty, entry, align);
            values[0] = builder.xor(values[0], entry);
        }
        values[0]
    }
}
