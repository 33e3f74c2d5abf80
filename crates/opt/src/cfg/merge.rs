//! Removes blocks that only continue another, or only lead on. Phis and terminators are mended
//! once, at the end of a sweep, so a block with thousands of edges costs no more than they do.

use super::can_retarget;
use crate::records::Skipping;
use irmill_analysis::Env;
use irmill_ir::edit::{Forwarding, UseCounts};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Appends each block to its only predecessor, where that leads nowhere else.
pub fn merge_chains(_: &Env, body: &mut Body, cfg: &Cfg) -> bool {
    let mut merged_into = Vec::new();
    let mut forwarding = Forwarding::default();
    for &block in cfg.reverse_postorder() {
        while body.has_block(block)
            && let Op::Br(next) = body[body.terminator(block)].op
            && cfg.predecessors(next).len() == 1
            && !body.is_address_taken(next)
        {
            body.for_each_phi(next, |body, phi, edges| {
                forwarding.replace(body, phi, body[edges][0].value)
            });
            let jump = body.terminator(block);
            if let Some(first) = body.first_inst(next) {
                body.move_tail(first, block);
            }
            body.remove(jump);
            body.unplace_block(next);
            merged_into.resize(body.block_capacity(), None);
            merged_into[next.index()] = Some(block);
        }
    }
    for &block in cfg
        .reverse_postorder()
        .iter()
        .take_while(|_| !merged_into.is_empty())
    {
        body.for_each_phi(block, |body, phi, _| {
            body.map_blocks(phi, |from| merged_into[from.index()].unwrap_or(from))
        });
    }
    forwarding.apply(body);
    !merged_into.is_empty()
}

/// Leads the edges into a block of nothing but phis and a jump straight to that jump's target.
pub fn skip_empty_blocks(env: &Env, body: &mut Body, cfg: &Cfg) -> bool {
    let mut skipped_to: Vec<Option<Block>> = Vec::new();
    let mut counts: Option<UseCounts> = None;
    let mut skipping = Skipping::default();
    // A block takes part in one change a sweep.
    let mut gained_edges = vec![false; body.block_capacity()];
    let mut incoming = FxHashMap::<Block, SmallVec<[Value; 4]>>::default();
    for &target in cfg.reverse_postorder().iter().rev() {
        let is_empty = |&block: &Block| {
            let end = body.terminator(block);
            matches!(body[end].op, Op::Br(_))
                && body
                    .prev_inst(end)
                    .is_none_or(|before| body[before].op.is_phi())
                && block != target
                && block != body.entry()
                && !gained_edges[block.index()]
                && !body.is_address_taken(block)
                && cfg
                    .predecessors(block)
                    .iter()
                    .all(|&from| can_retarget(body, from, block))
        };
        if !cfg.predecessors(target).iter().any(is_empty)
            || skipped_to.get(target.index()).is_some_and(Option::is_some)
        {
            continue;
        }
        let candidates: SmallVec<[Block; 4]> = cfg
            .predecessors(target)
            .iter()
            .copied()
            .filter(is_empty)
            .collect();
        let phis: SmallVec<[List<Edge>; 4]> = body.phis(target).map(|(_, edges)| edges).collect();
        incoming.clear();
        incoming.shrink_to(64);
        for (index, edge) in phis
            .iter()
            .enumerate()
            .flat_map(|(index, &edges)| body[edges].iter().map(move |edge| (index, edge)))
        {
            let values = incoming.entry(edge.block).or_default();
            values.extend((values.len() == index).then_some(edge.value));
        }
        let is_header = cfg.heads_cycle(target);
        for empty in candidates {
            let predecessors = cfg.predecessors(empty);
            let passed = incoming.get(&empty).cloned().unwrap_or_default();
            // Loop passes want one way in and one way back.
            if is_header && predecessors.len() > 1 {
                continue;
            }
            let mut only_passed_on = |phi: InstId| {
                counts.get_or_insert_with(|| UseCounts::new(body)).of(phi) as usize
                    == passed.iter().filter(|&&value| value == phi.into()).count()
            };
            let is_own = |value: Value| {
                value
                    .as_inst()
                    .is_some_and(|def| body.block_of(def) == empty)
            };
            if !body.phis(empty).all(|(phi, _)| only_passed_on(phi))
                || predecessors.len() > 64 && passed.iter().any(|&value| is_own(value))
            {
                continue;
            }
            let translate = |from: Block, value: Value| match body.def(value).map(|def| def.op) {
                Some(Op::Phi(edges)) if is_own(value) => {
                    body.incoming(edges, from).unwrap_or(value)
                }
                _ => value,
            };
            let entries: SmallVec<[(Block, SmallVec<[Value; 4]>); 2]> = predecessors
                .iter()
                .map(|&from| {
                    (
                        from,
                        passed.iter().map(|&value| translate(from, value)).collect(),
                    )
                })
                .collect();
            let is_skipped =
                |from: &Block| skipped_to.get(from.index()).is_some_and(Option::is_some);
            if entries.iter().any(|(from, values)| {
                is_skipped(from) || incoming.get(from).is_some_and(|known| known != values)
            }) {
                continue;
            }
            for (from, values) in entries {
                for (&edges, &value) in phis.iter().zip(&values) {
                    body.list_push(edges, Edge { value, block: from });
                }
                gained_edges[from.index()] = true;
                incoming.insert(from, values);
            }
            skipping.skip(env.cx, body, cfg, empty, target);
            gained_edges[target.index()] = true;
            skipped_to.resize(body.block_capacity(), None);
            skipped_to[empty.index()] = Some(target);
        }
    }
    for &block in cfg
        .reverse_postorder()
        .iter()
        .take_while(|_| !skipped_to.is_empty())
    {
        if skipped_to[block.index()].is_some() {
            body.remove_block(block);
            continue;
        }
        body.map_blocks(body.terminator(block), |target| {
            skipped_to[target.index()].unwrap_or(target)
        });
    }
    !skipped_to.is_empty()
}
