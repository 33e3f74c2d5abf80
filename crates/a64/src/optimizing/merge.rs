//! Merges neighbours in allocated code: two accesses into a pair, an access and the step of its base
//! into an indexed access, and a test and its branch into `cbz` or `tbz`.
//!
//! These instructions have two results or read a register at the end of a block, so the allocator
//! never sees them. What is merged away stays as an instruction that emits nothing. Each search looks
//! at a few instructions, so the time is linear.

use super::stack::Stack;
use crate::code::{Base, Jump, Mem};
use crate::forms::B_COND;
use crate::machine::{Anchor, Function, Inst, Kind, MachineInst, Var, traits};
use crate::registers::SP;
use crate::{Cond, Form};
use irmill_codegen::Size;
use irmill_codegen::optimizing::machine::span;

const WINDOW: usize = 8;

pub fn run(function: &mut Function, stack: &Stack) {
    for block in &function.blocks {
        let code = &mut function.insts[span(&block.insts)];
        for at in 0..code.len() {
            if is_plain_access(&code[at]) {
                pair(&mut code[at..], stack);
            }
        }
        for at in 0..code.len() {
            if code[at].has(traits::STEPS) && code[at].to == code[at].left {
                index_by_step(code, at);
            }
        }
        fuse_test(code);
    }
}

fn is_plain_access(inst: &Inst) -> bool {
    matches!(inst.kind, Kind::Load | Kind::Store)
        && !inst.has(traits::ORDERED)
        && inst.right.index == Var::NONE
        && !matches!(inst.right.anchor, Anchor::Symbol(..))
}

/// The register that an access transfers.
fn transferred(inst: &Inst) -> Var {
    if inst.kind == Kind::Load {
        inst.to
    } else {
        inst.left
    }
}

fn writes(inst: &Inst, var: Var) -> bool {
    let is_indexed = inst.has(traits::PRE_INDEXED | traits::POST_INDEXED);
    inst.to == var
        || inst.kind == Kind::Load && inst.extra == var
        || is_indexed && inst.right.base == var
}

fn mentions(inst: &Inst, var: Var) -> bool {
    inst.vars().contains(&var)
}

/// Whether nothing may move across an instruction.
fn is_barrier(inst: &Inst) -> bool {
    match inst.kind {
        Kind::Load | Kind::Store => inst.has(traits::ORDERED),
        Kind::Undefined | Kind::Copy | Kind::Constant | Kind::Address | Kind::Set(_) => false,
        Kind::Compute | Kind::Update | Kind::Effect | Kind::TestZero | Kind::TestBit => {
            inst.has(traits::PINNED)
        }
        _ => true,
    }
}

/// The form for two registers like that of an access, before its offset is set.
pub fn pair_form(inst: &Inst) -> Option<Form> {
    let (is_vector, size) = (transferred(inst).reg().is_vector(), inst.form.access_size());
    match inst.kind {
        _ if size < Size::S32 => None,
        Kind::Store => Some(Form::store_pair(is_vector, size)),
        _ => (inst.form == Form::load(is_vector, size)).then(|| Form::load_pair(is_vector, size)),
    }
}

fn bytes_of(inst: &Inst) -> i32 {
    (inst.form.access_size().bytes() << u32::from(inst.extra != Var::NONE)) as i32
}

/// Whether two accesses from one unchanged base, or to different slots, cannot overlap.
fn are_apart(a: &Inst, b: &Inst, stack: &Stack) -> bool {
    let (first, second) = (stack.address(&a.right), stack.address(&b.right));
    is_plain_access(b)
        && first.base == second.base
        && (first.disp + bytes_of(a) <= second.disp || second.disp + bytes_of(b) <= first.disp)
}

/// Pairs the first instruction with a later one. A load comes up to it, and a store goes down.
fn pair(code: &mut [Inst], stack: &Stack) {
    let first = code[0];
    let Some(form) = pair_form(&first).filter(|_| first.extra == Var::NONE) else {
        return;
    };
    let Mem {
        base: Base::Reg(base),
        disp,
    } = stack.address(&first.right)
    else {
        return;
    };
    let is_load = first.kind == Kind::Load;
    if first.to == Var::of(base) {
        return;
    }
    for at in 1..code.len().min(WINDOW) {
        let other = code[at];
        if other.kind == first.kind
            && other.form == first.form
            && other.extra == Var::NONE
            && is_plain_access(&other)
        {
            let place = stack.address(&other.right);
            let is_adjacent = place.base == Base::Reg(base)
                && place.disp.abs_diff(disp) == bytes_of(&first) as u32;
            let may_rise = || {
                let is_in_way = |inst: &Inst| {
                    mentions(inst, other.to)
                        || inst.kind == Kind::Store && !are_apart(&other, inst, stack)
                };
                other.to != first.to && !code[1..at].iter().any(is_in_way)
            };
            if is_adjacent
                && form.pair_offset(place.disp.min(disp).into()).is_some()
                && (!is_load || may_rise())
            {
                let (low, high) = if disp < place.disp {
                    (first, other)
                } else {
                    (other, first)
                };
                let (kept, gone) = if is_load { (0, at) } else { (at, 0) };
                code[kept] = Inst {
                    extra: transferred(&high),
                    location: code[kept].location,
                    ..low
                };
                code[gone] = Inst::default();
                return;
            }
        }
        let touches_memory =
            matches!(other.kind, Kind::Load | Kind::Store) && !are_apart(&first, &other, stack);
        let holds_store = !is_load && (writes(&other, first.left) || touches_memory);
        if is_barrier(&other) || base != SP && writes(&other, Var::of(base)) || holds_store {
            return;
        }
    }
}

/// Merges `base += step` into the nearest access from that base, before it or after.
fn index_by_step(code: &mut [Inst], at: usize) {
    let Inst {
        to: base,
        imm: step,
        ..
    } = code[at];
    let is_next = |&other: &usize| mentions(&code[other], base) || is_barrier(&code[other]);
    let before = (at.saturating_sub(WINDOW)..at).rev().find(is_next);
    let after = (at + 1..code.len().min(at + WINDOW)).find(is_next);
    for (other, is_before) in [(before, true), (after, false)] {
        let Some(other) = other else { continue };
        let access = code[other];
        let fits = match access.extra {
            _ if !is_plain_access(&access)
                || access.has(traits::PRE_INDEXED | traits::POST_INDEXED) =>
            {
                false
            }
            Var::NONE => access.form.post_index(step.into()).is_some(),
            _ => pair_form(&access)
                .and_then(|form| form.pair_offset(step.into()))
                .is_some(),
        };
        if !fits
            || access.right.base != base
            || transferred(&access) == base
            || access.extra == base
        {
            continue;
        }
        let mode = match access.right.disp + if is_before { 0 } else { step } {
            0 => traits::POST_INDEXED,
            disp if disp == step => traits::PRE_INDEXED,
            _ => continue,
        };
        code[other] = Inst {
            imm: step,
            ..access.with(mode)
        };
        code[at] = Inst::default();
        return;
    }
}

fn fuse_test(code: &mut [Inst]) {
    let Some((branch, before)) = code
        .split_last_mut()
        .filter(|(last, _)| last.kind == Kind::Branch)
    else {
        return;
    };
    let start = before.len().saturating_sub(WINDOW);
    let Some(at) = (start..before.len())
        .rev()
        .find(|&at| !before[at].spares_flags() || before[at].reads_flags())
    else {
        return;
    };
    let test = before[at];
    let jump = match test.kind {
        _ if before[at + 1..].iter().any(|inst| writes(inst, test.left)) => return,
        Kind::TestZero => Jump::if_nonzero(test.left.reg(), test.size),
        Kind::TestBit => Jump::if_set(test.left.reg(), test.imm as u32),
        _ => return,
    };
    branch.form = match [Cond::Ne, Cond::Eq].map(|cond| branch.form == B_COND.when(cond)) {
        [true, _] => jump.0,
        [_, true] => jump.negated().0,
        _ => return,
    };
    before[at] = Inst::default();
}
