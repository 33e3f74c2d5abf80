//! `fma` and `fmuladd`, on scalars and vectors. Negated operands choose among the four fused
//! instructions.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Var, traits};
use crate::scalar_forms::by_width;
use crate::types::{Class, Repr};
use crate::{Form, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Op, Value};
use irmill_target::x86::Features;

/// Each form for `float` and for `double`.
pub struct MultiplyAdd {
    /// By whether the product is negated, and whether the addend is.
    fused: [[[Form; 2]; 2]; 2],
    product: [Form; 2],
    sum: [Form; 2],
}

pub const SCALAR_MULTIPLY_ADD: MultiplyAdd = MultiplyAdd {
    fused: [
        [[VFMADD213SS, VFMADD213SD], [VFMSUB213SS, VFMSUB213SD]],
        [[VFNMADD213SS, VFNMADD213SD], [VFNMSUB213SS, VFNMSUB213SD]],
    ],
    product: [MULSS, MULSD],
    sum: [ADDSS, ADDSD],
};

pub const VECTOR_MULTIPLY_ADD: MultiplyAdd = MultiplyAdd {
    fused: [
        [[VFMADD213PS, VFMADD213PD], [VFMSUB213PS, VFMSUB213PD]],
        [[VFNMADD213PS, VFNMADD213PD], [VFNMSUB213PS, VFNMSUB213PD]],
    ],
    product: [MULPS, MULPD],
    sum: [ADDPS, ADDPD],
};

impl Selector<'_> {
    pub fn multiply_add(
        &mut self,
        lane: Repr,
        size: Size,
        forms: &MultiplyAdd,
        args: &[Value],
    ) -> Var {
        if !self.has(Features::FMA) {
            let [left, right, addend] = [0, 1, 2].map(|at| self.var(args[at]));
            let product = self.combine(by_width(lane, forms.product), size, left, right);
            return self.combine(by_width(lane, forms.sum), size, product, addend);
        }
        let [
            (left, negates_left),
            (extra, negates_right),
            (addend, subtracts),
        ] = [0, 1, 2].map(|at| match self.tree(args[at]) {
            Some(Op::FNeg(negated)) => (self.var(negated), true),
            _ => (self.var(args[at]), false),
        });
        let form = by_width(
            lane,
            forms.fused[usize::from(negates_left != negates_right)][usize::from(subtracts)],
        );
        let inst = Inst {
            left,
            extra,
            right: addend.into(),
            ..Inst::of(Kind::Accumulate, form, size)
        };
        self.define(Class::Vector, size, inst.with(traits::TIED))
    }
}
