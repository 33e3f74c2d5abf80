//! Writes a recipe out as vector instructions.

use super::recipe::{Arrangement, Node, NodeId, Operation, Recipe};
use super::skeleton::{new_block, proceed_if};
use irmill_ir::*;
use rustc_hash::FxHashMap;

/// The body of one vector loop.
pub struct Emitter<'e, 'b> {
    pub builder: &'e mut Builder<'b>,
    pub recipe: &'e Recipe,
    pub lanes: u32,
    /// The address of each access in the first iteration of the scalar loop.
    pub firsts: &'e [Value],
    /// The jump into the loop, before which invariants are made.
    pub entry: InstId,
    pub invariants: FxHashMap<(usize, Type), Value>,
    /// The vectors of each group of loads, until something is stored.
    pub loaded: FxHashMap<usize, Vec<Value>>,
    /// The value of each store that waits for the rest of its group.
    pub waiting: FxHashMap<usize, Value>,
    /// The lanes that take an exit.
    pub leaving: Option<Value>,
}

/// One copy of the body: the iterations from `index + offset` on.
pub struct Part<'p> {
    pub index: Value,
    pub offset: u32,
    pub counters: &'p [Option<Value>],
    pub accumulators: &'p mut [Value],
}

pub fn splat(builder: &mut Builder, scalar: Value, lanes: u32) -> Value {
    let cx = builder.cx;
    let ty = builder.cx.vector_type(builder.type_of(scalar), lanes);
    if cx.as_int(scalar).is_some() || cx.as_float(scalar).is_some() {
        return cx.splat(ty, scalar);
    }
    let first = builder.insert_element(cx.poison(ty), scalar, cx.int(Type::I64, 0));
    builder.shuffle(first, cx.poison(ty), &vec![0; lanes as usize])
}

/// Truncates or extends a scalar, at once if it is a constant.
pub fn resized(builder: &mut Builder, value: Value, to: Type, signed: bool) -> Value {
    match builder.cx.as_int(value).zip(to.int_bits()) {
        Some((int, bits)) => builder.cx.ap_int(int.resize(bits, signed)),
        None => builder.resize(value, to, signed),
    }
}

impl Emitter<'_, '_> {
    fn vector(&self, lane: Type) -> Type {
        self.builder.cx.vector_type(lane, self.lanes)
    }

    pub fn part(&mut self, part: Part) {
        let recipe = self.recipe;
        let mut made = FxHashMap::<(usize, Type), Value>::default();
        self.loaded.clear();
        for (id, node) in recipe.live().filter(|(_, node)| !recipe.is_invariant(node)) {
            let operands: Vec<Value> = (0..node.operands.len())
                .map(|index| {
                    self.operand(
                        node.operands[index],
                        self.recipe.operand_lane(node, index),
                        &mut made,
                    )
                })
                .collect();
            let lane = node.lane.unwrap_or(node.ty);
            made.insert((id.0, lane), self.node(node, lane, &operands, &part));
        }
        for (reduction, accumulator) in recipe.reductions.iter().zip(part.accumulators) {
            *accumulator = self.operand(
                reduction.result,
                (recipe[reduction.result].ty, false),
                &mut made,
            );
        }
    }

    /// A node in the lanes that its user wants. Past the node's own type, that user's reading says
    /// how to extend.
    fn operand(
        &mut self,
        id: NodeId,
        (lane, signed): (Type, bool),
        made: &mut FxHashMap<(usize, Type), Value>,
    ) -> Value {
        let node = &self.recipe[id];
        if lane.int_bits() > node.ty.int_bits() {
            let whole = self.operand(id, (node.ty, signed), made);
            return self.builder.resize(whole, self.vector(lane), signed);
        }
        if self.recipe.is_invariant(node) {
            return self.invariant(id, lane);
        }
        let own = made[&(id.0, node.lane.unwrap_or(node.ty))];
        let wanted = self.vector(lane);
        *made
            .entry((id.0, lane))
            .or_insert_with(|| self.builder.resize(own, wanted, node.is_signed))
    }

    fn invariant(&mut self, id: NodeId, lane: Type) -> Value {
        let recipe = self.recipe;
        let lanes = self.lanes;
        let is_condition = lane == Type::I1
            && !matches!(
                recipe[id].operation,
                Operation::Invariant(Value::TRUE | Value::FALSE)
            );
        let inside = std::mem::replace(&mut self.builder.position, Position::Before(self.entry));
        let builder = &mut *self.builder;
        let vector = *self.invariants.entry((id.0, lane)).or_insert_with(|| {
            let scalar = match recipe[id].operation {
                Operation::Invariant(value) => value,
                Operation::Load(access) => builder.load(
                    recipe[id].ty,
                    self.firsts[access],
                    recipe.accesses[access].align,
                ),
                _ => unreachable!("the node is invariant"),
            };
            let scalar = if is_condition {
                resized(builder, scalar, Type::int((128 / lanes).clamp(8, 32)), true)
            } else {
                resized(builder, scalar, lane, false)
            };
            splat(builder, scalar, lanes)
        });
        builder.position = inside;
        if is_condition {
            builder.icmp(IntPredicate::Slt, vector, builder.int_like(vector, 0))
        } else {
            vector
        }
    }

    /// The address of an access in one of a part's iterations.
    pub fn lane_address(&mut self, index: usize, part: &Part, iteration: u32) -> Value {
        let builder = &mut *self.builder;
        let step = self.recipe.accesses[index].step;
        let count = if step > 0 {
            part.index
        } else {
            builder.sub(builder.int_like(part.index, 0), part.index)
        };
        let unit = match self.recipe.accesses[index].arrangement {
            Arrangement::Adjacent => self.recipe.accesses[index].element,
            _ => builder.cx.array_type(Type::I8, step.unsigned_abs()),
        };
        let base = builder.gep(Flags::NONE, unit, self.firsts[index], &[count]);
        builder.offset(base, step * i64::from(part.offset + iteration))
    }

    /// The lowest address of a part's adjacent elements.
    fn address(&mut self, access: usize, part: &Part) -> Value {
        let goes_up = self.recipe.accesses[access].step > 0;
        self.lane_address(access, part, if goes_up { 0 } else { self.lanes - 1 })
    }

    fn load(&mut self, index: usize, ty: Type, mask: Option<Value>, part: &Part) -> Value {
        let access = &self.recipe.accesses[index];
        match access.arrangement {
            Arrangement::Grouped(group) => return self.load_member(index, group, part),
            Arrangement::Scattered => return self.load_lanes(index, ty, part),
            _ => {}
        }
        let address = self.address(index, part);
        let loaded = match mask.map(|mask| self.in_memory_order(index, mask)) {
            Some(mask) => {
                let zeros = self.builder.cx.zero(ty);
                self.builder
                    .intrinsic(Intrinsic::MaskedLoad, ty, &[address, mask, zeros])
            }
            None => self.builder.load(ty, address, access.lane_align()),
        };
        self.in_memory_order(index, loaded)
    }

    fn store(&mut self, index: usize, value: Value, mask: Option<Value>, part: &Part) {
        let access = &self.recipe.accesses[index];
        self.loaded.clear();
        match access.arrangement {
            Arrangement::Grouped(group) => return self.store_member(index, group, value, part),
            Arrangement::Scattered => return self.store_lanes(index, value, part),
            _ => {}
        }
        let value = self.in_memory_order(index, value);
        let address = self.address(index, part);
        let Some(mask) = mask.map(|mask| self.in_memory_order(index, mask)) else {
            self.builder.store(value, address, access.lane_align());
            return;
        };
        // A masked store is slow on most machines, and most masks are empty or full.
        let builder = &mut *self.builder;
        let after = new_block(builder, "vector.stored");
        let bits = builder.bitcast(mask, Type::int(self.lanes));
        let has_any = builder.icmp(IntPredicate::Ne, bits, builder.int_like(bits, 0));
        proceed_if(builder, has_any, after, "vector.any");
        let some = new_block(builder, "vector.some");
        let has_all = builder.icmp(IntPredicate::Eq, bits, builder.int_like(bits, -1));
        proceed_if(builder, has_all, some, "vector.all");
        builder.store(value, address, access.lane_align());
        builder.br(after);
        builder.move_to_end(some);
        builder.intrinsic(Intrinsic::MaskedStore, Type::VOID, &[value, address, mask]);
        builder.br(after);
        builder.move_to_end(after);
    }

    /// Reverses lanes for an access that goes downwards.
    fn in_memory_order(&mut self, access: usize, vector: Value) -> Value {
        if self.recipe.accesses[access].step > 0 || self.recipe.is_mirrored {
            return vector;
        }
        let poison = self.builder.cx.poison(self.builder.type_of(vector));
        let mask = (0..self.lanes).rev().collect::<Vec<_>>();
        self.builder.shuffle(vector, poison, &mask)
    }

    fn node(&mut self, node: &Node, lane: Type, operands: &[Value], part: &Part) -> Value {
        use Intrinsic::{Abs, SMax, SMin, UMax, UMin};
        let ty = self.vector(lane);
        let builder = &mut *self.builder;
        let value = match (node.operation, operands) {
            (Operation::Counter(counter), _) => {
                return part.counters[counter].expect("a counter that is needed has a vector");
            }
            (Operation::Accumulator(reduction), _) => return part.accumulators[reduction],
            (Operation::Previous(reduction), &[next]) => {
                let mask: Vec<u32> = (self.lanes - 1..2 * self.lanes - 1).collect();
                return builder.shuffle(part.accumulators[reduction], next, &mask);
            }
            (Operation::Load(access), mask) => {
                return self.load(access, ty, mask.first().copied(), part);
            }
            (Operation::Store(access), &[value, ref mask @ ..]) => {
                self.store(access, value, mask.first().copied(), part);
                return value;
            }
            // Lanes after the first that leaves may be poison, and the scalar loop does them again.
            (Operation::Leave, &[leaves]) => {
                let leaves = builder.freeze(leaves);
                self.leaving = Some(
                    self.leaving
                        .map_or(leaves, |others| builder.or(others, leaves)),
                );
                return leaves;
            }
            // A later update in another lane would not clear the poison from this one.
            (Operation::Update, &[condition, a, b]) => {
                let condition = builder.freeze(condition);
                builder.select(condition, a, b)
            }
            (Operation::Binary(BinaryOp::LShr | BinaryOp::AShr), &[a, b]) => builder.binary(
                if node.is_signed {
                    BinaryOp::AShr
                } else {
                    BinaryOp::LShr
                },
                a,
                b,
            ),
            (Operation::Binary(op), &[a, b]) => builder.binary(op, a, b),
            (Operation::Cast(CastOp::Trunc), &[value]) if lane == Type::I1 => {
                let low = builder.and(value, builder.int_like(value, 1));
                builder.icmp(IntPredicate::Eq, low, builder.int_like(low, 1))
            }
            (Operation::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)), &[value]) => {
                return builder.resize(value, ty, op == CastOp::SExt);
            }
            (Operation::Cast(CastOp::UiToFp), &[value]) => {
                return builder.cast(CastOp::SiToFp, value, ty);
            }
            (Operation::Cast(op), &[value]) => return builder.cast(op, value, ty),
            (Operation::ICmp(predicate), &[a, b]) => builder.icmp(
                predicate.with_sign(self.recipe.operand_lane(node, 0).1),
                a,
                b,
            ),
            (Operation::FCmp(predicate), &[a, b]) => builder.fcmp(predicate, a, b),
            (Operation::Select, &[condition, a, b]) => builder.select(condition, a, b),
            (Operation::FNeg, &[value]) => builder.fneg(value),
            (Operation::Freeze, &[value]) => builder.freeze(value),
            (Operation::Call(Abs), &[value]) => builder.intrinsic(Abs, ty, &[value, Value::FALSE]),
            (Operation::Call(SMin | UMin), _) => {
                builder.intrinsic(if node.is_signed { SMin } else { UMin }, ty, operands)
            }
            (Operation::Call(SMax | UMax), _) => {
                builder.intrinsic(if node.is_signed { SMax } else { UMax }, ty, operands)
            }
            (Operation::Call(intrinsic), _) => builder.intrinsic(intrinsic, ty, operands),
            _ => unreachable!("the operation has its operands, and is not invariant"),
        };
        // A partial sum may be infinite where the whole is not.
        if let Some(inst) = value.as_inst() {
            builder.body[inst].flags = node.flags.without(Flags::NNAN | Flags::NINF);
        }
        value
    }
}
