//! Conditional branches, switches and indirect jumps.

use super::Emitter;

use super::values::SCRATCH;
use crate::forms::*;
use irmill_codegen::baseline::prelude::*;

use crate::scalar_forms::{Arithmetic, NO_TRACK};
use crate::{Cond, Label, Mem, Reg, RelocKind, Size, Target};
use irmill_ir::{Block, Edge, InstId, Value};

impl Emitter<'_> {
    pub fn cond_br(&mut self, inst: InstId, condition: Value, if_true: Block, if_false: Block) {
        let cond = self.test(condition);
        self.spill_survivors(inst);
        self.branch([cond.into(), cond.negated().into()], if_true, if_false);
    }

    pub fn switch(&mut self, inst: InstId, value: Value, default: Block, cases: &[Edge]) {
        let repr = self.repr_of(value);
        let reg = self.take_extended(value, false, repr.word());
        self.spill_survivors(inst);
        self.dispatch(reg, repr.word(), default, cases);
    }

    pub fn with_constant(&mut self, forms: Arithmetic, size: Size, reg: Reg, value: u64) {
        if size == Size::S32 || i32::try_from(value as i64).is_ok() {
            self.asm
                .unary_imm(forms.with_immediate, size, reg, value as i32);
        } else {
            self.asm.mov_imm(SCRATCH, value);
            self.asm.op(forms.to_register, size, reg, SCRATCH);
        }
    }

    pub fn jump_table(&mut self, reg: Reg, size: Size, cases: &[(u64, Label)], default: Label) {
        let first = cases[0].0;
        let last = cases[cases.len() - 1].0;
        let table = self.output.pool.jump_table(cases, default);
        // In 32 bits this also clears the upper half.
        self.with_constant(Arithmetic::SUB, size, reg, first);
        self.with_constant(Arithmetic::COMPARE, size, reg, last - first);
        self.asm.jump_if(Cond::Above, default);
        self.asm.op(LEA, Size::S64, SCRATCH, table);
        self.asm
            .op(LEA, Size::S64, SCRATCH, Mem::at(SCRATCH, 0).indexed(reg, 2));
        self.asm.op(MOVSXD, Size::S64, reg, Mem::at(SCRATCH, 0));
        self.asm.op(ADD, Size::S64, reg, SCRATCH);
        if self.compiler.flags.protects_branches {
            self.asm.bytes(&[NO_TRACK]);
        }
        self.asm.unary(JMP, Size::S64, reg);
    }

    /// The address is that of the block itself, so an edge with moves is recognized by comparing.
    pub fn indirect_br(&mut self, inst: InstId, address: Value, targets: &[Block]) {
        let reg = self.reg(address);
        self.spill_survivors(inst);
        for &to in targets {
            let edge = self.edge(to);
            if edge != self.label(to) {
                self.asm.op(
                    LEA,
                    Size::S64,
                    SCRATCH,
                    Mem::symbol(RelocKind::Pc32, Target::Label(self.label(to))),
                );
                self.asm.op(CMP, Size::S64, reg, SCRATCH);
                self.asm.jump_if(Cond::Equal, edge);
            }
        }
        self.asm.unary(JMP, Size::S64, reg);
        self.emit_stubs();
    }
}
