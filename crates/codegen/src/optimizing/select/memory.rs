//! Loads, stores, and copies of known length.

use super::Selector;
use super::values::{Held, Parts};
use crate::native::is_ordered;
use crate::optimizing::machine::{Anchor, Constant, Inst, Kind, Operand, Var, traits};
use crate::repr::{Class, Repr};
use irmill_ir::{Access, AtomicOrdering, BinaryOp, InstId, Intrinsic, Op, Type, Value};
use irmill_target::x86::Features;
use irmill_x64::forms::*;
use irmill_x64::{Reg, RegSet, Size};
use smallvec::SmallVec;

const MOST_COPY_STEPS: usize = 8;
const MOST_FILL_STEPS: usize = 16;
const MOST_MOVE_STEPS: usize = 4;

/// Accesses that cover a range. The last may overlap the one before.
fn cover(bytes: u32, widest: Size) -> impl Iterator<Item = (i32, Size)> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let left = bytes.checked_sub(at).filter(|&left| left > 0)?;
        let size = if at == 0 { Size::within(left) } else { Size::holding(left) }.min(widest);
        at += size.bytes();
        Some(((at.min(bytes) - size.bytes()) as i32, size))
    })
}

fn chunk(size: Size) -> Repr {
    Repr { class: if size > Size::Qword { Class::Vector } else { Class::General }, bits: size.bits() }
}

impl Selector<'_, '_> {
    /// Memory for one short sequence, during which no operand may be computed.
    pub fn scratch(&mut self, bytes: u32) -> Operand {
        let slot = *self.entry.scratch.get_or_insert_with(|| self.function.new_slot(0, 16));
        let room = &mut self.function.slots[slot as usize].bytes;
        *room = (*room).max(bytes);
        Operand::anchored(Anchor::Slot(slot))
    }

    /// Reads exactly the bytes of a part.
    pub fn load_part(&mut self, from: Operand, repr: Repr) -> Var {
        let (is_vector, bytes) = (repr.class == Class::Vector, repr.bytes());
        if is_vector && bytes <= 8 && !matches!(bytes, 4 | 8) {
            let bits = self.load_part(from, Repr::general(repr.bits));
            return self.in_class(bits, repr);
        }
        if bytes.is_power_of_two() {
            let var = self.define(is_vector, repr.size(), Inst::load(Var::NONE, is_vector, from, repr.size()));
            return self.bounded(var, (8 * bytes).min(64));
        }
        let first = Size::within(bytes).bytes();
        let [low, high] = [(0, first), (first, bytes - first)]
            .map(|(at, length)| self.load_part(from.offset(at as i32), Repr { bits: 8 * length, ..repr }));
        match (is_vector, first) {
            (true, 8) => self.combine(PUNPCKLQDQ, Size::Xword, low, high),
            (true, _) => self.join_halves(low, high),
            _ => {
                let raised = self.modify(SHL_IMM, Size::Qword, high, 8 * first as i32);
                let whole = self.combine(OR, Size::Qword, low, raised);
                self.bounded(whole, 8 * bytes)
            }
        }
    }

    /// Writes exactly the bytes of a part. The spare bits of the last are cleared, as LLVM's code expects.
    pub fn store_part(&mut self, to: Operand, mut var: Var, repr: Repr) {
        let (is_vector, bytes) = (repr.class == Class::Vector, repr.bytes());
        if is_vector && bytes <= 8 && !matches!(bytes, 4 | 8) {
            let bits = self.in_class(var, Repr::general(repr.bits));
            return self.store_part(to, bits, Repr::general(repr.bits));
        }
        if !repr.bits.is_multiple_of(8) {
            var = self.zero_extend(var, repr.bits);
        }
        let first = Size::within(bytes);
        self.push(Inst::store(to, var, is_vector, first));
        if bytes > first.bytes() {
            let rest = if is_vector {
                self.shift_down(var, first.bytes())
            } else {
                self.modify(SHR_IMM, Size::Qword, var, first.bits() as i32)
            };
            self.store_part(to.offset(first.bytes() as i32), rest, Repr { bits: 8 * bytes - first.bits(), ..repr });
        }
    }

    pub fn load_value(&mut self, from: Operand, ty: Type) -> Held {
        let repr = self.types.repr(ty);
        if repr.class != Class::Memory {
            return self.load_part(from, repr).into();
        }
        let parts: Parts =
            self.shape(ty).into_iter().map(|(offset, repr)| self.load_part(from.offset(offset as i32), repr)).collect();
        self.hold(&parts)
    }

    pub fn load(&mut self, inst: InstId, pointer: Value, access: Access) -> Held {
        let from = self.address(pointer);
        let first = self.function.insts.len();
        let held = self.load_value(from, self.body[inst].ty);
        if is_ordered(&self.body[inst], access) {
            self.function.insts[first..].iter_mut().for_each(|inst| inst.traits |= traits::PINNED);
        }
        held
    }

    pub fn store(&mut self, value: Value, pointer: Value, access: Access) -> Held {
        if access.ordering == AtomicOrdering::SeqCst {
            let (var, to) = (self.var(value), self.address(pointer));
            self.exchange(XCHG, self.repr_of(value).size(), var, to);
        } else if !self.update_in_place(value, pointer) {
            let to = self.address(pointer);
            self.write(to, value);
        }
        Held::Nothing
    }

    pub fn write(&mut self, to: Operand, value: Value) {
        let (ty, repr) = (self.type_of(value), self.repr_of(value));
        let number = (value.is_constant() && repr.fills_access()).then(|| self.compiler.linear(value)).flatten();
        match number.filter(|number| number.plus.is_none()).map(|number| number.constant) {
            Some(number) => self.write_number(
                to,
                if repr.is_exact() { number } else { number & ((1u64 << repr.bits) - 1) as i64 },
                repr.size(),
            ),
            None if repr.class != Class::Memory => {
                let var = self.var(value);
                self.store_part(to, var, repr);
            }
            None => {
                let (parts, shape) = (self.parts(value), self.shape(ty));
                parts
                    .into_iter()
                    .zip(shape)
                    .for_each(|(part, (offset, repr))| self.store_part(to.offset(offset as i32), part, repr));
            }
        }
    }

    pub fn write_number(&mut self, to: Operand, number: i64, size: Size) {
        if size < Size::Qword || i32::try_from(number).is_ok() {
            return self.effect(MOV_IMM, size, Var::NONE, to, number as i32);
        }
        let var = self.int(number as u64);
        self.push(Inst::store(to, var, false, size));
    }

    /// Emits a store of an operation on a load from the same place as one instruction.
    fn update_in_place(&mut self, value: Value, pointer: Value) -> bool {
        let Some(Op::Binary { op, lhs, rhs }) = self.tree(value) else { return false };
        let (repr, is_old) =
            (self.repr_of(value), |value| matches!(self.tree(value), Some(Op::Load { ptr, .. }) if ptr == pointer));
        let (form, with_immediate) = match op {
            _ if !repr.is_exact() || !self.type_of(value).is_int() => return false,
            BinaryOp::Add => (ADD_TO, ADD_IMM),
            BinaryOp::Sub => (SUB_TO, SUB_IMM),
            BinaryOp::And => (AND_TO, AND_IMM),
            BinaryOp::Or => (OR_TO, OR_IMM),
            BinaryOp::Xor => (XOR_TO, XOR_IMM),
            _ => return false,
        };
        let other = match (is_old(lhs), is_old(rhs) && op.is_commutative()) {
            (true, _) => rhs,
            (_, true) => lhs,
            _ => return false,
        };
        let (form, source, imm) =
            self.immediate(other).map_or_else(|| (form, self.var(other), 0), |imm| (with_immediate, Var::NONE, imm));
        let place = self.address(pointer);
        self.effect(form, repr.size(), source, place, imm);
        true
    }

    fn widest_access(&self) -> Size {
        match self.settings.vector_copies {
            true if self.has(Features::AVX2) => Size::Yword,
            true => Size::Xword,
            false => Size::Qword,
        }
    }

    pub fn memory_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        let is_fill = matches!(intrinsic, Memset | MemsetInline);
        if args[..2].iter().any(|&arg| self.type_of(arg).address_space().is_some_and(|space| space >= 256)) {
            return self.decline("it copies memory outside the flat address space");
        }
        let limit = if is_fill {
            MOST_FILL_STEPS
        } else if intrinsic == Memmove {
            MOST_MOVE_STEPS
        } else {
            MOST_COPY_STEPS
        };
        let length = args[2]
            .is_constant()
            .then(|| self.cx.as_u64(args[2]))
            .flatten()
            .and_then(|length| u32::try_from(length).ok());
        match length.filter(|&length| cover(length, self.widest_access()).nth(limit).is_none()) {
            Some(length) if is_fill => self.fill(args[0], args[1], length),
            Some(length) => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy_memory(to, from, length, intrinsic == Memmove);
            }
            None if matches!(intrinsic, MemcpyInline | MemsetInline) => {
                let (to, second, length) =
                    (self.var(args[0]), self.var(args[1]), self.extended(args[2], false, Size::Qword));
                self.repeat_bytes(to, second, length, is_fill);
            }
            None => {
                let (to, second) = (self.sources(args[0])[0], self.sources(args[1])[0]);
                let length = length.map_or_else(
                    || self.extended(args[2], false, Size::Qword).into(),
                    |length| Held::Int(length.into()),
                );
                let arguments = [
                    (Reg::RDI, to, Repr::POINTER),
                    (Reg::RSI, second, self.repr_of(args[1])),
                    (Reg::RDX, length, Repr::POINTER),
                ];
                self.call_runtime(intrinsic.name(), &arguments);
            }
        }
        Held::Nothing
    }

    fn repeat_bytes(&mut self, to: Var, second: Var, length: Var, is_fill: bool) {
        let regs = [Reg::RDI, if is_fill { Reg::RAX } else { Reg::RSI }, Reg::RCX];
        regs.into_iter().zip([to, second, length]).for_each(|(reg, var)| self.copy(Var::of(reg), var));
        let (form, regs) = (if is_fill { STOSB_REP } else { MOVSB_REP }, RegSet::of(&regs));
        self.push(Inst { reads: regs, writes: regs, ..Inst::of(Kind::Plain, form, Size::Byte) });
    }

    /// With `may_overlap`, everything is read before anything is written.
    pub fn copy_memory(&mut self, to: Operand, from: Operand, bytes: u32, may_overlap: bool) {
        if cover(bytes, self.widest_access()).nth(4 * MOST_COPY_STEPS).is_some() {
            let (to, from, length) = (self.address_var(to), self.address_var(from), self.int(bytes.into()));
            return self.repeat_bytes(to, from, length, false);
        }
        let steps: SmallVec<[_; 8]> = cover(bytes, self.widest_access()).collect();
        for batch in steps.chunks(if may_overlap { MOST_MOVE_STEPS } else { 2 }) {
            let loaded: Parts = batch.iter().map(|&(at, size)| self.load_part(from.offset(at), chunk(size))).collect();
            batch.iter().zip(loaded).for_each(|(&(at, size), var)| self.store_part(to.offset(at), var, chunk(size)));
        }
    }

    fn fill(&mut self, pointer: Value, byte: Value, length: u32) {
        const EVERY_BYTE: u64 = u64::MAX / 255;
        let (to, known) = (self.address(pointer), self.number(byte).map(|byte| byte as u8));
        let word = known.is_none().then(|| {
            let byte = self.extended(byte, false, Size::Qword);
            self.multiply_by(byte, Size::Qword, EVERY_BYTE as i64)
        });
        let widest = Size::within(length.max(1)).min(self.widest_access());
        let vector = (widest > Size::Qword).then(|| match (known, word) {
            (Some(0), _) => self.constant(Constant::Zeros, true, widest),
            (_, Some(word)) => self.splat(word, Size::Qword, widest),
            _ => self.every_lane(Size::Byte, widest, known.unwrap_or(0).into()),
        });
        for (at, size) in cover(length, widest) {
            match if size > Size::Qword { vector } else { word } {
                Some(var) => self.store_part(to.offset(at), var, chunk(size)),
                None => self.write_number(to.offset(at), (u64::from(known.unwrap_or(0)) * EVERY_BYTE) as i64, size),
            }
        }
    }
}
