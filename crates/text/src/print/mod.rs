//! The printer. One serial walk numbers what the text numbers, in the order of first use; then
//! functions and metadata are printed in parallel and joined in order. The layout follows LLVM's,
//! so that CHECK lines carry over.

mod attributes;
mod constants;
mod function;
mod globals;
mod locals;
mod metadata;
mod slots;
mod writer;

pub use function::FunctionPrinter;
use irmill_dialect::Version;
use irmill_ir::*;
use rayon::prelude::*;
pub(crate) use slots::Numbering;
use slots::Slots;
use std::io::{self, Write};
use writer::{Writer, put};

const BATCH: usize = 128;
/// A guess, to size buffers by.
const BYTES_PER_LINE: usize = 80;

/// The module as text. It must have nothing [`Pending`].
pub fn print_module(module: &Module) -> Vec<u8> {
    Printer::new(module).module()
}

/// The module as text that `version` reads with the same meaning, and warnings about what was left
/// out. Fails with the first thing that the version cannot express. The module must have passed the
/// verifier.
pub fn print_module_for(
    module: &Module,
    version: Version,
) -> Result<(Vec<u8>, Vec<Diagnostic>), Diagnostic> {
    if version >= Version::CURRENT {
        let printer = Printer {
            version,
            ..Printer::new(module)
        };
        return Ok((printer.module(), Vec::new()));
    }
    let older = irmill_dialect::downgrade(module, version)?;
    let printer = Printer {
        version,
        ..Printer::new(&older.module)
    };
    Ok((printer.module(), older.warnings))
}

/// Prints a module, or pieces of it with the numbers that they have in the whole.
pub struct Printer<'m> {
    module: &'m Module,
    slots: Slots,
    program_address_space: u32,
    version: Version,
}

impl<'m> Printer<'m> {
    /// Takes time linear in the module.
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            slots: Slots::new(module),
            version: Version::CURRENT,
            program_address_space: module.layout_or("").spec.program_address_space,
        }
    }

    /// Uses the given numbers instead of its own. What has none is printed in place.
    pub(crate) fn with_numbering(module: &'m Module, numbering: Numbering) -> Self {
        let mut printer = Self::new(module);
        printer.slots.renumber(numbering);
        printer
    }

    fn print(&self, item: impl writer::Put) -> Vec<u8> {
        let mut w = self.writer();
        w.put(item);
        w.out
    }

    /// The definition of a node that the module reaches.
    pub fn node(&self, node: NodeId) -> Vec<u8> {
        let mut w = self.writer();
        match self.slots.node_number(node) {
            Some(_) => w.node_definition(node),
            None => w.put(node),
        }
        w.out
    }

    pub fn metadata(&self, operand: Md) -> Vec<u8> {
        self.print(operand)
    }

    pub fn typed_constant(&self, value: Value) -> Vec<u8> {
        self.print(constants::Typed(value))
    }

    pub(crate) fn global_name(&self, id: GlobalId) -> Vec<u8> {
        self.print(id)
    }

    pub fn attrs(&self, set: AttrSet) -> Vec<u8> {
        self.print(set)
    }

    fn writer(&self) -> Writer<'_> {
        Writer {
            out: Vec::new(),
            printer: self,
            module: self.module,
            cx: &self.module.cx,
            locals: None,
        }
    }

    /// For pieces of a body, which need not be in the module yet if it mentions nothing new.
    pub fn body<'p>(&'p self, body: &'p Body) -> FunctionPrinter<'p> {
        FunctionPrinter::new(self, body)
    }

    /// A global's whole definition or declaration.
    pub fn global(&self, id: GlobalId) -> Vec<u8> {
        let mut w = self.writer();
        w.global(id);
        w.out
    }

    pub fn ty(&self, ty: Type) -> String {
        let mut w = self.writer();
        put!(w, ty);
        w.into_string()
    }

    pub fn module(&self) -> Vec<u8> {
        let mut text = Vec::new();
        self.write_module(&mut text)
            .expect("a vector takes any bytes");
        text
    }

    /// Prints a batch at a time on all threads, so that the whole text is never in memory.
    pub fn write_module(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut is_first = true;
        let mut write = |part: &[u8]| {
            let opens = !part.is_empty() && std::mem::take(&mut is_first);
            match part {
                [b'\n', rest @ ..] if opens => out.write_all(rest),
                _ => out.write_all(part),
            }
        };
        let mut w = self.writer();
        w.preamble();
        write(&w.out)?;
        let order = &self.slots.globals;
        let print_global = |index: usize| {
            let kind = |index: usize| std::mem::discriminant(&self.module[order[index]].kind);
            let global = &self.module[order[index]];
            let mut w = self.writer();
            w.out
                .reserve(BYTES_PER_LINE * (2 + global.body().map_or(0, Body::inst_capacity)));
            if index == 0 || kind(index - 1) != kind(index) || global.as_function().is_some() {
                put!(w, '\n');
            }
            w.global(order[index]);
            w.out
        };
        for first in (0..order.len()).step_by(BATCH) {
            let batch = (first..order.len().min(first + BATCH))
                .into_par_iter()
                .with_min_len(8);
            batch
                .map(print_global)
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|part| write(part))?;
        }
        let mut w = self.writer();
        w.attribute_groups();
        w.named_metadata();
        put!(
            w,
            if self.slots.nodes.is_empty() {
                ""
            } else {
                "\n"
            }
        );
        write(&w.out)?;
        let print_nodes = |nodes: &[NodeId]| {
            let mut w = self.writer();
            for &node in nodes.iter() {
                w.node_definition(node);
            }
            w.out
        };
        for batch in self.slots.nodes.chunks(BATCH * BATCH) {
            batch
                .par_chunks(BATCH)
                .map(print_nodes)
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|part| write(part))?;
        }
        if self.version >= Version::CURRENT {
            for &entry in &self.module.summary {
                write(&[self.module.cx.bytes(entry), b"\n"].concat())?;
            }
        }
        Ok(())
    }
}
