//! The debug info of enumerations, structures, unions and arrays.

use super::types::tag;
use super::{Di, Maybe, flags, int, set_field};
use crate::api::constants::from_words;
use crate::ffi::*;
use crate::graph::Meta;
use crate::sys::{LLVMDIFlagFwdDecl, LLVMDIFlagVector};
use irmill_ir::Field::*;
use irmill_ir::NodeKind::{self, CompositeType};
use irmill_ir::{ApInt, Md};

impl Di {
    /// The IR reads the value as signed, so an unsigned one gets another bit.
    fn enumerator(self, name: Md, value: ApInt, is_unsigned: bool) -> Meta {
        let value = value.resize(value.bits() + u32::from(is_unsigned), false);
        self.unique(
            NodeKind::Enumerator,
            &[
                (Name, name),
                (Value, Md::Value(self.cx.ir().ap_int(value))),
                (IsUnsigned, int(is_unsigned)),
            ],
        )
    }

    fn array(self, size: u64, align: u32, element: Maybe, ranges: Md, mask: i32) -> Meta {
        self.tagged(
            CompositeType,
            tag::ARRAY,
            &[],
            &[
                (BaseType, self.md(element)),
                (Size, int(size)),
                (Align, int(align)),
                (Flags, flags(mask)),
                (Elements, ranges),
            ],
        )
    }
}

undeclared_api!(
    fn LLVMDIBuilderCreateDynamicArrayType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        line: u32,
        file: Maybe,
        size: u64,
        align: u32,
        element: Maybe,
        ranges: Array<Maybe>,
        count: u32,
        data: Maybe,
        associated: Maybe,
        allocated: Maybe,
        rank: Maybe,
        stride: Maybe,
    ) -> Meta {
        di.tagged(
            CompositeType,
            tag::ARRAY,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(element)),
                (Size, int(size)),
                (Align, int(align)),
                (Elements, di.list(ranges, count)),
                (DataLocation, di.md(data)),
                (Associated, di.md(associated)),
                (Allocated, di.md(allocated)),
                (Rank, di.md(rank)),
                (BitStride, di.md(stride)),
            ],
        )
    }
);

api!(
    fn LLVMDIBuilderCreateEnumerator(
        di: Di,
        name: Chars,
        len: usize,
        value: i64,
        is_unsigned: bool,
    ) -> Meta {
        di.enumerator(
            di.text(name, len),
            ApInt::from_i128(64, value.into()),
            is_unsigned,
        )
    }

    fn LLVMDIBuilderCreateEnumeratorOfArbitraryPrecision(
        di: Di,
        name: Chars,
        len: usize,
        bits: u64,
        words: Raw<*const u64>,
        is_unsigned: bool,
    ) -> Meta {
        di.enumerator(
            di.text(name, len),
            from_words(bits as u32, slice(words.0, bits.div_ceil(64))),
            is_unsigned,
        )
    }

    fn LLVMDIBuilderCreateEnumerationType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        elements: Array<Maybe>,
        count: u32,
        base: Maybe,
    ) -> Meta {
        let fields = [
            (BaseType, di.md(base)),
            (Size, int(size)),
            (Align, int(align)),
            (Elements, di.list(elements, count)),
        ];
        di.retain(
            None,
            Enums,
            di.tagged(
                CompositeType,
                tag::ENUMERATION,
                &di.place(scope, name, len, file, line),
                &fields,
            ),
        )
    }

    fn LLVMDIBuilderCreateUnionType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        mask: i32,
        elements: Array<Maybe>,
        count: u32,
        runtime: u32,
        id: Chars,
        id_len: usize,
    ) -> Meta {
        di.tagged(
            CompositeType,
            tag::UNION,
            &di.place(scope, name, len, file, line),
            &[
                (Size, int(size)),
                (Align, int(align)),
                (Flags, flags(mask)),
                (Elements, di.list(elements, count)),
                (RuntimeLang, int(runtime)),
                (Identifier, di.text(id, id_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateStructType(
        di: Di,
        scope: Maybe,
        name: Chars,
        len: usize,
        file: Maybe,
        line: u32,
        size: u64,
        align: u32,
        mask: i32,
        base: Maybe,
        elements: Array<Maybe>,
        count: u32,
        runtime: u32,
        vtable: Maybe,
        id: Chars,
        id_len: usize,
    ) -> Meta {
        di.tagged(
            CompositeType,
            tag::STRUCTURE,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(base)),
                (Size, int(size)),
                (Align, int(align)),
                (Flags, flags(mask)),
                (Elements, di.list(elements, count)),
                (RuntimeLang, int(runtime)),
                (VtableHolder, di.md(vtable)),
                (Identifier, di.text(id, id_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateClassType(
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
        base: Maybe,
        elements: Array<Maybe>,
        count: u32,
        vtable: Maybe,
        params: Maybe,
        id: Chars,
        id_len: usize,
    ) -> Meta {
        di.tagged(
            CompositeType,
            tag::CLASS,
            &di.place(scope, name, len, file, line),
            &[
                (BaseType, di.md(base)),
                (Size, int(size)),
                (Align, int(align)),
                (Offset, int(offset)),
                (Flags, flags(mask)),
                (Elements, di.list(elements, count)),
                (VtableHolder, di.md(vtable)),
                (TemplateParams, di.md(params)),
                (Identifier, di.text(id, id_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateForwardDecl(
        di: Di,
        tag: u32,
        name: Chars,
        len: usize,
        scope: Maybe,
        file: Maybe,
        line: u32,
        runtime: u32,
        size: u64,
        align: u32,
        id: Chars,
        id_len: usize,
    ) -> Meta {
        di.tagged(
            CompositeType,
            tag,
            &di.place(scope, name, len, file, line),
            &[
                (Size, int(size)),
                (Align, int(align)),
                (Flags, flags(LLVMDIFlagFwdDecl)),
                (RuntimeLang, int(runtime)),
                (Identifier, di.text(id, id_len)),
            ],
        )
    }

    fn LLVMDIBuilderCreateReplaceableCompositeType(
        di: Di,
        tag: u32,
        name: Chars,
        len: usize,
        scope: Maybe,
        file: Maybe,
        line: u32,
        runtime: u32,
        size: u64,
        align: u32,
        mask: i32,
        id: Chars,
        id_len: usize,
    ) -> Meta {
        let fields = [
            (Tag, int(tag)),
            (Size, int(size)),
            (Align, int(align)),
            (Flags, flags(mask)),
            (RuntimeLang, int(runtime)),
            (Identifier, di.text(id, id_len)),
        ];
        di.temporary(
            CompositeType,
            &[&di.place(scope, name, len, file, line)[..], &fields].concat(),
        )
    }

    fn LLVMReplaceArrays(di: Di, ty: Array<Meta>, elements: Array<Maybe>, count: u32) {
        set_field(
            di.cx,
            ty.of(1u32)[0].id(),
            Elements,
            di.list(elements, count),
        )
    }

    fn LLVMDIBuilderCreateArrayType(
        di: Di,
        size: u64,
        align: u32,
        element: Maybe,
        ranges: Array<Maybe>,
        count: u32,
    ) -> Meta {
        di.array(size, align, element, di.list(ranges, count), 0)
    }

    fn LLVMDIBuilderCreateVectorType(
        di: Di,
        size: u64,
        align: u32,
        element: Maybe,
        ranges: Array<Maybe>,
        count: u32,
    ) -> Meta {
        di.array(
            size,
            align,
            element,
            di.list(ranges, count),
            LLVMDIFlagVector,
        )
    }

    fn LLVMDIBuilderGetOrCreateSubrange(di: Di, low: i64, count: i64) -> Meta {
        di.unique(
            NodeKind::Subrange,
            &[(Count, int(count as u64)), (LowerBound, int(low as u64))],
        )
    }
);
