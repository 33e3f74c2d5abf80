//! Metadata nodes. Debug info nodes are parsed by the IR's table of kinds and fields.
//!
//! Until LLVM 3.5 every operand had the type `metadata` in front, which is skipped.

use super::cursor::{Result, error_at};
use super::parser::Parser;
use irmill_dialect::{Change, OldField, old_debug_flag, old_field};
use irmill_ir::*;
use smallvec::SmallVec;

type Operands = SmallVec<[Md; 16]>;

impl Parser<'_, '_> {
    /// `!N = ...`.
    pub fn node_definition(&mut self) -> Result<()> {
        let id = self.node_reference()?;
        self.at.expect(b'=')?;
        self.drop_word(Change::UntypedMetadata, "metadata");
        let node = self.node_literal()?;
        self.cx.define_node(id, node);
        self.end_of_item()
    }

    /// `!name = !{...}`.
    pub fn named_metadata(&mut self) -> Result<NamedMetadata> {
        let name = self.cx.symbol(self.at.metadata_name()?);
        let mut nodes = Vec::new();
        self.at
            .expect(b'=')
            .and_then(|()| self.at.expect(b'!'))
            .and_then(|()| self.at.expect(b'{'))?;
        self.list(b'}', |parser| {
            let is_expression = parser.at.rest().starts_with(b"!DIExpression");
            nodes.push(if is_expression {
                parser.node()?
            } else {
                parser.node_reference()?
            });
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
        } else if self.at.rest().starts_with(b"!tbaa ") {
            self.at.advance(5);
            MdKind::TBAA
        } else {
            self.cx.md_kind(self.at.metadata_name()?)
        };
        Ok(Attachment {
            kind,
            node: self.node()?,
        })
    }

    #[inline]
    fn node_reference(&mut self) -> Result<NodeId> {
        let start = self.at.pos;
        if self.at.peek() == b'!'
            && let Some((number, len)) = super::search::few_digits(self.at.text, start + 1)
            && let Some(node) = self.tables.nodes.get(number as u32)
        {
            self.at.advance(1 + len);
            return Ok(node);
        }
        if !self.at.eat(b'!') || !self.at.peek().is_ascii_digit() {
            self.at.pos = start;
            return Err(self.at.expected("a metadata node such as `!0`"));
        }
        let number = self.at.u32()?;
        self.tables
            .nodes
            .get(number)
            .ok_or_else(|| error_at(start, format!("there is no metadata node `!{number}`")))
    }

    /// A reference to a node, or a node in place.
    #[inline]
    pub fn node(&mut self) -> Result<NodeId> {
        let mut ahead = self.at;
        if self.at.byte_at(self.at.pos + 1).is_ascii_digit() || ahead.eat(b'!') && ahead.at_number()
        {
            return self.node_reference();
        }
        Ok(self.cx.add_node(self.nested(Self::node_literal)?))
    }

    /// Any operand of a node.
    pub fn metadata(&mut self) -> Result<Md> {
        self.drop_word(Change::UntypedMetadata, "metadata");
        let mut ahead = self.at;
        if ahead.eat(b'!') {
            if ahead.peek() != b'"' {
                return self.node().map(Md::Node);
            }
            self.at = ahead;
            return self.symbol().map(Md::String);
        }
        if self.at.eat_word("null") {
            Ok(Md::Null)
        } else {
            self.metadata_constant().map(Md::Value)
        }
    }

    fn node_literal(&mut self) -> Result<Node> {
        let start = self.at.pos;
        let distinct = self.at.eat_word("distinct");
        if !self.at.eat(b'!') {
            return Err(self.at.expected("a metadata node"));
        }
        if self.at.rest().starts_with(b"MD") {
            return self.too_old_node(start);
        }
        let kind_start = self.at;
        let mut operands = Operands::new();
        let mut present = 0;
        let kind = match self.at.peek() {
            b'{' => NodeKind::Tuple,
            _ => self
                .at
                .expect_keyword("`{` or a kind of debug info", NodeKind::from_name)?,
        };
        self.at
            .expect(if kind == NodeKind::Tuple { b'{' } else { b'(' })?;
        match kind {
            NodeKind::Tuple => self.list(b'}', |parser| {
                parser.metadata().map(|operand| operands.push(operand))
            })?,
            NodeKind::Expression => self.list(b')', |parser| {
                parser
                    .expression_word()
                    .map(|word| operands.push(Md::Int(word)))
            })?,
            _ => match self.fields(kind, start, &mut operands) {
                Ok(fields) => present = fields,
                Err(_) if self.at_too_old_field(kind) => {
                    self.at = kind_start;
                    return self.too_old_node(start);
                }
                Err(error) => return Err(error),
            },
        }
        let node = Node {
            kind,
            distinct,
            source: Source::at(start),
            present,
            operands: (*operands).into(),
        };
        if kind != NodeKind::Tuple && kind != NodeKind::Location && self.debug_info_error.is_none()
        {
            self.debug_info_error = node.fault().map(|fault| error_at(start, fault));
        } else if kind == NodeKind::Location && node.get(Field::Scope) == Md::Null {
            return Err(error_at(start, "`scope` cannot be null"));
        }
        Ok(node)
    }

    fn at_too_old_field(&self, kind: NodeKind) -> bool {
        old_field(kind, self.at.word()) == Some(OldField::TooOld)
    }

    /// Skips the kind and fields of a node that does not convert, which drops all debug info.
    fn too_old_node(&mut self, start: usize) -> Result<Node> {
        let text = self.at.text;
        let mut depth = 0;
        let close = crate::upgrade::edits::tokens(text, self.at.pos..text.len()).find(|token| {
            depth += i32::from(text[token.start] == b'(') - i32::from(text[token.start] == b')');
            depth == 0 && text[token.start] == b')'
        });
        self.at.advance(
            close
                .ok_or_else(|| self.at.expected("a kind of debug info"))?
                .end
                - self.at.pos,
        );
        self.replace(Change::DebugInfoGraph, start, "!{}");
        Ok(Node {
            source: Source::at(start),
            ..Node::tuple(&[])
        })
    }

    /// The index of the field that an old name means. `None` if the field is gone, which skips it.
    #[cold]
    fn renamed_field(&mut self, kind: NodeKind) -> Result<Option<usize>> {
        let start = self.at.pos;
        let word = self.at.word();
        match old_field(kind, word) {
            Some(OldField::Renamed(field)) => {
                self.tables
                    .respell(Change::DebugInfoFields, start..start + word.len(), || {
                        vec![field.name().into()]
                    });
                Ok(kind.fields().iter().position(|spec| spec.field == field))
            }
            Some(OldField::Dropped) => {
                self.at.advance(word.len());
                self.at.expect(b':')?;
                if self.at.word().starts_with(b"DW_") {
                    self.at.advance(self.at.word().len());
                } else {
                    self.field_value(match self.at.peek() {
                        b'"' => FieldType::String,
                        b't' | b'f' => FieldType::Bool,
                        _ => FieldType::UnsignedOrNode,
                    })?;
                }
                let comma = self.at.text[..start]
                    .trim_ascii_end()
                    .strip_suffix(b",")
                    .map(<[u8]>::len);
                let end = self.at.pos + usize::from(comma.is_none() && self.at.peek() == b',');
                self.tables.respell(
                    Change::DebugInfoFields,
                    comma.unwrap_or(start)..end,
                    Vec::new,
                );
                Ok(None)
            }
            _ => Err(self.at.expected(&format!("a field of `{kind}`"))),
        }
    }

    fn expression_word(&mut self) -> Result<u64> {
        if self.at.at_number() {
            return self.at.unsigned();
        }
        self.at
            .expect_keyword("a DWARF operation or a number", |word| {
                dwarf::OPERATIONS
                    .value(word)
                    .or(dwarf::ENCODINGS.value(word))
            })
    }

    /// Parses `name: value` pairs in any order, leaves the values in the table's order, and tells
    /// which there are.
    fn fields(&mut self, kind: NodeKind, start: usize, operands: &mut Operands) -> Result<u32> {
        let specs = kind.fields();
        let mut present = 0u32;
        let mut next = 0;
        self.list(b')', |parser| {
            let word = parser.at.word();
            // Fields usually come in the table's order.
            let index = (next..specs.len())
                .chain(0..next)
                .find(|&index| specs[index].field.name().as_bytes() == word);
            let Some(index) =
                index.map_or_else(|| parser.renamed_field(kind), |index| Ok(Some(index)))?
            else {
                return Ok(());
            };
            if present >> index & 1 != 0 {
                return Err(parser
                    .at
                    .error(format!("`{}` is given twice", specs[index].field)));
            }
            parser.at.advance(word.len());
            parser.at.expect(b':')?;
            operands.insert(
                (present & ((1 << index) - 1)).count_ones() as usize,
                parser.field_value(specs[index].ty)?,
            );
            (present, next) = (present | 1 << index, index + 1);
            Ok(())
        })?;
        match specs
            .iter()
            .enumerate()
            .find(|(index, spec)| spec.required && present >> index & 1 == 0)
        {
            // Until LLVM 5 a variable had no expression unless it needed one.
            Some((_, spec)) if spec.field == Field::Expr && present == 1 => {
                operands.push(Md::Node(self.cx.add_node(Node {
                    kind: NodeKind::Expression,
                    ..Node::tuple(&[])
                })));
                let close = memchr::memrchr(b')', &self.at.text[..self.at.pos]).unwrap_or(start);
                self.tables
                    .respell(Change::DebugInfoFields, close..close, || {
                        vec![", expr: !DIExpression()".into()]
                    });
                Ok(3)
            }
            Some((_, spec)) => {
                let error = error_at(start, format!("`{kind}` needs the field `{}`", spec.field));
                self.debug_info_error.get_or_insert(error);
                Ok(present)
            }
            None => Ok(present),
        }
    }

    fn field_value(&mut self, ty: FieldType) -> Result<Md> {
        let named = |parser: &mut Self, names: &dwarf::Names| {
            if parser.at.at_number() {
                return parser.at.at_most(names.max);
            }
            let start = parser.at.pos;
            let word = parser.at.word();
            let renamed = || {
                let new = old_debug_flag(word)?;
                parser
                    .tables
                    .respell(Change::DebugInfoFields, start..start + word.len(), || {
                        vec![new.into()]
                    });
                names.value(new.as_bytes())
            };
            let value = names.value(word).or_else(renamed);
            parser.at.keyword(|_| value).ok_or_else(|| {
                let example = names.entries().nth(1).map_or("", |(_, name)| name);
                parser.at.expected(&format!("a name such as `{example}`"))
            })
        };
        Ok(Md::Int(match ty {
            FieldType::UnsignedOrNode if self.at.at_number() => self.at.unsigned()?,
            FieldType::SignedOrNode if self.at.at_number() => self.at.signed()? as u64,
            FieldType::Node | FieldType::UnsignedOrNode | FieldType::SignedOrNode => {
                return self.metadata();
            }
            FieldType::String => return self.symbol().map(Md::String),
            FieldType::Bool if self.at.eat_word("true") => 1,
            FieldType::Bool if self.at.eat_word("false") => 0,
            FieldType::Bool => return Err(self.at.expected("`true` or `false`")),
            FieldType::Unsigned(bits) => self.at.at_most(u64::MAX >> (64 - bits))?,
            FieldType::Signed => self.at.signed()? as u64,
            FieldType::Wide => {
                let value = self.big_integer()?;
                return Ok(Md::Value(self.cx.ap_int(ApInt::from_signed(
                    (value.bits() as u32 + 1).max(64),
                    &value,
                ))));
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
                self.list(b'}', |parser| {
                    parser.metadata().map(|operand| operands.push(operand))
                })?;
                return Ok(Md::Node(self.cx.tuple(&operands)));
            }
        }))
    }
}
