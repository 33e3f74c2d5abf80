//! Puts the registers into the instructions, and moves between the pieces of each web.
//!
//! A web's slot is kept current in the cheaper of two ways: by a store after each definition, or by
//! one wherever a changed value leaves a register. The moves before one instruction happen as if at
//! once.

use super::ranges::Segment;
use super::trace::{Place, Trace};
use super::{Allocator, Location, slots};
use crate::optimizing::machine::*;
use crate::{Reg, Size};
use irmill_ir::refill;
use std::hint::select_unpredictable;

/// When a move happens among those before its instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Store,
    BetweenRegisters,
    Load,
    /// Of a value that the instruction reads for the last time, so that its result may take the
    /// register.
    EarlyStore,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub before: u32,
    pub phase: Phase,
    pub web: Var,
    /// For a move to or from the slot, both are the register.
    pub from: Reg,
    pub to: Reg,
}

#[derive(Default)]
pub struct Rewriter<I> {
    pub moves: Vec<Move>,
    pub slot_of: Vec<Option<u32>>,
    /// For each instruction with an operand in a slot, that web.
    pub folded: Vec<Var>,
    insts: Vec<I>,
}

/// A segment of one piece of a web.
#[derive(Clone, Copy)]
struct Part {
    web: Var,
    segment: Segment,
    piece: u32,
}

impl<I: MachineInst> Allocator<I> {
    /// Puts the registers in, and plans the moves.
    pub(super) fn settle(&mut self, function: &mut Function<I>) {
        self.rewriter.moves.clear();
        refill(&mut self.rewriter.slot_of, function.vars.len(), None);
        refill(&mut self.rewriter.folded, function.insts.len(), Var::NONE);
        let mut parts = Vec::new();
        for (index, piece) in (0..).zip(&self.pieces) {
            let var = match piece.location {
                Location::Reg(reg) => Var::of(reg),
                Location::Stack => Var::SPILLED,
                Location::Split | Location::Waiting => continue,
            };
            for mention in &self.uses[span(&piece.uses)] {
                let fields = function.insts[mention.inst as usize]
                    .vars_mut()
                    .into_iter()
                    .enumerate();
                for (place, field) in fields {
                    *field = select_unpredictable(mention.fields >> place & 1 != 0, var, *field);
                }
                if var == Var::SPILLED {
                    self.rewriter.folded[mention.inst as usize] = piece.web;
                }
            }
            if var == Var::SPILLED || !piece.is_whole {
                parts.extend(piece.segments.iter().map(|&segment| Part {
                    web: piece.web,
                    segment,
                    piece: index,
                }));
            }
        }
        parts.sort_unstable_by_key(|part| {
            u64::from(part.web.0) << 32 | u64::from(part.segment.start)
        });
        let mut spilled = Vec::new();
        for parts in parts.chunk_by(|a, b| a.web == b.web) {
            let web = parts[0].web;
            let info = function.vars[web.index()];
            self.connect(function, parts);
            if info.constant.is_none()
                && parts
                    .iter()
                    .any(|part| self.pieces[part.piece as usize].location == Location::Stack)
            {
                let slot = function.new_slot(info.size.bytes(), info.size.bytes().min(16));
                self.rewriter.slot_of[web.index()] = Some(slot);
                spilled.push((slot, std::mem::take(&mut self.lives[web.index()])));
            }
        }
        spilled.sort_by_key(|entry| std::cmp::Reverse(function.slots[entry.0 as usize].bytes));
        slots::share(function, spilled.into_iter());
        self.rewriter
            .moves
            .sort_by_key(|entry| u64::from(entry.before) << 8 | entry.phase as u64);
    }

    /// Notes the moves of one web, given the segments of all its pieces in order.
    fn connect(&mut self, function: &Function<I>, parts: &[Part]) {
        let web = parts[0].web;
        let location = |at: usize| self.pieces[parts[at].piece as usize].location;
        let continues = |at: usize| {
            let start = parts[at].segment.start;
            at > 0
                && parts[at - 1].segment.end == start
                && !matches!(function.insts[start as usize / 2].role(), Role::Label(_))
        };
        let mut at_exits = Vec::new();
        let mut at_definitions = Vec::new();
        let mut moves = Vec::new();
        // The pieces whose register may hold a value that the slot lacks.
        let mut changed = Vec::new();
        for (at, &Part { segment, piece, .. }) in parts.iter().enumerate() {
            let Location::Reg(reg) = location(at) else {
                continue;
            };
            let uses = &self.uses[span(&self.pieces[piece as usize].uses)];
            let uses = uses
                [uses.partition_point(|mention| mention.extent().start < segment.start)..]
                .iter();
            let definitions = uses
                .take_while(|mention| mention.extent().start < segment.end)
                .filter(|mention| mention.writes());
            let known = at_definitions.len();
            at_definitions.extend(definitions.map(|mention| Move {
                before: mention.inst + 1,
                phase: Phase::Store,
                web,
                from: reg,
                to: reg,
            }));
            let before = segment.start / 2;
            let is_defined = at_definitions.len() > known;
            let mut is_fresh = false;
            match continues(at).then(|| location(at - 1)) {
                Some(Location::Reg(from)) => {
                    moves.extend((from != reg).then_some(Move {
                        before,
                        phase: Phase::BetweenRegisters,
                        web,
                        from,
                        to: reg,
                    }));
                    changed.push(piece);
                }
                Some(_) => {
                    moves.push(Move {
                        before,
                        phase: Phase::Load,
                        web,
                        from: reg,
                        to: reg,
                    });
                    is_fresh = !is_defined
                        && self.block_at(segment.start) == self.block_at(segment.end - 1);
                }
                None => {}
            }
            changed.extend(is_defined.then_some(piece));
            if !is_fresh
                && at + 1 < parts.len()
                && continues(at + 1)
                && location(at + 1) == Location::Stack
            {
                let phase = if segment.end % 2 == 0 {
                    Phase::Store
                } else {
                    Phase::EarlyStore
                };
                at_exits.push((
                    piece,
                    Move {
                        before: segment.end / 2,
                        phase,
                        web,
                        from: reg,
                        to: reg,
                    },
                ));
            }
        }
        if function.vars[web.index()].constant.is_none() {
            changed.sort_unstable();
            let at_exits: Vec<Move> = at_exits
                .into_iter()
                .filter(|exit| changed.binary_search(&exit.0).is_ok())
                .map(|exit| exit.1)
                .collect();
            let cost = |stores: &[Move]| {
                stores
                    .iter()
                    .map(|store| self.frequency(function, store.before))
                    .sum::<f32>()
            };
            moves.extend(
                if cost(&at_definitions) <= cost(&at_exits) && !at_exits.is_empty() {
                    at_definitions
                } else {
                    at_exits
                },
            );
        }
        self.rewriter.moves.extend(moves);
    }
}

impl<I: MachineInst> Rewriter<I> {
    /// Inserts the moves, and takes out what emits nothing.
    pub fn run(&mut self, function: &mut Function<I>, mut trace: Option<&mut Trace>) {
        let mut moves = std::mem::take(&mut self.moves);
        let mut out = std::mem::take(&mut self.insts);
        let mut groups = moves
            .chunk_by_mut(|a, b| (a.before, a.phase) == (b.before, b.phase))
            .peekable();
        out.clear();
        for block in 0..function.blocks.len() {
            let start = out.len() as u32;
            for index in function.blocks[block].insts.clone() {
                let inst = &function.insts[index as usize];
                while let Some(group) = groups.next_if(|group| group[0].before == index) {
                    self.perform(
                        function,
                        group,
                        inst.traits() & traits::KEEPS_FLAGS,
                        &mut out,
                        trace.as_deref_mut(),
                    );
                }
                let position = out.len();
                match inst.role() {
                    Role::Label(_)
                    | Role::Undefined
                    | Role::LifetimeStart(_)
                    | Role::LifetimeEnd(_) => {}
                    Role::Copy if inst.to() == inst.right() => {}
                    _ if self.folded[index as usize] == Var::NONE => out.push(*inst),
                    _ => out.extend(self.with_slot(function, inst, self.folded[index as usize])),
                }
                if let Some(trace) = &mut trace {
                    trace.instruction(
                        inst,
                        position..out.len(),
                        self.home(function, self.folded[index as usize]),
                    );
                }
            }
            if let Some(trace) = &mut trace {
                trace.end_block();
            }
            function.blocks[block].insts = start..out.len() as u32;
        }
        (self.moves, self.insts) = (moves, std::mem::replace(&mut function.insts, out));
    }

    /// The slot of a web, and its size.
    fn home(&self, function: &Function<I>, web: Var) -> Option<(Place, u32)> {
        let slot = (*self.slot_of.get(web.index())?)?;
        Some((
            Place::Slot(function.slots[slot as usize].leader),
            function.vars[web.index()].size.bytes(),
        ))
    }

    /// Logs the instruction that makes one move.
    fn log(&self, function: &Function<I>, entry: Move, position: usize, trace: &mut Trace) {
        let home = self.home(function, entry.web).map(|(place, _)| place);
        let (from, to) = match (entry.phase, home) {
            (Phase::Load, _) => (home, Place::Reg(entry.to)),
            (Phase::Store | Phase::EarlyStore, Some(home)) => (Some(Place::Reg(entry.from)), home),
            _ => (Some(Place::Reg(entry.from)), Place::Reg(entry.to)),
        };
        trace.moved(
            position,
            from,
            to,
            function.vars[entry.web.index()].size.bytes(),
        );
    }

    fn reload(&self, function: &Function<I>, web: Var, to: Var) -> I {
        I::reload(to, self.slot_of[web.index()], function.vars[web.index()])
    }

    fn spill(&self, function: &Function<I>, web: Var, from: Var) -> I {
        let slot = self.slot_of[web.index()].expect("a spilled web has a slot");
        I::spill(slot, from, function.vars[web.index()])
    }

    fn perform(
        &self,
        function: &Function<I>,
        mut moves: &mut [Move],
        traits: u16,
        out: &mut Vec<I>,
        mut trace: Option<&mut Trace>,
    ) {
        while let Some(&entry) = moves.first() {
            let Move {
                phase,
                web,
                from,
                to,
                ..
            } = entry;
            let position = out.len();
            let mut exchanged = None;
            let size = function.vars[web.index()].size;
            match phase {
                Phase::Store | Phase::EarlyStore => {
                    out.push(self.spill(function, web, Var::of(from)).with(traits))
                }
                Phase::Load => out.push(self.reload(function, web, Var::of(to)).with(traits)),
                _ if from == to => {}
                _ if moves[1..].iter().all(|other| other.from != to) => {
                    out.push(I::copy(Var::of(to), Var::of(from), size).with(traits))
                }
                _ => match (1..moves.len())
                    .find(|&at| moves.iter().all(|other| other.from != moves[at].to))
                {
                    Some(ready) => {
                        moves.swap(0, ready);
                        continue;
                    }
                    None => {
                        let widest = moves
                            .iter()
                            .map(|entry| function.vars[entry.web.index()].size)
                            .fold(size, Size::max);
                        exchanged = Some(widest);
                        out.extend(I::exchange(from, to, widest).map(|inst| inst.with(traits)));
                        for other in moves.iter_mut().filter(|other| other.from == to) {
                            other.from = from;
                        }
                    }
                },
            }
            match (&mut trace, exchanged) {
                (Some(trace), Some(size)) => {
                    trace.exchanged(position..out.len(), [from, to], size.bytes())
                }
                (Some(trace), None) if out.len() > position => {
                    self.log(function, entry, position, trace)
                }
                _ => {}
            }
            moves = &mut moves[1..];
        }
    }

    /// The instruction that does the same with a web in its slot, if any is needed.
    fn with_slot(&self, function: &Function<I>, inst: &I, web: Var) -> Option<I> {
        match inst.role() {
            Role::Copy if inst.to() == Var::SPILLED => {
                Some(self.spill(function, web, inst.right()).with(inst.traits()))
            }
            Role::Copy => Some(self.reload(function, web, inst.to()).with(inst.traits())),
            _ => inst.folded(
                function,
                function.vars[web.index()],
                self.slot_of[web.index()],
            ),
        }
    }
}
