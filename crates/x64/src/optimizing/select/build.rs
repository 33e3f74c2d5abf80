//! Making variables, blocks and instructions.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::MachineInst;
use crate::optimizing::machine::{Block, Edge, Inst, Kind, Operand, Var, VarInfo, traits};
use crate::types::{Class, Repr};
use crate::{Cond, Form, Reg, Shape, Size};
use irmill_target::x86::Features;

/// The forms whose sources may change places.
fn commutes(form: Form) -> bool {
    const GENERAL: [Form; 5] = [ADD, AND, OR, XOR, IMUL];
    const VECTOR: [Form; 36] = [
        ADDSS, ADDSD, MULSS, MULSD, ADDPS, ADDPD, MULPS, MULPD, PADDB, PADDW, PADDD, PADDQ, PAND,
        POR, PXOR, PMULLW, PMULLD, PMULUDQ, PMULDQ, PCMPEQB, PCMPEQW, PCMPEQD, PMINSB, PMINSW,
        PMINSD, PMINUB, PMINUW, PMINUD, PMAXSB, PMAXSW, PMAXSD, PMAXUB, PMAXUW, PMAXUD, ANDPS,
        XORPS,
    ];
    if form.shape == Shape::Op {
        GENERAL.contains(&form)
    } else {
        VECTOR.contains(&form)
    }
}

impl Selector<'_> {
    #[inline]
    pub fn new_var(&mut self, class: Class, size: Size) -> Var {
        // Once a function is declined, a value of any class may be asked for.
        let class = if class == Class::Vector {
            class
        } else {
            Class::General
        };
        let size = size.max(Size::S32);
        self.function.needs.uses_wide_vectors |= size == Size::S256;
        self.function.vars.push(VarInfo {
            size,
            class,
            stays_apart: false,
            significant: 64,
            constant: None,
        });
        Var(self.function.vars.len() as u32 - 1)
    }

    #[inline]
    pub fn var_for(&mut self, repr: Repr) -> Var {
        self.new_var(repr.class, repr.size())
    }

    #[inline]
    pub fn info(&self, var: Var) -> &VarInfo {
        &self.function.vars[var.index()]
    }

    #[inline]
    pub fn significant(&self, var: Var) -> u32 {
        self.info(var).significant.into()
    }

    /// Records that the bits of a new variable are zero from some bit up.
    #[inline]
    pub fn bounded(&mut self, var: Var, bits: u32) -> Var {
        let info = &mut self.function.vars[var.index()];
        info.significant = info.significant.min(bits as u8);
        var
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) {
        self.function.insts.push(Inst {
            location: self.location,
            ..inst
        });
    }

    /// Gives an instruction a new variable for its result. Writing 32 bits of a general register
    /// clears the others.
    #[inline]
    pub fn define(&mut self, class: Class, size: Size, inst: Inst) -> Var {
        let to = self.new_var(class, size);
        self.push(Inst { to, ..inst });
        if inst.size == Size::S32 && class != Class::Vector {
            self.bounded(to, 32)
        } else {
            to
        }
    }

    /// `form(right)` in a general register.
    #[inline]
    pub fn produce(&mut self, form: Form, size: Size, right: impl Into<Operand>) -> Var {
        self.define(Class::General, size, Inst::produce(form, size, right))
    }

    /// `form(right, imm)` in a vector register.
    pub fn produce_vector(
        &mut self,
        form: Form,
        size: Size,
        right: impl Into<Operand>,
        imm: u8,
    ) -> Var {
        self.define(
            Class::Vector,
            size,
            Inst {
                imm: imm.into(),
                ..Inst::produce(form, size, right)
            },
        )
    }

    #[inline]
    pub fn combination(&self, form: Form, size: Size, left: Var, right: Operand, imm: i32) -> Inst {
        let has_three_operands = matches!(form.shape, Shape::Vec3 | Shape::VecShift)
            && (form.is(Form::VEX_ONLY) || self.has(Features::AVX) && !form.is(Form::LEGACY_ONLY));
        let traits = if has_three_operands { 0 } else { traits::TIED }
            | if commutes(form) { traits::COMMUTES } else { 0 };
        Inst {
            left,
            right,
            imm,
            traits,
            ..Inst::of(Kind::Combine, form, size)
        }
    }

    /// `form(left, right)`, in the class of `left`.
    #[inline]
    pub fn combine(&mut self, form: Form, size: Size, left: Var, right: impl Into<Operand>) -> Var {
        self.combine_imm(form, size, left, right, 0)
    }

    #[inline]
    pub fn combine_imm(
        &mut self,
        form: Form,
        size: Size,
        left: Var,
        right: impl Into<Operand>,
        imm: i32,
    ) -> Var {
        self.define(
            self.info(left).class,
            size,
            self.combination(form, size, left, right.into(), imm),
        )
    }

    /// A form that changes one register, by an immediate or by nothing.
    #[inline]
    pub fn modify(&mut self, form: Form, size: Size, value: Var, imm: i32) -> Var {
        self.combine_imm(form, size, value, Operand::NONE, imm)
    }

    /// An instruction that changes memory, or something else that no variable stands for.
    pub fn effect(
        &mut self,
        form: Form,
        size: Size,
        left: Var,
        right: impl Into<Operand>,
        imm: i32,
    ) {
        self.push(Inst::consume(form, size, left, right, imm).with(traits::PINNED));
    }

    pub fn plain(&mut self, form: Form) {
        self.push(Inst::of(Kind::Plain, form, Size::S64));
    }

    #[inline]
    pub fn copy(&mut self, to: Var, from: Var) {
        self.push(Inst::copy(
            to,
            from,
            self.info(to).size.min(self.info(from).size),
        ));
    }

    /// A new variable with what a physical register holds.
    pub fn take(&mut self, reg: Reg, size: Size) -> Var {
        let to = self.new_var(Class::of(reg), size);
        self.copy(to, Var::of(reg));
        to
    }

    /// A copy that a terminator can read.
    pub fn kept_apart(&mut self, from: Var) -> Var {
        let to = self.new_var(Class::General, Size::S64);
        self.function.vars[to.index()].stays_apart = true;
        self.copy(to, from);
        to
    }

    pub fn undefined(&mut self, repr: Repr) -> Var {
        self.define(repr.class, repr.size(), Inst::new(Kind::Undefined))
    }

    pub fn set(&mut self, cond: Cond) -> Var {
        self.define(
            Class::General,
            Size::S8,
            Inst::of(Kind::Set(cond), NOP, Size::S8),
        )
    }

    pub fn move_if(
        &mut self,
        cond: Cond,
        size: Size,
        chosen: impl Into<Operand>,
        otherwise: Var,
    ) -> Var {
        let class = self.info(otherwise).class;
        let right = chosen.into();
        let inst = Inst {
            left: otherwise,
            right,
            ..Inst::of(Kind::MoveIf(cond), NOP, size)
        };
        let var = self.define(class, size, inst.with(traits::TIED | traits::COMMUTES));
        if right.is_memory() {
            var
        } else {
            self.bounded(
                var,
                self.significant(right.base)
                    .max(self.significant(otherwise)),
            )
        }
    }

    /// A block whose frequency is that of the edges that will enter it.
    pub fn new_block(&mut self) -> u32 {
        self.function.blocks.push(Block::default());
        self.function.blocks.len() as u32 - 1
    }

    pub fn start(&mut self, block: u32) {
        self.current = Some(block);
        self.tables.recent.clear();
        self.tables.product = None;
        self.tables.scaled.clear();
        self.tables.division = None;
        self.push(Inst {
            imm: block as i32,
            ..Inst::new(Kind::Label)
        });
    }

    fn frequency(&self) -> f32 {
        self.current
            .map_or(0.0, |block| self.function.blocks[block as usize].frequency)
    }

    /// Ends the current block. Each successor comes with its share of the block's frequency.
    pub fn end(&mut self, terminator: Inst, successors: &[(u32, f32)]) {
        self.empty_x87_stack();
        let whole = self.frequency();
        let total = successors
            .iter()
            .map(|entry| entry.1)
            .sum::<f32>()
            .max(f32::MIN_POSITIVE);
        let first = self.function.edges.len() as u32;
        for &(to, share) in successors {
            let frequency = whole * (share / total);
            self.function.edges.push(Edge { to, frequency });
            if to as usize >= self.body.block_capacity() {
                self.function.blocks[to as usize].frequency += frequency;
            }
        }
        if let Some(block) = self.current.take() {
            self.function.blocks[block as usize].successors =
                first..self.function.edges.len() as u32;
        }
        self.push(terminator);
    }

    pub fn jump(&mut self, to: u32) {
        self.end(Inst::new(Kind::Jump), &[(to, 1.0)]);
    }

    /// Goes to a block if a condition holds, which it does with some chance, and otherwise goes on
    /// in a new block.
    pub fn leave_if(&mut self, cond: Cond, to: u32, chance: f32) {
        let onward = self.new_block();
        self.end(
            Inst::new(Kind::Branch(cond)),
            &[(to, chance), (onward, 1.0 - chance)],
        );
        self.start(onward);
    }

    /// Starts a block that a later branch can come back to.
    pub fn start_loop(&mut self) -> u32 {
        let again = self.new_block();
        self.jump(again);
        self.start(again);
        again
    }
}
