//! Keeps source variables in view when their memory goes or falls behind: a `#dbg_declare` of a
//! slot becomes one of each piece that the slot is cut into, and a `#dbg_value` wherever the slot
//! would have been written. None of this affects the code.
//!
//! A `#dbg_value` hides a declaration for its bits, until another points at the memory again.

use irmill_analysis::{Env, Location};
use irmill_ir::dwarf::op::{ARG, CONSTU, DEREF, PLUS_UCONST, SHR};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Each write gets a record for each, and inlining can name one slot any number of times.
const MOST_PER_SLOT: usize = 24;
const POINTER_BYTES: u64 = 8;

/// The `#dbg_declare`s in each slot, or behind each pointer.
#[derive(Default)]
pub struct Declarations(FxHashMap<Value, SmallVec<[Declaration; 1]>>);

#[derive(Clone)]
struct Declaration {
    record: DebugRecord,
    /// Where it is in the slot.
    bytes: Range<u64>,
    /// The bits of the variable that it is about.
    bits: Range<u64>,
    /// If the slot only has a pointer, the words that lead from that to the variable.
    indirect: Option<Words>,
}

impl Declaration {
    fn read(env: &Env, body: &Body, record: &DebugRecord) -> Option<(Value, Declaration)> {
        let is_offset = |value: Value| match body.def(value).map(|def| def.op) {
            Some(Op::Gep { indices, .. }) => body[indices].iter().all(|index| index.is_constant()),
            _ => false,
        };
        let address = DebugValue::of(env.cx, body, record).filter(|value| value.is_address)?;
        let address = address.salvaged(env.module, env.layout, body, is_offset)?;
        let &[slot] = &address.operands[..] else {
            return None;
        };
        let mut words = address.words.strip_prefix(&[ARG, 0])?;
        let mut start = 0u64;
        while let [PLUS_UCONST, offset, rest @ ..] = words {
            start = start.checked_add(*offset)?;
            words = rest;
        }
        let whole = || Some(0..env.cx.variable_bits(record.subject)?);
        let bits = record.fragment(env.cx).or_else(whole)?;
        let (size, indirect) = match words {
            [] => ((bits.end - bits.start).div_ceil(8), None),
            [DEREF, rest @ ..] => (POINTER_BYTES, Some(rest.into())),
            _ => return None,
        };
        let declaration = Declaration {
            record: *record,
            bytes: start..start.checked_add(size)?,
            bits,
            indirect,
        };
        Some((slot, declaration))
    }

    /// The part of it that is in some bytes of the slot. A pointer has no parts.
    fn within(&self, cx: &Context, bytes: &Range<u64>) -> Option<Declaration> {
        let bytes = self.bytes.start.max(bytes.start)..self.bytes.end.min(bytes.end);
        if bytes.is_empty() {
            return None;
        }
        if bytes == self.bytes || self.indirect.is_some() {
            return Some(self.clone());
        }
        let bit = |byte: u64| {
            self.bits
                .start
                .saturating_add(8 * (byte - self.bytes.start))
        };
        let bits = bit(bytes.start)..bit(bytes.end).min(self.bits.end);
        let mut record = self.record;
        record.value.as_mut()?.1 = cx.expression(&[], Some(bits.clone()));
        Some(Declaration {
            record,
            bytes,
            bits,
            indirect: None,
        })
    }

    fn is_inside(&self, bytes: &Range<u64>) -> bool {
        bytes.start <= self.bytes.start && self.bytes.end <= bytes.end
    }

    /// Where the variable is, given its slot.
    fn in_memory(&self, slot: Value) -> DebugValue {
        let mut words: Words = smallvec![ARG, 0];
        if self.bytes.start > 0 {
            words.extend([PLUS_UCONST, self.bytes.start]);
        }
        if let Some(rest) = &self.indirect {
            words.push(DEREF);
            words.extend_from_slice(rest);
        }
        DebugValue {
            operands: smallvec![slot],
            words,
            is_address: true,
        }
    }

    /// What the variable is, given the value of some bytes of its slot.
    fn in_value(&self, value: Value, bytes: &Range<u64>) -> Option<DebugValue> {
        if !self.is_inside(bytes) {
            return None;
        }
        let mut words: Words = smallvec![ARG, 0];
        match self.bytes.start - bytes.start {
            0 => {}
            skipped if bytes.end - bytes.start <= 8 => words.extend([CONSTU, 8 * skipped, SHR]),
            _ => return None,
        }
        words.extend(self.indirect.iter().flatten().copied());
        Some(DebugValue {
            operands: smallvec![value],
            words,
            is_address: self.indirect.is_some(),
        })
    }

    fn value_record(&self, cx: &Context, body: &mut Body, value: &DebugValue) -> DebugRecord {
        let mut record = DebugRecord {
            kind: RecordKind::Value,
            ..self.record
        };
        // Most need no new expression.
        if let Some((argument, expression)) = &mut record.value
            && value.is_plain()
            && !value.is_address
            && cx.expression_parts(*expression).0.is_empty()
        {
            *argument = MetaArg::Value(value.operands[0]);
            return record;
        }
        value.to_record(cx, body, &record)
    }
}

/// The bytes of its object that an access may touch.
fn bytes_of(location: &Location) -> Range<u64> {
    match (u64::try_from(location.address.offset), location.size) {
        (Ok(start), Some(size)) if location.address.base == location.object => {
            start..start.saturating_add(size)
        }
        _ => 0..u64::MAX,
    }
}

impl Declarations {
    pub fn of(env: &Env, body: &Body) -> Self {
        let mut all = Self::default();
        if !body.may_have_records() {
            return all;
        }
        for record in body.all_insts().flat_map(|inst| body.records(inst)) {
            if record.kind == RecordKind::Declare
                && let Some((slot, declaration)) = Declaration::read(env, body, record)
            {
                let known = all.0.entry(slot).or_default();
                let variable = record.variable(env.cx);
                let is_copy = |other: &Declaration| {
                    other.record.variable(env.cx) == variable && other.bits == declaration.bits
                };
                if known.len() < MOST_PER_SLOT && !known.iter().any(is_copy) {
                    known.push(declaration);
                }
            }
        }
        all
    }

    pub fn has(&self, slot: Value) -> bool {
        self.0.contains_key(&slot)
    }

    fn within(&self, cx: &Context, slot: Value, bytes: &Range<u64>) -> SmallVec<[Declaration; 1]> {
        let all = self.0.get(&slot).into_iter().flatten();
        all.filter_map(|declaration| declaration.within(cx, bytes))
            .collect()
    }

    /// Notes, before an instruction, that some bytes of a slot now stand for a value that is not
    /// written there, or for an unknown one.
    pub fn assign(
        &self,
        cx: &Context,
        body: &mut Body,
        (slot, bytes): (Value, &Range<u64>),
        value: Option<Value>,
        before: InstId,
    ) {
        for part in self.within(cx, slot, bytes) {
            let record = match value.and_then(|value| part.in_value(value, bytes)) {
                Some(value) => Some(part.value_record(cx, body, &value)),
                None => part.record.unknown(cx),
            };
            crate::records::append(body, before, record.as_slice());
        }
    }

    /// Notes, before an instruction, that some memory is out of date.
    pub fn hide(&self, cx: &Context, body: &mut Body, location: &Location, before: InstId) {
        self.assign(
            cx,
            body,
            (location.object, &bytes_of(location)),
            None,
            before,
        );
    }

    /// Notes, before an instruction, that it is current again.
    pub fn show(&self, cx: &Context, body: &mut Body, location: &Location, before: InstId) {
        for part in self.within(cx, location.object, &bytes_of(location)) {
            let record = part.value_record(cx, body, &part.in_memory(location.object));
            body.prepend_records(before, &[record]);
        }
    }

    /// Notes that a store will only take effect just before a later instruction.
    pub fn delay(&self, env: &Env, body: &mut Body, store: InstId, until: InstId) {
        if !self.0.is_empty()
            && let Some(written) = env.accessed(body, store)
        {
            self.hide(env.cx, body, &written, store);
            self.show(env.cx, body, &written, until);
        }
    }

    /// Declares a new slot as some bytes of an old one.
    pub fn cut(
        &mut self,
        cx: &Context,
        body: &mut Body,
        old: InstId,
        bytes: &Range<u64>,
        new: InstId,
    ) {
        for mut part in self.within(cx, old.into(), bytes) {
            if part.is_inside(bytes) {
                part.bytes = part.bytes.start - bytes.start..part.bytes.end - bytes.start;
                part.record = part.in_memory(new.into()).to_record(cx, body, &part.record);
                body.push_record(old, part.record);
                self.0.entry(new.into()).or_default().push(part);
            }
        }
    }

    /// Drops the records that put declared variables in slots that have been promoted.
    pub fn sweep(&self, cx: &Context, body: &mut Body, is_promoted: impl Fn(InstId) -> bool) {
        if self.0.is_empty() {
            return;
        }
        let is_stale = |record: &DebugRecord| match record.value {
            Some((MetaArg::Value(slot), _)) if slot.as_inst().is_some_and(&is_promoted) => {
                let mut declared = self.0.get(&slot).into_iter().flatten();
                declared.any(|other| other.record.variable(cx) == record.variable(cx))
            }
            _ => false,
        };
        for inst in body.insts_by_number().collect::<Vec<_>>() {
            body.retain_records(inst, |record| !is_stale(record));
        }
    }
}
