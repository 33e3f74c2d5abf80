//! Turns a form and its operands into bytes: prefixes, REX or VEX, opcode, ModRM, SIB,
//! displacement, immediate.

use crate::CodeBuffer;
use crate::encoding::assembler::WINDOW;
use crate::forms::{MOV, MOV_IMM, MOVAPS};
use crate::relocations::TLS_GENERAL_DYNAMIC;
use crate::{Assembler, Form, Mem, Reg, RelocKind, Rm, Shape, Size, Target};

/// The bytes of one instruction, written in place.
struct Writer<'a> {
    window: &'a mut [u8; WINDOW],
    length: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.window[self.length % WINDOW] = byte;
        self.length += 1;
    }

    /// Keeps the byte only if `wanted`, without a branch.
    #[inline(always)]
    fn byte_if(&mut self, wanted: bool, byte: u8) {
        self.window[self.length % WINDOW] = byte;
        self.length += usize::from(wanted);
    }

    #[inline(always)]
    fn number(&mut self, value: i32, bytes: usize) {
        self.window[self.length % 16..][..4].copy_from_slice(&value.to_le_bytes());
        self.length += bytes;
    }

    #[inline(always)]
    fn escape(&mut self, map: u8) {
        self.byte_if(map != 0, 0x0f);
        self.byte_if(map > 1, if map == 2 { 0x38 } else { 0x3a });
    }

    #[inline(always)]
    fn segment(&mut self, rm: &Rm) {
        if let Rm::Mem(Mem {
            segment: Some(segment),
            ..
        }) = rm
        {
            self.byte(*segment as u8);
        }
    }

    #[inline(always)]
    fn modrm(&mut self, reg: u8, rm: &Rm) {
        self.modrm_with(reg, rm, true);
    }

    #[inline(always)]
    fn modrm_with(&mut self, reg: u8, rm: &Rm, has_short_form: bool) {
        let reg = (reg & 7) << 3;
        let mem = match rm {
            Rm::Reg(other) => return self.byte(0xc0 | reg | other.number() & 7),
            Rm::Mem(mem) => mem,
        };
        let scaled_index = mem
            .index
            .map_or(4 << 3, |index| mem.shift << 6 | (index.number() & 7) << 3);
        let disp = if mem.symbol.is_some() { 0 } else { mem.disp };
        let Some(base) = mem.base.map(|base| base.number() & 7) else {
            let from_rip = mem
                .symbol
                .is_some_and(|(kind, _)| crate::relocations::info(kind).is_relative);
            self.byte(reg | if from_rip { 5 } else { 4 });
            self.byte_if(!from_rip, scaled_index | 5);
            return self.number(disp, 4);
        };
        let (mode, disp_bytes) = match disp {
            _ if mem.symbol.is_some() => (0x80, 4),
            0 if base != 5 => (0, 0),
            -128..=127 if has_short_form => (0x40, 1),
            _ => (0x80, 4),
        };
        let has_sib = mem.index.is_some() || base == 4;
        self.byte(mode | reg | if has_sib { 4 } else { base });
        self.byte_if(has_sib, scaled_index | base);
        self.number(disp, disp_bytes);
    }
}

/// The R, X and B bits of a REX prefix.
#[inline(always)]
fn extension_bits(reg: u8, rm: &Rm) -> u8 {
    let high = |reg: Option<Reg>| reg.map_or(0, |reg| reg.number() >> 3);
    (reg >> 3) << 2
        | match rm {
            Rm::Reg(reg) => reg.number() >> 3,
            Rm::Mem(mem) => high(mem.index) << 1 | high(mem.base),
        }
}

#[derive(Clone, Copy)]
struct Immediate {
    value: i32,
    bytes: u8,
}

const NO_IMMEDIATE: Immediate = Immediate { value: 0, bytes: 0 };

fn immediate_byte(value: u8) -> Immediate {
    Immediate {
        value: value.into(),
        bytes: 1,
    }
}

/// Picks the shortest encoding of an integer form's immediate.
#[inline]
fn sized_immediate(mut form: Form, size: Size, value: i32) -> (Form, Immediate) {
    let bytes = if form.is(Form::IMM8) || size == Size::S8 {
        1
    } else if form.is(Form::SHORT_IMM) && i8::try_from(value).is_ok() {
        form.opcode |= 2;
        1
    } else {
        size.bytes().min(4) as u8
    };
    (form, Immediate { value, bytes })
}

impl Assembler {
    #[inline(always)]
    fn commit(&mut self, length: usize, rm: &Rm, immediate: Immediate) {
        if let Rm::Mem(Mem {
            symbol: Some((kind, target)),
            disp,
            ..
        }) = *rm
        {
            let to_end = 4 + usize::from(immediate.bytes);
            let bias = if crate::relocations::info(kind).is_relative {
                to_end as i64
            } else {
                0
            };
            self.relocate(length - to_end, kind, target, i64::from(disp) - bias);
        }
        self.code.advance(length);
    }

    fn legacy(&mut self, form: Form, size: Size, reg: u8, rm: &Rm, immediate: Immediate) {
        let size = if form.is(Form::FIXED) {
            Size::S32
        } else {
            size
        };
        let bytes = size == Size::S8;
        debug_assert!(!bytes || form.is(Form::BYTE));
        // Without a REX prefix, byte registers 4 to 7 are `ah` to `bh`.
        let low_byte = |number: u8| number >= 4;
        let needs_rex = bytes && form.shape == Shape::Op && low_byte(reg)
            || (bytes || form.is(Form::BYTE_SOURCE))
                && matches!(rm, Rm::Reg(other) if low_byte(other.number()));
        let rex = u8::from(size == Size::S64 || form.is(Form::WIDE)) << 3 | extension_bits(reg, rm);
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.segment(rm);
        out.byte_if(size == Size::S16, 0x66);
        out.byte_if(form.prefix != 0, form.prefix);
        out.byte_if(rex != 0 || needs_rex, 0x40 | rex);
        out.escape(form.map);
        out.byte(form.opcode & !u8::from(bytes));
        out.modrm(reg, rm);
        out.number(immediate.value, immediate.bytes.into());
        let length = out.length;
        self.commit(length, rm, immediate);
    }

    fn vex(&mut self, form: Form, size: Size, reg: u8, source: u8, rm: &Rm, immediate: Immediate) {
        let wide = form.is(Form::WIDE) || form.is(Form::GENERAL) && size == Size::S64;
        let prefix = [0, 0x66, 0xf3, 0xf2]
            .iter()
            .position(|&prefix| prefix == form.prefix)
            .unwrap_or(0) as u8;
        let last = (!source & 15) << 3 | u8::from(size == Size::S256) << 2 | prefix;
        let inverted = !extension_bits(reg, rm) << 5;
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.segment(rm);
        if form.map == 1 && !wide && inverted & 0x60 == 0x60 {
            out.byte(0xc5);
            out.byte(inverted & 0x80 | last);
        } else {
            out.byte(0xc4);
            out.byte(inverted | form.map);
            out.byte(u8::from(wide) << 7 | last);
        }
        out.byte(form.opcode);
        out.modrm(reg, rm);
        out.number(immediate.value, immediate.bytes.into());
        let length = out.length;
        self.commit(length, rm, immediate);
    }

    /// `MOVUPS` or `MOVUPS_TO` of a `zmm` register, which only calls need.
    pub fn move_zmm(&mut self, form: Form, reg: Reg, mem: Mem) {
        let rm = Rm::Mem(mem);
        let inverted = !extension_bits(reg.number(), &rm) << 5;
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.segment(&rm);
        for byte in [0x62, inverted | 0x10 | form.map, 0x7c, 0x48, form.opcode] {
            out.byte(byte);
        }
        // EVEX would scale a short displacement.
        out.modrm_with(reg.number(), &rm, false);
        let length = out.length;
        self.commit(length, &rm, NO_IMMEDIATE);
    }

    fn uses_vex(&self, form: Form) -> bool {
        form.is(Form::VEX_ONLY) || self.avx && !form.is(Form::LEGACY_ONLY)
    }

    fn vector(
        &mut self,
        form: Form,
        size: Size,
        reg: u8,
        source: u8,
        rm: &Rm,
        immediate: Immediate,
    ) {
        if self.uses_vex(form) {
            return self.vex(form, size, reg, source, rm, immediate);
        }
        debug_assert!(size != Size::S256);
        let size = if form.is(Form::GENERAL) && size == Size::S64 {
            size
        } else {
            Size::S32
        };
        self.legacy(form, size, reg, rm, immediate);
    }

    pub fn plain(&mut self, form: Form) {
        if form.is(Form::VEX_ONLY) {
            return self.bytes(&[
                0xc5,
                0xf8 | u8::from(form.is(Form::YMM_ONLY)) << 2,
                form.opcode,
            ]);
        }
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.byte_if(form.prefix != 0, form.prefix);
        out.byte_if(form.is(Form::WIDE), 0x48);
        out.escape(form.map);
        out.byte(form.opcode);
        out.byte_if(form.digit != 0, form.digit);
        let length = out.length;
        self.code.advance(length);
    }

    /// An x87 form on `st(index)`.
    pub fn x87(&mut self, form: Form, index: u8) {
        self.bytes(&[form.opcode, form.digit + index]);
    }

    #[inline(always)]
    pub fn op(&mut self, form: Form, size: Size, reg: Reg, rm: impl Into<Rm>) {
        let is_plain = form.prefix == 0
            && form.map == 0
            && form.flags & !(Form::BYTE | Form::MEMORY_ONLY) == 0
            && size >= Size::S32;
        match rm.into() {
            Rm::Mem(Mem {
                base: Some(base),
                index: None,
                segment: None,
                symbol: None,
                disp,
                ..
            }) if is_plain => self.based(form.opcode, size == Size::S64, reg, base, disp),
            rm => self.legacy(form, size, reg.number(), &rm, NO_IMMEDIATE),
        }
    }

    /// The same code as [`Self::legacy`], specialized to what half of all instructions are.
    fn based(&mut self, opcode: u8, wide: bool, reg: Reg, base: Reg, disp: i32) {
        let rm = Rm::Mem(Mem::at(base, disp));
        let rex = u8::from(wide) << 3 | extension_bits(reg.number(), &rm);
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.byte_if(rex != 0, 0x40 | rex);
        out.byte(opcode);
        out.modrm(reg.number(), &rm);
        let length = out.length;
        self.code.advance(length);
    }

    #[inline]
    pub fn op_imm(&mut self, form: Form, size: Size, reg: Reg, rm: impl Into<Rm>, value: i32) {
        let (form, immediate) = sized_immediate(form, size, value);
        self.legacy(form, size, reg.number(), &rm.into(), immediate);
    }

    #[inline]
    pub fn unary(&mut self, form: Form, size: Size, rm: impl Into<Rm>) {
        self.legacy(form, size, form.digit, &rm.into(), NO_IMMEDIATE);
    }

    #[inline]
    pub fn unary_imm(&mut self, form: Form, size: Size, rm: impl Into<Rm>, value: i32) {
        let (form, immediate) = sized_immediate(form, size, value);
        self.legacy(form, size, form.digit, &rm.into(), immediate);
    }

    #[inline]
    pub fn vec(&mut self, form: Form, size: Size, reg: Reg, rm: impl Into<Rm>) {
        self.vector(form, size, reg.number(), 0, &rm.into(), NO_IMMEDIATE);
    }

    pub fn vec_imm(&mut self, form: Form, size: Size, reg: Reg, rm: impl Into<Rm>, value: u8) {
        self.vector(
            form,
            size,
            reg.number(),
            0,
            &rm.into(),
            immediate_byte(value),
        );
    }

    /// `to = left op right`. Without AVX, `left` is copied first, so `to` may be `right` only if it
    /// is also `left`.
    #[inline]
    pub fn vec3(&mut self, form: Form, size: Size, to: Reg, left: Reg, right: impl Into<Rm>) {
        self.three_operands(form, size, to, left, &right.into(), NO_IMMEDIATE);
    }

    pub fn vec3_imm(
        &mut self,
        form: Form,
        size: Size,
        to: Reg,
        left: Reg,
        right: impl Into<Rm>,
        value: u8,
    ) {
        self.three_operands(form, size, to, left, &right.into(), immediate_byte(value));
    }

    fn three_operands(
        &mut self,
        form: Form,
        size: Size,
        to: Reg,
        left: Reg,
        right: &Rm,
        immediate: Immediate,
    ) {
        if !self.uses_vex(form) && to != left {
            debug_assert!(*right != Rm::Reg(to));
            self.vec(MOVAPS, Size::S128, to, left);
        }
        self.vector(form, size, to.number(), left.number(), right, immediate);
    }

    pub fn vec_shift(&mut self, form: Form, size: Size, to: Reg, from: Reg, count: u8) {
        if !self.avx && to != from {
            self.vec(MOVAPS, Size::S128, to, from);
        }
        let source = if self.avx { from } else { to };
        self.vector(
            form,
            size,
            form.digit,
            to.number(),
            &source.into(),
            immediate_byte(count),
        );
    }

    /// Makes the next instruction atomic.
    pub fn lock(&mut self) {
        self.bytes(&[0xf0]);
    }

    /// An instruction whose opcode holds the register.
    #[inline]
    fn with_register(&mut self, wide: bool, map: u8, opcode: u8, reg: Reg) {
        let rex = u8::from(wide) << 3 | reg.number() >> 3;
        let mut out = Writer {
            window: self.code.window(),
            length: 0,
        };
        out.byte_if(rex != 0, 0x40 | rex);
        out.escape(map);
        out.byte(opcode + (reg.number() & 7));
        let length = out.length;
        self.code.advance(length);
    }

    pub fn push(&mut self, reg: Reg) {
        self.with_register(false, 0, 0x50, reg);
    }

    pub fn pop(&mut self, reg: Reg) {
        self.with_register(false, 0, 0x58, reg);
    }

    pub fn bswap(&mut self, size: Size, reg: Reg) {
        self.with_register(size == Size::S64, 1, 0xc8, reg);
    }

    /// Copies a whole general register.
    #[inline]
    pub fn mov(&mut self, to: Reg, from: Reg) {
        if to != from {
            self.op(MOV, Size::S64, to, from);
        }
    }

    /// Loads any constant by its shortest `mov`, which leaves the flags alone.
    #[inline]
    pub fn mov_imm(&mut self, to: Reg, value: u64) {
        if let Ok(small) = u32::try_from(value) {
            self.with_register(false, 0, 0xb8, to);
            self.bytes(&small.to_le_bytes());
        } else if let Ok(negative) = i32::try_from(value as i64) {
            self.unary_imm(MOV_IMM, Size::S64, to, negative);
        } else {
            self.with_register(true, 0, 0xb8, to);
            self.bytes(&value.to_le_bytes());
        }
    }

    #[inline]
    pub fn call(&mut self, target: Target) {
        self.relocate(1, RelocKind::Plt32, target, -4);
        self.bytes(&[0xe8, 0, 0, 0, 0]);
    }

    pub fn tail_call(&mut self, target: Target) {
        self.relocate(1, RelocKind::Plt32, target, -4);
        self.bytes(&[0xe9, 0, 0, 0, 0]);
    }

    /// Leaves a thread-local's address in `rax`. It is a call, padded as linkers expect in order to
    /// rewrite it.
    pub fn call_tls_get_addr(&mut self, variable: Target, tls_get_addr: Target) {
        self.relocate(4, TLS_GENERAL_DYNAMIC, variable, -4);
        self.bytes(&[0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0x66, 0x66, 0x48]);
        self.call(tls_get_addr);
    }
}
