//! Making variables, blocks and instructions.

use super::*;
use crate::optimizing::machine::{Block, Edge};

impl<I: Instruction> State<'_, I> {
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
    pub fn push(&mut self, inst: I) {
        self.function.insts.push(inst.located(self.location));
    }

    /// Gives an instruction a new variable for its result. Writing 32 bits of a general register
    /// clears the others.
    #[inline]
    pub fn define(&mut self, class: Class, size: Size, inst: I) -> Var {
        let to = self.new_var(class, size);
        self.push(inst.with_var(field::TO, to));
        if inst.size() == Size::S32 && class != Class::Vector {
            self.bounded(to, 32)
        } else {
            to
        }
    }

    #[inline]
    pub fn copy(&mut self, to: Var, from: Var) {
        self.push(I::copy(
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
        self.define(repr.class, repr.size(), I::default())
    }

    /// A block whose frequency is that of the edges that will enter it.
    pub fn new_block(&mut self) -> u32 {
        self.function.blocks.push(Block::default());
        self.function.blocks.len() as u32 - 1
    }
}

/// Starts and ends machine blocks.
pub trait Blocks<'a>: Select<'a> {
    // These let an argument read the selector, which a call through `DerefMut` would have borrowed.
    crate::forward! { |this| (**this);
        new_var(class: Class, size: Size) -> Var;
        bounded(var: Var, bits: u32) -> Var;
        push(inst: Self::Inst);
        define(class: Class, size: Size, inst: Self::Inst) -> Var;
        copy(to: Var, from: Var);
        take(reg: Reg, size: Size) -> Var;
        shape(ty: Type) -> Shape;
        int(value: u64) -> Var;
        scratch(bytes: u32) -> Operand;
        variable(bytes: u64, align: u64) -> Operand;
    }

    fn start(&mut self, block: u32) {
        self.current = Some(block);
        self.tables.recent.clear();
        self.block_started();
        self.tables.division = None;
        self.push(Self::Inst::label(block));
    }

    fn frequency(&self) -> f32 {
        self.current
            .map_or(0.0, |block| self.function.blocks[block as usize].frequency)
    }

    /// Ends the current block. Each successor comes with its share of the block's frequency.
    fn end(&mut self, terminator: Self::Inst, successors: &[(u32, f32)]) {
        self.block_ending();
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
            let end = self.function.edges.len() as u32;
            self.function.blocks[block as usize].successors = first..end;
        }
        self.push(terminator);
    }

    fn jump(&mut self, to: u32) {
        self.end(Self::Inst::of_role(Role::Jump), &[(to, 1.0)]);
    }

    /// Goes to a block if a condition holds, which it does with some chance, and otherwise goes on
    /// in a new block.
    fn leave_if(&mut self, cond: CondOf<Self::Inst>, to: u32, chance: f32) {
        let onward = self.new_block();
        self.end(
            Self::Inst::branch(cond),
            &[(to, chance), (onward, 1.0 - chance)],
        );
        self.start(onward);
    }

    /// Starts a block that a later branch can come back to.
    fn start_loop(&mut self) -> u32 {
        let again = self.new_block();
        self.jump(again);
        self.start(again);
        again
    }
}

impl<'a, S: Select<'a>> Blocks<'a> for S {}
