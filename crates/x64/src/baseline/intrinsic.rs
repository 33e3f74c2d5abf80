//! The intrinsics that need particular instructions, or that unoptimized code calls too often to
//! lower.

use super::Emitter;
use super::moves::{Move, Source};
use super::values::SCRATCH;
use crate::abi::{Extension, VA_LIST_BYTES};
use crate::frame::THREAD_GUARD;
use crate::lane_forms::lane_intrinsic;
use crate::registers::*;
use crate::relocations::{TLS_INITIAL_EXEC, TLS_LOCAL_EXEC};
use crate::scalar_forms::{
    Arithmetic, PREFETCHES, SignChange, by_width, overflow_condition, replacing_condition,
    rounding_mode,
};
use crate::types::{Class, LARGEST_VALUE, Repr, is_special_pointer};
use irmill_codegen::baseline::prelude::*;
use irmill_codegen::symbols::Reach;

use crate::forms::*;
use crate::{Cond, Mem, Size, Target};
use crate::{Result, unsupported};
use irmill_codegen::tier::yields_argument;
use irmill_ir::{InstId, Intrinsic, TlsModel, Value};
use irmill_target::x86::Features;

const LONGEST_INLINE_COPY: u64 = 96;

impl Emitter<'_> {
    pub fn intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic, args: &[Value]) -> Result<()> {
        use Intrinsic::*;
        let ty = self.body[inst].ty;
        if let Some(form) = ty
            .is_vector()
            .then(|| lane_intrinsic(&self.types, intrinsic, ty))
            .flatten()
        {
            self.lanewise(inst, form, args);
            return Ok(());
        }
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.memory_intrinsic(inst, intrinsic, args)?
            }
            _ if yields_argument(intrinsic) => self.reinterpret(inst, args[0]),
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow
            | SMulWithOverflow | UMulWithOverflow => {
                self.checked_arithmetic(inst, intrinsic, args[0], args[1])
            }
            UMulFix => {
                self.multiply_wide(args[0], args[1]);
                self.define(inst, RDX);
            }
            SMin | SMax | UMin | UMax => self.extreme(inst, replacing_condition(intrinsic), args),
            Abs | Ctlz | Cttz | Ctpop | Bswap => self.bit_operation(inst, intrinsic, args[0]),
            Fshl | Fshr => self.funnel_shift(inst, intrinsic == Fshl, args),
            Sqrt => self.square_root(inst, args[0]),
            Fabs => self.change_sign(inst, args[0], SignChange::Clear),
            Fma | FMulAdd => self.multiply_add(inst, intrinsic == Fma, args),
            RoundEven | Floor | Ceil | Trunc | NearbyInt | Rint | Round | Sin | Cos | Tan | Exp
            | Exp2 | Log | Log2 | Log10 | Pow => match rounding_mode(intrinsic) {
                Some(mode) if self.settings.features.has(Features::SSE41) => {
                    let form = by_width(self.result_repr(inst), [ROUNDSS, ROUNDSD]);
                    let reg = self.take(args[0]);
                    self.asm.vec3_imm(form, Size::S128, reg, reg, reg, mode);
                    self.define(inst, reg);
                }
                _ => self.call_libm(inst, intrinsic.name(), args),
            },

            _ => self.machine_intrinsic(inst, intrinsic, args)?,
        }
        Ok(())
    }

    /// Those that read or change the state of the machine: its stack, its threads and its modes.
    fn machine_intrinsic(
        &mut self,
        inst: InstId,
        intrinsic: Intrinsic,
        args: &[Value],
    ) -> Result<()> {
        use Intrinsic::*;
        let number = |index: usize| self.cx.as_u64(args[index]).unwrap_or(0);
        match intrinsic {
            GetRounding => self.get_rounding(inst),
            SetRounding => self.set_rounding(args[0]),
            ThreadLocalAddress => self.thread_local_address(inst, args[0]),
            VaStart => self.va_start(inst, args[0])?,
            VaCopy => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, VA_LIST_BYTES);
            }
            StackSave | StackAddress => self.define_from(inst, Source::Reg(RSP)),
            StackRestore => {
                let reg = self.reg(args[0]);
                self.asm.mov(RSP, reg);
                self.stack.note_dynamic();
            }
            FrameAddress | ReturnAddress => {
                self.walk_frames(inst, number(0), intrinsic == ReturnAddress)
            }
            AddressOfReturnAddress => {
                let address = self.stack.above_locals(8);
                self.define_from(inst, Source::Address(address));
            }
            ThreadPointer => self.define_from(inst, Source::Memory(Mem::thread(0))),
            StackGuard => self.define_from(inst, Source::Memory(THREAD_GUARD)),
            ReadRegister => self.read_register(inst, args[0])?,
            EhTypeIdFor => {
                let number = self
                    .output
                    .exceptions
                    .type_number(self.compiler.symbol_of(args[0], &mut self.output.unit));
                self.define_from(inst, Source::Int(number.into()));
            }
            Prefetch => {
                let mem = self.address(args[0]);
                self.asm
                    .unary(PREFETCHES[number(2) as usize % 4], Size::S32, mem);
            }
            ReadCycleCounter => self.wide_result(inst, RDTSC, None),
            Trap | UbsanTrap => self.asm.plain(UD2),
            DebugTrap => self.asm.plain(INT3),
            DoNothing => {}
            _ => unreachable!("llvm.{intrinsic} is not native"),
        }
        Ok(())
    }

    fn define_from(&mut self, inst: InstId, source: Source) {
        // The stack pointer must be where the prologue will leave it.
        self.stack.uses_stack |= source == Source::Reg(RSP);
        self.stack.needs_frame_pointer |= source == Source::Reg(RBP);
        let reg = self.fresh(Class::General);
        self.fetch(reg, source, self.result_repr(inst));
        self.define(inst, reg);
    }

    fn multiply_add(&mut self, inst: InstId, is_fused: bool, args: &[Value]) {
        let repr = self.result_repr(inst);
        let reg = self.take(args[0]);
        let factor = self.reg(args[1]);
        let addend = self.reg(args[2]);
        if is_fused {
            self.asm.vec3(
                by_width(repr, [VFMADD213SS, VFMADD213SD]),
                Size::S128,
                reg,
                factor,
                addend,
            );
        } else {
            self.asm
                .vec3(by_width(repr, [MULSS, MULSD]), Size::S128, reg, reg, factor);
            self.asm
                .vec3(by_width(repr, [ADDSS, ADDSD]), Size::S128, reg, reg, addend);
        }
        self.define(inst, reg);
    }

    fn memory_intrinsic(
        &mut self,
        inst: InstId,
        intrinsic: Intrinsic,
        args: &[Value],
    ) -> Result<()> {
        use Intrinsic::*;
        let is_fill = matches!(intrinsic, Memset | MemsetInline);
        let must_inline = matches!(intrinsic, MemcpyInline | MemsetInline);
        let is_flat = !args[..2]
            .iter()
            .any(|&arg| is_special_pointer(self.type_of(arg)));
        let limit = if must_inline || !is_flat {
            LARGEST_VALUE
        } else {
            LONGEST_INLINE_COPY
        };
        let length = self.cx.as_u64(args[2]).filter(|&length| length <= limit);
        match length.map(|length| length as u32) {
            Some(length) if is_fill && self.cx.is_zero(args[1]) => {
                let to = self.address(args[0]);
                self.zero(to, length);
            }
            Some(length)
                if !is_fill && (intrinsic != Memmove || matches!(length, 0 | 1 | 2 | 4 | 8)) =>
            {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, length);
            }
            _ if !is_flat => {
                return Err(unsupported(
                    self.body.source(inst),
                    format_args!("this llvm.{intrinsic} outside the flat address space"),
                ));
            }
            _ => {
                let second = if must_inline && is_fill { RAX } else { RSI };
                for (to, &arg) in [RDI, second].into_iter().zip(args) {
                    let (from, repr) = self.source(arg);
                    self.moves.push(Move {
                        to,
                        from,
                        repr,
                        extension: Extension::Zero,
                    });
                }
                let length = match self.repr_of(args[2]) {
                    Repr::POINTER => self.source(args[2]).0,
                    _ => Source::Reg(self.take_extended(args[2], false, Size::S64)),
                };
                self.pass(if must_inline { RCX } else { RDX }, length, Repr::POINTER);
                if must_inline {
                    self.prepare_call(inst);
                    self.asm.plain(if is_fill { STOSB_REP } else { MOVSB_REP });
                } else {
                    self.call_runtime(inst, intrinsic.name());
                }
            }
        }
        Ok(())
    }

    /// Leaves the unsigned product in `rdx:rax`.
    fn multiply_wide(&mut self, lhs: Value, rhs: Value) {
        self.claim(&[RAX, RDX]);
        let (left, repr) = self.source(lhs);
        self.fetch(RAX, left, repr);
        let right = self.reg_or_memory(rhs, repr.size());
        self.asm.unary(MUL, repr.size(), right);
    }

    fn checked_arithmetic(&mut self, inst: InstId, intrinsic: Intrinsic, lhs: Value, rhs: Value) {
        use Intrinsic::*;
        let size = self.repr_of(lhs).size();
        let reg = match intrinsic {
            SAddWithOverflow | UAddWithOverflow => self.arithmetic(Arithmetic::ADD, size, lhs, rhs),
            SSubWithOverflow | USubWithOverflow => self.arithmetic(Arithmetic::SUB, size, lhs, rhs),
            SMulWithOverflow => {
                let reg = self.take(lhs);
                let right = self.reg(rhs);
                self.asm.op(IMUL, size, reg, right);
                reg
            }
            _ => {
                self.multiply_wide(lhs, rhs);
                RAX
            }
        };
        let cond = overflow_condition(intrinsic);
        if let Some(readers) = self.field_readers(inst) {
            let flag = self.fresh(Class::General);
            self.asm.unary(SETO.when(cond), Size::S8, flag);
            return self.define_fields(readers, [reg, flag]);
        }
        let slot = self.define_slot(inst);
        self.store_reg(slot, reg, size);
        self.asm
            .unary(SETO.when(cond), Size::S8, slot.offset(size.bytes() as i32));
    }

    /// The first operand, unless it compares so with the second.
    fn extreme(&mut self, inst: InstId, replace: Cond, args: &[Value]) {
        let size = self.result_repr(inst).word();
        let signed = matches!(replace, Cond::Less | Cond::Greater);
        let reg = self.take_extended(args[0], signed, size);
        let other = self.extended(args[1], signed, size);
        self.asm.op(CMP, size, reg, other);
        self.asm.op(CMOVO.when(replace), size, reg, other);
        self.define(inst, reg);
    }

    fn bit_operation(&mut self, inst: InstId, intrinsic: Intrinsic, value: Value) {
        let repr = self.result_repr(inst);
        let size = repr.word();
        let bits = repr.bits as i32;
        let reg = self.take_extended(value, intrinsic == Intrinsic::Abs, size);
        match intrinsic {
            Intrinsic::Abs => {
                self.asm.mov(SCRATCH, reg);
                self.asm.unary(NEG, size, reg);
                self.asm.op(CMOVO.when(Cond::Sign), size, reg, SCRATCH);
            }
            Intrinsic::Ctpop => self.asm.op(POPCNT, size, reg, reg),
            Intrinsic::Bswap => {
                self.asm.bswap(size, reg);
                if repr.bits < size.bits() {
                    self.asm
                        .unary_imm(SHR_IMM, size, reg, size.bits() as i32 - bits);
                }
            }
            _ => {
                let leading = intrinsic == Intrinsic::Ctlz;
                self.asm
                    .mov_imm(SCRATCH, if leading { u64::MAX } else { bits as u64 });
                self.asm.op(if leading { BSR } else { BSF }, size, reg, reg);
                self.asm.op(CMOVO.when(Cond::Equal), size, reg, SCRATCH);
                if leading {
                    self.asm.unary(NEG, size, reg);
                    self.asm.unary_imm(ADD_IMM, size, reg, bits - 1);
                }
            }
        }
        self.define(inst, reg);
    }

    fn funnel_shift(&mut self, inst: InstId, left: bool, args: &[Value]) {
        let size = self.result_repr(inst).word();
        let constant = self.immediate(args[2]).map(|count| count & 63);
        if constant.is_none() {
            self.count_in_cl(args[2]);
        }
        let (kept, entering) = if left {
            (args[0], args[1])
        } else {
            (args[1], args[0])
        };
        let reg = self.take(kept);
        match (constant, (kept != entering).then(|| self.reg(entering))) {
            (Some(count), None) => {
                self.asm
                    .unary_imm(if left { ROL_IMM } else { ROR_IMM }, size, reg, count)
            }
            (None, None) => self
                .asm
                .unary(if left { ROL_CL } else { ROR_CL }, size, reg),
            (Some(count), Some(other)) => self.asm.op_imm(
                if left { SHLD_IMM } else { SHRD_IMM },
                size,
                other,
                reg,
                count,
            ),
            (None, Some(other)) => {
                self.asm
                    .op(if left { SHLD_CL } else { SHRD_CL }, size, other, reg)
            }
        }
        self.define(inst, reg);
    }

    fn thread_local_address(&mut self, inst: InstId, variable: Value) {
        let reach = variable.as_global().map(|id| {
            (
                Target::Symbol(id.index() as u32),
                self.compiler.symbols.reach(id),
            )
        });
        let Some((target, Reach::ThreadLocal(model))) = reach else {
            return self.reinterpret(inst, variable);
        };
        if model == TlsModel::GeneralDynamic {
            self.prepare_call(inst);
            self.asm
                .call_tls_get_addr(target, self.output.unit.name("__tls_get_addr"));
            return self.define(inst, RAX);
        }
        let reg = self.fresh(Class::General);
        self.load_reg(reg, Mem::thread(0), Size::S64);
        if model == TlsModel::LocalExec {
            self.asm.op(
                LEA,
                Size::S64,
                reg,
                Mem {
                    base: Some(reg),
                    ..Mem::symbol(TLS_LOCAL_EXEC, target)
                },
            );
        } else {
            self.asm
                .op(ADD, Size::S64, reg, Mem::symbol(TLS_INITIAL_EXEC, target));
        }
        self.define(inst, reg);
    }

    fn walk_frames(&mut self, inst: InstId, depth: u64, wants_return_address: bool) {
        let reg = self.fresh(Class::General);
        self.stack.needs_frame_pointer = true;
        self.asm.mov(reg, RBP);
        if depth > 0 {
            self.asm.mov_imm(SCRATCH, depth);
            let again = self.asm.here();
            self.load_reg(reg, Mem::at(reg, 0), Size::S64);
            self.asm.unary(DEC, Size::S64, SCRATCH);
            self.asm.jump_if(Cond::NotEqual, again);
        }
        if wants_return_address {
            self.load_reg(reg, Mem::at(reg, 8), Size::S64);
        }
        self.define(inst, reg);
    }

    fn read_register(&mut self, inst: InstId, name: Value) -> Result<()> {
        let reg = match self.compiler.register_name(self.body, name) {
            _ if self.result_repr(inst).class != Class::General => None,
            Some(b"rsp" | b"esp") => Some(RSP),
            Some(b"rbp" | b"ebp") => Some(RBP),
            _ => None,
        };
        let reg = reg.ok_or_else(|| {
            unsupported(
                self.body.source(inst),
                "reading a register other than rsp and rbp",
            )
        })?;
        self.define_from(inst, Source::Reg(reg));
        Ok(())
    }
}
