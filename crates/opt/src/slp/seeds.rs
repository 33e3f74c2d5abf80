//! Finds the places where trees may start, in one walk that most functions leave with nothing.

use crate::vectorize::is_element;
use irmill_analysis::{Env, LinearAddress};
use irmill_ir::edit::UseCounts;
use irmill_ir::*;
use std::cell::OnceCell;

const MAX_STORES: usize = 256;
const MAX_TERMS: usize = 64;
const MIN_TERMS: usize = 4;

pub enum Kind {
    Stores,
    Phis,
    /// The scalars are the lanes of the vector that this instruction completes.
    Lanes(InstId),
    Sum(Sum),
}

/// A tree of one operator, whose terms may be combined in any order.
pub struct Sum {
    pub root: InstId,
    pub op: BinaryOp,
    /// The root and the steps below it.
    pub steps: Vec<InstId>,
    /// The terms that are still scalar, and the vectors that have taken the place of others.
    pub terms: Vec<Value>,
    pub vectors: Vec<Value>,
    pub flags: Flags,
}

pub struct Seed {
    pub kind: Kind,
    pub scalars: Vec<Value>,
    pub element: Type,
}

impl Kind {
    pub fn describe(&self) -> &'static str {
        match self {
            Kind::Stores => "stores",
            Kind::Phis => "phis",
            Kind::Lanes(_) => "a vector that was built lane by lane",
            Kind::Sum(_) => "a reduction",
        }
    }
}

pub fn find(env: &Env, body: &Body, cfg: &Cfg) -> Vec<Seed> {
    let mut seeds = Vec::new();
    let mut phi_seeds = Vec::new();
    let mut stores = Vec::new();
    let uses = OnceCell::new();
    for &block in cfg.reverse_postorder() {
        let mut sums = Vec::new();
        for inst in body.insts(block) {
            match body[inst].op {
                Op::Store { value, .. }
                    if body[inst].is_plain_access() && may_start_tree(env, body, value) =>
                {
                    stores.push(inst)
                }
                Op::InsertElement { .. } => seeds.extend(lanes(env, body, inst)),
                Op::Binary { .. } if ends_chain(body, inst) => sums.push(inst),
                _ => {}
            }
        }
        for stores in stores.chunks(MAX_STORES).filter(|stores| stores.len() > 1) {
            runs(env, body, stores, &mut seeds);
        }
        stores.clear();
        let mut taken = rustc_hash::FxHashSet::default();
        for root in sums.into_iter().rev() {
            if !taken.contains(&root) {
                let sum = sum(body, uses.get_or_init(|| UseCounts::new(body)), root);
                taken.extend(sum.steps.iter().copied());
                seeds.extend(like_terms(env, body, sum));
            }
        }
        if cfg.heads_cycle(block) {
            for element in [Type::FLOAT, Type::DOUBLE] {
                let phis = body.phis(block).filter(|&(phi, _)| body[phi].ty == element);
                let scalars: Vec<Value> = phis.map(|(phi, _)| phi.into()).collect();
                phi_seeds.extend((scalars.len() > 1).then_some(Seed {
                    kind: Kind::Phis,
                    scalars,
                    element,
                }));
            }
        }
    }
    // Their lanes are in no known order, so any other seed has the first say.
    seeds.extend(phi_seeds);
    seeds
}

/// Copies of 64-bit integers are left alone: two of them gain little, and a wide load of what was
/// just stored in halves is slow.
fn may_start_tree(env: &Env, body: &Body, value: Value) -> bool {
    let Some(&Inst { op, ty, .. }) = body.def(value) else {
        return false;
    };
    is_element(ty)
        && match op {
            Op::Binary { .. } | Op::FNeg(_) | Op::ExtractElement { .. } => true,
            Op::Call(call) => env.module.intrinsic(body[call].callee).is_some(),
            Op::Load { .. } | Op::Phi(_) | Op::Cast { .. } | Op::Select { .. } => ty != Type::I64,
            _ => false,
        }
}

/// The runs of stores of one type to neighbouring places.
fn runs(env: &Env, body: &Body, stores: &[InstId], seeds: &mut Vec<Seed>) {
    let mut arrays = Vec::<(LinearAddress, Type, Vec<(i64, InstId)>)>::new();
    for &store in stores {
        let Op::Store { value, ptr, .. } = body[store].op else {
            continue;
        };
        let address = env.linear_address(body, env.address(body, ptr));
        let element = body.type_of(env.module, value);
        let entry = (address.offset, store);
        match arrays
            .iter_mut()
            .rev()
            .take(16)
            .find(|array| array.1 == element && array.0.has_base_of(&address))
        {
            Some(array) => array.2.push(entry),
            None => arrays.push((address, element, vec![entry])),
        }
    }
    for (_, element, mut entries) in arrays {
        entries.sort_by_key(|entry| entry.0);
        let size = env.layout.store_size(element) as i64;
        for run in entries
            .chunk_by(|a, b| a.0.wrapping_add(size) == b.0)
            .filter(|run| run.len() > 1)
        {
            let scalars = run.iter().map(|entry| entry.1.into()).collect();
            seeds.push(Seed {
                kind: Kind::Stores,
                scalars,
                element,
            });
        }
    }
}

/// The scalars of a vector whose lanes are inserted in order, if this is the last of them.
fn lanes(env: &Env, body: &Body, last: InstId) -> Option<Seed> {
    let ty = body[last].ty;
    let (element, count) = env.cx.vector_of(ty).filter(|&(element, count)| {
        is_element(element) && !ty.is_scalable_vector() && count.is_power_of_two() && count <= 32
    })?;
    let mut vector = Value::from(last);
    let mut scalars = Vec::new();
    for lane in (0..count).rev() {
        let Op::InsertElement {
            vector: rest,
            element,
            index,
        } = body.def(vector)?.op
        else {
            return None;
        };
        scalars.push((env.cx.as_u64(index) == Some(lane.into())).then_some(element)?);
        vector = rest;
    }
    scalars.reverse();
    Some(Seed {
        kind: Kind::Lanes(last),
        scalars,
        element,
    })
}

fn associative_step(body: &Body, value: Value) -> Option<(BinaryOp, [Value; 2])> {
    use BinaryOp::*;
    let &Inst {
        op: Op::Binary { op, lhs, rhs },
        ty,
        flags,
    } = body.def(value)?
    else {
        return None;
    };
    let is_free = matches!(op, Add | Xor | Or | And) || op == FAdd && flags.has(Flags::REASSOC);
    (is_free && is_element(ty)).then_some((op, [lhs, rhs]))
}

/// Whether an instruction has two more steps of its own operator right below it.
fn ends_chain(body: &Body, inst: InstId) -> bool {
    let Some((op, operands)) = associative_step(body, inst.into()) else {
        return false;
    };
    let below = |operands: [Value; 2]| {
        let steps = operands
            .into_iter()
            .filter_map(move |operand| associative_step(body, operand));
        steps.filter(move |step| step.0 == op)
    };
    below(operands)
        .map(|step| 1 + below(step.1).count())
        .sum::<usize>()
        >= 2
}

fn sum(body: &Body, uses: &UseCounts, root: InstId) -> Sum {
    let Op::Binary { op, .. } = body[root].op else {
        unreachable!("the root is a step");
    };
    let flags = Flags::FAST.without(Flags::NNAN | Flags::NINF);
    let mut sum = Sum {
        root,
        op,
        steps: Vec::new(),
        terms: Vec::new(),
        vectors: Vec::new(),
        flags,
    };
    let mut open = vec![Value::from(root)];
    while let Some(value) = open.pop() {
        let is_inner = |&inst: &InstId| {
            inst == root || uses.of(inst) == 1 && body.block_of(inst) == body.block_of(root)
        };
        match (
            value.as_inst().filter(is_inner),
            associative_step(body, value),
        ) {
            (Some(step), Some((own, operands))) if own == op && sum.steps.len() < MAX_TERMS => {
                sum.steps.push(step);
                sum.flags = sum.flags & body[step].flags;
                open.extend(operands);
            }
            _ => sum.terms.push(value),
        }
    }
    sum
}

/// The largest set of terms that are made in the same way, in the order of the body.
fn like_terms(env: &Env, body: &Body, sum: Sum) -> Option<Seed> {
    let kind = |term: &Value| body.def(*term).map(|def| def.op.name());
    let count = |term: &&Value| {
        sum.terms
            .iter()
            .filter(|other| kind(other) == kind(term))
            .count()
    };
    let commonest = kind(
        sum.terms
            .iter()
            .filter(|term| kind(term).is_some())
            .max_by_key(count)?,
    );
    let mut scalars: Vec<Value> = sum
        .terms
        .iter()
        .copied()
        .filter(|term| kind(term) == commonest)
        .collect();
    scalars.sort_by_key(|term| term.as_inst());
    scalars.dedup();
    let element = body.type_of(env.module, sum.root.into());
    (scalars.len() >= MIN_TERMS).then_some(Seed {
        kind: Kind::Sum(sum),
        scalars,
        element,
    })
}
