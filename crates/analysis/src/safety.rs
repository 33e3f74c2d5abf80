//! What may be moved, copied or assumed without changing what a program does.

use crate::Env;
use irmill_ir::*;

impl Env<'_> {
    /// Whether the instruction may run where it otherwise would not. A load may, but may then give
    /// another value.
    pub fn is_speculatable(&self, body: &Body, inst: InstId) -> bool {
        let Inst { op, ty, .. } = body[inst];
        match op {
            Op::Binary { op, rhs, .. } if op.is_division() => {
                let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
                self.cx
                    .as_int(self.cx.splat_lane(rhs))
                    .is_some_and(|divisor| {
                        !(divisor.is_zero() || is_signed && divisor.is_all_ones())
                    })
            }
            Op::Binary { .. }
            | Op::FNeg(_)
            | Op::Cast { .. }
            | Op::ICmp { .. }
            | Op::FCmp { .. }
            | Op::Select { .. } => true,
            Op::Freeze(_) | Op::Gep { .. } | Op::ExtractValue { .. } | Op::InsertValue { .. } => {
                true
            }
            Op::ExtractElement { .. } | Op::InsertElement { .. } | Op::ShuffleVector { .. } => true,
            Op::Load { ptr, access }
                if body[inst].is_plain_access() && self.cx.extent(ty) == Extent::Fixed =>
            {
                let size = self.layout.store_size(ty);
                let align = self.layout.access_align(access.align, ty);
                !self.is_sanitized()
                    && self.is_dereferenceable(body, self.address(body, ptr), size, align)
            }
            Op::Call(call) => {
                let is_pure = |(intrinsic, _): (Intrinsic, _)| {
                    intrinsic.effects() == IntrinsicEffects::Pure
                        && intrinsic != Intrinsic::ObjectSize
                };
                self.intrinsic(body, inst).is_some_and(is_pure)
                    && body[call].bundles.is_none()
                    && body[call].tail != TailKind::MustTail
            }
            _ => false,
        }
    }

    /// Whether a sanitizer would report a load that the program did not ask for.
    pub(crate) fn is_sanitized(&self) -> bool {
        [
            AttrKind::SanitizeAddress,
            AttrKind::SanitizeHwAddress,
            AttrKind::SanitizeThread,
        ]
        .iter()
        .any(|&kind| self.has(kind))
    }

    /// Whether, once the instruction starts, the next one is certain to.
    #[inline]
    pub fn always_continues(&self, body: &Body, inst: InstId) -> bool {
        match body[inst].op.call() {
            Some(call) => {
                !self.module.call_may_unwind(&body[call])
                    && self.module.call_will_return(&body[call])
                    && !self.is_volatile_call(body, &body[call])
            }
            None => !body[inst].flags.has(Flags::VOLATILE),
        }
    }

    /// Whether a call is a volatile copy or fill.
    #[inline]
    pub fn is_volatile_call(&self, body: &Body, call: &Call) -> bool {
        body[call.args].last() == Some(&Value::TRUE)
            && self
                .module
                .intrinsic(call.callee)
                .is_some_and(|known| known.effects() == IntrinsicEffects::WritesArgs)
    }

    /// Whether the instruction calls a function such as `setjmp`, to which any later call may come
    /// back.
    #[inline]
    pub fn returns_twice(&self, body: &Body, inst: InstId) -> bool {
        body[inst]
            .op
            .call()
            .is_some_and(|call| self.module.call_has(&body[call], AttrKind::ReturnsTwice))
    }

    /// Whether a copy of the instruction may stand on another path.
    pub fn is_duplicable(&self, body: &Body, inst: InstId) -> bool {
        let Inst { op, ty, .. } = body[inst];
        let is_plain_call = |call: &Call| {
            ![
                AttrKind::NoDuplicate,
                AttrKind::Convergent,
                AttrKind::ReturnsTwice,
            ]
            .iter()
            .any(|&kind| self.module.call_has(call, kind))
                && call.tail != TailKind::MustTail
                && self.module.intrinsic(call.callee) != Some(Intrinsic::NoAliasScopeDecl)
        };
        match op {
            Op::IndirectBr { .. } | Op::CallBr { .. } | Op::Alloca { .. } => false,
            _ => ty != Type::TOKEN && op.call().is_none_or(|call| is_plain_call(&body[call])),
        }
    }

    /// Whether the value is certainly neither poison nor `undef`.
    pub fn is_well_defined(&self, body: &Body, value: Value) -> bool {
        self.is_well_defined_within(body, value, 3)
    }

    fn is_well_defined_within(&self, body: &Body, value: Value, depth: u32) -> bool {
        let Some(inst) = value.as_inst() else {
            return match self.cx.const_kind(value) {
                Some(Const::Undef | Const::Poison | Const::Expr(_)) => false,
                Some(kind) => kind.operands().iter().all(|&member| {
                    depth > 0 && self.is_well_defined_within(body, member, depth - 1)
                }),
                None => value.is_constant() || self.param_has(value, AttrKind::NoUndef),
            };
        };
        let from_operands = || {
            let operands_are = body
                .operands(inst)
                .iter()
                .all(|&operand| self.is_well_defined_within(body, operand, depth - 1));
            operands_are && !body[inst].flags.has_any(Flags::OPTIONAL)
        };
        match body[inst].op {
            Op::Freeze(_) | Op::Alloca { .. } => true,
            Op::Load { .. } => body.attachment(inst, MdKind::NOUNDEF).is_some(),
            Op::Call(call) | Op::Invoke { call, .. } => self
                .module
                .result_attr(&body[call], AttrKind::NoUndef)
                .is_some(),
            _ if depth == 0 => false,
            Op::Binary { op, rhs, .. } if op.is_shift() => {
                self.cx
                    .as_u64(rhs)
                    .zip(body[inst].ty.int_bits())
                    .is_some_and(|(count, bits)| count < bits.into())
                    && from_operands()
            }
            Op::Cast {
                op: CastOp::FpToSi | CastOp::FpToUi | CastOp::AddrSpaceCast,
                ..
            } => false,
            Op::Binary { .. }
            | Op::Cast { .. }
            | Op::ICmp { .. }
            | Op::FCmp { .. }
            | Op::Select { .. }
            | Op::ExtractValue { .. } => from_operands(),
            _ => false,
        }
    }
}
