//! `tailcallelim`: marks calls `tail` where no stack slot can reach a callee, and turns a
//! function's tail calls of itself into a loop. Where the result is still added to or multiplied by
//! something, the loop gathers those terms, and each return applies them.

use irmill_analysis::{Aliases, Capture, Env};
use irmill_ir::*;

pub fn eliminate_tail_calls(env: &Env, body: &mut Body) -> bool {
    let calls: Vec<(InstId, CallId)> = body
        .all_insts()
        .filter_map(|inst| Some((inst, body[inst].op.call()?)))
        .collect();
    let is_off = env.cx.string_attr(env.attrs.function, "disable-tail-calls") == Some(b"true")
        || env.cx.signature(env.module[env.function].ty).varargs;
    if calls.is_empty() || is_off || calls.iter().any(|&(inst, _)| env.returns_twice(body, inst)) {
        return false;
    }
    let in_frame = |value: Value| {
        matches!(
            body.def(value),
            Some(Inst {
                op: Op::Alloca { .. },
                ..
            })
        ) || [AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated]
            .iter()
            .any(|&kind| env.param_has(value, kind))
    };
    let slots: Vec<Value> = (0..body.params.len() as u32)
        .map(Value::param)
        .chain(
            body.insts_where(|inst| matches!(inst.op, Op::Alloca { .. }))
                .map(Value::from),
        )
        .filter(|&value| in_frame(value))
        .collect();
    if !slots.is_empty() {
        let aliases = Aliases::new(env, body);
        // A callee that takes over the frame could put an object at an address that is known.
        if slots
            .iter()
            .any(|&slot| aliases.capture(body, slot) != Capture::None)
        {
            return false;
        }
    }
    let is_tail = |&(inst, call): &(InstId, CallId)| {
        let may_be_slot = |&arg: &Value| !slots.is_empty() && in_frame(env.object(body, arg));
        let data = &body[call];
        matches!(body[inst].op, Op::Call(_))
            && matches!(data.tail, TailKind::None | TailKind::Tail)
            && data.bundles.is_none()
            && !env.module.callee_name(data.callee).starts_with(b"llvm.")
            && !body[data.args].iter().enumerate().any(|(index, arg)| {
                may_be_slot(arg) || env.module.arg_attr(data, index, AttrKind::ByVal).is_some()
            })
    };
    // Nothing may come between a `musttail` call and its return.
    let may_gather = calls
        .iter()
        .all(|&(_, call)| body[call].tail != TailKind::MustTail);
    let tails: Vec<_> = calls.into_iter().filter(is_tail).collect();
    let marked = tails
        .iter()
        .filter(|&&(_, call)| {
            std::mem::replace(&mut body[call].tail, TailKind::Tail) == TailKind::None
        })
        .count();
    let is_recursion = |&(_, call): &(InstId, CallId)| {
        body[call].callee == env.function.into()
            && body[call].ty == env.module[env.function].ty
            && body[call].convention == env.module.function(env.function).convention
    };
    let candidates = tails
        .into_iter()
        .filter(|tail| slots.is_empty() && is_recursion(tail));
    let mut recursions: Vec<Recursion> = candidates
        .filter_map(|(inst, call)| Recursion::at(body, inst, call))
        .collect();
    let gathering = match recursions.iter().find_map(|recursion| recursion.term) {
        Some(term) if may_gather => Some(term.op),
        _ => None,
    };
    recursions.retain(|recursion| recursion.term.is_none_or(|term| Some(term.op) == gathering));
    // What an attribute says of a parameter is said of one call, and not of the values that later
    // iterations give it.
    let has_scoped_promise = |&set: &AttrSet| {
        env.cx.attr_mask(set)
            & AttrKind::mask(&[
                AttrKind::NoAlias,
                AttrKind::SRet,
                AttrKind::ReadOnly,
                AttrKind::WriteOnly,
                AttrKind::ReadNone,
            ])
            != 0
    };
    if !recursions.is_empty() && !env.attrs.params.iter().any(has_scoped_promise) {
        make_loop(env, body, &recursions, gathering);
        return true;
    }
    marked > 0
}

/// A call of the function itself, after which only its result is returned.
struct Recursion {
    inst: InstId,
    call: CallId,
    term: Option<Term>,
}

/// What is applied to a result first, by an operation whose order does not matter.
#[derive(Clone, Copy)]
struct Term {
    inst: InstId,
    op: BinaryOp,
    value: Value,
}

impl Recursion {
    fn at(body: &Body, inst: InstId, call: CallId) -> Option<Self> {
        use BinaryOp::*;
        let next = body.next_inst(inst)?;
        let term = match body[next].op {
            Op::Binary {
                op: op @ (Add | Mul | And | Or | Xor),
                lhs,
                rhs,
            } if (lhs == inst.into()) != (rhs == inst.into()) => Some(Term {
                inst: next,
                op,
                value: if lhs == inst.into() { rhs } else { lhs },
            }),
            _ => None,
        };
        returns_result(body, term.map_or(inst, |term| term.inst)).then_some(Self {
            inst,
            call,
            term,
        })
    }
}

/// Whether an instruction is followed by the return of its result, perhaps by way of a shared
/// block.
fn returns_result(body: &Body, call: InstId) -> bool {
    let Some(next) = body.next_inst(call) else {
        return false;
    };
    match body[next].op {
        Op::Ret(value) => value.is_none_or(|value| value == call.into()),
        Op::Br(exit) => match body[body.first_non_phi(exit)].op {
            Op::Ret(None) => true,
            Op::Ret(Some(value)) => body.phis(exit).any(|(phi, edges)| {
                value == phi.into()
                    && body.incoming(edges, body.block_of(call)) == Some(call.into())
            }),
            _ => false,
        },
        _ => false,
    }
}

fn make_loop(env: &Env, body: &mut Body, recursions: &[Recursion], gathering: Option<BinaryOp>) {
    let header = body.entry();
    let entry = body.add_block_after(None);
    let top = body.first_non_phi(header);
    let mut builder = Builder::before(env.module, body, top);
    let phis: Vec<Value> = builder
        .body
        .params
        .clone()
        .into_iter()
        .map(|ty| builder.phi(ty, &[]))
        .collect();
    builder
        .body
        .map_values(|value| value.as_param().map_or(value, |index| phis[index as usize]));
    for (index, &phi) in (0..).zip(&phis) {
        builder.add_incoming(phi, Value::param(index), entry);
    }
    let gathered = gathering.map(|op| {
        let ty = env.cx.signature(env.module[env.function].ty).ret;
        let neutral = match op {
            BinaryOp::Mul => 1,
            BinaryOp::And => -1,
            _ => 0,
        };
        (
            op,
            builder.phi(
                ty,
                &[Edge {
                    value: env.cx.int(ty, neutral),
                    block: entry,
                }],
            ),
        )
    });
    builder.move_to_end(entry);
    builder.br(header);
    for &Recursion { inst, call, term } in recursions {
        let block = builder.body.block_of(inst);
        let args = builder.body[builder.body[call].args].to_vec();
        if let Some((op, so_far)) = gathered {
            builder.move_before(inst);
            let next = term.map_or(so_far, |term| {
                builder.body.remove(term.inst);
                builder.binary(
                    op,
                    so_far,
                    term.value
                        .as_param()
                        .map_or(term.value, |index| phis[index as usize]),
                )
            });
            builder.add_incoming(so_far, next, block);
        }
        for (&phi, arg) in phis.iter().zip(args) {
            builder.add_incoming(phi, arg, block);
        }
        builder.body.remove(inst);
        crate::cfg::set_terminator(builder.body, builder.body.terminator(block), Op::Br(header));
    }
    for end in builder
        .body
        .blocks()
        .map(|block| builder.body.terminator(block))
        .collect::<Vec<_>>()
    {
        if let (Op::Ret(Some(value)), Some((op, so_far))) = (builder.body[end].op, gathered) {
            builder.move_before(end);
            builder.body[end].op = Op::Ret(Some(builder.binary(op, so_far, value)));
        }
    }
    crate::cfg::repair(body);
}
