//! Moves metadata to the destination, and merges what the modules have in common.
//!
//! Nodes that are not `distinct` are made after their operands and looked up by their contents, so
//! that alias analysis sees one `int` and the debug info has one `DIFile`. A composite type with an
//! `identifier` is looked up by that alone. Such types and `distinct` nodes get their handles first
//! and their operands later, which breaks nearly all cycles; a node on any other cycle is not
//! merged. The walk does not recurse, since chains of nodes can be of any length.

use crate::import::Importer;
use hashbrown::HashTable;
use irmill_ir::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

const FORWARD_DECLARATION: u64 = 1 << 2;

/// The nodes of the destination that others may be merged with.
#[derive(Default)]
pub struct UniqueNodes {
    by_contents: HashTable<(u64, NodeId)>,
    /// By their identifiers, and whether they are only declarations.
    types: FxHashMap<(Symbol, bool), NodeId>,
}

fn identifier(node: &Node) -> Option<(Symbol, bool)> {
    if node.kind != NodeKind::CompositeType {
        return None;
    }
    Some((
        node.get(Field::Identifier).as_string()?,
        node.int(Field::Flags) & FORWARD_DECLARATION != 0,
    ))
}

impl UniqueNodes {
    pub fn of(module: &mut Module) -> Self {
        let mut unique = Self::default();
        let mut pending = Vec::new();
        module.map_metadata_roots(|root| {
            pending.push(root);
            root
        });
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let node = module.cx.node(id);
            pending.extend(node.operands.iter().filter_map(|operand| operand.as_node()));
            if let Some(key) = identifier(node) {
                unique.types.insert(key, id);
            } else if !node.distinct {
                unique.find_or(&module.cx, node.clone(), |_| id);
            }
        }
        unique
    }

    fn find_or(&mut self, cx: &Context, node: Node, add: impl FnOnce(Node) -> NodeId) -> NodeId {
        // A location is in one function, so there is none to merge it with.
        if node.kind == NodeKind::Location {
            return add(node);
        }
        let hash = FxBuildHasher.hash_one((node.kind, node.present, &node.operands));
        let is_equal = |&(other_hash, other): &(u64, NodeId)| {
            other_hash == hash && {
                let other = cx.node(other);
                (other.kind, other.present, &other.operands)
                    == (node.kind, node.present, &node.operands)
            }
        };
        if let Some(&(_, known)) = self.by_contents.find(hash, is_equal) {
            return known;
        }
        let id = add(node);
        self.by_contents
            .insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }
}

#[derive(Clone, Copy)]
enum State {
    /// Its operands are being visited.
    Open,
    /// The same, and one of them led back to it, so it has a handle already.
    OnCycle(NodeId),
    Done(NodeId),
}

#[derive(Default)]
pub struct NodeMap {
    states: FxHashMap<NodeId, State>,
    /// Nodes that have their handles, and still need their operands.
    deferred: Vec<NodeId>,
    /// The open nodes, each with the number of operands that were visited.
    path: Vec<(NodeId, usize)>,
}

impl Importer<'_> {
    pub(crate) fn import_node(&mut self, root: NodeId) -> NodeId {
        self.visit(root);
        loop {
            if let Some((id, visited)) = self.nodes.path.last_mut() {
                let (id, operand) = (*id, self.from.node(*id).operands.get(*visited));
                *visited += 1;
                match operand {
                    Some(&Md::Node(inner)) => self.visit(inner),
                    Some(_) => {}
                    None => {
                        self.nodes.path.pop();
                        self.close(id);
                    }
                }
            } else if let Some(id) = self.nodes.deferred.pop() {
                self.nodes.path.push((id, 0));
            } else {
                return self.handle(root);
            }
        }
    }

    fn visit(&mut self, id: NodeId) {
        if self.nodes.states.contains_key(&id) {
            return;
        }
        let node = self.from.node(id);
        let key =
            identifier(node).map(|(name, is_declaration)| (self.symbol(name), is_declaration));
        let known = key.and_then(|key| {
            self.unique
                .types
                .get(&(key.0, false))
                .or(self.unique.types.get(&key))
        });
        let state = if let Some(&known) = known {
            State::Done(known)
        } else if node.distinct || key.is_some() {
            let new = self.to.reserve_nodes(1);
            self.unique.types.extend(key.map(|key| (key, new)));
            self.nodes.deferred.push(id);
            State::Done(new)
        } else {
            self.nodes.path.push((id, 0));
            State::Open
        };
        self.nodes.states.insert(id, state);
    }

    /// The destination's handle for a node that was visited.
    fn handle(&mut self, id: NodeId) -> NodeId {
        if let State::OnCycle(new) | State::Done(new) = self.nodes.states[&id] {
            return new;
        }
        let new = self.to.reserve_nodes(1);
        self.nodes.states.insert(id, State::OnCycle(new));
        new
    }

    fn close(&mut self, id: NodeId) {
        let (old, to) = (self.from.node(id), self.to);
        let translate = |&operand: &Md| match operand {
            Md::Node(inner) => Md::Node(self.handle(inner)),
            Md::String(text) => Md::String(self.symbol(text)),
            Md::Value(value) if self.is_linked(value) => Md::Value(self.constant(value)),
            Md::Value(_) => Md::Null,
            Md::Null | Md::Int(_) => operand,
        };
        let node = Node {
            operands: old.operands.iter().map(translate).collect(),
            source: Source::UNKNOWN,
            ..*old
        };
        let new = match self.nodes.states[&id] {
            State::Open => self.unique.find_or(to, node, |node| to.add_node(node)),
            State::OnCycle(new) | State::Done(new) => {
                to.define_node(new, node);
                new
            }
        };
        self.nodes.states.insert(id, State::Done(new));
    }
}
