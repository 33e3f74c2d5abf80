//! Whole programs print what they print when LLVM compiles them.

use crate::machines::{Machine, on_each_machine};
use irmill_oracle::programs::{Form, LUA};
use irmill_oracle::{Run, Scratch, irmill, llvm, seeds};
use std::path::Path;
use std::process::Command;

/// Runs a module in memory, as an object, and through the assembler, at both levels.
fn prints_in_every_way(machine: Machine, module: &Path, wanted: &str, scratch: &Scratch) {
    for level in crate::LEVELS {
        if machine == Machine::X86 {
            let in_memory = irmill("run").arg(level).arg(module).succeed();
            assert_eq!(
                crate::first_difference(wanted, &in_memory),
                None,
                "{} in memory at {level}",
                module.display()
            );
        }
        let listing = machine
            .irmill("llc")
            .arg(level)
            .arg(module)
            .make(scratch.path("listing.s"));
        let assembled = machine
            .cc()
            .arg(listing)
            .arg("-lm")
            .make(scratch.path("assembled"));
        for program in [
            machine
                .irmill("build")
                .arg(level)
                .arg(module)
                .make(scratch.path("built")),
            assembled,
        ] {
            assert_eq!(
                crate::first_difference(wanted, &machine.run(&program).succeed()),
                None,
                "{} at {level}",
                program.display()
            );
        }
    }
}

fn csmith(machine: Machine) {
    let mut compared = 0;
    let seeds = seeds(if machine == Machine::X86 { 24 } else { 9 });
    for seed in seeds.clone() {
        let scratch = Scratch::default();
        let source = Command::new("csmith")
            .args(["--seed", &seed.to_string()])
            .current_dir(scratch.path(""))
            .make(scratch.path("p.c"));
        let clang = |flags: &[&str], name: &str| {
            machine
                .clang()
                .arg("-I/usr/include/csmith")
                .args(flags)
                .arg(&source)
                .make(scratch.path(name))
        };
        // Some programs never end.
        let wanted = Command::new("timeout")
            .arg("1")
            .args(machine.runner())
            .arg(clang(&["-O0"], "reference"))
            .finish();
        if wanted.status.success() {
            let vectorized = format!(
                "-m{}={}",
                if machine == Machine::X86 {
                    "arch"
                } else {
                    "cpu"
                },
                machine.cpus()[seed as usize % machine.cpus().len()]
            );
            let flags = [
                ["-O0", "-g"],
                ["-O2", "-fstack-protector-strong"],
                ["-O3", &vectorized],
            ][seed as usize % 3];
            let module = clang(&[&flags[..], &["-S", "-emit-llvm"]].concat(), "p.ll");
            prints_in_every_way(
                machine,
                &module,
                &String::from_utf8_lossy(&wanted.stdout),
                &scratch,
            );
            compared += 1;
        }
    }
    assert!(
        compared * 2 >= seeds.count().max(1),
        "only {compared} references ran to their end"
    );
}

#[test]
fn lua() {
    let scratch = Scratch::default();
    let wanted = Command::new(
        llvm("clang")
            .arg(LUA.module(Form::O0))
            .arg("-lm")
            .make(scratch.path("reference")),
    )
    .succeed();
    for form in [Form::O0, Form::O2] {
        prints_in_every_way(Machine::X86, &LUA.module(form), &wanted, &scratch);
    }
}

#[test]
fn x86_intrinsics() {
    assert!(
        Machine::X86.cpus().contains(&"x86-64-v3"),
        "this test needs a CPU with AVX2; leave it out with `--skip x86_intrinsics`"
    );
    let scratch = Scratch::default();
    let source = scratch.write("intrinsics.c", include_str!("intrinsics.c"));
    let clang = |flags: &[&str], name| {
        llvm("clang")
            .args(["-w", "-march=skylake"])
            .args(flags)
            .arg(&source)
            .make(scratch.path(name))
    };
    let wanted = Command::new(clang(&[], "reference")).succeed();
    for level in ["-O0", "-O2"] {
        prints_in_every_way(
            Machine::X86,
            &clang(&[level, "-S", "-emit-llvm"], "intrinsics.ll"),
            &wanted,
            &scratch,
        );
    }
}

on_each_machine!(csmith);
