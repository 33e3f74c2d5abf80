//! Whether two accesses may touch the same bytes, and what an instruction may do to given bytes.
//!
//! The answer comes from offsets off one base, bounds of indices, distinct objects, objects that never escape, scopes
//! and types. Both addresses are taken at one moment: a value that they share has the same value in
//! both.

use crate::{Address, Capture, Env, tbaa};
use irmill_ir::*;
use rustc_hash::FxHashSet;

use std::cell::{Cell, OnceCell};

#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub address: Address,
    /// `None` is any bytes of the object, before the address too.
    pub size: Option<u64>,
    pub object: Value,
    /// The instruction whose metadata describes the access.
    pub access: Option<InstId>,
}

impl Location {
    /// Whether every byte of `other` is certainly among these.
    pub fn covers(&self, other: &Self) -> bool {
        let ends = self
            .size
            .zip(other.size)
            .zip(u64::try_from(other.address.offset - self.address.offset).ok());
        self.address.base == other.address.base
            && ends.is_some_and(|((size, inner), start)| start.saturating_add(inner) <= size)
    }
}

impl Env<'_> {
    #[inline]
    pub fn location(&self, body: &Body, pointer: Value, size: Option<u64>) -> Location {
        let address = self.address(body, pointer);
        Location {
            address,
            size,
            object: self.object(body, address.base),
            access: None,
        }
    }

    /// What a load or a store accesses.
    #[inline]
    pub fn accessed(&self, body: &Body, inst: InstId) -> Option<Location> {
        let (pointer, ty) = match body[inst].op {
            Op::Load { ptr, .. } => (ptr, body[inst].ty),
            Op::Store { ptr, value, .. } => (ptr, body.type_of(self.module, value)),
            _ => return None,
        };
        let size = (ty.is_scalar()
            || self.cx.extent(ty) == Extent::Fixed && !ty.is_target_extension())
        .then(|| self.layout.store_size(ty));
        Some(Location {
            access: Some(inst),
            ..self.location(body, pointer, size)
        })
    }

    /// The destination of a `memcpy`, `memmove` or `memset` that is not volatile, and the source if
    /// it has one.
    pub fn bulk_access(&self, body: &Body, inst: InstId) -> Option<(Location, Option<Location>)> {
        let (intrinsic, &[to, from, size, Value::FALSE]) = self.intrinsic(body, inst)? else {
            return None;
        };
        let place = |pointer| self.location(body, pointer, self.cx.as_u64(size));
        match intrinsic {
            Intrinsic::Memcpy | Intrinsic::Memmove => Some((place(to), Some(place(from)))),
            Intrinsic::Memset => Some((place(to), None)),
            _ => None,
        }
    }

    /// Whether no pointer from outside the function can reach the object, unless the function lets
    /// it escape.
    pub fn is_local_object(&self, body: &Body, object: Value) -> bool {
        match body.def(object).map(|def| def.op) {
            Some(Op::Alloca { .. }) => true,
            Some(op) => op.call().is_some_and(|call| {
                self.module
                    .result_attr(&body[call], AttrKind::NoAlias)
                    .is_some()
            }),
            None => {
                self.param_has(object, AttrKind::NoAlias) || self.param_has(object, AttrKind::ByVal)
            }
        }
    }

    /// Whether nothing writes to the object while the function runs.
    pub fn is_constant_object(&self, object: Value) -> bool {
        match object.as_global() {
            Some(id) => self.module[id]
                .as_variable()
                .is_some_and(|variable| variable.is_constant),
            None => {
                self.param_has(object, AttrKind::NoAlias)
                    && self.param_has(object, AttrKind::ReadOnly)
            }
        }
    }

    /// What a call may do through one of its pointer arguments.
    pub fn access_through(&self, call: &Call, index: usize) -> ModRef {
        let has = |kind| self.module.arg_attr(call, index, kind).is_some();
        let allowed = self.module.call_memory(call).at(MemoryLocation::Args);
        match self.module.intrinsic(call.callee) {
            Some(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset) => {
                if index == 0 {
                    ModRef::WRITE
                } else {
                    ModRef::READ
                }
            }
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => ModRef::WRITE,
            _ if has(AttrKind::ByVal) => ModRef::READ,
            _ if has(AttrKind::ReadNone) => ModRef::NONE,
            _ => allowed.without(
                ModRef::WRITE.when(has(AttrKind::ReadOnly))
                    | ModRef::READ.when(has(AttrKind::WriteOnly)),
            ),
        }
    }
}

/// Which objects escape, as of when it was made. An object made later counts as escaped.
pub struct Aliases<'a> {
    env: Env<'a>,
    /// For each parameter and instruction. What is no local object counts as having escaped.
    captures: Vec<Cell<Capture>>,
    repeated_scopes: OnceCell<FxHashSet<Md>>,
}

/// The scopes that are declared on a cycle. Each iteration has its own, so they say nothing of
/// accesses in two iterations.
fn repeated_scopes(env: &Env, body: &Body) -> FxHashSet<Md> {
    let repeats = Cfg::new(body).may_repeat();
    let declared = |inst: InstId| {
        let (Intrinsic::NoAliasScopeDecl, &[list]) = env.intrinsic(body, inst)? else {
            return None;
        };
        let ValueKind::Meta(list) = list.kind() else {
            return None;
        };
        if let MetaArg::Node(list) = body[list] {
            Some(env.cx.node(list).operands.iter().copied())
        } else {
            None
        }
    };
    let insts = body
        .blocks()
        .filter(|block| repeats[block.index()])
        .flat_map(|block| body.insts(block));
    insts.filter_map(declared).flatten().collect()
}

impl<'a> Aliases<'a> {
    pub fn new(env: &Env<'a>, body: &Body) -> Self {
        let count = body.params.len() + body.inst_capacity();
        let aliases = Self {
            env: *env,
            captures: vec![Cell::new(Capture::Provenance); count],
            repeated_scopes: OnceCell::new(),
        };
        let may_be_object =
            |inst: &Inst| inst.ty.is_ptr() & !matches!(inst.op, Op::Gep { .. } | Op::Load { .. });
        let objects = (0..body.params.len() as u32)
            .map(Value::param)
            .chain(body.insts_where(may_be_object).map(Value::from));
        let mut has_local = false;
        for object in objects {
            if env.is_local_object(body, object)
                && let Some(state) = aliases.state(body, object)
            {
                state.set(Capture::None);
                has_local = true;
            }
        }
        if has_local {
            env.for_each_capture(
                body,
                |object| aliases.is_private(body, object),
                |object, capture| aliases.note_capture(body, object, capture),
            );
        }
        aliases
    }

    #[inline]
    fn state(&self, body: &Body, object: Value) -> Option<&Cell<Capture>> {
        self.captures.get(object.local_index(body.params.len())?)
    }

    /// How much of a local object's address the function lets out.
    #[inline]
    pub fn capture(&self, body: &Body, object: Value) -> Capture {
        self.state(body, object)
            .map_or(Capture::Provenance, Cell::get)
    }

    /// For a pass that gives an object a new use.
    pub fn note_capture(&self, body: &Body, object: Value, capture: Capture) {
        if let Some(state) = self.state(body, object) {
            state.set(state.get().max(capture));
        }
    }

    /// Whether the object is local, and nothing outside the function keeps a way to access it.
    #[inline]
    pub fn is_private(&self, body: &Body, object: Value) -> bool {
        self.capture(body, object) < Capture::Provenance
    }

    fn objects_differ(&self, body: &Body, a: &Location, b: &Location) -> bool {
        let env = &self.env;
        let is_global = |object: Value| {
            object
                .as_global()
                .is_some_and(|id| env.module[id].as_variable().is_some())
        };
        let is_opaque = |object| {
            body.def(object).is_some_and(|def| {
                matches!(def.op, Op::Gep { .. } | Op::Phi(_) | Op::Select { .. })
            })
        };
        let excludes = |one: &Location, other: &Location| {
            if env.is_local_object(body, one.object) {
                let is_outside =
                    other.object.as_inst().is_none() || env.is_local_object(body, other.object);
                if is_outside || self.is_private(body, one.object) && !is_opaque(other.object) {
                    return true;
                }
            }
            is_global(one.object) && is_global(other.object)
                || other.size.is_some()
                    && env
                        .object_size(body, one.object)
                        .is_some_and(|size| Some(size) < other.size)
        };
        a.object != b.object && (excludes(a, b) || excludes(b, a))
    }

    pub fn may_alias(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        let overlap = |distance: i64| match (a.size, b.size) {
            _ if distance.unsigned_abs() >= 1 << 31 => true,
            (Some(a_size), Some(b_size)) => {
                distance.unsigned_abs() < if distance >= 0 { a_size } else { b_size }
            }
            _ => true,
        };
        if a.address.base == b.address.base {
            return overlap(b.address.offset - a.address.offset);
        }
        if a.access
            .zip(b.access)
            .is_some_and(|(a, b)| self.metadata_separates(body, a, b))
            || self.objects_differ(body, a, b)
        {
            return false;
        }
        if a.object != b.object {
            return true;
        }
        let sizes = a.size.zip(b.size);
        let [a, b] = [a, b].map(|location| self.env.linear_address(body, location.address));
        if a.has_base_of(&b) {
            return overlap(b.offset.wrapping_sub(a.offset));
        }
        let env = &self.env;
        !sizes.is_some_and(|(a_size, b_size)| {
            env.ends_before(body, &a, a_size, &b) || env.ends_before(body, &b, b_size, &a)
        })
    }

    fn metadata_separates(&mut self, body: &Body, a: InstId, b: InstId) -> bool {
        let cx = self.env.cx;
        if body.attachments(a).is_empty() || body.attachments(b).is_empty() {
            return false;
        }
        let holds_throughout = |scopes: NodeId| {
            let repeated = self
                .repeated_scopes
                .get_or_init(|| repeated_scopes(&self.env, body));
            !cx.node(scopes)
                .operands
                .iter()
                .any(|scope| repeated.contains(scope))
        };
        let excludes = |a, b| {
            let lists = body
                .attachment(a, MdKind::ALIAS_SCOPE)
                .zip(body.attachment(b, MdKind::NOALIAS));
            lists.is_some_and(|(scopes, excluded)| {
                tbaa::scopes_are_excluded(cx, scopes, excluded) && holds_throughout(scopes)
            })
        };
        let tags = body
            .attachment(a, MdKind::TBAA)
            .zip(body.attachment(b, MdKind::TBAA));
        let types_differ = |(a, b)| {
            let compute = || tbaa::types_may_alias(cx, a, b);
            !self
                .env
                .scratch
                .map_or_else(compute, |scratch| scratch.type_verdict(a, b, compute))
        };
        tags.is_some_and(types_differ) || excludes(a, b) || excludes(b, a)
    }

    /// Which of the effects in `asked` an instruction may have on a location.
    #[inline]
    pub fn effect_on(
        &mut self,
        body: &Body,
        inst: InstId,
        location: &Location,
        asked: ModRef,
    ) -> ModRef {
        let env = self.env;
        let possible = (env.module.inst_memory(body, inst)
            | ModRef::READ.when(body[inst].op.call().is_some()))
            & asked;
        let possible = possible.without(
            ModRef::WRITE
                .when(possible.has(ModRef::WRITE) && env.is_constant_object(location.object)),
        );
        match body[inst].op {
            _ if possible == ModRef::NONE => possible,
            Op::Load { access, .. } | Op::Store { access, .. } => {
                let orders = access.ordering > AtomicOrdering::Unordered
                    && !self.is_private(body, location.object);
                possible.when(
                    orders
                        || env
                            .accessed(body, inst)
                            .is_none_or(|own| self.may_alias(body, &own, location)),
                )
            }
            Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => {
                self.call_effect(body, inst, &body[call], location, possible) & possible
            }
            _ => possible.when(!self.is_private(body, location.object)),
        }
    }

    fn call_effect(
        &mut self,
        body: &Body,
        inst: InstId,
        call: &Call,
        location: &Location,
        possible: ModRef,
    ) -> ModRef {
        let env = self.env;
        if let Some((to, from)) = env.bulk_access(body, inst) {
            let reads = possible.has(ModRef::READ)
                && from.is_some_and(|from| self.may_alias(body, &from, location));
            return ModRef::READ.when(reads)
                | ModRef::WRITE.when(self.may_alias(body, &to, location));
        }
        if let Some((Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, &[slot])) =
            env.intrinsic(body, inst)
        {
            return ModRef::WRITE.when(self.may_alias(
                body,
                &env.location(body, slot, None),
                location,
            ));
        }
        let memory = env.module.call_memory(call);
        // `setjmp` returns again after whatever followed it, and `stackrestore` ends slots that it
        // is not given.
        if location.object == inst.into()
            || env.module.call_has(call, AttrKind::ReturnsTwice)
            || env.module.intrinsic(call.callee) == Some(Intrinsic::StackRestore)
        {
            return ModRef::BOTH;
        }
        let mut effect = (memory.at(MemoryLocation::Other) | memory.at(MemoryLocation::Errno))
            .when(!self.is_private(body, location.object));
        for (index, &arg) in body[call.args].iter().enumerate() {
            if effect.has(possible) {
                break;
            }
            let ty = body.type_of(env.module, arg);
            if !env.cx.scalar_of(ty).is_ptr() {
                continue;
            }
            if ty.is_vector() || self.may_alias(body, &env.location(body, arg, None), location) {
                effect |= env.access_through(call, index);
            }
        }
        effect
    }
}
