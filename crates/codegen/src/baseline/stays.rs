//! Where the baseline tier's values are, for a debugger.
//!
//! A value is described only in the frame, where it stays from its one store until its slot may be
//! reused: after its last use if it never leaves its straight line, and otherwise for ever. A
//! function whose records only declare variables in the frame needs no log at all.

use super::values::{Home, State, Values};
use crate::debug::{Detail, FOREVER, Holder, Place, Point, Stay, ValuePart, ValueParts, Variables};
use crate::{CodeBuffer, Compiler};
use irmill_ir::*;
use smallvec::{SmallVec, smallvec};

const MOST_PINNED: usize = 64;

#[derive(Clone, Copy, Default)]
struct Life {
    /// The step from which it is in the frame, if it ever is.
    stored: u32,
    /// The steps at which the last instruction to use it starts and ends.
    last_use: (u32, u32),
}

/// What happens to values while a function is emitted.
#[derive(Default)]
pub struct Log {
    variables: Option<Box<Variables>>,
    /// For each instruction, and then each parameter. Empty if nothing is logged.
    lives: Vec<Life>,
    /// The steps of each block's terminator.
    exits: Vec<(u32, u32)>,
    /// The step at which the current instruction started.
    start: u32,
}

impl Log {
    /// The parameters and the variables of the entry block have their places.
    pub fn new(compiler: &Compiler, id: GlobalId, body: &Body, states: &[State]) -> Self {
        if !body.may_have_records() || compiler.debug_detail(id) < Detail::Variables {
            return Self::default();
        }
        let mut records = body.insts_by_number().flat_map(|inst| body.records(inst));
        let is_simple = records.all(|record| match record.value {
            Some((MetaArg::Value(slot), _)) if record.kind == RecordKind::Declare => slot
                .as_inst()
                .is_some_and(|slot| states[slot.index()].home == Home::Address),
            _ => false,
        });
        let mut log = Self {
            variables: Some(Box::default()),
            ..Self::default()
        };
        if !is_simple {
            log.lives = vec![Life::default(); states.len()];
            log.exits = vec![(0, 0); body.block_capacity()];
        }
        log
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        !self.lives.is_empty()
    }

    /// The step at the end of the code so far.
    fn step(&mut self, asm: &mut impl CodeBuffer) -> u32 {
        let emitted = &mut self.variables.get_or_insert_default().emitted;
        let number = emitted.len() as u32;
        emitted.push((number, asm.here()));
        2 * number
    }

    fn point(&mut self, point: Point) {
        self.variables
            .get_or_insert_default()
            .points
            .push((point, self.start / 2));
    }

    pub fn start_block(&mut self, asm: &mut impl CodeBuffer, body: &Body, block: Block) {
        self.start = self.step(asm);
        self.point(Point::Block(block));
        for (phi, _) in body.phis(block) {
            self.lives[phi.index()].stored = self.start;
        }
    }

    /// Comes before each instruction, even one that emits nothing.
    pub fn reach(&mut self, body: &Body, inst: InstId) {
        if !body.records(inst).is_empty() {
            self.point(Point::Records(inst));
        }
    }

    pub fn spilled(&mut self, asm: &mut impl CodeBuffer, index: usize) {
        self.lives[index].stored = self.step(asm);
    }

    /// Comes after each instruction that is emitted.
    pub fn emitted(&mut self, asm: &mut impl CodeBuffer, body: &Body, inst: InstId) {
        let steps = (self.start, self.step(asm));
        self.start = steps.1;
        self.lives[inst.index()].stored = steps.1;
        body.for_each_operand(inst, |operand| {
            if let Some(index) = index_of(body, operand) {
                self.lives[index].last_use = steps;
            }
        });
        self.exits[body.block_of(inst).index()] = steps;
    }

    /// `origin` is the offset from the canonical frame address that the frame's offsets count from.
    pub fn finish(
        mut self,
        compiler: &Compiler,
        body: &Body,
        values: &Values,
        origin: i32,
    ) -> Option<Box<Variables>> {
        let mut variables = self.variables.take()?;
        let parts = |value: Value| -> ValueParts {
            let Some(index) = index_of(body, value) else {
                return ValueParts::new();
            };
            let state = &values.states[index];
            match state.home {
                Home::Nowhere => ValueParts::new(),
                Home::Address => smallvec![ValuePart::frame_address(origin + state.offset)],
                _ => smallvec![ValuePart {
                    start: 0,
                    bits: state.repr.bits,
                    holder: Holder::Tracked(index as u32)
                }],
            }
        };
        variables.bind(compiler, body, variables.emitted.len() as u32, parts);
        if self.is_on() {
            let mut tracked: Vec<u32> = variables.tracked().collect();
            tracked.sort_unstable();
            tracked.dedup();
            let mut stays = Vec::new();
            for index in tracked {
                self.add_stays(
                    body,
                    index,
                    &values.states[index as usize],
                    origin,
                    &mut stays,
                );
            }
            variables.stays.fill(self.lives.len(), stays.into_iter());
        }
        Some(variables)
    }

    fn add_stays(
        &self,
        body: &Body,
        index: u32,
        state: &State,
        origin: i32,
        stays: &mut Vec<(u32, Stay)>,
    ) {
        let Life {
            stored: mut from,
            last_use,
        } = self.lives[index as usize];
        let place = Place::Frame {
            offset: origin + state.offset,
            bytes: state.repr.bytes(),
        };
        let inst = Some(InstId::from_index(index as usize))
            .filter(|inst| inst.index() < body.inst_capacity());
        let mut add =
            |from, to| stays.extend((from < to).then_some((index, Stay { from, to, place })));
        if let Some(Op::Phi(edges)) = inst.map(|inst| body[inst].op) {
            // Each edge into its block overwrites it.
            let mut exits: Vec<(u32, u32)> = body[edges]
                .iter()
                .map(|edge| self.exits[edge.block.index()])
                .collect();
            exits.sort_unstable();
            for (start, end) in exits {
                add(from, start + 1);
                from = from.max(end);
            }
        }
        match state.home {
            Home::Slot if !state.local => add(from, FOREVER),
            Home::Slot => add(from, last_use.1),
            // An argument on the stack.
            _ if inst.is_none() && !state.local => add(from, FOREVER),
            _ if state.local => add(from, last_use.0 + 1),
            _ => {}
        }
    }
}

/// The pointers that may stand for variables passed in memory, and that the body does not save. They
/// get a slot for the whole function, with debug info or without, so that the code is the same.
pub fn parameters_in_memory(cx: &Context, body: &Body, attrs: &AttrsData) -> SmallVec<[u32; 8]> {
    let marks = AttrKind::mask(&[AttrKind::Align, AttrKind::SRet]);
    let is_marked = |&index: &u32| cx.attr_mask(attrs.param(index as usize)) & marks != 0;
    let mut pointers: SmallVec<[u32; 8]> = (0..body.params.len().min(MOST_PINNED) as u32)
        .filter(is_marked)
        .collect();
    for inst in body.insts(body.entry()) {
        match body[inst].op {
            _ if pointers.is_empty() => break,
            Op::Store { value, .. } => pointers.retain(|index| value.as_param() != Some(*index)),
            _ => {}
        }
    }
    pointers
}

fn index_of(body: &Body, value: Value) -> Option<usize> {
    let param = || Some(body.inst_capacity() + value.as_param()? as usize);
    value.as_inst().map(InstId::index).or_else(param)
}
