//! Compile units, and the global variables that they list.

use super::entries::{Key, Parent, Patch, Writer};
use super::lists::CodeRange;
use super::{Detail, layout};
use crate::{Expression, Function};
use gimli::constants::*;
use irmill_ir::dwarf::{LANGUAGE_NAMES, LANGUAGES, op};
use irmill_ir::{Context, Field, GlobalId, MdKind, Module, Node, NodeId, NodeKind};
use irmill_object::{DebugSectionId, DebugTarget, Definition, Destination, SymbolKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub struct Unit {
    pub node: NodeId,
    pub language: DwLang,
    /// Its places among the program's functions.
    pub functions: Vec<u32>,
}

pub fn nodes_in<'c>(
    cx: &'c Context,
    node: &Node,
    field: Field,
) -> impl Iterator<Item = NodeId> + use<'c> {
    let operands = node
        .node(field)
        .map_or(&[][..], |tuple| &cx.node(tuple).operands);
    operands.iter().filter_map(|operand| operand.as_node())
}

/// The units that ask for debug info, and the number of each.
pub fn find(module: &Module, functions: &[(u32, Function)]) -> (Vec<Unit>, FxHashMap<NodeId, u32>) {
    let cx = &*module.cx;
    let mut units = Vec::new();
    let mut numbers = FxHashMap::default();
    let listed = module.named("llvm.dbg.cu").iter().map(|&unit| (unit, None));
    let used = (0..).zip(functions).filter_map(|(index, (_, function))| {
        Some((cx.node(function.subprogram).node(Field::Unit)?, Some(index)))
    });
    for (node, function) in listed.chain(used) {
        if Detail::of_unit(module, node) == Detail::Nothing {
            continue;
        }
        let number = *numbers.entry(node).or_insert_with(|| {
            units.push(Unit {
                node,
                language: language(cx.node(node)),
                functions: Vec::new(),
            });
            units.len() as u32 - 1
        });
        units[number as usize].functions.extend(function);
    }
    (units, numbers)
}

/// A language that is given in DWARF 6's way gets the nearest older number.
fn language(unit: &Node) -> DwLang {
    let Some(name) = LANGUAGE_NAMES.name(unit.int(Field::SourceLanguageName)) else {
        return DwLang(unit.int(Field::Language) as u16);
    };
    let older = match &name[LANGUAGE_NAMES.prefix.len()..] {
        "Ada" => "Ada95",
        "C" => "C11",
        "Cobol" => "Cobol85",
        "Fortran" => "Fortran95",
        "OpenCL_C" => "OpenCL",
        "Pascal" => "Pascal83",
        same => same,
    };
    let number = LANGUAGES.value(format!("{}{older}", LANGUAGES.prefix).as_bytes());
    DwLang(number.unwrap_or(0) as u16)
}

/// A `DIExpression` for a global variable or a part of it, and the storage that it starts from.
type Storage = (Option<NodeId>, Option<GlobalId>);

pub struct Globals(FxHashMap<NodeId, SmallVec<[Storage; 1]>>);

impl Globals {
    pub fn new(module: &Module, units: &[Unit]) -> Self {
        let cx = &*module.cx;
        let variables = module
            .globals()
            .filter(|(_, global)| global.as_variable().is_some());
        let stored = variables.flat_map(|(id, global)| {
            let attached = global
                .attachments
                .iter()
                .filter(|attachment| attachment.kind == MdKind::DBG);
            attached.map(move |attachment| (attachment.node, Some(id)))
        });
        let listed = units
            .iter()
            .flat_map(|unit| nodes_in(cx, cx.node(unit.node), Field::Globals));
        let mut all = FxHashMap::<NodeId, SmallVec<[Storage; 1]>>::default();
        for (pair, global) in stored.chain(listed.map(|pair| (pair, None))) {
            if let Some(variable) = cx.node(pair).node(Field::Var) {
                all.entry(variable)
                    .or_default()
                    .push((cx.node(pair).node(Field::Expr), global));
            }
        }
        Self(all)
    }
}

impl Writer<'_> {
    pub fn compile_unit(&mut self, number: u32) {
        let cx = self.cx;
        let program = self.program;
        let unit = &program.units[number as usize];
        let node = cx.node(unit.node);
        self.unit = number;
        self.begin(DW_TAG_compile_unit, Parent::Unit);
        if program.version >= 5 {
            self.section_offset(
                DW_AT_str_offsets_base,
                DebugSectionId::StringOffsets,
                layout::TABLE_HEADER_BYTES,
            );
            if !unit.functions.is_empty() && program.knows_distances() {
                self.section_offset(
                    DW_AT_addr_base,
                    DebugSectionId::Addresses,
                    layout::TABLE_HEADER_BYTES,
                );
            }
        }
        self.string(DW_AT_producer, node.get(Field::Producer));
        self.attribute(DW_AT_language, DW_FORM_data2);
        self.out.bytes.extend(unit.language.0.to_le_bytes());
        if let Some(file) = node.node(Field::File) {
            self.string(DW_AT_name, cx.node(file).get(Field::Filename));
            self.string(DW_AT_comp_dir, cx.node(file).get(Field::Directory));
        }
        self.patch(
            DW_AT_stmt_list,
            DW_FORM_sec_offset,
            Patch::OfUnit(DebugSectionId::Lines),
        );
        if self.nodes_in(node, Field::Macros).next().is_some() {
            let attribute = if program.version >= 5 {
                DW_AT_macros
            } else {
                DW_AT_macro_info
            };
            self.patch(
                attribute,
                DW_FORM_sec_offset,
                Patch::OfUnit(DebugSectionId::Macros),
            );
        }
        if !unit.functions.is_empty() {
            self.attribute(DW_AT_low_pc, DW_FORM_addr);
            self.out.bytes.extend([0; 8]);
            self.unit_ranges(&self.code_of(unit));
        }
        if Detail::of_unit(program.module, unit.node) < Detail::Variables {
            return;
        }
        for field in [
            Field::Globals,
            Field::Enums,
            Field::RetainedTypes,
            Field::Imports,
        ] {
            for item in self.nodes_in(node, field) {
                let item = cx.node(item).node(Field::Var).unwrap_or(item);
                if cx.node(item).kind != NodeKind::Subprogram {
                    self.request(self.key_of(item));
                }
            }
        }
    }

    /// Functions that follow each other in a section share a range.
    fn code_of(&self, unit: &Unit) -> Vec<CodeRange> {
        let section = |unit: u32| &self.program.object.units[unit as usize].fragments[0].section;
        let mut ranges: Vec<CodeRange> = Vec::new();
        for &number in &unit.functions {
            let (code_unit, ref function) = self.program.functions[number as usize];
            let end = (code_unit, function.code.end);
            match ranges.last_mut() {
                Some(last)
                    if last.end.0 + 1 == code_unit && section(last.end.0) == section(code_unit) =>
                {
                    last.end = end
                }
                _ => ranges.push(CodeRange {
                    function: number,
                    start: (code_unit, function.code.start),
                    end,
                }),
            }
        }
        ranges
    }

    /// What the linker knows a global by, if this object defines it.
    pub fn target_of(&self, global: GlobalId) -> Option<DebugTarget> {
        let symbol = self.program.object.symbols.get(global.index())?;
        let index = global.index() as u32;
        match symbol.kind {
            _ if symbol.definition == Definition::Undefined => None,
            SymbolKind::Indirect => None,
            // A debugger finds thread-locals through the dynamic linker, which knows only files.
            SymbolKind::ThreadLocal if self.program.destination == Destination::Memory => None,
            SymbolKind::ThreadLocal => {
                let relocation = self.program.object.architecture.elf().thread_local_offset;
                relocation.map(|_| DebugTarget::ThreadLocal(index))
            }
            _ => Some(DebugTarget::Symbol(index)),
        }
    }

    pub fn global_variable(&mut self, id: NodeId) -> Parent {
        let cx = self.cx;
        let node = cx.node(id);
        let entry = self.begin(DW_TAG_variable, self.parent_of(node));
        if let Some(member) = node.node(Field::Declaration) {
            self.refer(DW_AT_specification, Key::Node(member));
            // The definition may complete an array's type.
            if node.get(Field::Type) != cx.node(member).get(Field::BaseType) {
                self.reference(DW_AT_type, node, Field::Type);
            }
        } else {
            self.name(node);
            self.reference(DW_AT_type, node, Field::Type);
            self.flag(DW_AT_external, node.int(Field::IsLocal) == 0);
            self.source(node);
        }
        self.flag(
            DW_AT_declaration,
            node.get(Field::IsDefinition).as_int() == Some(0),
        );
        self.alignment(node);
        self.string(DW_AT_linkage_name, node.get(Field::LinkageName));
        self.global_location(id);
        self.template_parameters(node, Field::TemplateParams, entry, 0);
        entry
    }

    fn global_location(&mut self, variable: NodeId) {
        let cx = self.cx;
        let size = cx.variable_bits(variable);
        let mut parts = Vec::new();
        for &(expression, global) in self.program.globals.0.get(&variable).into_iter().flatten() {
            let (words, fragment) = expression
                .map(|node| cx.expression_parts(node))
                .unwrap_or_default();
            let mut location = Expression::default();
            match (global.and_then(|global| self.target_of(global)), &words[..]) {
                (Some(target @ DebugTarget::ThreadLocal(_)), _) => {
                    location.linked(DW_OP_const8u, target);
                    location.op(DW_OP_GNU_push_tls_address);
                }
                (Some(target), _) => location.linked(DW_OP_addr, target),
                (None, &[kind @ (op::CONSTU | op::CONSTS), number, op::STACK_VALUE]) => {
                    if fragment.is_none() && parts.is_empty() {
                        return match kind {
                            op::CONSTS => self.signed(DW_AT_const_value, number as i64),
                            _ => self.unsigned(DW_AT_const_value, number),
                        };
                    }
                }
                (None, _) => continue,
            }
            if location.compute(&words, |_, _| None).is_some() {
                parts.push((fragment.unwrap_or(0..u64::MAX), location));
            }
        }
        if !parts.is_empty() {
            parts.sort_by_key(|(bits, _)| bits.start);
            let parts = parts
                .iter()
                .map(|(bits, location)| (bits.clone(), location));
            self.expression(DW_AT_location, &Expression::of_parts(parts, size));
        }
    }

    /// Fortran's block is where the variable that it names is.
    pub fn common_block(&mut self, node: &Node) -> Parent {
        let entry = self.begin(DW_TAG_common_block, self.parent_of(node));
        match self.cx.md_bytes(node.get(Field::Name)) {
            None | Some([]) => {
                self.string(DW_AT_name, irmill_ir::Md::String(self.cx.symbol("_BLNK_")))
            }
            Some(_) => self.name(node),
        }
        self.source(node);
        if let Some(variable) = node.node(Field::Declaration) {
            self.global_location(variable);
        }
        entry
    }
}
