//! Vectors in SSE and AVX registers, and the lanes of vectors of any length.
//!
//! Operands always come from registers or from the aligned pool, because legacy SSE faults on
//! unaligned memory.

use super::Emitter;
use super::moves::Source;
use super::values::{SCRATCH, VECTOR_SCRATCH};
use crate::forms::*;
use crate::lane_forms::{
    BROADCAST, COMPARE_FLOATS, MOVE_MASK, float_compare_code, lane_cast, lane_compare,
    lane_operation, lane_shift,
};
use crate::types::{Class, Lanes, Repr};
use crate::{Cond, Form, Mem, Reg, Shape, Size};
use irmill_codegen::baseline::prelude::*;
use irmill_ir::{
    BinaryOp, CastOp, FloatPredicate, InstId, IntPredicate, Op, POISON_LANE, Type, Value,
};
use irmill_target::x86::Features;

impl Emitter<'_> {
    fn lanes_of(&self, value: Value) -> Lanes {
        self.types
            .lanes(self.type_of(value))
            .expect("the operation is native")
    }

    /// Applies a form with one source or two.
    pub fn lanewise(&mut self, inst: InstId, form: Form, operands: &[Value]) {
        let size = self.result_repr(inst).vector_size();
        let reg = self.take(operands[0]);
        if form.shape == Shape::Vec2 {
            self.asm.vec(form, size, reg, reg);
        } else {
            let right = self.reg(operands[1]);
            self.asm.vec3(form, size, reg, reg, right);
        }
        self.define(inst, reg);
    }

    pub fn vector_binary(&mut self, inst: InstId, op: BinaryOp, lhs: Value, rhs: Value) {
        let ty = self.body[inst].ty;
        let Some((form, count)) = lane_shift(&self.types, op, ty, rhs) else {
            return self.lanewise(
                inst,
                lane_operation(&self.types, op, ty).expect("the operation is native"),
                &[lhs, rhs],
            );
        };
        let reg = self.take(lhs);
        self.asm
            .vec_shift(form, self.result_repr(inst).vector_size(), reg, reg, count);
        self.define(inst, reg);
    }

    pub fn vector_compare(
        &mut self,
        inst: InstId,
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    ) {
        use IntPredicate::*;
        let lanes = self.lanes_of(lhs);
        let repr = self.repr_of(lhs);
        let size = repr.vector_size();
        let form = lane_compare(&self.types, predicate.is_equality(), self.type_of(lhs))
            .expect("the operation is native");
        let (lhs, rhs) = if matches!(predicate.with_sign(true), Slt | Sge) {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let mask = self.take(lhs);
        let mut right = self.reg(rhs);
        if !predicate.is_equality() && !predicate.is_signed() {
            let signs = self
                .output
                .pool
                .lanes(lanes.size, size, |_| 1 << (lanes.size.bits() - 1));
            self.asm.vec3(PXOR, size, mask, mask, signs);
            self.asm.vec3(PXOR, size, VECTOR_SCRATCH, right, signs);
            right = VECTOR_SCRATCH;
        }
        self.asm.vec3(form, size, mask, mask, right);
        if matches!(predicate.with_sign(true), Ne | Sge | Sle) {
            self.asm.vec3(
                PCMPEQD,
                size,
                VECTOR_SCRATCH,
                VECTOR_SCRATCH,
                VECTOR_SCRATCH,
            );
            self.asm.vec3(PXOR, size, mask, mask, VECTOR_SCRATCH);
        }
        self.define_mask(inst, mask, lanes, repr);
    }

    pub fn vector_float_compare(
        &mut self,
        inst: InstId,
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    ) {
        let (code, swaps) = float_compare_code(predicate).expect("the operation is native");
        let (lhs, rhs) = if swaps { (rhs, lhs) } else { (lhs, rhs) };
        let lanes = self.lanes_of(lhs);
        let repr = self.repr_of(lhs);
        let mask = self.take(lhs);
        let right = self.reg(rhs);
        self.asm.vec3_imm(
            COMPARE_FLOATS[lanes.size as usize],
            repr.vector_size(),
            mask,
            mask,
            right,
            code,
        );
        self.define_mask(inst, mask, lanes, repr);
    }

    /// Makes the result one bit for each lane of a mask, unless the next instruction would only
    /// make the mask again.
    fn define_mask(&mut self, inst: InstId, mask: Reg, lanes: Lanes, repr: Repr) {
        if let Some(user) = self.only_user(inst)
            && user.op
                == (Op::Cast {
                    op: CastOp::SExt,
                    value: inst.into(),
                })
            && self.types.repr(user.ty) == repr
        {
            return self.define_in(inst.index(), repr, mask);
        }
        if lanes.size == Size::S16 {
            self.asm.vec3(PACKSSWB, Size::S128, mask, mask, mask);
        }
        let bits = self.fresh(Class::General);
        self.uses_ymm |= repr.bits > 128;
        self.asm.vec(
            MOVE_MASK[lanes.size as usize],
            repr.vector_size(),
            bits,
            mask,
        );
        self.define(inst, bits);
    }

    pub fn vector_cast(&mut self, inst: InstId, op: CastOp, value: Value) {
        let from = self.type_of(value);
        let to = self.body[inst].ty;
        let form = lane_cast(&self.types, op, from, to).expect("the operation is native");
        match self.repr_of(value).class {
            Class::General => self.spread_bits(inst, value, form),
            _ if self.cx.scalar_of(from) == Type::I1 => self.reinterpret(inst, value),
            _ => self.lanewise(inst, form, &[value]),
        }
    }

    /// Copies the bits to every lane, and then each lane tests its own.
    fn spread_bits(&mut self, inst: InstId, bits: Value, compare: Form) {
        let size = self.result_repr(inst).vector_size();
        let lane = self.lanes_of(inst.into()).size;
        let source = self.reg(bits);
        let mask = self.fresh(Class::Vector);
        self.asm.vec(MOVD, Size::S32, mask, source);
        match (size, lane) {
            (Size::S256, Size::S16) => self.asm.vec(VPBROADCASTW, size, mask, mask),
            (Size::S256, _) => self.asm.vec(VPBROADCASTD, size, mask, mask),
            (_, Size::S8) => {
                self.asm.vec3(PUNPCKLBW, size, mask, mask, mask);
                self.asm.vec_imm(PSHUFLW, size, mask, mask, 0x50);
                self.asm.vec_imm(PSHUFD, size, mask, mask, 0x50);
            }
            (_, Size::S16) => {
                self.asm.vec_imm(PSHUFLW, size, mask, mask, 0);
                self.asm.vec_imm(PSHUFD, size, mask, mask, 0);
            }
            _ => self.asm.vec_imm(PSHUFD, size, mask, mask, 0),
        }
        if (size, lane) == (Size::S256, Size::S8) {
            let owners = self
                .output
                .pool
                .lanes(lane, size, |index| u64::from(index / 8));
            self.asm.vec3(PSHUFB, size, mask, mask, owners);
        }
        let both_halves = if lane == Size::S64 { 1 << 32 | 1 } else { 1 };
        let own_bit = self
            .output
            .pool
            .lanes(lane, size, |index| both_halves << (index % lane.bits()));
        self.asm.vec3(PAND, size, mask, mask, own_bit);
        self.asm.vec3(compare, size, mask, mask, own_bit);
        self.define(inst, mask);
    }

    /// The place of a lane of a vector in memory. An index out of range gives poison, so it may
    /// mean any lane.
    fn lane_address(&mut self, vector: Mem, ty: Type, index: Value) -> Mem {
        let count = self.cx.member_count(ty);
        let bytes = self.types.lane_bytes(ty);
        if let Some(index) = self.cx.as_u64(index) {
            return vector.offset((index % count) as i32 * bytes as i32);
        }
        let reg = self.take_extended(index, false, Size::S64);
        self.asm.mov_imm(SCRATCH, 0);
        self.asm.unary_imm(CMP_IMM, Size::S64, reg, count as i32);
        self.asm
            .op(CMOVO.when(Cond::AboveEqual), Size::S64, reg, SCRATCH);
        self.multiply_by(reg, Size::S32, bytes.into());
        self.asm.op(LEA, Size::S64, SCRATCH, vector);
        self.asm.op(ADD, Size::S64, reg, SCRATCH);
        Mem::at(reg, 0)
    }

    pub fn extract_element(&mut self, inst: InstId, vector: Value, index: Value) {
        let image = self.image(vector);
        let lane = self.lane_address(image, self.type_of(vector), index);
        self.define_loaded(inst, self.result_repr(inst), lane);
    }

    pub fn insert_element(&mut self, inst: InstId, vector: Value, element: Value, index: Value) {
        // The start of a splat.
        if self.cx.is_undef_or_poison(vector)
            && self.cx.is_zero(index)
            && self.result_repr(inst).class == Class::Vector
            && self
                .only_user(inst)
                .is_some_and(|user| matches!(user.op, Op::ShuffleVector { .. }))
        {
            let (source, repr) = self.source(element);
            if repr.fills_access() {
                let reg = self.fresh(Class::Vector);
                self.fetch(reg, source, repr);
                return self.define(inst, reg);
            }
        }
        let slot = self.define_copy(inst, vector);
        let lane = self.lane_address(slot, self.body[inst].ty, index);
        self.write(lane, element);
    }

    pub fn shuffle(&mut self, inst: InstId, lhs: Value, rhs: Value, mask: &[u32]) {
        let ty = self.type_of(lhs);
        let count = self.cx.member_count(ty) as u32;
        let bytes = self.types.lane_bytes(ty);
        let lanes = || {
            (0..)
                .zip(mask.iter().copied())
                .filter(|&(_, lane)| lane != POISON_LANE)
        };
        let from = self.repr_of(lhs);
        let to = self.result_repr(inst);
        if from.class == Class::Vector
            && to.class == Class::Vector
            && lanes().all(|(_, lane)| lane < count)
        {
            if lanes().all(|(at, lane)| at == lane) {
                return self.reinterpret(inst, lhs);
            }
            if self.permute(inst, lhs, mask, bytes) {
                return;
            }
        }
        let images = [self.image(lhs), self.image(rhs)];
        let slot = self.define_slot(inst);
        for run in irmill_codegen::repr::runs_of_lanes(mask, count) {
            let (at, from) = (run.to, images[run.side].offset((run.from * bytes) as i32));
            match run.length * bytes {
                16 => self.put_vector(slot.offset((at * bytes) as i32), from),
                length => self.copy(slot.offset((at * bytes) as i32), from, length),
            }
        }
    }

    /// Copies 16 bytes at once, so that a later load of them all is not stalled.
    fn put_vector(&mut self, to: Mem, from: Mem) {
        self.fetch(
            VECTOR_SCRATCH,
            Source::Memory(from),
            Repr {
                class: Class::Vector,
                bits: 128,
            },
        );
        self.store_reg(to, VECTOR_SCRATCH, Size::S128);
    }

    /// Rearranges one register in place, if an instruction or two can.
    fn permute(&mut self, inst: InstId, vector: Value, mask: &[u32], bytes: u32) -> bool {
        let has = |feature| self.settings.features.has(feature);
        let size = self.result_repr(inst).vector_size();
        let is_splat = mask.iter().all(|&lane| lane == 0 || lane == POISON_LANE);
        let narrow = size == Size::S128 && self.repr_of(vector).bits <= 128;
        // The source of each unit of the result, for units no larger than a lane.
        let source = |unit: u32, index: u32| match mask.get((index * unit / bytes) as usize) {
            None | Some(&POISON_LANE) => 0,
            Some(lane) => lane * bytes / unit + index % (bytes / unit),
        };
        if !(is_splat && has(Features::AVX2)
            || narrow && (is_splat || bytes >= 4 || has(Features::SSSE3)))
        {
            return false;
        }
        let reg = self.take(vector);
        if is_splat && has(Features::AVX2) {
            self.asm
                .vec(BROADCAST[bytes.ilog2() as usize], size, reg, reg);
        } else if bytes >= 4 {
            self.asm.vec_imm(
                PSHUFD,
                size,
                reg,
                reg,
                (0..4)
                    .map(|index| (source(4, index) as u8) << (2 * index))
                    .sum(),
            );
        } else if is_splat {
            if bytes == 1 {
                self.asm.vec3(PUNPCKLBW, size, reg, reg, reg);
            }
            self.asm.vec_imm(PSHUFLW, size, reg, reg, 0);
            self.asm.vec_imm(PSHUFD, size, reg, reg, 0);
        } else {
            let control = self
                .output
                .pool
                .lanes(Size::S8, size, |index| source(1, index).into());
            self.asm.vec3(PSHUFB, size, reg, reg, control);
        }
        self.define(inst, reg);
        true
    }
}
