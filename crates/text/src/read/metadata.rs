//! Metadata nodes. Debug info nodes are parsed by the IR's table of kinds and fields.
//!
//! Until LLVM 3.5 every operand had the type `metadata` in front, which is skipped.

use super::cursor::{Result, error_at};
use super::parser::Parser;
use irmill_ir::*;
use smallvec::SmallVec;

type Operands = SmallVec<[Md; 16]>;

impl Parser<'_, '_> {
    /// `!N = ...`.
    pub fn node_definition(&mut self) -> Result<()> {
        let id = self.node_reference()?;
        self.at.expect(b'=')?;
        self.at.eat_word("metadata");
        let node = self.node_literal()?;
        self.cx.define_node(id, node);
        self.end_of_item()
    }

    /// `!name = !{...}`.
    pub fn named_metadata(&mut self) -> Result<NamedMetadata> {
        let (name, mut nodes) = (self.cx.symbol(self.at.metadata_name()?), Vec::new());
        self.at.expect(b'=').and_then(|()| self.at.expect(b'!')).and_then(|()| self.at.expect(b'{'))?;
        self.list(b'}', |parser| {
            let is_expression = parser.at.rest().starts_with(b"!DIExpression");
            nodes.push(if is_expression { parser.node()? } else { parser.node_reference()? });
            Ok(())
        })?;
        self.end_of_item().map(|()| NamedMetadata { name, nodes })
    }

    /// `!kind !N`.
    #[inline]
    pub fn attachment(&mut self) -> Result<Attachment> {
        let kind = if self.at.rest().starts_with(b"!dbg ") {
            self.at.advance(4);
            MdKind::DBG
        } else {
            self.cx.md_kind(self.at.metadata_name()?)
        };
        Ok(Attachment { kind, node: self.node()? })
    }

    #[inline]
    fn node_reference(&mut self) -> Result<NodeId> {
        let start = self.at.pos;
        if !self.at.eat(b'!') || !self.at.peek().is_ascii_digit() {
            self.at.pos = start;
            return Err(self.at.expected("a metadata node such as `!0`"));
        }
        let number = self.at.u32()?;
        self.tables.nodes.get(number).ok_or_else(|| error_at(start, format!("there is no metadata node `!{number}`")))
    }

    /// A reference to a node, or a node in place.
    #[inline]
    pub fn node(&mut self) -> Result<NodeId> {
        let mut ahead = self.at;
        if self.at.byte_at(self.at.pos + 1).is_ascii_digit() || ahead.eat(b'!') && ahead.at_number() {
            return self.node_reference();
        }
        Ok(self.cx.add_node(self.nested(Self::node_literal)?))
    }

    /// Any operand of a node.
    pub fn metadata(&mut self) -> Result<Md> {
        self.at.eat_word("metadata");
        let mut ahead = self.at;
        if ahead.eat(b'!') {
            if ahead.peek() != b'"' {
                return self.node().map(Md::Node);
            }
            self.at = ahead;
            return self.symbol().map(Md::String);
        }
        if self.at.eat_word("null") { Ok(Md::Null) } else { Ok(Md::Value(self.typed_constant()?.1)) }
    }

    fn node_literal(&mut self) -> Result<Node> {
        let (start, distinct) = (self.at.pos, self.at.eat_word("distinct"));
        if !self.at.eat(b'!') {
            return Err(self.at.expected("a metadata node"));
        }
        let (mut operands, mut present) = (Operands::new(), 0);
        let kind = match self.at.peek() {
            b'{' => NodeKind::Tuple,
            _ => self.at.expect_keyword("`{` or a kind of debug info", NodeKind::from_name)?,
        };
        self.at.expect(if kind == NodeKind::Tuple { b'{' } else { b'(' })?;
        match kind {
            NodeKind::Tuple => self.list(b'}', |parser| parser.metadata().map(|operand| operands.push(operand)))?,
            NodeKind::Expression => {
                self.list(b')', |parser| parser.expression_word().map(|word| operands.push(Md::Int(word))))?
            }
            _ => present = self.fields(kind, start, &mut operands)?,
        }
        Ok(Node { kind, distinct, source: Source::at(start), present, operands: (*operands).into() })
    }

    fn expression_word(&mut self) -> Result<u64> {
        if self.at.at_number() {
            return self.at.unsigned();
        }
        self.at.expect_keyword("a DWARF operation or a number", |word| {
            dwarf::OPERATIONS.value(word).or(dwarf::ENCODINGS.value(word))
        })
    }

    /// Parses `name: value` pairs in any order, leaves the values in the table's order, and tells which there are.
    fn fields(&mut self, kind: NodeKind, start: usize, operands: &mut Operands) -> Result<u32> {
        let specs = kind.fields();
        let (mut present, mut next) = (0u32, 0);
        self.list(b')', |parser| {
            let word = parser.at.word();
            // Fields usually come in the table's order.
            let index = (next..specs.len()).chain(0..next).find(|&index| specs[index].field.name().as_bytes() == word);
            let index = index.ok_or_else(|| parser.at.expected(&format!("a field of `{kind}`")))?;
            if present >> index & 1 != 0 {
                return Err(parser.at.error(format!("`{}` is given twice", specs[index].field)));
            }
            parser.at.advance(word.len());
            parser.at.expect(b':')?;
            operands.insert((present & ((1 << index) - 1)).count_ones() as usize, parser.field_value(specs[index].ty)?);
            (present, next) = (present | 1 << index, index + 1);
            Ok(())
        })?;
        match specs.iter().enumerate().find(|(index, spec)| spec.required && present >> index & 1 == 0) {
            Some((_, spec)) => Err(error_at(start, format!("`{kind}` needs the field `{}`", spec.field))),
            None => Ok(present),
        }
    }

    fn field_value(&mut self, ty: FieldType) -> Result<Md> {
        let named = |parser: &mut Self, names: &dwarf::Names| {
            if parser.at.at_number() {
                return parser.at.at_most(names.max);
            }
            parser.at.keyword(|word| names.value(word)).ok_or_else(|| {
                let example = names.entries().nth(1).map_or("", |(_, name)| name);
                parser.at.expected(&format!("a name such as `{example}`"))
            })
        };
        Ok(Md::Int(match ty {
            FieldType::UnsignedOrNode if self.at.at_number() => self.at.unsigned()?,
            FieldType::SignedOrNode if self.at.at_number() => self.at.signed()? as u64,
            FieldType::Node | FieldType::UnsignedOrNode | FieldType::SignedOrNode => return self.metadata(),
            FieldType::String => return self.symbol().map(Md::String),
            FieldType::Bool if self.at.eat_word("true") => 1,
            FieldType::Bool if self.at.eat_word("false") => 0,
            FieldType::Bool => return Err(self.at.expected("`true` or `false`")),
            FieldType::Unsigned(bits) => self.at.at_most(u64::MAX >> (64 - bits))?,
            FieldType::Signed => self.at.signed()? as u64,
            FieldType::Wide => {
                let value = self.big_integer()?;
                return Ok(Md::Value(self.cx.ap_int(ApInt::from_signed((value.bits() as u32 + 1).max(64), &value))));
            }
            FieldType::Named(names) => named(self, names)?,
            FieldType::Mask(names) => {
                let mut mask = named(self, names)?;
                while self.at.eat(b'|') {
                    mask |= named(self, names)?;
                }
                mask
            }
            FieldType::Operands => {
                let mut operands = Operands::new();
                self.at.expect(b'{')?;
                self.list(b'}', |parser| parser.metadata().map(|operand| operands.push(operand)))?;
                return Ok(Md::Node(self.cx.tuple(&operands)));
            }
        }))
    }
}
