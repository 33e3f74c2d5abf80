//! Line tables, and the numbers of files.
//!
//! Each function is a sequence of its own with a relocation at its start, so that a linker may drop
//! it, and so that threads can write the sequences apart.

use super::Program;
use super::entries::push_string;
use crate::Function;
use gimli::constants::*;
use irmill_ir::{Context, Field, NodeId, parallel};
use irmill_object::{DebugSection, DebugTarget, Row, push_sleb, push_uleb};
use rustc_hash::FxHashMap;

/// The steps in lines that one byte can take, together with a step in code.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
/// How many operands each standard operation has.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const FIRST_SPECIAL: u64 = OPERAND_COUNTS.len() as u64 + 1;
/// The step in code of `DW_LNS_const_add_pc`.
const LONG_STEP: u64 = (255 - FIRST_SPECIAL) / LINE_RANGE;
const FUNCTIONS_PER_CHUNK: usize = 64;
const CHECKSUM_MD5: u64 = 1;

pub struct File {
    pub path: Vec<u8>,
    md5: Option<u128>,
}

/// The files of one line table.
#[derive(Default)]
pub struct Files {
    /// What relative paths start from.
    folder: Vec<u8>,
    pub files: Vec<File>,
    /// DWARF 5 numbers them from 0, and otherwise the first is 1.
    has_zero: bool,
    by_node: FxHashMap<Option<NodeId>, u32>,
    by_path: FxHashMap<Vec<u8>, u32>,
}

fn text(cx: &Context, file: Option<NodeId>, field: Field) -> &[u8] {
    file.and_then(|file| cx.md_bytes(cx.node(file).get(field)))
        .unwrap_or_default()
}

impl Files {
    /// The first is the unit's own.
    pub fn of_unit(cx: &Context, unit: NodeId, version: u16) -> Self {
        let file = cx.node(unit).node(Field::File);
        let mut files = Self {
            folder: text(cx, file, Field::Directory).into(),
            has_zero: version >= 5,
            ..Self::default()
        };
        files.number(cx, file);
        files
    }

    pub fn number(&mut self, cx: &Context, file: Option<NodeId>) -> u32 {
        if let Some(&number) = self.by_node.get(&file) {
            return number;
        }
        let [folder, name] = [Field::Directory, Field::Filename].map(|field| text(cx, file, field));
        let stands_alone = name.starts_with(b"/") || folder.is_empty() || folder == self.folder;
        let mut path = if stands_alone {
            name.to_vec()
        } else {
            [folder, b"/", name].concat()
        };
        // An empty name would end the list of files.
        path.retain(|&byte| byte != 0);
        if path.is_empty() {
            path.push(b'?');
        }
        let has_md5 =
            file.is_some_and(|file| cx.node(file).int(Field::ChecksumKind) == CHECKSUM_MD5);
        let digits = str::from_utf8(text(cx, file, Field::Checksum))
            .ok()
            .filter(|_| has_md5);
        let md5 = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let inside = path
            .strip_prefix(&self.folder[..])
            .and_then(|rest| rest.strip_prefix(b"/"));
        let short = inside.filter(|_| !self.folder.is_empty()).unwrap_or(&path);
        let number = *self.by_path.entry(short.to_vec()).or_insert_with(|| {
            self.files.push(File { path, md5 });
            self.files.len() as u32 - u32::from(self.has_zero)
        });
        self.by_node.insert(file, number);
        number
    }

    /// A function's rows, once its files have their numbers.
    pub fn rows<'f>(&self, function: &'f Function) -> impl Iterator<Item = Row> + use<'f> {
        let numbers: Vec<u32> = function
            .files
            .iter()
            .map(|file| self.by_node[file])
            .collect();
        function.rows.iter().map(move |&row| Row {
            file: numbers[row.file as usize],
            ..row
        })
    }

    fn write(&self, version: u16, out: &mut Vec<u8>) {
        if version < 5 {
            out.push(0);
            for file in &self.files {
                push_string(out, &file.path);
                // Its folder, time and size.
                out.extend([0; 3]);
            }
            return out.push(0);
        }
        let path = [DW_LNCT_path.0 as u8, DW_FORM_string.0 as u8];
        out.extend([1, path[0], path[1], 1]);
        push_string(out, &self.folder);
        let has_md5 = self.files.iter().all(|file| file.md5.is_some());
        out.push(2 + u8::from(has_md5));
        out.extend(path);
        out.extend([DW_LNCT_directory_index.0 as u8, DW_FORM_udata.0 as u8]);
        if has_md5 {
            out.extend([DW_LNCT_MD5.0 as u8, DW_FORM_data16.0 as u8]);
        }
        push_uleb(out, self.files.len() as u64);
        for file in &self.files {
            push_string(out, &file.path);
            out.push(0);
            out.extend(
                file.md5
                    .filter(|_| has_md5)
                    .into_iter()
                    .flat_map(u128::to_be_bytes),
            );
        }
    }
}

/// Appends the line table of a unit.
pub(super) fn write_table(
    program: &Program,
    functions: &[u32],
    files: &Files,
    out: &mut DebugSection,
) {
    let mut header = vec![
        1,
        1,
        1,
        LINE_BASE as u8,
        LINE_RANGE as u8,
        FIRST_SPECIAL as u8,
    ];
    header.extend(OPERAND_COUNTS);
    files.write(program.version, &mut header);
    let start = out.bytes.len();
    out.bytes.extend([0; 4]);
    out.bytes.extend(program.version.to_le_bytes());
    if program.version >= 5 {
        out.bytes.extend([8, 0]);
    }
    out.bytes.extend((header.len() as u32).to_le_bytes());
    out.bytes.extend(header);
    let chunks: Vec<&[u32]> = functions.chunks(FUNCTIONS_PER_CHUNK).collect();
    let sequences = parallel::map(
        &mut parallel::buffers(),
        &chunks,
        |_| 1,
        |_: &mut (), chunk| {
            let mut sequences = DebugSection::default();
            for &number in *chunk {
                let (unit, ref function) = program.functions[number as usize];
                sequences.bytes.extend([0, 9, DW_LNE_set_address.0]);
                sequences.link(DebugTarget::Code(unit), function.code.start);
                write_sequence(function, files.rows(function), &mut sequences.bytes);
            }
            sequences
        },
    );
    for sequence in &sequences {
        out.append(sequence);
    }
    let length = (out.bytes.len() - start - 4) as u32;
    out.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

fn write_sequence(function: &Function, rows: impl Iterator<Item = Row>, out: &mut Vec<u8>) {
    let mut state = Row {
        offset: function.code.start,
        file: 1,
        line: 1,
        column: 0,
        is_statement: true,
        ends_prologue: false,
    };
    for row in rows {
        if row.file != state.file {
            out.push(DW_LNS_set_file.0);
            push_uleb(out, row.file.into());
        }
        if row.column != state.column {
            out.push(DW_LNS_set_column.0);
            push_uleb(out, row.column.into());
        }
        if row.is_statement != state.is_statement {
            out.push(DW_LNS_negate_stmt.0);
        }
        if row.ends_prologue {
            out.push(DW_LNS_set_prologue_end.0);
        }
        advance(
            i64::from(row.line) - i64::from(state.line),
            (row.offset - state.offset).into(),
            out,
        );
        state = row;
    }
    out.push(DW_LNS_advance_pc.0);
    push_uleb(out, (function.code.end - state.offset).into());
    out.extend([0, 1, DW_LNE_end_sequence.0]);
}

/// Moves by some lines and bytes of code, and makes a row.
fn advance(mut lines: i64, bytes: u64, out: &mut Vec<u8>) {
    if !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines) {
        out.push(DW_LNS_advance_line.0);
        push_sleb(out, std::mem::take(&mut lines));
    }
    let special = |bytes: u64| {
        u8::try_from(FIRST_SPECIAL + (lines - LINE_BASE) as u64 + LINE_RANGE * bytes).ok()
    };
    if let Some(code) = special(bytes) {
        out.push(code);
    } else if let Some(code) = bytes.checked_sub(LONG_STEP).and_then(special) {
        out.extend([DW_LNS_const_add_pc.0, code]);
    } else {
        out.push(DW_LNS_advance_pc.0);
        push_uleb(out, bytes);
        out.extend(special(0));
    }
}
