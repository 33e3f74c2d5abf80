//! `partially-inline-libcalls`: computes the C library's `sqrt` in line. The library is called, on
//! a cold path, only for a negative operand, where it sets `errno`.

use crate::PassContext;
use crate::cfg::set_weights;
use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;

const MAX_DEPTH: u32 = 6;

pub fn inline_square_roots(cx: &PassContext, body: &mut Body) -> bool {
    let env = &cx.env;
    let is_root = |&inst: &InstId| match body[inst].op {
        Op::Call(call) if body[inst].ty.is_float() => env
            .library_call(&body[call])
            .is_some_and(|function| matches!(function.name, "sqrt" | "sqrtf")),
        _ => false,
    };
    if !body.calls_by_number().any(|inst| is_root(&inst))
        || cx.target.vector_unit(env.cx, env.attrs.function).is_none()
    {
        return false;
    }
    let calls: Vec<InstId> = body.all_insts().filter(is_root).collect();
    let mut forwarding = Forwarding::default();
    // From the end, so that splitting a block never moves an instruction twice.
    for &call in calls.iter().rev() {
        let Inst { ty, flags, op } = body[call];
        let Op::Call(details) = op else { continue };
        let operand = body[body[details].args][0];
        let is_quiet = !env.module.inst_memory(body, call).has(ModRef::WRITE)
            || is_never_negative(env, body, operand, MAX_DEPTH);
        // A call that an earlier run has left on the cold path.
        if !is_quiet && env.module.call_has(&body[details], AttrKind::Cold) {
            continue;
        }
        let mut builder = Builder::before(env.module, body, call);
        let operand = match is_quiet || env.is_well_defined(builder.body, operand) {
            true => operand,
            false => builder.freeze(operand),
        };
        let root = builder.intrinsic(Intrinsic::Sqrt, ty, &[operand]);
        if let Some(root) = root.as_inst() {
            builder.body[root].flags = flags;
        }
        if is_quiet {
            cx.remark(body, call, || "square root computed in line".into());
            forwarding.replace(body, call, root);
            continue;
        }
        let is_negative = builder.fcmp(FloatPredicate::Olt, operand, env.cx.zero(ty));
        let head = builder.block();
        let Some(next) = builder.body.next_inst(call) else {
            continue;
        };
        let join = builder.body.split_block(next);
        let cold = builder.body.add_block_after(head);
        builder.body.move_tail(call, cold);
        builder.move_to_end(cold);
        builder.br(join);
        builder.move_to_end(head);
        let branch = builder.cond_br(is_negative, cold, join);
        set_weights(env.cx, body, branch, [1, 2000]);

        // The library's result is a NaN, as the instruction's is.
        let attrs = env.cx.attrs(body[details].attrs);
        let function = env
            .cx
            .with_attrs(attrs.function, &[Attr::Flag(AttrKind::Cold)]);
        body[details].attrs = env.cx.attr_list(function, attrs.ret, &attrs.params);
        let args = body[details].args;
        body[args][0] = operand;
        forwarding.forward(call, root);
        cx.remark(body, call, || {
            "square root computed in line, with a call for a negative operand".into()
        });
    }
    forwarding.apply(body);
    true
}

/// Whether the value is zero, positive or a NaN.
fn is_never_negative(env: &Env, body: &Body, value: Value, depth: u32) -> bool {
    let Some(inst) = value.as_inst() else {
        let bits = body.type_of(env.module, value).scalar_bits().unwrap_or(1);
        return env
            .cx
            .as_float(value)
            .is_some_and(|float| float >> (bits - 1) == 0);
    };
    let holds = |value| depth > 0 && is_never_negative(env, body, value, depth - 1);
    match body[inst].op {
        Op::Binary {
            op: BinaryOp::FMul,
            lhs,
            rhs,
        } if lhs == rhs => true,
        Op::Binary {
            op: BinaryOp::FMul | BinaryOp::FAdd,
            lhs,
            rhs,
        } => holds(lhs) && holds(rhs),
        Op::Cast {
            op: CastOp::UiToFp, ..
        } => true,
        Op::Cast {
            op: CastOp::FpExt | CastOp::FpTrunc,
            value,
        } => holds(value),
        _ => match env.intrinsic(body, inst) {
            Some((Intrinsic::Fabs | Intrinsic::Sqrt, _)) => true,
            Some((Intrinsic::FMulAdd | Intrinsic::Fma, &[a, b, addend])) => a == b && holds(addend),
            _ => false,
        },
    }
}
