//! Which instructions and constants a tier emits itself. Lowering reduces everything else to those.

use crate::Compiler;
use crate::data::{Base, FARTHEST_FROM_SYMBOL, Linear};
use crate::symbols::{Callee, Reach};
use irmill_ir::*;

#[inline]
pub fn is_word(ty: Type) -> bool {
    ty.is_ptr() || ty.int_bits().is_some_and(|bits| bits <= 64)
}

/// Whether an integer fills a register or one of its usual parts.
#[inline]
pub fn is_exact_word(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64)
}

#[inline]
pub fn is_ordered(load: &Inst, access: Access) -> bool {
    access.ordering.is_atomic() || load.flags.has(Flags::VOLATILE)
}

/// Whether an intrinsic compiles to nothing but its first argument.
#[inline]
pub fn yields_argument(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        Expect
            | ExpectWithProbability
            | SsaCopy
            | ArithmeticFence
            | LaunderInvariantGroup
            | StripInvariantGroup
    )
}

/// The intrinsics that every tier must take, since lowering has no other way to say them.
#[inline]
pub fn is_always_native(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    yields_argument(intrinsic)
        || matches!(
            intrinsic,
            ThreadLocalAddress
                | VaStart
                | VaCopy
                | StackSave
                | StackAddress
                | StackRestore
                | EhTypeIdFor
                | Prefetch
                | ReturnAddress
                | FrameAddress
                | AddressOfReturnAddress
                | ThreadPointer
                | StackGuard
                | ReadRegister
                | Trap
                | DebugTrap
                | UbsanTrap
                | ReadCycleCounter
                | GetRounding
                | SetRounding
                | DoNothing
        )
}

/// One tier of one target, for a function with given features.
pub trait Tier {
    fn compiler(&self) -> &Compiler<'_>;

    fn takes(&self, body: &Body, inst: &Inst) -> bool;

    /// If no value can have this type, the words that follow its name in the error.
    fn objection(&self, ty: Type) -> Option<&'static str>;

    /// Whether a value of this type must be converted before it crosses a call.
    fn converts_at_calls(&self, ty: Type) -> bool;

    #[inline]
    fn takes_constant(&self, value: Value) -> bool {
        match value.as_global() {
            Some(id) => !self.compiler().is_thread_local(id),
            None => value == Value::NULL || takes_rare_constant(self, value),
        }
    }
}

fn takes_rare_constant(tier: &(impl Tier + ?Sized), value: Value) -> bool {
    let compiler = tier.compiler();
    let Some(constant) = compiler.module.cx.interned(value) else {
        return true;
    };
    match compiler.linear(value) {
        _ if matches!(constant.kind, Const::InlineAsm(_)) => true,
        _ if tier.objection(constant.ty).is_some() => false,
        Some(Linear { minus: Some(_), .. }) => false,
        Some(Linear {
            plus: Some(Base::Global(id)),
            ..
        }) if compiler.is_thread_local(id) => false,
        Some(Linear {
            plus: Some(_),
            constant: offset,
            ..
        }) => offset.unsigned_abs() < FARTHEST_FROM_SYMBOL && is_word(constant.ty),
        Some(_) => true,
        None => compiler.is_plain(value),
    }
}

impl Compiler<'_> {
    #[inline]
    fn is_thread_local(&self, id: GlobalId) -> bool {
        matches!(self.symbols.reach(id), Reach::ThreadLocal(_))
    }

    /// Whether the operands are only named, never computed: the types of a landing pad, or a
    /// thread-local.
    #[inline]
    pub fn takes_operand_as_symbol(&self, body: &Body, inst: &Inst) -> bool {
        let Op::Call(call) = inst.op else {
            return matches!(inst.op, Op::LandingPad(_));
        };
        matches!(body[body[call].args], [variable] if variable.as_global().is_some())
            && self.callee(body[call].callee) == Callee::Intrinsic(Intrinsic::ThreadLocalAddress)
    }

    #[inline]
    pub fn does_nothing(&self, call: &Call) -> bool {
        use Intrinsic::*;
        match self.callee(call.callee) {
            Callee::Intrinsic(
                LifetimeStart | LifetimeEnd | Assume | NoAliasScopeDecl | InvariantEnd | VaEnd
                | SideEffect | DoNothing | FakeUse | VarAnnotation,
            ) => true,
            Callee::Intrinsic(ClearCache) => self.description.has_coherent_caches,
            _ => false,
        }
    }

    #[inline]
    pub fn does_nothing_at(&self, body: &Body, inst: &Inst) -> bool {
        matches!(inst.op, Op::Call(call) if self.does_nothing(&body[call]))
    }
}
