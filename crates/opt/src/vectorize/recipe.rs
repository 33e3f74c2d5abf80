//! One iteration of a loop as a list of operations without branches, in the order of the program.
//!
//! Everything on the [paths](super::paths) inside it runs in every iteration, and so must be
//! harmless or masked.

use super::Refusal;
use irmill_analysis::{Bounds, Env, Evolution, Expr, Formula, LoopId, Point, View};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::strides::Group;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct NodeId(pub usize);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operation {
    Invariant(Value),
    /// The next five name an entry of one of the recipe's lists.
    Counter(usize),
    Accumulator(usize),
    /// What its operand was in the iteration before.
    Previous(usize),
    /// A load or a store may have a mask as its last operand.
    Load(usize),
    Store(usize),
    Binary(BinaryOp),
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Call(Intrinsic),
    Select,
    /// A select that decides whether an accumulator takes a new value.
    Update,
    /// Ends the vector loop if its operand holds in any lane.
    Leave,
    FNeg,
    Freeze,
}

pub struct Node {
    pub operation: Operation,
    pub operands: SmallVec<[NodeId; 3]>,
    pub ty: Type,
    /// Fast-math flags.
    pub flags: Flags,
    pub bounds: Option<Bounds>,
    /// The type of its lanes, or `None` if nothing needs it. An integer may be narrower than `ty`.
    pub lane: Option<Type>,
    /// Whether its lanes are sign-extended for a user that needs more bits.
    pub is_signed: bool,
}

pub struct Counter {
    pub phi: InstId,
    pub step: i64,
}

/// Any value but a counter that is carried from iteration to iteration.
pub struct Reduction {
    pub phi: InstId,
    pub next: Value,
    pub result: NodeId,
    /// How two partial results combine, which is known once the recipe is classified, or else
    /// [`Operation::Previous`].
    pub combine: Operation,
    /// Whether the result is the last of some rising or falling values, if any was taken.
    pub takes_last: bool,
    pub flags: Flags,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrangement {
    /// A load of one place.
    Uniform,
    /// Side by side, upwards or downwards.
    Adjacent,
    Grouped(usize),
    Scattered,
}

pub struct Access {
    pub first: (Value, Formula),
    /// The address in the first iteration.
    pub start: Expr,
    pub step: i64,
    pub element: Type,
    pub align: Align,
    pub arrangement: Arrangement,
    /// Whether every iteration makes it. Otherwise its address may be poison.
    pub is_certain: bool,
}

impl Access {
    /// What holds for every element.
    pub fn lane_align(&self) -> Align {
        self.align
            .at_offset(self.step.unsigned_abs())
            .at_offset(self.size())
    }

    pub fn size(&self) -> u64 {
        self.element
            .scalar_bits()
            .map_or(1, |bits| u64::from(bits / 8))
    }
}

#[derive(Default)]
pub struct Recipe {
    pub nodes: Vec<Node>,
    pub counters: Vec<Counter>,
    pub reductions: Vec<Reduction>,
    pub accesses: Vec<Access>,
    pub groups: Vec<Group>,
    /// The most iterations that vector loops may do.
    pub limit: Option<u64>,
    /// Whether the lanes hold the iterations from last to first, as downward accesses have them.
    pub is_mirrored: bool,
}

impl std::ops::Index<NodeId> for Recipe {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

/// Refuses an instruction that no vector loop could leave out or do.
pub fn screen(env: &Env, body: &Body, inst: InstId) -> Result<(), Refusal> {
    match body[inst].op {
        _ if body[inst].is_plain_access() => Ok(()),
        Op::Br(_) | Op::CondBr { .. } | Op::Phi(_) => Ok(()),
        Op::Switch { .. } => Err("it has a switch"),
        Op::Binary { .. } => Ok(()),
        _ if matches!(
            env.intrinsic(body, inst),
            Some((Intrinsic::Assume | Intrinsic::NoAliasScopeDecl, _))
        ) =>
        {
            Ok(())
        }
        _ if env.is_speculatable(body, inst) => Ok(()),
        op if op.call().is_some() => Err("it makes a call"),
        _ => Err("it has an atomic or volatile access, or another effect"),
    }
}

pub fn is_element(ty: Type) -> bool {
    matches!(
        ty,
        Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE
    )
}

pub struct Reader<'r, 'a> {
    pub view: View<'a>,
    pub recipe: Recipe,
    pub evolution: &'r mut Evolution<'a>,
    pub id: LoopId,
    pub latch: Block,
    /// Whether some exit depends on the data, so that no load is certain to run.
    pub is_search: bool,
    /// The header's phis that are no counters and that nothing has used yet, with their next values.
    unread: Vec<(InstId, Value)>,
    /// A value that cannot be a vector matters only if a store or a reduction needs it.
    known: FxHashMap<Value, Result<NodeId, Refusal>>,
}

impl Recipe {
    /// `uncounted` has the blocks whose exits must be tested in every lane.
    pub fn read<'a>(
        view: View<'a>,
        evolution: &mut Evolution<'a>,
        id: LoopId,
        latch: Block,
        uncounted: &[Block],
    ) -> Result<Self, Refusal> {
        let mut reader = Reader {
            view,
            recipe: Self::default(),
            evolution,
            id,
            latch,
            known: FxHashMap::default(),
            is_search: !uncounted.is_empty(),
            unread: Vec::new(),
        };
        let header = view.loops[id].header;
        // The stores on the paths to a block that is still ahead.
        let mut waiting = Vec::new();
        for inst in view.loops.insts(view.body, id) {
            if !waiting.is_empty() && reader.always_runs(inst) {
                reader.join_stores(&std::mem::take(&mut waiting), view.body.block_of(inst))?;
            } else if matches!(view.body[inst].op, Op::Load { .. }) {
                reader.masked_stores(&std::mem::take(&mut waiting))?;
            }
            let node = match view.body[inst].op {
                Op::Store { .. } if !reader.always_runs(inst) => {
                    waiting.push(inst);
                    continue;
                }
                Op::Phi(edges) if view.body.block_of(inst) == header => {
                    reader.carried(inst, edges)?;
                    continue;
                }
                Op::Store { value, ptr, access } => {
                    let value = reader.operand(value)?;
                    Ok(reader.store(value, ptr, access.align, None)?)
                }
                _ => reader.instruction(inst),
            };
            reader.known.insert(inst.into(), node);
        }
        for &block in uncounted {
            reader.leave_at(block)?;
        }
        while let Some(&(phi, _)) = reader.unread.first() {
            reader.operand(phi.into())?;
        }
        for index in 0..reader.recipe.reductions.len() {
            reader.recipe.reductions[index].result =
                reader.operand(reader.recipe.reductions[index].next)?;
        }
        Ok(reader.recipe)
    }

    pub fn group_of(&self, access: usize) -> Option<&Group> {
        match self.accesses[access].arrangement {
            Arrangement::Grouped(index) => Some(&self.groups[index]),
            _ => None,
        }
    }

    /// The bytes that an access touches in one iteration, or that the group does which it leads.
    pub fn bytes_per_step(&self, access: usize) -> u64 {
        self.accesses[access].size() * self.group_of(access).map_or(1, |group| group.span.into())
    }

    pub fn has(&self, operation: Operation) -> bool {
        self.live().any(|(_, node)| node.operation == operation)
    }

    /// Mirrors the lanes if that saves reversing every access.
    pub fn choose_lane_order(&mut self) {
        let mut goes_down = false;
        let allows = |(_, node): (NodeId, &Node)| match node.operation {
            Operation::Load(index) | Operation::Store(index) => {
                let Access {
                    step, arrangement, ..
                } = self.accesses[index];
                goes_down |= step < 0;
                step == 0 || step < 0 && arrangement == Arrangement::Adjacent
            }
            _ => true,
        };
        let has_previous = self.reductions.iter().any(Reduction::is_previous);
        self.is_mirrored = self.live().all(allows) && goes_down && !has_previous;
    }

    pub fn is_invariant(&self, node: &Node) -> bool {
        match node.operation {
            Operation::Load(access) => self.accesses[access].step == 0,
            operation => matches!(operation, Operation::Invariant(_)),
        }
    }

    /// The nodes that are needed, in order.
    pub fn live(&self) -> impl Iterator<Item = (NodeId, &Node)> + Clone {
        self.nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.lane.is_some())
            .map(|(index, node)| (NodeId(index), node))
    }
}

impl Reader<'_, '_> {
    pub fn add(
        &mut self,
        operation: Operation,
        operands: &[NodeId],
        ty: Type,
        bounds: Option<Bounds>,
    ) -> NodeId {
        let bounds = bounds.or_else(|| ty.int_bits().map(Bounds::full));
        self.recipe.nodes.push(Node {
            operation,
            operands: operands.into(),
            ty,
            flags: Flags::NONE,
            bounds,
            lane: None,
            is_signed: false,
        });
        NodeId(self.recipe.nodes.len() - 1)
    }

    fn evolved_bounds(&mut self, value: Value) -> Option<Bounds> {
        let expr = self.evolution.of(value)?;
        Some(self.evolution.bounds(expr))
    }

    pub fn operand(&mut self, value: Value) -> Result<NodeId, Refusal> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        if let Some(position) = self
            .unread
            .iter()
            .position(|unread| value == unread.0.into())
        {
            let (phi, next) = self.unread.remove(position);
            let node = self.first_use(phi, next);
            self.known.insert(value, node);
            return node;
        }
        let ty = Some(self.view.type_of(value))
            .filter(|&ty| is_element(ty) || ty == Type::I1)
            .ok_or("it has values of a type that no lane has")?;
        let bounds = self.evolved_bounds(value);
        let node = self.add(Operation::Invariant(value), &[], ty, bounds);
        self.known.insert(value, Ok(node));
        Ok(node)
    }

    /// A header's phi.
    fn carried(&mut self, phi: InstId, edges: List<Edge>) -> Result<(), Refusal> {
        let ty = self.view.body[phi].ty;
        let counter = self.evolution.recurrence_in(self.id, phi.into());
        if let Some(step) = counter.and_then(|counter| self.evolution.as_signed(counter.step))
            && (ty.is_int() || ty == Type::PTR)
        {
            self.recipe.counters.push(Counter { phi, step });
            let bounds = self.evolved_bounds(phi.into());
            let operation = Operation::Counter(self.recipe.counters.len() - 1);
            let node = is_element(ty).then(|| self.add(operation, &[], ty, bounds));
            let node = node.ok_or("it uses an address or an odd counter as data");
            self.known.insert(phi.into(), node);
            return Ok(());
        }
        if !is_element(ty) {
            return Err(super::reductions::NOT_A_REDUCTION);
        }
        let next = self
            .view
            .body
            .incoming(edges, self.latch)
            .ok_or(super::reductions::NOT_A_REDUCTION)?;
        self.unread.push((phi, next));
        Ok(())
    }

    /// Whether a value has been read, or is a phi that only delays one that has.
    fn is_ready(&self, value: Value, depth: u32) -> bool {
        match self.unread.iter().find(|unread| value == unread.0.into()) {
            Some(&(_, next)) => depth > 0 && self.is_ready(next, depth - 1),
            None => {
                self.known.contains_key(&value)
                    || self.view.loops.is_invariant(self.view.body, self.id, value)
            }
        }
    }

    /// A phi whose next value comes before its first use cannot be what that value is made from.
    fn first_use(&mut self, phi: InstId, next: Value) -> Result<NodeId, Refusal> {
        let ty = self.view.body[phi].ty;
        let later = self
            .is_ready(next, 4)
            .then(|| self.operand(next))
            .transpose()?;
        let index = self.recipe.reductions.len();
        let operation = later.map_or(Operation::Accumulator(index), |_| {
            Operation::Previous(index)
        });
        let node = self.add(operation, later.as_slice(), ty, None);
        self.recipe.reductions.push(Reduction {
            phi,
            next,
            result: node,
            combine: operation,
            takes_last: false,
            flags: Flags::FAST,
        });
        Ok(node)
    }

    pub fn always_runs(&self, inst: InstId) -> bool {
        self.view
            .dominators
            .dominates(self.view.body.block_of(inst), self.latch)
    }

    fn instruction(&mut self, inst: InstId) -> Result<NodeId, Refusal> {
        const UNSUPPORTED: Refusal = "it has an operation with no vector form";
        let View { env, body, .. } = self.view;
        let Inst { op, ty, flags } = self.view.body[inst];
        if !is_element(ty) && ty != Type::I1 {
            return Err("it has values of a type that no lane has");
        }
        let (operation, operands): (_, SmallVec<[Value; 8]>) = match op {
            Op::Phi(edges) => return self.merged(&body[edges], body.block_of(inst)),
            Op::Load { ptr, access } => {
                let (access, mask) = self.load(inst, ptr, access.align)?;
                let bounds = ty
                    .int_bits()
                    .map(|bits| env.bounds_of_inst(body, inst, bits, |_| None));
                // What a load promises of its result holds only where it would have run.
                let bounds = bounds.filter(|_| self.recipe.accesses[access].is_certain);
                return Ok(self.add(Operation::Load(access), mask.as_slice(), ty, bounds));
            }
            Op::Binary { op, .. } => (Operation::Binary(op), body.operands(inst)),
            Op::Cast { op, .. } => (Operation::Cast(op), body.operands(inst)),
            Op::ICmp { predicate, .. } => (Operation::ICmp(predicate), body.operands(inst)),
            Op::FCmp { predicate, .. } => (Operation::FCmp(predicate), body.operands(inst)),
            Op::Select { .. } => (Operation::Select, body.operands(inst)),
            Op::FNeg(_) => (Operation::FNeg, body.operands(inst)),
            Op::Freeze(_) => (Operation::Freeze, body.operands(inst)),
            _ => match (
                self.view.arithmetic(inst.into(), Point::before(inst)),
                env.intrinsic(body, inst),
            ) {
                (Some(checked), _) => (
                    Operation::Binary(checked.op),
                    SmallVec::from_slice(&[checked.lhs, checked.rhs]),
                ),
                (_, Some((Intrinsic::Abs, args))) => {
                    (Operation::Call(Intrinsic::Abs), args[..1].into())
                }
                (_, Some((intrinsic, args))) => (Operation::Call(intrinsic), args.into()),
                _ => return Err(UNSUPPORTED),
            },
        };
        let nodes = operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect::<Result<SmallVec<[NodeId; 3]>, _>>()?;
        let of = |value: Value| {
            self.recipe[nodes[operands.iter().position(|&operand| operand == value)?]].bounds
        };
        let bounds = ty
            .int_bits()
            .map(|bits| env.bounds_of_inst(body, inst, bits, of));
        Ok(self.simplified(operation, &nodes, ty, flags & Flags::FAST, bounds))
    }
}
