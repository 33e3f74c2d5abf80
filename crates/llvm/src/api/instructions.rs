//! Walking, reading and changing instructions.

use crate::context::Ty;
use crate::enums::{gep_flags, gep_mask};
use crate::ffi::*;
use crate::graph::{Bb, Kind, Opcode, Val};
use crate::sys::LLVMOpcode;
use irmill_ir::*;

/// The flags of an instruction or a constant expression.
fn flags_of(value: Val) -> Flags {
    match value.const_kind() {
        Some(Const::Expr(expr)) => expr.flags,
        _ => value.inst().flags,
    }
}

fn replace_flags(mut inst: Val, old: Flags, new: Flags) {
    let flags = &mut inst.edit().flags;
    *flags = flags.without(old).with(new);
}

macro_rules! flags {
    ($($flag:ident: $get:ident $set:ident;)*) => {$(
        api!(fn $get(value: Val) -> bool { flags_of(value).has(Flags::$flag) });
        api!(fn $set(inst: Val, is_set: bool) { replace_flags(inst, Flags::$flag, Flags::$flag.when(is_set)) });
    )*};
}

flags! {
    NUW: LLVMGetNUW LLVMSetNUW;
    NSW: LLVMGetNSW LLVMSetNSW;
    EXACT: LLVMGetExact LLVMSetExact;
    NNEG: LLVMGetNNeg LLVMSetNNeg;
    DISJOINT: LLVMGetIsDisjoint LLVMSetIsDisjoint;
    SAMESIGN: LLVMGetICmpSameSign LLVMSetICmpSameSign;
    INBOUNDS: LLVMIsInBounds LLVMSetIsInBounds;
    VOLATILE: LLVMGetVolatile LLVMSetVolatile;
    WEAK: LLVMGetWeak LLVMSetWeak;
    CLEANUP: LLVMIsCleanup LLVMSetCleanup;
}

/// The API's fast-math flags are the IR's in the same order, from the lowest bit.
const FAST_MATH_SHIFT: u32 = Flags::FAST.0.trailing_zeros();

fn holds_floats(ir: &Context, ty: Type) -> bool {
    match ir.struct_of(ty) {
        Some(data) => {
            !data.identified
                && data.fields().first().is_some_and(|&first| {
                    ir.scalar_of(first).is_float()
                        && data.fields().iter().all(|&field| field == first)
                })
        }
        None => {
            ty.is_float()
                || ir
                    .member_type(ty, 0)
                    .is_some_and(|element| !element.is_struct() && holds_floats(ir, element))
        }
    }
}

fn successor_operand(inst: Val, index: u32) -> usize {
    let operands = inst.successors();
    let found = if matches!(inst.inst().opcode, Opcode::Br) {
        operands.rev().nth(index as usize)
    } else {
        { operands }.nth(index as usize)
    };
    found.unwrap_or_else(|| stop(format_args!("there is no successor {index}")))
}

fn append(inst: Val, is_right: fn(&Opcode) -> bool, operand: Val) {
    if !is_right(&inst.inst().opcode) {
        stop("the instruction is of another kind");
    }
    inst.add_operands(&[operand]);
    inst.touch();
}

fn handlers(inst: Val) -> impl Iterator<Item = Option<Bb>> {
    let Some(&Opcode::CatchSwitch(unwinds)) = inst.opcode() else {
        inst.mismatch("a `catchswitch`")
    };
    inst.operands()
        .skip(1 + usize::from(unwinds))
        .map(|block| block.map(Bb))
}

fn mask_of(inst: Val) -> &'static [u32] {
    let Some(Opcode::ShuffleVector(mask)) = inst.opcode() else {
        inst.mismatch("a `shufflevector`")
    };
    mask
}

api!(
    fn LLVMGetInstructionParent(inst: Val) -> Option<Bb> {
        inst.parent.map(Bb)
    }

    fn LLVMGetNextInstruction(inst: Val) -> Option<Val> {
        inst.next_inst()
    }

    fn LLVMGetPreviousInstruction(inst: Val) -> Option<Val> {
        inst.prev_inst()
    }

    fn LLVMInstructionRemoveFromParent(inst: Val) {
        inst.inst();
        inst.detach()
    }

    fn LLVMInstructionEraseFromParent(inst: Val) {
        inst.inst();
        inst.erase()
    }

    fn LLVMDeleteInstruction(inst: Val) {
        inst.inst();
        inst.erase()
    }

    fn LLVMInstructionClone(inst: Val) -> Option<Val> {
        let copy = Val::create(inst.cx, inst.ty, Kind::Instruction(inst.as_inst()?.clone()));
        copy.push_operands(inst.operands());
        Some(copy)
    }

    fn LLVMGetSwitchDefaultDest(inst: Val) -> Option<Bb> {
        inst.operand(1).map(Bb)
    }

    fn LLVMGetNumSuccessors(inst: Val) -> u32 {
        inst.successors().len() as u32
    }

    fn LLVMGetSuccessor(inst: Val, index: u32) -> Option<Bb> {
        inst.operand(successor_operand(inst, index)).map(Bb)
    }

    fn LLVMSetSuccessor(inst: Val, index: u32, block: Bb) {
        inst.set_operand(successor_operand(inst, index), block.live())
    }

    fn LLVMIsConditional(branch: Val) -> bool {
        branch.operand_count() == 3
    }

    fn LLVMGetCondition(branch: Val) -> Option<Val> {
        branch.operand(0)
    }

    fn LLVMSetCondition(branch: Val, condition: Val) {
        branch.set_operand(0, condition)
    }

    fn LLVMAddCase(inst: Val, constant: Val, block: Bb) {
        constant.constant();
        let Opcode::Switch(constants) = &mut inst.edit().opcode else {
            stop("expected a `switch`")
        };
        constants.push(constant);
        inst.add_operands(&[block.live()]);
    }

    fn LLVMGetSwitchCaseValue(inst: Val, successor: u32) -> Val {
        let Some(Opcode::Switch(constants)) = inst.opcode() else {
            inst.mismatch("a `switch`")
        };
        pick(constants, successor.wrapping_sub(1))
    }

    fn LLVMSetSwitchCaseValue(inst: Val, successor: u32, constant: Val) {
        constant.constant();
        let Opcode::Switch(constants) = &mut inst.edit().opcode else {
            stop("expected a `switch`")
        };
        pick(constants, successor.wrapping_sub(1));
        constants[successor as usize - 1] = constant;
    }

    fn LLVMAddDestination(inst: Val, block: Bb) {
        append(
            inst,
            |opcode| matches!(opcode, Opcode::IndirectBr),
            block.live(),
        )
    }

    fn LLVMAddClause(pad: Val, clause: Val) {
        append(pad, |opcode| matches!(opcode, Opcode::LandingPad), clause)
    }

    fn LLVMGetNumClauses(pad: Val) -> u32 {
        pad.operand_count() as u32
    }

    fn LLVMGetClause(pad: Val, index: u32) -> Option<Val> {
        pad.operand(index as usize)
    }

    fn LLVMAddHandler(inst: Val, block: Bb) {
        append(
            inst,
            |opcode| matches!(opcode, Opcode::CatchSwitch(_)),
            block.live(),
        )
    }

    fn LLVMGetNumHandlers(inst: Val) -> u32 {
        handlers(inst).count() as u32
    }

    fn LLVMGetHandlers(inst: Val, out: Array<Option<Bb>>) {
        out.fill(handlers(inst))
    }

    fn LLVMGetParentCatchSwitch(pad: Val) -> Option<Val> {
        pad.operands().last()?
    }

    fn LLVMSetParentCatchSwitch(pad: Val, parent: Val) {
        pad.set_operand(pad.operand_count().saturating_sub(1), parent)
    }

    fn LLVMAddIncoming(phi: Val, values: Array<Val>, from: Array<Bb>, count: u32) {
        let Opcode::Phi(blocks) = &mut phi.edit().opcode else {
            stop("expected a `phi`")
        };
        blocks.extend(from.of(count).into_iter().map(Bb::live));
        phi.add_operands(&values.of(count));
    }

    fn LLVMCountIncoming(phi: Val) -> u32 {
        phi.operand_count() as u32
    }

    fn LLVMGetIncomingValue(phi: Val, index: u32) -> Option<Val> {
        phi.operand(index as usize)
    }

    fn LLVMGetIncomingBlock(phi: Val, index: u32) -> Bb {
        let Some(Opcode::Phi(blocks)) = phi.opcode() else {
            phi.mismatch("a `phi`")
        };
        Bb(pick(blocks, index))
    }

    fn LLVMGetGEPSourceElementType(gep: Val) -> Ty {
        match (gep.opcode(), gep.const_kind()) {
            (Some(&Opcode::Gep(source)), _) => gep.cx.ty(source),
            (_, Some(Const::Expr(expr))) => match expr.op {
                ExprOp::Gep { source, .. } => gep.cx.ty(source),
                _ => gep.mismatch("a `getelementptr`"),
            },
            _ => gep.mismatch("a `getelementptr`"),
        }
    }

    fn LLVMGEPGetNoWrapFlags(gep: Val) -> u32 {
        gep_mask(flags_of(gep))
    }

    fn LLVMGEPSetNoWrapFlags(gep: Val, mask: u32) {
        replace_flags(gep, Flags::INBOUNDS | Flags::NUW, gep_flags(mask))
    }

    fn LLVMGetNumIndices(value: Val) -> u32 {
        match value.opcode() {
            Some(Opcode::ExtractValue(path) | Opcode::InsertValue(path)) => path.len() as u32,
            _ => value.operand_count().saturating_sub(1) as u32,
        }
    }

    fn LLVMGetIndices(inst: Val) -> Raw<*const u32> {
        let Some(Opcode::ExtractValue(path) | Opcode::InsertValue(path)) = inst.opcode() else {
            inst.mismatch("an `extractvalue` or `insertvalue`")
        };
        Raw(path.as_ptr())
    }

    fn LLVMGetNumMaskElements(inst: Val) -> u32 {
        mask_of(inst).len() as u32
    }

    fn LLVMGetUndefMaskElem() -> i32 {
        POISON_LANE as i32
    }

    fn LLVMGetMaskValue(inst: Val, index: u32) -> i32 {
        pick(mask_of(inst), index) as i32
    }

    fn LLVMGetFastMathFlags(inst: Val) -> u32 {
        (inst.inst().flags & Flags::FAST).0 >> FAST_MATH_SHIFT
    }

    fn LLVMSetFastMathFlags(inst: Val, mask: u32) {
        replace_flags(
            inst,
            Flags::FAST,
            Flags(mask << FAST_MATH_SHIFT) & Flags::FAST,
        )
    }

    fn LLVMCanValueUseFastMathFlags(value: Val) -> bool {
        match value.opcode() {
            Some(Opcode::Binary(op)) => op.is_float(),
            Some(
                Opcode::FNeg | Opcode::FCmp(_) | Opcode::Cast(CastOp::FpTrunc | CastOp::FpExt),
            ) => true,
            Some(Opcode::Phi(_) | Opcode::Select | Opcode::Call(_)) => {
                holds_floats(value.cx.ir(), value.ty)
            }
            _ => false,
        }
    }
);

fn opcode_of(opcode: &Opcode) -> LLVMOpcode {
    use LLVMOpcode::*;
    match *opcode {
        Opcode::Binary(op) => op.into_c(),
        Opcode::Cast(op) => op.into_c(),
        Opcode::FNeg => LLVMFNeg,
        Opcode::ICmp(_) => LLVMICmp,
        Opcode::FCmp(_) => LLVMFCmp,
        Opcode::Select => LLVMSelect,
        Opcode::Freeze => LLVMFreeze,
        Opcode::Phi(_) => LLVMPHI,
        Opcode::Gep(_) => LLVMGetElementPtr,
        Opcode::ExtractElement => LLVMExtractElement,
        Opcode::InsertElement => LLVMInsertElement,
        Opcode::ShuffleVector(_) => LLVMShuffleVector,
        Opcode::ExtractValue(_) => LLVMExtractValue,
        Opcode::InsertValue(_) => LLVMInsertValue,
        Opcode::Alloca(_) => LLVMAlloca,
        Opcode::Load => LLVMLoad,
        Opcode::Store => LLVMStore,
        Opcode::AtomicRmw(_) => LLVMAtomicRMW,
        Opcode::CmpXchg(_) => LLVMAtomicCmpXchg,
        Opcode::Fence => LLVMFence,
        Opcode::Call(_) => LLVMCall,
        Opcode::Invoke(_) => LLVMInvoke,
        Opcode::CallBr(_) => LLVMCallBr,
        Opcode::VaArg => LLVMVAArg,
        Opcode::LandingPad => LLVMLandingPad,
        Opcode::CatchPad => LLVMCatchPad,
        Opcode::CleanupPad => LLVMCleanupPad,
        Opcode::Ret => LLVMRet,
        Opcode::Br => LLVMBr,
        Opcode::Switch(_) => LLVMSwitch,
        Opcode::IndirectBr => LLVMIndirectBr,
        Opcode::Resume => LLVMResume,
        Opcode::CatchSwitch(_) => LLVMCatchSwitch,
        Opcode::CatchRet => LLVMCatchRet,
        Opcode::CleanupRet => LLVMCleanupRet,
        Opcode::Unreachable => LLVMUnreachable,
    }
}

// These give zero for a value of another kind, which `llvm-sys`'s enumerations cannot hold.
undeclared_api!(
    fn LLVMGetInstructionOpcode(value: Val) -> u32 {
        value.opcode().map_or(0, |opcode| opcode_of(opcode) as u32)
    }

    fn LLVMGetICmpPredicate(value: Val) -> u32 {
        if let Some(Opcode::ICmp(predicate)) = value.opcode() {
            predicate.into_c() as u32
        } else {
            0
        }
    }

    fn LLVMGetFCmpPredicate(value: Val) -> u32 {
        if let Some(Opcode::FCmp(predicate)) = value.opcode() {
            predicate.into_c() as u32
        } else {
            0
        }
    }
);
