//! AArch64 instructions with variables in place of registers. The optimizing tier keeps them in the
//! machine IR, and the baseline tier encodes each at once.
//!
//! An instruction is a word with all but its registers filled in. Its kind says which variable goes
//! in which field.

use crate::code::{Assembler, Base, Mem};
use crate::forms::*;
use crate::registers::*;
use crate::relocations::{
    PAGE, TLS_IE_LO12, TLS_IE_PAGE, TLSDESC_ADD, TLSDESC_CALL, TLSDESC_LOAD, TLSDESC_PAGE,
};
use crate::{Cond, Form};
pub use irmill_codegen::optimizing::machine::{
    Anchor, Constant, MachineInst, Operand, Var, VarInfo,
};
use irmill_codegen::{Reg, RegSet, Size};
use irmill_ir::NodeId;
use irmill_object::Target;

pub type Function = irmill_codegen::optimizing::machine::Function<Inst>;

/// Only as a source, in a field where the number 31 means zero.
pub const ZERO_VAR: Var = Var::of(ZERO);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Starts the block numbered `imm`.
    Label,
    /// Gives `to` a definition, and emits nothing.
    Undefined,
    Copy,
    /// `to` = the constant numbered `imm`.
    Constant,
    /// `to` is `Rd`, `left` is `Rn`, `right` is `Rm` and `extra` is `Ra`. If `right` is anchored at a
    /// symbol, the linker fills a field. With `TLS_IE_PAGE`, the load from that page follows.
    Compute,
    /// `Rd` is `left` before and `to` after. `right` is `Rn` and `extra` is `Rm`.
    Update,
    /// No result. `left` is `Rn`, `right` is `Rm` and `extra` is `Rt`.
    Effect,
    /// An effect that compares `left` with zero, and that `cbz` can stand for.
    TestZero,
    /// An effect that tests the bit `imm` of `left`, and that `tbz` can stand for.
    TestBit,
    /// `to` = 1 if the condition holds, and otherwise 0.
    Set(Cond),
    /// `to` = the address of `right`.
    Address,
    /// `to` = what is at `right`. After allocation, `extra` may be the second of a pair.
    Load,
    /// Likewise, of `left`.
    Store,
    /// The instructions numbered `imm`, between which nothing may come.
    Sequence,
    /// The piece of assembly numbered `imm`.
    Assembly,
    /// The slot `imm` comes into use.
    LifetimeStart,
    LifetimeEnd,
    /// Of the symbol that `right` is anchored at, or through `right`.
    Call,
    /// Leaves in `x0` how far the thread-local that `right` is anchored at is from the thread pointer.
    Descriptor,
    // The terminators.
    Jump,
    /// To the first successor. `form` is the branch.
    Branch,
    JumpIndirect,
    /// A call that unwinds to its second successor, with the action `imm`.
    Invoke,
    TailCall,
    Return,
    Unreachable,
}

/// What an instruction's kind does not tell.
pub mod traits {
    use irmill_codegen::optimizing::machine::traits::FIRST_OWN;
    pub use irmill_codegen::optimizing::machine::traits::{PINNED, TIED};

    pub const CHANGES_FLAGS: u16 = FIRST_OWN;
    pub const READS_FLAGS: u16 = FIRST_OWN << 1;
    /// It is `to = left + imm` in 64 bits.
    pub const STEPS: u16 = FIRST_OWN << 2;
    /// A volatile or atomic access, which stays as it is and where it is.
    pub const ORDERED: u16 = FIRST_OWN << 3;
    /// An access that adds `imm` to its base, before or after.
    pub const PRE_INDEXED: u16 = FIRST_OWN << 4;
    pub const POST_INDEXED: u16 = FIRST_OWN << 5;
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub form: Form,
    /// That of the result, or of the operands of a test.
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
        Inst::of(kind, NOP, Size::S64, Var::NONE, Var::NONE)
    }

    #[inline]
    pub fn of(kind: Kind, form: Form, size: Size, left: Var, right: Var) -> Inst {
        Inst {
            kind,
            form,
            size,
            traits: 0,
            to: Var::NONE,
            left,
            right: right.into(),
            extra: Var::NONE,
            imm: 0,
            reads: RegSet::EMPTY,
            writes: RegSet::EMPTY,
            location: None,
        }
    }

    /// With no variable for the result yet.
    #[inline]
    pub fn compute(form: Form, size: Size, left: Var, right: Var) -> Inst {
        Inst::of(Kind::Compute, form, size, left, right)
    }

    /// It stays only if something reads the flags that it sets.
    #[inline]
    pub fn test(form: Form, size: Size, left: Var, right: Var) -> Inst {
        Inst::of(Kind::Effect, form, size, left, right).with(traits::CHANGES_FLAGS)
    }

    /// It changes memory, or something else that no variable stands for.
    pub fn effect(form: Form, left: Var) -> Inst {
        Inst::of(Kind::Effect, form, Size::S64, left, Var::NONE).with(traits::PINNED)
    }

    #[inline]
    pub fn load(form: Form, size: Size, from: Operand) -> Inst {
        Inst {
            right: from,
            ..Inst::of(Kind::Load, form, size, Var::NONE, Var::NONE)
        }
    }

    #[inline]
    pub fn store(to: Operand, from: Var, is_vector: bool, size: Size) -> Inst {
        Inst {
            right: to,
            ..Inst::of(
                Kind::Store,
                Form::store(is_vector, size),
                size,
                from,
                Var::NONE,
            )
            .with(traits::PINNED)
        }
    }
}

/// For an address in the pool.
impl From<Mem> for Operand {
    fn from(mem: Mem) -> Operand {
        match mem.base {
            Base::Symbol(target) => Operand::symbol(PAGE, target).offset(mem.disp),
            Base::Reg(base) => Operand::at(Var::of(base)).offset(mem.disp),
        }
    }
}

/// A register's number, or nothing for a field that the instruction lacks.
#[inline]
fn field(var: Var, position: u32) -> u32 {
    if var == Var::NONE {
        0
    } else {
        u32::from(var.reg().number()) << position
    }
}

impl Assembler {
    /// Encodes an instruction on registers alone, whose variables are physical.
    #[inline]
    pub fn instruction(&mut self, inst: &Inst) {
        let &Inst {
            to, left, extra, ..
        } = inst;
        let right = inst.right.base;
        let fields = match inst.kind {
            Kind::Copy => return self.mov(to.reg(), right.reg(), inst.size),
            Kind::Compute => {
                if let Anchor::Symbol(kind, target) = inst.right.anchor {
                    if kind == TLS_IE_PAGE {
                        return self.load_thread_offset(to.reg(), target);
                    }
                    irmill_codegen::CodeBuffer::relocate(self, 0, kind, target, 0);
                }
                field(to, 0) | field(left, 5) | field(right, 16) | field(extra, 10)
            }
            Kind::Update => {
                self.mov(to.reg(), left.reg(), inst.size);
                field(to, 0) | field(right, 5) | field(extra, 16)
            }
            Kind::Effect | Kind::TestZero | Kind::TestBit => {
                field(extra, 0) | field(left, 5) | field(right, 16)
            }
            Kind::Set(_) => field(to, 0),
            Kind::Descriptor => return self.descriptor_call(inst),
            Kind::Undefined => return,
            kind => unreachable!("{kind:?} needs more than registers"),
        };
        self.emit(Form(inst.form.0 | fields));
    }

    /// GNU ld rewrites these two into `movz` and `movk`, so they must use one register.
    fn load_thread_offset(&mut self, to: Reg, variable: Target) {
        self.linked(ADRP.rd(to), TLS_IE_PAGE, variable, 0);
        self.linked(
            Form::load(false, Size::S64).rd(to).rn(to),
            TLS_IE_LO12,
            variable,
            0,
        );
    }

    /// The linker may rewrite these four, and only as they are.
    fn descriptor_call(&mut self, inst: &Inst) {
        let Anchor::Symbol(_, variable) = inst.right.anchor else {
            unreachable!("a thread-local is a symbol")
        };
        self.linked(ADRP.rd(X0), TLSDESC_PAGE, variable, 0);
        self.linked(
            Form::load(false, Size::S64).rd(X1).rn(X0),
            TLSDESC_LOAD,
            variable,
            0,
        );
        self.linked(
            ADD_IMMEDIATE.sized(Size::S64).rd(X0).rn(X0),
            TLSDESC_ADD,
            variable,
            0,
        );
        self.linked(BLR.rn(X1), TLSDESC_CALL, variable, 0);
        self.page = None;
    }
}
