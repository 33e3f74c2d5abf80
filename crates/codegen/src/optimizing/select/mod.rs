//! Instruction selection: one forward walk that matches the trees of the plan against a target's
//! instructions.
//!
//! A value is *held* as variables, or as something that each user makes again: an address, a
//! constant, a comparison. As in the baseline tier, the bits of a register beyond a value are
//! arbitrary, but each variable knows from where its bits are zero, which saves most extensions.
//!
//! Two rules keep physical registers and flags safe. Operands are computed before any physical
//! register is filled, and before the condition that chooses between them.

//!
//! A target's selector dereferences to a [`State`] and implements [`Select`]. It then has the methods
//! of the other traits here, which take care of values, blocks, calls and debug info.

mod build;
mod call;
mod constants;
mod control;
mod debug;
mod divide;
mod early_exit;
mod entry;
mod memory;
mod switch;
mod target;
mod values;
mod wide;

pub use build::Blocks;
pub use call::{Calls, Prepared, Transfer};
pub use constants::Constants;
pub use control::Control;
pub use divide::Divisions;
pub use entry::Ends;
pub use irmill_analysis::inverse;
pub use memory::Memory;
pub use switch::Switches;
pub use target::{CondOf, Instruction, Select};
pub use values::{Held, Parts, Shape, Values};
pub use wide::Limbs;

use super::Declined;
use super::machine::{
    Anchor, Constant, Function, MachineInst, Operand, Role, Var, VarInfo, field, traits,
};
use super::plan::{Plan, Timing};
use crate::abi::{Piece, Place};
use crate::debug::Point;
use crate::output::Output;
use crate::repr::{Class, Repr, low_bits};
use crate::symbols::Callee;
use crate::tier::Tier;
use crate::types::Types;
use crate::{Compiler, Reg, RegSet, Settings, Size};
use irmill_analysis::{Frequencies, Loops};
use irmill_ir::{
    Access, AttrKind, BinaryOp, Block, Body, Call, CastOp, Cfg, Context, Dominators, Flags,
    GlobalId, InstId, IntPredicate, Intrinsic, NodeId, Op, TailKind, Type, Value, ValueKind,
    refill,
};
use irmill_object::Target;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::borrow::Cow;

/// What a worker keeps between functions.
#[derive(Default)]
pub struct Selection<I> {
    cfg: Cfg,
    dominators: Dominators,
    frequencies: Frequencies,
    plan: Plan,
    tables: Tables,
    /// The constants that are made once before a loop, each with the position that it goes before.
    pub hoisted: Vec<(u32, I)>,
}

#[derive(Default)]
pub struct Tables {
    /// For each instruction, and then each parameter.
    pub held: Vec<Held>,
    parts: Vec<Var>,
    late: Vec<InstId>,
    /// The last division in the current machine block.
    division: Option<divide::Division>,
    /// Constants that variables hold since the last call or label, and those that were hoisted to
    /// the end of a block.
    pub recent: Vec<((Constant, Size), Var)>,
    invariants: FxHashMap<(Block, Constant, Size), Var>,
    pooled: FxHashMap<Vec<u8>, Operand>,
    /// Where each block's terminator starts in the code.
    exits: Vec<u32>,
    edges: control::Edges,
}

/// A body that a tier takes as it is, and that [`Selection`] has the plan of.
pub struct Planned<'b> {
    body: Cow<'b, Body>,
    loops: Loops,
}

pub struct State<'a, I: Instruction> {
    pub compiler: &'a Compiler<'a>,
    pub cx: &'a Context,
    pub types: Types<'a>,
    pub settings: &'a Settings,
    pub id: GlobalId,
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub loops: &'a Loops,
    pub frequencies: &'a Frequencies,
    pub plan: &'a Plan,
    pub tables: &'a mut Tables,
    hoisted: &'a mut Vec<(u32, I)>,
    pub function: &'a mut Function<I>,
    pub output: &'a mut Output<I::Address>,
    pub entry: entry::Entry,
    pub block: Block,
    /// The machine block being filled, unless its terminator has been emitted.
    pub current: Option<u32>,
    /// That of the instruction being computed.
    pub location: Option<NodeId>,
    pub declined: Option<Declined>,
}

impl<I: Instruction> Selection<I> {
    /// Plans a body, after lowering what the tier does not take.
    pub fn plan<'b>(
        &mut self,
        tier: &impl Tier,
        target: &dyn irmill_lower::Target,
        body: &'b Body,
    ) -> Result<Planned<'b>, Declined> {
        if let Some(loops) = self.analyze(tier, body) {
            return Ok(Planned {
                body: Cow::Borrowed(body),
                loops,
            });
        }
        let compiler = tier.compiler();
        let refused = Declined("it has something that cannot be lowered");
        let body = irmill_lower::lower(compiler.module, &compiler.layout, body, target)
            .map_err(|_| refused)?;
        let loops = self.analyze(tier, &body).ok_or(refused)?;
        Ok(Planned {
            body: Cow::Owned(body),
            loops,
        })
    }

    fn analyze(&mut self, tier: &impl Tier, body: &Body) -> Option<Loops> {
        self.cfg.compute(body);
        self.dominators.compute(&self.cfg);
        let loops = Loops::new(body, &self.cfg, &self.dominators);
        self.frequencies
            .compute(tier.compiler().module, body, &self.cfg, &loops);
        self.plan
            .make(tier, body, &self.cfg, &loops, &self.frequencies)
            .then_some(loops)
    }

    pub fn start<'a>(
        &'a mut self,
        Subject {
            compiler,
            types,
            settings,
            id,
        }: Subject<'a>,
        Planned { body, loops }: &'a Planned,
        function: &'a mut Function<I>,
        output: &'a mut Output<I::Address>,
    ) -> State<'a, I> {
        function.clear();
        self.hoisted.clear();
        self.tables.reset(body);
        State {
            compiler,
            cx: types.cx,
            types,
            settings,
            id,
            body,
            cfg: &self.cfg,
            dominators: &self.dominators,
            loops,
            frequencies: &self.frequencies,
            plan: &self.plan,
            tables: &mut self.tables,
            hoisted: &mut self.hoisted,
            function,
            output,
            entry: entry::Entry::default(),
            block: body.entry(),
            current: None,
            location: None,
            declined: None,
        }
    }
}

/// The function to select instructions for.
pub struct Subject<'a> {
    pub compiler: &'a Compiler<'a>,
    pub types: Types<'a>,
    pub settings: &'a Settings,
    pub id: GlobalId,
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

        self.late.clear();
        self.invariants.clear();
        self.pooled.clear();
        self.edges.reset(body);
    }
}

impl<I: Instruction> State<'_, I> {
    /// Gives up on the function. Selection goes on to the end of the block, and its results mean
    /// nothing.
    #[cold]
    pub fn decline(&mut self, why: &'static str) -> Held {
        self.declined.get_or_insert(Declined(why));
        Held::Nothing
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.body.type_of(self.compiler.module, value)
    }

    fn mark_lifetime(&mut self, op: &Op) {
        let &Op::Call(call) = op else { return };
        if let Callee::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) =
            self.compiler.callee(self.body[call].callee)
            && let Some(&pointer) = self.body[self.body[call].args]
                .last()
                .filter(|pointer| !pointer.is_constant())
        {
            let role = if marker == Intrinsic::LifetimeStart {
                Role::LifetimeStart
            } else {
                Role::LifetimeEnd
            };
            match self.slot_of(pointer) {
                Some(slot) => self.push(I::of_role(role(slot))),
                None => self.function.needs.has_stray_markers = true,
            }
        }
    }
}

/// Selects a whole function.
pub trait Walk<'a>: Select<'a> {
    fn select_function(&mut self) -> Result<(), Declined> {
        let entry = self.body.entry();
        self.start_debug_info();
        self.declare_blocks();
        self.start(entry.index() as u32);
        self.enter();
        self.find_early_exit();
        self.entry.end = self.function.insts.len();
        for &block in self.cfg.reverse_postorder() {
            self.select_block(block);
            if let Some(declined) = self.declined {
                return Err(declined);
            }
        }
        let end = self.function.insts.len();
        // The debugger follows the first variables through their copies.
        self.use_variables_of(entry);
        self.finish_function();
        self.finish_debug_info(end);
        self.declined.map_or(Ok(()), Err)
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
}

impl<'a, S: Select<'a>> Walk<'a> for S {}
