//! Old names and signatures of intrinsics.
//!
//! A declaration whose type stays is renamed. Any other is retired: it gives up its name to a
//! declaration of today's form, its calls follow a [`Plan`], and it is removed at the end.
//! Intrinsics of a target that have no generic equal keep their names, less any pointee types.

use super::{Touched, Upgrader};
use crate::Change;
use crate::has_stem;
use irmill_ir::*;

pub struct Plan {
    rewrite: Rewrite,
    /// The name and type of what the calls call instead, if they stay calls.
    callee: Option<(Symbol, Type)>,
}

#[derive(Clone, PartialEq, Debug)]
enum Rewrite {
    /// The arguments stay, and these follow them.
    Append(Vec<Value>),
    /// The argument at `index` becomes an `align` attribute of the first `pointers` arguments from
    /// `first` on.
    Alignment {
        index: usize,
        first: usize,
        pointers: usize,
    },
    Lifetime,
    Record(RecordKind),
    /// `llvm.dbg.addr`, which is a value record that dereferences.
    AddressRecord,
    /// `llvm.vector.splice`, whose offset's sign chose the direction.
    Splice,
    UnalignedStore,
    /// The result was a named structure, and is now a literal one.
    LiteralResult,
    Erase,
}

/// Whole names, or stems with suffixes, that changed while the signature stayed.
const RENAMED: [(&str, Intrinsic); 9] = [
    ("flt.rounds", Intrinsic::GetRounding),
    ("invariant.group.barrier", Intrinsic::LaunderInvariantGroup),
    ("experimental.stepvector", Intrinsic::StepVector),
    ("experimental.vector.reduce.v2.fadd", Intrinsic::ReduceFAdd),
    ("experimental.vector.reduce.v2.fmul", Intrinsic::ReduceFMul),
    ("frameescape", Intrinsic::LocalEscape),
    ("arm.thread.pointer", Intrinsic::ThreadPointer),
    ("aarch64.thread.pointer", Intrinsic::ThreadPointer),
    ("arm.neon.vcnt", Intrinsic::Ctpop),
];

/// The starts of SSE and AVX operations that became generic.
const X86_GENERIC: [(&str, Intrinsic); 10] = [
    ("pmaxs", Intrinsic::SMax),
    ("pmaxu", Intrinsic::UMax),
    ("pmins", Intrinsic::SMin),
    ("pminu", Intrinsic::UMin),
    ("padds.", Intrinsic::SAddSat),
    ("paddus.", Intrinsic::UAddSat),
    ("psubs.", Intrinsic::SSubSat),
    ("psubus.", Intrinsic::USubSat),
    ("sqrt.p", Intrinsic::Sqrt),
    ("pabs.", Intrinsic::Abs),
];

fn x86_operation(name: &str) -> Option<&str> {
    let (family, operation) = name.strip_prefix("x86.")?.split_once('.')?;
    ["sse", "sse2", "ssse3", "sse41", "avx", "avx2"]
        .contains(&family)
        .then_some(operation)
}

/// The intrinsic that a name without `llvm.` means today.
fn identify(name: &str) -> Option<Intrinsic> {
    let current = |name: &str| Intrinsic::lookup(format!("llvm.{name}").as_bytes());
    let generic = |operation: &str| {
        X86_GENERIC
            .iter()
            .find(|(start, _)| operation.starts_with(start))
            .map(|entry| entry.1)
    };
    // The first `fadd` and `fmul` reductions took their start value by other rules.
    let promoted = name.strip_prefix("experimental.").filter(|rest| {
        rest.starts_with("vector.")
            && !rest.starts_with("vector.reduce.fadd")
            && !rest.starts_with("vector.reduce.fmul")
    });
    current(name)
        .or_else(|| {
            RENAMED
                .iter()
                .find(|(stem, _)| has_stem(name, stem))
                .map(|entry| entry.1)
        })
        .or_else(|| current(promoted?))
        .or_else(|| {
            let is_mmx = name.starts_with("x86.ssse3") && !name.ends_with(".128");
            if is_mmx {
                None
            } else {
                generic(x86_operation(name)?)
            }
        })
}

/// `p0i8` becomes `p0`, and `v4p1f32` becomes `v4p1`.
fn without_pointees(name: &str) -> String {
    fn opaque(suffix: &str) -> Option<&str> {
        let digits = |text: &'_ str| text.bytes().take_while(u8::is_ascii_digit).count();
        let lanes = suffix.strip_prefix("nxv").or(suffix.strip_prefix('v'));
        let space = lanes
            .map_or(suffix, |rest| &rest[digits(rest)..])
            .strip_prefix('p')
            .filter(|rest| digits(rest) > 0)?;
        let pointee = &space[digits(space)..];
        let is_type = pointee
            .trim_start_matches(['i', 'f', 'v', 'p', 'a'])
            .starts_with(|next: char| next.is_ascii_digit());
        is_type.then(|| &suffix[..suffix.len() - pointee.len()])
    }
    name.split('.')
        .map(|part| opaque(part).unwrap_or(part))
        .collect::<Vec<_>>()
        .join(".")
}

/// `None` if the name and type are today's, or fit no version.
fn plan(cx: &Context, whole_name: &[u8], ty: Type) -> Option<(Change, Plan)> {
    use Intrinsic::*;
    let name = std::str::from_utf8(whole_name.strip_prefix(b"llvm.")?).ok()?;
    let FunctionType {
        ret,
        params,
        varargs,
    } = cx.signature(ty);
    let replaced = |change, rewrite| {
        (*ret == Type::VOID).then_some((
            change,
            Plan {
                rewrite,
                callee: None,
            },
        ))
    };
    match name {
        "dbg.addr" => return replaced(Change::DebugRecords, Rewrite::AddressRecord),
        "dbg.value" | "dbg.declare" | "dbg.assign" | "dbg.label" => {
            let kind = RecordKind::from_name(name.replace('.', "_").as_bytes())?;
            return replaced(Change::DebugRecords, Rewrite::Record(kind));
        }
        "stackprotectorcheck" => return replaced(Change::IntrinsicForms, Rewrite::Erase),
        _ if x86_operation(name).is_some_and(|operation| operation.starts_with("storeu."))
            && params.len() == 2 =>
        {
            return replaced(Change::IntrinsicForms, Rewrite::UnalignedStore);
        }
        _ => {}
    }
    let Some(intrinsic) = identify(name) else {
        if has_stem(name.trim_start_matches("experimental."), "vector.splice") {
            VectorSpliceLeft.mangled_name(cx, ty)?;
            return Some((
                Change::IntrinsicForms,
                Plan {
                    rewrite: Rewrite::Splice,
                    callee: None,
                },
            ));
        }
        let opaque = Some(without_pointees(name)).filter(|opaque| opaque != name)?;
        let callee = Some((cx.symbol(format!("llvm.{opaque}")), ty));
        return Some((
            Change::OpaquePointers,
            Plan {
                rewrite: Rewrite::Append(Vec::new()),
                callee,
            },
        ));
    };
    if let Some(result) = cx.struct_of(*ret).filter(|result| result.identified) {
        let ty = cx.function_type(cx.struct_type(result.fields(), false), params, *varargs);
        let callee = Some((cx.symbol(intrinsic.mangled_name(cx, ty)?), ty));
        return Some((
            Change::IntrinsicForms,
            Plan {
                rewrite: Rewrite::LiteralResult,
                callee,
            },
        ));
    }
    let aligned = |index, first, pointers| Rewrite::Alignment {
        index,
        first,
        pointers,
    };
    let (change, rewrite) = match (intrinsic, params.len()) {
        (LifetimeStart | LifetimeEnd, 2) => (Change::UnsizedLifetimes, Rewrite::Lifetime),
        (MaskedLoad | MaskedGather, 4) => (Change::MaskedAlignment, aligned(1, 0, 1)),
        (MaskedStore | MaskedScatter, 4) => (Change::MaskedAlignment, aligned(2, 1, 1)),
        (Memcpy | Memmove, 5) => (Change::IntrinsicForms, aligned(3, 0, 2)),
        (Memset, 5) => (Change::IntrinsicForms, aligned(3, 0, 1)),
        (_, count) => {
            let more = match (intrinsic, count) {
                (Ctlz | Cttz, 1) | (ObjectSize, 3) => vec![Value::FALSE],
                (Abs, 1) if name.starts_with("x86.") => vec![Value::FALSE],
                (ObjectSize, 2) => vec![Value::FALSE; 2],
                (Prefetch, 3) => vec![cx.int(Type::I32, 1)],
                (VarAnnotation | PtrAnnotation, 4) => vec![cx.zero(params[1])],
                _ => Vec::new(),
            };
            (Change::IntrinsicForms, Rewrite::Append(more))
        }
    };
    let mut params = params.to_vec();
    match &rewrite {
        Rewrite::Append(more) => params.extend(more.iter().map(|&value| cx.constant(value).ty)),
        Rewrite::Alignment { index, .. } => _ = params.remove(*index),
        _ => _ = params.remove(0),
    }
    let new_type = cx.function_type(*ret, &params, *varargs);
    let new_name = intrinsic.mangled_name(cx, new_type)?;
    // A struct without a name has no suffix of its own, so LLVM numbers those overloads.
    let is_numbered = new_name.windows(3).any(|part| part == b"s_s") && new_type == ty;
    let callee = Some((cx.symbol(&new_name), new_type));
    (!is_numbered && (new_name != whole_name || new_type != ty))
        .then_some((change, Plan { rewrite, callee }))
}

impl Upgrader {
    pub(super) fn retire_intrinsics(&mut self, module: &mut Module) {
        let cx = module.cx.clone();
        let declared = module
            .globals()
            .filter(|(_, global)| global.as_function().is_some() && global.is_declaration());
        let planned: Vec<_> = declared
            .filter_map(|(id, global)| Some((id, plan(&cx, module.name(id), global.ty)?)))
            .collect();
        let old_names: Vec<_> = planned.iter().map(|&(id, _)| module[id].name).collect();
        for (id, _) in &planned {
            module.rename(
                *id,
                Some(cx.symbol([b"llvm.retired.", module.name(*id)].concat())),
            );
        }
        for ((id, (change, plan)), old_name) in planned.into_iter().zip(old_names) {
            self.notes.saw_old(change);
            if let Some((name, ty)) = plan.callee {
                match module.find_symbol(name) {
                    None if ty == module[id].ty => {
                        module.rename(id, Some(name));
                        continue;
                    }
                    Some(other) if module[other].ty != ty => {
                        module.rename(id, old_name);
                        continue;
                    }
                    _ => _ = module.declare(Pending::Function { name, ty }),
                }
            }
            self.plans.resize_with(module.global_capacity(), || None);
            self.plans[id.index()] = Some(plan);
        }
    }

    pub(super) fn calls(&self, module: &Module, body: &mut Body, touched: &mut Vec<Touched>) {
        let mut records = Vec::new();
        for inst in body.all_insts().collect::<Vec<_>>() {
            let earlier = records.len();
            records.extend_from_slice(body.records(inst));
            if let Some(change) = self.call(module, body, inst) {
                records.extend(change.record);
                touched.push(change);
            }
            if body.has_inst(inst) {
                if earlier > 0 {
                    body.set_records(inst, &records);
                }
                records.clear();
            }
        }
    }

    /// `None` if the instruction stays as it is.
    fn call(&self, module: &Module, body: &mut Body, inst: InstId) -> Option<Touched> {
        let cx = &*module.cx;
        let call = body[body[inst].op.call()?];
        let undeclared = &mut None;
        let plan = match (call.callee.as_global(), cx.const_kind(call.callee)) {
            (Some(callee), _) if module[callee].ty == call.ty => {
                self.plans.get(callee.index())?.as_ref()?
            }
            (_, Some(&Const::Pending(Pending::Function { name, ty }))) => {
                let (change, plan) = plan(cx, cx.bytes(name), ty)?;
                self.notes.saw_old(change);
                &*undeclared.insert(plan)
            }
            _ => return None,
        };
        rewrite_call(module, body, inst, plan)
    }
}

fn rewrite_call(module: &Module, body: &mut Body, inst: InstId, plan: &Plan) -> Option<Touched> {
    let cx = &*module.cx;
    let id = body[inst].op.call()?;
    let call = body[id];
    let changed = Touched { inst, record: None };
    let mut args = body[call.args].to_vec();
    let is_plain = matches!(body[inst].op, Op::Call(_));
    let attrs = cx.attrs(call.attrs);
    let mut sets: Vec<AttrSet> = (0..args.len()).map(|index| attrs.param(index)).collect();
    let mut callee = plan.callee;
    let overload =
        |intrinsic: Intrinsic, ty| Some((cx.symbol(intrinsic.mangled_name(cx, ty)?), ty));
    if args.len() < cx.signature(call.ty).params.len()
        || !is_plain && !matches!(plan.rewrite, Rewrite::Append(_))
    {
        return None;
    }
    match plan.rewrite {
        Rewrite::Append(ref more) => args.extend(more),
        Rewrite::Alignment {
            index,
            first,
            pointers,
        } => {
            let mut bytes = cx.as_u64(args.remove(index))?;
            if bytes == 0 && body.type_of(module, args[first]).is_vector() {
                // For a gather or scatter, zero meant the element's own alignment.
                let lanes = if first == 0 {
                    body[inst].ty
                } else {
                    body.type_of(module, args[0])
                };
                bytes = module.layout_or("").align_of(cx.scalar_of(lanes)).bytes();
            }
            sets.remove(index);
            if bytes != 0 {
                let align = [Attr::Int(AttrKind::Align, Align::new(bytes)?.bytes())];
                for set in sets[first..first + pointers].iter_mut() {
                    *set = cx.with_attrs(*set, &align);
                }
            }
        }
        Rewrite::Lifetime => {
            let Some(slot) = stack_slot(cx, body, args[1]) else {
                body.unlink(inst);
                return Some(changed);
            };
            let intrinsic = Intrinsic::lookup(cx.bytes(callee?.0))?;
            callee = overload(
                intrinsic,
                cx.function_type(Type::VOID, &[body.type_of(module, slot)], false),
            );
            args = vec![slot];
        }
        Rewrite::Splice => {
            let offset = cx.as_i64(args[2])?;
            args[2] = cx.int(Type::I32, offset.abs());
            callee = overload(
                if offset < 0 {
                    Intrinsic::VectorSpliceRight
                } else {
                    Intrinsic::VectorSpliceLeft
                },
                call.ty,
            );
        }
        Rewrite::LiteralResult => {
            let (name, ty) = callee?;
            let named = body[inst].ty;
            let last = cx.member_count(named).checked_sub(1)? as u32;
            let mut builder = Builder::before(module, body, inst);
            let literal = builder.call(declared(module, name, ty), ty, &args).into();
            let mut aggregate = cx.poison(named);
            for index in 0..last {
                let member = builder.extract_value(literal, &[index]);
                aggregate = builder.insert_value(aggregate, member, &[index]);
            }
            let value = builder.extract_value(literal, &[last]);
            let indices = body.list(&[last]);
            body[inst] = Inst::new(
                Op::InsertValue {
                    aggregate,
                    value,
                    indices,
                },
                named,
            );
            return Some(changed);
        }
        Rewrite::UnalignedStore => {
            body[inst] = Inst::void(Op::Store {
                value: args[1],
                ptr: args[0],
                access: Access::plain(Align::ONE),
            });
            return Some(changed);
        }
        Rewrite::Record(_) | Rewrite::AddressRecord | Rewrite::Erase => {
            let record = record(cx, body, inst, &plan.rewrite, &args);
            body.unlink(inst);
            return Some(Touched { inst, record });
        }
    }
    let (name, ty) = callee?;
    let callee = declared(module, name, ty);
    // As in LLVM, a call of a new signature starts without the hints of the old one.
    let is_new_call = match &plan.rewrite {
        Rewrite::Append(more) => !more.is_empty(),
        Rewrite::Alignment { .. } => false,
        _ => true,
    };

    if ty != call.ty {
        body[inst].flags = Flags::NONE;
    }
    let (attrs, tail) = match is_new_call {
        true => (
            cx.attr_list(AttrSet::NONE, AttrSet::NONE, &[]),
            TailKind::None,
        ),
        false => (cx.attr_list(attrs.function, attrs.ret, &sets), call.tail),
    };
    body[id] = Call {
        callee,
        ty,
        args: body.list(&args),
        attrs,
        tail,
        ..call
    };
    Some(changed)
}

fn declared(module: &Module, name: Symbol, ty: Type) -> Value {
    let pending = || module.cx.pending_function(module.cx.bytes(name), ty);
    module.find_symbol(name).map_or_else(pending, Value::from)
}

/// The `alloca` that a pointer is, through casts and offsets of zero. Today no other object has
/// lifetime markers.
fn stack_slot(cx: &Context, body: &Body, mut pointer: Value) -> Option<Value> {
    // Unreachable code can be its own operand.
    for _ in 0..64 {
        pointer = match body.def(pointer)?.op {
            Op::Alloca { .. } => return Some(pointer),
            Op::Cast {
                op: CastOp::Bitcast | CastOp::AddrSpaceCast,
                value,
            } => value,
            Op::Gep { base, indices, .. }
                if body[indices].iter().all(|&index| cx.is_zero(index)) =>
            {
                base
            }
            _ => return None,
        };
    }
    None
}

/// `None` for a call that says nothing that a record can.
fn record(
    cx: &Context,
    body: &Body,
    inst: InstId,
    rewrite: &Rewrite,
    args: &[Value],
) -> Option<DebugRecord> {
    let kind = match *rewrite {
        Rewrite::Record(kind) => kind,
        Rewrite::AddressRecord => RecordKind::Value,
        _ => return None,
    };
    let args = match (kind, args) {
        // Until LLVM 5 an offset came second.
        (RecordKind::Value, &[value, offset, variable, expression]) if cx.is_zero(offset) => {
            &[value, variable, expression]
        }
        _ => args,
    };
    let arg = |index: usize| {
        if let ValueKind::Meta(arg) = args.get(index)?.kind() {
            Some(body[arg])
        } else {
            None
        }
    };
    let node = |index| {
        if let MetaArg::Node(node) = arg(index)? {
            Some(node)
        } else {
            None
        }
    };
    let location = body.location(inst)?;
    if kind == RecordKind::Label {
        return Some(DebugRecord {
            kind,
            subject: node(0)?,
            value: None,
            assign: None,
            location,
        });
    }
    let mut expression = node(2)?;
    if *rewrite == Rewrite::AddressRecord {
        let old = cx.node(expression);
        let mut words = old.operands.to_vec();
        let fragment = words
            .len()
            .checked_sub(3)
            .filter(|&start| words[start] == Md::Int(dwarf::op::FRAGMENT));
        words.insert(
            fragment.unwrap_or(words.len()),
            Md::Int(dwarf::OPERATIONS.value(b"DW_OP_deref")?),
        );
        expression = cx.add_node(Node {
            operands: words.into(),
            ..Some(old)
                .filter(|old| old.kind == NodeKind::Expression)?
                .clone()
        });
    }
    let assign = if kind == RecordKind::Assign {
        Some(irmill_ir::Assignment {
            id: node(3)?,
            address: arg(4)?,
            expression: node(5)?,
        })
    } else {
        None
    };
    Some(DebugRecord {
        kind,
        subject: node(1)?,
        value: Some((arg(0)?, expression)),
        assign,
        location,
    })
}
