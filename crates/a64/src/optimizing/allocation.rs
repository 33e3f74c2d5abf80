//! What the shared phases of the optimizing tier need to know of AArch64 instructions.

use crate::abi::CALLEE_SAVED;
use crate::code::{FAR, Jump, Mem};
use crate::forms::*;
use crate::machine::*;
use crate::registers::*;
use crate::relocations::{GOT_PAGE, PAGE};
use crate::{Cond, Form};
use irmill_codegen::optimizing::Names;
use irmill_codegen::optimizing::machine::{RegisterFile, Role};
use irmill_codegen::optimizing::select::Instruction;
use irmill_codegen::{Reg, RegSet, Size};
use irmill_ir::NodeId;
use irmill_object::{RelocKind, Target};
use smallvec::SmallVec;

/// Those that need no saving come first, and of those the ones that carry no arguments.
const GENERAL_ORDER: [u8; 26] = [
    8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
];
const VECTOR_ORDER: [u8; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 8, 9,
    10, 11, 12, 13, 14, 15,
];

impl Default for Inst {
    fn default() -> Self {
        Inst::new(Kind::Undefined)
    }
}

fn in_slot(slot: Option<u32>) -> Operand {
    Operand::anchored(Anchor::Slot(slot.expect("a spilled variable has a slot")))
}

impl MachineInst for Inst {
    type Mask = u32;

    const REGISTERS: RegisterFile = RegisterFile {
        orders: [&GENERAL_ORDER, &VECTOR_ORDER],
        callee_saved: CALLEE_SAVED,
        half_saved: CALLEE_SAVED.intersection(VECTOR_REGS),
        stack_pointer: SP,
        frame_pointer: FP,
        clobbered_by_call: 16,
        widest_vector: Size::S128,
        dwarf_number,
        name: crate::assembly::constraints::register_name,
    };

    #[inline(always)]
    fn role(&self) -> Role {
        match self.kind {
            Kind::Label => Role::Label(self.imm as u32),
            Kind::Undefined => Role::Undefined,
            Kind::Copy => Role::Copy,
            Kind::LifetimeStart => Role::LifetimeStart(self.imm as u32),
            Kind::LifetimeEnd => Role::LifetimeEnd(self.imm as u32),
            Kind::Assembly => Role::Assembly,
            Kind::Effect | Kind::TestZero | Kind::TestBit | Kind::Store => Role::Effect,
            Kind::Call => Role::Call,
            Kind::Jump => Role::Jump,
            Kind::Branch => Role::Branch,
            Kind::JumpIndirect => Role::JumpIndirect,
            Kind::Invoke => Role::Invoke,
            Kind::Return => Role::Return,
            Kind::TailCall | Kind::Unreachable => Role::Leave,
            _ => Role::Other,
        }
    }

    #[inline]
    fn traits(&self) -> u16 {
        self.traits
    }

    #[inline]
    fn with(self, traits: u16) -> Inst {
        Inst {
            traits: self.traits | traits,
            ..self
        }
    }

    #[inline]
    fn vars(&self) -> [Var; 5] {
        [
            self.to,
            self.left,
            self.right.base,
            self.right.index,
            self.extra,
        ]
    }

    #[inline]
    fn vars_mut(&mut self) -> [&mut Var; 5] {
        [
            &mut self.to,
            &mut self.left,
            &mut self.right.base,
            &mut self.right.index,
            &mut self.extra,
        ]
    }

    #[inline]
    fn reads(&self) -> RegSet {
        self.reads
    }

    #[inline]
    fn writes(&self) -> RegSet {
        self.writes
    }

    #[inline]
    fn can_swap(&self) -> bool {
        false
    }

    #[inline]
    fn can_untie(&self) -> bool {
        false
    }

    #[inline]
    fn reads_flags(&self) -> bool {
        self.has(traits::READS_FLAGS)
    }

    #[inline]
    fn spares_flags(&self) -> bool {
        !self.has(traits::CHANGES_FLAGS) && self.kind != Kind::Label
    }

    fn label(block: u32) -> Inst {
        Inst {
            imm: block as i32,
            ..Inst::new(Kind::Label)
        }
    }

    #[inline]
    fn copy(to: Var, from: Var, size: Size) -> Inst {
        Inst {
            to,
            ..Inst::of(Kind::Copy, NOP, size, Var::NONE, from)
        }
    }

    fn exchange(a: Reg, b: Reg, _size: Size) -> impl Iterator<Item = Inst> {
        let (a, b, spare, is_vector) = (Var::of(a), Var::of(b), Var::of(FAR), a.is_vector());
        let toggle = |to| Inst {
            to,
            ..Inst::compute(EOR_VECTOR.wide(Size::S128), Size::S128, a, b)
        };
        if is_vector {
            [a, b, a].map(toggle)
        } else {
            [(spare, a), (a, b), (b, spare)].map(|(to, from)| Inst::copy(to, from, Size::S64))
        }
        .into_iter()
    }

    fn spill(slot: u32, from: Var, info: VarInfo) -> Inst {
        Inst::store(in_slot(Some(slot)), from, info.is_vector(), info.size)
    }

    fn reload(to: Var, slot: Option<u32>, info: VarInfo) -> Inst {
        match info.constant {
            Some(number) => Inst::constant(to, number, info.size),
            None => Inst {
                to,
                ..Inst::load(
                    Form::load(info.is_vector(), info.size),
                    info.size,
                    in_slot(slot),
                )
            },
        }
    }

    fn can_fold(&self, function: &Function, info: VarInfo, _fields: u8) -> bool {
        self.kind == Kind::Constant
            && (info.constant.is_some()
                || function.constants[self.imm as usize] == Constant::Int(0))
    }

    fn folded(&self, _function: &Function, info: VarInfo, slot: Option<u32>) -> Option<Inst> {
        (self.kind == Kind::Constant && info.constant.is_none())
            .then(|| Inst::store(in_slot(slot), ZERO_VAR, false, info.size).with(self.traits))
    }

    /// The instruction is spelled with the number 0 for each register, and its variables follow.
    fn print(&self, function: &Function, names: &Names) -> String {
        let spelled = |form: Form| crate::spell(form.0).unwrap_or_default().replace('\t', " ");
        let operation = match self.kind {
            Kind::Compute
            | Kind::Update
            | Kind::Effect
            | Kind::TestZero
            | Kind::TestBit
            | Kind::Load
            | Kind::Store
            | Kind::Branch => format!("`{}`", spelled(self.form)),
            kind => format!("{kind:?}").to_lowercase(),
        };
        let mut sources: SmallVec<[String; 4]> = SmallVec::new();
        sources.extend((self.left != Var::NONE).then(|| names.variable(self.left)));
        sources.extend((self.right != Operand::NONE).then(|| names.operand(&self.right)));
        sources.extend((self.extra != Var::NONE).then(|| names.variable(self.extra)));
        match self.kind {
            Kind::Constant => sources.push(names.constant(function.constants[self.imm as usize])),
            Kind::LifetimeStart | Kind::LifetimeEnd => sources.push(format!("slot{}", self.imm)),
            _ => {}
        }
        let writes = if self.callee().is_some() {
            RegSet::EMPTY
        } else {
            self.writes
        };
        names.line(self.to, &operation, &sources, self.reads, writes)
    }
}

impl Instruction for Inst {
    type Address = Mem;
    type Cond = Cond;

    const DIRECT_SYMBOL: RelocKind = PAGE;
    const TABLE_ENTRY: RelocKind = GOT_PAGE;

    #[inline]
    fn of_role(role: Role) -> Inst {
        let (kind, imm) = match role {
            Role::LifetimeStart(slot) => (Kind::LifetimeStart, slot),
            Role::LifetimeEnd(slot) => (Kind::LifetimeEnd, slot),
            Role::Jump => (Kind::Jump, 0),
            Role::JumpIndirect => (Kind::JumpIndirect, 0),
            _ => (Kind::Unreachable, 0),
        };
        Inst {
            imm: imm as i32,
            ..Inst::new(kind)
        }
    }

    #[inline]
    fn branch(cond: Cond) -> Inst {
        Inst {
            form: Jump::from(cond).0,
            ..Inst::new(Kind::Branch).with(traits::READS_FLAGS)
        }
    }

    #[inline]
    fn constant(to: Var, number: u32, size: Size) -> Inst {
        Inst {
            to,
            size,
            imm: number as i32,
            ..Inst::new(Kind::Constant)
        }
    }

    fn constant_number(&self) -> Option<u32> {
        (self.kind == Kind::Constant).then_some(self.imm as u32)
    }

    #[inline]
    fn is_cheap(constant: Constant) -> bool {
        constant == Constant::Int(0)
            || matches!(constant, Constant::Address(place) if place.is_in_frame())
    }

    #[inline]
    fn size(&self) -> Size {
        self.size
    }

    fn callee(&self) -> Option<Option<Target>> {
        matches!(self.kind, Kind::Call | Kind::Invoke | Kind::TailCall).then_some(
            match self.right.anchor {
                Anchor::Symbol(_, target) => Some(target),
                _ => None,
            },
        )
    }

    #[inline]
    fn located(self, location: Option<NodeId>) -> Inst {
        Inst { location, ..self }
    }

    #[inline]
    fn reading(self, reads: RegSet) -> Inst {
        Inst { reads, ..self }
    }

    fn with_action(self, action: u32) -> Inst {
        Inst {
            imm: action as i32,
            ..self
        }
    }
}
