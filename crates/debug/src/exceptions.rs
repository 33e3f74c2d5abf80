//! The tables that personality routines read.
//!
//! Personalities and type descriptions are reached through pointers in relocated data, so that the
//! tables stay read-only in a position-independent program.

use crate::table::{Place, Table, TableWriter, address};
use encodings::{INDIRECT, OMITTED, ULEB};
use gimli::write::{Result, Writer};
use irmill_object::{Anchor, ExceptionTable, Target, push_uleb};
use rustc_hash::FxHashMap;

/// How the tables store pointers and numbers.
pub mod encodings {
    use gimli::constants::*;

    pub const OMITTED: DwEhPe = DW_EH_PE_omit;
    pub const ULEB: DwEhPe = DW_EH_PE_uleb128;
    pub const RELATIVE: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
    pub const INDIRECT: DwEhPe = DwEhPe(DW_EH_PE_indirect.0 | RELATIVE.0);
}

const POINTER_BYTES: u8 = 8;
const TYPE_ENTRY_BYTES: usize = 4;

pub struct ExceptionTables {
    /// The number of the tables' section. That of the pointers is the next.
    section: u32,
    tables: TableWriter,
    pointers: TableWriter,
    known_pointers: FxHashMap<Place, Place>,
}

impl ExceptionTables {
    pub fn new(section: u32) -> Self {
        Self {
            section,
            tables: TableWriter::default(),
            pointers: TableWriter::default(),
            known_pointers: FxHashMap::default(),
        }
    }

    pub fn pointer_to(&mut self, target: Place) -> Result<Place> {
        if let Some(&pointer) = self.known_pointers.get(&target) {
            return Ok(pointer);
        }
        let pointer = (
            Anchor::Section(self.section + 1),
            self.pointers.len() as i64,
        );
        self.pointers
            .write_address(address(target), POINTER_BYTES)?;
        self.known_pointers.insert(target, pointer);
        Ok(pointer)
    }

    /// Adds the table of a function whose code begins at `start`, and returns where it is.
    pub fn add(
        &mut self,
        table: &ExceptionTable,
        start: u32,
        locate: impl Fn(Target) -> Place,
    ) -> Result<Place> {
        let place = (Anchor::Section(self.section), self.tables.len() as i64);
        let mut sites = Vec::new();
        for site in &table.call_sites {
            let landing_pad = site.landing_pad.map_or(0, |pad| pad - start);
            for field in [
                site.code.start - start,
                site.code.len() as u32,
                landing_pad,
                site.action,
            ] {
                push_uleb(&mut sites, field.into());
            }
        }
        let mut sites_header = vec![ULEB.0];
        push_uleb(&mut sites_header, sites.len() as u64);
        let parts = [&sites_header, &sites, &table.actions];

        // Landing pads count from the start of the function, so they need no base of their own.
        self.tables.write_u8(OMITTED.0)?;
        if table.types.is_empty() && table.filters.is_empty() {
            self.tables.write_u8(OMITTED.0)?;
        } else {
            let before_types: usize = parts.iter().map(|part| part.len()).sum();
            self.tables.write_u8(INDIRECT.0)?;
            self.tables
                .write_uleb128((before_types + TYPE_ENTRY_BYTES * table.types.len()) as u64)?;
        }
        for part in parts {
            self.tables.write(part)?;
        }
        for &description in table.types.iter().rev() {
            match description {
                Some(target) => {
                    let pointer = address(self.pointer_to(locate(target))?);
                    self.tables
                        .write_eh_pointer(pointer, INDIRECT, POINTER_BYTES)?;
                }
                None => self.tables.write_u32(0)?,
            }
        }
        self.tables.write(&table.filters)?;
        Ok(place)
    }

    pub fn finish(self) -> Vec<Table> {
        if self.tables.len() == 0 {
            return Vec::new();
        }
        vec![
            self.tables.finish(".gcc_except_table", 4),
            self.pointers.finish(".data.rel.ro", 8),
        ]
    }
}
