//! Attributes. They are part of a signature, so that a function and each call of it agree on them.

use super::{Error, Module, Result, Signature, Type};
use irmill_ir::{self as ir, Attr, AttrKind, AttrSet};

/// What an [`Attribute`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The function as a whole.
    Function,
    /// Its result.
    Result,
    /// A parameter, counted from zero.
    Param(usize),
}

/// A promise, a hint or a way of passing a value, for [`Signature::with`]. Each means what LLVM's
/// attribute of the same name means.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attribute {
    /// The optimizer inlines every call of the function.
    AlwaysInline,
    /// It inlines none.
    NoInline,
    /// The function is rarely called.
    Cold,
    /// The function does not return.
    NoReturn,
    /// No exception leaves the function.
    NoUnwind,
    /// The function is optimized for size.
    OptSize,
    /// A small integer is passed with its sign extended.
    SignExt,
    /// A small integer is passed extended with zeros.
    ZeroExt,
    /// The value is never poison.
    NoUndef,
    /// The memory is reached through this address only, as with C's `restrict`.
    NoAlias,
    /// The address is not null.
    NonNull,
    /// The function does not write through this address.
    ReadOnly,
    /// The address is a multiple of this power of two.
    Align(u64),
    /// So many bytes can be read at the address.
    Dereferenceable(u64),
    /// The function gets a copy of the value at this address, on the stack.
    ByVal(Type),
    /// The function writes its result to this address.
    StructRet(Type),
    /// A key and a value, such as `"frame-pointer"` and `"all"`.
    Text(String, String),
}

impl Attribute {
    fn in_ir(&self, module: &Module) -> Result<Attr> {
        let cx = &module.ir.cx;
        Ok(match self {
            Self::AlwaysInline => Attr::Flag(AttrKind::AlwaysInline),
            Self::NoInline => Attr::Flag(AttrKind::NoInline),
            Self::Cold => Attr::Flag(AttrKind::Cold),
            Self::NoReturn => Attr::Flag(AttrKind::NoReturn),
            Self::NoUnwind => Attr::Flag(AttrKind::NoUnwind),
            Self::OptSize => Attr::Flag(AttrKind::OptSize),
            Self::SignExt => Attr::Flag(AttrKind::SignExt),
            Self::ZeroExt => Attr::Flag(AttrKind::ZeroExt),
            Self::NoUndef => Attr::Flag(AttrKind::NoUndef),
            Self::NoAlias => Attr::Flag(AttrKind::NoAlias),
            Self::NonNull => Attr::Flag(AttrKind::NonNull),
            Self::ReadOnly => Attr::Flag(AttrKind::ReadOnly),
            &Self::Align(bytes) if ir::Align::new(bytes).is_some() => {
                Attr::Int(AttrKind::Align, bytes)
            }
            &Self::Dereferenceable(bytes @ 1..) => Attr::Int(AttrKind::Dereferenceable, bytes),
            Self::Align(_) | Self::Dereferenceable(_) => {
                return Err(Error::new(format_args!("{self:?} is not valid")));
            }
            Self::ByVal(ty) => Attr::Type(AttrKind::ByVal, ty.sized(module)?),
            Self::StructRet(ty) => Attr::Type(AttrKind::SRet, ty.sized(module)?),
            Self::Text(key, value) => Attr::String(cx.symbol(key), cx.symbol(value)),
        })
    }
}

impl Signature {
    pub(super) fn attribute_list(&self, module: &Module) -> Result<ir::Attrs> {
        let cx = &module.ir.cx;
        // C takes all the bits of a `bool` above the lowest to be zero.
        let implied = |ty: &Type| match *ty {
            Type::Int(1) => cx.attr_set(&[Attr::Flag(AttrKind::ZeroExt)]),
            _ => AttrSet::NONE,
        };
        let mut function = AttrSet::NONE;
        let mut result = implied(&self.result);
        let mut params: Vec<AttrSet> = self.params.iter().map(implied).collect();
        for (place, attribute) in &self.attributes {
            let set = match *place {
                Place::Function => &mut function,
                Place::Result => &mut result,
                Place::Param(index) => params
                    .get_mut(index)
                    .ok_or_else(|| Error::new(format_args!("there is no parameter {index}")))?,
            };
            *set = cx.with_attrs(*set, &[attribute.in_ir(module)?]);
        }
        let attrs = cx.attr_list(function, result, &params);
        if !self.attributes.is_empty() {
            check(module, self.in_module(module)?, attrs)?;
        }
        Ok(attrs)
    }
}

/// Verifies a module with just one declaration, which takes constant time.
fn check(module: &Module, ty: ir::Type, attrs: ir::Attrs) -> Result<()> {
    let mut alone = ir::Module::new(module.ir.cx.clone());
    let function = ir::Function {
        attrs,
        ..Default::default()
    };
    let name = alone.cx.symbol("signature");
    alone.add(ir::Global::new(
        Some(name),
        ty,
        ir::GlobalKind::Function(function),
    ));
    super::on_pool(|| ir::verify::verify_globals(&alone).map_err(irmill_driver::Error::general))
}
