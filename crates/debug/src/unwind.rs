//! `.eh_frame`: one common entry for each personality, and one description for each frame.

use crate::encodings::{INDIRECT, RELATIVE};
use crate::escapes;
use crate::exceptions::ExceptionTables;
use crate::table::{Place, Table, TableWriter, address};
use gimli::write::{
    CallFrameInstruction, CieId, CommonInformationEntry, EhFrame, FrameDescriptionEntry,
    FrameTable, Result,
};
use gimli::{Encoding, Format, Register};
use irmill_object::{Cfi, Frame, Target, Unwinding};
use rustc_hash::FxHashMap;

/// No pointer in the section is absolute, so the size of an address only says how to pad entries.
const ENCODING: Encoding = Encoding {
    address_size: 4,
    format: Format::Dwarf32,
    version: 1,
};

pub struct UnwindTables {
    unwinding: Unwinding,
    frames: FrameTable,
    /// By the pointer to their personality, and whether they are for signal frames.
    common_entries: FxHashMap<(Option<Place>, bool), CieId>,
    exceptions: ExceptionTables,
}

impl UnwindTables {
    pub fn new(unwinding: Unwinding, first_section: u32) -> Self {
        Self {
            unwinding,
            frames: FrameTable::default(),
            common_entries: FxHashMap::default(),
            exceptions: ExceptionTables::new(first_section),
        }
    }

    /// `locate` resolves the targets of the frame's unit.
    pub fn add(&mut self, frame: &Frame, locate: impl Fn(Target) -> Place) -> Result<()> {
        let (anchor, fragment) = locate(Target::Fragment(frame.fragment));
        let start = frame.code.start;
        let mut entry = FrameDescriptionEntry::new(
            address((anchor, fragment + i64::from(start))),
            frame.code.len() as u32,
        );
        let mut personality = None;
        if let Some(table) = &frame.exceptions {
            personality = Some(self.exceptions.pointer_to(locate(table.personality))?);
            entry.lsda = Some(address(self.exceptions.add(table, start, &locate)?));
        }
        let mut escaped = Vec::new();
        let mut is_signal_frame = false;
        for (index, &(offset, step)) in frame.steps.iter().enumerate() {
            match step {
                Cfi::Escape(byte) => escaped.push(byte),
                Cfi::SignalFrame => is_signal_frame = true,
                _ => entry.add_instruction(offset - start, instruction(step)),
            }
            let goes_on = || matches!(frame.steps.get(index + 1), Some(&(next, Cfi::Escape(_))) if next == offset);
            if !escaped.is_empty() && !goes_on() {
                for instruction in escapes::decode(&std::mem::take(&mut escaped), self.unwinding)? {
                    entry.add_instruction(offset - start, instruction);
                }
            }
        }
        let common = *self
            .common_entries
            .entry((personality, is_signal_frame))
            .or_insert_with(|| {
                let mut common = common_entry(self.unwinding, personality);
                common.signal_trampoline = is_signal_frame;
                self.frames.add_cie(common)
            });
        self.frames.add_fde(common, entry);
        Ok(())
    }

    /// `.eh_frame` is the last of the tables, unless there are none.
    pub fn finish(self) -> Result<Vec<Table>> {
        let mut tables = self.exceptions.finish();
        if self.frames.fde_count() > 0 {
            let mut section = EhFrame(TableWriter::default());
            self.frames.write_eh_frame(&mut section)?;
            tables.push(section.0.finish(".eh_frame", 8));
        }
        Ok(tables)
    }
}

fn common_entry(unwinding: Unwinding, personality: Option<Place>) -> CommonInformationEntry {
    let mut entry = CommonInformationEntry::new(
        ENCODING,
        unwinding.code_alignment,
        unwinding.data_alignment,
        column(unwinding.return_address_column),
    );
    entry.fde_address_encoding = RELATIVE;
    if let Some(pointer) = personality {
        entry.personality = Some((INDIRECT, address(pointer)));
        entry.lsda_encoding = Some(RELATIVE);
    }
    for &step in unwinding.on_entry {
        entry.add_instruction(instruction(step));
    }
    entry
}

fn column(register: u8) -> Register {
    Register(register.into())
}

fn instruction(step: Cfi) -> CallFrameInstruction {
    use CallFrameInstruction as Written;
    match step {
        Cfi::Cfa { register, offset } => Written::Cfa(column(register), offset as i32),
        Cfi::CfaOffset(offset) => Written::CfaOffset(offset as i32),
        Cfi::CfaRegister(register) => Written::CfaRegister(column(register)),
        Cfi::Saved { register, offset } => Written::Offset(column(register), offset),
        Cfi::Restore(register) => Written::Restore(column(register)),
        Cfi::Undefined(register) => Written::Undefined(column(register)),
        Cfi::SameValue(register) => Written::SameValue(column(register)),
        Cfi::InRegister { register, holder } => Written::Register(column(register), column(holder)),
        Cfi::RememberState => Written::RememberState,
        Cfi::RestoreState => Written::RestoreState,
        Cfi::Escape(_) | Cfi::SignalFrame => unreachable!("these are no single instructions"),
    }
}
