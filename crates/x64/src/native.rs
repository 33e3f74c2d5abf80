//! The instructions and constants that both tiers emit themselves. Lowering reduces everything else
//! to these.
//!
//! Values of any type can be moved: loaded, stored, passed, selected, bitcast, and put in or taken
//! from aggregates. Only those that fit a register, and `x86_fp80`, can be computed with.

use crate::Compiler;
use crate::lane_forms::{lane_cast, lane_compare, lane_intrinsic, lane_operation, lane_shift};
use crate::scalar_forms::Arithmetic;
use crate::types::{Class, Types};
use irmill_codegen::symbols::Callee;
use irmill_codegen::tier::{Tier, is_always_native, is_exact_word, is_word};
use irmill_ir::*;
use irmill_lower::Trampoline;
use irmill_target::VaList;
use irmill_target::atomics::AtomicRules;
use irmill_target::x86::Features;

pub struct Native<'a> {
    pub compiler: &'a Compiler<'a>,
    pub types: Types<'a>,
}

fn is_hardware_float(ty: Type) -> bool {
    matches!(ty, Type::FLOAT | Type::DOUBLE | Type::X86_FP80)
}

/// `movabs $function, %r11`, `movabs $chain, %r10` and `jmp *%r11`.
const TRAMPOLINE: &[u8] = b"\x49\xbb\0\0\0\0\0\0\0\0\x49\xba\0\0\0\0\0\0\0\0\x49\xff\xe3";

/// What lowering aims for.
pub struct LoweringTarget<'a> {
    pub types: Types<'a>,
    pub tier: &'a dyn Tier,
}

impl irmill_lower::Target for LoweringTarget<'_> {
    fn takes(&self, body: &Body, inst: &Inst) -> bool {
        self.tier.compiler().does_nothing_at(body, inst) || self.tier.takes(body, inst)
    }

    fn takes_constant(&self, value: Value) -> bool {
        self.tier.takes_constant(value)
    }

    fn objection(&self, ty: Type) -> Option<&'static str> {
        self.types.objection(ty)
    }

    fn passed_as(&self, ty: Type) -> Type {
        crate::abi::passed_as(&self.types, ty)
    }

    fn returned_as(&self, ty: Type, convention: Convention) -> Type {
        crate::abi::returned_as(&self.types, ty, convention)
    }

    fn atomics(&self) -> AtomicRules {
        AtomicRules::x86(self.types.features)
    }

    fn va_list(&self) -> VaList {
        VaList::SystemV
    }

    fn long_double(&self) -> Type {
        Type::X86_FP80
    }

    fn expand(
        &self,
        builder: &mut Builder,
        name: &[u8],
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        crate::expansions::expand(builder, self.types.features, name, ty, args)
    }

    fn trampoline(&self) -> Trampoline {
        Trampoline {
            code: TRAMPOLINE,
            function_at: 2,
            chain_at: 12,
            needs_flush: false,
            enabler: self.tier.compiler().note_trampoline(),
        }
    }
}

/// The baseline tier takes no more than both do.
impl Tier for Native<'_> {
    #[inline]
    fn compiler(&self) -> &Compiler<'_> {
        self.compiler
    }

    #[inline]
    fn objection(&self, ty: Type) -> Option<&'static str> {
        self.types.objection(ty)
    }

    #[inline]
    fn converts_at_calls(&self, ty: Type) -> bool {
        crate::abi::is_converted(&self.types, ty)
    }

    #[inline(always)]
    fn takes(&self, body: &Body, inst: &Inst) -> bool {
        let type_of = |value| body.type_of(self.compiler.module, value);
        match inst.op {
            Op::Load { .. }
                if inst.ty.is_aggregate() && self.types.objection(inst.ty).is_some() =>
            {
                false
            }
            Op::Load { access, .. } | Op::Store { access, .. } if !access.ordering.is_atomic() => {
                true
            }
            Op::Gep { indices, .. } => {
                inst.ty.is_ptr() && body[indices].iter().all(|&index| is_word(type_of(index)))
            }
            Op::Binary { .. } if is_word(inst.ty) => true,
            Op::ICmp { lhs, .. } if is_word(type_of(lhs)) => true,
            Op::Alloca { count: value, .. } | Op::Switch { value, .. } => is_word(type_of(value)),
            Op::Call(call) | Op::Invoke { call, .. } => {
                match self.compiler.callee(body[call].callee) {
                    Callee::Intrinsic(intrinsic) => {
                        self.takes_intrinsic(body, intrinsic, inst.ty, &body[call])
                    }
                    Callee::NamedIntrinsic => {
                        let name = self.compiler.module.callee_name(body[call].callee);
                        !irmill_lower::expands_by_name(name)
                            && !crate::expansions::is_expanded(name, self.types.features)
                    }
                    _ => true,
                }
            }
            Op::Br(_)
            | Op::CondBr { .. }
            | Op::Ret(_)
            | Op::ExtractValue { .. }
            | Op::InsertValue { .. } => true,
            _ => self.takes_rare(body, inst),
        }
    }
}

impl Native<'_> {
    fn takes_rare(&self, body: &Body, inst: &Inst) -> bool {
        let types = self.types;
        let layout = self.types.layout;
        let type_of = |value| body.type_of(self.compiler.module, value);
        let has_byte_lanes = |vector| {
            layout
                .bits_of(types.cx.scalar_of(type_of(vector)))
                .is_multiple_of(8)
        };
        match inst.op {
            Op::Cast { op, value } => self.takes_cast(op, type_of(value), inst.ty),
            Op::Binary { op, .. } if inst.ty.is_float() => {
                matches!(inst.ty, Type::FLOAT | Type::DOUBLE)
                    || inst.ty == Type::X86_FP80 && op != BinaryOp::FRem
            }
            Op::Binary { op, rhs, .. }
                if op.is_shift() && lane_shift(&types, op, inst.ty, rhs).is_some() =>
            {
                true
            }
            Op::Binary { op, .. } => lane_operation(&types, op, inst.ty).is_some(),
            Op::FNeg(_) => is_hardware_float(inst.ty),
            Op::ICmp { predicate, lhs, .. } => {
                lane_compare(&types, predicate.is_equality(), type_of(lhs)).is_some()
            }
            Op::FCmp { predicate, lhs, .. } => {
                use FloatPredicate::*;
                let ty = type_of(lhs);
                let in_lanes = lane_operation(&types, BinaryOp::FAdd, ty).is_some()
                    && !matches!(predicate, One | Ueq);
                !matches!(predicate, False | True) && (is_hardware_float(ty) || in_lanes)
            }
            Op::Select { condition, .. } => type_of(condition) == Type::I1,
            Op::ExtractElement { vector, index } | Op::InsertElement { vector, index, .. } => {
                has_byte_lanes(vector) && is_word(type_of(index))
            }
            Op::ShuffleVector { lhs, .. } => has_byte_lanes(lhs),
            Op::Load { access, .. } => {
                is_word(inst.ty)
                    && types.is_lock_free(inst.ty, layout.access_align(access.align, inst.ty), 8)
            }
            Op::Store { value, access, .. } => {
                is_word(type_of(value))
                    && types.is_lock_free(
                        type_of(value),
                        layout.access_align(access.align, type_of(value)),
                        8,
                    )
            }
            Op::AtomicRmw { op, access, .. } => {
                (op == RmwOp::Xchg || Arithmetic::of_update(op).is_some())
                    && is_word(inst.ty)
                    && types.is_lock_free(inst.ty, layout.atomic_align(access.align, inst.ty), 8)
            }
            Op::CmpXchg { new, align, .. } => types.is_lock_free(
                type_of(new),
                layout.atomic_align(align, type_of(new)),
                AtomicRules::x86(types.features).widest(),
            ),
            Op::VaArg(_) => false,
            Op::CatchPad { .. }
            | Op::CleanupPad { .. }
            | Op::CatchSwitch { .. }
            | Op::CatchRet { .. }
            | Op::CleanupRet { .. } => false,
            _ => true,
        }
    }

    fn takes_cast(&self, op: CastOp, from: Type, to: Type) -> bool {
        let below_64 = |ty: Type| ty.int_bits().is_some_and(|bits| bits < 64);
        match op {
            CastOp::Bitcast => true,
            _ if to.is_vector() => lane_cast(&self.types, op, from, to).is_some(),
            CastOp::Trunc
            | CastOp::ZExt
            | CastOp::PtrToInt
            | CastOp::PtrToAddr
            | CastOp::IntToPtr
            | CastOp::AddrSpaceCast => true,
            CastOp::SExt => is_word(to),
            CastOp::FpExt | CastOp::FpTrunc => is_hardware_float(from) && is_hardware_float(to),
            CastOp::SiToFp => is_word(from) && is_hardware_float(to),
            CastOp::UiToFp => below_64(from) && is_hardware_float(to),
            CastOp::FpToSi => is_hardware_float(from) && is_word(to),
            CastOp::FpToUi => is_hardware_float(from) && below_64(to),
        }
    }

    fn takes_intrinsic(&self, body: &Body, intrinsic: Intrinsic, ty: Type, call: &Call) -> bool {
        use Intrinsic::*;
        let args = &body[call.args];
        let has = |feature| self.types.features.has(feature);
        let arg = |index: usize| {
            args.get(index)
                .map_or(Type::VOID, |&arg| body.type_of(self.compiler.module, arg))
        };
        let is_sse_float = matches!(ty, Type::FLOAT | Type::DOUBLE);
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => is_word(arg(2)),
            _ if is_always_native(intrinsic) => true,
            _ if self.types.repr(ty).class == Class::Vector
                && lane_intrinsic(&self.types, intrinsic, ty).is_some() =>
            {
                true
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow => {
                is_exact_word(arg(0))
            }
            SMulWithOverflow | UMulWithOverflow => is_exact_word(arg(0)) && arg(0) != Type::I8,
            SMin | SMax | UMin | UMax | Abs | Ctlz | Cttz | Bswap => is_word(ty),
            Ctpop => is_word(ty) && has(Features::POPCNT),
            Fshl | Fshr => matches!(ty, Type::I32 | Type::I64),
            UMulFix => ty == Type::I64 && self.types.cx.as_i64(args[2]) == Some(64),
            Sqrt | Fabs => is_hardware_float(ty),
            Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => is_sse_float,
            Fma => is_sse_float && has(Features::FMA),
            FMulAdd => is_sse_float,
            Sin | Cos | Tan | Exp | Exp2 | Log | Log2 | Log10 | Pow | Round => is_sse_float,
            _ => false,
        }
    }
}
