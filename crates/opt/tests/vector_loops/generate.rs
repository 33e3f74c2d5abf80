//! Random loops over arrays of mixed widths: `@f(a, b, c, n, x)` makes about `n` iterations.

use crate::common::Random;

/// No access is further than this many elements from its pointer.
pub const REACH: u64 = 160;
const INTEGERS: [&str; 4] = ["i8", "i16", "i32", "i64"];

struct Stream {
    ty: &'static str,
    address: String,
}

struct Generator {
    random: Random,
    before: String,
    phis: String,
    text: String,
    names: usize,
    block: String,
    /// The type in which the loop computes, and the values of that type.
    ty: &'static str,
    values: Vec<String>,
}

fn bits(ty: &str) -> u32 {
    ty[1..].parse().unwrap()
}

pub fn program(seed: u64) -> String {
    let mut random = Random(seed);
    let ty = random.pick(&["i8", "i16", "i32", "i32", "i32", "i64"]);
    let usual = random.pick(&INTEGERS[..3]);
    let (before, phis, text) = Default::default();
    let mut it = Generator {
        random,
        before,
        phis,
        text,
        names: 0,
        block: "loop".into(),
        ty,
        values: Vec::new(),
    };
    it.before = format!(
        "%wide = sext i32 %x to i128\n%low = trunc i128 %wide to {ty}\n%count = and {ty} %low, {}\n",
        it.random.pick(&[7, bits(ty) - 1])
    );
    let streams = ["%a", "%b", "%c", "%a"].map(|base| it.stream(base, usual));
    for (source, source_ty) in [("%x", "i32"), ("%i", "i64")] {
        if it.random.one_in(3) {
            let value = it.resize(source, source_ty, ty);
            it.values.push(value);
        }
    }
    it.load(&streams[1]);
    let mut results = vec![("i64", "0".to_string())];
    let is_search = it.random.one_in(10);
    for _ in 0..2 + it.random.below(8) {
        let stream = &streams[it.random.below(streams.len())];
        match it.random.below(20) {
            _ if is_search => it.compute(),
            16 => it.previous(),
            17 => results.push((ty, it.last_index())),
            18 => it.conditional_load(stream),
            19 if it.random.one_in(2) => it.interleaved(usual),
            0..=2 => it.load(stream),
            3 => it.store(stream),
            4 => results.push((ty, it.reduction())),
            5 if it.random.one_in(3) => it.early_exit(),
            6 => it.diamond(),
            7 if it.random.one_in(2) => it.stores_apart([stream, &streams[0]]),
            _ => it.compute(),
        }
    }
    if is_search {
        it.search_exit()
    } else if it.random.one_in(3) {
        results.push((ty, it.reduction()))
    } else {
        it.store(&streams[0])
    }
    if it.random.one_in(8) {
        results.push((ty, it.operand()));
    }
    let predicate = it.random.pick(&["ult", "slt", "ne"]);
    it.line(format!("br label %latch\nlatch:\n%next = add nuw nsw i64 %i, 1\n%more = icmp {predicate} i64 %next, %n\nbr i1 %more, label %loop, label %exit\nexit:"));
    let total = results.iter().fold("0".to_string(), |total, (ty, result)| {
        let wide = it.resize(result, ty, "i64");
        it.value(format!("xor i64 {total}, {wide}"))
    });
    let mut declarations = String::from("target datalayout = \"e-i64:64-n8:16:32:64\"\n");
    for name in ["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"] {
        declarations += &format!("declare {ty} @llvm.{name}.{ty}({ty}, {ty})\n");
    }
    for name in ["fshl", "fshr"] {
        declarations += &format!("declare {ty} @llvm.{name}.{ty}({ty}, {ty}, {ty})\n");
    }
    format!(
        "{declarations}declare {ty} @llvm.abs.{ty}({ty}, i1)\ndefine i64 @f(ptr %a, ptr dereferenceable(128) %b, ptr %c, i64 %n, i32 %x) {{\nentry:\n{}\
         %any = icmp ne i64 %n, 0\nbr i1 %any, label %loop, label %early\nloop:\n%i = phi i64 [0, %entry], [%next, %latch]\n{}{}\
         ret i64 {total}\nearly:\nret i64 -1\n}}\n",
        it.before, it.phis, it.text
    )
}

impl Generator {
    fn line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn value(&mut self, definition: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {definition}"));
        name
    }

    fn resize(&mut self, value: &str, from: &str, to: &str) -> String {
        let op = if bits(from) > bits(to) {
            "trunc"
        } else {
            self.random.pick(&["zext", "sext"])
        };
        if from == to {
            value.into()
        } else {
            self.value(format!("{op} {from} {value} to {to}"))
        }
    }

    fn stream(&mut self, base: &str, usual: &'static str) -> Stream {
        let ty = if self.random.one_in(4) {
            self.random.pick(&INTEGERS)
        } else {
            usual
        };
        let address = match self.random.below(12) {
            0 => base.into(),
            1..=3 => {
                let phi = self.name();
                let step = self.random.pick(&[1, 1, -1]);
                self.phis += &format!("%{phi} = phi ptr [{base}, %entry], [%{phi}.next, %latch]\n");
                self.line(format!(
                    "%{phi}.next = getelementptr inbounds {ty}, ptr %{phi}, i64 {step}"
                ));
                format!("%{phi}")
            }
            form => {
                let offset = self.random.pick(&[0, 0, 0, 1, -1, 4, 8, 16]);
                let index = self.value(if form == 4 {
                    "sub i64 %n, %i".into()
                } else {
                    format!("add i64 %i, {offset}")
                });
                self.value(format!(
                    "getelementptr inbounds {ty}, ptr {base}, i64 {index}"
                ))
            }
        };
        Stream { ty, address }
    }

    fn load(&mut self, Stream { ty, address }: &Stream) {
        let loaded = self.value(format!("load {ty}, ptr {address}, align 1"));
        let value = self.resize(&loaded, ty, self.ty);
        self.values.push(value);
    }

    fn store(&mut self, Stream { ty, address }: &Stream) {
        let last = self.values[self.values.len() - 1].clone();
        let value = self.resize(&last, self.ty, ty);
        self.line(format!("store {ty} {value}, ptr {address}, align 1"));
    }

    fn operand(&mut self) -> String {
        let recent = self
            .values
            .len()
            .saturating_sub(if self.random.one_in(2) { 1 } else { 4 });
        self.random.pick(&self.values[recent..])
    }

    fn constant(&mut self) -> i128 {
        let width = self.random.pick(&[8, 9, 16, 64]).min(bits(self.ty));
        self.random.integer(width)
    }

    fn operand_or_constant(&mut self) -> String {
        if self.random.one_in(2) {
            self.operand()
        } else {
            self.constant().to_string()
        }
    }

    fn compare(&mut self, a: &str, b: &str) -> String {
        let predicate = self.random.pick(&[
            "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge",
        ]);
        self.value(format!("icmp {predicate} {} {a}, {b}", self.ty))
    }

    fn condition(&mut self) -> String {
        let [a, b, c] = [
            self.operand(),
            self.operand_or_constant(),
            self.operand_or_constant(),
        ];
        let first = self.compare(&a, &b);
        let second = self.compare(&a, &c);
        match self.random.below(10) {
            0 | 1 => self.value(format!("select i1 {first}, i1 {second}, i1 false")),
            2 => self.value(format!("select i1 {first}, i1 true, i1 {second}")),
            3 => self.value(format!("and i1 {first}, {second}")),
            4 => self.value(format!("xor i1 {first}, true")),
            5 if self.random.one_in(2) => self.value("trunc i32 %x to i1".into()),
            _ => first,
        }
    }

    fn compute(&mut self) {
        let ty = self.ty;
        let a = self.operand();
        let b = self.operand_or_constant();
        let definition = match self.random.below(16) {
            13 => {
                let mask = self.random.pick(&[127, 127, 255, 4095, 65535, -1]);
                let op = self.random.pick(&["udiv", "sdiv"]);
                let small = self.value(format!(
                    "and {ty} {a}, {}",
                    if ty == "i8" {
                        127
                    } else if ty == "i16" {
                        mask.min(4095)
                    } else {
                        mask
                    }
                ));
                format!("{op} {ty} {small}, {}", 1 + self.random.below(127))
            }
            14 => format!(
                "call {ty} @llvm.{}.{ty}({ty} {a}, {ty} {b}, {ty} {})",
                self.random.pick(&["fshl", "fshr"]),
                self.random.below(70)
            ),
            15 => format!(
                "{} {ty} {a}, %count",
                self.random.pick(&["shl", "lshr", "ashr"])
            ),
            0..=3 => format!(
                "{} {ty} {a}, {b}",
                self.random
                    .pick(&["add", "add", "sub", "mul", "and", "or", "xor"])
            ),
            4 | 5 => format!(
                "{} {ty} {a}, {}",
                self.random.pick(&["shl", "lshr", "ashr"]),
                self.random.below(bits(ty).min(18) as usize)
            ),
            6 => format!(
                "call {ty} @llvm.{}.{ty}({ty} {a}, {ty} {b})",
                self.random
                    .pick(&["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"])
            ),
            7 if self.random.one_in(2) => format!("call {ty} @llvm.abs.{ty}({ty} {a}, i1 false)"),
            7 => format!(
                "{} i1 {} to {ty}",
                self.random.pick(&["zext", "sext"]),
                self.condition()
            ),
            // A minimum, a maximum or a clamp, or nearly one.
            8 | 9 => {
                let mut value = a.clone();
                let mut limit = self.constant() / 2;
                for _ in 0..1 + self.random.below(2) {
                    let condition = self.compare(&a, &limit.to_string());
                    let near = (limit + self.random.pick(&[0, 0, 1, -1])).to_string();
                    let [x, y] = if self.random.one_in(2) {
                        [&value, &near]
                    } else {
                        [&near, &value]
                    };
                    value = self.value(format!("select i1 {condition}, {ty} {x}, {ty} {y}"));
                    limit = -limit;
                }
                return self.values.push(value);
            }
            10 => format!("select i1 {}, {ty} {a}, {ty} {b}", self.compare(&a, &b)),
            11 => {
                let op = self.random.pick(&["sitofp", "uitofp"]);
                let condition = self.condition();
                let float = self.value(format!("{op} {ty} {a} to float"));
                let half = self.value(format!("fmul float {float}, 0.5"));
                let changed = self.value(format!("add {ty} {a}, {b}"));
                let is_large = self.value(format!("fcmp ogt float {half}, 20.0"));
                let inner = self.value(format!("select i1 {is_large}, {ty} {changed}, {ty} {a}"));
                format!("select i1 {condition}, {ty} {inner}, {ty} {a}")
            }
            _ => format!("select i1 {}, {ty} {a}, {ty} {b}", self.condition()),
        };
        let value = self.value(definition);
        self.values.push(value);
    }

    fn diamond(&mut self) {
        let condition = self.condition();
        let arm = self.name();
        let join = self.name();
        let skipped = self.operand_or_constant();
        let from = std::mem::replace(&mut self.block, arm.clone());
        let known = self.values.len();
        self.line(format!(
            "br i1 {condition}, label %{arm}, label %{join}\n{arm}:"
        ));
        if self.random.one_in(3) {
            self.diamond()
        } else {
            self.compute()
        }
        let last = self.values[self.values.len() - 1].clone();
        let end = std::mem::replace(&mut self.block, join.clone());
        self.line(format!("br label %{join}\n{join}:"));
        let phi = self.value(format!(
            "phi {} [{skipped}, %{from}], [{last}, %{end}]",
            self.ty
        ));
        self.values.truncate(known);
        self.values.push(phi);
    }

    /// A store on each of two paths, mostly to the same place.
    fn stores_apart(&mut self, [usual, other]: [&Stream; 2]) {
        let condition = self.condition();
        let yes = self.name();
        let no = self.name();
        let join = self.name();
        self.line(format!("br i1 {condition}, label %{yes}, label %{no}"));
        for arm in [yes, no] {
            self.line(format!("{arm}:"));
            self.compute();
            for _ in 0..self.random.pick(&[1, 1, 1, 1, 1, 1, 0, 2]) {
                let stream = if self.random.one_in(8) { other } else { usual };
                self.store(stream);
            }
            self.values.pop();
            self.line(format!("br label %{join}"));
        }
        self.line(format!("{join}:"));
        self.block = join;
    }

    /// Loads and stores of the elements of a short step, mostly all of them.
    fn interleaved(&mut self, ty: &'static str) {
        let factor = self.random.pick(&[2, 2, 3, 4, 8]).min(64 / bits(ty));
        let base = self.random.pick(&["%a", "%b", "%c"]);
        let first = self.value(format!("mul i64 %i, {factor}"));
        let [loads, stores] = self
            .random
            .pick(&[[true, false], [false, true], [true, true]]);
        for member in 0..factor {
            let element = if self.random.one_in(8) {
                self.random.below(6) as u32
            } else {
                member
            };
            let index = self.value(format!("add i64 {first}, {element}"));
            let address = self.value(format!(
                "getelementptr inbounds {ty}, ptr {base}, i64 {index}"
            ));
            let stream = Stream { ty, address };
            if loads {
                self.load(&stream);
            }
            self.compute();
            if stores {
                self.store(&stream);
            }
        }
    }

    fn previous(&mut self) {
        let (phi, next, start) = (self.name(), self.operand(), self.constant());
        self.phis += &format!(
            "%{phi} = phi {} [{start}, %entry], [{next}, %latch]\n",
            self.ty
        );
        self.values.push(format!("%{phi}"));
    }

    /// Gives the last value of a counter for which a test held. The counter may wrap.
    fn last_index(&mut self) -> String {
        let (ty, phi, start) = (self.ty, self.name(), self.constant());
        let counter = self.name();
        let (first, step) = (
            self.random.pick(&[0, 0, 100, -128]),
            self.random.pick(&[1, 1, -1, 3]),
        );
        self.phis +=
            &format!("%{counter} = phi {ty} [{first}, %entry], [%{counter}.next, %latch]\n");
        self.line(format!("%{counter}.next = add {ty} %{counter}, {step}"));
        let taken = if self.random.one_in(4) {
            self.constant().to_string()
        } else {
            format!("%{counter}")
        };
        let condition = self.condition();
        let last = self.value(format!("select i1 {condition}, {ty} {taken}, {ty} %{phi}"));
        self.phis += &format!("%{phi} = phi {ty} [{start}, %entry], [{last}, %latch]\n");
        last
    }

    fn conditional_load(&mut self, stream: &Stream) {
        let (condition, skipped) = (self.condition(), self.operand());
        let (arm, join) = (self.name(), self.name());
        let from = std::mem::replace(&mut self.block, join.clone());
        self.line(format!(
            "br i1 {condition}, label %{arm}, label %{join}\n{arm}:"
        ));
        self.load(stream);
        let loaded = self.values.pop().unwrap();
        self.line(format!("br label %{join}\n{join}:"));
        let phi = self.value(format!(
            "phi {} [{skipped}, %{from}], [{loaded}, %{arm}]",
            self.ty
        ));
        self.values.push(phi);
    }

    fn search_exit(&mut self) {
        let (value, wanted) = (self.operand(), self.random.below(8));
        let is_found = self.value(format!("icmp eq {} {value}, {wanted}", self.ty));
        let (found, next) = (self.name(), self.name());
        self.line(format!(
            "br i1 {is_found}, label %{found}, label %{next}\n{found}:\nret i64 %i\n{next}:"
        ));
        self.block = next;
    }

    fn early_exit(&mut self) {
        let length = self.name();
        let next = self.name();
        self.before += &format!("%{length} = zext i32 %x to i64\n");
        let is_inside = self.value(format!("icmp ult i64 %i, %{length}"));
        self.line(format!(
            "br i1 {is_inside}, label %{next}, label %early\n{next}:"
        ));
        self.block = next;
    }

    /// Gives its last value. Some are not reductions at all.
    fn reduction(&mut self) -> String {
        let ty = self.ty;
        let phi = format!("%{}", self.name());
        let start = self.constant();
        let mut total = phi.clone();
        let mut op = "";
        for _ in 0..1 + self.random.below(2) {
            if op.is_empty() || self.random.one_in(6) {
                op = self.random.pick(&[
                    "add", "add", "sub", "xor", "or", "and", "mul", "smin", "smax", "umin", "umax",
                ]);
            }
            let operand = self.operand();
            let [a, b] = if self.random.one_in(4) {
                [&operand, &total]
            } else {
                [&total, &operand]
            };
            let step = self.value(if op.len() == 4 {
                format!("call {ty} @llvm.{op}.{ty}({ty} {a}, {ty} {b})")
            } else {
                format!("{op} {ty} {a}, {b}")
            });
            let condition = if self.random.one_in(4) {
                self.condition()
            } else {
                String::new()
            };
            total = if condition.is_empty() {
                step
            } else {
                self.value(format!("select i1 {condition}, {ty} {step}, {ty} {total}"))
            };
        }
        self.phis += &format!("{phi} = phi {ty} [{start}, %entry], [{total}, %latch]\n");
        if self.random.one_in(12) {
            self.values.push(phi);
        }
        total
    }
}
