//! `dse`: removes a write if, on every path, its bytes are written again or cease to exist before
//! anything can read them. The search from each write is bounded, and never follows a back edge, so
//! addresses keep their meaning.

use crate::variables::Declarations;
use irmill_analysis::{Aliases, Env, LibraryTraits, Location};
use irmill_ir::*;
use smallvec::SmallVec;

const BUDGET: u32 = 150;

struct Search<'a> {
    env: &'a Env<'a>,
    cfg: &'a Cfg,
    aliases: Aliases<'a>,
    /// Where the paths of the last search ended, for what they made of the bytes.
    ends: Vec<InstId>,
}

/// What a plain store, copy or fill writes.
fn written(env: &Env, body: &Body, inst: InstId) -> Option<Location> {
    match body[inst].op {
        Op::Store { .. } if body[inst].is_plain_access() => env.accessed(body, inst),
        Op::Call(_) => Some(env.bulk_access(body, inst)?.0),
        _ => None,
    }
}

pub fn remove_dead_stores(env: &Env, body: &mut Body) -> bool {
    let (cfg, mut changed) = crate::cfg::repair(body);
    let writes: Vec<InstId> = body
        .all_insts()
        .filter(|&inst| {
            matches!(body[inst].op, Op::Store { .. }) || env.bulk_access(body, inst).is_some()
        })
        .collect();
    if writes.is_empty() {
        return changed;
    }
    let mut search = Search {
        env,
        cfg: &cfg,
        aliases: Aliases::new(env, body),
        ends: Vec::new(),
    };
    let mut declarations = None;
    for inst in writes {
        if let Some(location) = written(env, body, inst)
            && search.is_dead(body, inst, &location)
        {
            let declarations = declarations.get_or_insert_with(|| Declarations::of(env, body));
            if let Some(next) = body.next_inst(inst) {
                declarations.hide(env.cx, body, &location, next);
            }
            for &end in &search.ends {
                if let Some(next) = body.next_inst(end) {
                    declarations.show(env.cx, body, &location, next);
                }
            }
            body.remove(inst);
            changed = true;
        }
    }
    changed
}

impl Search<'_> {
    fn is_dead(&mut self, body: &Body, write: InstId, location: &Location) -> bool {
        let env = self.env;
        let is_slot = matches!(
            body.def(location.object),
            Some(Inst {
                op: Op::Alloca { .. },
                ..
            })
        ) || env.param_has(location.object, AttrKind::ByVal);
        let mut open = SmallVec::<[Option<InstId>; 8]>::from_slice(&[body.next_inst(write)]);
        let mut seen = SmallVec::<[Block; 8]>::new();
        let mut budget = BUDGET;
        self.ends.clear();
        while let Some(Some(inst)) = open.pop() {
            let Some(left) = budget.checked_sub(1) else {
                return false;
            };
            budget = left;
            let op = body[inst].op;
            let touches_memory =
                op.call().is_some() || env.module.inst_memory(body, inst) != ModRef::NONE;
            if touches_memory {
                if self.ends_object(body, inst, location) {
                    self.ends.push(inst);
                    continue;
                }
                // Whoever catches an exception or a `longjmp`, or runs at exit, may look.
                let may_leave =
                    !is_slot && op.call().is_some() && !env.always_continues(body, inst);
                if may_leave
                    || self.aliases.effect_on(body, inst, location, ModRef::READ) != ModRef::NONE
                {
                    return false;
                }
                if written(env, body, inst).is_some_and(|later| later.covers(location)) {
                    self.ends.push(inst);
                    continue;
                }
            }
            if !op.is_terminator() {
                open.push(body.next_inst(inst));
                continue;
            }
            let block = body.block_of(inst);
            if body.successors(block).len() == 0 && !is_slot || body.successors(block).len() > 8 {
                return false;
            }
            for next in body.successors(block) {
                if self.cfg.rpo_number(next) <= self.cfg.rpo_number(block) {
                    return false;
                }
                if !seen.contains(&next) {
                    seen.push(next);
                    open.push(body.first_inst(next));
                }
            }
        }
        true
    }

    fn ends_object(&self, body: &Body, inst: InstId, location: &Location) -> bool {
        let Op::Call(call) = body[inst].op else {
            return false;
        };
        body[body[call].args].first() == Some(&location.object)
            && match self.env.module.intrinsic(body[call].callee) {
                Some(intrinsic) => intrinsic == Intrinsic::LifetimeEnd,
                None => self
                    .env
                    .library_call(&body[call])
                    .is_some_and(|function| function.traits == LibraryTraits::Frees),
            }
    }
}
