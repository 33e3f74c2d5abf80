//! The functions that irmill has nothing to do for. None of them changes what a program means. They
//! read no argument, so one definition serves every signature.

use super::errors::print;
use crate::ffi::*;
use std::ffi::c_char;

macro_rules! ignored {
    ($($name:ident)*) => {$(undeclared_api!(fn $name() {});)*};
}

/// For those whose result is zero or null.
macro_rules! giving_zero {
    ($($name:ident)*) => {$(undeclared_api!(fn $name() -> usize { 0 });)*};
}

// Nothing needs to be set up or shut down, and nothing runs long enough to yield.
ignored! {
    LLVMLinkInInterpreter LLVMLinkInMCJIT LLVMEnablePrettyStackTrace LLVMShutdown
    LLVMStopMultithreaded LLVMContextSetYieldCallback LLVMFreeMachineCodeForFunction
    LLVMSetIsNewDbgInfoFormat
}

// These tune LLVM's own passes and back ends.
ignored! {
    LLVMPassBuilderOptionsSetAAPipeline LLVMPassBuilderOptionsSetCallGraphProfile
    LLVMPassBuilderOptionsSetDebugLogging LLVMPassBuilderOptionsSetForgetAllSCEVInLoopUnroll
    LLVMPassBuilderOptionsSetInlinerThreshold
    LLVMPassBuilderOptionsSetLicmMssaNoAccForPromotionCap
    LLVMPassBuilderOptionsSetLicmMssaOptCap LLVMPassBuilderOptionsSetLoopInterleaving
    LLVMPassBuilderOptionsSetLoopUnrolling LLVMPassBuilderOptionsSetLoopVectorization
    LLVMPassBuilderOptionsSetMergeFunctions LLVMPassBuilderOptionsSetSLPVectorization
    LLVMSetTargetMachineAsmVerbosity LLVMSetTargetMachineFastISel LLVMSetTargetMachineGlobalISel
    LLVMSetTargetMachineGlobalISelAbort LLVMSetTargetMachineMachineOutliner
    LLVMTargetMachineOptionsSetABI LLVMAddAnalysisPasses LLVMAddTargetLibraryInfo
}

// A name lasts as long as its JIT, and each error is returned to the caller that met it.
ignored! {
    LLVMOrcReleaseSymbolStringPoolEntry LLVMOrcRetainSymbolStringPoolEntry
    LLVMOrcSymbolStringPoolClearDeadEntries LLVMOrcExecutionSessionSetErrorReporter
}

// Debuggers are always told about code, so no listener is needed.
giving_zero! {
    LLVMCreateGDBRegistrationListener LLVMCreateIntelJITEventListener
    LLVMCreateOProfileJITEventListener LLVMCreatePerfJITEventListener
    LLVMOrcLLJITEnableDebugSupport
}

// LLVM's headers define these inline, and `llvm-sys` wraps them under the names with `_`.
giving_zero! {
    LLVMInitializeNativeTarget LLVMInitializeNativeAsmParser LLVMInitializeNativeAsmPrinter
    LLVMInitializeNativeDisassembler LLVM_InitializeNativeTarget LLVM_InitializeNativeAsmParser
    LLVM_InitializeNativeAsmPrinter LLVM_InitializeNativeDisassembler
}

ignored! {
    LLVMInitializeAllTargetInfos LLVMInitializeAllTargets LLVMInitializeAllTargetMCs
    LLVMInitializeAllAsmPrinters LLVMInitializeAllAsmParsers LLVMInitializeAllDisassemblers
    LLVM_InitializeAllTargetInfos LLVM_InitializeAllTargets LLVM_InitializeAllTargetMCs
    LLVM_InitializeAllAsmPrinters LLVM_InitializeAllAsmParsers LLVM_InitializeAllDisassemblers
    LLVMInitializeAArch64AsmParser LLVMInitializeAArch64AsmPrinter
    LLVMInitializeAArch64Disassembler LLVMInitializeAArch64Target
    LLVMInitializeAArch64TargetInfo LLVMInitializeAArch64TargetMC LLVMInitializeAMDGPUAsmParser
    LLVMInitializeAMDGPUAsmPrinter LLVMInitializeAMDGPUDisassembler LLVMInitializeAMDGPUTarget
    LLVMInitializeAMDGPUTargetInfo LLVMInitializeAMDGPUTargetMC LLVMInitializeAMDGPUTargetMCA
    LLVMInitializeARMAsmParser LLVMInitializeARMAsmPrinter LLVMInitializeARMDisassembler
    LLVMInitializeARMTarget LLVMInitializeARMTargetInfo LLVMInitializeARMTargetMC
    LLVMInitializeAVRAsmParser LLVMInitializeAVRAsmPrinter LLVMInitializeAVRDisassembler
    LLVMInitializeAVRTarget LLVMInitializeAVRTargetInfo LLVMInitializeAVRTargetMC
    LLVMInitializeBPFAsmParser LLVMInitializeBPFAsmPrinter LLVMInitializeBPFDisassembler
    LLVMInitializeBPFTarget LLVMInitializeBPFTargetInfo LLVMInitializeBPFTargetMC
    LLVMInitializeHexagonAsmParser LLVMInitializeHexagonAsmPrinter
    LLVMInitializeHexagonDisassembler LLVMInitializeHexagonTarget
    LLVMInitializeHexagonTargetInfo LLVMInitializeHexagonTargetMC LLVMInitializeLanaiAsmParser
    LLVMInitializeLanaiAsmPrinter LLVMInitializeLanaiDisassembler LLVMInitializeLanaiTarget
    LLVMInitializeLanaiTargetInfo LLVMInitializeLanaiTargetMC LLVMInitializeLoongArchAsmParser
    LLVMInitializeLoongArchAsmPrinter LLVMInitializeLoongArchDisassembler
    LLVMInitializeLoongArchTarget LLVMInitializeLoongArchTargetInfo
    LLVMInitializeLoongArchTargetMC LLVMInitializeM68kAsmParser LLVMInitializeM68kAsmPrinter
    LLVMInitializeM68kDisassembler LLVMInitializeM68kTarget LLVMInitializeM68kTargetInfo
    LLVMInitializeM68kTargetMC LLVMInitializeMSP430AsmParser LLVMInitializeMSP430AsmPrinter
    LLVMInitializeMSP430Disassembler LLVMInitializeMSP430Target LLVMInitializeMSP430TargetInfo
    LLVMInitializeMSP430TargetMC LLVMInitializeMipsAsmParser LLVMInitializeMipsAsmPrinter
    LLVMInitializeMipsDisassembler LLVMInitializeMipsTarget LLVMInitializeMipsTargetInfo
    LLVMInitializeMipsTargetMC LLVMInitializeNVPTXAsmPrinter LLVMInitializeNVPTXTarget
    LLVMInitializeNVPTXTargetInfo LLVMInitializeNVPTXTargetMC LLVMInitializePowerPCAsmParser
    LLVMInitializePowerPCAsmPrinter LLVMInitializePowerPCDisassembler
    LLVMInitializePowerPCTarget LLVMInitializePowerPCTargetInfo LLVMInitializePowerPCTargetMC
    LLVMInitializeRISCVAsmParser LLVMInitializeRISCVAsmPrinter LLVMInitializeRISCVDisassembler
    LLVMInitializeRISCVTarget LLVMInitializeRISCVTargetInfo LLVMInitializeRISCVTargetMC
    LLVMInitializeRISCVTargetMCA LLVMInitializeSPIRVAsmPrinter LLVMInitializeSPIRVTarget
    LLVMInitializeSPIRVTargetInfo LLVMInitializeSPIRVTargetMC LLVMInitializeSparcAsmParser
    LLVMInitializeSparcAsmPrinter LLVMInitializeSparcDisassembler LLVMInitializeSparcTarget
    LLVMInitializeSparcTargetInfo LLVMInitializeSparcTargetMC LLVMInitializeSystemZAsmParser
    LLVMInitializeSystemZAsmPrinter LLVMInitializeSystemZDisassembler
    LLVMInitializeSystemZTarget LLVMInitializeSystemZTargetInfo LLVMInitializeSystemZTargetMC
    LLVMInitializeVEAsmParser LLVMInitializeVEAsmPrinter LLVMInitializeVEDisassembler
    LLVMInitializeVETarget LLVMInitializeVETargetInfo LLVMInitializeVETargetMC
    LLVMInitializeWebAssemblyAsmParser LLVMInitializeWebAssemblyAsmPrinter
    LLVMInitializeWebAssemblyDisassembler LLVMInitializeWebAssemblyTarget
    LLVMInitializeWebAssemblyTargetInfo LLVMInitializeWebAssemblyTargetMC
    LLVMInitializeX86AsmParser LLVMInitializeX86AsmPrinter LLVMInitializeX86Disassembler
    LLVMInitializeX86Target LLVMInitializeX86TargetInfo LLVMInitializeX86TargetMC
    LLVMInitializeX86TargetMCA LLVMInitializeXCoreAsmPrinter LLVMInitializeXCoreDisassembler
    LLVMInitializeXCoreTarget LLVMInitializeXCoreTargetInfo LLVMInitializeXCoreTargetMC
    LLVMInitializeXtensaAsmParser LLVMInitializeXtensaAsmPrinter
    LLVMInitializeXtensaDisassembler LLVMInitializeXtensaTarget LLVMInitializeXtensaTargetInfo
    LLVMInitializeXtensaTargetMC
}

api!(
    fn LLVMParseCommandLineOptions(count: i32, words: Raw<*const *const c_char>, _overview: Chars) {
        for &word in slice(words.0, count.max(0) as u32).iter().skip(1) {
            print(
                format!(
                    "irmill: warning: ignoring LLVM's option '{}'\n",
                    Chars(word).text()
                )
                .as_bytes(),
            );
        }
    }
);
