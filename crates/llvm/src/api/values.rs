//! What any value has: a kind, a type, a name, operands and uses.

use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::{Kind, Opcode, Use, Val};
use crate::sys::LLVMValueKind::{self, *};
use irmill_ir::*;

fn constant_kind(value: Val) -> LLVMValueKind {
    let ty = value.ty;
    match value.const_kind() {
        None | Some(Const::Int(_)) => LLVMConstantIntValueKind,
        Some(Const::Float(_)) => LLVMConstantFPValueKind,
        Some(Const::Zero) if ty.is_ptr() => LLVMConstantPointerNullValueKind,
        Some(Const::Zero) if ty == Type::TOKEN => LLVMConstantTokenNoneValueKind,
        Some(Const::Zero) if ty.is_target_extension() => LLVMConstantTargetNoneValueKind,
        Some(Const::Zero) => LLVMConstantAggregateZeroValueKind,
        Some(Const::Undef) => LLVMUndefValueValueKind,
        Some(Const::Poison) => LLVMPoisonValueKind,
        Some(Const::Aggregate(_) | Const::Bytes(_) | Const::Splat(_)) => {
            match (ty.is_array(), value.is_data()) {
                _ if ty.is_struct() => LLVMConstantStructValueKind,
                (true, true) => LLVMConstantDataArrayValueKind,
                (true, false) => LLVMConstantArrayValueKind,
                (false, true) => LLVMConstantDataVectorValueKind,
                (false, false) => LLVMConstantVectorValueKind,
            }
        }
        Some(Const::BlockAddress { .. }) => LLVMBlockAddressValueKind,
        Some(Const::PtrAuth(_)) => LLVMConstantPtrAuthValueKind,
        Some(Const::InlineAsm(_)) => LLVMInlineAsmValueKind,
        Some(
            Const::Expr(_) | Const::DsoLocalEquivalent(_) | Const::NoCfi(_) | Const::Pending(_),
        ) => LLVMConstantExprValueKind,
    }
}

fn kind_of(value: Val) -> LLVMValueKind {
    match value.kind {
        Kind::Constant(..) => constant_kind(value),
        Kind::Global(_) => match value.definition().kind {
            GlobalKind::Function(_) => LLVMFunctionValueKind,
            GlobalKind::Variable(_) => LLVMGlobalVariableValueKind,
            GlobalKind::Alias(_) => LLVMGlobalAliasValueKind,
            GlobalKind::IFunc(_) => LLVMGlobalIFuncValueKind,
        },
        Kind::Param(_) => LLVMArgumentValueKind,
        Kind::Block(_) => LLVMBasicBlockValueKind,
        Kind::Instruction(_) | Kind::Record(_) | Kind::Retired => LLVMInstructionValueKind,
        Kind::Metadata(..) | Kind::Wrapper => LLVMMetadataAsValueValueKind,
    }
}

fn is_constant(value: Val) -> bool {
    value.as_constant().is_some() && !matches!(value.const_kind(), Some(Const::InlineAsm(_)))
}

/// The name of the intrinsic that a `call` calls, without `llvm.`.
fn intrinsic_name(value: Val) -> Option<&'static [u8]> {
    let Opcode::Call(_) = value.opcode()? else {
        return None;
    };
    let callee = value.operands().last()??;
    value
        .cx
        .ir()
        .bytes(callee.as_definition()?.name?)
        .strip_prefix(b"llvm.")
}

fn calls(value: Val, stems: &[&str]) -> bool {
    intrinsic_name(value)
        .is_some_and(|name| stems.iter().any(|stem| name.starts_with(stem.as_bytes())))
}

macro_rules! tests {
    ($value:ident: $($name:ident = $test:expr;)*) => {$(
        api!(fn $name(value: Option<Val>) -> Option<Val> { value.filter(|&$value| $test) });
    )*};
}

macro_rules! kind_tests {
    ($($name:ident = $kinds:pat,)*) => { tests! { value: $($name = matches!(kind_of(value), $kinds);)* } };
}

macro_rules! opcode_tests {
    ($($name:ident = $opcodes:pat,)*) => { tests! { value: $($name = { use Opcode::*; matches!(value.opcode(), Some($opcodes)) };)* } };
}

tests! { value:
    LLVMIsAUser = is_constant(value) || value.as_inst().is_some();
    LLVMIsAConstant = is_constant(value);
    LLVMIsAInstruction = value.as_inst().is_some();
    LLVMIsAGlobalValue = value.as_definition().is_some();
    LLVMIsAConstantDataSequential = value.is_data();
    LLVMIsAMDNode = matches!(value.kind, Kind::Metadata(Md::Node(_), _) | Kind::Wrapper);
    LLVMIsAMDString = matches!(value.kind, Kind::Metadata(Md::String(_), _));
    LLVMIsAValueAsMetadata = matches!(value.kind, Kind::Wrapper);
    LLVMIsATerminatorInst = value.opcode().is_some_and(Opcode::is_terminator);
    LLVMIsAIntrinsicInst = intrinsic_name(value).is_some();
    LLVMIsADbgInfoIntrinsic = calls(value, &["dbg."]);
    LLVMIsADbgVariableIntrinsic = calls(value, &["dbg.declare", "dbg.value", "dbg.assign"]);
    LLVMIsADbgDeclareInst = calls(value, &["dbg.declare"]);
    LLVMIsADbgLabelInst = calls(value, &["dbg.label"]);
    LLVMIsAMemIntrinsic = calls(value, &["memcpy.", "memmove.", "memset."]);
    LLVMIsAMemCpyInst = calls(value, &["memcpy."]);
    LLVMIsAMemMoveInst = calls(value, &["memmove."]);
    LLVMIsAMemSetInst = calls(value, &["memset."]);
}

kind_tests! {
    LLVMIsAArgument = LLVMArgumentValueKind,
    LLVMIsABasicBlock = LLVMBasicBlockValueKind,
    LLVMIsAInlineAsm = LLVMInlineAsmValueKind,
    LLVMIsABlockAddress = LLVMBlockAddressValueKind,
    LLVMIsAConstantAggregateZero = LLVMConstantAggregateZeroValueKind,
    LLVMIsAConstantArray = LLVMConstantArrayValueKind,
    LLVMIsAConstantDataArray = LLVMConstantDataArrayValueKind,
    LLVMIsAConstantDataVector = LLVMConstantDataVectorValueKind,
    LLVMIsAConstantExpr = LLVMConstantExprValueKind,
    LLVMIsAConstantFP = LLVMConstantFPValueKind,
    LLVMIsAConstantInt = LLVMConstantIntValueKind,
    LLVMIsAConstantPointerNull = LLVMConstantPointerNullValueKind,
    LLVMIsAConstantStruct = LLVMConstantStructValueKind,
    LLVMIsAConstantTokenNone = LLVMConstantTokenNoneValueKind,
    LLVMIsAConstantVector = LLVMConstantVectorValueKind,
    LLVMIsAConstantPtrAuth = LLVMConstantPtrAuthValueKind,
    LLVMIsAGlobalAlias = LLVMGlobalAliasValueKind,
    LLVMIsAGlobalIFunc = LLVMGlobalIFuncValueKind,
    LLVMIsAGlobalObject = LLVMFunctionValueKind | LLVMGlobalVariableValueKind | LLVMGlobalIFuncValueKind,
    LLVMIsAFunction = LLVMFunctionValueKind,
    LLVMIsAGlobalVariable = LLVMGlobalVariableValueKind,
    LLVMIsAUndefValue = LLVMUndefValueValueKind | LLVMPoisonValueKind,
    LLVMIsAPoisonValue = LLVMPoisonValueKind,
}

opcode_tests! {
    LLVMIsAUnaryOperator = FNeg,
    LLVMIsABinaryOperator = Binary(_),
    LLVMIsACallInst = Call(_),
    LLVMIsACmpInst = ICmp(_) | FCmp(_),
    LLVMIsAFCmpInst = FCmp(_),
    LLVMIsAICmpInst = ICmp(_),
    LLVMIsAExtractElementInst = ExtractElement,
    LLVMIsAGetElementPtrInst = Gep(_),
    LLVMIsAInsertElementInst = InsertElement,
    LLVMIsAInsertValueInst = InsertValue(_),
    LLVMIsALandingPadInst = LandingPad,
    LLVMIsAPHINode = Phi(_),
    LLVMIsASelectInst = Select,
    LLVMIsAShuffleVectorInst = ShuffleVector(_),
    LLVMIsAStoreInst = Store,
    LLVMIsABranchInst = Br,
    LLVMIsAIndirectBrInst = IndirectBr,
    LLVMIsAInvokeInst = Invoke(_),
    LLVMIsAReturnInst = Ret,
    LLVMIsASwitchInst = Switch(_),
    LLVMIsAUnreachableInst = Unreachable,
    LLVMIsAResumeInst = Resume,
    LLVMIsACleanupReturnInst = CleanupRet,
    LLVMIsACatchReturnInst = CatchRet,
    LLVMIsACatchSwitchInst = CatchSwitch(_),
    LLVMIsACallBrInst = CallBr(_),
    LLVMIsAFuncletPadInst = CatchPad | CleanupPad,
    LLVMIsACatchPadInst = CatchPad,
    LLVMIsACleanupPadInst = CleanupPad,
    LLVMIsAUnaryInstruction = FNeg | Alloca(_) | Load | VaArg | ExtractValue(_) | Freeze | Cast(_),
    LLVMIsAAllocaInst = Alloca(_),
    LLVMIsACastInst = Cast(_),
    LLVMIsAAddrSpaceCastInst = Cast(CastOp::AddrSpaceCast),
    LLVMIsABitCastInst = Cast(CastOp::Bitcast),
    LLVMIsAFPExtInst = Cast(CastOp::FpExt),
    LLVMIsAFPToSIInst = Cast(CastOp::FpToSi),
    LLVMIsAFPToUIInst = Cast(CastOp::FpToUi),
    LLVMIsAFPTruncInst = Cast(CastOp::FpTrunc),
    LLVMIsAIntToPtrInst = Cast(CastOp::IntToPtr),
    LLVMIsAPtrToIntInst = Cast(CastOp::PtrToInt),
    LLVMIsASExtInst = Cast(CastOp::SExt),
    LLVMIsASIToFPInst = Cast(CastOp::SiToFp),
    LLVMIsATruncInst = Cast(CastOp::Trunc),
    LLVMIsAUIToFPInst = Cast(CastOp::UiToFp),
    LLVMIsAZExtInst = Cast(CastOp::ZExt),
    LLVMIsAExtractValueInst = ExtractValue(_),
    LLVMIsALoadInst = Load,
    LLVMIsAVAArgInst = VaArg,
    LLVMIsAFreezeInst = Freeze,
    LLVMIsAAtomicCmpXchgInst = CmpXchg(_),
    LLVMIsAAtomicRMWInst = AtomicRmw(_),
    LLVMIsAFenceInst = Fence,
}

/// The value, with its operands and its name in place.
#[inline]
fn opened(value: Val) -> Val {
    match value.kind {
        Kind::Global(_) => value.open(),
        Kind::Param(_) => value.parent.into_iter().for_each(Val::open),
        _ => {}
    }
    value
}

fn name_of(value: Val, len: Out<usize>) -> Chars {
    match value.as_definition() {
        Some(global) => value.cx.chars(global.name, len),
        None => Chars::terminated(opened(value).terminated_name(), len),
    }
}

api!(
    fn LLVMGetValueKind(value: Val) -> Raw<LLVMValueKind> {
        Raw(kind_of(value))
    }

    fn LLVMTypeOf(value: Val) -> Ty {
        value.type_handle()
    }

    fn LLVMGetValueContext(value: Val) -> Cx {
        value.cx
    }

    fn LLVMGetValueName(value: Val) -> Chars {
        name_of(value, Out::NULL)
    }

    fn LLVMGetValueName2(value: Val, len: Out<usize>) -> Chars {
        name_of(value, len)
    }

    fn LLVMSetValueName(value: Val, name: Chars) {
        opened(value).rename(name.bytes())
    }

    fn LLVMSetValueName2(value: Val, name: Chars, len: usize) {
        opened(value).rename(name.of(len))
    }

    fn LLVMReplaceAllUsesWith(old: Val, new: Val) {
        opened(old).replace_uses(new)
    }

    fn LLVMIsConstant(value: Val) -> bool {
        is_constant(value)
    }

    fn LLVMIsUndef(value: Val) -> bool {
        matches!(value.const_kind(), Some(Const::Undef | Const::Poison))
    }

    fn LLVMIsPoison(value: Val) -> bool {
        matches!(value.const_kind(), Some(Const::Poison))
    }

    fn LLVMIsNull(value: Val) -> bool {
        value
            .as_constant()
            .is_some_and(|constant| value.cx.ir().is_zero(constant))
    }

    fn LLVMGetFirstUse(value: Val) -> Option<Ref<Use>> {
        opened(value).first_visible_use()
    }

    fn LLVMGetNextUse(at: Ref<Use>) -> Option<Ref<Use>> {
        at.next_visible()
    }

    fn LLVMGetUser(at: Ref<Use>) -> Val {
        at.user
    }

    fn LLVMGetUsedValue(at: Ref<Use>) -> Option<Val> {
        at.value
    }

    fn LLVMGetNumOperands(value: Val) -> i32 {
        match value.kind {
            Kind::Metadata(..) => super::metadata::operands_of(value).len() as i32,
            _ => opened(value).operand_count() as i32,
        }
    }

    fn LLVMGetOperand(value: Val, index: u32) -> Option<Val> {
        match value.kind {
            Kind::Metadata(..) => super::metadata::operand_value(
                value,
                pick(&super::metadata::operands_of(value), index),
            ),
            _ => opened(value).operand(index as usize),
        }
    }

    fn LLVMGetOperandUse(value: Val, index: u32) -> Ref<Use> {
        opened(value).operand_use(index as usize)
    }

    fn LLVMSetOperand(user: Val, index: u32, value: Val) {
        opened(user).set_operand(index as usize, value)
    }
);
