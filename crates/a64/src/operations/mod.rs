//! Selects the instructions for operations on registers, once for both tiers.
//!
//! A tier gives the operands through [`Operands`], and takes each instruction as it is made. The
//! optimizing tier also offers trees, of which several nodes may become one instruction. The
//! baseline tier offers none, and its variables are registers that stay locked until the operation
//! ends; so no operation may make more than 16 general or 20 vector ones.
//!
//! The bits of a register beyond a value are arbitrary. Operands are computed before any physical
//! register is filled, and before the condition that chooses between them.

mod assembly;
mod atomic;
mod bits;
mod condition;
mod float;
mod integer;
mod intrinsic;
mod lanes;
mod mask;
mod permute;
mod state;
mod target_intrinsic;
mod vector;

pub use assembly::{Placed, place_assembly};
pub use atomic::outline_atomic;
pub use condition::{Test, bit_test, condition_code};
pub use mask::is_mask;
pub use state::{GUARD, TRAP};
pub use target_intrinsic::intrinsic_names;
pub use vector::{splat_pattern, takes_on_vectors};

use crate::forms::*;
use crate::machine::{Inst, Kind, MachineInst, Operand, Var, ZERO_VAR, traits};
use crate::settings::Scope;
use crate::{Cond, Extend, Form, Shift};
use irmill_codegen::optimizing::select::Parts;
use irmill_codegen::repr::{Class, Repr, low_bits};
use irmill_codegen::types::Types;
use irmill_codegen::{Reg, RegSet, Size};
use irmill_ir::{
    BinaryOp, Body, CastOp, Context, InstId, IntPredicate, Intrinsic, Op, Type, Value,
};
use irmill_object::Target;

/// Pointers of this address space have 32 bits, which extend with their sign.
const SIGNED_NARROW_SPACE: u32 = 270;

pub enum Outcome {
    Nothing,
    Var(Var),
    /// An `i1` that is true under a condition on the flags.
    Flag(Cond),
    /// A vector of `i1`, with all bits of each lane of this size set or clear.
    Mask(Var, Size),
    /// The members of a struct, with two limbs for an `i128`.
    Parts(Parts),
}

impl From<Var> for Outcome {
    #[inline]
    fn from(var: Var) -> Outcome {
        Outcome::Var(var)
    }
}

/// What a tier gives to operations, and takes from them.
pub trait Operands<'a> {
    fn scope(&self) -> Scope<'a>;

    fn body(&self) -> &'a Body;

    /// A value that one register holds. The variable must not be changed.
    fn operand(&mut self, value: Value) -> Var;

    /// The two halves of an `i128`.
    fn limbs(&mut self, value: Value) -> [Var; 2];

    fn number_var(&mut self, number: u64) -> Var;

    /// A vector register with these 16 bytes.
    fn bytes_var(&mut self, bytes: &[u8; 16]) -> Var;

    /// Gives an instruction a new variable for its result.
    fn result_of(&mut self, class: Class, size: Size, inst: Inst) -> Var;

    fn put(&mut self, inst: Inst);

    /// The lanes of a vector of `i1`, if the tier has it in that form.
    fn held_mask(&mut self, value: Value) -> Option<(Var, Size)>;

    /// Sets the flags from an `i1`, if the tier holds it as a comparison.
    fn held_condition(&mut self, value: Value) -> Option<Cond>;

    /// Comes before an operation looks at any operand, if it will fill or change these general
    /// registers. The last four vector registers need no reserving.
    fn reserve(&mut self, registers: &[Reg]);

    /// A variable with what a physical register holds.
    fn taken(&mut self, reg: Reg, size: Size) -> Var;

    /// Emits instructions on physical registers, with nothing between them. They may change the
    /// flags and both scratch registers.
    fn sequence(&mut self, forms: &[Form], reads: RegSet, writes: RegSet);

    /// Learns that the code reads the frame record, or calls.
    fn use_frame_record(&mut self);

    fn note_stack_moves(&mut self);

    fn symbol_named(&mut self, name: &'static str) -> Target;

    /// The instruction of a value that has been left to the current one to compute.
    fn subtree(&self, _value: Value) -> Option<Op> {
        None
    }

    /// The value extended as it is loaded, if that load is left to the current instruction.
    fn extending_load(&mut self, _value: Value, _signed: bool, _size: Size) -> Option<Var> {
        None
    }

    /// All bits of a variable from this one up are zero.
    fn known_bits(&self, _var: Var) -> u32 {
        64
    }

    /// Records that of a new variable.
    fn bound(&mut self, var: Var, _bits: u32) -> Var {
        var
    }
}

/// A tier, with the operations as its methods.
pub struct Ops<'t, T>(pub &'t mut T);

/// What a cast takes.
#[derive(PartialEq)]
pub enum CastKind {
    /// The result is the low bits of the operand.
    Reinterpret,
    /// It is the operand with zeros above, in more than one register.
    Widen,
    Operation,
}

pub fn cast_kind(types: &Types, op: CastOp, from: Type, to: Type) -> CastKind {
    use CastOp::*;
    let (source, result) = (types.repr(from), types.repr(to));
    match op {
        Bitcast => CastKind::Reinterpret,
        FpExt | FpTrunc | SiToFp | UiToFp | FpToSi | FpToUi => CastKind::Operation,
        PtrToInt | IntToPtr if to.is_vector() => CastKind::Reinterpret,
        _ if to.is_vector() => CastKind::Operation,
        _ if result.bits <= source.bits => CastKind::Reinterpret,
        _ if result.class == Class::Memory => CastKind::Widen,
        _ => CastKind::Operation,
    }
}

pub fn extends_with_sign(pointer: Type) -> bool {
    pointer.address_space() == Some(SIGNED_NARROW_SPACE)
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// Emits arithmetic, a comparison, a cast that is an operation, a selection of one register, or
    /// an atomic operation.
    #[inline]
    pub fn compute(&mut self, inst: InstId) -> Outcome {
        let irmill_ir::Inst { op, ty, .. } = self.0.body()[inst];
        if ty == Type::I1
            && let Some(cond) = self.chained(op)
        {
            return Outcome::Flag(cond);
        }
        match op {
            Op::Binary { op, lhs, rhs } if ty.is_vector() => self.vector_binary(op, ty, lhs, rhs),
            Op::Binary { op, lhs, rhs } if ty.is_float() => {
                self.float_binary(op, ty, lhs, rhs).into()
            }

            Op::Binary { op, lhs, rhs } => self.integer_binary(inst, op, lhs, rhs).into(),
            Op::FNeg(value) => self.negate_float(ty, value).into(),
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_vector() => self.vector_compare(predicate, lhs, rhs),
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            } if ty.is_vector() => self.vector_float_compare(predicate, lhs, rhs),
            Op::ICmp { .. } | Op::FCmp { .. } => Outcome::Flag(self.compare(op)),
            Op::Cast { op, value } if ty.is_vector() => self.vector_cast(op, value, ty).into(),
            Op::Cast { op, value } => self.cast(op, value, ty).into(),
            Op::Select {
                condition,
                if_true,
                if_false,
            } if self.type_of(condition).is_vector() => {
                self.vector_select(ty, condition, if_true, if_false)
            }
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self.select(ty, condition, if_true, if_false).into(),
            Op::AtomicRmw {
                op,
                ptr,
                value,
                access,
            } => self.atomic_update(op, ptr, value, access.ordering).into(),
            Op::CmpXchg {
                ptr,
                expected,
                new,
                orderings,
                ..
            } => self.compare_exchange(ptr, expected, new, orderings),
            Op::Fence { ordering, scope } => self.fence(ordering, scope),
            _ => unreachable!("'{}' is the tier's own", op.name()),
        }
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Var {
        let to = self.types().repr(ty);
        match op {
            CastOp::FpExt | CastOp::FpTrunc => self.resize_float(value, to),
            CastOp::SiToFp | CastOp::UiToFp => self.int_to_float(value, to, op == CastOp::SiToFp),
            CastOp::FpToSi => self.float_to_int(FCVTZS, value, to),
            CastOp::FpToUi => self.float_to_int(FCVTZU, value, to),
            _ => {
                let signed = op == CastOp::SExt
                    || op == CastOp::AddrSpaceCast && extends_with_sign(self.type_of(value));
                self.extended(value, signed, to.word())
            }
        }
    }

    #[inline]
    fn types(&self) -> Types<'a> {
        self.0.scope().types
    }

    #[inline]
    fn cx(&self) -> &'a Context {
        self.types().cx
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.0.body().type_of(self.0.scope().compiler.module, value)
    }

    #[inline]
    fn repr_of(&self, value: Value) -> Repr {
        self.types().repr(self.type_of(value))
    }

    #[inline]
    fn number(&self, value: Value) -> Option<i64> {
        self.types().number(value)
    }

    /// The number in every lane of a constant.
    fn splat_number(&self, value: Value) -> Option<i64> {
        value
            .is_constant()
            .then(|| self.number(self.cx().splat_lane(value)))?
    }

    #[inline]
    fn var(&mut self, value: Value) -> Var {
        self.0.operand(value)
    }

    /// For a field in which the number 31 means zero.
    #[inline]
    pub fn var_or_zero(&mut self, value: Value) -> Var {
        if self.number(value) == Some(0) {
            ZERO_VAR
        } else {
            self.var(value)
        }
    }

    /// The operands of a tree with this operation.
    #[inline]
    fn binary_tree(&self, value: Value, wanted: BinaryOp) -> Option<(Value, Value)> {
        match self.0.subtree(value)? {
            Op::Binary { op, lhs, rhs } if op == wanted => Some((lhs, rhs)),
            _ => None,
        }
    }

    /// Likewise, where the second operand is a number, or the same one in each lane.
    #[inline]
    fn with_number(&self, value: Value, wanted: BinaryOp) -> Option<(Value, i64)> {
        let (lhs, rhs) = self.binary_tree(value, wanted)?;
        Some((lhs, self.splat_number(rhs)?))
    }

    /// What a tree is the complement of.
    #[inline]
    fn inverted(&self, value: Value) -> Option<Value> {
        self.with_number(value, BinaryOp::Xor)
            .filter(|tree| tree.1 == -1)
            .map(|tree| tree.0)
    }

    /// What a tree extends, and whether by its sign.
    #[inline]
    fn extension(&self, value: Value) -> Option<(Value, bool)> {
        match self.0.subtree(value)? {
            Op::Cast {
                op: op @ (CastOp::ZExt | CastOp::SExt),
                value,
            } => Some((value, op == CastOp::SExt)),
            _ => None,
        }
    }

    /// A form that has its size, into a general register.
    #[inline]
    fn general(&mut self, form: Form, size: Size, left: Var, right: Var) -> Var {
        self.0
            .result_of(Class::General, size, Inst::compute(form, size, left, right))
    }

    /// A form of 32 or 64 bits with two sources.
    #[inline]
    pub fn op(&mut self, form: Form, size: Size, left: Var, right: Var) -> Var {
        self.general(form.sized(size), size, left, right)
    }

    /// A complete form, into a vector register.
    #[inline]
    fn simd(&mut self, form: Form, size: Size, left: Var, right: Var) -> Var {
        self.0
            .result_of(Class::Vector, size, Inst::compute(form, size, left, right))
    }

    /// A complete form that changes its first operand.
    fn update(
        &mut self,
        form: Form,
        class: Class,
        size: Size,
        [old, right, extra]: [Var; 3],
    ) -> Var {
        self.0.result_of(
            class,
            size,
            Inst {
                extra,
                ..Inst::of(Kind::Update, form, size, old, right).with(traits::TIED)
            },
        )
    }

    fn fill(&mut self, reg: Reg, var: Var) {
        self.0.put(Inst::copy(
            Var::of(reg),
            var,
            if reg.is_vector() {
                Size::S128
            } else {
                Size::S64
            },
        ));
    }

    /// Moves the low bits of a variable to the other class.
    pub fn transfer(&mut self, var: Var, to: Class, size: Size) -> Var {
        let form = if to == Class::Vector {
            FMOV_FROM_GENERAL
        } else {
            FMOV_TO_GENERAL
        };
        self.0.result_of(
            to,
            size,
            Inst::compute(form.sized(size).float(size), size, var, Var::NONE),
        )
    }
}
