//! The `llvm.x86.*` intrinsics, from the table that both tiers share.

use super::Emitter;
use super::values::VECTOR_SCRATCH;
use crate::forms::*;
use crate::intrinsics::{self, Misfit, Usage};
use crate::registers::*;
use crate::types::{Class, Repr};
use crate::{Form, Shape, Size};
use crate::{Result, unsupported};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::{Call, Diagnostic, InstId, Type, Value};
use irmill_target::x86::Features;

impl Emitter<'_> {
    /// A call of an `llvm.*` function that is not one of the generic intrinsics.
    pub fn target_intrinsic(&mut self, inst: InstId, name: &[u8], call: &Call) -> Result<()> {
        let args = &self.body[call.args];
        let refuse = |why: &str| {
            unsupported(
                self.body.source(inst),
                format_args!("the intrinsic '{}'{why}", String::from_utf8_lossy(name)),
            )
        };

        let explain = |misfit| match misfit {
            Misfit::Types => refuse(", with these types,"),
            Misfit::Lacks(feature) => {
                let error = refuse(&format!(", in a function without '{feature}',"));
                let advice = format!("choose a CPU with -mcpu, or add -mattr=+{feature}");
                Diagnostic::new(error.source(), format!("{error}: {advice}"))
            }
        };
        if crate::evex::find(name).is_some() {
            return Err(explain(Misfit::Lacks("avx512f")));
        }
        let Some((form, usage)) = intrinsics::lookup(name) else {
            let asm = intrinsics::as_assembly(self.cx, name).ok_or_else(|| refuse(""))?;
            let is_wide = |&arg: &Value| self.repr_of(arg).bits > 128;
            if args.iter().any(is_wide) && !self.settings.features.has(Features::AVX) {
                let is_avx2 = name.starts_with(b"llvm.x86.avx2.");
                return Err(explain(Misfit::Lacks(if is_avx2 { "avx2" } else { "avx" })));
            }
            return self.inline_asm(inst, call, &asm);
        };
        let operands: Vec<Repr> = args
            .iter()
            .map(|&arg| self.types.repr(self.type_of(arg)))
            .collect();
        let result = (self.body[inst].ty != Type::VOID).then(|| self.result_repr(inst));
        let size = intrinsics::operand_size(
            name,
            (form, usage),
            &operands,
            result,
            self.settings.features,
        )
        .map_err(explain)?;
        self.uses_ymm |= size == Size::S256;
        self.instruction_intrinsic(inst, (form, usage), size, args);
        Ok(())
    }

    fn instruction_intrinsic(
        &mut self,
        inst: InstId,
        (form, usage): (Form, Usage),
        size: Size,
        args: &[Value],
    ) {
        let immediate = args
            .last()
            .and_then(|&last| self.immediate(last))
            .unwrap_or(0) as u8;
        let reg = match (usage, form.shape) {
            (Usage::WideResult, _) => return self.wide_result(inst, form, args.first().copied()),
            (Usage::Pointer, _) => {
                let mem = self.address(args[0]);
                return self.asm.unary(form, Size::S32, mem);
            }
            (_, Shape::Plain) => {
                // Some of these clear vector registers.
                self.spill_all();
                self.forget_registers();
                return self.asm.plain(form);
            }
            (Usage::Test(cond), _) => {
                let left = self.reg(args[0]);
                let right = self.reg(args[1]);
                let reg = self.fresh(Class::General);
                self.asm.mov_imm(reg, 0);
                self.asm.vec(form, size, left, right);
                self.asm.unary(SETO.when(cond), Size::S8, reg);
                reg
            }
            (Usage::Swapped, _) => {
                let reg = self.take(args[1]);
                let other = self.reg(args[0]);
                self.asm.vec3(form, size, reg, reg, other);
                reg
            }
            (_, Shape::Op) => {
                let reg = self.take(args[0]);
                let data = self.reg(args[1]);
                let (form, size) = intrinsics::crc32_form(self.repr_of(args[1]).size());
                self.asm.op(form, size, reg, data);
                reg
            }
            (_, Shape::Vec2) => {
                let from = self.reg(args[0]);
                let reg = self.fresh(self.result_repr(inst).class);
                match form {
                    VCVTPS2PH => self.asm.vec_imm(form, size, from, reg, immediate),
                    _ if form.is(Form::IMM8) => self.asm.vec_imm(form, size, reg, from, immediate),
                    _ => self.asm.vec(form, size, reg, from),
                }
                reg
            }
            _ => {
                let reg = self.take(args[0]);
                let mut right = if usage == Usage::Repeated {
                    reg
                } else {
                    self.reg(args[1])
                };
                if usage == Usage::ShiftByScalar {
                    self.asm.vec(MOVD, Size::S32, VECTOR_SCRATCH, right);
                    right = VECTOR_SCRATCH;
                }
                if form.is(Form::IMM8) {
                    self.asm.vec3_imm(form, size, reg, reg, right, immediate)
                } else {
                    self.asm.vec3(form, size, reg, reg, right)
                }
                reg
            }
        };
        self.define(inst, reg);
    }

    /// For an instruction that answers in `edx:eax`.
    pub fn wide_result(&mut self, inst: InstId, form: Form, selector: Option<Value>) {
        self.claim(&[RAX, RCX, RDX]);
        if let Some((source, repr)) = selector.map(|value| self.source(value)) {
            self.fetch(RCX, source, repr);
        }
        self.asm.plain(form);
        self.asm.unary_imm(SHL_IMM, Size::S64, RDX, 32);
        self.asm.op(OR, Size::S64, RAX, RDX);
        self.define(inst, RAX);
    }
}
