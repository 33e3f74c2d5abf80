//! The one description of which fields of each instruction are values and which are successors, and
//! the copying that builds on it.
//!
//! Operands come in the order of the text, except that a callee comes first. A switch's case
//! constants are not operands, nor are the values inside metadata arguments and debug records:
//! those never keep anything alive.

use crate::*;

/// Expands to a match that calls `$one` on each value field, and `$list`, `$edges` and `$call` on
/// the others.
macro_rules! match_operands {
    ($op:expr, $one:ident, $list:ident, $edges:ident, $call:ident) => {
        match $op {
            Op::Load { ptr: a, .. }
            | Op::Cast { value: a, .. }
            | Op::CondBr { condition: a, .. }
            | Op::FNeg(a)
            | Op::Freeze(a)
            | Op::VaArg(a)
            | Op::Resume(a)
            | Op::Ret(Some(a))
            | Op::ExtractValue { aggregate: a, .. }
            | Op::Alloca { count: a, .. }
            | Op::Switch { value: a, .. }
            | Op::IndirectBr { address: a, .. }
            | Op::CatchSwitch { parent: a, .. }
            | Op::CatchRet { pad: a, .. }
            | Op::CleanupRet { pad: a, .. } => $one!(a),
            Op::Binary { lhs: a, rhs: b, .. }
            | Op::Store {
                value: a, ptr: b, ..
            }
            | Op::ICmp { lhs: a, rhs: b, .. }
            | Op::FCmp { lhs: a, rhs: b, .. }
            | Op::ExtractElement {
                vector: a,
                index: b,
            }
            | Op::ShuffleVector { lhs: a, rhs: b, .. }
            | Op::InsertValue {
                aggregate: a,
                value: b,
                ..
            }
            | Op::AtomicRmw {
                ptr: a, value: b, ..
            } => {
                $one!(a);
                $one!(b);
            }
            Op::Select {
                condition: a,
                if_true: b,
                if_false: c,
            }
            | Op::InsertElement {
                vector: a,
                element: b,
                index: c,
            }
            | Op::CmpXchg {
                ptr: a,
                expected: b,
                new: c,
                ..
            } => {
                $one!(a);
                $one!(b);
                $one!(c);
            }
            Op::Gep {
                base: a,
                indices: rest,
                ..
            }
            | Op::CatchPad {
                parent: a,
                args: rest,
            }
            | Op::CleanupPad {
                parent: a,
                args: rest,
            } => {
                $one!(a);
                $list!(*rest);
            }
            Op::LandingPad(clauses) => $list!(*clauses),
            Op::Phi(edges) => $edges!(*edges),
            Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => $call!(*call),
            Op::Br(_) | Op::Ret(None) | Op::Fence { .. } | Op::Unreachable => {}
        }
    };
}

/// The targets of a terminator, with repeats.
#[derive(Clone)]
pub struct Successors<'a> {
    first: Option<Block>,
    cases: &'a [Edge],
    listed: &'a [Block],
    last: Option<Block>,
}

impl Iterator for Successors<'_> {
    type Item = Block;

    #[inline]
    fn next(&mut self) -> Option<Block> {
        (self.first.take())
            .or_else(|| self.cases.split_off_first().map(|case| case.block))
            .or_else(|| self.listed.split_off_first().copied())
            .or_else(|| self.last.take())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len =
            self.first.iter().chain(&self.last).count() + self.cases.len() + self.listed.len();
        (len, Some(len))
    }
}

impl ExactSizeIterator for Successors<'_> {}

impl Inst {
    /// False for the commonest instruction that has no operand, so that a sweep can leave it out.
    #[inline]
    pub fn may_use_insts(&self) -> bool {
        !matches!(self.op, Op::Br(_))
    }
}

impl Body {
    #[inline]
    pub fn for_each_operand(&self, inst: InstId, mut visit: impl FnMut(Value)) {
        macro_rules! one {
            ($value:expr) => {
                visit(*$value)
            };
        }
        macro_rules! list {
            ($list:expr) => {
                self[$list].iter().for_each(|&value| visit(value))
            };
        }
        macro_rules! edges {
            ($list:expr) => {
                self[$list].iter().for_each(|edge| visit(edge.value))
            };
        }
        macro_rules! call {
            ($call:expr) => {{
                let call = &self[$call];
                visit(call.callee);
                list!(call.args);
                if let Some((_, operands)) = call.bundles {
                    list!(operands);
                }
            }};
        }
        match_operands!(&self[inst].op, one, list, edges, call);
    }

    /// Maps the operands that stand in the instruction itself, and not in a pool.
    pub(crate) fn map_inline_operands(
        &mut self,
        inst: InstId,
        mut map: impl FnMut(Value) -> Value,
    ) {
        macro_rules! one {
            ($value:expr) => {
                *$value = map(*$value)
            };
        }
        macro_rules! skip {
            ($pooled:expr) => {
                _ = $pooled
            };
        }
        match_operands!(&mut self[inst].op, one, skip, skip, skip);
    }

    pub fn operands(&self, inst: InstId) -> smallvec::SmallVec<[Value; 8]> {
        let mut operands = smallvec::SmallVec::new();
        self.for_each_operand(inst, |value| operands.push(value));
        operands
    }

    /// Visits operands in the order of [`Self::for_each_operand`].
    #[inline]
    pub fn map_operands(&mut self, inst: InstId, mut map: impl FnMut(Value) -> Value) {
        macro_rules! one {
            ($value:expr) => {
                *$value = map(*$value)
            };
        }
        macro_rules! list {
            ($list:expr) => {
                self[$list]
                    .iter_mut()
                    .for_each(|value| *value = map(*value))
            };
        }
        macro_rules! edges {
            ($list:expr) => {
                self[$list]
                    .iter_mut()
                    .for_each(|edge| edge.value = map(edge.value))
            };
        }
        macro_rules! call {
            ($call:expr) => {{
                let call = self[$call];
                self[$call].callee = map(call.callee);
                list!(call.args);
                if let Some((_, operands)) = call.bundles {
                    list!(operands);
                }
            }};
        }
        let mut op = self[inst].op;
        match_operands!(&mut op, one, list, edges, call);
        self[inst].op = op;
    }

    /// Maps the values inside every metadata argument and debug record.
    pub fn map_debug_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        if self.rare.meta_args.is_empty() && self.rare.record_pool.all().is_empty() {
            return;
        }
        let rare = &mut *self.rare;
        let records = rare
            .record_pool
            .all_mut()
            .iter_mut()
            .flat_map(DebugRecord::meta_args_mut);
        let mut lists = Vec::new();
        for arg in rare.meta_args.iter_mut().chain(records) {
            match arg {
                MetaArg::Value(value) => *value = map(*value),
                MetaArg::ArgList(list) => lists.push(*list),
                MetaArg::Node(_) | MetaArg::String(_) => {}
            }
        }
        // A record that moved in its pool shares its list with the copy that it left behind.
        let mut seen = rustc_hash::FxHashSet::default();
        for list in lists.into_iter().filter(|&list| seen.insert(list)) {
            for value in self[list].iter_mut() {
                *value = map(*value);
            }
        }
    }

    #[inline]
    pub fn successors(&self, block: Block) -> Successors<'_> {
        let mut all = Successors {
            first: None,
            cases: &[],
            listed: &[],
            last: None,
        };
        match self
            .last_inst(block)
            .map_or(Op::Unreachable, |last| self[last].op)
        {
            Op::Br(target) | Op::CatchRet { target, .. } => all.first = Some(target),
            Op::CondBr {
                if_true: a,
                if_false: b,
                ..
            }
            | Op::Invoke {
                normal: a,
                unwind: b,
                ..
            } => {
                (all.first, all.last) = (Some(a), Some(b));
            }
            Op::Switch { default, cases, .. } => {
                (all.first, all.cases) = (Some(default), &self[cases])
            }
            Op::IndirectBr { targets, .. } => all.listed = &self[targets],
            Op::CallBr {
                fallthrough,
                indirect,
                ..
            } => (all.first, all.listed) = (Some(fallthrough), &self[indirect]),
            Op::CatchSwitch {
                handlers, unwind, ..
            } => (all.listed, all.last) = (&self[handlers], unwind),
            Op::CleanupRet { unwind, .. } => all.last = unwind,
            _ => {}
        }
        all
    }

    /// In the order of [`Self::successors`].
    #[inline]
    pub fn for_each_successor(&self, block: Block, mut visit: impl FnMut(Block)) {
        match self.last_inst(block).map(|last| &self[last].op) {
            Some(&Op::Br(target)) => visit(target),
            Some(
                &(Op::CondBr {
                    if_true: a,
                    if_false: b,
                    ..
                }
                | Op::Invoke {
                    normal: a,
                    unwind: b,
                    ..
                }),
            ) => {
                visit(a);
                visit(b);
            }
            Some(Op::Ret(_) | Op::Unreachable) | None => {}
            Some(_) => self.successors(block).for_each(visit),
        }
    }

    /// Maps a terminator's targets in the order of [`Self::successors`], or a phi's predecessors.
    pub fn map_blocks(&mut self, inst: InstId, mut map: impl FnMut(Block) -> Block) {
        let mut op = self[inst].op;
        let mut one = |block: &mut Block| *block = map(*block);
        match &mut op {
            Op::Br(target) | Op::CatchRet { target, .. } => one(target),
            Op::CondBr {
                if_true: a,
                if_false: b,
                ..
            }
            | Op::Invoke {
                normal: a,
                unwind: b,
                ..
            } => {
                [a, b].into_iter().for_each(one);
            }
            Op::Switch { default, cases, .. } => {
                one(default);
                for case in self[*cases].iter_mut() {
                    one(&mut case.block);
                }
            }
            Op::Phi(edges) => self[*edges]
                .iter_mut()
                .for_each(|edge| one(&mut edge.block)),
            Op::IndirectBr { targets, .. } => self[*targets].iter_mut().for_each(one),
            Op::CallBr {
                fallthrough,
                indirect,
                ..
            } => {
                std::iter::once(fallthrough)
                    .chain(&mut self[*indirect])
                    .for_each(one);
            }
            Op::CatchSwitch {
                handlers, unwind, ..
            } => self[*handlers].iter_mut().chain(unwind).for_each(one),
            Op::CleanupRet { unwind, .. } => unwind.iter_mut().for_each(one),
            _ => {}
        }
        self[inst].op = op;
    }

    /// An unlinked copy of an instruction, with its name, location and attachments but not its
    /// debug records.
    pub fn duplicate(&mut self, inst: InstId) -> InstId {
        self.copy_inst(None, inst)
    }

    /// Like [`Self::duplicate`], from another body. Operands and blocks still are that body's
    /// handles, for the caller to map; metadata arguments go through [`Self::import_meta_arg`].
    pub fn import(&mut self, from: &Body, inst: InstId) -> InstId {
        self.copy_inst(Some(from), inst)
    }

    fn copy_list<T: Pooled>(&mut self, from: Option<&Body>, list: &mut List<T>) {
        *list = match from {
            Some(from) => self.list(&from[*list]),
            None => T::pool_mut(self).duplicate(*list),
        };
    }

    fn copy_call(&mut self, from: Option<&Body>, id: &mut CallId) {
        let mut call = from.unwrap_or(self)[*id];
        self.copy_list(from, &mut call.args);
        if let Some((_, operands)) = &mut call.bundles {
            self.copy_list(from, operands);
        }
        *id = self.add_call(call);
    }

    fn copy_inst(&mut self, from: Option<&Body>, old: InstId) -> InstId {
        let mut inst = from.unwrap_or(self)[old];
        match &mut inst.op {
            Op::Phi(edges) | Op::Switch { cases: edges, .. } => self.copy_list(from, edges),
            Op::Gep {
                indices: values, ..
            }
            | Op::LandingPad(values)
            | Op::CatchPad { args: values, .. }
            | Op::CleanupPad { args: values, .. } => self.copy_list(from, values),
            Op::ShuffleVector { mask: numbers, .. }
            | Op::ExtractValue {
                indices: numbers, ..
            }
            | Op::InsertValue {
                indices: numbers, ..
            } => self.copy_list(from, numbers),
            Op::IndirectBr { targets, .. }
            | Op::CatchSwitch {
                handlers: targets, ..
            } => self.copy_list(from, targets),
            Op::Call(call) | Op::Invoke { call, .. } => self.copy_call(from, call),
            Op::CallBr { call, indirect, .. } => {
                self.copy_call(from, call);
                self.copy_list(from, indirect);
            }
            _ => {}
        }
        let new = self.create_inst(inst, from.unwrap_or(self).source(old));
        match from {
            Some(from) => self.import_columns(from, old, new),
            None => {
                self.set_location(new, self.location(old));
                self.set_name(
                    new,
                    smallvec::SmallVec::<[u8; 32]>::from_slice(self.name(old)),
                );
                self.set_attachments(
                    new,
                    &smallvec::SmallVec::<[Attachment; 4]>::from_slice(self.attachments(old)),
                );
            }
        }
        new
    }

    /// Copies the name, location and attachments of another body's instruction.
    #[inline]
    pub(crate) fn import_columns(&mut self, from: &Body, old: InstId, new: InstId) {
        if let location @ Some(_) = from.location(old) {
            self.set_location(new, location);
        }
        if from.has_names() {
            self.set_name(new, from.name(old));
        }
        if let attachments @ [_, ..] = from.attachments(old) {
            self.set_attachments(new, attachments);
        }
    }

    /// A metadata argument of another body, with its values mapped.
    pub fn import_meta_arg(
        &mut self,
        from: &Body,
        arg: MetaArg,
        mut map: impl FnMut(Value) -> Value,
    ) -> MetaArg {
        match arg {
            MetaArg::Value(value) => MetaArg::Value(map(value)),
            MetaArg::ArgList(list) => {
                MetaArg::ArgList(self.list(&from[list].iter().map(|&v| map(v)).collect::<Vec<_>>()))
            }
            MetaArg::Node(_) | MetaArg::String(_) => arg,
        }
    }
}
