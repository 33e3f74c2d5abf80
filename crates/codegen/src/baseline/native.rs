//! Brings a body to what the baseline tier takes: converts what crosses calls, and lowers the rest.

use super::analysis::{Analysis, Verdict};
use super::values::State;
use crate::symbols::Callee;
use crate::tier::Tier;
use crate::{Result, unsupported};
use irmill_ir::{Body, Convention, GlobalId, Type};
use irmill_lower::Target;
use std::borrow::Cow;

impl Analysis {
    /// Returns the body that has been analyzed, and the type that it returns.
    #[inline]
    pub fn run_lowering<'b>(
        &mut self,
        tier: &impl Tier,
        target: &dyn Target,
        id: GlobalId,
        body: &'b Body,
        states: &mut Vec<State>,
    ) -> Result<(Cow<'b, Body>, Type)> {
        let compiler = tier.compiler();
        let module = compiler.module;
        let signature = module.cx.signature(module[id].ty);
        let convention = module.function(id).convention;
        let mut result = signature.ret;
        let mut body = Cow::Borrowed(body);
        let mut verdict = self.run(tier, &body, states)?;
        let may_convert = self.has_odd_values || matches!(verdict, Verdict::NeedsLowering(_));
        if signature
            .params
            .iter()
            .any(|&ty| tier.converts_at_calls(ty))
            || converts_result(tier, target, result, convention)
            || may_convert && converts_calls(tier, target, &body)
        {
            body = Cow::Owned(irmill_lower::convert_boundaries(
                module,
                &compiler.layout,
                &body,
                convention,
                target,
            ));
            result = target.returned_as(result, convention);
            verdict = self.run(tier, &body, states)?;
        }
        if let Verdict::NeedsLowering(_) = verdict {
            body = Cow::Owned(irmill_lower::lower(
                module,
                &compiler.layout,
                &body,
                target,
            )?);
            if let Verdict::NeedsLowering(inst) = self.run(tier, &body, states)? {
                return Err(unsupported(
                    body.source(inst),
                    format_args!("this '{}'", body[inst].op.name()),
                ));
            }
        }
        Ok((body, result))
    }
}

fn converts_result(
    tier: &impl Tier,
    target: &dyn Target,
    ty: Type,
    convention: Convention,
) -> bool {
    tier.converts_at_calls(ty) && target.returned_as(ty, convention) != ty
}

/// Whether an argument or a result of some call travels in another type.
fn converts_calls(tier: &impl Tier, target: &dyn Target, body: &Body) -> bool {
    let compiler = tier.compiler();
    body.all_insts().any(|inst| {
        let Some(call) = body[inst].op.call().map(|call| &body[call]) else {
            return false;
        };
        let is_converted = |&arg| tier.converts_at_calls(body.type_of(compiler.module, arg));
        matches!(
            compiler.callee(call.callee),
            Callee::Function | Callee::ReturnsTwice
        ) && (body[call.args].iter().any(is_converted)
            || converts_result(tier, target, body[inst].ty, call.convention))
    })
}
