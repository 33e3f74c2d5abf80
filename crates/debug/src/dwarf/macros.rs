//! The preprocessor's definitions. Both versions of DWARF give these four operations the same numbers.

use super::entries::push_string;
use super::lines::Files;
use super::units::nodes_in;
use gimli::constants::*;
use irmill_ir::{Context, Field, NodeId, NodeKind};
use irmill_object::{DebugSection, DebugSectionId, DebugTarget, push_uleb};
use rustc_hash::FxHashSet;

const HAS_LINE_TABLE: u8 = 2;

/// The operations of a unit, or none if it has no macros.
pub fn operations(cx: &Context, unit: NodeId, files: &mut Files) -> Vec<u8> {
    let mut out = Vec::new();
    let mut open = vec![nodes_in(cx, cx.node(unit), Field::Macros)];
    let mut included = FxHashSet::default();
    while let Some(rest) = open.last_mut() {
        let Some(id) = rest.next() else {
            open.pop();
            out.extend((!open.is_empty()).then_some(DW_MACRO_end_file.0));
            continue;
        };
        let node = cx.node(id);
        if node.kind == NodeKind::MacroFile {
            out.push(DW_MACRO_start_file.0);
            push_uleb(&mut out, node.int(Field::Line));
            push_uleb(&mut out, files.number(cx, node.node(Field::File)).into());
            // Metadata may have cycles.
            if included.insert(id) {
                open.push(nodes_in(cx, node, Field::Nodes));
            } else {
                out.push(DW_MACRO_end_file.0);
            }
            continue;
        }
        let [name, value] = [Field::Name, Field::Value]
            .map(|field| cx.md_bytes(node.get(field)).unwrap_or_default());
        let defines = node.int(Field::Type) == u64::from(DW_MACRO_define.0);
        out.push(if defines {
            DW_MACRO_define.0
        } else {
            DW_MACRO_undef.0
        });
        push_uleb(&mut out, node.int(Field::Line));
        push_string(
            &mut out,
            &if defines {
                [name, b" ", value].concat()
            } else {
                name.to_vec()
            },
        );
    }
    out
}

/// Appends a unit's operations. `lines` is the offset of its line table.
pub fn write_table(operations: &[u8], version: u16, lines: u32, out: &mut DebugSection) {
    if operations.is_empty() {
        return;
    }
    if version >= 5 {
        out.bytes.extend(version.to_le_bytes());
        out.bytes.push(HAS_LINE_TABLE);
        out.link(DebugTarget::Section(DebugSectionId::Lines), lines);
    }
    out.bytes.extend_from_slice(operations);
    out.bytes.push(0);
}
