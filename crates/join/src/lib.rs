//! The module linker.
//!
//! A [`Linker`] adds one module at a time to a destination. It first resolves comdats and symbols,
//! then finds which of the source's globals are needed, and then moves those over with the types,
//! constants and metadata that they mention. Its tables of the destination last from one module to
//! the next, so the time for many modules is linear in their total size.
//!
//! A global of the destination keeps its [`GlobalId`] when a definition replaces it, so no use is
//! ever rewritten. The source may have the destination's context, or another.

mod extract;
mod flags;
mod import;
mod nodes;
mod resolve;

pub use extract::{Extraction, extract, internalize};

use import::{Importer, Structs};
use irmill_ir::*;
use nodes::UniqueNodes;
use resolve::{Comdats, Resolution};
use rustc_hash::{FxHashMap, FxHashSet};

/// An error is a message without a place: it concerns two modules.
pub type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkMode {
    /// Take only the definitions that the destination declares, and what they need.
    pub only_needed: bool,
    /// The source's definitions win, even over strong ones.
    pub overrides: bool,
    /// Keep the `linkonce` definitions that nothing uses yet, as a native linker does.
    pub keeps_unused: bool,
    /// Give internal linkage to the definitions that are taken.
    pub internalizes: bool,
}

pub struct Linker<'m> {
    module: &'m mut Module,
    structs: Structs,
    nodes: UniqueNodes,
    comdats: Comdats,
    flags: flags::Flags,
    /// The elements of the `appending` arrays, which are made once, at the end.
    appended: FxHashMap<GlobalId, Vec<Value>>,
    /// The entries of the named metadata.
    listed: FxHashSet<(Symbol, NodeId)>,
    pub warnings: Vec<String>,
}

impl<'m> Linker<'m> {
    /// Takes time linear in the destination.
    pub fn new(module: &'m mut Module) -> Self {
        let entries = |named: &NamedMetadata| {
            named
                .nodes
                .iter()
                .map(|&node| (named.name, node))
                .collect::<Vec<_>>()
        };
        Self {
            structs: Structs::of(&module.cx),
            nodes: UniqueNodes::of(module),
            comdats: Comdats::of(module),
            flags: flags::Flags::of(module),
            appended: FxHashMap::default(),
            listed: module.named_metadata.iter().flat_map(entries).collect(),
            warnings: Vec::new(),
            module,
        }
    }

    /// Adds a verified module. After an error the destination is valid, but may hold part of the
    /// source.
    pub fn link(&mut self, mut source: Module, mode: LinkMode) -> Result<()> {
        let resolutions = resolve::resolve(self.module, &mut self.comdats, &mut source, mode)?;
        self.link_header(&source);
        let targets = self.place_globals(&source, &resolutions);
        let cx = self.module.cx.clone();
        let source_cx = source.cx.clone();
        let mut importer = Importer::new(
            &source_cx,
            &cx,
            &source,
            &targets,
            &mut self.structs,
            &mut self.nodes,
        );
        let mut fault = None;
        for (index, (&resolution, &target)) in resolutions.iter().zip(&targets).enumerate() {
            let id = GlobalId::from_index(index);
            let Some(target) = target else { continue };
            match resolution {
                Resolution::Unused => {}
                Resolution::Keep(_) => {
                    resolve::merge_properties(&mut self.module[target], &source[id])
                }
                Resolution::Append(existing) => {
                    let mut array = source[id].clone();
                    let elements = resolve::elements(&source_cx, &array);
                    array.kind = GlobalKind::Variable(Variable {
                        is_constant: array
                            .as_variable()
                            .is_some_and(|variable| variable.is_constant),
                        ..Variable::default()
                    });
                    let array = importer.global(array);
                    let own = &mut self.module[target];
                    if existing.is_none()
                        || own.is_declaration() && !self.appended.contains_key(&target)
                    {
                        *own = array;
                    } else if cx.member_type(own.ty, 0) != cx.member_type(array.ty, 0) {
                        fault = Some(format!(
                            "the `appending` arrays {} have different element types",
                            source.describe(id)
                        ));
                        continue;
                    }
                    let all = self
                        .appended
                        .entry(target)
                        .or_insert_with(|| resolve::elements(&cx, own));
                    all.extend(
                        elements
                            .into_iter()
                            .map(|element| importer.constant(element)),
                    );
                }
                Resolution::Add | Resolution::Replace(_) => {
                    let body = source[id].as_function_mut().and_then(Function::take_body);
                    let mut global = importer.global(source[id].clone());
                    if let (Some(mut body), Some(function)) = (body, global.as_function_mut()) {
                        body.map_handles(&mut importer);
                        function.set_body(body);
                    }
                    global.name = self.module[target].name;
                    if resolution != Resolution::Add {
                        resolve::merge_properties(&mut global, &self.module[target]);
                    }
                    if mode.internalizes && !global.is_declaration() {
                        extract::make_internal(&mut global);
                        global.comdat = None;
                    }
                    self.comdats.note(&global);
                    self.module[target] = global;
                }
            }
        }
        let mut new_flags = Vec::new();
        for named in &source.named_metadata {
            let nodes = named.nodes.iter().map(|&node| importer.node(node));
            if source_cx.bytes(named.name) == flags::LIST.as_bytes() {
                new_flags.extend(nodes);
                continue;
            }
            let name = cx.symbol(source_cx.bytes(named.name));
            named_list(self.module, name)
                .extend(nodes.filter(|&node| self.listed.insert((name, node))));
        }
        importer.finish()?;
        self.flags.merge(&cx, &new_flags, &mut self.warnings)?;
        fault.map_or(Ok(()), Err)
    }

    /// Completes the destination, and returns the warnings that are left. Call it after an error too.
    pub fn finish(self) -> Vec<String> {
        let cx = self.module.cx.clone();
        for (id, elements) in self.appended {
            resolve::set_elements(&cx, &mut self.module[id], &elements);
        }
        let flags = self.flags.into_nodes(&cx);
        if !flags.is_empty() {
            *named_list(self.module, cx.symbol(flags::LIST)) = flags;
        }
        self.warnings
    }

    fn link_header(&mut self, source: &Module) {
        let Module {
            cx,
            triple,
            data_layout,
            asm,
            ..
        } = self.module;
        for (what, own, other) in [
            ("target triples", triple, source.triple),
            ("data layouts", data_layout, source.data_layout),
        ] {
            let Some(other) = other
                .map(|text| source.cx.text(text))
                .filter(|text| !text.is_empty())
            else {
                continue;
            };
            match own
                .map(|text| cx.text(text))
                .filter(|text| !text.is_empty())
            {
                None => *own = Some(cx.symbol(&*other)),
                // Vendors differ between compilers for one system.
                Some(own)
                    if own.replace("-pc-", "-unknown-") == other.replace("-pc-", "-unknown-") => {}
                Some(own) => self.warnings.push(format!(
                    "the modules have different {what}: '{own}' and '{other}'"
                )),
            }
        }
        asm.extend(&source.asm);
    }

    /// The destination's global for each one of the source. New ones are still empty.
    fn place_globals(
        &mut self,
        source: &Module,
        resolutions: &[Resolution],
    ) -> Vec<Option<GlobalId>> {
        let mut targets = vec![None; resolutions.len()];
        // Local globals come second, since their names give way.
        let mut locals = Vec::new();
        for (id, global) in source.globals() {
            targets[id.index()] = match resolutions[id.index()] {
                Resolution::Unused => None,
                Resolution::Keep(target)
                | Resolution::Replace(target)
                | Resolution::Append(Some(target)) => Some(target),
                Resolution::Add | Resolution::Append(None) => {
                    let name = global
                        .name
                        .map(|name| self.module.cx.symbol(source.cx.bytes(name)));
                    let target = self.module.add(Global::new(
                        None,
                        Type::I8,
                        GlobalKind::Variable(Variable::default()),
                    ));
                    if global.linkage.is_local() {
                        locals.push((target, name));
                    } else {
                        if let Some(local) = name.and_then(|name| self.module.find_symbol(name)) {
                            self.module.rename(local, None);
                            locals.push((local, name));
                        }
                        self.module.rename(target, name);
                    }
                    Some(target)
                }
            };
        }
        for (local, name) in locals {
            self.module.rename(local, name);
        }
        targets
    }
}

fn named_list(module: &mut Module, name: Symbol) -> &mut Vec<NodeId> {
    let lists = &mut module.named_metadata;
    let index = lists
        .iter()
        .position(|named| named.name == name)
        .unwrap_or_else(|| {
            lists.push(NamedMetadata {
                name,
                nodes: Vec::new(),
            });
            lists.len() - 1
        });
    &mut lists[index].nodes
}
