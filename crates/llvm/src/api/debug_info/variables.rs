//! The debug info of variables and labels.

use super::*;

undeclared_api!(
    fn LLVMDIBuilderCreateLabel(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        is_preserved: bool,
    ) -> Meta {
        di.local(
            NodeKind::Label,
            scope,
            is_preserved,
            &[
                (Name, di.text(name, len)),
                (File, di.md(file)),
                (Line, int(line)),
            ],
        )
    }
);

api!(
    fn LLVMDIBuilderCreateExpression(di: Di, words: Array<u64>, count: usize) -> Meta {
        di.expression(&words.of(count))
    }

    fn LLVMDIBuilderCreateConstantValueExpression(di: Di, value: u64) -> Meta {
        const OP_CONSTU: u64 = 0x10;
        const OP_STACK_VALUE: u64 = 0x9f;
        di.expression(&[OP_CONSTU, value, OP_STACK_VALUE])
    }

    fn LLVMDIBuilderCreateGlobalVariableExpression(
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
        expression: Maybe,
        declaration: Maybe,
        align: u32,
    ) -> Meta {
        let variable = di.distinct(
            NodeKind::GlobalVariable,
            &[
                (Name, di.text(name, len)),
                (LinkageName, di.text(symbol, symbol_len)),
                (Scope, di.md(scope)),
                (File, di.md(file)),
                (Line, int(line)),
                (Type, di.md(ty)),
                (IsLocal, int(is_local)),
                (IsDefinition, int(true)),
                (Declaration, di.md(declaration)),
                (Align, int(align)),
            ],
        );
        let expression = expression.unwrap_or_else(|| di.expression(&[]));
        di.retain(
            None,
            Globals,
            di.unique(
                NodeKind::GlobalVariableExpression,
                &[(Var, variable.md()), (Expr, expression.md())],
            ),
        )
    }

    fn LLVMDIBuilderCreateTempGlobalVariableFwdDecl(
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
        declaration: Maybe,
        align: u32,
    ) -> Meta {
        di.temporary(
            NodeKind::GlobalVariable,
            &[
                (Name, di.text(name, len)),
                (LinkageName, di.text(symbol, symbol_len)),
                (Scope, di.md(scope)),
                (File, di.md(file)),
                (Line, int(line)),
                (Type, di.md(ty)),
                (IsLocal, int(is_local)),
                (IsDefinition, int(false)),
                (Declaration, di.md(declaration)),
                (Align, int(align)),
            ],
        )
    }

    fn LLVMDIBuilderCreateAutoVariable(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        ty: Maybe,
        is_preserved: bool,
        mask: i32,
        align: u32,
    ) -> Meta {
        di.local(
            NodeKind::LocalVariable,
            scope,
            is_preserved,
            &[
                (Name, di.text(name, len)),
                (File, di.md(file)),
                (Line, int(line)),
                (Type, di.md(ty)),
                (Flags, flags(mask)),
                (Align, int(align)),
            ],
        )
    }

    fn LLVMDIBuilderCreateParameterVariable(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        number: u32,
        file: Maybe,
        line: u32,
        ty: Maybe,
        is_preserved: bool,
        mask: i32,
    ) -> Meta {
        di.local(
            NodeKind::LocalVariable,
            scope,
            is_preserved,
            &[
                (Name, di.text(name, len)),
                (Field::Arg, int(number)),
                (File, di.md(file)),
                (Line, int(line)),
                (Type, di.md(ty)),
                (Flags, flags(mask)),
            ],
        )
    }
);
