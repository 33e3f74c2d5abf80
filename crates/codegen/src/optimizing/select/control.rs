//! Blocks, branches and phis.
//!
//! A machine block has the number of the block that it starts; those made on the way follow. An
//! edge to a block with several predecessors gets a block of its own, which holds the copies for
//! the phis and later goes if it stays empty. The address of a block then means the block of its
//! one indirect edge. Where several `indirectbr` meet that cannot be: their copies come before the
//! jumps, into variables that only the phi reads.

use super::*;

#[derive(Default)]
pub struct Edges {
    /// For each block, the block that last made an edge block for it, and that edge block.
    made: Vec<Option<(Block, u32)>>,
    pending: Vec<(u32, Block)>,
    /// The edge block of each block that only one `indirectbr` reaches.
    indirect: FxHashMap<Block, u32>,
    /// For the phis that several reach, the variables that the edges write.
    inboxes: FxHashMap<InstId, Parts>,
}

impl Edges {
    pub fn reset(&mut self, body: &Body) {
        refill(&mut self.made, body.block_capacity(), None);
        self.pending.clear();
        self.indirect.clear();
        self.inboxes.clear();
    }
}

impl<I: Instruction> State<'_, I> {
    fn new_parts(&mut self, ty: Type) -> Parts {
        self.shape(ty)
            .into_iter()
            .map(|(_, repr)| self.var_for(repr))
            .collect()
    }

    /// A guess that the value will have zeros above its bits. The edge extends it if not.
    fn is_likely_extended(&self, value: Value, repr: Repr) -> bool {
        match self.body.def(value).map(|def| def.op) {
            None => value.as_small_int().is_some(),
            Some(Op::Load { .. }) => repr.is_exact(),
            Some(Op::Cast { op, .. }) => op == CastOp::ZExt,
            Some(Op::Binary { op, .. }) => repr.bits == 32 && !op.is_division(),
            Some(Op::Select { .. }) => repr.bits == 32,
            Some(Op::ICmp { .. }) => true,
            Some(Op::Phi(_)) => {
                value
                    .as_inst()
                    .is_some_and(|phi| match self.tables.held[phi.index()] {
                        Held::Var(var) => self.significant(var) <= repr.bits,
                        _ => self.plan.usages[phi.index()].is_zero_extended(),
                    })
            }
            _ => false,
        }
    }

    /// The two sides of an `and` or an `or`, if each is better tested by a branch of its own.
    fn sides(&self, condition: Value) -> Option<(bool, Value, Value)> {
        let (is_and, first, second) = match self.tree(condition)? {
            Op::Binary {
                op: op @ (BinaryOp::And | BinaryOp::Or),
                lhs,
                rhs,
            } => (op == BinaryOp::And, lhs, rhs),
            Op::Select {
                condition,
                if_true,
                if_false,
            } => self
                .as_logic(Type::I1, if_true, if_false)
                .map(|(is_and, other)| (is_and, condition, other))?,
            _ => return None,
        };
        let is_pending = |value: Value| {
            value
                .as_inst()
                .is_some_and(|inst| self.plan.usages[inst.index()].timing == Timing::AtUse)
        };
        (is_pending(first) || is_pending(second)).then_some((is_and, first, second))
    }
}

/// Selects blocks, edges and terminators.
pub trait Control<'a>: Select<'a> {
    /// Makes the blocks, and the variables of all phis.
    fn declare_blocks(&mut self) {
        let (body, plan) = (self.body, self.plan);
        self.function.blocks.resize(
            body.block_capacity(),
            crate::optimizing::machine::Block::default(),
        );
        for &block in self.cfg.reverse_postorder() {
            self.function.blocks[block.index()].frequency = self.frequencies.of(block);
            self.declare_own_phis(block);
            for (phi, edges) in body
                .phis(block)
                .filter(|&(phi, _)| plan.usages[phi.index()].count > 0)
            {
                if let Some(held) = self.own_phi(phi) {
                    self.tables.held[phi.index()] = held;
                    continue;
                }
                let parts = self.new_parts(body[phi].ty);
                let repr = self.types.repr(body[phi].ty);
                let arrives_extended =
                    |edge: &irmill_ir::Edge| self.is_likely_extended(edge.value, repr);
                if repr.class == Class::General
                    && self.plan.usages[phi.index()].is_zero_extended()
                    && body[edges].iter().all(arrives_extended)
                {
                    self.bounded(parts[0], repr.bits);
                }
                self.tables.held[phi.index()] = self.hold(&parts);
            }
        }
        for &(_, block) in body.address_taken() {
            let is_indirect = |from: &&Block| {
                matches!(body[body.terminator(**from)].op, Op::IndirectBr { .. })
                    && self.cfg.is_reachable(**from)
            };
            let mut jumpers = self.cfg.predecessors(block).iter().filter(is_indirect);
            let is_shared = jumpers
                .next()
                .map(|first| jumpers.any(|other| other != first));
            let arrival = match is_shared {
                Some(false) => self
                    .tables
                    .edges
                    .indirect
                    .get(&block)
                    .copied()
                    .unwrap_or_else(|| self.new_block()),
                _ => block.index() as u32,
            };
            self.tables
                .edges
                .indirect
                .extend((is_shared == Some(false)).then_some((block, arrival)));
            self.function.blocks[arrival as usize].is_marked = true;
            let arrival = self.cfg.is_reachable(block).then_some(arrival);
            self.function.address_taken.push(arrival);
            if is_shared == Some(true) {
                for (phi, _) in body.phis(block) {
                    let inbox = self.new_parts(body[phi].ty);
                    self.tables.edges.inboxes.insert(phi, inbox);
                }
            }
        }
    }

    fn begin_block(&mut self, block: Block) {
        self.block = block;
        self.use_variables_of(block);
        if block != self.body.entry() {
            self.start(block.index() as u32);
        }
        self.enter_own_phis(block);
        let pad = self.body.first_non_phi(block);
        if let Op::LandingPad(_) = self.body[pad].op {
            self.function.blocks[block.index()].is_marked = true;
            let arrived = Self::EXCEPTION.map(|reg| self.take(reg, Size::S64));
            let shape = if self.body[pad].ty == Type::TOKEN {
                Default::default()
            } else {
                self.shape(self.body[pad].ty)
            };
            let parts = self.recut(&arrived, &[(0, Repr::POINTER), (8, Repr::POINTER)], &shape);
            self.tables.held[pad.index()] = self.hold(&parts);
        }
        for (phi, _) in self.body.phis(block) {
            if self.plan.usages[phi.index()].count == 0 {
                self.tables.held[phi.index()] = Held::Nothing;
            } else if let Some(inbox) = self.tables.edges.inboxes.get(&phi).cloned() {
                let shape = self.shape(self.body[phi].ty);
                for ((to, from), (_, repr)) in
                    self.parts(phi.into()).into_iter().zip(inbox).zip(shape)
                {
                    let from = self.as_promised(to, from.into(), repr);
                    self.assign(to, from, repr);
                }
            }
        }
    }

    /// A source with the zeros that a phi's variable is known for.
    fn as_promised(&mut self, to: Var, from: Held, repr: Repr) -> Held {
        match from {
            _ if self.significant(to) == 64 => from,
            Held::Int(_) => from,
            Held::Nothing => Held::Int(0),
            _ => {
                let var = self.materialize(from, repr);
                self.zero_extend(var, repr.bits).into()
            }
        }
    }

    /// Copies into the phis of a block as if all copies happened at once.
    fn move_phis(&mut self, to: Block) {
        let plan = self.plan;
        if self.body.phis(to).next().is_none() {
            return;
        }
        let mut has_own = false;
        let mut moves = SmallVec::<[(Var, Held, Repr); 8]>::new();

        for entry in plan
            .phi_moves
            .on(self.block, to)
            .iter()
            .filter(|entry| plan.usages[entry.phi.index()].count > 0)
        {
            if let Held::Own(_) = self.tables.held[entry.phi.index()] {
                has_own = true;
                continue;
            }
            let mut add = |this: &mut Self, to: Var, from: Held, repr: Repr| {
                let from = match this.as_promised(to, from, repr) {
                    Held::Address(place) if !place.is_constant() => this.address_var(place).into(),
                    from => from,
                };
                if from != to.into() {
                    moves.push((to, from, repr));
                }
            };
            let inbox = self.tables.edges.inboxes.get(&entry.phi);
            let repr = self.repr_of(entry.phi.into());
            if let (None, Held::Var(to)) = (inbox, self.tables.held[entry.phi.index()])
                && repr.class != Class::Memory
            {
                if let Some(&from) = self.sources(entry.value).first() {
                    add(self, to, from, repr);
                }
                continue;
            }
            let targets = inbox
                .cloned()
                .unwrap_or_else(|| self.parts(entry.phi.into()));
            let sources = self.sources(entry.value);
            let shape = self.shape(self.body[entry.phi].ty);
            for ((&to, &from), &(_, repr)) in targets.iter().zip(&sources).zip(&shape) {
                add(self, to, from, repr);
            }
        }
        if has_own {
            self.move_own_phis(to);
        }
        let mut written: SmallVec<[Var; 8]> = moves.iter().map(|entry| entry.0).collect();
        written.sort_unstable();
        for (_, from, repr) in &mut moves {
            if let Held::Var(old) = *from
                && written.binary_search(&old).is_ok()
            {
                let saved = self.var_for(*repr);
                self.copy(saved, old);
                *from = saved.into();
            }
        }
        // Constants go last, when the registers of the sources are free.
        for are_copies in [true, false] {
            for &(to, from, repr) in &moves {
                if matches!(from, Held::Var(_)) == are_copies {
                    self.assign(to, from, repr);
                }
            }
        }
    }

    /// Where to go to take an edge from the current block.
    fn edge(&mut self, to: Block) -> u32 {
        let has_moves = self.body.phis(to).next().is_some()
            || self.has_own_edge_moves()
            || self.enters_rest(to);
        // Landing pads are rare enough for their edges to agree on registers.
        let is_pad = self.body[self.body.first_non_phi(to)].op.is_pad();
        match self.tables.edges.made[to.index()] {
            Some((from, middle)) if from == self.block => middle,
            _ if !has_moves && (is_pad || self.cfg.predecessors(to).len() == 1) => {
                to.index() as u32
            }
            _ => {
                let middle = self.new_block();
                self.function.blocks[middle as usize].is_marked = is_pad;
                self.tables.edges.made[to.index()] = Some((self.block, middle));
                self.tables.edges.pending.push((middle, to));
                middle
            }
        }
    }

    /// Fills the blocks that [`Self::edge`] has promised.
    fn finish_edges(&mut self) {
        while let Some((middle, to)) = self.tables.edges.pending.pop() {
            self.start(middle);
            self.start_own_edge(to);
            self.move_phis(to);
            if self.enters_rest(to) {
                self.rename_for_rest();
            }
            let reads = if self.body[self.body.first_non_phi(to)].op.is_pad() {
                RegSet::of(&Self::EXCEPTION)
            } else {
                RegSet::EMPTY
            };
            self.end(
                Self::Inst::of_role(Role::Jump).reading(reads),
                &[(to.index() as u32, 1.0)],
            );
        }
    }

    fn terminator(&mut self, inst: InstId) {
        let body = self.body;
        match body[inst].op {
            Op::Br(to) => {
                self.move_phis(to);
                self.jump(to.index() as u32);
            }
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => {
                let chance = self.frequencies.of_edge(self.block, 0)
                    / self.frequencies.of(self.block).max(f32::MIN_POSITIVE);
                self.before_branch(condition);
                let targets = [self.edge(if_true), self.edge(if_false)];
                self.branch(condition, targets, chance.clamp(0.0, 1.0));
            }
            Op::Switch {
                value,
                default,
                cases,
            } => self.switch(value, default, &body[cases]),
            Op::IndirectBr { address, targets } => self.indirect_br(address, &body[targets]),
            Op::Invoke {
                call,
                normal,
                unwind,
            } => self.invoke(inst, &body[call], normal, unwind),
            Op::Ret(value) => self.ret(value),
            Op::Resume(exception) => {
                let pointer = self
                    .sources(exception)
                    .first()
                    .copied()
                    .unwrap_or(Held::Nothing);
                self.call_runtime(
                    "_Unwind_Resume",
                    &[(Self::FIRST_ARGUMENT, pointer, Repr::POINTER)],
                );
                self.end(Self::Inst::of_role(Role::Leave), &[]);
            }
            Op::Unreachable => self.end(Self::Inst::of_role(Role::Leave), &[]),
            _ => _ = self.decline("it has a terminator that only the baseline tier takes"),
        }
        self.finish_edges();
    }

    /// Goes to the first target if the condition holds, which it does with some chance.
    fn branch(&mut self, condition: Value, [if_true, if_false]: [u32; 2], chance: f32) {
        if let Some(negated) = self.with_constant(condition, BinaryOp::Xor, -1) {
            return self.branch(negated, [if_false, if_true], 1.0 - chance);
        }
        if let Some((is_and, first, second)) = self.sides(condition) {
            let middle = self.new_block();
            let each = if is_and {
                chance.sqrt()
            } else {
                1.0 - (1.0 - chance).sqrt()
            };
            self.branch(
                first,
                if is_and {
                    [middle, if_false]
                } else {
                    [if_true, middle]
                },
                each,
            );
            self.start(middle);
            return self.branch(second, [if_true, if_false], each);
        }
        self.branch_on(condition, [if_true, if_false], chance);
    }

    fn indirect_br(&mut self, address: Value, targets: &[Block]) {
        let address = self.var(address);
        let mut targets = targets.to_vec();
        targets.retain(|&to| self.body.is_address_taken(to));
        targets.sort_unstable();
        targets.dedup();
        let mut successors = Vec::new();
        for to in targets {
            let middle = self.tables.edges.indirect.get(&to).copied();
            match middle {
                Some(middle) => self.tables.edges.pending.push((middle, to)),
                None => self.move_phis(to),
            }
            successors.push((middle.unwrap_or(to.index() as u32), 1.0));
        }
        let address = self.kept_apart(address);
        self.end(
            Self::Inst::of_role(Role::JumpIndirect).with_var(field::RIGHT, address),
            &successors,
        );
    }
}

impl<'a, S: Select<'a>> Control<'a> for S {}
