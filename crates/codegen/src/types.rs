//! Which class of register holds each type.

use crate::Size;
use crate::repr::{Class, LARGEST_VALUE, Lanes, Repr};
use irmill_ir::{Align, Context, Layout, Type, Value};

#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub cx: &'a Context,
    pub layout: &'a Layout,
    /// The width of a vector register.
    pub vector_bits: u32,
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
        let class = match self.lanes(ty) {
            Some(_) if bits <= self.vector_bits => Class::Vector,
            None if ty.is_float() && ty != Type::X86_FP80 => Class::Vector,
            None if (1..=64).contains(&bits) && !ty.is_aggregate() => Class::General,
            _ => Class::Memory,
        };
        Repr { class, bits }
    }

    pub fn lane_bytes(&self, vector: Type) -> u32 {
        self.layout.store_size(self.cx.scalar_of(vector)) as u32
    }

    pub fn lanes(&self, ty: Type) -> Option<Lanes> {
        let (element, count) = self.cx.vector_of(ty)?;
        let bits = self.layout.bits_of(element);
        matches!(bits, 8 | 16 | 32 | 64).then(|| Lanes {
            element,
            size: Size::holding(bits as u32 / 8),
            count,
        })
    }

    /// The offset and the type of a member of an aggregate.
    pub fn member_at(&self, aggregate: Type, indices: &[u32]) -> (u32, Type) {
        indices.iter().fold((0, aggregate), |(offset, ty), &index| {
            let member = self
                .cx
                .member_type(ty, index.into())
                .expect("the verifier checks indices");
            (
                offset + self.layout.member_offset(ty, index.into()) as u32,
                member,
            )
        })
    }

    /// The sign-extended value of an integer constant or a null pointer.
    #[inline]
    pub fn number(&self, value: Value) -> Option<i64> {
        match value.as_small_int() {
            Some((_, small)) => Some(small),
            None if !value.is_constant() || value.as_global().is_some() => None,
            None if value == Value::NULL => Some(0),
            None => self.cx.as_i64(value),
        }
    }

    /// Whether one atomic access of at most so many bytes moves a type.
    pub fn is_lock_free(&self, ty: Type, align: Align, widest: u64) -> bool {
        let bytes = self.layout.store_size(ty);
        bytes.is_power_of_two() && bytes <= widest.min(align.bytes())
    }

    /// Why no target can have a value of this type, if so.
    pub fn common_objection(&self, ty: Type) -> Option<&'static str> {
        let is_foreign = ty.is_scalable_vector()
            || ty.is_target_extension()
            || ty == Type::X86_AMX
            || self.cx.scalar_of(ty) == Type::PPC_FP128;
        if is_foreign {
            return Some("");
        }
        (self.layout.store_size(ty) > LARGEST_VALUE).then_some(", at more than 1 MiB,")
    }
}
