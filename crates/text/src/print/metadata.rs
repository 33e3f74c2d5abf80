//! Metadata nodes, attachments and debug records.

use super::constants::Typed;
use super::writer::{Put, Writer, put};
use crate::read::is_name_byte;
use irmill_ir::*;

impl Writer<'_> {
    fn metadata_name(&mut self, name: Symbol) {
        self.put('!');
        for (index, &byte) in self.cx.bytes(name).iter().enumerate() {
            if is_name_byte(byte) && !(index == 0 && byte.is_ascii_digit()) {
                self.out.push(byte)
            } else {
                self.escape(byte)
            }
        }
    }

    pub fn named_metadata(&mut self) {
        for (index, named) in self.module.named_metadata.iter().enumerate() {
            self.put((index == 0).then_some('\n'));
            self.metadata_name(named.name);
            self.put(" = !{");
            self.commas(named.nodes.iter().copied());
            self.put("}\n");
        }
    }

    pub fn node_definition(&mut self, id: NodeId) {
        put!(self, id, " = ");
        self.node_literal(self.cx.node(id));
        self.put('\n');
    }

    fn node_literal(&mut self, node: &Node) {
        put!(
            self,
            node.distinct.then_some("distinct "),
            '!',
            node.kind.name()
        );
        if node.kind == NodeKind::Tuple {
            self.braced_operands(node);
        } else {
            self.put('(');
            self.separated(", ", node.fields(), |w, (spec, value)| {
                put!(w, spec.field.name(), ": ");
                w.field(spec.ty, value);
            });
            self.put(')');
        }
    }

    fn braced_operands(&mut self, node: &Node) {
        self.put('{');
        self.commas(node.operands.iter().copied());
        self.put('}');
    }

    fn named_number(&mut self, names: &dwarf::Names, number: u64) {
        // Older versions know fewer names for these, but take any number.
        let is_late = ["DW_LANG_", "DW_CC_", "DW_ATE_"].contains(&names.prefix)
            && (number > 0x25 || names.prefix == "DW_ATE_" && number > 0x12);
        let is_known = !is_late || self.printer.version >= irmill_dialect::Version::CURRENT;
        match names.name(number) {
            Some(name) if is_known => self.put(name),
            _ => self.put(number),
        }
    }

    fn field(&mut self, ty: FieldType, value: Md) {
        match (ty, value) {
            (FieldType::String, Md::String(text)) => self.put(text),
            (FieldType::String, _) => self.put("\"\""),
            (FieldType::Bool, Md::Int(value)) => {
                self.put(if value == 0 { "false" } else { "true" })
            }
            (FieldType::Signed | FieldType::SignedOrNode, Md::Int(value)) => self.put(value as i64),
            (FieldType::Wide, Md::Value(value)) => {
                put!(self, self.cx.as_int(value).map(|value| value.to_string()))
            }
            (FieldType::Named(names), Md::Int(value)) => self.named_number(names, value),
            (FieldType::Mask(names), Md::Int(mut mask)) if mask != 0 => {
                let mut parts = smallvec::SmallVec::<[u64; 8]>::new();
                for (bits, _) in names.entries() {
                    if bits != 0 && mask & bits == bits {
                        parts.push(bits);
                        mask &= !bits;
                    }
                }
                self.separated(
                    " | ",
                    parts.into_iter().chain((mask != 0).then_some(mask)),
                    |w, bits| w.named_number(names, bits),
                );
            }
            (FieldType::Operands, Md::Node(list)) => self.braced_operands(self.cx.node(list)),
            _ => self.put(value),
        }
    }

    fn di_expression(&mut self, node: &Node) {
        self.put("!DIExpression(");
        let mut operation = 0;
        let mut operands_left = 0;
        self.separated(
            ", ",
            node.operands.iter().filter_map(|word| word.as_int()),
            |w, word| {
                if operands_left == 0 {
                    (operation, operands_left) = (word, dwarf::operand_count(word));
                    return w.named_number(&dwarf::OPERATIONS, word);
                }
                operands_left -= 1;
                if operation == dwarf::op::CONVERT && operands_left == 0 {
                    w.named_number(&dwarf::ENCODINGS, word)
                } else {
                    w.put(word)
                }
            },
        );
        self.put(')');
    }

    fn mentions_removed_global(&self, value: Value) -> bool {
        let mut found = false;
        self.cx
            .for_each_global_in(value, &mut |id| found |= self.module.get(id).is_none());
        found
    }

    /// A value that debug info describes, which may since have been removed.
    fn described_value(&mut self, value: Value) {
        let removed = value
            .as_inst()
            .zip(self.locals)
            .is_some_and(|(inst, locals)| !locals.body.has_inst(inst));
        if removed || self.mentions_removed_global(value) {
            put!(self, self.type_of(value), " poison");
        } else {
            self.put(Typed(value));
        }
    }
}

impl Put for NodeId {
    fn put(self, w: &mut Writer) {
        match w.printer.slots.node_number(self) {
            Some(number) => put!(w, '!', number),
            None if w.cx.node(self).kind == NodeKind::Expression => {
                w.di_expression(w.cx.node(self))
            }
            // A node that was spelled in place cannot lead back to itself.
            None if w.cx.node(self).source != Source::UNKNOWN && w.printer.slots.is_renumbered => {
                w.node_literal(w.cx.node(self))
            }
            None => w.put("!<new>"),
        }
    }
}

impl Put for Md {
    fn put(self, w: &mut Writer) {
        match self {
            Md::Node(node) => w.put(node),
            Md::String(text) => put!(w, '!', text),
            Md::Value(value) if !w.mentions_removed_global(value) => w.put(Typed(value)),
            Md::Value(_) | Md::Null => w.put("null"),
            Md::Int(number) => w.put(number),
        }
    }
}

impl Put for Attachment {
    fn put(self, w: &mut Writer) {
        w.metadata_name(self.kind.0);
        put!(w, ' ', self.node);
    }
}

impl Put for MetaArg {
    fn put(self, w: &mut Writer) {
        match self {
            MetaArg::Node(node) => w.put(node),
            MetaArg::String(text) => w.put(Md::String(text)),
            MetaArg::Value(value) => w.described_value(value),
            MetaArg::ArgList(list) => {
                w.put("!DIArgList(");
                w.separated(
                    ", ",
                    w.locals.into_iter().flat_map(|locals| &locals.body[list]),
                    |w, &value| w.described_value(value),
                );
                w.put(')');
            }
        }
    }
}

impl Put for &DebugRecord {
    fn put(self, w: &mut Writer) {
        put!(
            w,
            '#',
            self.kind.name(),
            '(',
            self.value.map(|(value, _)| (value, ", ")),
            self.subject,
            ", "
        );
        w.put(self.value.map(|(_, expression)| (expression, ", ")));
        if let Some(irmill_ir::Assignment {
            id,
            address,
            expression,
        }) = self.assign
        {
            put!(w, id, ", ", address, ", ", expression, ", ");
        }
        put!(w, self.location, ')');
    }
}
