//! The intrinsics of AVX-512, and its vectors and masks across calls.
//!
//! Any CPU checks that both tiers compile them, to listings that LLVM assembles. One that has the
//! instructions also runs them against LLVM's code.

use crate::machines::Machine;
use crate::{LEVELS, first_difference};
use irmill_oracle::{Random, Run, Scratch, irmill, llvm};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const CPU: &str = "znver4";

/// Each line has the end of a name, the result's type and the arguments. `i32=4` is a constant, and
/// `&` marks indices.
const CALLS: &str = include_str!("avx512.txt");

/// The bytes of input for one run: 64 for each argument.
const INPUT_BYTES: usize = 512;
const RUNS: usize = 6;

fn can_run() -> bool {
    is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("avx512bf16")
}

/// `8xi64` is `<8 x i64>`.
fn spelled(ty: &str) -> String {
    ty.split_once('x').map_or(ty.into(), |(lanes, element)| {
        format!("<{lanes} x {element}>")
    })
}

/// A module whose `main` calls `@f0` and up with each input. No float in it is a NaN, whose bits
/// depend on the order of operands.
fn with_main(functions: &str, count: usize) -> String {
    let mut random = Random(1);
    let mut text = String::from(
        "declare void @show(i32, ptr, i64)\n@out = internal global [512 x i8] zeroinitializer\n",
    );
    let mut main = String::new();
    for run in 0..RUNS {
        let word = |_| {
            let bits = random.bits() as u32;
            format!(
                "i32 {}",
                if run % 2 == 0 {
                    bits & 0xbfff_ffff
                } else {
                    bits & 0x83ff_ffff | 0x4000_0000
                }
            )
        };
        let words: Vec<String> = (0..INPUT_BYTES / 4).map(word).collect();
        _ = writeln!(
            text,
            "@in{run} = constant [{} x i32] [{}]",
            words.len(),
            words.join(", ")
        );
        for index in 0..count {
            _ = writeln!(
                main,
                "call void @test(ptr @f{index}, i32 {index}, ptr @in{run})"
            );
        }
    }
    format!(
        "{text}{functions}
        define internal void @test(ptr %f, i32 %tag, ptr %in) {{
          call void @llvm.memset(ptr @out, i8 0, i64 512, i1 false)
          call void %f(ptr %in)
          call void @show(i32 %tag, ptr @out, i64 128)
          ret void
        }}
        define i32 @main() {{\n{main}ret i32 0\n}}"
    )
}

/// Loads the arguments, calls, and stores the result.
fn caller(index: usize, callee: &str, result: &str, arguments: &[&str]) -> String {
    let mut body = String::new();
    let mut operands = Vec::new();
    for (number, argument) in arguments.iter().enumerate() {
        let ty = spelled(argument.trim_end_matches('&'));
        if argument.contains('=') {
            operands.push(argument.replace('=', " "));
        } else if ty == "ptr" {
            operands.push(
                if result == "void" {
                    "ptr @out"
                } else {
                    "ptr %in"
                }
                .into(),
            );
        } else {
            _ = writeln!(
                body,
                "%p{number} = getelementptr i8, ptr %in, i64 {}",
                number * 64 % (INPUT_BYTES - 64)
            );
            _ = writeln!(body, "%a{number} = load {ty}, ptr %p{number}, align 1");
            if let Some((_, element)) = argument.strip_suffix('&').and_then(|ty| ty.split_once('x'))
            {
                _ = writeln!(
                    body,
                    "%i{number} = and {ty} %a{number}, splat ({element} 15)"
                );
            }
            operands.push(format!(
                "{ty} %{}{number}",
                if argument.ends_with('&') { 'i' } else { 'a' }
            ));
        }
    }
    let call = format!("call {} {callee}({})", spelled(result), operands.join(", "));
    _ = match result.strip_suffix("xi1") {
        _ if result == "void" => writeln!(body, "{call}"),
        Some(lanes) => writeln!(
            body,
            "%r = {call}\n%b = zext <{lanes} x i1> %r to <{lanes} x i8>\nstore <{lanes} x i8> %b, ptr @out, align 1"
        ),
        None => writeln!(
            body,
            "%r = {call}\nstore {} %r, ptr @out, align 1",
            spelled(result)
        ),
    };
    format!("define void @f{index}(ptr %in) {{\n{body}ret void\n}}\n")
}

fn by_llvm(module: &Path) -> PathBuf {
    llvm("llc")
        .args([
            "-O0",
            "-fast-isel=0",
            "-filetype=obj",
            "-relocation-model=pic",
            "-mcpu",
            CPU,
        ])
        .arg(module)
        .make(module.with_extension("llvm.o"))
}

/// Also has LLVM assemble the listing.
fn by_irmill(module: &Path, level: &str) -> PathBuf {
    let listing = irmill("llc")
        .args([level, "-mcpu", CPU])
        .arg(module)
        .make(module.with_extension("s"));
    llvm("llvm-mc")
        .arg("-filetype=obj")
        .arg(listing)
        .make(module.with_extension("assembled.o"));
    Machine::X86.compiled(module, level, CPU)
}

fn assert_same_output(scratch: &Scratch, wanted: &[&Path], got: &[&Path], names: &[&str]) {
    if !can_run() {
        return;
    }
    let [wanted, got] = [wanted, got].map(|objects| {
        let program = Command::new("cc")
            .args(objects)
            .arg(Machine::X86.show_object(scratch))
            .make(scratch.path("program"));
        Command::new(program).succeed()
    });
    if let Some(lines) = first_difference(&wanted, &got) {
        let index: usize = lines[0]
            .and_then(|line| line.split(' ').next()?.parse().ok())
            .unwrap_or(0);
        panic!("{}: {lines:#?}", names[index]);
    }
}

#[test]
fn intrinsics_give_what_llvm_gives() {
    let lines: Vec<&str> = CALLS.lines().collect();
    let mut functions = String::new();
    for (index, line) in lines.iter().enumerate() {
        let words: Vec<&str> = line.split(' ').collect();
        functions += &caller(
            index,
            &format!("@llvm.x86.avx512{}", words[0]),
            words[1],
            &words[2..],
        );
    }
    let scratch = Scratch::default();
    let module = scratch.write("intrinsics.ll", with_main(&functions, lines.len()));
    let reference = by_llvm(&module);
    for level in LEVELS {
        assert_same_output(
            &scratch,
            &[&reference],
            &[&by_irmill(&module, level)],
            &lines,
        );
    }
}

#[test]
fn vectors_and_masks_cross_calls_as_in_llvm() {
    let types = [
        "16xi32", "64xi8", "8xdouble", "32xi32", "64xi1", "32xi1", "16xi1", "8xi1", "4xi1", "2xi1",
    ];
    let (mut callers, mut callees) = (String::new(), String::new());
    let mut names = Vec::new();
    // The last of ten arguments is on the stack.
    for (ty, picked) in types.into_iter().flat_map(|ty| [(ty, 1), (ty, 9)]) {
        let (index, full) = (names.len(), spelled(ty));
        let params: Vec<String> = (0..10).map(|number| format!("{full} %a{number}")).collect();
        let signature = format!("{full} @pick{index}({})", params.join(", "));
        _ = writeln!(callees, "define {signature} {{ ret {full} %a{picked} }}");
        _ = writeln!(
            callers,
            "declare {signature}\n{}",
            caller(index, &format!("@pick{index}"), ty, &[ty; 10])
        );
        names.push(ty);
    }
    let scratch = Scratch::default();
    let modules = [
        scratch.write("callers.ll", with_main(&callers, names.len())),
        scratch.write("callees.ll", callees),
    ];
    let theirs = modules.each_ref().map(|module| by_llvm(module));
    for level in LEVELS {
        let ours = modules.each_ref().map(|module| by_irmill(module, level));
        assert_same_output(
            &scratch,
            &[&theirs[0], &theirs[1]],
            &[&ours[0], &theirs[1]],
            &names,
        );
        assert_same_output(
            &scratch,
            &[&theirs[0], &theirs[1]],
            &[&theirs[0], &ours[1]],
            &names,
        );
    }
}
