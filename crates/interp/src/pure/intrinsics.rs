//! The intrinsics that only compute.

use super::{Evaluator, tainted};
use crate::stop::{Result, unsupported};
use crate::value::Val;
use irmill_ir::Intrinsic::*;
use irmill_ir::*;
use smallvec::SmallVec;

fn clamp(exact: &ApInt, width: u32, signed: bool) -> ApInt {
    let (least, most) = if signed {
        (ApInt::signed_min(width), ApInt::signed_max(width))
    } else {
        (ApInt::zero(width), ApInt::all_ones(width))
    };
    match () {
        () if exact.scmp(&least.resize(exact.bits(), signed)).is_lt() => least,
        () if exact.scmp(&most.resize(exact.bits(), signed)).is_gt() => most,
        () => exact.zext_or_trunc(width),
    }
}

impl Evaluator<'_> {
    /// A call of the function type `ty`. An intrinsic that does more than compute is unsupported
    /// here.
    pub fn intrinsic(
        &self,
        intrinsic: Intrinsic,
        flags: Flags,
        ty: Type,
        args: &[&Val],
    ) -> Result<Val> {
        let signature = self.cx.signature(ty);
        let ret = signature.ret;
        let first = signature.params.first().copied().unwrap_or(Type::VOID);
        if intrinsic.effects() != IntrinsicEffects::Pure || ret.is_scalable_vector() {
            return unsupported(format!("`llvm.{intrinsic}`"));
        }
        if let Some(result) = self.across_lanes(intrinsic, flags, ret, args) {
            return result;
        }
        if !self.cx.scalar_of(first).is_int() && !self.cx.scalar_of(first).is_float() {
            return unsupported(format!("`llvm.{intrinsic}`"));
        }
        let lane = |index: usize| {
            let args: SmallVec<[&Val; 4]> = args
                .iter()
                .map(|arg| arg.members().get(index).unwrap_or(arg))
                .collect();
            self.one_lane(intrinsic, first, ret, &args)
        };
        let result = if first.is_vector() {
            let lanes = (0..args[0].members().len())
                .map(lane)
                .collect::<Result<Vec<_>>>()?;
            let member = |index: usize| {
                Val::List(
                    lanes
                        .iter()
                        .map(|lane| lane.members()[index].clone())
                        .collect(),
                )
            };
            if ret.is_struct() {
                Val::List([member(0), member(1)].into())
            } else {
                member(0)
            }
        } else {
            lane(0)?
        };
        let floats: SmallVec<[&Val; 4]> = args
            .iter()
            .zip(&signature.params)
            .filter(|(_, ty)| **ty == ret)
            .map(|(&arg, _)| arg)
            .collect();
        Ok(self.fast_math(flags, ret, &floats, result))
    }

    fn one_lane(&self, intrinsic: Intrinsic, first: Type, ret: Type, args: &[&Val]) -> Result<Val> {
        let last = self.cx.subtypes(ret).last().unwrap_or(ret);
        let bits = args.iter().map(|arg| {
            if let Val::Bits(bits) = arg {
                Some(bits)
            } else {
                None
            }
        });
        let Some(bits) = bits.collect::<Option<SmallVec<[&ApInt; 4]>>>() else {
            return Ok(self.tainted_lane(
                intrinsic,
                ret,
                [self.width(first), self.width(last)],
                args,
            ));
        };
        if self.cx.scalar_of(first).is_float() {
            return self.float_intrinsic(intrinsic, first, self.width(last), &bits);
        }
        self.int_intrinsic(intrinsic, self.width(last), &bits)
    }

    fn tainted_lane(
        &self,
        intrinsic: Intrinsic,
        ret: Type,
        [first, last]: [u32; 2],
        args: &[&Val],
    ) -> Val {
        let whole = |width| tainted(args, width).unwrap_or_else(|| self.poison());
        let only_moves_bits = matches!(intrinsic, Bswap | BitReverse)
            || matches!((intrinsic, args), (Fshl | Fshr, [_, _, Val::Bits(_)]));
        if only_moves_bits && matches!(whole(1), Val::Undef(_)) {
            let parts: Vec<_> = args.iter().map(|arg| arg.parts(first)).collect();
            let known: Vec<_> = parts.iter().map(|part| &part.0).collect();
            let masks: Vec<_> = parts
                .iter()
                .enumerate()
                .map(|(index, part)| if index == 2 { &part.0 } else { &part.1 })
                .collect();
            if let [Ok(Val::Bits(known)), Ok(Val::Bits(undef))] =
                [known, masks].map(|args| self.int_intrinsic(intrinsic, first, &args))
            {
                return Val::partial(known, undef, whole(1).origin());
            }
        }
        if ret.is_struct() {
            Val::List([whole(first), whole(last)].into())
        } else {
            whole(last)
        }
    }

    fn int_intrinsic(
        &self,
        intrinsic: Intrinsic,
        result_width: u32,
        args: &[&ApInt],
    ) -> Result<Val> {
        let a = args[0];
        let b = args[1.min(args.len() - 1)];
        let width = a.bits();
        let signed = intrinsic.name().starts_with('s');
        let count = |count: u32| Some(ApInt::new(width, count.into()));
        let wide = |value: &ApInt| value.resize(2 * width + 2, signed);
        let checked = |result: ApInt, overflows: bool| {
            Ok(Val::List([Val::Bits(result), Val::bool(overflows)].into()))
        };
        Ok(self.or_poison(match intrinsic {
            Bswap => width.is_multiple_of(16).then(|| a.swap_bytes()),
            BitReverse => Some(a.reverse_bits()),
            Ctpop => count(a.count_ones()),
            Ctlz | Cttz if a.is_zero() && b.is_one() => None,
            Ctlz => count(a.leading_zeros()),
            Cttz => count(a.trailing_zeros()),
            Abs => (!a.is_signed_min() || b.is_zero()).then(|| a.abs()),
            SMax | UMax => Some(if a.compare(b, signed).is_ge() { a } else { b }.clone()),
            SMin | UMin => Some(if a.compare(b, signed).is_le() { a } else { b }.clone()),
            SCmp | UCmp => Some(ApInt::from_i128(result_width, a.compare(b, signed) as i128)),
            SAddSat | UAddSat => Some(clamp(&wide(a).add(&wide(b)), width, signed)),
            SSubSat | USubSat => Some(clamp(&wide(a).sub(&wide(b)), width, signed)),
            SShlSat | UShlSat => b
                .to_u64()
                .filter(|&by| by < width.into())
                .map(|by| clamp(&wide(a).shl(by as u32), width, signed)),
            SMulFix | UMulFix => Some(
                wide(a)
                    .mul(&wide(b))
                    .ashr(args[2].word(0) as u32)
                    .zext_or_trunc(width),
            ),
            SMulFixSat | UMulFixSat => Some(clamp(
                &wide(a).mul(&wide(b)).ashr(args[2].word(0) as u32),
                width,
                signed,
            )),
            Clmul => Some(
                (0..width)
                    .filter(|&bit| b.bit(bit))
                    .fold(ApInt::zero(width), |sum, bit| sum.xor(&a.shl(bit))),
            ),
            Fshl | Fshr => {
                let by = args[2]
                    .zext_or_trunc(width.max(32))
                    .urem(&ApInt::new(width.max(32), width.into()))
                    .map_or(0, |by| by.word(0) as u32);
                let left = if intrinsic == Fshl { by } else { width - by };
                Some(a.shl(left).or(&b.lshr(width - left)))
            }
            SAddWithOverflow | UAddWithOverflow => {
                return checked(a.add(b), a.add_overflows(b, signed));
            }
            SSubWithOverflow | USubWithOverflow => {
                return checked(a.sub(b), a.sub_overflows(b, signed));
            }
            SMulWithOverflow | UMulWithOverflow => {
                return checked(a.mul(b), a.mul_overflows(b, signed));
            }
            _ => return unsupported(format!("`llvm.{intrinsic}`")),
        }))
    }

    /// A reduction of floats, in the order that the back ends choose.
    fn reduce_floats(&self, op: BinaryOp, flags: Flags, ty: Type, args: &[&Val]) -> Result<Val> {
        let combine = |a: &Val, b: &Val| self.binary(op, Flags::NONE, ty, a, b);
        let mut lanes = args[1].members().to_vec();
        while flags.has(Flags::REASSOC) && lanes.len().is_power_of_two() && lanes.len() > 1 {
            let (lower, upper) = lanes.split_at(lanes.len() / 2);
            let pairs = lower.iter().zip(upper);
            lanes = pairs.map(|(a, b)| combine(a, b)).collect::<Result<_>>()?;
        }
        lanes
            .iter()
            .try_fold(args[0].clone(), |total, lane| combine(&total, lane))
    }

    /// The intrinsics that do not work lane by lane.
    fn across_lanes(
        &self,
        intrinsic: Intrinsic,
        flags: Flags,
        ret: Type,
        args: &[&Val],
    ) -> Option<Result<Val>> {
        let lanes = |index: usize| args[index].members().iter().cloned();
        let index = |index: usize| args[index].parts(64).0.word(0) as usize;
        let count = self.cx.member_count(ret) as usize;
        let list = |lanes: &mut dyn Iterator<Item = Val>| {
            Val::List(
                lanes
                    .chain(std::iter::repeat(self.poison()))
                    .take(count)
                    .collect(),
            )
        };
        let reduce = |combine: &dyn Fn(&Val, &Val) -> Result<Val>| {
            let mut all = args[0].members().iter();
            all.next()
                .map(|first| all.try_fold(first.clone(), |sum, lane| combine(&sum, lane)))
        };
        let by_operator = |op| reduce(&|a, b| self.binary(op, Flags::NONE, ret, a, b));
        let by_intrinsic = |step| reduce(&|a, b| self.one_lane(step, ret, ret, &[a, b]));
        Some(Ok(match intrinsic {
            Expect | ExpectWithProbability | StripInvariantGroup | ThreadLocalAddress => {
                args[0].clone()
            }
            ReduceAdd => return by_operator(BinaryOp::Add),
            ReduceMul => return by_operator(BinaryOp::Mul),
            ReduceAnd => return by_operator(BinaryOp::And),
            ReduceOr => return by_operator(BinaryOp::Or),
            ReduceXor => return by_operator(BinaryOp::Xor),
            ReduceFAdd => return Some(self.reduce_floats(BinaryOp::FAdd, flags, ret, args)),
            ReduceFMul => return Some(self.reduce_floats(BinaryOp::FMul, flags, ret, args)),
            ReduceSMax => return by_intrinsic(SMax),
            ReduceSMin => return by_intrinsic(SMin),
            ReduceUMax => return by_intrinsic(UMax),
            ReduceUMin => return by_intrinsic(UMin),
            ReduceFMax => return by_intrinsic(MaxNum),
            ReduceFMin => return by_intrinsic(MinNum),
            ReduceFMaximum => return by_intrinsic(Maximum),
            ReduceFMinimum => return by_intrinsic(Minimum),
            VectorReverse => list(&mut lanes(0).rev()),
            VectorExtract => list(&mut lanes(0).skip(index(1))),
            VectorInsert => list(
                &mut lanes(0)
                    .take(index(2))
                    .chain(lanes(1))
                    .chain(lanes(0).skip(index(2).saturating_add(lanes(1).len()))),
            ),
            VectorSpliceLeft => list(&mut lanes(0).chain(lanes(1)).skip(index(2))),
            VectorSpliceRight => {
                list(&mut lanes(0).chain(lanes(1)).skip(count.wrapping_sub(index(2))))
            }
            VectorInterleave2 => {
                list(&mut lanes(0).zip(lanes(1)).flat_map(|(even, odd)| [even, odd]))
            }
            VectorDeinterleave2 => Val::List(
                [0, 1]
                    .map(|start| Val::List(lanes(0).skip(start).step_by(2).collect()))
                    .into(),
            ),
            StepVector => list(&mut (0..).map(|step| Val::int(self.width(ret), step))),
            CttzElts => {
                let number = |at: usize| Val::int(self.width(ret), at as i128);
                let all = if index(1) == 0 {
                    number(lanes(0).len())
                } else {
                    self.poison()
                };
                return Some(lanes(0).enumerate().rev().try_fold(
                    all,
                    |later, (at, lane)| match &lane {
                        Val::Bits(bits) => Ok(if bits.is_zero() { later } else { number(at) }),
                        _ => self.select(&lane, &number(at), &later),
                    },
                ));
            }
            ExtractLastActive => {
                let choose = |earlier: Val, (lane, active): (Val, Val)| {
                    self.select(&active, &lane, &earlier)
                };
                return Some(lanes(0).zip(lanes(1)).try_fold(args[2].clone(), choose));
            }
            ActiveLaneMask => {
                list(&mut (0..).map(|lane| {
                    Val::bool(index(0).checked_add(lane).is_some_and(|at| at < index(1)))
                }))
            }
            _ => return None,
        }))
    }
}
