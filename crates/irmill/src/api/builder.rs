//! Builds one function's body. The first mistake is kept for `finish`, so that a front end needs no
//! `?` on each instruction. This module catches what the verifier takes for granted, and leaves the
//! types to it.

use super::operations::Predicate;
use super::{BinaryOp, Cast, Comparison, Error, Flag, Module, Result, Signature, Type};
use irmill_driver::known_layout;
use irmill_ir::verify::BodyVerifier;
use irmill_ir::{self as ir, Edge, Flags, GlobalId, Inst, Op};
use std::sync::atomic::{AtomicU64, Ordering};

/// A parameter, a constant or an instruction's result. Only the [`Builder`] that made it can use
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: u64,
    inner: ir::Value,
}

/// A basic block. Only the [`Builder`] that made it can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    owner: u64,
    inner: ir::Block,
}

/// Appends instructions to the blocks of one function, starting in its entry block.
///
/// Each block must end with one of [`Self::jump`], [`Self::branch`], [`Self::switch`],
/// [`Self::ret`] and [`Self::unreachable`]. No method fails or panics: [`Self::finish`] reports the
/// first mistake. Local variables are simplest as [`Self::slot`]s, which [`Module::optimize`] turns
/// into registers.
#[must_use = "the body is dropped unless `finish` is called"]
pub struct Builder<'m> {
    module: &'m mut Module,
    function: GlobalId,
    layout: ir::Layout,
    body: ir::Body,
    block: ir::Block,
    identity: u64,
    mistake: Option<Error>,
}

impl<'m> Builder<'m> {
    pub(super) fn new(module: &'m mut Module, function: GlobalId) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let mut body = ir::Body::new(&module.ir.cx.signature(module.ir[function].ty).params);
        let block = body.append_block();
        let layout = known_layout(&module.ir).unwrap_or_else(|| module.ir.layout_or(""));
        Self {
            module,
            function,
            layout,
            body,
            block,
            identity: COUNT.fetch_add(1, Ordering::Relaxed),
            mistake: None,
        }
    }

    /// Verifies the function and puts it in the module. After an error, the module is as it was.
    pub fn finish(mut self) -> Result<()> {
        let is_open = |block| {
            self.body
                .last_inst(block)
                .is_none_or(|last| !self.body[last].op.is_terminator())
        };
        if let Some(number) = self.body.blocks().position(is_open) {
            self.mistake
                .get_or_insert(Error::new(format_args!("block {number} does not end")));
        }
        let module = &self.module.ir;
        if let Some(mistake) = &self.mistake {
            return Err(Error::new(format_args!(
                "in {}: {mistake}",
                module.describe(self.function)
            )));
        }
        let checked = BodyVerifier::default().verify(module, self.function, &self.body);
        checked.map_err(|fault| self.module.error(&fault))?;
        self.module
            .ir
            .function_mut(self.function)
            .set_body(self.body);
        Ok(())
    }

    /// Gives what `make` does, or keeps its error and gives a stand-in.
    fn attempt(&mut self, make: impl FnOnce(&mut Self) -> Result<ir::Value>) -> Value {
        let made = self
            .mistake
            .is_none()
            .then(|| make(self).map_err(|error| self.mistake = Some(error)).ok());
        Value {
            owner: self.identity,
            inner: made.flatten().unwrap_or(ir::Value::NULL),
        }
    }

    fn at_end(&mut self) -> Result<ir::Builder<'_>> {
        match self
            .body
            .last_inst(self.block)
            .filter(|&last| self.body[last].op.is_terminator())
        {
            Some(_) => Err(Error::new(format_args!(
                "block {} has already ended",
                self.block.index()
            ))),
            None => Ok(ir::Builder::at_end(
                &self.module.ir,
                &mut self.body,
                self.block,
            )),
        }
    }

    fn end(&mut self, op: impl FnOnce(&mut Self) -> Result<Op>) {
        self.attempt(|this| {
            op(this).and_then(|op| Ok(this.at_end()?.insert(Inst::void(op)).into()))
        });
    }

    fn operand(&self, value: Value) -> Result<ir::Value> {
        match value {
            _ if value.owner != self.identity => {
                Err(Error::new("a value of another function is used"))
            }
            _ if self.type_of(value.inner) == ir::Type::VOID => {
                Err(Error::new("a call without a result is used"))
            }
            _ => Ok(value.inner),
        }
    }

    fn target(&self, block: Block) -> Result<ir::Block> {
        (block.owner == self.identity)
            .then_some(block.inner)
            .ok_or(Error::new("a block of another function is used"))
    }

    fn type_of(&self, value: ir::Value) -> ir::Type {
        self.body.type_of(&self.module.ir, value)
    }

    fn cx(&self) -> &ir::Context {
        &self.module.ir.cx
    }
}

/// Blocks and control flow.
impl Builder<'_> {
    /// A new, empty block.
    pub fn new_block(&mut self) -> Block {
        Block {
            owner: self.identity,
            inner: self.body.append_block(),
        }
    }

    /// The block that instructions are appended to.
    pub fn current_block(&self) -> Block {
        Block {
            owner: self.identity,
            inner: self.block,
        }
    }

    /// Appends to another block from now on.
    pub fn move_to(&mut self, block: Block) {
        self.attempt(|this| {
            this.target(block)
                .map(|block| this.block = block)
                .map(|()| ir::Value::NULL)
        });
    }

    /// Ends the block by going to another.
    pub fn jump(&mut self, target: Block) {
        self.end(|this| this.target(target).map(Op::Br));
    }

    /// Ends the block by going one of two ways, as an [`Type::I1`] says.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.end(|this| {
            let if_true = this.target(if_true)?;
            let if_false = this.target(if_false)?;
            Ok(Op::CondBr {
                condition: this.operand(condition)?,
                if_true,
                if_false,
            })
        });
    }

    /// Ends the block by going to the case whose key equals an integer, or else to `default`.
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        self.end(|this| {
            let value = this.operand(value)?;
            let default = this.target(default)?;
            let ty = Some(this.type_of(value))
                .filter(|ty| ty.is_int())
                .ok_or(Error::new("a switch needs an integer"))?;
            let case = |&(key, block)| {
                Ok(Edge {
                    value: this.cx().int(ty, key),
                    block: this.target(block)?,
                })
            };
            let cases = cases.iter().map(case).collect::<Result<Vec<_>>>()?;
            Ok(Op::Switch {
                value,
                default,
                cases: this.body.list(&cases),
            })
        });
    }

    /// Ends the block by returning, with a value unless the function's result is [`Type::Void`].
    pub fn ret(&mut self, value: Option<Value>) {
        self.end(|this| {
            value
                .map(|value| this.operand(value))
                .transpose()
                .map(Op::Ret)
        });
    }

    /// Ends a block whose end is never reached. If it is, the behaviour is undefined.
    pub fn unreachable(&mut self) {
        self.end(|_| Ok(Op::Unreachable));
    }

    /// A value that depends on which block came before. Phis stand first in their block, and
    /// [`Self::add_incoming`] gives each one entry for every edge into it.
    pub fn phi(&mut self, ty: &Type) -> Value {
        self.attempt(|this| {
            ty.sized(this.module)
                .and_then(|ty| Ok(this.at_end()?.phi(ty, &[])))
        })
    }

    /// Says what a phi is when control comes from a block.
    pub fn add_incoming(&mut self, phi: Value, value: Value, from: Block) {
        self.attempt(|this| {
            let phi = this.operand(phi)?;
            let edge = Edge {
                value: this.operand(value)?,
                block: this.target(from)?,
            };
            let Some(&Inst {
                op: Op::Phi(edges), ..
            }) = this.body.def(phi)
            else {
                return Err(Error::new("an entry is added to what is no phi"));
            };
            this.body.list_push(edges, edge);
            Ok(phi)
        });
    }

    /// Calls a function that the module has declared. The result may be used unless it is
    /// [`Type::Void`].
    pub fn call(&mut self, name: &str, args: &[Value]) -> Value {
        self.attempt(|this| {
            let id = this.module.find(name)?;
            let global = &this.module.ir[id];
            let function = global
                .as_function()
                .ok_or_else(|| Error::new(format_args!("@{name} is no function")))?;
            this.call_with(
                id.into(),
                global.ty,
                (function.convention, function.attrs),
                args,
            )
        })
    }

    /// Calls the function at an address.
    pub fn call_indirect(
        &mut self,
        address: Value,
        signature: &Signature,
        args: &[Value],
    ) -> Value {
        self.attempt(|this| {
            let callee = this.operand(address)?;
            let ty = signature.in_module(this.module)?;
            this.call_with(
                callee,
                ty,
                (ir::Convention::C, signature.attribute_list(this.module)?),
                args,
            )
        })
    }

    fn call_with(
        &mut self,
        callee: ir::Value,
        ty: ir::Type,
        (convention, attrs): (ir::Convention, ir::Attrs),
        args: &[Value],
    ) -> Result<ir::Value> {
        let args = args
            .iter()
            .map(|&arg| self.operand(arg))
            .collect::<Result<Vec<_>>>()?;
        // How a function takes its arguments is said by its attributes, which a call must repeat.
        let declared = self.cx().attrs(attrs);
        let attrs = self
            .cx()
            .attr_list(ir::AttrSet::NONE, declared.ret, &declared.params);
        let inst = self.at_end()?.call(callee, ty, &args);
        if let Some(call) = self.body[inst].op.call() {
            (self.body[call].convention, self.body[call].attrs) = (convention, attrs);
        }
        Ok(inst.into())
    }
}

/// Values that need no instruction.
impl Builder<'_> {
    /// The function's parameter, counted from zero.
    pub fn param(&mut self, index: usize) -> Value {
        self.attempt(|this| match this.body.params.get(index) {
            Some(_) => Ok(ir::Value::param(index as u32)),
            None => Err(Error::new(format_args!("there is no parameter {index}"))),
        })
    }

    /// An integer, cut or sign-extended to its type, or a vector with it in every lane.
    pub fn int(&mut self, ty: &Type, value: i64) -> Value {
        self.attempt(|this| match ty.sized(this.module)? {
            int if this.cx().scalar_of(int).is_int() => Ok(this.cx().int(int, value)),
            _ => Err(Error::new(format_args!("{ty:?} holds no integer"))),
        })
    }

    /// A float, rounded to its type, or a vector with it in every lane.
    pub fn float(&mut self, ty: &Type, value: f64) -> Value {
        self.attempt(|this| {
            let float = ty.sized(this.module)?;
            match this.cx().scalar_of(float) {
                ir::Type::FLOAT => Ok(this.cx().float(float, (value as f32).to_bits().into())),
                ir::Type::DOUBLE => Ok(this.cx().float(float, value.to_bits().into())),
                _ => Err(Error::new(format_args!("{ty:?} holds no float"))),
            }
        })
    }

    /// The value of any type whose bits are all zero, such as the null address.
    pub fn zero(&mut self, ty: &Type) -> Value {
        self.attempt(|this| Ok(this.cx().zero(ty.sized(this.module)?)))
    }

    /// The address of one of the module's functions, variables or constants.
    pub fn address_of(&mut self, name: &str) -> Value {
        self.attempt(|this| this.module.find(name).map(Into::into))
    }
}

/// Computing.
impl Builder<'_> {
    /// Arithmetic or logic.
    pub fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        self.attempt(|this| {
            let (lhs, rhs) = (this.operand(lhs)?, this.operand(rhs)?);
            Ok(this.at_end()?.binary(op.in_ir(), lhs, rhs))
        })
    }

    /// Adds promises to the instruction that made a value, and gives the value back. Where one is
    /// broken, the value is poison.
    pub fn with_flags(&mut self, value: Value, flags: &[Flag]) -> Value {
        self.attempt(|this| {
            let value = this.operand(value)?;
            let inst = value
                .as_inst()
                .ok_or(Error::new("only an instruction takes flags"))?;
            for flag in flags {
                if !this.body[inst].allowed_flags(this.cx()).has(flag.in_ir()) {
                    return Err(Error::new(format_args!(
                        "this instruction cannot have the flag {flag:?}"
                    )));
                }
                this.body[inst].flags |= flag.in_ir();
            }
            Ok(value)
        })
    }

    /// A float with the opposite sign.
    pub fn negate_float(&mut self, value: Value) -> Value {
        self.attempt(|this| {
            this.operand(value)
                .and_then(|value| Ok(this.at_end()?.fneg(value)))
        })
    }

    /// Gives an [`Type::I1`], or a vector of them.
    pub fn compare(&mut self, comparison: Comparison, lhs: Value, rhs: Value) -> Value {
        self.attempt(|this| {
            let (lhs, rhs) = (this.operand(lhs)?, this.operand(rhs)?);
            Ok(match comparison.in_ir() {
                Predicate::Int(predicate) => this.at_end()?.icmp(predicate, lhs, rhs),
                Predicate::Float(predicate) => this.at_end()?.fcmp(predicate, lhs, rhs),
            })
        })
    }

    /// Converts a value. One that already has the type is given back.
    pub fn cast(&mut self, cast: Cast, value: Value, to: &Type) -> Value {
        self.attempt(|this| {
            let value = this.operand(value)?;
            let to = to.sized(this.module)?;
            Ok(this.at_end()?.cast(cast.in_ir(), value, to))
        })
    }

    /// One of two values, as an [`Type::I1`] says.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.attempt(|this| {
            let condition = this.operand(condition)?;
            let if_true = this.operand(if_true)?;
            let if_false = this.operand(if_false)?;
            Ok(this.at_end()?.select(condition, if_true, if_false))
        })
    }

    /// A field, an element or a lane of a value.
    pub fn extract(&mut self, whole: Value, index: u32) -> Value {
        self.attempt(|this| {
            let (whole, lane) = this.member(whole, index)?;
            let mut builder = this.at_end()?;
            Ok(match lane {
                Some(lane) => builder.extract_element(whole, lane),
                None => builder.extract_value(whole, &[index]),
            })
        })
    }

    /// A value with one field, element or lane replaced.
    pub fn insert(&mut self, whole: Value, index: u32, member: Value) -> Value {
        self.attempt(|this| {
            let (whole, lane) = this.member(whole, index)?;
            let member = this.operand(member)?;
            let mut builder = this.at_end()?;
            Ok(match lane {
                Some(lane) => builder.insert_element(whole, member, lane),
                None => builder.insert_value(whole, member, &[index]),
            })
        })
    }

    /// Checks an index. For a vector, also gives it as a constant.
    fn member(&self, whole: Value, index: u32) -> Result<(ir::Value, Option<ir::Value>)> {
        let whole = self.operand(whole)?;
        let cx = self.cx();
        match self.type_of(whole) {
            ty if (ty.is_vector() || ty.is_aggregate())
                && u64::from(index) < cx.member_count(ty) =>
            {
                Ok((
                    whole,
                    ty.is_vector().then(|| cx.int(ir::Type::I64, index.into())),
                ))
            }
            ty => Err(Error::new(format_args!(
                "{} has no member {index}",
                cx.describe(ty)
            ))),
        }
    }
}

/// Memory. Every access must be aligned as its type asks.
impl Builder<'_> {
    /// The address of uninitialized stack space that lasts until the function returns. It is the
    /// same address each time round a loop.
    pub fn slot(&mut self, ty: &Type) -> Value {
        self.attempt(|this| {
            let ty = ty.sized(this.module)?;
            Ok(
                ir::Builder::at_end(&this.module.ir, &mut this.body, this.block)
                    .slot(ty, this.layout.align_of(ty)),
            )
        })
    }

    /// Reads memory.
    pub fn load(&mut self, ty: &Type, address: Value) -> Value {
        self.attempt(|this| {
            let ty = ty.sized(this.module)?;
            let address = this.operand(address)?;
            let align = this.layout.align_of(ty);
            Ok(this.at_end()?.load(ty, address, align))
        })
    }

    /// Writes memory.
    pub fn store(&mut self, value: Value, address: Value) {
        self.attempt(|this| {
            let value = this.operand(value)?;
            let address = this.operand(address)?;
            let align = this.layout.align_of(this.type_of(value));
            Ok(this.at_end()?.store(value, address, align).into())
        });
    }

    /// The address so many elements after another. The index is signed.
    pub fn element_address(&mut self, element: &Type, base: Value, index: Value) -> Value {
        self.attempt(|this| {
            let element = element.sized(this.module)?;
            let base = this.operand(base)?;
            let index = this.operand(index)?;
            Ok(this.at_end()?.gep(Flags::NONE, element, base, &[index]))
        })
    }

    /// The address of a field of the structure at an address.
    pub fn field_address(&mut self, structure: &Type, base: Value, field: u32) -> Value {
        self.attempt(|this| {
            let structure = structure.sized(this.module)?;
            let base = this.operand(base)?;
            let indices = [0, field.into()].map(|index| this.cx().int(ir::Type::I32, index));
            Ok(this.at_end()?.gep(Flags::NONE, structure, base, &indices))
        })
    }
}

impl std::fmt::Debug for Builder<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Builder")
            .field("function", &self.module.ir.describe(self.function))
            .finish_non_exhaustive()
    }
}
