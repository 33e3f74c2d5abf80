//! What a body keeps beside its instructions: sources, names, locations, attachments and debug records.

use super::Name;
use crate::pool::Column;
use crate::*;
use std::num::NonZeroU32;

impl Body {
    #[inline]
    pub fn source(&self, inst: InstId) -> Source {
        self.links[inst.index()].source
    }

    pub fn set_source(&mut self, inst: InstId, source: Source) {
        self.links[inst.index()].source = source;
    }

    fn name_slot(value: Value) -> Option<(usize, usize)> {
        match value.kind() {
            ValueKind::Inst(inst) => Some((0, inst.index())),
            ValueKind::Param(index) => Some((1, index as usize)),
            ValueKind::Label(block) => Some((2, block.index())),
            _ => None,
        }
    }

    /// The name of an instruction, parameter or block, which is empty if it has only a number.
    #[inline]
    pub fn name(&self, value: impl Into<Value>) -> &[u8] {
        let name = Self::name_slot(value.into())
            .and_then(|(column, index)| self.rare.names[column].get(index));
        name.map_or(&[], |name| {
            &self.rare.name_bytes[name.start as usize..][..name.len.get() as usize]
        })
    }

    /// Does nothing to a constant.
    #[inline]
    pub fn set_name(&mut self, value: impl Into<Value>, name: impl AsRef<[u8]>) {
        let Some((column, index)) = Self::name_slot(value.into()) else {
            return;
        };
        let name = name.as_ref();
        if name.is_empty() && !self.has_names() {
            return;
        }
        let start = self.rare.name_bytes.len() as u32;
        self.rare.names[column].set(
            index,
            NonZeroU32::new(name.len() as u32).map(|len| Name { start, len }),
        );
        self.rare.name_bytes.extend_from_slice(name);
    }

    pub fn has_names(&self) -> bool {
        !self.rare.name_bytes.is_empty()
    }

    pub fn clear_names(&mut self) {
        if let Some(parts) = self.rare.existing() {
            parts.name_bytes.clear();
            parts.names.iter_mut().for_each(Column::clear);
        }
    }

    /// The `!dbg` attachment.
    #[inline]
    pub fn location(&self, inst: InstId) -> Option<NodeId> {
        self.locations.get(inst.index())
    }

    #[inline]
    pub fn set_location(&mut self, inst: InstId, location: Option<NodeId>) {
        self.locations.set(inst.index(), location);
    }

    /// Every attachment but `!dbg`.
    #[inline]
    pub fn attachments(&self, inst: InstId) -> &[Attachment] {
        self.attachments
            .get(inst.index())
            .map_or(&[], |list| &self[list])
    }

    #[inline]
    pub fn attachment(&self, inst: InstId, kind: MdKind) -> Option<NodeId> {
        self.attachments(inst)
            .iter()
            .find(|attachment| attachment.kind == kind)
            .map(|attachment| attachment.node)
    }

    /// Replaces any attachment of the kind. `!dbg` sets the location.
    pub fn attach(&mut self, inst: InstId, kind: MdKind, node: NodeId) {
        if kind == MdKind::DBG {
            return self.set_location(inst, Some(node));
        }
        match self.attachments.get(inst.index()) {
            Some(list) => {
                self.list_retain(list, |attachment| attachment.kind != kind);
                self.list_push(list, Attachment { kind, node });
            }
            None => self.set_attachments(inst, &[Attachment { kind, node }]),
        }
    }

    pub fn set_attachments(&mut self, inst: InstId, attachments: &[Attachment]) {
        let list = (!attachments.is_empty()).then(|| self.list(attachments));
        self.attachments.set(inst.index(), list);
    }

    pub fn retain_attachments(&mut self, inst: InstId, keep: impl FnMut(&Attachment) -> bool) {
        if let Some(list) = self.attachments.get(inst.index()) {
            self.list_retain(list, keep);
        }
    }

    /// The debug records just before an instruction.
    #[inline]
    pub fn records(&self, inst: InstId) -> &[DebugRecord] {
        self.rare
            .records
            .get(inst.index())
            .map_or(&[], |list| &self[list])
    }

    pub fn set_records(&mut self, inst: InstId, records: &[DebugRecord]) {
        let list = (!records.is_empty()).then(|| self.list(records));
        if list.is_some() || self.rare.records.get(inst.index()).is_some() {
            self.rare.records.set(inst.index(), list);
        }
    }

    pub fn push_record(&mut self, inst: InstId, record: DebugRecord) {
        match self.rare.records.get(inst.index()) {
            Some(list) => self.list_push(list, record),
            None => self.set_records(inst, &[record]),
        }
    }

    /// Gives the records of one instruction to another that has none.
    pub fn move_records(&mut self, from: InstId, to: InstId) {
        if let Some(parts) = self.rare.existing() {
            parts
                .records
                .set(to.index(), parts.records.get(from.index()));
            parts.records.set(from.index(), None);
        }
    }

    /// Adds records before those that an instruction has.
    pub fn prepend_records(&mut self, inst: InstId, records: &[DebugRecord]) {
        match self.rare.records.get(inst.index()) {
            _ if records.is_empty() => {}
            Some(later) => {
                let earlier = self.list(records);
                let joined = self.rare.record_pool.join(earlier, later);
                self.rare.records.set(inst.index(), Some(joined));
            }
            None => self.set_records(inst, records),
        }
    }

    pub fn retain_records(&mut self, inst: InstId, keep: impl FnMut(&DebugRecord) -> bool) {
        if let Some(list) = self.rare.records.get(inst.index()) {
            self.list_retain(list, keep);
        }
    }

    #[inline]
    pub fn records_mut(&mut self, inst: InstId) -> &mut [DebugRecord] {
        match self.rare.records.get(inst.index()) {
            Some(list) => &mut self[list],
            None => &mut [],
        }
    }

    /// False if no instruction has a location or a debug record.
    pub fn may_have_debug_info(&self) -> bool {
        !self.locations.is_empty() || !self.rare.records.is_empty()
    }

    pub fn clear_locations_and_records(&mut self) {
        self.locations.clear();
        if let Some(parts) = self.rare.existing() {
            parts.records.clear();
            parts.record_pool.clear();
        }
    }
}
