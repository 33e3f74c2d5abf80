//! The entry of each node that is no type: namespaces, imports, and functions and their variables
//! as the source has them.

use super::entries::{Key, Parent, Request, Writer};
use super::flag;
use crate::Expression;
use crate::function::MAX_NESTING;
use gimli::constants::*;
use irmill_ir::{Field, Md, Node, NodeId, NodeKind};

/// `DISPFlag`s.
mod subprogram_flag {
    pub const VIRTUALITY: u64 = 3;
    pub const LOCAL: u64 = 1 << 2;
    pub const PURE: u64 = 1 << 5;
    pub const ELEMENTAL: u64 = 1 << 6;
    pub const RECURSIVE: u64 = 1 << 7;
    pub const MAIN: u64 = 1 << 8;
    pub const DELETED: u64 = 1 << 9;
}

/// A node's own tag, or the usual one of its kind.
pub fn tag_of(node: &Node, usual: DwTag) -> DwTag {
    match node.int(Field::Tag) {
        0 => usual,
        tag => DwTag(tag as u16),
    }
}

impl<'a> Writer<'a> {
    /// Every request gets an entry, whatever its node is, so that no reference dangles.
    pub fn requested(&mut self, Request { key, unit }: Request) {
        self.unit = unit;
        self.expanded.clear();
        let (Key::Node(id) | Key::Code(id) | Key::Declaration(id) | Key::InUnit(_, id)) = key;
        let node = self.cx.node(id);
        let entry = match node.kind {
            NodeKind::Subprogram if matches!(key, Key::Declaration(_)) || !node.is_definition() => {
                self.function_declaration(node)
            }
            NodeKind::Subprogram => self.abstract_function(id),
            NodeKind::Namespace | NodeKind::Module => self.namespace(node),
            NodeKind::GlobalVariable => self.global_variable(id),
            NodeKind::CommonBlock => self.common_block(node),
            NodeKind::ImportedEntity => self.import(node, self.parent_of(node), 0),
            NodeKind::LexicalBlock => {
                self.begin(DW_TAG_lexical_block, self.abstract_parent_of(node))
            }
            NodeKind::LocalVariable | NodeKind::Label => {
                let entry = self.begin(variable_tag(node), self.abstract_parent_of(node));
                if let Some(last) = self.out.entries.last_mut() {
                    last.rank = (node.int(Field::Arg) as u16).wrapping_sub(1);
                }
                self.variable_attributes(node);
                entry
            }
            _ => self.any_type(node),
        };
        self.define(key, entry);
    }

    fn scopes_around(&self, node: &Node) -> impl Iterator<Item = (NodeId, &'a Node)> + use<'a> {
        let cx = self.cx;
        std::iter::successors(node.node(Field::Scope), move |&scope| {
            cx.node(scope).node(Field::Scope)
        })
        .take(MAX_NESTING)
        .map(move |scope| (scope, cx.node(scope)))
    }

    /// The innermost scope around a node that is not a block.
    fn owner_of(&self, node: &Node) -> Option<(NodeId, &'a Node)> {
        self.scopes_around(node).find(|(_, scope)| {
            !matches!(
                scope.kind,
                NodeKind::LexicalBlock | NodeKind::LexicalBlockFile
            )
        })
    }

    /// What is declared in a block belongs to its function, since a block may have many entries or
    /// none.
    pub fn parent_of(&self, node: &Node) -> Parent {
        match self.owner_of(node) {
            Some((id, owner)) if !matches!(owner.kind, NodeKind::File | NodeKind::CompileUnit) => {
                Parent::Scope(self.key_of(id))
            }
            _ => Parent::Unit,
        }
    }

    /// A function that has been inlined has one abstract entry for each block too.
    fn abstract_parent_of(&self, node: &Node) -> Parent {
        let is_abstract = self
            .owner_of(node)
            .is_some_and(|(id, _)| self.program.inlined.contains(&id));
        let mut scopes = self.scopes_around(node);
        match scopes.find(|(_, scope)| scope.kind != NodeKind::LexicalBlockFile) {
            Some((scope, _)) if is_abstract => Parent::Scope(Key::Node(scope)),
            _ => self.parent_of(node),
        }
    }

    fn namespace(&mut self, node: &Node) -> Parent {
        // Functions in it must stay in this unit.
        let parent = match self.parent_of(node) {
            outer @ Parent::Scope(Key::InUnit(..)) => outer,
            _ => Parent::Unit,
        };
        let tag = if node.kind == NodeKind::Module {
            DW_TAG_module
        } else {
            DW_TAG_namespace
        };
        let entry = self.begin(tag, parent);
        self.name(node);
        self.source(node);
        self.flag(DW_AT_export_symbols, node.int(Field::ExportSymbols) != 0);
        self.flag(DW_AT_declaration, node.int(Field::IsDecl) != 0);
        entry
    }

    fn import(&mut self, node: &Node, parent: Parent, depth: usize) -> Parent {
        let entry = self.begin(tag_of(node, DW_TAG_imported_declaration), parent);
        self.name(node);
        self.source(node);
        self.reference(DW_AT_import, node, Field::Entity);
        // Fortran lists what it renames.
        for renamed in self.nodes_in(node, Field::Elements).filter(|_| depth == 0) {
            self.import(self.cx.node(renamed), entry, depth + 1);
        }
        entry
    }

    pub fn variable_attributes(&mut self, node: &Node) {
        self.name(node);
        self.source(node);
        self.reference(DW_AT_type, node, Field::Type);
        self.alignment(node);
        let is_artificial =
            node.int(Field::Flags) & flag::ARTIFICIAL != 0 || node.int(Field::IsArtificial) != 0;
        self.flag(DW_AT_artificial, is_artificial);
    }

    /// The result and the parameters of a function's type. Null is `void`, or last `...`.
    fn signature(&self, function: &Node) -> &'a [Md] {
        let types = function
            .node(Field::Type)
            .and_then(|ty| self.cx.node(ty).node(Field::Types));
        types.map_or(&[], |types| &self.cx.node(types).operands)
    }

    pub fn is_variadic(&self, function: &Node) -> bool {
        matches!(self.signature(function), [_, .., Md::Null])
    }

    pub fn result_type(&mut self, signature: &[Md]) {
        if let Some(&Md::Node(result)) = signature.first() {
            self.refer(DW_AT_type, Key::Node(result));
        }
    }

    pub fn parameter_types(&mut self, signature: &[Md], entry: Parent) {
        for parameter in signature.iter().skip(1) {
            let Some(ty) = parameter.as_node() else {
                self.begin(DW_TAG_unspecified_parameters, entry);
                continue;
            };
            self.begin(DW_TAG_formal_parameter, entry);
            self.refer(DW_AT_type, Key::Node(ty));
            self.flag(
                DW_AT_artificial,
                self.cx.node(ty).int(Field::Flags) & flag::ARTIFICIAL != 0,
            );
        }
    }

    /// What functions and their types have in common.
    pub fn calling_attributes(&mut self, flags: u64, ty: Option<&Node>) {
        let without_prototypes = [
            DW_LANG_C89,
            DW_LANG_C,
            DW_LANG_C99,
            DW_LANG_C11,
            DW_LANG_C17,
            DW_LANG_ObjC,
        ];
        let language = self.program.units[self.unit as usize].language;
        self.flag(
            DW_AT_prototyped,
            flags & flag::PROTOTYPED != 0 && without_prototypes.contains(&language),
        );
        let convention = ty.map_or(0, |ty| ty.int(Field::Cc));
        if convention != u64::from(DW_CC_normal.0) {
            self.nonzero(DW_AT_calling_convention, convention);
        }
        self.flags(
            flags,
            &[
                (flag::LVALUE_REFERENCE, DW_AT_reference),
                (flag::RVALUE_REFERENCE, DW_AT_rvalue_reference),
            ],
        );
    }

    fn function_attributes(&mut self, node: &Node) {
        use subprogram_flag::*;
        let flags = node.int(Field::Flags);
        let own_flags = node.int(Field::SpFlags) | node.int(Field::Virtuality);
        self.string(DW_AT_linkage_name, node.get(Field::LinkageName));
        self.name(node);
        self.source(node);
        self.result_type(self.signature(node));
        self.calling_attributes(flags, node.node(Field::Type).map(|ty| self.cx.node(ty)));
        self.flag(
            DW_AT_external,
            own_flags & LOCAL == 0 && node.int(Field::IsLocal) == 0,
        );
        self.access(node);
        if own_flags & VIRTUALITY != 0 {
            self.unsigned(DW_AT_virtuality, own_flags & VIRTUALITY);
            if node.int(Field::VirtualIndex) != u32::MAX.into() {
                let mut slot = Expression::default();
                slot.op(DW_OP_constu);
                slot.unsigned(node.int(Field::VirtualIndex));
                self.expression(DW_AT_vtable_elem_location, &slot);
            }
            self.reference(DW_AT_containing_type, node, Field::ContainingType);
        }
        self.flags(
            flags,
            &[
                (flag::ARTIFICIAL, DW_AT_artificial),
                (flag::EXPLICIT, DW_AT_explicit),
                (flag::NO_RETURN, DW_AT_noreturn),
            ],
        );
        self.flags(
            own_flags,
            &[
                (PURE, DW_AT_pure),
                (ELEMENTAL, DW_AT_elemental),
                (RECURSIVE, DW_AT_recursive),
                (MAIN, DW_AT_main_subprogram),
                (DELETED, DW_AT_deleted),
            ],
        );
        self.string(DW_AT_trampoline, node.get(Field::TargetFuncName));
    }

    fn function_declaration(&mut self, node: &Node) -> Parent {
        let entry = self.begin(DW_TAG_subprogram, self.parent_of(node));
        self.function_attributes(node);
        self.flag(DW_AT_declaration, true);
        self.template_parameters(node, Field::TemplateParams, entry, 0);
        self.parameter_types(self.signature(node), entry);
        self.thrown_types(node, entry);
        entry
    }

    /// Begins the entry that says what a defined function is. A type holds only a declaration, since
    /// it may be in another unit than the code.
    pub fn begin_definition(&mut self, id: NodeId) -> Parent {
        let cx = self.cx;
        let node = cx.node(id);
        let own_unit = node
            .node(Field::Unit)
            .and_then(|unit| self.program.unit_numbers.get(&unit));
        self.unit = own_unit.copied().unwrap_or(self.unit);
        if let Some(declared) = node.node(Field::Declaration) {
            let declaration = cx.node(declared);
            let entry = self.begin(DW_TAG_subprogram, Parent::Unit);
            self.refer(DW_AT_specification, Key::Node(declared));
            let differs = |field| node.get(field) != declaration.get(field);
            if differs(Field::LinkageName) {
                self.string(DW_AT_linkage_name, node.get(Field::LinkageName));
            }
            if differs(Field::File) || differs(Field::Line) {
                self.source(node);
            }
            if self.signature(node).first() != self.signature(declaration).first() {
                self.result_type(self.signature(node));
            }
            return entry;
        }
        let is_member = |owner: &Node| {
            let is_nested = owner.kind == NodeKind::Subprogram
                && owner.get(Field::Unit) == node.get(Field::Unit);
            !is_nested
                && !matches!(
                    owner.kind,
                    NodeKind::File | NodeKind::CompileUnit | NodeKind::Namespace | NodeKind::Module
                )
        };
        if self
            .owner_of(node)
            .is_some_and(|(_, owner)| is_member(owner))
        {
            let entry = self.begin(DW_TAG_subprogram, Parent::Unit);
            self.refer(DW_AT_specification, Key::Declaration(id));
            return entry;
        }
        let entry = self.begin(DW_TAG_subprogram, self.parent_of(node));
        self.function_attributes(node);
        entry
    }

    /// Adds what a definition has besides its variables.
    pub fn end_definition(&mut self, node: &Node, entry: Parent) {
        self.template_parameters(node, Field::TemplateParams, entry, 0);
        self.thrown_types(node, entry);
        for retained in self.nodes_in(node, Field::RetainedNodes) {
            if !matches!(
                self.cx.node(retained).kind,
                NodeKind::LocalVariable | NodeKind::Label
            ) {
                self.request(self.key_of(retained));
            }
        }
    }

    fn thrown_types(&mut self, node: &Node, entry: Parent) {
        for ty in self.nodes_in(node, Field::ThrownTypes) {
            self.begin(DW_TAG_thrown_type, entry);
            self.refer(DW_AT_type, Key::Node(ty));
        }
    }

    fn abstract_function(&mut self, id: NodeId) -> Parent {
        let node = self.cx.node(id);
        let entry = self.begin_definition(id);
        if self.program.inlined.contains(&id) {
            self.unsigned(DW_AT_inline, DW_INL_inlined.0.into());
            for retained in self.nodes_in(node, Field::RetainedNodes) {
                self.request(self.key_of(retained));
            }
        }
        self.end_definition(node, entry);
        entry
    }
}

pub fn variable_tag(node: &Node) -> DwTag {
    match node.kind {
        NodeKind::Label => DW_TAG_label,
        _ if node.int(Field::Arg) != 0 => DW_TAG_formal_parameter,
        _ => DW_TAG_variable,
    }
}
