// Builds a function through LLVM's C API, optimizes it and runs it.
//   cc jit.c $(llvm-config --cflags --ldflags --libs) -o jit
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>

static void check(LLVMErrorRef error) {
  if (error) {
    fprintf(stderr, "%s\n", LLVMGetErrorMessage(error));
    exit(1);
  }
}

int main(void) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("example", context);
  LLVMTypeRef i64 = LLVMInt64TypeInContext(context);
  LLVMValueRef function = LLVMAddFunction(module, "square", LLVMFunctionType(i64, &i64, 1, 0));
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, "entry"));
  LLVMValueRef x = LLVMGetParam(function, 0);
  LLVMBuildRet(builder, LLVMBuildMul(builder, x, x, "product"));
  LLVMDisposeBuilder(builder);

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  check(LLVMRunPasses(module, "default<O2>", NULL, options));
  LLVMDisposePassBuilderOptions(options);

  LLVMOrcLLJITRef jit;
  LLVMOrcExecutorAddress address;
  LLVMOrcThreadSafeContextRef owner = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
  check(LLVMOrcCreateLLJIT(&jit, NULL));
  check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit), LLVMOrcCreateNewThreadSafeModule(module, owner)));
  LLVMOrcDisposeThreadSafeContext(owner);
  check(LLVMOrcLLJITLookup(jit, &address, "square"));
  printf("7 squared is %ld\n", ((long (*)(long))address)(7));
  check(LLVMOrcDisposeLLJIT(jit));
}
