//! The handles of constants and metadata.
//!
//! A global's number means something only in its module, so a constant with a global in it belongs to
//! that module, and any other to the context.

use super::{Kind, Meta, Val};
use crate::context::Cx;
use crate::ffi::stop;
use crate::module::Mod;
use irmill_ir::*;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// Whether LLVM holds an array or vector as plain numbers, which are no operands.
pub fn is_data(cx: &Context, constant: &Constant) -> bool {
    let Some(element) = cx
        .member_type(constant.ty, 0)
        .filter(|_| !constant.ty.is_struct() && !constant.ty.is_scalable_vector())
    else {
        return false;
    };
    let is_number = |&member: &Value| {
        member.as_small_int().is_some()
            || matches!(cx.const_kind(member), Some(Const::Int(_) | Const::Float(_)))
    };
    matches!(element.scalar_bits(), Some(8 | 16 | 32 | 64))
        && matches!(
            constant.kind,
            Const::Bytes(_) | Const::Aggregate(_) | Const::Splat(_)
        )
        && constant.kind.operands().iter().all(is_number)
}

impl Cx {
    /// `module` has the globals in the constant, if there are any.
    #[inline]
    pub fn constant(self, value: Value, module: Option<Mod>) -> Val {
        let home = || module.unwrap_or_else(|| stop("the module of a global is gone"));
        if let Some(id) = value.as_global() {
            return home().handle(id);
        }
        match self
            .constants
            .get(&value)
            .or_else(|| module?.get().constants.get(&value))
        {
            Some(&known) => known,
            None => self.new_constant(value, module),
        }
    }

    fn new_constant(mut self, value: Value, module: Option<Mod>) -> Val {
        let ir = self.ir();
        let constant = ir.constant(value);
        let parts = match constant.kind {
            _ if is_data(ir, &constant) => Vec::new(),
            Const::BlockAddress { function, .. } => vec![function.into()],
            Const::Splat(lane) => vec![lane; ir.member_count(constant.ty) as usize],
            _ => constant.kind.operands().to_vec(),
        };
        let operands: Vec<Val> = parts
            .into_iter()
            .map(|part| self.constant(part, module))
            .collect();
        let home = operands.iter().find_map(|operand| operand.home());
        let handle = Val::create(self, constant.ty, Kind::Constant(value, home));
        handle.add_operands(&operands);
        match home {
            Some(mut home) => home.constants.insert(value, handle),
            None => self.constants.insert(value, handle),
        };
        handle
    }

    /// A constant made of others, which `make` gets as the IR names them.
    pub fn combine(
        self,
        parts: &[Val],
        make: impl FnOnce(&[Value]) -> Option<Value>,
    ) -> Option<Val> {
        let home = parts.iter().find_map(|part| part.home());
        let values: smallvec::SmallVec<[Value; 4]> = parts
            .iter()
            .map(|&part| home.map_or_else(|| part.constant_in(self), |home| home.import(part)))
            .collect();
        Some(self.constant(make(&values)?, home))
    }

    /// `None` for null, for a plain number, and for a constant whose global is gone.
    pub fn metadata(mut self, md: Md, module: Option<Mod>) -> Option<Meta> {
        let cx = self;
        let module = module.filter(|module| self.modules.contains(module));
        match md {
            Md::Null | Md::Int(_) => None,
            Md::Value(value) => {
                let mut is_live = true;
                self.ir().for_each_global_in(value, &mut |id| {
                    is_live &= module.is_some_and(|module| module.ir().get(id).is_some())
                });
                is_live.then(|| self.constant(value, module).wrapped())
            }
            Md::Node(_) | Md::String(_) => {
                let mut handle = *self
                    .metadata
                    .entry(md)
                    .or_insert_with(|| Val::create(cx, Type::METADATA, Kind::Metadata(md, None)));
                if let Kind::Metadata(_, seen_in) = &mut handle.kind {
                    *seen_in = module.or(*seen_in);
                }
                Some(Meta(handle))
            }
        }
    }

    pub fn node(self, id: NodeId, module: Option<Mod>) -> Meta {
        self.metadata(Md::Node(id), module)
            .expect("a node has a handle")
    }

    /// Adds a node, or finds an equal one unless it is `distinct`.
    pub fn intern_node(mut self, node: Node) -> NodeId {
        if node.distinct {
            return self.add_node(node);
        }
        let ir = self.ir();
        let hash = FxBuildHasher.hash_one((node.kind, node.present, &node.operands));
        if let Some(&(_, known)) = self
            .unique_nodes
            .find(hash, |&(_, id)| *ir.node(id) == node)
        {
            return known;
        }
        let id = self.add_node(node);
        self.unique_nodes
            .insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }

    pub fn add_node(self, node: Node) -> NodeId {
        let id = self.ir().add_node(node);
        self.note_temporaries(id);
        id
    }

    pub fn tuple(self, operands: &[Md]) -> NodeId {
        self.intern_node(Node::tuple(operands))
    }

    pub fn edit_node(self, id: NodeId, edit: impl FnOnce(&mut Node)) {
        self.change(|ir| edit(ir.node_mut(id)));
        self.note_temporaries(id);
    }

    fn note_temporaries(mut self, user: NodeId) {
        if self.temporaries.is_empty() {
            return;
        }
        for operand in self
            .ir()
            .node(user)
            .operands
            .iter()
            .filter_map(|operand| operand.as_node())
        {
            if let Some(users) = self.temporaries.get_mut(&operand)
                && users.last() != Some(&user)
            {
                users.push(user);
            }
        }
    }
}

impl Val {
    #[inline]
    pub fn as_constant(self) -> Option<Value> {
        match &self.kind {
            Kind::Constant(value, _) => Some(*value),
            Kind::Global(state) => Some(state.id.into()),
            _ => None,
        }
    }

    pub fn constant(self) -> Value {
        self.as_constant()
            .unwrap_or_else(|| self.mismatch("a constant"))
    }

    /// The constant, which must be of this context unless it is the same in all.
    #[inline]
    pub fn constant_in(self, cx: Cx) -> Value {
        let value = self.constant();
        if self.cx == cx || value.as_small_int().is_some() {
            return value;
        }
        match self.cx.ir().interned(value) {
            Some(constant)
                if constant.ty.is_scalar()
                    && matches!(
                        constant.kind,
                        Const::Int(_)
                            | Const::Float(_)
                            | Const::Zero
                            | Const::Undef
                            | Const::Poison
                    ) =>
            {
                cx.ir().intern(constant.ty, constant.kind.clone())
            }
            _ => stop("a constant belongs to another context"),
        }
    }

    pub fn const_kind(self) -> Option<&'static Const> {
        self.cx.ir().const_kind(self.as_constant()?)
    }

    pub fn is_data(self) -> bool {
        self.as_constant()
            .and_then(|value| self.cx.ir().interned(value))
            .is_some_and(|constant| is_data(self.cx.ir(), constant))
    }

    /// The module of a global, or of the globals in a constant.
    #[inline]
    pub fn home(self) -> Option<Mod> {
        match &self.kind {
            Kind::Constant(_, home) => *home,
            Kind::Global(state) => Some(state.module),
            _ => None,
        }
    }

    /// The value as metadata.
    pub fn wrapped(self) -> Meta {
        if matches!(self.kind, Kind::Metadata(..) | Kind::Wrapper) {
            return Meta(self);
        }
        let mut cx = self.cx;
        // The table may still know a value that was freed at this address.
        if let Some(&known) = cx.wrappers.get(&self)
            && known.operand(0) == Some(self)
        {
            return Meta(known);
        }
        let wrapper = Val::create(cx, Type::METADATA, Kind::Wrapper);
        wrapper.add_operands(&[self]);
        cx.wrappers.insert(self, wrapper);
        cx.owned.push(wrapper);
        Meta(wrapper)
    }
}

impl Meta {
    /// The metadata as an operand of a node.
    pub fn md(self) -> Md {
        match self.0.kind {
            Kind::Metadata(md, _) => md,
            Kind::Wrapper => self
                .0
                .operand(0)
                .map_or(Md::Null, |value| Md::Value(value.constant())),
            _ => self.0.mismatch("metadata"),
        }
    }

    pub fn home(self) -> Option<Mod> {
        match self.0.kind {
            Kind::Metadata(_, module) => module.filter(|module| self.0.cx.modules.contains(module)),
            Kind::Wrapper => self.0.operand(0)?.home(),
            _ => None,
        }
    }

    pub fn id(self) -> NodeId {
        self.md()
            .as_node()
            .unwrap_or_else(|| self.0.mismatch("a metadata node"))
    }

    /// A node of this context. Any other metadata is put in a tuple.
    pub fn id_in(self, cx: Cx) -> NodeId {
        if self.0.cx != cx {
            stop("the metadata belongs to another context");
        }
        self.md()
            .as_node()
            .unwrap_or_else(|| cx.tuple(&[self.md()]))
    }

    pub fn node(self) -> &'static Node {
        self.0.cx.ir().node(self.id())
    }

    pub fn field(self, field: Field) -> Option<Meta> {
        self.0.cx.metadata(self.node().get(field), self.home())
    }
}
