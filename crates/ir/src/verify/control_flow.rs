//! The function half: the shape of blocks, phis against predecessors, and that definitions dominate
//! their uses.
//!
//! One walk in the body's order does it all. Unoptimized code rarely uses a value outside its block
//! unless the entry defines it, so the control flow graph and the dominators are computed only once
//! something needs them.

use super::constants::ConstantVerifier;
use super::{Check, require};
use crate::cfg::refill;
use crate::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Buffers and verdicts that one thread keeps from body to body of one module.
#[derive(Default)]
pub struct BodyVerifier {
    cfg: Cfg,
    dominators: Dominators,
    has_cfg: bool,
    has_dominators: bool,
    /// The block of each instruction that has been checked, unless it is an `invoke`.
    visited: Vec<Option<Block>>,
    /// For each block, its edges into the block whose phis are checked, and a phi's value for them.
    edges: Vec<(u32, Option<Value>)>,
    constants: ConstantVerifier,
    pub(super) checked_calls: FxHashSet<(Attrs, Type)>,
    pub(super) checked_attachments: FxHashSet<Attachment>,
    pub(super) cases: FxHashSet<Value>,
    pub(super) literal_params: FxHashMap<(Intrinsic, Type), Vec<usize>>,
}

/// The function that is being checked.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub module: &'a Module,
    pub cx: &'a Context,
    pub id: GlobalId,
    pub body: &'a Body,
}

impl Subject<'_> {
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body.type_of(self.module, value)
    }
}

impl BodyVerifier {
    /// Checks `body` as that of the function `id`, in a module whose globals have passed.
    pub fn verify(&mut self, module: &Module, id: GlobalId, body: &Body) -> Result<(), Diagnostic> {
        let f = Subject {
            module,
            cx: &module.cx,
            id,
            body,
        };
        (self.has_cfg, self.has_dominators) = (false, false);
        refill(&mut self.visited, body.inst_capacity(), None);
        outline(f).map_err(|fault| fault.at(Source::UNKNOWN, module, id))?;
        for block in body.blocks() {
            let mut only_phis_so_far = true;
            for inst in body.insts(block) {
                if !self.is_plainly_valid(f, block, inst) {
                    self.inst(f, block, inst, only_phis_so_far)
                        .map_err(|fault| fault.at(body.source(inst), module, id))?;
                }
                only_phis_so_far &= body[inst].op.is_phi();
                let is_invoke = matches!(body[inst].op, Op::Invoke { .. });
                self.visited[inst.index()] = (!is_invoke).then_some(block);
            }
        }
        Ok(())
    }

    /// The type of an operand that is plainly defined in a block, and else `void`.
    #[inline(always)]
    fn type_if_defined(&self, body: &Body, block: Block, value: Value) -> Type {
        let Some(def) = value.as_inst() else {
            return match (value.as_small_int(), value.as_param()) {
                (Some((ty, _)), _) => ty,
                (_, Some(index)) => body
                    .params
                    .get(index as usize)
                    .copied()
                    .unwrap_or(Type::VOID),
                _ => Type::VOID,
            };
        };
        match self.visited.get(def.index()) {
            Some(&Some(home)) if home == block || home == body.entry() => body[def].ty,
            _ => Type::VOID,
        }
    }

    /// Passes most instructions of unoptimized code in a few steps. False says nothing.
    #[inline(always)]
    fn is_plainly_valid(&self, f: Subject, block: Block, inst: InstId) -> bool {
        let body = f.body;
        let Inst { ref op, ty, flags } = body[inst];
        if !body.attachments(inst).is_empty() {
            return false;
        }
        let is_bare = flags == Flags::NONE;
        let is_target = |target: Block| {
            body.has_block(target)
                && target != body.entry()
                && !body[body.first_non_phi(target)].op.is_pad()
        };
        let is_last = || body.next_inst(inst).is_none();
        match *op {
            Op::Load { ptr, access } => {
                is_bare
                    && ty.is_scalar()
                    && !access.ordering.is_atomic()
                    && self.type_if_defined(body, block, ptr).is_ptr()
            }
            Op::Store { value, ptr, access } => {
                is_bare
                    && !access.ordering.is_atomic()
                    && self.type_if_defined(body, block, value).is_scalar()
                    && self.type_if_defined(body, block, ptr).is_ptr()
            }
            Op::Br(target) => is_bare && is_last() && is_target(target),
            Op::CondBr {
                condition,
                if_true,
                if_false,
            } => {
                is_bare
                    && is_last()
                    && self.type_if_defined(body, block, condition) == Type::I1
                    && is_target(if_true)
                    && is_target(if_false)
            }
            Op::Alloca {
                allocated, count, ..
            } => {
                is_bare
                    && ty.is_ptr()
                    && count.as_small_int().is_some()
                    && f.cx.extent(allocated) == Extent::Fixed
            }
            Op::Binary { op, lhs, rhs } => {
                ty.is_int()
                    && !op.is_float()
                    && op.allowed_flags().has(flags)
                    && self.type_if_defined(body, block, lhs) == ty
                    && self.type_if_defined(body, block, rhs) == ty
            }
            Op::ICmp { lhs, rhs, .. } => {
                let operand = self.type_if_defined(body, block, lhs);
                let is_alike = operand == Type::PTR && rhs == Value::NULL
                    || self.type_if_defined(body, block, rhs) == operand;
                is_bare && ty == Type::I1 && (operand.is_int() || operand.is_ptr()) && is_alike
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn inst(&mut self, f: Subject, block: Block, inst: InstId, only_phis_so_far: bool) -> Check {
        let op = &f.body[inst].op;
        if let Op::Phi(edges) = *op {
            require!(only_phis_so_far, "phis must come first in their block");
            self.phi(f, block, &f.body[edges])?;
        } else {
            let mut verdict = Ok(());
            f.body.for_each_operand(inst, |operand| {
                if self.type_if_defined(f.body, block, operand) == Type::VOID
                    && let Err(fault) = self.operand(f, operand, block, None)
                {
                    verdict = Err(fault);
                }
            });
            verdict?;
            if op.is_pad() {
                require!(
                    only_phis_so_far,
                    "`{}` must come first in its block, after any phis",
                    op.name()
                );
                require!(
                    block != f.body.entry(),
                    "`{}` cannot be in the entry block",
                    op.name()
                );
            }
            if op.is_terminator() {
                require!(
                    f.body.next_inst(inst).is_none(),
                    "`{}` must be last in its block",
                    op.name()
                );
                edges_out(f, block, op)?;
            }
        }
        if !f.body.attachments(inst).is_empty() {
            self.attachments(f, inst)?;
        }
        self.types(f, inst)
    }

    fn need_cfg(&mut self, body: &Body) {
        if !std::mem::replace(&mut self.has_cfg, true) {
            self.cfg.compute(body);
            refill(&mut self.edges, body.block_capacity(), (0, None));
        }
    }

    fn phi(&mut self, f: Subject, block: Block, entries: &[Edge]) -> Check {
        self.need_cfg(f.body);
        let predecessors = self.cfg.predecessors(block);
        require!(
            entries.len() == predecessors.len(),
            "this phi has {} entries for {} edges into its block",
            entries.len(),
            predecessors.len()
        );
        for from in predecessors.iter() {
            self.edges[from.index()] = (self.edges[from.index()].0 + 1, None);
        }
        for entry in entries {
            let (left, value) = &mut self.edges[entry.block.index()];
            require!(
                *left > 0,
                "this phi names a block that does not lead here, or names it too often"
            );
            require!(
                *value.get_or_insert(entry.value) == entry.value,
                "this phi has two values for one block"
            );
            *left -= 1;
        }
        entries
            .iter()
            .try_for_each(|entry| self.operand(f, entry.value, entry.block, Some(block)))
    }

    /// A use in `block`; by a phi, at the end of `block` on the edge to `phi_block`.
    #[inline(never)]
    fn operand(
        &mut self,
        f: Subject,
        value: Value,
        block: Block,
        phi_block: Option<Block>,
    ) -> Check {
        match value.kind() {
            ValueKind::Inst(def) => {
                require!(
                    f.body.has_inst(def),
                    "this uses an instruction that is in no block"
                );
                let home = f.body.block_of(def);
                let is_plain = !matches!(f.body[def].op, Op::Invoke { .. });
                let is_near = if home == block {
                    self.visited[def.index()].is_some()
                } else {
                    home == f.body.entry()
                };
                require!(
                    is_plain && is_near || self.dominates(f.body, def, block, phi_block),
                    "an operand is used where its definition may not have run"
                );
                Ok(())
            }
            ValueKind::Const | ValueKind::Global(_) => self.constants.check(f.module, value),
            ValueKind::Param(index) => {
                require!(
                    (index as usize) < f.body.params.len(),
                    "this uses a parameter that the function lacks"
                );
                Ok(())
            }
            ValueKind::Label(_) | ValueKind::Meta(_) => Ok(()),
        }
    }

    #[inline(never)]
    fn dominates(
        &mut self,
        body: &Body,
        def: InstId,
        block: Block,
        phi_block: Option<Block>,
    ) -> bool {
        self.need_cfg(body);
        if !std::mem::replace(&mut self.has_dominators, true) {
            self.dominators.compute(&self.cfg);
        }
        let home = body.block_of(def);
        match body[def].op {
            _ if !self.cfg.is_reachable(block) => true,
            // The result exists only along the normal edge.
            Op::Invoke { normal, .. } => {
                let only_by_edge =
                    |&from: &Block| from == home || self.dominators.dominates(normal, from);
                home == block && phi_block == Some(normal)
                    || self.cfg.is_reachable(home)
                        && self.dominators.dominates(normal, block)
                        && self.cfg.predecessors(normal).iter().all(only_by_edge)
            }
            _ if home == block => phi_block.is_some(),
            _ => self.dominators.dominates(home, block),
        }
    }
}

/// What the walk itself relies on.
fn outline(f: Subject) -> Check {
    require!(
        *f.body.params == *f.cx.signature(f.module[f.id].ty).params,
        "the body's parameters are not the function's"
    );
    require!(f.body.last_block().is_some(), "a body needs a block");
    for block in f.body.blocks() {
        require!(
            f.body
                .last_inst(block)
                .is_some_and(|last| f.body[last].op.is_terminator()),
            "a block lacks its terminator"
        );
    }
    require!(
        !f.body.is_address_taken(f.body.entry()),
        "the entry block's address cannot be taken"
    );
    if f.cx.has_attr(
        f.cx.attrs(f.module.function(f.id).attrs).function,
        AttrKind::Naked,
    ) {
        let uses_param = |inst| {
            f.body
                .operands(inst)
                .iter()
                .any(|operand| operand.as_param().is_some())
        };
        require!(
            !f.body.all_insts().any(uses_param),
            "a `naked` function cannot use its parameters"
        );
    }
    Ok(())
}

fn edges_out(f: Subject, block: Block, terminator: &Op) -> Check {
    let successors = f.body.successors(block);
    let last = successors.len().wrapping_sub(1);
    for (index, target) in successors.enumerate() {
        require!(
            f.body.has_block(target),
            "this branches to a block that is not in the function"
        );
        require!(
            target != f.body.entry(),
            "nothing may branch to the entry block"
        );
        let first = &f.body[f.body.first_non_phi(target)].op;
        let is_funclet = matches!(first, Op::CleanupPad { .. } | Op::CatchSwitch { .. });
        match terminator {
            Op::Invoke { .. } if index == last => {
                require!(
                    is_funclet || matches!(first, Op::LandingPad(_)),
                    "an `invoke` must unwind to a pad"
                );
            }
            Op::CatchSwitch {
                unwind: Some(_), ..
            }
            | Op::CleanupRet { .. }
                if index == last =>
            {
                require!(
                    is_funclet,
                    "this must unwind to a `cleanuppad` or `catchswitch`"
                );
            }
            Op::CatchSwitch { .. } => {
                let own = Value::from(f.body.terminator(block));
                require!(
                    matches!(*first, Op::CatchPad { parent, .. } if parent == own),
                    "a handler must start with a `catchpad` of this switch"
                );
            }
            _ => {
                require!(
                    !first.is_pad(),
                    "only unwinding may reach a block that starts with `{}`",
                    first.name()
                );
            }
        }
    }
    Ok(())
}
