//! Sends each intrinsic to its expansion, and expands those about neither numbers nor vectors.

use crate::emit::{Cut, Lowering};
use Intrinsic::*;
use irmill_ir::*;

pub const CONSTRAINED: &[u8] = b"llvm.experimental.constrained.";

pub const DEPOSIT: &[u8] = b"llvm.pdep.";
pub const EXTRACT: &[u8] = b"llvm.pext.";

const CLEAR_CACHE: &str = "__clear_cache";

impl Lowering<'_> {
    pub fn call(&self, inst: InstId, call: &Call, ty: Type) -> Option<Value> {
        let args = self.body()[call.args].to_vec();
        let Some(intrinsic) = self.module.intrinsic(call.callee) else {
            let name = self.module.callee_name(call.callee);
            if let Some(operation) = name.strip_prefix(CONSTRAINED) {
                return self.constrained(operation, ty, &args);
            }
            let expanded = self.target.expand(&mut self.builder(), name, ty, &args);
            return expanded.or_else(|| self.move_bits(inst, name, ty, &args));
        };
        if let Some(value) = self
            .plain_intrinsic(inst, intrinsic, ty, &args)
            .or_else(|| self.vector_intrinsic(inst, intrinsic, ty, &args))
        {
            return Some(value);
        }
        // What follows cuts vectors into independent pieces.
        if ["vector.", "masked."]
            .iter()
            .any(|family| intrinsic.name().starts_with(family))
        {
            return None;
        }
        let first = self.type_of(*args.first()?);
        let piecewise = |cut| {
            self.piecewise(ty, &args, cut, |ty, args| {
                self.intrinsic(intrinsic, ty, args)
            })
        };
        if self.is_long(first) {
            return piecewise(Cut::Halves);
        }
        let formula = self
            .integer_formula(intrinsic, ty, &args)
            .or_else(|| self.float_formula(intrinsic, ty, &args));
        if first.is_vector() {
            return formula.or_else(|| piecewise(Cut::Lanes));
        }
        formula
            .or_else(|| self.integer_intrinsic(intrinsic, ty, &args))
            .or_else(|| self.float_intrinsic(intrinsic, ty, &args))
    }

    fn plain_intrinsic(
        &self,
        inst: InstId,
        intrinsic: Intrinsic,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        Some(match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.narrow_operands(inst, 0)
            }
            MemcpyAtomic | MemmoveAtomic | MemsetAtomic => {
                let verb = intrinsic.name().split('.').next()?;
                let name = format!(
                    "__llvm_{verb}_element_unordered_atomic_{}",
                    self.cx.as_u64(args[3])?
                );
                self.call_external(
                    &name,
                    Type::VOID,
                    &[args[0], args[1], self.resize(args[2], Type::I64, false)],
                )
            }
            PtrAnnotation | Annotation => args[0],
            InvariantStart | DynamicAreaOffset | ReadSteadyCounter => self.cx.zero(ty),
            Vscale => self.cx.int(ty, 1),
            IsConstant => Value::bool(
                matches!(
                    self.cx.const_kind(args[0]),
                    Some(Const::Int(_) | Const::Float(_) | Const::Zero)
                ) || args[0].as_small_int().is_some(),
            ),
            ObjectSize => self.cx.int(ty, -i64::from(self.cx.is_zero(args[1]))),
            WidenableCondition | AllowUbsanCheck | AllowRuntimeCheck => Value::TRUE,
            PtrMask => self.retyped(
                self.and(
                    self.as_integers(args[0]),
                    self.resize(
                        args[1],
                        self.cx.shaped_like(ty, Type::int(self.width(ty))),
                        true,
                    ),
                ),
                ty,
            ),
            LoadRelative => self.advance(
                args[0],
                self.load(Type::I32, self.advance(args[0], args[1])),
            ),
            StackProtector => self.store(args[0], args[1]),
            AdjustTrampoline => args[0],
            ClearCache => self.call_external(CLEAR_CACHE, Type::VOID, args),
            InitTrampoline => {
                let trampoline = self.target.trampoline();
                let code = self.store(self.cx.byte_array(trampoline.code), args[0]);
                self.store(args[1], self.offset(args[0], trampoline.function_at));
                self.store(args[2], self.offset(args[0], trampoline.chain_at));
                if trampoline.needs_flush {
                    let end = self.offset(args[0], trampoline.code.len() as i64);
                    self.call_external(CLEAR_CACHE, Type::VOID, &[args[0], end]);
                }
                if let Some(routine) = trampoline.enabler {
                    self.call_external(routine, Type::VOID, &[args[0]]);
                }
                code
            }
            _ => return None,
        })
    }

    /// `llvm.pdep` and `llvm.pext`, with one iteration for each bit of the mask.
    fn move_bits(&self, inst: InstId, name: &[u8], ty: Type, args: &[Value]) -> Option<Value> {
        let &[value, mask] = args else { return None };
        let deposits = name.starts_with(DEPOSIT);
        if !deposits && !name.starts_with(EXTRACT)
            || !ty.is_int()
            || args.iter().any(|&arg| self.type_of(arg) != ty)
        {
            return None;
        }
        let zero = self.cx.zero(ty);
        let start = [zero, mask, self.like(mask, 1)];
        let [result, ..] = self.repeat(inst, "bits", start, |[result, mask, packed]| {
            let spread = self.and(mask, self.neg(mask));
            let (from, to) = if deposits {
                (packed, spread)
            } else {
                (spread, packed)
            };
            let bit = self.select(self.is_zero(self.and(value, from)), zero, to);
            let rest = self.xor(mask, spread);
            (
                [self.or(result, bit), rest, self.add(packed, packed)],
                self.is_zero(rest),
            )
        });
        Some(result)
    }

    /// A constrained operation is the plain one, which runs in whatever rounding mode is set.
    /// Storing its result keeps it, and its exceptions, even if nothing uses it.
    fn constrained(&self, name: &[u8], ty: Type, args: &[Value]) -> Option<Value> {
        let name = name.split(|&byte| byte == b'.').next()?;
        let (words, values): (Vec<Value>, Vec<Value>) = args
            .iter()
            .partition(|&&arg| self.type_of(arg) == Type::METADATA);
        let first_word = words.first().and_then(|word| match word.kind() {
            ValueKind::Meta(arg) => {
                if let MetaArg::String(text) = self.body()[arg] {
                    Some(self.cx.bytes(text))
                } else {
                    None
                }
            }
            _ => None,
        });
        let operation = |ty: Type, args: &[Value]| {
            let &a = args.first()?;
            let types = args
                .iter()
                .map(|&arg| self.type_of(arg))
                .collect::<Vec<_>>();
            let is_pair = types[0].is_float() && types[1..] == [types[0]];
            let result = match (
                BinaryOp::from_name(name),
                CastOp::from_name(name),
                Intrinsic::from_name(name),
            ) {
                (Some(op), ..) if op.is_float() && is_pair && ty == types[0] => {
                    self.binary(op, a, args[1])
                }
                (_, Some(op), _) if op.is_valid(self.cx, types[0], ty) => self.cast(op, a, ty),
                (.., Some(intrinsic)) => {
                    intrinsic.mangled_name(self.cx, self.cx.function_type(ty, &types, false))?;
                    self.intrinsic(intrinsic, ty, args)
                }
                _ if name.starts_with(b"fcmp") && is_pair && ty == Type::I1 => {
                    if name == b"fcmps" {
                        self.signal_if(self.fcmp(FloatPredicate::Uno, a, args[1]));
                    }
                    self.fcmp(FloatPredicate::from_name(first_word?)?, a, args[1])
                }
                _ => return None,
            };
            Some(self.kept(result))
        };
        if !ty.is_vector() {
            return operation(ty, &values);
        }
        // Whole registers are avoided, since their unused lanes could raise exceptions too.
        let failed = std::cell::Cell::new(!values.iter().all(|&value| {
            self.cx.same_shape(ty, self.type_of(value)) || self.type_of(value).is_int()
        }));
        let lane = |ty, args: &[Value]| {
            operation(ty, args).unwrap_or_else(|| {
                failed.set(true);
                self.cx.poison(ty)
            })
        };
        if failed.get() {
            return None;
        }
        let result = self.piecewise(ty, &values, Cut::Lanes, lane);
        if failed.get() { None } else { result }
    }

    fn kept(&self, value: Value) -> Value {
        let op = Op::Store {
            value,
            ptr: self.slot(self.type_of(value)),
            access: Access::plain(Align::ONE),
        };
        self.builder()
            .insert(Inst::void(op).with_flags(Flags::VOLATILE));
        value
    }

    /// Raises the invalid-operation exception, by converting infinity to an integer.
    fn signal_if(&self, condition: Value) {
        let operand = self.select(
            condition,
            self.power_of_two(Type::FLOAT, u32::MAX, false),
            self.cx.zero(Type::FLOAT),
        );
        self.kept(self.cast(CastOp::FpToSi, operand, Type::I32));
    }
}
