//! Finds the first rule that matches an instruction.
//!
//! Rules are grouped by their root operator, in every commuted form. Each has a mask of what its
//! first two operands can be, so that most are passed over with one test.

use super::build::{Numbers, build};
use super::{
    FIRST_CONSTANT, INTRINSICS, Literal, Operator, Question, ROOT, Rule, Shape, TABLE, Term,
};
use irmill_analysis::{Bounds, Env};
use irmill_interp::Val;
use irmill_ir::*;
use std::sync::OnceLock;

/// The function that is being rewritten, as the rules see it.
pub trait Subject {
    fn env(&self) -> &Env<'_>;
    fn body(&self) -> &Body;
    fn is_used_once(&self, inst: InstId) -> bool;
    fn bounds(&self, value: Value) -> Option<Bounds>;
}

pub type Bindings = [Option<Value>; ROOT + 1];

const ZERO: u64 = 1 << 58;
const ONE: u64 = 1 << 59;
const ALL_ONES: u64 = 1 << 60;
/// The second operand is the first.
const SAME: u64 = 1 << 61;
const CONSTANT: u64 = 1 << 62;
const OTHER: u64 = 1 << 63;
const ANY_CONSTANT: u64 = ZERO | ONE | ALL_ONES | CONSTANT;

/// The rules by the operator at the root of their patterns.
pub struct Table {
    rules: Vec<Rule>,
    groups: Vec<OnceLock<Group>>,
}

/// Each order of the operands of each pattern with one operator at its root.
#[derive(Default)]
struct Group {
    /// The classes that the first two operands may have.
    masks: Vec<[u64; 2]>,
    /// Each with the number of its rule.
    patterns: Vec<(Term, usize)>,
}

fn commutations(term: &Term) -> Vec<Term> {
    let Shape::Apply {
        operator,
        flags,
        used_once,
        args,
    } = &term.shape
    else {
        return vec![term.clone()];
    };
    let orders = args
        .iter()
        .fold(vec![Vec::new()], |orders: Vec<Vec<Term>>, arg| {
            orders
                .iter()
                .flat_map(|before| {
                    commutations(arg)
                        .into_iter()
                        .map(|arg| [&before[..], &[arg]].concat())
                })
                .collect()
        });
    let with = |operator, args| Term {
        shape: Shape::Apply {
            operator,
            flags: *flags,
            used_once: *used_once,
            args,
        },
        ..*term
    };
    // Constants always stand on the right.
    let commuted = match operator.commuted() {
        Some(commuted) if mask(&args[1]) & !ANY_CONSTANT != 0 && args[0] != args[1] => {
            Some(commuted)
        }
        _ => None,
    };
    let both = |args: Vec<Term>| {
        [
            Some(with(*operator, args.clone())),
            commuted.map(|operator| with(operator, args.into_iter().rev().collect())),
        ]
    };
    orders.into_iter().flat_map(both).flatten().collect()
}

fn mask(term: &Term) -> u64 {
    match term.shape {
        Shape::Variable(variable) if variable < FIRST_CONSTANT => u64::MAX,
        Shape::Apply { operator, .. } => 1 << operator.index(),
        Shape::Literal(Literal::Number(0)) => ZERO,
        Shape::Literal(Literal::Number(1)) => ONE,
        Shape::Literal(Literal::Number(-1)) => ALL_ONES,
        _ => CONSTANT,
    }
}

impl Table {
    pub fn new(rules: Vec<Rule>) -> Self {
        let groups = (0..Operator::COUNT).map(|_| OnceLock::new()).collect();
        Self { rules, groups }
    }

    /// Made on first use, since a small module needs few of them.
    #[inline]
    fn group(&self, wanted: Operator) -> &Group {
        self.groups[wanted.index()].get_or_init(|| {
            let mut group = Group::default();
            for (number, rule) in self.rules.iter().enumerate() {
                let Shape::Apply { operator, .. } = rule.pattern.shape else {
                    continue;
                };
                if operator == wanted || operator.commuted() == Some(wanted) {
                    for pattern in commutations(&rule.pattern) {
                        group.add(wanted, pattern, number);
                    }
                }
            }
            group
        })
    }
}

impl Group {
    fn add(&mut self, wanted: Operator, pattern: Term, rule: usize) {
        if let Shape::Apply { operator, args, .. } = &pattern.shape
            && *operator == wanted
        {
            let mut masks = [0, 1].map(|index| args.get(index).map_or(u64::MAX, mask));
            if args.get(1) == args.first() && matches!(args[0].shape, Shape::Variable(_)) {
                masks[1] = SAME;
            }
            self.masks.push(masks);
            self.patterns.push((pattern, rule));
        }
    }
}

/// An integer instruction as an operator and its operands, of which there may be fewer than three.
#[inline]
fn view(env: &Env, body: &Body, inst: InstId) -> Option<(Operator, [Value; 3])> {
    let Inst { op, ty, .. } = body[inst];
    let is_int = |ty| env.cx.scalar_of(ty).is_int();
    let view = match op {
        Op::Binary { op, lhs, rhs } => (Operator::Binary(op), [lhs, rhs, rhs]),
        Op::ICmp {
            predicate,
            lhs,
            rhs,
        } if is_int(body.type_of(env.module, lhs)) => {
            (Operator::Compare(predicate), [lhs, rhs, rhs])
        }
        Op::Cast {
            op: op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt),
            value,
        } => (Operator::Cast(op), [value; 3]),
        Op::Select {
            condition,
            if_true,
            if_false,
        } if env.cx.same_shape(body.type_of(env.module, condition), ty) => {
            (Operator::Select, [condition, if_true, if_false])
        }
        Op::Call(call) if body[call].bundles.is_none() && body[call].tail != TailKind::MustTail => {
            let (intrinsic, args) = env
                .intrinsic(body, inst)
                .filter(|(intrinsic, _)| INTRINSICS.contains(intrinsic))?;
            (
                Operator::Intrinsic(intrinsic),
                [0, 1, 2].map(|index: usize| args[index.min(args.len() - 1)]),
            )
        }
        _ => return None,
    };
    is_int(ty).then_some(view)
}

fn constant(env: &Env, value: Value) -> Option<ApInt> {
    env.cx.as_int(env.cx.splat_lane(value))
}

/// The result of the first rule that matches, and what its variables stand for.
pub fn find_match(subject: &impl Subject, inst: InstId) -> Option<(&'static Term, Bindings)> {
    let env = subject.env();
    let body = subject.body();
    let (operator, args) = view(env, body, inst)?;
    let class = |value: Value| match value.as_inst() {
        Some(def) => view(env, body, def).map_or(OTHER, |(operator, _)| 1 << operator.index()),
        None => match value.as_small_int() {
            Some((_, 0)) => CONSTANT | ZERO,
            Some((Type::I1, _)) => CONSTANT | ONE | ALL_ONES,
            Some((_, 1)) => CONSTANT | ONE,
            Some((_, -1)) => CONSTANT | ALL_ONES,
            Some(_) => CONSTANT,
            None if value.is_constant() => ANY_CONSTANT,
            None => OTHER,
        },
    };
    let classes = [
        class(args[0]),
        class(args[1]) | if args[0] == args[1] { SAME } else { 0 },
    ];
    let group = TABLE.group(operator);
    for (masks, (pattern, number)) in group.masks.iter().zip(&group.patterns) {
        if (masks[0] & classes[0] == 0) | (masks[1] & classes[1] == 0) {
            continue;
        }
        let mut bindings: Bindings = [None; ROOT + 1];
        bindings[ROOT] = Some(inst.into());
        let rule = &TABLE.rules[*number];
        if application_matches(subject, pattern, inst, (operator, args), &mut bindings)
            && has_types(subject, pattern, inst.into(), &bindings)
            && rule
                .conditions
                .iter()
                .all(|condition| holds(subject, condition, &bindings) == Some(true))
        {
            return Some((&rule.result, bindings));
        }
    }
    None
}

fn matches(subject: &impl Subject, term: &Term, value: Value, bindings: &mut Bindings) -> bool {
    let env = subject.env();
    let body = subject.body();
    match &term.shape {
        Shape::Variable(variable) => {
            let is_of_kind = *variable < FIRST_CONSTANT
                || value.as_small_int().is_some()
                || constant(env, value).is_some();
            is_of_kind && *bindings[*variable].get_or_insert(value) == value
        }
        Shape::Literal(literal) => {
            if let Literal::Number(number @ (0 | -1)) = *literal
                && let Some((ty, small)) = value.as_small_int()
                && ty != Type::I1
            {
                return small == number;
            }
            value.is_constant()
                && constant(env, value)
                    .is_some_and(|constant| constant == literal.value(constant.bits()))
        }
        Shape::Apply { .. } => value.as_inst().is_some_and(|inst| {
            view(env, body, inst)
                .is_some_and(|found| application_matches(subject, term, inst, found, bindings))
        }),
        Shape::Ask(..) => false,
    }
}

#[inline]
fn application_matches(
    subject: &impl Subject,
    term: &Term,
    inst: InstId,
    (found, operands): (Operator, [Value; 3]),
    bindings: &mut Bindings,
) -> bool {
    let Shape::Apply {
        operator,
        flags,
        used_once,
        args,
    } = &term.shape
    else {
        return false;
    };
    found == *operator
        && subject.body()[inst].flags.has(*flags)
        && (!used_once || subject.is_used_once(inst))
        && (0..args.len())
            .rev()
            .all(|index| matches(subject, &args[index], operands[index], bindings))
}

/// Checks the annotations of a pattern that has matched.
fn has_types(subject: &impl Subject, term: &Term, value: Value, bindings: &Bindings) -> bool {
    let env = subject.env();
    let body = subject.body();
    let is_typed = term.typed_as.is_none_or(|variable| {
        bindings[variable]
            .is_some_and(|other| body.type_of(env.module, other) == body.type_of(env.module, value))
    });
    match (
        &term.shape,
        value.as_inst().and_then(|inst| view(env, body, inst)),
    ) {
        (Shape::Apply { args, .. }, Some((_, operands))) => {
            is_typed
                && args
                    .iter()
                    .zip(operands)
                    .all(|(arg, operand)| has_types(subject, arg, operand, bindings))
        }
        _ => is_typed,
    }
}

fn holds(subject: &impl Subject, condition: &Term, bindings: &Bindings) -> Option<bool> {
    let env = subject.env();
    let body = subject.body();
    let lane_type = |value| env.cx.scalar_of(body.type_of(env.module, value));
    let bound = |term: &Term| {
        if let Shape::Variable(variable) = term.shape {
            bindings[variable]
        } else {
            None
        }
    };
    // A variable that is no constant only lends its type.
    let number = |term: &Term, ty| {
        let numbers = bindings.map(|value| {
            value.map(|value| {
                (
                    lane_type(value),
                    constant(env, value).map_or(Val::Poison(None), Val::Bits),
                )
            })
        });
        if let (_, Val::Bits(bits)) = build(
            &mut Numbers::new(crate::fold::evaluator(env)),
            term,
            Some(ty),
            &numbers,
        )? {
            Some(bits)
        } else {
            None
        }
    };
    let Shape::Ask(question, args) = &condition.shape else {
        return Some(number(condition, Type::I1)?.is_one());
    };
    let first = bound(&args[0])?;
    Some(match question {
        Question::Within => {
            let bounds = Some(subject.bounds(first)?).filter(|bounds| bounds.zeros != 0)?;
            let allowed = match bound(&args[1]).and_then(|mask| env.cx.as_i64(mask)) {
                Some(mask) => mask as u64,
                None => number(&args[1], lane_type(first))?.word(0),
            };
            bounds.possible_ones() & !allowed == 0
        }
        Question::Disjoint => {
            subject.bounds(first)?.possible_ones()
                & subject.bounds(bound(&args[1])?)?.possible_ones()
                == 0
        }
        Question::Defined => env.is_well_defined(body, first),
        Question::Narrower => lane_type(first).int_bits() < lane_type(bound(&args[1])?).int_bits(),
    })
}
