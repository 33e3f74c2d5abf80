// Builds a module with much of the C API, and prints it. The one argument chooses the part.
#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Comdat.h>
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>
#include <stdio.h>
#include <string.h>

#define COUNT(...) (sizeof((void *[]){__VA_ARGS__}) / sizeof(void *))
#define VALUES(...) (LLVMValueRef[]){__VA_ARGS__}, COUNT(__VA_ARGS__)
#define TYPES(...) (LLVMTypeRef[]){__VA_ARGS__}, COUNT(__VA_ARGS__)
#define NODES(...) (LLVMMetadataRef[]){__VA_ARGS__}, COUNT(__VA_ARGS__)
#define TEXT(text) text, strlen(text)

static LLVMContextRef cx;
static LLVMModuleRef module;
static LLVMBuilderRef b;
static LLVMTypeRef i1, i8, i32, i64, f64, ptr, nothing;

static LLVMValueRef number(LLVMTypeRef type, long value) { return LLVMConstInt(type, value, 1); }

static LLVMValueRef start(const char *name, LLVMTypeRef result, LLVMTypeRef *params, unsigned count) {
  LLVMValueRef function = LLVMAddFunction(module, name, LLVMFunctionType(result, params, count, 0));
  LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(cx, function, "entry"));
  return function;
}

static void keep(LLVMValueRef value) { LLVMBuildStore(b, value, LLVMConstNull(ptr)); }

static LLVMAttributeRef attribute(const char *name, unsigned long value) {
  return LLVMCreateEnumAttribute(cx, LLVMGetEnumAttributeKindForName(TEXT(name)), value);
}

static void folding(void) {
  start("folded", nothing, NULL, 0);
  static const long ints[] = {0, 1, -1, 7, 31, 32, -2147483648};
  static const double floats[] = {0, -0.0, 1.5, -3e9, 1.0 / 0.0};
  static const LLVMOpcode int_ops[] = {LLVMAdd, LLVMSub, LLVMMul,  LLVMUDiv, LLVMSDiv, LLVMURem, LLVMSRem,
                                       LLVMShl, LLVMLShr, LLVMAShr, LLVMAnd,  LLVMOr,   LLVMXor};
  for (int x = 0; x < 7; x++) {
    LLVMValueRef lhs = number(i32, ints[x]);
    for (int y = 0; y < 7; y++) {
      for (int op = 0; op < 13; op++) keep(LLVMBuildBinOp(b, int_ops[op], lhs, number(i32, ints[y]), ""));
      for (int test = LLVMIntEQ; test <= LLVMIntSLE; test++) keep(LLVMBuildICmp(b, test, lhs, number(i32, ints[y]), ""));
    }
    keep(LLVMBuildTrunc(b, lhs, i8, ""));
    keep(LLVMBuildZExt(b, lhs, i64, ""));
    keep(LLVMBuildSExt(b, lhs, LLVMInt128TypeInContext(cx), ""));
    keep(LLVMBuildSIToFP(b, lhs, f64, ""));
    keep(LLVMBuildUIToFP(b, lhs, LLVMHalfTypeInContext(cx), ""));
    keep(LLVMBuildBitCast(b, lhs, LLVMFloatTypeInContext(cx), ""));
    keep(LLVMBuildIntToPtr(b, lhs, ptr, ""));
    keep(LLVMBuildNot(b, lhs, ""));
    keep(LLVMBuildNeg(b, lhs, ""));
  }
  for (int x = 0; x < 5; x++) {
    LLVMValueRef lhs = LLVMConstReal(f64, floats[x]);
    for (int y = 0; y < 5; y++) {
      keep(LLVMBuildFMul(b, lhs, LLVMConstReal(f64, 2.5 + y), ""));
      for (int test = 0; test < 16; test++) keep(LLVMBuildFCmp(b, test, lhs, LLVMConstReal(f64, floats[y]), ""));
    }
    keep(LLVMBuildFNeg(b, lhs, ""));
    keep(LLVMBuildFPToSI(b, lhs, i32, ""));
    keep(LLVMBuildFPTrunc(b, lhs, LLVMFloatTypeInContext(cx), ""));
  }
  LLVMValueRef global = LLVMAddGlobal(module, LLVMArrayType2(i64, 4), "table");
  LLVMValueRef address = LLVMBuildPtrToInt(b, global, i64, "");
  LLVMValueRef vector = LLVMConstVector(VALUES(number(i32, 1), number(i32, 0)));
  LLVMValueRef pair = LLVMConstStructInContext(cx, VALUES(global, vector), 0);
  keep(LLVMBuildAdd(b, address, number(i64, 8), ""));
  keep(LLVMBuildUDiv(b, address, number(i64, 8), "divided"));
  keep(LLVMBuildInBoundsGEP2(b, i64, global, VALUES(number(i64, 2)), ""));
  keep(LLVMBuildAdd(b, vector, vector, ""));
  keep(LLVMBuildShuffleVector(b, vector, vector, vector, ""));
  keep(LLVMBuildInsertElement(b, vector, number(i32, 9), number(i32, 1), ""));
  keep(LLVMBuildExtractValue(b, pair, 1, ""));
  keep(LLVMBuildInsertValue(b, LLVMGetUndef(LLVMTypeOf(pair)), global, 0, ""));
  keep(LLVMBuildSelect(b, number(i1, 0), address, number(i64, 3), ""));
  keep(LLVMSizeOf(LLVMTypeOf(pair)));
  keep(LLVMAlignOf(f64));
  keep(LLVMConstIntOfString(LLVMInt128TypeInContext(cx), "-ffffffffffffffffff", 16));
  keep(LLVMConstRealOfString(LLVMX86FP80TypeInContext(cx), "0.1"));
  LLVMBuildRetVoid(b);
}

static void instructions(void) {
  LLVMTypeRef node = LLVMStructCreateNamed(cx, "Node");
  LLVMStructSetBody(node, TYPES(i32, ptr), 0);
  LLVMTypeRef call_type = LLVMFunctionType(i32, TYPES(ptr), 1);
  LLVMValueRef callee = LLVMAddFunction(module, "callee", call_type);
  LLVMAddAttributeAtIndex(callee, LLVMAttributeFunctionIndex, attribute("cold", 0));
  LLVMAddAttributeAtIndex(callee, LLVMAttributeFunctionIndex, LLVMCreateStringAttribute(cx, TEXT("key"), TEXT("value")));
  LLVMAddAttributeAtIndex(callee, 1, attribute("dereferenceable", 16));
  LLVMValueRef f = start("all", i32, TYPES(ptr, i32));
  LLVMValueRef p = LLVMGetParam(f, 0), n = LLVMGetParam(f, 1);
  LLVMSetValueName2(n, TEXT("x"));
  LLVMAddAttributeAtIndex(f, 1, LLVMCreateTypeAttribute(cx, LLVMGetEnumAttributeKindForName(TEXT("byval")), node));
  LLVMSetPersonalityFn(f, callee);
  LLVMSetComdat(f, LLVMGetOrInsertComdat(module, "all"));
  LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
  LLVMBasicBlockRef entry = LLVMGetInsertBlock(b), blocks[4];
  for (int index = 0; index < 4; index++) blocks[index] = LLVMAppendBasicBlockInContext(cx, f, "x");

  LLVMValueRef slot = LLVMBuildArrayAlloca(b, node, n, "x");
  LLVMBuildMemCpy(b, slot, 8, p, 4, number(i64, 16));
  LLVMBuildMemSet(b, slot, number(i8, 0), n, 8);
  LLVMValueRef loaded = LLVMBuildLoad2(b, ptr, LLVMBuildStructGEP2(b, node, slot, 1, "next"), "");
  LLVMSetVolatile(loaded, 1);
  LLVMSetMetadata(loaded, LLVMGetMDKindIDInContext(cx, TEXT("nonnull")), LLVMMetadataAsValue(cx, LLVMMDNodeInContext2(cx, NULL, 0)));
  LLVMBuildAtomicRMW(b, LLVMAtomicRMWBinOpUMax, p, n, LLVMAtomicOrderingRelease, 1);
  LLVMSetWeak(LLVMBuildAtomicCmpXchg(b, p, n, n, LLVMAtomicOrderingAcquire, LLVMAtomicOrderingMonotonic, 0), 1);
  LLVMBuildFence(b, LLVMAtomicOrderingSequentiallyConsistent, 0, "");
  LLVMValueRef real = LLVMBuildSIToFP(b, LLVMBuildNSWMul(b, n, n, "x"), f64, "");
  LLVMSetFastMathFlags(LLVMBuildFAdd(b, real, real, ""), LLVMFastMathNoNaNs | LLVMFastMathAllowContract);
  LLVMValueRef popcount = LLVMGetIntrinsicDeclaration(module, LLVMLookupIntrinsicID(TEXT("llvm.ctpop")), TYPES(i32));
  LLVMBuildCall2(b, LLVMGlobalGetValueType(popcount), popcount, VALUES(n), "bits");
  LLVMTypeRef asm_type = LLVMFunctionType(i32, TYPES(i32), 0);
  LLVMBuildCall2(b, asm_type, LLVMGetInlineAsm(asm_type, TEXT("bswap $0"), TEXT("=r,0"), 1, 0, LLVMInlineAsmDialectATT, 0), VALUES(n), "");
  LLVMBuildPtrDiff2(b, node, p, slot, "apart");
  keep(LLVMBlockAddress(f, blocks[3]));
  LLVMAddCase(LLVMBuildSwitch(b, n, blocks[0], 1), number(i32, 4), blocks[3]);

  LLVMPositionBuilderAtEnd(b, blocks[0]);
  LLVMValueRef result = LLVMBuildInvoke2(b, call_type, callee, VALUES(LLVMBuildGlobalString(b, "hi\n", "text"), real), blocks[1], blocks[2], "");
  LLVMAddCallSiteAttribute(result, LLVMAttributeReturnIndex, attribute("noundef", 0));
  LLVMPositionBuilderAtEnd(b, blocks[1]);
  LLVMBuildBr(b, blocks[3]);
  LLVMPositionBuilderAtEnd(b, blocks[2]);
  LLVMValueRef pad = LLVMBuildLandingPad(b, LLVMStructTypeInContext(cx, TYPES(ptr, i32), 0), NULL, 1, "");
  LLVMAddClause(pad, LLVMConstNull(ptr));
  LLVMSetCleanup(pad, 1);
  LLVMBuildResume(b, pad);
  LLVMPositionBuilderAtEnd(b, blocks[3]);
  LLVMValueRef phi = LLVMBuildPhi(b, i32, "");
  LLVMAddIncoming(phi, (LLVMValueRef[]){n, result}, (LLVMBasicBlockRef[]){entry, blocks[1]}, 2);
  LLVMBuildRet(b, phi);
}

static void editing(void) {
  LLVMValueRef old = LLVMAddGlobal(module, i32, "old"), new = LLVMAddGlobal(module, i64, "new");
  LLVMValueRef inner = LLVMConstGEP2(i8, old, VALUES(number(i64, 2)));
  LLVMValueRef list = LLVMConstArray2(ptr, VALUES(old, inner));
  LLVMSetInitializer(LLVMAddGlobal(module, LLVMTypeOf(list), "list"), list);
  LLVMAddAlias2(module, i8, 0, inner, "other");
  LLVMSetInitializer(new, number(i64, 5));
  LLVMValueRef f = start("edited", i32, TYPES(i32));
  LLVMValueRef loaded = LLVMBuildLoad2(b, i32, inner, "loaded");
  LLVMValueRef sum = LLVMBuildAdd(b, loaded, LLVMGetParam(f, 0), "sum");
  LLVMValueRef square = LLVMBuildMul(b, sum, sum, "square");
  LLVMValueRef ret = LLVMBuildRet(b, square);
  // Reading the whole module in between must leave the handles valid.
  LLVMDisposeMessage(LLVMPrintModuleToString(module));
  LLVMReplaceAllUsesWith(old, new);
  LLVMDeleteGlobal(old);
  LLVMPositionBuilderBefore(b, square);
  LLVMValueRef copy = LLVMInstructionClone(sum);
  LLVMInsertIntoBuilderWithName(b, copy, "sum");
  LLVMSetOperand(copy, 1, number(i32, 3));
  LLVMReplaceAllUsesWith(sum, copy);
  LLVMInstructionEraseFromParent(sum);
  LLVMInstructionRemoveFromParent(ret);
  LLVMBasicBlockRef last = LLVMAppendBasicBlockInContext(cx, f, "last");
  LLVMPositionBuilderAtEnd(b, LLVMGetEntryBasicBlock(f));
  LLVMBuildBr(b, last);
  LLVMPositionBuilderAtEnd(b, last);
  LLVMInsertIntoBuilder(b, ret);

  LLVMModuleRef first = module, read;
  module = LLVMModuleCreateWithNameInContext("second", cx);
  LLVMValueRef declared = LLVMAddFunction(module, "edited", LLVMGlobalGetValueType(f));
  start("caller", i32, NULL, 0);
  LLVMBuildRet(b, LLVMBuildCall2(b, LLVMGlobalGetValueType(f), declared, VALUES(number(i32, 1)), ""));
  LLVMParseBitcodeInContext2(cx, LLVMWriteBitcodeToMemoryBuffer(module), &read);
  LLVMLinkModules2(first, read);
  LLVMSetValueName2(f, TEXT("renamed"));
  module = LLVMCloneModule(first);
}

static void debug_info(void) {
  LLVMDIBuilderRef di = LLVMCreateDIBuilder(module);
  LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorWarning, TEXT("Debug Info Version"), LLVMValueAsMetadata(number(i32, 3)));
  LLVMMetadataRef file = LLVMDIBuilderCreateFile(di, TEXT("a.c"), TEXT("/src"));
  LLVMMetadataRef unit = LLVMDIBuilderCreateCompileUnit(di, LLVMDWARFSourceLanguageC11, file, TEXT("test"), 0, TEXT(""), 0, TEXT(""),
                                                        LLVMDWARFEmissionFull, 0, 0, 0, TEXT(""), TEXT(""));
  LLVMMetadataRef space = LLVMDIBuilderCreateNameSpace(di, unit, TEXT("space"), 0);
  LLVMMetadataRef integer = LLVMDIBuilderCreateBasicType(di, TEXT("int"), 32, 5, LLVMDIFlagZero);
  LLVMMetadataRef forward = LLVMDIBuilderCreateReplaceableCompositeType(di, 0x13, TEXT("Node"), space, file, 2, 0, 0, 0, 0, TEXT(""));
  LLVMMetadataRef pointer = LLVMDIBuilderCreatePointerType(di, forward, 64, 0, 0, TEXT(""));
  LLVMMetadataRef next = LLVMDIBuilderCreateMemberType(di, forward, TEXT("next"), file, 3, 64, 64, 0, 0, pointer);
  LLVMMetadataRef bits = LLVMDIBuilderCreateBitFieldMemberType(di, forward, TEXT("bits"), file, 4, 3, 64, 64, 0, integer);
  LLVMMetadataRef node = LLVMDIBuilderCreateStructType(di, space, TEXT("Node"), file, 2, 128, 64, 0, NULL, NODES(next, bits), 0, NULL, TEXT("node"));
  LLVMMetadataReplaceAllUsesWith(forward, node);
  LLVMMetadataRef colour = LLVMDIBuilderCreateEnumerationType(di, unit, TEXT("Colour"), file, 6, 32, 32,
      NODES(LLVMDIBuilderCreateEnumerator(di, TEXT("Red"), -1, 0), LLVMDIBuilderCreateEnumerator(di, TEXT("Blue"), -1, 1)), integer);
  LLVMMetadataRef array = LLVMDIBuilderCreateArrayType(di, 96, 32, LLVMDIBuilderCreateTypedef(di, colour, TEXT("Hue"), file, 7, unit, 0),
                                                       NODES(LLVMDIBuilderGetOrCreateSubrange(di, 0, 3)));
  LLVMValueRef global = LLVMAddGlobal(module, LLVMArrayType2(i32, 3), "hues");
  LLVMGlobalSetMetadata(global, 0, LLVMDIBuilderCreateGlobalVariableExpression(di, unit, TEXT("hues"), TEXT(""), file, 8, array, 0, NULL, NULL, 0));
  LLVMDIBuilderCreateImportedModuleFromNamespace(di, unit, space, file, 9);

  LLVMValueRef f = start("f", nothing, TYPES(ptr));
  LLVMMetadataRef type = LLVMDIBuilderCreateSubroutineType(di, file, NODES(NULL, pointer), 0);
  LLVMMetadataRef function = LLVMDIBuilderCreateFunction(di, space, TEXT("f"), TEXT("_f"), file, 10, type, 0, 1, 11, LLVMDIFlagPrototyped, 0);
  LLVMSetSubprogram(f, function);
  LLVMMetadataRef block = LLVMDIBuilderCreateLexicalBlock(di, function, file, 12, 3);
  LLVMMetadataRef place = LLVMDIBuilderCreateDebugLocation(cx, 12, 5, block, NULL), empty = LLVMDIBuilderCreateExpression(di, NULL, 0);
  LLVMSetCurrentDebugLocation2(b, place);
  LLVMValueRef slot = LLVMBuildAlloca(b, i32, "slot");
  LLVMMetadataRef local = LLVMDIBuilderCreateAutoVariable(di, block, TEXT("x"), file, 12, integer, 1, 0, 32);
  LLVMDIBuilderInsertDeclareRecordAtEnd(di, slot, local, empty, place, LLVMGetInsertBlock(b));
  LLVMMetadataRef param = LLVMDIBuilderCreateParameterVariable(di, function, TEXT("p"), 1, file, 10, pointer, 0, 0);
  LLVMDIBuilderInsertDbgValueRecordBefore(di, LLVMGetParam(f, 0), param, empty, place, LLVMBuildRetVoid(b));
  LLVMDIBuilderFinalize(di);
  LLVMDisposeDIBuilder(di);
}

int main(int count, char **words) {
  cx = LLVMContextCreate();
  module = LLVMModuleCreateWithNameInContext("built", cx);
  b = LLVMCreateBuilderInContext(cx);
  i1 = LLVMInt1TypeInContext(cx), i8 = LLVMInt8TypeInContext(cx), i32 = LLVMInt32TypeInContext(cx), i64 = LLVMInt64TypeInContext(cx);
  f64 = LLVMDoubleTypeInContext(cx), ptr = LLVMPointerTypeInContext(cx, 0), nothing = LLVMVoidTypeInContext(cx);
  if (!strcmp(words[1], "folding")) folding();
  if (!strcmp(words[1], "instructions")) instructions();
  if (!strcmp(words[1], "editing")) editing();
  if (!strcmp(words[1], "debug-info")) debug_info();
  LLVMVerifyModule(module, LLVMAbortProcessAction, NULL);
  puts(LLVMPrintModuleToString(module));
  LLVMDisposeBuilder(b);
  LLVMContextDispose(cx);
}
