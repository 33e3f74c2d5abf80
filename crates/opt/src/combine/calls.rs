//! Calls of intrinsics and of the C library.

use super::Walker;
use crate::bulk::{Contents, Place, bulk_call};
use crate::fold;
use crate::rules::Subject;
use irmill_analysis::{Env, LibraryTraits};
use irmill_ir::Intrinsic::*;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use smallvec::SmallVec;

/// The longest constant string that is read.
const MAX_STRING: u64 = 4096;

/// The most bytes that are tested for equality in line.
const MAX_COMPARED: u64 = 32;

/// Compares word by word. The last word may overlap the one before it.
fn bytes_differ(builder: &mut Builder, pointers: [Value; 2], size: u64) -> Value {
    let step = 1 << size.min(8).ilog2();
    let word = Type::int(8 * step as u32);
    let words_at = |builder: &mut Builder, offset: u64| {
        pointers.map(|pointer| {
            let place = builder.offset(pointer, offset as i64);
            builder.load(word, place, Align::ONE)
        })
    };
    let [a, b] = words_at(builder, 0);
    if size == step {
        return builder.icmp(IntPredicate::Ne, a, b);
    }
    let mut differences = builder.xor(a, b);
    for index in 1..size.div_ceil(step) {
        let [a, b] = words_at(builder, (index * step).min(size - step));
        let difference = builder.xor(a, b);
        differences = builder.or(differences, difference);
    }
    builder.icmp(
        IntPredicate::Ne,
        differences,
        builder.int_like(differences, 0),
    )
}

/// The bytes from a pointer to the end of its object, if they are known.
fn remaining_size(env: &Env, body: &Body, pointer: Value) -> Option<u64> {
    let address = env.address(body, pointer);
    let allocated = || {
        let call = &body[body.def(address.base)?.op.call()?];
        let sets = [
            env.cx.attrs(call.attrs).function,
            env.module.callee_attrs(call).function,
        ];
        let of_library = || {
            let function = env.library_call(call)?;
            let count = (body[call.args].len() == 2).then_some(1);
            (function.traits == LibraryTraits::Allocates).then_some(SizeParams { size: 0, count })
        };
        let stated = sets
            .iter()
            .find_map(|&set| env.cx.int_attr(set, AttrKind::AllocSize));
        let SizeParams { size, count } = stated.map(SizeParams::unpack).or_else(of_library)?;
        let factor = |index: u32| env.cx.as_u64(*body[call.args].get(index as usize)?);
        factor(size)?.checked_mul(count.map_or(Some(1), factor)?)
    };
    let size = env.object_size(body, address.base).or_else(allocated)?;
    Some(u64::try_from(address.offset).map_or(0, |offset| size.saturating_sub(offset)))
}

/// The value of `llvm.objectsize`, if the object is known. A choice of objects gives the least or
/// the greatest.
fn object_size(
    env: &Env,
    body: &Body,
    pointer: Value,
    wants_least: bool,
    depth: u32,
) -> Option<u64> {
    let choices: SmallVec<[Value; 4]> = match body.def(pointer).map(|def| def.op) {
        Some(Op::Select {
            if_true, if_false, ..
        }) => [if_true, if_false].into_iter().collect(),
        Some(Op::Phi(edges)) if body[edges].len() <= 4 => {
            body[edges].iter().map(|edge| edge.value).collect()
        }
        _ => return remaining_size(env, body, pointer),
    };
    let sizes = choices
        .iter()
        .map(|&choice| object_size(env, body, choice, wants_least, depth.checked_sub(1)?))
        .collect::<Option<Vec<_>>>()?;
    if wants_least {
        sizes.into_iter().min()
    } else {
        sizes.into_iter().max()
    }
}

/// The answer of `llvm.objectsize` or `llvm.is.constant`. One that later passes might improve needs
/// `is_final`.
fn answer(env: &Env, body: &Body, inst: InstId, is_final: bool) -> Option<Value> {
    let ty = body[inst].ty;
    match env.intrinsic(body, inst)? {
        (IsConstant, &[value]) => {
            let is_literal = fold::evaluator(env).literal(value).is_some();
            (is_literal || is_final).then_some(Value::bool(is_literal))
        }
        (ObjectSize, &[pointer, least, null_is_unknown, _]) => {
            let null_size =
                (pointer == Value::NULL && null_is_unknown == Value::FALSE && !env.null_is_valid)
                    .then_some(0);
            let size =
                null_size.or_else(|| object_size(env, body, pointer, least == Value::TRUE, 2));
            let fitting = size.filter(|&size| {
                ty.int_bits()
                    .is_some_and(|bits| size.checked_shr(bits).unwrap_or(0) == 0)
            });
            Some(
                env.cx.int(
                    ty,
                    fitting
                        .map(|size| size as i64)
                        .or(is_final.then_some(if least == Value::TRUE { 0 } else { -1 }))?,
                ),
            )
        }
        _ => None,
    }
}

/// `lower-constant-intrinsics`: answers what is still open.
pub fn lower_queries(env: &Env, body: &mut Body) -> bool {
    let mut forwarding = Forwarding::default();
    let answers: Vec<_> = body
        .calls_by_number()
        .filter_map(|inst| Some((inst, answer(env, body, inst, true)?)))
        .collect();
    for &(inst, value) in answers.iter() {
        forwarding.replace(body, inst, value);
    }
    forwarding.apply(body);
    !answers.is_empty()
}

impl Walker<'_> {
    pub(super) fn call(&mut self, inst: InstId, call: CallId) -> Option<Value> {
        let env = self.env;
        let data = self.body[call];
        let ty = self.body[inst].ty;
        if data.tail == TailKind::MustTail || data.bundles.is_some() {
            return None;
        }
        let args = SmallVec::<[Value; 4]>::from_slice(&self.body[data.args]);
        let Some(intrinsic) = env.module.intrinsic(data.callee) else {
            return self.library(env.library_call(&data)?.name, &args, ty);
        };
        if let Some((op, signed)) = intrinsic.checked_operation() {
            let overflows = self.overflows(op, args[0], args[1], signed)?;
            return Some(self.emit(|builder| {
                let result = builder.binary_with(
                    op,
                    (if signed { Flags::NSW } else { Flags::NUW }).when(!overflows),
                    args[0],
                    args[1],
                );
                builder.insert_value(
                    env.cx.aggregate(
                        ty,
                        &[
                            env.cx.poison(builder.type_of(result)),
                            Value::bool(overflows),
                        ],
                    ),
                    result,
                    &[0],
                )
            }));
        }
        match intrinsic {
            IsConstant | ObjectSize => answer(env, self.body, inst, false),
            SMin | UMin | SMax | UMax if ty.is_int() => {
                let picks_first = if matches!(intrinsic, SMin | UMin) {
                    IntPredicate::Ule
                } else {
                    IntPredicate::Uge
                }
                .with_sign(matches!(intrinsic, SMin | SMax));
                (0..2)
                    .find(|&index| {
                        self.holds(picks_first, args[index], args[1 - index]) == Some(true)
                    })
                    .map(|index| args[index])
            }
            USubSat | UAddSat => {
                let op = if intrinsic == USubSat {
                    BinaryOp::Sub
                } else {
                    BinaryOp::Add
                };
                (!self.overflows(op, args[0], args[1], false)?).then(|| {
                    self.emit(|builder| builder.binary_with(op, Flags::NUW, args[0], args[1]))
                })
            }
            Ctlz | Cttz if args[1] == Value::FALSE && self.bounds(args[0])?.umin > 0 => {
                Some(self.emit(|builder| builder.intrinsic(intrinsic, ty, &[args[0], Value::TRUE])))
            }
            Memcpy | Memmove | Memset => {
                self.bulk(inst, call, intrinsic);
                None
            }
            _ => None,
        }
    }

    /// Turns a small copy or fill into a load and a store, and a move between two objects into a
    /// copy.
    fn bulk(&mut self, inst: InstId, call: CallId, intrinsic: Intrinsic) -> Option<()> {
        let env = self.env;
        let (target, source) = env.bulk_access(self.body, inst)?;
        self.touched.note_all(target.address.base);
        let to = Place::of_argument(env, self.body, call, 0);
        let from = Place::of_argument(env, self.body, call, 1);
        let length = self.body[self.body[call].args][2];
        let is_apart = |walker: &mut Self| {
            walker
                .aliases
                .as_mut()
                .zip(source)
                .is_some_and(|(aliases, source)| !aliases.may_alias(walker.body, &target, &source))
        };
        match target.size {
            _ if target.size == Some(0) || to.0 == from.0 => {}
            // A slot is better left whole until it is cut where its other accesses say.
            Some(size @ (1 | 2 | 4 | 8))
                if [Some(target), source].iter().flatten().all(|end| {
                    !matches!(
                        self.body.def(end.object),
                        Some(Inst {
                            op: Op::Alloca { .. },
                            ..
                        })
                    )
                }) =>
            {
                let ty = Type::int(8 * size as u32);
                self.emit(|builder| {
                    let value = if source.is_some() {
                        builder.load(ty, from.0, from.1)
                    } else {
                        crate::bits::repeat(env, builder, from.0, ty)
                    };
                    builder.store(value, to.0, to.1).into()
                });
            }
            _ if intrinsic == Memmove && is_apart(self) => self.emit_copy(to, from, length),
            _ => return None,
        }
        self.erase(inst);
        Some(())
    }

    fn emit_copy(&mut self, to: Place, from: Place, size: Value) {
        let env = self.env;
        self.emit(|builder| {
            bulk_call(env, builder, to, Contents::Copy(from), size);
            size
        });
    }

    /// The bytes of a constant at a pointer: `limit` of them, or with `ends_at_zero` fewer, without
    /// the zero.
    fn constant_bytes(&self, pointer: Value, limit: u64, ends_at_zero: bool) -> Option<Vec<u8>> {
        let address = self.env.address(self.body, pointer);
        let contents = self.env.constant_contents(address.base)?;
        let start = u64::try_from(address.offset).ok()?;
        let bytes = (0..limit.min(MAX_STRING))
            .map(|index| fold::byte_at(self.env, contents, start + index));
        bytes
            .take_while(|&byte| !ends_at_zero || byte != Some(0))
            .collect::<Option<Vec<_>>>()
            .filter(|bytes| (bytes.len() as u64) < MAX_STRING)
    }

    fn is_only_tested_for_zero(&self, call: InstId) -> bool {
        let next = self.body.next_inst(call).map(|next| self.body[next].op);
        self.is_used_once(call)
            && matches!(next, Some(Op::ICmp { predicate, lhs, rhs }) if predicate.is_equality() && lhs == call.into() && self.env.cx.is_zero(rhs))
    }

    /// `memcmp` or one of its kin. Text ends at a zero.
    fn compare_bytes(&mut self, args: &[Value], ty: Type, is_text: bool) -> Option<Value> {
        let cx = self.env.cx;
        let limit = args
            .get(2)
            .map_or(Some(u64::MAX), |&limit| cx.as_u64(limit));
        if args[0] == args[1] || limit == Some(0) {
            return Some(cx.zero(ty));
        }
        let limit = limit?;
        if let Some((a, b)) = self
            .constant_bytes(args[0], limit, is_text)
            .zip(self.constant_bytes(args[1], limit, is_text))
        {
            // Only the sign is promised, but libraries give the difference.
            let byte = |text: &[u8], index: usize| i64::from(text.get(index).copied().unwrap_or(0));
            let mut differences =
                (0..a.len().max(b.len())).map(|index| byte(&a, index) - byte(&b, index));
            return Some(cx.int(
                ty,
                differences.find(|&difference| difference != 0).unwrap_or(0),
            ));
        }
        // Only the test is rewritten: the call goes once nothing else uses it.
        let is_short = !is_text
            && (2..=MAX_COMPARED).contains(&limit)
            && self.is_only_tested_for_zero(self.cursor);
        let test = self.body.next_inst(self.cursor)?;
        if is_short {
            let differs = self.emit(|builder| {
                let differs = bytes_differ(builder, [args[0], args[1]], limit);
                builder.resize(differs, ty, false)
            });
            let call = Value::from(self.cursor);
            self.body.map_operands(
                test,
                |operand| if operand == call { differs } else { operand },
            );
            self.count_use(differs, 1);
        }
        (limit == 1).then(|| {
            self.emit(|builder| {
                let [a, b] = [0, 1]
                    .map(|index| builder.load(Type::I8, args[index], Align::ONE))
                    .map(|byte| builder.resize(byte, ty, false));
                builder.sub(a, b)
            })
        })
    }

    fn library(&mut self, name: &str, args: &[Value], ty: Type) -> Option<Value> {
        let env = self.env;
        let cx = self.env.cx;
        let place = |index: usize| Place(args[index], Align::ONE);
        match name {
            "strlen" => Some(cx.int(
                ty,
                self.constant_bytes(args[0], u64::MAX, true)?.len() as i64,
            )),
            "strcmp" | "strncmp" => self.compare_bytes(args, ty, true),
            "memcmp" | "bcmp" => self.compare_bytes(args, ty, false),
            "strchr" | "strrchr" => {
                let text = [self.constant_bytes(args[0], u64::MAX, true)?, vec![0]].concat();
                let wanted = cx.as_i64(args[1])? as u8;
                let found = if name == "strchr" {
                    text.iter().position(|&byte| byte == wanted)
                } else {
                    text.iter().rposition(|&byte| byte == wanted)
                };
                Some(found.map_or(Value::NULL, |offset| {
                    self.emit(|builder| place(0).at(env, builder, offset as u64).0)
                }))
            }
            "strcpy" if env.allows_builtin("memcpy") => {
                let size = self.constant_bytes(args[1], u64::MAX, true)?.len() as i64 + 1;
                self.emit_copy(
                    place(0),
                    place(1),
                    cx.int(env.layout.index_type(Type::PTR), size),
                );
                Some(args[0])
            }
            "__memcpy_chk" | "__memmove_chk" | "__memset_chk"
                if self.holds(IntPredicate::Ule, args[2], args[3]) == Some(true) =>
            {
                self.library(&name[2..name.len() - 4], &args[..3], ty)
            }
            "memcpy" | "memmove" | "memset" if env.allows_builtin(name) => {
                let intrinsic = Intrinsic::from_name(name.as_bytes())?;
                self.emit(|builder| {
                    let source = if intrinsic == Memset {
                        builder.resize(args[1], Type::I8, false)
                    } else {
                        args[1]
                    };
                    builder.intrinsic(
                        intrinsic,
                        Type::VOID,
                        &[args[0], source, args[2], Value::FALSE],
                    )
                });
                Some(args[0])
            }
            "free" if args[0] == Value::NULL => {
                self.erase(self.cursor);
                None
            }
            "abs" | "labs" => {
                Some(self.emit(|builder| builder.intrinsic(Abs, ty, &[args[0], Value::TRUE])))
            }
            // These set `errno`, and have a pass of their own.
            "sqrt" | "sqrtf" => None,
            _ if ty.is_float() => {
                let intrinsic =
                    Intrinsic::from_name(name.strip_suffix('f').unwrap_or(name).as_bytes())?;
                Some(self.emit(|builder| builder.intrinsic(intrinsic, ty, args)))
            }
            _ => None,
        }
    }
}
