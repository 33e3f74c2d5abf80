//! Writes a tree out as vector instructions, and removes the scalars that it replaces.

use super::Packer;
use super::cost::Plan;
use super::seeds::{Kind, Seed, Sum};
use super::tree::{Node, Shape, Tree, sum_kind};
use crate::vectorize::splat;
use irmill_ir::*;
use std::ops::Range;

impl Packer<'_> {
    /// Builds before an instruction, and notes the positions and the uses of what is new.
    fn build(
        &mut self,
        before: InstId,
        like: InstId,
        make: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        let first = self.body.inst_capacity();
        let position = self
            .body
            .prev_inst(before)
            .map_or(self.position(before), |inst| self.position(inst));
        let mut builder = Builder::before(self.env.module, self.body, like);
        builder.position = Position::Before(before);
        let value = make(&mut builder);
        self.positions.resize(self.body.inst_capacity(), position);
        for inst in (first..self.body.inst_capacity()).map(InstId::from_index) {
            for operand in self.body.operands(inst) {
                self.note_use(operand, inst);
            }
        }
        value
    }

    fn note_use(&mut self, value: Value, user: InstId) {
        if value.as_inst().is_some() {
            self.new_users.entry(value).or_default().push(user);
        }
    }

    fn replace_uses(&mut self, old: InstId, new: Value) {
        for user in self.users_of(old.into()) {
            self.body.map_operands(
                user,
                |operand| if operand == old.into() { new } else { operand },
            );
            self.note_use(new, user);
        }
    }

    pub(super) fn emit(&mut self, tree: &Tree, plan: &Plan, seed: &mut Seed, slice: Range<usize>) {
        let mut vectors = vec![None; tree.nodes.len()];
        match &mut seed.kind {
            Kind::Stores | Kind::Phis => _ = self.vector(tree, 0, None, &mut vectors),
            &mut Kind::Lanes(last) => {
                let vector = self.vector(tree, 0, Some(last), &mut vectors);
                self.replace_uses(last, vector);
                let mut insertion = Some(last);
                for _ in slice {
                    let Some(inst) = insertion else { break };
                    insertion = self.body.operands(inst)[0].as_inst();
                    self.body.remove(inst);
                }
            }
            Kind::Sum(sum) => {
                sum.vectors
                    .push(self.vector(tree, 0, Some(sum.root), &mut vectors));
                sum.terms
                    .retain(|term| !tree.nodes[0].scalars.contains(term));
                self.rebuild(sum);
            }
        }
        for &(scalar, user) in &plan.extracts {
            let home = tree.homes[&scalar];
            let lane = tree.nodes[home]
                .insts()
                .position(|own| own == scalar)
                .unwrap_or(0);
            let vector = vectors[home].expect("every inner node has been made");
            self.extract(vector, lane, scalar, user);
        }
        let gone = tree
            .nodes
            .iter()
            .filter(|node| node.anchor.is_some())
            .flat_map(Node::insts);
        for scalar in gone.filter(|scalar| !plan.kept.contains(scalar)) {
            self.body.remove(scalar);
        }
    }

    /// Gives a user a lane of a vector in place of a scalar.
    fn extract(&mut self, vector: Value, lane: usize, scalar: InstId, user: InstId) {
        let index = self.env.cx.int(Type::I64, lane as i64);
        let old = Value::from(scalar);
        let Op::Phi(edges) = self.body[user].op else {
            let new = self.build(user, user, |builder| builder.extract_element(vector, index));
            self.body
                .map_operands(user, |operand| if operand == old { new } else { operand });
            return self.note_use(new, user);
        };
        while let Some(&Edge { block, .. }) = self.body[edges].iter().find(|edge| edge.value == old)
        {
            let end = self.body.terminator(block);
            let new = self.build(end, end, |builder| builder.extract_element(vector, index));
            for edge in self.body[edges]
                .iter_mut()
                .filter(|edge| edge.block == block)
            {
                edge.value = new;
            }
            self.note_use(new, user);
        }
    }

    /// Makes the sum again from its vectors and its remaining terms, in place of its steps.
    fn rebuild(&mut self, sum: &mut Sum) {
        let first = self.body.inst_capacity();
        let (op, flags) = (sum.op, sum.flags & sum.op.allowed_flags());
        let ty = self.body[sum.root].ty;
        let total = self.build(sum.root, sum.root, |builder| {
            let mut terms = Vec::new();
            let types: Vec<Type> = sum
                .vectors
                .iter()
                .map(|&vector| builder.type_of(vector))
                .collect();
            let mut rest = &sum.vectors[..];
            for same in types.chunk_by(|a, b| a == b) {
                let (own, later) = rest.split_at(same.len());
                let all = own[1..].iter().fold(own[0], |all, &next| {
                    builder.binary_with(op, flags, all, next)
                });
                terms.push(fold_lanes(builder, op, flags, ty, all));
                rest = later;
            }
            terms.extend(&sum.terms);
            terms[1..].iter().fold(terms[0], |all, &next| {
                builder.binary_with(op, flags, all, next)
            })
        });
        self.replace_uses(sum.root, total);
        for &step in &sum.steps {
            self.body.remove(step);
        }
        sum.steps = (first..self.body.inst_capacity())
            .map(InstId::from_index)
            .collect();
        sum.root = total
            .as_inst()
            .expect("a vector is folded by an instruction");
    }

    /// The vector of a node. A leaf is made before `user`, and anew for each.
    fn vector(
        &mut self,
        tree: &Tree,
        index: usize,
        user: Option<InstId>,
        made: &mut [Option<Value>],
    ) -> Value {
        if let Some(vector) = made[index] {
            return vector;
        }
        let node = &tree.nodes[index];
        let Some(anchor) = node.anchor else {
            let user = user.expect("a leaf has a user");
            let Shape::Shuffled(lanes) = &node.shape else {
                return self.build(user, user, |builder| leaf(builder, node));
            };
            let source = self.vector(tree, node.operands[0], Some(user), made);
            let unused = self.env.cx.poison(self.ty(source));
            return self.build(user, user, |builder| builder.shuffle(source, unused, lanes));
        };
        if node.shape == Shape::Phi {
            return self.phi(tree, index, made);
        }
        let operands: Vec<Value> = node
            .operands
            .iter()
            .map(|&operand| self.vector(tree, operand, Some(anchor), made))
            .collect();
        // The way through a phi may have led back here.
        if let Some(vector) = made[index] {
            return vector;
        }
        let env = self.env;
        let vector = self.build(anchor, anchor, |builder| match &node.shape {
            Shape::Load(_) | Shape::Store => {
                access(env, builder, node, anchor, operands.first().copied())
            }
            _ => operation(env, builder, node, &operands),
        });
        if node.shape == Shape::Store {
            for store in node.insts().filter(|&store| store != anchor) {
                self.declarations.delay(env, self.body, store, anchor);
            }
        }
        made[index] = Some(vector);
        vector
    }

    fn phi(&mut self, tree: &Tree, index: usize, made: &mut [Option<Value>]) -> Value {
        let node = &tree.nodes[index];
        let first = node.insts().next().expect("the lanes are phis");
        let ty = self
            .env
            .cx
            .vector_type(self.body[first].ty, node.scalars.len() as u32);
        let phi = self.build(first, first, |builder| builder.phi(ty, &[]));
        made[index] = Some(phi);
        for (position, &operand) in node.operands.iter().enumerate() {
            let from = self
                .block_of_use(node, position)
                .expect("the lanes are phis");
            let end = self.body.terminator(from);
            let value = self.vector(tree, operand, Some(end), made);
            Builder::before(self.env.module, self.body, end).add_incoming(phi, value, from);
            self.note_use(value, phi.as_inst().expect("a phi is an instruction"));
        }
        phi
    }
}

fn leaf(builder: &mut Builder, node: &Node) -> Value {
    let cx = builder.cx;
    let scalars = &node.scalars;
    let element = builder.type_of(scalars[0]);
    let ty = cx.vector_type(element, scalars.len() as u32);
    if let Shape::Picked(source, lanes) = &node.shape {
        let own = builder.type_of(*source);
        let is_whole = own == ty && (0..).zip(lanes).all(|(at, &lane)| at == lane);
        return if is_whole {
            *source
        } else {
            builder.shuffle(*source, cx.poison(own), lanes)
        };
    }
    if scalars.iter().all(|&scalar| scalar == scalars[0]) {
        return splat(builder, scalars[0], scalars.len() as u32);
    }
    let is_number = |scalar: Value| cx.as_int(scalar).is_some() || cx.as_float(scalar).is_some();
    let numbers: Vec<Value> = scalars
        .iter()
        .map(|&scalar| {
            if is_number(scalar) {
                scalar
            } else {
                cx.poison(element)
            }
        })
        .collect();
    let others = (0..).zip(scalars).filter(|entry| !is_number(*entry.1));
    others.fold(cx.aggregate(ty, &numbers), |vector, (lane, &scalar)| {
        builder.insert_element(vector, scalar, cx.int(Type::I64, lane))
    })
}

/// The address comes from that of the anchor, which alone is certain to be computed by then.
fn access(
    env: &irmill_analysis::Env,
    builder: &mut Builder,
    node: &Node,
    anchor: InstId,
    stored: Option<Value>,
) -> Value {
    let lane = node.insts().position(|inst| inst == anchor).unwrap_or(0);
    let (Op::Load { ptr, access } | Op::Store { ptr, access, .. }) = builder.body[anchor].op else {
        unreachable!("the lanes are accesses");
    };
    let element = stored.map_or(builder.body[anchor].ty, |value| {
        env.cx.scalar_of(builder.type_of(value))
    });
    let skipped = match &node.shape {
        Shape::Load(elements) => u64::from(elements[lane]),
        _ => lane as u64,
    } * env.layout.store_size(element);
    let address = builder.offset(ptr, -(skipped as i64));
    let align = env
        .layout
        .access_align(access.align, element)
        .at_offset(skipped);
    let ty = env.cx.vector_type(element, node.scalars.len() as u32);
    match (&node.shape, stored) {
        (Shape::Load(elements), _) if !elements.is_sorted() => {
            let loaded = builder.load(ty, address, align);
            builder.shuffle(loaded, env.cx.poison(ty), elements)
        }
        (_, Some(value)) => builder.store(value, address, align).into(),
        _ => builder.load(ty, address, align),
    }
}

/// Integer flags are dropped, and those of floats are what all lanes have.
fn operation(
    env: &irmill_analysis::Env,
    builder: &mut Builder,
    node: &Node,
    operands: &[Value],
) -> Value {
    let first = node.insts().next().expect("the lanes are instructions");
    let model = builder.body[first];
    let lanes = node.scalars.len() as u32;
    let ty = env.cx.vector_type(model.ty, lanes);
    let flags = node
        .insts()
        .fold(Flags::FAST, |flags, inst| flags & builder.body[inst].flags);
    if let (Shape::Alternating, Some([add, sub])) = (&node.shape, sum_kind(model.op)) {
        let is_sum =
            |inst: InstId| matches!(builder.body[inst].op, Op::Binary { op, .. } if op == add);
        let mask: Vec<u32> = (0..)
            .zip(node.insts())
            .map(|(at, inst)| if is_sum(inst) { at } else { lanes + at })
            .collect();
        let [sums, differences] = [add, sub].map(|op| builder.binary(op, operands[0], operands[1]));
        return builder.shuffle(sums, differences, &mask);
    }
    let value = match (model.op, operands) {
        (Op::Binary { op, .. }, &[a, b]) => builder.binary(op, a, b),
        (Op::Cast { op, .. }, &[value]) => builder.cast(op, value, ty),
        (Op::ICmp { predicate, .. }, &[a, b]) => builder.icmp(predicate, a, b),
        (Op::FCmp { predicate, .. }, &[a, b]) => builder.fcmp(predicate, a, b),
        (Op::Select { .. }, &[condition, a, b]) => builder.select(condition, a, b),
        (Op::FNeg(_), &[value]) => builder.fneg(value),
        _ => match env.intrinsic(builder.body, first).map(|call| call.0) {
            Some(Intrinsic::Abs) => {
                builder.intrinsic(Intrinsic::Abs, ty, &[operands[0], Value::FALSE])
            }
            Some(intrinsic) => builder.intrinsic(intrinsic, ty, operands),
            None => unreachable!("the operation has a cost"),
        },
    };
    if let Some(inst) = value.as_inst() {
        builder.body[inst].flags = flags;
    }
    value
}

fn fold_lanes(
    builder: &mut Builder,
    op: BinaryOp,
    flags: Flags,
    ty: Type,
    mut vector: Value,
) -> Value {
    let intrinsic = match op {
        BinaryOp::Add => Intrinsic::ReduceAdd,
        BinaryOp::Xor => Intrinsic::ReduceXor,
        BinaryOp::Or => Intrinsic::ReduceOr,
        BinaryOp::And => Intrinsic::ReduceAnd,
        _ => {
            let mut lanes = builder.cx.member_count(builder.type_of(vector)) as u32;
            while lanes > 1 {
                lanes /= 2;
                let unused = builder.cx.poison(builder.type_of(vector));
                let [low, high] = [0, lanes].map(|start| {
                    builder.shuffle(vector, unused, &Vec::from_iter(start..start + lanes))
                });
                vector = builder.binary_with(op, flags, low, high);
            }
            return builder.extract_element(vector, builder.cx.int(Type::I64, 0));
        }
    };
    builder.intrinsic(intrinsic, ty, &[vector])
}
