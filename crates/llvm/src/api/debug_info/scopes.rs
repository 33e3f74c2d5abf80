//! The debug info of functions, blocks, namespaces and imports, and locations in them.

use super::*;

const TAG_IMPORTED_DECLARATION: u64 = 0x08;
const TAG_IMPORTED_MODULE: u64 = 0x3a;

undeclared_api!(
    fn LLVMDISubprogramReplaceType(subprogram: Meta, ty: Meta) {
        set_field(subprogram.0.cx, subprogram.id(), Type, ty.md())
    }
);

api!(
    fn LLVMDIBuilderCreateModule(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        macros: Chars,
        macros_len: usize,
        path: Chars,
        path_len: usize,
        notes: Chars,
        notes_len: usize,
    ) -> Meta {
        di.unique(
            NodeKind::Module,
            &[
                (Scope, di.scope(scope)),
                (Name, di.text(name, len)),
                (ConfigMacros, di.text(macros, macros_len)),
                (IncludePath, di.text(path, path_len)),
                (ApiNotes, di.text(notes, notes_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateNameSpace(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        exports: bool,
    ) -> Meta {
        di.unique(
            NodeKind::Namespace,
            &[
                (Name, di.text(name, len)),
                (Scope, di.scope(scope)),
                (ExportSymbols, int(exports)),
            ],
        )
    }

    fn LLVMDIBuilderCreateFunction(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        symbol: Chars,
        symbol_len: usize,
        file: Maybe,
        line: u32,
        ty: Maybe,
        is_local: bool,
        is_definition: bool,
        scope_line: u32,
        mask: i32,
        is_optimized: bool,
    ) -> Meta {
        let own_flags =
            u64::from(is_local) << 2 | u64::from(is_definition) << 3 | u64::from(is_optimized) << 4;
        let fields = [
            (Name, di.text(name, len)),
            (LinkageName, di.text(symbol, symbol_len)),
            (Scope, di.scope(scope)),
            (File, di.md(file)),
            (Line, int(line)),
            (Type, di.md(ty)),
            (ScopeLine, int(scope_line)),
            (Flags, flags(mask)),
            (SpFlags, int(own_flags)),
            (Unit, di.unit.filter(|_| is_definition).into()),
        ];
        if is_definition {
            di.distinct(NodeKind::Subprogram, &fields)
        } else {
            di.unique(NodeKind::Subprogram, &fields)
        }
    }

    fn LLVMDIBuilderCreateLexicalBlock(
        di: Di,
        scope: Maybe,
        file: Maybe,
        line: u32,
        column: u32,
    ) -> Meta {
        di.distinct(
            NodeKind::LexicalBlock,
            &[
                (Scope, di.scope(scope)),
                (File, di.md(file)),
                (Line, int(line)),
                (Column, int(u16::try_from(column).unwrap_or(0))),
            ],
        )
    }

    fn LLVMDIBuilderCreateLexicalBlockFile(
        di: Di,
        scope: Maybe,
        file: Maybe,
        discriminator: u32,
    ) -> Meta {
        di.unique(
            NodeKind::LexicalBlockFile,
            &[
                (Scope, di.md(scope)),
                (File, di.md(file)),
                (Discriminator, int(discriminator)),
            ],
        )
    }

    fn LLVMDIBuilderCreateImportedModuleFromNamespace(
        di: Di,
        scope: Maybe,
        entity: Maybe,
        file: Maybe,
        line: u32,
    ) -> Meta {
        di.import(TAG_IMPORTED_MODULE, scope, entity, file, line, &[])
    }

    fn LLVMDIBuilderCreateImportedModuleFromAlias(
        di: Di,
        scope: Maybe,
        entity: Maybe,
        file: Maybe,
        line: u32,
        elements: Array<Maybe>,
        count: u32,
    ) -> Meta {
        di.import(
            TAG_IMPORTED_MODULE,
            scope,
            entity,
            file,
            line,
            &[di.renamed(elements, count)],
        )
    }

    fn LLVMDIBuilderCreateImportedModuleFromModule(
        di: Di,
        scope: Maybe,
        entity: Maybe,
        file: Maybe,
        line: u32,
        elements: Array<Maybe>,
        count: u32,
    ) -> Meta {
        di.import(
            TAG_IMPORTED_MODULE,
            scope,
            entity,
            file,
            line,
            &[di.renamed(elements, count)],
        )
    }

    fn LLVMDIBuilderCreateImportedDeclaration(
        di: Di,
        scope: Maybe,
        entity: Maybe,
        file: Maybe,
        line: u32,
        name: Chars,
        len: usize,
        elements: Array<Maybe>,
        count: u32,
    ) -> Meta {
        di.import(
            TAG_IMPORTED_DECLARATION,
            scope,
            entity,
            file,
            line,
            &[(Name, di.text(name, len)), di.renamed(elements, count)],
        )
    }

    fn LLVMDIBuilderCreateDebugLocation(
        cx: Cx,
        line: u32,
        column: u32,
        scope: Maybe,
        inlined_at: Maybe,
    ) -> Meta {
        let fields = [
            (Line, int(line)),
            (Column, int(u16::try_from(column).unwrap_or(0))),
            (Scope, md_in(cx, scope)),
            (InlinedAt, md_in(cx, inlined_at)),
        ];
        cx.node(
            cx.intern_node(make_node(cx, NodeKind::Location, &fields)),
            None,
        )
    }
);
