//! Metadata nodes, attachments and debug records.
//!
//! Nodes live in the context and never change; a cycle is made by reserving a handle before
//! defining its node. Nodes are not uniqued: equal handles mean equal nodes, but not the other way
//! round. A node that the module does not reach is simply never printed.

use crate::{Context, Field, FieldSpec, List, NodeKind, Source, Symbol, Value};

index_handle! {
    NodeId
}

/// An operand of a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Md {
    Null,
    Node(NodeId),
    String(Symbol),
    /// A constant. One that mentions a removed global counts as `Null`.
    Value(Value),
    /// A plain field of a debug info node, or a word of a `DIExpression`. Signed fields wrap.
    Int(u64),
}

impl Md {
    pub fn as_node(self) -> Option<NodeId> {
        if let Self::Node(node) = self {
            Some(node)
        } else {
            None
        }
    }

    pub fn as_string(self) -> Option<Symbol> {
        if let Self::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_value(self) -> Option<Value> {
        if let Self::Value(value) = self {
            Some(value)
        } else {
            None
        }
    }

    pub fn as_int(self) -> Option<u64> {
        if let Self::Int(value) = self {
            Some(value)
        } else {
            None
        }
    }
}

impl From<Option<NodeId>> for Md {
    fn from(node: Option<NodeId>) -> Self {
        node.map_or(Self::Null, Self::Node)
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub distinct: bool,
    pub source: Source,
    /// Bit `i` is set if the node has the field `kind.fields()[i]`.
    pub present: u32,
    /// The operands of a tuple or `DIExpression`; of any other kind, the present fields in their
    /// order.
    pub operands: Box<[Md]>,
}

impl Node {
    pub fn tuple(operands: &[Md]) -> Self {
        Self {
            kind: NodeKind::Tuple,
            distinct: false,
            source: Source::UNKNOWN,
            present: 0,
            operands: operands.into(),
        }
    }

    /// A debug info node. Fields that the kind lacks are left out, and of a repeated field the last
    /// counts.
    pub fn with_fields(kind: NodeKind, fields: &[(Field, Md)]) -> Self {
        let mut present = 0;
        let mut operands = Vec::with_capacity(fields.len());
        for (index, spec) in kind.fields().iter().enumerate() {
            if let Some(&(_, value)) = fields.iter().rfind(|&&(field, _)| field == spec.field) {
                present |= 1 << index;
                operands.push(value);
            }
        }
        Self {
            kind,
            distinct: false,
            source: Source::UNKNOWN,
            present,
            operands: operands.into(),
        }
    }

    /// The fields that are present.
    pub fn fields(&self) -> impl Iterator<Item = (&'static FieldSpec, Md)> {
        let specs = self
            .kind
            .fields()
            .iter()
            .enumerate()
            .filter(|(index, _)| self.present >> index & 1 != 0);
        specs
            .map(|(_, spec)| spec)
            .zip(self.operands.iter().copied())
    }

    /// `Null` if the field is absent.
    #[inline]
    pub fn get(&self, field: Field) -> Md {
        match self.present & self.kind.bit_of(field) {
            0 => Md::Null,
            bit => self.operands[(self.present & (bit - 1)).count_ones() as usize],
        }
    }

    /// A plain field, or zero.
    #[inline]
    pub fn int(&self, field: Field) -> u64 {
        self.get(field).as_int().unwrap_or(0)
    }

    #[inline]
    pub fn node(&self, field: Field) -> Option<NodeId> {
        self.get(field).as_node()
    }

    /// A copy with one field set or, by `None`, left out.
    pub fn with(&self, field: Field, value: Option<Md>) -> Self {
        let others = self
            .fields()
            .map(|(spec, value)| (spec.field, value))
            .filter(|&(other, _)| other != field);
        let fields: Vec<_> = others.chain(value.map(|value| (field, value))).collect();
        Self {
            distinct: self.distinct,
            source: self.source,
            ..Self::with_fields(self.kind, &fields)
        }
    }
}

/// The name of an attachment, such as `tbaa`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MdKind(pub Symbol);

macro_rules! fixed_kinds {
    ($($constant:ident = $name:literal),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum FixedKind { $($constant),* }

        impl MdKind {
            $(pub const $constant: Self = Self(Symbol::from_index(FixedKind::$constant as usize));)*
            /// The kinds that LLVM knows, in the order of its numbers for them.
            pub const FIXED: &[&str] = &[$($name),*];
        }
    };
}

fixed_kinds! {
    DBG = "dbg", TBAA = "tbaa", PROF = "prof", FPMATH = "fpmath", RANGE = "range", TBAA_STRUCT = "tbaa.struct",
    INVARIANT_LOAD = "invariant.load", ALIAS_SCOPE = "alias.scope", NOALIAS = "noalias", NONTEMPORAL = "nontemporal",
    PARALLEL_LOOP_ACCESS = "llvm.mem.parallel_loop_access", NONNULL = "nonnull", DEREFERENCEABLE = "dereferenceable",
    DEREFERENCEABLE_OR_NULL = "dereferenceable_or_null", MAKE_IMPLICIT = "make.implicit",
    UNPREDICTABLE = "unpredictable", INVARIANT_GROUP = "invariant.group", ALIGN = "align", LOOP = "llvm.loop",
    TYPE = "type", SECTION_PREFIX = "section_prefix", ABSOLUTE_SYMBOL = "absolute_symbol", ASSOCIATED = "associated",
    CALLEES = "callees", IRR_LOOP = "irr_loop", ACCESS_GROUP = "llvm.access.group", CALLBACK = "callback",
    PRESERVE_ACCESS_INDEX = "llvm.preserve.access.index", VCALL_VISIBILITY = "vcall_visibility", NOUNDEF = "noundef",
    ANNOTATION = "annotation", NOSANITIZE = "nosanitize", FUNC_SANITIZE = "func_sanitize", EXCLUDE = "exclude",
    MEMPROF = "memprof", CALLSITE = "callsite", KCFI_TYPE = "kcfi_type", PCSECTIONS = "pcsections",
    ASSIGN_ID = "DIAssignID", CORO_OUTSIDE_FRAME = "coro.outside.frame", MMRA = "mmra",
    NOALIAS_ADDRSPACE = "noalias.addrspace", CALLEE_TYPE = "callee_type", NOFREE = "nofree", CAPTURES = "captures",
    ALLOC_TOKEN = "alloc_token", IMPLICIT_REF = "implicit.ref",
}

impl MdKind {
    /// The kinds that tell which other accesses an access stays clear of.
    pub const ALIASING: [Self; 3] = [Self::TBAA, Self::ALIAS_SCOPE, Self::NOALIAS];
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Attachment {
    pub kind: MdKind,
    pub node: NodeId,
}

/// Metadata where a body can use it: as a call's argument, or in a debug record.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MetaArg {
    Node(NodeId),
    String(Symbol),
    /// Any value of the function. This is not a use: if the instruction goes, it reads as poison.
    Value(Value),
    ArgList(List<Value>),
}

keywords! {
    RecordKind {
        Value = b"dbg_value",
        Declare = b"dbg_declare",
        DeclareValue = b"dbg_declare_value",
        Assign = b"dbg_assign",
        Label = b"dbg_label",
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct DebugRecord {
    pub kind: RecordKind,
    /// The variable or label.
    pub subject: NodeId,
    /// The value and its expression. A label has none.
    pub value: Option<(MetaArg, NodeId)>,
    pub assign: Option<Assignment>,
    pub location: NodeId,
}

/// What `#dbg_assign` has beyond `#dbg_value`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Assignment {
    /// The `DIAssignID` that links the record to its stores.
    pub id: NodeId,
    pub address: MetaArg,
    /// The expression of the address.
    pub expression: NodeId,
}

impl DebugRecord {
    pub fn meta_args(&self) -> impl Iterator<Item = MetaArg> + use<> {
        self.value
            .map(|value| value.0)
            .into_iter()
            .chain(self.assign.map(|assign| assign.address))
    }

    pub fn meta_args_mut(&mut self) -> impl Iterator<Item = &mut MetaArg> {
        self.value
            .iter_mut()
            .map(|value| &mut value.0)
            .chain(self.assign.iter_mut().map(|assign| &mut assign.address))
    }
}

impl Context {
    pub fn md_kind(&self, name: impl AsRef<[u8]>) -> MdKind {
        MdKind(self.symbol(name))
    }

    pub fn add_node(&self, node: Node) -> NodeId {
        NodeId::from_index(self.nodes.push(node))
    }

    pub fn tuple(&self, operands: &[Md]) -> NodeId {
        self.add_node(Node::tuple(operands))
    }

    /// The first of `count` adjacent handles, each to be defined before anything reads it.
    pub fn reserve_nodes(&self, count: usize) -> NodeId {
        NodeId::from_index(self.nodes.reserve(count))
    }

    /// Whether the handle was still free.
    pub fn define_node(&self, id: NodeId, node: Node) -> bool {
        self.nodes.cell(id.index()).set(node).is_ok()
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// More than the index of every handle so far.
    pub fn node_capacity(&self) -> usize {
        self.nodes.reserved()
    }

    /// The operand's value, if it is an integer constant that fits.
    pub fn md_u64(&self, operand: Md) -> Option<u64> {
        self.as_u64(operand.as_value()?)
    }

    pub fn md_bytes(&self, operand: Md) -> Option<&[u8]> {
        Some(self.bytes(operand.as_string()?))
    }
}
