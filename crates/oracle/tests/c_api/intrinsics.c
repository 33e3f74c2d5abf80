// Prints the type of each intrinsic that is named.
#include <llvm-c/Core.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **names) {
  LLVMContextRef context = LLVMContextCreate();
  for (int index = 1; index < count; index++) {
    unsigned id = LLVMLookupIntrinsicID(names[index], strlen(names[index]));
    printf("%s: %s\n", names[index], LLVMPrintTypeToString(LLVMIntrinsicGetType(context, id, NULL, 0)));
  }
}
