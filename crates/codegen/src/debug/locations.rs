//! Joins what each variable is with where its values are, once the code has its offsets.
//!
//! The parts that are made draw on an allowance that is linear in the code. Variables beyond it are
//! left unknown.

use super::bindings::{Recipe, Span};
use super::{Base, FOREVER, Holder, Operand, Place, Variables};
use crate::{CodeBuffer, Compiler};
use irmill_debug::{CallSite, Expression, FunctionBuilder, Part, dwarf_version};
use irmill_ir::MdKind;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

const WORK: usize = 1 << 22;
const WORK_PER_BYTE: usize = 32;

/// Instructions that follow each other both in their numbers and in the code.
struct Run {
    steps: Range<u32>,
    /// The place of the first among all that were emitted.
    first: usize,
    /// The last step of this run and of those before it. A block may be emitted twice.
    reach: u32,
}

/// Turns steps into offsets.
struct Timeline {
    /// Of each instruction that was emitted, and then of the end.
    offsets: Vec<u32>,
    /// By their first steps.
    runs: Vec<Run>,
    /// The offset of step 0.
    start: u32,
}

impl Timeline {
    fn new(variables: &Variables, asm: &impl CodeBuffer, code: &Range<u32>) -> Self {
        let emitted = &variables.emitted;
        let offsets: Vec<u32> = emitted
            .iter()
            .map(|&(_, label)| asm.offset_of(label))
            .chain([code.end])
            .collect();
        let mut runs = Vec::new();
        let mut first = 0;
        for run in emitted.chunk_by(|a, b| a.0 + 1 == b.0) {
            let steps = 2 * run[0].0..2 * (run[0].0 + run.len() as u32);
            runs.push(Run {
                steps,
                first,
                reach: 0,
            });
            first += run.len();
        }
        runs.sort_by_key(|run| run.steps.start);
        let mut reach = 0;
        for run in &mut runs {
            reach = run.steps.end.max(reach);
            run.reach = reach;
        }
        let start = if variables.is_optimized {
            code.start
        } else {
            offsets[0]
        };
        Self {
            offsets,
            runs,
            start,
        }
    }

    fn offset(&self, run: &Run, step: u32) -> u32 {
        let place = run.first + (step - run.steps.start) as usize / 2;
        match step {
            0 => self.start,
            _ if step.is_multiple_of(2) => self.offsets[place],
            _ => self.offsets[place + 1].min(self.offsets[place] + 1),
        }
    }

    fn code(&self, steps: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let first = self.runs.partition_point(|run| run.reach <= steps.start);
        let runs = self.runs[first..]
            .iter()
            .take_while(move |run| run.steps.start < steps.end);
        runs.filter(move |run| run.steps.end > steps.start)
            .map(move |run| {
                self.offset(run, steps.start.max(run.steps.start))
                    ..self.offset(run, steps.end.min(run.steps.end))
            })
    }
}

struct Locator<'a> {
    variables: &'a Variables,
    timeline: Timeline,
    code: Range<u32>,
    version: u16,
    allowance: usize,
    /// Whether the current variable may be found through a value on entry. Before version 14, gdb
    /// looks for those of an inlined call in the wrong frame.
    uses_entry_values: bool,
}

/// Some steps, and where some operands are during them.
type Choice = (Range<u32>, SmallVec<[(Operand, u32); 1]>);

pub fn describe(
    compiler: &Compiler,
    variables: &Variables,
    asm: &impl CodeBuffer,
    code: Range<u32>,
    builder: &mut FunctionBuilder,
) {
    let mut locator = Locator {
        variables,
        timeline: Timeline::new(variables, asm, &code),
        allowance: WORK + WORK_PER_BYTE * code.len(),
        code,
        version: dwarf_version(compiler.module),
        uses_entry_values: false,
    };
    if !variables.is_optimized {
        builder.ignore_prologue();
    }
    let mut spans = &variables.bindings.spans[..];
    let mut parts = Vec::new();
    for (number, &variable) in (0..).zip(&variables.bindings.variables) {
        let count = spans
            .iter()
            .take_while(|span| span.variable == number)
            .count();
        let own = spans.split_off(..count).unwrap_or_default();
        if let Some(scope) = builder.scope_of(variable) {
            locator.uses_entry_values = variable.inlined_at.is_none();
            for span in own {
                locator.add_parts(span, &builder.extent(scope), &mut parts);
            }
            builder.add_variable(variable.node, scope, &mut parts);
        }
    }
    for &(label, position) in &variables.bindings.labels {
        if let Some(scope) = builder.scope_of(label) {
            let code = locator.timeline.code(2 * position..2 * position + 1).next();
            builder.add_label(label.node, scope, code.map(|code| code.start));
        }
    }
    if variables.calls.is_some() {
        locator.uses_entry_values = true;
        builder.describe_calls(locator.call_sites(compiler, asm));
    }
}

impl Locator<'_> {
    fn operand(&self, place: Place) -> Operand {
        match place {
            Place::Register(register) => Operand::Register(register),
            Place::VectorRegister(register) => Operand::VectorRegister(register),
            Place::Frame { offset, bytes } => Operand::Memory {
                base: Base::Frame,
                offset: offset.into(),
                bytes,
            },
            Place::Slot { slot, bytes } => {
                let (base, offset) = self.variables.slots[slot as usize];
                Operand::Memory {
                    base,
                    offset,
                    bytes,
                }
            }
        }
    }

    /// Visits each place that a value is in during some steps.
    fn find(&self, holder: &Holder, steps: Range<u32>, mut visit: impl FnMut(Range<u32>, Operand)) {
        let number = match *holder {
            Holder::Fixed(ref operand) => return visit(steps, operand.clone()),
            Holder::SlotAddress(slot, distance) => {
                let (base, offset) = self.variables.slots[slot as usize];
                return visit(
                    steps,
                    Operand::Address {
                        base,
                        offset: offset + i64::from(distance),
                    },
                );
            }
            Holder::Tracked(number) => number,
        };
        let on_entry = if self.uses_entry_values {
            &self.variables.on_entry[..]
        } else {
            &[]
        };
        let register = on_entry
            .binary_search_by_key(&number, |entry| entry.0)
            .map(|found| on_entry[found].1);
        let stays = self.variables.stays.of(number as usize);
        let first = stays.partition_point(|stay| stay.to <= steps.start);
        let mut reached = steps.start;
        for stay in stays[first..]
            .iter()
            .take_while(|stay| stay.from < steps.end)
        {
            if let Ok(register) = register
                && reached < stay.from
            {
                visit(reached..stay.from, Operand::OnEntry(register));
            }
            reached = stay.to.min(steps.end);
            visit(
                stay.from.max(steps.start)..reached,
                self.operand(stay.place),
            );
        }
        if let Ok(register) = register
            && reached < steps.end
        {
            visit(reached..steps.end, Operand::OnEntry(register));
        }
    }

    /// The stretches in which all operands of a recipe are somewhere.
    fn choices(&self, recipe: &Recipe, steps: Range<u32>) -> SmallVec<[Choice; 2]> {
        let mut choices: SmallVec<[Choice; 2]> = smallvec![(steps, SmallVec::new())];
        for (holder, bits) in &recipe.operands {
            for (steps, known) in std::mem::take(&mut choices) {
                self.find(holder, steps, |steps, operand| {
                    choices.push((
                        steps,
                        known.iter().cloned().chain([(operand, *bits)]).collect(),
                    ));
                });
            }
        }
        choices
    }

    fn add_parts(&mut self, span: &Span, extent: &Range<u32>, parts: &mut Vec<Part>) {
        let steps = 2 * span.from..span.to.saturating_mul(2);
        let recipes = &self.variables.bindings.recipes
            [span.recipes.start as usize..span.recipes.end as usize];
        for recipe in recipes.iter().filter(|recipe| !recipe.bits.is_empty()) {
            if self.allowance == 0 || steps.is_empty() {
                return;
            }
            let mut work = 0;
            for (steps, operands) in self.choices(recipe, steps.clone()) {
                work += 1;
                let size = recipe.bits.end - recipe.bits.start;
                let Some(expression) =
                    Expression::location(&recipe.value, &operands, size, self.version)
                else {
                    continue;
                };
                let bits = recipe.bits.clone();
                if steps == (0..FOREVER) {
                    parts.push(Part {
                        bits,
                        code: self.code.clone(),
                        expression,
                    });
                    continue;
                }
                for code in self.timeline.code(steps) {
                    work += 1;
                    if code.start < extent.end && extent.start < code.end {
                        parts.push(Part {
                            bits: bits.clone(),
                            code,
                            expression: expression.clone(),
                        });
                    }
                }
            }
            self.allowance = self.allowance.saturating_sub(work);
        }
    }

    fn call_sites(&self, compiler: &Compiler, asm: &impl CodeBuffer) -> Vec<CallSite> {
        let calls = self.variables.calls.as_deref().unwrap_or_default();
        let mut sites = Vec::new();
        for &(position, end) in &self.variables.returns {
            let Ok(found) = calls.binary_search_by_key(&position, |call| call.position) else {
                continue;
            };
            let call = &calls[found];
            let mut arguments = Vec::new();
            for (register, holder) in &call.arguments {
                // The frame is gone before a tail call.
                if call.is_tail_call && matches!(holder, Holder::SlotAddress(..)) {
                    continue;
                }
                self.find(holder, 2 * position + 1..2 * position + 2, |_, operand| {
                    arguments.extend(
                        Expression::value(&operand, self.version).map(|value| (*register, value)),
                    );
                });
            }
            sites.push(CallSite {
                end: asm.offset_of(end),
                callee: call
                    .callee
                    .and_then(|callee| compiler.module[callee].attachment(MdKind::DBG)),
                is_tail_call: call.is_tail_call,
                arguments,
            });
        }
        sites
    }
}
