//! `simplifycfg`: iterations of four sweeps over the control flow, each linear, until none changes
//! anything.
//!
//! A sweep only retargets terminators and adds phi entries. [`repair`] then drops the blocks and
//! entries that no edge accounts for, which other passes rely on too.

mod branches;
mod merge;
mod selects;
mod tables;
mod terminators;
mod threading;
mod twins;

pub use branches::{lower_expect, set_weights, split_predecessors, swap_targets};
use irmill_analysis::Env;
use irmill_ir::*;
use std::sync::Arc;
pub use tables::switches_to_tables;
pub use terminators::set_terminator;
pub use threading::thread_jumps;
pub use twins::merge_twins;

const MAX_ITERATIONS: usize = 8;

type Sweep = fn(&Env, &mut Body, &Cfg) -> bool;

pub fn simplify_cfg(env: &Env, body: &mut Body) -> bool {
    sweep_with(env, body, |env, body, cfg| {
        selects::flatten(env, body, cfg, true)
    })
}

/// Keeps the branches that jump threading may yet decide.
pub fn tidy_cfg(env: &Env, body: &mut Body) -> bool {
    sweep_with(env, body, |env, body, cfg| {
        selects::flatten(env, body, cfg, false)
    })
}

fn sweep_with(env: &Env, body: &mut Body, flatten: Sweep) -> bool {
    let was_cut = terminators::cut_after_noreturn(env, body);
    let (mut cfg, mut changed) = repair(body);
    let sweeps: [Sweep; 4] = [
        terminators::fold,
        merge::merge_chains,
        merge::skip_empty_blocks,
        flatten,
    ];
    if body.next_block(body.entry()).is_none()
        && body[body.terminator(body.entry())].op != Op::Unreachable
    {
        return changed | was_cut;
    }
    let mut quiet = 0;
    for sweep in sweeps.iter().cycle().take(MAX_ITERATIONS * sweeps.len()) {
        if sweep(env, body, &cfg) {
            drop(cfg);
            (cfg, changed, quiet) = (repair(body).0, true, 0);
        } else {
            quiet += 1;
        }
        if quiet == sweeps.len() {
            break;
        }
    }
    changed | was_cut
}

/// Removes unreachable blocks and surplus phi entries, and tells whether there were any. A block
/// whose address is taken stays, empty.
pub fn repair(body: &mut Body) -> (Arc<Cfg>, bool) {
    let mut cfg = body.flow();
    if body.is_repaired() {
        return (cfg, false);
    }
    let mut changed = false;
    let is_emptied = |body: &Body, block| {
        body.is_address_taken(block)
            && body
                .first_inst(block)
                .is_some_and(|first| body[first].op == Op::Unreachable)
    };
    let is_lost = |&block: &Block| !cfg.is_reachable(block) && !is_emptied(body, block);
    for block in if cfg.reaches_all() {
        Vec::new()
    } else {
        body.blocks().filter(is_lost).collect()
    } {
        let before = body.prev_block(block);
        body.remove_block(block);
        if body.is_address_taken(block) {
            body.place_block(block, before);
            body.append(block, Inst::void(Op::Unreachable), Source::UNKNOWN);
        }
        changed = true;
    }
    if changed {
        drop(cfg);
        cfg = body.flow_after_pruning();
    }
    let mut edges_from = Vec::new();
    for &block in cfg.reverse_postorder() {
        if body
            .phis(block)
            .all(|(_, edges)| body[edges].len() == cfg.predecessors(block).len())
        {
            continue;
        }
        let predecessors = cfg.predecessors(block);
        body.for_each_phi(block, |body, _, edges| {
            if body[edges].len() != predecessors.len() {
                edges_from.resize(body.block_capacity(), 0u32);
                for from in predecessors.iter() {
                    edges_from[from.index()] += 1;
                }
                body.list_retain(edges, |edge| {
                    edges_from[edge.block.index()]
                        .checked_sub(1)
                        .map(|left| edges_from[edge.block.index()] = left)
                        .is_some()
                });
                changed = true;
            }
        });
    }
    body.mark_repaired();
    (cfg, changed)
}

/// Whether a block's edge to `to` may lead elsewhere instead.
pub fn can_retarget(body: &Body, from: Block, to: Block) -> bool {
    match body[body.terminator(from)].op {
        Op::Br(_) | Op::CondBr { .. } | Op::Switch { .. } => true,
        Op::Invoke { unwind, .. } => unwind != to,
        _ => false,
    }
}

/// Drops what was only promised for the place where an instruction stood, before it runs
/// unconditionally.
pub fn drop_promises(env: &Env, body: &mut Body, inst: InstId) {
    body.retain_attachments(inst, |attachment| {
        [
            MdKind::RANGE,
            MdKind::NONNULL,
            MdKind::ALIGN,
            MdKind::FPMATH,
        ]
        .contains(&attachment.kind)
    });
    if let Some(call) = body[inst].op.call() {
        let mask = AttrKind::mask(&[
            AttrKind::NoUndef,
            AttrKind::Dereferenceable,
            AttrKind::DereferenceableOrNull,
        ]);
        body[call].attrs = env.cx.map_attrs(body[call].attrs, |_, _, set| {
            env.cx.without_attrs(set, mask)
        });
    }
}
