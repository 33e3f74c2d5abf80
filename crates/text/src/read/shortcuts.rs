//! The commonest instructions and operands, where they are spelled as LLVM prints them.
//!
//! A shortcut knows where each blank is, so it compares several tokens at once. It works on a copy
//! of the cursor, and gives up at anything else, errors included; the full grammar then starts
//! over. All that a failed shortcut can leave behind is a forward use that the grammar is about to
//! make anyway.

use super::cursor::{Cursor, Name};
use super::function::BodyParser;
use super::search::few_digits;
use irmill_ir::*;

impl Cursor<'_> {
    /// Moves over exactly these bytes, and over no blank after them.
    #[inline(always)]
    fn skip<const N: usize>(&mut self, bytes: &[u8; N]) -> Option<()> {
        if self.text.get(self.pos..self.pos + N)? != bytes {
            return None;
        }
        self.pos += N;
        Some(())
    }

    #[inline(always)]
    fn skip_number(&mut self) -> Option<u64> {
        let (number, len) = few_digits(self.text, self.pos)?;
        self.pos += len;
        Some(number)
    }

    /// The caller checks that the word ends there.
    #[inline(always)]
    fn skip_scalar_type(&mut self) -> Option<Type> {
        let (ty, len) = match self.text.get(self.pos..self.pos + 3)? {
            b"ptr" => (Type::PTR, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (Type::I64, 3),
            b"i16" => (Type::I16, 3),
            [b'i', b'8', _] => (Type::I8, 2),
            [b'i', b'1', _] => (Type::I1, 2),
            _ => return None,
        };
        self.pos += len;
        Some(ty)
    }

    /// Consumes a common scalar type, where nothing of old syntax or a function type follows.
    #[inline(always)]
    pub fn plain_type(&mut self) -> Option<Type> {
        let mut line = *self;
        let ty = line.skip_scalar_type()?;
        match line.text.get(line.pos..line.pos + 3)? {
            [b',' | b')', ..] => {}
            [b' ', b'%' | b'@' | b'0'..=b'9' | b'b'..=b'z', _] | b" al" => line.pos += 1,
            _ => return None,
        }
        self.pos = line.pos;
        Some(ty)
    }

    /// Consumes `%N = `.
    #[inline(always)]
    pub fn plain_result(&mut self) -> Option<u32> {
        let mut line = *self;
        line.skip(b"%")?;
        let number = line.skip_number()?;
        let [b' ', b'=', b' ', b'a'..=b'z'] = line.text.get(line.pos..line.pos + 4)? else {
            return None;
        };
        self.pos = line.pos + 3;
        Some(number as u32)
    }

    #[inline(always)]
    fn skip_align(&mut self) -> Option<Align> {
        self.skip(b", align ")?;
        if let &[digit @ b'1'..=b'8', b'\n' | b','] = self.text.get(self.pos..self.pos + 2)? {
            self.pos += 1;
            return Align::new((digit - b'0').into());
        }
        Align::new(self.skip_number()?)
    }
}

impl<'a> BodyParser<'a, '_> {
    /// Consumes an instruction up to its attachments, or nothing.
    #[inline(always)]
    pub fn plain_instruction(&mut self) -> Option<Inst> {
        let mut line = self.p.at;
        if line.skip(b"load ").is_some() {
            let ty = line.skip_scalar_type()?;
            let (ptr, access) = self.plain_address(line)?;
            Some(Inst::new(Op::Load { ptr, access }, ty))
        } else if line.skip(b"store ").is_some() {
            let (_, value) = self.skip_operand(&mut line)?;
            let (ptr, access) = self.plain_address(line)?;
            Some(Inst::void(Op::Store { value, ptr, access }))
        } else if line.skip(b"br ").is_some() {
            self.plain_branch(line).map(Inst::void)
        } else if line.skip(b"getelementptr ").is_some() {
            self.plain_gep(line)
        } else if line.skip(b"alloca ").is_some() {
            let op = Op::Alloca {
                allocated: self.skip_sized_type(&mut line)?,
                count: self.p.cx.int(Type::I32, 1),
                align: Some(line.skip_align()?),
            };
            self.end_line(line)?;
            Some(Inst::new(op, Type::PTR))
        } else {
            None
        }
    }

    /// Consumes a type and a local value or a short integer, or nothing.
    #[inline(always)]
    pub fn plain_operand(&mut self) -> Option<(Type, Value)> {
        let mut line = self.p.at;
        let (ty, value) = self.skip_operand(&mut line)?;
        if value.is_constant() && line.peek() != b',' {
            return None;
        }
        line.advance(0);
        self.p.at.pos = line.pos;
        Some((ty, value))
    }

    /// Moves the parser to the attachments or the next statement, if one of those follows.
    #[inline(always)]
    fn end_line(&mut self, mut line: Cursor<'a>) -> Option<()> {
        match line.text.get(line.pos..line.pos + 4)? {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z'] => line.pos += 3,
            [b',', b' ', b'!', _] => {}
            [b'\n', ..] => {
                line.advance(1);
                if line.peek() == b',' {
                    return None;
                }
            }
            _ => return None,
        }
        self.p.at.pos = line.pos;
        Some(())
    }

    /// The name after a `%`.
    #[inline(always)]
    fn skip_local(&mut self, line: &mut Cursor<'a>, ty: Type) -> Option<Value> {
        let sigil = line.pos - 1;
        if let Some(number) = line.skip_number()
            && let Some(value) = self.scratch.locals.numbered.get(number as u32)
        {
            return (self.local_type(value) == ty).then_some(value);
        }
        let (value, end) = self.any_local(sigil, ty)?;
        line.pos = end;
        Some(value)
    }

    /// Also gives where the name ends.
    #[inline(never)]
    fn any_local(&mut self, sigil: usize, ty: Type) -> Option<(Value, usize)> {
        let (name, end) = self.p.at.name_from(sigil + 1).ok()?;
        match self.scratch.locals.get(&name) {
            Some(value) => (self.local_type(value) == ty).then_some((value, end)),
            None => Some((self.forward_use(name, ty, sigil).ok()?, end)),
        }
    }

    /// A type with a local value or a short integer. The caller checks that the number ends there.
    #[inline(always)]
    fn skip_operand(&mut self, line: &mut Cursor<'a>) -> Option<(Type, Value)> {
        let ty = line.skip_scalar_type()?;
        if line.skip(b" %").is_some() {
            return Some((ty, self.skip_local(line, ty)?));
        }
        line.skip(b" ")?;
        let number = line.skip_number().filter(|_| ty.is_int())?;
        Some((ty, self.p.cx.int(ty, number as i64)))
    }

    /// A scalar, a named struct, or an array of one of those.
    fn skip_sized_type(&self, line: &mut Cursor<'a>) -> Option<Type> {
        if line.skip(b"[").is_none() {
            return self.skip_element_type(line);
        }
        let len = line.skip_number()?;
        line.skip(b" x ")?;
        let element = self.skip_element_type(line)?;
        line.skip(b"]")?;
        Some(self.p.cx.array_type(element, len))
    }

    #[inline(always)]
    fn skip_element_type(&self, line: &mut Cursor<'a>) -> Option<Type> {
        if line.skip(b"%").is_none() {
            return line.skip_scalar_type();
        }
        let (name, end): (Name, usize) = line.name_from(line.pos).ok()?;
        let tables = self.p.tables;
        let named = &tables.types[tables.type_names.get(&name)? as usize];
        line.pos = end;
        Some(named.meaning.get()?.ty).filter(|ty| ty.is_struct())
    }

    /// The rest of a load or a store.
    #[inline(always)]
    fn plain_address(&mut self, mut line: Cursor<'a>) -> Option<(Value, Access)> {
        line.skip(b", ptr %")?;
        let ptr = self.skip_local(&mut line, Type::PTR)?;
        let align = line.skip_align()?;
        self.end_line(line)?;
        Some((ptr, Access::plain(align)))
    }

    #[inline(always)]
    fn skip_target(&mut self, line: &mut Cursor<'a>) -> Option<Block> {
        line.skip(b"label %")?;
        match self.skip_local(line, Type::LABEL)?.kind() {
            ValueKind::Label(block) => Some(block),
            _ => None,
        }
    }

    fn plain_branch(&mut self, mut line: Cursor<'a>) -> Option<Op> {
        let op = if line.skip(b"i1 %").is_some() {
            let condition = self.skip_local(&mut line, Type::I1)?;
            line.skip(b", ")?;
            let if_true = self.skip_target(&mut line)?;
            line.skip(b", ")?;
            let if_false = self.skip_target(&mut line)?;
            Op::CondBr {
                condition,
                if_true,
                if_false,
            }
        } else {
            Op::Br(self.skip_target(&mut line)?)
        };
        self.end_line(line)?;
        Some(op)
    }

    fn plain_gep(&mut self, mut line: Cursor<'a>) -> Option<Inst> {
        let flags = Flags::INBOUNDS.when(line.skip(b"inbounds ").is_some())
            | Flags::NUW.when(line.skip(b"nuw ").is_some());
        let source = self.skip_sized_type(&mut line)?;
        line.skip(b", ptr %")?;
        let base = self.skip_local(&mut line, Type::PTR)?;
        self.scratch.values.clear();
        while self.end_line(line).is_none() {
            line.skip(b", ")?;
            let (_, index) = self.skip_operand(&mut line)?;
            self.scratch.values.push(index);
        }
        let indices = self.body.list(&self.scratch.values);
        Some(Inst {
            op: Op::Gep {
                source,
                base,
                indices,
            },
            ty: Type::PTR,
            flags,
        })
    }
}
