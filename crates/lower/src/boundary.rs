//! Converts parameters, arguments and results whose types a calling convention passes as other
//! types.

use crate::Target;
use crate::emit::Lowering;
use irmill_ir::*;

/// A copy of the body that receives, passes and returns each value as the type that the target
/// gives for it.
pub fn convert_boundaries(
    module: &Module,
    layout: &Layout,
    body: &Body,
    convention: Convention,
    target: &dyn Target,
) -> Body {
    let insts = body.all_insts().collect::<Vec<_>>();
    let mut new = body.clone();
    for ty in new.params.iter_mut() {
        *ty = target.passed_as(*ty);
    }
    let lowering = Lowering::new(Builder::before(module, &mut new, insts[0]), layout, target);
    let params: Vec<Value> = (0..)
        .zip(&body.params)
        .map(|(index, &ty)| lowering.reshaped(Value::param(index), ty))
        .collect();
    let is_real_call = |call: CallId| {
        let callee = body[call].callee;
        !module.callee_name(callee).starts_with(b"llvm.")
            && !matches!(module.cx.const_kind(callee), Some(Const::InlineAsm(_)))
    };
    let mut results: Vec<Value> = (0..body.inst_capacity())
        .map(|index| InstId::from_index(index).into())
        .collect();
    for &inst in insts
        .iter()
        .filter(|&&inst| body[inst].op.call().is_some_and(is_real_call))
    {
        let Inst { op, ty, .. } = body[inst];
        let returned = op
            .call()
            .map_or(ty, |call| target.returned_as(ty, body[call].convention));
        if returned != ty {
            let builder = &mut *lowering.builder();
            builder.body[inst].ty = returned;
            let next = match op {
                Op::Invoke { normal, .. } => {
                    let middle = builder.body.split_edge(body.block_of(inst), normal);
                    builder.body.terminator(middle)
                }
                _ => body.next_inst(inst).expect("a call ends no block"),
            };
            builder.move_before(next);
        }
        results[inst.index()] = lowering.reshaped(inst.into(), ty);
    }
    for inst in insts {
        lowering.builder().move_before(inst);
        let crossing = |ty| match body[inst].op {
            Op::Ret(_) => target.returned_as(ty, convention),
            op if op.call().is_some_and(is_real_call) => target.passed_as(ty),
            _ => ty,
        };
        let mut operands = lowering.body().operands(inst);
        for operand in &mut operands {
            let converted = operand
                .as_inst()
                .map(|def| results[def.index()])
                .or(operand.as_param().map(|index| params[index as usize]));
            let value = converted.unwrap_or(*operand);
            *operand = lowering.reshaped(value, crossing(lowering.type_of(value)));
        }
        let mut operands = operands.into_iter();
        lowering
            .builder()
            .body
            .map_operands(inst, |old| operands.next().unwrap_or(old));
    }
    drop(lowering);
    new
}

impl Lowering<'_> {
    fn reshaped(&self, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        if from == to || from.is_vector() && to.is_vector() || from.is_int() && to.is_int() {
            return if from == to {
                value
            } else {
                self.resize(value, to, false)
            };
        }
        (0..self.cx.member_count(to)).fold(self.cx.poison(to), |whole, index| {
            let place = self.i64(index as i64);
            let path = [index as u32];
            let member = if from.is_vector() {
                self.extract_element(value, place)
            } else {
                self.extract_value(value, &path)
            };
            let member = self.reshaped(
                member,
                self.cx
                    .member_type(to, index)
                    .expect("the index is in range"),
            );
            if to.is_vector() {
                self.insert_element(whole, member, place)
            } else {
                self.insert_value(whole, member, &path)
            }
        })
    }
}
