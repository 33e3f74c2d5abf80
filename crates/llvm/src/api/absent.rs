//! The functions that irmill lacks. Each is defined, since a program binds all its symbols when it
//! starts, and ends the process with its name if it is called. The manual lists them.

use crate::ffi::stop;

macro_rules! absent {
    ($($name:ident)*) => {$(
        undeclared_api!(fn $name() { stop("irmill does not implement this function") });
    )*};
}

// Disassembling, viewing graphs, Mach-O, and the old JIT.
absent! {
    LLVMCreateDisasm LLVMCreateDisasmCPU LLVMCreateDisasmCPUFeatures LLVMDisasmDispose
    LLVMDisasmInstruction LLVMMachOUniversalBinaryCopyObjectForArch
    LLVMRecompileAndRelinkFunction LLVMSetDisasmOptions LLVMViewFunctionCFG
    LLVMViewFunctionCFGOnly
}

// ORC's layers below LLJIT, lazy compilation, and objects as its input.
absent! {
    LLVMOrcCreateCustomMaterializationUnit LLVMOrcCreateDumpObjects
    LLVMOrcCreateLocalIndirectStubsManager LLVMOrcCreateLocalLazyCallThroughManager
    LLVMOrcCreateObjectLinkingLayerWithInProcessMemoryManager
    LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks
    LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager
    LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManagerReserveAlloc
    LLVMOrcCreateStaticLibrarySearchGeneratorForPath LLVMOrcDisposeCSymbolFlagsMap
    LLVMOrcDisposeDumpObjects LLVMOrcDisposeIndirectStubsManager
    LLVMOrcDisposeLazyCallThroughManager LLVMOrcDisposeMaterializationResponsibility
    LLVMOrcDisposeObjectLayer LLVMOrcDisposeSymbols LLVMOrcDumpObjects_CallOperator
    LLVMOrcIRTransformLayerEmit LLVMOrcLLJITAddObjectFile LLVMOrcLLJITAddObjectFileWithRT
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator LLVMOrcLLJITGetObjLinkingLayer
    LLVMOrcLLJITGetObjTransformLayer LLVMOrcLazyReexports LLVMOrcLookupStateContinueLookup
    LLVMOrcMaterializationResponsibilityAddDependencies
    LLVMOrcMaterializationResponsibilityAddDependenciesForAll
    LLVMOrcMaterializationResponsibilityDefineMaterializing
    LLVMOrcMaterializationResponsibilityDelegate
    LLVMOrcMaterializationResponsibilityFailMaterialization
    LLVMOrcMaterializationResponsibilityGetExecutionSession
    LLVMOrcMaterializationResponsibilityGetInitializerSymbol
    LLVMOrcMaterializationResponsibilityGetRequestedSymbols
    LLVMOrcMaterializationResponsibilityGetSymbols
    LLVMOrcMaterializationResponsibilityGetTargetDylib
    LLVMOrcMaterializationResponsibilityNotifyEmitted
    LLVMOrcMaterializationResponsibilityNotifyResolved
    LLVMOrcMaterializationResponsibilityReplace LLVMOrcObjectLayerAddObjectFile
    LLVMOrcObjectLayerAddObjectFileWithRT LLVMOrcObjectLayerEmit
    LLVMOrcObjectTransformLayerSetTransform
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener
}

// Reading files of optimization remarks.
absent! {
    LLVMRemarkArgGetDebugLoc LLVMRemarkArgGetKey LLVMRemarkArgGetValue
    LLVMRemarkDebugLocGetSourceColumn LLVMRemarkDebugLocGetSourceFilePath
    LLVMRemarkDebugLocGetSourceLine LLVMRemarkEntryDispose LLVMRemarkEntryGetDebugLoc
    LLVMRemarkEntryGetFirstArg LLVMRemarkEntryGetFunctionName LLVMRemarkEntryGetHotness
    LLVMRemarkEntryGetNextArg LLVMRemarkEntryGetNumArgs LLVMRemarkEntryGetPassName
    LLVMRemarkEntryGetRemarkName LLVMRemarkEntryGetType LLVMRemarkParserCreateBitstream
    LLVMRemarkParserCreateYAML LLVMRemarkParserDispose LLVMRemarkParserGetErrorMessage
    LLVMRemarkParserGetNext LLVMRemarkParserHasError LLVMRemarkStringGetData
    LLVMRemarkStringGetLen LLVMRemarkVersion
}
