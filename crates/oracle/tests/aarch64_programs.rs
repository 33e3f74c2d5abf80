//! Whole programs for AArch64, built through each command and run under qemu. Each test is a shell
//! script.

use irmill_oracle::{Run, Scratch, irmill, llvm};
use std::process::Command;

const LIBRARY: &str = r#"
#include <stdexcept>
thread_local int counter = 40;
static thread_local int hidden = 1;
int bump() { return counter += hidden++; }
void fail(int x) { if (x) throw std::runtime_error("thrown"); }
"#;

const MAIN: &str = r#"
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <thread>
extern thread_local int counter;
int bump();
void fail(int);
struct Guard { ~Guard() { std::puts("unwound"); } };
std::atomic<int> total;
volatile long double third = 3;
int main() {
  std::thread other([] { bump(); total += bump(); });
  other.join();
  total += bump();
  try { Guard guard; fail(counter); } catch (const std::exception &e) { std::puts(e.what()); }
  std::printf("%d %d %.25Lf\n", counter, total.load(), 1 / third);
}
"#;

const PRINTED: &str = "unwound\nthrown\n41 84 0.3333333333333333333333333\n";

/// `arm` runs a program under qemu. `irmill cc` may not fall back on LLVM.
fn shell(files: &[(&str, &str)], script: &str) -> String {
    let scratch = Scratch::default();
    for (name, text) in files {
        scratch.write(name, text);
    }
    std::fs::create_dir(scratch.path("bin")).unwrap();
    std::os::unix::fs::symlink(irmill("cc").get_program(), scratch.path("bin/irmill")).unwrap();
    Command::new("bash")
        .args(["-eo", "pipefail", "-c"])
        .arg(format!(
            "PATH=$PWD/bin:$PATH\narm() {{ timeout 60 qemu-aarch64 -L /usr/aarch64-linux-gnu \"$@\"; }}\n{script}"
        ))
        .current_dir(scratch.path(""))
        .env("IRMILL_STRICT", "1")
        .env("IRMILL_CLANG", llvm("clang").get_program())
        .env("DWARFDUMP", llvm("llvm-dwarfdump").get_program())
        .env("XDG_CACHE_HOME", scratch.path("cache"))
        .succeed()
}

#[test]
fn cc_builds_a_shared_library_with_exceptions_and_thread_locals() {
    let script = "for level in -O0 -O2; do
          cxx=\"irmill c++ --target=aarch64-linux-gnu -g -mbranch-protection=standard $level\"
          $cxx -fPIC -shared part.cpp -o libpart.so
          $cxx -c main.cpp
          $cxx main.o -L. -lpart -Wl,-rpath,$PWD -o app
          $DWARFDUMP --verify --quiet main.o
          arm app
        done";
    assert_eq!(
        shell(&[("part.cpp", LIBRARY), ("main.cpp", MAIN)], script),
        PRINTED.repeat(2)
    );
}

#[test]
fn build_finds_the_cross_linker() {
    let script = "$IRMILL_CLANG --target=aarch64-linux-gnu -O1 -c -emit-llvm part.cpp main.cpp
        for level in -O0 -O2; do
          irmill build $level main.bc part.bc -lstdc++ -o app
          arm app
        done";
    assert_eq!(
        shell(&[("part.cpp", LIBRARY), ("main.cpp", MAIN)], script),
        PRINTED.repeat(2)
    );
}

#[test]
fn gdb_unwinds_signed_frames_and_reads_variables() {
    let source = "volatile int sink;
        __attribute__((noinline)) void leaf(int depth, double scale) { sink = depth; sink = scale; }
        __attribute__((noinline)) int middle(int count) {
          volatile char big[70000];
          int local = count * 3;
          big[count] = 1;
          leaf(local, 2.5);
          return big[count] + local;
        }
        int main(void) { return middle(sink + 7) - 22; }\n";
    // Every instruction of `middle` is stepped through, with its prologue and epilogue. The CPU skips
    // the signing, since qemu does not tell gdb which bits hold a signature.
    let commands = "target remote stub
        break *middle
        continue
        while $_caller_is(\"main\") || $_caller_is(\"main\", 2)
          if $pc == leaf
            up
            info locals
            down
          end
          frame
          stepi
        end
        info symbol $pc
        continue\n";
    for level in ["-O0", "-O2"] {
        let script = format!(
            "irmill cc --target=aarch64-linux-gnu -g -mbranch-protection=standard -static {level} a.c -o app
            arm -cpu cortex-a72 -g $PWD/stub app &
            for attempt in $(seq 200); do [ -S stub ] || sleep 0.1; done
            gdb-multiarch -nx -batch -ex 'set print repeats 2' -ex 'set max-value-size unlimited' -x commands app
            wait"
        );
        let printed = shell(&[("a.c", source), ("commands", commands)], &script);
        for expected in [
            "local = 21",
            "=21, scale=2.5)",
            "\nmain + ",
            "exited normally",
        ] {
            assert!(
                printed.contains(expected),
                "{level}: no {expected:?} in\n{printed}"
            );
        }
    }
}

/// Runs a C program as clang compiles it, and then in both tiers.
fn assert_runs_like_clangs(source: &str) {
    let script = "$IRMILL_CLANG --target=aarch64-linux-gnu -w -O1 -S -emit-llvm main.c
        $IRMILL_CLANG --target=aarch64-linux-gnu main.ll -o theirs
        arm theirs > expected
        for level in -O0 -O2; do
          irmill llc $level -relocation-model=pic -filetype=obj main.ll -o main.o
          irmill build -mtriple=aarch64-linux-gnu main.o -o ours
          arm ours | cmp - expected
        done
        cat expected";
    assert_ne!(shell(&[("main.c", source)], script), "");
}

/// `tbz` reaches 32 KiB, and the other conditional branches 1 MiB.
#[test]
fn branches_reach_across_long_functions() {
    assert_runs_like_clangs(
        r#"#include <stdio.h>
        #define GAP(bytes) __asm__ volatile("b 1f\n.space " #bytes "\n1:")
        volatile long sum;
        __attribute__((noinline)) void far(long a) {
          for (; a; a--) {
            if (a & 4) { GAP(40000); sum += 1; }
            if (a > 5) { GAP(1100000); sum += 100; }
            switch (a) {
              case 1: sum *= 3; break;
              case 2: GAP(300000); sum ^= 5; break;
              case 3: sum -= 7; break;
              case 4: sum <<= 1; break;
              case 6: sum |= 64;
            }
          }
        }
        int main(void) { far(9); printf("%ld\n", sum); }"#,
    );
}

#[test]
fn slots_and_arguments_lie_beyond_every_offset() {
    assert_runs_like_clangs(
        r#"#include <stdarg.h>
        #include <stdio.h>
        #define KEEP(x) __asm__ volatile("" : : "r"(x) : "memory")
        __attribute__((noinline)) double add(int count, ...) {
          va_list list; va_start(list, count);
          double sum = 0;
          while (count--) sum += va_arg(list, long) * va_arg(list, double);
          return sum;
        }
        #define FRAME(name, bytes) __attribute__((noinline)) double name(long a, long b, long c, \
            long d, long e, long f, long g, long h, long ninth, char tenth) { \
          char low[bytes], dynamic[a]; _Alignas(256) short high[bytes / 2]; \
          low[bytes - 1] = tenth, high[bytes / 2 - 1] = ninth, dynamic[0] = b; \
          KEEP(low); KEEP(high); KEEP(dynamic); \
          return add(5, a, .5, c, 1.5, d + e, 2.5, f + g + h, 3.5, ninth, 4.5) + low[bytes - 1] \
            + high[bytes / 2 - 1] + dynamic[0] + (long)high % 256; }
        FRAME(small, 300) FRAME(medium, 5000) FRAME(large, 70000) FRAME(huge, 3000000)
        int main(void) {
          __typeof__(small) *all[] = {small, medium, large, huge};
          for (int i = 0; i < 4; i++) printf("%g\n", all[i](1, 2, 3, 4, 5, 6, 7, 8, 9 + i, 10));
        }"#,
    );
}

#[test]
fn inline_assembly_takes_the_common_constraints() {
    assert_runs_like_clangs(
        r#"#include <stdio.h>
        long cell = 5;
        int main(int count, char **words) {
          long old, sum; int is_equal; double root;
          __asm__("ldar %0, %1" : "=r"(old) : "Q"(cell));
          __asm__("add %0, %1, %2\neor %0, %0, %3" : "=&r"(sum) : "r"(old), "I"(4095), "L"(255L));
          __asm__("cmp %w1, %w2" : "=@cceq"(is_equal) : "r"(count), "rZ"(0));
          __asm__("fsqrt %d0, %d1" : "=w"(root) : "w"(count + 8.0));
          __asm__("str %2, %0\nadd %w1, %w1, %3" : "=Q"(cell), "+r"(is_equal) : "rZ"(0L), "J"(-4096));
          register char *top __asm__("sp");
          __asm__ volatile("" : "=r"(top));
          printf("%ld %d\n", cell, (char *)__builtin_frame_address(0) - top < 4096);
          struct { short small; double real; } kept = {count, 2.5};
          __asm__("add %w0, %w0, #7\neor %1, %1, #0x8000000000000000" : "+g"(kept.small), "+rm"(kept.real));
          printf("%d %g\n", kept.small, kept.real);
          __asm__ goto("cbnz %w0, %l1" : : "r"(count) : : skipped);
          sum = 0;
        skipped:
          printf("%ld %d %g\n", sum, is_equal, root);
        }"#,
    );
}

#[test]
fn the_protector_catches_an_overrun_of_a_dynamic_alloca() {
    let source = "#include <string.h>
        __attribute__((noinline)) int fill(int size, int written) {
          char buffer[size];
          __asm__ volatile(\"\" : : \"r\"(memset(buffer, 65, written)) : \"memory\");
          return 0;
        }
        int main(int count, char **words) { return fill(14 + count, 15 * count); }";
    let script = "for level in -O0 -O2; do
          irmill cc --target=aarch64-linux-gnu -fstack-protector-strong $level main.c -o app
          arm app
          ! arm app overrun 2> log
          grep -c 'stack smashing' log
        done";
    assert_eq!(shell(&[("main.c", source)], script), "1\n1\n");
}
