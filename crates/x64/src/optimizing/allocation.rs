//! What clean-up, register allocation and layout need to know of x86 instructions.

use super::machine::{Anchor, Constant, Function, Inst, Kind, Operand, Var, VarInfo, traits};
use crate::abi::CALLEE_SAVED;
use crate::forms::*;
use crate::registers::*;
use crate::relocations::{GOT_PC32, GOT_PC32_LOAD};
use crate::{Form, Reg, RegSet, Shape, Size};
use irmill_codegen::optimizing::Names;
use irmill_codegen::optimizing::machine::{MachineInst, RegisterFile, Role, field};

/// Those that need no saving come first, and among each kind those with the shortest encodings.
const GENERAL_ORDER: [u8; 15] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 5, 14, 15, 12, 13];
const VECTOR_ORDER: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

impl Default for Inst {
    fn default() -> Self {
        Inst::new(Kind::Undefined)
    }
}

/// The memory from which a spilled variable can be read.
fn home(function: &Function, info: VarInfo, slot: Option<u32>) -> Operand {
    match info
        .constant
        .map(|index| function.constants[index as usize])
    {
        // The linker may rewrite only a `mov` from the table.
        Some(Constant::Load(Operand {
            anchor: Anchor::Symbol(GOT_PC32_LOAD, target),
            ..
        })) => Operand::symbol(GOT_PC32, target),
        Some(Constant::Load(place)) => place,
        _ => in_slot(slot),
    }
}

fn in_slot(slot: Option<u32>) -> Operand {
    Operand::anchored(Anchor::Slot(slot.expect("a spilled variable has a slot")))
}

impl MachineInst for Inst {
    type Mask = u16;

    const REGISTERS: RegisterFile = RegisterFile {
        orders: [&GENERAL_ORDER, &VECTOR_ORDER],
        callee_saved: CALLEE_SAVED.union(RegSet::of(&[RBP])),
        half_saved: RegSet::EMPTY,
        stack_pointer: RSP,
        frame_pointer: RBP,
        clobbered_by_call: 9,
        dwarf_number,
        widest_vector: Size::S256,
        name: |reg| crate::assembly::spelling::register_name(reg, Size::S64),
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
            Kind::Consume => Role::Effect,
            Kind::Call => Role::Call,
            Kind::Jump => Role::Jump,
            Kind::Branch(_) => Role::Branch,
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
        self.has(traits::COMMUTES) && !self.right.is_memory()
    }

    #[inline]
    fn can_untie(&self) -> bool {
        self.can_be_lea()
    }

    #[inline]
    fn reads_flags(&self) -> bool {
        match self.kind {
            Kind::Set(_) | Kind::MoveIf(_) | Kind::Branch(_) => true,
            Kind::Combine => [ADC, SBB, ADC_IMM, SBB_IMM].contains(&self.form),
            _ => false,
        }
    }

    #[inline]
    fn spares_flags(&self) -> bool {
        match self.kind {
            Kind::Copy
            | Kind::Constant
            | Kind::Undefined
            | Kind::Set(_)
            | Kind::MoveIf(_)
            | Kind::Branch(_) => true,
            Kind::Produce => [MOV, LEA, MOVZX_8, MOVZX_16].contains(&self.form),
            Kind::Plain => self.form == FSTP,
            Kind::Consume => self.form == FSTP_80,
            _ => false,
        }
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
            right: from.into(),
            ..Inst::of(Kind::Copy, NOP, size)
        }
    }

    fn exchange(a: Reg, b: Reg, size: Size) -> impl Iterator<Item = Inst> {
        let (form, size, steps) = if a.is_vector() {
            (XORPS, size.max(Size::S128), 3)
        } else {
            (XCHG, Size::S64, 1)
        };
        let step = move |(to, other): (Reg, Reg)| Inst {
            to: Var::of(to),
            left: Var::of(to),
            right: Var::of(other).into(),
            ..Inst::of(Kind::Combine, form, size)
        };
        [(a, b), (b, a), (a, b)].into_iter().take(steps).map(step)
    }

    fn spill(slot: u32, from: Var, info: VarInfo) -> Inst {
        Inst::store(in_slot(Some(slot)), from, info.class, info.size)
    }

    fn reload(to: Var, slot: Option<u32>, info: VarInfo) -> Inst {
        match info.constant {
            Some(index) => Inst {
                to,
                imm: index as i32,
                size: info.size,
                ..Inst::new(Kind::Constant)
            },
            None => Inst::load(to, info.class, in_slot(slot), info.size),
        }
    }

    fn can_fold(&self, function: &Function, info: VarInfo, fields: u8) -> bool {
        const TO: u8 = 1 << field::TO;
        const LEFT: u8 = 1 << field::LEFT;
        const RIGHT: u8 = 1 << field::RIGHT;
        let constant = info
            .constant
            .map(|index| function.constants[index as usize]);
        let is_in_memory = matches!(constant, None | Some(Constant::Load(_)));
        let access = match self.form {
            MOVSXD => Size::S32,
            form if form.is(Form::BYTE_SOURCE) => Size::S8,
            _ => self.size,
        };
        let can_read = is_in_memory && access <= info.size && !self.right.is_memory();
        match (self.kind, fields) {
            (Kind::Constant, _) if constant.is_some() => true,
            (Kind::Constant, _) => match function.constants[self.imm as usize] {
                Constant::Int(value) => {
                    info.size == Size::S32 || i32::try_from(value as i64).is_ok()
                }
                _ => false,
            },
            (
                Kind::Produce | Kind::Combine | Kind::Accumulate | Kind::Consume | Kind::Call,
                RIGHT,
            ) => {
                can_read
                    && !self.has(traits::NO_MEMORY)
                    && !self.form.is(Form::REGISTER_ONLY)
                    && self.form.shape != Shape::VecShift
            }
            (Kind::MoveIf(_), RIGHT) => can_read && !info.is_vector(),
            (Kind::Consume, LEFT) => can_read && self.form == CMP,
            (Kind::Consume, _) if fields == LEFT | RIGHT => can_read && self.form == TEST,
            (Kind::Combine, _) if fields == TO | LEFT => {
                self.size == info.size && self.in_memory().is_some()
            }
            _ => false,
        }
    }

    fn folded(&self, function: &Function, info: VarInfo, slot: Option<u32>) -> Option<Inst> {
        let on_slot = |form, left| Inst {
            kind: Kind::Consume,
            form,
            to: Var::NONE,
            left,
            right: home(function, info, slot),
            ..*self
        };
        Some(match self.kind {
            Kind::Constant => match function.constants[self.imm as usize] {
                Constant::Int(value) if info.constant.is_none() => Inst {
                    imm: value as i32,
                    size: info.size,
                    ..on_slot(MOV_IMM, Var::NONE)
                },
                _ => return None,
            },
            Kind::Combine if self.to == Var::SPILLED => on_slot(self.in_memory()?, self.right.base),
            _ if self.left == Var::SPILLED && self.form == TEST => Inst {
                imm: 0,
                ..on_slot(CMP_IMM, Var::NONE)
            },
            _ if self.left == Var::SPILLED => on_slot(CMP_TO, self.right.base),
            _ => Inst {
                right: home(function, info, slot),
                ..*self
            },
        })
    }

    fn print(&self, function: &Function, names: &Names) -> String {
        super::print::instruction(self, function, names)
    }
}
