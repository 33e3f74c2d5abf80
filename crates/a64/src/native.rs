//! The instructions and constants that the tiers emit themselves, which are the same for both.
//! Lowering reduces everything else to these.
//!
//! Values of any type can be moved: loaded, stored, passed, selected, bitcast, and put in or taken
//! from aggregates. Only those that fit a register can be computed with.

use crate::abi;
use crate::operations::{outline_atomic, takes_on_vectors};
use crate::settings::Scope;
use irmill_codegen::Compiler;
use irmill_codegen::symbols::Callee;
use irmill_codegen::tier::{Tier, is_always_native, is_exact_word, is_word};
use irmill_ir::*;
use irmill_lower::Trampoline;
use irmill_target::VaList;
use irmill_target::aarch64::Features;
use irmill_target::atomics::AtomicRules;

/// `ldr x15, .+16`, `ldr x17, .+20`, `br x17` and a spare word, then the chain and the function.
const TRAMPOLINE: &[u8] =
    b"\x8f\0\0\x58\xb1\0\0\x58\x20\x02\x1f\xd6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

pub fn is_hardware_float(ty: Type) -> bool {
    matches!(ty, Type::FLOAT | Type::DOUBLE)
}

/// `__builtin_unwind_init`, which puts every register that a call keeps on the stack.
const SAVE_ALL: &[u8] = b"llvm.eh.unwind.init";

fn clobber_kept_registers(builder: &mut Builder) -> Value {
    let cx = builder.cx;
    let general = (19..=28).map(|number| format!("~{{x{number}}}"));
    let vector = (8..=15).map(|number| format!("~{{d{number}}}"));
    let asm = InlineAsm {
        text: cx.symbol(""),
        constraints: cx.symbol(general.chain(vector).collect::<Vec<_>>().join(",")),
        side_effects: true,
        align_stack: false,
        intel_dialect: false,
        can_unwind: false,
    };
    let callee = cx.intern(Type::PTR, Const::InlineAsm(Box::new(asm)));
    builder
        .call(callee, cx.function_type(Type::VOID, &[], false), &[])
        .into()
}

/// What lowering aims for.
pub struct LoweringTarget<'a>(pub Scope<'a>);

impl irmill_lower::Target for LoweringTarget<'_> {
    fn takes(&self, body: &Body, inst: &Inst) -> bool {
        self.0.compiler.does_nothing_at(body, inst) || self.0.takes(body, inst)
    }

    fn takes_constant(&self, value: Value) -> bool {
        self.0.takes_constant(value)
    }

    fn objection(&self, ty: Type) -> Option<&'static str> {
        self.0.objection(ty)
    }

    fn passed_as(&self, ty: Type) -> Type {
        abi::passed_as(&self.0, ty)
    }

    fn returned_as(&self, ty: Type, convention: Convention) -> Type {
        abi::returned_as(&self.0, ty, convention)
    }

    fn atomics(&self) -> AtomicRules {
        AtomicRules::aarch64(self.0.settings.features)
    }

    fn va_list(&self) -> VaList {
        VaList::Aapcs64
    }

    fn long_double(&self) -> Type {
        Type::FP128
    }

    fn expand_atomic(&self, builder: &mut Builder, inst: &Inst) -> Option<Value> {
        outline_atomic(&self.0, builder, inst)
    }

    fn expand(
        &self,
        builder: &mut Builder,
        name: &[u8],
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        (name == SAVE_ALL && ty == Type::VOID && args.is_empty())
            .then(|| clobber_kept_registers(builder))
    }

    fn trampoline(&self) -> Trampoline {
        Trampoline {
            code: TRAMPOLINE,
            function_at: 24,
            chain_at: 16,
            enabler: self.0.compiler.note_trampoline(),
            needs_flush: true,
        }
    }
}

impl Tier for Scope<'_> {
    #[inline]
    fn compiler(&self) -> &Compiler<'_> {
        self.compiler
    }

    #[inline]
    fn objection(&self, ty: Type) -> Option<&'static str> {
        Scope::objection(self, ty)
    }

    #[inline]
    fn converts_at_calls(&self, ty: Type) -> bool {
        abi::is_converted(self, ty)
    }

    #[inline(always)]
    fn takes(&self, body: &Body, inst: &Inst) -> bool {
        let type_of = |value| body.type_of(self.compiler.module, value);
        match inst.op {
            Op::Load { .. } if inst.ty.is_aggregate() && self.objection(inst.ty).is_some() => false,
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
                            || takes_on_vectors(self, body, inst)
                    }
                    Callee::NamedIntrinsic => {
                        let name = self.compiler.module.callee_name(body[call].callee);
                        !irmill_lower::expands_by_name(name) && name != SAVE_ALL
                    }
                    _ => true,
                }
            }
            Op::Br(_)
            | Op::CondBr { .. }
            | Op::Ret(_)
            | Op::ExtractValue { .. }
            | Op::InsertValue { .. } => true,
            _ => self.takes_rare(body, inst) || takes_on_vectors(self, body, inst),
        }
    }
}

impl Scope<'_> {
    #[inline]
    pub fn has_floats(&self) -> bool {
        self.has(Features::FP)
    }

    /// Why no value can have this type, if so.
    pub fn objection(&self, ty: Type) -> Option<&'static str> {
        match self.types.common_objection(ty) {
            Some(_) if ty.is_scalable_vector() => Some(", which needs SVE,"),
            Some(objection) => Some(objection),
            None if self.types.cx.scalar_of(ty) == Type::X86_FP80 => Some(""),
            None if !self.has_floats() && (ty.is_float() || self.types.lanes(ty).is_some()) => {
                Some(", without floating-point registers,")
            }
            None => None,
        }
    }

    /// Whether the runtime does an atomic update, since it knows whether the CPU has LSE.
    pub fn outlines(&self, op: Op) -> bool {
        let has_routine = match op {
            Op::AtomicRmw { op, .. } => matches!(
                op,
                RmwOp::Xchg | RmwOp::Add | RmwOp::Sub | RmwOp::And | RmwOp::Or | RmwOp::Xor
            ),
            _ => true,
        };
        has_routine && self.has(Features::OUTLINE_ATOMICS) && !self.has(Features::LSE)
    }

    fn takes_rare(&self, body: &Body, inst: &Inst) -> bool {
        let types = self.types;
        let layout = types.layout;
        let type_of = |value| body.type_of(self.compiler.module, value);
        let has_byte_lanes = |vector| {
            layout
                .bits_of(types.cx.scalar_of(type_of(vector)))
                .is_multiple_of(8)
        };
        let is_atomic_word = |ty, align| is_word(ty) && types.is_lock_free(ty, align, 8);
        match inst.op {
            Op::Cast { op, value } => takes_cast(op, type_of(value), inst.ty),
            Op::Binary { op, .. } => is_hardware_float(inst.ty) && op != BinaryOp::FRem,
            Op::FNeg(_) => is_hardware_float(inst.ty),
            Op::ICmp { .. } => false,
            Op::FCmp { predicate, lhs, .. } => {
                is_hardware_float(type_of(lhs))
                    && !matches!(predicate, FloatPredicate::False | FloatPredicate::True)
            }
            Op::Select { condition, .. } => type_of(condition) == Type::I1,
            Op::ExtractElement { vector, index } | Op::InsertElement { vector, index, .. } => {
                has_byte_lanes(vector) && is_word(type_of(index))
            }
            Op::ShuffleVector { lhs, .. } => has_byte_lanes(lhs),
            Op::Load { access, .. } => {
                is_atomic_word(inst.ty, layout.access_align(access.align, inst.ty))
            }
            Op::Store { value, access, .. } => is_atomic_word(
                type_of(value),
                layout.access_align(access.align, type_of(value)),
            ),
            Op::AtomicRmw { op, access, .. } => {
                op <= RmwOp::UMin
                    && is_atomic_word(inst.ty, layout.atomic_align(access.align, inst.ty))
                    && !self.outlines(inst.op)
            }
            Op::CmpXchg { new, align, .. } => {
                types.is_lock_free(type_of(new), layout.atomic_align(align, type_of(new)), 16)
                    && !self.outlines(inst.op)
            }
            Op::VaArg(_)
            | Op::CatchPad { .. }
            | Op::CleanupPad { .. }
            | Op::CatchSwitch { .. }
            | Op::CatchRet { .. }
            | Op::CleanupRet { .. } => false,
            _ => true,
        }
    }

    fn takes_intrinsic(&self, body: &Body, intrinsic: Intrinsic, ty: Type, call: &Call) -> bool {
        use Intrinsic::*;
        let args = &body[call.args];
        let arg = |index: usize| {
            args.get(index)
                .map_or(Type::VOID, |&arg| body.type_of(self.compiler.module, arg))
        };
        let is_register = |ty| matches!(ty, Type::I32 | Type::I64);
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => is_word(arg(2)),
            _ if is_always_native(intrinsic) => true,
            ReadVolatileRegister | WriteRegister => true,
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow
            | SMulWithOverflow | UMulWithOverflow => is_exact_word(arg(0)),
            UAddSat | USubSat => is_exact_word(ty),
            UCmp | SCmp => is_word(arg(0)) && is_word(ty),
            SMin | SMax | UMin | UMax | Abs | Ctlz | Cttz | Bswap | BitReverse => is_word(ty),
            Ctpop => is_word(ty) && self.settings.vector_copies,
            Fshl | Fshr => {
                is_register(ty) && (args[0] == args[1] || self.types.cx.as_u64(args[2]).is_some())
            }
            UMulFix => ty == Type::I64 && self.types.cx.as_i64(args[2]) == Some(64),
            Sqrt | Fabs | CopySign | Fma | FMulAdd | MinNum | MaxNum | Minimum | Maximum => {
                is_hardware_float(ty)
            }
            Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven => is_hardware_float(ty),
            FpToSiSat | FpToUiSat | LRound | LlRound | LRint | LlRint => {
                is_register(ty) && is_hardware_float(arg(0))
            }
            _ => false,
        }
    }
}

fn takes_cast(op: CastOp, from: Type, to: Type) -> bool {
    let converts = |ty| is_hardware_float(ty) || ty == Type::HALF;
    match op {
        CastOp::Bitcast => true,
        _ if to.is_vector() => false,
        CastOp::Trunc
        | CastOp::ZExt
        | CastOp::PtrToInt
        | CastOp::PtrToAddr
        | CastOp::IntToPtr
        | CastOp::AddrSpaceCast => true,
        CastOp::SExt => is_word(to),
        CastOp::FpExt | CastOp::FpTrunc => converts(from) && converts(to),
        CastOp::SiToFp | CastOp::UiToFp => is_word(from) && is_hardware_float(to),
        CastOp::FpToSi | CastOp::FpToUi => is_hardware_float(from) && is_word(to),
    }
}
