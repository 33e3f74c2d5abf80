//! Copying blocks, and mending the uses of what they define.
//!
//! An instruction and its copies act as one variable. When a pass is done, each use of a copied
//! instruction outside its own block becomes a load from a new slot, and [`promote`] finds the
//! definition that reaches it. Debug records are copied too. They must not cause a phi, so one
//! that names a copied instruction gets the definition that reaches it only if there is just one.

use crate::promote::promote;
use irmill_analysis::Env;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many blocks are searched for the definitions that reach a debug record.
const MAX_SEARCH: usize = 64;

#[derive(Default)]
pub struct Copies {
    /// For each instruction that was copied or is a copy, the first of its family.
    families: FxHashMap<InstId, InstId>,
    members: Vec<InstId>,
    was_copied: Vec<bool>,
}

/// The cost of copying blocks, or `None` if they cannot be copied.
pub fn copy_cost(env: &Env, body: &Body, blocks: &[Block]) -> Option<usize> {
    let is_machine_intrinsic = |inst: InstId| {
        body[inst].op.call().is_some_and(|call| {
            env.module
                .callee_name(body[call].callee)
                .starts_with(b"llvm.")
        })
    };
    let cost = |inst: InstId| match body[inst].op {
        Op::Invoke { .. } if body[inst].ty != Type::VOID => None,
        _ if !env.is_duplicable(body, inst) => None,
        Op::Phi(_)
        | Op::Br(_)
        | Op::ExtractValue { .. }
        | Op::Cast {
            op: CastOp::Trunc, ..
        } => Some(0),
        Op::Gep { indices, .. } if body[indices].iter().all(|index| index.is_constant()) => Some(0),
        Op::Switch { cases, .. } => Some(1 + body[cases].len() / 8),
        Op::Call(_) | Op::Invoke { .. } => Some(match env.intrinsic(body, inst) {
            Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume, _)) => 0,
            Some(_) => 1,
            None if is_machine_intrinsic(inst) => 1,
            None => 4,
        }),
        _ => Some(1),
    };
    blocks
        .iter()
        .map(|&block| {
            if body.is_address_taken(block) {
                None
            } else {
                body.insts(block).map(cost).sum::<Option<usize>>()
            }
        })
        .sum()
}

impl Copies {
    /// Copies blocks to just after `after`, and returns the copies in their order. Edges among the
    /// blocks lead to the copies, except those to the first block. Nothing leads to the first copy
    /// yet, and its phis keep only the entries of `entering`. Phis of blocks that the copies lead
    /// out to get their entries.
    pub fn copy(
        &mut self,
        body: &mut Body,
        blocks: &[Block],
        entering: &[Block],
        mut after: Block,
    ) -> SmallVec<[Block; 4]> {
        let mut values = FxHashMap::<Value, Value>::default();
        let mut targets = FxHashMap::<Block, Block>::default();
        let mut copies = SmallVec::new();
        for &block in blocks {
            after = body.add_block_after(after);
            body.set_name(after, SmallVec::<[u8; 32]>::from_slice(body.name(block)));
            targets.insert(block, after);
            copies.push(after);
            for inst in body.insts(block).collect::<SmallVec<[InstId; 16]>>() {
                let copy = body.duplicate(inst);
                body.link(copy, Position::End(after));
                body.retain_attachments(copy, |attachment| attachment.kind != MdKind::LOOP);
                if body[inst].ty != Type::VOID {
                    values.insert(inst.into(), copy.into());
                    self.note(inst, copy);
                }
            }
        }
        let value = |old: Value| values.get(&old).copied().unwrap_or(old);
        for (&block, &copy) in blocks.iter().zip(&copies) {
            for inst in body.insts(copy).collect::<SmallVec<[InstId; 16]>>() {
                match body[inst].op {
                    Op::Phi(edges) if block == blocks[0] => {
                        body.list_retain(edges, |edge| entering.contains(&edge.block))
                    }
                    op => {
                        body.map_operands(inst, value);
                        body.map_blocks(inst, |old| match targets.get(&old) {
                            Some(&new) if op.is_phi() || old != blocks[0] => new,
                            _ => old,
                        });
                    }
                }
            }
            if body.may_have_records() {
                copy_records(body, block, copy, value);
            }
            for to in body
                .successors(block)
                .filter(|to| *to == blocks[0] || !targets.contains_key(to))
                .collect::<SmallVec<[Block; 4]>>()
            {
                body.for_each_phi(to, |body, _, edges| {
                    if let Some(old) = body.incoming(edges, block) {
                        body.list_push(
                            edges,
                            Edge {
                                value: value(old),
                                block: copy,
                            },
                        );
                    }
                });
            }
        }
        copies
    }

    /// Copies a loop, whose header is the first block. Its preheader does not lead to the copy yet.
    pub fn copy_loop(
        &mut self,
        body: &mut Body,
        blocks: &[Block],
        preheader: Block,
    ) -> SmallVec<[Block; 4]> {
        let header = blocks[0];
        let copies = self.copy(body, blocks, &[preheader], preheader);
        let phis = |body: &Body, block| Vec::from_iter(body.phis(block).map(|(_, edges)| edges));
        for (old, new) in phis(body, header).into_iter().zip(phis(body, copies[0])) {
            let is_copied = |edge: &Edge| copies.contains(&edge.block);
            for edge in body[old]
                .iter()
                .copied()
                .filter(is_copied)
                .collect::<Vec<_>>()
            {
                body.list_push(new, edge);
            }
            body.list_retain(old, |edge| !is_copied(edge));
        }
        for (&block, &copy) in blocks.iter().zip(&copies) {
            let branch = body.terminator(copy);
            body.map_blocks(branch, |to| if to == header { copies[0] } else { to });
            if let Some(hints) = body.attachment(body.terminator(block), MdKind::LOOP) {
                body.attach(branch, MdKind::LOOP, hints);
            }
        }
        copies
    }

    fn note(&mut self, original: InstId, copy: InstId) {
        let family = *self.families.entry(original).or_insert_with(|| {
            self.members.push(original);
            original
        });
        self.families.insert(copy, family);
        self.members.push(copy);
        self.was_copied
            .resize(self.was_copied.len().max(original.index() + 1), false);
        self.was_copied[original.index()] = true;
    }

    /// Restores SSA form, and tidies the control flow.
    pub fn finish(mut self, env: &Env, body: &mut Body) {
        let spare = self.was_copied.len();
        self.was_copied.push(false);
        let mut slots = FxHashMap::<InstId, Value>::default();
        let mut in_order = Vec::new();
        let is_remote = |body: &Body, value: Value, block: Block| {
            if !self.was_copied[value.inst_index_or(spare)] {
                return None;
            }
            value.as_inst().filter(|&def| body.block_of(def) != block)
        };
        // Each remote use: its instruction, the entry if that is a phi, and the value.
        let mut uses = Vec::new();
        for block in body.blocks().take_while(|_| !self.members.is_empty()) {
            for inst in body.insts(block) {
                match body[inst].op {
                    Op::Phi(edges) => {
                        uses.extend(body[edges].iter().enumerate().filter_map(|(index, edge)| {
                            Some((inst, index, is_remote(body, edge.value, edge.block)?))
                        }))
                    }
                    _ => body.for_each_operand(inst, |value| {
                        uses.extend(is_remote(body, value, block).map(|def| (inst, 0, def)))
                    }),
                }
            }
        }
        for &(user, _, def) in &uses {
            slots.entry(self.families[&def]).or_insert_with(|| {
                let ty = body[def].ty;
                let slot = Builder::before(env.module, body, user).slot(ty, Align::ONE);
                in_order.extend(slot.as_inst());
                slot
            });
        }
        for &member in &self.members {
            if let Some(&slot) = slots.get(&self.families[&member])
                && body.has_inst(member)
            {
                let end = body.terminator(body.block_of(member));
                Builder::before(env.module, body, end).store(member.into(), slot, Align::ONE);
            }
        }
        let mut loads = FxHashMap::default();
        for (user, index, def) in uses {
            let slot = slots[&self.families[&def]];
            let ty = body[def].ty;
            let before = if let Op::Phi(edges) = body[user].op {
                body.terminator(body[edges][index].block)
            } else {
                user
            };
            let load = *loads.entry((before, slot)).or_insert_with(|| {
                Builder::before(env.module, body, before).load(ty, slot, Align::ONE)
            });
            match body[user].op {
                Op::Phi(edges) => body[edges][index].value = load,
                _ => {
                    body.map_operands(user, |value| if value == def.into() { load } else { value })
                }
            }
        }
        if in_order.is_empty() {
            crate::cfg::repair(body);
        }
        let phis = promote(env, body, &in_order);
        if body.may_have_records() && !self.members.is_empty() {
            let family_of: FxHashMap<Value, InstId> = slots
                .into_iter()
                .map(|(family, slot)| (slot, family))
                .collect();
            let phis = phis
                .into_iter()
                .map(|(slot, phi)| (family_of[&in_order[slot].into()], phi));
            self.mend_records(env.cx, body, phis);
        }
    }

    /// `phis` are the new phis, each after its family.
    fn mend_records(
        &self,
        cx: &Context,
        body: &mut Body,
        phis: impl Iterator<Item = (InstId, InstId)>,
    ) {
        let members = self
            .members
            .iter()
            .map(|&member| (self.families[&member], member));
        // The last definition of each family in each block.
        let definitions: FxHashMap<(InstId, Block), InstId> = phis
            .chain(members)
            .filter(|&(_, def)| body.has_inst(def))
            .map(|(family, def)| ((family, body.block_of(def)), def))
            .collect();
        let cfg = body.flow();
        let mut reaching = FxHashMap::default();
        for inst in body.insts_by_number().collect::<Vec<_>>() {
            let block = body.block_of(inst);
            for index in 0..body.records(inst).len() {
                let mut record = body.records(inst)[index];
                let mut operands =
                    SmallVec::<[Value; 4]>::from_slice(body.record_operands(&record));
                for operand in &mut operands {
                    if let Some(def) = operand.as_inst()
                        && let Some(&family) = self.families.get(&def)
                        && !(body.has_inst(def) && body.block_of(def) == block)
                    {
                        let defined = |block| definitions.get(&(family, block)).copied();
                        let found = *reaching
                            .entry((family, block))
                            .or_insert_with(|| only_definition(&cfg, block, defined));
                        *operand = found.map_or_else(|| cx.poison(body[def].ty), Value::from);
                    }
                }
                if operands[..] != *body.record_operands(&record) {
                    set_operands(body, &mut record, &operands);
                    body.records_mut(inst)[index] = record;
                }
            }
        }
    }
}

fn set_operands(body: &mut Body, record: &mut DebugRecord, operands: &[Value]) {
    match &mut record.value {
        Some((MetaArg::Value(value), _)) => *value = operands[0],
        Some((MetaArg::ArgList(list), _)) => *list = body.list(operands),
        _ => {}
    }
}

fn copy_records(body: &mut Body, block: Block, copy: Block, value: impl Fn(Value) -> Value) {
    for (old, new) in body.insts(block).zip(body.insts(copy)).collect::<Vec<_>>() {
        let mut records = body.records(old).to_vec();
        for record in &mut records {
            let operands = body.record_operands(record).iter().copied();
            let operands: SmallVec<[Value; 4]> = operands.map(&value).collect();
            set_operands(body, record, &operands);
        }
        body.set_records(new, &records);
    }
}

/// The definition that every path to a block passes last, if a short search shows that.
fn only_definition(
    cfg: &Cfg,
    block: Block,
    defined: impl Fn(Block) -> Option<InstId>,
) -> Option<InstId> {
    let mut seen = SmallVec::<[Block; 16]>::from_slice(&[block]);
    let mut found = None;
    for next in 0..MAX_SEARCH {
        let Some(&block) = seen.get(next) else {
            return found;
        };
        if let Some(def) = defined(block) {
            if *found.get_or_insert(def) != def {
                return None;
            }
            continue;
        }
        let predecessors = cfg.predecessors(block);
        if predecessors.is_empty() || seen.len() + predecessors.len() > MAX_SEARCH {
            return None;
        }
        for from in predecessors {
            if !seen.contains(from) {
                seen.push(*from);
            }
        }
    }
    None
}
