//! Random C programs without undefined behaviour, whose `STOP`s list every variable in scope.
//!
//! With `TRACE` defined a stop prints those variables as gdb does. Otherwise it calls `stop`, which
//! knows nothing of them, so that the optimizer may do with them what it likes.

use irmill_oracle::Random;

const TYPES: [&str; 6] = ["int", "unsigned", "long", "short", "unsigned short", "int"];
const FUNCTIONS: usize = 4;
const PARAMETERS: usize = 3;

const PRELUDE: &str = "int printf(const char *, ...);
void stop(void);
#ifdef TRACE
#define STOP(...) printf(\"stop\\n\" __VA_ARGS__)
#else
#define STOP(...) stop()
#endif
struct pair { int a; long b; };
unsigned table[64];
volatile unsigned input = 5;
__attribute__((noinline)) void bump(int *p) { *p = *p / 2 + input; }
__attribute__((noinline)) long weigh(struct pair *p) { return p->a ^ p->b ^ input; }
static inline void swap(struct pair *p) { int old = p->a; p->a = p->b; p->b = old; }
";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scalar,
    Int,
    Counter,
    Pair,
    Array,
}

struct Generator {
    random: Random,
    text: String,
    scope: Vec<(String, Kind)>,
    names: usize,
    function: usize,
    /// One statement in so many is followed by a stop.
    sparseness: usize,
}

pub fn program(seed: u64, sparseness: usize) -> String {
    let mut generator = Generator {
        random: Random(seed),
        text: PRELUDE.into(),
        scope: Vec::new(),
        names: 0,
        function: 0,
        sparseness,
    };
    for function in 0..FUNCTIONS {
        generator.function = function;
        generator.function();
    }
    let last = FUNCTIONS - 1;
    generator.text
        + &format!(
            "int main(void) {{\n  table[0] = f{last}(input, 3, input * 77);\n  table[1] = f{last}(input - 9, input, 1);\n  return 0;\n}}\n"
        )
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn declare(&mut self, kind: Kind) -> String {
        self.names += 1;
        self.scope.push((format!("v{}", self.names), kind));
        format!("v{}", self.names)
    }

    fn variable(&mut self, fits: impl Fn(Kind) -> bool) -> Option<(String, Kind)> {
        let fitting: Vec<_> = self
            .scope
            .iter()
            .filter(|(_, kind)| fits(*kind))
            .cloned()
            .collect();
        (!fitting.is_empty()).then(|| self.random.pick(&fitting).clone())
    }

    fn place(&mut self, is_written: bool) -> String {
        let (name, kind) = self
            .variable(|kind| !is_written || kind != Kind::Counter)
            .expect("there are parameters");
        match kind {
            Kind::Pair => format!("{name}.{}", self.random.pick(&["a", "b"])),
            Kind::Array if self.random.below(4) == 0 => format!("{name}[input % 3]"),
            Kind::Array => format!("{name}[{}]", self.random.below(3)),
            _ => name,
        }
    }

    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.below(5) {
                0 => format!("({})", self.random.below(9) as i32 - 2),
                _ => self.place(false),
            };
        }
        let [left, right] = [self.random.below(depth), self.random.below(depth)]
            .map(|depth| self.expression(depth));
        let small = 1 + self.random.below(7);
        match self.random.below(8) {
            0 => format!("({left} {} {small})", self.random.pick(&["/", "%", ">>"])),
            1 => format!(
                "({left} {} {right})",
                self.random.pick(&["<", "==", ">=", "&", "|", "^"])
            ),
            2 => format!("({left} > {small} ? {left} : {right})"),
            3 => format!(
                "(int)((unsigned){left} {} {small})",
                self.random.pick(&["+", "-", "<<"])
            ),
            4 => format!("({}){left}", self.random.pick(&TYPES)),
            5 => format!(
                "(long)((unsigned long){left} {} {right})",
                self.random.pick(&["+", "-", "*"])
            ),
            _ => format!(
                "((unsigned){left} {} (unsigned){right})",
                self.random.pick(&["+", "-", "*"])
            ),
        }
    }

    fn stop(&mut self) {
        let [mut format, mut values] = [String::new(), String::new()];
        for (name, kind) in &self.scope {
            let (shape, parts): (_, &[&str]) = match kind {
                Kind::Pair => ("{a = %ld, b = %ld}", &[".a", ".b"]),
                Kind::Array => ("{%ld, %ld, %ld}", &["[0]", "[1]", "[2]"]),
                _ => ("%ld", &[""]),
            };
            format += &format!("{name} = {shape}\\n");
            values.extend(parts.iter().map(|part| format!(", (long){name}{part}")));
        }
        self.line(format!("STOP(\"{format}\"{values});"));
    }

    fn block(&mut self, opening: String, depth: usize) {
        let outer = self.scope.len();
        self.line(opening + " {");
        for _ in 0..1 + self.random.below(1 + 2 * depth) {
            self.statement(depth);
        }
        self.line("}");
        self.scope.truncate(outer);
    }

    fn declaration(&mut self) {
        let [a, b] = [2, 1].map(|depth| self.expression(depth));
        let line = match self.random.below(8) {
            0 => format!("struct pair {} = {{{a}, {b}}};", self.declare(Kind::Pair)),
            1 => match self.variable(|kind| kind == Kind::Pair) {
                Some((old, _)) => format!("struct pair {} = {old};", self.declare(Kind::Pair)),
                None => format!("struct pair {} = {{0}};", self.declare(Kind::Pair)),
            },
            2 => format!("int {}[3] = {{{a}, {b}, 1}};", self.declare(Kind::Array)),
            3 | 4 => format!("int {} = {a};", self.declare(Kind::Int)),
            _ => format!(
                "{} {} = {a};",
                self.random.pick(&TYPES),
                self.declare(Kind::Scalar)
            ),
        };
        self.line(line);
    }

    fn any_loop(&mut self, depth: usize) {
        let total = self.place(true);
        let bound = match self.random.below(3) {
            0 => format!("({} & 3)", self.expression(1)),
            _ => (1 + self.random.below(3)).to_string(),
        };
        let counter = self.declare(Kind::Counter);
        let over =
            |bound: &str| format!("for (int {counter} = 0; {counter} < {bound}; {counter}++)");
        match self.random.below(6) {
            0 => self.line(format!(
                "{} {total} ^= table[{counter}] + {counter};",
                over("37")
            )),
            1 => self.line(format!("{} {total} = {counter};", over(&bound))),
            _ => self.block(over(&bound), depth - 1),
        }
        self.scope.pop();
    }

    fn statement(&mut self, depth: usize) {
        let place = self.place(true);
        let [a, b] = [2, 0].map(|depth| self.expression(depth));
        match self.random.below(14) {
            0..3 => self.declaration(),
            3 | 4 if depth > 0 => {
                self.block(format!("if ({a} > {b})"), depth - 1);
                if self.random.below(2) == 0 {
                    self.block("else".into(), depth - 1);
                }
            }
            5 | 6 if depth > 0 => self.any_loop(depth),
            7 if self.function > 0 => {
                let callee = self.random.below(self.function);
                self.line(format!("{place} = f{callee}({a}, {b}, {place});"));
            }
            8 => match self.variable(|kind| matches!(kind, Kind::Int | Kind::Pair)) {
                Some((name, Kind::Int)) => self.line(format!("bump(&{name});")),
                Some((name, _)) if self.random.below(2) == 0 => {
                    self.line(format!("swap(&{name});"))
                }
                Some((name, _)) => self.line(format!("table[2] = weigh(&{name});")),
                None => {}
            },
            9 => self.line(format!("table[{a} & 63] = {b};")),
            10 => self.line(format!("if ({a} & 1) {place} = {b};")),
            _ => self.line(format!("{place} = {a};")),
        }
        if self.random.below(self.sparseness) == 0 {
            self.stop();
        }
    }

    fn function(&mut self) {
        let inlining = self.random.pick(&[
            "static",
            "__attribute__((noinline))",
            "static __attribute__((always_inline))",
        ]);
        let parameters = [(); PARAMETERS].map(|()| {
            format!(
                "{} {}",
                self.random.pick(&TYPES),
                self.declare(Kind::Scalar)
            )
        });
        self.line(format!(
            "{inlining} long f{}({}) {{",
            self.function,
            parameters.join(", ")
        ));
        for _ in 0..8 {
            self.statement(3);
        }
        self.stop();
        let result = self.expression(2);
        self.line(format!("return {result} ^ input;\n}}"));
        self.scope.clear();
    }
}
