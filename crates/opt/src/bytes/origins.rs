//! Traces each bit of an integer back through instructions that only move or clear bits.
//!
//! What does anything else is a source. Flags are ignored: they only add poison, and so the traced
//! bits are a refinement.

use irmill_analysis::Env;
use irmill_ir::*;
use smallvec::SmallVec;
use std::rc::Rc;

/// The instructions that one trace may visit.
const BUDGET: usize = 200;

/// A source and a position in it, or `None` for a zero.
pub type Bit = Option<(Value, u8)>;

pub struct Tracer<'a> {
    env: &'a Env<'a>,
    body: &'a Body,
    known: SmallVec<[(Value, Rc<[Bit]>); 16]>,
    budget: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(env: &'a Env<'a>, body: &'a Body) -> Self {
        Self {
            env,
            body,
            known: SmallVec::new(),
            budget: BUDGET,
        }
    }

    /// `None` if the value is a source itself.
    pub fn trace(&mut self, value: Value) -> Option<Rc<[Bit]>> {
        let inst = value.as_inst()?;
        let width = self.width(value)?;
        self.budget = self.budget.checked_sub(1)?;
        let number = |value: Value| self.env.cx.as_u64(value);
        let count = |value: Value| Some(number(value)? as usize).filter(|&count| count < width);
        match self.body[inst].op {
            Op::Binary {
                op: BinaryOp::Or,
                lhs,
                rhs,
            } if !rhs.is_constant() => {
                let (left, right) = (self.bits(lhs)?, self.bits(rhs)?);
                let join = |(&a, &b): (&Bit, &Bit)| (a.is_none() || b.is_none()).then_some(a.or(b));
                left.iter().zip(right.iter()).map(join).collect()
            }
            Op::Binary {
                op: BinaryOp::And,
                lhs,
                rhs,
            } => {
                let mask = number(rhs)?;
                self.moved(lhs, width, |at| (mask >> at & 1 == 1).then_some(at))
            }
            Op::Binary {
                op: BinaryOp::Shl,
                lhs,
                rhs,
            } => {
                let count = count(rhs)?;
                self.moved(lhs, width, |at| at.checked_sub(count))
            }
            Op::Binary {
                op: BinaryOp::LShr,
                lhs,
                rhs,
            } => {
                let count = count(rhs)?;
                self.moved(lhs, width, |at| Some(at + count))
            }
            Op::Binary {
                op: BinaryOp::AShr,
                lhs,
                rhs,
            } => {
                let count = count(rhs)?;
                self.moved(lhs, width, |at| Some((at + count).min(width - 1)))
            }
            Op::Cast {
                op: CastOp::ZExt | CastOp::Trunc,
                value,
            } => self.moved(value, width, Some),
            _ => match self.env.intrinsic(self.body, inst)? {
                (Intrinsic::Bswap, &[value]) if width.is_power_of_two() => {
                    self.moved(value, width, |at| Some(super::swapped(at, width)))
                }
                (Intrinsic::BitReverse, &[value]) => {
                    self.moved(value, width, |at| Some(width - 1 - at))
                }
                (direction @ (Intrinsic::Fshl | Intrinsic::Fshr), &[high, low, by])
                    if high == low =>
                {
                    let count = count(by)?;
                    let down = if direction == Intrinsic::Fshr {
                        count
                    } else {
                        width - count
                    };
                    self.moved(high, width, |at| Some((at + down) % width))
                }
                _ => None,
            },
        }
    }

    /// `None` if it is no integer of up to 64 bits.
    pub fn bits(&mut self, value: Value) -> Option<Rc<[Bit]>> {
        if let Some((_, bits)) = self.known.iter().find(|known| known.0 == value) {
            return Some(bits.clone());
        }
        let width = self.width(value)?;
        let own = || (0..width as u8).map(|at| Some((value, at))).collect();
        let bits = self.trace(value).unwrap_or_else(own);
        self.known.push((value, bits.clone()));
        Some(bits)
    }

    fn width(&self, value: Value) -> Option<usize> {
        let bits = self.body.type_of(self.env.module, value).int_bits()?;
        (bits <= 64).then_some(bits as usize)
    }

    fn moved(
        &mut self,
        value: Value,
        width: usize,
        from: impl Fn(usize) -> Option<usize>,
    ) -> Option<Rc<[Bit]>> {
        let bits = self.bits(value)?;
        Some((0..width).map(|at| *bits.get(from(at)?)?).collect())
    }
}
