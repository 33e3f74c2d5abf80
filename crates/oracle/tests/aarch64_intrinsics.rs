//! Calls every `llvm.aarch64.*` intrinsic that we compile, at every type, on edge and random values.
//! LLVM's code and that of both tiers run under qemu, and must write the same bytes.

use irmill_oracle::{Run, Scratch, irmill, llvm};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

/// Each line has names, a signature and the types that `T` stands for in it.
///
/// `4i32` is a vector, and `3*T` a struct. `W` has lanes twice as wide as `T`, `P` half as many of
/// those, `I` integers in place of its floats, and `E` is one lane. `Q` and `D` have its lanes in 128
/// and 64 bits. A number is an `i32` constant unless it has a type, `B` is the width of a lane, and `L`
/// is the last lane. Lines with `!` are compiled but not run.
const CASES: &str = include_str!("aarch64_intrinsics.txt");

const SETS: &[(&str, &str)] = &[
    ("BHS", "8i8 16i8 4i16 8i16 2i32 4i32"),
    ("HS", "4i16 8i16 2i32 4i32"),
    ("NARROW", "8i8 4i16 2i32"),
    ("ALL", "8i8 16i8 4i16 8i16 2i32 4i32 1i64 2i64"),
    ("FLOATS", "4f16 8f16 2f32 4f32 2f64"),
    ("SCALARS", "f16 f32 f64 1f64"),
    (
        "DATA",
        "8i8 16i8 4i16 8i16 2i32 4i32 1i64 2i64 4f16 8bf16 2f32 4f32 1f64 2f64",
    ),
];

const FEATURES: &str = "+v8.6a,+aes,+sha3,+sm4,+fullfp16,+fp16fml";

const DRIVER: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include <string.h>
extern void (*const cases[])(void *, void *);
static uint64_t state;
static uint64_t next(void) { state ^= state << 13; state ^= state >> 7; return state ^= state << 17; }
static uint64_t lane(int bits) {
  int fraction = bits == 64 ? 52 : bits == 32 ? 23 : bits == 16 ? 10 : 4;
  uint64_t sign = 1ull << (bits - 1), infinity = (sign - 1) >> fraction << fraction;
  uint64_t one = infinity >> (fraction + 1) << fraction, any = next();
  uint64_t choices[] = {0, -1, sign, sign - 1, infinity, any % 140 - 70, any % 9, any,
                        (one + ((any % 64) << (fraction - 3))) | (any & sign)};
  return choices[next() % 9];
}
static uint8_t inputs[200][192];
int main(void) {
  state = 88172645463325252;
  for (int round = 0; round < 200; round++)
    for (int bytes = 1 << round % 4, at = 0; at < 192; at += bytes) {
      uint64_t value = round % 5 ? lane(8 * bytes) : next();
      memcpy(inputs[round] + at, &value, bytes);
    }
  for (int index = 0; cases[index]; index++) {
    uint64_t hash = 0;
    for (int round = 0; round < 200; round++) {
      uint64_t out[16] = {0};
      memcpy(out + 8, inputs[round] + 128, 64);
      cases[index](inputs[round], out);
      for (int word = 0; word < 16; word++) hash = (hash ^ hash >> 29 ^ out[word]) * 0x9e3779b97f4a7c15;
    }
    printf("%lx\n", hash);
  }
}
"#;

/// Splits `4i32` into its count, kind and width. A scalar has no count.
fn parse(ty: &str) -> (Option<u32>, &str, u32) {
    let rest = ty.trim_start_matches(|next: char| next.is_ascii_digit());
    let kind = rest.trim_end_matches(|next: char| next.is_ascii_digit());
    (
        ty[..ty.len() - rest.len()].parse().ok(),
        kind,
        rest[kind.len()..].parse().unwrap_or(0),
    )
}

fn substitute(signature: &str, ty: &str) -> String {
    let (count, kind, bits) = parse(ty);
    let lanes = count.map_or(String::new(), |count| count.to_string());
    let mut text = String::new();
    for letter in signature.chars() {
        text += &match letter {
            'T' => ty.into(),
            'W' => format!("{lanes}{kind}{}", bits * 2),
            'P' => format!("{}{kind}{}", count.unwrap() / 2, bits * 2),
            'I' => format!("{lanes}i{bits}"),
            'E' => format!("{kind}{bits}"),
            'Q' => format!("{}{kind}{bits}", 128 / bits),
            'D' => format!("{}{kind}{bits}", 64 / bits),
            'B' => bits.to_string(),
            'L' => (count.unwrap() - 1).to_string(),
            _ => letter.into(),
        };
    }
    text
}

fn spell(ty: &str) -> String {
    if let Some((count, member)) = ty.split_once('*') {
        return format!(
            "{{{}}}",
            vec![spell(member); count.parse().unwrap()].join(", ")
        );
    }
    let (count, kind, bits) = parse(ty);
    let lane = match (kind, bits) {
        ("f", 16) => "half".into(),
        ("f", 32) => "float".into(),
        ("f", 64) => "double".into(),
        ("bf", 16) => "bfloat".into(),
        ("i", _) => format!("i{bits}"),
        _ => kind.to_string(),
    };
    count.map_or(lane.clone(), |count| format!("<{count} x {lane}>"))
}

#[derive(Default)]
struct Program {
    text: String,
    declarations: BTreeSet<String>,
    names: BTreeSet<String>,
    functions: usize,
    /// The number and description of each function that runs.
    cases: Vec<(usize, String)>,
}

impl Program {
    /// A `ptr` argument points into the output, whose second half starts with random bytes.
    fn add(&mut self, name: &str, signature: &str, is_overloaded: bool, runs: bool) {
        let mut words = signature.split(' ');
        let result = words.next().unwrap();
        let mut callee = format!("llvm.aarch64.{name}");
        self.names.insert(callee.clone());
        let mut mangled = vec![result.rsplit('*').next().unwrap()];
        let text = &mut self.text;
        writeln!(
            text,
            "define void @case{}(ptr %in, ptr %out) {{",
            self.functions
        )
        .unwrap();
        let (mut types, mut args) = (Vec::new(), Vec::new());
        for (index, word) in words.enumerate() {
            let (ty, constant) = match word.split_once('=') {
                Some((ty, number)) => (ty, Some(number)),
                None if word.parse::<u32>().is_ok() => ("i32", Some(word)),
                None => (word, None),
            };
            let spelled = spell(ty);
            let value = match (constant, parse(ty)) {
                (Some(number), (Some(_), _, bits)) => format!("splat (i{bits} {number})"),
                (Some(number), _) => number.into(),
                _ if ty == "ptr" => {
                    *text += "  %memory = getelementptr i8, ptr %out, i64 64\n";
                    "%memory".into()
                }
                _ => {
                    writeln!(
                        text,
                        "  %p{index} = getelementptr i8, ptr %in, i64 {}",
                        index * 16
                    )
                    .unwrap();
                    writeln!(text, "  %a{index} = load {spelled}, ptr %p{index}, align 1").unwrap();
                    format!("%a{index}")
                }
            };
            args.push(format!("{spelled} {value}"));
            types.push(spelled);
            mangled.push(ty);
        }
        // The suffixes need only differ, since LLVM corrects them.
        for ty in mangled
            .iter()
            .filter(|ty| is_overloaded && !matches!(**ty, "void" | "ptr"))
        {
            write!(
                callee,
                ".{}{ty}",
                if parse(ty).0.is_some() { "v" } else { "" }
            )
            .unwrap();
        }
        let (result, args) = (spell(result), args.join(", "));
        if result == "void" {
            writeln!(text, "  call void @{callee}({args})").unwrap();
        } else {
            writeln!(
                text,
                "  %r = call {result} @{callee}({args})\n  store {result} %r, ptr %out, align 1"
            )
            .unwrap();
        }
        *text += "  ret void\n}\n";
        self.declarations.insert(format!(
            "declare {result} @{callee}({})\n",
            types.join(", ")
        ));
        if runs {
            self.cases
                .push((self.functions, format!("{name} {signature}")));
        }
        self.functions += 1;
    }

    fn generate() -> Program {
        let mut program = Program::default();
        for line in CASES.lines().filter(|line| !line.is_empty()) {
            let mut fields = line.trim_start_matches('!').split('|').map(str::trim);
            let (names, signature, types) = (
                fields.next().unwrap(),
                fields.next().unwrap(),
                fields.next(),
            );
            let (prefix, names) = names.split_once(": ").unwrap_or(("", names));
            let expand = |word| {
                SETS.iter()
                    .find(|set| set.0 == word)
                    .map_or(word, |set| set.1)
            };
            for name in names.split(' ') {
                for ty in types
                    .unwrap_or("i8")
                    .split(' ')
                    .flat_map(|word| expand(word).split(' '))
                {
                    program.add(
                        &format!("{prefix}{name}"),
                        &substitute(signature, ty),
                        types.is_some(),
                        !line.starts_with('!'),
                    );
                }
            }
        }
        program
    }

    fn module(&self) -> String {
        let table: String = self
            .cases
            .iter()
            .map(|(number, _)| format!("ptr @case{number}, "))
            .collect();
        format!(
            "target triple = \"aarch64-unknown-linux-gnu\"\n@cases = constant [{} x ptr] [{table}ptr null]\n{}{}",
            self.cases.len() + 1,
            self.text,
            self.declarations.iter().cloned().collect::<String>()
        )
    }
}

#[test]
fn every_intrinsic_has_a_case() {
    assert_eq!(
        Program::generate().names,
        irmill_a64::intrinsic_names().collect()
    );
}

#[test]
fn both_tiers_compute_what_llvm_does() {
    let (program, scratch) = (Program::generate(), Scratch::default());
    let module = scratch.write("cases.ll", program.module());
    let gcc = || Command::new("aarch64-linux-gnu-gcc");
    let driver = gcc()
        .args(["-O1", "-c"])
        .arg(scratch.write("driver.c", DRIVER))
        .make(scratch.path("driver.o"));
    let run = |mut llc: Command, level: &str, input: &Path| {
        let object = llc
            .args([
                level,
                "-filetype=obj",
                "-relocation-model=pic",
                &format!("-mattr={FEATURES}"),
            ])
            .arg(input)
            .make(scratch.path("cases.o"));
        let executable = gcc().args([&driver, &object]).make(scratch.path("cases"));
        let printed = Command::new("qemu-aarch64")
            .args(["-L", "/usr/aarch64-linux-gnu"])
            .arg(executable)
            .succeed();
        assert_eq!(printed.lines().count(), program.cases.len());
        printed
    };
    let expected = run(llvm("llc"), "-O1", &module);
    let optimized = irmill("opt")
        .args(["-O2", "-S"])
        .arg(&module)
        .make(scratch.path("optimized.ll"));
    for (level, input) in [("-O0", &module), ("-O2", &module), ("-O2", &optimized)] {
        let actual = run(irmill("llc"), level, input);
        let wrong: Vec<_> = (program
            .cases
            .iter()
            .zip(expected.lines().zip(actual.lines())))
        .filter(|(_, (expected, actual))| expected != actual)
        .map(|(case, _)| case)
        .collect();
        assert!(wrong.is_empty(), "{input:?} at {level}: {wrong:?}");
    }
}
