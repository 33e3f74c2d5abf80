//! Random functions that mix the operations of the matrix with loops, branches, calls, aggregates
//! and variables, so that many values of every class are alive at once.

use crate::machines::{Machine, on_each_machine};
use crate::operations::{Operation, operations};
use crate::types::Scalar::Int;
use crate::types::*;
use irmill_oracle::{Random, Run, Scratch, seeds};
use std::fmt::Write;
use std::process::Command;

const TYPES: [Type; 16] = [
    Type(Int(1), 0),
    Type(Int(8), 0),
    Type(Int(16), 0),
    Type(Int(32), 0),
    Type(Int(32), 0),
    Type(Int(48), 0),
    Type(Int(64), 0),
    Type(Int(64), 0),
    Type(Int(128), 0),
    Type(FLOAT, 0),
    Type(DOUBLE, 0),
    Type(X87, 0),
    Type(Int(32), 4),
    Type(Int(8), 16),
    Type(Int(32), 8),
    Type(FLOAT, 4),
];

fn types(machine: Machine) -> [Type; 16] {
    TYPES.map(|ty| {
        if machine.has_type(ty.0) {
            ty
        } else {
            Type(QUAD, 0)
        }
    })
}

struct Generator<'g> {
    types: [Type; 16],
    random: Random,
    operations: &'g [Vec<Operation>],
    /// The types that this function uses, as indices.
    chosen: Vec<usize>,
    text: String,
    /// The values that dominate the current place.
    alive: Vec<(Type, String)>,
    block: String,
    names: usize,
}

impl Generator<'_> {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn define(
        &mut self,
        ty: impl std::fmt::Display,
        instruction: impl std::fmt::Display,
    ) -> String {
        let name = format!("%{}", self.name());
        writeln!(self.text, "{name} = {instruction} ; {ty}").unwrap();
        name
    }

    fn value(&mut self, ty: Type) -> String {
        let known: Vec<_> = self.alive.iter().filter(|value| value.0 == ty).collect();
        if known.is_empty() || self.random.below(10) == 0 {
            let edges = ty.edges(&mut self.random);
            return self.random.pick(&edges).clone();
        }
        // Half of the time the latest, so that chains form and fuse.
        if self.random.below(2) == 0 {
            known[known.len() - 1]
        } else {
            self.random.pick(&known)
        }
        .1
        .clone()
    }

    fn start(&mut self, block: &str) {
        writeln!(self.text, "{block}:").unwrap();
        self.block = block.into();
    }

    fn operation(&mut self, index: usize) {
        let ty = self.types[index];
        let Operation { lines, result } = self.random.pick(&self.operations[index]);
        if lines.contains("alloca") || result.0 == BFLOAT {
            return;
        }
        let operands = [self.value(ty), self.value(ty), self.value(ty)];
        let suffix = self.name();
        for (at, piece) in lines.split('%').enumerate() {
            let renamed = match piece.split_at(usize::from(at > 0)) {
                ("", _) => String::new(),
                (letter, _) => "abc"
                    .find(letter)
                    .map_or(format!("%{letter}.{suffix}"), |operand| {
                        operands[operand].clone()
                    }),
            };
            write!(self.text, "{renamed}{}", &piece[usize::from(at > 0)..]).unwrap();
        }
        self.text.push('\n');
        let mut value = format!("%r.{suffix}");
        if let Scalar::Float(..) = result.0 {
            let nan = self.define("", format!("fcmp uno {result} {value}, {value}"));
            value = self.define(
                result,
                format!(
                    "select {} {nan}, {result} zeroinitializer, {result} {value}",
                    result.with(Int(1))
                ),
            );
        }
        self.alive.push((*result, value));
    }

    fn show(&mut self, ty: Type, value: &str) {
        let bits = ty.bits();
        let wide = (ty.bits() + 1).next_multiple_of(8);
        let integer = self.define("", format!("bitcast {ty} {value} to i{bits}"));
        let extended = self.define("", format!("zext i{bits} {integer} to i{wide}"));
        writeln!(
            self.text,
            "store i{wide} {extended}, ptr %buffer, align 1\ncall void @show(i32 {}, ptr %buffer, i64 {})",
            self.names,
            wide / 8
        )
        .unwrap();
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..3 + self.random.below(14) {
            let index = *self.random.pick(&self.chosen);
            let ty = self.types[index];
            let variable = format!("%variable{index}");
            let first = self.value(ty);
            let second = self.value(ty);
            let value = match self.random.below(20) {
                0..3 => self.define(ty, format!("load {ty}, ptr {variable}")),
                3 | 4 => {
                    writeln!(self.text, "store {ty} {first}, ptr {variable}").unwrap();
                    continue;
                }
                5 => self.define(
                    ty,
                    format!("call {ty} @second{index}({ty} {first}, i8 0, {ty} {second})"),
                ),
                6 => {
                    let pair = format!("{{i8, {ty}, {ty}}}");
                    let half = self.define(
                        "",
                        format!("insertvalue {pair} zeroinitializer, {ty} {first}, 1"),
                    );
                    let whole =
                        self.define("", format!("insertvalue {pair} {half}, {ty} {second}, 2"));
                    let from = self.random.pick(&[half, whole]).clone();
                    let field = 1 + self.random.below(2);
                    self.define(ty, format!("extractvalue {pair} {from}, {field}"))
                }
                9 => {
                    let pair = format!("{{{ty}, i32}}");
                    let both = self.define("", format!("call {pair} @pair{index}({ty} {first})"));
                    if self.random.below(2) == 0 {
                        let number = self.define("", format!("extractvalue {pair} {both}, 1"));
                        self.alive.push((Type(Int(32), 0), number));
                    }
                    self.define(ty, format!("extractvalue {pair} {both}, 0"))
                }
                7 | 8 if depth < 3 => {
                    if self.random.below(2) == 0 {
                        self.branch(depth)
                    } else {
                        self.repeat(depth)
                    }
                    continue;
                }
                _ => {
                    self.operation(index);
                    continue;
                }
            };
            self.alive.push((ty, value));
        }
        for _ in 0..2 {
            let (ty, value) = self.random.pick(&self.alive).clone();
            self.show(ty, &value);
        }
    }

    fn carried(&mut self) -> Vec<Type> {
        (0..self.random.below(6))
            .map(|_| self.types[*self.random.pick(&self.chosen[..2])])
            .collect()
    }

    fn branch(&mut self, depth: u32) {
        let [arm, join] = [self.name(), self.name()];
        let types = self.carried();
        let before = self.block.clone();
        let skipping: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        let condition = self.value(self.types[0]);
        writeln!(self.text, "br i1 {condition}, label %{arm}, label %{join}").unwrap();
        let outside = self.alive.len();
        self.start(&arm);
        self.statements(depth + 1);
        let taking: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        let after = self.block.clone();
        writeln!(self.text, "br label %{join}").unwrap();
        self.alive.truncate(outside);
        self.start(&join);
        for ((ty, skipped), taken) in types.into_iter().zip(skipping).zip(taking) {
            let phi = self.define(
                ty,
                format!("phi {ty} [{skipped}, %{before}], [{taken}, %{after}]"),
            );
            self.alive.push((ty, phi));
        }
    }

    fn repeat(&mut self, depth: u32) {
        let [head, exit] = [self.name(), self.name()];
        let types = self.carried();
        let before = self.block.clone();
        let initial: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        writeln!(self.text, "br label %{head}").unwrap();
        self.start(&head);
        let place = self.text.len();
        self.alive.extend(
            types
                .iter()
                .enumerate()
                .map(|(at, &ty)| (ty, format!("%{head}.{at}"))),
        );
        self.statements(depth + 1);
        let mut phis = format!(
            "%{head}.count = phi i32 [0, %{before}], [%{head}.next, %{}]\n",
            self.block
        );
        for (at, (&ty, first)) in types.iter().zip(initial).enumerate() {
            let sibling = self.random.below(types.len());
            let next = if types[sibling] == ty && self.random.below(2) == 0 {
                format!("%{head}.{sibling}")
            } else {
                self.value(ty)
            };
            writeln!(
                phis,
                "%{head}.{at} = phi {ty} [{first}, %{before}], [{next}, %{}]",
                self.block
            )
            .unwrap();
        }
        self.text.insert_str(place, &phis);
        writeln!(
            self.text,
            "%{head}.next = add i32 %{head}.count, 1\n%{head}.again = icmp ult i32 %{head}.next, 3"
        )
        .unwrap();
        writeln!(
            self.text,
            "br i1 %{head}.again, label %{head}, label %{exit}"
        )
        .unwrap();
        self.start(&exit);
    }
}

fn module(machine: Machine, seed: u64, operations: &[Vec<Operation>]) -> String {
    let mut random = Random(seed);
    let mut text = String::from("declare void @show(i32, ptr, i64)\n");
    let mut main = String::new();
    for (index, ty) in types(machine).iter().enumerate() {
        let pair = format!("{{{ty}, i32}}");
        writeln!(
            text,
            "define {pair} @pair{index}({ty} %a) {{ %b = insertvalue {pair} poison, {ty} %a, 0"
        )
        .unwrap();
        writeln!(
            text,
            "%c = insertvalue {pair} %b, i32 {index}, 1 ret {pair} %c }}"
        )
        .unwrap();
        writeln!(
            text,
            "define {ty} @second{index}({ty} %a, i8 %b, {ty} %c) {{ ret {ty} %c }}"
        )
        .unwrap();
    }
    for function in 0..8 {
        let chosen = (0..2 + random.below(4))
            .map(|_| random.below(TYPES.len()))
            .collect();
        let random = Random(random.bits());
        let text_so_far =
            format!("define void @f{function}() {{\nentry:\n%buffer = alloca [1100 x i8]\n");
        let mut generator = Generator {
            types: types(machine),
            random,
            operations,
            chosen,
            text: text_so_far,
            alive: vec![],
            block: "entry".into(),
            names: 0,
        };
        for (index, ty) in types(machine).into_iter().enumerate() {
            let value = generator.value(ty);
            writeln!(
                generator.text,
                "%variable{index} = alloca {ty}\nstore {ty} {value}, ptr %variable{index}"
            )
            .unwrap();
            let loaded = generator.define(ty, format!("load {ty}, ptr %variable{index}"));
            generator
                .alive
                .extend(generator.chosen.contains(&index).then_some((ty, loaded)));
        }
        for _ in 0..3 {
            generator.statements(0);
        }
        writeln!(text, "{}ret void\n}}", generator.text).unwrap();
        writeln!(main, "call void @f{function}()").unwrap();
    }
    format!("{text}define i32 @main() {{\n{main}ret i32 0\n}}")
}

fn random_functions(machine: Machine) {
    let scratch = Scratch::default();
    let operations = types(machine).map(|ty| operations(machine, ty, &mut Random(0)));
    let show = machine.show_object(&scratch);
    for seed in seeds(12) {
        let module = scratch.write("mixture.ll", module(machine, seed, &operations));
        let output = |build: &mut Command| {
            machine
                .run(&build.arg(&show).arg("-lm").make(scratch.path("program")))
                .succeed()
        };
        let wanted = output(machine.clang().arg(&module));
        for (cpu, level) in machine
            .cpus()
            .iter()
            .flat_map(|cpu| crate::LEVELS.map(|level| (cpu, level)))
        {
            let got = output(
                machine
                    .irmill("build")
                    .arg(machine.compiled(&module, level, cpu)),
            );
            assert_eq!(
                crate::first_difference(&wanted, &got),
                None,
                "seed {seed}, {cpu}, {level}, {}",
                module.display()
            );
        }
    }
}

on_each_machine!(random_functions);
