//! Making instructions.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::types::Class;
use crate::{Cond, Form, Shape, Size};
use irmill_codegen::optimizing::select::*;
use irmill_target::x86::Features;

/// The forms whose sources may change places.
fn commutes(form: Form) -> bool {
    const GENERAL: [Form; 5] = [ADD, AND, OR, XOR, IMUL];
    const VECTOR: [Form; 36] = [
        ADDSS, ADDSD, MULSS, MULSD, ADDPS, ADDPD, MULPS, MULPD, PADDB, PADDW, PADDD, PADDQ, PAND,
        POR, PXOR, PMULLW, PMULLD, PMULUDQ, PMULDQ, PCMPEQB, PCMPEQW, PCMPEQD, PMINSB, PMINSW,
        PMINSD, PMINUB, PMINUW, PMINUD, PMAXSB, PMAXSW, PMAXSD, PMAXUB, PMAXUW, PMAXUD, ANDPS,
        XORPS,
    ];
    if form.shape == Shape::Op {
        GENERAL.contains(&form)
    } else {
        VECTOR.contains(&form)
    }
}

impl Selector<'_> {
    /// `form(right)` in a general register.
    #[inline]
    pub fn produce(&mut self, form: Form, size: Size, right: impl Into<Operand>) -> Var {
        self.define(Class::General, size, Inst::produce(form, size, right))
    }

    /// `form(right, imm)` in a vector register.
    pub fn produce_vector(
        &mut self,
        form: Form,
        size: Size,
        right: impl Into<Operand>,
        imm: u8,
    ) -> Var {
        self.define(
            Class::Vector,
            size,
            Inst {
                imm: imm.into(),
                ..Inst::produce(form, size, right)
            },
        )
    }

    #[inline]
    pub fn combination(&self, form: Form, size: Size, left: Var, right: Operand, imm: i32) -> Inst {
        let has_three_operands = matches!(form.shape, Shape::Vec3 | Shape::VecShift)
            && (form.is(Form::VEX_ONLY) || self.has(Features::AVX) && !form.is(Form::LEGACY_ONLY));
        let traits = if has_three_operands { 0 } else { traits::TIED }
            | if commutes(form) { traits::COMMUTES } else { 0 };
        Inst {
            left,
            right,
            imm,
            traits,
            ..Inst::of(Kind::Combine, form, size)
        }
    }

    /// `form(left, right)`, in the class of `left`.
    #[inline]
    pub fn combine(&mut self, form: Form, size: Size, left: Var, right: impl Into<Operand>) -> Var {
        self.combine_imm(form, size, left, right, 0)
    }

    #[inline]
    pub fn combine_imm(
        &mut self,
        form: Form,
        size: Size,
        left: Var,
        right: impl Into<Operand>,
        imm: i32,
    ) -> Var {
        self.define(
            self.info(left).class,
            size,
            self.combination(form, size, left, right.into(), imm),
        )
    }

    /// A form that changes one register, by an immediate or by nothing.
    #[inline]
    pub fn modify(&mut self, form: Form, size: Size, value: Var, imm: i32) -> Var {
        self.combine_imm(form, size, value, Operand::NONE, imm)
    }

    /// An instruction that changes memory, or something else that no variable stands for.
    pub fn effect(
        &mut self,
        form: Form,
        size: Size,
        left: Var,
        right: impl Into<Operand>,
        imm: i32,
    ) {
        self.push(Inst::consume(form, size, left, right, imm).with(traits::PINNED));
    }

    pub fn plain(&mut self, form: Form) {
        self.push(Inst::of(Kind::Plain, form, Size::S64));
    }

    pub fn set(&mut self, cond: Cond) -> Var {
        self.define(
            Class::General,
            Size::S8,
            Inst::of(Kind::Set(cond), NOP, Size::S8),
        )
    }

    pub fn move_if(
        &mut self,
        cond: Cond,
        size: Size,
        chosen: impl Into<Operand>,
        otherwise: Var,
    ) -> Var {
        let class = self.info(otherwise).class;
        let right = chosen.into();
        let inst = Inst {
            left: otherwise,
            right,
            ..Inst::of(Kind::MoveIf(cond), NOP, size)
        };
        let var = self.define(class, size, inst.with(traits::TIED | traits::COMMUTES));
        if right.is_memory() {
            var
        } else {
            self.bounded(
                var,
                self.significant(right.base)
                    .max(self.significant(otherwise)),
            )
        }
    }
}
