//! Every operation on a type, as lines that compute `%r` from `%a`, `%b` and `%c`, and never
//! poison.

use crate::types::*;
use irmill_oracle::Random;

pub struct Operation {
    pub lines: String,
    pub result: Type,
}

/// LLVM takes minutes over the quadratic operations of anything wider.
const WIDEST_THOROUGH: u32 = 256;
const BOOL: Scalar = Scalar::Int(1);

struct List {
    ty: Type,
    all: Vec<Operation>,
}

impl List {
    fn add(&mut self, result: Type, lines: String) {
        self.all.push(Operation { lines, result });
    }

    /// A call whose arguments are the first operands and then `rest`.
    fn call(
        &self,
        name: &str,
        result: impl std::fmt::Display,
        operands: usize,
        rest: &str,
    ) -> String {
        let args: Vec<_> = ["%a", "%b", "%c"][..operands]
            .iter()
            .map(|operand| format!("{} {operand}", self.ty))
            .collect();
        format!(
            "call {result} @llvm.{name}.{}({}{rest})",
            self.ty.suffix(),
            args.join(", ")
        )
    }

    fn intrinsics(&mut self, names: &str, operands: usize, rest: &str) {
        for name in names.split(' ') {
            self.add(
                self.ty,
                format!("%r = {}", self.call(name, self.ty, operands, rest)),
            );
        }
    }

    fn comparisons(&mut self, compare: &str, predicates: &str) {
        let ty = self.ty;
        let flags = self.ty.with(BOOL);
        let ints = self.ty.with(Scalar::Int(self.ty.0.bits()));
        for predicate in predicates.split(' ') {
            let test = format!("{compare} {predicate} {ty} %a, %b");
            self.add(flags, format!("%r = {test}"));
            self.add(
                ty,
                format!("%t = {test}\n%r = select {flags} %t, {ty} %c, {ty} %a"),
            );
            if ints != flags {
                self.add(ints, format!("%t = {test}\n%r = sext {flags} %t to {ints}"));
            }
        }
    }

    fn integer(&mut self, random: &mut Random) {
        let ty = self.ty;
        let bits = self.ty.0.bits();
        let flags = self.ty.with(BOOL);
        let count = if bits == 1 {
            format!("%n = xor {ty} %b, %b")
        } else {
            format!("%n = urem {ty} %b, {}", ty.splat(bits))
        };
        let count = if bits > 128 {
            format!("%n = and {ty} %b, {}", ty.splat((1 << bits.ilog2()) - 1))
        } else {
            count
        };
        let constants = ty.edges(random);
        for op in ["add", "sub", "mul", "and", "or", "xor"]
            .into_iter()
            .filter(|&op| op != "mul" || bits <= 4 * WIDEST_THOROUGH)
        {
            self.add(ty, format!("%r = {op} {ty} %a, %b"));
            self.add(ty, format!("%r = {op} {ty} %a, %a"));
            for constant in [
                &constants[8],
                &constants[11],
                &constants[13],
                &constants[16],
            ] {
                self.add(
                    ty,
                    format!("%t = {op} {ty} %a, {constant}\n%r = sub {ty} {constant}, %t"),
                );
                self.add(
                    flags,
                    format!("%t = {op} {ty} %a, %b\n%r = icmp slt {ty} %t, {constant}"),
                );
            }
        }
        for op in ["shl", "lshr", "ashr"] {
            self.add(ty, format!("{count}\n%r = {op} {ty} %a, %n"));
            for by in [0, bits / 2, bits - 1, 65 % bits] {
                self.add(ty, format!("%r = {op} {ty} %a, {}", ty.splat(by)));
            }
        }
        self.comparisons(
            "icmp",
            if bits > WIDEST_THOROUGH {
                "eq slt"
            } else {
                "eq ne ugt uge ult ule sgt sge slt sle"
            },
        );
        for other in [1, 7, 8, 16, 32, 48, 64, 65, 128, 200]
            .into_iter()
            .filter(|&other| other != bits && (ty.1 == 0 || other <= 64))
        {
            let to = ty.with(Scalar::Int(other));
            let ops: &[&str] = if other < bits {
                &["trunc"]
            } else {
                &["zext", "sext"]
            };
            for op in ops.iter() {
                self.add(to, format!("%r = {op} {ty} %a to {to}"));
            }
        }
        if bits > WIDEST_THOROUGH {
            return self.add(ty, format!("%d = or {ty} %b, 1\n%r = urem {ty} %a, %d"));
        }
        self.integer_intrinsics(&count);
        self.patterns(&count, &constants);
        if bits > 2 {
            for op in ["udiv", "urem", "sdiv", "srem"] {
                let unsafe_divisor = format!(
                    "%n = add {ty} %b, {}\n%z = icmp ult {ty} %n, {}",
                    ty.splat(1),
                    ty.splat(2)
                );
                self.add(
                ty,
                format!(
                    "{unsafe_divisor}\n%d = select {flags} %z, {ty} {}, {ty} %b\n%r = {op} {ty} %a, %d",
                    ty.splat(3)
                ),
            );
                let divisors: &[i64] = if ty.1 == 0 && bits <= 64 {
                    &[
                        2,
                        3,
                        7,
                        10,
                        14,
                        641,
                        1 << 31,
                        (1 << 40) + 1,
                        1 << 50,
                        -7,
                        -8,
                    ]
                } else {
                    &[2]
                };
                for divisor in divisors
                    .iter()
                    .filter(|divisor| **divisor == 2 || divisor.unsigned_abs().ilog2() + 2 <= bits)
                {
                    self.add(ty, format!("%r = {op} {ty} %a, {}", ty.splat(divisor)));
                }
            }
        }
        // LLVM rounds twice from more than 128 bits, and needs a runtime routine for `bfloat`.
        for float in FLOATS.into_iter().filter(|&float| {
            float != BFLOAT
                && (ty.1 == 0 || float.bits() <= 64)
                && (bits <= 64 || float == DOUBLE || bits <= 128 && float != HALF)
        }) {
            for op in ["sitofp", "uitofp"].iter() {
                self.add(
                    ty.with(float),
                    format!("%r = {op} {ty} %a to {}", ty.with(float)),
                );
            }
        }
    }

    /// Several instructions that the optimizing tier matches at once.
    fn patterns(&mut self, count: &str, constants: &[String]) {
        let ty = self.ty;
        let flags = self.ty.with(BOOL);
        if ty.0.bits() < 8 {
            return;
        }
        let [zero, one, two, ones] = [0, 1, 2, -1].map(|number| ty.splat(number));
        for constant in [
            &zero,
            &one,
            &ones,
            &constants[8],
            &constants[11],
            &constants[13],
            &constants[16],
        ] {
            self.add(
                flags,
                format!("%t = and {ty} %a, {constant}\n%r = icmp eq {ty} %t, {zero}"),
            );
            self.add(
                ty,
                format!(
                    "%t = shl {ty} %a, {two}\n%u = add {ty} %t, %b\n%r = add {ty} %u, {constant}"
                ),
            );
            for order in ["ult", "ugt", "slt", "sgt"].iter() {
                self.add(flags, format!("%r = icmp {order} {ty} %a, {constant}"));
            }
        }
        for order in ["ult", "uge", "sle", "sgt"] {
            self.add(
                ty,
                format!("%t = icmp {order} {ty} %a, %b\n%r = select {flags} %t, {ty} %a, {ty} %b"),
            );
            self.add(
                ty,
                format!(
                    "%t = icmp {order} {ty} %a, %b\n%r = select {flags} %t, {ty} {zero}, {ty} %c"
                ),
            );
            self.add(ty, format!("%t = icmp {order} {ty} %a, %b\n%u = zext {flags} %t to {ty}\n%r = add {ty} %c, %u"));
        }
        let both = format!("%t = icmp ult {ty} %a, %b\n%u = icmp sgt {ty} %c, %a");
        for op in ["and", "or", "xor"].iter() {
            self.add(flags, format!("{both}\n%r = {op} {flags} %t, %u"));
        }
        self.add(
            flags,
            format!("{both}\n%r = select {flags} %t, {flags} %u, {flags} zeroinitializer"),
        );
        self.add(
            ty,
            format!("%t = trunc {ty} %b to {flags}\n%r = select {flags} %t, {ty} %a, {ty} %c"),
        );
        self.add(
            ty,
            format!("%t = xor {ty} %b, {ones}\n%r = and {ty} %a, %t"),
        );
        self.add(
            ty,
            format!(
                "{count}\n%t = shl {ty} {ones}, %n\n%u = xor {ty} %t, {ones}\n%r = and {ty} %a, %u"
            ),
        );
        self.add(
            flags,
            format!("{count}\n%t = shl {ty} {one}, %n\n%u = and {ty} %a, %t\n%r = icmp ne {ty} %u, {zero}"),
        );
        self.add(
            flags,
            format!("{count}\n%t = lshr {ty} %a, %n\n%u = and {ty} %t, {one}\n%r = icmp eq {ty} %u, {zero}"),
        );
        self.add(
            ty,
            format!(
                "%t = lshr {ty} %a, {}\n%u = mul nuw {ty} %t, {twelve}\n%r = udiv exact {ty} %u, {twelve}",
                ty.splat(4),
                twelve = ty.splat(12)
            ),
        );
        if let Type(lane, lanes @ 2..) = ty {
            let scalar = Type(lane, 0);
            let zeros = format!("<{lanes} x i32> zeroinitializer");
            let splat = format!(
                "{count}\n%e = extractelement {ty} %n, i32 1\n%v = insertelement {ty} poison, {scalar} %e, i64 0\n%s = shufflevector {ty} %v, {ty} poison, {zeros}"
            );
            for op in ["shl", "lshr", "ashr"].iter() {
                self.add(ty, format!("{splat}\n%r = {op} {ty} %a, %s"));
            }
            let counts: Vec<_> = (0..lanes)
                .map(|at| format!("{scalar} {}", at % 8))
                .collect();
            self.add(ty, format!("%r = shl {ty} %a, <{}>", counts.join(", ")));
        }
    }

    fn integer_intrinsics(&mut self, count: &str) {
        let ty = self.ty;
        let bits = self.ty.0.bits();
        let flags = self.ty.with(BOOL);
        self.intrinsics(
            if bits.is_multiple_of(16) {
                "ctpop bitreverse bswap"
            } else {
                "ctpop bitreverse"
            },
            1,
            "",
        );
        self.intrinsics("abs ctlz cttz", 1, ", i1 false");
        self.intrinsics(
            "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat",
            2,
            "",
        );
        // LLVM cannot reduce the count of a wider one.
        if bits <= 128 || bits.is_power_of_two() {
            for name in ["fshl", "fshr"] {
                self.intrinsics(name, 3, "");
                self.add(
                    ty,
                    format!(
                        "%r = {}",
                        self.call(name, ty, 1, &format!(", {ty} %a, {ty} %b"))
                    ),
                );
                self.intrinsics(name, 2, &format!(", {ty} {}", ty.splat(bits / 3)));
            }
        }
        for name in ["sshl.sat", "ushl.sat"] {
            self.add(
                ty,
                format!(
                    "{count}\n%r = {}",
                    self.call(name, ty, 1, &format!(", {ty} %n"))
                ),
            );
        }
        if matches!(bits, 8..=64) {
            self.intrinsics(
                "smul.fix.sat umul.fix.sat smul.fix umul.fix",
                2,
                &format!(", i32 {}", bits / 2),
            );
        }
        let bytes = ty.with(Scalar::Int(8));
        for name in ["scmp", "ucmp"].iter() {
            self.add(
                bytes,
                format!(
                    "%r = {}",
                    self.call(&format!("{name}.{}", bytes.suffix()), bytes, 2, "")
                ),
            )
        }
        for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            let pair = format!("{{{ty}, {flags}}}");
            let both = format!(
                "%p = {}",
                self.call(&format!("{name}.with.overflow"), &pair, 2, "")
            );
            self.add(ty, format!("{both}\n%r = extractvalue {pair} %p, 0"));
            self.add(flags, format!("{both}\n%r = extractvalue {pair} %p, 1"));
        }
    }

    fn float(&mut self) {
        let ty = self.ty;
        let flags = self.ty.with(BOOL);

        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"].iter() {
            self.add(ty, format!("%r = {op} {ty} %a, %b"));
        }
        self.add(ty, format!("%r = fneg {ty} %a"));
        self.comparisons(
            "fcmp",
            "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true",
        );
        self.intrinsics(
            "fabs sqrt floor ceil trunc rint nearbyint round roundeven sin exp2",
            1,
            "",
        );
        // LLVM cannot compile these for the two widest types.
        self.intrinsics(
            if ty.0.bits() > 64 {
                "pow"
            } else {
                "pow minimum maximum minimumnum maximumnum"
            },
            2,
            "",
        );
        self.add(
            ty,
            format!(
                "%s = fcmp uno {ty} %b, %b\n%n = select {flags} %s, {ty} zeroinitializer, {ty} %b\n%r = {}",
                self.call("copysign", ty, 1, &format!(", {ty} %n"))
            ),
        );
        for name in ["minnum", "maxnum"] {
            self.add(
                ty,
                format!(
                    "%m = {}\n%r = fadd {ty} %m, zeroinitializer",
                    self.call(name, ty, 2, "")
                ),
            );
        }
        if ty.0.bits() > 16 {
            self.add(
                ty,
                format!(
                    "%r = {}",
                    self.call(
                        "fmuladd",
                        ty,
                        1,
                        &format!(", {ty} zeroinitializer, {ty} %b")
                    )
                ),
            );
            self.intrinsics("fma", 3, "");
        }
        for mask in [3, 12, 96, 144, 264, 516, 0x155, 0x2aa].iter() {
            self.add(
                flags,
                format!(
                    "%r = {}",
                    self.call("is.fpclass", flags, 1, &format!(", i32 {mask}"))
                ),
            )
        }
        for other in FLOATS
            .into_iter()
            .filter(|other| other.bits() != ty.0.bits() && (ty.1 == 0 || other.bits() <= 64))
        {
            let op = if other.bits() < ty.0.bits() {
                "fptrunc"
            } else {
                "fpext"
            };
            // The driver supplies only one of the routines with which LLVM rounds to `bfloat`.
            if other != BFLOAT || ty.0 == FLOAT {
                self.add(
                    ty.with(other),
                    format!("%r = {op} {ty} %a to {}", ty.with(other)),
                );
            }
        }
        if ty == Type(DOUBLE, 0) {
            let finite = "%m = call double @llvm.fabs.f64(double %a)\n%k = fcmp olt double %m, 1.0e59\n%x = select i1 %k, double %a, double 0.0";
            self.add(
                Type(Scalar::Int(200), 0),
                format!("{finite}\n%r = fptosi double %x to i200"),
            );
        }
        for bits in [8, 32, 33, 64, 128]
            .into_iter()
            .filter(|&bits| bits <= 64 || ty.1 == 0 && ty.0.bits() > 16)
        {
            let to = ty.with(Scalar::Int(bits));
            for (op, least, greatest) in [("fptosi", "smin", "smax"), ("fptoui", "umin", "umax")] {
                let saturated = self.call(&format!("{op}.sat.{}", to.suffix()), to, 1, "");
                self.add(to, format!("%r = {saturated}"));
                // The plain conversion agrees wherever the saturating one stays off its limits.
                let [low, high] = [least, greatest].map(|limit| limit_of(limit, bits));
                let inside = format!(
                    "%l = icmp ne {to} %s, {}\n%h = icmp ne {to} %s, {}\n%o = fcmp ord {ty} %a, %a",
                    to.splat(low),
                    to.splat(high)
                );
                let guard = format!(
                    "%i = and {flags} %l, %h\n%k = and {flags} %i, %o\n%x = select {flags} %k, {ty} %a, {ty} zeroinitializer"
                );
                self.add(
                    to,
                    format!("%s = {saturated}\n{inside}\n{guard}\n%r = {op} {ty} %x to {to}"),
                );
            }
        }
    }

    fn lanes(&mut self, random: &mut Random) {
        let ty = self.ty;
        let scalar = Type(self.ty.0, 0);
        let count = self.ty.1 as usize;
        let first = Type(Scalar::Int(ty.bits()), 0);
        let index = format!(
            "%w = bitcast {ty} %c to {first}\n%v = zext {first} %w to i8192\n%u = trunc i8192 %v to i32\n%i = urem i32 %u, {count}"
        );
        for index in [index, format!("%i = add i32 0, {}", count - 1)] {
            self.add(
                scalar,
                format!("{index}\n%r = extractelement {ty} %a, i32 %i"),
            );
            self.add(
                ty,
                format!("{index}\n%e = extractelement {ty} %b, i32 0\n%r = insertelement {ty} %a, {scalar} %e, i32 %i"),
            );
        }
        let mut masks: Vec<Vec<usize>> = vec![
            vec![0; count],
            vec![0; 2 * count],
            (0..count).rev().collect(),
            (0..2 * count).collect(),
            (count / 2..count).collect(),
            (0..count).map(|at| at / 2 + at % 2 * count).collect(),
            (0..count)
                .map(|at| (count + at) / 2 + (at + 1) % 2 * count)
                .collect(),
            (0..count).map(|at| at + at % 2 * count).collect(),
            (0..count).map(|at| 2 * at + 1).collect(),
            (0..count).map(|at| (at ^ 1) % count).collect(),
            (0..count).map(|at| at / 2).collect(),
            (1..=count).collect(),
            vec![count - 1; count],
        ];
        masks.extend(
            [
                (count, count),
                (count, 2 * count),
                (3, 2 * count),
                (2, count),
            ]
            .map(|(length, limit)| (0..length).map(|_| random.below(limit)).collect()),
        );
        for mask in masks {
            let lanes: Vec<_> = mask.iter().map(|lane| format!("i32 {lane}")).collect();
            self.add(
                Type(ty.0, mask.len() as u32),
                format!(
                    "%r = shufflevector {ty} %a, {ty} %b, <{} x i32> <{}>",
                    mask.len(),
                    lanes.join(", ")
                ),
            );
        }
        if let Scalar::Int(8..) = ty.0 {
            let flags = ty.with(BOOL);
            let reversed = (0..count)
                .rev()
                .map(|lane| format!("i32 {lane}"))
                .collect::<Vec<_>>()
                .join(", ");
            self.add(flags, format!("%t = icmp slt {ty} %a, %b\n%r = shufflevector {flags} %t, {flags} poison, <{count} x i32> <{reversed}>"));
            for wider in [8, 16, 32, 64].map(|bits| ty.with(Scalar::Int(bits))) {
                self.add(
                    wider,
                    format!("%t = icmp slt {ty} %a, %b\n%r = sext {flags} %t to {wider}"),
                );
            }
        }
        let reductions = if let Scalar::Int(_) = ty.0 {
            "add mul and or xor smin smax umin umax"
        } else {
            "fminimum fmaximum"
        };
        for name in reductions.split(' ') {
            self.add(
                scalar,
                format!(
                    "%r = {}",
                    self.call(&format!("vector.reduce.{name}"), scalar, 1, "")
                ),
            )
        }
        // LLVM pads lanes of other widths here, though not in a plain load.
        if ty.0.bits() >= 8 && ty.0.bits().is_power_of_two() {
            let flags = ty.with(BOOL);
            let suffix = ty.suffix();
            let mask = format!(
                "%m = {} {ty} %a, %b",
                if let Scalar::Int(_) = ty.0 {
                    "icmp ult"
                } else {
                    "fcmp olt"
                }
            );
            let memory = format!("{mask}\n%p = alloca {ty}\nstore {ty} %b, ptr %p");
            self.add(
                ty,
                format!("{memory}\n%r = call {ty} @llvm.masked.load.{suffix}.p0(ptr align 1 %p, {flags} %m, {ty} %c)"),
            );
            self.add(ty, format!("{memory}\ncall void @llvm.masked.compressstore.{suffix}({ty} %c, ptr %p, {flags} %m)\n%r = load {ty}, ptr %p"));
        }
    }
}

fn limit_of(limit: &str, bits: u32) -> String {
    let zeros = "0".repeat((bits as usize - 1) / 4);
    let lead = 1 << ((bits - 1) % 4);
    match limit {
        "umin" => "0".into(),
        "umax" => "-1".into(),
        "smin" => format!("u0x{lead}{zeros}"),
        _ => format!("u0x{}{}", lead - 1, zeros.replace('0', "F")),
    }
}

pub fn operations(
    machine: crate::machines::Machine,
    ty: Type,
    random: &mut Random,
) -> Vec<Operation> {
    let mut list = List {
        ty,
        all: Vec::new(),
    };
    list.add(ty, format!("%r = freeze {ty} %a"));
    if let Scalar::Int(_) = ty.0 {
        list.integer(random)
    } else {
        list.float()
    }
    if ty.1 > 0 {
        list.lanes(random);
    }
    if machine == crate::machines::Machine::Aarch64 {
        // LLVM crashes on the second.
        list.all.retain(|Operation { lines, .. }| {
            !lines.contains("x86_fp80") && !lines.contains("fpext bfloat %a to fp128")
        });
    }
    list.all
}
