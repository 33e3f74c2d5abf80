//! Finds single instructions that front ends spell out, before lowering cuts them up: the rounded
//! average and the high half of a product, in lanes of twice the width, and sums of neighbouring
//! words. Sums of wider neighbours are faster as two shuffles and an addition.

use crate::types::Types;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use irmill_target::x86::Features;

/// The body with calls of x86's intrinsics in their place, if there are any.
pub fn recognized(module: &Module, types: Types, body: &Body) -> Option<Body> {
    let mut found = Vec::new();
    for inst in body.insts_where(|inst| inst.ty.is_vector()) {
        let matcher = Matcher {
            module,
            types,
            body,
            ty: body[inst].ty,
        };
        let idiom = match body[inst].op {
            Op::Cast {
                op: CastOp::Trunc,
                value,
            } => matcher.idiom(value),
            Op::Binary { op, lhs, rhs } => matcher.horizontal(op, lhs, rhs),
            _ => continue,
        };
        found.extend(idiom.map(|idiom| (inst, idiom)));
    }
    if found.is_empty() {
        return None;
    }
    let mut body = body.snapshot();
    let mut forwarding = Forwarding::default();
    for (inst, (name, operands)) in found {
        let ty = body[inst].ty;
        let call = Builder::before(module, &mut body, inst).call_external(&name, ty, &operands);
        forwarding.replace(&mut body, inst, call);
    }
    forwarding.apply(&mut body);
    Some(body)
}

struct Matcher<'a> {
    module: &'a Module,
    types: Types<'a>,
    body: &'a Body,
    /// That of the result and of both operands.
    ty: Type,
}

impl Matcher<'_> {
    fn idiom(&self, wide: Value) -> Option<(String, [Value; 2])> {
        let cx = self.types.cx;
        let set = match self.types.layout.bits_of(self.ty) {
            128 if self.types.features.has(Features::SSE2) => "sse2",
            256 if self.types.features.has(Features::AVX2) => "avx2",
            _ => return None,
        };
        let bits = cx.scalar_of(self.ty).int_bits()?;
        let wide_bits = cx
            .scalar_of(self.body.type_of(self.module, wide))
            .int_bits()?;
        let [whole, count] = self
            .operands(wide, BinaryOp::LShr)
            .or_else(|| self.operands(wide, BinaryOp::AShr))?;
        let (name, operands) = match (bits, self.number(count)?) {
            _ if wide_bits < 2 * bits => return None,
            (8, 1) => ("pavg.b", self.rounded_sum(whole)?),
            (16, 1) => ("pavg.w", self.rounded_sum(whole)?),
            (16, 16) => {
                let factors = self.operands(whole, BinaryOp::Mul)?;
                let signed = self
                    .narrow(factors, CastOp::SExt)
                    .map(|pair| ("pmulh.w", pair));
                signed.or_else(|| Some(("pmulhu.w", self.narrow(factors, CastOp::ZExt)?)))?
            }
            _ => return None,
        };
        Some((format!("llvm.x86.{set}.{name}"), operands))
    }

    fn horizontal(&self, op: BinaryOp, lhs: Value, rhs: Value) -> Option<(String, [Value; 2])> {
        let (Type::I16, lanes) = self.types.cx.vector_of(self.ty)? else {
            return None;
        };
        // Each 128 bits have four pairs of the first source, and then four of the second.
        let sources = |value: Value, side: u32| {
            let Op::ShuffleVector { lhs, rhs, mask } = self.body.def(value)?.op else {
                return None;
            };
            let expected = (0..lanes).map(|at| at / 8 * 8 + at % 4 * 2 + at / 4 % 2 * lanes + side);
            let fits = self.body.type_of(self.module, lhs) == self.ty
                && self.body[mask].iter().copied().eq(expected);
            fits.then_some([lhs, rhs])
        };
        let pair = |even, odd| sources(even, 0).filter(|&found| Some(found) == sources(odd, 1));
        let (name, operands) = match op {
            BinaryOp::Add => ("phadd", pair(lhs, rhs).or_else(|| pair(rhs, lhs))?),
            BinaryOp::Sub => ("phsub", pair(lhs, rhs)?),
            _ => return None,
        };
        match lanes {
            8 if self.types.features.has(Features::SSSE3) => {
                Some((format!("llvm.x86.ssse3.{name}.w.128"), operands))
            }
            16 if self.types.features.has(Features::AVX2) => {
                Some((format!("llvm.x86.avx2.{name}.w"), operands))
            }
            _ => None,
        }
    }

    fn number(&self, value: Value) -> Option<u64> {
        let cx = self.types.cx;
        value
            .is_constant()
            .then(|| cx.as_u64(cx.splat_lane(value)))?
    }

    fn operands(&self, value: Value, wanted: BinaryOp) -> Option<[Value; 2]> {
        match self.body.def(value)?.op {
            Op::Binary { op, lhs, rhs } if op == wanted => Some([lhs, rhs]),
            _ => None,
        }
    }

    /// What two values are extensions of.
    fn narrow(&self, values: [Value; 2], extension: CastOp) -> Option<[Value; 2]> {
        let cx = self.types.cx;
        let source = |value: Value| match self.body.def(value).map(|def| def.op) {
            Some(Op::Cast { op, value }) => (op == extension
                && self.body.type_of(self.module, value) == self.ty)
                .then_some(value),
            Some(_) => None,
            None => {
                let bits = cx.scalar_of(self.ty).int_bits()?;
                let shrunk = |lane: u64| {
                    let wide = cx.as_int(value.is_constant().then(|| cx.member(value, lane))??)?;
                    let narrow = wide.zext_or_trunc(bits);
                    (narrow.resize(wide.bits(), extension == CastOp::SExt) == wide)
                        .then(|| cx.ap_int(narrow))
                };
                let lanes: Vec<Value> = (0..cx.member_count(self.ty))
                    .map(shrunk)
                    .collect::<Option<_>>()?;
                Some(cx.aggregate(self.ty, &lanes))
            }
        };
        Some([source(values[0])?, source(values[1])?])
    }

    /// The two narrow terms of `a + b + 1`, in any order.
    fn rounded_sum(&self, sum: Value) -> Option<[Value; 2]> {
        let [a, b] = self.operands(sum, BinaryOp::Add)?;
        let ([c, d], other) = match self.operands(a, BinaryOp::Add) {
            Some(inner) => (inner, b),
            None => (self.operands(b, BinaryOp::Add)?, a),
        };
        let orders = [(other, [c, d]), (d, [c, other]), (c, [d, other])];
        let (_, terms) = orders
            .into_iter()
            .find(|&(one, _)| self.number(one) == Some(1))?;
        self.narrow(terms, CastOp::ZExt)
    }
}
