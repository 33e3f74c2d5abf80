//! The first walk: the order of blocks, the moves on each edge, and how each value is used.
//!
//! Blocks stay in the front end's order if every block follows one of its predecessors, and so
//! follows its dominators. Instructions are visited backwards, so that one without users keeps none
//! of its operands alive.

use super::values::State;
use crate::phis::{PhiMove, PhiMoves};
use crate::symbols::Callee;
use crate::tier::{Tier, is_ordered, is_word};
use crate::{Result, unsupported};
use irmill_ir::{Block, Body, Cfg, InstId, Op, Type, Value, ValueKind};

pub enum Verdict {
    Native,
    NeedsLowering(InstId),
}

#[derive(Clone, Copy, Default)]
pub struct BlockFacts {
    edges_in: u32,
    placed: bool,
    has_phis: bool,
    /// Its only edge comes from the block before it, so the registers are as that block left them.
    pub inherits: bool,
    /// It is also that block's only normal successor, so the two are one straight line.
    pub continues: bool,
    /// The number of its straight line.
    line: u32,
}

#[derive(Default)]
pub struct Analysis {
    pub order: Vec<Block>,
    pub blocks: Vec<BlockFacts>,
    /// Whether the function calls one such as `setjmp`.
    pub returns_twice: bool,
    /// The most arguments of a call that is no intrinsic, if there is one.
    pub most_arguments: Option<usize>,
    pub has_assembly: bool,
    /// Whether it has a value that cannot cross a call as it is. Known only for a native function.
    pub has_odd_values: bool,
    phi_moves: PhiMoves,
    cfg: Cfg,
}

impl Analysis {
    #[inline]
    pub fn moves_on(&self, from: Block, to: Block) -> &[PhiMove] {
        if self.blocks[to.index()].has_phis {
            self.phi_moves.on(from, to)
        } else {
            &[]
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.blocks[block.index()].placed
    }

    pub fn run(
        &mut self,
        tier: &impl Tier,
        body: &Body,
        states: &mut Vec<State>,
    ) -> Result<Verdict> {
        states.clear();
        states.resize(body.inst_capacity() + body.params.len(), State::UNUSED);
        if !self.place(body, body.blocks()) {
            let mut cfg = std::mem::take(&mut self.cfg);
            cfg.compute(body);
            self.place(body, cfg.reverse_postorder().iter().copied());
            self.cfg = cfg;
        }
        self.find_lines(body);
        let mut uses = Uses {
            tier,
            body,
            states,
            blocks: &self.blocks,
            line: u32::MAX,
            epoch: 0,
            foreign: false,
            has_odd_values: false,
            returns_twice: false,
            most_arguments: None,
            has_assembly: false,
        };
        let merges = self
            .order
            .iter()
            .copied()
            .filter(|to| self.blocks[to.index()].has_phis);
        for (phi, _) in merges.clone().flat_map(|to| body.phis(to)) {
            uses.check_type(phi, body[phi].ty)?;
            uses.states[phi.index()] = State {
                skipped: true,
                local: false,
                ..State::UNUSED
            };
        }
        self.phi_moves
            .collect(body, merges, |from| self.blocks[from.index()].placed);
        for entry in self.phi_moves.all() {
            uses.note(entry.value);
            if uses.foreign {
                return Ok(Verdict::NeedsLowering(entry.phi));
            }
        }
        for &block in self.order.iter().rev() {
            if let Some(inst) = uses.visit(block)? {
                return Ok(Verdict::NeedsLowering(inst));
            }
        }
        self.returns_twice = uses.returns_twice;
        self.most_arguments = uses.most_arguments;
        self.has_assembly = uses.has_assembly;
        self.has_odd_values = uses.has_odd_values;
        Ok(Verdict::Native)
    }

    /// Keeps the blocks that an earlier one leads to. Fails if that leaves out one that is
    /// reachable.
    fn place(&mut self, body: &Body, candidates: impl Iterator<Item = Block>) -> bool {
        self.order.clear();
        self.blocks.clear();
        self.blocks
            .resize(body.block_capacity(), BlockFacts::default());
        self.blocks[body.entry().index()].edges_in = 1;
        let mut reached = 1;
        for block in candidates {
            if self.blocks[block.index()].edges_in > 0 {
                self.blocks[block.index()].placed = true;
                self.blocks[block.index()].has_phis = body.phis(block).next().is_some();
                self.order.push(block);
                for to in body.successors(block) {
                    reached += usize::from(self.blocks[to.index()].edges_in == 0);
                    self.blocks[to.index()].edges_in += 1;
                }
            }
        }
        reached == self.order.len()
    }

    fn find_lines(&mut self, body: &Body) {
        let mut line = 0;
        for pair in self.order.windows(2) {
            let (before, block) = (pair[0], pair[1]);
            let (inherits, continues) = match body[body.terminator(before)].op {
                _ if self.blocks[block.index()].edges_in > 1 => (false, false),
                Op::Br(to) | Op::Invoke { normal: to, .. } => (to == block, to == block),
                Op::CondBr {
                    if_true, if_false, ..
                } => (if_true == block || if_false == block, false),
                _ => (false, false),
            };
            line += u32::from(!continues);
            let facts = &mut self.blocks[block.index()];
            (facts.inherits, facts.continues, facts.line) = (inherits, continues, line);
        }
    }
}

struct Uses<'u, T> {
    tier: &'u T,
    body: &'u Body,
    states: &'u mut [State],
    blocks: &'u [BlockFacts],
    line: u32,
    /// Changes wherever memory may.
    epoch: u32,
    /// Whether a constant has been seen that the emitter cannot make.
    foreign: bool,
    has_odd_values: bool,
    returns_twice: bool,
    most_arguments: Option<usize>,
    has_assembly: bool,
}

impl<T: Tier> Uses<'_, T> {
    #[inline(always)]
    fn note(&mut self, value: Value) {
        let index = match value.kind() {
            ValueKind::Inst(inst) => inst.index(),
            ValueKind::Param(index) => self.body.inst_capacity() + index as usize,
            _ if value.as_small_int().is_some() => return,
            _ => return self.note_constant(value),
        };
        let state = &mut self.states[index];
        if state.uses == 0 {
            (state.last_epoch, state.last_line) = (self.epoch, self.line);
        }
        state.local &= state.last_line == self.line;
        state.uses += 1;
    }

    #[inline]
    fn note_constant(&mut self, value: Value) {
        self.foreign |= !self.tier.takes_constant(value);
        if value.as_global().is_none()
            && let Some(constant) = self.tier.compiler().module.cx.interned(value)
        {
            self.has_odd_values |=
                !constant.ty.is_scalar() && self.tier.converts_at_calls(constant.ty);
        }
    }

    #[inline]
    fn check_type(&mut self, inst: InstId, ty: Type) -> Result<()> {
        if ty.is_ptr() || ty.is_int() || ty == Type::VOID {
            return Ok(());
        }
        if let Some(why) = self.tier.objection(ty) {
            let described = self.tier.compiler().module.cx.describe(ty);
            return Err(unsupported(
                self.body.source(inst),
                format_args!("a value of type {described}{why}"),
            ));
        }
        self.has_odd_values |= self.tier.converts_at_calls(ty);
        Ok(())
    }

    /// Returns an instruction that is not native, if there is one.
    fn visit(&mut self, block: Block) -> Result<Option<InstId>> {
        let body = self.body;
        if self.line != self.blocks[block.index()].line {
            self.line = self.blocks[block.index()].line;
            self.epoch += 1;
        }
        for inst in body.insts_rev(block) {
            let details = &body[inst];
            let state = &mut self.states[inst.index()];
            state.local &= state.last_line == self.line;
            state.undisturbed = state.local && state.last_epoch == self.epoch;
            let unused = state.uses == 0;
            // Plain loads and stores of words are half of unoptimized code, and need none of the
            // checks below.
            match details.op {
                Op::Load { ptr, access }
                    if !unused
                        && is_word(details.ty)
                        && !is_ordered(details, access)
                        && !ptr.is_constant() =>
                {
                    self.note(ptr);
                    continue;
                }
                Op::Store { value, ptr, access }
                    if !access.ordering.is_atomic()
                        && !value.is_constant()
                        && !ptr.is_constant() =>
                {
                    self.epoch += 1;
                    self.note(value);
                    self.note(ptr);
                    continue;
                }
                _ => {}
            }
            let (skipped, writes) = match details.op {
                Op::Load { access, .. } => (
                    unused && !is_ordered(details, access),
                    is_ordered(details, access),
                ),
                Op::Phi(_) => break,
                Op::Call(call) => (self.tier.compiler().does_nothing(&body[call]), true),
                Op::Store { .. }
                | Op::AtomicRmw { .. }
                | Op::CmpXchg { .. }
                | Op::Fence { .. }
                | Op::VaArg(_) => (false, true),
                Op::Br(_) => continue,
                op => (
                    unused && !op.is_terminator() && !op.is_pad(),
                    op.call().is_some(),
                ),
            };
            state.skipped = skipped;
            if skipped {
                continue;
            }
            // Lowering may turn the load of a huge aggregate into a copy.
            if details.ty.is_aggregate()
                && matches!(details.op, Op::Load { .. })
                && self.tier.objection(details.ty).is_some()
            {
                return Ok(Some(inst));
            }
            self.check_type(inst, details.ty)?;
            self.epoch += u32::from(writes);
            if let Some(call) = details.op.call().map(|call| &body[call]) {
                let compiler = self.tier.compiler();
                self.returns_twice |= compiler.returns_twice(call);
                match compiler.callee(call.callee) {
                    Callee::Intrinsic(_) | Callee::NamedIntrinsic => {}
                    Callee::Assembly => self.has_assembly = true,
                    _ => self.most_arguments = self.most_arguments.max(Some(body[call.args].len())),
                }
            }
            if !self.tier.compiler().takes_operand_as_symbol(body, details) {
                body.for_each_operand(inst, |value| self.note(value));
            }
            if self.foreign || !self.tier.takes(body, details) {
                return Ok(Some(inst));
            }
        }
        Ok(None)
    }
}
