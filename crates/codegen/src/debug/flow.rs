//! Which binding each piece of a variable has at the start of each block.
//!
//! A fact holds at a block if it holds on every edge into it. An edge also says of a phi whatever
//! it says of the phi's incoming value, so a variable that is `0` before a loop and `%next` at its
//! end is found to be the phi of those two.
//!
//! The variables of an inlined call are forgotten after its last block. The work draws on an
//! allowance that is linear in the body; beyond that no binding outlives its block.

use super::Point;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

const WORK: usize = 1 << 23;
const WORK_PER_INSTRUCTION: usize = 256;

/// The first operand of a value, and the number of all else about it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Binding {
    pub first: Value,
    pub form: u32,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub piece: u32,
    pub binding: Option<Binding>,
}

/// Those of each piece are in the order of the body, and the pieces are in order.
#[derive(Default)]
pub struct Events {
    pub on_entry: Vec<Event>,
    pub before: Vec<(InstId, Event)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Fact {
    piece: u32,
    binding: Binding,
}

/// In the order of their pieces, of which each may have several.
type Facts = Vec<Fact>;

struct Flow<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    /// The events in each block, by piece.
    events: Groups<Event>,
    /// For each piece, the place in reverse postorder of the last block that can show it.
    last_blocks: Vec<u32>,
    /// The phis that an edge gives a value to.
    phis: FxHashMap<(Block, Block, Value), SmallVec<[InstId; 2]>>,
}

/// Returns each binding of a piece with the positions at which it holds. `calls` has the inlined
/// call that each piece is in.
pub fn run(
    cx: &Context,
    body: &Body,
    cfg: &Cfg,
    events: &Events,
    calls: &[Option<NodeId>],
    points: &[(Point, u32)],
    end: u32,
) -> Vec<(u32, Binding, Range<u32>)> {
    let mut flow = Flow {
        body,
        cfg,
        events: Groups::default(),
        last_blocks: last_blocks(cx, body, cfg, calls),
        phis: FxHashMap::default(),
    };
    let in_block = |&(inst, event): &(InstId, Event)| (body.block_of(inst).index() as u32, event);
    flow.events
        .fill(body.block_capacity(), events.before.iter().map(in_block));
    for &block in cfg.reverse_postorder() {
        for (phi, edges) in body.phis(block) {
            for edge in &body[edges] {
                let phis = flow
                    .phis
                    .entry((edge.block, block, edge.value))
                    .or_default();
                phis.extend((phis.last() != Some(&phi)).then_some(phi));
            }
        }
    }
    let mut on_entry = Facts::new();
    apply(&[], &events.on_entry, &mut on_entry);
    let mut entering = flow
        .solve(&on_entry)
        .unwrap_or_else(|| vec![None; body.block_capacity()]);
    entering[body.entry().index()] = Some(on_entry);

    let mut before = Groups::default();
    before.fill(
        body.inst_capacity(),
        events
            .before
            .iter()
            .map(|&(inst, event)| (inst.index() as u32, event)),
    );
    let mut walk = Walk {
        current: vec![None; calls.len()],
        open: Vec::new(),
        spans: Vec::new(),
    };
    for &(point, position) in points {
        match point {
            Point::Block(block) => walk.enter(
                entering[block.index()].as_deref().unwrap_or_default(),
                position,
            ),
            Point::Records(inst) => before
                .of(inst.index())
                .iter()
                .for_each(|&event| walk.set(event, position)),
        }
    }
    walk.enter(&[], end);
    walk.spans
}

fn last_blocks(cx: &Context, body: &Body, cfg: &Cfg, calls: &[Option<NodeId>]) -> Vec<u32> {
    let mut last = FxHashMap::default();
    for &block in cfg.reverse_postorder().iter().rev() {
        for mut location in body.insts(block).filter_map(|inst| body.location(inst)) {
            while let Some(call) = cx.node(location).node(Field::InlinedAt)
                && !last.contains_key(&call)
            {
                last.insert(call, cfg.rpo_number(block));
                location = call;
            }
        }
    }
    let of_call = |call: NodeId| last.get(&call).copied().unwrap_or(0);
    calls
        .iter()
        .map(|call| call.map_or(u32::MAX, of_call))
        .collect()
}

/// The facts after some events, which are in the order of their pieces.
fn apply(mut facts: &[Fact], events: &[Event], out: &mut Facts) {
    out.clear();
    for own in events.chunk_by(|a, b| a.piece == b.piece) {
        let Event { piece, binding } = own[own.len() - 1];
        out.extend_from_slice(&facts[..facts.partition_point(|fact| fact.piece < piece)]);
        out.extend(binding.map(|binding| Fact { piece, binding }));
        facts = &facts[facts.partition_point(|fact| fact.piece <= piece)..];
    }
    out.extend_from_slice(facts);
}

/// Keeps the facts that are among some others too.
fn intersect(facts: &mut Facts, mut others: &[Fact]) {
    facts.retain(|fact| {
        while others.first().is_some_and(|other| other.piece < fact.piece) {
            others = &others[1..];
        }
        others
            .iter()
            .take_while(|other| other.piece == fact.piece)
            .any(|other| other == fact)
    });
}

impl Flow<'_> {
    /// The facts at the start of each block, unless that takes too long.
    fn solve(&self, on_entry: &Facts) -> Option<Vec<Option<Facts>>> {
        let body = self.body;
        let mut allowance = WORK + WORK_PER_INSTRUCTION * body.inst_capacity();
        let mut entering: Vec<Option<Facts>> = vec![None; body.block_capacity()];
        let mut is_stale = vec![false; body.block_capacity()];
        entering[body.entry().index()] = Some(on_entry.clone());
        is_stale[body.entry().index()] = true;
        let [mut leaving, mut on_edge] = [Facts::new(), Facts::new()];
        while is_stale.contains(&true) {
            allowance = allowance.checked_sub(is_stale.len())?;
            for &block in self.cfg.reverse_postorder() {
                if !std::mem::take(&mut is_stale[block.index()]) {
                    continue;
                }
                apply(
                    entering[block.index()].as_deref()?,
                    self.events.of(block.index()),
                    &mut leaving,
                );
                for to in self.cfg.successors(block) {
                    self.cross(&leaving, block, to, &mut on_edge);
                    allowance = allowance.checked_sub(leaving.len() + on_edge.len())?;
                    let known = entering[to.index()].as_ref().map(Vec::len);
                    let facts = entering[to.index()].get_or_insert_with(|| on_edge.clone());
                    if known.is_some() {
                        intersect(facts, &on_edge);
                    }
                    is_stale[to.index()] |= known != Some(facts.len());
                }
            }
        }
        Some(entering)
    }

    fn cross(&self, facts: &[Fact], from: Block, to: Block, out: &mut Facts) {
        /// Many counters start at zero, and so may many variables.
        const MOST_PER_PIECE: usize = 16;
        let body = self.body;
        let has_phis = body.phis(to).next().is_some();
        let place = self.cfg.rpo_number(to);
        out.clear();
        let visible = facts
            .chunk_by(|a, b| a.piece == b.piece)
            .filter(|own| place <= self.last_blocks[own[0].piece as usize]);
        for own in visible {
            if !has_phis {
                out.extend_from_slice(own);
                continue;
            }
            let limit = out.len() + MOST_PER_PIECE;
            for fact in own {
                let first = fact.binding.first;
                let is_replaced = first.as_inst().is_some_and(|def| {
                    body[def].op.is_phi() && body.has_inst(def) && body.block_of(def) == to
                });
                out.extend((!is_replaced).then_some(*fact));
                let phis = self.phis.get(&(from, to, first)).into_iter().flatten();
                out.extend(phis.take(MOST_PER_PIECE).map(|&phi| Fact {
                    binding: Binding {
                        first: phi.into(),
                        ..fact.binding
                    },
                    ..*fact
                }));
            }
            out.truncate(limit);
        }
    }
}

/// Goes through the tier's points, and notes how long each binding lasts.
struct Walk {
    /// For each piece, its binding and since when it has had that.
    current: Vec<Option<(Binding, u32)>>,
    /// The pieces that may have one.
    open: Vec<u32>,
    spans: Vec<(u32, Binding, Range<u32>)>,
}

impl Walk {
    fn set(&mut self, Event { piece, binding }: Event, position: u32) {
        let current = &mut self.current[piece as usize];
        match *current {
            Some((old, _)) if Some(old) == binding => return,
            Some((old, since)) if since < position => {
                self.spans.push((piece, old, since..position))
            }
            Some(_) => {}
            None => self.open.push(piece),
        }
        *current = binding.map(|binding| (binding, position));
    }

    fn enter(&mut self, facts: &[Fact], position: u32) {
        for piece in std::mem::take(&mut self.open) {
            if self.current[piece as usize].is_some()
                && facts
                    .binary_search_by_key(&piece, |fact| fact.piece)
                    .is_err()
            {
                self.set(
                    Event {
                        piece,
                        binding: None,
                    },
                    position,
                );
            }
        }
        for own in facts.chunk_by(|a, b| a.piece == b.piece) {
            let Fact { piece, binding } = own[0];
            self.set(
                Event {
                    piece,
                    binding: Some(binding),
                },
                position,
            );
        }
        self.open.clear();
        self.open.extend(facts.iter().map(|fact| fact.piece));
    }
}
