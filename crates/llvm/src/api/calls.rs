//! Calls, invokes and operand bundles.

use super::builder::Bld;
use crate::context::Ty;
use crate::ffi::*;
use crate::graph::{Bb, CallSite, Instruction, Opcode, Val};
use irmill_ir::*;

pub struct BundleData {
    tag: Box<[u8]>,
    operands: Vec<Val>,
}

type Bundle = Ref<BundleData>;

objects! { BundleData = LLVMOpaqueOperandBundle, "an operand bundle"; }

struct Callee {
    ty: Ty,
    value: Val,
}

fn emit(
    builder: Bld,
    opcode: fn(Box<CallSite>) -> Opcode,
    callee: Callee,
    args: &[Val],
    bundles: &[Bundle],
    blocks: &[Bb],
    name: Chars,
) -> Val {
    let cx = builder.context();
    let result = callee.ty.signature().ret;
    let tags: Vec<_> = bundles
        .iter()
        .map(|bundle| {
            (
                cx.ir().symbol(Chars::from(&*bundle.tag).bytes()),
                bundle.operands.len() as u32,
            )
        })
        .collect();
    let site = CallSite {
        ty: cx.own(callee.ty),
        attrs: Attrs::NONE,
        convention: Convention::C,
        tail: TailKind::None,
        arg_count: args.len(),
        bundles: (!tags.is_empty()).then(|| cx.ir().bundle_shape(&tags)),
    };
    let mut operands = smallvec::SmallVec::<[Val; 8]>::from_slice(args);
    operands.extend(
        bundles
            .iter()
            .flat_map(|bundle| bundle.operands.iter().copied()),
    );
    operands.extend(blocks.iter().map(|block| block.live()));
    operands.push(callee.value);
    builder.emit(
        Instruction::new(opcode(Box::new(site))),
        result,
        &operands,
        name,
    )
}

pub fn build_call(
    builder: Bld,
    ty: Ty,
    value: Val,
    args: &[Val],
    bundles: &[Bundle],
    name: Chars,
) -> Val {
    emit(
        builder,
        Opcode::Call,
        Callee { ty, value },
        args,
        bundles,
        &[],
        name,
    )
}

pub fn convention(number: u32) -> Convention {
    if number > Convention::MAX.into() {
        stop(format_args!("there is no calling convention {number}"));
    }
    Convention(number as u16)
}

/// The operand that is the block to unwind to.
fn unwind_operand(inst: Val) -> Option<usize> {
    match inst.inst().opcode {
        Opcode::Invoke(_) => Some(inst.successors().start + 1),
        Opcode::CatchSwitch(unwinds) => unwinds.then_some(1),
        Opcode::CleanupRet => inst.successors().next(),
        _ => inst.mismatch("an instruction that unwinds"),
    }
}

api!(
    fn LLVMBuildCall2(
        builder: Bld,
        ty: Ty,
        callee: Val,
        args: Array<Val>,
        count: u32,
        name: Chars,
    ) -> Val {
        build_call(builder, ty, callee, &args.of(count), &[], name)
    }

    fn LLVMBuildCallWithOperandBundles(
        builder: Bld,
        ty: Ty,
        callee: Val,
        args: Array<Val>,
        count: u32,
        bundles: Array<Bundle>,
        bundle_count: u32,
        name: Chars,
    ) -> Val {
        build_call(
            builder,
            ty,
            callee,
            &args.of(count),
            &bundles.of(bundle_count),
            name,
        )
    }

    fn LLVMBuildInvoke2(
        builder: Bld,
        ty: Ty,
        value: Val,
        args: Array<Val>,
        count: u32,
        normal: Bb,
        unwind: Bb,
        name: Chars,
    ) -> Val {
        emit(
            builder,
            Opcode::Invoke,
            Callee { ty, value },
            &args.of(count),
            &[],
            &[normal, unwind],
            name,
        )
    }

    fn LLVMBuildInvokeWithOperandBundles(
        builder: Bld,
        ty: Ty,
        value: Val,
        args: Array<Val>,
        count: u32,
        normal: Bb,
        unwind: Bb,
        bundles: Array<Bundle>,
        bundle_count: u32,
        name: Chars,
    ) -> Val {
        emit(
            builder,
            Opcode::Invoke,
            Callee { ty, value },
            &args.of(count),
            &bundles.of(bundle_count),
            &[normal, unwind],
            name,
        )
    }

    fn LLVMBuildCallBr(
        builder: Bld,
        ty: Ty,
        value: Val,
        default: Bb,
        others: Array<Bb>,
        other_count: u32,
        args: Array<Val>,
        count: u32,
        bundles: Array<Bundle>,
        bundle_count: u32,
        name: Chars,
    ) -> Val {
        let blocks = [&[default], &others.of(other_count)[..]].concat();
        emit(
            builder,
            Opcode::CallBr,
            Callee { ty, value },
            &args.of(count),
            &bundles.of(bundle_count),
            &blocks,
            name,
        )
    }

    fn LLVMCreateOperandBundle(tag: Chars, len: usize, operands: Array<Val>, count: u32) -> Bundle {
        Ref::new(BundleData {
            tag: terminated(tag.of(len)),
            operands: operands.of(count).into_vec(),
        })
    }

    fn LLVMDisposeOperandBundle(bundle: Bundle) {
        bundle.free()
    }

    fn LLVMGetOperandBundleTag(bundle: Bundle, len: Out<usize>) -> Chars {
        Chars::terminated(&bundle.tag, len)
    }

    fn LLVMGetNumOperandBundleArgs(bundle: Bundle) -> u32 {
        bundle.operands.len() as u32
    }

    fn LLVMGetOperandBundleArgAtIndex(bundle: Bundle, index: u32) -> Val {
        pick(&bundle.operands, index)
    }

    fn LLVMGetNumOperandBundles(call: Val) -> u32 {
        call.site().bundles(call.cx).len() as u32
    }

    fn LLVMGetOperandBundleAtIndex(call: Val, index: u32) -> Bundle {
        let tags = call.site().bundles(call.cx);
        let (tag, count) = pick(tags, index);
        let start = call.site().arg_count
            + tags[..index as usize]
                .iter()
                .map(|&(_, count)| count as usize)
                .sum::<usize>();
        Ref::new(BundleData {
            tag: terminated(call.cx.ir().bytes(tag)),
            operands: call
                .operands()
                .skip(start)
                .take(count as usize)
                .flatten()
                .collect(),
        })
    }

    fn LLVMGetNumArgOperands(inst: Val) -> u32 {
        match inst.inst().opcode {
            Opcode::CatchPad | Opcode::CleanupPad => inst.operand_count() as u32 - 1,
            _ => inst.site().arg_count as u32,
        }
    }

    fn LLVMGetArgOperand(inst: Val, index: u32) -> Option<Val> {
        inst.operand(index as usize)
    }

    fn LLVMSetArgOperand(inst: Val, index: u32, value: Val) {
        inst.set_operand(index as usize, value)
    }

    fn LLVMSetInstructionCallConv(call: Val, number: u32) {
        call.edit_site().convention = convention(number);
    }

    fn LLVMGetInstructionCallConv(call: Val) -> u32 {
        call.site().convention.0.into()
    }

    fn LLVMGetCalledFunctionType(call: Val) -> Ty {
        call.cx.ty(call.site().ty)
    }

    fn LLVMGetCalledValue(call: Val) -> Option<Val> {
        let blocks = call.successors().len();
        call.operand(call.site().value_count(call.cx) + blocks)
    }

    fn LLVMIsTailCall(call: Val) -> bool {
        matches!(call.site().tail, TailKind::Tail | TailKind::MustTail)
    }

    fn LLVMSetTailCall(call: Val, is_tail: bool) {
        call.edit_site().tail = if is_tail {
            TailKind::Tail
        } else {
            TailKind::None
        };
    }

    fn LLVMGetTailCallKind(call: Val) -> TailKind {
        call.site().tail
    }

    fn LLVMSetTailCallKind(call: Val, kind: TailKind) {
        call.edit_site().tail = kind;
    }

    fn LLVMGetNormalDest(invoke: Val) -> Option<Bb> {
        invoke.operand(invoke.successors().start).map(Bb)
    }

    fn LLVMSetNormalDest(invoke: Val, block: Bb) {
        invoke.set_operand(invoke.successors().start, block.live())
    }

    fn LLVMGetUnwindDest(inst: Val) -> Option<Bb> {
        inst.operand(unwind_operand(inst)?).map(Bb)
    }

    fn LLVMSetUnwindDest(inst: Val, block: Bb) {
        inst.set_operand(
            unwind_operand(inst).unwrap_or_else(|| stop("the instruction unwinds to its caller")),
            block.live(),
        )
    }

    fn LLVMGetCallBrDefaultDest(call: Val) -> Option<Bb> {
        call.operand(call.successors().start).map(Bb)
    }

    fn LLVMGetCallBrNumIndirectDests(call: Val) -> u32 {
        call.successors().len().saturating_sub(1) as u32
    }

    fn LLVMGetCallBrIndirectDest(call: Val, index: u32) -> Option<Bb> {
        call.operand(call.successors().start + 1 + index as usize)
            .map(Bb)
    }
);
