//! Reading debug info, and attaching it to functions and instructions.

use super::Maybe;
use crate::ffi::*;
use crate::graph::{Kind, Meta, Val};
use crate::module::Mod;
use crate::sys::LLVMMetadataKind::{self, *};
use irmill_ir::Field::{self, *};
use irmill_ir::{Md, MdKind, NodeKind};

const METADATA_VERSION: u32 = 3;

fn text<N: crate::ffi::Count + Ffi>(node: Maybe, field: Field, len: Out<N>) -> Chars {
    match node {
        Some(node) => node.0.cx.chars(node.node().get(field).as_string(), len),
        None => Chars::terminated(b"\0", len),
    }
}

fn file_of(node: Meta) -> Maybe {
    match node.node().kind {
        NodeKind::File => Some(node),
        NodeKind::Location => file_of(node.field(Scope)?),
        _ => node.field(File),
    }
}

/// The location of an instruction, the subprogram of a function, or the description of a variable.
fn description(value: Val) -> Maybe {
    let id = value.as_inst().map_or_else(
        || value.definition().attachment(MdKind::DBG),
        |inst| inst.location,
    )?;
    let node = value.cx.node(id, value.module());
    node.field(Var).or(Some(node))
}

macro_rules! numbers {
    ($($name:ident: $field:ident as $ty:ty;)*) => {$(
        api!(fn $name(node: Meta) -> $ty { node.node().int($field) as $ty });
    )*};
}

numbers! {
    LLVMDILocationGetLine: Line as u32;
    LLVMDILocationGetColumn: Column as u32;
    LLVMDITypeGetSizeInBits: Size as u64;
    LLVMDITypeGetOffsetInBits: Offset as u64;
    LLVMDITypeGetAlignInBits: Align as u32;
    LLVMDITypeGetLine: Line as u32;
    LLVMDITypeGetFlags: Flags as i32;
    LLVMDIVariableGetLine: Line as u32;
    LLVMDISubprogramGetLine: Line as u32;
}

api!(
    fn LLVMDebugMetadataVersion() -> u32 {
        METADATA_VERSION
    }

    fn LLVMGetModuleDebugMetadataVersion(module: Mod) -> u32 {
        module
            .ir()
            .flag("Debug Info Version")
            .and_then(|version| module.cx.ir().md_u64(version))
            .unwrap_or(0) as u32
    }

    fn LLVMStripModuleDebugInfo(module: Mod) -> bool {
        let had_units = !module.ir().named("llvm.dbg.cu").is_empty();
        let has_locations = module
            .sync()
            .bodies()
            .any(|(_, body)| body.may_have_debug_info());
        if had_units || has_locations {
            module.strip_debug_info();
        }
        had_units || has_locations
    }

    fn LLVMDILocationGetScope(location: Meta) -> Maybe {
        location.field(Scope)
    }

    fn LLVMDILocationGetInlinedAt(location: Meta) -> Maybe {
        location.field(InlinedAt)
    }

    fn LLVMDIScopeGetFile(scope: Meta) -> Maybe {
        file_of(scope)
    }

    fn LLVMDIFileGetDirectory(file: Maybe, len: Out<u32>) -> Chars {
        text(file, Directory, len)
    }

    fn LLVMDIFileGetFilename(file: Maybe, len: Out<u32>) -> Chars {
        text(file, Filename, len)
    }

    fn LLVMDIFileGetSource(file: Maybe, len: Out<u32>) -> Chars {
        text(file, Source, len)
    }

    fn LLVMDITypeGetName(ty: Maybe, len: Out<usize>) -> Chars {
        text(ty, Name, len)
    }

    fn LLVMDIGlobalVariableExpressionGetVariable(pair: Meta) -> Maybe {
        pair.field(Var)
    }

    fn LLVMDIGlobalVariableExpressionGetExpression(pair: Meta) -> Maybe {
        pair.field(Expr)
    }

    fn LLVMDIVariableGetFile(variable: Meta) -> Maybe {
        variable.field(File)
    }

    fn LLVMDIVariableGetScope(variable: Meta) -> Maybe {
        variable.field(Scope)
    }

    fn LLVMGetDINodeTag(node: Meta) -> u16 {
        let node = node.node();
        let implied = match node.kind {
            NodeKind::BasicType | NodeKind::FixedPointType => "base_type",
            NodeKind::StringType => "string_type",
            NodeKind::Subrange | NodeKind::SubrangeType => "subrange_type",
            NodeKind::GenericSubrange => "generic_subrange",
            NodeKind::Enumerator => "enumerator",
            NodeKind::SubroutineType => "subroutine_type",
            NodeKind::File => "file_type",
            NodeKind::CompileUnit => "compile_unit",
            NodeKind::Subprogram => "subprogram",
            NodeKind::LexicalBlock | NodeKind::LexicalBlockFile => "lexical_block",
            NodeKind::CommonBlock => "common_block",
            NodeKind::Namespace => "namespace",
            NodeKind::Module => "module",
            NodeKind::TemplateTypeParameter => "template_type_parameter",
            NodeKind::TemplateValueParameter => "template_value_parameter",
            NodeKind::GlobalVariable | NodeKind::LocalVariable => "variable",
            NodeKind::Label => "label",
            NodeKind::ObjCProperty => "APPLE_property",
            _ => "",
        };
        let tags = &irmill_ir::dwarf::TAGS;
        let implied = || {
            Some(
                tags.entries()
                    .find(|(_, name)| name.strip_prefix(tags.prefix) == Some(implied))?
                    .0,
            )
        };
        node.get(Tag).as_int().or_else(implied).unwrap_or(0) as u16
    }

    fn LLVMGetSubprogram(function: Val) -> Maybe {
        description(function)
    }

    fn LLVMSetSubprogram(function: Val, subprogram: Maybe) {
        function.remove_attachments(MdKind::DBG);
        function.add_attachment(MdKind::DBG, subprogram)
    }

    fn LLVMInstructionGetDebugLoc(inst: Val) -> Maybe {
        description(inst)
    }

    fn LLVMInstructionSetDebugLoc(inst: Val, location: Maybe) {
        inst.edit().location = location.map(Meta::id);
    }

    fn LLVMGetDebugLocDirectory(value: Val, len: Out<u32>) -> Chars {
        text(description(value).and_then(file_of), Directory, len)
    }

    fn LLVMGetDebugLocFilename(value: Val, len: Out<u32>) -> Chars {
        text(description(value).and_then(file_of), Filename, len)
    }

    fn LLVMGetDebugLocLine(value: Val) -> u32 {
        description(value).map_or(0, |node| node.node().int(Line) as u32)
    }

    fn LLVMGetDebugLocColumn(value: Val) -> u32 {
        description(value).map_or(0, |node| node.node().int(Column) as u32)
    }

    fn LLVMGetMetadataKind(metadata: Meta) -> Raw<LLVMMetadataKind> {
        Raw(kind_of(metadata))
    }
);

fn kind_of(metadata: Meta) -> LLVMMetadataKind {
    use NodeKind as K;
    match metadata.0.kind {
        Kind::Metadata(Md::String(_), _) => return LLVMMDStringMetadataKind,
        Kind::Wrapper if metadata.0.operand(0).and_then(Val::as_constant).is_some() => {
            return LLVMConstantAsMetadataMetadataKind;
        }
        Kind::Wrapper => return LLVMLocalAsMetadataMetadataKind,
        _ => {}
    }
    match metadata.node().kind {
        K::Tuple => LLVMMDTupleMetadataKind,
        K::Expression => LLVMDIExpressionMetadataKind,
        K::AssignId => LLVMDIAssignIDMetadataKind,
        K::Location => LLVMDILocationMetadataKind,
        K::Generic => LLVMGenericDINodeMetadataKind,
        K::Subrange => LLVMDISubrangeMetadataKind,
        K::GenericSubrange => LLVMDIGenericSubrangeMetadataKind,
        K::Enumerator => LLVMDIEnumeratorMetadataKind,
        K::BasicType => LLVMDIBasicTypeMetadataKind,
        K::FixedPointType => LLVMDIFixedPointTypeMetadataKind,
        K::StringType => LLVMDIStringTypeMetadataKind,
        K::SubrangeType => LLVMDISubrangeTypeMetadataKind,
        K::DerivedType => LLVMDIDerivedTypeMetadataKind,
        K::CompositeType => LLVMDICompositeTypeMetadataKind,
        K::SubroutineType => LLVMDISubroutineTypeMetadataKind,
        K::File => LLVMDIFileMetadataKind,
        K::CompileUnit => LLVMDICompileUnitMetadataKind,
        K::Subprogram => LLVMDISubprogramMetadataKind,
        K::LexicalBlock => LLVMDILexicalBlockMetadataKind,
        K::LexicalBlockFile => LLVMDILexicalBlockFileMetadataKind,
        K::CommonBlock => LLVMDICommonBlockMetadataKind,
        K::Namespace => LLVMDINamespaceMetadataKind,
        K::Macro => LLVMDIMacroMetadataKind,
        K::MacroFile => LLVMDIMacroFileMetadataKind,
        K::Module => LLVMDIModuleMetadataKind,
        K::TemplateTypeParameter => LLVMDITemplateTypeParameterMetadataKind,
        K::TemplateValueParameter => LLVMDITemplateValueParameterMetadataKind,
        K::GlobalVariable => LLVMDIGlobalVariableMetadataKind,
        K::GlobalVariableExpression => LLVMDIGlobalVariableExpressionMetadataKind,
        K::LocalVariable => LLVMDILocalVariableMetadataKind,
        K::Label => LLVMDILabelMetadataKind,
        K::ObjCProperty => LLVMDIObjCPropertyMetadataKind,
        K::ImportedEntity => LLVMDIImportedEntityMetadataKind,
    }
}
