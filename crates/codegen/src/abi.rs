//! The terms in which every target says where arguments and results travel.

use crate::repr::Repr;
use crate::types::Types;
use crate::{Reg, RegSet};
use irmill_ir::{AttrKind, Context, Type, TypeKind};

/// The owner of the piece that points at a result too large for registers.
pub const HIDDEN_RESULT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// This far above the stack pointer at the call.
    Stack(u32),
    /// On the register stack of a target that has one, the first such piece on top.
    FloatStack,
    /// The argument is a pointer, and so many bytes of what it points at are on the stack.
    Copied {
        at: u32,
        bytes: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The index of the argument.
    pub owner: u32,
    /// Where the piece starts in the value.
    pub offset: u32,
    pub repr: Repr,
    /// Whether the piece is the whole value, in the class that the value has.
    pub whole: bool,
    pub extension: Extension,
    pub place: Place,
}

#[inline]
pub fn extension_of(mask: u128) -> Extension {
    match mask {
        _ if mask & AttrKind::ZeroExt.bit() != 0 => Extension::Zero,
        _ if mask & AttrKind::SignExt.bit() != 0 => Extension::Sign,
        _ => Extension::None,
    }
}

/// The registers that some pieces are in.
pub fn registers_of(pieces: &[Piece]) -> RegSet {
    let mut registers = RegSet::EMPTY;
    for piece in pieces {
        if let Place::Reg(reg) = piece.place {
            registers.insert(reg);
        }
    }
    registers
}

/// Whether a callee leaves its result as our own caller expects ours.
pub fn results_agree(ours: &[Piece], theirs: &[Piece]) -> bool {
    let agrees = |(ours, theirs): (&Piece, &Piece)| {
        ours.place == theirs.place
            && (ours.extension == Extension::None || ours.extension == theirs.extension)
    };
    ours.len() <= theirs.len()
        && ours.iter().zip(theirs).all(agrees)
        && theirs[ours.len()..]
            .iter()
            .all(|piece| piece.place != Place::FloatStack)
}

/// Whether a type is a vector, or an aggregate with one in it.
#[inline]
pub fn has_vector(types: &Types, ty: Type) -> bool {
    fn search(cx: &Context, ty: Type) -> bool {
        ty.is_vector() || ty.is_aggregate() && cx.subtypes(ty).any(|member| search(cx, member))
    }
    // The search would take for ever in a type that doubles at each level.
    ty.is_vector() || ty.is_aggregate() && has_bits(types, ty) && search(types.cx, ty)
}

fn has_bits(types: &Types, ty: Type) -> bool {
    types.common_objection(ty).is_none() && types.layout.store_size(ty) > 0
}

/// A type with each vector in it replaced by what `convert` gives for its lane and length.
pub fn with_vectors_converted(
    types: &Types,
    ty: Type,
    convert: &dyn Fn(Type, u32) -> Option<Type>,
) -> Type {
    let cx = types.cx;
    let converted = |member| with_vectors_converted(types, member, convert);
    match cx.ty(ty) {
        _ if !has_bits(types, ty) => ty,
        TypeKind::Vector { element, lanes, .. } => convert(element, lanes).unwrap_or(ty),
        TypeKind::Array { element, len } => cx.array_type(converted(element), len),
        TypeKind::Struct(data) => {
            let fields: Vec<Type> = data
                .fields()
                .iter()
                .map(|&field| converted(field))
                .collect();
            if fields == data.fields() {
                ty
            } else {
                cx.struct_type(&fields, false)
            }
        }
        _ => ty,
    }
}
