//! The reader. A scan finds the top-level items; the names that they define are tabled; metadata, variables and
//! function headers are parsed in parallel; and then each body can be parsed on its own, on any thread.
//!
//! Of several errors, the first in the file is reported, whichever thread finds it.

mod attributes;
mod calls;
mod constants;
mod cursor;
mod function;
mod globals;
mod instructions;
mod metadata;
mod outline;
mod parser;
mod scan;
mod tables;
mod types;

pub(crate) use cursor::is_name_byte;
use cursor::{Result, error_at};
pub use function::BodyScratch;
use irmill_ir::*;
use parser::{BlockUse, Parser, Uses};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use scan::{Item, ItemKind};
use tables::Tables;

/// Offsets are 32 bits.
pub const MAX_INPUT_BYTES: usize = u32::MAX as usize - 1;
/// How deep types, constants and inline metadata may nest.
pub const MAX_NESTING: u32 = 500;
/// The items that one task parses.
const BATCH: usize = 256;

/// A function whose body is still text.
pub struct UnreadBody {
    pub function: GlobalId,
    /// From the opening brace to the next item.
    start: u32,
    end: u32,
    /// Where each parameter's name is, or zero.
    param_names: Box<[u32]>,
}

impl UnreadBody {
    /// The bytes of text, as a measure of work.
    pub fn size(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// What is needed to read the bodies of a module whose other parts have been read.
pub struct Reader<'a> {
    tables: Tables<'a>,
    bodies: Vec<UnreadBody>,
    block_uses: FxHashMap<GlobalId, Vec<BlockUse>>,
}

/// Reads a whole module, without verifying it.
pub fn read_module(text: &[u8]) -> Result<Module> {
    let (mut module, reader) = Reader::new(text)?;
    let bodies = reader.read_all(&module, &reader.bodies)?;
    for (unread, body) in reader.bodies.iter().zip(bodies) {
        module.function_mut(unread.function).set_body(body);
    }
    // Only a call of an intrinsic that is not declared leaves anything pending.
    if reader.tables.has_pending.load(std::sync::atomic::Ordering::Relaxed) {
        module.declare_pending();
    }
    Ok(module)
}

fn earliest(errors: impl IntoIterator<Item = Diagnostic>) -> Option<Diagnostic> {
    errors.into_iter().min_by_key(Diagnostic::source)
}

#[derive(Default)]
struct Batch {
    globals: Vec<Global>,
    bodies: Vec<UnreadBody>,
    uses: Uses,
    errors: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    /// Reads all but the bodies, which the module has as [`BodyState::Elsewhere`].
    pub fn new(text: &'a [u8]) -> Result<(Module, Self)> {
        if text.len() > MAX_INPUT_BYTES {
            return Err(error_at(0, "the input is larger than 4 GiB"));
        }
        let items = scan::scan(text)?;
        let mut module = Module::default();
        let tables = outline::read(text, &items, &mut module)?;
        let mut reader = Self { tables, bodies: Vec::new(), block_uses: FxHashMap::default() };
        let mut errors = reader.read_definitions(&items, &mut module);
        errors.extend(reader.find_block_uses(&module).err());
        let Some(error) = earliest(errors) else { return Ok((module, reader)) };
        let before = reader.bodies.partition_point(|body| Source::at(body.start as usize) < error.source());
        Err(earliest(reader.read_all(&module, &reader.bodies[..before]).err().into_iter().chain([error.clone()]))
            .unwrap_or(error))
    }

    /// In the order of the file.
    pub fn bodies(&self) -> &[UnreadBody] {
        &self.bodies
    }

    /// Replaces the contents of `body`. An intrinsic that is called but not declared is [`Pending`] in it.
    pub fn read_body(
        &self,
        module: &Module,
        unread: &UnreadBody,
        scratch: &mut BodyScratch<'a>,
        body: &mut Body,
    ) -> Result<()> {
        let block_uses = self.block_uses.get(&unread.function).map_or(&[][..], Vec::as_slice);
        function::read(&self.tables, module, unread, block_uses, scratch, body).map(drop)
    }

    fn read_all(&self, module: &Module, bodies: &[UnreadBody]) -> Result<Vec<Body>> {
        let read = |(scratch, body): &mut (BodyScratch<'a>, Body), unread| {
            // The clone is of exact size, and the buffers that grew stay for the next function.
            self.read_body(module, unread, scratch, body).map(|()| body.clone())
        };
        bodies.par_iter().map_init(Default::default, read).collect::<Vec<_>>().into_iter().collect()
    }

    /// Parses nodes, variables and function headers. A global with an error is added as an empty one.
    fn read_definitions(&mut self, items: &[Item], module: &mut Module) -> Vec<Diagnostic> {
        let batches: Vec<Batch> = items.par_chunks(BATCH).map(|items| self.read_batch(items)).collect();
        module.reserve_globals(batches.iter().map(|batch| batch.globals.len()).sum());
        let (mut errors, mut global_uses) = (Vec::new(), Vec::new());
        for batch in batches {
            let first = module.global_capacity();
            batch.globals.into_iter().for_each(|global| _ = module.add(global));
            let rebase =
                |body: UnreadBody| UnreadBody { function: GlobalId::from_index(first + body.function.index()), ..body };
            self.bodies.extend(batch.bodies.into_iter().map(rebase));
            batch.uses.blocks.into_iter().for_each(|used| self.block_uses.entry(used.function).or_default().push(used));
            global_uses.push(batch.uses.globals);
            errors.extend(batch.errors);
        }
        errors.extend(global_uses.into_iter().flatten().find_map(|used| used.check(module).err()));
        errors
    }

    fn read_batch(&self, items: &[Item]) -> Batch {
        let mut batch = Batch::default();
        let mut parser = Parser::new(&self.tables, None);
        for &item in items {
            parser.start(item.cursor(self.tables.text));
            let global = match item.kind {
                ItemKind::Global => parser.global_variable().map(|global| (global, None)),
                ItemKind::Function => parser.function_header(GlobalId::from_index(batch.globals.len())),
                ItemKind::Node => {
                    batch.errors.extend(parser.node_definition().err());
                    continue;
                }
                _ => continue,
            };
            let (global, body) = global.unwrap_or_else(|error| {
                batch.errors.push(error);
                (Global::new(None, Type::I8, GlobalKind::Variable(Variable::default())), None)
            });
            batch.globals.push(global);
            batch.bodies.extend(body);
        }
        Batch { uses: parser.uses, ..batch }
    }

    /// A body must know which of its blocks have their address taken, so the few that take one are read ahead.
    fn find_block_uses(&mut self, module: &Module) -> Result<()> {
        let finder = memchr::memmem::Finder::new("blockaddress");
        let mentions =
            |unread: &&UnreadBody| finder.find(&self.tables.text[unread.start as usize..unread.end as usize]).is_some();
        let read = |unread| {
            function::read(&self.tables, module, unread, &[], &mut BodyScratch::default(), &mut Body::default())
        };
        let found: Vec<_> = self
            .bodies
            .par_iter()
            .with_min_len(BATCH)
            .filter(mentions)
            .flat_map_iter(|unread| read(unread).unwrap_or_default())
            .collect();
        found.into_iter().for_each(|used| self.block_uses.entry(used.function).or_default().push(used));
        let is_defined = |id| module[id].as_function().is_some() && !module[id].is_declaration();
        let stray =
            self.block_uses.values().flatten().filter(|used| !is_defined(used.function)).map(|used| used.pos).min();
        stray.map_or(Ok(()), |pos| Err(error_at(pos, "`blockaddress` needs a function that this module defines")))
    }
}
