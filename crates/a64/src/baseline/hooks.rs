//! What the shared parts of the baseline tier, and the operations, ask of this one.

use super::*;
use crate::Form;
use crate::abi::{Extension, Piece};
use crate::code::{Base, FAR, SCRATCH};
use crate::forms::*;
use crate::machine::{self, Var};
use crate::operations::{Operands, condition_code, splat_pattern};
use irmill_codegen::forward;
use irmill_ir::IntPredicate;
use irmill_object::{Label, Target};

pub const VECTOR_SCRATCH: Reg = Reg::vector(31);
pub const ALLOCATABLE: RegSet = Emitter::GENERAL.union(Emitter::VECTOR);

impl<'a> Tracker<'a> for Emitter<'a> {
    type Address = Mem;

    const GENERAL: RegSet = RegSet::of_numbers(0xffff, 0);
    /// The last four are for lists of registers, and for copies.
    const VECTOR: RegSet = RegSet::of_numbers(0, 0x0fff_00ff);

    #[inline(always)]
    fn values(&self) -> &Values<'a> {
        &self.values
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut Values<'a> {
        &mut self.values
    }

    #[inline]
    fn repr_of_type(&self, ty: Type) -> Repr {
        self.scope.types.repr(ty)
    }

    #[inline]
    fn allocate(&mut self, bytes: u32) -> i32 {
        self.stack.allocate(bytes, bytes.min(16))
    }

    #[inline]
    fn local(&self, offset: i32) -> Mem {
        local(offset)
    }

    #[inline]
    fn constant_source(&mut self, value: Value) -> (Source, Repr) {
        self.constant(value)
    }

    #[inline]
    fn move_to_reg(&mut self, to: Reg, from: Source, repr: Repr) {
        self.fetch(to, from, repr);
    }

    #[inline]
    fn move_to_memory(&mut self, to: Mem, from: Source, repr: Repr) {
        self.put_in_slot(to, from, repr);
    }

    #[inline]
    fn spill_reg(&mut self, to: Mem, from: Reg, size: Size) {
        self.asm.store(to, from, size);
    }

    #[inline]
    fn note_spilled(&mut self, index: usize) {
        if self.flow.log.is_on() {
            self.flow.log.spilled(self.asm, index);
        }
    }

    #[inline]
    fn note_defined(&mut self, _repr: Repr) {}
}

impl<'a> Emit<'a> for Emitter<'a> {
    type Code = Assembler;

    #[inline(always)]
    fn flow(&self) -> &Flow<'a> {
        &self.flow
    }

    #[inline(always)]
    fn parts(&mut self) -> (&mut Flow<'a>, &mut Assembler, &mut Output<Mem>) {
        (&mut self.flow, self.asm, &mut self.output)
    }

    #[inline(always)]
    fn emit(&mut self, inst: InstId) -> Result<()> {
        Emitter::emit(self, inst)
    }

    forward! { |this| this;
        jump_table(key: Reg, size: Size, cases: &[(u64, Label)], default: Label);
        store_piece(slot: Mem, piece: Piece);
    }

    #[inline(always)]
    fn unlock_registers(&mut self) {
        if !matches!(self.fused, Fused::Address(_)) {
            self.values.registers.locked = RegSet::EMPTY;
        }
    }

    fn mark_jump_target(&mut self) {
        self.asm.emit(BTI_J);
    }

    fn jump_on_key(
        &mut self,
        key: Reg,
        size: Size,
        predicate: IntPredicate,
        number: u64,
        to: Label,
    ) {
        self.with_number([CMP_IMMEDIATE.rn(key), CMP.rn(key)], size, number);
        self.asm.jump_if(condition_code(predicate), to);
    }

    /// With protected branches, the targets of a table would need marks.
    fn has_jump_tables(&self) -> bool {
        self.scope.settings.jump_tables && !self.scope.settings.marks_branch_targets
    }

    #[inline]
    fn at_symbol(target: Target, offset: i32) -> Mem {
        Mem::symbol(target, offset)
    }

    #[inline]
    fn frame_offset(&self, address: &Mem) -> Option<i32> {
        (address.base == Base::Reg(FP)).then_some(address.disp)
    }

    #[inline]
    fn perform_one(
        &mut self,
        Move {
            to,
            from,
            repr,
            extension,
        }: Move,
    ) {
        match extension {
            Extension::None => self.fetch(to, from, repr),
            _ => self.fetch_extended(
                to,
                from,
                repr.bits,
                extension == Extension::Sign,
                repr.word(),
            ),
        }
    }

    #[inline]
    fn pending_moves(&mut self) -> &mut Vec<Move> {
        self.moves
    }

    fn callee_results(&self) -> &[Piece] {
        &self.callee.results
    }

    fn exchange(&mut self, a: Reg, b: Reg) {
        let (spare, size) = if a.is_vector() {
            (VECTOR_SCRATCH, Size::S128)
        } else {
            (FAR, Size::S64)
        };
        for (to, from) in [(spare, a), (a, b), (b, spare)] {
            self.asm.mov(to, from, size);
        }
    }
}

impl<'a> Operands<'a> for Emitter<'a> {
    #[inline(always)]
    fn scope(&self) -> Scope<'a> {
        self.scope
    }

    #[inline(always)]
    fn body(&self) -> &'a Body {
        self.body
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Var {
        Var::of(self.reg(value))
    }

    fn limbs(&mut self, value: Value) -> [Var; 2] {
        let image = self.image(value);
        [0, 8].map(|at| {
            let reg = self.fresh(Class::General);
            self.asm.load(reg, image.plus(at), Size::S64);
            Var::of(reg)
        })
    }

    #[inline]
    fn number_var(&mut self, number: u64) -> Var {
        let reg = self.fresh(Class::General);
        self.asm.mov_number(reg, number);
        Var::of(reg)
    }

    fn bytes_var(&mut self, bytes: &[u8; 16]) -> Var {
        let reg = self.fresh(Class::Vector);
        match splat_pattern(bytes).and_then(|pattern| Form::vector_immediate(pattern, Size::S128)) {
            Some(form) => self.asm.emit(form.rd(reg)),
            None => self
                .asm
                .load(reg, self.output.pool.vector(bytes), Size::S128),
        }
        Var::of(reg)
    }

    #[inline]
    fn result_of(&mut self, class: Class, _size: Size, inst: machine::Inst) -> Var {
        let to = Var::of(self.fresh(class));
        self.asm.instruction(&machine::Inst { to, ..inst });
        to
    }

    #[inline]
    fn put(&mut self, inst: machine::Inst) {
        self.asm.instruction(&inst);
    }

    fn held_mask(&mut self, value: Value) -> Option<(Var, Size)> {
        let repr = self.repr_of(value);
        let count = self.scope.types.cx.member_count(self.type_of(value)) as u32;
        (repr.class == Class::Vector)
            .then(|| (self.operand(value), Size::holding(repr.bytes() / count)))
    }

    #[inline]
    fn held_condition(&mut self, _value: Value) -> Option<Cond> {
        match std::mem::replace(&mut self.fused, Fused::Nothing) {
            Fused::Flags(cond) => Some(cond),
            _ => None,
        }
    }

    fn reserve(&mut self, registers: &[Reg]) {
        self.claim(registers);
    }

    fn taken(&mut self, reg: Reg, size: Size) -> Var {
        if ALLOCATABLE.contains(reg) {
            return Var::of(reg);
        }
        let own = self.fresh(Class::of(reg));
        self.asm.mov(own, reg, size);
        Var::of(own)
    }

    fn sequence(&mut self, forms: &[Form], _reads: RegSet, _writes: RegSet) {
        for &form in forms {
            self.asm.emit(form);
        }
    }

    fn use_frame_record(&mut self) {}

    fn note_stack_moves(&mut self) {
        self.stack.is_dynamic = true;
    }

    fn symbol_named(&mut self, name: &'static str) -> Target {
        self.output.unit.name(name)
    }

    /// A value that is only in memory is extended as it is read.
    #[inline]
    fn extending_load(&mut self, value: Value, signed: bool, size: Size) -> Option<Var> {
        let (source @ Source::Memory(_), repr) = self.source(value) else {
            return None;
        };
        let reg = self.fresh(Class::General);
        self.fetch_extended(reg, source, repr.bits, signed, size);
        Some(Var::of(reg))
    }
}

impl Emitter<'_> {
    /// Emits the first form with a number in it if that fits, and otherwise the second.
    pub fn with_number(&mut self, [immediate, register]: [Form; 2], size: Size, number: u64) {
        let form = immediate.immediate(number).unwrap_or_else(|| {
            self.asm.mov_number(SCRATCH, number);
            register.rm(SCRATCH)
        });
        self.asm.emit(form.sized(size));
    }
}
