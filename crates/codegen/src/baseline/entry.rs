//! The two ends of a function: its parameters and variables, and the assembly of the finished unit.

use super::Emitter;
use super::moves::Source;
use super::values::{ALLOCATABLE, Home, SCRATCH};
use crate::abi::{
    self, ARGUMENT_REGS, CALLEE_SAVED, Caller, HIDDEN_RESULT, Piece, Place, VECTOR_ARGUMENTS, VECTORS_IN_SAVE_AREA,
};
use crate::frame::{FIRST_ARGUMENT, Steps, local};
use crate::native::Native;
use crate::output::Output;
use crate::protector::needs_guard;
use crate::repr::{Class, Repr};
use crate::{Result, unsupported};
use irmill_ir::{AttrKind, AttrSet, Convention, InstId, Op, Type, Value};
use irmill_link::{Cfi, Unit};
use irmill_target::x86::Features;
use irmill_x64::forms::*;
use irmill_x64::{Assembler, Label, Mem, Reg, RegSet, Size, Target};

use smallvec::SmallVec;

/// The C ABI's area for the argument registers, and then `rax` for a tail call that forwards them.
const COUNT_IN_SAVE_AREA: i32 = 176;
const LARGEST_SMALL_VARIABLE: u32 = 8;

#[derive(Default)]
pub struct Entry {
    pub exit: Option<Label>,
    /// The ends of the jumps to the exit.
    pub early_returns: SmallVec<[Label; 4]>,
    /// Where the pointer to the caller's memory for the result is kept.
    pub result_pointer: Option<Mem>,
    save_area: Option<Mem>,
    /// Each with its direct callee, if any, and the registers that hold its arguments.
    pub tail_calls: Vec<(Label, Option<Target>, RegSet)>,
    /// The ends of instructions that need the size of the outgoing arguments, each with its sign.
    pub outgoing_patches: Vec<(usize, i32)>,
    /// The ends of instructions that need the mask that aligns them.
    pub alignment_patches: Vec<usize>,
}

impl Emitter<'_> {
    pub fn enter(&mut self, result: Type) -> Result<()> {
        let (global, function) = (&self.compiler.module[self.id], self.compiler.module.function(self.id));
        let (signature, attrs) = (self.cx.signature(global.ty), self.cx.attrs(function.attrs));
        let caller = Caller {
            types: self.types,
            convention: function.convention,
            varargs: signature.varargs,
            source: global.source,
        };
        self.own.start(&caller, result, [attrs.ret, AttrSet::NONE])?;
        for (index, &ty) in self.body.params.iter().enumerate() {
            self.own.argument(&caller, index as u32, ty, [attrs.param(index), AttrSet::NONE])?;
            let state = &mut self.states[self.body.inst_capacity() + index];
            state.repr = self.types.repr(ty);
            state.local &= state.last_line == 0;
            // A value without bits has no piece, and needs no more than an address.
            state.home = if state.repr.bits == 0 { Home::Borrowed } else { Home::Nowhere };
        }
        self.own.finish(&caller)?;
        if self.settings.naked {
            return Ok(());
        }
        let protected = needs_guard(&Native { compiler: self.compiler, types: self.types }, self.settings, self.body);
        if protected {
            self.frame.allocate(8, 8);
        }
        self.place_variables(protected);
        // Storing the others may need the scratch register.
        if let Some(index) = self.own.arguments.iter().position(|piece| piece.place == Place::Reg(SCRATCH)) {
            self.own.arguments.swap(0, index);
        }
        for index in 0..self.own.arguments.len() {
            let piece = self.own.arguments[index];
            let is_result =
                piece.owner == HIDDEN_RESULT || self.cx.has_attr(attrs.param(piece.owner as usize), AttrKind::SRet);
            if let (true, Place::Reg(reg)) = (is_result, piece.place) {
                let slot = *self.entry.result_pointer.insert(local(self.frame.allocate(8, 8)));
                self.store_reg(slot, reg, Size::Qword);
            }
            if piece.owner != HIDDEN_RESULT {
                self.receive_parameter(piece);
            }
        }
        if signature.varargs && function.convention != Convention::WIN64 {
            self.save_variadic_registers();
        }
        if protected {
            self.frame.set_guard(self.asm, SCRATCH);
        }
        Ok(())
    }

    fn receive_parameter(&mut self, piece: Piece) {
        let index = self.body.inst_capacity() + piece.owner as usize;
        let state = self.states[index];
        match piece.place {
            _ if state.uses == 0 => {}
            Place::Reg(reg) if piece.whole && ALLOCATABLE.contains(reg) => self.define_in(index, piece.repr, reg),
            Place::Stack(at) if piece.whole => {
                self.define_at(index, piece.repr, Home::Borrowed, FIRST_ARGUMENT + at as i32)
            }
            Place::Copied { at, .. } => self.define_at(index, piece.repr, Home::Address, FIRST_ARGUMENT + at as i32),
            _ => {
                if state.home == Home::Nowhere {
                    let offset = self.new_slot(state.repr);
                    self.define_at(index, state.repr, Home::Slot, offset);
                }
                self.store_piece(local(self.states[index].offset), piece);
            }
        }
    }

    /// Gives the entry block's variables their places. Small ones go nearest `rbp`, where offsets are short, unless the
    /// guard is there: then an overrun of a large one must reach the guard before any other variable.
    fn place_variables(&mut self, protected: bool) {
        let mut later = std::mem::take(&mut self.slots.variables);
        for inst in self.body.insts(self.body.entry()) {
            if let Op::Alloca { allocated, count, align } = self.body[inst].op
                && !self.states[inst.index()].skipped
                && let Some((bytes, align)) = self.fixed_extent(allocated, count, align)
            {
                match (bytes > LARGEST_SMALL_VARIABLE || protected && allocated.is_aggregate()) == protected {
                    true => self.place_variable(inst, bytes, align),
                    false => later.push((inst, bytes, align)),
                }
            }
        }
        later.drain(..).for_each(|(inst, bytes, align)| self.place_variable(inst, bytes, align));
        self.slots.variables = later;
    }

    fn place_variable(&mut self, inst: InstId, bytes: u32, align: u32) {
        if self.frame.has_room_for(bytes.into()) {
            let (repr, offset) = (self.result_repr(inst), self.frame.allocate(bytes, align.min(16)));
            // One that is aligned more than the frame has room to spare, and its `alloca` rounds the address.
            let is_aligned = align <= self.frame_alignment();
            self.define_at(inst.index(), repr, if is_aligned { Home::Address } else { Home::Nowhere }, offset);
            self.states[inst.index()].skipped = is_aligned;
        }
    }

    pub fn frame_alignment(&self) -> u32 {
        if self.settings.realigns { 8 } else { 16 }
    }

    /// The argument registers that the named parameters leave, each with its place in the save area.
    fn variadic_registers(&self) -> impl Iterator<Item = (Reg, i32, Repr)> + use<> {
        let general = (0..)
            .step_by(8)
            .zip(ARGUMENT_REGS)
            .skip(self.own.general_used.into())
            .chain([(COUNT_IN_SAVE_AREA, Reg::RAX)]);
        let vectors =
            self.own.vector_used..if self.settings.features.has(Features::SSE) { VECTOR_ARGUMENTS } else { 0 };
        let vector = Repr { class: Class::Vector, bits: 128 };
        let vectors =
            vectors.map(move |number| (Reg::xmm(number), VECTORS_IN_SAVE_AREA + 16 * i32::from(number), vector));
        general.map(|(at, reg)| (reg, at, Repr::POINTER)).chain(vectors)
    }

    fn save_variadic_registers(&mut self) {
        let area = *self.entry.save_area.insert(local(self.frame.allocate(COUNT_IN_SAVE_AREA as u32 + 8, 16)));
        self.variadic_registers().for_each(|(reg, at, repr)| self.store_reg(area.offset(at), reg, repr.size()));
    }

    pub fn forward_variadic_registers(&mut self) {
        if let Some(area) = self.entry.save_area {
            self.variadic_registers().for_each(|(reg, at, repr)| self.pass(reg, Source::Memory(area.offset(at)), repr));
        }
    }

    pub fn va_start(&mut self, inst: InstId, list: Value) -> Result<()> {
        let area =
            self.entry.save_area.ok_or_else(|| unsupported(self.body.source(inst), "'va_start' in this function"))?;
        let list = self.address(list);
        let offsets =
            [8 * i32::from(self.own.general_used), VECTORS_IN_SAVE_AREA + 16 * i32::from(self.own.vector_used)];
        self.asm.unary_imm(MOV_IMM, Size::Dword, list, offsets[0]);
        self.asm.unary_imm(MOV_IMM, Size::Dword, list.offset(4), offsets[1]);
        self.put(list.offset(8), Source::Address(local(FIRST_ARGUMENT + self.own.stack_bytes as i32)), Repr::POINTER);
        self.put(list.offset(16), Source::Address(area), Repr::POINTER);
        Ok(())
    }

    /// Decides which registers the prologue saves.
    fn choose_saved_registers(&mut self) {
        let convention = self.compiler.module.function(self.id).convention;
        let preserved =
            abi::preserved(if self.settings.saves_all_registers { Convention::PRESERVE_ALL } else { convention });
        let mut changed = self.frame.to_save.union(RegSet::GENERAL.without(CALLEE_SAVED));
        if self.settings.features.has(Features::SSE) {
            changed = changed.union(RegSet::VECTOR);
        }
        for piece in &self.own.results {
            if let Place::Reg(reg) = piece.place {
                changed.remove(reg);
            }
        }
        if self.entry.result_pointer.is_some() {
            changed.remove(Reg::RAX);
        }
        let scratch = if self.settings.saves_all_registers { RegSet::of(&[SCRATCH]) } else { RegSet::EMPTY };
        self.frame.to_save = changed.intersection(preserved.union(scratch));
        self.frame.seal(if self.asm.avx && convention != Convention::WIN64 { Size::Yword } else { Size::Xword });
    }

    fn emit_exits(&mut self) {
        for (exit, callee, arguments) in std::mem::take(&mut self.entry.tail_calls) {
            self.asm.bind(exit);
            self.steps.push((exit, Cfi::Remember));
            self.frame.epilogue(self.asm, &mut self.steps, self.settings, arguments);
            match callee {
                Some(target) => self.asm.tail_call(target),
                None => self.asm.unary(JMP, Size::Qword, SCRATCH),
            }
            self.steps.push((self.asm.here(), Cfi::Recall));
        }
        let unreached = self.body.address_taken.iter().filter(|&&(_, block)| !self.analysis.is_reachable(block));
        for &(_, block) in unreached {
            self.asm.bind(self.label(block));
            self.asm.plain(UD2);
        }
        let Some(exit) = self.entry.exit else {
            // A return address must lie inside the function, even if the call never returns.
            return self.asm.plain(INT3);
        };
        self.asm.bind(exit);
        let short_exit = self.frame.short_exit(self.settings).filter(|_| !self.uses_ymm && !self.settings.naked);
        match short_exit {
            Some(bytes) => self.entry.early_returns.iter().for_each(|&end| self.asm.replace_jump(end, bytes)),
            None => self.entry.early_returns.clear(),
        }
        if !self.settings.naked {
            self.frame.check_guard(self.asm, &mut self.unit);
            if self.uses_ymm && self.own.results.iter().all(|piece| piece.repr.bits <= 128) {
                self.asm.plain(VZEROUPPER);
            }
            self.frame.epilogue(self.asm, &mut self.steps, self.settings, RegSet::EMPTY);
        }
        self.asm.plain(RET);
    }

    pub fn finish(mut self, prologue: &mut Assembler) -> Result<Unit> {
        self.choose_saved_registers();
        if self.frame.is_too_large() {
            return Err(unsupported(self.compiler.module[self.id].source, "a stack frame of more than 1 GiB"));
        }
        if self.body.may_have_debug_info() {
            // All returns share the exits, which take the line of the last.
            let ends = self.analysis.order.iter().rev().map(|&block| self.body.terminator(block));
            let mut returns = ends.filter(|&end| matches!(self.body[end].op, irmill_ir::Op::Ret(_)));
            self.lines.mark(self.asm, returns.find_map(|end| self.body.location(end)));
        }
        self.emit_exits();
        for &(end, sign) in &self.entry.outgoing_patches {
            self.asm.patch(end, sign * self.frame.outgoing_area() as i32);
        }
        for &end in &self.entry.alignment_patches {
            self.asm.patch(end, -(self.frame.outgoing_align.max(self.settings.stack_align) as i32));
        }

        let output = Output {
            unit: self.unit,
            pool: self.pool,
            exceptions: self.exceptions,
            assembly: self.assembly,
            steps: self.steps,
            lines: self.lines,
            short_exits: &self.entry.early_returns,
        };
        let blocks =
            self.body.address_taken.iter().map(|&(name, block)| (name, self.first_label.plus(block.index() as u32)));
        let write_prologue = |asm: &mut Assembler, steps: &mut Steps, unit: &mut Unit| {
            if !self.settings.naked {
                self.frame.prologue(asm, steps, self.settings, unit);
            }
        };
        output.finish(self.compiler, self.settings, self.id, [prologue, self.asm], write_prologue, blocks)
    }
}
