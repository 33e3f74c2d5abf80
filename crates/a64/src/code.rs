//! The assembler: jumps, and the short sequences that stand for a number, an address or an access
//! that no one instruction has room for.
//!
//! Nothing here changes the flags, or any register but its destination and [`FAR`].

use crate::forms::*;
use crate::registers::*;
use crate::relocations::{self, ADD_LO12, CALL26, GOT_LO12, GOT_PAGE, JUMP26, PAGE, load_lo12};
use crate::{Cond, Extend, Form};
use irmill_codegen::pool::{POOL, PoolAddress};
use irmill_codegen::{Code, CodeBuffer, Reg, Size};
use irmill_object::{RelocKind, Target};
use smallvec::{SmallVec, smallvec};

/// Never handed out, so any sequence may use it without asking.
pub const SCRATCH: Reg = X16;
/// Likewise. It holds the addresses that are out of an instruction's reach.
pub const FAR: Reg = X17;

/// A branch without its distance. One that does not reach becomes its opposite around a `b`.
#[derive(Clone, Copy, PartialEq)]
pub struct Jump(pub Form);

impl From<Cond> for Jump {
    #[inline]
    fn from(cond: Cond) -> Jump {
        Jump(B_COND.when(cond))
    }
}

impl Jump {
    pub fn if_nonzero(reg: Reg, size: Size) -> Jump {
        Jump(CBNZ.sized(size).rd(reg))
    }

    pub fn if_set(reg: Reg, bit: u32) -> Jump {
        Jump(TBNZ.testing_bit(bit).rd(reg))
    }

    /// The bits of its distance, which counts instructions.
    #[inline]
    fn distance_bits(self) -> u32 {
        match self.0.0 >> 25 & 0x3f {
            _ if self.0 == B => 26,
            opcode if opcode == TBZ.0 >> 25 => 14,
            _ => 19,
        }
    }

    #[inline]
    pub fn negated(self) -> Jump {
        let is_on_flags = self.0.0 >> 24 == B_COND.0 >> 24;
        Jump(Form(
            self.0.0 ^ if is_on_flags { 1 } else { CBZ.0 ^ CBNZ.0 },
        ))
    }

    /// The instruction that goes so many instructions ahead.
    #[inline]
    pub fn by(self, instructions: i32) -> Form {
        let bits = self.distance_bits();
        Form(self.0.0 | (instructions as u32 & ((1 << bits) - 1)) << if bits == 26 { 0 } else { 5 })
    }
}

impl irmill_codegen::Jump for Jump {
    const ALWAYS: Jump = Jump(B);
    const SHORT: u32 = 4;

    #[inline]
    fn long(self) -> u32 {
        if self.0 == B { 4 } else { 8 }
    }

    #[inline]
    fn reaches(self, distance: i64) -> bool {
        matches!(distance >> (self.distance_bits() + 1), 0 | -1)
    }

    #[inline]
    fn write(self, size: u32, distance: i32, code: &mut Vec<u8>) {
        if size == Self::SHORT {
            return code.extend(self.by(distance / 4).0.to_le_bytes());
        }
        code.extend(self.negated().by(2).0.to_le_bytes());
        code.extend(Self::ALWAYS.by(distance / 4 - 1).0.to_le_bytes());
    }

    fn push_nops(code: &mut Vec<u8>, count: usize) {
        irmill_asm::InstructionSet::push_nops(&crate::A64, code, count);
    }

    fn resolve(kind: RelocKind, field: &mut [u8], distance: i64) -> bool {
        use relocations::{ADR21, BRANCH19, LITERAL19, TEST14};
        matches!(
            kind,
            CALL26 | JUMP26 | BRANCH19 | TEST14 | LITERAL19 | ADR21
        ) && relocations::patch(kind, field, 0, distance as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Reg(Reg),
    /// It is aligned for any access that is made at it.
    Symbol(Target),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    pub base: Base,
    pub disp: i32,
}

impl Mem {
    #[inline]
    pub const fn at(base: Reg, disp: i32) -> Mem {
        Mem {
            base: Base::Reg(base),
            disp,
        }
    }

    #[inline]
    pub const fn symbol(target: Target, disp: i32) -> Mem {
        Mem {
            base: Base::Symbol(target),
            disp,
        }
    }
}

impl PoolAddress for Mem {
    fn in_pool(offset: i32) -> Mem {
        Mem::symbol(POOL, offset)
    }

    #[inline]
    fn plus(self, bytes: i32) -> Mem {
        Mem {
            disp: self.disp.wrapping_add(bytes),
            ..self
        }
    }
}

/// The fewest instructions that put a number in a register, which they still lack.
pub fn moves_for(value: u64, size: Size) -> SmallVec<[Form; 4]> {
    let (value, size) = if size == Size::S64 && value >> 32 != 0 {
        (value, size)
    } else {
        (value & 0xffff_ffff, Size::S32)
    };
    let inverted = !value & u64::MAX >> (64 - size.bits());
    let single = MOVZ
        .wide_value(value)
        .or(MOVN.wide_value(inverted))
        .map(|form| form.sized(size));
    if let Some(form) = single.or_else(|| ORR_IMMEDIATE.rn(ZERO).logical(value, size)) {
        return smallvec![form];
    }
    let needed = |bits: u64| {
        (0..size.bits())
            .step_by(16)
            .filter(move |&shift| (bits >> shift) as u16 != 0)
    };
    let (first, bits) = if needed(inverted).count() < needed(value).count() {
        (MOVN, inverted)
    } else {
        (MOVZ, value)
    };
    let step = |(index, shift): (usize, u32)| {
        let (form, from) = if index == 0 {
            (first, bits)
        } else {
            (MOVK, value)
        };
        form.sized(size)
            .wide_immediate((from >> shift) as u16, shift)
    };
    needed(bits).enumerate().map(step).collect()
}

#[derive(Default)]
pub struct Assembler {
    code: Code<Jump>,
    /// The address whose page [`FAR`] holds. It counts only while `shares_pages` is set, by an
    /// emitter that forgets it wherever control may arrive or the register may change.
    pub page: Option<Mem>,
    shares_pages: bool,
}

impl CodeBuffer for Assembler {
    type Jump = Jump;

    #[inline]
    fn code(&self) -> &Code<Jump> {
        &self.code
    }

    #[inline]
    fn code_mut(&mut self) -> &mut Code<Jump> {
        &mut self.code
    }

    fn mark_branch_target(&mut self) {
        self.emit(BTI_C);
    }
}

impl Assembler {
    /// Starts on another piece of code.
    pub fn restart(&mut self, shares_pages: bool) {
        self.code.clear();
        (self.page, self.shares_pages) = (None, shares_pages);
    }

    #[inline]
    pub fn emit(&mut self, form: Form) {
        *self.code.window() = form.0.to_le_bytes();
        self.code.advance(4);
    }

    /// An instruction with a field that the linker fills.
    #[inline]
    pub fn linked(&mut self, form: Form, kind: RelocKind, target: Target, addend: i32) {
        self.relocate(0, kind, target, addend.into());
        self.emit(form);
    }

    pub fn call(&mut self, target: Target) {
        self.linked(BL, CALL26, target, 0);
    }

    pub fn tail_call(&mut self, target: Target) {
        self.linked(B, JUMP26, target, 0);
    }

    /// Between registers of either class, none of which is the stack pointer.
    #[inline]
    pub fn mov(&mut self, to: Reg, from: Reg, size: Size) {
        let word = size.clamp(Size::S32, Size::S64);
        match (to.is_vector(), from.is_vector()) {
            _ if to == from => {}
            (false, false) => self.emit(MOV.sized(word).rd(to).rm(from)),
            (true, true) => self.emit(ORR_VECTOR.wide(size).rd(to).rn(from).rm(from)),
            (true, false) => self.emit(FMOV_FROM_GENERAL.sized(word).float(word).rd(to).rn(from)),
            (false, true) => self.emit(FMOV_TO_GENERAL.sized(word).float(word).rd(to).rn(from)),
        }
    }

    #[inline]
    pub fn mov_number(&mut self, to: Reg, value: u64) {
        if let Ok(small) = u16::try_from(value) {
            return self.emit(MOVZ.wide_immediate(small, 0).rd(to));
        }
        for form in moves_for(value, Size::S64) {
            self.emit(form.rd(to));
        }
    }

    fn far(&mut self) -> Reg {
        self.page = None;
        FAR
    }

    /// Either register may be the stack pointer.
    #[inline]
    pub fn add_number(&mut self, to: Reg, base: Reg, number: i64) {
        let add = |number| ADD_IMMEDIATE.sized(Size::S64).signed_immediate(number);
        let low = number % 4096;
        if let Some(form) = add(number) {
            if number != 0 || to != base {
                self.emit(form.rd(to).rn(base));
            }
        } else if let (Some(high), Some(low)) = (add(number - low), add(low)) {
            self.emit(high.rd(to).rn(base));
            self.emit(low.rd(to).rn(to));
        } else {
            let temporary = if to == base || to == SP {
                self.far()
            } else {
                to
            };
            debug_assert!(temporary != base);
            self.mov_number(temporary, number as u64);
            self.emit(
                ADD_EXTENDED
                    .sized(Size::S64)
                    .extended(Extend::Uxtx, 0)
                    .rd(to)
                    .rn(base)
                    .rm(temporary),
            );
        }
    }

    #[inline]
    pub fn address(&mut self, to: Reg, mem: Mem) {
        match mem.base {
            Base::Reg(base) => self.add_number(to, base, mem.disp.into()),
            Base::Symbol(target) => {
                self.linked(ADRP.rd(to), PAGE, target, mem.disp);
                self.linked(
                    ADD_IMMEDIATE.sized(Size::S64).rd(to).rn(to),
                    ADD_LO12,
                    target,
                    mem.disp,
                );
            }
        }
    }

    /// Loads a symbol's address from the global offset table.
    pub fn table_entry(&mut self, to: Reg, target: Target) {
        self.linked(ADRP.rd(to), GOT_PAGE, target, 0);
        self.linked(
            Form::load(false, Size::S64).rd(to).rn(to),
            GOT_LO12,
            target,
            0,
        );
    }

    /// Reads exactly `size` bytes, and clears the rest of the register.
    #[inline]
    pub fn load(&mut self, to: Reg, from: Mem, size: Size) {
        self.load_with(Form::load(to.is_vector(), size), to, from);
    }

    #[inline]
    pub fn load_with(&mut self, form: Form, to: Reg, from: Mem) {
        let is_own = !(to.is_vector() || self.shares_pages && matches!(from.base, Base::Symbol(_)));
        self.access(form.rd(to), from, if is_own { to } else { FAR });
    }

    /// Writes exactly `size` bytes.
    #[inline]
    pub fn store(&mut self, to: Mem, from: Reg, size: Size) {
        self.access(Form::store(from.is_vector(), size).rd(from), to, FAR);
    }

    #[inline]
    fn access(&mut self, form: Form, mem: Mem, temporary: Reg) {
        if let Base::Reg(base) = mem.base
            && let Some(form) = form.offset(mem.disp.into())
        {
            return self.emit(form.rn(base));
        }
        self.far_access(form, mem, temporary);
    }

    fn far_access(&mut self, form: Form, mem: Mem, temporary: Reg) {
        let size = form.access_size();
        let is_aligned = (mem.disp as u32).is_multiple_of(size.bytes());
        if let (Base::Symbol(target), true) = (mem.base, is_aligned) {
            if self.page != Some(mem) || temporary != FAR {
                self.linked(ADRP.rd(temporary), PAGE, target, mem.disp);
            }
            self.page = (self.shares_pages && temporary == FAR).then_some(mem);
            return self.linked(form.rn(temporary), load_lo12(size), target, mem.disp);
        }
        let near = form
            .offset((mem.disp & 0xfff).into())
            .filter(|_| matches!(mem.base, Base::Reg(_)));
        self.page = None;
        self.address(
            temporary,
            if near.is_some() {
                Mem {
                    disp: mem.disp & !0xfff,
                    ..mem
                }
            } else {
                mem
            },
        );
        self.emit(near.unwrap_or(form).rn(temporary));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(forms: &[Form]) -> u64 {
        forms.iter().fold(0, |old, form| {
            let text = crate::spell(form.0).expect("it is an instruction");
            let number = |text: &str| match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).expect("a number"),
                None => text.parse::<i64>().expect("a number") as u64,
            };
            let numbers: Vec<u64> = text
                .split('#')
                .skip(1)
                .map(|rest| number(rest.split(',').next().unwrap_or(rest)))
                .collect();
            let shift = numbers.get(1).copied().unwrap_or(0);
            let value = match &text[..4] {
                "movk" => old & !(0xffff << shift) | numbers[0] << shift,
                "movn" => !(numbers[0] << shift),
                _ => numbers[0] << shift,
            };
            if text.contains("w0") {
                value & 0xffff_ffff
            } else {
                value
            }
        })
    }

    #[test]
    fn moves_make_their_number() {
        let groups = [0, 0xffff, 0x1234, 0x00ff];
        for choice in 0..256 {
            let value = (0..4).fold(0, |all, at| all << 16 | groups[choice >> (2 * at) & 3]);
            assert_eq!(run(&moves_for(value, Size::S64)), value, "{value:#x}");
        }
    }
}
