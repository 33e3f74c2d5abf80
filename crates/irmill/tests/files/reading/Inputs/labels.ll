; labels-22.bc is this file after `llvm-as`, which keeps the address among the constants of @main.
source_filename = "a.c"
define i32 @jump(ptr %to) {
entry:
  indirectbr ptr %to, [label %one, label %seven]
one:
  ret i32 1
seven:
  ret i32 7
}
define i32 @main() {
  %status = call i32 @jump(ptr blockaddress(@jump, %seven))
  ret i32 %status
}
