//! A function's body: its blocks, local names and debug records.
//!
//! A value that is used before its definition gets an empty instruction of the expected type, which
//! the definition then fills, so no operand is ever patched. A block is likewise made when first
//! named, and placed when defined.

use super::UnreadBody;
use super::cursor::{Cursor, Name, Result, error_at};
use super::parser::{BlockUse, Parser, SpelledSets, Uses, mismatch};
use super::tables::{NameMap, Tables};
use crate::upgrade::edits::Piece;
use irmill_dialect::{Change, Upgrader};
use irmill_ir::*;

/// Buffers that one thread reuses from body to body.
#[derive(Default)]
pub struct BodyScratch<'a> {
    pub names: LocalNames,
    pub(super) locals: NameMap<'a, Value>,
    /// Each value and block that was used before its definition, and where.
    forward: Vec<(Value, u32)>,
    pub(super) values: Vec<Value>,
    pub(super) edges: Vec<Edge>,
    attachments: Vec<Attachment>,
    records: Vec<DebugRecord>,
    attrs: Vec<Attr>,
    spelled_sets: SpelledSets<'a>,
    /// The text of each statement, if this starts as `Some`.
    pub(crate) statements: Option<Vec<std::ops::Range<usize>>>,
    /// Each old `cmpxchg`, whose name went to an `extractvalue`.
    pub(crate) split_results: Vec<InstId>,
}

pub struct BodyParser<'a, 'r> {
    pub p: Parser<'a, 'r>,
    pub module: &'r Module,
    pub body: &'r mut Body,
    pub scratch: &'r mut BodyScratch<'a>,
    pub upgrader: &'r Upgrader,
    pub function: GlobalId,
    /// Whether a label of digits is a name.
    names_labels: bool,
    next_number: u32,
    pub statement_start: usize,
    /// Whether the instruction's own syntax consumed the comma before its attachments.
    pub ate_comma: bool,
}

/// Reads a body, and returns what it tells of others, and whether it needs an upgrade.
pub fn read<'a>(
    (tables, upgrader): (&Tables<'a>, &Upgrader),
    module: &Module,
    unread: &UnreadBody,
    block_uses: &[BlockUse],
    scratch: &mut BodyScratch<'a>,
    body: &mut Body,
) -> Result<(Uses, bool)> {
    let mut attempt = |names_labels| {
        read_once(
            (tables, upgrader),
            module,
            unread,
            (block_uses, names_labels),
            scratch,
            body,
        )
    };
    attempt(false).or_else(|error| {
        // Until LLVM 9 the label `1:` was a name, and its uses were spelled `%"1"`.
        let text = &tables.text[unread.start as usize..unread.end as usize];
        let quotes_number = memchr::memmem::find_iter(text, b"%\"")
            .any(|at| text.get(at + 2).is_some_and(u8::is_ascii_digit));
        if quotes_number && !tables.has_source_filename {
            attempt(true).or(Err(error))
        } else {
            Err(error)
        }
    })
}

fn read_once<'a>(
    (tables, upgrader): (&Tables<'a>, &Upgrader),
    module: &Module,
    unread: &UnreadBody,
    (block_uses, names_labels): (&[BlockUse], bool),
    scratch: &mut BodyScratch<'a>,
    body: &mut Body,
) -> Result<(Uses, bool)> {
    body.clear();
    body.params
        .extend_from_slice(&module.cx.signature(module[unread.function].ty).params);
    scratch.locals.clear();
    scratch.forward.clear();
    scratch.split_results.clear();
    scratch.records.clear();
    let mut p = Parser::new(tables, Some(module));
    p.attrs = std::mem::take(&mut scratch.attrs);
    p.spelled_sets = std::mem::take(&mut scratch.spelled_sets);
    p.start(Cursor {
        text: &tables.text[..unread.end as usize],
        pos: unread.start as usize,
    });
    let mut parser = BodyParser {
        p,
        module,
        body,
        scratch,
        upgrader,
        function: unread.function,
        names_labels,
        next_number: 0,
        statement_start: 0,
        ate_comma: false,
    };
    parser.parameters(&unread.param_names)?;
    parser.blocks()?;
    parser.check_forward_uses()?;
    parser.mark_address_taken(block_uses)?;
    parser.scratch.attrs = parser.p.attrs;
    parser.scratch.spelled_sets = parser.p.spelled_sets;
    if let Some(error) = parser.p.debug_info_error
        && !tables.notes.old_forms().has(Change::DebugInfoGraph)
    {
        return Err(error);
    }
    Ok((
        parser.p.uses,
        parser.p.needs_upgrade || upgrader.concerns(parser.body),
    ))
}

impl<'a> BodyParser<'a, '_> {
    fn parameters(&mut self, names: &[u32]) -> Result<()> {
        for (index, pos) in names.iter().map(|&pos| pos as usize).enumerate() {
            let name = if pos == 0 {
                None
            } else {
                Some(self.p.at.name_from(pos + 1)?.0)
            };
            let param = Value::param(index as u32);
            if self.define(name, param, pos)? != param {
                return Err(error_at(pos, "another parameter has this name"));
            }
        }
        Ok(())
    }

    /// Gives a name, or else the next number, to `fresh`. If it already means something, returns
    /// that instead.
    #[inline(always)]
    fn define(&mut self, name: Option<Name<'a>>, fresh: Value, pos: usize) -> Result<Value> {
        let number = match name {
            Some(Name::Number(number)) if number < self.next_number => {
                return Err(error_at(
                    pos,
                    format!("numbers must rise: expected %{} or more", self.next_number),
                ));
            }
            Some(Name::Number(number)) => number,
            Some(Name::Text(text)) if !text.is_empty() => {
                if self.scratch.names == LocalNames::Drop {
                    return Ok(self
                        .scratch
                        .locals
                        .define(Name::Text(text), fresh)
                        .unwrap_or(fresh));
                }
                let value = self
                    .scratch
                    .locals
                    .define(Name::Text(text.clone()), fresh)
                    .unwrap_or(fresh);
                self.body.set_name(value, text);
                return Ok(value);
            }
            _ => self.next_number,
        };
        self.next_number = number.saturating_add(1);
        Ok(self
            .scratch
            .locals
            .define(Name::Number(number), fresh)
            .unwrap_or(fresh))
    }

    fn blocks(&mut self) -> Result<()> {
        self.p.at.expect(b'{')?;
        if self.p.at.peek() == b'}' {
            return Err(self
                .p
                .at
                .error("a function's body needs at least one block"));
        }
        while self.p.at.peek() != b'}' && !self.p.at.at_word("uselistorder") {
            let block = self.block_label()?;
            while !self.statement(block)? {}
        }
        while self.p.at.eat_word("uselistorder") {
            self.typed_value()?;
            self.p.use_order()?;
        }
        self.p.at.expect(b'}')?;
        self.p.end_of_item()
    }

    /// The label here, if there is one, and where it ends.
    fn label(&self) -> Result<Option<(Name<'a>, usize)>> {
        let at = &self.p.at;
        if let Some((number, len)) = super::search::few_digits(at.text, at.pos)
            && at.byte_at(at.pos + len) == b':'
            && !self.names_labels
        {
            return Ok(Some((Name::Number(number as u32), at.pos + len + 1)));
        }
        let bare = at.name_at(at.pos);
        let (name, end) = match at.peek() {
            b'"' => at.name_from(at.pos)?,
            _ if bare.is_empty() => return Ok(None),
            _ if bare.iter().all(u8::is_ascii_digit) && self.names_labels => {
                let range = at.pos..at.pos + bare.len();
                self.p
                    .tables
                    .respell(Change::NumberedLabels, range.clone(), || {
                        vec![Piece::Text([b"\"", bare, b"\""].concat())]
                    });
                (Name::Text(bare.into()), range.end)
            }
            _ if bare.iter().all(u8::is_ascii_digit) => at.name_from(at.pos)?,
            _ => (Name::Text(bare.into()), at.pos + bare.len()),
        };
        Ok((at.byte_at(end) == b':').then_some((name, end + 1)))
    }

    fn block_label(&mut self) -> Result<Block> {
        let start = self.p.at.pos;
        let name = self.label()?.map(|(name, end)| {
            self.p.at.advance(end - start);
            name
        });
        let fresh = Block::from_index(self.body.block_capacity());
        let block = match self.define(name, fresh.into(), start)?.kind() {
            ValueKind::Label(block) if block == fresh => self.body.create_block(),
            ValueKind::Label(block) if !self.body.has_block(block) => block,
            ValueKind::Inst(inst) if !self.body.has_inst(inst) => {
                return Err(self.used_as_other(inst.into(), Type::LABEL));
            }
            _ => return Err(error_at(start, "this name is already defined")),
        };
        self.body.place_block(block, self.body.last_block());
        Ok(block)
    }

    #[cold]
    fn used_as_other(&self, forward: Value, actual: Type) -> Diagnostic {
        let pos = self
            .scratch
            .forward
            .iter()
            .find(|used| used.0 == forward)
            .map_or(self.p.at.pos, |used| used.1 as usize);
        mismatch(
            self.p.cx,
            pos,
            actual,
            self.body.type_of(self.module, forward),
        )
    }

    /// Parses an instruction with the debug records before it, and tells whether it ends the block.
    #[inline(always)]
    fn statement(&mut self, block: Block) -> Result<bool> {
        while self.p.at.peek() == b'#' {
            let record = self.debug_record()?;
            self.scratch.records.push(record);
        }
        let start = self.p.at.pos;
        let name = match self.p.at.plain_result() {
            Some(number) => Some(Name::Number(number)),
            None if self.p.at.peek() == b'%' => {
                let name = self.p.at.name()?;
                self.p.at.expect(b'=')?;
                Some(name)
            }
            None => None,
        };
        (self.ate_comma, self.statement_start) = (false, start);
        let inst = match self.plain_instruction() {
            Some(inst) => inst,
            None => self.instruction()?,
        };
        self.scratch.attachments.clear();
        let mut location = None;
        while std::mem::take(&mut self.ate_comma) || self.p.at.eat(b',') {
            match self.p.attachment()? {
                Attachment {
                    kind: MdKind::DBG,
                    node,
                } => location = Some(node),
                attachment => {
                    self.scratch
                        .attachments
                        .retain(|earlier| earlier.kind != attachment.kind);
                    self.scratch.attachments.push(attachment);
                }
            }
        }
        let id = self.place(block, inst, name, start)?;
        if let Some(statements) = &mut self.scratch.statements {
            statements.push(start..self.p.at.pos);
        }
        if location.is_some() {
            self.body.set_location(id, location);
        }
        if !self.scratch.attachments.is_empty() {
            self.body.set_attachments(id, &self.scratch.attachments);
        }
        if !self.scratch.records.is_empty() {
            self.body.set_records(id, &self.scratch.records);
            self.scratch.records.clear();
        }
        Ok(inst.op.is_terminator())
    }

    #[inline(always)]
    fn place(
        &mut self,
        block: Block,
        inst: Inst,
        name: Option<Name<'a>>,
        start: usize,
    ) -> Result<InstId> {
        let fresh = Value::from(InstId::from_index(self.body.inst_capacity()));
        let defined = match inst.ty {
            Type::VOID if name.is_some() => {
                return Err(error_at(start, "this instruction has no result to name"));
            }
            Type::VOID => fresh,
            _ => self.define(name, fresh, start)?,
        };
        if defined == fresh {
            return Ok(self.body.append(block, inst, Source::at(start)));
        }
        match defined.kind() {
            ValueKind::Inst(id) if !self.body.has_inst(id) && self.body[id].ty == inst.ty => {
                self.body[id] = inst;
                self.body.set_source(id, Source::at(start));
                self.body.link(id, Position::End(block));
                Ok(id)
            }
            _ if self.is_defined(defined) => Err(error_at(start, "this name is already defined")),
            _ => Err(self.used_as_other(defined, inst.ty)),
        }
    }

    fn is_defined(&self, local: Value) -> bool {
        match local.kind() {
            ValueKind::Inst(inst) => self.body.has_inst(inst),
            ValueKind::Label(block) => self.body.has_block(block),
            _ => true,
        }
    }

    fn check_forward_uses(&self) -> Result<()> {
        let Some(&(local, pos)) = self
            .scratch
            .forward
            .iter()
            .find(|used| !self.is_defined(used.0))
        else {
            return Ok(());
        };
        let (name, _) = self.p.at.name_from(pos as usize + 1)?;
        let what = if local.as_inst().is_some() {
            "value"
        } else {
            "block"
        };
        Err(error_at(
            pos as usize,
            format!("this function has no {what} `%{name}`"),
        ))
    }

    fn mark_address_taken(&mut self, uses: &[BlockUse]) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        for used in uses.iter().filter(|used| seen.insert(used.label)) {
            let name = match self.p.cx.bytes(used.label) {
                [b'#', digits @ ..] => Cursor::new(digits, 0).name_from(0)?.0,
                label => Name::Text(label[1..].into()),
            };
            match self.scratch.locals.get(&name).map(Value::kind) {
                Some(ValueKind::Label(block)) => self.body.take_address(used.label, block),
                _ => {
                    return Err(error_at(
                        used.pos,
                        format!("that function has no block `%{name}`"),
                    ));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.p.at.peek() == b'%' {
            self.local(ty)
        } else {
            self.p.constant(ty)
        }
    }

    fn local(&mut self, ty: Type) -> Result<Value> {
        let start = self.p.at.pos;
        if let Some((number, len)) = super::search::few_digits(self.p.at.text, start + 1)
            && let Some(value) = self.scratch.locals.numbered.get(number as u32)
            && self.local_type(value) == ty
        {
            self.p.at.advance(1 + len);
            return Ok(value);
        }
        let name = self.p.at.name()?;
        let Some(value) = self.scratch.locals.get(&name) else {
            return self.forward_use(name, ty, start);
        };
        match self.local_type(value) {
            actual if actual == ty => Ok(value),
            actual => Err(mismatch(self.p.cx, start, actual, ty)),
        }
    }

    #[inline(always)]
    pub fn local_type(&self, local: Value) -> Type {
        self.body.type_of(self.module, local)
    }

    pub fn forward_use(&mut self, name: Name<'a>, ty: Type, start: usize) -> Result<Value> {
        let value = match ty {
            Type::LABEL => self.body.create_block().into(),
            _ if !ty.is_first_class() => {
                return Err(error_at(start, "a value cannot have this type"));
            }
            _ => self
                .body
                .create_inst(Inst::new(Op::Unreachable, ty), Source::at(start))
                .into(),
        };
        self.scratch.locals.define(name, value);
        self.scratch.forward.push((value, start as u32));
        Ok(value)
    }

    #[inline]
    pub fn typed_value(&mut self) -> Result<(Type, Value)> {
        if let Some(operand) = self.plain_operand() {
            return Ok(operand);
        }
        let ty = self.p.value_type()?;
        Ok((ty, self.value(ty)?))
    }

    /// A typed value after a comma.
    #[inline]
    pub fn next_operand(&mut self) -> Result<(Type, Value)> {
        self.p.at.expect(b',')?;
        self.typed_value()
    }

    /// A block's name, without `label`.
    pub fn block_name(&mut self) -> Result<Block> {
        let before = self.p.at;
        match (before.peek() == b'%')
            .then(|| self.local(Type::LABEL))
            .transpose()?
            .map(Value::kind)
        {
            Some(ValueKind::Label(block)) => Ok(block),
            _ => Err(before.expected("a block's `%name`")),
        }
    }

    #[inline]
    pub fn target(&mut self) -> Result<Block> {
        self.p.at.expect_word("label")?;
        self.block_name()
    }

    /// What follows the type `metadata`.
    pub fn meta_arg(&mut self) -> Result<MetaArg> {
        if self.p.at.rest().starts_with(b"!DIArgList") {
            self.p.at.advance("!DIArgList".len());
            self.p.at.expect(b'(')?;
            let mut values = smallvec::SmallVec::<[Value; 4]>::new();
            self.list(b')', |parser| {
                parser.typed_value().map(|(_, value)| values.push(value))
            })?;
            return Ok(MetaArg::ArgList(self.body.list(&values)));
        }
        if self.p.at.peek() != b'!' {
            return Ok(MetaArg::Value(self.typed_value()?.1));
        }
        let before = self.p.at;
        let depth = self.p.depth;
        match self.p.metadata() {
            Ok(Md::Node(node)) => Ok(MetaArg::Node(node)),
            Ok(Md::String(text)) => Ok(MetaArg::String(text)),
            other => {
                // Until LLVM 3.5 a local value was wrapped in a node of its own.
                (self.p.at, self.p.depth) = (before, depth);
                let wrapped = self.p.at.eat(b'!') && self.p.at.eat(b'{');
                match wrapped.then(|| self.typed_value()) {
                    Some(Ok((_, value))) if self.p.at.peek() == b'}' => {
                        let inside = memchr::memchr(b'{', before.rest())
                            .map_or(0, |brace| before.pos + brace + 1)
                            ..self.p.at.pos;
                        self.p.at.advance(1);
                        let pieces = || vec![Piece::Copy(inside)];
                        self.p.tables.respell(
                            Change::UntypedMetadata,
                            before.pos..self.p.at.pos,
                            pieces,
                        );
                        Ok(MetaArg::Value(value))
                    }
                    _ => Err(other.err().unwrap_or_else(|| before.expected("metadata"))),
                }
            }
        }
    }

    fn debug_record(&mut self) -> Result<DebugRecord> {
        self.p.tables.notes.saw_new(Change::DebugRecords);
        self.p.at.pos += 1;
        let kind = self
            .p
            .at
            .expect_keyword("a debug record such as `dbg_value`", RecordKind::from_name)?;
        self.p.at.expect(b'(')?;
        let node = |parser: &mut Self| {
            parser
                .p
                .node()
                .and_then(|node| parser.p.at.expect(b',').map(|()| node))
        };
        let arg = |parser: &mut Self| {
            parser
                .meta_arg()
                .and_then(|arg| parser.p.at.expect(b',').map(|()| arg))
        };
        let value = if kind == RecordKind::Label {
            None
        } else {
            Some(arg(self)?)
        };
        let subject = node(self)?;
        let value = value
            .map(|value| node(self).map(|expression| (value, expression)))
            .transpose()?;
        let assign = if kind == RecordKind::Assign {
            Some(irmill_ir::Assignment {
                id: node(self)?,
                address: arg(self)?,
                expression: node(self)?,
            })
        } else {
            None
        };
        let location = self.p.node()?;
        self.p.at.expect(b')')?;
        Ok(DebugRecord {
            kind,
            subject,
            value,
            assign,
            location,
        })
    }

    /// Items with commas between them, up to and including `close`.
    #[inline(always)]
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = self.p.at.peek() != close;
        while more {
            item(self)?;
            more = self.p.at.eat(b',');
        }
        self.p.at.expect(close)
    }

    /// Consumes a comma, and tells whether more of the instruction follows it and not an
    /// attachment.
    #[inline(always)]
    pub fn more_operands(&mut self) -> bool {
        let comma = self.p.at.eat(b',');
        self.ate_comma = comma && self.p.at.peek() == b'!';
        comma && !self.ate_comma
    }

    #[cold]
    pub fn no_instruction(&self) -> Diagnostic {
        if self.p.at.peek() == b'}' || matches!(self.label(), Ok(Some(_))) {
            return self
                .p
                .at
                .error("the block before this must end with a terminator such as `br` or `ret`");
        }
        self.p.at.expected("an instruction")
    }
}
