//! Types.

use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::module::Mod;
use crate::sys::LLVMTypeKind;
use irmill_ir::*;

macro_rules! simple_types {
    ($($ty:ident: $in_context:ident $($global:ident)?;)*) => {$(
        api!(fn $in_context(cx: Cx) -> Ty { cx.ty(Type::$ty) });
        $(api!(fn $global() -> Ty { Cx::global().ty(Type::$ty) });)?
    )*};
}

simple_types! {
    I1: LLVMInt1TypeInContext LLVMInt1Type;
    I8: LLVMInt8TypeInContext LLVMInt8Type;
    I16: LLVMInt16TypeInContext LLVMInt16Type;
    I32: LLVMInt32TypeInContext LLVMInt32Type;
    I64: LLVMInt64TypeInContext LLVMInt64Type;
    I128: LLVMInt128TypeInContext LLVMInt128Type;
    HALF: LLVMHalfTypeInContext LLVMHalfType;
    BFLOAT: LLVMBFloatTypeInContext LLVMBFloatType;
    FLOAT: LLVMFloatTypeInContext LLVMFloatType;
    DOUBLE: LLVMDoubleTypeInContext LLVMDoubleType;
    X86_FP80: LLVMX86FP80TypeInContext LLVMX86FP80Type;
    FP128: LLVMFP128TypeInContext LLVMFP128Type;
    PPC_FP128: LLVMPPCFP128TypeInContext LLVMPPCFP128Type;
    VOID: LLVMVoidTypeInContext LLVMVoidType;
    LABEL: LLVMLabelTypeInContext LLVMLabelType;
    X86_AMX: LLVMX86AMXTypeInContext LLVMX86AMXType;
    TOKEN: LLVMTokenTypeInContext;
    METADATA: LLVMMetadataTypeInContext;
}

// Clients of LLVM 18 and 19 have these. Since 20, `x86_mmx` is read as `<1 x i64>`.
undeclared_api!(
    fn LLVMX86MMXTypeInContext(cx: Cx) -> Ty {
        mmx_type(cx)
    }

    fn LLVMX86MMXType() -> Ty {
        mmx_type(Cx::global())
    }
);

fn mmx_type(cx: Cx) -> Ty {
    cx.ty(cx.ir().vector_type(Type::I64, 1))
}

impl Ty {
    pub fn kind(self) -> TypeKind<'static> {
        self.cx.ir().ty(self.ir)
    }

    pub fn mismatch(self, wanted: &str) -> ! {
        stop(format_args!(
            "expected {wanted}, not `{}`",
            self.cx.ir().describe(self.ir)
        ))
    }

    pub fn signature(self) -> &'static FunctionType {
        let TypeKind::Function(data) = self.kind() else {
            self.mismatch("a function type")
        };
        data
    }

    pub fn structure(self) -> &'static StructType {
        self.cx
            .ir()
            .struct_of(self.ir)
            .unwrap_or_else(|| self.mismatch("a struct type"))
    }

    fn target(self) -> &'static TargetType {
        let TypeKind::Target(data) = self.kind() else {
            self.mismatch("a target extension type")
        };
        data
    }

    fn subtypes(self) -> impl Iterator<Item = Ty> {
        self.cx
            .ir()
            .subtypes(self.ir)
            .map(move |inner| self.cx.ty(inner))
    }
}

pub fn members(cx: Cx, types: &Array<Ty>, count: impl Count) -> Vec<Type> {
    types.of(count).into_iter().map(|ty| cx.own(ty)).collect()
}

fn int_type(cx: Cx, bits: u32) -> Ty {
    if !(1..=Type::MAX_INT_BITS).contains(&bits) {
        stop(format_args!("no integer has {bits} bits"));
    }
    cx.ty(Type::int(bits))
}

fn pointer_type(cx: Cx, space: u32) -> Ty {
    if space > Type::MAX_ADDRESS_SPACE {
        stop(format_args!("there is no address space {space}"));
    }
    cx.ty(Type::ptr(space))
}

fn contains(ir: &Context, members: &[Type], wanted: Type) -> bool {
    let mut pending = members.to_vec();
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(ty) = pending.pop() {
        if ty == wanted {
            return true;
        }
        // A type with a size has no opaque struct in it.
        if ty.is_aggregate() && ir.extent(ty) == Extent::Unsized && seen.insert(ty) {
            pending.extend(ir.subtypes(ty));
        }
    }
    false
}

fn struct_named(cx: Cx, name: Chars) -> Option<Ty> {
    cx.structs
        .get(&cx.ir().symbol(name.bytes()))
        .map(|&ty| cx.ty(ty))
}

api!(
    fn LLVMGetTypeKind(ty: Ty) -> Raw<LLVMTypeKind> {
        use LLVMTypeKind::*;
        Raw(match ty.kind() {
            TypeKind::Void => LLVMVoidTypeKind,
            TypeKind::Label => LLVMLabelTypeKind,
            TypeKind::Metadata => LLVMMetadataTypeKind,
            TypeKind::Token => LLVMTokenTypeKind,
            TypeKind::X86Amx => LLVMX86_AMXTypeKind,
            TypeKind::Int(_) => LLVMIntegerTypeKind,
            TypeKind::Float(FloatKind::Half) => LLVMHalfTypeKind,
            TypeKind::Float(FloatKind::BFloat) => LLVMBFloatTypeKind,
            TypeKind::Float(FloatKind::Float) => LLVMFloatTypeKind,
            TypeKind::Float(FloatKind::Double) => LLVMDoubleTypeKind,
            TypeKind::Float(FloatKind::X86Fp80) => LLVMX86_FP80TypeKind,
            TypeKind::Float(FloatKind::Fp128) => LLVMFP128TypeKind,
            TypeKind::Float(FloatKind::PpcFp128) => LLVMPPC_FP128TypeKind,
            TypeKind::Ptr(_) => LLVMPointerTypeKind,
            TypeKind::Vector {
                scalable: false, ..
            } => LLVMVectorTypeKind,
            TypeKind::Vector { scalable: true, .. } => LLVMScalableVectorTypeKind,
            TypeKind::Array { .. } => LLVMArrayTypeKind,
            TypeKind::Struct(_) => LLVMStructTypeKind,
            TypeKind::Function(_) => LLVMFunctionTypeKind,
            TypeKind::Target(_) => LLVMTargetExtTypeKind,
        })
    }

    fn LLVMTypeIsSized(ty: Ty) -> bool {
        ty.cx.ir().extent(ty.ir) != Extent::Unsized
    }

    fn LLVMGetTypeContext(ty: Ty) -> Cx {
        ty.cx
    }

    fn LLVMIntTypeInContext(cx: Cx, bits: u32) -> Ty {
        int_type(cx, bits)
    }

    fn LLVMIntType(bits: u32) -> Ty {
        int_type(Cx::global(), bits)
    }

    fn LLVMGetIntTypeWidth(ty: Ty) -> u32 {
        ty.ir
            .int_bits()
            .unwrap_or_else(|| ty.mismatch("an integer type"))
    }

    fn LLVMFunctionType(result: Ty, params: Array<Ty>, count: u32, is_variadic: bool) -> Ty {
        let cx = result.cx;
        cx.ty(cx
            .ir()
            .function_type(result.ir, &members(cx, &params, count), is_variadic))
    }

    fn LLVMIsFunctionVarArg(ty: Ty) -> bool {
        ty.signature().varargs
    }

    fn LLVMGetReturnType(ty: Ty) -> Ty {
        ty.cx.ty(ty.signature().ret)
    }

    fn LLVMCountParamTypes(ty: Ty) -> u32 {
        ty.signature().params.len() as u32
    }

    fn LLVMGetParamTypes(ty: Ty, out: Array<Ty>) {
        out.fill(ty.signature().params.iter().map(|&param| ty.cx.ty(param)))
    }

    fn LLVMStructTypeInContext(cx: Cx, fields: Array<Ty>, count: u32, packed: bool) -> Ty {
        cx.ty(cx.ir().struct_type(&members(cx, &fields, count), packed))
    }

    fn LLVMStructType(fields: Array<Ty>, count: u32, packed: bool) -> Ty {
        let cx = Cx::global();
        cx.ty(cx.ir().struct_type(&members(cx, &fields, count), packed))
    }

    fn LLVMStructCreateNamed(cx: Cx, name: Chars) -> Ty {
        let name = cx
            .symbol(name.bytes())
            .map(|name| cx.free_struct_name(name));
        let ty = cx.ir().identified_struct(name);
        cx.structs.extend(name.map(|name| (name, ty)));
        cx.ty(ty)
    }

    fn LLVMGetTypeByName2(cx: Cx, name: Chars) -> Option<Ty> {
        struct_named(cx, name)
    }

    fn LLVMGetTypeByName(module: Mod, name: Chars) -> Option<Ty> {
        struct_named(module.cx, name)
    }

    fn LLVMGetStructName(ty: Ty) -> Chars {
        ty.structure()
            .name
            .map_or(Chars::NULL, |name| ty.cx.c_string(Some(name)))
    }

    fn LLVMStructSetBody(ty: Ty, fields: Array<Ty>, count: u32, packed: bool) {
        let cx = ty.cx;
        let fields = members(cx, &fields, count);
        let old = ty.structure();
        if !old.is_opaque() && old.fields() == fields && old.is_packed() == packed {
            return;
        }
        if !old.identified {
            ty.mismatch("a named struct");
        }
        if !old.is_opaque() {
            cx.forget_layouts();
            cx.change(|ir| ir.clear_struct_body(ty.ir));
        }
        if contains(cx.ir(), &fields, ty.ir) {
            stop(format_args!(
                "`{}` would contain itself",
                cx.ir().describe(ty.ir)
            ));
        }
        cx.ir().set_struct_body(ty.ir, &fields, packed);
    }

    fn LLVMCountStructElementTypes(ty: Ty) -> u32 {
        ty.structure().fields().len() as u32
    }

    fn LLVMGetStructElementTypes(ty: Ty, out: Array<Ty>) {
        out.fill(ty.structure().fields().iter().map(|&field| ty.cx.ty(field)))
    }

    fn LLVMStructGetTypeAtIndex(ty: Ty, index: u32) -> Ty {
        ty.cx.ty(pick(ty.structure().fields(), index))
    }

    fn LLVMIsPackedStruct(ty: Ty) -> bool {
        ty.structure().is_packed()
    }

    fn LLVMIsOpaqueStruct(ty: Ty) -> bool {
        ty.structure().is_opaque()
    }

    fn LLVMIsLiteralStruct(ty: Ty) -> bool {
        !ty.structure().identified
    }

    fn LLVMGetElementType(ty: Ty) -> Ty {
        ty.subtypes()
            .next()
            .unwrap_or_else(|| ty.mismatch("an array or vector type"))
    }

    fn LLVMGetSubtypes(ty: Ty, out: Array<Ty>) {
        out.fill(ty.subtypes())
    }

    fn LLVMGetNumContainedTypes(ty: Ty) -> u32 {
        ty.subtypes().count() as u32
    }

    fn LLVMArrayType(element: Ty, len: u32) -> Ty {
        element
            .cx
            .ty(element.cx.ir().array_type(element.ir, len.into()))
    }

    fn LLVMArrayType2(element: Ty, len: u64) -> Ty {
        element.cx.ty(element.cx.ir().array_type(element.ir, len))
    }

    fn LLVMGetArrayLength(ty: Ty) -> u32 {
        ty.cx.ir().member_count(ty.ir) as u32
    }

    fn LLVMGetArrayLength2(ty: Ty) -> u64 {
        ty.cx.ir().member_count(ty.ir)
    }

    fn LLVMPointerType(pointee: Ty, space: u32) -> Ty {
        pointer_type(pointee.cx, space)
    }

    fn LLVMPointerTypeInContext(cx: Cx, space: u32) -> Ty {
        pointer_type(cx, space)
    }

    fn LLVMPointerTypeIsOpaque(_pointer: Ty) -> bool {
        true
    }

    fn LLVMGetPointerAddressSpace(ty: Ty) -> u32 {
        ty.ir
            .address_space()
            .unwrap_or_else(|| ty.mismatch("a pointer type"))
    }

    fn LLVMVectorType(lane: Ty, lanes: u32) -> Ty {
        lane.cx.ty(lane.cx.ir().vector_type(lane.ir, lanes))
    }

    fn LLVMScalableVectorType(lane: Ty, lanes: u32) -> Ty {
        lane.cx
            .ty(lane.cx.ir().scalable_vector_type(lane.ir, lanes))
    }

    fn LLVMGetVectorSize(ty: Ty) -> u32 {
        ty.cx.ir().member_count(ty.ir) as u32
    }

    fn LLVMTargetExtTypeInContext(
        cx: Cx,
        name: Chars,
        types: Array<Ty>,
        type_count: u32,
        ints: Array<u32>,
        int_count: u32,
    ) -> Ty {
        let name = cx.ir().symbol(name.bytes());
        cx.ty(cx.ir().target_type(TargetType {
            name,
            types: members(cx, &types, type_count).into(),
            ints: ints.of(int_count).into_boxed_slice(),
        }))
    }

    fn LLVMGetTargetExtTypeName(ty: Ty) -> Chars {
        ty.cx.c_string(Some(ty.target().name))
    }

    fn LLVMGetTargetExtTypeNumTypeParams(ty: Ty) -> u32 {
        ty.target().types.len() as u32
    }

    fn LLVMGetTargetExtTypeTypeParam(ty: Ty, index: u32) -> Ty {
        ty.cx.ty(pick(&ty.target().types, index))
    }

    fn LLVMGetTargetExtTypeNumIntParams(ty: Ty) -> u32 {
        ty.target().ints.len() as u32
    }

    fn LLVMGetTargetExtTypeIntParam(ty: Ty, index: u32) -> u32 {
        pick(&ty.target().ints, index)
    }
);
