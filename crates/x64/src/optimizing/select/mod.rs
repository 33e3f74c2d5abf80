//! Instruction selection: the trees of the plan, matched against x86's instructions.

mod address;
mod assembly;
mod atomic;
mod build;
mod call;
mod condition;

mod copies;

mod divide;

mod entry;
mod float;
mod hooks;
mod integer;
mod intrinsic;
mod memory;
mod multiply_add;

mod switch;
mod target_intrinsic;

mod vector;

mod x87;

use super::machine::{Function, Inst, Operand, Var};
use crate::abi::Assignment;
use crate::native::{LoweringTarget, Native};
use crate::optimizing::Output;
use crate::scalar_forms::SignChange;
use crate::settings::Settings;
use crate::types::Types;
use crate::{Compiler, Cond};
use irmill_codegen::optimizing::Declined;
use irmill_codegen::optimizing::select::*;
use irmill_codegen::tier::Tier;
use irmill_ir::{Body, GlobalId, InstId, Op, Type, Value};
use irmill_target::x86::Features;

#[derive(Default)]
pub struct Buffers {
    pub shared: Selection<Inst>,
    own: Assignment,
    callee: Assignment,
    tables: OwnTables,
}

#[derive(Default)]
struct OwnTables {
    comparisons: Vec<(Inst, Cond)>,
    /// The factors of the last double-length product in the current machine block, and its low
    /// half.
    product: Option<([Value; 2], Var)>,
    /// Indices that have been multiplied since the last call or label, and the products.
    scaled: Vec<((Var, i64), Var)>,
    x87: x87::X87,
}

struct Selector<'a> {
    state: State<'a, Inst>,
    types: Types<'a>,
    settings: &'a Settings,
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    own_tables: &'a mut OwnTables,
    save_area: Option<Operand>,
    /// Whether assembly changes `rbp`.
    loses_frame_pointer: bool,
}

/// This tier takes all that both do, and more vector operations.
struct Optimizing<'a>(Native<'a>);

impl Tier for Optimizing<'_> {
    #[inline]
    fn compiler(&self) -> &Compiler<'_> {
        self.0.compiler
    }

    #[inline]
    fn takes(&self, body: &Body, inst: &irmill_ir::Inst) -> bool {
        self.0.takes(body, inst)
            || vector::takes(&self.0, body, inst)
            || intrinsic::takes(&self.0, body, inst)
    }

    fn objection(&self, ty: Type) -> Option<&'static str> {
        self.0.objection(ty)
    }

    fn converts_at_calls(&self, ty: Type) -> bool {
        self.0.converts_at_calls(ty)
    }
}

pub fn run(
    compiler: &Compiler,
    settings: &Settings,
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
    let types = Types::new(compiler, settings.features);
    let tier = Optimizing(Native { compiler, types });
    let recognized = super::idioms::recognized(compiler.module, types, body);
    let target = LoweringTarget { types, tier: &tier };
    let planned = shared.plan(&tier, &target, recognized.as_ref().unwrap_or(body))?;
    tables.comparisons.clear();
    tables.x87.reset();
    let subject = Subject {
        compiler,
        types: types.shared,
        settings,
        id,
    };
    let mut selector = Selector {
        state: shared.start(subject, &planned, function, output),
        types,
        settings,
        own,
        callee,
        own_tables: tables,
        save_area: None,
        loses_frame_pointer: false,
    };
    selector.select_function()
}

impl Selector<'_> {
    /// Emits an instruction that is no terminator.
    fn compute(&mut self, inst: InstId) -> Held {
        let body = self.body;
        let irmill_ir::Inst { op, ty, .. } = self.body[inst];
        match op {
            Op::Load { ptr, access } => self.load(inst, ptr, access),
            Op::Store { value, ptr, access } => self.store(value, ptr, access),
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
            Op::Binary { op, lhs, rhs } if ty.is_vector() => self.vector_binary(op, ty, lhs, rhs),
            Op::Binary { op, lhs, rhs } if ty.is_float() => self.float_binary(op, ty, lhs, rhs),
            Op::Binary { op, lhs, rhs } => self.integer_binary(inst, op, lhs, rhs).into(),
            Op::FNeg(value) => self.change_sign(ty, value, SignChange::Flip),
            Op::Cast { op, value } => self.cast(inst, op, value),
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
            Op::ICmp { .. } | Op::FCmp { .. } => self.comparison(inst),
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self.select(ty, condition, if_true, if_false),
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
            Op::AtomicRmw { op, ptr, value, .. } => self.atomic_update(inst, op, ptr, value),
            Op::CmpXchg {
                ptr, expected, new, ..
            } => self.compare_exchange(ptr, expected, new),
            Op::Fence { ordering, scope } => self.fence(ordering, scope),
            Op::Call(call) => self.call(inst, &body[call]),
            _ => self.decline("it has an instruction that only the baseline tier takes"),
        }
    }

    #[inline]
    fn has(&self, feature: Features) -> bool {
        self.settings.features.has(feature)
    }
}
