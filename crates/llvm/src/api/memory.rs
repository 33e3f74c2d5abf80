//! Building and changing the instructions that touch memory.

use super::builder::Bld;
use super::calls::build_call;
use super::expressions::{Operation, size_of_type};
use crate::context::{Cx, Ty};
use crate::enums::alignment;
use crate::ffi::*;
use crate::graph::{Instruction, Opcode, Val};
use irmill_ir::*;

/// A type without a size is left for the verifier.
#[inline]
fn measure(cx: Cx, ty: Type, align: impl FnOnce() -> Align) -> Option<Align> {
    (cx.ir().extent(ty) != Extent::Unsized).then(align)
}

fn accessing(opcode: Opcode, access: Access) -> Instruction {
    Instruction {
        access,
        ..Instruction::new(opcode)
    }
}

fn scope_of(is_single_thread: bool) -> SyncScope {
    if is_single_thread {
        SyncScope::SINGLE_THREAD
    } else {
        SyncScope::SYSTEM
    }
}

fn alloca(builder: Bld, ty: Ty, count: Option<Val>, name: Chars) -> Val {
    let (cx, layout) = (builder.context(), builder.layout());
    let ty = cx.own(ty);
    let count = count.unwrap_or_else(|| cx.constant(cx.ir().int(Type::I32, 1), None));
    let access = Access::plain(measure(cx, ty, || layout.preferred_align(ty)));
    builder.emit(
        accessing(Opcode::Alloca(ty), access),
        Type::ptr(layout.spec.alloca_address_space),
        &[count],
        name,
    )
}

fn call_library(builder: Bld, callee: &[u8], result: Type, args: &[Val], name: Chars) -> Val {
    let cx = builder.context();
    let ty = cx.ir().function_type(
        result,
        &args.iter().map(|arg| arg.ty).collect::<Vec<_>>(),
        false,
    );
    build_call(
        builder,
        cx.ty(ty),
        builder.module().function(callee, ty),
        args,
        &[],
        name,
    )
}

fn malloc(builder: Bld, ty: Ty, count: Option<Val>, name: Chars) -> Val {
    let word = builder.layout().index_type(Type::PTR);
    let resize = |value| {
        Operation::resizing(CastOp::Trunc, CastOp::ZExt, value, word).build(builder, Chars::NULL)
    };
    let mut size = resize(size_of_type(ty));
    if let Some(count) = count {
        size = Operation::binary(BinaryOp::Mul, Flags::NONE, resize(count), size)
            .build(builder, Chars(c"mallocsize".as_ptr()));
    }
    let mut call = call_library(builder, b"malloc", Type::PTR, &[size], name);
    call.edit_site().tail = TailKind::Tail;
    call
}

/// `aligns` are those of the first arguments.
fn bulk(builder: Bld, intrinsic: Intrinsic, [to, from, size]: [Val; 3], aligns: &[u32]) -> Val {
    let cx = builder.context();
    let ir = cx.ir();
    let ty = ir.function_type(Type::VOID, &[to.ty, from.ty, size.ty, Type::I1], false);
    let callee = intrinsic.mangled_name(ir, ty).unwrap_or_else(|| {
        stop(format_args!(
            "`llvm.{intrinsic}` cannot have the type `{}`",
            ir.describe(ty)
        ))
    });
    let mut call = call_library(
        builder,
        &callee,
        Type::VOID,
        &[to, from, size, cx.constant(Value::FALSE, None)],
        Chars::NULL,
    );
    let aligned = |&bytes: &u32| {
        ir.attr_set(
            alignment(bytes)
                .map(|align| Attr::Int(AttrKind::Align, align.bytes()))
                .as_slice(),
        )
    };
    call.edit_site().attrs = ir.attr_list(
        AttrSet::NONE,
        AttrSet::NONE,
        &aligns.iter().map(aligned).collect::<Vec<_>>(),
    );
    call
}

fn global_string(builder: Bld, text: Chars, name: Chars) -> Val {
    let module = builder.module();
    let init = module.cx.ir().byte_array(&terminated(text.bytes()));
    let variable = GlobalKind::Variable(Variable {
        init: Some(init),
        is_constant: true,
        ..Variable::default()
    });
    module.add(Global {
        linkage: Linkage::Private,
        unnamed_addr: Some(UnnamedAddr::Global),
        align: Some(Align::ONE),
        ..Global::new(
            module.cx.symbol(name.bytes()),
            module.ir().constant_type(init),
            variable,
        )
    })
}

fn atomic(
    builder: Bld,
    opcode: Opcode,
    operands: &[Val],
    ordering: AtomicOrdering,
    scope: SyncScope,
) -> Val {
    let (cx, ty) = (builder.context(), operands[1].ty);
    let align = measure(cx, ty, || builder.layout().atomic_align(None, ty));
    let result = if matches!(opcode, Opcode::CmpXchg(_)) {
        cx.ir().struct_type(&[ty, Type::I1], false)
    } else {
        ty
    };
    builder.emit(
        accessing(
            opcode,
            Access {
                align,
                ordering,
                scope,
            },
        ),
        result,
        operands,
        Chars::NULL,
    )
}

fn fence(builder: Bld, ordering: AtomicOrdering, scope: SyncScope) -> Val {
    builder.emit(
        accessing(
            Opcode::Fence,
            Access {
                align: None,
                ordering,
                scope,
            },
        ),
        Type::VOID,
        &[],
        Chars::NULL,
    )
}

/// What an instruction's alignment is where its file left it out.
fn default_align(inst: Val) -> Option<Align> {
    let layout = inst.module()?.layout();
    let ty = |index| Some(inst.operand(index)?.ty);
    let (ty, measured): (_, fn(&Layout, Type) -> Align) = match inst.inst().opcode {
        Opcode::Alloca(ty) => (ty, Layout::preferred_align),
        Opcode::Load => (inst.ty, Layout::align_of),
        Opcode::Store => (ty(0)?, Layout::align_of),
        Opcode::AtomicRmw(_) | Opcode::CmpXchg(_) => {
            (ty(1)?, |layout, ty| layout.atomic_align(None, ty))
        }
        _ => inst.mismatch("a global, or an instruction that accesses memory"),
    };
    measure(inst.cx, ty, || measured(layout, ty))
}

api!(
    fn LLVMBuildAlloca(builder: Bld, ty: Ty, name: Chars) -> Val {
        alloca(builder, ty, None, name)
    }

    fn LLVMBuildArrayAlloca(builder: Bld, ty: Ty, count: Option<Val>, name: Chars) -> Val {
        alloca(builder, ty, count, name)
    }

    fn LLVMBuildMalloc(builder: Bld, ty: Ty, name: Chars) -> Val {
        malloc(builder, ty, None, name)
    }

    fn LLVMBuildArrayMalloc(builder: Bld, ty: Ty, count: Option<Val>, name: Chars) -> Val {
        malloc(builder, ty, count, name)
    }

    fn LLVMBuildFree(builder: Bld, pointer: Val) -> Val {
        let mut call = call_library(builder, b"free", Type::VOID, &[pointer], Chars::NULL);
        call.edit_site().tail = TailKind::Tail;
        call
    }

    fn LLVMBuildMemSet(builder: Bld, to: Val, byte: Val, size: Val, align: u32) -> Val {
        bulk(builder, Intrinsic::Memset, [to, byte, size], &[align])
    }

    fn LLVMBuildMemCpy(
        builder: Bld,
        to: Val,
        to_align: u32,
        from: Val,
        from_align: u32,
        size: Val,
    ) -> Val {
        bulk(
            builder,
            Intrinsic::Memcpy,
            [to, from, size],
            &[to_align, from_align],
        )
    }

    fn LLVMBuildMemMove(
        builder: Bld,
        to: Val,
        to_align: u32,
        from: Val,
        from_align: u32,
        size: Val,
    ) -> Val {
        bulk(
            builder,
            Intrinsic::Memmove,
            [to, from, size],
            &[to_align, from_align],
        )
    }

    fn LLVMBuildLoad2(builder: Bld, ty: Ty, pointer: Val, name: Chars) -> Val {
        let ty = builder.context().own(ty);
        let align = measure(builder.context(), ty, || builder.layout().align_of(ty));
        builder.emit(
            accessing(Opcode::Load, Access::plain(align)),
            ty,
            &[pointer],
            name,
        )
    }

    fn LLVMBuildStore(builder: Bld, value: Val, pointer: Val) -> Val {
        let ty = if value.cx == builder.context() {
            value.ty
        } else {
            builder.context().own(value.type_handle())
        };
        let align = measure(value.cx, ty, || builder.layout().align_of(ty));
        builder.emit(
            accessing(Opcode::Store, Access::plain(align)),
            Type::VOID,
            &[value, pointer],
            Chars::NULL,
        )
    }

    fn LLVMBuildGlobalString(builder: Bld, text: Chars, name: Chars) -> Val {
        global_string(builder, text, name)
    }

    fn LLVMBuildGlobalStringPtr(builder: Bld, text: Chars, name: Chars) -> Val {
        global_string(builder, text, name)
    }

    fn LLVMBuildFence(
        builder: Bld,
        ordering: AtomicOrdering,
        is_single_thread: bool,
        _name: Chars,
    ) -> Val {
        fence(builder, ordering, scope_of(is_single_thread))
    }

    fn LLVMBuildFenceSyncScope(
        builder: Bld,
        ordering: AtomicOrdering,
        scope: u32,
        _name: Chars,
    ) -> Val {
        fence(builder, ordering, pick(&builder.context().scopes, scope))
    }

    fn LLVMBuildAtomicRMW(
        builder: Bld,
        op: RmwOp,
        pointer: Val,
        value: Val,
        ordering: AtomicOrdering,
        is_single_thread: bool,
    ) -> Val {
        atomic(
            builder,
            Opcode::AtomicRmw(op),
            &[pointer, value],
            ordering,
            scope_of(is_single_thread),
        )
    }

    fn LLVMBuildAtomicRMWSyncScope(
        builder: Bld,
        op: RmwOp,
        pointer: Val,
        value: Val,
        ordering: AtomicOrdering,
        scope: u32,
    ) -> Val {
        atomic(
            builder,
            Opcode::AtomicRmw(op),
            &[pointer, value],
            ordering,
            pick(&builder.context().scopes, scope),
        )
    }

    fn LLVMBuildAtomicCmpXchg(
        builder: Bld,
        pointer: Val,
        expected: Val,
        new: Val,
        success: AtomicOrdering,
        failure: AtomicOrdering,
        is_single_thread: bool,
    ) -> Val {
        atomic(
            builder,
            Opcode::CmpXchg(failure),
            &[pointer, expected, new],
            success,
            scope_of(is_single_thread),
        )
    }

    fn LLVMBuildAtomicCmpXchgSyncScope(
        builder: Bld,
        pointer: Val,
        expected: Val,
        new: Val,
        success: AtomicOrdering,
        failure: AtomicOrdering,
        scope: u32,
    ) -> Val {
        atomic(
            builder,
            Opcode::CmpXchg(failure),
            &[pointer, expected, new],
            success,
            pick(&builder.context().scopes, scope),
        )
    }

    fn LLVMGetAlignment(value: Val) -> u32 {
        let align = match value.as_definition() {
            Some(global) => global.align,
            None => value.inst().access.align.or_else(|| default_align(value)),
        };
        align.map_or(0, |align| align.bytes() as u32)
    }

    fn LLVMSetAlignment(value: Val, bytes: u32) {
        match value.as_definition() {
            Some(_) => value.edit_definition(|global| global.align = alignment(bytes)),
            None => value.edit().access.align = alignment(bytes),
        }
    }

    fn LLVMGetAllocatedType(inst: Val) -> Ty {
        let Some(&Opcode::Alloca(ty)) = inst.opcode() else {
            inst.mismatch("an `alloca`")
        };
        inst.cx.ty(ty)
    }

    fn LLVMGetOrdering(inst: Val) -> AtomicOrdering {
        inst.inst().access.ordering
    }

    fn LLVMSetOrdering(inst: Val, ordering: AtomicOrdering) {
        inst.edit().access.ordering = ordering;
    }

    fn LLVMGetCmpXchgSuccessOrdering(inst: Val) -> AtomicOrdering {
        inst.inst().access.ordering
    }

    fn LLVMSetCmpXchgSuccessOrdering(inst: Val, ordering: AtomicOrdering) {
        inst.edit().access.ordering = ordering;
    }

    fn LLVMGetCmpXchgFailureOrdering(inst: Val) -> AtomicOrdering {
        let Some(&Opcode::CmpXchg(failure)) = inst.opcode() else {
            inst.mismatch("a `cmpxchg`")
        };
        failure
    }

    fn LLVMSetCmpXchgFailureOrdering(inst: Val, ordering: AtomicOrdering) {
        let Opcode::CmpXchg(failure) = &mut inst.edit().opcode else {
            stop("expected a `cmpxchg`")
        };
        *failure = ordering;
    }

    fn LLVMGetAtomicRMWBinOp(inst: Val) -> RmwOp {
        let Some(&Opcode::AtomicRmw(op)) = inst.opcode() else {
            inst.mismatch("an `atomicrmw`")
        };
        op
    }

    fn LLVMSetAtomicRMWBinOp(inst: Val, new: RmwOp) {
        let Opcode::AtomicRmw(op) = &mut inst.edit().opcode else {
            stop("expected an `atomicrmw`")
        };
        *op = new;
    }

    fn LLVMIsAtomic(inst: Val) -> bool {
        inst.inst().access.ordering.is_atomic()
    }

    fn LLVMIsAtomicSingleThread(inst: Val) -> bool {
        inst.inst().access.scope == SyncScope::SINGLE_THREAD
    }

    fn LLVMSetAtomicSingleThread(inst: Val, is_single_thread: bool) {
        inst.edit().access.scope = scope_of(is_single_thread);
    }

    fn LLVMGetAtomicSyncScopeID(inst: Val) -> u32 {
        inst.cx.scope_number(inst.inst().access.scope)
    }

    fn LLVMSetAtomicSyncScopeID(inst: Val, scope: u32) {
        inst.edit().access.scope = pick(&inst.cx.scopes, scope);
    }
);
