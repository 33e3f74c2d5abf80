//! The one table of metadata node kinds and their fields, in the order in which they print.

use crate::dwarf::{self, Names};

/// What a field holds. All but `Node` and `String` are an [`crate::Md::Int`] unless they say
/// otherwise.
#[derive(Clone, Copy, Debug)]
pub enum FieldType {
    /// Any metadata, or null.
    Node,
    String,
    Bool,
    /// Of at most so many bits.
    Unsigned(u32),
    Signed,
    /// A number, or else metadata.
    UnsignedOrNode,
    SignedOrNode,
    /// An integer constant of any width, read as signed.
    Wide,
    /// A number that has a name in the table.
    Named(&'static Names),
    /// A mask whose parts have names in the table.
    Mask(&'static Names),
    /// A tuple that prints as a bare list in braces.
    Operands,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldSpec {
    pub field: Field,
    pub ty: FieldType,
    pub required: bool,
}

keywords! {
    Field {
        Align = b"align", Allocated = b"allocated", Annotations = b"annotations", ApiNotes = b"apinotes", Arg = b"arg",
        Associated = b"associated", AtomGroup = b"atomGroup", AtomRank = b"atomRank", Attributes = b"attributes",
        BaseType = b"baseType", Bias = b"bias", BitStride = b"bitStride", Cc = b"cc", Checksum = b"checksum",
        ChecksumKind = b"checksumkind", Column = b"column", ConfigMacros = b"configMacros",
        ContainingType = b"containingType", CoroSuspendIdx = b"coroSuspendIdx", Count = b"count",
        DataLocation = b"dataLocation", DataSize = b"dataSize", DebugInfoForProfiling = b"debugInfoForProfiling",
        Declaration = b"declaration", Defaulted = b"defaulted", Denominator = b"denominator", Directory = b"directory",
        Discriminator = b"discriminator", DwarfAddressSpace = b"dwarfAddressSpace", DwoId = b"dwoId",
        Elements = b"elements", EmissionKind = b"emissionKind", Encoding = b"encoding", Entity = b"entity",
        EnumKind = b"enumKind", Enums = b"enums", ExportSymbols = b"exportSymbols", Expr = b"expr",
        ExtraData = b"extraData", Factor = b"factor", File = b"file", Filename = b"filename", Flags = b"flags",
        Getter = b"getter", Globals = b"globals", Header = b"header", Identifier = b"identifier", Imports = b"imports",
        IncludePath = b"includePath", InlinedAt = b"inlinedAt", IsArtificial = b"isArtificial", IsDecl = b"isDecl",
        IsDefinition = b"isDefinition", IsImplicitCode = b"isImplicitCode", IsLocal = b"isLocal",
        IsOptimized = b"isOptimized", IsUnsigned = b"isUnsigned", KeyInstructions = b"keyInstructions", Kind = b"kind",
        Language = b"language", Line = b"line", LinkageName = b"linkageName", LowerBound = b"lowerBound",
        Macros = b"macros", Name = b"name", NameTableKind = b"nameTableKind", Nodes = b"nodes",
        NumExtraInhabitants = b"num_extra_inhabitants", Numerator = b"numerator", Offset = b"offset",
        Operands = b"operands", Producer = b"producer", PtrAuthKey = b"ptrAuthKey",
        PtrAuthIsAddressDiscriminated = b"ptrAuthIsAddressDiscriminated",
        PtrAuthExtraDiscriminator = b"ptrAuthExtraDiscriminator", PtrAuthIsaPointer = b"ptrAuthIsaPointer",
        PtrAuthAuthenticatesNullValues = b"ptrAuthAuthenticatesNullValues", RangesBaseAddress = b"rangesBaseAddress",
        Rank = b"rank", RetainedNodes = b"retainedNodes", RetainedTypes = b"retainedTypes",
        RuntimeLang = b"runtimeLang", RuntimeVersion = b"runtimeVersion", Scope = b"scope", ScopeLine = b"scopeLine",
        Sdk = b"sdk", Setter = b"setter", Size = b"size", Source = b"source",
        SourceLanguageName = b"sourceLanguageName", SourceLanguageVersion = b"sourceLanguageVersion",
        SpFlags = b"spFlags", Specification = b"specification", SplitDebugFilename = b"splitDebugFilename",
        SplitDebugInlining = b"splitDebugInlining", Stride = b"stride", StringLength = b"stringLength",
        StringLengthExpression = b"stringLengthExpression", StringLocationExpression = b"stringLocationExpression",
        Sysroot = b"sysroot", Tag = b"tag", TargetFuncName = b"targetFuncName", TemplateParams = b"templateParams",
        ThisAdjustment = b"thisAdjustment", ThrownTypes = b"thrownTypes", Type = b"type", Types = b"types",
        Unit = b"unit", UpperBound = b"upperBound", Value = b"value", Var = b"var", VirtualIndex = b"virtualIndex",
        Virtuality = b"virtuality", VtableHolder = b"vtableHolder",
    }
}

const NODE: FieldType = FieldType::Node;
const STRING: FieldType = FieldType::String;
const BOOL: FieldType = FieldType::Bool;
const U8: FieldType = FieldType::Unsigned(8);
const U16: FieldType = FieldType::Unsigned(16);
const U32: FieldType = FieldType::Unsigned(32);
const U64: FieldType = FieldType::Unsigned(64);
const SIGNED: FieldType = FieldType::Signed;
const SIZE: FieldType = FieldType::UnsignedOrNode;
const BOUND: FieldType = FieldType::SignedOrNode;
const WIDE: FieldType = FieldType::Wide;
const OPERANDS: FieldType = FieldType::Operands;
const TAG: FieldType = FieldType::Named(&dwarf::TAGS);
const ENCODING: FieldType = FieldType::Named(&dwarf::ENCODINGS);
const LANGUAGE: FieldType = FieldType::Named(&dwarf::LANGUAGES);
const LANGUAGE_NAME: FieldType = FieldType::Named(&dwarf::LANGUAGE_NAMES);
const CONVENTION: FieldType = FieldType::Named(&dwarf::CONVENTIONS);
const VIRTUALITY: FieldType = FieldType::Named(&dwarf::VIRTUALITIES);
const MACRO: FieldType = FieldType::Named(&dwarf::MACRO_KINDS);
const ENUM_KIND: FieldType = FieldType::Named(&dwarf::ENUM_KINDS);
const EMISSION: FieldType = FieldType::Named(&dwarf::EMISSION_KINDS);
const NAME_TABLE: FieldType = FieldType::Named(&dwarf::NAME_TABLE_KINDS);
const CHECKSUM: FieldType = FieldType::Named(&dwarf::CHECKSUM_KINDS);
const FIXED_POINT: FieldType = FieldType::Named(&dwarf::FIXED_POINT_KINDS);
const FLAGS: FieldType = FieldType::Mask(&dwarf::FLAGS);
const SP_FLAGS: FieldType = FieldType::Mask(&dwarf::SUBPROGRAM_FLAGS);

/// Each kind lists its fields; `[!]` marks those that are required.
macro_rules! node_kinds {
    (@required) => { false };
    (@required !) => { true };
    ($($kind:ident = $text:literal { $($field:ident: $ty:ident $([$mark:tt])?),* $(,)? })*) => {
        keywords! { NodeKind { $($kind = $text,)* } }

        impl NodeKind {
            #[inline]
            pub const fn fields(self) -> &'static [FieldSpec] {
                match self {$(
                    Self::$kind => {
                        const FIELDS: &[FieldSpec] =
                            &[$(FieldSpec { field: Field::$field, ty: $ty, required: node_kinds!(@required $($mark)?) }),*];
                        FIELDS
                    }
                )*}
            }
        }
    };
}

node_kinds! {
    Tuple = b"" {}
    Expression = b"DIExpression" {}
    AssignId = b"DIAssignID" {}
    Location = b"DILocation" {
        Line: U32, Column: U16, Scope: NODE[!], InlinedAt: NODE, IsImplicitCode: BOOL, AtomGroup: U64, AtomRank: U8,
    }
    Generic = b"GenericDINode" { Tag: TAG[!], Header: STRING, Operands: OPERANDS }
    Subrange = b"DISubrange" { Count: BOUND, LowerBound: BOUND, UpperBound: BOUND, Stride: BOUND }
    GenericSubrange = b"DIGenericSubrange" { Count: BOUND, LowerBound: BOUND, UpperBound: BOUND, Stride: BOUND }
    Enumerator = b"DIEnumerator" { Name: STRING[!], Value: WIDE[!], IsUnsigned: BOOL }
    BasicType = b"DIBasicType" {
        Tag: TAG, Name: STRING, Size: SIZE, Align: U32, DataSize: U32, Encoding: ENCODING, NumExtraInhabitants: U32,
        Flags: FLAGS,
    }
    FixedPointType = b"DIFixedPointType" {
        Tag: TAG, Name: STRING, Size: SIZE, Align: U32, Encoding: ENCODING, Flags: FLAGS, Kind: FIXED_POINT,
        Factor: SIGNED, Numerator: WIDE, Denominator: WIDE,
    }
    StringType = b"DIStringType" {
        Tag: TAG, Name: STRING, StringLength: NODE, StringLengthExpression: NODE, StringLocationExpression: NODE,
        Size: SIZE, Align: U32, Encoding: ENCODING,
    }
    SubrangeType = b"DISubrangeType" {
        Name: STRING, Scope: NODE, File: NODE, Line: U32, Size: SIZE, Align: U32, Flags: FLAGS, BaseType: NODE,
        LowerBound: BOUND, UpperBound: BOUND, Stride: BOUND, Bias: BOUND,
    }
    DerivedType = b"DIDerivedType" {
        Tag: TAG[!], Name: STRING, Scope: NODE, File: NODE, Line: U32, BaseType: NODE[!], Size: SIZE, Align: U32,
        Offset: SIZE, Flags: FLAGS, ExtraData: NODE, DwarfAddressSpace: U32, Annotations: NODE, PtrAuthKey: U8,
        PtrAuthIsAddressDiscriminated: BOOL, PtrAuthExtraDiscriminator: U16, PtrAuthIsaPointer: BOOL,
        PtrAuthAuthenticatesNullValues: BOOL,
    }
    CompositeType = b"DICompositeType" {
        Tag: TAG[!], Name: STRING, Scope: NODE, File: NODE, Line: U32, BaseType: NODE, Size: SIZE, Align: U32,
        Offset: SIZE, NumExtraInhabitants: U32, Flags: FLAGS, Elements: NODE, RuntimeLang: LANGUAGE,
        VtableHolder: NODE, TemplateParams: NODE, Identifier: STRING, Discriminator: NODE, DataLocation: NODE,
        Associated: NODE, Allocated: NODE, Rank: BOUND, Annotations: NODE, Specification: NODE, EnumKind: ENUM_KIND,
        BitStride: NODE,
    }
    SubroutineType = b"DISubroutineType" { Flags: FLAGS, Cc: CONVENTION, Types: NODE[!] }
    File = b"DIFile" { Filename: STRING[!], Directory: STRING[!], ChecksumKind: CHECKSUM, Checksum: STRING, Source: STRING }
    CompileUnit = b"DICompileUnit" {
        Language: LANGUAGE, SourceLanguageName: LANGUAGE_NAME, SourceLanguageVersion: U32, File: NODE[!],
        Producer: STRING, IsOptimized: BOOL, Flags: STRING, RuntimeVersion: U32, SplitDebugFilename: STRING,
        EmissionKind: EMISSION, Enums: NODE, RetainedTypes: NODE, Globals: NODE, Imports: NODE, Macros: NODE,
        DwoId: U64, SplitDebugInlining: BOOL, DebugInfoForProfiling: BOOL, NameTableKind: NAME_TABLE,
        RangesBaseAddress: BOOL, Sysroot: STRING, Sdk: STRING,
    }
    Subprogram = b"DISubprogram" {
        Name: STRING, LinkageName: STRING, Scope: NODE, File: NODE, Line: U32, Type: NODE, IsLocal: BOOL,
        IsDefinition: BOOL, ScopeLine: U32, ContainingType: NODE, Virtuality: VIRTUALITY, VirtualIndex: U32,
        ThisAdjustment: SIGNED, Flags: FLAGS, SpFlags: SP_FLAGS, IsOptimized: BOOL, Unit: NODE, TemplateParams: NODE,
        Declaration: NODE, RetainedNodes: NODE, ThrownTypes: NODE, Annotations: NODE, TargetFuncName: STRING,
        KeyInstructions: BOOL,
    }
    LexicalBlock = b"DILexicalBlock" { Scope: NODE[!], File: NODE, Line: U32, Column: U16 }
    LexicalBlockFile = b"DILexicalBlockFile" { Scope: NODE[!], File: NODE, Discriminator: U32[!] }
    CommonBlock = b"DICommonBlock" { Scope: NODE[!], Declaration: NODE, Name: STRING, File: NODE, Line: U32 }
    Namespace = b"DINamespace" { Name: STRING, Scope: NODE[!], ExportSymbols: BOOL }
    Macro = b"DIMacro" { Type: MACRO[!], Line: U32, Name: STRING[!], Value: STRING }
    MacroFile = b"DIMacroFile" { Type: MACRO, Line: U32, File: NODE[!], Nodes: NODE }
    Module = b"DIModule" {
        Scope: NODE[!], Name: STRING[!], ConfigMacros: STRING, IncludePath: STRING, ApiNotes: STRING, File: NODE,
        Line: U32, IsDecl: BOOL,
    }
    TemplateTypeParameter = b"DITemplateTypeParameter" { Name: STRING, Type: NODE[!], Defaulted: BOOL }
    TemplateValueParameter = b"DITemplateValueParameter" {
        Tag: TAG, Name: STRING, Type: NODE, Defaulted: BOOL, Value: NODE[!],
    }
    GlobalVariable = b"DIGlobalVariable" {
        Name: STRING, LinkageName: STRING, Scope: NODE, File: NODE, Line: U32, Type: NODE, IsLocal: BOOL,
        IsDefinition: BOOL, Declaration: NODE, TemplateParams: NODE, Align: U32, Annotations: NODE,
    }
    GlobalVariableExpression = b"DIGlobalVariableExpression" { Var: NODE[!], Expr: NODE[!] }
    LocalVariable = b"DILocalVariable" {
        Name: STRING, Arg: U16, Scope: NODE[!], File: NODE, Line: U32, Type: NODE, Flags: FLAGS, Align: U32,
        Annotations: NODE,
    }
    Label = b"DILabel" {
        Scope: NODE[!], Name: STRING[!], File: NODE[!], Line: U32[!], Column: U16, IsArtificial: BOOL,
        CoroSuspendIdx: U32,
    }
    ObjCProperty = b"DIObjCProperty" {
        Name: STRING, File: NODE, Line: U32, Setter: STRING, Getter: STRING, Attributes: U32, Type: NODE,
    }
    ImportedEntity = b"DIImportedEntity" {
        Tag: TAG[!], Name: STRING, Scope: NODE[!], Entity: NODE, File: NODE, Line: U32, Elements: NODE,
    }
}

/// For each kind and field, the field's bit in [`crate::Node::present`], or zero.
static FIELD_BITS: [[u32; Field::ALL.len()]; NodeKind::ALL.len()] = {
    let mut table = [[0; Field::ALL.len()]; NodeKind::ALL.len()];
    let mut kind = 0;
    while kind < table.len() {
        let fields = NodeKind::ALL[kind].fields();
        let mut index = 0;
        while index < fields.len() {
            table[kind][fields[index].field as usize] = 1 << index;
            index += 1;
        }
        kind += 1;
    }
    table
};

impl NodeKind {
    /// The field's bit in [`crate::Node::present`], or zero if the kind lacks it.
    #[inline]
    pub fn bit_of(self, field: Field) -> u32 {
        FIELD_BITS[self as usize][field as usize]
    }

    /// Whether nodes of this kind describe source code and nothing else.
    pub fn is_debug_info(self) -> bool {
        self != Self::Tuple
    }
}

impl crate::Node {
    /// What makes this node malformed on its own, which is an error even where nothing uses it.
    pub fn fault(&self) -> Option<String> {
        use crate::Md;
        use NodeKind::*;
        let has = |field| self.fields().any(|(spec, _)| spec.field == field);
        let never_null: &[Field] = match self.kind {
            LexicalBlock | LexicalBlockFile | LocalVariable | Label => &[Field::Scope],
            CompileUnit => &[Field::File],
            _ => &[],
        };
        if let Some(field) = never_null
            .iter()
            .find(|&&field| self.get(field) == Md::Null)
        {
            return Some(format!("`{field}` cannot be null"));
        }
        let fault = match self.kind {
            Subrange | GenericSubrange
                if has(Field::Count) && self.get(Field::Count) == Md::Null =>
            {
                "`count` cannot be null"
            }
            CompileUnit | AssignId if !self.distinct => "this node must be `distinct`",
            Subprogram if self.is_definition() && !self.distinct => {
                "a subprogram that is a definition must be `distinct`"
            }
            CompileUnit if has(Field::Language) == has(Field::SourceLanguageName) => {
                "a compile unit has either `language` or `sourceLanguageName`"
            }
            CompileUnit if has(Field::SourceLanguageVersion) && !has(Field::SourceLanguageName) => {
                "`sourceLanguageVersion` needs `sourceLanguageName`"
            }
            File if has(Field::ChecksumKind) != has(Field::Checksum) => {
                "`checksumkind` and `checksum` go together"
            }
            Subrange
                if self
                    .get(Field::Count)
                    .as_int()
                    .is_some_and(|count| (count as i64) < -1) =>
            {
                "`count` is at least -1"
            }
            _ => return None,
        };
        Some(fault.into())
    }

    /// Whether a subprogram is a definition, in either spelling.
    pub fn is_definition(&self) -> bool {
        match self.get(Field::SpFlags).as_int() {
            Some(flags) => flags & 8 != 0,
            None => self.get(Field::IsDefinition).as_int() != Some(0),
        }
    }
}
