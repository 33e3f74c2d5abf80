//! What the shared parts of selection ask of x86. Most answers are in the modules beside this one.

use super::Selector;
use crate::abi::{Piece, Place};
use crate::forms::*;
use crate::frame::THREAD_GUARD;
use crate::optimizing::machine::{Anchor, Constant, Inst, Kind, MachineInst, Operand, Var, traits};
use crate::registers::*;
use crate::relocations::GOT_PC32_LOAD;
use crate::types::Repr;
use crate::{Cond, Mem, Reg, RegSet, RelocKind, Size, Target};
use irmill_codegen::forward;
use irmill_codegen::optimizing::machine::Role;
use irmill_codegen::optimizing::select::*;
use irmill_ir::{BinaryOp, Block, Call, InstId, IntPredicate, NodeId, Type, Value};
use irmill_target::x86::Features;

impl Instruction for Inst {
    type Address = Mem;
    type Cond = Cond;

    const DIRECT_SYMBOL: RelocKind = RelocKind::Pc32;
    const TABLE_ENTRY: RelocKind = GOT_PC32_LOAD;

    #[inline]
    fn of_role(role: Role) -> Inst {
        let (kind, imm) = match role {
            Role::LifetimeStart(slot) => (Kind::LifetimeStart, slot as i32),
            Role::LifetimeEnd(slot) => (Kind::LifetimeEnd, slot as i32),
            Role::Jump => (Kind::Jump, 0),
            Role::JumpIndirect => (Kind::JumpIndirect, 0),
            _ => (Kind::Unreachable, 0),
        };
        Inst {
            imm,
            ..Inst::new(kind)
        }
    }

    #[inline]
    fn branch(cond: Cond) -> Inst {
        Inst::new(Kind::Branch(cond))
    }

    #[inline]
    fn constant(to: Var, number: u32, size: Size) -> Inst {
        Inst {
            to,
            size,
            imm: number as i32,
            ..Inst::new(Kind::Constant)
        }
    }

    fn constant_number(&self) -> Option<u32> {
        (self.kind == Kind::Constant).then_some(self.imm as u32)
    }

    #[inline]
    fn is_cheap(constant: Constant) -> bool {
        match constant {
            Constant::Int(value) => value >> 32 == 0 || i32::try_from(value as i64).is_ok(),
            Constant::Address(place) => !matches!(place.anchor, Anchor::Symbol(..)),
            _ => false,
        }
    }

    #[inline]
    fn size(&self) -> Size {
        self.size
    }

    fn callee(&self) -> Option<Option<Target>> {
        matches!(self.kind, Kind::Call | Kind::Invoke | Kind::TailCall).then(|| {
            match self.right.anchor {
                Anchor::Symbol(_, target) if !self.has(traits::INDIRECT) => Some(target),
                _ => None,
            }
        })
    }

    #[inline]
    fn located(self, location: Option<NodeId>) -> Inst {
        Inst { location, ..self }
    }

    #[inline]
    fn reading(self, reads: RegSet) -> Inst {
        Inst { reads, ..self }
    }

    fn with_action(self, action: u32) -> Inst {
        Inst {
            imm: action as i32,
            ..self
        }
    }
}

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

    const EXCEPTION: [Reg; 2] = [RAX, RDX];
    const FIRST_ARGUMENT: Reg = RDI;

    forward! { |this| this;
        enter();
        leave();
        compute(inst: InstId) -> Held;
        branch_on(condition: Value, targets: [u32; 2], chance: f32);
        ret(value: Option<Value>);
        prepare(inst: InstId, call: &Call) -> Option<Prepared<Inst>>;
        call_runtime(name: &'static str, arguments: &[(Reg, Held, Repr)]);
        address(pointer: Value) -> Operand;
        address_var(place: Operand) -> Var;
        load_part(from: Operand, repr: Repr) -> Var;
        store_part(to: Operand, var: Var, repr: Repr);
        write_number(to: Operand, number: i64, size: Size);
        zero_extend(var: Var, bits: u32) -> Var;
        sign_extend(var: Var, bits: u32, size: Size) -> Var;
        extended(value: Value, signed: bool, size: Size) -> Var;
        minus(var: Var, size: Size, number: u64) -> Var;
        shift_by(op: BinaryOp, size: Size, var: Var, count: u32) -> Var;
        multiply_by(var: Var, size: Size, factor: i64) -> Var;
        high_product(signed: bool, var: Var, factor: u64) -> Var;
        divide_vars(signed: bool, size: Size, dividend: Var, divisor: Var) -> (Var, Var);
        add_if_negative(size: Size, var: Var, bias: u64) -> Var;
        test_key(key: Var, size: Size, predicate: IntPredicate, number: u64) -> Cond;
        test_bit(bits: u64, index: Var, size: Size) -> Cond;
        jump_through(table: Var, index: Var) -> Inst;
        in_class(var: Var, repr: Repr) -> Var;
        shift_down(var: Var, bytes: u32) -> Var;
        permute(bytes: &[Option<(Var, u8)>]) -> Var;
        copy_memory(to: Operand, from: Operand, bytes: u32);
        mask_bits(mask: Var, lane: Size, count: u32) -> Var;
    }

    fn load_guard(&mut self) -> Var {
        self.load_part(THREAD_GUARD.into(), Repr::POINTER)
    }

    fn differs_from(&mut self, var: Var, place: Operand) -> Cond {
        self.push(Inst::consume(CMP, Size::S64, var, place, 0));
        Cond::NotEqual
    }

    fn assign_address(&mut self, to: Var, place: Operand) {
        self.push(Inst {
            to,
            ..Inst::produce(LEA, Size::S64, place)
        });
    }

    fn add_vars(&mut self, size: Size, left: Var, right: Var) -> Var {
        self.combine(ADD, size, left, right)
    }

    fn subtract_vars(&mut self, size: Size, left: Var, right: Var) -> Var {
        self.combine(SUB, size, left, right)
    }

    fn negate(&mut self, size: Size, var: Var) -> Var {
        self.modify(NEG, size, var, 0)
    }

    fn comparison_var(&mut self, index: u32) -> Var {
        let cond = self.repeat_comparison(index);
        self.set(cond)
    }

    fn join_words(&mut self, low: Var, high: Var) -> Var {
        self.combine(PUNPCKLQDQ, Size::S128, low, high)
    }

    fn bits_at_once(&mut self, value: Value) -> Option<Var> {
        self.sign_bits(value)
    }

    fn splat_constant(&self, bytes: &[u8], repr: Repr) -> Option<Constant> {
        let has_ones = repr.size() != Size::S256 || self.has(Features::AVX2);
        if bytes.iter().all(|&byte| byte == 0) {
            Some(Constant::ZEROS)
        } else {
            (has_ones && bytes.iter().all(|&byte| byte == 0xff)).then_some(Constant::ONES)
        }
    }

    fn splat_size(repr: Repr) -> Size {
        repr.vector_size()
    }

    #[inline]
    fn block_started(&mut self) {
        self.own_tables.product = None;
        self.own_tables.scaled.clear();
    }

    #[inline]
    fn block_ending(&mut self) {
        self.empty_x87_stack();
    }

    fn name_own(&mut self, index: u32, inst: InstId) {
        self.name_extended(index, inst);
    }

    fn own_parts(&mut self, index: u32) -> Parts {
        let home = self.home_of(index);
        self.load_parts(home, Type::X86_FP80)
    }

    fn declare_own_phis(&mut self, block: Block) {
        self.choose_resident(block);
    }

    fn own_phi(&mut self, phi: InstId) -> Option<Held> {
        (self.body[phi].ty == Type::X86_FP80 && self.body.address_taken().is_empty()).then(|| {
            let home = self.variable(16, 16);
            self.extended_at(home)
        })
    }

    fn enter_own_phis(&mut self, block: Block) {
        if let Some(phi) = self.resident_phi(block) {
            let held = self.extended_on_top();
            self.tables.held[phi.index()] = held;
            if let Held::Own(index) = held {
                self.name_extended(index, phi);
            }
        }
    }

    fn move_own_phis(&mut self, to: Block) {
        self.move_x87_phis(to);
    }

    fn before_branch(&mut self, condition: Value) {
        if let Some(phi) = self.resident_phi(self.block) {
            self.leave_resident(phi, condition);
        }
    }

    fn has_own_edge_moves(&self) -> bool {
        self.is_resident_leaving()
    }

    fn start_own_edge(&mut self, to: Block) {
        self.take_resident(to);
    }

    fn stores_itself(ty: Type) -> bool {
        ty == Type::X86_FP80
    }

    fn receive_own(&mut self, ty: Type, pieces: &[Piece]) -> Option<Held> {
        match pieces {
            _ if ty != Type::X86_FP80 => None,
            &[
                Piece {
                    place: Place::Stack(at),
                    ..
                },
            ] => Some(self.extended_at(Operand::anchored(Anchor::Incoming).offset(at as i32))),
            [
                Piece {
                    place: Place::FloatStack,
                    ..
                },
            ] => Some(self.extended_on_top()),
            _ => None,
        }
    }

    fn pop_float(&mut self, repr: Repr) -> Parts {
        self.x87_pop(repr)
    }
}
