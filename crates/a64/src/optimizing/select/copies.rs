//! `memcpy`, `memmove` and `memset`: a few accesses if the length is short and known, and otherwise a
//! call. Neighbouring accesses later become pairs.

use super::*;
use irmill_codegen::repr::cover;

const MOST_COPY_STEPS: usize = 8;
const MOST_FILL_STEPS: usize = 16;
const MOST_MOVE_STEPS: usize = 6;
/// For a copy that may not become a call. The baseline tier makes a loop of a longer one.
const MOST_UNROLLED_STEPS: usize = 64;
/// How many loads of a copy come before their stores.
const BATCH: usize = 2;
/// Up to so many zeros are best stored from the zero register.
const MOST_GENERAL_ZEROS: u32 = 31;

impl Selector<'_> {
    fn widest_access(&self) -> Size {
        if self.scope.settings.vector_copies {
            Size::S128
        } else {
            Size::S64
        }
    }

    pub fn memory_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Held {
        use Intrinsic::*;
        let limit = match intrinsic {
            Memset => MOST_FILL_STEPS,
            Memmove => MOST_MOVE_STEPS,
            Memcpy => MOST_COPY_STEPS,
            _ => MOST_UNROLLED_STEPS,
        };
        let length = self
            .cx
            .as_u64(args[2])
            .and_then(|length| u32::try_from(length).ok());
        match length.filter(|&length| cover(length, self.widest_access()).nth(limit).is_none()) {
            Some(length) if matches!(intrinsic, Memset | MemsetInline) => {
                self.fill(args[0], args[1], length)
            }
            Some(length) => {
                let (to, from) = (self.plain_address(args[0]), self.plain_address(args[1]));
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
                return self.decline("it has a long copy that may not be a call");
            }
            None => self.call_for_memory(intrinsic, args, [X0, X1, X2]),
        }
        Held::Nothing
    }

    /// Copies between ranges that are equal or apart, without a call.
    pub fn copy_memory(&mut self, to: Operand, from: Operand, bytes: u32) {
        if cover(bytes, self.widest_access())
            .nth(MOST_UNROLLED_STEPS)
            .is_some()
        {
            self.decline("it has a long copy that may not be a call");
            return;
        }
        self.copy_in_batches(to, from, bytes, self.widest_access(), BATCH);
    }

    fn fill(&mut self, pointer: Value, byte: Value, length: u32) {
        const EVERY_BYTE: u64 = u64::MAX / 255;
        let to = self.plain_address(pointer);
        let known = self
            .number(byte)
            .map(|byte| u64::from(byte as u8) * EVERY_BYTE);
        let uses_vector = self.widest_access() == Size::S128
            && length >= 16
            && (known != Some(0) || length > MOST_GENERAL_ZEROS);
        let source = match known {
            Some(word) if uses_vector => Some(Ops(self).every_lane(Size::S64, word)),
            Some(_) => None,
            None if uses_vector => {
                let byte = self.var(byte);
                Some(Ops(self).splat(byte, Repr::general(8), Size::S128))
            }
            None => {
                let byte = self.extended(byte, false, Size::S64);
                Some(self.multiply_by(byte, Size::S64, EVERY_BYTE as i64))
            }
        };
        let class = if uses_vector {
            Class::Vector
        } else {
            Class::General
        };
        for (at, size) in cover(length, if uses_vector { Size::S128 } else { Size::S64 }) {
            match source {
                Some(var) => self.store_part(
                    to.offset(at),
                    var,
                    Repr {
                        class,
                        bits: size.bits(),
                    },
                ),
                None => self.write_number(to.offset(at), known.unwrap_or(0) as i64, size),
            }
        }
    }
}
