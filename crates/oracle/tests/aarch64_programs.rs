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
