//! The debug info of basic and derived types.

use super::{Di, Maybe, flags, int};
use crate::ffi::*;
use crate::graph::{Meta, Val};
use crate::sys::{
    LLVMDIFlagArtificial, LLVMDIFlagBitField, LLVMDIFlagObjectPointer, LLVMDIFlagStaticMember,
};
use irmill_ir::Field::{self, *};
use irmill_ir::Md;
use irmill_ir::NodeKind::{self, BasicType, DerivedType};

pub mod tag {
    pub const ARRAY: u32 = 0x01;
    pub const CLASS: u32 = 0x02;
    pub const ENUMERATION: u32 = 0x04;
    pub const MEMBER: u32 = 0x0d;
    pub const POINTER: u32 = 0x0f;
    pub const STRUCTURE: u32 = 0x13;
    pub const TYPEDEF: u32 = 0x16;
    pub const UNION: u32 = 0x17;
    pub const INHERITANCE: u32 = 0x1c;
    pub const POINTER_TO_MEMBER: u32 = 0x1f;
    pub const SET: u32 = 0x20;
    pub const UNSPECIFIED: u32 = 0x3b;
}

type Place = [(Field, Md); 4];

impl Di {
    /// Where a named type is declared.
    pub(super) fn place(
        self,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
    ) -> Place {
        [
            (Scope, self.scope(scope)),
            (Name, self.text(name, len)),
            (File, self.md(file)),
            (Line, int(line)),
        ]
    }

    pub(super) fn tagged(
        self,
        kind: NodeKind,
        tag: u32,
        place: &[(Field, Md)],
        fields: &[(Field, Md)],
    ) -> Meta {
        self.unique(kind, &[&[(Tag, int(tag))], place, fields].concat())
    }

    fn number(self, bits: u32, value: u64) -> Md {
        Md::Value(self.cx.ir().int(irmill_ir::Type::int(bits), value as i64))
    }

    fn with_flags(self, ty: Meta, more: i32) -> Meta {
        let node = ty.node();
        self.handle(
            self.cx
                .intern_node(node.with(Flags, Some(flags(node.int(Flags) as i32 | more)))),
        )
    }
}

api!(
    fn LLVMDIBuilderCreateSubroutineType(
        di: Di,
        _file: Maybe,
        types: Array<Maybe>,
        count: u32,
        mask: i32,
    ) -> Meta {
        di.unique(
            NodeKind::SubroutineType,
            &[(Flags, flags(mask)), (Types, di.list(types, count))],
        )
    }

    fn LLVMDIBuilderCreateSetType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        base: Maybe,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::SET,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(base)),
                (Size, int(size)),
                (Align, int(align)),
            ],
        )
    }

    fn LLVMDIBuilderCreateSubrangeType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        line: u32,
        file: Maybe,
        size: u64,
        align: u32,
        mask: i32,
        base: Maybe,
        low: Maybe,
        high: Maybe,
        stride: Maybe,
        bias: Maybe,
    ) -> Meta {
        let fields = [
            (Size, int(size)),
            (Align, int(align)),
            (Flags, flags(mask)),
            (BaseType, di.md(base)),
            (LowerBound, di.md(low)),
            (UpperBound, di.md(high)),
            (Stride, di.md(stride)),
            (Bias, di.md(bias)),
        ];
        di.unique(
            NodeKind::SubrangeType,
            &[&di.place(scope, name, len, file, line)[..], &fields].concat(),
        )
    }

    fn LLVMDIBuilderCreateUnspecifiedType(di: Di, name: Chars, len: usize) -> Meta {
        di.tagged(
            BasicType,
            tag::UNSPECIFIED,
            &[],
            &[(Name, di.text(name, len))],
        )
    }

    fn LLVMDIBuilderCreateNullPtrType(di: Di) -> Meta {
        di.tagged(
            BasicType,
            tag::UNSPECIFIED,
            &[],
            &[(Name, Md::String(di.cx.ir().symbol("decltype(nullptr)")))],
        )
    }

    fn LLVMDIBuilderCreateBasicType(
        di: Di,
        name: Chars,
        len: usize,
        size: u64,
        encoding: u32,
        mask: i32,
    ) -> Meta {
        di.unique(
            BasicType,
            &[
                (Name, di.text(name, len)),
                (Size, int(size)),
                (Encoding, int(encoding)),
                (Flags, flags(mask)),
            ],
        )
    }

    fn LLVMDIBuilderCreatePointerType(
        di: Di,
        pointee: Maybe,
        size: u64,
        align: u32,
        space: u32,
        name: Chars,
        len: usize,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::POINTER,
            &[],
            &[
                (Name, di.text(name, len)),
                (BaseType, di.md(pointee)),
                (Size, int(size)),
                (Align, int(align)),
                (DwarfAddressSpace, int(space)),
            ],
        )
    }

    fn LLVMDIBuilderCreateMemberType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        offset: u64,
        mask: i32,
        ty: Maybe,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::MEMBER,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(ty)),
                (Size, int(size)),
                (Align, int(align)),
                (Offset, int(offset)),
                (Flags, flags(mask)),
            ],
        )
    }

    fn LLVMDIBuilderCreateBitFieldMemberType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        offset: u64,
        storage_offset: u64,
        mask: i32,
        ty: Maybe,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::MEMBER,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(ty)),
                (Size, int(size)),
                (Offset, int(offset)),
                (Flags, flags(mask | LLVMDIFlagBitField)),
                (ExtraData, di.number(64, storage_offset)),
            ],
        )
    }

    fn LLVMDIBuilderCreateStaticMemberType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        ty: Maybe,
        mask: i32,
        value: Option<Val>,
        align: u32,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::MEMBER,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(ty)),
                (Align, int(align)),
                (Flags, flags(mask | LLVMDIFlagStaticMember)),
                (ExtraData, di.md(value.map(Val::wrapped))),
            ],
        )
    }

    fn LLVMDIBuilderCreateMemberPointerType(
        di: Di,
        pointee: Maybe,
        class: Maybe,
        size: u64,
        align: u32,
        mask: i32,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::POINTER_TO_MEMBER,
            &[],
            &[
                (BaseType, di.md(pointee)),
                (Size, int(size)),
                (Align, int(align)),
                (Flags, flags(mask)),
                (ExtraData, di.md(class)),
            ],
        )
    }

    fn LLVMDIBuilderCreateObjCIVar(
        di: Di,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        offset: u64,
        mask: i32,
        ty: Maybe,
        property: Maybe,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::MEMBER,
            &di.place(file, name, len, file, line),
            &[
                (BaseType, di.md(ty)),
                (Size, int(size)),
                (Align, int(align)),
                (Offset, int(offset)),
                (Flags, flags(mask)),
                (ExtraData, di.md(property)),
            ],
        )
    }

    fn LLVMDIBuilderCreateObjCProperty(
        di: Di,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        getter: Chars,
        getter_len: usize,
        setter: Chars,
        setter_len: usize,
        attributes: u32,
        ty: Maybe,
    ) -> Meta {
        di.unique(
            NodeKind::ObjCProperty,
            &[
                (Name, di.text(name, len)),
                (File, di.md(file)),
                (Line, int(line)),
                (Getter, di.text(getter, getter_len)),
                (Setter, di.text(setter, setter_len)),
                (Attributes, int(attributes)),
                (Type, di.md(ty)),
            ],
        )
    }

    fn LLVMDIBuilderCreateObjectPointerType(di: Di, ty: Meta, is_implicit: bool) -> Meta {
        // Before LLVM 20 there was no such argument.
        let is_artificial = is_implicit || crate::CLIENT_VERSION < 20;
        di.with_flags(
            ty,
            LLVMDIFlagObjectPointer
                | if is_artificial {
                    LLVMDIFlagArtificial
                } else {
                    0
                },
        )
    }

    fn LLVMDIBuilderCreateArtificialType(di: Di, ty: Meta) -> Meta {
        di.with_flags(ty, LLVMDIFlagArtificial)
    }

    fn LLVMDIBuilderCreateQualifiedType(di: Di, tag: u32, ty: Maybe) -> Meta {
        di.tagged(DerivedType, tag, &[], &[(BaseType, di.md(ty))])
    }

    fn LLVMDIBuilderCreateReferenceType(di: Di, tag: u32, ty: Maybe) -> Meta {
        di.tagged(DerivedType, tag, &[], &[(BaseType, di.md(ty))])
    }

    fn LLVMDIBuilderCreateTypedef(
        di: Di,
        ty: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        scope: Maybe,
        align: u32,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::TYPEDEF,
            &di.place(scope, name, len, file, line),
            &[(BaseType, di.md(ty)), (Align, int(align))],
        )
    }

    fn LLVMDIBuilderCreateInheritance(
        di: Di,
        ty: Maybe,
        base: Maybe,
        offset: u64,
        pointer_offset: u32,
        mask: i32,
    ) -> Meta {
        di.tagged(
            DerivedType,
            tag::INHERITANCE,
            &[],
            &[
                (Scope, di.md(ty)),
                (BaseType, di.md(base)),
                (Offset, int(offset)),
                (Flags, flags(mask)),
                (ExtraData, di.number(32, pointer_offset.into())),
            ],
        )
    }
);
