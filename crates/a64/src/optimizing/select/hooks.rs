//! What the shared parts of selection, and the operations, ask of this tier.

use super::*;
use crate::code::{FAR, SCRATCH};
use crate::forms::*;
use crate::operations::{Operands, condition_code, splat_pattern};
use irmill_codegen::forward;
use irmill_ir::IntPredicate;
use irmill_object::Target;

/// How far back the instruction that set the flags is looked for.
const MOST_SKIPPED: usize = 8;

impl<'a> std::ops::Deref for Selector<'a> {
    type Target = State<'a, Inst>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

impl std::ops::DerefMut for Selector<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.state
    }
}

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    const EXCEPTION: [Reg; 2] = [X0, X1];
    const FIRST_ARGUMENT: Reg = X0;

    forward! { |this| this;
        enter();
        compute(inst: InstId) -> Held;
        ret(value: Option<Value>);
        prepare(inst: InstId, call: &Call) -> Option<Prepared<Inst>>;
        call_runtime(name: &'static str, arguments: &[(Reg, Held, Repr)]);
        fixed_alloca(bytes: u64, align: u64) -> Held;
        address(pointer: Value) -> Operand;
        address_var(place: Operand) -> Var;
        assign_address(to: Var, place: Operand);
        load_part(from: Operand, repr: Repr) -> Var;
        store_part(to: Operand, var: Var, repr: Repr);
        write_number(to: Operand, number: i64, size: Size);
        copy_memory(to: Operand, from: Operand, bytes: u32);
    }

    forward! { |this| Ops(this);
        zero_extend(var: Var, bits: u32) -> Var;
        sign_extend(var: Var, bits: u32, size: Size) -> Var;
        extended(value: Value, signed: bool, size: Size) -> Var;
        shift_by(op: BinaryOp, size: Size, var: Var, count: u32) -> Var;
        multiply_by(var: Var, size: Size, factor: i64) -> Var;
        shift_down(var: Var, bytes: u32) -> Var;
        join_words(low: Var, high: Var) -> Var;
        mask_bits(mask: Var, lane: Size, count: u32) -> Var;
        permute(bytes: &[Option<(Var, u8)>]) -> Var;
    }

    fn leave(&mut self) {}

    fn branch_on(&mut self, condition: Value, [if_true, if_false]: [u32; 2], chance: f32) {
        let cond = Ops(self).condition(condition);
        self.end(
            Inst::branch(cond),
            &[(if_true, chance), (if_false, 1.0 - chance)],
        );
    }

    fn load_guard(&mut self) -> Var {
        Ops(self).guard()
    }

    fn differs_from(&mut self, var: Var, place: Operand) -> Cond {
        let other = self.load_part(place, Repr::POINTER);
        self.push(Inst::test(CMP.sized(Size::S64), Size::S64, var, other));
        Cond::Ne
    }

    fn add_vars(&mut self, size: Size, left: Var, right: Var) -> Var {
        Ops(self).op(ADD, size, left, right)
    }

    fn subtract_vars(&mut self, size: Size, left: Var, right: Var) -> Var {
        Ops(self).op(SUB, size, left, right)
    }

    fn minus(&mut self, var: Var, size: Size, number: u64) -> Var {
        Ops(self).add_number(var, size, number.wrapping_neg() as i64)
    }

    fn negate(&mut self, size: Size, var: Var) -> Var {
        Ops(self).op(NEG, size, Var::NONE, var)
    }

    fn subtract_multiple(&mut self, size: Size, from: Var, var: Var, factor: i64) -> Var {
        if (factor as u64).is_power_of_two() {
            return Ops(self).op(
                SUB.shifted(crate::Shift::Lsl, factor.trailing_zeros()),
                size,
                from,
                var,
            );
        }
        let factor = self.int(factor as u64);
        Ops(self).multiply_vars(MSUB.sized(size), size, [var, factor, from])
    }

    fn high_product(&mut self, signed: bool, var: Var, factor: u64) -> Var {
        let factor = self.int(factor);
        Ops(self).op(if signed { SMULH } else { UMULH }, Size::S64, var, factor)
    }

    fn divide_vars(&mut self, signed: bool, size: Size, dividend: Var, divisor: Var) -> (Var, Var) {
        let quotient = Ops(self).op(if signed { SDIV } else { UDIV }, size, dividend, divisor);
        (
            quotient,
            Ops(self).multiply_vars(MSUB.sized(size), size, [quotient, divisor, dividend]),
        )
    }

    fn add_if_negative(&mut self, size: Size, var: Var, bias: u64) -> Var {
        let biased = Ops(self).add_number(var, size, bias as i64);
        self.push(Inst::test(CMP_IMMEDIATE.sized(size), size, var, Var::NONE));
        Ops(self).choose(CSEL, Cond::Lt, size, biased, var)
    }

    fn comparison_var(&mut self, index: u32) -> Var {
        let cond = self.repeat_comparison(index);
        Ops(self).set(cond)
    }

    fn test_key(&mut self, key: Var, size: Size, predicate: IntPredicate, number: u64) -> Cond {
        let test = Ops(self).number_test(key, size, condition_code(predicate), number as i64);
        Ops(self).run(test)
    }

    fn test_bit(&mut self, bits: u64, index: Var, size: Size) -> Cond {
        let bits = self.int(bits);
        let shifted = Ops(self).op(LSRV, size, bits, index);
        Ops(self).run(crate::operations::bit_test(shifted, 0, Cond::Ne))
    }

    fn jump_through(&mut self, table: Var, index: Var) -> Inst {
        let entry = Inst::load(
            Form::load_signed(Size::S32, Size::S64),
            Size::S64,
            Operand::at(table).indexed(index, 2),
        );
        let distance = self.define(Class::General, Size::S64, entry);
        let address = self.add_vars(Size::S64, table, distance);
        Inst {
            right: self.kept_apart(address).into(),
            ..Inst::new(Kind::JumpIndirect)
        }
    }

    fn in_class(&mut self, var: Var, repr: Repr) -> Var {
        let to = if repr.class == Class::Vector {
            Class::Vector
        } else {
            Class::General
        };
        let size = repr.word().min(self.info(var).size);
        if self.info(var).class == to {
            var
        } else {
            Ops(self).transfer(var, to, size)
        }
    }

    fn splat_constant(&self, bytes: &[u8], repr: Repr) -> Option<Constant> {
        splat_pattern(bytes)
            .filter(|&pattern| Form::vector_immediate(pattern, Self::splat_size(repr)).is_some())
            .map(Constant::Splat)
    }

    fn splat_size(repr: Repr) -> Size {
        repr.size().max(Size::S64)
    }

    #[inline]
    fn block_started(&mut self) {
        self.own_tables.sums.clear();
    }
}

impl Selector<'_> {
    /// The latest instructions of the block, back to the one that set the flags.
    fn since_flags(&self) -> impl Iterator<Item = &Inst> {
        let mut is_done = false;
        let latest = self.function.insts.iter().rev().take(MOST_SKIPPED);
        latest.take_while(move |inst| !std::mem::replace(&mut is_done, !inst.spares_flags()))
    }

    fn repeat_comparison(&mut self, index: u32) -> Cond {
        let Test { inst, cond } = self.own_tables.comparisons[index as usize];
        let is_same =
            |last: &Inst| (last.form, last.left, last.right) == (inst.form, inst.left, inst.right);
        if !self.since_flags().any(is_same) {
            self.push(inst);
        }
        cond
    }
}

impl<'a> Operands<'a> for Selector<'a> {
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
        self.var(value)
    }

    fn limbs(&mut self, value: Value) -> [Var; 2] {
        let parts = self.parts(value);
        [parts[0], parts[parts.len() - 1]]
    }

    #[inline]
    fn number_var(&mut self, number: u64) -> Var {
        self.int(number)
    }

    fn bytes_var(&mut self, bytes: &[u8; 16]) -> Var {
        let repr = Repr {
            class: Class::Vector,
            bits: 128,
        };
        let held = self.held_bytes(bytes, repr);
        self.materialize(held, repr)
    }

    #[inline]
    fn result_of(&mut self, class: Class, size: Size, inst: Inst) -> Var {
        self.define(class, size, inst)
    }

    #[inline]
    fn put(&mut self, inst: Inst) {
        if inst.kind == Kind::Copy {
            return self.copy(inst.to, inst.right.base);
        }
        self.function.needs.uses_stack |= inst.kind == Kind::Descriptor;
        self.push(inst);
    }

    fn held_mask(&mut self, value: Value) -> Option<(Var, Size)> {
        match (!value.is_constant()).then(|| self.held(value))? {
            Held::Mask(mask, lane) => Some((mask, lane)),
            _ => None,
        }
    }

    fn held_condition(&mut self, value: Value) -> Option<Cond> {
        match self.held(value) {
            Held::Comparison(index) => Some(self.repeat_comparison(index)),
            Held::Var(var) => self.since_flags().find_map(|inst| match inst.kind {
                Kind::Set(cond) if inst.to == var => Some(cond),
                _ => None,
            }),
            _ => None,
        }
    }

    fn reserve(&mut self, _registers: &[Reg]) {}

    fn taken(&mut self, reg: Reg, size: Size) -> Var {
        self.take(reg, size)
    }

    fn sequence(&mut self, forms: &[Form], reads: RegSet, writes: RegSet) {
        let imm = self.own_tables.sequences.len() as i32;
        self.own_tables.sequences.push(forms.to_vec());
        let writes = writes.union(RegSet::of(&[SCRATCH, FAR]));
        self.push(Inst {
            imm,
            reads,
            writes,
            ..Inst::new(Kind::Sequence).with(traits::CHANGES_FLAGS)
        });
    }

    fn use_frame_record(&mut self) {
        self.function.needs.frame_pointer = true;
    }

    fn note_stack_moves(&mut self) {
        self.function.needs.is_dynamic = true;
    }

    fn symbol_named(&mut self, name: &'static str) -> Target {
        self.output.unit.name(name)
    }

    #[inline]
    fn subtree(&self, value: Value) -> Option<Op> {
        self.tree(value)
    }

    fn extending_load(&mut self, value: Value, signed: bool, size: Size) -> Option<Var> {
        let repr = self.repr_of(value);
        let pointer = self
            .foldable_load(value, repr.bytes())
            .filter(|_| signed && repr.is_exact())?;
        let place = self.address(pointer);
        let place = self.reachable(place, repr.size());
        Some(self.define(
            Class::General,
            size,
            Inst::load(Form::load_signed(repr.size(), size), size, place),
        ))
    }

    #[inline]
    fn known_bits(&self, var: Var) -> u32 {
        self.significant(var)
    }

    #[inline]
    fn bound(&mut self, var: Var, bits: u32) -> Var {
        self.bounded(var, bits)
    }
}
