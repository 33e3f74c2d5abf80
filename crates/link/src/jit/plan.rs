//! Gives every section its offset in one mapping.
//!
//! Sections are sorted into areas that each start on a page, so that each can have its own
//! protection. Stubs follow the code, and the table of addresses follows the data. Everything is
//! within reach of a 32-bit displacement.

use crate::Error;
use crate::layout::{Layout, PlacedSection};
use irmill_object::{STUB_SIZE, Section, SectionKind};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An address, the two words that `__tls_get_addr` takes, or a thread-local's descriptor.
pub const ENTRY_SIZE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Area {
    Code,
    Constants,
    ThreadLocals,
    Data,
    Zeros,
}

fn area_of(section: &Section) -> Area {
    match section {
        _ if section.has(Section::EXECUTE) => Area::Code,
        _ if section.has(Section::THREAD_LOCAL) => Area::ThreadLocals,
        _ if !section.has(Section::WRITE) || section.name.starts_with(".data.rel.ro") => {
            Area::Constants
        }
        Section {
            kind: SectionKind::Zeros,
            ..
        } => Area::Zeros,
        _ => Area::Data,
    }
}

/// Where everything goes, as offsets in the mapping.
#[derive(Default)]
pub struct Plan {
    /// By object, then by section.
    pub sections: Vec<Vec<usize>>,
    pub stubs: usize,
    pub constants: Range<usize>,
    pub thread_locals: Range<usize>,
    pub thread_local_align: usize,
    pub table: usize,
    pub size: usize,
    pub align: usize,
}

/// A section of one object.
struct Part<'l> {
    area: Area,
    placed: &'l PlacedSection,
    object: usize,
    index: usize,
}

pub fn plan(layouts: &[Layout]) -> Result<Plan, Error> {
    let too_large =
        || Error::System("the program needs more than 2 GiB of code and static data".into());
    // As with a linker, a section that `__start_NAME` can name is one, with the flags of all parts.
    let mut named = FxHashMap::<&str, Section>::default();
    for placed in layouts.iter().flat_map(|layout| &layout.sections) {
        let section = &placed.section;
        if !section.name.starts_with('.') {
            let whole = named
                .entry(&section.name)
                .or_insert_with(|| section.clone());
            whole.flags |= section.flags;
            if whole.kind != section.kind {
                whole.kind = SectionKind::Bytes;
            }
        }
    }
    let mut all = Vec::new();
    for (object, layout) in layouts.iter().enumerate() {
        for (index, placed) in layout.sections.iter().enumerate() {
            let area = area_of(named.get(&*placed.section.name).unwrap_or(&placed.section));
            all.push(Part {
                area,
                placed,
                object,
                index,
            });
        }
    }
    // The parts of such a section must be adjacent.
    all.sort_by_key(|Part { area, placed, .. }| {
        (
            *area,
            if placed.section.name.starts_with('.') {
                ""
            } else {
                &placed.section.name
            },
        )
    });
    let symbols: usize = layouts
        .iter()
        .map(|layout| layout.object.symbols.len() + layout.sections.len())
        .sum();
    let sections = layouts
        .iter()
        .map(|layout| vec![0; layout.sections.len()])
        .collect();
    let align_in = |wanted: Option<Area>| {
        let chosen = all
            .iter()
            .filter(|part| wanted.is_none_or(|area| part.area == area));
        chosen
            .map(|part| part.placed.align as usize)
            .max()
            .unwrap_or(1)
    };
    let page = super::host::page_size();
    let mut plan = Plan {
        sections,
        align: align_in(None).max(page),
        ..Plan::default()
    };
    plan.thread_local_align = align_in(Some(Area::ThreadLocals));
    let mut at = 0usize;
    for area in [
        Area::Code,
        Area::Constants,
        Area::ThreadLocals,
        Area::Data,
        Area::Zeros,
    ] {
        at = at.next_multiple_of(if area == Area::ThreadLocals {
            plan.thread_local_align.max(page)
        } else {
            page
        });
        let start = at;
        for &Part {
            placed,
            object,
            index,
            ..
        } in all.iter().filter(|part| part.area == area)
        {
            at = at.next_multiple_of(placed.align as usize);
            plan.sections[object][index] = at;
            // The unwinder looks for a zero word after its table.
            at += placed.size as usize
                + if placed.section.kind == SectionKind::Unwind {
                    4
                } else {
                    0
                };
            i32::try_from(at).map_err(|_| too_large())?;
        }
        match area {
            Area::Code => {
                plan.stubs = at.next_multiple_of(STUB_SIZE);
                at = plan.stubs + symbols * STUB_SIZE;
            }
            Area::Constants => plan.constants = start..at,
            Area::ThreadLocals => plan.thread_locals = start..at,
            Area::Data => {
                (plan.table, at) = (
                    at.next_multiple_of(ENTRY_SIZE),
                    at + (2 * symbols + 2) * ENTRY_SIZE,
                )
            }
            Area::Zeros => plan.size = at.next_multiple_of(page),
        }
    }
    Ok(plan)
}
