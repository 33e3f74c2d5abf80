//! Prepares for shrink-wrapping. Where a function starts with tests that may return at once, the
//! values of that part get new variables on the edge into the rest. The old ones then never cross a
//! call, and so stay out of the registers that must be saved.

use super::*;

const MOST_TESTS: usize = 4;
const LONGEST_BLOCK: usize = 12;

#[derive(Default)]
pub struct EarlyExit {
    tests: Vec<Block>,
    /// The first block of the rest.
    rest: Option<Block>,
    /// A value's place among those that are held, and its variables before and after the edge.
    renamed: Vec<(usize, [Var; 2])>,
}

impl<I: Instruction> State<'_, I> {
    fn is_call(&self, inst: InstId) -> bool {
        self.body[inst]
            .op
            .call()
            .is_some_and(|call| self.compiler.callee(self.body[call].callee) == Callee::Function)
    }

    fn is_light(&self, block: Block) -> bool {
        let mut insts = self.body.insts(block);
        insts
            .by_ref()
            .take(LONGEST_BLOCK)
            .all(|inst| !self.is_call(inst))
            && insts.next().is_none()
    }

    fn returns_soon(&self, block: Block) -> bool {
        let body = self.body;
        let returns = |block: Block| {
            matches!(body[body.terminator(block)].op, Op::Ret(_)) && self.is_light(block)
        };
        returns(block)
            || matches!(body[body.terminator(block)].op, Op::Br(next) if returns(next) && self.is_light(block))
    }

    pub fn find_early_exit(&mut self) {
        let body = self.body;
        let mut tests = Vec::new();
        let mut block = body.entry();
        while let Op::CondBr {
            if_true, if_false, ..
        } = body[body.terminator(block)].op
            && tests.len() < MOST_TESTS
            && self.cfg.predecessors(block).len() <= 1
            && self.is_light(block)
            && self.returns_soon(if_true) != self.returns_soon(if_false)
        {
            tests.push(block);
            block = if self.returns_soon(if_true) {
                if_false
            } else {
                if_true
            };
        }
        let Some(&last) = tests.last() else { return };
        let has_one_entry = self
            .cfg
            .predecessors(block)
            .iter()
            .all(|&from| from == last || self.dominators.dominates(block, from));
        let needs_frame = |inst: InstId| {
            let is_last = || {
                matches!(body[inst].op, Op::Call(call) if body[call].tail != TailKind::None)
                    && body
                        .next_inst(inst)
                        .is_some_and(|next| matches!(body[next].op, Op::Ret(_) | Op::Br(_)))
            };
            self.is_call(inst) && !is_last()
        };
        if has_one_entry && body.address_taken().is_empty() && body.all_insts().any(needs_frame) {
            self.entry.early_exit = EarlyExit {
                tests,
                rest: Some(block),
                renamed: Vec::new(),
            };
        }
    }

    pub fn enters_rest(&self, to: Block) -> bool {
        let early_exit = &self.entry.early_exit;
        early_exit.rest == Some(to) && early_exit.tests.last() == Some(&self.block)
    }

    pub fn rename_for_rest(&mut self) {
        let body = self.body;
        let tests = std::mem::take(&mut self.entry.early_exit.tests);
        let insts = tests
            .iter()
            .flat_map(|&block| body.insts(block))
            .map(|inst| inst.index());
        for index in (body.inst_capacity()..self.tables.held.len()).chain(insts) {
            if let Held::Var(old) = self.tables.held[index]
                && self.info(old).constant.is_none()
            {
                let info = *self.info(old);
                let new = self.new_var(info.class, info.size);
                self.bounded(new, info.significant.into());
                self.function.vars[old.index()].stays_apart = true;
                self.copy(new, old);
                self.entry.early_exit.renamed.push((index, [old, new]));
            }
        }
    }

    /// Holds each value in the variable that it has in a block.
    pub fn use_variables_of(&mut self, block: Block) {
        let EarlyExit {
            rest: Some(rest),
            ref renamed,
            ..
        } = self.entry.early_exit
        else {
            return;
        };
        let side = usize::from(self.dominators.dominates(rest, block));
        for &(index, vars) in renamed {
            self.tables.held[index] = vars[side].into();
        }
    }
}
