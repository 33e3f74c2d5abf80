//! Addresses, loads and stores, and the members of aggregates.

use super::*;
use crate::code::{Base, SCRATCH};
use crate::machine::Var;
use crate::operations::extends_with_sign;
use irmill_codegen::data::FARTHEST_FROM_SYMBOL;
use irmill_codegen::tier::is_ordered;
use irmill_ir::{Access, AtomicOrdering, GepStep};

impl Emitter<'_> {
    /// The memory that a pointer points at, from a register.
    #[inline(always)]
    pub fn address(&mut self, pointer: Value) -> Mem {
        if let Fused::Address(mem) = self.fused {
            self.fused = Fused::Nothing;
            return mem;
        }
        if let Some(inst) = pointer.as_inst()
            && self.values.states[inst.index()].home == Home::Address
        {
            return local(self.values.states[inst.index()].offset);
        }
        self.computed_address(pointer)
    }

    fn computed_address(&mut self, pointer: Value) -> Mem {
        let reg = match self.type_of(pointer) {
            Type::PTR => self.reg(pointer),
            ty => Ops(self)
                .extended(pointer, extends_with_sign(ty), Size::S64)
                .reg(),
        };
        Mem::at(reg, 0)
    }

    #[inline]
    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) {
        let repr = self.result_repr(inst);
        if access.ordering > AtomicOrdering::Monotonic {
            let var = Ops(self).load_acquiring(pointer, repr, access.ordering);
            return self.define_var(inst, repr, var);
        }
        let mem = self.address(pointer);
        // A variable that nothing changes before the value's last use is read only where the value
        // is needed.
        if self.values.states[inst.index()].undisturbed
            && mem.base == Base::Reg(FP)
            && !is_ordered(&self.body[inst], access)
            && repr.fills_access()
        {
            return self.define_at(inst.index(), repr, Home::Borrowed, mem.disp);
        }
        self.define_loaded(inst, repr, mem);
    }

    /// Makes the result a copy of what is in memory, reading no byte beyond it.
    #[inline]
    pub fn define_loaded(&mut self, inst: InstId, repr: Repr, mem: Mem) {
        if repr.fills_access() {
            let reg = self.fresh(repr.class);
            self.asm.load(reg, mem, repr.size());
            self.define_in(inst.index(), repr, reg);
        } else {
            let slot = self.define_slot(inst);
            self.copy(slot, mem, repr.bytes());
        }
    }

    #[inline]
    pub fn store(&mut self, value: Value, pointer: Value, access: Access) {
        if access.ordering > AtomicOrdering::Monotonic {
            return Ops(self).store_releasing(pointer, value);
        }
        let mem = self.address(pointer);
        self.write(mem, value);
    }

    /// Writes exactly the bytes of a value. The spare bits of the last are cleared, as LLVM's code
    /// expects.
    #[inline]
    pub fn write(&mut self, to: Mem, value: Value) {
        match self.source(value) {
            (Source::Reg(reg), repr) if repr.is_exact() => self.asm.store(to, reg, repr.size()),
            (Source::Memory(_), repr) if repr.is_exact() => {
                let reg = self.reg(value);
                self.asm.store(to, reg, repr.size());
            }
            (Source::Undefined, _) => {}
            (source, repr) if repr.is_exact() => self.put_in_slot(to, source, repr),
            (Source::Int(0), repr) => self.zero(to, repr.bytes()),
            (source, repr) if repr.class == Class::General && repr.fills_access() => {
                self.fetch_extended(SCRATCH, source, repr.bits, false, repr.word());
                self.asm.store(to, SCRATCH, repr.size());
            }
            (_, repr) => {
                let image = self.image(value);
                self.copy(to, image, repr.bytes());
                self.clear_spare_bits(to, repr.bits);
            }
        }
    }

    pub fn gep(&mut self, inst: InstId, source: Type, base: Value, indices: &[Value]) {
        let types = self.scope.types;
        let mut mem = match self.source(base).0 {
            Source::Address(mem) => mem,
            _ => Mem::at(self.reg(base), 0),
        };
        let mut offset = 0i64;
        for step in types.layout.gep_steps(source, indices) {
            match step {
                GepStep::Field(bytes) => offset = offset.wrapping_add(bytes as i64),
                GepStep::Scaled { stride: 0, .. } => {}
                GepStep::Scaled { index, stride } => match types.number(index) {
                    Some(number) => {
                        offset = offset.wrapping_add(number.wrapping_mul(stride as i64))
                    }
                    None => {
                        let (base, disp) = self.base_register(mem);
                        let (index, extend) = Ops(self).index(index);
                        let sum = Ops(self)
                            .add_scaled(Var::of(base), index, extend, stride as i64)
                            .reg();
                        self.values.registers.locked = RegSet::of(&[sum]);
                        mem = Mem::at(sum, disp);
                    }
                },
            }
        }
        if offset.wrapping_add(mem.disp.into()).unsigned_abs() < FARTHEST_FROM_SYMBOL {
            mem = mem.plus(offset as i32);
        } else {
            let (base, disp) = self.base_register(mem);
            mem = Mem::at(
                Ops(self)
                    .add_number(Var::of(base), Size::S64, offset.wrapping_add(disp.into()))
                    .reg(),
                0,
            );
        }
        let repr = self.result_repr(inst);
        match mem.base {
            Base::Reg(FP) if repr == Repr::POINTER => {
                self.define_at(inst.index(), repr, Home::Address, mem.disp)
            }
            Base::Reg(_) if self.is_only_accessed(inst) => self.fused = Fused::Address(mem),
            Base::Reg(reg) if mem.disp == 0 => self.define_var(inst, repr, Var::of(reg)),
            _ => {
                let reg = self.fresh(Class::General);
                self.asm.address(reg, mem);
                self.define_in(inst.index(), repr, reg);
            }
        }
    }

    /// An address as a register and a displacement.
    fn base_register(&mut self, mem: Mem) -> (Reg, i32) {
        if let Base::Reg(reg) = mem.base {
            return (reg, mem.disp);
        }
        let reg = self.fresh(Class::General);
        self.asm.address(reg, mem);
        (reg, 0)
    }

    /// Whether the address can be left to the next instruction's memory operand.
    fn is_only_accessed(&self, inst: InstId) -> bool {
        let (pointer, access, ty) = match self.only_user(inst).map(|user| (user.op, user.ty)) {
            Some((Op::Load { ptr, access }, ty)) => (ptr, access, ty),
            Some((Op::Store { ptr, value, access }, _)) => (ptr, access, self.type_of(value)),
            _ => return false,
        };
        pointer == inst.into()
            && self.body[inst].ty == Type::PTR
            && !access.ordering.is_atomic()
            && self.scope.types.repr(ty).fills_access()
    }

    pub fn extract_value(&mut self, inst: InstId, aggregate: Value, indices: &[u32]) {
        let offset = self
            .scope
            .types
            .member_at(self.type_of(aggregate), indices)
            .0;
        let member = self.image(aggregate).plus(offset as i32);
        self.define_loaded(inst, self.result_repr(inst), member);
    }

    pub fn insert_value(&mut self, inst: InstId, aggregate: Value, value: Value, indices: &[u32]) {
        if let Some(moves) = self.pair_to_return(inst, value, indices, |this| &this.own.results) {
            self.moves.extend(moves);
            self.ret(None);
            self.flow.left_block = true;
            return;
        }
        let slot = self.define_copy(inst, aggregate);
        self.write(
            slot.plus(self.scope.types.member_at(self.body[inst].ty, indices).0 as i32),
            value,
        );
    }
}
