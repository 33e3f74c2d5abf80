//! Turns the branches inside an iteration into selects and masks.
//!
//! A phi where paths meet becomes a tree of `select`s on the branches above it. Stores to one place
//! at the end of every path become one store, and any other store gets the mask of its block.

use super::Refusal;
use super::recipe::{NodeId, Operation, Reader};
use irmill_analysis::View;
use irmill_ir::*;
use smallvec::SmallVec;

const CONDITIONAL_STORE: Refusal = "it stores under a condition";
const TOO_MANY_PATHS: Refusal = "it has too many paths";

impl Reader<'_, '_> {
    /// Takes the stores on the paths to a block that always runs.
    pub fn join_stores(&mut self, stores: &[InstId], block: Block) -> Result<(), Refusal> {
        match self.merged_store(stores, block) {
            Err(CONDITIONAL_STORE) => self.masked_stores(stores),
            merged => merged.map(|_| ()),
        }
    }

    pub fn masked_stores(&mut self, stores: &[InstId]) -> Result<(), Refusal> {
        let body = self.view.body;
        for &store in stores {
            if let Op::Store { value, ptr, access } = body[store].op {
                let value = self.operand(value)?;
                let mask = self.mask_of(body.block_of(store))?;
                self.store(value, ptr, access.align, Some(mask))?;
            }
        }
        Ok(())
    }

    /// Whether an iteration runs a block.
    pub fn mask_of(&mut self, block: Block) -> Result<NodeId, Refusal> {
        let View { dominators, .. } = self.view;
        let mut above = std::iter::successors(Some(block), |&block| dominators.parent(block));
        let top = above.find(|&block| dominators.dominates(block, self.latch));
        self.reaches(top.ok_or(TOO_MANY_PATHS)?, block, &mut 32)
    }

    fn reaches(&mut self, from: Block, block: Block, budget: &mut u32) -> Result<NodeId, Refusal> {
        let View {
            body, cfg, loops, ..
        } = self.view;
        *budget = budget.checked_sub(1).ok_or(TOO_MANY_PATHS)?;
        if cfg.rpo_number(from) >= cfg.rpo_number(block) {
            return self.operand(Value::bool(from == block));
        }
        let mut arms = SmallVec::<[NodeId; 2]>::new();
        // No vector iteration takes an exit.
        let id = self.id;
        for to in body.successors(from).filter(|&to| loops.contains(id, to)) {
            arms.push(self.reaches(to, block, budget)?);
        }
        let [yes, no] = [self.operand(Value::TRUE)?, self.operand(Value::FALSE)?];
        match (body[body.terminator(from)].op, &arms[..]) {
            (Op::CondBr { condition, .. }, &[a, b]) if a != b => {
                let condition = self.operand(condition)?;
                Ok(if [a, b] == [yes, no] {
                    condition
                } else if [a, b] == [no, yes] {
                    self.add(
                        Operation::Binary(BinaryOp::Xor),
                        &[condition, yes],
                        Type::I1,
                        None,
                    )
                } else {
                    self.add(Operation::Select, &[condition, a, b], Type::I1, None)
                })
            }
            _ => Ok(arms.first().copied().unwrap_or(no)),
        }
    }

    /// Notes the condition under which a block leaves the loop.
    pub fn leave_at(&mut self, block: Block) -> Result<(), Refusal> {
        let View { body, loops, .. } = self.view;
        let Op::CondBr {
            condition, if_true, ..
        } = body[body.terminator(block)].op
        else {
            return Err(TOO_MANY_PATHS);
        };
        let mut leaves = self.operand(condition)?;
        if loops.contains(self.id, if_true) {
            let yes = self.operand(Value::TRUE)?;
            leaves = self.add(
                Operation::Binary(BinaryOp::Xor),
                &[leaves, yes],
                Type::I1,
                None,
            );
        }
        self.add(Operation::Leave, &[leaves], Type::I1, None);
        Ok(())
    }

    /// Makes one store of several to the same place, one on each edge into a block.
    fn merged_store(&mut self, stores: &[InstId], block: Block) -> Result<NodeId, Refusal> {
        let View { body, cfg, .. } = self.view;
        let mut edges = Vec::new();
        let mut places = Vec::new();
        for &store in stores {
            let (Op::Store { value, ptr, access }, from) = (body[store].op, body.block_of(store))
            else {
                continue;
            };
            let is_last = body[body.terminator(from)].op == Op::Br(block)
                && edges.iter().all(|edge: &Edge| edge.block != from);
            if !is_last {
                return Err(CONDITIONAL_STORE);
            }
            edges.push(Edge { value, block: from });
            let address = self
                .evolution
                .recurrence_in(self.id, ptr)
                .map(|address| (address.start, address.step));
            places.push((
                ptr,
                (
                    address.ok_or(CONDITIONAL_STORE)?,
                    self.view.env.object(body, ptr),
                    self.view.type_of(value),
                    access.align,
                ),
            ));
        }
        let (pointer, place) = places[0];
        if edges.len() != cfg.predecessors(block).len()
            || places.iter().any(|(_, other)| *other != place)
        {
            return Err(CONDITIONAL_STORE);
        }
        let (.., align) = place;
        let value = self.merged(&edges, block)?;
        self.store(value, pointer, align, None)
    }

    pub fn merged(&mut self, edges: &[Edge], block: Block) -> Result<NodeId, Refusal> {
        let top = self.view.dominators.parent(block).ok_or(TOO_MANY_PATHS)?;
        self.blend(edges, top, block, &mut 32)?
            .ok_or(TOO_MANY_PATHS)
    }

    /// What a phi of `block` gets on the paths from `from`, if there are any.
    fn blend(
        &mut self,
        edges: &[Edge],
        from: Block,
        block: Block,
        budget: &mut u32,
    ) -> Result<Option<NodeId>, Refusal> {
        let View {
            body, cfg, loops, ..
        } = self.view;
        *budget = budget.checked_sub(1).ok_or(TOO_MANY_PATHS)?;
        let mut arms = SmallVec::<[NodeId; 2]>::new();
        for to in body.successors(from) {
            let is_ahead = loops.contains(self.id, to)
                && (cfg.rpo_number(from) + 1..cfg.rpo_number(block)).contains(&cfg.rpo_number(to));
            match edges.iter().find(|edge| edge.block == from) {
                Some(edge) if to == block => arms.push(self.operand(edge.value)?),
                _ if is_ahead => arms.extend(self.blend(edges, to, block, budget)?),
                _ => {}
            }
        }
        match (body[body.terminator(from)].op, &arms[..]) {
            (Op::CondBr { condition, .. }, &[a, b]) if a != b => {
                let condition = self.operand(condition)?;
                let bounds = self.recipe[a]
                    .bounds
                    .zip(self.recipe[b].bounds)
                    .map(|(a, b)| a.join(&b));
                Ok(Some(self.simplified(
                    Operation::Select,
                    &[condition, a, b],
                    self.recipe[a].ty,
                    Flags::NONE,
                    bounds,
                )))
            }
            _ => Ok(arms.first().copied()),
        }
    }
}
