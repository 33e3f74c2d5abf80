//! How a value of each type is held.
//!
//! A value is the bits that it has in memory, so a `bitcast` changes nothing and `<16 x i1>` is held like `i16`. It is in
//! one general register, in one vector register, or in a stack slot. The bits of a register or slot beyond the value are
//! arbitrary: whoever needs them extends the value.

use irmill_ir::{Context, Layout, Type};
use irmill_target::x86::Features;
use irmill_x64::Size;

pub const LARGEST_VALUE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    General,
    Vector,
    Memory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repr {
    pub class: Class,
    pub bits: u32,
}

impl Repr {
    pub const POINTER: Repr = Repr::general(64);

    pub const fn general(bits: u32) -> Repr {
        Repr { class: Class::General, bits }
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// The smallest access that covers a value in a register.
    #[inline]
    pub fn size(self) -> Size {
        Size::holding(self.bytes())
    }

    /// The size at which to compute with an integer.
    #[inline]
    pub fn word(self) -> Size {
        if self.bits > 32 { Size::Qword } else { Size::Dword }
    }

    /// The size at which to compute with a vector.
    pub fn vector_size(self) -> Size {
        if self.bits > 128 { Size::Yword } else { Size::Xword }
    }

    /// Whether one access moves exactly the value's bits.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.class != Class::Memory && self.bits >= 8 && self.bits.is_power_of_two()
    }

    /// Whether one access moves exactly the value's bytes.
    #[inline]
    pub fn fills_access(self) -> bool {
        self.class != Class::Memory && self.bytes().is_power_of_two()
    }

    #[inline]
    pub fn slot_bytes(self) -> u32 {
        match self.bytes() {
            0..=8 => 8,
            9..=16 => 16,
            bytes => bytes.next_multiple_of(32),
        }
    }
}

/// The lanes of a vector that vector instructions can work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub element: Type,
    pub size: Size,
    pub count: u32,
}

#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub cx: &'a Context,
    pub layout: &'a Layout,
    pub features: Features,
}

impl Types<'_> {
    #[inline]
    pub fn repr(&self, ty: Type) -> Repr {
        match ty.int_bits() {
            Some(bits @ ..=64) => Repr::general(bits),
            _ if ty == Type::PTR => Repr::POINTER,
            _ => self.rare_repr(ty),
        }
    }

    fn rare_repr(&self, ty: Type) -> Repr {
        let bits = self.layout.bits_of(ty).min(8 * LARGEST_VALUE) as u32;
        let register_bits = if self.features.has(Features::AVX) { 256 } else { 128 };
        let class = match self.lanes(ty) {
            Some(_) if bits <= register_bits => Class::Vector,
            None if ty.is_float() && ty != Type::X86_FP80 => Class::Vector,
            None if (1..=64).contains(&bits) && !ty.is_aggregate() => Class::General,
            _ => Class::Memory,
        };
        Repr { class, bits }
    }

    pub fn lanes(&self, ty: Type) -> Option<Lanes> {
        let (element, count) = self.cx.vector_of(ty)?;
        let bits = self.layout.bits_of(element);
        matches!(bits, 8 | 16 | 32 | 64).then(|| Lanes { element, size: Size::holding(bits as u32 / 8), count })
    }

    /// The offset and the type of a member of an aggregate.
    pub fn member_at(&self, aggregate: Type, indices: &[u32]) -> (u32, Type) {
        indices.iter().fold((0, aggregate), |(offset, ty), &index| {
            let member = self.cx.member_type(ty, index.into()).expect("the verifier checks indices");
            (offset + self.layout.member_offset(ty, index.into()) as u32, member)
        })
    }

    /// Why no value can have this type, if so.
    pub fn objection(&self, ty: Type) -> Option<&'static str> {
        let scalar = self.cx.scalar_of(ty);
        match ty {
            _ if ty.is_scalable_vector()
                || ty.is_target_extension()
                || ty == Type::X86_AMX
                || scalar == Type::PPC_FP128 =>
            {
                Some("")
            }
            _ if self.layout.store_size(ty) > LARGEST_VALUE => Some(", at more than 1 MiB,"),
            Type::X86_FP80 => (!self.features.has(Features::X87)).then_some(", without x87,"),
            _ if !self.features.has(Features::SSE2) && (ty.is_float() || self.lanes(ty).is_some()) => {
                Some(", without SSE2,")
            }
            _ => None,
        }
    }
}
