//! The state that every part of the grammar shares. Each part adds its methods in a file of its
//! own.

use super::MAX_NESTING;
use super::cursor::{Cursor, Result, error_at};
use super::tables::Tables;
use irmill_ir::*;

/// A global that was named as a pointer of some type, perhaps before its own address space was
/// read.
pub struct GlobalUse {
    pub global: GlobalId,
    pub ty: Type,
    pub pos: usize,
}

impl GlobalUse {
    #[inline]
    pub fn check(&self, module: &Module) -> Result<()> {
        let actual = module.constant_type(self.global.into());
        if actual == self.ty {
            Ok(())
        } else {
            Err(mismatch(&module.cx, self.pos, actual, self.ty))
        }
    }
}

/// A `blockaddress`. The label is `%` and a name, or `#` and a number.
pub struct BlockUse {
    pub function: GlobalId,
    pub label: Symbol,
    pub pos: usize,
}

/// What can only be checked once more of the file is known.
#[derive(Default)]
pub struct Uses {
    pub globals: Vec<GlobalUse>,
    pub blocks: Vec<BlockUse>,
    /// The first that a `landingpad` names, and its clause.
    pub personality: Option<(Value, std::ops::Range<usize>)>,
}

/// The attributes of parameters and results that have been parsed, by their text.
pub type SpelledSets<'a> = rustc_hash::FxHashMap<(&'a [u8], AttrPlaces), AttrSet>;

pub struct Parser<'a, 'r> {
    pub at: Cursor<'a>,
    pub tables: &'r Tables<'a>,
    pub cx: &'r Context,
    /// Known only while a body is read.
    pub module: Option<&'r Module>,
    pub uses: Uses,
    /// What the last type that was parsed points to, if it was a typed pointer.
    pub pointee: Option<Type>,
    pub pointee_span: (u32, u32),
    /// Where the last byte type was, which became an integer.
    pub last_byte_type: usize,
    /// Whether something was parsed that only an upgrader can mend.
    pub needs_upgrade: bool,
    /// The first error that does not count if the debug info turns out too old to keep.
    pub debug_info_error: Option<Diagnostic>,
    /// The attributes of the set that is being parsed.
    pub attrs: Vec<Attr>,
    pub spelled_sets: SpelledSets<'a>,
    pub depth: u32,
}

#[cold]
pub fn mismatch(cx: &Context, pos: usize, actual: Type, wanted: Type) -> Diagnostic {
    error_at(
        pos,
        format!(
            "this has the type `{}`, not `{}`",
            cx.describe(actual),
            cx.describe(wanted)
        ),
    )
}

impl<'a, 'r> Parser<'a, 'r> {
    pub fn new(tables: &'r Tables<'a>, module: Option<&'r Module>) -> Self {
        let at = Cursor { text: &[], pos: 0 };
        Self {
            at,
            tables,
            cx: &tables.cx,
            last_byte_type: 0,
            module,
            uses: Uses::default(),
            pointee: None,
            pointee_span: (0, 0),
            needs_upgrade: false,
            debug_info_error: None,
            attrs: Vec::new(),
            spelled_sets: SpelledSets::default(),
            depth: 0,
        }
    }

    /// Begins a new item, whatever became of the last.
    pub fn start(&mut self, at: Cursor<'a>) {
        (self.at, self.depth) = (at, 0);
        self.attrs.clear();
    }

    pub fn end_of_item(&self) -> Result<()> {
        if self.at.at_end() {
            Ok(())
        } else {
            Err(self.at.expected("the next top-level item"))
        }
    }

    /// Every recursion of the grammar goes through here.
    #[inline]
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.at.error(format!(
                "this is nested more than {MAX_NESTING} levels deep"
            )));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Items with commas between them, up to and including `close`.
    #[inline]
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = self.at.peek() != close;
        while more {
            item(self)?;
            more = self.at.eat(b',');
        }
        self.at.expect(close)
    }

    pub fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at.expect(b'(')?;
        let inside = parse(self)?;
        self.at.expect(b')')?;
        Ok(inside)
    }

    pub fn symbol(&mut self) -> Result<Symbol> {
        Ok(self.cx.symbol(self.at.string()?))
    }

    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let start = self.at.pos;
        Align::new(self.at.unsigned()?)
            .ok_or_else(|| error_at(start, "an alignment is a power of two up to 2^32"))
    }

    /// The number after `align`, where before LLVM 4 zero meant none.
    #[inline]
    pub fn optional_alignment(&mut self) -> Result<Option<Align>> {
        let start = self.at.pos;
        if !self.at.eat_word("0") {
            return self.alignment().map(Some);
        }
        let before = self.at.text[..start]
            .trim_ascii_end()
            .strip_suffix(b"align")
            .unwrap_or(&self.at.text[..start]);
        let clause = before
            .trim_ascii_end()
            .strip_suffix(b",")
            .unwrap_or(before)
            .len();
        self.replace(irmill_dialect::Change::ZeroAlignment, clause, "");
        Ok(None)
    }

    /// Any of the `allowed` flags, in any order.
    #[inline]
    pub fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::NONE;
        let lookup = |word: &[u8]| {
            Flags::NAMED
                .iter()
                .find(|(flag, name)| allowed.has(*flag) && name.as_bytes() == word)
                .map(|named| named.0)
        };
        // Most types start with `%`, `<` or `i` and a digit, and no flag does.
        while self.at.byte_at(self.at.pos + 1).is_ascii_lowercase()
            && let Some(flag) = self.at.keyword(lookup)
        {
            flags |= flag;
        }
        flags
    }

    /// `{ 1, 0 }` after a `uselistorder`. The order of uses means nothing to us.
    pub fn use_order(&mut self) -> Result<()> {
        self.at.expect(b',')?;
        let start = self.at.pos;
        let mut order = Vec::new();
        self.at.expect(b'{')?;
        self.list(b'}', |parser| {
            parser.at.u32().map(|index| order.push(index))
        })?;
        let changes_nothing = order.is_sorted();
        order.sort_unstable();
        if changes_nothing || !order.iter().copied().eq(0..order.len() as u32) {
            return Err(error_at(
                start,
                "a use order is a permutation of 0, 1 and so on that changes their order",
            ));
        }
        Ok(())
    }
}
