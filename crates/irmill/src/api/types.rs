//! Types as plain data, which belong to no module.

use super::{Attribute, Error, Module, Place, Result};
use irmill_ir as ir;

const MAX_NESTING: u32 = 64;

/// The type of a value or of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// The result of a function that returns nothing.
    Void,
    /// An integer of so many bits. Operations say whether it is signed.
    Int(u32),
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// An address.
    Ptr,
    /// So many integers, floats or addresses, which operations treat lane by lane.
    Vector(Box<Type>, u32),
    /// So many elements of one type.
    Array(Box<Type>, u64),
    /// Fields, laid out as C does.
    Struct(Vec<Type>),
    /// The structure that [`Module::add_struct`] or the parsed text gave this name.
    Named(String),
}

impl Type {
    /// A truth value.
    pub const I1: Self = Self::Int(1);
    /// An 8-bit integer.
    pub const I8: Self = Self::Int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::Int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::Int(32);
    /// A 64-bit integer.
    pub const I64: Self = Self::Int(64);

    /// The IR's type, unless this is `Void` or not valid.
    pub(super) fn sized(&self, module: &Module) -> Result<ir::Type> {
        self.nested(module, MAX_NESTING)
            .ok_or_else(|| Error::new(format_args!("no value can have the type {self:?}")))
    }

    /// How many types stand inside each other here, at most. The type must be valid.
    pub(super) fn nesting(&self, module: &Module) -> u32 {
        match self {
            Self::Vector(inner, _) | Self::Array(inner, _) => 1 + inner.nesting(module),
            Self::Struct(fields) => {
                1 + fields
                    .iter()
                    .map(|field| field.nesting(module))
                    .max()
                    .unwrap_or(0)
            }
            Self::Named(name) => module.structs.get(name).map_or(0, |&(_, nesting)| nesting),
            _ => 0,
        }
    }

    fn nested(&self, module: &Module, depth: u32) -> Option<ir::Type> {
        let cx = &module.ir.cx;
        let inner = |ty: &Self| ty.nested(module, depth.checked_sub(1)?);
        Some(match self {
            Self::Int(bits @ 1..=ir::Type::MAX_INT_BITS) => ir::Type::int(*bits),
            Self::F32 => ir::Type::FLOAT,
            Self::F64 => ir::Type::DOUBLE,
            Self::Ptr => ir::Type::PTR,
            Self::Vector(lane, lanes @ 1..) => {
                cx.vector_type(inner(lane).filter(|lane| lane.is_scalar())?, *lanes)
            }
            Self::Array(element, count) => cx.array_type(inner(element)?, *count),
            Self::Struct(fields) => cx.struct_type(
                &fields.iter().map(inner).collect::<Option<Vec<_>>>()?,
                false,
            ),
            Self::Named(name) => {
                let (ty, nesting) = *module.structs.get(name)?;
                if nesting > depth || cx.extent(ty) != ir::Extent::Fixed {
                    return None;
                }
                ty
            }
            Self::Void | Self::Int(_) | Self::Vector(..) => return None,
        })
    }
}

/// The type of a function.
///
/// Scalars are passed as C passes them, and [`Type::I1`] as its `bool`. To call C or Rust, a front
/// end must itself do two things, as in LLVM. It must give a `char` or a `short`
/// [`Attribute::SignExt`] or [`Attribute::ZeroExt`]. And it must turn a structure that is passed by
/// value into the scalars that the ABI asks for, or into an address with [`Attribute::ByVal`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub(super) result: Type,
    pub(super) params: Vec<Type>,
    is_variadic: bool,
    pub(super) attributes: Vec<(Place, Attribute)>,
}

impl Signature {
    /// A function with this result and these parameters.
    pub fn new(result: Type, params: impl IntoIterator<Item = Type>) -> Self {
        Self {
            result,
            params: params.into_iter().collect(),
            is_variadic: false,
            attributes: Vec::new(),
        }
    }

    /// The same, but taking further arguments, as `printf` does.
    #[must_use]
    pub fn variadic(self) -> Self {
        Self {
            is_variadic: true,
            ..self
        }
    }

    /// The same, with an attribute on the function, its result or a parameter. One that cannot stand
    /// there is an error where the signature is used.
    #[must_use]
    pub fn with(mut self, place: Place, attribute: Attribute) -> Self {
        self.attributes.push((place, attribute));
        self
    }

    pub(super) fn in_module(&self, module: &Module) -> Result<ir::Type> {
        let result = if self.result == Type::Void {
            ir::Type::VOID
        } else {
            self.result.sized(module)?
        };
        let params = self
            .params
            .iter()
            .map(|param| param.sized(module))
            .collect::<Result<Vec<_>>>()?;
        Ok(module
            .ir
            .cx
            .function_type(result, &params, self.is_variadic))
    }
}
