//! `mem2reg`: turns stack slots that are only loaded and stored whole into values.
//!
//! Phis go on the iterated dominance frontier of a slot's stores, where the slot is live. One walk
//! over the dominator tree then renames all slots at once. The cost is the body's size plus the
//! live ranges of slots with several stores. Those draw on an allowance that is linear in the body,
//! and slots that it does not cover stay in memory.

use crate::cfg::repair;
use crate::variables::Declarations;
use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;
const WORK: usize = 1 << 22;
const WORK_PER_INSTRUCTION: usize = 16;
/// Every later pass pays for a phi too.
const PHI_ENTRY_WORK: usize = 8;

struct Variable {
    slot: InstId,
    ty: Type,
    written_in: SmallVec<[Block; 4]>,
    /// The blocks that read it before they write it.
    read_in: SmallVec<[Block; 4]>,
    stays_in_memory: bool,
}

/// The new phis of each block, with their variables' numbers.
type Phis = Vec<Vec<(u32, InstId, List<Edge>)>>;

enum Touch {
    Read,
    /// `None` starts a lifetime, which makes the contents `undef`.
    Write(Option<Value>),
    End,
}

#[inline]
fn touch(env: &Env, body: &Body, inst: InstId) -> Option<(InstId, Touch)> {
    let (pointer, touch) = match body[inst].op {
        Op::Load { ptr, .. } => (ptr, Touch::Read),
        Op::Store { ptr, value, .. } => (ptr, Touch::Write(Some(value))),
        _ => match env.intrinsic(body, inst)? {
            (Intrinsic::LifetimeStart, args) => (args[0], Touch::Write(None)),
            (Intrinsic::LifetimeEnd, args) => (args[0], Touch::End),
            _ => return None,
        },
    };
    Some((pointer.as_inst()?, touch))
}

/// The slots in the entry block that hold one value, and are used only to load and store that.
fn promotable(env: &Env, body: &Body) -> Vec<InstId> {
    let mut held = Vec::new();
    let mut left = 0;
    let spare = body.inst_capacity();
    for inst in body.insts(body.entry()) {
        if let Op::Alloca {
            allocated, count, ..
        } = body[inst].op
            && env.cx.as_u64(count) == Some(1)
            && body[inst].flags == Flags::NONE
        {
            held.resize(spare + 1, None);
            held[inst.index()] = Some(allocated);
            left += 1;
        }
    }
    if left == 0 {
        return Vec::new();
    }
    // These take no pointer.
    let may_use_slot = |inst: &Inst| {
        !matches!(
            inst.op,
            Op::Binary { .. } | Op::Br(_) | Op::CondBr { .. } | Op::Alloca { .. }
        )
    };
    for inst in body.insts_where(may_use_slot) {
        if left == 0 {
            return Vec::new();
        }
        body.for_each_operand(inst, |operand| {
            let Some((ty, slot)) = held[operand.inst_index_or(spare)].zip(operand.as_inst()) else {
                return;
            };
            let fits = |(touched, touch)| match touch {
                _ if touched != slot || body[inst].flags.has(Flags::VOLATILE) => false,
                Touch::Read => ty == body[inst].ty,
                Touch::Write(Some(value)) => {
                    value != operand && ty == body.type_of(env.module, value)
                }
                Touch::Write(None) | Touch::End => true,
            };
            if !touch(env, body, inst).is_some_and(fits) {
                (held[slot.index()], left) = (None, left - 1);
            }
        });
    }
    body.insts(body.entry())
        .filter(|inst| held[inst.index()].is_some())
        .take(left)
        .collect()
}

pub fn promote_all(env: &Env, body: &mut Body) -> bool {
    let slots = promotable(env, body);
    promote(env, body, &slots);
    !slots.is_empty()
}

/// Each slot must be promotable. Returns the new phis, each after the index of its slot.
pub fn promote(env: &Env, body: &mut Body, slots: &[InstId]) -> Vec<(usize, InstId)> {
    if slots.is_empty() {
        return Vec::new();
    }
    let cfg = repair(body).0;
    let dominators = cfg.dominators();
    let mut numbers = vec![NONE; body.inst_capacity()];
    let variable = |(number, &slot): (u32, &InstId)| {
        numbers[slot.index()] = number;
        let Op::Alloca { allocated: ty, .. } = body[slot].op else {
            unreachable!("a slot is an alloca")
        };
        Variable {
            slot,
            ty,
            written_in: SmallVec::new(),
            read_in: SmallVec::new(),
            stays_in_memory: false,
        }
    };
    let mut variables: Vec<Variable> = (0..).zip(slots).map(variable).collect();
    // Each block's stretch of the instructions that touch a slot.
    let mut touches = Vec::with_capacity(4 * slots.len());
    let mut stretches = vec![0..0; body.block_capacity()];
    for block in body.blocks() {
        stretches[block.index()] = touches.len()..touches.len();
        for inst in body.insts(block) {
            let Some((slot, touch)) =
                touch(env, body, inst).filter(|(slot, _)| numbers[slot.index()] != NONE)
            else {
                continue;
            };
            touches.push((inst, numbers[slot.index()]));
            stretches[block.index()].end += 1;
            let Variable {
                written_in,
                read_in,
                ..
            } = &mut variables[numbers[slot.index()] as usize];
            match touch {
                _ if written_in.last() == Some(&block) => {}
                Touch::Write(_) => written_in.push(block),
                Touch::Read if read_in.last() != Some(&block) => read_in.push(block),
                _ => {}
            }
        }
    }
    let phis = place_phis(body, &cfg, &mut variables);
    let declarations = Declarations::of(env, body);
    let describe = |body: &mut Body, number: u32, value: Value, before: InstId| {
        let Variable { slot, ty, .. } = variables[number as usize];
        if declarations.has(slot.into()) {
            let bytes = 0..env.layout.size_of(ty);
            declarations.assign(env.cx, body, (slot.into(), &bytes), Some(value), before);
        }
    };

    let mut current: Vec<Value> = variables
        .iter()
        .map(|variable| env.cx.undef(variable.ty))
        .collect();
    let mut undo = Vec::<(u32, Value)>::with_capacity(touches.len());
    let mut open = Vec::<(Block, usize)>::new();
    let mut forwarding = Forwarding::default();
    for &block in dominators.preorder() {
        while let Some((_, mark)) = open.pop_if(|(above, _)| !dominators.dominates(*above, block)) {
            for (number, old) in undo.drain(mark..).rev() {
                current[number as usize] = old;
            }
        }
        open.push((block, undo.len()));
        let top = (body.may_have_records() && !phis[block.index()].is_empty())
            .then(|| crate::records::top_of(body, block));
        for &(number, phi, _) in &phis[block.index()] {
            undo.push((
                number,
                std::mem::replace(&mut current[number as usize], phi.into()),
            ));
            if let Some(top) = top {
                describe(body, number, phi.into(), top);
            }
        }
        for &(inst, number) in &touches[stretches[block.index()].clone()] {
            if variables[number as usize].stays_in_memory {
                continue;
            }
            match touch(env, body, inst).map(|(_, touch)| touch) {
                Some(Touch::Read) => forwarding.forward(inst, current[number as usize]),
                Some(Touch::Write(value)) => {
                    if let Some(value) = value {
                        describe(body, number, value, inst);
                    }
                    let value =
                        value.unwrap_or_else(|| env.cx.undef(variables[number as usize].ty));
                    undo.push((
                        number,
                        std::mem::replace(&mut current[number as usize], value),
                    ));
                }
                _ => {}
            }
            body.remove(inst);
        }
        for successor in cfg.successors(block) {
            for &(number, _, edges) in &phis[successor.index()] {
                body.list_push(
                    edges,
                    Edge {
                        value: current[number as usize],
                        block,
                    },
                );
            }
        }
    }
    for variable in variables
        .iter()
        .filter(|variable| !variable.stays_in_memory)
    {
        body.remove(variable.slot);
    }
    let is_promoted = |slot: InstId| {
        let variable = numbers
            .get(slot.index())
            .and_then(|&number| variables.get(number as usize));
        variable.is_some_and(|variable| !variable.stays_in_memory)
    };
    declarations.sweep(env.cx, body, is_promoted);
    forwarding.apply(body);
    let phis = phis.iter().flatten();
    phis.map(|&(number, phi, _)| (number as usize, phi))
        .collect()
}

/// `None` if they are larger than the allowance, which deeply nested loops bring about.
fn frontiers(body: &Body, cfg: &Cfg, allowance: &mut usize) -> Option<Vec<SmallVec<[Block; 2]>>> {
    let dominators = cfg.dominators();
    let mut frontiers = vec![SmallVec::<[Block; 2]>::new(); body.block_capacity()];
    for &block in cfg
        .reverse_postorder()
        .iter()
        .filter(|&&block| cfg.predecessors(block).len() > 1)
    {
        for &from in cfg.predecessors(block) {
            let mut runner = Some(from);
            while let Some(above) = runner.filter(|&above| {
                Some(above) != dominators.parent(block)
                    && frontiers[above.index()].last() != Some(&block)
            }) {
                *allowance = allowance.checked_sub(1)?;
                frontiers[above.index()].push(block);
                runner = dominators.parent(above);
            }
        }
    }
    Some(frontiers)
}

fn place_phis(body: &mut Body, cfg: &Cfg, variables: &mut [Variable]) -> Phis {
    let needs_phis = |variable: &Variable| {
        let is_above_reads = |only: Block| {
            variable
                .read_in
                .iter()
                .all(|&read| read != only && cfg.dominators().dominates(only, read))
        };
        !variable.read_in.is_empty()
            && !matches!(variable.written_in[..], [only] if is_above_reads(only))
    };
    let mut phis: Phis = vec![Vec::new(); body.block_capacity()];
    if !variables.iter().any(needs_phis) {
        return phis;
    }
    let mut allowance = WORK + WORK_PER_INSTRUCTION * body.inst_capacity();
    let frontiers = frontiers(body, cfg, &mut allowance);
    // Each holds the number of the last variable for which it was true of the block.
    let [mut written, mut live] = [(); 2].map(|()| vec![NONE; body.block_capacity()]);
    let mut stack = Vec::<Block>::new();
    for (number, variable) in (0..)
        .zip(variables)
        .filter(|(_, variable)| needs_phis(variable))
    {
        let (Some(frontiers), 1..) = (frontiers.as_ref(), allowance) else {
            variable.stays_in_memory = true;
            continue;
        };
        let mut work = 0;
        for block in variable.written_in.iter() {
            written[block.index()] = number;
        }
        stack.extend(&variable.read_in);
        while let Some(block) = stack.pop() {
            if std::mem::replace(&mut live[block.index()], number) != number {
                let predecessors = cfg.predecessors(block);
                work += predecessors.len();
                stack.extend(predecessors.iter().filter(|from| {
                    written[from.index()] != number && live[from.index()] != number
                }));
            }
        }
        stack.extend(&variable.written_in);
        while let Some(block) = stack.pop() {
            work += frontiers[block.index()].len();
            for &join in &frontiers[block.index()] {
                if std::mem::replace(&mut live[join.index()], NONE) == number {
                    let edges = body.list(&[]);
                    let phi = body.create_inst(
                        Inst::new(Op::Phi(edges), variable.ty),
                        body.source(variable.slot),
                    );
                    let after_last = phis[join.index()]
                        .last()
                        .map(|&(_, last, _)| body.position_after(last));
                    body.link(
                        phi,
                        after_last.unwrap_or_else(|| Position::Before(body.first_non_phi(join))),
                    );
                    body.set_name(
                        phi,
                        SmallVec::<[u8; 32]>::from_slice(body.name(variable.slot)),
                    );
                    phis[join.index()].push((number, phi, edges));
                    stack.push(join);
                    work += PHI_ENTRY_WORK * cfg.predecessors(join).len();
                }
            }
        }
        allowance = allowance.saturating_sub(work);
    }
    phis
}
