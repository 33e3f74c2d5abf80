//! Generated signatures, called from irmill's code to LLVM's and back. Both sides print every value
//! that they receive.

use crate::machines::{Machine, on_each_machine};
use crate::types::Scalar::Int;
use crate::types::*;
use irmill_oracle::{Random, Run, Scratch, seeds};
use std::fmt::Write;
use std::path::PathBuf;

const FUNCTIONS: usize = 60;

/// Runs the caller and the callee as LLVM compiles both, and then with each from LLVM or either
/// tier of irmill.
fn cross_call(machine: Machine, scratch: &Scratch, modules: [PathBuf; 2], cpu: &str) {
    let show = machine.show_object(scratch);
    let [callers, callees] = modules.map(|module| {
        let mut llc = machine.llc();
        llc.args(["-O1", "-mcpu", cpu]).arg(&module);
        let [baseline, optimized] =
            crate::LEVELS.map(|level| machine.compiled(&module, level, cpu));
        [llc.make(module.with_extension("o")), baseline, optimized]
    });
    let output = |caller: &PathBuf, callee: &PathBuf| {
        let program = machine
            .irmill("build")
            .args([caller, callee, &show])
            .make(scratch.path("program"));
        String::from_utf8(machine.run(&program).finish().stdout).unwrap()
    };
    let wanted = output(&callers[0], &callees[0]);
    for (caller, callee) in callers
        .iter()
        .flat_map(|caller| callees.iter().map(move |callee| (caller, callee)))
        .skip(1)
    {
        let got = output(caller, callee);
        assert_eq!(
            crate::first_difference(&wanted, &got),
            None,
            "{} calling {}",
            caller.display(),
            callee.display()
        );
    }
}

/// A value of a scalar or vector type, or a struct of them.
struct Argument {
    leaves: Vec<Type>,
    is_struct: bool,
    attribute: &'static str,
}

impl Argument {
    fn random(machine: Machine, random: &mut Random, convention: &str) -> Argument {
        let mut leaves = [1, 8, 16, 24, 32, 32, 64, 64, 64, 65, 128, 128, 200]
            .map(|bits| Type(Int(bits), 0))
            .to_vec();
        leaves.extend([HALF, FLOAT, FLOAT, DOUBLE, DOUBLE, X87, QUAD].map(|float| Type(float, 0)));
        leaves.extend(
            [
                (Int(8), 2),
                (Int(16), 4),
                (Int(32), 4),
                (Int(64), 1),
                (Int(32), 8),
                (Int(8), 64),
                (Int(16), 3),
                (Int(8), 9),
            ]
            .map(|(lane, count)| Type(lane, count)),
        );
        leaves.extend(
            [
                (FLOAT, 2),
                (FLOAT, 3),
                (FLOAT, 6),
                (DOUBLE, 1),
                (DOUBLE, 3),
                (DOUBLE, 4),
                (HALF, 3),
            ]
            .map(|(lane, count)| Type(lane, count)),
        );
        leaves.extend(
            [
                (1, 2),
                (1, 4),
                (1, 8),
                (1, 16),
                (1, 3),
                (1, 32),
                (4, 4),
                (24, 2),
                (128, 2),
                (192, 2),
            ]
            .map(|(bits, count)| Type(Int(bits), count)),
        );
        leaves.retain(|leaf| machine.has_type(leaf.0));
        leaves.retain(|leaf| convention != "win64cc" || leaf.1 == 0 && leaf.bits() <= 64);
        let is_struct = random.below(4) == 0;
        let leaves: Vec<_> = (0..if is_struct { 1 + random.below(4) } else { 1 })
            .map(|_| *random.pick(&leaves))
            .collect();
        let attribute = match leaves[0] {
            _ if is_struct && !matches!(convention, "win64cc" | "preserve_nonecc") => {
                *random.pick(&["", "byval"])
            }
            Type(Int(..32), 0) if !is_struct => *random.pick(&["", "zeroext", "signext"]),
            _ => "",
        };
        Argument {
            leaves,
            is_struct,
            attribute,
        }
    }

    fn spell(&self, mut leaf: impl FnMut(Type) -> String) -> String {
        let leaves = self
            .leaves
            .iter()
            .map(|&ty| leaf(ty))
            .collect::<Vec<_>>()
            .join(", ");
        if self.is_struct {
            format!("{{{leaves}}}")
        } else {
            leaves
        }
    }

    fn ty(&self) -> String {
        self.spell(|ty| ty.to_string())
    }

    fn parameter(&self) -> String {
        if self.attribute == "byval" {
            format!("ptr byval({})", self.ty())
        } else {
            format!("{} {}", self.ty(), self.attribute)
        }
    }

    fn constant(&self, random: &mut Random) -> String {
        self.spell(|ty| {
            let edges = ty.edges(random);
            format!(
                "{} {}",
                if self.is_struct {
                    ty.to_string()
                } else {
                    String::new()
                },
                edges[edges.len() - 1 - random.below(3)]
            )
        })
    }

    /// Lines that print `%name`. A narrow integer is extended first, which LLVM skips if the
    /// attribute promises it.
    fn show(&self, function: usize, name: &str) -> String {
        let ty = self.ty();
        let mut text = String::new();
        let value = if self.attribute == "byval" {
            format!("load {ty}, ptr %{name}")
        } else {
            format!("freeze {ty} %{name}")
        };
        writeln!(text, "%{name}.v = {value}").unwrap();
        for (index, leaf) in self.leaves.iter().enumerate() {
            let at = format!("%{name}.{index}");
            let bits = leaf.bits();
            let value = if self.is_struct {
                format!("extractvalue {ty} %{name}.v, {index}")
            } else {
                format!("freeze {ty} %{name}.v")
            };
            let extend = if self.attribute == "signext" {
                "sext"
            } else {
                "zext"
            };
            let wide = (bits + 1).next_multiple_of(32);
            writeln!(
                text,
                "{at} = {value}\n{at}.b = bitcast {leaf} {at} to i{bits}\n{at}.w = {extend} i{bits} {at}.b to i{wide}"
            )
            .unwrap();
            writeln!(
                text,
                "store i{wide} {at}.w, ptr %buffer\ncall void @show(i32 {function}, ptr %buffer, i64 {})",
                wide / 8
            )
            .unwrap();
        }
        text
    }
}

fn ir_modules(machine: Machine, random: &mut Random) -> [String; 2] {
    const START: &str = "%buffer = alloca [128 x i8], align 16\n";
    let mut callee = String::from("declare void @show(i32, ptr, i64)\n");
    let mut caller = callee.clone();
    let mut main = String::new();
    for function in 0..FUNCTIONS {
        let convention = *random.pick(&[
            "",
            "",
            "",
            "",
            "fastcc",
            if machine == Machine::X86 {
                "win64cc"
            } else {
                "tailcc"
            },
            "preserve_mostcc",
            "preserve_nonecc",
        ]);
        let arguments: Vec<_> = (0..random.below(14))
            .map(|_| Argument::random(machine, random, convention))
            .collect();
        let mut result = Argument::random(machine, random, convention);
        result.attribute = if result.is_struct {
            ""
        } else {
            result.attribute
        };
        let head = format!(
            "{convention} {} {} @f{function}",
            result.attribute,
            result.ty()
        );
        let list = |spell: &mut dyn FnMut(usize, &Argument) -> String| {
            arguments
                .iter()
                .enumerate()
                .map(|(index, argument)| {
                    format!("{} {}", argument.parameter(), spell(index, argument))
                })
                .collect::<Vec<_>>()
                .join(", ")
        };
        let parameters = list(&mut |index, _| format!("%a{index}"));
        let shown: String = arguments
            .iter()
            .enumerate()
            .map(|(index, argument)| argument.show(function, &format!("a{index}")))
            .collect();
        writeln!(
            callee,
            "define {head}({parameters}) {{\n{START}{shown}ret {} {}\n}}",
            result.ty(),
            result.constant(random)
        )
        .unwrap();
        let mut loads = String::new();
        let passed = list(&mut |index, argument| {
            let global = format!("@g{function}.{index}");
            let constant = argument.constant(random);
            writeln!(caller, "{global} = global {} {constant}", argument.ty()).unwrap();
            writeln!(loads, "%a{index} = load {}, ptr {global}", argument.ty()).unwrap();
            if argument.attribute == "byval" {
                global
            } else {
                random.pick(&[constant, format!("%a{index}")]).clone()
            }
        });
        let shown = result.show(function, "r");
        writeln!(caller, "declare {head}({parameters})\ndefine void @call{function}() {{\n{START}{loads}%r = call {head}({passed})\n{shown}ret void\n}}").unwrap();
        writeln!(main, "call void @call{function}()").unwrap();
    }
    [
        format!("{caller}define i32 @main() {{\n{main}ret i32 0\n}}"),
        callee,
    ]
}

fn signatures_in_ir(machine: Machine) {
    for seed in seeds(4) {
        let scratch = Scratch::default();
        let [caller, callee] = ir_modules(machine, &mut Random(seed));
        let cpu = if seed % 2 == 0 {
            machine.cpus()[0]
        } else {
            machine.cpus().last().unwrap()
        };
        cross_call(
            machine,
            &scratch,
            [
                scratch.write("caller.ll", caller),
                scratch.write("callee.ll", callee),
            ],
            cpu,
        );
    }
}

/// Each with the bytes that hold its value. Those that a variadic call would promote come first.
const C_TYPES: [(&str, usize); 13] = [
    ("_Bool", 1),
    ("signed char", 1),
    ("unsigned short", 2),
    ("float", 4),
    ("_Float16", 2),
    ("int", 4),
    ("long", 8),
    ("__int128", 16),
    ("double", 8),
    ("long double", 10),
    ("_Complex float", 8),
    ("_Complex double", 16),
    ("vector", 16),
];
const PROMOTED: usize = 5;

fn c_sources(machine: Machine, random: &mut Random) -> [String; 2] {
    let mut header = String::from(
        "#include <stdarg.h>\nvoid show(int, void *, long);\ntypedef float vector __attribute__((vector_size(16)));\n",
    );
    let mut caller = String::new();
    let mut callee = String::new();
    for function in 0..FUNCTIONS {
        let count = 2 + random.below(12);
        let named = if random.below(3) == 0 {
            2 + random.below(count - 1)
        } else {
            count + 1
        };
        // The first is the result. Each has its type, an initializer, and the statements that print
        // it.
        let values = (0..count).map(|index| {
            let name = format!("v{index}");
            let is_struct = random.below(3) == 0;
            let choices = if index + 1 >= named && !is_struct {
                &C_TYPES[PROMOTED..]
            } else {
                &C_TYPES[..]
            };
            let mut fields: Vec<_> = (0..if is_struct { 1 + random.below(4) } else { 1 })
                .map(|_| *random.pick(choices))
                .collect();
            // AArch64 passes a struct whose members are all alike in its own way.
            if machine == Machine::Aarch64 && random.below(2) == 0 {
                let first = fields[0];
                fields.fill(first);
            }
            for field in fields
                .iter_mut()
                .filter(|field| field.0 == "long double" && machine == Machine::Aarch64)
            {
                field.1 = 16;
            }
            let numbers: Vec<_> = fields
                .iter()
                .map(|field| {
                    if field.0 == "vector" {
                        format!("{{1, {}}}", random.below(99))
                    } else {
                        format!("{}", random.below(200) as i32 - 100)
                    }
                })
                .collect();
            if !is_struct {
                return (
                    fields[0].0.to_owned(),
                    numbers.concat(),
                    format!("show({function}, &{name}, {});", fields[0].1),
                );
            }
            let members: String = fields
                .iter()
                .enumerate()
                .map(|(at, field)| format!("{} m{at};", field.0))
                .collect();
            writeln!(header, "struct s{function}_{index} {{ {members} }};").unwrap();
            let shown = fields
                .iter()
                .enumerate()
                .map(|(at, field)| format!("show({function}, &{name}.m{at}, {});", field.1));
            (
                format!("struct s{function}_{index}"),
                format!("{{{}}}", numbers.join(", ")),
                shown.collect(),
            )
        });
        let values: Vec<(String, String, String)> = values.collect();
        let mut parameters: Vec<_> = (1..named.min(count))
            .map(|index| format!("{} v{index}", values[index].0))
            .collect();
        let mut body = String::new();
        if named <= count {
            parameters.push("...".into());
            write!(body, "va_list list; va_start(list, v{});", named - 1).unwrap();
            for (index, value) in values.iter().enumerate().take(count).skip(named) {
                write!(body, "{0} v{index} = va_arg(list, {0});", value.0).unwrap();
            }
        }
        let head = format!("{} f{function}({})", values[0].0, parameters.join(", "));
        let shown: String = values[1..]
            .iter()
            .map(|(_, _, shown)| shown.as_str())
            .collect();
        writeln!(header, "{head};").unwrap();
        writeln!(
            callee,
            "{head} {{ {body} {shown} {} v0 = {}; return v0; }}",
            values[0].0, values[0].1
        )
        .unwrap();
        let locals: String = (1..count)
            .map(|index| format!("{} v{index} = {};", values[index].0, values[index].1))
            .collect();
        let passed: Vec<_> = (1..count).map(|index| format!("v{index}")).collect();
        writeln!(
            caller,
            "{{ {locals} {} v0 = f{function}({}); {} }}",
            values[0].0,
            passed.join(", "),
            values[0].2
        )
        .unwrap();
    }
    [
        format!("{header}int main(void) {{\n{caller}}}"),
        header + &callee,
    ]
}

fn signatures_in_c(machine: Machine) {
    for seed in seeds(4) {
        let scratch = Scratch::default();
        let [caller, callee] = c_sources(machine, &mut Random(seed));
        let modules = [
            scratch.write("caller.c", caller),
            scratch.write("callee.c", callee),
        ]
        .map(|source| {
            let level = if seed % 2 == 0 { "-O0" } else { "-O2" };
            machine
                .clang()
                .args(["-S", "-emit-llvm", level])
                .arg(&source)
                .make(source.with_extension("ll"))
        });
        cross_call(machine, &scratch, modules, machine.cpus()[0]);
    }
}

on_each_machine!(signatures_in_ir, signatures_in_c);
