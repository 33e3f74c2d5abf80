//! Adds instructions at a position, working out their result types. Nothing is folded, except that
//! a cast to a value's own type is left out.

use crate::*;

pub struct Builder<'a> {
    pub module: &'a Module,
    pub cx: &'a Context,
    pub body: &'a mut Body,
    pub position: Position,
    /// Given to each new instruction.
    pub source: Source,
    pub location: Option<NodeId>,
}

impl Context {
    /// The type of a `getelementptr`: the base's, or a vector of it if any index is a vector.
    pub fn gep_type(&self, base: Type, mut indices: impl Iterator<Item = Type>) -> Type {
        indices
            .find(|ty| ty.is_vector() && !base.is_vector())
            .map_or(base, |vector| self.shaped_like(vector, base))
    }

    /// `{ value, i1 }`, as `cmpxchg` and checked arithmetic return.
    pub fn with_flag_type(&self, value: Type) -> Type {
        self.struct_type(&[value, self.shaped_like(value, Type::I1)], false)
    }
}

macro_rules! binary_shorthands {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&mut self, lhs: Value, rhs: Value) -> Value {
            self.binary(BinaryOp::$op, lhs, rhs)
        }
    )*};
}

impl<'a> Builder<'a> {
    pub fn at_end(module: &'a Module, body: &'a mut Body, block: Block) -> Self {
        Self {
            module,
            cx: &module.cx,
            body,
            position: Position::End(block),
            source: Source::UNKNOWN,
            location: None,
        }
    }

    /// New instructions stand before `inst`, and have its source and location.
    pub fn before(module: &'a Module, body: &'a mut Body, inst: InstId) -> Self {
        let source = body.source(inst);
        let location = body.location(inst);
        Self {
            module,
            cx: &module.cx,
            body,
            position: Position::Before(inst),
            source,
            location,
        }
    }

    pub fn move_before(&mut self, inst: InstId) {
        (self.position, self.source, self.location) = (
            Position::Before(inst),
            self.body.source(inst),
            self.body.location(inst),
        );
    }

    pub fn move_to_end(&mut self, block: Block) {
        self.position = Position::End(block);
    }

    pub fn block(&self) -> Block {
        match self.position {
            Position::Before(inst) => self.body.block_of(inst),
            Position::End(block) => block,
        }
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.body.type_of(self.module, value)
    }

    /// The new instruction comes after the debug records of the one that it stands before.
    pub fn insert(&mut self, inst: Inst) -> InstId {
        let id = self.body.create_inst(inst, self.source);
        self.body.link(id, self.position);
        if let Position::Before(next) = self.position
            && self.body.may_have_records()
            && !inst.op.is_phi()
            && !inst.op.is_pad()
        {
            self.body.move_records(next, id);
        }
        self.body.set_location(id, self.location);
        id
    }

    pub fn value(&mut self, op: Op, ty: Type) -> Value {
        self.insert(Inst::new(op, ty)).into()
    }

    /// Names a value and hands it on.
    pub fn named(&mut self, value: Value, name: &str) -> Value {
        self.body.set_name(value, name);
        value
    }

    /// A constant of the type of `value`.
    pub fn int_like(&self, value: Value, int: i64) -> Value {
        self.cx.int(self.type_of(value), int)
    }

    pub fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        self.binary_with(op, Flags::NONE, lhs, rhs)
    }

    pub fn binary_with(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) -> Value {
        self.insert(Inst {
            op: Op::Binary { op, lhs, rhs },
            ty: self.type_of(lhs),
            flags,
        })
        .into()
    }

    binary_shorthands!(add: Add, sub: Sub, mul: Mul, and: And, or: Or, xor: Xor, shl: Shl, lshr: LShr, ashr: AShr);

    pub fn not(&mut self, value: Value) -> Value {
        self.xor(value, self.int_like(value, -1))
    }

    pub fn fneg(&mut self, value: Value) -> Value {
        self.value(Op::FNeg(value), self.type_of(value))
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.value(Op::Freeze(value), self.type_of(value))
    }

    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        if self.type_of(value) == to {
            value
        } else {
            self.value(Op::Cast { op, value }, to)
        }
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        self.cast(CastOp::Bitcast, value, to)
    }

    /// Truncates or extends integers.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let bits = |ty| self.cx.scalar_of(ty).int_bits().unwrap_or(0);
        self.cast(
            CastOp::resizing(bits(self.type_of(value)), bits(to), signed),
            value,
            to,
        )
    }

    pub fn icmp(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        self.value(
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            },
            self.cx.shaped_like(self.type_of(lhs), Type::I1),
        )
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Value {
        self.value(
            Op::FCmp {
                predicate,
                lhs,
                rhs,
            },
            self.cx.shaped_like(self.type_of(lhs), Type::I1),
        )
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.value(
            Op::Select {
                condition,
                if_true,
                if_false,
            },
            self.type_of(if_true),
        )
    }

    /// More entries can follow through [`Self::add_incoming`].
    pub fn phi(&mut self, ty: Type, incoming: &[Edge]) -> Value {
        let edges = self.body.list(incoming);
        self.value(Op::Phi(edges), ty)
    }

    pub fn add_incoming(&mut self, phi: Value, value: Value, block: Block) {
        let Some(&Inst {
            op: Op::Phi(edges), ..
        }) = self.body.def(phi)
        else {
            panic!("{phi:?} is no phi")
        };
        self.body.list_push(edges, Edge { value, block });
    }

    pub fn gep(&mut self, flags: Flags, source: Type, base: Value, indices: &[Value]) -> Value {
        let ty = self.cx.gep_type(
            self.type_of(base),
            indices.iter().map(|&index| self.type_of(index)),
        );
        let indices = self.body.list(indices);
        self.insert(Inst {
            op: Op::Gep {
                source,
                base,
                indices,
            },
            ty,
            flags,
        })
        .into()
    }

    /// The address so many bytes further, with no promise about it.
    pub fn offset(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            base
        } else {
            self.gep(
                Flags::NONE,
                Type::I8,
                base,
                &[self.cx.int(Type::I64, bytes)],
            )
        }
    }

    pub fn extract_element(&mut self, vector: Value, index: Value) -> Value {
        self.value(
            Op::ExtractElement { vector, index },
            self.cx.scalar_of(self.type_of(vector)),
        )
    }

    pub fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Value {
        self.value(
            Op::InsertElement {
                vector,
                element,
                index,
            },
            self.type_of(vector),
        )
    }

    pub fn shuffle(&mut self, lhs: Value, rhs: Value, mask: &[u32]) -> Value {
        let ty = self.cx.with_lanes(self.type_of(lhs), mask.len() as u32);
        let mask = self.body.list(mask);
        self.value(Op::ShuffleVector { lhs, rhs, mask }, ty)
    }

    pub fn extract_value(&mut self, aggregate: Value, indices: &[u32]) -> Value {
        let ty = self
            .cx
            .nested_member_type(self.type_of(aggregate), indices)
            .expect("the indices are in range");
        let indices = self.body.list(indices);
        self.value(Op::ExtractValue { aggregate, indices }, ty)
    }

    pub fn insert_value(&mut self, aggregate: Value, value: Value, indices: &[u32]) -> Value {
        let indices = self.body.list(indices);
        self.value(
            Op::InsertValue {
                aggregate,
                value,
                indices,
            },
            self.type_of(aggregate),
        )
    }

    /// A stack slot in address space 0, at the start of the entry block whatever the position.
    pub fn slot(&mut self, allocated: Type, align: Align) -> Value {
        let entry = self.body.entry();
        let op = Op::Alloca {
            allocated,
            count: self.cx.int(Type::I32, 1),
            align: Some(align),
        };
        let id = self.body.create_inst(Inst::new(op, Type::PTR), self.source);
        self.body.link(
            id,
            self.body
                .first_inst(entry)
                .map_or(Position::End(entry), Position::Before),
        );
        id.into()
    }

    pub fn load(&mut self, ty: Type, ptr: Value, align: Align) -> Value {
        self.value(
            Op::Load {
                ptr,
                access: Access::plain(align),
            },
            ty,
        )
    }

    pub fn store(&mut self, value: Value, ptr: Value, align: Align) -> InstId {
        self.insert(Inst::void(Op::Store {
            value,
            ptr,
            access: Access::plain(align),
        }))
    }

    pub fn call(&mut self, callee: Value, ty: Type, args: &[Value]) -> InstId {
        let args = self.body.list(args);
        let call = self.body.add_call(Call::new(callee, ty, args));
        self.insert(Inst::new(Op::Call(call), self.cx.signature(ty).ret))
    }

    fn call_type(&self, ret: Type, args: &[Value]) -> Type {
        let params: smallvec::SmallVec<[Type; 8]> =
            args.iter().map(|&arg| self.type_of(arg)).collect();
        self.cx.function_type(ret, &params, false)
    }

    fn call_by_name(&mut self, name: &[u8], ty: Type, args: &[Value]) -> Value {
        // A private global has no name outside the module, so it is never the library's.
        let known = self
            .module
            .find(name)
            .filter(|&id| self.module[id].linkage != crate::Linkage::Private);
        let callee = known.map_or_else(|| self.cx.pending_function(name, ty), Value::from);
        self.call(callee, ty, args).into()
    }

    /// Calls a library function, which is [`Pending`] if the module lacks it.
    pub fn call_external(&mut self, name: &str, ret: Type, args: &[Value]) -> Value {
        self.call_by_name(name.as_bytes(), self.call_type(ret, args), args)
    }

    /// Calls an intrinsic, which is [`Pending`] if the module lacks it.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ret: Type, args: &[Value]) -> Value {
        let ty = self.call_type(ret, args);
        let name = intrinsic
            .mangled_name(self.cx, ty)
            .expect("the arguments fit the intrinsic");
        self.call_by_name(&name, ty, args)
    }

    pub fn br(&mut self, target: Block) -> InstId {
        self.insert(Inst::void(Op::Br(target)))
    }

    pub fn cond_br(&mut self, condition: Value, if_true: Block, if_false: Block) -> InstId {
        self.insert(Inst::void(Op::CondBr {
            condition,
            if_true,
            if_false,
        }))
    }

    pub fn ret(&mut self, value: Option<Value>) -> InstId {
        self.insert(Inst::void(Op::Ret(value)))
    }

    pub fn unreachable(&mut self) -> InstId {
        self.insert(Inst::void(Op::Unreachable))
    }
}
