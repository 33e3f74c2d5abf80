//! Writes the blocks of allocated code in their order, around the prologue if that comes late, and
//! fills in the jump tables. A target writes the instructions.

use super::late_frame::LateFrame;
use super::layout::{Layout, is_worth_copying};
use super::machine::Function;
use super::select::Instruction;
use crate::CodeBuffer;
use crate::output::Output;
use irmill_ir::NodeId;
use irmill_object::{Cfi, Label, Reloc, RelocKind, Target};

const LOOP_ALIGNMENT: u32 = 16;

/// The labels of blocks.
pub struct Labels {
    /// That of the block numbered 0. The others follow.
    first: Label,
    /// While blocks without the frame are emitted, the labels that stand for some others. The last
    /// is the prologue's.
    frameless: Option<Vec<(u32, Label)>>,
}

impl Labels {
    pub fn new(asm: &mut impl CodeBuffer, blocks: usize) -> Self {
        Self {
            first: asm.new_labels(blocks),
            frameless: None,
        }
    }

    #[inline]
    pub fn of(&self, block: u32) -> Label {
        let other = self
            .frameless
            .iter()
            .flatten()
            .find(|other| other.0 == block);
        other.map_or(self.first.plus(block), |other| other.1)
    }

    /// Whether the code being emitted runs without the frame.
    pub fn is_frameless(&self) -> bool {
        self.frameless.is_some()
    }
}

/// The parts of a target's emitter that shared code works on.
pub struct Parts<'e, I: Instruction, C> {
    pub function: &'e Function<I>,
    pub asm: &'e mut C,
    pub output: &'e mut Output<I::Address>,
    pub labels: &'e mut Labels,
}

pub trait Emit {
    type Inst: Instruction;
    type Code: CodeBuffer;

    fn parts(&mut self) -> Parts<'_, Self::Inst, Self::Code>;

    fn aligns_loops(&self) -> bool;

    fn has_short_exit(&self) -> bool;

    fn prologue(&mut self);

    /// Lets an indirect jump arrive here, if branches are protected.
    fn mark_jump_target(&mut self);

    fn trap(&mut self);

    /// Emits a block's instructions. `next` is the block that follows.
    fn block(&mut self, block: u32, next: Option<u32>);

    /// Returns the label of each block whose address is taken.
    fn run(&mut self, layout: &Layout, late_frame: Option<&LateFrame>) -> Vec<Label> {
        match late_frame {
            Some(late_frame) => self.blocks_around_prologue(layout, late_frame),
            None => self.blocks(layout, &layout.order, None),
        }
        let Parts {
            function,
            asm,
            output,
            labels,
        } = self.parts();
        // Selection may have cut blocks off, when it found that a case cannot be.
        let mut is_placed = Vec::new();
        if !function.tables.is_empty() || !function.address_taken.is_empty() {
            is_placed.resize(function.blocks.len(), false);
            for &block in &layout.order {
                is_placed[block as usize] = true;
            }
        }
        for table in &function.tables {
            if !table.blocks.iter().all(|&block| is_placed[block as usize]) {
                continue;
            }
            output
                .pool
                .tables
                .push(table.at..table.at + 4 * table.blocks.len() as u32);
            for (offset, &block) in (table.at..).step_by(4).zip(&table.blocks) {
                let target = Target::Label(labels.first.plus(block));
                output.pool.relocs.push(Reloc {
                    offset,
                    kind: RelocKind::Pc32,
                    target,
                    addend: 0,
                });
            }
        }
        let trap = asm.here();
        let label = |block: &Option<u32>| match *block {
            Some(block) if is_placed[block as usize] => labels.first.plus(block),
            _ => trap,
        };
        let taken: Vec<Label> = function.address_taken.iter().map(label).collect();
        if taken.contains(&trap) {
            self.trap();
        }
        taken
    }

    fn blocks(&mut self, layout: &Layout, order: &[u32], after: Option<u32>) {
        let aligns_loops = self.aligns_loops();
        for (place, &block) in order.iter().enumerate() {
            let Parts {
                function,
                asm,
                labels,
                ..
            } = self.parts();
            if aligns_loops && layout.is_aligned[block as usize] {
                asm.align(LOOP_ALIGNMENT);
            }
            asm.bind(labels.of(block));
            if function.blocks[block as usize].is_marked {
                self.mark_jump_target();
            }
            self.block(block, order.get(place + 1).copied().or(after));
        }
    }

    /// The early tests, the prologue, the blocks with the frame, and then the early exits.
    fn blocks_around_prologue(&mut self, layout: &Layout, late: &LateFrame) {
        let Parts { asm, labels, .. } = self.parts();
        let shared = late.exits.iter().filter(|exit| exit.1).map(|exit| exit.0);
        labels.frameless = Some(
            shared
                .chain([late.start])
                .map(|block| (block, asm.new_label()))
                .collect(),
        );
        self.blocks(layout, &late.tests, Some(late.start));

        let Parts {
            function,
            asm,
            output,
            labels,
        } = self.parts();
        asm.bind(labels.of(late.start));
        let frameless = labels.frameless.take();
        output.steps.push((asm.here(), Cfi::RememberState));
        let mut framed: Vec<u32> = layout
            .order
            .iter()
            .copied()
            .filter(|&block| late.has_frame(block))
            .collect();
        // A return that was laid out after an early test need not stand in the way.
        let is_end = |&&block: &&u32| block != late.start && function.successors(block).is_empty();
        let ends = framed.iter().take_while(is_end).count();
        framed.rotate_left(ends);
        self.prologue();
        self.jump(late.start, framed.first().copied());
        self.blocks(layout, &framed, None);

        let Parts {
            asm,
            output,
            labels,
            ..
        } = self.parts();
        output.steps.push((asm.here(), Cfi::RestoreState));
        labels.frameless = frameless;
        let exits: Vec<u32> = late.exits.iter().map(|exit| exit.0).collect();
        self.blocks(layout, &exits, None);
    }

    fn jump(&mut self, to: u32, next: Option<u32>) {
        if next == Some(to) {
            return;
        }
        let has_short_exit = self.has_short_exit();
        let Parts {
            function,
            asm,
            labels,
            ..
        } = self.parts();
        let enters_frame = labels
            .frameless
            .iter()
            .flatten()
            .last()
            .is_some_and(|start| start.0 == to);
        if !enters_frame && is_worth_copying(function, to, labels.is_frameless() || has_short_exit)
        {
            self.block(to, None);
        } else {
            asm.jump(labels.of(to));
        }
    }

    /// How a block that ends in a branch to two others best leaves: whether the condition is
    /// negated, where the branch then goes, and where the jump after it does.
    #[inline]
    fn branch_order(&mut self, block: u32, next: Option<u32>) -> (bool, Label, u32) {
        let Parts {
            function, labels, ..
        } = self.parts();
        let successors = function.successors(block);
        let (first, second) = (successors[0], successors[1]);
        if next == Some(first.to) || next != Some(second.to) && second.frequency > first.frequency {
            (true, labels.of(second.to), first.to)
        } else {
            (false, labels.of(first.to), second.to)
        }
    }

    /// Tells the debug info that an instruction starts here.
    #[inline]
    fn mark(&mut self, index: usize, location: Option<NodeId>) {
        let Parts { asm, output, .. } = self.parts();
        output.debug.mark(asm, location);
        if let Some(variables) = &mut output.debug.variables {
            variables.emitted.push((index as u32, asm.here()));
        }
    }

    /// Likewise, that the current instruction's call returns here.
    fn mark_return(&mut self) {
        let Parts { asm, output, .. } = self.parts();
        if let Some(variables) = &mut output.debug.variables
            && let Some(&(index, _)) = variables.emitted.last()
        {
            variables.returns.push((index, asm.here()));
        }
    }
}
