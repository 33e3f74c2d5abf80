//! Tuples and strings, attachments, named metadata and module flags.

use crate::context::Cx;
use crate::ffi::*;
use crate::graph::{Kind, Meta, Val};
use crate::module::Mod;
use crate::sys;
use irmill_ir::*;
use std::ptr::NonNull;

/// The handle of a named list. Passes may remove lists, so it is found by its name each time.
pub struct NamedList {
    module: Mod,
    name: Symbol,
}

/// A copy of some attachments, or of the module flags.
pub struct Entries(Vec<Entry>);

#[derive(Clone, Copy)]
struct Entry {
    /// The kind of an attachment, or the behaviour of a flag.
    number: u32,
    key: Option<Symbol>,
    value: Option<Meta>,
    cx: Cx,
}

objects! { NamedList = LLVMOpaqueNamedMDNode, "the named metadata"; }

/// `llvm-sys` declares these as pointers to opaque pointers.
macro_rules! entry_lists {
    ($($list:ident = $opaque:ident;)*) => {$(
        #[derive(Clone, Copy)]
        struct $list(Ref<Entries>);

        impl Handle for $list {
            type Opaque = sys::$opaque;
            const WHAT: &str = "the list";

            fn from_pointer(pointer: NonNull<Self::Opaque>) -> Self { Self(Ref::from_pointer(pointer.cast())) }

            fn pointer(self) -> *mut Self::Opaque { self.0.pointer().cast() }
        }
    )*};
}

entry_lists! {
    Attachments = LLVMValueMetadataEntry;
    ModuleFlags = LLVMModuleFlagEntry;
}

impl Object for Entries {
    type Opaque = ();
    const WHAT: &str = "the list";
}

const FLAGS: &[u8] = b"llvm.module.flags";

/// Of a debug info node, the fields that are metadata, in the order of the text.
pub fn operands_of(value: Val) -> Vec<Md> {
    let Some(node) = Meta(value).md().as_node() else {
        return Vec::new();
    };
    value
        .cx
        .ir()
        .node(node)
        .operands
        .iter()
        .copied()
        .filter(|operand| operand.as_int().is_none())
        .collect()
}

/// A constant comes as itself, and not as metadata.
pub fn operand_value(node: Val, operand: Md) -> Option<Val> {
    let Meta(value) = node.cx.metadata(operand, Meta(node).home())?;
    if matches!(value.kind, Kind::Wrapper) {
        value.operand(0)
    } else {
        Some(value)
    }
}

pub fn operands_in(cx: Cx, operands: &[Option<Meta>]) -> Vec<Md> {
    operands.iter().map(|&operand| md_in(cx, operand)).collect()
}

pub fn md_in(cx: Cx, operand: Option<Meta>) -> Md {
    let Some(operand) = operand else {
        return Md::Null;
    };
    if operand.0.cx != cx {
        stop("the metadata belongs to another context");
    }
    operand.md()
}

pub fn tuple(cx: Cx, operands: &[Option<Meta>]) -> Meta {
    cx.node(
        cx.tuple(&operands_in(cx, operands)),
        operands.iter().flatten().find_map(|operand| operand.home()),
    )
}

fn tuple_of_values(cx: Cx, values: &[Option<Val>]) -> Val {
    let operands: Vec<_> = values.iter().map(|value| value.map(Val::wrapped)).collect();
    match *values {
        [Some(local)] if matches!(local.kind, Kind::Instruction(_) | Kind::Param(_)) => {
            local.wrapped().0
        }
        _ => tuple(cx, &operands).0,
    }
}

fn string(cx: Cx, text: &[u8]) -> Option<Meta> {
    cx.metadata(Md::String(cx.ir().symbol(text)), None)
}

/// A number that the client never got for a name is given one.
fn kind_numbered(cx: Cx, number: u32) -> MdKind {
    cx.kinds
        .get(number as usize)
        .copied()
        .unwrap_or_else(|| cx.ir().md_kind(format!("kind.{number}")))
}

/// An instruction's location is among them. LLVM gives it even where the function's name says not.
fn attachments(owner: Val, len: Out<usize>) -> Attachments {
    let cx = owner.cx;
    let (list, location) = match owner.as_inst() {
        Some(inst) => (&inst.attachments[..], inst.location),
        None => (&owner.definition().attachments[..], None),
    };
    let location = location.map(|node| Attachment {
        kind: MdKind::DBG,
        node,
    });
    let entry = |attachment: &Attachment| Entry {
        number: cx.kind_number(attachment.kind),
        key: None,
        value: Some(cx.node(attachment.node, owner.module())),
        cx,
    };
    let mut entries: Vec<Entry> = list.iter().chain(&location).map(entry).collect();
    entries.sort_by_key(|entry| entry.number);
    len.set(entries.len());
    Attachments(Ref::new(Entries(entries)))
}

impl Val {
    pub fn remove_attachments(self, kind: MdKind) {
        self.edit_definition(|global| {
            global
                .attachments
                .retain(|attachment| attachment.kind != kind)
        })
    }

    pub fn add_attachment(self, kind: MdKind, node: Option<Meta>) {
        let attachment = node.map(|node| Attachment {
            kind,
            node: node.id_in(self.cx),
        });
        self.edit_definition(|global| global.attachments.extend(attachment))
    }
}

impl Mod {
    fn list_index(self, name: &[u8]) -> Option<usize> {
        self.ir()
            .named_metadata
            .iter()
            .position(|list| self.cx.ir().bytes(list.name) == name)
    }

    fn listed(self, name: &[u8]) -> &'static [NodeId] {
        self.list_index(name)
            .map_or(&[], |index| &self.ir().named_metadata[index].nodes)
    }

    /// Makes the list if need be.
    pub fn add_to_list(mut self, name: &[u8], node: Option<NodeId>) -> usize {
        let index = self
            .list_index(name)
            .unwrap_or(self.ir().named_metadata.len());
        let name = self.cx.ir().symbol(name);
        let lists = &mut self.edit().named_metadata;
        if index == lists.len() {
            lists.push(NamedMetadata {
                name,
                nodes: Vec::new(),
            });
        }
        lists[index].nodes.extend(node);
        index
    }

    fn list_at(mut self, index: usize) -> Option<Ref<NamedList>> {
        let name = self.ir().named_metadata.get(index)?.name;
        if let Some(&known) = self.lists.iter().find(|list| list.name == name) {
            return Some(known);
        }
        let list = Ref::new(NamedList { module: self, name });
        self.lists.push(list);
        Some(list)
    }
}

fn neighbour(list: Ref<NamedList>, step: isize) -> Option<Ref<NamedList>> {
    let module = list.module;
    module.list_at(
        module
            .list_index(module.cx.ir().bytes(list.name))?
            .checked_add_signed(step)?,
    )
}

// The behaviours `Max` and `Min` are beyond `llvm-sys`'s enumeration.
undeclared_api!(
    fn LLVMModuleFlagEntriesGetFlagBehavior(flags: ModuleFlags, index: u32) -> u32 {
        pick(&flags.0.0, index).number
    }

    fn LLVMAddModuleFlag(module: Mod, behaviour: u32, key: Chars, len: usize, value: Option<Meta>) {
        let (cx, ir) = (module.cx, module.cx.ir());
        let behaviour = Md::Value(ir.int(Type::I32, i64::from(behaviour) + 1));
        module.add_to_list(
            FLAGS,
            Some(cx.tuple(&[
                behaviour,
                Md::String(ir.symbol(key.of(len))),
                md_in(cx, value),
            ])),
        );
    }
);

api!(
    fn LLVMGetMDKindIDInContext(cx: Cx, name: Chars, len: u32) -> u32 {
        cx.kind_number(cx.ir().md_kind(name.of(len)))
    }

    fn LLVMGetMDKindID(name: Chars, len: u32) -> u32 {
        Cx::global().kind_number(Cx::global().ir().md_kind(name.of(len)))
    }

    fn LLVMMDStringInContext2(cx: Cx, text: Chars, len: usize) -> Option<Meta> {
        string(cx, text.of(len))
    }

    fn LLVMMDStringInContext(cx: Cx, text: Chars, len: u32) -> Option<Val> {
        Some(string(cx, text.of(len))?.0)
    }

    fn LLVMMDString(text: Chars, len: u32) -> Option<Val> {
        Some(string(Cx::global(), text.of(len))?.0)
    }

    fn LLVMMDNodeInContext2(cx: Cx, operands: Array<Option<Meta>>, count: usize) -> Meta {
        tuple(cx, &operands.of(count))
    }

    fn LLVMMDNodeInContext(cx: Cx, values: Array<Option<Val>>, count: u32) -> Val {
        tuple_of_values(cx, &values.of(count))
    }

    fn LLVMMDNode(values: Array<Option<Val>>, count: u32) -> Val {
        tuple_of_values(Cx::global(), &values.of(count))
    }

    fn LLVMMetadataAsValue(cx: Cx, metadata: Option<Meta>) -> Val {
        metadata.unwrap_or_else(|| tuple(cx, &[])).0
    }

    fn LLVMValueAsMetadata(value: Val) -> Meta {
        value.wrapped()
    }

    fn LLVMGetMDString(value: Val, len: Out<u32>) -> Chars {
        len.set(0);
        if let Kind::Metadata(Md::String(text), _) = value.kind {
            value.cx.chars(Some(text), len)
        } else {
            Chars::NULL
        }
    }

    fn LLVMGetMDNodeNumOperands(node: Val) -> u32 {
        if matches!(node.kind, Kind::Wrapper) {
            1
        } else {
            operands_of(node).len() as u32
        }
    }

    fn LLVMGetMDNodeOperands(node: Val, out: Array<Option<Val>>) {
        match node.kind {
            Kind::Wrapper => out.fill(node.operands()),
            _ => out.fill(
                operands_of(node)
                    .into_iter()
                    .map(|operand| operand_value(node, operand)),
            ),
        }
    }

    fn LLVMReplaceMDNodeOperandWith(node: Val, index: u32, operand: Option<Meta>) {
        let (cx, id) = (node.cx, Meta(node).id());
        if Meta(node).node().kind != NodeKind::Tuple {
            stop("irmill numbers the operands of tuples only");
        }
        pick(&Meta(node).node().operands, index);
        let operand = md_in(cx, operand);
        cx.edit_node(id, |node| {
            node.operands[index as usize] = operand;
            node.distinct |= operand == Md::Node(id);
        })
    }

    fn LLVMHasMetadata(inst: Val) -> bool {
        inst.inst().location.is_some() || !inst.inst().attachments.is_empty()
    }

    fn LLVMGetMetadata(inst: Val, kind: u32) -> Option<Val> {
        let node = match kind_numbered(inst.cx, kind) {
            MdKind::DBG => inst.inst().location?,
            kind => {
                inst.inst()
                    .attachments
                    .iter()
                    .find(|attachment| attachment.kind == kind)?
                    .node
            }
        };
        Some(inst.cx.node(node, inst.module()).0)
    }

    fn LLVMSetMetadata(inst: Val, kind: u32, node: Option<Val>) {
        let cx = inst.cx;
        inst.edit().attach(
            kind_numbered(cx, kind),
            node.map(|node| Meta(node).id_in(cx)),
        )
    }

    fn LLVMInstructionGetAllMetadataOtherThanDebugLoc(inst: Val, len: Out<usize>) -> Attachments {
        attachments(inst, len)
    }

    fn LLVMGlobalCopyAllMetadata(owner: Val, len: Out<usize>) -> Attachments {
        attachments(owner, len)
    }

    fn LLVMDisposeValueMetadataEntries(list: Attachments) {
        list.0.free()
    }

    fn LLVMValueMetadataEntriesGetKind(list: Attachments, index: u32) -> u32 {
        pick(&list.0.0, index).number
    }

    fn LLVMValueMetadataEntriesGetMetadata(list: Attachments, index: u32) -> Option<Meta> {
        pick(&list.0.0, index).value
    }

    fn LLVMGlobalSetMetadata(global: Val, kind: u32, node: Option<Meta>) {
        let kind = kind_numbered(global.cx, kind);
        global.remove_attachments(kind);
        global.add_attachment(kind, node)
    }

    fn LLVMGlobalAddMetadata(global: Val, kind: u32, node: Option<Meta>) {
        global.add_attachment(kind_numbered(global.cx, kind), node)
    }

    fn LLVMGlobalAddDebugInfo(global: Val, node: Option<Meta>) {
        global.add_attachment(MdKind::DBG, node)
    }

    fn LLVMGlobalEraseMetadata(global: Val, kind: u32) {
        global.remove_attachments(kind_numbered(global.cx, kind))
    }

    fn LLVMGlobalClearMetadata(global: Val) {
        global.edit_definition(|global| global.attachments.clear())
    }

    fn LLVMGetFirstNamedMetadata(module: Mod) -> Option<Ref<NamedList>> {
        module.list_at(0)
    }

    fn LLVMGetLastNamedMetadata(module: Mod) -> Option<Ref<NamedList>> {
        module.list_at(module.ir().named_metadata.len().checked_sub(1)?)
    }

    fn LLVMGetNextNamedMetadata(list: Ref<NamedList>) -> Option<Ref<NamedList>> {
        neighbour(list, 1)
    }

    fn LLVMGetPreviousNamedMetadata(list: Ref<NamedList>) -> Option<Ref<NamedList>> {
        neighbour(list, -1)
    }

    fn LLVMGetNamedMetadata(module: Mod, name: Chars, len: usize) -> Option<Ref<NamedList>> {
        module.list_at(module.list_index(name.of(len))?)
    }

    fn LLVMGetOrInsertNamedMetadata(
        module: Mod,
        name: Chars,
        len: usize,
    ) -> Option<Ref<NamedList>> {
        module.list_at(module.add_to_list(name.of(len), None))
    }

    fn LLVMGetNamedMetadataName(list: Ref<NamedList>, len: Out<usize>) -> Chars {
        list.module.cx.chars(Some(list.name), len)
    }

    fn LLVMGetNamedMetadataNumOperands(module: Mod, name: Chars) -> u32 {
        module.listed(name.bytes()).len() as u32
    }

    fn LLVMGetNamedMetadataOperands(module: Mod, name: Chars, out: Array<Val>) {
        out.fill(
            module
                .listed(name.bytes())
                .iter()
                .map(|&node| module.cx.node(node, Some(module)).0),
        )
    }

    fn LLVMAddNamedMetadataOperand(module: Mod, name: Chars, node: Option<Val>) {
        module.add_to_list(name.bytes(), node.map(|node| Meta(node).id_in(module.cx)));
    }

    fn LLVMGetModuleFlag(module: Mod, key: Chars, len: usize) -> Option<Meta> {
        module.cx.metadata(
            module.ir().flag(&String::from_utf8_lossy(key.of(len)))?,
            Some(module),
        )
    }

    fn LLVMCopyModuleFlagsMetadata(module: Mod, len: Out<usize>) -> ModuleFlags {
        let cx = module.cx;
        let entry = |&node: &NodeId| {
            let [behaviour, key, value] = *cx.ir().node(node).operands else {
                return None;
            };
            Some(Entry {
                number: cx.ir().md_u64(behaviour)?.checked_sub(1)? as u32,
                key: key.as_string(),
                value: cx.metadata(value, Some(module)),
                cx,
            })
        };
        let entries: Vec<Entry> = module.listed(FLAGS).iter().filter_map(entry).collect();
        len.set(entries.len());
        ModuleFlags(Ref::new(Entries(entries)))
    }

    fn LLVMDisposeModuleFlagsMetadata(flags: ModuleFlags) {
        flags.0.free()
    }

    fn LLVMModuleFlagEntriesGetKey(flags: ModuleFlags, index: u32, len: Out<usize>) -> Chars {
        let entry = pick(&flags.0.0, index);
        entry.cx.chars(entry.key, len)
    }

    fn LLVMModuleFlagEntriesGetMetadata(flags: ModuleFlags, index: u32) -> Option<Meta> {
        pick(&flags.0.0, index).value
    }
);
