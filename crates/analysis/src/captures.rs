//! What a function lets out of its pointers.
//!
//! A pointer has two parts that can get out. Its provenance lets others access the object. Its
//! address alone only lets them tell the object from another, which matters to passes that make two
//! objects one.

use crate::Env;
use irmill_ir::*;

/// How much of a pointer gets out. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Capture {
    None,
    Address,
    Provenance,
}

impl Env<'_> {
    /// What the callee may keep or return of an argument.
    pub fn capture_by(&self, call: &Call, index: usize) -> Capture {
        use Intrinsic::*;
        let only_accesses = matches!(
            self.module.intrinsic(call.callee),
            Some(
                Memcpy
                    | Memmove
                    | Memset
                    | MemcpyInline
                    | MemsetInline
                    | LifetimeStart
                    | LifetimeEnd
                    | ObjectSize
                    | Prefetch
            )
        );
        if only_accesses || self.module.arg_attr(call, index, AttrKind::ByVal).is_some() {
            return Capture::None;
        }
        let stated = |attrs: &AttrsData| {
            let Some(ways) = self.cx.int_attr(attrs.param(index), AttrKind::Captures) else {
                return Capture::Provenance;
            };
            let ways = CaptureWays::unpack(ways);
            if ways.lets_out(CaptureWays::PROVENANCE) {
                Capture::Provenance
            } else if ways.lets_out(CaptureWays::ADDRESS) {
                Capture::Address
            } else {
                Capture::None
            }
        };
        stated(self.cx.attrs(call.attrs)).min(stated(self.module.callee_attrs(call)))
    }

    /// Calls `captured` with each object whose address the body compares, or lets go where
    /// [`Self::object`] cannot follow. Only objects that `matters` accepts are reported.
    pub fn for_each_capture(
        &self,
        body: &Body,
        matters: impl Fn(Value) -> bool,
        mut captured: impl FnMut(Value, Capture),
    ) {
        let is_derived = |inst: InstId| {
            matches!(
                body[inst].op,
                Op::Gep { .. } | Op::Phi(_) | Op::Select { .. }
            )
        };
        let mut objects = vec![None; body.inst_capacity()];
        let mut object_of = |value: Value| match value.as_inst() {
            Some(inst) if !body[inst].ty.is_ptr() => None,
            Some(inst) if is_derived(inst) => {
                Some(*objects[inst.index()].get_or_insert_with(|| self.object(body, value)))
            }
            Some(_) => Some(value),
            None => body.params[value.as_param()? as usize]
                .is_ptr()
                .then_some(value),
        };
        let is_gep = |value: Value| {
            matches!(
                body.def(value),
                Some(Inst {
                    op: Op::Gep { .. },
                    ..
                })
            )
        };
        let may_capture = |inst: &Inst| {
            let is_inert = matches!(
                inst.op,
                Op::Binary { .. } | Op::Br(_) | Op::CondBr { .. } | Op::Alloca { .. }
            );
            let is_plain_load =
                matches!(inst.op, Op::Load { .. }) & !inst.flags.has(Flags::VOLATILE);
            !(is_inert | is_plain_load | inst.op.is_phi() & !inst.ty.is_ptr())
        };
        for inst in body.insts_where(may_capture) {
            // The first offset from a pointer is certain to be followed.
            if let Op::Gep { base, .. } = body[inst].op
                && body[inst].ty.is_ptr()
                && !is_gep(base)
            {
                continue;
            }
            let mut watched = |value| {
                let object = object_of(value).filter(|&object| matters(object))?;
                let is_followed = is_derived(inst) && object_of(inst.into()) == Some(object);
                (!is_followed).then_some(object)
            };
            let mut report = |value, capture| {
                if let Some(object) = watched(value) {
                    captured(object, capture);
                }
            };
            let is_volatile = body[inst].flags.has(Flags::VOLATILE);
            match body[inst].op {
                Op::Store { value, .. } if !is_volatile => report(value, Capture::Provenance),

                Op::ICmp { lhs, rhs, .. } => {
                    report(lhs, Capture::Address);
                    report(rhs, Capture::Address);
                }
                Op::Call(call) | Op::Invoke { call, .. } if body[call].bundles.is_none() => {
                    for (index, &arg) in body[body[call].args].iter().enumerate() {
                        if let Some(object) = watched(arg) {
                            captured(object, self.capture_by(&body[call], index));
                        }
                    }
                }
                _ => body.for_each_operand(inst, |value| report(value, Capture::Provenance)),
            }
        }
    }
}
