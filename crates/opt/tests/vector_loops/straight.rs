//! Random straight-line code for `@f(a, b, c, n, x)`: like operations on neighbouring elements, words
//! in parts, and CRCs, each mostly regular and at times slightly off.

use crate::common::Random;

/// The same in every lane, but for the element that is loaded.
enum Shape {
    Load(&'static str, usize),
    Constant,
    Shared,
    Operation(&'static str, Box<[Shape; 2]>),
}

struct Generator {
    random: Random,
    text: String,
    names: usize,
    ty: &'static str,
    /// Values that have been computed, of which some are used once more at the end.
    values: Vec<String>,
}

pub fn program(seed: u64) -> String {
    let mut random = Random(seed);
    let ty = random.pick(&["i16", "i32", "i32", "i64", "float", "double"]);
    let mut it = Generator {
        random,
        text: String::new(),
        names: 0,
        ty,
        values: Vec::new(),
    };
    it.text = match ty {
        "float" | "double" => format!("%shared = sitofp i32 %x to {ty}\n"),
        _ => format!("%wide = sext i32 %x to i128\n%shared = trunc i128 %wide to {ty}\n"),
    };
    for _ in 0..1 + it.random.below(3) {
        match it.random.below(8) {
            0 => it.word_in_parts(),
            1 => it.checksum(),
            2 => it.sum(),
            _ => it.stores(),
        }
    }
    for index in 0..it.random.below(3).min(it.values.len()) {
        let value = it.random.pick(&it.values);
        it.store(ty, &value, "%c", 40 + index);
    }
    format!(
        "target datalayout = \"e-i64:64-n8:16:32:64\"\n\
         define i64 @f(ptr %a, ptr %b, ptr %c, i64 %n, i32 %x) {{\n{}ret i64 0\n}}\n",
        it.text
    )
}

impl Generator {
    fn value(&mut self, definition: String) -> String {
        self.names += 1;
        self.text += &format!("%v{} = {definition}\n", self.names);
        format!("%v{}", self.names)
    }

    fn load(&mut self, ty: &str, base: &str, index: usize) -> String {
        let address = self.value(format!(
            "getelementptr inbounds {ty}, ptr {base}, i64 {index}"
        ));
        self.value(format!("load {ty}, ptr {address}, align 1"))
    }

    fn store(&mut self, ty: &str, value: &str, base: &str, index: usize) {
        let address = self.value(format!(
            "getelementptr inbounds {ty}, ptr {base}, i64 {index}"
        ));
        self.text += &format!("store {ty} {value}, ptr {address}, align 1\n");
    }

    /// Mostly the number itself.
    fn nearly(&mut self, number: usize) -> usize {
        if self.random.one_in(24) {
            number ^ 1
        } else {
            number
        }
    }

    fn operator(&mut self) -> &'static str {
        match self.ty.starts_with('i') {
            true => self
                .random
                .pick(&["add", "add", "sub", "mul", "xor", "and"]),
            false => self.random.pick(&["fadd", "fsub", "fmul"]),
        }
    }

    fn shape(&mut self, depth: u32) -> Shape {
        match self.random.below(if depth == 0 { 4 } else { 10 }) {
            0 if self.random.pick(&[true, false]) => Shape::Constant,
            0 => Shape::Shared,
            1..=3 => Shape::Load(self.random.pick(&["%a", "%b", "%c"]), self.random.below(4)),
            _ => Shape::Operation(
                self.operator(),
                Box::new([self.shape(depth - 1), self.shape(depth - 1)]),
            ),
        }
    }

    fn lane(&mut self, shape: &Shape, lane: usize) -> String {
        let ty = self.ty;
        let is_float = !ty.starts_with('i');
        let value = match shape {
            Shape::Constant => {
                return format!(
                    "{}{}",
                    self.random.below(9),
                    if is_float { ".0" } else { "" }
                );
            }
            Shape::Shared => return "%shared".into(),
            Shape::Load(base, order) => {
                let index = self.nearly([lane, lane + 1, lane ^ 1, lane % 2][*order]);
                // Floats come from integers, so that there are no NaNs.
                let loaded = self.load(if is_float { "i32" } else { ty }, base, index);
                if is_float {
                    self.value(format!("sitofp i32 {loaded} to {ty}"))
                } else {
                    loaded
                }
            }
            Shape::Operation(op, operands) => {
                let mut operands = operands.each_ref().map(|operand| self.lane(operand, lane));
                if self.random.one_in(8) {
                    operands.reverse();
                }
                let op = if self.random.one_in(12) {
                    self.operator()
                } else {
                    op
                };
                self.value(format!("{op} {ty} {}, {}", operands[0], operands[1]))
            }
        };
        self.values.push(value.clone());
        value
    }

    fn stores(&mut self) {
        let shape = self.shape(2);
        let base = self.random.pick(&["%a", "%b"]);
        let stores_late = !self.random.one_in(3);
        let mut waiting = Vec::new();
        for lane in 0..self.random.pick(&[2, 3, 4, 4, 8, 9]) {
            waiting.push((lane, self.lane(&shape, lane)));
            if !stores_late && let Some((lane, value)) = waiting.pop() {
                self.store(self.ty, &value, base, lane);
            }
        }
        while !waiting.is_empty() {
            let (lane, value) = waiting.swap_remove(self.random.below(waiting.len()));
            let lane = self.nearly(lane);
            self.store(self.ty, &value, base, lane);
        }
    }

    fn sum(&mut self) {
        let (shape, ty) = (self.shape(1), self.ty);
        let op = if ty.starts_with('i') {
            self.random.pick(&["add", "xor", "or"])
        } else {
            "fadd"
        };
        let mut total = "%shared".to_string();
        for lane in 0..self.random.pick(&[4, 8, 9, 16]) {
            let term = self.lane(&shape, lane);
            total = self.value(format!("{op} {ty} {total}, {term}"));
        }
        self.store(ty, &total, "%c", 32);
    }

    fn word_in_parts(&mut self) {
        let count = self.random.pick(&[2, 4, 8]);
        let mut flip = || if self.random.one_in(2) { 0 } else { count - 1 };
        let (read_order, write_order) = (flip(), flip());
        let mut word = "0".to_string();
        for byte in 0..count {
            let index = self.nearly(byte ^ read_order);
            let loaded = self.load("i8", "%a", index);
            if self.random.one_in(16) {
                self.store("i8", "7", "%b", byte);
            }
            let wide = self.value(format!("zext i8 {loaded} to i64"));
            let placed = self.value(format!("shl i64 {wide}, {}", 8 * byte));
            word = if byte == 0 {
                placed
            } else {
                self.value(format!("or i64 {word}, {placed}"))
            };
        }
        for byte in 0..count {
            let shift = self.nearly(8 * byte);
            let lowered = self.value(format!("lshr i64 {word}, {shift}"));
            let part = self.value(format!("trunc i64 {lowered} to i8"));
            let index = self.nearly(byte ^ write_order);
            self.store("i8", &part, "%b", index);
        }
    }

    fn checksum(&mut self) {
        let bits = self.random.pick(&[8, 16, 32, 64]);
        let ty = format!("i{bits}");
        let goes_left = self.random.one_in(2);
        let (shift, tested) = if goes_left {
            ("shl", bits - 1)
        } else {
            ("lshr", 0)
        };
        let (tested, polynomial) = (self.nearly(tested), self.random.integer(bits as u32) | 1);
        let iterations = self.random.pick(&[8, 8, 16, 9]);
        let [start, data] = ["%a", "%b"].map(|base| self.load(&ty, base, 0));
        let mixed = if self.random.one_in(2) {
            "%data.N"
        } else {
            "0"
        };
        let text = format!(
            "br label %before.N\nbefore.N:\nbr label %loop.N\nloop.N:\n\
             %i.N = phi i32 [0, %before.N], [%next.N, %loop.N]\n\
             %crc.N = phi {ty} [{start}, %before.N], [%new.N, %loop.N]\n\
             %data.N = phi {ty} [{data}, %before.N], [%rest.N, %loop.N]\n\
             %both.N = xor {ty} %crc.N, {mixed}\n%low.N = lshr {ty} %both.N, {tested}\n\
             %bit.N = trunc {ty} %low.N to i1\n%moved.N = {shift} {ty} %crc.N, 1\n\
             %divided.N = xor {ty} %moved.N, {polynomial}\n\
             %new.N = select i1 %bit.N, {ty} %divided.N, {ty} %moved.N\n\
             %rest.N = {shift} {ty} %data.N, 1\n%next.N = add i32 %i.N, 1\n\
             %more.N = icmp ne i32 %next.N, {iterations}\nbr i1 %more.N, label %loop.N, label %after.N\nafter.N:\n"
        );
        self.text += &text.replace(".N", &format!(".{}", self.names));
        self.store(&ty, &format!("%new.{}", self.names), "%c", 3);
    }
}
