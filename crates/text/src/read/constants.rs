//! Constants. The type always comes first in the text, so each is parsed straight into that type.
//!
//! Whether an expression's operands suit it is the verifier's to say.

use super::cursor::{Name, Result, error_at};
use super::newer_forms::newer_float;
use super::parser::{BlockUse, GlobalUse, Parser, mismatch};
use crate::float;
use irmill_dialect::Change;
use irmill_ir::*;
use num_bigint::BigInt;
use smallvec::SmallVec;

/// A constant and the type that it was spelled with.
pub type Typed = (Type, Value);

/// The type that a `shufflevector` gives, and its mask as lane numbers.
pub fn shuffle_mask(cx: &Context, input: Type, (ty, mask): Typed) -> Option<(Type, Vec<u32>)> {
    let lanes = cx.mask_lanes(mask)?;
    let same_kind = input.is_vector() && input.is_scalable_vector() == ty.is_scalable_vector();
    same_kind.then(|| (cx.with_lanes(input, lanes.len() as u32), lanes))
}

impl Parser<'_, '_> {
    pub fn typed_constant(&mut self) -> Result<Typed> {
        let ty = self.value_type()?;
        Ok((ty, self.constant(ty)?))
    }

    pub fn constant(&mut self, ty: Type) -> Result<Value> {
        match self.at.peek() {
            b'0'..=b'9' | b'-' | b'+' if ty.is_int() => self.integer(ty),
            b'@' => self.global_as(ty),
            b'0'..=b'9' | b'-' | b'+' => self.float(ty),
            b'[' | b'<' | b'{' => self.nested(|parser| parser.aggregate(ty)),
            b'%' => Err(self
                .at
                .error("a constant cannot use a function's local value")),
            _ => self.worded_constant(ty),
        }
    }

    fn global(&mut self) -> Result<GlobalId> {
        let start = self.at.pos;
        let name = self.at.expect_name(b'@', "a global's `@name`")?;
        self.tables
            .globals
            .get(&name)
            .ok_or_else(|| error_at(start, format!("`@{name}` is neither defined nor declared")))
    }

    #[inline]
    pub fn use_global(&mut self, used: GlobalUse) -> Result<Value> {
        let value = used.global.into();
        match self.module {
            Some(module) => used.check(module)?,
            None => self.uses.globals.push(used),
        }
        Ok(value)
    }

    fn global_as(&mut self, ty: Type) -> Result<Value> {
        let pos = self.at.pos;
        let global = self.global()?;
        self.use_global(GlobalUse { global, ty, pos })
    }

    #[inline]
    fn integer(&mut self, ty: Type) -> Result<Value> {
        let negative = self.at.peek() == b'-';
        match self.at.digits_at(self.at.pos + usize::from(negative)) {
            Some((magnitude, end))
                if magnitude <= i64::MAX as u64 && !matches!(self.at.byte_at(end), b'.' | b'x') =>
            {
                self.at.advance(end - self.at.pos);
                Ok(self.cx.int(
                    ty,
                    if negative {
                        -(magnitude as i64)
                    } else {
                        magnitude as i64
                    },
                ))
            }
            _ => {
                let value = self.big_integer()?;
                Ok(self
                    .cx
                    .ap_int(ApInt::from_signed(ty.int_bits().unwrap_or(1), &value)))
            }
        }
    }

    /// Decimal, `u0x` or `s0x`, of any size.
    pub fn big_integer(&mut self) -> Result<BigInt> {
        /// Converting decimal digits takes quadratic time.
        const MAX_DIGITS: usize = 200_000;
        let text = self.at.name_at(self.at.pos);
        if text.len() > MAX_DIGITS {
            return Err(self
                .at
                .error(format!("a number has at most {MAX_DIGITS} digits")));
        }
        let value = match text {
            _ if text.contains(&b'_') => None,
            [b'u', b'0', b'x', hex @ ..] => BigInt::parse_bytes(hex, 16),
            // The highest bit that is set is the sign.
            [b's', b'0', b'x', hex @ ..] => {
                BigInt::parse_bytes(hex, 16).map(|value| match value.bits() {
                    0 => value,
                    bits => value - (BigInt::from(1) << bits),
                })
            }
            _ => BigInt::parse_bytes(text, 10),
        };
        let value = value.ok_or_else(|| self.at.expected("an integer"))?;
        self.at.advance(text.len());
        Ok(value)
    }

    fn float(&mut self, ty: Type) -> Result<Value> {
        let start = self.at.pos;
        let rest = self.at.rest();
        let kind = ty
            .float_kind()
            .ok_or_else(|| self.wrong_type(start, "a number", ty))?;
        let is_part = |(index, byte): &(usize, &u8)| {
            byte.is_ascii_alphanumeric()
                || **byte == b'.'
                || b"+-".contains(byte) && (*index == 0 || b"eEpP".contains(&rest[index - 1]))
        };
        let mut len = rest.iter().enumerate().take_while(is_part).count();
        if rest[..len].ends_with(b"nan") && rest.get(len) == Some(&b'(') {
            len += memchr::memchr(b')', &rest[len..]).map_or(0, |close| close + 1);
        }
        let text = std::str::from_utf8(&rest[..len]).unwrap_or("");
        let hex = |digits: &str| {
            u64::from_str_radix(if digits.is_empty() { "0" } else { digits }, 16)
                .ok()
                .map(u128::from)
        };
        let spelled = match text.as_bytes() {
            [b'0', b'x', b'H', _, ..] => hex(&text[3..])
                .filter(|&bits| bits < 1 << 16)
                .map(|bits| (FloatKind::Half, bits)),
            [b'0', b'x', b'R', _, ..] => hex(&text[3..])
                .filter(|&bits| bits < 1 << 16)
                .map(|bits| (FloatKind::BFloat, bits)),
            [b'0', b'x', b'K', _, ..] => {
                let (high, low) = text[3..].split_at((len - 3).min(4));
                hex(high)
                    .zip(hex(low))
                    .map(|(high, low)| (FloatKind::X86Fp80, high << 64 | low))
            }
            [b'0', b'x', letter @ (b'L' | b'M'), _, ..] => {
                // LLVM ignores any digits after these.
                let (low, high) = text[3..len.min(35)].split_at(if len - 3 >= 16 { 16 } else { 0 });
                let kind = if *letter == b'L' {
                    FloatKind::Fp128
                } else {
                    FloatKind::PpcFp128
                };
                hex(high)
                    .zip(hex(low))
                    .map(|(high, low)| (kind, high << 64 | low))
            }
            [b'0', b'x', _, ..] => hex(&text[2..]).map(|bits| (FloatKind::Double, bits)),
            _ if !text.contains('.') => None,
            _ => text
                .parse::<f64>()
                .ok()
                .map(|value| (FloatKind::Double, value.to_bits().into())),
        };
        let exact = match spelled {
            Some((spelled, bits)) if spelled == kind => Some(bits),
            Some((FloatKind::Double, bits)) => float::narrow(bits as u64, kind).map(u128::from),
            _ => None,
        };
        let Some(bits) = exact.or_else(|| newer_float(text, kind)) else {
            return Err(match spelled {
                Some(_) => error_at(
                    start,
                    format!("`{text}` is not exactly a value of `{kind}`"),
                ),
                None => self
                    .at
                    .expected("a float, with a decimal point or in hexadecimal"),
            });
        };
        self.at.advance(len);
        Ok(self.cx.float(ty, bits))
    }

    #[cold]
    fn wrong_type(&self, pos: usize, what: &str, ty: Type) -> Diagnostic {
        error_at(
            pos,
            format!("{what} cannot have the type `{}`", self.cx.describe(ty)),
        )
    }

    fn aggregate(&mut self, ty: Type) -> Result<Value> {
        let start = self.at.pos;
        let open = self.at.peek();
        self.at.advance(1);
        let packed = open == b'<' && self.at.eat(b'{');
        let (close, fits, what) = match open {
            b'[' => (b']', ty.is_array(), "an array"),
            b'<' if !packed => (b'>', ty.is_vector() && !ty.is_scalable_vector(), "a vector"),
            _ => {
                let fits = self
                    .cx
                    .struct_of(ty)
                    .is_some_and(|data| data.is_packed() == packed);
                (
                    b'}',
                    fits,
                    if packed {
                        "a packed struct"
                    } else {
                        "an unpacked struct"
                    },
                )
            }
        };
        if !fits {
            return Err(self.wrong_type(start, what, ty));
        }
        let mut members = SmallVec::<[Value; 16]>::new();
        let element = self.cx.member_type(ty, 0).filter(|_| ty.is_array());
        self.list(close, |parser| {
            let pos = parser.at.pos;
            let (actual, member) = parser.typed_constant()?;
            if element == Some(actual) {
                members.push(member);
                return Ok(());
            }
            let wanted = parser
                .cx
                .member_type(ty, members.len() as u64)
                .unwrap_or(actual);
            members.push(member);
            if wanted == actual {
                Ok(())
            } else {
                Err(mismatch(parser.cx, pos, actual, wanted))
            }
        })?;
        if packed {
            self.at.expect(b'>')?;
        }
        match self.cx.member_count(ty) {
            0 if members.is_empty() && ty.is_array() => Ok(self.cx.poison(ty)),
            count if count == members.len() as u64 => Ok(self.cx.aggregate(ty, &members)),
            count => Err(error_at(
                start,
                format!(
                    "this has {} members, but its type has {count}",
                    members.len()
                ),
            )),
        }
    }

    fn worded_constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.at.pos;
        let word = self.at.word();
        if ty.is_int() && matches!(word, [b'u' | b's', b'0', b'x', ..]) {
            return self.integer(ty);
        }
        if word.starts_with(b"f0x")
            && let Some(kind) = ty.float_kind()
        {
            return self.float_bits(ty, kind);
        }
        let before = self.at;
        self.at.advance(word.len());
        let has_values = ty != Type::LABEL && ty != Type::METADATA;
        let value = match word {
            b"null" if ty == Type::PTR => Some(Value::NULL),
            b"null" => ty.is_ptr().then(|| self.cx.zero(ty)),
            b"true" | b"false" => (ty == Type::I1).then_some(Value::bool(word == b"true")),
            b"poison" => has_values.then(|| self.cx.poison(ty)),
            b"undef" => has_values.then(|| self.cx.undef(ty)),
            b"zeroinitializer" => (has_values && ty != Type::X86_AMX).then(|| self.cx.zero(ty)),
            b"none" => (ty == Type::TOKEN).then(|| self.cx.zero(ty)),
            b"c" => {
                let bytes = self.at.string()?;
                let actual = self.cx.array_type(Type::I8, bytes.len() as u64);
                Some(
                    (actual == ty)
                        .then(|| self.cx.byte_array(&bytes))
                        .ok_or_else(|| mismatch(self.cx, start, actual, ty))?,
                )
            }
            b"splat" => {
                self.tables.notes.saw_new(Change::Splats);
                let (lane_type, lane) =
                    self.nested(|parser| parser.parenthesized(Self::typed_constant))?;
                (ty.is_vector() && self.cx.scalar_of(ty) == lane_type)
                    .then(|| self.cx.splat(ty, lane))
            }
            b"blockaddress" => Some(self.parenthesized(|parser| parser.block_address(ty))?),
            b"dso_local_equivalent" => Some(
                self.cx
                    .intern(ty, Const::DsoLocalEquivalent(self.global_as(ty)?)),
            ),
            b"no_cfi" => Some(self.cx.intern(ty, Const::NoCfi(self.global_as(ty)?))),
            b"ptrauth" => {
                self.at.expect(b'(')?;
                let operands = self.nested(Self::operand_list)?;
                let fits = operands.first().is_some_and(|first| first.0 == ty);
                fits.then(|| {
                    self.cx.intern(
                        ty,
                        Const::PtrAuth(operands.iter().map(|operand| operand.1).collect()),
                    )
                })
            }
            _ => {
                self.at = before;
                let (actual, value) = self.nested(Self::expression)?;
                return if actual == ty {
                    Ok(value)
                } else {
                    Err(mismatch(self.cx, start, actual, ty))
                };
            }
        };
        value.ok_or_else(|| self.wrong_type(start, &format!("`{}`", word.escape_ascii()), ty))
    }

    fn block_address(&mut self, ty: Type) -> Result<Value> {
        let pos = self.at.pos;
        let function = self.global()?;
        self.use_global(GlobalUse {
            global: function,
            ty,
            pos,
        })?;
        self.at.expect(b',')?;
        let pos = self.at.pos;
        let label = match self.at.expect_name(b'%', "a block's `%name`")? {
            Name::Number(number) => self.cx.symbol(format!("#{number}")),
            Name::Text(text) => self.cx.symbol([b"%", &*text].concat()),
        };
        self.uses.blocks.push(BlockUse {
            function,
            label,
            pos,
        });
        Ok(self.cx.intern(ty, Const::BlockAddress { function, label }))
    }

    /// Typed constants up to and including `)`.
    fn operand_list(&mut self) -> Result<SmallVec<[Typed; 4]>> {
        let mut operands = SmallVec::new();
        self.list(b')', |parser| {
            parser
                .typed_constant()
                .map(|operand| operands.push(operand))
        })?;
        Ok(operands)
    }

    /// A constant expression of any era, which says its own type.
    pub fn expression(&mut self) -> Result<Typed> {
        let start = self.at.pos;
        let word = self.at.word();
        let unknown = self.at;
        self.at.advance(word.len());
        if word == b"getelementptr" {
            return self.gep_expression(start);
        }
        if let Some(op) = CastOp::from_name(word) {
            self.at.expect(b'(')?;
            let (from, value) = self.typed_constant()?;
            self.at.expect_word("to")?;
            let to = self.ty()?;
            let op = self.checked_cast(op, from, to, start)?;
            if !ExprOp::Cast(op).is_current() {
                self.note_removed_expression();
            }
            self.at.expect(b')')?;
            let is_nothing = op == CastOp::Bitcast && from == to;
            return Ok((
                to,
                if is_nothing {
                    value
                } else {
                    self.cx.expr(to, ExprOp::Cast(op), Flags::NONE, &[value])
                },
            ));
        }
        let mut flags = Flags::NONE;
        let op = match word {
            b"icmp" => ExprOp::ICmp(
                self.at
                    .expect_keyword("a predicate", IntPredicate::from_name)?,
            ),
            b"fcmp" => ExprOp::FCmp(
                self.at
                    .expect_keyword("a predicate", FloatPredicate::from_name)?,
            ),
            b"select" => ExprOp::Select,
            b"fneg" => ExprOp::FNeg,
            b"extractelement" => ExprOp::ExtractElement,
            b"insertelement" => ExprOp::InsertElement,
            b"shufflevector" => ExprOp::ShuffleVector,
            b"extractvalue" | b"insertvalue" => {
                return self.member_expression(start, word == b"insertvalue");
            }
            _ => {
                let op = BinaryOp::from_name(word).ok_or_else(|| unknown.expected("a value"))?;
                flags = self.flags(op.allowed_flags());
                ExprOp::Binary(op)
            }
        };
        self.at.expect(b'(')?;
        let operands = self.operand_list()?;
        let ty = match (&op, &operands[..]) {
            (ExprOp::Binary(_), [a, b]) if a.0 == b.0 => Some(a.0),
            (ExprOp::FNeg, [a])
            | (ExprOp::InsertElement, [a, _, _])
            | (ExprOp::Select, [_, a, _]) => Some(a.0),
            (ExprOp::ICmp(_) | ExprOp::FCmp(_), [a, b]) if a.0 == b.0 => {
                Some(self.cx.shaped_like(a.0, Type::I1))
            }
            (ExprOp::ExtractElement, [vector, _]) => Some(self.cx.scalar_of(vector.0)),
            (ExprOp::ShuffleVector, [a, b, mask]) if a.0 == b.0 => {
                shuffle_mask(self.cx, a.0, *mask).map(|(ty, _)| ty)
            }
            _ => None,
        };
        let ty = ty.ok_or_else(|| {
            error_at(
                start,
                format!("these operands do not suit `{}`", word.escape_ascii()),
            )
        })?;
        if !op.is_current() {
            self.note_removed_expression();
        }
        Ok((
            ty,
            self.cx.expr(
                ty,
                op,
                flags,
                &operands.iter().map(|operand| operand.1).collect::<Vec<_>>(),
            ),
        ))
    }

    /// Until LLVM 3.3 a `bitcast` of a typed pointer could change its address space.
    #[inline]
    pub fn checked_cast(&self, op: CastOp, from: Type, to: Type, pos: usize) -> Result<CastOp> {
        if op.is_valid(self.cx, from, to) {
            return Ok(op);
        }
        if op == CastOp::Bitcast
            && self.last_byte_type > pos
            && let Some(op) = irmill_dialect::byte_cast(self.cx, from, to)
        {
            return Ok(op);
        }
        if op == CastOp::Bitcast
            && self.pointee.is_some()
            && CastOp::AddrSpaceCast.is_valid(self.cx, from, to)
        {
            let text = self.tables.text;
            let word = crate::upgrade::edits::tokens(text, pos..self.at.pos)
                .find(|token| &text[token.clone()] == b"bitcast");
            self.tables
                .respell(Change::AddrSpaceCast, word.unwrap_or(pos..pos), || {
                    vec!["addrspacecast".into()]
                });
            return Ok(CastOp::AddrSpaceCast);
        }
        Err(error_at(
            pos,
            format!(
                "`{op}` cannot turn `{}` into `{}`",
                self.cx.describe(from),
                self.cx.describe(to)
            ),
        ))
    }

    /// The source type of a `getelementptr` or the result of a `load`, and the type of the pointer
    /// after it. Before LLVM 3.7 only the pointer's was spelled.
    #[inline(always)]
    pub fn accessed_and_pointer_types(&mut self) -> Result<(Type, Type)> {
        let start = self.at.pos;
        let first = self.ty()?;
        if self.at.eat(b',') {
            return Ok((first, self.ty()?));
        }
        let pointee = self.pointee.ok_or_else(|| self.at.expected("`,`"))?;
        self.tables
            .respell(Change::ExplicitTypes, start..start, || {
                vec![self.pointee_text(), ", ".into()]
            });
        Ok((pointee, first))
    }

    fn gep_expression(&mut self, start: usize) -> Result<Typed> {
        let flags = self.flags(Flags::INBOUNDS | Flags::NUW);
        let range = |parser: &mut Self| {
            Ok((
                parser.at.signed()?,
                parser.at.expect(b',').and_then(|()| parser.at.signed())?,
            ))
        };
        let in_range = if self.at.eat_word("inrange") {
            Some(self.parenthesized(range)?)
        } else {
            None
        };
        if in_range.is_some_and(|(low, high)| low >= high) {
            return Err(error_at(start, "`inrange` must end after it starts"));
        }
        self.at.expect(b'(')?;
        let (source, base_type) = self.accessed_and_pointer_types()?;
        let mut operands = SmallVec::<[Value; 4]>::from_slice(&[self.constant(base_type)?]);
        let mut ty = base_type;
        while self.at.eat(b',') {
            // Until LLVM 18 this hint marked an index.
            self.drop_word(Change::InRangeOffsets, "inrange");
            let (index_type, index) = self.typed_constant()?;
            ty = self.cx.gep_type(ty, [index_type].into_iter());
            operands.push(index);
        }
        self.at.expect(b')')?;
        Ok((
            ty,
            self.cx
                .expr(ty, ExprOp::Gep { source, in_range }, flags, &operands),
        ))
    }

    fn member_expression(&mut self, start: usize, inserts: bool) -> Result<Typed> {
        self.note_removed_expression();
        self.at.expect(b'(')?;
        let (whole, aggregate) = self.typed_constant()?;
        let inserted = if inserts {
            Some(self.at.expect(b',').and_then(|()| self.typed_constant())?)
        } else {
            None
        };
        let mut indices = Vec::new();
        while self.at.eat(b',') {
            indices.push(self.at.u32()?);
        }
        self.at.expect(b')')?;
        match (self.cx.nested_member_type(whole, &indices), inserted) {
            (Some(ty), None) => Ok((
                ty,
                self.cx.expr(
                    ty,
                    ExprOp::ExtractValue(indices.into()),
                    Flags::NONE,
                    &[aggregate],
                ),
            )),
            (Some(ty), Some((actual, value))) if ty == actual => Ok((
                whole,
                self.cx.expr(
                    whole,
                    ExprOp::InsertValue(indices.into()),
                    Flags::NONE,
                    &[aggregate, value],
                ),
            )),
            _ => Err(error_at(
                start,
                "the indices do not lead to a member of this type",
            )),
        }
    }
}
