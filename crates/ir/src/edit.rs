//! Editing a body that has no use lists.
//!
//! To replace a value, note it in a [`Forwarding`] table, resolve operands as they are visited, and
//! apply the table once at the end. [`UseCounts`] and [`Users`] are snapshots: build one per pass,
//! never one per change. Everything here is linear in the size of the body or of the blocks that it
//! names.

use crate::*;

/// What each replaced instruction became.
#[derive(Default)]
pub struct Forwarding {
    /// The last entry is spare.
    targets: Vec<Option<Value>>,
}

impl Forwarding {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// Uses of `old` will be uses of `new`, which may itself be forwarded, but not back to `old`.
    pub fn forward(&mut self, old: InstId, new: Value) {
        let new = self.resolve(new);
        debug_assert_ne!(new, old.into());
        if old.index() + 1 >= self.targets.len() {
            self.targets
                .resize((old.index() + 2).next_power_of_two().max(64), None);
        }
        self.targets[old.index()] = Some(new);
    }

    /// Forwards `old` and removes it from its block.
    pub fn replace(&mut self, body: &mut Body, old: InstId, new: Value) {
        self.forward(old, new);
        body.remove(old);
    }

    #[inline]
    fn step(&self, value: Value) -> Option<Value> {
        self.targets[value.inst_index_or(self.targets.len().checked_sub(1)?)]
    }

    #[inline]
    pub fn is_forwarded(&self, value: Value) -> bool {
        self.step(value).is_some()
    }

    /// Follows a chain of replacements to its end, and halves it on the way.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.step(value) {
            let skipped = self.step(next).unwrap_or(next);
            if let Some(inst) = value.as_inst() {
                self.targets[inst.index()] = Some(skipped);
            }
            value = skipped;
        }
        value
    }

    #[inline]
    pub fn resolve_operands(&mut self, body: &mut Body, inst: InstId) {
        if !self.is_empty() {
            body.map_operands(inst, |value| self.resolve(value));
        }
    }

    /// Rewrites every use, in debug records too, and empties the table.
    pub fn apply(&mut self, body: &mut Body) {
        if !self.is_empty() {
            let mut sweep = Sweep::default();
            while let Some(inst) = sweep.next(body, Inst::may_use_insts) {
                let mut is_stale = false;
                body.for_each_operand(inst, |value| is_stale |= self.is_forwarded(value));
                if is_stale {
                    self.resolve_operands(body, inst);
                }
            }
            self.apply_to_records(body);
            self.targets.clear();
        }
    }

    /// Rewrites debug records, and the removed instructions that they may yet be salvaged from.
    pub fn apply_to_records(&mut self, body: &mut Body) {
        body.map_debug_values(|value| self.resolve(value));
        if !body.may_have_records() {
            return;
        }
        for inst in (0..body.inst_capacity()).map(InstId::from_index) {
            if !body.has_inst(inst) && !body[inst].op.is_phi() {
                self.resolve_operands(body, inst);
            }
        }
    }
}

/// How often each instruction's result is an operand.
#[derive(Default)]
pub struct UseCounts(pub Vec<u32>);

impl UseCounts {
    pub fn new(body: &Body) -> Self {
        let spare = body.inst_capacity();
        let mut counts = vec![0u32; spare + 1];
        for user in body.insts_where(Inst::may_use_insts) {
            body.for_each_operand(user, |value| counts[value.inst_index_or(spare)] += 1);
        }
        counts.pop();
        Self(counts)
    }

    /// Zero for an instruction made since the count.
    #[inline]
    pub fn of(&self, inst: InstId) -> u32 {
        self.0.get(inst.index()).copied().unwrap_or(0)
    }
}

/// The users of each instruction and parameter, in the body's order, once for each use.
pub struct Users {
    params: usize,
    users: Groups<InstId>,
}

impl Users {
    pub fn new(body: &Body) -> Self {
        let params = body.params.len();
        let mut uses = Vec::with_capacity(body.inst_capacity() * 2);
        for user in body.all_insts() {
            body.for_each_operand(user, |value| {
                if let Some(slot) = value.local_index(params) {
                    uses.push((slot as u32, user));
                }
            });
        }
        let mut users = Groups::default();
        users.fill(params + body.inst_capacity(), uses.iter().copied());
        Self { params, users }
    }

    /// Empty for a constant, and for an instruction made since the index.
    #[inline]
    pub fn of(&self, value: impl Into<Value>) -> &[InstId] {
        value
            .into()
            .local_index(self.params)
            .map_or(&[], |slot| self.users.of(slot))
    }
}

impl Body {
    /// Maps every operand, and every value in metadata arguments and debug records.
    pub fn map_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        for inst in (0..self.inst_capacity()).map(InstId::from_index) {
            if self.has_inst(inst) {
                self.map_operands(inst, &mut map);
            }
        }
        self.map_debug_values(map);
    }

    /// Calls `visit` with the entries of each phi in a block.
    #[inline]
    pub fn for_each_phi(
        &mut self,
        block: Block,
        mut visit: impl FnMut(&mut Self, InstId, List<Edge>),
    ) {
        let mut next = self.first_inst(block);
        while let Some(inst) = next
            && let Op::Phi(edges) = self[inst].op
        {
            next = self.next_inst(inst);
            visit(self, inst, edges);
        }
    }

    /// The value of a phi that comes from a predecessor.
    pub fn incoming(&self, edges: List<Edge>, from: Block) -> Option<Value> {
        self[edges]
            .iter()
            .find(|edge| edge.block == from)
            .map(|edge| edge.value)
    }

    /// Makes the phis of `block` name `new` wherever they name `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        self.for_each_phi(block, |body, _, edges| {
            for edge in body[edges].iter_mut().filter(|edge| edge.block == old) {
                edge.block = new;
            }
        });
    }

    /// Drops one entry for `from` from each phi of `block`, as one edge goes.
    pub fn remove_phi_edge(&mut self, block: Block, from: Block) {
        self.for_each_phi(block, |body, _, edges| {
            let mut found = false;
            body.list_retain(edges, |edge| {
                edge.block != from || std::mem::replace(&mut found, true)
            });
        });
    }

    /// Tells the successors of `new` that their edges from `old` now come from `new`.
    pub fn rename_in_successors(&mut self, old: Block, new: Block) {
        let mut successors: smallvec::SmallVec<[Block; 4]> = self.successors(new).collect();
        successors.sort_unstable();
        successors.dedup();
        for successor in successors {
            self.rename_predecessor(successor, old, new);
        }
    }

    /// Moves `first` and all after it to a new next block. The old block is left without a
    /// terminator.
    ///
    /// This costs the length of the tail, so split one block many times from its end backwards.
    pub fn split_block(&mut self, first: InstId) -> Block {
        let head = self.block_of(first);
        let tail = self.add_block_after(head);
        self.move_tail(first, tail);
        self.rename_in_successors(head, tail);
        tail
    }

    /// Moves `first` and all after it in its block to the end of another.
    pub fn move_tail(&mut self, first: InstId, to: Block) {
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next_inst(inst);
            self.unlink(inst);
            self.link(inst, Position::End(to));
        }
    }

    /// Puts a new block on all edges from `from` to `to`, which must be edges that can be
    /// retargeted.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block_after(from);
        let terminator = self.terminator(from);
        let jump = self.append(middle, Inst::void(Op::Br(to)), self.source(terminator));
        self.set_location(jump, self.location(terminator));
        self.map_blocks(
            terminator,
            |target| if target == to { middle } else { target },
        );
        self.for_each_phi(to, |body, _, edges| {
            let mut found = false;
            body.list_retain(edges, |edge| {
                edge.block != from || !std::mem::replace(&mut found, true)
            });
        });
        self.rename_predecessor(to, from, middle);
        middle
    }

    /// The same function with no gaps, numbered in its order. Uses of removed instructions become
    /// poison.
    pub fn compacted(&self, cx: &Context) -> Body {
        let mut new = Body::new(&self.params);
        let mut blocks = vec![None; self.block_capacity()];
        let spare = self.inst_capacity();
        let mut insts = vec![None; spare + 1];
        let count = self
            .all_insts()
            .enumerate()
            .map(|(index, inst)| insts[inst.index()] = Some(InstId::from_index(index).into()))
            .count();
        new.reserve_for(self, count, self.blocks().count());
        for block in self.blocks() {
            blocks[block.index()] = Some(new.append_block());
        }
        let block = |old: Block| blocks[old.index()].expect("a block that is named is in the body");
        let rare_value = |old: Value| match old.kind() {
            ValueKind::Inst(inst) => cx.poison(self[inst].ty),
            ValueKind::Label(label) => block(label).into(),
            _ => old,
        };
        let value = |old: Value| {
            let new: Option<Value> = insts[old.inst_index_or(spare)];
            let is_removed = old.as_inst().is_some() & new.is_none();
            if is_removed | matches!(old.kind(), ValueKind::Label(_)) {
                return rare_value(old);
            }
            new.unwrap_or(old)
        };
        if self.has_names() {
            for param in (0..self.params.len() as u32).map(Value::param) {
                new.set_name(param, self.name(param));
            }
            for old in self.blocks() {
                new.set_name(block(old), self.name(old));
            }
        }
        let mut records = Vec::new();
        for old_block in self.blocks() {
            for old in self.insts(old_block) {
                let inst = new.append_mapped(block(old_block), self, old, value, block);
                if let old_records @ [_, ..] = self.records(old) {
                    records.clear();
                    records.extend(
                        old_records
                            .iter()
                            .map(|&record| new.import_record(self, record, value)),
                    );
                    new.set_records(inst, &records);
                }
            }
        }
        let kept = self
            .address_taken()
            .iter()
            .filter_map(|&(label, old)| Some((label, blocks[old.index()]?)));
        for (label, block) in kept {
            new.take_address(label, block);
        }
        new
    }

    /// [`Self::import_mapped`] to the end of a block, with a short way for the commonest
    /// instructions.
    #[inline]
    pub fn append_mapped(
        &mut self,
        to: Block,
        from: &Body,
        old: InstId,
        value: impl Fn(Value) -> Value,
        mut block: impl FnMut(Block) -> Block,
    ) -> InstId {
        let op = match from[old].op {
            Op::Load { ptr, access } => Op::Load {
                ptr: value(ptr),
                access,
            },
            Op::Store {
                value: stored,
                ptr,
                access,
            } => Op::Store {
                value: value(stored),
                ptr: value(ptr),
                access,
            },
            Op::Binary { op, lhs, rhs } => Op::Binary {
                op,
                lhs: value(lhs),
                rhs: value(rhs),
            },
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => Op::ICmp {
                predicate,
                lhs: value(lhs),
                rhs: value(rhs),
            },
            Op::Cast { op, value: source } => Op::Cast {
                op,
                value: value(source),
            },
            Op::Br(target) => Op::Br(block(target)),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => Op::CondBr {
                condition: value(condition),
                if_true: block(if_true),
                if_false: block(if_false),
            },
            Op::Gep {
                source,
                base,
                indices,
            } => Op::Gep {
                source,
                base: value(base),
                indices: self.values.add_mapped(&from[indices], &value),
            },
            Op::Phi(edges) => Op::Phi(self.edges.add_mapped(&from[edges], |edge| Edge {
                value: value(edge.value),
                block: block(edge.block),
            })),
            Op::Call(call) if from[call].bundles.is_none() && from.rare.meta_args.is_empty() => {
                let callee = value(from[call].callee);
                let args = self.values.add_mapped(&from[from[call].args], &value);
                Op::Call(self.add_call(Call {
                    callee,
                    args,
                    ..from[call]
                }))
            }
            Op::Alloca {
                allocated,
                count,
                align,
            } => Op::Alloca {
                allocated,
                count: value(count),
                align,
            },
            _ => {
                let inst = self.import_mapped(from, old, value, block);
                self.link(inst, Position::End(to));
                return inst;
            }
        };
        let inst = self.append(to, Inst { op, ..from[old] }, from.source(old));
        self.import_columns(from, old, inst);
        inst
    }

    /// [`Self::import`], with operands and blocks mapped.
    pub fn import_mapped(
        &mut self,
        from: &Body,
        old: InstId,
        value: impl Fn(Value) -> Value,
        block: impl FnMut(Block) -> Block,
    ) -> InstId {
        let inst = self.import(from, old);
        self.map_operands(inst, &value);
        if self[inst].op.is_phi() || self[inst].op.is_terminator() {
            self.map_blocks(inst, block);
        }
        if let Some(call) = self[inst].op.call()
            && !from.rare.meta_args.is_empty()
        {
            for list in [
                Some(self[call].args),
                self[call].bundles.map(|(_, list)| list),
            ]
            .into_iter()
            .flatten()
            {
                for index in 0..self[list].len() {
                    if let ValueKind::Meta(arg) = self[list][index].kind() {
                        let arg = self.import_meta_arg(from, from[arg], &value);
                        self[list][index] = self.add_meta_arg(arg);
                    }
                }
            }
        }
        inst
    }

    pub fn import_record(
        &mut self,
        from: &Body,
        mut record: DebugRecord,
        value: impl Fn(Value) -> Value,
    ) -> DebugRecord {
        for arg in record.meta_args_mut() {
            *arg = self.import_meta_arg(from, *arg, &value);
        }
        record
    }
}
