//! Types. A typed pointer becomes `ptr` at once, and leaves its pointee in the parser for the one
//! use that follows.

use super::cursor::{Result, error_at};
use super::parser::Parser;
use super::tables::{NamedType, Spelled};
use irmill_dialect::Change;
use irmill_ir::*;
use smallvec::SmallVec;

type Types = SmallVec<[Type; 16]>;

fn can_be_member(ty: Type) -> bool {
    ty.is_first_class() && ![Type::LABEL, Type::METADATA, Type::TOKEN].contains(&ty)
}

impl Parser<'_, '_> {
    /// Any type but `void`.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type> {
        let Some(plain) = self.at.plain_type() else {
            return self.rare_type();
        };
        self.pointee = None;
        Ok(plain)
    }

    fn rare_type(&mut self) -> Result<Type> {
        let start = self.at.pos;
        match self.any_type()? {
            Type::VOID => Err(error_at(start, "only a function's result can be `void`")),
            ty => Ok(ty),
        }
    }

    pub fn any_type(&mut self) -> Result<Type> {
        let start = self.at.pos;
        self.pointee = None;
        let ty = match self.at.peek() {
            b'i' => self.int_type()?, // LLVM 23's raw bytes, which integers hold as well.
            b'b' if self.at.byte_at(self.at.pos + 1).is_ascii_digit() => {
                self.last_byte_type = self.at.pos;
                self.int_type()?
            }
            b'%' => self.named_type()?,
            b'[' | b'<' | b'{' => self.nested(Self::bracketed_type)?,
            _ if self.at.eat_word("ptr") => Type::ptr(self.address_space()?.unwrap_or(0)),
            _ if self.at.eat_word("void") => Type::VOID,
            _ if self.at.eat_word("target") => self.nested(Self::target_type)?,
            _ => self.at.expect_keyword("a type", |word| match word {
                b"void" => Some(Type::VOID),
                b"label" => Some(Type::LABEL),
                b"metadata" => Some(Type::METADATA),
                b"token" => Some(Type::TOKEN),
                b"x86_amx" => Some(Type::X86_AMX),
                b"x86_mmx" => {
                    self.tables
                        .respell(Change::MmxType, start..start + word.len(), || {
                            vec!["<1 x i64>".into()]
                        });
                    Some(self.cx.vector_type(Type::I64, 1))
                }
                _ => FloatKind::from_name(word).map(Type::float),
            })?,
        };
        if matches!(self.at.peek(), b'*' | b'(' | b'a') {
            self.type_suffixes(start, ty)
        } else {
            Ok(ty)
        }
    }

    fn int_type(&mut self) -> Result<Type> {
        let (bits, end) = self
            .at
            .digits_at(self.at.pos + 1)
            .ok_or_else(|| self.at.expected("a type"))?;
        if !(1..=Type::MAX_INT_BITS.into()).contains(&bits) {
            return Err(self.at.error(format!(
                "an integer has from 1 to {} bits",
                Type::MAX_INT_BITS
            )));
        }
        self.at.advance(end - self.at.pos);
        Ok(Type::int(bits as u32))
    }

    fn type_suffixes(&mut self, start: usize, mut ty: Type) -> Result<Type> {
        loop {
            if self.at.eat(b'(') {
                if ty.is_function() || ty == Type::LABEL || ty == Type::METADATA {
                    return Err(error_at(start, "a function cannot return this type"));
                }
                ty = self.nested(|parser| parser.function_type(ty))?;
                self.pointee = None;
                continue;
            }
            let before = self.at;
            let space = self.address_space()?;
            if !self.at.eat(b'*') {
                self.at = before;
                return Ok(ty);
            }
            if ty.is_ptr() && self.pointee.is_none() {
                return Err(error_at(
                    start,
                    "`ptr*` is no type: a pointer to a pointer is `ptr` too",
                ));
            }
            if !ty.is_function() && !can_be_member(ty) {
                return Err(error_at(
                    start,
                    format!(
                        "nothing can point to `{}`: write `ptr`",
                        self.cx.describe(ty)
                    ),
                ));
            }
            (self.pointee, ty) = (Some(ty), Type::ptr(space.unwrap_or(0)));
            self.pointee_span = (start as u32, before.pos as u32);
            self.tables
                .respell(Change::OpaquePointers, start..self.at.pos, || {
                    // `i8*%p` needs a blank that `*` did not.
                    let is_tight = self.at.text[self.at.pos - 1] == b'*'
                        && self.at.peek().is_ascii_alphanumeric();
                    vec![
                        self.cx.describe(ty).as_str().into(),
                        if is_tight { " " } else { "" }.into(),
                    ]
                });
        }
    }

    fn function_type(&mut self, ret: Type) -> Result<Type> {
        let mut params = Types::new();
        let mut varargs = false;
        self.list(b')', |parser| {
            if varargs {
                return Err(parser.at.error("`...` must come last"));
            }
            varargs = parser.at.eat_ellipsis();
            if !varargs {
                params.push(parser.value_type()?);
            }
            Ok(())
        })?;
        Ok(self.cx.function_type(ret, &params, varargs))
    }

    /// A type that a value can have.
    #[inline(always)]
    pub fn value_type(&mut self) -> Result<Type> {
        let start = self.at.pos;
        match self.ty()? {
            ty if ty.is_function() => Err(error_at(
                start,
                "a value cannot have a function type: its address is a `ptr`",
            )),
            ty => Ok(ty),
        }
    }

    fn member_type(&mut self) -> Result<Type> {
        let start = self.at.pos;
        match self.any_type()? {
            ty if can_be_member(ty) => Ok(ty),
            ty => Err(error_at(
                start,
                format!("`{}` cannot be part of another type", self.cx.describe(ty)),
            )),
        }
    }

    /// `{ ... }` or `<{ ... }>`, and whether it is the latter.
    fn struct_body(&mut self) -> Result<(Types, bool)> {
        let mut fields = Types::new();
        let packed = self.at.eat(b'<');
        self.at.expect(b'{')?;
        self.list(b'}', |parser| {
            parser.member_type().map(|field| fields.push(field))
        })?;
        if packed {
            self.at.expect(b'>')?;
        }
        self.pointee = None;
        Ok((fields, packed))
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let before = self.at;
        let open = self.at.peek();
        self.at.advance(1);
        if open == b'{' || open == b'<' && self.at.peek() == b'{' {
            self.at = before;
            let (fields, packed) = self.struct_body()?;
            return Ok(self.cx.struct_type(&fields, packed));
        }
        let scalable = open == b'<' && self.at.eat_word("vscale");
        if scalable {
            self.at.expect_word("x")?;
        }
        let len = self.at.at_most(if open == b'<' {
            u32::MAX.into()
        } else {
            u64::MAX
        })?;
        self.at.expect_word("x")?;
        let element = self.member_type()?;
        if open == b'[' {
            self.pointee = None;
            self.at.expect(b']')?;
            return match element {
                Type::X86_AMX => Err(error_at(before.pos, "an array cannot hold `x86_amx`")),
                _ => Ok(self.cx.array_type(element, len)),
            };
        }
        self.at.expect(b'>')?;
        if len == 0 || !element.is_scalar() && !element.is_target_extension() {
            return Err(error_at(
                before.pos,
                "a vector has one or more lanes of an integer, float or pointer type",
            ));
        }
        Ok(if scalable {
            self.cx.scalable_vector_type(element, len as u32)
        } else {
            self.cx.vector_type(element, len as u32)
        })
    }

    fn target_type(&mut self) -> Result<Type> {
        self.at.expect(b'(')?;
        let name = self.symbol()?;
        let mut types = Vec::new();
        let mut ints = Vec::new();
        while self.at.eat(b',') {
            if self.at.at_number() || !ints.is_empty() {
                ints.push(self.at.u32()?);
            } else {
                types.push(self.any_type()?);
            }
        }
        let close = self.at.pos;
        self.at.expect(b')')?;
        self.pointee = None;
        let wanted = match self.cx.bytes(name) {
            b"aarch64.svcount" => (0, 0),
            b"riscv.vector.tuple" => (1, 1),
            b"amdgcn.named.barrier" => (0, 1),
            _ => (types.len(), ints.len()),
        };
        if wanted != (types.len(), ints.len()) {
            return Err(error_at(
                close,
                format!(
                    "this type takes {} types and {} numbers",
                    wanted.0, wanted.1
                ),
            ));
        }
        Ok(self.cx.target_type(TargetType {
            name,
            types: types.into(),
            ints: ints.into(),
        }))
    }

    fn named_type(&mut self) -> Result<Type> {
        let start = self.at.pos;
        let name = self.at.name()?;
        let index = self
            .tables
            .type_names
            .get(&name)
            .ok_or_else(|| error_at(start, format!("there is no type `%{name}`")))?;
        let named = &self.tables.types[index as usize];
        let meaning = match named.meaning.get() {
            Some(&meaning) => meaning,
            None => {
                let back = std::mem::replace(&mut self.at, named.item.cursor(self.tables.text));
                let ty = self.nested(|parser| parser.type_definition(named))?;
                self.at = back;
                Spelled {
                    ty,
                    pointee: self.pointee,
                    pointee_span: self.pointee_span,
                }
            }
        };
        (self.pointee, self.pointee_span) = (meaning.pointee, meaning.pointee_span);
        Ok(meaning.ty)
    }

    /// What follows `%name = type`.
    pub fn type_definition(&mut self, named: &NamedType) -> Result<Type> {
        let is_struct = |parser: &Self| {
            let mut ahead = parser.at;
            ahead.eat(b'<');
            ahead.peek() == b'{'
        };
        let ty = match named.meaning.get() {
            Some(meaning) if self.at.eat_word("opaque") => meaning.ty,
            Some(meaning) if is_struct(self) => {
                let (fields, packed) = self.struct_body()?;
                self.cx.set_struct_body(meaning.ty, &fields, packed);
                meaning.ty
            }
            _ => {
                let ty = self.ty()?;
                named
                    .meaning
                    .get_or_init(|| Spelled {
                        ty,
                        pointee: self.pointee,
                        pointee_span: self.pointee_span,
                    })
                    .ty
            }
        };
        self.end_of_item().map(|()| ty)
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.at.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesized(|parser| {
            if parser.at.peek() != b'"' {
                return Ok(Some(
                    parser.at.at_most(Type::MAX_ADDRESS_SPACE.into())? as u32
                ));
            }
            let start = parser.at.pos;
            let layout = &parser.tables.data_layout;
            match &*parser.at.string()? {
                b"A" => Ok(Some(layout.alloca_address_space)),
                b"G" => Ok(Some(layout.global_address_space)),
                b"P" => Ok(Some(layout.program_address_space)),
                _ => Err(error_at(
                    start,
                    "a named address space is \"A\", \"G\" or \"P\"",
                )),
            }
        })
    }
}
