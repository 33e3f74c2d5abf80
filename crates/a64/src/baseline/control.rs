//! Conditions, switches and indirect jumps, and inline assembly, which may jump too.
//!
//! Like a call, assembly starts with every value in memory, so any register can be given to any
//! operand. It ends with its outputs stored in the result's slot.

use super::*;
use crate::code::{FAR, Jump, SCRATCH};
use crate::forms::*;
use crate::operations::{Operands, Placed, place_assembly};
use crate::{Extend, Form, Shift};
use irmill_ir::{Block, Call, Const, Diagnostic, Edge, InlineAsm};
use irmill_object::{Label, Target};

impl Emitter<'_> {
    /// The jump that is taken if an `i1` is true.
    #[inline]
    pub fn jump_on(&mut self, condition: Value) -> Jump {
        match self.held_condition(condition) {
            Some(cond) => cond.into(),
            None => Jump::if_set(self.reg(condition), 0),
        }
    }

    pub fn switch(&mut self, inst: InstId, value: Value, default: Block, cases: &[Edge]) {
        let (source, repr) = self.source(value);
        let key = self.fresh(Class::General);
        self.fetch_extended(key, source, repr.bits, false, repr.word());
        self.spill_survivors(inst);
        self.dispatch(key, repr.word(), default, cases);
    }

    pub fn jump_table(&mut self, key: Reg, size: Size, cases: &[(u64, Label)], default: Label) {
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        let table = self.output.pool.jump_table(cases, default);
        // In 32 bits this also clears the upper half.
        self.with_number(
            [SUB_IMMEDIATE, SUB].map(|form| form.rd(key).rn(key)),
            size,
            first,
        );
        self.with_number([CMP_IMMEDIATE.rn(key), CMP.rn(key)], size, last - first);
        self.asm.jump_if(Cond::Hi, default);
        self.asm.address(SCRATCH, table);
        self.asm.emit(
            ADD.sized(Size::S64)
                .shifted(Shift::Lsl, 2)
                .rd(SCRATCH)
                .rn(SCRATCH)
                .rm(key),
        );
        self.asm.load(key, Mem::at(SCRATCH, 0), Size::S32);
        self.asm.emit(
            ADD_EXTENDED
                .sized(Size::S64)
                .extended(Extend::Sxtw, 0)
                .rd(SCRATCH)
                .rn(SCRATCH)
                .rm(key),
        );
        self.asm.emit(BR.rn(SCRATCH));
    }

    /// The address is that of the block itself, so an edge with moves is recognized by comparing.
    pub fn indirect_br(&mut self, inst: InstId, address: Value, targets: &[Block]) {
        let reg = self.reg(address);
        self.spill_survivors(inst);
        for &to in targets {
            let edge = self.edge(to);
            if edge != self.label(to) {
                self.asm
                    .address(SCRATCH, Mem::symbol(Target::Label(self.label(to)), 0));
                self.asm.emit(CMP.sized(Size::S64).rn(reg).rm(SCRATCH));
                self.asm.jump_if(Cond::Eq, edge);
            }
        }
        self.asm.emit(BR.rn(reg));
        self.emit_stubs();
    }

    pub fn call_br(
        &mut self,
        inst: InstId,
        call: &Call,
        fallthrough: Block,
        indirect: &[Block],
    ) -> Result<()> {
        let Some(Const::InlineAsm(asm)) = self.scope.types.cx.const_kind(call.callee) else {
            return Err(unsupported(
                self.body.source(inst),
                "'callbr' of anything but assembly",
            ));
        };
        let landings: Vec<Label> = indirect.iter().map(|_| self.asm.new_label()).collect();
        let (placed, slot) = self.run_assembly(inst, call, asm, &landings)?;
        let targets = indirect.iter().copied().zip(landings.into_iter().map(Some));
        for (to, landing) in [(fallthrough, None)].into_iter().chain(targets) {
            if let Some(landing) = landing {
                self.asm.bind(landing);
            }
            self.store_outputs(&placed, slot);
            let edge = self.edge(to);
            self.asm.jump(edge);
        }
        self.emit_stubs();
        Ok(())
    }

    pub fn inline_asm(&mut self, inst: InstId, call: &Call, asm: &InlineAsm) -> Result<()> {
        let (placed, slot) = self.run_assembly(inst, call, asm, &[])?;
        self.store_outputs(&placed, slot);
        Ok(())
    }

    /// Emits everything up to the end of the text. Returns the slot of the result too.
    fn run_assembly(
        &mut self,
        inst: InstId,
        call: &Call,
        asm: &InlineAsm,
        labels: &[Label],
    ) -> Result<(Placed, Mem)> {
        let mut placed = place_assembly(
            &self.scope,
            self.id,
            self.body,
            inst,
            call,
            asm,
            &mut self.output.assembly,
        )
        .map_err(|problem| {
            Diagnostic::new(
                self.body.source(inst),
                format!("in inline assembly: {problem}"),
            )
        })?;
        self.spill_all();
        self.forget_registers();
        self.output.exceptions.call();
        let slot = if placed.outputs.is_empty() {
            local(0)
        } else {
            self.define_slot(inst)
        };
        // Filling any other register may need the two scratch ones.
        placed
            .inputs
            .sort_by_key(|&(reg, _)| (!reg.is_vector(), reg == FAR));
        for &(reg, value) in &placed.inputs {
            let (source, repr) = self.source(value);
            self.fetch(reg, source, repr);
            self.stack.to_save.insert(reg);
        }
        self.stack.to_save = self.stack.to_save.union(placed.writes);
        let loses_frame = placed.writes.contains(FP) && !self.scope.settings.naked;
        if loses_frame && !labels.is_empty() {
            return Err(unsupported(
                self.body.source(inst),
                "assembly that jumps out and clobbers x29",
            ));
        }
        if loses_frame {
            self.push_word(FP);
        }
        if let Some(assembly) = placed.assembly.take() {
            self.output
                .assembly
                .embed(assembly, labels, self.asm, &mut self.output.unit);
        }
        if loses_frame {
            self.pop_word(FP);
        }
        Ok((placed, slot))
    }

    pub fn push_word(&mut self, reg: Reg) {
        self.asm.emit(
            Form::store(false, Size::S64)
                .pre_index(-16)
                .expect("it fits")
                .rd(reg)
                .rn(SP),
        );
    }

    pub fn pop_word(&mut self, reg: Reg) {
        self.asm.emit(
            Form::load(false, Size::S64)
                .post_index(16)
                .expect("it fits")
                .rd(reg)
                .rn(SP),
        );
    }

    fn store_outputs(&mut self, placed: &Placed, slot: Mem) {
        let mut outputs = placed.outputs.clone();
        // A store may need the far register, and a flag or `sp` needs the other.
        outputs.sort_by_key(|&(.., place)| (matches!(place, Err(_) | Ok(SP)), place == Ok(FAR)));
        if outputs.iter().any(|output| output.2 == Ok(FAR)) {
            self.push_word(FAR);
        }
        for (offset, repr, place) in outputs {
            let reg = match place {
                Ok(FAR) => {
                    self.pop_word(SCRATCH);
                    SCRATCH
                }
                Ok(SP) => {
                    self.asm.add_number(SCRATCH, SP, 0);
                    SCRATCH
                }
                Ok(reg) => reg,
                Err(cond) => {
                    self.asm.emit(CSET.when(cond.negated()).rd(SCRATCH));
                    SCRATCH
                }
            };
            self.asm.store(slot.plus(offset as i32), reg, repr.size());
        }
        // Finding an address takes registers, so all these outputs wait in the frame first.
        let mut waiting = Vec::new();
        for &(reg, repr, pointer) in &placed.stored {
            let from = local(self.stack.allocate(16, 16));
            self.asm.store(from, reg, repr.size());
            waiting.push((from, repr, pointer));
        }
        for (from, repr, pointer) in waiting {
            self.clear_spare_bits(from, repr.bits);
            let to = self.address(pointer);
            self.copy(to, from, repr.bytes());
            self.forget_registers();
            self.values.registers.locked = RegSet::EMPTY;
        }
    }
}
