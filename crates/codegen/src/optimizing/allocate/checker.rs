//! Proves an allocation right, in builds with debug assertions.
//!
//! It knows nothing of liveness, webs or pieces. It runs the allocated code on symbols, tracking
//! which variables of the original code each register and slot holds on every path, and requires
//! each operand to hold the variable that it had.

use super::rewrite::{Move, Phase, Rewriter};
use crate::optimizing::machine::*;

use crate::{Reg, Size};

/// The work is quadratic.
pub const MOST_INSTRUCTIONS: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Reg(Reg),
    Slot(u32),
    /// Where a constant is, once it has been defined: it can always be made again.
    Source(Var),
}

type State = Vec<(Place, Var)>;

struct Checker<'c, I: MachineInst> {
    original: &'c [I],
    sizes: &'c [Size],
    function: &'c Function<I>,
    rewriter: &'c Rewriter<I>,
}

/// The function has its registers, but not yet its moves, which are sorted. `sizes` are those of the
/// variables before any were merged.
pub fn check<I: MachineInst>(
    original: &[I],
    sizes: &[Size],
    function: &Function<I>,
    rewriter: &Rewriter<I>,
) {
    let checker = Checker {
        original,
        sizes,
        function,
        rewriter,
    };
    let mut entries: Vec<Option<State>> = vec![None; function.blocks.len()];
    entries[0] = Some(
        (0..Var::PHYSICAL as u32)
            .map(|index| (Place::Reg(Var(index).reg()), Var(index)))
            .collect(),
    );
    let mut pending = std::collections::BTreeSet::from([0]);
    while let Some(block) = pending.pop_first() {
        let mut state = entries[block as usize].clone().unwrap_or_default();
        for index in span(&function.blocks[block as usize].insts) {
            checker.step(&mut state, index);
        }
        for edge in function.successors(block) {
            let known = entries[edge.to as usize].as_ref().map(Vec::len);
            let entry = entries[edge.to as usize].get_or_insert_with(|| state.clone());
            entry.retain(|fact| state.contains(fact));
            pending.extend((known != Some(entry.len())).then_some(edge.to));
        }
    }
}

/// Makes each destination hold what its source held before any of them changed.
fn transfer(state: &mut State, moves: &[(Place, Place)]) {
    let arriving = |&(from, to): &(Place, Place)| {
        state
            .iter()
            .filter(move |fact| fact.0 == from)
            .map(move |fact| (to, fact.1))
    };
    let arrived: State = moves.iter().flat_map(arriving).collect();
    state.retain(|fact| moves.iter().all(|entry| entry.1 != fact.0));
    state.extend(arrived);
}

impl<I: MachineInst> Checker<'_, I> {
    fn home(&self, web: Var) -> Place {
        self.rewriter.slot_of[web.index()].map_or(Place::Source(web), |slot| {
            Place::Slot(self.function.slots[slot as usize].leader)
        })
    }

    fn route(&self, entry: &Move) -> (Place, Place) {
        match entry.phase {
            Phase::Store | Phase::EarlyStore => (Place::Reg(entry.from), self.home(entry.web)),
            Phase::BetweenRegisters => (Place::Reg(entry.from), Place::Reg(entry.to)),
            Phase::Load => (self.home(entry.web), Place::Reg(entry.to)),
        }
    }

    fn step(&self, state: &mut State, index: usize) {
        let moves = &self.rewriter.moves[self
            .rewriter
            .moves
            .partition_point(|entry| (entry.before as usize) < index)..];
        let moves = &moves[..moves.partition_point(|entry| entry.before as usize == index)];
        for group in moves.chunk_by(|a, b| a.phase == b.phase) {
            transfer(
                state,
                &group
                    .iter()
                    .map(|entry| self.route(entry))
                    .collect::<Vec<_>>(),
            );
        }
        let before = &self.original[index];
        let after = &self.function.insts[index];
        let places = after.vars().map(|var| {
            if var == Var::SPILLED {
                Some(self.home(self.rewriter.folded[index]))
            } else {
                var.physical().map(Place::Reg)
            }
        });
        let named = before
            .vars()
            .into_iter()
            .zip(places)
            .skip(1)
            .filter_map(|(var, place)| Some((place?, var)));
        for fact in named.chain(
            before
                .reads()
                .iter()
                .map(|reg| (Place::Reg(reg), Var::of(reg))),
        ) {
            assert!(
                state.contains(&fact),
                "allocation has lost {fact:?} at instruction {index}, {before:?}"
            );
        }
        if before.has(traits::TIED) && places[field::TO] != places[field::LEFT] {
            let is_swapped = |place: usize| place == field::RIGHT && !before.reads_late();
            let overwrites = (field::RIGHT..places.len())
                .any(|place| places[place] == places[field::TO] && !is_swapped(place));
            assert!(
                !overwrites && !after.reads().contains(after.to().reg()),
                "instruction {index} overwrites a source, {before:?}"
            );
        }
        for reg in before.writes().iter() {
            state.retain(|fact| fact.0 != Place::Reg(reg) && fact.1 != Var::of(reg));
            state.push((Place::Reg(reg), Var::of(reg)));
        }
        if matches!(before.role(), Role::Call | Role::Invoke) {
            let is_halved =
                |place| matches!(place, Place::Reg(reg) if I::REGISTERS.half_saved.contains(reg));
            state.retain(|&(place, var)| {
                !is_halved(place) || !var.is_virtual() || self.sizes[var.index()] <= Size::S64
            });
        }
        state.retain(|fact| fact.1 != before.to());
        if before.role() == Role::Copy {
            transfer(
                state,
                places[field::RIGHT].zip(places[field::TO]).as_slice(),
            );
            let copies: State = state
                .iter()
                .filter(|fact| fact.1 == before.right())
                .map(|fact| (fact.0, before.to()))
                .collect();
            state.extend(copies);
        } else if let Some(place) = places[field::TO] {
            state.retain(|fact| fact.0 != place);
            state.push((place, before.to()));
            let is_constant = self.function.vars[before.to().index()].constant.is_some()
                && place != Place::Source(before.to());
            state.extend(is_constant.then_some((Place::Source(before.to()), before.to())));
        }
    }
}
