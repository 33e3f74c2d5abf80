//! The bodies of a module whose other parts have been read: all at once, or one at a time.
//!
//! A body can tell something about the rest of the module: that another function's block has its
//! address taken, that its own function has attachments, or that old constants need an upgrade. A
//! [`Reader`] cannot change the module any more, so it refuses such a body, and the module must
//! then be read whole. The one common case, a function's `DISubprogram`, has a place that can be
//! set late.

use crate::constants::block_label;
use crate::function::{self, BodyScratch};
use crate::module::Tables;
use crate::stream::{Result, Unopened, unknown};
use irmill_dialect::{Change, Parsed, Upgrader, Version};
use irmill_ir::*;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// A function whose body is still bitcode.
pub struct UnreadBody<'a> {
    pub function: GlobalId,
    pub(crate) block: Unopened<'a>,
}

impl UnreadBody<'_> {
    /// The bytes of bitcode, as a measure of work.
    pub fn size(&self) -> usize {
        self.block.size()
    }
}

pub(crate) struct Bodies<'a> {
    pub tables: Tables,
    pub unread: Vec<UnreadBody<'a>>,
    pub producer: Version,
}

fn take_address(cx: &Context, body: Option<&mut Body>, index: u64) -> Result<()> {
    let body = body
        .filter(|body| index < body.block_capacity() as u64)
        .ok_or_else(|| unknown("a block"))?;
    body.take_address(block_label(cx, index), Block::from_index(index as usize));
    Ok(())
}

impl Bodies<'_> {
    /// Whether something outside the bodies makes each of them need an upgrade.
    fn are_all_old(&self) -> bool {
        self.tables.findings.has_removed_expression || !self.producer.has(Change::CallBrLabels)
    }

    fn upgrader(&self, module: &mut Module) -> Result<Upgrader> {
        let mut upgrader = Upgrader::new(module, self.tables.notes.clone())?;
        upgrader.drop_old_debug_info(module);
        Ok(upgrader)
    }

    pub fn read_all(self, mut module: Module, names: LocalNames) -> Result<Parsed> {
        let read = |(scratch, body): &mut (BodyScratch, Body), unread: &UnreadBody| {
            let told = function::read(&module, &self.tables, unread, names, scratch, body)?;
            // The clone is of exact size, and the buffers that grew stay for the next function.
            Ok((std::sync::Arc::new(StoredBody::from(body.clone())), told))
        };
        let read: Result<_> = parallel::try_map(
            &mut parallel::buffers(),
            &self.unread,
            UnreadBody::size,
            read,
        );
        let mut addresses = self.tables.findings.block_addresses.clone();
        let mut are_old = Vec::new();
        for (unread, (body, told)) in self.unread.iter().zip(read?) {
            addresses.extend(told.findings.block_addresses);
            are_old.push(told.findings.has_removed_expression || self.are_all_old());
            module[unread.function].attachments.extend(told.attachments);
            module.function_mut(unread.function).body = BodyState::Present(body);
        }
        let cx = module.cx.clone();
        let mut seen = FxHashSet::default();
        for (function, index) in addresses {
            if seen.insert((function, index)) {
                let function = module[function].as_function_mut();
                take_address(&cx, function.and_then(Function::body_mut), index)?;
            }
        }
        self.upgrade(module, &are_old)
    }

    fn upgrade(&self, mut module: Module, are_old: &[bool]) -> Result<Parsed> {
        let upgrader = self.upgrader(&mut module)?;
        let has_retired = upgrader.retired().next().is_some();
        let mut bodies = Vec::new();
        for (unread, &is_old) in self.unread.iter().zip(are_old) {
            let id = unread.function;
            let is_concerned = |body| upgrader.concerns(body);
            if has_retired || is_old || module[id].body().is_some_and(is_concerned) {
                bodies.extend(module.function_mut(id).take_body().map(|body| (id, body)));
            }
        }
        let failure = bodies
            .par_iter_mut()
            .find_map_first(|(_, body)| upgrader.body(&module, body).err());
        for (id, body) in bodies {
            module.function_mut(id).set_body(body);
        }
        failure.map_or_else(|| upgrader.finish(&mut module), Err)?;
        if has_retired {
            module.declare_pending();
        }
        Ok(Parsed {
            module,
            warnings: upgrader.warnings(),
            notes: self.tables.notes.clone(),
        })
    }
}

/// What is needed to read the bodies of a module one at a time, on any thread.
pub struct Reader<'a> {
    bodies: Bodies<'a>,
    upgrader: Upgrader,
    upgrades_all: bool,
    /// The blocks of each function whose addresses are taken outside all bodies.
    addresses: FxHashMap<GlobalId, Vec<u64>>,
}

fn needs_whole_module() -> Diagnostic {
    Diagnostic::new(Source::UNKNOWN, "this module can only be read whole")
}

impl<'a> Reader<'a> {
    /// Reads all but the bodies, which the module has as [`BodyState::Elsewhere`]. After an error,
    /// here or in a body, [`crate::read`] says whether the module is at fault.
    pub fn new(bytes: &'a [u8]) -> Result<(Module, Self)> {
        let (mut module, bodies) = crate::File::open(bytes)?.headers(Default::default())?;
        let mut addresses = FxHashMap::<GlobalId, Vec<u64>>::default();
        for &(function, index) in &bodies.tables.findings.block_addresses {
            if module[function].as_function().is_none() || module[function].is_declaration() {
                return Err(unknown("a block"));
            }
            addresses.entry(function).or_default().push(index);
        }
        let upgrader = bodies.upgrader(&mut module)?;
        let reader = Self {
            upgrades_all: bodies.are_all_old() || upgrader.retired().next().is_some(),
            bodies,
            upgrader,
            addresses,
        };
        Ok((module, reader))
    }

    /// In the order of the file.
    pub fn bodies(&self) -> &[UnreadBody<'a>] {
        &self.bodies.unread
    }

    /// Replaces the contents of `body`, and upgrades it. Its values and blocks get no names.
    pub fn read_body(
        &self,
        module: &Module,
        unread: &UnreadBody,
        scratch: &mut BodyScratch,
        body: &mut Body,
    ) -> Result<()> {
        let id = unread.function;
        let tables = &self.bodies.tables;
        let told = function::read(module, tables, unread, LocalNames::Drop, scratch, body)?;
        if told.findings.has_removed_expression && !tables.findings.has_removed_expression {
            return Err(needs_whole_module());
        }
        match told.attachments[..] {
            [] => {}
            [
                Attachment {
                    kind: MdKind::DBG,
                    node,
                },
            ] if module.cx.node(node).kind == NodeKind::Subprogram
                && !self.upgrader.drops_debug_info() =>
            {
                module.function(id).late_subprogram.get_or_init(|| node);
            }
            _ => return Err(needs_whole_module()),
        }
        let mut taken = self.addresses.get(&id).cloned().unwrap_or_default();
        for (function, index) in told.findings.block_addresses {
            if function != id {
                return Err(needs_whole_module());
            }
            taken.push(index);
        }
        let mut seen = FxHashSet::default();
        for index in taken.into_iter().filter(|&index| seen.insert(index)) {
            take_address(&module.cx, Some(body), index)?;
        }
        if self.upgrades_all || self.upgrader.concerns(body) {
            self.upgrader.body(module, body)?;
        }
        Ok(())
    }

    /// What to tell the user, once all bodies are read.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.upgrader.warnings()
    }
}
