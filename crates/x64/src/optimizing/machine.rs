//! x86 instructions in the machine IR, with variables in place of registers.
//!
//! Instructions have three addresses. Where x86 has two, the emitter copies `left` to `to` first,
//! if they differ.

use crate::forms::*;
use crate::scalar_forms::Arithmetic;
use crate::types::Class;
use crate::{Cond, Form, Mem, RegSet, Shape, Size};
use irmill_codegen::optimizing::machine as shared;
pub use irmill_codegen::optimizing::machine::{
    Anchor, Constant, MachineInst, Operand, Var, VarInfo, span,
};
use irmill_ir::NodeId;

pub type Function = shared::Function<Inst>;

/// For an address without registers: in the pool, or in the thread's control block.
impl From<Mem> for Operand {
    fn from(mem: Mem) -> Operand {
        let anchor = match (mem.symbol, mem.segment) {
            (Some((kind, target)), _) => Anchor::Symbol(kind, target),
            (_, Some(segment)) => Anchor::Space(segment as u8),
            _ => Anchor::Zero,
        };
        Operand::anchored(anchor).offset(mem.disp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Starts the block numbered `imm`.
    Label,
    /// Gives `to` a definition, and emits nothing.
    Undefined,
    Copy,
    /// `to` = the constant numbered `imm`.
    Constant,
    /// `to = form(right)`.
    Produce,
    /// `to = form(left)`, where the form's second operand is the destination.
    Extract,
    /// `to = form(left, right)`.
    Combine,
    /// `to = form(left, extra, right)`, always in the place of `left`.
    Accumulate,
    /// `to` = `right` in the lanes that `extra` selects, and `left` in the others.
    Blend,
    /// `form(left, right)` for its effect on memory, flags or physical registers.
    Consume,
    Bswap,
    /// The low byte of `to` = the condition. The other bytes are those of `left`, if there is one.
    Set(Cond),
    /// `to` = `right` if the condition holds, and otherwise `left`.
    MoveIf(Cond),
    /// A form without operands, or one on the x87 register `imm`.
    Plain,
    /// The piece of assembly numbered `imm`.
    Assembly,
    /// The slot `imm` comes into use.
    LifetimeStart,
    LifetimeEnd,
    /// Of the symbol that `right` is anchored at, or through `right`.
    Call,
    /// The address of the thread-local that `right` is anchored at.
    TlsCall,
    // The terminators.
    Jump,
    /// To the first successor if the condition holds.
    Branch(Cond),
    JumpIndirect,
    /// A call that unwinds to its second successor, with the action `imm`.
    Invoke,
    TailCall,
    Return,
    Unreachable,
}

/// What an instruction's kind and form do not tell.
pub mod traits {
    use irmill_codegen::optimizing::machine::traits::FIRST_OWN;
    pub use irmill_codegen::optimizing::machine::traits::{KEEPS_FLAGS, PINNED, SETS_FLAGS, TIED};

    pub const COMMUTES: u16 = FIRST_OWN;
    pub const LOCKED: u16 = FIRST_OWN << 1;
    /// `right` must stay in a register.
    pub const NO_MEMORY: u16 = FIRST_OWN << 2;
    /// An indirect call or jump whose target need not be marked.
    pub const NO_TRACK: u16 = FIRST_OWN << 3;
    /// A call or return with a 256-bit value in a register.
    pub const PASSES_YMM: u16 = FIRST_OWN << 4;
    /// A call whose `right` holds the callee's address.
    pub const INDIRECT: u16 = FIRST_OWN << 5;
    /// A call or return that `vzeroupper` precedes.
    pub const CLEARS_YMM: u16 = FIRST_OWN << 6;
    /// A call whose callee pops a word.
    pub const POPS: u16 = FIRST_OWN << 7;
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub form: Form,
    pub size: Size,
    pub traits: u16,
    pub to: Var,
    pub left: Var,
    pub right: Operand,
    pub extra: Var,
    pub imm: i32,
    /// The physical registers that it reads and writes without naming them.
    pub reads: RegSet,
    pub writes: RegSet,
    pub location: Option<NodeId>,
}

impl Inst {
    #[inline]
    pub fn new(kind: Kind) -> Inst {
        Inst::of(kind, NOP, Size::S64)
    }

    #[inline]
    pub fn of(kind: Kind, form: Form, size: Size) -> Inst {
        let none = Var::NONE;
        let empty = RegSet::EMPTY;
        Inst {
            kind,
            form,
            size,
            traits: 0,
            to: none,
            left: none,
            right: Operand::NONE,
            extra: none,
            imm: 0,
            reads: empty,
            writes: empty,
            location: None,
        }
    }

    /// `form(right)`, with no variable for the result yet.
    #[inline]
    pub fn produce(form: Form, size: Size, right: impl Into<Operand>) -> Inst {
        Inst {
            right: right.into(),
            ..Inst::of(Kind::Produce, form, size)
        }
    }

    /// `form(left)` for a form whose second operand is the destination, with no variable for that
    /// yet.
    #[inline]
    pub fn extract(form: Form, size: Size, left: Var) -> Inst {
        Inst {
            left,
            ..Inst::of(Kind::Extract, form, size)
        }
    }

    /// An instruction without a result. Unless it is pinned, it stays only if something reads the
    /// flags that it sets.
    #[inline]
    pub fn consume(form: Form, size: Size, left: Var, right: impl Into<Operand>, imm: i32) -> Inst {
        Inst {
            left,
            right: right.into(),
            imm,
            ..Inst::of(Kind::Consume, form, size)
        }
    }

    /// Reads exactly `size` bytes. A vector register takes no fewer than four.
    pub fn load(to: Var, class: Class, from: Operand, size: Size) -> Inst {
        let (form, size) = match (class, size) {
            (Class::General, Size::S8) => (MOVZX_8, Size::S32),
            (Class::General, Size::S16) => (MOVZX_16, Size::S32),
            (Class::General, _) => (MOV, size),
            (_, Size::S32) => (MOVSS, size),
            (_, Size::S64) => (MOVSD, size),
            (_, _) => (MOVUPS, size),
        };
        Inst {
            to,
            ..Inst::produce(form, size, from)
        }
    }

    pub fn store(to: Operand, from: Var, class: Class, size: Size) -> Inst {
        let form = match (class, size) {
            (Class::General, _) => MOV_TO,
            (_, Size::S32) => MOVSS_TO,
            (_, Size::S64) => MOVSD_TO,
            (_, _) => MOVUPS_TO,
        };
        Inst::consume(form, size, from, to, 0).with(traits::PINNED)
    }

    /// Whether it is an addition that `lea` can do into any register.
    pub fn can_be_lea(&self) -> bool {
        self.kind == Kind::Combine
            && (self.form == ADD_IMM || self.form == ADD && !self.right.is_memory())
            && self.size >= Size::S32
            && !self.has(traits::SETS_FLAGS)
    }

    /// The same operation with memory as its destination.
    pub fn in_memory(&self) -> Option<Form> {
        match self.form.shape {
            _ if self.kind != Kind::Combine || self.right.is_memory() => None,
            Shape::Unary => Some(self.form),
            _ => Arithmetic::WITH_RESULT
                .iter()
                .find(|forms| forms.to_register == self.form)
                .map(|forms| forms.to_memory),
        }
    }
}
