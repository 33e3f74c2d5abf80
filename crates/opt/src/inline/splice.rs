//! Puts a copy of a callee's body in the place of a call.
//!
//! A callee of one block is copied in place, and leaves the control flow as it is. Under an
//! `invoke`, the callee's calls become invokes of the same landing pad, its own pads gain that
//! pad's clauses, and its `resume`s jump to just after that pad.

use super::locations::Locations;
use crate::bulk::{Contents, Place, bulk_call};
use irmill_analysis::Env;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

fn is_static_slot(env: &Env, body: &Body, inst: InstId) -> bool {
    matches!(body[inst].op, Op::Alloca { count, .. } if env.cx.as_int(count).is_some() && body.block_of(inst) == body.entry())
}

/// How many bytes a function's static slots take.
pub fn frame_bytes(env: &Env, body: &Body) -> u64 {
    let sizes = body
        .insts(body.entry())
        .filter_map(|inst| env.object_size(body, inst.into()));
    sizes.fold(0, u64::saturating_add)
}

pub fn has_forced_tail_call(body: &Body) -> bool {
    body.calls().any(|call| call.tail == TailKind::MustTail)
}

/// Whether nothing in the callee depends on having a frame of its own. A callee that is forced
/// asks for its caller's frame.
pub fn can_splice(env: &Env, id: GlobalId, callee: &Body, is_forced: bool) -> bool {
    use Intrinsic::*;
    let module = env.module;
    let function = env.module.function(id);
    let is_movable = |inst: InstId| match callee[inst].op {
        Op::Alloca { .. } => {
            callee[inst].flags == Flags::NONE
                && (is_forced
                    || env
                        .object_size(callee, inst.into())
                        .is_some_and(|size| size < 1 << 14)
                        && is_static_slot(env, callee, inst))
        }
        Op::Call(call) | Op::Invoke { call, .. } => {
            let (call, name) = (&callee[call], module.callee_name(callee[call].callee));
            let intrinsic = module.intrinsic(call.callee);
            let is_tied_to_frame = call.tail == TailKind::MustTail
                || module.call_has(call, AttrKind::NoDuplicate)
                || matches!(
                    intrinsic,
                    Some(ReturnAddress | FrameAddress | AddressOfReturnAddress | SpOnEntry)
                );
            let forwards_varargs =
                call.tail == TailKind::MustTail && env.cx.signature(call.ty).varargs;
            call.callee != id.into()
                && (is_forced || !is_tied_to_frame)
                && !forwards_varargs
                && !module.call_has(call, AttrKind::ReturnsTwice)
                && !matches!(intrinsic, Some(VaStart | LocalEscape))
                && !(name.starts_with(b"llvm.")
                    && [
                        "llvm.experimental.deopt",
                        "llvm.experimental.guard",
                        "llvm.experimental.convergence",
                        "llvm.coro.",
                        "llvm.gcroot",
                        "llvm.icall.",
                    ]
                    .iter()
                    .any(|prefix| name.starts_with(prefix.as_bytes())))
        }
        Op::CallBr { .. } | Op::VaArg(_) => is_forced,
        op => !matches!(op, Op::IndirectBr { .. }),
    };
    let callee_env = Env::new(module, env.layout, id);
    let is_passed_oddly = |&set: &AttrSet| {
        env.cx.attr_mask(set) & AttrKind::mask(&[AttrKind::InAlloca, AttrKind::Preallocated]) != 0
    };
    crate::pass::is_optimizable(&callee_env, callee)
        && callee.address_taken().is_empty()
        && function.prologue.is_none()
        && !callee_env.attrs.params.iter().any(is_passed_oddly)
        && env.layout.spec.alloca_address_space == 0
        && callee.all_insts().all(is_movable)
}

/// Whether a callee is one block that returns, and that gives an `invoke` of it nothing to catch.
fn is_straight(env: &Env, callee: &Body, is_invoked: bool) -> bool {
    let may_unwind = |inst: InstId| {
        callee[inst]
            .op
            .call()
            .is_some_and(|call| env.module.call_may_unwind(&callee[call]))
    };
    callee.next_block(callee.entry()).is_none()
        && matches!(callee[callee.terminator(callee.entry())].op, Op::Ret(_))
        && !(is_invoked && callee.all_insts().any(may_unwind))
}

/// The latches of the callee's cycles that may loop for ever, which the caller's `mustprogress`
/// would forbid.
fn endless_latches(env: &Env, id: GlobalId, callee: &Body) -> Vec<Block> {
    let callee_env = Env::new(env.module, env.layout, id);
    if !env.has(AttrKind::MustProgress)
        || callee_env.has(AttrKind::MustProgress)
        || callee_env.has(AttrKind::WillReturn)
    {
        return Vec::new();
    }
    let cfg = Cfg::new(callee);
    let is_endless = |&block: &Block| {
        cfg.successors(block)
            .any(|to| cfg.rpo_number(to) <= cfg.rpo_number(block))
            && env
                .loop_hint(callee, callee.terminator(block), "llvm.loop.mustprogress")
                .is_none()
    };
    cfg.reverse_postorder()
        .iter()
        .copied()
        .filter(is_endless)
        .collect()
}

/// A landing pad that was cut off from the code after it, which `resume`s can now reach too.
struct Handler {
    code: Block,
    /// Each phi of the pad, and last the pad itself, with the phi that merges it in `code`.
    merges: SmallVec<[(InstId, Value); 4]>,
}

pub struct Splicer<'a> {
    env: &'a Env<'a>,
    body: &'a mut Body,
    forwarding: Forwarding,
    handlers: FxHashMap<Block, Handler>,
}

impl<'a> Splicer<'a> {
    pub fn new(env: &'a Env<'a>, body: &'a mut Body) -> Self {
        Self {
            env,
            body,
            forwarding: Forwarding::default(),
            handlers: FxHashMap::default(),
        }
    }

    pub fn finish(mut self) {
        self.forwarding.apply(self.body);
        crate::cfg::repair(self.body);
    }

    fn builder(&mut self, before: InstId) -> Builder<'_> {
        Builder::before(self.env.module, self.body, before)
    }

    /// The arguments, with a copy of each that is passed by value.
    fn arguments(&mut self, site: InstId, call: &Call) -> (Vec<Value>, bool) {
        let env = self.env;
        let mut args = self.body[call.args].to_vec();
        let mut copied = false;
        for (index, arg) in args.iter_mut().enumerate() {
            let Some(&Attr::Type(_, ty)) = env.module.arg_attr(call, index, AttrKind::ByVal) else {
                continue;
            };
            let stated = env
                .cx
                .align_attr(env.module.callee_attrs(call).param(index));
            let align = env
                .layout
                .preferred_align(ty)
                .max(stated.unwrap_or(Align::ONE));
            let mut builder = self.builder(site);
            let copy = builder.slot(ty, align);
            let size = env.cx.int(Type::I64, env.layout.size_of(ty) as i64);
            bulk_call(
                env,
                &mut builder,
                Place(copy, align),
                Contents::Copy(Place(*arg, Align::ONE)),
                size,
            );
            (*arg, copied) = (copy, true);
        }
        (args, copied)
    }

    pub fn splice(&mut self, site: InstId, id: GlobalId, callee: &Body) {
        let env = self.env;
        let op = self.body[site].op;
        let Some(call) = op.call().map(|call| self.body[call]) else {
            return;
        };
        let (args, copied) = self.arguments(site, &call);
        let head = self.body.block_of(site);
        let has_dynamic_slots = env.module.call_has(&call, AttrKind::AlwaysInline)
            && callee.all_insts().any(|inst| {
                matches!(callee[inst].op, Op::Alloca { .. }) && !is_static_slot(env, callee, inst)
            });
        let keeps_tails = matches!(call.tail, TailKind::Tail | TailKind::MustTail) && !copied;
        if !has_dynamic_slots && is_straight(env, callee, matches!(op, Op::Invoke { .. })) {
            return self.splice_straight(site, id, callee, &args, keeps_tails);
        }
        let saved_stack = has_dynamic_slots.then(|| {
            self.builder(site)
                .intrinsic(Intrinsic::StackSave, Type::PTR, &[])
        });
        let onward = match (op, self.body.next_inst(site)) {
            (Op::Invoke { normal, .. }, _) => self.body.split_edge(head, normal),
            (_, next) => self
                .body
                .split_block(next.expect("a call is no terminator")),
        };
        let mut homes = vec![None; callee.block_capacity()];
        let mut blocks = Vec::with_capacity(callee.block_capacity());
        for block in callee.blocks() {
            let home = self
                .body
                .add_block_after(blocks.last().copied().unwrap_or(head));
            self.body.set_name(home, callee.name(block));
            homes[block.index()] = Some(home);
            blocks.push(home);
        }
        let insts = self.copy_body(site, id, callee, &args, &homes, keeps_tails);

        for latch in endless_latches(env, id, callee)
            .into_iter()
            .filter_map(|latch| homes[latch.index()])
        {
            let end = self.body.terminator(latch);
            self.builder(end)
                .intrinsic(Intrinsic::SideEffect, Type::VOID, &[]);
        }
        let mut results = SmallVec::<[Edge; 4]>::new();
        for &block in &blocks {
            let end = self.body.terminator(block);
            if let Op::Ret(value) = self.body[end].op {
                results.extend(value.map(|value| Edge { value, block }));
                if let Some(saved) = saved_stack {
                    self.builder(end)
                        .intrinsic(Intrinsic::StackRestore, Type::VOID, &[saved]);
                }
                self.body[end].op = Op::Br(onward);
            }
        }
        let ty = self.body[site].ty;
        let top = self.body.first_non_phi(onward);
        let result = match results[..] {
            [] => env.cx.poison(if ty == Type::VOID { Type::I1 } else { ty }),
            [only] => only.value,
            _ => self.builder(top).phi(ty, &results),
        };
        if let Op::Invoke { unwind, .. } = op {
            self.unwind_to(unwind, head, &insts);
        }
        let jump = self
            .body
            .append(head, Inst::void(Op::Br(blocks[0])), self.body.source(site));
        self.body.set_location(jump, self.body.location(site));
        self.forwarding.replace(self.body, site, result);
    }

    fn splice_straight(
        &mut self,
        site: InstId,
        id: GlobalId,
        callee: &Body,
        args: &[Value],
        keeps_tails: bool,
    ) {
        let head = self.body.block_of(site);
        let homes = SmallVec::<[Option<Block>; 4]>::from_elem(Some(head), callee.block_capacity());
        // A stand-in holds the call's debug records, which come before the callee's.
        let opening = self
            .body
            .create_inst(Inst::void(Op::Unreachable), Source::UNKNOWN);
        self.body.link(opening, self.body.position_after(site));
        self.body.move_inst(site, self.body.position_after(opening));
        // The copies arrive at the end of the block, or if they are slots at the start of the
        // function.
        let copies = self.copy_body(site, id, callee, args, &homes, keeps_tails);
        for &inst in &copies {
            if !matches!(self.body[inst].op, Op::Alloca { .. }) {
                self.body.unlink(inst);
                self.body.link(inst, Position::Before(site));
            }
        }
        self.body.remove(opening);
        if let Some(&ret) = copies.last() {
            if let Op::Ret(Some(result)) = self.body[ret].op {
                self.forwarding.forward(site, result);
            }
            self.body.remove(ret);
        }
        if let Op::Invoke { normal, unwind, .. } = self.body[site].op {
            self.body.remove_phi_edge(unwind, head);
            let jump = self
                .body
                .append(head, Inst::void(Op::Br(normal)), self.body.source(site));
            self.body.set_location(jump, self.body.location(site));
        }
        self.body.remove(site);
    }

    /// Appends the instructions of each of the callee's blocks to its home, and returns the copies.
    fn copy_body(
        &mut self,
        site: InstId,
        id: GlobalId,
        callee: &Body,
        args: &[Value],
        homes: &[Option<Block>],
        keeps_tails: bool,
    ) -> Vec<InstId> {
        let env = self.env;
        let body = &mut *self.body;
        body.reserve_for(callee, callee.inst_capacity(), callee.block_capacity());
        // The scopes of `noalias` metadata hold within one call, so they do not survive it.
        let is_kept = |&inst: &InstId| {
            !matches!(
                env.intrinsic(callee, inst),
                Some((Intrinsic::NoAliasScopeDecl, _))
            )
        };
        let mut insts = vec![None; callee.inst_capacity()];
        let first = body.inst_capacity();
        for (index, inst) in callee.all_insts().filter(is_kept).enumerate() {
            insts[inst.index()] = Some(InstId::from_index(first + index));
        }
        let block = |old: Block| homes[old.index()].expect("a block that is named is in the body");
        let value = |old: Value| match old.kind() {
            ValueKind::Inst(inst) => {
                insts[inst.index()].map_or_else(|| env.cx.poison(callee[inst].ty), Value::from)
            }
            ValueKind::Param(index) => args[index as usize],
            _ => old,
        };
        let call_location = body.location(site);
        let has_own_locations = env.module[id].attachment(MdKind::DBG).is_some();
        let mut locations = Locations::new(
            env.cx,
            if has_own_locations {
                call_location
            } else {
                None
            },
        );
        let mut copies = Vec::with_capacity(callee.inst_capacity());
        // The records of instructions that move or go wait for the next one.
        let mut records = Vec::new();
        for old in callee.all_insts() {
            for &record in callee.records(old) {
                if let Some(location) = locations.inlined_exactly(record.location) {
                    records.push(body.import_record(
                        callee,
                        DebugRecord { location, ..record },
                        value,
                    ));
                }
            }
            if !is_kept(&old) {
                continue;
            }
            let new = body.append_mapped(block(callee.block_of(old)), callee, old, value, block);
            let top = if is_static_slot(env, callee, old) {
                body.first_inst(body.entry())
            } else {
                None
            };
            if let Some(top) = top {
                body.move_inst(new, Position::Before(top));
            }
            let own = callee
                .location(old)
                .and_then(|location| locations.inlined(location));
            let takes_call_location = own.is_none()
                && top.is_none()
                && (!has_own_locations || body[new].op.call().is_some());
            body.set_location(
                new,
                if takes_call_location {
                    call_location
                } else {
                    own
                },
            );
            if !callee.attachments(old).is_empty() {
                body.retain_attachments(new, |attachment| {
                    ![
                        MdKind::ALIAS_SCOPE,
                        MdKind::NOALIAS,
                        MdKind::ASSIGN_ID,
                        MdKind::ACCESS_GROUP,
                    ]
                    .contains(&attachment.kind)
                });
                if let Some(node) = callee.attachment(old, MdKind::LOOP) {
                    body.attach(new, MdKind::LOOP, locations.loop_node(node));
                }
            }
            if top.is_none() && !records.is_empty() {
                body.set_records(new, &records);
                records.clear();
            }
            if let Some(call) = body[new].op.call()
                && matches!(body[call].tail, TailKind::Tail | TailKind::MustTail)
            {
                body[call].tail = if keeps_tails {
                    TailKind::Tail
                } else {
                    TailKind::None
                };
            }
            copies.push(new);
        }
        copies
    }

    /// Leads every way of unwinding out of the new instructions to `pad`, as the edge from `head`
    /// did.
    fn unwind_to(&mut self, pad: Block, head: Block, insts: &[InstId]) {
        let module = self.env.module;
        let outer = self.body[self.body.first_non_phi(pad)];
        for &inst in insts.iter().rev() {
            let block = self.body.block_of(inst);
            match (self.body[inst].op, outer.op) {
                (Op::Call(call), _)
                    if module.call_may_unwind(&self.body[call])
                        && !module
                            .callee_name(self.body[call].callee)
                            .starts_with(b"llvm.") =>
                {
                    let normal = self
                        .body
                        .split_block(self.body.next_inst(inst).expect("a call is no terminator"));
                    self.body[inst] = Inst::new(
                        Op::Invoke {
                            call,
                            normal,
                            unwind: pad,
                        },
                        self.body[inst].ty,
                    );
                    self.body[call].tail = TailKind::None;
                    self.body.for_each_phi(pad, |body, _, edges| {
                        body.incoming(edges, head)
                            .into_iter()
                            .for_each(|value| body.list_push(edges, Edge { value, block }))
                    });
                }
                (Op::LandingPad(clauses), Op::LandingPad(more)) => {
                    for index in 0..self.body[more].len() {
                        self.body.list_push(clauses, self.body[more][index]);
                    }
                    self.body[inst].flags |= outer.flags;
                }
                (Op::Resume(exception), _) => {
                    self.cut_handler(pad);
                    let handler = &self.handlers[&pad];
                    for &(above, merge) in &handler.merges {
                        let value = if let Op::Phi(edges) = self.body[above].op {
                            self.body.incoming(edges, head)
                        } else {
                            None
                        };
                        Builder::before(module, self.body, inst).add_incoming(
                            merge,
                            value.unwrap_or(exception),
                            block,
                        );
                    }
                    self.body[inst].op = Op::Br(handler.code);
                }
                _ => {}
            }
        }
        self.body.remove_phi_edge(pad, head);
    }

    /// The old handles become the merging phis, so their uses need no change.
    fn cut_handler(&mut self, pad: Block) {
        if self.handlers.contains_key(&pad) {
            return;
        }
        let last = self.body.first_non_phi(pad);
        let leading: SmallVec<[InstId; 4]> = self
            .body
            .phis(pad)
            .map(|(phi, _)| phi)
            .chain([last])
            .collect();
        let code = self.body.split_block(leading[0]);
        let merge = |old: InstId| {
            let new = self.body.duplicate(old);
            self.body.link(new, Position::End(pad));
            self.body[old] = Inst::new(
                Op::Phi(self.body.list(&[Edge {
                    value: new.into(),
                    block: pad,
                }])),
                self.body[old].ty,
            );
            self.body.set_records(old, &[]);
            (new, old.into())
        };
        let merges = leading.into_iter().map(merge).collect();
        self.body
            .append(pad, Inst::void(Op::Br(code)), self.body.source(last));
        self.handlers.insert(pad, Handler { code, merges });
    }
}
