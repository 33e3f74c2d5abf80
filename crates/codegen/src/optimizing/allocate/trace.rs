//! Where the optimizing tier's variables are, for a debugger.
//!
//! Rewriting logs what each instruction does to registers and slots. A *fact* says that a place
//! holds a variable, and it holds at a block if it holds on every edge into it. This needs no
//! liveness, so a dead value stays in view until something overwrites it. Only the variables that
//! debug records need are followed, and those that they are copied from.
//!
//! A phi's variable is written before its block starts, where records still mean the old value. So
//! what is written to a variable with several definitions counts only from the next block on.
//!
//! The work draws on an allowance that is linear in the code; beyond that no fact outlives its block.

use crate::debug::{self, Stay, Variables};
use crate::optimizing::machine::*;
use crate::{Reg, RegSet};
use irmill_ir::Groups;

const WORK: usize = 1 << 25;
const WORK_PER_INSTRUCTION: usize = 1024;
const MOST_FACTS: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Reg(Reg),
    /// By its leader.
    Slot(u32),
    /// Where a value is while two registers are exchanged.
    InFlight(Reg),
}

#[derive(Clone, Copy)]
enum Effect {
    Overwrite(Place),
    Clobber(RegSet),
    /// The frame goes, and the saved registers come back.
    Leave,
    Forget(Var),
    /// So many bytes move.
    Move(Place, Place, u8),
    Define(Place, Var, u8),
    /// The second is wherever the first is.
    Alias(Var, Var),
}

#[derive(Clone, Copy, PartialEq)]
struct Fact {
    place: Place,
    var: Var,
    bytes: u8,
    is_pending: bool,
}

#[derive(Clone, Copy, Default)]
struct Followed {
    is_needed: bool,
    definitions: u8,
    bytes: u8,
}

pub struct Trace {
    vars: Vec<Followed>,
    /// For each instruction before allocation, its result and, if it is a copy, its source.
    original: Vec<(Var, Var)>,
    /// Each with its step.
    effects: Vec<(u32, Effect)>,
    /// Where the effects of each block end.
    ends: Vec<usize>,
    /// Where each instruction has gone.
    positions: Vec<u32>,
    /// The variables that arrive in registers.
    parameters: Vec<(Var, Reg)>,
}

/// The copies that a function starts with, of which clean-up removes the unused.
pub fn parameters<I: MachineInst>(function: &Function<I>) -> Vec<(Var, Reg)> {
    let reserved = [I::REGISTERS.stack_pointer, I::REGISTERS.frame_pointer];
    let parameter = |inst: &I| {
        let reg = inst
            .right()
            .physical()
            .filter(|reg| !reserved.contains(reg))?;
        (inst.role() == Role::Copy && inst.to().is_virtual()).then_some((inst.to(), reg))
    };
    function.insts.iter().skip(1).map_while(parameter).collect()
}

impl Trace {
    /// The function has not been allocated yet.
    pub fn new<I: MachineInst>(
        function: &Function<I>,
        variables: &Variables,
        parameters: Vec<(Var, Reg)>,
    ) -> Self {
        let followed = |info: &VarInfo| Followed {
            bytes: info.size.bytes() as u8,
            ..Followed::default()
        };
        let mut vars: Vec<Followed> = function.vars.iter().map(followed).collect();
        let source = |inst: &I| {
            if inst.role() == Role::Copy {
                inst.right()
            } else {
                Var::NONE
            }
        };
        let original: Vec<(Var, Var)> = function
            .insts
            .iter()
            .map(|inst| (inst.to(), source(inst)))
            .collect();
        for &(to, _) in original.iter().filter(|(to, _)| to.is_virtual()) {
            vars[to.index()].definitions = vars[to.index()].definitions.saturating_add(1);
        }
        let mut sources = Groups::default();
        let copies = original
            .iter()
            .filter(|(to, from)| to.is_virtual() && from.is_virtual());
        sources.fill(vars.len(), copies.map(|&(to, from)| (to.0, from.0)));
        let mut needed: Vec<u32> = variables
            .tracked()
            .filter(|&var| Var(var).is_virtual())
            .collect();
        while let Some(var) = needed.pop() {
            if !std::mem::replace(&mut vars[var as usize].is_needed, true) {
                needed.extend(sources.of(var as usize));
            }
        }
        Self {
            vars,
            original,
            effects: Vec::new(),
            ends: Vec::new(),
            positions: Vec::new(),
            parameters,
        }
    }

    fn is_needed(&self, var: Var) -> bool {
        var.is_virtual() && self.vars[var.index()].is_needed
    }

    /// The instruction at a position fills a place, from another or from nothing.
    pub fn moved(&mut self, position: usize, from: Option<Place>, to: Place, bytes: u32) {
        let step = 2 * position as u32;
        self.effects.push((step + 1, Effect::Overwrite(to)));
        self.effects
            .extend(from.map(|from| (step + 2, Effect::Move(from, to, bytes as u8))));
    }

    /// The instructions at some positions exchange two registers.
    pub fn exchanged(&mut self, positions: std::ops::Range<usize>, [a, b]: [Reg; 2], bytes: u32) {
        let [start, end] = [2 * positions.start as u32 + 1, 2 * positions.end as u32];
        for reg in [a, b] {
            self.effects.push((
                start,
                Effect::Move(Place::Reg(reg), Place::InFlight(reg), bytes as u8),
            ));
            self.effects
                .push((start, Effect::Overwrite(Place::Reg(reg))));
        }
        for (from, to) in [(a, b), (b, a)] {
            self.effects.push((
                end,
                Effect::Move(Place::InFlight(from), Place::Reg(to), bytes as u8),
            ));
            self.effects
                .push((end, Effect::Overwrite(Place::InFlight(from))));
        }
    }

    /// Logs the next instruction, which has its registers and has gone to some positions, or to
    /// none. `slot` has the place and the size of its spilled operand.
    pub fn instruction<I: MachineInst>(
        &mut self,
        inst: &I,
        positions: std::ops::Range<usize>,
        slot: Option<(Place, u32)>,
    ) {
        let (var, source) = self.original[self.positions.len()];
        self.positions.push(positions.start as u32);
        let end = 2 * positions.end as u32;
        let start = end.min(2 * positions.start as u32 + 1);
        let place = |var: Var| match var {
            Var::SPILLED => slot.map(|(place, _)| place),
            _ => var.physical().map(Place::Reg),
        };
        let to = place(inst.to()).filter(|_| inst.role() != Role::Undefined);
        if self.is_needed(var) && self.vars[var.index()].definitions > 1 {
            self.effects.push((start, Effect::Forget(var)));
        }
        if matches!(inst.role(), Role::Return | Role::Leave) {
            self.effects.push((start, Effect::Leave));
        } else if !inst.writes().is_empty() {
            self.effects.push((start, Effect::Clobber(inst.writes())));
        }
        if let Some(to) = to
            && !positions.is_empty()
        {
            let from = place(inst.right()).filter(|_| inst.role() == Role::Copy);
            // A copy between registers moves no less than the narrower of its variables.
            let narrowest = [var, source]
                .into_iter()
                .filter(|var| var.is_virtual())
                .map(|var| self.vars[var.index()].bytes)
                .min();
            self.moved(positions.start, from, to, narrowest.map_or(0, u32::from));
        }
        if self.is_needed(var) {
            let own = self.vars[var.index()].bytes;
            let bytes = slot
                .filter(|_| inst.to() == Var::SPILLED)
                .map_or(own, |(_, bytes)| bytes as u8);
            self.effects
                .extend(to.map(|to| (end, Effect::Define(to, var, bytes))));
            self.effects.extend(
                source
                    .is_virtual()
                    .then_some((end, Effect::Alias(source, var))),
            );
        }
    }

    pub fn end_block(&mut self) {
        self.ends.push(self.effects.len());
    }

    fn effects_of(&self, block: usize) -> &[(u32, Effect)] {
        &self.effects[block.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[block]]
    }

    /// Calls `changed` with each variable that gains or loses a place.
    fn apply(&self, facts: &mut Vec<Fact>, effect: Effect, mut changed: impl FnMut(Var)) {
        let mut remove = |facts: &mut Vec<Fact>, is_gone: &dyn Fn(&Fact) -> bool| {
            facts
                .extract_if(.., |fact| is_gone(fact))
                .for_each(|fact| changed(fact.var));
        };
        let known = facts.len();
        let is_pending = |var: Var| self.vars[var.index()].definitions > 1;
        match effect {
            Effect::Overwrite(place) => return remove(facts, &|fact| fact.place == place),
            Effect::Clobber(regs) => {
                return remove(
                    facts,
                    &|fact| matches!(fact.place, Place::Reg(reg) if regs.contains(reg)),
                );
            }
            Effect::Leave => return remove(facts, &|_| true),
            Effect::Forget(var) => return remove(facts, &|fact| fact.var == var),
            Effect::Define(place, var, bytes) => add(
                facts,
                Fact {
                    place,
                    var,
                    bytes,
                    is_pending: is_pending(var),
                },
            ),
            Effect::Move(from, place, bytes) => {
                for index in 0..known {
                    let fact = facts[index];
                    if fact.place == from
                        && fact.bytes.min(self.vars[fact.var.index()].bytes) <= bytes
                    {
                        add(
                            facts,
                            Fact {
                                place,
                                bytes: bytes.min(fact.bytes),
                                ..fact
                            },
                        );
                    }
                }
            }
            Effect::Alias(from, var) => {
                for index in 0..known {
                    let fact = facts[index];
                    if fact.var == from && !fact.is_pending {
                        add(
                            facts,
                            Fact {
                                var,
                                is_pending: is_pending(var),
                                ..fact
                            },
                        );
                    }
                }
            }
        }
        facts[known..].iter().for_each(|fact| changed(fact.var));
    }

    fn on_entry(&self) -> Vec<Fact> {
        let fact = |&(var, reg): &(Var, Reg)| Fact {
            place: Place::Reg(reg),
            var,
            bytes: self.vars[var.index()].bytes,
            is_pending: false,
        };
        self.parameters
            .iter()
            .filter(|(var, _)| self.is_needed(*var))
            .map(fact)
            .collect()
    }

    /// The facts at the start of each block, unless that takes too long.
    fn solve<I: MachineInst>(&self, function: &Function<I>) -> Option<Vec<Option<Vec<Fact>>>> {
        let count = function.blocks.len();
        let mut allowance = WORK + WORK_PER_INSTRUCTION * function.insts.len();
        let mut entering: Vec<Option<Vec<Fact>>> = vec![None; count];
        let mut is_stale = vec![false; count];
        entering[0] = Some(self.on_entry());
        is_stale[0] = true;
        let mut facts = Vec::new();
        while is_stale.contains(&true) {
            allowance = allowance.checked_sub(count)?;
            for block in 0..count {
                if !std::mem::take(&mut is_stale[block]) {
                    continue;
                }
                facts.clone_from(entering[block].as_ref()?);
                for &(_, effect) in self.effects_of(block) {
                    self.apply(&mut facts, effect, |_| {});
                    allowance = allowance.checked_sub(1 + facts.len())?;
                }
                facts.iter_mut().for_each(|fact| fact.is_pending = false);
                facts.sort_by_key(|fact| fact.var);
                for edge in function.successors(block as u32) {
                    allowance = allowance.checked_sub(1 + facts.len())?;
                    let known = entering[edge.to as usize].as_ref().map(Vec::len);
                    let there = entering[edge.to as usize].get_or_insert_with(|| facts.clone());
                    if known.is_some() {
                        intersect(there, &facts);
                    }
                    is_stale[edge.to as usize] |= known != Some(there.len());
                }
            }
        }
        Some(entering)
    }

    /// The function has been rewritten.
    pub fn finish<I: MachineInst>(mut self, function: &Function<I>, variables: &mut Variables) {
        self.positions.push(function.insts.len() as u32);
        variables.map_positions(|position| self.positions[position as usize]);
        if variables.calls.is_some() {
            let general = self.parameters.iter().filter(|(_, reg)| !reg.is_vector());
            variables.on_entry = general
                .map(|&(var, reg)| (var.0, (I::REGISTERS.dwarf_number)(reg).into()))
                .collect();
            variables.on_entry.sort_unstable();
        }
        let mut entering = self
            .solve(function)
            .unwrap_or_else(|| vec![None; function.blocks.len()]);
        entering[0] = Some(self.on_entry());
        let mut stays = Stays {
            current: vec![None; self.vars.len()],
            ended: Vec::new(),
        };
        let mut facts = Vec::new();
        let mut changed = Vec::new();
        for (block, entering) in entering.into_iter().enumerate() {
            let old = std::mem::replace(&mut facts, entering.unwrap_or_default());
            changed.extend(old.iter().chain(&facts).map(|fact: &Fact| fact.var));
            stays.update::<I>(&facts, &mut changed, 2 * function.blocks[block].insts.start);
            for together in self.effects_of(block).chunk_by(|a, b| a.0 == b.0) {
                for &(_, effect) in together {
                    self.apply(&mut facts, effect, |var| changed.push(var));
                }
                stays.update::<I>(&facts, &mut changed, together[0].0);
            }
        }
        changed.extend(facts.iter().map(|fact| fact.var));
        stays.update::<I>(&[], &mut changed, 2 * function.insts.len() as u32);
        variables
            .stays
            .fill(self.vars.len(), stays.ended.into_iter());
    }
}

fn add(facts: &mut Vec<Fact>, fact: Fact) {
    let is_same = |other: &Fact| (other.place, other.var) == (fact.place, fact.var);
    if facts.len() < MOST_FACTS && !facts.iter().any(is_same) {
        facts.push(fact);
    }
}

/// Keeps the facts that are among some others too. Both are in the order of their variables.
fn intersect(facts: &mut Vec<Fact>, others: &[Fact]) {
    facts.retain_mut(|fact| {
        let first = others.partition_point(|other| other.var < fact.var);
        let mut own = others[first..]
            .iter()
            .take_while(|other| other.var == fact.var);
        own.any(|other| {
            other.place == fact.place
                && (other.bytes >= fact.bytes || matches!(fact.place, Place::Reg(_)))
        })
    });
}

/// Chooses one place for each variable at each step.
struct Stays {
    /// The place of each, and since when.
    current: Vec<Option<(debug::Place, u32)>>,
    ended: Vec<(u32, Stay)>,
}

impl Stays {
    /// A variable stays where it is as long as it can, and then goes where it is likely to last.
    fn update<I: MachineInst>(&mut self, facts: &[Fact], changed: &mut Vec<Var>, step: u32) {
        changed.sort_unstable();
        changed.dedup();
        for var in changed.drain(..) {
            let current = self.current[var.index()];
            let ranked = |fact: &Fact| {
                let number = |reg| u16::from((I::REGISTERS.dwarf_number)(reg));
                let (rank, place) = match fact.place {
                    Place::Slot(slot) => (
                        1,
                        debug::Place::Slot {
                            slot,
                            bytes: fact.bytes.into(),
                        },
                    ),
                    Place::Reg(reg) if reg.is_vector() => {
                        (3, debug::Place::VectorRegister(number(reg)))
                    }
                    Place::Reg(reg) => (
                        3 - u8::from(I::REGISTERS.callee_saved.contains(reg)),
                        debug::Place::Register(number(reg)),
                    ),
                    Place::InFlight(_) => return None,
                };
                Some((
                    if current.is_some_and(|(old, _)| old == place) {
                        0
                    } else {
                        rank
                    },
                    place,
                ))
            };
            let own = facts
                .iter()
                .filter(|fact| fact.var == var && !fact.is_pending);
            let best = own
                .filter_map(ranked)
                .min_by_key(|&(rank, _)| rank)
                .map(|(_, place)| place);
            if best == current.map(|(place, _)| place) {
                continue;
            }
            if let Some((place, from)) = current.filter(|&(_, from)| from < step) {
                self.ended.push((
                    var.0,
                    Stay {
                        from,
                        to: step,
                        place,
                    },
                ));
            }
            self.current[var.index()] = best.map(|place| (place, step));
        }
    }
}
