//! Whether accesses may move to where their vector is: loads up to the first of them or down to
//! the last, and stores down to the last.

use super::Packer;
use super::tree::{Node, Shape, Tree};
use irmill_ir::*;
use smallvec::SmallVec;

const MAX_DISTANCE: usize = 400;

impl Packer<'_> {
    /// The instructions of a block from one to another, both included.
    fn stretch(&mut self, first: InstId, last: InstId) -> Option<SmallVec<[InstId; 32]>> {
        let mut stretch = SmallVec::from_slice(&[first]);
        while stretch[stretch.len() - 1] != last {
            stretch.push(self.body.next_inst(stretch[stretch.len() - 1])?);
            if stretch.len() > MAX_DISTANCE {
                return None;
            }
        }
        self.spend(stretch.len())?;
        Some(stretch)
    }

    /// Whether none of some instructions has one of the asked effects on an access, and with
    /// `must_reach` also whether control always gets past them.
    fn may_pass(
        &mut self,
        access: InstId,
        others: &[InstId],
        asked: ModRef,
        must_reach: bool,
    ) -> bool {
        let (env, body) = (self.env, &*self.body);
        let Some(mut location) = env.accessed(body, access) else {
            return false;
        };
        others.iter().all(|&other| {
            // A store may change the type of its memory, so tags only part it from later loads.
            let is_typed = match body[access].op {
                Op::Load { .. } => must_reach,
                _ => matches!(body[other].op, Op::Load { .. }),
            };
            location.access = is_typed.then_some(access);
            (!must_reach || env.always_continues(body, other))
                && self.aliases.effect_on(body, other, &location, asked) == ModRef::NONE
        })
    }

    /// The load that the vector of a node may follow.
    pub(super) fn place_for_loads(&mut self, node: &Node) -> Option<InstId> {
        let first = node.insts().min_by_key(|&load| self.position(load))?;
        let stretch = self.stretch(first, node.last?)?;
        let index_of = |load: InstId| stretch.iter().position(|&inst| inst == load).unwrap_or(0);
        if node
            .insts()
            .all(|load| self.may_pass(load, &stretch[..index_of(load)], ModRef::WRITE, true))
        {
            return Some(first);
        }
        node.insts()
            .all(|load| self.may_pass(load, &stretch[index_of(load)..], ModRef::WRITE, false))
            .then_some(node.last?)
    }

    /// Whether the stores at the root, if there are any, may wait for the last of them.
    pub(super) fn keeps_order(&mut self, tree: &Tree) -> bool {
        let root = &tree.nodes[0];
        let (Shape::Store, Some(last)) = (&root.shape, root.last) else {
            return true;
        };
        // A load from further down may have come up between the stores.
        let is_raised =
            |node: &&Node| matches!(node.shape, Shape::Load(_)) && node.anchor != node.last;
        let raised = tree.nodes.iter().filter(is_raised).flat_map(Node::insts);
        let (block, end) = (self.body.block_of(last), self.position(last));
        let raised: Vec<InstId> = raised
            .filter(|&load| self.body.block_of(load) == block && self.position(load) > end)
            .collect();
        root.insts().all(|store| {
            let Some(mut passed) = self.stretch(store, last) else {
                return false;
            };
            passed.retain(|inst| tree.homes.get(inst) != Some(&0));
            passed.extend(raised.iter().copied());
            self.may_pass(store, &passed, ModRef::BOTH, true)
        })
    }
}
