//! `licm`: moves what a loop does not change to its preheader, and keeps in a value what the loop
//! loads and stores at one fixed address. Inner loops go first, so code moves out as far as it can.
//! All work is charged to one budget, a multiple of the function's size.

use super::Nest;
use crate::cfg::drop_promises;
use crate::promote::promote;
use crate::variables::Declarations;
use irmill_analysis::{Aliases, Env, Lifetimes, Location, LoopId};
use irmill_ir::*;
use smallvec::SmallVec;
use std::cell::OnceCell;

struct Hoister<'a> {
    env: &'a Env<'a>,
    nest: &'a Nest,
    aliases: Aliases<'a>,
    lifetimes: OnceCell<Lifetimes>,
    declarations: OnceCell<Declarations>,
    budget: usize,
    /// The slots that stand for promoted addresses.
    slots: Vec<InstId>,
}

/// What one loop does.
struct Summary {
    id: LoopId,
    preheader: Block,
    /// Every instruction that may touch memory, and those of them that may write.
    accesses: Vec<InstId>,
    writes: Vec<InstId>,
    /// Whether nothing in it may throw, stop or run for ever.
    always_continues: bool,
    exits: Vec<(Block, Block)>,
}

/// What `noalias` promises holds for one call, and is lost when that is inlined.
pub fn has_loop_under_noalias(env: &Env, body: &mut Body) -> bool {
    env.attrs
        .params
        .iter()
        .any(|&set| env.cx.has_attr(set, AttrKind::NoAlias))
        && body.next_block(body.entry()).is_some()
        && body.flow().has_cycle()
}

pub fn hoist_under_noalias(env: &Env, body: &mut Body) -> bool {
    has_loop_under_noalias(env, body) && hoist_invariants(env, body)
}

pub fn hoist_invariants(env: &Env, body: &mut Body) -> bool {
    let Some(nest) = Nest::new(body, true) else {
        return false;
    };
    super::idle_phis::remove_idle_phis(body, &nest);
    let mut hoister = Hoister {
        env,
        nest: &nest,
        aliases: Aliases::new(env, body),
        lifetimes: OnceCell::new(),
        declarations: OnceCell::new(),
        budget: 20_000 + 60 * body.inst_capacity(),
        slots: Vec::new(),
    };
    for id in nest.loops.inner_first() {
        let Some(summary) = hoister.summarize(body, id) else {
            continue;
        };
        hoister.hoist(body, &summary);
        // Last to first, since a store cannot sink past a later one that may retype its memory.
        for &store in summary.writes.iter().rev() {
            hoister.keep_in_value(body, &summary, store);
        }
    }
    promote(env, body, &hoister.slots);
    true
}

impl Hoister<'_> {
    fn spend(&mut self, work: usize) -> bool {
        self.budget = self.budget.saturating_sub(work);
        self.budget > 0
    }

    fn summarize(&mut self, body: &Body, id: LoopId) -> Option<Summary> {
        let module = self.env.module;
        let loops = &self.nest.loops;
        let preheader = loops.preheader(body, &self.nest.cfg, id)?;
        if self.budget == 0 || !self.spend(loops.insts(body, id).count()) {
            return None;
        }
        let accesses: Vec<InstId> = loops
            .insts(body, id)
            .filter(|&inst| {
                body[inst].op.call().is_some() || module.inst_memory(body, inst) != ModRef::NONE
            })
            .collect();
        // Calls come first: they are the likeliest to end a search.
        let mut writes: Vec<InstId> = accesses
            .iter()
            .copied()
            .filter(|&inst| module.inst_memory(body, inst).has(ModRef::WRITE))
            .collect();
        writes.sort_by_key(|&inst| body[inst].op.call().is_none());
        let always_continues = !loops.has_inner_cycle(&self.nest.cfg, id)
            && accesses
                .iter()
                .all(|&inst| self.env.always_continues(body, inst));
        Some(Summary {
            id,
            preheader,
            accesses,
            writes,
            always_continues,
            exits: loops.exits(body, id).collect(),
        })
    }

    /// Whether a block runs in the first iteration whenever the loop is entered.
    fn is_certain(&self, summary: &Summary, block: Block) -> bool {
        let Nest { cfg, loops } = self.nest;
        let dominators = self.nest.cfg.dominators();
        let latches = cfg
            .predecessors(loops[summary.id].header)
            .iter()
            .copied()
            .filter(|&from| from != summary.preheader);
        summary.always_continues
            && summary.exits.len() <= 16
            && summary
                .exits
                .iter()
                .map(|exit| exit.0)
                .chain(latches)
                .all(|end| dominators.dominates(block, end))
    }

    fn is_untouched(
        &mut self,
        body: &Body,
        insts: &[InstId],
        location: &Location,
        asked: ModRef,
    ) -> bool {
        insts.iter().all(|&inst| {
            self.spend(1) && self.aliases.effect_on(body, inst, location, asked) == ModRef::NONE
        })
    }

    /// Whether a call only computes a result, from memory that the loop leaves alone.
    fn is_pure_call(
        &mut self,
        body: &Body,
        summary: &Summary,
        inst: InstId,
        is_first_effect: bool,
    ) -> bool {
        let (env, module) = (self.env, self.env.module);
        let Op::Call(call) = body[inst].op else {
            return false;
        };
        let call = &body[call];
        let memory = module.call_memory(call);
        if memory.may_write()
            || module.call_may_unwind(call)
            || !is_first_effect && !module.call_will_return(call)
            || !env.is_duplicable(body, inst)
            || call.bundles.is_some()
            || call.callee.as_global().is_none()
            || module.callee_name(call.callee).starts_with(b"llvm.")
            || module.call_has(call, AttrKind::StrictFp)
        {
            return false;
        }
        let reads_only_arguments = !memory
            .setting(MemoryLocation::Args, ModRef::NONE)
            .may_read();
        let mut is_unchanged = |&arg: &Value| {
            let ty = body.type_of(module, arg);
            !env.cx.scalar_of(ty).is_ptr()
                || ty.is_ptr()
                    && self.is_untouched(
                        body,
                        &summary.writes,
                        &env.location(body, arg, None),
                        ModRef::WRITE,
                    )
        };
        // A `byval` argument is read by the caller, whatever the callee does.
        summary.writes.is_empty()
            || reads_only_arguments && body[call.args].iter().all(&mut is_unchanged)
    }

    fn hoist(&mut self, body: &mut Body, summary: &Summary) {
        let env = self.env;
        let loops = &self.nest.loops;
        let end = body.terminator(summary.preheader);
        for &block in loops.blocks(summary.id) {
            let mut is_certain =
                block == loops[summary.id].header || self.is_certain(summary, block);
            let mut next = body.first_inst(block);
            // A call that may never return must not overtake what others can see.
            let mut is_first_effect = block == loops[summary.id].header;
            while let Some(inst) = next {
                next = body.next_inst(inst);
                let mut is_invariant = !body[inst].op.is_phi();
                body.for_each_operand(inst, |operand| {
                    is_invariant &= loops.is_invariant(body, summary.id, operand)
                });
                let is_safe = is_invariant
                    && (env.is_speculatable(body, inst)
                        || is_certain
                            && matches!(body[inst].op, Op::Load { .. } | Op::Binary { .. }));
                let moves = if is_safe {
                    env.accessed(body, inst).is_none_or(|location| {
                        body[inst].is_plain_access()
                            && self.is_untouched(body, &summary.writes, &location, ModRef::WRITE)
                    })
                } else {
                    is_invariant
                        && is_certain
                        && self.is_pure_call(body, summary, inst, is_first_effect)
                };
                if moves {
                    crate::records::hoist(body, inst, end);
                    if !is_certain {
                        drop_promises(env, body, inst);
                    }
                } else {
                    is_certain &= env.always_continues(body, inst);
                    is_first_effect &= body[inst].is_plain_access()
                        || !env.module.inst_memory(body, inst).has(ModRef::WRITE);
                }
            }
        }
    }

    fn keep_in_value(&mut self, body: &mut Body, summary: &Summary, store: InstId) -> Option<()> {
        let (env, Nest { cfg, loops, .. }) = (self.env, self.nest);
        let Op::Store { ptr, value, access } = body[store].op else {
            return None;
        };
        let ty = body.type_of(env.module, value);
        let location = env.accessed(body, store)?;
        let align = env.layout.access_align(access.align, ty);
        let is_new = ptr.as_inst().is_some_and(|slot| self.slots.contains(&slot));
        if is_new
            || !ty.is_scalar() && (!ty.is_vector() || location.size.is_none())
            || !loops.is_invariant(body, summary.id, ptr)
            || !self.spend(summary.accesses.len())
        {
            return None;
        }
        // A store at the exits must not be new to another thread, nor be missed by whoever catches
        // an exception. It may write back what the loop never stored to, so a load must give all of
        // the bytes.
        let is_own_slot = location.object.as_inst().is_some()
            && env.layout.bits_of(ty) == 8 * location.size?
            && self.aliases.is_private(body, location.object)
            && env.is_dereferenceable(body, location.address, location.size?, align);
        let is_own_exit = |&(_, exit): &(Block, Block)| {
            !body[body.first_non_phi(exit)].op.is_pad()
                && cfg
                    .predecessors(exit)
                    .iter()
                    .all(|&from| loops.contains(summary.id, from))
        };
        let is_certain = self.is_certain(summary, body.block_of(store));
        let end = body.terminator(summary.preheader);
        let is_alive = || {
            self.lifetimes
                .get_or_init(|| Lifetimes::new(env, body))
                .is_alive(env, body, cfg, location.object, end)
        };
        if !(is_certain || is_own_slot && is_alive())
            || !(1..=16).contains(&summary.exits.len())
            || !summary.exits.iter().all(is_own_exit)
        {
            return None;
        }
        let is_same = |&inst: &InstId| match body[inst].op {
            Op::Load { ptr: other, .. } => {
                other == ptr && body[inst].ty == ty && body[inst].is_plain_access()
            }
            Op::Store {
                ptr: other, value, ..
            } => {
                other == ptr
                    && body.type_of(env.module, value) == ty
                    && body[inst].is_plain_access()
            }
            _ => false,
        };
        let (same, others): (Vec<InstId>, Vec<InstId>) = summary
            .accesses
            .iter()
            .filter(|&&inst| loops.contains(summary.id, body.block_of(inst)))
            .partition(|inst| is_same(inst));
        let shares_tags = same.iter().all(|&inst| {
            MdKind::ALIASING
                .iter()
                .all(|&kind| body.attachment(inst, kind) == body.attachment(store, kind))
        });
        // The metadata of a store that may never run promises nothing.
        let is_described = shares_tags && is_certain;
        let bare = Location {
            access: None,
            ..location
        };
        let location = if is_described { location } else { bare };
        if !same.contains(&store) || !self.is_untouched(body, &others, &location, ModRef::BOTH) {
            return None;
        }
        let tag = if is_described {
            body.attachment(store, MdKind::TBAA)
        } else {
            None
        };
        if tag.is_some() {
            // A later store of another type may overwrite this one, and must stay the last.
            let later = summary.accesses.iter().skip_while(|&&inst| inst != store);
            let later: Vec<InstId> = later
                .copied()
                .filter(|inst| {
                    loops.contains(summary.id, body.block_of(*inst)) && !same.contains(inst)
                })
                .collect();
            if !self.is_untouched(body, &later, &bare, ModRef::WRITE) {
                return None;
            }
        }

        let starts_with_load = matches!(body[same[0]].op, Op::Load { .. })
            && self.is_certain(summary, body.block_of(same[0]));
        let declarations = self
            .declarations
            .get_or_init(|| Declarations::of(env, body));
        declarations.hide(env.cx, body, &location, end);
        let mut builder = Builder::before(env.module, body, end);
        let slot = builder.slot(ty, align);
        let first = builder.load(ty, ptr, align);
        builder.store(first, slot, align);
        // Until the loop stores, the memory may have another type, unless the loop starts by
        // loading it.
        let mut tagged: SmallVec<[InstId; 4]> = SmallVec::new();
        if starts_with_load {
            tagged.extend(first.as_inst());
        }
        let mut exits: Vec<Block> = summary.exits.iter().map(|exit| exit.1).collect();
        exits.sort_unstable();
        exits.dedup();
        for exit in exits {
            let top = builder.body.first_non_phi(exit);
            builder.move_before(top);
            let last = builder.load(ty, slot, align);
            tagged.push(builder.store(last, ptr, align));
            declarations.show(env.cx, builder.body, &location, top);
        }
        for inst in tagged {
            if let Some(tag) = tag
                && !is_own_slot
            {
                body.attach(inst, MdKind::TBAA, tag);
            }
        }
        for inst in same {
            if let Op::Load { ptr, .. } | Op::Store { ptr, .. } = &mut body[inst].op {
                *ptr = slot;
            }
        }
        self.slots.extend(slot.as_inst());
        Some(())
    }
}
