//! The `llvm.x86.*` intrinsics, from the table that both tiers share.

use super::Selector;
use super::vector::Format;
use crate::forms::*;
use crate::intrinsics::{self, Usage};
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::registers::*;
use crate::types::{Class, Repr};
use crate::{Form, RegSet, Shape, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Call, InstId, Type, Value};
use irmill_target::x86::Features;

/// The shifts by a register, each with its form for a constant.
const SHIFTS: [(Form, Form); 8] = [
    (PSLLW, PSLLW_IMM),
    (PSLLD, PSLLD_IMM),
    (PSLLQ, PSLLQ_IMM),
    (PSRLW, PSRLW_IMM),
    (PSRLD, PSRLD_IMM),
    (PSRLQ, PSRLQ_IMM),
    (PSRAW, PSRAW_IMM),
    (PSRAD, PSRAD_IMM),
];

impl Selector<'_> {
    pub fn target_intrinsic(&mut self, inst: InstId, call: &Call) -> Held {
        let name = self.compiler.module.callee_name(call.callee);
        let args = &self.body[call.args];
        let ty = self.body[inst].ty;
        if let Some(blended) = self.variable_blend(name, ty, args) {
            return blended.into();
        }
        let Some((form, usage)) = intrinsics::lookup(name) else {
            return match intrinsics::as_assembly(self.cx, name) {
                Some(asm) => self.inline_asm(inst, call, &asm),

                None => self.decline("it has an unknown intrinsic"),
            };
        };
        let operands: Vec<Repr> = args.iter().map(|&arg| self.repr_of(arg)).collect();
        let result = (ty != Type::VOID).then(|| self.types.repr(ty));
        let Ok(size) = intrinsics::operand_size(
            name,
            (form, usage),
            &operands,
            result,
            self.settings.features,
        ) else {
            return self.decline("it has an intrinsic that its CPU lacks");
        };
        let imm = args
            .last()
            .and_then(|&last| self.immediate(last))
            .unwrap_or(0);
        let inst = match (usage, form.shape) {
            (Usage::WideResult, _) => return self.wide_result(form, args.first().copied()).into(),
            (Usage::Pointer, _) => {
                Inst::consume(form, Size::S32, Var::NONE, self.address(args[0]), 0)
                    .with(traits::PINNED)
            }
            (_, Shape::Plain) => {
                let writes = if form == VZEROUPPER || form == VZEROALL {
                    VECTOR_REGS
                } else {
                    RegSet::EMPTY
                };
                Inst {
                    writes,
                    ..Inst::of(Kind::Plain, form, size)
                }
            }
            (Usage::Test(cond), _) => {
                let test = Inst::consume(form, size, self.var(args[0]), self.var(args[1]), 0);
                self.push(test);
                let byte = self.set(cond);
                return self.zero_extend(byte, 8).into();
            }
            (_, Shape::Op) => {
                let (left, data) = (self.var(args[0]), self.var(args[1]));
                let (form, size) = intrinsics::crc32_form(operands[1].size());
                self.combination(form, size, left, data.into(), 0)
            }
            (_, Shape::Vec2) if form == VCVTPS2PH => Inst {
                imm,
                ..Inst::extract(form, size, self.var(args[0]))
            },
            (_, Shape::Vec2) => Inst {
                imm,
                ..Inst::produce(form, size, self.var(args[0]))
            },
            (Usage::ShiftByScalar, _) => self.shift_by_scalar(form, size, args[0], args[1]),
            _ => {
                let order = match usage {
                    Usage::Swapped => [1, 0],
                    Usage::Repeated => [0, 0],
                    _ => [0, 1],
                };
                let [left, right] = order.map(|at| self.var(args[at]));
                // Some differ from a load of the same operand, and the scalar ones keep the first's
                // other lanes.
                let inst = self.combination(form, size, left, right.into(), imm);
                Inst {
                    traits: inst.traits & !traits::COMMUTES | traits::NO_MEMORY,
                    ..inst
                }
            }
        };
        match result {
            Some(repr) => self.define(repr.class, repr.size(), inst).into(),
            None => {
                self.push(inst);
                Held::Nothing
            }
        }
    }

    fn shift_by_scalar(&mut self, form: Form, size: Size, vector: Value, count: Value) -> Inst {
        let left = self.var(vector);
        let forms = SHIFTS.iter().find(|pair| pair.0 == form);
        if let Some((&(_, by_constant), count)) = forms.zip(self.immediate(count)) {
            return self.combination(
                by_constant,
                size,
                left,
                Operand::NONE,
                (count as u32).min(255) as i32,
            );
        }
        let count = self.var(count);
        let count = self.define(
            Class::Vector,
            Size::S128,
            Inst::produce(MOVD, Size::S32, count),
        );
        self.combination(form, size, left, count.into(), 0)
    }

    /// With AVX the mask may be in any register, so these need no assembly.
    fn variable_blend(&mut self, name: &[u8], ty: Type, args: &[Value]) -> Option<Var> {
        let size = match name {
            b"llvm.x86.sse41.pblendvb"
            | b"llvm.x86.sse41.blendvps"
            | b"llvm.x86.sse41.blendvpd" => Size::S128,
            b"llvm.x86.avx.blendv.ps.256" | b"llvm.x86.avx.blendv.pd.256" => Size::S256,
            b"llvm.x86.avx2.pblendvb" if self.has(Features::AVX2) => Size::S256,
            _ => return None,
        };
        let is_whole = self.types.repr(ty).bits == size.bits()
            && args.iter().all(|&arg| self.type_of(arg) == ty);
        if !is_whole || !self.has(Features::AVX) {
            return None;
        }
        let lanes = self.types.lanes(ty)?;
        let &[otherwise, chosen, mask] = args else {
            return None;
        };
        let [otherwise, chosen, mask] = [otherwise, chosen, mask].map(|value| self.var(value));
        Some(self.blend(
            Format {
                lane: lanes.size,
                size,
            },
            mask,
            chosen,
            otherwise,
        ))
    }

    /// For an instruction that answers in `edx:eax`.
    pub fn wide_result(&mut self, form: Form, selector: Option<Value>) -> Var {
        let registers: Vec<_> = selector
            .into_iter()
            .map(|value| (RCX, self.sources(value)[0], Repr::general(32)))
            .collect();
        let inst = self.fill_registers(Inst::of(Kind::Plain, form, Size::S64), &registers);
        self.push(Inst {
            writes: RegSet::of(&[RAX, RDX]),
            ..inst
        });
        let [low, high] = [RAX, RDX].map(|reg| self.take(reg, Size::S64));
        let raised = self.modify(SHL_IMM, Size::S64, high, 32);
        self.combine(OR, Size::S64, low, raised)
    }
}
