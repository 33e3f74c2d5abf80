//! The target-independent intrinsics that need particular instructions.

use super::Selector;
use super::multiply_add::SCALAR_MULTIPLY_ADD;
use crate::abi::VA_LIST_BYTES;
use crate::forms::*;
use crate::frame::THREAD_GUARD;
use crate::native::Native;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Anchor, Constant, Inst, Kind, Operand, Var, traits};
use crate::registers::*;
use crate::relocations::{TLS_GENERAL_DYNAMIC, TLS_INITIAL_EXEC, TLS_LOCAL_EXEC};
use crate::scalar_forms::{
    Arithmetic, PREFETCHES, SignChange, by_width, overflow_condition, replacing_condition,
    rounding_mode,
};
use crate::types::{Class, Repr};
use crate::{Cond, Form, Mem, Size, Target};
use irmill_codegen::optimizing::select::*;
use irmill_codegen::symbols::{Callee, Reach};
use irmill_codegen::tier::is_word;
use irmill_codegen::tier::yields_argument;
use irmill_ir::{BinaryOp, Body, InstId, Intrinsic, Op, TlsModel, Type, Value};
use irmill_target::x86::Features;

/// The scalar intrinsics that only this tier emits itself.
pub fn takes(native: &Native, body: &Body, inst: &irmill_ir::Inst) -> bool {
    use Intrinsic::*;
    let Op::Call(call) = inst.op else {
        return false;
    };
    let first = body[body[call].args]
        .first()
        .map_or(Type::VOID, |&arg| body.type_of(native.compiler.module, arg));
    match native.compiler.callee(body[call].callee) {
        Callee::Intrinsic(UAddSat | USubSat) => {
            matches!(first, Type::I8 | Type::I16 | Type::I32 | Type::I64)
        }
        Callee::Intrinsic(UCmp | SCmp) => is_word(first) && is_word(inst.ty),
        _ => false,
    }
}

impl Selector<'_> {
    pub fn intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        let ty = self.body[inst].ty;
        let repr = if ty == Type::VOID {
            Repr::POINTER
        } else {
            self.types.repr(ty)
        };

        let var = match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                return self.memory_intrinsic(intrinsic, args);
            }
            _ if yields_argument(intrinsic) => {
                let parts = self.parts(args[0]);
                return self.hold(&parts);
            }
            MaskedLoad | MaskedStore => return self.masked_access(ty, args),
            Fabs => return self.change_sign(ty, args[0], SignChange::Clear),
            _ if args
                .first()
                .is_some_and(|&arg| self.type_of(arg).is_vector()) =>
            {
                return self.vector_intrinsic(intrinsic, ty, args);
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow
            | SMulWithOverflow | UMulWithOverflow => {
                self.compute_late_values();
                let (result, cond) = self.checked_arithmetic(intrinsic, args[0], args[1]);
                let overflows = self.set(cond);
                return self.hold(&[result, overflows]);
            }
            UAddSat => self.saturating(UAddWithOverflow, u64::MAX, repr, args),
            USubSat => self.saturating(USubWithOverflow, 0, repr, args),
            UMulFix => {
                let left = self.var(args[0]);
                let right = self.operand(args[1], Size::S64);
                self.wide_operation(MUL, Size::S64, left, right);
                self.own_tables.product = Some(([args[0], args[1]], self.take(RAX, Size::S64)));
                self.take(RDX, Size::S64)
            }
            UCmp | SCmp => self.three_way(intrinsic == SCmp, repr, args),
            SMin | SMax | UMin | UMax => self.extreme(replacing_condition(intrinsic), repr, args),
            Abs => {
                let value = self.extended(args[0], true, repr.word());
                let negated = self.modify(NEG, repr.word(), value, 0);
                self.move_if(Cond::Sign, repr.word(), value, negated)
            }
            Ctpop => {
                let value = self.extended(args[0], false, repr.word());
                let count = self.produce(POPCNT, repr.word(), value);
                self.bounded(count, 7)
            }
            Ctlz => self.leading_zeros(repr, args[0], args[1] == Value::TRUE),
            Cttz => self.trailing_zeros(repr, args[0], args[1] == Value::TRUE),
            Bswap => self.swap_bytes(repr, args[0]),
            Fshl | Fshr => self.funnel_shift(intrinsic == Fshl, repr.word(), args),
            Sqrt => return self.square_root(ty, args[0]),
            Fma | FMulAdd => self.multiply_add(repr, repr.size(), &SCALAR_MULTIPLY_ADD, args),
            RoundEven | Floor | Ceil | Trunc | NearbyInt | Rint | Round | Sin | Cos | Tan | Exp
            | Exp2 | Log | Log2 | Log10 | Pow => match rounding_mode(intrinsic) {
                Some(mode) if self.has(Features::SSE41) => {
                    let form = by_width(repr, [ROUNDSS, ROUNDSD]);
                    let var = self.var(args[0]);
                    self.combine_imm(form, repr.size(), var, var, mode.into())
                }
                _ => return self.call_libm(intrinsic.name(), args),
            },
            _ => return self.machine_intrinsic(intrinsic, repr, args),
        };
        var.into()
    }

    /// Those that read the state of the machine: its stack and its threads.
    fn machine_intrinsic(&mut self, intrinsic: Intrinsic, repr: Repr, args: &[Value]) -> Held {
        use Intrinsic::*;
        let is_own_frame = args
            .first()
            .is_none_or(|&depth| self.cx.as_u64(depth).unwrap_or(0) == 0);
        let var = match intrinsic {
            ThreadLocalAddress => self.thread_local_address(args[0]),
            StackSave | StackAddress => {
                self.function.needs.uses_stack = true;
                self.produce(MOV, Size::S64, Var::of(RSP))
            }
            FrameAddress | ReturnAddress | AddressOfReturnAddress if is_own_frame => {
                self.function.needs.frame_pointer |= intrinsic == FrameAddress;
                let place = Operand::anchored(Anchor::Incoming)
                    .offset(if intrinsic == FrameAddress { -16 } else { -8 });
                if intrinsic == ReturnAddress {
                    self.load_part(place, repr)
                } else {
                    self.address_var(place)
                }
            }
            ThreadPointer => self.load_part(Mem::thread(0).into(), repr),
            StackGuard => self.load_part(THREAD_GUARD.into(), repr),
            EhTypeIdFor => return self.type_number(args[0]),
            VaStart => return self.va_start(args[0]),
            _ => return self.effect_intrinsic(intrinsic, args),
        };
        var.into()
    }

    fn effect_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        match intrinsic {
            VaCopy => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy_memory(to, from, VA_LIST_BYTES);
            }
            StackRestore => {
                let saved = self.var(args[0]);
                self.move_stack_pointer(saved);
            }
            Prefetch => {
                let place = self.address(args[0]);
                let locality = self.number(args[2]).unwrap_or(0) as usize % 4;
                self.effect(PREFETCHES[locality], Size::S32, Var::NONE, place, 0);
            }
            Trap | UbsanTrap => self.plain(UD2),
            DebugTrap => self.plain(INT3),
            ReadCycleCounter => return self.wide_result(RDTSC, None).into(),
            _ => return self.decline("it has an intrinsic that only the baseline tier takes"),
        }
        Held::Nothing
    }

    /// Returns the result, and the condition under which it has overflowed.
    fn checked_arithmetic(&mut self, intrinsic: Intrinsic, lhs: Value, rhs: Value) -> (Var, Cond) {
        use Intrinsic::*;
        let size = self.repr_of(lhs).size();
        let result = match intrinsic {
            SAddWithOverflow | UAddWithOverflow => self.arithmetic(Arithmetic::ADD, size, lhs, rhs),
            SSubWithOverflow | USubWithOverflow => self.arithmetic(Arithmetic::SUB, size, lhs, rhs),
            SMulWithOverflow => self.multiply(size, lhs, rhs),
            _ => {
                let left = self.var(lhs);
                let right = self.operand(rhs, size);
                self.wide_operation(MUL, size, left, right);
                self.take(RAX, size)
            }
        };
        (result, overflow_condition(intrinsic))
    }

    /// A checked operation whose result is `limit` where it overflows.
    fn saturating(&mut self, checked: Intrinsic, limit: u64, repr: Repr, args: &[Value]) -> Var {
        let limit = self.int(limit);
        let (result, cond) = self.checked_arithmetic(checked, args[0], args[1]);
        self.move_if(cond, repr.word(), limit, result)
    }

    fn swap_bytes(&mut self, repr: Repr, value: Value) -> Var {
        let left = self.var(value);
        let size = repr.word();
        let swapped = self.define(
            Class::General,
            size,
            Inst {
                left,
                ..Inst::of(Kind::Bswap, NOP, size).with(traits::TIED)
            },
        );
        self.shift_by(BinaryOp::LShr, size, swapped, size.bits() - repr.bits)
    }

    fn compare_extended(&mut self, signed: bool, args: &[Value]) -> [Var; 2] {
        let repr = self.repr_of(args[0]);
        let size = repr.word();
        let [left, right] = [args[0], args[1]].map(|arg| self.extended(arg, signed, size));
        self.push(match self.immediate(args[1]) {
            Some(imm) if repr.bits >= 32 && repr.is_exact() => {
                Inst::consume(CMP_IMM, size, Var::NONE, left, imm)
            }
            _ => Inst::consume(CMP, size, left, right, 0),
        });
        [left, right]
    }

    /// The first operand, unless it compares so with the second.
    fn extreme(&mut self, replace: Cond, repr: Repr, args: &[Value]) -> Var {
        let [left, right] =
            self.compare_extended(matches!(replace, Cond::Less | Cond::Greater), args);
        self.move_if(replace, repr.word(), right, left)
    }

    fn three_way(&mut self, signed: bool, result: Repr, args: &[Value]) -> Var {
        self.compare_extended(signed, args);
        let [above, below] = if signed {
            [Cond::Greater, Cond::Less]
        } else {
            [Cond::Above, Cond::Below]
        }
        .map(|cond| self.set(cond));
        let difference = self.combine(SUB, Size::S32, above, below);
        if result.bits > 8 {
            self.sign_extend(difference, 8, result.word())
        } else {
            difference
        }
    }

    fn leading_zeros(&mut self, repr: Repr, value: Value, zero_is_poison: bool) -> Var {
        let size = repr.word();
        let value = self.extended(value, false, repr.word());
        let bits = repr.bits as i32;
        if self.has(Features::LZCNT) {
            let count = self.produce(LZCNT, size, value);
            let count = if repr.bits == size.bits() {
                count
            } else {
                self.modify(ADD_IMM, Size::S32, count, bits - size.bits() as i32)
            };
            return self.bounded(count, 7);
        }
        // `bsr` of zero leaves any bits in its register, so only the last step may be relied on to
        // clear them.
        let none = (!zero_is_poison).then(|| {
            self.int(if repr.is_exact() {
                2 * bits as u64 - 1
            } else {
                u32::MAX.into()
            })
        });
        let highest = self.define(Class::General, size, Inst::produce(BSR, size, value));
        self.function.vars[highest.index()].significant = 64;
        let highest = none.map_or(highest, |none| {
            self.move_if(Cond::Equal, Size::S32, none, highest)
        });
        if repr.is_exact() {
            return self.modify(XOR_IMM, Size::S32, highest, bits - 1);
        }
        let last = self.int(bits as u64 - 1);
        self.combine(SUB, Size::S32, last, highest)
    }

    /// A CPU without BMI runs `tzcnt` as `bsf`, which differs only for zero, and which newer CPUs
    /// run slowly.
    fn trailing_zeros(&mut self, repr: Repr, value: Value, zero_is_poison: bool) -> Var {
        let mut size = repr.word();
        let mut var = self.var(value);
        if self.has(Features::BMI) && repr.bits == size.bits() {
            let count = self.produce(TZCNT, size, var);
            return self.bounded(count, 7);
        }
        if !zero_is_poison && repr.bits == 64 {
            let width = self.int(64);
            let lowest = self.produce(BSF, size, var);
            return self.move_if(Cond::Equal, Size::S32, width, lowest);
        }
        if !zero_is_poison {
            size = Repr::general(repr.bits + 1).word();
            var = self.modify(BTS_IMM, size, var, repr.bits as i32);
        }
        let count = self.produce(TZCNT, size, var);
        self.function.vars[count.index()].significant = if zero_is_poison { 64 } else { 7 };
        count
    }

    fn funnel_shift(&mut self, left: bool, size: Size, args: &[Value]) -> Var {
        let (kept, entering) = if left {
            (args[0], args[1])
        } else {
            (args[1], args[0])
        };
        let kept_var = self.var(kept);
        let known = self
            .number(args[2])
            .map(|count| count as i32 & (size.bits() as i32 - 1));
        let pick = |forms: [[Form; 2]; 2]| forms[usize::from(left)][usize::from(known.is_some())];
        let inst = if kept == entering {
            self.combination(
                pick([[ROR_CL, ROR_IMM], [ROL_CL, ROL_IMM]]),
                size,
                kept_var,
                Operand::NONE,
                known.unwrap_or(0),
            )
        } else {
            let extra = self.var(entering);
            let form = pick([[SHRD_CL, SHRD_IMM], [SHLD_CL, SHLD_IMM]]);
            Inst {
                left: kept_var,
                extra,
                imm: known.unwrap_or(0),
                ..Inst::of(Kind::Accumulate, form, size).with(traits::TIED)
            }
        };
        match known {
            Some(0) => kept_var,
            Some(_) => self.define(Class::General, size, inst),
            None => {
                let count = self.shift_count(args[2], size);
                self.with_count(count, inst)
            }
        }
    }

    fn thread_local_address(&mut self, variable: Value) -> Var {
        let reach = variable.as_global().map(|id| {
            (
                Target::Symbol(id.index() as u32),
                self.compiler.symbols.reach(id),
            )
        });
        let Some((target, Reach::ThreadLocal(model))) = reach else {
            return self.var(variable);
        };
        if model == TlsModel::GeneralDynamic {
            let call = self.as_call(Inst {
                right: Operand::symbol(TLS_GENERAL_DYNAMIC, target),
                ..Inst::new(Kind::TlsCall)
            });
            self.push(call);
            return self.take(RAX, Size::S64);
        }
        let thread = self.constant(
            Constant::Load(Mem::thread(0).into()),
            Class::General,
            Size::S64,
        );
        match model {
            TlsModel::LocalExec => self.produce(
                LEA,
                Size::S64,
                Operand {
                    base: thread,
                    ..Operand::symbol(TLS_LOCAL_EXEC, target)
                },
            ),
            _ => self.combine(
                ADD,
                Size::S64,
                thread,
                Operand::symbol(TLS_INITIAL_EXEC, target),
            ),
        }
    }
}
