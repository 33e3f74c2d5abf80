//! The entries of types, with their members, enumerators, bounds, variants and template parameters.

use super::declarations::tag_of;
use super::entries::{Key, Parent, Patch, Writer};
use super::flag;
use crate::Expression;
use crate::expression::is_signed_encoding;
use gimli::constants::*;
use irmill_ir::dwarf::op;
use irmill_ir::{ApInt, Field, Md, Node, NodeId, NodeKind};
use irmill_object::{DebugTarget, push_sleb, push_uleb};

/// How deep variant parts, packs of parameters and typedefs are followed.
const MAX_DEPTH: usize = 32;
const MOST_LISTED_DISCRIMINANTS: u64 = 1 << 16;

/// The kinds of `DIFixedPointType` that have a scale.
const BINARY: u64 = 0;
const DECIMAL: u64 = 1;

impl Writer<'_> {
    pub fn any_type(&mut self, node: &Node) -> Parent {
        let parent = self.parent_of(node);
        match node.kind {
            NodeKind::BasicType | NodeKind::FixedPointType => self.basic_type(node, parent),
            NodeKind::DerivedType => self.derived_type(node, parent),
            NodeKind::CompositeType => self.composite_type(node, parent, 0),
            NodeKind::SubroutineType => self.subroutine_type(node, parent),
            NodeKind::StringType => self.string_type(node, parent),
            NodeKind::SubrangeType => self.subrange(node, parent),
            _ => self.begin(DW_TAG_unspecified_type, parent),
        }
    }

    fn number(&self, operand: Md) -> Option<u64> {
        operand.as_int().or_else(|| self.cx.md_u64(operand))
    }

    /// Whether the constants of a type are signed.
    fn is_signed(&self, ty: Option<NodeId>) -> bool {
        let bases = std::iter::successors(ty, |&ty| self.cx.node(ty).node(Field::BaseType));
        for ty in bases.take(MAX_DEPTH).map(|ty| self.cx.node(ty)) {
            if is_pointer(tag_of(ty, DW_TAG_null)) {
                return false;
            }
            if ty.node(Field::BaseType).is_none() {
                return ty.kind == NodeKind::CompositeType
                    || is_signed_encoding(ty.int(Field::Encoding));
            }
        }
        false
    }

    /// An attribute that may be known only at run time, from a variable or an expression.
    fn dynamic(&mut self, attribute: DwAt, operand: Md) {
        let Some(id) = operand.as_node() else {
            return self.constant(attribute, operand, true);
        };
        if self.cx.node(id).kind != NodeKind::Expression {
            return self.refer(attribute, Key::Node(id));
        }
        let words = self.cx.expression_parts(id).0;
        let mut expression = Expression::default();
        if expression
            .compute(
                words.strip_suffix(&[op::STACK_VALUE]).unwrap_or(&words),
                |_, _| None,
            )
            .is_some()
            && !words.is_empty()
        {
            self.expression(attribute, &expression);
        }
    }

    /// A size of zero is left out unless it `is_complete`.
    fn size(&mut self, node: &Node, is_complete: bool) {
        match node.get(Field::Size) {
            bits @ Md::Node(_) => self.dynamic(DW_AT_bit_size, bits),
            bits => match self.number(bits).unwrap_or(0) {
                0 if !is_complete => {}
                bits => self.unsigned(DW_AT_byte_size, bits.div_ceil(8)),
            },
        }
    }

    fn basic_type(&mut self, node: &Node, parent: Parent) -> Parent {
        let tag = tag_of(node, DW_TAG_base_type);
        let entry = self.begin(tag, parent);
        self.name(node);
        if tag == DW_TAG_unspecified_type {
            return entry;
        }
        self.nonzero(DW_AT_encoding, node.int(Field::Encoding));
        self.size(node, true);
        let bits = self
            .number(node.get(Field::Size))
            .filter(|bits| !bits.is_multiple_of(8));
        self.nonzero(DW_AT_bit_size, bits.unwrap_or(node.int(Field::DataSize)));
        self.alignment(node);
        for (bit, order) in [
            (flag::BIG_ENDIAN, DW_END_big),
            (flag::LITTLE_ENDIAN, DW_END_little),
        ] {
            if node.int(Field::Flags) & (flag::BIG_ENDIAN | flag::LITTLE_ENDIAN) == bit {
                self.unsigned(DW_AT_endianity, order.0.into());
            }
        }
        match node.int(Field::Kind) {
            _ if node.kind != NodeKind::FixedPointType => {}
            BINARY => self.signed(DW_AT_binary_scale, node.int(Field::Factor) as i64),
            DECIMAL => self.signed(DW_AT_decimal_scale, node.int(Field::Factor) as i64),
            _ => {
                self.refer_to_next(DW_AT_small);
                self.begin(DW_TAG_constant, Parent::Unit);
                self.constant(DW_AT_GNU_numerator, node.get(Field::Numerator), true);
                self.constant(DW_AT_GNU_denominator, node.get(Field::Denominator), true);
            }
        }
        entry
    }

    fn refer_to_next(&mut self, attribute: DwAt) {
        self.patch(
            attribute,
            DW_FORM_ref4,
            Patch::Entry(self.out.entries.len() as u32),
        );
    }

    fn derived_type(&mut self, node: &Node, parent: Parent) -> Parent {
        let tag = tag_of(node, DW_TAG_typedef);
        if [DW_TAG_member, DW_TAG_inheritance, DW_TAG_variable].contains(&tag) {
            return self.member(node, parent);
        }
        let entry = self.begin(tag, parent);
        self.reference(
            if tag == DW_TAG_friend {
                DW_AT_friend
            } else {
                DW_AT_type
            },
            node,
            Field::BaseType,
        );
        self.name(node);
        self.source(node);
        self.access(node);
        self.nonzero(DW_AT_address_class, node.int(Field::DwarfAddressSpace));
        if !is_pointer(tag) {
            self.size(node, false);
            self.alignment(node);
        }
        if tag == DW_TAG_ptr_to_member_type {
            self.reference(DW_AT_containing_type, node, Field::ExtraData);
        } else if tag == DW_TAG_template_alias {
            self.template_parameters(node, Field::ExtraData, entry, 0);
        }
        entry
    }

    fn member(&mut self, node: &Node, parent: Parent) -> Parent {
        let flags = node.int(Field::Flags);
        let tag = tag_of(node, DW_TAG_member);
        let entry = self.begin(tag, parent);
        self.name(node);
        self.reference(DW_AT_type, node, Field::BaseType);
        self.source(node);
        self.access(node);
        self.alignment(node);
        self.flag(DW_AT_artificial, flags & flag::ARTIFICIAL != 0);
        let offset = self.number(node.get(Field::Offset)).unwrap_or(0);
        if flags & flag::STATIC_MEMBER != 0 {
            self.flag(DW_AT_external, true);
            self.flag(DW_AT_declaration, true);
            self.constant(
                DW_AT_const_value,
                node.get(Field::ExtraData),
                self.is_signed(node.node(Field::BaseType)),
            );
        } else if tag == DW_TAG_inheritance && flags & flag::VIRTUAL != 0 {
            // The base's distance is in the virtual table, so many bytes before its address.
            let mut location = Expression::default();
            location.op(DW_OP_dup);
            location.op(DW_OP_deref);
            location.number(offset);
            for operation in [DW_OP_minus, DW_OP_deref, DW_OP_plus] {
                location.op(operation);
            }
            self.expression(DW_AT_data_member_location, &location);
            self.unsigned(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
        } else if flags & flag::BIT_FIELD != 0 || node.node(Field::Offset).is_some() {
            for (attribute, field) in [
                (DW_AT_bit_size, Field::Size),
                (DW_AT_data_bit_offset, Field::Offset),
            ] {
                match node.get(field) {
                    computed @ Md::Node(_) => self.dynamic(attribute, computed),
                    fixed => self.unsigned(attribute, self.number(fixed).unwrap_or(0)),
                }
            }
        } else {
            self.unsigned(DW_AT_data_member_location, offset / 8);
        }
        entry
    }

    fn subroutine_type(&mut self, node: &Node, parent: Parent) -> Parent {
        let entry = self.begin(DW_TAG_subroutine_type, parent);
        let signature = node
            .node(Field::Types)
            .map_or(&[][..], |types| &self.cx.node(types).operands);
        self.result_type(signature);
        // In C, `int ()` has no prototype.
        let prototype = if matches!(signature, [_, Md::Null]) {
            0
        } else {
            flag::PROTOTYPED
        };
        self.calling_attributes(node.int(Field::Flags) | prototype, Some(node));
        self.parameter_types(signature, entry);
        entry
    }

    fn string_type(&mut self, node: &Node, parent: Parent) -> Parent {
        let entry = self.begin(DW_TAG_string_type, parent);
        self.name(node);
        match node
            .node(Field::StringLength)
            .or(node.node(Field::StringLengthExpression))
        {
            Some(length) => self.dynamic(DW_AT_string_length, Md::Node(length)),
            None => self.size(node, true),
        }
        self.dynamic(
            DW_AT_data_location,
            node.get(Field::StringLocationExpression),
        );
        self.nonzero(DW_AT_encoding, node.int(Field::Encoding));
        entry
    }

    fn subrange(&mut self, node: &Node, parent: Parent) -> Parent {
        let tag = if node.kind == NodeKind::GenericSubrange {
            DW_TAG_generic_subrange
        } else {
            DW_TAG_subrange_type
        };
        let entry = self.begin(tag, parent);
        self.name(node);
        self.reference(DW_AT_type, node, Field::BaseType);
        self.source(node);
        self.size(node, false);
        self.dynamic(DW_AT_lower_bound, node.get(Field::LowerBound));
        self.dynamic(DW_AT_upper_bound, node.get(Field::UpperBound));
        let count = node.get(Field::Count);
        match count
            .as_int()
            .map(|count| count as i64)
            .or_else(|| self.cx.as_i64(count.as_value()?))
        {
            // The array's length is unknown.
            Some(..0) => {}
            Some(count) => self.unsigned(DW_AT_count, count as u64),
            None => self.dynamic(DW_AT_count, count),
        }
        let stride = if node.kind == NodeKind::SubrangeType {
            DW_AT_bit_stride
        } else {
            DW_AT_byte_stride
        };
        self.dynamic(stride, node.get(Field::Stride));
        self.dynamic(DW_AT_GNU_bias, node.get(Field::Bias));
        entry
    }

    fn composite_type(&mut self, node: &Node, parent: Parent, depth: usize) -> Parent {
        let tag = tag_of(node, DW_TAG_structure_type);
        let flags = node.int(Field::Flags);
        let entry = self.begin(tag, parent);
        self.name(node);
        self.reference(DW_AT_type, node, Field::BaseType);
        self.access(node);
        let is_complete = flags & flag::DECLARATION == 0;
        if is_complete {
            self.source(node);
        }
        self.flags(
            flags,
            &[
                (flag::DECLARATION, DW_AT_declaration),
                (flag::VECTOR, DW_AT_GNU_vector),
                (flag::ENUM_CLASS, DW_AT_enum_class),
                (flag::EXPORT_SYMBOLS, DW_AT_export_symbols),
            ],
        );
        if tag == DW_TAG_variant_part {
            self.variants(node, entry, depth);
            return entry;
        }
        if tag == DW_TAG_array_type {
            if flags & flag::VECTOR != 0 {
                self.size(node, false);
            }
            for (attribute, field) in [
                (DW_AT_data_location, Field::DataLocation),
                (DW_AT_associated, Field::Associated),
                (DW_AT_allocated, Field::Allocated),
                (DW_AT_rank, Field::Rank),
                (DW_AT_bit_stride, Field::BitStride),
            ] {
                self.dynamic(attribute, node.get(field));
            }
        } else if tag != DW_TAG_namelist && (is_complete || tag == DW_TAG_enumeration_type) {
            self.size(node, is_complete);
            self.alignment(node);
        }
        self.reference(DW_AT_containing_type, node, Field::VtableHolder);
        if flags & flag::PASS_BY_VALUE != 0 {
            self.unsigned(DW_AT_calling_convention, DW_CC_pass_by_value.0.into());
        } else if flags & flag::PASS_BY_REFERENCE != 0 {
            self.unsigned(DW_AT_calling_convention, DW_CC_pass_by_reference.0.into());
        }
        self.template_parameters(node, Field::TemplateParams, entry, depth);
        for element in self.nodes_in(node, Field::Elements) {
            self.element(node, element, entry, depth);
        }
        entry
    }

    fn element(&mut self, owner: &Node, id: NodeId, entry: Parent, depth: usize) {
        let node = self.cx.node(id);
        let tag = tag_of(node, DW_TAG_null);
        match node.kind {
            _ if tag_of(owner, DW_TAG_null) == DW_TAG_namelist => {
                self.begin(DW_TAG_namelist_item, entry);
                self.refer(DW_AT_namelist_item, Key::Node(id));
            }
            NodeKind::Subrange | NodeKind::GenericSubrange | NodeKind::SubrangeType => {
                self.subrange(node, entry);
            }
            NodeKind::Enumerator => self.enumerator(owner, node, entry),
            // Other nodes refer to a static member, so it has an entry of its own.
            NodeKind::DerivedType
                if node.int(Field::Flags) & flag::STATIC_MEMBER == 0
                    && [DW_TAG_member, DW_TAG_inheritance, DW_TAG_friend].contains(&tag) =>
            {
                let member = self.derived_type(node, entry);
                self.define(Key::Node(id), member);
            }
            NodeKind::CompositeType if tag == DW_TAG_variant_part => {
                if depth < MAX_DEPTH && self.expanded.insert(id) {
                    self.composite_type(node, entry, depth + 1);
                }
            }
            NodeKind::ObjCProperty => {}
            _ => self.request(self.key_of(id)),
        }
    }

    fn enumerator(&mut self, owner: &Node, node: &Node, parent: Parent) {
        self.begin(DW_TAG_enumerator, parent);
        self.name(node);
        let base = owner.node(Field::BaseType);
        let is_signed =
            node.int(Field::IsUnsigned) == 0 && (base.is_none() || self.is_signed(base));
        self.constant(DW_AT_const_value, node.get(Field::Value), is_signed);
    }

    /// Each member of a variant part is a variant, for the values in its extra data or for all others.
    fn variants(&mut self, node: &Node, part: Parent, depth: usize) {
        let cx = self.cx;
        let mut is_signed = false;
        if let Some(discriminant) = node.node(Field::Discriminator).map(|id| cx.node(id)) {
            self.refer_to_next(DW_AT_discr);
            self.member(discriminant, part);
            is_signed = self.is_signed(discriminant.node(Field::BaseType));
        }
        for id in self.nodes_in(node, Field::Elements) {
            let member = cx.node(id);
            let variant = self.begin(DW_TAG_variant, part);
            let values = match member.get(Field::ExtraData) {
                Md::Node(tuple) => cx.node(tuple).operands.first().copied().unwrap_or(Md::Null),
                values => values,
            };
            self.discriminants(values, is_signed);
            let group = member.node(Field::BaseType).map(|base| cx.node(base));
            match group.filter(|&base| tag_of(base, DW_TAG_null) == DW_TAG_variant) {
                Some(group) => self
                    .nodes_in(group, Field::Elements)
                    .for_each(|id| self.element(group, id, variant, depth)),
                None => self.element(node, id, variant, depth),
            }
        }
    }

    /// One value, or an array with the two ends of each range.
    fn discriminants(&mut self, values: Md, is_signed: bool) {
        let cx = self.cx;
        let Some(array) = values.as_value().filter(|&value| {
            cx.interned(value)
                .is_some_and(|constant| constant.ty.is_aggregate())
        }) else {
            return self.constant(DW_AT_discr_value, values, is_signed);
        };
        let count = cx
            .member_count(cx.constant(array).ty)
            .min(MOST_LISTED_DISCRIMINANTS);
        let ends: Vec<ApInt> = (0..count)
            .map_while(|index| cx.as_int(cx.member(array, index)?))
            .collect();
        let mut list = Vec::new();
        for range in ends.as_chunks::<2>().0 {
            list.push(DW_DSC_range.0);
            for end in range {
                let word = end.resize(64, is_signed).word(0);
                if is_signed {
                    push_sleb(&mut list, word as i64)
                } else {
                    push_uleb(&mut list, word)
                }
            }
        }
        self.block(DW_AT_discr_list, &list);
    }

    pub fn template_parameters(
        &mut self,
        owner: &Node,
        field: Field,
        parent: Parent,
        depth: usize,
    ) {
        for id in self.nodes_in(owner, field) {
            let node = self.cx.node(id);
            let usual = match node.kind {
                NodeKind::TemplateTypeParameter => DW_TAG_template_type_parameter,
                NodeKind::TemplateValueParameter => DW_TAG_template_value_parameter,
                _ => continue,
            };
            let entry = self.begin(tag_of(node, usual), parent);
            self.reference(DW_AT_type, node, Field::Type);
            self.name(node);
            self.flag(
                DW_AT_default_value,
                node.int(Field::Defaulted) != 0 && self.program.version >= 5,
            );
            match node.get(Field::Value) {
                name @ Md::String(_) => self.string(DW_AT_GNU_template_name, name),
                Md::Node(_) if depth == 0 => {
                    self.template_parameters(node, Field::Value, entry, depth + 1)
                }
                value => self.template_value(value, node.node(Field::Type)),
            }
        }
    }

    fn template_value(&mut self, value: Md, ty: Option<NodeId>) {
        let Some(global) = value.as_value().and_then(|value| value.as_global()) else {
            return self.constant(DW_AT_const_value, value, self.is_signed(ty));
        };
        if let Some(target @ DebugTarget::Symbol(_)) = self.target_of(global) {
            let mut address = Expression::default();
            address.linked(DW_OP_addr, target);
            address.op(DW_OP_stack_value);
            self.expression(DW_AT_location, &address);
        }
    }
}

fn is_pointer(tag: DwTag) -> bool {
    [
        DW_TAG_pointer_type,
        DW_TAG_ptr_to_member_type,
        DW_TAG_reference_type,
        DW_TAG_rvalue_reference_type,
    ]
    .contains(&tag)
}
