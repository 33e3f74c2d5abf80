//! Makes a function's unit from its code: prefix, prologue, unwind steps, exception table and
//! constants.

use crate::CodeBuffer;
use crate::embedded::Embedded;
use crate::exceptions::Exceptions;
use irmill_object::Label;

use crate::debug::Recorder;
use crate::pool::{Pool, PoolAddress};
use crate::settings::Settings;
use crate::symbols::block_symbol;
use crate::{Compiler, Result};
use irmill_ir::{GlobalId, Symbol};
use irmill_object::{Cfi, Declaration, DeclaredValue, Fragment, Section, Unit};

/// Unwind steps, each with the place from which it holds.
pub type Steps = Vec<(Label, Cfi)>;

/// Everything that a tier makes for a function besides the bytes of its body.
pub struct Output<A> {
    pub unit: Unit,
    pub pool: Pool<A>,
    pub exceptions: Exceptions,
    pub assembly: Embedded,
    pub steps: Steps,
    pub debug: Recorder,
}

impl<A> Default for Output<A> {
    fn default() -> Self {
        Self {
            unit: Unit::default(),
            pool: Pool::default(),
            exceptions: Exceptions::default(),
            assembly: Embedded::default(),
            steps: Steps::new(),
            debug: Recorder::default(),
        }
    }
}

impl<A: PoolAddress> Output<A> {
    /// `prologue` is empty, and `asm` holds the body. `blocks` are those whose address is taken.
    pub fn finish<C: CodeBuffer>(
        mut self,
        compiler: &Compiler,
        settings: &Settings,
        id: GlobalId,
        [prologue, asm]: [&mut C; 2],
        write_prologue: impl FnOnce(&mut C, &mut Steps, &mut Unit),
        blocks: impl Iterator<Item = (Symbol, Label)>,
    ) -> Result<Unit> {
        let function = compiler.module.function(id);
        let Settings {
            nops_before,
            nops_after,
            ..
        } = *settings;
        let mut code = compiler.prefix(id, nops_before, &mut self.unit)?;
        let start = code.bytes.len() as u32;
        if let Some(data) = function.prologue {
            compiler.write_into_code(id, start.into(), data, &mut code, &mut self.unit)?;
        }
        let mut raw_ranges =
            Vec::from_iter((!code.bytes.is_empty()).then_some(0..code.bytes.len() as u32));
        let mut first_steps = Steps::new();
        let nop = compiler.description.architecture.nop();
        if settings.marks_branch_targets {
            prologue.mark_branch_target();
        }
        let patchable = prologue.here();
        for _ in 0..nops_after {
            prologue.bytes(nop);
        }
        write_prologue(prologue, &mut first_steps, &mut self.unit);
        code.bytes
            .reserve(prologue.longest_len() + asm.longest_len());
        prologue.finish(&mut code.bytes, &mut code.relocs);
        asm.finish(&mut code.bytes, &mut code.relocs);

        let asm = &*asm;
        let extent = start..code.bytes.len() as u32;
        let steps = self.placed_steps(prologue, &first_steps, asm);
        let mut unit = self.unit;
        let personality = if self.exceptions.is_empty() {
            None
        } else {
            compiler.personality(id)
        };
        let personality = personality.and_then(|value| compiler.symbol_of(value, &mut unit));
        let exceptions =
            personality.map(|target| Box::new(self.exceptions.finish(asm, target, extent.clone())));
        if let Some(function) = self.debug.finish(compiler, id, asm, extent.clone()) {
            compiler
                .described
                .lock()
                .expect("no thread panics")
                .push((id, function));
        }
        unit.frames = vec![irmill_object::Frame {
            fragment: 0,
            code: extent,
            steps,
            exceptions,
        }];
        for (name, label) in blocks {
            let offset = asm.offset_of(label).into();
            let value = Some(DeclaredValue::At {
                fragment: 0,
                offset,
            });
            unit.declarations.push(Declaration {
                name: block_symbol(compiler.module, id, name),
                value,
                ..Declaration::default()
            });
        }
        raw_ranges.extend(self.assembly.raw_ranges(asm));
        let align = settings.align.max(self.assembly.align);
        unit.fragments.push(Fragment {
            raw_ranges,
            ..Fragment::new(Section::TEXT, align, code.bytes, code.relocs)
        });
        if !self.pool.bytes.is_empty() || self.assembly.has_fragments() {
            unit.fragments.push(self.pool.finish(asm));
        }
        self.assembly.finish(asm, &mut unit);
        if nops_before + nops_after > 0 {
            let first_nop = if nops_before > 0 {
                start - nops_before * nop.len() as u32
            } else {
                prologue.offset_of(patchable)
            };
            unit.fragments.push(compiler.patchable_entry(id, first_nop));
        }
        Ok(unit)
    }

    /// All the unwind steps, in order and with their offsets, once both assemblers have finished.
    fn placed_steps(
        &self,
        prologue: &impl CodeBuffer,
        first_steps: &Steps,
        body: &impl CodeBuffer,
    ) -> Vec<(u32, Cfi)> {
        let first = first_steps
            .iter()
            .map(|&(label, step)| (prologue.offset_of(label), step));
        let later = self
            .steps
            .iter()
            .chain(&self.assembly.steps)
            .map(|&(label, step)| (body.offset_of(label), step));
        let mut steps: Vec<_> = first.chain(later).collect();
        if !self.assembly.steps.is_empty() {
            steps.sort_by_key(|&(offset, _)| offset);
        }
        steps
    }
}
