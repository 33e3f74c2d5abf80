//! `loop-vectorize`: runs several iterations of an innermost counted loop at once.
//!
//! The body becomes a [`recipe`] without branches. Its integers get the least [`widths`] that are
//! exact, and the widest of them sets the number of lanes. If the [`cost`] is right, and [`memory`]
//! shows or can test that no iteration depends on a near one, vector loops are put in front of the
//! old loop ([`skeleton`], [`emit`]), which takes the iterations that remain.
//!
//! For example, `for (i = 0; i < n; i++) d[i] = (a[i] + b[i]) >> 1` on bytes has the recipe: two
//! loads, two extensions to `i32`, an addition, a shift, a truncation and a store. The sum needs 9
//! bits, so its lanes are `i16`, and a 128-bit register holds 8 of them. `d` may overlap `a` and
//! `b`, so a guard compares their addresses, and the vector loop runs only if they are far enough
//! apart. With `n` = 100 the vector loops do 96 iterations, and the old loop does the last 4.
//!
//! Vector loops run only iterations in which no exit is taken early, so a loop may have several
//! exits if all have counts. A loop that only searches may have others: the vector loop stops
//! where any lane would leave. Every vector fits one register: interleaving repeats the whole body.
//! Integer flags are dropped.

mod accesses;
mod cost;
mod emit;
mod idioms;
mod memory;
mod paths;
mod recipe;
mod reductions;
mod skeleton;
mod strides;
mod widths;

use crate::PassContext;
use crate::loops::Nest;
use crate::remarks::Remark;
pub use emit::splat;
use irmill_analysis::{Aliases, Counts, Evolution, Expr, Formula, LoopId, View};
use irmill_ir::edit::Users;
use irmill_ir::*;
use irmill_target::VectorUnit;
use recipe::Recipe;
pub use recipe::is_element;
pub use skeleton::advanced;

const MAX_BLOCKS: usize = 12;
const MAX_INSTRUCTIONS: usize = 160;
/// A loop that is known to be shorter is not worth the tests in front of it.
const MIN_ITERATIONS: u64 = 8;
const UNCOUNTED: Refusal = "its number of iterations is not known on entry";
pub const VECTORIZED: &str = "llvm.loop.isvectorized";

/// Why a loop stays scalar.
type Refusal = &'static str;

/// One vector loop, which does `lanes * parts` iterations at a time.
#[derive(Clone, Copy)]
struct Stage {
    lanes: u32,
    parts: u32,
}

struct Plan {
    id: LoopId,
    /// The block of the one edge into the loop.
    entering: Block,
    latch: Block,
    recipe: Recipe,
    iterations: Formula,
    /// The block after the loop, if the vector loops may skip the scalar one. Otherwise that runs
    /// the last iteration.
    exit: Option<Block>,
    overlaps: Vec<memory::Overlap>,
    /// Each takes a divisor of the iterations that the one before takes.
    stages: Vec<Stage>,
}

/// What is worked out at most once for a function, and only if a loop gets that far.
struct Planner<'a> {
    view: View<'a>,
    unit: VectorUnit,
    evolution: Evolution<'a>,
    aliases: Option<Aliases<'a>>,
    users: Option<Users>,
}

pub fn vectorize_loops(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    let is_forbidden = [
        AttrKind::OptSize,
        AttrKind::MinSize,
        AttrKind::NoImplicitFloat,
    ]
    .iter()
    .any(|&kind| env.has(kind));
    if is_forbidden || !body.flow().has_cycle() || env.layout.index_type(Type::PTR) != Type::I64 {
        return false;
    }
    let Some(unit) = cx.target.vector_unit(env.cx, env.attrs.function) else {
        return false;
    };
    let nest = Nest::of(crate::cfg::repair(body).0, body);
    let view = nest.view(env, body);
    let mut planner = Planner {
        view,
        unit,
        evolution: Evolution::new(view),
        aliases: None,
        users: None,
    };
    let mut plans = Vec::new();
    for id in nest
        .loops
        .inner_first()
        .filter(|&id| !nest.loops[id].has_children)
    {
        let plan = planner.plan(id);
        if let Some(remarks) = cx.remarks {
            let message = plan.as_ref().map_or_else(
                |refusal| format!("loop not vectorized: {refusal}"),
                Plan::describe,
            );
            let last = nest
                .loops
                .latch(&nest.cfg, id)
                .unwrap_or(nest.loops[id].header);
            remarks.add(Remark::at(
                env.function,
                body,
                body.terminator(last),
                message,
            ));
        }
        plans.extend(plan);
    }
    skeleton::build_all(env, body, &nest.loops, &mut plans);
    !plans.is_empty()
}

impl Plan {
    fn describe(&self) -> String {
        let Stage { lanes, parts } = self.stages[0];
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let vectors = counted(parts as usize, "vector");
        let tests = counted(self.overlaps.len(), "test");
        format!("loop vectorized: {lanes} lanes, {vectors} per iteration, {tests} for overlap")
    }
}

impl Planner<'_> {
    /// What can be told from a glance at the loop. Gives the block before it, and its latch.
    fn screen(&self, id: LoopId) -> Result<(Block, Block), Refusal> {
        let View {
            env,
            body,
            cfg,
            loops,
            ..
        } = self.view;
        let latch = loops.latch(cfg, id).ok_or("it has several back edges")?;
        let blocks = loops.blocks(id);
        let hint = |name| {
            env.loop_hint(body, body.terminator(latch), name)
                .map(|hint| hint.operands.get(1).and_then(|&value| env.cx.md_u64(value)))
        };
        if hint(VECTORIZED).is_some() {
            return Err("it is vectorized already");
        }
        if hint("llvm.loop.vectorize.enable") == Some(Some(0))
            || hint("llvm.loop.vectorize.width") == Some(Some(1))
        {
            return Err("its metadata forbids it");
        }
        if blocks.len() > MAX_BLOCKS || loops.insts(body, id).nth(MAX_INSTRUCTIONS).is_some() {
            return Err("it is too large");
        }
        loops
            .insts(body, id)
            .try_for_each(|inst| recipe::screen(env, body, inst))?;
        let entering = self
            .view
            .entry_edge(blocks[0])
            .map(|edge| body.block_of(edge.inst));
        let entering = entering.filter(|&from| {
            crate::cfg::can_retarget(body, from, blocks[0])
                && body[body.terminator(from)].op.call().is_none()
        });
        match entering {
            Some(entering) if !loops.has_inner_cycle(cfg, id) => Ok((entering, latch)),
            _ => Err("it has several ways in, or a cycle inside"),
        }
    }

    fn plan(&mut self, id: LoopId) -> Result<Plan, Refusal> {
        let (entering, latch) = self.screen(id)?;
        let counts = self.evolution.counts(id).ok_or(UNCOUNTED)?;
        let (count, uncounted) = match counts.exact {
            Some(count) => (count, Vec::new()),
            None => self.search_exits(id, latch, &counts).ok_or(UNCOUNTED)?,
        };
        let most_iterations = counts.max.map_or(u64::MAX, |max| max.saturating_add(1));
        if most_iterations < MIN_ITERATIONS {
            return Err("it has too few iterations");
        }
        let mut recipe = Recipe::read(self.view, &mut self.evolution, id, latch, &uncounted)?;
        if !uncounted.is_empty() && !recipe.reductions.is_empty() {
            return Err(UNCOUNTED);
        }
        widths::choose(&mut recipe)?;
        reductions::classify(&mut recipe)?;
        strides::form_groups(self.view, &mut self.evolution, self.unit, &mut recipe);
        recipe.choose_lane_order();
        let most_iterations = most_iterations.min(recipe.limit.unwrap_or(u64::MAX));
        let aliases = self
            .aliases
            .get_or_insert_with(|| Aliases::new(self.view.env, self.view.body));
        let (overlaps, most_lanes) =
            memory::dependences(self.view, &mut self.evolution, aliases, &recipe)?;
        let stages = cost::stages(&recipe, self.unit, most_lanes, most_iterations)?;
        let mut iterations = self
            .evolution
            .iterations_for(id, count)
            .ok_or("its number of iterations is too hard to compute")?;
        let mut exit = self.plain_exit(id, latch, &recipe);
        if !uncounted.is_empty() {
            // A search may end before it looks at its limit.
            (iterations, exit) = (Formula::Freeze(Box::new(iterations)), None);
        }
        Ok(Plan {
            id,
            entering,
            latch,
            recipe,
            iterations,
            exit,
            overlaps,
            stages,
        })
    }

    /// For a loop that stores nothing: the count of one exit, and the blocks of the others.
    fn search_exits(
        &self,
        id: LoopId,
        latch: Block,
        counts: &Counts,
    ) -> Option<(Expr, Vec<Block>)> {
        let View {
            body,
            loops,
            dominators,
            ..
        } = self.view;
        let (counted, count) = counts
            .exits
            .iter()
            .find_map(|&(block, count)| Some((block, count.exact?)))?;
        let mut exits: Vec<Block> = loops.exits(body, id).map(|exit| exit.0).collect();
        if loops
            .insts(body, id)
            .any(|inst| matches!(body[inst].op, Op::Store { .. }))
            || !exits
                .iter()
                .all(|&block| dominators.dominates(block, latch))
        {
            return None;
        }
        exits.retain(|&block| block != counted);
        (!exits.is_empty()).then_some((count, exits))
    }

    /// The block after a loop that leaves only at its latch, and hands on nothing but the results
    /// of reductions.
    fn plain_exit(&mut self, id: LoopId, latch: Block, recipe: &Recipe) -> Option<Block> {
        let View { body, loops, .. } = self.view;
        let users = self.users.get_or_insert_with(|| Users::new(body));
        let stays_inside = |inst: InstId| {
            recipe
                .reductions
                .iter()
                .any(|reduction| reduction.next == inst.into() && !reduction.is_previous())
                || users
                    .of(inst)
                    .iter()
                    .all(|&user| loops.contains(id, body.block_of(user)))
        };
        let mut exits = loops.exits(body, id);
        let only = exits
            .next()
            .filter(|exit| exit.0 == latch && exits.next().is_none())?;
        loops.insts(body, id).all(stays_inside).then_some(only.1)
    }
}
