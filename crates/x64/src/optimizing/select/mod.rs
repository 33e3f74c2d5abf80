//! Instruction selection: one forward walk that matches the trees of the plan against x86's
//! instructions.
//!
//! A value is *held* as variables, or as something that each user makes again: an address, a
//! constant, a comparison. As in the baseline tier, the bits of a register beyond a value are
//! arbitrary, but each variable knows from where its bits are zero, which saves most extensions.
//!
//! Two rules keep physical registers and flags safe. Operands are computed before any physical
//! register is filled, and before the condition that chooses between them.

mod address;
mod assembly;
mod atomic;
mod build;
mod call;
mod condition;
mod constants;
mod control;
mod copies;
mod debug;
mod divide;
mod early_exit;
mod entry;
mod float;
mod integer;
mod intrinsic;
mod memory;
mod multiply_add;

mod switch;
mod target_intrinsic;
mod values;
mod vector;
mod wide;
mod x87;

use super::machine::{Constant, Function, Inst, Kind, Operand, Var};
use crate::Compiler;
use crate::abi::Assignment;
use crate::native::{LoweringTarget, Native};
use crate::optimizing::Output;
use crate::scalar_forms::SignChange;
use crate::settings::Settings;
use crate::types::Types;
use crate::{Cond, Size};
use irmill_analysis::Frequencies;
use irmill_analysis::Loops;
use irmill_codegen::debug::Point;
use irmill_codegen::optimizing::Declined;
use irmill_codegen::optimizing::plan::{Plan, Timing};
use irmill_codegen::symbols::Callee;
use irmill_codegen::tier::Tier;
use irmill_ir::{
    Block, Body, Cfg, Context, Dominators, GlobalId, InstId, Intrinsic, NodeId, Op, Type, Value,
    refill,
};
use irmill_target::x86::Features;
use rustc_hash::FxHashMap;
use values::Held;

#[derive(Default)]
pub struct Buffers {
    cfg: Cfg,
    dominators: Dominators,
    frequencies: Frequencies,
    plan: Plan,
    own: Assignment,
    callee: Assignment,
    tables: Tables,
    /// The constants that are made once before a loop, each with the position that it goes before.
    pub hoisted: Vec<(u32, Inst)>,
}

#[derive(Default)]
struct Tables {
    /// For each instruction, and then each parameter.
    held: Vec<Held>,
    parts: Vec<Var>,
    comparisons: Vec<(Inst, Cond)>,
    late: Vec<InstId>,
    /// The factors of the last double-length product in the current machine block, and its low
    /// half.
    product: Option<([Value; 2], Var)>,
    /// Indices that have been multiplied since the last call or label, and the products.
    scaled: Vec<((Var, i64), Var)>,
    /// The last division in the current machine block.
    division: Option<divide::Division>,
    /// Constants that variables hold since the last call or label, and those that were hoisted to
    /// the end of a block.
    recent: Vec<((Constant, Size), Var)>,
    invariants: FxHashMap<(Block, Constant, Size), Var>,
    pooled: FxHashMap<Vec<u8>, Operand>,
    /// Where each block's terminator starts in the code.
    exits: Vec<u32>,
    edges: control::Edges,
    x87: x87::X87,
}

struct Selector<'a> {
    compiler: &'a Compiler<'a>,
    cx: &'a Context,

    types: Types<'a>,
    settings: &'a Settings,
    id: GlobalId,
    body: &'a Body,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    frequencies: &'a Frequencies,
    plan: &'a Plan,
    own: &'a mut Assignment,
    callee: &'a mut Assignment,
    tables: &'a mut Tables,
    hoisted: &'a mut Vec<(u32, Inst)>,
    function: &'a mut Function,
    output: &'a mut Output,
    entry: entry::Entry,
    block: Block,
    /// The machine block being filled, unless its terminator has been emitted.
    current: Option<u32>,
    /// That of the instruction being computed.
    location: Option<NodeId>,
    declined: Option<Declined>,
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
        cfg,
        dominators,
        frequencies,
        plan,
        own,
        callee,
        tables,
        hoisted,
    } = buffers;
    let types = Types {
        cx: &compiler.module.cx,
        layout: &compiler.layout,
        features: settings.features,
    };
    let tier = Optimizing(Native { compiler, types });
    let mut analyze = |body: &Body| {
        cfg.compute(body);
        dominators.compute(cfg);
        let loops = Loops::new(body, cfg, dominators);
        frequencies.compute(compiler.module, body, cfg, &loops);
        plan.make(&tier, body, cfg, &loops, frequencies)
            .then_some(loops)
    };
    let recognized = super::idioms::recognized(compiler.module, types, body);
    let body = recognized.as_ref().unwrap_or(body);
    let lowered = std::cell::OnceCell::new();
    let refused = Declined("it has something that cannot be lowered");
    let (body, loops) = match analyze(body) {
        Some(loops) => (body, loops),
        None => {
            let target = LoweringTarget { types, tier: &tier };
            let body = irmill_lower::lower(compiler.module, &compiler.layout, body, &target)
                .map_err(|_| refused)?;
            let body = lowered.get_or_init(|| body);
            (body, analyze(body).ok_or(refused)?)
        }
    };
    function.clear();
    hoisted.clear();
    tables.reset(body);
    let mut selector = Selector {
        compiler,
        cx: types.cx,
        types,
        settings,
        id,
        body,
        cfg,
        dominators,
        loops: &loops,
        frequencies,
        plan,
        own,
        callee,
        tables,
        hoisted,
        function,
        output,
        entry: entry::Entry::default(),
        block: body.entry(),
        current: None,
        location: None,
        declined: None,
    };
    selector.start_debug_info();
    selector.enter();
    selector.find_early_exit();
    selector.entry.end = selector.function.insts.len();
    for &block in cfg.reverse_postorder() {
        selector.select_block(block);
        if let Some(declined) = selector.declined {
            return Err(declined);
        }
    }
    let end = selector.function.insts.len();
    // The debugger follows the first variables through their copies.
    selector.use_variables_of(body.entry());
    selector.leave();
    selector.finish_debug_info(end);
    Ok(())
}

impl Tables {
    fn reset(&mut self, body: &Body) {
        refill(
            &mut self.held,
            body.inst_capacity() + body.params.len(),
            Held::Pending,
        );
        refill(&mut self.exits, body.block_capacity(), 0);
        self.parts.clear();
        self.comparisons.clear();
        self.late.clear();
        self.invariants.clear();
        self.pooled.clear();
        self.edges.reset(body);
        self.x87.reset();
    }
}

impl Selector<'_> {
    /// Gives up on the function. Selection goes on to the end of the block, and its results mean
    /// nothing.
    #[cold]
    fn decline(&mut self, why: &'static str) -> Held {
        self.declined.get_or_insert(Declined(why));
        Held::Nothing
    }

    fn select_block(&mut self, block: Block) {
        self.location = None;
        self.reach(Point::Block(block));
        self.begin_block(block);
        for inst in self.body.insts(block) {
            if self.declined.is_some() || self.current.is_none() {
                break;
            }
            if !self.body.records(inst).is_empty() {
                self.reach(Point::Records(inst));
            }
            let op = &self.body[inst].op;
            match self.plan.usages[inst.index()].timing {
                Timing::Never => self.mark_lifetime(op),
                Timing::AtUse => {}
                Timing::Late => self.tables.late.push(inst),
                Timing::Now if op.is_terminator() => {
                    self.compute_late_values();
                    self.tables.exits[block.index()] = self.function.insts.len() as u32;
                    self.location = self.body.location(inst);
                    self.terminator(inst);
                }
                Timing::Now => _ = self.held(inst.into()),
            }
        }
        self.tables.late.clear();
    }

    fn compute_late_values(&mut self) {
        while let Some(inst) = self.tables.late.pop() {
            self.held(inst.into());
        }
    }

    fn mark_lifetime(&mut self, op: &Op) {
        let &Op::Call(call) = op else { return };
        if let Callee::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) =
            self.compiler.callee(self.body[call].callee)
            && let Some(&pointer) = self.body[self.body[call].args]
                .last()
                .filter(|pointer| !pointer.is_constant())
        {
            let kind = if marker == Intrinsic::LifetimeStart {
                Kind::LifetimeStart
            } else {
                Kind::LifetimeEnd
            };
            match self.slot_of(pointer) {
                Some(slot) => self.push(Inst {
                    imm: slot as i32,
                    ..Inst::new(kind)
                }),
                None => self.function.needs.has_stray_markers = true,
            }
        }
    }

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
    fn type_of(&self, value: Value) -> Type {
        self.body.type_of(self.compiler.module, value)
    }

    #[inline]
    fn has(&self, feature: Features) -> bool {
        self.settings.features.has(feature)
    }
}
