//! The intrinsics of AVX-512 and its kin, as generic IR and as pairs of 256-bit intrinsics.
//!
//! An operation whose lanes stay within 128 bits runs on each half, and a simple one is spelled out.
//! The rest are [`evex`]'s. The verifier does not know these intrinsics, so each expansion checks
//! its types, and gives `None` for a call that has others.

use crate::evex::{self, CURRENT_ROUNDING};
use irmill_ir::{BinaryOp, Builder, CastOp, IntPredicate, Intrinsic, Type, Value};
use irmill_target::x86::Features;

/// The operations of AVX-512 that AVX2 has under the same name.
const AS_IN_AVX2: &str = "pshuf.b pmul.hr.sw pmulh.w pmulhu.w pavg.b pavg.w psad.bw packsswb packssdw \
    packuswb packusdw psll.w psll.d psll.q psrl.w psrl.d psrl.q psra.w psra.d pslli.w pslli.d pslli.q \
    psrli.w psrli.d psrli.q psrai.w psrai.d psllv.d psllv.q psrlv.d psrlv.q psrav.d vpermilvar.ps \
    vpermilvar.pd";

pub fn is_expanded(name: &[u8], features: Features) -> bool {
    if !features.has(Features::AVX512F) && evex::find(name).is_some() {
        return false;
    }
    name.starts_with(b"llvm.x86.avx512")
        || name.starts_with(b"llvm.x86.") && name.ends_with(b".512")
}

pub fn expand(
    builder: &mut Builder,
    features: Features,
    name: &[u8],
    ty: Type,
    args: &[Value],
) -> Option<Value> {
    without_evex(builder, features, std::str::from_utf8(name).ok()?, ty, args)
        .or_else(|| evex::find(name)?.expand(builder, ty, args))
}

/// Arithmetic on masks, which are integers to us.
fn on_masks(builder: &mut Builder, operation: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let &[a, b] = args else { return None };
    let mask = builder.type_of(a);
    let (Type::I1, lanes) = builder.cx.vector_of(mask)? else {
        return None;
    };
    if builder.type_of(b) != mask || ty != if operation == "add" { mask } else { Type::I32 } {
        return None;
    }
    let [a, b] = [a, b].map(|mask| builder.bitcast(mask, Type::int(lanes)));
    let tested = match operation {
        "add" => {
            let sum = builder.add(a, b);
            return Some(builder.bitcast(sum, ty));
        }
        "testz" => a,
        "testc" => builder.not(a),
        _ => return None,
    };
    let common = builder.and(tested, b);
    let is_zero = builder.icmp(IntPredicate::Eq, common, builder.int_like(common, 0));
    Some(builder.cast(CastOp::ZExt, is_zero, ty))
}

fn without_evex(
    builder: &mut Builder,
    features: Features,
    name: &str,
    ty: Type,
    args: &[Value],
) -> Option<Value> {
    if let Some((verb @ ("llvm.pdep" | "llvm.pext"), bits @ ("32" | "64"))) = name.split_once(".i")
        && features.has(Features::BMI2)
    {
        let name = format!("llvm.x86.bmi.{}.{bits}", &verb["llvm.".len()..]);
        return Some(builder.call_external(&name, ty, args));
    }
    let (operation, width) = name.strip_prefix("llvm.x86.")?.rsplit_once('.')?;
    if let Some(operation) = operation.strip_prefix("avx512.k") {
        return on_masks(builder, operation, ty, args);
    }
    let (element, lanes) = builder.cx.vector_of(ty)?;
    let bits = element.scalar_bits()?;
    if width.parse() != Ok(bits * lanes)
        || !lanes.is_power_of_two()
        || !matches!(bits, 8 | 16 | 32 | 64)
    {
        return None;
    }
    let mut expansion = Expansion {
        builder,
        ty,
        lanes,
        bits,
    };
    let Some(operation) = operation.strip_prefix("avx512.") else {
        let is_avx512 = operation.starts_with("avx512") || operation.starts_with("avx10");
        return if is_avx512 {
            None
        } else {
            expansion.in_halves(&format!("llvm.x86.{operation}.256"), args)
        };
    };
    let narrower = match operation {
        "pmaddw.d" => "pmadd.wd",
        "pmaddubs.w" => "pmadd.ub.sw",
        _ if AS_IN_AVX2
            .split_whitespace()
            .any(|known| known == operation) =>
        {
            operation
        }
        _ if element.is_float() => {
            return expansion.float(operation, args);
        }
        _ => return expansion.spelled_out(operation, args),
    };
    expansion.in_halves(&format!("llvm.x86.avx2.{narrower}"), args)
}

struct Expansion<'b, 'a> {
    builder: &'b mut Builder<'a>,
    /// The result's type, with the number and the width of its lanes.
    ty: Type,
    lanes: u32,
    bits: u32,
}

impl Expansion<'_, '_> {
    fn integers(&self, bits: u32, lanes: u32) -> Type {
        self.builder.cx.vector_type(Type::int(bits), lanes)
    }

    fn size_of(&self, value: Value) -> Option<u32> {
        let (element, lanes) = self.builder.cx.vector_of(self.builder.type_of(value))?;
        element.scalar_bits()?.checked_mul(lanes)
    }

    fn is_whole(&self, value: Value) -> bool {
        self.size_of(value) == Some(self.lanes * self.bits)
    }

    fn pick(&mut self, vector: Value, lanes: impl Iterator<Item = u32>) -> Value {
        self.builder
            .shuffle(vector, vector, &lanes.collect::<Vec<_>>())
    }

    fn with(&mut self, op: BinaryOp, value: Value, constant: i64) -> Value {
        self.builder
            .binary(op, value, self.builder.int_like(value, constant))
    }

    /// Calls an intrinsic on each half of the 512-bit arguments. The others go to both calls.
    fn in_halves(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let cx = self.builder.cx;
        if self.lanes * self.bits != 512 {
            return None;
        }
        let [low, high] = [0, 1].map(|half| {
            let mut halves = args.to_vec();
            for arg in &mut halves {
                if self.is_whole(*arg) {
                    let count = cx.member_count(self.builder.type_of(*arg)) as u32 / 2;
                    *arg = self.pick(*arg, half * count..(half + 1) * count);
                }
            }
            self.builder
                .call_external(name, cx.with_lanes(self.ty, self.lanes / 2), &halves)
        });
        Some(
            self.builder
                .shuffle(low, high, &(0..self.lanes).collect::<Vec<_>>()),
        )
    }

    fn float(&mut self, operation: &str, args: &[Value]) -> Option<Value> {
        let &[a, b, rounding] = args else { return None };
        if self.builder.cx.as_u64(rounding) != Some(CURRENT_ROUNDING)
            || [a, b]
                .iter()
                .any(|&arg| self.builder.type_of(arg) != self.ty)
        {
            return None;
        }
        let op = match operation
            .strip_suffix(".ps")
            .or(operation.strip_suffix(".pd"))?
        {
            "add" => BinaryOp::FAdd,
            "sub" => BinaryOp::FSub,
            "mul" => BinaryOp::FMul,
            "div" => BinaryOp::FDiv,
            "min" | "max" => {
                return self.in_halves(&format!("llvm.x86.avx.{operation}.256"), &[a, b]);
            }
            _ => return None,
        };
        Some(self.builder.binary(op, a, b))
    }

    fn spelled_out(&mut self, operation: &str, args: &[Value]) -> Option<Value> {
        let types: Vec<Type> = args.iter().map(|&arg| self.builder.type_of(arg)).collect();
        let integers = self.integers(self.bits, self.lanes);
        let stem = operation.split('.').next()?;
        let same =
            |count: usize| types.len() >= count && types[..count].iter().all(|&ty| ty == integers);
        if types.first() != Some(&self.ty) {
            return None;
        }
        Some(match (stem, args) {
            ("pternlog", &[a, b, c, table]) if same(3) => {
                self.truth_table(&[a, b, c], self.builder.cx.as_u64(table)? & 0xff)
            }
            ("psllv", &[value, counts]) if same(2) => self.shift(BinaryOp::Shl, value, counts),
            ("psrlv", &[value, counts]) if same(2) => self.shift(BinaryOp::LShr, value, counts),
            ("psrav", &[value, counts]) if same(2) => self.shift(BinaryOp::AShr, value, counts),
            ("psra", &[value, count])
                if same(1) && self.bits == 64 && types[1] == self.integers(64, 2) =>
            {
                let counts = self.pick(count, std::iter::repeat_n(0, self.lanes as usize));
                self.shift(BinaryOp::AShr, value, counts)
            }
            ("psrai", &[value, count]) if same(1) && self.bits == 64 && types[1] == Type::I32 => {
                let cx = self.builder.cx;
                let count = self.builder.cast(CastOp::ZExt, count, Type::I64);
                let first =
                    self.builder
                        .insert_element(cx.zero(self.ty), count, cx.int(Type::I64, 0));
                let counts = self.pick(first, std::iter::repeat_n(0, self.lanes as usize));
                self.shift(BinaryOp::AShr, value, counts)
            }
            ("vpmadd52l" | "vpmadd52h", &[sum, a, b]) if same(3) && self.bits == 64 => {
                let term = self.product_of_52_bits(a, b, stem == "vpmadd52h");
                self.builder.add(sum, term)
            }
            ("vpdpbusd" | "vpdpbusds" | "vpdpwssd" | "vpdpwssds", &[sum, a, b])
                if same(1) && self.bits == 32 && self.is_whole(a) && self.is_whole(b) =>
            {
                self.dot_product(sum, [a, b], stem.starts_with("vpdpb"), stem.ends_with("ds"))
            }
            ("pmultishift", &[controls, data]) if same(2) && self.bits == 8 => {
                self.multishift(controls, data)
            }
            _ => return None,
        })
    }

    /// The first input gives the highest bit of the index into the table.
    fn truth_table(&mut self, inputs: &[Value], table: u64) -> Value {
        let Some((&first, rest)) = inputs.split_first() else {
            return self.builder.cx.int(self.ty, -(table as i64));
        };
        let half = 1 << rest.len();
        let all = (1 << half) - 1;
        let (if_clear, if_set) = (table & all, table >> half);
        if if_clear == if_set {
            return self.truth_table(rest, if_clear);
        }
        // `if_clear ^ (first & (if_clear ^ if_set))`, without the terms that are constant.
        let difference = if if_clear ^ if_set == all {
            first
        } else {
            let difference = self.truth_table(rest, if_clear ^ if_set);
            self.builder.and(first, difference)
        };
        if if_clear == 0 {
            return difference;
        }
        let base = self.truth_table(rest, if_clear);
        self.builder.xor(base, difference)
    }

    /// A count beyond the width shifts everything out.
    fn shift(&mut self, op: BinaryOp, value: Value, counts: Value) -> Value {
        let most = self.builder.int_like(counts, i64::from(self.bits) - 1);
        let limited = self
            .builder
            .intrinsic(Intrinsic::UMin, self.ty, &[counts, most]);
        let shifted = self.builder.binary(op, value, limited);
        if op == BinaryOp::AShr {
            return shifted;
        }
        let fits = self.builder.icmp(IntPredicate::Ule, counts, most);
        self.builder
            .select(fits, shifted, self.builder.cx.zero(self.ty))
    }

    /// The low or the high 52 bits of the product of the low 52 bits, from digits of 26 bits.
    fn product_of_52_bits(&mut self, a: Value, b: Value, wants_high: bool) -> Value {
        if !wants_high {
            let product = self.builder.mul(a, b);
            return self.with(BinaryOp::And, product, (1 << 52) - 1);
        }
        let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|factor| {
            let high = self.with(BinaryOp::LShr, factor, 26);
            [factor, high].map(|digit| self.with(BinaryOp::And, digit, (1 << 26) - 1))
        });
        let lowest = self.builder.mul(a_low, b_low);
        let mut middle = self.with(BinaryOp::LShr, lowest, 26);
        for (left, right) in [(a_low, b_high), (a_high, b_low)] {
            let product = self.builder.mul(left, right);
            middle = self.builder.add(middle, product);
        }
        let carry = self.with(BinaryOp::LShr, middle, 26);
        let highest = self.builder.mul(a_high, b_high);
        self.builder.add(highest, carry)
    }

    /// Adds to each lane the products of its bytes, the first factor's unsigned, or of its words.
    fn dot_product(
        &mut self,
        sum: Value,
        factors: [Value; 2],
        of_bytes: bool,
        saturates: bool,
    ) -> Value {
        let group = if of_bytes { 4 } else { 2 };
        let parts = self.integers(32 / group, self.lanes * group);
        let wide = self.integers(if saturates { 64 } else { 32 }, self.lanes);
        let factors = factors.map(|factor| self.builder.bitcast(factor, parts));
        let mut total = self.builder.resize(sum, wide, true);
        for part in 0..group {
            let [a, b] = factors.map(|factor| {
                self.pick(factor, (0..self.lanes).map(move |lane| lane * group + part))
            });
            let a = self.builder.resize(a, wide, !of_bytes);
            let b = self.builder.resize(b, wide, true);
            let product = self.builder.mul(a, b);
            total = self.builder.add(total, product);
        }
        if saturates {
            for (intrinsic, limit) in [(Intrinsic::SMin, i32::MAX), (Intrinsic::SMax, i32::MIN)] {
                let limit = self.builder.int_like(total, limit.into());
                total = self.builder.intrinsic(intrinsic, wide, &[total, limit]);
            }
        }
        self.builder.resize(total, self.ty, true)
    }

    /// Each byte is the low one of its quadword of the data, rotated right by its control.
    fn multishift(&mut self, controls: Value, data: Value) -> Value {
        let words = self.integers(64, self.lanes / 8);
        let [controls, data] = [controls, data].map(|value| self.builder.bitcast(value, words));
        let mut result = self.builder.cx.zero(words);
        for byte in 0..8 {
            let count = self.with(BinaryOp::LShr, controls, 8 * byte);
            let rotated = self
                .builder
                .intrinsic(Intrinsic::Fshr, words, &[data, data, count]);
            let low = self.with(BinaryOp::And, rotated, 0xff);
            let placed = self.with(BinaryOp::Shl, low, 8 * byte);
            result = self.builder.or(result, placed);
        }
        self.builder.bitcast(result, self.ty)
    }
}
