//! Takes the next argument from a `va_list`: from the saved registers while they last, then from
//! the stack.

use crate::emit::Lowering;
use irmill_ir::*;
use irmill_target::VaList;

/// Where the registers of each class end in the save area of System V.
const GENERAL_END: i64 = 6 * 8;
const VECTOR_END: i64 = GENERAL_END + 8 * 16;

impl Lowering<'_> {
    pub fn va_arg(&self, list: Value, ty: Type) -> Option<Value> {
        match self.target.va_list() {
            VaList::SystemV => self.system_v_arg(list, ty),
            VaList::Aapcs64 => self.aapcs64_arg(list, ty),
        }
    }

    fn aligned_up(&self, pointer: Value, align: i64) -> Value {
        self.intrinsic(
            Intrinsic::PtrMask,
            Type::PTR,
            &[self.offset(pointer, align - 1), self.i64(-align)],
        )
    }

    fn system_v_arg(&self, list: Value, ty: Type) -> Option<Value> {
        let bytes = self.layout.size_of(ty).next_multiple_of(8) as i64;
        let align = self.layout.align_of(ty).bytes().max(8) as i64;
        // Where the offset is in the list, what the argument takes of the save area, and where that
        // kind ends.
        let (field, step, end) = match ty {
            _ if ty.is_aggregate() => return None,
            _ if ty == Type::X86_FP80 || bytes > 16 => (0, 0, -1),
            _ if ty.is_float() || ty.is_vector() => (4, 16, VECTOR_END),
            _ => (0, bytes, GENERAL_END),
        };
        let offset_place = self.offset(list, field);
        let stack_place = self.offset(list, 8);
        let offset = self.load(Type::I32, offset_place);
        let stack = self.load(Type::PTR, stack_place);
        let after = self.add(offset, self.like(offset, step));
        let in_register = self.icmp(IntPredicate::Sle, after, self.like(offset, end));
        let saved = self.advance(self.load(Type::PTR, self.offset(list, 16)), offset);
        let aligned = self.aligned_up(stack, align);
        self.store(self.select(in_register, after, offset), offset_place);
        self.store(
            self.select(in_register, stack, self.offset(aligned, bytes)),
            stack_place,
        );
        Some(self.load(ty, self.select(in_register, saved, aligned)))
    }

    fn aapcs64_arg(&self, list: Value, ty: Type) -> Option<Value> {
        let bytes = self.layout.size_of(ty).next_multiple_of(8) as i64;
        if ty.is_aggregate() || !(1..=16).contains(&bytes) || self.target.passed_as(ty) != ty {
            return None;
        }
        // Where the list has the end of the area and the offset, and what a register takes.
        let (end_at, offset_at, step) = if ty.is_float() || ty.is_vector() {
            (16, 28, 16)
        } else {
            (8, 24, bytes)
        };
        let offset_place = self.offset(list, offset_at);
        let old = self.load(Type::I32, offset_place);
        let offset = self.and(
            self.add(old, self.like(old, step - 1)),
            self.like(old, -step),
        );
        let in_register = self.is_negative(offset);
        let after = self.add(offset, self.like(offset, step));
        self.store(self.select(in_register, after, offset), offset_place);
        let saved = self.advance(self.load(Type::PTR, self.offset(list, end_at)), offset);
        let stack = self.load(Type::PTR, list);
        let aligned = self.aligned_up(stack, bytes);
        self.store(
            self.select(in_register, stack, self.offset(aligned, bytes)),
            list,
        );
        Some(self.load(ty, self.select(in_register, saved, aligned)))
    }
}
