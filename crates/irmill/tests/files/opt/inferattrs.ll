; RUN: irmill opt -passes=inferattrs --verify-each %s | FileCheck %s
; CHECK: declare i64 @strlen({{.*}}) #0
; CHECK: attributes #0 = {{.*}}memory(argmem: read)

declare i64 @strlen(ptr)
