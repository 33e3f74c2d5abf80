//! The debug info builder: its nodes, compile units, files and macros.
//!
//! A node gets only the fields that LLVM would print, so it equals what reading that text gives. The
//! lists that grow as the client goes on are put into their nodes when the builder is finalized.

mod composites;
mod queries;
mod records;
mod scopes;
mod types;
mod variables;

use super::metadata::{md_in, operands_in, tuple};
use crate::context::Cx;
use crate::ffi::*;
use crate::graph::{Kind, Meta};
use crate::module::Mod;
use crate::sys::{
    LLVMChecksumKind, LLVMDWARFEmissionKind, LLVMDWARFMacinfoRecordType, LLVMDWARFSourceLanguage,
};
use irmill_ir::Field::{self, *};
use irmill_ir::{Md, Node, NodeId, NodeKind, dwarf};
use rustc_hash::{FxHashMap, FxHashSet};

type Di = Ref<DebugBuilder>;

/// An argument that may be null.
type Maybe = Option<Meta>;

objects! { DebugBuilder = LLVMOpaqueDIBuilder, "the debug info builder"; }

pub struct DebugBuilder {
    cx: Cx,
    /// Only for the handles of nodes: the client may free it before the builder.
    module: Mod,
    unit: Option<NodeId>,
    /// What is to be added to a list of a node.
    pending: FxHashMap<(NodeId, Field), Vec<NodeId>>,
}

fn int(value: impl Into<u64>) -> Md {
    Md::Int(value.into())
}

fn flags(mask: i32) -> Md {
    int(mask as u32)
}

/// Whether a field that is zero or null must still be spelled out.
fn is_always_present(kind: NodeKind, field: Field) -> bool {
    matches!(
        (kind, field),
        (NodeKind::GlobalVariable, IsLocal | IsDefinition)
            | (NodeKind::Subprogram, SpFlags | Scope)
            | (
                NodeKind::CompileUnit,
                IsOptimized | RuntimeVersion | EmissionKind | SplitDebugInlining
            )
            | (NodeKind::Subrange, _)
            | (NodeKind::DerivedType, DwarfAddressSpace)
            | (NodeKind::Location, Line)
    ) || kind
        .fields()
        .iter()
        .any(|spec| spec.field == field && spec.required)
}

fn make_node(cx: Cx, kind: NodeKind, fields: &[(Field, Md)]) -> Node {
    let says_something =
        |value| !matches!(value, Md::Null | Md::Int(0)) && cx.ir().md_bytes(value) != Some(b"");
    let kept: Vec<_> = fields
        .iter()
        .copied()
        .filter(|&(field, value)| says_something(value) || is_always_present(kind, field))
        .collect();
    Node::with_fields(kind, &kept)
}

impl Di {
    fn create(module: Mod) -> Self {
        Self::new(DebugBuilder {
            cx: module.cx,
            module,
            unit: None,
            pending: FxHashMap::default(),
        })
    }

    fn md(self, argument: Maybe) -> Md {
        md_in(self.cx, argument)
    }

    fn text(self, text: Chars, len: usize) -> Md {
        Md::String(self.cx.ir().symbol(text.of(len)))
    }

    /// What stands directly in a compile unit has no scope.
    fn scope(self, scope: Maybe) -> Md {
        self.md(scope.filter(|scope| scope.node().kind != NodeKind::CompileUnit))
    }

    fn list(self, items: Array<Maybe>, count: impl crate::ffi::Count) -> Md {
        tuple(self.cx, &items.of(count)).md()
    }

    fn handle(self, node: NodeId) -> Meta {
        self.cx.node(node, Some(self.module))
    }

    fn unique(self, kind: NodeKind, fields: &[(Field, Md)]) -> Meta {
        self.handle(self.cx.intern_node(make_node(self.cx, kind, fields)))
    }

    fn distinct(self, kind: NodeKind, fields: &[(Field, Md)]) -> Meta {
        self.handle(self.cx.add_node(Node {
            distinct: true,
            ..make_node(self.cx, kind, fields)
        }))
    }

    fn temporary(self, kind: NodeKind, fields: &[(Field, Md)]) -> Meta {
        self.handle(temporary(self.cx, make_node(self.cx, kind, fields)))
    }

    fn expression(self, words: &[u64]) -> Meta {
        let words: Vec<Md> = words.iter().copied().map(Md::Int).collect();
        self.handle(self.cx.intern_node(Node {
            kind: NodeKind::Expression,
            ..Node::tuple(&words)
        }))
    }

    /// `None` is the compile unit.
    fn retain(mut self, owner: Option<NodeId>, list: Field, item: Meta) -> Meta {
        if let Some(owner) = owner.or(self.unit) {
            self.pending
                .entry((owner, list))
                .or_default()
                .push(item.id());
        }
        item
    }

    /// The subprogram around a local scope.
    fn subprogram_of(self, scope: Maybe) -> Option<NodeId> {
        let ir = self.cx.ir();
        let is_block = |&id: &NodeId| {
            matches!(
                ir.node(id).kind,
                NodeKind::LexicalBlock | NodeKind::LexicalBlockFile
            )
        };
        let outermost = std::iter::successors(scope.map(Meta::id), |id| {
            is_block(id).then(|| ir.node(*id).node(Scope))?
        })
        .last();
        outermost.filter(|&id| ir.node(id).kind == NodeKind::Subprogram)
    }

    fn local(
        self,
        kind: NodeKind,
        scope: Maybe,
        is_preserved: bool,
        fields: &[(Field, Md)],
    ) -> Meta {
        let local = self.unique(kind, &[fields, &[(Scope, self.md(scope))]].concat());
        match self.subprogram_of(scope) {
            Some(subprogram) if is_preserved => self.retain(Some(subprogram), RetainedNodes, local),
            _ => local,
        }
    }

    fn import(
        self,
        tag: u64,
        scope: Maybe,
        entity: Maybe,
        file: Maybe,
        line: u32,
        more: &[(Field, Md)],
    ) -> Meta {
        let fields = [
            (Tag, int(tag)),
            (Scope, self.md(scope)),
            (Entity, self.md(entity)),
            (File, self.md(file)),
            (Line, int(line)),
        ];
        let import = self.unique(NodeKind::ImportedEntity, &[&fields, more].concat());
        let subprogram = self.subprogram_of(scope);
        self.retain(
            subprogram,
            if subprogram.is_some() {
                RetainedNodes
            } else {
                Imports
            },
            import,
        )
    }

    fn renamed(self, elements: Array<Maybe>, count: u32) -> (Field, Md) {
        (
            Elements,
            if count == 0 {
                Md::Null
            } else {
                self.list(elements, count)
            },
        )
    }

    fn add_macro(self, parent: Maybe, item: Meta) -> Meta {
        self.retain(
            parent.map(Meta::id),
            if parent.is_some() { Nodes } else { Macros },
            item,
        )
    }

    fn complete(self, owner: NodeId, list: Field, items: Vec<NodeId>) {
        let ir = self.cx.ir();
        let mut all = ir
            .node(owner)
            .node(list)
            .map_or_else(Vec::new, |old| ir.node(old).operands.to_vec());
        all.extend(items.into_iter().map(Md::Node));
        let mut seen = FxHashSet::default();
        all.retain(|&item| seen.insert(item));
        set_field(self.cx, owner, list, Md::Node(self.cx.tuple(&all)));
    }
}

fn set_field(cx: Cx, id: NodeId, field: Field, value: Md) {
    cx.edit_node(id, |node| *node = node.with(field, Some(value)))
}

fn temporary(mut cx: Cx, node: Node) -> NodeId {
    let id = cx.add_node(node);
    cx.temporaries.insert(id, Vec::new());
    id
}

/// The nodes that mention a temporary one get its replacement. Whatever else holds it finds a copy of
/// the replacement there.
fn replace_temporary(old: Meta, new: Maybe) {
    let (mut cx, id) = (old.0.cx, old.id());
    let replacement = md_in(cx, new);
    for user in cx.temporaries.remove(&id).unwrap_or_default() {
        cx.edit_node(user, |node| {
            node.operands
                .iter_mut()
                .filter(|operand| **operand == Md::Node(id))
                .for_each(|operand| *operand = replacement);
            node.distinct |= node.kind == NodeKind::Tuple && replacement == Md::Node(user);
        });
    }
    if let Md::Node(new) = replacement {
        let copy = cx.ir().node(new).clone();
        cx.edit_node(id, |node| *node = copy);
        if let Kind::Metadata(md, _) = &mut { old.0 }.kind {
            *md = replacement;
        }
    }
}

/// New languages went in before the last few, whose numbers so differ in an older client.
fn renumbered(language: LLVMDWARFSourceLanguage, client_version: u32) -> LLVMDWARFSourceLanguage {
    use LLVMDWARFSourceLanguage::*;
    match (client_version, language) {
        (18, LLVMDWARFSourceLanguageHIP) => LLVMDWARFSourceLanguageMojo,
        (18, LLVMDWARFSourceLanguageAssembly) | (19, LLVMDWARFSourceLanguageMetal) => {
            LLVMDWARFSourceLanguageMips_Assembler
        }
        (18, LLVMDWARFSourceLanguageC_sharp) | (19, LLVMDWARFSourceLanguageMips_Assembler) => {
            LLVMDWARFSourceLanguageGOOGLE_RenderScript
        }
        (18, LLVMDWARFSourceLanguageMojo) | (19, LLVMDWARFSourceLanguageGOOGLE_RenderScript) => {
            LLVMDWARFSourceLanguageBORLAND_Delphi
        }
        (_, language) => language,
    }
}

fn language_code(language: LLVMDWARFSourceLanguage) -> u64 {
    let language = renumbered(language, crate::CLIENT_VERSION);
    let name = format!("{language:?}").replace("LLVMDWARFSourceLanguage", dwarf::LANGUAGES.prefix);
    let known = dwarf::LANGUAGES.entries().find(|(_, known)| *known == name);
    known
        .unwrap_or_else(|| stop(format_args!("the language {name} is unknown")))
        .0
}

api!(
    fn LLVMCreateDIBuilder(module: Mod) -> Di {
        Di::create(module)
    }

    fn LLVMCreateDIBuilderDisallowUnresolved(module: Mod) -> Di {
        Di::create(module)
    }

    fn LLVMDisposeDIBuilder(di: Option<Di>) {
        di.map(Ref::take);
    }

    fn LLVMDIBuilderFinalize(di: Di) {
        for ((owner, list), items) in std::mem::take(&mut di.pending) {
            di.complete(owner, list, items);
        }
    }

    fn LLVMDIBuilderFinalizeSubprogram(di: Di, subprogram: Meta) {
        if let Some(items) = di.pending.remove(&(subprogram.id(), RetainedNodes)) {
            di.complete(subprogram.id(), RetainedNodes, items);
        }
    }

    fn LLVMDIBuilderCreateCompileUnit(
        di: Di,
        language: Raw<LLVMDWARFSourceLanguage>,
        file: Maybe,
        producer: Chars,
        producer_len: usize,
        is_optimized: bool,
        options: Chars,
        options_len: usize,
        runtime_version: u32,
        split_name: Chars,
        split_name_len: usize,
        emission: Raw<LLVMDWARFEmissionKind>,
        dwo_id: u32,
        splits_inlining: bool,
        is_for_profiling: bool,
        sysroot: Chars,
        sysroot_len: usize,
        sdk: Chars,
        sdk_len: usize,
    ) -> Meta {
        let unit = di.distinct(
            NodeKind::CompileUnit,
            &[
                (Language, int(language_code(language.0))),
                (File, di.md(file)),
                (Producer, di.text(producer, producer_len)),
                (IsOptimized, int(is_optimized)),
                (Flags, di.text(options, options_len)),
                (RuntimeVersion, int(runtime_version)),
                (SplitDebugFilename, di.text(split_name, split_name_len)),
                (EmissionKind, int(emission.0 as u32)),
                (DwoId, int(dwo_id)),
                (SplitDebugInlining, int(splits_inlining)),
                (DebugInfoForProfiling, int(is_for_profiling)),
                (Sysroot, di.text(sysroot, sysroot_len)),
                (Sdk, di.text(sdk, sdk_len)),
            ],
        );
        di.unit = Some(unit.id());
        di.module.add_to_list(b"llvm.dbg.cu", di.unit);
        unit
    }

    fn LLVMDIBuilderCreateFile(
        di: Di,
        name: Chars,
        len: usize,
        folder: Chars,
        folder_len: usize,
    ) -> Meta {
        di.unique(
            NodeKind::File,
            &[
                (Filename, di.text(name, len)),
                (Directory, di.text(folder, folder_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateFileWithChecksum(
        di: Di,
        name: Chars,
        len: usize,
        folder: Chars,
        folder_len: usize,
        kind: Raw<LLVMChecksumKind>,
        checksum: Chars,
        checksum_len: usize,
        source: Chars,
        source_len: usize,
    ) -> Meta {
        di.unique(
            NodeKind::File,
            &[
                (Filename, di.text(name, len)),
                (Directory, di.text(folder, folder_len)),
                (ChecksumKind, int(kind.0 as u32 + 1)),
                (Checksum, di.text(checksum, checksum_len)),
                (Source, di.text(source, source_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateMacro(
        di: Di,
        parent: Maybe,
        line: u32,
        kind: Raw<LLVMDWARFMacinfoRecordType>,
        name: Chars,
        len: usize,
        value: Chars,
        value_len: usize,
    ) -> Meta {
        di.add_macro(
            parent,
            di.unique(
                NodeKind::Macro,
                &[
                    (Type, int(kind.0 as u32)),
                    (Line, int(line)),
                    (Name, di.text(name, len)),
                    (Value, di.text(value, value_len)),
                ],
            ),
        )
    }

    fn LLVMDIBuilderCreateTempMacroFile(di: Di, parent: Maybe, line: u32, file: Maybe) -> Meta {
        di.add_macro(
            parent,
            di.temporary(
                NodeKind::MacroFile,
                &[(Line, int(line)), (File, di.md(file))],
            ),
        )
    }

    fn LLVMDIBuilderGetOrCreateArray(di: Di, items: Array<Maybe>, count: usize) -> Meta {
        tuple(di.cx, &items.of(count))
    }

    fn LLVMDIBuilderGetOrCreateTypeArray(di: Di, items: Array<Maybe>, count: usize) -> Meta {
        tuple(di.cx, &items.of(count))
    }

    fn LLVMTemporaryMDNode(cx: Cx, operands: Array<Maybe>, count: usize) -> Meta {
        cx.node(
            temporary(cx, Node::tuple(&operands_in(cx, &operands.of(count)))),
            None,
        )
    }

    fn LLVMDisposeTemporaryMDNode(node: Meta) {
        replace_temporary(node, None)
    }

    fn LLVMMetadataReplaceAllUsesWith(old: Meta, new: Maybe) {
        replace_temporary(old, new)
    }
);

#[cfg(test)]
mod tests {
    use super::{LLVMDWARFSourceLanguage::*, renumbered};

    #[test]
    fn an_older_client_gets_the_language_that_it_means() {
        // LLVM 18 gave Mojo the number that HIP has now.
        let meant = |version| renumbered(LLVMDWARFSourceLanguageHIP, version) as u32;
        assert_eq!(meant(18), LLVMDWARFSourceLanguageMojo as u32);
        assert_eq!(meant(22), LLVMDWARFSourceLanguageHIP as u32);
    }
}
