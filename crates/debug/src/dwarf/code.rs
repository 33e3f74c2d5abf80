//! The entries of a compiled function: its scopes, inlined calls, variables and call sites.
//!
//! Where a function has been inlined anywhere, each copy of it only has places, and refers to
//! abstract entries for all else.

use super::declarations::variable_tag;
use super::entries::{Key, Parent, Patch, Writer};
use crate::function::{CallSite, Location, Scope, Variable, file_of};
use crate::{Expression, Function};
use gimli::constants::*;
use irmill_ir::{Field, NodeKind};
use irmill_object::{DebugSectionId, DebugTarget, push_uleb};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A function's place among the program's, and its unit of code.
#[derive(Clone, Copy)]
pub struct Code {
    pub number: u32,
    pub unit: u32,
    pub start: u32,
}

impl Writer<'_> {
    pub fn function(&mut self, number: u32) {
        let cx = self.cx;
        let program = self.program;
        let (unit, ref function) = program.functions[number as usize];
        let code = Code {
            number,
            unit,
            start: function.code.start,
        };
        let id = function.subprogram;
        let node = cx.node(id);
        let has_origin = program.inlined.contains(&id);
        let entry = if has_origin {
            self.unit = node
                .node(Field::Unit)
                .map_or(0, |unit| program.unit_numbers[&unit]);
            let entry = self.begin(DW_TAG_subprogram, Parent::Unit);
            self.refer(DW_AT_abstract_origin, Key::Node(id));
            entry
        } else {
            let entry = self.begin_definition(id);
            self.define(Key::Node(id), entry);
            entry
        };
        self.define(Key::Code(id), entry);
        self.range(code, &function.code);
        let mut frame_base = Expression::default();
        frame_base.op(DW_OP_call_frame_cfa);
        self.expression(DW_AT_frame_base, &frame_base);
        let all_calls = if program.version >= 5 {
            DW_AT_call_all_calls
        } else {
            DW_AT_GNU_all_call_sites
        };
        self.flag(all_calls, function.calls.is_some());
        self.scopes(code, function, entry, has_origin);
        if self.is_variadic(node) {
            self.begin(DW_TAG_unspecified_parameters, entry);
        }
        if !has_origin {
            self.end_definition(node, entry);
        }
        for call in function.calls.iter().flatten() {
            self.call_site(code, call, entry);
        }
    }

    fn scopes(&mut self, code: Code, function: &Function, root: Parent, has_origin: bool) {
        let cx = self.cx;
        let scopes = &function.scopes;
        let is_block = |scope: &Scope| cx.node(scope.node).kind == NodeKind::LexicalBlock;
        let is_abstract = |scope: &Scope| has_origin || scope.inlined_at.is_some();
        // A block is left out if it has no variables. gdb pairs the blocks of a copy with the
        // abstract ones, so there the blocks around one stay too.
        let mut is_needed = vec![false; scopes.len()];
        for variable in &function.variables {
            is_needed[variable.scope as usize] = true;
        }
        for (number, scope) in scopes.iter().enumerate().rev() {
            if is_needed[number] && is_block(scope) && is_abstract(scope) {
                is_needed[scope.parent as usize] = true;
            }
        }
        let mut entries = vec![root; scopes.len()];
        // Nested scopes often have the same code, and then share a list.
        let mut lists = FxHashMap::default();
        let mut variables = function.variables.iter().peekable();
        for (number, scope) in scopes.iter().enumerate() {
            let parent = entries[scope.parent as usize];
            entries[number] = parent;
            if number > 0 && (is_needed[number] || !is_block(scope)) {
                let tag = if is_block(scope) {
                    DW_TAG_lexical_block
                } else {
                    DW_TAG_inlined_subroutine
                };
                entries[number] = self.begin(tag, parent);
                if is_abstract(scope) {
                    self.refer(DW_AT_abstract_origin, Key::Node(scope.node));
                }
                match &scope.ranges[..] {
                    [only] => self.range(code, only),
                    ranges => match lists.get(ranges) {
                        Some(&list) => {
                            self.section_offset(DW_AT_ranges, DebugSectionId::Ranges, list)
                        }
                        None => _ = lists.insert(ranges, self.range_list(code, ranges)),
                    },
                }
                if let Some(call) = scope.inlined_at.filter(|_| !is_block(scope)) {
                    self.file(DW_AT_call_file, file_of(cx, call));
                    self.unsigned(DW_AT_call_line, cx.node(call).int(Field::Line));
                    self.nonzero(DW_AT_call_column, cx.node(call).int(Field::Column));
                }
            }
            while let Some(variable) =
                variables.next_if(|variable| variable.scope as usize == number)
            {
                self.variable(code, variable, entries[number], is_abstract(scope));
            }
        }
    }

    fn variable(&mut self, code: Code, variable: &Variable, parent: Parent, has_origin: bool) {
        let node = self.cx.node(variable.node);
        let entry = self.begin(variable_tag(node), parent);
        match &variable.location {
            Location::Unknown => {}
            Location::Everywhere(expression) => self.expression(DW_AT_location, expression),
            Location::List(list) => self.location_list(code, list),
            Location::Label(offset) => self.address(DW_AT_low_pc, code, *offset),
        }
        if has_origin {
            self.refer(DW_AT_abstract_origin, Key::Node(variable.node));
        } else {
            self.define(Key::Node(variable.node), entry);
            self.variable_attributes(node);
        }
    }

    fn call_site(&mut self, code: Code, call: &CallSite, parent: Parent) {
        let is_standard = self.program.version >= 5;
        let choose = |standard, gnu| if is_standard { standard } else { gnu };
        let callee = match call.callee {
            Some(id) if self.program.compiled.contains(&id) => Some(Key::Code(id)),
            Some(id) if !self.cx.node(id).is_definition() => Some(Key::Node(id)),
            _ => None,
        };
        // A debugger must know of a tail call even if it cannot follow it.
        if callee.is_none() && !call.is_tail_call {
            return;
        }
        let [tag, parameter_tag] = if is_standard {
            [DW_TAG_call_site, DW_TAG_call_site_parameter]
        } else {
            [DW_TAG_GNU_call_site, DW_TAG_GNU_call_site_parameter]
        };
        let entry = self.begin(tag, parent);
        self.address(choose(DW_AT_call_return_pc, DW_AT_low_pc), code, call.end);
        self.flag(
            choose(DW_AT_call_tail_call, DW_AT_GNU_tail_call),
            call.is_tail_call,
        );
        if let Some(callee) = callee {
            self.refer(choose(DW_AT_call_origin, DW_AT_abstract_origin), callee);
        }
        for (register, value) in &call.arguments {
            self.begin(parameter_tag, entry);
            self.expression(DW_AT_location, &Expression::register(*register));
            self.expression(choose(DW_AT_call_value, DW_AT_GNU_call_site_value), value);
        }
    }

    fn address(&mut self, attribute: DwAt, code: Code, offset: u32) {
        if offset == code.start && self.program.version >= 5 && self.program.knows_distances() {
            self.attribute(attribute, DW_FORM_addrx);
            push_uleb(&mut self.out.bytes, code.number.into());
        } else {
            self.patch(
                attribute,
                DW_FORM_addr,
                Patch::Linked(DebugTarget::Code(code.unit), offset),
            );
        }
    }

    fn range(&mut self, code: Code, only: &Range<u32>) {
        self.address(DW_AT_low_pc, code, only.start);
        if self.program.knows_distances() {
            self.unsigned(DW_AT_high_pc, only.len() as u64);
        } else {
            self.address(DW_AT_high_pc, code, only.end);
        }
    }
}
