//! The intrinsics that look across the lanes of a vector: reductions, rearrangements and masked
//! memory.

use crate::emit::Lowering;
use Intrinsic::*;
use irmill_ir::*;

impl Lowering<'_> {
    pub fn vector_intrinsic(
        &self,
        inst: InstId,
        intrinsic: Intrinsic,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        let count = |ty: Type| self.cx.member_count(ty) as u32;
        let pick = |a: Value, b: Value, length: u32, lane: &dyn Fn(u32) -> u32| {
            self.shuffle(a, b, &(0..length).map(lane).collect::<Vec<_>>())
        };
        let lanes = count(ty);
        let number = |index: usize| self.cx.as_u64(args[index]).map(|number| number as u32);
        Some(match intrinsic {
            ReduceFAdd | ReduceFMul => {
                let op = if intrinsic == ReduceFAdd {
                    BinaryOp::FAdd
                } else {
                    BinaryOp::FMul
                };
                let may_reorder = self.body()[inst].flags.has(Flags::REASSOC);
                if may_reorder && count(self.type_of(args[1])).is_power_of_two() {
                    self.binary(op, args[0], self.reduce_by_halves(op, args[1]))
                } else {
                    let lanes = self.lanes(args[1]).into_iter();
                    lanes.fold(args[0], |total, lane| self.binary(op, total, lane))
                }
            }
            ReduceAnd | ReduceOr if ty == Type::I1 => {
                let bits = self.as_one_integer(args[0]);
                let all = intrinsic == ReduceAnd;
                self.icmp(
                    if all {
                        IntPredicate::Eq
                    } else {
                        IntPredicate::Ne
                    },
                    bits,
                    self.like(bits, -i64::from(all)),
                )
            }
            _ if intrinsic.name().starts_with("vector.reduce.") => {
                self.reduce(intrinsic, args[0])?
            }
            VectorExtract => self.slice(
                args[0],
                number(1)
                    .map(|start| start..start.saturating_add(lanes))
                    .filter(|range| range.end <= count(self.type_of(args[0])))?,
            ),
            VectorInsert => {
                let start = number(2)?;
                let length = count(self.type_of(args[1]));
                pick(args[0], self.padded(args[1], lanes), lanes, &|at| {
                    if at.wrapping_sub(start) < length {
                        lanes + at - start
                    } else {
                        at
                    }
                })
            }
            VectorReverse => pick(args[0], args[0], lanes, &|at| lanes - 1 - at),
            VectorSpliceLeft | VectorSpliceRight => {
                let distance = number(2)?.min(lanes);
                pick(args[0], args[1], lanes, &|at| {
                    at + if intrinsic == VectorSpliceLeft {
                        distance
                    } else {
                        lanes - distance
                    }
                })
            }
            VectorInterleave2 => pick(args[0], args[1], lanes, &|at| at / 2 + at % 2 * (lanes / 2)),
            VectorDeinterleave2 => {
                let [even, odd] = [0, 1].map(|first| {
                    pick(args[0], args[0], count(self.type_of(args[0])) / 2, &|at| {
                        2 * at + first
                    })
                });
                self.pair(ty, even, odd)
            }
            StepVector => self.cx.aggregate(
                ty,
                &(0..lanes)
                    .map(|at| self.cx.int(self.cx.scalar_of(ty), at.into()))
                    .collect::<Vec<_>>(),
            ),
            ActiveLaneMask => {
                let left = self.apply(USubSat, &[args[1], args[0]]);
                self.join_lanes(
                    ty,
                    (0..lanes)
                        .map(|at| self.icmp(IntPredicate::Ugt, left, self.like(left, at.into())))
                        .collect(),
                )
            }
            CttzElts => {
                let nonzero = self.icmp(
                    IntPredicate::Ne,
                    args[0],
                    self.cx.zero(self.type_of(args[0])),
                );
                self.resize(
                    self.apply(Cttz, &[self.as_one_integer(nonzero), Value::FALSE]),
                    ty,
                    false,
                )
            }
            ExtractLastActive => {
                let choices = self.lanes(args[1]).into_iter().zip(self.lanes(args[0]));
                choices.fold(args[2], |earlier, (active, lane)| {
                    self.select(active, lane, earlier)
                })
            }
            MaskedLoad | MaskedGather | MaskedExpandLoad => {
                let places = self.masked_places(intrinsic, ty, args[0], args[1])?;
                let loaded = places
                    .into_iter()
                    .map(|place| self.load(self.cx.scalar_of(ty), place));
                self.select(args[1], self.join_lanes(ty, loaded.collect()), args[2])
            }
            MaskedStore | MaskedScatter | MaskedCompressStore => {
                let places =
                    self.masked_places(intrinsic, self.type_of(args[0]), args[1], args[2])?;
                self.lanes(args[0])
                    .into_iter()
                    .zip(places)
                    .map(|(lane, place)| self.store(lane, place))
                    .reduce(|_, last| last)?
            }
            _ => return None,
        })
    }

    /// Combines the upper half with the lower until one lane is left. `reassoc` allows any order,
    /// but clang's `_mm512_reduce_add_ps` counts on this one to round as Intel specifies.
    fn reduce_by_halves(&self, op: BinaryOp, mut vector: Value) -> Value {
        while self.is_long(self.type_of(vector)) {
            let halves = self.halves(vector);
            vector = self.binary(op, halves[0], halves[1]);
        }
        let mut lanes = self.lanes(vector);
        while lanes.len() > 1 {
            let upper = lanes.split_off(lanes.len() / 2);
            for (lower, upper) in lanes.iter_mut().zip(upper) {
                *lower = self.binary(op, *lower, upper);
            }
        }
        lanes[0]
    }

    fn reduce(&self, intrinsic: Intrinsic, vector: Value) -> Option<Value> {
        let combine = |a: Value, b: Value| match intrinsic {
            ReduceAdd => self.add(a, b),
            ReduceMul => self.mul(a, b),
            ReduceAnd => self.and(a, b),
            ReduceOr => self.or(a, b),
            ReduceXor => self.xor(a, b),
            ReduceSMax => self.apply(SMax, &[a, b]),
            ReduceSMin => self.apply(SMin, &[a, b]),
            ReduceUMax => self.apply(UMax, &[a, b]),
            ReduceUMin => self.apply(UMin, &[a, b]),
            ReduceFMax => self.apply(MaxNum, &[a, b]),
            ReduceFMin => self.apply(MinNum, &[a, b]),
            ReduceFMaximum => self.apply(Maximum, &[a, b]),
            _ => self.apply(Minimum, &[a, b]),
        };
        let ty = self.type_of(vector);
        if self.is_long(ty) && self.cx.member_count(ty).is_power_of_two() {
            let halves = self.halves(vector);
            return Some(self.intrinsic(
                intrinsic,
                self.cx.scalar_of(ty),
                &[combine(halves[0], halves[1])],
            ));
        }
        self.lanes(vector).into_iter().reduce(combine)
    }

    /// The address of each lane. A lane that is masked off gets a slot of ours, so that no branch
    /// is needed.
    fn masked_places(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        pointer: Value,
        mask: Value,
    ) -> Option<Vec<Value>> {
        let lane = self.cx.scalar_of(ty);
        let is_flat = self.cx.scalar_of(self.type_of(pointer)) == Type::PTR;
        let spare = self.slot(lane);
        let mask = self.lanes(mask);
        let stride = (is_flat && self.width(ty).is_multiple_of(8))
            .then(|| self.i64((self.width(ty) / 8).into()))?;
        let mut next = pointer;
        let mut consecutive = |&active: &Value| {
            let packs = matches!(intrinsic, MaskedExpandLoad | MaskedCompressStore);
            let after = self.advance(
                next,
                if packs {
                    self.select(active, stride, self.i64(0))
                } else {
                    stride
                },
            );
            std::mem::replace(&mut next, after)
        };
        let places = if self.type_of(pointer).is_vector() {
            self.lanes(pointer)
        } else {
            mask.iter().map(&mut consecutive).collect()
        };
        Some(
            mask.iter()
                .zip(places)
                .map(|(&active, place)| self.select(active, place, spare))
                .collect(),
        )
    }
}
