//! How values are held, and how they get into variables.
//!
//! A value that no one register holds is a list of *parts*, which follow its layout in memory: the
//! members of an aggregate, the registers of a long vector, the 64-bit limbs of anything else.

use super::*;

const MOST_PARTS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    /// Not yet computed.
    Pending,
    Nothing,
    Var(Var),
    /// A run of the table of parts.
    Parts(u32, u32),
    /// The address of this memory.
    Address(Operand),
    /// What this memory holds for as long as the function runs.
    Unchanging(Operand),
    Int(u64),
    /// An entry of the target's table of comparisons.
    Comparison(u32),
    /// A vector of `i1` with all bits of each lane of this size set or clear.
    Mask(Var, Size),
    /// An entry of another table of the target's, which says where the value is.
    Own(u32),
}

impl From<Var> for Held {
    #[inline]
    fn from(var: Var) -> Held {
        Held::Var(var)
    }
}

pub type Parts = SmallVec<[Var; 4]>;

/// Where each part starts in its value, and what it is.
pub type Shape = SmallVec<[(u32, Repr); 4]>;

impl<I: Instruction> State<'_, I> {
    #[inline]
    pub fn repr_of(&self, value: Value) -> Repr {
        self.types.repr(self.type_of(value))
    }

    pub fn shape(&mut self, ty: Type) -> Shape {
        let mut shape = Shape::new();
        self.add_shape(ty, 0, 0, &mut shape);
        shape
    }

    fn add_shape(&mut self, ty: Type, offset: u32, depth: usize, shape: &mut Shape) {
        let repr = self.types.repr(ty);
        if repr.class != Class::Memory {
            shape.push((offset, repr));
        } else if repr.bits as usize > 128 * MOST_PARTS
            || depth > MOST_PARTS
            || shape.len() > MOST_PARTS
        {
            self.decline("it has a very large value");
        } else if ty.is_aggregate() {
            for index in (0..self.cx.member_count(ty)).take_while(|_| repr.bits > 0) {
                let member = self
                    .cx
                    .member_type(ty, index)
                    .expect("the index is in range");
                self.add_shape(
                    member,
                    offset + self.types.layout.member_offset(ty, index) as u32,
                    depth + 1,
                    shape,
                );
            }
        } else {
            let (class, step) = match self.types.lanes(ty) {
                Some(_) => (Class::Vector, self.types.vector_bits),
                None => (Class::General, 64),
            };
            let chunk = |bit: u32| {
                (
                    offset + bit / 8,
                    Repr {
                        class,
                        bits: step.min(repr.bits - bit),
                    },
                )
            };
            shape.extend((0..repr.bits).step_by(step as usize).map(chunk));
        }
    }

    pub fn hold(&mut self, parts: &[Var]) -> Held {
        if let &[only] = parts {
            return only.into();
        }
        let first = self.tables.parts.len() as u32;
        self.tables.parts.extend_from_slice(parts);
        Held::Parts(first, first + parts.len() as u32)
    }

    /// The instruction of a value that has been left to the current one to compute.
    #[inline]
    pub fn tree(&self, value: Value) -> Option<Op> {
        let inst = value.as_inst()?;
        (self.plan.usages[inst.index()].timing == Timing::AtUse
            && matches!(self.tables.held[inst.index()], Held::Pending))
        .then(|| self.body[inst].op)
    }

    /// Whether every lane of a mask comes from a comparison, and so is whole whatever was compared.
    fn is_compared(&self, mask: Value, depth: u32) -> bool {
        let is_whole = |part: Value| depth > 0 && self.is_compared(part, depth - 1);
        match self.body.def(mask).map(|def| def.op) {
            Some(Op::ICmp { .. } | Op::FCmp { .. }) => true,
            Some(Op::Binary { lhs, rhs, .. }) => is_whole(lhs) && is_whole(rhs),
            Some(Op::Freeze(inner)) => is_whole(inner),
            Some(_) => false,
            None => mask.is_constant(),
        }
    }

    /// The parts of an aggregate that a member has.
    fn member_parts(&mut self, aggregate: Type, indices: &[u32]) -> std::ops::Range<usize> {
        let (offset, member) = self.types.member_at(aggregate, indices);
        let first = self
            .shape(aggregate)
            .iter()
            .take_while(|part| part.0 < offset)
            .count();
        first..first + self.shape(member).len()
    }

    /// The operand of a tree that is `value op constant`.
    pub fn with_constant(&self, tree: Value, wanted: BinaryOp, constant: i64) -> Option<Value> {
        let Op::Binary { op, lhs, rhs } = self.tree(tree)? else {
            return None;
        };
        (op == wanted
            && rhs.is_constant()
            && self.number(self.cx.splat_lane(rhs)) == Some(constant))
        .then_some(lhs)
    }

    /// Whether a selection is an `and` or an `or` with its condition, and of what.
    pub fn as_logic(&self, ty: Type, if_true: Value, if_false: Value) -> Option<(bool, Value)> {
        match (if_true, if_false) {
            _ if ty != Type::I1 => None,
            (other, Value::FALSE) => Some((true, other)),
            (Value::TRUE, other) => Some((false, other)),
            _ => None,
        }
    }

    /// An index and a stride without the constants of the index's own arithmetic, which go into the
    /// stride and the offset.
    pub fn peel_index(&self, mut index: Value, mut stride: i64, offset: &mut i64) -> (Value, i64) {
        while let Some(Op::Binary { op, lhs, rhs }) = self.tree(index)
            && self.type_of(index) == Type::I64
            && let Some(number) = self.number(rhs)
        {
            match op {
                _ if self.is_addition(index) => {
                    *offset = offset.wrapping_add(number.wrapping_mul(stride))
                }
                BinaryOp::Shl if (0..64).contains(&number) => stride <<= number,
                BinaryOp::Mul => stride = stride.wrapping_mul(number),
                _ => break,
            }
            index = lhs;
        }
        (index, stride)
    }

    /// The slot of a variable that may share its place.
    pub fn slot_of(&self, pointer: Value) -> Option<u32> {
        let inst = pointer
            .as_inst()
            .filter(|&inst| matches!(self.body[inst].op, Op::Alloca { .. }))?;
        match self.tables.held[inst.index()] {
            Held::Address(Operand {
                anchor: Anchor::Slot(slot),
                ..
            }) => Some(slot),
            _ => None,
        }
    }

    /// Whether a value is a sum, if only because its operands share no bit.
    pub fn is_addition(&self, value: Value) -> bool {
        self.body.def(value).is_some_and(|def| match def.op {
            Op::Binary {
                op: BinaryOp::Or, ..
            } => def.flags.has(Flags::DISJOINT),
            op => matches!(
                op,
                Op::Binary {
                    op: BinaryOp::Add,
                    ..
                }
            ),
        })
    }

    /// The pointer of a load that the current instruction may do itself, if that reads at least so
    /// many bytes.
    pub fn foldable_load(&self, value: Value, bytes: u32) -> Option<Value> {
        match self.tree(value)? {
            Op::Load { ptr, .. }
                if self.repr_of(value).bits >= 8 * bytes
                    && self.repr_of(value).bits.is_multiple_of(8) =>
            {
                Some(ptr)
            }
            Op::Cast {
                op: CastOp::Trunc | CastOp::PtrToInt,
                value: whole,
            } if self.type_of(value).int_bits() >= Some(8 * bytes) => {
                self.foldable_load(whole, bytes)
            }
            _ => None,
        }
    }
}

/// Computes values, and cuts them into parts.
pub trait Values<'a>: Select<'a> {
    /// Computes a value, if that is still to be done.
    #[inline]
    fn held(&mut self, value: Value) -> Held {
        match value.kind() {
            ValueKind::Inst(inst) => {
                if matches!(self.tables.held[inst.index()], Held::Pending) {
                    let location = self.body.location(inst);
                    let outer = std::mem::replace(&mut self.location, location);
                    let held = self.compute(inst);
                    self.location = outer;
                    self.tables.held[inst.index()] = held;
                    if let Held::Own(index) = held {
                        self.name_own(index, inst);
                    }
                }
                self.tables.held[inst.index()]
            }
            ValueKind::Param(index) => self.tables.held[self.body.inst_capacity() + index as usize],
            _ => self.held_constant(value),
        }
    }

    /// Puts something that is held in one part into a variable.
    #[inline]
    fn materialize(&mut self, held: Held, repr: Repr) -> Var {
        match held {
            Held::Var(var) => var,
            Held::Int(value) => self.int(value),
            Held::Address(place) => self.address_var(place),
            Held::Unchanging(place) => self.constant(
                Constant::Load(place),
                repr.class,
                repr.size().max(Size::S32),
            ),
            Held::Comparison(index) => self.comparison_var(index),
            Held::Mask(mask, lane) => self.mask_bits(mask, lane, repr.bits),
            Held::Pending | Held::Nothing | Held::Parts(..) | Held::Own(_) => self.undefined(repr),
        }
    }

    /// A value that one register holds.
    #[inline]
    fn var(&mut self, value: Value) -> Var {
        match self.held(value) {
            Held::Var(var) => var,
            held => self.materialize(held, self.repr_of(value)),
        }
    }

    fn parts(&mut self, value: Value) -> Parts {
        match self.held(value) {
            Held::Var(var) => smallvec![var],
            Held::Parts(first, end) => {
                Parts::from_slice(&self.tables.parts[first as usize..end as usize])
            }
            Held::Own(index) => self.own_parts(index),
            held => {
                let shape = self.shape(self.type_of(value));
                shape
                    .into_iter()
                    .map(|(_, repr)| self.materialize(held, repr))
                    .collect()
            }
        }
    }

    /// Makes a variable, which may be physical, hold something.
    fn assign(&mut self, to: Var, held: Held, repr: Repr) {
        let constant = match held {
            Held::Int(value) => Constant::Int(value),
            Held::Unchanging(place) => Constant::Load(place),
            Held::Address(place) if place.is_constant() => Constant::Address(place),
            Held::Address(place) => return self.assign_address(to, place),
            Held::Nothing => return self.push(Self::Inst::default().with_var(field::TO, to)),
            _ => {
                let from = self.materialize(held, repr);
                return self.copy(to, from);
            }
        };
        let inst = self.constant_inst(constant, to, repr.size().max(Size::S32));
        self.push(inst);
    }

    /// The parts of a value, ready for [`Self::assign`] to move without touching anything else.
    fn sources(&mut self, value: Value) -> SmallVec<[Held; 4]> {
        if value.is_constant() && self.cx.is_undef_or_poison(value) {
            return smallvec![Held::Nothing; self.shape(self.type_of(value)).len()];
        }
        match self.held(value) {
            held @ (Held::Var(_) | Held::Int(_) | Held::Unchanging(_) | Held::Address(_)) => {
                smallvec![held]
            }
            _ => self.parts(value).into_iter().map(Held::Var).collect(),
        }
    }

    /// The same bits in other parts. Any that the old parts lack are arbitrary.
    fn recut(&mut self, parts: &[Var], from: &[(u32, Repr)], to: &[(u32, Repr)]) -> Parts {
        let direct: Option<Parts> = to
            .iter()
            .map(|&(offset, repr)| self.cut_out(parts, from, offset, repr))
            .collect();
        direct.unwrap_or_else(|| {
            let end = from
                .iter()
                .chain(to)
                .map(|&(offset, repr)| offset + repr.slot_bytes())
                .max()
                .unwrap_or(0);
            let scratch = self.scratch(end);
            for (&part, &(offset, repr)) in parts.iter().zip(from) {
                self.store_part(scratch.offset(offset as i32), part, repr);
            }
            to.iter()
                .map(|&(offset, repr)| self.load_part(scratch.offset(offset as i32), repr))
                .collect()
        })
    }

    fn cut_out(
        &mut self,
        parts: &[Var],
        from: &[(u32, Repr)],
        offset: u32,
        repr: Repr,
    ) -> Option<Var> {
        let overlaps = |&at: &usize| {
            from[at].0 < offset + repr.bytes() && offset < from[at].0 + from[at].1.bytes()
        };
        match (0..from.len())
            .filter(overlaps)
            .collect::<SmallVec<[usize; 4]>>()[..]
        {
            [] => Some(self.undefined(repr)),
            [at] if from[at].0 == offset => Some(self.in_class(parts[at], repr)),
            [at] if from[at].0 < offset
                && from[at].1.class == Class::Vector
                && (offset - from[at].0) % 16 + repr.bytes() <= 16 =>
            {
                let lowered = self.shift_down(parts[at], offset - from[at].0);
                Some(self.in_class(lowered, repr))
            }
            [low, high]
                if repr.class == Class::Vector
                    && (from[low].0, from[high].0) == (offset, offset + 8) =>
            {
                let [low, high] = [low, high].map(|at| {
                    self.in_class(
                        parts[at],
                        Repr {
                            class: Class::Vector,
                            bits: 64,
                        },
                    )
                });
                Some(self.join_words(low, high))
            }
            _ => None,
        }
    }

    /// The bits of a value as another type.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Held {
        let from = self.repr_of(value);
        let to = self.types.repr(ty);
        if from.class == to.class && to.class != Class::Memory {
            if let Some(bits) = self.bits_at_once(value) {
                return bits.into();
            }
            return match self.held(value) {
                held @ (Held::Address(_) | Held::Unchanging(_)) if from == to => held,
                held => self.materialize(held, from).into(),
            };
        }
        if let Some(place) = self.foldable_load(value, from.bytes())
            && from.bits == to.bits
        {
            let place = self.address(place);
            return self.load_value(place, ty);
        }
        let (parts, from) = match self.inserted_limbs(value) {
            Some(limbs) => limbs,
            None => (self.parts(value), self.shape(self.type_of(value))),
        };
        let to = self.shape(ty);
        let parts = self.recut(&parts, &from, &to);
        self.hold(&parts)
    }

    /// A frozen value has a variable of its own size, so that a spill loses none of its arbitrary
    /// bits.
    fn freeze(&mut self, value: Value) -> Held {
        if let held @ (Held::Comparison(_) | Held::Mask(..)) = self.held(value) {
            return if matches!(held, Held::Mask(..)) && !self.is_compared(value, 4) {
                self.var(value).into()
            } else {
                held
            };
        }
        let mut parts = self.parts(value);
        let shape = self.shape(self.type_of(value));
        for (part, (_, repr)) in parts.iter_mut().zip(shape) {
            if self.info(*part).size < repr.size() {
                let whole = self.var_for(repr);
                self.copy(whole, std::mem::replace(part, whole));
            }
        }
        self.hold(&parts)
    }

    fn extract_value(&mut self, aggregate: Value, indices: &[u32]) -> Held {
        let parts = self.parts(aggregate);
        let ty = self.type_of(aggregate);
        let range = self.member_parts(ty, indices);
        self.hold(parts.get(range).unwrap_or_default())
    }

    fn insert_value(&mut self, ty: Type, aggregate: Value, value: Value, indices: &[u32]) -> Held {
        let mut parts = self.parts(aggregate);
        let member = self.parts(value);
        let range = self.member_parts(ty, indices);
        for (part, new) in parts.iter_mut().skip(range.start).zip(member) {
            *part = new;
        }
        self.hold(&parts)
    }
}

impl<'a, S: Select<'a>> Values<'a> for S {}
