//! Which class of register holds each type, given a function's features.

use crate::{Compiler, Segment};
pub use irmill_codegen::repr::{Class, LARGEST_VALUE, Lanes, Repr, cover, low_bits};
use irmill_ir::Type;
use irmill_target::x86::Features;

/// The address spaces to which x86 gives a meaning start with these.
const GS_SPACE: u32 = 256;
const FS_SPACE: u32 = 257;
/// Its pointers have 32 bits, which extend with their sign.
pub const SIGNED_NARROW_SPACE: u32 = 270;

/// The segment that a pointer of this type is relative to.
pub fn segment_of(pointer: Type) -> Option<Segment> {
    match pointer.address_space()? {
        GS_SPACE => Some(Segment::Gs),
        FS_SPACE => Some(Segment::Fs),
        _ => None,
    }
}

/// Whether a type is a pointer that a routine of the C library could not follow.
#[inline]
pub fn is_special_pointer(ty: Type) -> bool {
    ty.address_space().is_some_and(|space| space >= GS_SPACE)
}

#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub shared: irmill_codegen::types::Types<'a>,
    pub features: Features,
}

impl<'a> std::ops::Deref for Types<'a> {
    type Target = irmill_codegen::types::Types<'a>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl<'a> Types<'a> {
    #[inline]
    pub fn new(compiler: &'a Compiler, features: Features) -> Self {
        let shared = irmill_codegen::types::Types {
            cx: &compiler.module.cx,
            layout: &compiler.layout,
            vector_bits: if features.has(Features::AVX) {
                256
            } else {
                128
            },
        };
        Self { shared, features }
    }

    /// Why no value can have this type, if so.
    pub fn objection(&self, ty: Type) -> Option<&'static str> {
        if let Some(objection) = self.common_objection(ty) {
            return Some(objection);
        }
        match ty {
            Type::X86_FP80 => (!self.features.has(Features::X87)).then_some(", without x87,"),
            _ if !self.features.has(Features::SSE2)
                && (ty.is_float() || self.lanes(ty).is_some()) =>
            {
                Some(", without SSE2,")
            }
            _ => None,
        }
    }
}
