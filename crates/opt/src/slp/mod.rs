//! `slp-vectorizer`: does like operations of straight-line code in vectors.
//!
//! A *seed* is a few scalars that would be better off side by side: stores to neighbouring places,
//! the terms of a sum, the lanes of a vector that is built one by one, or the phis of a loop. From
//! a seed a [`tree`] grows along the operands, for as long as they are alike. If the [`cost`] is
//! right, [`emit`] puts each vector right after the last of its scalars. So nothing has to be
//! scheduled: only accesses move, and [`order`] checks those. A scalar that something else needs
//! before its vector exists simply stays.
//!
//! For example, `a.x += d.x * t; a.y += d.y * t` has the seed of two stores. Below it are a node of
//! two additions, one of two products, two loads of two lanes, and a splat of `t`.
//!
//! All work is charged to one budget, a multiple of the function's size.

mod cost;
mod emit;
mod order;
mod seeds;
mod tree;

use crate::PassContext;
use crate::dead_code::remove_dead_code;
use crate::loops::Nest;
use crate::variables::Declarations;
use irmill_analysis::{Aliases, Env};
use irmill_ir::edit::Users;
use irmill_ir::*;
use irmill_target::VectorUnit;
use rustc_hash::FxHashMap;
use seeds::Seed;
use smallvec::SmallVec;
use tree::Tree;

/// The scalars of one vector, lane by lane.
type Bundle = SmallVec<[Value; 8]>;

/// The fewest bits that are worth a vector.
const MIN_BITS: u32 = 64;

struct Packer<'a> {
    env: &'a Env<'a>,
    body: &'a mut Body,
    unit: VectorUnit,
    nest: Nest,
    aliases: Aliases<'a>,
    declarations: Declarations,
    users: Users,
    /// The uses that have been made since `users`.
    new_users: FxHashMap<Value, SmallVec<[InstId; 2]>>,
    /// The order within each block. A new instruction shares the number of an old neighbour.
    positions: Vec<u32>,
    /// How many instructions there were at the start. Only those have a certain order.
    old_count: usize,
    budget: usize,
}

pub fn vectorize_straight_code(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    if env.has(AttrKind::NoImplicitFloat) || env.has(AttrKind::MinSize) {
        return false;
    }
    let cfg = crate::cfg::repair(body).0;
    let seeds = seeds::find(env, body, &cfg);
    if seeds.is_empty() || env.layout.index_type(Type::PTR) != Type::I64 {
        return false;
    }
    let Some(unit) = cx.target.vector_unit(env.cx, env.attrs.function) else {
        return false;
    };
    let mut positions = vec![0; body.inst_capacity()];
    for (position, inst) in (0..).zip(body.all_insts()) {
        positions[inst.index()] = position;
    }
    let mut packer = Packer {
        env,
        unit,
        nest: Nest::of(cfg, body),
        aliases: Aliases::new(env, body),
        declarations: Declarations::of(env, body),
        users: Users::new(body),
        new_users: FxHashMap::default(),
        positions,
        old_count: body.inst_capacity(),
        budget: 5_000 + 50 * body.inst_capacity(),
        body,
    };
    let mut changed = false;
    for seed in seeds {
        changed |= packer.pack(cx, seed);
    }
    drop(packer);
    if changed {
        remove_dead_code(env, body);
    }
    changed
}

impl Packer<'_> {
    /// Cuts a seed into slices, each of the width that saves the most for a lane.
    fn pack(&mut self, cx: &PassContext, mut seed: Seed) -> bool {
        let bits = seed.element.scalar_bits().unwrap_or(64);
        let mut changed = false;
        let mut start = 0;
        while start + 1 < seed.scalars.len() && self.budget > 0 {
            let room =
                (seed.scalars.len() - start).min((self.unit.register_bits().1 / bits) as usize);
            let widths = (1..=room.ilog2()).rev().map(|log| 1 << log);
            let mut best: Option<(usize, Tree, cost::Plan)> = None;
            for lanes in widths.filter(|&lanes| lanes as u32 * bits >= MIN_BITS) {
                let Some(tree) = Tree::grow(self, &seed, start..start + lanes) else {
                    continue;
                };
                let is_better = |plan: &cost::Plan| {
                    best.as_ref().is_none_or(|(wider, _, other)| {
                        plan.saved * *wider as i64 > other.saved * lanes as i64
                    })
                };
                if let Some(plan) = self.weigh(&tree, &seed).filter(is_better)
                    && self.keeps_order(&tree)
                {
                    best = Some((lanes, tree, plan));
                }
            }
            let Some((lanes, tree, plan)) = best else {
                start += 1;
                continue;
            };
            if let Some(last) = tree.nodes[0].last {
                cx.remark(self.body, last, || {
                    format!(
                        "straight code vectorized: {lanes} lanes of {}",
                        seed.kind.describe()
                    )
                });
            }
            self.emit(&tree, &plan, &mut seed, start..start + lanes);
            (start, changed) = (start + lanes, true);
        }
        changed
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub(work);
        (self.budget > 0).then_some(())
    }

    fn ty(&self, value: Value) -> Type {
        self.body.type_of(self.env.module, value)
    }

    fn position(&self, inst: InstId) -> u32 {
        self.positions[inst.index()]
    }

    /// Each instruction that uses a value now, once.
    fn users_of(&self, value: Value) -> SmallVec<[InstId; 4]> {
        let later = self.new_users.get(&value).into_iter().flatten();
        let all = self.users.of(value).iter().chain(later).copied();
        let mut users: SmallVec<[InstId; 4]> = all
            .filter(|&user| self.body.has_inst(user) && self.body.operands(user).contains(&value))
            .collect();
        users.sort_unstable();
        users.dedup();
        users
    }

    /// How often a block runs, roughly.
    fn weight(&self, block: Block) -> i64 {
        let depth = self
            .nest
            .loops
            .innermost(block)
            .map_or(0, |id| self.nest.loops[id].depth);
        8i64.pow(depth.min(8))
    }
}
