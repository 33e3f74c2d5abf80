//! Atomics that a target lacks: on the bits of a float or vector, as a compare-and-swap loop, or as a call of
//! `libatomic` when they are too wide or misaligned.
//!
//! Every expansion keeps the ordering, the scope and `volatile`. A loop compares bits, so that it ends on NaN.

use crate::emit::Lowering;
use irmill_ir::*;

/// The number of an ordering in C.
fn c_ordering(ordering: AtomicOrdering) -> i64 {
    match ordering {
        AtomicOrdering::Acquire => 2,
        AtomicOrdering::Release => 3,
        AtomicOrdering::AcqRel => 4,
        AtomicOrdering::SeqCst => 5,
        _ => 0,
    }
}

/// One atomic access, whatever is done with it.
#[derive(Clone, Copy)]
struct Cell {
    ptr: Value,
    ty: Type,
    align: Align,
    ordering: AtomicOrdering,
    scope: SyncScope,
    flags: Flags,
}

impl Cell {
    fn access(self, ordering: AtomicOrdering) -> Access {
        Access { align: Some(self.align), ordering, scope: self.scope }
    }
}

impl Lowering<'_> {
    pub fn atomic(&self, inst: InstId, Inst { op, ty, flags }: Inst) -> Option<Value> {
        let cell = |ptr, ty, align, Access { ordering, scope, .. }| Cell { ptr, ty, align, ordering, scope, flags };
        let cell = match op {
            Op::Load { ptr, access } => cell(ptr, ty, self.layout.access_align(access.align, ty), access),
            Op::Store { ptr, value, access } => {
                cell(ptr, self.type_of(value), self.layout.access_align(access.align, self.type_of(value)), access)
            }
            Op::AtomicRmw { ptr, access, .. } => cell(ptr, ty, self.layout.atomic_align(access.align, ty), access),
            Op::CmpXchg { ptr, new, align, orderings, scope, .. } => {
                let ty = self.type_of(new);
                cell(
                    ptr,
                    ty,
                    self.layout.atomic_align(align, ty),
                    Access { align, ordering: orderings.success(), scope },
                )
            }
            _ => return None,
        };
        let bytes = self.layout.store_size(cell.ty);
        let is_lock_free = bytes.is_power_of_two() && bytes <= self.target.widest_atomic().min(cell.align.bytes());
        let integer = Type::int(self.layout.bits_of(cell.ty) as u32);
        let emit = |op, ty| Value::from(self.builder().insert(Inst { op, ty, flags }));
        let access = cell.access(cell.ordering);
        Some(match op {
            Op::Load { .. } | Op::Store { .. } | Op::CmpXchg { .. } if !is_lock_free => {
                self.library_atomic(op, cell, ty)
            }
            Op::Load { ptr, .. } if ty != integer => self.retyped(emit(Op::Load { ptr, access }, integer), ty),
            Op::Store { ptr, value, .. } if cell.ty != integer => {
                emit(Op::Store { ptr, value: self.as_one_integer(value), access }, ty)
            }
            Op::AtomicRmw { op: op @ RmwOp::Xchg, ptr, value, .. } if ty != integer => {
                self.retyped(emit(Op::AtomicRmw { op, ptr, value: self.as_one_integer(value), access }, integer), ty)
            }
            // Exchanging zero for zero reads without changing anything.
            Op::Load { .. } => self.swap(cell, self.cx.zero(ty), self.cx.zero(ty)).0,
            Op::Store { value, .. } => self.update_in_loop(inst, cell, RmwOp::Xchg, value),
            Op::AtomicRmw { op, value, .. } => self.update_in_loop(inst, cell, op, value),
            _ => return None,
        })
    }

    /// Compares and exchanges the bits of a cell. Returns what was there, and whether it was replaced.
    fn swap(&self, cell: Cell, expected: Value, new: Value) -> (Value, Value) {
        let [new, expected] = [new, expected].map(|value| self.as_one_integer(value));
        let ordering = cell.ordering.max(AtomicOrdering::Monotonic);
        let orderings = Orderings::new(ordering, ordering.without_release());
        let op = Op::CmpXchg { ptr: cell.ptr, expected, new, align: Some(cell.align), orderings, scope: cell.scope };
        let ty = self.cx.with_flag_type(self.type_of(new));
        let both = self.builder().insert(Inst { op, ty, flags: cell.flags }).into();
        (self.retyped(self.extract_value(both, &[0]), cell.ty), self.extract_value(both, &[1]))
    }

    fn update_in_loop(&self, inst: InstId, cell: Cell, op: RmwOp, operand: Value) -> Value {
        let load = Op::Load { ptr: cell.ptr, access: cell.access(AtomicOrdering::Monotonic) };
        let first = self.builder().insert(Inst { op: load, ty: cell.ty, flags: cell.flags }).into();
        let [old] = self.repeat(inst, "atomicrmw", [first], |[loaded]| {
            let (seen, replaced) = self.swap(cell, loaded, self.updated(op, loaded, operand));
            ([seen], replaced)
        });
        old
    }

    /// What an `atomicrmw` stores.
    fn updated(&self, op: RmwOp, old: Value, operand: Value) -> Value {
        let apply = |intrinsic| self.apply(intrinsic, &[old, operand]);
        let reaches = || self.icmp(IntPredicate::Uge, old, operand);
        match op {
            RmwOp::Xchg => operand,
            RmwOp::Add => self.add(old, operand),
            RmwOp::Sub => self.sub(old, operand),
            RmwOp::And => self.and(old, operand),
            RmwOp::Nand => self.not(self.and(old, operand)),
            RmwOp::Or => self.or(old, operand),
            RmwOp::Xor => self.xor(old, operand),
            RmwOp::Max => apply(Intrinsic::SMax),
            RmwOp::Min => apply(Intrinsic::SMin),
            RmwOp::UMax => apply(Intrinsic::UMax),
            RmwOp::UMin => apply(Intrinsic::UMin),
            RmwOp::FAdd => self.binary(BinaryOp::FAdd, old, operand),
            RmwOp::FSub => self.binary(BinaryOp::FSub, old, operand),
            RmwOp::FMax => apply(Intrinsic::MaxNum),
            RmwOp::FMin => apply(Intrinsic::MinNum),
            RmwOp::FMaximum => apply(Intrinsic::Maximum),
            RmwOp::FMinimum => apply(Intrinsic::Minimum),
            RmwOp::UIncWrap => self.select(reaches(), self.like(old, 0), self.add(old, self.like(old, 1))),
            RmwOp::UDecWrap => {
                let wraps = self.or(self.is_zero(old), self.icmp(IntPredicate::Ugt, old, operand));
                self.select(wraps, operand, self.sub(old, self.like(old, 1)))
            }
            RmwOp::USubCond => self.select(reaches(), self.sub(old, operand), old),
            RmwOp::USubSat => apply(Intrinsic::USubSat),
        }
    }

    /// The routines that take a size work for every size and alignment.
    fn library_atomic(&self, op: Op, cell: Cell, result: Type) -> Value {
        let (size, ptr) = (self.i64(self.layout.store_size(cell.ty) as i64), cell.ptr);
        let order = |ordering| self.cx.int(Type::I32, c_ordering(ordering));
        match op {
            Op::Store { value, .. } => self.call_external(
                "__atomic_store",
                Type::VOID,
                &[size, ptr, self.spilled(value), order(cell.ordering)],
            ),
            Op::CmpXchg { expected, new, orderings, .. } => {
                let (seen, new) = (self.spilled(expected), self.spilled(new));
                let args = [size, ptr, seen, new, order(cell.ordering), order(orderings.failure())];
                let replaced = self.call_external("__atomic_compare_exchange", Type::I1, &args);
                self.pair(result, self.load(cell.ty, seen), replaced)
            }
            _ => {
                let slot = self.slot(cell.ty);
                self.call_external("__atomic_load", Type::VOID, &[size, ptr, slot, order(cell.ordering)]);
                self.load(cell.ty, slot)
            }
        }
    }
}
