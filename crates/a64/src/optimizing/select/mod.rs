//! Instruction selection in the optimizing tier: addresses, memory and calls. What happens between
//! registers is left to the operations that both tiers share.

mod address;
mod assembly;
mod call;
mod copies;
mod entry;
mod hooks;
mod lanes;
mod memory;

use super::Output;
use crate::abi::Assignment;
use crate::machine::{
    Anchor, Constant, Function, Inst, Kind, MachineInst, Operand, Var, ZERO_VAR, traits,
};
use crate::native::LoweringTarget;
use crate::operations::{CastKind, Ops, Outcome, Test, cast_kind};
use crate::registers::*;
use crate::settings::Scope;
use crate::{Cond, Form};
use irmill_codegen::optimizing::Declined;
use irmill_codegen::optimizing::select::*;
use irmill_codegen::repr::{Class, Repr};
use irmill_codegen::tier::yields_argument;
use irmill_codegen::{Reg, RegSet, Size};
use irmill_ir::{BinaryOp, Body, Call, GlobalId, InstId, Intrinsic, Op, Type, Value};

#[derive(Default)]
pub struct Buffers {
    pub shared: Selection<Inst>,
    own: Assignment,
    callee: Assignment,
    pub tables: OwnTables,
}

#[derive(Default)]
pub struct OwnTables {
    pub sequences: Vec<Vec<Form>>,
    comparisons: Vec<Test>,
    /// The latest addresses that were summed since the last call or label.
    sums: Vec<(Operand, Var)>,
}

struct Selector<'a> {
    state: State<'a, Inst>,
    scope: Scope<'a>,
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    own_tables: &'a mut OwnTables,
    save_area: Option<Operand>,
}

pub fn run(
    scope: Scope,
    buffers: &mut Buffers,
    id: GlobalId,
    body: &Body,
    function: &mut Function,
    output: &mut Output,
) -> Result<(), Declined> {
    let Buffers {
        shared,
        own,
        callee,
        tables,
    } = buffers;
    let planned = shared.plan(&scope, &LoweringTarget(scope), body)?;
    tables.sequences.clear();
    tables.comparisons.clear();
    let subject = Subject {
        compiler: scope.compiler,
        types: scope.types,
        settings: scope.settings,
        id,
    };
    let state = shared.start(subject, &planned, function, output);
    Selector {
        state,
        scope,
        own,
        callee,
        own_tables: tables,
        save_area: None,
    }
    .select_function()
}

impl Selector<'_> {
    fn compute(&mut self, inst: InstId) -> Held {
        let body = self.body;
        let irmill_ir::Inst { op, ty, flags, .. } = body[inst];
        match op {
            Op::Load { ptr, access } => self.load(inst, ptr, access),
            Op::Store { value, ptr, access } => self.store(inst, value, ptr, access),
            Op::Gep {
                source,
                base,
                indices,
            } => self.gep(inst, source, base, &body[indices]),
            Op::Alloca {
                allocated,
                count,
                align,
            } => self.dynamic_alloca(allocated, count, align),
            Op::Binary { op, lhs, rhs } if op.is_division() && ty.is_int() => {
                self.divide(op, flags, self.types.repr(ty), lhs, rhs).into()
            }
            Op::Cast { op, value } => match cast_kind(&self.types, op, self.type_of(value), ty) {
                CastKind::Reinterpret => self.reinterpret(value, ty),
                CastKind::Widen => self.widen(value, ty),
                CastKind::Operation => self.operate(inst),
            },
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } if !ty.is_vector() && self.is_repeated(inst, rhs) => {
                let test = Ops(self).integer_test(predicate, lhs, rhs);
                self.own_tables.comparisons.push(test);
                Held::Comparison(self.own_tables.comparisons.len() as u32 - 1)
            }
            Op::Select {
                condition,
                if_true,
                if_false,
            } if self.types.repr(ty).class == Class::Memory => {
                self.select_parts(ty, condition, if_true, if_false)
            }
            Op::Freeze(value) => self.freeze(value),
            Op::ExtractValue { aggregate, indices } => {
                self.extract_value(aggregate, &body[indices])
            }
            Op::InsertValue {
                aggregate,
                value,
                indices,
            } => self.insert_value(ty, aggregate, value, &body[indices]),
            Op::ExtractElement { vector, index } => self.extract_element(vector, index),
            Op::InsertElement {
                vector,
                element,
                index,
            } => self.insert_element(vector, element, index),
            Op::ShuffleVector { lhs, rhs, mask } => self.shuffle(ty, [lhs, rhs], &body[mask]),
            Op::Call(call) => self.call(inst, &body[call]),
            Op::Binary { .. }
            | Op::FNeg(_)
            | Op::ICmp { .. }
            | Op::FCmp { .. }
            | Op::Select { .. }
            | Op::AtomicRmw { .. }
            | Op::CmpXchg { .. }
            | Op::Fence { .. } => self.operate(inst),
            _ => self.decline("it has an instruction that only the baseline tier takes"),
        }
    }

    fn operate(&mut self, inst: InstId) -> Held {
        let outcome = Ops(self).compute(inst);
        self.hold_outcome(outcome)
    }

    fn hold_outcome(&mut self, outcome: Outcome) -> Held {
        match outcome {
            Outcome::Nothing => Held::Nothing,
            Outcome::Var(var) => var.into(),
            Outcome::Flag(cond) => Ops(self).set(cond).into(),
            Outcome::Mask(mask, lane) => Held::Mask(mask, lane),
            Outcome::Parts(parts) => self.hold(&parts),
        }
    }

    /// Whether each user of a comparison repeats it, which it does unless that keeps two operands
    /// alive for long.
    fn is_repeated(&self, comparison: InstId, rhs: Value) -> bool {
        let usage = self.plan.usages[comparison.index()];
        usage.is_only_tested() && (rhs.is_constant() || usage.is_used_nearby())
    }

    fn select_parts(
        &mut self,
        ty: Type,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Held {
        let pairs = self.parts(if_true).into_iter().zip(self.parts(if_false));
        let shape = self.shape(ty);
        let cond = Ops(self).condition(condition);
        let parts: Parts = pairs
            .zip(shape)
            .map(|((chosen, other), (_, repr))| Ops(self).choose_part(cond, repr, chosen, other))
            .collect();
        self.hold(&parts)
    }

    fn intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.memory_intrinsic(intrinsic, args)
            }
            _ if yields_argument(intrinsic) => {
                let parts = self.parts(args[0]);
                self.hold(&parts)
            }
            VaStart => self.va_start(args[0]),
            VaCopy => {
                let (to, from) = (self.plain_address(args[0]), self.plain_address(args[1]));
                self.copy_memory(to, from, crate::abi::VA_LIST_BYTES);
                Held::Nothing
            }
            EhTypeIdFor => self.type_number(args[0]),
            _ => {
                let ty = self.body[inst].ty;
                match Ops(self).intrinsic(intrinsic, ty, args) {
                    Some(outcome) => self.hold_outcome(outcome),
                    None => self.decline("it reads a register that is refused"),
                }
            }
        }
    }
}
