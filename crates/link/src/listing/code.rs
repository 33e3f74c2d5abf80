//! Prints a fragment of code, with labels, symbols and unwind directives.

use super::debug_info::{debug_label, line_directive};
use super::{Listing, Member, label, line};
use irmill_object::{Cfi, Line, Target};
use std::fmt::Write;

/// A line of text that belongs at an offset.
type Mark = (u64, String);

fn directive(step: Cfi) -> String {
    match step {
        Cfi::Cfa { register, offset } => format!("\t.cfi_def_cfa {register}, {offset}"),
        Cfi::CfaOffset(offset) => format!("\t.cfi_def_cfa_offset {offset}"),
        Cfi::CfaRegister(register) => format!("\t.cfi_def_cfa_register {register}"),
        Cfi::Saved { register, offset } => format!("\t.cfi_offset {register}, {offset}"),
        Cfi::Restore(register) => format!("\t.cfi_restore {register}"),
        Cfi::Undefined(register) => format!("\t.cfi_undefined {register}"),
        Cfi::SameValue(register) => format!("\t.cfi_same_value {register}"),
        Cfi::InRegister { register, holder } => format!("\t.cfi_register {register}, {holder}"),
        Cfi::SignalFrame => "\t.cfi_signal_frame".into(),
        Cfi::RememberState => "\t.cfi_remember_state".into(),
        Cfi::RestoreState => "\t.cfi_restore_state".into(),
        Cfi::Escape(byte) => format!("\t.cfi_escape {byte}"),
    }
}

impl Listing<'_> {
    /// The offsets in a fragment that need labels.
    fn labelled(&self, member: Member, own_lines: &[Line]) -> Vec<i64> {
        let unit = &self.layout.object.units[member.0 as usize];
        let here = Target::Fragment(member.1);
        let mut offsets = vec![0];
        let references = own_lines.iter().flat_map(|line| &line.references);
        offsets.extend(
            references
                .filter(|reference| reference.target.is_none())
                .map(|reference| reference.distance),
        );
        for (index, other) in (0..).zip(&unit.fragments) {
            let mut inward = other
                .relocs
                .iter()
                .filter(|reloc| reloc.target == here)
                .peekable();
            if inward.peek().is_some() && self.is_code((member.0, index)) {
                for line in self
                    .layout
                    .object
                    .architecture
                    .disassemble(other, self.syntax)
                {
                    while let Some(reloc) = inward.next_if(|reloc| reloc.offset < line.bytes.end) {
                        if line.text.is_none() {
                            offsets.push(reloc.addend);
                        }
                    }
                    let references = line
                        .references
                        .iter()
                        .filter(|reference| reference.target == Some(here));
                    offsets.extend(references.map(|reference| reference.distance));
                }
            }
            offsets.extend(inward.map(|reloc| reloc.addend));
        }
        for frame in unit
            .frames
            .iter()
            .filter(|frame| frame.fragment == member.1)
        {
            for site in frame.exceptions.iter().flat_map(|table| &table.call_sites) {
                let places = [frame.code.start, site.code.start, site.code.end];
                offsets.extend(places.into_iter().chain(site.landing_pad).map(i64::from));
            }
        }
        offsets.retain(|&offset| self.is_inside(member, offset));
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }

    /// Line directives and the labels of debug info. One inside an instruction counts from its start.
    fn debug_marks(&self, (unit, fragment): Member, lines: &[Line]) -> Vec<Mark> {
        let Some(own) = self.annotations.get(&unit).filter(|_| fragment == 0) else {
            return Vec::new();
        };
        let define = |&offset: &u32| {
            let name = debug_label(unit, offset);
            match lines.get(lines.partition_point(|line| line.bytes.end <= offset)) {
                Some(line) if line.bytes.start < offset => (
                    line.bytes.start.into(),
                    format!("\t.set\t{name}, .+{}", offset - line.bytes.start),
                ),
                _ => (offset.into(), name + ":"),
            }
        };
        let rows = own
            .rows
            .iter()
            .map(|row| (row.offset.into(), line_directive(row)));
        rows.chain(own.offsets.iter().map(define)).collect()
    }

    /// `marks` are the fragment's symbols.
    pub(super) fn code(&mut self, member: Member, mut marks: Vec<Mark>) {
        let fragment = self.layout.fragment(member);
        let lines = self
            .layout
            .object
            .architecture
            .disassemble(fragment, self.syntax);
        let frames = self.layout.object.units[member.0 as usize]
            .frames
            .iter()
            .enumerate();
        for (index, frame) in frames.filter(|(_, frame)| frame.fragment == member.1) {
            let start = frame.code.start.into();
            marks.push((start, "\t.cfi_startproc".into()));
            if let Some(table) = &frame.exceptions {
                marks.push((start, self.exception_directives(member.0, index, table)));
            }
            marks.extend(
                frame
                    .steps
                    .iter()
                    .map(|&(offset, step)| (offset.into(), directive(step))),
            );
            marks.push((frame.code.end.into(), "\t.cfi_endproc".into()));
        }
        marks.extend(self.debug_marks(member, &lines));
        marks.extend(
            self.labelled(member, &lines)
                .into_iter()
                .map(|at| (at as u64, label(member, at) + ":")),
        );
        marks.sort_by_key(|&(offset, _)| offset);
        let mut marks = marks.into_iter().peekable();
        for Line {
            bytes,
            mut text,
            references,
        } in lines
        {
            let mut at = u64::from(bytes.start);
            while let Some((offset, mark)) = marks.next_if(|&(offset, _)| offset < bytes.end.into())
            {
                // Only raw bytes can have a label in their middle.
                if offset > at {
                    text = None;
                }
                self.data(member, at..offset);
                line!(self, "{mark}");
                at = offset;
            }
            let Some(mut text) = text else {
                self.data(member, at..bytes.end.into());
                continue;
            };
            for (index, reference) in references.iter().enumerate() {
                let target = reference.target.unwrap_or(Target::Fragment(member.1));
                let spelled =
                    self.expression(member.0, target, reference.modifier, reference.distance);
                text = text.replace(&Line::hole(index), &spelled);
            }
            line!(self, "{text}");
        }
        self.data(member, fragment.bytes.len() as u64..fragment.size);
        for (_, mark) in marks {
            line!(self, "{mark}");
        }
    }
}
