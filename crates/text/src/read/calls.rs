//! `call`, `invoke` and `callbr`.

use super::cursor::{Name, Result, error_at};
use super::function::BodyParser;
use super::parser::{GlobalUse, mismatch};
use crate::upgrade::edits::Piece;
use irmill_dialect::{Change, element_typed_arguments};
use irmill_ir::*;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::atomic::Ordering;

enum Callee<'a> {
    Known(Value),
    /// An intrinsic needs no declaration, but its type is known only after the arguments.
    Undeclared(Cow<'a, [u8]>),
}

/// An argument that was spelled as a typed pointer.
struct TypedPointer {
    index: usize,
    pointee: Type,
    text: Piece,
    /// Where what follows its type starts.
    end: usize,
}

impl<'a> BodyParser<'a, '_> {
    pub fn call(&mut self, tail: TailKind) -> Result<Inst> {
        let may_be_flag = matches!(self.p.at.peek(), b'a' | b'c' | b'f' | b'n' | b'r');
        let flags = if may_be_flag {
            self.p.flags(Flags::FAST)
        } else {
            Flags::NONE
        };
        let (call, ty) = self.call_site(tail)?;
        Ok(Inst {
            op: Op::Call(call),
            ty,
            flags,
        })
    }

    pub fn invoke(&mut self) -> Result<Inst> {
        let (call, ty) = self.call_site(TailKind::None)?;
        self.p.at.expect_word("to")?;
        let normal = self.target()?;
        self.p.at.expect_word("unwind")?;
        Ok(Inst::new(
            Op::Invoke {
                call,
                normal,
                unwind: self.target()?,
            },
            ty,
        ))
    }

    pub fn call_branch(&mut self) -> Result<Inst> {
        let (call, ty) = self.call_site(TailKind::None)?;
        self.p.at.expect_word("to")?;
        let fallthrough = self.target()?;
        let indirect = self.target_list()?;
        self.p.needs_upgrade |= irmill_dialect::has_label_arguments(self.p.cx, self.body, call);
        Ok(Inst::new(
            Op::CallBr {
                call,
                fallthrough,
                indirect,
            },
            ty,
        ))
    }

    #[inline(always)]
    pub fn argument(&mut self, ty: Type) -> Result<Value> {
        if ty != Type::METADATA {
            return self.value(ty);
        }
        let arg = self.meta_arg()?;
        Ok(self.body.add_meta_arg(arg))
    }

    fn callee(&mut self, pointer: Type) -> Result<Callee<'a>> {
        let pos = self.p.at.pos;
        if self.p.at.peek() == b'@' {
            let name = self.p.at.name()?;
            return match (self.p.tables.globals.get(&name), name) {
                (Some(global), _) => self
                    .p
                    .use_global(GlobalUse {
                        global,
                        ty: pointer,
                        pos,
                    })
                    .map(Callee::Known),
                (None, Name::Text(name)) if name.starts_with(b"llvm.") => {
                    Ok(Callee::Undeclared(name))
                }
                (None, name) => Err(error_at(
                    pos,
                    format!("`@{name}` is neither defined nor declared"),
                )),
            };
        }
        if !self.p.at.eat_word("asm") {
            return self.value(pointer).map(Callee::Known);
        }
        let [side_effects, align_stack, intel_dialect, can_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"]
                .map(|word| self.p.at.eat_word(word));
        let text = self.p.symbol()?;
        self.p.at.expect(b',')?;
        let asm = InlineAsm {
            text,
            constraints: self.p.symbol()?,
            side_effects,
            align_stack,
            intel_dialect,
            can_unwind,
        };
        Ok(Callee::Known(
            self.p.cx.intern(Type::PTR, Const::InlineAsm(Box::new(asm))),
        ))
    }

    /// From the calling convention to the bundles. Returns the call and its result's type.
    fn call_site(&mut self, tail: TailKind) -> Result<(CallId, Type)> {
        let cx = self.p.cx;
        let mut convention = Convention::default();
        let mut ret_attrs = AttrSet::NONE;
        let mut space = self.p.tables.data_layout.program_address_space;
        let starts_with_type = matches!(
            self.p.at.rest(),
            [b'v', b'o', b'i', b'd', b' ', ..]
                | [b'p', b't', b'r', b' ', ..]
                | [b'i', b'0'..=b'9', ..]
        );
        if !starts_with_type {
            convention = self.p.convention()?;
            ret_attrs = self.p.value_attrs(AttrPlaces::RETURN)?;
            space = self.p.address_space()?.unwrap_or(space);
        }
        let type_start = self.p.at.pos;
        let spelled = self.p.any_type()?;
        let pointee = self.p.pointee;
        let pointee_text = self.p.pointee_span;
        let type_end = self.p.at.pos;
        let mut typed_pointers = Vec::new();
        let mut forwards = false;
        let callee = self.callee(Type::ptr(space))?;

        let mut types = SmallVec::<[Type; 8]>::new();
        let mut sets = SmallVec::<[AttrSet; 8]>::new();
        let mut starts = SmallVec::<[u32; 8]>::new();
        self.scratch.values.clear();
        self.p.at.expect(b'(')?;
        self.list(b')', |parser| {
            // A `musttail` call in a variadic function hands on its extra arguments.
            if tail == TailKind::MustTail && parser.p.at.eat_ellipsis() {
                forwards = true;
                return if parser.p.at.peek() == b')' {
                    Ok(())
                } else {
                    Err(parser.p.at.expected("`)`"))
                };
            }
            starts.push(parser.p.at.pos as u32);
            let ty = parser.p.value_type()?;
            if let Some(pointee) = parser.p.pointee {
                typed_pointers.push(TypedPointer {
                    index: types.len(),
                    pointee,
                    text: parser.p.pointee_text(),
                    end: parser.p.at.pos,
                });
            }
            types.push(ty);
            sets.push(parser.p.value_attrs(AttrPlaces::PARAM)?);
            let value = parser.argument(ty)?;
            parser.scratch.values.push(value);
            Ok(())
        })?;
        if tail == TailKind::MustTail
            && forwards != cx.signature(self.module[self.function].ty).varargs
        {
            return Err(error_at(
                type_start,
                "a `musttail` call ends in `...` if, and only if, its function is variadic",
            ));
        }
        let args = self.body.list(&self.scratch.values);

        let declared = match callee {
            Callee::Known(callee) => callee
                .as_global()
                .map(|id| self.module[id].ty)
                .filter(|ty| ty.is_function()),
            Callee::Undeclared(_) => None,
        };
        let ty = match pointee.filter(|&pointee| self.is_callee_type(pointee, declared, &types)) {
            Some(old_style) => {
                let pieces = || {
                    vec![Piece::Copy(
                        pointee_text.0 as usize..pointee_text.1 as usize,
                    )]
                };
                self.p
                    .tables
                    .respell(Change::ExplicitTypes, type_start..type_end, pieces);
                old_style
            }
            None if spelled.is_function() => spelled,
            None if spelled == Type::LABEL || spelled == Type::METADATA => {
                return Err(error_at(type_start, "a function cannot return this type"));
            }
            None => {
                let fits = |&ty: &Type| matches!(cx.signature(ty), f if f.ret == spelled && !f.varargs && *f.params == *types);
                declared
                    .filter(fits)
                    .unwrap_or_else(|| cx.function_type(spelled, &types, false))
            }
        };
        let signature = cx.signature(ty);
        if let Some(index) = signature
            .params
            .iter()
            .zip(&types)
            .position(|(wanted, actual)| wanted != actual)
        {
            return Err(mismatch(
                cx,
                starts[index] as usize,
                types[index],
                signature.params[index],
            ));
        }
        let callee = match callee {
            Callee::Known(callee) => callee,
            Callee::Undeclared(name) => self.undeclared_intrinsic(name, ty),
        };
        self.p.needs_upgrade |= self.upgrader.is_retired(callee);
        if !typed_pointers.is_empty() {
            self.add_element_types(callee, &typed_pointers, &mut sets);
        }
        let attrs = cx.attr_list(self.p.function_attrs()?, ret_attrs, &sets);
        let bundles = if self.p.at.eat(b'[') {
            Some(self.bundles()?)
        } else {
            None
        };
        Ok((
            self.body.add_call(Call {
                callee,
                ty,
                args,
                attrs,
                convention,
                tail,
                bundles,
            }),
            signature.ret,
        ))
    }

    #[cold]
    fn undeclared_intrinsic(&mut self, name: Cow<[u8]>, ty: Type) -> Value {
        self.p.tables.has_pending.store(true, Ordering::Relaxed);
        self.p.needs_upgrade = true;
        let mangled =
            Intrinsic::lookup(&name).and_then(|intrinsic| intrinsic.mangled_name(self.p.cx, ty));
        self.p
            .cx
            .pending_function(mangled.map_or(name, Cow::Owned), ty)
    }

    /// Keeps the pointees that the callee needs to know, as attributes of its arguments.
    fn add_element_types(
        &self,
        callee: Value,
        typed_pointers: &[TypedPointer],
        sets: &mut [AttrSet],
    ) {
        let cx = self.p.cx;
        for index in element_typed_arguments(self.module, callee) {
            let Some(pointer) = typed_pointers.iter().find(|pointer| pointer.index == index) else {
                continue;
            };
            if !cx.has_attr(sets[index], AttrKind::ElementType) {
                sets[index] = cx.with_attrs(
                    sets[index],
                    &[Attr::Type(AttrKind::ElementType, pointer.pointee)],
                );
                let pieces = || vec!["elementtype(".into(), pointer.text.clone(), ") ".into()];
                self.p
                    .tables
                    .respell(Change::ElementTypes, pointer.end..pointer.end, pieces);
            }
        }
    }

    /// Whether `call T (...)* @f` spells the callee's type, as up to LLVM 3.6, and not a result
    /// that points to a function. Those versions printed it for variadic callees and for callees
    /// that return a pointer.
    fn is_callee_type(&self, pointee: Type, declared: Option<Type>, args: &[Type]) -> bool {
        let TypeKind::Function(function) = self.p.cx.ty(pointee) else {
            return false;
        };
        let takes_args = if function.varargs {
            args.starts_with(&function.params)
        } else {
            *args == *function.params
        };
        takes_args
            && match declared {
                Some(declared) => declared == pointee,
                None => self
                    .p
                    .has_implicit_types()
                    .unwrap_or(function.varargs || function.ret.is_ptr()),
            }
    }

    fn bundles(&mut self) -> Result<(BundleShape, List<Value>)> {
        let mut shape = Vec::new();
        let mut operands = Vec::new();
        if self.p.at.peek() == b']' {
            return Err(self.p.at.expected("an operand bundle"));
        }
        self.list(b']', |parser| {
            let tag = parser.p.symbol()?;
            let before = operands.len();
            parser.p.at.expect(b'(')?;
            parser.list(b')', |parser| {
                parser
                    .p
                    .value_type()
                    .and_then(|ty| parser.argument(ty))
                    .map(|value| operands.push(value))
            })?;
            shape.push((tag, (operands.len() - before) as u32));
            Ok(())
        })?;
        Ok((self.p.cx.bundle_shape(&shape), self.body.list(&operands)))
    }
}
