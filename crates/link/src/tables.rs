//! Adds the sections that describe a layout's code: unwind tables, DWARF and notes.

use crate::Error;
use crate::layout::Layout;
use irmill_debug::{Table, UnwindTables};
use irmill_object::*;
use object::elf;

/// Returns the index of `.eh_frame`, if there is one.
pub fn add_unwind_tables(layout: &mut Layout) -> Result<Option<u32>, Error> {
    let invalid = |error| Error::System(format!("the unwind directives are not valid: {error}"));
    let mut tables = UnwindTables::new(
        layout.object.architecture.unwinding(),
        layout.sections.len() as u32,
    );
    for (index, unit) in (0..).zip(&layout.object.units) {
        for frame in &unit.frames {
            tables
                .add(frame, |target| layout.anchor(index, target))
                .map_err(invalid)?;
        }
    }
    Ok(add(layout, tables.finish().map_err(invalid)?))
}

pub fn debug_sections(object: &Object, destination: Destination) -> Result<DebugSections, Error> {
    let written = object
        .debug_info
        .as_ref()
        .map(|info| info.write(object, destination))
        .transpose();
    written
        .map(Option::unwrap_or_default)
        .map_err(Error::System)
}

pub fn thread_local_offset(architecture: &dyn Architecture) -> RelocKind {
    let kind = architecture.elf().thread_local_offset;
    kind.expect("debug info locates a thread-local only if there is a relocation for that")
}

pub fn add_debug_info(layout: &mut Layout, destination: Destination) -> Result<(), Error> {
    let sections = debug_sections(&layout.object, destination)?.sections;
    let mut indices = [0; DebugSectionId::COUNT];
    for (index, &(id, ..)) in (layout.sections.len() as u32..).zip(&sections) {
        indices[id as usize] = index;
    }
    let architecture = layout.object.architecture;
    for (id, name, section) in sections {
        let place = |reloc: &DebugReloc| {
            let (kind, (anchor, distance)) = match reloc.target {
                DebugTarget::Code(unit) => {
                    (RelocKind::Abs64, layout.anchor(unit, Target::Fragment(0)))
                }
                DebugTarget::Symbol(index) => (RelocKind::Abs64, (Anchor::Symbol(index), 0)),
                DebugTarget::ThreadLocal(index) => (
                    thread_local_offset(architecture),
                    (Anchor::Symbol(index), 0),
                ),
                DebugTarget::Section(id) => {
                    (RelocKind::Abs32, (Anchor::Section(indices[id as usize]), 0))
                }
            };
            PlacedReloc {
                offset: reloc.offset.into(),
                kind,
                anchor,
                addend: distance + i64::from(reloc.addend),
            }
        };
        let relocs = section.relocs.iter().map(place).collect();
        let flags = if id == DebugSectionId::Strings {
            Section::STRINGS
        } else {
            0
        };
        layout.add_section(
            Section {
                flags,
                ..Section::named(name)
            },
            1,
            section.bytes,
            relocs,
        );
    }
    Ok(())
}

/// Returns the index of the last.
fn add(layout: &mut Layout, tables: Vec<Table>) -> Option<u32> {
    let mut last = None;
    for Table {
        name,
        align,
        bytes,
        relocs,
    } in tables
    {
        last = Some(layout.add_section(Section::named(name), align, bytes, relocs));
    }
    last
}

pub fn needs_protection_note(layout: &Layout) -> bool {
    let is_written = || {
        layout
            .sections
            .iter()
            .any(|placed| placed.section.name == ".note.gnu.property")
    };
    let yields = layout.object.architecture.elf().yields_to_written_note;
    layout.object.protection != 0 && !(yields && is_written())
}

/// The note that tells the linker which control-flow protection the code supports.
pub fn protection_note(object: &Object) -> (Section, Vec<u8>) {
    let owner = *b"GNU\0";
    let property = [
        object.architecture.elf().protection_property,
        4,
        object.protection,
        0,
    ];
    let header = [
        size_of_val(&owner) as u32,
        size_of_val(&property) as u32,
        elf::NT_GNU_PROPERTY_TYPE_0.0,
        u32::from_le_bytes(owner),
    ];
    let section = Section {
        flags: Section::ALLOC,
        ..Section::named(".note.gnu.property")
    };
    (
        section,
        header
            .into_iter()
            .chain(property)
            .flat_map(u32::to_le_bytes)
            .collect(),
    )
}
