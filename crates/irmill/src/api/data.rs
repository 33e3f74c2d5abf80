//! Named structures, the sizes of types, and what variables start as.

use super::{Error, Module, Result, Type};
use irmill_driver::some_layout;
use irmill_ir as ir;

/// What a variable, or a part of one, holds when the program starts. It takes its type from its
/// place.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Constant {
    /// The value of any type whose bits are all zero.
    Zero,
    /// An integer, cut or sign-extended to its type.
    Int(i64),
    /// A float, rounded to its type.
    Float(f64),
    /// All the elements of an array of [`Type::I8`].
    Bytes(Vec<u8>),
    /// The address of one of the module's functions, variables or constants.
    Address(String),
    /// All the fields of a structure, elements of an array or lanes of a vector.
    Members(Vec<Constant>),
}

impl Constant {
    fn in_ir(&self, module: &Module, ty: ir::Type) -> Result<ir::Value> {
        let cx = &module.ir.cx;
        let has_members = |count: usize| {
            (ty.is_aggregate() || ty.is_vector() && !ty.is_scalable_vector())
                && cx.member_count(ty) == count as u64
        };
        let value = match *self {
            Self::Zero => Some(cx.zero(ty)),
            Self::Int(value) if ty.is_int() => Some(cx.int(ty, value)),
            Self::Float(value) if ty == ir::Type::FLOAT => {
                Some(cx.float(ty, (value as f32).to_bits().into()))
            }
            Self::Float(value) if ty == ir::Type::DOUBLE => {
                Some(cx.float(ty, value.to_bits().into()))
            }
            Self::Bytes(ref bytes) => Some(cx.byte_array(bytes)),
            Self::Address(ref name) if name.starts_with("llvm.") => {
                return Err(Error::new(format_args!("@{name} has no address")));
            }
            Self::Address(ref name) => Some(module.find(name)?.into()),
            Self::Members(ref members) if has_members(members.len()) => {
                let types = (0..).map_while(|index| cx.member_type(ty, index));
                let values = members
                    .iter()
                    .zip(types)
                    .map(|(member, ty)| member.in_ir(module, ty));
                Some(cx.aggregate(ty, &values.collect::<Result<Vec<_>>>()?))
            }
            _ => None,
        };
        value
            .filter(|&value| module.ir.constant_type(value) == ty)
            .ok_or_else(|| {
                Error::new(format_args!(
                    "{self:?} does not fit the type {}",
                    cx.describe(ty)
                ))
            })
    }
}

/// Types and data.
impl Module {
    /// Names a structure, and gives the [`Type::Named`] that stands for it in this module.
    pub fn add_struct(&mut self, name: &str, fields: &[Type]) -> Result<Type> {
        if name.is_empty() || name.contains('\0') || self.structs.contains_key(name) {
            return Err(Error::new(format_args!(
                "{name:?} is no free name for a structure"
            )));
        }
        let cx = &self.ir.cx;
        let unnamed = Type::Struct(fields.into());
        let members: Vec<_> = cx.subtypes(unnamed.sized(self)?).collect();
        // A clone shares the context, and may be linked with this module later.
        let is_taken = |symbol| {
            cx.identified_structs(0).any(|ty| {
                cx.struct_of(ty)
                    .is_some_and(|data| data.name == Some(symbol))
            })
        };
        let mut symbol = cx.symbol(name);
        let mut suffix = 0;
        while is_taken(symbol) {
            suffix += 1;
            symbol = cx.symbol(format!("{name}.{suffix}"));
        }
        let ty = cx.identified_struct(Some(symbol));
        cx.set_struct_body(ty, &members, false);
        self.structs
            .insert(name.into(), (ty, unnamed.nesting(self)));
        Ok(Type::Named(name.into()))
    }

    /// The bytes from one element of an array of this type to the next, as C's `sizeof` gives.
    pub fn size_of(&self, ty: &Type) -> Result<u64> {
        Ok(some_layout(&self.ir).size_of(ty.sized(self)?))
    }

    /// The alignment of a type, in bytes.
    pub fn align_of(&self, ty: &Type) -> Result<u64> {
        Ok(some_layout(&self.ir).align_of(ty.sized(self)?).bytes())
    }

    /// The bytes before a field of a structure.
    pub fn offset_of(&self, structure: &Type, field: u32) -> Result<u64> {
        let ty = structure.sized(self)?;
        if !ty.is_struct() || u64::from(field) >= self.ir.cx.member_count(ty) {
            return Err(Error::new(format_args!(
                "{structure:?} has no field {field}"
            )));
        }
        Ok(some_layout(&self.ir).member_offset(ty, field.into()))
    }

    /// Declares a variable of a library, the host or another module.
    pub fn declare_variable(&mut self, name: &str, ty: &Type) -> Result<()> {
        self.add(
            name,
            ty.sized(self)?,
            ir::GlobalKind::Variable(ir::Variable::default()),
        )
    }

    /// Says what a variable of [`Self::add_variable`] starts as. Variables may hold each other's
    /// addresses.
    ///
    /// ```
    /// use irmill::{Constant, Module, Type};
    ///
    /// let mut module = Module::new();
    /// let node = module.add_struct("Node", &[Type::I32, Type::Ptr])?;
    /// module.add_variable("ring", &node)?;
    /// let fields = vec![Constant::Int(7), Constant::Address("ring".into())];
    /// module.set_initializer("ring", &Constant::Members(fields))?;
    /// assert!(module.to_string().contains("@ring = global %Node { i32 7, ptr @ring }"));
    /// # Ok::<(), irmill::Error>(())
    /// ```
    pub fn set_initializer(&mut self, name: &str, value: &Constant) -> Result<()> {
        self.defined_variable(name)?;
        let init = value.in_ir(self, self.ir[self.find(name)?].ty)?;
        self.defined_variable(name)?.init = Some(init);
        Ok(())
    }

    /// Promises that nothing writes to a variable, so that it is folded and kept in read-only memory.
    pub fn make_constant(&mut self, name: &str) -> Result<()> {
        self.defined_variable(name)?.is_constant = true;
        Ok(())
    }

    /// A `common` variable must stay zero and writable, and LLVM's own have rules of their own.
    fn defined_variable(&mut self, name: &str) -> Result<&mut ir::Variable> {
        let id = self.find(name)?;
        let global = &mut self.ir[id];
        let is_plain = !global.is_declaration()
            && global.linkage != ir::Linkage::Common
            && !name.starts_with("llvm.");
        global
            .as_variable_mut()
            .filter(|_| is_plain)
            .ok_or_else(|| Error::new(format_args!("@{name} is not the definition of a variable")))
    }
}
