//! `memcpy`, `memmove` and `memset`: a few accesses if the length is short and known, and otherwise
//! a call or `rep`.

use super::Selector;
use crate::forms::*;
use crate::optimizing::machine::{Constant, Inst, Kind, Operand, Var};
use crate::registers::*;
use crate::types::{Class, Repr, cover, is_special_pointer};
use crate::{RegSet, Size};
use irmill_codegen::optimizing::select::*;
use irmill_ir::{Intrinsic, Value};
use irmill_target::x86::Features;

const MOST_COPY_STEPS: usize = 8;
const MOST_FILL_STEPS: usize = 16;
const MOST_MOVE_STEPS: usize = 4;
/// For a copy that may not become a call, beyond which it takes `rep`.
const MOST_UNROLLED_STEPS: usize = 32;
/// How many loads of a copy come before their stores.
const BATCH: usize = 2;

impl Selector<'_> {
    fn widest_access(&self) -> Size {
        match self.settings.vector_copies {
            true if self.has(Features::AVX2) => Size::S256,
            true => Size::S128,
            false => Size::S64,
        }
    }

    pub fn memory_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        let is_fill = matches!(intrinsic, Memset | MemsetInline);
        if args[..2]
            .iter()
            .any(|&arg| is_special_pointer(self.type_of(arg)))
        {
            return self.decline("it copies memory outside the flat address space");
        }
        let limit = match intrinsic {
            Memset | MemsetInline => MOST_FILL_STEPS,
            Memmove => MOST_MOVE_STEPS,
            _ => MOST_COPY_STEPS,
        };
        let length = self
            .cx
            .as_u64(args[2])
            .and_then(|length| u32::try_from(length).ok());
        match length.filter(|&length| cover(length, self.widest_access()).nth(limit).is_none()) {
            Some(length) if is_fill => self.fill(args[0], args[1], length),
            Some(length) => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                // Where the ranges may overlap, everything is read before anything is written.
                self.copy_in_batches(
                    to,
                    from,
                    length,
                    self.widest_access(),
                    if intrinsic == Memmove {
                        MOST_MOVE_STEPS
                    } else {
                        BATCH
                    },
                );
            }
            None if matches!(intrinsic, MemcpyInline | MemsetInline) => {
                let to = self.var(args[0]);
                let second = self.var(args[1]);
                let length = self.extended(args[2], false, Size::S64);
                self.repeat_bytes(to, second, length, is_fill);
            }
            None => self.call_for_memory(intrinsic, args, [RDI, RSI, RDX]),
        }
        Held::Nothing
    }

    fn repeat_bytes(&mut self, to: Var, second: Var, length: Var, is_fill: bool) {
        let regs = [RDI, if is_fill { RAX } else { RSI }, RCX];
        for (reg, var) in regs.into_iter().zip([to, second, length]) {
            self.copy(Var::of(reg), var);
        }
        let form = if is_fill { STOSB_REP } else { MOVSB_REP };
        let regs = RegSet::of(&regs);
        self.push(Inst {
            reads: regs,
            writes: regs,
            ..Inst::of(Kind::Plain, form, Size::S8)
        });
    }

    /// Copies between ranges that are equal or apart, without a call.
    pub fn copy_memory(&mut self, to: Operand, from: Operand, bytes: u32) {
        if cover(bytes, self.widest_access())
            .nth(MOST_UNROLLED_STEPS)
            .is_some()
        {
            let to = self.address_var(to);
            let from = self.address_var(from);
            let length = self.int(bytes.into());
            return self.repeat_bytes(to, from, length, false);
        }
        self.copy_in_batches(to, from, bytes, self.widest_access(), BATCH);
    }

    fn fill(&mut self, pointer: Value, byte: Value, length: u32) {
        const EVERY_BYTE: u64 = u64::MAX / 255;
        let to = self.address(pointer);
        let known = self.number(byte).map(|byte| byte as u8);
        let word = known.is_none().then(|| {
            let byte = self.extended(byte, false, Size::S64);
            self.multiply_by(byte, Size::S64, EVERY_BYTE as i64)
        });
        let widest = Size::within(length.max(1)).min(self.widest_access());
        let vector = (widest > Size::S64).then(|| match (known, word) {
            (Some(0), _) => self.constant(Constant::ZEROS, Class::Vector, widest),
            (_, Some(word)) => self.splat(word, Size::S64, widest),
            _ => self.every_lane(Size::S8, widest, known.unwrap_or(0).into()),
        });
        for (at, size) in cover(length, widest) {
            match if size > Size::S64 { vector } else { word } {
                Some(var) => self.store_part(to.offset(at), var, Repr::of_access(size)),
                None => self.write_number(
                    to.offset(at),
                    (u64::from(known.unwrap_or(0)) * EVERY_BYTE) as i64,
                    size,
                ),
            }
        }
    }
}
