//! Atomic accesses, updates and fences.
//!
//! An update is one instruction with LSE, a call of the runtime with outline atomics, and otherwise
//! a loop of an exclusive load and store. Any other access between those two may make the store fail
//! for ever. So the loop is one sequence on fixed registers, into which no spill can come.

use super::*;
use crate::code::{FAR, Jump, SCRATCH};
use crate::registers::*;
use irmill_ir::{AtomicOrdering, Builder, Orderings, RmwOp, SyncScope};
use irmill_target::aarch64::Features;

const POINTER: Reg = X9;
/// Each is the first of a pair, for 16 bytes.
const OPERAND: Reg = X10;
const OLD: Reg = X12;
const NEW: Reg = X14;
const STATUS: Reg = SCRATCH;

#[derive(Clone, Copy)]
struct Order {
    acquires: bool,
    releases: bool,
}

impl Order {
    fn of(ordering: AtomicOrdering) -> Order {
        use AtomicOrdering::*;
        Order {
            acquires: matches!(ordering, Acquire | AcqRel | SeqCst),
            releases: matches!(ordering, Release | AcqRel | SeqCst),
        }
    }

    fn of_exchange(orderings: Orderings) -> Order {
        let [success, failure] = [orderings.success(), orderings.failure()].map(Order::of);
        Order {
            acquires: success.acquires || failure.acquires,
            releases: success.releases || failure.releases,
        }
    }

    fn on(self, form: Form) -> Form {
        form.ordered(self.acquires, self.releases)
    }

    /// How the runtime's routines end.
    fn name(self) -> &'static str {
        [["relax", "rel"], ["acq", "acq_rel"]][usize::from(self.acquires)]
            [usize::from(self.releases)]
    }
}

fn after(reg: Reg) -> Reg {
    Reg::general(reg.number() + 1)
}

/// Goes back so many instructions if the exclusive store has failed.
fn retry(instructions: usize) -> Form {
    Jump::if_nonzero(STATUS, Size::S32).by(-(instructions as i32))
}

/// Emits the call of the runtime that stands for an update or a compare-and-swap.
pub fn outline_atomic(
    scope: &Scope,
    builder: &mut Builder,
    inst: &irmill_ir::Inst,
) -> Option<Value> {
    let call = |builder: &mut Builder, verb: &str, order: Order, args: &[Value]| {
        let ty = builder.type_of(args[0]);
        let name = format!(
            "__aarch64_{verb}{}_{}",
            scope.types.layout.store_size(ty),
            order.name()
        );
        builder.call_external(&name, ty, args)
    };
    match inst.op {
        _ if !scope.outlines(inst.op) => None,
        Op::AtomicRmw {
            op,
            ptr,
            value,
            access,
        } => {
            let (verb, operand) = match op {
                RmwOp::Xchg => ("swp", value),
                RmwOp::Add => ("ldadd", value),
                RmwOp::Sub => (
                    "ldadd",
                    builder.binary(BinaryOp::Sub, builder.int_like(value, 0), value),
                ),
                RmwOp::And => ("ldclr", builder.not(value)),
                RmwOp::Or => ("ldset", value),
                _ => ("ldeor", value),
            };
            Some(call(
                builder,
                verb,
                Order::of(access.ordering),
                &[operand, ptr],
            ))
        }
        Op::CmpXchg {
            ptr,
            expected,
            new,
            orderings,
            ..
        } => {
            let old = call(
                builder,
                "cas",
                Order::of_exchange(orderings),
                &[expected, new, ptr],
            );
            let success = builder.icmp(IntPredicate::Eq, old, expected);
            let first = builder.insert_value(scope.types.cx.poison(inst.ty), old, &[0]);
            Some(builder.insert_value(first, success, &[1]))
        }
        _ => None,
    }
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    fn pointer(&mut self, pointer: Value) -> Var {
        self.extended(pointer, extends_with_sign(self.type_of(pointer)), Size::S64)
    }

    /// A load that is at least `acquire`.
    pub fn load_acquiring(&mut self, pointer: Value, repr: Repr, ordering: AtomicOrdering) -> Var {
        let may_pass_stores =
            ordering == AtomicOrdering::Acquire && self.0.scope().has(Features::RCPC);
        let form = if may_pass_stores { LDAPR } else { LDAR }.accessing(repr.size());
        let inst = Inst::compute(form, repr.word(), self.pointer(pointer), Var::NONE);
        let var = self
            .0
            .result_of(Class::General, repr.word(), inst.with(traits::PINNED));
        self.0.bound(var, repr.size().bits())
    }

    /// A store that is at least `release`.
    pub fn store_releasing(&mut self, pointer: Value, value: Value) {
        let form = STLR.accessing(self.repr_of(value).size());
        let inst = Inst {
            extra: self.var_or_zero(value),
            ..Inst::effect(form, self.pointer(pointer))
        };
        self.0.put(inst);
    }

    pub(super) fn fence(&mut self, ordering: AtomicOrdering, scope: SyncScope) -> Outcome {
        let form = if ordering == AtomicOrdering::Acquire {
            DMB_ISHLD
        } else {
            DMB_ISH
        };
        if scope != SyncScope::SINGLE_THREAD {
            self.0.put(Inst::effect(form, Var::NONE));
        }
        Outcome::Nothing
    }

    pub(super) fn atomic_update(
        &mut self,
        op: RmwOp,
        pointer: Value,
        value: Value,
        ordering: AtomicOrdering,
    ) -> Var {
        let (repr, order) = (self.repr_of(value), Order::of(ordering));
        let size = repr.word();
        if op == RmwOp::Nand || !self.0.scope().has(Features::LSE) {
            return self.update_in_loop(op, pointer, value, order);
        }
        let (pointer, operand) = (self.pointer(pointer), self.var(value));
        let (form, operand) = match op {
            RmwOp::Xchg => (SWP, operand),
            RmwOp::Add => (LDADD, operand),
            RmwOp::Sub => (LDADD, self.op(NEG, size, Var::NONE, operand)),
            RmwOp::And => (LDCLR, self.op(MVN, size, Var::NONE, operand)),
            RmwOp::Or => (LDSET, operand),
            RmwOp::Xor => (LDEOR, operand),
            RmwOp::Max => (LDSMAX, operand),
            RmwOp::Min => (LDSMIN, operand),
            RmwOp::UMax => (LDUMAX, operand),
            _ => (LDUMIN, operand),
        };
        // An unused result still gets a register: into the zero register, the load would not acquire.
        let inst = Inst::compute(
            order.on(form.accessing(repr.size())),
            size,
            pointer,
            operand,
        );
        self.0
            .result_of(Class::General, size, inst.with(traits::PINNED))
    }

    fn update_in_loop(&mut self, op: RmwOp, pointer: Value, value: Value, order: Order) -> Var {
        let repr = self.repr_of(value);
        let size = repr.word();
        let signed = matches!(op, RmwOp::Max | RmwOp::Min);
        self.0.reserve(&[POINTER, OPERAND, OLD]);
        let pointer = self.pointer(pointer);
        let operand = if op >= RmwOp::Max {
            self.extended(value, signed, size)
        } else {
            self.var(value)
        };
        let combine = |form: Form| form.sized(size).rd(FAR).rn(OLD).rm(OPERAND);
        let mut forms = vec![order.on(LDXR.accessing(repr.size())).rd(OLD).rn(POINTER)];
        match op {
            RmwOp::Xchg => {}
            RmwOp::Add => forms.push(combine(ADD)),
            RmwOp::Sub => forms.push(combine(SUB)),
            RmwOp::And => forms.push(combine(AND)),
            RmwOp::Nand => forms.extend([combine(AND), MVN.sized(size).rd(FAR).rm(FAR)]),
            RmwOp::Or => forms.push(combine(ORR)),
            RmwOp::Xor => forms.push(combine(EOR)),
            _ => {
                let keeps = match op {
                    RmwOp::Max => Cond::Lt,
                    RmwOp::Min => Cond::Gt,
                    RmwOp::UMax => Cond::Lo,
                    _ => Cond::Hi,
                };
                let compare = CMP_EXTENDED
                    .sized(size)
                    .extended(Extend::of(repr.size(), signed), 0);
                forms.extend([compare.rn(OPERAND).rm(OLD), combine(CSEL.when(keeps))]);
            }
        }
        let new = if op == RmwOp::Xchg { OPERAND } else { FAR };
        forms.push(
            order
                .on(STXR.accessing(repr.size()))
                .rm(STATUS)
                .rd(new)
                .rn(POINTER),
        );
        forms.push(retry(forms.len()));
        self.fill(POINTER, pointer);
        self.fill(OPERAND, operand);
        self.0
            .sequence(&forms, RegSet::of(&[POINTER, OPERAND]), RegSet::of(&[OLD]));
        self.0.taken(OLD, size)
    }

    /// A weak one is as strong as any.
    pub(super) fn compare_exchange(
        &mut self,
        pointer: Value,
        expected: Value,
        new: Value,
        orderings: Orderings,
    ) -> Outcome {
        let (repr, order) = (self.repr_of(new), Order::of_exchange(orderings));
        let has_lse = self.0.scope().has(Features::LSE);
        let is_pair = repr.bits > 64;
        self.0.reserve(&[
            POINTER,
            OPERAND,
            after(OPERAND),
            OLD,
            after(OLD),
            NEW,
            after(NEW),
        ]);
        let mut inputs = vec![(POINTER, self.pointer(pointer))];
        for (reg, value) in [(OPERAND, expected), (NEW, new)] {
            if is_pair {
                inputs.extend([reg, after(reg)].into_iter().zip(self.0.limbs(value)));
            } else {
                inputs.push((reg, self.var(value)));
            }
        }
        let forms = if is_pair {
            exchange_of_pair(order, has_lse)
        } else {
            exchange(repr, order, has_lse)
        };
        let mut reads = RegSet::EMPTY;
        for (reg, var) in inputs {
            self.fill(reg, var);
            reads.insert(reg);
        }
        let olds = &[OLD, after(OLD)][..1 + usize::from(is_pair)];
        self.0.sequence(&forms, reads, RegSet::of(olds));
        let mut parts: Parts = olds
            .iter()
            .map(|&reg| self.0.taken(reg, repr.word()))
            .collect();
        parts.push(self.set(Cond::Eq));
        Outcome::Parts(parts)
    }
}

/// Leaves the old value in [`OLD`], and the flags equal if it was the expected one.
fn exchange(repr: Repr, order: Order, has_lse: bool) -> Vec<Form> {
    let access = |form: Form| order.on(form.accessing(repr.size())).rn(POINTER);
    let compare = CMP_EXTENDED
        .sized(repr.word())
        .extended(Extend::of(repr.size(), false), 0)
        .rn(OLD)
        .rm(OPERAND);
    if has_lse {
        return vec![
            MOV.sized(repr.word()).rd(OLD).rm(OPERAND),
            access(CAS).rm(OLD).rd(NEW),
            compare,
        ];
    }
    vec![
        access(LDXR).rd(OLD),
        compare,
        Jump::from(Cond::Ne).by(3),
        access(STXR).rm(STATUS).rd(NEW),
        retry(4),
    ]
}

/// Likewise for 16 bytes, whose exclusive load is atomic only if a store then succeeds.
fn exchange_of_pair(order: Order, has_lse: bool) -> Vec<Form> {
    let access = |form: Form| order.on(form.pair_of(Size::S64)).rn(POINTER);
    let compare = CMP.sized(Size::S64).rn(OLD).rm(OPERAND);
    let compare_high = CCMP
        .sized(Size::S64)
        .when(Cond::Eq)
        .rn(after(OLD))
        .rm(after(OPERAND));
    if has_lse {
        let mov = |to, from| MOV.sized(Size::S64).rd(to).rm(from);
        return vec![
            mov(OLD, OPERAND),
            mov(after(OLD), after(OPERAND)),
            access(CASP).rm(OLD).rd(NEW),
            compare,
            compare_high,
        ];
    }
    let store = |first| access(STXP).rm(STATUS).rd(first).ra(after(first));
    vec![
        access(LDXP).rd(OLD).ra(after(OLD)),
        compare,
        compare_high,
        Jump::from(Cond::Ne).by(4),
        store(NEW),
        retry(5),
        Jump(B).by(3),
        store(OLD),
        retry(8),
    ]
}
