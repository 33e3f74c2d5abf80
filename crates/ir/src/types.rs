//! Types. A handle holds its class in four bits; primitives, integers and pointers fit in it whole.
//!
//! Structurally equal types have equal handles, except identified structs, each of which is its own
//! type.

use crate::{Context, Symbol};
use std::fmt;
use std::num::NonZeroU32;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(NonZeroU32);

const CLASS_SHIFT: u32 = 28;
const PRIMITIVE: u32 = 1;
const FLOAT: u32 = 2;
const INT: u32 = 3;
const POINTER: u32 = 4;
const VECTOR: u32 = 5;
const SCALABLE: u32 = 6;
const ARRAY: u32 = 7;
const STRUCT: u32 = 8;
const FUNCTION: u32 = 9;
const TARGET: u32 = 10;

keywords! {
    FloatKind {
        Half = b"half",
        BFloat = b"bfloat",
        Float = b"float",
        Double = b"double",
        X86Fp80 = b"x86_fp80",
        Fp128 = b"fp128",
        PpcFp128 = b"ppc_fp128",
    }
}

impl FloatKind {
    /// How many bits the exponent has, and how many are below it. A `ppc_fp128` has no such fields.
    pub const fn field_widths(self) -> (u32, u32) {
        match self {
            Self::Half => (5, 10),
            Self::BFloat => (8, 7),
            Self::Float => (8, 23),
            Self::Double => (11, 52),
            Self::X86Fp80 => (15, 64),
            Self::Fp128 | Self::PpcFp128 => (15, 112),
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }
}

impl Type {
    pub const VOID: Self = Self::pack(PRIMITIVE, 0);
    pub const LABEL: Self = Self::pack(PRIMITIVE, 1);
    pub const METADATA: Self = Self::pack(PRIMITIVE, 2);
    pub const TOKEN: Self = Self::pack(PRIMITIVE, 3);
    pub const X86_AMX: Self = Self::pack(PRIMITIVE, 4);
    pub const HALF: Self = Self::float(FloatKind::Half);
    pub const BFLOAT: Self = Self::float(FloatKind::BFloat);
    pub const FLOAT: Self = Self::float(FloatKind::Float);
    pub const DOUBLE: Self = Self::float(FloatKind::Double);
    pub const X86_FP80: Self = Self::float(FloatKind::X86Fp80);
    pub const FP128: Self = Self::float(FloatKind::Fp128);
    pub const PPC_FP128: Self = Self::float(FloatKind::PpcFp128);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const PTR: Self = Self::ptr(0);

    pub const MAX_INT_BITS: u32 = 1 << 23;
    pub const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;

    #[inline]
    const fn pack(class: u32, payload: u32) -> Self {
        Self(NonZeroU32::new(class << CLASS_SHIFT | payload).expect("no class is zero"))
    }

    #[inline]
    const fn class(self) -> u32 {
        self.0.get() >> CLASS_SHIFT
    }

    #[inline]
    pub(crate) const fn payload(self) -> u32 {
        self.0.get() & ((1 << CLASS_SHIFT) - 1)
    }

    #[inline]
    pub const fn int(bits: u32) -> Self {
        Self::pack(INT, bits)
    }

    #[inline]
    pub const fn ptr(address_space: u32) -> Self {
        Self::pack(POINTER, address_space)
    }

    #[inline]
    pub const fn float(kind: FloatKind) -> Self {
        Self::pack(FLOAT, kind as u32)
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        self.class() == INT
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        self.class() == FLOAT
    }

    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.class() == POINTER
    }

    /// A vector of fixed or scalable length.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self.class(), VECTOR | SCALABLE)
    }

    pub const fn is_scalable_vector(self) -> bool {
        self.class() == SCALABLE
    }

    pub const fn is_array(self) -> bool {
        self.class() == ARRAY
    }

    pub const fn is_struct(self) -> bool {
        self.class() == STRUCT
    }

    pub const fn is_aggregate(self) -> bool {
        matches!(self.class(), ARRAY | STRUCT)
    }

    pub const fn is_function(self) -> bool {
        self.class() == FUNCTION
    }

    pub const fn is_target_extension(self) -> bool {
        self.class() == TARGET
    }

    /// An integer, a float or a pointer.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        matches!(self.class(), INT | FLOAT | POINTER)
    }

    /// Whether a value can have this type.
    pub fn is_first_class(self) -> bool {
        self != Self::VOID && !self.is_function()
    }

    #[inline]
    pub const fn int_bits(self) -> Option<u32> {
        if self.is_int() {
            Some(self.payload())
        } else {
            None
        }
    }

    #[inline]
    pub fn float_kind(self) -> Option<FloatKind> {
        self.is_float()
            .then(|| FloatKind::ALL[self.payload() as usize])
    }

    #[inline]
    pub const fn address_space(self) -> Option<u32> {
        if self.is_ptr() {
            Some(self.payload())
        } else {
            None
        }
    }

    /// The width of an integer or a float. A pointer's width is in the data layout.
    #[inline]
    pub fn scalar_bits(self) -> Option<u32> {
        self.int_bits().or_else(|| Some(self.float_kind()?.bits()))
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.class() {
            INT => write!(f, "i{}", self.payload()),
            FLOAT => write!(f, "{}", FloatKind::ALL[self.payload() as usize]),
            POINTER => write!(f, "ptr({})", self.payload()),
            class => write!(f, "Type({class}, {})", self.payload()),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct FunctionType {
    pub ret: Type,
    pub params: Box<[Type]>,
    pub varargs: bool,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct StructType {
    /// Whether the struct is its own type, and not equal to others with its fields.
    pub identified: bool,
    /// An identified struct without a name prints with a number.
    pub name: Option<Symbol>,
    body: OnceLock<(Box<[Type]>, bool)>,
    extent: OnceLock<Extent>,
}

/// How a type's size is known. An aggregate's is the greatest of its members'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Extent {
    Fixed,
    Scalable,
    Unsized,
}

impl StructType {
    fn new(identified: bool, name: Option<Symbol>, body: OnceLock<(Box<[Type]>, bool)>) -> Self {
        Self {
            identified,
            name,
            body,
            extent: OnceLock::new(),
        }
    }

    /// Empty while the struct is opaque.
    #[inline]
    pub fn fields(&self) -> &[Type] {
        self.body.get().map_or(&[], |body| &body.0)
    }

    pub fn is_packed(&self) -> bool {
        self.body.get().is_some_and(|body| body.1)
    }

    pub fn is_opaque(&self) -> bool {
        self.body.get().is_none()
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct TargetType {
    pub name: Symbol,
    pub types: Box<[Type]>,
    pub ints: Box<[u32]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeKind<'a> {
    Void,
    Label,
    Metadata,
    Token,
    X86Amx,
    Int(u32),
    Float(FloatKind),
    Ptr(u32),
    Vector {
        element: Type,
        lanes: u32,
        scalable: bool,
    },
    Array {
        element: Type,
        len: u64,
    },
    Struct(&'a StructType),
    Function(&'a FunctionType),
    Target(&'a TargetType),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum TypeData {
    /// An array or either kind of vector: the handle's class tells which.
    Sequence(Type, u64),
    Struct(StructType),
    Function(FunctionType),
    Target(TargetType),
}

impl Context {
    #[inline]
    pub fn ty(&self, ty: Type) -> TypeKind<'_> {
        use TypeKind::*;
        match ty.class() {
            INT => Int(ty.payload()),
            POINTER => Ptr(ty.payload()),
            FLOAT => Float(FloatKind::ALL[ty.payload() as usize]),
            PRIMITIVE => [Void, Label, Metadata, Token, X86Amx][ty.payload() as usize],
            class => match &self.types.items[ty.payload() as usize] {
                &TypeData::Sequence(element, len) if class == ARRAY => Array { element, len },
                &TypeData::Sequence(element, len) => Vector {
                    element,
                    lanes: len as u32,
                    scalable: class == SCALABLE,
                },
                TypeData::Struct(data) => Struct(data),
                TypeData::Function(data) => Function(data),
                TypeData::Target(data) => Target(data),
            },
        }
    }

    fn sequence(&self, class: u32, element: Type, len: u64) -> Type {
        let matches =
            |data: &TypeData| matches!(*data, TypeData::Sequence(e, l) if (e, l) == (element, len));
        Type::pack(
            class,
            self.types
                .intern_by((element, len), matches, || TypeData::Sequence(element, len))
                as u32,
        )
    }

    pub fn array_type(&self, element: Type, len: u64) -> Type {
        self.sequence(ARRAY, element, len)
    }

    pub fn vector_type(&self, element: Type, lanes: u32) -> Type {
        self.sequence(VECTOR, element, lanes.into())
    }

    pub fn scalable_vector_type(&self, element: Type, lanes: u32) -> Type {
        self.sequence(SCALABLE, element, lanes.into())
    }

    /// A literal struct.
    pub fn struct_type(&self, fields: &[Type], packed: bool) -> Type {
        let index = self.types.intern_by(
            (fields, packed),
            |data| matches!(data, TypeData::Struct(s) if !s.identified && s.fields() == fields && s.is_packed() == packed),
            || TypeData::Struct(StructType::new(false, None, (fields.into(), packed).into())),
        );
        Type::pack(STRUCT, index as u32)
    }

    /// A new identified struct, opaque until [`Self::set_struct_body`].
    pub fn identified_struct(&self, name: Option<Symbol>) -> Type {
        let data = TypeData::Struct(StructType::new(true, name, OnceLock::new()));
        Type::pack(STRUCT, self.types.items.push(data) as u32)
    }

    /// Renames an identified struct.
    pub fn rename_struct(&mut self, ty: Type, name: Symbol) {
        if let Some(TypeData::Struct(data)) = self.types.items.get_mut(ty.payload() as usize) {
            data.name = Some(name);
        }
    }

    /// Makes an identified struct opaque again. Each [`crate::Layout`] that measured it is stale.
    pub fn clear_struct_body(&mut self, ty: Type) {
        if let Some(TypeData::Struct(data)) = self.types.items.get_mut(ty.payload() as usize) {
            *data = StructType::new(true, data.name, OnceLock::new());
        }
    }

    /// Each identified struct from the `start`th type on, in an order that depends on thread timing.
    pub fn identified_structs(&self, start: usize) -> impl Iterator<Item = Type> {
        let is_identified = |&index: &usize| matches!(self.types.items.get(index), Some(TypeData::Struct(data)) if data.identified);
        (start..self.type_count())
            .filter(is_identified)
            .map(|index| Type::pack(STRUCT, index as u32))
    }

    /// How many types the context stores.
    pub fn type_count(&self) -> usize {
        self.types.items.reserved()
    }

    /// Whether the struct was still opaque. The caller makes sure that it does not come to contain
    /// itself.
    pub fn set_struct_body(&self, ty: Type, fields: &[Type], packed: bool) -> bool {
        self.struct_of(ty)
            .is_some_and(|data| data.body.set((fields.into(), packed)).is_ok())
    }

    pub fn function_type(&self, ret: Type, params: &[Type], varargs: bool) -> Type {
        let index = self.types.intern_by(
            (ret, params, varargs),
            |data| matches!(data, TypeData::Function(f) if f.ret == ret && *f.params == *params && f.varargs == varargs),
            || TypeData::Function(FunctionType { ret, params: params.into(), varargs }),
        );
        Type::pack(FUNCTION, index as u32)
    }

    pub fn target_type(&self, target: TargetType) -> Type {
        let matches = |data: &TypeData| matches!(data, TypeData::Target(other) if *other == target);
        Type::pack(
            TARGET,
            self.types
                .intern_by(&target, matches, || TypeData::Target(target.clone()))
                as u32,
        )
    }

    #[inline]
    pub fn struct_of(&self, ty: Type) -> Option<&StructType> {
        if let TypeKind::Struct(data) = self.ty(ty) {
            Some(data)
        } else {
            None
        }
    }

    /// Panics unless `ty` is a function type.
    #[inline]
    pub fn signature(&self, ty: Type) -> &FunctionType {
        if ty.is_function()
            && let TypeData::Function(data) = &self.types.items[ty.payload() as usize]
        {
            return data;
        }
        panic!("{ty:?} is no function type")
    }

    /// The element type and the (least) number of lanes of a vector.
    #[inline]
    pub fn vector_of(&self, ty: Type) -> Option<(Type, u32)> {
        if !ty.is_vector() {
            return None;
        }
        if let TypeKind::Vector { element, lanes, .. } = self.ty(ty) {
            Some((element, lanes))
        } else {
            None
        }
    }

    /// A vector's element type, or else the type itself.
    #[inline]
    pub fn scalar_of(&self, ty: Type) -> Type {
        self.vector_of(ty).map_or(ty, |(element, _)| element)
    }

    /// `scalar`, or a vector of it as long as `shape`.
    #[inline]
    pub fn shaped_like(&self, shape: Type, scalar: Type) -> Type {
        self.vector_of(shape).map_or(scalar, |(_, lanes)| {
            self.sequence(shape.class(), scalar, lanes.into())
        })
    }

    /// A vector of the same kind and element as `vector`, with another number of lanes.
    pub fn with_lanes(&self, vector: Type, lanes: u32) -> Type {
        self.sequence(vector.class(), self.scalar_of(vector), lanes.into())
    }

    /// Whether neither is a vector, or both are vectors of one length.
    #[inline]
    pub fn same_shape(&self, a: Type, b: Type) -> bool {
        match (self.vector_of(a), self.vector_of(b)) {
            (None, None) => true,
            (Some((_, a_lanes)), Some((_, b_lanes))) => {
                a_lanes == b_lanes && a.class() == b.class()
            }
            _ => false,
        }
    }

    /// The number of fields, elements or lanes, and zero for other types.
    pub fn member_count(&self, ty: Type) -> u64 {
        match self.ty(ty) {
            TypeKind::Vector { lanes, .. } => lanes.into(),
            TypeKind::Array { len, .. } => len,
            TypeKind::Struct(data) => data.fields().len() as u64,
            _ => 0,
        }
    }

    /// The type of a field, element or lane. Only a struct's index is checked against its length.
    #[inline]
    pub fn member_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.ty(ty) {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => Some(element),
            TypeKind::Struct(data) => data.fields().get(index as usize).copied(),
            _ => None,
        }
    }

    /// The type that `extractvalue` reaches, if the indices are valid.
    pub fn nested_member_type(&self, aggregate: Type, indices: &[u32]) -> Option<Type> {
        indices.iter().try_fold(aggregate, |ty, &index| {
            let in_range = ty.is_aggregate() && u64::from(index) < self.member_count(ty);
            in_range.then(|| self.member_type(ty, index.into()))?
        })
    }

    /// The width of an integer, a float or a vector of them; the least width if it is scalable.
    pub fn primitive_bits(&self, ty: Type) -> Option<u64> {
        let (scalar, lanes) = self.vector_of(ty).unwrap_or((ty, 1));
        Some(u64::from(scalar.scalar_bits()?) * u64::from(lanes))
    }

    /// A struct without a size is asked again each time, since a member may yet get its body. That
    /// search ends at the first such member, so it costs only the depth.
    fn struct_extent(&self, data: &StructType) -> Extent {
        if let Some(&known) = data.extent.get() {
            return known;
        }
        let mut extent = Extent::Fixed;
        for &field in data.fields() {
            extent = extent.max(self.extent(field));
            if extent == Extent::Unsized {
                return extent;
            }
        }
        let is_mixed = extent == Extent::Scalable
            && data.fields().iter().any(|&field| field != data.fields()[0]);
        *data
            .extent
            .get_or_init(|| if is_mixed { Extent::Unsized } else { extent })
    }

    #[inline]
    pub fn extent(&self, ty: Type) -> Extent {
        if ty.is_scalar() {
            return Extent::Fixed;
        }
        match self.ty(ty) {
            TypeKind::Vector { scalable: true, .. } => Extent::Scalable,
            TypeKind::Target(data) => {
                // Only the types of these targets have a layout.
                let families = [
                    "spirv.",
                    "aarch64.",
                    "riscv.",
                    "dx.",
                    "amdgcn.",
                    "llvm.test.",
                ];
                let is_known = families
                    .iter()
                    .any(|family| self.bytes(data.name).starts_with(family.as_bytes()));
                if is_known {
                    Extent::Fixed
                } else {
                    Extent::Unsized
                }
            }
            TypeKind::Vector { .. } | TypeKind::X86Amx => Extent::Fixed,
            TypeKind::Array { element, .. } => self.extent(element),
            TypeKind::Struct(data) if !data.is_opaque() => self.struct_extent(data),
            _ => Extent::Unsized,
        }
    }

    /// The types that `ty` is directly made of.
    pub fn subtypes(&self, ty: Type) -> impl Iterator<Item = Type> {
        let (first, rest): (_, &[Type]) = match self.ty(ty) {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
                (Some(element), &[])
            }
            TypeKind::Struct(data) => (None, data.fields()),
            TypeKind::Function(data) => (Some(data.ret), &data.params),
            TypeKind::Target(data) => (None, &data.types),
            _ => (None, &[]),
        };
        first.into_iter().chain(rest.iter().copied())
    }

    /// The type as a message shows it: LangRef's notation, cut short if it is long.
    pub fn describe(&self, ty: Type) -> String {
        let mut text = String::new();
        self.describe_into(&mut text, ty);
        text
    }

    fn describe_into(&self, text: &mut String, ty: Type) {
        const LONG: usize = 160;
        let list = |text: &mut String, types: &[Type]| {
            for (index, &ty) in types.iter().enumerate() {
                text.push_str(if index > 0 { ", " } else { "" });
                self.describe_into(text, ty);
                if text.len() > LONG {
                    break;
                }
            }
        };
        if text.len() > LONG {
            return text.push('…');
        }
        match self.ty(ty) {
            TypeKind::Void => text.push_str("void"),
            TypeKind::Label => text.push_str("label"),
            TypeKind::Metadata => text.push_str("metadata"),
            TypeKind::Token => text.push_str("token"),
            TypeKind::X86Amx => text.push_str("x86_amx"),
            TypeKind::Int(bits) => *text += &format!("i{bits}"),
            TypeKind::Float(kind) => text.push_str(kind.name()),
            TypeKind::Ptr(0) => text.push_str("ptr"),
            TypeKind::Ptr(space) => *text += &format!("ptr addrspace({space})"),
            TypeKind::Vector {
                element,
                lanes,
                scalable,
            } => {
                *text += &format!("<{}{lanes} x ", if scalable { "vscale x " } else { "" });
                self.describe_into(text, element);
                text.push('>');
            }
            TypeKind::Array { element, len } => {
                *text += &format!("[{len} x ");
                self.describe_into(text, element);
                text.push(']');
            }
            TypeKind::Struct(StructType {
                name: Some(name), ..
            }) => *text += &format!("%{}", self.text(*name)),
            TypeKind::Struct(data) => {
                text.push_str(if data.is_packed() { "<{ " } else { "{ " });
                list(text, data.fields());
                text.push_str(if data.is_packed() { " }>" } else { " }" });
            }
            TypeKind::Function(data) => {
                self.describe_into(text, data.ret);
                text.push_str(" (");
                list(text, &data.params);
                text.push_str(if !data.varargs {
                    ")"
                } else if data.params.is_empty() {
                    "...)"
                } else {
                    ", ...)"
                });
            }
            TypeKind::Target(data) => *text += &format!("target(\"{}\")", self.text(data.name)),
        }
    }
}
