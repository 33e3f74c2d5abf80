//! The tests and jumps that switches are made of.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Inst, Kind, Operand, Var, traits};
use crate::scalar_forms::{Arithmetic, condition_code};
use crate::{Cond, Form, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::IntPredicate;

impl Selector<'_> {
    /// The form with an immediate if the number fits one, and otherwise the other with a register.
    fn with_number(&mut self, forms: Arithmetic, size: Size, number: u64) -> (Form, Operand, i32) {
        match size == Size::S32 || i32::try_from(number as i64).is_ok() {
            true => (forms.with_immediate, Operand::NONE, number as i32),
            false => (forms.to_register, self.int(number).into(), 0),
        }
    }

    pub fn minus(&mut self, key: Var, size: Size, number: u64) -> Var {
        if number == 0 {
            return key;
        }
        let (form, right, imm) = self.with_number(Arithmetic::ADD, size, number.wrapping_neg());
        self.combine_imm(form, size, key, right, imm)
    }

    pub fn test_key(&mut self, key: Var, size: Size, predicate: IntPredicate, number: u64) -> Cond {
        let test = match self.with_number(Arithmetic::COMPARE, size, number) {
            _ if number == 0 => Inst::consume(TEST, size, key, key, 0),
            (CMP_IMM, _, imm) => Inst::consume(CMP_IMM, size, Var::NONE, key, imm),
            (form, right, _) => Inst::consume(form, size, key, right, 0),
        };
        self.push(test);
        condition_code(predicate)
    }

    pub fn test_bit(&mut self, bits: u64, index: Var, size: Size) -> Cond {
        let bits = self.int(bits);
        self.push(Inst::consume(BT, size, index, bits, 0).with(traits::NO_MEMORY));
        Cond::Below
    }

    pub fn jump_through(&mut self, table: Var, index: Var) -> Inst {
        let distance = self.produce(MOVSXD, Size::S64, Operand::at(table).indexed(index, 2));
        let address = self.combine(ADD, Size::S64, distance, table);
        let right = self.kept_apart(address).into();
        Inst {
            right,
            ..Inst::new(Kind::JumpIndirect).with(traits::NO_TRACK)
        }
    }
}
