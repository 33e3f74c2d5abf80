//! Keeps debug records true while passes edit. None of this affects the code.
//!
//! A record holds until the next one of its variable, so losing one would leave an old value in
//! view. The invariant is that every path keeps each of its records, or one that says "unknown":
//!
//! - Removing or moving an instruction leaves its records in place, and `Copies` copies them.
//! - After each pass, [`salvage`] rewrites the records of values that are gone.
//! - A pass that takes blocks off a path that can run puts their [`unknowns`] on that path.
//! - A pass that removes or delays a write to a variable in memory tells its `Declarations`.
//!
//! Where paths that disagree meet, the back end looks for a phi and otherwise shows nothing.

use irmill_analysis::Env;
use irmill_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// How far a chain of scopes or of inlined calls is followed. Metadata may have cycles.
const MAX_NESTING: usize = 256;

fn insts_with_records(body: &Body) -> Vec<InstId> {
    if !body.may_have_records() {
        return Vec::new();
    }
    body.insts_by_number()
        .filter(|&inst| !body.records(inst).is_empty())
        .collect()
}

/// Computes each removed value that a record names from values that are left, or else makes its
/// variable unknown. The declaration of a slot that is gone just goes.
pub fn salvage(env: &Env, body: &mut Body) {
    let is_gone =
        |body: &Body, value: Value| value.as_inst().is_some_and(|def| !body.has_inst(def));
    let is_stale = |body: &Body, record: &DebugRecord| {
        let operands = body.record_operands(record);
        operands.iter().any(|&value| is_gone(body, value))
    };
    let mut records = Vec::new();
    for inst in insts_with_records(body) {
        if !body
            .records(inst)
            .iter()
            .any(|record| is_stale(body, record))
        {
            continue;
        }
        records.clear();
        for index in 0..body.records(inst).len() {
            let record = body.records(inst)[index];
            if !is_stale(body, &record) {
                records.push(record);
                continue;
            }
            let salvaged = DebugValue::of(env.cx, body, &record).and_then(|value| {
                value.salvaged(env.module, env.layout, body, |value| is_gone(body, value))
            });
            match salvaged {
                Some(value) => records.push(value.to_record(env.cx, body, &record)),
                None if record.kind == RecordKind::Declare => {}
                None => records.extend(record.unknown(env.cx)),
            }
        }
        body.records_mut(inst)[..records.len()].copy_from_slice(&records);
        let mut places = 0..records.len();
        body.retain_records(inst, |_| places.next().is_some());
    }
}

/// Drops the records that no debugger could show: those of inlined calls that have no code left,
/// and those that another replaces at the same place.
pub fn prune(cx: &Context, body: &mut Body) {
    let insts = insts_with_records(body);
    if insts.is_empty() {
        return;
    }
    let mut calls = FxHashSet::default();
    for mut location in body
        .insts_by_number()
        .filter_map(|inst| body.location(inst))
    {
        while let Some(call) = cx.node(location).node(Field::InlinedAt)
            && calls.insert(call)
        {
            location = call;
        }
    }
    let mut latest = FxHashMap::default();
    let mut is_kept = Vec::new();
    for inst in insts {
        is_kept.clear();
        for record in body.records(inst).iter().rev() {
            let variable = record.variable(cx);
            let is_visible = variable.inlined_at.is_none_or(|call| calls.contains(&call));
            let is_last = record.kind != RecordKind::Value
                || is_visible && latest.insert((variable, record.fragment(cx)), inst) != Some(inst);
            is_kept.push(is_visible && is_last);
        }
        body.retain_records(inst, |_| is_kept.pop().unwrap_or(true));
    }
}

/// The records of some blocks, in order.
pub fn records_in(body: &Body, blocks: impl IntoIterator<Item = Block>) -> Vec<DebugRecord> {
    if !body.may_have_records() {
        return Vec::new();
    }
    let insts = blocks.into_iter().flat_map(|block| body.insts(block));
    insts.flat_map(|inst| body.records(inst)).copied().collect()
}

/// What stands for records that may or may not have run. Declarations hold everywhere, and stay.
pub fn unknowns(cx: &Context, records: &[DebugRecord]) -> Vec<DebugRecord> {
    let mut seen = FxHashSet::default();
    let replace = |record: &DebugRecord| match record.kind {
        RecordKind::Declare => Some(*record),
        _ if seen.insert((record.variable(cx), record.fragment(cx))) => record.unknown(cx),
        _ => None,
    };
    records.iter().filter_map(replace).collect()
}

/// Adds records after those that an instruction has.
pub fn append(body: &mut Body, inst: InstId, records: &[DebugRecord]) {
    for &record in records {
        body.push_record(inst, record);
    }
}

/// The first instruction of a block that may have records.
pub fn top_of(body: &Body, block: Block) -> InstId {
    let top = body.first_non_phi(block);
    match body.next_inst(top) {
        Some(next) if body[top].op.is_pad() => next,
        _ => top,
    }
}

/// Moves an instruction up to the end of an earlier block. It takes the line of that place, or a
/// breakpoint on its own line would stop where that line does not run. What may be a check keeps
/// its line for the remarks, and a call must have its own.
pub fn hoist(body: &mut Body, inst: InstId, end: InstId) {
    body.move_inst(inst, Position::Before(end));
    if !matches!(body[inst].op, Op::Call(_) | Op::ICmp { .. }) {
        body.set_location(inst, body.location(end));
    }
}

/// Finds new places for the records of empty blocks that edges are about to skip.
#[derive(Default)]
pub struct Skipping {
    /// For each variable, the one block that has its records, if there is only one.
    homes: Option<FxHashMap<SourceVariable, Option<Block>>>,
}

impl Skipping {
    pub fn skip(&mut self, cx: &Context, body: &mut Body, cfg: &Cfg, empty: Block, target: Block) {
        let records = records_in(body, [empty]);
        if records.is_empty() {
            return;
        }
        let top = top_of(body, target);
        match *cfg.predecessors(empty) {
            _ if cfg.predecessors(target).len() == 1 => return body.prepend_records(top, &records),
            [from] if cfg.successors(from).len() == 1 => {
                return append(body, body.terminator(from), &records);
            }
            _ => {}
        }
        // What is set only on the way into a loop stays so in each iteration.
        let enters_loop = cfg.heads_cycle(target) && cfg.dominators().dominates(empty, target);
        let (mut kept, lost): (Vec<_>, Vec<_>) = records
            .into_iter()
            .partition(|record| enters_loop && self.home(cx, body, record) == Some(empty));
        kept.extend(unknowns(cx, &lost));
        body.prepend_records(top, &kept);
    }

    fn home(&mut self, cx: &Context, body: &Body, record: &DebugRecord) -> Option<Block> {
        let homes = self.homes.get_or_insert_with(|| {
            let mut homes = FxHashMap::default();
            for inst in insts_with_records(body) {
                let block = Some(body.block_of(inst));
                for record in body.records(inst) {
                    let home = homes.entry(record.variable(cx)).or_insert(block);
                    if *home != block {
                        *home = None;
                    }
                }
            }
            homes
        });
        *homes.get(&record.variable(cx))?
    }
}

/// Makes an instruction stand for another too. Its records and its location keep only what both
/// agree on.
pub fn merge(cx: &Context, body: &mut Body, kept: InstId, dropped: InstId) {
    if let Some((a, b)) = body.location(kept).zip(body.location(dropped)) {
        body.set_location(kept, Some(common_location(cx, a, b).unwrap_or(a)));
    }
    if body.records(kept) != body.records(dropped) {
        let both = [body.records(kept), body.records(dropped)].concat();
        body.set_records(kept, &unknowns(cx, &both));
    }
}

/// A location in the innermost scope around two others. It has no line unless they share one.
fn common_location(cx: &Context, a: NodeId, b: NodeId) -> Option<NodeId> {
    let chain = |first: NodeId, field: Field| -> SmallVec<[NodeId; 16]> {
        std::iter::successors(Some(first), |&node| cx.node(node).node(field))
            .take(MAX_NESTING)
            .collect()
    };
    let [a, b] = [a, b].map(|location| chain(location, Field::InlinedAt));
    let Some((&a, &b)) = a.iter().rev().zip(b.iter().rev()).find(|(a, b)| a != b) else {
        return Some(if a.len() < b.len() { a[0] } else { b[0] });
    };
    let others = chain(b, Field::Scope);
    let scope = chain(a, Field::Scope)
        .into_iter()
        .find(|scope| others.contains(scope))?;
    let [a, b] = [a, b].map(|location| cx.node(location));
    let shares_line = [Field::Line, Field::Scope]
        .iter()
        .all(|&field| a.get(field) == b.get(field));
    let line = if shares_line { a.int(Field::Line) } else { 0 };
    let mut fields = vec![
        (Field::Line, Md::Int(line)),
        (Field::Scope, Md::Node(scope)),
    ];
    fields.extend(
        a.node(Field::InlinedAt)
            .map(|call| (Field::InlinedAt, Md::Node(call))),
    );
    Some(cx.add_node(Node::with_fields(NodeKind::Location, &fields)))
}
