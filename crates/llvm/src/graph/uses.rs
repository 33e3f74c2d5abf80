//! Operands, and the lists of uses that run through them. The newest use comes first.

use super::{Kind, Opcode, Val};
use crate::ffi::{Ref, stop};
use irmill_ir::Const;

pub struct Use {
    /// `None` once the value was deleted.
    pub value: Option<Val>,
    pub user: Val,
    prev: Option<Ref<Use>>,
    next: Option<Ref<Use>>,
}

impl Ref<Use> {
    #[inline]
    fn link(mut self) {
        if let Some(mut value) = self.value
            && value.keeps_uses()
        {
            self.prev = None;
            self.next = value.first_use.replace(self);
            if let Some(mut next) = self.next {
                next.prev = Some(self);
            }
        }
    }

    /// A use of a value that keeps no list has no neighbours, and is not that value's first.
    #[inline]
    fn unlink(mut self) {
        let (prev, next) = (self.prev.take(), self.next.take());
        match (prev, self.value) {
            (Some(mut prev), _) => prev.next = next,
            (None, Some(mut value)) if value.first_use == Some(self) => value.first_use = next,
            _ => {}
        }
        if let Some(mut next) = next {
            next.prev = prev;
        }
    }

    fn set(mut self, value: Option<Val>) {
        self.unlink();
        self.value = value;
        self.link();
    }

    /// The next use that the client sees.
    pub fn next_visible(self) -> Option<Self> {
        first_visible(self.next)
    }
}

fn first_visible(from: Option<Ref<Use>>) -> Option<Ref<Use>> {
    std::iter::successors(from, |at| at.next)
        .find(|at| !matches!(at.user.kind, Kind::Record(_) | Kind::Wrapper))
}

impl Val {
    #[inline]
    fn keeps_uses(self) -> bool {
        !matches!(self.kind, Kind::Constant(_, None) | Kind::Metadata(..))
    }

    pub fn first_visible_use(self) -> Option<Ref<Use>> {
        self.open_around_param();
        if let Some(module) = self.home() {
            module.open_all();
        }
        first_visible(self.first_use)
    }

    /// Once for each use, of those that are open.
    pub fn users(self) -> Vec<Val> {
        std::iter::successors(self.first_use, |at| at.next)
            .map(|at| at.user)
            .collect()
    }

    pub fn operand_count(self) -> usize {
        self.operands.len()
    }

    #[inline]
    pub fn operand_use(mut self, index: usize) -> Ref<Use> {
        let count = self.operands.len();
        Ref::to(self.operands.get_mut(index).unwrap_or_else(|| {
            stop(format_args!(
                "there is no operand {index}: the value has {count}"
            ))
        }))
    }

    #[inline]
    pub fn operand(self, index: usize) -> Option<Val> {
        self.operand_use(index).value
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Option<Val>> {
        self.get().operands.iter().map(|operand| operand.value)
    }

    #[inline]
    pub fn push_operands(mut self, values: impl ExactSizeIterator<Item = Option<Val>>) {
        let count = self.operands.len();
        if count == 0 {
            self.operands.reserve_exact(values.len());
        } else if count + values.len() > self.operands.capacity() {
            // The uses move, and their neighbours point at them.
            (0..count).for_each(|index| self.operand_use(index).unlink());
            self.operands.reserve(values.len());
            (0..count).for_each(|index| self.operand_use(index).link());
        }
        let user = self;
        for value in values {
            self.operands.push(Use {
                value,
                user,
                prev: None,
                next: None,
            });
            self.operand_use(self.operands.len() - 1).link();
        }
    }

    pub fn add_operands(self, values: &[Val]) {
        self.push_operands(values.iter().copied().map(Some));
    }

    pub(super) fn drop_operands(mut self) {
        (0..self.operands.len()).for_each(|index| self.operand_use(index).unlink());
        self.operands = Vec::new();
    }

    pub(super) fn drop_uses(self) {
        while let Some(first) = self.first_use {
            first.set(None);
        }
    }

    /// Makes a global's operands the constants that its definition holds.
    pub fn refresh_operands(self) {
        let module = self.global().module;
        let held: Vec<Val> = self
            .definition()
            .constants()
            .map(|value| self.cx.constant(value, Some(module)))
            .collect();
        self.drop_operands();
        self.add_operands(&held);
    }

    pub fn set_operand(self, index: usize, value: Val) {
        let operand = self.operand_use(index);
        match self.kind {
            Kind::Constant(..) => stop("a constant cannot be changed"),
            Kind::Global(_) => {
                let new = self.global().module.import(value);
                self.edit_definition(|global| {
                    global.constants_mut().nth(index).map(|held| *held = new)
                });
                self.refresh_operands();
            }
            _ => {
                operand.set(Some(value));
                self.touch();
            }
        }
    }

    /// A constant cannot change, so its own users get another.
    pub fn replace_operand(mut self, old: Val, new: Val) {
        if let Kind::Constant(value, Some(mut module)) = self.kind {
            let (from, to) = (old.constant(), module.import(new));
            let ir = self.cx.ir();
            let rebuilt = match (self.const_kind(), to.as_global()) {
                (Some(&Const::BlockAddress { label, .. }), Some(function)) => {
                    ir.intern(self.ty, Const::BlockAddress { function, label })
                }
                (Some(Const::BlockAddress { .. }), None) => ir.poison(self.ty),
                _ => ir.map_constant(value, &mut |inner| (inner == from).then_some(to)),
            };
            module.constants.remove(&value);
            module.retired.push(self);
            self.drop_operands();
            self.replace_uses(self.cx.constant(rebuilt, Some(module)));
            self.kind = Kind::Retired;
            return;
        }
        for index in 0..self.operand_count() {
            if self.operand(index) == Some(old) {
                self.set_operand(index, new);
            }
        }
    }

    pub fn replace_uses(self, new: Val) {
        if self == new {
            return;
        }
        self.open_around_param();
        if let Some(module) = self.home() {
            module.open_all();
        }
        if let Some(terminator) = self.last.filter(|_| self.is_block()) {
            for successor in terminator
                .operands()
                .flatten()
                .filter(|operand| operand.is_block())
            {
                for mut phi in successor
                    .children()
                    .filter(|inst| matches!(inst.opcode(), Some(Opcode::Phi(_))))
                {
                    if let Opcode::Phi(blocks) = &mut phi.edit().opcode {
                        blocks
                            .iter_mut()
                            .filter(|block| **block == self)
                            .for_each(|block| *block = new);
                    }
                }
            }
        }
        // A constant that is made from this value keeps it.
        let mut kept = rustc_hash::FxHashSet::default();
        let mut pending = vec![new];
        while let Some(part) = pending.pop() {
            if matches!(part.kind, Kind::Constant(_, Some(_))) && kept.insert(part) {
                pending.extend(part.operands().flatten());
            }
        }
        let uses: Vec<_> = std::iter::successors(self.first_use, |at| at.next)
            .map(|at| (at.user, at))
            .collect();
        for (user, operand) in uses {
            match user.kind {
                Kind::Constant(..) | Kind::Global(_) | Kind::Retired => {}
                _ => {
                    operand.set(Some(new));
                    user.touch();
                }
            }
        }
        // Rebuilding one constant may rebuild another user, which then uses this value anew.
        loop {
            let users: Vec<Val> = self
                .users()
                .into_iter()
                .filter(|user| !kept.contains(user))
                .collect();
            if users.is_empty() {
                return;
            }
            for user in users {
                user.replace_operand(self, new);
            }
        }
    }
}
