//! Vectors in NEON registers. Lowering halves what is longer than a register, and scalarizes what is
//! not taken here.
//!
//! A short vector lies at the bottom of its register, and the lanes above it are arbitrary.

use super::float::float_forms;
use super::*;
use crate::native::is_hardware_float;
use irmill_codegen::symbols::Callee;
use irmill_ir::FloatPredicate;

/// The size of each lane, and that of the instructions.
#[derive(Clone, Copy)]
pub struct Format {
    pub lane: Size,
    pub size: Size,
}

impl Format {
    /// Most instructions have no arrangement of one lane.
    pub fn of(lane: Size, count: u32) -> Format {
        Format {
            lane,
            size: if count * lane.bytes() > 8 || lane == Size::S64 {
                Size::S128
            } else {
                Size::S64
            },
        }
    }
}

/// The eight bytes that a constant repeats, if it does.
pub fn splat_pattern(bytes: &[u8]) -> Option<u64> {
    let pattern: [u8; 8] = std::array::from_fn(|at| bytes[at % bytes.len()]);
    bytes
        .chunks(8)
        .all(|chunk| pattern.starts_with(chunk))
        .then(|| u64::from_le_bytes(pattern))
}

pub fn doubled(lane: Size) -> Size {
    Size::holding(2 * lane.bytes())
}

pub fn halved(lane: Size) -> Size {
    Size::holding(lane.bytes() / 2)
}

/// The form of an intrinsic on integer lanes, and whether it has one for 64 bits.
fn integer_form(intrinsic: Intrinsic) -> Option<(Form, bool)> {
    use Intrinsic::*;
    Some(match intrinsic {
        SMin => (SMIN_VECTOR, false),
        SMax => (SMAX_VECTOR, false),
        UMin => (UMIN_VECTOR, false),
        UMax => (UMAX_VECTOR, false),
        Ctlz => (CLZ_VECTOR, false),
        Abs => (ABS_VECTOR, true),
        SAddSat => (SQADD_VECTOR, true),
        UAddSat => (UQADD_VECTOR, true),
        SSubSat => (SQSUB_VECTOR, true),
        USubSat => (UQSUB_VECTOR, true),
        _ => return None,
    })
}

/// The form that reduces all lanes, and the one that reduces neighbours.
fn reduction_forms(intrinsic: Intrinsic) -> Option<[Form; 2]> {
    use Intrinsic::*;
    Some(match intrinsic {
        ReduceAdd => [ADDV_VECTOR, ADDP_VECTOR],
        ReduceSMin => [SMINV_VECTOR, SMINP_VECTOR],
        ReduceSMax => [SMAXV_VECTOR, SMAXP_VECTOR],
        ReduceUMin => [UMINV_VECTOR, UMINP_VECTOR],
        ReduceUMax => [UMAXV_VECTOR, UMAXP_VECTOR],
        _ => return None,
    })
}

/// Whether an instruction is an operation on vectors that is selected here.
pub fn takes_on_vectors(scope: &Scope, body: &Body, inst: &irmill_ir::Inst) -> bool {
    let types = &scope.types;
    let ty = inst.ty;
    let type_of = |value| body.type_of(scope.compiler.module, value);
    let fits = |ty| types.lanes(ty).is_some() && types.repr(ty).class == Class::Vector;
    let is_float = |ty| fits(ty) && is_hardware_float(types.cx.scalar_of(ty));
    let is_mask = |ty| is_mask(scope, ty);
    let lane_bits = |ty| types.layout.bits_of(types.cx.scalar_of(ty));
    match inst.op {
        Op::Binary {
            op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor,
            ..
        } => fits(ty) || is_mask(ty),
        Op::Binary {
            op: BinaryOp::Mul, ..
        } => fits(ty),
        Op::Binary { op, .. } if op.is_float() => is_float(ty) && op != BinaryOp::FRem,
        Op::Binary { op, .. } => fits(ty) && !op.is_division(),
        Op::FNeg(_) => is_float(ty),
        Op::ICmp { lhs, .. } => fits(type_of(lhs)),
        Op::FCmp { predicate, lhs, .. } => {
            is_float(type_of(lhs))
                && !matches!(predicate, FloatPredicate::True | FloatPredicate::False)
        }
        Op::Select { .. } => fits(ty) || is_mask(ty),
        Op::ShuffleVector { lhs, .. } => is_mask(ty) && is_mask(type_of(lhs)),
        Op::Cast { op, value } => {
            let from = type_of(value);
            let converts = |ty| is_float(ty) || fits(ty) && types.cx.scalar_of(ty) == Type::HALF;
            match op {
                CastOp::ZExt | CastOp::SExt => fits(ty) && (fits(from) || is_mask(from)),
                CastOp::Trunc => fits(from) && fits(ty),
                CastOp::PtrToInt | CastOp::IntToPtr => {
                    types.lanes(ty).is_some() && lane_bits(from) == lane_bits(ty)
                }
                // Narrowing afterwards would round twice.
                CastOp::SiToFp | CastOp::UiToFp => {
                    is_float(ty) && fits(from) && lane_bits(from) <= lane_bits(ty)
                }
                CastOp::FpToSi | CastOp::FpToUi => is_float(from) && fits(ty),
                CastOp::FpExt => converts(from) && converts(ty),
                CastOp::FpTrunc => {
                    converts(from) && converts(ty) && lane_bits(from) == 2 * lane_bits(ty)
                }
                _ => false,
            }
        }
        Op::Call(call) => {
            use Intrinsic::*;
            let first = body[body[call].args]
                .first()
                .map_or(Type::VOID, |&arg| type_of(arg));
            let Callee::Intrinsic(intrinsic) = scope.compiler.callee(body[call].callee) else {
                return false;
            };
            let is_whole = || {
                fits(first)
                    && matches!(types.repr(first).bits, 64 | 128)
                    && types.cx.member_count(first) > 1
            };
            match intrinsic {
                _ if float_forms(intrinsic).is_some() => is_float(ty),
                Fma | FMulAdd | CopySign => is_float(ty),
                _ if integer_form(intrinsic)
                    .is_some_and(|(_, has_wide)| has_wide || lane_bits(first) < 64) =>
                {
                    fits(ty)
                }
                Ctpop | Bswap | BitReverse => fits(ty),
                FpToSiSat | FpToUiSat => is_float(first) && lane_bits(first) == lane_bits(ty),
                ReduceAdd | ReduceAnd | ReduceOr | ReduceXor => is_whole(),
                _ => reduction_forms(intrinsic).is_some() && is_whole() && lane_bits(first) < 64,
            }
        }
        _ => false,
    }
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    pub(super) fn format(&self, ty: Type) -> Format {
        let lanes = self.types().lanes(ty).expect("the operation is native");
        Format::of(lanes.size, lanes.count)
    }

    pub(super) fn count(&self, ty: Type) -> u32 {
        self.cx().member_count(ty) as u32
    }

    /// An integer form on each lane.
    pub(super) fn lanewise(
        &mut self,
        form: Form,
        Format { lane, size }: Format,
        left: Var,
        right: Var,
    ) -> Var {
        self.simd(form.lanes(lane, size), size, left, right)
    }

    /// A form that has no lanes but bytes.
    pub(super) fn bitwise(&mut self, form: Form, size: Size, left: Var, right: Var) -> Var {
        self.simd(form.wide(size), size, left, right)
    }

    pub(super) fn lane_constant(&mut self, lane: Size, value: impl Fn(u32) -> u64) -> Var {
        let bytes = irmill_codegen::pool::bytes_of_lanes(lane, Size::S128, value);
        self.0
            .bytes_var(bytes[..].try_into().expect("the lanes fill a register"))
    }

    pub fn every_lane(&mut self, lane: Size, value: u64) -> Var {
        self.lane_constant(lane, |_| value)
    }

    pub(super) fn vector_binary(
        &mut self,
        op: BinaryOp,
        ty: Type,
        lhs: Value,
        rhs: Value,
    ) -> Outcome {
        if op.is_float() {
            return self.float_binary(op, ty, lhs, rhs).into();
        }
        if is_mask(&self.0.scope(), ty) {
            return self.mask_logic(op, ty, lhs, rhs);
        }
        let format = self.format(ty);
        Outcome::Var(match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                self.vector_logic(op, format.size, lhs, rhs)
            }
            BinaryOp::Add | BinaryOp::Sub => self.vector_sum(op == BinaryOp::Sub, format, lhs, rhs),
            BinaryOp::Mul => self.vector_product(format, lhs, rhs),
            _ => self.vector_shift(op, format, lhs, rhs),
        })
    }

    fn vector_logic(&mut self, op: BinaryOp, size: Size, lhs: Value, rhs: Value) -> Var {
        if op == BinaryOp::Xor && self.splat_number(rhs) == Some(-1) {
            let var = self.var(lhs);
            return self.bitwise(MVN_VECTOR, size, var, Var::NONE);
        }
        let (lhs, rhs) = if self.inverted(lhs).is_some() {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let (form, rhs) = match (op, self.inverted(rhs)) {
            (BinaryOp::And, Some(inner)) => (BIC_VECTOR, inner),
            (BinaryOp::Or, Some(inner)) => (ORN_VECTOR, inner),
            (BinaryOp::And, _) => (AND_VECTOR, rhs),
            (BinaryOp::Or, _) => (ORR_VECTOR, rhs),
            _ => (EOR_VECTOR, rhs),
        };
        let (left, right) = (self.var(lhs), self.var(rhs));
        self.bitwise(form, size, left, right)
    }

    /// What a tree extends to lanes of twice the size, and whether by its sign.
    fn widened(&self, value: Value, lane: Size) -> Option<(Value, bool)> {
        self.extension(value).filter(|&(inner, _)| {
            self.types()
                .lanes(self.type_of(inner))
                .is_some_and(|lanes| doubled(lanes.size) == lane)
        })
    }

    /// Two operands that are extended alike, in variables: with 128 bits if they are the upper halves
    /// of those, and whether they are signed.
    fn widened_pair(
        &mut self,
        lane: Size,
        lhs: Value,
        rhs: Value,
    ) -> Option<([Var; 2], Size, bool)> {
        let (left, signed) = self.widened(lhs, lane)?;
        let (right, _) = self.widened(rhs, lane).filter(|right| right.1 == signed)?;
        Some(match self.upper_half(left).zip(self.upper_half(right)) {
            Some((left, right)) => ([self.var(left), self.var(right)], Size::S128, signed),
            None => ([self.var(left), self.var(right)], Size::S64, signed),
        })
    }

    /// The vector of 128 bits whose upper half a tree is.
    fn upper_half(&self, value: Value) -> Option<Value> {
        let Op::ShuffleVector { lhs, mask, .. } = self.0.subtree(value)? else {
            return None;
        };
        let count = self.count(self.type_of(lhs));
        (self.repr_of(lhs).bits == 128 && self.0.body()[mask].iter().copied().eq(count / 2..count))
            .then_some(lhs)
    }

    fn vector_sum(&mut self, subtracts: bool, format: Format, lhs: Value, rhs: Value) -> Var {
        let Format { lane, size } = format;
        let pick = |forms: [[Form; 2]; 2], signed: bool| {
            forms[usize::from(subtracts)][usize::from(signed)]
        };
        if subtracts && self.cx().is_zero(lhs) {
            let var = self.var(rhs);
            return self.lanewise(NEG_VECTOR, format, var, Var::NONE);
        }
        if let Some(([left, right], half, signed)) = self.widened_pair(lane, lhs, rhs) {
            let form = pick(
                [[UADDL_VECTOR, SADDL_VECTOR], [USUBL_VECTOR, SSUBL_VECTOR]],
                signed,
            );
            return self.simd(form.lanes(halved(lane), half), Size::S128, left, right);
        }
        let folds = |value| {
            self.binary_tree(value, BinaryOp::Mul).is_some() || self.widened(value, lane).is_some()
        };
        let (lhs, rhs) = if !subtracts && !folds(rhs) && folds(lhs) {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let left = self.var(lhs);
        if let Some((a, b)) = self.binary_tree(rhs, BinaryOp::Mul) {
            if let Some(([a, b], half, signed)) = self.widened_pair(lane, a, b) {
                let form = pick(
                    [[UMLAL_VECTOR, SMLAL_VECTOR], [UMLSL_VECTOR, SMLSL_VECTOR]],
                    signed,
                );
                return self.update(
                    form.lanes(halved(lane), half),
                    Class::Vector,
                    Size::S128,
                    [left, a, b],
                );
            }
            if lane < Size::S64 {
                let (a, b) = (self.var(a), self.var(b));
                return self.update(
                    if subtracts { MLS_VECTOR } else { MLA_VECTOR }.lanes(lane, size),
                    Class::Vector,
                    size,
                    [left, a, b],
                );
            }
        }
        if let Some((narrow, signed)) = self.widened(rhs, lane) {
            let (right, half) = self.half(narrow);
            let form = pick(
                [[UADDW_VECTOR, SADDW_VECTOR], [USUBW_VECTOR, SSUBW_VECTOR]],
                signed,
            );
            return self.simd(form.lanes(halved(lane), half), Size::S128, left, right);
        }
        let right = self.var(rhs);
        self.lanewise(
            if subtracts { SUB_VECTOR } else { ADD_VECTOR },
            format,
            left,
            right,
        )
    }

    /// A vector of up to 64 bits as the operand of a widening form, with the size that says which
    /// half of the variable it is.
    fn half(&mut self, value: Value) -> (Var, Size) {
        match self.upper_half(value) {
            Some(whole) => (self.var(whole), Size::S128),
            None => (self.var(value), Size::S64),
        }
    }

    fn vector_product(&mut self, format: Format, lhs: Value, rhs: Value) -> Var {
        if let Some(([left, right], half, signed)) = self.widened_pair(format.lane, lhs, rhs) {
            return self.simd(
                if signed { SMULL_VECTOR } else { UMULL_VECTOR }.lanes(halved(format.lane), half),
                Size::S128,
                left,
                right,
            );
        }
        let (left, right) = (self.var(lhs), self.var(rhs));
        if format.lane < Size::S64 {
            return self.lanewise(MUL_VECTOR, format, left, right);
        }
        // The sum of the two cross products goes above the product of the low words.
        let words = Format {
            lane: Size::S32,
            size: Size::S128,
        };
        let swapped = self.lanewise(REV64_VECTOR, words, right, Var::NONE);
        let crossed = self.lanewise(MUL_VECTOR, words, left, swapped);
        let sums = self.lanewise(UADDLP_VECTOR, words, crossed, Var::NONE);
        let high = self.simd(
            SHL_VECTOR.shift_left(Size::S64, 32).wide(Size::S128),
            Size::S128,
            sums,
            Var::NONE,
        );
        let [left, right] =
            [left, right].map(|var| self.resize_lanes(var, Size::S64, Size::S32, false));
        self.update(
            UMLAL_VECTOR.lanes(Size::S32, Size::S64),
            Class::Vector,
            Size::S128,
            [high, left, right],
        )
    }

    fn vector_shift(&mut self, op: BinaryOp, format: Format, value: Value, count: Value) -> Var {
        let Format { lane, size } = format;
        let var = self.var(value);
        if let Some(count) = self
            .splat_number(count)
            .map(|count| count as u32 % lane.bits())
        {
            let form = match op {
                _ if count == 0 => return var,
                BinaryOp::Shl => SHL_VECTOR.shift_left(lane, count),
                BinaryOp::LShr => USHR_VECTOR.shift_right(lane, count),
                _ => SSHR_VECTOR.shift_right(lane, count),
            };
            return self.bitwise(form, size, var, Var::NONE);
        }
        let count = self.var(count);
        let count = if op == BinaryOp::Shl {
            count
        } else {
            self.lanewise(NEG_VECTOR, format, count, Var::NONE)
        };
        self.lanewise(
            if op == BinaryOp::AShr {
                SSHL_VECTOR
            } else {
                USHL_VECTOR
            },
            format,
            var,
            count,
        )
    }

    /// Extends or truncates as many integer lanes as fit a register both before and after.
    pub(super) fn resize_lanes(
        &mut self,
        mut var: Var,
        mut from: Size,
        to: Size,
        signed: bool,
    ) -> Var {
        while from < to {
            var = self.simd(
                if signed { SSHLL_VECTOR } else { USHLL_VECTOR }.shift_left(from, 0),
                Size::S128,
                var,
                Var::NONE,
            );
            from = doubled(from);
        }
        while from > to {
            from = halved(from);
            var = self.simd(XTN_VECTOR.lanes(from, Size::S64), Size::S64, var, Var::NONE);
        }
        var
    }

    fn resized(&mut self, value: Value, to: Size, signed: bool) -> Var {
        let from = self.format(self.type_of(value)).lane;
        if from >= to {
            let var = self.var(value);
            return self.resize_lanes(var, from, to, signed);
        }
        let (var, half) = self.half(value);
        let first = self.simd(
            if signed { SSHLL_VECTOR } else { USHLL_VECTOR }
                .shift_left(from, 0)
                .wide(half),
            Size::S128,
            var,
            Var::NONE,
        );
        self.resize_lanes(first, doubled(from), to, signed)
    }

    fn widen_floats(&mut self, mut var: Var, mut from: Size, to: Size) -> Var {
        while from < to {
            var = self.simd(
                if from == Size::S16 {
                    FCVTL_HALF_VECTOR
                } else {
                    FCVTL_VECTOR
                },
                Size::S128,
                var,
                Var::NONE,
            );
            from = doubled(from);
        }
        var
    }

    pub(super) fn vector_cast(&mut self, op: CastOp, value: Value, ty: Type) -> Var {
        let to = self.format(ty);
        if is_mask(&self.0.scope(), self.type_of(value)) {
            let mask = self.mask(value, to.lane);
            return if op == CastOp::SExt {
                mask
            } else {
                self.lanewise(NEG_VECTOR, to, mask, Var::NONE)
            };
        }
        let from = self.format(self.type_of(value)).lane;
        match op {
            CastOp::ZExt | CastOp::SExt | CastOp::Trunc => {
                self.resized(value, to.lane, op == CastOp::SExt)
            }
            CastOp::SiToFp | CastOp::UiToFp => {
                let integers = self.resized(value, to.lane, op == CastOp::SiToFp);
                let form = if op == CastOp::SiToFp {
                    SCVTF_VECTOR
                } else {
                    UCVTF_VECTOR
                };
                self.simd(
                    form.float_lanes(to.lane, to.size),
                    to.size,
                    integers,
                    Var::NONE,
                )
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                let Format { lane, size } = Format::of(from.max(to.lane), self.count(ty));
                let var = self.var(value);
                let floats = self.widen_floats(var, from, lane);
                let form = if op == CastOp::FpToSi {
                    FCVTZS_VECTOR
                } else {
                    FCVTZU_VECTOR
                };
                let integers = self.simd(form.float_lanes(lane, size), size, floats, Var::NONE);
                self.resize_lanes(integers, lane, to.lane, false)
            }
            _ => {
                let var = self.var(value);
                if op == CastOp::FpExt {
                    return self.widen_floats(var, from, to.lane);
                }
                self.simd(
                    if to.lane == Size::S16 {
                        FCVTN_HALF_VECTOR
                    } else {
                        FCVTN_VECTOR
                    },
                    Size::S64,
                    var,
                    Var::NONE,
                )
            }
        }
    }

    pub(super) fn vector_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Var {
        use Intrinsic::*;
        let format = self.format(self.type_of(args[0]));
        let Format { lane, size } = format;
        let mut var = self.var(args[0]);
        if let Some((form, _)) = integer_form(intrinsic) {
            let right = if matches!(intrinsic, Abs | Ctlz) {
                Var::NONE
            } else {
                self.var(args[1])
            };
            return self.lanewise(form, format, var, right);
        }
        match intrinsic {
            Ctpop => {
                var = self.bitwise(CNT_VECTOR, size, var, Var::NONE);
                for narrow in [Size::S8, Size::S16, Size::S32]
                    .into_iter()
                    .filter(|&narrow| narrow < lane)
                {
                    var =
                        self.lanewise(UADDLP_VECTOR, Format { lane: narrow, size }, var, Var::NONE);
                }
                var
            }
            Bswap | BitReverse => {
                if intrinsic == BitReverse {
                    var = self.bitwise(RBIT_VECTOR, size, var, Var::NONE);
                }
                let form = match lane {
                    Size::S8 => return var,
                    Size::S16 => REV16_VECTOR,
                    Size::S32 => REV32_VECTOR,
                    _ => REV64_VECTOR,
                };
                self.bitwise(form, size, var, Var::NONE)
            }
            FpToSiSat => self.simd(FCVTZS_VECTOR.float_lanes(lane, size), size, var, Var::NONE),
            FpToUiSat => self.simd(FCVTZU_VECTOR.float_lanes(lane, size), size, var, Var::NONE),
            _ => self.reduce(intrinsic, format, var),
        }
    }

    fn reduce(&mut self, intrinsic: Intrinsic, format: Format, mut var: Var) -> Var {
        let Format { lane, size } = format;
        if let Some([across, pairwise]) = reduction_forms(intrinsic) {
            let total = if size == doubled(lane) {
                self.lanewise(pairwise, format, var, var)
            } else {
                self.lanewise(across, format, var, Var::NONE)
            };
            return self.transfer(total, Class::General, lane.max(Size::S32));
        }
        let (vector, general) = match intrinsic {
            Intrinsic::ReduceAnd => (AND_VECTOR, AND),
            Intrinsic::ReduceOr => (ORR_VECTOR, ORR),
            _ => (EOR_VECTOR, EOR),
        };
        if size == Size::S128 {
            let high = self.shift_down(var, 8);
            var = self.bitwise(vector, Size::S64, var, high);
        }
        var = self.transfer(var, Class::General, Size::S64);
        for bits in [32, 16, 8].into_iter().filter(|&bits| bits >= lane.bits()) {
            var = self.op(general.shifted(Shift::Lsr, bits), Size::S64, var, var);
        }
        var
    }
}
