//! An input: its bytes, the verified module in them, and messages that point into them.

use crate::contents::{self, Encoding};
use crate::{Error, Result};
use irmill_dialect::{Notes, Parsed};
use irmill_ir::verify::{BodyVerifier, verify_debug_info, verify_globals};
use irmill_ir::{Diagnostic, LocalNames, Module, Source, parallel};
use std::sync::{Arc, OnceLock};

/// How much of a long line a message shows on each side of the fault.
const CONTEXT_BYTES: usize = 100;

pub struct Input {
    pub name: String,
    pub encoding: Encoding,
    /// Which old and new forms the file spells, once it has been read whole.
    pub notes: OnceLock<Arc<Notes>>,
    contents: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Input {
    /// Stands for the input of a module that was built in memory.
    pub fn absent() -> Self {
        Self {
            name: String::new(),
            encoding: Encoding::Bytes,
            notes: OnceLock::new(),
            contents: Box::new([0u8; 0]),
        }
    }

    /// Fails for contents that plainly are no IR. Messages call the input `name`.
    pub fn new(name: String, contents: Box<dyn AsRef<[u8]> + Send + Sync>) -> Result<Self> {
        let encoding = Encoding::of((*contents).as_ref());
        let contents = encoding
            .decode((*contents).as_ref())
            .map_or(contents, |text| Box::new(text));
        let input = Self {
            name,
            encoding,
            notes: OnceLock::new(),
            contents,
        };
        if !input.is_bitcode()
            && let Some(message) = contents::foreign(input.bytes())
        {
            return Err(Error::Placed(format!(
                "{}:1:1: error: {message}",
                input.name
            )));
        }
        Ok(input)
    }

    pub fn is_bitcode(&self) -> bool {
        irmill_bitcode::is_bitcode(self.bytes())
    }

    /// Bitcode, or text without a byte order mark and not in UTF-16.
    pub fn bytes(&self) -> &[u8] {
        (*self.contents).as_ref()
    }

    /// Reads and verifies the whole module. As in LLVM, invalid debug info is dropped with a
    /// warning.
    pub fn parse(&self) -> Result<Parsed> {
        self.parse_in(Arc::default())
    }

    /// Like [`Self::parse`], in a context that other modules share.
    pub fn parse_in(&self, cx: Arc<irmill_ir::Context>) -> Result<Parsed> {
        self.parse_with(cx, LocalNames::Keep)
    }

    pub(crate) fn parse_with(
        &self,
        cx: Arc<irmill_ir::Context>,
        names: LocalNames,
    ) -> Result<Parsed> {
        let read = if self.is_bitcode() {
            irmill_bitcode::read_in
        } else {
            irmill_text::read_in
        };
        let checked = read(cx, self.bytes(), names).and_then(|mut parsed| {
            self.notes.get_or_init(|| parsed.notes.clone());
            verify(&parsed.module)?;
            if let Err(fault) = verify_debug_info(&parsed.module) {
                irmill_dialect::strip_debug_info(&mut parsed.module);
                // What other metadata still leads to cannot be dropped.
                verify_debug_info(&parsed.module)?;
                parsed.warnings.push(Diagnostic::new(
                    fault.source(),
                    format!("dropping invalid debug info: {fault}"),
                ));
            }
            Ok(parsed)
        });
        checked.map_err(|error| self.error(&error))
    }

    /// Each message as [`Self::render`] gives it, and then a line break.
    pub fn render_all(&self, severity: &str, messages: &[Diagnostic]) -> String {
        messages
            .iter()
            .map(|message| self.render(severity, message.source(), message.message()) + "\n")
            .collect()
    }

    pub fn error(&self, fault: &Diagnostic) -> Error {
        if self.name.is_empty() && self.bytes().is_empty() {
            return Error::general(fault);
        }
        Error::Placed(self.render("error", fault.source(), fault.message()))
    }

    /// `file:line:column`, or only the file.
    pub fn place(&self, source: Source) -> String {
        let Some(before) = source
            .offset()
            .and_then(|offset| self.bytes().get(..offset))
        else {
            return self.name.clone();
        };
        let column = before.len() - memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        format!(
            "{}:{}:{}",
            self.name,
            memchr::memchr_iter(b'\n', before).count() + 1,
            column + 1
        )
    }

    /// The place, the message, and the source line with a caret under it.
    pub fn render(&self, severity: &str, source: Source, message: &str) -> String {
        if self.name.is_empty() && self.bytes().is_empty() {
            return format!("{severity}: {message}");
        }
        let heading = format!("{}: {severity}: {message}", self.place(source));
        let Some((before, after)) = source
            .offset()
            .and_then(|offset| self.bytes().split_at_checked(offset))
        else {
            return heading;
        };
        let before = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
        let after = &after[..memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())];
        let shown = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let cut = |side: &[u8]| {
            if side.len() > CONTEXT_BYTES {
                "…"
            } else {
                ""
            }
        };
        let left = format!(
            "{}{}",
            cut(before),
            shown(&before[before.len().saturating_sub(CONTEXT_BYTES)..])
        );
        let right = shown(&after[..after.len().min(CONTEXT_BYTES)]) + cut(after);
        format!(
            "{heading}\n{left}{right}\n{}^",
            " ".repeat(left.chars().count())
        )
    }
}

/// Checks a module on all threads, and reports the fault that comes first in its file.
pub fn verify(module: &Module) -> std::result::Result<(), Diagnostic> {
    verify_globals(module)?;
    let bodies: Vec<_> = module.bodies().collect();
    let mut verifiers = parallel::buffers::<BodyVerifier>();
    parallel::try_map(
        &mut verifiers,
        &bodies,
        |(_, body)| body.inst_capacity(),
        |verifier, &(id, body)| verifier.verify(module, id, body),
    )?;
    Ok(())
}
