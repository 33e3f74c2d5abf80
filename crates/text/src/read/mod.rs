//! The reader. A scan finds the top-level items; the names that they define are tabled; metadata,
//! variables and function headers are parsed in parallel; and then each body can be parsed on its
//! own, on any thread.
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
mod newer_forms;
mod old_forms;
mod outline;
mod parser;
mod scan;
mod search;
mod shortcuts;
mod tables;
mod types;

use crate::print::Numbering;
use crate::upgrade::edits::{Edit, Piece};
use cursor::{Result, error_at};
pub(crate) use cursor::{comment_len, is_name_byte};
pub use function::BodyScratch;
use irmill_dialect::{Change, Parsed, Upgrader};
use irmill_ir::*;
use parser::{BlockUse, Parser, Uses};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use scan::{Item, ItemKind};
use std::sync::Arc;
use tables::Tables;

pub use irmill_dialect::MAX_NESTING;

/// Offsets are 32 bits.
pub const MAX_INPUT_BYTES: usize = u32::MAX as usize - 1;

/// About how many items are worth a task.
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
    pub(crate) upgrader: Upgrader,
    items: Vec<Item>,
}

/// Reads a whole module, without verifying it.
pub fn read(text: &[u8]) -> Result<Parsed> {
    read_in(Arc::default(), text, LocalNames::Keep)
}

/// Like [`read`], in a context that other modules share.
pub fn read_in(cx: Arc<Context>, text: &[u8], names: LocalNames) -> Result<Parsed> {
    let (mut module, reader) = Reader::with_edits(cx, text, false)?;
    let bodies = reader.read_all(&module, names)?;
    for (unread, body) in reader.bodies.iter().zip(bodies) {
        module.function_mut(unread.function).body = BodyState::Present(body);
    }
    reader.upgrader.finish(&mut module)?;
    // Only an upgrade, or a call of an intrinsic that is not declared, leaves anything pending.
    if reader
        .tables
        .has_pending
        .load(std::sync::atomic::Ordering::Relaxed)
        || reader.upgrader.retired().next().is_some()
    {
        module.declare_pending();
    }
    Ok(Parsed {
        module,
        warnings: reader.warnings(),
        notes: reader.tables.notes,
    })
}

/// [`read`], for those who need only the module.
pub fn read_module(text: &[u8]) -> Result<Module> {
    read(text).map(|parsed| parsed.module)
}

/// Like [`read_module`], but a function whose body has an error becomes a declaration. Also gives
/// the first such error.
pub fn read_valid_bodies(text: &[u8]) -> Result<(Module, Option<Diagnostic>)> {
    let (mut module, reader) = Reader::new(text)?;
    let mut first_error = None;
    let mut bodies = Vec::new();
    for unread in &reader.bodies {
        let mut body = Body::default();
        match reader.read_body(&module, unread, &mut BodyScratch::default(), &mut body) {
            Ok(()) => bodies.push((unread.function, body)),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    for unread in &reader.bodies {
        module.function_mut(unread.function).body = BodyState::Declared;
    }
    for (function, body) in bodies {
        module.function_mut(function).set_body(body);
    }
    reader.upgrader.finish(&mut module)?;
    module.declare_pending();
    Ok((module, first_error))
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
    debug_info_error: Option<Diagnostic>,
}

impl<'a> Reader<'a> {
    /// Reads all but the bodies, which the module has as [`BodyState::Elsewhere`].
    pub fn new(text: &'a [u8]) -> Result<(Module, Self)> {
        Self::with_edits(Arc::default(), text, false)
    }

    /// Records how to respell each old form, and keeps debug info that is only of the wrong
    /// version.
    pub(crate) fn for_upgrade(text: &'a [u8]) -> Result<(Module, Self)> {
        Self::with_edits(Arc::default(), text, true)
    }

    fn with_edits(cx: Arc<Context>, text: &'a [u8], records_edits: bool) -> Result<(Module, Self)> {
        if text.len() > MAX_INPUT_BYTES {
            return Err(error_at(0, "the input is larger than 4 GiB"));
        }
        let items = scan::scan(text)?;
        let mut module = Module::new(cx);
        let tables = outline::read(text, &items, &mut module, records_edits)?;
        let mut reader = Self {
            tables,
            bodies: Vec::new(),
            block_uses: FxHashMap::default(),
            upgrader: Upgrader::default(),
            items: Vec::new(),
        };
        let mut errors = reader.read_definitions(&items, &mut module);
        errors.extend(reader.read_ahead(&mut module).err());
        let Some(error) = earliest(errors) else {
            let notes = reader.tables.notes.clone();
            let is_too_old = [Change::UntypedMetadata, Change::DebugInfoGraph]
                .iter()
                .any(|&change| notes.old_forms().has(change));
            (reader.upgrader, reader.items) = (Upgrader::new(&mut module, notes)?, items);
            if !records_edits || is_too_old {
                reader.upgrader.drop_old_debug_info(&mut module);
            }
            return Ok((module, reader));
        };
        let before = reader
            .bodies
            .partition_point(|body| Source::at(body.start as usize) < error.source());
        let parse = |(scratch, body): &mut _, unread| {
            reader.parse_body(&module, unread, scratch, body).err()
        };
        let earlier = reader.bodies[..before]
            .par_iter()
            .map_init(Default::default, parse)
            .find_map_first(|error| error);
        Err(earlier
            .filter(|earlier| earlier.source() < error.source())
            .unwrap_or(error))
    }

    /// In the order of the file.
    pub fn bodies(&self) -> &[UnreadBody] {
        &self.bodies
    }

    /// Replaces the contents of `body`, and upgrades it. An intrinsic that is called but not
    /// declared is [`Pending`] in it.
    pub fn read_body(
        &self,
        module: &Module,
        unread: &UnreadBody,
        scratch: &mut BodyScratch<'a>,
        body: &mut Body,
    ) -> Result<()> {
        if self.parse_body(module, unread, scratch, body)? {
            self.upgrader.body(module, body)?;
        }
        Ok(())
    }

    /// What to tell the user, once all bodies are read.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.upgrader.warnings()
    }

    /// Tells whether the body needs an upgrade.
    pub(crate) fn parse_body(
        &self,
        module: &Module,
        unread: &UnreadBody,
        scratch: &mut BodyScratch<'a>,
        body: &mut Body,
    ) -> Result<bool> {
        let block_uses = self
            .block_uses
            .get(&unread.function)
            .map_or(&[][..], Vec::as_slice);
        Ok(function::read(
            (&self.tables, &self.upgrader),
            module,
            unread,
            block_uses,
            scratch,
            body,
        )?
        .1)
    }

    pub(crate) fn take_edits(&mut self) -> Vec<Edit> {
        self.tables
            .edits
            .take()
            .and_then(|edits| edits.into_inner().ok())
            .unwrap_or_default()
    }

    /// The text of each global, and where its name is.
    pub(crate) fn global_items(&self) -> Vec<(std::ops::Range<usize>, usize)> {
        let globals = self
            .items
            .iter()
            .filter(|item| matches!(item.kind, ItemKind::Global | ItemKind::Function));
        globals
            .map(|item| (item.start as usize..item.end as usize, item.name as usize))
            .collect()
    }

    /// The numbers that the input gave to things.
    pub(crate) fn numbering(&self) -> Numbering {
        let tables = &self.tables;
        let meaning = |(number, index): (u32, u32)| {
            Some((tables.types[index as usize].meaning.get()?.ty, number))
        };
        let mut groups: Vec<_> = tables
            .attribute_groups
            .iter()
            .map(|(&number, &set)| (set, number))
            .collect();
        groups.sort_unstable_by_key(|group| std::cmp::Reverse(group.1));
        Numbering {
            nodes: tables
                .nodes
                .iter()
                .map(|(number, node)| (node, number))
                .collect(),
            types: tables
                .type_names
                .numbered
                .iter()
                .filter_map(meaning)
                .collect(),
            globals: tables
                .globals
                .numbered
                .iter()
                .map(|(number, id)| (id, number))
                .collect(),
            groups,
        }
    }

    fn read_all(&self, module: &Module, names: LocalNames) -> Result<Vec<Arc<StoredBody>>> {
        let read = |(scratch, body): &mut (BodyScratch<'a>, Body), unread: &UnreadBody| {
            scratch.names = names;
            self.read_body(module, unread, scratch, body)?;
            // The clone is of exact size, and the buffers that grew stay for the next function.
            Ok(Arc::new(body.clone().into()))
        };
        parallel::try_map(
            &mut parallel::buffers(),
            &self.bodies,
            UnreadBody::size,
            read,
        )
    }

    /// Parses nodes, variables and function headers. A global with an error is added as an empty
    /// one.
    fn read_definitions(&mut self, items: &[Item], module: &mut Module) -> Vec<Diagnostic> {
        let size = (items.len() / (8 * rayon::current_num_threads())).clamp(1, 4 * BATCH);
        let batches: Vec<Batch> = items
            .par_chunks(size)
            .map(|items| self.read_batch(items))
            .collect();
        module.reserve_globals(batches.iter().map(|batch| batch.globals.len()).sum());
        let mut errors = Vec::new();
        let mut global_uses = Vec::new();
        for batch in batches {
            let first = module.global_capacity();
            for global in batch.globals {
                module.add(global);
            }
            let rebase = |body: UnreadBody| UnreadBody {
                function: GlobalId::from_index(first + body.function.index()),
                ..body
            };
            self.bodies.extend(batch.bodies.into_iter().map(rebase));
            for used in batch.uses.blocks {
                self.block_uses.entry(used.function).or_default().push(used);
            }
            global_uses.push(batch.uses.globals);
            errors.extend(batch.errors);
            if !self.tables.notes.old_forms().has(Change::DebugInfoGraph) {
                errors.extend(batch.debug_info_error);
            }
        }
        errors.extend(
            global_uses
                .into_iter()
                .flatten()
                .find_map(|used| used.check(module).err()),
        );
        errors
    }

    fn read_batch(&self, items: &[Item]) -> Batch {
        let mut batch = Batch::default();
        let mut parser = Parser::new(&self.tables, None);
        for &item in items {
            parser.start(item.cursor(self.tables.text));
            let global = match item.kind {
                ItemKind::Global => parser.global_variable().map(|global| (global, None)),
                ItemKind::Function => {
                    parser.function_header(GlobalId::from_index(batch.globals.len()))
                }
                ItemKind::Node => {
                    batch.errors.extend(parser.node_definition().err());
                    continue;
                }
                _ => continue,
            };
            let (global, body) = global.unwrap_or_else(|error| {
                batch.errors.push(error);
                (
                    Global::new(None, Type::I8, GlobalKind::Variable(Variable::default())),
                    None,
                )
            });
            batch.globals.push(global);
            batch.bodies.extend(body);
        }
        Batch {
            uses: parser.uses,
            debug_info_error: parser.debug_info_error,
            ..batch
        }
    }

    /// Reads the few bodies that tell something about others: those that take a block's address,
    /// which its own body must know, and those that name their function's personality.
    fn read_ahead(&mut self, module: &mut Module) -> Result<()> {
        let has_personality = |(_, global): (_, &Global)| {
            global
                .as_function()
                .is_some_and(|function| function.personality.is_some())
        };
        let may_be_old = !self.tables.has_source_filename && !module.globals().any(has_personality);
        let words = &["blockaddress", "personality"][..1 + usize::from(may_be_old)];
        let finders: Vec<_> = words.iter().map(memchr::memmem::Finder::new).collect();
        let mentions = |unread: &&UnreadBody| {
            finders.iter().any(|finder| {
                finder
                    .find(&self.tables.text[unread.start as usize..unread.end as usize])
                    .is_some()
            })
        };
        let read = |unread: &UnreadBody| {
            let scratch = &mut BodyScratch::default();
            let body = &mut Body::default();
            let (uses, _) = function::read(
                (&self.tables, &self.upgrader),
                module,
                unread,
                &[],
                scratch,
                body,
            )
            .ok()?;
            Some((unread.function, unread.start as usize, uses))
        };
        let found: Vec<_> = self
            .bodies
            .par_iter()
            .with_min_len(BATCH)
            .filter(mentions)
            .filter_map(read)
            .collect();
        for (function, brace, uses) in found {
            for used in uses.blocks {
                self.block_uses.entry(used.function).or_default().push(used);
            }
            if let Some((personality, clause)) = uses.personality {
                module.function_mut(function).personality = Some(personality);
                let pieces = || {
                    vec![
                        Piece::Text(b"personality ".into()),
                        Piece::Copy(clause.start + "personality ".len()..clause.end),
                        " ".into(),
                    ]
                };
                self.tables
                    .respell(Change::FunctionPersonality, brace..brace, pieces);
            }
        }
        let is_defined = |id| module[id].as_function().is_some() && !module[id].is_declaration();
        let stray = self
            .block_uses
            .values()
            .flatten()
            .filter(|used| !is_defined(used.function))
            .map(|used| used.pos)
            .min();
        stray.map_or(Ok(()), |pos| {
            Err(error_at(
                pos,
                "`blockaddress` needs a function that this module defines",
            ))
        })
    }
}
