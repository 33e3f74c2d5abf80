// zig build-obj counter.zig -OReleaseFast -fstrip -mcpu x86_64 -fno-emit-bin -femit-llvm-bc=counter-zig.bc
export fn bump(counter: *u32) u32 {
    return @atomicRmw(u32, counter, .Add, 1, .seq_cst);
}
