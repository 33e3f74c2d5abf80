//! Writes the bytes of allocated code.

use super::machine::{Anchor, Constant, Function, Inst, Kind, Operand, Var, span, traits};
use super::stack::Stack;
use crate::RegSet;
use crate::forms::*;
use crate::optimizing::Output;
use crate::optimizing::machine::MachineInst;
use crate::scalar_forms::NO_TRACK;
use crate::settings::Settings;
use crate::types::Class;
use crate::{Assembler, CodeBuffer, Form, Mem, Reg, Rm, Shape, Size};
use irmill_codegen::optimizing::emit::{Emit, Labels, Parts};

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub stack: &'a Stack,
    pub settings: &'a Settings,
    pub asm: &'a mut Assembler,
    pub output: &'a mut Output,
    pub labels: Labels,
    pub protects_branches: bool,
    /// What a return pops.
    pub popped_bytes: u32,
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
        self.settings.align >= 16
    }

    fn has_short_exit(&self) -> bool {
        self.stack.has_short_exit()
    }

    fn prologue(&mut self) {
        let Output { steps, unit, .. } = &mut *self.output;
        self.stack
            .frame
            .prologue(self.asm, steps, self.settings, unit);
    }

    fn mark_jump_target(&mut self) {
        if self.protects_branches {
            self.asm.plain(ENDBR64);
        }
    }

    fn trap(&mut self) {
        self.asm.plain(UD2);
    }

    fn block(&mut self, block: u32, next: Option<u32>) {
        let insts = span(&self.function.blocks[block as usize].insts);
        for index in insts.start..insts.end - 1 {
            let inst = self.function.insts[index];
            self.mark(index, inst.location);
            self.instruction(&inst, self.function.insts[index + 1].kind);
        }
        let terminator = self.function.insts[insts.end - 1];
        self.mark(insts.end - 1, terminator.location);
        let successors = self.function.successors(block);
        let [first, second] =
            [0, 1].map(|position| successors.get(position).map_or(0, |edge| edge.to));
        match terminator.kind {
            Kind::Jump => self.jump(first, next),
            Kind::Branch(_) if first == second => self.jump(first, next),
            Kind::Branch(cond) => {
                let (flips, taken, other) = self.branch_order(block, next);
                self.asm
                    .jump_if(if flips { cond.negated() } else { cond }, taken);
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
                let pad = self.labels.of(second);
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
                match self.labels.is_frameless() {
                    true => leave(self.asm),
                    false => self.stack.frame.exit(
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
}

impl Emitter<'_> {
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
            Constant::ZEROS => self.asm.vec3(XORPS, Size::S128, to, to, to),
            Constant::Splat(_) => self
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
