//! Assembles inline and module-level assembly into a unit for the linker. Statements, macros,
//! directives and expressions are read here, and a target's [`InstructionSet`] does the rest.
//!
//! There is one pass. A value that is not yet known takes the widest field and a fix-up, so nothing
//! ever changes size.

mod directive;
mod expression;
mod literals;
mod output;
mod source;
mod template;

pub use expression::Value;
pub use output::{Output, Usage};
pub use source::{arguments, split_word};
pub use template::expand;

use irmill_object::{Architecture, Cfi, RelocKind, Unit};

/// Which of a target's syntaxes a text has, as the alternatives of `$(a$|b$)` count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect(pub usize);

impl Dialect {
    pub const FIRST: Self = Self(0);
}

pub trait InstructionSet: Architecture {
    /// Assembles a statement that is no directive.
    fn instruction(&self, out: &mut Output, statement: &str) -> Result<()>;

    /// Obeys a directive of this target's own. Returns whether it is one.
    fn directive(&self, out: &mut Output, word: &str, operands: &str) -> Result<bool>;

    /// Completes the output after the last statement.
    fn finish(&self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// What starts a comment, besides `//`.
    fn comment(&self) -> &'static str;

    /// What `$$` stands for in inline assembly.
    fn dollar(&self, dialect: Dialect) -> &'static str;

    /// The target's number for a register, if a dialect lets registers stand in expressions.
    fn register_in_expression(&self, dialect: Dialect, name: &str) -> Option<u16>;

    fn dwarf_register(&self, name: &str) -> Option<u8>;

    /// The relocation for a field, unless it is one that every target has.
    fn reloc_kind(
        &self,
        modifier: Option<&str>,
        width: usize,
        usage: Usage,
        is_relative: bool,
    ) -> Option<RelocKind>;

    /// Appends so many bytes of instructions that do nothing.
    fn push_nops(&self, code: &mut Vec<u8>, count: usize);
}

pub struct Assembly {
    /// Fragment 0 holds what was written outside any section directive.
    pub unit: Unit,
    /// Unwind steps in fragment 0 that belong to the function around inline assembly.
    pub loose_steps: Vec<(u32, Cfi)>,
}

pub type Result<T> = std::result::Result<T, String>;

/// An error says what is wrong and quotes the statement.
pub fn assemble(
    set: &'static dyn InstructionSet,
    text: &str,
    dialect: Dialect,
) -> Result<Assembly> {
    let mut output = Output::new(set, dialect);
    source::Expander::default().run(&source::statements(text, set.comment()), &mut output)?;
    set.finish(&mut output)?;
    output.finish()
}
