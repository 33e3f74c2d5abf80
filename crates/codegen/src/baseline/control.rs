//! Blocks, branches, switches, and the moves of phis.
//!
//! A phi lives in a slot of its own. An edge that has moves gets a *stub* after the branch, which
//! changes no allocatable register and no state, so every edge of a branch starts from the same
//! place.

use super::analysis::Analysis;
use super::emit::{Emit, JumpOf};
use super::stays::Log;
use super::values::{Home, Source};
use crate::pool::PoolAddress;
use crate::{CodeBuffer, Compiler, Reg, Result, Size, unsupported};
use irmill_ir::{Block, Body, Call, Edge, GlobalId, InstId, IntPredicate, Op, TailKind, Type};
use irmill_object::Label;
use smallvec::SmallVec;

const FEWEST_TABLE_CASES: usize = 5;
const MOST_ENTRIES_PER_CASE: u64 = 6;
const MOST_LINEAR_CASES: usize = 3;

/// The buffers of [`Flow`].
#[derive(Default)]
pub struct Edges {
    /// For each block, the block that last made a stub for an edge to it, and that stub.
    stub_to: Vec<Option<(Block, Label)>>,
    pending: Vec<(Label, Block)>,
    /// Each case of the current switch, zero-extended, with where it goes.
    cases: Vec<(u64, Label)>,
    /// The blocks whose address is taken.
    indirect: Vec<Block>,
}

/// Where the walk over a function is.
pub struct Flow<'a> {
    pub compiler: &'a Compiler<'a>,
    pub body: &'a Body,
    pub analysis: &'a Analysis,
    edges: &'a mut Edges,
    /// The label of the block numbered 0. The others follow.
    pub first_label: Label,
    pub block: Block,
    pub next_block: Option<Block>,
    /// Whether a tail call or a return has ended the block early.
    pub left_block: bool,
    /// Whether the targets of indirect jumps must be marked.
    protects_branches: bool,
    pub log: Log,
}

impl<'a> Flow<'a> {
    pub fn new(
        compiler: &'a Compiler<'a>,
        body: &'a Body,
        analysis: &'a Analysis,
        edges: &'a mut Edges,
        asm: &mut impl CodeBuffer,
        protects_branches: bool,
    ) -> Self {
        edges.stub_to.clear();
        edges.stub_to.resize(body.block_capacity(), None);
        edges.pending.clear();
        edges.indirect.clear();
        edges
            .indirect
            .extend(body.address_taken().iter().map(|&(_, block)| block));
        edges.indirect.sort_unstable();
        Self {
            compiler,
            body,
            analysis,
            edges,
            first_label: asm.new_labels(body.block_capacity()),
            block: body.entry(),
            next_block: None,
            left_block: false,
            protects_branches,
            log: Log::default(),
        }
    }
}

pub trait Control<'a>: Emit<'a> {
    /// Emits the body, once the parameters and the variables of the entry block have their places.
    fn emit_blocks(&mut self, id: GlobalId) -> Result<()> {
        let &Flow {
            compiler,
            body,
            analysis,
            ..
        } = self.flow();
        self.flow_mut().log = Log::new(compiler, id, body, self.values().states);
        for (index, &block) in analysis.order.iter().enumerate() {
            self.flow_mut().next_block = analysis.order.get(index + 1).copied();
            self.emit_block(block)?;
        }
        Ok(())
    }

    fn emit_block(&mut self, block: Block) -> Result<()> {
        let body = self.flow().body;
        self.start_block(block);
        let is_logged = self.flow().log.is_on();
        if is_logged {
            let (flow, asm, _) = self.parts();
            flow.log.start_block(asm, body, block);
        }
        let mut next = body.first_inst(block);
        while let Some(inst) = next
            && !self.flow().left_block
        {
            next = body.next_inst(inst);
            if is_logged {
                self.flow_mut().log.reach(body, inst);
            }
            if self.values().states[inst.index()].skipped {
                continue;
            }
            let (_, asm, output) = self.parts();
            output.debug.mark(asm, body.location(inst));
            self.emit(inst)?;
            self.release_operands(inst);
            self.values_mut().released = false;
            self.unlock_registers();
            self.values_mut().slots.end_instruction();
            if is_logged {
                let (flow, asm, _) = self.parts();
                flow.log.emitted(asm, body, inst);
            }
        }
        Ok(())
    }

    #[inline]
    fn label(&self, block: Block) -> Label {
        self.flow().first_label.plus(block.index() as u32)
    }

    #[inline]
    fn start_block(&mut self, block: Block) {
        if !self.flow().analysis.blocks[block.index()].inherits && block != self.flow().body.entry()
        {
            self.forget_registers();
        }
        let label = self.label(block);
        let (flow, asm, _) = self.parts();
        (flow.block, flow.left_block) = (block, false);
        asm.bind(label);
        self.mark_if_indirect(block);
    }

    #[inline]
    fn mark_if_indirect(&mut self, block: Block) {
        let Flow {
            body,
            edges,
            protects_branches,
            ..
        } = self.flow();
        if *protects_branches
            && (edges.indirect.binary_search(&block).is_ok()
                || body[body.first_non_phi(block)].op.is_pad())
        {
            self.mark_jump_target();
        }
    }

    /// Where to jump to take an edge from the current block.
    #[inline]
    fn edge(&mut self, to: Block) -> Label {
        let label = self.label(to);
        let (flow, asm, _) = self.parts();
        match flow.edges.stub_to[to.index()] {
            Some((from, stub)) if from == flow.block => stub,
            _ if flow.analysis.moves_on(flow.block, to).is_empty() => label,
            _ => {
                let stub = asm.new_label();
                flow.edges.stub_to[to.index()] = Some((flow.block, stub));
                flow.edges.pending.push((stub, to));
                stub
            }
        }
    }

    /// Emits the stubs that [`Self::edge`] has promised, the latest first.
    #[inline]
    fn emit_stubs(&mut self) {
        while let Some((stub, to)) = self.flow_mut().edges.pending.pop() {
            self.code().bind(stub);
            self.mark_if_indirect(to);
            self.move_phis(to);
            let label = self.label(to);
            self.code().jump(label);
        }
    }

    /// The slot of a phi. It is never one that another value has used, since it is written before
    /// its block.
    fn phi_slot(&mut self, phi: InstId) -> Self::Address {
        if self.values().states[phi.index()].home == Home::Nowhere {
            let repr = self.result_repr(phi);
            let offset = self.allocate(repr.slot_bytes());
            let state = &mut self.values_mut().states[phi.index()];
            (state.repr, state.home, state.offset) = (repr, Home::Slot, offset);
        }
        self.local(self.values().states[phi.index()].offset)
    }

    fn move_phis(&mut self, to: Block) {
        let &Flow {
            body,
            analysis,
            block,
            ..
        } = self.flow();
        let moves = analysis.moves_on(block, to);
        if moves.is_empty() {
            return;
        }
        let mut sources: SmallVec<[Source<Self::Address>; 8]> = SmallVec::new();
        for entry in moves {
            let (mut source, repr) = self.source(entry.value);
            // Another move may overwrite this source before it is read.
            if let (Source::Memory(_), Some(other)) = (source, entry.value.as_inst())
                && other < entry.phi
                && body[other].op.is_phi()
                && body.block_of(other) == to
            {
                let copy = self.temporary_slot(repr);
                self.move_to_memory(copy, source, repr);
                source = Source::Memory(copy);
            }
            sources.push(source);
        }
        for (entry, source) in moves.iter().zip(sources) {
            let slot = self.phi_slot(entry.phi);
            self.move_to_memory(slot, source, self.values().states[entry.phi.index()].repr);
            self.values_mut().release(entry.value);
        }
    }

    #[inline]
    fn br(&mut self, to: Block) {
        self.move_phis(to);
        if !self.flow().analysis.blocks[to.index()].continues {
            self.spill_all();
        }
        let label = self.label(to);
        self.code().jump(label);
    }

    /// Ends a block whose survivors are spilled. The jumps are for the true and the false case.
    #[inline]
    fn branch(&mut self, jumps: [JumpOf<'a, Self>; 2], if_true: Block, if_false: Block) {
        let flow = self.flow();
        let has_moves = |to| !flow.analysis.moves_on(flow.block, to).is_empty();
        // The second jump disappears if its target comes next, and a stub comes before the next
        // block.
        let true_is_next = if has_moves(if_true) == has_moves(if_false) {
            flow.next_block == Some(if_true)
        } else {
            has_moves(if_true)
        };
        let (jump, first, second) = if true_is_next {
            (jumps[1], if_false, if_true)
        } else {
            (jumps[0], if_true, if_false)
        };
        let (first, second) = (self.edge(first), self.edge(second));
        self.code().jump_if(jump, first);
        self.code().jump(second);
        self.emit_stubs();
    }

    /// Likewise for a switch on a register, which has the key with zeros above it and may change.
    fn dispatch(&mut self, key: Reg, size: Size, default: Block, cases: &[Edge]) {
        let cx = &self.flow().compiler.module.cx;
        let mut sorted = std::mem::take(&mut self.flow_mut().edges.cases);
        sorted.clear();
        sorted.extend(cases.iter().map(|case| {
            (
                cx.as_u64(case.value).expect("a case is an integer"),
                self.edge(case.block),
            )
        }));
        sorted.sort_unstable_by_key(|case| case.0);
        let default = self.edge(default);
        self.search(key, size, &sorted, default);
        self.flow_mut().edges.cases = sorted;
        self.emit_stubs();
    }

    /// The first action of the landing pad that starts a block.
    fn landing_action(&mut self, block: Block) -> Result<u32> {
        let (&mut Flow { compiler, body, .. }, _, output) = self.parts();
        let pad = body.first_non_phi(block);
        let Op::LandingPad(clauses) = body[pad].op else {
            return Err(unsupported(body.source(pad), "a funclet"));
        };
        Ok(output
            .exceptions
            .action(compiler, &mut output.unit, &body[pad], &body[clauses]))
    }

    /// Makes the result of a `landingpad` of the registers that the unwinder has filled.
    fn receive_exception(&mut self, pad: InstId, registers: [Reg; 2]) {
        if self.values().states[pad.index()].uses == 0 {
            return;
        }
        let bytes = if self.flow().body[pad].ty == Type::TOKEN {
            0
        } else {
            self.result_repr(pad).bytes()
        };
        let slot = self.define_slot(pad);
        for (at, reg) in (0..bytes as i32).step_by(8).zip(registers) {
            self.spill_reg(slot.plus(at), reg, Size::S64);
        }
    }

    /// Whether a call is marked `tail`, has our own convention, and is followed by the return of its
    /// result.
    fn is_in_tail_position(&self, id: GlobalId, inst: InstId, call: &Call) -> bool {
        let &Flow { compiler, body, .. } = self.flow();
        let mut next = body.next_inst(inst).map(|next| body[next].op);
        if let Some(Op::Br(shared)) = next {
            next = body.first_inst(shared).map(|first| body[first].op);
        }
        call.tail == TailKind::Tail
            && compiler.module.function(id).convention == call.convention
            && (next == Some(Op::Ret(Some(inst.into())))
                || next == Some(Op::Ret(None)) && body[inst].ty == Type::VOID)
    }

    /// Comes before the exits that all returns share, which take the line of the last.
    fn mark_exits(&mut self) {
        let (&mut Flow { body, analysis, .. }, asm, output) = self.parts();
        if body.may_have_debug_info() {
            let ends = analysis
                .order
                .iter()
                .rev()
                .map(|&block| body.terminator(block));
            let mut returns = ends.filter(|&end| matches!(body[end].op, Op::Ret(_)));
            output
                .debug
                .mark(asm, returns.find_map(|end| body.location(end)));
        }
    }

    /// Halves the cases until they are few or dense.
    fn search(&mut self, key: Reg, size: Size, cases: &[(u64, Label)], default: Label) {
        let span = cases
            .first()
            .zip(cases.last())
            .map_or(0, |(first, last)| last.0 - first.0);
        if self.has_jump_tables()
            && cases.len() >= FEWEST_TABLE_CASES
            && span < cases.len() as u64 * MOST_ENTRIES_PER_CASE
        {
            return self.jump_table(key, size, cases, default);
        }
        if cases.len() <= MOST_LINEAR_CASES {
            for &(value, target) in cases {
                self.jump_on_key(key, size, IntPredicate::Eq, value, target);
            }
            return self.code().jump(default);
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        let upper = self.code().new_label();
        self.jump_on_key(key, size, IntPredicate::Uge, high[0].0, upper);
        self.search(key, size, low, default);
        self.code().bind(upper);
        self.search(key, size, high, default);
    }
}

impl<'a, E: Emit<'a>> Control<'a> for E {}
