//! The two targets, and how to build and run a program for each. AArch64 runs under qemu.

use crate::types::{Scalar, X87};
use irmill_oracle::{Run, Scratch, irmill, llvm};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    X86,
    Aarch64,
}

impl Machine {
    pub fn triple(self) -> &'static str {
        match self {
            Machine::X86 => "x86_64-linux-gnu",
            Machine::Aarch64 => "aarch64-linux-gnu",
        }
    }

    /// The CPUs to compile for: those that can be run here. The best comes last.
    pub fn cpus(self) -> &'static [&'static str] {
        if self == Machine::Aarch64 {
            return &["generic"];
        }
        let all = &["x86-64", "core2", "x86-64-v2", "sandybridge", "x86-64-v3"];
        let has = [
            is_x86_feature_detected!("ssse3"),
            is_x86_feature_detected!("sse4.2"),
            is_x86_feature_detected!("avx"),
            is_x86_feature_detected!("avx2"),
        ];
        &all[..1 + has.into_iter().take_while(|&has| has).count()]
    }

    pub fn has_type(self, scalar: Scalar) -> bool {
        self == Machine::X86 || scalar != X87
    }

    pub fn cc(self) -> Command {
        Command::new(if self == Machine::X86 {
            "cc"
        } else {
            "aarch64-linux-gnu-gcc"
        })
    }

    pub fn clang(self) -> Command {
        let mut clang = llvm("clang");
        clang.args(["-w", "-target", self.triple()]);
        clang
    }

    /// LLVM's, set to write an object.
    pub fn llc(self) -> Command {
        let mut llc = llvm("llc");
        llc.args([
            "-filetype=obj",
            "-relocation-model=pic",
            "-mtriple",
            self.triple(),
        ]);
        llc
    }

    pub fn irmill(self, command: &str) -> Command {
        let mut irmill = irmill(command);
        irmill.args(["-mtriple", self.triple()]);
        irmill
    }

    /// The words that run a program.
    pub fn runner(self) -> &'static [&'static str] {
        match self {
            Machine::X86 => &["env"],
            Machine::Aarch64 => &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        }
    }

    pub fn run(self, program: &Path) -> Command {
        let mut command = Command::new(self.runner()[0]);
        command.args(&self.runner()[1..]).arg(program);
        command
    }

    /// An object from one tier of the back end, without the optimizer.
    pub fn compiled(self, module: &Path, level: &str, cpu: &str) -> PathBuf {
        self.irmill("llc")
            .args([level, "-filetype=obj", "-mcpu", cpu])
            .arg(module)
            .make(module.with_extension(format!("{cpu}{level}.o")))
    }

    /// An object with `show(i32 tag, ptr bytes, i64 size)`, which prints a line.
    pub fn show_object(self, scratch: &Scratch) -> PathBuf {
        const SOURCE: &str = r#"#include <stdio.h>
            void show(int tag, const unsigned char *bytes, long size) {
              printf("%d ", tag);
              while (size--) printf("%02x", bytes[size]);
              printf("\n"), fflush(stdout);
            }"#;
        self.cc()
            .arg("-c")
            .arg(scratch.write("show.c", SOURCE))
            .make(scratch.path("show.o"))
    }
}

/// Makes a test for each machine of each function that takes one.
macro_rules! on_each_machine {
    ($($name:ident),*) => {
        mod x86 { $(#[test] fn $name() { super::$name(super::Machine::X86); })* }
        mod aarch64 { $(#[test] fn $name() { super::$name(super::Machine::Aarch64); })* }
    };
}
pub(crate) use on_each_machine;
