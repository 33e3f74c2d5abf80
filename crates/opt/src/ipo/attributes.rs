//! `function-attrs` and `inferattrs`: attributes that follow from a body, or from being a known
//! library function.
//!
//! A body speaks for its function only if the linker cannot choose another, even one from the same
//! source: that might be optimized differently, and do what this one no longer does.

use irmill_analysis::{Capture, Env, LibraryFunction, LibraryTraits};
use irmill_ir::*;

const NOT_CAPTURED: Attr = Attr::Int(AttrKind::Captures, 0);
/// Only the address is compared, in the function or by its caller.
const ADDRESS_CAPTURED: Attr = Attr::Int(
    AttrKind::Captures,
    CaptureWays {
        returned: CaptureWays::ADDRESS,
        other: CaptureWays::ADDRESS,
    }
    .pack(),
);

fn with_memory(cx: &Context, set: AttrSet, memory: MemoryEffects) -> AttrSet {
    let memory = memory & cx.memory_attr(set);
    if memory == MemoryEffects::ANY {
        set
    } else {
        cx.with_attrs(set, &[Attr::Int(AttrKind::Memory, memory.0.into())])
    }
}

fn with_access(cx: &Context, set: AttrSet, attrs: &[Attr]) -> AttrSet {
    let settled = AttrKind::mask(&[
        AttrKind::ReadNone,
        AttrKind::ReadOnly,
        AttrKind::WriteOnly,
        AttrKind::Writable,
        AttrKind::InAlloca,
        AttrKind::Preallocated,
        AttrKind::Initializes,
    ]);
    let mut added = Vec::new();
    for attr in attrs {
        if let &Attr::Int(AttrKind::Captures, ways) = attr {
            let stated = cx.int_attr(set, AttrKind::Captures).unwrap_or(ways);
            added.push(Attr::Int(AttrKind::Captures, ways & stated));
        } else if cx.attr_mask(set) & settled == 0 {
            added.push(attr.clone());
        }
    }
    cx.with_attrs(set, &added)
}

fn mark_setjmp(module: &mut Module) -> bool {
    let is_setjmp = |&(id, global): &(GlobalId, &Global)| {
        global.as_function().is_some()
            && global.is_declaration()
            && is_named_like_setjmp(module.name(id))
    };
    let found: Vec<GlobalId> = module
        .globals()
        .filter(is_setjmp)
        .map(|(id, _)| id)
        .collect();
    for &id in &found {
        let cx = &module.cx;
        let attrs = module.cx.attrs(module.function(id).attrs);
        let function = cx.with_attrs(attrs.function, &[Attr::Flag(AttrKind::ReturnsTwice)]);
        module.function_mut(id).attrs = cx.attr_list(function, attrs.ret, &attrs.params);
    }
    !found.is_empty()
}

pub fn describe_library(module: &mut Module, layout: &Layout) -> bool {
    let cx = module.cx.clone();
    let is_freestanding = module.bodies().any(|(id, _)| {
        let attrs = cx.attrs_in(cx.attrs(module.function(id).attrs).function);
        attrs.iter().any(|attr| matches!(attr, Attr::String(key, _) if cx.bytes(*key).starts_with(b"no-builtin")))
    });
    let known: Vec<_> = if is_freestanding {
        Vec::new()
    } else {
        module
            .globals()
            .filter_map(|(id, _)| Some((id, LibraryFunction::declared_as(module, layout, id)?)))
            .collect()
    };
    for &(
        id,
        LibraryFunction {
            signature, traits, ..
        },
    ) in &known
    {
        let attrs = cx.attrs(module.function(id).attrs);
        if cx.attr_mask(attrs.function) & AttrKind::mask(&[AttrKind::NoBuiltin, AttrKind::OptNone])
            != 0
            || attrs
                .params
                .iter()
                .any(|&set| cx.has_attr(set, AttrKind::Writable))
        {
            continue;
        }
        let letters = &signature.trim_end_matches('.').as_bytes()[1..];
        let both = |location| MemoryEffects::only(location, ModRef::BOTH);
        let memory = match traits {
            LibraryTraits::ArgumentsOnly => MemoryEffects::only(
                MemoryLocation::Args,
                ModRef::READ.when(signature.contains(['r', 's']))
                    | ModRef::BOTH.when(letters.contains(&b'p')),
            ),
            LibraryTraits::Allocates => {
                both(MemoryLocation::Inaccessible) | both(MemoryLocation::Errno)
            }
            LibraryTraits::Frees => both(MemoryLocation::Inaccessible) | both(MemoryLocation::Args),
            LibraryTraits::SetsErrno => both(MemoryLocation::Errno),
            LibraryTraits::General => MemoryEffects::ANY,
        };
        let flags = [
            Attr::Flag(AttrKind::NoUnwind),
            Attr::Flag(AttrKind::WillReturn),
        ];
        let function = with_memory(
            &cx,
            cx.with_attrs(
                attrs.function,
                &flags[..if traits == LibraryTraits::General {
                    1
                } else {
                    2
                }],
            ),
            memory,
        );
        let ret = cx.with_attrs(
            attrs.ret,
            if traits == LibraryTraits::Allocates {
                &[Attr::Flag(AttrKind::NoAlias)]
            } else {
                &[]
            },
        );
        let read = [Attr::Flag(AttrKind::ReadOnly), NOT_CAPTURED];
        let param = |(index, letter): (usize, &u8)| {
            with_access(
                &cx,
                attrs.param(index),
                &read[match letter {
                    b'r' => 0..2,
                    b's' => 0..1,
                    b'n' => 1..2,
                    _ => 0..0,
                }],
            )
        };
        module.function_mut(id).attrs = cx.attr_list(
            function,
            ret,
            &letters.iter().enumerate().map(param).collect::<Vec<_>>(),
        );
    }
    mark_setjmp(module) || !known.is_empty()
}

struct Summary {
    memory: MemoryEffects,
    params: Vec<ParamUse>,
}

#[derive(Clone, Copy)]
struct ParamUse {
    access: ModRef,
    capture: Capture,
}

impl Summary {
    /// Whether no access to an object could add anything.
    fn has_all_of(&self, object: Value) -> bool {
        let both = |location| self.memory.at(location) == ModRef::BOTH;
        match object.as_param() {
            Some(index) => self.params[index as usize].access == ModRef::BOTH,
            None => [
                MemoryLocation::Args,
                MemoryLocation::Other,
                MemoryLocation::Errno,
            ]
            .into_iter()
            .all(both),
        }
    }

    fn touch(&mut self, env: &Env, body: &Body, pointer: Value, access: ModRef) {
        let object = env.object(body, pointer);
        let at = |location| MemoryEffects::only(location, access);
        if let Some(index) = object.as_param() {
            self.params[index as usize].access |= access;
        }
        self.memory |= match object.kind() {
            ValueKind::Inst(inst) if matches!(body[inst].op, Op::Alloca { .. }) => {
                MemoryEffects::NONE
            }
            ValueKind::Param(_) => at(MemoryLocation::Args),
            ValueKind::Global(_) if env.is_constant_object(object) => MemoryEffects::NONE,
            ValueKind::Global(_) => at(MemoryLocation::Other) | at(MemoryLocation::Errno),
            _ => at(MemoryLocation::Args) | at(MemoryLocation::Other) | at(MemoryLocation::Errno),
        };
    }
}

/// The function's attributes, with those that its body shows. The body must be one that passes may
/// change.
pub fn infer_attributes(env: &Env, body: &mut Body) -> Attrs {
    let module = env.module;
    let cx = env.cx;
    let global = &env.module[env.function];
    if !(global.linkage == Linkage::External || global.linkage.is_local())
        || env.may_be_replaced(env.function)
    {
        return module.function(env.function).attrs;
    }
    let mut summary = Summary {
        memory: MemoryEffects::NONE,
        params: vec![
            ParamUse {
                access: ModRef::NONE,
                capture: Capture::None
            };
            body.params.len()
        ],
    };
    let mut unwinds = false;
    let mut returns = false;
    let mut always_ends = true;
    if body.params.iter().any(|ty| ty.is_ptr()) {
        let note = |object: Value, capture| {
            if let Some(index) = object.as_param() {
                let param = &mut summary.params[index as usize];
                param.capture = param.capture.max(capture);
            }
        };
        env.for_each_capture(body, |object| object.as_param().is_some(), note);
    }
    for inst in body.all_insts() {
        match body[inst].op {
            Op::Load { ptr, access } | Op::Store { ptr, access, .. }
                if access.ordering <= AtomicOrdering::Unordered
                    && body[inst].flags == Flags::NONE =>
            {
                summary.touch(env, body, ptr, module.inst_memory(body, inst));
            }
            op @ (Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. }) => {
                let call = &body[call];
                // A call of the function itself adds nothing new, except through its arguments.
                let is_self = call.callee == env.function.into()
                    && call.ty == global.ty
                    && call.bundles.is_none();
                summary.memory |= module
                    .call_memory(call)
                    .setting(MemoryLocation::Args, ModRef::NONE)
                    .when(!is_self);
                summary.memory |= MemoryEffects::ANY.when(env.is_volatile_call(body, call));
                for (index, &arg) in body[call.args]
                    .iter()
                    .enumerate()
                    .filter(|(_, arg)| cx.scalar_of(body.type_of(module, **arg)).is_ptr())
                {
                    if !summary.has_all_of(env.object(body, arg)) {
                        summary.touch(env, body, arg, env.access_through(call, index));
                    }
                }
                unwinds |=
                    !is_self && !matches!(op, Op::Invoke { .. }) && module.call_may_unwind(call);
                always_ends &= module.call_will_return(call);
            }
            // The unwinder looks through this frame for a handler, even if no pad here resumes.
            Op::Resume(_) | Op::LandingPad(_) => unwinds = true,
            Op::Ret(_) => returns = true,
            _ if module.inst_memory(body, inst) != ModRef::NONE => {
                summary.memory = MemoryEffects::ANY;
                always_ends &= env.always_continues(body, inst);
                body.for_each_operand(inst, |operand| {
                    summary.touch(env, body, operand, ModRef::BOTH)
                });
            }
            _ => {}
        }
    }
    // To a callee, what an escaped parameter points to is just other memory.
    if summary
        .params
        .iter()
        .any(|param| param.capture == Capture::Provenance)
    {
        summary.memory |= MemoryEffects::only(
            MemoryLocation::Args,
            summary.memory.at(MemoryLocation::Other),
        );
    }
    always_ends = always_ends && !body.flow().has_cycle();
    let will_return = always_ends || env.has(AttrKind::MustProgress) && !summary.memory.may_write();
    let earned = [
        (AttrKind::NoUnwind, !unwinds),
        (AttrKind::NoReturn, !returns),
        (AttrKind::WillReturn, will_return && returns),
    ];
    let flags: Vec<Attr> = earned
        .into_iter()
        .filter(|earned| earned.1)
        .map(|earned| Attr::Flag(earned.0))
        .collect();
    let is_writable = |&set: &AttrSet| {
        cx.attr_mask(set)
            & AttrKind::mask(&[
                AttrKind::Writable,
                AttrKind::InAlloca,
                AttrKind::Preallocated,
            ])
            != 0
    };
    let memory = summary.memory
        | MemoryEffects::only(MemoryLocation::Args, ModRef::BOTH)
            .when(env.attrs.params.iter().any(is_writable));
    let param = |(index, used): (usize, &ParamUse)| {
        let stated = env.attrs.param(index);
        let captures = match used.capture {
            _ if !body.params[index].is_ptr() => return stated,
            Capture::Provenance => return stated,
            Capture::Address => ADDRESS_CAPTURED,
            Capture::None => NOT_CAPTURED,
        };
        if used.access.has(ModRef::WRITE) {
            with_access(cx, stated, &[captures])
        } else {
            with_access(cx, stated, &[captures, Attr::Flag(AttrKind::ReadOnly)])
        }
    };
    let params: Vec<AttrSet> = summary.params.iter().enumerate().map(param).collect();
    cx.attr_list(
        with_memory(cx, cx.with_attrs(env.attrs.function, &flags), memory),
        env.attrs.ret,
        &params,
    )
}
