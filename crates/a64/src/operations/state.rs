//! What reads or changes the state of the machine: its stack, its threads and its modes.

use super::*;
use crate::code::{Jump, SCRATCH, moves_for};
use crate::registers::*;
use crate::relocations::*;
use irmill_codegen::Probe;
use irmill_codegen::symbols::Reach;
use irmill_ir::TlsModel;
use irmill_object::RelocKind;

/// Where the rounding mode is in `fpcr`.
const ROUNDING_MODE: u32 = 22;
/// The operands of `brk` that other compilers use.
pub const TRAP: Form = BRK.wide_immediate(1, 0);
const DEBUG_TRAP: u16 = 0xf000;
const SANITIZER_TRAP: u16 = 0x5500;
const LOAD: Form = Form::load(false, Size::S64);

impl<'a, T: Operands<'a>> Ops<'_, T> {
    pub(super) fn machine_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        repr: Repr,
        args: &[Value],
    ) -> Option<Outcome> {
        use Intrinsic::*;
        let cx = self.cx();
        let number = |index: usize| cx.as_u64(args[index]).unwrap_or(0);
        let var = match intrinsic {
            ThreadLocalAddress => self.thread_local_address(args[0]),
            ThreadPointer => self.general(MRS_THREAD_POINTER, Size::S64, Var::NONE, Var::NONE),
            StackSave | StackAddress => self.stack_pointer(),
            StackGuard => self.guard(),
            FrameAddress | ReturnAddress => self.walk_frames(number(0), intrinsic == ReturnAddress),
            AddressOfReturnAddress => {
                self.0.use_frame_record();
                self.general(
                    ADD_IMMEDIATE.sized(Size::S64).immediate(8)?,
                    Size::S64,
                    Var::of(FP),
                    Var::NONE,
                )
            }
            ReadRegister | ReadVolatileRegister if repr.class == Class::General => match self
                .0
                .scope()
                .compiler
                .register_name(self.0.body(), args[0])?
            {
                b"sp" => self.stack_pointer(),
                b"x29" | b"fp" => self.walk_frames(0, false),
                b"x18" | b"w18" => self.read(MOV.sized(Size::S64).rm(X18)),
                name if repr.bits == 64 => self.read_system_register(name, Type::I64)?,
                _ => return None,
            },
            ReadRegister | ReadVolatileRegister => return None,
            WriteRegister => {
                let name = self
                    .0
                    .scope()
                    .compiler
                    .register_name(self.0.body(), args[0])?;
                return self.write_system_register(name, args[1]);
            }
            ReadCycleCounter => self.read(crate::assemble_one("mrs x0, cntvct_el0").ok()?),
            // The register's modes are in the order of the intrinsic's, but start one later.
            GetRounding => {
                let control = self.read(MRS_FPCR);
                let next = self.add_number(control, Size::S32, 1 << ROUNDING_MODE);
                self.general(
                    UBFM.field_from(Size::S32, ROUNDING_MODE, 2),
                    Size::S32,
                    next,
                    Var::NONE,
                )
            }
            _ => {
                self.effect_intrinsic(intrinsic, args, &number);
                return Some(Outcome::Nothing);
            }
        };
        Some(var.into())
    }

    fn effect_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Value],
        number: &dyn Fn(usize) -> u64,
    ) {
        use Intrinsic::*;
        let inst = match intrinsic {
            StackRestore => {
                let saved = self.var(args[0]);
                return self.set_stack_pointer(saved);
            }
            SetRounding => {
                let mode = self.var(args[0]);
                let mode = self.add_number(mode, Size::S32, -1);
                let old = self.read(MRS_FPCR);
                let new = self.update(
                    BFM.field_to(Size::S64, ROUNDING_MODE, 2),
                    Class::General,
                    Size::S64,
                    [old, mode, Var::NONE],
                );
                Inst {
                    extra: new,
                    ..Inst::effect(MSR_FPCR, Var::NONE)
                }
            }
            Prefetch => {
                let (is_store, locality, is_data) = (number(1) & 1, number(2) & 3, number(3) & 1);
                let target = if locality == 0 {
                    1
                } else {
                    (3 - locality) << 1
                };
                let kind = if is_data == 0 { 1 } else { is_store << 1 };
                Inst::effect(
                    Form(PRFM.0 | (kind << 3 | target) as u32),
                    self.var(args[0]),
                )
            }
            Trap => Inst::effect(TRAP, Var::NONE),
            DebugTrap => Inst::effect(BRK.wide_immediate(DEBUG_TRAP, 0), Var::NONE),
            UbsanTrap => Inst::effect(
                BRK.wide_immediate(SANITIZER_TRAP | number(0) as u16 & 0xff, 0),
                Var::NONE,
            ),
            DoNothing => return,
            _ => unreachable!("llvm.{intrinsic} is not native"),
        };
        self.0.put(inst);
    }

    /// A form that reads something that may change, and has no sources.
    fn read(&mut self, form: Form) -> Var {
        self.0.result_of(
            Class::General,
            Size::S64,
            Inst::compute(form, Size::S64, Var::NONE, Var::NONE).with(traits::PINNED),
        )
    }

    pub fn stack_pointer(&mut self) -> Var {
        self.general(
            ADD_IMMEDIATE.sized(Size::S64),
            Size::S64,
            Var::of(SP),
            Var::NONE,
        )
    }

    fn set_stack_pointer(&mut self, to: Var) {
        self.0.note_stack_moves();
        self.0
            .put(Inst::effect(ADD_IMMEDIATE.sized(Size::S64).rd(SP), to));
    }

    /// Makes room for `count` things below the top, which `top` gives, and returns their address.
    /// What lies between the top and the stack pointer moves down below them.
    pub fn allocate(
        &mut self,
        count: Value,
        bytes: u64,
        align: u64,
        top: impl FnOnce(&mut T) -> Option<Var>,
    ) -> Var {
        let settings = self.0.scope().settings;
        self.0.reserve(&[X9]);
        let count = self.extended(count, false, Size::S64);
        let (stack, top) = (self.stack_pointer(), top(self.0));
        let lowered = self.add_scaled(
            top.unwrap_or(stack),
            count,
            Extend::Uxtx,
            (bytes as i64).wrapping_neg(),
        );
        let variable = self.round_down(lowered, align.max(16));
        let bottom = top.map_or(variable, |top| {
            let outgoing = self.op(SUB, Size::S64, top, stack);
            self.op(SUB, Size::S64, variable, outgoing)
        });
        if settings.probe == Probe::None {
            self.set_stack_pointer(bottom);
            return variable;
        }
        let step = SUB_IMMEDIATE
            .sized(Size::S64)
            .immediate(settings.probe_interval.min(4096).into())
            .expect("a page fits");
        let forms = [
            step.rd(SP).rn(SP),
            CMP_EXTENDED
                .sized(Size::S64)
                .extended(Extend::Uxtx, 0)
                .rn(SP)
                .rm(X9),
            Jump::from(Cond::Ls).by(3),
            Form::store(false, Size::S64).rd(ZERO).rn(SP),
            Jump(B).by(-4),
            ADD_IMMEDIATE.sized(Size::S64).rd(SP).rn(X9),
            LOAD.rd(ZERO).rn(SP),
        ];
        self.0.note_stack_moves();
        self.fill(X9, bottom);
        self.0.sequence(&forms, RegSet::of(&[X9]), RegSet::EMPTY);
        variable
    }

    /// The alignment is a power of two above one.
    pub fn round_down(&mut self, address: Var, align: u64) -> Var {
        self.general(
            AND_IMMEDIATE
                .logical(align.wrapping_neg(), Size::S64)
                .expect("it is a run of ones"),
            Size::S64,
            address,
            Var::NONE,
        )
    }

    fn linked(&mut self, form: Form, left: Var, kind: RelocKind, target: Target) -> Var {
        let inst = Inst {
            right: Operand::symbol(kind, target),
            ..Inst::compute(form, Size::S64, left, Var::NONE)
        };
        self.0.result_of(Class::General, Size::S64, inst)
    }

    /// The value that the stack protector expects.
    pub fn guard(&mut self) -> Var {
        let target = self.0.symbol_named(GUARD);
        let page = self.linked(ADRP, Var::NONE, GOT_PAGE, target);
        let address = self.linked(LOAD, page, GOT_LO12, target);
        self.general(LOAD, Size::S64, address, Var::NONE)
    }

    fn thread_local_address(&mut self, variable: Value) -> Var {
        let symbols = &self.0.scope().compiler.symbols;
        let Some((id, Reach::ThreadLocal(model))) =
            variable.as_global().map(|id| (id, symbols.reach(id)))
        else {
            return self.var(variable);
        };
        let target = Target::Symbol(id.index() as u32);
        let add = ADD_IMMEDIATE.sized(Size::S64);
        let offset = match model {
            TlsModel::LocalExec => {
                let thread = self.general(MRS_THREAD_POINTER, Size::S64, Var::NONE, Var::NONE);
                let high = self.linked(add.shifted_by_12(), thread, TLS_LE_HI12, target);
                return self.linked(add, high, TLS_LE_LO12_NC, target);
            }
            TlsModel::InitialExec => self.linked(ADRP, Var::NONE, TLS_IE_PAGE, target),
            _ => {
                self.0.reserve(&[X0, X1]);
                let call = Inst {
                    right: Operand::symbol(TLSDESC_CALL, target),
                    writes: RegSet::of(&[X0, X1, LR]),
                    ..Inst::new(Kind::Descriptor)
                };
                self.0.put(call.with(traits::CHANGES_FLAGS));
                self.0.taken(X0, Size::S64)
            }
        };
        let thread = self.general(MRS_THREAD_POINTER, Size::S64, Var::NONE, Var::NONE);
        self.op(ADD, Size::S64, thread, offset)
    }

    /// A return address loses its signature, by an instruction that older CPUs skip.
    fn walk_frames(&mut self, depth: u64, wants_return_address: bool) -> Var {
        self.0.reserve(&[X9]);
        self.0.use_frame_record();
        let mov = MOV.sized(Size::S64);
        let mut forms = vec![mov.rd(X9).rm(FP)];
        if depth > 0 {
            forms.extend(
                moves_for(depth, Size::S64)
                    .into_iter()
                    .map(|form| form.rd(SCRATCH)),
            );
            let count_down = SUB_IMMEDIATE
                .immediate(1)
                .expect("one fits")
                .rd(SCRATCH)
                .rn(SCRATCH);
            forms.extend([
                LOAD.rd(X9).rn(X9),
                count_down,
                Jump::if_nonzero(SCRATCH, Size::S32).by(-2),
            ]);
        }
        if wants_return_address {
            forms.extend([
                LOAD.offset(8).expect("a word fits").rd(LR).rn(X9),
                XPACLRI,
                mov.rd(X9).rm(LR),
            ]);
        }
        self.0
            .sequence(&forms, RegSet::of(&[FP]), RegSet::of(&[X9, LR]));
        self.0.taken(X9, Size::S64)
    }
}

pub const GUARD: &str = "__stack_chk_guard";
