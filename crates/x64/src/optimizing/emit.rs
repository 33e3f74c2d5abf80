//! Writes the bytes of allocated code.

use super::late_frame::LateFrame;
use super::machine::{Anchor, Constant, Function, Inst, Kind, Operand, Var, span, traits};
use super::stack::Stack;
use crate::RegSet;
use crate::forms::*;
use crate::optimizing::Output;
use crate::optimizing::machine::MachineInst;
use crate::scalar_forms::NO_TRACK;
use crate::settings::Settings;
use crate::types::Class;
use crate::{Assembler, Form, Label, Mem, Reg, RelocKind, Rm, Shape, Size, Target};
use irmill_codegen::optimizing::layout::{Layout, is_worth_copying};
use irmill_object::{Cfi, Reloc};

const LOOP_ALIGNMENT: u32 = 16;

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub stack: &'a Stack,
    pub asm: &'a mut Assembler,
    pub output: &'a mut Output,
    pub protects_branches: bool,
    pub aligns_loops: bool,
    /// What a return pops.
    pub popped_bytes: u32,
    /// The label of the block numbered 0. The others follow.
    pub first_label: Label,
    /// While blocks without the frame are emitted, the labels that stand for some others. The last is the prologue's.
    pub frameless: Option<Vec<(u32, Label)>>,
}

impl Emitter<'_> {
    /// Returns the label of each block whose address is taken.
    pub fn run(
        &mut self,
        layout: &Layout,
        late_frame: Option<&LateFrame>,
        settings: &Settings,
    ) -> Vec<Label> {
        match late_frame {
            Some(late_frame) => self.blocks_around_prologue(layout, late_frame, settings),
            None => self.blocks(layout, &layout.order, None),
        }
        // Selection may have cut blocks off, when it found that a case cannot be.
        let mut is_placed = Vec::new();
        if !self.function.tables.is_empty() || !self.function.address_taken.is_empty() {
            is_placed.resize(self.function.blocks.len(), false);
            layout
                .order
                .iter()
                .for_each(|&block| is_placed[block as usize] = true);
        }
        for table in &self.function.tables {
            if !table.blocks.iter().all(|&block| is_placed[block as usize]) {
                continue;
            }
            self.output
                .pool
                .tables
                .push(table.at..table.at + 4 * table.blocks.len() as u32);
            self.output
                .pool
                .relocs
                .extend((0..).step_by(4).zip(&table.blocks).map(|(at, &block)| {
                    let target = Target::Label(self.first_label.plus(block));
                    Reloc {
                        offset: table.at + at,
                        kind: RelocKind::Pc32,
                        target,
                        addend: 0,
                    }
                }));
        }
        let trap = self.asm.here();
        let taken = self
            .function
            .address_taken
            .iter()
            .map(|block| block.filter(|&block| is_placed[block as usize]));
        if taken.clone().any(|block| block.is_none()) {
            self.asm.plain(UD2);
        }
        taken
            .map(|block| block.map_or(trap, |block| self.first_label.plus(block)))
            .collect()
    }

    fn blocks(&mut self, layout: &Layout, order: &[u32], after: Option<u32>) {
        for (place, &block) in order.iter().enumerate() {
            if self.aligns_loops && layout.is_aligned[block as usize] {
                self.asm.align(LOOP_ALIGNMENT);
            }
            self.asm.bind(self.label(block));
            if self.protects_branches && self.function.blocks[block as usize].is_marked {
                self.asm.plain(ENDBR64);
            }
            self.block(block, order.get(place + 1).copied().or(after));
        }
    }

    /// The early tests, the prologue, the blocks with the frame, and then the early exits.
    fn blocks_around_prologue(&mut self, layout: &Layout, late: &LateFrame, settings: &Settings) {
        let shared = late.exits.iter().filter(|exit| exit.1).map(|exit| exit.0);
        self.frameless = Some(
            shared
                .chain([late.start])
                .map(|block| (block, self.asm.new_label()))
                .collect(),
        );
        self.blocks(layout, &late.tests, Some(late.start));

        self.asm.bind(self.label(late.start));
        let labels = self.frameless.take();
        let Output { steps, unit, .. } = &mut *self.output;
        steps.push((self.asm.here(), Cfi::RememberState));
        self.stack.frame.prologue(self.asm, steps, settings, unit);
        let mut framed: Vec<u32> = layout
            .order
            .iter()
            .copied()
            .filter(|&block| late.has_frame(block))
            .collect();
        // A return that was laid out after an early test need not stand in the way.
        let is_end =
            |&&block: &&u32| block != late.start && self.function.successors(block).is_empty();
        let ends = framed.iter().take_while(is_end).count();
        framed.rotate_left(ends);
        self.jump(late.start, framed.first().copied());
        self.blocks(layout, &framed, None);

        self.output.steps.push((self.asm.here(), Cfi::RestoreState));
        self.frameless = labels;
        let exits: Vec<u32> = late.exits.iter().map(|exit| exit.0).collect();
        self.blocks(layout, &exits, None);
    }

    fn label(&self, block: u32) -> Label {
        let other = self
            .frameless
            .iter()
            .flatten()
            .find(|other| other.0 == block);
        other.map_or(self.first_label.plus(block), |other| other.1)
    }

    /// Tells the debug info that an instruction starts here.
    #[inline]
    fn mark(&mut self, index: usize) {
        self.output
            .debug
            .mark(self.asm, self.function.insts[index].location);
        if let Some(variables) = &mut self.output.debug.variables {
            variables.emitted.push((index as u32, self.asm.here()));
        }
    }

    /// Likewise, that the current instruction's call returns here.
    fn mark_return(&mut self) {
        if let Some(variables) = &mut self.output.debug.variables
            && let Some(&(index, _)) = variables.emitted.last()
        {
            variables.returns.push((index, self.asm.here()));
        }
    }

    fn block(&mut self, block: u32, next: Option<u32>) {
        let insts = span(&self.function.blocks[block as usize].insts);
        for index in insts.start..insts.end - 1 {
            let inst = self.function.insts[index];
            self.mark(index);
            self.instruction(&inst, self.function.insts[index + 1].kind);
        }
        let terminator = self.function.insts[insts.end - 1];
        self.mark(insts.end - 1);
        let successors = self.function.successors(block);
        let [first, second] =
            [0, 1].map(|position| successors.get(position).map_or(0, |edge| edge.to));
        match terminator.kind {
            Kind::Jump => self.jump(first, next),
            Kind::Branch(_) if first == second => self.jump(first, next),
            Kind::Branch(cond) => {
                let is_likelier = successors[1].frequency > successors[0].frequency;
                let flips = next == Some(first) || next != Some(second) && is_likelier;
                let (cond, taken, other) = if flips {
                    (cond.negated(), second, first)
                } else {
                    (cond, first, second)
                };
                self.asm.jump_if(cond, self.label(taken));
                self.jump(other, next);
            }
            Kind::JumpIndirect => {
                self.skip_tracking(&terminator);
                self.asm.unary(JMP, Size::S64, self.rm(&terminator.right));
            }
            Kind::Invoke => {
                let after_plain_call = self.output.exceptions.has_plain_call();
                let start = self.asm.here();
                self.call(&terminator);
                let code = (start, self.asm.here());
                let pad = self.first_label.plus(second);
                self.output
                    .exceptions
                    .site(code, pad, terminator.imm as u32, after_plain_call);
                self.jump(first, next);
            }
            Kind::Return | Kind::TailCall => {
                self.leave_ymm(&terminator);
                let leave = |asm: &mut Assembler| match terminator.right.anchor {
                    _ if terminator.kind == Kind::Return => {
                        crate::frame::ret(asm, self.popped_bytes)
                    }
                    Anchor::Symbol(_, target) => asm.tail_call(target),
                    _ => asm.unary(JMP, Size::S64, terminator.right.base.reg()),
                };
                match self.frameless {
                    Some(_) => leave(self.asm),
                    None => self.stack.frame.exit(
                        self.asm,
                        &mut self.output.steps,
                        RegSet::EMPTY,
                        leave,
                    ),
                }
                self.mark_return();
            }
            // A return address must lie inside the function, even if the call never returns.
            _ if insts.len() > 1 && self.function.insts[insts.end - 2].kind == Kind::Call => {
                if next.is_none() {
                    self.asm.plain(INT3);
                }
            }
            _ if insts.len() > 1 && self.function.insts[insts.end - 2].form == UD2 => {}
            _ => self.asm.plain(UD2),
        }
    }

    fn jump(&mut self, to: u32, next: Option<u32>) {
        let enters_frame = self
            .frameless
            .iter()
            .flatten()
            .last()
            .is_some_and(|start| start.0 == to);
        let has_short_exit = self.frameless.is_some() || self.stack.has_short_exit();
        if next != Some(to) && !enters_frame && is_worth_copying(self.function, to, has_short_exit)
        {
            self.block(to, None);
        } else if next != Some(to) {
            self.asm.jump(self.label(to));
        }
    }

    fn skip_tracking(&mut self, inst: &Inst) {
        if self.protects_branches && inst.has(traits::NO_TRACK) {
            self.asm.bytes(&[NO_TRACK]);
        }
    }

    fn leave_ymm(&mut self, inst: &Inst) {
        if inst.has(traits::CLEARS_YMM) {
            self.asm.plain(VZEROUPPER);
        }
    }

    fn call(&mut self, inst: &Inst) {
        self.leave_ymm(inst);
        match inst.right.anchor {
            Anchor::Symbol(_, target) if !inst.has(traits::INDIRECT) => self.asm.call(target),
            _ => {
                self.skip_tracking(inst);
                self.asm.unary(CALL, Size::S64, self.rm(&inst.right));
            }
        }
        self.mark_return();
        self.output.exceptions.call();
        if inst.has(traits::POPS) {
            self.asm.unary_imm(
                SUB_IMM,
                Size::S64,
                crate::registers::RSP,
                crate::abi::LEAST_POPPED_BYTES as i32,
            );
        }
    }

    #[inline]
    fn rm(&self, operand: &Operand) -> Rm {
        if operand.is_memory() {
            self.stack.address(operand).into()
        } else {
            operand.base.reg().into()
        }
    }

    /// Emits any form that names a register, or a digit, and a register or memory.
    #[inline]
    fn encode(&mut self, form: Form, size: Size, reg: Reg, rm: Rm, imm: i32) {
        match (form.shape, form.is(Form::IMM | Form::IMM8)) {
            (Shape::Op, false) => self.asm.op(form, size, reg, rm),
            (Shape::Op, true) => self.asm.op_imm(form, size, reg, rm, imm),
            (Shape::Unary, false) => self.asm.unary(form, size, rm),
            (Shape::Unary, true) => self.asm.unary_imm(form, size, rm, imm),
            (_, false) => self.asm.vec(form, size, reg, rm),
            (_, true) => self.asm.vec_imm(form, size, reg, rm, imm as u8),
        }
    }

    fn copy(&mut self, to: Reg, from: Reg, size: Size) {
        match to.is_vector() {
            _ if to == from => {}
            true => self.asm.vec(MOVAPS, size.max(Size::S128), to, from),
            false => self.asm.op(MOV, size.max(Size::S32), to, from),
        }
    }

    fn instruction(&mut self, inst: &Inst, next: Kind) {
        let to = inst.to.reg();
        let left = inst.left.reg();
        match inst.kind {
            Kind::Copy => self.copy(to, inst.right.base.reg(), inst.size),
            Kind::Constant => self.constant(inst),
            Kind::Produce => self.encode(inst.form, inst.size, to, self.rm(&inst.right), inst.imm),
            Kind::Extract => self.encode(inst.form, inst.size, left, to.into(), inst.imm),
            Kind::Consume if inst.form.shape == Shape::Vec3 => self.asm.vec3(
                inst.form,
                inst.size,
                left,
                inst.extra.reg(),
                self.rm(&inst.right),
            ),
            Kind::Consume => {
                if inst.has(traits::LOCKED) {
                    self.asm.lock();
                }
                self.encode(
                    shortened(inst, next),
                    inst.size,
                    left,
                    self.rm(&inst.right),
                    inst.imm,
                );
            }
            Kind::Combine | Kind::MoveIf(_) => self.combine(inst, next),
            Kind::Accumulate => {
                self.copy(to, left, inst.size);
                match inst.form.shape {
                    Shape::Op => {
                        self.encode(inst.form, inst.size, inst.extra.reg(), to.into(), inst.imm)
                    }
                    _ => self.asm.vec3(
                        inst.form,
                        inst.size,
                        to,
                        inst.extra.reg(),
                        self.rm(&inst.right),
                    ),
                }
            }
            Kind::Blend => self.asm.vec3_imm(
                inst.form,
                inst.size,
                to,
                left,
                self.rm(&inst.right),
                inst.extra.reg().number() << 4,
            ),
            Kind::Bswap => {
                self.copy(to, left, inst.size);
                self.asm.bswap(inst.size, to);
            }
            Kind::Set(cond) => {
                if inst.left != Var::NONE {
                    self.copy(to, left, Size::S32);
                }
                self.asm.unary(SETO.when(cond), Size::S8, to);
            }
            Kind::Plain if inst.form.shape == Shape::X87 => self.asm.x87(inst.form, inst.imm as u8),
            Kind::Plain => self.asm.plain(inst.form),
            Kind::Assembly => {
                if let Some(assembly) = self.function.assembly[inst.imm as usize].take() {
                    self.output
                        .assembly
                        .embed(assembly, &[], self.asm, &mut self.output.unit);
                    self.output.exceptions.call();
                }
            }
            Kind::Call => self.call(inst),
            Kind::TlsCall => {
                let Anchor::Symbol(_, variable) = inst.right.anchor else {
                    unreachable!("a thread-local is a symbol")
                };
                self.asm
                    .call_tls_get_addr(variable, self.output.unit.name("__tls_get_addr"));
            }
            kind => unreachable!("{kind:?} is a terminator, or is gone after allocation"),
        }
    }

    fn constant(&mut self, inst: &Inst) {
        let to = inst.to.reg();
        match self.function.constants[inst.imm as usize] {
            Constant::Int(0) if !inst.has(traits::KEEPS_FLAGS) => {
                self.asm.op(XOR, Size::S32, to, to)
            }
            Constant::Int(value) => self.asm.mov_imm(to, value),
            Constant::Address(place) => self.asm.op(LEA, Size::S64, to, self.stack.address(&place)),
            Constant::Load(place) => {
                let load = Inst::load(inst.to, Class::of(to), place, inst.size);
                self.encode(load.form, load.size, to, self.rm(&place), 0);
            }
            Constant::Zeros => self.asm.vec3(XORPS, Size::S128, to, to, to),
            Constant::Ones => self
                .asm
                .vec3(PCMPEQD, inst.size.max(Size::S128), to, to, to),
        }
    }

    fn combine(&mut self, inst: &Inst, next: Kind) {
        let to = inst.to.reg();
        let size = inst.size;
        let mut left = inst.left.reg();
        let mut right = self.rm(&inst.right);
        let swaps = inst.has(traits::COMMUTES) && to != left && right == to.into();
        if swaps {
            (left, right) = (to, left.into());
        }
        match (inst.kind, inst.form.shape, right) {
            (Kind::MoveIf(cond), ..) => {
                let cond = if swaps { cond.negated() } else { cond };
                self.copy(to, left, size);
                if let (true, Rm::Reg(chosen)) = (to.is_vector(), right) {
                    let done = self.asm.new_label();
                    self.asm.jump_if(cond.negated(), done);
                    self.copy(to, chosen, size);
                    self.asm.bind(done);
                } else {
                    self.asm.op(CMOVO.when(cond), size, to, right);
                }
            }
            (_, Shape::VecShift, _) => {
                self.asm
                    .vec_shift(inst.form, size, to, left, inst.imm as u8)
            }
            (_, Shape::Vec3, _) if inst.form.is(Form::IMM8) => {
                self.asm
                    .vec3_imm(inst.form, size, to, left, right, inst.imm as u8)
            }
            (_, Shape::Vec3, _) => self.asm.vec3(inst.form, size, to, left, right),
            (_, Shape::Unary, _) if to != left && inst.can_be_lea() => {
                self.asm.op(LEA, size, to, Mem::at(left, inst.imm))
            }
            (_, _, Rm::Reg(other)) if to != left && inst.can_be_lea() => {
                self.asm
                    .op(LEA, size, to, Mem::at(left, 0).indexed(other, 0))
            }
            (_, shape, _) => {
                self.copy(to, left, size);
                if inst.has(traits::LOCKED) {
                    self.asm.lock();
                }
                self.encode(
                    shortened(inst, next),
                    size,
                    to,
                    if shape == Shape::Unary {
                        to.into()
                    } else {
                        right
                    },
                    inst.imm,
                );
            }
        }
    }
}

/// `inc` or `dec` in place of adding one, where nothing reads the carry.
#[inline]
fn shortened(inst: &Inst, next: Kind) -> Form {
    use crate::Cond::{Equal, NotEqual};
    match inst.imm {
        _ if inst.form != ADD_IMM
            || inst.has(traits::SETS_FLAGS) && !matches!(next, Kind::Branch(Equal | NotEqual)) =>
        {
            inst.form
        }
        1 => INC,
        -1 => DEC,
        _ => inst.form,
    }
}
