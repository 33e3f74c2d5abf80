//! `tailcallelim`: marks calls `tail` where no stack slot can reach a callee, and turns a function's tail calls of
//! itself into a loop.

use irmill_analysis::{Aliases, Env};
use irmill_ir::*;

pub fn eliminate_tail_calls(env: &Env, body: &mut Body) -> bool {
    let calls: Vec<(InstId, CallId)> =
        body.all_insts().filter_map(|inst| Some((inst, body[inst].op.call()?))).collect();
    let is_off = env.cx.string_attr(env.attrs.function, "disable-tail-calls") == Some(b"true")
        || env.cx.signature(env.module[env.function].ty).varargs;
    if calls.is_empty()
        || is_off
        || calls.iter().any(|&(_, call)| env.module.call_has(&body[call], AttrKind::ReturnsTwice))
    {
        return false;
    }
    let in_frame = |value: Value| {
        matches!(body.def(value), Some(Inst { op: Op::Alloca { .. }, .. }))
            || [AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated]
                .iter()
                .any(|&kind| env.param_has(value, kind))
    };
    let slots: Vec<Value> = (0..body.params.len() as u32)
        .map(Value::param)
        .chain(body.all_insts().map(Value::from))
        .filter(|&value| in_frame(value))
        .collect();
    if !slots.is_empty() {
        let aliases = Aliases::new(env, body);
        if !slots.iter().all(|&slot| aliases.is_private(body, slot)) {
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
            && !body[data.args]
                .iter()
                .enumerate()
                .any(|(index, arg)| may_be_slot(arg) || env.module.arg_attr(data, index, AttrKind::ByVal).is_some())
    };
    let tails: Vec<_> = calls.into_iter().filter(is_tail).collect();
    let marked = tails
        .iter()
        .filter(|&&(_, call)| std::mem::replace(&mut body[call].tail, TailKind::Tail) == TailKind::None)
        .count();
    let is_recursion = |&(inst, call): &(InstId, CallId)| {
        body[call].callee == env.function.into()
            && body[call].ty == env.module[env.function].ty
            && body[call].convention == env.module.function(env.function).convention
            && returns_result(body, inst)
    };
    let recursions: Vec<_> = tails.into_iter().filter(|_| slots.is_empty()).filter(is_recursion).collect();
    // What an attribute says of a parameter is said of one call, and not of the values that later rounds give it.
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
        make_loop(env, body, &recursions);
        return true;
    }
    marked > 0
}

/// Whether a call is followed by the return of its result, perhaps by way of a shared block.
fn returns_result(body: &Body, call: InstId) -> bool {
    let Some(next) = body.next_inst(call) else { return false };
    match body[next].op {
        Op::Ret(value) => value.is_none_or(|value| value == call.into()),
        Op::Br(exit) => match body[body.first_non_phi(exit)].op {
            Op::Ret(None) => true,
            Op::Ret(Some(value)) => body.phis(exit).any(|(phi, edges)| {
                value == phi.into() && body.incoming(edges, body.block_of(call)) == Some(call.into())
            }),
            _ => false,
        },
        _ => false,
    }
}

fn make_loop(env: &Env, body: &mut Body, recursions: &[(InstId, CallId)]) {
    let (header, entry) = (body.entry(), body.add_block_after(None));
    let top = body.first_non_phi(header);
    let mut builder = Builder::before(env.module, body, top);
    let phis: Vec<Value> = builder.body.params.clone().into_iter().map(|ty| builder.phi(ty, &[])).collect();
    builder.body.map_values(|value| value.as_param().map_or(value, |index| phis[index as usize]));
    (0..).zip(&phis).for_each(|(index, &phi)| builder.add_incoming(phi, Value::param(index), entry));
    builder.move_to_end(entry);
    builder.br(header);
    for &(inst, call) in recursions {
        let (block, args) = (builder.body.block_of(inst), builder.body[builder.body[call].args].to_vec());
        phis.iter().zip(args).for_each(|(&phi, arg)| builder.add_incoming(phi, arg, block));
        builder.body.remove(inst);
        crate::cfg::set_terminator(builder.body, builder.body.terminator(block), Op::Br(header));
    }
    crate::cfg::repair(body);
}
