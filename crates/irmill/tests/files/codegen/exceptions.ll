; An exception passes a cleanup, meets phis at its landing pad, and is told apart by its type.
; RUN: bash %S/Inputs/every-way.sh %s -l:libstdc++.so.6

declare void @check(i32, i64, i64)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

@_ZTIi = external constant ptr
@_ZTIl = external constant ptr
@cleaned = global i64 0

define void @throw_if(i1 %wanted) personality ptr @__gxx_personality_v0 {
  br i1 %wanted, label %throw, label %quiet
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 8)
  store i64 40, ptr %exception
  invoke void @__cxa_throw(ptr %exception, ptr @_ZTIl, ptr null) to label %quiet unwind label %cleanup
quiet:
  ret void
cleanup:
  %passing = landingpad {ptr, i32} cleanup
  store i64 1, ptr @cleaned
  resume {ptr, i32} %passing
}

define i32 @main() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @throw_if(i1 false) to label %second unwind label %pad
second:
  invoke void @throw_if(i1 true) to label %missed unwind label %pad
missed:
  ret i32 9
pad:
  %which = phi i64 [1, %entry], [2, %second]
  %caught = landingpad {ptr, i32} catch ptr @_ZTIi catch ptr @_ZTIl
  %selector = extractvalue {ptr, i32} %caught, 1
  %long = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIl)
  %difference = sub i32 %selector, %long
  %r1 = zext i32 %difference to i64
  call void @check(i32 1, i64 %r1, i64 0)
  call void @check(i32 2, i64 %which, i64 2)
  %pointer = extractvalue {ptr, i32} %caught, 0
  %object = call ptr @__cxa_begin_catch(ptr %pointer)
  %r3 = load i64, ptr %object
  call void @check(i32 3, i64 %r3, i64 40)
  call void @__cxa_end_catch()
  %r4 = load i64, ptr @cleaned
  call void @check(i32 4, i64 %r4, i64 1)
  ret i32 0
}
