//! Writes the bytes of allocated code.

use super::Output;
use super::merge::pair_form;
use super::stack::Stack;
use crate::abi::Extension;
use crate::code::{Assembler, FAR, Jump};
use crate::forms::*;
use crate::machine::{Anchor, Constant, Function, Inst, Kind, MachineInst, Var, traits};
use crate::operations::TRAP;
use crate::relocations::GOT_PAGE;
use crate::settings::Settings;
use crate::{Extend, Form};
use irmill_codegen::optimizing::emit::{Emit, Labels, Parts};
use irmill_codegen::optimizing::machine::span;
use irmill_codegen::{CodeBuffer, RegSet};
use irmill_object::Cfi;

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub sequences: &'a [Vec<Form>],
    pub stack: &'a Stack,
    pub settings: &'a Settings,
    pub asm: &'a mut Assembler,
    pub output: &'a mut Output,
    pub labels: Labels,
}

impl Emit for Emitter<'_> {
    type Inst = Inst;
    type Code = Assembler;

    #[inline]
    fn parts(&mut self) -> Parts<'_, Inst, Assembler> {
        Parts {
            function: self.function,
            asm: self.asm,
            output: self.output,
            labels: &mut self.labels,
        }
    }

    fn aligns_loops(&self) -> bool {
        false
    }

    fn has_short_exit(&self) -> bool {
        self.stack.frame.exit_length() <= 1
    }

    fn prologue(&mut self) {
        self.stack
            .frame
            .prologue(self.asm, &mut self.output.steps, self.settings);
    }

    fn mark_jump_target(&mut self) {
        if self.settings.marks_branch_targets {
            self.asm.emit(BTI_J);
        }
    }

    fn trap(&mut self) {
        self.asm.emit(TRAP);
    }

    fn block(&mut self, block: u32, next: Option<u32>) {
        let insts = span(&self.function.blocks[block as usize].insts);
        self.asm.page = None;
        for index in insts.start..insts.end - 1 {
            let inst = self.function.insts[index];
            self.mark(index, inst.location);
            self.instruction(&inst);
        }
        let terminator = self.function.insts[insts.end - 1];
        self.mark(insts.end - 1, terminator.location);
        let successors = self.function.successors(block);
        let [first, second] =
            [0, 1].map(|position| successors.get(position).map_or(0, |edge| edge.to));
        let before = (insts.len() > 1).then(|| self.function.insts[insts.end - 2]);
        match terminator.kind {
            Kind::Jump => self.jump(first, next),
            Kind::Branch if first == second => self.jump(first, next),
            Kind::Branch => {
                let (flips, taken, other) = self.branch_order(block, next);
                let jump = Jump(terminator.form);
                self.asm
                    .jump_if(if flips { jump.negated() } else { jump }, taken);
                self.jump(other, next);
            }
            Kind::JumpIndirect => self.asm.emit(BR.rn(terminator.right.base.reg())),
            Kind::Invoke => {
                let after_plain_call = self.output.exceptions.has_plain_call();
                let start = self.asm.here();
                self.call(&terminator);
                let code = (start, self.asm.here());
                self.output.exceptions.site(
                    code,
                    self.labels.of(second),
                    terminator.imm as u32,
                    after_plain_call,
                );
                self.jump(first, next);
            }
            Kind::Return | Kind::TailCall => self.leave(&terminator),
            // A return address must lie inside the function, even if the call never returns.
            _ if before.is_some_and(|inst| {
                inst.kind == Kind::Call && next.is_some() || inst.form == TRAP
            }) => {}
            _ => self.trap(),
        }
    }
}

impl Emitter<'_> {
    /// A jump by a table is as indirect as any.
    pub fn mark_table_targets(&mut self) {
        for &block in self.function.tables.iter().flat_map(|table| &table.blocks) {
            self.function.blocks[block as usize].is_marked = true;
        }
    }

    fn leave(&mut self, inst: &Inst) {
        let frame = &self.stack.frame;
        let has_epilogue =
            !self.labels.is_frameless() && (!frame.is_empty() || frame.signs(self.settings));
        if has_epilogue {
            self.output
                .steps
                .push((self.asm.here(), Cfi::RememberState));
            frame.epilogue(
                self.asm,
                &mut self.output.steps,
                self.settings,
                RegSet::EMPTY,
            );
        }
        match inst.right.anchor {
            _ if inst.kind == Kind::Return => self.asm.emit(RET_LR),
            Anchor::Symbol(_, target) => self.asm.tail_call(target),
            _ => self.asm.emit(BR.rn(inst.right.base.reg())),
        }
        if has_epilogue {
            self.output.steps.push((self.asm.here(), Cfi::RestoreState));
        }
        self.mark_return();
    }

    fn call(&mut self, inst: &Inst) {
        match inst.right.anchor {
            Anchor::Symbol(_, target) => self.asm.call(target),
            _ => self.asm.emit(BLR.rn(inst.right.base.reg())),
        }
        self.mark_return();
        self.output.exceptions.call();
    }

    #[inline]
    fn instruction(&mut self, inst: &Inst) {
        match inst.kind {
            Kind::Constant => self.constant(inst),
            Kind::Address => self
                .asm
                .address(inst.to.reg(), self.stack.address(&inst.right)),
            Kind::Load | Kind::Store => self.access(inst),
            Kind::Sequence => {
                for &form in &self.sequences[inst.imm as usize] {
                    self.asm.emit(form);
                }
            }
            Kind::Assembly => {
                if let Some(assembly) = self.function.assembly[inst.imm as usize].take() {
                    self.output
                        .assembly
                        .embed(assembly, &[], self.asm, &mut self.output.unit);
                    self.output.exceptions.call();
                }
            }
            Kind::Call => self.call(inst),
            _ => self.asm.instruction(inst),
        }
        if inst.to == Var::of(FAR)
            || matches!(inst.kind, Kind::Sequence | Kind::Assembly | Kind::Call)
        {
            self.asm.page = None;
        }
    }

    fn access(&mut self, inst: &Inst) {
        let reg = if inst.kind == Kind::Load {
            inst.to
        } else {
            inst.left
        }
        .reg();
        let mem = self.stack.address(&inst.right);
        let step = i64::from(inst.imm);
        let form = if inst.right.index != Var::NONE {
            let extend = match inst.right.extension {
                Extension::None => Extend::Uxtx,
                Extension::Zero => Extend::Uxtw,
                Extension::Sign => Extend::Sxtw,
            };
            Some(
                inst.form
                    .indexed(extend, inst.right.shift > 0)
                    .rm(inst.right.index.reg()),
            )
        } else if inst.extra != Var::NONE {
            pair_form(inst)
                .and_then(|pair| match () {
                    () if inst.has(traits::PRE_INDEXED) => pair.pair_pre_index(step),
                    () if inst.has(traits::POST_INDEXED) => pair.pair_post_index(step),
                    () => pair.pair_offset(mem.disp.into()),
                })
                .map(|pair| pair.ra(inst.extra.reg()))
        } else if inst.has(traits::PRE_INDEXED) {
            inst.form.pre_index(step)
        } else if inst.has(traits::POST_INDEXED) {
            inst.form.post_index(step)
        } else if inst.kind == Kind::Load {
            return self.asm.load_with(inst.form, reg, mem);
        } else {
            return self.asm.store(mem, reg, inst.size);
        };
        let crate::code::Base::Reg(base) = mem.base else {
            unreachable!("a symbol has no other mode")
        };
        self.asm
            .emit(form.expect("only what fits is merged").rd(reg).rn(base));
    }

    fn constant(&mut self, inst: &Inst) {
        let to = inst.to.reg();
        match self.function.constants[inst.imm as usize] {
            Constant::Int(value) => self.asm.mov_number(to, value),
            Constant::Address(place) => self.asm.address(to, self.stack.address(&place)),
            Constant::Load(place) => match place.anchor {
                Anchor::Symbol(GOT_PAGE, target) => self.asm.table_entry(to, target),
                _ => self.asm.load(to, self.stack.address(&place), inst.size),
            },
            Constant::Splat(pattern) => {
                let form = Form::vector_immediate(pattern, inst.size)
                    .expect("selection has checked the pattern");
                self.asm.emit(form.rd(to));
            }
        }
    }
}
